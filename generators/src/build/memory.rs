//! Function and private variables, pointers into them, and memory operands. Nothing is read before it is written.

use rspirv::spirv::{BuiltIn, MemoryAccess, Op, StorageClass};
use smallvec::SmallVec;

use super::recipes::{Code, Recipe};
use super::{Builder, Precision, Slot};
use crate::feature::Shape;
use crate::ir::{Id, Ids, Operand, Operands, Scalar, Type};
use crate::weights;

pub(super) const RECIPES: &[Recipe] = &[
    Recipe(declare, &[Op::Variable, Op::Variable], &[]),
    Recipe(load, &[Op::Load, Op::Load], &[]),
    Recipe(store, &[Op::Store, Op::Store], &[]),
    Recipe(index_array, &[Op::TypeArray], &[]),
    Recipe(copy, &[Op::CopyMemory], &[]),
    Recipe(read_built_in, &[Op::Load], &[]),
];

#[derive(Clone, Copy)]
pub(super) struct Variable {
    pub pointer: Id,
    pub slot: Slot,
}

#[derive(Default)]
pub(super) struct Globals {
    /// The private variables with initializers, which every function may use.
    privates: Vec<Variable>,
    pub count: u32,
    pub built_ins: Vec<(BuiltIn, Id)>,
    pub buffers: super::buffers::Buffers,
    /// The atomic instruction that invocations apply to their shared word. Two kinds would not commute.
    pub shared_atomic: Option<Op>,
}

impl Builder<'_, '_> {
    pub(super) fn local_variable(&mut self, ty: Id, initializer: Option<Id>) -> Id {
        let pointer = self.pointer_type(StorageClass::Function, ty);
        let mut operands = Operands::from_slice(&[Operand::Literal(StorageClass::Function as u32)]);
        operands.extend(initializer.map(Operand::Id));
        let variable = self
            .push(Op::Variable, Some(pointer), operands)
            .expect("a variable has a result");
        self.name_local(variable);
        variable
    }

    /// A function variable that holds `value` and that other moves leave alone.
    pub(super) fn bare_variable(&mut self, ty: Id, value: Id) -> Id {
        let variable = self.local_variable(ty, None);
        self.store(variable, value);
        variable
    }

    fn memory_operands(&mut self, pointer: Id, percent: u32) -> SmallVec<[u32; 2]> {
        if !self.choices.percent(percent) {
            return SmallVec::new();
        }
        let mut access = MemoryAccess::NONE;
        access.set(
            MemoryAccess::VOLATILE,
            self.wants(Shape::VolatileAccess, weights::VOLATILE_ACCESS),
        );
        access.set(
            MemoryAccess::NONTEMPORAL,
            self.wants(Shape::NontemporalAccess, weights::NONTEMPORAL_ACCESS),
        );
        let alignment = match *self.tree.ty(self.tree.pointee(pointer).1) {
            Type::Scalar(scalar) if scalar != Scalar::Bool => {
                Some(1 << self.choices.between(0, (scalar.width() / 8).ilog2()))
            }
            _ => None,
        };
        let alignment =
            alignment.filter(|_| self.wants(Shape::AlignedAccess, weights::ALIGNED_ACCESS));
        access.set(MemoryAccess::ALIGNED, alignment.is_some());
        [access.bits()]
            .into_iter()
            .filter(|&bits| bits != 0)
            .chain(alignment)
            .collect()
    }

    pub(super) fn load(&mut self, pointer: Id) -> Id {
        let operands = self.memory_operands(pointer, weights::MEMORY_OPERANDS);
        self.emit_with(
            Op::Load,
            self.tree.pointee(pointer).1,
            &[pointer],
            &operands,
        )
    }

    pub(super) fn store(&mut self, pointer: Id, value: Id) {
        let operands = self.memory_operands(pointer, weights::MEMORY_OPERANDS);
        self.effect(Op::Store, &[pointer, value], &operands);
    }

