//! Interned types.

use std::ops::Index;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Attr, Attributes};

/// A type of one module: `module.types[ty]`. Equal types have equal handles, and the constants
/// hold in every module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Type(u32);

macro_rules! common_types {
    ($($index:literal $name:ident $spelling:literal $kind:expr;)*) => {
        impl Type {
            $(#[doc = concat!("`", $spelling, "`")] pub const $name: Type = Type($index);)*
        }
        const COMMON: &[TypeKind] = &[$($kind),*];
    };
}

const fn int(width: u32, signedness: Signedness) -> TypeKind {
    TypeKind::Int { width, signedness }
}

common_types! {
    0 VOID "none" TypeKind::Void;
    1 BOOL "i1" TypeKind::Bool;
    2 I32 "i32" int(32, Signedness::Signless);
    3 SI32 "si32" int(32, Signedness::Signed);
    4 UI32 "ui32" int(32, Signedness::Unsigned);
    5 I64 "i64" int(64, Signedness::Signless);
    6 F16 "f16" TypeKind::Float(FloatKind::F16);
    7 F32 "f32" TypeKind::Float(FloatKind::F32);
    8 F64 "f64" TypeKind::Float(FloatKind::F64);
}

impl Type {
    /// A small number, unique in the module, for indexing side tables.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The binary has no signless integers: `i32` and `ui32` become one type, read back as `i32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signedness {
    /// `i32`
    Signless,
    /// `si32`
    Signed,
    /// `ui32`
    Unsigned,
}

/// A floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FloatKind {
    /// `f16`
    F16,
    /// `bf16`
    BF16,
    /// `f32`
    F32,
    /// `f64`
    F64,
}

impl FloatKind {
    /// The width in bits.
    pub fn width(self) -> u32 {
        match self {
            FloatKind::F16 | FloatKind::BF16 => 16,
            FloatKind::F32 => 32,
            FloatKind::F64 => 64,
        }
    }
}

/// A value of [`EnumKind::StorageClass`](crate::EnumKind::StorageClass).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StorageClass(pub u32);

macro_rules! storage_classes {
    ($($name:ident $value:literal)*) => {
        impl StorageClass {
            $(#[doc = concat!("Storage class ", $value, ".")] pub const $name: Self = Self($value);)*
        }
    };
}

storage_classes! {
    UNIFORM_CONSTANT 0 INPUT 1 UNIFORM 2 OUTPUT 3 WORKGROUP 4 CROSS_WORKGROUP 5 PRIVATE 6
    FUNCTION 7 GENERIC 8 PUSH_CONSTANT 9 IMAGE 11 STORAGE_BUFFER 12 PHYSICAL_STORAGE_BUFFER 5349
}

impl StorageClass {
    /// Whether the host shares this memory, so that its types need an explicit layout.
    pub fn is_buffer(self) -> bool {
        matches!(
            self,
            Self::UNIFORM
                | Self::PUSH_CONSTANT
                | Self::STORAGE_BUFFER
                | Self::PHYSICAL_STORAGE_BUFFER
        )
    }
}

/// A decoration of a struct or a member.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Decoration {
    /// A value of [`EnumKind::Decoration`](crate::EnumKind::Decoration).
    pub kind: u32,
    /// Its literal, if it has one.
    pub value: Option<u32>,
}

/// A member of a struct.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    /// The member's type.
    pub ty: Type,
    /// In bytes. Either every member of a struct has one, or none has.
    pub offset: Option<u32>,
    /// Decorations other than `Offset`.
    pub decorations: Vec<Decoration>,
    /// Names, and decorations that take more than a literal (extension).
    pub attributes: Attributes,
}

impl Member {
    /// An undecorated member.
    pub fn new(ty: Type, offset: Option<u32>) -> Member {
        Member {
            ty,
            offset,
            decorations: Vec::new(),
            attributes: Attributes::default(),
        }
    }
}

