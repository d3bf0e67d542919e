//! Which instruction of the output stands for which of the input.
//!
//! The structure oracle's pairs come first. It stops at its first difference, and has none for a tool
//! that may rewrite a module, so what it leaves is paired by likeness.

use std::time::{Duration, Instant};

use rspirv::spirv::Op;
use rustc_hash::FxHashMap;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};
use spvtrip_oracles::structure::{Difference, DifferenceKind, Operand};

use super::listing::{Listing, Reach, id_in};

/// After this the pairing is coarser, not wrong.
const PATIENCE: Duration = Duration::from_millis(200);
/// Deep enough to tell the types and constants of a reduced module apart.
const DECLARATION_DEPTH: usize = 5;
/// The most branches that are followed, which ends a cycle of them.
const HOPS: usize = 100;

pub(super) const INPUT: usize = 0;
pub(super) const OUTPUT: usize = 1;

pub(super) struct Pairing<'a> {
    pub(super) listings: [&'a Listing; 2],
    /// For each side, the index of an instruction's partner on the other.
    partners: [FxHashMap<usize, usize>; 2],
}

/// Where control comes to from some point.
#[derive(Clone, Copy)]
pub(super) struct Landing {
    /// The first instruction that runs and has a partner.
    pub(super) at: usize,
    /// The first `OpBranch` on the way.
    pub(super) by: Option<usize>,
}

fn description(listing: &Listing, index: usize, depth: usize) -> String {
    let follows = false;
    listing.describe(index, Reach { depth, follows })
}

/// All but debug information and plumbing, in an order that does not depend on that of the blocks.
fn in_order(listing: &Listing) -> Vec<usize> {
    let first_function = listing.functions.first();
    let globals = 0..first_function.map_or(listing.instructions.len(), |it| it.instructions.start);
    let mut functions = Vec::from_iter(&listing.functions);
    functions.sort_by_cached_key(|it| description(listing, it.instructions.start, 2));
    let code = functions.into_iter().flat_map(|function| {
        let body = function.blocks.first().map(|it| it.instructions.start);
        let head = function.instructions.start..body.unwrap_or(function.instructions.end);
        let blocks = listing.ordered_blocks(function).into_iter();
        head.chain(blocks.flat_map(|block| block.instructions.clone()))
    });
    let is_kept = |&it: &usize| !listing.instructions[it].is_debug() && !listing.is_plumbing(it);
    globals.chain(code).filter(is_kept).collect()
}

