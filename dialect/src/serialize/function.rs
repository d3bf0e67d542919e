//! Functions and graphs.

use rspirv::spirv::Op as Opcode;
use rustc_hash::FxHashMap;

use super::annotations::{Target, function_notes, parameter_notes};
use super::constants::is_hoisted;
use super::edges::Layout;
use super::instruction::opcode;
use super::{Notes, Outcome, Section, Serializer, malformed};
use crate::OpKind;
use crate::cfg::{Construct, Flat, FlatBlock};
use crate::extension::{BRANCH_WEIGHTS, CONTROL_OPERANDS};
use crate::ir::{Attr, Attributes, Op, OpId, Type, TypeKind};

const BODY: Section = Section::Functions;

fn is_variable(op: &Op) -> bool {
    match op.kind {
        OpKind::Instruction(_) => {
            matches!(opcode(op), Opcode::Variable | Opcode::UntypedVariableKHR)
        }
        kind => kind == OpKind::Variable,
    }
}

fn parameter_attributes(function: &Op, index: usize) -> Option<&Attributes> {
    match function.attributes.items("arg_attrs").get(index)? {
        Attr::Dictionary(attributes) => Some(attributes),
        _ => None,
    }
}

/// The ids of a function's labels and of the phis that no value stands for.
struct Local {
    labels: Vec<u32>,
    relay_phis: FxHashMap<(usize, usize), u32>,
    /// For each block: every predecessor once, with the edge that it comes by.
    incoming: Vec<Vec<(usize, usize)>>,
}

impl<'m> Serializer<'m> {
    /// Adds the function's hoisted ops to `hoisted`, as some may have no use.
    pub(super) fn function(&mut self, id: OpId, hoisted: &mut Vec<OpId>) -> Outcome {
        let module = self.module;
        let op = &module[id];
        let ty = op.attributes.ty("function_type").unwrap_or(Type::VOID);
        let TypeKind::Function { inputs, results } = &module.types[ty] else {
            return malformed("needs a function type");
        };
        let body = self.analysis.bodies.remove(&id);
        if let Some(body) = &body {
            self.record_yields(&body.flat)?;
            let ops = body.flat.ops.iter().map(|placed| placed.item);
            hoisted.extend(ops.filter(|&id| is_hoisted(&module[id])));
        }
        if op.kind == OpKind::ARMGraph {
            return self.graph(id, inputs, results);
        }
        let result_type = self.type_id(results.first().copied().unwrap_or(Type::VOID))?;
        let control = op.attributes.word("function_control").unwrap_or(0);
        let (ty, own_id) = (self.type_id(ty)?, self.own_id(id));
        self.op_lines(BODY, op)?;
        self.emit(BODY, Opcode::Function, &[result_type, own_id, control, ty])?;
        self.annotate_with(
            Target(own_id, None),
            &function_notes(op),
            op.symbol(),
            Vec::new(),
        )?;
        for (index, &input) in inputs.iter().enumerate() {
            let ty = self.type_id(input)?;
            let parameter = match op.region.first() {
                Some(&entry) => self.value_id(module[entry].arguments[index])?,
                None => self.fresh_id(),
            };
            if let Some(attributes) = parameter_attributes(op, index) {
                self.lines(BODY, attributes)?;
                self.annotate(parameter, &parameter_notes(attributes))?;
            }
            self.emit(BODY, Opcode::FunctionParameter, &[ty, parameter])?;
        }
        if let Some(body) = body {
            let layout = self.lay_out(body.flat.blocks, &body.dominators);
            self.blocks(&layout)?;
        }
        self.emit(BODY, Opcode::FunctionEnd, &[])
    }

    fn record_yields(&mut self, flat: &Flat) -> Outcome {
        let module = self.module;
        self.yields.clear();
        let mut results = Vec::new();
        // A construct directly follows its merge op.
        for pair in flat.ops.windows(2) {
            let (merge, construct) = (&module[pair[0].item], &module[pair[1].item]);
            if merge.kind == OpKind::Merge {
                for (&result, &yielded) in construct.results.iter().zip(&merge.operands) {
                    self.yields.insert(result, self.resolve(yielded));
                    results.push(result);
                }
            }
        }
        // What is left are results that are yielded before the text defines them.
        for &result in results.iter().rev() {
            let (mut value, mut steps) = (result, 0);
            while let Some(&next) = self.yields.get(&value) {
                (value, steps) = (next, steps + 1);
                if steps > results.len() {
                    return malformed("holds a construct that yields its own result");
                }
            }
            self.yields.insert(result, value);
        }
        Ok(())
    }

    fn blocks(&mut self, layout: &Layout) -> Outcome {
        let module = self.module;
        let mut local = Local {
            labels: vec![0; layout.blocks.len()],
            relay_phis: FxHashMap::default(),
            incoming: vec![Vec::new(); layout.blocks.len()],
        };
        for &from in &layout.order {
            local.labels[from] = self.fresh_id();
            for (case, edge) in layout.blocks[from].edges.iter().enumerate() {
                let incoming = &mut local.incoming[edge.target];
                if !layout.blocks[edge.target].phis.is_empty()
                    && incoming.last().is_none_or(|last| last.0 != from)
                {
                    incoming.push((from, case));
                }
            }
        }
        let ops_of = |&index: &usize| layout.blocks[index].ops.iter().map(|&id| &module[id]);
        for index in &layout.order {
            let block = &layout.blocks[*index];
            if let Some(source) = block.source {
                self.lines(BODY, &module[source].attributes)?;
                self.annotate_from(local.labels[*index], &module[source].attributes)?;
            }
            self.emit(BODY, Opcode::Label, &[local.labels[*index]])?;
            self.phis(layout, &mut local, *index)?;
            if *index == 0 {
                for variable in layout
                    .order
                    .iter()
                    .flat_map(ops_of)
                    .filter(|op| is_variable(op))
                {
                    self.instruction(BODY, variable)?;
                }
            }
            for op in ops_of(index).filter(|op| !is_hoisted(op) && !is_variable(op)) {
                self.instruction(BODY, op)?;
            }
            self.terminator(block, &local.labels)?;
        }
        Ok(())
    }

