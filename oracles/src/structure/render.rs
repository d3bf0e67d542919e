//! Turns a mismatch into text. It prints single instructions of binaries that a real disassembler may refuse.

use std::collections::BTreeSet;
use std::fmt::Write;

use rspirv::binary::Disassemble;
use rspirv::dr::Operand;
use rspirv::grammar::{
    GLSL_STD_450_INSTRUCTION_TABLE, OPENCL_STD_100_INSTRUCTION_TABLE, OperandKind,
};
use rspirv::spirv::{self, Decoration, Op};

use super::matcher::Mismatch;
use super::module::{Module, NONE};
use super::{Difference, DifferenceKind, Normalized, Place, grammar};

/// Instructions shown on each side of the site.
const CONTEXT: usize = 2;
/// A constant can have 65,000 operands.
const MAX_LINE: usize = 200;

pub(super) fn difference(
    before: &Normalized<'_>,
    after: &Normalized<'_>,
    mismatch: Mismatch,
) -> Difference {
    let Mismatch {
        kind,
        at,
        site,
        operands,
    } = mismatch;
    let (before, after) = if kind == DifferenceKind::Version {
        (version(&before.module), version(&after.module))
    } else {
        (
            place(&before.module, [at.0, site.0, operands.0]),
            place(&after.module, [at.1, site.1, operands.1]),
        )
    };
    Difference {
        kind,
        before,
        after,
        pairs: Vec::new(),
    }
}

fn version(module: &Module<'_>) -> Place {
    let [_, major, minor, _] = module.words[1].to_be_bytes();
    let text = format!("; Version: {major}.{minor}");
    Place {
        excerpt: format!("> {text}\n"),
        text: Some(text),
        ..Place::default()
    }
}

fn place(module: &Module<'_>, insts: [usize; 3]) -> Place {
    let [at, site, operand] = insts.map(|inst| (inst != NONE).then(|| module.origin(inst)));
    let inside = at
        .into_iter()
        .chain(site)
        .find(|&inst| module.insts[inst].function != NONE);
    let mut shown: BTreeSet<usize> = [at, site, operand].into_iter().flatten().collect();
    if let Some(inst) = inside {
        let near = inst.saturating_sub(CONTEXT)..module.written.min(inst + CONTEXT + 1);
        shown.extend(
            near.filter(|&other| module.insts[other].function == module.insts[inst].function),
        );
    }
    let mut excerpt = String::new();
    for &inst in &shown {
        if !excerpt.is_empty() && !shown.contains(&(inst - 1)) {
            excerpt.push_str("  ...\n");
        }
        let _ = writeln!(
            excerpt,
            "{} {}",
            if Some(inst) == at { '>' } else { ' ' },
            line(module, inst)
        );
    }
    if shown.is_empty() {
        excerpt.push_str("  (nothing)\n");
    }
    let id_of = |inst: usize| module.insts.get(inst)?.id;
    Place {
        function: inside.and_then(|inst| id_of(module.insts[inst].function)),
        block: inside.and_then(|inst| id_of(module.insts[inst].label)),
        instruction: at,
        text: at.map(|inst| line(module, inst)),
        excerpt,
    }
}

fn line(module: &Module<'_>, inst: usize) -> String {
    let this = &module.insts[inst];
    let first = module.words[this.start];
    let end = this.start + (first >> 16) as usize;
    let mut text = this.id.map_or(String::new(), |id| format!("%{id} = "));
    let _ = write!(
        text,
        "Op{:?}",
        Op::from_u32(first & 0xffff).unwrap_or(this.op)
    );
    if this.operands.start == this.start + 3 {
        let _ = write!(text, " %{}", module.words[this.start + 1]);
    }
    let mut at = this.operands.start;
    while at < end && text.len() <= MAX_LINE {
        let (operand, length) = operand(module, inst, at, &module.words[at..end]);
        let _ = write!(text, " {operand}");
        at += length;
    }
    if text.len() > MAX_LINE {
        text = text.chars().take(MAX_LINE).chain("...".chars()).collect();
    }
    text
}

