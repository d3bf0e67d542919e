//! A decoded module: flat steps over one array of cells.
//!
//! Shaders cannot recurse, so every value, parameter and variable of an invocation has a fixed
//! slot in that array. A composite takes consecutive slots. A pointer is one cell: a slot for the
//! invocation's own memory and for shared memory, a device address, or a [`Handle`].

use std::ops::Range;

use rspirv::spirv::StorageClass;

use super::cell::{Cell, Scalar, mask};
use super::decode::types::Types;
use super::inputs::Stage;
use super::lanes::LaneFunction;
use super::operations::{EffectStep, Model, SubgroupStep, TexelStep};
use super::stop::{Fault, Origin};
use super::surface::{EntryPoint, Resource, SpecConstant};

/// Consecutive slots, or consecutive rows of one of the program's tables.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span {
    pub start: u32,
    pub count: u32,
}

impl Span {
    pub fn between(start: usize, end: usize) -> Self {
        Self {
            start: start as u32,
            count: (end - start) as u32,
        }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.count as usize
    }
}

/// A pointer into a buffer, or an image, a sampler or an acceleration structure.
#[derive(Clone, Copy)]
pub(super) struct Handle(pub u64);

impl Handle {
    /// There are fewer resources than this, and fewer elements in an array of descriptors.
    pub const LIMIT: u32 = u16::MAX as u32;

    pub fn of_resource(resource: usize) -> Self {
        Self((resource as u64) << 48)
    }

    pub fn with_element(self, element: u64) -> Self {
        Self(self.0 | element << 32)
    }

    pub fn resource(self) -> usize {
        (self.0 >> 48) as usize
    }

    pub fn element(self) -> u32 {
        (self.0 >> 32 & mask(16)) as u32
    }

    /// In bytes.
    pub fn offset(self) -> usize {
        (self.0 & mask(32)) as usize
    }
}

/// Cells of one scalar type: a scalar, a vector or a matrix, or a temporary.
#[derive(Clone, Copy)]
pub(super) struct Lanes {
    pub span: Span,
    pub scalar: Scalar,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Move {
    pub to: u32,
    pub from: Span,
}

/// One function applied to each component.
#[derive(Clone, Copy)]
pub(super) struct Lanewise {
    pub function: LaneFunction,
    pub to: Span,
    pub operands: [u32; 4],
    /// One for an operand with a component per lane; zero for a scalar that all lanes share.
    pub advance: [u8; 4],
    pub width: u8,
    pub source_widths: [u8; 2],
    pub relaxed: bool,
}

/// Applies `RelaxedPrecision`: rounds floats in place, and taints `result` where an integer in
/// `checked` does not survive.
#[derive(Clone, Copy)]
pub(super) struct Relaxation {
    pub result: Span,
    pub checked: Span,
    pub leaves: u32,
    pub largest_integer: u16,
    /// Whether to leave alone what is not in a decorated member.
    pub members_only: bool,
}

/// A step that reads and writes only the invocation's cells, and cannot fail.
#[derive(Clone, Copy)]
pub(super) enum Computation {
    Copy(Move),
    Undefine(Span),
    Lanewise(Lanewise),
    Bitcast {
        to: Span,
        result: Scalar,
        from: u32,
        source: Scalar,
    },
    Mark(Span, u8),
    Relax(Relaxation),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Space {
    Invocation,
    /// Workgroup variables and payloads.
    Workgroup,
    /// A stage's outputs. They lie among the workgroup's cells, as a patch's invocations share them.
    Output,
    Buffer,
    Address,
    Texel,
}

impl Space {
    pub fn has_layout(self) -> bool {
        matches!(self, Self::Buffer | Self::Address)
    }
}

/// The variable or parameter that a pointer was made from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Declaration {
    #[default]
    Unknown,
    Local(u32),
    Global {
        id: u32,
        aliased: bool,
    },
    Parameter {
        index: u32,
        aliased: bool,
    },
}

/// A load or a store.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub space: Space,
    pub pointer: u32,
    pub declaration: Declaration,
    pub value: Span,
    /// Under an explicit layout, where the value's rows start in [`Program::leaves`].
    pub leaves: u32,
    /// What the address is promised to be a multiple of.
    pub alignment: u32,
}

/// A scalar within a composite.
#[derive(Clone, Copy)]
pub(super) struct Leaf {
    pub offset: u32,
    pub scalar: Scalar,
    /// Whether it is in a member with `RelaxedPrecision`.
    pub relaxed: bool,
}

/// An index of an access chain that is not a constant in range.
#[derive(Clone, Copy)]
pub(super) struct Index {
    pub slot: u32,
    pub width: u8,
    pub stride: u32,
    /// `None` for the element of an `OpPtrAccessChain`, which may be negative.
    pub length: Option<u32>,
}

/// Atomic updates of one kind give the same final value in any order, except for `Ordered`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Update {
    Add,
    And,
    Or,
    Xor,
    SignedMin,
    SignedMax,
    UnsignedMin,
    UnsignedMax,
    Ordered,
}

