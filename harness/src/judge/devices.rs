//! Second opinions: a GPU driver's on what the interpreter says, and `lli`'s where the two differ.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use spvtrip_oracles::behaviour::Baseline;
use spvtrip_oracles::execution::{Outputs, interpret};

use super::Judge;
use super::walk::Trip;
use crate::base::error::{Error, Result};
use crate::base::process::Runner;
use crate::model::{Failure, Kind, Module, Reference, Subject, Verdict};
use crate::targets::lli;
use crate::tool::{Job, Outcome, Tool};

/// The part of each job's time that `--gpu auto` gives the driver.
const AUTO_SHARE: f64 = 0.1;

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

/// A wrong result's input, with the interpreter's results on the buffers that show it.
struct Dispute {
    reference: Reference,
    expected: Outputs,
}

impl Dispute {
    fn of(failure: &Failure) -> Option<Self> {
        let subject =
            Subject::new(failure.input.clone()).with_buffers([failure.buffers.as_ref()?]);
        let reference = subject.reference.ok()?;
        let expected = reference.baseline.defined_runs(0).next()?.1.clone();
        Some(Self {
            reference,
            expected,
        })
    }

    /// What an executor makes of `words` on those buffers.
    fn results(
        &self,
        executor: &Tool,
        words: &[u32],
        runner: &mut Runner,
    ) -> Result<Option<Outputs>> {
        // Only what the interpreter sees to be defined and terminating is sent to a driver.
        let given = self
            .reference
            .baseline
            .defined_runs(0)
            .map(|(inputs, _)| inputs.clone());
        let reference = Reference {
            environment: self.reference.environment,
            baseline: Baseline::new(words).with_inputs(given.collect()),
        };
        let job = Job {
            module: &Module::Binary(words.to_vec()),
            reference: Some(&reference),
        };
        Ok(match executor.edges[0].adapter.run_one(job, runner)? {
            Outcome::Ran(results) => results.into_iter().next().flatten(),
            _ => None,
        })
    }
}

impl Judge {
    /// Whether this driver, too, gives different results before and after; `None` if it cannot say.
    pub(crate) fn confirms(&self, failure: &Failure, runner: &mut Runner) -> Result<Option<bool>> {
        let (Some(dispute), Some(output), Some(inputs)) =
            (Dispute::of(failure), &failure.output, &failure.buffers)
        else {
            return Ok(None);
        };
        if interpret(output, inputs).is_err() {
            return Ok(None);
        }
        let mut agrees = |words: &[u32]| -> Result<Option<bool>> {
            let actual = dispute.results(&self.tool, words, runner)?;
            Ok(actual.map(|it| dispute.expected.first_difference(&it).is_none()))
        };
        Ok(
            match (agrees(dispute.reference.words())?, agrees(output)?) {
                (Some(true), Some(after)) => Some(!after),
                _ => None,
            },
        )
    }

    /// Settles a driver's wrong result. `None` for any other failure, or if `lli` is missing or cannot say.
    pub(crate) fn arbitrate(&self, failure: &Failure, runner: &mut Runner) -> Result<Option<Side>> {
        let is_disputed = self.tool.is_device && failure.kind == Kind::WrongResult;
        let Some(dispute) = is_disputed.then(|| Dispute::of(failure)).flatten() else {
            return Ok(None);
        };
        let lli = match lli::open(runner) {
            Err(Error::MissingTool { .. }) => return Ok(None),
            lli => lli?,
        };
        let by_lli = dispute.results(&lli, dispute.reference.words(), runner)?;
        let by_driver = dispute.results(&self.tool, dispute.reference.words(), runner)?;
        Ok((by_driver.zip(by_lli))
            .and_then(|(driver, lli)| Side::of(&dispute.expected, &driver, &lli)))
    }
}

/// Decides which of one job's cases go to the GPU.
pub(crate) struct GpuShare<'a> {
    driver: Option<&'a Judge>,
    mode: GpuMode,
    started: Instant,
    spent: Duration,
}

impl<'a> GpuShare<'a> {
    pub(crate) fn new(driver: Option<&'a Judge>, mode: GpuMode) -> Self {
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
        let is_unfit = || !(subject.input.features().intersection(&driver.tool.without)).is_empty();
        if self.mode == GpuMode::Auto && over_share
            || is_unfit()
            || reference.baseline.defined_runs(1).next().is_none()
        {
            return Ok(None);
        }
        let started = Instant::now();
        // The output takes the reference's place only if it runs on the same buffers, by the same names.
        let output = match verdict {
            Verdict::Pass(passed) if passed.is_executed() => Some(&passed.output),
            _ => None,
        };
        let runs_alike = |words: &&Vec<u32>| {
            reference.executor_runs().iter().all(|(inputs, expected)| {
                interpret(words, inputs)
                    .is_ok_and(|actual| expected.first_difference(&actual).is_none())
            })
        };
        let module = Module::Binary(
            output
                .filter(runs_alike)
                .map_or(reference.words(), |it| it)
                .to_vec(),
        );
        let mut trip = [Trip::new(&module, Ok(reference), 0)];
        driver.walk(&mut trip, None, runner)?;
        self.spent += started.elapsed();
        Ok(trip[0].verdict.take())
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
