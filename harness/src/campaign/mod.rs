//! A campaign: many generated cases through several targets, on every core.

mod batch;
mod board;
mod folder;
mod jobs;
mod merge;
mod progress;
mod resume;
mod schedule;

use std::time::{Duration, Instant};

use spvtrip_generators::FeatureSet;

pub(crate) use self::folder::Folder;
pub(crate) use self::merge::merge;
use self::progress::Progress;
use crate::base::error::{Error, Result};
use crate::base::process::Supervisor;
use crate::base::threads;
use crate::cases::{Allowance, Source, Steering};
use crate::judge::{GpuMode, Judge, KnownHere, Standing};
use crate::knowledge::KnownIssues;
use crate::record::{Fixed, Record, Shard};
use crate::triage::GroupKey;

/// With fewer cases than this, learning would cost more than the campaign.
const FEWEST_CASES_TO_LEARN: u64 = 100;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Budget {
    /// Over all shards, and over all runs on one folder.
    Cases(u64),
    /// For this run.
    Time(Duration),
}

pub(crate) struct Plan {
    pub(crate) judges: Vec<Judge>,
    /// `None` for the folder's own, or else a random one.
    pub(crate) seed: Option<u64>,
    pub(crate) source: Source,
    pub(crate) budget: Budget,
    pub(crate) size: usize,
    pub(crate) features_off: FeatureSet,
    pub(crate) focus: FeatureSet,
    pub(crate) shard: Shard,
    pub(crate) jobs: usize,
    pub(crate) gpu: GpuMode,
    pub(crate) driver: Option<Judge>,
    pub(crate) known: KnownIssues,
    pub(crate) known_sources: Vec<String>,
    /// For each finding; `None` to leave them as found.
    pub(crate) reduction_time: Option<Duration>,
    /// `--min-compared`.
    pub(crate) floor: u8,
    /// Tools that are missing.
    pub(crate) left_out: Vec<String>,
}

/// One target, ready for cases.
struct Prepared<'a> {
    judge: &'a Judge,
    known: KnownHere,
}

impl Prepared<'_> {
    /// Beside a base build, known issues excuse nothing.
    fn excuses(&self) -> Option<&KnownHere> {
        self.judge.base.is_none().then_some(&self.known)
    }
}

/// What every job reads.
struct Context<'a> {
    plan: &'a Plan,
    folder: &'a Folder,
    seed: u64,
    /// One of each for every judge.
    targets: Vec<(Prepared<'a>, Steering)>,
    driver: Option<Prepared<'a>>,
}

impl Context<'_> {
    /// `None` for a driver fault of an earlier run, when this one has no GPU.
    fn owner_of(&self, key: &GroupKey) -> Option<&Prepared<'_>> {
        let mut targets = self.targets.iter().map(|(target, _)| target);
        match key.is_driver_fault {
            true => self.driver.as_ref(),
            false => targets.find(|it| it.judge.name() == key.target),
        }
    }
}

/// Runs the plan, or what is left of it after `earlier`. After a signal, it returns what was done.
pub(crate) fn run(
    plan: &Plan,
    folder: &Folder,
    earlier: Option<Record>,
    supervisor: &Supervisor,
) -> Result<Record> {
    let started = Instant::now();
    let mut record = resume::starting_record(plan, folder, earlier)?;
    if record.cases == 0 {
        record.write(folder.path())?;
    }
    let progress = Progress::start(plan, &record, folder.path());
    let mut remarks = match &plan.source {
        Source::Variants(variants) => variants.remarks(),
        _ => Vec::new(),
    };
    let seed = record.settings.seed;
    let prepare = || prepare(plan, folder, seed, &progress, supervisor, started);
    let context = match progress.while_preparing(supervisor, prepare) {
        Err(Error::Interrupted) => return Ok(record),
        context => context?,
    };
    resume::check_behaviour(&context, &record, &mut supervisor.runner()?)?;
    for (target, steering) in &context.targets {
        let name = target.judge.name();
        remarks.extend(
            steering
                .remarks
                .iter()
                .map(|remark| format!("{name}: {remark}")),
        );
        let standings = target.excuses().into_iter().flat_map(KnownHere::standings);
        let fixed = standings.filter(|(_, standing)| matches!(standing, Standing::Fixed));
        record.fixed.extend(fixed.map(|(issue, _)| Fixed {
            target: name.to_owned(),
            issue: issue.name.clone(),
        }));
    }
    record.fixed.sort();
    for remark in remarks {
        progress.say(&remark);
        record.remark(remark);
    }
    jobs::run(&context, record, &progress, supervisor, started)
}

/// Replays each target's known issues and works out its steering, side by side.
fn prepare<'a>(
    plan: &'a Plan,
    folder: &'a Folder,
    seed: u64,
    progress: &Progress,
    supervisor: &Supervisor,
    started: Instant,
) -> Result<Context<'a>> {
    let (probes, deadline) = match plan.budget {
        Budget::Cases(cases) => (cases, None),
        Budget::Time(time) => (u64::MAX, started.checked_add(time / 5)),
    };
    let size = plan.size;
    let learns = !matches!(plan.source, Source::Fuzzer { .. }) && probes >= FEWEST_CASES_TO_LEARN;
    let allowance = learns.then_some(Allowance {
        probes,
        deadline,
        size,
    });
    let replayed = |judge: &'a Judge| -> Result<Prepared<'a>> {
        let known = KnownHere::of(judge, &plan.known);
        known.replay(&FeatureSet::all(), &mut supervisor.runner()?)?;
        Ok(Prepared { judge, known })
    };
    let driver = plan.driver.as_ref().map(replayed).transpose()?;
    let allowed = FeatureSet::all().difference(&plan.features_off);
    let prepare = |&judge: &&'a Judge| {
        progress.say(&format!(
            "{}: replaying known issues{}",
            judge.name(),
            if learns { " and probing" } else { "" }
        ));
        let target = replayed(judge)?;
        let mut steering = Steering::prepare(
            judge,
            &allowed,
            &target.known,
            allowance,
            &mut supervisor.runner()?,
        )?;
        // Under `auto` the driver sees a tenth of the cases, so it has no say in them.
        if let (Some(driver), GpuMode::All) = (&driver, plan.gpu) {
            steering.also_avoid(&driver.known);
        }
        steering.focus_on(&plan.focus);
        Ok((target, steering))
    };
    let targets = threads::map(&Vec::from_iter(&plan.judges), plan.jobs, prepare);
    Ok(Context {
        plan,
        folder,
        seed,
        targets: targets.into_iter().collect::<Result<_>>()?,
        driver,
    })
}
