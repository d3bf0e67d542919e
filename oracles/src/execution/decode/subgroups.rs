//! Subgroup operations.

use rspirv::spirv::{GroupOperation, Op};

use super::{Decoded, Decoder, MISMATCH, UNKNOWN_INSTRUCTION, Value, first};
use crate::execution::cell::{Scalar, mask};
use crate::execution::lanes::{LaneFunction, float, format, integer};
use crate::execution::operations::{Exchange, SubgroupStep};
use crate::execution::program::Step;

/// The instructions of the first extensions, which have no scope.
fn lacks_scope(op: Op) -> bool {
    matches!(
        op,
        Op::SubgroupBallotKHR
            | Op::SubgroupFirstInvocationKHR
            | Op::SubgroupAllKHR
            | Op::SubgroupAnyKHR
            | Op::SubgroupAllEqualKHR
            | Op::SubgroupReadInvocationKHR
    )
}

pub(super) fn is_subgroup(op: Op) -> bool {
    (Op::GroupNonUniformElect as u32..=Op::GroupNonUniformQuadSwap as u32).contains(&(op as u32))
        || lacks_scope(op)
}

type Combination = (LaneFunction, fn(Scalar) -> u64);

/// How two values are combined, and the value that changes nothing.
fn combination(op: Op) -> Option<Combination> {
    let (zero, ones): (fn(_) -> _, fn(Scalar) -> _) = (|_| 0, |it| mask(it.width));
    Some(match op {
        Op::GroupNonUniformIAdd => (integer::add, zero),
        Op::GroupNonUniformFAdd => (float::add, zero),
        Op::GroupNonUniformIMul => (integer::multiply, |_| 1),
        Op::GroupNonUniformFMul => (float::multiply, |it| format::encode(1.0, it.width)),
        Op::GroupNonUniformSMin => (integer::signed_min, |it| mask(it.width) >> 1),
        Op::GroupNonUniformSMax => (integer::signed_max, |it| 1 << (it.width - 1)),
        Op::GroupNonUniformUMin => (integer::unsigned_min, ones),
        Op::GroupNonUniformUMax => (integer::unsigned_max, zero),
        Op::GroupNonUniformFMin => (float::min, |it| format::encode(f64::INFINITY, it.width)),
        Op::GroupNonUniformFMax => (float::max, |it| format::encode(f64::NEG_INFINITY, it.width)),
        Op::GroupNonUniformBitwiseAnd | Op::GroupNonUniformLogicalAnd => (integer::and, ones),
        Op::GroupNonUniformBitwiseOr | Op::GroupNonUniformLogicalOr => (integer::or, zero),
        Op::GroupNonUniformBitwiseXor | Op::GroupNonUniformLogicalXor => (integer::xor, zero),
        _ => return None,
    })
}

fn combine((function, identity): Combination, operation: GroupOperation) -> Exchange {
    Exchange::Combine {
        function,
        identity,
        operation,
    }
}

impl Decoder {
    pub(super) fn subgroup(&mut self, op: Op, result: Value, operands: &[u32]) -> Decoded {
        let result = self.lanes_of(result)?;
        let mut ids = operands
            .get(usize::from(!lacks_scope(op))..)
            .ok_or(MISMATCH)?;
        let mut operation = GroupOperation::Reduce;
        if op == Op::GroupNonUniformBallotBitCount || combination(op).is_some() {
            let [number @ 0..=3] = first(ids)? else {
                return Err(UNKNOWN_INSTRUCTION);
            };
            (operation, ids) = (GroupOperation::from_u32(number).ok_or(MISMATCH)?, &ids[1..]);
        }
        let mut lanes = ids.iter().map(|&id| self.lanes(id));
        let (value, operand) = (
            lanes.next().unwrap_or(Ok(result))?,
            lanes.next().transpose()?,
        );
        let exchange = match op {
            Op::GroupNonUniformElect => Exchange::Elect,
            Op::GroupNonUniformAll | Op::SubgroupAllKHR => {
                combine((integer::and, |_| 1), operation)
            }
            Op::GroupNonUniformAny | Op::SubgroupAnyKHR => combine((integer::or, |_| 0), operation),
            Op::GroupNonUniformAllEqual | Op::SubgroupAllEqualKHR => {
                Exchange::AllEqual(if value.scalar.float {
                    float::equal
                } else {
                    integer::equal
                })
            }
            Op::GroupNonUniformBroadcastFirst | Op::SubgroupFirstInvocationKHR => Exchange::First,
            Op::GroupNonUniformBroadcast
            | Op::GroupNonUniformShuffle
            | Op::SubgroupReadInvocationKHR => Exchange::Shuffle(|_, index| index),
            Op::GroupNonUniformShuffleXor => Exchange::Shuffle(|own, mask| own ^ mask),
            Op::GroupNonUniformShuffleUp => Exchange::Shuffle(u64::wrapping_sub),
            Op::GroupNonUniformShuffleDown => Exchange::Shuffle(u64::saturating_add),
            Op::GroupNonUniformQuadBroadcast => Exchange::Shuffle(|own, index| {
                if index < 4 {
                    own & !3 | index
                } else {
                    u64::MAX
                }
            }),
            Op::GroupNonUniformQuadSwap => {
                Exchange::Shuffle(|own, direction| own ^ (direction % 3 + 1))
            }
            Op::GroupNonUniformBallot | Op::SubgroupBallotKHR => Exchange::Ballot,
            Op::GroupNonUniformInverseBallot => Exchange::OwnBit,
            Op::GroupNonUniformBallotBitExtract => Exchange::Bit,
            Op::GroupNonUniformBallotBitCount => Exchange::CountBits(operation),
            Op::GroupNonUniformBallotFindLSB => Exchange::LowestBit,
            Op::GroupNonUniformBallotFindMSB => Exchange::HighestBit,
            _ => combine(combination(op).ok_or(UNKNOWN_INSTRUCTION)?, operation),
        };
        let keeps_shape = matches!(
            exchange,
            Exchange::First | Exchange::Shuffle(_) | Exchange::Combine { .. }
        );
        if keeps_shape && value.span.count != result.span.count {
            return Err(MISMATCH);
        }
        self.emit(Step::Subgroup(self.program.subgroup_steps.len() as u32));
        let operand = operand.map(|it| it.span.start);
        self.program.subgroup_steps.push(SubgroupStep {
            exchange,
            result,
            value,
            operand,
        });
        Ok(())
    }
}
