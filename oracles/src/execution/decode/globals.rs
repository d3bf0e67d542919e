//! Everything before the first function: entry points, types and constants.

use rspirv::spirv::{
    BuiltIn, Capability, Decoration, Dim, ImageFormat, MemoryModel, Op, StorageClass,
};
use rustc_hash::FxHashMap;

use super::decorations::Decorations;
use super::synchronization::VULKAN_MEMORY_MODEL;
use super::types::{Kind, MatrixStrides, Member, TypeIndex};
use super::{Decoded, Decoder, Definition, MISMATCH, UNKNOWN_INSTRUCTION, Value};
use crate::execution::cell::{Cell, Scalar, mask};
use crate::execution::lanes::{self, format};
use crate::execution::program::Step;
use crate::execution::stop::Fault;
use crate::execution::surface::{EntryPoint, ImageType, Mode, SpecConstant};
use crate::words;

/// No buffer has this index, and no memory this many cells.
const NULL_POINTER: u64 = u64::MAX;

/// What the first instructions say about later ones.
#[derive(Default)]
pub(super) struct Header {
    pub vulkan_memory_model: bool,
    pub aliased_workgroup_memory: bool,
    /// By function.
    pub modes: FxHashMap<u32, Vec<Mode>>,
    /// The constant that overrides every local size.
    pub workgroup_size: Option<Value>,
}

impl Decoder {
    pub(super) fn global(&mut self, op: Op, operands: &[u32]) {
        let (id, definition) = match (op, operands) {
            (Op::ExtInstImport, [id, name @ ..]) => (id, Ok(import(&words::string(name)))),
            (Op::TypeForwardPointer, [id, ..]) => {
                let pointee = self.program.types.add(Kind::Opaque);
                let class = StorageClass::PhysicalStorageBuffer;
                let pointer = Kind::Pointer {
                    class,
                    pointee,
                    stride: None,
                };
                (id, Ok(Definition::Type(self.program.types.add(pointer))))
            }
            (_, [id, rest @ ..]) if op.is_type() => {
                let ty = self.declare_type(op, *id, rest);
                let ty = ty.unwrap_or_else(|_| self.program.types.add(Kind::Opaque));
                (id, Ok(Definition::Type(ty)))
            }
            (Op::Variable, [ty, id, rest @ ..]) => (
                id,
                self.global_variable(*ty, *id, rest).map(Definition::Value),
            ),
            (_, [ty, id, rest @ ..]) if op.is_constant() || op == Op::Undef => (
                id,
                self.declare_constant(op, *ty, *id, rest)
                    .map(Definition::Value),
            ),
            _ => return self.header_instruction(op, operands),
        };
        self.definitions
            .insert(*id, definition.unwrap_or_else(Definition::Unusable));
    }

    fn header_instruction(&mut self, op: Op, operands: &[u32]) {
        match (op, operands) {
            (Op::Capability, &[capability]) => {
                self.header.aliased_workgroup_memory |=
                    capability == Capability::WorkgroupMemoryExplicitLayoutKHR as u32;
            }
            (Op::MemoryModel, &[_, model]) => {
                self.header.vulkan_memory_model = model == MemoryModel::Vulkan as u32;
                if self.header.vulkan_memory_model {
                    self.program.unfollowed_orderings |= VULKAN_MEMORY_MODEL;
                }
            }
            (Op::EntryPoint, &[model, function, ref rest @ ..]) => {
                let name_words = rest.iter().position(|word| word >> 24 == 0);
                let interface = name_words.map_or(&[][..], |last| &rest[last + 1..]);
                let entry = EntryPoint::new(words::string(rest), model, function, interface);
                self.program.entry_points.push(entry);
            }
            (Op::ExecutionMode | Op::ExecutionModeId, &[function, mode, ref operands @ ..]) => {
                let operands = operands.to_vec();
                self.header
                    .modes
                    .entry(function)
                    .or_default()
                    .push(Mode { mode, operands });
            }
            _ => self.decorations.record(op, operands),
        }
    }

