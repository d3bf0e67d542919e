//! Words to instructions and back.
//!
//! `rspirv`'s grammar says which words are ids. Its parser is not used, since it refuses or moves
//! some valid instructions, and the editor must write back exactly what it read.

use std::sync::LazyLock;

use rspirv::grammar::{self, LogicalOperand, OperandKind, OperandQuantifier};
use rspirv::spirv::{MAGIC_NUMBER, MemoryAccess, Op};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use spvtrip_dialect::binary::{self, HEADER_WORDS};

use super::cost::Measure;
use super::{Binary, Block, Function, Id, Instruction, Key, Operand};

/// Ids stay far enough below the largest word that fresh keys cannot overflow.
const LARGEST_BOUND: u32 = 1 << 30;

fn grammar_of(op: Op) -> &'static [LogicalOperand] {
    static OPERANDS: LazyLock<FxHashMap<Op, &[LogicalOperand]>> = LazyLock::new(|| {
        grammar::INSTRUCTION_TABLE
            .iter()
            .map(|row| (row.opcode, row.operands))
            .collect()
    });
    OPERANDS.get(&op).copied().unwrap_or_default()
}

fn operand_grammar(op: Op) -> impl Iterator<Item = &'static LogicalOperand> {
    let is_result = |kind| matches!(kind, OperandKind::IdResultType | OperandKind::IdResult);
    grammar_of(op)
        .iter()
        .filter(move |operand| !is_result(operand.kind))
}

/// Where the first operand that the grammar calls optional stands, if it is there.
pub(super) fn optional_from(instruction: &Instruction) -> Option<usize> {
    let mut index = 0;
    for operand in operand_grammar(instruction.op) {
        match (operand.quantifier, operand.kind) {
            (OperandQuantifier::ZeroOrOne, _) => {
                return (index < instruction.operands.len()).then_some(index);
            }
            (OperandQuantifier::ZeroOrMore, _) | (_, OperandKind::LiteralString) => return None,
            _ => index += 1,
        }
    }
    None
}

/// The words of a literal string.
pub(super) fn string(text: &str) -> impl Iterator<Item = Operand> {
    (0..=text.len() / 4).map(|index| {
        let bytes = text.bytes().skip(4 * index).take(4);
        Operand::Literal(
            bytes
                .rev()
                .fold(0, |word, byte| word << 8 | u32::from(byte)),
        )
    })
}

#[derive(Default)]
struct Decoder {
    value_types: FxHashMap<Id, Id>,
    wide_types: Vec<Id>,
    opencl_sets: Vec<Id>,
}

/// The words of one instruction that are still to be classified, and those that have been.
struct Operands<'a> {
    rest: &'a [u32],
    read: SmallVec<[Operand; 4]>,
}

impl Operands<'_> {
    fn take(&mut self, count: usize, wrap: fn(u32) -> Operand) {
        let (taken, rest) = self.rest.split_at(count.min(self.rest.len()));
        self.read.extend(taken.iter().copied().map(wrap));
        self.rest = rest;
    }
}

impl Decoder {
    fn instruction(&mut self, op: Op, mut words: &[u32], key: Key) -> Option<Instruction> {
        let mut instruction = Instruction::new(key, op, []);
        for operand in grammar_of(op) {
            match operand.kind {
                OperandKind::IdResultType => {
                    instruction.result_type = Some(*words.split_off_first()?)
                }
                OperandKind::IdResult => {
                    instruction.key = *words.split_off_first()?;
                    instruction.has_result = true;
                }
                _ => break,
            }
        }
        let mut operands = Operands {
            rest: words,
            read: SmallVec::new(),
        };
        self.operands(op, operand_grammar(op), &mut operands);
        let takes_ids = matches!(op, Op::DecorateId | Op::ExecutionModeId);
        operands.take(
            usize::MAX,
            if takes_ids {
                Operand::Id
            } else {
                Operand::Literal
            },
        );
        instruction.operands = operands.read;

        self.value_types
            .extend(instruction.result().zip(instruction.result_type));
        if op == Op::TypeInt && instruction.word(0) > 32 {
            self.wide_types.push(instruction.key);
        }
        if op == Op::ExtInstImport
            && instruction
                .operands
                .iter()
                .copied()
                .eq(string("OpenCL.std"))
        {
            self.opencl_sets.push(instruction.key);
        }
        Some(instruction)
    }

