//! `spirv-opt`, with any flags.

use std::sync::Arc;

use spvtrip_oracles::assembly::assemble;
use spvtrip_oracles::validator::Version;

use super::command::{self, Launcher, banner, find};
use crate::base::error::{Error, Result};
use crate::base::process::Runner;
use crate::base::text::{pattern, version_order};
use crate::model::validity::spirv_tools_version;
use crate::model::{Conventions, Expectation, Identity, Module, Stage};
use crate::tool::{Form, Job, Outcome, Snapshot, Tool, Tracer, Wording};

pub(super) const NAME: &str = "spirv-opt";
const USUAL_FLAGS: &str = "-O";
const EMPTY_MODULE: &str = "; Version: 1.0
    OpCapability Shader
    OpCapability Linkage
    OpMemoryModel Logical GLSL450";

/// `spirv-opt[:[PROGRAM ][FLAGS]]`, by what follows the colon.
pub(super) fn open(name: &str, line: &str, runner: &mut Runner) -> Result<Tool> {
    let mut flags =
        shlex::split(line).ok_or_else(|| Error::unusable(name, "it has an open quote"))?;
    let program = match flags.first() {
        Some(first) if !first.starts_with('-') => flags.remove(0),
        _ => NAME.to_owned(),
    };
    let tool = of(name, program, &flags, runner)?;
    if !flags.is_empty() {
        // A mistyped flag would otherwise be a finding in every case.
        let empty = Module::Binary(assemble(EMPTY_MODULE).expect("it is a constant"));
        let outcome = tool.edges[0].adapter.run_one(Job::alone(&empty), runner)?;
        if let Some(refusal) = outcome.refusal().filter(|it| it.detail.contains("flag")) {
            return Err(Error::unusable(name, &refusal.detail));
        }
    }
    Ok(tool)
}

fn of(name: &str, program: String, flags: &[String], runner: &Runner) -> Result<Tool> {
    let path = find(
        &program,
        "on Debian and Ubuntu, spirv-opt is in the package spirv-tools",
    )?;
    let banner = banner(&path, "--version", runner)?;
    let flags = match flags {
        [] => vec![USUAL_FLAGS.to_owned()],
        flags => flags.to_vec(),
    };
    let identity = Identity {
        name: name.to_owned(),
        family: match &*shlex::try_join(flags.iter().map(|it| &**it)).unwrap_or_default() {
            USUAL_FLAGS => NAME.to_owned(),
            flags => format!("{NAME}:{flags}"),
        },
        version: spirv_tools_version(&banner).unwrap_or_default().to_owned(),
    };
    // Its own validator is off: it may be older than the module.
    let rest = ["--skip-validation", "{in}", "-o", "{out}"].map(str::to_owned);
    let words = [&[program][..], &flags, &rest].concat();
    let launcher = Launcher {
        can_fork: true,
        ..Launcher::new(words, Form::Binary, Form::Binary, Wording::spirv_opt())
    };
    let mut printing = launcher.clone();
    printing.words.push("--print-all".to_owned());
    let edges = vec![launcher.edge(Stage::Translate)];
    let own_version = identity.version.clone();
    Ok(Tool {
        shares_processes: true,
        inherits: Some(NAME),
        tracer: Some(Box::new(Passes(printing))),
        conventions: Conventions {
            title_prefix: "spirv-opt: ".to_owned(),
            program: Some(NAME.to_owned()),
            ..Conventions::default()
        },
        search: Some(Box::new(move |runner| {
            installed(&path, &own_version, &flags, runner)
        })),
        ..command::tool(identity, Expectation::Behaviour, edges)
    })
}

/// The given program, and every other version on PATH.
fn installed(
    own: &std::path::Path,
    version: &str,
    flags: &[String],
    runner: &Runner,
) -> Vec<Arc<Tool>> {
    let open = |path: &std::path::Path| {
        let program = path.to_str()?;
        let words = [program].into_iter().chain(flags.iter().map(|it| &**it));
        let name = format!("{NAME}:{}", shlex::try_join(words).ok()?);
        of(&name, program.to_owned(), flags, runner).ok()
    };
    let others = which::which_all(NAME)
        .into_iter()
        .flatten()
        .filter_map(|it| open(&it));
    let mut found = Vec::from_iter(
        others
            .filter(|it| it.identity.version != version)
            .chain(open(own)),
    );
    found.sort_by_key(|tool| version_order(&tool.identity.version));
    found.dedup_by(|a, b| a.identity.version == b.identity.version);
    found.into_iter().map(Arc::new).collect()
}

/// Has one launch print the module before each pass.
struct Passes(Launcher);

impl Tracer for Passes {
    fn trace(&self, input: Job, _: &[Module], runner: &mut Runner) -> Result<Vec<Snapshot>> {
        let (finished, _) = self.0.launch(input, runner)?;
        let version = input.reference.and_then(|it| Version::of(it.words()));
        let version = version.unwrap_or(Version::NEWEST);
        let states = states_in(&finished.stderr);
        let snapshot = |pass: &str, outcome| Snapshot {
            step: pass.to_owned(),
            stage: Stage::Translate,
            outcome,
        };
        let mut snapshots = Vec::new();
        for pair in states.windows(2).filter(|pair| pair[0].1 != pair[1].1) {
            // What cannot be assembled is judged as an empty module: not valid.
            let words = assemble(&format!("; Version: {version}\n{}", pair[1].1));
            let outcome = Outcome::Produced(Module::Binary(words.unwrap_or_default()));
            snapshots.extend(pair[0].0.map(|pass| snapshot(pass, outcome)));
        }
        // The listing breaks off at a pass that fails, or whose output cannot be printed.
        if let Some((Some(pass), _)) = states.last() {
            let unprintable = Outcome::Produced(Module::Binary(Vec::new()));
            let failure = self.0.wording.failure_of(&finished);
            snapshots.push(snapshot(pass, failure.unwrap_or(unprintable)));
        }
        Ok(snapshots)
    }
}

/// Each printed module, with the pass that it was then given to.
fn states_in(stderr: &str) -> Vec<(Option<&str>, String)> {
    let heading = pattern!(r"^; IR (?:before pass (\S+)|after last pass)");
    let mut states: Vec<(Option<&str>, String)> = Vec::new();
    let mut is_in_string = false;
    for line in stderr.lines() {
        let is_code = is_in_string || line.starts_with(['%', 'O']) && line != "OpNop";
        match (states.last_mut(), is_code) {
            (Some((_, text)), true) => {
                text.extend([line, "\n"]);
                let unescaped = line.replace("\\\\", "").replace("\\\"", "");
                is_in_string ^= unescaped.matches('"').count() % 2 == 1;
            }
            _ => {
                let pass = heading
                    .captures(line)
                    .map(|it| it.get(1).map(|name| name.as_str()));
                states.extend(pass.map(|pass| (pass, String::new())));
            }
        }
    }
    states
}