    fn declare_type(&mut self, op: Op, id: u32, operands: &[u32]) -> Decoded<TypeIndex> {
        let kind = match (op, operands) {
            (Op::TypeVoid, _) => Kind::Void,
            (Op::TypeBool, _) => return Ok(self.program.types.add_scalar(Scalar::BOOL)),
            (Op::TypeInt, &[width @ (8 | 16 | 32 | 64), _]) => {
                return Ok(self.program.types.add_scalar(Scalar::integer(width as u8)));
            }
            (Op::TypeFloat, &[width @ (16 | 32 | 64)]) => {
                return Ok(self.program.types.add_scalar(Scalar::float(width as u8)));
            }
            (Op::TypeVector | Op::TypeMatrix, &[element, length]) => {
                let element = self.type_named(element)?;
                match (op, self.program.types[element].kind, length) {
                    (Op::TypeVector, Kind::Scalar, 2..=16) => Kind::Vector { element, length },
                    (Op::TypeMatrix, Kind::Vector { .. }, 2..=4) => {
                        Kind::Matrix { element, length }
                    }
                    _ => Kind::Opaque,
                }
            }
            (Op::TypeArray | Op::TypeRuntimeArray, &[element, ref length @ ..]) => {
                let evaluate = |&id| self.constant(id).and_then(|bits| u32::try_from(bits).ok());
                let positive = |id| evaluate(id).filter(|&length| length > 0).ok_or(MISMATCH);
                let length = length.first().map(positive).transpose()?;
                let stride = self.decorations.of(id).array_stride;
                Kind::Array {
                    element: self.type_named(element)?,
                    length,
                    stride,
                }
            }
            (Op::TypeStruct, _) => return self.declare_struct(id, operands),
            (Op::TypePointer, &[class, pointee]) => {
                return self.declare_pointer(id, class, pointee);
            }
            (
                Op::TypeImage,
                &[
                    texel,
                    dim,
                    _depth,
                    arrayed,
                    multisampled,
                    sampled,
                    format,
                    ..,
                ],
            ) => Kind::Image(ImageType {
                texel: self.program.types[self.type_named(texel)?]
                    .scalar
                    .ok_or(MISMATCH)?,
                dim: Dim::from_u32(dim).ok_or(MISMATCH)?,
                arrayed: arrayed != 0,
                multisampled: multisampled != 0,
                storage: sampled == 2,
                format: ImageFormat::from_u32(format).ok_or(MISMATCH)?,
            }),
            (Op::TypeSampledImage, &[image]) => {
                match self.program.types[self.type_named(image)?].kind {
                    Kind::Image(image) => Kind::SampledImage(image),
                    _ => Kind::Opaque,
                }
            }
            (Op::TypeSampler, _) => Kind::Sampler,
            (Op::TypeAccelerationStructureKHR, _) => Kind::AccelerationStructure,
            (Op::TypeRayQueryKHR, _) => Kind::RayQuery,
            _ => Kind::Opaque,
        };
        Ok(self.program.types.add(kind))
    }

    fn declare_pointer(&mut self, id: u32, class: u32, pointee: u32) -> Decoded<TypeIndex> {
        let class = StorageClass::from_u32(class).ok_or(MISMATCH)?;
        self.program.uses_addresses |= class == StorageClass::PhysicalStorageBuffer;
        let (pointee, stride) = (
            self.type_named(pointee)?,
            self.decorations.of(id).array_stride,
        );
        let kind = Kind::Pointer {
            class,
            pointee,
            stride,
        };
        match self.type_named(id) {
            Ok(forward) if matches!(self.program.types[forward].kind, Kind::Pointer { .. }) => {
                self.program.types.complete(forward, kind);
                Ok(forward)
            }
            _ => Ok(self.program.types.add(kind)),
        }
    }

    fn declare_struct(&mut self, id: u32, member_types: &[u32]) -> Decoded<TypeIndex> {
        let mut members = Vec::with_capacity(member_types.len());
        let mut coherent = true;
        for (index, &ty) in (0..).zip(member_types) {
            let decorations = self.decorations.of_member(id, index);
            let Decorations {
                offset,
                matrix_stride,
                ..
            } = decorations;
            let ty = self.type_named(ty)?;
            // The validator lets any member have a MatrixStride.
            let matrix_stride = matrix_stride.filter(|_| self.program.types.holds_matrices(ty));
            let strides = if decorations.has(Decoration::RowMajor) {
                MatrixStrides {
                    column: None,
                    component: matrix_stride,
                }
            } else {
                MatrixStrides {
                    column: matrix_stride,
                    component: None,
                }
            };
            coherent &= decorations.is_coherent();
            members.push(Member {
                ty,
                first_cell: 0,
                offset,
                strides,
                relaxed: decorations.has(Decoration::RelaxedPrecision),
                marks: decorations.marks(),
            });
        }
        let buffer_block = self.decorations.of(id).has(Decoration::BufferBlock);
        Ok(self
            .program
            .types
            .add_struct(id, &members, buffer_block, coherent))
    }

