//! Which runs a device can repeat, and inputs for them.

use rspirv::spirv::BuiltIn;

use super::machine::{self, PAGE_BYTES};
use super::surface::Count;
use super::{Allocation, Inputs, Interpreter, Outputs, Place, Port, Slot, Stage, Stop, seed};

/// Seeded addresses lie this far apart.
const ADDRESS_SPACING: u64 = 1 << 32;
/// The most memory that is given for one of them.
const MAX_ALLOCATION_BYTES: u64 = 1 << 16;
/// Changes many bits of an address, and keeps it on a page's start.
const TRIAL_MOVE: u64 = 0x5a5a_a5a5_5b00;

impl Interpreter {
    /// One set of inputs for each compute, vertex and fragment entry point, the same for the same seed.
    /// They give the contents of storage images, and of the memory that a run reaches by address.
    pub fn device_inputs(&self, seed: u64) -> Result<Vec<Inputs>, Stop> {
        let mut all = seed::for_devices(&self.program, seed)?;
        for inputs in all.iter_mut().filter(|_| self.program.uses_addresses) {
            let pages = self.execute_to_fit(inputs, self.fuel).pages;
            inputs.memory = allocations(inputs, &pages);
        }
        Ok(all)
    }

    /// Whether [`Self::seeded_inputs`] leave out something that a device must be given.
    pub(crate) fn needs_more_than_buffers(&self) -> bool {
        let program = &self.program;
        let draws = |stage| matches!(stage, Some(Stage::Vertex | Stage::Fragment));
        program.uses_addresses
            || !program.texel_steps.is_empty()
            || !program.subgroup_steps.is_empty()
            || program
                .entry_points
                .iter()
                .any(|entry| draws(entry.stage) || entry.inputs.iter().any(seed::is_of_subgroup))
    }

    /// Whether every device that takes `inputs` must give `outputs`, as far as they are determined.
    pub(crate) fn is_repeatable(&self, inputs: &Inputs, outputs: &Outputs) -> bool {
        let program = &self.program;
        let has_arrays =
            (program.resources.iter()).any(|it| it.kind.is_block() && it.count != Count::One);
        let suits_stage = match inputs.stage {
            Stage::Compute => inputs.stage_inputs.is_empty(),
            // A device may shade one vertex twice.
            Stage::Vertex => !writes_memory(inputs, outputs),
            Stage::Fragment => keeps_depth_in_range(outputs),
            _ => false,
        };
        suits_stage
            && !has_arrays
            && !outputs.modelled
            && (!program.uses_addresses || self.ignores_addresses(inputs, outputs))
    }

    /// A device chooses where memory lies. So the run must keep to what the inputs give, and must
    /// come out the same when that is moved.
    fn ignores_addresses(&self, inputs: &Inputs, outputs: &Outputs) -> bool {
        let addresses = inputs
            .memory
            .iter()
            .map(|it| it.address.wrapping_add(TRIAL_MOVE));
        let moved = move_addresses(inputs, &Vec::from_iter(addresses));
        let execution = self.execute(&moved, self.fuel);
        let is_given = |page: &u64| {
            moved.memory.iter().any(|it| {
                page.checked_sub(it.address).is_some_and(|offset| {
                    offset.is_multiple_of(PAGE_BYTES)
                        && offset / 4 + PAGE_BYTES / 4 <= it.words.len() as u64
                })
            })
        };
        let Ok(mut again) = execution.result else {
            return false;
        };
        restore_addresses(&mut again, &moved, inputs);
        for written in &mut again.written {
            if let Place::Address(address) = &mut written.place {
                *address = address.wrapping_sub(TRIAL_MOVE);
            }
        }
        execution.pages.iter().all(is_given) && again == *outputs
    }
}

fn writes_memory(inputs: &Inputs, outputs: &Outputs) -> bool {
    outputs.buffers != inputs.buffers
        || (outputs.written.iter()).any(|it| !matches!(it.place, Place::Output(_)))
}

/// An attachment holds no other depth.
fn keeps_depth_in_range(outputs: &Outputs) -> bool {
    let depth = outputs.written_at(Place::Output(Slot {
        port: Port::BuiltIn(BuiltIn::FragDepth as u32),
        vertex: 0,
        component: 0,
    }));
    depth.is_none_or(|it| (it.value.range()).is_some_and(|(low, high)| 0.0 <= low && high <= 1.0))
}

/// For each seeded address, what lies between it and the last of `pages` that is near.
fn allocations(inputs: &Inputs, pages: &[u64]) -> Vec<Allocation> {
    let groups = pages.chunk_by(|a, b| a / ADDRESS_SPACING == b / ADDRESS_SPACING);
    let allocation = |group: &[u64]| {
        let last = *group
            .iter()
            .rfind(|&page| page % ADDRESS_SPACING < MAX_ALLOCATION_BYTES)?;
        let address = last - last % ADDRESS_SPACING;
        let pages = address / PAGE_BYTES..=last / PAGE_BYTES;
        let words = pages
            .flat_map(|page| machine::page_words(inputs, page))
            .collect();
        Some(Allocation { address, words })
    };
    groups.filter_map(allocation).collect()
}

fn halves(address: u64) -> [u32; 2] {
    [address as u32, (address >> 32) as u32]
}

/// The same inputs with each allocation at a new address, and the pointers to it changed to match.
pub(crate) fn move_addresses(inputs: &Inputs, addresses: &[u64]) -> Inputs {
    let mut moved = inputs.clone();
    let contents = moved.buffers.iter_mut().map(|it| &mut it.words);
    for words in contents.chain([&mut moved.push_constants]) {
        for pair in words.as_chunks_mut().0 {
            let found = inputs
                .memory
                .iter()
                .position(|it| halves(it.address) == *pair);
            *pair = found.map_or(*pair, |index| halves(addresses[index]));
        }
    }
    for (allocation, &address) in moved.memory.iter_mut().zip(addresses) {
        allocation.address = address;
    }
    moved
}

/// Changes back those pointers in the buffers that a run on the `moved` inputs has left alone.
pub(crate) fn restore_addresses(outputs: &mut Outputs, moved: &Inputs, original: &Inputs) {
    let inputs = moved.buffers.iter().zip(&original.buffers);
    for (after, (moved, original)) in outputs.buffers.iter_mut().zip(inputs) {
        let before = (moved.words.as_chunks::<2>().0.iter()).zip(original.words.as_chunks().0);
        for (pair, (moved, original)) in after.words.as_chunks_mut().0.iter_mut().zip(before) {
            if pair == moved {
                *pair = *original;
            }
        }
    }
}
