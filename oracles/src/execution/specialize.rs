//! Specialization, by rewriting the defaults of constants.

use std::collections::BTreeMap;

use rspirv::spirv::Op;
use rustc_hash::FxHashMap;

use super::cell::{mask, sign_extend};
use super::decode::decorations::DecorationTable;
use crate::words;

/// The module with `values`, by `SpecId`, as its defaults. Every instruction keeps its offset.
pub(crate) fn specialize(words: &[u32], values: &BTreeMap<u32, u64>) -> Vec<u32> {
    let mut specialized = words.to_vec();
    let mut decorations = DecorationTable::default();
    let mut number_types = FxHashMap::default();
    for instruction in words::instructions(words) {
        let Some(op) = instruction.op() else { continue };
        decorations.record(op, instruction.operands);
        let value_of = |id| values.get(&decorations.of(id).spec_id?).copied();
        match (op, instruction.operands) {
            (Op::TypeInt | Op::TypeFloat, &[id, width @ 1..=64, ref rest @ ..]) => {
                number_types.insert(id, (width as u8, op == Op::TypeInt && rest == [1]));
            }
            (Op::SpecConstantTrue | Op::SpecConstantFalse, &[_, id]) => {
                let Some(bits) = value_of(id) else { continue };
                let op = if bits == 0 {
                    Op::SpecConstantFalse
                } else {
                    Op::SpecConstantTrue
                };
                specialized[instruction.offset] = 3 << 16 | op as u32;
            }
            (Op::SpecConstant, &[ty, id, ref default @ ..]) => {
                let Some((bits, &(width, signed))) = value_of(id).zip(number_types.get(&ty)) else {
                    continue;
                };
                let bits = if signed {
                    sign_extend(bits, width) as u64
                } else {
                    bits & mask(width)
                };
                let literal = &mut specialized[instruction.offset + 3..][..default.len()];
                for (word, half) in literal.iter_mut().zip([bits as u32, (bits >> 32) as u32]) {
                    *word = half;
                }
            }
            _ => {}
        }
    }
    specialized
}
