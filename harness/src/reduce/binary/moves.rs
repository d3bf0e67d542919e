//! The moves that are worth trying on a binary, the most promising first.

use rspirv::spirv::{AddressingModel, Capability, MemoryModel, Op, StorageClass};
use rustc_hash::FxHashMap;

use super::cfg::Cfg;
use super::control::{self, Control};
use super::declarations::{Declarations, content};
use super::edit::{Change, Edit};
use super::sharing::Sharing;
use super::types::Simpler;
use super::{Binary, Block, Function, Id, Instruction, Key, Operand, repair, rewrites, sharing};
use crate::reduce::PLAIN_VERSION;
use crate::reduce::search::{Move, Ranked, SHORTEST_RUN, halvings};

struct Moves<'a> {
    binary: &'a Binary,
    by_key: FxHashMap<Key, &'a Instruction>,
    declarations: Declarations,
    found: Ranked<Edit>,
}

pub(super) fn moves(binary: &Binary) -> Vec<Move<Edit>> {
    let declarations = Declarations::of(binary);
    let mut moves = Moves {
        binary,
        by_key: binary.by_key(),
        declarations,
        found: Ranked::default(),
    };
    moves.whole_module();
    moves.runs();
    for function in &binary.functions {
        moves.function(function);
        moves.control_flow(function);
        moves.code(function);
    }
    moves.globals();
    moves.found.into_moves()
}

