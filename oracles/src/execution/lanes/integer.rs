//! Integer and boolean operations. Where a closure gives `None`, the result is poison.

use rspirv::spirv::{GlslStd450Op as Glsl, Op};

use super::{Lane, LaneFunction};
use crate::execution::cell::{Cell, mask, sign_extend};

impl Lane<'_> {
    fn partial(&self, operation: impl FnOnce(u64, u64) -> Option<u64>) -> Cell {
        if !self.is_known() {
            return self.taint();
        }
        let result = operation(self.a.bits, self.b.bits);
        result.map_or(Cell::UNDEFINED, |bits| Cell::known(bits & mask(self.width)))
    }

    fn unsigned<R: Into<u64>>(&self, operation: impl FnOnce(u64, u64) -> R) -> Cell {
        self.partial(|a, b| Some(operation(a, b).into()))
    }

    /// In 128 bits nothing overflows.
    fn signed_partial(&self, operation: impl FnOnce(i128, i128) -> Option<i128>) -> Cell {
        self.partial(|a, b| operation(self.extend(a), self.extend(b)).map(|result| result as u64))
    }

    fn signed<R: Into<i128>>(&self, operation: impl FnOnce(i128, i128) -> R) -> Cell {
        self.signed_partial(|a, b| Some(operation(a, b).into()))
    }

    fn extend(&self, bits: u64) -> i128 {
        sign_extend(bits, self.source).into()
    }

    fn largest_signed(&self) -> i128 {
        (mask(self.source) >> 1).into()
    }

    fn without_signed_wrap(&self, operation: impl FnOnce(i128, i128) -> Option<i128>) -> Cell {
        let range = !self.largest_signed()..=self.largest_signed();
        self.signed_partial(|a, b| operation(a, b).filter(|result| range.contains(result)))
    }

    fn without_unsigned_wrap(&self, operation: impl FnOnce(u64, u64) -> Option<u64>) -> Cell {
        self.partial(|a, b| operation(a, b).filter(|&result| result <= mask(self.source)))
    }

    /// For operations that can tell which bits of the result are known.
    fn bitwise(&self, bits: u64, unknown: u64) -> Cell {
        let all = mask(self.width);
        match (self.is_undefined(), unknown & all) {
            (false, unknown) => Cell::partly_known(bits & all, unknown, false),
            // Whether masking stops poison is not promised either way.
            (true, unknown) if unknown != all => Cell::INEXACT,
            (true, _) => Cell::UNDEFINED,
        }
    }

    /// For operations that only move the bits of `a`.
    fn rearrange(&self, operation: impl Fn(u64) -> u64) -> Cell {
        if self.a.undefined && self.a.unknown & mask(self.source) == mask(self.source) {
            return Cell::UNDEFINED;
        }
        self.bitwise(
            operation(self.a.bits),
            operation(self.a.unknown & mask(self.source)),
        )
    }

    fn shift(&self, operation: impl Fn(u64, u32) -> u64) -> Cell {
        match (self.b.unknown, self.b.bits) {
            (0, count) if count < self.width.into() => {
                self.rearrange(|a| operation(a, count as u32))
            }
            (0, _) => Cell::UNDEFINED,
            _ => self.taint(),
        }
    }

    /// The offset and count of a bit field, if it lies within the result.
    fn field(&self, offset: &Cell, count: &Cell) -> Option<(u32, u8)> {
        let fits = offset.bits.checked_add(count.bits)? <= self.width.into();
        fits.then_some((offset.bits as u32, count.bits as u8))
    }

    fn extract_field(&self, extend: impl FnOnce(u64, u8) -> u64) -> Cell {
        self.partial(|base, _| match self.field(self.b, self.c)? {
            (_, 0) => Some(0),
            (offset, count) => Some(extend(base >> offset & mask(count), count)),
        })
    }
}

fn insert_field(lane: &Lane<'_>) -> Cell {
    lane.partial(|base, insert| match lane.field(lane.c, lane.d)? {
        (_, 0) => Some(base),
        (offset, count) => Some(base & !(mask(count) << offset) | (insert & mask(count)) << offset),
    })
}

pub fn inexact(_: &Lane<'_>) -> Cell {
    Cell::INEXACT
}

pub fn add(lane: &Lane<'_>) -> Cell {
    lane.unsigned(u64::wrapping_add)
}

pub fn subtract(lane: &Lane<'_>) -> Cell {
    lane.unsigned(u64::wrapping_sub)
}

pub fn multiply(lane: &Lane<'_>) -> Cell {
    lane.unsigned(u64::wrapping_mul)
}

pub fn equal(lane: &Lane<'_>) -> Cell {
    lane.unsigned(|a, b| a == b)
}

