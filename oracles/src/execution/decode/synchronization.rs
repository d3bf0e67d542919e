//! Atomics and barriers.

use rspirv::spirv::{MemorySemantics as Semantics, Op, Scope};

use super::{Decoded, Decoder, MISMATCH, UNKNOWN_INSTRUCTION, Value, first};
use crate::execution::cell::marks;
use crate::execution::lanes::{LaneFunction, float, integer};
use crate::execution::program::{Atomic, Fence, Space, Step, Update};
use crate::execution::stop::Fault;

/// The bits of `Program::unfollowed_orderings`.
pub(super) const VULKAN_MEMORY_MODEL: u8 = 1;
const ORDERING_ATOMICS: u8 = 1 << 1;
const SUBGROUP_BARRIERS: u8 = 1 << 2;
const ONE_WAY_BARRIERS: u8 = 1 << 3;

const ONE_WAY: Semantics = Semantics::ACQUIRE.union(Semantics::RELEASE);
const BOTH_WAYS: Semantics = Semantics::ACQUIRE_RELEASE.union(Semantics::SEQUENTIALLY_CONSISTENT);

pub(super) fn is_atomic(op: Op) -> bool {
    op == Op::AtomicLoad || atomic_update(op).is_some()
}

fn atomic_update(op: Op) -> Option<(Update, LaneFunction)> {
    Some(match op {
        Op::AtomicIAdd | Op::AtomicIIncrement => (Update::Add, integer::add),
        Op::AtomicISub | Op::AtomicIDecrement => (Update::Add, integer::subtract),
        Op::AtomicAnd => (Update::And, integer::and),
        Op::AtomicOr => (Update::Or, integer::or),
        Op::AtomicXor => (Update::Xor, integer::xor),
        Op::AtomicSMin => (Update::SignedMin, integer::signed_min),
        Op::AtomicSMax => (Update::SignedMax, integer::signed_max),
        Op::AtomicUMin => (Update::UnsignedMin, integer::unsigned_min),
        Op::AtomicUMax => (Update::UnsignedMax, integer::unsigned_max),
        Op::AtomicFMinEXT => (Update::Ordered, float::min),
        Op::AtomicFMaxEXT => (Update::Ordered, float::max),
        Op::AtomicFAddEXT => (Update::Ordered, float::add),
        Op::AtomicExchange | Op::AtomicStore => (Update::Ordered, |lane| *lane.b),
        Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
            (Update::Ordered, integer::compare_exchange)
        }
        _ => return None,
    })
}

fn spans_workgroup(scope: Scope) -> bool {
    matches!(
        scope,
        Scope::CrossDevice | Scope::Device | Scope::Workgroup | Scope::QueueFamily
    )
}

impl Decoder {
    fn scope(&self, id: u32) -> Decoded<Scope> {
        let bits = self.constant(id).ok_or(UNKNOWN_INSTRUCTION)?;
        Scope::from_u32(bits as u32).ok_or(Fault::Undefined("a scope has no meaning"))
    }

    /// `forbidden` holds the orderings that the instruction may not have.
    fn semantics(&self, id: u32, forbidden: Semantics) -> Decoded<Semantics> {
        let bits = self.constant(id).ok_or(UNKNOWN_INSTRUCTION)?;
        let is_sound = |it: &Semantics| {
            it.intersection(ONE_WAY | BOTH_WAYS).bits().count_ones() <= 1
                && !it.intersects(forbidden)
        };
        let semantics = Semantics::from_bits(bits as u32).filter(is_sound);
        semantics.ok_or(Fault::Undefined(
            "memory semantics have no meaning for their instruction",
        ))
    }

    pub(super) fn atomic(&mut self, op: Op, result: Value, operands: &[u32]) -> Decoded {
        let [pointer, scope, semantics] = first(operands)?;
        let (pointer, scope) = (self.pointer(pointer)?, self.scope(scope)?);
        let (forbidden, orderings) = match op {
            Op::AtomicLoad => (
                marks::NON_READABLE,
                Semantics::RELEASE | Semantics::ACQUIRE_RELEASE,
            ),
            Op::AtomicStore => (
                marks::NON_WRITABLE,
                Semantics::ACQUIRE | Semantics::ACQUIRE_RELEASE,
            ),
            _ => (
                marks::NON_READABLE | marks::NON_WRITABLE,
                Semantics::RELAXED,
            ),
        };
        if self
            .semantics(semantics, orderings)?
            .intersects(ONE_WAY | BOTH_WAYS)
        {
            self.program.unfollowed_orderings |= ORDERING_ATOMICS;
        }
        if self.is_relaxed(pointer) {
            return Err(Fault::Unsupported(
                "an atomic on a variable with relaxed precision",
            ));
        }
        let space = self.begin_access(pointer, forbidden)?;
        self.program.narrow_atomics |= !spans_workgroup(scope);
        self.program.workgroup_atomics_on_buffers |=
            scope == Scope::Workgroup && space != Space::Workgroup;
        let result = self.lanes_of(result)?;
        if result.span.count != 1 {
            return Err(Fault::Unsupported("an atomic on a vector"));
        }
        let operands = match (op, operands) {
            (Op::AtomicLoad | Op::AtomicIIncrement | Op::AtomicIDecrement, _) => {
                [self.literal(result.scalar, 1)?; 2]
            }
            (_, &[_, _, _, value]) => [self.lanes(value)?; 2],
            (_, &[_, _, _, unequal, value, comparator]) => {
                self.semantics(unequal, Semantics::RELEASE | Semantics::ACQUIRE_RELEASE)?;
                [self.lanes(value)?, self.lanes(comparator)?]
            }
            _ => return Err(MISMATCH),
        };
        self.emit(Step::Atomic(Atomic {
            space,
            pointer: pointer.slot,
            declaration: pointer.declaration,
            scalar: result.scalar,
            to: result.span.start,
            update: atomic_update(op),
            operands: operands.map(|operand| operand.span.start),
            reads: op != Op::AtomicStore,
        }));
        Ok(())
    }

    pub(super) fn barrier(&mut self, op: Op, operands: &[u32]) -> Decoded {
        let (wait, scope, semantics) = match (op, operands) {
            (Op::ControlBarrier, &[execution, scope, semantics]) => {
                let wait = spans_workgroup(self.scope(execution)?);
                self.program.unfollowed_orderings |= if wait { 0 } else { SUBGROUP_BARRIERS };
                (wait, scope, semantics)
            }
            (Op::MemoryBarrier, &[scope, semantics]) => (false, scope, semantics),
            _ => return Err(MISMATCH),
        };
        let semantics = self.semantics(semantics, Semantics::RELAXED)?;
        if semantics.intersects(ONE_WAY) {
            self.program.unfollowed_orderings |= ONE_WAY_BARRIERS;
        }
        let orders = spans_workgroup(self.scope(scope)?) && semantics.intersects(BOTH_WAYS);
        let fence = Fence {
            workgroup: orders
                && semantics.intersects(Semantics::WORKGROUP_MEMORY | Semantics::OUTPUT_MEMORY),
            buffers: orders && semantics.contains(Semantics::UNIFORM_MEMORY),
            images: orders && semantics.contains(Semantics::IMAGE_MEMORY),
        };
        self.emit(Step::Barrier { fence, wait });
        Ok(())
    }
}
