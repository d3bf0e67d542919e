//! Pairs what no use leads to: exports, bindings, uncalled functions, unused variables and phis, and dead code.
//!
//! Fingerprints suggest partners, and each suggestion is tried in full and wound back if it fails.

use std::collections::VecDeque;

use rspirv::spirv::StorageClass;
use rustc_hash::FxHashMap;

use super::grammar::{self, Class};
use super::matcher::{Matcher, Outcome, Pair, Stop};
use super::module::NONE;
use super::values::mix;
use super::{Change, DifferenceKind, Normalized, Note, Side};

/// A set of things that may stand in any order.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sort {
    Function,
    Declaration,
    Global,
    /// Spec constants, and any constant that is visible from outside.
    Constant,
    /// Its items are segments; those of the other sorts are instructions.
    Segment,
    Phi,
    Local,
}

/// How good a partner has to be. A function that would do with a note may be the exact partner of another.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fit {
    Exact,
    Forgivable,
}

impl Sort {
    fn noun(self) -> &'static str {
        match self {
            Self::Function => "function",
            Self::Declaration => "declaration",
            Self::Global => "global variable",
            Self::Constant => "spec constant",
            Self::Segment => "unreachable block",
            Self::Phi => "phi",
            Self::Local => "function variable",
        }
    }
}

impl Normalized<'_> {
    fn module_items(&self, sort: Sort) -> Vec<usize> {
        let is_item = |&inst: &usize| {
            let this = &self.module.insts[inst];
            match (sort, this.class) {
                (Sort::Function, Class::Function) | (Sort::Declaration, Class::Declaration) => true,
                (Sort::Global, Class::Variable) => this.function == NONE,
                (Sort::Constant, Class::Constant) => {
                    let is_spec = grammar::is_spec_constant(this.op);
                    self.values.canonical[inst] == inst
                        && (is_spec || self.attachments.exposing(inst).is_some())
                }
                _ => false,
            }
        };
        (0..self.module.written).filter(is_item).collect()
    }

    fn function_items(&self, sort: Sort, function: usize) -> Vec<usize> {
        let segments = self.flow.segments_of(function);
        match sort {
            Sort::Segment => segments.collect(),
            Sort::Phi => {
                let kept = segments
                    .flat_map(|segment| self.flow.phis.get(segment))
                    .map(|(_, phi)| phi.inst);
                let is_decorated = |&inst: &usize| {
                    self.is_trivial_phi(inst) && !self.attachments.on(inst).is_empty()
                };
                kept.chain(self.inside(function).filter(is_decorated))
                    .collect()
            }
            _ => self
                .inside(function)
                .filter(|&inst| self.module.insts[inst].class == Class::Variable)
                .collect(),
        }
    }

    /// Whether nothing could tell that this unused item is gone.
    fn may_be_absent(&self, sort: Sort, item: usize) -> bool {
        match sort {
            Sort::Local => true,
            Sort::Function | Sort::Constant => self.attachments.exposing(item).is_none(),
            Sort::Global => {
                let class = StorageClass::from_u32(self.module.operand_words(item)[0]);
                matches!(class, Some(StorageClass::Private | StorageClass::Workgroup))
                    && self.attachments.exposing(item).is_none()
            }
            Sort::Declaration | Sort::Segment | Sort::Phi => false,
        }
    }

    /// Puts last the items that other items refer to, so that the reference pairs them and no guess has to.
    fn users_first(&self, sort: Sort, items: &mut [usize]) {
        if sort == Sort::Segment {
            return items.sort_by_key(|&segment| !self.flow.entering.get(segment).is_empty());
        }
        let mut used = rustc_hash::FxHashSet::default();
        for &item in &*items {
            let body = self.inside(item).filter(|_| sort == Sort::Function);
            let words = body
                .chain([item])
                .flat_map(|inst| self.module.insts[inst].operands.clone());
            let targets = words
                .filter_map(|at| self.module.target(at))
                .map(|inst| self.values.canonical[inst]);
            used.extend(targets.filter(|&target| target != item));
        }
        items.sort_by_key(|item| used.contains(item));
    }
}

