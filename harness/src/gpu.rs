//! Runs modules on a GPU driver, in a worker, and holds the driver to the interpreter's results.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use spvtrip_generators::FeatureSet;
use spvtrip_oracles::execution::{Inputs, Outputs};
use spvtrip_oracles::gpu::{Gpu, GpuError};

use crate::diagnostics::{one_line, signature};
use crate::error::{Error, Result};
use crate::judge::{INPUT_SEEDS, Reference, Subject};
use crate::knowledge::KnownIssues;
use crate::module::Module;
use crate::panics;
use crate::process::{Runner, worker};
use crate::target::{Executor, Identity, Step};
use crate::verdict::{Failure, Fault, Kind, Passed, Stage, Verdict};

pub(crate) const ROLE: &str = "gpu";
pub(crate) const TARGET_NAME: &str = "driver";
/// Compiling is the whole cost, so each module is run on several sets of buffers.
const RUNS_PER_COMPILE: usize = 3;
/// A driver's compiler is slower than any serializer.
const TIMEOUT_FACTOR: u32 = 6;
/// The part of each job's time that `--gpu auto` gives the driver.
const AUTO_SHARE: f64 = 0.1;
/// NVIDIA's driver at times lists no adapter to a process that starts while others start or end.
const REOPEN_ATTEMPTS: u32 = 4;
const REOPEN_PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum GpuMode {
    /// Give the GPU a tenth of the time, and confirm every wrong result on it
    Auto,
    /// Run every executable case on the GPU, and fail without an adapter
    All,
    /// Use no GPU
    Off,
}

#[derive(Serialize, Deserialize)]
struct Request {
    adapter: Option<String>,
    /// With none, the worker only names its adapter.
    work: Option<(Vec<u32>, Vec<Inputs>)>,
}

#[derive(Serialize, Deserialize)]
enum Answer {
    Adapter(String),
    NoAdapter(String),
    Outputs(Vec<Outputs>),
    Failed(Step),
}

/// A GPU worker's whole life.
pub(crate) fn serve() -> std::io::Result<()> {
    let mut opened: Option<Gpu> = None;
    worker::serve(|request: Request| {
        let gpu = match opened
            .take()
            .map_or_else(|| Gpu::open(request.adapter.as_deref()), Ok)
        {
            Ok(gpu) => gpu,
            Err(error) => return Answer::NoAdapter(error.to_string()),
        };
        let Some((words, inputs)) = request.work else {
            return Answer::Adapter(opened.insert(gpu).name());
        };
        let result = panics::catch(|| gpu.run(&words, &inputs));
        // A `Gpu` replaces a lost device by itself, but after a panic it is not to be trusted.
        opened = result.is_ok().then_some(gpu);
        match result {
            Ok(Ok(outputs)) => Answer::Outputs(outputs),
            Ok(Err(GpuError::Unavailable(why))) => Answer::NoAdapter(why),
            Ok(Err(error @ GpuError::Unsupported(..))) => Answer::Failed(Step::Unsupported {
                message: error.to_string(),
            }),
            Ok(Err(error)) => Answer::Failed(Step::Refused {
                stderr: error.to_string(),
            }),
            Err(report) => Answer::Failed(Step::Crashed {
                how: "panic".to_owned(),
                stderr: report,
            }),
        }
    })
}

/// An adapter that is known to open. As a tool, its version is the adapter's full name.
#[derive(Clone)]
pub(crate) struct Driver {
    identity: Identity,
}

impl Driver {
    pub(crate) fn open(adapter: Option<&str>, runner: &mut Runner) -> Result<Self> {
        let request = Request {
            adapter: adapter.map(str::to_owned),
            work: None,
        };
        let problem = match runner.ask(ROLE, &request, runner.limits.timeout * TIMEOUT_FACTOR)? {
            Ok(Answer::Adapter(version)) => {
                let name = TARGET_NAME.to_owned();
                return Ok(Self {
                    identity: Identity {
                        family: name.clone(),
                        name,
                        version,
                    },
                });
            }
            Ok(Answer::NoAdapter(why)) => why,
            _ => "the driver died while opening the device".to_owned(),
        };
        Err(Error::unusable(
            "the GPU",
            format!("{problem} (Debian's mesa-vulkan-drivers has one that runs on the CPU)"),
        ))
    }

    pub(crate) fn adapter(&self) -> &str {
        &self.identity.version
    }

    /// The features that lead to this driver's known faults.
    pub(crate) fn known_triggers(&self, known: &KnownIssues) -> FeatureSet {
        known.to_avoid(&self.identity)
    }

    /// Whether the driver, too, gives different results before and after; `None` if it cannot say.
    pub(crate) fn confirms(&self, failure: &Failure, runner: &mut Runner) -> Result<Option<bool>> {
        let (Some(inputs), Some(output)) = (&failure.buffers, &failure.output) else {
            return Ok(None);
        };
        let subject = Subject::new(failure.input.clone()).with_buffers(Some(inputs));
        let Ok(reference) = &subject.reference else {
            return Ok(None);
        };
        let Some((_, expected)) = reference.defined_runs(0).next() else {
            return Ok(None);
        };
        // Only defined, terminating runs are sent to a driver.
        if spvtrip_oracles::execution::interpret(output, inputs).is_err() {
            return Ok(None);
        }
        let mut agrees = |words: &[u32]| -> Result<Option<bool>> {
            let outputs = execute(self.adapter(), words, vec![inputs.clone()], runner)?.ok();
            Ok(outputs
                .and_then(|outputs| Some(expected.first_difference(outputs.first()?).is_none())))
        };
        Ok(match (agrees(&reference.words)?, agrees(output)?) {
            (Some(true), Some(after)) => Some(!after),
            _ => None,
        })
    }
}