/// A struct. One with a name is identified by that name alone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct StructType {
    /// A bare identifier, which becomes the struct's `OpName`.
    pub name: Option<String>,
    /// The members.
    pub members: Vec<Member>,
    /// Decorations such as `Block`.
    pub decorations: Vec<Decoration>,
    /// Names, and decorations that take more than a literal (extension).
    pub attributes: Attributes,
}

/// The operands of `OpTypeImage`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageType {
    /// The sampled type.
    pub element: Type,
    /// Dim, depth, arrayed, multisampled, sampled and format, as in the binary.
    pub parameters: [u32; 6],
}

/// What a type is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TypeKind {
    /// `none`
    Void,
    /// `i1`
    Bool,
    /// `i32`, `si8`, `ui64`
    Int {
        /// In bits.
        width: u32,
        /// Which of the three spellings.
        signedness: Signedness,
    },
    /// `f32`
    Float(FloatKind),
    /// `vector<4xf32>`
    Vector {
        /// A scalar.
        element: Type,
        /// 2, 3, 4, 8 or 16.
        count: u32,
    },
    /// `!spirv.matrix<3 x vector<3xf32>>`
    Matrix {
        /// A vector of floats.
        column: Type,
        /// The number of columns.
        count: u32,
    },
    /// `!spirv.array<4 x f32, stride=4>`
    Array {
        /// The element type.
        element: Type,
        /// At least 1.
        count: u32,
        /// In bytes.
        stride: Option<u32>,
    },
    /// `!spirv.rtarray<f32, stride=4>`
    RuntimeArray {
        /// The element type.
        element: Type,
        /// In bytes.
        stride: Option<u32>,
    },
    /// `!spirv.ptr<f32, Function>`
    Pointer {
        /// What it points to.
        pointee: Type,
        /// Where that lives.
        class: StorageClass,
    },
    /// `!spirv.struct<(f32 [0])>`
    Struct(StructType),
    /// `(i32) -> f32`
    Function {
        /// The parameters.
        inputs: Vec<Type>,
        /// At most one, except for a graph.
        results: Vec<Type>,
    },
    /// `!spirv.image<..>`
    Image(ImageType),
    /// `!spirv.sampled_image<..>`, of an image type.
    SampledImage(Type),
    /// `!spirv.coopmatrix<8x8xf32, Subgroup, MatrixA>`
    CooperativeMatrix {
        /// A scalar.
        element: Type,
        /// Scope, rows, columns and use, as in the binary.
        parameters: [u32; 4],
    },
    /// `!spirv.arm.tensor<2x3xi8>`
    ArmTensor {
        /// A scalar.
        element: Type,
        /// `None` when the rank is unknown; a dimension of 0 is `?`.
        shape: Option<Vec<u32>>,
    },
    /// `tensor<2x3xi32>`, which only types the value of an array constant.
    Tensor {
        /// A scalar.
        element: Type,
        /// The dimensions.
        shape: Vec<u32>,
    },
    /// Any other type instruction, such as `!spvx.Sampler` (extension).
    Instruction {
        /// Its opcode.
        opcode: u16,
        /// Its operands: types, symbols and literals.
        arguments: Vec<Attr>,
    },
}

impl TypeKind {
    /// The types that this one is made of.
    pub fn children(&self) -> Vec<Type> {
        match self {
            TypeKind::Void | TypeKind::Bool | TypeKind::Int { .. } | TypeKind::Float(_) => vec![],
            TypeKind::Vector { element, .. }
            | TypeKind::Matrix {
                column: element, ..
            }
            | TypeKind::Array { element, .. }
            | TypeKind::RuntimeArray { element, .. }
            | TypeKind::Pointer {
                pointee: element, ..
            }
            | TypeKind::Image(ImageType { element, .. })
            | TypeKind::SampledImage(element)
            | TypeKind::CooperativeMatrix { element, .. }
            | TypeKind::ArmTensor { element, .. }
            | TypeKind::Tensor { element, .. } => vec![*element],
            TypeKind::Struct(body) => body.members.iter().map(|member| member.ty).collect(),
            TypeKind::Function { inputs, results } => [&inputs[..], results].concat(),
            TypeKind::Instruction { arguments, .. } => {
                arguments.iter().filter_map(Attr::as_type).collect()
            }
        }
    }
}

