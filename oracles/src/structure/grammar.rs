//! What the Khronos grammar says about an instruction: its class, and which of its words are ids.

use std::sync::LazyLock;

use rspirv::grammar::{
    INSTRUCTION_TABLE, Instruction, LogicalOperand, OperandKind, OperandQuantifier,
};
use rspirv::spirv::{MemoryAccess, Op};

/// How the comparison treats an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    /// Has no semantics. Its operands are not even resolved.
    Inert,
    /// Capabilities, extensions, the memory model and entry points.
    Preamble,
    /// Says something about another instruction.
    Attachment,
    Type,
    /// Constants, spec constants and `OpUndef`.
    Constant,
    /// Imports and strings.
    Text,
    Variable,
    Function,
    Parameter,
    Label,
    Phi,
    /// An instruction of a block whose position matters.
    Code,
    /// Any other instruction outside a function.
    Declaration,
}

impl Class {
    /// Whether two instructions that look alike are interchangeable.
    pub fn is_pure(self) -> bool {
        matches!(self, Self::Type | Self::Constant | Self::Text)
    }

    fn of(row: &Instruction<'_>) -> Self {
        use Op::*;
        match row.opcode {
            Nop | Source | SourceContinued | SourceExtension | Name | MemberName | Line
            | NoLine | ModuleProcessed | TypeForwardPointer | DecorationGroup | FunctionEnd => {
                Self::Inert
            }
            Capability | Extension | MemoryModel | EntryPoint => Self::Preamble,
            ExecutionMode
            | ExecutionModeId
            | Decorate
            | DecorateId
            | DecorateString
            | MemberDecorate
            | MemberDecorateString
            | MemberDecorateIdEXT
            | GroupDecorate
            | GroupMemberDecorate
            | TypeStructContinuedINTEL
            | ConstantCompositeContinuedINTEL
            | SpecConstantCompositeContinuedINTEL => Self::Attachment,
            ExtInstImport | String => Self::Text,
            Variable | UntypedVariableKHR => Self::Variable,
            Function => Self::Function,
            FunctionParameter => Self::Parameter,
            Label => Self::Label,
            Phi => Self::Phi,
            Undef => Self::Constant,
            _ if row.opname.starts_with("Type") => Self::Type,
            _ if row.opname.starts_with("Constant") || row.opname.starts_with("SpecConstant") => {
                Self::Constant
            }
            _ => Self::Code,
        }
    }
}

/// One opcode's grammar.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub op: Op,
    pub class: Class,
    pub has_type: bool,
    pub has_result: bool,
    /// The operands that follow the result type and id.
    pub operands: &'static [LogicalOperand],
}

/// The grammar crate searches its table linearly; this one is indexed by opcode.
static ROWS: LazyLock<Vec<Option<Row>>> = LazyLock::new(|| {
    let mut rows = Vec::new();
    for row in INSTRUCTION_TABLE.iter() {
        let has = |kind| row.operands.iter().any(|operand| operand.kind == kind);
        let (has_type, has_result) = (has(OperandKind::IdResultType), has(OperandKind::IdResult));
        let opcode = row.opcode as usize;
        rows.resize(rows.len().max(opcode + 1), None);
        let operands = &row.operands[usize::from(has_type) + usize::from(has_result)..];
        rows[opcode] = Some(Row {
            op: row.opcode,
            class: Class::of(row),
            has_type,
            has_result,
            operands,
        });
    }
    rows
});

pub(super) fn row(opcode: u32) -> Option<Row> {
    *ROWS.get(opcode as usize)?
}

pub(super) fn is_spec_constant(op: Op) -> bool {
    (Op::SpecConstantTrue as u32..=Op::SpecConstantOp as u32).contains(&(op as u32))
}

pub(super) fn is_id(kind: OperandKind) -> bool {
    matches!(
        kind,
        OperandKind::IdRef | OperandKind::IdScope | OperandKind::IdMemorySemantics
    )
}

/// Whether leaving the operand out means the same as giving zero.
pub(super) fn is_optional_mask(kind: OperandKind) -> bool {
    use OperandKind::*;
    matches!(
        kind,
        MemoryAccess
            | ImageOperands
            | CooperativeMatrixOperands
            | RawAccessChainOperands
            | TensorOperands
    )
}

