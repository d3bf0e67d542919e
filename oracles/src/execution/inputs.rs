//! What goes into a run. It is a stored format.

use std::collections::BTreeMap;
use std::fmt;

use rspirv::spirv::{BuiltIn, ExecutionModel, StorageClass};
use serde::{Deserialize, Serialize};

/// The contents of one descriptor.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Buffer {
    /// Its `DescriptorSet`.
    pub set: u32,
    /// Its `Binding`.
    pub binding: u32,
    /// Its bytes, four to a word, the first in the low bits.
    pub words: Vec<u32>,
}

/// The contents of a sampled or storage image of one level and one sample, or of a texel buffer.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Image {
    /// Its `DescriptorSet`.
    pub set: u32,
    /// Its `Binding`.
    pub binding: u32,
    /// Its extent along each coordinate, layers last, and 1 for a coordinate that it lacks.
    pub size: [u32; 3],
    /// The bits that a read gives for each texel, with x changing fastest.
    pub texels: Vec<[u32; 4]>,
}

/// Memory that a shader reaches by its device address.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Allocation {
    /// Of its first word. Two words of a buffer or of the push constants that hold it are a pointer.
    pub address: u64,
    /// As in [`Buffer`].
    pub words: Vec<u32>,
}

/// A kind of entry point.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "they are SPIR-V's execution models")]
pub enum Stage {
    #[default]
    Compute,
    Vertex,
    TessellationControl,
    TessellationEvaluation,
    Geometry,
    Fragment,
    Task,
    Mesh,
    RayGeneration,
    Intersection,
    AnyHit,
    ClosestHit,
    Miss,
    Callable,
}

impl Stage {
    /// `None` for an OpenCL kernel, and for a model that is not known.
    pub(super) fn of_model(model: u32) -> Option<Self> {
        Some(match ExecutionModel::from_u32(model)? {
            ExecutionModel::GLCompute => Self::Compute,
            ExecutionModel::Vertex => Self::Vertex,
            ExecutionModel::TessellationControl => Self::TessellationControl,
            ExecutionModel::TessellationEvaluation => Self::TessellationEvaluation,
            ExecutionModel::Geometry => Self::Geometry,
            ExecutionModel::Fragment => Self::Fragment,
            ExecutionModel::TaskEXT | ExecutionModel::TaskNV => Self::Task,
            ExecutionModel::MeshEXT | ExecutionModel::MeshNV => Self::Mesh,
            ExecutionModel::RayGenerationKHR => Self::RayGeneration,
            ExecutionModel::IntersectionKHR => Self::Intersection,
            ExecutionModel::AnyHitKHR => Self::AnyHit,
            ExecutionModel::ClosestHitKHR => Self::ClosestHit,
            ExecutionModel::MissKHR => Self::Miss,
            ExecutionModel::CallableKHR => Self::Callable,
            ExecutionModel::Kernel => return None,
        })
    }

    pub(super) fn has_workgroups(self) -> bool {
        matches!(self, Self::Compute | Self::Task | Self::Mesh)
    }
}

/// Where values pass from one stage to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Port {
    /// A `Location`.
    Location(u32),
    /// A `Location` that is decorated `Patch`.
    Patch(u32),
    /// A fragment output's `Location` with `Index` 1.
    SecondSource(u32),
    /// A `BuiltIn`, by its number.
    BuiltIn(u32),
    /// A ray's or a task's payload, callable data or hit attributes, by its storage class's number.
    Payload(u32),
}

impl fmt::Display for Port {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Location(location) => write!(formatter, "location {location}"),
            Self::Patch(location) => write!(formatter, "patch location {location}"),
            Self::SecondSource(location) => write!(formatter, "location {location}, index 1"),
            Self::BuiltIn(number) => match BuiltIn::from_u32(number) {
                Some(built_in) => write!(formatter, "{built_in:?}"),
                None => write!(formatter, "built-in {number}"),
            },
            Self::Payload(number) => match StorageClass::from_u32(number) {
                Some(class) => write!(formatter, "{class:?}"),
                None => write!(formatter, "storage class {number}"),
            },
        }
    }
}

