//! One cause of one symptom: its best reproducer, and what reruns said of it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use spvtrip_generators::FeatureSet;

use crate::judge::Side;
use crate::knowledge::{KnownIssue, Needs, by_name};
use crate::model::{Failure, Kind, Signature, TargetRecord};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Reduction {
    NotTried,
    /// Time ran out, or the fault would not show reliably.
    Partial,
    Finished,
}

/// How often the reproducer failed again, each time in a process of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Reruns {
    pub(crate) failed: u32,
    pub(crate) total: u32,
}

impl Reruns {
    pub(crate) fn is_flaky(self) -> bool {
        self.failed < self.total
    }
}

/// What one installed version of the tool does with the reproducer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct VersionResult {
    pub(crate) version: String,
    /// As `check --json` names it.
    pub(crate) verdict: String,
    pub(crate) kind: Option<Kind>,
    pub(crate) detail: Option<String>,
    pub(crate) same_fault: bool,
    /// It has the fault, and the version before it passes.
    pub(crate) regression: bool,
}

/// What a script needs to run the target as the campaign did.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Circumstances {
    /// Where the tool ran, if its command names a file by a relative path.
    pub(crate) directory: Option<String>,
    /// The time that it was given.
    pub(crate) timeout: Duration,
}

impl Circumstances {
    pub(crate) fn now(target: &TargetRecord, timeout: Duration) -> Self {
        let is_relative = |word: &String| {
            let path = Path::new(
                word.split_once('=')
                    .map_or(word.as_str(), |(_, value)| value),
            );
            path.is_relative() && path.is_file()
        };
        let needs_directory = (target
            .edges
            .iter()
            .flat_map(|edge| edge.command.iter().flatten()))
        .any(is_relative);
        let directory = std::env::current_dir().ok().filter(|_| needs_directory);
        Self {
            directory: directory.map(|path| path.to_string_lossy().into_owned()),
            timeout,
        }
    }

