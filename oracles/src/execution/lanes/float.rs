//! Floating-point operations: exact where Vulkan leaves no choice, and otherwise an interval.
//!
//! Vulkan may assume that there are no infinities or NaNs, so nothing is known of what they touch.

use std::f64::consts::PI;

use rspirv::spirv::{GlslStd450Op as Glsl, Op};

use super::elementary;
use super::estimate::Estimate;
use super::exact::Term;
use super::format::{Format, exponent_of, number, power_of_two};
use super::{Lane, LaneFunction};
use crate::execution::cell::{Cell, marks, mask, sign_extend};

/// A 32-bit float after `RelaxedPrecision` may have rounded it.
pub fn relaxed(cell: &Cell) -> Cell {
    let format = &Format::RELAXED;
    let exact = Term::of(cell, 32).and_then(|term| term.cell(format, 32));
    let rounded = || Estimate::of(cell, 32, format).cell(32);
    exact.unwrap_or_else(rounded).marked(cell.marks)
}

impl Lane<'_> {
    fn format(&self) -> &'static Format {
        Format::of(self.width, self.relaxed)
    }

    fn operands(&self) -> [Estimate; 3] {
        [self.a, self.b, self.c].map(|cell| Estimate::of(cell, self.source, self.format()))
    }

    fn result(&self, estimate: Estimate) -> Cell {
        if self.is_undefined() {
            Cell::UNDEFINED
        } else {
            estimate.cell(self.width)
        }
    }

    fn unary(&self, function: impl FnOnce(Estimate) -> Estimate) -> Cell {
        self.result(function(Estimate::of(self.a, self.source, self.format())))
    }

    fn binary(&self, function: impl FnOnce(Estimate, Estimate) -> Estimate) -> Cell {
        let [a, b] = [self.a, self.b].map(|cell| Estimate::of(cell, self.source, self.format()));
        self.result(function(a, b))
    }

    fn rising(&self, function: fn(f64) -> f64) -> Cell {
        self.unary(|a| a.rising(function))
    }

    #[inline]
    fn arithmetic(
        &self,
        exact: impl FnOnce(Term, Term) -> Term,
        inexact: impl FnOnce(Estimate, Estimate) -> Estimate,
    ) -> Cell {
        let terms = Term::of(self.a, self.source).zip(Term::of(self.b, self.source));
        let cell = terms.and_then(|(a, b)| exact(a, b).cell(self.format(), self.width));
        cell.unwrap_or_else(|| self.binary(inexact))
    }

    /// A comparison is known if it is the same for every order that the intervals allow.
    #[inline]
    fn compare(&self, holds: impl Fn(f64, f64) -> bool) -> Cell {
        if let Some((a, b)) = number(self.a, self.source).zip(number(self.b, self.source)) {
            return Cell::known(holds(a, b).into());
        }
        let [a, b, _] = self.operands();
        let orders = [
            (a.low < b.high, holds(0.0, 1.0)),
            (a.low <= b.high && b.low <= a.high, holds(0.0, 0.0)),
            (a.high > b.low, holds(1.0, 0.0)),
        ];
        let may_give = |answer| orders.contains(&(true, answer));
        match (may_give(true), may_give(false)) {
            _ if !a.is_bounded() || !b.is_bounded() => self.taint(),
            (true, true) => self.taint(),
            (answer, _) => Cell::known(answer.into()),
        }
    }

    /// An integer made from a float, known if both ends of its interval give the same one.
    fn integer(&self, convert: impl Fn(f64) -> Cell) -> Cell {
        let a = Estimate::of(self.a, self.source, &Format::SINGLE);
        let (low, high) = (convert(a.low), convert(a.high));
        let is_settled = low.is_like(&high) && (a.low == a.high || !low.undefined);
        if a.is_bounded() && is_settled {
            low
        } else {
            self.taint()
        }
    }

    fn convert_integer(&self, value: i128) -> Cell {
        let near = value as f64;
        match Estimate::between(near, near, self.format()) {
            _ if !self.is_known() => self.taint(),
            estimate if near as i128 == value => estimate.cell(self.width),
            estimate => estimate.within_ulps(1.0).cell(self.width),
        }
    }

    fn truncate_into(&self, range: std::ops::Range<f64>) -> Cell {
        self.integer(|a| match a.trunc() {
            whole if !range.contains(&whole) => Cell::UNDEFINED,
            // Between -1 and 0, devices disagree on whether an unsigned type holds the result.
            _ if a < range.start => Cell::INEXACT,
            whole => Cell::known(whole as i128 as u64 & mask(self.width)),
        })
    }

    /// Scales to a normalized integer. Near a half, either rounding is allowed.
    fn normalize(&self, lowest: f64, scale: u64) -> Cell {
        self.integer(|a| match a.clamp(lowest, 1.0) * scale as f64 {
            scaled if (scaled - scaled.round()).abs() > 0.45 => Cell::INEXACT,
            scaled => Cell::known(scaled.round() as i64 as u64 & mask(self.width)),
        })
    }

    fn denormalize(&self, value: i64, scale: u64) -> Cell {
        if !self.is_known() {
            return self.taint();
        }
        let value = Estimate::between(value as f64, value as f64, self.format());
        let quotient = value / value.constant(scale as f64);
        quotient.rising(|it| it.max(-1.0)).cell(self.width)
    }
}