impl<'a> Pairing<'a> {
    pub(super) fn of(listings: [&'a Listing; 2], difference: Option<&Difference>) -> Self {
        let mut pairing = Self {
            listings,
            partners: Default::default(),
        };
        difference.inspect(|it| pairing.adopt(it));
        let orders = listings.map(in_order);
        let part = |is_in: fn(&Listing, usize) -> bool| {
            [INPUT, OUTPUT].map(|side| {
                let all = orders[side].iter().copied();
                Vec::from_iter(all.filter(|&it| is_in(listings[side], it)))
            })
        };
        let declarations = part(|listing, it| listing.instructions[it].is_declaration());
        pairing.join_equal(&declarations, |listing, it| {
            description(listing, it, DECLARATION_DEPTH)
        });
        let code = part(|listing, it| {
            listing.function_at(it).is_some() && !listing.instructions[it].is_declaration()
        });
        for depth in [2, 1, 0] {
            pairing.join_in_order(&code, |listing, it| description(listing, it, depth));
            pairing.join_equal(&code, |listing, it| description(listing, it, 2));
        }
        pairing.join_in_order(&code, |listing, it| listing.instructions[it].opcode.clone());
        pairing.join_equal(&code, |listing, it| description(listing, it, 0));
        pairing.join_operands(&code[INPUT]);
        let globals = part(|listing, it| listing.function_at(it).is_none());
        let defined = part(|listing, it| listing.instructions[it].result.is_some());
        pairing.join_equal(&defined, |listing, it| description(listing, it, 3));
        pairing.join_annotations(&globals);
        pairing
    }

    pub(super) fn partner(&self, side: usize, index: usize) -> Option<usize> {
        self.partners[side].get(&index).copied()
    }

    fn join(&mut self, old: usize, new: usize) {
        if self.partner(INPUT, old).is_none() && self.partner(OUTPUT, new).is_none() {
            self.partners[INPUT].insert(old, new);
            self.partners[OUTPUT].insert(new, old);
        }
    }

    fn adopt(&mut self, difference: &Difference) {
        let [before, after] = self.listings;
        let blamed = (difference.before().instruction).zip(difference.after().instruction);
        let is_pair = |&(old, new): &(usize, usize)| match difference.kind() {
            DifferenceKind::Opcode => true,
            // The two are only where the walk was when it lost step.
            DifferenceKind::BranchTarget | DifferenceKind::Instruction(_) => false,
            _ => before.instructions[old].opcode == after.instructions[new].opcode,
        };
        for &(old, new) in blamed.filter(is_pair).iter().chain(difference.pairs()) {
            if !before.is_plumbing(old) && !after.is_plumbing(new) {
                self.join(old, new);
            }
        }
    }

    /// Those of each side that have no partner yet.
    fn free(&self, all: &[Vec<usize>; 2]) -> [Vec<usize>; 2] {
        [INPUT, OUTPUT].map(|side| {
            let is_free = |&it: &usize| self.partner(side, it).is_none();
            all[side].iter().copied().filter(is_free).collect()
        })
    }

    fn join_equal(&mut self, all: &[Vec<usize>; 2], key: impl Fn(&Listing, usize) -> String) {
        let [old, new] = self.free(all);
        let mut waiting: FxHashMap<String, Vec<usize>> = FxHashMap::default();
        for index in new.into_iter().rev() {
            let key = key(self.listings[OUTPUT], index);
            waiting.entry(key).or_default().push(index);
        }
        for index in old {
            let alike = waiting.get_mut(&key(self.listings[INPUT], index));
            alike.and_then(Vec::pop).inspect(|&it| self.join(index, it));
        }
    }

    /// By the longest common subsequence, in which the pairs made so far hold their places.
    fn join_in_order(&mut self, all: &[Vec<usize>; 2], key: impl Fn(&Listing, usize) -> String) {
        let [old, new] = [INPUT, OUTPUT].map(|side| {
            let key = |&index: &usize| match self.partner(side, index) {
                Some(partner) => Err([index, partner][side]),
                None => Ok(key(self.listings[side], index)),
            };
            Vec::from_iter(all[side].iter().map(key))
        });
        let deadline = Some(Instant::now() + PATIENCE);
        for op in capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline) {
            if let (DiffTag::Equal, old, new) = op.as_tag_tuple() {
                (old.zip(new)).for_each(|(old, new)| self.join(all[INPUT][old], all[OUTPUT][new]));
            }
        }
    }

    /// Variables of one type are told apart by the code that uses them.
    fn join_operands(&mut self, code: &[usize]) {
        let [before, after] = self.listings;
        for &old in code {
            let Some(new) = self.partner(INPUT, old) else {
                continue;
            };
            let operands =
                (before.instructions[old].operands.iter()).zip(&after.instructions[new].operands);
            for (ours, theirs) in operands {
                if let Some(ours) = id_in(ours).and_then(|id| before.source(id))
                    && let Some(theirs) = id_in(theirs).and_then(|id| after.source(id))
                    && before.function_at(ours).is_none()
                    && description(before, ours, 3) == description(after, theirs, 3)
                {
                    self.join(ours, theirs);
                }
            }
        }
    }

    /// Decorations, modes and entry points have no id, and are the same if their operands are.
    fn join_annotations(&mut self, globals: &[Vec<usize>; 2]) {
        let [before, after] = self.listings;
        let [old, new] = self.free(globals);
        let mut alike: FxHashMap<String, Vec<usize>> = FxHashMap::default();
        for index in new {
            let key = description(after, index, 0);
            alike.entry(key).or_default().push(index);
        }
        for index in old {
            let candidates = alike.get(&description(before, index, 0));
            let is_it = |&&it: &&usize| self.partner(OUTPUT, it).is_none() && self.agree(index, it);
            // A group's decoration may be written out, once for each member.
            let target = before.instructions[index].id_at(0);
            let copies = target
                .map_or(0, |it| before.group_members(it).count())
                .max(1);
            let found = Vec::from_iter(candidates.into_iter().flatten().filter(is_it).take(copies));
            let is_group = |&it: &usize| {
                (after.instructions[it].id_at(0))
                    .is_some_and(|id| after.group_members(id).count() > 0)
            };
            if found.len() == copies || found.iter().copied().any(is_group) {
                self.join(index, *found[0]);
                self.partners[OUTPUT].extend(found.into_iter().map(|&it| (it, index)));
            }
        }
    }

