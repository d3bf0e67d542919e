//! A module as a list of instructions that can be edited. It is taken to be valid.

use rspirv::spirv::Op;
use smallvec::SmallVec;
use spvtrip_dialect::binary::instructions;

pub(super) type Id = u32;

#[derive(Clone)]
pub(super) struct Instruction {
    pub op: Op,
    /// Every word after the first, result type and result id included.
    pub words: SmallVec<[u32; 6]>,
}

impl Instruction {
    pub fn new(op: Op, head: &[u32], tail: &[u32]) -> Self {
        Self {
            op,
            words: head.iter().chain(tail).copied().collect(),
        }
    }

    /// How many words the string that starts at `index` has.
    pub fn string_length(&self, index: usize) -> usize {
        self.words[index..]
            .iter()
            .take_while(|word| **word >> 24 != 0)
            .count()
            + 1
    }
}

/// Where the logical layout of a module puts an instruction that comes ahead of the functions.
fn section(op: Op) -> u8 {
    use Op::*;
    match op {
        Capability => 0,
        Extension => 1,
        ExtInstImport => 2,
        MemoryModel => 3,
        EntryPoint => 4,
        ExecutionMode | ExecutionModeId => 5,
        String | Source | SourceContinued | SourceExtension => 6,
        Name | MemberName => 7,
        ModuleProcessed => 8,
        Decorate | MemberDecorate | DecorateId | DecorateString | MemberDecorateString => 9,
        DecorationGroup | GroupDecorate | GroupMemberDecorate => 9,
        _ => 10,
    }
}

pub(super) struct Binary {
    header: [u32; 5],
    /// In any order of sections: writing sorts them.
    pub declarations: Vec<Instruction>,
    /// From the first function or graph on.
    pub code: Vec<Instruction>,
}

impl Binary {
    /// `None` if the grammar lacks one of its instructions.
    pub fn read(words: &[u32]) -> Option<Self> {
        let header = *words.first_chunk()?;
        let all = instructions(words).map(|it| Some(Instruction::new(it.op()?, it.operands, &[])));
        let mut declarations: Vec<_> = all.collect::<Option<_>>()?;
        let is_code = |op| matches!(op, Op::Function | Op::GraphEntryPointARM | Op::GraphARM);
        let start = declarations.iter().position(|it| is_code(it.op));
        let code = declarations.split_off(start.unwrap_or(declarations.len()));
        Some(Self {
            header,
            declarations,
            code,
        })
    }

    pub fn write(mut self) -> Vec<u32> {
        self.declarations.sort_by_key(|it| section(it.op));
        let mut words = self.header.to_vec();
        for Instruction { op, words: rest } in self.declarations.iter().chain(&self.code) {
            words.push((rest.len() as u32 + 1) << 16 | *op as u32);
            words.extend_from_slice(rest);
        }
        words
    }

    pub fn minor_version(&self) -> u8 {
        (self.header[1] >> 8) as u8
    }

    pub fn fresh(&mut self) -> Id {
        self.reserve(1)
    }

    /// The first of `count` new ids.
    pub fn reserve(&mut self, count: u32) -> Id {
        self.header[3] += count;
        self.header[3] - count
    }

    pub fn declared(&self, op: Op) -> impl Iterator<Item = &[u32]> + Clone {
        self.declarations
            .iter()
            .filter(move |it| it.op == op)
            .map(|it| &it.words[..])
    }

    pub fn declare(&mut self, op: Op, head: &[u32], tail: &[u32]) {
        self.declarations.push(Instruction::new(op, head, tail));
    }

    /// Declares something with a result and no result type.
    pub fn define(&mut self, op: Op, operands: &[u32]) -> Id {
        let id = self.fresh();
        self.declare(op, &[id], operands);
        id
    }

    /// The type with these operands, which is declared if it is new.
    pub fn ty(&mut self, op: Op, operands: &[u32]) -> Id {
        let known = self.declared(op).find(|words| words[1..] == *operands);
        known
            .map(|words| words[0])
            .unwrap_or_else(|| self.define(op, operands))
    }

    /// The same for a scalar constant.
    pub fn constant(&mut self, ty: Id, literal: &[u32]) -> Id {
        let known =
            (self.declared(Op::Constant)).find(|words| words[0] == ty && words[2..] == *literal);
        known.map(|words| words[1]).unwrap_or_else(|| {
            let id = self.fresh();
            self.declare(Op::Constant, &[ty, id], literal);
            id
        })
    }

    pub fn word(&mut self, value: u32) -> Id {
        let ty = self.ty(Op::TypeInt, &[32, 0]);
        self.constant(ty, &[value])
    }

    /// The first literal of each decoration of this kind, on ids and on members.
    pub fn literals(&mut self, kind: u32) -> impl Iterator<Item = &mut u32> {
        self.declarations
            .iter_mut()
            .filter_map(move |it| match (it.op, &mut it.words[..]) {
                (Op::Decorate, [_, own, literal]) | (Op::MemberDecorate, [_, _, own, literal]) => {
                    (*own == kind).then_some(literal)
                }
                _ => None,
            })
    }
}
