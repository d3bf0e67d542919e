//! The control-flow graph of a function, and how its constructs nest.

use rspirv::spirv::Op;
use rustc_hash::FxHashMap;
use spvtrip_dialect::binary::{BlockEdges, ConstructKind, Nesting};

use super::{Block, Id};

/// Blocks are named by their index in the function.
pub(super) struct Cfg {
    indices: FxHashMap<Id, usize>,
    /// The header of the innermost construct around each block. A header is outside its own.
    pub parents: Vec<Option<usize>>,
    /// Whether branches and merge instructions lead to each block from the entry.
    pub is_structured: Vec<bool>,
    /// Without repeats.
    pub predecessors: Vec<Vec<usize>>,
}

impl Cfg {
    pub fn of(blocks: &[Block]) -> Self {
        let mut cfg = Self {
            indices: blocks
                .iter()
                .enumerate()
                .map(|(index, block)| (block.label, index))
                .collect(),
            parents: Vec::new(),
            is_structured: Vec::new(),
            predecessors: vec![Vec::new(); blocks.len()],
        };
        for (index, block) in blocks.iter().enumerate() {
            for target in block.targets().filter_map(|label| cfg.indices.get(&label)) {
                if cfg.predecessors[*target].last() != Some(&index) {
                    cfg.predecessors[*target].push(index);
                }
            }
        }
        let nesting = Nesting::of(blocks.len(), |index| cfg.edges(&blocks[index]));
        cfg.parents = Vec::from_iter((0..blocks.len()).map(|it| nesting.enclosing_header(it)));
        cfg.is_structured = Vec::from_iter(nesting.blocks.iter().map(|it| it.construct.is_some()));
        cfg
    }

    fn edges(&self, block: &Block) -> BlockEdges<impl Iterator<Item = usize>> {
        let index = |label| self.index(label);
        BlockEdges {
            opens: (block.merge.as_ref()).map(|merge| match (merge.op, block.terminator.op) {
                (Op::LoopMerge, _) => ConstructKind::Loop,
                (_, Op::Switch) => ConstructKind::Switch,
                _ => ConstructKind::If,
            }),
            merge: block.merge_block().and_then(index),
            continue_target: block.continue_target().and_then(index),
            successors: block.targets().filter_map(index),
        }
    }

    pub fn index(&self, label: Id) -> Option<usize> {
        self.indices.get(&label).copied()
    }

    /// The headers around a block, innermost first.
    pub fn ancestors(&self, block: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.parents[block], |&header| self.parents[header])
    }

    /// The same, starting with the block itself if it is a header.
    pub fn constructs_at(&self, blocks: &[Block], block: usize) -> impl Iterator<Item = usize> {
        blocks[block]
            .merge
            .as_ref()
            .map(|_| block)
            .into_iter()
            .chain(self.ancestors(block))
    }

    /// Whether branches alone lead to each block from the entry.
    pub fn reachable(&self, blocks: &[Block]) -> Vec<bool> {
        let mut seen = vec![false; blocks.len()];
        let mut pending = Vec::from_iter((!blocks.is_empty()).then_some(0));
        while let Some(index) = pending.pop() {
            if !std::mem::replace(&mut seen[index], true) {
                pending.extend(
                    blocks[index]
                        .targets()
                        .filter_map(|label| self.index(label)),
                );
            }
        }
        seen
    }

    /// Whether some way from the entry leaves the function, given the conditions that are `known`.
    pub fn can_end(&self, blocks: &[Block], known: impl Fn(Id) -> Option<bool>) -> bool {
        let mut seen = vec![false; blocks.len()];
        let mut pending = vec![0];
        while let Some(index) = pending.pop() {
            let block = &blocks[index];
            if block.targets().next().is_none() {
                return true;
            }
            if !std::mem::replace(&mut seen[index], true) {
                let untaken = known(block.terminator.word(0)).map(usize::from);
                let taken = block
                    .targets()
                    .enumerate()
                    .filter(|&(edge, _)| Some(edge) != untaken);
                pending.extend(taken.filter_map(|(_, label)| self.index(label)));
            }
        }
        false
    }

    /// The fewest branches from each block to the end of the function.
    pub fn distances_to_exit(&self, blocks: &[Block]) -> Vec<usize> {
        let mut distances = vec![usize::MAX; blocks.len()];
        let exits = (0..blocks.len()).filter(|&index| blocks[index].targets().next().is_none());
        let mut pending: std::collections::VecDeque<_> = exits.map(|index| (index, 0)).collect();
        while let Some((index, distance)) = pending.pop_front() {
            if distances[index] == usize::MAX {
                distances[index] = distance;
                pending.extend(
                    self.predecessors[index]
                        .iter()
                        .map(|&from| (from, distance + 1)),
                );
            }
        }
        distances
    }

    /// The structured blocks as a compiler writes them: reverse postorder, with each construct
    /// whole before its merge block and a loop's body before its continue target.
    pub fn usual_order(&self, blocks: &[Block]) -> Vec<usize> {
        let mut seen = vec![false; blocks.len()];
        let mut order = Vec::with_capacity(blocks.len());
        let mut pending = Vec::from_iter((!blocks.is_empty()).then_some((0, false)));
        while let Some((index, is_done)) = pending.pop() {
            if is_done {
                order.push(index);
            } else if !std::mem::replace(&mut seen[index], true) {
                let block = &blocks[index];
                let next = block
                    .targets()
                    .chain(block.continue_target())
                    .chain(block.merge_block());
                pending.push((index, true));
                pending.extend(
                    next.filter_map(|label| self.index(label))
                        .map(|next| (next, false)),
                );
            }
        }
        order.reverse();
        order
    }

    /// Whether the block ends a loop other than its own with a test.
    pub fn is_conditional_latch(&self, blocks: &[Block], block: usize) -> bool {
        let is_back_edge =
            |label| self.parents[block].is_some_and(|header| blocks[header].label == label);
        blocks[block].targets().count() > 1 && blocks[block].targets().any(is_back_edge)
    }

    /// Whether the block leaves the innermost construct other than by that construct's own merge
    /// block, continue target or back edge.
    pub fn exits_early(&self, blocks: &[Block], block: usize) -> bool {
        let Some(header) = self.constructs_at(blocks, block).next() else {
            return false;
        };
        let is_outside = |label| {
            label != blocks[header].label
                && Some(label) != blocks[header].merge_block()
                && self
                    .index(label)
                    .is_some_and(|target| self.parents[target] != Some(header))
        };
        blocks[block].targets().next().is_none() || blocks[block].targets().any(is_outside)
    }
}
