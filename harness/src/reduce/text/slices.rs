//! Moves that keep a few ops and only what those need, as the slices of a binary do.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};
use spvtrip_dialect::ir::{BlockId, OpId, Value};
use spvtrip_dialect::{Module, OpKind};

use super::edit::{Change, Edit};
use super::{Place, all_ops, entry_function, is_construct, places, reference, repair};
use crate::reduce::search::{Move, runs};

const DECLARATION_SLICES: usize = 4;
const OP_SLICES: usize = 12;
const CONSTRUCT_SLICES: usize = 12;
const EFFECT_SLICES: usize = 6;

/// What a slice starts from, and how much it keeps around that.
#[derive(Default)]
struct Seed {
    ops: Vec<OpId>,
    /// Keeps the constructs and calls around the seed. Otherwise the seed is hoisted out of them.
    in_place: bool,
    /// Keeps all that computes the operands and conditions. Otherwise constants stand for them.
    computed: bool,
    /// Keeps the block arguments and results of constructs.
    carries_values: bool,
}

struct Slicer<'a> {
    ir: &'a Module,
    ops: Vec<OpId>,
    places: FxHashMap<OpId, Place>,
    /// The first call of each function.
    calls: FxHashMap<&'a str, OpId>,
    /// For each op, its user on a shortest way to a store or another effect.
    toward_effect: FxHashMap<OpId, OpId>,
}

pub(super) fn slices(ir: &Module) -> impl Iterator<Item = Move<Edit>> {
    let slicer = Slicer::new(ir);
    let seeds = slicer.seeds().into_iter();
    seeds.map(move |seed| slicer.slice(&seed))
}

impl<'a> Slicer<'a> {
    fn new(ir: &'a Module) -> Self {
        let ops = all_ops(ir);
        let calls = ops
            .iter()
            .rev()
            .filter_map(|&id| Some((reference(&ir[id], "callee")?, id)))
            .collect();
        let mut toward_effect = FxHashMap::default();
        let is_sink = |&id: &OpId| repair::is_effect(&ir[id]) && !ir[id].kind.is_terminator();
        let mut pending: VecDeque<OpId> = ops.iter().copied().filter(is_sink).collect();
        while let Some(user) = pending.pop_front() {
            for id in ir[user].uses().filter_map(|value| ir[value].definition) {
                toward_effect.entry(id).or_insert_with(|| {
                    pending.push_back(id);
                    user
                });
            }
        }
        Self {
            ir,
            places: places(ir),
            ops,
            calls,
            toward_effect,
        }
    }

    fn with_effects(&self, ops: &[OpId]) -> Vec<OpId> {
        let mut seen = FxHashSet::default();
        let chains = ops.iter().flat_map(|&id| {
            let users = std::iter::successors(Some(id), |id| self.toward_effect.get(id).copied());
            users.take_while(|&id| seen.insert(id)).collect::<Vec<_>>()
        });
        chains.collect()
    }

    fn seeds(&self) -> Vec<Seed> {
        let ir = self.ir;
        let of = |ops: &[OpId]| Seed {
            ops: ops.to_vec(),
            ..Seed::default()
        };
        let mut seeds = vec![Seed::default()];
        let mut globals = ir.body.clone();
        globals.retain(|&id| ir[id].symbol().is_some());
        seeds.extend(
            runs(&globals, DECLARATION_SLICES)
                .chain([&globals[..]])
                .map(of),
        );

        let code = self
            .ops
            .iter()
            .copied()
            .filter(|id| self.places.contains_key(id) && !ir[*id].kind.is_terminator());
        let (constructs, plain): (Vec<OpId>, Vec<OpId>) =
            code.partition(|&id| is_construct(&ir[id]));
        let effects: Vec<OpId> = plain
            .iter()
            .copied()
            .filter(|&id| repair::is_effect(&ir[id]))
            .collect();
        for run in runs(&effects, EFFECT_SLICES) {
            seeds.push(Seed {
                in_place: true,
                computed: true,
                carries_values: true,
                ..of(run)
            });
        }
        // One op of each kind: the others would most likely fare the same.
        let mut kinds = FxHashSet::default();
        let mut distinct = plain;
        distinct.retain(|&id| {
            let op = &ir[id];
            let types: Vec<_> = op
                .operands
                .iter()
                .chain(&op.results)
                .map(|&value| ir.type_of(value))
                .collect();
            kinds.insert((
                op.kind,
                types,
                (op.kind != OpKind::Constant).then_some(&op.attributes),
            ))
        });
        for run in runs(&distinct, OP_SLICES) {
            seeds.extend([of(run), of(&self.with_effects(run))]);
        }

        for run in runs(&constructs, CONSTRUCT_SLICES) {
            let parents = run
                .iter()
                .map(|id| self.places[id].owner)
                .filter(|&owner| is_construct(&ir[owner]));
            let family: Vec<OpId> = run.iter().copied().chain(parents).collect();
            for ops in [run, &family] {
                seeds.push(of(ops));
                seeds.push(Seed {
                    carries_values: true,
                    ..of(&self.with_effects(ops))
                });
            }
        }
        seeds.push(Seed {
            in_place: true,
            ..of(&constructs)
        });
        seeds.push(Seed {
            in_place: true,
            carries_values: true,
            ..of(&constructs)
        });
        seeds
    }

