//! How far a binary is from the simplest.

use rspirv::spirv::{Capability, Decoration, ExecutionModel, MemoryModel, Op, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cfg::Cfg;
use super::{Binary, Function, Id, Instruction, Operand, code, rewrites, sharing};
use crate::reduce::simplicity::{self, CODE, DECLARATION, DISTRACTION, ORNAMENT, SHARING, unless};

pub(super) use crate::reduce::simplicity::Measure;

pub(super) fn measure(binary: &Binary) -> Measure {
    let mut measure = Measure {
        cost: simplicity::version_cost(binary.version) + u64::from(binary.numbering.is_some()),
        instructions: binary.globals.len(),
        forbidden: matrices_without_stride(&binary.globals) + shared_numbers(&binary.globals),
        ..Measure::default()
    };
    measure.cost += DECLARATION * binary.globals.len() as u64;
    measure.cost += binary.instructions().map(ornaments).sum::<u64>();
    let booleans = binary
        .globals
        .iter()
        .filter(|global| matches!(global.op, Op::ConstantTrue | Op::ConstantFalse));
    let known: FxHashMap<Id, bool> = booleans
        .map(|global| (global.key, global.op == Op::ConstantTrue))
        .collect();
    for function in &binary.functions {
        add_function(&mut measure, function, &known);
    }
    measure
}

fn add_function(measure: &mut Measure, function: &Function, known: &FxHashMap<Id, bool>) {
    let blocks = &function.blocks;
    let instructions = function.instructions().count() + blocks.len() + 1;
    measure.instructions += instructions;
    measure.cost += CODE * instructions as u64;
    if blocks.len() < 2 {
        return;
    }
    let cfg = Cfg::of(blocks);
    let unreachable = cfg
        .reachable(blocks)
        .iter()
        .filter(|&&is_reachable| !is_reachable)
        .count();
    let early_exits = (0..blocks.len())
        .filter(|&index| cfg.exits_early(blocks, index))
        .count();
    let shared = (0..blocks.len())
        .flat_map(|index| sharing::of(blocks, &cfg, index))
        .count();
    let do_whiles = (0..blocks.len())
        .filter(|&index| cfg.is_conditional_latch(blocks, index))
        .count();
    measure.cost += SHARING * (shared + do_whiles) as u64;
    measure.unreachable += unreachable;
    measure.forbidden += blocks
        .iter()
        .filter(|it| is_ambiguous(&it.terminator))
        .count();
    measure.endless +=
        usize::from(!cfg.can_end(blocks, |condition| known.get(&condition).copied()));
    measure.cost += DISTRACTION * unreachable as u64 + ORNAMENT * 4 * early_exits as u64;
    measure.cost += u64::from(!cfg.usual_order(blocks).is_sorted());
}

fn matrices_without_stride(globals: &[Instruction]) -> usize {
    let (mut matrices, mut members) = (FxHashSet::default(), FxHashSet::default());
    for global in globals {
        match global.op {
            Op::TypeMatrix => _ = matrices.insert(global.key),
            Op::TypeArray | Op::TypeRuntimeArray if matrices.contains(&global.word(0)) => {
                matrices.insert(global.key);
            }
            Op::TypeStruct => members.extend(
                ((0..).zip(global.operand_ids()))
                    .filter(|(_, ty)| matrices.contains(ty))
                    .map(|(member, _)| (global.key, member)),
            ),
            _ => {}
        }
    }
    let having = |decoration: Decoration| -> FxHashSet<(Id, u32)> {
        (globals.iter())
            .filter(|it| it.op == Op::MemberDecorate && it.word(2) == decoration as u32)
            .map(|it| (it.word(0), it.word(1)))
            .filter(|member| members.contains(member))
            .collect()
    };
    (having(Decoration::Offset).difference(&having(Decoration::MatrixStride))).count()
}

/// Resources with one set and binding, and constants with one specialization id.
fn shared_numbers(globals: &[Instruction]) -> usize {
    let numbers = |decoration: Decoration| -> FxHashMap<Id, u32> {
        (globals.iter())
            .filter(|it| it.op == Op::Decorate && it.word(1) == decoration as u32)
            .map(|it| (it.word(0), it.word(2)))
            .collect()
    };
    let [sets, bindings, spec_ids] = [
        Decoration::DescriptorSet,
        Decoration::Binding,
        Decoration::SpecId,
    ]
    .map(numbers);
    let places = FxHashSet::from_iter(bindings.iter().map(|(id, binding)| (sets.get(id), binding)));
    bindings.len() - places.len() + spec_ids.len() - FxHashSet::from_iter(spec_ids.values()).len()
}

fn is_ambiguous(terminator: &Instruction) -> bool {
    let literals = terminator.operands.split(|operand| operand.id().is_some());
    terminator.op == Op::Switch && simplicity::has_repeats(literals.filter(|it| !it.is_empty()))
}

fn ornaments(instruction: &Instruction) -> u64 {
    let operands = instruction.operands.iter().map(|operand| match *operand {
        Operand::Mask(mask) => 1 + simplicity::mask_cost(mask),
        _ => 1,
    });
    let first = instruction.word(0);
    operands.sum::<u64>()
        + unless(
            rewrites::small_numbers_for(instruction).is_empty(),
            ORNAMENT,
        )
        + match instruction.op {
            Op::Undef => DISTRACTION,
            // Outweighs the arm that an `if` in its place needs.
            Op::Switch => CODE + 2 * DECLARATION + ORNAMENT + literal_ranks(instruction),
            Op::ConstantNull | Op::SpecConstant | Op::SpecConstantTrue | Op::SpecConstantFalse => {
                DECLARATION + 2 * ORNAMENT
            }
            Op::ConstantTrue => 1,
            Op::Constant | Op::ExecutionMode | Op::Name | Op::MemberName | Op::String => {
                literal_ranks(instruction)
            }
            Op::TypeInt => {
                unless(first == 32, 2 * ORNAMENT) + unless(instruction.word(1) == 0, ORNAMENT)
            }
            Op::TypeFloat => unless(first == 32, ORNAMENT) + 4 * ORNAMENT,
            Op::TypeVector => instruction.word(1).into(),
            Op::Variable => {
                let plain = [StorageClass::Function as u32, StorageClass::Private as u32];
                unless(plain.contains(&first), ORNAMENT)
            }
            Op::EntryPoint => {
                let is_main =
                    code::string("main").eq(instruction.operands.iter().copied().skip(2).take(2));
                unless(first == ExecutionModel::GLCompute as u32, 2 * DECLARATION)
                    + unless(is_main, ORNAMENT)
            }
            Op::Capability => unless(first == Capability::Shader as u32, ORNAMENT),
            Op::MemoryModel => {
                unless(first == 0, 1)
                    + unless(instruction.word(1) == MemoryModel::GLSL450 as u32, 1)
            }
            op if op.is_type() || op.is_constant() && simplicity::simplest_like(op).is_none() => 0,
            op => simplicity::op_cost(op),
        }
}

fn literal_ranks(instruction: &Instruction) -> u64 {
    let literals = instruction
        .operands
        .iter()
        .filter(|operand| matches!(operand, Operand::Literal(_)));
    literals
        .map(|literal| simplicity::literal_rank(literal.word()))
        .sum()
}
