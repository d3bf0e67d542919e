//! Runs an output on the inputs of a baseline until they differ, or enough has been tried.

use super::pairing::{Pairing, Side};
use super::{
    Allowances, Baseline, Breach, Counterexample, Effort, Refinement, Run, Unknown, VARIATIONS,
};
use crate::execution::{Execution, Interpreter, Need, NonUniformity, Outputs, Stop};

/// A full search tries each plain mix of values, and then variations until the input's runs have
/// done this much work. A vertex or fragment shader gets through [`USUAL_VARIATIONS`] for that,
/// and a generated compute program through a few.
const USUAL_WORK: u64 = 1 << 18;
const PLAIN_SEEDS: usize = 4;
const USUAL_VARIATIONS: usize = 72;
/// It goes on to this much while fewer than [`ENOUGH_RUNS`] have compared something.
const MORE_WORK: u64 = 1 << 22;
const ENOUGH_RUNS: usize = 8;
/// And to this much while none has.
const MOST_WORK: u64 = 1 << 24;

/// A brief search ends with the usual work, or after each mix of values with and without specialization.
const BRIEF_VARIATIONS: usize = 18;

/// An output is endless if it has not finished after this many times the work of its input.
/// It gets no more than [`MOST_FUEL`] to show that.
const SLOWDOWN: u64 = 1 << 10;
const MOST_FUEL: u64 = 1 << 25;

pub(super) struct Search<'a> {
    baseline: &'a Baseline,
    output: Interpreter,
    allowances: &'a Allowances,
    is_guess: bool,
    /// Whether the output orders accesses in a new way that the search for races does not follow.
    hides_races: bool,
    compared: usize,
    /// The runs that compared something.
    useful_runs: usize,
    work: u64,
    /// The reason that says most so far, for when nothing is compared.
    unknown: Unknown,
}

impl<'a> Search<'a> {
    pub fn new(
        baseline: &'a Baseline,
        words: &[u32],
        allowances: &'a Allowances,
    ) -> Result<Self, Unknown> {
        let before = baseline
            .interpreter()
            .map_err(Unknown::InputStops)?
            .program();
        if baseline.given.is_empty()
            && before
                .entry_points
                .iter()
                .all(|entry| entry.stage.is_none())
        {
            return Err(Unknown::NoEntryPoint);
        }
        let mut output = Interpreter::new(words).map_err(Unknown::OutputStops)?;
        let mut is_guess = false;
        if *allowances != Allowances::default() {
            let after = output.program();
            let sides = [(&baseline.words[..], before), (words, after)]
                .map(|it| Side::new(it.0, it.1, allowances));
            let pairing = Pairing::new(&sides[0], &sides[1], allowances);
            let rebinding = pairing.rebinding(before, after, allowances);
            (is_guess, output) = (pairing.is_guess, output.rebound(rebinding));
        }
        let hides_races = output.program().unfollowed_orderings & !before.unfollowed_orderings != 0;
        Ok(Self {
            baseline,
            output,
            allowances,
            is_guess,
            hides_races,
            compared: 0,
            useful_runs: 0,
            work: 0,
            unknown: Unknown::NoEntryPoint,
        })
    }

    pub fn run(mut self, effort: Effort) -> Refinement {
        let outcome = match effort {
            Effort::Spot => self.spot(),
            Effort::Full => self.full(),
        };
        match outcome {
            Err(_) if self.is_guess => Refinement::Unknown(Unknown::Unpaired),
            Err(counterexample) => Refinement::Broken(counterexample),
            Ok(()) if self.compared > 0 => Refinement::Holds {
                compared: self.compared,
            },
            Ok(()) => Refinement::Unknown(self.unknown),
        }
    }

    fn spot(&mut self) -> Result<(), Box<Counterexample>> {
        let baseline = self.baseline;
        baseline.first_runs().try_for_each(|run| self.compare(run))
    }

