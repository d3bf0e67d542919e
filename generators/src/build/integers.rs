//! Integer and boolean instructions, with the guards that keep them defined.

use rspirv::spirv::{GlslStd450Op as Glsl, Op};

use super::recipes::{Code, Recipe};
use super::{Builder, Precision};
use crate::feature::Shape;
use crate::ir::{Id, Scalar, Sign};
use crate::weights;

pub(super) const RECIPES: &[Recipe] = {
    use Op::*;
    &[
        Recipe(
            any_operands::<1>,
            &[SNegate, Not],
            &[Glsl::SAbs, Glsl::SSign],
        ),
        Recipe(
            any_operands::<2>,
            &[IAdd, ISub, IMul, BitwiseAnd, BitwiseOr, BitwiseXor],
            &[Glsl::UMin, Glsl::UMax, Glsl::SMin, Glsl::SMax],
        ),
        Recipe(unsigned_division, &[UDiv, UMod], &[]),
        Recipe(signed_division, &[SDiv, SRem, SMod], &[]),
        Recipe(
            shift,
            &[ShiftLeftLogical, ShiftRightLogical, ShiftRightArithmetic],
            &[],
        ),
        Recipe(bits_of_word, &[BitCount, BitReverse], &[Glsl::FindILsb]),
        Recipe(find_msb, &[], &[Glsl::FindSMsb, Glsl::FindUMsb]),
        Recipe(relaxed, &[IAdd], &[Glsl::UMax]),
        Recipe(
            bit_field,
            &[BitFieldInsert, BitFieldSExtract, BitFieldUExtract],
            &[],
        ),
        Recipe(
            two_results,
            &[IAddCarry, ISubBorrow, UMulExtended, SMulExtended],
            &[],
        ),
        Recipe(clamp, &[], &[Glsl::UClamp, Glsl::SClamp]),
        Recipe(resize, &[UConvert, SConvert], &[]),
        Recipe(bitcast, &[Bitcast], &[]),
        Recipe(
            compare,
            &[
                IEqual,
                INotEqual,
                ULessThan,
                ULessThanEqual,
                UGreaterThan,
                UGreaterThanEqual,
            ],
            &[],
        ),
        Recipe(
            compare,
            &[SLessThan, SLessThanEqual, SGreaterThan, SGreaterThanEqual],
            &[],
        ),
        Recipe(
            logical,
            &[
                LogicalNot,
                LogicalAnd,
                LogicalOr,
                LogicalEqual,
                LogicalNotEqual,
            ],
            &[],
        ),
        Recipe(reduce, &[Any, All], &[]),
    ]
};

pub(super) fn int_type(b: &mut Builder) -> Id {
    let scalar = b.any_int();
    b.scalar_or_vector(scalar)
}

pub(super) fn unsigned_type(b: &mut Builder) -> Id {
    let scalar = b
        .scalar_where(|scalar| matches!(scalar, Scalar::Int(..)) && !scalar.is_signed())
        .unwrap_or(Scalar::WORD);
    b.scalar_or_vector(scalar)
}

/// Vulkan has these instructions for 32 bits only.
fn word_sized_type(b: &mut Builder) -> Id {
    let scalar = b
        .scalar_where(|scalar| matches!(scalar, Scalar::Int(32, _)))
        .unwrap_or(Scalar::WORD);
    b.scalar_or_vector(scalar)
}

/// An operand of type `ty`, or of the other signedness.
fn operand(b: &mut Builder, ty: Id) -> Id {
    let scalar = b.tree.scalar(ty);
    if b.has(Shape::SignedIntegers) && b.wants(Shape::MixedSignedness, weights::MIXED_SIGNEDNESS) {
        let sign = if scalar.is_signed() {
            Sign::Signless
        } else {
            Sign::Signed
        };
        let other = b.with_scalar(ty, Scalar::Int(scalar.width(), sign));
        return b.exact(other);
    }
    b.exact(ty)
}

fn finish(b: &mut Builder, code: Code, ty: Id, operands: &[Id]) -> Option<()> {
    let result = b.compute(code, ty, operands, Precision::NO_FLOAT);
    b.annotate_result(result);
    Some(())
}

pub(super) fn any_operands<const COUNT: usize>(b: &mut Builder, code: Code) -> Option<()> {
    let ty = int_type(b);
    let operands: [Id; COUNT] = std::array::from_fn(|_| operand(b, ty));
    finish(b, code, ty, &operands)
}

fn unsigned_division(b: &mut Builder, code: Code) -> Option<()> {
    let ty = unsigned_type(b);
    let mask = b.choices.pick(&[7, u64::MAX]);
    let operands = [b.exact(ty), b.masked(ty, mask, 1)];
    finish(b, code, ty, &operands)
}

/// A divisor is never 0 or -1, and Vulkan leaves a remainder undefined if either operand is negative.
fn signed_division(b: &mut Builder, code: Code) -> Option<()> {
    let ty = int_type(b);
    let greatest = b.tree.scalar(ty).mask() >> 1;
    let is_quotient = code == Code::Core(Op::SDiv);
    let dividend = if is_quotient {
        operand(b, ty)
    } else {
        b.masked(ty, greatest, 0)
    };
    let divisor = if is_quotient && b.choices.percent(weights::NEGATIVE_DIVISOR) {
        b.masked(ty, 6, !7)
    } else {
        b.masked(ty, 7, 1)
    };
    finish(b, code, ty, &[dividend, divisor])
}

