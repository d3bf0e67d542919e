//! Sums and products that are exact however a device arranges them.
//!
//! Vulkan may round either way, and rearrange an expression by associativity and distributivity.
//! So each result of `+`, `-` and `*` remembers the finest bit of any of its terms (the grain) and
//! the sum of their magnitudes (the spread). While the spread fits the significand, every
//! arrangement is exact and gives one value.

use super::format::{Format, encode, number, power_of_two};
use crate::execution::cell::{Cell, mask};

#[derive(Clone, Copy)]
pub struct Term {
    value: f64,
    spread: f64,
    grain: i32,
    roundings: u8,
}

/// How often the terms of a sum may be rounded. The cap keeps a value that is added to itself in
/// a loop from doubling the count each time.
pub fn roundings_of_sum(a: u8, b: u8) -> u32 {
    u32::from(a.max(b)) + u32::from(a.min(b).min(8)) + 1
}

impl Term {
    pub fn leaf(value: f64) -> Self {
        if value == 0.0 {
            return Self {
                value,
                spread: 0.0,
                grain: 0,
                roundings: 0,
            };
        }
        let significand = value.to_bits() & mask(52) | 1 << 52;
        let zeros = significand.trailing_zeros();
        let exponent = (value.to_bits() >> 52 & 0x7ff) as i32 - 1075;
        Self {
            value,
            spread: (significand >> zeros) as f64,
            grain: exponent + zeros as i32,
            roundings: 0,
        }
    }

    #[inline]
    pub fn of(cell: &Cell, width: u8) -> Option<Self> {
        let value = number(cell, width)?;
        if cell.spread == 0.0 {
            return Some(Self::leaf(value));
        }
        Some(Self {
            value,
            spread: cell.spread.into(),
            grain: cell.grain.into(),
            roundings: cell.roundings,
        })
    }

    pub fn negated(self) -> Self {
        Self {
            value: -self.value,
            ..self
        }
    }

    pub fn plus(self, other: Self) -> Self {
        if self.spread == 0.0 || other.spread == 0.0 {
            return if self.spread == 0.0 { other } else { self };
        }
        let grain = self.grain.min(other.grain);
        let rescaled = |term: Self| term.spread * power_of_two(term.grain - grain);
        Self {
            value: self.value + other.value,
            spread: rescaled(self) + rescaled(other),
            grain,
            roundings: roundings_of_sum(self.roundings, other.roundings).min(255) as u8,
        }
    }

    pub fn times(self, other: Self) -> Self {
        Self {
            value: self.value * other.value,
            spread: self.spread * other.spread,
            grain: self.grain + other.grain,
            roundings: self
                .roundings
                .saturating_add(other.roundings)
                .saturating_add(1),
        }
    }

    fn fits(self, format: &Format) -> bool {
        self.spread == 0.0
            || self.spread <= power_of_two(format.precision)
                && self.grain >= format.min_exponent
                && self.spread * power_of_two(self.grain) < power_of_two(format.max_exponent + 1)
    }

    /// `None` if some arrangement may round.
    #[inline]
    pub fn cell(self, format: &Format, width: u8) -> Option<Cell> {
        self.fits(format).then(|| Cell {
            spread: self.spread as f32,
            grain: self.grain as i8,
            roundings: self.roundings,
            marks: format.marks,
            ..Cell::known(encode(self.value, width))
        })
    }
}
