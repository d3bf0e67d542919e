//! A binary's instructions, and a way to say what one is without its ids.

use std::ops::Range;

use rspirv::spirv::Op;
use rustc_hash::{FxHashMap, FxHashSet};
use spvtrip_oracles::structure::{self, Operand};

/// Descriptions are cut here, as operands of operands multiply. `describe.sh` has the same limits.
const DESCRIPTION_BYTES: usize = 2000;
/// The most forwarding blocks that are looked through, which ends a cycle of them.
const HOPS: usize = 100;

pub(super) struct Instruction {
    pub(super) result: Option<u32>,
    pub(super) op: Op,
    /// Such as `OpStore`.
    pub(super) opcode: String,
    /// The result type first.
    pub(super) operands: Vec<Operand>,
}

pub(super) fn id_in(operand: &Operand) -> Option<u32> {
    match operand {
        Operand::Id(id) => Some(*id),
        Operand::Literal(_) => None,
    }
}

impl Instruction {
    pub(super) fn is(&self, ops: &[Op]) -> bool {
        ops.contains(&self.op)
    }

    pub(super) fn id_at(&self, position: usize) -> Option<u32> {
        id_in(self.operands.get(position)?)
    }

    /// A value with no identity, which a tool may repeat or share.
    pub(super) fn is_declaration(&self) -> bool {
        self.opcode.starts_with("OpType")
            || self.opcode.starts_with("OpConstant")
            || self.is(&[Op::Undef, Op::ExtInstImport, Op::Capability, Op::Extension])
    }

    pub(super) fn is_debug(&self) -> bool {
        use Op::*;
        self.opcode.starts_with("OpSource")
            || self.is(&[Name, MemberName, String, Line, NoLine, ModuleProcessed])
    }

    pub(super) fn is_merge(&self) -> bool {
        self.is(&[Op::LoopMerge, Op::SelectionMerge])
    }

    /// Whether it does nothing at its place in a block.
    pub(super) fn is_idle(&self) -> bool {
        use Op::*;
        self.is(&[Label, Phi, Variable, Undef, Line, NoLine])
    }

    /// The labels that a terminator names.
    pub(super) fn targets(&self) -> Vec<u32> {
        let skipped = match self.op {
            Op::Branch => 0,
            Op::BranchConditional | Op::Switch => 1,
            _ => return Vec::new(),
        };
        (self.operands.iter().skip(skipped).filter_map(id_in)).collect()
    }
}

/// How far a description looks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub(super) struct Reach {
    /// How many times an id is replaced by what it stands for. What is left becomes `%`.
    pub(super) depth: usize,
    /// Whether code is described together with the instruction that runs next.
    pub(super) follows: bool,
}

pub(super) struct Block {
    pub(super) label: u32,
    pub(super) instructions: Range<usize>,
}

pub(super) struct Function {
    pub(super) instructions: Range<usize>,
    pub(super) blocks: Vec<Block>,
}

pub(super) struct Listing {
    pub(super) instructions: Vec<Instruction>,
    pub(super) functions: Vec<Function>,
    definitions: FxHashMap<u32, usize>,
    /// For each phi that can have only one value, that value.
    forwarded: FxHashMap<u32, u32>,
    /// Constants that are all zeros, however they are spelled.
    zeros: FxHashSet<u32>,
    described: std::cell::RefCell<FxHashMap<(usize, Reach), String>>,
}

impl Listing {
    pub(super) fn of(words: &[u32]) -> Option<Self> {
        let listed = structure::list(words).ok()?;
        let zeros = zeros_in(&listed);
        let instructions = Vec::from_iter(listed.into_iter().map(|it| Instruction {
            result: it.result,
            op: it.op,
            opcode: format!("Op{:?}", it.op),
            operands: it.operands,
        }));
        let definitions = instructions
            .iter()
            .enumerate()
            .filter_map(|(index, instruction)| Some((instruction.result?, index)))
            .collect();
        Some(Self {
            functions: functions_in(&instructions),
            forwarded: forwarded_values(&instructions),
            zeros,
            instructions,
            definitions,
            described: Default::default(),
        })
    }

    pub(super) fn definition(&self, id: u32) -> Option<usize> {
        self.definitions.get(&id).copied()
    }

