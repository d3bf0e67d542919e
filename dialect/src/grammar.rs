//! The Khronos grammar, indexed.

use std::sync::LazyLock;

use rspirv::dr::Operand;
use rspirv::grammar::{INSTRUCTION_TABLE, Instruction, LogicalOperand, OperandKind};
use rspirv::spirv::{self, Op};
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) type Row = &'static Instruction<'static>;

#[inline]
pub(crate) fn instruction(opcode: u16) -> Option<Row> {
    static BY_OPCODE: LazyLock<Vec<Option<Row>>> = LazyLock::new(|| {
        let mut rows = Vec::new();
        for row in INSTRUCTION_TABLE.iter() {
            let opcode = row.opcode as usize;
            rows.resize(rows.len().max(opcode + 1), None);
            rows[opcode].get_or_insert(row);
        }
        rows
    });
    *BY_OPCODE.get(usize::from(opcode))?
}

/// An instruction's name without its `Op`.
pub(crate) fn name(opcode: u16) -> &'static str {
    instruction(opcode).map_or("Unknown", |row| row.opname)
}

pub(crate) fn opcode(name: &str) -> Option<u16> {
    static BY_NAME: LazyLock<FxHashMap<&str, u16>> = LazyLock::new(|| {
        let rows = INSTRUCTION_TABLE.iter();
        rows.map(|row| (row.opname, row.opcode as u16)).collect()
    });
    BY_NAME.get(name).copied()
}

pub(crate) fn op(opcode: u16) -> Option<Op> {
    instruction(opcode).map(|row| row.opcode)
}

pub(crate) fn has_type(row: Row) -> bool {
    let first = row.operands.first();
    first.is_some_and(|operand| operand.kind == OperandKind::IdResultType)
}

pub(crate) fn has_result(row: Row) -> bool {
    let mut leading = row.operands.iter().take(2);
    leading.any(|operand| operand.kind == OperandKind::IdResult)
}

#[inline]
pub(crate) fn is_type(row: Row) -> bool {
    row.opname.starts_with("Type") && has_result(row) && !has_type(row)
}

pub(crate) fn is_terminator(opcode: u16) -> bool {
    op(opcode).is_some_and(rspirv::grammar::reflect::is_block_terminator)
}

/// The operands that follow an enumerant or mask.
pub(crate) fn parameters(kind: OperandKind, value: u32) -> Vec<LogicalOperand> {
    // The grammar's library groups a mask's parameters by kind; the binary has them by bit.
    let by_bit = |operand: fn(u32) -> Operand| {
        let bits = (0..32).map(|bit| 1 << bit).filter(|bit| value & bit != 0);
        bits.flat_map(|bit| operand(bit).additional_operands())
            .collect()
    };
    let whole = |operand: Option<Operand>| operand.map_or(Vec::new(), |o| o.additional_operands());
    match kind {
        OperandKind::Decoration => {
            whole(spirv::Decoration::from_u32(value).map(Operand::Decoration))
        }
        OperandKind::ExecutionMode => {
            whole(spirv::ExecutionMode::from_u32(value).map(Operand::ExecutionMode))
        }
        OperandKind::ImageOperands => {
            by_bit(|bit| spirv::ImageOperands::from_bits_retain(bit).into())
        }
        OperandKind::LoopControl => by_bit(|bit| spirv::LoopControl::from_bits_retain(bit).into()),
        OperandKind::MemoryAccess => {
            by_bit(|bit| spirv::MemoryAccess::from_bits_retain(bit).into())
        }
        OperandKind::TensorOperands => {
            by_bit(|bit| spirv::TensorOperands::from_bits_retain(bit).into())
        }
        OperandKind::TensorAddressingOperands => {
            by_bit(|bit| spirv::TensorAddressingOperands::from_bits_retain(bit).into())
        }
        _ => Vec::new(),
    }
}

pub(crate) fn loop_control_literals(control: u32) -> usize {
    parameters(OperandKind::LoopControl, control).len()
}

/// Whether a `spvx` op may stand for an instruction. The others are the IR's own structure.
pub(crate) fn is_generic(opcode: u16) -> bool {
    use Op::*;
    instruction(opcode).is_some_and(|row| {
        let is_control = matches!(
            row.opcode,
            Function
                | FunctionParameter
                | FunctionEnd
                | Label
                | Phi
                | Branch
                | BranchConditional
                | Switch
                | SelectionMerge
                | LoopMerge
                | GraphARM
                | GraphEndARM
        );
        let is_header = matches!(
            row.opcode,
            Capability | Extension | MemoryModel | TypeForwardPointer
        );
        !is_control && !is_header && !is_type(row) && !is_annotation(row.opcode)
    })
}

pub(crate) fn is_annotation(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        Name | MemberName
            | Decorate
            | MemberDecorate
            | DecorateId
            | MemberDecorateIdEXT
            | DecorateString
            | MemberDecorateString
            | DecorationGroup
            | GroupDecorate
            | GroupMemberDecorate
    )
}

/// Whether equal instructions of this kind are one value, wherever they stand.
pub(crate) fn is_plain_constant(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        Undef
            | Constant
            | ConstantTrue
            | ConstantFalse
            | ConstantNull
            | ConstantComposite
            | ConstantCompositeReplicateEXT
            | GraphConstantARM
    )
}

pub(crate) fn is_extended(op: Op) -> bool {
    matches!(op, Op::ExtInst | Op::ExtInstWithForwardRefsKHR)
}

pub(crate) fn may_vary(operand: &LogicalOperand) -> bool {
    operand.quantifier != rspirv::grammar::OperandQuantifier::One
}

/// The capabilities, and all that they declare implicitly.
pub(crate) fn with_implied(capabilities: impl IntoIterator<Item = u32>) -> FxHashSet<u32> {
    let mut all = FxHashSet::default();
    let mut pending: Vec<u32> = capabilities.into_iter().collect();
    while let Some(value) = pending.pop() {
        if let Some(capability) =
            spirv::Capability::from_u32(value).filter(|_| !all.contains(&value))
        {
            let implied = Operand::Capability(capability).required_capabilities();
            pending.extend(implied.iter().map(|&implied| implied as u32));
        }
        all.insert(value);
    }
    all
}
