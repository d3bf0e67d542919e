//! Runs an entry point: workgroup after workgroup, and in each, every invocation from barrier to barrier.

mod access;
pub(super) mod built_ins;
mod invocation;
mod memory;
pub(super) mod models;
mod promises;
mod races;
mod region;
mod subgroups;
mod texels;
mod trace;

use rspirv::spirv::ExecutionMode;
use rustc_hash::FxHashMap;

use self::built_ins::Position;
use self::invocation::{Invocation, Pause, Shared, spend};
use self::memory::Memory;
pub(super) use self::memory::{PAGE_BYTES, page_words};
use self::races::Races;
use self::trace::Trace;
pub(crate) use self::trace::{NonUniformity, VaryingDescriptors};
use super::cell::{Cell, marks, mask};
use super::inputs::{Inputs, Port, Slot, Stage};
use super::outputs::Outputs;
use super::program::{Fence, Program};
use super::stop::{Fault, Stop};
use super::surface::{EntryPoint, Wire};

/// The most cells that the invocations waiting at a barrier may hold together: 128 MiB.
const MAX_WAITING_CELLS: usize = 1 << 22;
/// The most words that the buffers may hold together.
pub(super) const MAX_BUFFER_WORDS: usize = 1 << 20;
const MAX_ALLOCATIONS: usize = 1 << 10;

/// One run, with what a search for differences needs to know of it.
#[derive(Clone, Debug)]
pub(crate) struct Execution {
    pub result: Result<Outputs, Stop>,
    /// The fuel that it used.
    pub work: u64,
    pub varying_descriptors: VaryingDescriptors,
    /// The pages behind device addresses that it touched, in order.
    pub pages: Vec<u64>,
}

impl From<Stop> for Execution {
    fn from(stop: Stop) -> Self {
        Self {
            result: Err(stop),
            work: 0,
            varying_descriptors: VaryingDescriptors::new(),
            pages: Vec::new(),
        }
    }
}

pub(super) fn execute(program: &Program, inputs: &Inputs, fuel: u64) -> Execution {
    let plan = match Plan::new(program, inputs) {
        Ok(plan) => plan,
        Err(fault) => return Stop::from(fault).into(),
    };
    let is_alone = plan.size == [1; 3] && inputs.workgroups == [1; 3];
    let run = |races| {
        let shared = Shared {
            memory: Memory::new(program, inputs, races),
            trace: Trace::new(plan.entry),
            fuel,
        };
        let mut machine = Machine {
            program,
            inputs,
            plan: &plan,
            shared,
            idle: Vec::new(),
        };
        (machine.run(), machine.shared)
    };
    let (mut outcome, mut shared) = run((!is_alone).then(Races::default));
    if let Some(races) = shared
        .memory
        .races
        .take()
        .filter(|races| !races.contended.is_empty())
    {
        if program.narrow_atomics
            || program.workgroup_atomics_on_buffers && inputs.workgroups != [1; 3]
        {
            outcome =
                Err(Fault::Inconclusive("atomics whose scope is too narrow to order them").into());
        } else {
            (outcome, shared) = run(Some(races.restart()));
        }
    }
    let Shared {
        memory,
        mut trace,
        fuel: left,
    } = shared;
    let result = outcome.map(|()| Outputs {
        modelled: trace.deciding_marks & marks::MODELLED != 0,
        ..memory.outputs(trace.finish(&memory, &plan.given))
    });
    Execution {
        result,
        work: fuel - left,
        varying_descriptors: trace.varying_descriptors,
        pages: memory.pages(),
    }
}

/// What is settled before any invocation starts.
struct Plan<'a> {
    entry: &'a EntryPoint,
    first_step: u32,
    size: [u32; 3],
    given: FxHashMap<Slot, u64>,
    /// The built-in inputs that are not given.
    positional: Vec<Wire>,
    /// For each step, whether a loop may run it again. Empty without subgroup operations.
    repeats: Vec<bool>,
}