    /// The ids that `OpGroupDecorate` puts in a decoration group.
    pub(super) fn group_members(&self, group: u32) -> impl Iterator<Item = u32> {
        let is_group = |it: usize| self.instructions[it].is(&[Op::DecorationGroup]);
        let all = self
            .definition(group)
            .filter(|&it| is_group(it))
            .map(|_| &self.instructions);
        (all.into_iter().flatten())
            .filter(move |it| it.is(&[Op::GroupDecorate]) && it.id_at(0) == Some(group))
            .flat_map(|it| it.operands[1..].iter().filter_map(id_in))
    }

    /// What a harmless round trip adds and removes at will.
    pub(super) fn is_plumbing(&self, index: usize) -> bool {
        let instruction = &self.instructions[index];
        instruction.is(&[Op::Label, Op::Branch])
            || instruction
                .result
                .is_some_and(|id| self.forwarded.contains_key(&id))
    }

    pub(super) fn is_zero(&self, index: usize) -> bool {
        self.instructions[index]
            .result
            .is_some_and(|id| self.zeros.contains(&id))
    }

    pub(super) fn function_at(&self, index: usize) -> Option<&Function> {
        self.functions
            .iter()
            .find(|function| function.instructions.contains(&index))
    }

    /// The labels that a block branches to, or with `structural`, those that its merge instruction names.
    pub(super) fn successors(&self, block: &Block, structural: bool) -> Vec<u32> {
        let code = self.instructions[block.instructions.clone()].iter();
        if structural {
            (code.filter(|instruction| instruction.is_merge()))
                .flat_map(|merge| merge.operands.iter().filter_map(id_in))
                .collect()
        } else {
            code.flat_map(Instruction::targets).collect()
        }
    }

    /// Blocks in reverse post-order, which does not depend on their order in the binary.
    pub(super) fn ordered_blocks<'a>(&self, function: &'a Function) -> Vec<&'a Block> {
        let by_label: FxHashMap<u32, &Block> = function
            .blocks
            .iter()
            .map(|block| (block.label, block))
            .collect();
        let (mut order, mut seen) = (Vec::new(), FxHashSet::default());
        for root in &function.blocks {
            let (mut finished, mut stack) = (Vec::new(), vec![(root, false)]);
            while let Some((block, is_done)) = stack.pop() {
                if is_done {
                    finished.push(block);
                } else if seen.insert(block.label) {
                    stack.push((block, true));
                    let next = self
                        .successors(block, false)
                        .into_iter()
                        .chain(self.successors(block, true).into_iter().rev());
                    stack.extend(next.filter_map(|label| Some((*by_label.get(&label)?, false))));
                }
            }
            order.extend(finished.into_iter().rev());
        }
        order
    }

    /// The instruction that does something first, from `index` on.
    fn first_to_run(&self, mut index: usize) -> Option<usize> {
        for _ in 0..HOPS {
            while self.instructions.get(index)?.is_idle() {
                index += 1;
            }
            if !self.instructions[index].is(&[Op::Branch]) {
                return Some(index);
            }
            index = self.definition(self.instructions[index].id_at(0)?)?;
        }
        None
    }

    /// What defines the value of an id, seen through phis that only forward it.
    pub(super) fn source(&self, id: u32) -> Option<usize> {
        self.definition(original(&self.forwarded, id))
    }

    pub(super) fn block_at(&self, index: usize) -> Option<&Block> {
        let blocks = &self.function_at(index)?.blocks;
        let block = blocks.get(blocks.partition_point(|it| it.instructions.end <= index));
        block.filter(|it| it.instructions.contains(&index))
    }

    /// What an id stands for: a label for the code that runs there, a forwarding phi for its value.
    fn meaning(&self, id: u32) -> Option<usize> {
        let index = self.source(id)?;
        if self.instructions[index].is(&[Op::Label]) {
            self.first_to_run(index)
        } else {
            Some(index)
        }
    }

    /// The instruction in words that renumbering, reordering and forwarding blocks do not change.
    /// `describe.sh` tells the same instructions apart, though it spells literals as `spirv-dis` does.
    pub(super) fn describe(&self, index: usize, reach: Reach) -> String {
        if let Some(known) = self.described.borrow().get(&(index, reach)) {
            return known.clone();
        }
        let instruction = &self.instructions[index];
        let nested = |index: Option<usize>| match (index, reach.depth.checked_sub(1)) {
            (Some(index), Some(depth)) => {
                format!("({})", self.describe(index, Reach { depth, ..reach }))
            }
            _ => "%".to_owned(),
        };
        let mut parts: Vec<String> = (instruction.operands.iter())
            .map(|operand| match operand {
                Operand::Id(id) => nested(self.meaning(*id)),
                Operand::Literal(text) => text.clone(),
            })
            .collect();
        // A continue target may move, and these trailing operands are sets.
        let (fixed, step, kept) = match instruction.op {
            Op::Phi => (1, 2, 1),
            Op::Switch => (2, 2, 2),
            Op::EntryPoint => (3, 1, 1),
            _ => (parts.len(), 1, 1),
        };
        if let (Op::LoopMerge, Some(target)) = (instruction.op, parts.get_mut(1)) {
            "%".clone_into(target);
        }
        let rest = parts.split_off(fixed.min(parts.len()));
        let mut set: Vec<String> = rest
            .chunks_exact(step)
            .map(|member| member[..kept].join(" "))
            .collect();
        set.sort();
        set.dedup();
        parts.insert(0, instruction.opcode.clone());
        parts.extend(set);
        if self.is_zero(index) {
            parts.truncate(2);
            "zero".clone_into(&mut parts[0]);
        }
        if reach.follows && reach.depth > 0 && self.goes_on(index) {
            parts.extend(["then".to_owned(), nested(self.first_to_run(index + 1))]);
        }
        let mut text = parts.join(" ");
        text.truncate(text.floor_char_boundary(DESCRIPTION_BYTES));
        self.described
            .borrow_mut()
            .insert((index, reach), text.clone());
        text
    }

    /// Whether it is code that is followed by more in its block.
    fn goes_on(&self, index: usize) -> bool {
        let instruction = &self.instructions[index];
        self.functions
            .first()
            .is_some_and(|first| first.instructions.start <= index)
            && !instruction.opcode.starts_with("OpFunction")
            && !instruction.is(&[Op::Variable, Op::Undef])
            && self
                .instructions
                .get(index + 1)
                .is_some_and(|next| !next.is(&[Op::Label, Op::FunctionEnd]))
    }

    /// The instructions with an opcode, but for plumbing.
    pub(super) fn with_opcode(&self, opcode: &str) -> impl Iterator<Item = usize> {
        (0..self.instructions.len()).filter(move |&index| {
            self.instructions[index].opcode == opcode && !self.is_plumbing(index)
        })
    }
}

