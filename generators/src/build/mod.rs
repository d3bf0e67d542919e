//! Builds an executable program, offering only moves that keep it valid, defined and finite.
//!
//! Every move asks whether the features that it would show are on, and finds another way or does nothing if not.

mod addresses;
mod buffers;
mod calls;
mod composites;
mod constants;
mod counting;
mod debug;
mod exits;
mod extremes;
mod floats;
mod flow;
mod graphics;
mod idioms;
mod images;
mod integers;
mod interface;
mod kinds;
mod leanings;
mod loops;
mod memory;
mod observe;
mod recipes;
mod selections;
mod specialization;
mod subgroups;
mod synchronization;
mod types;
mod values;

use rspirv::spirv::{Capability, Decoration, Op};
use rustc_hash::FxHashMap;

use crate::Start;
use crate::choices::Choices;
use crate::feature::{Gate, Shape};
use crate::ir::{Block, Constant, Def, Id, Inst, Operand, Operands, Scalar, Statement, Tree, Type};
use crate::swarm::Swarm;
use crate::weights;
use recipes::Code;
use values::{Facts, Precision, Slot};

/// With the largest program, this keeps even sparse ids under the limit of the specification.
const MOST_SKIPPED_IDS: u32 = 1 << 17;

pub(crate) fn build(choices: &mut Choices, swarm: &Swarm, size: usize, start: Start) -> Tree {
    let kind = kinds::Kind::draw(choices, swarm, size);
    let swarm = &kind.narrow(swarm);
    let mut builder = Builder {
        choices: choices.reborrow(),
        swarm,
        kind,
        declared: kinds::Declared::default(),
        extreme: extremes::Plan::default(),
        leaning: leanings::Leaning::default(),
        start,
        size,
        spent: 0,
        work: 0,
        iterations_left: loops::ITERATIONS_IN_ALL,
        tree: Tree::default(),
        facts: Vec::new(),
        types: FxHashMap::default(),
        constants: FxHashMap::default(),
        glsl: None,
        palette: Vec::new(),
        menu: recipes::Menu::default(),
        io: interface::Io::default(),
        memory: memory::Globals::default(),
        debug: debug::Debug::default(),
        specs: Vec::new(),
        callees: Vec::new(),
        body: Body::default(),
    };
    builder.module();
    builder.tree
}

struct Builder<'u, 'data> {
    choices: Choices<'u, 'data>,
    swarm: &'u Swarm,
    kind: kinds::Kind,
    declared: kinds::Declared,
    extreme: extremes::Plan,
    leaning: leanings::Leaning,
    start: Start,
    size: usize,
    /// Instructions so far, declarations included.
    spent: usize,
    /// The most instructions that one invocation may have executed so far.
    work: usize,
    iterations_left: usize,
    tree: Tree,
    /// What is known of each id.
    facts: Vec<Facts>,
    types: FxHashMap<Type, Id>,
    constants: FxHashMap<(Id, Constant), Id>,
    glsl: Option<Id>,
    /// The scalar types that this program favours.
    palette: Vec<Scalar>,
    menu: recipes::Menu,
    io: interface::Io,
    memory: memory::Globals,
    debug: debug::Debug,
    /// The specialization constants.
    specs: Vec<Id>,
    /// The finished functions, which are the only ones that can be called, so that nothing recurses.
    callees: Vec<calls::Callee>,
    body: Body,
}

/// The function being built.
#[derive(Default)]
struct Body {
    /// How many unfinished functions call this one. Zero is an entry point.
    call_depth: usize,
    result: Option<Slot>,
    /// The most times that the current block can run.
    trips: usize,
    has_returned: bool,
    /// The control mask of all its constructs, unless each has its own.
    shared_control: Option<u32>,
    invocation: Option<Id>,
    hash_pointer: Id,
    /// The finished blocks of the innermost construct, or of the function.
    region: Vec<Block>,
    block: Block,
    frames: Vec<flow::Frame>,
    joins: Vec<flow::Join>,
    /// The values that dominate the current place.
    scope: Vec<Id>,
    /// The initialized variables that dominate it.
    variables: Vec<memory::Variable>,
    /// Values of the current block that must reach the output unless something uses them.
    pending: Vec<Id>,
}

impl Builder<'_, '_> {
    fn has(&self, gate: impl Gate) -> bool {
        self.swarm.features.allows(gate)
    }

    fn has_all<G: Gate>(&self, gates: impl IntoIterator<Item = G>) -> bool {
        gates.into_iter().all(|gate| self.has(gate))
    }

    /// Whether `gate` is on and chance is for it.
    fn wants(&mut self, gate: impl Gate, percent: u32) -> bool {
        self.swarm.wants(&mut self.choices, gate, percent)
    }

    /// For leaving a move early with `?`.
    fn need(&self, gate: impl Gate) -> Option<()> {
        self.has(gate).then_some(())
    }

    fn version_is_at_least(&self, minor: u8) -> bool {
        self.tree.minor_version >= minor
    }

