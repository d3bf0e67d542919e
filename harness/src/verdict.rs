//! What one round trip came to.

use std::fmt;

use serde::{Deserialize, Serialize};
use spvtrip_oracles::execution::Inputs;

use crate::module::Module;

/// How the detail begins when a pass makes IR that its own tool refuses.
pub(crate) const UNVERIFIED: &str = "its output fails verification";

/// How a target failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Kind {
    Crash,
    Hang,
    Rejected,
    InvalidOutput,
    Changed,
    WrongResult,
}

impl Kind {
    /// Whether the target gave an output for the oracles to judge.
    pub(crate) fn has_output(self) -> bool {
        matches!(
            self,
            Self::InvalidOutput | Self::Changed | Self::WrongResult
        )
    }

    /// Whether a case that is stored with this kind, and a signature, can mean `seen`. An output
    /// that fails MLIR's verifier may be stored as `rejected`.
    pub(crate) fn is_stored_for(self, seen: Self) -> bool {
        self == seen || (self, seen) == (Self::Rejected, Self::InvalidOutput)
    }
}

/// The step of a round trip that is to blame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Stage {
    Serialize,
    Deserialize,
    /// Reading back the text that the deserializer printed.
    Reparse,
    Translate,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// What the failures of one cause have in common, with ids, names and values left out.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Signature {
    pub(crate) stage: Stage,
    /// `Changed` for every structural difference, whether or not it shows in the results.
    pub(crate) kind: Kind,
    pub(crate) text: String,
}

/// A target's fault on one input, with the evidence.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub(crate) kind: Kind,
    pub(crate) signature: Signature,
    /// One line, with this case's own ids and values.
    pub(crate) detail: String,
    /// The tool's or the oracle's whole message: diagnostics, a stack, or both sides of a difference.
    pub(crate) diagnostic: String,
    /// What to give the target to see this again.
    pub(crate) input: Module,
    /// The text that the deserializer printed on the way.
    pub(crate) intermediate: Option<String>,
    pub(crate) output: Option<Vec<u32>>,
    /// The buffers on which the results differ.
    pub(crate) buffers: Option<Inputs>,
}

impl Failure {
    pub(crate) fn stage(&self) -> Stage {
        self.signature.stage
    }

    /// Whether the tool's own verifier refused the output, so that none was written.
    pub(crate) fn is_unverified(&self) -> bool {
        self.kind == Kind::InvalidOutput && self.detail.starts_with(UNVERIFIED)
    }

    pub(crate) fn is_same_fault(&self, other: &Self) -> bool {
        self.kind == other.kind && self.signature == other.signature
    }
}

/// A fault as an oracle or a tool states it, before a stage and an input are attached.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub(crate) kind: Kind,
    /// Whether the structure oracle named it, which makes the signature independent of the results.
    pub(crate) structural: bool,
    pub(crate) signature: String,
    pub(crate) detail: String,
    pub(crate) diagnostic: String,
    pub(crate) buffers: Option<Inputs>,
}

impl Fault {
    pub(crate) fn new(kind: Kind, signature: String, detail: String, diagnostic: String) -> Self {
        Self {
            kind,
            structural: false,
            signature,
            detail,
            diagnostic,
            buffers: None,
        }
    }

    pub(crate) fn signature_at(&self, stage: Stage) -> Signature {
        Signature {
            stage,
            kind: if self.structural {
                Kind::Changed
            } else {
                self.kind
            },
            text: self.signature.clone(),
        }
    }

    pub(crate) fn at(self, stage: Stage, input: &Module) -> Failure {
        Failure {
            kind: self.kind,
            signature: self.signature_at(stage),
            detail: self.detail,
            diagnostic: self.diagnostic,
            input: input.clone(),
            intermediate: None,
            output: None,
            buffers: self.buffers,
        }
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Verdict {
    Pass(Passed),
    Finding(Box<Failure>),
    /// A refusal that says that the feature is missing.
    Unsupported {
        signature: String,
        detail: String,
    },
    InvalidInput(String),
    Inconclusive(String),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Passed {
    /// The binary at the end of the trip.
    pub(crate) output: Vec<u32>,
    /// Whether the interpreter ran the module to its end.
    pub(crate) interpreted: bool,
    /// Harmless losses, such as debug names.
    pub(crate) notes: Vec<String>,
}

impl Verdict {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Pass(_) => "pass",
            Self::Finding(_) => "finding",
            Self::Unsupported { .. } => "unsupported",
            Self::InvalidInput(_) => "invalid-input",
            Self::Inconclusive(_) => "inconclusive",
        }
    }

    pub(crate) fn detail(&self) -> Option<&str> {
        match self {
            Self::Pass(_) => None,
            Self::Finding(failure) => Some(&failure.detail),
            Self::Unsupported { detail, .. }
            | Self::InvalidInput(detail)
            | Self::Inconclusive(detail) => Some(detail),
        }
    }

    pub(crate) fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Finding(failure) => Some(failure),
            _ => None,
        }
    }
}

impl From<Failure> for Verdict {
    fn from(failure: Failure) -> Self {
        Self::Finding(Box::new(failure))
    }
}
