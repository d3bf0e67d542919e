//! Everything before the first function: entry points, types, constants and variables.

use rspirv::spirv::{
    BuiltIn, Capability, ExecutionMode, ExecutionModel, MemoryModel, Op, StorageClass,
};
use rustc_hash::FxHashMap;

use super::decorations::Decorations;
use super::types::{Kind, MatrixStrides, Member, Type, TypeIndex};
use super::{
    Decoded, Decoder, Definition, MAX_CELLS, MISMATCH, TOO_FEW_OPERANDS, TOO_LARGE,
    UNKNOWN_INSTRUCTION, Value, first,
};
use crate::execution::cell::{Cell, Scalar, mask};
use crate::execution::lanes;
use crate::execution::program::{EntryPoint, Resource, ResourceKind, Step};
use crate::execution::stop::Fault;
use crate::words;

/// No buffer has this index, and no memory this many cells.
const NULL_POINTER: u64 = u64::MAX;

#[derive(Clone, Copy)]
enum LocalSize {
    Literals([u32; 3]),
    Ids([u32; 3]),
}

/// What the first instructions say about later ones.
#[derive(Default)]
pub(super) struct Header {
    pub vulkan_memory_model: bool,
    aliased_workgroup_memory: bool,
    local_sizes: FxHashMap<u32, LocalSize>,
    /// The constant that overrides every local size.
    workgroup_size: Option<Value>,
}

impl Decoder {
    pub(super) fn global(&mut self, op: Op, operands: &[u32]) {
        let (id, definition) = match (op, operands) {
            (Op::ExtInstImport, [id, name @ ..]) => (id, Ok(import(&words::string(name)))),
            (Op::TypeForwardPointer, [id, ..]) => (
                id,
                Ok(Definition::Type(self.program.types.add(Kind::Opaque))),
            ),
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
            }
            (Op::EntryPoint, &[model, function, ref name @ ..]) => {
                let name = words::string(name);
                let entry = EntryPoint {
                    name,
                    model,
                    function,
                    workgroup_size: None,
                    first_step: None,
                };
                self.program.entry_points.push(entry);
            }
            (Op::ExecutionMode | Op::ExecutionModeId, &[function, mode, x, y, z]) => {
                let size = match ExecutionMode::from_u32(mode) {
                    Some(ExecutionMode::LocalSize) => LocalSize::Literals([x, y, z]),
                    Some(ExecutionMode::LocalSizeId) => LocalSize::Ids([x, y, z]),
                    _ => return,
                };
                self.header.local_sizes.insert(function, size);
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
            (Op::TypePointer, &[class, pointee]) => match StorageClass::from_u32(class) {
                Some(StorageClass::PhysicalStorageBuffer) | None => Kind::Opaque,
                Some(class) => Kind::Pointer {
                    class,
                    pointee: self.type_named(pointee)?,
                },
            },
            _ => Kind::Opaque,
        };
        Ok(self.program.types.add(kind))
    }

