//! What an application sees of a decoded module: entry points, resources and constants.

use rspirv::spirv::{Dim, ExecutionMode, ImageFormat};
use rustc_hash::FxHashMap;

use super::cell::Scalar;
use super::decode::types::{Kind, Layout, Part, TypeIndex};
use super::inputs::{Slot, Stage};
use super::program::{Leaf, Program};

/// An execution mode.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Mode {
    pub mode: u32,
    pub operands: Vec<u32>,
}

/// How a fragment's input is interpolated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Interpolation {
    pub flat: bool,
    pub no_perspective: bool,
    pub centroid: bool,
    pub sample: bool,
}

/// The cell that holds one scalar of a stage's inputs or outputs.
#[derive(Clone, Copy)]
pub(crate) struct Wire {
    pub slot: Slot,
    pub scalar: Scalar,
    pub interpolation: Interpolation,
    /// An index into the workgroup's cells, or into the invocation's.
    pub(super) cell: u32,
    pub(super) is_shared: bool,
}

pub(crate) struct EntryPoint {
    pub name: String,
    pub model: u32,
    pub stage: Option<Stage>,
    pub workgroup_size: Option<[u32; 3]>,
    pub modes: Vec<Mode>,
    /// A payload that comes in and goes out is in both.
    pub inputs: Vec<Wire>,
    pub outputs: Vec<Wire>,
    /// False if its inputs or outputs are too many, or of a type that is not understood.
    pub is_wired: bool,
    pub interface: Vec<u32>,
    pub function: u32,
    pub(super) first_step: Option<u32>,
}

impl EntryPoint {
    pub(super) fn new(name: String, model: u32, function: u32, interface: &[u32]) -> Self {
        Self {
            name,
            model,
            stage: Stage::of_model(model),
            workgroup_size: None,
            modes: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            is_wired: false,
            interface: interface.to_vec(),
            function,
            first_step: None,
        }
    }

    /// The operands of a mode, if the entry point has it.
    pub fn mode(&self, mode: ExecutionMode) -> Option<&[u32]> {
        let found = self.modes.iter().find(|it| it.mode == mode as u32);
        found.map(|it| &it.operands[..])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ImageType {
    /// The type of a texel's components.
    pub texel: Scalar,
    pub dim: Dim,
    pub arrayed: bool,
    pub multisampled: bool,
    pub storage: bool,
    pub format: ImageFormat,
}

impl ImageType {
    /// How many coordinates there are before the layer, where a cube has a direction.
    pub(super) fn axes(&self) -> u32 {
        match self.dim {
            Dim::Dim1D | Dim::DimBuffer => 1,
            Dim::Dim3D | Dim::DimCube => 3,
            _ => 2,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ResourceKind {
    Storage,
    Uniform,
    PushConstants,
    ShaderRecord,
    Image(ImageType),
    SampledImage(ImageType),
    Sampler,
    AccelerationStructure,
    /// Something that the interpreter does not know.
    Other,
}

impl ResourceKind {
    pub fn is_block(self) -> bool {
        matches!(
            self,
            Self::Storage | Self::Uniform | Self::PushConstants | Self::ShaderRecord
        )
    }
}

/// How many descriptors a binding has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Count {
    One,
    Array(u32),
    Runtime,
}

/// A variable that the application supplies.
#[derive(Clone)]
pub(crate) struct Resource {
    pub id: u32,
    pub kind: ResourceKind,
    pub count: Count,
    /// Set and binding.
    pub descriptor: Option<(u32, u32)>,
    /// The binding that says how it samples. `None` stands for that of the image that it samples.
    pub sampler: Option<(u32, u32)>,
    /// Its `InputAttachmentIndex`.
    pub attachment: Option<u32>,
    /// Of one descriptor.
    pub(super) ty: TypeIndex,
    pub(super) coherent: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct SpecConstant {
    pub id: u32,
    pub scalar: Scalar,
    pub default: u64,
}

impl Program {
    /// The offset and type of each scalar of a block, in order of offset, with two elements for a runtime array.
    /// `visited` counts the parts over all calls, and bounds them.
    pub fn layout(&self, resource: &Resource, visited: &mut u32) -> Option<Vec<(u32, Scalar)>> {
        let mut scalars = Vec::new();
        let block = Part::whole(resource.ty, Layout::BLOCK);
        let mut add = |leaf: Leaf| {
            scalars.push((leaf.offset, leaf.scalar));
            Ok(())
        };
        self.types
            .for_each_leaf(&block, 2, visited, &mut add)
            .ok()?;
        // A translator may turn a row-major matrix into its transpose, with the same bytes.
        scalars.sort_unstable();
        Some(scalars)
    }

    /// The id of a block's struct.
    pub fn block_id(&self, resource: &Resource) -> Option<u32> {
        match self.types[resource.ty].kind {
            Kind::Struct { id, .. } => Some(id),
            _ => None,
        }
    }
}

/// What a resource stands for in another module.
#[derive(Clone, Copy)]
pub(crate) struct Rebound {
    pub descriptor: Option<(u32, u32)>,
    pub sampler: Option<(u32, u32)>,
    pub is_push_constants: bool,
}

/// Gives a program the names and the bindings of another.
#[derive(Default)]
pub(crate) struct Rebinding {
    /// By index.
    pub entry_names: Vec<(usize, String)>,
    /// By id.
    pub resources: FxHashMap<u32, Rebound>,
}

impl Rebinding {
    pub(super) fn apply(&self, program: &mut Program) {
        for (index, name) in &self.entry_names {
            program.entry_points[*index].name.clone_from(name);
        }
        for resource in &mut program.resources {
            let Some(rebound) = self.resources.get(&resource.id) else {
                continue;
            };
            (resource.descriptor, resource.sampler) = (rebound.descriptor, rebound.sampler);
            if rebound.is_push_constants {
                resource.kind = ResourceKind::PushConstants;
            }
        }
    }
}