    /// `None` if control ends or forks before it meets a paired instruction.
    pub(super) fn landing(&self, side: usize, mut at: usize) -> Option<Landing> {
        let (listing, mut by, mut hops) = (self.listings[side], None, 0);
        loop {
            let instruction = listing.instructions.get(at)?;
            let is_passed = instruction.is_idle() || instruction.is_merge();
            if instruction.is(&[Op::Branch]) && hops < HOPS {
                (by, hops) = (by.or(Some(at)), hops + 1);
                at = listing.definition(instruction.id_at(0)?)?;
            } else if !is_passed && self.partner(side, at).is_some() {
                return Some(Landing { at, by });
            } else if listing.block_at(at)?.instructions.end == at + 1 {
                return None;
            } else {
                at += 1;
            }
        }
    }

    /// Whether an operand of the input and one of the output mean the same, as far as can be told.
    pub(super) fn is_same(&self, ours: &Operand, theirs: &Operand) -> bool {
        let [before, after] = self.listings;
        let (&Operand::Id(old), &Operand::Id(new)) = (ours, theirs) else {
            return ours == theirs;
        };
        let (Some(old), Some(new)) = (before.source(old), after.source(new)) else {
            return false;
        };
        match &before.instructions[old] {
            it if it.is(&[Op::Label]) => (self.landing(INPUT, old).zip(self.landing(OUTPUT, new)))
                .is_none_or(|(old, new)| self.partner(INPUT, old.at) == Some(new.at)),
            it if it.is(&[Op::DecorationGroup]) && self.partner(INPUT, old).is_none() => (it
                .result
                .into_iter()
                .flat_map(|group| before.group_members(group)))
            .any(|member| self.is_same(&Operand::Id(member), theirs)),
            it if it.is_declaration() => {
                description(before, old, DECLARATION_DEPTH)
                    == description(after, new, DECLARATION_DEPTH)
            }
            _ => self.partner(INPUT, old) == Some(new),
        }
    }

    /// For each of two instructions, the positions of the operands that the other lacks.
    pub(super) fn differing(&self, old: usize, new: usize) -> [Vec<usize>; 2] {
        let [before, after] = self.listings;
        let instruction = &before.instructions[old];
        let (ours, theirs) = (&instruction.operands, &after.instructions[new].operands);
        // From `fixed` on, the operands are a set of groups. A phi's parents are plumbing.
        let (fixed, step, width) = match instruction {
            it if it.is(&[Op::Phi]) => (1, 2, 1),
            it if it.is(&[Op::Switch]) => (2, 2, 2),
            it if it.is(&[Op::EntryPoint]) => (3, 1, 1),
            _ => (usize::MAX, 1, 1),
        };
        let same = |a: usize, b: usize| {
            (ours.get(a).zip(theirs.get(b))).is_some_and(|(a, b)| self.is_same(a, b))
        };
        let lacking = |count: usize, others: usize, same: &dyn Fn(usize, usize) -> bool| {
            let is_there = |&at: &usize| {
                (fixed..others)
                    .step_by(step)
                    .any(|other| (0..width).all(|n| same(at + n, other + n)))
            };
            let groups = (fixed..count).step_by(step).filter(|at| !is_there(at));
            let in_place = (0..count.min(fixed)).filter(|&at| !same(at, at));
            Vec::from_iter(in_place.chain(groups.flat_map(|at| at..at + width)))
        };
        [
            lacking(ours.len(), theirs.len(), &same),
            lacking(theirs.len(), ours.len(), &|b, a| same(a, b)),
        ]
    }

    pub(super) fn agree(&self, old: usize, new: usize) -> bool {
        let [before, after] = self.listings;
        let is_loop = before.instructions[old].is(&[Op::LoopMerge]);
        // A continue target may move within its construct.
        let is_harmless = |&position: &usize| is_loop && position == 1;
        before.instructions[old].opcode == after.instructions[new].opcode
            && self.differing(old, new).iter().flatten().all(is_harmless)
    }
}
