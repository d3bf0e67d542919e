//! Floating-point operations, determined only where Vulkan's precision rules leave no choice.
//!
//! Vulkan may round either way, flush denormals, assume that there are no infinities or NaNs, and
//! rearrange an expression by associativity and distributivity. So each result of `+`, `-` and `*`
//! remembers the finest bit of any of its terms (the grain) and the sum of their magnitudes (the
//! spread). While the spread fits the significand, every arrangement is exact and gives one value.

use half::f16;
use rspirv::spirv::{GlslStd450Op as Glsl, Op};

use super::{Lane, LaneFunction};
use crate::execution::cell::{Cell, mask, sign_extend};

/// What arithmetic at one width is promised to hold.
struct Format {
    precision: i32,
    min_exponent: i32,
    max_exponent: i32,
}

impl Format {
    const RELAXED: Self = Self {
        precision: 10,
        min_exponent: -13,
        max_exponent: 13,
    };

    fn of(width: u8) -> Self {
        match width {
            16 => Self {
                precision: 11,
                min_exponent: -14,
                max_exponent: 15,
            },
            // For doubles Vulkan promises no more than single precision.
            _ => Self {
                precision: 24,
                min_exponent: -126,
                max_exponent: 127,
            },
        }
    }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent.clamp(-1000, 1000) + 1023) as u64) << 52)
}

/// The value of a cell, if it is known to be zero or a normal number.
fn number(cell: &Cell, width: u8) -> Option<f64> {
    let magnitude = mask(width) >> 1;
    if (cell.bits | cell.unknown) & magnitude == 0 && !cell.undefined {
        return Some(0.0);
    }
    let (value, normal) = match width {
        16 => {
            let value = f16::from_bits(cell.bits as u16);
            (value.to_f64(), value.is_normal())
        }
        32 => {
            let value = f32::from_bits(cell.bits as u32);
            (value.into(), value.is_normal())
        }
        _ => (
            f64::from_bits(cell.bits),
            f64::from_bits(cell.bits).is_normal(),
        ),
    };
    (cell.unknown == 0 && normal).then_some(value)
}

