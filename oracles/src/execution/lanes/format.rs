//! Floating-point formats, and what Vulkan promises of each.

use half::f16;

use crate::execution::cell::{Cell, marks, mask};

/// What arithmetic at one width is promised to hold.
pub struct Format {
    pub precision: i32,
    pub min_exponent: i32,
    pub max_exponent: i32,
    /// Below `2^tiny` an inexact value may be zero, and from `2^huge` it has no bounds.
    pub tiny: i32,
    pub huge: i32,
    /// What a result in this format is marked with.
    pub marks: u8,
}

impl Format {
    /// For doubles too, of which Vulkan promises no more. `tiny` and `huge` take half of the range
    /// of exponents, so that multiplying in another order neither overflows nor is flushed unseen.
    pub const SINGLE: Self = Self {
        precision: 24,
        min_exponent: -126,
        max_exponent: 127,
        tiny: -64,
        huge: 62,
        marks: 0,
    };
    pub const HALF: Self = Self {
        precision: 11,
        min_exponent: -14,
        max_exponent: 15,
        tiny: -14,
        huge: 15,
        marks: marks::COARSE,
    };
    pub const RELAXED: Self = Self {
        precision: 10,
        min_exponent: -13,
        max_exponent: 13,
        tiny: -13,
        huge: 14,
        marks: marks::COARSE,
    };

    pub fn of(width: u8, relaxed: bool) -> &'static Self {
        match width {
            16 => &Self::HALF,
            32 if relaxed => &Self::RELAXED,
            _ => &Self::SINGLE,
        }
    }

    /// The most that a unit in the last place can be, relative to its number.
    pub fn ulp(&self) -> f64 {
        power_of_two(1 - self.precision)
    }

    /// Picks between the columns of Vulkan's tables of precision.
    pub fn single_or_half(&self, single: f64, half: f64) -> f64 {
        if self.marks == 0 { single } else { half }
    }

    /// A value at this precision, where `round` says which way.
    pub fn round(&self, value: f64, round: fn(f64) -> f64) -> f64 {
        // Denormals are as far apart as the least normal numbers.
        let step = power_of_two(exponent_of(value).max(self.min_exponent + 1) - self.precision);
        round(value / step) * step
    }
}

pub fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent.clamp(-1000, 1000) + 1023) as u64) << 52)
}

/// The exponent that leaves a significand from a half up to one.
pub fn exponent_of(value: f64) -> i32 {
    if value == 0.0 {
        0
    } else {
        (value.to_bits() >> 52 & 0x7ff) as i32 - 1022
    }
}

pub fn decode(bits: u64, width: u8) -> f64 {
    match width {
        16 => f16::from_bits(bits as u16).to_f64(),
        32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// The bits of the nearest value that the width holds.
pub fn encode(value: f64, width: u8) -> u64 {
    match width {
        16 => f16::from_f64(value).to_bits().into(),
        32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

/// The value of a cell, if it is known to be zero or a normal number.
#[inline]
pub fn number(cell: &Cell, width: u8) -> Option<f64> {
    if (cell.bits | cell.unknown) & mask(width) >> 1 == 0 && !cell.undefined {
        return Some(0.0);
    }
    let least = match width {
        16 => f16::MIN_POSITIVE.to_f64(),
        32 => f32::MIN_POSITIVE.into(),
        _ => f64::MIN_POSITIVE,
    };
    let value = decode(cell.bits, width);
    (cell.unknown == 0 && value.is_finite() && value.abs() >= least).then_some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_outwards_holds_the_nearest_half_among_denormals_too() {
        for value in [1.3574958e-5, -2.1215528e-6, 4e-8, 6.2e-5, 0.3, -1000.1] {
            let nearest = f16::from_f64(value).to_f64();
            let [low, high] = [f64::floor, f64::ceil].map(|it| Format::HALF.round(value, it));
            assert!(nearest == low || nearest == high, "{value}");
        }
    }
}
