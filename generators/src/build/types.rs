//! Declares types, and picks them at random within the program's features.

use rspirv::spirv::{Capability, Op, StorageClass};

use super::Builder;
use crate::feature::Shape;
use crate::ir::{Def, Id, Member, Scalar, Sign, Type};
use crate::weights;

impl Builder<'_, '_> {
    pub(super) fn intern(&mut self, ty: Type) -> Id {
        if let Some(&id) = self.types.get(&ty) {
            return id;
        }
        if let Type::Scalar(scalar) = ty
            && let Some(capability) = capability_of(scalar)
        {
            self.declare(capability);
        }
        self.spent += match &ty {
            Type::Struct { members, block, .. } => {
                members
                    .iter()
                    .map(|member| member.decorations.len())
                    .sum::<usize>()
                    + usize::from(block.is_some())
            }
            Type::Array {
                stride: Some(_), ..
            }
            | Type::RuntimeArray { .. } => 1,
            _ => 0,
        };
        let id = self.define(Def::Type(ty.clone()));
        self.types.insert(ty, id);
        self.name_type(id);
        id
    }

    pub(super) fn scalar_type(&mut self, scalar: Scalar) -> Id {
        self.intern(Type::Scalar(scalar))
    }

    pub(super) fn word_type(&mut self) -> Id {
        self.scalar_type(Scalar::WORD)
    }

    pub(super) fn bool_type(&mut self) -> Id {
        self.scalar_type(Scalar::Bool)
    }

    pub(super) fn pointer_type(&mut self, class: StorageClass, pointee: Id) -> Id {
        debug_assert!(self.has(class), "{class:?} is off");
        self.intern(Type::Pointer { class, pointee })
    }

    /// A vector, or with one lane the scalar itself.
    pub(super) fn lanes_type(&mut self, scalar: Scalar, count: u32) -> Id {
        let element = self.scalar_type(scalar);
        if count == 1 {
            element
        } else {
            self.intern(Type::Vector { element, count })
        }
    }

    pub(super) fn lanes(&self, ty: Id) -> u32 {
        self.tree.part_count(ty).max(1)
    }

    /// The scalar or vector type with the lanes of `ty` and another scalar.
    pub(super) fn with_scalar(&mut self, ty: Id, scalar: Scalar) -> Id {
        self.lanes_type(scalar, self.lanes(ty))
    }

    pub(super) fn matrix_type(&mut self, scalar: Scalar, rows: u32, count: u32) -> Id {
        let column = self.lanes_type(scalar, rows);
        self.intern(Type::Matrix { column, count })
    }

    pub(super) fn array_type(&mut self, element: Id, count: u32, stride: Option<u32>) -> Id {
        let length = self.word(count);
        self.intern(Type::Array {
            element,
            count,
            length,
            stride,
        })
    }

    pub(super) fn struct_type(&mut self, members: &[Id]) -> Id {
        let members = members
            .iter()
            .map(|&ty| Member {
                ty,
                decorations: Vec::new(),
            })
            .collect();
        self.intern(Type::Struct {
            members,
            block: None,
            twin: false,
        })
    }

    pub(super) fn has_scalar(&self, scalar: Scalar) -> bool {
        capability_of(scalar).is_none_or(|capability| self.has(capability))
            && match scalar {
                Scalar::Float(_) => self.has(Op::TypeFloat),
                Scalar::Int(_, Sign::Signed) => self.has(Shape::SignedIntegers),
                Scalar::Int(_, Sign::Unsigned) => self.has(Shape::UnsignedTypes),
                _ => true,
            }
    }

    /// Whether values of the composite type that `declaration` declares can be made and taken apart.
    pub(super) fn has_composite(&self, declaration: Op) -> bool {
        self.has_all([declaration, Op::CompositeConstruct, Op::CompositeExtract])
            && (declaration != Op::TypeMatrix || self.has(Op::TypeVector))
    }

    /// Whether the indices of an extract or an insert, having led to `ty`, must end there.
    pub(super) fn ends_path(&self, ty: Id) -> bool {
        match self.tree.ty(ty) {
            Type::Vector { .. } => !self.has(Shape::LaneOfAggregate),
            _ => self.tree.part_count(ty) == 0,
        }
    }

    pub(super) fn choose_palette(&mut self) {
        use {Scalar::*, Sign::*};
        self.palette = vec![Scalar::WORD, Scalar::WORD, Bool];
        let mut candidates = vec![
            (40, Int(32, Signed)),
            (70, Int(32, Unsigned)),
            (70, Float(32)),
            (20, Float(16)),
            (20, Float(64)),
        ];
        for width in [8, 16, 64] {
            candidates.extend([
                (15, Int(width, Signless)),
                (10, Int(width, Signed)),
                (10, Int(width, Unsigned)),
            ]);
        }
        for (percent, scalar) in candidates {
            if self.choices.percent(percent) && self.has_scalar(scalar) {
                self.palette.push(scalar);
            }
        }
    }