impl<'a> Plan<'a> {
    fn new(program: &'a Program, inputs: &Inputs) -> Result<Self, Fault> {
        let entry = program.entry_point(inputs.stage, &inputs.entry_point);
        let entry = entry.ok_or(Fault::InterfaceMismatch(
            "no entry point of that stage has that name",
        ))?;
        let first_step = entry
            .first_step
            .ok_or(Fault::Malformed("an entry point has no function"))?;
        let size = match inputs.stage {
            Stage::TessellationControl => match entry.mode(ExecutionMode::OutputVertices) {
                Some(&[vertices]) => Some([vertices, 1, 1]),
                _ => Some([1; 3]),
            },
            stage if stage.has_workgroups() => entry.workgroup_size,
            _ => Some([1; 3]),
        };
        let size = size.filter(|size| !size.contains(&0));
        let size = size.ok_or(Fault::Unsupported(
            "an entry point without a known workgroup size",
        ))?;
        Self::check(entry, inputs)?;
        let given = inputs.stage_inputs.iter().flat_map(|input| {
            let slot = |component| Slot {
                port: input.port,
                vertex: input.vertex,
                component,
            };
            (0..).map(slot).zip(input.components.iter().copied())
        });
        let given: FxHashMap<_, _> = given.collect();
        let is_positional = |wire: &&Wire| {
            matches!(wire.slot.port, Port::BuiltIn(_)) && !given.contains_key(&wire.slot)
        };
        let positional = entry.inputs.iter().filter(is_positional).copied().collect();
        Ok(Self {
            entry,
            first_step,
            size,
            given,
            positional,
            repeats: subgroups::repeating_steps(program),
        })
    }

    fn check(entry: &EntryPoint, inputs: &Inputs) -> Result<(), Fault> {
        if !entry.is_wired {
            return Err(Fault::Unsupported(
                "the inputs or outputs of this entry point",
            ));
        }
        if inputs.words() > MAX_BUFFER_WORDS {
            return Err(Fault::Unsupported("buffers of over 4 MiB"));
        }
        if inputs.memory.len() > MAX_ALLOCATIONS {
            return Err(Fault::Unsupported("over 1,024 allocations"));
        }
        if inputs.memory.iter().any(|it| !it.address.is_multiple_of(4)) {
            return Err(Fault::InterfaceMismatch(
                "an allocation's address is not a multiple of 4",
            ));
        }
        if inputs.stage != Stage::Compute && inputs.workgroups != [1; 3] {
            return Err(Fault::Unsupported(
                "several workgroups outside the compute stage",
            ));
        }
        if inputs
            .subgroup_size
            .is_some_and(|size| !size.is_power_of_two() || size > 128)
        {
            return Err(Fault::InterfaceMismatch(
                "the subgroup size is not a power of two up to 128",
            ));
        }
        Ok(())
    }

    /// Sets the given inputs that lie among the workgroup's cells, or those among an invocation's.
    fn receive(&self, cells: &mut [Cell], is_shared: bool) {
        for wire in self
            .entry
            .inputs
            .iter()
            .filter(|wire| wire.is_shared == is_shared)
        {
            let given = self.given.get(&wire.slot);
            let cell = given.map_or(Cell::INEXACT, |bits| {
                Cell::known(bits & mask(wire.scalar.width))
            });
            cells[wire.cell as usize] = cell.marked(if is_uniform(wire.slot) {
                0
            } else {
                marks::VARYING
            });
        }
    }
}

/// Whether an input is the same throughout a draw.
fn is_uniform(slot: Slot) -> bool {
    use rspirv::spirv::BuiltIn::{BaseInstance, BaseVertex, DeviceIndex, DrawIndex, LaunchSizeKHR};
    [
        BaseInstance,
        BaseVertex,
        DeviceIndex,
        DrawIndex,
        LaunchSizeKHR,
    ]
    .map(|it| Port::BuiltIn(it as u32))
    .contains(&slot.port)
}

/// Every point of a grid, with x changing fastest.
fn grid([width, height, depth]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    let depth = if width == 0 || height == 0 { 0 } else { depth };
    (0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])))
}

struct Machine<'a, 'p> {
    program: &'a Program,
    inputs: &'a Inputs,
    plan: &'p Plan<'a>,
    shared: Shared<'a>,
    /// Finished invocations, whose cells the next ones reuse.
    idle: Vec<Invocation>,
}

impl Machine<'_, '_> {
    fn run(&mut self) -> Result<(), Stop> {
        for workgroup in grid(self.inputs.workgroups) {
            let work = self.program.workgroup_cells.len() + self.plan.entry.inputs.len();
            spend(&mut self.shared.fuel, work as u64 / 4)?;
            self.shared.memory.start_workgroup();
            self.plan.receive(&mut self.shared.memory.workgroup, true);
            self.run_workgroup(workgroup)?;
            if let Some(races) = &mut self.shared.memory.races {
                races.workgroup = races.workgroup.wrapping_add(1);
                races.pass_barrier(Fence {
                    workgroup: true,
                    buffers: true,
                    images: true,
                });
            }
        }
        Ok(())
    }

