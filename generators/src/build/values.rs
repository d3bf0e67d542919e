//! Finds or makes a value of a given type, and tracks which values are exact.

use rspirv::spirv::{Decoration, Op};

use super::{Body, Builder};
use crate::ir::{Def, Id, Ids, Scalar, Sign, Type};
use crate::weights;

/// Every float in a value is a multiple of 2^-`fraction` and at most 2^`whole` in magnitude.
///
/// While the two add up to no more than a type's precision, arithmetic is exact on every device, whatever it rounds
/// or contracts. Anything else is [`Precision::LOOSE`], and so is any integer or boolean that comes of it. A loose
/// value never decides a branch or an address, and is stored apart from the path hash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Precision {
    pub whole: u8,
    pub fraction: u8,
}

impl Precision {
    pub const NO_FLOAT: Self = Self {
        whole: 0,
        fraction: 0,
    };
    /// What a variable, parameter or block argument holds, unless it is loose.
    pub const CARRIED: Self = Self {
        whole: 4,
        fraction: 1,
    };
    pub const LOOSE: Self = Self {
        whole: u8::MAX,
        fraction: u8::MAX,
    };
    /// Any precision but loose.
    pub const EXACT: Self = Self {
        whole: 64,
        fraction: 64,
    };

    pub fn of_number(number: f64) -> Self {
        let whole = (0..8).find(|&bits| number.abs() <= f64::from(1 << bits));
        let fraction = (0..8).find(|&bits| (number * f64::from(1 << bits)).fract() == 0.0);
        whole
            .zip(fraction)
            .map_or(Self::LOOSE, |(whole, fraction)| Self { whole, fraction })
    }

    pub fn is_within(self, limit: Self) -> bool {
        self.whole <= limit.whole && self.fraction <= limit.fraction
    }

    pub fn bits(self) -> u32 {
        u32::from(self.whole) + u32::from(self.fraction)
    }

    pub fn either(self, other: Self) -> Self {
        Self {
            whole: self.whole.max(other.whole),
            fraction: self.fraction.max(other.fraction),
        }
    }

    pub fn times(self, other: Self) -> Self {
        Self {
            whole: self.whole.saturating_add(other.whole),
            fraction: self.fraction.saturating_add(other.fraction),
        }
    }

    /// The precision of a sum of `count` such terms.
    pub fn summed(self, count: u32) -> Self {
        Self {
            whole: self
                .whole
                .saturating_add(count.next_power_of_two().ilog2() as u8),
            ..self
        }
    }

