//! From hits to findings: confirm, reduce, tell known from new, and sort by cause.

mod buckets;
mod finding;
mod group;
mod ledger;
mod queue;
mod reruns;
mod same_failure;

use std::sync::Arc;
use std::time::{Duration, Instant};

use spvtrip_generators::FeatureSet;

pub(crate) use self::buckets::{Bucket, buckets};
use self::finding::{Circumstances, Reruns};
pub(crate) use self::finding::{Finding, Reduction};
pub(crate) use self::group::{Group, GroupKey, Hit};
use self::queue::Work;
pub(crate) use self::queue::{Done, Queue, Task, Urgency};
pub(crate) use self::same_failure::{Reducing, Scope, seen_alone};
use crate::base::error::Result;
use crate::base::process::Runner;
use crate::judge::{Judge, KnownHere};
use crate::knowledge::{KnownIssue, Needs};
use crate::model::{Failure, Kind, Module, Subject};

pub(crate) const DEFAULT_REDUCTION_TIME: Duration = Duration::from_secs(20);

/// What the triage of one target's failures needs.
pub(crate) struct Triage<'a> {
    pub(crate) judge: &'a Judge,
    /// `None` beside a base build, where nothing is excused.
    pub(crate) known: Option<&'a KnownHere>,
    pub(crate) driver: Option<&'a Judge>,
    pub(crate) reduction_time: Duration,
    /// No reduction goes on past this.
    pub(crate) cut_off: Option<Instant>,
}

/// Given each smaller reproducer of a finding that has a folder.
pub(crate) type Save<'a> = &'a mut dyn FnMut(&Finding) -> Result<()>;

impl<'a> Triage<'a> {
    /// For a command that has no campaign.
    pub(crate) fn alone(judge: &'a Judge, known: Option<&'a KnownHere>) -> Self {
        Self {
            judge,
            known,
            driver: None,
            reduction_time: DEFAULT_REDUCTION_TIME,
            cut_off: None,
        }
    }

    pub(crate) fn run(
        &self,
        task: Task,
        key: &GroupKey,
        save: Save,
        runner: &mut Runner,
    ) -> Result<Done> {
        let found = |finding, replaces| Done::Found {
            finding: Box::new(finding),
            replaces,
        };
        Ok(match task.work {
            Work::Confirm { hit, then_reduce } => {
                match self.confirm(*hit, key, !then_reduce, runner)? {
                    Some(finding) if then_reduce => {
                        found(self.reduce(finding, &mut |_| Ok(()), runner)?, None)
                    }
                    Some(finding) => found(finding, None),
                    None => Done::NotConfirmed,
                }
            }
            Work::Reduce { index, finding } => {
                found(self.reduce(*finding, save, runner)?, Some(index))
            }
        })
    }

