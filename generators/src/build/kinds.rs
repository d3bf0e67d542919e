//! What a program is besides a compute shader over buffers.

use rspirv::spirv::{BuiltIn, Decoration, ExecutionMode, Op, StorageClass};

use super::{Builder, addresses, graphics, images, subgroups};
use crate::choices::Choices;
use crate::feature::{FeatureSet, Gate, Shape};
use crate::ir::Id;
use crate::swarm::Swarm;
use crate::weights;

/// A smaller program has no room for more of an interface.
const LEAST_SIZE: usize = 100;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Kind {
    #[default]
    Buffers,
    Vertex,
    Fragment,
    Images,
    Addresses,
    Subgroups,
}

/// What the program's kind has declared so far.
#[derive(Default)]
pub(super) struct Declared {
    pub ports: graphics::Ports,
    pub images: Vec<images::Image>,
    pub addresses: Option<addresses::Root>,
}

impl Kind {
    pub fn draw(choices: &mut Choices, swarm: &Swarm, size: usize) -> Self {
        let kind = choices.weighted(&[
            (weights::BUFFERS_ONLY, Self::Buffers),
            (weights::VERTEX_PROGRAM, Self::Vertex),
            (weights::FRAGMENT_PROGRAM, Self::Fragment),
            (weights::IMAGE_PROGRAM, Self::Images),
            (weights::ADDRESS_PROGRAM, Self::Addresses),
            (weights::SUBGROUP_PROGRAM, Self::Subgroups),
        ]);
        let is_possible = !kind.is_drawn() || graphics::is_possible(kind, &swarm.features);
        if size >= LEAST_SIZE && is_possible {
            kind
        } else {
            Self::Buffers
        }
    }

    pub fn is_drawn(self) -> bool {
        matches!(self, Self::Vertex | Self::Fragment)
    }

    /// The features that a program of this kind can have, among those of `swarm`.
    pub fn narrow(self, swarm: &Swarm) -> Swarm {
        let foreign = if self.is_drawn() {
            of_workgroups()
        } else {
            FeatureSet::new()
        };
        Swarm {
            features: swarm.features.difference(&foreign),
            focus: swarm.focus.difference(&foreign),
        }
    }
}

/// What needs a workgroup, or memory that the shader may write. A draw has many invocations, so no
/// value is known to be `Uniform` either.
fn of_workgroups() -> FeatureSet {
    use BuiltIn::*;
    let barriers_and_atomics =
        (Op::ControlBarrier as u32..=Op::AtomicXor as u32).filter_map(Op::from_u32);
    let built_ins = [
        LocalInvocationIndex,
        LocalInvocationId,
        GlobalInvocationId,
        WorkgroupId,
        NumWorkgroups,
    ];
    let others = [
        StorageClass::Workgroup.feature(),
        ExecutionMode::LocalSizeId.feature(),
        Decoration::Uniform.feature(),
        Shape::WorkgroupSizeConstant.feature(),
    ];
    (barriers_and_atomics.map(Gate::feature))
        .chain(built_ins.map(Gate::feature))
        .chain(others)
        .flatten()
        .collect()
}

impl Builder<'_, '_> {
    /// May make a move that only this kind of program has.
    pub(super) fn move_of_kind(&mut self) -> Option<()> {
        let (percent, method): (_, fn(&mut Builder) -> Option<()>) = match self.kind {
            Kind::Buffers => return None,
            Kind::Vertex | Kind::Fragment => (weights::STAGE_MOVE, graphics::any_move),
            Kind::Images => (weights::IMAGE_MOVE, images::any_move),
            Kind::Addresses => (weights::ADDRESS_MOVE, addresses::any_move),
            Kind::Subgroups => (weights::SUBGROUP_MOVE, subgroups::any_move),
        };
        self.choices.percent(percent).then(|| method(self))?
    }

    /// Whether every invocation gets here, and only once.
    pub(super) fn is_in_uniform_flow(&self) -> bool {
        self.body.call_depth == 0 && self.body.frames.is_empty() && !self.body.has_returned
    }

    /// One of `ops` that is on, and by preference one in focus.
    pub(super) fn any_op(&mut self, ops: &[Op]) -> Option<Op> {
        let gated = Vec::from_iter(ops.iter().map(|&op| (op, op)));
        self.swarm.any(&mut self.choices, &gated)
    }

    /// The invocation's number.
    pub(super) fn own_number(&mut self) -> Id {
        self.body.invocation.unwrap_or_else(|| self.word(0))
    }
}
