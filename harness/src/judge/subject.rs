//! A module on its way to a target, with what is known of it beforehand.

use std::cell::OnceCell;

use spvtrip_oracles::execution::{Inputs, Interpreter, Outputs, Stop};
use spvtrip_oracles::validator::{self, Environment};

use crate::diagnostics::one_line;
use crate::module::Module;
use crate::verdict::Passed;

/// How many sets of buffers are tried when looking for a difference in results.
pub(crate) const INPUT_SEEDS: usize = 16;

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
}

/// The valid binary that a target's output is held against.
pub(crate) struct Reference {
    pub(crate) words: Vec<u32>,
    pub(crate) environment: Environment,
    fuel: u64,
    stored: Vec<Run>,
    seeded: [OnceCell<Vec<Run>>; INPUT_SEEDS],
}

/// What the interpreter made of one entry point on one set of buffers.
#[derive(Clone)]
pub(crate) struct Run {
    pub(crate) inputs: Inputs,
    pub(crate) result: Result<Outputs, Stop>,
}

impl Subject {
    pub(crate) fn new(input: Module) -> Self {
        let words = input
            .to_words()
            .map_err(|error| Defect::IllFormed(one_line(&error.to_string())));
        let reference = words.and_then(|words| match validator::environment_of(&words) {
            Ok(environment) => Ok(Reference::new(words, environment)),
            Err(invalid) => Err(Defect::Invalid(one_line(&invalid.message))),
        });
        Self { input, reference }
    }

    /// For an output that has just passed against `reference`.
    pub(super) fn of_passed(passed: &Passed, reference: &Reference) -> Self {
        let mut own = Reference::new(passed.output.clone(), reference.environment);
        // It gave the same results on the first buffers, so it need not run on them again.
        if passed.interpreted {
            own.seeded[0] = reference.seeded[0].clone();
        }
        Self {
            input: Module::Binary(passed.output.clone()),
            reference: Ok(own),
        }
    }

    /// Takes a run that needs more than `fuel` for endless. Call it before anything is run.
    pub(crate) fn with_fuel(mut self, fuel: u64) -> Self {
        if let Ok(reference) = &mut self.reference {
            reference.fuel = fuel;
        }
        self
    }

    /// Tries stored buffers before any seeded ones.
    pub(crate) fn with_buffers(mut self, buffers: Option<&Inputs>) -> Self {
        if let (Ok(reference), Some(inputs)) = (&mut self.reference, buffers) {
            reference.stored = vec![reference.run(inputs.clone())];
        }
        self
    }
}

impl Reference {
    fn new(words: Vec<u32>, environment: Environment) -> Self {
        Self {
            words,
            environment,
            fuel: Interpreter::DEFAULT_FUEL,
            stored: Vec::new(),
            seeded: Default::default(),
        }
    }

    fn run(&self, inputs: Inputs) -> Run {
        Run {
            result: self
                .interpreter()
                .and_then(|interpreter| interpreter.run(&inputs)),
            inputs,
        }
    }

    fn interpreter(&self) -> Result<Interpreter, Stop> {
        Ok(Interpreter::new(&self.words)?.with_fuel(self.fuel))
    }

    fn seeded_runs(&self, seed: u64) -> Vec<Run> {
        let Ok(interpreter) = self.interpreter() else {
            return Vec::new();
        };
        let run = |inputs| Run {
            result: interpreter.run(&inputs),
            inputs,
        };
        let inputs = interpreter.seeded_inputs(seed).unwrap_or_default();
        inputs.into_iter().map(run).collect()
    }

    /// The runs on the first `seeds` sets of buffers, each made when first asked for. None if the
    /// module has no compute entry point.
    pub(crate) fn runs(&self, seeds: usize) -> impl Iterator<Item = &Run> {
        let seeded = (self.seeded.iter().zip(0..))
            .take(seeds)
            .flat_map(|(cell, seed)| cell.get_or_init(|| self.seeded_runs(seed)));
        self.stored.iter().chain(seeded)
    }

    /// The runs that ended, with no undefined behaviour.
    pub(crate) fn defined_runs(&self, seeds: usize) -> impl Iterator<Item = (&Inputs, &Outputs)> {
        // Running out of fuel is slow, and other buffers seldom cure it twice running.
        let mut starved = 0;
        self.runs(seeds)
            .take_while(move |run| {
                starved += usize::from(matches!(run.result, Err(Stop::OutOfFuel)));
                starved <= 4 && !matches!(run.result, Err(Stop::Unsupported(..)))
            })
            .filter_map(|run| Some((&run.inputs, run.result.as_ref().ok()?)))
    }

    /// Why the module is undefined or endless on its first buffers, if it is.
    pub(crate) fn misbehaviour(&self) -> Option<String> {
        self.runs(1).find_map(|run| match &run.result {
            Ok(outputs) if !outputs.is_defined() => Some("stores an undefined value".to_owned()),
            Err(stop @ (Stop::Undefined(..) | Stop::OutOfFuel)) => {
                Some(format!("stops with {stop}"))
            }
            _ => None,
        })
    }
}
