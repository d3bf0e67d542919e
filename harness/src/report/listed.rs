//! The fault of spvtrip's own list that a finding is, even if the campaign was told to know of none.

use std::sync::LazyLock;

use minijinja::{Value, context};

use crate::knowledge::{KnownIssue, KnownIssues};
use crate::model::Identity;
use crate::triage::Finding;

static SHIPPED: LazyLock<KnownIssues> =
    LazyLock::new(|| KnownIssues::load(&[]).unwrap_or_default());

/// It shows as the issue does, and the reducer could not take the issue's triggers away.
fn is_shown_by(issue: &KnownIssue, finding: &Finding) -> bool {
    let (failure, family) = (&finding.failure, &finding.target.identity.family);
    let is_same_step = issue.step.is_none() || failure.step.is_none() || issue.step == failure.step;
    finding.is_reduced()
        && Identity::program_of(&issue.family) == Identity::program_of(family)
        && issue.triggers.is_subset(&finding.features)
        && (is_same_step || !failure.traits.is_wide)
        && issue.symptoms.iter().any(|it| it.matches(failure))
}

/// By the first of one cause's findings that has a match. No reproducer is run, so it is no proof.
pub(super) fn listed_fault<'a>(
    findings: impl IntoIterator<Item = &'a Finding>,
) -> Option<&'static KnownIssue> {
    findings.into_iter().find_map(|finding| {
        let is_it = |issue: &&KnownIssue| match &finding.known {
            Some(name) => *name == issue.name,
            None => is_shown_by(issue, finding),
        };
        let is_own = |it: &KnownIssue| finding.target.identity.is(&it.family, &it.versions);
        (SHIPPED.all().map(|it| &**it).filter(is_it))
            .max_by_key(|it| (is_own(it), it.triggers.len()))
    })
}

pub(super) fn shown(issue: &KnownIssue) -> Value {
    context! {
        name => issue.name,
        summary => issue.summary,
        path => format!("corpus/known/{}/{}", Identity::program_of(&issue.family), issue.name),
    }
}
