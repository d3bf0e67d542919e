//! Loads and stores.

use rspirv::spirv::{MemoryAccess, Op, StorageClass};

use super::pointers::Pointer;
use super::types::Kind;
use super::{Decoded, Decoder, Descriptors, MISMATCH, Value, first};
use crate::execution::cell::marks;
use crate::execution::program::{Space, Span, Step, Transfer};
use crate::execution::stop::Fault;

impl Decoder {
    pub(super) fn load(&mut self, result: Value, operands: &[u32]) -> Decoded {
        let pointer = self.pointer(first::<1>(operands)?[0])?;
        self.load_from(pointer, result, &operands[1..])
    }

    /// `access` is the mask of memory operands, and what follows it.
    pub(super) fn load_from(&mut self, pointer: Pointer, result: Value, access: &[u32]) -> Decoded {
        if pointer.space.is_none() {
            return self.load_handles(pointer, result);
        }
        let transfer = self.transfer(pointer, result, access, marks::NON_READABLE)?;
        self.emit(Step::Load(transfer));
        self.relax_as(pointer, result)
    }

    fn load_handles(&mut self, pointer: Pointer, result: Value) -> Decoded {
        if matches!(self.program.types[result.ty].kind, Kind::Array { .. }) {
            return Err(Fault::Unsupported("an array of descriptors as a value"));
        }
        for start in result.span.start..result.span.start + result.span.count {
            self.copy(
                Span { start, count: 1 },
                Span {
                    start: pointer.slot,
                    count: 1,
                },
            )?;
        }
        Ok(())
    }

    pub(super) fn store(&mut self, pointer: Pointer, mut value: Value, access: &[u32]) -> Decoded {
        if self.is_relaxed(pointer) {
            value = self.duplicate(value)?;
            self.relax_as(pointer, value)?;
        }
        let transfer = self.transfer(pointer, value, access, marks::NON_WRITABLE)?;
        self.emit(Step::Store(transfer));
        Ok(())
    }

    pub(super) fn is_relaxed(&self, pointer: Pointer) -> bool {
        pointer.relaxed || self.program.types[pointer.pointee].relaxed
    }

    fn relax_as(&mut self, pointer: Pointer, value: Value) -> Decoded {
        match self.is_relaxed(pointer) {
            true if pointer.relaxed => self.relax(value),
            true => self.relax_members(value),
            false => Ok(()),
        }
    }

    /// What comes before every access. `forbidden` holds the marks that rule it out.
    pub(super) fn begin_access(&mut self, pointer: Pointer, forbidden: u8) -> Decoded<Space> {
        let space = pointer.space.ok_or(MISMATCH)?;
        Fault::unless_allowed(self.program.types[pointer.pointee].marks & forbidden)?;
        let writes = forbidden & marks::NON_WRITABLE != 0;
        self.promises.allow_access(pointer.declaration, writes)?;
        self.program.has_effects |=
            writes && space != Space::Invocation && pointer.class != StorageClass::Workgroup;
        match pointer.descriptors {
            Descriptors::Array => {
                return Err(Fault::Unsupported("an array of descriptors as a value"));
            }
            Descriptors::Element => self.use_descriptor(
                pointer.id,
                Span {
                    start: pointer.slot,
                    count: 1,
                },
            ),
            Descriptors::None => {}
        }
        Ok(space)
    }

    fn transfer(
        &mut self,
        pointer: Pointer,
        value: Value,
        access: &[u32],
        forbidden: u8,
    ) -> Decoded<Transfer> {
        let space = self.begin_access(pointer, forbidden)?;
        if self.program.types[pointer.pointee].cells != value.span.count || space == Space::Texel {
            return Err(MISMATCH);
        }
        let mask = MemoryAccess::from_bits_retain(access.first().copied().unwrap_or(0));
        self.program.private_workgroup_accesses |= self.header.vulkan_memory_model
            && pointer.class == StorageClass::Workgroup
            && !mask.contains(MemoryAccess::NON_PRIVATE_POINTER);
        let alignment = access
            .get(1)
            .filter(|_| mask.contains(MemoryAccess::ALIGNED));
        Ok(Transfer {
            space,
            pointer: pointer.slot,
            declaration: pointer.declaration,
            value: value.span,
            leaves: match space.has_layout() {
                true => self.leaves(pointer.pointee, pointer.layout)?,
                false => 0,
            },
            alignment: alignment.copied().unwrap_or(1),
        })
    }

    /// The instructions that write memory and have no result.
    pub(super) fn write(&mut self, op: Op, operands: &[u32]) -> Decoded {
        let [target, source] = first(operands)?;
        let (target, access) = (self.pointer(target)?, &operands[2..]);
        match op {
            Op::Store => self.store(target, self.peek(source)?, access),
            Op::CopyMemory => {
                let source = self.pointer(source)?;
                let value = self.new_value(source.pointee)?;
                // An alignment may be the target's alone.
                self.load_from(source, value, &access[..access.len().min(1)])?;
                self.store(target, value, access)
            }
            _ => {
                let discarded = self.new_value(target.pointee)?;
                self.atomic(op, discarded, operands)
            }
        }
    }
}
