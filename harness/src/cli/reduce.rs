//! `spvtrip reduce`.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use spvtrip_dialect::{self as dialect, Syntax};
use spvtrip_oracles::assembly::disassemble;

use super::config::Defaults;
use super::options::{Judging, announce, duration};
use super::{Status, print, warn};
use crate::base::error::{Error, Result};
use crate::base::process::Runner;
use crate::files::{self, Format};
use crate::judge::Judge;
use crate::knowledge::case::buffers_beside;
use crate::model::Module;
use crate::model::{Failure, Subject, Verdict};
use crate::targets::Registry;
use crate::triage::{Reducing, Reduction, Scope, seen_alone};

/// A flaky tool gets this many chances to show its fault.
const ATTEMPTS: usize = 3;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A .spv, .spvasm or .mlir file on which the target fails; of several modules, the first that fails
    file: PathBuf,
    /// Any target that `run` takes
    #[arg(long, value_name = "TARGET")]
    target: String,
    /// Where the smallest module so far is kept, in the form that its extension names
    #[arg(short, long, value_name = "OUT", alias = "out")]
    output: PathBuf,
    /// Stop after this long, with the best so far
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration)]
    time: Duration,
    #[command(flatten)]
    judging: Judging,
}

pub(super) fn run(args: &Args, mut registry: Registry, defaults: &Defaults) -> Result<Status> {
    let deadline = Instant::now() + args.time;
    let modules = files::read_modules(&args.file)?;
    if is_same_file(&args.file, &args.output) {
        let output = args.output.display();
        return Err(Error::Usage(format!(
            "{output} is the input, which is never overwritten; choose another -o"
        )));
    }
    let format = Format::of(&args.output)
        .or(Format::of(&args.file))
        .unwrap_or(Format::Spv);
    let supervisor = args.judging.with(defaults).start(&mut registry)?;
    supervisor.stop_on_signals();
    let mut runner = supervisor.runner()?;
    let tool = registry.open(&args.target, &mut runner)?;
    announce(&tool);
    let judge = Judge::new(tool, args.judging.expectation());

    let buffers = buffers_beside(&args.file)?;
    let subjects = modules
        .into_iter()
        .map(|found| Subject::new(found.module).with_buffers(&buffers));
    let (found, scope) = first_fault(&args.file, subjects, &judge, &mut runner)?;
    let scope = match (scope, &found.input, format) {
        (Scope::Stage, Module::Binary(_), Format::Mlir) => Scope::WholeTrip,
        _ => scope,
    };
    let start = in_form(found, scope, format, &args.output, &judge, &mut runner)?;
    save(&start.input, format, &args.output)?;

    let reducing = Reducing {
        judge: &judge,
        deadline,
        scope,
        would_drift: &|_| false,
        save: &mut |best| save(&best.input, format, &args.output),
    };
    let (best, reduction) = reducing.run(&start, &mut runner)?;

    let (before, after) = (
        start.input.instruction_count(),
        best.input.instruction_count(),
    );
    let fault = match scope {
        Scope::Refusal => "unsupported".to_owned(),
        _ => format!("{} at {}", best.kind, best.stage()),
    };
    let output = args.output.display();
    print(format_args!(
        "{output}: {before} -> {after} instructions; {fault}: {}",
        best.detail
    ))?;
    if reduction != Reduction::Finished {
        warn("the search ended early; reduce the result again to go on");
    }
    Ok(Status::NothingNew)
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path| {
        fs::metadata(path)
            .map(|found| (found.dev(), found.ino()))
            .ok()
    };
    identity(a).is_some_and(|found| Some(found) == identity(b))
}

/// A finding if there is one, and otherwise a refusal of a feature.
fn first_fault(
    path: &Path,
    subjects: impl Iterator<Item = Subject>,
    judge: &Judge,
    runner: &mut Runner,
) -> Result<(Failure, Scope)> {
    let (mut refusal, mut problem) = (None, None);
    for subject in subjects {
        let mut verdict = judge.quick_verdict(&subject, runner)?;
        for _ in 1..ATTEMPTS {
            if verdict.is_sound() {
                verdict = judge.verdict(&subject, runner)?;
            }
        }
        let detail = verdict
            .detail()
            .map(|detail| format!(" ({detail})"))
            .unwrap_or_default();
        problem.get_or_insert(format!(
            "the verdict of {} is {}{detail}",
            judge.name(),
            verdict.name()
        ));
        let scope = match (&verdict, &subject.input) {
            (Verdict::Finding(failure), input)
                if failure.input.extension() == input.extension() =>
            {
                Scope::Stage
            }
            (Verdict::Finding(_), _) => Scope::WholeTrip,
            _ => Scope::Refusal,
        };
        match scope.failure_in(verdict, &subject.input) {
            Some(failure) if scope != Scope::Refusal => return Ok((failure, scope)),
            other => refusal = refusal.or(other.map(|failure| (failure, scope))),
        }
    }
    let problem = problem.unwrap_or_default();
    refusal.ok_or_else(|| Error::bad_file(path, format!("there is no failure to keep: {problem}")))
}

/// Converts before reducing, not after, so that what is written has been seen to fail.
fn in_form(
    found: Failure,
    scope: Scope,
    format: Format,
    output: &Path,
    judge: &Judge,
    runner: &mut Runner,
) -> Result<Failure> {
    let syntax = judge.tool.syntax().unwrap_or(Syntax::Extended);
    let (converted, own_form) = match (&found.input, format) {
        (Module::Binary(words), Format::Mlir) => {
            let printed = dialect::deserialize(words)
                .ok()
                .and_then(|ir| dialect::print(&ir, syntax).ok());
            (printed.map(Module::Text), ".spv or .spvasm")
        }
        (text @ Module::Text(_), Format::Spv | Format::Spvasm) => {
            (text.to_words().ok().map(Module::Binary), ".mlir")
        }
        _ => return Ok(found),
    };
    let seen = converted
        .map(|module| seen_alone(&found, scope, &module, judge, runner))
        .transpose()?;
    seen.flatten().ok_or_else(|| {
        let problem = format!("the fault does not show in this form; name the output {own_form}");
        Error::bad_file(output, problem)
    })
}

fn save(module: &Module, format: Format, path: &Path) -> Result<()> {
    let bytes = match (module, format) {
        (Module::Binary(words), Format::Spvasm) => disassemble(words)
            .map_err(|error| Error::bad_file(path, error))?
            .into_bytes(),
        _ => module.to_bytes(),
    };
    files::write_whole(path, &bytes)
}
