//! Runs tests, many to a launch of each tool.

pub(crate) use super::expected::Outcome;
use super::expected::{is_met, outcome};
use super::{Case, Test, Tools};
use crate::error::Result;
use crate::judge::{Judge, Subject};
use crate::knowledge::case::Expected;
use crate::process::{Runner, Supervisor};
use crate::target::Identity;
use crate::verdict::{Kind, Verdict};
use crate::{panics, threads};

/// The most cases in one launch. A crash splits a launch, and small ones share out better.
const BATCH_CASES: usize = 64;
/// A flaky case is let off after this many tries, if all of them passed.
const FLAKY_TRIES: usize = 6;
/// Once it has failed in another way, it has this many to show its own fault.
const MOST_FLAKY_TRIES: usize = 30;

/// What one installed tool made of a test; no tool, if none could be tried.
pub(crate) struct Replayed {
    pub(crate) tool: Option<Identity>,
    pub(crate) outcome: Outcome,
}

/// The tests that one judge runs, with their places in the list.
struct Batch<'a> {
    judge: Judge,
    tests: Vec<(usize, &'a Test, &'a Expected)>,
}

/// For each test, one result for each installed version that it names.
pub(crate) fn replay(
    tests: &[&Test],
    tools: &mut Tools,
    supervisor: &Supervisor,
    jobs: usize,
) -> Result<Vec<Vec<Replayed>>> {
    let mut runner = supervisor.runner()?;
    let mut results: Vec<Vec<Replayed>> = tests.iter().map(|_| Vec::new()).collect();
    let mut batches: Vec<Batch> = Vec::new();
    for (index, test) in tests.iter().enumerate() {
        let installed = (test.expected.as_ref())
            .map_err(|problem| Outcome::Failed(problem.clone()))
            .and_then(|expected| match tools.of(expected, &mut runner) {
                Ok(installed) => Ok((expected, installed)),
                Err(absence) if absence.is_failure => Err(Outcome::Failed(absence.reason)),
                Err(absence) => Err(Outcome::Skipped(absence.reason)),
            });
        match installed {
            Ok((expected, installed)) => installed.into_iter().for_each(|tool| {
                let judge = Judge::new(tool, expected.held_to);
                enlist(&mut batches, judge, (index, test, expected));
            }),
            Err(outcome) => results[index].push(Replayed {
                tool: None,
                outcome,
            }),
        }
    }
    let outcomes = threads::map(&batches, jobs, |batch| batch.run(supervisor));
    for (batch, outcomes) in batches.iter().zip(outcomes) {
        for ((index, ..), outcome) in batch.tests.iter().zip(outcomes?) {
            let tool = Some(batch.judge.tool.identity().clone());
            results[*index].push(Replayed { tool, outcome });
        }
    }
    Ok(results)
}

fn enlist<'a>(batches: &mut Vec<Batch<'a>>, judge: Judge, test: (usize, &'a Test, &'a Expected)) {
    let takes_it = |batch: &&mut Batch| {
        batch.tests.len() < BATCH_CASES
            && batch.judge.expectation == judge.expectation
            && batch.judge.tool.identity() == judge.tool.identity()
    };
    match batches.iter_mut().find(takes_it) {
        Some(batch) => batch.tests.push(test),
        None => batches.push(Batch {
            judge,
            tests: vec![test],
        }),
    }
}

impl Batch<'_> {
    fn run(&self, supervisor: &Supervisor) -> Result<Vec<Outcome>> {
        let mut runner = supervisor.runner()?;
        let load = |test: &Test| {
            panics::catch(|| Case::read(&test.folder).map(|case| case.subject()))
                .map_err(harness_fault)?
                .map_err(|error| Outcome::Failed(error.to_string()))
        };
        let subjects: Vec<Result<Subject, Outcome>> =
            self.tests.iter().map(|(_, test, _)| load(test)).collect();
        let cases = || subjects.iter().zip(self.tests.iter().map(|test| test.2));
        let together: Vec<&Subject> = cases()
            .filter(|(_, expected)| !is_run_alone(expected))
            .filter_map(|(subject, _)| subject.as_ref().ok())
            .collect();
        // After a panic in an oracle, each case is judged alone, so that it costs only one.
        let verdicts = panics::catch(|| self.judge.verdicts(&together, &mut runner)).ok();
        let mut verdicts = verdicts.transpose()?.into_iter().flatten();
        let conclude = |(subject, expected): (&Result<Subject, Outcome>, &Expected)| {
            let subject = match subject {
                Ok(subject) => subject,
                Err(outcome) => return Ok(outcome.clone()),
            };
            let first = (!is_run_alone(expected)).then(|| verdicts.next()).flatten();
            if first.is_some_and(|verdict| is_met(expected, &verdict)) {
                return Ok(Outcome::Ok(None));
            }
            panics::catch(|| try_alone(&self.judge, subject, expected, &mut runner))
                .unwrap_or_else(|report| Ok(harness_fault(report)))
        };
        cases().map(conclude).collect()
    }
}

/// These would end or spoil a launch that they shared.
fn is_run_alone(expected: &Expected) -> bool {
    expected.flaky || matches!(expected.kind, Some(Kind::Crash | Kind::Hang))
}

fn harness_fault(report: String) -> Outcome {
    Outcome::Failed(format!("harness fault: {report}"))
}

/// Only a process that saw no other module can fail a test.
pub(super) fn try_alone(
    judge: &Judge,
    subject: &Subject,
    expected: &Expected,
    runner: &mut Runner,
) -> Result<Outcome> {
    let most = |tries: &[Verdict]| match expected.flaky {
        true if tries.iter().all(|it| matches!(it, Verdict::Pass(_))) => FLAKY_TRIES,
        true => MOST_FLAKY_TRIES,
        false => 1,
    };
    let mut tries: Vec<Verdict> = Vec::new();
    while tries.len() < most(&tries) && !tries.last().is_some_and(|last| is_met(expected, last)) {
        tries.push(judge.verdict(subject, runner)?);
    }
    let tool = judge.tool.identity().to_string();
    Ok(outcome(expected, &tool, &tries))
}
