//! Variables: where each storage class keeps them.

use rspirv::spirv::{Decoration, StorageClass};

use super::decorations::Decorations;
use super::stages::StageVariable;
use super::types::{Kind, TypeIndex};
use super::{
    Decoded, Decoder, Descriptors, MAX_CELLS, MISMATCH, TOO_FEW_OPERANDS, TOO_LARGE, Value,
};
use crate::execution::cell::Cell;
use crate::execution::program::{Computation, Declaration, Handle, Space};
use crate::execution::stop::Fault;
use crate::execution::surface::{Count, Resource, ResourceKind};

/// `None` for `UniformConstant`, whose pointers are the handles that they point at.
pub(super) fn space_of(class: StorageClass) -> Decoded<Option<Space>> {
    use StorageClass as Class;
    Ok(Some(match class {
        Class::Function
        | Class::Private
        | Class::Input
        | Class::RayPayloadKHR
        | Class::CallableDataKHR => Space::Invocation,
        Class::Workgroup
        | Class::TaskPayloadWorkgroupEXT
        | Class::IncomingRayPayloadKHR
        | Class::IncomingCallableDataKHR
        | Class::HitAttributeKHR => Space::Workgroup,
        Class::Output => Space::Output,
        Class::StorageBuffer
        | Class::Uniform
        | Class::PushConstant
        | Class::ShaderRecordBufferKHR => Space::Buffer,
        Class::PhysicalStorageBuffer => Space::Address,
        Class::Image => Space::Texel,
        Class::UniformConstant => return Ok(None),
        _ => return Err(Fault::Unsupported("this storage class")),
    }))
}

impl Decoder {
    pub(super) fn function_variable(
        &mut self,
        id: u32,
        result: &mut Value,
        operands: &[u32],
        decorations: &Decorations,
    ) -> Decoded {
        let Kind::Pointer { pointee, .. } = self.program.types[result.ty].kind else {
            return Err(MISMATCH);
        };
        let storage = self.allocate(self.program.types[pointee].cells)?;
        let pointer = Cell::known(storage.start.into()).marked(decorations.marks());
        self.program.cells[result.span.start as usize] = pointer;
        result.declaration = Declaration::Local(id);
        match operands.get(1) {
            Some(&initializer) => self.copy(storage, self.peek(initializer)?.span)?,
            None => self.compute(Computation::Undefine(storage)),
        }
        Ok(())
    }

    pub(super) fn global_variable(&mut self, ty: u32, id: u32, operands: &[u32]) -> Decoded<Value> {
        let ty = self.type_named(ty)?;
        let Kind::Pointer { class, pointee, .. } = self.program.types[ty].kind else {
            return Err(MISMATCH);
        };
        let decorations = self.decorations.of(id);
        let [_class, initializer @ ..] = operands else {
            return Err(TOO_FEW_OPERANDS);
        };
        let initializer = initializer.first().map(|&id| self.peek(id)).transpose()?;
        if initializer.is_some_and(|value| value.span.count != self.program.types[pointee].cells) {
            return Err(MISMATCH);
        }
        let mut descriptors = Descriptors::None;
        let address = match space_of(class)? {
            Some(Space::Invocation) => self.own_variable(class, pointee, initializer),
            Some(Space::Workgroup | Space::Output) => {
                self.shared_variable(class, pointee, initializer)
            }
            Some(Space::Buffer) | None => {
                if matches!(self.program.types[pointee].kind, Kind::Array { .. }) {
                    descriptors = Descriptors::Array;
                }
                self.resource(id, class, pointee, &decorations)
            }
            Some(Space::Address | Space::Texel) => Err(MISMATCH),
        };
        if StageVariable::holds(class) {
            let start = address.ok().map(|start| start as u32);
            self.stage_variables.push(StageVariable {
                id,
                class,
                ty: pointee,
                start,
            });
            self.program.has_effects |= initializer.is_some();
        }
        if let Some(location) = decorations.location
            && !matches!(
                class,
                StorageClass::Input | StorageClass::Output | StorageClass::UniformConstant
            )
        {
            self.payloads.insert((class, location), id);
            self.program.payload_locations.push((class, location));
        }
        let address = address?;
        let pointer = self.new_value(ty)?;
        self.program.cells[pointer.span.start as usize] =
            Cell::known(address).marked(decorations.marks());
        let aliased = decorations.has(Decoration::Aliased);
        Ok(Value {
            relaxed: decorations.has(Decoration::RelaxedPrecision),
            declaration: match class {
                StorageClass::UniformConstant => Declaration::Unknown,
                _ => Declaration::Global { id, aliased },
            },
            descriptors,
            ..pointer
        })
    }

