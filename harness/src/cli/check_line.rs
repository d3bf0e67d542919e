//! What `spvtrip check` prints of one file and target.

use std::path::Path;

use serde::Serialize;
use spvtrip_oracles::execution::Inputs;

use super::{Status, print, warn};
use crate::base::error::Result;
use crate::base::text::{name, one_line};
use crate::judge::Judge;
use crate::model::{Failure, Kind, Oracle, Stage, Verdict};
use crate::report::title;

/// The verdict on one module.
#[derive(Clone, Default, Serialize)]
pub(super) struct Checked {
    /// Where the module starts, in a file with several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) line: Option<usize>,
    pub(super) verdict: &'static str,
    /// The oracles that compared something.
    pub(super) checked: Vec<Oracle>,
    #[serde(flatten)]
    pub(super) finding: Option<Found>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) signature: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) detail: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) notes: Vec<String>,
    /// How the base build fails on a module that passes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) repaired: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) driver_fault: Option<String>,
    /// The file could not be read, or spvtrip failed on it.
    #[serde(skip)]
    pub(super) is_trouble: bool,
}

#[derive(Clone, Serialize)]
pub(super) struct Found {
    title: String,
    kind: Kind,
    stage: Stage,
    step: Option<String>,
    known: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    known_issue: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gpu_confirms: Option<bool>,
    /// The buffers on which the results differ.
    #[serde(skip_serializing_if = "Option::is_none")]
    input: Option<Inputs>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    frames: Vec<String>,
}

impl Found {
    pub(super) fn of(
        failure: &Failure,
        known_issue: Option<String>,
        gpu_confirms: Option<bool>,
    ) -> Self {
        Self {
            title: title(failure),
            kind: failure.kind,
            stage: failure.stage(),
            step: failure.step.clone(),
            known: known_issue.is_some(),
            known_issue,
            gpu_confirms,
            input: failure.buffers.clone(),
            frames: failure
                .traits
                .frames
                .iter()
                .map(ToString::to_string)
                .collect(),
        }
    }
}

/// The oracle that fired, if one did.
fn oracles_of(failure: &Failure) -> Vec<Oracle> {
    match (failure.signature.kind, failure.kind) {
        (Kind::InvalidOutput, _) if !failure.traits.is_unverified => vec![Oracle::Validator],
        (Kind::Changed, Kind::WrongResult) => vec![Oracle::Structure, Oracle::Execution],
        (Kind::Changed, _) if failure.traits.is_of_interface => vec![Oracle::Interface],
        (Kind::Changed, _) => vec![Oracle::Structure],
        (Kind::WrongResult, _) => vec![Oracle::Execution],
        _ => Vec::new(),
    }
}

impl Checked {
    /// Without what takes further work to know.
    pub(super) fn of(verdict: &Verdict) -> Self {
        let mut checked = Self {
            verdict: verdict.name(),
            detail: verdict.detail().map(str::to_owned),
            ..Self::default()
        };
        match verdict {
            Verdict::Pass(passed) => {
                checked.checked.clone_from(&passed.checked);
                checked.notes = passed
                    .notes
                    .iter()
                    .map(|it| one_line(&it.to_string()))
                    .collect();
                checked.repaired = passed.repairs.as_ref().map(ToString::to_string);
            }
            Verdict::Finding(failure)
            | Verdict::Inherited(failure)
            | Verdict::Unsupported(failure) => {
                checked.checked = oracles_of(failure);
                checked.signature = Some(failure.signature.text.clone());
            }
            Verdict::InvalidInput(_) | Verdict::Unproven(_) | Verdict::Inconclusive(_) => {}
        }
        checked
    }

    pub(super) fn trouble(verdict: &'static str, detail: String) -> Self {
        Self {
            verdict,
            detail: Some(detail),
            is_trouble: true,
            ..Self::default()
        }
    }

    pub(super) fn is_judged(&self) -> bool {
        matches!(self.verdict, "pass" | "finding")
    }

    fn is_news(&self) -> bool {
        self.verdict == "finding" && self.finding.as_ref().is_some_and(|found| !found.known)
    }

    pub(super) fn status(&self) -> Status {
        match (self.is_trouble, self.is_news()) {
            (true, _) => Status::Trouble,
            (false, true) => Status::News,
            (false, false) => Status::NothingNew,
        }
    }

    /// Of a file's modules, the one with the highest speaks for the file.
    fn gravity(&self) -> impl Ord + use<> {
        (
            self.is_news(),
            self.finding.is_some(),
            self.verdict != "pass",
        )
    }

    fn describe(&self, file: &str, target: &str) -> String {
        let place = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        let mut text = format!("{}{place}: {}: {}", name(file), name(target), self.verdict);
        if let Some(found) = &self.finding {
            let step = found
                .step
                .clone()
                .unwrap_or_else(|| found.stage.to_string());
            let known = found
                .known_issue
                .as_ref()
                .map(|issue| format!(", known as {issue}"));
            text += &format!(" ({} at {step}{})", found.kind, known.unwrap_or_default());
        }
        text.extend(self.detail.iter().map(|detail| format!(": {detail}")));
        text.extend(
            self.repaired
                .iter()
                .map(|how| format!(" [repaired: {how}]")),
        );
        text.extend(
            self.driver_fault
                .iter()
                .map(|fault| format!(" [driver fault: {fault}]")),
        );
        text
    }
}

#[derive(Serialize)]
pub(super) struct Line {
    file: String,
    pub(super) target: String,
    #[serde(flatten)]
    gravest: Checked,
    /// Only for a file with several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    modules: Vec<Checked>,
}

impl Line {
    pub(super) fn new(path: &Path, judge: &Judge, mut modules: Vec<Checked>) -> Self {
        let gravest = modules.iter().rev().max_by_key(|module| module.gravity());
        let gravest = gravest.cloned().unwrap_or_default();
        if modules.len() == 1 {
            modules.clear();
        }
        Self {
            file: path.display().to_string(),
            target: judge.name().to_owned(),
            gravest,
            modules,
        }
    }

    pub(super) fn each_module(&self) -> &[Checked] {
        match &self.modules[..] {
            [] => std::slice::from_ref(&self.gravest),
            modules => modules,
        }
    }

    pub(super) fn show(&self, json: bool) -> Result<()> {
        let describe = |module: &Checked| module.describe(&self.file, &self.target);
        if !json {
            return self.each_module().iter().map(describe).try_for_each(print);
        }
        if self.gravest.is_trouble {
            warn(describe(&self.gravest));
        }
        print(serde_json::to_string(self).expect("a line has only plain fields"))
    }
}
