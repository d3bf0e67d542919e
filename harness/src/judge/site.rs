//! Sharpens the structural signatures that say too little to name one cause.
//!
//! The added words name a sort of op or constant and never a single one, since a serializer's fault
//! usually covers a sort: every ordered comparison, every NaN.

use rspirv::spirv::Op;
use spvtrip_dialect::binary;
use spvtrip_oracles::structure::{self, Difference, DifferenceKind};

use crate::knowledge::op_family;

/// Swaps are looked for among this many operands, which bounds the comparisons.
const SWAPPED_OPERANDS: usize = 6;

/// The signature of the first difference between two valid binaries.
pub(super) fn signature_of(difference: &Difference, before: &[u32], after: &[u32]) -> String {
    let plain = difference.signature();
    let sharper = || {
        let (_, site) = instructions(before).nth(difference.before().instruction?)?;
        let name = format!("{:?}", Op::from_u32(site[0] & 0xffff)?);
        match difference.kind() {
            DifferenceKind::Opcode => Some(format!("{plain} in {}", op_family(&name)?)),
            DifferenceKind::BranchTarget if name == "Switch" => {
                Some(format!("{plain} in a switch"))
            }
            DifferenceKind::ConstantValue => {
                Some(format!("{plain} in {}", sort_of_constant(site, before)?))
            }
            DifferenceKind::Operand if is_swap(difference, before, after)? => Some(format!(
                "operands swapped in {}",
                op_family(&name).map_or(format!("Op{name}"), str::to_owned)
            )),
            _ => None,
        }
    };
    sharper().unwrap_or(plain)
}

/// Whether the difference cannot change a result. If the results differ all the same, another fault
/// is to blame, and this one's reproducer must not be made to keep it.
pub(super) fn is_only_a_hint(difference: &Difference) -> bool {
    match difference.kind() {
        DifferenceKind::Attribute { what, .. } => {
            what.contains(" control") || matches!(&**what, "branch weights" | "memory operands")
        }
        DifferenceKind::Decoration { decoration, .. } => {
            matches!(&**decoration, "RelaxedPrecision" | "NoContraction")
        }
        _ => false,
    }
}

/// Each instruction, with the offset of its first word.
fn instructions(words: &[u32]) -> impl Iterator<Item = (usize, &[u32])> {
    binary::instructions(words).map(|it| (it.offset, &words[it.range()]))
}

fn sort_of_constant(constant: &[u32], module: &[u32]) -> Option<&'static str> {
    let is = |words: &[u32], op: Op| words[0] & 0xffff == op as u32;
    let literal = constant.get(3..).filter(|_| is(constant, Op::Constant))?;
    let (_, ty) = instructions(module).find(|(_, ty)| {
        (is(ty, Op::TypeInt) || is(ty, Op::TypeFloat)) && ty.get(1) == constant.get(1)
    })?;
    let float = match (is(ty, Op::TypeFloat), *ty.get(2)?, literal) {
        (false, 64, _) => return Some("a 64-bit integer"),
        (false, ..32, _) => return Some("a narrow integer"),
        (true, 16, &[bits]) => half::f16::from_bits(bits as u16).classify(),
        (true, 32, &[bits]) => f32::from_bits(bits).classify(),
        (true, 64, &[low, high]) => {
            f64::from_bits(u64::from(high) << 32 | u64::from(low)).classify()
        }
        _ => return None,
    };
    Some(match float {
        std::num::FpCategory::Nan => "a NaN",
        std::num::FpCategory::Subnormal => "a denormal",
        _ => "a float",
    })
}

/// Whether exchanging two operands of the output's instruction mends it.
fn is_swap(difference: &Difference, before: &[u32], after: &[u32]) -> Option<bool> {
    let (start, site) = instructions(after).nth(difference.after().instruction?)?;
    // The words before these are the opcode, the result's type and its id.
    let operands = start + 3..start + site.len().min(3 + SWAPPED_OPERANDS);
    let mut pairs = (operands.clone()).flat_map(|a| (a + 1..operands.end).map(move |b| (a, b)));
    Some(pairs.any(|(a, b)| {
        let mut mended = after.to_vec();
        mended.swap(a, b);
        structure::compare(before, &mended).is_ok_and(|comparison| {
            let is_elsewhere =
                |next: Difference| next.before().instruction != difference.before().instruction;
            comparison.difference.is_none_or(is_elsewhere)
        })
    }))
}

#[cfg(test)]
mod tests {
    use spvtrip_oracles::assembly::assemble;

    use super::*;

    const MODULE: &str = r#"
        OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        %void = OpTypeVoid
        %fn = OpTypeFunction %void
        %float = OpTypeFloat 32
        %nan = OpConstant %float 0x1.4p+128
        %two = OpConstant %float 2
        %main = OpFunction %void None %fn
        %entry = OpLabel
        %a = OpFNegate %float %nan
        %b = OpFNegate %float %two
        %c = OpFSub %float %a %b
        OpReturn
        OpFunctionEnd"#;

    #[test]
    fn vague_signatures_name_the_sort_of_op_or_constant() {
        for (from, to, signature) in [
            ("OpFSub", "OpFAdd", "opcode changed in float arithmetic"),
            ("%a %b", "%b %a", "operands swapped in float arithmetic"),
            ("%a %b", "%a %a", "operand changed"),
            ("0x1.4p", "0x1.8p", "constant value changed in a NaN"),
            ("%float 2", "%float 3", "constant value changed in a float"),
        ] {
            let before = assemble(MODULE).unwrap();
            let after = assemble(&MODULE.replace(from, to)).unwrap();
            let difference = structure::compare(&before, &after).unwrap().difference;
            assert_eq!(
                signature_of(&difference.unwrap(), &before, &after),
                signature
            );
        }
    }
}
