//! The non-executable mode: valid modules that survey the parts of the format that a compute shader does not reach.
//!
//! A module is one stage and a few instructions from a few families of [`table`]. Every instruction, enumerant and
//! capability passes a gate on its way out, and a step gives up with `None` at the first gate that is shut. Each step
//! is ordered so that the module is valid wherever it stops, so nothing is ever taken back.

mod composites;
mod cooperative;
mod extremes;
mod flow;
mod functions;
mod graphs;
mod images;
mod interface;
mod memory;
mod pointers;
mod recipe;
mod requirements;
mod stages;
mod synchronization;
mod table;
mod types;
mod values;
mod writer;

use rspirv::spirv::{BuiltIn, Capability, Op, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::choices::Choices;
use crate::feature::{Gate, Shape};
use crate::ir::VERSIONS;
use crate::swarm::Swarm;
use crate::weights;
use crate::{Config, Start};
use functions::{Body, Callee};
use recipe::Move;
use stages::Stage;
use types::Scalar;
use writer::{Id, Words, Writer};

/// Features that come of several steps together, so that no step has a gate for them. The caller screens for these.
pub(crate) const UNGATED: [Shape; 5] = [
    Shape::BufferPointerWithoutBuffer,
    Shape::SubgroupScan,
    Shape::SubgroupOfBooleans,
    Shape::SubgroupIndexNot32Bit,
    Shape::SubgroupOperandFromConstruct,
];

struct Builder<'b, 'u, 'data> {
    choices: &'b mut Choices<'u, 'data>,
    out: Writer<'b>,
    stage: Stage,
    /// What this module's functions are made of.
    moves: Vec<&'static Move>,
    within_dialect: bool,
    /// How often, in a hundred, an optional operand or decoration is there.
    ornament: u32,
    /// How often, in a hundred, an operand comes through a selection or a loop.
    crossing: u32,
    /// How often, in a hundred, a literal is drawn from its whole range.
    wideness: u32,
    /// The count of instructions at which the current function should end.
    budget: usize,
    swarm: &'b Swarm,
    scalars: Vec<Scalar>,
    long_vectors: bool,
    /// The width of a kernel's pointers.
    address_width: u32,
    body: Body,
    callees: Vec<Callee>,
    imports: Vec<Callee>,
    /// Every global variable, with its class and the type that it holds.
    globals: Vec<(Id, StorageClass, Id)>,
    /// The member lists of the structs that have no layout.
    plain_structs: FxHashSet<Words>,
    built_ins: FxHashMap<(BuiltIn, StorageClass), Option<Id>>,
    /// What each constant from `word` stands for.
    word_values: FxHashMap<Id, u32>,
    interface: interface::Slots,
}

/// A module of at most about `size` instructions, unless the features allow no stage.
pub(crate) fn build(
    choices: &mut Choices,
    swarm: &Swarm,
    size: usize,
    config: &Config,
) -> Option<Vec<u32>> {
    let features = &swarm.features;
    let allowed = VERSIONS.iter().filter(|(minor, shape)| {
        features.allows(*shape) && (*minor < 4 || features.allows(Shape::GlobalInInterface))
    });
    let minors = [3].into_iter().chain(allowed.map(|(minor, _)| *minor));
    let minor = choices.any(minors.clone().chain(minors.filter(|minor| *minor >= 3)))?;
    let is_graph =
        config.graphs && minor == 6 && swarm.wants(choices, Op::GraphARM, weights::GRAPH);
    let stage = match is_graph {
        true => Stage::Library,
        false => Stage::draw(choices, features, minor)?,
    };
    let mut builder = Builder {
        out: Writer::new(features, minor, stage == Stage::Kernel),
        stage,
        moves: Vec::new(),
        swarm,
        within_dialect: config.start == Start::Dialect
            || !choices.percent(100 - weights::SURVEY_WITHIN_DIALECT),
        crossing: choices.pick(weights::CROSSINGS),
        wideness: choices.pick(weights::WIDE_LITERALS),
        budget: 0,
        ornament: choices.pick(weights::ORNAMENTS),
        scalars: Vec::new(),
        long_vectors: stage == Stage::Kernel && choices.percent(weights::LONG_VECTORS),
        address_width: 32,
        body: Body::default(),
        callees: Vec::new(),
        imports: Vec::new(),
        globals: Vec::new(),
        plain_structs: FxHashSet::default(),
        built_ins: FxHashMap::default(),
        word_values: FxHashMap::default(),
        interface: interface::Slots::default(),
        choices,
    };
    match is_graph {
        true => builder.graph_module()?,
        false => builder.module(size)?,
    }
    Some(builder.out.finish(builder.address_width))
}

impl Builder<'_, '_, '_> {
    fn module(&mut self, size: usize) -> Option<()> {
        let root = self.out.fresh();
        self.open_stage(root)?;
        self.draw_scalars();
        self.draw_moves();
        let budget = size / self.choices.pick(&[4, 3, 2, 1]);
        let helpers = self.choices.pick(&[0, 0, 0, 1, 2]);
        for index in 1..=helpers {
            self.helper(budget * index / (helpers + 2));
        }
        self.root(root, budget)
    }

    fn has(&self, gate: impl Gate) -> bool {
        self.out.features.allows(gate)
    }

    fn need(&self, gate: impl Gate) -> Option<()> {
        self.has(gate).then_some(())
    }

    fn is_kernel(&self) -> bool {
        self.stage == Stage::Kernel
    }

    fn has_vulkan_model(&self) -> bool {
        self.out.is_enabled(Capability::VulkanMemoryModel)
    }

    /// Whether to add something optional.
    fn ornate(&mut self) -> bool {
        self.choices.percent(self.ornament)
    }

    /// Whether to add something optional that has a feature.
    fn ornate_with(&mut self, gate: impl Gate) -> bool {
        self.swarm.wants(self.choices, gate, self.ornament)
    }
}
