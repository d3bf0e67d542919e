//! Symbols and module-level ops.

use rspirv::spirv::Op as Opcode;

use super::annotations::drop_implied_name;
use super::{Deserializer, Read};
use crate::extension::{ENTRY_NAME, NO_BLOCK, is_made_up};
use crate::ir::{Attr, Op};
use crate::verify::fits_row;
use crate::{EnumKind, OpKind, grammar};

pub(super) fn is_preamble(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(
        opcode,
        MemoryModel
            | EntryPoint
            | ExecutionMode
            | ExecutionModeId
            | GraphEntryPointARM
            | ConditionalEntryPointINTEL
            | ConditionalCapabilityINTEL
            | ConditionalExtensionINTEL
    )
}

/// What MLIR calls an op of this instruction that has no name.
fn stem(opcode: Opcode) -> Option<&'static str> {
    use Opcode::*;
    match opcode {
        Variable => Some("var"),
        Function | GraphARM => Some("fn"),
        SpecConstant
        | SpecConstantTrue
        | SpecConstantFalse
        | SpecConstantComposite
        | SpecConstantCompositeReplicateEXT => Some("spec_const"),
        _ => None,
    }
}

impl Deserializer<'_> {
    /// A function is called after its first entry point, as MLIR takes that name from the symbol.
    /// Other symbols are the ids' names, where those are free.
    pub(super) fn name_symbols(&mut self) {
        let binary = self.binary;
        let indices = 0..binary.instructions.len();
        for index in indices.clone() {
            let function = match binary.opcode(index) {
                Opcode::EntryPoint => 1,
                Opcode::GraphEntryPointARM => 0,
                _ => continue,
            };
            let name = String::from_utf8(binary.text_operand(index, function + 1)).ok();
            self.offer_symbol(binary.operands(index)[function] as usize, name);
        }
        for index in indices.filter(|&index| stem(binary.opcode(index)).is_some()) {
            self.offer_symbol(index, self.first_name(index));
        }
    }

    fn offer_symbol(&mut self, index: usize, name: Option<String>) {
        let wants_one = self.entries[index].symbol.is_none()
            && !self.entries[index].is_local
            && stem(self.binary.opcode(index)).is_some();
        if let Some(name) = name.filter(|name| wants_one && !name.is_empty() && !is_made_up(name))
            && self.taken_symbols.insert(name.clone())
        {
            self.entries[index].symbol = Some(name);
        }
    }

    /// The symbol of a module-level id that `user` refers to.
    pub(super) fn symbol(&mut self, user: usize, index: usize) -> Read<String> {
        if let Some(symbol) = &self.entries[index].symbol {
            return Ok(symbol.clone());
        }
        let opcode = self.binary.opcode(index);
        let is_implied = opcode == Opcode::ExtInstImport && user != index;
        if self.entries[index].is_local
            || is_implied
            || stem(opcode).is_none() && !grammar::is_generic(opcode as u16)
        {
            return self
                .binary
                .malformed(user, "refers to an id that cannot stand there");
        }
        if grammar::is_plain_constant(opcode) || opcode == Opcode::SpecConstantOp {
            self.wanted_constants.push(index);
        }
        let symbol = self.made_up_name(stem(opcode).unwrap_or("id"));
        Ok(self.entries[index].symbol.insert(symbol).clone())
    }

    pub(super) fn global(&mut self, index: usize) -> Read {
        let binary = self.binary;
        let instruction = &binary.instructions[index];
        let operands = binary.operands(index);
        let vce = self.module.vce.get_or_insert_default();
        match instruction.opcode {
            Opcode::Capability => vce.capabilities.push(operands[0]),
            Opcode::Extension => match String::from_utf8(binary.text_operand(index, 0)) {
                Ok(name) => vce.extensions.push(name),
                Err(_) => return binary.malformed(index, "has a name that is not UTF-8"),
            },
            Opcode::MemoryModel => {
                (self.module.addressing_model, self.module.memory_model) =
                    (operands[0], operands[1])
            }
            Opcode::TypeForwardPointer => self.forward_pointer(index)?,
            Opcode::Line | Opcode::NoLine | Opcode::Function | Opcode::GraphARM => {}
            // The extended instructions imply it.
            Opcode::ExtInstImport
                if self.entries[index].notes.is_empty() && self.entries[index].is_used => {}
            Opcode::SpecConstantOp => {
                self.entries[index].inline_size = self.inline_operation_size(index)?;
                if self.entries[index].inline_size.is_none() || self.is_decorated(index) {
                    self.symbol(index, index)?;
                }
            }
            opcode if grammar::is_annotation(opcode) => {}
            opcode if grammar::is_plain_constant(opcode) => {
                self.entries[index].inline_size = self.inline_size(index)
            }
            _ if grammar::is_type(instruction.row) => self.define_type(index)?,
            opcode if !grammar::is_generic(opcode as u16) => {
                return binary.malformed(index, "stands outside a function");
            }
            _ => match self
                .upstream_global(index)?
                .filter(|op| fits_row(&self.module, op))
            {
                Some(op) => self.declare(index, op)?,
                None => self.declare_generic(index)?,
            },
        }
        Ok(())
    }

    fn upstream_global(&mut self, index: usize) -> Read<Option<Op>> {
        let binary = self.binary;
        let instruction = &binary.instructions[index];
        let ty = self.result_type(index)?;
        let types = &self.module.types;
        let fills = |count: Option<u32>| {
            let mut parts = binary.ids(index).zip(0..);
            let element = |position| ty.and_then(|ty| types.element(ty, Some(position)));
            count == Some(instruction.operands.len() as u32)
                && parts.all(|(part, position)| {
                    self.is_constant(part) && self.result_type(part) == Ok(element(position))
                })
        };
        let (mut op, key) = match instruction.opcode {
            Opcode::EntryPoint | Opcode::GraphEntryPointARM => {
                return self.entry_point(index).map(Some);
            }
            Opcode::ExecutionMode => {
                return self.fill_row(
                    Op::new(OpKind::ExecutionMode),
                    index,
                    instruction.operands.clone(),
                    |_, _, _| Ok(None),
                );
            }
            Opcode::SpecConstant | Opcode::SpecConstantTrue | Opcode::SpecConstantFalse => {
                let Some(value) = self.scalar(index) else {
                    return Ok(None);
                };
                let op = Op::new(OpKind::SpecConstant)
                    .with_attr("sym_name", Attr::String(self.symbol(index, index)?));
                return Ok(Some(op.with_attr("default_value", value)));
            }
            Opcode::SpecConstantComposite if fills(ty.and_then(|ty| types.element_count(ty))) => {
                (Op::new(OpKind::SpecConstantComposite), "constituents")
            }
            Opcode::SpecConstantCompositeReplicateEXT if fills(Some(1)) => (
                Op::new(OpKind::EXTSpecConstantCompositeReplicate),
                "constituent",
            ),
            Opcode::Variable => {
                let pointer = ty
                    .and_then(|ty| types.pointee(ty))
                    .filter(|(_, class)| class.0 == binary.operands(index)[0]);
                let is_initializer =
                    |id| self.is_constant(id) || binary.opcode(id) == Opcode::Variable;
                let Some((pointee, class)) =
                    pointer.filter(|_| binary.ids(index).all(is_initializer))
                else {
                    return Ok(None);
                };
                let mut op = Op::new(OpKind::GlobalVariable);
                if class.is_buffer()
                    && types
                        .as_struct(pointee)
                        .is_some_and(|body| !body.is_block())
                {
                    op.attributes.push(NO_BLOCK, Attr::Unit);
                }
                (op, "initializer")
            }
            _ => return Ok(None),
        };
        op.attributes
            .push("sym_name", Attr::String(self.symbol(index, index)?));
        op.attributes
            .push("type", ty.map_or(Attr::Unit, Attr::Type));
        let mut parts = binary
            .ids(index)
            .map(|part| self.symbol(index, part).map(Attr::Symbol))
            .collect::<Read<Vec<Attr>>>()?;
        if op.kind == OpKind::SpecConstantComposite {
            op.attributes.push(key, Attr::Array(parts));
        } else if let Some(part) = parts.pop() {
            op.attributes.push(key, part);
        }
        Ok(Some(op))
    }

    fn is_constant(&self, index: usize) -> bool {
        let instruction = &self.binary.instructions[index];
        instruction.opcode == Opcode::Undef
            || instruction.ty.is_some() && instruction.row.opname.contains("Constant")
    }

    fn entry_point(&mut self, index: usize) -> Read<Op> {
        let binary = self.binary;
        let is_graph = binary.opcode(index) == Opcode::GraphEntryPointARM;
        let mut op = Op::new(if is_graph {
            OpKind::ARMGraphEntryPoint
        } else {
            OpKind::EntryPoint
        });
        if !is_graph {
            op.attributes.push(
                "execution_model",
                Attr::Enum(EnumKind::ExecutionModel, binary.operands(index)[0]),
            );
        }
        let mut symbols = binary
            .ids(index)
            .map(|id| self.symbol(index, id).map(Attr::Symbol))
            .collect::<Read<Vec<Attr>>>()?;
        let function = symbols.remove(0);
        let name = binary.text_operand(index, if is_graph { 1 } else { 2 });
        if function.as_symbol().map(str::as_bytes) != Some(&name) {
            op.attributes.push(ENTRY_NAME, Attr::from_bytes(name));
        }
        Ok(op
            .with_attr("fn", function)
            .with_attr("interface", Attr::Array(symbols)))
    }

    pub(super) fn declare_wanted_constants(&mut self) -> Read {
        while let Some(index) = self.wanted_constants.pop() {
            self.declare_generic(index)?;
        }
        Ok(())
    }

    fn declare_generic(&mut self, index: usize) -> Read {
        let instruction = &self.binary.instructions[index];
        let mut op = Op::new(OpKind::Instruction(instruction.opcode as u16));
        if grammar::has_result(instruction.row) {
            op.attributes
                .push("sym_name", Attr::String(self.symbol(index, index)?));
        }
        match self
            .scalar(index)
            .filter(|value| !matches!(value, Attr::Bool(_)))
        {
            Some(value) => op.set_arguments(vec![value]),
            None => op.set_arguments(self.global_arguments(index, instruction.operands.clone())?),
        }
        if let Some(ty) = self.result_type(index)? {
            op.attributes.push("type", Attr::Type(ty));
        }
        self.declare(index, op)
    }

    pub(super) fn declare(&mut self, index: usize, mut op: Op) -> Read {
        self.add_notes(index, Some(op.kind.def().shape), &mut op.attributes)?;
        let implies_name = !matches!(op.kind, OpKind::Instruction(_) | OpKind::ARMGraph);
        if let Some(symbol) = self.entries[index]
            .symbol
            .as_deref()
            .filter(|_| implies_name)
        {
            drop_implied_name(&mut op.attributes, symbol);
        }
        self.entries[index].kind = Some(op.kind);
        self.body.push((index, self.module.add_op(op, &[])));
        Ok(())
    }
}
