//! Which accesses to shared memory are unordered, and what follows from it.
//!
//! Invocations run one after another, so each location remembers what was done to it since the
//! last barrier that ordered it. A plain access that conflicts with another invocation's is a
//! race. Atomics that conflict are *contended*: what they return depends on the schedule. That is
//! seen only after the first of them has run, so the dispatch is then run again with the
//! contended locations known.

use rustc_hash::FxHashSet;

use crate::execution::program::{Fence, Update};
use crate::execution::stop::Fault;

const READ: u8 = 1;
const WRITE: u8 = 2;
const ATOMIC_READ: u8 = 4;
const ATOMIC_WRITE: u8 = 8;
/// How far atomic accesses shift once a barrier has ordered them before later atomics only.
const SETTLED: u8 = 2;

const ANY_WRITE: u8 = WRITE | ATOMIC_WRITE | ATOMIC_WRITE << SETTLED;
/// Stands for every epoch, when workgroups contend with each other.
const ALL_EPOCHS: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub(super) enum Access {
    Read,
    Write,
    Atomic(Option<Update>),
}

/// The recent accesses to one location.
#[derive(Clone, Copy, Default)]
pub(super) struct History {
    invocation: u32,
    workgroup: u32,
    epoch: u32,
    /// By `invocation`, since the last barrier.
    own: u8,
    /// By the rest of `workgroup`, since the last barrier.
    others: u8,
    this_workgroup: u8,
    earlier_workgroups: u8,
    /// The one kind of the atomic updates since the last barrier, and of all of them.
    updates: [Option<Update>; 2],
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Location {
    Workgroup(usize),
    Buffer {
        index: usize,
        offset: usize,
        coherent: bool,
    },
    Texel {
        index: usize,
        coherent: bool,
    },
}

/// What the schedule may change about an atomic access.
#[derive(Clone, Copy, Default)]
pub(super) struct Contention {
    pub result: bool,
    pub stored_value: bool,
}

#[derive(Default)]
pub(super) struct Races {
    pub invocation: u32,
    pub workgroup: u32,
    workgroup_epoch: u32,
    buffer_epoch: u32,
    image_epoch: u32,
    pub contended: FxHashSet<(Location, u32)>,
}

impl Races {
    /// For a second run, which knows from its start what is contended.
    pub fn restart(self) -> Self {
        Self {
            contended: self.contended,
            ..Self::default()
        }
    }

    pub fn pass_barrier(&mut self, fence: Fence) {
        self.workgroup_epoch = self.workgroup_epoch.wrapping_add(fence.workgroup.into());
        self.buffer_epoch = self.buffer_epoch.wrapping_add(fence.buffers.into());
        self.image_epoch = self.image_epoch.wrapping_add(fence.images.into());
    }

    #[inline]
    pub fn record(
        &mut self,
        history: &mut History,
        location: Location,
        access: Access,
    ) -> Result<Contention, Fault> {
        let (epoch, coherent) = match location {
            Location::Workgroup(_) => (self.workgroup_epoch, true),
            Location::Buffer { coherent, .. } => (self.buffer_epoch, coherent),
            Location::Texel { coherent, .. } => (self.image_epoch, coherent),
        };
        self.catch_up(history, epoch, coherent);
        let (kind, races_with, contends_with) = match access {
            Access::Read => (READ, ANY_WRITE, 0),
            Access::Write => (WRITE, u8::MAX, 0),
            Access::Atomic(None) => (ATOMIC_READ, WRITE, ATOMIC_WRITE),
            Access::Atomic(Some(_)) => (ATOMIC_WRITE, READ | WRITE, ATOMIC_READ | ATOMIC_WRITE),
        };
        if (history.others | history.earlier_workgroups) & races_with != 0 {
            return Err(Fault::Race);
        }
        history.own |= kind;
        history.this_workgroup |= kind;
        let Access::Atomic(update) = access else {
            return Ok(Contention::default());
        };

        if history.others & contends_with != 0 {
            self.contended.insert((location, epoch));
        }
        if history.earlier_workgroups & contends_with != 0 {
            self.contended.insert((location, ALL_EPOCHS));
        }
        let mut contention = Contention::default();
        for (so_far, epoch) in history.updates.iter_mut().zip([epoch, ALL_EPOCHS]) {
            if let Some(update) = update {
                let same_kind = so_far.is_none_or(|earlier| earlier == update);
                *so_far = Some(if same_kind { update } else { Update::Ordered });
            }
            if self.contended.contains(&(location, epoch)) {
                contention.result = true;
                contention.stored_value |= *so_far == Some(Update::Ordered);
            }
        }
        Ok(contention)
    }

    #[inline]
    fn catch_up(&self, history: &mut History, epoch: u32, coherent: bool) {
        if history.workgroup != self.workgroup {
            history.earlier_workgroups |= std::mem::take(&mut history.this_workgroup);
            (history.workgroup, history.own, history.others) = (self.workgroup, 0, 0);
        }
        if history.epoch != epoch {
            // A barrier does not order plain accesses to a buffer that is not `Coherent`.
            const ATOMICS: u8 = ATOMIC_READ | ATOMIC_WRITE;
            let settle = |kinds: u8| {
                if coherent {
                    0
                } else {
                    kinds & !ATOMICS | (kinds & ATOMICS) << SETTLED
                }
            };
            (history.own, history.others) = (settle(history.own), settle(history.others));
            (history.epoch, history.updates[0]) = (epoch, None);
        }
        if history.invocation != self.invocation {
            history.others |= std::mem::take(&mut history.own);
            history.invocation = self.invocation;
        }
    }
}
