//! Whether one module behaves as another does: by its interface, and by running both.
//!
//! Behaviour is refinement. The output may be more defined than the input, never less, and inputs
//! on which the input module is undefined blame nobody.

mod allowances;
mod interface;
mod pairing;
mod search;
mod verdict;

use std::cell::OnceCell;

pub use allowances::Allowances;
pub use interface::{InterfaceDifference, same_interface};
use search::Search;
pub use verdict::{Breach, Counterexample, Misbehaviour, Refinement, Unknown};

use crate::execution::{Execution, Inputs, Interpreter, Outputs, Stage, Stop, VaryingDescriptors};

/// How many seeds of inputs a baseline has for its compute entry points.
pub const SEEDS: usize = 16;
/// How many variations it has for entry points of any stage.
const VARIATIONS: usize = 216;
/// For a spot check outside the compute stage, where one invocation runs and may well be endless.
const SPOT_FUEL: u64 = 1 << 15;
/// To show that such an invocation is endless.
const INVOCATION_FUEL: u64 = 1 << 19;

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
    work: u64,
    varying_descriptors: VaryingDescriptors,
}

impl Run {
    fn new(inputs: Inputs, execution: Execution) -> Self {
        let Execution {
            result,
            work,
            varying_descriptors,
            ..
        } = execution;
        Self {
            inputs,
            result,
            work,
            varying_descriptors,
        }
    }
}

/// A module that others are held against. Each of its runs is made when first needed, and kept.
pub struct Baseline {
    words: Vec<u32>,
    fuel: u64,
    interpreter: OnceCell<Result<Interpreter, Stop>>,
    given: Vec<Inputs>,
    is_search_brief: bool,
    given_runs: OnceCell<Vec<Run>>,
    seeded_runs: [OnceCell<Vec<Run>>; SEEDS],
    spot_runs: OnceCell<Vec<Run>>,
    device_runs: [OnceCell<Vec<Run>>; SEEDS],
    varied_runs: OnceCell<Vec<OnceCell<Variation>>>,
}

type Variation = Result<Vec<Run>, Stop>;

