//! The one routine that writes every regular op, from its row.

use rspirv::spirv::Op as Opcode;

use super::annotations::notes;
use super::{Outcome, Section, Serializer, malformed, push_string};
use crate::ir::{Attr, Op, Type, Value};
use crate::ops::{Encoding, SlotKind};
use crate::{OpKind, grammar};

pub(super) fn opcode(op: &Op) -> Opcode {
    op.kind
        .opcode()
        .and_then(grammar::op)
        .unwrap_or(Opcode::ExtInst)
}

impl<'m> Serializer<'m> {
    /// Writes result type, result id and operands, after the debug line, and the remaining
    /// attributes as decorations.
    pub(super) fn instruction(&mut self, section: Section, op: &'m Op) -> Outcome {
        self.current = Some(op);
        let opcode = opcode(op);
        let mut words = std::mem::take(&mut self.scratch);
        words.clear();
        let result = op.results.first();
        let row = grammar::instruction(opcode as u16);
        if row.is_some_and(grammar::has_type) {
            words.push(
                self.type_id(result.map_or(Type::VOID, |&value| self.module.type_of(value)))?,
            );
        }
        let id = match result {
            Some(&value) => Some(self.value_id(value)?),
            None => row
                .filter(|row| grammar::has_result(row))
                .map(|_| self.fresh_id()),
        };
        words.extend(id);
        self.operands(op, &mut words)?;
        self.op_lines(section, op)?;
        self.emit(section, opcode, &words)?;
        self.scratch = words;
        match id {
            Some(id) if !op.attributes.is_empty() => self.annotate(id, &notes(op)),
            _ => Ok(()),
        }
    }

    /// Appends the words that follow the result id.
    pub(super) fn operands(&mut self, op: &'m Op, words: &mut Vec<u32>) -> Outcome {
        let def = op.kind.def();
        match (op.kind, def.encoding) {
            (OpKind::Instruction(_), _) => return self.generic_operands(op, words),
            (OpKind::Variable, _) => words.push(crate::ir::StorageClass::FUNCTION.0),
            (_, Encoding::Extended(set, number)) => {
                words.extend([self.import_id(set.as_bytes())?, number])
            }
            _ => {}
        }
        let (mut index, mut skipped_masks) = (0, 0);
        for slot in def.shape.slots {
            if slot.is_operand() {
                for &value in slot.arity.select(&op.operands, index) {
                    words.push(self.value_id(value)?);
                }
                index += 1;
                continue;
            }
            match (slot.kind, op.attributes.get(slot.name)) {
                (SlotKind::Enum(_), None) => skipped_masks += 1,
                (SlotKind::Other, _) | (_, None) => {}
                (SlotKind::EnumId(_), Some(value)) => {
                    words.push(self.word_constant(value.as_word().unwrap_or(0))?)
                }
                (_, Some(value)) => {
                    // A mask that the text leaves out must still hold its place before a later one.
                    words.extend(std::iter::repeat_n(0, std::mem::take(&mut skipped_masks)));
                    for item in value.items() {
                        match item.as_word() {
                            Some(word) => words.push(word),
                            None => self.argument(item, words)?,
                        }
                    }
                }
            }
        }
        words.extend(self.module.cast_storage_class(op));
        Ok(())
    }

    fn generic_operands(&mut self, op: &'m Op, words: &mut Vec<u32>) -> Outcome {
        let mut operands = op.operands.iter();
        for (index, argument) in op.attributes.items("arguments").iter().enumerate() {
            match (argument, argument.as_bytes()) {
                (Attr::Unit, _) => {
                    let operand: Option<&Value> = operands.next();
                    words.extend(operand.map(|&value| self.value_id(value)).transpose()?);
                }
                (_, Some(set)) if index == 0 && grammar::is_extended(opcode(op)) => {
                    words.push(self.import_id(set)?)
                }
                _ => self.argument(argument, words)?,
            }
        }
        for &value in operands {
            words.push(self.value_id(value)?);
        }
        Ok(())
    }

    /// Appends a literal, or the id of a symbol or a type.
    pub(super) fn argument(&mut self, argument: &Attr, words: &mut Vec<u32>) -> Outcome {
        match *argument {
            Attr::Int { bits, ty } | Attr::Float { bits, ty } => self.push_number(words, ty, bits),
            Attr::Enum(_, value) => words.push(value),
            Attr::Symbol(ref name) => words.push(self.symbol_id(name)?),
            Attr::Type(ty) => words.push(self.type_id(ty)?),
            _ => match argument.as_bytes() {
                Some(text) => push_string(words, text)?,
                None => {
                    return malformed(
                        "has an attribute that no operand of an instruction can hold",
                    );
                }
            },
        }
        Ok(())
    }

    /// A narrow number fills its word with its sign if it is signed, and otherwise with zeros.
    pub(super) fn push_number(&self, words: &mut Vec<u32>, ty: Type, bits: u64) {
        match self.module.types.width(ty) {
            Some(64) => words.extend([bits as u32, (bits >> 32) as u32]),
            Some(width @ 1..32) if self.module.types.is_signed(ty) => {
                words.push(((bits as i32) << (32 - width) >> (32 - width)) as u32);
            }
            _ => words.push(bits as u32),
        }
    }

    pub(super) fn import_id(&mut self, set: &'m [u8]) -> Outcome<u32> {
        if let Some(&id) = self.imports.get(set) {
            return Ok(id);
        }
        let id = self.fresh_id();
        self.imports.insert(set, id);
        self.emit_named(Section::Imports, Opcode::ExtInstImport, &[id], set)?;
        Ok(id)
    }
}