    fn declare(&mut self, capability: Capability) {
        debug_assert!(self.has(capability), "{capability:?} is off");
        if !self.tree.capabilities.contains(&capability) {
            self.tree.capabilities.push(capability);
            self.spent += 1;
        }
    }

    /// Makes available what became core in version 1.`minor`, by its extension before that.
    fn extend(&mut self, extension: &'static str, minor: u8) -> Option<()> {
        if !self.version_is_at_least(minor) && !self.tree.extensions.contains(&extension) {
            self.need(Op::Extension)?;
            self.tree.extensions.push(extension);
            self.spent += 1;
        }
        Some(())
    }

    fn define(&mut self, def: Def) -> Id {
        self.spent += 1;
        self.tree.defs.push(def);
        self.facts.push(Facts::default());
        Id(self.tree.defs.len() as u32 - 1)
    }

    fn decorate(&mut self, target: Id, decoration: Decoration, literal: Option<u32>) {
        debug_assert!(self.has(decoration), "{decoration:?} is off");
        self.spent += 1;
        self.tree.decorations.push((target, (decoration, literal)));
    }

    fn push(&mut self, op: Op, ty: Option<Id>, operands: Operands) -> Option<Id> {
        debug_assert!(self.has(op), "{op:?} is off");
        let result = ty.map(|ty| self.define(Def::Local { ty }));
        self.spent += usize::from(result.is_none());
        self.work += self.body.trips;
        self.body.block.statements.push(Statement::Inst(Inst {
            op,
            result,
            operands,
        }));
        result
    }

    /// Adds an instruction whose operands are ids and then literals. Its result is not yet in scope.
    fn emit_with(&mut self, code: impl Into<Code>, ty: Id, ids: &[Id], literals: &[u32]) -> Id {
        let (op, mut operands) = match code.into() {
            Code::Core(op) => (op, Operands::new()),
            Code::Glsl(op) => {
                debug_assert!(self.has(op), "{op:?} is off");
                let set = self.glsl.unwrap_or_else(|| self.define(Def::GlslImport));
                self.glsl = Some(set);
                (
                    Op::ExtInst,
                    Operands::from_slice(&[Operand::Id(set), Operand::Literal(op as u32)]),
                )
            }
        };
        operands.extend(operand_list(ids, literals));
        self.push(op, Some(ty), operands)
            .expect("a typed instruction has a result")
    }

    fn emit(&mut self, code: impl Into<Code>, ty: Id, ids: &[Id]) -> Id {
        self.emit_with(code, ty, ids, &[])
    }

    /// Adds an instruction with no result.
    fn effect(&mut self, op: Op, ids: &[Id], literals: &[u32]) {
        self.push(op, None, operand_list(ids, literals).collect());
    }

    /// Adds an instruction whose result later code may use, and which reaches the output if none does.
    fn compute(&mut self, code: impl Into<Code>, ty: Id, ids: &[Id], precision: Precision) -> Id {
        let result = self.emit(code, ty, ids);
        self.publish(result, precision)
    }

    fn module(&mut self) {
        self.declare(Capability::Shader);
        self.choose_version();
        self.choose_palette();
        self.choose_menu();
        self.choose_debug_style();
        self.declare_drawing();
        self.declare_interface();
        self.choose_extreme();
        self.entry_points();
        self.choose_style();
    }

    /// Starts the ids just under a power of two, so that they cross it.
    fn skipped_ids(&mut self) -> u32 {
        if !self.wants(Shape::SparseIds, weights::SKIPPED_IDS) {
            return 0;
        }
        self.choices
            .wide(0, MOST_SKIPPED_IDS)
            .saturating_sub(self.tree.defs.len() as u32 / 2)
    }

    fn choose_style(&mut self) {
        if self.wants(Shape::CallBeforeDefinition, weights::CALL_BEFORE_DEFINITION) {
            self.choices.shuffle(&mut self.tree.functions);
        }
        self.tree.style = crate::ir::Style {
            seed: self.choices.bits(),
            sparse_ids: self.wants(Shape::SparseIds, weights::SPARSE_IDS),
            skipped_ids: self.skipped_ids(),
            backward_blocks: self.wants(Shape::BackwardBlockOrder, weights::BACKWARD_BLOCK_ORDER),
            bare_headers: !self.has(Shape::ValueEscapesHeader),
            late_variables: self.wants(Shape::LateVariable, weights::LATE_VARIABLE),
            globals_last: self.wants(Shape::GlobalAfterUse, weights::GLOBAL_AFTER_USE),
            flat_tensors: self.wants(Shape::FlatTensorConstant, weights::FLAT_TENSOR_CONSTANT),
            explicit_blocks: self.declared.addresses.is_some()
                || self.wants(Shape::ExplicitBlock, weights::EXPLICIT_BLOCK),
        };
    }
}

fn operand_list<'a>(ids: &'a [Id], literals: &'a [u32]) -> impl Iterator<Item = Operand> + 'a {
    ids.iter()
        .copied()
        .map(Operand::Id)
        .chain(literals.iter().copied().map(Operand::Literal))
}
