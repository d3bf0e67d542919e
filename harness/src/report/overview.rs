//! The campaign as a whole: counts, coverage and findings over time.

use std::fmt::Write;

use minijinja::{Value, context};

use super::baseline::Comparison;
use super::coverage;
use super::summary::unconfirmed;
use crate::knowledge::feature_names;
use crate::record::{Reasons, Record, Symptoms, Tally};

/// The size of the plot in the page's chart.
const CHART: (f64, f64) = (300.0, 60.0);
const MOST_REASONS: usize = 40;

fn reasons(reasons: &Reasons) -> Value {
    let all = reasons.most_frequent_first();
    context! { total => reasons.total(), top => all[..all.len().min(MOST_REASONS)], others => all.len().saturating_sub(MOST_REASONS) }
}

fn symptoms(symptoms: &Symptoms) -> Value {
    let all = Vec::from_iter(
        symptoms
            .most_frequent_first()
            .iter()
            .map(|(it, times)| (it.to_string(), times)),
    );
    context! { total => symptoms.total(), top => all[..all.len().min(MOST_REASONS)], others => all.len().saturating_sub(MOST_REASONS) }
}

fn target(name: &str, version: &str, tally: &Tally, is_gpu: bool) -> Value {
    context! {
        name, version, is_gpu,
        coverage => (!is_gpu).then(|| coverage::groups(tally)),
        judged => tally.judged(),
        cases => tally.cases(),
        compared => tally.compared,
        share => 100 * tally.compared / tally.cases().max(1),
        passed => tally.passed,
        executed => tally.executed,
        inherited => symptoms(&tally.inherited),
        repaired => symptoms(&tally.repaired),
        losses => Vec::from_iter(&tally.losses),
        steering => tally.steering_cost(),
        faulty => tally.compared.saturating_sub(tally.passed),
        rejected => tally.rejected,
        died => tally.died,
        unsupported => reasons(&tally.unsupported),
        skipped => reasons(&tally.skipped),
    }
}

/// An SVG path that steps up at each finding's first hit.
fn steps_over_time(record: &Record) -> String {
    let mut seconds: Vec<f64> = record
        .buckets()
        .iter()
        .filter(|finding| !finding.is_driver_fault)
        .map(|finding| finding.second)
        .collect();
    seconds.sort_by(f64::total_cmp);
    let (width, height) = CHART;
    let mut path = format!("M0 {height}");
    for (earlier, second) in seconds.iter().enumerate() {
        let x = width * (second / record.seconds.max(f64::EPSILON)).clamp(0.0, 1.0);
        let _ = write!(
            path,
            "H{x:.1}V{:.1}",
            height * (1.0 - (earlier + 1) as f64 / seconds.len() as f64)
        );
    }
    format!("{path}H{width}")
}

pub(super) fn overview(record: &Record, cards: Vec<Value>, baseline: Option<&Comparison>) -> Value {
    let identities = record
        .settings
        .targets
        .iter()
        .map(|target| &target.identity);
    let mut targets: Vec<Value> = identities
        .zip(&record.tallies)
        .map(|(identity, tally)| target(&identity.name, &identity.version, tally, false))
        .collect();
    if !record.gpu.adapters.is_empty() {
        let adapters: Vec<&str> = record.gpu.adapters.iter().map(String::as_str).collect();
        targets.push(target(
            "GPU",
            &adapters.join(", "),
            &record.gpu.verdicts,
            true,
        ));
    }
    let total = |count: fn(&Tally) -> u64| record.tallies.iter().map(count).sum::<u64>();
    context! {
        cards, targets, baseline,
        bases => Vec::from_iter(record.settings.targets.iter().filter_map(|it| Some(it.base.as_ref()?.identity.to_string()))),
        shortfalls => record.shortfalls(),
        release => record.release,
        started => record.started,
        seed => record.settings.seed,
        shard => record.shard.filter(|shard| shard.count > 1).map(|shard| shard.to_string()),
        seconds => record.seconds,
        duration => humantime::format_duration(std::time::Duration::from_secs(record.seconds.round() as u64)).to_string(),
        finished => record.finished,
        cases => record.cases,
        compared => record.compared(),
        trips => total(Tally::cases),
        judged => total(Tally::judged),
        executed => total(|it| it.executed),
        inherited => total(|it| it.inherited.total()),
        repaired => total(|it| it.repaired.total()),
        kinds => super::WORST_FIRST,
        features_off => feature_names(&record.settings.features_off),
        steps => steps_over_time(record),
        fixed => record.fixed,
        remarks => record.remarks,
        unconfirmed => unconfirmed(record).collect::<Vec<_>>(),
        harness_fault_count => record.all_harness_faults(),
        harness_faults => record.harness_faults,
    }
}