    /// The precision of an integer or boolean that is computed from such floats.
    pub fn without_floats(self) -> Self {
        if self == Self::LOOSE {
            self
        } else {
            Self::NO_FLOAT
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Facts {
    pub precision: Precision,
    pub is_used: bool,
    /// Whether it is a merge argument, or came out of a construct.
    pub is_construct_result: bool,
}

/// A place that takes values of one type.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub ty: Id,
    pub limit: Precision,
}

/// How far back operands are sought. A bound keeps generation linear.
const SCOPE_WINDOW: usize = 24;

impl Body {
    pub(super) fn recent(&self) -> &[Id] {
        &self.scope[self.scope.len().saturating_sub(SCOPE_WINDOW)..]
    }
}

impl Builder<'_, '_> {
    pub(super) fn precision_of(&self, values: &[Id]) -> Precision {
        values
            .iter()
            .map(|value| self.facts[value.index()].precision)
            .fold(Precision::NO_FLOAT, Precision::either)
    }

    /// Puts a value in scope.
    pub(super) fn keep(&mut self, value: Id, precision: Precision) -> Id {
        self.facts[value.index()].precision = precision;
        self.body.scope.push(value);
        value
    }

    /// Puts a value in scope, and sees to it that it affects the output.
    pub(super) fn publish(&mut self, value: Id, precision: Precision) -> Id {
        self.body.pending.push(value);
        self.keep(value, precision)
    }

    pub(super) fn any_slot(&mut self) -> Slot {
        let ty = self.any_type();
        self.slot_of(ty)
    }

    pub(super) fn slot_of(&mut self, ty: Id) -> Slot {
        let is_loose = self.holds_floats(ty) && self.choices.percent(weights::INEXACT_SLOT);
        Slot {
            ty,
            limit: if is_loose {
                Precision::LOOSE
            } else {
                Precision::CARRIED
            },
        }
    }

    pub(super) fn holds_floats(&self, ty: Id) -> bool {
        matches!(self.tree.ty(ty), Type::Scalar(Scalar::Float(_)))
            || (0..self.tree.part_count(ty))
                .any(|index| self.holds_floats(self.tree.part(ty, index)))
    }

    /// A value in scope, by preference one that nothing uses yet.
    pub(super) fn existing(&mut self, accept: impl Fn(&Self, Id) -> bool) -> Option<Id> {
        if let Some(value) = self.leant_on(&accept) {
            return Some(value);
        }
        let candidates: smallvec::SmallVec<[Id; SCOPE_WINDOW]> = self
            .body
            .recent()
            .iter()
            .copied()
            .filter(|&value| accept(self, value))
            .collect();
        let unused = candidates
            .iter()
            .rev()
            .copied()
            .find(|value| !self.facts[value.index()].is_used);
        let value = unused
            .filter(|_| self.choices.percent(weights::UNUSED_VALUE_FIRST))
            .or_else(|| self.choices.any(candidates.iter().copied()))?;
        self.facts[value.index()].is_used = true;
        Some(value)
    }

    pub(super) fn fits(&self, value: Id, slot: Slot) -> bool {
        self.tree.type_of(value) == slot.ty
            && self.facts[value.index()].precision.is_within(slot.limit)
    }

    /// A value for `slot` that `accept` likes, or else a new one.
    pub(super) fn value_where(&mut self, slot: Slot, accept: impl Fn(&Self, Id) -> bool) -> Id {
        if let Some(value) = self.leant_operand(slot, &accept) {
            return value;
        }
        let reuses = self.choices.percent(weights::REUSED_VALUE);
        let existing = if reuses {
            self.existing(|builder, value| builder.fits(value, slot) && accept(builder, value))
        } else {
            None
        };
        existing
            .or_else(|| self.spec_for(slot).filter(|&spec| accept(self, spec)))
            .unwrap_or_else(|| self.fresh(slot))
    }

    pub(super) fn value(&mut self, ty: Id, limit: Precision) -> Id {
        self.value_where(Slot { ty, limit }, |_, _| true)
    }

    pub(super) fn exact(&mut self, ty: Id) -> Id {
        self.value(ty, Precision::EXACT)
    }

    /// An exact integer that is not a constant, if there is a way to make one and no leaning against it.
    pub(super) fn varying(&mut self, ty: Id) -> Id {
        let slot = Slot {
            ty,
            limit: Precision::EXACT,
        };
        let existing = self
            .leant_operand(slot, |_, _| true)
            .or_else(|| self.existing(|builder, value| builder.fits(value, slot)));
        existing
            .or_else(|| self.computed(slot))
            .unwrap_or_else(|| self.fresh(slot))
    }

    pub(super) fn varying_word(&mut self) -> Id {
        let ty = self.word_type();
        self.varying(ty)
    }

    fn fresh(&mut self, slot: Slot) -> Id {
        let constant = if self.choices.percent(weights::COMPUTED_VALUE) {
            None
        } else {
            self.any_constant(slot.ty, slot.limit)
        };
        constant
            .or_else(|| self.computed(slot))
            .unwrap_or_else(|| self.spelled_constant(slot.ty, slot.limit))
    }

    /// A new value that depends on the inputs. There always is one of a composite type.
    fn computed(&mut self, slot: Slot) -> Option<Id> {
        let (value, precision) = match *self.tree.ty(slot.ty) {
            Type::Scalar(Scalar::WORD) => {
                let input = self.input();
                self.facts[input.index()].is_used = true;
                return Some(input);
            }
            Type::Scalar(Scalar::Bool) => (self.comparison()?, Precision::NO_FLOAT),
            Type::Scalar(Scalar::Int(width, sign)) => (
                self.int_from_word(slot.ty, width, sign)?,
                Precision::NO_FLOAT,
            ),
            Type::Scalar(Scalar::Float(_)) => (
                self.small_float(slot.ty, 0)?,
                Precision {
                    whole: 3,
                    fraction: 0,
                },
            ),
            _ => {
                let count = self.tree.part_count(slot.ty);
                let parts: Ids = (0..count)
                    .map(|index| self.value(self.tree.part(slot.ty, index), slot.limit))
                    .collect();
                (
                    self.emit(Op::CompositeConstruct, slot.ty, &parts),
                    self.precision_of(&parts),
                )
            }
        };
        self.facts[value.index()].is_used = true;
        Some(self.keep(value, precision))
    }

    fn int_from_word(&mut self, ty: Id, width: u32, sign: Sign) -> Option<Id> {
        let op = match (width, sign) {
            (32, Sign::Signed) => Op::Bitcast,
            // In a binary this is the word type again, and no instruction converts a type to itself.
            (32, _) => return None,
            (_, Sign::Signed) => Op::SConvert,
            _ => self.choices.pick(&[Op::UConvert, Op::SConvert]),
        };
        self.need(op)?;
        let word = self.varying_word();
        Some(self.emit(op, ty, &[word]))
    }

    /// A float scalar or vector of whole numbers up to 7, in which the bits of `set` are set.
    pub(super) fn small_float(&mut self, ty: Id, set: u64) -> Option<Id> {
        let op = self.choices.pick(&[Op::ConvertUToF, Op::ConvertSToF]);
        self.need(op)?;
        let words = self.with_scalar(ty, Scalar::WORD);
        let small = self.masked(words, 7, set);
        let value = self.emit(op, ty, &[small]);
        self.facts[value.index()].precision = Precision {
            whole: 3,
            fraction: 0,
        };
        Some(value)
    }

    /// An integer scalar or vector that has all the bits of `set`, and no others outside `mask`.
    pub(super) fn masked(&mut self, ty: Id, mask: u64, set: u64) -> Id {
        if self.leans_to_constant() {
            let bits = self.notable_bits(self.tree.scalar(ty));
            return self.splat(ty, bits & mask | set);
        }
        let is_masked = !mask & self.tree.scalar(ty).mask() != 0;
        if is_masked && !self.has(Op::BitwiseAnd)
            || set != 0 && !self.has(Op::BitwiseOr)
            || self.choices.percent(weights::CONSTANT_FOR_GUARD)
        {
            let bits = self.int_literal(self.tree.scalar(ty));
            return self.splat(ty, bits & mask | set);
        }
        let mut value = self.varying(ty);
        if is_masked {
            let operand = self.splat(ty, mask);
            value = self.emit(Op::BitwiseAnd, ty, &[value, operand]);
        }
        if set != 0 {
            let operand = self.splat(ty, set);
            value = self.emit(Op::BitwiseOr, ty, &[value, operand]);
        }
        value
    }

    /// May mark as `RelaxedPrecision` a 32-bit result that is the same in 16 bits.
    pub(super) fn relax(&mut self, value: Id) {
        if self.debug.relaxes && self.choices.percent(weights::RELAXED_RESULT) {
            self.force_relax(value);
        }
    }

    pub(super) fn force_relax(&mut self, value: Id) {
        if self.has(Decoration::RelaxedPrecision) {
            self.decorate(value, Decoration::RelaxedPrecision, None);
        }
    }

    /// A boolean that is true for about half of all inputs.
    fn comparison(&mut self) -> Option<Id> {
        use Op::*;
        let ops = [
            ULessThan,
            INotEqual,
            SLessThan,
            IEqual,
            UGreaterThan,
            SGreaterThanEqual,
            ULessThanEqual,
            UGreaterThanEqual,
        ];
        let features = &self.swarm.features;
        let op = self
            .choices
            .any(ops.into_iter().filter(|&op| features.allows(op)))?;
        let (word, bool) = (self.word_type(), self.bool_type());
        let operands = if matches!(op, IEqual | INotEqual) {
            let bit = self.choices.pick(&[1, 2, 4]);
            [self.masked(word, bit, 0), self.word(0)]
        } else {
            let left = self.varying_word();
            [
                left,
                self.value_where(
                    Slot {
                        ty: word,
                        limit: Precision::EXACT,
                    },
                    |_, value| value != left,
                ),
            ]
        };
        Some(self.emit(op, bool, &operands))
    }

    pub(super) fn condition(&mut self) -> Id {
        let bool = self.bool_type();
        let slot = Slot {
            ty: bool,
            limit: Precision::EXACT,
        };
        match self.choices.below(10) {
            0..=4 => self.computed(slot),
            5..=8 => self
                .existing(|builder, value| builder.fits(value, slot))
                .or_else(|| self.computed(slot)),
            _ => None,
        }
        .unwrap_or_else(|| self.fresh(slot))
    }

    pub(super) fn argument(&mut self, slot: Slot) -> Id {
        let id = self.define(Def::Local { ty: slot.ty });
        self.facts[id.index()].precision = self.held_precision(slot.ty, slot.limit);
        id
    }

    /// The precision of a value of type `ty` that is, or is part of, something within `limit`.
    pub(super) fn held_precision(&self, ty: Id, limit: Precision) -> Precision {
        if self.holds_floats(ty) {
            limit
        } else {
            limit.without_floats()
        }
    }

    /// Whether a slot holds 32-bit floats that lose nothing in 16 bits.
    pub(super) fn is_relaxable(&self, slot: Slot) -> bool {
        matches!(self.tree.ty(slot.ty), Type::Scalar(_) | Type::Vector { .. })
            && self.tree.scalar(slot.ty) == Scalar::Float(32)
            && slot.limit.bits() <= 10
    }
}
