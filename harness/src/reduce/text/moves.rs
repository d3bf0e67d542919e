//! The moves that are worth trying on the IR, the most promising first.

use rustc_hash::{FxHashMap, FxHashSet};
use spvtrip_dialect::ir::{Attr, BlockId, OpId, Type, Value};
use spvtrip_dialect::ops::Arity;
use spvtrip_dialect::{EnumKind, Module, OpKind};

use super::edit::{Change, Edit};
use super::{Text, all_ops, control, cost, is_construct, references, repair, symbols, types};
use crate::reduce::PLAIN_VERSION;
use crate::reduce::search::{Move, Ranked, SHORTEST_RUN, halvings};

struct Moves<'a> {
    ir: &'a Module,
    /// Ops that no move removes.
    essential: Vec<OpId>,
    symbols: FxHashMap<&'a str, OpId>,
    /// The instructions in each op, itself included.
    sizes: Vec<usize>,
    found: Ranked<Edit>,
}

pub(super) fn moves(text: &Text) -> Vec<Move<Edit>> {
    let ir = &text.ir;
    let ops = all_ops(ir);
    let mut sizes = vec![1; ir.op_bound()];
    for &id in ops.iter().rev() {
        let blocks = ir[id].region.iter().map(|&block| &ir[block].ops);
        sizes[id.index()] += blocks
            .map(|ops| 1 + ops.iter().map(|op| sizes[op.index()]).sum::<usize>())
            .sum::<usize>();
    }
    let mut moves = Moves {
        ir,
        essential: if text.input.verifies {
            Vec::new()
        } else {
            essential(ir)
        },
        symbols: symbols(ir),
        sizes,
        found: Ranked::default(),
    };
    moves.whole_module(&ops, text.measure.instructions);
    for &id in &ops {
        moves.op(id);
        moves.attributes(id);
        moves.region(id);
    }
    for ty in cost::used_types(ir) {
        for simpler in types::simpler_types(&ir.types, ty) {
            moves.add(1, [Change::Retype(ty, simpler)]);
        }
    }
    moves.found.into_moves()
}

/// The only entry point, its function and its mode. Text that does not verify has no binary to
/// validate, so nothing else would keep its reproducer from gaining a second reason to be invalid.
fn essential(ir: &Module) -> Vec<OpId> {
    let only = |kind| {
        let mut all = ir.body.iter().copied().filter(|&id| ir[id].kind == kind);
        all.next().filter(|_| all.next().is_none())
    };
    let ops = [
        super::entry_function(ir),
        only(OpKind::EntryPoint),
        only(OpKind::ExecutionMode),
    ];
    ops.into_iter().flatten().collect()
}

