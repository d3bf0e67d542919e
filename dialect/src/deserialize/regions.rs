//! A function's blocks, phis and branches, built once along the construct tree.

use rspirv::spirv::Op as Opcode;
use rustc_hash::FxHashMap;

use super::constants::number;
use super::constructs::{Arrival, SourceBlock, Start, Tree};
use super::yields::{self, Site};
use super::{Deserializer, Read};
use crate::extension::{BRANCH_WEIGHTS, CONTROL_OPERANDS, OPEN_REGIONS, SAME_BLOCK};
use crate::ir::{Attr, Attributes, BlockId, Op, OpId, Value};
use crate::{EnumKind, OpKind};

/// The blocks that stand for one block of the binary, and for the construct that it heads.
#[derive(Clone, Copy, Default)]
pub(super) struct Parts {
    own: Option<BlockId>,
    /// A selection's header, or a loop's entry.
    first: Option<BlockId>,
    loop_header: Option<BlockId>,
    pub merge: Option<BlockId>,
    pub construct: Option<OpId>,
    /// The block that holds the construct.
    host: Option<BlockId>,
    has_back_edge: bool,
    has_stray_back_edge: bool,
}

struct Builder<'a, 'b> {
    reader: &'a mut Deserializer<'b>,
    blocks: &'a [SourceBlock],
    tree: &'a Tree<'a>,
    parts: Vec<Parts>,
    /// The ids that each edge passes, by target and source.
    passed: FxHashMap<(usize, usize), Vec<usize>>,
    sites: yields::Sites,
    is_open: bool,
}

impl Deserializer<'_> {
    pub(super) fn build_regions(
        &mut self,
        blocks: &[SourceBlock],
        tree: &Tree,
        entry: BlockId,
        op: &mut Op,
    ) -> Read {
        let mut builder = Builder {
            reader: self,
            blocks,
            tree,
            parts: vec![Parts::default(); blocks.len()],
            passed: FxHashMap::default(),
            sites: yields::Sites::default(),
            is_open: false,
        };
        builder.create_blocks(entry)?;
        for &block in &tree.structural.order {
            builder.fill(block)?;
        }
        op.region = builder.close_regions();
        let Builder {
            parts,
            sites,
            is_open,
            ..
        } = builder;
        if is_open || !yields::insert(&mut self.module, blocks, tree, &parts, &sites) {
            op.attributes.push(OPEN_REGIONS, Attr::Unit);
        }
        Ok(())
    }
}

impl Builder<'_, '_> {
    fn create_blocks(&mut self, entry: BlockId) -> Read {
        for (index, block) in self.blocks.iter().enumerate() {
            let is_loop = self.tree.is_loop_header(index);
            if block.merge.is_some() {
                self.parts[index].first = Some(self.reader.module.add_block(&[]));
            }
            if is_loop {
                self.parts[index].loop_header = Some(self.new_block(index, index + 1, true)?);
            }
            if let Some(header) = self.tree.merge_of[index] {
                let is_labelled = !is_loop && self.tree.start[index] != Start::Own;
                self.parts[header].merge = Some(self.new_block(index, header + 1, is_labelled)?);
            }
            if index == 0 {
                self.parts[0].own = Some(entry);
                self.reader.module[entry].attributes = self.notes(block.label)?;
            } else if self.tree.start[index] == Start::Own {
                self.parts[index].own =
                    Some(self.new_block(index, self.tree.region[index], !is_loop)?);
            }
            for (position, &phi) in block.phis.iter().enumerate() {
                for pair in self.reader.binary.operands(phi).chunks(2) {
                    let from = self.reader.block_at(
                        phi,
                        pair[1] as usize,
                        &self.reader.scope.instructions,
                    )?;
                    let passed = self.passed.entry((index, from)).or_default();
                    passed.extend((passed.len() == position).then_some(pair[0] as usize));
                }
            }
        }
        Ok(())
    }

    fn notes(&mut self, index: usize) -> Read<Attributes> {
        let mut attributes = Attributes::default();
        self.reader
            .add_notes(index, None, &mut attributes)
            .map(|()| attributes)
    }

