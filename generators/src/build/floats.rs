//! Floating-point instructions. Each recipe works out whether its result is exact, and keeps operands in its domain.

use rspirv::spirv::{Decoration, GlslStd450Op as Glsl, Op, StorageClass};

use super::recipes::{Code, Recipe};
use super::{Builder, Precision, Slot};
use crate::ir::{FloatFormat, Id, Ids, Scalar};
use crate::weights;

pub(super) const RECIPES: &[Recipe] = {
    use {Glsl::*, Op::*};
    &[
        Recipe(arithmetic, &[FAdd, FSub, FMul, FAdd, FSub, FMul], &[Fma]),
        Recipe(
            unary,
            &[FNegate],
            &[FAbs, FSign, Floor, Ceil, Trunc, RoundEven, Fract],
        ),
        Recipe(choose, &[], &[FMin, FMax, NMin, NMax, Step]),
        Recipe(clamp, &[], &[FClamp, NClamp, SmoothStep]),
        Recipe(divide, &[FDiv, FRem, FMod], &[]),
        Recipe(inexact, &[QuantizeToF16], &[Round, FMix, Sqrt, InverseSqrt]),
        Recipe(
            inexact,
            &[],
            &[
                Radians, Degrees, Sin, Cos, Tan, Asin, Acos, Atan, Atan2, Sinh, Cosh, Tanh, Asinh,
                Acosh, Atanh,
            ],
        ),
        Recipe(inexact, &[], &[Pow, Exp, Log, Exp2, Log2]),
        Recipe(
            geometry,
            &[],
            &[
                Length,
                Distance,
                Cross,
                Normalize,
                FaceForward,
                Reflect,
                Refract,
            ],
        ),
        Recipe(ldexp, &[], &[Ldexp]),
        Recipe(split, &[], &[Modf, ModfStruct, Frexp, FrexpStruct]),
        Recipe(
            pack,
            &[],
            &[
                PackSnorm4x8,
                PackUnorm4x8,
                PackSnorm2x16,
                PackUnorm2x16,
                PackHalf2x16,
                UnpackDouble2x32,
            ],
        ),
        Recipe(
            unpack,
            &[],
            &[
                UnpackSnorm4x8,
                UnpackUnorm4x8,
                UnpackSnorm2x16,
                UnpackUnorm2x16,
                UnpackHalf2x16,
                PackDouble2x32,
            ],
        ),
        Recipe(
            compare,
            &[
                FOrdEqual,
                FOrdNotEqual,
                FOrdLessThan,
                FOrdGreaterThan,
                FOrdLessThanEqual,
                FOrdGreaterThanEqual,
            ],
            &[],
        ),
        Recipe(
            compare,
            &[
                FUnordEqual,
                FUnordNotEqual,
                FUnordLessThan,
                FUnordGreaterThan,
            ],
            &[],
        ),
        Recipe(
            compare,
            &[FUnordLessThanEqual, FUnordGreaterThanEqual, IsNan, IsInf],
            &[],
        ),
        Recipe(to_int, &[ConvertFToS, ConvertFToU], &[]),
        Recipe(from_int, &[ConvertSToF, ConvertUToF], &[]),
        Recipe(resize, &[FConvert], &[]),
        Recipe(
            special_constant,
            &[Constant, Constant, Constant, Constant],
            &[],
        ),
        Recipe(vector_product, &[Dot, VectorTimesScalar], &[]),
        Recipe(
            matrix,
            &[
                MatrixTimesScalar,
                VectorTimesMatrix,
                MatrixTimesVector,
                MatrixTimesMatrix,
                OuterProduct,
                Transpose,
            ],
            &[],
        ),
        Recipe(square_matrix, &[], &[Determinant, MatrixInverse]),
    ]
};

pub(super) fn float_type(b: &mut Builder) -> Option<Id> {
    let scalar = b.any_float()?;
    Some(b.scalar_or_vector(scalar))
}

