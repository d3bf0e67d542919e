//! Keeps most cases clear of what a target is known to refuse, so that deeper faults show.

use rand_xoshiro::rand_core::RngCore;
use spvtrip_dialect::Syntax;
use spvtrip_generators::FeatureSet;

use super::cases::{Entry, Recipe};
use super::learning::{self, Allowance};
use crate::diagnostics::headline;
use crate::error::Result;
use crate::judge::{Judge, Subject};
use crate::knowledge::{KnownIssues, unsupported_features};
use crate::module::Module;
use crate::process::Runner;
use crate::target::{Route, Step};
use crate::verdict::{Stage, Verdict};

/// Of a hundred cases, how many may use the features that are otherwise avoided.
const UNSTEERED_PERCENT: u64 = 10;
/// The same when nothing is known, and the refusals are findings too.
const UNSTEERED_PERCENT_WHEN_LEARNED: u64 = 20;
/// In those cases, each known trigger is on once in this many.
const TRIGGER_ODDS: u64 = 4;
const SELF_CHECK_MODULES: u64 = 12;

pub(crate) struct Steering {
    /// What the user allows.
    allowed: FeatureSet,
    /// That, less what the profile says is missing.
    supported: FeatureSet,
    /// That, less known triggers and what is always refused.
    clear: FeatureSet,
    triggers: FeatureSet,
    unsteered_percent: u64,
    /// `None` if the target is given no text.
    pub(crate) syntax: Option<Syntax>,
    /// A pass takes nothing but text.
    pub(crate) only_text: bool,
    /// What the user should be told.
    pub(crate) remarks: Vec<String>,
}

impl Steering {
    pub(crate) fn prepare(
        judge: &Judge,
        allowed: &FeatureSet,
        known: &KnownIssues,
        learning: Option<Allowance>,
        runner: &mut Runner,
    ) -> Result<Self> {
        let identity = judge.tool.identity();
        let profile = unsupported_features(identity)?;
        let supported = allowed.difference(&profile.clone().unwrap_or_default());
        let mut steering = Self {
            allowed: allowed.clone(),
            clear: supported.difference(&known.to_avoid(identity)),
            supported,
            triggers: known.to_avoid(identity),
            unsteered_percent: UNSTEERED_PERCENT,
            syntax: match judge.tool.route() {
                Route::Dialect(syntax) | Route::Pass(syntax) => Some(syntax),
                Route::Translate | Route::Driver => None,
            },
            only_text: matches!(judge.tool.route(), Route::Pass(_)),
            remarks: Vec::new(),
        };
        if let Some(problem) = profile
            .is_none()
            .then(|| syntax_problem(judge, runner))
            .transpose()?
            .flatten()
        {
            steering
                .remarks
                .push(format!("{problem}; its cases start from binaries only"));
            steering.syntax = None;
        }
        let knows_nothing = known.of(identity).next().is_none();
        let is_external = judge.tool.route() != Route::Dialect(Syntax::Extended)
            && judge.tool.route() != Route::Driver;
        if let (Some(allowance), true) = (
            learning,
            is_external && !steering.only_text && (profile.is_none() || knows_nothing),
        ) {
            steering.learn(judge, allowance, runner)?;
            if profile.is_some() {
                steering.unsteered_percent = UNSTEERED_PERCENT_WHEN_LEARNED;
            }
        }
        Ok(steering)
    }

    /// Treats the triggers of another tool that sees the cases as the target's own.
    pub(crate) fn also_avoid(&mut self, triggers: &FeatureSet) {
        self.clear = self.clear.difference(triggers);
        self.triggers = self.triggers.union(triggers);
    }

    fn learn(&mut self, judge: &Judge, allowance: Allowance, runner: &mut Runner) -> Result<()> {
        let learned = learning::always_refused(judge, &self.clear, self.syntax, allowance, runner)?;
        self.clear = self.clear.difference(&learned);
        if !learned.is_empty() {
            let names = crate::knowledge::feature_names(&learned).join(", ");
            self.remarks.push(format!(
                "always, or nearly always, refuses or crashes on {names}; most cases now steer around these"
            ));
        }
        Ok(())
    }

    /// The features of one case. Missing features are still tried now and then, in case one has
    /// arrived or fails in a new way.
    pub(crate) fn features(&self, draws: &mut impl RngCore) -> FeatureSet {
        let open = match draws.next_u64() % 100 {
            0 | 1 => &self.allowed,
            percentile if percentile < self.unsteered_percent => &self.supported,
            _ => return self.clear.clone(),
        };
        // Several known faults in one module fail in ways that none of them has alone.
        let still_off = self
            .triggers
            .iter()
            .filter(|_| !draws.next_u64().is_multiple_of(TRIGGER_ODDS));
        open.difference(&still_off.collect())
    }
}

/// Says so if the tool no longer parses the text that we print for it.
pub(crate) fn syntax_problem(judge: &Judge, runner: &mut Runner) -> Result<Option<String>> {
    let Route::Dialect(syntax) = judge.tool.route() else {
        return Ok(None);
    };
    let texts: Vec<Module> = (0..SELF_CHECK_MODULES)
        .map(|seed| Recipe {
            seed,
            size: 100,
            entry: Entry::Text,
            features: FeatureSet::all(),
            syntax: Some(syntax),
        })
        .filter_map(|recipe| Some(recipe.module().ok()?.0))
        .filter(|module| matches!(module, Module::Text(_)))
        .collect();
    let steps = judge.tool.run(
        Stage::Reparse,
        &texts.iter().collect::<Vec<_>>(),
        &|_| false,
        runner,
    )?;
    let refusals: Vec<String> = (steps.iter())
        .filter_map(|step| match step {
            Step::Refused { stderr } => Some(headline(stderr)),
            _ => None,
        })
        .collect();
    Ok((2 * refusals.len() > texts.len()).then(|| {
        format!(
            "version {} does not parse the dialect syntax that spvtrip prints ({} of {} samples refused, the first with: {})",
            judge.tool.identity().version,
            refusals.len(),
            texts.len(),
            refusals[0],
        )
    }))
}

/// The names of the target's known issues whose reproducers now pass.
pub(crate) fn fixed_issues(
    judge: &Judge,
    known: &KnownIssues,
    runner: &mut Runner,
) -> Result<Vec<String>> {
    let issues: Vec<_> = known
        .of(judge.tool.identity())
        .filter(|issue| !issue.flaky)
        .collect();
    let subjects: Vec<Subject> = issues
        .iter()
        .map(|issue| issue.reproducer())
        .collect::<Result<_>>()?;
    let verdicts = judge.verdicts(&subjects.iter().collect::<Vec<_>>(), runner)?;
    Ok((issues.iter().zip(verdicts))
        .filter(|(_, verdict)| matches!(verdict, Verdict::Pass(_)))
        .map(|(issue, _)| issue.name.clone())
        .collect())
}
