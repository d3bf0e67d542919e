//! Functions: constructs, branches, scopes and dominance.

use super::symbols::{have_types, signature};
use super::{Verifier, fault};
use crate::cfg::{Dominators, Flat, Placed};
use crate::error::VerifyError;
use crate::extension::OPEN_REGIONS;
use crate::ir::{BlockId, Module, Op, OpId, Type, Value};
use crate::{OpKind, grammar};

/// A verified function's graph.
pub(crate) struct Body {
    pub flat: Flat,
    pub dominators: Dominators,
}

fn types_of(module: &Module, values: &[Value]) -> Vec<Type> {
    values.iter().map(|&value| module.type_of(value)).collect()
}

fn terminator(module: &Module, block: BlockId) -> &Op {
    &module[*module[block]
        .ops
        .last()
        .expect("flattening refuses empty blocks")]
}

impl<'m> Verifier<'m> {
    pub(super) fn function(&mut self, id: OpId) -> Result<(), VerifyError> {
        let module = self.module;
        let function = &module[id];
        let is_graph = function.kind == OpKind::ARMGraph;
        let Some((inputs, results)) =
            signature(module, function).filter(|s| is_graph || s.1.len() <= 1)
        else {
            return Err(fault(
                function,
                "needs a function type with at most one result",
            ));
        };
        if is_graph && function.region.len() != 1 {
            return Err(fault(function, "needs exactly one block"));
        }
        let Some(&entry) = function.region.first() else {
            return Ok(());
        };
        if !have_types(module, &module[entry].arguments, inputs) {
            return Err(fault(
                function,
                "needs entry block arguments of its parameter types",
            ));
        }
        let flat = self.flattener.flatten(id)?;
        let edges = flat
            .blocks
            .iter()
            .map(|block| block.edges.iter().map(|edge| edge.target).collect());
        let dominators = Dominators::new(&edges.collect::<Vec<_>>(), [0]);
        let body = Body { flat, dominators };
        self.define_values(id, &body.flat)?;
        for (position, placed) in body.flat.ops.iter().enumerate() {
            let op = &module[placed.item];
            self.uses(id, &body, position)?;
            self.op(op)?;
            if !op.attributes.is_empty() {
                self.references(op)?;
            }
            self.successors(function, op, placed.region)?;
            in_function(module, function, op, results).map_err(|problem| fault(op, problem))?;
        }
        if self.is_shader {
            body.cycles_are_loops(module)?;
        }
        self.analysis.bodies.insert(id, body);
        Ok(())
    }

    fn define_values(&mut self, function: OpId, flat: &Flat) -> Result<(), VerifyError> {
        let module = self.module;
        let mut define = |value: Value, position, block, region| {
            let place = Placed {
                item: (function, position),
                block,
                region,
            };
            match self.analysis.definitions[value.index()].replace(place) {
                Some(_) => Err(fault(&module[function], "defines a value twice")),
                None => Ok(()),
            }
        };
        for (index, block) in flat.blocks.iter().enumerate() {
            let Some(source) = block.source else { continue };
            let region = self.flattener.starts[source.index()].map_or(0, |start| start.region);
            for &argument in &module[source].arguments {
                let checked = self.types.check(module.type_of(argument));
                checked.map_err(|problem| fault(&module[function], problem))?;
                define(argument, 0, index, region)?;
            }
        }
        for (position, placed) in flat.ops.iter().enumerate() {
            for &result in &module[placed.item].results {
                define(result, position + 1, placed.block, placed.region)?;
            }
        }
        Ok(())
    }

    fn uses(&self, function: OpId, body: &Body, position: usize) -> Result<(), VerifyError> {
        let user = body.flat.ops[position];
        let op = &self.module[user.item];
        for value in op.uses() {
            let definition = self.analysis.definitions[value.index()];
            let Some(definition) = definition.filter(|place| place.item.0 == function) else {
                return Err(fault(op, "uses a value that its function does not define"));
            };
            let scope = definition.region..body.flat.regions[definition.region].end;
            if !scope.contains(&user.region)
                && !self.module[function].attributes.contains(OPEN_REGIONS)
            {
                return Err(fault(op, "uses a value outside the region that defines it"));
            }
            let dominated = if definition.block == user.block {
                definition.item.1 <= position
            } else {
                !body.dominators.is_reached(user.block)
                    || body.dominators.dominates(definition.block, user.block)
            };
            if !dominated {
                return Err(fault(op, "uses a value that does not dominate it"));
            }
        }
        Ok(())
    }

    fn successors(&self, function: &Op, op: &Op, region: usize) -> Result<(), VerifyError> {
        let module = self.module;
        for edge in &op.successors {
            let start = self.flattener.starts[edge.block.index()];
            let is_local =
                start.is_some_and(|start| start.region == region) && op.kind != OpKind::Loop;
            if !is_local && !function.attributes.contains(OPEN_REGIONS) {
                return Err(fault(op, "targets a block of another region"));
            }
            let wanted = module[edge.block]
                .arguments
                .iter()
                .map(|&value| module.type_of(value));
            let passed = edge.arguments.iter().map(|&value| module.type_of(value));
            if op.kind != OpKind::Loop && !passed.eq(wanted) {
                return Err(fault(
                    op,
                    "passes values that do not match its target's arguments",
                ));
            }
        }
        Ok(())
    }
}

