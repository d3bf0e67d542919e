//! Which types are well formed.

use crate::MAX_TYPE_DEPTH;
use crate::ir::{StructType, Type, TypeKind, Types};

const UNSEEN: usize = 0;
const IN_PROGRESS: usize = usize::MAX;
const TOO_DEEP: &str = "has a type that is nested too deeply";

pub(super) struct TypeChecker<'m> {
    types: &'m Types,
    heights: Vec<usize>,
    pointees: Vec<Type>,
}

impl<'m> TypeChecker<'m> {
    pub fn new(types: &'m Types) -> Self {
        TypeChecker {
            types,
            heights: vec![UNSEEN; types.iter().len()],
            pointees: Vec::new(),
        }
    }

    /// A type is judged once, so the checker must not be used after an error.
    #[inline]
    pub fn check(&mut self, ty: Type) -> Result<(), &'static str> {
        if self.heights[ty.index()] != UNSEEN {
            return Ok(());
        }
        self.height(ty, 0)?;
        while let Some(pointee) = self.pointees.pop() {
            self.height(pointee, 0)?;
        }
        Ok(())
    }

    fn height(&mut self, ty: Type, depth: usize) -> Result<usize, &'static str> {
        match self.heights[ty.index()] {
            UNSEEN if depth > MAX_TYPE_DEPTH => return Err(TOO_DEEP),
            UNSEEN => self.heights[ty.index()] = IN_PROGRESS,
            IN_PROGRESS => {
                return Err("has a type that contains itself, other than by a pointer to a struct");
            }
            height => return Ok(height),
        }
        if let Some(problem) = problem(self.types, ty) {
            return Err(problem);
        }
        let mut height = 1;
        match self.types[ty] {
            TypeKind::Pointer { pointee, .. } if self.types.as_struct(pointee).is_some() => {
                self.pointees.push(pointee);
            }
            ref kind => {
                for child in kind.children() {
                    height = height.max(1 + self.height(child, depth + 1)?);
                }
            }
        }
        self.heights[ty.index()] = height;
        if height > MAX_TYPE_DEPTH {
            Err(TOO_DEEP)
        } else {
            Ok(height)
        }
    }
}

/// Judges the type alone, not its parts.
pub(crate) fn is_well_formed(types: &Types, ty: Type) -> bool {
    problem(types, ty).is_none()
}

fn problem(types: &Types, ty: Type) -> Option<&'static str> {
    let is_float_column = |column| {
        matches!(types[types.scalar(column)], TypeKind::Float(_))
            && (2..=4).contains(&types.lanes(column))
    };
    Some(match types[ty] {
        TypeKind::Int { .. } if !types.is_scalar(ty) => {
            "has an integer type that is not 1, 8, 16, 32 or 64 bits wide"
        }
        TypeKind::Vector { .. } if !types.is_vector(ty) => {
            "has a vector type that is not of 2, 3, 4, 8 or 16 scalars"
        }
        TypeKind::Matrix { column, count }
            if !is_float_column(column) || !(2..=4).contains(&count) =>
        {
            "has a matrix type that is not 2 to 4 columns of 2 to 4 floats"
        }
        TypeKind::Array { count: 0, .. } => "has an array type of length 0",
        TypeKind::Array {
            stride: Some(0), ..
        }
        | TypeKind::RuntimeArray {
            stride: Some(0), ..
        } => "has an array type of stride 0",
        TypeKind::Struct(_) if !types.is_defined(ty) => {
            "has a named struct type that is never given a body"
        }
        TypeKind::Struct(StructType { ref members, .. })
            if members
                .windows(2)
                .any(|pair| pair[0].offset.is_some() != pair[1].offset.is_some()) =>
        {
            "has a struct type with offsets on only some members"
        }
        TypeKind::SampledImage(image) if !matches!(types[image], TypeKind::Image(_)) => {
            "has a sampled image type that holds no image"
        }
        TypeKind::CooperativeMatrix { element, .. } | TypeKind::ArmTensor { element, .. }
            if !types.is_scalar(element) =>
        {
            "has a cooperative matrix or tensor type that does not hold scalars"
        }
        TypeKind::Tensor { .. } => "has a builtin tensor type",
        TypeKind::Instruction { opcode, .. }
            if !crate::grammar::instruction(opcode).is_some_and(crate::grammar::is_type) =>
        {
            "has a spvx type that is no type instruction"
        }
        _ => return None,
    })
}
