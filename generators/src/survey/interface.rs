//! A stage's inputs and outputs: its own variables and blocks, and the built-ins.

use rspirv::spirv::BuiltIn::{self, *};
use rspirv::spirv::StorageClass::{self, Input, Output};
use rspirv::spirv::{Capability, Decoration, ExecutionMode, GlslStd450Op, Op};
use smallvec::smallvec;

use super::Builder;
use super::recipe::GLSL;
use super::stages::{
    CONTROL, EVALUATION, FRAGMENT, GEOMETRY, KERNEL, MESH, Stage, Stages, TASK, VERTEX,
};
use super::types::{BOOL, F32, FLOATS, Kind, NUMBERS, Numeric, U32};
use super::writer::{Id, Words};
use crate::feature::Shape;
use crate::weights;

/// What every Vulkan device offers on each side of a stage, but for a fragment shader's outputs.
const LOCATIONS: u32 = 16;
const ATTACHMENTS: u32 = 4;

/// The stages whose outputs are one vertex, which transform feedback can capture.
const VERTEX_WRITERS: Stages = VERTEX | EVALUATION | GEOMETRY;

#[derive(Default)]
pub(super) struct Slots {
    pub modes: Vec<(ExecutionMode, u32)>,
    /// The next free location of the inputs, and of the outputs.
    locations: [u32; 2],
}

/// Where a built-in exists, its type, and its length if it is an array. A kernel's `SIZES` are of `size_t`.
#[rustfmt::skip]
const BUILT_INS: &[(Stages, StorageClass, &[BuiltIn], Numeric, u32)] = &[
    (VERTEX, Input, &[VertexIndex, InstanceIndex, BaseVertex, BaseInstance, DrawIndex], U32, 0),
    (VERTEX_WRITERS | CONTROL | FRAGMENT, Input, &[ViewIndex, DeviceIndex], U32, 0),
    (VERTEX_WRITERS, Output, &[Position], F32.times(4), 0),
    (VERTEX_WRITERS, Output, &[PointSize], F32, 0),
    (VERTEX_WRITERS, Output, &[ClipDistance, CullDistance], F32, 2),
    (CONTROL | GEOMETRY, Input, &[InvocationId, PrimitiveId], U32, 0),
    (CONTROL | EVALUATION, Input, &[PatchVertices], U32, 0),
    (CONTROL, Output, &[TessLevelOuter], F32, 4),
    (CONTROL, Output, &[TessLevelInner], F32, 2),
    (EVALUATION, Input, &[TessLevelOuter], F32, 4),
    (EVALUATION, Input, &[TessCoord], F32.times(3), 0),
    (GEOMETRY, Output, &[PrimitiveId, Layer, ViewportIndex], U32, 0),
    (FRAGMENT, Input, &[FragCoord], F32.times(4), 0),
    (FRAGMENT, Input, &[PointCoord, SamplePosition], F32.times(2), 0),
    (FRAGMENT, Input, &[FrontFacing, HelperInvocation, FullyCoveredEXT], BOOL, 0),
    (FRAGMENT, Input, &[FragSizeEXT], U32.times(2), 0),
    (FRAGMENT, Input, &[SampleId, PrimitiveId, Layer, ShadingRateKHR, FragInvocationCountEXT], U32, 0),
    (FRAGMENT, Input, &[BaryCoordKHR, BaryCoordNoPerspKHR], F32.times(3), 0),
    (FRAGMENT, Input, &[SampleMask], U32, 1),
    (FRAGMENT, Output, &[SampleMask], U32, 1),
    (FRAGMENT, Output, &[FragDepth], F32, 0),
    (FRAGMENT, Output, &[FragStencilRefEXT], U32, 0),
    (TASK | MESH | KERNEL, Input, &[GlobalInvocationId, LocalInvocationId, WorkgroupId, NumWorkgroups], SIZES, 0),
    (TASK | MESH, Input, &[LocalInvocationIndex], U32, 0),
    (KERNEL, Input, &[GlobalSize, GlobalOffset, EnqueuedWorkgroupSize], SIZES, 0),
    (KERNEL, Input, &[WorkDim, SubgroupMaxSize, NumEnqueuedSubgroups], U32, 0),
    (TASK | MESH | KERNEL, Input, &[SubgroupSize, SubgroupLocalInvocationId, NumSubgroups, SubgroupId], U32, 0),
    (TASK | MESH, Input, &[SubgroupEqMask, SubgroupGeMask, SubgroupGtMask, SubgroupLeMask, SubgroupLtMask], U32.times(4), 0),
    (MESH, Output, &[PrimitivePointIndicesEXT], U32, 0),
    (MESH, Output, &[PrimitiveLineIndicesEXT], U32.times(2), 0),
    (MESH, Output, &[PrimitiveTriangleIndicesEXT], U32.times(3), 0),
];

