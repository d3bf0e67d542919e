//! A module made ready for one pipeline.
//!
//! `wgpu` numbers the bindings of a set from zero without gaps, and expects to have compiled the
//! shader to match. So the descriptors are renumbered here, all into set 0.

use rspirv::spirv::{Decoration, Op};
use rustc_hash::{FxHashMap, FxHashSet};

use super::GpuError;
use crate::execution::program::Program;
use crate::execution::surface::{Count, ResourceKind};
use crate::execution::{Inputs, Stage, decode, specialize};
use crate::words::{self, HEADER_WORDS};

/// What one binding of set 0 holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Binding {
    /// Index into the buffers of the inputs.
    pub buffer: usize,
    pub uniform: bool,
}

pub(super) struct Shader {
    pub words: Vec<u32>,
    pub workgroup_size: [u32; 3],
    pub bindings: Vec<Binding>,
    pub has_push_constants: bool,
}

pub(super) fn unsupported<T>(reason: impl Into<String>) -> Result<T, GpuError> {
    Err(GpuError::Unsupported(reason.into()))
}

impl Shader {
    /// `words` must be valid.
    pub fn new(words: &[u32], inputs: &Inputs, limits: &wgpu::Limits) -> Result<Self, GpuError> {
        let words = specialize(words, &inputs.specialization);
        let program = decode(&words).or_else(|stop| unsupported(stop.to_string()))?;
        let entry = program.entry_point(Stage::Compute, &inputs.entry_point);
        let Some(workgroup_size) = entry.and_then(|entry| entry.workgroup_size) else {
            return unsupported(format!(
                "no compute entry point is named {:?}",
                inputs.entry_point
            ));
        };
        check_workgroup(&program, workgroup_size, limits)?;

        let mentioned = words_in_functions(&words);
        let mut shader = Self {
            words,
            workgroup_size,
            bindings: Vec::new(),
            has_push_constants: false,
        };
        let mut numbers = FxHashMap::default();
        let mut renumbered = Vec::new();
        for resource in &program.resources {
            let buffer = inputs
                .buffers
                .iter()
                .position(|b| Some((b.set, b.binding)) == resource.descriptor);
            match (resource.kind, buffer) {
                (ResourceKind::PushConstants, _) => shader.has_push_constants = true,
                (ResourceKind::Storage | ResourceKind::Uniform, Some(buffer))
                    if resource.count == Count::One =>
                {
                    let binding = Binding {
                        buffer,
                        uniform: resource.kind == ResourceKind::Uniform,
                    };
                    let number = *numbers.entry(binding).or_insert_with(|| {
                        shader.bindings.push(binding);
                        shader.bindings.len() as u32 - 1
                    });
                    renumbered.push((resource.id, number));
                }
                _ if mentioned.contains(&resource.id) => {
                    return unsupported("the module uses a resource that the inputs do not bind");
                }
                _ => renumbered.push((resource.id, limits.max_bindings_per_bind_group)),
            }
        }
        let uniforms = shader
            .bindings
            .iter()
            .filter(|binding| binding.uniform)
            .count();
        if uniforms > limits.max_uniform_buffers_per_shader_stage as usize
            || shader.bindings.len() - uniforms
                > limits.max_storage_buffers_per_shader_stage as usize
        {
            return unsupported("more buffers than the adapter binds");
        }
        shader.words = renumber(&shader.words, &renumbered);
        Ok(shader)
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
