//! Atomics, barriers and subgroup reductions, with the scopes and semantics that each environment admits.

use rspirv::spirv::{Capability, GroupOperation, MemorySemantics, Op, Scope, StorageClass};
use smallvec::smallvec;

use super::Builder;
use super::stages::{CONTROL, WITH_WORKGROUPS};
use super::types::{Domain, FLOATS, INTS, Kind, NUMBERS, Numeric, UINTS};
use super::writer::{Id, Words};
use crate::feature::Shape;
use crate::weights;

const RELAXED: MemorySemantics = MemorySemantics::empty();
const ACQUIRE: MemorySemantics = MemorySemantics::ACQUIRE;
const RELEASE: MemorySemantics = MemorySemantics::RELEASE;
const BOTH: MemorySemantics = MemorySemantics::ACQUIRE_RELEASE;

fn atomic_capability(op: Op, numeric: Numeric) -> Option<Capability> {
    use Capability::*;
    match (op, numeric.width()) {
        (Op::AtomicFAddEXT, 16) => Some(AtomicFloat16AddEXT),
        (Op::AtomicFAddEXT, 32) => Some(AtomicFloat32AddEXT),
        (Op::AtomicFAddEXT, _) => Some(AtomicFloat64AddEXT),
        (Op::AtomicFMinEXT | Op::AtomicFMaxEXT, 16) => Some(AtomicFloat16MinMaxEXT),
        (Op::AtomicFMinEXT | Op::AtomicFMaxEXT, 32) => Some(AtomicFloat32MinMaxEXT),
        (Op::AtomicFMinEXT | Op::AtomicFMaxEXT, _) => Some(AtomicFloat64MinMaxEXT),
        (_, 64) if numeric.kind() != Kind::Float => Some(Int64Atomics),
        _ => None,
    }
}