pub fn unsigned_less(lane: &Lane<'_>) -> Cell {
    lane.unsigned(|a, b| a < b)
}

pub fn and(lane: &Lane<'_>) -> Cell {
    let Lane { a, b, .. } = lane;
    let maybe_set = (a.bits | a.unknown) & (b.bits | b.unknown);
    lane.bitwise(a.bits & b.bits, (a.unknown | b.unknown) & maybe_set)
}

pub fn or(lane: &Lane<'_>) -> Cell {
    let set = lane.a.bits | lane.b.bits;
    lane.bitwise(set, (lane.a.unknown | lane.b.unknown) & !set)
}

pub fn xor(lane: &Lane<'_>) -> Cell {
    lane.bitwise(lane.a.bits ^ lane.b.bits, lane.a.unknown | lane.b.unknown)
}

pub fn zero_extend(lane: &Lane<'_>) -> Cell {
    lane.rearrange(|a| a)
}

pub fn extend_sign(lane: &Lane<'_>) -> Cell {
    lane.rearrange(|a| sign_extend(a, lane.source) as u64)
}

pub fn signed_min(lane: &Lane<'_>) -> Cell {
    lane.signed(i128::min)
}

pub fn signed_max(lane: &Lane<'_>) -> Cell {
    lane.signed(i128::max)
}

pub fn unsigned_min(lane: &Lane<'_>) -> Cell {
    lane.unsigned(u64::min)
}

pub fn unsigned_max(lane: &Lane<'_>) -> Cell {
    lane.unsigned(u64::max)
}

pub fn carry(lane: &Lane<'_>) -> Cell {
    lane.unsigned(|a, b| u128::from(a) + u128::from(b) > mask(lane.source).into())
}

pub fn unsigned_high_product(lane: &Lane<'_>) -> Cell {
    lane.unsigned(|a, b| ((u128::from(a) * u128::from(b)) >> lane.source) as u64)
}

pub fn signed_high_product(lane: &Lane<'_>) -> Cell {
    lane.signed(|a, b| (a * b) >> lane.source)
}

pub fn signed_saturating_add(lane: &Lane<'_>) -> Cell {
    lane.signed(|a, b| (a + b).clamp(!lane.largest_signed(), lane.largest_signed()))
}

pub fn unsigned_saturating_add(lane: &Lane<'_>) -> Cell {
    lane.unsigned(|a, b| a.saturating_add(b).min(mask(lane.source)))
}

pub fn compare_exchange(lane: &Lane<'_>) -> Cell {
    lane.unsigned(|old, new| if old == lane.c.bits { new } else { old })
}

/// Whether `a` may be divided by `b` without a sign.
pub fn unsigned_division_is_defined(lane: &Lane<'_>) -> Cell {
    match lane.b {
        divisor if divisor.bits != 0 => Cell::known(1),
        divisor if divisor.unknown == 0 => Cell::known(0),
        divisor => divisor.taint(),
    }
}

/// Whether `a` may be divided by `b` with a sign.
pub fn signed_division_is_defined(lane: &Lane<'_>) -> Cell {
    if lane.b.bits | lane.b.unknown & mask(lane.source) != mask(lane.source) {
        return unsigned_division_is_defined(lane);
    }
    lane.signed(|a, b| b != 0 && (a, b) != (!lane.largest_signed(), -1))
}

/// A core operation that works on each component, and how many operands it takes.
pub fn core(op: Op) -> Option<(LaneFunction, usize)> {
    let other: (LaneFunction, usize) = match op {
        Op::SNegate => (|l| l.signed(|a, _| -a), 1),
        Op::Not | Op::LogicalNot => (|l| l.bitwise(!l.a.bits, l.a.unknown), 1),
        Op::UConvert => (zero_extend, 1),
        Op::SConvert => (extend_sign, 1),
        Op::BitReverse => (|l| l.rearrange(|a| a.reverse_bits() >> (64 - l.source)), 1),
        Op::BitCount => (|l| l.unsigned(|a, _| a.count_ones()), 1),
        Op::BitFieldUExtract => (|l| l.extract_field(|field, _| field), 3),
        Op::BitFieldSExtract => (
            |l| l.extract_field(|f, count| sign_extend(f, count) as u64),
            3,
        ),
        Op::BitFieldInsert => (insert_field, 4),
        _ => return binary(op).map(|function| (function, 2)),
    };
    Some(other)
}