    pub(super) fn scalar_where(
        &mut self,
        accept: impl Fn(Scalar) -> bool + Copy,
    ) -> Option<Scalar> {
        let leant = self.leant_scalar().filter(|&scalar| accept(scalar));
        leant.or_else(|| {
            self.choices.any(
                self.palette
                    .iter()
                    .copied()
                    .filter(|&scalar| accept(scalar)),
            )
        })
    }

    pub(super) fn any_scalar(&mut self) -> Scalar {
        self.leant_scalar()
            .unwrap_or_else(|| self.choices.pick(&self.palette))
    }

    pub(super) fn any_int(&mut self) -> Scalar {
        self.scalar_where(|scalar| matches!(scalar, Scalar::Int(..)))
            .unwrap_or(Scalar::WORD)
    }

    pub(super) fn any_float(&mut self) -> Option<Scalar> {
        self.scalar_where(|scalar| matches!(scalar, Scalar::Float(_)))
    }

    /// An integer of this width, whether or not the palette has one.
    pub(super) fn int_of_width(&mut self, width: u32) -> Option<Scalar> {
        let sign = if self.wants(Shape::SignedIntegers, weights::SIGNED_INTEGERS) {
            Sign::Signed
        } else {
            Sign::Signless
        };
        Some(Scalar::Int(width, sign)).filter(|&scalar| self.has_scalar(scalar))
    }

    pub(super) fn vector_of(&mut self, scalar: Scalar) -> Option<Id> {
        self.has_composite(Op::TypeVector).then(|| {
            let leant = self.leant_lanes().filter(|&lanes| lanes > 1);
            let count = leant.unwrap_or_else(|| self.choices.pick(&[2, 2, 3, 4]));
            self.lanes_type(scalar, count)
        })
    }

    pub(super) fn scalar_or_vector(&mut self, scalar: Scalar) -> Id {
        let is_vector = self.leant_lanes().map(|lanes| lanes > 1);
        let vector = if is_vector.unwrap_or_else(|| self.choices.percent(weights::VECTOR_TYPE)) {
            self.vector_of(scalar)
        } else {
            None
        };
        vector.unwrap_or_else(|| self.scalar_type(scalar))
    }

    /// Any type of which there can be values. It is often one that a value in scope has.
    pub(super) fn any_type(&mut self) -> Id {
        match self.choices.below(10) {
            0..=3 => self.word_type(),
            4..=6 if !self.body.scope.is_empty() => {
                let value = self.choices.pick(self.body.recent());
                self.tree.type_of(value)
            }
            _ => self.new_type(1),
        }
    }

    fn new_type(&mut self, depth: u32) -> Id {
        let composite = if depth > 0 && self.choices.percent(weights::COMPOSITE_TYPE) {
            self.composite_type(depth)
        } else {
            None
        };
        composite.unwrap_or_else(|| {
            let scalar = self.any_scalar();
            self.scalar_or_vector(scalar)
        })
    }

    /// A vector, matrix, array or struct, with at most `depth` levels of arrays and structs.
    pub(super) fn composite_type(&mut self, depth: u32) -> Option<Id> {
        let declaration = self.choices.pick(&[
            Op::TypeVector,
            Op::TypeArray,
            Op::TypeArray,
            Op::TypeStruct,
            Op::TypeMatrix,
        ]);
        self.has_composite(declaration).then_some(())?;
        match declaration {
            Op::TypeVector => {
                let scalar = self.any_scalar();
                self.vector_of(scalar)
            }
            Op::TypeMatrix => {
                let (scalar, rows, columns) =
                    (self.any_float()?, self.matrix_side(), self.matrix_side());
                Some(self.matrix_type(scalar, rows, columns))
            }
            Op::TypeArray => {
                let (element, count) = (
                    self.new_type(depth - 1),
                    self.choices.pick(&[2, 2, 1, 3, 4]),
                );
                Some(self.array_type(element, count, None))
            }
            _ => {
                let members: Vec<_> = (0..self.choices.between(1, 3))
                    .map(|_| self.new_type(depth - 1))
                    .collect();
                Some(self.struct_type(&members))
            }
        }
    }

    pub(super) fn matrix_side(&mut self) -> u32 {
        self.choices.pick(&[2, 2, 2, 3, 4])
    }
}

fn capability_of(scalar: Scalar) -> Option<Capability> {
    match scalar {
        Scalar::Int(8, _) => Some(Capability::Int8),
        Scalar::Int(16, _) => Some(Capability::Int16),
        Scalar::Int(64, _) => Some(Capability::Int64),
        Scalar::Float(16) => Some(Capability::Float16),
        Scalar::Float(64) => Some(Capability::Float64),
        _ => None,
    }
}
