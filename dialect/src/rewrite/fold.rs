//! Constants, lane by lane.

use crate::OpKind;
use crate::ir::{Attr, Module, Value};

/// The bits of each lane of a scalar or vector constant.
pub(super) fn lanes_of(module: &Module, value: Value) -> Option<Vec<u64>> {
    let op = &module[module[value].definition?];
    let ty = module.type_of(value);
    if op.kind != OpKind::Constant || !module.types.is_scalar_or_vector(ty) {
        return None;
    }
    let count = module.types.lanes(ty) as usize;
    match op.attributes.get("value")? {
        Attr::Bool(truth) => Some(vec![u64::from(*truth)]),
        Attr::Int { bits, .. } | Attr::Float { bits, .. } => Some(vec![*bits]),
        Attr::Dense { elements, .. } => {
            Some(elements.iter().copied().cycle().take(count).collect())
        }
        _ => None,
    }
}

/// One lane of an integer or boolean op, with any bits above the result's width; `None` where
/// SPIR-V leaves the result undefined. A unary op ignores `b`.
pub(super) fn fold(kind: OpKind, a: u64, b: u64, width: u32) -> Option<u64> {
    use OpKind::*;
    let signed = |bits: u64| (bits << (64 - width)).cast_signed() >> (64 - width);
    let (sa, sb) = (signed(a), signed(b));
    let overflows = sb == -1 && sa == i64::MIN >> (64 - width);
    Some(match kind {
        SDiv | SRem | SMod if sb == 0 || overflows => return None,
        // Vulkan leaves these undefined too.
        SRem | SMod if sa < 0 || sb < 0 => return None,
        ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic if b >= width.into() => {
            return None;
        }
        SNegate => a.wrapping_neg(),
        Not | LogicalNot => !a,
        IAdd => a.wrapping_add(b),
        ISub => a.wrapping_sub(b),
        IMul => a.wrapping_mul(b),
        UDiv => a.checked_div(b)?,
        UMod | SRem | SMod => a.checked_rem(b)?,
        SDiv => (sa / sb).cast_unsigned(),
        BitwiseAnd => a & b,
        BitwiseOr => a | b,
        BitwiseXor => a ^ b,
        ShiftLeftLogical => a << b,
        ShiftRightLogical => a >> b,
        ShiftRightArithmetic => (sa >> b).cast_unsigned(),
        IEqual | LogicalEqual => (a == b).into(),
        INotEqual | LogicalNotEqual => (a != b).into(),
        ULessThan => (a < b).into(),
        ULessThanEqual => (a <= b).into(),
        UGreaterThan => (a > b).into(),
        UGreaterThanEqual => (a >= b).into(),
        SLessThan => (sa < sb).into(),
        SLessThanEqual => (sa <= sb).into(),
        SGreaterThan => (sa > sb).into(),
        SGreaterThanEqual => (sa >= sb).into(),
        _ => return None,
    })
}
