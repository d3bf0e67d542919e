//! Phis: split along with their loop headers, and replaced by their value where they can have only one.

use rspirv::spirv::Op;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::blocks::Blocks;
use super::grammar::Class;
use super::module::{Inst, Module};
use super::values::Values;

/// Parent blocks and the instructions that define the values taken from them, by ascending parent.
type Incoming = SmallVec<[(usize, usize); 2]>;

pub(super) struct Phi {
    pub inst: usize,
    pub block: usize,
    incoming: Incoming,
    /// Whether its parents are exactly its block's predecessors. If not, it is never simplified away.
    well_formed: bool,
}

impl Phi {
    pub fn value_from(&self, parent: usize) -> Option<usize> {
        let at = self
            .incoming
            .binary_search_by_key(&parent, |&(parent, _)| parent)
            .ok()?;
        Some(self.incoming[at].1)
    }
}

pub(super) struct Phis(pub Vec<Phi>);

impl Phis {
    pub fn collect(module: &mut Module<'_>, graph: &Blocks, keep_dead: bool) -> Self {
        let is_kept = |block: usize| keep_dead || graph.blocks[block].live;
        let mut edges =
            FxHashSet::with_capacity_and_hasher(graph.successors.len(), Default::default());
        let mut parent_counts = vec![0; graph.blocks.len()];
        for from in (0..graph.blocks.len()).filter(|&from| is_kept(from)) {
            for &to in graph.successors_of(from) {
                parent_counts[to] += usize::from(edges.insert((from, to)));
            }
        }
        let mut phis = Vec::new();
        let mut add =
            |module: &mut Module<'_>, inst: usize, block: usize, mut incoming: Incoming| {
                incoming.sort_unstable();
                let well_formed = incoming.len() == parent_counts[block]
                    && incoming.is_sorted_by(|a, b| a.0 < b.0)
                    && incoming
                        .iter()
                        .all(|&(parent, _)| edges.contains(&(parent, block)));
                if well_formed && incoming.is_empty() {
                    let this = &mut module.insts[inst];
                    (this.op, this.class, this.operands.end) =
                        (Op::Undef, Class::Constant, this.operands.start);
                } else {
                    phis.push(Phi {
                        inst,
                        block,
                        incoming,
                        well_formed,
                    });
                }
            };
        for block in (0..graph.blocks.len()).filter(|&block| is_kept(block)) {
            for inst in graph.blocks[block].insts.clone() {
                if module.insts[inst].op != Op::Phi {
                    continue;
                }
                let pairs = module.insts[inst].operands.clone().step_by(2);
                let (mut own, entering): (Incoming, Incoming) = pairs
                    .filter_map(|at| Some((graph.labelled(module, at + 1)?, module.target(at)?)))
                    .filter(|&(parent, _)| is_kept(parent))
                    .partition(|&(parent, _)| graph.arrival(parent, block) == block);
                if let Some(preheader) = graph.blocks[block].preheader {
                    let made_up = module.insts.len();
                    module.insts.push(Inst {
                        id: None,
                        ..module.insts[inst].clone()
                    });
                    add(module, made_up, preheader, entering);
                    own.push((preheader, made_up));
                }
                add(module, inst, block, own);
            }
        }
        Self(phis)
    }

    /// Makes each phi that merges one value with nothing but itself stand for that value, until none is left.
    ///
    /// When two values become one, only a phi that touches both can turn trivial, so it is enough to look again at
    /// the shorter of their lists of users. That keeps the whole within `n log n` steps.
    pub fn remove_trivial(&mut self, values: &mut Values) {
        let canonical = &mut values.canonical;
        let mut users = FxHashMap::<usize, SmallVec<[usize; 4]>>::default();
        let mut candidates: Vec<SmallVec<[usize; 2]>> = Vec::with_capacity(self.0.len());
        for (index, phi) in self.0.iter().enumerate() {
            candidates.push(
                phi.incoming
                    .iter()
                    .map(|&(_, value)| canonical[value])
                    .collect(),
            );
            for &value in candidates[index].iter().chain([&phi.inst]) {
                users.entry(value).or_default().push(index);
            }
        }
        let mut pending: Vec<usize> = (0..self.0.len()).rev().collect();
        while let Some(index) = pending.pop() {
            let phi = &self.0[index];
            if !phi.well_formed || canonical[phi.inst] != phi.inst {
                continue;
            }
            let Some(value) = only_value(phi.inst, &mut candidates[index], canonical) else {
                continue;
            };
            canonical[phi.inst] = value;
            let mut fewer = users.remove(&phi.inst).unwrap_or_default();
            let more = users.entry(value).or_default();
            if fewer.len() > more.len() {
                std::mem::swap(&mut fewer, more);
            }
            pending.extend_from_slice(&fewer);
            more.extend(fewer);
        }
        for phi in &self.0 {
            canonical[phi.inst] = root(canonical, phi.inst);
        }
    }
}

/// The one value other than `phi` among `candidates`. Repeats are dropped for good, so that no call sees them again.
fn only_value(
    phi: usize,
    candidates: &mut SmallVec<[usize; 2]>,
    canonical: &mut [usize],
) -> Option<usize> {
    let mut only = None;
    while let Some(&last) = candidates.last() {
        let value = root(canonical, last);
        if value != phi && *only.get_or_insert(value) != value {
            candidates.extend(only);
            return None;
        }
        candidates.pop();
    }
    only
}

fn root(canonical: &mut [usize], mut value: usize) -> usize {
    while canonical[value] != value {
        canonical[value] = canonical[canonical[value]];
        value = canonical[value];
    }
    value
}
