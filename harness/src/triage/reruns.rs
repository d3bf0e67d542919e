//! Runs a reproducer again: for a hit rate, and on the other versions of its tool.

use super::finding::{Reruns, VersionResult};
use crate::base::error::Result;
use crate::base::process::Runner;
use crate::judge::Judge;
use crate::model::{Failure, Kind, Subject, Verdict};

/// A flaky tool gets this many chances to show a fault, or to spoil a pass.
const ATTEMPTS: u32 = 3;
/// A crash may come from stray memory, and three launches do not always show that.
const CRASH_ATTEMPTS: u32 = 10;

fn subject_of(failure: &Failure) -> Subject {
    Subject::new(failure.input.clone()).with_buffers(&failure.buffers)
}

/// How many runs are affordable: each one of a hang takes the whole time limit.
pub(super) fn attempts(failure: &Failure) -> u32 {
    match failure.kind {
        Kind::Hang => 1,
        Kind::Crash => CRASH_ATTEMPTS,
        _ => ATTEMPTS,
    }
}

/// Reruns until the fault shows, or `for_rate` until the attempts are spent. The failure that is
/// returned has the evidence of a process that saw nothing else. What `is_new` needs plain
/// launches for its evidence; for a known issue, forks will do.
pub(super) fn rerun(
    judge: &Judge,
    failure: &Failure,
    is_new: bool,
    for_rate: bool,
    runner: &mut Runner,
) -> Result<(Option<Failure>, Reruns)> {
    let subject = subject_of(failure);
    let (mut again, mut reruns) = (None, Reruns::default());
    while (for_rate || again.is_none()) && reruns.total < attempts(failure) {
        reruns.total += 1;
        let launch = |runner: &mut Runner| judge.focused_verdicts(&[&subject], None, runner);
        let verdicts = if is_new {
            runner.without_forks(launch)
        } else {
            launch(runner)
        };
        if let Some(Some(Verdict::Finding(seen))) = verdicts?.pop()
            && seen.is_same_fault(failure)
        {
            reruns.failed += 1;
            again = Some(*seen);
        }
    }
    if let Some(again) = again.as_mut().filter(|_| judge.has_passes()) {
        judge.place(again, runner)?;
    }
    Ok((again, reruns))
}

pub(super) fn version_table(
    judge: &Judge,
    failure: &Failure,
    runner: &mut Runner,
) -> Result<Vec<VersionResult>> {
    let subject = subject_of(failure);
    let mut table: Vec<VersionResult> = Vec::new();
    for tool in judge.tool.installed_versions(runner) {
        let version = tool.identity.version.clone();
        let mut verdict = Verdict::from(failure.clone());
        if version != judge.identity().version {
            let other = Judge::new(tool.clone(), Some(judge.expectation));
            // Older versions fail at random, so one pass does not make a regression.
            for _ in 0..ATTEMPTS {
                verdict = other.verdict(&subject, runner)?;
                if !verdict.is_sound() {
                    break;
                }
            }
        }
        let same_fault = verdict.failure().is_some_and(|seen| {
            seen.signature == failure.signature
                && (!judge.has_passes() || seen.step == failure.step)
        });
        table.push(VersionResult {
            version,
            verdict: verdict.name().to_owned(),
            kind: verdict.failure().map(|seen| seen.kind),
            detail: verdict.detail().map(str::to_owned),
            same_fault,
            regression: same_fault
                && table
                    .last()
                    .is_some_and(|previous| previous.verdict == "pass"),
        });
    }
    Ok(table)
}