fn original(forwarded: &FxHashMap<u32, u32>, mut id: u32) -> u32 {
    while let Some(&value) = forwarded.get(&id) {
        id = value;
    }
    id
}

/// Seeing through one phi can leave another with one value, so this goes on until none is found.
fn forwarded_values(instructions: &[Instruction]) -> FxHashMap<u32, u32> {
    let mut forwarded = FxHashMap::default();
    loop {
        let known = forwarded.len();
        for phi in instructions
            .iter()
            .filter(|instruction| instruction.is(&[Op::Phi]))
        {
            let Some(result) = phi.result.filter(|result| !forwarded.contains_key(result)) else {
                continue;
            };
            let values = phi.operands.iter().skip(1).step_by(2).filter_map(id_in);
            let mut others = values
                .map(|value| original(&forwarded, value))
                .filter(|&value| value != result);
            if let Some(only) = others
                .next()
                .filter(|&first| others.all(|other| other == first))
            {
                forwarded.insert(result, only);
            }
        }
        if forwarded.len() == known {
            return forwarded;
        }
    }
}

fn zeros_in(instructions: &[structure::Instruction]) -> FxHashSet<u32> {
    let mut zeros = FxHashSet::default();
    for it in instructions {
        let is_zero = |part| id_in(part).is_some_and(|id| zeros.contains(&id));
        let is_zero = match it.op {
            Op::Constant | Op::ConstantFalse | Op::ConstantNull => it.has_only_zeros,
            Op::ConstantComposite => it.operands.iter().skip(1).all(is_zero),
            _ => false,
        };
        zeros.extend(it.result.filter(|_| is_zero));
    }
    zeros
}

fn functions_in(instructions: &[Instruction]) -> Vec<Function> {
    let mut functions: Vec<Function> = Vec::new();
    for (index, instruction) in instructions.iter().enumerate() {
        if instruction.is(&[Op::Function]) {
            functions.push(Function {
                instructions: index..index,
                blocks: Vec::new(),
            });
        }
        let Some(function) = functions.last_mut() else {
            continue;
        };
        function.instructions.end = index + 1;
        if let (true, Some(label)) = (instruction.is(&[Op::Label]), instruction.result) {
            function.blocks.push(Block {
                label,
                instructions: index..index,
            });
        }
        if let Some(block) = function
            .blocks
            .last_mut()
            .filter(|_| !instruction.is(&[Op::FunctionEnd]))
        {
            block.instructions.end = index + 1;
        }
    }
    functions
}
