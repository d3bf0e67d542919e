//! What can go wrong, by stage.

use std::fmt;

use crate::Syntax;
use crate::ir::Position;

/// Text that could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ParseError {
    /// The text is not the dialect.
    #[error("{position}: {message}")]
    Malformed {
        /// Where.
        position: Position,
        /// What was expected.
        message: String,
    },
    /// The text may be right, but uses another dialect or passes a limit.
    #[error("{position}: unsupported: {message}")]
    Unsupported {
        /// Where.
        position: Position,
        /// What is not supported.
        message: String,
    },
}

/// The op that an error is about.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Culprit {
    /// The op's name.
    pub op: String,
    /// Where it stands, if it was parsed.
    pub position: Option<Position>,
}

impl Culprit {
    pub(crate) fn of(op: &crate::ir::Op) -> Culprit {
        Culprit {
            op: op.kind.name().into_owned(),
            position: op.position,
        }
    }

    pub(crate) fn module() -> Culprit {
        Culprit {
            op: "spirv.module".to_owned(),
            position: None,
        }
    }
}

impl fmt::Display for Culprit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(position) = self.position {
            write!(f, "{position}: ")?;
        }
        write!(f, "'{}'", self.op)
    }
}

/// A rule of the dialect that a module breaks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{culprit} {message}")]
#[non_exhaustive]
pub struct VerifyError {
    /// The op that breaks it.
    pub culprit: Culprit,
    /// How.
    pub message: String,
}

/// A module that could not be printed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PrintError {
    /// The syntax has no way to say something.
    #[error("unsupported: {syntax} cannot say {what}")]
    Unsupported {
        /// The syntax that was asked for.
        syntax: Syntax,
        /// The op, type, attribute or shape.
        what: String,
    },
    /// The module is not a tree of ops.
    #[error(transparent)]
    Malformed(#[from] VerifyError),
}

/// A module that could not be written as a binary.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SerializeError {
    /// The module is ill-formed.
    #[error(transparent)]
    Malformed(#[from] VerifyError),
    /// The module passes a limit, such as the 65,535 words of one instruction.
    #[error("{culprit} unsupported: {message}")]
    Unsupported {
        /// The op that passes it.
        culprit: Culprit,
        /// Which limit.
        message: String,
    },
}

/// Words that could not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DeserializeError {
    /// The words are not SPIR-V.
    #[error("word {offset}: {message}")]
    Malformed {
        /// The index of the instruction's first word.
        offset: usize,
        /// What is wrong.
        message: String,
    },
    /// The words may be right, but are newer than the grammar or pass a limit.
    #[error("word {offset}: unsupported: {message}")]
    Unsupported {
        /// The index of the instruction's first word.
        offset: usize,
        /// What is not supported.
        message: String,
    },
}

/// The stage at which a round trip failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RoundTripError {
    /// Writing the binary.
    #[error(transparent)]
    Serialize(#[from] SerializeError),
    /// Reading it back.
    #[error(transparent)]
    Deserialize(#[from] DeserializeError),
}

#[cold]
pub(crate) fn fault(op: &crate::ir::Op, message: impl Into<String>) -> VerifyError {
    VerifyError {
        culprit: Culprit::of(op),
        message: message.into(),
    }
}
