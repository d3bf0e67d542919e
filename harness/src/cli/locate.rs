//! `spvtrip locate`.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::config::Defaults;
use super::options::{Judging, announce, duration};
use super::report::Baseline;
use super::{Status, print, warn};
use crate::base::error::{Error, Result};
use crate::base::process::Runner;
use crate::base::text::name;
use crate::campaign::Folder;
use crate::files;
use crate::judge::Judge;
use crate::knowledge::case::{MANIFEST, Manifest, buffers_beside};
use crate::locate::{Profiler, discard_profiles, locate};
use crate::model::{Expectation, Failure, Subject, Verdict};
use crate::record::{self, Record};
use crate::report::summary::table;
use crate::report::{self, Comparison, Suspect, Suspects};
use crate::targets::Registry;
use crate::triage::{Reducing, Scope};

/// A flaky tool gets this many chances to show its fault.
const ATTEMPTS: usize = 5;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A finding's folder, a corpus case, or a module on which the target fails
    #[arg(value_name = "FINDING")]
    finding: PathBuf,
    /// A build with LLVM source coverage, named as for `run`
    #[arg(long, value_name = "TARGET")]
    target: String,
    /// How many functions to list
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..))]
    top: u16,
    /// A program or a library of the tool that its command does not name; repeatable
    #[arg(long = "object", value_name = "FILE")]
    objects: Vec<PathBuf>,
    /// That of the tool's compiler, with llvm-cov beside it [default: the first installed that reads the profile]
    #[arg(long, value_name = "PROGRAM", env = "LLVM_PROFDATA")]
    llvm_profdata: Option<String>,
    /// After this long, rank by the runs so far
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration)]
    time: Duration,
    #[command(flatten)]
    judging: Judging,
    #[command(flatten)]
    baseline: Baseline,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args, mut registry: Registry, defaults: &Defaults) -> Result<Status> {
    let (started, baseline) = (Instant::now(), args.baseline.read()?);
    let (input, held_to) = input_of(&args.finding)?;
    let subject = Subject::new(files::read_module(&input)?).with_buffers(&buffers_beside(&input)?);
    let supervisor = args.judging.with(defaults).start(&mut registry)?;
    supervisor.stop_on_signals();
    let mut runner = supervisor.runner()?;
    discard_profiles(&mut runner);
    // A fork has the environment of its server, and so would write to another run's profile.
    let mut suspects = runner.without_forks(|runner| {
        let judge = Judge::new(
            registry.open(&args.target, runner)?,
            args.judging.expectation().or(held_to),
        );
        announce(&judge.tool);
        let mut profiler =
            Profiler::new(&judge.tool, &args.objects, args.llvm_profdata.as_deref())?;
        let failure = reduced_failure(&input, &subject, &judge, started + args.time / 3, runner)?;
        warn(report::title(&failure));
        locate(&failure, &judge, &mut profiler, started + args.time, runner)
    })?;
    suspects.suspects.truncate(args.top.into());
    match args.json {
        true => print(serde_json::json!(suspects))?,
        false => print(text_of(&suspects))?,
    }
    keep_in_campaign(&input, &suspects, baseline.as_ref())?;
    Ok(Status::NothingNew)
}

/// The module's file, and the standard that its case holds a target to.
fn input_of(path: &Path) -> Result<(PathBuf, Option<Expectation>)> {
    let of_manifest = path.parent().filter(|_| path.ends_with(MANIFEST));
    let Some(folder) = Some(path).filter(|it| it.is_dir()).or(of_manifest) else {
        return Ok((path.to_owned(), None));
    };
    let manifest = Manifest::read(folder)?;
    let held_to = manifest.expectations.iter().find_map(|it| it.held_to);
    Ok((folder.join(manifest.input), held_to))
}

/// Only a minimal module's neighbours pass. A refusal counts: beside a base build it is a finding.
fn reduced_failure(
    input: &Path,
    subject: &Subject,
    judge: &Judge,
    deadline: Instant,
    runner: &mut Runner,
) -> Result<Failure> {
    let mut verdict = judge.verdict(subject, runner)?;
    for _ in 1..ATTEMPTS {
        if verdict.is_sound() {
            verdict = judge.verdict(subject, runner)?;
        }
    }
    let (found, scope) = match verdict {
        Verdict::Finding(failure) => (failure, Scope::Stage),
        Verdict::Unsupported(failure) => (failure, Scope::Refusal),
        other => {
            let detail = other
                .detail()
                .map(|it| format!(" ({it})"))
                .unwrap_or_default();
            let verdict = format!(
                "the verdict of {} is {}{detail}",
                judge.name(),
                other.name()
            );
            return Err(Error::bad_file(
                input,
                format!("there is no fault to locate: {verdict}"),
            ));
        }
    };
    let reducing = Reducing {
        judge,
        deadline,
        scope,
        would_drift: &|_| false,
        save: &mut |_| Ok(()),
    };
    let (mut failure, _) = reducing.run(&found, runner)?;
    judge.place(&mut failure, runner)?;
    Ok(failure)
}

fn text_of(found: &Suspects) -> String {
    let runs = format!(
        "{} passing modules ({} neighbours of the reproducer, {} generated)",
        found.passing_runs(),
        found.neighbours,
        found.generated
    );
    if found.suspects.is_empty() {
        return format!("The reproducer runs no code that not all of {runs} run too.");
    }
    let row = |(rank, it): (usize, &Suspect)| {
        [
            rank.to_string(),
            it.passing_runs.to_string(),
            name(&it.function),
            name(it.place()),
        ]
    };
    let rows = (1..).zip(&found.suspects).map(row);
    let table = table(["rank", "passing runs", "function", "lines"], 0..2, rows);
    format!("{table}\n\nThe reproducer runs these lines, and few or none of {runs} do.")
}

/// If the module is a campaign's finding, its draft and the page get the suspects.
fn keep_in_campaign(input: &Path, suspects: &Suspects, baseline: Option<&Record>) -> Result<()> {
    let input = input.canonicalize().unwrap_or_default();
    let root = input
        .ancestors()
        .nth(3)
        .filter(|it| it.join(record::FILE_NAME).is_file());
    let (Some(own), Some(root)) = (input.parent(), root) else {
        return Ok(());
    };
    if !Record::read(root)?
        .findings()
        .any(|it| root.join(it.folder()) == own)
    {
        return Ok(());
    }
    suspects.write(own)?;
    match Folder::open(root) {
        Ok((folder, Some(record))) => {
            let comparison = baseline.map(|it| Comparison::of(&record, it));
            report::write_campaign(folder.path(), &record, comparison.as_ref())?;
            warn("the finding's issue.md and the campaign's report.html now show the suspects");
        }
        Ok((_, None)) | Err(Error::FolderRefused { .. }) => {
            warn("the campaign is in use; its reports will show the suspects when it ends");
        }
        Err(error) => return Err(error),
    }
    Ok(())
}
