//! The end of a campaign, as a table for people and as JSON for scripts.

use std::fmt::Write;
use std::path::Path;

use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;
use serde_json::{Value, json};

use super::listed::listed_fault;
use super::{bucket_titles, finding_title};
use crate::base::text::name;
use crate::knowledge::feature_names;
use crate::model::{Kind, Stage};
use crate::record::{Reasons, Record, Symptoms, Tally};
use crate::triage::{Bucket, Finding};

/// Reasons shown per target in the table; the JSON and the report have all.
const SHOWN_REASONS: usize = 5;

#[derive(Serialize)]
struct FindingLine<'a> {
    id: &'a str,
    target: &'a str,
    title: String,
    kind: Kind,
    stage: Stage,
    step: Option<&'a str>,
    detail: &'a str,
    hits: u64,
    known: bool,
    instructions: usize,
    reproducer: String,
    /// The reproducer's own message, with its ids and values.
    example: &'a str,
    known_issue: Option<&'a str>,
    /// The case of spvtrip's own list that it matches, whatever `--known` said.
    listed_as: Option<&'a str>,
    features: Vec<String>,
    triggers: Vec<String>,
    reduced: bool,
    /// The other symptoms of its cause. Its `hits` include theirs.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    joined: Vec<FindingLine<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    frames: Vec<String>,
    flaky: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    lli_sides_with: Option<crate::judge::Side>,
}