const SIZES: Numeric = U32.times(3);

/// The mode without which a built-in may not be written.
fn mode_of(built_in: BuiltIn) -> Option<ExecutionMode> {
    match built_in {
        FragDepth => Some(ExecutionMode::DepthReplacing),
        FragStencilRefEXT => Some(ExecutionMode::StencilRefReplacingEXT),
        PrimitivePointIndicesEXT => Some(ExecutionMode::OutputPoints),
        PrimitiveLineIndicesEXT => Some(ExecutionMode::OutputLinesEXT),
        PrimitiveTriangleIndicesEXT => Some(ExecutionMode::OutputTrianglesEXT),
        _ => None,
    }
}

fn side(op: Op) -> StorageClass {
    if op == Op::Load { Input } else { Output }
}

impl Builder<'_, '_, '_> {
    /// The length of the outer array that holds one value for each vertex, on a side that has one.
    fn vertex_count(&self, class: StorageClass) -> Option<u32> {
        use ExecutionMode::*;
        match (self.stage, class) {
            (Stage::Control | Stage::Evaluation, Input) => Some(32),
            (Stage::Control | Stage::Mesh, Output) => self.mode_literal(OutputVertices),
            (Stage::Geometry, Input) => {
                let counts = [
                    (InputPoints, 1),
                    (InputLines, 2),
                    (Triangles, 3),
                    (InputLinesAdjacency, 4),
                    (InputTrianglesAdjacency, 6),
                ];
                counts
                    .into_iter()
                    .find(|(mode, _)| self.mode_literal(*mode).is_some())
                    .map(|(_, count)| count)
            }
            _ => None,
        }
    }

    fn arrayed(&mut self, ty: Id, length: Option<u32>) -> Option<Id> {
        length.map_or(Some(ty), |length| self.array(ty, length))
    }

    /// Reads or writes one numeric part of an interface variable.
    fn touch(
        &mut self,
        class: StorageClass,
        variable: Id,
        mut ty: Id,
        is_per_vertex: bool,
    ) -> Option<()> {
        // A tessellation control shader may write only its own vertex.
        let is_own_vertex = is_per_vertex && (self.stage, class) == (Stage::Control, Output);
        let mut chain: Words = smallvec![variable];
        while self.as_numeric(ty).is_none() {
            let parts = self.parts(ty);
            let index = self.choices.below(parts.len());
            chain.push(if is_own_vertex && chain.len() == 1 {
                self.invocation_id()?
            } else {
                self.word(index as u32)?
            });
            ty = parts[index];
        }
        let pointer = self.pointer(class, ty)?;
        let place = if chain.len() == 1 {
            variable
        } else {
            self.out.op(Op::AccessChain, pointer, &chain)?
        };
        if class == Input {
            return self.compute(Op::Load, ty, &[place]).map(drop);
        }
        let value = self.value(ty)?;
        self.out.effect(Op::Store, &[place, value])
    }

    fn invocation_id(&mut self) -> Option<Id> {
        let word = self.numeric(U32)?;
        let variable = self.built_in_variable(InvocationId, Input, word)?;
        self.compute(Op::Load, word, &[variable])
    }

    fn claim_locations(&mut self, class: StorageClass, count: u32) -> Option<u32> {
        let is_closed = self.stage == Stage::Task || (self.stage, class) == (Stage::Mesh, Input);
        (!is_closed && self.has(Decoration::Location)).then_some(())?;
        let limit = if (self.stage, class) == (Stage::Fragment, Output) {
            ATTACHMENTS
        } else {
            LOCATIONS
        };
        let next = &mut self.interface.locations[usize::from(class == Output)];
        let first = *next + u32::from(self.choices.percent(weights::SKIPPED_LOCATION));
        (first + count <= limit).then(|| *next = first + count)?;
        Some(first)
    }

    /// Whether values on this side are interpolated, or are on their way to be.
    fn is_varying(&self, class: StorageClass) -> bool {
        !matches!(
            (self.stage, class),
            (Stage::Vertex, Input) | (Stage::Fragment, Output)
        )
    }

    pub(super) fn user_variable(&mut self, op: Op) -> Option<()> {
        use Decoration::*;
        let class = side(op);
        let numeric = self.draw(NUMBERS.bits(if self.is_varying(class) {
            16 | 32 | 64
        } else {
            16 | 32
        }))?;
        let must_be_flat = (self.stage, class) == (Stage::Fragment, Input)
            && (numeric.kind() != Kind::Float || numeric.width() == 64);
        (!must_be_flat || self.has(Flat)).then_some(())?;
        let length = self
            .choices
            .percent(weights::ARRAYED_INTERFACE)
            .then_some(2);
        let location = self.claim_locations(
            class,
            numeric.alignment().div_ceil(16) * length.unwrap_or(1),
        )?;
        let rate = match (self.stage, class) {
            (Stage::Control, Output) | (Stage::Evaluation, Input) => Some(Patch),
            (Stage::Mesh, Output) => Some(PerPrimitiveEXT),
            _ => None,
        };
        let rate = rate.filter(|&rate| self.has(rate) && self.choices.percent(weights::OTHER_RATE));
        let outer = match rate {
            None => self.vertex_count(class),
            Some(Patch) => None,
            Some(_) => self.mode_literal(ExecutionMode::OutputPrimitivesEXT),
        };
        let ty = self.storable(class, numeric)?;
        let ty = self.arrayed(ty, length)?;
        let ty = self.arrayed(ty, outer)?;
        let variable = self.variable(class, ty, None)?;
        self.out.decorate(variable, Location, &[location])?;
        if let Some(rate) = rate {
            self.out.decorate(variable, rate, &[])?;
        } else if must_be_flat {
            self.out.decorate(variable, Flat, &[])?;
        } else if self.is_varying(class) {
            self.ornament(variable, &[Flat, NoPerspective]);
            self.ornament(variable, &[Centroid, Sample]);
        }
        self.qualify(variable, class, numeric, location, length.is_none());
        self.touch(class, variable, ty, rate.is_none())
    }

    fn qualify(
        &mut self,
        variable: Id,
        class: StorageClass,
        numeric: Numeric,
        location: u32,
        is_single: bool,
    ) -> Option<()> {
        use Decoration::*;
        if numeric.width() == 32 {
            self.ornament(
                variable,
                if numeric.lanes() == 1 {
                    &[Component, RelaxedPrecision]
                } else {
                    &[RelaxedPrecision]
                },
            );
        }
        self.ornament(
            variable,
            if class == Output {
                &[Invariant, UserSemantic]
            } else {
                &[UserSemantic]
            },
        );
        (class == Output && is_single).then_some(())?;
        if self.stage == Stage::Fragment && location == 0 && self.ornate() {
            let index = self.choices.between(0, 1);
            self.out.decorate(variable, Index, &[index]);
        }
        if self.mode_literal(ExecutionMode::Xfb).is_some() && self.has(XfbStride) {
            self.out.decorate(variable, XfbBuffer, &[location % 2])?;
            self.out.decorate(variable, XfbStride, &[LOCATIONS * 16])?;
            self.out.decorate(variable, Offset, &[location * 16])?;
        }
        Some(())
    }

    /// Samples an input of a fragment shader again, at another place.
    pub(super) fn interpolate(&mut self, op: GlslStd450Op) -> Option<()> {
        self.out.capability(Capability::InterpolationFunction)?;
        let (location, ty) = (
            self.claim_locations(Input, 1)?,
            self.draw_type(FLOATS.bits(32))?,
        );
        let variable = self.variable(Input, ty, None)?;
        self.out
            .decorate(variable, Decoration::Location, &[location])?;
        let mut operands: Words = smallvec![self.out.import(GLSL)?, op as u32, variable];
        match op {
            GlslStd450Op::InterpolateAtSample => operands.push(self.value_of(U32)?),
            GlslStd450Op::InterpolateAtOffset => operands.push(self.value_of(F32.times(2))?),
            _ => {}
        }
        self.compute(Op::ExtInst, ty, &operands).map(drop)
    }

    pub(super) fn user_block(&mut self, op: Op) -> Option<()> {
        use Decoration::*;
        let (class, count) = (side(op), self.choices.between(1, 3));
        (self.is_varying(class) && self.has(Shape::InterfaceBlock)).then_some(())?;
        let location = self.claim_locations(class, count)?;
        let members = (0..count).map(|_| self.draw_type(FLOATS.bits(32)));
        let members: Words = members.collect::<Option<_>>()?;
        let block = self.distinct_structure(&members)?;
        self.out.decorate(block, Block, &[])?;
        let has_member_locations = self.ornate_with(Shape::QualifiedMember);
        for member in 0..count {
            if has_member_locations {
                self.out.decorate_member(
                    block,
                    member,
                    Location,
                    &[location + count - 1 - member],
                )?;
            }
            self.ornament_member(
                block,
                member,
                &[
                    Flat,
                    NoPerspective,
                    Centroid,
                    RelaxedPrecision,
                    UserSemantic,
                ],
            );
        }
        if class == Output && count > 1 {
            self.capture_member(block, count - 1, location);
        }
        let ty = self.arrayed(block, self.vertex_count(class))?;
        let variable = self.variable(class, ty, None)?;
        if !has_member_locations {
            self.out.decorate(variable, Location, &[location])?;
        }
        self.touch(class, variable, ty, true)
    }

    /// Gives one member of a block, and not the others, a place in transform feedback.
    fn capture_member(&mut self, block: Id, member: u32, location: u32) -> Option<()> {
        use Decoration::*;
        self.mode_literal(ExecutionMode::Xfb)?;
        self.need(Shape::PartialOffsets)?;
        self.need(XfbStride).and(self.need(Offset))?;
        let places = [
            (XfbBuffer, location % 2),
            (XfbStride, LOCATIONS * 16),
            (Offset, location * 16),
        ];
        (places.into_iter()).try_for_each(|(decoration, literal)| {
            (self.out).decorate_member(block, member, decoration, &[literal])
        })
    }

    fn built_in_variable(&mut self, built_in: BuiltIn, class: StorageClass, ty: Id) -> Option<Id> {
        if let Some(&known) = self.built_ins.get(&(built_in, class)) {
            return known;
        }
        let is_integer = self
            .as_numeric(ty)
            .or_else(|| self.as_numeric(self.parts(ty)[0]))?
            .kind()
            == Kind::Unsigned;
        let extra = match built_in {
            TessLevelOuter | TessLevelInner => Some(Decoration::Patch),
            _ => (is_integer && (self.stage, class) == (Stage::Fragment, Input))
                .then_some(Decoration::Flat),
        };
        (self.has(Decoration::BuiltIn) && extra.is_none_or(|extra| self.has(extra)))
            .then_some(())?;
        self.out.admit_enumerant(built_in)?;
        let variable = self.variable(class, ty, None)?;
        self.out
            .decorate(variable, Decoration::BuiltIn, &[built_in as u32])?;
        if let Some(extra) = extra {
            self.out.decorate(variable, extra, &[])?;
        }
        if self.is_kernel() {
            self.ornament(variable, &[Decoration::Constant]);
        }
        self.built_ins.insert((built_in, class), Some(variable));
        Some(variable)
    }

    pub(super) fn built_in(&mut self, op: Op) -> Option<()> {
        let (stage, class) = (self.stage, side(op));
        let rows = BUILT_INS
            .iter()
            .filter(|row| stage.is_in(row.0) && row.1 == class);
        let built_ins: Vec<_> = rows
            .flat_map(|row| row.2.iter().map(move |&name| (name, (name, row.3, row.4))))
            .collect();
        let (built_in, numeric, length) = self.swarm.any(self.choices, &built_ins)?;
        mode_of(built_in).map_or(Some(0), |mode| self.mode_literal(mode))?;
        let length = match (stage, class) {
            (Stage::Mesh, Output) => self.mode_literal(ExecutionMode::OutputPrimitivesEXT),
            _ => (length > 0).then_some(length),
        };
        let ty = self.numeric(if self.is_kernel() && numeric == SIZES {
            self.size().times(3)
        } else {
            numeric
        })?;
        let ty = self.arrayed(ty, length)?;
        let variable = self.built_in_variable(built_in, class, ty)?;
        self.touch(class, variable, ty, false)
    }

    /// Some tools take no vertex shader that leaves it out.
    pub(super) fn write_position(&mut self) -> Option<()> {
        let ty = self.numeric(F32.times(4))?;
        let variable = self.built_in_variable(Position, Output, ty)?;
        self.touch(Output, variable, ty, false)
    }

    /// The block that GLSL calls `gl_PerVertex`.
    pub(super) fn per_vertex_block(&mut self, op: Op) -> Option<()> {
        let class = side(op);
        let outer = self.vertex_count(class);
        (outer.is_some() || class == Output && self.stage.is_in(VERTEX_WRITERS)).then_some(())?;
        self.need(Shape::InterfaceBlock)
            .and(self.need(Decoration::BuiltIn))?;
        let names = &[Position, PointSize, ClipDistance][..self.choices.between(1, 3) as usize];
        for &name in names {
            (!self.built_ins.contains_key(&(name, class))).then_some(())?;
            self.out.admit_enumerant(name)?;
        }
        let float = self.numeric(F32)?;
        let members = [self.numeric(F32.times(4))?, float, self.array(float, 1)?];
        let block = self.distinct_structure(&members[..names.len()])?;
        let ty = self.arrayed(block, outer)?;
        let variable = self.variable(class, ty, None)?;
        self.out.decorate(block, Decoration::Block, &[])?;
        for (member, &name) in (0..).zip(names) {
            self.out
                .decorate_member(block, member, Decoration::BuiltIn, &[name as u32])?;
            self.built_ins.insert((name, class), None);
        }
        self.touch(class, variable, ty, true)
    }
}
