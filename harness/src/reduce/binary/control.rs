//! Edits of control flow. All those of a move are made in one pass over each function.

use rspirv::spirv::Op;
use rustc_hash::{FxHashMap, FxHashSet};

use super::cfg::Cfg;
use super::repair::{ANY_VALUE, Repairs};
use super::{Block, Function, Id, Instruction, Operand};

/// What becomes of the end of one block.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Control {
    /// The header branches straight to its merge block.
    Skip,
    /// The construct gives way to its body: the arm that starts here, or one pass of a loop.
    Unwrap(Option<Id>),
    /// The header chooses between this block and its merge block.
    MakeIf(Id),
    /// The block branches only here.
    Branch(Id),
    /// The block leaves the function.
    Return,
    /// The block goes, and branches to it lead to its successor.
    Bypass,
    /// A block to which nothing leads goes.
    DropDead,
}

pub(super) fn mark_dead_blocks(function: &mut Function) {
    let cfg = Cfg::of(&function.blocks);
    for (block, is_structured) in function.blocks.iter_mut().zip(cfg.is_structured) {
        block.was_dead = !is_structured;
    }
}

/// The value, if the function needs one, is filled in by the repairs.
fn make_return(block: &mut Block) {
    block.terminator.become_(Op::Return, []);
}

fn retarget(block: &mut Block, from: Id, to: Id) {
    block
        .terminator
        .map_ids(|id| if id == from { to } else { id });
}

pub(super) fn apply(function: &mut Function, controls: &FxHashMap<Id, Control>) {
    let blocks = &mut function.blocks;
    let before = Cfg::of(blocks);
    let was_reachable = before.reachable(blocks);
    let original = blocks.clone();
    for (index, block) in blocks.iter_mut().enumerate() {
        let Some(&control) = controls.get(&block.label) else {
            continue;
        };
        let exists = |label| before.index(label).is_some();
        match (control, block.merge_block()) {
            (Control::Skip, Some(merge)) => {
                block.merge = None;
                block.branch_to(merge);
            }
            (Control::Unwrap(None), Some(_)) => block.merge = None,
            (Control::Unwrap(Some(arm)), Some(_)) if exists(arm) => {
                block.merge = None;
                block.branch_to(arm);
            }
            (Control::MakeIf(arm), Some(merge)) if exists(arm) => {
                block.terminator.become_(
                    Op::BranchConditional,
                    [ANY_VALUE, arm, merge].map(Operand::Id),
                );
            }
            (Control::Branch(target), _) if exists(target) => block.branch_to(target),
            (Control::Return, _) => {
                block.merge = None;
                make_return(block);
            }
            (Control::DropDead, _) if !before.is_structured[index] => block.was_dead = false,
            _ => {}
        }
    }
    close_exits(blocks, &original, &before);
    bypass(blocks, controls, &before);
    reopen_loops(blocks, &before, &was_reachable);

    let after = Cfg::of(blocks);
    for (index, is_reachable) in after.reachable(blocks).into_iter().enumerate() {
        if is_reachable && !was_reachable[index] && blocks[index].terminator.op == Op::Unreachable {
            make_return(&mut blocks[index]);
        }
    }
}

