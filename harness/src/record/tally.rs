//! Counts that add up the same in any order.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use spvtrip_generators::{Feature, FeatureSet};

use crate::base::text::general;
use crate::judge::loss;
use crate::model::{Kind, Signature, Verdict};

/// Distinct reasons kept per table, in case a tool's messages never repeat.
const MOST_REASONS: usize = 500;
const OTHER_REASONS: &str = "(other reasons)";
/// A feature that never got through is fatal once this many of its cases should have, at the usual rate.
const EXPECTED_PASSES_OF_A_FATAL_FEATURE: f64 = 4.0;
/// And this many more for each that did, as a 64-bit switch does when it has no literal.
const PASSES_LOST_FOR_EACH_KEPT: f64 = 8.0;
/// Steering is said to cost a feature that is in this share of unsteered cases, and loses half of that.
const COMMON_SHARE: f64 = 0.05;
/// Unsteered cases are a small sample, and among hundreds of features some would differ by chance.
const DEVIATIONS_OF_A_COST: f64 = 4.0;

/// How often each reason was given.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Reasons(BTreeMap<String, u64>);

impl Reasons {
    pub(crate) fn count(&mut self, reason: &str, times: u64) {
        let has_room = self.0.len() < MOST_REASONS || self.0.contains_key(reason);
        let reason = if has_room { reason } else { OTHER_REASONS };
        *self.0.entry(reason.to_owned()).or_default() += times;
    }

    fn add(&mut self, other: &Self) {
        for (reason, &times) in &other.0 {
            self.count(reason, times);
        }
    }

    pub(crate) fn total(&self) -> u64 {
        self.0.values().sum()
    }

    pub(crate) fn most_frequent_first(&self) -> Vec<(&str, u64)> {
        let mut reasons: Vec<_> = self
            .0
            .iter()
            .map(|(reason, &times)| (reason.as_str(), times))
            .collect();
        reasons.sort_by_key(|&(_, times)| std::cmp::Reverse(times));
        reasons
    }
}

/// How often each symptom was seen.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Symptoms(Vec<(Signature, u64)>);

impl Symptoms {
    fn count(&mut self, signature: &Signature, times: u64) {
        let mut signature = signature.clone();
        let place =
            |all: &Self, signature: &Signature| all.0.binary_search_by(|(it, _)| it.cmp(signature));
        if self.0.len() >= MOST_REASONS && place(self, &signature).is_err() {
            OTHER_REASONS.clone_into(&mut signature.text);
        }
        match place(self, &signature) {
            Ok(at) => self.0[at].1 += times,
            Err(at) => self.0.insert(at, (signature, times)),
        }
    }

    fn add(&mut self, other: &Self) {
        other
            .0
            .iter()
            .for_each(|(it, times)| self.count(it, *times));
    }

    pub(crate) fn total(&self) -> u64 {
        self.0.iter().map(|(_, times)| times).sum()
    }

    pub(crate) fn most_frequent_first(&self) -> Vec<&(Signature, u64)> {
        let mut all = Vec::from_iter(&self.0);
        all.sort_by_key(|(_, times)| std::cmp::Reverse(times));
        all
    }
}

/// What a sample of the cases would have been without steering.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Unsteered {
    sampled: u64,
    /// Those that steering would have kept from the target.
    avoided: u64,
    /// In how many each feature was, by name.
    features: BTreeMap<String, u64>,
}

/// What steering cost a target. Shares are from 0 to 1.
#[derive(Serialize)]
pub(crate) struct SteeringCost<'a> {
    /// The share of cases that it changed.
    pub(crate) share_steered: f64,
    /// The common features that it made rare, the greatest loss first.
    pub(crate) features: Vec<FeatureCost<'a>>,
}

#[derive(Serialize)]
pub(crate) struct FeatureCost<'a> {
    pub(crate) feature: &'a str,
    pub(crate) share_unsteered: f64,
    pub(crate) share_sent: f64,
}