    fn own_variable(
        &mut self,
        class: StorageClass,
        ty: TypeIndex,
        initializer: Option<Value>,
    ) -> Decoded<u64> {
        let span = self.allocate(self.program.types[ty].cells)?;
        let cells = &mut self.program.cells;
        if class == StorageClass::Input {
            cells[span.range()].fill(Cell::INEXACT);
            return Ok(span.start.into());
        }
        if let Some(value) = initializer {
            cells.copy_within(value.span.range(), span.start as usize);
        }
        self.program.private.push(span);
        Ok(span.start.into())
    }

    fn shared_variable(
        &mut self,
        class: StorageClass,
        ty: TypeIndex,
        initializer: Option<Value>,
    ) -> Decoded<u64> {
        let ty = self.program.types[ty];
        if class == StorageClass::Workgroup {
            if self.header.aliased_workgroup_memory {
                return Err(Fault::Unsupported(
                    "workgroup memory with an explicit layout",
                ));
            }
            self.program.workgroup_bytes += u64::from(ty.bytes);
        }
        let memory = &mut self.program.workgroup_cells;
        let start = memory.len();
        if start + ty.cells as usize > MAX_CELLS {
            return Err(TOO_LARGE);
        }
        match initializer {
            Some(value) => memory.extend_from_slice(&self.program.cells[value.span.range()]),
            None => memory.resize(start + ty.cells as usize, Cell::UNWRITTEN),
        }
        Ok(start as u64)
    }

    fn resource(
        &mut self,
        id: u32,
        class: StorageClass,
        ty: TypeIndex,
        decorations: &Decorations,
    ) -> Decoded<u64> {
        let (ty, count) = match self.program.types[ty].kind {
            Kind::Array {
                element, length, ..
            } => (element, length.map_or(Count::Runtime, Count::Array)),
            _ => (ty, Count::One),
        };
        let declared = self.program.types[ty].kind;
        let kind = match (declared, class) {
            (Kind::Image(image), _) => ResourceKind::Image(image),
            (Kind::SampledImage(image), _) => ResourceKind::SampledImage(image),
            (Kind::Sampler, _) => ResourceKind::Sampler,
            (Kind::AccelerationStructure, _) => ResourceKind::AccelerationStructure,
            (Kind::Struct { .. }, StorageClass::PushConstant) => ResourceKind::PushConstants,
            (Kind::Struct { .. }, StorageClass::ShaderRecordBufferKHR) => {
                ResourceKind::ShaderRecord
            }
            (
                Kind::Struct {
                    buffer_block: false,
                    ..
                },
                StorageClass::Uniform,
            ) => ResourceKind::Uniform,
            (Kind::Struct { .. }, StorageClass::Uniform | StorageClass::StorageBuffer) => {
                ResourceKind::Storage
            }
            _ => ResourceKind::Other,
        };
        let index = self.program.resources.len();
        if index >= Handle::LIMIT as usize {
            return Err(Fault::Unsupported("over 65,535 resources"));
        }
        let descriptor = decorations.set.zip(decorations.binding);
        self.program.resources.push(Resource {
            id,
            kind,
            count,
            descriptor,
            sampler: descriptor,
            attachment: decorations.attachment,
            ty,
            coherent: decorations.is_coherent()
                || matches!(declared, Kind::Struct { coherent: true, .. }),
        });
        match kind {
            ResourceKind::Other => Err(Fault::Unsupported("a resource of this type")),
            _ => Ok(Handle::of_resource(index).0),
        }
    }
}
