//! What kind of module it is: the execution model, its modes and its entry point.

use rspirv::spirv::ExecutionMode::{self, *};
use rspirv::spirv::{Capability, ExecutionModel, Op, StorageClass};

use super::Builder;
use super::writer::{Id, Section, Words, string};
use crate::choices::Choices;
use crate::feature::FeatureSet;
use crate::weights;

/// Never `GLCompute`, whose entry points the harness would run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stage {
    Vertex,
    Control,
    Evaluation,
    Geometry,
    Fragment,
    Task,
    Mesh,
    /// Shader code that is exported, and has no entry point.
    Library,
    Kernel,
}

/// A set of stages, as a mask.
pub(super) type Stages = u16;

pub(super) const VERTEX: Stages = 1 << Stage::Vertex as u8;
pub(super) const CONTROL: Stages = 1 << Stage::Control as u8;
pub(super) const EVALUATION: Stages = 1 << Stage::Evaluation as u8;
pub(super) const GEOMETRY: Stages = 1 << Stage::Geometry as u8;
pub(super) const FRAGMENT: Stages = 1 << Stage::Fragment as u8;
pub(super) const TASK: Stages = 1 << Stage::Task as u8;
pub(super) const MESH: Stages = 1 << Stage::Mesh as u8;
pub(super) const LIBRARY: Stages = 1 << Stage::Library as u8;
pub(super) const KERNEL: Stages = 1 << Stage::Kernel as u8;
pub(super) const PIPELINE: Stages = LIBRARY - 1;
pub(super) const SHADERS: Stages = PIPELINE | LIBRARY;
pub(super) const EVERYWHERE: Stages = SHADERS | KERNEL;
pub(super) const WITH_WORKGROUPS: Stages = TASK | MESH | LIBRARY | KERNEL;

/// Modes that exclude each other, each with the values that each of its literals may have.
type Alternatives = &'static [(ExecutionMode, &'static [&'static [u32]])];

const EXTENTS: &[&[u32]] = &[&[1, 4, 8], &[1, 2, 3], &[1, 2, 5]];

#[rustfmt::skip]
const REQUIRED_MODES: &[(Stages, Alternatives)] = &[
    (FRAGMENT, &[(OriginUpperLeft, &[])]),
    (GEOMETRY, &[(InputPoints, &[]), (InputLines, &[]), (InputLinesAdjacency, &[]), (Triangles, &[]), (InputTrianglesAdjacency, &[])]),
    (GEOMETRY, &[(OutputPoints, &[]), (OutputLineStrip, &[]), (OutputTriangleStrip, &[])]),
    (GEOMETRY, &[(Invocations, &[&[1, 2, 32]])]),
    (GEOMETRY | CONTROL | MESH, &[(OutputVertices, &[&[3, 4, 16, 32]])]),
    (EVALUATION, &[(Triangles, &[]), (Quads, &[]), (Isolines, &[])]),
    (MESH, &[(OutputPoints, &[]), (OutputLinesEXT, &[]), (OutputTrianglesEXT, &[])]),
    (MESH, &[(OutputPrimitivesEXT, &[&[1, 2, 64]])]),
    (MESH | TASK, &[(LocalSize, EXTENTS)]),
];

#[rustfmt::skip]
const OPTIONAL_MODES: &[(Stages, Alternatives)] = &[
    (FRAGMENT, &[(EarlyFragmentTests, &[])]),
    (FRAGMENT, &[(DepthReplacing, &[])]),
    (FRAGMENT, &[(PixelInterlockOrderedEXT, &[]), (PixelInterlockUnorderedEXT, &[]), (SampleInterlockOrderedEXT, &[]),
        (SampleInterlockUnorderedEXT, &[]), (ShadingRateInterlockOrderedEXT, &[]), (ShadingRateInterlockUnorderedEXT, &[]),
        (PostDepthCoverage, &[]), (SubgroupUniformControlFlowKHR, &[])]),
    (FRAGMENT, &[(DepthGreater, &[]), (DepthLess, &[]), (DepthUnchanged, &[])]),
    (FRAGMENT, &[(StencilRefReplacingEXT, &[])]),
    (EVALUATION | CONTROL, &[(SpacingEqual, &[]), (SpacingFractionalEven, &[]), (SpacingFractionalOdd, &[])]),
    (EVALUATION | CONTROL, &[(VertexOrderCw, &[]), (VertexOrderCcw, &[])]),
    (EVALUATION | CONTROL, &[(PointMode, &[])]),
    (VERTEX | EVALUATION | GEOMETRY, &[(Xfb, &[])]),
    (KERNEL, &[(LocalSize, EXTENTS), (LocalSizeHint, EXTENTS)]),
    (KERNEL, &[(VecTypeHint, &[&[2, 0x4_0005, 0x2_0000]])]),
    (KERNEL, &[(ContractionOff, &[])]),
    (KERNEL, &[(SubgroupSize, &[&[8, 16, 32]]), (SubgroupsPerWorkgroup, &[&[1, 4]])]),
];

#[rustfmt::skip]
const FLOAT_MODES: &[Alternatives] = &[
    &[(DenormPreserve, &[&[16, 64]]), (DenormFlushToZero, &[&[16, 64]])],
    &[(DenormPreserve, &[&[32]]), (DenormFlushToZero, &[&[32]])],
    &[(SignedZeroInfNanPreserve, &[&[16, 32, 64]])],
    &[(RoundingModeRTE, &[&[16, 32, 64]]), (RoundingModeRTZ, &[&[16, 32, 64]])],
];

impl Stage {
    pub fn is_in(self, stages: Stages) -> bool {
        stages >> self as u8 & 1 != 0
    }

    pub fn draw(choices: &mut Choices, features: &FeatureSet, minor: u8) -> Option<Self> {
        use Stage::*;
        let mut weights = [
            (3, Vertex),
            (7, Fragment),
            (1, Control),
            (1, Evaluation),
            (2, Geometry),
            (1, Task),
            (2, Mesh),
            (4, Library),
            (10, Kernel),
        ];
        for (weight, stage) in &mut weights {
            *weight *= u32::from(stage.is_possible(features, minor));
        }
        weights
            .iter()
            .any(|(weight, _)| *weight > 0)
            .then(|| choices.weighted(&weights))
    }

    fn model(self) -> Option<ExecutionModel> {
        Some(match self {
            Self::Vertex => ExecutionModel::Vertex,
            Self::Control => ExecutionModel::TessellationControl,
            Self::Evaluation => ExecutionModel::TessellationEvaluation,
            Self::Geometry => ExecutionModel::Geometry,
            Self::Fragment => ExecutionModel::Fragment,
            Self::Task => ExecutionModel::TaskEXT,
            Self::Mesh => ExecutionModel::MeshEXT,
            Self::Kernel => ExecutionModel::Kernel,
            Self::Library => return None,
        })
    }

    fn capabilities(self) -> &'static [Capability] {
        use Capability::*;
        match self {
            Self::Vertex | Self::Fragment => &[Shader],
            Self::Control | Self::Evaluation => &[Shader, Tessellation],
            Self::Geometry => &[Shader, Geometry],
            Self::Task | Self::Mesh => &[Shader, MeshShadingEXT],
            Self::Library => &[Shader, Linkage],
            Self::Kernel => &[Addresses, Kernel],
        }
    }

    fn modes(self, table: &'static [(Stages, Alternatives)]) -> impl Iterator<Item = Alternatives> {
        table
            .iter()
            .filter(move |(stages, _)| self.is_in(*stages))
            .map(|(_, modes)| *modes)
    }

    fn is_possible(self, features: &FeatureSet, minor: u8) -> bool {
        let is_mesh_possible = minor >= 4 && features.allows(Op::Extension);
        let own = match self {
            Self::Task => is_mesh_possible && features.allows(Op::EmitMeshTasksEXT),
            Self::Mesh => is_mesh_possible && features.allows(Op::SetMeshOutputsEXT),
            Self::Library => features.allows(rspirv::spirv::Decoration::LinkageAttributes),
            _ => true,
        };
        own && self.model().is_none_or(|model| features.allows(model))
            && self
                .capabilities()
                .iter()
                .all(|&capability| features.allows(capability))
            && self
                .modes(REQUIRED_MODES)
                .all(|modes| modes.iter().any(|(mode, _)| features.allows(*mode)))
    }
}

