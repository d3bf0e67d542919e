//! The search for a smaller module, whatever its form.
//!
//! Each candidate costs the tool about 2 ms, and a launch as much as four candidates. So the search
//! goes in short rounds, the largest moves first: one success makes many other moves needless. It also
//! guesses: it proposes the next moves on top of the union of the last successes, in the same round
//! that tests that union.

use std::cell::OnceCell;
use std::hash::Hash;
use std::time::Instant;

use rustc_hash::FxHashSet;
use spvtrip_oracles::validator::{self, Environment};
use xxhash_rust::xxh3::Xxh3;

use super::{Predicate, Reduced};
use crate::model::Module;

/// How many instructions the candidates of one round may hold.
const ROUND_SIZE: usize = 500;
/// How many moves are chained when only the first success of a round is seen.
const LONGEST_CHAIN: usize = 12;
/// What a candidate costs beyond its instructions, in instructions.
const CANDIDATE_OVERHEAD: usize = 15;
/// Even the largest module gets this many moves a round.
const LEAST_MOVES: usize = 6;
/// Rounds that gain nothing grow, up to this many times `ROUND_SIZE`.
const MOST_GROWTH: usize = 16;

/// Candidates of more instructions are tested one at a time, so that the clock is read between them.
/// The validator's time is cubic in the depth of nesting, and one candidate may take it seconds.
const LARGE: usize = 1000;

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
pub(super) trait Editable: Clone {
    /// Names its place in a way that stays true after other edits, and does nothing once that
    /// place is gone.
    type Edit: Clone + Eq + Hash;

    /// Moves that each keep one small part and drop all the rest. Each is as long as the module,
    /// so it is worked out only when it is asked for.
    fn slices(&self) -> impl Iterator<Item = Move<Self::Edit>>;
    /// Every other move, those likely to gain most first.
    fn moves(&self) -> Vec<Move<Self::Edit>>;
    /// `None` if the result is known to be of no use.
    fn apply(&self, edits: &[Self::Edit]) -> Option<Self>;
    /// The binary that it stands for, if it has one.
    fn words(&self) -> Option<Vec<u32>>;
    /// Falls with every step, so that the search ends.
    fn cost(&self) -> u64;
    /// Instructions or ops, which the time to test it follows.
    fn size(&self) -> usize;
    fn render(&self) -> Module;
}

/// How a candidate was made, which says what to learn from its result.
enum Origin<E> {
    Slice,
    Single(Move<E>),
    /// The union on which the round's single moves build.
    Guess,
    /// A chain of moves; and the move that the next longer chain adds.
    Chain(Option<Move<E>>),
}

struct Candidate<S: Editable> {
    editable: S,
    cost: u64,
    origin: Origin<S::Edit>,
    module: Module,
    hash: u128,
}

/// The candidates of one call of the predicate.
struct Round<S: Editable> {
    candidates: Vec<Candidate<S>>,
    hashes: FxHashSet<u128>,
    size: usize,
}

struct Search<S: Editable> {
    best: S,
    deadline: Instant,
    /// Where the best module is valid. It is found on first use, by when the module is mostly small.
    environment: OnceCell<Option<Environment>>,
    tried: FxHashSet<u128>,
    /// Moves that failed on an earlier module. They are tried again only when no other is left.
    failed: FxHashSet<Move<S::Edit>>,
    /// Moves that succeeded alone in the last round.
    successes: Vec<Move<S::Edit>>,
    /// Slices of the best module that are yet to be tried, the cheapest last.
    slices: Vec<S>,
    /// The size and cost of the last module that was sliced.
    sliced_at: (usize, u64),
    growth: usize,
}

