//! Correct targets, and the wrapper that makes them faulty.

use rspirv::binary::{Assemble, Consumer, ParseAction, parse_words};
use rspirv::dr;
use rspirv::spirv::Op;
use spvtrip::{Refusal, Target};

use crate::binary::Binary;
use crate::faults::Fault;

/// Takes a module apart and writes it as it was.
pub struct Exact;

impl Target for Exact {
    fn name(&self) -> &str {
        "exact"
    }

    fn round_trip(&self, words: &[u32]) -> Result<Vec<u32>, Refusal> {
        Ok(Binary::read(words).write())
    }
}

/// Renumbers every id, and reverses decorations and phi operands.
pub struct Reordering;

impl Target for Reordering {
    fn name(&self) -> &str {
        "reordering"
    }

    fn round_trip(&self, words: &[u32]) -> Result<Vec<u32>, Refusal> {
        let mut parsed = Parsed(Vec::new());
        if parse_words(words, &mut parsed).is_err() || parsed.assemble(words) != words {
            return Err(Refusal::Unsupported("a gap in rspirv".to_owned()));
        }
        let bound = words[3];
        for instruction in &mut parsed.0 {
            let operands = instruction.operands.iter_mut();
            (operands.filter_map(dr::Operand::id_ref_any_mut))
                .chain(&mut instruction.result_type)
                .chain(&mut instruction.result_id)
                .for_each(|id| *id = bound - *id);
            if instruction.class.opcode == Op::Phi {
                instruction.operands.as_chunks_mut::<2>().0.reverse();
            }
        }
        let decorates =
            |it: &dr::Instruction| matches!(it.class.opcode, Op::Decorate | Op::MemberDecorate);
        let runs = parsed.0.chunk_by_mut(|a, b| decorates(a) && decorates(b));
        runs.for_each(<[_]>::reverse);
        Ok(parsed.assemble(words))
    }
}

/// Crashes on `OpBitCount` in a place that depends on the module's version, and on `OpBitReverse`.
pub struct Scribbling;

impl Target for Scribbling {
    fn name(&self) -> &str {
        "scribbling"
    }

    fn round_trip(&self, words: &[u32]) -> Result<Vec<u32>, Refusal> {
        let mut binary = Binary::read(words);
        let place = ["reader", "verifier", "printer", "writer"][(words[1] >> 8) as usize % 4];
        binary.each(Op::BitCount, |_| panic!("the {place} met stray memory"));
        Fault::named("panic-on-bit-reverse").apply(&mut binary)?;
        Ok(binary.write())
    }
}

struct Parsed(Vec<dr::Instruction>);

impl Parsed {
    fn assemble(&self, original: &[u32]) -> Vec<u32> {
        let mut words = original[..5].to_vec();
        self.0.iter().for_each(|it| it.assemble_into(&mut words));
        words
    }
}

impl Consumer for Parsed {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, _: dr::ModuleHeader) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_instruction(&mut self, instruction: dr::Instruction) -> ParseAction {
        self.0.push(instruction);
        ParseAction::Continue
    }
}

/// A correct target with faults in its output. Its name is theirs, joined by `+`.
pub struct Faulty {
    name: String,
    correct: Box<dyn Target>,
    faults: Vec<Fault>,
}

impl Faulty {
    /// A single fault leaves the rest of the words alone, which spares the oracles every module
    /// that it does not touch. Several get the harder setting.
    pub fn named(name: &str) -> Self {
        let faults: Vec<Fault> = name.split('+').map(Fault::named).collect();
        Self {
            name: name.to_owned(),
            correct: match faults.len() {
                1 => Box::new(Exact),
                _ => Box::new(Reordering),
            },
            faults,
        }
    }
}

impl Target for Faulty {
    fn name(&self) -> &str {
        &self.name
    }

    fn round_trip(&self, words: &[u32]) -> Result<Vec<u32>, Refusal> {
        let mut binary = Binary::read(&self.correct.round_trip(words)?);
        for fault in &self.faults {
            fault.apply(&mut binary)?;
        }
        Ok(binary.write())
    }
}