fn binary(op: Op) -> Option<LaneFunction> {
    Some(match op {
        Op::IAdd => add,
        Op::ISub => subtract,
        Op::IMul => multiply,
        Op::UDiv => |l| l.partial(u64::checked_div),
        Op::UMod => |l| l.partial(u64::checked_rem),
        Op::SDiv => |l| l.without_signed_wrap(i128::checked_div),
        // Without its `maintenance8` feature, Vulkan leaves negative operands undefined.
        Op::SRem | Op::SMod => |l| l.signed_partial(|a, b| (a >= 0 && b > 0).then(|| a % b)),
        Op::ShiftLeftLogical => |l| l.shift(|a, count| a << count),
        Op::ShiftRightLogical => |l| l.shift(|a, count| a >> count),
        Op::ShiftRightArithmetic => |l| l.shift(|a, n| (sign_extend(a, l.source) >> n) as u64),
        Op::BitwiseAnd | Op::LogicalAnd => and,
        Op::BitwiseOr | Op::LogicalOr => or,
        Op::BitwiseXor | Op::LogicalNotEqual => xor,
        Op::IEqual | Op::LogicalEqual | Op::PtrEqual => equal,
        Op::INotEqual | Op::PtrNotEqual => |l| l.unsigned(|a, b| a != b),
        Op::ULessThan => unsigned_less,
        Op::ULessThanEqual => |l| l.unsigned(|a, b| a <= b),
        Op::UGreaterThan => |l| l.unsigned(|a, b| a > b),
        Op::UGreaterThanEqual => |l| l.unsigned(|a, b| a >= b),
        Op::SLessThan => |l| l.signed(|a, b| a < b),
        Op::SLessThanEqual => |l| l.signed(|a, b| a <= b),
        Op::SGreaterThan => |l| l.signed(|a, b| a > b),
        Op::SGreaterThanEqual => |l| l.signed(|a, b| a >= b),
        _ => return None,
    })
}

/// The operation under `NoSignedWrap`.
pub fn no_signed_wrap(op: Op) -> Option<LaneFunction> {
    Some(match op {
        Op::IAdd => |l| l.without_signed_wrap(i128::checked_add),
        Op::ISub => |l| l.without_signed_wrap(i128::checked_sub),
        Op::IMul => |l| l.without_signed_wrap(i128::checked_mul),
        Op::SNegate => |l| l.without_signed_wrap(|a, _| Some(-a)),
        Op::ShiftLeftLogical => {
            |l| l.without_signed_wrap(|a, _| (l.b.bits < l.width.into()).then(|| a << l.b.bits))
        }
        _ => return None,
    })
}

/// `SAbs` under `NoSignedWrap`.
pub fn absolute_without_wrap(lane: &Lane<'_>) -> Cell {
    lane.without_signed_wrap(|a, _| Some(a.abs()))
}

/// The operation under `NoUnsignedWrap`.
pub fn no_unsigned_wrap(op: Op) -> Option<LaneFunction> {
    Some(match op {
        Op::IAdd => |l| l.without_unsigned_wrap(u64::checked_add),
        Op::ISub => |l| l.without_unsigned_wrap(u64::checked_sub),
        Op::IMul => |l| l.without_unsigned_wrap(u64::checked_mul),
        Op::ShiftLeftLogical => {
            |l| l.without_unsigned_wrap(|a, n| a.checked_mul((n < l.width.into()).then(|| 1 << n)?))
        }
        _ => return None,
    })
}

/// `a`, unless `b` is not known. It joins two computations of one value.
pub fn agree(lane: &Lane<'_>) -> Cell {
    lane.unsigned(|a, _| a)
}

/// A GLSL.std.450 operation that works on each component, and how many operands it takes.
pub fn glsl(op: Glsl) -> Option<(LaneFunction, usize)> {
    fn highest_bit(bits: u64) -> u64 {
        bits.checked_ilog2().map_or(u64::MAX, u64::from)
    }
    fn clamp<T: Ord>(value: T, low: T, high: T) -> Option<T> {
        (low <= high).then(|| value.clamp(low, high))
    }
    Some(match op {
        Glsl::SAbs => (|l| l.signed(|a, _| a.abs()), 1),
        Glsl::SSign => (|l| l.signed(|a, _| a.signum()), 1),
        Glsl::FindILsb => (|l| l.unsigned(|a, _| highest_bit(a & a.wrapping_neg())), 1),
        Glsl::FindUMsb => (|l| l.unsigned(|a, _| highest_bit(a)), 1),
        Glsl::FindSMsb => (|l| l.signed(|a, _| highest_bit(a.max(!a) as u64)), 1),
        Glsl::SMin => (signed_min, 2),
        Glsl::SMax => (signed_max, 2),
        Glsl::UMin => (unsigned_min, 2),
        Glsl::UMax => (unsigned_max, 2),
        Glsl::UClamp => (|l| l.partial(|a, low| clamp(a, low, l.c.bits)), 3),
        Glsl::SClamp => (
            |l| l.signed_partial(|a, low| clamp(a, low, l.extend(l.c.bits))),
            3,
        ),
        _ => return None,
    })
}
