//! What is still to be done for one group. None of it is stored.

use std::collections::VecDeque;

use super::finding::{Finding, Reduction};
use super::group::{Group, Hit};
use crate::model::Kind;

/// Hits that are kept whole until a cause explains them.
const MOST_WAITING: usize = 64;
const MOST_SAMPLES: usize = 4;
/// After this many tasks in a row that found no cause, a group's hits are only sampled.
const PATIENCE: u32 = 8;
const MOST_CAUSES: usize = 24;
/// Of a wide symptom, this many hits are all reduced, though a cause explains them.
const FIRST_WIDE_HITS: u64 = 4;

/// The order in which triage is done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Urgency {
    /// Run a first hit again, so that it can be written down.
    Confirm,
    /// Reduce what is new, or may be.
    ReduceNew,
    /// Reduce a hit that no cause explains, or one of a wide symptom.
    SecondLook,
    /// Reduce a hit that a cause explains, to see that it does.
    Sample,
}

pub(crate) struct Task {
    pub(crate) urgency: Urgency,
    pub(super) work: Work,
}

pub(super) enum Work {
    Confirm { hit: Box<Hit>, then_reduce: bool },
    Reduce { index: usize, finding: Box<Finding> },
}

impl Task {
    pub(crate) fn case(&self) -> u64 {
        match &self.work {
            Work::Confirm { hit, .. } => hit.case,
            Work::Reduce { finding, .. } => finding.case,
        }
    }
}

pub(crate) enum Done {
    Found {
        finding: Box<Finding>,
        /// The index of the finding that it is a reduction of.
        replaces: Option<usize>,
    },
    NotConfirmed,
    /// Triage itself failed, and is not to be tried again.
    Abandoned,
}

/// Where the next task comes from.
#[derive(Clone, Copy)]
enum Next {
    Waiting(usize),
    Unreduced(usize),
    Sample,
}

#[derive(Default)]
pub(crate) struct Queue {
    /// Hits that no finding explains.
    waiting: VecDeque<Hit>,
    /// Hits that one does.
    samples: VecDeque<Hit>,
    fruitless_tasks: u32,
    /// A wrong result is among the samples, for a finding that shows only a change.
    has_better_evidence: bool,
    is_busy: bool,
}

/// Whether hit `number` of a group is sampled: ever more seldom, and never not at all.
fn is_sampled(number: u64, is_wide: bool) -> bool {
    match is_wide {
        true => number <= FIRST_WIDE_HITS || number.isqrt().pow(2) == number,
        false => number > 1 && number.is_power_of_two() && number.ilog2().is_multiple_of(3),
    }
}

impl Queue {
    /// Takes up what an earlier run left unconfirmed.
    pub(crate) fn resuming(group: &Group) -> Self {
        Self {
            waiting: group.pending.as_deref().cloned().into_iter().collect(),
            ..Self::default()
        }
    }

    pub(crate) fn add(&mut self, group: &mut Group, hit: Hit) {
        let cause = group.count(&hit).map(|index| &group.findings[index]);
        let is_sampled = is_sampled(group.hits, hit.failure.traits.is_wide || cause.is_none());
        let is_tired = self.fruitless_tasks >= PATIENCE || group.findings.len() >= MOST_CAUSES;
        let shows_more = |it: &Finding| {
            it.known.is_none()
                && (it.failure.kind, hit.failure.kind) == (Kind::Changed, Kind::WrongResult)
        };
        match cause {
            Some(finding) if shows_more(finding) && !self.has_better_evidence => {
                self.has_better_evidence = true;
                self.samples.push_front(hit);
            }
            Some(_) if is_sampled && self.samples.len() < MOST_SAMPLES => {
                self.samples.push_back(hit)
            }
            None if self.waiting.len() < MOST_WAITING && (!is_tired || is_sampled) => {
                if group.findings.is_empty() && group.pending.is_none() {
                    group.pending = Some(Box::new(hit.clone()));
                }
                self.waiting.push_back(hit);
            }
            _ => {}
        }
    }