    fn run_workgroup(&mut self, workgroup: [u32; 3]) -> Result<(), Stop> {
        let mut waiting = Vec::new();
        let mut total = 0;
        for local in grid(self.plan.size) {
            if (waiting.len() + 1) * self.program.cells.len().max(8) > MAX_WAITING_CELLS {
                return Err(Fault::Unsupported("this many values across a barrier").into());
            }
            let position = Position {
                inputs: self.inputs,
                size: self.plan.size,
                workgroup,
                local,
                index: total as u32,
            };
            let invocation = self.start(&position)?;
            self.resume(invocation, &mut waiting)?;
            total += 1;
        }
        while !waiting.is_empty() {
            match waiting.iter().position(|it| it.pause != Pause::Barrier) {
                Some(first) => self.run_subgroups(&mut waiting, first, total)?,
                None => self.pass_barrier(&mut waiting, total)?,
            }
            for invocation in std::mem::take(&mut waiting) {
                self.resume(invocation, &mut waiting)?;
            }
        }
        Ok(())
    }

    fn run_subgroups(
        &mut self,
        waiting: &mut [Invocation],
        first: usize,
        total: usize,
    ) -> Result<(), Stop> {
        let Some(size) = self.inputs.subgroup_size else {
            let fault = Fault::InterfaceMismatch("they give no subgroup size");
            return Err(self.place(fault, &waiting[first]));
        };
        for subgroup in waiting.chunk_by_mut(|a, b| a.index / size == b.index / size) {
            spend(&mut self.shared.fuel, (subgroup.len().pow(2) / 4) as u64)?;
            let before = (subgroup[0].index / size * size) as usize;
            subgroups::advance(
                self.program,
                &self.plan.repeats,
                subgroup,
                size,
                (total - before).min(size as usize),
            );
        }
        Ok(())
    }

    fn pass_barrier(&mut self, waiting: &mut [Invocation], total: usize) -> Result<(), Stop> {
        let first = &waiting[0];
        if waiting.len() != total || !waiting.iter().all(|other| other.waits_with(first)) {
            return Err(self.place(
                Fault::Undefined("not every invocation reaches a barrier"),
                first,
            ));
        }
        let all = |fences: fn(Fence) -> bool| waiting.iter().all(|it| fences(it.fence));
        let fence = Fence {
            // In a patch every barrier orders the outputs.
            workgroup: self.inputs.stage == Stage::TessellationControl
                || !self.program.private_workgroup_accesses && all(|fence| fence.workgroup),
            buffers: all(|fence| fence.buffers),
            images: all(|fence| fence.images),
        };
        if let Some(races) = &mut self.shared.memory.races {
            races.pass_barrier(fence);
        }
        for invocation in waiting {
            (invocation.fence, invocation.pause) = (Fence::default(), Pause::Ready);
            (invocation.laps, invocation.has_strayed) = (0, false);
        }
        Ok(())
    }

    fn start(&mut self, position: &Position<'_>) -> Result<Invocation, Fault> {
        let (program, fuel) = (self.program, &mut self.shared.fuel);
        let mut cells = match self.idle.pop() {
            Some(finished) => finished.cells,
            None => {
                let mut cells = program.cells.clone();
                self.plan.receive(&mut cells, false);
                cells
            }
        };
        spend(
            fuel,
            (program.private.len() + self.plan.positional.len() / 3) as u64,
        )?;
        for span in &program.private {
            spend(fuel, u64::from(span.count / 4))?;
            cells[span.range()].copy_from_slice(&program.cells[span.range()]);
        }
        for wire in &self.plan.positional {
            if let Some(cell) = position.value(wire.slot) {
                cells[wire.cell as usize] = cell;
            }
        }
        let mut invocation = Invocation::new(position.index, self.plan.first_step, cells);
        if self.shared.memory.has_shared_bindings {
            invocation.watch.enter(0);
        }
        Ok(invocation)
    }

    /// Runs an invocation to its next pause, if it is ready.
    fn resume(
        &mut self,
        mut invocation: Invocation,
        waiting: &mut Vec<Invocation>,
    ) -> Result<(), Stop> {
        spend(&mut self.shared.fuel, 1)?;
        if let Some(races) = &mut self.shared.memory.races {
            races.invocation = invocation.index;
        }
        if invocation.pause == Pause::Ready {
            let outcome = invocation.run(self.program, &mut self.shared);
            invocation.pause = outcome.map_err(|fault| self.place(fault, &invocation))?;
        }
        match invocation.pause {
            Pause::Finished => self.idle.push(invocation),
            Pause::Terminated => {}
            _ => waiting.push(invocation),
        }
        Ok(())
    }

    fn place(&self, fault: Fault, invocation: &Invocation) -> Stop {
        fault.at(invocation
            .next
            .checked_sub(1)
            .map(|step| self.program.origins[step]))
    }
}