    fn phis(&mut self, layout: &Layout, local: &mut Local, index: usize) -> Outcome {
        let module = self.module;
        let block = &layout.blocks[index];
        for (position, &phi) in block.phis.iter().enumerate() {
            let mut relay_phi = |this: &mut Self, block| {
                *local
                    .relay_phis
                    .entry((block, position))
                    .or_insert_with(|| this.fresh_id())
            };
            let ty = self.type_id(module.type_of(phi))?;
            let id = if block.source.is_some() {
                self.value_id(phi)?
            } else {
                relay_phi(self, index)
            };
            let mut words = vec![ty, id];
            for &(from, case) in &local.incoming[index] {
                let value = match layout.relays.get(&(from, index)) {
                    Some(&relay) => relay_phi(self, relay),
                    None => self.value_id(layout.blocks[from].edges[case].arguments[position])?,
                };
                words.extend([value, local.labels[from]]);
            }
            if block.source.is_some() {
                self.lines(BODY, &module[phi].attributes)?;
                self.annotate_from(id, &module[phi].attributes)?;
            }
            self.emit(BODY, Opcode::Phi, &words)?;
        }
        Ok(())
    }

    fn terminator(&mut self, block: &FlatBlock, labels: &[u32]) -> Outcome {
        let op = block.terminator.map(|id| &self.module[id]);
        if let Some(op) = op {
            if block.edges.is_empty() {
                return self.instruction(BODY, op);
            }
            self.current = Some(op);
            // Nothing may stand between a merge instruction and its branch.
            self.op_lines(BODY, op)?;
        }
        if let Some(construct) = block.heads {
            self.merge(construct, labels)?;
        }
        let Some(op) = op.filter(|op| op.kind != OpKind::Branch) else {
            return self.emit(BODY, Opcode::Branch, &[labels[block.edges[0].target]]);
        };
        let mut words = vec![self.value_id(op.operands[0])?];
        let literals = op.attributes.items("literals");
        for (position, edge) in block.edges.iter().enumerate() {
            if position > 0 && op.kind == OpKind::Switch {
                self.argument(&literals[edge.case - 1], &mut words)?;
            }
            words.push(labels[edge.target]);
        }
        if op.kind == OpKind::BranchConditional {
            let weights = op
                .attributes
                .get("branch_weights")
                .or(op.attributes.get(BRANCH_WEIGHTS));
            words.extend(
                weights
                    .iter()
                    .flat_map(|weights| weights.items())
                    .filter_map(Attr::as_word),
            );
        }
        self.emit(BODY, opcode(op), &words)
    }

    fn merge(&mut self, construct: Construct, labels: &[u32]) -> Outcome {
        let attributes = construct.op.map(|id| &self.module[id].attributes);
        let control = |key| {
            attributes
                .and_then(|attributes| attributes.word(key))
                .unwrap_or(0)
        };
        let Some(continue_target) = construct.continue_target else {
            return self.emit(
                BODY,
                Opcode::SelectionMerge,
                &[labels[construct.merge], control("selection_control")],
            );
        };
        let mut words = vec![
            labels[construct.merge],
            labels[continue_target],
            control("loop_control"),
        ];
        let literals = attributes
            .iter()
            .flat_map(|attributes| attributes.items(CONTROL_OPERANDS));
        words.extend(literals.filter_map(Attr::as_word));
        self.emit(BODY, Opcode::LoopMerge, &words)
    }

    fn graph(&mut self, id: OpId, inputs: &[Type], results: &[Type]) -> Outcome {
        const GRAPHS: Section = Section::Graphs;
        let module = self.module;
        let graph = &module[id];
        let block = &module[graph.region[0]];
        let mut words = vec![inputs.len() as u32];
        for &ty in inputs.iter().chain(results) {
            words.push(self.type_id(ty)?);
        }
        let (ty, _) = self.unique_type(Opcode::TypeGraphARM, words, None, Notes::new())?;
        let own_id = self.own_id(id);
        self.emit(GRAPHS, Opcode::GraphARM, &[ty, own_id])?;
        self.annotate(own_id, &function_notes(graph))?;
        // An input that is an array is read one element at a time, by spvx ops.
        for (index, &input) in block.arguments.iter().enumerate() {
            if matches!(module.types[inputs[index]], TypeKind::ArmTensor { .. }) {
                let words = [
                    self.type_id(inputs[index])?,
                    self.value_id(input)?,
                    self.word_constant(index as u32)?,
                ];
                self.emit(GRAPHS, Opcode::GraphInputARM, &words)?;
                if let Some(attributes) = parameter_attributes(graph, index) {
                    self.annotate(words[1], &parameter_notes(attributes))?;
                }
            }
        }
        for op in block
            .ops
            .iter()
            .map(|&id| &module[id])
            .filter(|op| !is_hoisted(op))
        {
            match op.kind {
                OpKind::Selection | OpKind::Loop => return malformed("cannot hold control flow"),
                OpKind::ARMGraphOutputs => {
                    for (&output, index) in op.operands.iter().zip(0..) {
                        let words = [self.value_id(output)?, self.word_constant(index)?];
                        self.emit(GRAPHS, Opcode::GraphSetOutputARM, &words)?;
                    }
                }
                _ => self.instruction(GRAPHS, op)?,
            }
        }
        self.emit(GRAPHS, Opcode::GraphEndARM, &[])
    }
}
