//! `campaign.json`: all that a campaign has done. Every other file in its folder is made from this.

mod format_1;
mod tally;

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use spvtrip_generators::FeatureSet;

pub(crate) use self::tally::{GpuTally, Reach, Reasons, Symptoms, Tally};
use crate::base::error::{At, Error, Result};
use crate::files::{self, Versioned};
use crate::knowledge::{by_name, feature_names};
use crate::model::TargetRecord;
use crate::triage::{Bucket, Finding, Group, buckets};

pub(crate) const FILE_NAME: &str = "campaign.json";
const FORMAT: u32 = 2;
/// The least share of its cases, in percent, that must be judged for a target's run to be green.
pub(crate) const DEFAULT_FLOOR: u8 = 25;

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
    #[serde(default, with = "by_name")]
    pub(crate) focus: FeatureSet,
    /// As given to `--known`.
    pub(crate) known: Vec<String>,
}

impl Settings {
    /// The first way in which `other` is not the same campaign.
    pub(crate) fn mismatch(&self, other: &Self) -> Option<String> {
        let aspects = |settings: &Self| {
            let one = |target: &TargetRecord| {
                format!("{} held to {:?}", target.identity, target.expectation).to_lowercase()
            };
            let build = |target: &TargetRecord| {
                target
                    .build
                    .clone()
                    .unwrap_or_else(|| "none recorded".to_owned())
            };
            let listed = |describe: &dyn Fn(&TargetRecord) -> String| {
                let with_base = |target: &TargetRecord| match &target.base {
                    Some(base) => format!("{} against {}", describe(target), describe(base)),
                    None => describe(target),
                };
                Vec::from_iter(settings.targets.iter().map(with_base)).join(", ")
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
                ("targets", listed(&one)),
                ("the build that was tested", listed(&build)),
                (
                    "features turned off",
                    feature_names(&settings.features_off).join(", "),
                ),
                ("focus", feature_names(&settings.focus).join(", ")),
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
pub(crate) struct Record {
    pub(crate) format: u32,
    /// The spvtrip that began it.
    pub(crate) release: String,
    pub(crate) settings: Settings,
    /// `None` once shards are merged.
    pub(crate) shard: Option<Shard>,
    /// `--cases`, over all shards.
    pub(crate) planned_cases: Option<u64>,
    /// `--time`, over all runs on the folder.
    pub(crate) planned_seconds: Option<f64>,
    /// `--min-compared`.
    pub(crate) floor: u8,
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
    /// One for each symptom.
    pub(crate) groups: Vec<Group>,
    pub(crate) harness_fault_count: u64,
    /// The first few.
    pub(crate) harness_faults: Vec<HarnessFault>,
    pub(crate) fixed: Vec<Fixed>,
    /// Tools that were missing, and what was learned of the others.
    pub(crate) remarks: Vec<String>,
}

impl Record {
    pub(crate) const LISTED_HARNESS_FAULTS: usize = 10;

    pub(crate) fn new(settings: Settings, shard: Shard) -> Self {
        Self {
            format: FORMAT,
            release: env!("CARGO_PKG_VERSION").to_owned(),
            tallies: vec![Tally::default(); settings.targets.len()],
            settings,
            shard: Some(shard),
            planned_cases: None,
            planned_seconds: None,
            floor: DEFAULT_FLOOR,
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

    /// The campaign in a folder, as last saved.
    pub(crate) fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE_NAME);
        if !path.exists() {
            return Err(Error::bad_file(
                folder,
                format!("not a campaign folder: it has no {FILE_NAME}"),
            ));
        }
        let json = std::fs::read(&path).at(&path)?;
        let bad = |error| {
            Error::bad_file(
                &path,
                format!("not a spvtrip campaign, or damaged: {error}"),
            )
        };
        let versioned: Versioned = serde_json::from_slice(&json).map_err(bad)?;
        versioned.check(FORMAT, &path)?;
        let record = match versioned.format {
            1 => serde_json::from_slice(&json).and_then(format_1::read),
            _ => serde_json::from_slice(&json),
        };
        let record = Self {
            format: FORMAT,
            ..record.map_err(bad)?
        };
        // Ids and names become paths, and the folder may have come from another machine.
        let is_plain = |name: &str| {
            name.starts_with(char::is_alphanumeric)
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        let is_sound = |it: &Finding| {
            is_plain(&it.id) && it.failure.intermediates.iter().all(|it| is_plain(&it.file))
        };
        if record.tallies.len() != record.settings.targets.len() || !record.findings().all(is_sound)
        {
            return Err(Error::bad_file(
                &path,
                "damaged: its targets or finding ids are not as spvtrip writes them",
            ));
        }
        Ok(record)
    }

    pub(crate) fn write(&self, folder: &Path) -> Result<()> {
        let path = folder.join(FILE_NAME);
        let json = serde_json::to_vec(self).map_err(|error| Error::bad_file(&path, error))?;
        files::write_whole(&path, &json)
    }

    pub(crate) fn targets(&self) -> impl Iterator<Item = (&TargetRecord, &Tally)> {
        self.settings.targets.iter().zip(&self.tallies)
    }

    pub(crate) fn has_base(&self) -> bool {
        self.settings
            .targets
            .iter()
            .any(|target| target.base.is_some())
    }

    /// Each has a folder.
    pub(crate) fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.groups.iter().flat_map(|group| &group.findings)
    }

    /// One for each cause, driver faults included: new ones first, then by target, kind and id.
    pub(crate) fn buckets(&self) -> Vec<Bucket<'_>> {
        let fatality = |name: &str, feature| {
            let (_, tally) = self
                .targets()
                .find(|(target, _)| target.identity.name == name)?;
            tally.fatality(feature)
        };
        let mut buckets = buckets(&self.groups, fatality);
        buckets.sort_by_cached_key(|it| {
            let target = it.target.identity.name.clone();
            (
                it.is_driver_fault,
                it.known.is_some(),
                target,
                it.failure.kind,
                it.id.clone(),
            )
        });
        buckets
    }

    pub(crate) fn new_findings(&self) -> usize {
        self.buckets().iter().filter(|it| it.is_new()).count()
    }

    /// For each target of which too little was judged for a run with no findings to mean anything, why.
    pub(crate) fn shortfalls(&self) -> Vec<String> {
        let planned =
            (self.planned_cases).map(|all| self.shard.map_or(all, |shard| shard.share_of(all)));
        // What was planned and never run counts as not judged.
        let share_run = match (planned, self.planned_seconds) {
            (Some(planned), _) => self.cases as f64 / planned.max(1) as f64,
            (None, Some(planned)) if !self.finished => self.seconds / planned,
            _ => 1.0,
        };
        let shortfall = |(target, tally): (&TargetRecord, &Tally)| {
            let (name, judged, cases, floor) = (
                &target.identity.name,
                tally.judged(),
                tally.cases(),
                self.floor,
            );
            let percent = 100.0 * share_run.min(1.0) * judged as f64 / cases.max(1) as f64;
            let stopped = (share_run < 1.0).then(|| {
                format!(
                    ", and only {:.1}% of the campaign was run",
                    100.0 * share_run
                )
            });
            (judged == 0 || percent < floor.into()).then(|| {
                let stopped = stopped.unwrap_or_default();
                format!("{name}: {judged} of {cases} cases were judged{stopped}: under the {floor}% required")
            })
        };
        let missed = self.targets().filter_map(|(target, tally)| {
            let missed = tally.never_judged(&self.settings.focus).join(", ");
            let name = &target.identity.name;
            (!missed.is_empty()).then(|| format!("{name}: no judged case had the focus {missed}"))
        });
        self.targets().filter_map(shortfall).chain(missed).collect()
    }

    /// The cases that spvtrip itself failed on, and the buckets in which `lli` outvotes the interpreter.
    pub(crate) fn all_harness_faults(&self) -> u64 {
        self.harness_fault_count + self.findings().filter(|it| it.is_harness_fault()).count() as u64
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
