//! `spvtrip doctor`.

use super::config::Defaults;
use super::options::{Judging, announce};
use super::{Status, print};
use crate::base::error::{Error, Result};
use crate::base::process::Runner;
use crate::base::text::name;
use crate::cases::syntax_problem;
use crate::judge::{Judge, trivial_module};
use crate::knowledge::{KnownIssues, Profile};
use crate::report::summary::table;
use crate::targets::Registry;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Look only at this target, and fail if it does not work; repeatable
    #[arg(long = "target", value_name = "TARGET")]
    names: Vec<String>,
    #[command(flatten)]
    judging: Judging,
}

pub(super) fn run(args: &Args, mut registry: Registry, defaults: &Defaults) -> Result<Status> {
    let supervisor = args.judging.with(defaults).start(&mut registry)?;
    let mut runner = supervisor.runner()?;
    let known = KnownIssues::load(&[])?;
    let surveys = args.names.is_empty();
    let names = match surveys {
        true => registry.shipped_names(),
        false => args.names.iter().map(String::as_str).collect(),
    };
    let (mut rows, mut status) = (Vec::new(), Status::NothingNew);
    for target in names {
        let tool = match registry.open(target, &mut runner) {
            Err(error @ (Error::MissingTool { .. } | Error::UnusableTool { .. })) if surveys => {
                rows.push([
                    target.to_owned(),
                    String::new(),
                    format!("missing: {error}"),
                ]);
                continue;
            }
            tool => tool?,
        };
        let others = if surveys {
            tool.installed_versions(&mut runner)
        } else {
            &[]
        };
        let others = others
            .iter()
            .rev()
            .filter(|it| it.identity.version != tool.identity.version);
        for tool in std::iter::once(&tool).chain(others) {
            announce(tool);
            let judge = Judge::new(tool.clone(), args.judging.expectation());
            let health = examine(&judge, &known, &mut runner)?.unwrap_or_else(|problem| {
                status = Status::Trouble;
                format!("broken: {problem}")
            });
            rows.push([name(judge.name()), judge.identity().version.clone(), health]);
        }
    }
    let not_run = "not run: a command of spvtrip.toml runs only when --target names it";
    let declared = registry.declared.keys().filter(|_| surveys);
    rows.extend(declared.map(|it| [name(it), String::new(), not_run.to_owned()]));
    print(table(["target", "version", "state"], 0..0, rows))?;
    Ok(status)
}

/// The inner error says why the target is of no use.
fn examine(
    judge: &Judge,
    known: &KnownIssues,
    runner: &mut Runner,
) -> Result<Result<String, String>> {
    let verdict = judge.verdict(&trivial_module(), runner)?;
    // An executor may lack what the module needs to be run, and a translator has no such excuse.
    if !verdict.is_pass()
        && (verdict.failure().is_some() || !judge.tool.is_executor() || judge.tool.is_device)
    {
        return Ok(Err(format!(
            "a trivial module gives `{}`: {}",
            verdict.name(),
            verdict.detail().unwrap_or_default()
        )));
    }
    if let Some(problem) = syntax_problem(judge, runner)? {
        return Ok(Err(problem));
    }
    let identity = judge.identity();
    let profile = match Profile::of(identity)? {
        Some(profile) if profile.is_exact => "a profile",
        Some(_) => "another version's profile",
        None => "no profile",
    };
    let issues = known
        .all()
        .filter(|it| identity.is(&it.family, &it.versions));
    Ok(Ok(format!(
        "works; {profile}, {} known issues",
        issues.count()
    )))
}
