//! A decoded module: flat steps over one array of cells.
//!
//! Shaders cannot recurse, so every value, parameter and variable of an invocation has a fixed
//! slot in that array. A composite takes consecutive slots. A pointer is one cell: a slot for the
//! invocation's own memory and for workgroup memory, or a buffer's index above a byte offset.

use std::ops::Range;

use rspirv::spirv::BuiltIn;

use super::cell::{Cell, Scalar};
use super::decode::types::{TypeIndex, Types};
use super::lanes::LaneFunction;
use super::stop::{Fault, Origin};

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
    /// Taints `result` where `checked` does not survive `RelaxedPrecision`.
    Relax {
        result: Span,
        checked: Span,
        leaves: u32,
        largest_integer: u16,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Space {
    Invocation,
    Workgroup,
    Buffer,
}

/// A load or a store.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub space: Space,
    pub pointer: u32,
    pub value: Span,
    /// For a buffer, where the value's rows start in [`Program::leaves`].
    pub leaves: u32,
}

/// A scalar within a composite.
#[derive(Clone, Copy)]
pub(super) struct Leaf {
    pub offset: u32,
    pub scalar: Scalar,
}

/// An index of an access chain that is not a constant in range.
#[derive(Clone, Copy)]
pub(super) struct Index {
    pub slot: u32,
    pub width: u8,
    pub stride: u32,
    pub length: u32,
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
    pub scalar: Scalar,
    pub to: u32,
    /// The new value from the old one and the operands. A load has none.
    pub update: Option<(Update, LaneFunction)>,
    pub operands: [u32; 2],
}

/// The kinds of memory whose accesses a barrier orders.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Fence {
    pub workgroup: bool,
    pub buffers: bool,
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

pub(crate) struct EntryPoint {
    pub name: String,
    pub model: u32,
    pub workgroup_size: Option<[u32; 3]>,
    pub(super) function: u32,
    pub(super) first_step: Option<u32>,
}

impl EntryPoint {
    pub fn is_compute(&self) -> bool {
        self.model == rspirv::spirv::ExecutionModel::GLCompute as u32
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum ResourceKind {
    Storage,
    Uniform,
    PushConstants,
    /// An image, a sampler, an array of descriptors and the like.
    Other,
}

/// A variable that the application supplies.
pub(crate) struct Resource {
    #[cfg_attr(not(feature = "gpu"), expect(dead_code))]
    pub id: u32,
    pub kind: ResourceKind,
    /// Set and binding.
    pub descriptor: Option<(u32, u32)>,
    pub(super) ty: TypeIndex,
    pub(super) coherent: bool,
}

#[derive(Default)]
pub(crate) struct Program {
    pub entry_points: Vec<EntryPoint>,
    pub resources: Vec<Resource>,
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
    /// An invocation's cells when it starts.
    pub(super) cells: Vec<Cell>,
    /// The slots among them that an invocation can change and then read without setting them.
    pub(super) private: Vec<Span>,
    pub(super) built_ins: Vec<(BuiltIn, Span)>,
    pub(super) workgroup_cells: Vec<Cell>,
    /// Under the Vulkan memory model, some access to workgroup memory ignores barriers.
    pub(super) private_workgroup_accesses: bool,
    /// Some atomic is not atomic across a workgroup.
    pub(super) narrow_atomics: bool,
    /// Some atomic on a buffer is not atomic across workgroups.
    pub(super) workgroup_atomics_on_buffers: bool,
    /// The module's integer constants.
    pub(super) integers: Vec<u64>,
}

impl Program {
    pub fn compute_entry_point(&self, name: &str) -> Option<&EntryPoint> {
        self.entry_points
            .iter()
            .find(|entry| entry.is_compute() && entry.name == name)
    }
}
