//! The tree that the executable generator builds and both lowerings read.
//!
//! A block holds instructions and constructs, and a construct holds blocks. Edges carry values into block
//! arguments. A value is used only where its definition dominates.

use std::ops::Index;

use rspirv::spirv::{
    AddressingModel, Capability, Decoration, Dim, ExecutionMode, ExecutionModel, FunctionControl,
    ImageFormat, LoopControl, Op, SelectionControl, StorageClass,
};
use smallvec::SmallVec;

use crate::feature::Shape;

/// The minor versions that are features. 1.3 is what remains when all are off.
pub(crate) const VERSIONS: [(u8, Shape); 6] = [
    (0, Shape::Spirv10),
    (1, Shape::Spirv11),
    (2, Shape::Spirv12),
    (4, Shape::Spirv14),
    (5, Shape::Spirv15),
    (6, Shape::Spirv16),
];

pub(crate) fn version_word(minor: u8) -> u32 {
    1 << 16 | u32::from(minor) << 8
}

/// The words of a literal string.
pub(crate) fn string(text: &str) -> SmallVec<[u32; 8]> {
    let mut words = SmallVec::from_elem(0, text.len() / 4 + 1);
    for (index, byte) in text.bytes().enumerate() {
        words[index / 4] |= u32::from(byte) << (index % 4 * 8);
    }
    words
}

/// An index into [`Tree::defs`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Id(pub u32);

impl Id {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub(crate) type Ids = SmallVec<[Id; 4]>;

/// In a binary, both `Signless` and `Unsigned` are signedness 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Sign {
    Signless,
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Scalar {
    Bool,
    Int(u32, Sign),
    Float(u32),
}

impl Scalar {
    pub const WORD: Scalar = Scalar::Int(32, Sign::Signless);

    pub fn width(self) -> u32 {
        match self {
            Scalar::Bool => 1,
            Scalar::Int(width, _) | Scalar::Float(width) => width,
        }
    }

    /// The bits that a value of this type has.
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.width())
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Scalar::Int(_, Sign::Signed))
    }
}

/// An IEEE 754 binary format.
#[derive(Clone, Copy)]
pub(crate) struct FloatFormat {
    pub width: u32,
    pub fraction_bits: u32,
}

impl FloatFormat {
    pub fn of_width(width: u32) -> Option<Self> {
        let fraction_bits = match width {
            16 => 10,
            32 => 23,
            64 => 52,
            _ => return None,
        };
        Some(Self {
            width,
            fraction_bits,
        })
    }

    pub fn sign_mask(self) -> u64 {
        1 << (self.width - 1)
    }

    pub fn fraction_mask(self) -> u64 {
        (1 << self.fraction_bits) - 1
    }

    pub fn exponent_mask(self) -> u64 {
        (self.sign_mask() - 1) & !self.fraction_mask()
    }

    /// The feature of a constant with these bits, unless it is an ordinary number.
    pub fn special(self, bits: u64) -> Option<Shape> {
        match (bits & self.exponent_mask(), bits & self.fraction_mask()) {
            (0, 0) => (bits & self.sign_mask() != 0).then_some(Shape::NegativeZeroConstant),
            (0, _) => Some(Shape::DenormalConstant),
            (exponent, 0) if exponent == self.exponent_mask() => Some(Shape::InfiniteConstant),
            (exponent, _) => (exponent == self.exponent_mask()).then_some(Shape::NanConstant),
        }
    }
}

