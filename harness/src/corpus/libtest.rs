//! A corpus as the tests of a `harness = false` test program.

use std::path::Path;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Completion, Failed, Trial};

use super::replay::Replayed;
use super::{Outcome, Test, Tools, replay, tests_in};
use crate::base::error::Result;
use crate::base::process::{Limits, Supervisor};
use crate::base::threads;
use crate::targets::Registry;

pub(crate) fn run_as_tests(root: &Path, registry: &Registry) -> ExitCode {
    let arguments = Arguments::from_args();
    let trials = std::thread::scope(|scope| {
        threads::join(threads::spawn(scope, || trials(root, registry, &arguments)))
    });
    let trials =
        trials.unwrap_or_else(|error| vec![Trial::test("corpus", move || Err(error.into()))]);
    libtest_mimic::run(&arguments, trials).exit_code()
}

/// Replays the chosen tests together, beforehand; each trial then only tells its result.
fn trials(root: &Path, registry: &Registry, arguments: &Arguments) -> Result<Vec<Trial>> {
    let tests = tests_in(root)?;
    let not_run = |test: &Test| Trial::test(test.name(), || Err("it was not replayed".into()));
    let (chosen, others): (Vec<&Test>, Vec<&Test>) = tests.iter().partition(|test| {
        let trial = not_run(test);
        !(arguments.list || arguments.is_filtered_out(&trial) || arguments.is_ignored(&trial))
    });
    let mut trials: Vec<Trial> = others.into_iter().map(not_run).collect();
    if !chosen.is_empty() {
        let supervisor = Supervisor::new(Limits::default())?;
        let mut tools = Tools::new(registry, &[], &mut supervisor.runner()?)?;
        let jobs = arguments.test_threads.unwrap_or_else(threads::cores).max(1);
        let results = replay(&chosen, &mut tools, &supervisor, jobs)?;
        trials.extend(chosen.iter().zip(results).map(|(test, results)| {
            Trial::ignorable_test(test.name(), move || completion(&results))
        }));
    }
    Ok(trials)
}

fn completion(results: &[Replayed]) -> Result<Completion, Failed> {
    let failures: Vec<&str> = (results.iter())
        .filter_map(|result| result.outcome.failure())
        .collect();
    let ran = results
        .iter()
        .find(|it| !matches!(it.outcome, Outcome::Skipped(_)));
    match ran.or(results.first()).map(|result| &result.outcome) {
        _ if !failures.is_empty() => Err(failures.join("\n").into()),
        Some(Outcome::Skipped(reason)) => Ok(Completion::ignored_with(reason)),
        _ => Ok(Completion::Completed),
    }
}