    /// In seconds. Only a hang is judged by the clock, so every other fault gets ample time.
    pub(crate) fn time_limit(&self, kind: Kind) -> u64 {
        const AMPLE_SECONDS: u64 = 60;
        let given = self.timeout.as_secs_f64().ceil() as u64;
        if kind == Kind::Hang && given > 0 {
            given
        } else {
            given.max(AMPLE_SECONDS)
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Finding {
    /// The same for one cause in every campaign, and on every build of the tool.
    pub(crate) id: String,
    pub(crate) target: TargetRecord,
    /// The GPU driver's fault, met while testing something else.
    pub(crate) is_driver_fault: bool,
    /// The name of the known issue that it is.
    pub(crate) known: Option<String>,
    pub(crate) upstream: Option<String>,
    pub(crate) hits: u64,
    /// Those of them that came after the group's ledger was full.
    pub(super) unlisted_hits: u64,
    /// The lowest case that was reduced to this cause.
    pub(super) first_case: u64,
    /// The case that the reproducer came from, and when the first hit was counted.
    pub(crate) case: u64,
    pub(crate) second: f64,
    pub(crate) failure: Failure,
    pub(crate) instructions: usize,
    pub(crate) instructions_as_found: usize,
    pub(crate) reduction: Reduction,
    /// Those that all its reduced reproducers have.
    #[serde(with = "by_name")]
    pub(crate) features: FeatureSet,
    /// What every reproducer of this cause needs; none before the first is reduced.
    #[serde(with = "by_name")]
    pub(crate) triggers: FeatureSet,
    pub(crate) reruns: Reruns,
    /// Oldest first; empty for a tool with one version.
    pub(crate) versions: Vec<VersionResult>,
    /// For a wrong result: whether a driver, too, computes something else after the trip.
    pub(crate) gpu_confirms: Option<bool>,
    /// For a driver's wrong result: what the third executor says.
    #[serde(default)]
    pub(crate) lli_sides_with: Option<Side>,
    #[serde(default)]
    pub(crate) circumstances: Circumstances,
}

impl Finding {
    pub(crate) fn is_new(&self) -> bool {
        self.known.is_none() && !self.is_driver_fault && !self.is_harness_fault()
    }

    /// The interpreter is outvoted, so the driver is not to blame.
    pub(crate) fn is_harness_fault(&self) -> bool {
        self.lli_sides_with == Some(Side::Driver)
    }

    pub(crate) fn is_reduced(&self) -> bool {
        self.reduction == Reduction::Finished
    }

    /// Relative to the campaign's folder, as is [`Self::reproducer`].
    pub(crate) fn folder(&self) -> String {
        let parent = if self.is_driver_fault {
            "driver-faults"
        } else {
            "findings"
        };
        format!("{parent}/{}", self.id)
    }

    pub(crate) fn reproducer(&self) -> String {
        format!("{}/{}", self.folder(), self.input_name())
    }

    pub(crate) fn input_name(&self) -> String {
        format!("input.{}", self.failure.input.extension())
    }

    /// `None` makes it new.
    pub(super) fn be_known_as(&mut self, issue: Option<&Arc<KnownIssue>>) {
        self.known = issue.map(|issue| issue.name.clone());
        self.upstream = issue.and_then(|issue| issue.upstream.clone());
        if let Some(issue) = issue.filter(|it| it.triggers.is_subset(&self.features)) {
            self.triggers = issue.triggers.clone();
        }
    }

    /// Lower is better: a wrong result before a mere change, then a reduced reproducer, a reliable
    /// one, and a crash with a place.
    pub(super) fn evidence(&self) -> impl Ord + use<> {
        let failure = &self.failure;
        (
            failure.kind != Kind::WrongResult,
            !self.is_reduced(),
            self.reruns.is_flaky(),
            failure.traits.is_wide,
        )
    }

    /// Two causes need evidence: both reproducers are minimal, and they need different things.
    pub(super) fn is_apart_from(&self, other: &Self) -> bool {
        let is_wide = self.failure.traits.is_wide || other.failure.traits.is_wide;
        let differences = self
            .failure
            .difference
            .as_ref()
            .zip(other.failure.difference.as_ref());
        self.is_reduced()
            && other.is_reduced()
            && (differences.is_some_and(|(ours, theirs)| ours != theirs)
                || Needs::of(&self.triggers).is_apart_from(&Needs::of(&other.triggers), is_wide))
    }

    /// Whether a finding of another group or campaign shows in the same way, for the same cause.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.failure, &other.failure);
        let shown = |it: &Failure| {
            (
                it.signature.stage,
                it.signature.kind,
                Signature::steady(&it.signature.text).into_owned(),
            )
        };
        let is_same = |a: &Option<String>, b: &Option<String>| a.is_none() || b.is_none() || a == b;
        let is_wide = ours.traits.is_wide || theirs.traits.is_wide;
        let has_same_needs = match ours.signature.kind {
            Kind::Changed => true,
            _ if ours.difference.is_some() && ours.difference == theirs.difference => true,
            _ if is_wide && self.is_reduced() != other.is_reduced() => false,
            _ => !self.is_apart_from(other),
        };
        shown(ours) == shown(theirs) && is_same(&ours.step, &theirs.step) && has_same_needs
    }

    /// Takes in another finding of the same cause, and keeps the better reproducer.
    pub(super) fn absorb(&mut self, mut other: Self) {
        let rank = |it: &Self| {
            (
                it.evidence(),
                it.reduction == Reduction::NotTried,
                it.instructions,
                it.case,
            )
        };
        if rank(&other) < rank(self) {
            std::mem::swap(self, &mut other);
        }
        let triggers = match (self.is_reduced(), other.is_reduced()) {
            (true, false) => self.triggers.clone(),
            (false, true) => other.triggers.clone(),
            _ if self.is_apart_from(&other) => self.triggers.clone(),
            _ => self.triggers.intersection(&other.triggers),
        };
        let is_alike = self.is_reduced() && other.is_reduced() && !self.is_apart_from(&other);
        let shared = is_alike.then(|| self.features.intersection(&other.features));
        self.triggers = triggers;
        self.features = shared.unwrap_or_else(|| self.features.clone());
        self.second = self.second.min(other.second);
        self.first_case = self.first_case.min(other.first_case);
        self.unlisted_hits += other.unlisted_hits;
    }
}
