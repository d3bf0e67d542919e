//! What went wrong with one module, and the evidence.

use std::fmt;

use serde::{Deserialize, Serialize};
use spvtrip_oracles::execution::Inputs;

use super::Module;
use crate::base::text::pattern;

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
}

/// The part of a round trip that is to blame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Stage {
    Serialize,
    Deserialize,
    /// Reading back the text that the deserializer printed.
    Reparse,
    /// The whole trip, where it has no such parts or the guilty one cannot be told.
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

/// A symptom: how a failure shows, with ids, names and values left out.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Signature {
    pub(crate) stage: Stage,
    /// `Changed` for every structural difference, whether or not it shows in the results.
    pub(crate) kind: Kind,
    pub(crate) text: String,
}

impl Signature {
    /// The text without the line of a panic, which moves with every edit of the tool.
    pub(crate) fn steady(text: &str) -> std::borrow::Cow<'_, str> {
        pattern!(r"(\.rs):\d+").replace(text, "$1")
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}: {}", self.kind, self.stage, self.text)
    }
}

/// One function of a crash's stack.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Frame {
    pub(crate) function: String,
    /// `FILE:LINE`, where the build has them.
    pub(crate) location: Option<String>,
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.function)?;
        self.location
            .iter()
            .try_for_each(|at| write!(f, " at {at}"))
    }
}

/// Text that the target wrote on the way.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Intermediate {
    /// Its name in a finding's folder.
    pub(crate) file: String,
    pub(crate) text: String,
}

/// A fault as an oracle or an adapter states it, before a stage and an input are attached.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub(crate) kind: Kind,
    /// Whether the structure oracle named it, which makes the signature independent of the results.
    pub(crate) is_structural: bool,
    pub(crate) signature: String,
    pub(crate) detail: String,
    pub(crate) diagnostic: String,
    pub(crate) buffers: Option<Inputs>,
    pub(crate) traits: Traits,
}

/// What else is known of a fault.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Traits {
    /// The signature names no place in the tool, as `SIGSEGV` and `results differ` do not.
    pub(crate) is_wide: bool,
    /// The tool's own verifier refused its output, so none was written.
    pub(crate) is_unverified: bool,
    /// The limit on memory ended the tool.
    pub(crate) is_over_memory: bool,
    /// The tool calls it a missing feature. It is a fault because the base build has that feature.
    pub(crate) is_admitted: bool,
    /// The oracles pass it. It is a fault because the base build keeps what this one loses.
    pub(crate) is_lost_debug_information: bool,
    /// The interface oracle found it.
    pub(crate) is_of_interface: bool,
    /// The number of the edge that gave no output.
    pub(crate) stopped_edge: Option<usize>,
    /// Innermost first.
    pub(crate) frames: Vec<Frame>,
    /// The signature of this crash where its stack has no names, as on a stripped build.
    pub(crate) unnamed_signature: Option<String>,
}

impl Fault {
    pub(crate) fn new(kind: Kind, signature: String, detail: String, diagnostic: String) -> Self {
        Self {
            kind,
            is_structural: false,
            signature,
            detail,
            diagnostic,
            buffers: None,
            traits: Traits::default(),
        }
    }

    pub(crate) fn wide(mut self) -> Self {
        self.traits.is_wide = true;
        self
    }

    /// A refusal, as the tool's own verdict on what it has just made.
    pub(crate) fn unverified(mut self) -> Self {
        self.kind = Kind::InvalidOutput;
        self.detail = format!("its output fails verification: {}", self.detail);
        self.traits.is_unverified = true;
        self
    }

    pub(crate) fn signature_at(&self, stage: Stage) -> Signature {
        Signature {
            stage,
            kind: match self.is_structural {
                true => Kind::Changed,
                false => self.kind,
            },
            text: self.signature.clone(),
        }
    }

    pub(crate) fn at(self, stage: Stage, input: &Module) -> Failure {
        Failure {
            kind: self.kind,
            signature: self.signature_at(stage),
            step: None,
            difference: None,
            detail: self.detail,
            diagnostic: self.diagnostic,
            traits: self.traits,
            input: input.clone(),
            intermediates: Vec::new(),
            output: None,
            buffers: self.buffers,
        }
    }
}

/// A target's fault on one input, with the evidence.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Failure {
    pub(crate) kind: Kind,
    pub(crate) signature: Signature,
    /// The guilty pass, program or part of the tool, where that can be told.
    pub(crate) step: Option<String>,
    /// For a wrong result of a tool that otherwise keeps structure: the structure oracle's name for it.
    pub(crate) difference: Option<String>,
    /// One line, with this case's own ids and values.
    pub(crate) detail: String,
    /// The tool's or the oracle's whole message: diagnostics, a stack, or both sides of a difference.
    pub(crate) diagnostic: String,
    #[serde(default)]
    pub(crate) traits: Traits,
    /// What to give the target to see this again.
    pub(crate) input: Module,
    pub(crate) intermediates: Vec<Intermediate>,
    pub(crate) output: Option<Vec<u32>>,
    /// The buffers on which the results differ.
    pub(crate) buffers: Option<Inputs>,
}

impl Failure {
    pub(crate) fn stage(&self) -> Stage {
        self.signature.stage
    }

    pub(crate) fn is_same_fault(&self, other: &Self) -> bool {
        self.kind == other.kind && self.signature == other.signature
    }

    /// Whether a stored signature's text stands for this failure, on this build or another.
    pub(crate) fn is_named_by(&self, text: &str) -> bool {
        Signature::steady(text) == Signature::steady(&self.signature.text)
            || self.traits.unnamed_signature.as_deref() == Some(text)
    }
}
