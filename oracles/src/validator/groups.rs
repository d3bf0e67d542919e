//! Decoration groups, spelled out. The validator checks what a decoration may stand on only where
//! it stands there directly.

use rspirv::spirv::Op;
use rustc_hash::FxHashMap;

use crate::words::{HEADER_WORDS, Instruction, instructions};

/// Many decorations on many targets multiply. Past this many words, the groups are taken on trust.
const MOST_WORDS: usize = 1 << 24;

/// The same module with each group's decorations on its targets; `None` if it has no group.
pub(super) fn spelled_out(words: &[u32]) -> Option<Vec<u32>> {
    let mut groups: FxHashMap<u32, Vec<Instruction>> = instructions(words)
        .take_while(|it| it.op() != Some(Op::Function))
        .filter(|it| it.op() == Some(Op::DecorationGroup))
        .filter_map(|it| Some((*it.operands.first()?, Vec::new())))
        .collect();
    if groups.is_empty() {
        return None;
    }
    let mut out = words[..HEADER_WORDS].to_vec();
    let mut write = |opcode: u16, head: &[u32], tail: &[u32]| {
        out.push(((1 + head.len() + tail.len()) as u32) << 16 | u32::from(opcode));
        out.extend(head.iter().chain(tail));
        (out.len() <= MOST_WORDS).then_some(())
    };
    for instruction in instructions(words) {
        let group = (instruction.operands.first()).and_then(|id| groups.get_mut(id));
        match (instruction.op(), group) {
            (Some(Op::Decorate | Op::DecorateId | Op::DecorateString), Some(group)) => {
                group.push(instruction);
            }
            (Some(op @ (Op::GroupDecorate | Op::GroupMemberDecorate)), Some(group)) => {
                let is_member = op == Op::GroupMemberDecorate;
                for target in instruction.operands[1..].chunks(1 + usize::from(is_member)) {
                    for decoration in &*group {
                        let opcode = match (is_member, decoration.op()?) {
                            (false, _) => decoration.opcode,
                            (true, Op::DecorateString) => Op::MemberDecorateString as u16,
                            (true, _) => Op::MemberDecorate as u16,
                        };
                        write(opcode, target, &decoration.operands[1..])?;
                    }
                }
            }
            _ => write(instruction.opcode, instruction.operands, &[])?,
        }
    }
    Some(out)
}
