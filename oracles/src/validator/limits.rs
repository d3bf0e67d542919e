//! Keeps from the validator what would take it minutes.

use rspirv::spirv::Op;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::words;

/// The specification allows 1,023. The library's time grows with the cube of the depth.
const DEEPEST_NESTING: usize = 300;

/// A module that may be valid, and that is not validated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("its control flow nests deeper than spvtrip's limit of {DEEPEST_NESTING}")]
pub struct PastLimit;

/// Says in linear time whether the validator can be given this module.
pub fn within_limits(module: &[u32]) -> Result<(), PastLimit> {
    // A construct's blocks lie between its header and its merge block.
    let (mut depth, mut open, mut seen) = (0, FxHashMap::default(), FxHashSet::default());
    for instruction in words::instructions(module) {
        match (instruction.op(), instruction.operands.first()) {
            (Some(Op::Function), _) => depth = 0,
            (Some(Op::Label), Some(label)) => {
                seen.insert(label);
                depth = open.remove(label).map_or(depth, |outer| depth.min(outer));
            }
            (Some(Op::SelectionMerge | Op::LoopMerge), Some(merge)) if !seen.contains(merge) => {
                open.insert(merge, depth);
                depth += 1;
            }
            _ => {}
        }
        if depth > DEEPEST_NESTING {
            return Err(PastLimit);
        }
    }
    Ok(())
}
