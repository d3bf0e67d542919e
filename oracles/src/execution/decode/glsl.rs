//! GLSL.std.450.

use rspirv::spirv::{Decoration, GlslStd450Op as Glsl};

use super::decorations::Decorations;
use super::types::Layout;
use super::{Decoded, Decoder, Definition, Lanes, MISMATCH, UNKNOWN_INSTRUCTION, Value, first};
use crate::execution::cell::Scalar;
use crate::execution::lanes::float::{
    from_signed_normalized, from_unsigned_normalized, to_signed_normalized, to_unsigned_normalized,
};
use crate::execution::lanes::{LaneFunction, float, integer};
use crate::execution::program::Span;

impl Decoder {
    pub(super) fn extended(
        &mut self,
        result: Value,
        operands: &[u32],
        decorations: &Decorations,
    ) -> Decoded {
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
        if matches!(
            op,
            Glsl::InterpolateAtCentroid | Glsl::InterpolateAtSample | Glsl::InterpolateAtOffset
        ) {
            return self.interpolate(op, result, operands);
        }
        let result = self.lanes_of(result)?;
        if op == Glsl::SAbs && decorations.has(Decoration::NoSignedWrap) {
            let operands = self.all_lanes::<1>(operands)?;
            return self.lanewise(integer::absolute_without_wrap, result, &operands);
        }
        if let Some((function, arity)) = integer::glsl(op).or_else(|| float::glsl(op)) {
            let operands = self.operands(operands, arity)?;
            return self.lanewise(function, result, &operands);
        }
        let (byte, short) = (Scalar::integer(8), Scalar::integer(16));
        match op {
            Glsl::PackUnorm4x8 => self.pack(to_unsigned_normalized, byte, result, operands),
            Glsl::PackSnorm4x8 => self.pack(to_signed_normalized, byte, result, operands),
            Glsl::PackUnorm2x16 => self.pack(to_unsigned_normalized, short, result, operands),
            Glsl::PackSnorm2x16 => self.pack(to_signed_normalized, short, result, operands),
            Glsl::PackHalf2x16 => self.pack(float::convert, Scalar::float(16), result, operands),
            Glsl::UnpackHalf2x16 => {
                self.unpack(float::convert, Scalar::float(16), result, operands)
            }
            Glsl::UnpackUnorm4x8 => self.unpack(from_unsigned_normalized, byte, result, operands),
            Glsl::UnpackSnorm4x8 => self.unpack(from_signed_normalized, byte, result, operands),
            Glsl::UnpackUnorm2x16 => self.unpack(from_unsigned_normalized, short, result, operands),
            Glsl::UnpackSnorm2x16 => self.unpack(from_signed_normalized, short, result, operands),
            Glsl::PackDouble2x32 | Glsl::UnpackDouble2x32 => {
                let [source] = self.all_lanes(operands)?;
                self.bitcast(result, source)?;
                if op == Glsl::PackDouble2x32 {
                    return Ok(());
                }
                // Unlike a bitcast, this one may flush a denormal.
                let is_normal =
                    self.lanewise_temporary(float::require_normal, Scalar::BOOL, &[source])?;
                self.lanewise(integer::agree, result, &[result, is_normal])
            }
            _ => self.formula(op, result, operands),
        }
    }

    fn unpack(
        &mut self,
        convert: LaneFunction,
        piece: Scalar,
        result: Lanes,
        operands: &[u32],
    ) -> Decoded {
        let [packed] = self.all_lanes(operands)?;
        let pieces = self.temporary(piece, result.span.count)?;
        self.bitcast(pieces, packed)?;
        self.lanewise(convert, result, &[pieces])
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
            return self.store(pointer, second, &[]);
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
