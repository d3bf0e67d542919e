//! The framing and the control-flow structure of a binary, for code that reads it without
//! deserializing it. Nothing here needs the binary to be valid.

mod nesting;

pub use nesting::{BlockEdges, Construct, ConstructKind, Nesting, Placement};
use rspirv::spirv::Op;

/// The length of a module's header, in words.
pub const HEADER_WORDS: usize = 5;

/// One instruction, not yet decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction<'w> {
    /// The index of its first word in the module.
    pub offset: usize,
    /// Its opcode, which the grammar may not know.
    pub opcode: u16,
    /// Every word after the first, result type and id included.
    pub operands: &'w [u32],
}

impl Instruction<'_> {
    /// Its opcode, if the grammar knows it.
    pub fn op(&self) -> Option<Op> {
        Op::from_u32(self.opcode.into())
    }

    /// The indices of its words in the module.
    pub fn range(&self) -> std::ops::Range<usize> {
        self.offset..self.offset + 1 + self.operands.len()
    }
}

/// The iterator of [`instructions`].
#[derive(Clone, Debug)]
pub struct Instructions<'w> {
    words: &'w [u32],
    offset: usize,
}

/// The instructions after the header of a module in host byte order. They end before the first
/// that has a word count of zero or runs past the end.
pub fn instructions(words: &[u32]) -> Instructions<'_> {
    Instructions {
        words,
        offset: HEADER_WORDS,
    }
}

/// Why words after a header are not whole instructions. It holds the index of the first bad word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FramingError {
    /// A word count is zero.
    #[error("the instruction at word {0} has a word count of zero")]
    Empty(usize),
    /// A word count is too large.
    #[error("the instruction at word {0} runs past the end")]
    Truncated(usize),
}

impl Instructions<'_> {
    /// Skips the remaining instructions, and checks that no words follow them.
    pub fn finish(mut self) -> Result<(), FramingError> {
        self.by_ref().for_each(drop);
        match self.words.get(self.offset) {
            None => Ok(()),
            Some(..=0xffff) => Err(FramingError::Empty(self.offset)),
            Some(_) => Err(FramingError::Truncated(self.offset)),
        }
    }
}

impl<'w> Iterator for Instructions<'w> {
    type Item = Instruction<'w>;

    #[inline]
    fn next(&mut self) -> Option<Instruction<'w>> {
        let offset = self.offset;
        let first = *self.words.get(offset)?;
        let end = offset + (first >> 16) as usize;
        let operands = self.words.get(offset + 1..end)?;
        self.offset = end;
        Some(Instruction {
            offset,
            opcode: first as u16,
            operands,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splitting_stops_at_the_first_instruction_that_is_not_whole() {
        let ends: [(&[u32], _); 3] = [
            (&[], Ok(())),
            (&[17, 1 << 16], Err(FramingError::Empty(7))),
            (&[3 << 16 | 17, 1], Err(FramingError::Truncated(7))),
        ];
        for (end, expected) in ends {
            let words = [&[0; HEADER_WORDS][..], &[2 << 16 | 17, 1], end].concat();
            let all = Vec::from_iter(instructions(&words).map(|it| (it.op(), it.range())));
            assert_eq!(all, [(Some(Op::Capability), 5..7)]);
            assert_eq!(instructions(&words).finish(), expected);
        }
        assert_eq!(instructions(&[1, 2]).next(), None);
    }
}
