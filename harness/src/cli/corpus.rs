//! `spvtrip corpus`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use serde::Serialize;

use super::config::Defaults;
use super::options::{Judging, announce};
use super::{Status, print, warn};
use crate::base::error::{Error, Result};
use crate::base::process::Supervisor;
use crate::base::text::name;
use crate::base::threads;
use crate::corpus::{self, Adding, Outcome, Test, Tools};
use crate::targets::Registry;

const DEFAULT_CORPUS: &str = "corpus";

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Make a test of a finding, or of a module and what its targets now do with it
    Add(Add),
    /// Replay every case, and say which do not behave as expected
    Run(Run),
}

#[derive(clap::Args)]
pub(super) struct Add {
    /// A finding's folder; or a .spv, .spvasm or .mlir file, with --target
    #[arg(required = true, value_name = "FINDING|FILE")]
    sources: Vec<PathBuf>,
    /// The name of the case [default: that of the folder or file]
    #[arg(long)]
    name: Option<String>,
    /// The corpus to add to
    #[arg(long, value_name = "DIR", default_value = DEFAULT_CORPUS)]
    corpus: PathBuf,
    /// A target whose present verdict is recorded, or a finding's own cmd: target, to check it; repeatable
    #[arg(long = "target", value_name = "TARGET")]
    targets: Vec<String>,
    #[command(flatten)]
    judging: Judging,
}

#[derive(clap::Args)]
#[command(mut_arg("expect", |flag| flag.hide(true)))]
pub(super) struct Run {
    /// A corpus, a campaign's folder, or one case
    #[arg(value_name = "DIR", default_value = DEFAULT_CORPUS)]
    corpus: PathBuf,
    /// Only this target's tests; a stored cmd: runs only when named here; repeatable
    #[arg(long = "target", value_name = "TARGET")]
    targets: Vec<String>,
    #[command(flatten)]
    judging: Judging,
    /// Launches at a time [default: one a core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Print one JSON object per test and installed version
    #[arg(long)]
    json: bool,
}

pub(super) fn run(
    command: &Command,
    mut registry: Registry,
    defaults: &Defaults,
) -> Result<Status> {
    let (Command::Add(Add { judging, .. }) | Command::Run(Run { judging, .. })) = command;
    let supervisor = judging.with(defaults).start(&mut registry)?;
    match command {
        Command::Add(args) => add(args, &registry, &supervisor),
        Command::Run(args) => replay(args, &registry, &supervisor),
    }
}

fn add(args: &Add, registry: &Registry, supervisor: &Supervisor) -> Result<Status> {
    if args.name.is_some() && args.sources.len() > 1 {
        let problem = "--name names one case, and several were given";
        return Err(Error::Usage(problem.to_owned()));
    }
    let mut runner = supervisor.runner()?;
    let mut adding = Adding {
        corpus: &args.corpus,
        tools: Tools::new(registry, &args.targets, &mut runner)?,
        held_to: args.judging.expectation(),
        runner,
    };
    let mut status = Status::NothingNew;
    for source in &args.sources {
        match adding.add(source, args.name.as_deref()) {
            Ok(added) => {
                let (folder, remarks) = (name(added.folder.display()), added.remarks.join("\n  "));
                print(format_args!("added {folder}\n  {remarks}"))?;
            }
            Err(error) => {
                warn(format_args!("spvtrip: {error}"));
                status = Status::Trouble;
            }
        }
    }
    adding.tools.opened().for_each(|tool| announce(tool));
    Ok(status)
}

#[derive(Serialize)]
struct Line<'a> {
    test: String,
    case: &'a str,
    target: Option<&'a str>,
    /// Of the tool that ran it.
    version: Option<&'a str>,
    #[serde(flatten)]
    outcome: &'a Outcome,
}

impl Line<'_> {
    fn show(&self, json: bool) -> Result<()> {
        let test = &self.test;
        match self.outcome {
            _ if json => print(serde_json::to_string(self).expect("a line has only plain fields")),
            Outcome::Ok(None) => print(format_args!("ok       {test}")),
            Outcome::Ok(Some(remark)) => print(format_args!("ok       {test}: {remark}")),
            Outcome::Skipped(why) => print(format_args!("skipped  {test}: {why}")),
            Outcome::Fixed(why) => print(format_args!("FIXED    {test}: {why}")),
            Outcome::Failed(why) => print(format_args!("FAILED   {test}: {why}")),
        }
    }
}

fn replay(args: &Run, registry: &Registry, supervisor: &Supervisor) -> Result<Status> {
    if args.judging.expect.is_some() {
        let problem = "a case says what its target is held to, with `held-to`; --expect cannot";
        return Err(Error::Usage(problem.to_owned()));
    }
    let tests = corpus::tests_in(&args.corpus)?;
    let mut tools = Tools::new(registry, &args.targets, &mut supervisor.runner()?)?;
    let chosen: Vec<&Test> = (tests.iter())
        .filter(|test| test.expected.iter().all(|it| tools.is_wanted(it)))
        .collect();
    let jobs = args.jobs.map_or_else(threads::cores, usize::from);
    let results = corpus::replay(&chosen, &mut tools, supervisor, jobs)?;
    tools.opened().for_each(|tool| announce(tool));
    let (mut ok, mut fixed, mut failed, mut skipped) = (0, 0, 0, 0);
    let mut status = Status::NothingNew;
    for (test, results) in chosen.iter().zip(&results) {
        for result in results {
            *match result.outcome {
                Outcome::Ok(_) => &mut ok,
                Outcome::Fixed(_) => &mut fixed,
                Outcome::Failed(_) => &mut failed,
                Outcome::Skipped(_) => &mut skipped,
            } += 1;
            if result.outcome.failure().is_some() {
                // With no tool, the case is broken or a required tool is missing.
                status = status.max(
                    result
                        .tool
                        .as_ref()
                        .map_or(Status::Trouble, |_| Status::News),
                );
            }
            let line = Line {
                test: test.name(),
                case: &test.case,
                target: test.expected.as_ref().ok().map(|it| &*it.target),
                version: result.tool.as_ref().map(|tool| &*tool.version),
                outcome: &result.outcome,
            };
            line.show(args.json)?;
        }
    }
    warn(format_args!(
        "{ok} ok, {fixed} fixed, {failed} failed, {skipped} skipped"
    ));
    if ok + fixed + failed == 0 {
        let problem = "no test ran: no case expects anything of a target that is named and present, or none could tell";
        return Err(Error::bad_file(&args.corpus, problem));
    }
    Ok(status)
}
