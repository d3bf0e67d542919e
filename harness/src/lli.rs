//! The third executor: our own lowering to LLVM IR, run by `lli`.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use spvtrip_oracles::execution::{Inputs, Outputs, interpret};
use spvtrip_oracles::llvm::{Batch, Dispatch, Unsupported};

use crate::error::{Error, Result};
use crate::gpu;
use crate::judge::Reference;
use crate::module::Module;
use crate::process::{Ending, Patience, Runner};
use crate::target::{Executor, Identity, Step, version_in};
use crate::verdict::{Failure, Kind, Stage, Verdict};

pub(crate) const TARGET_NAME: &str = "lli";
/// The first release that has every intrinsic of the table.
const OLDEST_MAJOR: u32 = 20;
/// Programs with a version in their name are looked for up to this one.
const NEWEST_MAJOR: u32 = 40;
const START_TIMEOUT: Duration = Duration::from_secs(60);
const MODULES_PER_LAUNCH: usize = 32;

/// Whose results `lli` gives, where the interpreter's and a driver's differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Side {
    Interpreter,
    Driver,
    Neither,
}

impl Side {
    /// Only the word in dispute counts, as the bits that the interpreter leaves open may differ.
    fn of(interpreter: &Outputs, driver: &Outputs, lli: &Outputs) -> Option<Self> {
        let disputed = interpreter.first_difference(driver)?;
        Some(match interpreter.first_difference(lli) {
            None => Self::Interpreter,
            Some(difference) if difference == disputed => Self::Driver,
            Some(_) => Self::Neither,
        })
    }
}

/// The newest `name` or `name-N` on PATH, with its version.
pub(crate) fn newest_program(
    name: &str,
    oldest: u32,
    runner: &Runner,
) -> Result<(PathBuf, String)> {
    let numbered = (oldest..=NEWEST_MAJOR)
        .rev()
        .map(|major| format!("{name}-{major}"));
    for program in numbered
        .chain([name.to_owned()])
        .filter_map(|name| which::which(name).ok())
    {
        let patience = Patience::fixed(START_TIMEOUT);
        let banner = runner.launch(Command::new(&program).arg("--version"), &[], patience)?;
        let banner = String::from_utf8_lossy(&banner.stdout);
        if let Some((version, _)) = version_in(&banner).filter(|&(_, major)| major >= oldest) {
            return Ok((program, version.to_owned()));
        }
    }
    Err(Error::MissingTool {
        tool: format!("{name} {oldest} or newer"),
        hint: "on Debian, LLVM's programs are in the package llvm-22, and MLIR's in mlir-22-tools",
    })
}

pub(crate) struct Lli {
    identity: Identity,
    program: PathBuf,
}

impl Lli {
    pub(crate) fn open(runner: &Runner) -> Result<Self> {
        let (program, version) = newest_program(TARGET_NAME, OLDEST_MAJOR, runner)?;
        Ok(Self {
            identity: Identity::new(TARGET_NAME, &version),
            program,
        })
    }

    /// Runs the function `entry` of some IR, which writes the buffers of each of `inputs` in turn.
    pub(crate) fn launch(
        &self,
        ir: &str,
        entry: &str,
        inputs: &[&Inputs],
        runner: &Runner,
    ) -> Result<Result<Vec<Outputs>, Step>> {
        let mut command = Command::new(&self.program);
        command
            .args(["-O0", "--entry-function", entry])
            .env("LLVM_DISABLE_SYMBOLIZATION", "1");
        let patience = Patience::fixed(runner.limits.timeout_for(ir.len()));
        let finished = runner.launch(&mut command, ir.as_bytes(), patience)?;
        if let Some(death) = Step::of_death(finished.ending, &finished.stderr) {
            return Ok(Err(death));
        }
        let buffers = inputs.iter().flat_map(|inputs| &inputs.buffers);
        let bytes: usize = buffers.map(|buffer| size_of_val(&buffer.words[..])).sum();
        if finished.ending != Ending::Exited(0) || finished.stdout.len() != bytes {
            return Ok(Err(Step::refused(&finished.stderr)));
        }
        let mut written = finished
            .stdout
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u32::from_ne_bytes);
        let outputs = inputs.iter().map(|inputs| {
            let mut buffers = inputs.buffers.clone();
            let words = buffers.iter_mut().flat_map(|buffer| &mut buffer.words);
            words.zip(&mut written).for_each(|(word, new)| *word = new);
            Outputs::new(buffers)
        });
        Ok(Ok(outputs.collect()))
    }

    /// One launch for all, and one for each only if that fails.
    fn judge(&self, references: &[&Reference], runner: &Runner) -> Result<Vec<Verdict>> {
        let (mut batch, mut all_inputs) = (Batch::default(), Vec::new());
        let mut plans = Vec::new();
        for reference in references {
            let mut runs = gpu::runs_of(reference);
            // One lowering has one set of specialization constants.
            let first = runs.first().map(|(inputs, _)| &inputs.specialization);
            runs.retain(|(inputs, _)| Some(&inputs.specialization) == first);
            let inputs: Vec<&Inputs> = runs.iter().map(|&(inputs, _)| inputs).collect();
            plans.push(match inputs.is_empty() {
                true => Err(gpu::no_defined_run()),
                false => match lower(&mut batch, &reference.words, &inputs) {
                    Ok(()) => {
                        all_inputs.extend(inputs);
                        Ok(runs)
                    }
                    Err(why) => Err(Verdict::Unsupported {
                        signature: why.to_string(),
                        detail: why.to_string(),
                    }),
                },
            });
        }
        let launched = match all_inputs.is_empty() {
            true => Ok(Vec::new()),
            false => self.launch(&batch.to_string(), "main", &all_inputs, runner)?,
        };
        let mut outputs = launched.as_deref();
        let mut verdicts = Vec::new();
        for (reference, plan) in references.iter().zip(plans) {
            verdicts.push(match (plan, &mut outputs) {
                (Err(verdict), _) => verdict,
                (Ok(runs), Ok(outputs)) => {
                    let own = outputs
                        .split_off(..runs.len())
                        .expect("each run has its outputs");
                    gpu::verdict_of_outputs(&reference.words, &runs, own)
                }
                (Ok(_), Err(_)) if references.len() > 1 => {
                    self.judge(&[reference], runner)?.remove(0)
                }
                (Ok(_), Err(step)) => {
                    let fault = step.fault().expect("a failed step is a fault");
                    fault
                        .at(Stage::Translate, &Module::Binary(reference.words.clone()))
                        .into()
                }
            });
        }
        Ok(verdicts)
    }
}

