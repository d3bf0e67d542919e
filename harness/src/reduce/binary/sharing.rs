//! Blocks and edges that serve two purposes at once.
//!
//! Tools fail on these shapes in their own right, so a reproducer should have one only if its fault
//! needs it, although the plain form is a block longer.

use rspirv::spirv::Op;

use super::cfg::Cfg;
use super::{Binary, Block, Id, Instruction, Operand, control};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Sharing {
    /// Both edges of a conditional branch lead to one block.
    Target,
    /// A conditional branch or a switch enters a loop header.
    Arm,
    /// A loop header is its own continue target.
    Continue,
    /// A merge block is also a loop header or a continue target.
    Merge,
}

/// What the block at `index` shares.
pub(super) fn of(blocks: &[Block], cfg: &Cfg, index: usize) -> impl Iterator<Item = Sharing> {
    let block = &blocks[index];
    let end = &block.terminator;
    let outer_continue = cfg.parents[index].and_then(|header| blocks[header].continue_target());
    let shares_merge = block.merge_block().is_some_and(|merge| {
        Some(merge) == outer_continue
            || cfg
                .index(merge)
                .is_some_and(|merge| blocks[merge].continue_target().is_some())
    });
    [
        (
            Sharing::Target,
            end.op == Op::BranchConditional && end.word(1) == end.word(2),
        ),
        (Sharing::Arm, entered_loop(blocks, cfg, index).is_some()),
        (
            Sharing::Continue,
            block.continue_target() == Some(block.label),
        ),
        (Sharing::Merge, shares_merge),
    ]
    .into_iter()
    .filter_map(|(sharing, is_there)| is_there.then_some(sharing))
}

fn entered_loop(blocks: &[Block], cfg: &Cfg, index: usize) -> Option<Id> {
    let block = &blocks[index];
    let is_later_loop =
        |target: usize| target > index && blocks[target].continue_target().is_some();
    let named = |label| {
        block
            .merge
            .iter()
            .flat_map(Instruction::operand_ids)
            .any(|id| id == label)
    };
    let mut arms = block.targets().filter(|&label| {
        block.merge.is_some() && block.terminator.op != Op::Branch && !named(label)
    });
    arms.find(|&label| cfg.index(label).is_some_and(is_later_loop))
}

/// Adds a block that takes over one of the two purposes.
pub(super) fn separate(binary: &mut Binary, label: Id, sharing: Sharing) -> Option<()> {
    let (new, branch_key) = (binary.fresh_key(), binary.fresh_key());
    let has_block = |blocks: &[Block]| blocks.iter().any(|block| block.label == label);
    let function = binary
        .functions
        .iter_mut()
        .find(|function| has_block(&function.blocks))?;
    let blocks = &mut function.blocks;
    let cfg = Cfg::of(blocks);
    let index = cfg.index(label)?;
    of(blocks, &cfg, index).find(|&found| found == sharing)?;

    let (target, place) = match sharing {
        Sharing::Target => (blocks[index].terminator.word(1), index + 1),
        Sharing::Arm => (entered_loop(blocks, &cfg, index)?, index + 1),
        Sharing::Continue => (label, index + 1),
        Sharing::Merge => (
            blocks[index].merge_block()?,
            cfg.index(blocks[index].merge_block()?)?,
        ),
    };
    if sharing == Sharing::Target {
        blocks[index].terminator.operands[1] = Operand::Id(new);
    } else {
        if sharing != Sharing::Arm {
            let role = usize::from(sharing == Sharing::Continue);
            blocks[index].merge.as_mut()?.operands[role] = Operand::Id(new);
        }
        let target_index = cfg.index(target)?;
        let mut sources = cfg.predecessors[target_index].clone();
        sources.retain(|&from| from == index || cfg.ancestors(from).any(|header| header == index));
        if sharing == Sharing::Arm {
            sources = vec![index];
        }
        let redirect = |from: Id| move |id| if id == from { new } else { id };
        for &from in &sources {
            blocks[from].terminator.map_ids(redirect(target));
        }
        if let [only] = sources[..] {
            let only = blocks[only].label;
            let phis = blocks[target_index]
                .body
                .iter_mut()
                .filter(|found| found.op == Op::Phi);
            phis.for_each(|phi| phi.map_ids(redirect(only)));
        }
    }
    let terminator = Instruction::new(branch_key, Op::Branch, [Operand::Id(target)]);
    blocks.insert(
        place,
        Block {
            label: new,
            body: Vec::new(),
            merge: None,
            terminator,
            was_dead: false,
        },
    );
    control::prune(function);
    Some(())
}