impl Matcher<'_> {
    /// Pairs the functions and globals whose fingerprint occurs once on each side. A use of the wrong one is then
    /// reported as that, and not as a change to its binding or body.
    pub(super) fn pair_unmistakable(&mut self) {
        for sort in [Sort::Global, Sort::Function] {
            let [ours, theirs] = [self.a, self.b].map(|side| {
                let mut only = FxHashMap::default();
                for item in side.module_items(sort) {
                    only.entry(side.values.print[item])
                        .and_modify(|only| *only = NONE)
                        .or_insert(item);
                }
                only.retain(|_, only| *only != NONE);
                only
            });
            let mut pairs: Vec<Pair> = ours
                .iter()
                .filter_map(|(print, &a)| Some((a, *theirs.get(print)?)))
                .collect();
            pairs.sort_unstable();
            for pair in pairs {
                self.assume_insts(pair);
            }
        }
    }

    pub(super) fn pair_leftovers(&mut self) -> Outcome {
        self.sweep_functions()?;
        for sort in [
            Sort::Function,
            Sort::Declaration,
            Sort::Global,
            Sort::Constant,
        ] {
            self.pair_set(sort, self.a.module_items(sort), self.b.module_items(sort))?;
            self.sweep_functions()?;
        }
        Ok(())
    }

    fn sweep_functions(&mut self) -> Outcome {
        while let Some((a, b)) = self.unswept.pop() {
            for sort in [Sort::Segment, Sort::Phi, Sort::Local] {
                self.pair_set(
                    sort,
                    self.a.function_items(sort, a),
                    self.b.function_items(sort, b),
                )?;
            }
        }
        Ok(())
    }

    fn is_free(&self, sort: Sort, side: Side, item: usize) -> bool {
        let pairing = if sort == Sort::Segment {
            &self.segments
        } else {
            &self.insts
        };
        match side {
            Side::Before => pairing.partner(item).is_none(),
            Side::After => !pairing.is_taken(item),
        }
    }

    fn assume(&mut self, sort: Sort, pair: Pair) -> bool {
        self.site = (NONE, NONE);
        if sort == Sort::Segment {
            self.assume_segments(pair)
        } else {
            self.assume_insts(pair)
        }
    }

    /// A fingerprint that also takes in the segments that are already paired.
    fn hint(&self, sort: Sort, fit: Fit, side: Side, item: usize) -> u64 {
        let this = if side == Side::Before { self.a } else { self.b };
        let shared_name = |segment: usize| match side {
            _ if segment == NONE => None,
            Side::Before => self.segments.partner(segment),
            Side::After => self.segments.is_taken(segment).then_some(segment),
        };
        match sort {
            Sort::Segment => {
                let targets = this
                    .flow
                    .edges_of(item)
                    .iter()
                    .map(|edge| shared_name(edge.to));
                targets.fold(this.flow.segments[item].print, |print, target| {
                    mix((print, target))
                })
            }
            Sort::Phi => mix((
                this.values.print[item],
                shared_name(this.flow.positions[item].segment),
            )),
            Sort::Function if fit == Fit::Exact => {
                let locals = [Sort::Local, Sort::Phi]
                    .into_iter()
                    .flat_map(|sort| this.function_items(sort, item));
                locals.fold(this.values.print[item], |print, local| {
                    print.wrapping_add(this.values.print[local])
                })
            }
            _ => this.values.print[item],
        }
    }

    fn pair_set(&mut self, sort: Sort, mut ours: Vec<usize>, mut theirs: Vec<usize>) -> Outcome {
        self.keep_free(sort, &mut ours, &mut theirs);
        if !ours.is_empty() && !theirs.is_empty() {
            self.a.users_first(sort, &mut ours);
            self.b.users_first(sort, &mut theirs);
            let fits = if sort == Sort::Function {
                &[Fit::Exact, Fit::Forgivable][..]
            } else {
                &[Fit::Forgivable]
            };
            for &fit in fits {
                self.pair_alike(sort, fit, &ours, &theirs)?;
                self.keep_free(sort, &mut ours, &mut theirs);
            }
        }
        // What is left on both sides was altered. Comparing it says how, and what matters to others comes first.
        ours.sort_by_key(|&a| self.a.may_be_absent(sort, a));
        theirs.sort_by_key(|&b| self.b.may_be_absent(sort, b));
        for (&a, &b) in ours.iter().zip(&theirs) {
            if self.is_free(sort, Side::Before, a) && self.is_free(sort, Side::After, b) {
                if !self.assume(sort, (a, b)) {
                    return self.differ(DifferenceKind::PhiIncoming, (a, b));
                }
                self.drain()?;
            }
        }
        self.keep_free(sort, &mut ours, &mut theirs);
        self.account_for(sort, Change::Lost, &ours)?;
        self.account_for(sort, Change::Added, &theirs)
    }

    fn keep_free(&self, sort: Sort, ours: &mut Vec<usize>, theirs: &mut Vec<usize>) {
        ours.retain(|&a| self.is_free(sort, Side::Before, a));
        theirs.retain(|&b| self.is_free(sort, Side::After, b));
    }

    fn pair_alike(&mut self, sort: Sort, fit: Fit, ours: &[usize], theirs: &[usize]) -> Outcome {
        let mut candidates = FxHashMap::<u64, VecDeque<usize>>::default();
        for &b in theirs {
            candidates
                .entry(self.hint(sort, fit, Side::After, b))
                .or_default()
                .push_back(b);
        }
        let hints: Vec<u64> = ours
            .iter()
            .map(|&a| self.hint(sort, fit, Side::Before, a))
            .collect();
        for (&a, hint) in ours.iter().zip(hints) {
            let Some(candidates) = candidates.get_mut(&hint) else {
                continue;
            };
            let mut nth = 0;
            while let Some(&b) = candidates
                .get(nth)
                .filter(|_| self.is_free(sort, Side::Before, a))
            {
                if self.is_free(sort, Side::After, b) && !self.try_pair(sort, fit, (a, b))? {
                    nth += 1;
                } else {
                    candidates.remove(nth);
                }
            }
        }
        Ok(())
    }

    fn try_pair(&mut self, sort: Sort, fit: Fit, pair: Pair) -> Result<bool, Stop> {
        self.attempt(fit == Fit::Forgivable, |matcher| matcher.assume(sort, pair))
    }

    /// Reports items that only one side has.
    fn account_for(&mut self, sort: Sort, change: Change, items: &[usize]) -> Outcome {
        let side = if change == Change::Lost {
            self.a
        } else {
            self.b
        };
        let what = sort.noun();
        let Some(&item) = items.iter().find(|&&item| !side.may_be_absent(sort, item)) else {
            self.notes
                .extend((!items.is_empty()).then_some(Note::Unused {
                    what,
                    change,
                    count: items.len(),
                }));
            return Ok(());
        };
        let on_this_side = |inst| {
            if change == Change::Lost {
                (inst, NONE)
            } else {
                (NONE, inst)
            }
        };
        let inst = if sort == Sort::Segment {
            side.flow.segments[item].label
        } else {
            item
        };
        self.site = on_this_side(inst);
        // A constant or a trivial phi is free to vanish, so the loss is that of its decoration.
        let decoration = match sort {
            Sort::Constant => side.attachments.exposing(item),
            Sort::Phi if side.is_trivial_phi(item) => side.attachments.on(item).first(),
            _ => None,
        };
        match decoration {
            Some(decoration) => self.differ(
                side.blame(decoration, change),
                on_this_side(decoration.inst),
            ),
            None => self.differ(DifferenceKind::Definition { what, change }, self.site),
        }
    }
}
