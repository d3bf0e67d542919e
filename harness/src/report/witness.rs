//! One instruction whose count tells a faulty output from a right one, for a script that has no oracle.

use rspirv::spirv::Op;
use serde::Serialize;
use spvtrip_oracles::structure::Difference;

use super::listing::{Listing, Reach};

const DEEPEST: usize = 5;
/// How many instructions around a difference are tried, when those that differ tell nothing.
const NEIGHBOURS: usize = 60;

#[derive(Serialize)]
pub(super) struct Witness {
    /// Whether the output has too few of it; otherwise too many.
    pub(super) is_lost: bool,
    /// Its index in the binary that has more of it.
    pub(super) index: usize,
    pub(super) opcode: String,
    /// Its place among that binary's instructions with the opcode, counted from 1.
    ordinal: usize,
    pub(super) reach: Reach,
    pub(super) description: String,
    pub(super) in_input: usize,
    pub(super) in_output: usize,
}

impl Witness {
    /// The plainest one, as near to the difference as can be.
    pub(super) fn find(before: &Listing, after: &Listing, difference: &Difference) -> Option<Self> {
        let (lost, added) = (
            difference.before().instruction,
            difference.after().instruction,
        );
        let exact: Vec<(bool, usize)> = [(true, lost), (false, added)]
            .into_iter()
            .filter_map(|(is_lost, index)| Some((is_lost, index?)))
            .collect();
        let centre = lost.or_else(|| before.definition(difference.before().block?));
        let near = centre
            .map(|centre| neighbours(before, centre))
            .unwrap_or_default();
        let rounds = [
            (&exact, false),
            (&exact, true),
            (&near, false),
            (&near, true),
        ];
        rounds.into_iter().find_map(|(candidates, follows)| {
            (0..=DEEPEST).find_map(|depth| {
                (candidates.iter()).find_map(|&(is_lost, index)| {
                    Self::try_one(before, after, is_lost, index, Reach { depth, follows })
                })
            })
        })
    }

    pub(super) fn try_one(
        before: &Listing,
        after: &Listing,
        is_lost: bool,
        index: usize,
        reach: Reach,
    ) -> Option<Self> {
        let (richer, poorer) = if is_lost {
            (before, after)
        } else {
            (after, before)
        };
        let instruction = richer.instructions.get(index)?;
        let ordinal = richer
            .with_opcode(&instruction.opcode)
            .position(|other| other == index)?
            + 1;
        let description = richer.describe(index, reach);
        let count = |listing: &Listing| {
            listing
                .with_opcode(&instruction.opcode)
                .filter(|&other| listing.describe(other, reach) == description)
                .count()
        };
        let (more, fewer) = (count(richer), count(poorer));
        // A right tool may share declarations, and may spell a null as zeros.
        let may_be_harmless = (instruction.is_declaration() && fewer > 0) || richer.is_zero(index);
        let (in_input, in_output) = if is_lost {
            (more, fewer)
        } else {
            (fewer, more)
        };
        (more > fewer && !may_be_harmless).then(|| Self {
            is_lost,
            index,
            opcode: instruction.opcode.clone(),
            ordinal,
            reach,
            description,
            in_input,
            in_output,
        })
    }
}

/// The code of the function around `centre`, nearest first.
fn neighbours(listing: &Listing, centre: usize) -> Vec<(bool, usize)> {
    let mut code: Vec<usize> = listing
        .function_at(centre)
        .map(|function| function.instructions.clone().collect())
        .unwrap_or_default();
    code.retain(|&index| {
        !listing.instructions[index].is_debug()
            && !listing.instructions[index].is(&[Op::Phi, Op::Variable, Op::Undef])
    });
    code.sort_by_key(|index| index.abs_diff(centre));
    code.into_iter()
        .take(NEIGHBOURS)
        .map(|index| (true, index))
        .collect()
}