/// The types of a module.
#[derive(Clone, Debug)]
pub struct Types {
    /// A named struct is entered with its name alone.
    interned: IndexSet<(TypeKind, Attributes), FxBuildHasher>,
    named_structs: FxHashMap<Type, TypeKind>,
}

impl Default for Types {
    fn default() -> Self {
        let mut interned = IndexSet::with_capacity_and_hasher(48, FxBuildHasher);
        interned.extend(
            COMMON
                .iter()
                .map(|kind| (kind.clone(), Attributes::default())),
        );
        Types {
            interned,
            named_structs: FxHashMap::default(),
        }
    }
}

impl Index<Type> for Types {
    type Output = TypeKind;

    #[inline]
    fn index(&self, ty: Type) -> &TypeKind {
        let kind = &self.interned[ty.index()].0;
        match kind {
            TypeKind::Struct(StructType { name: Some(_), .. }) => self.body(ty).unwrap_or(kind),
            _ => kind,
        }
    }
}

impl Types {
    /// Cold, so that indexing is small enough to inline.
    #[cold]
    fn body(&self, named_struct: Type) -> Option<&TypeKind> {
        self.named_structs.get(&named_struct)
    }

    /// The handle of a type. For a named struct, this sets the body that the name stands for.
    pub fn intern(&mut self, kind: TypeKind) -> Type {
        if let TypeKind::Struct(StructType {
            name: Some(name), ..
        }) = &kind
        {
            let ty = self.named_struct(name);
            self.named_structs.insert(ty, kind);
            return ty;
        }
        self.insert(kind, Attributes::default())
    }

    /// A type that is distinct from `base` by its decorations or its copy number (extension).
    /// A struct holds its own attributes, and is returned as it is.
    pub fn annotated(&mut self, base: Type, attributes: Attributes) -> Type {
        match &self[base] {
            TypeKind::Struct(_) => base,
            kind => self.insert(kind.clone(), attributes),
        }
    }

    fn insert(&mut self, kind: TypeKind, attributes: Attributes) -> Type {
        Type(self.interned.insert_full((kind, attributes)).0 as u32)
    }

    /// The struct of this name, whose body may follow later: the way to a recursive type.
    pub(crate) fn named_struct(&mut self, name: &str) -> Type {
        let key = StructType {
            name: Some(name.to_owned()),
            ..StructType::default()
        };
        self.insert(TypeKind::Struct(key), Attributes::default())
    }

    /// False for a named struct that has no body yet.
    pub fn is_defined(&self, ty: Type) -> bool {
        let named = matches!(&self[ty], TypeKind::Struct(body) if body.name.is_some());
        !named || self.named_structs.contains_key(&ty)
    }

    /// What [`Types::annotated`] was given.
    pub fn attributes(&self, ty: Type) -> &Attributes {
        &self.interned[ty.index()].1
    }

    /// Every type, in the order of [`Type::index`].
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Type> + use<> {
        (0..self.interned.len() as u32).map(Type)
    }

    /// An integer type.
    pub fn int(&mut self, width: u32, signedness: Signedness) -> Type {
        self.intern(TypeKind::Int { width, signedness })
    }

    /// A vector type.
    pub fn vector(&mut self, element: Type, count: u32) -> Type {
        self.intern(TypeKind::Vector { element, count })
    }

    /// A pointer type.
    pub fn pointer(&mut self, pointee: Type, class: StorageClass) -> Type {
        self.intern(TypeKind::Pointer { pointee, class })
    }

    /// A function type.
    pub fn function(&mut self, inputs: &[Type], result: Option<Type>) -> Type {
        self.intern(TypeKind::Function {
            inputs: inputs.to_vec(),
            results: result.into_iter().collect(),
        })
    }

    /// A struct with no name.
    pub fn structure(&mut self, members: impl IntoIterator<Item = Member>) -> Type {
        self.intern(TypeKind::Struct(StructType {
            members: members.into_iter().collect(),
            ..StructType::default()
        }))
    }
}
