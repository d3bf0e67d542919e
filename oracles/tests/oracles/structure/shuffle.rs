//! Rewrites a module in every way that leaves it the same program. It reads with rspirv, and so shares no code with
//! the oracle.

use std::collections::{HashMap, HashSet};

use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use rspirv::binary::Assemble;
use rspirv::dr::{Block, Function, Instruction, Module, Operand, load_words};
use rspirv::spirv::Op;

pub struct Dice(Xoshiro256PlusPlus);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0.next_u32() as usize % bound
    }

    fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in 1..items.len() {
            items.swap(last, self.below(last + 1));
        }
    }

    fn shuffle_pairs(&mut self, operands: &mut [Operand]) {
        self.shuffle(operands.as_chunks_mut::<2>().0);
    }
}

pub fn shuffled(words: &[u32], seed: u64) -> Vec<u32> {
    let mut module = load_words(words).expect("rspirv reads the module");
    // rspirv takes every operand of an extended instruction for an id.
    let vloadn = Operand::LiteralExtInstInteger(rspirv::spirv::OpenclStd100Op::vloadn as u32);
    for inst in module
        .all_inst_iter_mut()
        .filter(|inst| inst.operands.contains(&vloadn))
    {
        inst.operands[4] = Operand::LiteralBit32(inst.operands[4].unwrap_id_ref());
    }
    let dice = &mut Dice::new(seed);
    let mut bound = words[3];
    let mut fresh = || {
        bound += 1;
        bound - 1
    };
    duplicate_constants(&mut module, dice, &mut fresh);
    for function in module
        .functions
        .iter_mut()
        .filter(|function| !function.blocks.is_empty())
    {
        for _ in 0..dice.below(6) {
            forward_an_edge(function, dice, &mut fresh);
            split_a_block(function, dice, fresh());
        }
        reorder_function(function, dice);
    }
    reorder_module(&mut module, dice);
    renumber(&mut module, dice, fresh());
    module.assemble()
}

fn duplicate_constants(module: &mut Module, dice: &mut Dice, fresh: &mut impl FnMut() -> u32) {
    let decorated: HashSet<u32> = module
        .annotations
        .iter()
        .flat_map(|inst| &inst.operands)
        .filter_map(Operand::id_ref_any)
        .collect();
    let mut copies = HashMap::new();
    for mut inst in module.types_global_values.clone() {
        let is_plain = matches!(
            inst.class.opcode,
            Op::Constant | Op::ConstantComposite | Op::SpecConstantOp | Op::Undef
        );
        if let Some(id) = inst
            .result_id
            .filter(|id| is_plain && !decorated.contains(id))
        {
            inst.result_id = Some(*copies.entry(id).or_insert(fresh()));
            module.types_global_values.push(inst);
        }
    }
    let code = module
        .functions
        .iter_mut()
        .flat_map(Function::all_inst_iter_mut);
    for id in code
        .flat_map(|inst| &mut inst.operands)
        .filter_map(Operand::id_ref_any_mut)
    {
        if dice.below(2) == 0 {
            *id = copies.get(id).copied().unwrap_or(*id);
        }
    }
}

fn block(label: u32, instructions: Vec<Instruction>) -> Block {
    Block {
        label: Some(Instruction::new(Op::Label, None, Some(label), vec![])),
        instructions,
    }
}

fn branch(target: u32) -> Instruction {
    Instruction::new(Op::Branch, None, None, vec![Operand::IdRef(target)])
}

fn is_phi(inst: &Instruction) -> bool {
    inst.class.opcode == Op::Phi
}

/// Whether a branch leads to the block. Splitting one that is dead would change how many dead blocks there are.
fn is_reached(function: &Function, index: usize) -> bool {
    let mut reached = HashSet::from([function.blocks[0].label_id()]);
    for block in &function.blocks[..index] {
        if reached.contains(&block.label_id()) {
            reached.extend(
                block
                    .instructions
                    .last()
                    .unwrap()
                    .operands
                    .iter()
                    .map(Operand::id_ref_any),
            );
        }
    }
    reached.contains(&function.blocks[index].label_id())
}