/// An operand for an instruction that is defined for every float: mostly exact, and now and then anything.
fn operand(b: &mut Builder, ty: Id) -> Id {
    let limit = if b.choices.percent(weights::INEXACT_OPERAND) {
        Precision::LOOSE
    } else {
        Precision::EXACT
    };
    b.value(ty, limit)
}

fn small(b: &mut Builder, ty: Id) -> Id {
    b.value(ty, Precision::CARRIED)
}

/// A value from 1 to 7.
pub(super) fn positive(b: &mut Builder, ty: Id) -> Id {
    let varying = (!b.leans_to_constant()).then(|| b.small_float(ty, 1));
    varying.flatten().unwrap_or_else(|| {
        let number = b.choices.pick(&[3.0, 1.0, 2.0, 4.0]);
        b.float_splat(ty, number)
    })
}

/// A value strictly between -1 and 1.
fn fraction(b: &mut Builder, ty: Id) -> Id {
    let number = b.choices.pick(&[0.5, -0.25, 0.75]);
    b.float_splat(ty, number)
}

/// Adds an instruction whose float result would have `precision` if its type had enough bits.
pub(super) fn finish(
    b: &mut Builder,
    code: Code,
    ty: Id,
    operands: &[Id],
    precision: Precision,
) -> Option<()> {
    let format = FloatFormat::of_width(b.tree.scalar(ty).width())?;
    // Vulkan promises doubles only the precision of floats.
    let is_exact = precision.bits() <= format.fraction_bits.min(23);
    let result = b.compute(
        code,
        ty,
        operands,
        if is_exact {
            precision
        } else {
            Precision::LOOSE
        },
    );
    let is_single = |value: &Id| b.tree.scalar(b.tree.type_of(*value)) == Scalar::Float(32);
    if b.is_relaxable(Slot {
        ty,
        limit: precision.either(b.precision_of(operands)),
    }) && operands.iter().all(is_single)
    {
        b.relax(result);
    }
    let contracts = matches!(
        code,
        Code::Core(Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::Dot | Op::VectorTimesScalar)
    );
    if contracts && b.wants(Decoration::NoContraction, weights::NO_CONTRACTION) {
        b.decorate(result, Decoration::NoContraction, None);
    }
    Some(())
}

fn product(b: &Builder, left: Id, right: Id) -> Precision {
    b.precision_of(&[left]).times(b.precision_of(&[right]))
}

/// What an instruction's result would have if its type had enough bits, for those that work lane by lane.
pub(super) fn precision(b: &Builder, code: Code, operands: &[Id]) -> Precision {
    match code {
        Code::Core(Op::FAdd | Op::FSub) => b.precision_of(operands).summed(2),
        Code::Core(Op::FMul) => product(b, operands[0], operands[1]),
        Code::Core(Op::FDiv | Op::FRem | Op::FMod) => Precision::LOOSE,
        Code::Glsl(Glsl::Fma) => product(b, operands[0], operands[1])
            .either(b.precision_of(&operands[2..]))
            .summed(2),
        _ => b.precision_of(operands),
    }
}

fn arithmetic(b: &mut Builder, code: Code) -> Option<()> {
    let ty = float_type(b)?;
    let count = if code == Code::Glsl(Glsl::Fma) { 3 } else { 2 };
    let operands: Ids = (0..count).map(|_| operand(b, ty)).collect();
    finish(b, code, ty, &operands, precision(b, code, &operands))
}

fn unary(b: &mut Builder, code: Code) -> Option<()> {
    let ty = float_type(b)?;
    let operands = [operand(b, ty)];
    finish(b, code, ty, &operands, b.precision_of(&operands))
}

/// These leave the result undefined for a NaN.
fn choose(b: &mut Builder, code: Code) -> Option<()> {
    let ty = float_type(b)?;
    let operands = [b.exact(ty), b.exact(ty)];
    finish(b, code, ty, &operands, b.precision_of(&operands))
}

