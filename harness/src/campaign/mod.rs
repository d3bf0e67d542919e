//! A campaign: many generated cases through several targets, on every core.

mod batch;
mod board;
pub(crate) mod cases;
mod folder;
mod jobs;
mod learning;
mod merge;
mod progress;
mod schedule;
mod source;
pub(crate) mod state;
pub(crate) mod steering;
pub(crate) mod summary;
pub(crate) mod tally;
mod variants;

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant};

use spvtrip_generators::FeatureSet;

pub(crate) use self::folder::{Folder, read_state};
use self::learning::Allowance;
pub(crate) use self::merge::merge;
use self::progress::Progress;
pub(crate) use self::source::Source;
use self::state::{Fixed, Settings, Shard, State, TargetRecord};
use self::steering::Steering;
pub(crate) use self::variants::Variants;
use crate::error::{Error, Result};
use crate::gpu::{Driver, GpuMode};
use crate::judge::Judge;
use crate::knowledge::KnownIssues;
use crate::process::Supervisor;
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
    pub(crate) shard: Shard,
    pub(crate) jobs: usize,
    pub(crate) gpu: GpuMode,
    pub(crate) driver: Option<Driver>,
    pub(crate) known: KnownIssues,
    pub(crate) known_sources: Vec<String>,
    /// For each finding; `None` to leave them as found.
    pub(crate) reduction_time: Option<Duration>,
    /// Tools that are missing.
    pub(crate) left_out: Vec<String>,
}

/// What every job reads.
struct Context<'a> {
    plan: &'a Plan,
    folder: &'a Folder,
    seed: u64,
    /// One for each judge.
    steerings: Vec<Steering>,
    driver: Option<Judge>,
}

impl Context<'_> {
    /// `None` for a driver fault of an earlier run, when this one has no GPU.
    fn judge_of(&self, key: &GroupKey) -> Option<&Judge> {
        if key.is_driver_fault {
            return self.driver.as_ref();
        }
        self.plan
            .judges
            .iter()
            .find(|judge| judge.name() == key.target)
    }
}

/// Runs the plan, or what is left of it after `earlier`. After a signal, it returns what was done.
pub(crate) fn run(
    plan: &Plan,
    folder: &Folder,
    earlier: Option<State>,
    supervisor: &Supervisor,
) -> Result<State> {
    let started = Instant::now();
    let mut state = starting_state(plan, folder, earlier)?;
    folder.save(&state)?;
    let progress = Progress::start(plan, &state, folder.path());
    if let Source::Variants(variants) = &plan.source {
        for remark in variants.remarks() {
            progress.say(&remark);
            state.remark(remark);
        }
    }
    let mut steerings = Vec::new();
    for (judge, prepared) in plan
        .judges
        .iter()
        .zip(prepare_all(plan, supervisor, started))
    {
        let (steering, fixed) = match prepared {
            Err(Error::Interrupted) => return Ok(state),
            prepared => prepared?,
        };
        for remark in &steering.remarks {
            let remark = format!("{}: {remark}", judge.name());
            progress.say(&remark);
            state.remark(remark);
        }
        state.fixed.extend(fixed.into_iter().map(|issue| Fixed {
            target: judge.name().to_owned(),
            issue,
        }));
        steerings.push(steering);
    }
    let context = Context {
        plan,
        folder,
        seed: state.settings.seed,
        steerings,
        driver: plan
            .driver
            .clone()
            .map(|driver| Judge::new(Arc::new(driver), None)),
    };
    jobs::run(&context, state, &progress, supervisor, started)
}

fn starting_state(plan: &Plan, folder: &Folder, earlier: Option<State>) -> Result<State> {
    let random_seed = || RandomState::new().hash_one(()) % 1_000_000_000;
    let settings = Settings {
        seed: (plan
            .seed
            .or(earlier.as_ref().map(|state| state.settings.seed)))
        .unwrap_or_else(random_seed),
        source: plan.source.description(),
        size: plan.size,
        targets: plan.judges.iter().map(TargetRecord::of).collect(),
        features_off: plan.features_off.clone(),
        known: plan.known_sources.clone(),
    };
    let mut state = match earlier {
        None => State::new(settings, plan.shard),
        Some(earlier) => {
            let other_shard = match earlier.shard {
                None => Some("it is a merge of shards".to_owned()),
                Some(shard) => (shard != plan.shard)
                    .then(|| format!("shard: `{shard}` against `{}`", plan.shard)),
            };
            if let Some(mismatch) = other_shard.or_else(|| earlier.settings.mismatch(&settings)) {
                let problem = format!("the folder holds a different campaign ({mismatch})");
                return Err(Error::FolderRefused {
                    path: folder.path().to_owned(),
                    problem,
                });
            }
            earlier
        }
    };
    state.planned_cases = match plan.budget {
        Budget::Cases(total) => Some(total),
        Budget::Time(_) => None,
    };
    state.finished = false;
    state.fixed.clear();
    state
        .groups
        .iter_mut()
        .for_each(crate::triage::Group::resume);
    state
        .gpu
        .adapters
        .extend(plan.driver.iter().map(|driver| driver.adapter().to_owned()));
    for missing in &plan.left_out {
        state.remark(format!("left out {missing}"));
    }
    Ok(state)
}

/// Each target's steering and fixed issues, worked out side by side.
fn prepare_all(
    plan: &Plan,
    supervisor: &Supervisor,
    started: Instant,
) -> Vec<Result<(Steering, Vec<String>)>> {
    let learning = match plan.budget {
        _ if !matches!(plan.source, Source::Generated) => None,
        Budget::Cases(..FEWEST_CASES_TO_LEARN) => None,
        Budget::Cases(probes) => Some(Allowance {
            probes,
            deadline: None,
        }),
        Budget::Time(time) => Some(Allowance {
            probes: u64::MAX,
            deadline: started.checked_add(time / 5),
        }),
    };
    let allowed = FeatureSet::all().difference(&plan.features_off);
    let prepare = |judge: &Judge| {
        let mut runner = supervisor.runner()?;
        let fixed = steering::fixed_issues(judge, &plan.known, &mut runner)?;
        let mut steering = Steering::prepare(judge, &allowed, &plan.known, learning, &mut runner)?;
        // Under `auto` the driver sees a tenth of the cases, so it has no say in them.
        if let (Some(driver), GpuMode::All) = (&plan.driver, plan.gpu) {
            steering.also_avoid(&driver.known_triggers(&plan.known));
        }
        Ok((steering, fixed))
    };
    crate::threads::map(&plan.judges, plan.jobs, prepare)
}
