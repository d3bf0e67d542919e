//! Runs tests, many to a launch of each tool.

pub(crate) use super::expected::Outcome;
use super::expected::{is_met, outcome};
use super::tools::Standing;
use super::{Case, Test, Tools};
use crate::base::error::Result;
use crate::base::process::{Runner, Supervisor};
use crate::base::{panics, threads};
use crate::judge::Judge;
use crate::knowledge::case::Expected;
use crate::model::{Identity, Kind, Subject, Verdict};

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
    tests: Vec<Entry<'a>>,
}

type Entry<'a> = (usize, &'a Test, &'a Expected, Standing);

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
            .and_then(
                |expected| match tools.of(expected, &test.all_versions, &mut runner) {
                    Ok(installed) => Ok((expected, installed)),
                    Err(absence) if absence.is_failure => Err(Outcome::Failed(absence.reason)),
                    Err(absence) => Err(Outcome::Skipped(absence.reason)),
                },
            );
        match installed {
            Ok((expected, installed)) => installed.into_iter().for_each(|(tool, standing)| {
                let judge = Judge::new(tool, expected.held_to);
                enlist(&mut batches, judge, (index, test, expected, standing));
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
            let tool = Some(batch.judge.identity().clone());
            results[*index].push(Replayed { tool, outcome });
        }
    }
    Ok(results)
}

fn enlist<'a>(batches: &mut Vec<Batch<'a>>, judge: Judge, test: Entry<'a>) {
    let takes_it = |batch: &&mut Batch| {
        batch.tests.len() < BATCH_CASES
            && batch.judge.expectation == judge.expectation
            && batch.judge.identity() == judge.identity()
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
            self.tests.iter().map(|(_, test, ..)| load(test)).collect();
        let cases = || {
            subjects
                .iter()
                .zip(self.tests.iter().map(|test| (test.2, test.3)))
        };
        let together: Vec<&Subject> = cases()
            .filter(|(_, (expected, _))| !is_run_alone(expected))
            .filter_map(|(subject, _)| subject.as_ref().ok())
            .collect();
        // After a panic in an oracle, each case is judged alone, so that it costs only one.
        let verdicts = panics::catch(|| self.judge.verdicts(&together, &mut runner)).ok();
        let mut verdicts = verdicts.transpose()?.into_iter().flatten();
        let conclude = |(subject, (expected, standing)): (
            &Result<Subject, Outcome>,
            (&Expected, Standing),
        )| {
            let subject = match subject {
                Ok(subject) => subject,
                Err(outcome) => return Ok(outcome.clone()),
            };
            let first = (!is_run_alone(expected)).then(|| verdicts.next()).flatten();
            if let Some(verdict) = first.filter(|verdict| is_met(expected, verdict)) {
                return Ok(outcome(
                    expected,
                    &self.judge.identity().to_string(),
                    standing,
                    &[verdict],
                ));
            }
            panics::catch(|| try_alone(&self.judge, subject, expected, standing, &mut runner))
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
    standing: Standing,
    runner: &mut Runner,
) -> Result<Outcome> {
    let most = |tries: &[Verdict]| match expected.flaky {
        true if tries.iter().all(Verdict::is_sound) => FLAKY_TRIES,
        true if standing == Standing::Named => MOST_FLAKY_TRIES,
        _ => 1,
    };
    let mut tries: Vec<Verdict> = Vec::new();
    while tries.len() < most(&tries) && !tries.last().is_some_and(|last| is_met(expected, last)) {
        tries.push(judge.verdict(subject, runner)?);
    }
    let tool = judge.identity().to_string();
    Ok(outcome(expected, &tool, standing, &tries))
}
