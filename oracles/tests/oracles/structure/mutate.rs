//! Small changes to a binary, made with no knowledge of what its words mean.

use std::ops::Range;

use rspirv::spirv::Op;

use super::shuffle::Dice;

/// The opcode and the words of each instruction.
pub fn instructions(words: &[u32]) -> Vec<(Op, Range<usize>)> {
    let mut all = Vec::new();
    let mut start = 5;
    while let Some(first) = words.get(start) {
        let end = start + (first >> 16) as usize;
        all.push((
            Op::from_u32(first & 0xffff).expect("a known opcode"),
            start..end,
        ));
        start = end;
    }
    all
}

/// The binary without the instruction, or with one of its words stepped, flipped or replaced by some id.
pub fn mutants(words: &[u32], inst: Range<usize>, dice: &mut Dice) -> Vec<Vec<u32>> {
    let mut all = vec![[&words[..inst.start], &words[inst.end..]].concat()];
    for at in inst {
        let word = words[at];
        let ids = [(); 3].map(|()| dice.below(words[3] as usize) as u32);
        for other in [
            word.wrapping_add(1),
            word.wrapping_sub(1),
            word ^ 1 << dice.below(32),
        ]
        .into_iter()
        .chain(ids)
        {
            if other != word {
                all.push([&words[..at], &[other], &words[at + 1..]].concat());
            }
        }
    }
    all
}
