//! Runs the guilty edges of a target on one module, and has LLVM's tools say what code that ran.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use object::Object;

use super::coverage::Coverage;
use crate::base::error::{At, Error, Result};
use crate::base::process::Runner;
use crate::base::text::one_line;
use crate::model::{Failure, Kind, Module, Stage, Subject};
use crate::tool::{Edge, Job, Outcome, Tool};

const PROFILE_FILE: &str = "LLVM_PROFILE_FILE";
/// Has the preloaded library turn a fatal signal into an exit, at which the profile is written.
const EXIT_ON_CRASH: &str = "SPVTRIP_EXIT_ON_CRASH";
const MERGER: &str = "llvm-profdata";
/// The releases that are looked for as `llvm-profdata-N`.
const RELEASES: std::ops::Range<u32> = 11..40;

/// Without this, every launch would leave a profile in the working folder.
pub(crate) fn discard_profiles(runner: &mut Runner) {
    runner.environment = vec![(PROFILE_FILE, "/dev/null".into())];
}

pub(crate) struct Profiler<'a> {
    tool: &'a Tool,
    /// The programs and libraries that have a coverage map.
    objects: Vec<PathBuf>,
    /// A raw profile is read only by its own release. Once one has read it, that one is first.
    mergers: Vec<PathBuf>,
}

fn has_coverage_map(path: &Path) -> bool {
    let cache = File::open(path).map(object::ReadCache::new);
    cache.is_ok_and(|cache| {
        object::File::parse(&cache).is_ok_and(|it| it.section_by_name("__llvm_covmap").is_some())
    })
}

/// Every `llvm-profdata` on PATH, and the one of rustup's `llvm-tools`.
fn installed_mergers() -> Vec<PathBuf> {
    let numbered = RELEASES.rev().map(|release| format!("{MERGER}-{release}"));
    let printed = Command::new("rustc")
        .args(["--print", "target-libdir"])
        .output();
    let of_rustup = printed.map(|it| {
        let folder = String::from_utf8_lossy(&it.stdout);
        format!("{}/../bin/{MERGER}", folder.trim())
    });
    let names = [MERGER.to_owned()]
        .into_iter()
        .chain(numbered)
        .chain(of_rustup);
    names.filter_map(|name| which::which(name).ok()).collect()
}

impl<'a> Profiler<'a> {
    /// `more` are files of the tool that its commands do not name.
    pub(crate) fn new(tool: &'a Tool, more: &[PathBuf], merger: Option<&str>) -> Result<Self> {
        if let Some(plain) = more.iter().find(|it| !has_coverage_map(it)) {
            return Err(Error::bad_file(
                plain,
                "not a program or a library with LLVM source coverage",
            ));
        }
        let is_linked = tool.build.files().is_empty();
        let own = std::env::current_exe().ok().filter(|_| is_linked);
        let mut objects = [tool.build.parts(), more.to_vec(), Vec::from_iter(own)].concat();
        objects.retain(|it| has_coverage_map(it));
        objects.sort();
        objects.dedup();
        if objects.is_empty() {
            let problem = "none of its programs has LLVM source coverage. Build it with clang's \
                           `-fprofile-instr-generate -fcoverage-mapping` or rustc's `-C instrument-coverage`; \
                           if a wrapper hides the program, name that with --object";
            return Err(Error::unusable(&tool.identity.name, problem));
        }
        let mergers = merger.map_or_else(installed_mergers, |it| Vec::from_iter(which::which(it)));
        if mergers.is_empty() {
            return Err(Error::MissingTool {
                tool: merger.unwrap_or(MERGER).to_owned(),
                hint: "it and llvm-cov come with LLVM, and with `rustup component add llvm-tools`",
            });
        }
        Ok(Self {
            tool,
            objects,
            mergers,
        })
    }

