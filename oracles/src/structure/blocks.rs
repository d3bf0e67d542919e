//! The control-flow graph as written, but for one change: each loop header is entered through an empty block of its own.
//!
//! A block that is both a merge (or a continue target) and a loop header thereby looks like the two blocks that a
//! serializer may split it into.

use std::ops::Range;

use rspirv::spirv::Op;

use super::Fault;
use super::grammar::Class;
use super::module::{Module, NONE};

#[derive(Clone)]
pub(super) struct Block {
    pub label: usize,
    /// Its instructions, the label included. Empty for a preheader.
    pub insts: Range<usize>,
    /// Its `OpSelectionMerge` or `OpLoopMerge`.
    pub merge: Option<usize>,
    /// Its range of [`Blocks::successors`].
    pub successors: Range<usize>,
    /// Whether it ends in `OpBranch`.
    pub jumps: bool,
    /// For a loop header, the block that takes every edge to it but the back edge.
    pub preheader: Option<usize>,
    /// Whether branches, merges and continue targets lead to it from its function's entry.
    pub live: bool,
    pub is_entry: bool,
    /// When the depth-first search entered and left it.
    pub visit: Range<usize>,
}

pub(super) struct Blocks {
    pub blocks: Vec<Block>,
    /// Branch targets: true then false, or the default and then the cases by ascending literal.
    pub successors: Vec<usize>,
    /// The block of each `OpLabel`, indexed by instruction.
    of_label: Vec<usize>,
}

impl Blocks {
    pub fn of(module: &Module<'_>) -> Result<Self, Fault> {
        let mut graph = Self {
            blocks: Vec::new(),
            successors: Vec::new(),
            of_label: vec![NONE; module.written],
        };
        let mut function = NONE;
        for label in module.all(Op::Label) {
            let length = module.insts[label..]
                .iter()
                .take_while(|inst| inst.label == label)
                .count();
            let is_entry = function != module.insts[label].function;
            function = module.insts[label].function;
            graph.of_label[label] = graph.blocks.len();
            graph.blocks.push(Block {
                label,
                insts: label..label + length,
                merge: None,
                successors: 0..0,
                jumps: false,
                preheader: None,
                live: false,
                is_entry,
                visit: NONE..NONE,
            });
        }
        for block in 0..graph.blocks.len() {
            graph.read_ending(module, block)?;
        }
        graph.search(module);
        graph.add_preheaders(module);
        Ok(graph)
    }

    pub fn dead_count(&self) -> usize {
        self.blocks
            .iter()
            .filter(|block| !block.live && !block.insts.is_empty())
            .count()
    }

    pub fn successors_of(&self, block: usize) -> &[usize] {
        &self.successors[self.blocks[block].successors.clone()]
    }

    /// The block that the id at word `at` labels.
    pub fn labelled(&self, module: &Module<'_>, at: usize) -> Option<usize> {
        module
            .target(at)
            .map(|label| self.of_label[label])
            .filter(|&block| block != NONE)
    }

    /// The block that an edge from `from`, written as going to `to`, arrives at.
    pub fn arrival(&self, from: usize, to: usize) -> usize {
        let (inner, outer) = (&self.blocks[from].visit, &self.blocks[to].visit);
        let is_back_edge = outer.start <= inner.start && inner.end <= outer.end;
        self.blocks[to]
            .preheader
            .filter(|_| !is_back_edge)
            .unwrap_or(to)
    }

    /// The merge block that `header` declares, then its continue target.
    pub fn declared_by(&self, module: &Module<'_>, header: usize) -> impl Iterator<Item = usize> {
        let operands = self.blocks[header]
            .merge
            .map_or(0..0, |merge| module.insts[merge].operands.clone());
        operands
            .take(2)
            .filter_map(move |at| Some(self.arrival(header, self.labelled(module, at)?)))
    }

    fn read_ending(&mut self, module: &Module<'_>, block: usize) -> Result<(), Fault> {
        let first = self.successors.len();
        let mut ended = false;
        for inst in self.blocks[block]
            .insts
            .clone()
            .filter(|&inst| module.insts[inst].class == Class::Code)
        {
            let this = &module.insts[inst];
            let is_branch = matches!(this.op, Op::Branch | Op::BranchConditional | Op::Switch);
            if ended || (self.blocks[block].merge.is_some() && !is_branch) {
                return Err(module.malformed(inst, "an instruction after the end of its block"));
            }
            let at = this.operands.start;
            let labels: smallvec::SmallVec<[usize; 2]> = match this.op {
                Op::Branch | Op::SelectionMerge => [at].into_iter().collect(),
                Op::LoopMerge => [at, at + 1].into(),
                Op::BranchConditional => [at + 1, at + 2].into(),
                Op::Switch => [at + 1]
                    .into_iter()
                    .chain(module.cases(inst).into_iter().map(|case| case.1))
                    .collect(),
                _ => continue,
            };
            for at in labels {
                let is_local = |&target: &usize| {
                    module.insts[self.blocks[target].label].function == this.function
                };
                let target = self.labelled(module, at).filter(is_local);
                let target = target.ok_or_else(|| {
                    module.malformed(inst, "a target that is no block of its function")
                })?;
                self.successors.extend(is_branch.then_some(target));
            }
            ended = is_branch;
            self.blocks[block].jumps = this.op == Op::Branch;
            if !is_branch {
                self.blocks[block].merge = Some(inst);
            }
        }
        self.blocks[block].successors = first..self.successors.len();
        Ok(())
    }

    fn search(&mut self, module: &Module<'_>) {
        let (entries, others): (Vec<_>, Vec<_>) =
            (0..self.blocks.len()).partition(|&it| self.blocks[it].is_entry);
        let mut clock = 0;
        let mut stack = Vec::new();
        for root in entries.into_iter().chain(others) {
            stack.push((root, false));
            while let Some((block, leaving)) = stack.pop() {
                clock += 1;
                if leaving {
                    self.blocks[block].visit.end = clock;
                } else if self.blocks[block].visit.start == NONE {
                    self.blocks[block].visit.start = clock;
                    self.blocks[block].live = self.blocks[root].is_entry;
                    stack.push((block, true));
                    let next = self
                        .declared_by(module, block)
                        .chain(self.successors_of(block).iter().copied());
                    stack.extend(next.map(|next| (next, false)));
                }
            }
        }
    }

    fn add_preheaders(&mut self, module: &Module<'_>) {
        let written = self.blocks.len();
        for header in 0..written {
            if self.blocks[header]
                .merge
                .is_some_and(|merge| module.insts[merge].op == Op::LoopMerge)
            {
                let successors = self.successors.len()..self.successors.len() + 1;
                self.successors.push(header);
                let like = self.blocks[header].clone();
                self.blocks[header].preheader = Some(self.blocks.len());
                self.blocks.push(Block {
                    insts: 0..0,
                    merge: None,
                    successors,
                    jumps: true,
                    is_entry: false,
                    ..like
                });
            }
        }
        for block in 0..written {
            for edge in self.blocks[block].successors.clone() {
                self.successors[edge] = self.arrival(block, self.successors[edge]);
            }
        }
    }
}
