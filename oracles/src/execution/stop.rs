//! Why a run has no result.

use std::fmt;

use rspirv::spirv::Op;

use super::cell::marks;

/// Why the interpreter has no result.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Stop {
    /// The module has undefined behaviour on these inputs.
    #[error("undefined behaviour: {0}")]
    Undefined(Cause),
    /// The run did not end within its fuel.
    #[error("the interpreter ran out of fuel")]
    OutOfFuel,
    /// What happens next depends on the implementation, or on the order of invocations.
    #[error("inconclusive: {0}")]
    Inconclusive(Cause),
    /// The module needs something that the interpreter lacks, or is past one of its limits.
    #[error("the interpreter does not support {0}")]
    Unsupported(Cause),
    /// The inputs lack a buffer that the module uses, or name an entry point that it lacks.
    #[error("the inputs do not fit the module: {0}")]
    InterfaceMismatch(Cause),
    /// The module is not valid.
    #[error("malformed module: {0}")]
    Malformed(Cause),
}

/// What stopped a run, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cause {
    reason: &'static str,
    unknown_value: Option<Need>,
    is_race: bool,
    /// For an access past the end of a buffer, the resource and the bytes that it needs.
    pub(super) overrun: Option<(u16, u32)>,
    origin: Option<Origin>,
}

impl Cause {
    /// What happened, without the place, so that causes can be counted.
    pub fn reason(&self) -> &str {
        self.reason
    }

    /// What an undefined or inexact value was needed for, if that is what stopped the run.
    pub fn unknown_value(&self) -> Option<Need> {
        self.unknown_value
    }

    /// Whether the run stopped because two invocations access one location in no fixed order.
    pub fn is_race(&self) -> bool {
        self.is_race
    }

    /// Index of the first word of the instruction, if one is to blame.
    pub fn word_offset(&self) -> Option<usize> {
        self.origin.map(|origin| origin.offset as usize)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.reason)?;
        let Some(Origin { opcode, offset }) = self.origin else {
            return Ok(());
        };
        match Op::from_u32(opcode.into()) {
            Some(op) => write!(formatter, " (Op{op:?} at word {offset})"),
            None => write!(formatter, " (opcode {opcode} at word {offset})"),
        }
    }
}

/// A use of a value that a run cannot pass without knowing its bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Need {
    /// A condition or a selector.
    Branch,
    /// An index of an access chain, or the pointer made from it.
    Address,
    /// A divisor, or the index of a vector's component.
    DivisorOrIndex,
}

impl Need {
    /// The reasons for an undefined value, and for an inexact one.
    fn reasons(self) -> (&'static str, &'static str) {
        match self {
            Self::Branch => (
                "a branch on an undefined value",
                "a branch on an inexact value",
            ),
            Self::Address => (
                "an index is undefined or out of range",
                "an index is inexact",
            ),
            Self::DivisorOrIndex => (
                "a divisor or an index is undefined",
                "a divisor or an index is inexact",
            ),
        }
    }
}

/// The instruction that a step came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Origin {
    pub opcode: u16,
    pub offset: u32,
}

/// A [`Stop`] that does not know its place yet.
#[derive(Clone, Copy, Debug)]
pub(super) enum Fault {
    Undefined(&'static str),
    UndefinedValue(Need),
    InexactValue(Need),
    Overrun { resource: u16, bytes: u32 },
    Race,
    OutOfFuel,
    Inconclusive(&'static str),
    Unsupported(&'static str),
    InterfaceMismatch(&'static str),
    Malformed(&'static str),
}

impl Fault {
    /// Fails if a pointer has one of the marks that forbid an access.
    #[inline]
    pub fn unless_allowed(forbidding: u8) -> Result<(), Self> {
        match forbidding {
            0 => Ok(()),
            marks::NON_READABLE => Err(Self::Undefined("a read of `NonReadable` memory")),
            _ => Err(Self::Undefined("a write to `NonWritable` memory")),
        }
    }

    pub fn at(self, origin: Option<Origin>) -> Stop {
        let unknown_value = match self {
            Self::UndefinedValue(need) | Self::InexactValue(need) => Some(need),
            _ => None,
        };
        let overrun = match self {
            Self::Overrun { resource, bytes } => Some((resource, bytes)),
            _ => None,
        };
        let cause = |reason| Cause {
            reason,
            unknown_value,
            is_race: matches!(self, Self::Race),
            overrun,
            origin,
        };
        match self {
            Self::UndefinedValue(need) => Stop::Undefined(cause(need.reasons().0)),
            Self::InexactValue(need) => Stop::Inconclusive(cause(need.reasons().1)),
            Self::Undefined(reason) => Stop::Undefined(cause(reason)),
            Self::Overrun { .. } => Stop::Undefined(cause("an access is out of bounds")),
            Self::Race => Stop::Inconclusive(cause("a data race between invocations")),
            Self::OutOfFuel => Stop::OutOfFuel,
            Self::Inconclusive(reason) => Stop::Inconclusive(cause(reason)),
            Self::Unsupported(reason) => Stop::Unsupported(cause(reason)),
            Self::InterfaceMismatch(reason) => Stop::InterfaceMismatch(cause(reason)),
            Self::Malformed(reason) => Stop::Malformed(cause(reason)),
        }
    }
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        fault.at(None)
    }
}