/// A decoration with its literal, if it takes one.
pub(crate) type Decor = (Decoration, Option<u32>);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Member {
    pub ty: Id,
    pub decorations: Vec<Decor>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Type {
    Void,
    Scalar(Scalar),
    Vector {
        element: Id,
        count: u32,
    },
    Matrix {
        column: Id,
        count: u32,
    },
    /// `length` is a constant whose value is `count`.
    Array {
        element: Id,
        count: u32,
        length: Id,
        stride: Option<u32>,
    },
    RuntimeArray {
        element: Id,
        stride: u32,
    },
    /// `twin` tells apart structs that are otherwise the same.
    Struct {
        members: Vec<Member>,
        block: Option<Decoration>,
        twin: bool,
    },
    /// A storage image of one sample.
    Image {
        texel: Id,
        dim: Dim,
        arrayed: bool,
        format: ImageFormat,
    },
    Pointer {
        class: StorageClass,
        pointee: Id,
    },
    Function {
        result: Id,
        parameters: Ids,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Constant {
    /// The bits, with nothing above the type's width.
    Scalar(u64),
    Composite(Ids),
    Null,
    Undef,
    Spec(u64),
    SpecComposite(Ids),
    SpecOp(Op, Operands),
}

/// What an id stands for. Types, constants and globals refer only to earlier ids.
#[derive(Clone, Debug)]
pub(crate) enum Def {
    Type(Type),
    Constant {
        ty: Id,
        value: Constant,
    },
    Global {
        ty: Id,
        initializer: Option<Id>,
    },
    /// A result, block argument or parameter.
    Local {
        ty: Id,
    },
    Function {
        ty: Id,
    },
    Label,
    String(String),
    GlslImport,
    /// A decoration group, with the ids that it is applied to.
    Group(Ids),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operand {
    Id(Id),
    Literal(u32),
}

impl Operand {
    pub fn id(self) -> Option<Id> {
        match self {
            Operand::Id(id) => Some(id),
            Operand::Literal(_) => None,
        }
    }

    pub fn literal(self) -> Option<u32> {
        match self {
            Operand::Literal(word) => Some(word),
            Operand::Id(_) => None,
        }
    }
}

pub(crate) type Operands = SmallVec<[Operand; 4]>;

/// An instruction, with its operands in the binary's order.
#[derive(Clone, Debug)]
pub(crate) struct Inst {
    pub op: Op,
    pub result: Option<Id>,
    pub operands: Operands,
}

#[derive(Clone, Debug)]
pub(crate) enum Statement {
    Inst(Inst),
    Construct(Box<Construct>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Edge {
    pub target: Id,
    pub args: Ids,
}

#[derive(Clone, Debug, Default)]
pub(crate) enum Exit {
    Branch(Edge),
    Conditional {
        condition: Id,
        edges: [Edge; 2],
        weights: Option<[u32; 2]>,
    },
    /// The first edge is the default, and each other has a literal.
    Switch {
        selector: Id,
        edges: Vec<Edge>,
        literals: Vec<u64>,
    },
    Return(Option<Id>),
    /// `OpKill` or `OpTerminateInvocation`.
    Discard(Op),
    #[default]
    Unreachable,
}

impl Exit {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Exit::Branch(edge) => std::slice::from_ref(edge),
            Exit::Conditional { edges, .. } => edges,
            Exit::Switch { edges, .. } => edges,
            Exit::Return(_) | Exit::Discard(_) | Exit::Unreachable => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Exit::Branch(edge) => std::slice::from_mut(edge),
            Exit::Conditional { edges, .. } => edges,
            Exit::Switch { edges, .. } => edges,
            Exit::Return(_) | Exit::Discard(_) | Exit::Unreachable => &mut [],
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Block {
    pub label: Id,
    pub args: Ids,
    pub statements: Vec<Statement>,
    pub exit: Exit,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LoopHints {
    pub control: LoopControl,
    pub literals: SmallVec<[u32; 2]>,
}

#[derive(Clone, Debug)]
pub(crate) enum ConstructKind {
    Selection(SelectionControl),
    Loop {
        hints: LoopHints,
        continue_target: Id,
    },
}

/// A selection or a loop. Its merge block is the rest of the block that holds it.
#[derive(Clone, Debug)]
pub(crate) struct Construct {
    pub kind: ConstructKind,
    /// A selection starts with its header. A loop starts with a block that only branches to its header, which is
    /// second. Nothing branches to the first block.
    pub blocks: Vec<Block>,
    pub merge: Id,
    pub merge_args: Ids,
    /// The merge arguments, and the values from inside, that later code may use.
    pub results: Ids,
    /// Whether, in a binary, the header may be the merge block or arm that precedes it.
    pub shares_block: bool,
}

#[derive(Clone, Debug)]
pub(crate) struct Function {
    pub id: Id,
    pub control: FunctionControl,
    /// The first block's arguments are the parameters.
    pub blocks: Vec<Block>,
    /// An `OpLine` ahead of the function, and one ahead of its first block.
    pub lines: Option<[Inst; 2]>,
}

#[derive(Clone, Debug)]
pub(crate) struct EntryPoint {
    pub function: Id,
    pub name: String,
}

#[derive(Clone, Debug)]
pub(crate) enum LocalSize {
    Literals([u32; 3]),
    Ids([Id; 3]),
}

impl Default for LocalSize {
    fn default() -> Self {
        Self::Literals([1; 3])
    }
}

/// The stage of a program that is not a compute shader, and its modes, which take no operand.
#[derive(Clone, Debug)]
pub(crate) struct Drawing {
    pub model: ExecutionModel,
    pub modes: Vec<ExecutionMode>,
}

/// What follows the type of an image's texels.
pub(crate) fn image_parameters(dim: Dim, arrayed: bool, format: ImageFormat) -> [u32; 6] {
    const WITHOUT_SAMPLER: u32 = 2;
    [
        dim as u32,
        0,
        arrayed.into(),
        0,
        WITHOUT_SAMPLER,
        format as u32,
    ]
}

/// Debug text that belongs to the whole module.
#[derive(Clone, Debug)]
pub(crate) enum Note {
    Source {
        language: u32,
        version: u32,
        file: Option<Id>,
        text: Option<&'static str>,
    },
    Text(Op, &'static str),
}

/// Choices that change how a program is written down, and not what it does.
#[derive(Clone, Debug, Default)]
pub(crate) struct Style {
    /// Drives the free choices of a lowering. Zero keeps everything in order.
    pub seed: u64,
    pub sparse_ids: bool,
    /// How many ids go unused ahead of the first.
    pub skipped_ids: u32,
    pub backward_blocks: bool,
    /// Each selection gets a header block that holds nothing but its branch.
    pub bare_headers: bool,
    pub late_variables: bool,
    pub globals_last: bool,
    pub flat_tensors: bool,
    pub explicit_blocks: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Tree {
    pub minor_version: u8,
    pub capabilities: Vec<Capability>,
    pub extensions: Vec<&'static str>,
    pub defs: Vec<Def>,
    pub functions: Vec<Function>,
    pub entry_points: Vec<EntryPoint>,
    pub local_size: LocalSize,
    pub drawing: Option<Drawing>,
    pub decorations: Vec<(Id, Decor)>,
    pub string_decorations: Vec<(Id, Decoration, String)>,
    pub names: Vec<(Id, String)>,
    pub member_names: Vec<(Id, u32, String)>,
    pub notes: Vec<Note>,
    pub style: Style,
}

impl Index<Id> for Tree {
    type Output = Def;

    fn index(&self, id: Id) -> &Def {
        &self.defs[id.index()]
    }
}

impl Tree {
    pub fn ids(&self) -> impl Iterator<Item = (Id, &Def)> {
        (0..).map(Id).zip(&self.defs)
    }

    pub fn ty(&self, id: Id) -> &Type {
        match &self[id] {
            Def::Type(ty) => ty,
            other => unreachable!("{other:?} is not a type"),
        }
    }

    pub fn type_of(&self, value: Id) -> Id {
        match self[value] {
            Def::Constant { ty, .. }
            | Def::Global { ty, .. }
            | Def::Local { ty }
            | Def::Function { ty } => ty,
            ref other => unreachable!("{other:?} is not a value"),
        }
    }

    /// The value of a 32-bit constant.
    pub fn literal_of(&self, constant: Id) -> u32 {
        match self[constant] {
            Def::Constant {
                value: Constant::Scalar(bits),
                ..
            } => bits as u32,
            ref other => unreachable!("{other:?} is not a scalar constant"),
        }
    }

    /// The scalar of a scalar, vector or matrix type.
    pub fn scalar(&self, ty: Id) -> Scalar {
        match *self.ty(ty) {
            Type::Scalar(scalar) => scalar,
            Type::Vector { element: part, .. } | Type::Matrix { column: part, .. } => {
                self.scalar(part)
            }
            ref other => unreachable!("{other:?} has no one scalar"),
        }
    }

    /// The storage class and pointee of a pointer value.
    pub fn pointee(&self, pointer: Id) -> (StorageClass, Id) {
        match *self.ty(self.type_of(pointer)) {
            Type::Pointer { class, pointee } => (class, pointee),
            ref other => unreachable!("{other:?} is not a pointer"),
        }
    }

    /// How many parts a composite has, or zero.
    pub fn part_count(&self, ty: Id) -> u32 {
        match self.ty(ty) {
            Type::Vector { count, .. } | Type::Matrix { count, .. } | Type::Array { count, .. } => {
                *count
            }
            Type::Struct { members, .. } => members.len() as u32,
            _ => 0,
        }
    }

    pub fn part(&self, ty: Id, index: u32) -> Id {
        match self.ty(ty) {
            Type::Vector { element, .. }
            | Type::Array { element, .. }
            | Type::RuntimeArray { element, .. } => *element,
            Type::Matrix { column, .. } => *column,
            Type::Struct { members, .. } => members[index as usize].ty,
            other => unreachable!("{other:?} is not a composite"),
        }
    }

    pub fn execution_model(&self) -> ExecutionModel {
        self.drawing
            .as_ref()
            .map_or(ExecutionModel::GLCompute, |it| it.model)
    }

    pub fn addressing_model(&self) -> AddressingModel {
        match self
            .capabilities
            .contains(&Capability::PhysicalStorageBufferAddresses)
        {
            true => AddressingModel::PhysicalStorageBuffer64,
            false => AddressingModel::Logical,
        }
    }

    /// The globals that each entry point lists: the inputs and outputs, and from 1.4 on all of them.
    pub fn interface(&self) -> impl Iterator<Item = Id> {
        let is_listed = |id| {
            self.minor_version >= 4
                || matches!(
                    self.pointee(id).0,
                    StorageClass::Input | StorageClass::Output
                )
        };
        self.ids()
            .filter(move |&(id, def)| matches!(def, Def::Global { .. }) && is_listed(id))
            .map(|(id, _)| id)
    }
}
