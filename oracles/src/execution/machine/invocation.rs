//! One invocation, run until it has to wait for others.

use super::memory::Memory;
use super::models::{self, mix};
use super::promises::Watch;
use super::races::Access;
use super::trace::Trace;
use crate::execution::cell::Cell;
use crate::execution::lanes;
use crate::execution::operations::TexelAccess;
use crate::execution::outputs::Effect;
use crate::execution::program::{Fence, Handle, Move, Program, Span, Step};
use crate::execution::stop::{Fault, Need};

/// What the invocations of a run have in common.
pub(super) struct Shared<'a> {
    pub memory: Memory<'a>,
    pub trace: Trace<'a>,
    pub fuel: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Frame {
    return_to: usize,
    result: Span,
    running: u32,
    pub arguments: Span,
}

pub(super) struct Invocation {
    pub index: u32,
    pub cells: Vec<Cell>,
    /// The step after the one that ran last.
    pub next: usize,
    pub pause: Pause,
    /// The memory that it has fenced, and not touched since.
    pub fence: Fence,
    pub frames: Vec<Frame>,
    pub watch: Watch,
    /// A hash of its backward branches since the last barrier.
    pub laps: u64,
    /// Whether its subgroup has since been found waiting in different places.
    pub has_strayed: bool,
    effects: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pause {
    Ready,
    Barrier,
    /// At a row of the program's subgroup steps.
    Subgroup(u32),
    Finished,
    /// Ended by an effect, with its calls under way.
    Terminated,
}

impl Invocation {
    pub fn new(index: u32, first_step: u32, cells: Vec<Cell>) -> Self {
        Self {
            index,
            cells,
            next: first_step as usize,
            pause: Pause::Ready,
            fence: Fence::default(),
            frames: Vec::new(),
            watch: Watch::default(),
            laps: 0,
            has_strayed: false,
            effects: 0,
        }
    }

    /// The step that it is at in each function, from the entry point in.
    pub fn position(&self) -> impl Iterator<Item = usize> {
        self.frames
            .iter()
            .map(|frame| frame.return_to)
            .chain([self.next])
    }

    pub fn waits_with(&self, other: &Self) -> bool {
        self.position().eq(other.position())
    }