/// Redirects the back edges, breaks and continues of constructs that are gone.
fn close_exits(blocks: &mut [Block], original: &[Block], cfg: &Cfg) {
    let mut owners: FxHashMap<Id, Vec<usize>> = FxHashMap::default();
    for (index, header) in original.iter().enumerate() {
        if let (Some(merge), None) = (&header.merge, &blocks[index].merge) {
            let back_edge = header.continue_target().map(|_| header.label);
            for label in merge.operand_ids().chain(back_edge) {
                owners.entry(label).or_default().push(index);
            }
        }
    }
    for index in 0..blocks.len() {
        let targets: Vec<Id> = blocks[index].targets().collect();
        for &target in &targets {
            let Some(owners) = owners.get(&target) else {
                continue;
            };
            let mut innermost_kept = None;
            let owner = cfg.constructs_at(original, index).find(|header| {
                innermost_kept = innermost_kept.or(blocks[*header].merge_block());
                owners.contains(header)
            });
            let Some(owner) = owner.map(|header| &original[header]) else {
                continue;
            };
            let block = &mut blocks[index];
            if target == owner.label {
                block.branch_to(owner.merge_block().unwrap_or(target));
                break;
            } else if let Some(merge) = innermost_kept {
                retarget(block, target, merge);
            } else if block.terminator.op != Op::Branch {
                // Of the two ways on, take the one that runs more of the body.
                let rank = |&&label: &&Id| {
                    (
                        Some(label) == owner.merge_block(),
                        Some(label) == owner.continue_target(),
                    )
                };
                let onward = targets
                    .iter()
                    .filter(|&&label| label != owner.label)
                    .min_by_key(rank);
                block.branch_to(*onward.unwrap_or(&target));
                break;
            }
        }
    }
}

fn bypass(blocks: &mut [Block], controls: &FxHashMap<Id, Control>, cfg: &Cfg) {
    for index in 0..blocks.len() {
        let Block {
            label, terminator, ..
        } = &blocks[index];
        if controls.get(label) != Some(&Control::Bypass) || terminator.op != Op::Branch {
            continue;
        }
        let (label, target) = (*label, terminator.word(0));
        for &from in &cfg.predecessors[index] {
            retarget(&mut blocks[from], label, target);
        }
        // The value that came by way of this block now comes from its first predecessor.
        let (Some(target), Some(&from)) = (cfg.index(target), cfg.predecessors[index].first())
        else {
            continue;
        };
        let from = blocks[from].label;
        for phi in blocks[target]
            .body
            .iter_mut()
            .filter(|found| found.op == Op::Phi)
        {
            phi.map_ids(|id| if id == label { from } else { id });
        }
    }
}

/// Gives a loop that lost its last exit one on its back edge, so that it still ends.
fn reopen_loops(blocks: &mut [Block], before: &Cfg, was_reachable: &[bool]) {
    let cfg = Cfg::of(blocks);
    for header in 0..blocks.len() {
        let merge = blocks[header]
            .continue_target()
            .and(blocks[header].merge_block());
        let Some(merge) = merge.and_then(|label| cfg.index(label)) else {
            continue;
        };
        let has_exit = cfg.predecessors[merge]
            .iter()
            .any(|&from| cfg.is_structured[from]);
        if has_exit || !was_reachable[merge] {
            continue;
        }
        let is_inside = |&&from: &&usize| from == header || before.parents[from] == Some(header);
        if let Some(&latch) = cfg.predecessors[header].iter().find(is_inside) {
            let operands = [ANY_VALUE, blocks[header].label, blocks[merge].label].map(Operand::Id);
            blocks[latch]
                .terminator
                .become_(Op::BranchConditional, operands);
        }
    }
}

/// Drops the blocks to which nothing leads any more, and gives each phi one edge per predecessor.
pub(super) fn prune(function: &mut Function) {
    let cfg = Cfg::of(&function.blocks);
    let blocks = &mut function.blocks;
    let mut lost: Vec<usize> = (0..blocks.len())
        .filter(|&i| !cfg.is_structured[i] && !blocks[i].was_dead)
        .collect();
    let mut is_kept = vec![true; blocks.len()];
    while let Some(index) = lost.pop() {
        if std::mem::replace(&mut is_kept[index], false) {
            lost.extend(
                cfg.predecessors[index]
                    .iter()
                    .filter(|&&from| !cfg.is_structured[from]),
            );
        }
    }
    for index in 0..blocks.len() {
        let kept = cfg.predecessors[index]
            .iter()
            .filter(|&&from| is_kept[from]);
        let predecessors: Vec<Id> = kept.map(|&from| blocks[from].label).collect();
        for phi in blocks[index]
            .body
            .iter_mut()
            .filter(|found| found.op == Op::Phi)
        {
            fit_phi(phi, &predecessors);
        }
    }
    let mut is_kept = is_kept.into_iter();
    blocks.retain(|_| is_kept.next().unwrap_or(true));
}