impl<'a> From<&'a Finding> for FindingLine<'a> {
    fn from(finding: &'a Finding) -> Self {
        Self {
            id: &finding.id,
            target: &finding.target.identity.name,
            title: finding_title(finding),
            step: finding.failure.step.as_deref(),
            triggers: feature_names(&finding.triggers),
            joined: Vec::new(),
            frames: finding
                .failure
                .traits
                .frames
                .iter()
                .map(ToString::to_string)
                .collect(),
            kind: finding.failure.kind,
            stage: finding.failure.stage(),
            detail: &finding.failure.signature.text,
            hits: finding.hits,
            known: finding.known.is_some(),
            instructions: finding.instructions,
            reproducer: finding.reproducer(),
            example: &finding.failure.detail,
            known_issue: finding.known.as_deref(),
            listed_as: listed_fault([finding]).map(|it| &*it.name),
            features: feature_names(&finding.features),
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

pub(crate) fn to_json(record: &Record) -> Value {
    let all = record.buckets();
    let titles = bucket_titles(&all);
    let buckets = |of_driver: bool| {
        let wanted = (all.iter().zip(&titles))
            .filter(|(it, _)| it.is_driver_fault == of_driver && !it.is_harness_fault());
        Vec::from_iter(wanted.map(|(bucket, title)| {
            FindingLine {
                title: title.clone(),
                listed_as: listed_fault(bucket.members()).map(|it| &*it.name),
                joined: bucket
                    .joined
                    .iter()
                    .copied()
                    .map(FindingLine::from)
                    .collect(),
                ..FindingLine::from(&**bucket)
            }
        }))
    };
    let beside_base = |pick: fn(&Tally) -> &Symptoms| {
        Vec::from_iter(record.targets().flat_map(|(target, tally)| {
            pick(tally).most_frequent_first().into_iter().map(|(it, hits)| {
                json!({ "target": target.identity.name, "kind": it.kind, "stage": it.stage, "detail": it.text, "hits": hits })
            })
        }))
    };
    let targets = || {
        record
            .settings
            .targets
            .iter()
            .map(|target| &target.identity)
            .zip(&record.tallies)
    };
    let listed = |pick: fn(&Tally) -> &Reasons| -> Vec<Value> {
        targets()
            .flat_map(|(identity, tally)| reasons_json(&identity.name, pick(tally)))
            .collect()
    };
    json!({
        "seed": record.settings.seed,
        "seconds": record.seconds,
        "finished": record.finished,
        "cases": record.cases,
        "compared": record.compared(),
        "gpu_executed": record.gpu.verdicts.compared,
        "gpu_adapters": record.gpu.adapters,
        "harness_faults": record.all_harness_faults(),
        "findings": buckets(false),
        "driver_faults": buckets(true),
        "unsupported": listed(|tally| &tally.unsupported),
        "skipped": listed(|tally| &tally.skipped),
        "unconfirmed": unconfirmed(record).map(|(target, detail, hits)| json!({ "target": target, "detail": detail, "hits": hits })).collect::<Vec<_>>(),
        "inherited": beside_base(|tally| &tally.inherited),
        "repaired": beside_base(|tally| &tally.repaired),
        "shortfalls": record.shortfalls(),
        "fixed": record.fixed,
        "remarks": record.remarks,
        "targets": record.targets().map(|(target, tally)| json!({
            "target": target.identity.name,
            "version": target.identity.version,
            "build": target.build,
            "against": target.base.as_ref().map(|base| &base.identity.name),
            "cases": tally.cases(),
            "compared": tally.compared,
            "passed": tally.passed,
            "executed": tally.executed,
            "interpreted": tally.executed,
            "judged": tally.judged(),
            "inherited": tally.inherited.total(),
            "losses": tally.losses,
            "steering": tally.steering_cost(),
            "rejected": tally.rejected,
            "unsupported": tally.unsupported.total(),
            "crashed_or_hung": tally.died,
            "skipped": tally.skipped.total(),
        })).collect::<Vec<_>>(),
    })
}

/// Failures that no rerun has shown again: the target, what was seen, and how often.
pub(crate) fn unconfirmed(record: &Record) -> impl Iterator<Item = (&str, String, u64)> {
    (record
        .groups
        .iter()
        .filter(|group| group.unconfirmed_hits() > 0))
    .map(|group| {
        (
            group.key.target.as_str(),
            group.key.to_string(),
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

pub(crate) fn to_text(record: &Record, folder: &Path) -> String {
    let buckets = record.buckets();
    let titles = bucket_titles(&buckets);
    let of_kind = |title: &str, pick: &dyn Fn(&Finding) -> bool| {
        let rows: Vec<_> = (buckets.iter().zip(&titles))
            .filter(|(bucket, _)| pick(bucket))
            .flat_map(|(bucket, title)| bucket_rows(bucket, title))
            .collect();
        if rows.is_empty() {
            String::new()
        } else {
            table([title, "hits", "size", "step", "what"], 1..3, rows)
        }
    };
    let mut sections = vec![counts_table(record), reasons_text(record)];
    sections.push(of_kind("driver fault", &|finding| {
        finding.is_driver_fault && !finding.is_harness_fault()
    }));
    sections.push(of_kind("harness fault", &Finding::is_harness_fault));
    let news = if record.has_base() {
        "regression"
    } else {
        "new finding"
    };
    // Regressions lead, so that what is inherited is not taken for them.
    let position = if record.has_base() { 0 } else { sections.len() };
    sections.insert(position, of_kind(news, &Finding::is_new));
    let mut notes = record.remarks.clone();
    notes.extend(
        record
            .targets()
            .filter(|(_, tally)| tally.was_steered())
            .map(|(target, tally)| steering_line(&target.identity.name, tally)),
    );
    notes.extend(record.targets().flat_map(|(target, tally)| {
        let (target, passed) = (&target.identity.name, tally.passed);
        (tally.losses.iter()).map(move |(what, it)| {
            format!(
                "{target}: {what}: {}, in {} of {passed} passing cases",
                it.count, it.cases
            )
        })
    }));
    notes.extend(
        record
            .fixed
            .iter()
            .map(|fixed| format!("{}: the known issue {} is fixed", fixed.target, fixed.issue)),
    );
    notes.extend(unconfirmed(record).map(|(target, detail, hits)| {
        format!("{target}: not confirmed by a rerun (hits: {hits}): {detail}")
    }));
    notes.extend(
        record
            .harness_faults
            .iter()
            .map(|fault| format!("harness fault in case {}: {}", fault.case, fault.problem)),
    );
    notes.extend(record.shortfalls());
    sections.push(notes.join("\n"));
    let known = buckets
        .iter()
        .filter(|finding| finding.known.is_some() && !finding.is_driver_fault)
        .count();
    sections.push(format!(
        "{} cases in {:.0} s with seed {}{}: {} {news}s, {known} known, {} harness faults.{}\nReport: {}",
        record.cases,
        record.seconds,
        record.settings.seed,
        if record.finished { "" } else { " (stopped early)" },
        record.new_findings(),
        record.all_harness_faults(),
        if record.shortfalls().is_empty() { "" } else { " Too little was judged." },
        name(folder.join("report.html").display()),
    ));
    sections.retain(|section| !section.is_empty());
    sections.join("\n\n")
}

/// Each target's tally under its label, and then the GPU's.
fn labelled_tallies(record: &Record) -> impl Iterator<Item = (String, &Tally)> {
    let targets = record
        .settings
        .targets
        .iter()
        .map(|target| target.identity.to_string());
    let gpu = (!record.gpu.adapters.is_empty())
        .then(|| ("(on the GPU)".to_owned(), &record.gpu.verdicts));
    targets.zip(&record.tallies).chain(gpu)
}

fn counts_table(record: &Record) -> String {
    let row = |(label, tally): (String, &Tally)| {
        let share = 100 * tally.compared / tally.cases().max(1);
        [
            label,
            tally.cases().to_string(),
            format!("{} ({share}%)", tally.compared),
            tally.passed.to_string(),
            tally.executed.to_string(),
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
        "executed",
        "refused",
        "crashed or hung",
        "skipped",
    ];
    table(header, 1..header.len(), labelled_tallies(record).map(row))
}

fn reasons_text(record: &Record) -> String {
    let mut text = String::new();
    for (label, tally) in labelled_tallies(record) {
        let mut lines = Vec::new();
        if tally.rejected > 0 {
            lines.push((
                tally.rejected,
                "refused: valid input rejected, which is a finding".to_owned(),
            ));
        }
        let owned = |reasons: &Reasons| {
            Vec::from_iter(
                reasons
                    .most_frequent_first()
                    .iter()
                    .map(|&(it, times)| (it.to_owned(), times)),
            )
        };
        let printed = |symptoms: &Symptoms| {
            Vec::from_iter(
                symptoms
                    .most_frequent_first()
                    .iter()
                    .map(|(it, times)| (it.to_string(), *times)),
            )
        };
        for (what, reasons) in [
            ("refused as unsupported", owned(&tally.unsupported)),
            ("skipped", owned(&tally.skipped)),
            ("inherited", printed(&tally.inherited)),
            ("repaired", printed(&tally.repaired)),
        ] {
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

fn steering_line(target: &str, tally: &Tally) -> String {
    let cost = tally.steering_cost();
    let percent = |share: f64| format!("{:.0}%", 100.0 * share);
    let losses = cost.features.iter().take(SHOWN_REASONS).map(|it| {
        format!(
            "{} ({} to {})",
            it.feature,
            percent(it.share_unsteered),
            percent(it.share_sent)
        )
    });
    let losses = match Vec::from_iter(losses).join(", ") {
        none if none.is_empty() => "no common feature".to_owned(),
        losses => losses,
    };
    format!(
        "{target}: steering changed {} of the cases, and made rare: {losses}",
        percent(cost.share_steered)
    )
}

/// Its own row, and one for each other symptom.
fn bucket_rows(bucket: &Bucket, title: &str) -> Vec<[String; 5]> {
    let mut rows = vec![finding_row(bucket, title)];
    rows.extend((bucket.joined.iter()).map(|it| finding_row(it, &finding_title(it))));
    rows.iter_mut()
        .skip(1)
        .for_each(|row| row[0].insert_str(0, "  with "));
    rows
}

fn finding_row(finding: &Finding, title: &str) -> [String; 5] {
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
        (finding.failure.step.clone()).unwrap_or_else(|| finding.failure.stage().to_string()),
        format!("{title}{flaky}"),
    ]
}
