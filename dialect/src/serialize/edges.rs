//! Where block arguments and `OpPhi` disagree, and the order of blocks.
//!
//! A branch passes values per edge, but a phi takes one value per predecessor block. Two edges
//! between the same blocks that pass different values therefore need blocks of their own.

use rustc_hash::FxHashMap;

use super::Serializer;
use crate::OpKind;
use crate::cfg::{Construct, Dominators, Edge, FlatBlock};
use crate::extension::SAME_BLOCK;
use crate::ir::{Module, Value};

/// A function's blocks on their way to the binary.
pub(super) struct Layout {
    pub blocks: Vec<FlatBlock>,
    pub order: Vec<usize>,
    /// For an edge whose values were chosen beforehand: the block whose phis hold them.
    pub relays: FxHashMap<(usize, usize), usize>,
}

impl Serializer<'_> {
    pub(super) fn lay_out(&self, mut blocks: Vec<FlatBlock>, dominators: &Dominators) -> Layout {
        for edge in blocks.iter_mut().flat_map(|block| &mut block.edges) {
            edge.arguments
                .iter_mut()
                .for_each(|value| *value = self.resolve(*value));
        }
        let mut order = self.block_order(&blocks, dominators);
        if let Some(fused_into) = self.fuse(&mut blocks) {
            order.retain(|&block| fused_into[block] == block);
        }
        let mut is_exit = vec![false; blocks.len()];
        for construct in blocks.iter().filter_map(|block| block.heads) {
            is_exit[construct.merge] = true;
            construct
                .continue_target
                .iter()
                .for_each(|&target| is_exit[target] = true);
        }
        let mut layout = Layout {
            blocks,
            order: Vec::new(),
            relays: FxHashMap::default(),
        };
        for block in order {
            layout.order.push(block);
            if layout.blocks[block].edges.len() > 1 {
                layout.separate_edges(self.module, block, &is_exit, dominators);
            }
        }
        layout
    }

    /// The order of the text, except that a block follows its dominator and, where it has none, the
    /// definitions that it uses.
    fn block_order(&self, blocks: &[FlatBlock], dominators: &Dominators) -> Vec<usize> {
        let mut order = Vec::with_capacity(blocks.len());
        let mut seen = vec![false; blocks.len()];
        let mut stack: Vec<(usize, bool)> = (0..blocks.len())
            .rev()
            .map(|block| (block, false))
            .collect();
        while let Some((block, is_ready)) = stack.pop() {
            if is_ready {
                order.push(block);
            } else if !std::mem::replace(&mut seen[block], true) {
                stack.push((block, true));
                stack.extend(dominators.parent(block).map(|parent| (parent, false)));
                if !dominators.is_reached(block) {
                    let ops = blocks[block].ops.iter().chain(&blocks[block].terminator);
                    let used = ops.flat_map(|&id| &self.module[id].operands);
                    let places = used.filter_map(|&value| {
                        self.analysis.definitions[self.resolve(value).index()]
                    });
                    stack.extend(places.map(|place| (place.block, false)));
                }
            }
        }
        order
    }

    /// Makes each block that only forwards, and says so, one with its target.
    fn fuse(&self, blocks: &mut [FlatBlock]) -> Option<Vec<usize>> {
        let module = self.module;
        let asks = |block: &FlatBlock| {
            block
                .terminator
                .is_some_and(|id| module[id].attributes.contains(SAME_BLOCK))
        };
        if !blocks.iter().any(asks) {
            return None;
        }
        let mut uses: FxHashMap<Value, usize> = FxHashMap::default();
        for id in blocks
            .iter()
            .flat_map(|block| block.ops.iter().chain(&block.terminator))
        {
            module[*id]
                .uses()
                .for_each(|value| *uses.entry(self.resolve(value)).or_default() += 1);
        }
        let mut fused_into: Vec<usize> = (0..blocks.len()).collect();
        for index in (1..blocks.len()).rev() {
            let block = &blocks[index];
            if let [edge] = &block.edges[..]
                && asks(block)
                && edge.target > index
                && block.ops.is_empty()
                && block.heads.is_none()
                && block.phis == edge.arguments
                && block.phis.iter().all(|phi| uses.get(phi) == Some(&1))
            {
                fused_into[index] = fused_into[edge.target];
            }
        }
        for block in blocks {
            block
                .edges
                .iter_mut()
                .for_each(|edge| edge.target = fused_into[edge.target]);
            if let Some(construct) = &mut block.heads {
                construct.merge = fused_into[construct.merge];
                construct.continue_target =
                    construct.continue_target.map(|target| fused_into[target]);
            }
        }
        Some(fused_into)
    }
}

