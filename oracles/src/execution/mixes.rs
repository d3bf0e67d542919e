//! The kinds of value that inputs are filled with.

use std::ops::RangeInclusive;

/// Of 16 values, how many are of each kind. The rest are random bits.
pub(super) struct Mix {
    pub small: u64,
    pub from_module: u64,
    pub boundary: u64,
    /// Integers that hold the bits of a float, as in a byte address buffer.
    pub float_bits: u64,
    /// The small integers.
    pub integers: RangeInclusive<u64>,
    /// Without it, floats are whole numbers or quarters, so that their sums and products are exact.
    pub floats: Option<RangeInclusive<f64>>,
    /// Into how many steps that range is cut. With few, most comparisons and products are exact.
    pub steps: u64,
}

const fn plain(small: u64, from_module: u64, boundary: u64) -> Mix {
    Mix {
        small,
        from_module,
        boundary,
        float_bits: 0,
        integers: 0..=8,
        floats: None,
        steps: 1 << 10,
    }
}

const fn varied(
    integers: RangeInclusive<u64>,
    floats: RangeInclusive<f64>,
    from_module: u64,
) -> Mix {
    Mix {
        small: 16 - from_module,
        from_module,
        boundary: 0,
        float_bits: 0,
        integers,
        floats: Some(floats),
        steps: 1 << 10,
    }
}

pub(super) const PLAIN: [Mix; 4] = [
    plain(9, 2, 2),
    plain(16, 0, 0),
    plain(5, 11, 0),
    plain(3, 2, 5),
];

/// For shaders that people write: counts and indices that are small, colours and coordinates that
/// are near one. Their number is odd, so each meets every other choice that a variation makes.
pub(super) const VARIED: [Mix; 9] = [
    varied(1..=3, 0.0..=1.0, 0),
    varied(0..=1, -1.0..=1.0, 0),
    varied(0..=8, 0.0..=2.0, 3),
    Mix {
        steps: 1 << 26,
        ..varied(0..=3, -2.0..=2.0, 0)
    },
    varied(0..=4, 0.0..=1.0, 8),
    varied(8..=64, -8.0..=8.0, 0),
    varied(0..=2, 0.0..=0.25, 1),
    Mix {
        small: 4,
        boundary: 6,
        ..varied(0..=8, -64.0..=64.0, 2)
    },
    Mix {
        small: 4,
        float_bits: 12,
        ..varied(0..=3, 0.0..=1.0, 0)
    },
];

/// One of them has floats with full significands, which put the intervals to the test.
pub(super) const FOR_DEVICES: [&Mix; 4] = [&PLAIN[0], &VARIED[3], &PLAIN[2], &PLAIN[3]];