    /// The known issue that a failure is shown to be: reducing it does not take the triggers away.
    /// An issue for which `is_trusted` holds is taken on its symptom and its triggers alone.
    pub(crate) fn known_issue(
        &self,
        failure: &Failure,
        is_trusted: &dyn Fn(&KnownIssue) -> bool,
        runner: &mut Runner,
    ) -> Result<Option<&'a Arc<KnownIssue>>> {
        let (Some(known), features) = (self.known, failure.input.features()) else {
            return Ok(None);
        };
        known.replay(&features, runner)?;
        let is_plainly = |issue: &KnownIssue| {
            features == *issue.case.features() && !failure.traits.is_wide || is_trusted(issue)
        };
        match known.resembling(failure, &features) {
            Some(issue) if is_plainly(issue) => return Ok(Some(issue)),
            None if known.damaging(&features).is_none() => return Ok(None),
            _ => {}
        }
        let (smallest, reduction) = self.shrink(failure, false, &mut |_| Ok(()), runner)?;
        // Time ran out. A wide symptom may then be anything; a hang is too slow to reduce at all.
        let is_unshown = reduction != Reduction::Finished
            && failure.traits.is_wide
            && failure.kind != Kind::Hang;
        Ok(self.issue_of(&smallest, reduction).filter(|_| !is_unshown))
    }

    /// What a failure needs of a module; empty if the reducer cannot tell in time.
    pub(crate) fn triggers(&self, failure: &Failure, runner: &mut Runner) -> Result<FeatureSet> {
        Ok(
            match self.shrink(failure, false, &mut |_| Ok(()), runner)? {
                (smallest, Reduction::Finished) => {
                    triggers_of(&smallest.input.features(), &failure.input.features())
                }
                _ => FeatureSet::new(),
            },
        )
    }

    fn issue_of(&self, failure: &Failure, reduction: Reduction) -> Option<&'a Arc<KnownIssue>> {
        let (known, features) = (self.known?, failure.input.features());
        match reduction {
            Reduction::Finished => known.showing(failure, &features),
            Reduction::NotTried | Reduction::Partial => known.resembling(failure, &features),
        }
    }

    /// A hit that does not show again is believed only if nothing else can have caused it: not
    /// another module in the same process, and not a busy machine.
    fn confirm(
        &self,
        hit: Hit,
        key: &GroupKey,
        is_final: bool,
        runner: &mut Runner,
    ) -> Result<Option<Finding>> {
        let is_new = hit.resembles.is_none();
        let (again, reruns) =
            reruns::rerun(self.judge, &hit.failure, is_new, is_new && is_final, runner)?;
        let is_believed = !self.judge.tool.shares_processes && hit.failure.kind != Kind::Hang;
        let Some(mut failure) = again.or(is_believed.then_some(hit.failure)) else {
            return Ok(None);
        };
        let subject = Subject::new(failure.input.clone());
        let is_vetoed = self.judge.objection(&subject, &failure).is_some();
        if is_vetoed || !self.judge.is_regression(&failure, runner)? {
            return Ok(None);
        }
        self.judge.place(&mut failure, runner)?;
        let (target, instructions) = (self.judge.record()?, failure.input.instruction_count());
        let timeout = runner.limits.timeout_for(failure.input.byte_count());
        let mut finding = Finding {
            id: String::new(),
            circumstances: Circumstances::now(&target, timeout),
            target,
            is_driver_fault: key.is_driver_fault,
            known: None,
            upstream: None,
            hits: 0,
            unlisted_hits: 0,
            first_case: hit.case,
            case: hit.case,
            second: hit.second,
            instructions,
            instructions_as_found: instructions,
            reduction: Reduction::NotTried,
            features: hit.features,
            triggers: FeatureSet::new(),
            reruns,
            versions: Vec::new(),
            gpu_confirms: None,
            lli_sides_with: None,
            failure,
        };
        finding.be_known_as(self.issue_of(&finding.failure, finding.reduction));
        self.ask_devices(&mut finding, runner)?;
        Ok(Some(finding))
    }

    fn ask_devices(&self, finding: &mut Finding, runner: &mut Runner) -> Result<()> {
        if let Some(driver) = self.driver {
            finding.gpu_confirms = driver.confirms(&finding.failure, runner)?;
        }
        finding.lli_sides_with = self.judge.arbitrate(&finding.failure, runner)?;
        Ok(())
    }

    fn shrink(
        &self,
        failure: &Failure,
        is_new: bool,
        save: &mut dyn FnMut(&Failure) -> Result<()>,
        runner: &mut Runner,
    ) -> Result<(Failure, Reduction)> {
        // A candidate that gains the triggers of a known issue may fail for that issue's sake.
        let features = failure.input.features();
        let present = self
            .known
            .filter(|_| is_new)
            .into_iter()
            .flat_map(KnownHere::present);
        let unmet = Vec::from_iter(present.filter(|it| !it.triggers.is_subset(&features)));
        let would_drift = |module: &Module| {
            !unmet.is_empty() && {
                let features = module.features();
                unmet
                    .iter()
                    .any(|issue| issue.triggers.is_subset(&features))
            }
        };
        let by_budget = Instant::now() + self.reduction_time;
        let reducing = Reducing {
            judge: self.judge,
            deadline: self
                .cut_off
                .map_or(by_budget, |cut_off| cut_off.min(by_budget)),
            scope: Scope::Stage,
            would_drift: &would_drift,
            save,
        };
        reducing.run(failure, runner)
    }

    fn reduce(&self, found: Finding, save: Save, runner: &mut Runner) -> Result<Finding> {
        let with = |failure: Failure| Finding {
            instructions: failure.input.instruction_count(),
            features: failure.input.features(),
            failure,
            ..found.clone()
        };
        let was_new = found.known.is_none();
        let save = &mut |best: &Failure| {
            if was_new {
                save(&with(best.clone()))
            } else {
                Ok(())
            }
        };
        let (smallest, reduction) = self.shrink(&found.failure, was_new, save, runner)?;
        let is_new = self.issue_of(&smallest, reduction).is_none();
        let mut finding = match reruns::rerun(self.judge, &smallest, is_new, is_new, runner)? {
            (Some(failure), reruns) if self.judge.is_regression(&failure, runner)? => Finding {
                reruns,
                reduction,
                ..with(failure)
            },
            _ => Finding {
                reduction: Reduction::Partial,
                reruns: match is_new {
                    true => reruns::rerun(self.judge, &found.failure, true, true, runner)?.1,
                    false => Reruns::default(),
                },
                ..found.clone()
            },
        };
        self.judge.place(&mut finding.failure, runner)?;
        finding.triggers = triggers_of(&finding.features, &found.features);
        finding.be_known_as(self.issue_of(&finding.failure, finding.reduction));
        if finding.known.is_none() {
            if finding.is_reduced() {
                self.judge.name_difference(&mut finding.failure, runner)?;
            }
            finding.versions = reruns::version_table(self.judge, &finding.failure, runner)?;
            self.ask_devices(&mut finding, runner)?;
        }
        Ok(finding)
    }
}

/// What the reducer brought in, such as an `OpUndef`, is no trigger: the module failed without it.
fn triggers_of(reduced: &FeatureSet, original: &FeatureSet) -> FeatureSet {
    Needs::of(&reduced.intersection(original)).triggers()
}
