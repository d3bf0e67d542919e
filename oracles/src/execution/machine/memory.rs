//! The memory that invocations share: buffers, device addresses, texels, outputs and workgroup variables.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::models::mix;
use super::races::{Access, Contention, History, Location, Races};
use super::region::Region;
use super::texels::Texels;
use crate::execution::cell::{Cell, Scalar};
use crate::execution::inputs::{Allocation, Buffer, Inputs};
use crate::execution::outputs::{Descriptor, Outputs, Place, Written};
use crate::execution::program::{Handle, Program, Space};
use crate::execution::stop::Fault;
use crate::execution::surface::{Resource, ResourceKind};

pub(super) const OUT_OF_BOUNDS: Fault = Fault::Undefined("an access is out of bounds");

/// The bytes behind device addresses are made up a page at a time, when they are first touched.
pub(in crate::execution) const PAGE_BYTES: u64 = 256;
const MAX_PAGES: usize = 1 << 14;

/// Where a scalar lies.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Site {
    Workgroup(usize),
    Region {
        region: usize,
        offset: usize,
        scalar: Scalar,
    },
    Texel(usize),
}

pub(super) struct Memory<'a> {
    pub program: &'a Program,
    pub inputs: &'a Inputs,
    /// The buffers of the inputs, the push constants, the shader record, and then pages.
    regions: Vec<Region>,
    /// For each resource of the program, its row of `bindings`.
    bound: Vec<Option<usize>>,
    /// The region of each element.
    bindings: Vec<SmallVec<[usize; 1]>>,
    /// Whether two variables can write one buffer.
    pub has_shared_bindings: bool,
    pages: FxHashMap<u64, usize>,
    /// Races are tracked in units of `1 << granule` bytes: the narrowest scalar in any buffer.
    granule: u32,
    pub texels: Texels,
    pub workgroup: Vec<Cell>,
    workgroup_histories: Vec<History>,
    /// `None` when there is one invocation.
    pub races: Option<Races>,
}

impl<'a> Memory<'a> {
    pub fn new(program: &'a Program, inputs: &'a Inputs, races: Option<Races>) -> Self {
        let contents = inputs.buffers.iter().map(|buffer| &buffer.words);
        let contents = contents.chain([&inputs.push_constants, &inputs.shader_record]);
        let widths = program.leaves.iter().map(|leaf| leaf.scalar.bytes());
        let mut memory = Self {
            program,
            inputs,
            regions: contents.map(|words| Region::new(words)).collect(),
            bound: Vec::with_capacity(program.resources.len()),
            bindings: Vec::new(),
            has_shared_bindings: false,
            pages: FxHashMap::default(),
            granule: widths.fold(4, u32::min).ilog2(),
            texels: Texels::default(),
            workgroup: Vec::new(),
            workgroup_histories: Vec::new(),
            races,
        };
        memory.bind();
        memory
    }

    fn bind(&mut self) {
        let buffers = &self.inputs.buffers;
        self.bindings = vec![[buffers.len()].into(), [buffers.len() + 1].into()];
        let mut rows = FxHashMap::default();
        for (region, buffer) in buffers.iter().enumerate() {
            let row = *rows.entry((buffer.set, buffer.binding)).or_insert_with(|| {
                self.bindings.push(SmallVec::new());
                self.bindings.len() - 1
            });
            self.bindings[row].push(region);
        }
        // Whether each binding is writable, and whether it is coherent.
        let mut facts = vec![(false, true); self.bindings.len()];
        for resource in &self.program.resources {
            let row = match resource.kind {
                ResourceKind::PushConstants => {
                    Some(0).filter(|_| !self.inputs.push_constants.is_empty())
                }
                ResourceKind::ShaderRecord => {
                    Some(1).filter(|_| !self.inputs.shader_record.is_empty())
                }
                _ => resource.descriptor.and_then(|key| rows.get(&key).copied()),
            };
            if let Some((writable, coherent)) = row.map(|row| &mut facts[row]) {
                self.has_shared_bindings |= *writable;
                *writable |= resource.kind == ResourceKind::Storage;
                *coherent &= resource.coherent;
            }
            self.bound.push(row);
        }
        for (regions, facts) in self.bindings.iter().zip(facts) {
            for &region in regions {
                (self.regions[region].writable, self.regions[region].coherent) = facts;
            }
        }
    }

