//! Subgroup operations, where every invocation takes part. They are defined for subgroups of four or
//! more consecutive invocations, and their results depend on that size.

use rspirv::spirv::{Capability, GroupOperation, Op, Scope};

use super::{Builder, Precision, Slot};
use crate::feature::Shape;
use crate::ir::{Id, Operand, Operands, Scalar};
use crate::weights;

/// The smallest subgroup that a program is defined for.
const QUAD: u32 = 4;
const CLUSTERED: Capability = Capability::GroupNonUniformClustered;

type Method = fn(&mut Builder, Op) -> Option<()>;

const MOVES: &[(Method, Capability, &[Op])] = {
    use {self::Capability as C, Op::*};
    &[
        (elect, C::GroupNonUniform, &[GroupNonUniformElect]),
        (
            vote,
            C::GroupNonUniformVote,
            &[
                GroupNonUniformAll,
                GroupNonUniformAny,
                GroupNonUniformAllEqual,
            ],
        ),
        (
            ballot,
            C::GroupNonUniformBallot,
            &[
                GroupNonUniformBallot,
                GroupNonUniformBallotBitCount,
                GroupNonUniformBallotFindLSB,
                GroupNonUniformBallotFindMSB,
                GroupNonUniformBallotBitExtract,
            ],
        ),
        (
            shuffle,
            C::GroupNonUniformBallot,
            &[GroupNonUniformBroadcast, GroupNonUniformBroadcastFirst],
        ),
        (
            shuffle,
            C::GroupNonUniformShuffle,
            &[GroupNonUniformShuffle, GroupNonUniformShuffleXor],
        ),
        (
            shift,
            C::GroupNonUniformShuffleRelative,
            &[GroupNonUniformShuffleUp, GroupNonUniformShuffleDown],
        ),
        (
            shuffle,
            C::GroupNonUniformQuad,
            &[GroupNonUniformQuadBroadcast, GroupNonUniformQuadSwap],
        ),
        (
            reduce,
            C::GroupNonUniformArithmetic,
            &[
                GroupNonUniformIAdd,
                GroupNonUniformIMul,
                GroupNonUniformSMin,
                GroupNonUniformUMin,
                GroupNonUniformSMax,
                GroupNonUniformUMax,
            ],
        ),
        (
            reduce,
            C::GroupNonUniformArithmetic,
            &[
                GroupNonUniformBitwiseAnd,
                GroupNonUniformBitwiseOr,
                GroupNonUniformBitwiseXor,
                GroupNonUniformLogicalAnd,
                GroupNonUniformLogicalOr,
                GroupNonUniformLogicalXor,
            ],
        ),
        (
            reduce,
            C::GroupNonUniformArithmetic,
            &[
                GroupNonUniformFAdd,
                GroupNonUniformFMul,
                GroupNonUniformFMin,
                GroupNonUniformFMax,
            ],
        ),
    ]
};

pub(super) fn any_move(b: &mut Builder) -> Option<()> {
    (b.is_in_uniform_flow() && b.version_is_at_least(3)).then_some(())?;
    let (method, capability, ops) = b.choices.pick(MOVES);
    b.has_all([Capability::GroupNonUniform, capability])
        .then_some(())?;
    let op = b.any_op(ops)?;
    method(b, op)?;
    b.declare(Capability::GroupNonUniform);
    b.declare(capability);
    Some(())
}

/// Every subgroup has this many invocations at least.
fn present(b: &Builder) -> u32 {
    b.io.invocations.min(QUAD)
}

fn operand(b: &mut Builder, ty: Id) -> Id {
    let takes_results = b.has(Shape::SubgroupOperandFromConstruct);
    b.value_where(
        Slot {
            ty,
            limit: Precision::CARRIED,
        },
        |b, value| takes_results || !b.facts[value.index()].is_construct_result,
    )
}

fn moved_type(b: &mut Builder) -> Id {
    let takes_booleans = b.has(Shape::SubgroupOfBooleans);
    let scalar = b.scalar_where(|it| takes_booleans || it != Scalar::Bool);
    b.scalar_or_vector(scalar.unwrap_or(Scalar::WORD))
}

fn emit(b: &mut Builder, op: Op, ty: Id, operation: Option<GroupOperation>, ids: &[Id]) -> Id {
    let mut operands = Operands::from_slice(&[Operand::Id(b.word(Scope::Subgroup as u32))]);
    operands.extend(operation.map(|it| Operand::Literal(it as u32)));
    operands.extend(ids.iter().copied().map(Operand::Id));
    b.push(op, Some(ty), operands)
        .expect("a typed instruction has a result")
}

/// Another invocation's value has the bounds of the slot, whatever is known of this one's.
fn publish(b: &mut Builder, result: Id) -> Option<()> {
    let precision = b.held_precision(b.tree.type_of(result), Precision::CARRIED);
    b.publish(result, precision);
    Some(())
}

fn elect(b: &mut Builder, op: Op) -> Option<()> {
    let bool = b.bool_type();
    let result = emit(b, op, bool, None, &[]);
    publish(b, result)
}

fn vote(b: &mut Builder, op: Op) -> Option<()> {
    let bool = b.bool_type();
    let ty = if op == Op::GroupNonUniformAllEqual {
        moved_type(b)
    } else {
        bool
    };
    let value = operand(b, ty);
    let result = emit(b, op, bool, None, &[value]);
    publish(b, result)
}

