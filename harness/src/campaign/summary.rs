//! The end of a campaign, as a table for people and as JSON for scripts.

use std::fmt::Write;
use std::path::Path;

use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;
use serde_json::{Value, json};

use super::state::State;
use super::tally::{Reasons, Tally};
use crate::triage::Finding;
use crate::verdict::{Kind, Stage};

/// Reasons shown per target in the table; the JSON and the report have all.
const SHOWN_REASONS: usize = 5;

#[derive(Serialize)]
struct FindingLine<'a> {
    id: &'a str,
    target: &'a str,
    kind: Kind,
    stage: Stage,
    detail: &'a str,
    hits: u64,
    known: bool,
    instructions: usize,
    reproducer: String,
    /// The reproducer's own message, with its ids and values.
    example: &'a str,
    known_issue: Option<&'a str>,
    features: Vec<String>,
    reduced: bool,
    flaky: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    lli_sides_with: Option<crate::lli::Side>,
}

impl<'a> From<&'a Finding> for FindingLine<'a> {
    fn from(finding: &'a Finding) -> Self {
        Self {
            id: &finding.id,
            target: &finding.target.identity.name,
            kind: finding.failure.kind,
            stage: finding.failure.stage(),
            detail: &finding.failure.signature.text,
            hits: finding.hits,
            known: finding.known.is_some(),
            instructions: finding.instructions,
            reproducer: finding.reproducer(),
            example: &finding.failure.detail,
            known_issue: finding.known.as_deref(),
            features: crate::knowledge::feature_names(&finding.features),
            reduced: finding.is_reduced(),
            flaky: finding.reruns.is_flaky(),
            lli_sides_with: finding.lli_sides_with,
        }
    }
}

fn reasons_json(target: &str, reasons: &Reasons) -> Vec<Value> {
    let reasons = reasons.most_frequent_first().into_iter();
    reasons
        .map(|(detail, hits)| json!({ "target": target, "detail": detail, "hits": hits }))
        .collect()
}

pub(crate) fn to_json(state: &State) -> Value {
    let buckets = |of_driver: bool| -> Vec<FindingLine> {
        let buckets = state.buckets().into_iter();
        buckets
            .filter(|finding| finding.is_driver_fault == of_driver && !finding.is_harness_fault())
            .map(FindingLine::from)
            .collect()
    };
    let targets = || {
        state
            .settings
            .targets
            .iter()
            .map(|target| &target.identity)
            .zip(&state.tallies)
    };
    let listed = |pick: fn(&Tally) -> &Reasons| -> Vec<Value> {
        targets()
            .flat_map(|(identity, tally)| reasons_json(&identity.name, pick(tally)))
            .collect()
    };
    json!({
        "seed": state.settings.seed,
        "seconds": state.seconds,
        "finished": state.finished,
        "cases": state.cases,
        "compared": state.compared(),
        "gpu_executed": state.gpu.verdicts.compared,
        "gpu_adapters": state.gpu.adapters,
        "harness_faults": state.all_harness_faults(),
        "findings": buckets(false),
        "driver_faults": buckets(true),
        "unsupported": listed(|tally| &tally.unsupported),
        "skipped": listed(|tally| &tally.skipped),
        "unconfirmed": unconfirmed(state).map(|(target, detail, hits)| json!({ "target": target, "detail": detail, "hits": hits })).collect::<Vec<_>>(),
        "fixed": state.fixed,
        "remarks": state.remarks,
        "targets": targets().map(|(identity, tally)| json!({
            "target": identity.name,
            "version": identity.version,
            "cases": tally.cases(),
            "compared": tally.compared,
            "passed": tally.passed,
            "interpreted": tally.interpreted,
            "rejected": tally.rejected,
            "unsupported": tally.unsupported.total(),
            "crashed_or_hung": tally.died,
            "skipped": tally.skipped.total(),
        })).collect::<Vec<_>>(),
    })
}

/// Failures that no rerun has shown again: the target, what was seen, and how often.
pub(crate) fn unconfirmed(state: &State) -> impl Iterator<Item = (&str, String, u64)> {
    (state
        .groups
        .iter()
        .filter(|group| group.unconfirmed_hits() > 0))
    .map(|group| {
        (
            group.key.target.as_str(),
            group.key.symptom.to_string(),
            group.unconfirmed_hits(),
        )
    })
}

/// A table without borders whose columns from `numbers` on are aligned right.
pub(crate) fn table<const N: usize>(
    header: [&str; N],
    numbers: std::ops::Range<usize>,
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let mut table = Table::new();
    table
        .load_style(presets::NOTHING)
        .set_header(header)
        .add_rows(rows);
    for column in table
        .column_iter_mut()
        .filter(|column| numbers.contains(&column.index))
    {
        column.set_cell_alignment(CellAlignment::Right);
    }
    table.trim_fmt()
}

