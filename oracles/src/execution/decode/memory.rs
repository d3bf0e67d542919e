//! Variables, access chains, loads, stores, atomics and barriers.

use rspirv::spirv::{MemoryAccess, MemorySemantics, Op, Scope, StorageClass};

use super::types::{Kind, Layout, Sequence, TypeIndex};
use super::{Decoded, Decoder, MISMATCH, UNKNOWN_INSTRUCTION, Value, first};
use crate::execution::cell::{Cell, sign_extend};
use crate::execution::lanes::{LaneFunction, integer};
use crate::execution::program::{
    Atomic, Computation, Fence, Index, Space, Span, Step, Transfer, Update,
};
use crate::execution::stop::Fault;

/// A pointer operand.
#[derive(Clone, Copy)]
pub(super) struct Pointer {
    slot: u32,
    space: Space,
    layout: Layout,
    relaxed: bool,
    pub pointee: TypeIndex,
}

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
        Op::AtomicExchange | Op::AtomicStore => (Update::Ordered, |lane| *lane.b),
        Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
            (Update::Ordered, integer::compare_exchange)
        }
        _ => return None,
    })
}

impl Decoder {
    pub(super) fn pointer(&self, id: u32) -> Decoded<Pointer> {
        let value = self.peek(id)?;
        let Kind::Pointer { class, pointee } = self.program.types[value.ty].kind else {
            return Err(MISMATCH);
        };
        let (space, layout) = match class {
            StorageClass::Function | StorageClass::Private | StorageClass::Input => {
                (Space::Invocation, Layout::Cells)
            }
            StorageClass::Workgroup => (Space::Workgroup, Layout::Cells),
            StorageClass::StorageBuffer | StorageClass::Uniform | StorageClass::PushConstant => {
                (Space::Buffer, Layout::Bytes(value.strides))
            }
            _ => return Err(Fault::Unsupported("this storage class")),
        };
        Ok(Pointer {
            slot: value.span.start,
            space,
            layout,
            relaxed: value.relaxed,
            pointee,
        })
    }

    pub(super) fn function_variable(&mut self, result: Value, operands: &[u32]) -> Decoded {
        let Kind::Pointer { pointee, .. } = self.program.types[result.ty].kind else {
            return Err(MISMATCH);
        };
        let storage = self.allocate(self.program.types[pointee].cells)?;
        self.program.cells[result.span.start as usize] = Cell::known(storage.start.into());
        match operands.get(1) {
            Some(&initializer) => self.copy(storage, self.peek(initializer)?.span)?,
            None => self.compute(Computation::Undefine(storage)),
        }
        Ok(())
    }

    pub(super) fn access_chain(&mut self, result: &mut Value, operands: &[u32]) -> Decoded {
        let base = self.pointer(first::<1>(operands)?[0])?;
        let Pointer {
            pointee: mut ty,
            mut layout,
            mut relaxed,
            ..
        } = base;
        let mut offset = 0u32;
        let start = self.program.indices.len();
        for &id in &operands[1..] {
            let index = self.lanes_of(self.peek(id)?)?;
            let width = index.scalar.width;
            let constant = self
                .constant(id)
                .and_then(|bits| sign_extend(bits, width).try_into().ok());
            let types = &self.program.types;
            if let Some(Ok(part)) = constant.map(|index| types.part(ty, layout, index)) {
                (ty, layout) = (part.ty, part.layout);
                offset = offset.saturating_add(part.offset);
                relaxed |= part.relaxed;
            } else {
                let Sequence {
                    element,
                    length,
                    stride,
                } = types.sequence(ty, layout)?;
                let length = length.unwrap_or(u32::MAX);
                self.program.indices.push(Index {
                    slot: index.span.start,
                    width,
                    stride,
                    length,
                });
                ty = element;
            }
        }
        if let Layout::Bytes(strides) = layout {
            result.strides = strides;
        }
        result.relaxed = relaxed;
        let to = self.lanes_of(*result)?.span.start;
        let indices = Span::between(start, self.program.indices.len());
        self.emit(Step::AccessChain {
            to,
            base: base.slot,
            offset,
            indices,
        });
        Ok(())
    }

    pub(super) fn array_length(&mut self, result: Value, operands: &[u32]) -> Decoded {
        let block = self.pointer(first::<1>(operands)?[0])?;
        let (offset, stride) = self
            .program
            .types
            .runtime_array(block.pointee)
            .ok_or(MISMATCH)?;
        let to = self.lanes_of(result)?.span.start;
        self.emit(Step::ArrayLength {
            to,
            pointer: block.slot,
            offset,
            stride,
        });
        Ok(())
    }

    pub(super) fn load(&mut self, result: Value, operands: &[u32]) -> Decoded {
        let pointer = self.pointer(first::<1>(operands)?[0])?;
        self.load_from(pointer, result, operands.get(1))
    }

    fn load_from(&mut self, pointer: Pointer, result: Value, access: Option<&u32>) -> Decoded {
        let transfer = self.transfer(pointer, result, access)?;
        self.emit(Step::Load(transfer));
        if self.is_relaxed(pointer) {
            self.relax(result)
        } else {
            Ok(())
        }
    }