    /// The ops that stay; and for each op around one of those, the blocks of its own that hold one.
    fn close(&self, seed: &Seed) -> (FxHashSet<OpId>, FxHashMap<OpId, Vec<BlockId>>) {
        let ir = self.ir;
        let mut kept = FxHashSet::default();
        let mut holders: FxHashMap<OpId, Vec<BlockId>> = FxHashMap::default();
        let (seeds, mut held) = (FxHashSet::from_iter(&seed.ops), FxHashSet::default());
        let mut pending = seed.ops.clone();
        while let Some(id) = pending.pop() {
            if !kept.insert(id) {
                continue;
            }
            let op = &ir[id];
            let is_needed = |&value: &Value| {
                let is_cheap = |made: OpId| {
                    ir[made].kind == OpKind::Constant
                        || seed.carries_values && is_construct(&ir[made]) && seeds.contains(&made)
                };
                seed.computed
                    || !ir.types.is_scalar_or_vector(ir.type_of(value))
                    || ir[value].definition.is_some_and(is_cheap)
            };
            pending.extend(
                op.uses()
                    .filter(is_needed)
                    .filter_map(|value| ir[value].definition),
            );
            if op.kind != OpKind::Func {
                pending.extend(op.region.iter().filter_map(|&block| ir[block].ops.last()));
            } else if seed.in_place {
                pending.extend(op.symbol().and_then(|name| self.calls.get(name)));
            }
            let mut inner = id;
            while let Some(&Place { owner, block }) = self.places.get(&inner) {
                if !held.insert(block) {
                    break;
                }
                holders.entry(owner).or_default().push(block);
                pending.extend(seed.in_place.then_some(owner));
                inner = owner;
            }
        }
        (kept, holders)
    }

    fn slice(&self, seed: &Seed) -> Move<Edit> {
        let ir = self.ir;
        let (kept, holders) = self.close(seed);
        let mut changes = vec![Change::Sweep, Change::JoinAll];
        changes.extend(seed.ops.iter().copied().map(Change::Pin));
        let functions: Vec<OpId> = ir
            .body
            .iter()
            .copied()
            .filter(|id| holders.contains_key(id))
            .collect();
        match functions[..] {
            [only] if !seed.in_place && entry_function(ir).is_some() => {
                changes.push(Change::Promote(only))
            }
            _ => changes.extend(functions.into_iter().map(Change::Pin)),
        }
        for &id in self
            .ops
            .iter()
            .rev()
            .filter(|id| self.places.contains_key(id))
        {
            let op = &ir[id];
            match holders.get(&id).map(|blocks| &blocks[..]) {
                Some(&[block]) if !kept.contains(&id) => {
                    changes.push(Change::Unwrap(id, Some(block)))
                }
                Some(_) if !seed.carries_values && is_construct(op) => {
                    let arguments = op.region.iter().flat_map(|&block| &ir[block].arguments);
                    changes.extend(
                        op.results
                            .iter()
                            .chain(arguments)
                            .copied()
                            .map(Change::RemoveValue),
                    );
                }
                None if !kept.contains(&id) && !op.kind.is_terminator() => {
                    changes.push(Change::Remove(id))
                }
                _ => {}
            }
        }
        changes.into_iter().map(Edit).collect()
    }
}
