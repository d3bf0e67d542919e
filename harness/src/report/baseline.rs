//! A campaign beside an earlier one: which findings are new, still there, and gone.

use std::fmt;

use serde::Serialize;

use crate::model::{Identity, Kind, Stage};
use crate::record::Record;
use crate::triage::Bucket;

#[derive(Serialize)]
pub(crate) struct Comparison {
    /// When the earlier campaign began.
    started: String,
    new: Vec<Entry>,
    still_there: Vec<Entry>,
    /// Not met this time, which a random campaign cannot tell from fixed.
    gone: Vec<Entry>,
    /// Findings of targets that this campaign did not run.
    not_run: Vec<Entry>,
    targets: Vec<Shares>,
}

#[derive(Serialize)]
struct Entry {
    id: String,
    target: String,
    title: String,
    kind: Kind,
    stage: Stage,
    detail: String,
    known: bool,
}

/// The share of a target's cases that were compared, from 0 to 1; `None` where it had none.
#[derive(Serialize)]
struct Shares {
    target: String,
    share_compared: Option<f64>,
    baseline_share_compared: Option<f64>,
}

impl From<&Bucket<'_>> for Entry {
    fn from(finding: &Bucket) -> Self {
        Self {
            id: finding.id.clone(),
            target: finding.target.identity.name.clone(),
            title: super::finding_title(finding),
            kind: finding.failure.kind,
            stage: finding.failure.stage(),
            detail: finding.failure.signature.text.clone(),
            known: finding.known.is_some(),
        }
    }
}

/// A target is found by its name, or else by its family: a new build may lie at another path.
fn share_compared(record: &Record, target: &Identity) -> Option<f64> {
    let by =
        |is_it: &dyn Fn(&Identity) -> bool| record.targets().find(|(it, _)| is_it(&it.identity));
    let (_, tally) =
        by(&|it| it.name == target.name).or_else(|| by(&|it| it.family == target.family))?;
    (tally.cases() > 0).then(|| tally.compared as f64 / tally.cases() as f64)
}

impl Comparison {
    /// Driver faults are left out: the GPU sees only a share of the cases.
    pub(crate) fn of(record: &Record, baseline: &Record) -> Self {
        let [ours, theirs] = [record, baseline].map(|record| {
            Vec::from_iter(
                record
                    .buckets()
                    .into_iter()
                    .filter(|it| !it.is_driver_fault),
            )
        });
        let is_among =
            |bucket: &Bucket, others: &[Bucket]| others.iter().any(|it| it.is_same_cause(bucket));
        let entries = |(a, b): (Vec<&Bucket>, Vec<&Bucket>)| {
            [a, b].map(|it| Vec::from_iter(it.into_iter().map(Entry::from)))
        };
        let [still_there, new] = entries(ours.iter().partition(|it| is_among(it, &theirs)));
        let absent = theirs.iter().filter(|it| !is_among(it, &ours));
        let [gone, not_run] =
            entries(absent.partition(|it| share_compared(record, &it.target.identity).is_some()));
        let only_earlier = (baseline.settings.targets.iter())
            .filter(|it| share_compared(record, &it.identity).is_none());
        let mut names = Vec::from_iter(
            record
                .settings
                .targets
                .iter()
                .chain(only_earlier)
                .map(|it| &it.identity),
        );
        names.sort_by_key(|it| &it.name);
        names.dedup_by_key(|it| &it.name);
        let shares = |target: &Identity| Shares {
            target: target.name.clone(),
            share_compared: share_compared(record, target),
            baseline_share_compared: share_compared(baseline, target),
        };
        Self {
            started: baseline.started.clone(),
            new,
            still_there,
            gone,
            not_run,
            targets: names.into_iter().map(shares).collect(),
        }
    }

    pub(super) fn is_new(&self, id: &str) -> bool {
        self.new.iter().any(|entry| entry.id == id)
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Against the baseline of {}: {} new, {} still there, {} gone",
            self.started,
            self.new.len(),
            self.still_there.len(),
            self.gone.len()
        )?;
        if !self.not_run.is_empty() {
            write!(f, ", {} of targets that were not run", self.not_run.len())?;
        }
        for (label, entries) in [("new ", &self.new), ("gone", &self.gone)] {
            for entry in entries {
                write!(
                    f,
                    "\n {label}  {}  {}: {}",
                    entry.id, entry.kind, entry.title
                )?;
            }
        }
        let percent = |share: Option<f64>| {
            share.map_or("none".to_owned(), |share| format!("{:.0}%", 100.0 * share))
        };
        for shares in &self.targets {
            write!(
                f,
                "\n {}: {} compared, and {} in the baseline",
                shares.target,
                percent(shares.share_compared),
                percent(shares.baseline_share_compared)
            )?;
        }
        Ok(())
    }
}
