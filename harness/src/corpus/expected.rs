//! Holds verdicts against what a case expects, and records them as expectations.

use serde::Serialize;

use super::tools::Standing;
use crate::judge::Judge;
use crate::knowledge::case::{Expected, ExpectedVerdict};
use crate::model::Verdict;

/// What a tool did with a case, against what was expected.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "result", content = "detail", rename_all = "kebab-case")]
pub(crate) enum Outcome {
    /// As expected. There is a remark for a flaky fault that did not show, and for a version that the case does not name.
    Ok(Option<String>),
    /// An expected failure that passes.
    Fixed(String),
    Failed(String),
    Skipped(String),
}

impl Outcome {
    pub(crate) fn failure(&self) -> Option<&str> {
        match self {
            Self::Fixed(why) | Self::Failed(why) => Some(why),
            Self::Ok(_) | Self::Skipped(_) => None,
        }
    }
}

fn class_of(verdict: &Verdict) -> Option<ExpectedVerdict> {
    match verdict {
        Verdict::Pass(_) => Some(ExpectedVerdict::Pass),
        Verdict::Finding(_) => Some(ExpectedVerdict::Finding),
        Verdict::Unsupported(_) => Some(ExpectedVerdict::Unsupported),
        Verdict::InvalidInput(_) => Some(ExpectedVerdict::InvalidInput),
        Verdict::Unproven(_) => Some(ExpectedVerdict::Inconclusive),
        Verdict::Inherited(_) | Verdict::Inconclusive(_) => None,
    }
}

/// What the expectation leaves out may be anything. A flaky fault may show in any of its ways.
pub(super) fn is_met(expected: &Expected, verdict: &Verdict) -> bool {
    let is_better = expected.verdict == ExpectedVerdict::Inconclusive && verdict.is_pass();
    let is_as_described = verdict.failure().is_none_or(|failure| {
        let is_itself = expected.kind.is_none_or(|kind| kind == failure.kind)
            && expected.stage.is_none_or(|stage| stage == failure.stage())
            && (expected.step.is_none() || failure.step.is_none() || expected.step == failure.step)
            && (expected.signature.as_ref()).is_none_or(|text| failure.is_named_by(text));
        is_itself || expected.flaky && expected.also.iter().any(|way| way.matches(failure))
    });
    is_better || class_of(verdict) == Some(expected.verdict) && is_as_described
}

/// The outcome of `tries`, of which there is at least one.
pub(super) fn outcome(
    expected: &Expected,
    tool: &str,
    standing: Standing,
    tries: &[Verdict],
) -> Outcome {
    let (wanted, is_fault) = (
        describe_expected(expected),
        expected.verdict == ExpectedVerdict::Finding,
    );
    let still_fails =
        |seen: &Verdict| Outcome::Ok(Some(format!("still fails on {tool}: {}", describe(seen))));
    if let Some(seen) = tries.iter().find(|verdict| is_met(expected, verdict)) {
        return match standing {
            Standing::Newer | Standing::Older if is_fault => still_fails(seen),
            _ => Outcome::Ok(None),
        };
    }
    let seen = (tries.iter().find(|seen| !seen.is_sound())).unwrap_or(&tries[0]);
    // A valid output is all that it takes to mend a crash or a refusal. An optimizer may also drop
    // a faulty value that nothing uses, and that mends nothing.
    let is_mended = seen.is_pass()
        || seen.is_sound()
            && expected.verdict != ExpectedVerdict::Pass
            && expected.kind.is_none_or(|it| !it.has_output());
    let cannot_tell = || {
        Outcome::Skipped(format!(
            "{tool} gives {}, which does not tell whether it does as expected: {wanted}",
            describe(seen)
        ))
    };
    match (standing, seen) {
        _ if seen.is_sound() && expected.flaky => Outcome::Ok(Some(format!(
            "the flaky fault did not show in {} tries",
            tries.len()
        ))),
        (Standing::Older, _) if is_mended && is_fault => {
            Outcome::Ok(Some(format!("{tool} is older than the fault, and passes")))
        }
        (Standing::Newer | Standing::Older, Verdict::Finding(_)) if is_fault => still_fails(seen),
        (Standing::Older, _) => cannot_tell(),
        _ if is_mended => {
            let news = if is_fault {
                "the bug is fixed"
            } else {
                "the module is now supported"
            };
            let verdict = seen.name();
            Outcome::Fixed(format!(
                "{news}: {tool} passes\n  expected: {wanted}\n  \
                 keep the case as a test: in its case.toml, expect `verdict = \"{verdict}\"` of this version"
            ))
        }
        (_, Verdict::Unproven(_)) => cannot_tell(),
        (Standing::Newer, _)
            if expected.verdict != ExpectedVerdict::Pass && seen.failure().is_none() =>
        {
            cannot_tell()
        }
        _ => Outcome::Failed(format!(
            "{tool} does not do what the case expects\n  expected: {wanted}\n  actual:   {}",
            describe(seen)
        )),
    }
}

pub(super) fn describe_expected(expected: &Expected) -> String {
    let mut text = match (expected.verdict, expected.kind) {
        (_, Some(kind)) => kind.to_string(),
        (ExpectedVerdict::Pass, _) => "pass".to_owned(),
        (ExpectedVerdict::Finding, _) => "a finding".to_owned(),
        (ExpectedVerdict::Unsupported, _) => "unsupported".to_owned(),
        (ExpectedVerdict::InvalidInput, _) => "invalid-input".to_owned(),
        (ExpectedVerdict::Inconclusive, _) => "a valid output".to_owned(),
    };
    text.extend(expected.stage.map(|stage| format!(" at {stage}")));
    text.extend(expected.step.iter().map(|step| format!(" ({step})")));
    text.extend(expected.signature.iter().map(|words| format!(": {words}")));
    text.extend(expected.flaky.then_some(" (flaky)"));
    text
}

pub(super) fn describe(verdict: &Verdict) -> String {
    match (verdict.failure(), verdict.detail()) {
        (Some(failure), _) => {
            let step = failure.step.as_ref().map(|step| format!(" ({step})"));
            let (kind, signature) = (failure.kind, &failure.signature);
            let mut text = format!(
                "{kind} at {}{}: {}",
                signature.stage,
                step.unwrap_or_default(),
                signature.text
            );
            if failure.detail != signature.text {
                text += &format!("\n            {}", failure.detail);
            }
            text
        }
        (None, Some(detail)) => format!("{}: {detail}", verdict.name()),
        (None, None) => verdict.name().to_owned(),
    }
}

/// The expectation that `verdict` meets; `None` if not even the output's validity is known.
pub(super) fn record(judge: &Judge, verdict: &Verdict) -> Option<Expected> {
    let expected = match verdict.failure() {
        Some(failure) => Expected::of_failure(judge.identity(), failure),
        None => Expected::new(judge.identity(), class_of(verdict)?),
    };
    Some(Expected {
        held_to: Some(judge.expectation).filter(|held| *held != judge.tool.expectation),
        ..expected
    })
}
