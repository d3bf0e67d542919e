//! A module made ready for one pipeline.
//!
//! `wgpu` numbers the bindings of a set from zero without gaps, and expects to have compiled the
//! shader to match. So the descriptors are renumbered here, all into set 0.

use rspirv::spirv::{Decoration, Op};
use rustc_hash::FxHashSet;

use super::GpuError;
use super::companions;
use super::device::Device;
use super::images::Layout;
use super::ports::Ports;
use crate::execution::program::Program;
use crate::execution::surface::{Count, EntryPoint, Resource, ResourceKind};
use crate::execution::{Inputs, Stage, decode, specialize};
use crate::words::{self, HEADER_WORDS};

/// What one binding of set 0 holds. An index is into the buffers or the images of the inputs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Binding {
    Storage(usize),
    Uniform(usize),
    Image(usize, Layout),
    /// What lies behind device addresses. No shader names it, but `wgpu` orders only what is bound.
    Memory,
    /// Where a vertex shader's outputs are copied.
    Capture,
}

pub(super) struct Shader {
    pub words: Vec<u32>,
    pub workgroup_size: [u32; 3],
    pub bindings: Vec<Binding>,
    pub has_push_constants: bool,
    /// Empty for a compute shader.
    pub ports: Ports,
}

pub(super) fn unsupported<T>(reason: impl Into<String>) -> Result<T, GpuError> {
    Err(GpuError::Unsupported(reason.into()))
}

impl Shader {
    /// `words` must be valid.
    pub fn new(device: &Device, words: &[u32], inputs: &Inputs) -> Result<Self, GpuError> {
        // Without it no pipeline can be made, which is no fault of the driver.
        let has_stencil =
            (device.device.features()).contains(wgpu::Features::DEPTH32FLOAT_STENCIL8);
        let draws = device.support.draws && has_stencil;
        let shader = Self::prepare(words, inputs, &device.device.limits(), draws)?;
        if inputs.stage != Stage::Compute {
            device.support.check(&shader.words)?;
        }
        Ok(shader)
    }

    /// All that needs no device. `draws` says whether vertex and fragment shaders can be run.
    pub fn prepare(
        words: &[u32],
        inputs: &Inputs,
        limits: &wgpu::Limits,
        draws: bool,
    ) -> Result<Self, GpuError> {
        let words = specialize(words, &inputs.specialization);
        let program = decode(&words).or_else(|stop| unsupported(stop.to_string()))?;
        let Some(entry) = program.entry_point(inputs.stage, &inputs.entry_point) else {
            return unsupported(format!(
                "no entry point of that stage is named {:?}",
                inputs.entry_point
            ));
        };
        let ports = match (inputs.stage, entry.workgroup_size) {
            (Stage::Compute, Some(size)) => {
                check_workgroup(&program, size, limits).map(|()| Ports::default())
            }
            (Stage::Vertex | Stage::Fragment, _) if draws => Ports::of(&words, entry, limits),
            _ => unsupported("this stage"),
        };
        let mut shader = Self {
            ports: ports?,
            words,
            workgroup_size: entry.workgroup_size.unwrap_or_default(),
            bindings: Vec::new(),
            has_push_constants: false,
        };
        shader.bind(&program, inputs, limits)?;
        shader.adapt(entry);
        shader.check_bindings(limits).map(|()| shader)
    }

    fn bind(
        &mut self,
        program: &Program,
        inputs: &Inputs,
        limits: &wgpu::Limits,
    ) -> Result<(), GpuError> {
        let mentioned = words_in_functions(&self.words);
        let mut renumbered = Vec::new();
        for resource in &program.resources {
            match binding_of(resource, inputs) {
                _ if resource.kind == ResourceKind::PushConstants => self.has_push_constants = true,
                Some(binding) => renumbered.push((resource.id, self.number(binding))),
                None if mentioned.contains(&resource.id) => {
                    return unsupported("the module uses a resource that cannot be bound");
                }
                None => renumbered.push((resource.id, limits.max_bindings_per_bind_group)),
            }
            self.check_bindings(limits)?;
        }
        if !inputs.memory.is_empty() {
            if !program.uses_addresses {
                return unsupported("the inputs give memory, and the module has no addresses");
            }
            self.number(Binding::Memory);
        }
        self.words = renumber(&self.words, &renumbered);
        Ok(())
    }

