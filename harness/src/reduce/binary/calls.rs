//! Edits of functions and their calls. Each returns `None`, having changed nothing that matters,
//! when it does not apply.

use rspirv::spirv::{Op, StorageClass};
use rustc_hash::FxHashSet;

use super::declarations::Declarations;
use super::repair::Repairs;
use super::{Binary, Block, Id, Instruction, Operand, control};

fn index_of(binary: &Binary, function: Id) -> Option<usize> {
    binary
        .functions
        .iter()
        .position(|found| found.id() == function)
}

fn is_call_of(instruction: &Instruction, function: Id) -> bool {
    instruction.op == Op::FunctionCall && instruction.word(0) == function
}

/// Gives a function the type that its result and parameters now spell.
fn update_type(binary: &mut Binary, index: usize) -> Option<()> {
    let function = &binary.functions[index];
    let typed = [&function.definition]
        .into_iter()
        .chain(&function.parameters);
    let types: Vec<Operand> = typed
        .filter_map(|found| found.result_type)
        .map(Operand::Id)
        .collect();
    let function_type = Declarations::of(binary).intern(binary, Op::TypeFunction, None, &types);
    *binary.functions[index].definition.operands.get_mut(1)? = Operand::Id(function_type);
    Some(())
}

pub(super) fn remove_parameter(binary: &mut Binary, parameter: Id) -> Option<()> {
    let (index, position) = binary
        .functions
        .iter()
        .enumerate()
        .find_map(|(index, function)| {
            Some((
                index,
                function.parameter_ids().position(|id| id == parameter)?,
            ))
        })?;
    let declarations = Declarations::of(binary);
    let function = &mut binary.functions[index];
    let place = function
        .parameters
        .iter()
        .position(|found| found.key == parameter)?;
    let mut removed = function.parameters.remove(place);
    let local = Operand::Literal(StorageClass::Function as u32);
    let declared = removed.result_type.and_then(|id| declarations.get(id));
    let is_local = declared.is_some_and(|t| t.op == Op::TypePointer && t.word(0) == local.word());
    if let Some(entry) = function.blocks.first_mut().filter(|_| is_local) {
        removed.become_(Op::Variable, [local]);
        removed.pinned = false;
        entry.body.insert(0, removed);
    }
    let function = function.id();
    for call in binary
        .instructions_mut()
        .filter(|found| is_call_of(found, function))
    {
        if position + 1 < call.operands.len() {
            call.operands.remove(position + 1);
        }
    }
    update_type(binary, index)
}

pub(super) fn make_void(binary: &mut Binary, function: Id) -> Option<()> {
    let index = index_of(binary, function)?;
    let void = Declarations::of(binary).intern(binary, Op::TypeVoid, None, &[]);
    let changed = &mut binary.functions[index];
    if changed.definition.result_type.replace(void) == Some(void) {
        return None;
    }
    let mut returned = FxHashSet::default();
    for block in changed
        .blocks
        .iter_mut()
        .filter(|block| block.terminator.op == Op::ReturnValue)
    {
        returned.insert(block.terminator.word(0));
        block.terminator.become_(Op::Return, []);
    }
    // The fault may lie in what was returned.
    for instruction in changed.instructions_mut() {
        instruction.pinned |= returned.contains(&instruction.key);
    }
    // Each call gets a new id, so that the users of its old result are given a constant.
    let mut next_key = binary.next_key;
    for call in binary
        .instructions_mut()
        .filter(|found| is_call_of(found, function))
    {
        (call.key, call.result_type) = (next_key, Some(void));
        next_key += 1;
    }
    binary.next_key = next_key;
    update_type(binary, index)
}

fn drop_signature(binary: &mut Binary, function: Id) -> Option<()> {
    let parameters: Vec<Id> = binary.functions[index_of(binary, function)?]
        .parameter_ids()
        .collect();
    for parameter in parameters {
        remove_parameter(binary, parameter);
    }
    make_void(binary, function);
    Some(())
}