/// In how many cases a feature was sent, and in how many of those the tool wrote a sound module.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Reach {
    pub(crate) generated: u64,
    pub(crate) passed: u64,
    /// Those that neither passed nor were findings.
    #[serde(default)]
    pub(crate) unjudged: u64,
}

impl Reach {
    pub(crate) fn count(&mut self, verdict: &Verdict) {
        self.generated += 1;
        self.passed += u64::from(verdict.is_sound());
        self.unjudged += u64::from(!verdict.is_pass() && verdict.failure().is_none());
    }

    fn add(&mut self, other: &Self) {
        self.generated += other.generated;
        self.passed += other.passed;
        self.unjudged += other.unjudged;
    }
}

/// One sort of debug information that passing cases lost.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Loss {
    pub(crate) cases: u64,
    /// Names, lines or instructions, over all those cases.
    pub(crate) count: u64,
}

impl Loss {
    fn add(&mut self, other: &Self) {
        self.cases += other.cases;
        self.count += other.count;
    }
}

/// One target's cases. Each is in exactly one of `compared`, `rejected`, `died`,
/// `unsupported`, `inherited` and `skipped`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    /// Round trips that finished and were judged.
    pub(crate) compared: u64,
    /// Those of them that passed.
    pub(crate) passed: u64,
    /// Those of the passes in which execution compared something that the shader wrote.
    pub(crate) executed: u64,
    pub(crate) rejected: u64,
    /// Crashes and hangs.
    pub(crate) died: u64,
    pub(crate) unsupported: Reasons,
    pub(crate) skipped: Reasons,
    /// Failures that the base build has too.
    #[serde(default)]
    pub(crate) inherited: Symptoms,
    /// How the base build fails on cases that passed.
    #[serde(default)]
    pub(crate) repaired: Symptoms,
    #[serde(default)]
    unsteered: Unsteered,
    /// By feature name.
    pub(crate) coverage: BTreeMap<String, Reach>,
    /// The same for the grammar's other enumerants, and its optional operands.
    #[serde(default)]
    pub(crate) operands: BTreeMap<String, Reach>,
    /// By what was lost.
    #[serde(default)]
    pub(crate) losses: BTreeMap<String, Loss>,
}

impl Tally {
    pub(crate) fn count(&mut self, verdict: &Verdict) {
        match verdict {
            Verdict::Pass(passed) => {
                self.compared += 1;
                self.passed += 1;
                self.executed += u64::from(passed.is_executed());
                passed
                    .repairs
                    .iter()
                    .for_each(|it| self.repaired.count(it, 1));
                for (what, count) in passed.notes.iter().filter_map(loss) {
                    let (cases, count) = (1, count as u64);
                    (self.losses.entry(what.to_owned()).or_default()).add(&Loss { cases, count });
                }
            }
            Verdict::Finding(failure) if failure.kind.has_output() => self.compared += 1,
            Verdict::Finding(failure) if failure.kind == Kind::Rejected => self.rejected += 1,
            Verdict::Finding(_) => self.died += 1,
            Verdict::Inherited(failure) => self.inherited.count(&failure.signature, 1),
            Verdict::Unsupported(refusal) => self.unsupported.count(&refusal.signature.text, 1),
            Verdict::InvalidInput(why) | Verdict::Unproven(why) | Verdict::Inconclusive(why) => {
                self.skipped.count(&general(why), 1);
            }
        }
    }

    pub(crate) fn count_unsteered(&mut self, features: &FeatureSet, is_avoided: bool) {
        self.unsteered.sampled += 1;
        self.unsteered.avoided += u64::from(is_avoided);
        for feature in features.iter() {
            *self
                .unsteered
                .features
                .entry(feature.name().to_owned())
                .or_default() += 1;
        }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.compared += other.compared;
        self.passed += other.passed;
        self.executed += other.executed;
        self.inherited.add(&other.inherited);
        self.repaired.add(&other.repaired);
        self.unsteered.sampled += other.unsteered.sampled;
        self.unsteered.avoided += other.unsteered.avoided;
        for (feature, count) in &other.unsteered.features {
            *self.unsteered.features.entry(feature.clone()).or_default() += count;
        }
        self.rejected += other.rejected;
        self.died += other.died;
        self.unsupported.add(&other.unsupported);
        self.skipped.add(&other.skipped);
        for (feature, reach) in &other.coverage {
            self.coverage.entry(feature.clone()).or_default().add(reach);
        }
        for (operand, reach) in &other.operands {
            self.operands.entry(operand.clone()).or_default().add(reach);
        }
        for (what, loss) in &other.losses {
            self.losses.entry(what.clone()).or_default().add(loss);
        }
    }

