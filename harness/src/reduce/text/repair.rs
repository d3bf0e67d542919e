//! Makes a module whole again after edits: fills in or drops what used a lost value or symbol, and
//! sweeps what lost its last use.

use rustc_hash::{FxHashMap, FxHashSet};
use spvtrip_dialect::ir::{Attr, Op, OpId, Type, TypeKind, Types, Value};
use spvtrip_dialect::{Module, OpKind};

use super::calls::{remove_at, remove_parameter};
use super::edit::Editor;
use super::{all_ops, is_construct, reference, references, symbols};

fn retain(ir: &mut Module, keep: impl Fn(OpId) -> bool) {
    let before = all_ops(ir);
    ir.body.retain(|&id| keep(id));
    for &owner in &before {
        for block in ir[owner].region.clone() {
            ir[block].ops.retain(|&id| keep(id));
        }
    }
    // Each candidate copies the arenas, in which an emptied op costs next to nothing.
    for id in before.into_iter().filter(|&id| !keep(id)) {
        ir[id] = Op::new(ir[id].kind);
    }
}

/// Takes out the ops, arguments and results that edits marked.
pub(super) fn remove(editor: &mut Editor) {
    let Editor {
        ir,
        removed,
        removed_values,
        ..
    } = editor;
    retain(ir, |id| !removed.contains(&id));
    if removed_values.is_empty() {
        return;
    }
    let marked = |values: &[Value]| -> Vec<usize> {
        (0..values.len())
            .rev()
            .filter(|&index| removed_values.contains(&values[index]))
            .collect()
    };
    let ops = all_ops(ir);
    for &id in &ops {
        for edge in 0..ir[id].successors.len() {
            for index in marked(&ir[ir[id].successors[edge].block].arguments) {
                remove_at(&mut ir[id].successors[edge].arguments, index);
            }
        }
    }
    for id in ops {
        let region = ir[id].region.clone();
        let merge = region.last().and_then(|&last| ir[last].ops.last().copied());
        for index in marked(&ir[id].results) {
            ir[id].results.remove(index);
            if let Some(merge) = merge {
                remove_at(&mut ir[merge].operands, index);
            }
        }
        for (position, block) in region.into_iter().enumerate() {
            for index in marked(&ir[block].arguments) {
                if position == 0 && ir[id].kind == OpKind::Func {
                    remove_parameter(ir, id, index);
                } else {
                    ir[block].arguments.remove(index);
                }
            }
        }
    }
}

pub(super) fn repair(editor: &mut Editor) {
    for id in all_ops(&editor.ir) {
        let resolved: Vec<Value> = editor.ir[id]
            .uses()
            .map(|value| editor.resolve(value))
            .collect();
        editor.ir[id]
            .uses_mut()
            .zip(resolved)
            .for_each(|(used, value)| *used = value);
        let is_replaced =
            |value: &Value| editor.resolve(*value) != *value || editor.fixed.contains_key(value);
        if editor.ir[id].results.iter().any(is_replaced) {
            editor.pinned.remove(&id);
        }
    }
    let defined = drop_stranded(editor);
    for function in editor.ir.body.clone() {
        fill(editor, function, &defined);
    }
    let live = live_ops(&editor.ir, &editor.pinned);
    retain(&mut editor.ir, |id| live.contains(&id));
    trim_references(&mut editor.ir);
}

/// Takes lost symbols out of interfaces and initializers.
fn trim_references(ir: &mut Module) {
    let names: FxHashSet<String> = symbols(ir).into_keys().map(str::to_owned).collect();
    let is_lost = |attribute: &Attr| {
        attribute
            .as_symbol()
            .is_some_and(|name| !names.contains(name))
    };
    for id in ir.body.clone() {
        let attributes = &mut ir[id].attributes;
        if let Some(Attr::Array(interface)) = attributes.get_mut("interface") {
            interface.retain(|symbol| !is_lost(symbol));
        }
        if attributes.get("initializer").is_some_and(is_lost) {
            attributes.remove("initializer");
        }
    }
}

/// Drops each op that uses a lost symbol, or a lost value for which no constant can stand. Returns
/// the values that are left.
fn drop_stranded(editor: &mut Editor) -> FxHashSet<Value> {
    let ir = &mut editor.ir;
    loop {
        trim_references(ir);
        let ops = all_ops(ir);
        let blocks = ops.iter().flat_map(|&id| &ir[id].region);
        let results = ops.iter().flat_map(|&id| &ir[id].results);
        let values = blocks
            .flat_map(|&block| &ir[block].arguments)
            .chain(results);
        let mut defined: FxHashSet<Value> = values
            .copied()
            .filter(|v| !editor.fixed.contains_key(v))
            .collect();
        let symbols = symbols(ir);
        let mut stranded = FxHashSet::default();
        for &id in ops
            .iter()
            .filter(|&&id| !ir[id].kind.is_terminator() && ir[id].kind != OpKind::Variable)
        {
            let is_lost = |value| {
                !defined.contains(&value) && !ir.types.is_scalar_or_vector(ir.type_of(value))
            };
            if ir[id].uses().any(is_lost)
                || references(&ir[id]).any(|name| !symbols.contains_key(name))
            {
                stranded.insert(id);
                ir[id]
                    .results
                    .iter()
                    .for_each(|result| _ = defined.remove(result));
            }
        }
        if stranded.is_empty() {
            return defined;
        }
        retain(ir, |id| !stranded.contains(&id));
    }
}