fn in_function(
    module: &Module,
    function: &Op,
    op: &Op,
    results: &[Type],
) -> Result<(), &'static str> {
    let is_graph = function.kind == OpKind::ARMGraph;
    match op.kind {
        OpKind::ARMGraphOutputs if !is_graph => Err("must end a graph"),
        // Outputs that are set one element at a time are spvx ops before it.
        OpKind::ARMGraphOutputs if op.operands.is_empty() => Ok(()),
        kind if is_graph && kind.is_terminator() && kind != OpKind::ARMGraphOutputs => {
            Err("cannot end a graph")
        }
        OpKind::Return | OpKind::ReturnValue | OpKind::ARMGraphOutputs => {
            let fits = have_types(module, &op.operands, results);
            fits.then_some(())
                .ok_or("does not match its function's result type")
        }
        OpKind::Instruction(opcode) => {
            let has_result = grammar::instruction(opcode).is_some_and(grammar::has_result);
            let fits = has_result != op.results.is_empty();
            fits.then_some(())
                .ok_or("needs a result exactly where the instruction has one")
        }
        OpKind::Selection | OpKind::Loop => construct(module, function, op),
        _ => Ok(()),
    }
}

fn construct(module: &Module, function: &Op, op: &Op) -> Result<(), &'static str> {
    let first = terminator(module, op.region[0]);
    let merge = terminator(module, op.region[op.region.len() - 1]);
    if !have_types(module, &merge.operands, &types_of(module, &op.results)) {
        return Err("has results that differ in number or type from what its merge yields");
    }
    if op.kind == OpKind::Selection {
        let forks = matches!(first.kind, OpKind::BranchConditional | OpKind::Switch);
        return forks
            .then_some(())
            .ok_or("needs a header that ends in BranchConditional or Switch");
    }
    let [entry, header, ref inner @ .., _] = op.region[..] else {
        return Err("needs entry, header, continue and merge blocks");
    };
    let targets_header = |block| {
        terminator(module, block)
            .successors
            .iter()
            .any(|edge| edge.block == header)
    };
    if module[entry].ops.len() != 1 || first.kind != OpKind::Branch || !targets_header(entry) {
        return Err("needs an entry block that holds only a branch to the header");
    }
    if function.attributes.contains(OPEN_REGIONS) && !op.successors.is_empty() {
        return Ok(());
    }
    match inner {
        [] => Err("needs a continue block that is not its header"),
        [.., last] if !targets_header(*last) => {
            Err("needs a continue block that branches to the header")
        }
        [body @ .., _]
            if targets_header(header) || body.iter().any(|&block| targets_header(block)) =>
        {
            Err("may branch to its header only from its entry and continue blocks")
        }
        _ => Ok(()),
    }
}

impl Body {
    fn cycles_are_loops(&self, module: &Module) -> Result<(), VerifyError> {
        for &from in &self.dominators.order {
            let block = &self.flat.blocks[from];
            let closes_other_cycle = block.edges.iter().any(|edge| {
                let heads = self.flat.blocks[edge.target].heads;
                self.dominators.is_retreating(from, edge.target)
                    && heads.and_then(|c| c.continue_target).is_none()
            });
            if let Some(branch) = block.terminator.filter(|_| closes_other_cycle) {
                return Err(fault(
                    &module[branch],
                    "closes a cycle that is not a spirv.mlir.loop",
                ));
            }
        }
        Ok(())
    }

    /// A fork that heads no selection must have a way out: to a merge, a continue target, a loop's
    /// header, or a block that another fork targets too, such as the next case of a switch.
    pub(super) fn forks_are_structured(&self, module: &Module) -> Result<(), VerifyError> {
        let blocks = &self.flat.blocks;
        let mut claims = vec![0usize; blocks.len()];
        for (index, block) in blocks.iter().enumerate() {
            if block.edges.len() > 1 {
                block.edges.iter().for_each(|edge| claims[edge.target] += 1);
            }
            if let Some(construct) = block.heads {
                claims[construct.merge] += 2;
                construct
                    .continue_target
                    .iter()
                    .for_each(|&target| claims[target] += 2);
            }
            for edge in block
                .edges
                .iter()
                .filter(|edge| self.dominators.dominates(edge.target, index))
            {
                claims[edge.target] += 2;
            }
        }
        for block in self.dominators.order.iter().map(|&index| &blocks[index]) {
            let Some(op) = block.terminator.map(|id| &module[id]) else {
                continue;
            };
            let heads_selection = block
                .heads
                .is_some_and(|construct| construct.continue_target.is_none());
            let is_loose = match op.kind {
                OpKind::BranchConditional => {
                    block.edges.iter().all(|edge| claims[edge.target] == 1)
                }
                kind => kind == OpKind::Switch,
            };
            if is_loose && !heads_selection {
                return Err(fault(
                    op,
                    "forks outside the header of a spirv.mlir.selection",
                ));
            }
        }
        Ok(())
    }
}
