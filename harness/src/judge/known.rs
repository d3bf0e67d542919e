//! The known issues that one build has. Each is replayed on it, so a case need not name the version.

use std::sync::{Arc, OnceLock};

use spvtrip_generators::FeatureSet;

use super::Judge;
use crate::base::error::Result;
use crate::base::process::Runner;
use crate::knowledge::case::Symptom;
use crate::knowledge::{KnownIssue, KnownIssues, Needs};
use crate::model::{Failure, Identity, Kind, Subject, Verdict};

/// Tries of a flaky issue's reproducer on a version that its case does not name.
const FLAKY_TRIES: usize = 4;

/// What a build does with a known issue's reproducer.
#[derive(Clone)]
pub(crate) enum Standing {
    /// With the way in which it shows here, if it was seen.
    StillFails(Option<Box<Failure>>),
    Fixed,
    /// It is older than the fault, or cannot be given the reproducer.
    NotAffected,
}

struct Candidate {
    issue: Arc<KnownIssue>,
    /// Whether its case names this build's family and version.
    is_named: bool,
    standing: OnceLock<Standing>,
}

pub(crate) struct KnownHere {
    judge: Judge,
    /// Those with the most triggers first, as the most exact.
    candidates: Vec<Candidate>,
}

impl KnownHere {
    /// With a base, the issues are those of the base. They steer, and excuse nothing.
    pub(crate) fn of(judge: &Judge, known: &KnownIssues) -> Self {
        let judge = judge.base.as_deref().unwrap_or(judge).clone();
        let identity = judge.identity();
        let is_related = |family: &str| {
            let program = Identity::program_of(family);
            family == identity.family || judge.tool.inherits == Some(program)
        };
        let mut candidates = Vec::from_iter(known.all().filter(|it| is_related(&it.family)).map(
            |issue| Candidate {
                is_named: identity.is(&issue.family, &issue.versions),
                issue: Arc::clone(issue),
                standing: OnceLock::new(),
            },
        ));
        // A case counts once: by its expectation of this version, or else by its first.
        candidates.sort_by_key(|it| (it.issue.name.clone(), !it.is_named));
        candidates.dedup_by(|a, b| Arc::ptr_eq(&a.issue.case, &b.issue.case));
        candidates.sort_by_key(|it| std::cmp::Reverse(it.issue.triggers.len()));
        Self { judge, candidates }
    }

    /// Replays the issues whose triggers are all among `features`. Only replayed issues count.
    pub(crate) fn replay(&self, features: &FeatureSet, runner: &mut Runner) -> Result<()> {
        let mut due = Vec::new();
        for candidate in self
            .candidates
            .iter()
            .filter(|it| it.issue.triggers.is_subset(features))
        {
            // A crash costs a driver its device and a fuzzer its life, and a hang the whole time limit.
            let cannot_replay = self.judge.tool.is_device || runner.is_in_process();
            let is_dear = cannot_replay || candidate.issue.symptoms[0].kind == Kind::Hang;
            match (candidate.standing.get(), is_dear, candidate.is_named) {
                (Some(_), ..) => {}
                (None, true, true) => _ = candidate.standing.set(Standing::StillFails(None)),
                (None, true, false) if cannot_replay => {
                    _ = candidate.standing.set(Standing::NotAffected)
                }
                (None, ..) => due.push((candidate, candidate.issue.case.subject()?)),
            }
        }
        let subjects = Vec::from_iter(due.iter().map(|(_, subject)| subject));
        for ((candidate, subject), verdict) in
            due.iter().zip(self.judge.verdicts(&subjects, runner)?)
        {
            let _ = candidate
                .standing
                .set(self.standing(candidate, subject, verdict, runner)?);
        }
        Ok(())
    }

