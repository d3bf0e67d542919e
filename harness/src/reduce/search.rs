//! The search for a smaller module, whatever its form.
//!
//! Each candidate costs the tool about 2 ms, and a launch as much as four candidates. So the search
//! goes in short rounds, the boldest moves first: one success makes many other moves needless. It also
//! guesses: it proposes the next moves on top of the union of the last successes, in the same round
//! that tests that union.

use std::hash::Hash;
use std::time::Instant;

use rustc_hash::FxHashSet;
use xxhash_rust::xxh3::Xxh3;

use super::{Predicate, Reduced};
use crate::module::Module;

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
    /// The union on which the round's single moves build.
    Guess,
    /// A chain of moves; and the move that the next longer chain adds.
    Chain(Option<Move<E>>),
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
    /// Moves that failed on an earlier module. They are tried again only when no other is left.
    doubtful: FxHashSet<Move<S::Edit>>,
    /// Moves that succeeded alone in the last round.
    successes: Vec<Move<S::Edit>>,
    /// Slices of the best module that are yet to be tried, the cheapest last.
    slices: Vec<S>,
    /// The size and cost of the last module that was sliced.
    sliced_at: (usize, u64),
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
        slices: Vec::new(),
        sliced_at: (usize::MAX, u64::MAX),
        growth: 1,
    };
    let mut module = start.clone();
    loop {
        let candidates = search.propose(predicate.stops_at_first_success());
        if search.is_late() {
            return Reduced {
                module,
                finished: false,
            };
        }
        if candidates.is_empty() {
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

    /// No candidates, once nothing is left to try on the best module.
    fn propose(&mut self, stops_at_first_success: bool) -> Vec<Candidate<S>> {
        let mut round = Round {
            candidates: Vec::new(),
            hashes: FxHashSet::default(),
            size: 0,
        };
        // While the module shrinks fast, only the slices that keep up that pace are worth a try.
        if self.best.size() <= self.sliced_at.0 / 2 {
            self.cut_slices(self.best.size() * 3 / 4);
        }
        self.offer_slices(&mut round);
        if round.candidates.is_empty() {
            self.offer_fresh_moves(&mut round, stops_at_first_success);
        }
        if round.candidates.is_empty() {
            let best = self.best.clone();
            self.offer_singles(&mut round, &best, best.moves());
        }
        if round.candidates.is_empty() && self.sliced_at.1 != self.best.cost() {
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
        fresh.retain(|edits| !self.doubtful.contains(edits));
        if stops_at_first_success {
            // Only one success will be seen, so it should be a long stride. The least ambitious
            // moves are the likeliest to hold, and come first in the chain.
            let chain = fresh.iter().take(LONGEST_CHAIN).rev().cloned().collect();
            self.offer_chains(round, chain);
        }
        self.offer_singles(round, &base, fresh);
    }

    fn is_full(&self, round: &Round<S>) -> bool {
        round.size >= ROUND_SIZE * self.growth && round.candidates.len() >= LEAST_MOVES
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

    /// Makes the moves one after another on the best module. Each step comes with its last move.
    fn chain(&self, moves: Vec<Move<S::Edit>>) -> Vec<(S, Move<S::Edit>)> {
        let mut steps: Vec<(S, Move<S::Edit>)> = Vec::new();
        for edits in moves.into_iter().take_while(|_| !self.is_late()) {
            let last = steps.last().map_or(&self.best, |(subject, _)| subject);
            let next = smaller(last, &edits).filter(S::is_plausible);
            steps.extend(next.map(|subject| (subject, edits)));
        }
        steps
    }

    fn offer_chains(&self, round: &mut Round<S>, moves: Vec<Move<S::Edit>>) {
        let mut following = None;
        for (subject, edits) in self.chain(moves).into_iter().rev() {
            self.offer(round, subject, Origin::Chain(following.replace(edits)));
        }
    }

    fn cut_slices(&mut self, largest: usize) {
        let best = &self.best;
        let mut slices: Vec<S> = (best.slices().iter())
            .take_while(|_| !self.is_late())
            .filter_map(|edits| smaller(best, edits))
            .filter(|slice| slice.size() <= largest)
            .collect();
        slices.sort_by_key(|slice| std::cmp::Reverse(slice.cost()));
        let whole = largest >= best.size();
        self.sliced_at = (best.size(), if whole { best.cost() } else { u64::MAX });
        self.slices = slices;
    }

    fn offer_slices(&mut self, round: &mut Round<S>) {
        while !self.is_full(round)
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
                .is_some_and(|subject| self.offer(round, subject, Origin::Single(edits.clone())));
            if !is_offered {
                self.doubtful.insert(edits);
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
                    self.doubtful.insert(edits);
                }
                Origin::Single(edits) if holds && !is_best => self.successes.push(edits),
                Origin::Chain(next) if holds && !is_chain_blamed => {
                    is_chain_blamed = true;
                    self.doubtful.extend(next);
                }
                _ => {}
            }
            if is_best {
                self.best = candidate.subject;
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
