//! Finds out which features a target always refuses, from small probes.
//!
//! The probes do not depend on the campaign's seed, so every shard learns the same.

use std::collections::BTreeMap;
use std::time::Instant;

use spvtrip_dialect::Syntax;
use spvtrip_generators::{Feature, FeatureSet};

use super::cases::{Case, Entry, Recipe};
use crate::error::{Error, Result};
use crate::judge::Judge;
use crate::process::Runner;
use crate::verdict::{Kind, Verdict};

/// The first round is short, because most targets refuse nothing.
const ROUND_SIZES: [u64; 7] = [8, 40, 64, 64, 128, 128, 128];
const PROBE_INSTRUCTIONS: usize = 120;
/// Fewer refusals than this could be chance.
const LEAST_EVIDENCE: usize = 3;
/// Learning ends when no more than one probe in this many is refused.
const TOLERABLE_REFUSALS: usize = 25;

#[derive(Default)]
struct Evidence {
    /// Every feature of every probe that got through.
    accepted: FeatureSet,
    /// The message and the features of each refused probe.
    refused: Vec<(String, FeatureSet)>,
}

pub(super) fn always_refused(
    judge: &Judge,
    allowed: &FeatureSet,
    syntax: Option<Syntax>,
    deadline: Option<Instant>,
    runner: &mut Runner,
) -> Result<FeatureSet> {
    let outer_deadline = std::mem::replace(&mut runner.deadline, deadline);
    let mut evidence = Evidence::default();
    let outcome = probe(judge, allowed, syntax, &mut evidence, runner);
    runner.deadline = outer_deadline;
    match outcome {
        Ok(()) | Err(Error::Interrupted) => Ok(evidence.culprits()),
        Err(error) => Err(error),
    }
}

fn probe(
    judge: &Judge,
    allowed: &FeatureSet,
    syntax: Option<Syntax>,
    evidence: &mut Evidence,
    runner: &mut Runner,
) -> Result<()> {
    let mut seeds = 0..;
    for (round, count) in ROUND_SIZES.into_iter().enumerate() {
        let features = allowed.difference(&evidence.culprits());
        let probes: Vec<Case> = (seeds.by_ref().take(count as usize))
            .filter_map(|seed| {
                let syntax = syntax.filter(|_| seed % 4 == 0);
                let entry = if syntax.is_some() {
                    Entry::Text
                } else {
                    Entry::Binary
                };
                Recipe {
                    seed,
                    size: PROBE_INSTRUCTIONS,
                    entry,
                    features: features.clone(),
                    syntax,
                }
                .make()
                .ok()
            })
            .collect();
        let verdicts = judge.verdicts(
            &probes
                .iter()
                .map(|probe| &probe.subject)
                .collect::<Vec<_>>(),
            runner,
        )?;
        let (refused_before, mut hung) = (evidence.refused.len(), false);
        for (probe, verdict) in probes.into_iter().zip(verdicts) {
            match verdict {
                Verdict::Unsupported { signature, .. } => {
                    evidence.refused.push((signature, probe.features))
                }
                Verdict::Finding(failure) if failure.kind == Kind::Rejected => {
                    evidence
                        .refused
                        .push((failure.signature.text, probe.features));
                }
                Verdict::Finding(failure) if !failure.kind.has_output() => {
                    hung |= failure.kind == Kind::Hang
                }
                _ => evidence.accepted = evidence.accepted.union(&probe.features),
            }
        }
        let refused = evidence.refused.len() - refused_before;
        if hung || round > 0 && refused * TOLERABLE_REFUSALS <= count as usize {
            break;
        }
    }
    Ok(())
}

impl Evidence {
    /// A few never-accepted features that between them account for the refusals.
    ///
    /// A feature that merely comes along in refused probes is spread over many messages, and a culprit
    /// is not, so features are ranked by the refusals that they share with one message.
    fn culprits(&self) -> FeatureSet {
        let mut culprits = FeatureSet::default();
        if self.accepted.len() == 0 {
            return culprits;
        }
        let mut unexplained: Vec<(&str, FeatureSet)> = (self.refused.iter())
            .map(|(message, features)| (message.as_str(), features.difference(&self.accepted)))
            .collect();
        loop {
            let mut counts: BTreeMap<(Feature, &str), usize> = BTreeMap::new();
            for (message, suspects) in &unexplained {
                for suspect in suspects.iter() {
                    *counts.entry((suspect, message)).or_default() += 1;
                }
            }
            let best = counts.into_iter().rev().max_by_key(|&(_, count)| count);
            let Some(((culprit, _), LEAST_EVIDENCE..)) = best else {
                return culprits;
            };
            culprits.insert(culprit);
            unexplained.retain(|(_, suspects)| !suspects.contains(culprit));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_common_feature_is_blamed_and_not_its_company() {
        let features: Vec<Feature> = Feature::all().take(5).collect();
        let set = |indices: &[usize]| {
            indices
                .iter()
                .map(|&index| features[index])
                .collect::<FeatureSet>()
        };
        let refusal = |indices: &[usize]| ("no".to_owned(), set(indices));
        let evidence = Evidence {
            accepted: set(&[0]),
            refused: vec![
                refusal(&[0, 1, 2]),
                refusal(&[0, 1, 2]),
                refusal(&[0, 1, 2, 3]),
                refusal(&[0, 1]),
                refusal(&[4]),
            ],
        };
        assert!(evidence.culprits() == set(&[1]));
    }
}