/// The bits of a value that the width holds exactly.
pub fn encode(value: f64, width: u8) -> u64 {
    match width {
        16 => f16::from_f64(value).to_bits().into(),
        32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

#[derive(Clone, Copy)]
struct Term {
    value: f64,
    spread: f64,
    grain: i32,
}

impl Term {
    fn leaf(value: f64) -> Self {
        if value == 0.0 {
            return Self {
                value,
                spread: 0.0,
                grain: 0,
            };
        }
        let significand = value.to_bits() & mask(52) | 1 << 52;
        let zeros = significand.trailing_zeros();
        let exponent = (value.to_bits() >> 52 & 0x7ff) as i32 - 1075;
        Self {
            value,
            spread: (significand >> zeros) as f64,
            grain: exponent + zeros as i32,
        }
    }

    fn of(cell: &Cell, width: u8) -> Option<Self> {
        let value = number(cell, width)?;
        if cell.spread == 0.0 {
            return Some(Self::leaf(value));
        }
        Some(Self {
            value,
            spread: cell.spread.into(),
            grain: cell.grain.into(),
        })
    }

    fn negated(self) -> Self {
        Self {
            value: -self.value,
            ..self
        }
    }

    fn plus(self, other: Self) -> Self {
        if self.spread == 0.0 || other.spread == 0.0 {
            return if self.spread == 0.0 { other } else { self };
        }
        let grain = self.grain.min(other.grain);
        let rescaled = |term: Self| term.spread * power_of_two(term.grain - grain);
        Self {
            value: self.value + other.value,
            spread: rescaled(self) + rescaled(other),
            grain,
        }
    }

    fn times(self, other: Self) -> Self {
        let (value, spread) = (self.value * other.value, self.spread * other.spread);
        Self {
            value,
            spread,
            grain: self.grain + other.grain,
        }
    }

    fn fits(self, format: &Format) -> bool {
        self.spread == 0.0
            || self.spread <= power_of_two(format.precision)
                && self.grain >= format.min_exponent
                && self.spread * power_of_two(self.grain) < power_of_two(format.max_exponent + 1)
    }

    fn cell(self, width: u8) -> Cell {
        if !self.fits(&Format::of(width)) {
            return Cell::INEXACT;
        }
        let (spread, grain) = (self.spread as f32, self.grain as i16);
        Cell {
            spread,
            grain,
            ..Cell::known(encode(self.value, width))
        }
    }
}

fn exact(value: f64, width: u8) -> Cell {
    Term::leaf(value).cell(width)
}

pub fn survives_relaxed_precision(cell: &Cell) -> bool {
    Term::of(cell, 32).is_some_and(|term| term.fits(&Format::RELAXED))
}

impl Lane<'_> {
    fn terms(&self, operation: impl FnOnce(Term, Term) -> Term) -> Cell {
        match (Term::of(self.a, self.source), Term::of(self.b, self.source)) {
            (Some(a), Some(b)) => operation(a, b).cell(self.width),
            _ => self.taint(),
        }
    }

    fn numbers(&self, operation: impl FnOnce(f64, f64) -> Cell) -> Cell {
        match (number(self.a, self.source), number(self.b, self.source)) {
            (Some(a), Some(b)) => operation(a, b),
            _ => self.taint(),
        }
    }

    fn exactly(&self, operation: impl FnOnce(f64, f64) -> f64) -> Cell {
        self.numbers(|a, b| exact(operation(a, b), self.width))
    }

    fn compare(&self, operation: impl FnOnce(f64, f64) -> bool) -> Cell {
        self.numbers(|a, b| Cell::known(operation(a, b).into()))
    }

    fn convert_integer(&self, value: i128) -> Cell {
        if !self.is_known() {
            return self.taint();
        }
        if value as f64 as i128 == value {
            exact(value as f64, self.width)
        } else {
            Cell::INEXACT
        }
    }

    fn truncate_into(&self, range: std::ops::Range<f64>) -> Cell {
        self.numbers(|a, _| match a.trunc() {
            whole if !range.contains(&whole) => Cell::UNDEFINED,
            // Between -1 and 0, devices disagree on whether an unsigned type holds the result.
            _ if a < range.start => Cell::INEXACT,
            whole => Cell::known(whole as i128 as u64 & mask(self.width)),
        })
    }

    /// Scales to a normalized integer. Near a half, either rounding is allowed.
    fn normalize(&self, lowest: f64, scale: u64) -> Cell {
        self.numbers(|a, _| match a.clamp(lowest, 1.0) * scale as f64 {
            scaled if (scaled - scaled.round()).abs() > 0.45 => Cell::INEXACT,
            scaled => Cell::known(scaled.round() as i64 as u64 & mask(self.width)),
        })
    }
}

pub fn add(lane: &Lane<'_>) -> Cell {
    lane.terms(Term::plus)
}

pub fn subtract(lane: &Lane<'_>) -> Cell {
    lane.terms(|a, b| a.plus(b.negated()))
}

pub fn multiply(lane: &Lane<'_>) -> Cell {
    lane.terms(Term::times)
}

pub fn negate(lane: &Lane<'_>) -> Cell {
    lane.terms(|a, _| a.negated())
}

pub fn less(lane: &Lane<'_>) -> Cell {
    lane.compare(|a, b| a < b)
}

pub fn convert(lane: &Lane<'_>) -> Cell {
    lane.exactly(|a, _| a)
}

pub fn whole_part(lane: &Lane<'_>) -> Cell {
    lane.exactly(|a, _| a.trunc())
}

pub fn fractional_part(lane: &Lane<'_>) -> Cell {
    lane.exactly(|a, _| a.fract())
}

/// The exponent that leaves a significand from a half up to one.
fn exponent_of(value: f64) -> i32 {
    if value == 0.0 {
        0
    } else {
        (value.to_bits() >> 52 & 0x7ff) as i32 - 1022
    }
}

pub fn significand(lane: &Lane<'_>) -> Cell {
    let half = 0.5f64.to_bits();
    let scaled = |a: f64| f64::from_bits(a.to_bits() & mask(52) | half).copysign(a);
    lane.exactly(|a, _| if a == 0.0 { a } else { scaled(a) })
}

pub fn exponent(lane: &Lane<'_>) -> Cell {
    lane.numbers(|a, _| Cell::known(i64::from(exponent_of(a)) as u64 & mask(lane.width)))
}

pub fn to_unsigned_normalized(lane: &Lane<'_>) -> Cell {
    lane.normalize(0.0, mask(lane.width))
}

pub fn to_signed_normalized(lane: &Lane<'_>) -> Cell {
    lane.normalize(-1.0, mask(lane.width) >> 1)
}

pub fn inexact(_: &Lane<'_>) -> Cell {
    Cell::INEXACT
}

fn load_exponent(lane: &Lane<'_>) -> Cell {
    let format = Format::of(lane.width);
    let power = sign_extend(lane.b.bits, lane.second_source);
    let in_range = (format.min_exponent.into()..=format.max_exponent.into()).contains(&power);
    match number(lane.a, lane.source).map(Term::leaf) {
        Some(term) if lane.b.unknown == 0 && in_range => term
            .times(Term::leaf(power_of_two(power as i32)))
            .cell(lane.width),
        _ => lane.taint(),
    }
}

fn clamp(lane: &Lane<'_>) -> Cell {
    lane.numbers(|value, low| match number(lane.c, lane.source) {
        Some(high) if low <= high => exact(value.clamp(low, high), lane.width),
        Some(_) => Cell::UNDEFINED,
        None => lane.taint(),
    })
}

fn quantize(lane: &Lane<'_>) -> Cell {
    let fits = |a| Term::leaf(a).fits(&Format::of(16));
    lane.numbers(|a, _| {
        if fits(a) {
            exact(a, lane.width)
        } else {
            Cell::INEXACT
        }
    })
}

fn round(lane: &Lane<'_>) -> Cell {
    let is_tie = |a: f64| a.fract().abs() == 0.5;
    lane.numbers(|a, _| {
        if is_tie(a) {
            Cell::INEXACT
        } else {
            exact(a.round(), lane.width)
        }
    })
}

/// A core operation that works on each component, and how many operands it takes.
pub fn core(op: Op) -> Option<(LaneFunction, usize)> {
    Some(match op {
        Op::FAdd => (add, 2),
        Op::FSub => (subtract, 2),
        Op::FMul | Op::VectorTimesScalar | Op::MatrixTimesScalar => (multiply, 2),
        Op::FDiv | Op::FRem | Op::FMod => (inexact, 2),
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
        Op::FOrdEqual | Op::FUnordEqual => (|l| l.compare(|a, b| a == b), 2),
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
    Some(match op {
        Glsl::Round => (round, 1),
        Glsl::RoundEven => (|l| l.exactly(|a, _| a.round_ties_even()), 1),
        Glsl::Trunc => (whole_part, 1),
        Glsl::Floor => (|l| l.exactly(|a, _| a.floor()), 1),
        Glsl::Ceil => (|l| l.exactly(|a, _| a.ceil()), 1),
        Glsl::Fract => (|l| l.terms(|a, _| a.plus(Term::leaf(-a.value.floor()))), 1),
        Glsl::FAbs => (|l| l.exactly(|a, _| a.abs()), 1),
        Glsl::FSign => (
            |l| l.exactly(|a, _| if a == 0.0 { a } else { a.signum() }),
            1,
        ),
        Glsl::FMin | Glsl::NMin => (|l| l.exactly(f64::min), 2),
        Glsl::FMax | Glsl::NMax => (|l| l.exactly(f64::max), 2),
        Glsl::Step => (|l| l.exactly(|edge, x| if x < edge { 0.0 } else { 1.0 }), 2),
        Glsl::Ldexp => (load_exponent, 2),
        Glsl::FClamp | Glsl::NClamp => (clamp, 3),
        _ => return None,
    })
}
