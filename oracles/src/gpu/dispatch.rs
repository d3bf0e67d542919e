//! Pipelines, buffers and reading back, all in one submission.

use std::collections::hash_map::Entry;
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use wgpu::BufferUsages;
use wgpu::util::{BufferInitDescriptor, DeviceExt};

use super::GpuError;
use super::device::Device;
use super::shader::{Binding, Shader, unsupported};
use crate::execution::{Inputs, Outputs};

struct Pipeline {
    pipeline: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
    bindings: Vec<Binding>,
    push_constant_bytes: u32,
}

pub(super) fn run(
    device: &Device,
    words: &[u32],
    all: &[Inputs],
) -> Result<Vec<Outputs>, GpuError> {
    let limits = device.device.limits();
    let key = |inputs: &Inputs| {
        let descriptors: Vec<_> = inputs.buffers.iter().map(|b| (b.set, b.binding)).collect();
        (
            inputs.entry_point.clone(),
            inputs.specialization.clone(),
            descriptors,
        )
    };
    let mut pipelines = FxHashMap::default();
    for inputs in all {
        let pipeline = match pipelines.entry(key(inputs)) {
            Entry::Occupied(found) => found.into_mut(),
            Entry::Vacant(vacant) => {
                let shader = Shader::new(words, inputs, &limits)?;
                let compiled = device.watch(|| Pipeline::new(device, shader, &inputs.entry_point));
                vacant.insert(compiled.map_err(GpuError::Refused)?)
            }
        };
        pipeline.check(inputs, &limits)?;
    }

    let words: usize = all
        .iter()
        .flat_map(|inputs| &inputs.buffers)
        .map(|b| b.words.len())
        .sum();
    let size = 4 * words.max(1) as u64;
    if size > limits.max_buffer_size {
        return unsupported("the buffers are larger than the adapter allows");
    }
    let submit = || {
        let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
        let descriptor = wgpu::BufferDescriptor {
            label: None,
            size,
            usage,
            mapped_at_creation: false,
        };
        let mut readback = Readback {
            buffer: device.device.create_buffer(&descriptor),
            used: 0,
        };
        let mut encoder = device.device.create_command_encoder(&Default::default());
        for inputs in all {
            pipelines[&key(inputs)].record(device, &mut encoder, inputs, &mut readback);
        }
        let submission = device.queue.submit([encoder.finish()]);
        readback.read(device, submission, all)
    };
    device.watch(submit).flatten().map_err(GpuError::DeviceLost)
}

pub(super) fn compile_time(
    device: &Device,
    words: &[u32],
    inputs: &Inputs,
) -> Result<Duration, GpuError> {
    let shader = Shader::new(words, inputs, &device.device.limits())?;
    let started = Instant::now();
    let compiled = device.watch(|| Pipeline::new(device, shader, &inputs.entry_point));
    let elapsed = started.elapsed();
    compiled.map(|_| elapsed).map_err(GpuError::Refused)
}

