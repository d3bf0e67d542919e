//! What the Khronos grammar has, and a campaign never sent to a target.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;
use spvtrip_generators::{Feature, FeatureSet, GrammarItem, grammar_items};

use crate::base::error::Result;
use crate::knowledge::Profile;
use crate::model::Identity;
use crate::record::Tally;

const LINE_WIDTH: usize = 110;

/// Each item of the grammar is counted once.
#[derive(Default, Serialize)]
pub(super) struct Gaps {
    items: usize,
    sent: usize,
    /// The profile says that the target lacks it, or all that it needs.
    lacking: usize,
    /// What it needs got through, so the target may well handle it.
    never_sent: Vec<&'static str>,
    /// By the first capability or instruction that it needs, none of which got through.
    out_of_reach: BTreeMap<&'static str, Vec<&'static str>>,
    capabilities_never_sent: Vec<&'static str>,
}

impl Gaps {
    pub(super) fn of(target: &Identity, tally: &Tally) -> Result<Self> {
        let lacking = lacking(target)?;
        let through = tally.coverage.iter().filter(|(_, reach)| reach.passed > 0);
        let through: FeatureSet = through
            .filter_map(|(name, _)| Feature::from_name(name))
            .collect();
        let mut gaps = Self::default();
        for item @ GrammarItem { name, .. } in grammar_items() {
            let needs = [&item.capabilities, &item.hosts].into_iter();
            let mut unmet =
                needs.filter(|it| !it.is_empty() && it.intersection(&through).is_empty());
            gaps.items += 1;
            if tally.coverage.contains_key(name) || tally.operands.contains_key(name) {
                gaps.sent += 1;
            } else if item.feature.is_some_and(|it| lacking.contains(it))
                || unmet.clone().any(|it| it.is_subset(&lacking))
            {
                gaps.lacking += 1;
            } else if name.starts_with("capability:") {
                gaps.capabilities_never_sent.push(name);
            } else if let Some(need) = unmet.find_map(|it| it.iter().next()) {
                gaps.out_of_reach.entry(need.name()).or_default().push(name);
            } else {
                gaps.never_sent.push(name);
            }
        }
        Ok(gaps)
    }
}

fn lacking(target: &Identity) -> Result<FeatureSet> {
    let Some(profile) = Profile::of(target)? else {
        return Ok(FeatureSet::new());
    };
    let foreign = grammar_items()
        .iter()
        .filter(|it| profile.only_dialect_ops && it.is_outside_dialect);
    Ok(profile
        .unsupported
        .union(&foreign.filter_map(|it| it.feature).collect()))
}

/// Indented lines of as many words as fit.
pub(super) fn wrapped(words: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        let word = word.as_ref();
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < LINE_WIDTH => *line += &format!(" {word}"),
            _ => lines.push(format!("    {word}")),
        }
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

impl fmt::Display for Gaps {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            items,
            sent,
            lacking,
            ..
        } = self;
        writeln!(
            f,
            "Of the grammar's {items} opcodes, enumerants and optional operands, {sent} were sent, and the target lacks {lacking} more."
        )?;
        let behind = self
            .out_of_reach
            .iter()
            .map(|(need, items)| format!("{need} ({})", items.len()));
        for (count, heading, list) in [
            (
                self.never_sent.len(),
                "Never sent, though what they need got through",
                wrapped(&self.never_sent),
            ),
            (
                self.out_of_reach.values().map(Vec::len).sum(),
                "Never sent, and need what never got through",
                wrapped(behind),
            ),
            (
                self.capabilities_never_sent.len(),
                "Capabilities never declared",
                wrapped(&self.capabilities_never_sent),
            ),
        ] {
            write!(f, "\n{heading} ({count}):\n{list}")?;
        }
        Ok(())
    }
}
