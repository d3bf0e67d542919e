//! Sorts the hits of one signature into buckets.
//!
//! One message can cover several causes. The first hit is reduced, and the features that are left
//! stand for its cause. A later hit that lacks some of them is reduced too. If the two reproducers
//! share a feature, they are one cause and only what they share is kept; if they share none, the
//! second has a bucket of its own. A structural difference names its cause, and is never split.

use std::collections::VecDeque;
use std::fmt;

use serde::{Deserialize, Serialize};
use spvtrip_generators::FeatureSet;

use super::finding::{Finding, Reduction};
use crate::knowledge::{KnownIssues, by_name};
use crate::target::Identity;
use crate::verdict::{Failure, Kind, Signature};

/// Hits that are kept whole, and by their features alone, until their bucket is clear.
const WAITING_WHOLE: usize = 16;
const WAITING: usize = 4096;
/// A signature is left alone after this many reductions in a row that found no other cause.
const BARREN_LOOKS: u32 = 3;
/// And after this many hits in a row that a rerun did not confirm.
const VAIN_CONFIRMATIONS: u32 = 8;
const MOST_CAUSES: usize = 8;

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

#[derive(Clone)]
struct Waiting {
    features: FeatureSet,
    whole: Option<Box<Hit>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Group {
    pub(crate) key: GroupKey,
    pub(crate) findings: Vec<Finding>,
    /// Hits while there is no finding to count them to.
    pub(crate) unconfirmed_hits: u64,
    /// One of those, so that a later run can confirm it.
    first_hit: Option<Box<Hit>>,
    /// Hits that are counted to the first finding for now.
    #[serde(skip)]
    waiting: VecDeque<Waiting>,
    /// A hit that shows a wrong result, where the finding shows only a change.
    #[serde(skip)]
    better_evidence: Option<Box<Hit>>,
    #[serde(skip)]
    fruitless: u32,
    #[serde(skip)]
    busy: bool,
}

impl Group {
    pub(crate) fn new(key: GroupKey) -> Self {
        Self {
            key,
            findings: Vec::new(),
            unconfirmed_hits: 0,
            first_hit: None,
            waiting: VecDeque::new(),
            better_evidence: None,
            fruitless: 0,
            busy: false,
        }
    }

    /// Takes up what an earlier run left unconfirmed.
    pub(crate) fn resume(&mut self) {
        let waiting = |hit: Box<Hit>| Waiting {
            features: hit.features.clone(),
            whole: Some(hit),
        };
        self.waiting.extend(self.first_hit.clone().map(waiting));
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
        match self.findings.first_mut() {
            Some(first) => first.hits += 1,
            None => {
                self.unconfirmed_hits += 1;
                self.first_hit.get_or_insert_with(|| Box::new(hit.clone()));
            }
        }
        if !self.place(&hit.features) && self.waiting.len() < WAITING {
            let has_room = self
                .waiting
                .iter()
                .filter(|waiting| waiting.whole.is_some())
                .count()
                < WAITING_WHOLE;
            self.waiting.push_back(Waiting {
                features: hit.features.clone(),
                whole: has_room.then(|| Box::new(hit)),
            });
        }
    }

    /// Moves a hit from the first finding to the one that explains it; false if none does yet.
    fn place(&mut self, features: &FeatureSet) -> bool {
        let Some(first) = self.findings.first() else {
            return false;
        };
        if !self.key.may_have_several_causes() {
            return true;
        }
        // A hit with the features of two causes goes to the same one whichever was found first.
        let explaining = (0..self.findings.len())
            .filter(|&index| telling(&self.findings[index].features).is_subset(features))
            .min_by_key(|&index| telling(&self.findings[index].features).iter().next());
        match explaining {
            Some(index) if first.reduction != Reduction::NotTried => {
                self.findings[0].hits -= 1;
                self.findings[index].hits += 1;
                true
            }
            _ => false,
        }
    }

