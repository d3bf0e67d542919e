//! Runs a stretch of cases through every target.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use spvtrip_generators::{Feature, grammar_operands};

use super::Context;
use super::Prepared;
use crate::base::error::Result;
use crate::base::panics;
use crate::base::process::Runner;
use crate::cases::{Case, Defective, Recipe, Source};
use crate::judge::{GpuShare, Judge};
use crate::model::{Failure, Verdict};
use crate::record::{Reach, Tally};
use crate::triage::{GroupKey, Hit};

/// One case in this many is also made without steering, to see what that costs.
const UNSTEERED_SAMPLE: u64 = 7;

fn hit_of(
    target: &Prepared,
    is_driver_fault: bool,
    case: u64,
    failure: Failure,
) -> (GroupKey, Hit) {
    let features = failure.input.features();
    let issue = target
        .excuses()
        .and_then(|known| known.resembling(&failure, &features));
    let key = GroupKey {
        target: target.judge.name().to_owned(),
        is_driver_fault,
        signature: failure.signature.clone(),
        pass: failure.step.clone().filter(|_| target.judge.has_passes()),
    };
    let hit = Hit {
        case,
        second: 0.0,
        resembles: issue.map(|issue| issue.name.clone()),
        failure,
        features,
    };
    (key, hit)
}

pub(super) struct Batch {
    /// Counted within the shard.
    pub(super) positions: Range<u64>,
    pub(super) tallies: Vec<Tally>,
    pub(super) gpu: Tally,
    pub(super) hits: Vec<(GroupKey, Hit)>,
    pub(super) defects: Vec<(u64, Defective)>,
}

impl Batch {
    pub(super) fn run(
        positions: Range<u64>,
        context: &Context,
        gpu: &mut GpuShare,
        runner: &mut Runner,
    ) -> Result<Self> {
        let mut batch = Self {
            positions,
            tallies: Vec::new(),
            gpu: Tally::default(),
            hits: Vec::new(),
            defects: Vec::new(),
        };
        // Targets that are steered alike share a case, and so its validation and its runs.
        let mut made: HashMap<Recipe, Option<Case>> = HashMap::new();
        for (target, steering) in &context.targets {
            let mut recipes = Vec::new();
            for index in batch
                .positions
                .clone()
                .map(|position| context.plan.shard.case(position))
            {
                runner.check_interrupt()?;
                let recipe = Recipe::of_case(context.seed, index, context.plan.size, steering);
                made.entry(recipe.clone()).or_insert_with(|| {
                    context
                        .plan
                        .source
                        .make(index, &recipe)
                        .map_err(|defect| batch.defects.push((index, defect)))
                        .ok()
                });
                recipes.push((index, recipe));
            }
            let cases: Vec<(u64, &Case)> = (recipes.iter())
                .filter_map(|(index, recipe)| Some((*index, made[recipe].as_ref()?)))
                .collect();
            let mut tally = batch.judge(target, &cases, context, gpu, runner)?;
            if let missing @ 1.. = recipes.len() - cases.len() {
                tally.skipped.count("harness fault", missing as u64);
            }
            let is_steered =
                matches!(context.plan.source, Source::Generated) && !steering.is_idle();
            for (_, recipe) in recipes
                .iter()
                .filter(|(index, _)| is_steered && index % UNSTEERED_SAMPLE == 0)
            {
                if let Some(features) = recipe.unsteered_features(steering) {
                    tally.count_unsteered(&features, steering.avoids(&features));
                }
            }
            batch.tallies.push(tally);
        }
        batch.hits.sort_by_key(|(_, hit)| hit.case);
        Ok(batch)
    }

    fn judge(
        &mut self,
        target: &Prepared,
        cases: &[(u64, &Case)],
        context: &Context,
        gpu: &mut GpuShare,
        runner: &mut Runner,
    ) -> Result<Tally> {
        let verdicts = self.verdicts(target.judge, cases, runner)?;
        let mut tally = Tally::default();
        let mut coverage: BTreeMap<Feature, Reach> = BTreeMap::new();
        let mut operands: BTreeMap<&str, Reach> = BTreeMap::new();
        for (&(index, case), verdict) in cases.iter().zip(verdicts) {
            tally.count(&verdict);
            for feature in case.features.iter() {
                coverage.entry(feature).or_default().count(&verdict);
            }
            let words = case.subject.reference.iter().map(|it| it.words());
            for operand in words.flat_map(grammar_operands) {
                operands.entry(operand).or_default().count(&verdict);
            }
            if let Some(on_gpu) = gpu.offer(&case.subject, &verdict, runner)? {
                self.gpu.count(&on_gpu);
                if let (Verdict::Finding(failure), Some(driver)) = (on_gpu, &context.driver) {
                    self.hits.push(hit_of(driver, true, index, *failure));
                }
            }
            if let Verdict::Finding(failure) = verdict {
                self.hits.push(hit_of(target, false, index, *failure));
            }
        }
        tally.coverage = coverage
            .into_iter()
            .map(|(feature, reach)| (feature.name().to_owned(), reach))
            .collect();
        tally.operands = (operands.into_iter())
            .map(|(name, reach)| (name.to_owned(), reach))
            .collect();
        Ok(tally)
    }

    /// A panic in an oracle is a harness fault of one case, so after one the cases are judged apart.
    fn verdicts(
        &mut self,
        judge: &Judge,
        cases: &[(u64, &Case)],
        runner: &mut Runner,
    ) -> Result<Vec<Verdict>> {
        let subjects: Vec<_> = cases.iter().map(|(_, case)| &case.subject).collect();
        if let Ok(verdicts) = panics::catch(|| judge.verdicts(&subjects, runner)) {
            return verdicts;
        }
        let judge_alone = |&(index, case): &(u64, &Case)| {
            panics::catch(|| judge.verdict(&case.subject, runner)).unwrap_or_else(|problem| {
                self.defects.push((
                    index,
                    Defective {
                        problem,
                        module: Some(case.subject.input.clone()),
                    },
                ));
                Ok(Verdict::Inconclusive("harness fault".to_owned()))
            })
        };
        cases.iter().map(judge_alone).collect()
    }
}
