//! ARM graphs. A graph has no function: it routes its inputs and constants, all tensors, to its outputs.

use rspirv::spirv::{Capability, Op, StorageClass};
use smallvec::smallvec;

use super::Builder;
use super::writer::{Id, Section, Words, string};
use crate::weights;

const OPS: [Op; 6] = [
    Op::TypeGraphARM,
    Op::GraphEntryPointARM,
    Op::GraphARM,
    Op::GraphInputARM,
    Op::GraphSetOutputARM,
    Op::GraphEndARM,
];
const MOST_TENSORS: u32 = 20;

impl Builder<'_, '_, '_> {
    pub(super) fn graph_module(&mut self) -> Option<()> {
        self.out.capability(Capability::Shader)?;
        self.out.capability(Capability::VulkanMemoryModel)?;
        OPS.into_iter().try_for_each(|op| self.out.admit(op))?;
        self.draw_scalars();
        let inputs = (0..self.tensor_count(0)).map(|_| self.tensor_type(true));
        let inputs: Words = inputs.collect::<Option<_>>()?;
        let mut sources = Vec::new();
        for (index, &ty) in (0..).zip(&inputs) {
            let index = self.word(index)?;
            sources.push((ty, self.out.op(Op::GraphInputARM, ty, &[index])?));
        }
        let mut outputs = Words::new();
        for index in 0..self.tensor_count(1) {
            let is_constant =
                (self.swarm).wants(self.choices, Op::GraphConstantARM, weights::GRAPH_CONSTANT);
            let (ty, value) = match self.choices.any(sources.iter()) {
                Some(&source) if !is_constant => source,
                _ => self.graph_constant(index)?,
            };
            let index = self.word(index)?;
            self.out.effect(Op::GraphSetOutputARM, &[value, index])?;
            outputs.push(ty);
        }
        self.close_graph(&inputs, &outputs)
    }

    fn tensor_count(&mut self, least: u32) -> u32 {
        let usual = self.choices.between(1, 3);
        self.number_or(usual, least, MOST_TENSORS)
    }

    /// The low bits of its number are those of the output, so that no two have the same.
    fn graph_constant(&mut self, output: u32) -> Option<(Id, Id)> {
        let ty = self.tensor_type(true)?;
        let number =
            self.number_or(0, 0, u32::MAX) & !(MOST_TENSORS.next_power_of_two() - 1) | output;
        let constant = (self.out).define(Section::Globals, Op::GraphConstantARM, ty, &[number])?;
        Some((ty, constant))
    }

    fn close_graph(&mut self, inputs: &[Id], outputs: &[Id]) -> Option<()> {
        let tensors = [inputs, outputs].concat();
        let signature = [&[inputs.len() as u32], &tensors[..]].concat();
        let (ty, graph) = (self.out.ty(Op::TypeGraphARM, &signature)?, self.out.fresh());
        let mut entry: Words = smallvec![graph];
        entry.extend(string(self.choices.pick(&["main", "net_0"])));
        for tensor in tensors {
            entry.push(self.resource(StorageClass::UniformConstant, tensor)?);
        }
        let out = &mut self.out;
        out.write(Section::Definitions, Op::GraphEntryPointARM, &entry, &[]);
        out.write(Section::Definitions, Op::GraphARM, &[ty, graph], &[]);
        out.flush(Section::Code, Section::Definitions);
        out.write(Section::Definitions, Op::GraphEndARM, &[], &[]);
        Some(())
    }
}
