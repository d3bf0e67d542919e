//! The campaign as a whole: counts, coverage and findings over time.

use std::fmt::Write;

use minijinja::{Value, context};
use spvtrip_generators::Feature;

use super::baseline::Comparison;
use crate::campaign::state::State;
use crate::campaign::summary::unconfirmed;
use crate::campaign::tally::{Reasons, Tally};
use crate::knowledge::feature_names;

/// The size of the plot in the page's chart.
const CHART: (f64, f64) = (300.0, 60.0);
const MOST_REASONS: usize = 40;

fn reasons(reasons: &Reasons) -> Value {
    let all = reasons.most_frequent_first();
    context! { total => reasons.total(), top => all[..all.len().min(MOST_REASONS)], others => all.len().saturating_sub(MOST_REASONS) }
}

fn target(name: &str, version: &str, tally: &Tally, is_gpu: bool) -> Value {
    let (through, stopped): (Vec<_>, Vec<_>) = tally
        .coverage
        .iter()
        .partition(|(_, reach)| reach.passed > 0);
    let never: Vec<_> = Feature::all()
        .map(|feature| feature.name())
        .filter(|name| !tally.coverage.contains_key(*name))
        .collect();
    context! {
        name, version, is_gpu, through, stopped, never,
        cases => tally.cases(),
        compared => tally.compared,
        share => 100 * tally.compared / tally.cases().max(1),
        passed => tally.passed,
        interpreted => tally.interpreted,
        faulty => tally.compared.saturating_sub(tally.passed),
        rejected => tally.rejected,
        died => tally.died,
        unsupported => reasons(&tally.unsupported),
        skipped => reasons(&tally.skipped),
    }
}

/// An SVG path that steps up at each finding's first hit.
fn steps_over_time(state: &State) -> String {
    let mut seconds: Vec<f64> = state
        .buckets()
        .iter()
        .filter(|finding| !finding.is_driver_fault)
        .map(|finding| finding.second)
        .collect();
    seconds.sort_by(f64::total_cmp);
    let (width, height) = CHART;
    let mut path = format!("M0 {height}");
    for (earlier, second) in seconds.iter().enumerate() {
        let x = width * (second / state.seconds.max(f64::EPSILON)).clamp(0.0, 1.0);
        let _ = write!(
            path,
            "H{x:.1}V{:.1}",
            height * (1.0 - (earlier + 1) as f64 / seconds.len() as f64)
        );
    }
    format!("{path}H{width}")
}

pub(super) fn overview(state: &State, cards: Vec<Value>, baseline: Option<&Comparison>) -> Value {
    let identities = state.settings.targets.iter().map(|target| &target.identity);
    let mut targets: Vec<Value> = identities
        .zip(&state.tallies)
        .map(|(identity, tally)| target(&identity.name, &identity.version, tally, false))
        .collect();
    if !state.gpu.adapters.is_empty() {
        let adapters: Vec<&str> = state.gpu.adapters.iter().map(String::as_str).collect();
        targets.push(target(
            "GPU",
            &adapters.join(", "),
            &state.gpu.verdicts,
            true,
        ));
    }
    context! {
        cards, targets, baseline,
        release => state.release,
        started => state.started,
        seed => state.settings.seed,
        shard => state.shard.filter(|shard| shard.count > 1).map(|shard| shard.to_string()),
        seconds => state.seconds,
        duration => humantime::format_duration(std::time::Duration::from_secs(state.seconds.round() as u64)).to_string(),
        finished => state.finished,
        cases => state.cases,
        compared => state.compared(),
        features_off => feature_names(&state.settings.features_off),
        steps => steps_over_time(state),
        fixed => state.fixed,
        remarks => state.remarks,
        unconfirmed => unconfirmed(state).collect::<Vec<_>>(),
        harness_fault_count => state.all_harness_faults(),
        harness_faults => state.harness_faults,
    }
}