    pub(super) fn store(
        &mut self,
        pointer: Pointer,
        value: Value,
        access: Option<&u32>,
    ) -> Decoded {
        let mut stored = value;
        if self.is_relaxed(pointer) {
            stored = self.new_value(value.ty)?;
            self.copy(stored.span, value.span)?;
            self.relax(stored)?;
        }
        let transfer = self.transfer(pointer, stored, access)?;
        self.emit(Step::Store(transfer));
        Ok(())
    }

    fn is_relaxed(&self, pointer: Pointer) -> bool {
        pointer.relaxed || self.program.types[pointer.pointee].relaxed
    }

    fn transfer(
        &mut self,
        pointer: Pointer,
        value: Value,
        access: Option<&u32>,
    ) -> Decoded<Transfer> {
        if self.program.types[pointer.pointee].cells != value.span.count {
            return Err(MISMATCH);
        }
        let is_shared =
            access.is_some_and(|bits| bits & MemoryAccess::NON_PRIVATE_POINTER.bits() != 0);
        self.program.private_workgroup_accesses |=
            self.header.vulkan_memory_model && pointer.space == Space::Workgroup && !is_shared;
        let leaves = match pointer.space {
            Space::Buffer => self.leaves(pointer.pointee, pointer.layout)?,
            _ => 0,
        };
        Ok(Transfer {
            space: pointer.space,
            pointer: pointer.slot,
            value: value.span,
            leaves,
        })
    }

    /// The instructions that write memory and have no result.
    pub(super) fn write(&mut self, op: Op, operands: &[u32]) -> Decoded {
        let [target, source] = first(operands)?;
        let target = self.pointer(target)?;
        let access = operands.get(2);
        match op {
            Op::Store => self.store(target, self.peek(source)?, access),
            Op::CopyMemory => {
                let source = self.pointer(source)?;
                let value = self.new_value(source.pointee)?;
                self.load_from(source, value, access)?;
                self.store(target, value, access)
            }
            _ => {
                let discarded = self.new_value(target.pointee)?;
                self.atomic(op, discarded, operands)
            }
        }
    }

    pub(super) fn atomic(&mut self, op: Op, result: Value, operands: &[u32]) -> Decoded {
        let [pointer, scope] = first(operands)?;
        let pointer = self.pointer(pointer)?;
        let result = self.lanes_of(result)?.lane(0)?;
        let wide_scopes = [
            Scope::CrossDevice,
            Scope::Device,
            Scope::Workgroup,
            Scope::QueueFamily,
        ];
        let scope = self
            .constant(scope)
            .and_then(|bits| Scope::from_u32(bits as u32));
        let scope = scope.filter(|scope| wide_scopes.contains(scope));
        self.program.narrow_atomics |= scope.is_none();
        self.program.workgroup_atomics_on_buffers |=
            scope == Some(Scope::Workgroup) && pointer.space == Space::Buffer;
        if self.is_relaxed(pointer) {
            return Err(Fault::Unsupported(
                "an atomic on a variable with relaxed precision",
            ));
        }
        let operands = match (op, operands) {
            (Op::AtomicLoad | Op::AtomicIIncrement | Op::AtomicIDecrement, _) => {
                [self.literal(result.scalar, 1)?; 2]
            }
            (_, &[_, _, _, value]) => [self.lanes(value)?; 2],
            (_, &[_, _, _, _, value, comparator]) => [self.lanes(value)?, self.lanes(comparator)?],
            _ => return Err(MISMATCH),
        };
        self.emit(Step::Atomic(Atomic {
            space: pointer.space,
            pointer: pointer.slot,
            scalar: result.scalar,
            to: result.span.start,
            update: atomic_update(op),
            operands: operands.map(|operand| operand.span.start),
        }));
        Ok(())
    }

    pub(super) fn barrier(&mut self, op: Op, operands: &[u32]) -> Decoded {
        let evaluate = |id| {
            self.constant(id)
                .map(|bits| bits as u32)
                .ok_or(UNKNOWN_INSTRUCTION)
        };
        let spans_workgroup =
            |scope| scope <= Scope::Workgroup as u32 || scope == Scope::QueueFamily as u32;
        let (wait, scope, semantics) = match (op, operands) {
            (Op::ControlBarrier, &[execution, scope, semantics]) => {
                (spans_workgroup(evaluate(execution)?), scope, semantics)
            }
            (Op::MemoryBarrier, &[scope, semantics]) => (false, scope, semantics),
            _ => return Err(MISMATCH),
        };
        let semantics = MemorySemantics::from_bits_retain(evaluate(semantics)?);
        let both_ways = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::SEQUENTIALLY_CONSISTENT;
        let orders = spans_workgroup(evaluate(scope)?) && semantics.intersects(both_ways);
        let fence = Fence {
            workgroup: orders && semantics.contains(MemorySemantics::WORKGROUP_MEMORY),
            buffers: orders && semantics.contains(MemorySemantics::UNIFORM_MEMORY),
        };
        self.emit(Step::Barrier { fence, wait });
        Ok(())
    }
}
