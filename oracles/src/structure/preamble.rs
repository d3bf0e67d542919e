//! Compares what a module says about itself: version, capabilities, extensions, memory model and entry points.

use std::collections::{BTreeMap, BTreeSet};

use rspirv::dr::Operand;
use rspirv::spirv::{Capability, Op};

use super::control::change_in_count;
use super::grammar;
use super::matcher::{Matcher, Outcome, Pair, Stop};
use super::module::{Module, NONE};
use super::{Change, DifferenceKind};

/// The execution model and the name, which together identify an entry point.
pub(super) fn entry_key<'a>(module: &Module<'a>, entry: usize) -> (u32, &'a [u32]) {
    let words = module.operand_words(entry);
    (words[0], &words[2..][..grammar::string_length(&words[2..])])
}

pub(super) fn interface(module: &Module<'_>, entry: usize) -> BTreeSet<usize> {
    module.insts[entry]
        .operands
        .clone()
        .skip(2)
        .filter_map(|at| module.target(at))
        .collect()
}

/// Each capability that is declared or implied, with the instruction responsible.
fn capabilities(module: &Module<'_>) -> BTreeMap<u32, usize> {
    let mut all: BTreeMap<_, _> = module
        .all(Op::Capability)
        .map(|inst| (module.operand_words(inst)[0], inst))
        .collect();
    let mut pending: Vec<(u32, usize)> = all.clone().into_iter().collect();
    while let Some((capability, inst)) = pending.pop() {
        let implied = Capability::from_u32(capability)
            .map(|it| Operand::Capability(it).required_capabilities());
        for implied in implied.into_iter().flatten().map(|implied| implied as u32) {
            all.entry(implied).or_insert_with(|| {
                pending.push((implied, inst));
                inst
            });
        }
    }
    all
}

/// The instructions of a key that only one side has, one for each side.
fn unshared<K: Ord>(
    ours: &BTreeMap<K, usize>,
    theirs: &BTreeMap<K, usize>,
) -> Option<(Change, Pair)> {
    let only_in = |these: &BTreeMap<K, usize>, those: &BTreeMap<K, usize>| {
        these
            .iter()
            .find(|(key, _)| !those.contains_key(key))
            .map(|(_, &inst)| inst)
    };
    match (only_in(ours, theirs), only_in(theirs, ours)) {
        (None, None) => None,
        (a, b) => Some((
            change_in_count(a.iter().len(), b.iter().len()),
            (a.unwrap_or(NONE), b.unwrap_or(NONE)),
        )),
    }
}

impl Matcher<'_> {
    pub(super) fn pair_entry_points(&mut self) -> Result<Vec<Pair>, Stop> {
        let (before, after) = (&self.a.module, &self.b.module);
        let [ours, theirs] = [before, after].map(|module| {
            // Keys repeat only in invalid modules; counting the repeats keeps each in the comparison.
            let mut seen = BTreeMap::new();
            let numbered = module.all(Op::EntryPoint).map(|entry| {
                let key = entry_key(module, entry);
                (
                    (
                        key,
                        *seen.entry(key).and_modify(|count| *count += 1).or_insert(0),
                    ),
                    entry,
                )
            });
            numbered.collect::<BTreeMap<_, _>>()
        });
        if let Some((change, at)) = unshared(&ours, &theirs) {
            return self.differ(DifferenceKind::EntryPoint(change), at);
        }
        let entry_points: Vec<Pair> = ours.into_values().zip(theirs.into_values()).collect();
        for &(a, b) in &entry_points {
            if !before
                .operand(a, 1)
                .zip(after.operand(b, 1))
                .is_some_and(|functions| self.assume_values(functions))
            {
                return self.differ(DifferenceKind::EntryPoint(Change::Changed), (a, b));
            }
        }
        Ok(entry_points)
    }

    pub(super) fn compare_interfaces(&self, entry_points: &[Pair]) -> Outcome {
        for &(a, b) in entry_points {
            let mut theirs = interface(&self.b.module, b);
            for variable in interface(&self.a.module, a) {
                if !self
                    .insts
                    .partner(variable)
                    .is_some_and(|partner| theirs.remove(&partner))
                {
                    return self.differ_in(
                        DifferenceKind::Interface(Change::Lost),
                        (a, b),
                        (variable, NONE),
                    );
                }
            }
            if let Some(&variable) = theirs.first() {
                return self.differ_in(
                    DifferenceKind::Interface(Change::Added),
                    (a, b),
                    (NONE, variable),
                );
            }
        }
        Ok(())
    }

    pub(super) fn compare_requirements(&mut self) -> Outcome {
        let modules @ [before, after] = [&self.a.module, &self.b.module];
        if before.words[1] != after.words[1] {
            return self.differ(DifferenceKind::Version, (NONE, NONE));
        }
        match modules.map(|module| module.all(Op::MemoryModel).next()) {
            [Some(a), Some(b)] => self.compare_operands((a, b))?,
            [None, None] => {}
            [a, b] => {
                let kind = DifferenceKind::attribute(
                    "memory model",
                    change_in_count(a.iter().len(), b.iter().len()),
                );
                return self.differ(kind, (a.unwrap_or(NONE), b.unwrap_or(NONE)));
            }
        }
        if let Some((change, at)) = unshared(&capabilities(before), &capabilities(after)) {
            return self.differ(DifferenceKind::Capability(change), at);
        }
        let [ours, theirs] = modules.map(|module| {
            module
                .all(Op::Extension)
                .map(|inst| (module.operand_words(inst), inst))
                .collect()
        });
        match unshared(&ours, &theirs) {
            Some((change, at)) => self.differ(DifferenceKind::Extension(change), at),
            None => Ok(()),
        }
    }
}