    /// What the edges that `failure` blames run of the tool, when they are given `subject`.
    pub(super) fn coverage(
        &mut self,
        subject: &Subject,
        failure: &Failure,
        runner: &mut Runner,
    ) -> Result<Coverage> {
        let folder = tempfile::tempdir_in(runner.scratch_file("")).at("the scratch folder")?;
        let ran = self.run(subject, failure, folder.path(), runner);
        discard_profiles(runner);
        ran?;
        let written = fs::read_dir(&folder).at(&folder)?.flatten();
        let is_filled = |it: &fs::DirEntry| it.metadata().is_ok_and(|it| it.len() > 0);
        let profiles = Vec::from_iter(written.filter(is_filled).map(|it| it.path()));
        if profiles.is_empty() {
            let problem = match failure.kind {
                Kind::Hang => {
                    "a profile is written at exit, and a tool that hangs never gets there"
                }
                _ => "its run wrote no profile: it was killed, or it ends without calling `exit`",
            };
            return Err(Error::unusable(&self.tool.identity.name, problem));
        }
        let merged = folder.path().join("merged.profdata");
        self.merge(&profiles, &merged)?;
        self.export(&merged)
    }

    fn run(
        &self,
        subject: &Subject,
        failure: &Failure,
        folder: &Path,
        runner: &mut Runner,
    ) -> Result<()> {
        let is_guilty = |edge: &Edge| match failure.stage() {
            // Either the printer or the parser is wrong.
            Stage::Reparse => true,
            Stage::Translate if edge.step.is_none() || failure.step.is_none() => true,
            Stage::Translate => edge.step == failure.step,
            stage => edge.stage == stage,
        };
        let mut module = subject.input.clone();
        let entry = self
            .tool
            .text_entry()
            .filter(|_| matches!(module, Module::Text(_)));
        for edge in &self.tool.edges[entry.map_or(0, |(edge, _)| edge)..] {
            runner.retire_workers()?;
            discard_profiles(runner);
            if is_guilty(edge) {
                let pattern = OsString::from(folder.join("%p-%m.profraw"));
                runner.environment = vec![(PROFILE_FILE, pattern), (EXIT_ON_CRASH, "1".into())];
            }
            let job = Job {
                module: &module,
                reference: subject.reference.as_ref().ok(),
            };
            match edge.adapter.run_one(job, runner)? {
                Outcome::Produced(output) => module = output,
                _ => break,
            }
        }
        runner.retire_workers()
    }

    fn merge(&mut self, profiles: &[PathBuf], merged: &Path) -> Result<()> {
        let mut complaint = String::new();
        for (position, merger) in self.mergers.iter().enumerate() {
            let mut command = Command::new(merger);
            command
                .args(["merge", "--sparse", "-o"])
                .arg(merged)
                .args(profiles);
            let ended = command.output().at(merger)?;
            if ended.status.success() {
                self.mergers.swap(0, position);
                return Ok(());
            }
            complaint = one_line(&String::from_utf8_lossy(&ended.stderr));
        }
        let problem =
            format!("{complaint}. Name the one of the tool's own compiler with --llvm-profdata");
        Err(Error::unusable(MERGER, problem))
    }

    fn export(&self, merged: &Path) -> Result<Coverage> {
        let merger = &self.mergers[0];
        let name = merger.file_name().unwrap_or_default().to_string_lossy();
        let program = merger.with_file_name(name.replace(MERGER, "llvm-cov"));
        let json = merged.with_extension("json");
        let mut command = Command::new(&program);
        command
            .args(["export", "--skip-expansions", "--instr-profile"])
            .arg(merged);
        command.arg(&self.objects[0]);
        for object in &self.objects[1..] {
            command.arg("--object").arg(object);
        }
        command
            .stdout(File::create(&json).at(&json)?)
            .stdin(Stdio::null());
        let ended = command.output().at(&program)?;
        if !ended.status.success() {
            let complaint = one_line(&String::from_utf8_lossy(&ended.stderr));
            return Err(Error::unusable(program.display(), complaint));
        }
        Coverage::read(BufReader::new(File::open(&json).at(&json)?))
            .map_err(|error| Error::unusable(program.display(), error))
    }
}