    /// Loads and publishes what is known to be within `limit`.
    pub(super) fn read(&mut self, pointer: Id, limit: Precision) {
        let value = self.load(pointer);
        let ty = self.tree.type_of(value);
        self.publish(value, self.held_precision(ty, limit));
        if self.is_relaxable(Slot { ty, limit }) {
            self.relax(value);
        }
    }

    /// An integer under `count`.
    pub(super) fn index_under(&mut self, ty: Id, count: u32) -> Id {
        if count > 1 && self.choices.percent(weights::VARYING_INDEX) {
            return self.masked(ty, (1 << count.ilog2()) - 1, 0);
        }
        let index = self.choices.below(count as usize);
        self.splat(ty, index as u64)
    }

    fn index_type(&mut self) -> Id {
        let (width, shape) = self.choices.pick(&[
            (8, Shape::Index8Bit),
            (16, Shape::Index16Bit),
            (64, Shape::Index64Bit),
        ]);
        let width = if self.wants(shape, weights::UNUSUAL_INDEX_WIDTH) {
            width
        } else {
            32
        };
        let scalar = self.int_of_width(width).unwrap_or(Scalar::WORD);
        self.scalar_type(scalar)
    }

    fn is_boolean_vector(&self, ty: Id) -> bool {
        matches!(self.tree.ty(ty), Type::Vector { .. }) && self.tree.scalar(ty) == Scalar::Bool
    }

    /// A pointer to a random part of what `base` points to, after the `fixed` indices. It goes at least as deep as
    /// `must_enter` asks.
    pub(super) fn chain(
        &mut self,
        base: Id,
        fixed: &[(Id, u32)],
        must_enter: impl Fn(&Type) -> bool,
    ) -> Id {
        let (class, mut ty) = self.tree.pointee(base);
        let mut operands = Ids::from_slice(&[base]);
        for &(index, member) in fixed {
            operands.push(index);
            ty = self.tree.part(ty, member);
        }
        while let count @ 1.. = self.tree.part_count(ty)
            && (must_enter(self.tree.ty(ty)) || self.choices.percent(weights::LONGER_CHAIN))
            && (self.has(Shape::BooleanLanePointer) || !self.is_boolean_vector(ty))
        {
            let mut member = 0;
            if matches!(self.tree.ty(ty), Type::Struct { .. }) {
                member = self.choices.between(0, count - 1);
                let scalar = self.int_of_width(32).unwrap_or(Scalar::WORD);
                let index_type = self.scalar_type(scalar);
                operands.push(self.splat(index_type, member.into()));
            } else {
                let index_type = self.index_type();
                operands.push(self.index_under(index_type, count));
            }
            ty = self.tree.part(ty, member);
        }
        if operands.len() == 1 {
            return base;
        }
        let op = if self.wants(Op::InBoundsAccessChain, weights::IN_BOUNDS_ACCESS_CHAIN) {
            Op::InBoundsAccessChain
        } else {
            Op::AccessChain
        };
        let pointer = self.pointer_type(class, ty);
        self.emit(op, pointer, &operands)
    }

    fn new_variable(&mut self, slot: Slot) -> Option<Variable> {
        let class = self.choices.pick(&[
            StorageClass::Function,
            StorageClass::Function,
            StorageClass::Private,
        ]);
        self.need(class)?;
        let is_local = class == StorageClass::Function;
        (is_local || self.has_room_for_global()).then_some(())?;
        let initializer = if is_local {
            self.wants(Shape::LocalInitializer, weights::LOCAL_INITIALIZER)
                .then(|| self.any_constant(slot.ty, slot.limit))
                .flatten()
        } else if self.wants(
            Shape::GlobalConstantInitializer,
            weights::GLOBAL_CONSTANT_INITIALIZER,
        ) {
            self.any_constant(slot.ty, slot.limit)
        } else {
            self.wants(
                Shape::GlobalSpecInitializer,
                weights::GLOBAL_SPEC_INITIALIZER,
            )
            .then(|| self.new_spec(slot))
            .flatten()
        };
        let pointer = if is_local {
            self.local_variable(slot.ty, initializer)
        } else {
            self.global(class, slot.ty, initializer)
        };
        if self.is_relaxable(slot) {
            self.relax(pointer);
        }
        if initializer.is_none() {
            let value = self.value(slot.ty, slot.limit);
            self.store(pointer, value);
        }
        let variable = Variable { pointer, slot };
        if is_local || initializer.is_none() {
            self.body.variables.push(variable)
        } else {
            self.memory.privates.push(variable)
        }
        Some(variable)
    }