    fn number(&mut self, binding: Binding) -> u32 {
        let known = self.bindings.iter().position(|&it| it == binding);
        known.unwrap_or_else(|| {
            self.bindings.push(binding);
            self.bindings.len() - 1
        }) as u32
    }

    /// Makes a stage's inputs exact and its outputs visible.
    fn adapt(&mut self, entry: &EntryPoint) {
        self.words = match entry.stage {
            Some(Stage::Vertex) => {
                let binding = self.number(Binding::Capture);
                companions::capturing(&self.words, entry, &self.ports.outputs, binding)
            }
            Some(Stage::Fragment) => companions::flattened(&self.words, &self.ports.inputs),
            _ => return,
        };
    }

    fn check_bindings(&self, limits: &wgpu::Limits) -> Result<(), GpuError> {
        let count = |is_of_kind: fn(&&Binding) -> bool| {
            self.bindings.iter().filter(is_of_kind).count() as u32
        };
        let uniforms = count(|it| matches!(it, Binding::Uniform(_)));
        let images = count(|it| matches!(it, Binding::Image(..)));
        if uniforms > limits.max_uniform_buffers_per_shader_stage
            || images > limits.max_storage_textures_per_shader_stage
            || count(|_| true) - uniforms - images > limits.max_storage_buffers_per_shader_stage
        {
            return unsupported("more buffers or images than the adapter binds");
        }
        Ok(())
    }
}

fn binding_of(resource: &Resource, inputs: &Inputs) -> Option<Binding> {
    let descriptor = resource
        .descriptor
        .filter(|_| resource.count == Count::One)?;
    let buffer = || (inputs.buffers.iter()).position(|it| (it.set, it.binding) == descriptor);
    match resource.kind {
        ResourceKind::Storage => buffer().map(Binding::Storage),
        ResourceKind::Uniform => buffer().map(Binding::Uniform),
        ResourceKind::Image(ty) => {
            let image = (inputs.images.iter()).position(|it| (it.set, it.binding) == descriptor);
            Some(Binding::Image(image?, Layout::of(ty)?))
        }
        _ => None,
    }
}

fn check_workgroup(
    program: &Program,
    size: [u32; 3],
    limits: &wgpu::Limits,
) -> Result<(), GpuError> {
    let largest = [
        limits.max_compute_workgroup_size_x,
        limits.max_compute_workgroup_size_y,
        limits.max_compute_workgroup_size_z,
    ];
    let invocations = size.into_iter().fold(1, u32::saturating_mul);
    if !(1..=limits.max_compute_invocations_per_workgroup).contains(&invocations)
        || size
            .iter()
            .zip(largest)
            .any(|(&extent, largest)| extent > largest)
    {
        return unsupported(format!("the adapter does not run workgroups of {size:?}"));
    }
    if program.workgroup_bytes > limits.max_compute_workgroup_storage_size.into() {
        return unsupported("more workgroup memory than the adapter has");
    }
    Ok(())
}

/// Includes every id that a function uses. A literal among them can only cause a skip.
fn words_in_functions(words: &[u32]) -> FxHashSet<u32> {
    let functions = words::instructions(words).skip_while(|found| found.op() != Some(Op::Function));
    functions
        .flat_map(|instruction| instruction.operands)
        .copied()
        .collect()
}

/// Replaces every set and binding decoration, with one pair for each variable and its number.
fn renumber(words: &[u32], variables: &[(u32, u32)]) -> Vec<u32> {
    const DECORATE: u32 = 4 << 16 | Op::Decorate as u32;
    let (set, binding) = (Decoration::DescriptorSet as u32, Decoration::Binding as u32);
    let mut result = words[..HEADER_WORDS].to_vec();
    let mut pending = variables.iter();
    for instruction in words::instructions(words) {
        match &words[instruction.offset..][..=instruction.operands.len()] {
            &[DECORATE, _, decoration, _] if decoration == set || decoration == binding => {
                for &(id, number) in pending.by_ref() {
                    result.extend([DECORATE, id, set, 0, DECORATE, id, binding, number]);
                }
            }
            other => result.extend(other),
        }
    }
    result
}
