//! `spvtrip run`.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use super::Status;
use super::config::Defaults;
use super::options::{Consent, Floor, Shape, Targets, duration};
use super::report::{Baseline, publish};
use crate::base::error::Result;
use crate::campaign::{self, Budget, Folder, Plan};
use crate::cases::{Source, Variants};
use crate::record::{DEFAULT_FLOOR, Record, Shard};
use crate::targets::Registry;
use crate::triage::DEFAULT_REDUCTION_TIME;

const DEFAULT_TIME: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    targets: Targets,
    /// [default: the folder's own, or a random one]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Stop after this many cases, counted over all shards
    #[arg(long, value_name = "N", conflicts_with = "time")]
    cases: Option<u64>,
    /// Stop after this long [default: 1m]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    time: Option<Duration>,
    #[command(flatten)]
    shape: Shape,
    /// Run part I of N, counted from 0; every part needs the same seed
    #[arg(long, value_name = "I/N", requires = "seed")]
    shard: Option<Shard>,
    /// Make the cases by varying your own .spv, .spvasm and .mlir modules; repeatable
    #[arg(long, value_name = "FILE|DIR", conflicts_with_all = ["replay", "size", "focus"])]
    from: Vec<PathBuf>,
    /// Take the cases from libFuzzer inputs: artifacts, or a corpus folder; repeatable
    #[arg(long, value_name = "FILE|DIR", conflicts_with_all = ["cases", "time", "size", "without", "focus"])]
    replay: Vec<PathBuf>,
    /// The fuzz target that made those inputs [default: the name of their folder]
    #[arg(long, value_name = "NAME", requires = "replay")]
    fuzz_target: Option<String>,
    #[command(flatten)]
    floor: Floor,
    /// Leave reproducers as they were generated
    #[arg(long)]
    no_reduce: bool,
    /// The most time for reducing one finding [default: 20s]
    #[arg(long, value_name = "DURATION", value_parser = duration, conflicts_with = "no_reduce")]
    reduce_time: Option<Duration>,
    /// The campaign's folder; one that holds the same campaign is carried on [default: a new one under spvtrip-out]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    baseline: Baseline,
    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
}

impl Args {
    fn source(&mut self, registry: &Registry) -> Result<Source> {
        if !self.from.is_empty() {
            return Variants::load(&self.from).map(Source::Variants);
        }
        if self.replay.is_empty() {
            return Ok(Source::Generated);
        }
        let source = Source::of_fuzzer(&self.replay, self.fuzz_target.as_deref(), registry)?;
        if let Source::Fuzzer { target, inputs } = &source {
            self.cases = Some(inputs.len() as u64);
            if self.targets.names.is_empty() {
                self.targets.names.push(target.tool.identity.name.clone());
            }
        }
        Ok(source)
    }

    fn fill_from(&mut self, defaults: &Defaults) {
        self.shape.fill_from(defaults);
        self.reduce_time = self.reduce_time.or(defaults.reduce_time);
        if self.cases.is_none() && self.time.is_none() {
            (self.cases, self.time) = (defaults.cases, defaults.time);
        }
    }
}

pub(super) fn run(mut args: Args, mut registry: Registry, defaults: &Defaults) -> Result<Status> {
    // A user's modules are validated as they are read, and the flags say by what.
    args.targets.judging.validating.choose()?;
    let source = args.source(&registry)?;
    args.fill_from(defaults);
    let baseline = args.baseline.read()?;
    let (supervisor, opened) = args.targets.open(&mut registry, defaults, Consent::Given)?;
    supervisor.stop_on_signals();
    let plan = Plan {
        judges: opened.judges,
        seed: args.seed,
        source,
        budget: args.cases.map_or(
            Budget::Time(args.time.unwrap_or(DEFAULT_TIME)),
            Budget::Cases,
        ),
        size: args.shape.size(),
        features_off: args.shape.features_off(),
        focus: args.shape.focus()?,
        shard: args.shard.unwrap_or(Shard::WHOLE),
        jobs: args.targets.jobs(),
        gpu: args.targets.gpu(),
        driver: opened.driver,
        known: opened.known,
        known_sources: args.targets.known,
        reduction_time: (!args.no_reduce)
            .then(|| args.reduce_time.unwrap_or(DEFAULT_REDUCTION_TIME)),
        floor: args
            .floor
            .percent
            .or(defaults.min_compared)
            .unwrap_or(DEFAULT_FLOOR),
        left_out: opened.left_out,
    };
    let (folder, earlier) = Folder::open(&args.out.unwrap_or_else(fresh_folder))?;
    let record = campaign::run(&plan, &folder, earlier, &supervisor)?;
    close(&record, &folder, baseline.as_ref(), args.json)
}

fn fresh_folder() -> PathBuf {
    let now = humantime::format_rfc3339_seconds(SystemTime::now()).to_string();
    PathBuf::from(format!(
        "spvtrip-out/{}-{}",
        now.replace(':', ""),
        std::process::id()
    ))
}

/// Reports the campaign, and gives the status that it calls for.
pub(super) fn close(
    record: &Record,
    folder: &Folder,
    baseline: Option<&Record>,
    json: bool,
) -> Result<Status> {
    publish(record, folder, baseline, json)?;
    let status = match record.new_findings() {
        _ if record.all_harness_faults() > 0 => Status::Trouble,
        0 => Status::NothingNew,
        _ => Status::News,
    };
    // A target that refuses nearly everything finds nothing, and that must not look like health.
    let shortfalls = record.shortfalls();
    shortfalls
        .iter()
        .for_each(|it| super::warn(format_args!("spvtrip: {it}")));
    Ok(if shortfalls.is_empty() {
        status
    } else {
        status.or_too_little()
    })
}