impl Moves<'_> {
    fn add(&mut self, gain: usize, changes: impl IntoIterator<Item = Change>) {
        self.found.add(gain, changes.into_iter().map(Edit));
    }

    fn is_constant(&self, value: Value) -> bool {
        self.ir[value]
            .definition
            .is_some_and(|id| self.ir[id].kind == OpKind::Constant)
    }

    /// The op's result with each operand that could stand for it, the likeliest to carry the
    /// fault's effect on first.
    fn shortcuts(&self, id: OpId) -> Vec<Change> {
        let [result] = self.ir[id].results[..] else {
            return Vec::new();
        };
        let mut operands = self.ir[id].operands.clone();
        operands.retain(|&operand| self.ir.type_of(operand) == self.ir.type_of(result));
        operands.sort_by_key(|&operand| self.is_constant(operand));
        operands
            .into_iter()
            .take(3)
            .map(|operand| Change::Substitute(result, operand))
            .collect()
    }

    fn whole_module(&mut self, ops: &[OpId], size: usize) {
        let ir = self.ir;
        self.add(size, [Change::Sweep]);
        self.add(size, [Change::JoinAll]);
        self.add(2, [Change::Reorder]);
        self.add(2, [Change::DropModuleAttributes]);
        if let Some(vce) = &ir.vce {
            self.add(2, [Change::Version(PLAIN_VERSION as u8)]);
            self.add(1, [Change::Version(vce.minor_version.saturating_sub(1))]);
            let shader = rspirv::spirv::Capability::Shader as u32;
            for &capability in vce
                .capabilities
                .iter()
                .filter(|&&found| found != shader || ir.declares_capability("Kernel"))
            {
                self.add(2, [Change::DropCapability(capability)]);
            }
            for extension in &vce.extensions {
                self.add(2, [Change::DropExtension(extension.clone())]);
            }
        }
        // No constant can replace a pointer, so pointers are removed only with their last user.
        let is_value = |&value: &Value| ir.types.is_scalar_or_vector(ir.type_of(value));
        let mut code = ops.to_vec();
        code.retain(|&id| {
            let op = &ir[id];
            let is_global = op.kind.def().shape.place == spvtrip_dialect::ops::Place::Module;
            !is_global
                && !op.kind.is_terminator()
                && op.kind != OpKind::Constant
                && op.results.iter().all(is_value)
        });
        for (depth, run) in halvings(&code, SHORTEST_RUN) {
            self.add(size >> depth, run.iter().copied().map(Change::Remove));
            let shortcuts: Vec<Change> = run
                .iter()
                .filter_map(|&id| self.shortcuts(id).into_iter().next())
                .collect();
            self.add(size >> depth >> 1, shortcuts);
        }
    }

    fn op(&mut self, id: OpId) {
        let ir = self.ir;
        let op = &ir[id];
        let size = self.sizes[id.index()];
        if !op.kind.is_terminator() && !self.essential.contains(&id) {
            self.add(size + 1, [Change::Remove(id)]);
            // The fault may lie in what the op uses, and need no use.
            let named = references(op).filter_map(|name| self.symbols.get(name).copied());
            let used: Vec<OpId> = op
                .uses()
                .filter_map(|value| ir[value].definition)
                .chain(named)
                .collect();
            self.add(
                0,
                used.into_iter()
                    .map(Change::Pin)
                    .chain([Change::Remove(id)]),
            );
        }
        for shortcut in self.shortcuts(id) {
            self.add(1, [shortcut]);
        }
        for &result in op
            .results
            .iter()
            .filter(|&&result| ir.types.is_scalar_or_vector(ir.type_of(result)))
        {
            self.add(0, [Change::Fix(result, 1)]);
            self.add(1, [Change::MakeAddition(id)]);
        }
        for (index, value) in op.uses().enumerate() {
            if !self.is_constant(value) && ir.types.is_scalar_or_vector(ir.type_of(value)) {
                self.add(1, [Change::FixUse(id, index)]);
            }
        }
        self.add(
            1,
            cost::simplest_like(op.kind).map(|kind| Change::SetKind(id, kind)),
        );
        self.add(1, op.symbol().map(|_| Change::Rename(id)));
        match op.kind {
            OpKind::AccessChain | OpKind::AddressOf => self.add(3, [Change::Privatize(id)]),
            OpKind::Func => {
                self.add(size, [Change::Promote(id)]);
                self.add(6, [Change::Inline(id)]);
                self.add(2, [Change::MakeVoid(id)]);
            }
            OpKind::Switch => {
                let of = op.successors.len();
                let cases: Vec<usize> = (1..of).rev().collect();
                for run in halvings(&cases, 1).map(|(_, run)| run).chain([&cases[..]]) {
                    let drops = (0..).zip(run).map(|(gone, &index)| Change::DropCase {
                        switch: id,
                        index,
                        of: of - gone,
                    });
                    self.add(3 * run.len(), drops);
                }
            }
            _ => {}
        }
    }

    fn attributes(&mut self, id: OpId) {
        let ir = self.ir;
        let op = &ir[id];
        let set = |name: &str, value| Change::SetAttribute(id, name.to_owned(), value);
        for (name, value) in op.attributes.iter() {
            let mut slots = op.kind.def().shape.attributes();
            let is_needed = name == "literals"
                || slots.any(|slot| slot.name == name && slot.arity == Arity::One);
            if !is_needed {
                self.add(1, [set(name, None)]);
            }
            if name == "memory_access" {
                self.add(1, [set(name, None), set("alignment", None)]);
            }
            for plainer in plainer_attributes(ir, name, value)
                .into_iter()
                .filter(|plainer| plainer != value)
            {
                self.add(1, [set(name, Some(plainer))]);
            }
        }
    }

    fn region(&mut self, owner: OpId) {
        let ir = self.ir;
        let op = &ir[owner];
        let size = self.sizes[owner.index()];
        if is_construct(op) {
            for &result in &op.results {
                self.add(2, [Change::RemoveValue(result)]);
            }
            let first = op
                .region
                .first()
                .map_or(&[][..], |&first| control::successors(ir, first));
            for arm in first {
                self.add(size / 2 + 3, [Change::Unwrap(owner, Some(arm.block))]);
            }
        }
        for block in control::unreachable(ir, owner) {
            self.add(4, [Change::DropDead(block)]);
        }
        let joinable = control::joinable(ir, owner);
        for &block in &op.region {
            self.add(2, joinable.get(&block).copied().map(Change::Join));
            for &argument in &ir[block].arguments {
                self.add(3, [Change::RemoveValue(argument)]);
            }
            self.branches(owner, block);
            let mut latest: FxHashMap<Type, Value> = FxHashMap::default();
            let results = ir[block].ops.iter().flat_map(|&id| &ir[id].results);
            for &value in ir[block].arguments.iter().chain(results) {
                let earlier = latest.insert(ir.type_of(value), value);
                self.add(0, earlier.map(|earlier| Change::Substitute(value, earlier)));
            }
        }
        if op.kind == OpKind::Func {
            self.shared_constants(owner);
        }
    }

    /// Gives the users of each constant the first of its type in the function's entry block.
    fn shared_constants(&mut self, function: OpId) {
        let ir = self.ir;
        let Some(&entry) = ir[function].region.first() else {
            return;
        };
        let in_entry: FxHashSet<OpId> = ir[entry].ops.iter().copied().collect();
        let mut first: FxHashMap<Type, Value> = FxHashMap::default();
        for id in ir
            .walk(&[function])
            .into_iter()
            .filter(|&id| ir[id].kind == OpKind::Constant)
        {
            let [value] = ir[id].results[..] else {
                continue;
            };
            match first.get(&ir.type_of(value)) {
                Some(&earlier) => self.add(1, [Change::Substitute(value, earlier)]),
                None if in_entry.contains(&id) => _ = first.insert(ir.type_of(value), value),
                None => {}
            }
        }
    }

    fn branches(&mut self, owner: OpId, block: BlockId) {
        let ir = self.ir;
        let region = &ir[owner].region;
        let Some(&end) = ir[block]
            .ops
            .last()
            .filter(|&&end| ir[end].kind != OpKind::Merge)
        else {
            return;
        };
        let is_header = ir[owner].kind == OpKind::Selection && region[0] == block;
        let exits = match ir[owner].kind {
            OpKind::Loop if region[0] != block => &region[region.len().saturating_sub(2)..],
            OpKind::Selection => &region[region.len() - 1..],
            _ => &[],
        };
        for edge in &ir[end].successors {
            if !is_header && ir[end].successors.len() > 1 {
                self.add(3, [Change::Branch(end, edge.block)]);
            }
            if ir[end].kind == OpKind::Switch && !exits.contains(&edge.block) {
                self.add(1, [Change::MakeIf(end, edge.block)]);
            }
            if !control::has_role(&ir[owner], edge.block) {
                for &exit in exits {
                    self.add(4, [Change::Retarget(end, edge.block, exit)]);
                }
            }
        }
        for &exit in exits.iter().filter(|&&exit| !is_header && exit != block) {
            self.add(2, [Change::Branch(end, exit)]);
        }
    }
}

