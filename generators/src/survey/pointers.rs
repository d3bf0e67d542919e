//! Pointers as values: a kernel's, and a shader's buffer addresses.

use rspirv::spirv::{Capability, Decoration, Op, OpenclStd100Op, StorageClass};
use smallvec::smallvec;

use super::Builder;
use super::memory::Direction;
use super::recipe::OPENCL;
use super::types::{BOOL, INTS, NUMBERS, U8, U32, U64, UINTS};
use super::writer::{Id, Section, Words};
use crate::feature::Shape;
use crate::weights;

impl Builder<'_, '_, '_> {
    fn index(&mut self) -> Option<Id> {
        let is_wide = self.address_width == 64
            && self.has(Shape::Index64Bit)
            && self.choices.percent(weights::WIDE_INDEX);
        self.value_of(if is_wide { U64 } else { U32 })
    }

    pub(super) fn pointer_chain(&mut self, op: Op) -> Option<()> {
        let class = self.writable_class();
        let has_element = matches!(op, Op::PtrAccessChain | Op::InBoundsPtrAccessChain);
        let is_bare = has_element && self.choices.percent(weights::ELEMENT_ONLY_CHAIN);
        let base = if is_bare {
            self.draw_type(NUMBERS)?
        } else {
            self.composite_type(2)?
        };
        let mut operands: Words = smallvec![self.place(class, base)?];
        if has_element {
            operands.push(self.index()?);
        }
        let (path, ty) = if is_bare {
            (Words::new(), base)
        } else {
            self.path(base)
        };
        for index in path {
            operands.push(self.word(index)?);
        }
        let pointer = self.pointer(class, ty)?;
        let chain = self.compute(op, pointer, &operands)?;
        self.control_caches(chain);
        self.load_or_store(class, ty, chain)
    }

    /// May say how loads and stores through a pointer use one level of cache.
    fn control_caches(&mut self, pointer: Id) {
        for decoration in [
            Decoration::CacheControlLoadINTEL,
            Decoration::CacheControlStoreINTEL,
        ] {
            if self.ornate_with(decoration) {
                let literals = [self.number_or(1, 0, 1 << 16), self.choices.between(0, 3)];
                self.out.decorate(pointer, decoration, &literals);
            }
        }
    }

    /// Chooses at run time between pointers into one buffer.
    pub(super) fn variable_pointer(&mut self, op: Op) -> Option<()> {
        let class = StorageClass::StorageBuffer;
        self.out
            .capability(Capability::VariablePointersStorageBuffer)?;
        let numeric = self.draw(NUMBERS)?;
        let leaf = self.storable(class, numeric)?;
        let (pointer, block) = (self.pointer(class, leaf)?, self.block(&[leaf, leaf])?);
        let buffer = self.resource(class, block)?;
        let member = |this: &mut Self, ty| {
            let member = this.word_among(&[0, 1])?;
            this.out.op(Op::AccessChain, ty, &[buffer, member])
        };
        let chosen = if op == Op::Phi {
            self.crossed(pointer, &member)?
        } else {
            let operands = [
                self.value_of(BOOL)?,
                member(self, pointer)?,
                member(self, pointer)?,
            ];
            self.out.op(op, pointer, &operands)?
        };
        self.load_or_store(class, leaf, chosen)
    }

    pub(super) fn pointer_cast(&mut self, op: Op) -> Option<()> {
        use StorageClass::{CrossWorkgroup, Function, Generic, Workgroup};
        let ty = self.draw_type(NUMBERS)?;
        let specific = self.choices.pick(&[CrossWorkgroup, Workgroup, Function]);
        let (class, mut operands): (_, Words) = match op {
            Op::ConvertPtrToU => {
                let (integer, pointer) =
                    (self.draw_type(INTS.scalar())?, self.place(specific, ty)?);
                return self.compute(op, integer, &[pointer]).map(drop);
            }
            Op::ConvertUToPtr => (specific, smallvec![self.value_in(INTS.scalar())?]),
            Op::Bitcast => {
                let other = self.draw_type(NUMBERS).filter(|&other| other != ty)?;
                (specific, smallvec![self.place(specific, other)?])
            }
            Op::PtrCastToGeneric => (Generic, smallvec![self.place(specific, ty)?]),
            _ => (specific, smallvec![self.place(Generic, ty)?]),
        };
        if op == Op::GenericCastToPtrExplicit {
            operands.push(class as u32);
        }
        let pointer = self.pointer(class, ty)?;
        let cast = self.compute(op, pointer, &operands)?;
        self.load_or_store(class, ty, cast)
    }

    pub(super) fn pointer_comparison(&mut self, op: Op) -> Option<()> {
        let (class, ty) = (self.writable_class(), self.draw_type(NUMBERS)?);
        let operands = [self.place(class, ty)?, self.place(class, ty)?];
        let result = self.numeric(if op == Op::PtrDiff { self.size() } else { BOOL })?;
        self.compute(op, result, &operands).map(drop)
    }

    pub(super) fn sized_copy(&mut self) -> Option<()> {
        let mut operands = Words::new();
        for _ in 0..2 {
            let (class, ty) = (
                self.writable_class(),
                self.draw_type(NUMBERS.bits(32 | 64))?,
            );
            operands.push(self.place(class, ty)?);
        }
        operands.push(self.word_among(&[1, 2, 4])?);
        operands.extend(self.access(StorageClass::Function, Direction::Write)?);
        self.out.effect(Op::CopyMemorySized, &operands)
    }

    pub(super) fn lifetime(&mut self) -> Option<()> {
        self.need(Op::LifetimeStop)?;
        let ty = self.draw_type(NUMBERS)?;
        let variable = self.variable(StorageClass::Function, ty, None)?;
        self.out.effect(Op::LifetimeStart, &[variable, 0])?;
        self.store(StorageClass::Function, ty, variable);
        self.out.effect(Op::LifetimeStop, &[variable, 0])
    }

    pub(super) fn block_transfer(&mut self, op: Op) -> Option<()> {
        let numeric = self
            .draw(UINTS.bits(32).lanes(1, 8))
            .filter(|numeric| numeric.lanes() != 3)?;
        let (ty, lane) = (self.numeric(numeric)?, self.numeric(U32)?);
        let pointer = self.place(StorageClass::CrossWorkgroup, lane)?;
        if op == Op::SubgroupBlockReadINTEL {
            return self.compute(op, ty, &[pointer]).map(drop);
        }
        let value = self.value(ty)?;
        self.out.effect(op, &[pointer, value])
    }

    pub(super) fn printf(&mut self) -> Option<()> {
        let (byte, word) = (self.numeric(U8)?, self.numeric(U32)?);
        let count = self.choices.below(4);
        let format = format!("{}\n\0", "%u".repeat(count));
        let text = self.format_variable(&format, byte);
        let pointer = self.pointer(StorageClass::UniformConstant, byte)?;
        let format = match text {
            Some(variable) => {
                let zero = self.word(0)?;
                self.out.op(Op::AccessChain, pointer, &[variable, zero])?
            }
            None => self.parameter(pointer)?,
        };
        let mut operands: Words = smallvec![
            self.out.import(OPENCL)?,
            OpenclStd100Op::printf as u32,
            format
        ];
        for _ in 0..count {
            operands.push(self.value(word)?);
        }
        self.compute(Op::ExtInst, word, &operands).map(drop)
    }

    fn format_variable(&mut self, text: &str, byte: Id) -> Option<Id> {
        self.need(Shape::GlobalConstantInitializer)?;
        let array = self.array(byte, text.len() as u32)?;
        let mut bytes = text.bytes();
        let constant = self.composite_constant(array, |this, ty| {
            this.out.constant(Op::Constant, ty, &[bytes.next()?.into()])
        })?;
        self.variable(StorageClass::UniformConstant, array, Some(constant))
    }

    pub(super) fn buffer_address(&mut self, op: Op) -> Option<()> {
        let class = StorageClass::PhysicalStorageBuffer;
        self.out
            .capability(Capability::PhysicalStorageBufferAddresses)?;
        let numeric = self.draw(NUMBERS)?;
        let leaf = self.storable(class, numeric)?;
        let block = self.block(&[leaf, leaf])?;
        let mut address = self.place(class, block)?;
        if op == Op::ConvertPtrToU {
            let integer = self.numeric(U64)?;
            return self.compute(op, integer, &[address]).map(drop);
        }
        if op == Op::Variable {
            let aliasing = self
                .choices
                .pick(&[Decoration::AliasedPointer, Decoration::RestrictPointer]);
            self.out.admit_enumerant(aliasing)?;
            let pointer = self.pointer(class, block)?;
            let holder = self.variable(StorageClass::Function, pointer, None)?;
            self.out.decorate(holder, aliasing, &[])?;
            self.out.effect(Op::Store, &[holder, address])?;
            address = self.out.op(Op::Load, pointer, &[holder])?;
        }
        let (pointer, member) = (self.pointer(class, leaf)?, self.word_among(&[0, 1])?);
        let chain = self.out.op(Op::AccessChain, pointer, &[address, member])?;
        self.load_or_store(class, leaf, chain)
    }

    /// An address whose type has a stride, used as it is or stepped by that stride.
    pub(super) fn strided_address(&mut self) -> Option<()> {
        let class = StorageClass::PhysicalStorageBuffer;
        self.need(Shape::StridedPointer)?;
        self.out
            .capability(Capability::PhysicalStorageBufferAddresses)?;
        let numeric = self.draw(NUMBERS.scalar())?;
        let (leaf, integer) = (self.storable(class, numeric)?, self.value_of(U64)?);
        // Only for its gates: the strided type is one of its own.
        self.pointer(class, leaf)?;
        let strided = self
            .out
            .distinct_type(Op::TypePointer, &[class as u32, leaf])?;
        let stride = numeric.alignment() * self.choices.between(1, 3);
        self.out
            .decorate(strided, Decoration::ArrayStride, &[stride])?;
        let mut address = self.out.op(Op::ConvertUToPtr, strided, &[integer])?;
        if self.choices.percent(weights::STEPPED_ADDRESS) {
            let element = self.index()?;
            address = self
                .out
                .op(Op::PtrAccessChain, strided, &[address, element])?;
        }
        self.load_or_store(class, leaf, address)
    }

    /// Reaches a member of a buffer's inner struct through a pointer to that struct.
    pub(super) fn inner_struct(&mut self) -> Option<()> {
        let class = StorageClass::StorageBuffer;
        self.need(Shape::PointerToInnerStruct)?;
        self.need(Shape::StridedComposites)?;
        let numeric = self.draw(NUMBERS)?;
        let leaf = self.storable(class, numeric)?;
        let (leaf_pointer, first) = (self.pointer(class, leaf)?, self.word(0)?);
        let inner = self.distinct_structure(&[leaf])?;
        self.out
            .decorate_member(inner, 0, Decoration::Offset, &[0])?;
        let block = self.block(&[inner])?;
        let (buffer, inner_pointer) = (self.resource(class, block)?, self.pointer(class, inner)?);
        let halfway = self
            .out
            .op(Op::AccessChain, inner_pointer, &[buffer, first])?;
        let member = self
            .out
            .op(Op::AccessChain, leaf_pointer, &[halfway, first])?;
        self.load_or_store(class, leaf, member)
    }

    /// Follows one link of a struct that points to its own type.
    pub(super) fn linked_list(&mut self) -> Option<()> {
        self.need(Op::TypeForwardPointer)?;
        let class = if self.is_kernel() {
            StorageClass::CrossWorkgroup
        } else {
            // The node's block cannot be given up once its pointer is announced.
            self.need(Shape::PaddedLayout)?;
            self.out
                .capability(Capability::PhysicalStorageBufferAddresses)?;
            StorageClass::PhysicalStorageBuffer
        };
        let payload = self.draw_type(NUMBERS.bits(32 | 64))?;
        let payload_pointer = self.pointer(class, payload)?;
        let address = self.value_of(if self.is_kernel() { self.size() } else { U64 })?;
        let link = self.out.fresh();
        self.out.write(
            Section::Globals,
            Op::TypeForwardPointer,
            &[link, class as u32],
            &[],
        );
        let node = if self.is_kernel() {
            self.structure(&[payload, link])?
        } else {
            self.block(&[payload, link])?
        };
        self.out
            .declare_as(link, Op::TypePointer, &[class as u32, node]);

        let head = self.out.op(Op::ConvertUToPtr, link, &[address])?;
        let (link_pointer, zero, one) = (self.pointer(class, link)?, self.word(0)?, self.word(1)?);
        let mut operands: Words =
            smallvec![self.out.op(Op::AccessChain, link_pointer, &[head, one])?];
        operands.extend(self.access(class, Direction::Read)?);
        let next = self.out.op(Op::Load, link, &operands)?;
        let chain = self
            .out
            .op(Op::AccessChain, payload_pointer, &[next, zero])?;
        self.load_or_store(class, payload, chain)
    }
}
