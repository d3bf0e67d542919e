//! A campaign beside an earlier one: which findings are new, still there, and gone.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

use crate::campaign::state::State;
use crate::campaign::tally::Tally;
use crate::triage::Finding;
use crate::verdict::{Kind, Stage};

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

impl From<&Finding> for Entry {
    fn from(finding: &Finding) -> Self {
        Self {
            id: finding.id.clone(),
            target: finding.target.identity.name.clone(),
            kind: finding.failure.kind,
            stage: finding.failure.stage(),
            detail: finding.failure.signature.text.clone(),
            known: finding.known.is_some(),
        }
    }
}

fn share_compared(state: &State, name: &str) -> Option<f64> {
    let position = state
        .settings
        .targets
        .iter()
        .position(|target| target.identity.name == name)?;
    let tally: &Tally = state
        .tallies
        .get(position)
        .filter(|tally| tally.cases() > 0)?;
    Some(tally.compared as f64 / tally.cases() as f64)
}

impl Comparison {
    /// Driver faults are left out: the GPU sees only a share of the cases.
    pub(crate) fn of(state: &State, baseline: &State) -> Self {
        let [ours, theirs] = [state, baseline].map(|state| {
            state
                .buckets()
                .into_iter()
                .filter(|finding| !finding.is_driver_fault)
                .collect::<Vec<_>>()
        });
        let [our_ids, their_ids] = [&ours, &theirs].map(|findings| {
            findings
                .iter()
                .map(|finding| &finding.id)
                .collect::<BTreeSet<_>>()
        });
        let (still_there, new) = ours
            .iter()
            .copied()
            .map(Entry::from)
            .partition(|entry| their_ids.contains(&entry.id));
        let absent = theirs
            .iter()
            .copied()
            .map(Entry::from)
            .filter(|entry| !our_ids.contains(&entry.id));
        let (gone, not_run) =
            absent.partition(|entry| share_compared(state, &entry.target).is_some());
        let names: BTreeSet<&String> = [state, baseline]
            .iter()
            .flat_map(|state| &state.settings.targets)
            .map(|target| &target.identity.name)
            .collect();
        let shares = |name: &String| Shares {
            target: name.clone(),
            share_compared: share_compared(state, name),
            baseline_share_compared: share_compared(baseline, name),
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
                    entry.id, entry.kind, entry.detail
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
