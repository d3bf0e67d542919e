//! The reducer's question: is this smaller module still a fair test, and does it fail in the same way?

use std::time::Instant;

use spvtrip_dialect::Syntax;
use spvtrip_oracles::behaviour::Baseline;
use spvtrip_oracles::execution::{Interpreter, Stop};

use super::finding::Reduction;
use super::reruns::attempts;
use crate::base::error::{Error, Result};
use crate::base::process::Runner;
use crate::judge::{Focus, Judge};
use crate::model::validity::{Rules, objection};
use crate::model::{Defect, Failure, Kind, Module, Subject, Verdict};
use crate::reduce::{Predicate, reduce};

/// How much of a round trip it takes to see a failure.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Scope {
    /// From the failure's input to its stage.
    Stage,
    /// The input is text, and the fault shows on the way back from its binary.
    WholeTrip,
    /// The failure is that of a verdict of `unsupported`.
    Refusal,
}

impl Scope {
    /// The failure that a verdict on `input` is or stands for.
    pub(crate) fn failure_in(self, verdict: Verdict, input: &Module) -> Option<Failure> {
        match (verdict, self) {
            (Verdict::Unsupported(failure), Self::Refusal)
            | (Verdict::Finding(failure), Self::Stage | Self::WholeTrip) => Some(Failure {
                input: input.clone(),
                ..*failure
            }),
            _ => None,
        }
    }
}

/// Whether the first failure counts as the second.
type Likeness = fn(&Failure, &Failure) -> bool;

/// A fault of stray memory crashes wherever the damage is first met.
fn crashes_in_same_stage(seen: &Failure, wanted: &Failure) -> bool {
    let both_crash = seen.kind == Kind::Crash && wanted.kind == Kind::Crash;
    seen.is_same_fault(wanted) || both_crash && seen.stage() == wanted.stage()
}

/// For each subject, its failure if that is like `wanted`.
fn seen_again(
    wanted: &Failure,
    is_like: Likeness,
    scope: Scope,
    subjects: &[&Subject],
    judge: &Judge,
    runner: &mut Runner,
) -> Result<Vec<Option<Failure>>> {
    let focus = Focus {
        kind: wanted.kind,
        signature: &wanted.signature,
        whole_trip: scope == Scope::WholeTrip,
    };
    // These are told from other verdicts only by the whole trip.
    let traits = &wanted.traits;
    let is_whole =
        scope == Scope::Refusal || traits.is_admitted || traits.is_lost_debug_information;
    let verdicts = judge.focused_verdicts(subjects, (!is_whole).then_some(focus), runner)?;
    let same = |(verdict, subject): (Option<Verdict>, &&Subject)| {
        scope
            .failure_in(verdict?, &subject.input)
            .filter(|seen| is_like(seen, wanted))
    };
    Ok(verdicts.into_iter().zip(subjects).map(same).collect())
}

/// What a reduction works on, besides the failure.
pub(crate) struct Reducing<'a> {
    pub(crate) judge: &'a Judge,
    pub(crate) deadline: Instant,
    pub(crate) scope: Scope,
    /// Refuses candidates that would turn the failure into another one with the same signature.
    pub(crate) would_drift: &'a dyn Fn(&Module) -> bool,
    /// Given each new best.
    pub(crate) save: &'a mut dyn FnMut(&Failure) -> Result<()>,
}

/// How fair a test the original was. No candidate may be less so.
#[derive(Clone, Copy)]
struct Fairness {
    well_formed: bool,
    valid: bool,
    vulkan: bool,
    defined: bool,
}

impl Fairness {
    fn of(subject: &Subject) -> Self {
        let reference = subject.reference.as_ref();
        Self {
            well_formed: !matches!(reference, Err(Defect::IllFormed(_))),
            valid: reference.is_ok(),
            vulkan: reference.is_ok_and(|reference| reference.environment.is_vulkan()),
            defined: reference.is_ok_and(|reference| reference.baseline.misbehaviour().is_none()),
        }
    }

    fn is_kept_by(self, subject: &Subject) -> bool {
        let theirs = Self::of(subject);
        (theirs.well_formed || !self.well_formed)
            && (theirs.valid || !self.valid)
            && (theirs.vulkan || !self.vulkan)
            && (theirs.defined || !self.defined)
    }
}

/// How candidates are launched. A fault that depends on stray memory may show in one way and not in
/// the next, so the search moves on to a dearer way when a plain launch disowns its result.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Launches {
    Shared,
    ForkEach,
    PlainEach,
}