fn plainer_attributes(ir: &Module, name: &str, value: &Attr) -> Vec<Attr> {
    use EnumKind::{FunctionControl, LoopControl, MemoryAccess, SelectionControl};
    let numbers = |ty: Type| {
        [0, 1]
            .into_iter()
            .filter_map(move |number| repair::number(&ir.types, ty, number))
    };
    match (name, value) {
        (
            _,
            &Attr::Enum(
                kind @ (FunctionControl | LoopControl | MemoryAccess | SelectionControl),
                mask,
            ),
        ) => {
            let bits = (0..u32::BITS)
                .map(|shift| 1 << shift)
                .filter(|bit| mask & bit != 0);
            bits.chain(0..mask.min(3))
                .map(|mask| Attr::Enum(kind, mask))
                .collect()
        }
        ("values" | "branch_weights", Attr::Array(items)) => {
            vec![Attr::words(items.iter().map(|_| 1))]
        }
        ("indices" | "components", Attr::Array(items)) => {
            vec![Attr::words(items.iter().map(|_| 0))]
        }
        ("literals", Attr::Array(items)) => {
            let numbered = (1..)
                .zip(items)
                .filter_map(|(number, item)| repair::number(&ir.types, item.value_type()?, number));
            vec![Attr::Array(numbered.collect())]
        }
        ("interface", Attr::Array(_)) => vec![Attr::Array(Vec::new())],
        ("value", Attr::Array(items)) => items
            .first()
            .map(|first| Attr::Array(vec![first.clone(); items.len()]))
            .into_iter()
            .collect(),
        _ => value.value_type().into_iter().flat_map(numbers).collect(),
    }
}