fn fit_phi(phi: &mut Instruction, predecessors: &[Id]) {
    let mut missing: FxHashSet<Id> = predecessors.iter().copied().collect();
    let edges = std::mem::take(&mut phi.operands);
    for edge in edges
        .chunks_exact(2)
        .filter(|edge| missing.remove(&edge[1].word()))
    {
        phi.operands.extend_from_slice(edge);
    }
    for &label in predecessors.iter().filter(|label| missing.contains(label)) {
        phi.operands.extend([ANY_VALUE, label].map(Operand::Id));
    }
}

/// The blocks that can be appended to their only predecessor, each with that predecessor.
pub(super) fn joinable(blocks: &[Block], cfg: &Cfg) -> Vec<(usize, usize)> {
    let merges = blocks.iter().filter_map(|block| block.merge.as_ref());
    let named: FxHashSet<Id> = merges.flat_map(Instruction::operand_ids).collect();
    let pair = |(index, block): (usize, &Block)| {
        let &[from] = cfg.predecessors[index].as_slice() else {
            return None;
        };
        let fits = from != index
            && cfg.is_structured[index]
            && blocks[from].terminator.op == Op::Branch
            && !named.contains(&block.label);
        fits.then_some((index, from))
    };
    blocks.iter().enumerate().filter_map(pair).collect()
}

/// Appends each block that `is_wanted` to its only predecessor.
pub(super) fn join(function: &mut Function, is_wanted: impl Fn(Id) -> bool, repairs: &mut Repairs) {
    let blocks = &mut function.blocks;
    let cfg = Cfg::of(blocks);
    let mut followers: Vec<Option<usize>> = vec![None; blocks.len()];
    for (index, from) in joinable(blocks, &cfg) {
        followers[from] = is_wanted(blocks[index].label).then_some(index);
    }
    let mut joined: FxHashMap<Id, Id> = FxHashMap::default();
    for head in cfg.usual_order(blocks) {
        while let Some(next) = followers[head].take() {
            let Ok([into, block]) = blocks.get_disjoint_mut([head, next]) else {
                break;
            };
            // A loop header has its merge instruction already, and must end in a branch.
            if into.merge.is_some() && (block.merge.is_some() || block.targets().next().is_none()) {
                break;
            }
            for instruction in block.body.drain(..) {
                match instruction.op {
                    Op::Phi if instruction.word(0) == ANY_VALUE => repairs.fix(instruction.key, 0),
                    Op::Phi => repairs.substitute(instruction.key, instruction.word(0)),
                    _ => into.body.push(instruction),
                }
            }
            into.merge = into.merge.take().or(block.merge.take());
            into.terminator = block.terminator.clone();
            joined.insert(block.label, into.label);
            followers[head] = followers[next].take();
        }
    }
    blocks.retain(|block| !joined.contains_key(&block.label));
    for phi in blocks
        .iter_mut()
        .flat_map(|block| &mut block.body)
        .filter(|i| i.op == Op::Phi)
    {
        phi.map_ids(|id| joined.get(&id).copied().unwrap_or(id));
    }
}

pub(super) fn reorder(function: &mut Function) {
    let order = Cfg::of(&function.blocks).usual_order(&function.blocks);
    let places: FxHashMap<Id, usize> = order
        .iter()
        .enumerate()
        .map(|(place, &index)| (function.blocks[index].label, place))
        .collect();
    function
        .blocks
        .sort_by_key(|block| places.get(&block.label).copied().unwrap_or(usize::MAX));
}
