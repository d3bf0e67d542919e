//! Trips that start from a binary.

use super::output::{self, Assessment};
use super::{Defect, Reference, Subject, Trial, verdict_of_assessment, verdict_of_step};
use crate::error::Result;
use crate::module::{Module, parse_one};
use crate::process::Runner;
use crate::target::Step;
use crate::verdict::{Fault, Stage, Verdict};

/// A module between the deserializer and the serializer.
struct Halfway<'a> {
    index: usize,
    reference: &'a Reference,
    binary: Module,
    text: Module,
}

fn binaries_of(cases: &[(usize, &Reference)]) -> Vec<Module> {
    cases
        .iter()
        .map(|(_, reference)| Module::Binary(reference.words.clone()))
        .collect()
}

impl Trial<'_> {
    pub(super) fn translate(
        &mut self,
        cases: &[(usize, &Reference)],
        runner: &mut Runner,
    ) -> Result<()> {
        let inputs = binaries_of(cases);
        let steps = self.run(Stage::Translate, &inputs.iter().collect::<Vec<_>>(), runner)?;
        for ((&(index, reference), input), step) in cases.iter().zip(&inputs).zip(steps) {
            runner.check_interrupt()?;
            self.verdicts[index] = match &step {
                Step::Produced(_) if self.stops_after(Stage::Translate) => None,
                Step::Produced(Module::Binary(output)) => {
                    let assessment = self.assess(reference, output);
                    Some(verdict_of_assessment(assessment, output, |fault| {
                        fault.at(Stage::Translate, input)
                    }))
                }
                step => verdict_of_step(step, Stage::Translate, input),
            };
        }
        Ok(())
    }

    /// Our own dialect promises an error, and no crash, whatever words it is given.
    pub(super) fn survive(
        &self,
        invalid: &Module,
        defect: &Defect,
        runner: &mut Runner,
    ) -> Result<Verdict> {
        let mut module = invalid.clone();
        for stage in [Stage::Deserialize, Stage::Serialize] {
            match self.run(stage, &[&module], runner)?.remove(0) {
                Step::Produced(next) => module = next,
                death @ (Step::Crashed { .. } | Step::Hung) => {
                    return Ok(verdict_of_step(&death, stage, invalid).expect("a death is a fault"));
                }
                _ => break,
            }
        }
        Ok(Verdict::InvalidInput(defect.to_string()))
    }

    /// Deserializes, then serializes.
    pub(super) fn through_text(
        &mut self,
        cases: &[(usize, &Reference)],
        runner: &mut Runner,
    ) -> Result<()> {
        let inputs = binaries_of(cases);
        let steps = self.run(
            Stage::Deserialize,
            &inputs.iter().collect::<Vec<_>>(),
            runner,
        )?;
        let mut halfway = Vec::new();
        for ((&(index, reference), binary), step) in cases.iter().zip(inputs).zip(steps) {
            match step {
                Step::Produced(text) => halfway.push(Halfway {
                    index,
                    reference,
                    binary,
                    text,
                }),
                step => self.verdicts[index] = verdict_of_step(&step, Stage::Deserialize, &binary),
            }
        }
        if self.stops_after(Stage::Deserialize) {
            return Ok(());
        }
        let texts: Vec<&Module> = halfway.iter().map(|case| &case.text).collect();
        let steps = self.run(Stage::Serialize, &texts, runner)?;
        let unreadable = self.unreadable(&texts, &steps, runner)?;
        for ((case, step), unreadable) in halfway.iter().zip(&steps).zip(unreadable) {
            runner.check_interrupt()?;
            let Module::Text(text) = &case.text else {
                continue;
            };
            let mut verdict = match step {
                Step::Produced(_) if self.focus.is_some_and(|focus| !focus.kind.has_output()) => {
                    None
                }
                Step::Produced(Module::Binary(output)) => {
                    let assessment = self.assess(case.reference, output);
                    Some(verdict_of_assessment(assessment, output, |fault| {
                        let stage = self.guilty_stage(&fault, case.reference, text, output);
                        fault.at(stage, &case.binary)
                    }))
                }
                step if unreadable => verdict_of_step(step, Stage::Reparse, &case.binary),
                step => verdict_of_step(step, Stage::Serialize, &case.binary),
            };
            if let Some(Verdict::Finding(failure)) = &mut verdict {
                failure.intermediate = Some(text.clone());
            }
            self.verdicts[case.index] = verdict;
        }
        Ok(())
    }

    /// For each step of the serializer, whether it failed while still reading its text.
    pub(super) fn unreadable(
        &self,
        texts: &[&Module],
        steps: &[Step],
        runner: &mut Runner,
    ) -> Result<Vec<bool>> {
        if let Some(focus) = self.focus {
            // The same message comes from the same stage, and no other message matters.
            return Ok(vec![focus.signature.stage == Stage::Reparse; steps.len()]);
        }
        let failed: Vec<usize> = (0..steps.len())
            .filter(|&at| steps[at].fault().is_some())
            .collect();
        let texts: Vec<&Module> = failed.iter().map(|&at| texts[at]).collect();
        let mut unreadable = vec![false; steps.len()];
        for (at, step) in failed
            .into_iter()
            .zip(self.run(Stage::Reparse, &texts, runner)?)
        {
            unreadable[at] = !matches!(step, Step::Accepted);
        }
        Ok(unreadable)
    }

    /// Our own serializer reads the deserializer's text, to see which stage brought the fault in.
    fn guilty_stage(
        &self,
        fault: &Fault,
        reference: &Reference,
        text: &str,
        output: &[u32],
    ) -> Stage {
        if parse_one(text).is_err() {
            return Stage::Serialize;
        }
        let Ok(ours) = Subject::new(Module::Text(text.to_owned())).reference else {
            return Stage::Deserialize;
        };
        let shows_fault = |before: &Reference, after: &[u32]| match output::assess(
            before,
            after,
            self.judge.expectation,
            Some(fault.kind),
        ) {
            Assessment::Faulty(seen) => Some(seen.signature == fault.signature),
            Assessment::Passed(_) | Assessment::Inconclusive(_) => None,
        };
        match shows_fault(reference, &ours.words) {
            None => Stage::Serialize,
            Some(true) => Stage::Deserialize,
            // Another fault of the deserializer comes first, and may hide this one.
            Some(false) if shows_fault(&ours, output) == Some(true) => Stage::Serialize,
            Some(false) => Stage::Deserialize,
        }
    }
}
