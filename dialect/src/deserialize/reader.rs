//! Words into instructions, by the grammar. Each id is replaced by the index of the instruction
//! that defines it, so the tables of later steps are dense whatever the id bound.

use std::borrow::Cow;
use std::ops::Range;

use rspirv::grammar::{LogicalOperand, OperandKind, OperandQuantifier, ext_inst_table};
use rspirv::spirv::{MAGIC_NUMBER, Op as Opcode};
use rustc_hash::FxHashMap;

use crate::error::DeserializeError;
use crate::grammar;

const HEADER_WORDS: usize = 5;

pub(super) type Read<T = ()> = Result<T, DeserializeError>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Word {
    Literal,
    Id,
    /// The first word of a string; the others are [`Word::MoreText`].
    Text,
    MoreText,
}

#[derive(Clone)]
pub(super) struct Instruction {
    pub opcode: Opcode,
    pub row: grammar::Row,
    pub offset: usize,
    /// The instruction that defines its result type.
    pub ty: Option<usize>,
    /// The words after the result id.
    pub operands: Range<usize>,
}

pub(super) struct Binary {
    pub minor_version: u8,
    pub instructions: Vec<Instruction>,
    pub words: Vec<u32>,
    pub kinds: Vec<Word>,
}

#[cold]
fn malformed<T>(offset: usize, message: impl Into<String>) -> Read<T> {
    Err(DeserializeError::Malformed {
        offset,
        message: message.into(),
    })
}

fn unsupported<T>(offset: usize, message: impl Into<String>) -> Read<T> {
    Err(DeserializeError::Unsupported {
        offset,
        message: message.into(),
    })
}

fn text(words: &[u32]) -> Vec<u8> {
    words
        .iter()
        .flat_map(|word| word.to_le_bytes())
        .take_while(|&byte| byte != 0)
        .collect()
}

impl Binary {
    pub fn read(words: &[u32]) -> Read<Binary> {
        let words: Cow<[u32]> = match words.first() {
            Some(&MAGIC_NUMBER) => words.into(),
            Some(magic) if magic.swap_bytes() == MAGIC_NUMBER => {
                words.iter().map(|word| word.swap_bytes()).collect()
            }
            _ => return malformed(0, "the words do not start with SPIR-V's magic number"),
        };
        let [_, version, _, bound, _, ..] = words[..] else {
            return malformed(words.len(), "the header is cut short");
        };
        let [0, 1, minor_version, 0] = version.to_be_bytes() else {
            return malformed(1, format!("{version:#010x} is no version of SPIR-V 1"));
        };
        let (instructions, definitions) = split(&words, bound)?;
        let mut binary = Binary {
            minor_version,
            instructions,
            words: words.to_vec(),
            kinds: vec![Word::Literal; words.len()],
        };
        for index in 0..binary.instructions.len() {
            let rest = binary.instructions[index].operands.clone();
            Decoder {
                raw: &words,
                definitions: &definitions,
                binary: &mut binary,
                index,
                rest,
            }
            .run()?;
        }
        Ok(binary)
    }

    pub fn operands(&self, index: usize) -> &[u32] {
        &self.words[self.instructions[index].operands.clone()]
    }

    pub fn opcode(&self, index: usize) -> Opcode {
        self.instructions[index].opcode
    }

    /// The instructions that define the id operands of one.
    pub fn ids(&self, index: usize) -> impl Iterator<Item = usize> + '_ {
        let kinds = &self.kinds[self.instructions[index].operands.clone()];
        let words = self.operands(index).iter().zip(kinds);
        words.filter_map(|(&word, &kind)| (kind == Word::Id).then_some(word as usize))
    }

    /// The string that starts at a word.
    pub fn text(&self, at: usize) -> Vec<u8> {
        text(&self.words[at..])
    }

    /// The string that starts at an instruction's operand.
    pub fn text_operand(&self, index: usize, operand: usize) -> Vec<u8> {
        self.text(self.instructions[index].operands.start + operand)
    }

    /// Whether it is an extended instruction with no semantics, which may stand between blocks.
    pub fn is_debug_information(&self, index: usize) -> bool {
        let set = self.ids(index).next();
        let set = set.filter(|_| grammar::is_extended(self.opcode(index)));
        set.map(|set| self.text_operand(set, 0))
            .is_some_and(|name| {
                name.starts_with(b"NonSemantic.")
                    || name.ends_with(b"DebugInfo.100")
                    || name == b"DebugInfo"
            })
    }

    #[cold]
    pub fn malformed<T>(&self, index: usize, problem: &str) -> Read<T> {
        let instruction = &self.instructions[index];
        malformed(
            instruction.offset,
            format!("Op{} {problem}", instruction.row.opname),
        )
    }

    pub fn unsupported<T>(&self, index: usize, problem: &str) -> Read<T> {
        let instruction = &self.instructions[index];
        unsupported(
            instruction.offset,
            format!("Op{} {problem}", instruction.row.opname),
        )
    }
}

