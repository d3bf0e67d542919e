//! Runs a reproducer again: for a hit rate, and on the other versions of its tool.

use super::finding::{Reruns, VersionResult};
use crate::error::Result;
use crate::judge::{Judge, Subject};
use crate::process::Runner;
use crate::verdict::{Failure, Kind, Verdict};

/// A flaky tool gets this many chances to show a fault, or to spoil a pass.
const ATTEMPTS: u32 = 3;

fn subject_of(failure: &Failure) -> Subject {
    Subject::new(failure.input.clone()).with_buffers(failure.buffers.as_ref())
}

/// How many runs are affordable: each one of a hang takes the whole time limit.
pub(super) fn attempts(failure: &Failure) -> u32 {
    if failure.kind == Kind::Hang {
        1
    } else {
        ATTEMPTS
    }
}

/// Reruns until the fault has shown `wanted` times or the attempts are spent. The failure that is
/// returned has the evidence of a process that saw nothing else.
pub(super) fn rerun(
    judge: &Judge,
    failure: &Failure,
    wanted: u32,
    runner: &mut Runner,
) -> Result<(Option<Failure>, Reruns)> {
    let subject = subject_of(failure);
    let (mut again, mut reruns) = (None, Reruns::default());
    while reruns.failed < wanted && reruns.total < attempts(failure) {
        reruns.total += 1;
        if let Verdict::Finding(seen) = judge.quick_verdict(&subject, runner)?
            && seen.is_same_fault(failure)
        {
            reruns.failed += 1;
            again = Some(*seen);
        }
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
        let version = tool.identity().version.clone();
        let mut verdict = Verdict::from(failure.clone());
        if version != judge.tool.identity().version {
            let other = Judge::new(tool, Some(judge.expectation));
            // Older versions fail at random, so one pass does not make a regression.
            for _ in 0..ATTEMPTS {
                verdict = other.verdict(&subject, runner)?;
                if !matches!(verdict, Verdict::Pass(_)) {
                    break;
                }
            }
        }
        let same_fault = verdict
            .failure()
            .is_some_and(|seen| seen.signature == failure.signature);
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
