//! Acceptance intervals: the floats that a conforming device may give for an expression.
//!
//! An interval holds the real value of the expression and every rounding of it. A device may also
//! rearrange sums and products. `n` roundings of terms whose magnitudes sum to `m` move the result
//! by at most `n * m` relative ULPs in any arrangement, so each operation widens the interval until
//! it holds that much. Any other operation starts a new term.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::exact::{Term, roundings_of_sum};
use super::format::{Format, decode, number, power_of_two};
use crate::execution::cell::{Cell, marks};

/// An interval on its way through a formula. One without bounds may be anything, even a NaN.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub low: f64,
    pub high: f64,
    /// The sum of the magnitudes of its terms.
    magnitude: f64,
    roundings: u8,
    /// How far the interval has been widened for those roundings.
    allowed: f64,
    pub format: &'static Format,
    pub marks: u8,
}

impl Estimate {
    pub fn between(low: f64, high: f64, format: &'static Format) -> Self {
        let (low, high) = if low.is_finite() && high.is_finite() {
            (low, high)
        } else {
            (f64::NEG_INFINITY, f64::INFINITY)
        };
        let magnitude = low.abs().max(high.abs());
        Self {
            low,
            high,
            magnitude,
            roundings: 0,
            allowed: 0.0,
            format,
            marks: format.marks,
        }
    }

    /// A float of `width`, as an operand of arithmetic in `format`.
    pub fn of(cell: &Cell, width: u8, format: &'static Format) -> Self {
        let (low, high) = match number(cell, width) {
            Some(value) => (value, value),
            None if cell.has_interval() => (cell.low.into(), cell.high.into()),
            None if cell.unknown != 0 => (f64::NAN, f64::NAN),
            // A denormal may be flushed.
            None => match decode(cell.bits, width) {
                value if value < 0.0 => (value, 0.0),
                value => (0.0, value),
            },
        };
        let leaf = Self::between(low, high, format);
        let magnitude = f64::from(cell.spread) * power_of_two(cell.grain.into());
        if magnitude == 0.0 {
            return leaf;
        }
        let rounded_in = if cell.marks & marks::COARSE == 0 {
            &Format::SINGLE
        } else {
            format
        };
        let allowed =
            (f64::from(cell.roundings) * magnitude * rounded_in.ulp()).min((high - low) / 2.0);
        Self {
            magnitude,
            roundings: cell.roundings,
            allowed,
            ..leaf
        }
    }

    /// A new term in the same format, which has no bounds if this one has none.
    pub fn leaf(self, low: f64, high: f64) -> Self {
        if !self.is_bounded() {
            return self;
        }
        Self {
            marks: self.marks,
            ..Self::between(low, high, self.format)
        }
    }

    pub fn constant(self, value: f64) -> Self {
        Self::between(value, value, self.format)
    }

    pub fn unbounded(self) -> Self {
        self.constant(f64::NAN).marked(self.marks)
    }

    /// Notes that a function was certainly given an operand outside its domain.
    pub fn outside_if(self, is_outside: bool) -> Self {
        if is_outside {
            self.unbounded().marked(marks::OUT_OF_DOMAIN)
        } else {
            self
        }
    }

    pub fn marked(self, marks: u8) -> Self {
        Self {
            marks: self.marks | marks,
            ..self
        }
    }

    pub fn is_bounded(self) -> bool {
        self.low.is_finite()
    }

