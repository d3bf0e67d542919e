//! The framing of a binary: its header, and where each instruction starts and ends.

use rspirv::spirv::{MAGIC_NUMBER, Op};

pub(crate) const HEADER_WORDS: usize = 5;

/// One instruction, not yet decoded.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Instruction<'a> {
    /// Index of its first word in the module.
    pub offset: usize,
    pub opcode: u16,
    /// Every word after the first, result type and id included.
    pub operands: &'a [u32],
}

impl Instruction<'_> {
    pub fn op(&self) -> Option<Op> {
        Op::from_u32(self.opcode.into())
    }
}

/// Why words are not a header followed by whole instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum FramingError {
    #[error("the module is shorter than a header")]
    NoHeader,
    #[error("the module does not start with the SPIR-V magic number")]
    WrongMagic,
    #[error("the instruction at word {0} has a word count of zero")]
    EmptyInstruction(usize),
    #[error("the instruction at word {0} runs past the end of the module")]
    Truncated(usize),
}

/// The instructions up to the first one that is not whole.
pub(crate) fn instructions(words: &[u32]) -> impl Iterator<Item = Instruction<'_>> + Clone {
    let mut next = HEADER_WORDS;
    std::iter::from_fn(move || {
        let offset = next;
        let first = *words.get(offset)?;
        let end = offset + (first >> 16) as usize;
        let operands = words.get(offset + 1..end)?;
        next = end;
        Some(Instruction {
            offset,
            opcode: first as u16,
            operands,
        })
    })
}

pub(crate) fn check_framing(words: &[u32]) -> Result<(), FramingError> {
    if words.len() < HEADER_WORDS {
        return Err(FramingError::NoHeader);
    }
    if words[0] != MAGIC_NUMBER {
        return Err(FramingError::WrongMagic);
    }
    let last = instructions(words).last();
    let end = last.map_or(HEADER_WORDS, |last| last.offset + 1 + last.operands.len());
    match words.get(end) {
        None => Ok(()),
        Some(first) if first >> 16 == 0 => Err(FramingError::EmptyInstruction(end)),
        Some(_) => Err(FramingError::Truncated(end)),
    }
}

/// The capabilities that the module declares, as numbers.
pub(crate) fn capabilities(words: &[u32]) -> impl Iterator<Item = u32> {
    instructions(words)
        .take_while(|instruction| instruction.op() == Some(Op::Capability))
        .filter_map(|instruction| instruction.operands.first().copied())
}

/// The string at the start of `operands`.
pub(crate) fn string(operands: &[u32]) -> String {
    let bytes = operands.iter().flat_map(|word| word.to_le_bytes());
    String::from_utf8_lossy(&bytes.take_while(|&byte| byte != 0).collect::<Vec<u8>>()).into_owned()
}

/// A number of one or two words, the low one first.
pub(crate) fn literal(operands: &[u32]) -> u64 {
    operands
        .iter()
        .take(2)
        .rev()
        .fold(0, |bits, &word| bits << 32 | u64::from(word))
}
