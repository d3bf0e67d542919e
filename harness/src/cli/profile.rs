//! `spvtrip profile`.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;

use serde_json::json;
use spvtrip_generators::{Feature, FeatureSet};

use super::config::Defaults;
use super::gaps::wrapped;
use super::options::{Judging, announce};
use super::{Status, print, warn};
use crate::base::error::{Error, Result};
use crate::base::process::Supervisor;
use crate::base::threads;
use crate::cases::{Measured, Profiler, Steering};
use crate::judge::{Judge, KnownHere};
use crate::knowledge::{KnownIssues, Profile, feature_names};
use crate::model::Identity;
use crate::targets::Registry;

#[derive(clap::Args)]
pub(super) struct Args {
    #[arg(long, value_name = "TARGET")]
    target: String,
    /// Probes that look for missing features; 0 only checks those that the profile has
    #[arg(long, value_name = "N", default_value_t = 4000)]
    cases: u64,
    /// Start from nothing, and not from the shipped profile
    #[arg(long)]
    fresh: bool,
    #[command(flatten)]
    judging: Judging,
    /// Features measured at a time [default: one a core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Print one JSON object in place of the profile
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args, mut registry: Registry, defaults: &Defaults) -> Result<Status> {
    let supervisor = args.judging.with(defaults).start(&mut registry)?;
    let mut runner = supervisor.runner()?;
    let judge = Judge::new(
        registry.open(&args.target, &mut runner)?,
        args.judging.expectation(),
    );
    announce(&judge.tool);
    let known = KnownHere::of(&judge, &KnownIssues::load(&defaults.known)?);
    known.replay(&FeatureSet::all(), &mut runner)?;
    let steering = Steering::prepare(&judge, &FeatureSet::all(), &known, None, &mut runner)?;
    let profiler = Profiler {
        judge: &judge,
        steering: &steering,
    };
    let profile = Profile::of(judge.identity())?;
    let only_dialect_ops = profile.as_ref().is_some_and(|it| it.only_dialect_ops);
    let shipped = profile
        .filter(|_| !args.fresh)
        .map(|it| it.unsupported)
        .unwrap_or_default();

    let control = profiler.control(&mut runner)?;
    if !control.mostly_works() {
        return Err(Error::Usage(format!(
            "{}: only {} of {} plain modules get through, so no feature can be measured",
            judge.name(),
            control.passed,
            control.sent
        )));
    }
    let suspects = shipped.union(&profiler.find_missing(&shipped, args.cases, &mut runner)?);
    let jobs = args.jobs.map_or_else(threads::cores, usize::from);
    let measured = measure_each(&profiler, &suspects, jobs, &supervisor)?;
    let those = |is_picked: fn(Measured) -> bool| -> FeatureSet {
        measured
            .iter()
            .filter(|(_, it)| is_picked(**it))
            .map(|(feature, _)| *feature)
            .collect()
    };
    let unsupported = suspects.difference(&those(Measured::mostly_works));
    let working = shipped.difference(&unsupported);
    let lists = [
        ("working", "turned off, though they mostly work", &working),
        (
            "missing",
            "missing, and not turned off",
            &unsupported.difference(&shipped),
        ),
        (
            "unmeasured",
            "never generated without the others",
            &those(|it| it.sent == 0),
        ),
    ];
    if args.json {
        let by_name =
            BTreeMap::from_iter(measured.iter().map(|(feature, it)| (feature.name(), it)));
        let mut object = json!({ "target": judge.name(), "unsupported": feature_names(&unsupported), "measured": by_name });
        for (key, _, features) in lists {
            object[key] = json!(feature_names(features));
        }
        print(object)?;
    } else {
        for (_, heading, features) in lists.iter().filter(|it| !it.2.is_empty()) {
            warn(format_args!(
                "{heading}:\n{}",
                wrapped(feature_names(features))
            ));
        }
        print(as_toml(judge.identity(), only_dialect_ops, &unsupported))?;
    }
    Ok(if working.is_empty() {
        Status::NothingNew
    } else {
        Status::News
    })
}

fn measure_each(
    profiler: &Profiler,
    features: &FeatureSet,
    jobs: usize,
    supervisor: &Supervisor,
) -> Result<BTreeMap<Feature, Measured>> {
    let all = Vec::from_iter(features.iter());
    // One runner serves many features, since it keeps the target's process.
    let shares = Vec::from_iter(all.chunks(all.len().div_ceil(jobs).max(1)));
    let measure = |share: &&[Feature]| -> Result<Vec<Measured>> {
        let mut runner = supervisor.runner()?;
        share
            .iter()
            .map(|&it| profiler.measure(it, features, &mut runner))
            .collect()
    };
    let measured: Vec<_> = threads::map(&shares, jobs, measure)
        .into_iter()
        .collect::<Result<_>>()?;
    Ok(all.iter().copied().zip(measured.concat()).collect())
}

fn as_toml(target: &Identity, only_dialect_ops: bool, unsupported: &FeatureSet) -> String {
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let versions = (!target.version.is_empty()).then(|| quoted(&target.version));
    format!(
        "format = 1\ntarget = {}\nversions = [{}]\n{}unsupported = [\n{}]",
        quoted(Identity::program_of(&target.family)),
        versions.unwrap_or_default(),
        if only_dialect_ops {
            "only-dialect-ops = true\n"
        } else {
            ""
        },
        wrapped(
            feature_names(unsupported)
                .iter()
                .map(|name| quoted(name) + ",")
        ),
    )
}