    fn operands(
        &self,
        op: Op,
        grammar: impl Iterator<Item = &'static LogicalOperand>,
        operands: &mut Operands,
    ) {
        for operand in grammar {
            while !operands.rest.is_empty() {
                self.operand(op, operand.kind, operands);
                if operand.quantifier != OperandQuantifier::ZeroOrMore {
                    break;
                }
            }
        }
    }

    fn operand(&self, op: Op, kind: OperandKind, operands: &mut Operands) {
        use OperandKind as Kind;
        let word = operands.rest[0];
        let first = operands.read.first().map_or(0, |operand| operand.word());
        match kind {
            Kind::IdRef | Kind::IdScope | Kind::IdMemorySemantics | Kind::PairIdRefIdRef => {
                operands.take(1, Operand::Id);
            }
            Kind::LiteralString => {
                let full = operands
                    .rest
                    .iter()
                    .take_while(|&&word| word >> 24 != 0)
                    .count();
                operands.take(full + 1, Operand::Literal);
            }
            Kind::PairLiteralIntegerIdRef => {
                let selector_type = self.value_types.get(&first);
                let is_wide = selector_type.is_some_and(|id| self.wide_types.contains(id));
                operands.take(1 + usize::from(is_wide), Operand::Literal);
                operands.take(1, Operand::Id);
            }
            Kind::PairIdRefLiteralInteger => {
                operands.take(1, Operand::Id);
                operands.take(1, Operand::Literal);
            }
            Kind::SelectionControl | Kind::LoopControl | Kind::FunctionControl => {
                operands.take(1, Operand::Mask);
            }
            Kind::ImageOperands | Kind::TensorOperands | Kind::TensorAddressingOperands => {
                operands.take(1, Operand::Mask);
                operands.take(usize::MAX, Operand::Id);
            }
            Kind::MemoryAccess => {
                let plain = MemoryAccess::VOLATILE
                    | MemoryAccess::ALIGNED
                    | MemoryAccess::NONTEMPORAL
                    | MemoryAccess::NON_PRIVATE_POINTER;
                operands.take(1, Operand::Mask);
                operands.take(
                    usize::from(word & MemoryAccess::ALIGNED.bits() != 0),
                    Operand::Literal,
                );
                operands.take((word & !plain.bits()).count_ones() as usize, Operand::Id);
            }
            Kind::LiteralSpecConstantOpInteger => {
                operands.take(1, Operand::Literal);
                if let Some(inner) = Op::from_u32(word).filter(|&inner| inner != op) {
                    self.operands(inner, operand_grammar(inner), operands);
                }
            }
            Kind::LiteralExtInstInteger if self.opencl_sets.contains(&first) => {
                operands.take(1, Operand::Literal);
                if let Some(row) = grammar::OPENCL_STD_100_INSTRUCTION_TABLE.lookup_opcode(word) {
                    self.operands(op, row.operands.iter(), operands);
                }
            }
            _ => operands.take(1, Operand::Literal),
        }
    }
}

