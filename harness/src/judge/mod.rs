//! The case runner: takes modules through a target stage by stage, and names the guilty stage.

mod binary_start;
mod output;
mod passes;
mod subject;
mod text_start;

use std::sync::Arc;

use spvtrip_dialect::Syntax;

pub(crate) use self::subject::{Defect, INPUT_SEEDS, Reference, Subject};
use crate::diagnostics::admits_missing_feature;
use crate::error::Result;
use crate::module::Module;
use crate::process::Runner;
use crate::target::{Expectation, Route, Step, Tool};
use crate::verdict::{Failure, Kind, Signature, Stage, Verdict};

/// A tool, and what it is held to.
#[derive(Clone)]
pub(crate) struct Judge {
    pub(crate) tool: Arc<dyn Tool>,
    pub(crate) expectation: Expectation,
}

/// The one fault that a caller is looking for. Stages and oracles that cannot show it are left out,
/// so every other verdict means only "not that fault".
#[derive(Clone, Copy)]
pub(crate) struct Focus<'a> {
    pub(crate) kind: Kind,
    pub(crate) signature: &'a Signature,
    /// Text goes on from its serializer, as its fault shows only on the way back.
    pub(crate) whole_trip: bool,
}

/// One call's settings, and its verdicts so far.
struct Trial<'a> {
    judge: &'a Judge,
    subjects: &'a [&'a Subject],
    focus: Option<Focus<'a>>,
    verdicts: Vec<Option<Verdict>>,
}

impl Judge {
    pub(crate) fn new(tool: Arc<dyn Tool>, expectation: Option<Expectation>) -> Self {
        Self {
            expectation: expectation.unwrap_or_else(|| tool.expectation()),
            tool,
        }
    }

    pub(crate) fn name(&self) -> &str {
        &self.tool.identity().name
    }

    /// One verdict for each subject, in order.
    pub(crate) fn verdicts(
        &self,
        subjects: &[&Subject],
        runner: &mut Runner,
    ) -> Result<Vec<Verdict>> {
        let verdicts = self.focused_verdicts(subjects, None, runner)?;
        let not_run = || Verdict::Inconclusive("the target was not run".to_owned());
        Ok(verdicts
            .into_iter()
            .map(|verdict| verdict.unwrap_or_else(not_run))
            .collect())
    }

    /// The verdict on one subject, in a process of its own, launched as a user would launch it.
    pub(crate) fn verdict(&self, subject: &Subject, runner: &mut Runner) -> Result<Verdict> {
        runner.without_forks(|runner| self.quick_verdict(subject, runner))
    }

    /// The same, where the process may be a fork. That is no evidence for a report.
    pub(crate) fn quick_verdict(&self, subject: &Subject, runner: &mut Runner) -> Result<Verdict> {
        Ok(self.verdicts(&[subject], runner)?.remove(0))
    }

    /// `None` for subjects that were dropped for the sake of the focus, as after a wanted crash.
    pub(crate) fn focused_verdicts(
        &self,
        subjects: &[&Subject],
        focus: Option<Focus>,
        runner: &mut Runner,
    ) -> Result<Vec<Option<Verdict>>> {
        let mut trial = Trial {
            judge: self,
            subjects,
            focus,
            verdicts: vec![None; subjects.len()],
        };
        let route = self.tool.route();
        let (mut texts, mut binaries) = (Vec::new(), Vec::new());
        for (index, subject) in subjects.iter().enumerate() {
            match (&subject.input, &subject.reference, route) {
                (_, _, Route::Pass(_)) => {}
                (Module::Text(_), _, Route::Dialect(_)) => texts.push(index),
                (_, Ok(reference), _) => binaries.push((index, reference)),
                (Module::Binary(_), Err(defect), Route::Dialect(Syntax::Extended)) => {
                    trial.verdicts[index] = Some(trial.survive(&subject.input, defect, runner)?);
                }
                (_, Err(defect), _) => {
                    trial.verdicts[index] = Some(Verdict::InvalidInput(defect.to_string()))
                }
            }
        }
        match route {
            Route::Translate => trial.translate(&binaries, runner)?,
            Route::Dialect(syntax) => {
                let serialized = trial.serialize_texts(&texts, syntax, runner)?;
                let second_halves = (serialized.iter()).filter_map(|(index, subject)| {
                    Some((*index, subject.reference.as_ref().ok()?))
                });
                binaries.extend(second_halves);
                trial.through_text(&binaries, runner)?;
            }
            Route::Pass(syntax) => trial.through_passes(syntax, runner)?,
            Route::Driver => {
                let (indices, references): (Vec<_>, Vec<_>) = binaries.into_iter().unzip();
                for (index, verdict) in indices
                    .into_iter()
                    .zip(self.tool.execute(&references, runner)?)
                {
                    trial.verdicts[index] = Some(verdict);
                }
            }
        }
        Ok(trial.verdicts)
    }
}

impl Trial<'_> {
    fn run(&self, stage: Stage, inputs: &[&Module], runner: &mut Runner) -> Result<Vec<Step>> {
        let is_wanted_death = |step: &Step| {
            matches!(step, Step::Crashed { .. } | Step::Hung) && self.is_wanted(step, stage)
        };
        self.judge.tool.run(stage, inputs, &is_wanted_death, runner)
    }

    /// Reading text is part of serializing it, so a fault of the reparse stage shows there too.
    fn is_wanted(&self, step: &Step, stage: Stage) -> bool {
        self.focus.zip(step.fault()).is_some_and(|(focus, fault)| {
            let wanted = focus.signature;
            let same_stage = wanted.stage == stage
                || (wanted.stage, stage) == (Stage::Reparse, Stage::Serialize);
            same_stage && fault.signature_at(wanted.stage) == *wanted
        })
    }

    /// Whether the wanted fault, if there is one, would have shown by the end of `stage`.
    fn stops_after(&self, stage: Stage) -> bool {
        self.focus
            .is_some_and(|focus| focus.signature.stage == stage && !focus.kind.has_output())
    }

    fn assess(&self, reference: &Reference, output: &[u32]) -> output::Assessment {
        let wanted = self.focus.map(|focus| focus.kind);
        output::assess(reference, output, self.judge.expectation, wanted)
    }
}

/// The verdict on a stage that gave no output for valid input; `None` if it was not run.
fn verdict_of_step(step: &Step, stage: Stage, input: &Module) -> Option<Verdict> {
    let fault = step.fault()?;
    let admitted = match step {
        Step::Unsupported { .. } => true,
        Step::Refused { .. } => stage != Stage::Reparse && admits_missing_feature(&fault.detail),
        _ => false,
    };
    Some(if admitted {
        Verdict::Unsupported {
            signature: fault.signature,
            detail: fault.detail,
        }
    } else {
        fault.at(stage, input).into()
    })
}

/// The verdict on an output, with the evidence attached to a failure.
fn verdict_of_assessment(
    assessment: output::Assessment,
    output: &[u32],
    blame: impl FnOnce(crate::verdict::Fault) -> Failure,
) -> Verdict {
    match assessment {
        output::Assessment::Passed(passed) => Verdict::Pass(passed),
        output::Assessment::Inconclusive(why) => Verdict::Inconclusive(why),
        output::Assessment::Faulty(fault) => Failure {
            output: Some(output.to_vec()),
            ..blame(fault)
        }
        .into(),
    }
}
