//! The bytes after a string's terminator. They should be zero, but the validator does not check.

use std::borrow::Cow;

use rspirv::spirv::{Decoration, Op};

use super::grammar::string_length;
use crate::words::{Instruction, instructions};

/// `words` with zeros after each string that is compared.
pub(super) fn zeroed(mut words: Cow<'_, [u32]>) -> Cow<'_, [u32]> {
    let dirty: Vec<(usize, u32)> = instructions(&words).filter_map(clean_last_word).collect();
    for (at, clean) in dirty {
        words.to_mut()[at] = clean;
    }
    words
}

/// The offset and the right value of the last word of the instruction's string, if it has another.
fn clean_last_word(instruction: Instruction) -> Option<(usize, u32)> {
    let operands = instruction.operands;
    let is_linkage = operands.get(1) == Some(&(Decoration::LinkageAttributes as u32));
    let start = match instruction.op()? {
        Op::Extension => 0,
        Op::ExtInstImport | Op::String | Op::TypeOpaque => 1,
        Op::Decorate if is_linkage => 2,
        Op::EntryPoint | Op::DecorateString => 2,
        Op::MemberDecorateString => 3,
        _ => return None,
    };
    let last = start + string_length(operands.get(start..)?).checked_sub(1)?;
    let mut bytes = operands[last].to_le_bytes();
    let end = bytes.iter().position(|&byte| byte == 0)?;
    bytes[end..].fill(0);
    let clean = u32::from_le_bytes(bytes);
    (clean != operands[last]).then_some((instruction.offset + 1 + last, clean))
}