#[derive(Clone, Copy)]
pub(super) struct Atomic {
    pub space: Space,
    pub pointer: u32,
    pub declaration: Declaration,
    pub scalar: Scalar,
    pub to: u32,
    /// The new value from the old one and the operands. A load has none.
    pub update: Option<(Update, LaneFunction)>,
    pub operands: [u32; 2],
    /// False for a store.
    pub reads: bool,
}

/// The kinds of memory whose accesses a barrier orders.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Fence {
    pub workgroup: bool,
    pub buffers: bool,
    pub images: bool,
}

/// What a loop's controls promise. Its two counters are of passes through the header and through
/// the continue target.
#[derive(Clone, Copy)]
pub(super) struct LoopPromise {
    pub counters: u32,
    pub least: u32,
    pub most: u32,
    pub multiple: u32,
    /// Iterations that are closer than this do not depend on each other.
    pub distance: u32,
}

#[derive(Clone, Copy)]
pub(super) enum LoopPoint {
    Header,
    Continue,
    Merge,
}

#[derive(Clone, Copy)]
pub(super) enum Step {
    Compute(Computation),
    /// Undefined behaviour unless every cell is true.
    Require {
        conditions: Span,
        otherwise: &'static str,
    },
    AccessChain {
        to: u32,
        base: u32,
        offset: u32,
        indices: Span,
        /// What the members on the way forbid.
        marks: u8,
        is_address: bool,
    },
    /// Picks from an array of descriptors.
    Descriptor {
        to: u32,
        base: u32,
        index: Index,
    },
    /// Notes that the next step goes through a descriptor, by an operand that is or is not `NonUniform`.
    UseDescriptor {
        handle: u32,
        decorated: bool,
    },
    Load(Transfer),
    Store(Transfer),
    ArrayLength {
        to: u32,
        pointer: u32,
        offset: u32,
        stride: u32,
    },
    Atomic(Atomic),
    Barrier {
        fence: Fence,
        wait: bool,
    },
    Loop(LoopPoint, LoopPromise),
    /// These four name a row of their table.
    Model(u32),
    Texel(u32),
    Effect(u32),
    Subgroup(u32),
    Jump {
        edge: u32,
    },
    Branch {
        condition: u32,
        edges: [u32; 2],
    },
    Switch {
        selector: u32,
        default: u32,
        cases: Span,
    },
    /// `running` is a slot that says whether this call is under way.
    Call {
        edge: u32,
        result: Span,
        running: u32,
        /// Rows of [`Program::arguments`].
        arguments: Span,
        /// Whether the callee can reach one object through two declarations.
        may_alias: bool,
    },
    Return(Span),
    Stop(Fault),
}

/// A transfer of control, with the phi operands or the arguments that travel along it.
#[derive(Clone, Copy, Default)]
pub(super) struct Edge {
    pub target: u32,
    pub moves: Span,
}

#[derive(Clone, Copy)]
pub(super) struct Case {
    pub literal: u64,
    pub edge: u32,
}

#[derive(Default)]
pub(crate) struct Program {
    pub entry_points: Vec<EntryPoint>,
    pub resources: Vec<Resource>,
    pub spec_constants: Vec<SpecConstant>,
    /// The storage class and `Location` of each ray payload or callable data that has one.
    pub payload_locations: Vec<(StorageClass, u32)>,
    /// Whether some instruction may change what an application sees.
    pub has_effects: bool,
    pub uses_addresses: bool,
    /// Ways to order accesses that the search for races does not follow, one bit each.
    pub unfollowed_orderings: u8,
    /// The size of the workgroup variables, without padding.
    pub workgroup_bytes: u64,
    pub(super) types: Types,
    pub(super) steps: Vec<Step>,
    pub(super) origins: Vec<Origin>,
    pub(super) edges: Vec<Edge>,
    pub(super) moves: Vec<Move>,
    /// Each switch's rows are sorted by literal.
    pub(super) cases: Vec<Case>,
    pub(super) indices: Vec<Index>,
    pub(super) leaves: Vec<Leaf>,
    pub(super) arguments: Vec<Declaration>,
    pub(super) models: Vec<Model>,
    pub(super) texel_steps: Vec<TexelStep>,
    pub(super) effects: Vec<EffectStep>,
    pub(super) subgroup_steps: Vec<SubgroupStep>,
    /// An invocation's cells when it starts.
    pub(super) cells: Vec<Cell>,
    /// The slots among them that an invocation can change and then read without setting them.
    pub(super) private: Vec<Span>,
    pub(super) workgroup_cells: Vec<Cell>,
    /// Under the Vulkan memory model, some access to workgroup memory ignores barriers.
    pub(super) private_workgroup_accesses: bool,
    /// Some atomic is not atomic across a workgroup.
    pub(super) narrow_atomics: bool,
    /// Some atomic on a buffer is not atomic across workgroups.
    pub(super) workgroup_atomics_on_buffers: bool,
    /// The module's integer constants.
    pub(super) integers: Vec<u64>,
    pub(super) floats: Vec<f64>,
}

impl Program {
    pub fn entry_point(&self, stage: Stage, name: &str) -> Option<&EntryPoint> {
        let mut entries = self.entry_points.iter();
        entries.find(|entry| entry.stage == Some(stage) && entry.name == name)
    }
}
