//! Turns values that are used outside their region into results of the constructs around them.

use rustc_hash::FxHashMap;

use super::constructs::{SourceBlock, Tree};
use super::regions::Parts;
use crate::cfg::Dominators;
use crate::ir::{Module, OpId, Value};

/// A value that leaves many regions needs a yield from each. Past this many steps for each op, the
/// function gets open regions instead, which keeps the text linear in the binary's size.
const MAX_STEPS_PER_OP: usize = 32;

#[derive(Clone, Copy)]
pub(super) struct Site {
    pub region: usize,
    /// A block of the binary.
    pub block: usize,
}

#[derive(Default)]
pub(super) struct Sites {
    /// Only of values inside a construct.
    definitions: FxHashMap<Value, Site>,
    /// Each op, with its region.
    pub users: Vec<(OpId, usize)>,
}

impl Sites {
    pub fn define(&mut self, value: Value, site: Site) {
        if site.region != 0 {
            self.definitions.insert(value, site);
        }
    }
}

/// The headers of the constructs that a value must leave to reach a region, innermost first.
fn exits<'a>(tree: &'a Tree, from: usize, to: usize) -> impl Iterator<Item = usize> + 'a {
    let outward = std::iter::successors(Some(from), |&region| {
        Some(tree.region[region.checked_sub(1)?])
    });
    outward
        .take_while(move |&region| !tree.contains(region, to))
        .map(|region| region - 1)
}

/// Returns false, and changes nothing, if some value cannot be yielded.
pub(super) fn insert(
    module: &mut Module,
    blocks: &[SourceBlock],
    tree: &Tree,
    parts: &[Parts],
    sites: &Sites,
) -> bool {
    if sites.definitions.is_empty() {
        return true;
    }
    let mut escapes = Vec::new();
    for &(user, region) in &sites.users {
        module[user]
            .uses()
            .enumerate()
            .for_each(|(position, value)| {
                if let Some(&site) = sites.definitions.get(&value)
                    && !tree.contains(site.region, region)
                {
                    escapes.push((user, position, value, site, region));
                }
            });
    }
    if escapes.is_empty() {
        return true;
    }
    let edges: Vec<Vec<usize>> = blocks
        .iter()
        .map(|block| block.successors.clone())
        .collect();
    let dominators = Dominators::new(&edges, [0]);
    let mut steps = 0..MAX_STEPS_PER_OP * (sites.users.len() + escapes.len());
    let can_yield = escapes.iter().all(|&(.., site, region)| {
        exits(tree, site.region, region)
            .filter_map(|header| blocks[header].merge_block)
            .all(|merge| {
                steps.next().is_some()
                    && (!dominators.is_reached(merge) || dominators.dominates(site.block, merge))
            })
    });
    if !can_yield {
        return false;
    }
    let mut results = FxHashMap::default();
    for of_one_user in escapes.chunk_by(|a, b| a.0 == b.0) {
        let user = of_one_user[0].0;
        let mut uses: Vec<Value> = module[user].uses().collect();
        for &(_, position, value, site, region) in of_one_user {
            uses[position] = exits(tree, site.region, region).fold(value, |inner, header| {
                *results
                    .entry((header, inner))
                    .or_insert_with(|| add_result(module, &parts[header], inner))
            });
        }
        module[user]
            .uses_mut()
            .zip(uses)
            .for_each(|(slot, value)| *slot = value);
    }
    true
}

fn add_result(module: &mut Module, parts: &Parts, yielded: Value) -> Value {
    let result = module.add_value(module.type_of(yielded));
    if let (Some(construct), Some(merge)) = (parts.construct, parts.merge) {
        let merge_op = module[merge].ops[0];
        module[merge_op].operands.push(yielded);
        module[construct].results.push(result);
        module[result].definition = Some(construct);
    }
    result
}
