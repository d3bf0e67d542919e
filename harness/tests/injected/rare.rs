//! Faults that need a rare size, value or combination. They measure the generator's reach.

use rspirv::spirv::{Decoration, ExecutionMode, Op};

use crate::binary::{Binary, Instruction, Scalar};
use crate::faults::{Catcher, Fault};

const fn edit(name: &'static str, edit: fn(&mut Binary)) -> Fault {
    crate::faults::edit(name, Catcher::Structure, edit)
}

#[rustfmt::skip]
pub const RARE_FAULTS: &[Fault] = &[
    // Literals
    edit("array-length-in-16-bits", cut_array_lengths),
    edit("binding-in-16-bits", |b| b.redecorate(Decoration::Binding, |n| n & 0xffff)),
    edit("descriptor-set-in-8-bits", |b| b.redecorate(Decoration::DescriptorSet, |n| n & 0xff)),
    edit("spec-id-in-31-bits", |b| b.redecorate(Decoration::SpecId, |n| n & 0x7fff_ffff)),
    edit("offset-in-16-bits", |b| b.redecorate(Decoration::Offset, |n| n & 0xffff)),
    edit("array-stride-in-15-bits", |b| b.redecorate(Decoration::ArrayStride, |n| n & 0x7fff)),
    edit("location-in-8-bits", |b| b.redecorate(Decoration::Location, |n| n & 0xff)),
    edit("local-size-in-8-bits", cut_local_sizes),
    edit("alignment-in-8-bits", |b| b.each(Op::Load, |w| if w.len() == 5 && w[3] & 2 != 0 { w[4] = w[4].min(128) })),
    edit("zero-weight-drops-weights", |b| b.each(Op::BranchConditional, |w| if w[3..].contains(&0) { w.truncate(3) })),
    edit("extract-index-in-8-bits", |b| b.each(Op::CompositeExtract, |w| w[3..].iter_mut().for_each(|n| *n &= 0xff))),
    edit("least-64-bit-spec-default-zeroed", |b| b.constants(Op::SpecConstant, |t, w| if matches!(t, Scalar::Int { .. }) && *w == [0, 1 << 31] { w[1] = 0 })),
    // Counts, depths and lengths
    edit("member-index-in-8-bits", |b| b.each(Op::MemberDecorate, |w| w[1] &= 0xff)),
    edit("cases-past-255-lost", |b| b.each(Op::Switch, |w| if w.len() > 2 + 3 * 255 { w.truncate(w.len() - 6) })),
    edit("arguments-past-16-lost", |b| b.each(Op::FunctionCall, |w| w.truncate(3 + 16))),
    edit("indices-past-8-lost", |b| b.each(Op::AccessChain, |w| w.truncate(3 + 8))),
    edit("constituents-past-1024-lost", |b| b.each(Op::ConstantComposite, |w| w.truncate(2 + 1024))),
    edit("phi-edges-past-16-lost", |b| b.each(Op::Phi, |w| w.truncate(2 + 2 * 16))),
    edit("entry-points-past-8-lost", lose_late_entry_points),
    edit("entry-name-past-255-changed", |b| b.each(Op::EntryPoint, |w| if name_words(&w[2..]) > 64 { w[2 + 63] = 0x5f5f_5f5f })),
    edit("empty-entry-name-replaced", |b| b.each(Op::EntryPoint, |w| if w[2] == 0 { w[2] = u32::from(b'f') })),
    edit("selection-16-deep-flattened", flatten_deep_selections),
    edit("empty-struct-gets-member", fill_empty_structs),
    // Combinations
    edit("subgroup-operand-from-phi", |b| skip_phi(b, |op| format!("{op:?}").starts_with("GroupNonUniform"))),
    edit("image-operand-from-phi", |b| skip_phi(b, |op| format!("{op:?}").starts_with("Image"))),
    edit("buffer-address-from-phi", |b| skip_phi(b, |op| op == Op::ConvertUToPtr)),
    edit("shuffle-of-one-vector-rebased", |b| b.each(Op::VectorShuffle, |w| if w[2] == w[3] && w[4..].iter().all(|n| *n == w[4]) { w[4] = u32::from(w[4] == 0) })),
    // Idioms
    edit("division-by-itself-is-remainder", |b| rewrite(b, Op::SDiv, Op::SRem, |_, w| w[2] == w[3])),
    edit("remainder-of-remainder-is-quotient", |b| rewrite(b, Op::UMod, Op::UDiv, |b, w| defined_by(b, w[2], Op::UMod))),
    edit("shift-of-shift-by-null-reversed", |b| rewrite(b, Op::ShiftLeftLogical, Op::ShiftRightLogical, |b, w| defined_by(b, w[3], Op::ConstantNull) || defined_by(b, w[2], Op::ShiftLeftLogical) && shifts_alike(b, w))),
];

