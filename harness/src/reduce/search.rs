//! The search for a smaller module, whatever its form.
//!
//! A call of the predicate launches a tool, which costs as much as some fifty small candidates. So
//! the search makes few calls with many candidates each, and guesses: it proposes the next edits on
//! top of the union of the last successes, in the same call that tests that union.

use std::hash::Hash;
use std::time::Instant;

use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::Xxh3;

use super::{Predicate, Reduced};
use crate::module::Module;

/// How many instructions the candidates of one round may hold: about the cost of two launches.
const ROUND_SIZE: usize = 4000;
/// What a candidate costs beyond its instructions, in instructions.
const CANDIDATE_OVERHEAD: usize = 15;
/// Even the largest module gets this many moves a round.
const LEAST_MOVES: usize = 6;
/// Rounds that gain nothing grow, up to this many times `ROUND_SIZE`.
const MOST_GROWTH: usize = 16;

/// Runs shorter than this are left to the moves on single instructions.
pub(super) const SHORTEST_RUN: usize = 4;

/// Edits that are made and judged together.
pub(super) type Move<E> = Vec<E>;

/// Moves, each with about how many instructions it would save.
pub(super) struct Ranked<E>(Vec<(usize, Move<E>)>);

impl<E> Default for Ranked<E> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<E> Ranked<E> {
    pub fn add(&mut self, gain: usize, edits: impl IntoIterator<Item = E>) {
        let edits = Vec::from_iter(edits);
        if !edits.is_empty() {
            self.0.push((gain, edits));
        }
    }

    pub fn into_moves(mut self) -> Vec<Move<E>> {
        self.0.sort_by_key(|(gain, _)| std::cmp::Reverse(*gain));
        self.0.into_iter().map(|(_, edits)| edits).collect()
    }
}

/// A module in a form that can be edited.
pub(super) trait Subject: Clone {
    /// Names its place in a way that stays true after other edits, and does nothing once that
    /// place is gone.
    type Edit: Clone + Eq + Hash;

    /// Moves that each keep one small part and drop all the rest.
    fn slices(&self) -> Vec<Move<Self::Edit>>;
    /// Every other move, those likely to gain most first.
    fn moves(&self) -> Vec<Move<Self::Edit>>;
    /// `None` if the result is known to be of no use.
    fn apply(&self, edits: &[Self::Edit]) -> Option<Self>;
    /// Whether it passes the checks that need no tool.
    fn is_plausible(&self) -> bool;
    /// Falls with every step, so that the search ends.
    fn cost(&self) -> u64;
    /// Instructions or ops, which the time to test it follows.
    fn size(&self) -> usize;
    fn render(&self) -> Module;
}

/// What the result of a candidate teaches, apart from the candidate itself.
enum Origin<E> {
    Slice,
    Single(Move<E>),
    /// Several moves at once; and the move that the next longer union adds.
    Union(Option<Move<E>>),
}

struct Candidate<S: Subject> {
    subject: S,
    cost: u64,
    origin: Origin<S::Edit>,
    module: Module,
    hash: u128,
}

/// The candidates of one call of the predicate.
struct Round<S: Subject> {
    candidates: Vec<Candidate<S>>,
    hashes: FxHashSet<u128>,
    size: usize,
}

struct Search<S: Subject> {
    best: S,
    deadline: Instant,
    tried: FxHashSet<u128>,
    /// Moves that failed on an earlier module. They go last, and into no union.
    doubtful: FxHashSet<Move<S::Edit>>,
    /// Moves that succeeded alone in the last round.
    successes: Vec<Move<S::Edit>>,
    /// The cost of the last module that was sliced.
    sliced_at: Option<u64>,
    growth: usize,
}

/// Returns `start` itself when nothing smaller fails in the same way.
pub(super) fn search<S: Subject>(
    subject: S,
    start: &Module,
    deadline: Instant,
    predicate: &mut dyn Predicate,
) -> Reduced {
    let mut search = Search {
        best: subject,
        deadline,
        tried: FxHashSet::from_iter([hash_of(start)]),
        doubtful: FxHashSet::default(),
        successes: Vec::new(),
        sliced_at: None,
        growth: 1,
    };
    let mut module = start.clone();
    loop {
        let guessed = !search.successes.is_empty();
        let candidates = search.propose(predicate.stops_at_first_success());
        if search.is_late() {
            return Reduced {
                module,
                finished: false,
            };
        }
        if candidates.is_empty() {
            if guessed {
                continue;
            }
            return Reduced {
                module,
                finished: true,
            };
        }
        let modules: Vec<Module> = candidates.iter().map(|c| c.module.clone()).collect();
        let results = predicate.test(&modules);
        if results.iter().all(Option::is_none) {
            return Reduced {
                module,
                finished: false,
            };
        }
        if let Some(better) = search.learn(candidates, &results) {
            predicate.improved(&better);
            module = better;
        }
    }
}

fn hash_of(module: &Module) -> u128 {
    let mut hasher = Xxh3::new();
    module.hash(&mut hasher);
    hasher.digest128()
}

impl<S: Subject> Search<S> {
    fn is_late(&self) -> bool {
        Instant::now() >= self.deadline
    }