fn clamp(b: &mut Builder, code: Code) -> Option<()> {
    let ty = float_type(b)?;
    let low = b.choices.pick(&[0.0, -1.5, 0.5]);
    let (value, low, high) = (b.exact(ty), b.float_splat(ty, low), positive(b, ty));
    if code == Code::Glsl(Glsl::SmoothStep) {
        return finish(b, code, ty, &[low, high, value], Precision::LOOSE);
    }
    finish(
        b,
        code,
        ty,
        &[value, low, high],
        b.precision_of(&[value, low, high]),
    )
}

fn divide(b: &mut Builder, code: Code) -> Option<()> {
    let ty = float_type(b)?;
    let operands = [b.exact(ty), positive(b, ty)];
    finish(b, code, ty, &operands, Precision::LOOSE)
}

fn inexact(b: &mut Builder, code: Code) -> Option<()> {
    use Glsl::*;
    let widths: &[u32] = match code {
        Code::Core(_) => &[32],
        Code::Glsl(Round | FMix | Sqrt | InverseSqrt) => &[16, 32, 64],
        Code::Glsl(_) => &[16, 32],
    };
    let scalar =
        b.scalar_where(|scalar| matches!(scalar, Scalar::Float(width) if widths.contains(&width)))?;
    let ty = b.scalar_or_vector(scalar);
    let operands = match code {
        Code::Glsl(Sqrt | InverseSqrt | Log | Log2 | Acosh) => vec![positive(b, ty)],
        Code::Glsl(Asin | Acos | Atanh) => vec![fraction(b, ty)],
        Code::Glsl(Pow | Atan2) => vec![positive(b, ty), small(b, ty)],
        Code::Glsl(FMix) => {
            let share = b.choices.pick(&[0.5, 0.0, 1.0, -0.25]);
            vec![small(b, ty), small(b, ty), b.float_splat(ty, share)]
        }
        _ => vec![small(b, ty)],
    };
    finish(b, code, ty, &operands, Precision::LOOSE)
}

fn geometry(b: &mut Builder, code: Code) -> Option<()> {
    let scalar = b.any_float()?;
    b.has_composite(Op::TypeVector).then_some(())?;
    let lanes = if code == Code::Glsl(Glsl::Cross) {
        3
    } else {
        b.choices.between(1, 4)
    };
    let (ty, lane) = (b.lanes_type(scalar, lanes), b.scalar_type(scalar));
    let (result, operands) = match code {
        Code::Glsl(Glsl::Length) => (lane, vec![small(b, ty)]),
        Code::Glsl(Glsl::Distance) => (lane, vec![small(b, ty), small(b, ty)]),
        Code::Glsl(Glsl::Normalize) => (ty, vec![positive(b, ty)]),
        Code::Glsl(Glsl::FaceForward) => (ty, vec![small(b, ty), small(b, ty), small(b, ty)]),
        Code::Glsl(Glsl::Refract) => (ty, vec![small(b, ty), small(b, ty), fraction(b, lane)]),
        _ => (ty, vec![small(b, ty), small(b, ty)]),
    };
    finish(b, code, result, &operands, Precision::LOOSE)
}

fn ldexp(b: &mut Builder, code: Code) -> Option<()> {
    let ty = float_type(b)?;
    let words = b.with_scalar(ty, Scalar::WORD);
    let operands = [small(b, ty), b.masked(words, 3, 0)];
    finish(
        b,
        code,
        ty,
        &operands,
        b.precision_of(&operands[..1]).summed(8),
    )
}

/// Instructions with two results, in a struct or through a pointer.
fn split(b: &mut Builder, code: Code) -> Option<()> {
    let ty = float_type(b)?;
    let is_frexp = matches!(code, Code::Glsl(Glsl::Frexp | Glsl::FrexpStruct));
    let second = if is_frexp {
        b.with_scalar(ty, Scalar::WORD)
    } else {
        ty
    };
    if matches!(code, Code::Glsl(Glsl::ModfStruct | Glsl::FrexpStruct)) {
        b.has_composite(Op::TypeStruct).then_some(())?;
        let (pair, value) = (b.struct_type(&[ty, second]), small(b, ty));
        b.compute(code, pair, &[value], Precision::LOOSE);
    } else {
        b.need(StorageClass::Function)?;
        let (value, variable) = (small(b, ty), b.local_variable(second, None));
        b.compute(code, ty, &[value, variable], Precision::LOOSE);
        b.compute(Op::Load, second, &[variable], Precision::LOOSE);
    }
    Some(())
}

