//! Plainer forms of single instructions.

use std::ops::Range;

use rspirv::spirv::{Capability, Decoration, ExecutionMode, Op};

use super::{Instruction, Operand, code};
use crate::reduce::search::halvings;
use crate::reduce::simplicity::simplest_like;

struct Forms<'a> {
    original: &'a Instruction,
    found: Vec<Instruction>,
}

impl Forms<'_> {
    fn with(&mut self, change: impl FnOnce(&mut Instruction)) {
        let mut form = self.original.clone();
        change(&mut form);
        if form != *self.original {
            self.found.push(form);
        }
    }

    fn replacing(&mut self, range: Range<usize>, new: impl IntoIterator<Item = Operand>) {
        if range.start <= range.end && range.end <= self.original.operands.len() {
            self.with(|form| {
                form.operands.drain(range.clone());
                form.operands.insert_many(range.start, new);
            });
        }
    }
}

pub(super) fn plainer_forms(instruction: &Instruction) -> Vec<Instruction> {
    let mut forms = Forms {
        original: instruction,
        found: Vec::new(),
    };
    let end = instruction.operands.len();
    if let Some(op) = simplest_like(instruction.op) {
        forms.with(|form| form.op = op);
    }
    if let Some(start) = code::optional_from(instruction) {
        forms.replacing(start..end, []);
    }
    for (index, operand) in instruction.operands.iter().enumerate() {
        if let Operand::Mask(mask @ 1..) = *operand {
            plainer_masks(&mut forms, index, mask);
        }
    }
    for &number in small_numbers_for(instruction) {
        forms.replacing(end - 1..end, [Operand::Literal(number)]);
    }
    match instruction.op {
        Op::BranchConditional => forms.replacing(3..end, []),
        Op::Switch => plainer_switches(&mut forms),
        // Most capabilities imply this one, and so can outlast it.
        Op::Capability => forms.replacing(0..1, [Operand::Literal(Capability::Shader as u32)]),

        Op::Source => forms.replacing(2..end, []),
        Op::Name => forms.replacing(1..end, code::string("a")),
        Op::MemberName => forms.replacing(2..end, code::string("a")),
        Op::String => forms.replacing(0..end, code::string("a")),
        Op::ExecutionMode if instruction.word(1) == ExecutionMode::LocalSize as u32 => {
            forms.replacing(2..end, [Operand::Literal(1); 3]);
        }
        Op::EntryPoint => {
            let listed = instruction.operand_ids().count().saturating_sub(1);
            forms.replacing(2..end - listed, code::string("main"));
            (end - listed..end).for_each(|index| forms.replacing(index..index + 1, []));
        }
        Op::Constant => forms.replacing(0..1, [Operand::Literal(2)]),
        _ => {}
    }
    forms.found
}

/// What a decoration's large number might be instead. Kept, it would be taken for a trigger.
pub(super) fn small_numbers_for(instruction: &Instruction) -> &'static [u32] {
    use Decoration::*;
    const LARGE: u32 = 128;
    let at = match instruction.op {
        Op::Decorate => 1,
        Op::MemberDecorate => 2,
        _ => return &[],
    };
    match Decoration::from_u32(instruction.word(at)) {
        _ if instruction.word(at + 1) < LARGE => &[],
        Some(Binding | DescriptorSet | SpecId | Location) => &[0, 1, 2, 3],
        Some(Offset | ArrayStride | MatrixStride) => &[0, 4, 16, 64],
        _ => &[],
    }
}

fn plainer_masks(forms: &mut Forms, index: usize, mask: u32) {
    // A function's control is followed by its type; every other mask only by its parameters.
    let end = if forms.original.op == Op::Function {
        index + 1
    } else {
        forms.original.operands.len()
    };
    for plain in 0..mask.min(3) {
        forms.replacing(index..end, [Operand::Mask(plain)]);
    }
    if mask.is_power_of_two() {
        return;
    }
    for bit in (0..u32::BITS)
        .map(|shift| 1 << shift)
        .filter(|bit| mask & bit != 0)
    {
        // The grammar at hand does not say which flags take parameters. The validator does.
        forms.replacing(index..end, [Operand::Mask(bit)]);
        forms.replacing(index..index + 1, [Operand::Mask(mask & !bit)]);
        for parameter in &forms.original.operands.clone()[index + 1..end] {
            forms.replacing(index..end, [Operand::Mask(bit), *parameter]);
        }
    }
}

fn plainer_switches(forms: &mut Forms) {
    let operands = &forms.original.operands;
    let end = operands.len();
    let Some(literal_words) = operands
        .iter()
        .skip(2)
        .position(|operand| operand.id().is_some())
    else {
        return;
    };
    let step = literal_words + 1;
    let starts: Vec<usize> = (2..end).step_by(step).collect();
    forms.replacing(2..end, []);
    for (_, run) in halvings(&starts, 2) {
        forms.replacing(run[0]..run[run.len() - 1] + step, []);
    }
    for (number, &start) in (1..).zip(&starts) {
        forms.replacing(start..start + step, []);
        let literal = [number, 0].map(Operand::Literal);
        forms.replacing(
            start..start + literal_words,
            literal.into_iter().take(literal_words),
        );
    }
}
