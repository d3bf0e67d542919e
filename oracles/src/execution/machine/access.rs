//! An invocation's pointers, loads, stores and atomics.

use super::invocation::{Invocation, Shared};
use super::memory::OUT_OF_BOUNDS;
use super::promises::Object;
use super::races::Access;
use crate::execution::cell::{Cell, Scalar, marks, mask, sign_extend};
use crate::execution::lanes::{self, Lane};
use crate::execution::program::{
    Atomic, Declaration, Handle, Index, Move, Program, Space, Span, Transfer,
};
use crate::execution::stop::{Fault, Need};

/// What a loaded value takes from the pointer that chose it.
const THROUGH_POINTERS: u8 = marks::VARYING | marks::NON_UNIFORM;

impl Invocation {
    /// An index's position. One that is out of range gives poison, and only using that is undefined behaviour.
    #[inline]
    fn position_of(&self, index: &Index) -> Cell {
        let cell = &self.cells[index.slot as usize];
        let position = sign_extend(cell.bits, index.width) as u64;
        match index.length {
            _ if cell.unknown != 0 => cell.taint(),
            Some(length) if position >= length.into() => Cell::UNDEFINED,
            _ => Cell::known(position).marked(cell.marks),
        }
    }

    #[inline]
    pub(super) fn access_chain(
        &self,
        base: u32,
        offset: u32,
        indices: &[Index],
        is_address: bool,
    ) -> Cell {
        let base = &self.cells[base as usize];
        if base.unknown != 0 {
            return base.taint();
        }
        let (mut distance, mut marks) = (i128::from(offset), base.marks);
        for index in indices {
            let position = self.position_of(index);
            if position.unknown != 0 {
                return position;
            }
            distance += i128::from(position.bits as i64) * i128::from(index.stride);
            marks |= position.marks & marks::INHERITED;
        }
        let offset = i128::from(base.bits & mask(32)) + distance;
        if !is_address && u32::try_from(offset).is_err() {
            return Cell::UNDEFINED;
        }
        Cell::known(base.bits.wrapping_add(distance as u64)).marked(marks)
    }

    pub(super) fn descriptor(&self, array: u32, index: &Index) -> Cell {
        let (array, position) = (&self.cells[array as usize], self.position_of(index));
        if let Some(unknown) = [array, &position].into_iter().find(|it| it.unknown != 0) {
            return unknown.taint();
        }
        let varies = if position.marks & marks::VARYING == 0 {
            0
        } else {
            marks::VARYING_DESCRIPTOR
        };
        let Handle(bits) = Handle(array.bits).with_element(position.bits);
        Cell::known(bits).marked(array.marks | position.marks & marks::INHERITED | varies)
    }

    fn watch(
        &mut self,
        program: &Program,
        object: Object,
        declaration: Declaration,
        writes: bool,
    ) -> Result<(), Fault> {
        let arguments = self
            .frames
            .iter()
            .rev()
            .map(|frame| &program.arguments[frame.arguments.range()]);
        self.watch.access(object, declaration, writes, arguments)
    }

    #[inline]
    pub(super) fn transfer(
        &mut self,
        shared: &mut Shared<'_>,
        transfer: &Transfer,
        access: Access,
    ) -> Result<u32, Fault> {
        let address = self.decide(transfer.pointer, Need::Address, shared)?;
        let pointer_marks = self.cells[transfer.pointer as usize].marks;
        let writes = matches!(access, Access::Write);
        Fault::unless_allowed(
            pointer_marks
                & if writes {
                    marks::NON_WRITABLE
                } else {
                    marks::NON_READABLE
                },
        )?;
        let work = match transfer.space {
            Space::Invocation => {
                self.transfer_own(shared.memory.program, transfer, address, writes)?
            }
            _ => self.transfer_shared(shared, transfer, address, access)?,
        };
        if !writes && pointer_marks & THROUGH_POINTERS != 0 {
            let value = self.cells[transfer.value.range()].iter_mut();
            value.for_each(|cell| cell.marks |= pointer_marks & THROUGH_POINTERS);
        }
        Ok(work)
    }