fn shift(b: &mut Builder, code: Code) -> Option<()> {
    let (ty, count_scalar) = (int_type(b), b.any_int());
    let count_type = if b.choices.percent(weights::SHIFT_BY_OTHER_TYPE) {
        b.with_scalar(ty, count_scalar)
    } else {
        ty
    };
    let operands = [
        operand(b, ty),
        b.masked(count_type, (b.tree.scalar(ty).width() - 1).into(), 0),
    ];
    finish(b, code, ty, &operands)
}

fn bits_of_word(b: &mut Builder, code: Code) -> Option<()> {
    let ty = word_sized_type(b);
    let operands = [b.exact(ty)];
    finish(b, code, ty, &operands)
}

/// MLIR's dialect has these for signless integers only.
pub(super) fn find_msb(b: &mut Builder, code: Code) -> Option<()> {
    let is_signed =
        b.has(Shape::SignedIntegers) && b.wants(Shape::SignedFindMsb, weights::SIGNED_FIND_MSB);
    let ty = b.scalar_or_vector(if is_signed {
        Scalar::Int(32, Sign::Signed)
    } else {
        Scalar::WORD
    });
    let operands = [b.exact(ty)];
    finish(b, code, ty, &operands)
}

/// Operands and result fit in 16 bits, so that relaxing the precision changes nothing.
fn relaxed(b: &mut Builder, code: Code) -> Option<()> {
    let (word, small) = (b.word_type(), b.choices.between(1, 8));
    let operands = [b.masked(word, 15, 0), b.word(small)];
    let result = b.compute(code, word, &operands, Precision::NO_FLOAT);
    b.force_relax(result);
    Some(())
}

fn bit_field(b: &mut Builder, code: Code) -> Option<()> {
    let ty = word_sized_type(b);
    let mut operands = vec![b.exact(ty)];
    if code == Code::Core(Op::BitFieldInsert) {
        operands.push(b.exact(ty));
    }
    // Offset and count together stay within the word.
    let (offset, count) = b
        .choices
        .pick(&[(15, 15), (15, 15), (31, 1), (1, 31), (0, 32)]);
    for mask in [offset, count] {
        let scalar = b.any_int();
        let ty = b.scalar_type(scalar);
        operands.push(b.masked(ty, mask, 0));
    }
    finish(b, code, ty, &operands)
}

fn two_results(b: &mut Builder, code: Code) -> Option<()> {
    b.has_composite(Op::TypeStruct).then_some(())?;
    let ty = if code == Code::Core(Op::SMulExtended) {
        int_type(b)
    } else {
        unsigned_type(b)
    };
    let (pair, operands) = (b.struct_type(&[ty, ty]), [b.exact(ty), b.exact(ty)]);
    finish(b, code, pair, &operands)
}

fn clamp(b: &mut Builder, code: Code) -> Option<()> {
    let ty = int_type(b);
    let operands = [operand(b, ty), b.masked(ty, 7, 0), b.masked(ty, 63, 8)];
    finish(b, code, ty, &operands)
}

fn resize(b: &mut Builder, code: Code) -> Option<()> {
    let to = if code == Code::Core(Op::UConvert) {
        unsigned_type(b)
    } else {
        int_type(b)
    };
    let width = b.tree.scalar(to).width();
    let from =
        b.scalar_where(|scalar| matches!(scalar, Scalar::Int(other, _) if other != width))?;
    let from = b.with_scalar(to, from);
    let operands = [b.exact(from)];
    finish(b, code, to, &operands)
}

/// Reads an integer's bits as another type of the same size, perhaps with another number of lanes.
fn bitcast(b: &mut Builder, code: Code) -> Option<()> {
    let from = int_type(b);
    let source = b.tree.scalar(from);
    let bits = source.width() * b.lanes(from);
    let most_lanes = if b.has_composite(Op::TypeVector) {
        4
    } else {
        1
    };
    let to = b.scalar_where(|to| {
        let is_same = matches!(to, Scalar::Int(width, _) if width == source.width() && to.is_signed() == source.is_signed());
        to != Scalar::Bool && !is_same && bits.is_multiple_of(to.width()) && bits / to.width() <= most_lanes
    })?;
    let (ty, operands) = (b.lanes_type(to, bits / to.width()), [b.exact(from)]);
    b.compute(
        code,
        ty,
        &operands,
        if matches!(to, Scalar::Float(_)) {
            Precision::LOOSE
        } else {
            Precision::NO_FLOAT
        },
    );
    Some(())
}

fn compare(b: &mut Builder, code: Code) -> Option<()> {
    let ty = int_type(b);
    let (bools, operands) = (
        b.with_scalar(ty, Scalar::Bool),
        [b.varying(ty), operand(b, ty)],
    );
    finish(b, code, bools, &operands)
}

fn logical(b: &mut Builder, code: Code) -> Option<()> {
    let ty = b.scalar_or_vector(Scalar::Bool);
    let operands: Vec<_> = (0..if code == Code::Core(Op::LogicalNot) {
        1
    } else {
        2
    })
        .map(|_| b.exact(ty))
        .collect();
    finish(b, code, ty, &operands)
}

fn reduce(b: &mut Builder, code: Code) -> Option<()> {
    let (vector, bool) = (b.vector_of(Scalar::Bool)?, b.bool_type());
    let operands = [b.exact(vector)];
    finish(b, code, bool, &operands)
}
