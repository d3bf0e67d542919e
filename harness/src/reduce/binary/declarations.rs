//! Finds and makes types and constants.

use rspirv::spirv::Op;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{Binary, Id, Instruction, Operand};

/// The longest vector that SPIR-V has.
const MOST_COMPONENTS: u32 = 16;

/// What makes two declarations the same.
pub(super) type Content = (Op, Option<Id>, SmallVec<[Operand; 4]>);

pub(super) fn content(instruction: &Instruction) -> Content {
    (
        instruction.op,
        instruction.result_type,
        instruction.operands.clone(),
    )
}

pub(super) struct Declarations {
    types: FxHashMap<Id, Instruction>,
    /// Those without a decoration, which could change their meaning.
    plain: FxHashMap<Content, Id>,
}

impl Declarations {
    pub fn of(binary: &Binary) -> Self {
        let decorations = binary
            .globals
            .iter()
            .filter(|global| global.op.is_annotation());
        let decorated: FxHashSet<Id> = decorations.filter_map(Instruction::described_id).collect();
        let mut declarations = Self {
            types: FxHashMap::default(),
            plain: FxHashMap::default(),
        };
        for global in binary.globals.iter().filter(|global| global.has_result) {
            if global.op.is_type() {
                declarations.types.insert(global.key, global.clone());
            }
            if !decorated.contains(&global.key) {
                declarations
                    .plain
                    .entry(content(global))
                    .or_insert(global.key);
            }
        }
        declarations
    }

    /// The declaration of a type.
    pub fn get(&self, id: Id) -> Option<&Instruction> {
        self.types.get(&id)
    }

    /// Whether it is a scalar or a vector: the types whose constants every tool takes.
    pub fn is_simple(&self, id: Id) -> bool {
        self.get(id).is_some_and(|found| {
            matches!(
                found.op,
                Op::TypeBool | Op::TypeInt | Op::TypeFloat | Op::TypeVector
            )
        })
    }

    pub fn intern(
        &mut self,
        binary: &mut Binary,
        op: Op,
        result_type: Option<Id>,
        operands: &[Operand],
    ) -> Id {
        *self
            .plain
            .entry((op, result_type, operands.into()))
            .or_insert_with(|| {
                let id = binary.fresh_key();
                let new =
                    Instruction::new(id, op, operands.iter().copied()).with_result(result_type);
                if op.is_type() {
                    self.types.insert(id, new.clone());
                }
                binary.globals.push(new);
                id
            })
    }

    /// A scalar or vector constant that holds the small number `value`.
    pub fn constant(&mut self, binary: &mut Binary, type_id: Id, value: u32) -> Option<Id> {
        let declared = self.get(type_id)?;
        if declared.op != Op::TypeVector {
            return self.scalar(binary, type_id, value);
        }
        let count = declared.word(1).min(MOST_COMPONENTS) as usize;
        let component = Operand::Id(self.scalar(binary, declared.word(0), value)?);
        Some(self.intern(
            binary,
            Op::ConstantComposite,
            Some(type_id),
            &vec![component; count],
        ))
    }

    fn scalar(&mut self, binary: &mut Binary, type_id: Id, value: u32) -> Option<Id> {
        let declared = self.get(type_id)?;
        let width = declared.word(0);
        let bits = match (declared.op, width) {
            (Op::TypeBool, _) => {
                let op = if value == 0 {
                    Op::ConstantFalse
                } else {
                    Op::ConstantTrue
                };
                return Some(self.intern(binary, op, Some(type_id), &[]));
            }
            (Op::TypeInt, _) => u64::from(value),
            (Op::TypeFloat, 64) => f64::from(value).to_bits(),
            (Op::TypeFloat, 32) => (value as f32).to_bits().into(),
            (Op::TypeFloat, 16) => half::f16::from_f32(value as f32).to_bits().into(),
            (Op::TypeFloat, _) => 0,
            _ => return None,
        };
        let words = [bits as u32, (bits >> 32) as u32].map(Operand::Literal);
        Some(self.intern(
            binary,
            Op::Constant,
            Some(type_id),
            &words[..1 + usize::from(width > 32)],
        ))
    }
}
