//! Sorts the hits of one signature into buckets.
//!
//! One message can cover several causes. The first hit is reduced, and the features that are left
//! stand for its cause. A later hit that lacks some of them is reduced too. If the two reproducers
//! share a feature that matters, they are one cause and only what they share is kept; otherwise the
//! second has a bucket of its own. A structural difference names its cause, and is never split.
//!
//! Counts and ids follow from the hits and the causes, and not from the order in which either came,
//! so merged shards agree with one run that found the same causes.

use std::collections::VecDeque;
use std::fmt;

use serde::{Deserialize, Serialize};
use spvtrip_generators::FeatureSet;

use super::cause::{Causes, are_apart};
use super::finding::{Finding, Reduction};
use super::ledger::Ledger;
use crate::knowledge::{KnownIssues, by_name};
use crate::target::Identity;
use crate::verdict::{Failure, Kind, Signature};

/// Hits that are kept whole until a cause explains them.
const WAITING: usize = 64;
/// A signature is left alone after this many reductions in a row that found no other cause.
const BARREN_LOOKS: u32 = 3;
/// And after this many hits in a row that a rerun did not confirm.
const VAIN_CONFIRMATIONS: u32 = 8;
const MOST_CAUSES: usize = 12;

/// One failure of a campaign.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Hit {
    pub(crate) case: u64,
    pub(crate) second: f64,
    pub(crate) failure: Failure,
    #[serde(with = "by_name")]
    pub(crate) features: FeatureSet,
}

