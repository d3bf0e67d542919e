//! Splits a binary into instructions without judging it, which a parser that refuses bad input could not do.

use std::sync::LazyLock;

use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind, OperandQuantifier};
use rspirv::spirv::Op;
use rustc_hash::FxHashMap;
use spvtrip_dialect::binary;

#[derive(Clone, Copy)]
struct Layout {
    op: Op,
    has_type: bool,
    has_result: bool,
    /// How many of the first operands are ids.
    leading_ids: u16,
}

static LAYOUTS: LazyLock<Vec<Option<Layout>>> = LazyLock::new(|| {
    let mut layouts = Vec::new();
    for row in INSTRUCTION_TABLE.iter() {
        let mut layout = Layout {
            op: row.opcode,
            has_type: false,
            has_result: false,
            leading_ids: 0,
        };
        for operand in row.operands {
            match (operand.kind, operand.quantifier) {
                (OperandKind::IdResultType, _) => layout.has_type = true,
                (OperandKind::IdResult, _) => layout.has_result = true,
                (OperandKind::IdRef, OperandQuantifier::ZeroOrMore) => {
                    layout.leading_ids = u16::MAX
                }
                (OperandKind::IdRef | OperandKind::IdScope | OperandKind::IdMemorySemantics, _) => {
                    layout.leading_ids = layout.leading_ids.saturating_add(1);
                }
                _ => break,
            }
        }
        let opcode = row.opcode as usize;
        layouts.resize(layouts.len().max(opcode + 1), None);
        layouts[opcode] = Some(layout);
    }
    layouts
});

/// An instruction. A missing type, result or operand reads as zero, which is no id.
#[derive(Clone, Copy)]
pub(super) struct Inst<'w> {
    pub op: Op,
    pub ty: u32,
    pub id: u32,
    pub operands: &'w [u32],
    leading_ids: u16,
}

impl<'w> Inst<'w> {
    pub fn operand(&self, index: usize) -> u32 {
        self.operands.get(index).copied().unwrap_or(0)
    }

    pub fn operands_from(&self, index: usize) -> &'w [u32] {
        self.operands.get(index..).unwrap_or(&[])
    }

    /// The ids among the operands, up to the first literal.
    pub fn used_ids(&self) -> &'w [u32] {
        match self.op {
            Op::ExtInst => self.operands_from(2),
            _ => &self.operands[..self.operands.len().min(self.leading_ids.into())],
        }
    }

    /// The bytes of the string that starts at an operand.
    pub fn string(&self, index: usize) -> impl Iterator<Item = u8> + Clone + use<'w> {
        self.operands_from(index)
            .iter()
            .flat_map(|word| word.to_le_bytes())
            .take_while(|&byte| byte != 0)
    }
}

pub(super) struct Words<'w> {
    pub insts: Vec<Inst<'w>>,
    /// For each small id, one more than the index of its definition. Real modules have only small ids.
    dense: Vec<u32>,
    sparse: FxHashMap<u32, usize>,
    id_count: usize,
}

impl<'w> Words<'w> {
    pub fn split(words: &'w [u32]) -> Self {
        let mut module = Self {
            insts: Vec::with_capacity(words.len() / 3),
            dense: vec![0; words.len()],
            sparse: FxHashMap::default(),
            id_count: 0,
        };
        for raw in binary::instructions(words) {
            let Some(&Some(layout)) = LAYOUTS.get(usize::from(raw.opcode)) else {
                continue;
            };
            let mut operands = raw.operands;
            let mut take = |present: bool| {
                if present {
                    operands.split_off_first().copied().unwrap_or(0)
                } else {
                    0
                }
            };
            let (ty, id) = (take(layout.has_type), take(layout.has_result));
            if id != 0 {
                module.id_count += 1;
                match (
                    module.dense.get_mut(id as usize),
                    u32::try_from(module.insts.len() + 1),
                ) {
                    (Some(entry), Ok(next)) => *entry = next,
                    _ => _ = module.sparse.insert(id, module.insts.len()),
                }
            }
            module.insts.push(Inst {
                op: layout.op,
                ty,
                id,
                operands,
                leading_ids: layout.leading_ids,
            });
        }
        module
    }

    pub fn id_count(&self) -> usize {
        self.id_count
    }

    /// The index of the instruction that defines `id`.
    pub fn position(&self, id: u32) -> Option<usize> {
        match self.dense.get(id as usize) {
            Some(&next) => (next as usize).checked_sub(1),
            None => self.sparse.get(&id).copied(),
        }
    }

    pub fn def(&self, id: u32) -> Option<&Inst<'w>> {
        self.position(id).map(|position| &self.insts[position])
    }

    /// The opcode that defines `id`, or `Nop`.
    pub fn op(&self, id: u32) -> Op {
        self.def(id).map_or(Op::Nop, |inst| inst.op)
    }

    pub fn type_of(&self, value: u32) -> u32 {
        self.def(value).map_or(0, |inst| inst.ty)
    }

    /// Whether a type is a signed integer, or a vector of them.
    pub fn is_signed(&self, ty: u32) -> bool {
        let scalar = self
            .def(ty)
            .filter(|ty| ty.op == Op::TypeVector)
            .map_or(ty, |vector| vector.operand(0));
        self.def(scalar)
            .is_some_and(|ty| ty.op == Op::TypeInt && ty.operand(1) != 0)
    }

    /// The width of a value of integer type.
    pub fn int_width(&self, value: u32) -> Option<u32> {
        self.def(self.type_of(value))
            .filter(|ty| ty.op == Op::TypeInt)
            .map(|ty| ty.operand(0))
    }
}
