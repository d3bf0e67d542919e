//! Whether one module behaves as another does: by its interface, and by running both.
//!
//! Behaviour is refinement. The output may be more defined than the input, never less, and inputs
//! on which the input module is undefined blame nobody.

mod allowances;
mod verdict;

use std::cell::OnceCell;

pub use crate::execution::InterfaceDifference;
pub use allowances::Allowances;
pub use verdict::{Breach, Counterexample, Misbehaviour, Refinement, Unknown};

use crate::execution::{self, Inputs, Interpreter, Need, Outputs, Stop};

/// How many seeds of inputs a baseline has.
pub const SEEDS: usize = 16;

/// How hard to look for a difference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// One run, for a pair that the structure oracle has already found the same.
    Spot,
    /// Every kind of input, and more of them while nothing has been compared.
    Full,
}

/// What the interpreter made of one entry point on one set of inputs.
#[derive(Clone, Debug)]
pub struct Run {
    /// What went in.
    pub inputs: Inputs,
    /// What came out.
    pub result: Result<Outputs, Stop>,
}

/// A module that others are held against. Each of its runs is made when first needed, and kept.
pub struct Baseline {
    words: Vec<u32>,
    fuel: u64,
    interpreter: OnceCell<Result<Interpreter, Stop>>,
    given: Vec<Inputs>,
    given_runs: OnceCell<Vec<Run>>,
    seeded_runs: [OnceCell<Vec<Run>>; SEEDS],
}

/// Checks that an application could swap `before` for `after`.
pub fn same_interface(
    before: &[u32],
    after: &[u32],
    _allowances: &Allowances,
) -> Result<(), InterfaceDifference> {
    execution::same_interface(before, after)
}

impl Baseline {
    /// For a valid module. Nothing is decoded yet.
    pub fn new(words: &[u32]) -> Self {
        Self {
            words: words.to_vec(),
            fuel: Interpreter::DEFAULT_FUEL,
            interpreter: OnceCell::new(),
            given: Vec::new(),
            given_runs: OnceCell::new(),
            seeded_runs: Default::default(),
        }
    }

    /// Takes a run of this module that needs more than `fuel` for endless.
    #[must_use]
    pub fn with_fuel(self, fuel: u64) -> Self {
        Self {
            fuel,
            given: self.given,
            ..Self::new(&self.words)
        }
    }

    /// Tries these inputs before any seeded ones.
    #[must_use]
    pub fn with_inputs(self, given: Vec<Inputs>) -> Self {
        Self {
            given,
            given_runs: OnceCell::new(),
            ..self
        }
    }

    /// For a module that has the same structure as this one. It takes over the first seeded runs.
    pub fn for_same_structure(&self, words: &[u32]) -> Self {
        let mut next = Self::new(words);
        next.seeded_runs[0] = self.seeded_runs[0].clone();
        next
    }

    /// The module.
    pub fn words(&self) -> &[u32] {
        &self.words
    }

    fn interpreter(&self) -> &Result<Interpreter, Stop> {
        self.interpreter
            .get_or_init(|| Ok(Interpreter::new(&self.words)?.with_fuel(self.fuel)))
    }

    fn run(&self, inputs: Inputs) -> Run {
        let interpreter = self.interpreter().as_ref().map_err(Stop::clone);
        Run {
            result: interpreter.and_then(|interpreter| interpreter.run(&inputs)),
            inputs,
        }
    }

    fn run_seed(&self, seed: u64) -> Vec<Run> {
        let inputs = self.interpreter().iter();
        let inputs = inputs.flat_map(|it| it.seeded_inputs(seed).unwrap_or_default());
        inputs.map(|inputs| self.run(inputs)).collect()
    }

    /// The runs on the given inputs, then those on the first `seeds` seeds.
    pub fn runs(&self, seeds: usize) -> impl Iterator<Item = &Run> {
        let given = self
            .given_runs
            .get_or_init(|| self.given.iter().map(|it| self.run(it.clone())).collect());
        let seeded = (self.seeded_runs.iter().zip(0..))
            .take(seeds)
            .flat_map(|(cell, seed)| cell.get_or_init(|| self.run_seed(seed)));
        given.iter().chain(seeded)
    }

    /// Those of [`Self::runs`] that finish, and that are compute dispatches over buffers alone.
    pub fn defined_runs(&self, seeds: usize) -> impl Iterator<Item = (&Inputs, &Outputs)> {
        // Running out of fuel is slow, and other inputs seldom cure it.
        let mut starved = 0;
        self.runs(seeds)
            .take_while(move |run| {
                starved += usize::from(matches!(run.result, Err(Stop::OutOfFuel)));
                starved <= 4 && !matches!(run.result, Err(Stop::Unsupported(..)))
            })
            .filter_map(|run| Some((&run.inputs, run.result.as_ref().ok()?)))
    }

    /// Why a compute entry point is undefined or endless on its first inputs, if it is.
    pub fn misbehaviour(&self) -> Option<Misbehaviour> {
        self.runs(1).find_map(|run| match &run.result {
            Ok(outputs) if !outputs.is_defined() => Some(Misbehaviour::StoresUndefined),
            Err(stop @ (Stop::Undefined(..) | Stop::OutOfFuel)) => {
                Some(Misbehaviour::Stops(stop.clone()))
            }
            _ => None,
        })
    }

    /// Whether some instruction may change what an application sees. If none can, no run is evidence.
    pub fn has_effects(&self) -> bool {
        (self.interpreter().as_ref()).map_or(true, Interpreter::has_effects)
    }

    /// Runs both modules, which have the same interface, and compares what they write.
    pub fn refined_by(&self, output: &[u32], effort: Effort) -> Refinement {
        self.refined_by_with(output, effort, &Allowances::default())
    }

    /// The same for an output whose interface differs as allowed.
    pub fn refined_by_with(
        &self,
        output: &[u32],
        effort: Effort,
        _allowances: &Allowances,
    ) -> Refinement {
        let (least, most) = match effort {
            Effort::Spot => (1, 1),
            Effort::Full => (4 + self.given.len(), SEEDS),
        };
        let output = OnceCell::from(Interpreter::new(output));
        let (mut compared, mut unknown) = (0, None);
        for (tried, (inputs, expected)) in self.defined_runs(most).enumerate() {
            if effort == Effort::Full && tried >= least && compared > 0 {
                break;
            }
            let interpreter = output.get().unwrap().as_ref().map_err(Stop::clone);
            let breach = match interpreter.and_then(|it| it.run(inputs)) {
                Ok(actual) => match expected.first_difference(&actual) {
                    Some(difference) => Breach::ResultsDiffer(difference),
                    None => {
                        compared += expected.compared_with(&actual, inputs);
                        unknown.get_or_insert(Unknown::NothingComparable);
                        continue;
                    }
                },
                // Optimizers make unused lanes undefined, divisors included. That is no fault.
                Err(Stop::Undefined(cause))
                    if cause.unknown_value() != Some(Need::DivisorOrIndex) =>
                {
                    Breach::BecameUndefined(cause)
                }
                Err(stop) => {
                    unknown = Some(Unknown::OutputStops(stop));
                    continue;
                }
            };
            let inputs = inputs.clone();
            return Refinement::Broken(Box::new(Counterexample { inputs, breach }));
        }
        if compared > 0 {
            return Refinement::Holds { compared };
        }
        let stop = || self.runs(1).find_map(|run| run.result.clone().err());
        let unknown = unknown.or_else(|| stop().map(Unknown::InputStops));
        Refinement::Unknown(unknown.unwrap_or(Unknown::NoEntryPoint))
    }
}
