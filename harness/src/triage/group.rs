//! The hits of one symptom, and a finding for each of their causes.
//!
//! One symptom can have several causes. A hit is reduced, and what is left of its features are the
//! triggers of its cause. A later hit that lacks them is reduced too. If the two reproducers need
//! much the same, they are one cause and only the triggers that they share are kept. Otherwise the
//! second is a finding of its own. A structural difference names its cause, and is never split.
//!
//! Counts and ids follow from the hits and the causes, and not from the order in which either came.
//! So merged shards agree with one run that found the same causes.

use std::fmt;

use serde::{Deserialize, Serialize};
use spvtrip_generators::FeatureSet;

use super::finding::{Finding, Reduction};
use super::ledger::Ledger;
use crate::knowledge::{Needs, by_name};
use crate::model::{Failure, Kind, Signature};

/// One failure of a campaign.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Hit {
    pub(crate) case: u64,
    pub(crate) second: f64,
    pub(crate) failure: Failure,
    #[serde(with = "by_name")]
    pub(crate) features: FeatureSet,
    /// The known issue whose symptom and triggers it has.
    pub(crate) resembles: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct GroupKey {
    pub(crate) target: String,
    pub(crate) is_driver_fault: bool,
    pub(crate) signature: Signature,
    /// For a tool that has passes.
    pub(crate) pass: Option<String>,
}

impl fmt::Display for GroupKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.signature)?;
        self.pass
            .iter()
            .try_for_each(|pass| write!(f, " (in {pass})"))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Group {
    #[serde(flatten)]
    pub(crate) key: GroupKey,
    /// What stands for the target in ids: its family, so that they hold for any build of it.
    pub(crate) id_stem: String,
    /// Format 1 numbered a symptom's causes, and its ids are kept.
    #[serde(default)]
    pub(crate) has_numbered_ids: bool,
    pub(crate) hits: u64,
    ledger: Ledger,
    pub(crate) findings: Vec<Finding>,
    /// A hit that awaits its first rerun, so that a later run can do that.
    pub(crate) pending: Option<Box<Hit>>,
}

impl Group {
    pub(crate) fn new(key: GroupKey, id_stem: &str) -> Self {
        Self {
            key,
            id_stem: id_stem.to_owned(),
            has_numbered_ids: false,
            hits: 0,
            ledger: Ledger::default(),
            findings: Vec::new(),
            pending: None,
        }
    }

    /// Hits while there is no finding to count them to.
    pub(crate) fn unconfirmed_hits(&self) -> u64 {
        if self.findings.is_empty() {
            self.hits
        } else {
            0
        }
    }

    fn is_structural(&self) -> bool {
        self.key.signature.kind == Kind::Changed
    }

    /// Counts a hit, and says which finding explains it.
    pub(super) fn count(&mut self, hit: &Hit) -> Option<usize> {
        self.hits += 1;
        let is_listed = self.ledger.list(hit.case, &hit.features);
        let cause = self.explaining(&hit.features);
        let counted_to = cause.or_else(|| self.fallback());
        if let Some(finding) = counted_to.map(|index| &mut self.findings[index]) {
            finding.hits += 1;
            finding.unlisted_hits += u64::from(!is_listed && cause.is_some());
        }
        cause
    }

    /// The finding whose triggers a module has. Of several, a known one comes first, and then the
    /// one with the lowest trigger.
    pub(super) fn explaining(&self, features: &FeatureSet) -> Option<usize> {
        let explains = |finding: &Finding| match (&finding.known, finding.reduction) {
            (None, _) if self.is_structural() => true,
            (None, Reduction::NotTried) => false,
            _ => finding.triggers.is_subset(features),
        };
        let candidates = self
            .findings
            .iter()
            .enumerate()
            .filter(|(_, it)| explains(it));
        let first =
            candidates.min_by_key(|&(_, it)| (it.known.is_none(), &it.known, it.principal()));
        first.map(|(index, _)| index)
    }

    /// Where a hit that nothing explains is counted.
    fn fallback(&self) -> Option<usize> {
        let rank = |&index: &usize| {
            let finding = &self.findings[index];
            (
                finding.known.is_some(),
                finding.is_reduced(),
                finding.principal(),
            )
        };
        (0..self.findings.len()).min_by_key(rank)
    }