/// The attribute of a scalar or vector that holds the small number `value`.
pub(super) fn number(types: &Types, ty: Type, value: u32) -> Option<Attr> {
    let scalar = types.scalar(ty);
    let bits = match (&types[scalar], types.width(scalar)?) {
        (TypeKind::Float(_), 64) => f64::from(value).to_bits(),
        (TypeKind::Float(_), 32) => (value as f32).to_bits().into(),
        (TypeKind::Float(_), _) => half::f16::from_f32(value as f32).to_bits().into(),
        _ => value.into(),
    };
    match types[ty] {
        TypeKind::Bool => Some(Attr::Bool(value != 0)),
        TypeKind::Int { .. } => Some(Attr::Int { bits, ty }),
        TypeKind::Float(_) => Some(Attr::Float { bits, ty }),
        TypeKind::Vector { .. } | TypeKind::Tensor { .. } => Some(Attr::Dense {
            ty,
            elements: vec![bits],
        }),
        _ => None,
    }
}

/// Puts constants, made at the start of the function, in the place of lost values.
fn fill(editor: &mut Editor, function: OpId, defined: &FxHashSet<Value>) {
    let Editor {
        ir, fixed, places, ..
    } = editor;
    let Some(&entry) = ir[function].region.first() else {
        return;
    };
    let mut made: FxHashMap<(Type, u32), Value> = FxHashMap::default();
    let mut constants = Vec::new();
    for id in ir.walk(&[function]) {
        if ir[id].kind == OpKind::Variable {
            ir[id]
                .operands
                .retain(|initializer| defined.contains(initializer));
        }
        let op = &ir[id];
        let merge = places
            .get(&id)
            .and_then(|place| ir[place.owner].region.last());
        // A lost condition leaves its loop, and a lost divisor is not zero.
        let exits_if_true = op.successors.len() == 2 && merge == Some(&op.successors[0].block);
        use OpKind::{FDiv, FMod, FRem, SDiv, SMod, SRem, UDiv, UMod};
        let divides = matches!(
            op.kind,
            UDiv | SDiv | FDiv | UMod | SMod | FMod | SRem | FRem
        );
        let lost: Vec<(usize, Value)> = op
            .uses()
            .enumerate()
            .filter(|(_, v)| !defined.contains(v))
            .collect();
        for (index, value) in lost {
            let ty = ir.type_of(value);
            let wanted = fixed
                .get(&value)
                .copied()
                .unwrap_or(u32::from(divides || exits_if_true && index == 0));
            let constant = *made.entry((ty, wanted)).or_insert_with(|| {
                let constant = number(&ir.types, ty, wanted)
                    .map(|value| Op::new(OpKind::Constant).with_attr("value", value));
                let constant = ir.add_op(constant.unwrap_or_else(|| Op::new(OpKind::Undef)), &[ty]);
                constants.push(constant);
                ir[constant].results[0]
            });
            ir[id]
                .uses_mut()
                .skip(index)
                .take(1)
                .for_each(|used| *used = constant);
        }
    }
    let variables = ir[entry]
        .ops
        .iter()
        .take_while(|&&id| ir[id].kind == OpKind::Variable)
        .count();
    ir[entry].ops.splice(variables..variables, constants);
}

/// Whether an op stays for its own sake.
pub(super) fn is_effect(op: &Op) -> bool {
    op.kind == OpKind::FunctionCall
        || is_construct(op)
        || op.results.is_empty() && op.symbol().is_none()
}

/// The ops that an op keeps alive by using them.
fn needs<'a>(
    ir: &'a Module,
    symbols: &'a FxHashMap<&str, OpId>,
    id: OpId,
) -> impl Iterator<Item = OpId> {
    let op = &ir[id];
    let is_needed =
        move |name: &&str| op.kind != OpKind::EntryPoint || reference(op, "fn") == Some(*name);
    let named = references(op)
        .filter(is_needed)
        .filter_map(|name| symbols.get(name).copied());
    op.uses()
        .filter_map(|value| ir[value].definition)
        .chain(named)
}

fn live_ops(ir: &Module, pinned: &FxHashSet<OpId>) -> FxHashSet<OpId> {
    let symbols = symbols(ir);
    let entries = ir
        .body
        .iter()
        .filter(|&&id| ir[id].kind == OpKind::EntryPoint);
    let entries: FxHashSet<_> = entries.map(|&id| reference(&ir[id], "fn")).collect();
    let is_root = |id: &OpId| match ir[*id].kind {
        OpKind::ExecutionMode => entries.contains(&reference(&ir[*id], "fn")),
        _ => pinned.contains(id) || is_effect(&ir[*id]),
    };
    let mut live = FxHashSet::default();
    let mut pending: Vec<OpId> = ir.body.iter().copied().filter(is_root).collect();
    while let Some(id) = pending.pop() {
        if live.insert(id) {
            pending.extend(needs(ir, &symbols, id));
            pending.extend(
                ir[id]
                    .region
                    .iter()
                    .flat_map(|&block| &ir[block].ops)
                    .copied()
                    .filter(is_root),
            );
        }
    }
    live
}

/// The ops that nothing uses, in which the fault may well lie.
pub(super) fn unused(ir: &Module) -> FxHashSet<OpId> {
    let (ops, symbols) = (all_ops(ir), symbols(ir));
    let used: FxHashSet<OpId> = ops.iter().flat_map(|&id| needs(ir, &symbols, id)).collect();
    let mut unused: FxHashSet<OpId> = ops
        .iter()
        .copied()
        .filter(|id| !used.contains(id))
        .collect();
    let live = live_ops(ir, &unused);
    unused.extend(ops.into_iter().filter(|id| !live.contains(id)));
    unused
}
