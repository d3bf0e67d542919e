//! One invocation, run up to its next barrier.

use super::memory::{Memory, OUT_OF_BOUNDS};
use super::races::Access;
use crate::execution::cell::{Cell, Scalar, mask, sign_extend};
use crate::execution::lanes::{self, Lane};
use crate::execution::program::{Atomic, Fence, Move, Program, Space, Span, Step, Transfer};
use crate::execution::stop::{Fault, Need};

#[derive(Clone, Copy)]
struct Frame {
    return_to: usize,
    result: Span,
    running: u32,
}

pub(super) struct Invocation {
    pub index: u32,
    pub cells: Vec<Cell>,
    /// The step after the one that ran last.
    pub next: usize,
    /// The memory that it has fenced, and not touched since.
    pub fence: Fence,
    frames: Vec<Frame>,
}

#[derive(PartialEq, Eq)]
pub(super) enum Pause {
    Barrier,
    Finished,
}

impl Invocation {
    pub fn new(program: &Program) -> Self {
        let cells = program.cells.clone();
        Self {
            index: 0,
            cells,
            next: 0,
            fence: Fence::default(),
            frames: Vec::new(),
        }
    }

    pub fn waits_with(&self, other: &Self) -> bool {
        let callers = |frame: &Frame| frame.return_to;
        self.next == other.next
            && self
                .frames
                .iter()
                .map(callers)
                .eq(other.frames.iter().map(callers))
    }

    pub fn run(
        &mut self,
        program: &Program,
        memory: &mut Memory,
        fuel: &mut u64,
    ) -> Result<Pause, Fault> {
        loop {
            let step = &program.steps[self.next];
            self.next += 1;
            let work = match *step {
                Step::Compute(ref computation) => {
                    lanes::compute(computation, &mut self.cells, &program.leaves)
                }
                Step::Require {
                    conditions,
                    otherwise,
                } => self.require(conditions, otherwise)?,
                Step::AccessChain {
                    to,
                    base,
                    offset,
                    indices,
                } => {
                    self.cells[to as usize] = self.access_chain(program, base, offset, indices);
                    indices.count
                }
                Step::Load(transfer) => self.transfer(program, memory, transfer, Access::Read)?,
                Step::Store(transfer) => self.transfer(program, memory, transfer, Access::Write)?,
                Step::ArrayLength {
                    to,
                    pointer,
                    offset,
                    stride,
                } => {
                    let bytes = memory.bytes_from(self.address(pointer)?)?;
                    let length = bytes.saturating_sub(offset.into()) / u64::from(stride);
                    self.cells[to as usize] = Cell::known(length);
                    1
                }
                Step::Atomic(ref atomic) => self.atomic(memory, atomic)?,
                Step::Barrier { fence, wait } => {
                    self.fence.workgroup |= fence.workgroup;
                    self.fence.buffers |= fence.buffers;
                    if wait {
                        return Ok(Pause::Barrier);
                    }
                    1
                }
                Step::Jump { edge } => self.follow(program, edge),
                Step::Branch { condition, edges } => {
                    self.follow(program, edges[usize::from(self.choice(condition)? == 0)])
                }
                Step::Switch {
                    selector,
                    default,
                    cases,
                } => {
                    let (selector, cases) = (self.choice(selector)?, &program.cases[cases.range()]);
                    let found = cases.get(cases.partition_point(|case| case.literal < selector));
                    let found = found.filter(|case| case.literal == selector);
                    self.follow(program, found.map_or(default, |case| case.edge))
                }
                Step::Call {
                    edge,
                    result,
                    running,
                } => {
                    self.enter(result, running)?;
                    self.follow(program, edge)
                }
                Step::Return(value) => match self.frames.pop() {
                    Some(frame) => self.leave(frame, value)?,
                    None => return Ok(Pause::Finished),
                },
                Step::Stop(fault) => return Err(fault),
            };
            spend(fuel, 1 + u64::from(work / 4))?;
        }
    }

    fn choice(&self, slot: u32) -> Result<u64, Fault> {
        self.cells[slot as usize].decide(Need::Branch)
    }

    fn address(&self, slot: u32) -> Result<u64, Fault> {
        self.cells[slot as usize].decide(Need::Address)
    }

    fn require(&self, conditions: Span, otherwise: &'static str) -> Result<u32, Fault> {
        for cell in &self.cells[conditions.range()] {
            if cell.decide(Need::DivisorOrIndex)? == 0 {
                return Err(Fault::Undefined(otherwise));
            }
        }
        Ok(conditions.count)
    }

