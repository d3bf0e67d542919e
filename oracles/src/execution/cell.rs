//! One scalar, with what is known about it.

use super::stop::{Fault, Need};

/// The type of a cell. Booleans are one bit wide, and pointers 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Scalar {
    pub width: u8,
    pub float: bool,
}

impl Scalar {
    pub const BOOL: Self = Self::integer(1);
    pub const WORD: Self = Self::integer(32);
    pub const ADDRESS: Self = Self::integer(64);
    pub const FLOAT: Self = Self::float(32);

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

/// Facts that travel with a value, one bit each.
pub(super) mod marks {
    /// It may differ between the invocations of a draw or a workgroup.
    pub const VARYING: u8 = 1;
    /// It comes from a value that is decorated `NonUniform`.
    pub const NON_UNIFORM: u8 = 1 << 1;
    /// It has been through `RelaxedPrecision` or a 16-bit float.
    pub const COARSE: u8 = 1 << 2;
    /// It comes from a model of something that Vulkan leaves open, so no device is held to it.
    pub const MODELLED: u8 = 1 << 3;
    /// It comes from a function that may be outside its domain. Vulkan leaves that value undefined,
    /// but it is no poison: shaders compute such values and then select others.
    pub const OUT_OF_DOMAIN: u8 = 1 << 7;
    /// What the result of an operation takes from its operands. The rest are for pointers.
    pub const INHERITED: u8 = VARYING | NON_UNIFORM | COARSE | MODELLED | OUT_OF_DOMAIN;
    /// A varying index chose its descriptor.
    pub const VARYING_DESCRIPTOR: u8 = 1 << 4;
    pub const NON_WRITABLE: u8 = 1 << 5;
    pub const NON_READABLE: u8 = 1 << 6;
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Cell {
    /// Zero-extended, and zero where unknown.
    pub bits: u64,
    /// The bits that Vulkan does not fix.
    pub unknown: u64,
    /// The acceptance interval of an inexact float. For every other value `low` exceeds `high`.
    pub low: f32,
    pub high: f32,
    /// For the result of float arithmetic, the sum of the magnitudes of its terms, in units of
    /// `2^grain`. Zero for every other value.
    pub spread: f32,
    pub grain: i8,
    /// How often those terms may be rounded, in the worst arrangement.
    pub roundings: u8,
    /// Whether the unknown bits are poison, rather than inexact.
    pub undefined: bool,
    pub marks: u8,
}

impl Cell {
    pub const INEXACT: Self = Self::partly_known(0, u64::MAX, false);
    pub const UNDEFINED: Self = Self::partly_known(0, u64::MAX, true);
    /// What shared memory and outputs start with. It is undefined, but no shader has put it there.
    pub const UNWRITTEN: Self = Self {
        roundings: u8::MAX,
        ..Self::UNDEFINED
    };

    pub const fn known(bits: u64) -> Self {
        Self::partly_known(bits, 0, false)
    }

    pub const fn partly_known(bits: u64, unknown: u64, undefined: bool) -> Self {
        let undefined = undefined && unknown != 0;
        Self {
            bits: bits & !unknown,
            unknown,
            low: 1.0,
            high: 0.0,
            spread: 0.0,
            grain: 0,
            roundings: 0,
            undefined,
            marks: 0,
        }
    }

    pub const fn marked(self, marks: u8) -> Self {
        Self {
            marks: self.marks | marks,
            ..self
        }
    }

    pub fn is_unwritten(&self) -> bool {
        self.undefined && self.roundings == u8::MAX
    }

    pub fn has_interval(&self) -> bool {
        self.low <= self.high
    }

    /// Whether nothing that is known tells the two apart.
    pub fn is_like(&self, other: &Self) -> bool {
        let facts = |it: &Self| (it.bits, it.unknown, it.low, it.high, it.undefined);
        facts(self) == facts(other)
    }

    /// A value of which nothing is known, because it depends on this one.
    pub fn taint(&self) -> Self {
        Self::partly_known(0, u64::MAX, self.undefined).marked(self.marks)
    }

    /// The bits, for a use that cannot go on without them.
    pub fn decide(&self, need: Need) -> Result<u64, Fault> {
        match (self.unknown, self.undefined) {
            (0, _) => Ok(self.bits),
            (_, true) => Err(Fault::UndefinedValue(need)),
            (_, false) => Err(Fault::InexactValue(need)),
        }
    }

    /// The value as raw bits, with its interval if it has one. Vulkan may ignore the sign of a
    /// zero, and assume that there are no infinities or NaNs.
    #[inline]
    pub fn as_raw_bits(&self, scalar: Scalar) -> Self {
        let mut unknown = self.unknown & mask(scalar.width);
        if self.has_interval() {
            return Self { unknown, ..*self };
        }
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
            .marked(self.marks)
    }
}
