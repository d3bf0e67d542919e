//! The one routine that reads every regular op, by its row, and the `spvx` op for all the rest.

use std::ops::Range;

use rspirv::spirv::Op as Opcode;

use super::reader::Word;
use super::{Deserializer, Read};
use crate::ir::{Attr, Op, StorageClass, Type, Value};
use crate::ops::{Arity, Encoding, Place, Slot, SlotKind};
use crate::verify::fits_row;
use crate::{OpKind, grammar};

/// Finds the value of an id for the instruction that uses it.
pub(super) type ValueSource<D> = fn(&mut D, usize, usize) -> Read<Option<Value>>;

impl Deserializer<'_> {
    /// An instruction of a function, other than a branch.
    pub(super) fn instruction(&mut self, index: usize) -> Read<Op> {
        let result = self.entries[index].value.map(|(_, value)| value);
        // No op of MLIR's gives a void, but a call of a void function may simply give nothing.
        let is_void = result.is_some_and(|result| self.module.type_of(result) == Type::VOID);
        let results = result.filter(|_| !is_void).as_slice().to_vec();
        let upstream = match self
            .row(index)?
            .filter(|_| !is_void || !self.entries[index].is_used)
        {
            Some((kind, words)) => self.fill_row(
                Op {
                    results,
                    ..Op::new(kind)
                },
                index,
                words,
                Self::value,
            )?,
            None => None,
        };
        let mut op = match upstream {
            Some(op) => op,
            None => self.generic(index)?,
        };
        self.add_notes(index, Some(op.kind.def().shape), &mut op.attributes)?;
        Ok(op)
    }

    /// The row that may say an instruction, and the words that fill its slots.
    fn row(&self, index: usize) -> Read<Option<(OpKind, Range<usize>)>> {
        let binary = self.binary;
        let Range { start, end } = binary.instructions[index].operands;
        let (kind, skipped) = match (binary.opcode(index), binary.operands(index)) {
            (Opcode::Variable, &[class, ..]) => (
                Some(OpKind::Variable).filter(|_| class == StorageClass::FUNCTION.0),
                1,
            ),
            (Opcode::FunctionCall, _) => (
                Some(OpKind::FunctionCall).filter(|_| self.matches_callee(index)),
                0,
            ),
            (Opcode::ExtInst, &[set, number, ..]) => {
                let name = binary.text_operand(set as usize, 0);
                let set = ["GLSL.std.450", "OpenCL.std"]
                    .into_iter()
                    .find(|set| set.as_bytes() == name);
                (
                    set.and_then(|set| OpKind::from_encoding(Encoding::Extended(set, number))),
                    2,
                )
            }
            (Opcode::SpecConstantOp | Opcode::ConstantCompositeReplicateEXT, _) => (None, 0),
            (opcode, _) if !grammar::is_generic(opcode as u16) => {
                return binary.malformed(index, "cannot stand here");
            }
            (opcode, _) => (OpKind::from_encoding(Encoding::Core(opcode as u16)), 0),
        };
        let kind = kind.filter(|kind| kind.def().shape.place != Place::Module);
        Ok(kind.map(|kind| (kind, start + skipped..end)))
    }

    fn matches_callee(&self, call: usize) -> bool {
        let binary = self.binary;
        let mut ids = binary.ids(call);
        let callee = ids
            .next()
            .filter(|&callee| binary.opcode(callee) == Opcode::Function);
        let signature = callee.and_then(|callee| binary.ids(callee).next());
        let given = [call]
            .into_iter()
            .chain(ids)
            .map(|value| binary.instructions[value].ty);
        signature.is_some_and(|signature| binary.ids(signature).map(Some).eq(given))
    }

    /// Fills an op's slots from words. `None` if any word is left over, or the op is ill-formed.
    pub(super) fn fill_row(
        &mut self,
        mut op: Op,
        index: usize,
        mut words: Range<usize>,
        value: ValueSource<Self>,
    ) -> Read<Option<Op>> {
        const ALIGNED: u32 = 2;
        let binary = self.binary;
        let mut previous = 0;
        op.operands = Vec::with_capacity(words.len());
        for slot in op.kind.def().shape.slots {
            let repeats = slot.arity == Arity::Many
                || matches!(slot.kind, SlotKind::Words | SlotKind::Symbols);
            let is_absent = matches!(slot.kind, SlotKind::Other)
                || matches!(slot.kind, SlotKind::Alignment) && previous & ALIGNED == 0;
            let count = if repeats {
                words.len()
            } else {
                words.len().min((!is_absent).into())
            };
            let mut items = Vec::new();
            for at in words.by_ref().take(count) {
                previous = binary.words[at];
                if !slot.is_operand() {
                    let Some(item) = self.slot_item(slot, index, at)? else {
                        return Ok(None);
                    };
                    if repeats {
                        items.push(item)
                    } else {
                        op.attributes.push(slot.name, item)
                    }
                } else if binary.kinds[at] == Word::Id
                    && let Some(value) = value(self, index, previous as usize)?
                {
                    op.operands.push(value);
                } else {
                    return Ok(None);
                }
            }
            if repeats && !slot.is_operand() {
                op.attributes.push(slot.name, Attr::Array(items));
            }
        }
        let is_complete = binary.words[words] == *self.module.cast_storage_class(&op).as_slice();
        Ok((is_complete && fits_row(&self.module, &op)).then_some(op))
    }

    fn slot_item(&mut self, slot: &Slot, index: usize, at: usize) -> Read<Option<Attr>> {
        let word = self.binary.words[at];
        Ok(match (slot.kind, self.binary.kinds[at]) {
            (SlotKind::Enum(kind), Word::Literal) => Some(Attr::Enum(kind, word)),
            (SlotKind::Word | SlotKind::Words | SlotKind::Alignment, Word::Literal) => {
                Some(Attr::word(word))
            }
            (SlotKind::EnumId(kind), Word::Id) => self
                .word_constant(word as usize)
                .map(|value| Attr::Enum(kind, value)),
            (SlotKind::Type, Word::Id) => self.entries[word as usize].ty.map(Attr::Type),
            (SlotKind::Symbol | SlotKind::Symbols, Word::Id) => {
                Some(Attr::Symbol(self.symbol(index, word as usize)?))
            }
            _ => None,
        })
    }

    fn generic(&mut self, index: usize) -> Read<Op> {
        let binary = self.binary;
        let instruction = &binary.instructions[index];
        let mut op = Op::new(OpKind::Instruction(instruction.opcode as u16));
        op.results
            .extend(self.entries[index].value.map(|(_, value)| value));
        let mut arguments = Vec::new();
        for at in instruction.operands.clone() {
            if binary.kinds[at] == Word::Id
                && let Some(value) = self.value(index, binary.words[at] as usize)?
            {
                op.operands.push(value);
                arguments.push(Attr::Unit);
            } else {
                arguments.extend(self.global_argument(index, at)?);
            }
        }
        op.set_arguments(arguments);
        Ok(op)
    }

    /// Operands as attributes: literals, types and symbols.
    pub(super) fn global_arguments(
        &mut self,
        index: usize,
        words: Range<usize>,
    ) -> Read<Vec<Attr>> {
        words
            .filter_map(|at| self.global_argument(index, at).transpose())
            .collect()
    }

    fn global_argument(&mut self, index: usize, at: usize) -> Read<Option<Attr>> {
        let binary = self.binary;
        let instruction = &binary.instructions[index];
        let word = binary.words[at];
        Ok(Some(match binary.kinds[at] {
            Word::MoreText => return Ok(None),
            Word::Text => Attr::from_bytes(binary.text(at)),
            Word::Literal => Attr::word(word),
            Word::Id
                if grammar::is_extended(instruction.opcode) && at == instruction.operands.start =>
            {
                Attr::from_bytes(binary.text_operand(word as usize, 0))
            }
            Word::Id if grammar::is_type(binary.instructions[word as usize].row) => {
                Attr::Type(self.type_at(index, word as usize)?)
            }
            Word::Id => Attr::Symbol(self.symbol(index, word as usize)?),
        }))
    }
}
