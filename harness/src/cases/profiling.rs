//! Measures what belongs in a target's profile.
//!
//! A feature is taken out if most modules that have it, and nothing else of the profile, get through. One is put in
//! if the target says that it lacks it: a crash or a wrong refusal is a finding, and must not be hidden.

use serde::Serialize;
use spvtrip_generators::{Feature, FeatureSet};

use super::learning::Evidence;
use super::recipe::{Case, Entry, Recipe, case_seed};
use super::steering::Steering;
use crate::base::error::Result;
use crate::base::process::Runner;
use crate::judge::Judge;
use crate::model::Verdict;

/// Small, so that a probe has little besides the feature that is measured.
const PROBE_INSTRUCTIONS: usize = 100;
/// A feature that fails in each of this many probes gets no more.
const FIRST_PROBES: u64 = 2;
const PROBES_OF_A_FEATURE: u64 = 16;
/// For one that seems to work. Among hundreds of features, some would by chance.
const MOST_PROBES: u64 = 64;
/// In how many of a hundred probes a feature that mostly works gets through. It is well over half, so that
/// one that a target fails on at random does not come and go.
const WORKING_PERCENT: usize = 75;
/// How many probes go by between two looks for what is missing.
const ROUND: u64 = 200;

/// How the probes that had one feature fared.
#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct Measured {
    pub(crate) sent: usize,
    pub(crate) passed: usize,
}

impl Measured {
    pub(crate) fn mostly_works(self) -> bool {
        2 * self.sent >= PROBES_OF_A_FEATURE as usize
            && 100 * self.passed >= WORKING_PERCENT * self.sent
    }
}

pub(crate) struct Profiler<'a> {
    pub(crate) judge: &'a Judge,
    /// Keeps probes clear of the known issues.
    pub(crate) steering: &'a Steering,
}

impl Profiler<'_> {
    fn recipe(&self, index: u64, unsupported: &FeatureSet) -> Recipe {
        let entry = if self.steering.only_text {
            Entry::Text
        } else {
            Entry::Binary
        };
        let course = self.steering.course_without(unsupported);
        Recipe::on_course(
            case_seed(0, index),
            PROBE_INSTRUCTIONS,
            entry,
            course,
            self.steering.syntax,
        )
    }

    fn verdicts(&self, probes: &[Case], runner: &mut Runner) -> Result<Vec<Verdict>> {
        runner.check_interrupt()?;
        self.judge
            .verdicts(&Vec::from_iter(probes.iter().map(|it| &it.subject)), runner)
    }

    /// Sends modules that have no feature at all. A target that fails these would seem to lack everything.
    pub(crate) fn control(&self, runner: &mut Runner) -> Result<Measured> {
        let probe = |index| self.recipe(index, &FeatureSet::all()).make().ok();
        let probes = Vec::from_iter((0..PROBES_OF_A_FEATURE).filter_map(probe));
        let verdicts = self.verdicts(&probes, runner)?;
        Ok(Measured {
            sent: verdicts.len(),
            passed: verdicts.iter().filter(|it| it.is_sound()).count(),
        })
    }

    /// Sends modules that have `feature`, and nothing else of `unsupported`. There may be none.
    pub(crate) fn measure(
        &self,
        feature: Feature,
        unsupported: &FeatureSet,
        runner: &mut Runner,
    ) -> Result<Measured> {
        let focus = FeatureSet::from_iter([feature]);
        let probe = |index| {
            let recipe = Recipe {
                focus: focus.clone(),
                ..self.recipe(index, &unsupported.difference(&focus))
            };
            recipe
                .make()
                .ok()
                .filter(|it| it.features.contains(feature))
        };
        let mut measured = Measured::default();
        for indices in [
            0..FIRST_PROBES,
            FIRST_PROBES..PROBES_OF_A_FEATURE,
            PROBES_OF_A_FEATURE..MOST_PROBES,
        ] {
            let verdicts =
                self.verdicts(&Vec::from_iter(indices.clone().filter_map(probe)), runner)?;
            measured.sent += verdicts.len();
            measured.passed += verdicts.iter().filter(|it| it.is_sound()).count();
            let is_measured = indices.end >= PROBES_OF_A_FEATURE;
            if measured.passed == 0 || is_measured && !measured.mostly_works() {
                break;
            }
        }
        Ok(measured)
    }

    /// What the target says that it lacks, besides `unsupported`, in about this many probes.
    pub(crate) fn find_missing(
        &self,
        unsupported: &FeatureSet,
        probes: u64,
        runner: &mut Runner,
    ) -> Result<FeatureSet> {
        let (mut evidence, mut missing) = (Evidence::default(), FeatureSet::new());
        for first in (0..probes).step_by(ROUND as usize) {
            let off = unsupported.union(&missing);
            let indices = first..probes.min(first + ROUND);
            let cases =
                Vec::from_iter(indices.filter_map(|index| self.recipe(index, &off).make().ok()));
            let verdicts = self.verdicts(&cases, runner)?;
            for (case, verdict) in cases.into_iter().zip(verdicts) {
                if verdict.is_sound() || matches!(verdict, Verdict::Unsupported(_)) {
                    evidence.note(case.features, verdict);
                }
            }
            missing = evidence.culprits();
        }
        Ok(missing)
    }
}