    pub fn run(&mut self, program: &Program, shared: &mut Shared<'_>) -> Result<Pause, Fault> {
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
                    marks,
                    is_address,
                } => {
                    let indices = &program.indices[indices.range()];
                    self.cells[to as usize] = self
                        .access_chain(base, offset, indices, is_address)
                        .marked(marks);
                    indices.len() as u32
                }
                Step::Load(ref transfer) => self.transfer(shared, transfer, Access::Read)?,
                Step::Store(ref transfer) => self.transfer(shared, transfer, Access::Write)?,
                Step::Atomic(ref atomic) => self.atomic(shared, atomic)?,
                Step::Barrier { fence, wait } => {
                    self.fence.workgroup |= fence.workgroup;
                    self.fence.buffers |= fence.buffers;
                    self.fence.images |= fence.images;
                    if wait {
                        return Ok(Pause::Barrier);
                    }
                    1
                }
                Step::Jump { edge } => self.branch(program, edge),
                Step::Branch { condition, edges } => {
                    let is_false = self.decide(condition, Need::Branch, shared)? == 0;
                    self.branch(program, edges[usize::from(is_false)])
                }
                Step::Switch {
                    selector,
                    default,
                    cases,
                } => {
                    let (selector, cases) = (
                        self.decide(selector, Need::Branch, shared)?,
                        &program.cases[cases.range()],
                    );
                    let found = cases.get(cases.partition_point(|case| case.literal < selector));
                    let found = found.filter(|case| case.literal == selector);
                    self.branch(program, found.map_or(default, |case| case.edge))
                }
                Step::Call {
                    edge,
                    result,
                    running,
                    arguments,
                    may_alias,
                } => {
                    self.enter(
                        Frame {
                            return_to: self.next,
                            result,
                            running,
                            arguments,
                        },
                        may_alias,
                    )?;
                    self.follow(program, edge)
                }
                Step::Return(value) => match self.frames.pop() {
                    Some(frame) => self.leave(frame, value)?,
                    None => return Ok(Pause::Finished),
                },
                Step::Subgroup(row) => return Ok(Pause::Subgroup(row)),
                Step::Stop(fault) => return Err(fault),
                _ => match self.run_rare(step, shared)? {
                    Some(work) => work,
                    None => return Ok(Pause::Terminated),
                },
            };
            spend(&mut shared.fuel, 1 + u64::from(work / 4))?;
        }
    }

    /// The steps that are kept out of the main loop. Returns the work, unless the invocation ends.
    #[inline(never)]
    fn run_rare(&mut self, step: &Step, shared: &mut Shared<'_>) -> Result<Option<u32>, Fault> {
        let program = shared.memory.program;
        match *step {
            Step::ArrayLength {
                to,
                pointer,
                offset,
                stride,
            } => {
                let handle = Handle(self.decide(pointer, Need::Address, shared)?);
                let bytes = shared
                    .memory
                    .bytes_from(handle)?
                    .saturating_sub(offset as usize);
                self.cells[to as usize] = Cell::known(bytes as u64 / u64::from(stride));
            }
            Step::Descriptor { to, base, index } => {
                self.cells[to as usize] = self.descriptor(base, &index)
            }
            Step::UseDescriptor { handle, decorated } => {
                shared.trace.use_descriptor(
                    &self.cells[handle as usize],
                    decorated,
                    &shared.memory,
                );
            }
            Step::Loop(point, promise) => {
                self.watch
                    .pass(point, promise, self.frames.len(), &mut self.cells)?
            }
            Step::Model(row) => {
                return models::evaluate(
                    &program.models[row as usize],
                    &mut self.cells,
                    &shared.memory,
                )
                .map(Some);
            }
            Step::Texel(row) => {
                let step = &program.texel_steps[row as usize];
                shared.trace.deciding_marks |= shared.memory.access_texel(step, &mut self.cells)?;
                self.fence.images &= step.access != TexelAccess::Write;
                return Ok(Some(16 * step.value.span.count));
            }
            Step::Effect(row) => {
                let (step, at) = (&program.effects[row as usize], [self.index, self.effects]);
                self.effects += 1;
                let work = shared
                    .trace
                    .record(step, at, &self.cells, &mut shared.memory)?;
                let ends = [
                    Effect::Discard,
                    Effect::IgnoreIntersection,
                    Effect::TerminateRay,
                    Effect::EmitMeshTasks,
                ];
                return Ok((!ends.contains(&step.effect)).then_some(work));
            }
            _ => {}
        }
        Ok(Some(1))
    }

    /// The bits of a value that chooses what happens next.
    #[inline]
    pub fn decide(&self, slot: u32, need: Need, shared: &mut Shared<'_>) -> Result<u64, Fault> {
        let cell = &self.cells[slot as usize];
        shared.trace.deciding_marks |= cell.marks;
        cell.decide(need)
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
    fn branch(&mut self, program: &Program, edge: u32) -> u32 {
        let from = self.next;
        let work = self.follow(program, edge);
        if self.next < from && !program.subgroup_steps.is_empty() {
            self.laps = mix(self.laps, self.next as u64);
        }
        work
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

    fn enter(&mut self, frame: Frame, may_alias: bool) -> Result<(), Fault> {
        let flag = std::mem::replace(&mut self.cells[frame.running as usize], Cell::known(1));
        if flag.bits != 0 || self.frames.len() >= self.cells.len() {
            return Err(Fault::Unsupported("recursion"));
        }
        self.frames.push(frame);
        if may_alias {
            self.watch.enter(self.frames.len());
        }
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
        if !self.watch.is_idle() {
            self.watch.leave(self.frames.len() + 1);
        }
        Ok(value.count)
    }
}

#[inline]
pub(super) fn spend(fuel: &mut u64, amount: u64) -> Result<(), Fault> {
    *fuel = fuel.checked_sub(amount).ok_or(Fault::OutOfFuel)?;
    Ok(())
}
