//! Says in a sentence what a tool does wrong.

use crate::model::{Defect, Failure, Kind, Module, Stage, Subject};

/// The part of the tool that is to blame, as the subject of a sentence.
fn culprit(failure: &Failure) -> String {
    match (failure.step.as_deref(), failure.stage()) {
        (Some("print"), _) => "Printer",
        (Some("parse"), _) | (_, Stage::Reparse) => "Parser",
        (Some("deserialize"), _) => "Deserializer",
        (_, Stage::Serialize) => "Serializer",
        (_, Stage::Deserialize) => "Deserializer",
        (Some(step), Stage::Translate) => step,
        (None, Stage::Translate) => "Translation",
    }
    .to_owned()
}

/// What the tool does wrong, in our own words. `who` stands in for the part that the failure names.
pub(super) fn behaviour(failure: &Failure, who: Option<&str>) -> String {
    let is_text = matches!(failure.input, Module::Text(_));
    let is_ill_formed = is_text
        && matches!(
            Subject::new(failure.input.clone()).reference,
            Err(Defect::IllFormed(_))
        );
    let does = match (failure.kind, failure.stage()) {
        (Kind::Rejected, Stage::Reparse) => {
            return "Deserializer prints IR that cannot be read back".to_owned();
        }
        _ if failure.traits.is_unverified && is_text => "makes IR that fails verification",
        _ if failure.traits.is_unverified => "writes code that is refused as invalid",
        (Kind::Crash, _) if is_ill_formed => "crashes on ill-formed IR that is not refused",
        (Kind::InvalidOutput, _) if is_ill_formed => {
            "writes invalid SPIR-V for ill-formed IR that is not refused"
        }
        (Kind::Crash, _) => "crashes",
        (Kind::Hang, _) => "hangs",
        (Kind::Rejected, Stage::Serialize) if !is_text => {
            return "Serializer refuses the deserializer's output".to_owned();
        }
        (Kind::Rejected, _) => "refuses a valid module",
        (Kind::InvalidOutput, Stage::Deserialize) => "gives IR that serializes to invalid SPIR-V",
        (Kind::InvalidOutput, _) => "writes invalid SPIR-V",
        (Kind::Changed, _) => "silently changes a module",
        (Kind::WrongResult, _) => "changes what a module computes",
    };
    format!(
        "{} {does}",
        who.map_or_else(|| culprit(failure), str::to_owned)
    )
}

pub(crate) fn title(failure: &Failure) -> String {
    format!(
        "{}: {}",
        behaviour(failure, None),
        failure
            .difference
            .as_ref()
            .unwrap_or(&failure.signature.text)
    )
}