fn bytes_of(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

impl Pipeline {
    fn new(device: &Device, shader: Shader, entry_point: &str) -> Self {
        let entry = |(binding, found): (u32, &Binding)| {
            let storage = wgpu::BufferBindingType::Storage { read_only: false };
            let ty = if found.uniform {
                wgpu::BufferBindingType::Uniform
            } else {
                storage
            };
            let ty = wgpu::BindingType::Buffer {
                ty,
                has_dynamic_offset: false,
                min_binding_size: None,
            };
            wgpu::BindGroupLayoutEntry {
                binding,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty,
                count: None,
            }
        };
        let entries: Vec<_> = (0..).zip(&shader.bindings).map(entry).collect();
        let descriptor = wgpu::BindGroupLayoutDescriptor {
            label: None,
            entries: &entries,
        };
        let layout = device.device.create_bind_group_layout(&descriptor);
        let available = device.device.limits().max_immediate_size;
        let push_constant_bytes = if shader.has_push_constants {
            available
        } else {
            0
        };
        let pipeline_layout =
            device
                .device
                .create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                    label: None,
                    bind_group_layouts: &[Some(&layout)],
                    immediate_size: push_constant_bytes,
                });
        let pipeline = device
            .device
            .create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
                label: None,
                layout: Some(&pipeline_layout),
                module: &device.shader_module(&shader.words, entry_point, shader.workgroup_size),
                entry_point: Some(entry_point),
                compilation_options: Default::default(),
                cache: None,
            });
        Self {
            pipeline,
            layout,
            bindings: shader.bindings,
            push_constant_bytes,
        }
    }

    fn check(&self, inputs: &Inputs, limits: &wgpu::Limits) -> Result<(), GpuError> {
        if inputs
            .workgroups
            .iter()
            .any(|&count| count > limits.max_compute_workgroups_per_dimension)
        {
            return unsupported("more workgroups than the adapter dispatches");
        }
        if 4 * inputs.push_constants.len() > limits.max_immediate_size as usize {
            return unsupported("more push constants than the adapter holds");
        }
        for &Binding { buffer, uniform } in &self.bindings {
            let largest = if uniform {
                limits.max_uniform_buffer_binding_size
            } else {
                limits.max_storage_buffer_binding_size
            };
            if !(1..=largest).contains(&(4 * inputs.buffers[buffer].words.len() as u64)) {
                return unsupported("a buffer is empty, or larger than the adapter binds");
            }
            if uniform
                && self.bindings.contains(&Binding {
                    buffer,
                    uniform: false,
                })
            {
                return unsupported("one descriptor is both a uniform and a storage buffer");
            }
        }
        Ok(())
    }

    fn record(
        &self,
        device: &Device,
        encoder: &mut wgpu::CommandEncoder,
        inputs: &Inputs,
        readback: &mut Readback,
    ) {
        let upload = |(index, words): (usize, &Vec<u32>)| {
            let mut contents = bytes_of(words);
            // Drivers read uniform buffers a vector at a time.
            if self.bindings.contains(&Binding {
                buffer: index,
                uniform: true,
            }) {
                contents.resize(contents.len().next_multiple_of(16), 0);
            }
            let usage = BufferUsages::STORAGE | BufferUsages::UNIFORM | BufferUsages::COPY_SRC;
            device.device.create_buffer_init(&BufferInitDescriptor {
                label: None,
                contents: &contents,
                usage,
            })
        };
        let buffers: Vec<_> = inputs
            .buffers
            .iter()
            .map(|buffer| &buffer.words)
            .enumerate()
            .map(upload)
            .collect();
        let entry = |(binding, found): (u32, &Binding)| wgpu::BindGroupEntry {
            binding,
            resource: buffers[found.buffer].as_entire_binding(),
        };
        let entries: Vec<_> = (0..).zip(&self.bindings).map(entry).collect();
        let descriptor = wgpu::BindGroupDescriptor {
            label: None,
            layout: &self.layout,
            entries: &entries,
        };

        let mut pass = encoder.begin_compute_pass(&Default::default());
        pass.set_pipeline(&self.pipeline);
        pass.set_bind_group(0, &device.device.create_bind_group(&descriptor), &[]);
        if self.push_constant_bytes > 0 {
            let mut bytes = bytes_of(&inputs.push_constants);
            bytes.resize(self.push_constant_bytes as usize, 0);
            pass.set_immediates(0, &bytes);
        }
        let [x, y, z] = inputs.workgroups;
        pass.dispatch_workgroups(x, y, z);
        drop(pass);

        for (buffer, input) in buffers.iter().zip(&inputs.buffers) {
            let size = 4 * input.words.len() as u64;
            encoder.copy_buffer_to_buffer(buffer, 0, &readback.buffer, readback.used, size);
            readback.used += size;
        }
    }
}

/// Every buffer of every dispatch, end to end.
struct Readback {
    buffer: wgpu::Buffer,
    used: u64,
}

impl Readback {
    fn read(
        &self,
        device: &Device,
        submission_index: Option<wgpu::SubmissionIndex>,
        all: &[Inputs],
    ) -> Result<Vec<Outputs>, String> {
        let (sender, receiver) = std::sync::mpsc::channel();
        self.buffer
            .map_async(wgpu::MapMode::Read, .., move |result| {
                drop(sender.send(result))
            });
        let wait = wgpu::PollType::Wait {
            submission_index,
            timeout: None,
        };
        device
            .device
            .poll(wait)
            .map_err(|error| error.to_string())?;
        receiver
            .recv()
            .map_err(|error| error.to_string())?
            .map_err(|error| error.to_string())?;
        let view = self
            .buffer
            .get_mapped_range(..)
            .map_err(|error| error.to_string())?;
        let mut words = view
            .as_chunks()
            .0
            .iter()
            .map(|&bytes| u32::from_le_bytes(bytes));
        let outputs = all.iter().map(|inputs| {
            let mut buffers = inputs.buffers.clone();
            let slots = buffers.iter_mut().flat_map(|buffer| &mut buffer.words);
            slots
                .zip(words.by_ref())
                .for_each(|(slot, word)| *slot = word);
            Outputs::new(buffers)
        });
        Ok(outputs.collect())
    }
}
