//! Edits of regions and branches.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};
use spvtrip_dialect::ir::{Attr, Attributes, BlockId, Op, OpId, Successor, Type, Value};
use spvtrip_dialect::{Module, OpKind};

use super::edit::Editor;
use super::{Place, all_ops, is_construct};

pub(super) fn successors(ir: &Module, block: BlockId) -> &[Successor] {
    ir[block].ops.last().map_or(&[], |&end| &ir[end].successors)
}

/// The blocks that branches reach from the first, each with the block before it on a shortest way.
fn reach(ir: &Module, region: &[BlockId]) -> FxHashMap<BlockId, Option<BlockId>> {
    let mut reached = FxHashMap::default();
    let mut pending: VecDeque<_> = region
        .first()
        .map(|&first| (first, None))
        .into_iter()
        .collect();
    while let Some((block, from)) = pending.pop_front() {
        reached.entry(block).or_insert_with(|| {
            pending.extend(
                successors(ir, block)
                    .iter()
                    .map(|edge| (edge.block, Some(block))),
            );
            from
        });
    }
    reached
}

pub(super) fn unreachable(ir: &Module, owner: OpId) -> Vec<BlockId> {
    let region = &ir[owner].region;
    if region.len() < 2 {
        return Vec::new();
    }
    let reached = reach(ir, region);
    region
        .iter()
        .copied()
        .filter(|block| !reached.contains_key(block))
        .collect()
}

/// Whether some way through a region ends, given the conditions that are constants.
pub(super) fn can_end(ir: &Module, owner: OpId) -> bool {
    let untaken = |block: BlockId| {
        let condition = ir[*ir[*ir[block].ops.last()?].operands.first()?].definition?;
        match ir[condition].attributes.get("value")? {
            Attr::Bool(value) => Some(usize::from(*value)),
            _ => None,
        }
    };
    let mut seen = FxHashSet::default();
    let mut pending = Vec::from_iter(ir[owner].region.first().copied());
    while let Some(block) = pending.pop() {
        let edges = successors(ir, block);
        if edges.is_empty() {
            return true;
        }
        if seen.insert(block) {
            let taken = edges
                .iter()
                .enumerate()
                .filter(|&(index, _)| Some(index) != untaken(block));
            pending.extend(taken.map(|(_, edge)| edge.block));
        }
    }
    false
}

/// Whether a block has a fixed position in its region: a merge block, a loop's header or continue block.
pub(super) fn has_role(owner: &Op, block: BlockId) -> bool {
    match (owner.kind, &owner.region[..]) {
        (OpKind::Loop, &[_, header, .., next, merge]) => [header, next, merge].contains(&block),
        (OpKind::Loop | OpKind::Selection, &[.., merge]) => block == merge,
        _ => false,
    }
}

fn pass_arguments(editor: &mut Editor, edge: &Successor) {
    for (argument, &value) in editor.ir[edge.block]
        .arguments
        .clone()
        .into_iter()
        .zip(&edge.arguments)
    {
        editor.substitute(argument, value);
    }
}

/// The ops of one path through a region, which visits `via` and no block twice; and the values
/// with which the region ends.
pub(super) fn straighten(
    editor: &mut Editor,
    owner: OpId,
    via: Option<BlockId>,
) -> (Vec<OpId>, Vec<Value>) {
    let region = editor.ir[owner].region.clone();
    let reached = reach(&editor.ir, &region);
    let way_back = std::iter::successors(via, |block| reached.get(block).copied().flatten());
    let way: FxHashSet<BlockId> = way_back.collect();
    let merge = region
        .last()
        .copied()
        .filter(|_| is_construct(&editor.ir[owner]));
    let mut visited = FxHashSet::default();
    let mut ops = Vec::new();
    let mut next = region.first().copied();
    while let Some(block) = next.filter(|&block| visited.insert(block)) {
        let Some((&end, body)) = editor.ir[block].ops.split_last() else {
            break;
        };
        ops.extend(body);
        let end = editor.ir[end].clone();
        if matches!(end.kind, OpKind::Merge | OpKind::ReturnValue)
            && merge.is_none_or(|last| last == block)
        {
            return (ops, end.operands);
        }
        // Of the ways on, take the one that runs most of the region.
        let onward = end
            .successors
            .iter()
            .filter(|edge| !visited.contains(&edge.block));
        let edge = onward.min_by_key(|edge| {
            (
                !way.contains(&edge.block),
                Some(edge.block) == merge,
                has_role(&editor.ir[owner], edge.block),
            )
        });
        next = edge.map(|edge| edge.block).or(merge);
        if let Some(edge) = edge {
            pass_arguments(editor, edge);
        }
    }
    (ops, Vec::new())
}

/// Puts `ops` in the place of `id`, and `values` in the place of its results.
pub(super) fn splice(
    editor: &mut Editor,
    id: OpId,
    ops: Vec<OpId>,
    values: &[Value],
) -> Option<()> {
    let place = editor.places.remove(&id)?;
    for (result, &value) in editor.ir[id].results.clone().into_iter().zip(values) {
        editor.substitute(result, value);
    }
    editor
        .places
        .extend(ops.iter().map(|&moved| (moved, place)));
    let list = &mut editor.ir[place.block].ops;
    let position = list.iter().position(|&found| found == id)?;
    list.splice(position..=position, ops);
    Some(())
}

pub(super) fn unwrap(editor: &mut Editor, id: OpId, via: Option<BlockId>) -> Option<()> {
    let (ops, yielded) = straighten(editor, id, via);
    splice(editor, id, ops, &yielded)
}

