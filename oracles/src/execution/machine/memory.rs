//! The memory that invocations share: buffers, push constants and workgroup variables.

use rustc_hash::FxHashMap;

use super::races::{Access, Contention, History, Location, Races};
use crate::execution::cell::{Cell, Scalar, mask};
use crate::execution::data::{Buffer, Inputs, Outputs, Undetermined};
use crate::execution::program::{Program, ResourceKind, Space};
use crate::execution::stop::Fault;

pub(super) const OUT_OF_BOUNDS: Fault = Fault::Undefined("an access is out of bounds");

#[derive(Clone, Copy, Default)]
struct Word {
    bits: u32,
    unknown: u32,
    undefined: u32,
}

struct Region {
    words: Vec<Word>,
    /// One for each granule. Empty until needed, and if nothing can write the region.
    histories: Vec<History>,
    writable: bool,
    coherent: bool,
}

impl Region {
    fn new(words: &[u32]) -> Self {
        let words = words
            .iter()
            .map(|&bits| Word {
                bits,
                ..Word::default()
            })
            .collect();
        Self {
            words,
            histories: Vec::new(),
            writable: false,
            coherent: true,
        }
    }
}

/// Where a scalar lies in shared memory.
#[derive(Clone, Copy)]
pub(super) enum Place {
    Workgroup(usize),
    Buffer {
        region: usize,
        offset: usize,
        scalar: Scalar,
    },
}

pub(super) struct Memory {
    /// The buffers of the inputs, then the push constants.
    regions: Vec<Region>,
    /// For each resource of the program.
    bound_regions: Vec<Option<usize>>,
    /// Races are tracked in units of `1 << granule` bytes: the narrowest scalar in any buffer.
    granule: u32,
    workgroup: Vec<Cell>,
    workgroup_histories: Vec<History>,
    /// `None` when there is one invocation.
    pub races: Option<Races>,
}

impl Memory {
    pub fn new(program: &Program, inputs: &Inputs, races: Option<Races>) -> Self {
        let contents = inputs.buffers.iter().map(|buffer| &buffer.words);
        let mut regions: Vec<_> = contents
            .chain([&inputs.push_constants])
            .map(|w| Region::new(w))
            .collect();
        let descriptors = inputs
            .buffers
            .iter()
            .map(|buffer| (buffer.set, buffer.binding));
        let by_descriptor: FxHashMap<_, _> = descriptors.zip(0..).collect();
        let mut bound_regions = Vec::with_capacity(program.resources.len());
        for resource in &program.resources {
            let region = match resource.kind {
                ResourceKind::PushConstants => {
                    Some(inputs.buffers.len()).filter(|_| !inputs.push_constants.is_empty())
                }
                _ => resource
                    .descriptor
                    .and_then(|key| by_descriptor.get(&key).copied()),
            };
            if let Some(region) = region {
                regions[region].writable |= resource.kind == ResourceKind::Storage;
                regions[region].coherent &= resource.coherent;
            }
            bound_regions.push(region);
        }
        let widths = program.leaves.iter().map(|leaf| leaf.scalar.bytes());
        let granule = widths.fold(4, u32::min).ilog2();
        Self {
            regions,
            bound_regions,
            granule,
            workgroup: Vec::new(),
            workgroup_histories: Vec::new(),
            races,
        }
    }

    pub fn start_workgroup(&mut self, program: &Program) {
        self.workgroup.clone_from(&program.workgroup_cells);
        self.workgroup_histories.clear();
        if self.races.is_some() {
            self.workgroup_histories
                .resize(self.workgroup.len(), History::default());
        }
    }

    fn region_of(&self, address: u64) -> Result<usize, Fault> {
        let bound = self
            .bound_regions
            .get((address >> 32) as usize)
            .ok_or(OUT_OF_BOUNDS)?;
        bound.ok_or(Fault::InterfaceMismatch(
            "a buffer that the module uses is not bound",
        ))
    }

    /// How many bytes of its buffer lie at and after a pointer.
    pub fn bytes_from(&self, address: u64) -> Result<u64, Fault> {
        let size = 4 * self.regions[self.region_of(address)?].words.len() as u64;
        Ok(size.saturating_sub(address & mask(32)))
    }

