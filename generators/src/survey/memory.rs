//! Variables, buffers, and the instructions that move values through them.

use rspirv::spirv::{Capability, Decoration, MemoryAccess, Op, StorageClass};
use smallvec::smallvec;

use super::Builder;
use super::stages::WITH_WORKGROUPS;
use super::types::{NUMBERS, Numeric, U32, U64};
use super::writer::{Id, Section, Words};
use crate::detect::LARGE_NUMBER;
use crate::feature::Shape;
use crate::weights;

/// Keeps the entry point's interface within one instruction, at any size.
const MAX_GLOBALS: usize = 1000;

/// The alignment of the largest type that a shader's buffer holds here.
const SLOT: u32 = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Read,
    Write,
}

impl Builder<'_, '_, '_> {
    pub(super) fn variable(
        &mut self,
        class: StorageClass,
        ty: Id,
        initializer: Option<Id>,
    ) -> Option<Id> {
        let is_local = class == StorageClass::Function;
        let has_long_lists = self.has(Shape::LargeBinding) && self.has(Shape::LongInterface);
        let most = if has_long_lists {
            MAX_GLOBALS
        } else {
            LARGE_NUMBER as usize / 2
        };
        (is_local || self.globals.len() < most).then_some(())?;
        let pointer = self.pointer(class, ty)?;
        let operands: Words = [class as u32].into_iter().chain(initializer).collect();
        let section = if is_local {
            Section::Locals
        } else {
            Section::Globals
        };
        let id = self.out.define(section, Op::Variable, pointer, &operands)?;
        if !is_local {
            self.globals.push((id, class, ty));
            self.maybe_name(id, "global");
        }
        Some(id)
    }

    pub(super) fn global_initializer(&mut self, ty: Id) -> Option<Id> {
        self.need(Shape::GlobalConstantInitializer)?;
        self.constant(ty)
    }

    /// Mostly an earlier variable of this class and type, if there is one.
    pub(super) fn earlier_global(&mut self, class: StorageClass, ty: Id) -> Option<Id> {
        let found = self
            .globals
            .iter()
            .rev()
            .take(32)
            .find(|global| (global.1, global.2) == (class, ty))?
            .0;
        self.choices
            .percent(weights::REUSED_GLOBAL)
            .then_some(found)
    }

    /// A pointer into an array of opaque descriptors, which may have no length and an index that is not uniform.
    pub(super) fn descriptor_of_array(&mut self, ty: Id) -> Option<Id> {
        let class = StorageClass::UniformConstant;
        let array = if self.choices.percent(weights::UNSIZED_DESCRIPTORS)
            && self
                .out
                .capability(Capability::RuntimeDescriptorArray)
                .is_some()
        {
            self.out.ty(Op::TypeRuntimeArray, &[ty])?
        } else {
            let length = self.choices.between(2, 5);
            self.array(ty, length)?
        };
        let (pointer, variable) = (self.pointer(class, ty)?, self.resource(class, array)?);
        let is_dynamic = self.choices.percent(weights::NON_UNIFORM_INDEX);
        let index = if is_dynamic {
            let (word, operands) = (self.numeric(U32)?, [self.value_of(U32)?, self.word(1)?]);
            self.out.op(Op::BitwiseAnd, word, &operands)?
        } else {
            self.word_among(&[0, 1])?
        };
        let element = self.out.op(Op::AccessChain, pointer, &[variable, index])?;
        if is_dynamic {
            self.out.decorate(element, Decoration::NonUniform, &[]);
        }
        Some(element)
    }

    /// A variable with a descriptor of its own.
    pub(super) fn resource(&mut self, class: StorageClass, ty: Id) -> Option<Id> {
        let id = self.variable(class, ty, None)?;
        let (set, binding) = (
            self.choices.between(0, 3),
            self.globals.len() as u32 * 2 - self.choices.between(1, 2),
        );
        self.out.decorate(id, Decoration::DescriptorSet, &[set])?;
        self.out.decorate(id, Decoration::Binding, &[binding])?;
        Some(id)
    }

    pub(super) fn writable_class(&mut self) -> StorageClass {
        use StorageClass::*;
        let shared = if self.stage.is_in(WITH_WORKGROUPS) {
            Workgroup
        } else {
            StorageBuffer
        };
        match self.is_kernel() {
            true => {
                self.choices
                    .pick(&[Function, CrossWorkgroup, CrossWorkgroup, Workgroup, Generic])
            }
            false => self
                .choices
                .pick(&[Function, Private, StorageBuffer, shared]),
        }
    }

    /// A pointer to a `ty`, which is numeric if the class has a layout.
    pub(super) fn place(&mut self, class: StorageClass, ty: Id) -> Option<Id> {
        use StorageClass::*;
        let pointer = self.pointer(class, ty)?;
        if self.is_kernel()
            && self.choices.percent(weights::REUSED_POINTER)
            && let Some(known) = self.recent(pointer)
        {
            return Some(known);
        }
        match class {
            StorageBuffer | Uniform | PushConstant => {
                let is_arrayed = self.choices.percent(weights::ARRAY_IN_BUFFER);
                self.buffer_place(class, self.as_numeric(ty)?, is_arrayed)
            }
            PhysicalStorageBuffer => {
                let convert = |this: &mut Self, ty| {
                    let address = this.value_of(U64)?;
                    this.out.op(Op::ConvertUToPtr, ty, &[address])
                };
                let crosses = self.choices.percent(self.crossing);
                crosses
                    .then(|| self.crossed(pointer, &convert))
                    .flatten()
                    .or_else(|| convert(self, pointer))
            }
            Generic => {
                let specific = self.choices.pick(&[Function, CrossWorkgroup, Workgroup]);
                let specific = self.place(specific, ty)?;
                self.compute(Op::PtrCastToGeneric, pointer, &[specific])
            }
            Function => self.variable(class, ty, None),
            _ => {
                let is_passed =
                    self.is_kernel() && self.choices.percent(weights::POINTER_FROM_PARAMETER);
                let passed = is_passed.then(|| self.parameter(pointer)).flatten();
                passed
                    .or_else(|| self.earlier_global(class, ty))
                    .or_else(|| self.plain_global(class, ty))
            }
        }
    }

    fn plain_global(&mut self, class: StorageClass, ty: Id) -> Option<Id> {
        let initializer = match class {
            StorageClass::UniformConstant => Some(self.global_initializer(ty)?),
            StorageClass::Workgroup => None,
            _ => self.ornate().then(|| self.global_initializer(ty)).flatten(),
        };
        let id = self.variable(class, ty, initializer)?;
        if class == StorageClass::UniformConstant {
            self.ornament(id, &[Decoration::Constant]);
        }
        if self.is_kernel() {
            self.ornament(id, &[Decoration::Alignment]);
        }
        Some(id)
    }

    /// Declares what a shader needs to keep a narrow type in a class.
    pub(super) fn storable(&mut self, class: StorageClass, numeric: Numeric) -> Option<Id> {
        use Capability::*;
        let capability = match (numeric.width(), class) {
            (32 | 64, _) => return self.numeric(numeric),
            (8, StorageClass::Uniform) => UniformAndStorageBuffer8BitAccess,
            (8, StorageClass::PushConstant) => StoragePushConstant8,
            (8, _) => StorageBuffer8BitAccess,
            (_, StorageClass::Uniform) => UniformAndStorageBuffer16BitAccess,
            (_, StorageClass::PushConstant) => StoragePushConstant16,
            (_, StorageClass::Input | StorageClass::Output) => StorageInputOutput16,
            _ => StorageBuffer16BitAccess,
        };
        self.out.capability(capability)?;
        self.numeric(numeric)
    }

    /// A block with a member in each of its first few slots.
    pub(super) fn block(&mut self, members: &[Id]) -> Option<Id> {
        (members.len() < 2 || self.has(Shape::PaddedLayout)).then_some(())?;
        let block = self.out.distinct_type(Op::TypeStruct, members)?;
        self.out.decorate(block, Decoration::Block, &[])?;
        let mut offset = 0;
        for member in 0..members.len() as u32 {
            self.out
                .decorate_member(block, member, Decoration::Offset, &[offset])?;
            offset += SLOT * self.choices.between(1, 2);
        }
        Some(block)
    }

    /// A pointer to the last member of a new buffer, or to an element of it.
    pub(super) fn buffer_place(
        &mut self,
        class: StorageClass,
        numeric: Numeric,
        is_arrayed: bool,
    ) -> Option<Id> {
        let is_taken = class == StorageClass::PushConstant
            && self.globals.iter().any(|global| global.1 == class);
        (!is_taken).then_some(())?;
        let is_storage = class == StorageClass::StorageBuffer;
        let leaf = self.storable(class, numeric)?;
        let pointer = self.pointer(class, leaf)?;
        let mut members: Words = smallvec![self.numeric(U32)?; self.choices.below(3)];
        let mut path: Words = smallvec![self.word(members.len() as u32)?];
        members.push(if is_arrayed {
            self.strided_array(leaf, numeric, is_storage)?
        } else {
            leaf
        });
        if is_arrayed {
            path.push(self.word_among(&[0, 1])?);
        }
        let mut ty = self.block(&members)?;
        if is_storage {
            let last = members.len() as u32 - 1;
            self.ornament_member(
                ty,
                last,
                &[
                    Decoration::Coherent,
                    Decoration::Volatile,
                    Decoration::Restrict,
                ],
            );
        }
        let variable = if class == StorageClass::PushConstant {
            self.variable(class, ty, None)?
        } else {
            if self.ornate_with(Shape::DescriptorArray) {
                ty = self.array(ty, 2)?;
                path.insert(0, self.word_among(&[0, 1])?);
            }
            self.resource(class, ty)?
        };
        path.insert(0, variable);
        self.out.op(Op::AccessChain, pointer, &path)
    }

    fn strided_array(&mut self, element: Id, numeric: Numeric, is_storage: bool) -> Option<Id> {
        (is_storage || self.has(Shape::PaddedLayout)).then_some(())?;
        (numeric.lanes() == 1 || self.has(Shape::StridedComposites)).then_some(())?;
        let array = if is_storage && self.choices.percent(weights::RUNTIME_ARRAY) {
            self.out.distinct_type(Op::TypeRuntimeArray, &[element])?
        } else {
            let length = self.word_among(&[2, 5, 256])?;
            self.out.distinct_type(Op::TypeArray, &[element, length])?
        };
        let stride = if is_storage {
            numeric.alignment()
        } else {
            numeric.alignment().max(16)
        };
        self.out
            .decorate(array, Decoration::ArrayStride, &[stride])?;
        Some(array)
    }

    /// The memory operands of an access.
    pub(super) fn access(&mut self, class: StorageClass, direction: Direction) -> Option<Words> {
        use StorageClass::{PhysicalStorageBuffer, StorageBuffer, Workgroup};
        let (mut mask, mut operands) = (MemoryAccess::NONE, Words::new());
        mask.set(
            MemoryAccess::VOLATILE,
            self.ornate_with(Shape::VolatileAccess),
        );
        mask.set(
            MemoryAccess::NONTEMPORAL,
            self.ornate_with(Shape::NontemporalAccess),
        );
        if class == PhysicalStorageBuffer || self.ornate_with(Shape::AlignedAccess) {
            self.need(Shape::AlignedAccess)?;
            mask |= MemoryAccess::ALIGNED;
            operands.push(self.alignment(8));
        }
        if self.has_vulkan_model()
            && matches!(class, StorageBuffer | Workgroup | PhysicalStorageBuffer)
            && self.ornate()
        {
            mask |= MemoryAccess::NON_PRIVATE_POINTER;
            if self.has(Shape::ScopedAccess) && self.choices.percent(weights::SCOPED_ACCESS) {
                operands.push(self.memory_scope()?);
                mask |= match direction {
                    Direction::Read => MemoryAccess::MAKE_POINTER_VISIBLE,
                    Direction::Write => MemoryAccess::MAKE_POINTER_AVAILABLE,
                };
            }
        }
        if !mask.is_empty() {
            operands.insert(0, mask.bits());
        }
        Some(operands)
    }

    pub(super) fn load(&mut self, class: StorageClass, ty: Id, pointer: Id) -> Option<()> {
        let mut operands = self.access(class, Direction::Read)?;
        operands.insert(0, pointer);
        self.compute(Op::Load, ty, &operands).map(drop)
    }

    pub(super) fn store(&mut self, class: StorageClass, ty: Id, pointer: Id) -> Option<()> {
        let mut operands: Words = smallvec![pointer, self.value(ty)?];
        operands.extend(self.access(class, Direction::Write)?);
        self.out.effect(Op::Store, &operands)
    }

    pub(super) fn load_or_store(&mut self, class: StorageClass, ty: Id, pointer: Id) -> Option<()> {
        if self.choices.percent(weights::STORE_FOR_LOAD) {
            self.store(class, ty, pointer)
        } else {
            self.load(class, ty, pointer)
        }
    }

    pub(super) fn transfer(&mut self, op: Op) -> Option<()> {
        use StorageClass::{Function, PushConstant, Uniform, UniformConstant};
        let ty = self.draw_type(NUMBERS)?;
        let class = match op == Op::Load && self.choices.percent(weights::READ_ONLY_CLASS) {
            true if self.is_kernel() => UniformConstant,
            true => self.choices.pick(&[Uniform, PushConstant]),
            false => self.writable_class(),
        };
        let pointer = self.place(class, ty)?;
        match op {
            Op::Load => self.load(class, ty, pointer),
            Op::Store => self.store(class, ty, pointer),
            _ => {
                let source = self.writable_class();
                let mut operands: Words = smallvec![pointer, self.place(source, ty)?];
                // Asking as for a function variable keeps out the operands that suit only one side.
                if self.has(Shape::CopyMemoryOperands) {
                    operands.extend(self.access(Function, Direction::Write)?);
                }
                if operands.len() > 2 && self.out.minor >= 4 {
                    operands.extend(self.access(Function, Direction::Read)?);
                }
                self.out.effect(op, &operands)
            }
        }
    }
}
