//! What every form of a finding's report is made from.

use std::cell::OnceCell;

use spvtrip_oracles::assembly::disassemble;
use spvtrip_oracles::structure::{self, Difference};
use spvtrip_oracles::validator::Environment;

use super::listing::Listing;
use super::witness::Witness;
use crate::judge::{Defect, Subject};
use crate::module::Module;
use crate::target::Expectation;
use crate::triage::Finding;
use crate::verdict::{Kind, Stage};

pub(super) struct Evidence<'a> {
    pub(super) finding: &'a Finding,
    pub(super) subject: Subject,
    pub(super) before: Option<Listing>,
    pub(super) after: Option<Listing>,
    /// For a target that is held to structure.
    pub(super) difference: Option<Difference>,
    witness: OnceCell<Option<Witness>>,
}

impl<'a> Evidence<'a> {
    pub(super) fn of(finding: &'a Finding) -> Self {
        let failure = &finding.failure;
        let (input, output) = (failure.input.to_words().ok(), failure.output.as_deref());
        let comparable = input
            .as_deref()
            .zip(output)
            .filter(|_| finding.target.expectation == Expectation::Structure);
        Self {
            finding,
            subject: Subject::new(failure.input.clone()),
            before: input.as_deref().and_then(Listing::of),
            after: output.and_then(Listing::of),
            difference: comparable
                .and_then(|(input, output)| structure::compare(input, output).ok()?.difference),
            witness: OnceCell::new(),
        }
    }

    pub(super) fn witness(&self) -> Option<&Witness> {
        let find = || {
            Witness::find(
                self.before.as_ref()?,
                self.after.as_ref()?,
                self.difference.as_ref()?,
            )
        };
        self.witness.get_or_init(find).as_ref()
    }

    pub(super) fn is_mlir(&self) -> bool {
        self.finding.target.identity.family == "mlir"
    }

    /// Whether the tool writes text, of which only spvtrip makes the binary that is judged.
    pub(super) fn is_pass(&self) -> bool {
        self.finding.target.identity.family.starts_with("mlir-opt:")
    }

    pub(super) fn starts_as_text(&self) -> bool {
        matches!(self.finding.failure.input, Module::Text(_))
    }

    /// Why the text should have been refused, if it should.
    pub(super) fn ill_formedness(&self) -> Option<&str> {
        match &self.subject.reference {
            Err(Defect::IllFormed(why)) => Some(why),
            _ => None,
        }
    }

    pub(super) fn environment(&self) -> Option<Environment> {
        Some(self.subject.reference.as_ref().ok()?.environment)
    }

    /// The arguments that make `spirv-val` judge the output as the campaign did.
    pub(super) fn validator_flags(&self) -> Vec<String> {
        let output = self.finding.failure.output.as_deref().unwrap_or_default();
        self.environment()
            .map(|environment| environment.raised_for(output).spirv_val_flags())
            .unwrap_or_default()
    }

    /// The input as a person reads it, and the extension of its file.
    pub(super) fn source(&self) -> (String, &'static str) {
        match &self.finding.failure.input {
            Module::Text(text) => (text.clone(), "mlir"),
            Module::Binary(words) => (disassemble(words).unwrap_or_default(), "spvasm"),
        }
    }

    /// The arguments that make `spirv-as` give the input's own words back.
    pub(super) fn assembler_flags(&self) -> String {
        let version = self
            .environment()
            .map(|environment| format!(" --target-env spv{}", environment.version()));
        format!("--preserve-numeric-ids{}", version.unwrap_or_default())
    }

    /// The stages that have to run before the fault shows.
    pub(super) fn stages(&self) -> &'static [Stage] {
        let failure = &self.finding.failure;
        match failure.stage() {
            Stage::Translate => &[Stage::Translate],
            _ if self.starts_as_text() => &[Stage::Serialize],
            Stage::Deserialize if !failure.kind.has_output() => &[Stage::Deserialize],
            _ => &[Stage::Deserialize, Stage::Serialize],
        }
    }

    /// The part of the tool that is to blame, as the subject of a sentence.
    fn culprit(&self) -> &'static str {
        match self.finding.failure.stage() {
            _ if self.finding.is_harness_fault() => "Spvtrip's interpreter",
            _ if self.finding.is_driver_fault => "Driver",
            Stage::Serialize => "Serializer",
            Stage::Deserialize => "Deserializer",
            Stage::Reparse => "Parser",
            Stage::Translate if self.is_pass() => "Pass",
            Stage::Translate => "Translation",
        }
    }

    /// What the tool does wrong, in our own words; the signature says the rest.
    pub(super) fn behaviour(&self) -> String {
        let failure = &self.finding.failure;
        let does = match (failure.kind, failure.stage()) {
            (Kind::Rejected, Stage::Reparse) => {
                return "Deserializer prints IR that cannot be read back".to_owned();
            }
            _ if failure.is_unverified() => "makes IR that fails verification",
            (Kind::Crash, _) if self.ill_formedness().is_some() => {
                "crashes on ill-formed IR that is not refused"
            }
            (Kind::InvalidOutput, _) if self.ill_formedness().is_some() => {
                "writes invalid SPIR-V for ill-formed IR that is not refused"
            }
            (Kind::Crash, _) => "crashes",
            (Kind::Hang, _) => "hangs",
            (Kind::Rejected, Stage::Serialize) if !self.starts_as_text() => {
                "refuses the deserializer's output"
            }
            (Kind::Rejected, _) => "refuses a valid module",
            (Kind::InvalidOutput, Stage::Deserialize) => {
                "gives IR that serializes to invalid SPIR-V"
            }
            (Kind::InvalidOutput, _) => "writes invalid SPIR-V",
            (Kind::Changed, _) => "silently changes a module",
            (Kind::WrongResult, _) => "changes what a module computes",
        };
        format!("{} {does}", self.culprit())
    }
}