    /// The scalar `offset` cells or bytes after a pointer, checked to be in bounds.
    #[inline]
    pub fn place(
        &self,
        space: Space,
        address: u64,
        offset: u32,
        scalar: Scalar,
    ) -> Result<Place, Fault> {
        if space == Space::Workgroup {
            let slot = address.saturating_add(offset.into()) as usize;
            return if slot < self.workgroup.len() {
                Ok(Place::Workgroup(slot))
            } else {
                Err(OUT_OF_BOUNDS)
            };
        }
        let region = self.region_of(address)?;
        let offset = (address & mask(32)) as usize + offset as usize;
        let bytes = scalar.bytes() as usize;
        if offset + bytes > 4 * self.regions[region].words.len() {
            return Err(OUT_OF_BOUNDS);
        }
        if offset & (bytes.min(4) - 1) != 0 {
            return Err(Fault::Unsupported(
                "a scalar that is not aligned to its size",
            ));
        }
        Ok(Place::Buffer {
            region,
            offset,
            scalar,
        })
    }

    #[inline]
    pub fn track(&mut self, place: Place, access: Access) -> Result<Contention, Fault> {
        let mut contention = Contention::default();
        let Some(races) = &mut self.races else {
            return Ok(contention);
        };
        match place {
            Place::Workgroup(slot) => races.record(
                &mut self.workgroup_histories[slot],
                Location::Workgroup(slot),
                access,
            ),
            Place::Buffer {
                region: index,
                offset,
                scalar,
            } => {
                let region = &mut self.regions[index];
                if !region.writable {
                    return Ok(contention);
                }
                if region.histories.is_empty() {
                    region.histories =
                        vec![History::default(); (4 * region.words.len()) >> self.granule];
                }
                let last = offset + scalar.bytes() as usize - 1;
                for granule in offset >> self.granule..=last >> self.granule {
                    let location = Location::Buffer {
                        index,
                        offset: granule,
                        coherent: region.coherent,
                    };
                    let found = races.record(&mut region.histories[granule], location, access)?;
                    contention.result |= found.result;
                    contention.stored_value |= found.stored_value;
                }
                Ok(contention)
            }
        }
    }

    #[inline]
    pub fn read(&self, place: Place) -> Cell {
        let (region, offset, scalar) = match place {
            Place::Workgroup(slot) => return self.workgroup[slot],
            Place::Buffer {
                region,
                offset,
                scalar,
            } => (region, offset, scalar),
        };
        let words = &self.regions[region].words;
        let low = words[offset / 4];
        let high = if scalar.width == 64 {
            words[offset / 4 + 1]
        } else {
            Word::default()
        };
        let join = |low: u32, high: u32| {
            (u64::from(high) << 32 | u64::from(low)) >> (offset % 4 * 8) & mask(scalar.width)
        };
        let undefined = join(low.undefined, high.undefined) != 0;
        Cell::partly_known(
            join(low.bits, high.bits),
            join(low.unknown, high.unknown),
            undefined,
        )
    }

    #[inline]
    pub fn write(&mut self, place: Place, cell: &Cell) {
        let (region, offset, scalar) = match place {
            Place::Workgroup(slot) => return self.workgroup[slot] = *cell,
            Place::Buffer {
                region,
                offset,
                scalar,
            } => (region, offset, scalar),
        };
        let raw = cell.as_raw_bits(scalar);
        let undefined = if raw.undefined { raw.unknown } else { 0 };
        for half in 0..usize::from(scalar.width.div_ceil(32)) {
            let position = |bits: u64| ((bits >> (32 * half)) as u32) << (offset % 4 * 8);
            let kept = !position(mask(scalar.width));
            let word = &mut self.regions[region].words[offset / 4 + half];
            word.bits = word.bits & kept | position(raw.bits);
            word.unknown = word.unknown & kept | position(raw.unknown);
            word.undefined = word.undefined & kept | position(undefined);
        }
    }

    pub fn outputs(&self, inputs: &Inputs) -> Outputs {
        let mut outputs = Outputs::new(Vec::with_capacity(inputs.buffers.len()));
        for (buffer, (input, region)) in inputs.buffers.iter().zip(&self.regions).enumerate() {
            let words = region.words.iter().map(|word| word.bits).collect();
            outputs.buffers.push(Buffer {
                set: input.set,
                binding: input.binding,
                words,
            });
            for (
                word,
                &Word {
                    unknown: mask,
                    undefined,
                    ..
                },
            ) in region.words.iter().enumerate()
            {
                if mask != 0 {
                    outputs.undetermined.push(Undetermined {
                        buffer,
                        word,
                        mask,
                        undefined,
                    });
                }
            }
        }
        outputs
    }
}