/// The operand that `words` start with, at offset `at`, and how many words it takes.
pub(super) fn operand(
    module: &Module<'_>,
    inst: usize,
    at: usize,
    words: &[u32],
) -> (String, usize) {
    let word = words[0];
    let (kind, previous_kind) = (module.kinds[at], module.kinds[at - 1]);
    let decoration = (previous_kind == OperandKind::Decoration)
        .then(|| Decoration::from_u32(module.words[at - 1]));
    let text = match (kind, decoration.flatten()) {
        _ if grammar::is_id(kind) => format!("%{word}"),
        (OperandKind::LiteralString, _)
        | (
            _,
            Some(
                Decoration::LinkageAttributes
                | Decoration::UserSemantic
                | Decoration::UserTypeGOOGLE,
            ),
        ) => {
            return (
                format!("{:?}", grammar::string(words)),
                grammar::string_length(words),
            );
        }
        (OperandKind::LiteralContextDependentNumber, _) => {
            return (number(module, inst, words), words.len());
        }
        (OperandKind::LiteralExtInstInteger, _) => extended_name(module, inst, word),
        (OperandKind::LoopControl, _) if previous_kind == kind => word.to_string(),
        (_, Some(Decoration::BuiltIn)) => enumerant(OperandKind::BuiltIn, word),
        _ => enumerant(kind, word),
    };
    (text, 1)
}

/// Floats show their bits, which tell NaNs and zeros apart.
fn number(module: &Module<'_>, inst: usize, words: &[u32]) -> String {
    let bits = words
        .iter()
        .rev()
        .fold(0, |bits: u64, &word| bits << 32 | u64::from(word));
    let ty = module.insts[inst].ty;
    match module
        .insts
        .get(ty)
        .map(|it| (it.op, module.operand_words(ty)))
    {
        Some((Op::TypeFloat, [32])) => format!("{:?} ({bits:#010x})", f32::from_bits(words[0])),
        Some((Op::TypeFloat, [64])) => format!("{:?} ({bits:#018x})", f64::from_bits(bits)),
        Some((Op::TypeFloat, _)) => format!("({bits:#06x})"),
        Some((Op::TypeInt, [64, 1])) => bits.cast_signed().to_string(),
        Some((Op::TypeInt, [_, 1])) => words[0].cast_signed().to_string(),
        _ => bits.to_string(),
    }
}

fn extended_name(module: &Module<'_>, inst: usize, number: u32) -> String {
    let row = match module
        .operand(inst, 0)
        .map(|set| grammar::string(module.operand_words(set)))
        .as_deref()
    {
        Some("GLSL.std.450") => GLSL_STD_450_INSTRUCTION_TABLE.lookup_opcode(number),
        Some("OpenCL.std") => OPENCL_STD_100_INSTRUCTION_TABLE.lookup_opcode(number),
        _ => None,
    };
    row.map_or_else(|| number.to_string(), |row| row.opname.to_owned())
}

/// The name of a value of a common enumeration or mask, or else the number.
pub(super) fn enumerant(kind: OperandKind, word: u32) -> String {
    macro_rules! named {
        (values: $($value:ident)*; masks: $($mask:ident)*) => {
            match kind {
                $(OperandKind::$value => spirv::$value::from_u32(word).map(|it| format!("{it:?}")),)*
                $(OperandKind::$mask => spirv::$mask::from_bits(word).map(|it| Operand::$mask(it).disassemble()),)*
                OperandKind::LiteralSpecConstantOpInteger => Op::from_u32(word).map(|op| format!("{op:?}")),
                _ => None,
            }
        };
    }
    let name = named! {
        values: AccessQualifier AddressingModel BuiltIn Capability Decoration ExecutionMode ExecutionModel
            FPRoundingMode GroupOperation ImageFormat MemoryModel StorageClass;
        masks: FunctionControl ImageOperands LoopControl MemoryAccess SelectionControl
    };
    name.unwrap_or_else(|| word.to_string())
}