    #[inline]
    fn transfer_own(
        &mut self,
        program: &Program,
        transfer: &Transfer,
        address: u64,
        writes: bool,
    ) -> Result<u32, Fault> {
        let value = transfer.value;
        if address.saturating_add(value.count.into()) > self.cells.len() as u64 {
            return Err(OUT_OF_BOUNDS);
        }
        let object = Span {
            start: address as u32,
            count: value.count,
        };
        let (to, from) = if writes {
            (object, value)
        } else {
            (value, object)
        };
        lanes::copy(&mut self.cells, Move { to: to.start, from });
        if self.watch.is_idle() {
            return Ok(value.count);
        }
        for slot in object.range() {
            self.watch(program, Object::Own(slot), transfer.declaration, writes)?;
        }
        Ok(4 * value.count)
    }

    fn transfer_shared(
        &mut self,
        shared: &mut Shared<'_>,
        transfer: &Transfer,
        address: u64,
        access: Access,
    ) -> Result<u32, Fault> {
        let (memory, writes) = (&mut shared.memory, matches!(access, Access::Write));
        let Transfer { space, value, .. } = *transfer;
        if space == Space::Address && !address.is_multiple_of(transfer.alignment.max(1).into()) {
            return Err(Fault::Undefined(
                "a device address is not as aligned as its access says",
            ));
        }
        for lane in 0..value.count {
            let site = if space.has_layout() {
                let leaf = memory.program.leaves[(transfer.leaves + lane) as usize];
                memory.site(space, address, leaf.offset, leaf.scalar)?
            } else {
                memory.site(space, address, lane, Scalar::BOOL)?
            };
            if !self.watch.is_idle() {
                self.watch(
                    memory.program,
                    Object::Shared(site),
                    transfer.declaration,
                    writes,
                )?;
            }
            let cell = &mut self.cells[(value.start + lane) as usize];
            if writes && space == Space::Output {
                memory.forgive_same_value(site, cell);
            }
            memory.track(site, access)?;
            if writes {
                memory.write(site, cell)
            } else {
                *cell = memory.read(site)
            }
        }
        if writes {
            self.unfence(space);
        }
        Ok(4 * value.count)
    }

    pub(super) fn atomic(
        &mut self,
        shared: &mut Shared<'_>,
        atomic: &Atomic,
    ) -> Result<u32, Fault> {
        if atomic.space == Space::Invocation {
            return Err(Fault::Unsupported(
                "an atomic on an invocation's own memory",
            ));
        }
        let address = self.decide(atomic.pointer, Need::Address, shared)?;
        let (memory, writes) = (&mut shared.memory, atomic.update.is_some());
        let forbidden = if writes { marks::NON_WRITABLE } else { 0 }
            | if atomic.reads { marks::NON_READABLE } else { 0 };
        Fault::unless_allowed(self.cells[atomic.pointer as usize].marks & forbidden)?;
        let site = memory.site(atomic.space, address, 0, atomic.scalar)?;
        if !self.watch.is_idle() {
            self.watch(
                memory.program,
                Object::Shared(site),
                atomic.declaration,
                writes,
            )?;
        }
        let contention = memory.track(site, Access::Atomic(atomic.update.map(|(kind, _)| kind)))?;
        let old = memory.read(site);
        if let Some((_, function)) = atomic.update {
            let [b, c] = atomic.operands.map(|slot| &self.cells[slot as usize]);
            let new = Lane::of(&old, b, c, atomic.scalar.width).apply(function);
            memory.write(
                site,
                if contention.stored_value {
                    &Cell::INEXACT
                } else {
                    &new
                },
            );
            self.unfence(atomic.space);
        }
        self.cells[atomic.to as usize] = if contention.result {
            Cell::INEXACT
        } else {
            old
        }
        .marked(marks::VARYING);
        Ok(4)
    }

    fn unfence(&mut self, space: Space) {
        match space {
            Space::Workgroup | Space::Output => self.fence.workgroup = false,
            Space::Texel => self.fence.images = false,
            _ => self.fence.buffers = false,
        }
    }
}