pub fn add(lane: &Lane<'_>) -> Cell {
    lane.arithmetic(Term::plus, |a, b| a + b)
}

pub fn subtract(lane: &Lane<'_>) -> Cell {
    lane.arithmetic(|a, b| a.plus(b.negated()), |a, b| a - b)
}

pub fn multiply(lane: &Lane<'_>) -> Cell {
    lane.arithmetic(Term::times, |a, b| a * b)
}

pub fn divide(lane: &Lane<'_>) -> Cell {
    lane.binary(|a, b| a / b)
}

pub fn negate(lane: &Lane<'_>) -> Cell {
    lane.arithmetic(|a, _| a.negated(), |a, _| -a)
}

pub fn less(lane: &Lane<'_>) -> Cell {
    lane.compare(|a, b| a < b)
}

pub fn equal(lane: &Lane<'_>) -> Cell {
    lane.compare(|a, b| a == b)
}

pub fn min(lane: &Lane<'_>) -> Cell {
    lane.binary(|a, b| a.rising_with(b, f64::min))
}

pub fn max(lane: &Lane<'_>) -> Cell {
    lane.binary(|a, b| a.rising_with(b, f64::max))
}

pub fn absolute(lane: &Lane<'_>) -> Cell {
    lane.unary(|a| a.leaf(a.low.max(-a.high).max(0.0), a.largest()))
}

pub fn sqrt(lane: &Lane<'_>) -> Cell {
    lane.unary(elementary::sqrt)
}

pub fn inverse_sqrt(lane: &Lane<'_>) -> Cell {
    lane.unary(elementary::inverse_sqrt)
}

pub fn convert(lane: &Lane<'_>) -> Cell {
    lane.rising(|a| a)
}

pub fn round_even(lane: &Lane<'_>) -> Cell {
    lane.rising(f64::round_ties_even)
}

pub fn whole_part(lane: &Lane<'_>) -> Cell {
    lane.rising(f64::trunc)
}

pub fn fractional_part(lane: &Lane<'_>) -> Cell {
    lane.unary(|a| match a.low.trunc() == a.high.trunc() {
        true => a.rising(f64::fract),
        false => a.leaf(-1.0, 1.0),
    })
}

pub fn significand(lane: &Lane<'_>) -> Cell {
    lane.unary(|a| match exponent_of(a.low) {
        exponent
            if exponent == exponent_of(a.high) && (a.low == a.high || a.low * a.high > 0.0) =>
        {
            a.rising(|it| it * power_of_two(-exponent))
        }
        _ => a.unbounded(),
    })
}

pub fn exponent(lane: &Lane<'_>) -> Cell {
    let a = Estimate::of(lane.a, lane.source, &Format::SINGLE);
    if a.low != a.high && a.low * a.high <= 0.0 {
        return lane.taint();
    }
    lane.integer(|a| Cell::known(i64::from(exponent_of(a)) as u64 & mask(lane.width)))
}

pub fn to_unsigned_normalized(lane: &Lane<'_>) -> Cell {
    lane.normalize(0.0, mask(lane.width))
}

pub fn to_signed_normalized(lane: &Lane<'_>) -> Cell {
    lane.normalize(-1.0, mask(lane.width) >> 1)
}