/// Sends the edges from one block to another through a new block, which passes each phi's value on in a phi of its own.
fn forward_an_edge(function: &mut Function, dice: &mut Dice, fresh: &mut impl FnMut() -> u32) {
    let (from, to) = (
        dice.below(function.blocks.len()),
        dice.below(function.blocks.len()),
    );
    let [source, target] =
        [from, to].map(|index| Operand::IdRef(function.blocks[index].label_id().unwrap()));
    if !is_reached(function, from)
        || !function.blocks[from]
            .instructions
            .last()
            .unwrap()
            .operands
            .contains(&target)
    {
        return;
    }
    let label = fresh();
    let terminator = function.blocks[from].instructions.last_mut().unwrap();
    terminator
        .operands
        .iter_mut()
        .filter(|operand| **operand == target)
        .for_each(|it| *it = Operand::IdRef(label));
    let mut instructions = Vec::new();
    for phi in function.blocks[to]
        .instructions
        .iter_mut()
        .filter(|inst| is_phi(inst))
    {
        let pair = phi
            .operands
            .chunks_mut(2)
            .find(|pair| pair[1] == source)
            .unwrap();
        let id = fresh();
        instructions.push(Instruction::new(
            Op::Phi,
            phi.result_type,
            Some(id),
            pair.to_vec(),
        ));
        pair.clone_from_slice(&[Operand::IdRef(id), Operand::IdRef(label)]);
    }
    instructions.push(branch(target.unwrap_id_ref()));
    function.blocks.insert(from + 1, block(label, instructions));
}

fn split_a_block(function: &mut Function, dice: &mut Dice, label: u32) {
    let index = dice.below(function.blocks.len());
    if !is_reached(function, index) {
        return;
    }
    let old = Operand::IdRef(function.blocks[index].label_id().unwrap());
    let head = &mut function.blocks[index].instructions;
    let position = |op| head.iter().rposition(|inst| inst.class.opcode == op);
    let first = position(Op::Phi)
        .max(position(Op::Variable))
        .map_or(0, |last| last + 1);
    let last = position(Op::SelectionMerge).unwrap_or(head.len() - 1);
    let loop_merge = position(Op::LoopMerge).map(|at| head.remove(at));
    let mut at = first + dice.below(last + 1 - first);
    at = at.min(head.len() - 1);
    let tail = head.split_off(at);
    head.extend(loop_merge);
    head.push(branch(label));
    function.blocks.insert(index + 1, block(label, tail));
    for phi in function.all_inst_iter_mut().filter(|inst| is_phi(inst)) {
        phi.operands
            .iter_mut()
            .filter(|operand| **operand == old)
            .for_each(|it| *it = Operand::IdRef(label));
    }
}

fn reorder_function(function: &mut Function, dice: &mut Dice) {
    // The oracle must not lean on the order of blocks, so this goes beyond the orders that are valid.
    dice.shuffle(&mut function.blocks[1..]);
    for block in &mut function.blocks {
        let is_free = |inst: &&Instruction| matches!(inst.class.opcode, Op::Phi | Op::Variable);
        let free = block.instructions.iter().take_while(is_free).count();
        dice.shuffle(&mut block.instructions[..free]);
        for inst in &mut block.instructions {
            match inst.class.opcode {
                Op::Phi => dice.shuffle_pairs(&mut inst.operands),
                Op::Switch => dice.shuffle_pairs(&mut inst.operands[2..]),
                _ => {}
            }
        }
    }
}

fn reorder_module(module: &mut Module, dice: &mut Dice) {
    dice.shuffle(&mut module.capabilities);
    dice.shuffle(&mut module.extensions);
    dice.shuffle(&mut module.entry_points);
    dice.shuffle(&mut module.execution_modes);
    dice.shuffle(&mut module.annotations);
    dice.shuffle(&mut module.functions);
    for entry in &mut module.entry_points {
        dice.shuffle(&mut entry.operands[3..]);
    }
    let declarations = &mut module.types_global_values;
    for _ in 0..declarations.len() * 20 {
        let at = dice.below(declarations.len());
        if let [first, second, ..] = &mut declarations[at..] {
            let mut used = second
                .operands
                .iter()
                .map(Operand::id_ref_any)
                .chain([second.result_type]);
            if first.result_id.is_some() && !used.any(|id| id == first.result_id) {
                std::mem::swap(first, second);
            }
        }
    }
}

fn renumber(module: &mut Module, dice: &mut Dice, bound: u32) {
    let mut new: Vec<u32> = (0..bound).collect();
    dice.shuffle(&mut new[1..]);
    for inst in module.all_inst_iter_mut() {
        let operands = inst.operands.iter_mut().filter_map(Operand::id_ref_any_mut);
        for id in operands
            .chain(&mut inst.result_id)
            .chain(&mut inst.result_type)
        {
            *id = new[*id as usize];
        }
    }
    module.header.as_mut().unwrap().bound = bound;
}