impl Moves<'_> {
    fn add(&mut self, gain: usize, changes: impl IntoIterator<Item = Change>) {
        self.found.add(gain, changes.into_iter().map(Edit));
    }

    fn type_of(&self, id: Id) -> Option<Id> {
        self.by_key
            .get(&id)
            .filter(|found| found.op != Op::Function)?
            .result_type
    }

    /// The first operand that could stand for the result. A phi's would not dominate its users.
    fn passes_through(&self, instruction: &Instruction) -> impl Iterator<Item = Id> {
        let has_type =
            move |&id: &Id| instruction.has_result && self.type_of(id) == instruction.result_type;
        instruction
            .operand_ids()
            .filter(has_type)
            .filter(|_| instruction.result_type.is_some())
    }

    fn is_constant(&self, id: Id) -> bool {
        self.by_key
            .get(&id)
            .is_some_and(|found| found.op.is_constant())
    }

    fn whole_module(&mut self) {
        let binary = self.binary;
        let size = binary.measure.instructions;
        self.add(size, [Change::Sweep]);
        self.add(size, [Change::JoinAll]);
        let all = |is_wanted: fn(&Instruction) -> bool| {
            binary
                .instructions()
                .filter(move |found| is_wanted(found))
                .map(|found| Change::Remove(found.key))
        };
        self.add(size, all(|found| found.op.is_debug()));
        self.add(
            size / 8,
            all(|found| matches!(found.op, Op::Name | Op::MemberName)),
        );
        self.add(size / 8, all(|found| found.op == Op::Undef));
        self.add(2, [Change::Renumber]);
        self.add(2, [Change::Reorder]);
        for minor in [PLAIN_VERSION, binary.version.saturating_sub(1)] {
            self.add(1, [Change::Version(minor)]);
        }
    }

    fn runs(&mut self) {
        let binary = self.binary;
        let size = binary.measure.instructions;
        let code: Vec<&Instruction> = binary.blocks().flat_map(|block| &block.body).collect();
        // No constant can replace a pointer, so pointers are removed only with their last user.
        let is_value = |found: &&Instruction| {
            repair::is_root(found)
                || found
                    .result_type
                    .is_some_and(|id| self.declarations.is_simple(id))
        };
        let code: Vec<&Instruction> = code.into_iter().filter(is_value).collect();
        for (depth, run) in halvings(&code, SHORTEST_RUN) {
            self.add(
                size >> depth,
                run.iter().map(|found| Change::Remove(found.key)),
            );
            let shortcuts: Vec<Change> = run
                .iter()
                .filter_map(|found| self.shortcut(found))
                .collect();
            self.add(size >> depth >> 1, shortcuts);
        }
        let headers: Vec<Id> = binary
            .blocks()
            .filter(|b| b.merge.is_some())
            .map(|b| b.label)
            .collect();
        for (depth, run) in halvings(&headers, 2) {
            let skips = run
                .iter()
                .map(|&label| Change::Control(label, Control::Skip));
            self.add(size >> depth, skips.chain([Change::JoinAll]));
        }
        let is_optional = |found: &&Instruction| {
            found.pinned
                || found.op.is_debug()
                || found.op.is_annotation()
                || found.op == Op::Capability
        };
        let optional: Vec<&Instruction> = binary.globals.iter().filter(is_optional).collect();
        for (_, run) in halvings(&optional, SHORTEST_RUN) {
            self.add(run.len(), run.iter().map(|found| Change::Remove(found.key)));
        }
    }

    /// Replaces a result by the operand that is likeliest to carry the fault's effect on.
    fn shortcut(&self, instruction: &Instruction) -> Option<Change> {
        let operand = self
            .passes_through(instruction)
            .min_by_key(|&id| self.is_constant(id))?;
        (instruction.op != Op::Phi).then_some(Change::Substitute(instruction.key, operand))
    }

    fn function(&mut self, function: &Function) {
        let id = function.id();
        let size = function.instructions().count();
        self.add(size, [Change::Remove(id)]);
        if let Some(entry) = function.blocks.first() {
            self.add(size - 1, [Change::Control(entry.label, Control::Return)]);
        }
        for entry in self.binary.entry_points().take(1) {
            let gain =
                self.binary.measure.instructions.saturating_sub(size) / self.binary.functions.len();
            self.add(gain, [Change::Promote(entry.word(1), id)]);
        }
        self.add(6, [Change::Inline(id)]);
        self.add(2, [Change::MakeVoid(id)]);
        for parameter in function.parameter_ids() {
            self.add(2, [Change::RemoveParameter(parameter)]);
        }
        for line in function
            .parameters
            .iter()
            .chain(&function.trailer)
            .filter(|i| i.op != Op::FunctionParameter)
        {
            self.add(1, [Change::Remove(line.key)]);
        }
        self.rewrites(&function.definition);
    }

    fn control_flow(&mut self, function: &Function) {
        let blocks = &function.blocks;
        let cfg = Cfg::of(blocks);
        let mut sizes: Vec<usize> = blocks.iter().map(|block| block.body.len() + 2).collect();
        for index in cfg.usual_order(blocks).into_iter().rev() {
            if let Some(parent) = cfg.parents[index] {
                sizes[parent] += sizes[index];
            }
        }
        for (index, block) in blocks.iter().enumerate() {
            let mut add = |gain, control| self.add(gain, [Change::Control(block.label, control)]);
            let mut targets: Vec<Id> = block.targets().collect();
            targets.sort_unstable();
            targets.dedup();
            if !cfg.is_structured[index] {
                add(sizes[index], Control::DropDead);
            }
            let is_selection = block.merge.is_some() && block.continue_target().is_none();
            if block.merge.is_some() {
                add(sizes[index], Control::Skip);
            }
            if block.continue_target().is_some() {
                add(sizes[index] / 3 + 4, Control::Unwrap(None));
            }
            for &target in targets.iter().filter(|_| block.terminator.op != Op::Branch) {
                if !is_selection {
                    add(3, Control::Branch(target));
                } else if Some(target) != block.merge_block() {
                    add(sizes[index] / 2 + 3, Control::Unwrap(Some(target)));
                    if block.terminator.op == Op::Switch {
                        add(1, Control::MakeIf(target));
                    }
                }
            }
            if block.merge.is_none() && index > 0 {
                add(2, Control::Bypass);
            }
            match cfg.parents[index].map(|header| &blocks[header]) {
                Some(header) if block.merge.is_none() => {
                    let onward = header
                        .continue_target()
                        .filter(|&label| label != block.label);
                    for target in onward.into_iter().chain(header.merge_block()) {
                        add(2, Control::Branch(target));
                    }
                }
                None if index > 0 => add(sizes[index], Control::Return),
                _ => {}
            }
            if is_selection {
                self.empty_arms(block);
            }
            if let (Op::Switch, &[merge]) = (block.terminator.op, &targets[..]) {
                let fork = Change::Control(block.label, Control::MakeIf(merge));
                self.add(1, [fork, Change::Separate(block.label, Sharing::Target)]);
            }
            if let Some(header) =
                cfg.parents[index].filter(|_| cfg.is_conditional_latch(blocks, index))
            {
                self.test_first(&blocks[header], block);
            }
            for shared in sharing::of(blocks, &cfg, index) {
                self.add(2, [Change::Separate(block.label, shared)]);
            }
        }
        for (index, _) in control::joinable(blocks, &cfg) {
            self.add(2, [Change::Join(blocks[index].label)]);
        }
    }

    /// Moves a loop's test from its back edge to its header.
    fn test_first(&mut self, header: &Block, latch: &Block) {
        let Some(body) = header.targets().next() else {
            return;
        };
        self.add(
            2,
            [
                Change::Control(header.label, Control::MakeIf(body)),
                Change::Control(latch.label, Control::Branch(header.label)),
                Change::Separate(header.label, Sharing::Arm),
            ],
        );
    }

    /// Sends one edge of a selection straight to its merge block.
    fn empty_arms(&mut self, header: &Block) {
        let Some(merge) = header.merge_block() else {
            return;
        };
        for arm in header.targets().take(2).filter(|&arm| arm != merge) {
            let mut branch = header.terminator.clone();
            branch.map_ids(|id| if id == arm { merge } else { id });
            self.add(4, [Change::Rewrite(Box::new(branch))]);
        }
    }

    fn code(&mut self, function: &Function) {
        for block in &function.blocks {
            let mut latest: FxHashMap<Id, Id> = FxHashMap::default();
            for instruction in &block.body {
                self.removals(instruction);
                for operand in self.passes_through(instruction).take(3).collect::<Vec<_>>() {
                    self.add(1, [Change::Substitute(instruction.key, operand)]);
                }
                let earlier = instruction
                    .result_type
                    .and_then(|id| latest.insert(id, instruction.key));
                self.add(0, earlier.map(|id| Change::Substitute(instruction.key, id)));
                let plain = self.as_addition(instruction);
                self.add(1, plain.map(|plain| Change::Rewrite(Box::new(plain))));
                if instruction.is_access_chain() {
                    self.add(3, [Change::Privatize(instruction.key)]);
                }
            }
            for instruction in block.instructions() {
                self.rewrites(instruction);
                for (index, operand) in instruction.operands.iter().enumerate() {
                    let id = operand.id().filter(|&id| !self.is_constant(id));
                    if id
                        .and_then(|id| self.type_of(id))
                        .is_some_and(|id| self.declarations.is_simple(id))
                    {
                        self.add(
                            1,
                            [Change::FixOperand {
                                key: instruction.key,
                                index,
                                value: 0,
                            }],
                        );
                    }
                }
            }
        }
    }

    /// The plainest instruction that computes a value of the same type.
    fn as_addition(&self, instruction: &Instruction) -> Option<Instruction> {
        let mut scalar = self.declarations.get(instruction.result_type?)?;
        if scalar.op == Op::TypeVector {
            scalar = self.declarations.get(scalar.word(0))?;
        }
        let op = match scalar.op {
            Op::TypeInt => Op::IAdd,
            Op::TypeFloat => Op::FAdd,
            Op::TypeBool => Op::LogicalAnd,
            _ => return None,
        };
        let kept = self
            .passes_through(instruction)
            .filter(|_| instruction.op != Op::Phi);
        let operands = kept.chain([repair::ANY_VALUE; 2]).take(2).map(Operand::Id);
        let mut plain = instruction.clone();
        plain.become_(op, operands);
        Some(plain)
    }

    /// The Vulkan memory model and its capability can only go together.
    fn plain_memory_model(&mut self, model: &Instruction) {
        let mut plain = model.clone();
        let models = [AddressingModel::Logical as u32, MemoryModel::GLSL450 as u32];
        plain.become_(Op::MemoryModel, models.map(Operand::Literal));
        let globals = &self.binary.globals;
        let capability = globals.iter().find(|found| {
            found.op == Op::Capability && found.word(0) == Capability::VulkanMemoryModel as u32
        });
        let removal = capability.map(|found| Change::Remove(found.key));
        self.add(
            1,
            removal
                .into_iter()
                .chain([Change::Rewrite(Box::new(plain))]),
        );
    }

    fn removals(&mut self, instruction: &Instruction) {
        let key = instruction.key;
        self.add(2, [Change::Remove(key)]);
        if instruction
            .result_type
            .is_some_and(|id| self.declarations.is_simple(id))
        {
            self.add(0, [Change::Fix(key, 1)]);
        }
        // The fault may lie in what the instruction uses, and need no use.
        if instruction.described_id().is_none() && instruction.op != Op::EntryPoint {
            let pins = instruction.used_ids().map(Change::Pin);
            self.add(0, pins.chain([Change::Remove(key)]));
        }
    }

    fn rewrites(&mut self, instruction: &Instruction) {
        for form in rewrites::plainer_forms(instruction) {
            let gain = if instruction.op == Op::Switch { 4 } else { 1 };
            self.add(gain, [Change::Rewrite(Box::new(form))]);
        }
    }

    fn globals(&mut self) {
        let mut first_same = FxHashMap::default();
        let mut first_of_type = FxHashMap::default();
        for global in &self.binary.globals {
            if global.op == Op::MemoryModel {
                self.plain_memory_model(global);
                continue;
            }
            let key = global.key;
            self.removals(global);
            self.rewrites(global);
            if global.has_result {
                let same = *first_same.entry(content(global)).or_insert(key);
                let sibling = global
                    .result_type
                    .map(|id| *first_of_type.entry(id).or_insert(key));
                for other in sibling
                    .into_iter()
                    .chain([same])
                    .filter(|&other| other != key)
                {
                    self.add(1, [Change::Substitute(key, other)]);
                }
            }
            match global.op {
                Op::EntryPoint => self.add(1, [Change::MakeCompute(key)]),
                Op::Variable => match StorageClass::from_u32(global.word(0)) {
                    // A private image or sampler would be one that nothing has bound.
                    Some(StorageClass::Private | StorageClass::UniformConstant) => {}
                    _ => self.add(2, [Change::Privatize(key)]),
                },
                Op::TypeStruct => self.members(global),
                _ => {}
            }
            for simpler in simpler_types(global) {
                self.add(1, [Change::Retype(key, simpler)]);
            }
        }
    }

    fn members(&mut self, structure: &Instruction) {
        let count = structure.operands.len();
        // From the last down, so that each removal leaves the numbers of the others as they were.
        let remove = |members: Vec<u32>| {
            (0..)
                .zip(members)
                .map(move |(gone, member)| Change::RemoveMember {
                    structure: structure.key,
                    member,
                    of: count - gone,
                })
        };
        let members: Vec<u32> = (0..count as u32).rev().collect();
        for (_, run) in halvings(&members, 2) {
            self.add(2 * run.len(), remove(run.to_vec()));
        }
        for &member in members.iter().filter(|_| count > 1) {
            self.add(2, remove(vec![member]));
            if (3..=MOST_MEMBERS_KEPT_ALONE).contains(&count) {
                self.add(
                    2 * count,
                    remove(members.iter().copied().filter(|&m| m != member).collect()),
                );
            }
        }
    }
}

/// Keeping each member alone takes edits in the square of their number.
const MOST_MEMBERS_KEPT_ALONE: usize = 16;

fn simpler_types(declared: &Instruction) -> Vec<Simpler> {
    let unsigned = Simpler::Integer {
        width: 32,
        is_signed: false,
    };
    let width = declared.word(0);
    match declared.op {
        Op::TypeInt if width == 32 && declared.word(1) == 0 => Vec::new(),
        Op::TypeInt => vec![
            unsigned,
            Simpler::Integer {
                width,
                is_signed: false,
            },
            Simpler::Integer {
                width: 32,
                is_signed: declared.word(1) != 0,
            },
        ],
        Op::TypeFloat => vec![unsigned, Simpler::Float],
        Op::TypeVector | Op::TypeArray => vec![Simpler::Part, Simpler::Pair],
        Op::TypeMatrix | Op::TypeRuntimeArray => vec![Simpler::Part],
        Op::TypeStruct if declared.operands.len() == 1 => vec![Simpler::Part],
        Op::TypeStruct => vec![Simpler::Pair],
        _ => Vec::new(),
    }
}