    fn declare_struct(&mut self, id: u32, member_types: &[u32]) -> Decoded<TypeIndex> {
        let mut members = Vec::with_capacity(member_types.len());
        let mut coherent = true;
        for (index, &ty) in (0..).zip(member_types) {
            let decorations = self.decorations.of_member(id, index);
            let Decorations {
                offset,
                matrix_stride,
                relaxed,
                ..
            } = decorations;
            let strides = if decorations.row_major {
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
            coherent &= decorations.coherent;
            members.push(Member {
                ty: self.type_named(ty)?,
                first_cell: 0,
                offset,
                strides,
                relaxed,
            });
        }
        let buffer_block = self.decorations.of(id).buffer_block;
        Ok(self
            .program
            .types
            .add_struct(&members, buffer_block, coherent))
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
            Op::ConstantNull if matches!(declared.kind, Kind::Pointer { .. }) => fill(NULL_POINTER),
            Op::ConstantFalse | Op::SpecConstantFalse | Op::ConstantNull => fill(0),
            Op::Constant | Op::SpecConstant => {
                let scalar = declared.scalar.ok_or(MISMATCH)?;
                let bits = words::literal(operands) & mask(scalar.width);
                fill(bits);
                if !scalar.float {
                    self.program.integers.push(bits);
                }
            }
            _ => self.evaluate(op, &mut value, operands, &decorations)?,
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
        let mut decoded = if super::composite::is_composite(op) {
            self.composite(op, *value, operands)
        } else {
            self.arithmetic(op, *value, operands, decorations)
        };
        if decorations.relaxed {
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

    fn global_variable(&mut self, ty: u32, id: u32, operands: &[u32]) -> Decoded<Value> {
        let ty = self.type_named(ty)?;
        let Kind::Pointer { class, pointee } = self.program.types[ty].kind else {
            return Err(MISMATCH);
        };
        let decorations = self.decorations.of(id);
        let [_class, initializer @ ..] = operands else {
            return Err(TOO_FEW_OPERANDS);
        };
        let initializer = initializer.first().map(|&id| self.peek(id)).transpose()?;
        let count = self.program.types[pointee].cells;
        if initializer.is_some_and(|value| value.span.count != count) {
            return Err(MISMATCH);
        }
        let address = match class {
            StorageClass::Private => {
                let span = self.allocate(count)?;
                if let Some(value) = initializer {
                    self.program
                        .cells
                        .copy_within(value.span.range(), span.start as usize);
                }
                self.program.private.push(span);
                span.start.into()
            }
            StorageClass::Input => {
                let span = self.allocate(count)?;
                self.program.cells[span.range()].fill(Cell::INEXACT);
                let built_in = decorations.built_in.and_then(BuiltIn::from_u32);
                self.program
                    .built_ins
                    .extend(built_in.map(|built_in| (built_in, span)));
                span.start.into()
            }
            StorageClass::Workgroup => self.workgroup_variable(pointee, initializer)?,
            StorageClass::StorageBuffer
            | StorageClass::Uniform
            | StorageClass::UniformConstant
            | StorageClass::PushConstant => self.resource(id, class, pointee, &decorations)?,
            _ => return Err(Fault::Unsupported("this storage class")),
        };
        let pointer = self.new_value(ty)?;
        self.program.cells[pointer.span.start as usize] = Cell::known(address);
        Ok(Value {
            relaxed: decorations.relaxed,
            ..pointer
        })
    }

    fn workgroup_variable(&mut self, ty: TypeIndex, initializer: Option<Value>) -> Decoded<u64> {
        if self.header.aliased_workgroup_memory {
            return Err(Fault::Unsupported(
                "workgroup memory with an explicit layout",
            ));
        }
        let Type {
            cells: count,
            bytes,
            ..
        } = self.program.types[ty];
        self.program.workgroup_bytes += u64::from(bytes);
        let memory = &mut self.program.workgroup_cells;
        let start = memory.len();
        if start + count as usize > MAX_CELLS {
            return Err(TOO_LARGE);
        }
        match initializer {
            Some(value) => memory.extend_from_slice(&self.program.cells[value.span.range()]),
            None => memory.resize(start + count as usize, Cell::UNDEFINED),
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
        let (kind, coherent_members) = match self.program.types[ty].kind {
            Kind::Struct {
                buffer_block,
                coherent,
                ..
            } => match class {
                StorageClass::PushConstant => (ResourceKind::PushConstants, coherent),
                StorageClass::Uniform if !buffer_block => (ResourceKind::Uniform, coherent),
                StorageClass::UniformConstant => (ResourceKind::Other, coherent),
                _ => (ResourceKind::Storage, coherent),
            },
            _ => (ResourceKind::Other, false),
        };
        let descriptor = decorations.set.zip(decorations.binding);
        let coherent = coherent_members || decorations.coherent;
        let index = self.program.resources.len() as u64;
        self.program.resources.push(Resource {
            id,
            kind,
            descriptor,
            ty,
            coherent,
        });
        match kind {
            ResourceKind::Other => Err(Fault::Unsupported("images, samplers or descriptor arrays")),
            _ => Ok(index << 32),
        }
    }

    pub(super) fn resolve_workgroup_sizes(&mut self) {
        for index in 0..self.program.entry_points.len() {
            let size = self.workgroup_size(&self.program.entry_points[index]);
            self.program.entry_points[index].workgroup_size = size;
        }
    }

    fn workgroup_size(&self, entry: &EntryPoint) -> Option<[u32; 3]> {
        use ExecutionModel::{GLCompute, Kernel, MeshEXT, MeshNV, TaskEXT, TaskNV};
        let model = ExecutionModel::from_u32(entry.model)?;
        if !matches!(
            model,
            GLCompute | Kernel | MeshEXT | MeshNV | TaskEXT | TaskNV
        ) {
            return None;
        }
        let extents: Option<Vec<u32>> = match self.header.workgroup_size {
            Some(value) => {
                let cells = self.program.cells[value.span.range()].iter().take(3);
                cells
                    .map(|cell| (cell.unknown == 0).then_some(cell.bits as u32))
                    .collect()
            }
            None => match *self.header.local_sizes.get(&entry.function)? {
                LocalSize::Literals(size) => return Some(size),
                LocalSize::Ids(ids) => ids
                    .iter()
                    .map(|&id| Some(self.constant(id)? as u32))
                    .collect(),
            },
        };
        first(&extents?).ok()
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
