//! Uploads, runs and reads back, all in one submission.

use std::collections::hash_map::Entry;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use wgpu::BufferUsages;
use wgpu::util::{BufferInitDescriptor, DeviceExt};

use super::device::Device;
use super::draw::{Rendered, Targets};
use super::pipeline::{ADDRESS_ALIGNMENT, Compiled, Pipeline};
use super::readback::{Copied, Readback};
use super::shader::{Binding, Shader, unsupported};
use super::{GpuError, draw};
use crate::execution::{
    Inputs, Outputs, Place, Stage, Value, Written, move_addresses, restore_addresses,
};

/// All that a pipeline takes from the inputs.
fn key(inputs: &Inputs) -> impl std::hash::Hash + Eq + '_ {
    let buffers = Vec::from_iter(inputs.buffers.iter().map(|it| (it.set, it.binding)));
    let images = Vec::from_iter(inputs.images.iter().map(|it| (it.set, it.binding)));
    let resources = (buffers, images, inputs.memory.is_empty());
    (
        inputs.stage,
        &inputs.entry_point,
        &inputs.specialization,
        resources,
    )
}

pub(super) fn run(
    device: &Device,
    words: &[u32],
    all: &[Inputs],
) -> Result<Vec<Outputs>, GpuError> {
    let mut pipelines = FxHashMap::default();
    for inputs in all {
        let pipeline = match pipelines.entry(key(inputs)) {
            Entry::Occupied(found) => found.into_mut(),
            Entry::Vacant(vacant) => vacant.insert(compile(
                device,
                Shader::new(device, words, inputs)?,
                inputs,
            )?),
        };
        pipeline.check(device, inputs)?;
    }
    let submit = || {
        let mut encoder = device.device.create_command_encoder(&Default::default());
        let mut readback = Readback::default();
        let mut runs = Vec::new();
        for inputs in all {
            let run = Run::record(
                device,
                &pipelines[&key(inputs)],
                inputs,
                &mut encoder,
                &mut readback,
            );
            runs.push(run.map_err(GpuError::DeviceLost)?);
        }
        if readback.bytes() > device.device.limits().max_buffer_size {
            return unsupported("the results are larger than the adapter allows");
        }
        let words = readback
            .finish(device, encoder)
            .map_err(GpuError::DeviceLost)?;
        Ok(runs.iter().map(|run| run.outputs(&words)).collect())
    };
    device.watch(submit).map_err(GpuError::DeviceLost)?
}

fn compile(device: &Device, shader: Shader, inputs: &Inputs) -> Result<Pipeline, GpuError> {
    device
        .watch(|| Pipeline::new(device, shader, inputs))
        .map_err(GpuError::Refused)
}

pub(super) fn compile_time(
    device: &Device,
    words: &[u32],
    inputs: &Inputs,
) -> Result<Duration, GpuError> {
    let shader = Shader::new(device, words, inputs)?;
    let started = Instant::now();
    let compiled = compile(device, shader, inputs);
    let elapsed = started.elapsed();
    compiled.map(|_| elapsed)
}

fn bytes_of(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

pub(super) fn upload(device: &Device, words: &[u32], usage: BufferUsages) -> wgpu::Buffer {
    device.device.create_buffer_init(&BufferInitDescriptor {
        label: None,
        contents: &bytes_of(words),
        usage,
    })
}

/// The allocations of one run, in one buffer.
struct Arena {
    buffer: wgpu::Buffer,
    /// Of each allocation, in words.
    starts: Vec<usize>,
    /// The inputs, with the device's addresses in them.
    moved: Inputs,
}

impl Arena {
    fn new(device: &Device, inputs: &Inputs) -> Result<Self, String> {
        let room = |words: &[u32]| (size_of_val(words) as u64).next_multiple_of(ADDRESS_ALIGNMENT);
        let size = ADDRESS_ALIGNMENT + inputs.memory.iter().map(|it| room(&it.words)).sum::<u64>();
        let (buffer, base) = device.addressed_buffer(size)?;
        let (mut contents, mut starts, mut addresses) =
            (vec![0; size as usize / 4], Vec::new(), Vec::new());
        let mut address = base.next_multiple_of(ADDRESS_ALIGNMENT);
        for allocation in &inputs.memory {
            let start = (address - base) as usize / 4;
            contents[start..][..allocation.words.len()].copy_from_slice(&allocation.words);
            starts.push(start);
            addresses.push(address);
            address += room(&allocation.words);
        }
        device.queue.write_buffer(&buffer, 0, &bytes_of(&contents));
        Ok(Self {
            buffer,
            starts,
            moved: move_addresses(inputs, &addresses),
        })
    }

    /// The words that are no longer what `inputs` gave, at the addresses that they gave.
    fn changes(&self, inputs: &Inputs, words: &[u32]) -> Vec<Written> {
        let mut written = Vec::new();
        for (allocation, &start) in inputs.memory.iter().zip(&self.starts) {
            let pairs = (0..).zip(allocation.words.iter().zip(&words[start..]));
            for (index, (&before, &after)) in pairs.filter(|(_, (before, after))| before != after) {
                written.push(Written {
                    place: Place::Address(allocation.address.wrapping_add(4 * index)),
                    value: Value::known(after.into(), 32),
                    before: Some(Value::known(before.into(), 32)),
                });
            }
        }
        written
    }
}

enum Resource {
    Buffer(wgpu::Buffer),
    Image(wgpu::TextureView),
}

/// One dispatch or draw that has been recorded.
struct Run<'a> {
    pipeline: &'a Pipeline,
    inputs: &'a Inputs,
    arena: Option<Arena>,
    /// What each binding holds afterwards.
    copies: Vec<Copied>,
    rendered: Option<Rendered>,
}

