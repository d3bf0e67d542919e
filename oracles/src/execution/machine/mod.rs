//! Runs a dispatch: workgroup after workgroup, and in each, every invocation from barrier to barrier.

mod invocation;
mod memory;
mod races;

use rspirv::spirv::BuiltIn;

use self::invocation::{Invocation, Pause, spend};
use self::memory::Memory;
use self::races::Races;
use super::cell::Cell;
use super::data::{Inputs, Outputs};
use super::program::{Fence, Program};
use super::stop::{Fault, Stop};

/// The most cells that the invocations waiting at a barrier may hold together: 96 MiB.
const MAX_WAITING_CELLS: usize = 1 << 22;
/// The most words that the buffers may hold together.
pub(super) const MAX_BUFFER_WORDS: usize = 1 << 20;

pub(super) fn dispatch(program: &Program, inputs: &Inputs, fuel: u64) -> Result<Outputs, Stop> {
    let entry = program.compute_entry_point(&inputs.entry_point);
    let entry = entry.ok_or(Fault::InterfaceMismatch(
        "no compute entry point has that name",
    ))?;
    let first_step = entry
        .first_step
        .ok_or(Fault::Malformed("an entry point has no function"))?;
    let size = entry.workgroup_size.filter(|size| !size.contains(&0));
    let size = size.ok_or(Fault::Unsupported(
        "an entry point without a known workgroup size",
    ))?;
    let words: usize = inputs.buffers.iter().map(|buffer| buffer.words.len()).sum();
    if words + inputs.push_constants.len() > MAX_BUFFER_WORDS {
        return Err(Fault::Unsupported("buffers of over 4 MiB").into());
    }

    let is_alone = size == [1; 3] && inputs.workgroups == [1; 3];
    let run = |races| {
        let memory = Memory::new(program, inputs, races);
        let counts = inputs.workgroups;
        let mut machine = Machine {
            program,
            memory,
            first_step,
            size,
            counts,
            fuel,
            idle: Vec::new(),
        };
        (machine.run(), machine.memory)
    };
    let (mut outcome, mut memory) = run((!is_alone).then(Races::default));
    if let Some(races) = memory
        .races
        .take()
        .filter(|races| !races.contended.is_empty())
    {
        if program.narrow_atomics
            || program.workgroup_atomics_on_buffers && inputs.workgroups != [1; 3]
        {
            return Err(
                Fault::Inconclusive("atomics whose scope is too narrow to order them").into(),
            );
        }
        (outcome, memory) = run(Some(races.restart()));
    }
    outcome.map(|()| memory.outputs(inputs))
}

/// Every point of a grid, with x changing fastest.
fn grid([width, height, depth]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    let depth = if width == 0 || height == 0 { 0 } else { depth };
    (0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])))
}

struct Machine<'a> {
    program: &'a Program,
    memory: Memory,
    first_step: u32,
    size: [u32; 3],
    counts: [u32; 3],
    fuel: u64,
    /// Finished invocations, whose cells the next ones reuse.
    idle: Vec<Invocation>,
}

impl Machine<'_> {
    fn run(&mut self) -> Result<(), Stop> {
        for workgroup in grid(self.counts) {
            spend(
                &mut self.fuel,
                self.program.workgroup_cells.len() as u64 / 4,
            )?;
            self.memory.start_workgroup(self.program);
            self.run_workgroup(workgroup)?;
            if let Some(races) = &mut self.memory.races {
                races.workgroup = races.workgroup.wrapping_add(1);
                races.pass_barrier(Fence {
                    workgroup: true,
                    buffers: true,
                });
            }
        }
        Ok(())
    }

    fn run_workgroup(&mut self, workgroup: [u32; 3]) -> Result<(), Stop> {
        let mut waiting = Vec::new();
        let mut total = 0;
        for local in grid(self.size) {
            if (waiting.len() + 1) * self.program.cells.len().max(8) > MAX_WAITING_CELLS {
                return Err(Fault::Unsupported("this many values across a barrier").into());
            }
            let invocation = self.start(total as u32, local, workgroup)?;
            self.resume(invocation, &mut waiting)?;
            total += 1;
        }
        while let Some(first) = waiting.first() {
            if waiting.len() != total || !waiting.iter().all(|other| other.waits_with(first)) {
                return Err(self.place(
                    Fault::Undefined("not every invocation reaches a barrier"),
                    first,
                ));
            }
            let fence = Fence {
                workgroup: !self.program.private_workgroup_accesses
                    && waiting.iter().all(|invocation| invocation.fence.workgroup),
                buffers: waiting.iter().all(|invocation| invocation.fence.buffers),
            };
            if let Some(races) = &mut self.memory.races {
                races.pass_barrier(fence);
            }
            for mut invocation in std::mem::take(&mut waiting) {
                invocation.fence = Fence::default();
                self.resume(invocation, &mut waiting)?;
            }
        }
        Ok(())
    }

    fn start(
        &mut self,
        index: u32,
        local: [u32; 3],
        workgroup: [u32; 3],
    ) -> Result<Invocation, Fault> {
        let program = self.program;
        let mut invocation = self.idle.pop().unwrap_or_else(|| Invocation::new(program));
        (invocation.index, invocation.next) = (index, self.first_step as usize);
        invocation.fence = Fence::default();
        spend(
            &mut self.fuel,
            (program.private.len() + program.built_ins.len()) as u64,
        )?;
        for span in &program.private {
            spend(&mut self.fuel, u64::from(span.count / 4))?;
            invocation.cells[span.range()].copy_from_slice(&program.cells[span.range()]);
        }
        let global = |axis: usize| {
            workgroup[axis]
                .wrapping_mul(self.size[axis])
                .wrapping_add(local[axis])
        };
        for &(built_in, span) in &program.built_ins {
            let value = match built_in {
                BuiltIn::LocalInvocationId => local,
                BuiltIn::LocalInvocationIndex => [index; 3],
                BuiltIn::GlobalInvocationId => std::array::from_fn(global),
                BuiltIn::WorkgroupId => workgroup,
                BuiltIn::WorkgroupSize => self.size,
                BuiltIn::NumWorkgroups => self.counts,
                // The others, such as the subgroup size, are the device's choice.
                _ => continue,
            };
            for (cell, component) in invocation.cells[span.range()].iter_mut().zip(value) {
                *cell = Cell::known(component.into());
            }
        }
        Ok(invocation)
    }

    fn resume(
        &mut self,
        mut invocation: Invocation,
        waiting: &mut Vec<Invocation>,
    ) -> Result<(), Stop> {
        spend(&mut self.fuel, 1)?;
        if let Some(races) = &mut self.memory.races {
            races.invocation = invocation.index;
        }
        match invocation.run(self.program, &mut self.memory, &mut self.fuel) {
            Ok(Pause::Barrier) => waiting.push(invocation),
            Ok(Pause::Finished) => self.idle.push(invocation),
            Err(fault) => return Err(self.place(fault, &invocation)),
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
