//! Points at the code of a fault, on a build with LLVM source coverage.
//!
//! Code is suspect if the reproducer runs it and modules that pass do not. Those are the reproducer's
//! neighbours, one edit of the reducer away, and small generated modules, which clear the code that
//! any module with the same ops would run.

mod coverage;
mod profiler;
mod ranking;

use std::time::Instant;

use spvtrip_dialect::Syntax;
use spvtrip_generators::FeatureSet;

pub(crate) use self::profiler::{Profiler, discard_profiles};
use self::ranking::Spectrum;
use crate::base::error::{Error, Result};
use crate::base::process::Runner;
use crate::cases::{Recipe, Steering};
use crate::judge::{Judge, KnownHere};
use crate::knowledge::KnownIssues;
use crate::model::{Failure, Module, Subject};
use crate::reduce::{Predicate, reduce};
use crate::report::Suspects;

/// The most passing modules of each sort. Each costs a run of `llvm-cov`.
const NEIGHBOURS: usize = 16;
const GENERATED: usize = 32;
/// The most modules of each sort that are tried for passing.
const CANDIDATES: usize = 160;
const GENERATED_INSTRUCTIONS: usize = 150;
const BATCH: usize = 8;

/// `failure` should be reduced. Past `deadline`, it ranks by the passing modules that it has by then.
pub(crate) fn locate(
    failure: &Failure,
    judge: &Judge,
    profiler: &mut Profiler,
    deadline: Instant,
    runner: &mut Runner,
) -> Result<Suspects> {
    let subject = |module| Subject::new(module).with_buffers(&failure.buffers);
    let reproducer = subject(failure.input.clone());
    let mut spectrum = Spectrum::new(profiler.coverage(&reproducer, failure, runner)?);
    let syntax = judge.tool.syntax().unwrap_or(Syntax::Extended);
    let near = neighbours(&failure.input, syntax, deadline)
        .into_iter()
        .map(subject);
    let near = passing(near, NEIGHBOURS, judge, deadline, runner)?;
    let far = generated(&failure.input, judge, runner)?;
    let far = passing(far, GENERATED, judge, deadline, runner)?;
    let mut counts = [0, 0];
    // In turns, so that a slow `llvm-cov` still gets to see some of each sort.
    for turn in 0..NEIGHBOURS.max(GENERATED) {
        for (sort, count) in [&near, &far].into_iter().zip(&mut counts) {
            if let Some(subject) = sort
                .get(turn)
                .filter(|_| turn == 0 || Instant::now() < deadline)
            {
                spectrum.add_passing(&profiler.coverage(subject, failure, runner)?);
                *count += 1;
            }
        }
    }
    if counts == [0, 0] {
        let problem = "it passed no module, so there is no run to hold the reproducer's against";
        return Err(Error::unusable(judge.name(), problem));
    }
    Ok(Suspects {
        target: judge.identity().to_string(),
        neighbours: counts[0],
        generated: counts[1],
        suspects: spectrum.rank(failure),
    })
}

/// Refuses every candidate, and so sees each one that is a single move from the start.
struct Collector(Vec<Module>);

impl Predicate for Collector {
    fn test(&mut self, candidates: &[Module]) -> Vec<Option<bool>> {
        self.0.extend_from_slice(candidates);
        vec![Some(false); candidates.len()]
    }

    fn improved(&mut self, _: &Module) {}

    fn stops_at_first_success(&self) -> bool {
        false
    }
}

/// Those that lost least come first.
fn neighbours(module: &Module, syntax: Syntax, deadline: Instant) -> Vec<Module> {
    let mut collector = Collector(Vec::new());
    reduce(module, syntax, deadline, &mut collector);
    collector
        .0
        .sort_by_key(|it| std::cmp::Reverse(it.byte_count()));
    collector.0
}

/// Text would pass by the edges that read a binary, so it is made only if `reproducer` is text.
fn generated(
    reproducer: &Module,
    judge: &Judge,
    runner: &mut Runner,
) -> Result<impl Iterator<Item = Subject> + use<>> {
    let known = KnownHere::of(judge, &KnownIssues::default());
    let mut steering = Steering::prepare(judge, &FeatureSet::all(), &known, None, runner)?;
    steering.syntax = (steering.syntax).filter(|_| matches!(reproducer, Module::Text(_)));
    let case = move |index| Recipe::of_case(0, index, GENERATED_INSTRUCTIONS, &steering).make();
    Ok((0..CANDIDATES as u64).filter_map(move |index| Some(case(index).ok()?.subject)))
}

/// The first `wanted` that are valid and that the target gets right.
fn passing(
    subjects: impl Iterator<Item = Subject>,
    wanted: usize,
    judge: &Judge,
    deadline: Instant,
    runner: &mut Runner,
) -> Result<Vec<Subject>> {
    let mut valid = subjects.filter(|it| it.reference.is_ok()).take(CANDIDATES);
    let mut passed = Vec::new();
    loop {
        let batch = Vec::from_iter(valid.by_ref().take(BATCH));
        let verdicts = judge.verdicts(&Vec::from_iter(&batch), runner)?;
        let is_last = batch.len() < BATCH || Instant::now() >= deadline;
        let judged = batch.into_iter().zip(verdicts);
        passed.extend(judged.filter_map(|(it, verdict)| verdict.is_sound().then_some(it)));
        if is_last || passed.len() >= wanted {
            passed.truncate(wanted);
            return Ok(passed);
        }
    }
}
