//! What one round trip came to.

use serde::Serialize;
use spvtrip_oracles::structure::Note;

use super::{Failure, Signature};

#[derive(Clone, Debug)]
pub(crate) enum Verdict {
    Pass(Passed),
    Finding(Box<Failure>),
    /// A failure on a module that the base build does not handle either.
    Inherited(Box<Failure>),
    /// A refusal that says that the feature is missing.
    Unsupported(Box<Failure>),
    InvalidInput(String),
    /// The output is valid, and nothing shows that it does what the input does.
    Unproven(String),
    /// The oracles cannot tell even that much.
    Inconclusive(String),
}

/// What can compare an output with its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Oracle {
    Words,
    Validator,
    Structure,
    Interface,
    Execution,
    Gpu,
}

#[derive(Clone, Debug)]
pub(crate) struct Passed {
    /// The binary at the end of the trip.
    pub(crate) output: Vec<u32>,
    /// It has `Words`, `Structure` or `Execution`: the others are no evidence by themselves.
    pub(crate) checked: Vec<Oracle>,
    /// Harmless losses, such as debug names.
    pub(crate) notes: Vec<Note>,
    /// How the base build fails on the module.
    pub(crate) repairs: Option<Signature>,
}

impl Passed {
    pub(crate) fn new(output: &[u32], checked: Vec<Oracle>) -> Self {
        Self {
            output: output.to_vec(),
            checked,
            notes: Vec::new(),
            repairs: None,
        }
    }

    pub(crate) fn is_executed(&self) -> bool {
        self.checked.contains(&Oracle::Execution)
    }
}

impl Verdict {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Pass(_) => "pass",
            Self::Finding(_) => "finding",
            Self::Inherited(_) => "inherited",
            Self::Unsupported(_) => "unsupported",
            Self::InvalidInput(_) => "invalid-input",
            Self::Unproven(_) | Self::Inconclusive(_) => "inconclusive",
        }
    }

    pub(crate) fn detail(&self) -> Option<&str> {
        match self {
            Self::Pass(_) => None,
            Self::Finding(it) | Self::Inherited(it) | Self::Unsupported(it) => Some(&it.detail),
            Self::InvalidInput(why) | Self::Unproven(why) | Self::Inconclusive(why) => Some(why),
        }
    }

    /// Only of a finding.
    pub(crate) fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Finding(failure) => Some(failure),
            _ => None,
        }
    }

    pub(crate) fn is_pass(&self) -> bool {
        matches!(self, Self::Pass(_))
    }

    /// Whether the tool wrote a valid module in which no oracle found a fault.
    pub(crate) fn is_sound(&self) -> bool {
        matches!(self, Self::Pass(_) | Self::Unproven(_))
    }
}

impl From<Failure> for Verdict {
    fn from(failure: Failure) -> Self {
        Self::Finding(Box::new(failure))
    }
}
