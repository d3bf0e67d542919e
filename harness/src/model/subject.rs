//! A module on its way to a target, with what is known of it beforehand.

use spvtrip_oracles::behaviour::{Baseline, SEEDS};
use spvtrip_oracles::execution::{Inputs, Outputs};
use spvtrip_oracles::validator::Environment;

use super::{Module, Verdict, validity};
use crate::base::text::one_line;

/// Compiling is an executor's whole cost, so each module is run on several sets of buffers.
const RUNS_PER_COMPILE: usize = 4;

pub(crate) struct Subject {
    pub(crate) input: Module,
    pub(crate) reference: Result<Reference, Defect>,
}

/// Why a module is no fair test of a target.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Defect {
    /// Text that our parser, verifier or serializer refuses.
    #[error("{0}")]
    IllFormed(String),
    /// A binary that the validator refuses, or text that stands for one.
    #[error("not valid SPIR-V: {0}")]
    Invalid(String),
    /// The validator cannot tell.
    #[error("{0}")]
    Undecided(validity::Undecided),
}

impl Defect {
    pub(crate) fn verdict(&self) -> Verdict {
        match self {
            Self::Undecided(_) => Verdict::Inconclusive(self.to_string()),
            Self::IllFormed(_) | Self::Invalid(_) => Verdict::InvalidInput(self.to_string()),
        }
    }
}

/// The valid binary that a target's output is held against.
pub(crate) struct Reference {
    pub(crate) environment: Environment,
    pub(crate) baseline: Baseline,
}

impl Subject {
    pub(crate) fn new(input: Module) -> Self {
        let words = input.to_words();
        let words = words.map_err(|error| Defect::IllFormed(one_line(&error.to_string())));
        Self {
            reference: words.and_then(|words| Reference::of(&words)),
            input,
        }
    }

    /// Takes a run that needs more than `fuel` for endless.
    pub(crate) fn with_fuel(self, fuel: u64) -> Self {
        self.map_baseline(|baseline| baseline.with_fuel(fuel))
    }

    /// Tries stored buffers before any seeded ones.
    pub(crate) fn with_buffers<'a>(self, buffers: impl IntoIterator<Item = &'a Inputs>) -> Self {
        self.map_baseline(|baseline| baseline.with_inputs(buffers.into_iter().cloned().collect()))
    }

    /// For a near copy of a module whose fault showed on `buffers`.
    pub(crate) fn with_lead(self, buffers: &Inputs) -> Self {
        self.map_baseline(|baseline| baseline.with_lead(buffers.clone()))
    }

    fn map_baseline(self, change: impl FnOnce(Baseline) -> Baseline) -> Self {
        let reference = self.reference.map(|reference| Reference {
            baseline: change(reference.baseline),
            ..reference
        });
        Self { reference, ..self }
    }
}

impl Reference {
    pub(crate) fn of(words: &[u32]) -> Result<Self, Defect> {
        Ok(Self {
            environment: validity::of_input(words)?,
            baseline: Baseline::new(words),
        })
    }

    pub(crate) fn words(&self) -> &[u32] {
        self.baseline.words()
    }

    /// The runs that an executor is held to.
    pub(crate) fn executor_runs(&self) -> Vec<(&Inputs, &Outputs)> {
        let seeds = match self.baseline.defined_runs(1).next() {
            // Seeds take turns at subgroup sizes, and a device has only one of them.
            Some((inputs, _)) if inputs.subgroup_size.is_none() => RUNS_PER_COMPILE,
            _ => SEEDS,
        };
        self.baseline.defined_runs(seeds).collect()
    }
}