impl Builder<'_, '_, '_> {
    pub(super) fn open_stage(&mut self, root: Id) -> Option<()> {
        for &capability in self.stage.capabilities() {
            self.out.capability(capability)?;
        }
        for modes in self.stage.modes(REQUIRED_MODES) {
            self.mode(root, modes)?;
        }
        let has_float_modes =
            self.stage != Stage::Library && self.choices.percent(weights::FLOAT_MODES);
        let float_modes = FLOAT_MODES.iter().copied().filter(|_| has_float_modes);
        for modes in self.stage.modes(OPTIONAL_MODES).chain(float_modes) {
            if self.ornate() {
                self.mode(root, modes);
            }
        }
        Some(())
    }

    fn mode(&mut self, root: Id, modes: Alternatives) -> Option<()> {
        let features = self.out.features;
        let &(mode, literals) = self
            .choices
            .any(modes.iter().filter(|(mode, _)| features.allows(*mode)))?;
        self.out.admit_enumerant(mode)?;
        // No type depends on these.
        let is_free = matches!(
            mode,
            LocalSizeHint | Invocations | SubgroupSize | SubgroupsPerWorkgroup
        ) || mode == OutputVertices && self.stage == Stage::Geometry;
        let literals: Words = literals
            .iter()
            .map(|values| {
                let usual = self.choices.pick(values);
                if is_free {
                    self.number_or(usual, 1, u32::MAX)
                } else {
                    usual
                }
            })
            .collect();
        self.out.write(
            Section::Modes,
            Op::ExecutionMode,
            &[root, mode as u32],
            &literals,
        );
        self.interface
            .modes
            .push((mode, literals.first().copied().unwrap_or(0)));
        Some(())
    }

    /// The first literal of a mode that the entry point has, or zero if it takes none.
    pub(super) fn mode_literal(&self, mode: ExecutionMode) -> Option<u32> {
        self.interface
            .modes
            .iter()
            .find(|set| set.0 == mode)
            .map(|set| set.1)
    }

    /// Makes `root` the entry point, or exports it.
    pub(super) fn close_stage(&mut self, root: Id) -> Option<()> {
        let Some(model) = self.stage.model() else {
            return self.export(root);
        };
        let mut operands = string(self.choices.pick(&["main", "entry", "shade_0"]));
        if self.ornate_with(Op::Name) {
            self.out.write(Section::Names, Op::Name, &[root], &operands);
        }
        let is_listed = |class| {
            self.out.minor >= 4 || matches!(class, StorageClass::Input | StorageClass::Output)
        };
        operands.extend(
            self.globals
                .iter()
                .filter(|global| is_listed(global.1))
                .map(|global| global.0),
        );
        self.out.write(
            Section::EntryPoints,
            Op::EntryPoint,
            &[model as u32, root],
            &operands,
        );
        Some(())
    }
}
