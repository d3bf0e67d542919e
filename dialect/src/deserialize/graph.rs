//! ARM graphs, whose inputs become arguments and whose outputs become a terminator.

use std::ops::Range;

use rspirv::spirv::Op as Opcode;

use super::{Deserializer, Read};
use crate::ir::{Attr, Op, Type, TypeKind};
use crate::{OpKind, grammar};

impl Deserializer<'_> {
    /// The position of an input or output that is a whole tensor.
    fn whole_position(&self, index: usize, opcode: Opcode) -> Option<usize> {
        let position = match (opcode, self.binary.operands(index)) {
            _ if self.binary.opcode(index) != opcode => return None,
            (Opcode::GraphInputARM, &[position]) | (Opcode::GraphSetOutputARM, &[_, position]) => {
                position
            }
            _ => return None,
        };
        self.word_constant(position as usize)
            .map(|position| position as usize)
    }

    pub(super) fn graph(
        &mut self,
        instructions: Range<usize>,
        inputs: &[Type],
        graph: &mut Op,
    ) -> Read {
        let binary = self.binary;
        let mut body: Vec<usize> = (instructions.start + 1..instructions.end).collect();
        if let Some(&index) = body
            .iter()
            .find(|&&index| grammar::is_terminator(binary.opcode(index) as u16))
        {
            return binary.malformed(index, "stands in a graph");
        }
        let mut arguments: Vec<_> = inputs.iter().map(|&ty| self.module.add_value(ty)).collect();
        let mut sources = vec![None; inputs.len()];
        body.retain(|&index| {
            let position = self
                .whole_position(index, Opcode::GraphInputARM)
                .filter(|&at| sources.get(at) == Some(&None));
            let Some((position, (_, value))) = position.zip(self.entries[index].value) else {
                return !matches!(binary.opcode(index), Opcode::Line | Opcode::NoLine);
            };
            let ty = self.module.type_of(value);
            let is_argument = ty == inputs[position]
                && matches!(self.module.types[ty], TypeKind::ArmTensor { .. });
            if is_argument {
                (arguments[position], sources[position]) = (value, Some(index));
            }
            !is_argument
        });
        self.parameter_attributes(sources.into_iter(), graph)?;
        let entry = self.enter(instructions.clone(), arguments);
        let count = body
            .iter()
            .filter(|&&index| binary.opcode(index) == Opcode::GraphSetOutputARM)
            .count();
        let mut last = body[body.len() - count..].iter().enumerate();
        let is_in_order = last.all(|(position, &index)| {
            self.whole_position(index, Opcode::GraphSetOutputARM) == Some(position)
        });
        let outputs = body.split_off(body.len() - if is_in_order { count } else { 0 });
        for index in body {
            let op = self.instruction(index)?;
            self.module.append(entry, op, &[]);
        }
        let mut end = Op::new(OpKind::ARMGraphOutputs);
        for index in outputs {
            end.operands
                .push(self.operand(index, binary.operands(index)[0] as usize)?);
        }
        self.module.append(entry, end, &[]);
        graph.region.push(entry);
        // Only an entry point can use a graph.
        graph.attributes.push(
            "entry_point",
            Attr::Bool(self.entries[instructions.start].is_used),
        );
        Ok(())
    }
}
