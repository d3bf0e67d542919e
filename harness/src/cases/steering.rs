//! Keeps most cases clear of what a target is known to fail on, so that deeper faults show.

use std::sync::Arc;

use rand_xoshiro::rand_core::RngCore;
use spvtrip_dialect::Syntax;
use spvtrip_generators::FeatureSet;

use super::learning::{self, Allowance};
use super::mildness::mild_issues;
use super::recipe::{Entry, Recipe};
use crate::base::error::Result;
use crate::base::process::Runner;
use crate::judge::{Judge, KnownHere};
use crate::knowledge::{KnownIssue, Profile, feature_names};
use crate::model::{Identity, Module};
use crate::tool::{Job, NEVER_ENOUGH};

/// Of a hundred cases, how many may use the features that are otherwise avoided.
const UNSTEERED_PERCENT: u64 = 10;
/// The same when nothing is known, and the refusals are findings too.
const UNSTEERED_PERCENT_WHEN_LEARNED: u64 = 20;
/// In those cases, each known issue may be met once in this many.
const ISSUE_ODDS: u64 = 4;
const SELF_CHECK_MODULES: u64 = 12;

#[derive(Clone)]
pub(crate) struct Steering {
    /// What the user allows.
    allowed: FeatureSet,
    /// That, less what the profile says is missing.
    supported: FeatureSet,
    /// What the target was learned to refuse.
    learned: FeatureSet,
    /// What the user wants more of.
    focus: FeatureSet,
    /// The known issues that nearly always fail.
    pub(super) issues: Vec<Arc<KnownIssue>>,
    unsteered_percent: u64,
    /// `None` if the target is given no text.
    pub(crate) syntax: Option<Syntax>,
    /// A pass takes nothing but text.
    pub(crate) only_text: bool,
    /// What the user should be told.
    pub(crate) remarks: Vec<String>,
}

/// What one case may have.
pub(super) struct Course {
    pub(super) features: FeatureSet,
    /// It must not have the whole of any of these.
    pub(super) conjunctions: Vec<FeatureSet>,
}

impl Steering {
    /// Beside a base build, all is learned from the base: a new refusal must not be steered around.
    pub(crate) fn prepare(
        target: &Judge,
        allowed: &FeatureSet,
        known: &KnownHere,
        allowance: Option<Allowance>,
        runner: &mut Runner,
    ) -> Result<Self> {
        let judge = target.base.as_deref().unwrap_or(target);
        let tool = &judge.tool;
        let profile = Profile::of(&tool.identity)?;
        let is_exact = profile.as_ref().is_some_and(|it| it.is_exact);
        let allowed = allowed
            .difference(&tool.without)
            .difference(&target.tool.without);
        // A target that runs another's code lacks what that one lacks.
        let parent = tool
            .inherits
            .map(|it| Identity::new(it, &tool.identity.version));
        let inherited = parent.as_ref().map(Profile::of).transpose()?.flatten();
        let lacking = (profile.iter().chain(&inherited))
            .fold(FeatureSet::new(), |all, it| all.union(&it.unsupported));
        let mut steering = Self {
            supported: allowed.difference(&lacking),
            allowed,
            learned: FeatureSet::new(),
            focus: FeatureSet::new(),
            issues: Vec::new(),
            unsteered_percent: UNSTEERED_PERCENT,
            // Two builds that read different text cannot be given the same.
            syntax: tool
                .syntax()
                .filter(|&it| tool.is_pass() || target.tool.syntax() == Some(it)),
            only_text: tool.is_pass(),
            remarks: Vec::new(),
        };
        steering.also_avoid(known);
        if let Some(problem) = (!is_exact)
            .then(|| syntax_problem(judge, runner))
            .transpose()?
            .flatten()
        {
            steering
                .remarks
                .push(format!("{problem}; its cases start from binaries only"));
            steering.syntax = None;
        }
        let Some(allowance) = allowance else {
            return Ok(steering);
        };
        let knows_nothing = steering.issues.is_empty();
        let is_external = !tool.is_our_dialect() && !tool.is_executor() && !tool.is_pass();
        if is_external && (!is_exact || knows_nothing) {
            steering.learn(judge, allowance, runner)?;
            if is_exact {
                steering.unsteered_percent = UNSTEERED_PERCENT_WHEN_LEARNED;
            }
        }
        if !tool.is_device {
            let mild = mild_issues(judge, &steering, allowance, runner)?;
            steering
                .issues
                .retain(|issue| !mild.iter().any(|it| Arc::ptr_eq(it, issue)));
        }
        Ok(steering)
    }

    /// Steers around the issues of a tool that sees the cases.
    pub(crate) fn also_avoid(&mut self, known: &KnownHere) {
        let avoidable = known.present().filter(|it| !it.triggers.is_empty());
        self.issues.extend(avoidable.cloned());
    }

