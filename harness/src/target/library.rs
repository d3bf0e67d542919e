//! Targets that are Rust libraries, linked into this program and run in its workers.

use std::sync::Arc;

use super::{Enough, Expectation, Identity, Route, Step, Tool, clipped, one_by_one};
use crate::error::Result;
use crate::module::Module;
use crate::panics;
use crate::process::{Runner, worker};
use crate::verdict::Stage;

/// What a worker's role starts with; the target's name follows.
pub(crate) const ROLE_PREFIX: &str = "target:";

/// A Rust library that reads a SPIR-V binary and writes it again.
///
/// It runs in a worker process, so it may panic, hang or overflow its stack: that costs one case.
pub trait Target: Send + Sync {
    /// The name for `--target`, and for corpus cases.
    fn name(&self) -> &str;

    /// The version that corpus cases and reports name.
    fn version(&self) -> &str {
        ""
    }

    /// What the output must have in common with the input.
    fn expectation(&self) -> Expectation {
        Expectation::Structure
    }

    /// Deserializes a valid module and serializes it again.
    fn round_trip(&self, words: &[u32]) -> Result<Vec<u32>, Refusal>;
}

/// Why a [`Target`] gave no output.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Refusal {
    /// The module uses something that the library knowingly lacks. Counted, but not a finding.
    #[error("{0}")]
    Unsupported(String),
    /// Any other error. The input was valid, so this is a finding.
    #[error("{0}")]
    Rejected(String),
}

impl From<Refusal> for Step {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Unsupported(message) => Self::Unsupported {
                message: clipped(&message),
            },
            Refusal::Rejected(message) => Self::refused(&message),
        }
    }
}

type Stages = dyn Fn(Stage, &Module) -> Result<Step, Refusal> + Send + Sync;

pub(crate) struct Library {
    identity: Identity,
    route: Route,
    expectation: Expectation,
    stages: Box<Stages>,
}

impl Library {
    pub(super) fn new(
        identity: Identity,
        route: Route,
        expectation: Expectation,
        stages: Box<Stages>,
    ) -> Arc<Self> {
        Arc::new(Self {
            identity,
            route,
            expectation,
            stages,
        })
    }

    pub(crate) fn of(target: Box<dyn Target>) -> Arc<Self> {
        Self::new(
            Identity::new(target.name(), target.version()),
            Route::Translate,
            target.expectation(),
            Box::new(move |_, input| match input {
                Module::Binary(words) => {
                    Ok(Step::Produced(Module::Binary(target.round_trip(words)?)))
                }
                Module::Text(_) => Err(Refusal::Unsupported("dialect text".to_owned())),
            }),
        )
    }

    /// Runs one stage in this process. Only a panic is survived.
    pub(crate) fn run_here(&self, stage: Stage, input: &Module) -> Step {
        match panics::catch(|| (self.stages)(stage, input)) {
            Ok(step) => step.unwrap_or_else(Step::from),
            Err(report) => Step::Crashed {
                how: "panic".to_owned(),
                stderr: clipped(&report),
            },
        }
    }

    pub(crate) fn serve(&self) -> std::io::Result<()> {
        worker::serve(|(stage, input): (Stage, Module)| self.run_here(stage, &input))
    }
}

impl Tool for Library {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn route(&self) -> Route {
        self.route
    }

    fn expectation(&self) -> Expectation {
        self.expectation
    }

    fn run(
        &self,
        stage: Stage,
        inputs: &[&Module],
        enough: Enough,
        runner: &mut Runner,
    ) -> Result<Vec<Step>> {
        let role = format!("{ROLE_PREFIX}{}", self.identity.name);
        one_by_one(inputs, enough, |input| {
            if runner.is_in_process() {
                return Ok(self.run_here(stage, input));
            }
            let timeout = runner.limits.timeout_for(input.byte_count());
            let answer = runner.ask(&role, &(stage, input), timeout)?;
            Ok(answer.unwrap_or_else(|finished| Step::of_lost_worker(&finished)))
        })
    }
}