/// Makes the first entry point start with a call of `function`.
fn call_from_entry(binary: &mut Binary, function: Id) -> Option<()> {
    let entry = binary.entry_points().next()?.word(1);
    let entry = index_of(binary, entry).filter(|_| entry != function)?;
    drop_signature(binary, function)?;
    let void = binary.functions[index_of(binary, function)?]
        .definition
        .result_type;
    let call = Instruction::new(
        binary.fresh_key(),
        Op::FunctionCall,
        [Operand::Id(function)],
    );
    let body = &mut binary.functions[entry].blocks.first_mut()?.body;
    let place = body
        .iter()
        .rposition(|found| found.op == Op::Variable)
        .map_or(0, |last| last + 1);
    body.insert(place, call.with_result(void));
    Some(())
}

pub(super) fn promote(binary: &mut Binary, entry: Id, function: Id) -> Option<()> {
    let entry_index = index_of(binary, entry).filter(|_| entry != function)?;
    drop_signature(binary, function)?;
    let index = index_of(binary, function)?;
    binary.functions[entry_index].blocks = std::mem::take(&mut binary.functions[index].blocks);
    binary.functions.remove(index);
    Some(())
}

/// Moves the body of a function that has one return to its only call.
pub(super) fn inline(binary: &mut Binary, function: Id, repairs: &mut Repairs) -> Option<()> {
    let returns = |block: &Block| matches!(block.terminator.op, Op::Return | Op::ReturnValue);
    let index = index_of(binary, function)?;
    let calls = binary
        .instructions()
        .filter(|found| is_call_of(found, function))
        .count();
    if calls > 1
        || binary.functions[index]
            .blocks
            .iter()
            .filter(|b| returns(b))
            .count()
            != 1
    {
        return None;
    }
    if calls == 0 {
        call_from_entry(binary, function)?;
    }
    let rest_label = binary.fresh_key();
    let branch_key = binary.fresh_key();
    let mut callee = binary.functions.remove(index);
    let (caller, at, position) = binary.functions.iter_mut().find_map(|caller| {
        let (at, position) = caller.blocks.iter().enumerate().find_map(|(at, block)| {
            Some((
                at,
                block
                    .body
                    .iter()
                    .position(|found| is_call_of(found, function))?,
            ))
        })?;
        Some((caller, at, position))
    })?;

    let block = &mut caller.blocks[at];
    let label = block.label;
    let enter = Instruction::new(
        branch_key,
        Op::Branch,
        [Operand::Id(callee.blocks[0].label)],
    );
    let rest = Block {
        label: rest_label,
        body: block.body.split_off(position + 1),
        // A loop's back edge leads to the first half, which therefore stays its header.
        merge: block.merge.take_if(|merge| merge.op == Op::SelectionMerge),
        terminator: std::mem::replace(&mut block.terminator, enter),
        was_dead: block.was_dead,
    };
    let call = block.body.pop()?;
    for phi in caller
        .instructions_mut()
        .filter(|found| found.op == Op::Phi)
    {
        phi.map_ids(|id| if id == label { rest_label } else { id });
    }
    for (parameter, argument) in callee.parameter_ids().zip(call.operand_ids().skip(1)) {
        repairs.substitute(parameter, argument);
    }
    let last = callee.blocks.iter_mut().find(|block| returns(block))?;
    if last.terminator.op == Op::ReturnValue {
        repairs.substitute(call.key, last.terminator.word(0));
    }
    last.branch_to(rest_label);

    let seams = [callee.blocks[0].label, rest_label];
    let variables = callee.blocks[0]
        .body
        .extract_if(.., |found| found.op == Op::Variable);
    caller.blocks[0].body.splice(..0, variables);
    caller
        .blocks
        .splice(at + 1..at + 1, callee.blocks.into_iter().chain([rest]));
    control::join(caller, |label| seams.contains(&label), repairs);
    Some(())
}
