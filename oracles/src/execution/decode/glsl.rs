//! GLSL.std.450. Where Vulkan says that precision is inherited from a formula, this is that formula.

use rspirv::spirv::GlslStd450Op as Glsl;

use super::types::Layout;
use super::{Decoded, Decoder, Definition, Lanes, MISMATCH, UNKNOWN_INSTRUCTION, Value, first};
use crate::execution::cell::Scalar;
use crate::execution::lanes::{self, LaneFunction, float, integer};
use crate::execution::program::Span;

impl Decoder {
    pub(super) fn extended(&mut self, result: Value, operands: &[u32]) -> Decoded {
        let [set, number] = first(operands)?;
        let Definition::Glsl = self.definition(set)? else {
            return Err(MISMATCH);
        };
        let op = Glsl::from_u32(number).ok_or(UNKNOWN_INSTRUCTION)?;
        let operands = &operands[2..];
        if matches!(
            op,
            Glsl::Modf | Glsl::ModfStruct | Glsl::Frexp | Glsl::FrexpStruct
        ) {
            return self.split_float(op, result, operands);
        }
        let result = self.lanes_of(result)?;
        if let Some((function, arity)) = integer::glsl(op).or_else(|| float::glsl(op)) {
            let operands = self.operands(operands, arity)?;
            return self.lanewise(function, result, &operands);
        }
        match op {
            Glsl::Fma | Glsl::FMix | Glsl::Reflect | Glsl::FaceForward => {
                self.formula(op, result, operands)
            }
            Glsl::Cross => self.cross(result, operands),
            Glsl::PackUnorm4x8 => self.pack(
                float::to_unsigned_normalized,
                Scalar::integer(8),
                result,
                operands,
            ),
            Glsl::PackSnorm4x8 => self.pack(
                float::to_signed_normalized,
                Scalar::integer(8),
                result,
                operands,
            ),
            Glsl::PackUnorm2x16 => self.pack(
                float::to_unsigned_normalized,
                Scalar::integer(16),
                result,
                operands,
            ),
            Glsl::PackSnorm2x16 => self.pack(
                float::to_signed_normalized,
                Scalar::integer(16),
                result,
                operands,
            ),
            Glsl::PackHalf2x16 => self.pack(float::convert, Scalar::float(16), result, operands),
            Glsl::UnpackHalf2x16 => {
                let [packed] = self.all_lanes(operands)?;
                let halves = self.temporary(Scalar::float(16), 2)?;
                self.bitcast(halves, packed)?;
                self.lanewise(float::convert, result, &[halves])
            }
            Glsl::PackDouble2x32 | Glsl::UnpackDouble2x32 => {
                let [source] = self.all_lanes(operands)?;
                self.bitcast(result, source)?;
                if op == Glsl::PackDouble2x32 {
                    return Ok(());
                }
                // Unlike a bitcast, this one may flush a denormal.
                let is_normal = self.lanewise_temporary(float::less, Scalar::BOOL, &[source])?;
                self.lanewise(integer::agree, result, &[result, is_normal])
            }
            Glsl::IMix
            | Glsl::InterpolateAtCentroid
            | Glsl::InterpolateAtSample
            | Glsl::InterpolateAtOffset => Err(UNKNOWN_INSTRUCTION),
            // The rest divide, take roots or are transcendental, all with some error allowed.
            _ => self.lanewise(float::inexact, result, &[result]),
        }
    }

    fn formula(&mut self, op: Glsl, result: Lanes, operands: &[u32]) -> Decoded {
        let scalar = result.scalar;
        let [x, y] = self.all_lanes(operands)?;
        let number =
            |this: &mut Self, value| this.literal(scalar, float::encode(value, scalar.width));
        if op == Glsl::Reflect {
            let (incident, normal) = (x, y);
            let scale = self.projection(normal, incident)?;
            self.lanewise(float::add, scale, &[scale, scale])?;
            self.lanewise(float::multiply, result, &[normal, scale])?;
            return self.lanewise(float::subtract, result, &[incident, result]);
        }
        let z = self.lanes(first::<3>(operands)?[2])?;
        match op {
            Glsl::Fma => {
                self.lanewise(float::multiply, result, &[x, y])?;
                self.lanewise(float::add, result, &[result, z])
            }
            Glsl::FMix => {
                let one = number(self, 1.0)?;
                self.lanewise(float::subtract, result, &[one, z])?;
                self.lanewise(float::multiply, result, &[x, result])?;
                let other = self.lanewise_temporary(float::multiply, scalar, &[y, z])?;
                self.lanewise(float::add, result, &[result, other])
            }
            _ => {
                let (facing, zero) = (self.projection(z, y)?, number(self, 0.0)?);
                let keep = self.lanewise_temporary(float::less, Scalar::BOOL, &[facing, zero])?;
                self.lanewise(float::negate, result, &[x])?;
                let kept = self.lanewise_temporary(float::convert, scalar, &[x])?;
                self.lanewise(lanes::select, result, &[keep, kept, result])
            }
        }
    }

    /// The dot product, of scalars too.
    fn projection(&mut self, a: Lanes, b: Lanes) -> Decoded<Lanes> {
        if a.span.count == 1 {
            return self.lanewise_temporary(float::multiply, a.scalar, &[a, b]);
        }
        let result = self.temporary(a.scalar, 1)?;
        self.dot(result, a, b)?;
        Ok(result)
    }

    fn cross(&mut self, result: Lanes, operands: &[u32]) -> Decoded {
        let [x, y] = self.all_lanes(operands)?;
        let other = self.temporary(result.scalar, 1)?;
        for lane in 0..3 {
            let (to, next, last) = (result.lane(lane)?, (lane + 1) % 3, (lane + 2) % 3);
            self.lanewise(float::multiply, to, &[x.lane(next)?, y.lane(last)?])?;
            self.lanewise(float::multiply, other, &[x.lane(last)?, y.lane(next)?])?;
            self.lanewise(float::subtract, to, &[to, other])?;
        }
        Ok(())
    }

    fn pack(
        &mut self,
        convert: LaneFunction,
        piece: Scalar,
        result: Lanes,
        operands: &[u32],
    ) -> Decoded {
        let [vector] = self.all_lanes(operands)?;
        let pieces = self.lanewise_temporary(convert, piece, &[vector])?;
        self.bitcast(result, pieces)
    }

    /// `Modf` and `Frexp` give their second part through a pointer, or as a struct's second member.
    fn split_float(&mut self, op: Glsl, result: Value, operands: &[u32]) -> Decoded {
        let [source] = self.all_lanes(operands)?;
        let (first_part, second_part): (LaneFunction, LaneFunction) = match op {
            Glsl::Modf | Glsl::ModfStruct => (float::fractional_part, float::whole_part),
            _ => (float::significand, float::exponent),
        };
        let all = Lanes {
            span: result.span,
            scalar: source.scalar,
        };
        self.lanewise(first_part, all.slice(0, source.span.count)?, &[source])?;
        if matches!(op, Glsl::Modf | Glsl::Frexp) {
            let pointer = self.pointer(first::<2>(operands)?[1])?;
            let second = self.new_value(pointer.pointee)?;
            self.lanewise(second_part, self.lanes_of(second)?, &[source])?;
            return self.store(pointer, second, None);
        }
        let member = self.program.types.part(result.ty, Layout::Cells, 1)?;
        let span = Span {
            start: result.span.start + member.offset,
            count: self.program.types[member.ty].cells,
        };
        self.lanewise(
            second_part,
            self.lanes_of(Value {
                ty: member.ty,
                span,
                ..result
            })?,
            &[source],
        )
    }
}
