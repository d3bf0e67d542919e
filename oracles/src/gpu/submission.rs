//! What a driver is given for one run, worked out without a device.

use super::GpuError;
use super::shader::{Binding, Shader};
use crate::execution::Inputs;

/// One shader, as [`super::Gpu::run`] hands it over.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Submission {
    /// The module, with its specialization applied and its descriptors renumbered. A vertex shader
    /// also copies its outputs to a buffer, and a fragment shader's inputs are flat.
    pub words: Vec<u32>,
    /// The bindings of set 0, from 0 on.
    pub bindings: Vec<Bound>,
    /// Whether the pipeline has a range of push constants.
    pub has_push_constants: bool,
}

/// What one binding holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    /// One of the inputs' buffers, by its index.
    StorageBuffer(usize),
    /// The same.
    UniformBuffer(usize),
    /// One of the inputs' images, by its index.
    StorageImage(usize),
    /// The memory behind device addresses.
    Memory,
    /// The buffer that a vertex shader's outputs are copied to.
    Capture,
}

impl Submission {
    /// `words` must be valid. No adapter's limits are applied.
    pub fn of(words: &[u32], inputs: &Inputs) -> Result<Self, GpuError> {
        let shader = Shader::prepare(words, inputs, &wgpu::Limits::unlimited(), true)?;
        let bound = |binding: &Binding| match *binding {
            Binding::Storage(index) => Bound::StorageBuffer(index),
            Binding::Uniform(index) => Bound::UniformBuffer(index),
            Binding::Image(index, _) => Bound::StorageImage(index),
            Binding::Memory => Bound::Memory,
            Binding::Capture => Bound::Capture,
        };
        Ok(Self {
            bindings: shader.bindings.iter().map(bound).collect(),
            has_push_constants: shader.has_push_constants,
            words: shader.words,
        })
    }
}