/// The terminator's edge to `target`, or a new one that passes constants.
fn edge_to(ir: &mut Module, id: OpId, target: BlockId) -> Successor {
    let existing = ir[id]
        .successors
        .iter()
        .find(|edge| edge.block == target)
        .cloned();
    existing.unwrap_or_else(|| {
        let types: Vec<Type> = ir[target]
            .arguments
            .iter()
            .map(|&argument| ir.type_of(argument))
            .collect();
        Successor {
            block: target,
            arguments: types.into_iter().map(|ty| ir.add_value(ty)).collect(),
        }
    })
}

fn shares_region(editor: &Editor, id: OpId, block: BlockId) -> bool {
    editor
        .places
        .get(&id)
        .is_some_and(|place| editor.ir[place.owner].region.contains(&block))
}

pub(super) fn branch(editor: &mut Editor, id: OpId, target: BlockId) {
    if shares_region(editor, id, target) {
        let edge = edge_to(&mut editor.ir, id, target);
        editor.ir[id] = Op::new(OpKind::Branch).with_successor(target, edge.arguments);
    }
}

pub(super) fn retarget(editor: &mut Editor, id: OpId, from: BlockId, to: BlockId) {
    if !shares_region(editor, id, to) {
        return;
    }
    // Reuse the bypassed block's arguments. The repair pass replaces those that it defined.
    let through = editor.ir[id]
        .successors
        .iter()
        .any(|edge| edge.block == from);
    let onward = through.then(|| {
        successors(&editor.ir, from)
            .iter()
            .find(|edge| edge.block == to)
            .cloned()
    });
    let new = onward
        .flatten()
        .unwrap_or_else(|| edge_to(&mut editor.ir, id, to));
    for edge in editor.ir[id]
        .successors
        .iter_mut()
        .filter(|edge| edge.block == from)
    {
        *edge = new.clone();
    }
}

pub(super) fn drop_case(switch: &mut Op, index: usize, of: usize) -> Option<()> {
    let Attr::Array(literals) = switch.attributes.get_mut("literals")? else {
        return None;
    };
    if switch.successors.len() == of && (1..=literals.len().min(of - 1)).contains(&index) {
        literals.remove(index - 1);
        switch.successors.remove(index);
    }
    Some(())
}

pub(super) fn make_if(editor: &mut Editor, id: OpId, arm: BlockId) -> Option<()> {
    let merge = *editor.ir[editor.places.get(&id)?.owner].region.last()?;
    shares_region(editor, id, arm).then_some(())?;
    let ir = &mut editor.ir;
    let edges = vec![edge_to(ir, id, arm), edge_to(ir, id, merge)];
    let condition = ir.add_value(Type::BOOL);
    let op = &mut ir[id];
    (op.kind, op.operands, op.successors) = (OpKind::BranchConditional, vec![condition], edges);
    op.attributes = Attributes::default();
    Some(())
}

/// The blocks that can be appended to their only predecessor, each under that predecessor.
pub(super) fn joinable(ir: &Module, owner: OpId) -> FxHashMap<BlockId, BlockId> {
    let region = &ir[owner].region;
    let mut edges: FxHashMap<BlockId, usize> = FxHashMap::default();
    for edge in region.iter().flat_map(|&block| successors(ir, block)) {
        *edges.entry(edge.block).or_default() += 1;
    }
    let follower = |&block: &BlockId| {
        let end = &ir[*ir[block].ops.last()?];
        let next = end
            .successors
            .first()
            .filter(|_| end.kind == OpKind::Branch)?
            .block;
        let fits =
            next != block && next != region[0] && edges[&next] == 1 && !has_role(&ir[owner], next);
        fits.then_some((block, next))
    };
    region.iter().filter_map(follower).collect()
}

/// Drops the blocks that edits cut off, and appends each that `is_joined` to its only predecessor.
pub(super) fn tidy(editor: &mut Editor, is_joined: impl Fn(BlockId) -> bool) {
    for owner in all_ops(&editor.ir) {
        if editor.ir[owner].region.len() < 2 {
            continue;
        }
        let mut lost: FxHashSet<BlockId> = unreachable(&editor.ir, owner).into_iter().collect();
        lost.retain(|&block| {
            !editor.dead_blocks.contains(&block) && !has_role(&editor.ir[owner], block)
        });
        for &block in &editor.ir[owner].region {
            let leads_to_lost = successors(&editor.ir, block)
                .iter()
                .any(|edge| lost.contains(&edge.block));
            lost.extend(leads_to_lost.then_some(block));
        }
        editor.ir[owner]
            .region
            .retain(|block| !lost.contains(block));

        let mut followers = joinable(&editor.ir, owner);
        followers.retain(|_, next| is_joined(*next));
        for block in editor.ir[owner].region.clone() {
            let mut tail = block;
            while let Some(next) = followers.remove(&tail).filter(|&next| next != block) {
                let Some(end) = editor.ir[block].ops.pop() else {
                    break;
                };
                pass_arguments(editor, &editor.ir[end].successors[0].clone());
                let moved = std::mem::take(&mut editor.ir[next].ops);
                editor
                    .places
                    .extend(moved.iter().map(|&id| (id, Place { owner, block })));
                editor.ir[block].ops.extend(moved);
                lost.insert(next);
                tail = next;
            }
        }
        editor.ir[owner]
            .region
            .retain(|block| !lost.contains(block));
    }
}
