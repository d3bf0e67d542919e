//! One bucket: a cause, its best reproducer, and what reruns said of it.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use spvtrip_generators::FeatureSet;

use crate::campaign::state::TargetRecord;
use crate::knowledge::by_name;
use crate::lli::Side;
use crate::verdict::{Failure, Kind};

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
        let needs_directory = target.commands.values().flatten().any(is_relative);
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
    /// The same for one target and signature in every campaign.
    pub(crate) id: String,
    pub(crate) target: TargetRecord,
    /// The GPU driver's fault, met while testing something else.
    pub(crate) is_driver_fault: bool,
    /// The name of the known issue that it is.
    pub(crate) known: Option<String>,
    pub(crate) upstream: Option<String>,
    pub(crate) hits: u64,
    /// The case that the reproducer came from, and when the bucket's first hit was counted.
    pub(crate) case: u64,
    pub(crate) second: f64,
    pub(crate) failure: Failure,
    pub(crate) instructions: usize,
    pub(crate) instructions_as_found: usize,
    pub(crate) reduction: Reduction,
    /// What every reproducer of this bucket has in common.
    #[serde(with = "by_name")]
    pub(crate) features: FeatureSet,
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

    /// Lower is the better reproducer: a wrong result before a mere change, then a reliable one, then a small one.
    pub(super) fn rank(&self) -> impl Ord + use<> {
        (
            self.failure.kind != Kind::WrongResult,
            self.reruns.is_flaky(),
            self.instructions,
            self.case,
        )
    }
}
