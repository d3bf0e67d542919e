//! Core arithmetic. What is not one function on each component is a sequence of those.

use rspirv::spirv::{Decoration, Op};
use smallvec::SmallVec;

use super::decorations::Decorations;
use super::{
    Decoded, Decoder, Lanes, MISMATCH, TOO_FEW_OPERANDS, UNKNOWN_INSTRUCTION, Value, first,
};
use crate::execution::cell::Scalar;
use crate::execution::lanes::{self, LaneFunction, float, integer};
use crate::execution::program::{Computation, Lanewise, Step};

type Operands = SmallVec<[Lanes; 4]>;

impl Decoder {
    pub(super) fn arithmetic(
        &mut self,
        op: Op,
        result: Value,
        operands: &[u32],
        decorations: &Decorations,
    ) -> Decoded {
        if let Some((function, arity)) = integer::core(op).or_else(|| float::core(op)) {
            let (result, operands) = (self.lanes_of(result)?, self.operands(operands, arity)?);
            self.guard_division(op, &operands)?;
            self.lanewise(function, result, &operands)?;
            return self.poison_on_wrap(op, result, &operands, decorations);
        }
        match op {
            Op::Select => self.select(result, operands),
            Op::Bitcast => {
                let [source] = self.all_lanes(operands)?;
                self.bitcast(self.lanes_of(result)?, source)
            }
            Op::ConvertUToPtr | Op::ConvertPtrToU => {
                let source = self.all_lanes::<1>(operands)?;
                self.lanewise(integer::zero_extend, self.lanes_of(result)?, &source)
            }
            Op::FmaKHR => {
                let [a, b, c] = self.all_lanes(operands)?;
                self.multiply_add(self.lanes_of(result)?, a, b, c)
            }
            Op::Any | Op::All => {
                let [vector] = self.all_lanes(operands)?;
                let function = if op == Op::Any {
                    integer::or
                } else {
                    integer::and
                };
                self.reduce(function, self.lanes_of(result)?, vector)
            }
            Op::IAddCarry => self.two_halves(result, operands, [integer::add, integer::carry]),
            Op::ISubBorrow => self.two_halves(
                result,
                operands,
                [integer::subtract, integer::unsigned_less],
            ),
            Op::UMulExtended => self.two_halves(
                result,
                operands,
                [integer::multiply, integer::unsigned_high_product],
            ),
            Op::SMulExtended => self.two_halves(
                result,
                operands,
                [integer::multiply, integer::signed_high_product],
            ),
            Op::Dot => {
                let [a, b] = self.all_lanes(operands)?;
                self.dot(self.lanes_of(result)?, a, b)
            }
            Op::VectorTimesMatrix
            | Op::MatrixTimesVector
            | Op::MatrixTimesMatrix
            | Op::OuterProduct => self.matrix_product(op, result, operands),
            Op::SDot | Op::UDot | Op::SUDot | Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat => {
                self.integer_dot(op, self.lanes_of(result)?, operands)
            }
            _ => Err(UNKNOWN_INSTRUCTION),
        }
    }

    pub(super) fn operands(&mut self, ids: &[u32], count: usize) -> Decoded<Operands> {
        ids.get(..count)
            .ok_or(TOO_FEW_OPERANDS)?
            .iter()
            .map(|&id| self.lanes(id))
            .collect()
    }

    /// Applies `function` to each component. A scalar operand is shared by all.
    pub(super) fn lanewise(
        &mut self,
        function: LaneFunction,
        to: Lanes,
        operands: &[Lanes],
    ) -> Decoded {
        if operands
            .iter()
            .any(|operand| ![1, to.span.count].contains(&operand.span.count))
        {
            return Err(MISMATCH);
        }
        let all: [&Lanes; 4] = std::array::from_fn(|n| operands.get(n).unwrap_or(&operands[0]));
        self.compute(Computation::Lanewise(Lanewise {
            function,
            to: to.span,
            operands: all.map(|operand| operand.span.start),
            advance: all.map(|operand| u8::from(operand.span.count > 1)),
            width: to.scalar.width,
            source_widths: [all[0].scalar.width, all[1].scalar.width],
            relaxed: self.relaxed,
        }));
        Ok(())
    }

    pub(super) fn lanewise_temporary(
        &mut self,
        function: LaneFunction,
        scalar: Scalar,
        operands: &[Lanes],
    ) -> Decoded<Lanes> {
        let count = operands.iter().map(|operand| operand.span.count).max();
        let result = self.temporary(scalar, count.unwrap_or(1))?;
        self.lanewise(function, result, operands)?;
        Ok(result)
    }

    pub(super) fn require(&mut self, conditions: Lanes, otherwise: &'static str) {
        self.emit(Step::Require {
            conditions: conditions.span,
            otherwise,
        });
    }

    fn guard_division(&mut self, op: Op, operands: &[Lanes]) -> Decoded {
        let is_defined = match op {
            Op::UDiv | Op::UMod => integer::unsigned_division_is_defined,
            Op::SDiv | Op::SRem | Op::SMod => integer::signed_division_is_defined,
            _ => return Ok(()),
        };
        let conditions = self.lanewise_temporary(is_defined, Scalar::BOOL, operands)?;
        self.require(conditions, "a division by zero, or one that overflows");
        Ok(())
    }

    fn poison_on_wrap(
        &mut self,
        op: Op,
        result: Lanes,
        operands: &[Lanes],
        decorations: &Decorations,
    ) -> Decoded {
        let signed = decorations
            .has(Decoration::NoSignedWrap)
            .then(|| integer::no_signed_wrap(op));
        let unsigned = decorations
            .has(Decoration::NoUnsignedWrap)
            .then(|| integer::no_unsigned_wrap(op));
        for function in [signed, unsigned].into_iter().flatten().flatten() {
            let checked = self.lanewise_temporary(function, result.scalar, operands)?;
            self.lanewise(integer::agree, result, &[result, checked])?;
        }
        Ok(())
    }

