//! Reads a binary's instructions, decorations and types.

use rspirv::grammar::{INSTRUCTION_TABLE, OperandKind};
use rspirv::spirv::{Decoration, Op};
use rustc_hash::FxHashMap;

use super::types::{BOOL, Type};
use super::{Result, Unsupported};
use crate::words;

/// Of the types in the text of one type, which bounds its depth too.
const MAX_TYPE_NODES: u64 = 256;
const MAX_VECTOR_LANES: u32 = 16;

#[derive(Clone, Copy)]
pub(super) struct Instruction<'a> {
    pub op: Op,
    /// The result type, or zero.
    pub ty: u32,
    /// The result, or zero.
    pub id: u32,
    pub operands: &'a [u32],
}

impl<'a> Instruction<'a> {
    pub fn word(&self, index: usize) -> Result<u32> {
        self.operands
            .get(index)
            .copied()
            .ok_or(Unsupported::Malformed)
    }

    pub fn from(&self, index: usize) -> &'a [u32] {
        self.operands.get(index..).unwrap_or_default()
    }

    /// The string that starts at an operand.
    pub fn string(&self, index: usize) -> Vec<u8> {
        let bytes = self.from(index).iter().flat_map(|word| word.to_le_bytes());
        bytes.take_while(|&byte| byte != 0).collect()
    }

    pub fn unsupported(&self) -> Unsupported {
        Unsupported::Instruction(INSTRUCTION_TABLE.get(self.op).opname)
    }
}

pub(super) fn instructions(binary: &[u32]) -> Result<Vec<Instruction<'_>>> {
    words::check_framing(binary).map_err(|_| Unsupported::Malformed)?;
    words::instructions(binary).map(decode).collect()
}

fn decode(raw: words::Instruction<'_>) -> Result<Instruction<'_>> {
    let row = INSTRUCTION_TABLE.lookup_opcode(raw.opcode.into());
    let row = row.ok_or(Unsupported::Instruction("Unknown"))?;
    let mut operands = raw.operands;
    let mut take = |kind| match row.operands.iter().any(|operand| operand.kind == kind) {
        true => (operands.split_off_first().copied()).ok_or(Unsupported::Malformed),
        false => Ok(0),
    };
    Ok(Instruction {
        op: row.opcode,
        ty: take(OperandKind::IdResultType)?,
        id: take(OperandKind::IdResult)?,
        operands,
    })
}

/// A literal of one or two words.
pub(super) fn literal(words: &[u32]) -> u64 {
    (words.iter().rev()).fold(0, |bits, &word| bits << 32 | u64::from(word))
}

/// The first literal of each decoration, by target and member.
#[derive(Default)]
pub(super) struct Decorations(FxHashMap<(u32, Option<u32>), FxHashMap<u32, u32>>);

impl Decorations {
    pub fn record(&mut self, instruction: &Instruction) {
        let mut add = |target, kind, values: &[u32]| {
            let value = values.first().copied().unwrap_or(0);
            self.0.entry(target).or_default().insert(kind, value);
        };
        match (instruction.op, instruction.operands) {
            (Op::Decorate, [id, kind, values @ ..]) => add((*id, None), *kind, values),
            (Op::MemberDecorate, [id, member, kind, values @ ..]) => {
                add((*id, Some(*member)), *kind, values)
            }
            (Op::GroupDecorate, [group, ids @ ..]) => {
                self.share(*group, ids.iter().map(|&id| (id, None)))
            }
            (Op::GroupMemberDecorate, [group, pairs @ ..]) => {
                let (pairs, _) = pairs.as_chunks();
                self.share(*group, pairs.iter().map(|&[id, member]| (id, Some(member))));
            }
            _ => {}
        }
    }

    fn share(&mut self, group: u32, targets: impl Iterator<Item = (u32, Option<u32>)>) {
        let shared = self.0.get(&(group, None)).cloned().unwrap_or_default();
        targets.for_each(|target| self.0.entry(target).or_default().extend(&shared));
    }

    pub fn of(&self, id: u32, kind: Decoration) -> Option<u32> {
        self.0.get(&(id, None))?.get(&(kind as u32)).copied()
    }

    pub fn of_member(&self, id: u32, member: u32, kind: Decoration) -> Option<u32> {
        self.0
            .get(&(id, Some(member)))?
            .get(&(kind as u32))
            .copied()
    }
}

/// A type of the binary.
pub(super) struct Declared<'a> {
    pub instruction: Instruction<'a>,
    pub lowered: Type,
    /// In bytes, with no padding. Memory that the host does not see is laid out so.
    pub size: u64,
    nodes: u64,
}

