//! Upstream MLIR, through `mlir-translate`.

use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use spvtrip_dialect::Syntax;

use super::mlir_batch::Batch;
use super::{Enough, Expectation, Identity, Route, Step, Tool};
use crate::error::{Error, Result};
use crate::module::Module;
use crate::process::{Patience, Runner};
use crate::verdict::Stage;

const PROGRAM: &str = "mlir-translate";
/// Older releases spell the dialect `spv.`.
const OLDEST_MAJOR: u32 = 16;
/// The first release with `--output-split-marker`.
const FIRST_BATCHING_MAJOR: u32 = 19;
/// A debug build can take this long to load from a cold disk.
const START_TIMEOUT: Duration = Duration::from_secs(60);
/// What `--serialize-spirv` says of well-formed text when it adds the implicit `module`.
const PARSED: &str = "expected a 'spirv.module' op, got 'builtin.module'";

pub(super) struct Mlir {
    identity: Identity,
    /// As the user would type it.
    pub(super) spelling: String,
    program: PathBuf,
    pub(super) major: u32,
    /// Release packages export their symbols; a developer's build needs the symbolizer.
    symbolize: bool,
    installed: OnceLock<Vec<Arc<dyn Tool>>>,
}

impl Mlir {
    /// `mlir`: the newest on PATH.
    pub(super) fn newest(runner: &Runner) -> Result<Self> {
        Ok(Self::newest_of(PROGRAM, runner)?.named("mlir"))
    }

    /// The same, for any of MLIR's programs.
    pub(super) fn newest_of(program: &str, runner: &Runner) -> Result<Self> {
        // Each costs a launch to ask, so of those that are named for a version only the last is asked.
        let names = names_on_path(program);
        let (plain, numbered) = names.split_at(names.partition_point(|name| name == program));
        let open = |name: &String| Self::open(name, runner).ok();
        (numbered.iter().rev().find_map(open).into_iter())
            .chain(plain.iter().find_map(open))
            .max_by_key(|tool| version_order(&tool.identity.version))
            .ok_or(Error::MissingTool {
                tool: format!("{program} {OLDEST_MAJOR} or newer"),
                hint: "on Debian it is in the package mlir-22-tools, and `ci/setup` installs it",
            })
    }

    /// This one, and every other version of `program` on PATH, oldest first.
    pub(super) fn with_others_of(&self, program: &str, runner: &Runner) -> Vec<Self> {
        let mut found = Self::on_path(program, runner);
        found.retain(|tool| tool.identity.version != self.identity.version);
        found.extend(Self::open(&self.spelling, runner));
        found.sort_by_key(|tool| version_order(&tool.identity.version));
        found
    }

    pub(super) fn batch<'a>(&'a self, flags: &'a [&'a str], gives_text: bool) -> Batch<'a> {
        Batch {
            program: &self.program,
            flags,
            gives_text,
            can_split: self.major >= FIRST_BATCHING_MAJOR,
            symbolize: self.symbolize,
        }
    }

    pub(super) fn named(mut self, name: &str) -> Self {
        name.clone_into(&mut self.identity.name);
        self
    }

    /// `mlir:PROGRAM`.
    pub(super) fn open(spelling: &str, runner: &Runner) -> Result<Self> {
        let program = which::which(spelling).map_err(|_| Error::MissingTool {
            tool: format!("`{spelling}`"),
            hint: "`mlir:` takes the name or the path of an mlir-translate, and `mlir-opt:` may start with that of an mlir-opt",
        })?;
        let patience = Patience::fixed(START_TIMEOUT);
        let banner =
            runner.launch_forked(Command::new(&program).arg("--version"), &[], patience)?;
        let banner = String::from_utf8_lossy(&banner.stdout);
        let (version, major) = version_in(&banner)
            .ok_or_else(|| Error::unusable(spelling, "its --version names no LLVM version"))?;
        if major < OLDEST_MAJOR {
            let problem =
                format!("it is version {version}, and the oldest supported is {OLDEST_MAJOR}");
            return Err(Error::unusable(spelling, problem));
        }
        Ok(Self {
            identity: Identity {
                name: format!("mlir:{spelling}"),
                family: "mlir".to_owned(),
                version: version.to_owned(),
            },
            spelling: spelling.to_owned(),
            program,
            major,
            symbolize: version.ends_with("git") || banner.contains("with assertions"),
            installed: OnceLock::new(),
        })
    }

    /// One of each usable version on PATH, oldest first.
    fn on_path(program: &str, runner: &Runner) -> Vec<Self> {
        let mut found: Vec<Self> = (names_on_path(program).iter())
            .filter_map(|name| Self::open(name, runner).ok())
            .collect();
        found.sort_by_key(|tool| version_order(&tool.identity.version));
        found.dedup_by(|a, b| a.identity.version == b.identity.version);
        found
    }

    fn flags(stage: Stage) -> &'static [&'static str] {
        match stage {
            Stage::Deserialize => &["--no-implicit-module", "--deserialize-spirv"],
            Stage::Serialize | Stage::Translate => &["--no-implicit-module", "--serialize-spirv"],
            // Parses and verifies, then stops at the implicit module.
            Stage::Reparse => &["--serialize-spirv"],
        }
    }
}