impl<'a> Run<'a> {
    fn record(
        device: &Device,
        pipeline: &'a Pipeline,
        inputs: &'a Inputs,
        encoder: &mut wgpu::CommandEncoder,
        readback: &mut Readback,
    ) -> Result<Self, String> {
        let arena = (!inputs.memory.is_empty())
            .then(|| Arena::new(device, inputs))
            .transpose()?;
        let mut run = Self {
            pipeline,
            inputs,
            arena,
            copies: Vec::new(),
            rendered: None,
        };
        let group = run.bind(device, readback);
        let mut immediates = bytes_of(&run.uploaded().push_constants);
        immediates.resize(pipeline.push_constant_bytes as usize, 0);
        match &pipeline.compiled {
            Compiled::Compute(compiled) => {
                let mut pass = encoder.begin_compute_pass(&Default::default());
                pass.set_pipeline(compiled);
                pass.set_bind_group(0, &group, &[]);
                if !immediates.is_empty() {
                    pass.set_immediates(0, &immediates);
                }
                let [x, y, z] = inputs.workgroups;
                pass.dispatch_workgroups(x, y, z);
            }
            Compiled::Render(compiled) => {
                let targets = Targets::new(device, &pipeline.shader.ports, inputs);
                let mut pass = targets.begin(encoder);
                pass.set_pipeline(compiled);
                pass.set_bind_group(0, &group, &[]);
                if !immediates.is_empty() {
                    pass.set_immediates(0, &immediates);
                }
                draw::draw(device, &mut pass, &pipeline.shader.ports, inputs);
                drop(pass);
                run.rendered = (inputs.stage == Stage::Fragment).then(|| targets.copy(readback));
            }
        }
        Ok(run)
    }

    fn uploaded(&self) -> &Inputs {
        self.arena
            .as_ref()
            .map_or(self.inputs, |arena| &arena.moved)
    }

    fn bind(&mut self, device: &Device, readback: &mut Readback) -> wgpu::BindGroup {
        let bindings = self.pipeline.shader.bindings.iter();
        let (resources, copies): (Vec<_>, _) = bindings
            .map(|&it| self.resource(device, it, readback))
            .unzip();
        self.copies = copies;
        let entries = (0..)
            .zip(&resources)
            .map(|(binding, resource)| wgpu::BindGroupEntry {
                binding,
                resource: match resource {
                    Resource::Buffer(buffer) => buffer.as_entire_binding(),
                    Resource::Image(view) => wgpu::BindingResource::TextureView(view),
                },
            });
        device.device.create_bind_group(&wgpu::BindGroupDescriptor {
            label: None,
            layout: &self.pipeline.layout,
            entries: &Vec::from_iter(entries),
        })
    }

    fn resource(
        &self,
        device: &Device,
        binding: Binding,
        readback: &mut Readback,
    ) -> (Resource, Copied) {
        let usage = BufferUsages::STORAGE | BufferUsages::UNIFORM | BufferUsages::COPY_SRC;
        let buffers = &self.uploaded().buffers;
        let buffer = match (binding, &self.arena) {
            (Binding::Storage(index), _) => upload(device, &buffers[index].words, usage),
            (Binding::Uniform(index), _) => {
                // Drivers read uniform buffers a vector at a time.
                let mut words = buffers[index].words.clone();
                words.resize(words.len().next_multiple_of(4), 0);
                upload(device, &words, usage)
            }
            (Binding::Image(index, layout), _) => {
                let (texture, view) = layout.upload(device, &self.inputs.images[index]);
                return (
                    Resource::Image(view),
                    readback.texture(&texture, wgpu::TextureAspect::All),
                );
            }
            (Binding::Memory, Some(arena)) => arena.buffer.clone(),
            (Binding::Memory | Binding::Capture, _) => upload(
                device,
                &vec![0; self.pipeline.shader.ports.outputs.len().max(1)],
                usage,
            ),
        };
        let copied = readback.buffer(&buffer, buffer.size() as usize / 4);
        (Resource::Buffer(buffer), copied)
    }

    fn outputs(&self, all: &[u32]) -> Outputs {
        let (inputs, shader) = (self.inputs, &self.pipeline.shader);
        let mut outputs = Outputs::new(self.uploaded().buffers.clone());
        let written = &mut outputs.written;
        for (&binding, copied) in shader.bindings.iter().zip(&self.copies) {
            let words = copied.words(all);
            match binding {
                Binding::Storage(index) | Binding::Uniform(index) => {
                    let to = outputs.buffers[index].words.iter_mut();
                    to.zip(words).for_each(|(to, &word)| *to = word);
                }
                Binding::Image(index, layout) => {
                    written.extend(layout.changes(&inputs.images[index], copied.rows(all)))
                }
                Binding::Memory => {
                    written.extend(self.arena.iter().flat_map(|it| it.changes(inputs, words)))
                }
                Binding::Capture => {
                    let captured = shader.ports.outputs.iter().zip(words);
                    written.extend(captured.map(|(&(slot, _), &word)| draw::output(slot, word)));
                }
            }
        }
        written.extend(
            self.rendered
                .iter()
                .flat_map(|it| it.written(all, &shader.ports, inputs)),
        );
        written.sort_unstable_by_key(|it| it.place);
        restore_addresses(&mut outputs, self.uploaded(), inputs);
        outputs
    }
}
