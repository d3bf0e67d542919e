//! Ranks the functions that the reproducer runs.
//!
//! A region's score is Ochiai's for one failing run, `1 / sqrt(1 + passing runs of it)`. A function
//! has that of its best region. Many regions tie, since a feature that only the reproducer has is read,
//! checked and written by code of its own. So the score is raised for a function that is named after
//! the guilty step, and for one that the crash or the message points at.

use std::collections::BTreeMap;
use std::path::Path;

use super::coverage::{Coverage, Position, Region, plain_name};
use crate::base::text::pattern;
use crate::model::{Failure, Stage};
use crate::report::Suspect;

/// Words agree if they start with this many of the same letters: `serialize` and `Serialization`.
const STEM: usize = 6;
/// Folders further out than these are named after the project or the machine.
const TELLING_COMPONENTS: usize = 3;
const MOST_LINES: usize = 6;

pub(super) struct Spectrum {
    failing: Coverage,
    /// How many passing runs reached each of its regions, by file, in the regions' order.
    reached: Vec<Vec<usize>>,
    passing: usize,
}

/// The regions of one function that the fewest passing runs reach.
struct Best<'a> {
    symbol: &'a str,
    passing: usize,
    regions: Vec<Region>,
}

impl Spectrum {
    pub(super) fn new(failing: Coverage) -> Self {
        Self {
            reached: Vec::from_iter(failing.0.values().map(|it| vec![0; it.regions.len()])),
            failing,
            passing: 0,
        }
    }

    pub(super) fn add_passing(&mut self, run: &Coverage) {
        self.passing += 1;
        for ((path, file), reached) in self.failing.0.iter().zip(&mut self.reached) {
            let Some(theirs) = run.0.get(path) else {
                continue;
            };
            for (region, count) in file.regions.iter().zip(reached) {
                *count += usize::from(theirs.regions.contains(region));
            }
        }
    }

    /// Most suspect first. What every passing run reaches too is left out.
    pub(super) fn rank(&self, failure: &Failure) -> Vec<Suspect> {
        let mut ranked = Vec::new();
        for ((path, file), reached) in self.failing.0.iter().zip(&self.reached) {
            let mut functions: BTreeMap<Position, Best> = BTreeMap::new();
            for (&region, &passing) in file.regions.iter().zip(reached) {
                let Some((start, symbol)) = file.function_around(region) else {
                    continue;
                };
                let fresh = || Best {
                    symbol,
                    passing,
                    regions: Vec::new(),
                };
                let best = functions.entry(start).or_insert_with(fresh);
                if passing < best.passing {
                    *best = fresh();
                }
                best.regions
                    .extend((passing == best.passing).then_some(region));
            }
            let telling = functions
                .into_iter()
                .filter(|(_, it)| it.passing < self.passing);
            ranked.extend(
                telling.map(|(start, it)| (suspect(path, start, &it, failure), it.regions.len())),
            );
        }
        ranked.sort_by(|(a, ours), (b, theirs)| b.score.total_cmp(&a.score).then(theirs.cmp(ours)));
        ranked.into_iter().map(|(suspect, _)| suspect).collect()
    }
}

fn suspect(path: &str, start: Position, best: &Best, failure: &Failure) -> Suspect {
    let function = plain_name(best.symbol);
    let mut lines = Vec::from_iter(best.regions.iter().map(|it| it.start.0));
    lines.dedup();
    let file_name = Path::new(path).file_name().unwrap_or_default().display();
    let is_pointed_at = (failure.traits.frames.iter()).any(|it| it.function == function)
        || lines
            .iter()
            .any(|line| failure.diagnostic.contains(&format!("{file_name}:{line}:")));
    let stage = Some(failure.stage()).filter(|&it| it != Stage::Translate);
    let step = failure.step.clone().or(stage.map(|it| it.to_string()));
    let weight =
        1.0 + step.map_or(0.0, |it| likeness(&it, path, &function)) + f64::from(is_pointed_at);
    lines.truncate(MOST_LINES);
    Suspect {
        function,
        file: path.to_owned(),
        line: start.0,
        lines,
        passing_runs: best.passing,
        score: weight / ((1 + best.passing) as f64).sqrt(),
    }
}

/// The share of a step's words that a function or its file has in its name.
fn likeness(step: &str, path: &str, function: &str) -> f64 {
    let words = |text: &str| {
        let found = pattern!(r"[A-Z]?[a-z]+|[A-Z]+").find_iter(text);
        Vec::from_iter(found.map(|it| it.as_str().to_lowercase()))
    };
    let names = path.rsplit('/').take(TELLING_COMPONENTS).chain([function]);
    let (wanted, own) = (words(step), Vec::from_iter(names.flat_map(words)));
    let is_met = |word: &&String| {
        own.iter()
            .any(|it| it.starts_with(&word[..word.len().min(STEM)]))
    };
    wanted.iter().filter(is_met).count() as f64 / wanted.len().max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_is_recognized_in_the_names_of_its_code() {
        let writer = "/serial/llvm/mlir/lib/Target/SPIRV/Serialization/Ops.cpp";
        let reader = "/serial/llvm/mlir/lib/Target/SPIRV/Deserialization/Ops.cpp";
        assert_eq!(likeness("serialize", writer, "f"), 1.0);
        assert_eq!(likeness("serialize", reader, "mlir::Deserializer::f"), 0.0);
        assert_eq!(
            likeness("loop-unroll", "opt/a.cpp", "LoopUnrollerUtils::Copy"),
            1.0
        );
        assert_eq!(likeness("loop-unroll", "opt/loop_peeling.cpp", "f"), 0.5);
    }
}
