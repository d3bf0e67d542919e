//! A function's blocks, each placed in its innermost structured construct.

use std::ops::Range;

use rspirv::spirv::Op;
use smallvec::SmallVec;
pub(super) use spvtrip_dialect::binary::ConstructKind as Kind;
use spvtrip_dialect::binary::{BlockEdges, Construct, Nesting, Placement};

use super::words::{Inst, Words};

#[derive(Default)]
pub(super) struct Block {
    /// Positions of its instructions, from the label on.
    pub insts: Range<usize>,
    pub merge_inst: Option<usize>,
    pub terminator: usize,
    pub successors: SmallVec<[usize; 2]>,
    pub has_phi: bool,
    pub is_branched_to: bool,
    /// Other than by the header of its own loop.
    pub is_continued_to: bool,
    pub place: Placement,
}

pub(super) struct Graph<'a, 'w> {
    pub module: &'a Words<'w>,
    pub blocks: Vec<Block>,
    pub constructs: Vec<Construct>,
    /// The block of each instruction, from the first label on.
    block_at: Vec<usize>,
}

impl<'a, 'w> Graph<'a, 'w> {
    /// The graph of the instructions at `positions`. A branch that leaves them is ignored.
    pub fn new(module: &'a Words<'w>, positions: Range<usize>) -> Self {
        let mut graph = Self {
            module,
            blocks: Vec::new(),
            constructs: Vec::new(),
            block_at: Vec::with_capacity(positions.len()),
        };
        for position in positions {
            let op = module.insts[position].op;
            if op == Op::Label {
                graph.blocks.push(Block {
                    insts: position..position,
                    ..Block::default()
                });
            }
            let Some(block) = graph.blocks.last_mut() else {
                continue;
            };
            block.insts.end = position + 1;
            match op {
                Op::Phi => block.has_phi = true,
                Op::SelectionMerge | Op::LoopMerge => block.merge_inst = Some(position),
                // Debug information may follow a terminator.
                Op::Line | Op::NoLine | Op::ExtInst | Op::ExtInstWithForwardRefsKHR => {}
                _ => block.terminator = position,
            }
            graph.block_at.push(graph.blocks.len() - 1);
        }
        for index in 0..graph.blocks.len() {
            graph.blocks[index].successors = graph.targets(graph.terminator(index));
        }
        graph.assign_constructs();
        graph
    }

    pub fn terminator(&self, block: usize) -> &'a Inst<'w> {
        &self.module.insts[self.blocks[block].terminator]
    }

    pub fn merge_inst(&self, block: usize) -> Option<&'a Inst<'w>> {
        self.blocks[block]
            .merge_inst
            .map(|position| &self.module.insts[position])
    }

    pub fn is_loop_header(&self, block: usize) -> bool {
        self.merge_inst(block)
            .is_some_and(|inst| inst.op == Op::LoopMerge)
    }

    /// The block of this function that defines `id`, or is labelled by it.
    pub fn block_of(&self, id: u32) -> Option<usize> {
        let offset = self
            .module
            .position(id)?
            .checked_sub(self.blocks.first()?.insts.start)?;
        self.block_at.get(offset).copied()
    }

    /// A switch's cases, each as the words of its literal and then its label.
    pub fn cases(&self, switch: &Inst<'w>) -> std::slice::ChunksExact<'w, u32> {
        let is_wide = self.module.int_width(switch.operand(0)) == Some(64);
        switch
            .operands_from(2)
            .chunks_exact(if is_wide { 3 } else { 2 })
    }

    fn targets(&self, terminator: &Inst<'w>) -> SmallVec<[usize; 2]> {
        let block = |label| self.block_of(label);
        match terminator.op {
            Op::Branch => block(terminator.operand(0)).into_iter().collect(),
            Op::BranchConditional => [1, 2]
                .into_iter()
                .filter_map(|index| block(terminator.operand(index)))
                .collect(),
            Op::Switch => {
                let cases = self.cases(terminator).map(|case| case[case.len() - 1]);
                std::iter::once(terminator.operand(1))
                    .chain(cases)
                    .filter_map(block)
                    .collect()
            }
            _ => SmallVec::new(),
        }
    }

    fn edges(&self, block: usize) -> BlockEdges<impl Iterator<Item = usize>> {
        let merge = self.merge_inst(block);
        let named = |inst: &Inst, index| self.block_of(inst.operand(index));
        BlockEdges {
            opens: merge.map(|inst| match (inst.op, self.terminator(block).op) {
                (Op::LoopMerge, _) => Kind::Loop,
                (_, Op::Switch) => Kind::Switch,
                _ => Kind::If,
            }),
            merge: merge.and_then(|inst| named(inst, 0)),
            continue_target: (merge.filter(|inst| inst.op == Op::LoopMerge))
                .and_then(|inst| named(inst, 1)),
            successors: self.blocks[block].successors.iter().copied(),
        }
    }

    fn assign_constructs(&mut self) {
        let nesting = Nesting::of(self.blocks.len(), |block| self.edges(block));
        self.constructs = nesting.constructs;
        for (from, &place) in nesting.blocks.iter().enumerate() {
            self.blocks[from].place = place;
            if place.construct.is_none() {
                continue;
            }
            for index in 0..self.blocks[from].successors.len() {
                let to = self.blocks[from].successors[index];
                let continued = nesting.blocks[to].continue_of;
                self.blocks[to].is_branched_to = true;
                self.blocks[to].is_continued_to |= continued.is_some() && continued != place.heads;
            }
        }
    }
}