struct SameFailure<'a, 'b, 'c> {
    reducing: Reducing<'a>,
    launches: Launches,
    /// Exact, until one module has been seen to crash in two places.
    is_like: Likeness,
    runner: &'b mut Runner<'c>,
    fairness: Fairness,
    /// The strictest rules by which a newer `spirv-val` accepts the original, and so must accept the result.
    vetting: Option<Rules>,
    /// What a candidate may use in the interpreter.
    fuel: u64,
    best: Failure,
    /// The bests before it, from the original on.
    earlier: Vec<Failure>,
    /// The evidence of the candidates that failed since the last new best.
    failed: Vec<Failure>,
    error: Option<Error>,
}

impl Reducing<'_> {
    /// The smallest module found that fails as `failure` does. A signal ends the search, not the result.
    pub(crate) fn run(
        self,
        failure: &Failure,
        runner: &mut Runner,
    ) -> Result<(Failure, Reduction)> {
        let syntax = self.judge.tool.syntax().unwrap_or(Syntax::Extended);
        let start = Subject::new(failure.input.clone());
        let mut predicate = SameFailure {
            reducing: self,
            launches: Launches::Shared,
            is_like: Failure::is_same_fault,
            runner,
            fairness: Fairness::of(&start),
            vetting: ([Rules::Own, Rules::Universal].into_iter())
                .find(|&rules| objection(&start, rules).is_none()),
            fuel: Interpreter::DEFAULT_FUEL,
            best: failure.clone(),
            earlier: Vec::new(),
            failed: Vec::new(),
            error: None,
        };
        for launches in [Launches::Shared, Launches::ForkEach, Launches::PlainEach] {
            predicate.launches = launches;
            let is_finished = predicate.search(syntax)?;
            match predicate.confirm() {
                Ok(true) if is_finished => return Ok((predicate.best, Reduction::Finished)),
                Ok(false) if is_finished => {}
                Ok(_) | Err(Error::Interrupted) => break,
                Err(error) => return Err(error),
            }
        }
        Ok((predicate.best, Reduction::Partial))
    }
}

/// Several times the fuel that a module needs. Many edits make a loop endless, and the full tank
/// would take as long to show it as several launches of the target.
fn ample_fuel(module: &Module) -> u64 {
    let words = module.to_words().unwrap_or_default();
    let ends_within = |&fuel: &u64| {
        let baseline = Baseline::new(&words).with_fuel(fuel);
        baseline
            .first_runs()
            .all(|run| !matches!(run.result, Err(Stop::OutOfFuel)))
    };
    let needed = [1 << 10, 1 << 13, 1 << 16, 1 << 19]
        .into_iter()
        .find(ends_within);
    needed.map_or(Interpreter::DEFAULT_FUEL, |fuel| 4 * fuel)
}

/// A failure like `wanted` on `module`, in a plain launch of its own.
pub(crate) fn seen_alone(
    wanted: &Failure,
    scope: Scope,
    module: &Module,
    judge: &Judge,
    runner: &mut Runner,
) -> Result<Option<Failure>> {
    let subject = Subject::new(module.clone()).with_buffers(&wanted.buffers);
    for _ in 0..attempts(wanted) {
        let mut seen = runner.without_forks(|runner| {
            seen_again(
                wanted,
                crashes_in_same_stage,
                scope,
                &[&subject],
                judge,
                runner,
            )
        })?;
        if let Some(seen) = seen.pop().flatten() {
            return Ok(Some(seen));
        }
    }
    Ok(None)
}