pub(crate) fn to_text(state: &State, folder: &Path) -> String {
    let mut sections = vec![counts_table(state), reasons_text(state)];
    let buckets = state.buckets();
    let of_kind = |title: &str, pick: &dyn Fn(&Finding) -> bool| {
        let rows: Vec<_> = buckets
            .iter()
            .filter(|finding| pick(finding))
            .map(|finding| finding_row(finding))
            .collect();
        if rows.is_empty() {
            String::new()
        } else {
            table([title, "hits", "size", "stage", "what"], 1..3, rows)
        }
    };
    sections.push(of_kind("driver fault", &|finding| {
        finding.is_driver_fault && !finding.is_harness_fault()
    }));
    sections.push(of_kind("harness fault", &Finding::is_harness_fault));
    sections.push(of_kind("new finding", &Finding::is_new));
    let mut notes = state.remarks.clone();
    notes.extend(
        state
            .fixed
            .iter()
            .map(|fixed| format!("{}: the known issue {} is fixed", fixed.target, fixed.issue)),
    );
    notes.extend(unconfirmed(state).map(|(target, detail, hits)| {
        format!("{target}: not confirmed by a rerun (hits: {hits}): {detail}")
    }));
    notes.extend(
        state
            .harness_faults
            .iter()
            .map(|fault| format!("harness fault in case {}: {}", fault.case, fault.problem)),
    );
    sections.push(notes.join("\n"));
    let known = buckets
        .iter()
        .filter(|finding| finding.known.is_some() && !finding.is_driver_fault)
        .count();
    sections.push(format!(
        "{} cases in {:.0} s with seed {}{}: {} new findings, {known} known, {} harness faults.{}\nReport: {}",
        state.cases,
        state.seconds,
        state.settings.seed,
        if state.finished { "" } else { " (stopped early)" },
        state.new_findings(),
        state.all_harness_faults(),
        if state.compared() == 0 { " Nothing was compared." } else { "" },
        folder.join("report.html").display(),
    ));
    sections.retain(|section| !section.is_empty());
    sections.join("\n\n")
}

/// Each target's tally under its label, and then the GPU's.
fn labelled_tallies(state: &State) -> impl Iterator<Item = (String, &Tally)> {
    let targets = state
        .settings
        .targets
        .iter()
        .map(|target| target.identity.to_string());
    let gpu =
        (!state.gpu.adapters.is_empty()).then(|| ("(on the GPU)".to_owned(), &state.gpu.verdicts));
    targets.zip(&state.tallies).chain(gpu)
}

fn counts_table(state: &State) -> String {
    let row = |(label, tally): (String, &Tally)| {
        let share = 100 * tally.compared / tally.cases().max(1);
        [
            label,
            tally.cases().to_string(),
            format!("{} ({share}%)", tally.compared),
            tally.passed.to_string(),
            tally.refused().to_string(),
            tally.died.to_string(),
            tally.skipped.total().to_string(),
        ]
    };
    let header = [
        "target",
        "cases",
        "compared",
        "passed",
        "refused",
        "crashed or hung",
        "skipped",
    ];
    table(header, 1..header.len(), labelled_tallies(state).map(row))
}

fn reasons_text(state: &State) -> String {
    let mut text = String::new();
    for (label, tally) in labelled_tallies(state) {
        let mut lines = Vec::new();
        if tally.rejected > 0 {
            lines.push((
                tally.rejected,
                "refused: valid input rejected, which is a finding".to_owned(),
            ));
        }
        for (what, reasons) in [
            ("refused as unsupported", &tally.unsupported),
            ("skipped", &tally.skipped),
        ] {
            let reasons = reasons.most_frequent_first();
            let (shown, rest) = reasons.split_at(reasons.len().min(SHOWN_REASONS));
            lines.extend(
                shown
                    .iter()
                    .map(|(reason, times)| (*times, format!("{what}: {reason}"))),
            );
            if !rest.is_empty() {
                lines.push((
                    rest.iter().map(|(_, times)| times).sum(),
                    format!("{what}: {} other reasons", rest.len()),
                ));
            }
        }
        if !lines.is_empty() {
            let _ = writeln!(text, " {label}");
        }
        for (times, line) in lines {
            let _ = writeln!(text, " {times:>7}  {line}");
        }
    }
    text.trim_end().to_owned()
}

fn finding_row(finding: &Finding) -> [String; 5] {
    let unreduced = if finding.is_reduced() { "" } else { "~" };
    let flaky = if finding.reruns.is_flaky() {
        " (flaky)"
    } else {
        ""
    };
    [
        finding.id.clone(),
        finding.hits.to_string(),
        format!("{unreduced}{}", finding.instructions),
        finding.failure.stage().to_string(),
        format!(
            "{}: {}{flaky}",
            finding.failure.kind,
            finding
                .failure
                .signature
                .text
                .chars()
                .take(100)
                .collect::<String>()
        ),
    ]
}