fn lower(batch: &mut Batch, words: &[u32], inputs: &[&Inputs]) -> Result<(), Unsupported> {
    let dispatches = inputs.iter().map(|inputs| {
        let buffers = inputs
            .buffers
            .iter()
            .map(|it| (it.set, it.binding, &it.words[..]));
        let mut dispatch = Dispatch::new(&inputs.entry_point, buffers.collect());
        dispatch.workgroups = inputs.workgroups;
        dispatch.push_constants = &inputs.push_constants;
        dispatch
    });
    batch.add(
        words,
        &inputs[0].specialization,
        &dispatches.collect::<Vec<_>>(),
    )
}

/// Settles a driver's wrong result. `None` for any other failure, or if `lli` is missing or cannot say.
pub(crate) fn arbitrate(
    tool: &Identity,
    failure: &Failure,
    runner: &mut Runner,
) -> Result<Option<Side>> {
    let (gpu::TARGET_NAME, Kind::WrongResult, Module::Binary(words), Some(inputs)) = (
        &*tool.family,
        failure.kind,
        &failure.input,
        &failure.buffers,
    ) else {
        return Ok(None);
    };
    let mut batch = Batch::default();
    let (Ok(expected), Ok(())) = (
        interpret(words, inputs),
        lower(&mut batch, words, &[inputs]),
    ) else {
        return Ok(None);
    };
    let lli = match Lli::open(runner) {
        Err(Error::MissingTool { .. }) => return Ok(None),
        lli => lli?,
    };
    let by_lli = lli.launch(&batch.to_string(), "main", &[inputs], runner)?;
    let by_driver = gpu::execute(&tool.version, words, vec![inputs.clone()], runner)?;
    Ok(match (by_driver.as_deref(), by_lli.as_deref()) {
        (Ok([driver]), Ok([lli])) => Side::of(&expected, driver, lli),
        _ => None,
    })
}

impl Executor for Lli {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn verdicts(&self, references: &[&Reference], runner: &mut Runner) -> Result<Vec<Verdict>> {
        let mut verdicts = Vec::new();
        for group in references.chunks(MODULES_PER_LAUNCH) {
            verdicts.extend(self.judge(group, runner)?);
        }
        Ok(verdicts)
    }
}

#[cfg(test)]
mod tests {
    use spvtrip_oracles::execution::Buffer;

    use super::*;

    #[test]
    fn the_word_in_dispute_decides_the_side() {
        let outputs = |words: [u32; 2]| {
            Outputs::new(vec![Buffer {
                set: 0,
                binding: 0,
                words: words.into(),
            }])
        };
        let side = |driver, lli| Side::of(&outputs([1, 2]), &outputs(driver), &outputs(lli));
        assert_eq!(side([7, 2], [1, 2]), Some(Side::Interpreter));
        assert_eq!(side([7, 2], [7, 9]), Some(Side::Driver));
        assert_eq!(side([7, 2], [8, 2]), Some(Side::Neither));
        assert_eq!(side([1, 2], [8, 2]), None);
    }
}
