//! Counts that add up the same in any order.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::verdict::{Kind, Verdict};

/// Distinct reasons kept per table, in case a tool's messages never repeat.
const MOST_REASONS: usize = 500;
const OTHER_REASONS: &str = "(other reasons)";

/// How often each reason was given.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Reasons(BTreeMap<String, u64>);

impl Reasons {
    pub(crate) fn count(&mut self, reason: &str, times: u64) {
        let has_room = self.0.len() < MOST_REASONS || self.0.contains_key(reason);
        let reason = if has_room { reason } else { OTHER_REASONS };
        *self.0.entry(reason.to_owned()).or_default() += times;
    }

    fn add(&mut self, other: &Self) {
        for (reason, &times) in &other.0 {
            self.count(reason, times);
        }
    }

    pub(crate) fn total(&self) -> u64 {
        self.0.values().sum()
    }

    pub(crate) fn most_frequent_first(&self) -> Vec<(&str, u64)> {
        let mut reasons: Vec<_> = self
            .0
            .iter()
            .map(|(reason, &times)| (reason.as_str(), times))
            .collect();
        reasons.sort_by_key(|&(_, times)| std::cmp::Reverse(times));
        reasons
    }
}

/// In how many cases a feature was sent, and in how many of those the round trip passed.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Reach {
    pub(crate) generated: u64,
    pub(crate) passed: u64,
}

/// One target's cases. Each is in exactly one of `compared`, `rejected`, `died`, `unsupported` and `skipped`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    /// Round trips that finished and were judged.
    pub(crate) compared: u64,
    /// Those of them that passed.
    pub(crate) passed: u64,
    /// Those of them whose results the interpreter compared too.
    pub(crate) interpreted: u64,
    pub(crate) rejected: u64,
    /// Crashes and hangs.
    pub(crate) died: u64,
    pub(crate) unsupported: Reasons,
    pub(crate) skipped: Reasons,
    /// By feature name.
    pub(crate) coverage: BTreeMap<String, Reach>,
}

impl Tally {
    pub(crate) fn count(&mut self, verdict: &Verdict) {
        match verdict {
            Verdict::Pass(passed) => {
                self.compared += 1;
                self.passed += 1;
                self.interpreted += u64::from(passed.interpreted);
            }
            Verdict::Finding(failure) if failure.kind.has_output() => self.compared += 1,
            Verdict::Finding(failure) if failure.kind == Kind::Rejected => self.rejected += 1,
            Verdict::Finding(_) => self.died += 1,
            Verdict::Unsupported { signature, .. } => self.unsupported.count(signature, 1),
            Verdict::InvalidInput(why) | Verdict::Inconclusive(why) => {
                self.skipped.count(&crate::diagnostics::signature(why), 1);
            }
        }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        self.compared += other.compared;
        self.passed += other.passed;
        self.interpreted += other.interpreted;
        self.rejected += other.rejected;
        self.died += other.died;
        self.unsupported.add(&other.unsupported);
        self.skipped.add(&other.skipped);
        for (feature, reach) in &other.coverage {
            let sum = self.coverage.entry(feature.clone()).or_default();
            sum.generated += reach.generated;
            sum.passed += reach.passed;
        }
    }

    pub(crate) fn refused(&self) -> u64 {
        self.rejected + self.unsupported.total()
    }

    pub(crate) fn cases(&self) -> u64 {
        self.compared + self.refused() + self.died + self.skipped.total()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct GpuTally {
    /// Several after a merge.
    pub(crate) adapters: std::collections::BTreeSet<String>,
    /// The driver's verdicts. Those compared are the modules that it executed.
    pub(crate) verdicts: Tally,
}

impl GpuTally {
    pub(crate) fn add(&mut self, other: &Self) {
        self.adapters.extend(other.adapters.iter().cloned());
        self.verdicts.add(&other.verdicts);
    }
}
