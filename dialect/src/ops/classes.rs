//! The sets of types that operands and results are drawn from.

use std::fmt;

use crate::ir::{FloatKind, Type, TypeKind, Types};

/// A set of types. It displays as a description.
#[derive(Clone, Copy)]
pub struct TypeClass {
    description: &'static str,
    test: fn(&Types, Type) -> bool,
}

impl TypeClass {
    /// Whether a type is in the set.
    pub fn accepts(&self, types: &Types, ty: Type) -> bool {
        (self.test)(types, ty)
    }
}

impl fmt::Display for TypeClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.description)
    }
}

impl fmt::Debug for TypeClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

type Test = fn(&Types, Type) -> bool;

fn int(types: &Types, ty: Type) -> bool {
    matches!(
        types[ty],
        TypeKind::Int {
            width: 8 | 16 | 32 | 64,
            ..
        }
    )
}

fn unsigned(types: &Types, ty: Type) -> bool {
    int(types, ty) && !types.is_signed(ty)
}

fn int32(types: &Types, ty: Type) -> bool {
    matches!(types[ty], TypeKind::Int { width: 32, .. })
}

fn float(types: &Types, ty: Type) -> bool {
    matches!(types[ty], TypeKind::Float(kind) if kind != FloatKind::BF16)
}

fn any_float(types: &Types, ty: Type) -> bool {
    matches!(types[ty], TypeKind::Float(_))
}

fn number(types: &Types, ty: Type) -> bool {
    int(types, ty) || float(types, ty)
}

fn vector(types: &Types, ty: Type, element: Test) -> bool {
    types.is_vector(ty) && element(types, types.scalar(ty))
}

fn lanes(types: &Types, ty: Type, element: Test) -> bool {
    element(types, ty) || vector(types, ty, element)
}

fn cooperative(types: &Types, ty: Type) -> bool {
    matches!(types[ty], TypeKind::CooperativeMatrix { .. })
}

fn elementwise(types: &Types, ty: Type, element: Test) -> bool {
    lanes(types, ty, element) || cooperative(types, ty) && element(types, types.scalar(ty))
}

fn matrix(types: &Types, ty: Type) -> bool {
    matches!(types[ty], TypeKind::Matrix { .. })
}

fn composite(types: &Types, ty: Type) -> bool {
    types.as_struct(ty).is_some() || types.element(ty, None).is_some()
}

macro_rules! classes {
    ($($name:ident $description:literal $test:expr;)*) => {
        $(pub(super) const $name: TypeClass = TypeClass { description: $description, test: $test };)*
    };
}

classes! {
    ANY "a value type" |t, ty| !matches!(t[ty], TypeKind::Function { .. } | TypeKind::Tensor { .. });
    BOOL "i1" |_, ty| ty == Type::BOOL;
    BOOLS "a boolean or a vector of them" |t, ty| lanes(t, ty, |_, ty| ty == Type::BOOL);
    INT "an integer" int;
    INT32 "a 32-bit integer" int32;
    UINT "a signless or unsigned integer" unsigned;
    UINT32 "i32 or ui32" |t, ty| int32(t, ty) && unsigned(t, ty);
    INTS "an integer or a vector of them" |t, ty| lanes(t, ty, int);
    INTS16 "a 16-bit integer or a vector of them" |t, ty| lanes(t, ty, int) && t.width(t.scalar(ty)) == Some(16);
    INTS32 "a 32-bit integer or a vector of them" |t, ty| lanes(t, ty, int32);
    INT32_X4 "a vector of four 32-bit integers" |t, ty| vector(t, ty, int32) && t.lanes(ty) == 4;
    UINT_X4 "a vector of four signless or unsigned integers" |t, ty| vector(t, ty, unsigned) && t.lanes(ty) == 4;
    UINT32_X4 "a vector of four i32 or ui32" |t, ty| vector(t, ty, unsigned) && INT32_X4.accepts(t, ty);
    INT_ELEMENTS "an integer, or a vector or cooperative matrix of them" |t, ty| elementwise(t, ty, int);
    FLOAT "a float" float;
    ANY_FLOAT "a float or bf16" any_float;
    F32 "f32" |_, ty| ty == Type::F32;
    F32S "f32 or a vector of it" |t, ty| lanes(t, ty, |_, ty| ty == Type::F32);
    F32_X2 "vector<2xf32>" |t, ty| F32S.accepts(t, ty) && t.lanes(ty) == 2;
    F32_X4 "vector<4xf32>" |t, ty| F32S.accepts(t, ty) && t.lanes(ty) == 4;
    FLOATS "a float or a vector of them" |t, ty| lanes(t, ty, float);
    NARROW_FLOATS "f16, f32 or a vector of them" |t, ty| lanes(t, ty, |_, ty| ty == Type::F16 || ty == Type::F32);
    FLOAT_VECTOR "a vector of floats" |t, ty| vector(t, ty, float);
    SHORT_FLOAT_VECTOR "a vector of up to four floats" |t, ty| vector(t, ty, float) && t.lanes(ty) <= 4;
    ANY_FLOAT_VECTOR "a vector of floats or bf16" |t, ty| vector(t, ty, any_float);
    FLOAT_ELEMENTS "a float, or a vector or cooperative matrix of them" |t, ty| elementwise(t, ty, float);
    ANY_FLOAT_ELEMENTS "a float or bf16, or a vector or cooperative matrix of them" |t, ty| elementwise(t, ty, any_float);
    NUMBER "an integer or a float" number;
    NUMBERS "a number or a vector of them" |t, ty| lanes(t, ty, number);
    NUMBER_X4 "a vector of four numbers" |t, ty| vector(t, ty, number) && t.lanes(ty) == 4;
    SCALAR "a scalar" Types::is_scalar;
    VECTOR "a vector" Types::is_vector;
    SCALARS "a scalar or a vector" Types::is_scalar_or_vector;
    POINTER "a pointer" |t, ty| t.pointee(ty).is_some();
    SCALARS_OR_POINTER "a scalar, a vector or a pointer" |t, ty| t.is_scalar_or_vector(ty) || t.pointee(ty).is_some();
    MATRIX "a matrix" matrix;
    SCALABLE_MATRIX "a matrix or a cooperative matrix of floats" |t, ty| matrix(t, ty) || cooperative(t, ty) && float(t, t.scalar(ty));
    COOPERATIVE "a cooperative matrix" cooperative;
    COMPOSITE "a composite" composite;
    STRUCT "a struct" |t, ty| t.as_struct(ty).is_some();
    IMAGE "an image" |t, ty| matches!(t[ty], TypeKind::Image(_));
    SAMPLED_IMAGE "a sampled image" |t, ty| matches!(t[ty], TypeKind::SampledImage(_));
    TENSOR "an ARM tensor" |t, ty| matches!(t[ty], TypeKind::ArmTensor { .. });
}