    /// Shares the hits out anew, among the causes as they now stand.
    pub(crate) fn recount(&mut self) {
        let mut counts = Vec::from_iter(self.findings.iter().map(|it| it.unlisted_hits));
        let causes = Vec::from_iter(
            self.ledger
                .hits()
                .iter()
                .map(|(_, features)| self.explaining(features)),
        );
        for ((case, _), cause) in self.ledger.hits().iter().zip(&causes) {
            // A module may have two faults. If it is the only one to show the second, it counts for that.
            let own = self.findings.iter().position(|it| it.first_case == *case);
            let own = own.filter(|index| !causes.contains(&Some(*index)));
            if let Some(index) = own.or(*cause) {
                counts[index] += 1;
            }
        }
        if let Some(index) = self.fallback() {
            counts[index] += self.hits.saturating_sub(counts.iter().sum());
        }
        for (finding, count) in self.findings.iter_mut().zip(counts) {
            finding.hits = count;
        }
    }

    /// Adds a finding to that of its cause, or as a new one. Gives its index, and whether it is new.
    pub(super) fn include(&mut self, finding: Finding) -> (usize, bool) {
        let is_same_cause = |ours: &Finding| match (&ours.known, &finding.known) {
            (None, None) => self.is_structural() || !ours.is_apart_from(&finding),
            (ours, theirs) => ours == theirs,
        };
        // A cause that explains it whole comes before one that is merely not apart from it.
        let index = (self.findings.iter())
            .position(|ours| is_same_cause(ours) && ours.triggers.is_subset(&finding.features))
            .or_else(|| self.findings.iter().position(is_same_cause));
        match index {
            Some(index) => self.findings[index].absorb(finding),
            None => self.findings.push(finding),
        }
        self.name_findings();
        self.recount();
        (index.unwrap_or(self.findings.len() - 1), index.is_none())
    }

    /// Adds the same group of another shard.
    pub(crate) fn absorb(&mut self, other: Self) {
        self.hits += other.hits;
        self.ledger.absorb(other.ledger);
        for finding in other.findings {
            self.include(finding);
        }
        self.pending = self
            .pending
            .take()
            .or(other.pending)
            .filter(|_| self.findings.is_empty());
        self.recount();
    }

    /// An id is made of the target's family, the symptom and the pass. Unless those name one place
    /// in the tool, what the fault needs is part of it too.
    fn name_findings(&mut self) {
        let new_ones = self.findings.iter().filter(|it| it.known.is_none()).count();
        let cause = |finding: &Finding| {
            let is_placed = finding.failure.kind == Kind::Crash && !finding.failure.traits.is_wide;
            match (&finding.known, &finding.failure.difference) {
                (Some(issue), _) => Some(issue.clone()),
                _ if self.has_numbered_ids || self.is_structural() || !finding.is_reduced() => None,
                (None, Some(difference)) => Some(difference.clone()),
                _ if is_placed && new_ones == 1 => None,
                _ => finding.principal().map(str::to_owned),
            }
        };
        let ids = Vec::from_iter(
            self.findings
                .iter()
                .map(|it| self.id(it.known.is_some(), cause(it))),
        );
        let order = |finding: &Finding| {
            (
                finding.principal().filter(|_| !self.has_numbered_ids),
                finding.first_case,
            )
        };
        let orders = Vec::from_iter(self.findings.iter().map(order).zip(0..));
        for (index, finding) in self.findings.iter_mut().enumerate() {
            let is_before =
                |&other: &usize| ids[other] == ids[index] && orders[other] < orders[index];
            finding.id = match (0..ids.len()).filter(is_before).count() {
                0 => ids[index].clone(),
                before => format!("{}-{}", ids[index], before + 1),
            };
        }
    }

    fn id(&self, is_known: bool, cause: Option<String>) -> String {
        let is_plain = |c: &char| c.is_ascii_alphanumeric() || *c == '-' && !self.has_numbered_ids;
        let tool: String = self.id_stem.chars().take_while(is_plain).take(16).collect();
        let Signature { stage, kind, text } = &self.key.signature;
        let text = if self.has_numbered_ids {
            text.into()
        } else {
            Signature::steady(text)
        };
        let mut name = format!("{}\n{kind} at {stage}: {text}", self.id_stem);
        name.extend(
            self.key
                .pass
                .iter()
                .chain(&cause)
                .map(|part| format!("\n{part}")),
        );
        let hash = xxhash_rust::xxh3::xxh3_64(name.as_bytes()) >> 32;
        let what = if is_known {
            "known".to_owned()
        } else {
            kind.to_string()
        };
        format!(
            "{}-{what}-{hash:08x}",
            if tool.is_empty() { "target" } else { &tool }
        )
    }
}

impl Finding {
    /// The most telling of its triggers.
    pub(super) fn principal(&self) -> Option<&'static str> {
        Needs::of(&self.triggers).principal().map(|it| it.name())
    }
}