/// The instruction that defines each id.
struct Definitions {
    /// The low ids, which in most modules are all of them.
    dense: Vec<Option<u32>>,
    sparse: FxHashMap<u32, u32>,
}

impl Definitions {
    #[inline]
    fn get(&self, id: u32) -> Option<u32> {
        match self.dense.get(id as usize) {
            Some(&index) => index,
            None => self.sparse.get(&id).copied(),
        }
    }

    /// Returns the earlier definition, if there is one.
    fn insert(&mut self, id: u32, index: u32) -> Option<u32> {
        match self.dense.get_mut(id as usize) {
            Some(slot) => slot.replace(index),
            None => self.sparse.insert(id, index),
        }
    }
}

fn split(words: &[u32], bound: u32) -> Read<(Vec<Instruction>, Definitions)> {
    let mut instructions = Vec::with_capacity(words.len() / 4);
    let mut definitions = Definitions {
        dense: vec![None; words.len().min(bound as usize)],
        sparse: FxHashMap::default(),
    };
    let mut offset = HEADER_WORDS;
    while let Some(&first) = words.get(offset) {
        let end = offset + (first >> 16) as usize;
        if end == offset || end > words.len() {
            return malformed(
                offset,
                "the instruction's word count is 0, or reaches past the end",
            );
        }
        let Some(row) = grammar::instruction(first as u16) else {
            return unsupported(
                offset,
                format!("opcode {}, which the grammar lacks", first as u16),
            );
        };
        let has_result = grammar::has_result(row);
        let start = offset + 1 + usize::from(grammar::has_type(row)) + usize::from(has_result);
        if start > end {
            return malformed(offset, format!("Op{} is cut short", row.opname));
        }
        if has_result {
            let id = words[start - 1];
            if id == 0 || id >= bound || definitions.insert(id, instructions.len() as u32).is_some()
            {
                return malformed(
                    offset,
                    format!("the result id {id} is 0, taken, or not below the bound"),
                );
            }
        }
        instructions.push(Instruction {
            opcode: row.opcode,
            row,
            offset,
            ty: None,
            operands: start..end,
        });
        offset = end;
    }
    Ok((instructions, definitions))
}

/// Classifies the operand words of one instruction.
struct Decoder<'a> {
    raw: &'a [u32],
    definitions: &'a Definitions,
    binary: &'a mut Binary,
    index: usize,
    rest: Range<usize>,
}

