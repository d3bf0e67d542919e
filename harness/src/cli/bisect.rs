//! `spvtrip bisect`.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::options::{Judging, announce};
use super::{Status, print, warn};
use crate::base::error::{Error, Result};
use crate::base::process::Runner;
use crate::base::text::name;
use crate::files;
use crate::judge::Judge;
use crate::knowledge::case::{Expected, ExpectedVerdict, MANIFEST, Manifest, buffers_beside};
use crate::model::{Kind, Subject, Verdict};
use crate::report::summary::table;
use crate::targets::Registry;

/// Launches in which a build may show the fault; more for one that is known to be flaky.
const TRIES: (usize, usize) = (3, 20);

#[derive(clap::Args)]
pub(super) struct Args {
    /// A finding's folder, a corpus case, or a module on which the last build fails
    #[arg(value_name = "FINDING")]
    finding: PathBuf,
    /// The builds, oldest first, each as --target would name it
    #[arg(required = true, value_name = "TARGET")]
    builds: Vec<String>,
    #[command(flatten)]
    judging: Judging,
    /// Print the result as one JSON object
    #[arg(long)]
    json: bool,
}

/// The fault that is looked for.
struct Sought {
    subject: Subject,
    /// How the case says that it shows; none for a plain module.
    expectations: Vec<Expected>,
}

impl Sought {
    fn read(path: &Path) -> Result<Self> {
        let folder = Some(path)
            .filter(|it| it.is_dir())
            .or(path.parent().filter(|_| path.ends_with(MANIFEST)));
        let manifest = folder.map(Manifest::read).transpose()?;
        let input = (folder.zip(manifest.as_ref()))
            .map_or(path.to_owned(), |(folder, it)| folder.join(&it.input));
        let mut expectations = manifest.map(|it| it.expectations).unwrap_or_default();
        expectations.retain(|it| {
            matches!(
                it.verdict,
                ExpectedVerdict::Finding | ExpectedVerdict::Unsupported
            )
        });
        // An older version's refusal is the fault only if the case has no other.
        if expectations
            .iter()
            .any(|it| it.verdict == ExpectedVerdict::Finding)
        {
            expectations.retain(|it| it.verdict == ExpectedVerdict::Finding);
        }
        Ok(Self {
            subject: Subject::new(files::read_module(&input)?)
                .with_buffers(&buffers_beside(&input)?),
            expectations,
        })
    }

    /// A crash moves from build to build, and a message is reworded, so only the sort of failure counts.
    fn is_shown_by(&self, verdict: &Verdict) -> bool {
        let is_silent = |kind| matches!(kind, Kind::Changed | Kind::WrongResult);
        let is_it = |expected: &Expected| match (verdict, expected.verdict) {
            (Verdict::Unsupported(_), ExpectedVerdict::Unsupported) => true,
            (Verdict::Finding(seen), ExpectedVerdict::Finding) => {
                match (expected.kind, &expected.signature) {
                    // The structure oracle's words are ours, and the same for every build.
                    (Some(kind), Some(text)) if is_silent(kind) => {
                        is_silent(seen.kind) && seen.is_named_by(text)
                    }
                    (kind, _) => kind.is_none_or(|kind| kind == seen.kind),
                }
            }
            _ => false,
        };
        self.expectations.iter().any(is_it)
            || self.expectations.is_empty() && verdict.failure().is_some()
    }

    /// The first verdict that shows it, or else the last.
    fn verdict_of(&self, judge: &Judge, runner: &mut Runner) -> Result<Verdict> {
        let is_flaky = self.expectations.iter().any(|it| it.flaky);
        let mut verdict = judge.verdict(&self.subject, runner)?;
        for _ in 1..if is_flaky { TRIES.1 } else { TRIES.0 } {
            if !self.is_shown_by(&verdict) {
                verdict = judge.verdict(&self.subject, runner)?;
            }
        }
        Ok(verdict)
    }
}

pub(super) fn run(
    args: &Args,
    mut registry: Registry,
    defaults: &super::config::Defaults,
) -> Result<Status> {
    let sought = Sought::read(&args.finding)?;
    let supervisor = args.judging.with(defaults).start(&mut registry)?;
    let mut runner = supervisor.runner()?;
    let held_to = args
        .judging
        .expectation()
        .or(sought.expectations.iter().find_map(|it| it.held_to));
    let (mut rows, mut builds) = (Vec::new(), Vec::new());
    let (mut last_good, mut first_bad) = (None, None);
    // Every build is tried in turn: a fault may come, go and come again, and a try is quick.
    for target in &args.builds {
        let judge = Judge::new(registry.open(target, &mut runner)?, held_to);
        announce(&judge.tool);
        let digest = judge.tool.build.digest()?.map(str::to_owned);
        let build = (
            digest.clone(),
            judge
                .tool
                .edges
                .iter()
                .map(|it| it.command.clone().map(|it| it[1..].to_vec()))
                .collect::<Vec<_>>(),
        );
        let twin = builds
            .iter()
            .position(|it| digest.is_some() && *it == build);
        builds.push(build);
        let verdict = sought.verdict_of(&judge, &mut runner)?;
        let result = match (sought.is_shown_by(&verdict), verdict.is_sound()) {
            (true, _) => "fails",
            (false, true) => "passes",
            (false, false) => "cannot tell",
        };
        last_good = Some(target)
            .filter(|_| result == "passes" && first_bad.is_none())
            .or(last_good);
        first_bad = first_bad.or(Some(target).filter(|_| result == "fails"));
        rows.push(json!({
            "target": target, "version": judge.identity().version, "build": digest, "result": result,
            "detail": verdict.detail(), "same_build_as": twin.map(|it| &args.builds[it]),
        }));
    }
    let text = |row: &serde_json::Value, key: &str| name(row[key].as_str().unwrap_or_default());
    let line = |row: &serde_json::Value| {
        let twin = row["same_build_as"]
            .as_str()
            .map(|it| format!("the same build as {}; ", name(it)));
        let detail: String = text(row, "detail").chars().take(80).collect();
        let [target, version, build, result] =
            ["target", "version", "build", "result"].map(|it| text(row, it));
        [
            target,
            version,
            build,
            result,
            twin.unwrap_or_default() + &detail,
        ]
    };
    let shown = table(
        ["target", "version", "build", "result", ""],
        0..0,
        rows.iter().map(line),
    );
    match args.json {
        true => warn(shown),
        false => print(shown)?,
    }
    if args.json {
        print(json!({ "first_failing": first_bad, "last_passing": last_good, "builds": rows }))?;
    }
    let first_bad = first_bad
        .ok_or_else(|| Error::bad_file(&args.finding, "none of the builds shows its fault"))?;
    if !args.json {
        let since = last_good.map_or("no earlier one passes".to_owned(), |it| {
            format!("{} passes", name(it))
        });
        print(format_args!(
            "\nThe first build that fails is {}; {since}.",
            name(first_bad)
        ))?;
    }
    Ok(Status::NothingNew)
}