impl SameFailure<'_, '_, '_> {
    /// Says whether the search came to its end in time.
    fn search(&mut self, syntax: Syntax) -> Result<bool> {
        let (start, deadline) = (self.best.input.clone(), self.reducing.deadline);
        self.fuel = ample_fuel(&start);
        let outer_deadline = self.runner.deadline.replace(deadline);
        let reduced = reduce(&start, syntax, deadline, self);
        self.runner.deadline = outer_deadline;
        match self.error.take() {
            None => Ok(reduced.finished),
            Some(Error::Interrupted) => Ok(false),
            Some(error) => Err(error),
        }
    }

    fn launch(&mut self, subjects: &[&Subject]) -> Result<Vec<Option<Failure>>> {
        let Reducing { scope, judge, .. } = self.reducing;
        let see = |subjects: &[&Subject], runner: &mut Runner| {
            seen_again(&self.best, self.is_like, scope, subjects, judge, runner)
        };
        if self.launches == Launches::Shared {
            return see(subjects, self.runner);
        }
        let mut seen = Vec::new();
        for alone in subjects.chunks(1) {
            seen.extend(match self.launches {
                Launches::PlainEach => self.runner.without_forks(|runner| see(alone, runner))?,
                _ => see(alone, self.runner)?,
            });
            if self.stops_at_first_success() && seen.iter().any(Option::is_some) {
                break;
            }
        }
        Ok(seen)
    }

    /// Goes back to the last best that fails in a plain launch. False if the search should go on from there.
    fn confirm(&mut self) -> Result<bool> {
        let Reducing { scope, judge, .. } = self.reducing;
        let mut stands = true;
        while judge.tool.shares_processes
            && let Some(previous) = self.earlier.pop()
        {
            let seen = seen_alone(&self.best, scope, &self.best.input, judge, self.runner)?;
            let is_confirmed = seen.is_some();
            if seen
                .as_ref()
                .is_some_and(|it| !(self.is_like)(it, &self.best))
            {
                self.is_like = crashes_in_same_stage;
                stands = false;
            }
            let step = self
                .best
                .step
                .clone()
                .filter(|_| judge.has_passes() && self.best.traits.is_wide);
            self.best = seen.map_or(previous, |it| Failure {
                step: it.step.or(step),
                ..it
            });
            (self.reducing.save)(&self.best)?;
            if is_confirmed {
                break;
            }
            stands = false;
        }
        Ok(stands)
    }

    /// The dearer checks, for a candidate that fails alike.
    fn stands(&mut self, subject: &Subject, failure: &mut Failure) -> Result<bool> {
        if (self.vetting).is_some_and(|rules| objection(subject, rules).is_some()) {
            return Ok(false);
        }
        // Any pass may give a wrong result, so without this the search could end at another's fault.
        let judge = self.reducing.judge;
        if judge.has_passes() && self.best.traits.is_wide && self.best.step.is_some() {
            judge.place(failure, self.runner)?;
            return Ok(failure.step == self.best.step);
        }
        Ok(true)
    }

    fn try_all(&mut self, candidates: &[Module]) -> Result<Vec<Option<bool>>> {
        let mut fair = Vec::new();
        for (index, candidate) in candidates.iter().enumerate() {
            self.runner.check_interrupt()?;
            let subject = Subject::new(candidate.clone()).with_fuel(self.fuel);
            if self.fairness.is_kept_by(&subject) && !(self.reducing.would_drift)(candidate) {
                let is_compared_here = !self.reducing.judge.tool.is_executor();
                fair.push(
                    match self.best.buffers.as_ref().filter(|_| is_compared_here) {
                        Some(buffers) => (index, subject.with_lead(buffers)),
                        None => (index, subject),
                    },
                );
            }
        }
        let subjects: Vec<&Subject> = fair.iter().map(|(_, subject)| subject).collect();
        let seen = self.launch(&subjects)?;
        let mut answers = vec![Some(false); candidates.len()];
        for ((index, subject), failure) in fair.iter().zip(seen) {
            let Some(mut failure) = failure else { continue };
            if !self.stands(subject, &mut failure)? {
                continue;
            }
            answers[*index] = Some(true);
            self.failed.push(failure);
            if self.stops_at_first_success() {
                answers[index + 1..].fill(None);
                break;
            }
        }
        Ok(answers)
    }
}

impl Predicate for SameFailure<'_, '_, '_> {
    fn test(&mut self, candidates: &[Module]) -> Vec<Option<bool>> {
        if self.error.is_none() {
            match self.try_all(candidates) {
                Ok(answers) => return answers,
                Err(error) => self.error = Some(error),
            }
        }
        vec![None; candidates.len()]
    }

    fn improved(&mut self, best: &Module) {
        let Some(position) = self
            .failed
            .iter()
            .rposition(|failure| failure.input == *best)
        else {
            return;
        };
        self.earlier.push(std::mem::replace(
            &mut self.best,
            self.failed.swap_remove(position),
        ));
        self.fuel = ample_fuel(best);
        self.failed.clear();
        if let Err(error) = (self.reducing.save)(&self.best) {
            self.error = Some(error);
        }
    }

    fn stops_at_first_success(&self) -> bool {
        matches!(self.best.kind, Kind::Crash | Kind::Hang)
    }
}
