//! A function's blocks, each placed in its innermost structured construct.

use std::ops::Range;

use rspirv::spirv::Op;
use smallvec::SmallVec;

use super::words::{Inst, Words};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Function,
    If,
    Switch,
    Loop,
    Continue,
}

#[derive(Clone)]
pub(super) struct Construct {
    pub kind: Kind,
    pub header: usize,
    pub parent: usize,
    /// The innermost loop that is or holds this construct.
    pub innermost_loop: Option<usize>,
    pub within_selection: bool,
    /// The visit times of its blocks, inner constructs included.
    pub visits: Range<usize>,
}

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
    /// `None` for a dead block. A loop's header is inside the loop, and a selection's is outside the selection.
    pub construct: Option<usize>,
    pub heads: Option<usize>,
    pub merge_of: Option<usize>,
    /// The loop whose continue target it is.
    pub continue_of: Option<usize>,
    pub visit: usize,
}

pub(super) struct Graph<'a, 'w> {
    pub module: &'a Words<'w>,
    pub blocks: Vec<Block>,
    pub constructs: Vec<Construct>,
    /// The block of each instruction, from the first label on.
    block_at: Vec<usize>,
}

enum Step {
    Visit(usize),
    Close(usize),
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
                Op::Line | Op::NoLine => {}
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

    /// Walks depth first, finishing a construct before its merge block. A header claims its merge and continue
    /// target at once, so whatever else is first reached from inside a construct belongs to it.
    fn assign_constructs(&mut self) {
        if self.blocks.is_empty() {
            return;
        }
        self.constructs.push(Construct {
            kind: Kind::Function,
            header: 0,
            parent: 0,
            innermost_loop: None,
            within_selection: false,
            visits: 0..usize::MAX,
        });
        let mut stack = Vec::new();
        self.claim(0, 0, &mut stack);
        let mut time = 0;
        while let Some(step) = stack.pop() {
            match step {
                Step::Close(construct) => self.constructs[construct].visits.end = time,
                Step::Visit(block) => {
                    self.visit(block, time, &mut stack);
                    time += 1;
                }
            }
        }
    }

    fn visit(&mut self, block: usize, time: usize, stack: &mut Vec<Step>) {
        self.blocks[block].visit = time;
        let mut inside = self.blocks[block].construct.unwrap_or(0);
        if let Some(inst) = self.merge_inst(block) {
            let outside = inside;
            let kind = match (inst.op, self.terminator(block).op) {
                (Op::LoopMerge, _) => Kind::Loop,
                (_, Op::Switch) => Kind::Switch,
                _ => Kind::If,
            };
            inside = self.open(kind, block, outside, time);
            self.blocks[block].heads = Some(inside);
            if let Some(merge) = self.block_of(inst.operand(0)) {
                self.blocks[merge].merge_of = Some(inside);
                self.claim(merge, outside, stack);
            }
            stack.push(Step::Close(inside));
            if kind == Kind::Loop {
                self.blocks[block].construct = Some(inside);
                if let Some(target) = self.block_of(inst.operand(1)) {
                    self.blocks[target].continue_of = Some(inside);
                    let continuing = self.open(Kind::Continue, block, inside, time);
                    self.claim(target, continuing, stack);
                }
            }
        }
        for index in 0..self.blocks[block].successors.len() {
            let successor = self.blocks[block].successors[index];
            let heads = self.blocks[block].heads;
            let target = &mut self.blocks[successor];
            target.is_branched_to = true;
            target.is_continued_to |= target.continue_of.is_some() && target.continue_of != heads;
            self.claim(successor, inside, stack);
        }
    }

    fn open(&mut self, kind: Kind, header: usize, parent: usize, time: usize) -> usize {
        let (index, outer) = (self.constructs.len(), &self.constructs[parent]);
        self.constructs.push(Construct {
            kind,
            header,
            parent,
            innermost_loop: if kind == Kind::Loop {
                Some(index)
            } else {
                outer.innermost_loop
            },
            within_selection: outer.within_selection || matches!(kind, Kind::If | Kind::Switch),
            visits: time..usize::MAX,
        });
        index
    }

    fn claim(&mut self, block: usize, construct: usize, stack: &mut Vec<Step>) {
        if self.blocks[block].construct.is_none() {
            self.blocks[block].construct = Some(construct);
            stack.push(Step::Visit(block));
        }
    }
}
