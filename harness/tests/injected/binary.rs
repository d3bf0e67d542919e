//! A module as a flat list of instructions, for faults to edit. It shares no code with spvtrip.

use rspirv::spirv::{Decoration, Op};

pub struct Instruction {
    pub op: Op,
    /// Every word after the first, result type and result id included.
    pub words: Vec<u32>,
}

pub struct Binary {
    pub header: [u32; 5],
    pub code: Vec<Instruction>,
}

/// The type of a scalar constant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scalar {
    Int { bits: u32, signed: bool },
    Float { bits: u32 },
}

impl Binary {
    pub fn read(words: &[u32]) -> Self {
        let code = spvtrip_dialect::binary::instructions(words).map(|raw| Instruction {
            op: raw.op().expect("the input is valid"),
            words: raw.operands.to_vec(),
        });
        Self {
            header: *words.first_chunk().expect("the input is valid"),
            code: code.collect(),
        }
    }

    pub fn write(&self) -> Vec<u32> {
        let mut words = self.header.to_vec();
        for Instruction { op, words: rest } in &self.code {
            words.push((rest.len() as u32 + 1) << 16 | *op as u32);
            words.extend(rest);
        }
        words
    }

    pub fn has(&self, op: Op) -> bool {
        self.code.iter().any(|instruction| instruction.op == op)
    }

    pub fn each(&mut self, op: Op, edit: impl FnMut(&mut Vec<u32>)) {
        let matching = self.code.iter_mut().filter(|it| it.op == op);
        matching.map(|it| &mut it.words).for_each(edit);
    }

    pub fn remove(&mut self, op: Op, is_lost: impl Fn(&[u32]) -> bool) {
        self.code.retain(|it| !(it.op == op && is_lost(&it.words)));
    }

    pub fn replace(&mut self, pairs: &[(Op, Op)]) {
        for instruction in &mut self.code {
            let pair = pairs.iter().find(|(from, _)| *from == instruction.op);
            instruction.op = pair.map_or(instruction.op, |(_, to)| *to);
        }
    }

    pub fn lose(&mut self, decoration: Decoration) {
        self.remove(Op::Decorate, |words| words[1] == decoration as u32);
        self.remove(Op::MemberDecorate, |words| words[2] == decoration as u32);
    }

    /// Edits the first literal of each such decoration.
    pub fn redecorate(&mut self, decoration: Decoration, edit: impl Fn(u32) -> u32) {
        for (op, at) in [(Op::Decorate, 1), (Op::MemberDecorate, 2)] {
            self.each(op, |words| {
                if words[at] == decoration as u32 {
                    words[at + 1] = edit(words[at + 1]);
                }
            });
        }
    }

    /// Edits the literal words of each scalar constant that `op` defines.
    pub fn constants(&mut self, op: Op, edit: impl Fn(Scalar, &mut [u32])) {
        let scalar = |it: &Instruction| match (it.op, &it.words[..]) {
            (Op::TypeInt, &[id, bits, sign]) => {
                let signed = sign == 1;
                Some((id, Scalar::Int { bits, signed }))
            }
            (Op::TypeFloat, &[id, bits]) => Some((id, Scalar::Float { bits })),
            _ => None,
        };
        let types: Vec<(u32, Scalar)> = self.code.iter().filter_map(scalar).collect();
        self.each(op, |words| {
            if let Some((_, scalar)) = types.iter().find(|(id, _)| *id == words[0]) {
                edit(*scalar, &mut words[2..]);
            }
        });
    }

    /// Edits the phis of each block: `[type, id, value, parent, ...]`. The second argument says
    /// whether the block heads a loop, and the third holds the labels that come before it.
    pub fn phis(&mut self, mut edit: impl FnMut(&mut [&mut Vec<u32>], bool, &[u32])) {
        let mut earlier = Vec::new();
        for block in self.code.chunk_by_mut(|_, next| next.op != Op::Label) {
            let heads_loop = block.iter().any(|it| it.op == Op::LoopMerge);
            let label = (block[0].op == Op::Label).then(|| block[0].words[0]);
            let phis = block.iter_mut().filter(|it| it.op == Op::Phi);
            let mut phis: Vec<&mut Vec<u32>> = phis.map(|it| &mut it.words).collect();
            edit(&mut phis, heads_loop, &earlier);
            earlier.extend(label);
        }
    }

    /// Declares a value of `ty` with no operands, such as a null constant, under the id `id`.
    pub fn declare(&mut self, op: Op, ty: u32, id: u32) {
        let is_code = |it: &Instruction| it.op == Op::Function;
        let at = self.code.iter().position(is_code).unwrap_or(0);
        let words = vec![ty, id];
        self.code.insert(at, Instruction { op, words });
        self.header[3] = self.header[3].max(id + 1);
    }
}