/// Returns `start` itself when nothing smaller fails in the same way.
pub(super) fn search<S: Editable>(
    editable: S,
    start: &Module,
    deadline: Instant,
    predicate: &mut dyn Predicate,
) -> Reduced {
    let mut search = Search {
        best: editable,
        deadline,
        environment: OnceCell::new(),
        tried: FxHashSet::from_iter([hash_of(start)]),
        failed: FxHashSet::default(),
        successes: Vec::new(),
        slices: Vec::new(),
        sliced_at: (usize::MAX, u64::MAX),
        growth: 1,
    };
    let mut module = start.clone();
    let mut finished = false;
    while !search.is_late() {
        let candidates = search.propose(predicate.stops_at_first_success());
        if candidates.is_empty() {
            finished = !search.is_late();
            break;
        }
        let results = search.test(&candidates, predicate);
        if results.iter().all(Option::is_none) {
            break;
        }
        if let Some(better) = search.learn(candidates, &results) {
            predicate.improved(&better);
            module = better;
        }
    }
    Reduced { module, finished }
}

fn hash_of(module: &Module) -> u128 {
    let mut hasher = Xxh3::new();
    module.hash(&mut hasher);
    hasher.digest128()
}

impl<S: Editable> Search<S> {
    fn is_late(&self) -> bool {
        Instant::now() >= self.deadline
    }

    /// The results of the first candidates, up to where the time ran out or a success ended the round.
    fn test(
        &self,
        candidates: &[Candidate<S>],
        predicate: &mut dyn Predicate,
    ) -> Vec<Option<bool>> {
        let is_small = |candidate: &Candidate<S>| candidate.editable.size() <= LARGE;
        let mut results = Vec::new();
        for batch in candidates.chunk_by(|a, b| is_small(a) && is_small(b)) {
            let has_ended = predicate.stops_at_first_success() && results.contains(&Some(true));
            if has_ended || results.contains(&None) || self.is_late() {
                break;
            }
            let modules = Vec::from_iter(batch.iter().map(|it| it.module.clone()));
            results.extend(predicate.test(&modules));
        }
        results
    }

    /// Whether the validator accepts it, if it accepts the best module.
    fn is_plausible(&self, editable: &S) -> bool {
        let of_best = || validator::environment_of(&self.best.words()?).ok();
        self.environment
            .get_or_init(of_best)
            .is_none_or(|environment| {
                let is_valid = |words: Vec<u32>| validator::validate(&words, environment).is_ok();
                !self.is_late() && editable.words().is_some_and(is_valid)
            })
    }

    /// No candidates, once nothing is left to try on the best module.
    fn propose(&mut self, stops_at_first_success: bool) -> Vec<Candidate<S>> {
        let mut round = Round {
            candidates: Vec::new(),
            hashes: FxHashSet::default(),
            size: 0,
        };
        // Each time the module has halved, try the slices that remove at least another quarter.
        if self.best.size() <= self.sliced_at.0 / 2 {
            self.cut_slices(self.best.size() * 3 / 4);
        }
        self.offer_slices(&mut round);
        let goes_on =
            |search: &Self, round: &Round<S>| round.candidates.is_empty() && !search.is_late();
        if goes_on(self, &round) {
            self.offer_fresh_moves(&mut round, stops_at_first_success);
        }
        if goes_on(self, &round) {
            let best = self.best.clone();
            self.offer_singles(&mut round, &best, best.moves());
        }
        if goes_on(self, &round) && self.sliced_at.1 != self.best.cost() {
            self.cut_slices(usize::MAX);
            self.offer_slices(&mut round);
        }
        round.candidates.sort_by_key(|candidate| candidate.cost);
        round.candidates
    }

    fn offer_fresh_moves(&mut self, round: &mut Round<S>, stops_at_first_success: bool) {
        let successes = std::mem::take(&mut self.successes);
        let union = self.chain(successes).pop().map(|(union, _)| union);
        let guess = union.filter(|union| self.offer(round, union.clone(), Origin::Guess));
        let base = guess.unwrap_or_else(|| self.best.clone());
        let mut fresh = base.moves();
        fresh.retain(|edits| !self.failed.contains(edits));
        if stops_at_first_success {
            // Only one success will be seen, so it should hold many moves. Those that gain least
            // are the likeliest to succeed, and come first in the chain.
            let chain = fresh.iter().take(LONGEST_CHAIN).rev().cloned().collect();
            self.offer_chains(round, chain);
        }
        self.offer_singles(round, &base, fresh);
    }