impl Builder<'_, '_, '_> {
    pub(super) fn memory_scope(&mut self) -> Option<Id> {
        let scopes = [
            (true, Scope::Device),
            (self.stage.is_in(WITH_WORKGROUPS), Scope::Workgroup),
            (self.out.minor >= 3, Scope::Subgroup),
            (self.has_vulkan_model(), Scope::QueueFamily),
            (self.is_kernel(), Scope::CrossDevice),
        ];
        let (_, scope) = self
            .choices
            .any(scopes.into_iter().filter(|(is_legal, _)| *is_legal))?;
        if scope == Scope::Device && self.has_vulkan_model() {
            self.out
                .capability(Capability::VulkanMemoryModelDeviceScope)?;
        }
        self.word(scope as u32)
    }

    /// One of `orders`, with storage classes unless it is relaxed.
    fn semantics(&mut self, orders: &[MemorySemantics]) -> MemorySemantics {
        use MemorySemantics as Bits;
        let mut order = self.choices.pick(orders);
        if order == RELAXED {
            return order;
        }
        if order == BOTH
            && self.is_kernel()
            && self.choices.percent(weights::SEQUENTIAL_CONSISTENCY)
        {
            order = Bits::SEQUENTIALLY_CONSISTENT;
        }
        let global = if self.is_kernel() {
            Bits::CROSS_WORKGROUP_MEMORY
        } else {
            Bits::UNIFORM_MEMORY
        };
        let storage = [global, Bits::WORKGROUP_MEMORY, Bits::IMAGE_MEMORY];
        let mut semantics = order | self.choices.pick(&storage) | self.choices.pick(&storage);
        if self.has_vulkan_model() {
            semantics.set(Bits::MAKE_AVAILABLE, order != ACQUIRE && self.ornate());
            semantics.set(Bits::MAKE_VISIBLE, order != RELEASE && self.ornate());
        }
        semantics
    }

    pub(super) fn atomic(&mut self, op: Op) -> Option<()> {
        use StorageClass::{CrossWorkgroup, Generic, StorageBuffer, Workgroup};
        // The weak form left the specification in 1.4.
        (op != Op::AtomicCompareExchangeWeak || self.out.minor < 4).then_some(())?;
        let domain = match op {
            Op::AtomicFAddEXT | Op::AtomicFMinEXT | Op::AtomicFMaxEXT => FLOATS,
            Op::AtomicLoad | Op::AtomicStore | Op::AtomicExchange => NUMBERS.bits(32 | 64),
            _ => INTS.bits(32 | 64),
        };
        let numeric = self.draw(domain.scalar())?;
        if let Some(capability) = atomic_capability(op, numeric) {
            self.out.capability(capability)?;
        }
        let class = match self.stage.is_in(WITH_WORKGROUPS)
            && self.choices.percent(weights::WORKGROUP_ATOMIC)
        {
            true => Workgroup,
            false if self.is_kernel() => {
                self.choices
                    .pick(&[CrossWorkgroup, CrossWorkgroup, Generic])
            }
            false => StorageBuffer,
        };
        let ty = self.numeric(numeric)?;
        let pointer = self.place(class, ty)?;
        self.atomic_on(op, ty, pointer)
    }

    pub(super) fn atomic_on(&mut self, op: Op, ty: Id, pointer: Id) -> Option<()> {
        self.need(Shape::Atomic)?;
        let semantics = self.semantics(match op {
            _ if !self.has(Shape::OrderedAtomic) => &[RELAXED],
            Op::AtomicLoad => &[RELAXED, ACQUIRE],
            Op::AtomicStore => &[RELAXED, RELEASE],
            _ => &[RELAXED, ACQUIRE, RELEASE, BOTH],
        });
        let mut operands: Words =
            smallvec![pointer, self.memory_scope()?, self.word(semantics.bits())?];
        let value_count = match op {
            Op::AtomicLoad | Op::AtomicIIncrement | Op::AtomicIDecrement => 0,
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
                // A failed comparison only reads, and may be no stronger than a successful one.
                let read_half = (semantics - BOTH - MemorySemantics::MAKE_AVAILABLE) | ACQUIRE;
                let acquires = semantics.intersects(ACQUIRE | BOTH)
                    && self.choices.percent(weights::ACQUIRING_FAILURE);
                operands.push(self.word(if acquires { read_half.bits() } else { 0 })?);
                2
            }
            _ => 1,
        };
        for _ in 0..value_count {
            operands.push(self.value(ty)?);
        }
        if op == Op::AtomicStore {
            self.out.effect(op, &operands)
        } else {
            self.compute(op, ty, &operands).map(drop)
        }
    }

    pub(super) fn barrier(&mut self, op: Op) -> Option<()> {
        let mut operands = Words::new();
        if op == Op::ControlBarrier {
            let is_wide = self.stage.is_in(WITH_WORKGROUPS | CONTROL)
                && self.choices.percent(weights::WORKGROUP_BARRIER);
            operands.push(self.word(if is_wide {
                Scope::Workgroup
            } else {
                Scope::Subgroup
            } as u32)?);
        }
        let semantics = self.semantics(&[BOTH, ACQUIRE, RELEASE]);
        operands.extend([self.memory_scope()?, self.word(semantics.bits())?]);
        self.out.effect(op, &operands)
    }

    pub(super) fn split_barrier(&mut self) -> Option<()> {
        self.need(Op::ControlBarrierWaitINTEL)?;
        let scopes = [self.word(Scope::Workgroup as u32)?, self.memory_scope()?];
        for (op, order) in [
            (Op::ControlBarrierArriveINTEL, RELEASE),
            (Op::ControlBarrierWaitINTEL, ACQUIRE),
        ] {
            let semantics = self.semantics(&[order]);
            let semantics = self.word(semantics.bits())?;
            self.out.effect(op, &[scopes[0], scopes[1], semantics])?;
        }
        Some(())
    }

    pub(super) fn reduction(&mut self, op: Op, domain: Domain) -> Option<()> {
        let is_clustered = self.choices.percent(weights::CLUSTERED_REDUCTION)
            && self
                .out
                .capability(Capability::GroupNonUniformClustered)
                .is_some();
        if !is_clustered {
            self.out.capability(Capability::GroupNonUniformArithmetic)?;
        }
        let is_unsigned = matches!(op, Op::GroupNonUniformUMin | Op::GroupNonUniformUMax);
        let ty = self.draw_type(if is_unsigned { UINTS } else { domain })?;
        let operation = if is_clustered {
            GroupOperation::ClusteredReduce as u32
        } else {
            self.scan()?
        };
        let mut operands: Words = smallvec![
            self.word(Scope::Subgroup as u32)?,
            operation,
            self.value(ty)?
        ];
        if is_clustered {
            operands.push(self.cluster_size()?);
        }
        self.compute(op, ty, &operands).map(drop)
    }
}