    fn full(&mut self) -> Result<(), Box<Counterexample>> {
        let baseline = self.baseline;
        let is_brief = baseline.is_search_brief;
        for (index, run) in baseline.runs(PLAIN_SEEDS).enumerate() {
            self.compare(run)?;
            if is_brief && index > 0 && self.work >= USUAL_WORK {
                break;
            }
        }
        for variation in 0..VARIATIONS {
            let is_enough = match self.useful_runs {
                _ if is_brief => variation >= BRIEF_VARIATIONS || self.work >= USUAL_WORK,
                0 if baseline.has_effects() => self.work >= MOST_WORK,
                1..ENOUGH_RUNS => self.work >= MORE_WORK,
                // The second variation is the first to change specialization constants.
                _ => variation >= USUAL_VARIATIONS || variation >= 2 && self.work >= USUAL_WORK,
            };
            if is_enough {
                break;
            }
            match baseline.varied_runs(variation) {
                Ok(runs) => runs.iter().try_for_each(|run| self.compare(run))?,
                // Most likely the buffers are too large, which took long to find.
                Err(stop) => self.give_up(Unknown::InputStops(stop.clone()), MOST_WORK / 4),
            }
        }
        Ok(())
    }

    fn give_up(&mut self, reason: Unknown, work: u64) {
        self.work += work;
        if reason.rank() > self.unknown.rank() {
            self.unknown = reason;
        }
    }

    fn compare(&mut self, run: &Run) -> Result<(), Box<Counterexample>> {
        let Run { inputs, .. } = run;
        let decoding = if inputs.specialization.is_empty() {
            0
        } else {
            4 * self.baseline.words.len()
        };
        self.work += run.work + (inputs.words() + decoding) as u64;
        let is_left_out = self.allowances.freeze_spec_constants
            && !inputs.specialization.is_empty()
            || self.allowances.rename_entry_points
                && self
                    .output
                    .program()
                    .entry_point(inputs.stage, &inputs.entry_point)
                    .is_none();
        match &run.result {
            _ if is_left_out => {}
            Ok(expected) => {
                if let Some(breach) = self.breach(run, expected) {
                    return Err(Box::new(Counterexample {
                        inputs: inputs.clone(),
                        breach,
                    }));
                }
            }
            Err(stop) => self.give_up(Unknown::InputStops(stop.clone()), 0),
        }
        Ok(())
    }

    fn breach(&mut self, run: &Run, expected: &Outputs) -> Option<Breach> {
        let endless = run
            .work
            .saturating_mul(SLOWDOWN)
            .max(Interpreter::DEFAULT_FUEL);
        let fuel = if endless <= MOST_FUEL {
            endless
        } else {
            (4 * run.work).max(Interpreter::DEFAULT_FUEL)
        };
        let Execution {
            result,
            work,
            varying_descriptors,
            ..
        } = self.output.execute(&run.inputs, fuel);
        let actual = match result {
            Ok(actual) => actual,
            // Optimizers make unused lanes undefined, divisors included. That is no fault, and no pass.
            Err(Stop::Undefined(cause)) if cause.unknown_value() != Some(Need::DivisorOrIndex) => {
                return Some(Breach::BecameUndefined(cause));
            }
            Err(Stop::Inconclusive(cause)) if cause.is_race() && !self.hides_races => {
                return Some(Breach::NewRace(cause));
            }
            Err(Stop::OutOfFuel) if fuel == endless => return Some(Breach::Endless),
            Err(stop) => {
                self.give_up(Unknown::OutputStops(stop), work);
                return None;
            }
        };
        let agreement = match expected.agreement(&actual, &run.inputs) {
            Ok(agreement) => agreement,
            Err(difference) => return Some(Breach::ResultsDiffer(difference)),
        };
        self.compared += agreement.compared;
        self.useful_runs += usize::from(agreement.compared > 0);
        self.give_up(
            if agreement.wrote {
                Unknown::NothingComparable
            } else {
                Unknown::NothingWritten
            },
            0,
        );
        // Only an input that keeps Vulkan's rule is defined, and an output gets the benefit of the doubt.
        let lost = varying_descriptors.iter().find(|&(descriptor, &said)| {
            let before = run.varying_descriptors.get(descriptor);
            (before, said) == (Some(&NonUniformity::OnTheOperand), NonUniformity::Unsaid)
        });
        let lost = lost.map(|(&(set, binding), _)| Breach::NonUniformLost { set, binding });
        lost.or(agreement.coarser.map(Breach::LoweredPrecision))
    }
}