/// A type that cannot be lowered is an error only where it is used.
#[derive(Default)]
pub(super) struct Types<'a>(FxHashMap<u32, Result<Declared<'a>>>);

impl<'a> Types<'a> {
    pub fn get(&self, id: u32) -> Result<&Declared<'a>> {
        let declared = self.0.get(&id).ok_or(Unsupported::Malformed)?;
        declared.as_ref().map_err(Clone::clone)
    }

    pub fn declare(&mut self, instruction: Instruction<'a>, literals: &FxHashMap<u32, u64>) {
        let declared = self.lower(instruction, literals);
        self.0.entry(instruction.id).or_insert(declared);
    }

    fn lower(
        &self,
        instruction: Instruction<'a>,
        literals: &FxHashMap<u32, u64>,
    ) -> Result<Declared<'a>> {
        let scalar = |ty: Type| (u64::from(ty.width().div_ceil(8)), 1, ty);
        let repeated = |element, count: u32, make: fn(u32, std::sync::Arc<Type>) -> Type| {
            let element = self.get(element)?;
            let size = element.size.saturating_mul(count.into());
            Ok((
                size,
                element.nodes + 1,
                make(count, element.lowered.clone().into()),
            ))
        };
        let (size, nodes, lowered) = match (instruction.op, instruction.operands) {
            (Op::TypeVoid, _) => scalar(Type::Void),
            (Op::TypeBool, _) => scalar(BOOL),
            (Op::TypeInt, &[width @ (8 | 16 | 32 | 64), _]) => scalar(Type::Int(width)),
            (Op::TypeFloat, [16]) => scalar(Type::Half),
            (Op::TypeFloat, [32]) => scalar(Type::Float),
            (Op::TypeFloat, [64]) => scalar(Type::Double),
            (Op::TypePointer, _) => scalar(Type::Pointer),
            (Op::TypeVector, &[element, count @ 2..=MAX_VECTOR_LANES]) => {
                repeated(element, count, Type::Vector)?
            }
            (Op::TypeMatrix, &[column, count @ 2..=4]) => repeated(column, count, Type::Array)?,
            (Op::TypeRuntimeArray, &[element]) => repeated(element, 0, Type::Array)?,
            (Op::TypeArray, &[element, length]) => {
                let count = literals.get(&length).ok_or(Unsupported::ComputedSize)?;
                let count = u32::try_from(*count).map_err(|_| Unsupported::TooLarge)?;
                repeated(element, count, Type::Array)?
            }
            (Op::TypeStruct, members) => {
                let members = members
                    .iter()
                    .map(|&id| self.get(id))
                    .collect::<Result<Vec<_>>>()?;
                (
                    members
                        .iter()
                        .fold(0, |sum, member| member.size.saturating_add(sum)),
                    1 + members.iter().map(|member| member.nodes).sum::<u64>(),
                    Type::Struct(
                        members
                            .iter()
                            .map(|member| member.lowered.clone())
                            .collect(),
                    ),
                )
            }
            _ => return Err(instruction.unsupported()),
        };
        if nodes > MAX_TYPE_NODES {
            return Err(Unsupported::TooLarge);
        }
        Ok(Declared {
            instruction,
            lowered,
            size: size.max(1),
            nodes,
        })
    }
}
