//! `campaign.json`: all that a campaign has done. Every other file in its folder is made from this.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use spvtrip_generators::FeatureSet;

use super::tally::{GpuTally, Tally};
use crate::judge::Judge;
use crate::knowledge::by_name;
use crate::target::{Expectation, Identity};
use crate::triage::{Finding, Group};
use crate::verdict::Stage;

pub(crate) const FORMAT: u32 = 1;

/// One of `count` interleaved parts of a campaign's cases.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Shard {
    pub(crate) index: u64,
    pub(crate) count: u64,
}

impl Shard {
    pub(crate) const WHOLE: Self = Self { index: 0, count: 1 };

    /// The campaign's number for this shard's case `position`.
    pub(crate) fn case(self, position: u64) -> u64 {
        position.wrapping_mul(self.count).wrapping_add(self.index)
    }

    /// How many of a campaign's `total` cases are this shard's.
    pub(crate) fn share_of(self, total: u64) -> u64 {
        total.saturating_sub(self.index).div_ceil(self.count)
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers = text
            .split_once('/')
            .and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)));
        match numbers {
            Some((index, count)) if index < count => Ok(Self { index, count }),
            _ => Err("expected I/N with I from 0 to N-1, such as 0/4"),
        }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TargetRecord {
    #[serde(flatten)]
    pub(crate) identity: Identity,
    pub(crate) expectation: Expectation,
    /// The tool's own commands, with `{in}` and `{out}`; none for a library.
    pub(crate) commands: BTreeMap<Stage, Vec<String>>,
}

impl TargetRecord {
    pub(crate) fn of(judge: &Judge) -> Self {
        let stages = match judge.tool.route() {
            crate::target::Route::Dialect(_) => &[Stage::Serialize, Stage::Deserialize][..],
            _ => &[Stage::Translate],
        };
        Self {
            identity: judge.tool.identity().clone(),
            expectation: judge.expectation,
            commands: stages
                .iter()
                .filter_map(|&stage| Some((stage, judge.tool.command(stage)?)))
                .collect(),
        }
    }
}

/// What decides which cases are run and how they are judged. Runs that differ here do not mix.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub(crate) seed: u64,
    /// `None` for the generator.
    #[serde(default)]
    pub(crate) source: Option<String>,
    pub(crate) size: usize,
    pub(crate) targets: Vec<TargetRecord>,
    #[serde(with = "by_name")]
    pub(crate) features_off: FeatureSet,
    /// As given to `--known`.
    pub(crate) known: Vec<String>,
}

impl Settings {
    /// The first way in which `other` is not the same campaign.
    pub(crate) fn mismatch(&self, other: &Self) -> Option<String> {
        let aspects = |settings: &Self| {
            let target = |target: &TargetRecord| {
                let Identity { name, version, .. } = &target.identity;
                format!("{name} {version} held to {:?}", target.expectation).to_lowercase()
            };
            [
                ("seed", settings.seed.to_string()),
                (
                    "source",
                    settings
                        .source
                        .clone()
                        .unwrap_or_else(|| "the generator".to_owned()),
                ),
                ("size", settings.size.to_string()),
                (
                    "targets",
                    settings
                        .targets
                        .iter()
                        .map(target)
                        .collect::<Vec<_>>()
                        .join(", "),
                ),
                (
                    "features turned off",
                    crate::knowledge::feature_names(&settings.features_off).join(", "),
                ),
                ("known issues", settings.known.join(", ")),
            ]
        };
        (aspects(self).into_iter().zip(aspects(other)))
            .find(|(ours, theirs)| ours != theirs)
            .map(|((aspect, ours), (_, theirs))| format!("{aspect}: `{ours}` against `{theirs}`"))
    }
}