    /// One of the blocks for `source` has its label and phis. The others only forward arguments.
    fn new_block(&mut self, source: usize, region: usize, is_labelled: bool) -> Read<BlockId> {
        let SourceBlock { label, phis, .. } = &self.blocks[source];
        let block = self.reader.module.add_block(&[]);
        for (&phi, mut argument) in phis.iter().zip(self.reader.local_values(phis)) {
            if is_labelled {
                self.reader.module[argument].attributes = self.notes(phi)?;
            } else {
                argument = self
                    .reader
                    .module
                    .add_value(self.reader.module.type_of(argument));
            }
            self.reader.module[block].arguments.push(argument);
            self.sites.define(
                argument,
                Site {
                    region,
                    block: source,
                },
            );
        }
        if is_labelled {
            self.reader.module[block].attributes = self.notes(*label)?;
        }
        Ok(block)
    }

    fn append(&mut self, host: Option<BlockId>, op: Op, site: Site) -> OpId {
        op.results
            .iter()
            .for_each(|&result| self.sites.define(result, site));
        let id = self.reader.module.append(
            host.expect("a block is filled after its dominator"),
            op,
            &[],
        );
        self.sites.users.push((id, site.region));
        id
    }

    /// A branch that passes on the arguments of `from`, to another block for the same label.
    fn forward(&self, from: Option<BlockId>, to: Option<BlockId>) -> Op {
        let arguments = from
            .iter()
            .flat_map(|&from| &self.reader.module[from].arguments)
            .copied();
        let branch = Op::new(OpKind::Branch).with_attr(SAME_BLOCK, Attr::Unit);
        branch.with_successor(to.expect("every start has its block"), arguments)
    }

    fn fill(&mut self, index: usize) -> Read {
        let (binary, tree, block) = (self.reader.binary, self.tree, &self.blocks[index]);
        let parts = self.parts[index];
        let (mut host, arrived_by) = match tree.start[index] {
            Start::Own => (parts.own, parts.own),
            Start::After(header) => (self.parts[header].host, self.parts[header].merge),
            Start::Entered(_) => (parts.host, None),
        };
        let outside = Site {
            region: tree.region[index],
            block: index,
        };
        let inside = Site {
            region: tree.exit_region(index),
            block: index,
        };
        let mut site = outside;
        if tree.is_loop_header(index) {
            self.construct(index, host, outside);
            if arrived_by.is_some() {
                self.append(
                    parts.first,
                    self.forward(arrived_by, parts.loop_header),
                    inside,
                );
            }
            (host, site) = (parts.loop_header, inside);
        }
        for local in block
            .body
            .clone()
            .filter(|&local| local != block.terminator)
        {
            if !matches!(
                binary.opcode(local),
                Opcode::Phi
                    | Opcode::Label
                    | Opcode::FunctionParameter
                    | Opcode::Line
                    | Opcode::NoLine
                    | Opcode::SelectionMerge
                    | Opcode::LoopMerge
            ) {
                let op = self.reader.instruction(local)?;
                self.append(host, op, site);
            }
        }
        if block.merge.is_some() && !tree.is_loop_header(index) {
            self.construct(index, host, outside);
            (host, site) = (parts.first, inside);
        }
        if let [next] = block.successors[..]
            && tree.start[next] == Start::Entered(index)
        {
            self.parts[next].host = host;
            (host, site.region) = (self.parts[next].first, next + 1);
        }
        let terminator = match block.successors.is_empty() {
            true => self.reader.instruction(block.terminator)?,
            false => self.branch(index, host)?,
        };
        self.append(host, terminator, site);
        if let Some(merge) = block
            .merge_block
            .filter(|&merge| tree.start[merge] == Start::Own)
        {
            self.is_open |= tree.region[merge] != outside.region;
            self.append(
                self.parts[index].host,
                self.forward(parts.merge, self.parts[merge].own),
                outside,
            );
        }
        Ok(())
    }

    fn construct(&mut self, header: usize, host: Option<BlockId>, site: Site) {
        let declaration = self.blocks[header]
            .merge
            .map_or(&[][..], |merge| self.reader.binary.operands(merge));
        let (kind, control_kind, control) = match self.tree.is_loop_header(header) {
            true => (OpKind::Loop, EnumKind::LoopControl, &declaration[2..]),
            false => (
                OpKind::Selection,
                EnumKind::SelectionControl,
                &declaration[1..],
            ),
        };
        let mut op = Op::new(kind).with_attr(
            control_kind.mnemonic(),
            Attr::Enum(control_kind, control[0]),
        );
        if control.len() > 1 {
            op.attributes
                .push(CONTROL_OPERANDS, Attr::words(control[1..].iter().copied()));
        }
        self.parts[header].construct = Some(self.append(host, op, site));
        self.parts[header].host = host;
        self.append(
            self.parts[header].merge,
            Op::new(OpKind::Merge),
            Site {
                region: header + 1,
                ..site
            },
        );
    }

