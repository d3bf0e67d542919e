//! Edits of types, with the changes that their users need.

use rspirv::spirv::Op;
use rustc_hash::{FxHashMap, FxHashSet};

use super::declarations::{Declarations, content};
use super::repair::Repairs;
use super::{Binary, Id, Instruction, Key, Operand};

/// What a type can give way to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Simpler {
    Integer {
        width: u32,
        is_signed: bool,
    },
    Float,
    /// The type of the first member, element, column or component.
    Part,
    /// A vector of two components.
    Pair,
}

/// One index of an access chain, extraction or insertion.
struct Step {
    user: Key,
    operand: usize,
    /// The type that is indexed.
    composite: Id,
    value: Option<u32>,
}

fn steps(binary: &Binary, declarations: &Declarations, repairs: &Repairs) -> Vec<Step> {
    let constants = binary
        .globals
        .iter()
        .filter(|global| global.op == Op::Constant);
    let constants: FxHashMap<Id, u32> = constants.map(|found| (found.key, found.word(0))).collect();
    let mut steps = Vec::new();
    for user in binary.instructions() {
        let (base, first) = match user.op {
            Op::AccessChain | Op::InBoundsAccessChain | Op::CompositeExtract | Op::ArrayLength => {
                (0, 1)
            }
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => (0, 2),
            Op::CompositeInsert => (1, 2),
            _ => continue,
        };
        let mut current = repairs
            .type_of(user.word(base))
            .and_then(|id| declarations.get(id));
        if let Some(pointer) = current.filter(|found| found.op == Op::TypePointer) {
            current = declarations.get(pointer.word(1));
        }
        for (operand, index) in user.operands.iter().enumerate().skip(first) {
            let Some(composite) = current else { break };
            let value = index
                .id()
                .map_or(Some(index.word()), |id| constants.get(&id).copied());
            steps.push(Step {
                user: user.key,
                operand,
                composite: composite.key,
                value,
            });
            let part = if composite.op == Op::TypeStruct {
                value.unwrap_or(0)
            } else {
                0
            };
            current = declarations.get(composite.word(part as usize));
        }
    }
    steps
}

fn builds_composite(instruction: &Instruction) -> bool {
    matches!(
        instruction.op,
        Op::ConstantComposite | Op::SpecConstantComposite | Op::CompositeConstruct
    )
}

/// `of` is how many members there were when the edit was proposed: after another has gone,
/// `member` would name a different one.
pub(super) fn remove_member(
    binary: &mut Binary,
    structure: Id,
    member: u32,
    of: usize,
    repairs: &Repairs,
) -> Option<()> {
    let mut declarations = Declarations::of(binary);
    declarations
        .get(structure)
        .filter(|found| found.operands.len() == of)?;
    let mut removed = FxHashSet::default();
    let mut lowered: FxHashMap<Key, (usize, u32)> = FxHashMap::default();
    for step in steps(binary, &declarations, repairs)
        .into_iter()
        .filter(|s| s.composite == structure)
    {
        match step.value {
            Some(value) if value == member => _ = removed.insert(step.user),
            Some(value) if value > member => {
                _ = lowered.insert(step.user, (step.operand, value - 1));
            }
            _ => {}
        }
    }
    let mut functions = std::mem::take(&mut binary.functions);
    for user in functions
        .iter_mut()
        .flat_map(|function| function.instructions_mut())
    {
        let Some(&(index, value)) = lowered.get(&user.key) else {
            continue;
        };
        let index_type = user.operands[index].id().and_then(|id| repairs.type_of(id));
        let constant = index_type.and_then(|id| declarations.constant(binary, id, value));
        user.operands[index] = constant.map_or(Operand::Literal(value), Operand::Id);
    }
    binary.functions = functions;
    binary.retain(|found| {
        let lists_members = found.key == structure
            || builds_composite(found) && found.result_type == Some(structure);
        if lists_members && (member as usize) < found.operands.len() {
            found.operands.remove(member as usize);
        }
        let names_member = matches!(
            found.op,
            Op::MemberName | Op::MemberDecorate | Op::MemberDecorateString
        );
        if names_member && found.word(0) == structure {
            if found.word(1) == member {
                return false;
            } else if found.word(1) > member {
                found.operands[1] = Operand::Literal(found.word(1) - 1);
            }
        }
        !removed.contains(&found.key)
    });
    Some(())
}

