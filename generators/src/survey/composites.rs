//! Vectors, matrices, arrays and structs as values.

use rspirv::spirv::{Capability, Decoration, Op, PackedVectorFormat};
use smallvec::smallvec;

use super::Builder;
use super::types::{ANY, FLOATS, INTS, NUMBERS, Numeric, UINTS};
use super::writer::{Id, Section, Words};
use crate::detect::LARGE_NUMBER;
use crate::feature::Shape;
use crate::weights;

impl Builder<'_, '_, '_> {
    pub(super) fn composite_type(&mut self, depth: u32) -> Option<Id> {
        let part =
            |this: &mut Self| match depth > 1 && this.choices.percent(weights::NESTED_COMPOSITE) {
                true => this.composite_type(depth - 1),
                false => this.draw_type(NUMBERS),
            };
        match self.choices.below(3) {
            0 => self.draw_type(NUMBERS.vector()),
            1 => {
                let (element, length) = (part(self)?, self.choices.between(1, 3));
                self.array(element, length)
            }
            _ => {
                let members: Words = (0..self.choices.between(1, 3))
                    .map(|_| part(self))
                    .collect::<Option<_>>()?;
                self.structure(&members)
            }
        }
    }

    /// At least one index into a composite, and the type that they lead to.
    pub(super) fn path(&mut self, mut ty: Id) -> (Words, Id) {
        let mut path = Words::new();
        loop {
            let parts = self.parts(ty);
            let may_go_on =
                self.has(Shape::LaneOfAggregate) || self.out.declaration(ty).0 != Op::TypeVector;
            if parts.is_empty()
                || !(path.is_empty() || may_go_on && self.choices.percent(weights::LONGER_PATH))
            {
                return (path, ty);
            }
            let index = self.choices.below(parts.len());
            path.push(index as u32);
            ty = parts[index];
        }
    }

    pub(super) fn composite(&mut self, op: Op) -> Option<()> {
        let ty = self.composite_type(2)?;
        if op == Op::CompositeConstruct {
            return self.construct(ty).map(drop);
        }
        let whole = self.value(ty)?;
        let (path, part) = self.path(ty);
        let (result, head): (Id, Words) = match op {
            Op::CompositeExtract => (part, smallvec![whole]),
            Op::CompositeInsert => (ty, smallvec![self.value(part)?, whole]),
            _ => return self.compute(op, ty, &[whole]).map(drop),
        };
        self.compute(op, result, &[head, path].concat()).map(drop)
    }

    pub(super) fn shuffle(&mut self) -> Option<()> {
        let result = self.draw(ANY.vector())?;
        let [first, second] = [
            self.draw(ANY.vector())?.lanes(),
            self.draw(ANY.vector())?.lanes(),
        ];
        let mut operands: Words = smallvec![
            self.value_of(result.times(first))?,
            self.value_of(result.times(second))?
        ];
        operands.extend((0..result.lanes()).map(|_| self.choices.between(0, first + second - 1)));
        let ty = self.numeric(result)?;
        self.compute(Op::VectorShuffle, ty, &operands).map(drop)
    }

    /// A matrix, or with one column a vector.
    fn matrix_type(&mut self, lane: Numeric, [rows, columns]: [u32; 2]) -> Option<Id> {
        let column = self.numeric(lane.times(rows))?;
        if columns == 1 {
            Some(column)
        } else {
            self.out.ty(Op::TypeMatrix, &[column, columns])
        }
    }

    pub(super) fn matrix(&mut self, op: Op) -> Option<()> {
        let lane = self.draw(FLOATS)?;
        let [m, n, k] = [(); 3].map(|()| self.choices.between(2, 4));
        let (result, shapes): (_, &[_]) = match op {
            Op::Transpose => ([m, n], &[[n, m]]),
            Op::MatrixTimesScalar => ([m, n], &[[m, n], [1, 1]]),
            Op::VectorTimesMatrix => ([n, 1], &[[m, 1], [m, n]]),
            Op::MatrixTimesVector => ([m, 1], &[[m, n], [n, 1]]),
            Op::MatrixTimesMatrix => ([m, n], &[[m, k], [k, n]]),
            _ => ([m, n], &[[m, 1], [n, 1]]),
        };
        let mut operands = Words::new();
        for &shape in shapes {
            let ty = self.matrix_type(lane, shape)?;
            operands.push(self.value(ty)?);
        }
        let ty = self.matrix_type(lane, result)?;
        self.compute(op, ty, &operands).map(drop)
    }

    pub(super) fn replicate(&mut self, op: Op) -> Option<()> {
        self.out.admit(op)?;
        let vector = self.draw(NUMBERS.vector())?;
        let lane = self.numeric(vector.times(1))?;
        let ty = if self.choices.percent(weights::REPLICATED_ARRAY) {
            self.array(lane, vector.lanes())?
        } else {
            self.numeric(vector)?
        };
        let value = match op {
            Op::ConstantCompositeReplicateEXT => {
                let part = self.constant(lane)?;
                self.out.constant(op, ty, &[part])?
            }
            Op::SpecConstantCompositeReplicateEXT => {
                let literal = self.literal(vector.0);
                let part = self
                    .out
                    .define(Section::Globals, Op::SpecConstant, lane, &literal)?;
                if part < LARGE_NUMBER || self.has(Shape::LargeSpecId) {
                    self.out.decorate(part, Decoration::SpecId, &[part]);
                }
                self.out.define(Section::Globals, op, ty, &[part])?
            }
            _ => {
                let part = self.value(lane)?;
                self.out.op(op, ty, &[part])?
            }
        };
        let index = self.choices.between(0, vector.lanes() - 1);
        self.compute(Op::CompositeExtract, lane, &[value, index])
            .map(drop)
    }

    pub(super) fn dot_product(&mut self, op: Op) -> Option<()> {
        let is_packed =
            self.has(Shape::PackedDotProduct) && self.choices.percent(weights::PACKED_DOT_PRODUCT);
        let results = if matches!(op, Op::UDot | Op::UDotAccSat) {
            UINTS
        } else {
            INTS
        };
        // The mixed forms want their second vector unsigned, and the first of its width.
        let inputs = if matches!(op, Op::SDot | Op::SDotAccSat) {
            INTS
        } else {
            UINTS
        };
        let input = self.draw(if is_packed {
            inputs.bits(32).scalar()
        } else {
            inputs.vector()
        })?;
        self.out.capability(match (input.width(), input.lanes()) {
            _ if is_packed => Capability::DotProductInput4x8BitPacked,
            (8, 4) => Capability::DotProductInput4x8Bit,
            _ => Capability::DotProductInputAll,
        })?;
        let narrowest = match self.has(Shape::NarrowDotProduct)
            && self.choices.percent(weights::NARROW_DOT_PRODUCT)
        {
            true if is_packed => 8,
            true => input.width(),
            false => (input.width() * input.lanes()).next_power_of_two(),
        };
        let ty = self.draw_type(results.bits(!(narrowest - 1)).scalar())?;
        let mut operands: Words = smallvec![self.value_of(input)?, self.value_of(input)?];
        if matches!(op, Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat) {
            operands.push(self.value(ty)?);
        }
        operands.extend(is_packed.then_some(PackedVectorFormat::PackedVectorFormat4x8Bit as u32));
        self.compute(op, ty, &operands).map(drop)
    }
}