    fn standing(
        &self,
        candidate: &Candidate,
        subject: &Subject,
        mut verdict: Verdict,
        runner: &mut Runner,
    ) -> Result<Standing> {
        let issue = &candidate.issue;
        for _ in 1..FLAKY_TRIES {
            if issue.flaky && !candidate.is_named && verdict.is_sound() {
                verdict = self.judge.quick_verdict(subject, runner)?;
            }
        }
        let kind = issue.symptoms[0].kind;
        let is_gone = verdict.is_pass() || verdict.is_sound() && !kind.has_output();
        let is_own = issue.family == self.judge.identity().family;
        Ok(match verdict {
            // On a version that the case names, a crash may have moved, as with a rebuild, and an
            // earlier spvtrip may have blamed another stage.
            Verdict::Finding(failure)
                if !candidate.is_named
                    || [kind, failure.kind] == [Kind::Crash; 2]
                    || failure.is_named_by(&issue.symptoms[0].signature) =>
            {
                Standing::StillFails(Some(failure))
            }
            _ if candidate.is_named && (issue.flaky || !is_gone) => Standing::StillFails(None),
            _ if is_gone
                && is_own
                && !issue.flaky
                && !self.judge.identity().is_older_than(&issue.versions) =>
            {
                Standing::Fixed
            }
            _ => Standing::NotAffected,
        })
    }

    pub(crate) fn standings(&self) -> impl Iterator<Item = (&Arc<KnownIssue>, &Standing)> {
        (self.candidates.iter()).filter_map(|it| Some((&it.issue, it.standing.get()?)))
    }

    /// The replayed issues that this build still has.
    pub(crate) fn present(&self) -> impl Iterator<Item = &Arc<KnownIssue>> {
        let is_present =
            |(issue, standing)| matches!(standing, &Standing::StillFails(_)).then_some(issue);
        self.standings().filter_map(is_present)
    }

    /// The present issues that show as `failure` does. Exact symptoms come before a stored `*`.
    fn with_symptom<'a>(&'a self, failure: &Failure) -> impl Iterator<Item = &'a Arc<KnownIssue>> {
        let is_same_step = |step: &Option<String>| {
            !self.judge.has_passes() || step.is_none() || *step == failure.step
        };
        let by = move |matches: fn(&Symptom, &Failure) -> bool| {
            self.standings().filter_map(move |(issue, standing)| {
                let Standing::StillFails(here) = standing else {
                    return None;
                };
                let shows_here = here
                    .as_ref()
                    .is_some_and(|it| it.signature == failure.signature && is_same_step(&it.step));
                let is_stored = is_same_step(&issue.step)
                    && issue.symptoms.iter().any(|it| matches(it, failure));
                (shows_here || is_stored).then_some(issue)
            })
        };
        by(Symptom::matches).chain(by(Symptom::matches_as_wildcard))
    }

    /// The issue that a failure may be: it has the symptom, and its module has the triggers. That
    /// is no proof, since the fault may need none of them.
    pub(crate) fn resembling(
        &self,
        failure: &Failure,
        features: &FeatureSet,
    ) -> Option<&Arc<KnownIssue>> {
        self.with_symptom(failure)
            .find(|issue| issue.triggers.is_subset(features))
    }

    /// The damaging issue that a module has the triggers of. Only reducing shows that it is to blame.
    pub(crate) fn damaging(&self, features: &FeatureSet) -> Option<&Arc<KnownIssue>> {
        // Plain control flow is in the reproducer of many another fault.
        let is_narrow = |it: &KnownIssue| Needs::of(&it.triggers).particular().next().is_some();
        (self.present())
            .find(|it| it.is_damaging() && it.triggers.is_subset(features) && is_narrow(it))
    }

    /// The issue that a reduced failure is: the reducer could not take the triggers away.
    pub(crate) fn showing(
        &self,
        reduced: &Failure,
        features: &FeatureSet,
    ) -> Option<&Arc<KnownIssue>> {
        let needs = Needs::of(features);
        let has_triggers = |issue: &&Arc<KnownIssue>| match issue.triggers.is_empty() {
            // `results differ` alone names no issue, so the reproducer must stand in for triggers.
            true if reduced.traits.is_wide => needs.is_met_by(issue.case.features()),
            _ => issue.triggers.is_subset(features),
        };
        // One reproducer's triggers may be more than the fault needs. The same place in the same
        // pass, reached with some of them, is the same fault.
        let is_at_same_place = |issue: &&Arc<KnownIssue>| {
            !reduced.traits.is_wide
                && issue.step.is_some()
                && issue.step == reduced.step
                && self.judge.has_passes()
                && !needs.is_apart_from(&Needs::of(&issue.triggers), false)
        };
        (self.with_symptom(reduced).find(has_triggers))
            .or_else(|| self.with_symptom(reduced).find(is_at_same_place))
            .or_else(|| self.damaging(features))
    }
}
