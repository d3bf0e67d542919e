//! Trips through a pass, from text to text. Our own serializer makes the binary of either side, so
//! no fault of the target's serializer is blamed on a pass.

use spvtrip_dialect::passes::{Pass, PassError};
use spvtrip_dialect::{self as dialect, OpKind, Syntax};

use super::output::Assessment;
use super::{Reference, Subject, Trial, verdict_of_assessment, verdict_of_step};
use crate::diagnostics::{headline, one_line, signature};
use crate::error::Result;
use crate::module::{Module, parse_one};
use crate::process::Runner;
use crate::target::Step;
use crate::verdict::{Stage, Verdict};

type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

/// A subject, as the pass is given it.
struct Given<'a> {
    index: usize,
    text: Module,
    original: &'a Subject,
    /// Where the text is not the subject's own, or has no binary as it stands.
    remade: Option<Subject>,
}

impl Given<'_> {
    fn reference(&self) -> Result<&Reference, Verdict> {
        let reference = self
            .remade
            .as_ref()
            .unwrap_or(self.original)
            .reference
            .as_ref();
        reference.map_err(|defect| Verdict::InvalidInput(defect.to_string()))
    }
}

/// The binary of a text, once our own passes have given it any entry point or triple that it lacks.
fn binary_of(text: &str) -> Outcome<Vec<u32>> {
    let mut module = parse_one(text)?;
    let mut ops = module.body.iter().map(|&id| &module[id]);
    if ops.clone().all(|op| op.kind != OpKind::EntryPoint)
        && ops.any(|op| op.attributes.contains("spirv.entry_point_abi"))
    {
        Pass::LowerAbi.run(&mut module)?;
    }
    if module.vce.is_none() {
        Pass::UpdateVce.run(&mut module)?;
    }
    Ok(dialect::serialize(&module)?)
}

/// A pass is right to refuse a module that needs more than its own `spirv.target_env` allows.
fn fits_its_target(module: &dialect::Module) -> Result<(), Verdict> {
    let has_target = module.attributes.contains("spirv.target_env");
    match has_target.then(|| Pass::UpdateVce.run(&mut module.clone())) {
        Some(Err(error @ PassError::NotAllowed { .. })) => {
            Err(Verdict::InvalidInput(error.to_string()))
        }
        _ => Ok(()),
    }
}

fn unsupported(detail: &str) -> Verdict {
    let detail = one_line(detail);
    Verdict::Unsupported {
        signature: signature(&detail),
        detail,
    }
}

impl<'a> Trial<'a> {
    pub(super) fn through_passes(&mut self, syntax: Syntax, runner: &mut Runner) -> Result<()> {
        let mut cases = Vec::new();
        for index in 0..self.subjects.len() {
            runner.check_interrupt()?;
            match self.given(index, syntax) {
                Ok(case) => cases.push(case),
                Err(verdict) => self.verdicts[index] = Some(verdict),
            }
        }
        let texts: Vec<&Module> = cases.iter().map(|case| &case.text).collect();
        let steps = self.run(Stage::Translate, &texts, runner)?;
        let mut suspects = Vec::new();
        for (case, step) in cases.iter().zip(&steps) {
            runner.check_interrupt()?;
            let verdict = self.verdict_on(case, step);
            let failure = verdict.as_ref().and_then(Verdict::failure);
            let is_wanted = failure
                .is_some_and(|seen| self.focus.is_none_or(|f| *f.signature == seen.signature));
            // Text that was read and verified before the pass needs no run without it.
            if is_wanted && !matches!(step, Step::Unverified { .. }) {
                suspects.push(case);
            }
            self.verdicts[case.index] = verdict;
        }
        self.acquit(&suspects, runner)
    }

    /// A fault that shows with no pass at all is the parser's, the verifier's or the printer's.
    fn acquit(&mut self, suspects: &[&Given], runner: &mut Runner) -> Result<()> {
        let texts: Vec<&Module> = suspects.iter().map(|case| &case.text).collect();
        let steps = (self.judge.tool).run(Stage::Reparse, &texts, &|_| false, runner)?;
        for (case, step) in suspects.iter().zip(steps) {
            let verdict = match (&step, self.verdict_on(case, &step)) {
                (Step::Refused { stderr }, _) => unsupported(&format!(
                    "its parser or verifier refuses the text: {}",
                    headline(stderr)
                )),
                (_, Some(Verdict::Finding(failure))) => {
                    Verdict::Inconclusive(format!("it fails with no pass too: {}", failure.detail))
                }
                _ => continue,
            };
            self.verdicts[case.index] = Some(verdict);
        }
        Ok(())
    }

    fn given(&self, index: usize, syntax: Syntax) -> Result<Given<'a>, Verdict> {
        let original = self.subjects[index];
        let print = |module: &dialect::Module| {
            dialect::print(module, syntax).map_err(|error| unsupported(&error.to_string()))
        };
        let text = match (&original.input, &original.reference) {
            // A reproducer must fail just as it is written.
            (Module::Text(text), _) if self.focus.is_some() => text.clone(),
            (Module::Text(text), _) => {
                let mut module = parse_one(text).ok().filter(|m| dialect::verify(m).is_ok());
                module.iter().try_for_each(fits_its_target)?;
                let adapted = module.take_if(|module| self.judge.tool.adapt(module));
                adapted.map_or_else(|| Ok(text.clone()), |module| print(&module))?
            }
            (Module::Binary(words), Ok(_)) => {
                let mut module = dialect::deserialize(words)
                    .map_err(|error| Verdict::Inconclusive(one_line(&error.to_string())))?;
                self.judge.tool.adapt(&mut module);
                print(&module)?
            }
            (Module::Binary(_), Err(defect)) => {
                return Err(Verdict::InvalidInput(defect.to_string()));
            }
        };
        let is_own = matches!(&original.input, Module::Text(own) if *own == text);
        let remade = (!is_own || original.reference.is_err())
            .then(|| binary_of(&text).map(|words| Subject::new(Module::Binary(words))))
            .transpose()
            .map_err(|error| Verdict::InvalidInput(one_line(&error.to_string())))?;
        let case = Given {
            index,
            text: Module::Text(text),
            original,
            remade,
        };
        case.reference()?;
        Ok(case)
    }

    fn verdict_on(&self, case: &Given, step: &Step) -> Option<Verdict> {
        let text = match step {
            Step::Produced(_) if self.stops_after(Stage::Translate) => return None,
            Step::Produced(Module::Text(text)) => text,
            step => return verdict_of_step(step, Stage::Translate, &case.text),
        };
        let (assessment, output) = match binary_of(text) {
            Ok(output) => (self.assess(case.reference().ok()?, &output), output),
            Err(error) => {
                let why = one_line(&format!("spvtrip cannot serialize the output: {error}"));
                (Assessment::Inconclusive(why), Vec::new())
            }
        };
        Some(verdict_of_assessment(assessment, &output, |fault| {
            let mut failure = fault.at(Stage::Translate, &case.text);
            failure.intermediate = Some(text.clone());
            failure
        }))
    }
}
