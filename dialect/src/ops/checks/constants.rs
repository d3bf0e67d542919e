//! The conditions on constants and specialization constants.

use super::{Outcome, ensure, is_constant, result};
use crate::OpKind;
use crate::ir::{Attr, Module, Op, Type, TypeKind, Types};

fn fits_width(types: &Types, ty: Type, bits: u64) -> bool {
    types
        .width(ty)
        .is_some_and(|width| bits.checked_shr(width).unwrap_or(0) == 0)
}

pub(super) fn is_scalar_value(types: &Types, value: &Attr, wanted: Type) -> bool {
    match (value, &types[wanted]) {
        (Attr::Bool(_), TypeKind::Bool) => wanted == Type::BOOL,
        (&Attr::Int { bits, ty }, TypeKind::Int { .. })
        | (&Attr::Float { bits, ty }, TypeKind::Float(_)) => {
            ty == wanted && fits_width(types, ty, bits)
        }
        _ => false,
    }
}

/// The scalar that fills a type, and how many of it, if a dense value can have the type.
pub(crate) fn dense_layout(types: &Types, mut ty: Type) -> Option<(Type, u64)> {
    let mut total = 1u64;
    loop {
        let (element, counts) = match &types[ty] {
            TypeKind::Vector { element, count } | TypeKind::Array { element, count, .. } => {
                (element, std::slice::from_ref(count))
            }
            TypeKind::Tensor { element, shape }
            | TypeKind::ArmTensor {
                element,
                shape: Some(shape),
            } => (element, &shape[..]),
            TypeKind::CooperativeMatrix { element, .. } => (element, &[][..]),
            _ => return (types.is_scalar(ty) && total > 0).then_some((ty, total)),
        };
        total = counts
            .iter()
            .try_fold(total, |total, &count| total.checked_mul(count.into()))?;
        ty = *element;
    }
}

fn is_value(types: &Types, value: &Attr, wanted: Type) -> bool {
    match (value, &types[wanted]) {
        (Attr::Array(items), &TypeKind::Array { element, count, .. }) => {
            items.len() == count as usize && items.iter().all(|item| is_value(types, item, element))
        }
        (Attr::Dense { ty, elements }, kind) => {
            let layout = dense_layout(types, *ty);
            (*ty == wanted || matches!(kind, TypeKind::Array { .. }))
                && !types.is_scalar(*ty)
                && layout == dense_layout(types, wanted)
                && layout.is_some_and(|(scalar, total)| {
                    (elements.len() == 1 || elements.len() as u64 == total)
                        && elements.iter().all(|&bits| fits_width(types, scalar, bits))
                })
        }
        _ => is_scalar_value(types, value, wanted),
    }
}

pub(crate) fn constant(module: &Module, op: &Op) -> Outcome {
    let value = op.attributes.get("value");
    ensure(
        value.is_some_and(|value| is_value(&module.types, value, result(module, op))),
        "has a value that does not fit its type",
    )
}

/// The element type that a replicated value has, at whatever depth of the composite.
pub(crate) fn replicated_type(types: &Types, value: &Attr, composite: Type) -> Option<Type> {
    let first = types.element(composite, Some(0));
    let elements = std::iter::successors(first, |&ty| types.element(ty, Some(0)));
    elements
        .take(crate::MAX_TYPE_DEPTH)
        .find(|&element| is_value(types, value, element))
}

pub(crate) fn replicate(module: &Module, op: &Op) -> Outcome {
    let value = op.attributes.get("value");
    ensure(
        value
            .and_then(|value| replicated_type(&module.types, value, result(module, op)))
            .is_some(),
        "has a value that is no element of its type",
    )
}

pub(crate) fn spec_constant(module: &Module, op: &Op) -> Outcome {
    let is_scalar = |value: &Attr| {
        value
            .value_type()
            .is_some_and(|ty| is_scalar_value(&module.types, value, ty))
    };
    ensure(
        op.attributes.get("default_value").is_some_and(is_scalar),
        "needs a scalar default value",
    )
}

/// Whether `spirv.SpecConstantOperation` may wrap an op.
pub(crate) fn is_specializable(kind: OpKind) -> bool {
    use OpKind::*;
    matches!(
        kind,
        SConvert
            | UConvert
            | FConvert
            | SNegate
            | Not
            | IAdd
            | ISub
            | IMul
            | UDiv
            | SDiv
            | UMod
            | SRem
            | SMod
            | ShiftRightLogical
            | ShiftRightArithmetic
            | ShiftLeftLogical
            | BitwiseOr
            | BitwiseXor
            | BitwiseAnd
            | VectorShuffle
            | CompositeExtract
            | CompositeInsert
            | LogicalOr
            | LogicalAnd
            | LogicalNot
            | LogicalEqual
            | LogicalNotEqual
            | Select
            | IEqual
            | INotEqual
            | ULessThan
            | SLessThan
            | UGreaterThan
            | SGreaterThan
            | ULessThanEqual
            | SLessThanEqual
            | UGreaterThanEqual
            | SGreaterThanEqual
    )
}

/// The op that a `spirv.SpecConstantOperation` wraps, if its region has the right form.
pub(crate) fn wrapped<'m>(module: &'m Module, op: &Op) -> Option<&'m Op> {
    let [block] = op.region[..] else { return None };
    let [inner, end] = module[block].ops[..] else {
        return None;
    };
    let (inner, end) = (&module[inner], &module[end]);
    let yields =
        end.kind == OpKind::Yield && inner.results.len() == 1 && end.operands == inner.results;
    (yields && inner.region.is_empty() && module[block].arguments.is_empty()).then_some(inner)
}

pub(crate) fn spec_operation(module: &Module, op: &Op) -> Outcome {
    let inner = wrapped(module, op).ok_or("needs one op and a yield of its result")?;
    ensure(
        is_specializable(inner.kind),
        "wraps an op that cannot be specialized",
    )?;
    ensure(
        result(module, inner) == result(module, op),
        "needs the result type of the op it wraps",
    )?;
    ensure(
        inner
            .operands
            .iter()
            .all(|&value| is_constant(module, value)),
        "needs constant operands",
    )
}
