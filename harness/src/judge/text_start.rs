//! The first half of a trip that starts from dialect text.

use std::borrow::Cow;

use spvtrip_dialect::{self as dialect, Syntax};
use spvtrip_generators::flaws;
use spvtrip_oracles::validator;

use super::output::invalid_output;
use super::{Defect, Subject, Trial, verdict_of_assessment, verdict_of_step};
use crate::diagnostics::{headline, signature};
use crate::error::Result;
use crate::module::{Module, parse_one};
use crate::process::Runner;
use crate::target::Step;
use crate::verdict::{Failure, Stage, Verdict};

/// What the validator says of a module that is merely a fragment, as most lit tests are.
const SIGNS_OF_A_FRAGMENT: [&str; 4] = [
    "No OpEntryPoint instruction",
    "requires one of these",
    "capability",
    "extension",
];

impl Trial<'_> {
    /// Serializes each text, and returns the outputs that are sound so far, for the trip back.
    pub(super) fn serialize_texts(
        &mut self,
        indices: &[usize],
        syntax: Syntax,
        runner: &mut Runner,
    ) -> Result<Vec<(usize, Subject)>> {
        let subjects = self.subjects;
        let goes_on = self.focus.is_none_or(|focus| focus.whole_trip);
        let mut sound = Vec::new();
        let mut pending: Vec<(usize, Cow<Module>)> = indices
            .iter()
            .map(|&index| (index, Cow::Borrowed(&subjects[index].input)))
            .collect();
        while !pending.is_empty() {
            let texts: Vec<&Module> = pending.iter().map(|(_, text)| &**text).collect();
            let steps = self.run(Stage::Serialize, &texts, runner)?;
            let unreadable = self.unreadable(&texts, &steps, runner)?;
            let mut respelled = Vec::new();
            for (((index, text), step), unreadable) in pending.iter().zip(&steps).zip(unreadable) {
                runner.check_interrupt()?;
                let subject = subjects[*index];
                let mut verdict = match step {
                    Step::Produced(_) if !goes_on && self.stops_after(Stage::Serialize) => None,
                    Step::Produced(Module::Binary(output)) => {
                        Some(self.judge_output(subject, text, output))
                    }
                    Step::Refused { stderr } if unreadable && syntax != Syntax::Extended => {
                        if let Cow::Borrowed(text) = text {
                            respelled.extend(
                                respell(text, syntax).map(|text| (*index, Cow::Owned(text))),
                            );
                        }
                        Some(verdict_of_unreadable(subject, stderr))
                    }
                    Step::Refused { .. } | Step::Unsupported { .. }
                        if subject.reference.is_err() =>
                    {
                        subject
                            .reference
                            .as_ref()
                            .err()
                            .map(|defect| Verdict::InvalidInput(defect.to_string()))
                    }
                    step => verdict_of_step(step, Stage::Serialize, text),
                };
                if let (Some(Verdict::Finding(failure)), Err(_)) =
                    (&mut verdict, &subject.reference)
                {
                    blame_flaw(failure);
                }
                if let (Some(Verdict::Pass(passed)), Ok(reference), true) =
                    (&verdict, &subject.reference, goes_on)
                {
                    sound.push((*index, Subject::of_passed(passed, reference)));
                }
                self.verdicts[*index] = verdict;
            }
            pending = respelled;
        }
        Ok(sound)
    }

    fn judge_output(&self, subject: &Subject, text: &Module, output: &[u32]) -> Verdict {
        let defect = match &subject.reference {
            Ok(reference) => {
                let assessment = self.assess(reference, output);
                return verdict_of_assessment(assessment, output, |fault| {
                    fault.at(Stage::Serialize, text)
                });
            }
            Err(defect) => defect,
        };
        // The target's verifier let ill-formed text through, so its serializer owed a valid binary.
        let invalid = matches!(defect, Defect::IllFormed(_))
            .then(|| validator::environment_of(output).err())
            .flatten()
            .filter(|invalid| {
                !SIGNS_OF_A_FRAGMENT
                    .iter()
                    .any(|sign| invalid.message.contains(sign))
            });
        match invalid {
            Some(invalid) => Failure {
                output: Some(output.to_vec()),
                ..invalid_output(&invalid.message).at(Stage::Serialize, text)
            }
            .into(),
            None => Verdict::InvalidInput(defect.to_string()),
        }
    }
}

/// One flaw that a verifier lets through breaks a serializer in many ways, so it is the signature.
fn blame_flaw(failure: &mut Failure) {
    let found = failure.input.features().intersection(&flaws());
    if let Some(flaw) = found.iter().next() {
        failure.signature.text = format!("ill-formed text is let through: {flaw}");
    }
}

/// Text that the target's own parser or verifier refuses never reaches its serializer.
fn verdict_of_unreadable(subject: &Subject, stderr: &str) -> Verdict {
    match &subject.reference {
        Ok(_) => {
            let detail = format!(
                "its parser or verifier refuses the text: {}",
                headline(stderr)
            );
            Verdict::Unsupported {
                signature: signature(&detail),
                detail,
            }
        }
        Err(defect) => Verdict::InvalidInput(defect.to_string()),
    }
}

/// The same module in the syntax of the target's version, if that is any different.
fn respell(text: &Module, syntax: Syntax) -> Option<Module> {
    let Module::Text(text) = text else {
        return None;
    };
    let printed = dialect::print(&parse_one(text).ok()?, syntax).ok()?;
    (printed != *text).then_some(Module::Text(printed))
}