    /// Selection moves whole cells, so it takes any composite as lanes of some type.
    fn select(&mut self, result: Value, operands: &[u32]) -> Decoded {
        let [condition, yes, no] = first(operands)?;
        let (condition, yes, no) = (self.lanes(condition)?, self.peek(yes)?, self.peek(no)?);
        if self.program.types[result.ty]
            .scalar
            .is_some_and(|it| it.float)
        {
            let operands = [condition, self.lanes_of(yes)?, self.lanes_of(no)?];
            return self.lanewise(float::select, self.lanes_of(result)?, &operands);
        }
        let untyped = |value: Value| Lanes {
            span: value.span,
            scalar: Scalar::BOOL,
        };
        self.lanewise(
            lanes::select,
            untyped(result),
            &[condition, untyped(yes), untyped(no)],
        )
    }

    pub(super) fn bitcast(&mut self, to: Lanes, from: Lanes) -> Decoded {
        let bits = |lanes: Lanes| lanes.span.count * u32::from(lanes.scalar.width);
        if bits(to) != bits(from) {
            return Err(MISMATCH);
        }
        let (result, source) = (to.scalar, from.scalar);
        self.compute(Computation::Bitcast {
            to: to.span,
            result,
            from: from.span.start,
            source,
        });
        Ok(())
    }

    fn reduce(&mut self, function: LaneFunction, result: Lanes, vector: Lanes) -> Decoded {
        let mut so_far = vector.lane(0)?;
        for lane in 1..vector.span.count.max(2) {
            self.lanewise(function, result, &[so_far, vector.lane(lane)?])?;
            so_far = result;
        }
        Ok(())
    }

    /// Fills a struct of two members that have the type of the operands.
    fn two_halves(
        &mut self,
        result: Value,
        operands: &[u32],
        halves: [LaneFunction; 2],
    ) -> Decoded {
        let [a, b] = self.all_lanes(operands)?;
        let both = Lanes {
            span: result.span,
            scalar: a.scalar,
        };
        for (half, function) in (0..).zip(halves) {
            self.lanewise(
                function,
                both.slice(half * a.span.count, a.span.count)?,
                &[a, b],
            )?;
        }
        Ok(())
    }

    pub(super) fn multiply_add(&mut self, result: Lanes, a: Lanes, b: Lanes, c: Lanes) -> Decoded {
        self.lanewise(float::multiply, result, &[a, b])?;
        self.lanewise(float::add, result, &[result, c])
    }

    pub(super) fn dot(&mut self, result: Lanes, a: Lanes, b: Lanes) -> Decoded {
        let products = self.lanewise_temporary(float::multiply, result.scalar, &[a, b])?;
        self.reduce(float::add, result, products)
    }

    /// Each column of the result sums the left columns, scaled by one column on the right.
    fn matrix_product(&mut self, op: Op, result: Value, operands: &[u32]) -> Decoded {
        let [left, right] = first(operands)?;
        let (left, right) = (self.value(left)?, self.value(right)?);
        let (inner, rows) = match op {
            Op::VectorTimesMatrix => (left.span.count, 1),
            _ => self.shape(left),
        };
        let (left, right, result) = (
            self.lanes_of(left)?,
            self.lanes_of(right)?,
            self.lanes_of(result)?,
        );
        let term = self.temporary(result.scalar, rows)?;
        for column in 0..result.span.count / rows {
            let sum = result.slice(column * rows, rows)?;
            for k in 0..inner {
                let factors = [left.slice(k * rows, rows)?, right.lane(column * inner + k)?];
                self.lanewise(float::multiply, if k == 0 { sum } else { term }, &factors)?;
                if k > 0 {
                    self.lanewise(float::add, sum, &[sum, term])?;
                }
            }
        }
        Ok(())
    }

    fn integer_dot(&mut self, op: Op, result: Lanes, operands: &[u32]) -> Decoded {
        let signed = [
            !matches!(op, Op::UDot | Op::UDotAccSat),
            matches!(op, Op::SDot | Op::SDotAccSat),
        ];
        let mut factors = self.all_lanes::<2>(operands)?;
        for (factor, signed) in factors.iter_mut().zip(signed) {
            if factor.span.count == 1 {
                let bytes = self.temporary(Scalar::integer(8), 4)?;
                self.bitcast(bytes, *factor)?;
                *factor = bytes;
            }
            let extend = if signed {
                integer::extend_sign
            } else {
                integer::zero_extend
            };
            *factor = self.lanewise_temporary(extend, result.scalar, &[*factor])?;
        }
        if matches!(op, Op::SDot | Op::UDot | Op::SUDot) {
            let products = self.lanewise_temporary(integer::multiply, result.scalar, &factors)?;
            return self.reduce(integer::add, result, products);
        }
        // Only the last addition saturates. An earlier overflow is undefined.
        let checked = if signed[0] {
            integer::no_signed_wrap
        } else {
            integer::no_unsigned_wrap
        };
        let (multiply, add) = checked(Op::IMul)
            .zip(checked(Op::IAdd))
            .ok_or(UNKNOWN_INSTRUCTION)?;
        let products = self.lanewise_temporary(multiply, result.scalar, &factors)?;
        self.reduce(add, result, products)?;
        let accumulator = self.lanes(first::<3>(operands)?[2])?;
        let saturate = if signed[0] {
            integer::signed_saturating_add
        } else {
            integer::unsigned_saturating_add
        };
        self.lanewise(saturate, result, &[result, accumulator])
    }
}
