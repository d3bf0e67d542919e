//! The third executor: our own lowering to LLVM IR, run by `lli`.

use std::process::Command;

use spvtrip_oracles::execution::{Inputs, Outputs};
use spvtrip_oracles::llvm::{Batch, Dispatch, Unsupported};

use super::llvm::Program;
use crate::base::error::Result;
use crate::base::process::{Ending, Patience, Runner};
use crate::model::{Expectation, Fault, Identity, Module, Stage};
use crate::tool::{Adapter, Build, Edge, Enough, Form, Job, Outcome, Tool, Wording};

pub(super) const NAME: &str = "lli";
/// The first release that has every intrinsic of the table.
const OLDEST_MAJOR: u32 = 20;
const MODULES_PER_LAUNCH: usize = 32;

pub(crate) fn open(runner: &Runner) -> Result<Tool> {
    let lli = Lli::newest(runner)?;
    let (identity, build) = (
        Identity::new(NAME, &lli.0.version),
        Build::of([lli.0.path.clone()]),
    );
    let edge = Edge::new(Stage::Translate, Form::Results, lli);
    Ok(Tool {
        build,
        ..Tool::new(identity, Expectation::Behaviour, vec![edge])
    })
}

/// For each of a job's executor runs, its inputs if `wanted` takes them.
pub(super) fn runs_of<'a>(
    job: Job<'a>,
    wanted: impl Fn(&Inputs) -> bool,
) -> Vec<Option<&'a Inputs>> {
    let runs = job.reference.iter().flat_map(|it| it.executor_runs());
    runs.map(|(inputs, _)| Some(inputs).filter(|it| it.is_plain_dispatch() && wanted(it)))
        .collect()
}

/// Gives each run that was made the next of `outputs`.
pub(super) fn ran(
    runs: &[Option<&Inputs>],
    outputs: &mut impl Iterator<Item = Outputs>,
) -> Outcome {
    Outcome::Ran(
        runs.iter()
            .map(|run| run.and_then(|_| outputs.next()))
            .collect(),
    )
}

pub(super) struct Lli(pub(super) Program);

impl Lli {
    pub(super) fn newest(runner: &Runner) -> Result<Self> {
        Program::newest(NAME, OLDEST_MAJOR, runner).map(Self)
    }

    /// Runs the function `entry` of some IR, which writes the buffers of each of `inputs` in turn.
    pub(super) fn launch(
        &self,
        ir: &str,
        entry: &str,
        inputs: &[&Inputs],
        runner: &Runner,
    ) -> Result<Result<Vec<Outputs>, Fault>> {
        let mut command = Command::new(&self.0.path);
        command
            .args(["-O0", "--entry-function", entry])
            .env("LLVM_DISABLE_SYMBOLIZATION", "1");
        let patience = Patience::fixed(runner.limits.timeout_for(ir.len()));
        let finished = runner.launch(&mut command, ir.as_bytes(), patience)?;
        if let Some(death) = Wording::plain().death(finished.ending, &finished.stderr) {
            return Ok(Err(death));
        }
        let buffers = inputs.iter().flat_map(|inputs| &inputs.buffers);
        let bytes: usize = buffers.map(|buffer| size_of_val(&buffer.words[..])).sum();
        if finished.ending != Ending::Exited(0) || finished.stdout.len() != bytes {
            return Ok(Err(Wording::plain().rejection(&finished.stderr)));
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
    fn run_together(&self, jobs: &[Job], runner: &Runner) -> Result<Vec<Outcome>> {
        let mut batch = Batch::default();
        let mut plan = |&job: &_| {
            // One lowering has one set of specialization constants.
            let first = runs_of(job, |_| true).first().copied().flatten();
            let runs = runs_of(job, |it| {
                first.is_some_and(|first| it.specialization == first.specialization)
            });
            match (job.module, Vec::from_iter(runs.iter().flatten().copied())) {
                (Module::Binary(words), inputs) if !inputs.is_empty() => {
                    lower(&mut batch, words, &inputs).map(|()| runs)
                }
                _ => Ok(Vec::new()),
            }
        };
        let plans: Vec<_> = jobs.iter().map(&mut plan).collect();
        let inputs: Vec<&Inputs> = plans
            .iter()
            .flatten()
            .flatten()
            .flatten()
            .copied()
            .collect();
        let launched = match inputs.is_empty() {
            true => Ok(Vec::new()),
            false => self.launch(&batch.to_string(), "main", &inputs, runner)?,
        };
        let mut outputs = launched.map(Vec::into_iter);
        let outcome = |(&job, plan): (_, &Result<Vec<_>, Unsupported>)| {
            Ok(match (plan, &mut outputs) {
                (Err(why), _) => Wording::plain().unsupported(&why.to_string()),
                (Ok(runs), Ok(outputs)) => ran(runs, outputs),
                (Ok(_), Err(_)) if jobs.len() > 1 => self.run_together(&[job], runner)?.remove(0),
                (Ok(_), Err(fault)) => fault.clone().into(),
            })
        };
        jobs.iter().zip(&plans).map(outcome).collect()
    }
}

impl Adapter for Lli {
    fn run(&self, jobs: &[Job], _: Enough, runner: &mut Runner) -> Result<Vec<Outcome>> {
        let mut outcomes = Vec::new();
        for group in jobs.chunks(MODULES_PER_LAUNCH) {
            outcomes.extend(self.run_together(group, runner)?);
        }
        Ok(outcomes)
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
