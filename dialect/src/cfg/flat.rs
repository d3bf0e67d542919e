//! A function's regions, laid out as the blocks of the binary.
//!
//! A construct cuts its block in two. Its first block (a selection's header, a loop's entry) ends
//! the first part, and its merge block starts the second.

use crate::error::{VerifyError, fault};
use crate::ir::{BlockId, Module, Op, OpId, Value};
use crate::{OpKind, ops::Place, ops::checks};

#[derive(Clone, Default)]
pub(crate) struct FlatBlock {
    /// The block that starts here.
    pub source: Option<BlockId>,
    pub phis: Vec<Value>,
    /// Without constructs and the terminator.
    pub ops: Vec<OpId>,
    pub heads: Option<Construct>,
    /// `None` is a plain branch that the text does not have.
    pub terminator: Option<OpId>,
    pub edges: Vec<Edge>,
}

#[derive(Clone, Copy)]
pub(crate) struct Construct {
    /// `None` is a selection that the text does not have.
    pub op: Option<OpId>,
    pub merge: usize,
    /// Only a loop has one.
    pub continue_target: Option<usize>,
}

#[derive(Clone)]
pub(crate) struct Edge {
    pub target: usize,
    pub arguments: Vec<Value>,
    /// Which successor of the terminator this is.
    pub case: usize,
}

/// Where an op or a block stands.
#[derive(Clone, Copy)]
pub(crate) struct Placed<T> {
    pub item: T,
    pub block: usize,
    pub region: usize,
}

pub(crate) struct Region {
    pub op: OpId,
    /// Regions are numbered in preorder, and this is past the last one inside.
    pub end: usize,
}

#[derive(Default)]
pub(crate) struct Flat {
    pub blocks: Vec<FlatBlock>,
    /// Every op, in the order in which results become available: a construct follows its merge.
    pub ops: Vec<Placed<OpId>>,
    pub regions: Vec<Region>,
}

struct Frame {
    region: usize,
    block: usize,
    op: usize,
}

/// Holds the tables that the functions of one module share.
pub(crate) struct Flattener<'m> {
    module: &'m Module,
    /// For each block that can be branched to: its function, and its place there.
    pub starts: Vec<Option<Placed<OpId>>>,
    seen_blocks: Vec<bool>,
    seen_ops: Vec<bool>,
    flat: Flat,
}

impl<'m> Flattener<'m> {
    pub fn new(module: &'m Module) -> Self {
        Flattener {
            module,
            starts: vec![None; module.block_bound()],
            seen_blocks: vec![false; module.block_bound()],
            seen_ops: vec![false; module.op_bound()],
            flat: Flat::default(),
        }
    }

    /// Lays out a function that has a body, checking that it is a tree of well-ended blocks.
    pub fn flatten(&mut self, function: OpId) -> Result<Flat, VerifyError> {
        let module = self.module;
        self.flat = Flat::default();
        let mut stack = vec![self.open_region(function)];
        while let Some(frame) = stack.last_mut() {
            let region = frame.region;
            let owner = self.flat.regions[region].op;
            let Some(&block) = module[owner].region.get(frame.block) else {
                stack.pop();
                self.flat.regions[region].end = self.flat.regions.len();
                if let Some(outer) = stack.last() {
                    self.place(owner, outer.region)?;
                }
                continue;
            };
            if frame.op == 0 {
                self.open_block(function, region, frame.block)?;
            }
            let (id, index) = (module[block].ops[frame.op], frame.block);
            frame.op += 1;
            let is_last = frame.op == module[block].ops.len();
            if is_last {
                (frame.block, frame.op) = (index + 1, 0);
            }
            let op = &module[id];
            if op.kind.is_terminator() != is_last {
                let problem = if is_last {
                    "ends a block, but is no terminator"
                } else {
                    "must end its block"
                };
                return Err(fault(op, problem));
            }
            if matches!(op.kind, OpKind::Selection | OpKind::Loop) {
                if op.region.len() < 2 {
                    return Err(fault(op, "needs at least a header block and a merge block"));
                }
                stack.push(self.open_region(id));
            } else {
                self.add_op(id, region, index)?;
            }
        }
        self.link(function)?;
        Ok(std::mem::take(&mut self.flat))
    }

    fn open_region(&mut self, op: OpId) -> Frame {
        let region = self.flat.regions.len();
        self.flat.regions.push(Region { op, end: 0 });
        Frame {
            region,
            block: 0,
            op: 0,
        }
    }

