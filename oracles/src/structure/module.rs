//! An index over a binary's words: where each instruction is, and what each id operand refers to.

use std::ops::Range;

use rspirv::grammar::{OPENCL_STD_100_INSTRUCTION_TABLE, OperandKind};
use rspirv::spirv::{MAGIC_NUMBER, Op};
use rustc_hash::FxHashMap;

use super::Fault;
use super::grammar::{self, Class, Labeller};

/// Stands for "no index" in tables that are too hot for `Option`.
pub(super) const NONE: usize = usize::MAX;

const HEADER_WORDS: usize = 5;
/// 256 MiB.
const MAX_WORDS: usize = 1 << 26;

/// An instruction. Everywhere else it is known by its index in [`Module::insts`], and never by its id.
#[derive(Clone, Debug)]
pub(super) struct Inst {
    pub op: Op,
    pub class: Class,
    /// The offset of its first word.
    pub start: usize,
    /// The offsets of the words after the result, less any trailing masks that add nothing.
    pub operands: Range<usize>,
    pub id: Option<u32>,
    /// The instruction that defines its result type.
    pub ty: usize,
    /// The `OpFunction` that it lies in.
    pub function: usize,
    /// The `OpLabel` that it follows.
    pub label: usize,
}

pub(super) struct Module<'a> {
    pub words: &'a [u32],
    /// The binary's instructions, then any that normalization makes up.
    pub insts: Vec<Inst>,
    /// How many of `insts` are the binary's.
    pub written: usize,
    /// The opcodes as written, apart from `insts` so that scans are quick.
    opcodes: Vec<Op>,
    /// The kind of each operand word.
    pub kinds: Vec<OperandKind>,
    /// For each id operand, the instruction that defines it.
    targets: Vec<u32>,
    definitions: FxHashMap<u32, usize>,
}

impl<'a> Module<'a> {
    pub fn read(words: &'a [u32]) -> Result<Self, Fault> {
        let mut module = Self::unresolved(words)?;
        (0..module.written).try_for_each(|inst| module.resolve(inst))?;
        Ok(module)
    }

    /// Every operand has its kind, though some ids may have no target.
    pub fn read_leniently(words: &'a [u32]) -> Result<Self, Fault> {
        let mut module = Self::unresolved(words)?;
        (0..module.written).for_each(|inst| _ = module.resolve(inst));
        Ok(module)
    }

    fn unresolved(words: &'a [u32]) -> Result<Self, Fault> {
        if words.len() < HEADER_WORDS || words[0] != MAGIC_NUMBER {
            return Err(Fault::NoHeader);
        }
        if words.len() > MAX_WORDS {
            return Err(Fault::TooLarge {
                what: "words",
                limit: MAX_WORDS,
            });
        }
        let expected = words.len() / 4;
        let mut module = Self {
            words,
            insts: Vec::with_capacity(expected),
            written: 0,
            opcodes: Vec::with_capacity(expected),
            kinds: vec![OperandKind::LiteralInteger; words.len()],
            targets: vec![u32::MAX; words.len()],
            definitions: FxHashMap::with_capacity_and_hasher(expected, Default::default()),
        };
        module.split()?;
        module.written = module.insts.len();
        Ok(module)
    }

    /// The instruction that defines the id at word `at`, if that word is an id.
    pub fn target(&self, at: usize) -> Option<usize> {
        let target = self.targets[at];
        (target != u32::MAX).then_some(target as usize)
    }

    /// The instruction that defines the `nth` operand word, if there is one and it is an id.
    pub fn operand(&self, inst: usize, nth: usize) -> Option<usize> {
        self.target(self.insts[inst].operands.clone().nth(nth)?)
    }

