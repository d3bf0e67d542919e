//! A second opinion on the encoding, from `rspirv`, which shares no code with the validator.
//!
//! Each instruction is parsed and re-assembled on its own. `rspirv`'s module loader is left out,
//! because it refuses or moves instructions that are valid where they stand.

use std::panic::{AssertUnwindSafe, catch_unwind};

use rspirv::binary::{self, Assemble, Consumer, DecodeError, ParseAction, ParseState};
use rspirv::dr;
use rspirv::spirv::Op;

use crate::words::{self, HEADER_WORDS};

/// Why `rspirv` did not give the same instructions back.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ParserFault {
    /// The words break the encoding rules.
    #[error("rspirv cannot parse the module: {message}")]
    Unreadable {
        /// What is wrong, and where.
        message: String,
    },
    /// An instruction is not encoded the one way that its operands allow.
    #[error("rspirv re-assembles the instruction at word {offset} differently")]
    ReassembledDifferently {
        /// Index of the instruction's first word.
        offset: usize,
    },
    /// `rspirv` lacks something that a valid module may use. This says nothing about the module.
    #[error("rspirv does not support the instruction at word {offset}: {message}")]
    Gap {
        /// Index of the instruction's first word.
        offset: usize,
        /// What it lacks.
        message: String,
    },
}

impl ParserFault {
    /// Whether this is a shortcoming of `rspirv`, for which no target is to blame.
    pub fn is_gap(&self) -> bool {
        matches!(self, Self::Gap { .. })
    }
}

/// Checks that `rspirv` reads every instruction, and re-assembles it to the same words.
pub fn check(words: &[u32]) -> Result<(), ParserFault> {
    words::check_framing(words).map_err(|error| ParserFault::Unreadable {
        message: error.to_string(),
    })?;
    let mut comparer = Comparer {
        words,
        offset: HEADER_WORDS,
        scratch: Vec::new(),
    };
    let parsed = catch_unwind(AssertUnwindSafe(|| {
        binary::parse_words(words, &mut comparer)
    }));
    let offset = comparer.offset;
    let opcode = words
        .get(offset)
        .and_then(|first| Op::from_u32(first & 0xffff));
    match parsed {
        Ok(Ok(())) => Ok(()),
        Ok(Err(ParseState::ConsumerStopRequested)) => {
            Err(ParserFault::ReassembledDifferently { offset })
        }
        Ok(Err(state)) if is_gap(&state, opcode) => Err(ParserFault::Gap {
            offset,
            message: state.to_string(),
        }),
        Ok(Err(state)) => Err(ParserFault::Unreadable {
            message: state.to_string(),
        }),
        Err(_) => Err(ParserFault::Gap {
            offset,
            message: "it panics".to_owned(),
        }),
    }
}

fn is_gap(state: &ParseState, opcode: Option<Op>) -> bool {
    match state {
        ParseState::OpcodeUnknown(..) | ParseState::TypeUnsupported(..) => true,
        // It reads exactly one of each operand of the inner operation, and of a decoration.
        _ if opcode == Some(Op::SpecConstantOp) => true,
        ParseState::OperandExceeded(..) => opcode.is_some_and(|op| op.is_annotation()),
        ParseState::OperandError(
            DecodeError::StreamExpected(_)
            | DecodeError::LimitReached(_)
            | DecodeError::DecodeStringFailed(..),
        ) => false,
        // The other operand errors are enumerants that its grammar does not have.
        ParseState::OperandError(_) => true,
        _ => false,
    }
}

struct Comparer<'a> {
    words: &'a [u32],
    /// Where the next instruction starts.
    offset: usize,
    scratch: Vec<u32>,
}

impl Consumer for Comparer<'_> {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, _: dr::ModuleHeader) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_instruction(&mut self, instruction: dr::Instruction) -> ParseAction {
        self.scratch.clear();
        instruction.assemble_into(&mut self.scratch);
        if !self.words[self.offset..].starts_with(&self.scratch) {
            return ParseAction::Stop;
        }
        self.offset += self.scratch.len();
        ParseAction::Continue
    }
}
