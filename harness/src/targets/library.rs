//! Targets that are Rust libraries, linked into this program and run in its workers.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::error::Result;
use crate::base::panics;
use crate::base::process::{Runner, worker};
use crate::model::{Expectation, Identity, Module, Stage};
use crate::tool::{Adapter, Build, Edge, Enough, Form, Job, Outcome, Tool, Wording, one_by_one};

/// What a worker's role starts with; the library's name follows.
pub(super) const ROLE_PREFIX: &str = "target:";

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

type Function = Box<dyn Fn(&Module) -> Result<Module, Refusal> + Send + Sync>;

/// Functions that a worker runs, each by its number.
pub(super) struct Library {
    pub(super) name: String,
    pub(super) functions: Vec<Function>,
    /// For a library whose errors say only in words whether a feature is missing.
    pub(super) wording: Option<&'static Wording>,
}

#[derive(Serialize, Deserialize)]
enum Answer {
    Produced(Module),
    Unsupported(String),
    Rejected(String),
    Panicked(String),
}

/// A function from a binary to any form.
pub(super) fn reading(
    function: impl Fn(&[u32]) -> Result<Module, Refusal> + Send + Sync + 'static,
) -> Function {
    Box::new(move |input| match input {
        Module::Binary(words) => function(words),
        Module::Text(_) => Err(Refusal::Unsupported("text".to_owned())),
    })
}

/// A function from text to any form.
pub(super) fn parsing(
    function: impl Fn(&str) -> Result<Module, Refusal> + Send + Sync + 'static,
) -> Function {
    Box::new(move |input| match input {
        Module::Text(text) => function(text),
        Module::Binary(_) => Err(Refusal::Unsupported("a binary".to_owned())),
    })
}

impl Library {
    /// Only a panic is survived.
    fn run_here(&self, function: usize, input: &Module) -> Answer {
        match panics::catch(|| self.functions[function](input)) {
            Ok(Ok(output)) => Answer::Produced(output),
            Ok(Err(Refusal::Unsupported(message))) => Answer::Unsupported(message),
            Ok(Err(Refusal::Rejected(message))) => Answer::Rejected(message),
            Err(report) => Answer::Panicked(report),
        }
    }

    pub(super) fn serve(&self) -> std::io::Result<()> {
        worker::serve(|(function, input): (usize, Module)| self.run_here(function, &input))
    }

    pub(super) fn call(self: &Arc<Self>, function: usize) -> Call {
        Call {
            library: Arc::clone(self),
            function,
        }
    }
}

pub(super) struct Call {
    library: Arc<Library>,
    function: usize,
}

impl Adapter for Call {
    fn run(&self, jobs: &[Job], enough: Enough, runner: &mut Runner) -> Result<Vec<Outcome>> {
        let role = format!("{ROLE_PREFIX}{}", self.library.name);
        let wording = self.library.wording.unwrap_or(Wording::any_command());
        one_by_one(jobs, enough, |job| {
            let answer = match runner.is_in_process() {
                true => Ok(self.library.run_here(self.function, job.module)),
                false => {
                    let timeout = runner.limits.timeout_for(job.module.byte_count());
                    runner.ask(&role, &(self.function, job.module), timeout)?
                }
            };
            Ok(match answer {
                Ok(Answer::Produced(output)) => Outcome::Produced(output),
                Ok(Answer::Unsupported(message)) => wording.unsupported(&message),
                Ok(Answer::Rejected(message)) => match self.library.wording {
                    Some(wording) => wording.refusal(&message),
                    None => wording.rejection(&message).into(),
                },
                Ok(Answer::Panicked(report)) => wording.panic(&report).into(),
                Err(finished) => wording.lost_worker(&finished).into(),
            })
        })
    }
}

/// A user's own library. It is linked into the running program, so that is its build.
pub(super) struct Own {
    pub(super) library: Arc<Library>,
    version: String,
    expectation: Expectation,
}

impl Own {
    pub(super) fn new(target: Box<dyn Target>) -> Self {
        let (name, version) = (target.name().to_owned(), target.version().to_owned());
        Self {
            version,
            expectation: target.expectation(),
            library: Arc::new(Library {
                name,
                functions: vec![reading(move |words| {
                    target.round_trip(words).map(Module::Binary)
                })],
                wording: None,
            }),
        }
    }

    pub(super) fn tool(&self) -> Tool {
        let identity = Identity::new(&self.library.name, &self.version);
        let edge = Edge::new(Stage::Translate, Form::Binary, self.library.call(0));
        Tool {
            build: Build::of(std::env::current_exe()),
            ..Tool::new(identity, self.expectation, vec![edge])
        }
    }
}