    pub fn largest(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    /// The image under a function that never falls.
    pub fn rising(self, function: impl Fn(f64) -> f64) -> Self {
        self.leaf(function(self.low), function(self.high))
    }

    /// The image under a function that never falls in either operand.
    pub fn rising_with(self, other: Self, function: impl Fn(f64, f64) -> f64) -> Self {
        if !other.is_bounded() {
            return other;
        }
        self.leaf(
            function(self.low, other.low),
            function(self.high, other.high),
        )
        .marked(other.marks)
    }

    /// The least interval that holds both.
    pub fn or(self, other: Self) -> Self {
        self.leaf(self.low.min(other.low), self.high.max(other.high))
            .marked(other.marks)
    }

    pub fn widened(self, error: f64) -> Self {
        self.leaf(self.low - error, self.high + error)
    }

    pub fn within_ulps(self, ulps: f64) -> Self {
        let error = |value: f64| value.abs() * ulps * self.format.ulp();
        self.leaf(self.low - error(self.low), self.high + error(self.high))
            .settled()
    }

    /// Rounded outwards, which changes nothing the second time.
    pub fn rounded_to(self, format: &'static Format) -> Self {
        if !self.is_bounded() {
            return self;
        }
        let (low, high) = (
            format.round(self.low, f64::floor),
            format.round(self.high, f64::ceil),
        );
        Self {
            low,
            high,
            format,
            ..self
        }
        .marked(format.marks)
    }

    pub fn reciprocal(self) -> Self {
        if self.low <= 0.0 && self.high >= 0.0 {
            return self.unbounded();
        }
        self.leaf(self.high.recip(), self.low.recip())
            .within_ulps(2.5)
    }

    /// With what overflow and flushing may do to it.
    fn settled(self) -> Self {
        let (tiny, huge) = (
            power_of_two(self.format.tiny),
            power_of_two(self.format.huge),
        );
        if !self.is_bounded() || self.largest().max(self.magnitude) >= huge {
            return self.unbounded();
        }
        let low = if self.low < tiny {
            self.low.min(0.0)
        } else {
            self.low
        };
        let high = if self.high > -tiny {
            self.high.max(0.0)
        } else {
            self.high
        };
        Self { low, high, ..self }
    }

    /// 1 or -1 if all of its terms have that sign, so that no arrangement has the other.
    fn sign(self) -> Option<f64> {
        match self.magnitude <= self.largest() * (1.0 + self.format.ulp()) {
            true if self.low >= 0.0 => Some(1.0),
            true if self.high <= 0.0 => Some(-1.0),
            _ => None,
        }
    }

    /// Widens the result of a sum or a product to hold `roundings` roundings.
    fn rearranged(self, roundings: u32, sign: Option<f64>) -> Self {
        let each = self.magnitude * self.format.ulp();
        let allowed = (f64::from(roundings) * each).max(self.allowed + each);
        let (low, high) = (
            self.low - (allowed - self.allowed),
            self.high + (allowed - self.allowed),
        );
        Self {
            low: if sign == Some(1.0) { low.max(0.0) } else { low },
            high: if sign == Some(-1.0) {
                high.min(0.0)
            } else {
                high
            },
            roundings: roundings.min(255) as u8,
            allowed,
            ..self
        }
        .settled()
    }

    /// The value in a cell of `width`: exact if the interval holds one number.
    pub fn cell(self, width: u8) -> Cell {
        let exact = (self.low == self.high).then(|| Term::leaf(self.low).cell(self.format, width));
        if let Some(cell) = exact.flatten() {
            return cell.marked(self.marks);
        }
        let it = self.rounded_to(self.format).settled();
        if !it.is_bounded() {
            return Cell::INEXACT.marked(self.marks);
        }
        // Single precision holds the bounds, except where they are denormal there.
        let outwards = |value: f64, next: fn(f32) -> f32| match value as f32 {
            near if f64::from(near) == value => near,
            near => next(near),
        };
        Cell {
            low: outwards(it.low, f32::next_down),
            high: outwards(it.high, f32::next_up),
            spread: it.magnitude as f32,
            roundings: it.roundings,
            ..Cell::INEXACT.marked(it.marks)
        }
    }
}

impl Neg for Estimate {
    type Output = Self;

    fn neg(self) -> Self {
        Self {
            low: -self.high,
            high: -self.low,
            ..self
        }
    }
}

impl Add for Estimate {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        if !self.is_bounded() || !other.is_bounded() {
            return self.unbounded().marked(other.marks);
        }
        let sum = Self {
            low: self.low + other.low,
            high: self.high + other.high,
            magnitude: self.magnitude + other.magnitude,
            roundings: self.roundings.max(other.roundings),
            allowed: self.allowed + other.allowed,
            ..self.marked(other.marks)
        };
        if self.magnitude == 0.0 || other.magnitude == 0.0 {
            return sum;
        }
        let sign = self.sign().filter(|&sign| other.sign() == Some(sign));
        sum.rearranged(roundings_of_sum(self.roundings, other.roundings), sign)
    }
}

impl Sub for Estimate {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Estimate {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let is_usable =
            |it: Self| it.is_bounded() && it.magnitude < power_of_two(Format::SINGLE.huge);
        if !is_usable(self) || !is_usable(other) {
            return self.unbounded().marked(other.marks);
        }
        let corners = [
            self.low * other.low,
            self.low * other.high,
            self.high * other.low,
            self.high * other.high,
        ];
        let product = Self {
            low: corners.into_iter().fold(f64::INFINITY, f64::min),
            high: corners.into_iter().fold(f64::NEG_INFINITY, f64::max),
            magnitude: self.magnitude * other.magnitude,
            allowed: self.allowed * other.largest().min(other.magnitude)
                + other.allowed * self.largest().min(self.magnitude),
            ..self.marked(other.marks)
        };
        let sign = self.sign().zip(other.sign()).map(|(a, b)| a * b);
        product.rearranged(
            u32::from(self.roundings) + u32::from(other.roundings) + 1,
            sign,
        )
    }
}

impl Div for Estimate {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        self.mul(other.reciprocal())
    }
}
