//! Pointer operands and access chains.

use rspirv::spirv::{Decoration, StorageClass};

use super::types::{Kind, Layout, Sequence, TypeIndex};
use super::variables::space_of;
use super::{Decoded, Decoder, Descriptors, MISMATCH, Value, first};
use crate::execution::cell::sign_extend;
use crate::execution::program::{Declaration, Handle, Index, Space, Span, Step};
use crate::execution::stop::Fault;

/// A pointer operand.
#[derive(Clone, Copy)]
pub(super) struct Pointer {
    pub id: u32,
    pub slot: u32,
    pub class: StorageClass,
    /// `None` if it points at a handle.
    pub space: Option<Space>,
    pub layout: Layout,
    pub relaxed: bool,
    pub pointee: TypeIndex,
    pub declaration: Declaration,
    pub descriptors: Descriptors,
    stride: Option<u32>,
}

impl Decoder {
    pub(super) fn pointer(&self, id: u32) -> Decoded<Pointer> {
        let value = self.peek(id)?;
        let Kind::Pointer {
            class,
            pointee,
            stride,
        } = self.program.types[value.ty].kind
        else {
            return Err(MISMATCH);
        };
        let space = space_of(class)?;
        Ok(Pointer {
            id,
            slot: value.span.start,
            class,
            space,
            layout: match space {
                Some(space) if space.has_layout() => Layout::Bytes(value.strides),
                _ => Layout::Cells,
            },
            relaxed: value.relaxed,
            pointee,
            declaration: value.declaration,
            descriptors: value.descriptors,
            stride,
        })
    }

    fn index(&self, id: u32, stride: u32, length: Option<u32>) -> Decoded<Index> {
        let lanes = self.lanes_of(self.peek(id)?)?;
        Ok(Index {
            slot: lanes.span.start,
            width: lanes.scalar.width,
            stride,
            length,
        })
    }

    /// With `has_element`, the first index steps over whole objects.
    pub(super) fn access_chain(
        &mut self,
        result: &mut Value,
        operands: &[u32],
        has_element: bool,
    ) -> Decoded {
        let mut base = self.pointer(first::<1>(operands)?[0])?;
        let to = self.lanes_of(*result)?.span.start;
        let start = self.program.indices.len();
        let mut ids = &operands[1..];
        let is_descriptor_array = base.descriptors == Descriptors::Array
            || base.space.is_none()
                && matches!(self.program.types[base.pointee].kind, Kind::Array { .. });
        if let [id, rest @ ..] = ids {
            if has_element {
                self.element(base, *id)?;
                ids = rest;
            } else if is_descriptor_array {
                base = self.descriptor(base, *id, to)?;
                ids = rest;
            }
        }
        let Pointer {
            pointee: mut ty,
            mut layout,
            mut relaxed,
            ..
        } = base;
        let (mut offset, mut marks) = (0u32, 0);
        for &id in ids {
            let width = self.lanes_of(self.peek(id)?)?.scalar.width;
            let constant = self
                .constant(id)
                .and_then(|bits| sign_extend(bits, width).try_into().ok());
            let types = &self.program.types;
            if let Some(Ok(part)) = constant.map(|index| types.part(ty, layout, index)) {
                (ty, layout) = (part.ty, part.layout);
                offset = offset.saturating_add(part.offset);
                relaxed |= part.relaxed;
                marks |= part.marks;
            } else {
                let Sequence {
                    element,
                    length,
                    stride,
                } = types.sequence(ty, layout)?;
                let index = self.index(id, stride, length.or(Some(u32::MAX)))?;
                self.program.indices.push(index);
                ty = element;
            }
        }
        if let Layout::Bytes(strides) = layout {
            result.strides = strides;
        }
        (result.relaxed, result.declaration, result.descriptors) =
            (relaxed, base.declaration, base.descriptors);
        let indices = Span::between(start, self.program.indices.len());
        let is_address = base.space == Some(Space::Address);
        self.emit(Step::AccessChain {
            to,
            base: base.slot,
            offset,
            indices,
            marks,
            is_address,
        });
        Ok(())
    }

    fn element(&mut self, base: Pointer, id: u32) -> Decoded {
        if self.constant(id) == Some(0) {
            return Ok(());
        }
        let stride = base
            .stride
            .filter(|_| base.space.is_some_and(Space::has_layout));
        let stride = stride.ok_or(Fault::Unsupported("pointer arithmetic outside buffers"))?;
        let index = self.index(id, stride, None)?;
        self.program.indices.push(index);
        Ok(())
    }

    /// Puts a pointer to one element of an array of descriptors in the slot `to`.
    fn descriptor(&mut self, array: Pointer, id: u32, to: u32) -> Decoded<Pointer> {
        let Kind::Array {
            element, length, ..
        } = self.program.types[array.pointee].kind
        else {
            return Err(MISMATCH);
        };
        let length = length.unwrap_or(u32::MAX).min(Handle::LIMIT);
        let index = self.index(id, 1, Some(length))?;
        self.emit(Step::Descriptor {
            to,
            base: array.slot,
            index,
        });
        Ok(Pointer {
            slot: to,
            pointee: element,
            descriptors: Descriptors::Element,
            ..array
        })
    }

    /// Call it before a step that accesses a resource through the operand `id`.
    pub(super) fn use_descriptor(&mut self, id: u32, handles: Span) {
        let decorated = self.decorations.of(id).has(Decoration::NonUniform);
        for handle in handles.start..handles.start + handles.count {
            self.emit(Step::UseDescriptor { handle, decorated });
        }
    }

    pub(super) fn array_length(&mut self, result: Value, operands: &[u32]) -> Decoded {
        let block = self.pointer(first::<1>(operands)?[0])?;
        let (offset, stride) = self
            .program
            .types
            .runtime_array(block.pointee)
            .ok_or(MISMATCH)?;
        if block.space != Some(Space::Buffer) {
            return Err(MISMATCH);
        }
        let to = self.lanes_of(result)?.span.start;
        self.emit(Step::ArrayLength {
            to,
            pointer: block.slot,
            offset,
            stride,
        });
        Ok(())
    }
}