impl Baseline {
    /// For a valid module. Nothing is decoded yet.
    pub fn new(words: &[u32]) -> Self {
        Self {
            words: words.to_vec(),
            fuel: Interpreter::DEFAULT_FUEL,
            interpreter: OnceCell::new(),
            given: Vec::new(),
            is_search_brief: false,
            given_runs: OnceCell::new(),
            seeded_runs: Default::default(),
            spot_runs: OnceCell::new(),
            device_runs: Default::default(),
            varied_runs: OnceCell::new(),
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

    /// For a module that is much like one on which `inputs` showed a difference. A full search tries
    /// those and few others, since most of its time goes to modules that show none.
    #[must_use]
    pub fn with_lead(self, inputs: Inputs) -> Self {
        Self {
            is_search_brief: true,
            ..self.with_inputs(vec![inputs])
        }
    }

    /// For a module that has the same structure as this one. It takes over the first seeded runs.
    pub fn for_same_structure(&self, words: &[u32]) -> Self {
        let mut next = Self::new(words);
        next.seeded_runs[0] = self.seeded_runs[0].clone();
        next.spot_runs = self.spot_runs.clone();
        next
    }

    /// The module.
    pub fn words(&self) -> &[u32] {
        &self.words
    }

    fn interpreter(&self) -> Result<&Interpreter, Stop> {
        let interpreter = self
            .interpreter
            .get_or_init(|| Interpreter::new(&self.words));
        interpreter.as_ref().map_err(Stop::clone)
    }

    fn run_given(&self, inputs: &Inputs) -> Run {
        let execution = self.interpreter().map(|it| it.execute(inputs, self.fuel));
        Run::new(inputs.clone(), execution.unwrap_or_else(Execution::from))
    }

    /// Runs on inputs that the interpreter makes, with their buffers lengthened to fit.
    fn run_made(
        &self,
        fuel: u64,
        make: impl FnOnce(&Interpreter) -> Result<Vec<Inputs>, Stop>,
    ) -> Variation {
        let interpreter = self.interpreter()?;
        let run = |mut inputs| {
            let execution = interpreter.execute_to_fit(&mut inputs, fuel);
            Run::new(inputs, execution)
        };
        Ok(make(interpreter)?.into_iter().map(run).collect())
    }

    fn varied_runs(&self, variation: usize) -> &Variation {
        let all = self
            .varied_runs
            .get_or_init(|| vec![OnceCell::new(); VARIATIONS]);
        all[variation]
            .get_or_init(|| self.run_made(self.fuel, |it| it.varied_inputs(variation as u64)))
    }

    /// One run of each entry point outside the compute stage.
    fn spot_runs(&self) -> &[Run] {
        let make = |interpreter: &Interpreter| {
            let mut stages = interpreter
                .program()
                .entry_points
                .iter()
                .filter_map(|it| it.stage);
            let is_needed = stages.any(|stage| stage != Stage::Compute);
            let all = if is_needed {
                interpreter.varied_inputs(0)?
            } else {
                Vec::new()
            };
            Ok(all
                .into_iter()
                .filter(|it| it.stage != Stage::Compute)
                .collect())
        };
        self.spot_runs.get_or_init(|| {
            self.run_made(self.fuel.min(SPOT_FUEL), make)
                .unwrap_or_default()
        })
    }

    /// The runs on the given inputs, then those of the compute entry points on the first `seeds` seeds.
    pub fn runs(&self, seeds: usize) -> impl Iterator<Item = &Run> {
        let given = self
            .given_runs
            .get_or_init(|| self.given.iter().map(|it| self.run_given(it)).collect());
        let run_seed = |seed| {
            self.run_made(self.fuel, |it| {
                Ok(it.seeded_inputs(seed).unwrap_or_default())
            })
        };
        let seeded = (self.seeded_runs.iter().zip(0..))
            .take(seeds)
            .flat_map(move |(cell, seed)| cell.get_or_init(|| run_seed(seed).unwrap_or_default()));
        given.iter().chain(seeded)
    }

    /// The runs on the given inputs, and one of each entry point of any stage.
    pub fn first_runs(&self) -> impl Iterator<Item = &Run> {
        self.runs(1).chain(self.spot_runs())
    }

    /// As [`Self::runs`], on inputs that a device can be given too.
    fn device_runs(&self, seeds: usize) -> impl Iterator<Item = &Run> {
        let needs_more = (self.interpreter()).is_ok_and(Interpreter::needs_more_than_buffers);
        let [plain, others] = if needs_more { [0, seeds] } else { [seeds, 0] };
        let run_seed = |seed| self.run_made(self.fuel, |it| it.device_inputs(seed));
        let others = (self.device_runs.iter().zip(0..))
            .take(others)
            .flat_map(move |(cell, seed)| cell.get_or_init(|| run_seed(seed).unwrap_or_default()));
        self.runs(plain).chain(others)
    }

    /// The runs that a device can be held to, on the given inputs and on `seeds` seeds: dispatches,
    /// vertices and fragments that finish, and that go the same way on every device.
    pub fn defined_runs(&self, seeds: usize) -> impl Iterator<Item = (&Inputs, &Outputs)> {
        // Running out of fuel is slow, and other inputs seldom cure it.
        let mut starved = 0;
        self.device_runs(seeds)
            .take_while(move |run| {
                starved += usize::from(matches!(run.result, Err(Stop::OutOfFuel)));
                starved <= 4 && !matches!(run.result, Err(Stop::Unsupported(..)))
            })
            .filter_map(|run| Some((&run.inputs, run.result.as_ref().ok()?)))
            .filter(|(inputs, outputs)| {
                (self.interpreter()).is_ok_and(|it| it.is_repeatable(inputs, outputs))
            })
    }

    /// Why an entry point is undefined or endless on its first inputs, if it is.
    pub fn misbehaviour(&self) -> Option<Misbehaviour> {
        let of = |result: &Result<Outputs, Stop>| match result {
            Ok(outputs) if !outputs.is_defined() => Some(Misbehaviour::StoresUndefined),
            Err(stop @ (Stop::Undefined(..) | Stop::OutOfFuel)) => {
                Some(Misbehaviour::Stops(stop.clone()))
            }
            _ => None,
        };
        let of_spot = |run: &Run| match (&run.result, self.interpreter()) {
            (Err(Stop::OutOfFuel), Ok(it)) => of(&it
                .execute(&run.inputs, self.fuel.min(INVOCATION_FUEL))
                .result),
            (result, _) => of(result),
        };
        (self.runs(1).find_map(|run| of(&run.result)))
            .or_else(|| self.spot_runs().iter().find_map(of_spot))
    }

    /// Whether some instruction may change what an application sees. If none can, no run is evidence.
    pub fn has_effects(&self) -> bool {
        self.interpreter().map_or(true, Interpreter::has_effects)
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
        allowances: &Allowances,
    ) -> Refinement {
        Search::new(self, output, allowances).map_or_else(Refinement::Unknown, |it| it.run(effort))
    }
}