    fn is_full(&self, round: &Round<S>) -> bool {
        round.size >= ROUND_SIZE * self.growth && round.candidates.len() >= LEAST_MOVES
    }

    /// Says whether the candidate is new.
    fn offer(&self, round: &mut Round<S>, editable: S, origin: Origin<S::Edit>) -> bool {
        let module = editable.render();
        let hash = hash_of(&module);
        if self.tried.contains(&hash) || !round.hashes.insert(hash) {
            return false;
        }
        round.size += editable.size() + CANDIDATE_OVERHEAD;
        let cost = editable.cost();
        round.candidates.push(Candidate {
            editable,
            cost,
            origin,
            module,
            hash,
        });
        true
    }

    /// Makes the moves one after another on the best module. Each step comes with its last move.
    fn chain(&self, moves: Vec<Move<S::Edit>>) -> Vec<(S, Move<S::Edit>)> {
        let mut steps: Vec<(S, Move<S::Edit>)> = Vec::new();
        for edits in moves.into_iter().take_while(|_| !self.is_late()) {
            let last = steps.last().map_or(&self.best, |(editable, _)| editable);
            let next = smaller(last, &edits).filter(|next| self.is_plausible(next));
            steps.extend(next.map(|editable| (editable, edits)));
        }
        steps
    }

    fn offer_chains(&self, round: &mut Round<S>, moves: Vec<Move<S::Edit>>) {
        let mut following = None;
        for (editable, edits) in self
            .chain(moves)
            .into_iter()
            .rev()
            .take_while(|_| !self.is_late())
        {
            self.offer(round, editable, Origin::Chain(following.replace(edits)));
        }
    }

    fn cut_slices(&mut self, largest: usize) {
        let best = &self.best;
        let mut slices: Vec<S> = best
            .slices()
            .take_while(|_| !self.is_late())
            .filter_map(|edits| smaller(best, &edits))
            .filter(|slice| slice.size() <= largest)
            .collect();
        slices.sort_by_key(|slice| std::cmp::Reverse(slice.cost()));
        let whole = largest >= best.size();
        self.sliced_at = (best.size(), if whole { best.cost() } else { u64::MAX });
        self.slices = slices;
    }

    fn offer_slices(&mut self, round: &mut Round<S>) {
        while !self.is_full(round)
            && !self.is_late()
            && let Some(slice) = self.slices.pop()
        {
            self.offer(round, slice, Origin::Slice);
        }
    }

    fn offer_singles(&mut self, round: &mut Round<S>, base: &S, moves: Vec<Move<S::Edit>>) {
        for edits in moves {
            if self.is_full(round) || self.is_late() {
                break;
            }
            let is_offered = smaller(base, &edits)
                .is_some_and(|editable| self.offer(round, editable, Origin::Single(edits.clone())));
            if !is_offered {
                self.failed.insert(edits);
            }
        }
    }

    /// Returns the new best module, if there is one. Candidates come cheapest first.
    fn learn(&mut self, candidates: Vec<Candidate<S>>, results: &[Option<bool>]) -> Option<Module> {
        let is_guess_wrong = (candidates.iter().zip(results))
            .any(|(it, &result)| matches!(it.origin, Origin::Guess) && result == Some(false));
        let mut better = None;
        let mut is_chain_blamed = false;
        for (candidate, &result) in candidates.into_iter().zip(results) {
            let Some(holds) = result else { continue };
            let is_best = holds && better.is_none();
            // A success that was passed over costs more than the best, so it cannot come again.
            self.tried.insert(candidate.hash);
            match candidate.origin {
                Origin::Single(edits) if !holds && !is_guess_wrong => {
                    self.failed.insert(edits);
                }
                Origin::Single(edits) if holds && !is_best => self.successes.push(edits),
                Origin::Chain(next) if holds && !is_chain_blamed => {
                    is_chain_blamed = true;
                    self.failed.extend(next);
                }
                _ => {}
            }
            if is_best {
                self.best = candidate.editable;
                self.slices.clear();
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

fn smaller<S: Editable>(base: &S, edits: &[S::Edit]) -> Option<S> {
    base.apply(edits)
        .filter(|editable| editable.cost() < base.cost())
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
