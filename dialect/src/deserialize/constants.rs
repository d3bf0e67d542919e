//! Module-level values as a function sees them: each is made once, at the top of its entry block.

use rspirv::spirv::Op as Opcode;

use super::{Deserializer, Read};
use crate::ir::{Attr, Op, Type, TypeKind, Value};
use crate::ops::Encoding;
use crate::ops::checks;
use crate::{OpKind, grammar};

/// The most instructions that a specialization operation may be made of, and still be spelled in
/// functions. This bounds the recursion that spells it.
const MAX_INLINE_OPERATION: usize = 200;

impl Deserializer<'_> {
    /// The value of a scalar constant, or the default of a scalar specialization constant.
    pub(super) fn scalar(&self, index: usize) -> Option<Attr> {
        let ty = self.entries[self.binary.instructions[index].ty?].ty?;
        let width = self.module.types.width(ty)?;
        let bits = match (self.binary.opcode(index), self.binary.operands(index)) {
            (Opcode::ConstantTrue | Opcode::SpecConstantTrue, _) => {
                return (ty == Type::BOOL).then_some(Attr::Bool(true));
            }
            (Opcode::ConstantFalse | Opcode::SpecConstantFalse, _) => {
                return (ty == Type::BOOL).then_some(Attr::Bool(false));
            }
            (Opcode::Constant | Opcode::SpecConstant, words) => number(words, width)?,
            _ => return None,
        };
        match self.module.types[ty] {
            TypeKind::Int { .. } => Some(Attr::Int { bits, ty }),
            TypeKind::Float(_) => Some(Attr::Float { bits, ty }),
            _ => None,
        }
    }

    /// The type and bits of a constant that can become a literal.
    pub(super) fn integer_constant(&self, index: usize) -> Option<(Type, u64)> {
        match self.scalar(index)? {
            Attr::Int { bits, ty }
                if self.binary.opcode(index) == Opcode::Constant && !self.is_decorated(index) =>
            {
                Some((ty, bits))
            }
            _ => None,
        }
    }

    /// The same, for a literal that is written back as an `i32` constant.
    pub(super) fn word_constant(&self, index: usize) -> Option<u32> {
        self.integer_constant(index)
            .filter(|&(ty, _)| ty == Type::I32)
            .map(|(_, bits)| bits as u32)
    }

    /// How many scalars it takes to spell a constant in a function, if that is possible.
    pub(super) fn inline_size(&self, index: usize) -> Option<usize> {
        let (binary, types) = (self.binary, &self.module.types);
        let ty = self.entries[binary.instructions[index].ty?].ty?;
        let opcode = binary.opcode(index);
        let is_single = opcode == Opcode::ConstantCompositeReplicateEXT;
        match (opcode, &types[ty]) {
            _ if self.is_decorated(index) => return None,
            (Opcode::Undef, TypeKind::Function { .. }) => return None,
            (Opcode::Undef, _) | (Opcode::GraphConstantARM, TypeKind::ArmTensor { .. }) => {
                return Some(1);
            }
            (
                Opcode::ConstantComposite | Opcode::ConstantCompositeReplicateEXT,
                TypeKind::Vector { .. }
                | TypeKind::Array { .. }
                | TypeKind::CooperativeMatrix { .. },
            ) => {}
            _ => return self.scalar(index).map(|_| 1),
        }
        let count = types.element_count(ty).filter(|_| !is_single).unwrap_or(1);
        let part_size = |part: usize| {
            let is_value = matches!(binary.opcode(part), Opcode::ConstantComposite)
                || self.scalar(part).is_some();
            let fits = self.result_type(part).ok()? == types.element(ty, None)
                && self.entries[part].notes.is_empty();
            self.entries[part].inline_size.filter(|_| is_value && fits)
        };
        let size = binary
            .ids(index)
            .try_fold(0usize, |size, part| size.checked_add(part_size(part)?));
        size.filter(|_| binary.operands(index).len() == count as usize)
    }

    /// The same, for a specialization operation.
    pub(super) fn inline_operation_size(&mut self, index: usize) -> Read<Option<usize>> {
        let binary = self.binary;
        let mut size = 1;
        for operand in binary.ids(index) {
            let is_constant = !matches!(
                binary.opcode(operand),
                Opcode::Undef | Opcode::GraphConstantARM | Opcode::Variable
            );
            if operand >= index
                || !is_constant
                || self.entries[operand].is_local
                || self.result_type(operand)?.is_none()
            {
                return Ok(None);
            }
            if binary.opcode(operand) == Opcode::SpecConstantOp {
                size += self.entries[operand].inline_size.unwrap_or(0);
            }
        }
        if size > MAX_INLINE_OPERATION {
            return Ok(None);
        }
        let stand_in = |this: &mut Self, _, operand| {
            Ok(this
                .result_type(operand)?
                .map(|ty| this.module.add_value(ty)))
        };
        Ok(self.wrapped_op(index, stand_in)?.map(|_| size))
    }

    fn wrapped_op(
        &mut self,
        index: usize,
        value: super::instruction::ValueSource<Self>,
    ) -> Read<Option<Op>> {
        let operands = self.binary.instructions[index].operands.clone();
        let kind = OpKind::from_encoding(Encoding::Core(self.binary.words[operands.start] as u16));
        let (Some(kind), Some(ty)) = (
            kind.filter(|&kind| checks::is_specializable(kind)),
            self.result_type(index)?,
        ) else {
            return Ok(None);
        };
        let op = Op {
            results: vec![self.module.add_value(ty)],
            ..Op::new(kind)
        };
        self.fill_row(op, index, operands.start + 1..operands.end, value)
    }

    fn constant_value(&self, index: usize) -> Attr {
        if let Some(scalar) = self.scalar(index) {
            return scalar;
        }
        let ty = self.result_type(index).ok().flatten().unwrap_or(Type::VOID);
        let parts = self.binary.ids(index).map(|part| self.constant_value(part));
        if matches!(self.module.types[ty], TypeKind::Array { .. }) {
            return Attr::Array(parts.collect());
        }
        let bits = |part| match part {
            Attr::Int { bits, .. } | Attr::Float { bits, .. } => bits,
            other => u64::from(other == Attr::Bool(true)),
        };
        let mut elements: Vec<u64> = parts.map(bits).collect();
        if elements.iter().all(|&element| element == elements[0]) {
            elements.truncate(1);
        }
        Attr::Dense { ty, elements }
    }

    /// The value of an id that `user` uses. Types, functions, strings and the like have none.
    pub(super) fn value(&mut self, user: usize, index: usize) -> Read<Option<Value>> {
        match self.entries[index].value {
            Some((owner, value)) if owner == self.scope.instructions.start => Ok(Some(value)),
            _ if self.entries[index].is_local => self
                .binary
                .malformed(user, "uses an id that is no value of its function"),
            _ => self.spell_global(user, index),
        }
    }

    #[inline(never)]
    fn spell_global(&mut self, user: usize, index: usize) -> Read<Option<Value>> {
        let function = self.scope.instructions.start;
        let is_function = matches!(
            self.binary.opcode(index),
            Opcode::Function | Opcode::GraphARM
        );
        let Some(ty) = self
            .result_type(index)?
            .filter(|&ty| ty != Type::VOID && !is_function)
        else {
            return Ok(None);
        };
        let op = match self.inline_op(index)? {
            Some(op) => op,
            None if self.entries[index].kind == Some(OpKind::GlobalVariable) => {
                Op::new(OpKind::AddressOf)
                    .with_attr("variable", Attr::Symbol(self.symbol(user, index)?))
            }
            None => Op::new(OpKind::ReferenceOf)
                .with_attr("spec_const", Attr::Symbol(self.symbol(user, index)?)),
        };
        let id = self.module.add_op(op, &[ty]);
        let value = self.module[id].results[0];
        self.scope.prologue.push(id);
        self.entries[index].value = Some((function, value));
        Ok(Some(value))
    }

    fn inline_op(&mut self, index: usize) -> Read<Option<Op>> {
        let Some(size) = self.entries[index].inline_size else {
            return Ok(None);
        };
        let operands = self.binary.operands(index);
        let mut op = match self.binary.opcode(index) {
            // Equal operations are not merged, so one that has a symbol is always used by it.
            Opcode::SpecConstantOp if self.entries[index].symbol.is_some() => return Ok(None),
            Opcode::SpecConstantOp => {
                let Some(inner) = self.wrapped_op(index, Self::value)? else {
                    return self
                        .binary
                        .malformed(index, "has an operand that is no constant");
                };
                let end = Op::new(OpKind::Yield).with_operands(inner.results.clone());
                let block = self.module.add_block(&[]);
                self.module.append(block, inner, &[]);
                self.module.append(block, end, &[]);
                Op::new(OpKind::SpecConstantOperation).with_region([block])
            }
            _ if size > self.inline_budget => return Ok(None),
            Opcode::Undef => Op::new(OpKind::Undef),
            Opcode::GraphConstantARM => Op::new(OpKind::ARMGraphConstant)
                .with_attr("graph_constant_id", Attr::word(operands[0])),
            Opcode::ConstantCompositeReplicateEXT => Op::new(OpKind::EXTConstantCompositeReplicate)
                .with_attr("value", self.constant_value(operands[0] as usize)),
            _ => Op::new(OpKind::Constant).with_attr("value", self.constant_value(index)),
        };
        self.inline_budget = self.inline_budget.saturating_sub(size - 1);
        self.add_notes(index, None, &mut op.attributes)?;
        Ok(Some(op))
    }

    /// Constants that nothing has asked for go to the last function, or else get symbols.
    pub(super) fn keep_unused_constants(&mut self, declarations: &[usize]) -> Read {
        for &index in declarations {
            let entry = &self.entries[index];
            let is_lazy = grammar::is_plain_constant(self.binary.opcode(index))
                || entry.inline_size.is_some();
            let is_kept = entry.symbol.is_some()
                || entry.value.is_some()
                || entry.is_used && entry.notes.is_empty();
            if is_lazy && !is_kept {
                let is_spelled = entry.inline_size.is_some() && self.scope.entry.is_some();
                if !is_spelled || self.value(index, index)?.is_none() {
                    self.symbol(index, index)?;
                }
            }
        }
        self.place_prologue();
        Ok(())
    }

    pub(super) fn place_prologue(&mut self) {
        if let Some(entry) = self.scope.entry {
            let place = self.scope.placed;
            self.scope.placed += self.scope.prologue.len();
            self.module[entry]
                .ops
                .splice(place..place, self.scope.prologue.drain(..));
        }
    }
}

/// The bits of a literal of one or two words.
pub(super) fn number(words: &[u32], width: u32) -> Option<u64> {
    match (words, width) {
        (&[word], 1..=32) => Some(u64::from(word & u32::MAX >> (32 - width))),
        (&[low, high], 64) => Some(u64::from(high) << 32 | u64::from(low)),
        _ => None,
    }
}
