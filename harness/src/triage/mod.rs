//! From hits to findings: confirm, reduce, group, rerun, and write down.

mod cause;
mod finding;
mod finding_folder;
mod fold;
mod group;
mod ledger;
mod reruns;
mod same_failure;
mod site;

use std::path::Path;
use std::time::{Duration, Instant};

use spvtrip_generators::FeatureSet;

use self::finding::Reruns;
pub(crate) use self::finding::{Circumstances, Finding, Reduction};
pub(crate) use self::finding_folder::write_folder;
pub(crate) use self::fold::fold_signatures;
use self::group::{About, Symptom};
pub(crate) use self::group::{Change, Errand, Group, GroupKey, Hit, Outcome, Urgency};
pub(crate) use self::same_failure::{Reducing, Scope, seen_alone};
pub(crate) use self::site::{is_only_a_hint, signature_of};
use crate::campaign::state::TargetRecord;
use crate::error::Result;
use crate::gpu::Driver;
use crate::judge::Judge;
use crate::knowledge::KnownIssues;
use crate::lli;
use crate::module::Module;
use crate::process::Runner;
use crate::verdict::{Failure, Kind};

/// What the errands of one group need.
pub(crate) struct Triage<'a> {
    pub(crate) judge: &'a Judge,
    pub(crate) key: &'a GroupKey,
    pub(crate) known: &'a KnownIssues,
    pub(crate) driver: Option<&'a Driver>,
    pub(crate) reduction_time: Option<Duration>,
    /// No reduction goes on past this.
    pub(crate) cut_off: Option<Instant>,
    /// The campaign's.
    pub(crate) folder: &'a Path,
}

impl Triage<'_> {
    pub(crate) fn run(&self, errand: Errand, runner: &mut Runner) -> Result<Outcome> {
        match errand.about {
            About::Hit(hit) => Ok(match self.confirm(*hit, runner)? {
                None => Outcome::NotConfirmed,
                Some(finding) if errand.urgency == Urgency::Announce => {
                    Outcome::Confirmed(Box::new(finding))
                }
                Some(finding) => Outcome::Confirmed(Box::new(self.reduce(finding, runner)?)),
            }),
            About::Finding(finding) => {
                let reduced = self.reduce(*finding, runner)?;
                if reduced.known.is_some() && !self.is_known(&reduced.failure, &reduced.features) {
                    return Ok(Outcome::TriggerNotNeeded(Box::new(Hit::new(
                        reduced.case,
                        reduced.failure,
                    ))));
                }
                Ok(Outcome::Reduced(Box::new(reduced)))
            }
        }
    }

    fn is_known(&self, failure: &Failure, features: &FeatureSet) -> bool {
        self.known
            .explaining(self.judge.tool.identity(), &failure.signature, features)
            .is_some()
    }

    /// News needs plain launches for its evidence. For a known issue, forks will do.
    fn rerun(
        &self,
        failure: &Failure,
        wanted: u32,
        runner: &mut Runner,
    ) -> Result<(Option<Failure>, Reruns)> {
        let rerun = |runner: &mut Runner| reruns::rerun(self.judge, failure, wanted, runner);
        match self.key.symptom {
            Symptom::Known(_) => rerun(runner),
            Symptom::New(_) => runner.without_forks(rerun),
        }
    }

    /// A hit that does not show again is believed only if nothing else can have caused it: not
    /// another module in the same process, and not a busy machine.
    fn confirm(&self, hit: Hit, runner: &mut Runner) -> Result<Option<Finding>> {
        let (again, reruns) = self.rerun(&hit.failure, 1, runner)?;
        let is_believed = !self.judge.tool.shares_processes() && hit.failure.kind != Kind::Hang;
        let Some(failure) = again.or(is_believed.then_some(hit.failure)) else {
            return Ok(None);
        };
        let issue = match &self.key.symptom {
            Symptom::Known(name) => self
                .known
                .of(self.judge.tool.identity())
                .find(|issue| issue.name == *name),
            Symptom::New(_) => None,
        };
        let instructions = failure.input.instruction_count();
        let target = TargetRecord::of(self.judge);
        let timeout = runner.limits.timeout_for(failure.input.byte_count());
        Ok(Some(Finding {
            id: String::new(),
            circumstances: Circumstances::now(&target, timeout),
            target,
            is_driver_fault: self.key.is_driver_fault,
            known: issue.map(|issue| issue.name.clone()),
            upstream: issue.and_then(|issue| issue.upstream.clone()),
            hits: 0,
            case: hit.case,
            second: hit.second,
            instructions,
            instructions_as_found: instructions,
            reduction: Reduction::NotTried,
            features: hit.features,
            reruns,
            versions: Vec::new(),
            gpu_confirms: self.gpu_confirms(&failure, runner)?,
            lli_sides_with: lli::arbitrate(self.judge.tool.identity(), &failure, runner)?,
            failure,
        }))
    }

    fn gpu_confirms(&self, failure: &Failure, runner: &mut Runner) -> Result<Option<bool>> {
        self.driver
            .map_or(Ok(None), |driver| driver.confirms(failure, runner))
    }

    fn reduce(&self, found: Finding, runner: &mut Runner) -> Result<Finding> {
        let by_budget = Instant::now() + self.reduction_time.unwrap_or_default();
        let is_new = found.known.is_none();
        let with = |failure: Failure| Finding {
            instructions: failure.input.instruction_count(),
            features: failure.input.features(),
            failure,
            ..found.clone()
        };
        // A candidate that gains the trigger of a known issue may fail for that issue's sake.
        let avoided = self.known.to_avoid(self.judge.tool.identity());
        let not_to_gain = avoided.difference(&found.failure.input.features());
        let would_drift = |module: &Module| {
            let features = module.features();
            !features.intersection(&not_to_gain).is_empty()
                || is_new && self.is_known(&found.failure, &features)
        };
        let reducing = Reducing {
            judge: self.judge,
            deadline: self
                .cut_off
                .map_or(by_budget, |cut_off| cut_off.min(by_budget)),
            scope: Scope::Stage,
            would_drift: &would_drift,
            // A second look has no folder yet, and a known finding may turn out to be a new one.
            save: &mut |best| {
                if is_new && !found.id.is_empty() {
                    finding_folder::write_reproducer(
                        &self.folder.join(found.folder()),
                        &with(best.clone()),
                    )?;
                }
                Ok(())
            },
        };
        let (smallest, reduction) = reducing.run(&found.failure, runner)?;
        let wanted = if is_new { u32::MAX } else { 1 };
        let mut finding = match self.rerun(&smallest, wanted, runner)? {
            (Some(failure), reruns) => Finding {
                reruns,
                reduction,
                ..with(failure)
            },
            (None, _) => Finding {
                reduction: Reduction::Partial,
                ..found
            },
        };
        if is_new {
            finding.versions = reruns::version_table(self.judge, &finding.failure, runner)?;
            finding.gpu_confirms = self.gpu_confirms(&finding.failure, runner)?;
            finding.lli_sides_with =
                lli::arbitrate(self.judge.tool.identity(), &finding.failure, runner)?;
        }
        Ok(finding)
    }
}
