//! Edits of functions and their calls. Each returns `None` when it does not apply.

use spvtrip_dialect::ir::{Attr, Op, OpId, StorageClass, Type, TypeKind, Value};
use spvtrip_dialect::{Module, OpKind};

use super::edit::Editor;
use super::{all_ops, control, entry_function, places, reference};

fn calls_of(ir: &Module, function: OpId) -> Vec<OpId> {
    let mut calls = all_ops(ir);
    calls.retain(|&id| {
        ir[id].kind == OpKind::FunctionCall && reference(&ir[id], "callee") == ir[function].symbol()
    });
    calls
}

fn change_signature(
    ir: &mut Module,
    function: OpId,
    change: impl FnOnce(&mut Vec<Type>, &mut Vec<Type>),
) -> Option<()> {
    let mut signature = ir.types[ir[function].attributes.get("function_type")?.as_type()?].clone();
    let TypeKind::Function { inputs, results } = &mut signature else {
        return None;
    };
    change(inputs, results);
    let signature = Attr::Type(ir.types.intern(signature));
    ir[function].attributes.set("function_type", signature);
    Some(())
}

pub(super) fn remove_at<T>(items: &mut Vec<T>, index: usize) {
    if index < items.len() {
        items.remove(index);
    }
}

pub(super) fn remove_parameter(ir: &mut Module, function: OpId, index: usize) -> Option<()> {
    let entry = *ir[function].region.first()?;
    let parameter = *ir[entry].arguments.get(index)?;
    ir[entry].arguments.remove(index);
    if matches!(
        ir.types.pointee(ir.type_of(parameter)),
        Some((_, StorageClass::FUNCTION))
    ) {
        let mut variable = Op::new(OpKind::Variable);
        variable.results.push(parameter);
        let variable = ir.add_op(variable, &[]);
        ir[entry].ops.insert(0, variable);
    }
    if let Some(Attr::Array(attributes)) = ir[function].attributes.get_mut("arg_attrs") {
        remove_at(attributes, index);
    }
    for call in calls_of(ir, function) {
        remove_at(&mut ir[call].operands, index);
    }
    change_signature(ir, function, |inputs, _| remove_at(inputs, index))
}

pub(super) fn make_void(editor: &mut Editor, function: OpId) -> Option<()> {
    let ir = &mut editor.ir;
    change_signature(ir, function, |_, results| results.clear())?;
    ir[function].attributes.remove("res_attrs");
    for id in ir.walk(&[function]) {
        if ir[id].kind == OpKind::ReturnValue {
            // The fault may lie in what was returned.
            editor.pinned.extend(
                ir[id]
                    .operands
                    .iter()
                    .filter_map(|&value| ir[value].definition),
            );
            ir[id] = Op::new(OpKind::Return);
        }
    }
    for call in calls_of(ir, function) {
        ir[call].results.clear();
    }
    Some(())
}

fn drop_signature(editor: &mut Editor, function: OpId) -> Option<()> {
    while remove_parameter(&mut editor.ir, function, 0).is_some() {}
    make_void(editor, function)
}

pub(super) fn promote(editor: &mut Editor, function: OpId) -> Option<()> {
    let entry = entry_function(&editor.ir).filter(|&entry| entry != function)?;
    editor.ir[function].region.first()?;
    drop_signature(editor, function)?;
    editor.ir[entry].region = std::mem::take(&mut editor.ir[function].region);
    editor.removed.insert(function);
    editor.places = places(&editor.ir);
    Some(())
}

pub(super) fn inline(editor: &mut Editor, function: OpId) -> Option<()> {
    let first = *editor.ir[function].region.first()?;
    let call = match calls_of(&editor.ir, function)[..] {
        [call] if !editor.ir.walk(&[function]).contains(&call) => call,
        [] => {
            let entry = entry_function(&editor.ir).filter(|&entry| entry != function)?;
            let block = *editor.ir[entry].region.first()?;
            drop_signature(editor, function)?;
            let call = editor.ir.add_op(Op::new(OpKind::FunctionCall), &[]);
            let ops = &mut editor.ir[block].ops;
            ops.insert(ops.len().saturating_sub(1), call);
            editor.places = places(&editor.ir);
            call
        }
        _ => return None,
    };
    let passed: Vec<Value> = editor.ir[call].operands.clone();
    for (parameter, argument) in editor.ir[first].arguments.clone().into_iter().zip(passed) {
        editor.substitute(parameter, argument);
    }
    let (ops, returned) = control::straighten(editor, function, None);
    editor.ir[function].region.clear();
    editor.removed.insert(function);
    control::splice(editor, call, ops, &returned)
}