    /// Without `reduces`, only a wide symptom that resembles a known issue is reduced, to show it.
    fn next(&self, group: &Group, reduces: bool) -> Option<(Urgency, Next)> {
        let is_first_of_its_sort =
            |hit: &Hit| !group.findings.iter().any(|it| it.known == hit.resembles);
        let first = self.waiting.iter().position(is_first_of_its_sort);
        let unreduced = (group.findings.iter().enumerate())
            .filter(|(_, it)| it.reduction == Reduction::NotTried)
            .filter_map(|(index, it)| match (&it.known, it.failure.traits.is_wide) {
                (Some(_), true) => Some((Urgency::ReduceNew, Next::Unreduced(index))),
                _ if !reduces => None,
                (None, _) => Some((Urgency::ReduceNew, Next::Unreduced(index))),
                (Some(_), false) => Some((Urgency::Sample, Next::Unreduced(index))),
            });
        let sample = self.samples.front().and_then(|hit| {
            let shows_more = self.has_better_evidence
                && group
                    .findings
                    .iter()
                    .all(|it| it.failure.kind != hit.failure.kind);
            match (
                shows_more && hit.failure.kind == Kind::WrongResult,
                hit.failure.traits.is_wide,
                reduces,
            ) {
                (true, _, false) => Some(Urgency::Confirm),
                (true, ..) | (_, true, true) => Some(Urgency::SecondLook),
                (_, true, false) => hit.resembles.as_ref().map(|_| Urgency::SecondLook),
                (_, false, reduces) => reduces.then_some(Urgency::Sample),
            }
        });
        (first
            .map(|at| (Urgency::Confirm, Next::Waiting(at)))
            .into_iter())
        .chain(unreduced)
        .chain(
            (reduces && !self.waiting.is_empty())
                .then_some((Urgency::SecondLook, Next::Waiting(0))),
        )
        .chain(sample.map(|urgency| (urgency, Next::Sample)))
        .min_by_key(|(urgency, _)| *urgency)
        .filter(|_| !self.is_busy)
    }

    /// What the group wants done next, if anything.
    pub(crate) fn urgency(&self, group: &Group, reduces: bool) -> Option<Urgency> {
        self.next(group, reduces).map(|(urgency, _)| urgency)
    }

    /// For a group that has an urgency. It then waits for [`Self::settle`].
    pub(crate) fn take(&mut self, group: &Group, reduces: bool) -> Task {
        let (urgency, next) = self.next(group, reduces).expect("the group has work");
        self.is_busy = true;
        let confirm = |hit: Option<Hit>| Work::Confirm {
            hit: Box::new(hit.expect("it was just seen")),
            then_reduce: urgency != Urgency::Confirm,
        };
        let work = match next {
            Next::Waiting(at) => confirm(self.waiting.remove(at)),
            Next::Sample => confirm(self.samples.pop_front()),
            Next::Unreduced(index) => Work::Reduce {
                index,
                finding: Box::new(group.findings[index].clone()),
            },
        };
        Task { urgency, work }
    }

    /// Gives the index of the finding that was added or changed.
    pub(crate) fn settle(&mut self, group: &mut Group, done: Done) -> Option<usize> {
        self.is_busy = matches!(done, Done::Abandoned);
        let Done::Found {
            mut finding,
            replaces,
        } = done
        else {
            self.fruitless_tasks += 1;
            if self.fruitless_tasks == PATIENCE {
                self.waiting.clear();
            }
            return None;
        };
        if let Some(first) = group.pending.take() {
            finding.second = first.second;
        }
        if let Some(index) = replaces {
            finding.unlisted_hits = group.findings.remove(index).unlisted_hits;
        }
        let (index, is_new_cause) = group.include(*finding);
        self.fruitless_tasks = if is_new_cause {
            0
        } else {
            self.fruitless_tasks + 1
        };
        let is_tired = self.fruitless_tasks == PATIENCE;
        for hit in std::mem::take(&mut self.waiting) {
            match group.explaining(&hit.features) {
                None if !is_tired => self.waiting.push_back(hit),
                Some(_)
                    if hit.failure.traits.is_wide
                        && self.samples.len() < MOST_SAMPLES
                        && self.fruitless_tasks == 0 =>
                {
                    self.samples.push_back(hit);
                }
                Some(at)
                    if (group.findings[at].failure.kind, hit.failure.kind)
                        == (Kind::Changed, Kind::WrongResult)
                        && !self.has_better_evidence =>
                {
                    self.has_better_evidence = true;
                    self.samples.push_front(hit);
                }
                _ => {}
            }
        }
        Some(index)
    }

    /// Hits that nothing explains, and that nobody has looked at.
    pub(crate) fn unexamined(&self) -> usize {
        self.waiting.len()
    }
}