    fn any_variable(&mut self) -> Option<Variable> {
        let (locals, privates) = (&self.body.variables, &self.memory.privates);
        let known = self.choices.any(
            locals
                .iter()
                .rev()
                .take(6)
                .chain(privates.iter().rev().take(3))
                .copied(),
        );
        known.or_else(|| {
            let slot = self.any_slot();
            self.new_variable(slot)
        })
    }
}

pub(super) fn declare(b: &mut Builder, _: Code) -> Option<()> {
    let ty = if b.choices.percent(weights::COMPOSITE_VARIABLE) {
        b.composite_type(2)?
    } else {
        b.any_type()
    };
    let slot = b.slot_of(ty);
    let variable = b.new_variable(slot)?;
    let pointer = b.chain(variable.pointer, &[], |_| false);
    b.read(pointer, slot.limit);
    Some(())
}

fn load(b: &mut Builder, _: Code) -> Option<()> {
    let variable = b.any_variable()?;
    let pointer = b.chain(variable.pointer, &[], |_| false);
    b.read(pointer, variable.slot.limit);
    Some(())
}

fn store(b: &mut Builder, _: Code) -> Option<()> {
    let variable = b.any_variable()?;
    let pointer = b.chain(variable.pointer, &[], |_| false);
    let value = b.value(b.tree.pointee(pointer).1, variable.slot.limit);
    b.store(pointer, value);
    if b.choices.percent(weights::LOAD_AFTER_STORE) {
        b.read(variable.pointer, variable.slot.limit);
    }
    Some(())
}

fn index_array(b: &mut Builder, _: Code) -> Option<()> {
    b.has_composite(Op::TypeArray).then_some(())?;
    let (word, count) = (b.word_type(), b.choices.between(2, 4));
    let ty = b.array_type(word, count, None);
    let variable = b.new_variable(Slot {
        ty,
        limit: Precision::CARRIED,
    })?;
    let pointer = b.chain(variable.pointer, &[], |_| true);
    b.read(pointer, Precision::CARRIED);
    Some(())
}

pub(super) fn copy(b: &mut Builder, _: Code) -> Option<()> {
    b.need(StorageClass::Function)?;
    let source = b.any_variable()?;
    let target = b.local_variable(source.slot.ty, None);
    let mut operands = b.memory_operands(
        target,
        if b.has(Shape::CopyMemoryOperands) {
            weights::COPY_TARGET_OPERANDS
        } else {
            0
        },
    );
    if !operands.is_empty() && b.version_is_at_least(4) {
        operands.extend(b.memory_operands(source.pointer, weights::COPY_SOURCE_OPERANDS));
    }
    b.effect(Op::CopyMemory, &[target, source.pointer], &operands);
    b.read(target, source.slot.limit);
    Some(())
}

fn read_built_in(b: &mut Builder, _: Code) -> Option<()> {
    use BuiltIn::*;
    let built_in = b.choices.pick(&[
        LocalInvocationIndex,
        LocalInvocationId,
        GlobalInvocationId,
        WorkgroupId,
        NumWorkgroups,
    ]);
    let variable = b.built_in(
        built_in,
        if built_in == LocalInvocationIndex {
            1
        } else {
            3
        },
    )?;
    let pointer = b.chain(variable, &[], |_| false);
    b.read(pointer, Precision::NO_FLOAT);
    Some(())
}