    pub fn start_workgroup(&mut self) {
        self.workgroup.clone_from(&self.program.workgroup_cells);
        self.workgroup_histories.clear();
        if self.races.is_some() {
            self.workgroup_histories
                .resize(self.workgroup.len(), History::default());
        }
    }

    pub fn resource(&self, handle: Handle) -> Result<(&'a Resource, Descriptor), Fault> {
        let resource = self
            .program
            .resources
            .get(handle.resource())
            .ok_or(OUT_OF_BOUNDS)?;
        let (set, binding) = resource
            .descriptor
            .ok_or(Fault::Unsupported("a resource without a binding"))?;
        Ok((
            resource,
            Descriptor {
                set,
                binding,
                element: handle.element(),
            },
        ))
    }

    #[inline]
    fn region_of(&self, handle: Handle) -> Result<usize, Fault> {
        let row = self.bound.get(handle.resource()).ok_or(OUT_OF_BOUNDS)?;
        let region = row.and_then(|row| self.bindings[row].get(handle.element() as usize));
        region.copied().ok_or(Fault::InterfaceMismatch(
            "a buffer that the module uses is not bound",
        ))
    }

    /// How many bytes of its buffer lie at and after a pointer.
    pub fn bytes_from(&self, handle: Handle) -> Result<usize, Fault> {
        Ok(self.regions[self.region_of(handle)?]
            .bytes()
            .saturating_sub(handle.offset()))
    }

    /// The scalar `offset` cells or bytes after a pointer, checked to be in bounds.
    #[inline]
    pub fn site(
        &mut self,
        space: Space,
        pointer: u64,
        offset: u32,
        scalar: Scalar,
    ) -> Result<Site, Fault> {
        let index = pointer.saturating_add(offset.into()) as usize;
        match space {
            Space::Buffer => self.in_buffer(Handle(pointer), offset, scalar),
            Space::Address => self.at_address(pointer.wrapping_add(offset.into()), scalar),
            Space::Workgroup | Space::Output if index < self.workgroup.len() => {
                Ok(Site::Workgroup(index))
            }
            Space::Texel if index < self.texels.entries.len() => Ok(Site::Texel(index)),
            _ => Err(OUT_OF_BOUNDS),
        }
    }

    #[inline]
    fn in_buffer(&self, handle: Handle, offset: u32, scalar: Scalar) -> Result<Site, Fault> {
        let region = self.region_of(handle)?;
        let (offset, bytes) = (handle.offset() + offset as usize, scalar.bytes() as usize);
        if offset + bytes > self.regions[region].bytes() {
            let bytes = u32::try_from(offset + bytes).unwrap_or(u32::MAX);
            return Err(Fault::Overrun {
                resource: handle.resource() as u16,
                bytes,
            });
        }
        if offset & (bytes.min(4) - 1) != 0 {
            return Err(Fault::Unsupported(
                "a scalar that is not aligned to its size",
            ));
        }
        Ok(Site::Region {
            region,
            offset,
            scalar,
        })
    }

    fn at_address(&mut self, address: u64, scalar: Scalar) -> Result<Site, Fault> {
        let (page, offset) = (address / PAGE_BYTES, (address % PAGE_BYTES) as usize);
        if page == 0 || !address.is_multiple_of(scalar.bytes().into()) {
            return Err(Fault::Undefined("a device address is null or not aligned"));
        }
        if self.pages.len() == MAX_PAGES {
            return Err(Fault::Unsupported("over 4 MiB behind device addresses"));
        }
        let region = *self.pages.entry(page).or_insert_with(|| {
            let mut region = Region::new(&page_words(self.inputs, page));
            (region.writable, region.coherent) = (true, false);
            self.regions.push(region);
            self.regions.len() - 1
        });
        Ok(Site::Region {
            region,
            offset,
            scalar,
        })
    }

