//! A binary's instructions with their operands told apart, for showing a difference.

use rspirv::spirv::Op;

use super::module::Module;
use super::{Fault, grammar, native_order, render};

/// One instruction. Its place in the list is what a [`super::Place`] calls its index.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Instruction {
    /// As written.
    pub op: Op,
    /// The id that it defines.
    pub result: Option<u32>,
    /// The result type first, as in assembly.
    pub operands: Vec<Operand>,
    /// Whether every word after its result is zero.
    pub has_only_zeros: bool,
}

/// An operand of one or more words.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// Something may define it, or nothing.
    Id(u32),
    /// A number, a string or an enumerant, as text that differs whenever its words do.
    Literal(String),
}

/// Lists even a binary that [`super::compare`] refuses for an undefined id or a missing operand.
pub fn list(words: &[u32]) -> Result<Vec<Instruction>, Fault> {
    let words = native_order(words);
    let module = Module::read_leniently(&words)?;
    Ok(Vec::from_iter(
        (0..module.written).map(|inst| instruction(&module, inst)),
    ))
}

fn instruction(module: &Module<'_>, inst: usize) -> Instruction {
    let (this, words) = (&module.insts[inst], module.words);
    let end = this.start + (words[this.start] >> 16) as usize;
    let has_type = this.operands.start == this.start + 3;
    let mut operands = Vec::from_iter(has_type.then(|| Operand::Id(words[this.start + 1])));
    let mut at = this.operands.start;
    while at < end {
        let (text, length) = render::operand(module, inst, at, &words[at..end]);
        let (kind, previous) = (module.kinds[at], module.kinds[at - 1]);
        match operands.last_mut() {
            _ if grammar::is_id(kind) => operands.push(Operand::Id(words[at])),
            // The high word of a 64-bit case.
            Some(Operand::Literal(low)) if this.op == Op::Switch && previous == kind => {
                *low = crate::words::literal(&words[at - 1..]).to_string();
            }
            _ => operands.push(Operand::Literal(text)),
        }
        at += length;
    }
    Instruction {
        op: Op::from_u32(words[this.start] & 0xffff).unwrap_or(this.op),
        result: this.id,
        operands,
        has_only_zeros: words[this.operands.start..end].iter().all(|&it| it == 0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assembly::assemble;

    #[test]
    fn a_wide_case_is_one_operand_and_an_undefined_id_is_listed() {
        let text = "%1 = OpTypeInt 64 0\n%2 = OpConstant %1 0\n%3 = OpFunction %1 None %90\n\
                    %4 = OpLabel\nOpSwitch %2 %91 4294967298 %4\nOpFunctionEnd";
        let listed = list(&assemble(text).unwrap()).unwrap();
        let case = Operand::Literal("4294967298".to_owned());
        assert_eq!(
            listed[4].operands,
            [Operand::Id(2), Operand::Id(91), case, Operand::Id(4)]
        );
        assert!(listed[1].has_only_zeros && !listed[0].has_only_zeros);
    }
}