    #[inline]
    fn follow(&mut self, program: &Program, edge: u32) -> u32 {
        let edge = program.edges[edge as usize];
        self.next = edge.target as usize;
        let mut work = 0u32;
        for &moved in &program.moves[edge.moves.range()] {
            lanes::copy(&mut self.cells, moved);
            work = work.saturating_add(moved.from.count + 1);
        }
        work
    }

    fn enter(&mut self, result: Span, running: u32) -> Result<(), Fault> {
        let flag = std::mem::replace(&mut self.cells[running as usize], Cell::known(1));
        if flag.bits != 0 || self.frames.len() >= self.cells.len() {
            return Err(Fault::Unsupported("recursion"));
        }
        self.frames.push(Frame {
            return_to: self.next,
            result,
            running,
        });
        Ok(())
    }

    fn leave(&mut self, frame: Frame, value: Span) -> Result<u32, Fault> {
        if frame.result.count != value.count {
            return Err(Fault::Malformed("a function returns the wrong type"));
        }
        lanes::copy(
            &mut self.cells,
            Move {
                to: frame.result.start,
                from: value,
            },
        );
        self.cells[frame.running as usize] = Cell::known(0);
        self.next = frame.return_to;
        Ok(value.count)
    }

    /// An index out of range gives a pointer that is poison. Only using it is undefined behaviour.
    #[inline]
    fn access_chain(&self, program: &Program, base: u32, offset: u32, indices: Span) -> Cell {
        let base = &self.cells[base as usize];
        if base.unknown != 0 {
            return base.taint();
        }
        let mut offset = (base.bits & mask(32)) + u64::from(offset);
        for index in &program.indices[indices.range()] {
            let cell = &self.cells[index.slot as usize];
            if cell.unknown != 0 {
                return cell.taint();
            }
            let position = sign_extend(cell.bits, index.width) as u64;
            if position >= index.length.into() {
                return Cell::UNDEFINED;
            }
            offset = offset.saturating_add(position * u64::from(index.stride));
        }
        if offset > mask(32) {
            Cell::UNDEFINED
        } else {
            Cell::known(base.bits & !mask(32) | offset)
        }
    }

    #[inline]
    fn transfer(
        &mut self,
        program: &Program,
        memory: &mut Memory,
        Transfer {
            space,
            pointer,
            value,
            leaves,
        }: Transfer,
        access: Access,
    ) -> Result<u32, Fault> {
        let address = self.address(pointer)?;
        let is_load = matches!(access, Access::Read);
        if space == Space::Invocation {
            if address.saturating_add(value.count.into()) > self.cells.len() as u64 {
                return Err(OUT_OF_BOUNDS);
            }
            let object = Span {
                start: address as u32,
                count: value.count,
            };
            let (to, from) = if is_load {
                (value, object)
            } else {
                (object, value)
            };
            lanes::copy(&mut self.cells, Move { to: to.start, from });
            return Ok(value.count);
        }
        for lane in 0..value.count {
            let place = if space == Space::Buffer {
                let leaf = program.leaves[(leaves + lane) as usize];
                memory.place(space, address, leaf.offset, leaf.scalar)?
            } else {
                memory.place(space, address, lane, Scalar::BOOL)?
            };
            memory.track(place, access)?;
            let cell = &mut self.cells[(value.start + lane) as usize];
            if is_load {
                *cell = memory.read(place)
            } else {
                memory.write(place, cell)
            }
        }
        if !is_load {
            self.unfence(space);
        }
        Ok(4 * value.count)
    }

    fn atomic(&mut self, memory: &mut Memory, atomic: &Atomic) -> Result<u32, Fault> {
        if atomic.space == Space::Invocation {
            return Err(Fault::Unsupported(
                "an atomic on an invocation's own memory",
            ));
        }
        let place = memory.place(
            atomic.space,
            self.address(atomic.pointer)?,
            0,
            atomic.scalar,
        )?;
        let contention =
            memory.track(place, Access::Atomic(atomic.update.map(|(kind, _)| kind)))?;
        let old = memory.read(place);
        if let Some((_, function)) = atomic.update {
            let [b, c] = atomic.operands.map(|slot| &self.cells[slot as usize]);
            let width = atomic.scalar.width;
            let new = function(&Lane {
                a: &old,
                b,
                c,
                d: c,
                width,
                source: width,
                second_source: width,
            });
            memory.write(
                place,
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
        };
        Ok(4)
    }

    fn unfence(&mut self, space: Space) {
        match space {
            Space::Workgroup => self.fence.workgroup = false,
            _ => self.fence.buffers = false,
        }
    }
}

#[inline]
pub(super) fn spend(fuel: &mut u64, amount: u64) -> Result<(), Fault> {
    *fuel = fuel.checked_sub(amount).ok_or(Fault::OutOfFuel)?;
    Ok(())
}
