//! A compiled shader, and the inputs that it can be given.

use super::device::Device;
use super::shader::{Binding, Shader, unsupported};
use super::{GpuError, draw};
use crate::execution::{Inputs, Stage};

/// The memory behind device addresses keeps this much of its alignment when it is moved.
pub(super) const ADDRESS_ALIGNMENT: u64 = 256;

pub(super) enum Compiled {
    Compute(wgpu::ComputePipeline),
    Render(wgpu::RenderPipeline),
}

pub(super) struct Pipeline {
    pub compiled: Compiled,
    pub layout: wgpu::BindGroupLayout,
    pub shader: Shader,
    pub push_constant_bytes: u32,
}

fn binding_type(binding: Binding) -> wgpu::BindingType {
    let ty = match binding {
        Binding::Uniform(_) => wgpu::BufferBindingType::Uniform,
        Binding::Storage(_) | Binding::Memory | Binding::Capture => {
            wgpu::BufferBindingType::Storage { read_only: false }
        }
        Binding::Image(_, layout) => {
            return wgpu::BindingType::StorageTexture {
                // Vulkan has one kind of storage image. `wgpu` knows no other for some formats.
                access: wgpu::StorageTextureAccess::WriteOnly,
                format: layout.format,
                view_dimension: layout.view,
            };
        }
    };
    wgpu::BindingType::Buffer {
        ty,
        has_dynamic_offset: false,
        min_binding_size: None,
    }
}

impl Pipeline {
    pub fn new(device: &Device, shader: Shader, inputs: &Inputs) -> Self {
        let entry = |(binding, &found)| wgpu::BindGroupLayoutEntry {
            binding,
            visibility: match inputs.stage {
                Stage::Vertex => wgpu::ShaderStages::VERTEX,
                Stage::Fragment => wgpu::ShaderStages::FRAGMENT,
                _ => wgpu::ShaderStages::COMPUTE,
            },
            ty: binding_type(found),
            count: None,
        };
        let layout = device
            .device
            .create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
                label: None,
                entries: &Vec::from_iter((0..).zip(&shader.bindings).map(entry)),
            });
        let available = device.device.limits().max_immediate_size;
        let push_constant_bytes = if shader.has_push_constants {
            available
        } else {
            0
        };
        let whole = device
            .device
            .create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
                label: None,
                bind_group_layouts: &[Some(&layout)],
                immediate_size: push_constant_bytes,
            });
        let compiled = match inputs.stage {
            Stage::Compute => Compiled::Compute(device.device.create_compute_pipeline(
                &wgpu::ComputePipelineDescriptor {
                    label: None,
                    layout: Some(&whole),
                    module: &device.shader_module(
                        &shader.words,
                        &inputs.entry_point,
                        shader.workgroup_size,
                    ),
                    entry_point: Some(&inputs.entry_point),
                    compilation_options: Default::default(),
                    cache: None,
                },
            )),
            _ => Compiled::Render(draw::pipeline(device, &shader, inputs, &whole)),
        };
        Self {
            compiled,
            layout,
            shader,
            push_constant_bytes,
        }
    }

    pub fn check(&self, device: &Device, inputs: &Inputs) -> Result<(), GpuError> {
        let limits = device.device.limits();
        if (inputs.workgroups.iter())
            .any(|&count| count > limits.max_compute_workgroups_per_dimension)
        {
            return unsupported("more workgroups than the adapter dispatches");
        }
        if 4 * inputs.push_constants.len() > limits.max_immediate_size as usize {
            return unsupported("more push constants than the adapter holds");
        }
        if inputs.subgroup_size.is_some() {
            if inputs.subgroup_size != device.support.subgroup_size {
                return unsupported(
                    "the adapter's subgroups have another size, or one that varies",
                );
            }
            if self.shader.workgroup_size[1..] != [1, 1] {
                return unsupported(
                    "only a workgroup along x is known to be cut into subgroups in order",
                );
            }
        }
        draw::check(inputs)?;
        (self.shader.bindings.iter())
            .try_for_each(|&binding| self.check_binding(binding, inputs, &limits))
    }

    fn check_binding(
        &self,
        binding: Binding,
        inputs: &Inputs,
        limits: &wgpu::Limits,
    ) -> Result<(), GpuError> {
        let others = &self.shader.bindings;
        let (index, largest) = match binding {
            Binding::Storage(index) => (index, limits.max_storage_buffer_binding_size),
            Binding::Uniform(index) if others.contains(&Binding::Storage(index)) => {
                return unsupported("one descriptor is both a uniform and a storage buffer");
            }
            Binding::Uniform(index) => (index, limits.max_uniform_buffer_binding_size),
            Binding::Image(index, layout) => {
                let differs = |it: &Binding| matches!(*it, Binding::Image(of, other) if of == index && other != layout);
                if others.iter().any(differs) {
                    return unsupported("one descriptor is an image of two types");
                }
                return layout.check(&inputs.images[index], limits);
            }
            Binding::Memory
                if inputs
                    .memory
                    .iter()
                    .any(|it| !it.address.is_multiple_of(ADDRESS_ALIGNMENT)) =>
            {
                return unsupported("an allocation's address is not a multiple of 256");
            }
            Binding::Memory | Binding::Capture => return Ok(()),
        };
        if !(1..=largest).contains(&(4 * inputs.buffers[index].words.len() as u64)) {
            return unsupported("a buffer is empty, or larger than the adapter binds");
        }
        Ok(())
    }
}