    fn branch(&mut self, from: usize, host: Option<BlockId>) -> Read<Op> {
        let (binary, block) = (self.reader.binary, &self.blocks[from]);
        let index = block.terminator;
        let words = binary.operands(index);
        let mut op = Op::new(OpKind::Branch);
        if !block.is_plain_branch {
            op.operands
                .push(self.reader.operand(index, words[0] as usize)?);
        }
        match binary.opcode(index) {
            Opcode::BranchConditional => {
                op.kind = OpKind::BranchConditional;
                let is_upstream = words.len() == 5 && words[3..] != [0, 0];
                if words.len() > 3 {
                    op.attributes.push(
                        if is_upstream {
                            "branch_weights"
                        } else {
                            BRANCH_WEIGHTS
                        },
                        Attr::words(words[3..].iter().copied()),
                    );
                }
            }
            Opcode::Switch => {
                op.kind = OpKind::Switch;
                let ty = self.reader.module.type_of(op.operands[0]);
                let Some(width) = self.reader.module.types.width(ty) else {
                    return binary
                        .unsupported(index, "on an integer that is not 8, 16, 32 or 64 bits wide");
                };
                let length = width.div_ceil(32) as usize;
                let literals = words[2..]
                    .chunks(length + 1)
                    .filter_map(|case| number(&case[..length], width));
                op.attributes.push(
                    "literals",
                    Attr::Array(literals.map(|bits| Attr::Int { bits, ty }).collect()),
                );
            }
            _ => {}
        }
        for &to in &block.successors {
            let passed = self.passed.get(&(to, from)).map_or(&[][..], Vec::as_slice);
            if let Some(&phi) = self.blocks[to].phis.get(passed.len()) {
                return binary.malformed(phi, "has no value for one of its block's predecessors");
            }
            let arguments = passed
                .iter()
                .map(|&id| self.reader.operand(index, id))
                .collect::<Read<Vec<Value>>>()?;
            op = op.with_successor(self.target(from, to, host), arguments);
        }
        self.reader.add_notes(index, None, &mut op.attributes)?;
        Ok(op)
    }

    fn target(&mut self, from: usize, to: usize, host: Option<BlockId>) -> BlockId {
        let (block, region) = match self.tree.arrival(from, to) {
            Arrival::Own if self.tree.start[to] == Start::Own => {
                (self.parts[to].own, self.tree.region[to])
            }
            Arrival::Own => (self.parts[to].loop_header, self.tree.region[to]),
            Arrival::MergeOf(header) => (self.parts[header].merge, header + 1),
            Arrival::LoopHeader => {
                let continue_block = self.blocks[to]
                    .continue_target
                    .filter(|&target| target != to);
                let is_regular = continue_block.is_some_and(|target| {
                    self.parts[target].own == host && self.tree.region[target] == to + 1
                });
                self.parts[to].has_back_edge |= is_regular;
                self.parts[to].has_stray_back_edge |= !is_regular;
                (self.parts[to].loop_header, to + 1)
            }
        };
        self.is_open |= region != self.tree.exit_region(from);
        block.expect("every arrival has its block")
    }

    /// Puts each block in its region, and returns those of the function.
    fn close_regions(&mut self) -> Vec<BlockId> {
        let mut members = vec![Vec::new(); self.blocks.len() + 1];
        for block in (0..self.blocks.len()).filter(|&block| self.parts[block].own.is_some()) {
            members[self.tree.region[block]].push(block);
        }
        for (header, parts) in self.parts.iter().enumerate() {
            let Some(construct) = parts.construct else {
                continue;
            };
            let op = &mut self.reader.module[construct];
            let inner = &mut members[header + 1];
            if let Some(target) = self.blocks[header].continue_target {
                if parts.has_back_edge && !parts.has_stray_back_edge {
                    inner.sort_by_key(|&block| block == target);
                } else {
                    inner.sort_by_key(|&block| self.tree.structural.dominates(target, block));
                    let block = if target == header {
                        parts.loop_header
                    } else {
                        self.parts[target].own
                    };
                    op.successors
                        .extend(block.map(|block| crate::ir::Successor {
                            block,
                            arguments: Vec::new(),
                        }));
                    self.is_open = true;
                }
            }
            let own = inner.iter().filter_map(|&block| self.parts[block].own);
            op.region = parts
                .first
                .into_iter()
                .chain(parts.loop_header)
                .chain(own)
                .chain(parts.merge)
                .collect();
        }
        members[0]
            .iter()
            .filter_map(|&block| self.parts[block].own)
            .collect()
    }
}
