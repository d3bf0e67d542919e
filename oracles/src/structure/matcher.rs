//! The lockstep walk: tables of what is paired with what, and queues of pairs that are assumed equal but not yet checked.
//!
//! Throughout, `a` belongs to the first binary and `b` to the second.

use std::cell::OnceCell;
use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::grammar::Class;
use super::module::NONE;
use super::{DifferenceKind, Normalized, Note};

/// Steps allowed per word of input, and besides. Modules as compilers write them take less than one per word.
const WORK_PER_WORD: usize = 64;
const WORK_BESIDES: usize = 1 << 22;

/// An instruction of each binary. Either may be `NONE`.
pub(super) type Pair = (usize, usize);

pub(super) struct Mismatch {
    pub kind: DifferenceKind,
    /// The instructions that differ.
    pub at: Pair,
    /// The instructions whose comparison led there.
    pub site: Pair,
    /// The definitions of the operands that differ.
    pub operands: Pair,
}

pub(super) enum Stop {
    Differ(Box<Mismatch>),
    OutOfWork,
}

pub(super) type Outcome = Result<(), Stop>;

/// A one-to-one pairing that can be wound back.
pub(super) struct Pairing {
    forward: Vec<usize>,
    backward: Vec<usize>,
    made: Vec<usize>,
}

impl Pairing {
    fn new(before: usize, after: usize) -> Self {
        Self {
            forward: vec![NONE; before],
            backward: vec![NONE; after],
            made: Vec::new(),
        }
    }

    pub fn partner(&self, a: usize) -> Option<usize> {
        Some(self.forward[a]).filter(|&b| b != NONE)
    }

    pub fn is_taken(&self, b: usize) -> bool {
        self.backward[b] != NONE
    }

    pub fn are_free(&self, (a, b): Pair) -> bool {
        self.partner(a).is_none() && !self.is_taken(b)
    }

    /// Pairs `a` with `b` if both are free, and says whether they were.
    pub fn join(&mut self, (a, b): Pair) -> bool {
        let free = self.are_free((a, b));
        if free {
            (self.forward[a], self.backward[b]) = (b, a);
            self.made.push(a);
        }
        free
    }

    fn wind_back(&mut self, length: usize) {
        for a in self.made.drain(length..) {
            self.backward[self.forward[a]] = NONE;
            self.forward[a] = NONE;
        }
    }
}

/// Unchecked pairs, most urgent first. Shape is settled before operands, so that a changed branch is reported as
/// such and not as the operands that it throws out of step.
#[derive(Default)]
pub(super) struct Queues {
    pub segments: VecDeque<Pair>,
    /// Merge instructions, innermost last.
    pub merges: Vec<Pair>,
    pub continues: Vec<Pair>,
    /// Instructions, each with its site.
    pub insts: VecDeque<(Pair, Pair)>,
    pub functions: VecDeque<Pair>,
}

pub(super) struct Matcher<'a> {
    pub a: &'a Normalized<'a>,
    pub b: &'a Normalized<'a>,
    /// Types and constants may have several partners. This holds the first, and `more_pure` the rest.
    pub insts: Pairing,
    more_pure: FxHashSet<Pair>,
    more_pure_made: Vec<Pair>,
    pub segments: Pairing,
    pub edges: Pairing,
    pub queues: Queues,
    /// Paired functions whose unused parts have not been looked at.
    pub unswept: Vec<Pair>,
    pub notes: Vec<Note>,
    /// The site of whatever is being compared.
    pub site: Pair,
    /// Structs of the second binary that a buffer pointer points to.
    pub buffer_structs: OnceCell<FxHashSet<usize>>,
    /// Fingerprints of the second binary's constants.
    pub constants_after: OnceCell<FxHashSet<u64>>,
    work_left: usize,
}

impl<'a> Matcher<'a> {
    pub fn new(a: &'a Normalized<'a>, b: &'a Normalized<'a>) -> Self {
        Self {
            a,
            b,
            insts: Pairing::new(a.module.insts.len(), b.module.insts.len()),
            more_pure: FxHashSet::default(),
            more_pure_made: Vec::new(),
            segments: Pairing::new(a.flow.segments.len(), b.flow.segments.len()),
            edges: Pairing::new(a.flow.edges.len(), b.flow.edges.len()),
            queues: Queues::default(),
            unswept: Vec::new(),
            notes: Vec::new(),
            site: (NONE, NONE),
            buffer_structs: OnceCell::new(),
            constants_after: OnceCell::new(),
            work_left: (a.module.words.len() + b.module.words.len()).saturating_mul(WORK_PER_WORD)
                + WORK_BESIDES,
        }
    }

    pub fn run(&mut self) -> Outcome {
        self.pair_unmistakable();
        let entry_points = self.pair_entry_points()?;
        self.drain()?;
        self.pair_leftovers()?;
        self.site = (NONE, NONE);
        self.compare_interfaces(&entry_points)?;
        // Last, because a lost capability is more often a symptom than a cause.
        self.compare_requirements()
    }

