//! An edge that is a command line, launched once a module and never through a shell.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;

use crate::base::error::{At, Error, Result};
use crate::base::process::{Finished, Patience, Runner};
use crate::files::MAX_FILE_BYTES;
use crate::model::{Expectation, Identity, Module, Stage, fill_in, shader_stage};
use crate::tool::{Adapter, Build, Edge, Enough, Form, Job, Outcome, Tool, Wording, one_by_one};

/// A debug build can take this long to load from a cold disk.
const START_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(60);

#[derive(Clone)]
pub(super) struct Launcher {
    /// With their placeholders.
    pub(super) words: Vec<String>,
    pub(super) from: Form,
    pub(super) to: Form,
    pub(super) wording: Wording,
    /// The program answers `--version`, so it can be forked.
    pub(super) can_fork: bool,
}

/// The words of a command line. A relative path of its program starts from `folder`.
pub(super) fn words_of(line: &str, folder: &Path) -> Result<Vec<String>> {
    let words = shlex::split(line).filter(|words| !words.is_empty());
    let mut words = words.ok_or_else(|| {
        Error::Usage(format!(
            "the command `{line}` is empty or has an open quote"
        ))
    })?;
    words[0] = program_from(folder, &words[0]);
    let hint = "a command starts with a program on PATH, or the path of an executable file";
    find(&words[0], hint)?;
    Ok(words)
}

pub(super) fn find(program: &str, hint: &'static str) -> Result<std::path::PathBuf> {
    which::which(program).map_err(|_| Error::MissingTool {
        tool: format!("`{program}`"),
        hint,
    })
}

/// A relative path starts from `folder`; a bare name is left for PATH.
pub(super) fn program_from(folder: &Path, program: &str) -> String {
    match program.contains('/') {
        true => folder.join(program).display().to_string(),
        false => program.to_owned(),
    }
}

/// All that a program prints when asked for its version with `flag`.
pub(super) fn banner(program: &Path, flag: &str, runner: &Runner) -> Result<String> {
    let patience = Patience::fixed(START_TIMEOUT);
    let finished = runner.launch(Command::new(program).arg(flag), &[], patience)?;
    Ok(String::from_utf8_lossy(&finished.stdout).into_owned() + &finished.stderr)
}

impl Launcher {
    pub(super) fn new(words: Vec<String>, from: Form, to: Form, wording: &Wording) -> Self {
        Self {
            words,
            from,
            to,
            wording: wording.clone(),
            can_fork: false,
        }
    }

    pub(super) fn edge(self, stage: Stage) -> Edge {
        Edge {
            command: Some(self.words.clone()),
            ..Edge::new(stage, self.to.clone(), self)
        }
    }

    fn mentions(&self, placeholder: &str) -> bool {
        self.words.iter().any(|word| word.contains(placeholder))
    }

    /// How the launch ended, and its output. Without `{in}` the command reads stdin, and without
    /// `{out}` it writes stdout.
    pub(super) fn launch(&self, job: Job, runner: &Runner) -> Result<(Finished, Vec<u8>)> {
        let shader = job.reference.map_or(&[][..], |it| it.words());
        let [input, output] = [("in", &self.from), ("out", &self.to)].map(|(name, form)| {
            let extension = fill_in(form.extension().unwrap_or_default(), shader);
            runner.scratch_file(&format!("{name}.{extension}"))
        });
        let bytes = job.module.to_bytes();
        fs::write(&input, &bytes).at(&input)?;
        match fs::remove_file(&output) {
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error).at(&output),
            _ => {}
        }
        let (input_name, output_name) = (input.to_string_lossy(), output.to_string_lossy());
        let mut command = Command::new(&self.words[0]);
        command.args(self.words[1..].iter().map(|word| {
            (fill_in(word, shader).replace("{in}", &input_name)).replace("{out}", &output_name)
        }));
        let stdin = if self.mentions("{in}") {
            &[][..]
        } else {
            &bytes
        };
        let patience = Patience::fixed(runner.limits.timeout_for(bytes.len()));
        let mut finished = match self.can_fork {
            true => runner.launch_forked(&mut command, stdin, patience)?,
            false => runner.launch(&mut command, stdin, patience)?,
        };
        let unnamed =
            |text: &str| (text.replace(&*input_name, "{in}")).replace(&*output_name, "{out}");
        finished.stderr = unnamed(&finished.stderr);
        if !self.mentions("{out}") {
            let written = std::mem::take(&mut finished.stdout);
            return Ok((finished, written));
        }
        finished.stdout = unnamed(&String::from_utf8_lossy(&finished.stdout)).into_bytes();
        // An output that is missing or endless is judged as an empty one.
        let written = match fs::metadata(&output) {
            Ok(file) if file.is_file() && file.len() <= MAX_FILE_BYTES => {
                fs::read(&output).at(&output)?
            }
            _ => Vec::new(),
        };
        Ok((finished, written))
    }
}

impl Adapter for Launcher {
    fn run(&self, jobs: &[Job], enough: Enough, runner: &mut Runner) -> Result<Vec<Outcome>> {
        one_by_one(jobs, enough, |job| {
            let has_no_stage = job
                .reference
                .is_some_and(|it| shader_stage(it.words()).is_none());
            if has_no_stage && self.mentions("{stage}") {
                return Ok(self
                    .wording
                    .unsupported("the module has no entry point of a shader stage"));
            }
            let (finished, written) = self.launch(job, runner)?;
            let produced =
                || Outcome::Produced(Module::from_output(&written, self.to != Form::Binary));
            Ok(self.wording.failure_of(&finished).unwrap_or_else(produced))
        })
    }
}

/// A tool whose edges are all commands.
pub(super) fn tool(identity: Identity, expectation: Expectation, edges: Vec<Edge>) -> Tool {
    let commands = edges.iter().filter_map(|edge| edge.command.as_deref());
    Tool {
        build: Build::of(commands.flat_map(Build::files_of)),
        shares_processes: false,
        ..Tool::new(identity, expectation, edges)
    }
}

/// `cmd:LINE`.
pub(super) fn open(name: &str, line: &str) -> Result<Tool> {
    let words = words_of(line, Path::new(""))?;
    let launcher = Launcher::new(words, Form::Binary, Form::Binary, Wording::any_command());
    let edges = vec![launcher.edge(Stage::Translate)];
    Ok(tool(Identity::new(name, ""), Expectation::Structure, edges))
}
