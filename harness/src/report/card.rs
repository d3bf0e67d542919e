//! One finding, as the page, the summary and the JUnit file show it.

use minijinja::{Value, context};

use super::baseline::Comparison;
use super::diff::{Diff, Side};
use super::evidence::Evidence;
use super::markup::first_lines;
use super::{graph, issue, lit};
use crate::knowledge::feature_names;
use crate::triage::{Bucket, Finding};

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

pub(super) fn card(
    evidence: &Evidence,
    bucket: &Bucket,
    draft: &str,
    baseline: Option<&Comparison>,
) -> Value {
    let finding = evidence.finding;
    let (source, extension) = evidence.source();
    let status = match finding.known {
        _ if finding.is_driver_fault || finding.is_harness_fault() => "driver",
        Some(_) => "known",
        None => "new",
    };
    let joined = |it: &&Finding| {
        context! {
            id => it.id, folder => it.folder(), hits => it.hits, kind => it.failure.kind, signature => it.failure.signature.text,
        }
    };
    context! {
        id => finding.id,
        joined => Vec::from_iter(bucket.joined.iter().map(joined)),
        step => finding.failure.step,
        triggers => feature_names(&finding.triggers),
        status,
        is_new_tonight => baseline.is_some_and(|baseline| baseline.is_new(&finding.id)),
        target => finding.target.identity.name,
        version => finding.target.identity.version,
        kind => finding.failure.kind,
        stage => finding.failure.stage(),
        signature => finding.failure.signature.text,
        behaviour => evidence.behaviour(),
        hits => finding.hits,
        case => finding.case,
        instructions => finding.instructions,
        instructions_as_found => finding.instructions_as_found,
        is_reduced => finding.is_reduced(),
        reruns => finding.reruns,
        versions => finding.versions,
        gpu_confirms => finding.gpu_confirms,
        lli_sides_with => finding.lli_sides_with,
        known => finding.known,
        upstream => finding.upstream.as_deref().filter(|link| super::is_web_link(link)),
        folder => finding.folder(),
        lit_test => lit::file_name(evidence),
        has_output => finding.failure.output.is_some(),
        message => issue::message(evidence),
        frames => issue::top_frames(evidence),
        command => issue::command(evidence),
        source => first_lines(&source, SOURCE_LINES),
        extension,
        draft,
        ..pictures(evidence)
    }
}