/// The float and integer types of a packing instruction or its inverse.
fn packed_types(b: &mut Builder, code: Code) -> Option<(Id, Id)> {
    use Glsl::*;
    let (scalar, lanes, words) = match code {
        Code::Glsl(PackDouble2x32 | UnpackDouble2x32) => (Scalar::Float(64), 1, 2),
        Code::Glsl(PackSnorm4x8 | PackUnorm4x8 | UnpackSnorm4x8 | UnpackUnorm4x8) => {
            (Scalar::Float(32), 4, 1)
        }
        _ => (Scalar::Float(32), 2, 1),
    };
    (b.has_scalar(scalar) && b.has_composite(Op::TypeVector)).then(|| {
        (
            b.lanes_type(scalar, lanes),
            b.lanes_type(Scalar::WORD, words),
        )
    })
}

fn pack(b: &mut Builder, code: Code) -> Option<()> {
    let (floats, words) = packed_types(b, code)?;
    let operands = [small(b, floats)];
    b.compute(code, words, &operands, Precision::LOOSE);
    Some(())
}

fn unpack(b: &mut Builder, code: Code) -> Option<()> {
    let (floats, words) = packed_types(b, code)?;
    // With an exponent bit clear, a double is finite, as PackDouble2x32 needs.
    let operands = [if b.lanes(words) == 2 {
        b.masked(words, 0xBFFF_FFFF, 0)
    } else {
        b.exact(words)
    }];
    b.compute(code, floats, &operands, Precision::LOOSE);
    Some(())
}

fn compare(b: &mut Builder, code: Code) -> Option<()> {
    let ty = float_type(b)?;
    let count = if matches!(code, Code::Core(Op::IsNan | Op::IsInf)) {
        1
    } else {
        2
    };
    let (bools, operands): (_, Ids) = (
        b.with_scalar(ty, Scalar::Bool),
        (0..count).map(|_| operand(b, ty)).collect(),
    );
    b.compute(
        code,
        bools,
        &operands,
        b.precision_of(&operands).without_floats(),
    );
    Some(())
}

/// The operand is within the range of even an 8-bit result.
fn to_int(b: &mut Builder, code: Code) -> Option<()> {
    let from = float_type(b)?;
    let is_unsigned = code == Code::Core(Op::ConvertFToU);
    let scalar = b.scalar_where(|scalar| {
        matches!(scalar, Scalar::Int(..)) && !(is_unsigned && scalar.is_signed())
    })?;
    let to = b.with_scalar(from, scalar);
    let operands = [if is_unsigned {
        positive(b, from)
    } else {
        b.value(
            from,
            Precision {
                whole: 6,
                ..Precision::EXACT
            },
        )
    }];
    b.compute(code, to, &operands, Precision::NO_FLOAT);
    Some(())
}

fn from_int(b: &mut Builder, code: Code) -> Option<()> {
    let (to, scalar) = (float_type(b)?, b.any_int());
    let from = b.with_scalar(to, scalar);
    // Negative numbers tell the signed conversion from the unsigned.
    let is_negative =
        code == Code::Core(Op::ConvertSToF) && b.choices.percent(weights::NEGATIVE_CONVERSION);
    let operands = [b.masked(from, 15, if is_negative { !15 } else { 0 })];
    finish(
        b,
        code,
        to,
        &operands,
        Precision {
            whole: 4,
            fraction: 0,
        },
    )
}