pub fn from_unsigned_normalized(lane: &Lane<'_>) -> Cell {
    lane.denormalize(lane.a.bits as i64, mask(lane.source))
}

pub fn from_signed_normalized(lane: &Lane<'_>) -> Cell {
    lane.denormalize(
        sign_extend(lane.a.bits, lane.source),
        mask(lane.source) >> 1,
    )
}

/// Known only if `a` is zero or a normal number.
pub fn require_normal(lane: &Lane<'_>) -> Cell {
    number(lane.a, lane.source).map_or_else(|| lane.taint(), |_| Cell::known(1))
}

/// A selection of floats. If the condition is inexact, the result is one or the other.
pub fn select(lane: &Lane<'_>) -> Cell {
    if lane.a.unknown == 0 || lane.is_undefined() {
        return super::select(lane);
    }
    let [yes, no] = [lane.b, lane.c].map(|cell| Estimate::of(cell, lane.width, lane.format()));
    yes.or(no).cell(lane.width)
}

/// The derivative of `b`, from a model's value `a` between 0 and 1. A tool may know that the
/// derivative of what does not vary is zero.
pub fn derivative(lane: &Lane<'_>) -> Cell {
    lane.unary(|a| {
        let slope = a.rising(|it| (it - 0.5) / 4.0);
        if lane.b.marks & marks::VARYING == 0 {
            slope.or(a.constant(0.0))
        } else {
            slope
        }
    })
}

fn load_exponent(lane: &Lane<'_>) -> Cell {
    let format = lane.format();
    let power = sign_extend(lane.b.bits, lane.second_source);
    let in_range = (format.min_exponent.into()..=format.max_exponent.into()).contains(&power);
    if lane.b.unknown != 0 || !in_range {
        return lane.taint();
    }
    lane.unary(|a| a.rising(|it| it * power_of_two(power as i32)))
}

fn clamp(lane: &Lane<'_>) -> Cell {
    match lane.operands() {
        [value, low, high] if low.high <= high.low => {
            lane.result(value.rising_with(low, f64::max).rising_with(high, f64::min))
        }
        [value, low, high] if value.is_bounded() && low.low > high.high => Cell::UNDEFINED,
        _ => lane.taint(),
    }
}

fn fract(lane: &Lane<'_>) -> Cell {
    let a = Estimate::of(lane.a, lane.source, lane.format());
    if a.low.floor() != a.high.floor() {
        return lane.result(a.leaf(0.0, 1.0));
    }
    let whole = a.low.floor();
    lane.arithmetic(
        |a, _| a.plus(Term::leaf(-whole)),
        |a, _| a - a.constant(whole),
    )
}

/// A half may go either way.
fn round(lane: &Lane<'_>) -> Cell {
    let toward = |a: f64, tie: fn(f64) -> f64| {
        if a.fract().abs() == 0.5 {
            tie(a)
        } else {
            a.round()
        }
    };
    lane.unary(|a| a.leaf(toward(a.low, f64::floor), toward(a.high, f64::ceil)))
}

fn step(lane: &Lane<'_>) -> Cell {
    lane.binary(|edge, x| (-edge).rising_with(x, |edge, x| f64::from(x >= -edge)))
}

fn quantize(lane: &Lane<'_>) -> Cell {
    let half = Estimate::of(lane.a, lane.source, &Format::HALF);
    lane.result(half.rising(|a| a))
}

fn remainder(lane: &Lane<'_>, whole: fn(f64) -> f64) -> Cell {
    lane.binary(|x, y| x - y * (x / y).rising(whole))
}