    fn propose(&mut self, stops_at_first_success: bool) -> Vec<Candidate<S>> {
        let mut round = Round {
            candidates: Vec::new(),
            hashes: FxHashSet::default(),
            size: 0,
        };
        let successes = std::mem::take(&mut self.successes);
        let union = self.offer_unions(&mut round, successes);
        let base = union.unwrap_or_else(|| self.best.clone());
        self.offer_slices(&mut round, &base);
        let (fresh, doubtful): (Vec<_>, Vec<_>) = base
            .moves()
            .into_iter()
            .partition(|edits| !self.doubtful.contains(edits));
        if stops_at_first_success {
            // Only one success will be seen, so it should be a long stride. The least ambitious
            // moves are the likeliest to hold, and come first in the chain.
            let most = (ROUND_SIZE / (base.size() + CANDIDATE_OVERHEAD)).max(LEAST_MOVES);
            let chain = fresh.iter().take(most).rev().cloned().collect();
            self.offer_unions(&mut round, chain);
        }
        self.offer_singles(&mut round, &base, fresh.into_iter().chain(doubtful));
        round.candidates.sort_by_key(|candidate| candidate.cost);
        round.candidates
    }

    /// Says whether the candidate is new.
    fn offer(&self, round: &mut Round<S>, subject: S, origin: Origin<S::Edit>) -> bool {
        let module = subject.render();
        let hash = hash_of(&module);
        if self.tried.contains(&hash) || !round.hashes.insert(hash) {
            return false;
        }
        round.size += subject.size() + CANDIDATE_OVERHEAD;
        let cost = subject.cost();
        round.candidates.push(Candidate {
            subject,
            cost,
            origin,
            module,
            hash,
        });
        true
    }

    /// Makes the moves one after another on the best module, and offers steps of the way. Returns
    /// the last step, unless that is known to fail.
    fn offer_unions(&self, round: &mut Round<S>, moves: Vec<Move<S::Edit>>) -> Option<S> {
        let mut steps: Vec<(S, Move<S::Edit>)> = Vec::new();
        for edits in moves {
            if self.is_late() {
                break;
            }
            let last = steps.last().map_or(&self.best, |(subject, _)| subject);
            let next = smaller(last, &edits).filter(S::is_plausible);
            steps.extend(next.map(|subject| (subject, edits)));
        }
        let (whole, mut following) = steps.pop()?;
        let is_new = self.offer(round, whole.clone(), Origin::Union(None));
        for (subject, edits) in steps.into_iter().rev() {
            let next = std::mem::replace(&mut following, edits);
            self.offer(round, subject, Origin::Union(Some(next)));
        }
        is_new.then_some(whole)
    }

    fn offer_slices(&mut self, round: &mut Round<S>, base: &S) {
        if self.sliced_at.replace(base.cost()) == Some(base.cost()) {
            return;
        }
        let mut slices: Vec<S> = base
            .slices()
            .iter()
            .take_while(|_| !self.is_late())
            .filter_map(|edits| smaller(base, edits))
            .collect();
        slices.sort_by_key(S::cost);
        let limit = round.size + ROUND_SIZE.max(3 * base.size());
        for slice in slices {
            if round.size < limit {
                self.offer(round, slice, Origin::Slice);
            }
        }
    }

    fn offer_singles(
        &self,
        round: &mut Round<S>,
        base: &S,
        moves: impl Iterator<Item = Move<S::Edit>>,
    ) {
        let mut offered = 0;
        for edits in moves {
            let is_full = round.size >= ROUND_SIZE * self.growth && offered >= LEAST_MOVES;
            if is_full || self.is_late() {
                break;
            }
            if let Some(subject) = smaller(base, &edits) {
                offered += usize::from(self.offer(round, subject, Origin::Single(edits)));
            }
        }
    }

    /// Returns the new best module, if there is one. Candidates come cheapest first.
    fn learn(&mut self, candidates: Vec<Candidate<S>>, results: &[Option<bool>]) -> Option<Module> {
        let mut better = None;
        let mut is_union_blamed = false;
        for (candidate, &result) in candidates.into_iter().zip(results) {
            let Some(holds) = result else { continue };
            let is_best = holds && better.is_none();
            // A success that was passed over costs more than the best, so it cannot come again.
            self.tried.insert(candidate.hash);
            match candidate.origin {
                Origin::Single(edits) if !holds => _ = self.doubtful.insert(edits),
                Origin::Single(edits) if !is_best => self.successes.push(edits),
                Origin::Union(next) if holds && !is_union_blamed => {
                    is_union_blamed = true;
                    self.doubtful.extend(next);
                }
                _ => {}
            }
            if is_best {
                self.best = candidate.subject;
                better = Some(candidate.module);
            }
        }
        self.growth = if better.is_some() {
            1
        } else {
            MOST_GROWTH.min(self.growth * 2)
        };
        better
    }
}

fn smaller<S: Subject>(base: &S, edits: &[S::Edit]) -> Option<S> {
    base.apply(edits)
        .filter(|subject| subject.cost() < base.cost())
}

/// `items` in at most `count` runs of about one length.
pub(super) fn runs<T>(items: &[T], count: usize) -> std::slice::Chunks<'_, T> {
    items.chunks(items.len().div_ceil(count).max(1))
}

/// Halves of `items`, then quarters and so on, down to runs of `shortest`; each with its depth.
pub(super) fn halvings<T>(items: &[T], shortest: usize) -> impl Iterator<Item = (u32, &[T])> {
    (1..usize::BITS)
        .take_while(move |depth| items.len() >> depth >= shortest)
        .flat_map(move |depth| runs(items, 1 << depth).map(move |run| (depth, run)))
}