fn resize(b: &mut Builder, code: Code) -> Option<()> {
    let to = float_type(b)?;
    let width = b.tree.scalar(to).width();
    let from = b.scalar_where(|scalar| matches!(scalar, Scalar::Float(other) if other != width))?;
    let from = b.with_scalar(to, from);
    let operands = [operand(b, from)];
    finish(b, code, to, &operands, b.precision_of(&operands))
}

/// Sends the bits of a constant of any class to the output.
fn special_constant(b: &mut Builder, _: Code) -> Option<()> {
    let ty = float_type(b)?;
    let constant = b.any_constant(ty, Precision::LOOSE)?;
    b.show(constant);
    Some(())
}

fn vector_product(b: &mut Builder, code: Code) -> Option<()> {
    let scalar = b.any_float()?;
    let (vector, lane) = (b.vector_of(scalar)?, b.scalar_type(scalar));
    let (right, result, terms) = if code == Code::Core(Op::Dot) {
        (vector, lane, b.lanes(vector))
    } else {
        (lane, vector, 1)
    };
    let operands = [operand(b, vector), operand(b, right)];
    finish(
        b,
        code,
        result,
        &operands,
        product(b, operands[0], operands[1]).summed(terms),
    )
}

fn matrix(b: &mut Builder, code: Code) -> Option<()> {
    b.has_composite(Op::TypeMatrix).then_some(())?;
    let (scalar, rows, inner, columns) = (
        b.any_float()?,
        b.matrix_side(),
        b.matrix_side(),
        b.matrix_side(),
    );
    // Each type as its rows and columns; one column is a vector.
    let (left, right, result) = match code {
        Code::Core(Op::MatrixTimesScalar) => ((rows, inner), Some((1, 1)), (rows, inner)),
        Code::Core(Op::VectorTimesMatrix) => ((inner, 1), Some((inner, columns)), (columns, 1)),
        Code::Core(Op::MatrixTimesVector) => ((rows, inner), Some((inner, 1)), (rows, 1)),
        Code::Core(Op::MatrixTimesMatrix) => {
            ((rows, inner), Some((inner, columns)), (rows, columns))
        }
        Code::Core(Op::OuterProduct) => ((rows, 1), Some((columns, 1)), (rows, columns)),
        _ => ((rows, inner), None, (inner, rows)),
    };
    let type_of = |b: &mut Builder, (rows, columns)| {
        if columns == 1 {
            b.lanes_type(scalar, rows)
        } else {
            b.matrix_type(scalar, rows, columns)
        }
    };
    let mut operands = Ids::new();
    let mut precision = Precision::NO_FLOAT;
    for shape in [left].into_iter().chain(right) {
        let ty = type_of(b, shape);
        let value = b.exact(ty);
        precision = precision.times(b.precision_of(&[value]));
        operands.push(value);
    }
    let result = type_of(b, result);
    finish(b, code, result, &operands, precision.summed(inner))
}

fn square_matrix(b: &mut Builder, code: Code) -> Option<()> {
    b.has_composite(Op::TypeMatrix).then_some(())?;
    let (scalar, side) = (b.any_float()?, b.matrix_side());
    let (ty, column, lane) = (
        b.matrix_type(scalar, side, side),
        b.lanes_type(scalar, side),
        b.scalar_type(scalar),
    );
    if code == Code::Glsl(Glsl::Determinant) {
        let operands = [small(b, ty)];
        return finish(b, code, lane, &operands, Precision::LOOSE);
    }
    // A diagonal matrix of positive numbers has an inverse.
    let (zero, diagonal) = (b.float_splat(lane, 0.0), positive(b, lane));
    let mut columns = Ids::new();
    for index in 0..side {
        let lanes: Ids = (0..side)
            .map(|row| if row == index { diagonal } else { zero })
            .collect();
        columns.push(b.emit(Op::CompositeConstruct, column, &lanes));
    }
    let operands = [b.emit(Op::CompositeConstruct, ty, &columns)];
    finish(b, code, ty, &operands, Precision::LOOSE)
}
