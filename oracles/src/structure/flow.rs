//! The normal form of control flow: segments, the longest straight runs of code, with no trace of how they were
//! cut into blocks or of blocks that only forward.

use std::ops::Range;

use rspirv::spirv::Op;
use rustc_hash::FxHashMap;

use super::attachments::Attachments;
use super::blocks::Blocks;
use super::grammar::Class;
use super::module::{Groups, Module, NONE};
use super::phis::{Phi, Phis};
use super::values::Values;

pub(super) struct Segment {
    pub function: usize,
    /// The label of its first block.
    pub label: usize,
    /// The last instruction of its last block.
    pub last: usize,
    /// Its range of [`Flow::code`].
    pub code: Range<usize>,
    /// Its range of [`Flow::edges`].
    pub edges: Range<usize>,
    /// When a depth-first search entered and left its first block.
    pub visit: Range<usize>,
    pub print: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Edge {
    /// The segment that it enters.
    pub to: usize,
    /// The block that the phis there know it by.
    pub parent: usize,
}

/// The point before the instruction at `offset` of a segment's code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Position {
    pub segment: usize,
    pub offset: usize,
}

const NOWHERE: Position = Position {
    segment: NONE,
    offset: 0,
};

/// Where a merge instruction says that its construct ends and continues.
#[derive(Clone, Copy)]
pub(super) struct Construct {
    pub merge: Position,
    pub continue_target: Option<Position>,
    /// Whether the loop's header is named as its continue target.
    pub continues_at_header: bool,
}

pub(super) struct Flow {
    /// Those of one function are adjacent, with its entry first.
    pub segments: Vec<Segment>,
    /// Instructions in order, without phis, variables, constants and `OpBranch`. An `OpLoopMerge` comes first in
    /// its segment, as it does not matter how much of the segment its block holds.
    pub code: Vec<usize>,
    pub edges: Vec<Edge>,
    /// The edges that enter each segment, after the segment.
    pub entering: Groups<(usize, usize)>,
    /// The phis that are not trivial, by segment, after the segment.
    pub phis: Groups<(usize, Phi)>,
    /// Where each instruction of `code` is. For a phi, the offset is its place among its segment's phis.
    pub positions: Vec<Position>,
    /// By merge instruction.
    pub constructs: FxHashMap<usize, Construct>,
}

impl Flow {
    pub fn of(
        module: &Module<'_>,
        graph: &Blocks,
        attachments: &Attachments,
        values: &Values,
        Phis(mut phis): Phis,
        keep_dead: bool,
    ) -> Self {
        phis.retain(|phi| values.canonical[phi.inst] == phi.inst);
        let mut builder = Builder {
            module,
            graph,
            attachments,
            shapes: graph
                .blocks
                .iter()
                .map(|block| Shape {
                    kept: keep_dead || block.live,
                    ..Shape::NEW
                })
                .collect(),
            segments: Vec::new(),
            code: Vec::with_capacity(module.written),
            edges: Vec::new(),
            positions: vec![NOWHERE; module.insts.len()],
        };
        for phi in &phis {
            builder.shapes[phi.block].has_phis = true;
        }
        builder.find_forwarders();
        builder.skip_forwarders();
        builder.cut_segments();
        builder.finish(phis)
    }

    pub fn segments_of(&self, function: usize) -> Range<usize> {
        let first = self
            .segments
            .partition_point(|segment| segment.function < function);
        first
            ..self
                .segments
                .partition_point(|segment| segment.function <= function)
    }

    pub fn code_of(&self, segment: usize) -> &[usize] {
        &self.code[self.segments[segment].code.clone()]
    }

    pub fn edges_of(&self, segment: usize) -> &[Edge] {
        &self.edges[self.segments[segment].edges.clone()]
    }

    /// `None` for a trivial phi.
    pub fn phi(&self, inst: usize) -> Option<&Phi> {
        let Position { segment, offset } = self.positions[inst];
        self.phis.get(segment).get(offset).map(|(_, phi)| phi)
    }
}

