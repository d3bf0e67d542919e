//! Runs a stretch of cases through every target.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use spvtrip_generators::Feature;

use super::Context;
use super::cases::{Case, Defective, Recipe};
use super::tally::{Reach, Tally};
use crate::error::Result;
use crate::gpu::GpuShare;
use crate::judge::Judge;
use crate::panics;
use crate::process::Runner;
use crate::triage::Hit;
use crate::verdict::Verdict;

/// Who a hit is against.
#[derive(Clone, Copy)]
pub(super) enum Culprit {
    Target(usize),
    Driver,
}

pub(super) struct Batch {
    /// Counted within the shard.
    pub(super) positions: Range<u64>,
    pub(super) tallies: Vec<Tally>,
    pub(super) gpu: Tally,
    pub(super) hits: Vec<(Culprit, Hit)>,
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
        for (target, steering) in context.steerings.iter().enumerate() {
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
            batch.tallies.push(tally);
        }
        batch.hits.sort_by_key(|(_, hit)| hit.case);
        Ok(batch)
    }

    fn judge(
        &mut self,
        target: usize,
        cases: &[(u64, &Case)],
        context: &Context,
        gpu: &mut GpuShare,
        runner: &mut Runner,
    ) -> Result<Tally> {
        let verdicts = self.verdicts(&context.plan.judges[target], cases, runner)?;
        let mut tally = Tally::default();
        let mut coverage: BTreeMap<Feature, Reach> = BTreeMap::new();
        for (&(index, case), verdict) in cases.iter().zip(verdicts) {
            tally.count(&verdict);
            for feature in case.features.iter() {
                let reach = coverage.entry(feature).or_default();
                reach.generated += 1;
                reach.passed += u64::from(matches!(verdict, Verdict::Pass(_)));
            }
            if let Some(on_gpu) = gpu.offer(&case.subject, &verdict, runner)? {
                self.gpu.count(&on_gpu);
                if let Verdict::Finding(failure) = on_gpu {
                    self.hits.push((Culprit::Driver, Hit::new(index, *failure)));
                }
            }
            if let Verdict::Finding(failure) = verdict {
                self.hits
                    .push((Culprit::Target(target), Hit::new(index, *failure)));
            }
        }
        tally.coverage = coverage
            .into_iter()
            .map(|(feature, reach)| (feature.name().to_owned(), reach))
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