impl Hit {
    pub(crate) fn new(case: u64, failure: Failure) -> Self {
        Self {
            case,
            second: 0.0,
            features: failure.input.features(),
            failure,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Symptom {
    /// By the name of the issue, which may have several signatures.
    Known(String),
    New(Signature),
}

impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Known(name) => write!(f, "the known issue {name}"),
            Self::New(Signature { stage, kind, text }) => write!(f, "{kind} at {stage}: {text}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct GroupKey {
    pub(crate) target: String,
    pub(crate) is_driver_fault: bool,
    pub(crate) symptom: Symptom,
}

impl GroupKey {
    pub(crate) fn of(
        target: &Identity,
        is_driver_fault: bool,
        hit: &Hit,
        known: &KnownIssues,
    ) -> Self {
        let signature = &hit.failure.signature;
        Self {
            target: target.name.clone(),
            is_driver_fault,
            symptom: match known.explaining(target, signature, &hit.features) {
                Some(issue) => Symptom::Known(issue.name.clone()),
                None => Symptom::New(signature.clone()),
            },
        }
    }

    pub(crate) fn for_new(&self, hit: &Hit) -> Self {
        Self {
            symptom: Symptom::New(hit.failure.signature.clone()),
            ..self.clone()
        }
    }

    /// The id of the group's bucket number `index`.
    fn id(&self, index: usize) -> String {
        let tool: String = self
            .target
            .chars()
            .take_while(char::is_ascii_alphanumeric)
            .take(16)
            .collect();
        let what = match &self.symptom {
            Symptom::Known(_) => "known".to_owned(),
            Symptom::New(signature) => signature.kind.to_string(),
        };
        let hash =
            xxhash_rust::xxh3::xxh3_64(format!("{}\n{}", self.target, self.symptom).as_bytes());
        let suffix = if index == 0 {
            String::new()
        } else {
            format!("-{}", index + 1)
        };
        format!(
            "{}-{what}-{:08x}{suffix}",
            if tool.is_empty() { "target" } else { &tool },
            hash >> 32
        )
    }

    fn may_have_several_causes(&self) -> bool {
        matches!(&self.symptom, Symptom::New(signature) if signature.kind != Kind::Changed)
    }
}

/// The order in which triage is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Urgency {
    /// Confirm a first hit, so that it can be written and announced.
    Announce,
    ReduceNew,
    /// Reduce another hit, which may have another cause or be better evidence.
    SecondLook,
    ReduceKnown,
}

pub(crate) struct Errand {
    pub(crate) urgency: Urgency,
    pub(super) about: About,
}

pub(super) enum About {
    Hit(Box<Hit>),
    Finding(Box<Finding>),
}

impl Errand {
    pub(crate) fn case(&self) -> u64 {
        match &self.about {
            About::Hit(hit) => hit.case,
            About::Finding(finding) => finding.case,
        }
    }
}

pub(crate) enum Outcome {
    /// A hit that failed again. It has no id yet.
    Confirmed(Box<Finding>),
    NotConfirmed,
    Reduced(Box<Finding>),
    /// A known finding still fails once its trigger is reduced away.
    TriggerNotNeeded(Box<Hit>),
    /// Triage itself failed, and is not to be tried again.
    Abandoned,
}

/// What became of the group's findings, by their index.
pub(crate) enum Change {
    None,
    Added(usize),
    Improved(usize),
    NotKnownAfterAll(Box<Hit>),
}

/// What the group knows of the finding with the same index.
#[derive(Clone, Serialize, Deserialize)]
struct Account {
    /// The case whose reduction first showed this cause.
    first_case: u64,
    /// Its hits that are not in the ledger.
    unlisted_hits: u64,
    /// Another finding stands for it, and has its hits.
    is_folded: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Group {
    pub(crate) key: GroupKey,
    /// Folded ones included; [`Self::buckets`] has the others.
    pub(crate) findings: Vec<Finding>,
    accounts: Vec<Account>,
    /// Those that no cause explains are counted to the first.
    hits: u64,
    ledger: Ledger,
    /// A hit while there is no finding, so that a later run can confirm it.
    first_hit: Option<Box<Hit>>,
    #[serde(skip)]
    waiting: VecDeque<Hit>,
    /// A hit that shows a wrong result, where the finding shows only a change.
    #[serde(skip)]
    better_evidence: Option<Box<Hit>>,
    #[serde(skip)]
    fruitless: u32,
    #[serde(skip)]
    busy: bool,
    #[serde(skip)]
    causes: Causes,
}

impl Group {
    pub(crate) fn new(key: GroupKey) -> Self {
        Self {
            key,
            findings: Vec::new(),
            accounts: Vec::new(),
            hits: 0,
            ledger: Ledger::default(),
            first_hit: None,
            waiting: VecDeque::new(),
            better_evidence: None,
            fruitless: 0,
            busy: false,
            causes: Causes::default(),
        }
    }

    /// One finding for each cause.
    pub(crate) fn buckets(&self) -> impl Iterator<Item = &Finding> {
        self.numbered_buckets().map(|(_, finding)| finding)
    }

    pub(super) fn numbered_buckets(&self) -> impl Iterator<Item = (usize, &Finding)> {
        (self.findings.iter().enumerate()).filter(|&(index, _)| !self.accounts[index].is_folded)
    }

    /// Hits while there is no finding to count them to.
    pub(crate) fn unconfirmed_hits(&self) -> u64 {
        if self.findings.is_empty() {
            self.hits
        } else {
            0
        }
    }

    /// Takes up what an earlier run left unconfirmed.
    pub(crate) fn resume(&mut self) {
        self.waiting.extend(self.first_hit.as_deref().cloned());
        self.recount();
    }

    pub(crate) fn add(&mut self, hit: Hit) {
        let shows_more = hit.failure.kind == Kind::WrongResult
            && self
                .findings
                .first()
                .is_none_or(|finding| finding.failure.kind == Kind::Changed);
        if shows_more && self.better_evidence.is_none() {
            self.better_evidence = Some(Box::new(hit.clone()));
        }
        self.hits += 1;
        let is_listed =
            self.key.may_have_several_causes() && self.ledger.list(hit.case, &hit.features);
        let cause = self.explaining(&hit.features);
        match self.findings.get_mut(cause.unwrap_or(0)) {
            Some(finding) => finding.hits += 1,
            None if self.first_hit.is_none() => self.first_hit = Some(Box::new(hit.clone())),
            None => {}
        }
        match cause {
            Some(index) => self.accounts[index].unlisted_hits += u64::from(!is_listed),
            None if self.waiting.len() < WAITING => self.waiting.push_back(hit),
            None => {}
        }
    }

    /// The finding that a hit belongs to; `None` if that is not clear yet.
    fn explaining(&self, features: &FeatureSet) -> Option<usize> {
        match self.findings.first()?.reduction {
            _ if !self.key.may_have_several_causes() => Some(0),
            Reduction::NotTried => None,
            Reduction::Partial | Reduction::Finished => self.causes.explaining(features),
        }
    }

    /// Shares the hits out anew, among the causes as they now stand.
    fn recount(&mut self) {
        self.causes = causes_of(&self.findings, 0..self.findings.len());
        let mut counts = vec![0; self.findings.len()];
        for (index, account) in self.accounts.iter_mut().enumerate() {
            let spokesman = self.causes.spokesman(index);
            account.is_folded = spokesman != index;
            counts[spokesman] += account.unlisted_hits;
        }
        for (case, features) in self.ledger.hits() {
            // A hit that was reduced to a cause is that cause's, if no other hit is.
            let own = self.accounts.iter().position(|it| it.first_case == *case);
            let own = own.filter(|&index| self.has_no_other_hit(index));
            if let Some(index) = own.or_else(|| self.explaining(features)) {
                counts[index] += 1;
            }
        }
        if let [first, others @ ..] = &mut counts[..] {
            *first = self.hits.saturating_sub(others.iter().sum());
        }
        for (finding, count) in self.findings.iter_mut().zip(counts) {
            finding.hits = count;
        }
    }

    fn has_no_other_hit(&self, index: usize) -> bool {
        let is_its = |(_, features): &(u64, FeatureSet)| self.explaining(features) == Some(index);
        !self.accounts[index].is_folded && !self.ledger.hits().iter().any(is_its)
    }

    /// The first finding, if reduction led it to another signature.
    pub(super) fn strayed(&self) -> Option<&Finding> {
        let Symptom::New(signature) = &self.key.symptom else {
            return None;
        };
        (self.findings.first()).filter(|first| first.failure.signature != *signature)
    }

    /// The bucket that has the same signature and cause as `finding`.
    pub(super) fn bucket_like(&self, finding: &Finding) -> Option<usize> {
        (self.findings.iter().zip(&self.accounts)).position(|(ours, account)| {
            !account.is_folded
                && ours.target == finding.target
                && ours.failure.signature == finding.failure.signature
                && !are_apart(ours, finding)
        })
    }

    /// Counts the hits of another signature's finding `folded` to our finding `index`, until the next recount.
    pub(super) fn speak_for(&mut self, index: usize, other: &mut Self, folded: usize) {
        self.findings[index].hits += std::mem::take(&mut other.findings[folded].hits);
        other.accounts[folded].is_folded = true;
    }

    /// What the group wants done next, if anything.
    pub(crate) fn urgency(&self, reduces: bool) -> Option<Urgency> {
        let has_waiting_hit = !self.waiting.is_empty();
        match self.findings.first() {
            _ if self.busy => None,
            None => (has_waiting_hit && self.fruitless < VAIN_CONFIRMATIONS)
                .then_some(Urgency::Announce),
            Some(first) if self.wants_better_evidence() && first.is_new() && reduces => {
                Some(Urgency::ReduceNew)
            }
            Some(_) if self.wants_better_evidence() => Some(Urgency::Announce),
            Some(first) if reduces && first.reduction == Reduction::NotTried => {
                Some(if first.is_new() {
                    Urgency::ReduceNew
                } else {
                    Urgency::ReduceKnown
                })
            }
            Some(first) => {
                let curious = first.is_reduced()
                    && self.fruitless < BARREN_LOOKS
                    && self.findings.len() < MOST_CAUSES;
                (reduces && curious && has_waiting_hit).then_some(Urgency::SecondLook)
            }
        }
    }

    fn wants_better_evidence(&self) -> bool {
        self.better_evidence.is_some()
            && self
                .findings
                .first()
                .is_none_or(|first| first.failure.kind == Kind::Changed)
    }

    /// For a group that has an urgency. It then waits for [`Self::settle`].
    pub(crate) fn take_errand(&mut self, reduces: bool) -> Errand {
        let urgency = self.urgency(reduces).expect("the group has work");
        self.busy = true;
        let hit = match urgency {
            _ if self.wants_better_evidence() => self.better_evidence.take(),
            Urgency::Announce | Urgency::SecondLook => self.waiting.pop_front().map(Box::new),
            Urgency::ReduceNew | Urgency::ReduceKnown => None,
        };
        let about = hit.map_or_else(
            || About::Finding(Box::new(self.findings[0].clone())),
            About::Hit,
        );
        Errand { urgency, about }
    }

    pub(crate) fn settle(&mut self, outcome: Outcome) -> Change {
        self.busy = false;
        let change = match outcome {
            Outcome::NotConfirmed => {
                self.fruitless += 1;
                Change::None
            }
            Outcome::Abandoned => {
                self.busy = true;
                Change::None
            }
            Outcome::Confirmed(finding) => self.include(*finding),
            Outcome::Reduced(finding) => {
                self.findings[0] = *finding;
                Change::Improved(0)
            }
            Outcome::TriggerNotNeeded(hit) => {
                self.findings[0].reduction = Reduction::Partial;
                Change::NotKnownAfterAll(hit)
            }
        };
        self.recount();
        let mut waiting = std::mem::take(&mut self.waiting);
        waiting.retain(|hit| self.explaining(&hit.features).is_none());
        self.waiting = waiting;
        change
    }

    /// Takes in a confirmed hit, which is counted already.
    fn include(&mut self, mut finding: Finding) -> Change {
        if let Some(first) = self.first_hit.take() {
            finding.second = first.second;
        }
        let account = Account {
            first_case: finding.case,
            unlisted_hits: 0,
            is_folded: false,
        };
        let change = self.join(finding, account);
        self.fruitless = if matches!(change, Change::Added(_)) {
            0
        } else {
            self.fruitless + 1
        };
        change
    }

    /// Adds a finding to the bucket of its cause, or as a new one.
    fn join(&mut self, mut finding: Finding, account: Account) -> Change {
        let splits = self.key.may_have_several_causes();
        // A cause that explains it whole comes before one that merely is not apart from it.
        let index = (self.findings.iter())
            .position(|ours| splits && ours.features.is_subset(&finding.features))
            .or_else(|| {
                (self.findings.iter()).position(|ours| !(splits && are_apart(ours, &finding)))
            });
        let Some(index) = index else {
            finding.id = self.key.id(self.findings.len());
            self.findings.push(finding);
            self.accounts.push(account);
            return Change::Added(self.findings.len() - 1);
        };
        let (ours, our_account) = (&mut self.findings[index], &mut self.accounts[index]);
        our_account.first_case = our_account.first_case.min(account.first_case);
        our_account.unlisted_hits += account.unlisted_hits;
        let (id, second) = (ours.id.clone(), ours.second.min(finding.second));
        let features = match (ours.is_reduced(), finding.is_reduced()) {
            (true, false) => ours.features.clone(),
            (false, true) => finding.features.clone(),
            _ => ours.features.intersection(&finding.features),
        };
        let is_better = finding.rank() < ours.rank();
        let best = if is_better { finding } else { ours.clone() };
        *ours = Finding {
            id,
            second,
            features,
            ..best
        };
        Change::Improved(index)
    }

    /// Adds the same group of another shard. [`Self::close_merge`] follows the last.
    pub(crate) fn absorb(&mut self, other: Self) {
        for (finding, account) in other.findings.into_iter().zip(other.accounts) {
            self.join(finding, account);
        }
        self.hits += other.hits;
        self.ledger.absorb(other.ledger);
        if !self.findings.is_empty() {
            self.first_hit = None;
        }
    }

    /// Numbers the causes in the order in which one run over all the cases would have met them.
    pub(crate) fn close_merge(&mut self) {
        let mut unmet: Vec<usize> = (0..self.findings.len()).collect();
        unmet.sort_by_key(|&index| self.accounts[index].first_case);
        let (mut order, mut met) = (Vec::new(), Causes::default());
        for (case, features) in self.ledger.hits() {
            if unmet.is_empty() || met.explaining(features).is_some() {
                continue;
            }
            let own = (unmet.iter()).position(|&index| self.accounts[index].first_case == *case);
            let likely = || causes_of(&self.findings, unmet.iter().copied()).explaining(features);
            if let Some(position) = own.or_else(likely) {
                order.push(unmet.remove(position));
                met = causes_of(&self.findings, order.iter().copied());
            }
        }
        order.append(&mut unmet);
        let renumbered = |(number, &index): (usize, &usize)| Finding {
            id: self.key.id(number),
            ..self.findings[index].clone()
        };
        self.findings = order.iter().enumerate().map(renumbered).collect();
        self.accounts = order.iter().map(|&it| self.accounts[it].clone()).collect();
        self.recount();
    }
}

fn causes_of(findings: &[Finding], indices: impl Iterator<Item = usize>) -> Causes {
    Causes::of(&Vec::from_iter(indices.map(|it| &findings[it].features)))
}
