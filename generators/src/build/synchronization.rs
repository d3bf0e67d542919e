//! Atomics, barriers and workgroup memory, used so that the order of invocations cannot change the result.

use rspirv::spirv::{MemorySemantics, Op, Scope, StorageClass};

use super::interface::{ATOMIC_CELL, SHARED_WORD};
use super::recipes::{Code, Recipe};
use super::{Builder, Precision};
use crate::feature::Shape;
use crate::ir::Id;
use crate::weights;

pub(super) const RECIPES: &[Recipe] = {
    use Op::*;
    &[
        Recipe(
            own_atomic,
            &[
                AtomicLoad,
                AtomicStore,
                AtomicExchange,
                AtomicCompareExchange,
            ],
            &[],
        ),
        Recipe(
            commutative_atomic,
            &[
                AtomicIIncrement,
                AtomicIDecrement,
                AtomicIAdd,
                AtomicISub,
                AtomicAnd,
                AtomicOr,
                AtomicXor,
            ],
            &[],
        ),
        Recipe(
            commutative_atomic,
            &[AtomicSMin, AtomicUMin, AtomicSMax, AtomicUMax],
            &[],
        ),
        Recipe(fence, &[MemoryBarrier, MemoryBarrier], &[]),
        Recipe(
            exchange,
            &[
                ControlBarrier,
                ControlBarrier,
                ControlBarrier,
                ControlBarrier,
            ],
            &[],
        ),
    ]
};

fn atomic(b: &mut Builder, op: Op, pointer: Id, scope: Scope) -> Option<Id> {
    let ordered = MemorySemantics::UNIFORM_MEMORY
        | match op {
            Op::AtomicLoad => MemorySemantics::ACQUIRE,
            Op::AtomicStore => MemorySemantics::RELEASE,
            _ => MemorySemantics::ACQUIRE_RELEASE,
        };
    let semantics = if b.wants(Shape::OrderedAtomic, weights::ORDERED_ATOMIC) {
        ordered
    } else {
        MemorySemantics::RELAXED
    };
    let word = b.word_type();
    let mut operands = vec![pointer, b.word(scope as u32), b.word(semantics.bits())];
    match op {
        Op::AtomicLoad | Op::AtomicIIncrement | Op::AtomicIDecrement => {}
        Op::AtomicCompareExchange => operands.extend([
            b.word(MemorySemantics::RELAXED.bits()),
            b.exact(word),
            b.exact(word),
        ]),
        _ => operands.push(b.exact(word)),
    }
    if op == Op::AtomicStore {
        b.effect(op, &operands, &[]);
        return None;
    }
    Some(b.emit(op, word, &operands))
}

/// The atomics that take one operand, and return the previous value.
const UPDATES: &[Op] = {
    use Op::*;
    &[
        AtomicIAdd,
        AtomicISub,
        AtomicExchange,
        AtomicUMin,
        AtomicUMax,
        AtomicAnd,
        AtomicOr,
        AtomicXor,
    ]
};

pub(super) fn any_update(b: &mut Builder) -> Option<Op> {
    b.need(Shape::Atomic)?;
    b.any_op(UPDATES)
}

/// One of [`UPDATES`], relaxed, on a word of any memory that no other invocation touches.
pub(super) fn update(b: &mut Builder, op: Op, pointer: Id) {
    let [scope, semantics] =
        [Scope::Device as u32, MemorySemantics::RELAXED.bits()].map(|it| b.word(it));
    let word = b.word_type();
    let value = b.exact(word);
    b.compute(
        op,
        word,
        &[pointer, scope, semantics, value],
        Precision::NO_FLOAT,
    );
}

/// An atomic on a word that no other invocation touches, so that its result is determined.
fn own_atomic(b: &mut Builder, code: Code) -> Option<()> {
    let Code::Core(op) = code else { return None };
    b.need(Shape::Atomic)?;
    let (pointer, scope) = (
        b.cell(b.io.output, ATOMIC_CELL),
        b.choices.pick(&[Scope::Device, Scope::Workgroup]),
    );
    if let Some(previous) = atomic(b, op, pointer, scope) {
        b.publish(previous, Precision::NO_FLOAT);
    }
    Some(())
}

/// On the shared word, the final value is determined but the result is not, so the result goes unused.
fn commutative_atomic(b: &mut Builder, code: Code) -> Option<()> {
    let Code::Core(op) = code else { return None };
    b.need(Shape::Atomic)?;
    if b.choices.percent(weights::ATOMIC_ON_OWN_WORD)
        || *b.memory.shared_atomic.get_or_insert(op) != op
    {
        return own_atomic(b, code);
    }
    let index = b.word(SHARED_WORD);
    let pointer = b.word_pointer(b.io.output, index);
    atomic(b, op, pointer, Scope::Device);
    Some(())
}

fn fence(b: &mut Builder, _: Code) -> Option<()> {
    let scope = b.choices.pick(&[Scope::Device, Scope::Workgroup]);
    let memory = b.choices.pick(&[
        MemorySemantics::UNIFORM_MEMORY,
        MemorySemantics::WORKGROUP_MEMORY,
    ]);
    let operands = [
        b.word(scope as u32),
        b.word((memory | MemorySemantics::ACQUIRE_RELEASE).bits()),
    ];
    b.effect(Op::MemoryBarrier, &operands, &[]);
    Some(())
}

/// Each invocation writes its element of a workgroup array, waits for the others, and reads any element.
fn exchange(b: &mut Builder, _: Code) -> Option<()> {
    (b.is_in_uniform_flow()
        && b.has_room_for_global()
        && b.has(StorageClass::Workgroup)
        && b.has(Op::TypeArray))
    .then_some(())?;
    let slot = b.any_slot();
    let array = b.array_type(slot.ty, b.io.invocations, None);
    let variable = b.global(StorageClass::Workgroup, array, None);
    let (element, own) = (
        b.pointer_type(StorageClass::Workgroup, slot.ty),
        b.body.invocation.unwrap_or_else(|| b.word(0)),
    );
    let (pointer, value) = (
        b.emit(Op::AccessChain, element, &[variable, own]),
        b.value(slot.ty, slot.limit),
    );
    b.store(pointer, value);

    let scopes = [
        Scope::Workgroup,
        b.choices.pick(&[Scope::Workgroup, Scope::Device]),
    ];
    let [execution, memory] = scopes.map(|scope| b.word(scope as u32));
    let semantics =
        b.word((MemorySemantics::WORKGROUP_MEMORY | MemorySemantics::ACQUIRE_RELEASE).bits());
    b.effect(Op::ControlBarrier, &[execution, memory, semantics], &[]);

    let word = b.word_type();
    let other = b.index_under(word, b.io.invocations);
    let pointer = b.chain(variable, &[(other, 0)], |_| false);
    b.read(pointer, slot.limit);
    Some(())
}
