//! Cooperative matrices and tensors.

use rspirv::spirv::{CooperativeMatrixOperands, CooperativeMatrixUse, Op, Scope, StorageClass};
use smallvec::smallvec;

use super::Builder;
use super::memory::Direction;
use super::types::{FLOATS, INTS, Kind, NUMBERS, Numeric, U32};
use super::writer::{Id, Words};
use crate::feature::Shape;
use crate::weights;

const EXTENTS: &[u32] = &[16, 8, 32];
const USES: [CooperativeMatrixUse; 3] = [
    CooperativeMatrixUse::MatrixAKHR,
    CooperativeMatrixUse::MatrixBKHR,
    CooperativeMatrixUse::MatrixAccumulatorKHR,
];

impl Builder<'_, '_, '_> {
    fn cooperative_type(
        &mut self,
        lane: Numeric,
        [rows, columns]: [u32; 2],
        role: CooperativeMatrixUse,
    ) -> Option<Id> {
        (self.is_kernel() || self.has_vulkan_model()).then_some(())?;
        let mut operands: Words = smallvec![self.numeric(lane)?];
        for value in [Scope::Subgroup as u32, rows, columns, role as u32] {
            operands.push(self.word(value)?);
        }
        self.out.ty(Op::TypeCooperativeMatrixKHR, &operands)
    }

    fn extent(&mut self) -> u32 {
        let usual = self.choices.pick(EXTENTS);
        self.number_or(usual, 1, u32::MAX)
    }

    fn cooperative_shape(&mut self) -> ([u32; 2], CooperativeMatrixUse) {
        ([(); 2].map(|()| self.extent()), self.choices.pick(&USES))
    }

    pub(super) fn cooperative_transfer(&mut self, op: Op) -> Option<()> {
        let (lane, (extents, role)) = (self.draw(NUMBERS.scalar())?, self.cooperative_shape());
        let ty = self.cooperative_type(lane, extents, role)?;
        let (class, pointer) = if self.is_kernel() {
            let lane = self.numeric(lane)?;
            (
                StorageClass::CrossWorkgroup,
                self.place(StorageClass::CrossWorkgroup, lane)?,
            )
        } else {
            // Memory may be read in units other than the matrix's own.
            let unit = if self.choices.percent(weights::OTHER_MEMORY_UNIT) {
                self.draw(NUMBERS.lanes(1, 2))?
            } else {
                lane
            };
            (
                StorageClass::StorageBuffer,
                self.buffer_place(StorageClass::StorageBuffer, unit, true)?,
            )
        };
        let is_load = op == Op::CooperativeMatrixLoadKHR;
        let mut operands: Words = smallvec![pointer];
        if !is_load {
            operands.push(self.value(ty)?);
        }
        operands.extend([self.word_among(&[0, 1])?, self.value_in(INTS.scalar())?]);
        operands.extend(self.access(
            class,
            if is_load {
                Direction::Read
            } else {
                Direction::Write
            },
        )?);
        if is_load {
            self.compute(op, ty, &operands).map(drop)
        } else {
            self.out.effect(op, &operands)
        }
    }

    pub(super) fn cooperative_product(&mut self) -> Option<()> {
        let factor = self.draw(NUMBERS.scalar())?;
        let is_float = factor.kind() == Kind::Float;
        let sum = self.draw(
            if is_float { FLOATS } else { INTS }
                .bits(!(factor.width() - 1))
                .scalar(),
        )?;
        let [m, n, k] = [(); 3].map(|()| self.extent());
        let result = self.cooperative_type(sum, [m, n], USES[2])?;
        let types = [
            self.cooperative_type(factor, [m, k], USES[0])?,
            self.cooperative_type(factor, [k, n], USES[1])?,
            result,
        ];
        let mut operands: Words = types
            .into_iter()
            .map(|ty| self.value(ty))
            .collect::<Option<_>>()?;
        if !is_float && self.choices.percent(weights::COOPERATIVE_OPERANDS) {
            operands.push(
                self.choices
                    .between(1, CooperativeMatrixOperands::all().bits()),
            );
        }
        self.compute(Op::CooperativeMatrixMulAddKHR, result, &operands)
            .map(drop)
    }

    /// An ordinary instruction on cooperative matrices, or their length.
    pub(super) fn cooperative(&mut self, op: Op) -> Option<()> {
        let domain = match op {
            Op::FAdd | Op::ConvertFToS => FLOATS,
            Op::MatrixTimesScalar if !self.has(Shape::IntegerMatrixTimesScalar) => FLOATS,
            Op::IMul => INTS,
            _ => NUMBERS,
        };
        let (lane, (extents, role)) = (self.draw(domain.scalar())?, self.cooperative_shape());
        let ty = self.cooperative_type(lane, extents, role)?;
        let (result, operands): (Id, Words) = match op {
            Op::CooperativeMatrixLengthKHR => (self.numeric(U32)?, smallvec![ty]),
            Op::CompositeExtract => (self.numeric(lane)?, smallvec![self.value(ty)?, 0]),
            Op::MatrixTimesScalar => (ty, smallvec![self.value(ty)?, self.value_of(lane)?]),
            Op::ConvertFToS => (
                self.cooperative_type(U32, extents, role)?,
                smallvec![self.value(ty)?],
            ),
            _ => (ty, smallvec![self.value(ty)?, self.value(ty)?]),
        };
        self.compute(op, result, &operands).map(drop)
    }

    /// One of any rank, with or without a shape.
    pub(super) fn tensor_type(&mut self, is_shaped: bool) -> Option<Id> {
        self.out.admit(Op::TypeTensorARM)?;
        let (word, rank) = (self.numeric(U32)?, self.choices.between(1, 4));
        let mut operands: Words = smallvec![self.draw_type(NUMBERS.scalar())?, self.word(rank)?];
        if is_shaped {
            let shape = self.array(word, rank)?;
            operands.push(self.composite_constant(shape, |this, _| {
                let extent = this.extent();
                this.word(extent)
            })?);
        }
        self.out.ty(Op::TypeTensorARM, &operands)
    }

    /// Loads a tensor, and perhaps asks for its first extent.
    pub(super) fn tensor(&mut self) -> Option<()> {
        let is_shaped = self.choices.percent(weights::SHAPED_TENSOR);
        let (ty, word) = (self.tensor_type(is_shaped)?, self.numeric(U32)?);
        let variable = self.resource(StorageClass::UniformConstant, ty)?;
        let tensor = self.out.op(Op::Load, ty, &[variable])?;
        if !self.within_dialect {
            let dimension = self.word(0)?;
            self.compute(Op::TensorQuerySizeARM, word, &[tensor, dimension]);
        }
        Some(())
    }
}