pub(super) fn decode(words: &[u32]) -> Option<Binary> {
    let &[MAGIC_NUMBER, version, generator, bound @ ..LARGEST_BOUND, _] =
        words.first_chunk::<HEADER_WORDS>()?
    else {
        return None;
    };
    let mut decoder = Decoder::default();
    let mut instructions = Vec::new();
    let mut next_key = bound;
    binary::instructions(words).finish().ok()?;
    for raw in binary::instructions(words) {
        let instruction = decoder.instruction(raw.op()?, raw.operands, next_key)?;
        if instruction.result().is_some_and(|id| id >= bound) {
            return None;
        }
        instructions.push(instruction);
        next_key += 1;
    }

    let mut instructions = instructions.into_iter().peekable();
    let globals = until(&mut instructions, &[Op::Function]);
    let mut functions = Vec::new();
    while let Some(definition) = instructions.next() {
        let parameters = until(&mut instructions, &[Op::Label, Op::FunctionEnd]);
        let mut blocks = Vec::new();
        while let Some(label) = instructions.next_if(|next| next.op == Op::Label) {
            blocks.push(block(
                label.key,
                until(&mut instructions, &[Op::Label, Op::FunctionEnd]),
            )?);
        }
        instructions.next()?;
        let trailer = until(&mut instructions, &[Op::Function]);
        functions.push(Function {
            definition,
            parameters,
            blocks,
            trailer,
        });
    }
    Some(Binary {
        version: version >> 8 & 0xff,
        numbering: Some((generator, bound)),
        globals,
        functions,
        next_key,
        measure: Measure::default(),
    })
}

fn until(
    instructions: &mut std::iter::Peekable<impl Iterator<Item = Instruction>>,
    ends: &[Op],
) -> Vec<Instruction> {
    std::iter::from_fn(|| instructions.next_if(|next| !ends.contains(&next.op))).collect()
}

fn block(label: Id, mut body: Vec<Instruction>) -> Option<Block> {
    // Debug information may follow a terminator. It moves in front of it, which loses nothing else.
    let last = body.iter().rposition(|found| {
        !matches!(
            found.op,
            Op::Line | Op::NoLine | Op::ExtInst | Op::ExtInstWithForwardRefsKHR
        )
    })?;
    let terminator = body.remove(last);
    let merge = body
        .iter()
        .rposition(Instruction::is_merge)
        .map(|index| body.remove(index));
    Some(Block {
        label,
        body,
        merge,
        terminator,
        was_dead: false,
    })
}

/// Visits every instruction in order, with the labels and function ends.
fn for_each_in_order(binary: &Binary, mut visit: impl FnMut(&Instruction)) {
    binary.globals.iter().for_each(&mut visit);
    for function in &binary.functions {
        visit(&function.definition);
        function.parameters.iter().for_each(&mut visit);
        for block in &function.blocks {
            visit(&Instruction::new(block.label, Op::Label, []).with_result(None));
            block.instructions().for_each(&mut visit);
        }
        visit(&Instruction::new(0, Op::FunctionEnd, []));
        function.trailer.iter().for_each(&mut visit);
    }
}

pub(super) fn encode(binary: &Binary) -> Vec<u32> {
    let mut numbers: FxHashMap<Id, Id> = FxHashMap::default();
    let (generator, mut bound) = binary.numbering.unwrap_or((0, 1));
    for_each_in_order(binary, |instruction| match instruction.result() {
        Some(id) if binary.numbering.is_some() => bound = bound.max(id + 1),
        Some(id) => {
            numbers.insert(id, bound);
            bound += 1;
        }
        None => {}
    });
    let number = |id: Id| numbers.get(&id).copied().unwrap_or(id);
    let mut words = vec![
        MAGIC_NUMBER,
        1 << 16 | binary.version << 8,
        generator,
        bound,
        0,
    ];
    for_each_in_order(binary, |instruction| {
        let start = words.len();
        words.push(instruction.op as u32);
        words.extend(
            instruction
                .result_type
                .into_iter()
                .chain(instruction.result())
                .map(number),
        );
        let operands = instruction.operands.iter();
        words.extend(operands.map(|operand| operand.id().map_or(operand.word(), number)));
        words[start] |= ((words.len() - start) as u32) << 16;
    });
    words
}
