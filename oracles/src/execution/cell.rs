//! One scalar, with what is known about it.

use super::stop::{Fault, Need};

/// The type of a cell. Booleans are one bit wide, and pointers 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Scalar {
    pub width: u8,
    pub float: bool,
}

impl Scalar {
    pub const BOOL: Self = Self::integer(1);

    pub const fn integer(width: u8) -> Self {
        Self {
            width,
            float: false,
        }
    }

    pub const fn float(width: u8) -> Self {
        Self { width, float: true }
    }

    pub fn bytes(self) -> u32 {
        u32::from(self.width).div_ceil(8)
    }
}

/// The low `width` bits, for a width from 1 to 64.
pub(super) fn mask(width: u8) -> u64 {
    u64::MAX >> (64 - width)
}

pub(super) fn sign_extend(bits: u64, width: u8) -> i64 {
    (bits << (64 - width)) as i64 >> (64 - width)
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Cell {
    /// Zero-extended, and zero where unknown.
    pub bits: u64,
    /// The bits that Vulkan does not fix.
    pub unknown: u64,
    /// Whether the unknown bits are poison, rather than inexact.
    pub undefined: bool,
    /// For the result of float arithmetic, the sum of the magnitudes of its terms, in units of
    /// `2^grain`. Zero for every other value.
    pub spread: f32,
    pub grain: i16,
}

impl Cell {
    pub const INEXACT: Self = Self::partly_known(0, u64::MAX, false);
    pub const UNDEFINED: Self = Self::partly_known(0, u64::MAX, true);

    pub const fn known(bits: u64) -> Self {
        Self::partly_known(bits, 0, false)
    }

    pub const fn partly_known(bits: u64, unknown: u64, undefined: bool) -> Self {
        let undefined = undefined && unknown != 0;
        Self {
            bits: bits & !unknown,
            unknown,
            undefined,
            spread: 0.0,
            grain: 0,
        }
    }

    /// A value of which nothing is known, because it depends on this one.
    pub fn taint(&self) -> Self {
        Self::partly_known(0, u64::MAX, self.undefined)
    }

    /// The bits, for a use that cannot go on without them.
    pub fn decide(&self, need: Need) -> Result<u64, Fault> {
        match (self.unknown, self.undefined) {
            (0, _) => Ok(self.bits),
            (_, true) => Err(Fault::UndefinedValue(need)),
            (_, false) => Err(Fault::InexactValue(need)),
        }
    }

    /// The value as raw bits. Vulkan may ignore the sign of a zero, and assume that there are no
    /// infinities or NaNs.
    pub fn as_raw_bits(&self, scalar: Scalar) -> Self {
        let mut unknown = self.unknown & mask(scalar.width);
        if scalar.float {
            let magnitude = mask(scalar.width) >> 1;
            let infinity = match scalar.width {
                16 => 0x7c00,
                32 => 0x7f80_0000,
                _ => 0x7ff0 << 48,
            };
            if unknown & magnitude != 0 || self.bits & magnitude >= infinity {
                unknown = mask(scalar.width);
            } else if self.bits & magnitude == 0 {
                unknown = magnitude + 1;
            }
        }
        Self::partly_known(self.bits & mask(scalar.width), unknown, self.undefined)
    }
}