fn ballot(b: &mut Builder, op: Op) -> Option<()> {
    use Op::*;
    (b.has(GroupNonUniformBallot) && b.has_composite(TypeVector)).then_some(())?;
    let (bool, word, words) = (b.bool_type(), b.word_type(), b.lanes_type(Scalar::WORD, 4));
    let vote = match op {
        // An empty ballot has no lowest or highest bit.
        GroupNonUniformBallotFindLSB | GroupNonUniformBallotFindMSB => b.splat(bool, 1),
        _ => operand(b, bool),
    };
    let all = emit(b, GroupNonUniformBallot, words, None, &[vote]);
    let result = match op {
        GroupNonUniformBallot => all,
        GroupNonUniformBallotBitCount => {
            let operation = scan(b);
            emit(b, op, word, Some(operation), &[all])
        }
        GroupNonUniformBallotBitExtract => {
            let index = b.index_under(word, present(b));
            emit(b, op, bool, None, &[all, index])
        }
        _ => emit(b, op, word, None, &[all]),
    };
    publish(b, result)
}

fn shuffle(b: &mut Builder, op: Op) -> Option<()> {
    use Op::*;
    let (word, present) = (b.word_type(), present(b));
    let constant = |b: &mut Builder, count| {
        let index = b.choices.between(0, count - 1);
        b.word(index)
    };
    let index = match op {
        GroupNonUniformBroadcastFirst => None,
        GroupNonUniformBroadcast => Some(constant(b, present)),
        GroupNonUniformShuffle => Some(b.index_under(word, present)),
        GroupNonUniformShuffleXor => Some(constant(b, 1 << present.trailing_zeros())),
        _ if present < QUAD => return None,
        GroupNonUniformQuadSwap => Some(constant(b, 3)),
        _ => Some(constant(b, QUAD)),
    };
    let ty = moved_type(b);
    let ids = Vec::from_iter([operand(b, ty)].into_iter().chain(index));
    let result = emit(b, op, ty, None, &ids);
    publish(b, result)
}

/// An invocation with no neighbour on that side, within its quad, keeps its own value.
fn shift(b: &mut Builder, op: Op) -> Option<()> {
    b.has_all([Op::BitwiseAnd, Op::INotEqual, Op::Select])
        .then_some(())?;
    let scalar = b.scalar_where(|it| it != Scalar::Bool)?;
    let (ty, word, bool) = (b.scalar_type(scalar), b.word_type(), b.bool_type());
    let edge = if op == Op::GroupNonUniformShuffleUp {
        0
    } else {
        present(b) - 1
    };
    let [edge, one, mask] = [edge, 1, QUAD - 1].map(|it| b.word(it));
    let (own, value) = (b.own_number(), operand(b, ty));
    let shifted = emit(b, op, ty, None, &[value, one]);
    let place = b.emit(Op::BitwiseAnd, word, &[own, mask]);
    let has_neighbour = b.emit(Op::INotEqual, bool, &[place, edge]);
    let result = b.emit(Op::Select, ty, &[has_neighbour, shifted, value]);
    publish(b, result)
}

fn scan(b: &mut Builder) -> GroupOperation {
    use GroupOperation::*;
    b.choices.pick(&[Reduce, InclusiveScan, ExclusiveScan])
}

fn reduce(b: &mut Builder, op: Op) -> Option<()> {
    use Op::*;
    let scalar = match op {
        GroupNonUniformFAdd | GroupNonUniformFMul | GroupNonUniformFMin | GroupNonUniformFMax => {
            b.any_float()?
        }
        GroupNonUniformLogicalAnd | GroupNonUniformLogicalOr | GroupNonUniformLogicalXor => {
            b.need(Shape::SubgroupOfBooleans).map(|()| Scalar::Bool)?
        }
        GroupNonUniformUMin | GroupNonUniformUMax => b
            .scalar_where(|it| matches!(it, Scalar::Int(..)) && !it.is_signed())
            .unwrap_or(Scalar::WORD),
        _ => b.any_int(),
    };
    let is_sum_or_product = matches!(
        op,
        GroupNonUniformIAdd | GroupNonUniformIMul | GroupNonUniformFAdd | GroupNonUniformFMul
    );
    let ty = b.scalar_or_vector(scalar);
    let mut ids = vec![operand(b, ty)];
    let operation = if present(b) == QUAD && b.wants(CLUSTERED, weights::CLUSTERS) {
        b.declare(CLUSTERED);
        let size = b.choices.pick(&[1, 2, QUAD]);
        ids.push(b.word(size));
        GroupOperation::ClusteredReduce
    } else if is_sum_or_product || b.has(Shape::SubgroupScan) {
        scan(b)
    } else {
        GroupOperation::Reduce
    };
    let result = emit(b, op, ty, Some(operation), &ids);
    let precision = match op {
        GroupNonUniformFAdd => Precision::CARRIED.summed(b.io.invocations),
        GroupNonUniformFMul => Precision::LOOSE,
        // The first invocation gets an infinity.
        GroupNonUniformFMin | GroupNonUniformFMax if operation == GroupOperation::ExclusiveScan => {
            Precision::LOOSE
        }
        _ => return publish(b, result),
    };
    b.publish(result, precision);
    Some(())
}