fn cut_array_lengths(binary: &mut Binary) {
    let mut lengths = Vec::new();
    binary.each(Op::TypeArray, |words| lengths.push(words[2]));
    binary.each(Op::Constant, |words| {
        if lengths.contains(&words[1]) {
            words[2] &= 0xffff;
        }
    });
}

fn cut_local_sizes(binary: &mut Binary) {
    binary.each(Op::ExecutionMode, |words| {
        if words[1] == ExecutionMode::LocalSize as u32 {
            words[2..].iter_mut().for_each(|size| *size &= 0xff);
        }
    });
}

fn lose_late_entry_points(binary: &mut Binary) {
    let mut seen = 0;
    binary.code.retain(|it| {
        seen += usize::from(it.op == Op::EntryPoint);
        it.op != Op::EntryPoint || seen <= 8
    });
}

fn name_words(words: &[u32]) -> usize {
    words.iter().take_while(|word| **word >> 24 != 0).count() + 1
}

/// Toggles `Flatten` on each selection that lies inside sixteen open constructs.
fn flatten_deep_selections(binary: &mut Binary) {
    let mut open = Vec::new();
    for Instruction { op, words } in &mut binary.code {
        match op {
            Op::Label => open.retain(|merge| *merge != words[0]),
            Op::SelectionMerge if open.len() >= 16 => words[1] = u32::from(words[1] != 1),
            Op::SelectionMerge | Op::LoopMerge => open.push(words[0]),
            _ => {}
        }
    }
}

fn fill_empty_structs(binary: &mut Binary) {
    let mut scalar = None;
    for Instruction { op, words } in &mut binary.code {
        match op {
            Op::TypeInt | Op::TypeFloat => scalar = Some(words[0]),
            Op::TypeStruct if words.len() == 1 => words.extend(scalar),
            _ => {}
        }
    }
}

/// The words of the instruction `op` that has a type and defines `id`.
fn definition(binary: &Binary, id: u32, op: Op) -> Option<&[u32]> {
    let defines = |it: &&Instruction| it.op == op && it.words[1] == id;
    binary.code.iter().find(defines).map(|it| &it.words[..])
}

fn defined_by(binary: &Binary, id: u32, op: Op) -> bool {
    definition(binary, id, op).is_some()
}

fn shifts_alike(binary: &Binary, outer: &[u32]) -> bool {
    definition(binary, outer[2], Op::ShiftLeftLogical).is_some_and(|inner| inner[3] == outer[3])
}

fn rewrite(binary: &mut Binary, from: Op, to: Op, matches: fn(&Binary, &[u32]) -> bool) {
    for at in 0..binary.code.len() {
        if binary.code[at].op == from && matches(binary, &binary.code[at].words) {
            binary.code[at].op = to;
        }
    }
}

/// Gives each chosen instruction a phi's first incoming value in place of the phi.
fn skip_phi(binary: &mut Binary, is_chosen: fn(Op) -> bool) {
    let mut phis = Vec::new();
    binary.each(Op::Phi, |words| phis.push((words[1], words[2])));
    for instruction in binary.code.iter_mut().filter(|it| is_chosen(it.op)) {
        for word in instruction.words.iter_mut().skip(2) {
            let phi = phis.iter().find(|(id, _)| id == word);
            *word = phi.map_or(*word, |(_, first)| *first);
        }
    }
}