    /// The pairs so far, without instructions that normalization made up.
    pub fn written_pairs(&self) -> Vec<Pair> {
        let pairs = (0..self.a.module.written).filter_map(|a| Some((a, self.insts.partner(a)?)));
        pairs.filter(|&(_, b)| b < self.b.module.written).collect()
    }

    pub fn spend(&mut self, steps: usize) -> Outcome {
        self.work_left = self
            .work_left
            .checked_sub(steps + 1)
            .ok_or(Stop::OutOfWork)?;
        Ok(())
    }

    pub fn differ<T>(&self, kind: DifferenceKind, at: Pair) -> Result<T, Stop> {
        self.differ_in(kind, at, (NONE, NONE))
    }

    pub fn differ_in<T>(&self, kind: DifferenceKind, at: Pair, operands: Pair) -> Result<T, Stop> {
        Err(Stop::Differ(Box::new(Mismatch {
            kind,
            at,
            site: self.site,
            operands,
        })))
    }

    /// Checks every pair that has been assumed equal, and those that checking them assumes in turn.
    pub fn drain(&mut self) -> Outcome {
        loop {
            if let Some(pair) = self.queues.segments.pop_front() {
                self.compare_segments(pair)?;
            } else if let Some(pair) = self.queues.merges.pop() {
                self.compare_merges(pair)?;
            } else if let Some(pair) = self.queues.continues.pop() {
                self.compare_continue_targets(pair)?;
            } else if let Some((pair, site)) = self.queues.insts.pop_front() {
                self.site = site;
                self.compare_insts(pair)?;
            } else if let Some(pair) = self.queues.functions.pop_front() {
                self.compare_functions(pair)?;
            } else {
                return Ok(());
            }
        }
    }

    /// Makes an assumption and checks all that follows. On a difference it leaves no trace, and returns false.
    pub fn attempt(
        &mut self,
        allow_notes: bool,
        assume: impl FnOnce(&mut Self) -> bool,
    ) -> Result<bool, Stop> {
        self.spend(0)?;
        let made = [&self.insts, &self.segments, &self.edges].map(|pairing| pairing.made.len());
        let (pure, unswept, notes) = (
            self.more_pure_made.len(),
            self.unswept.len(),
            self.notes.len(),
        );
        match assume(self).then(|| self.drain()) {
            Some(Ok(())) if allow_notes || self.notes.len() == notes => return Ok(true),
            Some(Err(Stop::OutOfWork)) => return Err(Stop::OutOfWork),
            _ => {}
        }
        for (pairing, length) in [&mut self.insts, &mut self.segments, &mut self.edges]
            .into_iter()
            .zip(made)
        {
            pairing.wind_back(length);
        }
        for pair in self.more_pure_made.drain(pure..) {
            self.more_pure.remove(&pair);
        }
        self.unswept.truncate(unswept);
        self.notes.truncate(notes);
        self.queues = Queues::default();
        Ok(false)
    }

    /// Assumes that two operands are the same value. Returns false if they plainly cannot be.
    pub fn assume_values(&mut self, (a, b): Pair) -> bool {
        self.assume_insts((self.a.values.canonical[a], self.b.values.canonical[b]))
    }

    pub fn assume_insts(&mut self, pair @ (a, b): Pair) -> bool {
        if self.insts.partner(a) == Some(b) {
            return true;
        }
        let (this, that) = (&self.a.module.insts[a], &self.b.module.insts[b]);
        if this.class != that.class || (!this.class.is_pure() && !self.insts.are_free(pair)) {
            return false;
        }
        let (here, there) = (self.a.flow.positions[a], self.b.flow.positions[b]);
        match this.class {
            Class::Type | Class::Constant | Class::Text => {
                if !self.insts.join(pair) {
                    if !self.more_pure.insert(pair) {
                        return true;
                    }
                    self.more_pure_made.push(pair);
                }
                self.queues.insts.push_front((pair, self.site));
                return true;
            }
            Class::Function => {
                self.insts.join(pair);
                self.queues.functions.push_back(pair);
                return true;
            }
            Class::Variable if (this.function == NONE) != (that.function == NONE) => return false,
            // Only dead code can use a value before the walk has reached it.
            Class::Code if here.segment != NONE && there.segment != NONE => {
                return here.offset == there.offset
                    && self.assume_segments((here.segment, there.segment));
            }
            Class::Phi if (here.segment == NONE) != (there.segment == NONE) => return false,
            Class::Phi
                if here.segment != NONE && !self.assume_segments((here.segment, there.segment)) =>
            {
                return false;
            }
            _ => {}
        }
        self.insts.join(pair);
        self.queues.insts.push_front((pair, pair));
        true
    }

    pub fn assume_segments(&mut self, pair: Pair) -> bool {
        if self.segments.join(pair) {
            self.queues.segments.push_back(pair);
        }
        self.segments.partner(pair.0) == Some(pair.1)
    }
}
