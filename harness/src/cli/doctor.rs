//! `spvtrip doctor`.

use spvtrip_oracles::assembly::assemble;

use super::options::Judging;
use super::{Status, print};
use crate::campaign::steering::syntax_problem;
use crate::campaign::summary::table;
use crate::error::{Error, Result};
use crate::gpu;
use crate::judge::{Judge, Subject};
use crate::knowledge::{KnownIssues, unsupported_features};
use crate::module::Module;
use crate::process::Runner;
use crate::target::Registry;
use crate::verdict::Verdict;

/// A module that every target supports.
const SAMPLE: &str = include_str!("doctor_sample.spvasm");

#[derive(clap::Args)]
pub(super) struct Args {
    /// Look only at this target, and fail if it does not work; repeatable
    #[arg(long = "target", value_name = "TARGET")]
    names: Vec<String>,
    #[command(flatten)]
    judging: Judging,
}

pub(super) fn run(mut args: Args, mut registry: Registry) -> Result<Status> {
    args.judging.fill_from(&registry.config.run);
    let supervisor = args.judging.supervisor()?;
    let mut runner = supervisor.runner()?;
    let known = KnownIssues::load(&[])?;
    registry.adapter.clone_from(&args.judging.adapter);
    let mut names = args.names.clone();
    if names.is_empty() {
        names.extend(
            registry
                .default_names()
                .chain([gpu::TARGET_NAME])
                .map(str::to_owned),
        );
    }
    let (mut rows, mut status) = (Vec::new(), Status::NothingNew);
    for name in &names {
        let tools = match registry.open(name, &mut runner) {
            Ok(tool) => {
                let mut tools = if args.names.is_empty() {
                    tool.installed_versions(&runner)
                } else {
                    Vec::new()
                };
                tools.retain(|other| other.identity().version != tool.identity().version);
                tools.push(tool);
                tools
            }
            Err(error @ (Error::MissingTool { .. } | Error::UnusableTool { .. }))
                if args.names.is_empty() =>
            {
                rows.push([name.clone(), String::new(), format!("missing: {error}")]);
                continue;
            }
            Err(error) => return Err(error),
        };
        for tool in tools.into_iter().rev() {
            let judge = Judge::new(tool, args.judging.expectation());
            let health = examine(&judge, &known, &mut runner)?.unwrap_or_else(|problem| {
                status = Status::Trouble;
                format!("broken: {problem}")
            });
            rows.push([
                judge.name().to_owned(),
                judge.tool.identity().version.clone(),
                health,
            ]);
        }
    }
    print(table(["target", "version", "state"], 0..0, rows))?;
    Ok(status)
}

/// The inner error says why the target is of no use.
fn examine(
    judge: &Judge,
    known: &KnownIssues,
    runner: &mut Runner,
) -> Result<Result<String, String>> {
    let sample = Subject::new(Module::Binary(
        assemble(SAMPLE).expect("the sample is a constant"),
    ));
    let verdict = judge.verdict(&sample, runner)?;
    if !matches!(verdict, Verdict::Pass(_)) {
        return Ok(Err(format!(
            "a trivial module gives `{}`: {}",
            verdict.name(),
            verdict.detail().unwrap_or_default()
        )));
    }
    if let Some(problem) = syntax_problem(judge, runner)? {
        return Ok(Err(problem));
    }
    let identity = judge.tool.identity();
    let profile = if unsupported_features(identity)?.is_some() {
        "a profile"
    } else {
        "no profile"
    };
    Ok(Ok(format!(
        "works; {profile}, {} known issues",
        known.of(identity).count()
    )))
}
