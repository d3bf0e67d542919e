//! A GPU driver, run in a worker.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use spvtrip_generators::{Feature, FeatureSet};
use spvtrip_oracles::execution::{Inputs, Outputs};
use spvtrip_oracles::gpu::{Gpu, GpuError};

use crate::base::error::{Error, Result};
use crate::base::panics;
use crate::base::process::{Runner, worker};
use crate::model::{Conventions, Expectation, Identity, Module, Stage};
use crate::tool::{Adapter, Edge, Enough, Form, Job, Outcome, Tool, Wording, one_by_one};

pub(super) const ROLE: &str = "gpu";
pub(super) const NAME: &str = "driver";
/// A driver's compiler is slower than any serializer.
const TIMEOUT_FACTOR: u32 = 6;
/// NVIDIA's driver at times lists no adapter to a process that starts while others start or end.
const REOPEN_ATTEMPTS: u32 = 4;
const REOPEN_PAUSE: Duration = Duration::from_millis(500);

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
    /// `None` for inputs of another subgroup size.
    Outputs(Vec<Option<Outputs>>),
    Unsupported(String),
    Refused(String),
    Panicked(String),
}

/// A GPU worker's whole life.
pub(super) fn serve() -> std::io::Result<()> {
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
        let result = panics::catch(|| run_those_taken(&gpu, &words, &inputs));
        // A `Gpu` replaces a lost device by itself, but after a panic it is not to be trusted.
        opened = result.is_ok().then_some(gpu);
        match result {
            Ok(Ok(outputs)) => Answer::Outputs(outputs),
            Ok(Err(GpuError::Unavailable(why))) => Answer::NoAdapter(why),
            Ok(Err(error @ GpuError::Unsupported(..))) => Answer::Unsupported(error.to_string()),
            Ok(Err(error)) => Answer::Refused(error.to_string()),
            Err(report) => Answer::Panicked(report),
        }
    })
}

fn run_those_taken(
    gpu: &Gpu,
    words: &[u32],
    all: &[Inputs],
) -> Result<Vec<Option<Outputs>>, GpuError> {
    let size = gpu.subgroup_size();
    let is_taken =
        |inputs: &&Inputs| inputs.subgroup_size.is_none() || inputs.subgroup_size == size;
    let taken = Vec::from_iter(all.iter().filter(is_taken).cloned());
    // With none, the refusal says why.
    let mut outputs = gpu
        .run(words, if taken.is_empty() { all } else { &taken })?
        .into_iter();
    Ok(all
        .iter()
        .map(|inputs| is_taken(&inputs).then(|| outputs.next()).flatten())
        .collect())
}

/// What promises only to be valid may break a rule of Vulkan that the validator does not know.
fn unfit_features() -> FeatureSet {
    Feature::from_name("non-executable").into_iter().collect()
}

/// Opens the best adapter whose name has `adapter` in it. The tool's version is that adapter's full name.
pub(crate) fn open(adapter: Option<&str>, runner: &mut Runner) -> Result<Tool> {
    let request = Request {
        adapter: adapter.map(str::to_owned),
        work: None,
    };
    let problem = match runner.ask(ROLE, &request, runner.limits.timeout * TIMEOUT_FACTOR)? {
        Ok(Answer::Adapter(adapter)) => {
            let identity = Identity::new(NAME, &adapter);
            let edge = Edge::new(Stage::Translate, Form::Results, Driver { adapter });
            return Ok(Tool {
                is_device: true,
                without: unfit_features(),
                conventions: Conventions {
                    is_gpu_driver: true,
                    ..Conventions::default()
                },
                ..Tool::new(identity, Expectation::Behaviour, vec![edge])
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

struct Driver {
    adapter: String,
}

impl Adapter for Driver {
    fn run(&self, jobs: &[Job], enough: Enough, runner: &mut Runner) -> Result<Vec<Outcome>> {
        one_by_one(jobs, enough, |job| {
            // Only defined, terminating runs are sent to a driver.
            let runs = job
                .reference
                .map(|it| it.executor_runs())
                .unwrap_or_default();
            match job.module {
                Module::Binary(words) if !runs.is_empty() => {
                    let inputs = runs.iter().map(|&(inputs, _)| inputs.clone());
                    self.execute(words, inputs.collect(), runner)
                }
                _ => Ok(Outcome::Ran(Vec::new())),
            }
        })
    }
}

impl Driver {
    fn execute(&self, words: &[u32], inputs: Vec<Inputs>, runner: &mut Runner) -> Result<Outcome> {
        let timeout = runner.limits.timeout_for(size_of_val(words)) * TIMEOUT_FACTOR;
        let request = Request {
            adapter: Some(self.adapter.clone()),
            work: Some((words.to_vec(), inputs)),
        };
        let mut answer = runner.ask(ROLE, &request, timeout)?;
        for attempt in 1..REOPEN_ATTEMPTS {
            if matches!(answer, Ok(Answer::NoAdapter(_))) {
                std::thread::sleep(REOPEN_PAUSE * attempt);
                answer = runner.ask(ROLE, &request, timeout)?;
            }
        }
        let wording = Wording::plain();
        Ok(match answer {
            Ok(Answer::Outputs(outputs)) => Outcome::Ran(outputs),
            Ok(Answer::Unsupported(why)) => wording.unsupported(&why),
            Ok(Answer::Refused(why)) => wording.rejection(&why).into(),
            Ok(Answer::Panicked(report)) => wording.panic(&report).into(),
            Ok(Answer::NoAdapter(why) | Answer::Adapter(why)) => {
                return Err(Error::unusable("the GPU", why));
            }
            Err(finished) => wording.lost_worker(&finished).into(),
        })
    }
}