/// One scalar of a port.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Slot {
    /// Its port.
    pub port: Port,
    /// The vertex or primitive, where a stage has an array of them. Otherwise zero.
    pub vertex: u32,
    /// The `Component` of a location. The scalars of other ports are counted from zero.
    pub component: u32,
}

impl fmt::Display for Slot {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "component {} of {}", self.component, self.port)?;
        match self.vertex {
            0 => Ok(()),
            vertex => write!(formatter, " of vertex {vertex}"),
        }
    }
}

/// What a stage receives at one port.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StageInput {
    /// As in [`Slot`].
    pub port: Port,
    /// As in [`Slot`].
    #[serde(default)]
    pub vertex: u32,
    /// The bits of each component. A location's 64-bit scalar is whole in the first of its two.
    pub components: Vec<u64>,
}

/// Everything that one run depends on.
///
/// A run is a dispatch of a compute, task or mesh shader, one patch of a tessellation control
/// shader, or one invocation of any other.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Inputs {
    /// The name of an entry point.
    pub entry_point: String,
    /// How many workgroups to run along x, y and z.
    pub workgroups: [u32; 3],
    /// The uniform and storage buffers. Those that share a binding are the elements of its array.
    pub buffers: Vec<Buffer>,
    /// The push constants, from offset zero.
    #[serde(default)]
    pub push_constants: Vec<u32>,
    /// The bits of specialization constants, by `SpecId`. The others keep their defaults.
    #[serde(default)]
    pub specialization: BTreeMap<u32, u64>,
    /// The entry point's stage.
    #[serde(default)]
    pub stage: Stage,
    /// The stage's inputs. One that is missing has a value of which nothing is known.
    #[serde(default)]
    pub stage_inputs: Vec<StageInput>,
    /// The buffer of a ray tracing shader's record.
    #[serde(default)]
    pub shader_record: Vec<u32>,
    /// Images whose contents are given. Those that share a binding are the elements of its array.
    #[serde(default)]
    pub images: Vec<Image>,
    /// The memory behind device addresses whose contents are given.
    #[serde(default)]
    pub memory: Vec<Allocation>,
    /// The invocations in a subgroup. Without it, no subgroup operation is run.
    #[serde(default)]
    pub subgroup_size: Option<u32>,
    /// Chooses all other images and memory behind device addresses, and the models of sampling,
    /// derivatives and rays.
    #[serde(default)]
    pub seed: u64,
}

impl Inputs {
    /// One workgroup of the compute entry point `entry_point`, on these buffers.
    pub fn new(entry_point: impl Into<String>, buffers: Vec<Buffer>) -> Self {
        Self {
            entry_point: entry_point.into(),
            workgroups: [1; 3],
            buffers,
            push_constants: Vec::new(),
            specialization: BTreeMap::new(),
            stage: Stage::Compute,
            stage_inputs: Vec::new(),
            shader_record: Vec::new(),
            images: Vec::new(),
            memory: Vec::new(),
            subgroup_size: None,
            seed: 0,
        }
    }

    /// Whether this is a compute dispatch that has nothing but buffers and push constants.
    pub fn is_plain_dispatch(&self) -> bool {
        (self.stage, self.subgroup_size) == (Stage::Compute, None)
            && self.stage_inputs.is_empty()
            && self.images.is_empty()
            && self.memory.is_empty()
    }

    /// How many words the buffers, the push constants, the shader record and the memory hold together.
    pub(crate) fn words(&self) -> usize {
        let buffers = self.buffers.iter().map(|buffer| buffer.words.len());
        let memory = self.memory.iter().map(|it| it.words.len());
        buffers.chain(memory).sum::<usize>() + self.push_constants.len() + self.shader_record.len()
    }
}
