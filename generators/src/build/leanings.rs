//! Gives any move the operands that folds look for: its own result, one value twice, or notable constants.

use rspirv::spirv::Op;

use super::recipes::{Code, Method};
use super::{Builder, Precision, Slot};
use crate::ir::{Constant, Id, Ids, Scalar, Type};
use crate::weights;

/// What the move being made prefers. The sources of types and values consult it.
#[derive(Clone, Copy, Default)]
pub(super) struct Leaning {
    /// A value to take as an operand, and whose type to follow.
    on: Option<Id>,
    /// Whether to go on taking it once it has been taken.
    repeats: bool,
    constants: bool,
}

const NOTABLE_FLOATS: [f64; 7] = [1.0, 0.0, 1.0, -1.0, 2.0, 0.5, -4.0];

impl Builder<'_, '_> {
    /// Makes a move with a leaning. A second move, on its result, is `sequel` or the same again.
    pub(super) fn lean(
        &mut self,
        (method, code): (Method, Code),
        sequel: (Method, Code),
    ) -> Option<()> {
        let (style, known) = (self.choices.below(4), self.body.scope.len());
        let constants = style == 0 || self.choices.percent(weights::LEANING_ALSO_TO_CONSTANTS);
        self.leaning = Leaning {
            constants,
            ..Leaning::default()
        };
        if style == 1 {
            self.leaning.on = self.choices.any(self.body.recent().iter().copied());
            self.leaning.repeats = true;
        }
        let done = method(self, code);
        if style > 1 && done.is_some() && self.body.scope.len() > known {
            self.leaning.on = self.body.scope.last().copied();
            let (method, code) = if style == 2 { (method, code) } else { sequel };
            method(self, code);
        }
        self.leaning = Leaning::default();
        done
    }

    /// The value that is leant on, if `accept` likes it.
    pub(super) fn leant_on(&mut self, accept: impl Fn(&Self, Id) -> bool) -> Option<Id> {
        let value = self.leaning.on.filter(|&value| accept(self, value))?;
        self.leaning.on = Some(value).filter(|_| self.leaning.repeats);
        self.facts[value.index()].is_used = true;
        Some(value)
    }

    /// The scalar of the value that is leant on. Now and then none, so that a conversion can lead away from it.
    pub(super) fn leant_scalar(&mut self) -> Option<Scalar> {
        let ty = self.tree.type_of(self.leaning.on?);
        let has_one = matches!(
            self.tree.ty(ty),
            Type::Scalar(_) | Type::Vector { .. } | Type::Matrix { .. }
        );
        (has_one && self.choices.percent(weights::FOLLOWED_TYPE)).then(|| self.tree.scalar(ty))
    }

    pub(super) fn leant_lanes(&self) -> Option<u32> {
        let ty = self.tree.type_of(self.leaning.on?);
        matches!(self.tree.ty(ty), Type::Scalar(_) | Type::Vector { .. }).then(|| self.lanes(ty))
    }

    pub(super) fn leans_to_constant(&mut self) -> bool {
        self.leaning.constants && self.choices.percent(weights::LEANT_CONSTANT)
    }

    /// The operand that the leaning asks for, if any.
    pub(super) fn leant_operand(
        &mut self,
        slot: Slot,
        accept: impl Fn(&Self, Id) -> bool,
    ) -> Option<Id> {
        self.leant_on(|b, value| b.fits(value, slot) && accept(b, value))
            .or_else(|| {
                self.leans_to_constant()
                    .then(|| self.notable_constant(slot.ty))?
            })
    }

    /// Zero, one, all ones, an end of the range, a power of two or a mask of low bits.
    pub(super) fn notable_bits(&mut self, scalar: Scalar) -> u64 {
        let (ones, power) = (
            scalar.mask(),
            1 << self.choices.between(0, scalar.width() - 1),
        );
        let small = self.choices.between(2, 12).into();
        self.choices.pick(&[
            0,
            1,
            ones,
            0,
            1,
            ones,
            ones / 2,
            ones / 2 + 1,
            power,
            power - 1,
            small,
            small,
        ]) & ones
    }

    pub(super) fn notable_number(&mut self) -> f64 {
        self.choices.pick(&NOTABLE_FLOATS)
    }

    /// A null, or a constant of notable scalars that is often a splat.
    fn notable_constant(&mut self, ty: Id) -> Option<Id> {
        if self.wants(Op::ConstantNull, weights::NOTABLE_NULL)
            && let Some(null) = self.null(ty)
        {
            return Some(null);
        }
        self.can_be_constant(ty).then(|| self.spelled_notable(ty))
    }

    fn spelled_notable(&mut self, ty: Id) -> Id {
        match *self.tree.ty(ty) {
            Type::Scalar(Scalar::Float(_)) => {
                let number = self.notable_number();
                self.float_splat(ty, number)
            }
            Type::Scalar(scalar) => {
                let bits = self.notable_bits(scalar);
                self.splat(ty, bits)
            }
            _ => {
                let (mut parts, is_splat) =
                    (Ids::new(), self.choices.percent(weights::NOTABLE_SPLAT));
                for index in 0..self.tree.part_count(ty) {
                    let part = self.tree.part(ty, index);
                    let last = parts
                        .last()
                        .copied()
                        .filter(|&last| is_splat && self.tree.type_of(last) == part);
                    let part = last
                        .or_else(|| self.notable_constant(part))
                        .expect("a constant's parts can be constants");
                    parts.push(part);
                }
                let precision: Precision = self.precision_of(&parts);
                let constant = self.constant(ty, Constant::Composite(parts));
                self.facts[constant.index()].precision = precision;
                constant
            }
        }
    }
}
