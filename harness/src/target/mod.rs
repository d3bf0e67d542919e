//! The tools under test. Each is a set of edges between the two forms of a module.

mod builtin;
mod command;
mod executor;
pub(crate) mod library;
mod mlir;
mod mlir_batch;
mod mlir_llvm;
mod mlir_opt;
mod naga;
mod registry;
mod spirt;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use spvtrip_dialect::Syntax;

pub(crate) use self::executor::Executor;
pub use self::library::{Refusal, Target};
pub(crate) use self::mlir::version_in;
pub(crate) use self::mlir_opt::NAMES as MLIR_PASSES;
pub(crate) use self::registry::Registry;
use crate::diagnostics;
use crate::error::Result;
use crate::judge::Reference;
use crate::module::Module;
use crate::process::{Ending, Finished, Runner};
use crate::verdict::{Fault, Kind, Stage, UNVERIFIED, Verdict};

/// The most of a tool's stderr that is kept with a finding.
const DIAGNOSTIC_LIMIT: usize = 16 << 10;

/// What a target's output must have in common with its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Expectation {
    /// It is the same program, but for ids, order and forwarding blocks. For serializers.
    Structure,
    /// It is valid, has the same interface and computes the same. For translators and optimizers.
    #[serde(alias = "behavior")]
    Behaviour,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Identity {
    /// As given to `--target`.
    pub(crate) name: String,
    /// What profiles and known issues call it: `mlir` for every `mlir:PROGRAM`.
    pub(crate) family: String,
    /// Empty when the tool has none.
    pub(crate) version: String,
}

impl Identity {
    pub(crate) fn new(name: &str, version: &str) -> Self {
        Self {
            name: name.to_owned(),
            family: name.to_owned(),
            version: version.to_owned(),
        }
    }

    /// Whether this is `family`, at one of `versions`: `22` covers `22.1.8`, and no list covers all.
    /// A driver's version is `ADAPTER, DRIVER VERSION`, and may be named without its adapter.
    pub(crate) fn is(&self, family: &str, versions: &[String]) -> bool {
        let last_part = self.version.rsplit(", ").next().unwrap_or_default();
        let covers = |prefix: &String| {
            [&self.version, last_part]
                .iter()
                .filter_map(|version| version.strip_prefix(prefix.as_str()))
                .any(|rest| rest.is_empty() || rest.starts_with(['.', ' ']))
        };
        self.family == family && (versions.is_empty() || versions.iter().any(covers))
    }
}

/// The edges that a tool has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Route {
    /// Binary to binary.
    Translate,
    /// Binary to text and back.
    Dialect(Syntax),
    /// Text to text.
    Pass(Syntax),
    /// None: the tool runs the binary, as a GPU driver does, and the interpreter judges the results.
    Driver,
}

/// What one stage did with one module.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) enum Step {
    Produced(Module),
    /// The text parses and verifies. Only [`Stage::Reparse`] answers this.
    Accepted,
    Refused {
        stderr: String,
    },
    /// A refusal that the tool itself marks as a missing feature.
    Unsupported {
        message: String,
    },
    Crashed {
        how: String,
        stderr: String,
    },
    Hung,
    /// A pass ran, and the tool's own verifier refused what it made.
    Unverified {
        stderr: String,
    },
    /// The caller had seen enough before this module's turn.
    NotRun,
}

impl Step {
    /// The crash or hang of a process, if it ended in one.
    pub(crate) fn of_death(ending: Ending, stderr: &str) -> Option<Self> {
        let panicked = ending == Ending::Exited(101) && stderr.contains("panicked at");
        match ending
            .death()
            .or_else(|| panicked.then(|| "panic".to_owned()))
        {
            Some(how) => Some(Self::Crashed {
                how,
                stderr: clipped(stderr),
            }),
            None => (ending == Ending::TimedOut).then_some(Self::Hung),
        }
    }

    /// For a worker, which has no business ending at all.
    pub(crate) fn of_lost_worker(finished: &Finished) -> Self {
        Self::of_death(finished.ending, &finished.stderr).unwrap_or_else(|| Self::Crashed {
            how: "exit".to_owned(),
            stderr: clipped(&finished.stderr),
        })
    }