    /// The names of those `features` that no judged case had.
    pub(super) fn never_judged(&self, features: &FeatureSet) -> Vec<&'static str> {
        let is_judged = |name: &str| {
            self.coverage
                .get(name)
                .is_some_and(|it| it.generated > it.unjudged)
        };
        features
            .iter()
            .map(Feature::name)
            .filter(|name| !is_judged(name))
            .collect()
    }

    pub(crate) fn refused(&self) -> u64 {
        self.rejected + self.unsupported.total()
    }

    pub(crate) fn cases(&self) -> u64 {
        self.compared + self.refused() + self.died + self.inherited.total() + self.skipped.total()
    }

    /// The passes and the findings.
    pub(crate) fn judged(&self) -> u64 {
        self.compared + self.rejected + self.died
    }

    /// How many cases had the feature, if it hardly ever got through and that is no chance.
    pub(super) fn fatality(&self, feature: Feature) -> Option<u64> {
        let reach = self.coverage.get(feature.name())?;
        let others = self.cases().saturating_sub(reach.generated).max(1);
        let usual_rate = self.passed.saturating_sub(reach.passed) as f64 / others as f64;
        let expected = reach.generated as f64 * usual_rate;
        (expected
            >= EXPECTED_PASSES_OF_A_FATAL_FEATURE + PASSES_LOST_FOR_EACH_KEPT * reach.passed as f64)
            .then_some(reach.generated)
    }

    /// Format 1 does not say.
    pub(crate) fn was_steered(&self) -> bool {
        self.unsteered.sampled > 0
    }

    pub(crate) fn steering_cost(&self) -> SteeringCost<'_> {
        let Unsteered {
            sampled,
            avoided,
            features,
        } = &self.unsteered;
        let share = |count: u64, of: u64| count as f64 / of.max(1) as f64;
        let cost = |(feature, &count): (_, &u64)| FeatureCost {
            feature: String::as_str(feature),
            share_unsteered: share(count, *sampled),
            share_sent: share(
                self.coverage.get(feature).map_or(0, |it| it.generated),
                self.cases(),
            ),
        };
        let is_no_chance = |it: &FeatureCost| {
            // As if one sighting had been sent, or a feature that never was would need but one.
            let usual = it.share_sent.max(share(1, *sampled));
            let deviation = (usual * (1.0 - usual) / *sampled as f64).sqrt();
            it.share_unsteered - it.share_sent > DEVIATIONS_OF_A_COST * deviation
        };
        let seen = features.iter().map(cost).filter(is_no_chance);
        let mut features = Vec::from_iter(
            seen.filter(|it| it.share_unsteered >= COMMON_SHARE.max(2.0 * it.share_sent)),
        );
        let loss = |it: &FeatureCost| it.share_unsteered - it.share_sent;
        features.sort_by(|a, b| loss(b).total_cmp(&loss(a)));
        SteeringCost {
            share_steered: share(*avoided, *sampled),
            features,
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct GpuTally {
    /// Several after a merge.
    pub(crate) adapters: std::collections::BTreeSet<String>,
    /// The driver's verdicts. Those compared are the modules that it executed.
    pub(crate) verdicts: Tally,
}

impl GpuTally {
    pub(crate) fn add(&mut self, other: &Self) {
        self.adapters.extend(other.adapters.iter().cloned());
        self.verdicts.add(&other.verdicts);
    }
}
