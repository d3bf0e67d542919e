//! Turns a function's tree of constructs into the flat control-flow graph of a binary.

use rspirv::spirv::Op;
use rustc_hash::FxHashMap;

use super::Shuffler;
use crate::ir::{
    Block, Construct, ConstructKind, Edge, Exit, Function, Id, Ids, Inst, Statement, Style,
};

pub(super) struct FlatBlock<'t> {
    pub label: Id,
    pub args: &'t [Id],
    pub insts: Vec<&'t Inst>,
    /// The construct that this block heads, and its merge block.
    pub heads: Option<(&'t ConstructKind, Id)>,
    pub exit: Exit,
    is_merge: bool,
}

impl<'t> FlatBlock<'t> {
    fn new(label: Id, args: &'t [Id]) -> Self {
        Self {
            label,
            args,
            insts: Vec::new(),
            heads: None,
            exit: Exit::Unreachable,
            is_merge: false,
        }
    }
}

pub(super) struct FlatFunction<'t> {
    pub variables: Vec<&'t Inst>,
    pub blocks: Vec<FlatBlock<'t>>,
}

/// Flattens `function`, taking the labels of added blocks from `next_id`.
pub(super) fn flatten<'t>(
    function: &'t Function,
    style: &Style,
    next_id: &mut u32,
) -> FlatFunction<'t> {
    let mut flattener = Flattener {
        flat: FlatFunction {
            variables: Vec::new(),
            blocks: Vec::new(),
        },
        current: FlatBlock::new(Id::default(), &[]),
        skipped: FxHashMap::default(),
        bare_headers: style.bare_headers,
        next_id,
    };
    for block in &function.blocks {
        flattener.block(block, None);
    }
    flattener.bypass_skipped_blocks();
    flattener.flat
}

struct Flattener<'t, 'n> {
    flat: FlatFunction<'t>,
    current: FlatBlock<'t>,
    /// Empty blocks that give way to the loop header after them: their arguments, and their edge to it.
    skipped: FxHashMap<Id, (&'t [Id], &'t Edge)>,
    bare_headers: bool,
    next_id: &'n mut u32,
}

impl<'t> Flattener<'t, '_> {
    fn block(&mut self, block: &'t Block, heads_loop: Option<&'t Construct>) {
        self.current = FlatBlock::new(block.label, &block.args);
        if let Some(construct) = heads_loop {
            self.current.heads = Some((&construct.kind, construct.merge));
            if block
                .statements
                .iter()
                .any(|statement| matches!(statement, Statement::Construct(_)))
            {
                self.split();
            }
        }
        self.statements(&block.statements);
        self.finish(block.exit.clone());
    }

    fn statements(&mut self, statements: &'t [Statement]) {
        for statement in statements {
            match statement {
                Statement::Inst(inst) if inst.op == Op::Variable => self.flat.variables.push(inst),
                Statement::Inst(inst) => self.current.insts.push(inst),
                Statement::Construct(construct) => self.construct(construct),
            }
        }
    }

    fn construct(&mut self, construct: &'t Construct) {
        let (first, rest) = (&construct.blocks[0], &construct.blocks[1..]);
        let is_loop = matches!(construct.kind, ConstructKind::Loop { .. });
        match &first.exit {
            Exit::Branch(entry)
                if is_loop && construct.shares_block && self.current.insts.is_empty() =>
            {
                self.skipped
                    .insert(self.current.label, (self.current.args, entry));
            }
            exit if is_loop => self.finish(exit.clone()),
            exit => {
                if self.current.is_merge && !construct.shares_block {
                    self.split();
                }
                self.statements(&first.statements);
                if self.bare_headers {
                    self.split();
                }
                self.current.heads = Some((&construct.kind, construct.merge));
                self.finish(exit.clone());
            }
        }
        for (index, block) in rest.iter().enumerate() {
            self.block(block, (is_loop && index == 0).then_some(construct));
        }
        self.current = FlatBlock {
            is_merge: true,
            ..FlatBlock::new(construct.merge, &construct.merge_args)
        };
    }

    fn fresh_edge(&mut self) -> Edge {
        *self.next_id += 1;
        Edge {
            target: Id(*self.next_id - 1),
            args: Ids::new(),
        }
    }

    fn split(&mut self) {
        let edge = self.fresh_edge();
        let label = edge.target;
        self.finish(Exit::Branch(edge));
        self.current = FlatBlock::new(label, &[]);
    }

    fn finish(&mut self, mut exit: Exit) {
        // A phi has one value for each parent, so an edge that differs from its twin needs a parent of its own.
        let mut detour = None;
        if let Exit::Conditional {
            edges: [first, second],
            ..
        } = &mut exit
            && first.target == second.target
            && first.args != second.args
        {
            let original = std::mem::replace(second, self.fresh_edge());
            detour = Some(FlatBlock {
                exit: Exit::Branch(original),
                ..FlatBlock::new(second.target, &[])
            });
        }
        let block = std::mem::replace(&mut self.current, FlatBlock::new(Id::default(), &[]));
        self.flat.blocks.push(FlatBlock { exit, ..block });
        self.flat.blocks.extend(detour);
    }

    fn bypass_skipped_blocks(&mut self) {
        if self.skipped.is_empty() {
            return;
        }
        for block in &mut self.flat.blocks {
            if let Some((_, merge)) = &mut block.heads
                && let Some((_, entry)) = self.skipped.get(merge)
            {
                *merge = entry.target;
            }
            for edge in block.exit.edges_mut() {
                let Some((args, entry)) = self.skipped.get(&edge.target) else {
                    continue;
                };
                let passed = |value: &Id| {
                    args.iter()
                        .position(|arg| arg == value)
                        .map_or(*value, |index| edge.args[index])
                };
                *edge = Edge {
                    target: entry.target,
                    args: entry.args.iter().map(passed).collect(),
                };
            }
        }
    }
}

impl FlatFunction<'_> {
    /// Puts each block at a random place after some block that branches to it, and so after its dominators.
    /// Blocks that cannot be reached stay last.
    pub fn reorder(&mut self, shuffler: &mut Shuffler) {
        let index_of: FxHashMap<Id, usize> = self
            .blocks
            .iter()
            .enumerate()
            .map(|(index, block)| (block.label, index))
            .collect();
        let mut waiting: Vec<_> = std::mem::take(&mut self.blocks)
            .into_iter()
            .map(Some)
            .collect();
        let mut frontier = vec![0];
        while !frontier.is_empty() {
            let next = frontier.swap_remove(shuffler.below(frontier.len()));
            let Some(block) = waiting[next].take() else {
                continue;
            };
            frontier.extend(block.exit.edges().iter().map(|edge| index_of[&edge.target]));
            self.blocks.push(block);
        }
        self.blocks.extend(waiting.into_iter().flatten());
    }
}
