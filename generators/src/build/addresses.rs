//! Memory behind device addresses, laid out as the main buffer is. The bits of an address differ from
//! device to device, so none is put in scope.

use rspirv::spirv::{Capability, Decoration, MemoryAccess, Op, StorageClass};

use super::{Builder, Precision, synchronization};
use crate::Start;
use crate::feature::Shape;
use crate::ir::{Id, Member, Scalar, Sign, Type};
use crate::weights;

const CLASS: StorageClass = StorageClass::PhysicalStorageBuffer;
const LONG: Scalar = Scalar::Int(64, Sign::Signless);
/// For each invocation. Few, so that a load often finds what was stored.
const CELLS: u32 = 4;
const ALIGNED: [u32; 2] = [MemoryAccess::ALIGNED.bits(), 4];

/// A block that holds two addresses, as pointers or as integers.
#[derive(Clone, Copy)]
pub(super) struct Root {
    variable: Id,
    member: Id,
    /// A pointer to a block of words.
    pointer: Id,
}

fn block(b: &mut Builder, members: &[(Id, u32)]) -> Id {
    let member = |&(ty, offset)| Member {
        ty,
        decorations: vec![(Decoration::Offset, Some(offset))],
    };
    b.intern(Type::Struct {
        members: members.iter().map(member).collect(),
        block: Some(Decoration::Block),
        twin: false,
    })
}

fn has_integer_addresses(b: &Builder) -> bool {
    b.has_scalar(LONG) && b.has(Op::ConvertUToPtr)
}

fn declare(b: &mut Builder) -> Option<Root> {
    let is_possible = b.has(CLASS)
        && b.has(Capability::PhysicalStorageBufferAddresses)
        && b.has(Shape::AlignedAccess);
    // The dialect implies `Block` only for the struct of a variable.
    let has_blocks = b.start == Start::Binary || b.has(Shape::ExplicitBlock);
    (is_possible && has_blocks && !b.io.uses_buffer_blocks).then_some(())?;
    b.extend("SPV_KHR_physical_storage_buffer", 5)?;
    b.declare(Capability::PhysicalStorageBufferAddresses);
    let element = b.word_type();
    let words = b.intern(Type::RuntimeArray { element, stride: 4 });
    let words = block(b, &[(words, 0)]);
    let pointer = b.pointer_type(CLASS, words);
    let member = match has_integer_addresses(b) && b.choices.percent(weights::INTEGER_ADDRESS) {
        true => b.scalar_type(LONG),
        false => pointer,
    };
    let ty = block(b, &[(member, 0), (member, 8)]);
    let variable = match b.wants(StorageClass::PushConstant, weights::PUSHED_ADDRESS) {
        true => b.global(StorageClass::PushConstant, ty, None),
        false => b.buffer(ty, StorageClass::StorageBuffer, true),
    };
    let root = Root {
        variable,
        member,
        pointer,
    };
    b.declared.addresses = Some(root);
    Some(root)
}

fn either_block(b: &mut Builder, root: Root) -> Id {
    let load = |b: &mut Builder, member| {
        let (ty, index) = (
            b.pointer_type(b.tree.pointee(root.variable).0, root.member),
            b.word(member),
        );
        let place = b.emit(Op::AccessChain, ty, &[root.variable, index]);
        b.emit(Op::Load, root.member, &[place])
    };
    let first = b.choices.between(0, 1);
    let mut address = load(b, first);
    if b.wants(Op::Select, weights::SELECTED_ADDRESS) {
        let (other, condition) = (load(b, 1 - first), b.condition());
        address = b.emit(Op::Select, root.member, &[condition, address, other]);
    }
    if root.member == root.pointer {
        address
    } else {
        b.emit(Op::ConvertUToPtr, root.pointer, &[address])
    }
}

/// A pointer to one of this invocation's words.
fn own_word(b: &mut Builder, root: Root) -> Id {
    let (block, word, zero, own) = (
        either_block(b, root),
        b.word_type(),
        b.word(0),
        b.own_number(),
    );
    let ty = b.pointer_type(CLASS, word);
    let first = b.choices.between(0, CELLS - 1) * b.io.invocations;
    let is_by_bytes = has_integer_addresses(b)
        && b.has(Op::IAdd)
        && b.wants(Op::ConvertPtrToU, weights::ADDRESS_ARITHMETIC);
    if is_by_bytes {
        let (long, pointer) = (
            b.scalar_type(LONG),
            b.emit(Op::AccessChain, ty, &[block, zero, own]),
        );
        let (start, bytes) = (
            b.emit(Op::ConvertPtrToU, long, &[pointer]),
            b.splat(long, u64::from(4 * first)),
        );
        let address = b.emit(Op::IAdd, long, &[start, bytes]);
        return b.emit(Op::ConvertUToPtr, ty, &[address]);
    }
    let mut index = b.word(first);
    if b.body.invocation.is_some() {
        index = b.emit(Op::IAdd, word, &[own, index]);
    }
    b.emit(Op::AccessChain, ty, &[block, zero, index])
}

pub(super) fn any_move(b: &mut Builder) -> Option<()> {
    let root = b.declared.addresses.or_else(|| declare(b))?;
    let (word, pointer) = (b.word_type(), own_word(b, root));
    let way = b.choices.below(5);
    if way == 4
        && let Some(op) = synchronization::any_update(b)
    {
        synchronization::update(b, op, pointer);
    } else if way < 2 {
        let value = b.emit_with(Op::Load, word, &[pointer], &ALIGNED);
        b.publish(value, Precision::NO_FLOAT);
    } else {
        let value = b.exact(word);
        b.effect(Op::Store, &[pointer, value], &ALIGNED);
    }
    Some(())
}