    pub(crate) fn refused(stderr: &str) -> Self {
        Self::Refused {
            stderr: clipped(stderr),
        }
    }

    /// The fault that this step is, if its input was valid and supported.
    pub(crate) fn fault(&self) -> Option<Fault> {
        let (kind, (signature, detail), diagnostic) = match self {
            Self::Produced(_) | Self::Accepted | Self::NotRun => return None,
            Self::Refused { stderr } | Self::Unsupported { message: stderr } => {
                let line = diagnostics::headline(stderr);
                (
                    Kind::Rejected,
                    (diagnostics::signature(&line), line),
                    stderr.clone(),
                )
            }
            Self::Unverified { stderr } => {
                let line = diagnostics::headline(stderr);
                let detail = format!("{UNVERIFIED}: {line}");
                (
                    Kind::InvalidOutput,
                    (diagnostics::signature(&line), detail),
                    stderr.clone(),
                )
            }
            Self::Crashed { how, stderr } => (
                Kind::Crash,
                diagnostics::crash_site(how, stderr),
                stderr.clone(),
            ),
            Self::Hung => {
                let text = "no answer within the time limit".to_owned();
                (Kind::Hang, (text.clone(), text), String::new())
            }
        };
        Some(Fault::new(kind, signature, detail, diagnostic))
    }
}

fn clipped(text: &str) -> String {
    text[..text.floor_char_boundary(DIAGNOSTIC_LIMIT)].to_owned()
}

/// Says of a crash or a hang that the modules after it need not be run.
pub(crate) type Enough<'a> = &'a dyn Fn(&Step) -> bool;

pub(crate) trait Tool: Send + Sync {
    fn identity(&self) -> &Identity;

    fn route(&self) -> Route;

    fn expectation(&self) -> Expectation;

    /// One step for each input, in order.
    fn run(
        &self,
        stage: Stage,
        inputs: &[&Module],
        enough: Enough,
        runner: &mut Runner,
    ) -> Result<Vec<Step>>;

    /// Puts a module in the form that a pass works on, with the same meaning. False if it is already.
    fn adapt(&self, _module: &mut spvtrip_dialect::Module) -> bool {
        false
    }

    /// For [`Route::Driver`]: one verdict for each module, in order.
    fn execute(&self, _references: &[&Reference], _runner: &mut Runner) -> Result<Vec<Verdict>> {
        Ok(Vec::new())
    }

    /// Whether one process sees several modules, so that one of them can spoil another's result.
    fn shares_processes(&self) -> bool {
        true
    }

    /// The tool's own command for a stage, with `{in}` and `{out}`; `None` for a library.
    fn command(&self, _stage: Stage) -> Option<Vec<String>> {
        None
    }

    /// Every installed version of this tool, oldest first; empty if it has only this one.
    fn installed_versions(&self, _runner: &Runner) -> Vec<Arc<dyn Tool>> {
        Vec::new()
    }
}

/// [`Tool::run`] for tools that take one module at a time.
fn one_by_one(
    inputs: &[&Module],
    enough: Enough,
    mut run: impl FnMut(&Module) -> Result<Step>,
) -> Result<Vec<Step>> {
    let mut steps = Vec::with_capacity(inputs.len());
    for input in inputs {
        if steps.last().is_some_and(enough) {
            break;
        }
        steps.push(run(input)?);
    }
    steps.resize(inputs.len(), Step::NotRun);
    Ok(steps)
}

impl std::fmt::Display for Identity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(format!("{} {}", self.name, self.version).trim_end())
    }
}

#[cfg(test)]
mod tests {
    use super::Identity;

    #[test]
    fn a_driver_is_named_with_or_without_its_adapter() {
        let lavapipe = "llvmpipe (LLVM 15.0.6, 256 bits), llvmpipe Mesa 22.3.6 (LLVM 15.0.6)";
        let covers =
            |named: &str| Identity::new("driver", lavapipe).is("driver", &[named.to_owned()]);
        assert!(covers(lavapipe) && covers("llvmpipe Mesa 22") && covers("llvmpipe Mesa 22.3.6"));
        assert!(!covers("llvmpipe Mesa 2") && !covers("llvmpipe Mesa 22.3.7") && !covers("256"));
    }
}
