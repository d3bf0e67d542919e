//! What a comparison of behaviour can say.

use crate::execution::{Cause, Inputs, OutputDifference, Stop};

/// Whether an output does only what its input may do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Refinement {
    /// It did on every input that was tried.
    Holds {
        /// How many values that the shader wrote were compared. Never zero.
        compared: usize,
    },
    /// It does not.
    Broken(Box<Counterexample>),
    /// Nothing that the shader wrote could be compared.
    Unknown(Unknown),
}

/// Inputs on which the input module is defined and the output departs from it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counterexample {
    /// They fit the interface of the input module.
    pub inputs: Inputs,
    /// How the output departs.
    pub breach: Breach,
}

/// How an output departs from its input.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Breach {
    /// No conforming device could give both results, or a defined result is now undefined.
    #[error("results differ: {0}")]
    ResultsDiffer(OutputDifference),
    /// The output has undefined behaviour.
    #[error("the output, unlike the input, stops with undefined behaviour: {0}")]
    BecameUndefined(Cause),
    /// Two invocations of the output access one location in no fixed order.
    #[error("the output, unlike the input, has {0}")]
    NewRace(Cause),
    /// The output is still running after a thousand times the work of the input.
    #[error("the output, unlike the input, does not finish")]
    Endless,
    /// The output computes at half precision what the input computes in full.
    #[error("precision is lowered: {0}")]
    LoweredPrecision(OutputDifference),
    /// An index into an array of descriptors differs between invocations, and only the input says so.
    #[error(
        "the output, unlike the input, indexes set {set}, binding {binding} by a varying value without NonUniform"
    )]
    NonUniformLost {
        /// The array's `DescriptorSet`.
        set: u32,
        /// Its `Binding`.
        binding: u32,
    },
}

impl Breach {
    /// The kind of breach in a few fixed words, without any place or value.
    pub fn symptom(&self) -> &'static str {
        match self {
            Self::ResultsDiffer(_) => "results differ",
            Self::BecameUndefined(_) => "defined behaviour became undefined",
            Self::NewRace(_) => "a new data race",
            Self::Endless => "the output does not finish",
            Self::LoweredPrecision(_) => "precision is lowered",
            Self::NonUniformLost { .. } => "NonUniform is lost",
        }
    }
}

/// Why execution is no evidence either way.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unknown {
    /// There is nothing to run.
    #[error("the input has no entry point that the interpreter runs")]
    NoEntryPoint,
    /// No run of the input finished. This stopped the first.
    #[error("no run of the input finishes: {0}")]
    InputStops(Stop),
    /// The input runs, and the interpreter cannot say what the output does.
    #[error("the interpreter cannot run the output: {0}")]
    OutputStops(Stop),
    /// The input ran, and changed nothing that an application can see.
    #[error("no run of the input wrote anything")]
    NothingWritten,
    /// What was written is inexact without bounds, or undefined.
    #[error("nothing that the input wrote has a value that can be compared")]
    NothingComparable,
    /// The output was allowed to rename or rebind, and which part is which cannot be told.
    #[error("the entry points or resources of the output cannot be paired with those of the input")]
    Unpaired,
}

impl Unknown {
    /// How far the run got that gave this reason.
    pub(super) fn rank(&self) -> u8 {
        match self {
            Self::NoEntryPoint => 0,
            Self::InputStops(_) => 1,
            Self::NothingWritten => 2,
            Self::NothingComparable => 3,
            Self::OutputStops(_) | Self::Unpaired => 4,
        }
    }
}

/// Why a module is no fair test of a target on its first inputs.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Misbehaviour {
    /// It finishes, and leaves poison in memory or in an output.
    #[error("stores an undefined value")]
    StoresUndefined,
    /// It has undefined behaviour, or runs out of fuel.
    #[error("stops with {0}")]
    Stops(Stop),
}