/// The text of a literal string that starts at the first word.
pub(super) fn string(words: &[u32]) -> String {
    let bytes: Vec<u8> = words
        .iter()
        .flat_map(|word| word.to_le_bytes())
        .take_while(|&byte| byte != 0)
        .collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

pub(super) fn string_length(words: &[u32]) -> usize {
    words
        .iter()
        .position(|word| word.to_le_bytes().contains(&0))
        .map_or(words.len(), |last| last + 1)
}

/// Gives each operand word of one instruction its kind.
pub(super) struct Labeller<'a> {
    pub op: Op,
    pub words: &'a [u32],
    pub kinds: &'a mut [OperandKind],
    /// How many words an `OpSwitch` literal takes.
    pub case_words: usize,
    pub at: usize,
}

impl Labeller<'_> {
    /// Returns false when a required operand is missing.
    pub fn label(&mut self, operands: &[LogicalOperand]) -> bool {
        for operand in operands {
            match operand.quantifier {
                OperandQuantifier::One if self.is_done() => return false,
                OperandQuantifier::ZeroOrOne if self.is_done() => {}
                OperandQuantifier::One | OperandQuantifier::ZeroOrOne => self.operand(operand.kind),
                OperandQuantifier::ZeroOrMore => {
                    while !self.is_done() {
                        self.operand(operand.kind);
                    }
                }
            }
        }
        self.at <= self.words.len()
    }

    fn is_done(&self) -> bool {
        self.at >= self.words.len()
    }

    fn take(&mut self, count: usize, kind: OperandKind) {
        let length = self.words.len();
        self.kinds[self.at.min(length)..(self.at + count).min(length)].fill(kind);
        self.at += count;
    }

    fn take_rest(&mut self, kind: OperandKind) {
        self.take(self.words.len().saturating_sub(self.at), kind);
    }

    fn operand(&mut self, kind: OperandKind) {
        use OperandKind::{IdRef, IdScope, LiteralInteger};
        let word = self.words[self.at];
        match kind {
            OperandKind::LiteralString => self.take(string_length(&self.words[self.at..]), kind),
            OperandKind::LiteralContextDependentNumber | OperandKind::LoopControl => {
                self.take_rest(kind)
            }
            OperandKind::PairIdRefIdRef => self.take(2, IdRef),
            OperandKind::PairIdRefLiteralInteger => {
                self.take(1, IdRef);
                self.take(1, LiteralInteger);
            }
            OperandKind::PairLiteralIntegerIdRef => {
                self.take(self.case_words, LiteralInteger);
                self.take(1, IdRef);
            }
            OperandKind::Decoration | OperandKind::ExecutionMode => {
                self.take(1, kind);
                let takes_ids = matches!(
                    self.op,
                    Op::DecorateId | Op::MemberDecorateIdEXT | Op::ExecutionModeId
                );
                self.take_rest(if takes_ids { IdRef } else { LiteralInteger });
            }
            OperandKind::ImageOperands
            | OperandKind::TensorOperands
            | OperandKind::TensorAddressingOperands => {
                self.take(1, kind);
                self.take_rest(IdRef);
            }
            OperandKind::MemoryAccess => {
                let count = |bits: MemoryAccess| (word & bits.bits()).count_ones() as usize;
                self.take(1, kind);
                self.take(count(MemoryAccess::ALIGNED), LiteralInteger);
                self.take(
                    count(
                        MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE,
                    ),
                    IdScope,
                );
                self.take(
                    count(MemoryAccess::ALIAS_SCOPE_INTEL_MASK | MemoryAccess::NO_ALIAS_INTEL_MASK),
                    IdRef,
                );
            }
            OperandKind::LiteralSpecConstantOpInteger => {
                self.take(1, kind);
                if let Some(inner) = row(word).filter(|inner| inner.op != Op::SpecConstantOp) {
                    self.label(inner.operands);
                }
            }
            _ => self.take(1, kind),
        }
    }
}