/// A core operation that works on each component, and how many operands it takes.
pub fn core(op: Op) -> Option<(LaneFunction, usize)> {
    Some(match op {
        Op::FAdd => (add, 2),
        Op::FSub => (subtract, 2),
        Op::FMul | Op::VectorTimesScalar | Op::MatrixTimesScalar => (multiply, 2),
        Op::FDiv => (divide, 2),
        Op::FRem => (|l| remainder(l, f64::trunc), 2),
        Op::FMod => (|l| remainder(l, f64::floor), 2),
        Op::FNegate => (negate, 1),
        Op::FConvert => (convert, 1),
        Op::QuantizeToF16 => (quantize, 1),
        Op::ConvertUToF => (|l| l.convert_integer(l.a.bits.into()), 1),
        Op::ConvertSToF => (
            |l| l.convert_integer(sign_extend(l.a.bits, l.source).into()),
            1,
        ),
        Op::ConvertFToU => (|l| l.truncate_into(0.0..power_of_two(l.width.into())), 1),
        Op::ConvertFToS => (
            |l| {
                let limit = power_of_two(i32::from(l.width) - 1);
                l.truncate_into(-limit..limit)
            },
            1,
        ),
        Op::IsNan | Op::IsInf => (|l| l.compare(|_, _| false), 1),
        Op::FOrdEqual | Op::FUnordEqual => (equal, 2),
        Op::FOrdNotEqual | Op::FUnordNotEqual => (|l| l.compare(|a, b| a != b), 2),
        Op::FOrdLessThan | Op::FUnordLessThan => (less, 2),
        Op::FOrdLessThanEqual | Op::FUnordLessThanEqual => (|l| l.compare(|a, b| a <= b), 2),
        Op::FOrdGreaterThan | Op::FUnordGreaterThan => (|l| l.compare(|a, b| a > b), 2),
        Op::FOrdGreaterThanEqual | Op::FUnordGreaterThanEqual => (|l| l.compare(|a, b| a >= b), 2),
        _ => return None,
    })
}

/// A GLSL.std.450 operation that works on each component, and how many operands it takes.
pub fn glsl(op: Glsl) -> Option<(LaneFunction, usize)> {
    use elementary::{acos, acosh, asin, asinh, atan2, atanh, cos, cosh, scaled, sin, sinh};
    Some(match op {
        Glsl::Round => (round, 1),
        Glsl::RoundEven => (round_even, 1),
        Glsl::Trunc => (whole_part, 1),
        Glsl::Floor => (|l| l.rising(f64::floor), 1),
        Glsl::Ceil => (|l| l.rising(f64::ceil), 1),
        Glsl::Fract => (fract, 1),
        Glsl::FAbs => (absolute, 1),
        Glsl::FSign => (|l| l.rising(|a| if a == 0.0 { a } else { a.signum() }), 1),
        Glsl::FMin | Glsl::NMin => (min, 2),
        Glsl::FMax | Glsl::NMax => (max, 2),
        Glsl::Step => (step, 2),
        Glsl::Ldexp => (load_exponent, 2),
        Glsl::FClamp | Glsl::NClamp => (clamp, 3),
        Glsl::Radians => (|l| l.unary(|x| scaled(x, PI / 180.0)), 1),
        Glsl::Degrees => (|l| l.unary(|x| scaled(x, 180.0 / PI)), 1),
        Glsl::Sin => (|l| l.unary(sin), 1),
        Glsl::Cos => (|l| l.unary(cos), 1),
        Glsl::Tan => (|l| l.unary(|x| sin(x) / cos(x)), 1),
        Glsl::Asin => (|l| l.unary(asin), 1),
        Glsl::Acos => (|l| l.unary(acos), 1),
        Glsl::Atan => (|l| l.unary(|x| atan2(x, x.constant(1.0))), 1),
        Glsl::Atan2 => (|l| l.binary(atan2), 2),
        Glsl::Sinh => (|l| l.unary(sinh), 1),
        Glsl::Cosh => (|l| l.unary(cosh), 1),
        Glsl::Tanh => (|l| l.unary(|x| sinh(x) / cosh(x)), 1),
        Glsl::Asinh => (|l| l.unary(asinh), 1),
        Glsl::Acosh => (|l| l.unary(acosh), 1),
        Glsl::Atanh => (|l| l.unary(atanh), 1),
        Glsl::Pow => (|l| l.binary(elementary::pow), 2),
        Glsl::Exp => (|l| l.unary(elementary::exp), 1),
        Glsl::Exp2 => (|l| l.unary(elementary::exp2), 1),
        Glsl::Log => (|l| l.unary(elementary::log), 1),
        Glsl::Log2 => (|l| l.unary(elementary::log2), 1),
        Glsl::Sqrt => (sqrt, 1),
        Glsl::InverseSqrt => (inverse_sqrt, 1),
        Glsl::SmoothStep => (
            |l| {
                let [from, to, x] = l.operands();
                l.result(elementary::smooth_step(from, to, x))
            },
            3,
        ),
        _ => return None,
    })
}