pub(super) fn retype(
    binary: &mut Binary,
    old: Id,
    simpler: Simpler,
    repairs: &mut Repairs,
) -> Option<()> {
    let mut declarations = Declarations::of(binary);
    let declared = declarations.get(old)?.clone();
    let mut intern = |op, operands: &[Operand]| declarations.intern(binary, op, None, operands);
    let new = match simpler {
        Simpler::Integer { width, is_signed } => intern(
            Op::TypeInt,
            &[width, is_signed.into()].map(Operand::Literal),
        ),
        Simpler::Float => intern(Op::TypeFloat, &[Operand::Literal(32)]),
        Simpler::Pair => intern(
            Op::TypeVector,
            &[Operand::Id(declared.word(0)), Operand::Literal(2)],
        ),
        Simpler::Part => declared.word(0),
    };
    match simpler {
        Simpler::Integer { .. } | Simpler::Float => {
            resize_literals(binary, &declared, declarations.get(new)?, repairs);
        }
        Simpler::Pair => {
            for user in binary
                .instructions_mut()
                .filter(|found| found.result_type == Some(old))
            {
                match user.op {
                    Op::VectorShuffle => user.operands.truncate(4),
                    _ if builds_composite(user) => user.operands.truncate(2),
                    _ => {}
                }
            }
        }
        Simpler::Part => drop_indices(binary, old, &declarations, repairs),
    }
    repairs.substitute(old, new);
    merge_duplicates(binary, repairs);
    Some(())
}

/// Fits the constants and switch cases of a scalar type to the type that takes its place.
fn resize_literals(
    binary: &mut Binary,
    old: &Instruction,
    new: &Instruction,
    repairs: &mut Repairs,
) {
    let width = new.word(0);
    let is_signed = new.op == Op::TypeInt && new.word(1) != 0;
    let resize = |literal: &[Operand]| {
        let bits = literal
            .iter()
            .rev()
            .fold(0, |bits, word| bits << 32 | u64::from(word.word()));
        let bits = match (old.op, new.op, old.word(0)) {
            (Op::TypeFloat, Op::TypeFloat, 64) => (f64::from_bits(bits) as f32).to_bits().into(),
            (Op::TypeFloat, Op::TypeFloat, 16) => {
                half::f16::from_bits(bits as u16).to_f32().to_bits().into()
            }
            _ => bits,
        };
        let unused = 64 - width.clamp(1, 64);
        let bits = if is_signed {
            ((bits << unused) as i64 >> unused) as u64
        } else {
            bits << unused >> unused
        };
        [bits as u32, (bits >> 32) as u32]
            .map(Operand::Literal)
            .into_iter()
            .take(1 + usize::from(width > 32))
    };
    let old_words = 1 + usize::from(old.word(0) > 32);
    for user in binary.instructions_mut() {
        match user.op {
            Op::Constant | Op::SpecConstant if user.result_type == Some(old.key) => {
                user.operands = resize(&user.operands).collect();
            }
            Op::Switch
                if repairs.type_of(user.word(0)) == Some(old.key) && user.operands.len() > 2 =>
            {
                let cases: Vec<Operand> = user.operands.drain(2..).collect();
                for case in cases.chunks_exact(old_words + 1) {
                    user.operands
                        .extend(resize(&case[..old_words]).chain([case[old_words]]));
                }
            }
            _ => {}
        }
    }
}

/// Makes the users of a composite type fit its first part.
fn drop_indices(binary: &mut Binary, old: Id, declarations: &Declarations, repairs: &mut Repairs) {
    let steps = steps(binary, declarations, repairs)
        .into_iter()
        .filter(|step| step.composite == old);
    let dropped: FxHashMap<Key, usize> = steps.map(|step| (step.user, step.operand)).collect();
    for user in binary.instructions_mut() {
        if let Some(&operand) = dropped.get(&user.key) {
            user.operands.remove(operand);
            let is_bare = user.operands.len() == 1 + usize::from(user.op == Op::CompositeInsert);
            if is_bare {
                repairs.substitute(user.key, user.word(0));
            }
        } else if user.result_type == Some(old)
            && (builds_composite(user) || user.op == Op::VectorShuffle)
        {
            repairs.substitute(user.key, user.word(0));
        }
    }
}

/// Merges the types that have become the same, and drops the conversions between them.
fn merge_duplicates(binary: &mut Binary, repairs: &mut Repairs) {
    let mut first = FxHashMap::default();
    for global in binary
        .globals
        .iter()
        .filter(|global| global.has_result && global.op.is_type())
    {
        let is_aggregate = matches!(
            global.op,
            Op::TypeStruct | Op::TypeArray | Op::TypeRuntimeArray
        );
        if !is_aggregate && repairs.resolve(global.key) == global.key {
            let mut resolved = global.clone();
            resolved.map_ids(|id| repairs.resolve(id));
            repairs.substitute(
                global.key,
                *first.entry(content(&resolved)).or_insert(global.key),
            );
        }
    }
    for user in binary.instructions() {
        let converts = matches!(
            user.op,
            Op::UConvert
                | Op::SConvert
                | Op::FConvert
                | Op::Bitcast
                | Op::ConvertFToU
                | Op::ConvertFToS
                | Op::ConvertUToF
                | Op::ConvertSToF
        );
        if converts && repairs.type_of(user.word(0)) == repairs.type_of(user.key) {
            repairs.substitute(user.key, user.word(0));
        }
    }
}
