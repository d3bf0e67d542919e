//! A campaign is carried on only as it was begun, and on the build that it tested.

use std::hash::{BuildHasher, RandomState};

use super::{Budget, Context, Folder, Plan};
use crate::base::error::{Error, Result};
use crate::base::process::Runner;
use crate::cases::Recipe;
use crate::judge::Judge;
use crate::record::{Record, Settings};

/// How unlikely it must be that a build which has not changed passes none of the cases that are run again.
const CHANCE: f64 = 1e-6;

fn refused(folder: &Folder, mismatch: &str) -> Error {
    Error::FolderRefused {
        path: folder.path().to_owned(),
        problem: format!(
            "the folder holds a different campaign ({mismatch}), so give this one another --out"
        ),
    }
}

pub(super) fn starting_record(
    plan: &Plan,
    folder: &Folder,
    earlier: Option<Record>,
) -> Result<Record> {
    let random_seed = || RandomState::new().hash_one(()) % 1_000_000_000;
    let earlier_seed = earlier.as_ref().map(|record| record.settings.seed);
    let settings = Settings {
        seed: plan.seed.or(earlier_seed).unwrap_or_else(random_seed),
        source: plan.source.description(),
        size: plan.size,
        targets: plan
            .judges
            .iter()
            .map(Judge::record)
            .collect::<Result<_>>()?,
        features_off: plan.features_off.clone(),
        focus: plan.focus.clone(),
        known: plan.known_sources.clone(),
    };
    let mut record = match earlier {
        None => Record::new(settings, plan.shard),
        Some(earlier) => {
            let other_shard = match earlier.shard {
                None => Some("it is a merge of shards".to_owned()),
                Some(shard) => (shard != plan.shard)
                    .then(|| format!("shard: `{shard}` against `{}`", plan.shard)),
            };
            if let Some(mismatch) = other_shard.or_else(|| earlier.settings.mismatch(&settings)) {
                return Err(refused(folder, &mismatch));
            }
            earlier
        }
    };
    (record.planned_cases, record.planned_seconds) = match plan.budget {
        Budget::Cases(total) => (Some(total), None),
        Budget::Time(time) => (None, Some(record.seconds + time.as_secs_f64())),
    };
    (record.floor, record.finished) = (plan.floor, false);
    record.fixed.clear();
    let adapters = plan
        .driver
        .iter()
        .map(|driver| driver.identity().version.clone());
    record.gpu.adapters.extend(adapters);
    for missing in &plan.left_out {
        record.remark(format!("left out {missing}"));
    }
    Ok(record)
}

/// A wrapper can hide a new build from its digest. So the first cases are run again, until one passes.
pub(super) fn check_behaviour(
    context: &Context,
    record: &Record,
    runner: &mut Runner,
) -> Result<()> {
    let plan = context.plan;
    for ((target, steering), tally) in context.targets.iter().zip(&record.tallies) {
        let failing_share = 1.0 - tally.passed as f64 / tally.cases().max(1) as f64;
        let needed = (CHANCE.ln() / failing_share.max(0.1).ln())
            .ceil()
            .abs()
            .min(1e3) as u64;
        let mut passes = |position| -> Result<bool> {
            let index = plan.shard.case(position);
            let recipe = Recipe::of_case(context.seed, index, plan.size, steering);
            let Ok(case) = plan.source.make(index, &recipe) else {
                return Ok(false);
            };
            Ok(target.judge.quick_verdict(&case.subject, runner)?.is_pass())
        };
        let tried = needed.min(record.cases);
        let is_telling = tally.passed > 0 && needed < 1000;
        if is_telling
            && (0..tried)
                .map(&mut passes)
                .find(|it| !matches!(it, Ok(false)))
                .transpose()?
                .is_none()
        {
            let name = target.judge.name();
            return Err(refused(
                context.folder,
                &format!("{name} now passes none of the first {tried} cases"),
            ));
        }
    }
    Ok(())
}
