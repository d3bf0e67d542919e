//! One finding, as the page, the summary and the JUnit file show it.

use minijinja::{Value, context};

use super::baseline::Comparison;
use super::diff::{Diff, Side};
use super::evidence::Evidence;
use super::markup::first_lines;
use super::write_up::WriteUp;
use super::{command, graph};
use crate::knowledge::feature_names;

/// Lines of the reproducer on the page. Its file has them all.
const SOURCE_LINES: usize = 60;

/// The control-flow graphs and the diff.
fn pictures(evidence: &Evidence) -> Value {
    let Some(before) = &evidence.before else {
        return context! { before => (), after => (), diff => () };
    };
    let Some(after) = &evidence.after else {
        return context! { before => graph::draw(&Side::unmarked(before), None), after => (), diff => () };
    };
    let difference = evidence.difference.as_ref();
    let diff = Diff::of(before, after, difference);
    let focus = |side: &Side, place: Option<&spvtrip_oracles::structure::Place>| {
        let place = place?;
        let in_code = place
            .instruction
            .filter(|&index| side.listing.function_at(index).is_some());
        in_code.or_else(|| side.listing.definition(place.block.or(place.function)?))
    };
    context! {
        before => graph::draw(&diff.before, focus(&diff.before, difference.map(|difference| difference.before()))),
        after => graph::draw(&diff.after, focus(&diff.after, difference.map(|difference| difference.after()))),
        diff => diff.lines,
    }
}

pub(super) fn card(write_up: &WriteUp, draft: &str, baseline: Option<&Comparison>) -> Value {
    let (evidence, finding) = (&write_up.evidence, write_up.evidence.finding);
    let (source, extension) = evidence.source();
    let status = match finding.known {
        _ if finding.is_driver_fault || finding.is_harness_fault() => "driver",
        Some(_) => "known",
        None => "new",
    };
    let is_since_older = finding.versions.iter().any(|it| it.regression);
    context! {
        status,
        is_regression => status == "new" && (is_since_older || finding.target.base.is_some()),
        is_new_tonight => baseline.is_some_and(|baseline| baseline.is_new(&finding.id)),
        target => finding.target.identity.name,
        signature => finding.failure.signature.text,
        features => feature_names(&finding.features),
        instructions_as_found => finding.instructions_as_found,
        folder => finding.folder(),
        has_output => finding.failure.output.is_some(),
        command => command::for_here(evidence),
        source => first_lines(&source, SOURCE_LINES),
        extension,
        draft,
        pictures => pictures(evidence),
        ..write_up.facts()
    }
}