/// What the builder knows of a block.
#[derive(Clone, Copy)]
struct Shape {
    kept: bool,
    has_phis: bool,
    /// Whether it does nothing but pass control on, so that edges skip it.
    forwards: bool,
    /// For a forwarder, the block that control ends up in and the last forwarder before it.
    exit: Option<(usize, usize)>,
    /// How many edges enter it, once forwarders are skipped.
    entries: usize,
    /// Whether one of those edges is an `OpBranch`.
    jumped_to: bool,
    position: Position,
}

impl Shape {
    const NEW: Self = Self {
        kept: false,
        has_phis: false,
        forwards: false,
        exit: None,
        entries: 0,
        jumped_to: false,
        position: NOWHERE,
    };
}

struct Builder<'a> {
    module: &'a Module<'a>,
    graph: &'a Blocks,
    attachments: &'a Attachments,
    shapes: Vec<Shape>,
    segments: Vec<Segment>,
    code: Vec<usize>,
    /// Until `finish`, these enter blocks and not segments.
    edges: Vec<Edge>,
    positions: Vec<Position>,
}

impl Builder<'_> {
    fn is_code(&self, inst: usize) -> bool {
        match self.module.insts[inst].class {
            Class::Code => !matches!(self.module.insts[inst].op, Op::Branch | Op::LoopMerge),
            Class::Label => !self.attachments.on(inst).is_empty(),
            _ => false,
        }
    }

    fn find_forwarders(&mut self) {
        let graph = self.graph;
        let kept: Vec<usize> = (0..graph.blocks.len())
            .filter(|&block| self.shapes[block].kept)
            .collect();
        for &target in kept.iter().flat_map(|&block| graph.successors_of(block)) {
            let block = &graph.blocks[target];
            self.shapes[target].forwards = block.jumps
                && !block.is_entry
                && block.merge.is_none()
                && !self.shapes[target].has_phis;
        }
        for &block in &kept {
            if graph.blocks[block]
                .insts
                .clone()
                .any(|inst| self.is_code(inst))
            {
                self.shapes[block].forwards = false;
            }
            // Invocations reconverge at a merge block, so an edge to it is not an edge to what follows it.
            if let Some(merge) = graph.declared_by(self.module, block).next() {
                self.shapes[merge].forwards = false;
            }
        }
    }

    fn skip_forwarders(&mut self) {
        let mut on_path = vec![false; self.shapes.len()];
        let mut path = Vec::new();
        for first in 0..self.shapes.len() {
            let mut block = first;
            while self.shapes[block].forwards && !on_path[block] {
                on_path[block] = true;
                path.push(block);
                block = self.graph.successors_of(block)[0];
            }
            if self.shapes[block].exit.is_none() {
                // A cycle of forwarders has to keep one of them.
                self.shapes[block].forwards = false;
            }
            let Some(&last) = path.last() else { continue };
            let exit = self.follow(last, block);
            for forwarder in path.drain(..) {
                self.shapes[forwarder].exit = self.shapes[forwarder].forwards.then_some(exit);
            }
        }
        for block in 0..self.shapes.len() {
            if self.shapes[block].kept && !self.shapes[block].forwards {
                for &successor in self.graph.successors_of(block) {
                    let (target, _) = self.follow(block, successor);
                    self.shapes[target].entries += 1;
                    self.shapes[target].jumped_to |= self.graph.blocks[block].jumps;
                }
            }
        }
    }

    /// The block that an edge ends up in, and the block that it arrives from.
    fn follow(&self, from: usize, to: usize) -> (usize, usize) {
        self.shapes[to].exit.unwrap_or((to, from))
    }

    fn continues_a_segment(&self, block: usize) -> bool {
        let (shape, block) = (&self.shapes[block], &self.graph.blocks[block]);
        shape.entries == 1
            && shape.jumped_to
            && !shape.has_phis
            && !block.is_entry
            && block.preheader.is_none()
    }

    fn cut_segments(&mut self) {
        let graph = self.graph;
        let mut blocks: Vec<usize> = (0..self.shapes.len())
            .filter(|&block| self.shapes[block].kept && !self.shapes[block].forwards)
            .collect();
        // An unreachable cycle has no block that must start a segment, so those that need not come last.
        blocks.sort_by_key(|&block| {
            (
                self.module.insts[graph.blocks[block].label].function,
                self.continues_a_segment(block),
            )
        });
        for block in blocks {
            if self.shapes[block].position == NOWHERE {
                self.cut_segment(block);
            }
        }
    }

    fn cut_segment(&mut self, mut block: usize) {
        let graph = self.graph;
        let (segment, label) = (self.segments.len(), graph.blocks[block].label);
        let visit = graph.blocks[block].visit.clone();
        let (first_code, first_edge) = (self.code.len(), self.edges.len());
        loop {
            let this = &graph.blocks[block];
            self.shapes[block].position = Position {
                segment,
                offset: self.code.len() - first_code,
            };
            let loop_merge = this.merge.filter(|_| this.preheader.is_some());
            for inst in loop_merge.into_iter().chain(this.insts.clone()) {
                if self.is_code(inst)
                    || (Some(inst) == loop_merge && self.positions[inst] == NOWHERE)
                {
                    self.positions[inst] = Position {
                        segment,
                        offset: self.code.len() - first_code,
                    };
                    self.code.push(inst);
                }
            }
            let next = graph
                .successors_of(block)
                .first()
                .filter(|_| this.jumps)
                .map(|&to| self.follow(block, to).0);
            match next {
                Some(next)
                    if self.continues_a_segment(next) && self.shapes[next].position == NOWHERE =>
                {
                    block = next
                }
                _ => break,
            }
        }
        for &successor in graph.successors_of(block) {
            let (to, parent) = self.follow(block, successor);
            self.edges.push(Edge { to, parent });
        }
        self.segments.push(Segment {
            function: self.module.insts[label].function,
            label,
            last: graph.blocks[block].insts.clone().last().unwrap_or(label),
            code: first_code..self.code.len(),
            edges: first_edge..self.edges.len(),
            visit,
            print: 0,
        });
    }

    fn finish(mut self, phis: Vec<Phi>) -> Flow {
        let position = |block: usize| {
            self.shapes[self.shapes[block].exit.map_or(block, |exit| exit.0)].position
        };
        let mut constructs = FxHashMap::default();
        for (header, block) in self
            .graph
            .blocks
            .iter()
            .enumerate()
            .filter(|&(header, _)| self.shapes[header].kept)
        {
            let mut declared = self.graph.declared_by(self.module, header);
            if let (Some(inst), Some(merge), continue_target) =
                (block.merge, declared.next(), declared.next())
            {
                let construct = Construct {
                    merge: position(merge),
                    continue_target: continue_target.map(position),
                    continues_at_header: continue_target == Some(header),
                };
                constructs.insert(inst, construct);
            }
        }
        for edge in &mut self.edges {
            edge.to = position(edge.to).segment;
        }
        let count = self.segments.len();
        let entering = self
            .edges
            .iter()
            .enumerate()
            .map(|(index, edge)| (edge.to, index))
            .collect();
        let phis = phis
            .into_iter()
            .map(|phi| (position(phi.block).segment, phi))
            .collect();
        let phis = Groups::new(count, phis, |phi| phi.0);
        for segment in 0..count {
            for (offset, (_, phi)) in phis.get(segment).iter().enumerate() {
                self.positions[phi.inst] = Position { segment, offset };
            }
        }
        Flow {
            segments: self.segments,
            code: self.code,
            edges: self.edges,
            entering: Groups::new(count, entering, |edge| edge.0),
            phis,
            positions: self.positions,
            constructs,
        }
    }
}
