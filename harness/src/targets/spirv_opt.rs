//! `spirv-opt`, with any flags.

use std::sync::Arc;

use spvtrip_dialect::binary::HEADER_WORDS;
use spvtrip_oracles::assembly::{assemble, disassemble};
use spvtrip_oracles::validator::Version;

use super::command::{self, Launcher, banner, find};
use crate::base::error::{Error, Result};
use crate::base::process::Runner;
use crate::base::text::{pattern, version_order};
use crate::model::validity::spirv_tools_version;
use crate::model::{Conventions, Expectation, Identity, Module, Stage, words_of};
use crate::tool::{Adapter, Form, Job, Outcome, Snapshot, Tool, Tracer, Wording};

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
    let passes = Passes(launcher.clone());
    let edges = vec![launcher.edge(Stage::Translate)];
    let own_version = identity.version.clone();
    Ok(Tool {
        shares_processes: true,
        inherits: Some(NAME),
        tracer: Some(Box::new(passes)),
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

impl Passes {
    /// Runs `passes` in the place of those that the flags stand for, which are `all`.
    fn run_only(
        &self,
        passes: &[&str],
        all: &[&str],
        input: Job,
        runner: &mut Runner,
    ) -> Result<Outcome> {
        let is_pass = |flag: &String| {
            let name = |it: &str| it.split('=').next().map(str::to_owned);
            flag.starts_with("-O")
                || all
                    .iter()
                    .any(|pass| name(pass) == name(flag.trim_start_matches('-')))
        };
        let mut launcher = self.0.clone();
        launcher.words.retain(|word| !is_pass(word));
        launcher
            .words
            .extend(passes.iter().map(|pass| format!("--{pass}")));
        launcher.run_one(input, runner)
    }
}

impl Tracer for Passes {
    fn trace(&self, input: Job, _: &[Module], runner: &mut Runner) -> Result<Vec<Snapshot>> {
        let mut printing = self.0.clone();
        printing.words.push("--print-all".to_owned());
        let (finished, written) = printing.launch(input, runner)?;
        let version = input.reference.and_then(|it| Version::of(it.words()));
        let version = version.unwrap_or(Version::NEWEST);
        let states = states_in(&finished.stderr);
        let snapshot = |pass: &str, outcome| Snapshot {
            step: pass.to_owned(),
            stage: Stage::Translate,
            outcome,
        };
        // What cannot be assembled is judged as an empty module: not valid.
        let words_in =
            |text| assemble(&format!("; Version: {version}\n{text}")).unwrap_or_default();
        // Assembly leaves some bits out, such as stray ones above a half. Then the passes are run again.
        let written = words_of(&written);
        let again = disassemble(&written)
            .ok()
            .and_then(|text| assemble(&text).ok());
        let is_lossy =
            again.is_some_and(|it| it.get(HEADER_WORDS..) != written.get(HEADER_WORDS..));
        let all = Vec::from_iter(states.iter().map_while(|state| state.0));
        let mut snapshots = Vec::new();
        for (index, (pair, pass)) in states.windows(2).zip(&all).enumerate() {
            if pair[0].1 != pair[1].1 {
                let outcome = match is_lossy {
                    true => self.run_only(&all[..=index], &all, input, runner)?,
                    false => Outcome::Produced(Module::Binary(words_in(&pair[1].1))),
                };
                snapshots.push(snapshot(pass, outcome));
            }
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
