//! Joins the findings of one cause into a bucket. That needs the whole campaign, and runs no tool.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Deref;

use spvtrip_generators::Feature;

use super::finding::Finding;
use super::group::Group;
use crate::knowledge::Needs;
use crate::model::Signature;

/// When this many causes of one symptom are ops of one family, the family is the cause.
const MEMBERS_OF_A_FAMILY: usize = 3;

/// One cause. It reads as the finding with the best evidence, with the hits of all.
pub(crate) struct Bucket<'a> {
    representative: Finding,
    /// The other ways in which it shows.
    pub(crate) joined: Vec<&'a Finding>,
}

impl Deref for Bucket<'_> {
    type Target = Finding;

    fn deref(&self) -> &Finding {
        &self.representative
    }
}

impl Bucket<'_> {
    pub(crate) fn members(&self) -> impl Iterator<Item = &Finding> {
        std::iter::once(&self.representative).chain(self.joined.iter().copied())
    }

    /// Whether a bucket of another campaign is the same cause.
    pub(crate) fn is_same_cause(&self, other: &Bucket) -> bool {
        self.target.identity.family == other.target.identity.family
            && (self.known.is_some() && self.known == other.known
                || self
                    .members()
                    .any(|ours| other.members().any(|theirs| ours.is_like(theirs))))
    }
}

/// What findings of one cause have in common.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Tie<'a> {
    KnownIssue(&'a str),
    /// The structure oracle's name for a wrong result.
    Difference(&'a str),
    /// By the signature and the pass, and a family of ops.
    Family(&'a Signature, Option<&'a str>, &'static str),
    /// The tool hardly ever gets a module with this feature right.
    Fatal(Feature),
}

/// `fatality` gives, for a target's name and a feature that it hardly ever handled, how many cases had it.
pub(crate) fn buckets<'a>(
    groups: &'a [Group],
    fatality: impl Fn(&str, Feature) -> Option<u64>,
) -> Vec<Bucket<'a>> {
    let findings = Vec::from_iter(groups.iter().flat_map(|group| &group.findings));
    let owner = |finding: &'a Finding| (&finding.target.identity.name, finding.is_driver_fault);
    let mut tied: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (index, finding) in findings.iter().enumerate() {
        for tie in ties_of(finding, &fatality) {
            tied.entry((owner(finding), tie)).or_default().push(index);
        }
    }
    tied.retain(|(_, tie), members| {
        !matches!(tie, Tie::Family(..)) || members.len() >= MEMBERS_OF_A_FAMILY
    });
    let mut bucket_of = Vec::from_iter(0..findings.len());
    let mut join = |a: usize, b: usize| {
        let (kept, dropped) = (bucket_of[a], bucket_of[b]);
        (bucket_of.iter_mut().filter(|it| **it == dropped)).for_each(|it| *it = kept);
    };
    for members in tied.values() {
        members.iter().for_each(|&member| join(members[0], member));
    }
    // Reproducers can meet in one place or pass though their hits did not, as with stray memory.
    let keys = groups
        .iter()
        .flat_map(|group| group.findings.iter().map(|_| &group.key));
    for ((index, finding), key) in findings.iter().enumerate().zip(keys) {
        let has_moved = finding.failure.signature != key.signature;
        let is_placed = !finding.failure.traits.is_wide && finding.is_reduced();
        let is_like = |other: &&'a Finding| {
            (has_moved || is_placed && other.principal() == finding.principal())
                && owner(other) == owner(finding)
                && finding.known.is_none()
                && other.known.is_none()
                && other.is_like(finding)
        };
        if let Some(first) = findings.iter().position(is_like) {
            (0..findings.len())
                .filter(|&it| is_like(&findings[it]))
                .for_each(|it| join(first, it));
            join(first, index);
        }
    }
    let mut members: BTreeMap<usize, Vec<&Finding>> = BTreeMap::new();
    for (bucket, finding) in bucket_of.into_iter().zip(findings) {
        members.entry(bucket).or_default().push(finding);
    }
    members.into_values().map(bucket).collect()
}

fn ties_of<'a>(
    finding: &'a Finding,
    fatality: impl Fn(&str, Feature) -> Option<u64>,
) -> Vec<Tie<'a>> {
    let failure = &finding.failure;
    if let Some(issue) = &finding.known {
        return vec![Tie::KnownIssue(issue)];
    }
    let mut ties = Vec::from_iter(failure.difference.as_deref().map(Tie::Difference));
    if finding.is_reduced() && !finding.is_harness_fault() {
        let needs = Needs::of(&finding.triggers);
        let family = needs.family().filter(|_| failure.difference.is_none());
        ties.extend(family.map(|it| Tie::Family(&failure.signature, failure.step.as_deref(), it)));
        // A feature that comes only with a fatal one never passes either, but is the rarer of the two.
        let fatal = needs
            .particular()
            .filter_map(|it| Some((fatality(&finding.target.identity.name, it)?, it)));
        ties.extend(fatal.max().map(|(_, feature)| Tie::Fatal(feature)));
    }
    ties
}

fn bucket(mut members: Vec<&Finding>) -> Bucket<'_> {
    members.sort_by_key(|it| (it.evidence(), it.id.len(), Reverse(it.hits), &it.id));
    let mut representative = members[0].clone();
    representative.hits = members.iter().map(|it| it.hits).sum();
    representative.second = members.iter().map(|it| it.second).fold(f64::MAX, f64::min);
    Bucket {
        representative,
        joined: members.split_off(1),
    }
}