    fn declare_constant(&mut self, op: Op, ty: u32, id: u32, operands: &[u32]) -> Decoded<Value> {
        let ty = self.type_named(ty)?;
        let mut value = Value {
            constant: true,
            ..self.new_value(ty)?
        };
        let declared = self.program.types[ty];
        let decorations = self.decorations.of(id);
        let mut fill = |bits| self.program.cells[value.span.range()].fill(Cell::known(bits));
        match op {
            Op::Undef => {}
            Op::ConstantTrue | Op::SpecConstantTrue => fill(1),
            Op::ConstantNull if matches!(declared.kind, Kind::Pointer { class, .. } if class != StorageClass::PhysicalStorageBuffer) => {
                fill(NULL_POINTER)
            }
            Op::ConstantFalse | Op::SpecConstantFalse | Op::ConstantNull => fill(0),
            Op::Constant | Op::SpecConstant => {
                let scalar = declared.scalar.ok_or(MISMATCH)?;
                let bits = words::literal(operands) & mask(scalar.width);
                fill(bits);
                if scalar.float {
                    self.program.floats.push(format::decode(bits, scalar.width));
                } else {
                    self.program.integers.push(bits);
                }
            }
            _ => self.evaluate(op, &mut value, operands, &decorations)?,
        }
        if let (Some(id), Some(scalar), 1) =
            (decorations.spec_id, declared.scalar, value.span.count)
        {
            let default = self.program.cells[value.span.start as usize].bits;
            self.program.spec_constants.push(SpecConstant {
                id,
                scalar,
                default,
            });
        }
        if decorations.built_in == Some(BuiltIn::WorkgroupSize as u32) {
            self.header.workgroup_size = Some(value);
        }
        Ok(value)
    }

    /// Decodes a constant as the instruction that it stands for, and runs that at once.
    fn evaluate(
        &mut self,
        op: Op,
        value: &mut Value,
        operands: &[u32],
        decorations: &Decorations,
    ) -> Decoded {
        let (op, operands) = match (op, operands) {
            (Op::ConstantComposite | Op::SpecConstantComposite, _) => {
                (Op::CompositeConstruct, operands)
            }
            (Op::ConstantCompositeReplicateEXT | Op::SpecConstantCompositeReplicateEXT, _) => {
                (Op::CompositeConstructReplicateEXT, operands)
            }
            (Op::SpecConstantOp, [inner, rest @ ..]) => {
                (Op::from_u32(*inner).ok_or(UNKNOWN_INSTRUCTION)?, rest)
            }
            _ => return Err(UNKNOWN_INSTRUCTION),
        };
        let start = self.program.steps.len();
        self.relaxed = decorations.has(Decoration::RelaxedPrecision);
        let mut decoded = if super::composite::is_composite(op) {
            self.composite(op, *value, operands)
        } else {
            self.arithmetic(op, *value, operands, decorations)
        };
        if self.relaxed {
            decoded = decoded.and_then(|()| self.relax_operation(op, value));
        }
        let program = &mut self.program;
        program.origins.truncate(start);
        for step in program.steps.drain(start..) {
            // The other steps are guards. Where one would fail, the constant is poison.
            if let Step::Compute(computation) = step {
                lanes::compute(&computation, &mut program.cells, &program.leaves);
            }
        }
        decoded
    }
}

fn import(name: &str) -> Definition {
    match name {
        "GLSL.std.450" => Definition::Glsl,
        "DebugInfo" | "OpenCL.DebugInfo.100" => Definition::NonSemantic,
        _ if name.starts_with("NonSemantic.") => Definition::NonSemantic,
        _ => Definition::Unusable(Fault::Unsupported("this extended instruction set")),
    }
}
