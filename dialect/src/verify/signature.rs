//! One op against its row.

use std::fmt;

use super::fault;
use crate::OpKind;
use crate::error::VerifyError;
use crate::ir::{Attr, Module, Op, Type, Value};
use crate::ops::{Arity, Slot, SlotKind, TypeClass, TypeRule};

/// Checks one op against its row: operands, attributes and result. Symbols, dominance and the
/// op's place are left to [`verify`](crate::verify()).
pub fn check_op(module: &Module, op: &Op) -> Result<(), VerifyError> {
    mismatch(module, op).map_err(|problem| fault(op, problem.to_string()))
}

pub(crate) fn fits_row(module: &Module, op: &Op) -> bool {
    mismatch(module, op).is_ok()
}

enum Mismatch {
    Count(&'static str),
    Class(&'static str, &'static TypeClass),
    Rule(&'static str),
    Attribute(&'static str),
    Other(&'static str),
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Mismatch::Count(what) => write!(f, "has the wrong number of {what}"),
            Mismatch::Class(name, class) => write!(f, "needs {class} as its {name}"),
            Mismatch::Rule(name) => write!(
                f,
                "has a {name} whose type does not follow from its operands"
            ),
            Mismatch::Attribute(name) => {
                write!(f, "has a missing, unwanted or malformed attribute '{name}'")
            }
            Mismatch::Other(message) => f.write_str(message),
        }
    }
}

fn mismatch(module: &Module, op: &Op) -> Result<(), Mismatch> {
    let shape = op.kind.def().shape;
    let (mut index, mut covered, mut previous_mask) = (0, 0, 0);
    for slot in shape.slots {
        if let SlotKind::Operand(class, rule) = &slot.kind {
            let values = slot.arity.select(&op.operands, index);
            if !slot.arity.allows(values.len()) {
                return Err(Mismatch::Count("operands"));
            }
            for &value in values {
                typed(module, op, value, slot.name, class, *rule)?;
            }
            (index, covered) = (index + 1, covered + values.len());
        } else {
            let value = op.attributes.get(slot.name);
            if !attribute_fits(slot, value, previous_mask) {
                return Err(Mismatch::Attribute(slot.name));
            }
            previous_mask = value.and_then(Attr::as_word).unwrap_or(0);
        }
    }
    if covered != op.operands.len() {
        return Err(Mismatch::Count("operands"));
    }
    if !shape.results.allows(op.results.len()) {
        return Err(Mismatch::Count("results"));
    }
    let rule = match shape.result_rule {
        // An array's value does not say its type.
        TypeRule::FirstAttribute => TypeRule::Given,
        rule => rule,
    };
    for &value in &op.results {
        typed(module, op, value, "result", &shape.result_class, rule)?;
    }
    structure(op)?;
    shape
        .check
        .map_or(Ok(()), |check| check(module, op).map_err(Mismatch::Other))
}

#[inline(always)]
fn typed(
    module: &Module,
    op: &Op,
    value: Value,
    name: &'static str,
    class: &'static TypeClass,
    rule: TypeRule,
) -> Result<(), Mismatch> {
    let ty = module.type_of(value);
    if !class.accepts(&module.types, ty) {
        return Err(Mismatch::Class(name, class));
    }
    if rule == TypeRule::Given || follows(module, op, rule, ty) {
        Ok(())
    } else {
        Err(Mismatch::Rule(name))
    }
}

fn follows(module: &Module, op: &Op, rule: TypeRule, ty: Type) -> bool {
    let operand_type = |i: usize| op.operands.get(i).map(|&value| module.type_of(value));
    rule.derive(module, op, operand_type)
        .is_some_and(|derived| derived.matches(&module.types, ty))
}

fn attribute_fits(slot: &Slot, value: Option<&Attr>, previous_mask: u32) -> bool {
    const ALIGNED: u32 = 2;
    let is_word = |value: &Attr| matches!(value, Attr::Int { .. }) && value.as_word().is_some();
    match (slot.kind, value) {
        (SlotKind::Alignment, _) if previous_mask & ALIGNED == 0 => value.is_none(),
        (SlotKind::Alignment, _) => value
            .and_then(Attr::as_word)
            .is_some_and(u32::is_power_of_two),
        (_, None) => slot.arity == Arity::Optional,
        (SlotKind::Enum(wanted) | SlotKind::EnumId(wanted), Some(Attr::Enum(kind, _))) => {
            *kind == wanted
        }
        (SlotKind::Word, Some(value)) => is_word(value),
        (SlotKind::Words, Some(Attr::Array(items))) => items.iter().all(is_word),
        (SlotKind::Symbols, Some(Attr::Array(items))) => {
            items.iter().all(|item| item.as_symbol().is_some())
        }
        (SlotKind::Decoration, Some(value)) => is_word(value) || value.as_str().is_some(),
        (SlotKind::Type, Some(Attr::Type(_)))
        | (SlotKind::SymbolName, Some(Attr::String(_)))
        | (SlotKind::Symbol, Some(Attr::Symbol(_)))
        | (SlotKind::Other, _) => true,
        _ => false,
    }
}

fn structure(op: &Op) -> Result<(), Mismatch> {
    use OpKind::*;
    let successors = match op.kind {
        Branch => 1..=1,
        BranchConditional => 2..=2,
        Switch => 1..=usize::MAX,
        Loop => 0..=1,
        _ => 0..=0,
    };
    if !successors.contains(&op.successors.len()) {
        return Err(Mismatch::Count("successors"));
    }
    let has_region = matches!(
        op.kind,
        Func | ARMGraph | Selection | Loop | SpecConstantOperation
    );
    if !has_region && !op.region.is_empty() {
        return Err(Mismatch::Count("regions"));
    }
    if let Instruction(opcode) = op.kind {
        if !crate::grammar::is_generic(opcode) {
            return Err(Mismatch::Other(
                "is an instruction that only the dialect's own ops and types can stand for",
            ));
        }
        let arguments = op.attributes.items("arguments");
        if arguments
            .iter()
            .filter(|argument| **argument == Attr::Unit)
            .count()
            > op.operands.len()
        {
            return Err(Mismatch::Count("operands"));
        }
    }
    Ok(())
}
