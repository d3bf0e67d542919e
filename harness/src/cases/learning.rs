//! Finds out from probes which features a target always refuses or crashes on.
//!
//! The probes do not depend on the campaign's seed, so every shard learns the same.

use std::collections::BTreeMap;
use std::time::Instant;

use spvtrip_generators::{Feature, FeatureSet};

use super::recipe::{Case, Entry, Recipe};
use super::steering::{Course, Steering};
use crate::base::error::{Error, Result};
use crate::base::process::Runner;
use crate::judge::Judge;
use crate::model::{Kind, Verdict};

/// The first round is short, in case the target hangs.
const ROUND_SIZES: [u64; 7] = [8, 40, 64, 64, 96, 128, 128];
const PROBE_INSTRUCTIONS: usize = 120;
/// Fewer refusals than this could be chance.
const LEAST_EVIDENCE: usize = 3;
/// A feature may get through once for this many refusals, as in code that a tool never looks at.
const REFUSALS_PER_EXCEPTION: usize = 10;
/// Learning ends when no more than one probe in this many is refused.
const TOLERABLE_REFUSALS: usize = 25;

/// What a campaign can spare for learning.
#[derive(Clone, Copy)]
pub(crate) struct Allowance {
    /// No round begins after this many.
    pub(crate) probes: u64,
    pub(crate) deadline: Option<Instant>,
    /// Of the campaign's own cases.
    pub(crate) size: usize,
}

impl Allowance {
    /// Does `work` until it ends or the time is up.
    pub(super) fn spend(
        self,
        runner: &mut Runner,
        work: impl FnOnce(&mut Runner) -> Result<()>,
    ) -> Result<()> {
        let outer_deadline = std::mem::replace(&mut runner.deadline, self.deadline);
        let result = work(runner);
        runner.deadline = outer_deadline;
        match result {
            Err(Error::Interrupted) => runner.check_interrupt(),
            result => result,
        }
    }
}

#[derive(Default)]
pub(super) struct Evidence {
    /// In how many probes each feature got through.
    accepted: BTreeMap<Feature, usize>,
    /// The message and the features of each refused probe.
    refused: Vec<(String, FeatureSet)>,
}

pub(super) fn always_refused(
    judge: &Judge,
    steering: &Steering,
    allowance: Allowance,
    runner: &mut Runner,
) -> Result<FeatureSet> {
    let mut evidence = Evidence::default();
    allowance.spend(runner, |runner| {
        evidence.gather(judge, steering, allowance.probes, runner)
    })?;
    Ok(evidence.culprits())
}

pub(super) fn probe(seed: u64, size: usize, course: Course, steering: &Steering) -> Recipe {
    let entry = match steering
        .syntax
        .filter(|_| steering.only_text || seed.is_multiple_of(4))
    {
        Some(_) => Entry::Text,
        None => Entry::Binary,
    };
    Recipe::on_course(seed, size, entry, course, steering.syntax)
}

impl Evidence {
    fn gather(
        &mut self,
        judge: &Judge,
        steering: &Steering,
        most_probes: u64,
        runner: &mut Runner,
    ) -> Result<()> {
        let mut done = 0;
        for count in ROUND_SIZES {
            let culprits = self.culprits();
            let probes: Vec<Case> = (done..done + count)
                .filter_map(|seed| {
                    let course = steering.clear_course(&culprits);
                    probe(seed, PROBE_INSTRUCTIONS, course, steering)
                        .make()
                        .ok()
                })
                .collect();
            let subjects: Vec<_> = probes.iter().map(|probe| &probe.subject).collect();
            let verdicts = judge.verdicts(&subjects, runner)?;
            let hung = verdicts
                .iter()
                .filter_map(Verdict::failure)
                .any(|failure| failure.kind == Kind::Hang);
            let refused_before = self.refused.len();
            for (probe, verdict) in probes.into_iter().zip(verdicts) {
                self.note(probe.features, verdict);
            }
            let is_clear = done > 0
                && (self.refused.len() - refused_before) * TOLERABLE_REFUSALS <= count as usize;
            done += count;
            if hung || is_clear || done >= most_probes {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn note(&mut self, features: FeatureSet, verdict: Verdict) {
        match verdict {
            Verdict::Unsupported(refusal) => self.refused.push((refusal.signature.text, features)),
            Verdict::Finding(failure) if matches!(failure.kind, Kind::Rejected | Kind::Crash) => {
                self.refused.push((failure.signature.text, features));
            }
            Verdict::Finding(failure) if !failure.kind.has_output() => {}
            _ => features
                .iter()
                .for_each(|feature| *self.accepted.entry(feature).or_default() += 1),
        }
    }

    /// A few features that between them account for the refusals.
    ///
    /// A feature that merely comes along in refused probes is spread over many messages, and a culprit
    /// is not, so features are ranked by the refusals that they share with one message.
    pub(super) fn culprits(&self) -> FeatureSet {
        let mut culprits = FeatureSet::default();
        let mut unexplained: Vec<_> = self
            .refused
            .iter()
            .filter(|_| !self.accepted.is_empty())
            .collect();
        loop {
            let mut counts: BTreeMap<(Feature, &str), usize> = BTreeMap::new();
            for (message, features) in &unexplained {
                for feature in features.iter() {
                    *counts.entry((feature, message)).or_default() += 1;
                }
            }
            let exceptions = |feature| self.accepted.get(&feature).copied().unwrap_or_default();
            let strength = |((feature, _), count): ((Feature, &str), usize)| {
                Some((
                    feature,
                    count.checked_sub(exceptions(feature) * REFUSALS_PER_EXCEPTION)?,
                ))
            };
            let best = counts
                .into_iter()
                .rev()
                .filter_map(strength)
                .max_by_key(|&(_, strength)| strength);
            let Some((culprit, LEAST_EVIDENCE..)) = best else {
                return culprits;
            };
            culprits.insert(culprit);
            unexplained.retain(|(_, features)| !features.contains(culprit));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_common_feature_is_blamed_and_not_its_company() {
        let features: Vec<Feature> = Feature::all().take(5).collect();
        let set = |indices: &[usize]| -> FeatureSet {
            indices.iter().map(|&index| features[index]).collect()
        };
        let refused: [&[usize]; 5] = [&[0, 1, 2], &[0, 1, 2], &[0, 1, 2, 3], &[0, 1], &[4]];
        let evidence = Evidence {
            accepted: [(features[0], 1)].into(),
            refused: refused
                .map(|indices| ("no".to_owned(), set(indices)))
                .into(),
        };
        assert_eq!(evidence.culprits(), set(&[1]));
    }
}
