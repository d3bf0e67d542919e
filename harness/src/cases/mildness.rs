//! Finds the known issues whose triggers are common, and often pass. Avoiding one of those would
//! cost more than it saves.
//!
//! Each is probed with all others avoided, since another's failure says nothing of it.

use std::sync::Arc;

use spvtrip_generators::FeatureSet;

use super::learning::{Allowance, probe};
use super::steering::Steering;
use crate::base::error::Result;
use crate::base::process::Runner;
use crate::judge::Judge;
use crate::knowledge::KnownIssue;
use crate::model::Verdict;

/// Modules that are generated, and not run, to see how common each issue's triggers are.
const SAMPLES: u64 = 48;
/// A rarer issue costs little to avoid.
const LEAST_SHARE: f64 = 0.1;
const MOST_INSTRUCTIONS: usize = 480;
const MOST_PROBES: u64 = 320;
/// An issue gets no further round once it nearly always fails.
const ROUND_SIZES: [usize; 3] = [4, 6, 6];
const NEARLY_ALWAYS: f64 = 0.75;
/// The seeds among which an issue's probes are sought.
const SEEDS: u64 = 120;
/// The share of cases that the issues which are let through may fail, between them.
const MOST_FAILING: f64 = 0.05;

struct Measured<'a> {
    issue: &'a Arc<KnownIssue>,
    /// Of unsteered cases, those with its triggers.
    share: f64,
    /// Of those, the ones that fail.
    rate: f64,
}

pub(super) fn mild_issues(
    judge: &Judge,
    steering: &Steering,
    allowance: Allowance,
    runner: &mut Runner,
) -> Result<Vec<Arc<KnownIssue>>> {
    let size = allowance.size.min(MOST_INSTRUCTIONS);
    let mut probes_left = allowance.probes.min(MOST_PROBES);
    let mut measured = Vec::new();
    allowance.spend(runner, |runner| {
        for (issue, share) in common_issues(steering, size) {
            if probes_left == 0 {
                break;
            }
            let rate = failure_rate(judge, steering, issue, size, &mut probes_left, runner)?;
            measured.extend(rate.map(|rate| Measured { issue, share, rate }));
        }
        Ok(())
    })?;
    measured.sort_by(|a, b| a.rate.total_cmp(&b.rate));
    let mut failing = 0.0;
    measured.retain(|it| {
        let fits = failing + it.share * it.rate <= MOST_FAILING;
        failing += if fits { it.share * it.rate } else { 0.0 };
        fits
    });
    Ok(measured.iter().map(|it| Arc::clone(it.issue)).collect())
}

/// With their shares, the commonest first.
fn common_issues(steering: &Steering, size: usize) -> Vec<(&Arc<KnownIssue>, f64)> {
    let features = |seed| {
        let recipe = probe(seed, size, steering.course_avoiding(|_| false), steering);
        Some(recipe.module().ok()?.1)
    };
    let seeds = (0..SAMPLES).filter(|_| !steering.issues.is_empty());
    let samples: Vec<FeatureSet> = seeds.filter_map(features).collect();
    let share = |issue: &KnownIssue| {
        let met = samples.iter().filter(|it| issue.triggers.is_subset(it));
        met.count() as f64 / SAMPLES as f64
    };
    let mut issues = Vec::from_iter(steering.issues.iter().map(|it| (it, share(it))));
    issues.retain(|(issue, share)| *share >= LEAST_SHARE && !issue.is_damaging());
    issues.sort_by(|a, b| b.1.total_cmp(&a.1));
    issues
}

/// `None` if it nearly always fails, or too few modules have it alone.
fn failure_rate(
    judge: &Judge,
    steering: &Steering,
    issue: &Arc<KnownIssue>,
    size: usize,
    probes_left: &mut u64,
    runner: &mut Runner,
) -> Result<Option<f64>> {
    let mut probes = (0..SEEDS).filter_map(|seed| {
        let course = steering.course_avoiding(|other| !Arc::ptr_eq(other, issue));
        let recipe = probe(seed, size, course, steering);
        let is_met = issue.triggers.is_subset(&recipe.module().ok()?.1);
        is_met.then(|| recipe.make().ok())?
    });
    let (mut passes, mut failures) = (0, 0);
    for count in ROUND_SIZES {
        let cases = Vec::from_iter(probes.by_ref().take(count));
        *probes_left = probes_left.saturating_sub(cases.len() as u64);
        let subjects = Vec::from_iter(cases.iter().map(|it| &it.subject));
        for verdict in judge.verdicts(&subjects, runner)? {
            passes += usize::from(verdict.is_sound());
            failures += usize::from(matches!(verdict, Verdict::Finding(_)));
        }
        if failures as f64 >= NEARLY_ALWAYS * (passes + failures) as f64 {
            return Ok(None);
        }
    }
    Ok((passes >= ROUND_SIZES[0]).then(|| failures as f64 / (passes + failures) as f64))
}