    /// What the group wants done next, if anything.
    pub(crate) fn urgency(&self, reduces: bool) -> Option<Urgency> {
        let has_whole_hit = self.waiting.iter().any(|waiting| waiting.whole.is_some());
        match self.findings.first() {
            _ if self.busy => None,
            None => {
                (has_whole_hit && self.fruitless < VAIN_CONFIRMATIONS).then_some(Urgency::Announce)
            }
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
                (reduces && curious && has_whole_hit).then_some(Urgency::SecondLook)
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
            Urgency::Announce | Urgency::SecondLook => {
                let position = self
                    .waiting
                    .iter()
                    .position(|waiting| waiting.whole.is_some());
                position.and_then(|position| self.waiting.remove(position)?.whole)
            }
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
                self.findings[0] = Finding {
                    hits: self.findings[0].hits,
                    ..*finding
                };
                Change::Improved(0)
            }
            Outcome::TriggerNotNeeded(hit) => {
                self.findings[0].reduction = Reduction::Partial;
                Change::NotKnownAfterAll(hit)
            }
        };
        for waiting in std::mem::take(&mut self.waiting) {
            if !self.place(&waiting.features) {
                self.waiting.push_back(waiting);
            }
        }
        change
    }

    /// Takes in a confirmed hit, which is counted already.
    fn include(&mut self, mut finding: Finding) -> Change {
        match self.findings.first_mut() {
            None => {
                finding.hits = std::mem::take(&mut self.unconfirmed_hits);
                finding.second = self
                    .first_hit
                    .take()
                    .map_or(finding.second, |hit| hit.second);
            }
            Some(first) => {
                first.hits -= 1;
                finding.hits = 1;
            }
        }
        let change = self.join(finding);
        self.fruitless = if matches!(change, Change::Added(_)) {
            0
        } else {
            self.fruitless + 1
        };
        change
    }

    /// Adds a finding to the bucket of its cause, or as a new one.
    fn join(&mut self, mut finding: Finding) -> Change {
        let splits = self.key.may_have_several_causes();
        let Some(index) = self
            .findings
            .iter()
            .position(|ours| !(splits && are_apart(ours, &finding)))
        else {
            finding.id = self.key.id(self.findings.len());
            self.findings.push(finding);
            return Change::Added(self.findings.len() - 1);
        };
        let ours = &mut self.findings[index];
        let (id, hits, second) = (
            ours.id.clone(),
            ours.hits + finding.hits,
            ours.second.min(finding.second),
        );
        let features = ours.features.intersection(&finding.features);
        let is_better = finding.rank() < ours.rank();
        let best = if is_better { finding } else { ours.clone() };
        *ours = Finding {
            id,
            hits,
            second,
            features,
            ..best
        };
        Change::Improved(index)
    }

    /// Adds the same group of another shard.
    pub(crate) fn absorb(&mut self, other: Self) {
        for finding in other.findings {
            self.join(finding);
        }
        self.unconfirmed_hits += other.unconfirmed_hits;
        if let Some(first) = self.findings.first_mut() {
            first.hits += std::mem::take(&mut self.unconfirmed_hits);
            self.first_hit = None;
        }
    }
}

/// Two causes need evidence: both reproducers are minimal, and each needs what the other lacks.
fn are_apart(a: &Finding, b: &Finding) -> bool {
    let (ours, theirs) = (telling(&a.features), telling(&b.features));
    a.is_reduced()
        && b.is_reduced()
        && ours.len() > 0
        && theirs.len() > 0
        && ours.intersection(&theirs).len() == 0
}

/// `features` less those that a module has whatever its fault.
pub(super) fn telling(features: &FeatureSet) -> FeatureSet {
    const SCAFFOLDING: [&str; 4] = [
        "spirv-1.",
        "mode:LocalSize",
        "capability:Shader",
        "capability:Linkage",
    ];
    features
        .iter()
        .filter(|feature| {
            !SCAFFOLDING
                .iter()
                .any(|prefix| feature.name().starts_with(prefix))
        })
        .collect()
}