    fn open_block(
        &mut self,
        function: OpId,
        region: usize,
        index: usize,
    ) -> Result<(), VerifyError> {
        let owner_id = self.flat.regions[region].op;
        let owner = &self.module[owner_id];
        let id = owner.region[index];
        let block = &self.module[id];
        if std::mem::replace(&mut self.seen_blocks[id.index()], true) {
            return Err(fault(owner, "holds a block that stands in two places"));
        }
        if block.ops.is_empty() {
            return Err(fault(owner, "holds an empty block"));
        }
        if region > 0
            && index + 1 == owner.region.len()
            && self.module[block.ops[0]].kind != OpKind::Merge
        {
            return Err(fault(
                owner,
                "needs a last block that holds only spirv.mlir.merge",
            ));
        }
        if region > 0 && index == 0 {
            return match block.arguments.is_empty() {
                true => Ok(()),
                false => Err(fault(owner, "cannot have arguments on its first block")),
            };
        }
        let mut flat = FlatBlock {
            source: Some(id),
            ..FlatBlock::default()
        };
        if index > 0 {
            let place = Placed {
                item: function,
                block: self.flat.blocks.len(),
                region,
            };
            self.starts[id.index()] = Some(place);
            flat.phis.clone_from(&block.arguments);
        }
        if owner.kind == OpKind::Loop && index == 1 {
            flat.heads = Some(Construct {
                op: Some(owner_id),
                merge: 0,
                continue_target: Some(0),
            });
        }
        self.flat.blocks.push(flat);
        Ok(())
    }

    #[inline]
    fn place(&mut self, id: OpId, region: usize) -> Result<(), VerifyError> {
        if std::mem::replace(&mut self.seen_ops[id.index()], true) {
            return Err(fault(&self.module[id], "stands in two places"));
        }
        let block = self.flat.blocks.len() - 1;
        self.flat.ops.push(Placed {
            item: id,
            block,
            region,
        });
        Ok(())
    }

    fn add_op(&mut self, id: OpId, region: usize, block_index: usize) -> Result<(), VerifyError> {
        let module = self.module;
        let op = &module[id];
        let owner_id = self.flat.regions[region].op;
        let owner = &module[owner_id];
        let mut current = self.flat.blocks.len() - 1;
        match op.kind {
            OpKind::Merge if region > 0 && block_index + 1 == owner.region.len() => {}
            OpKind::Merge => {
                return Err(fault(op, "must be the last block of a selection or a loop"));
            }
            OpKind::Yield => return Err(fault(op, "must end a spirv.SpecConstantOperation")),
            kind if kind.def().shape.place == Place::Module => {
                return Err(fault(op, "must stand in the module's body"));
            }
            kind if kind.is_terminator() => {
                let heads_selection = owner.kind == OpKind::Selection && block_index == 0;
                let may_end_loop_header =
                    matches!(kind, OpKind::Branch | OpKind::BranchConditional);
                // One block of the binary heads one construct, and a loop's header ends in a branch.
                if self.flat.blocks[current].heads.is_some()
                    && (heads_selection || !may_end_loop_header)
                {
                    let edge = Edge {
                        target: current + 1,
                        arguments: Vec::new(),
                        case: 0,
                    };
                    self.flat.blocks[current].edges.push(edge);
                    self.flat.blocks.push(FlatBlock::default());
                    current += 1;
                }
                let block = &mut self.flat.blocks[current];
                block.terminator = Some(id);
                if heads_selection {
                    block.heads = Some(Construct {
                        op: Some(owner_id),
                        merge: 0,
                        continue_target: None,
                    });
                }
            }
            OpKind::SpecConstantOperation if checks::wrapped(module, op).is_some() => {
                self.place(module[op.region[0]].ops[0], region)?;
                self.flat.blocks[current].ops.push(id);
            }
            _ => self.flat.blocks[current].ops.push(id),
        }
        self.place(id, region)
    }

    /// Fills in edges and constructs, now that every block has its place.
    fn link(&mut self, function: OpId) -> Result<(), VerifyError> {
        let module = self.module;
        let start = |op: &Op, block: BlockId| match self.starts[block.index()] {
            Some(place) if place.item == function => Ok(place.block),
            _ => Err(fault(
                op,
                "targets the first block of a region, or a block outside its function",
            )),
        };
        for block in &mut self.flat.blocks {
            if let Some(op) = block.terminator.map(|id| &module[id]) {
                for (case, edge) in op.successors.iter().enumerate() {
                    let (target, arguments) = (start(op, edge.block)?, edge.arguments.clone());
                    block.edges.push(Edge {
                        target,
                        arguments,
                        case,
                    });
                }
            }
            if let Some(Construct {
                op: Some(id),
                merge,
                continue_target,
            }) = &mut block.heads
            {
                let op = &module[*id];
                *merge = start(op, op.region[op.region.len() - 1])?;
                if let Some(target) = continue_target {
                    let named = op.successors.first().map(|edge| edge.block);
                    *target = start(op, named.unwrap_or(op.region[op.region.len() - 2]))?;
                }
            }
        }
        Ok(())
    }
}
