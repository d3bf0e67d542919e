//! Constants, with literals drawn by class.

use rspirv::spirv::Op;

use super::{Builder, Precision};
use crate::feature::Shape;
use crate::ir::{Constant, Def, FloatFormat, Id, Ids, Scalar, Type};
use crate::weights;

impl Builder<'_, '_> {
    pub(super) fn constant(&mut self, ty: Id, value: Constant) -> Id {
        let key = (ty, value);
        if let Some(&id) = self.constants.get(&key) {
            return id;
        }
        let id = self.define(Def::Constant {
            ty,
            value: key.1.clone(),
        });
        self.constants.insert(key, id);
        id
    }

    pub(super) fn word(&mut self, value: u32) -> Id {
        let ty = self.word_type();
        self.constant(ty, Constant::Scalar(value.into()))
    }

    /// A scalar or vector with these bits in every lane.
    pub(super) fn splat(&mut self, ty: Id, bits: u64) -> Id {
        let scalar = self.tree.scalar(ty);
        let element = self.scalar_type(scalar);
        let lane = self.constant(element, Constant::Scalar(bits & scalar.mask()));
        self.repeat(ty, lane)
    }

    /// A scalar or vector with a constant in every lane.
    fn repeat(&mut self, ty: Id, lane: Id) -> Id {
        let lanes = Ids::from_elem(lane, self.lanes(ty) as usize);
        match lanes.len() {
            1 => lane,
            _ if self.has(Op::ConstantComposite) => self.constant(ty, Constant::Composite(lanes)),
            _ => self.emit(Op::CompositeConstruct, ty, &lanes),
        }
    }

    /// A float scalar or vector with this number in every lane.
    pub(super) fn float_splat(&mut self, ty: Id, number: f64) -> Id {
        let value = self.splat(ty, float_bits(self.tree.scalar(ty).width(), number));
        self.facts[value.index()].precision = Precision::of_number(number);
        value
    }

    pub(super) fn can_be_constant(&self, ty: Id) -> bool {
        let own = match *self.tree.ty(ty) {
            Type::Scalar(_) => return true,
            Type::Vector { .. } => true,
            Type::Matrix { .. } => self.has(Shape::MatrixConstant),
            Type::Struct { .. } => self.has(Shape::StructConstant),
            Type::Array { element, .. } => {
                self.has(Shape::ArrayConstant)
                    && (self.tree.part_count(element) == 0 || self.has(Shape::NestedArrayConstant))
            }
            _ => false,
        };
        own && self.has(Op::ConstantComposite)
            && (0..self.tree.part_count(ty))
                .all(|index| self.can_be_constant(self.tree.part(ty, index)))
    }

    pub(super) fn null(&mut self, ty: Id) -> Option<Id> {
        self.need(Op::ConstantNull)?;
        let is_aggregate = !matches!(self.tree.ty(ty), Type::Scalar(_) | Type::Vector { .. });
        (!is_aggregate || self.has(Shape::NullAggregate)).then(|| self.constant(ty, Constant::Null))
    }

    /// A random constant within `limit`, if the features allow one of this type.
    pub(super) fn any_constant(&mut self, ty: Id, limit: Precision) -> Option<Id> {
        let is_composite = self.tree.part_count(ty) > 0;
        if self.choices.percent(if is_composite {
            weights::NULL_COMPOSITE
        } else {
            weights::NULL_SCALAR
        }) && let Some(null) = self.null(ty)
        {
            return Some(null);
        }
        self.can_be_constant(ty)
            .then(|| self.spelled_constant(ty, limit))
    }

    pub(super) fn spelled_constant(&mut self, ty: Id, limit: Precision) -> Id {
        let (value, precision) = match *self.tree.ty(ty) {
            Type::Scalar(scalar) => {
                let (bits, precision) = self.literal(scalar, limit);
                (Constant::Scalar(bits), precision)
            }
            _ => {
                let parts: Ids = (0..self.tree.part_count(ty))
                    .map(|index| self.spelled_constant(self.tree.part(ty, index), limit))
                    .collect();
                let precision = self.precision_of(&parts);
                (Constant::Composite(parts), precision)
            }
        };
        let id = self.constant(ty, value);
        self.facts[id.index()].precision = precision;
        id
    }

    pub(super) fn literal(&mut self, scalar: Scalar, limit: Precision) -> (u64, Precision) {
        match scalar {
            Scalar::Bool => (self.choices.below(2) as u64, Precision::NO_FLOAT),
            Scalar::Int(..) => (self.int_literal(scalar), Precision::NO_FLOAT),
            Scalar::Float(width) => self.float_literal(width, limit),
        }
    }

    pub(super) fn int_literal(&mut self, scalar: Scalar) -> u64 {
        let top = 1 << (scalar.width() - 1);
        let bits = match self.choices.below(8) {
            0..=3 => self.choices.below(9) as u64,
            4 => (self.choices.between(1, 4) as u64).wrapping_neg(),
            5 => self
                .choices
                .pick(&[top - 1, top, top + 1, 1 << (scalar.width() / 2)]),
            6 => {
                let edge = u64::from(self.choices.wide(0, u32::MAX));
                self.choices
                    .pick(&[edge, edge, edge.wrapping_neg(), edge << 32])
            }
            _ => self.choices.bits(),
        };
        bits & scalar.mask()
    }

    fn float_literal(&mut self, width: u32, limit: Precision) -> (u64, Precision) {
        if limit == Precision::LOOSE && self.choices.percent(weights::SPECIAL_FLOAT) {
            let format = FloatFormat::of_width(width).expect("the palette has only IEEE widths");
            let (bits, fraction) = (self.choices.bits(), format.fraction_mask());
            let magnitude = match self.choices.below(8) {
                0 => 0,
                1 => self.choices.pick(&[1, fraction, bits & fraction]),
                2 => format.exponent_mask(),
                3 | 4 => {
                    format.exponent_mask()
                        | self.choices.pick(&[1, fraction / 2 + 1, bits & fraction])
                }
                5 => self
                    .choices
                    .pick(&[format.exponent_mask() - 1, fraction + 1]),
                _ => bits & (format.sign_mask() - 1),
            };
            let bits = magnitude | bits & format.sign_mask();
            // Zero keeps its exactness below, because constants are shared.
            if bits != 0 && format.special(bits).is_none_or(|shape| self.has(shape)) {
                return (bits, Precision::LOOSE);
            }
        }
        let number = self
            .choices
            .pick(&[1.0, 0.0, 2.0, 0.5, -1.0, 3.0, -1.5, 2.5, -4.0, 7.0]);
        (float_bits(width, number), Precision::of_number(number))
    }
}

fn float_bits(width: u32, number: f64) -> u64 {
    match width {
        16 => half::f16::from_f64(number).to_bits().into(),
        32 => (number as f32).to_bits().into(),
        _ => number.to_bits(),
    }
}
