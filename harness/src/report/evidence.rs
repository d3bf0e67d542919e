//! What every form of a finding's report is made from.

use std::cell::OnceCell;

use spvtrip_oracles::assembly::disassemble;
use spvtrip_oracles::structure::{self, Difference};
use spvtrip_oracles::validator::Environment;

use super::listing::Listing;
use super::witness::Witness;
use crate::model::{Defect, EdgeRecord, Expectation, Module, Stage, Subject};
use crate::triage::Finding;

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

    /// Whether the tool writes text, of which only spvtrip makes the binary that is judged.
    pub(super) fn is_pass(&self) -> bool {
        let last = self.finding.target.edges.last();
        last.is_some_and(|edge| edge.writes.as_deref() == Some("mlir"))
    }

    /// Whether the tool runs the module, and writes none.
    pub(super) fn is_executor(&self) -> bool {
        (self.finding.target.edges.iter()).any(|edge| edge.writes.is_none())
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

    /// The edges that have to run before the fault shows.
    pub(super) fn edges(&self) -> &[EdgeRecord] {
        let (failure, edges) = (&self.finding.failure, &self.finding.target.edges);
        let at = |stage| edges.iter().position(|edge| edge.stage == stage);
        let first = at(Stage::Serialize).filter(|_| self.starts_as_text());
        let last = (failure.traits.stopped_edge)
            .or(at(failure.stage()).filter(|_| !failure.kind.has_output()));
        let range = first.unwrap_or(0)..last.map_or(edges.len(), |last| last + 1);
        edges.get(range).unwrap_or_default()
    }

    /// What the tool does wrong, in our own words.
    pub(super) fn behaviour(&self) -> String {
        super::title::Title::of(self.finding).sentence()
    }
}