/// A known issue whose reproducer passes.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Fixed {
    pub(crate) target: String,
    pub(crate) issue: String,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct HarnessFault {
    pub(crate) case: u64,
    pub(crate) problem: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct State {
    pub(crate) format: u32,
    /// The spvtrip that began it.
    pub(crate) release: String,
    pub(crate) settings: Settings,
    /// `None` once shards are merged.
    pub(crate) shard: Option<Shard>,
    /// `--cases`, over all shards.
    pub(crate) planned_cases: Option<u64>,
    /// When it began, in RFC 3339.
    pub(crate) started: String,
    pub(crate) seconds: f64,
    /// Cases done, with no gap before the last.
    pub(crate) cases: u64,
    /// Whether the last run reached the end of its budget.
    pub(crate) finished: bool,
    /// One for each of the settings' targets.
    pub(crate) tallies: Vec<Tally>,
    pub(crate) gpu: GpuTally,
    pub(crate) groups: Vec<Group>,
    pub(crate) harness_fault_count: u64,
    /// The first few.
    pub(crate) harness_faults: Vec<HarnessFault>,
    pub(crate) fixed: Vec<Fixed>,
    /// Tools that were missing, and what was learned of the others.
    pub(crate) remarks: Vec<String>,
}

impl State {
    pub(crate) const LISTED_HARNESS_FAULTS: usize = 10;

    pub(crate) fn new(settings: Settings, shard: Shard) -> Self {
        Self {
            format: FORMAT,
            release: env!("CARGO_PKG_VERSION").to_owned(),
            tallies: vec![Tally::default(); settings.targets.len()],
            settings,
            shard: Some(shard),
            planned_cases: None,
            started: humantime::format_rfc3339_seconds(std::time::SystemTime::now()).to_string(),
            seconds: 0.0,
            cases: 0,
            finished: false,
            gpu: GpuTally::default(),
            groups: Vec::new(),
            harness_fault_count: 0,
            harness_faults: Vec::new(),
            fixed: Vec::new(),
            remarks: Vec::new(),
        }
    }

    pub(crate) fn compared(&self) -> u64 {
        self.tallies.iter().map(|tally| tally.compared).sum()
    }

    /// Every bucket, driver faults included: new ones first, then by target, kind and id.
    pub(crate) fn buckets(&self) -> Vec<&Finding> {
        let mut buckets: Vec<&Finding> = self.groups.iter().flat_map(Group::buckets).collect();
        buckets.sort_by_key(|finding| {
            let known = finding.known.is_some();
            (
                finding.is_driver_fault,
                known,
                &finding.target.identity.name,
                finding.failure.kind,
                &finding.id,
            )
        });
        buckets
    }

    /// Joins the buckets that only the whole campaign shows to be one cause.
    pub(crate) fn fold_buckets(&mut self) {
        let ever_passed = |target: &str, feature: &str| {
            (self.settings.targets.iter().zip(&self.tallies))
                .filter(|(record, _)| record.identity.name == target)
                .any(|(_, tally)| tally.coverage.get(feature).is_some_and(|it| it.passed > 0))
        };
        crate::triage::fold_signatures(&mut self.groups, ever_passed);
    }

    pub(crate) fn new_findings(&self) -> usize {
        self.groups
            .iter()
            .flat_map(Group::buckets)
            .filter(|finding| finding.is_new())
            .count()
    }

    /// The cases that spvtrip itself failed on, and the buckets in which `lli` outvotes the interpreter.
    pub(crate) fn all_harness_faults(&self) -> u64 {
        let findings = self.groups.iter().flat_map(|group| &group.findings);
        self.harness_fault_count + findings.filter(|it| it.is_harness_fault()).count() as u64
    }

    pub(crate) fn remark(&mut self, remark: String) {
        if !self.remarks.contains(&remark) {
            self.remarks.push(remark);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_divide_the_cases_exactly() {
        for total in [0, 1, 3, 10] {
            let mut cases: Vec<u64> = (0..4)
                .map(|index| Shard { index, count: 4 })
                .flat_map(|shard| {
                    (0..shard.share_of(total)).map(move |position| shard.case(position))
                })
                .collect();
            cases.sort_unstable();
            assert_eq!(cases, (0..total).collect::<Vec<_>>());
        }
        assert!("4/4".parse::<Shard>().is_err());
    }
}