impl Executor for Driver {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn verdicts(&self, references: &[&Reference], runner: &mut Runner) -> Result<Vec<Verdict>> {
        let judge = |it: &&Reference| judge_driver(self.adapter(), &it.words, it, runner);
        references.iter().map(judge).collect()
    }
}

pub(crate) fn execute(
    adapter: &str,
    words: &[u32],
    inputs: Vec<Inputs>,
    runner: &mut Runner,
) -> Result<Result<Vec<Outputs>, Step>> {
    let timeout = runner.limits.timeout_for(size_of_val(words)) * TIMEOUT_FACTOR;
    let request = Request {
        adapter: Some(adapter.to_owned()),
        work: Some((words.to_vec(), inputs)),
    };
    let mut answer = runner.ask(ROLE, &request, timeout)?;
    for attempt in 1..REOPEN_ATTEMPTS {
        if matches!(answer, Ok(Answer::NoAdapter(_))) {
            std::thread::sleep(REOPEN_PAUSE * attempt);
            answer = runner.ask(ROLE, &request, timeout)?;
        }
    }
    Ok(match answer {
        Ok(Answer::Outputs(outputs)) => Ok(outputs),
        Ok(Answer::Failed(step)) => Err(step),
        Ok(Answer::NoAdapter(why) | Answer::Adapter(why)) => {
            return Err(Error::unusable("the GPU", why));
        }
        Err(finished) => Err(Step::of_lost_worker(&finished)),
    })
}

/// Runs `words`, which the interpreter holds to behave as `reference` does. A finding is the driver's.
pub(crate) fn judge_driver(
    adapter: &str,
    words: &[u32],
    reference: &Reference,
    runner: &mut Runner,
) -> Result<Verdict> {
    let runs = runs_of(reference);
    if runs.is_empty() {
        return Ok(no_defined_run());
    }
    let inputs = runs.iter().map(|(inputs, _)| (*inputs).clone()).collect();
    let module = Module::Binary(words.to_vec());
    let outputs = match execute(adapter, words, inputs, runner)? {
        Ok(outputs) => outputs,
        Err(Step::Unsupported { message }) => {
            let detail = one_line(&message);
            return Ok(Verdict::Unsupported {
                signature: signature(&detail),
                detail,
            });
        }
        Err(step) => {
            let fault = step.fault().expect("a failed step is a fault");
            return Ok(fault.at(Stage::Translate, &module).into());
        }
    };
    Ok(verdict_of_outputs(words, &runs, &outputs))
}

/// The runs that an executor is held to.
pub(crate) fn runs_of(reference: &Reference) -> Vec<(&Inputs, &Outputs)> {
    let seeds = if reference.defined_runs(1).next().is_some() {
        RUNS_PER_COMPILE
    } else {
        INPUT_SEEDS
    };
    reference.defined_runs(seeds).collect()
}

pub(crate) fn no_defined_run() -> Verdict {
    Verdict::Inconclusive("the interpreter has no defined run of it".to_owned())
}

/// Holds what an executor made of `words`, on each of `runs`, to the interpreter's results.
pub(crate) fn verdict_of_outputs(
    words: &[u32],
    runs: &[(&Inputs, &Outputs)],
    outputs: &[Outputs],
) -> Verdict {
    for ((inputs, expected), actual) in runs.iter().zip(outputs) {
        if let Some(difference) = expected.first_difference(actual) {
            let general = "results differ from the interpreter's";
            let detail = format!("{general}: {difference}");
            let mut fault = Fault::new(
                Kind::WrongResult,
                general.to_owned(),
                detail.clone(),
                detail,
            );
            fault.buffers = Some((*inputs).clone());
            return fault
                .at(Stage::Translate, &Module::Binary(words.to_vec()))
                .into();
        }
    }
    Verdict::Pass(Passed {
        output: words.to_vec(),
        interpreted: true,
        notes: Vec::new(),
    })
}

/// Decides which of one job's cases go to the GPU.
pub(crate) struct GpuShare<'a> {
    driver: Option<&'a Driver>,
    mode: GpuMode,
    started: Instant,
    spent: Duration,
}

impl<'a> GpuShare<'a> {
    pub(crate) fn new(driver: Option<&'a Driver>, mode: GpuMode) -> Self {
        Self {
            driver,
            mode,
            started: Instant::now(),
            spent: Duration::ZERO,
        }
    }

    /// The driver's verdict on a target's sound output, or else on the reference; `None` if the
    /// module is not executable, or it is not the GPU's turn.
    pub(crate) fn offer(
        &mut self,
        subject: &Subject,
        verdict: &Verdict,
        runner: &mut Runner,
    ) -> Result<Option<Verdict>> {
        let (Some(driver), Ok(reference)) = (self.driver, &subject.reference) else {
            return Ok(None);
        };
        let over_share = self.spent > self.started.elapsed().mul_f64(AUTO_SHARE);
        if self.mode == GpuMode::Auto && over_share || reference.defined_runs(1).next().is_none() {
            return Ok(None);
        }
        let words = match verdict {
            Verdict::Pass(passed) if passed.interpreted => &passed.output,
            _ => &reference.words,
        };
        let started = Instant::now();
        let verdict = judge_driver(driver.adapter(), words, reference, runner)?;
        self.spent += started.elapsed();
        Ok(Some(verdict))
    }
}