    pub fn operand_words(&self, inst: usize) -> &'a [u32] {
        &self.words[self.insts[inst].operands.clone()]
    }

    pub fn definition(&self, id: u32) -> Option<usize> {
        self.definitions.get(&id).copied()
    }

    /// The binary's instructions with this opcode.
    pub fn all(&self, op: Op) -> impl Iterator<Item = usize> + '_ {
        self.opcodes
            .iter()
            .enumerate()
            .filter_map(move |(inst, &other)| (other == op).then_some(inst))
    }

    /// The instruction of the binary that `inst` is, or was made from.
    pub fn origin(&self, inst: usize) -> usize {
        self.insts[..self.written].partition_point(|other| other.start < self.insts[inst].start)
    }

    pub fn malformed(&self, inst: usize, what: &'static str) -> Fault {
        Fault::Malformed {
            offset: self.insts[inst].start,
            what,
        }
    }

    /// The literal and the offset of the label of each case of an `OpSwitch`, by ascending literal.
    pub fn cases(&self, switch: usize) -> Vec<(u64, usize)> {
        let mut cases = Vec::new();
        let (mut literal, mut shift) = (0, 0);
        for at in self.insts[switch].operands.clone().skip(2) {
            if self.target(at).is_some() {
                cases.push((literal, at));
                (literal, shift) = (0, 0);
            } else {
                literal |= u64::from(self.words[at]).rotate_left(shift);
                shift += 32;
            }
        }
        cases.sort_unstable();
        cases
    }

    fn split(&mut self) -> Result<(), Fault> {
        let (mut function, mut label) = (NONE, NONE);
        let mut start = HEADER_WORDS;
        while let Some(&first) = self.words.get(start) {
            let malformed = |what| Fault::Malformed {
                offset: start,
                what,
            };
            let row = grammar::row(first & 0xffff).ok_or_else(|| malformed("an unknown opcode"))?;
            let operands = start + 1 + usize::from(row.has_type) + usize::from(row.has_result)
                ..start + (first >> 16) as usize;
            if operands.start > operands.end || operands.end > self.words.len() {
                return Err(malformed("a truncated instruction"));
            }
            let index = self.insts.len();
            let id = row.has_result.then(|| self.words[operands.start - 1]);
            if id.is_some_and(|id| self.definitions.insert(id, index).is_some()) {
                return Err(malformed("a second definition of an id"));
            }
            let mut class = row.class;
            match row.op {
                Op::Function if function != NONE => {
                    return Err(malformed("a function inside a function"));
                }
                Op::Function => function = index,
                Op::Label | Op::FunctionParameter | Op::FunctionEnd if function == NONE => {
                    return Err(malformed("part of a function outside any function"));
                }
                Op::Phi if label == NONE => return Err(malformed("a phi outside any block")),
                Op::Label => label = index,
                Op::FunctionEnd => (function, label) = (NONE, NONE),
                _ if class == Class::Code && label == NONE => class = Class::Declaration,
                _ => {}
            }
            let next = operands.end;
            self.opcodes.push(row.op);
            self.insts.push(Inst {
                op: row.op,
                class,
                start,
                operands,
                id,
                ty: NONE,
                function,
                label,
            });
            start = next;
        }
        if function != NONE {
            return Err(self.malformed(function, "a function with no end"));
        }
        Ok(())
    }

    fn look_up(&self, at: usize) -> Result<usize, Fault> {
        let id = self.words[at];
        self.definition(id)
            .ok_or(Fault::UndefinedId { offset: at, id })
    }

    fn resolve(&mut self, inst: usize) -> Result<(), Fault> {
        let Inst {
            op,
            start,
            operands,
            ..
        } = self.insts[inst].clone();
        let Some(row) = grammar::row(op as u32) else {
            return Ok(());
        };
        let words = &self.words[operands.clone()];
        let mut extended = None;
        if let (Op::ExtInst | Op::ExtInstWithForwardRefsKHR, &[set, number, ..]) = (op, words) {
            let set = self
                .definition(set)
                .map_or(&[][..], |set| self.operand_words(set));
            let set = grammar::string(&set[..set.len().min(8)]);
            if set.starts_with("NonSemantic.Shader.DebugInfo")
                || set == "OpenCL.DebugInfo.100"
                || set == "DebugInfo"
            {
                self.insts[inst].class = Class::Inert;
            } else if set == "OpenCL.std" {
                // The one semantic set whose instructions take literals.
                extended = OPENCL_STD_100_INSTRUCTION_TABLE.lookup_opcode(number);
            }
        }
        let case_words = if op == Op::Switch {
            self.case_words(words)
        } else {
            1
        };
        let mut labeller = Labeller {
            op,
            words,
            kinds: &mut self.kinds[operands.clone()],
            case_words,
            at: 0,
        };
        let complete = match extended {
            Some(extended) => {
                labeller.label(&row.operands[..2]) && labeller.label(extended.operands)
            }
            None => labeller.label(row.operands),
        };
        if self.insts[inst].class == Class::Inert {
            return Ok(());
        }
        if !complete {
            return Err(self.malformed(inst, "an instruction that lacks an operand"));
        }
        if row.has_type {
            self.insts[inst].ty = self.look_up(start + 1)?;
        }
        for at in operands {
            if grammar::is_id(self.kinds[at]) {
                self.targets[at] = self.look_up(at)? as u32;
            }
        }
        let is_global =
            |it: usize| self.insts[it].class == Class::Variable && self.insts[it].function == NONE;
        if op == Op::EntryPoint
            && !super::preamble::interface(self, inst)
                .into_iter()
                .all(is_global)
        {
            return Err(self.malformed(
                inst,
                "an interface that lists something other than a global variable",
            ));
        }
        self.drop_repeated_mask(inst);
        self.drop_empty_masks(inst);
        Ok(())
    }

    fn case_words(&self, switch_operands: &[u32]) -> usize {
        let width = || {
            let selector = &self.insts[self.definition(*switch_operands.first()?)?];
            let ty = self.definition(*self.words.get(selector.start + 1)?)?;
            self.operand_words(ty).first().copied()
        };
        if width().is_some_and(|width| width > 32) {
            2
        } else {
            1
        }
    }

    /// A copy's lone mask covers both pointers.
    fn drop_repeated_mask(&mut self, inst: usize) {
        let fixed = match self.insts[inst].op {
            Op::CopyMemory => 2,
            Op::CopyMemorySized => 3,
            _ => return,
        };
        let masks = &self.operand_words(inst)[fixed..];
        let (target, source) = masks.split_at(masks.len() / 2);
        let second = self.insts[inst].operands.end - source.len();
        if !source.is_empty() && target == source && self.kinds[second] == OperandKind::MemoryAccess
        {
            self.insts[inst].operands.end = second;
        }
    }

    fn drop_empty_masks(&mut self, inst: usize) {
        let operands = self.insts[inst].operands.clone();
        let is_empty_mask =
            |at: &usize| self.words[*at] == 0 && grammar::is_optional_mask(self.kinds[*at]);
        let end = operands.end - operands.clone().rev().take_while(is_empty_mask).count();
        // On a copy, `Volatile None` is not `Volatile`.
        if end < operands.end && !self.kinds[operands.start..end].contains(&self.kinds[end]) {
            self.insts[inst].operands.end = end;
        }
    }
}

/// Items grouped by a small key, in two flat vectors.
pub(super) struct Groups<T> {
    pub items: Vec<T>,
    starts: Vec<usize>,
}

impl<T> Groups<T> {
    /// Keeps the order of the items within each group. Every key is below `keys`.
    pub fn new(keys: usize, mut items: Vec<T>, key: impl Fn(&T) -> usize) -> Self {
        items.sort_by_key(&key);
        let mut starts = vec![0; keys + 1];
        for item in &items {
            starts[key(item) + 1] += 1;
        }
        for key in 0..keys {
            starts[key + 1] += starts[key];
        }
        Self { items, starts }
    }

    /// The group of `key`, which is empty for a key out of range.
    pub fn get(&self, key: usize) -> &[T] {
        if key < self.starts.len() - 1 {
            &self.items[self.starts[key]..self.starts[key + 1]]
        } else {
            &[]
        }
    }
}