    #[inline]
    pub fn track(&mut self, site: Site, access: Access) -> Result<Contention, Fault> {
        let Some(races) = &mut self.races else {
            return Ok(Contention::default());
        };
        match site {
            Site::Workgroup(slot) => races.record(
                &mut self.workgroup_histories[slot],
                Location::Workgroup(slot),
                access,
            ),
            Site::Texel(index) => {
                let texel = &mut self.texels.entries[index];
                let coherent = texel.coherent;
                races.record(
                    &mut texel.history,
                    Location::Texel { index, coherent },
                    access,
                )
            }
            Site::Region {
                region,
                offset,
                scalar,
            } => {
                let bytes = offset..offset + scalar.bytes() as usize;
                self.regions[region].track(races, region, bytes, self.granule, access)
            }
        }
    }

    /// The invocations of a patch or a mesh may all write one value to an output. Then none has raced.
    pub fn forgive_same_value(&mut self, site: Site, cell: &Cell) {
        if let (Site::Workgroup(slot), Some(_)) = (site, &self.races)
            && self.workgroup[slot].is_like(cell)
            && (cell.unknown == 0 || cell.has_interval())
        {
            self.workgroup_histories[slot] = History::default();
        }
    }

    #[inline]
    pub fn read(&self, site: Site) -> Cell {
        match site {
            Site::Workgroup(slot) => self.workgroup[slot],
            Site::Texel(index) => self.texels.entries[index].cell,
            Site::Region {
                region,
                offset,
                scalar,
            } => self.regions[region].read(offset, scalar),
        }
    }

    #[inline]
    pub fn write(&mut self, site: Site, cell: &Cell) {
        match site {
            Site::Workgroup(slot) => self.workgroup[slot] = *cell,
            Site::Texel(index) => self.texels.entries[index].write(cell),
            Site::Region {
                region,
                offset,
                scalar,
            } => self.regions[region].write(offset, scalar, cell),
        }
    }

    /// The address of each page that has been touched, in order.
    pub fn pages(&self) -> Vec<u64> {
        let mut addresses = Vec::from_iter(self.pages.keys().map(|page| page * PAGE_BYTES));
        addresses.sort_unstable();
        addresses
    }

    /// `written` holds what the stage passes on.
    pub fn outputs(&self, mut written: Vec<Written>) -> Outputs {
        let mut outputs = Outputs::new(Vec::with_capacity(self.inputs.buffers.len()));
        for (index, (input, region)) in self.inputs.buffers.iter().zip(&self.regions).enumerate() {
            outputs.buffers.push(Buffer {
                set: input.set,
                binding: input.binding,
                words: region.bits(),
            });
            region.describe(index, &mut outputs);
        }
        for (&page, &region) in &self.pages {
            let before = page_words(self.inputs, page);
            written.extend(
                self.regions[region]
                    .changes(&before, |offset| Place::Address(page * PAGE_BYTES + offset)),
            );
        }
        written.extend(self.texels.written());
        written.sort_unstable_by_key(|it| it.place);
        outputs.written = written;
        outputs
    }
}

/// What a page holds before a run: the words that the inputs give, and seeded ones around them.
pub(in crate::execution) fn page_words(inputs: &Inputs, page: u64) -> Vec<u32> {
    let mut words = seeded_page(inputs.seed, page);
    let first = page * PAGE_BYTES / 4;
    for Allocation {
        address,
        words: given,
    } in &inputs.memory
    {
        let start = address / 4;
        let to = words.iter_mut().skip(start.saturating_sub(first) as usize);
        let from = given.iter().skip(first.saturating_sub(start) as usize);
        to.zip(from).for_each(|(to, &from)| *to = from);
    }
    words
}

/// No type is known here, so seeds take turns at small integers, at floats from 0 to 1, and at both.
/// Two such floats are also an aligned address.
fn seeded_page(seed: u64, page: u64) -> Vec<u32> {
    let word = |index| {
        let random = mix(mix(seed, page), index);
        match seed % 4 {
            1 => (random % 9) as u32,
            3 if random >> 63 == 0 => (random % 9) as u32,
            _ => ((1 + random % 255) as f32 / 256.0).to_bits(),
        }
    };
    (0..PAGE_BYTES / 4).map(word).collect()
}