    /// A focus is never steered around: the user's patch may be what adds it, or repairs it.
    pub(crate) fn focus_on(&mut self, focus: &FeatureSet) {
        self.focus = focus.clone();
        self.supported = self.supported.union(&focus.intersection(&self.allowed));
        self.learned = self.learned.difference(focus);
        self.issues.retain(|issue| !issue.triggers.is_subset(focus));
    }

    pub(super) fn focus(&self) -> &FeatureSet {
        &self.focus
    }

    fn learn(&mut self, judge: &Judge, allowance: Allowance, runner: &mut Runner) -> Result<()> {
        self.learned = learning::always_refused(judge, self, allowance, runner)?;
        if !self.learned.is_empty() {
            let names = feature_names(&self.learned).join(", ");
            self.remarks.push(format!(
                "always, or nearly always, refuses or crashes on {names}; most cases now steer around these"
            ));
        }
        Ok(())
    }

    /// Missing features are still tried now and then, in case one has arrived or fails in a new way.
    pub(super) fn course(&self, draws: &mut impl RngCore) -> Course {
        match draws.next_u64() % 100 {
            0 | 1 => self.open_course(&self.allowed, draws),
            percentile if percentile < self.unsteered_percent => {
                self.open_course(&self.supported, draws)
            }
            _ => self.clear_course(&FeatureSet::new()),
        }
    }

    /// Clear of everything, and of `also`.
    pub(super) fn clear_course(&self, also: &FeatureSet) -> Course {
        Course::avoiding(
            self.supported.difference(&self.learned).difference(also),
            self.issues.iter(),
        )
    }

    /// Clear of what the target refuses, and of some of its known issues.
    pub(super) fn course_avoiding(&self, is_avoided: impl Fn(&Arc<KnownIssue>) -> bool) -> Course {
        Course::avoiding(
            self.supported.difference(&self.learned),
            self.issues.iter().filter(|it| is_avoided(it)),
        )
    }

    /// Clear of the known issues, and of `unsupported` in place of what the profile says.
    pub(super) fn course_without(&self, unsupported: &FeatureSet) -> Course {
        Course::avoiding(self.allowed.difference(unsupported), self.issues.iter())
    }

    /// Several known faults in one module fail in ways that none of them has alone, so most stay avoided.
    /// A damaging one says nothing new, and always does.
    fn open_course(&self, features: &FeatureSet, draws: &mut impl RngCore) -> Course {
        let is_avoided = |issue: &&Arc<KnownIssue>| {
            !draws.next_u64().is_multiple_of(ISSUE_ODDS) || issue.is_damaging()
        };
        Course::avoiding(features.clone(), self.issues.iter().filter(is_avoided))
    }

    pub(super) fn supported(&self) -> &FeatureSet {
        &self.supported
    }

    /// Whether steering has anything to keep cases from.
    pub(crate) fn is_idle(&self) -> bool {
        self.issues.is_empty() && self.learned.is_empty()
    }

    /// Whether a module with these features would be steered away from.
    pub(crate) fn avoids(&self, features: &FeatureSet) -> bool {
        !self.learned.intersection(features).is_empty()
            || self.issues.iter().any(|it| it.triggers.is_subset(features))
    }
}

impl Course {
    /// A lone trigger is turned off beforehand, which saves generating the module twice.
    fn avoiding<'a>(
        mut features: FeatureSet,
        issues: impl Iterator<Item = &'a Arc<KnownIssue>>,
    ) -> Self {
        let conjunctions = Vec::from_iter(issues.map(|issue| issue.triggers.clone()));
        for lone in conjunctions.iter().filter(|it| it.len() == 1) {
            features = features.difference(lone);
        }
        Self {
            features,
            conjunctions,
        }
    }
}

/// Says so if the tool no longer parses the text that we print for it.
pub(crate) fn syntax_problem(judge: &Judge, runner: &mut Runner) -> Result<Option<String>> {
    let entry = judge.tool.text_entry();
    let Some((Some(reader), syntax)) =
        entry.map(|(edge, syntax)| (&judge.tool.edges[edge].reader, syntax))
    else {
        return Ok(None);
    };
    let texts: Vec<Module> = (0..SELF_CHECK_MODULES)
        .map(|seed| Recipe::plain(seed, 100, Entry::Text, FeatureSet::all(), Some(syntax)))
        .filter_map(|recipe| Some(recipe.module().ok()?.0))
        .filter(|module| matches!(module, Module::Text(_)))
        .collect();
    let outcomes = reader.run(
        &Vec::from_iter(texts.iter().map(Job::alone)),
        NEVER_ENOUGH,
        runner,
    )?;
    let refusals = Vec::from_iter(outcomes.iter().filter_map(|it| it.refusal()));
    Ok((4 * refusals.len() > 3 * texts.len()).then(|| {
        format!(
            "version {} does not parse the dialect syntax that spvtrip prints ({} of {} samples refused, the first with: {})",
            judge.identity().version,
            refusals.len(),
            texts.len(),
            refusals[0].detail,
        )
    }))
}
