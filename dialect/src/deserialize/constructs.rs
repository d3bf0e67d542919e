//! The construct tree of a function, found before anything is built.
//!
//! Region 0 is the function, and region `h + 1` is the construct that block `h` heads. A block lies
//! in the region of its structural dominator, except that a merge block steps out and a continue
//! target belongs to its loop. Open regions can say any assignment, so this one only has to be the
//! natural one for valid modules.

use std::ops::Range;

use crate::cfg::Dominators;

/// A block of the binary. `label`, `merge` and `terminator` are indices of instructions.
#[derive(Default)]
pub(super) struct SourceBlock {
    pub label: usize,
    pub phis: Vec<usize>,
    /// Where its other instructions are. Debug information may lie before the label or after the terminator.
    pub body: Range<usize>,
    pub merge: Option<usize>,
    pub terminator: usize,
    pub is_plain_branch: bool,
    pub successors: Vec<usize>,
    pub merge_block: Option<usize>,
    pub continue_target: Option<usize>,
}

/// How a block of the binary is entered.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    /// It starts a block of its region.
    Own,
    /// It goes on after the construct of this header, which it merges.
    After(usize),
    /// It heads a loop whose entry block ends this predecessor.
    Entered(usize),
}

/// Which of the blocks that stand for one block of the binary an edge reaches.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Arrival {
    Own,
    LoopHeader,
    MergeOf(usize),
}

pub(super) struct Tree<'a> {
    blocks: &'a [SourceBlock],
    /// With edges from each header to its merge block and continue target.
    pub structural: Dominators,
    /// For each block, the region in which it starts. A header's construct stands there too.
    pub region: Vec<usize>,
    pub start: Vec<Start>,
    pub merge_of: Vec<Option<usize>>,
    continue_of: Vec<Option<usize>>,
    nesting: Dominators,
}

impl<'a> Tree<'a> {
    /// Fails with a header whose merge block is taken, or is the entry block.
    pub fn new(blocks: &'a [SourceBlock]) -> Result<Self, usize> {
        let count = blocks.len();
        let (mut merge_of, mut continue_of) = (vec![None; count], vec![None; count]);
        let mut is_target = vec![false; count];
        let mut edges = Vec::with_capacity(count);
        for (index, block) in blocks.iter().enumerate() {
            if block
                .merge_block
                .is_some_and(|merge| merge == index || merge_of[merge].replace(index).is_some())
            {
                return Err(index);
            }
            if let Some(target) = block.continue_target.filter(|&target| target != index) {
                continue_of[target] = Some(index);
            }
            let declared = block.merge_block.into_iter().chain(block.continue_target);
            let targets: Vec<usize> = declared.chain(block.successors.iter().copied()).collect();
            targets
                .iter()
                .for_each(|&target| is_target[target] |= target != index);
            edges.push(targets);
        }
        let roots = [0]
            .into_iter()
            .chain((0..count).filter(|&block| !is_target[block]))
            .chain(0..count);
        let mut tree = Tree {
            blocks,
            structural: Dominators::new(&edges, roots),
            region: vec![0; count],
            start: vec![Start::Own; count],
            merge_of,
            continue_of,
            nesting: Dominators::new(&[], []),
        };
        tree.assign_regions();
        tree.choose_starts();
        Ok(tree)
    }

    /// The region in which a block ends.
    pub fn exit_region(&self, block: usize) -> usize {
        if self.blocks[block].merge.is_some() {
            block + 1
        } else {
            self.region[block]
        }
    }

    pub fn contains(&self, outer: usize, inner: usize) -> bool {
        self.nesting.dominates(outer, inner)
    }

    pub fn is_loop_header(&self, block: usize) -> bool {
        self.blocks[block].continue_target.is_some()
    }

    fn assign_regions(&mut self) {
        let mut children = vec![Vec::new(); self.blocks.len() + 1];
        let mut is_assigned = vec![false; self.blocks.len()];
        for position in 0..self.structural.order.len() {
            let block = self.structural.order[position];
            let dominating = |header: Option<usize>| {
                header.filter(|&header| self.structural.dominates(header, block))
            };
            self.region[block] = match (
                dominating(self.continue_of[block]),
                dominating(self.merge_of[block]),
            ) {
                (Some(header), _) => header + 1,
                (None, Some(header)) => self.region[header],
                (None, None) => match self.structural.parent(block) {
                    Some(parent) => self.exit_region(parent),
                    None => self.region_for_unreachable(position, &is_assigned),
                },
            };
            is_assigned[block] = true;
            if self.blocks[block].merge.is_some() {
                children[self.region[block]].push(block + 1);
            }
        }
        self.nesting = Dominators::new(&children, [0]);
    }

    /// Unreachable code goes where it can name the first block outside it that it branches to.
    fn region_for_unreachable(&self, position: usize, is_assigned: &[bool]) -> usize {
        let order = &self.structural.order[position..];
        let group = order
            .iter()
            .take_while(|&&block| position > 0 && self.structural.dominates(order[0], block));
        let mut targets = group.flat_map(|&block| &self.blocks[block].successors);
        targets
            .find(|&&target| is_assigned[target])
            .map_or(0, |&target| {
                let header = self.merge_of[target].filter(|&header| is_assigned[header]);
                header.map_or(self.region[target], |header| header + 1)
            })
    }

    pub fn arrival(&self, from: usize, to: usize) -> Arrival {
        let is_inside = |header: usize| self.contains(header + 1, self.exit_region(from));
        match self.merge_of[to] {
            _ if self.is_loop_header(to) && is_inside(to) => Arrival::LoopHeader,
            Some(header) if is_inside(header) => Arrival::MergeOf(header),
            _ => Arrival::Own,
        }
    }

    fn choose_starts(&mut self) {
        let mut entries = vec![0usize; self.blocks.len()];
        for (from, block) in self.blocks.iter().enumerate() {
            for &to in &block.successors {
                entries[to] += usize::from(self.arrival(from, to) == Arrival::Own);
            }
        }
        for block in (1..self.blocks.len()).filter(|&block| self.continue_of[block].is_none()) {
            self.start[block] = match (self.merge_of[block], self.structural.parent(block)) {
                (Some(header), _)
                    if entries[block] == 0 && self.structural.dominates(header, block) =>
                {
                    Start::After(header)
                }
                (None, Some(parent))
                    if self.is_loop_header(block)
                        && entries[block] == 1
                        && self.blocks[parent].is_plain_branch
                        && self.blocks[parent].successors == [block] =>
                {
                    Start::Entered(parent)
                }
                _ => Start::Own,
            };
        }
    }
}