/// A release newer than any that we know gets the newest syntax.
pub(super) fn syntax_of(major: u32) -> Syntax {
    match major {
        ..=17 => Syntax::Mlir16,
        18 | 19 => Syntax::Mlir19,
        _ => Syntax::Mlir22,
    }
}

/// `program` itself first, and then `program-16`, `program-19` and so on.
fn names_on_path(program: &str) -> Vec<String> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut names: Vec<String> = std::env::split_paths(&path)
        .flat_map(|folder| std::fs::read_dir(folder).into_iter().flatten().flatten())
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| is_version_of(program, name))
        .collect();
    names.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    names.dedup();
    names
}

fn is_version_of(program: &str, name: &str) -> bool {
    name.strip_prefix(program).is_some_and(|suffix| {
        suffix.is_empty()
            || suffix
                .strip_prefix('-')
                .is_some_and(|major| major.parse::<u32>().is_ok())
    })
}

pub(crate) fn version_in(banner: &str) -> Option<(&str, u32)> {
    let version = banner
        .split_once("LLVM version ")?
        .1
        .split_whitespace()
        .next()?;
    Some((version, *version_order(version).first()?))
}

fn version_order(version: &str) -> Vec<u32> {
    (version.split(|c: char| !c.is_ascii_digit()))
        .map_while(|part| part.parse().ok())
        .collect()
}

impl Tool for Mlir {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn route(&self) -> Route {
        Route::Dialect(syntax_of(self.major))
    }

    fn expectation(&self) -> Expectation {
        Expectation::Structure
    }

    fn run(
        &self,
        stage: Stage,
        inputs: &[&Module],
        enough: Enough,
        runner: &mut Runner,
    ) -> Result<Vec<Step>> {
        let batch = self.batch(Self::flags(stage), stage == Stage::Deserialize);
        let mut steps = batch.run(inputs, enough, runner)?;
        if stage == Stage::Reparse {
            for step in &mut steps {
                if matches!(step, Step::Refused { stderr } if stderr.contains(PARSED)) {
                    *step = Step::Accepted;
                }
            }
        }
        Ok(steps)
    }

    fn command(&self, stage: Stage) -> Option<Vec<String>> {
        let stage = if stage == Stage::Reparse {
            Stage::Serialize
        } else {
            stage
        };
        // On stdin and stdout, as here: with file names, a fault of stray memory may not show.
        let words = [&[&*self.spelling], Self::flags(stage)].concat();
        Some(words.into_iter().map(str::to_owned).collect())
    }

    fn installed_versions(&self, runner: &Runner) -> Vec<Arc<dyn Tool>> {
        let search = || {
            self.with_others_of(PROGRAM, runner)
                .into_iter()
                .map(|tool| Arc::new(tool) as Arc<dyn Tool>)
                .collect()
        };
        self.installed.get_or_init(search).clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_from_packaged_and_developer_builds() {
        assert_eq!(
            version_in("Debian LLVM version 22.1.8\n  Optimized"),
            Some(("22.1.8", 22))
        );
        assert_eq!(
            version_in("LLVM (x):\n  LLVM version 23.0.0git\n"),
            Some(("23.0.0git", 23))
        );
        assert_eq!(version_in("cp (GNU coreutils) 9.1"), None);
        assert!(version_order("9.0.1") < version_order("22.1.8"));
    }
}