impl Decoder<'_> {
    fn run(&mut self) -> Read {
        let Instruction {
            row,
            offset,
            opcode,
            ..
        } = self.binary.instructions[self.index];
        if grammar::has_type(row) {
            self.binary.instructions[self.index].ty = Some(self.definition(offset + 1)?);
        }
        match opcode {
            _ if grammar::is_extended(opcode) => self.extended()?,
            Opcode::Switch => self.switch()?,
            _ => self.sequence(row.operands)?,
        }
        match self.rest.is_empty() {
            true => Ok(()),
            false => self
                .binary
                .malformed(self.index, "has more operands than the grammar allows"),
        }
    }

    #[inline]
    fn definition(&self, at: usize) -> Read<usize> {
        let id = self.raw[at];
        match self.definitions.get(id) {
            Some(index) => Ok(index as usize),
            None => self.undefined(id),
        }
    }

    #[cold]
    fn undefined(&self, id: u32) -> Read<usize> {
        let problem = format!("uses the id {id}, which nothing defines");
        self.binary.malformed(self.index, &problem)
    }

    fn next(&mut self) -> Read<usize> {
        self.rest
            .next()
            .map_or_else(|| self.binary.malformed(self.index, "is cut short"), Ok)
    }

    fn literal(&mut self) -> Read<u32> {
        self.next().map(|at| self.raw[at])
    }

    #[inline]
    fn id(&mut self) -> Read<usize> {
        let at = self.next()?;
        let definition = self.definition(at)?;
        (self.binary.words[at], self.binary.kinds[at]) = (definition as u32, Word::Id);
        Ok(definition)
    }

    fn sequence(&mut self, operands: &[LogicalOperand]) -> Read {
        for operand in operands {
            if operand.quantifier == OperandQuantifier::One || !self.rest.is_empty() {
                self.operand(operand.kind)?;
            }
            while operand.quantifier == OperandQuantifier::ZeroOrMore && !self.rest.is_empty() {
                self.operand(operand.kind)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn operand(&mut self, kind: OperandKind) -> Read {
        use OperandKind::*;
        match kind {
            IdResultType | IdResult => Ok(()),
            IdRef | IdScope | IdMemorySemantics => self.id().map(drop),
            _ => self.other_operand(kind),
        }
    }

    #[inline(never)]
    fn other_operand(&mut self, kind: OperandKind) -> Read {
        use OperandKind::*;
        match kind {
            PairIdRefIdRef => drop((self.id()?, self.id()?)),
            PairIdRefLiteralInteger => drop((self.id()?, self.literal()?)),
            PairLiteralIntegerIdRef => drop((self.literal()?, self.id()?)),
            LiteralString => self.string()?,
            LiteralContextDependentNumber => {
                self.literal()?;
                self.rest.start = self.rest.end;
            }
            LiteralSpecConstantOpInteger => {
                let opcode = u16::try_from(self.literal()?)
                    .ok()
                    .filter(|&opcode| opcode != Opcode::SpecConstantOp as u16);
                match opcode.and_then(grammar::instruction) {
                    Some(row) => self.sequence(row.operands)?,
                    None => return self.binary.malformed(self.index, "names no operation"),
                }
            }
            _ => {
                let value = self.literal()?;
                if kind == Decoration && crate::decoration::attribute_names(value).is_none() {
                    return self.binary.unsupported(
                        self.index,
                        &format!("with decoration {value}, which the grammar lacks"),
                    );
                }
                self.sequence(&grammar::parameters(kind, value))?;
            }
        }
        Ok(())
    }

    fn string(&mut self) -> Read {
        let mut kind = Word::Text;
        loop {
            let at = self.next()?;
            self.binary.kinds[at] = std::mem::replace(&mut kind, Word::MoreText);
            if self.raw[at].to_le_bytes().contains(&0) {
                return Ok(());
            }
        }
    }

    fn switch(&mut self) -> Read {
        let selector = self.id()?;
        self.id()?;
        let selector = &self.binary.instructions[selector];
        let ty = grammar::has_type(selector.row)
            .then(|| self.definition(selector.offset + 1))
            .transpose()?;
        let integer = ty
            .map(|ty| &self.binary.instructions[ty])
            .filter(|ty| ty.opcode == Opcode::TypeInt);
        let Some(&width @ 1..) = integer.and_then(|ty| self.raw[ty.operands.clone()].first())
        else {
            return self
                .binary
                .malformed(self.index, "has a selector that is no integer");
        };
        while !self.rest.is_empty() {
            (0..width.div_ceil(32)).try_for_each(|_| self.literal().map(drop))?;
            self.id()?;
        }
        Ok(())
    }

    fn extended(&mut self) -> Read {
        let set = self.id()?;
        let number = self.literal()?;
        let set = &self.binary.instructions[set];
        if set.opcode != Opcode::ExtInstImport {
            return self.binary.malformed(self.index, "names no imported set");
        }
        let name = text(&self.raw[set.operands.clone()]);
        if name == b"GLSL.std.450" || name.starts_with(b"NonSemantic.") {
            while !self.rest.is_empty() {
                self.id()?;
            }
            return Ok(());
        }
        let name = String::from_utf8_lossy(&name);
        let Some(row) = ext_inst_table(&name).and_then(|table| table.lookup_opcode(number)) else {
            return self.binary.unsupported(
                self.index,
                &format!("{number} of {name:?}, which the grammar lacks"),
            );
        };
        self.sequence(row.operands)?;
        // The enumerants of the debug sets take further literals.
        self.rest.start = self.rest.end;
        Ok(())
    }
}
