//! Targets that are command lines, launched once a module and never through a shell.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;

use super::mlir::syntax_of;
use super::{Enough, Expectation, Identity, Route, Step, Tool, one_by_one};
use crate::config::NamedTarget;
use crate::error::{At, Error, Result};
use crate::files::MAX_FILE_BYTES;
use crate::module::Module;
use crate::process::{Ending, Patience, Runner};
use crate::verdict::Stage;

/// The words of a command, with `{in}` and `{out}` still in them.
#[derive(Clone)]
struct Template(Vec<String>);

impl Template {
    fn parse(line: &str, folder: &Path) -> Result<Self> {
        let mut words = shlex::split(line)
            .filter(|words| !words.is_empty())
            .ok_or_else(|| {
                Error::Usage(format!(
                    "the command `{line}` is empty or has an open quote"
                ))
            })?;
        words[0] = program_from(folder, &words[0]);
        which::which(&words[0]).map_err(|_| Error::MissingTool {
            tool: format!("`{}`", words[0]),
            hint: "a command starts with a program on PATH, or the path of an executable file",
        })?;
        Ok(Self(words))
    }

    fn mentions(&self, placeholder: &str) -> bool {
        self.0.iter().any(|word| word.contains(placeholder))
    }

    /// Without `{in}` the command reads stdin, and without `{out}` it writes stdout.
    fn run(&self, input: &Module, gives_text: bool, runner: &Runner) -> Result<Step> {
        let input_path = runner.scratch_file(&format!("in.{}", input.extension()));
        let output_path = runner.scratch_file(if gives_text { "out.mlir" } else { "out.spv" });
        let bytes = input.to_bytes();
        fs::write(&input_path, &bytes).at(&input_path)?;
        match fs::remove_file(&output_path) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(error).at(&output_path);
            }
            _ => {}
        }
        let mut command = Command::new(&self.0[0]);
        command.args(self.0[1..].iter().map(|word| {
            word.replace("{in}", &input_path.to_string_lossy())
                .replace("{out}", &output_path.to_string_lossy())
        }));
        let stdin = if self.mentions("{in}") {
            &[][..]
        } else {
            &bytes
        };
        let patience = Patience::fixed(runner.limits.timeout_for(bytes.len()));
        let finished = runner.launch(&mut command, stdin, patience)?;
        let stderr = (finished.stderr)
            .replace(&*input_path.to_string_lossy(), "{in}")
            .replace(&*output_path.to_string_lossy(), "{out}");
        if let Some(death) = Step::of_death(finished.ending, &stderr) {
            return Ok(death);
        }
        if finished.ending != Ending::Exited(0) {
            return Ok(Step::refused(&stderr));
        }
        // An output that is missing or endless is judged as an empty one.
        let output = match fs::metadata(&output_path) {
            _ if !self.mentions("{out}") => finished.stdout,
            Ok(file) if file.is_file() && file.len() <= MAX_FILE_BYTES => {
                fs::read(&output_path).at(&output_path)?
            }
            _ => Vec::new(),
        };
        Ok(Step::Produced(Module::from_output(&output, gives_text)))
    }
}

/// A relative path starts from `folder`; a bare name is left for PATH.
pub(super) fn program_from(folder: &Path, program: &str) -> String {
    if program.contains('/') {
        folder.join(program).display().to_string()
    } else {
        program.to_owned()
    }
}

enum Commands {
    Translate(Template),
    Dialect {
        syntax: spvtrip_dialect::Syntax,
        serialize: Template,
        deserialize: Template,
    },
}

pub(crate) struct CommandTool {
    identity: Identity,
    expectation: Expectation,
    commands: Commands,
}

impl CommandTool {
    /// `cmd:LINE`.
    pub(super) fn of_line(name: &str, line: &str) -> Result<Self> {
        Ok(Self {
            identity: Identity::new(name, ""),
            expectation: Expectation::Structure,
            commands: Commands::Translate(Template::parse(line, Path::new(""))?),
        })
    }

    pub(super) fn of_config(name: &str, named: &NamedTarget, folder: &Path) -> Result<Self> {
        let template =
            |line: &Option<String>| Template::parse(line.as_deref().unwrap_or_default(), folder);
        Ok(Self {
            identity: Identity::new(name, &named.version),
            expectation: named.expect.unwrap_or(Expectation::Structure),
            commands: match named.command {
                Some(_) => Commands::Translate(template(&named.command)?),
                None => Commands::Dialect {
                    syntax: syntax_of(named.syntax.unwrap_or(u32::MAX)),
                    serialize: template(&named.serialize)?,
                    deserialize: template(&named.deserialize)?,
                },
            },
        })
    }

    /// `spirv-opt -O`. Its own validator is off: it may be older than the module.
    pub(super) fn spirv_opt(runner: &Runner) -> Result<Self> {
        let program = which::which("spirv-opt").map_err(|_| Error::MissingTool {
            tool: "spirv-opt".to_owned(),
            hint: "on Debian and Ubuntu it is in the package spirv-tools",
        })?;
        let patience = Patience::fixed(runner.limits.timeout);
        let banner = runner.launch(Command::new(program).arg("--version"), &[], patience)?;
        let version = banner
            .stderr
            .split_whitespace()
            .find_map(|word| word.strip_prefix('v'));
        Ok(Self {
            identity: Identity::new("spirv-opt", version.unwrap_or_default()),
            expectation: Expectation::Behaviour,
            commands: Commands::Translate(Template::parse(
                "spirv-opt -O --skip-validation {in} -o {out}",
                Path::new(""),
            )?),
        })
    }

    fn template(&self, stage: Stage) -> Option<&Template> {
        match (&self.commands, stage) {
            (Commands::Translate(template), Stage::Translate)
            | (
                Commands::Dialect {
                    serialize: template,
                    ..
                },
                Stage::Serialize,
            )
            | (
                Commands::Dialect {
                    deserialize: template,
                    ..
                },
                Stage::Deserialize,
            ) => Some(template),
            _ => None,
        }
    }
}

impl Tool for CommandTool {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn route(&self) -> Route {
        match self.commands {
            Commands::Translate(_) => Route::Translate,
            Commands::Dialect { syntax, .. } => Route::Dialect(syntax),
        }
    }

    fn expectation(&self) -> Expectation {
        self.expectation
    }

    fn run(
        &self,
        stage: Stage,
        inputs: &[&Module],
        enough: Enough,
        runner: &mut Runner,
    ) -> Result<Vec<Step>> {
        one_by_one(inputs, enough, |input| match self.template(stage) {
            Some(template) => template.run(input, stage == Stage::Deserialize, runner),
            // There is no command that only parses, so the serializer answers for both.
            None => Ok(Step::Accepted),
        })
    }

    fn shares_processes(&self) -> bool {
        false
    }

    fn command(&self, stage: Stage) -> Option<Vec<String>> {
        self.template(stage).map(|template| template.0.clone())
    }
}
