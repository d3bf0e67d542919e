//! Functions: parameters, and the binary's blocks.

use std::ops::Range;

use rspirv::spirv::{Decoration, Op as Opcode};

use super::constructs::{SourceBlock, Tree};
use super::{Deserializer, Read, Scope};
use crate::ir::{Attr, Attributes, BlockId, Op, Type, TypeKind, Value};
use crate::{EnumKind, OpKind, decoration, grammar};

impl Deserializer<'_> {
    pub(super) fn function(&mut self, instructions: Range<usize>) -> Read {
        let binary = self.binary;
        let index = instructions.start;
        let is_graph = binary.opcode(index) == Opcode::GraphARM;
        let ty = match is_graph {
            true => self.result_type(index)?.unwrap_or(Type::VOID),
            false => self.type_at(index, binary.operands(index)[1] as usize)?,
        };
        let TypeKind::Function { inputs, .. } = self.module.types[ty].clone() else {
            return binary.malformed(index, "has no function type");
        };
        let mut op = Op::new(if is_graph {
            OpKind::ARMGraph
        } else {
            OpKind::Func
        })
        .with_attr("sym_name", Attr::String(self.symbol(index, index)?))
        .with_attr("function_type", Attr::Type(ty));
        for local in index + 1..instructions.end {
            if grammar::has_result(binary.instructions[local].row)
                && binary.opcode(local) != Opcode::Label
            {
                let ty = self.result_type(local)?.unwrap_or(Type::VOID);
                self.entries[local].value = Some((index, self.module.add_value(ty)));
            }
        }
        if is_graph {
            self.graph(instructions, &inputs, &mut op)?;
        } else {
            op.attributes.push(
                "function_control",
                Attr::Enum(EnumKind::FunctionControl, binary.operands(index)[0]),
            );
            self.function_body(instructions, &inputs, &mut op)?;
        }
        self.place_prologue();
        self.declare(index, op)
    }

    pub(super) fn enter(&mut self, instructions: Range<usize>, arguments: Vec<Value>) -> BlockId {
        let entry = self.module.add_block(&[]);
        self.module[entry].arguments = arguments;
        self.scope = Scope {
            instructions,
            entry: Some(entry),
            ..Scope::default()
        };
        entry
    }

    pub(super) fn local_values(&self, instructions: &[usize]) -> Vec<Value> {
        instructions
            .iter()
            .filter_map(|&index| Some(self.entries[index].value?.1))
            .collect()
    }

    fn function_body(&mut self, instructions: Range<usize>, inputs: &[Type], op: &mut Op) -> Read {
        let (parameters, blocks) = self.split_blocks(instructions.clone())?;
        let arguments = self.local_values(&parameters);
        if !arguments
            .iter()
            .map(|&value| self.module.type_of(value))
            .eq(inputs.iter().copied())
        {
            return self.binary.malformed(
                instructions.start,
                "has parameters that differ from its type",
            );
        }
        self.parameter_attributes(parameters.into_iter().map(Some), op)?;
        if blocks.is_empty() {
            return Ok(());
        }
        let entry = self.enter(instructions, arguments);
        let tree = match Tree::new(&blocks) {
            Ok(tree) => tree,
            Err(header) => {
                return self.binary.malformed(
                    blocks[header].label,
                    "heads a construct whose merge block is taken",
                );
            }
        };
        self.build_regions(&blocks, &tree, entry, op)
    }

    pub(super) fn parameter_attributes(
        &mut self,
        parameters: impl Iterator<Item = Option<usize>>,
        op: &mut Op,
    ) -> Read {
        use Decoration::*;
        const UPSTREAM: [Decoration; 5] = [
            Aliased,
            Restrict,
            AliasedPointer,
            RestrictPointer,
            RelaxedPrecision,
        ];
        let mut all = Vec::new();
        for parameter in parameters {
            let mut attributes = Attributes::default();
            for note in parameter
                .map(|index| self.entries[index].notes.clone())
                .unwrap_or_default()
            {
                match self
                    .decoration_kind(&note)
                    .filter(|&kind| UPSTREAM.iter().any(|&known| known as u32 == kind))
                {
                    Some(kind) if !attributes.contains(decoration::PARAMETER) => {
                        attributes.push(
                            decoration::PARAMETER,
                            Attr::Enum(EnumKind::Decoration, kind),
                        );
                    }
                    _ => self.add_note(note, None, &mut attributes)?,
                }
            }
            all.push(attributes);
        }
        if all.iter().any(|attributes| !attributes.is_empty()) {
            op.attributes.push(
                "arg_attrs",
                Attr::Array(all.into_iter().map(Attr::Dictionary).collect()),
            );
        }
        Ok(())
    }

    fn split_blocks(&mut self, instructions: Range<usize>) -> Read<(Vec<usize>, Vec<SourceBlock>)> {
        let binary = self.binary;
        let (mut parameters, mut blocks) = (Vec::new(), Vec::new());
        let mut open: Option<SourceBlock> = None;
        for index in instructions.start + 1..instructions.end {
            match (binary.opcode(index), &mut open) {
                (Opcode::Line | Opcode::NoLine, _) => {}
                (Opcode::FunctionParameter, None) if blocks.is_empty() => parameters.push(index),
                (Opcode::Label, None) => {
                    self.entries[index].block = blocks.len();
                    let first = if blocks.is_empty() {
                        instructions.start
                    } else {
                        index
                    };
                    open = Some(SourceBlock {
                        label: index,
                        body: first + 1..index,
                        ..SourceBlock::default()
                    });
                }
                // It joins the block before it, or else the entry block.
                (_, None) if binary.is_debug_information(index) => {
                    if let Some(SourceBlock { body, .. }) = blocks.last_mut() {
                        body.end = index + 1;
                    }
                }
                (_, None) => return binary.malformed(index, "stands outside a block"),
                (Opcode::Phi, Some(block)) if !blocks.is_empty() => block.phis.push(index),
                (Opcode::SelectionMerge | Opcode::LoopMerge, Some(block))
                    if block.merge.is_none() =>
                {
                    block.merge = Some(index)
                }
                (Opcode::Phi | Opcode::SelectionMerge | Opcode::LoopMerge, _) => {
                    return binary.malformed(index, "cannot stand here");
                }
                (opcode, Some(block)) if grammar::is_terminator(opcode as u16) => {
                    (block.body.end, block.terminator) = (index, index);
                    blocks.extend(open.take());
                }
                _ => {}
            }
        }
        if let Some(block) = open {
            return binary.malformed(block.label, "starts a block that has no terminator");
        }
        blocks
            .iter_mut()
            .try_for_each(|block| self.link(block, &instructions))?;
        Ok((parameters, blocks))
    }

    pub(super) fn block_at(
        &self,
        user: usize,
        label: usize,
        function: &Range<usize>,
    ) -> Read<usize> {
        match self.binary.opcode(label) == Opcode::Label && function.contains(&label) {
            true => Ok(self.entries[label].block),
            false => self
                .binary
                .malformed(user, "names no block of its function"),
        }
    }

    fn link(&self, block: &mut SourceBlock, function: &Range<usize>) -> Read {
        let binary = self.binary;
        let targets = |user: usize, skipped: usize| {
            let target = move |label| match self.block_at(user, label, function)? {
                0 => binary.malformed(user, "targets the entry block"),
                target => Ok(target),
            };
            binary.ids(user).skip(skipped).map(target)
        };
        let opcode = binary.opcode(block.terminator);
        block.is_plain_branch = opcode == Opcode::Branch;
        if matches!(
            opcode,
            Opcode::Branch | Opcode::BranchConditional | Opcode::Switch
        ) {
            block.successors =
                targets(block.terminator, (!block.is_plain_branch).into()).collect::<Read<_>>()?;
        }
        if let Some(merge) = block.merge {
            let mut declared = targets(merge, 0);
            (block.merge_block, block.continue_target) =
                (declared.next().transpose()?, declared.next().transpose()?);
            let other = if block.continue_target.is_some() {
                Opcode::Branch
            } else {
                Opcode::Switch
            };
            if opcode != Opcode::BranchConditional && opcode != other {
                return binary.malformed(merge, "is not followed by a branch of its kind");
            }
        }
        Ok(())
    }

    pub(super) fn operand(&mut self, user: usize, index: usize) -> Read<Value> {
        self.value(user, index)?.map_or_else(
            || self.binary.malformed(user, "uses an id that is no value"),
            Ok,
        )
    }
}