fn jump(target: usize, arguments: Vec<Value>) -> Edge {
    Edge {
        target,
        arguments,
        case: 0,
    }
}

impl Layout {
    fn add(&mut self, block: FlatBlock) -> usize {
        self.blocks.push(block);
        self.order.push(self.blocks.len() - 1);
        self.blocks.len() - 1
    }

    /// An edge that leads to the same place through a block of its own.
    fn detour(&mut self, edge: Edge) -> Edge {
        let edges = vec![jump(edge.target, edge.arguments)];
        Edge {
            case: edge.case,
            ..jump(
                self.add(FlatBlock {
                    edges,
                    ..FlatBlock::default()
                }),
                Vec::new(),
            )
        }
    }

    fn separate_edges(
        &mut self,
        module: &Module,
        index: usize,
        is_exit: &[bool],
        dominators: &Dominators,
    ) {
        let block = &self.blocks[index];
        let is_conditional = block
            .terminator
            .is_some_and(|id| module[id].kind == OpKind::BranchConditional);
        // From SPIR-V 1.6 on, the two labels of a conditional branch must differ.
        let must_differ = is_conditional
            && module
                .vce
                .as_ref()
                .is_some_and(|vce| vce.minor_version >= 6);
        if is_conditional && block.edges[0].target != block.edges[1].target {
            return;
        }
        let mut by_target: Vec<usize> = (0..block.edges.len()).collect();
        by_target.sort_by_key(|&case| block.edges[case].target);
        let groups = by_target.chunk_by(|&a, &b| block.edges[a].target == block.edges[b].target);
        let differ = |cases: &&[usize]| {
            must_differ
                || cases
                    .iter()
                    .any(|&case| block.edges[case].arguments != block.edges[cases[0]].arguments)
        };
        let heads_selection = block
            .heads
            .is_some_and(|construct| construct.continue_target.is_none());
        let (direct, joined): (Vec<&[usize]>, Vec<&[usize]>) =
            groups.filter(differ).partition(|cases| {
                let target = block.edges[cases[0]].target;
                is_conditional && heads_selection
                    || is_exit[target] && !dominators.dominates(target, index)
            });
        let mut last = index;
        let joins: Vec<(usize, usize)> = joined
            .iter()
            .map(|cases| {
                let target = self.blocks[last].edges[cases[0]].target;
                last = self.choose_first(last, cases);
                (target, last)
            })
            .collect();
        for (target, join) in joins {
            self.relays.insert((last, target), join);
        }
        if is_conditional && last != index {
            self.blocks[last].terminator = None;
            self.blocks[last].edges.truncate(1);
        }
        for cases in direct {
            for &case in &cases[1..] {
                let edges = &self.blocks[last].edges;
                if must_differ || edges[case].arguments != edges[cases[0]].arguments {
                    self.blocks[last].edges[case] = self.detour(edges[case].clone());
                }
            }
        }
    }

    /// Detours would break the structure here (two back edges, or two cases that fall into a third).
    /// So a new selection first picks the values for the target of `cases`, into phis of its merge
    /// block, which takes over the branch and is returned.
    fn choose_first(&mut self, mut index: usize, cases: &[usize]) -> usize {
        let block = &mut self.blocks[index];
        let mut join = FlatBlock {
            terminator: block.terminator.take(),
            edges: std::mem::take(&mut block.edges),
            heads: block
                .heads
                .take_if(|construct| construct.continue_target.is_none()),
            ..FlatBlock::default()
        };
        if block.heads.is_some() {
            let next = self.add(FlatBlock::default());
            self.blocks[index].edges.push(jump(next, Vec::new()));
            index = next;
        }
        join.phis
            .clone_from(&self.blocks[join.edges[cases[0]].target].phis);
        let merge = self.blocks.len() + cases.len() - 1;
        let mut edges = vec![jump(merge, join.edges[cases[0]].arguments.clone())];
        for &case in &cases[1..] {
            edges.push(self.detour(Edge {
                target: merge,
                ..join.edges[case].clone()
            }));
        }
        let block = &mut self.blocks[index];
        (block.terminator, block.edges) = (join.terminator, edges);
        block.heads = Some(Construct {
            op: None,
            merge,
            continue_target: None,
        });
        self.add(join)
    }
}
