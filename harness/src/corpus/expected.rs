//! Holds verdicts against what a case expects, and records them as expectations.

use serde::Serialize;

use crate::judge::Judge;
use crate::knowledge::case::{Expected, ExpectedVerdict};
use crate::verdict::{Kind, Verdict};

/// What a tool did with a case, against what was expected.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "result", content = "detail", rename_all = "kebab-case")]
pub(crate) enum Outcome {
    /// As expected; a flaky fault that did not show has a remark.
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
        Verdict::Unsupported { .. } => Some(ExpectedVerdict::Unsupported),
        Verdict::InvalidInput(_) => Some(ExpectedVerdict::InvalidInput),
        Verdict::Inconclusive(_) => None,
    }
}

/// What the expectation leaves out may be anything. A flaky fault may show in any of its ways.
pub(super) fn is_met(expected: &Expected, verdict: &Verdict) -> bool {
    class_of(verdict) == Some(expected.verdict)
        && verdict.failure().is_none_or(|failure| {
            let signature = &failure.signature;
            let is_kind = |kind: Kind| {
                kind == failure.kind || failure.is_unverified() && kind.is_stored_for(failure.kind)
            };
            let is_itself = expected.kind.is_none_or(is_kind)
                && expected.stage.is_none_or(|stage| stage == signature.stage)
                && (expected.signature.as_ref()).is_none_or(|text| *text == signature.text);
            is_itself || expected.flaky && expected.also.iter().any(|way| way.matches(signature))
        })
}

/// The outcome of `tries`, of which there is at least one.
pub(super) fn outcome(expected: &Expected, tool: &str, tries: &[Verdict]) -> Outcome {
    if tries.iter().any(|verdict| is_met(expected, verdict)) {
        return Outcome::Ok(None);
    }
    let wanted = describe_expected(expected);
    match tries.iter().find(|seen| !matches!(seen, Verdict::Pass(_))) {
        Some(seen) => Outcome::Failed(format!(
            "{tool} does not do what the case expects\n  expected: {wanted}\n  actual:   {}",
            describe(seen)
        )),
        None if expected.flaky => Outcome::Ok(Some(format!(
            "the flaky fault did not show in {} tries",
            tries.len()
        ))),
        None => {
            let news = match expected.verdict {
                ExpectedVerdict::Finding => "the bug is fixed",
                _ => "the module is now supported",
            };
            Outcome::Fixed(format!(
                "{news}: {tool} passes\n  expected: {wanted}\n  \
                 keep the case as a test: in its case.toml, expect `verdict = \"pass\"` of this version"
            ))
        }
    }
}

pub(super) fn describe_expected(expected: &Expected) -> String {
    let mut text = match (expected.verdict, expected.kind) {
        (_, Some(kind)) => kind.to_string(),
        (ExpectedVerdict::Pass, _) => "pass".to_owned(),
        (ExpectedVerdict::Finding, _) => "a finding".to_owned(),
        (ExpectedVerdict::Unsupported, _) => "unsupported".to_owned(),
        (ExpectedVerdict::InvalidInput, _) => "invalid-input".to_owned(),
    };
    text.extend(expected.stage.map(|stage| format!(" at {stage}")));
    text.extend(expected.signature.iter().map(|words| format!(": {words}")));
    text.extend(expected.flaky.then_some(" (flaky)"));
    text
}

pub(super) fn describe(verdict: &Verdict) -> String {
    match (verdict.failure(), verdict.detail()) {
        (Some(failure), _) => {
            let (kind, signature) = (failure.kind, &failure.signature);
            let mut text = format!("{kind} at {}: {}", signature.stage, signature.text);
            if failure.detail != signature.text {
                text += &format!("\n            {}", failure.detail);
            }
            text
        }
        (None, Some(detail)) => format!("{}: {detail}", verdict.name()),
        (None, None) => verdict.name().to_owned(),
    }
}

/// The expectation that `verdict` meets; `None` if it is inconclusive.
pub(super) fn record(judge: &Judge, verdict: &Verdict) -> Option<Expected> {
    let (identity, failure) = (judge.tool.identity(), verdict.failure());
    Some(Expected {
        target: identity.family.clone(),
        versions: Vec::from_iter(Some(identity.version.clone()).filter(|it| !it.is_empty())),
        held_to: Some(judge.expectation).filter(|held| *held != judge.tool.expectation()),
        verdict: class_of(verdict)?,
        kind: failure.map(|failure| failure.kind),
        stage: failure.map(|failure| failure.stage()),
        signature: failure.map(|failure| failure.signature.text.clone()),
        triggers: Vec::new(),
        flaky: false,
        upstream: None,
        also: Vec::new(),
    })
}
