//! `issue.md`: a draft for the tool's bug tracker. Nothing here sends it.

use minijinja::context;

use super::command;
use super::evidence::Evidence;
use super::markup::render;
use super::write_up::WriteUp;
use crate::base::error::Result;
use crate::model::Kind;

/// A longer reproducer is attached, not pasted.
const INLINE_LINES: usize = 120;
const INLINE_BYTES: usize = 12 << 10;

fn expected(evidence: &Evidence) -> &'static str {
    match evidence.finding.failure.kind {
        _ if evidence.ill_formedness().is_some() => {
            "An error that says what is wrong with the module."
        }
        Kind::WrongResult if evidence.is_executor() => "The results that the module defines.",
        _ if evidence.is_executor() => "The module is compiled and run, as it is valid.",
        Kind::Crash | Kind::Hang => {
            "The module is translated, or refused with an error that names what is not supported."
        }
        Kind::Rejected => {
            "The module is translated, as it is valid. Failing that, the error says what is not supported."
        }
        Kind::InvalidOutput => "A valid module.",
        Kind::Changed => "A module that says the same as the input.",
        Kind::WrongResult => "A module that computes the same as the input.",
    }
}

pub(super) fn draft(write_up: &WriteUp, seed: u64) -> Result<String> {
    let (evidence, finding) = (&write_up.evidence, write_up.evidence.finding);
    let (source, extension) = evidence.source();
    let reference = evidence.subject.reference.as_ref().ok();
    let is_defined = reference.is_some_and(|reference| {
        reference.baseline.runs(1).next().is_some()
            && reference.baseline.runs(1).all(|run| {
                run.result
                    .as_ref()
                    .is_ok_and(|outputs| outputs.is_defined())
            })
    });
    let context = context! {
        title_prefix => finding.target.conventions.title_prefix.replace(|c: char| !c.is_alphanumeric() && !"[]-: ".contains(c), ""),
        sentence => write_up.title.sentence(),
        quotation => write_up.title.quotation(),
        target => finding.target.identity.to_string(),
        source => (source.lines().count() <= INLINE_LINES && source.len() <= INLINE_BYTES).then_some(&source),
        extension,
        command => command::for_tracker(evidence),
        expected => expected(evidence),
        validator_flags => evidence.environment().map(|environment| environment.spirv_val_flags().join(" ")),
        defect => evidence.subject.reference.as_ref().err().map(ToString::to_string),
        is_defined,
        has_buffers => finding.failure.buffers.is_some(),
        seed,
        ..write_up.facts()
    };
    render("issue.md", context)
}
