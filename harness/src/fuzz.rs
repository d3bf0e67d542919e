//! The properties that libFuzzer targets check. They run in this process, for its coverage.

use std::path::Path;
use std::sync::{LazyLock, OnceLock};

use crate::base::error::Error;
use crate::base::process::Supervisor;
use crate::base::threads;
use crate::cases::{FuzzTarget, Fuzzed};
use crate::judge::{Judge, KnownHere};
use crate::knowledge::KnownIssues;
use crate::targets::{Registry, Target};
use crate::triage::Triage;

/// A new fault that a fuzzer's input shows, or why no fuzzer could be made.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct FuzzFailure(String);

fn failure_of(error: Error) -> FuzzFailure {
    FuzzFailure(error.to_string())
}

static SUPERVISOR: LazyLock<Supervisor> = LazyLock::new(Supervisor::in_process);

/// Your own [`Target`] as a libFuzzer target. The bytes are the generator's choices.
///
/// ```
/// # struct Mine;
/// # impl spvtrip::Target for Mine {
/// #     fn name(&self) -> &str { "mine" }
/// #     fn round_trip(&self, words: &[u32]) -> Result<Vec<u32>, spvtrip::Refusal> { Ok(words.to_vec()) }
/// # }
/// static FUZZER: std::sync::LazyLock<spvtrip::Fuzzer> =
///     std::sync::LazyLock::new(|| spvtrip::Fuzzer::new(Mine));
///
/// // In `fuzz_target!(|data: &[u8]| ...)`:
/// # let data = b"any bytes";
/// FUZZER.check(data).unwrap();
/// ```
pub struct Fuzzer {
    fuzzed: Fuzzed,
    judge: Judge,
    known: KnownHere,
}

impl Fuzzer {
    /// It passes the shipped known issues of a target with the same name.
    pub fn new(target: impl Target + 'static) -> Self {
        let name = target.name().to_owned();
        Self::named(&name, &Registry::new(vec![Box::new(target)]))
    }

    fn named(name: &str, registry: &Registry) -> Self {
        let fuzzed =
            Fuzzed::named(name, registry).expect("it is linked, and the shipped data is tested");
        let judge = Judge::new(fuzzed.tool.clone(), None);
        let known = KnownIssues::load(&[]).expect("the shipped corpus is tested");
        Self {
            known: KnownHere::of(&judge, &known),
            fuzzed,
            judge,
        }
    }

    /// Lets the known issues of your own corpus pass too.
    pub fn with_known(self, corpus: impl AsRef<Path>) -> Result<Self, FuzzFailure> {
        let known =
            KnownIssues::load(&[corpus.as_ref().display().to_string()]).map_err(failure_of)?;
        Ok(Self {
            known: KnownHere::of(&self.judge, &known),
            ..self
        })
    }

    /// Checks one input. A known issue, an unsupported feature and a clean refusal of bad input all pass.
    pub fn check(&self, data: &[u8]) -> Result<(), FuzzFailure> {
        // The caller's stack may be too small for a deeply nested module.
        std::thread::scope(|scope| threads::join(threads::spawn(scope, || self.judge(data))))
    }

    fn judge(&self, data: &[u8]) -> Result<(), FuzzFailure> {
        let case = self.fuzzed.case(data);
        let case =
            case.map_err(|defect| FuzzFailure(format!("harness fault: {}", defect.problem)))?;
        let runner = &mut SUPERVISOR.runner().map_err(failure_of)?;
        let verdict = (self.judge.verdict(&case.subject, runner)).map_err(failure_of)?;
        let Some(failure) = verdict.failure() else {
            return Ok(());
        };
        let triage = Triage::alone(&self.judge, Some(&self.known));
        let issue = triage.known_issue(failure, &|_| !failure.traits.is_wide, runner);
        match issue.map_err(failure_of)? {
            Some(_) => Ok(()),
            None => Err(FuzzFailure(format!(
                "{} at {}: {}",
                failure.kind,
                failure.stage(),
                failure.detail
            ))),
        }
    }
}

impl FuzzTarget {
    /// Checks one input, as [`Fuzzer::check`] does.
    pub fn check(self, data: &[u8]) -> Result<(), FuzzFailure> {
        self.fuzzer().check(data)
    }

    fn fuzzer(self) -> &'static Fuzzer {
        static FUZZERS: [OnceLock<Fuzzer>; 5] = [const { OnceLock::new() }; 5];
        let (_, name) = Self::all()[self as usize];
        FUZZERS[self as usize].get_or_init(|| Fuzzer::named(name, &Registry::new(Vec::new())))
    }
}

#[cfg(test)]
mod tests {
    use rand_xoshiro::SplitMix64;
    use rand_xoshiro::rand_core::{RngCore, SeedableRng};

    use super::*;

    #[test]
    fn every_fuzz_target_holds_on_random_bytes() {
        let mut random = SplitMix64::seed_from_u64(1);
        for (target, _) in FuzzTarget::all() {
            let mut valid = 0;
            for length in (0..60).map(|step| step * 40) {
                let mut data = vec![0; length];
                random.fill_bytes(&mut data);
                // The other tools have faults that nobody knows yet, and finding one is no failure of ours.
                if let Err(FuzzFailure(failure)) = target.check(&data) {
                    let is_theirs = matches!(target, FuzzTarget::Naga | FuzzTarget::Spirt)
                        && failure.contains(" at translate: ");
                    assert!(is_theirs, "{target:?} on {length} bytes: {failure}");
                }
                valid += usize::from(
                    (target.fuzzer().fuzzed)
                        .case(&data)
                        .is_ok_and(|case| case.subject.reference.is_ok()),
                );
            }
            let damages = matches!(target, FuzzTarget::Deserialize | FuzzTarget::Parse);
            assert_eq!(valid < 60, damages, "{target:?} made {valid} valid modules");
        }
    }
}
