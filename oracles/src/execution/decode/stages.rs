//! Entry points: their workgroup sizes, and the slot of each scalar that a stage takes or gives.

use rspirv::spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, StorageClass};
use rustc_hash::FxHashSet;

use super::decorations::Decorations;
use super::types::{Kind, TypeIndex};
use super::{Decoder, first};
use crate::execution::cell::Scalar;
use crate::execution::inputs::{Port, Slot, Stage};
use crate::execution::surface::{EntryPoint, Interpolation, Wire};

/// The most variables and parts of them that are visited, over all entry points.
const MAX_VISITS: u32 = 1 << 20;

#[derive(Clone, Copy)]
pub(super) struct StageVariable {
    pub id: u32,
    pub class: StorageClass,
    pub ty: TypeIndex,
    /// Its first cell, if it has any.
    pub start: Option<u32>,
}

impl StageVariable {
    pub fn holds(class: StorageClass) -> bool {
        use StorageClass::{
            HitAttributeKHR, IncomingCallableDataKHR, IncomingRayPayloadKHR, Input, Output,
            TaskPayloadWorkgroupEXT,
        };
        matches!(
            class,
            Input
                | Output
                | TaskPayloadWorkgroupEXT
                | IncomingRayPayloadKHR
                | IncomingCallableDataKHR
                | HitAttributeKHR
        )
    }

    /// Whether a stage receives it, and whether it passes it on.
    fn directions(&self, stage: Stage) -> (bool, bool) {
        let is_written = match self.class {
            StorageClass::Input => false,
            StorageClass::Output => true,
            StorageClass::TaskPayloadWorkgroupEXT => stage == Stage::Task,
            StorageClass::HitAttributeKHR => stage == Stage::Intersection,
            _ => return (true, true),
        };
        (!is_written, is_written)
    }
}

/// Numbers the scalars of one variable.
struct Walk<'a> {
    decoder: &'a Decoder,
    visits: &'a mut u32,
    wires: Vec<Wire>,
    class: StorageClass,
    cell: u32,
    vertex: u32,
    location: u32,
    /// How many scalars the current built-in or payload has had.
    scalars: u32,
}

impl Walk<'_> {
    fn variable(&mut self, variable: &StageVariable, stage: Stage) -> Option<()> {
        let decorations = self.decoder.decorations.of(variable.id);
        let (ty, vertices) = match self.decoder.program.types[variable.ty].kind {
            Kind::Array {
                element, length, ..
            } if self.is_per_vertex(stage, element, &decorations) => (element, length?),
            _ => (variable.ty, 1),
        };
        for vertex in 0..vertices {
            (self.vertex, self.scalars) = (vertex, 0);
            self.location = decorations.location.unwrap_or(0);
            self.part(ty, &decorations)?;
        }
        Some(())
    }

    /// Whether a variable's outer array has an element for each vertex or primitive.
    fn is_per_vertex(&self, stage: Stage, element: TypeIndex, decorations: &Decorations) -> bool {
        use BuiltIn::{ClipDistance, CullDistance, PointSize, Position};
        let has_patch_members = match self.decoder.program.types[element].kind {
            Kind::Struct { id, .. } => self
                .decoder
                .decorations
                .of_member(id, 0)
                .has(Decoration::Patch),
            _ => false,
        };
        let of_a_vertex = |number| {
            [Position, PointSize, ClipDistance, CullDistance]
                .map(|it| it as u32)
                .contains(&number)
        };
        match (stage, self.class) {
            _ if decorations.has(Decoration::Patch) || has_patch_members => false,
            (Stage::TessellationControl, StorageClass::Input | StorageClass::Output)
            | (Stage::TessellationEvaluation | Stage::Geometry, StorageClass::Input) => {
                decorations.built_in.is_none_or(of_a_vertex)
            }
            (Stage::Mesh, StorageClass::Output) => !decorations.has(Decoration::PerTaskNV),
            (Stage::Fragment, StorageClass::Input) => decorations.has(Decoration::PerVertexKHR),
            _ => false,
        }
    }

    fn part(&mut self, ty: TypeIndex, decorations: &Decorations) -> Option<()> {
        *self.visits = Some(*self.visits + 1).filter(|&visits| visits <= MAX_VISITS)?;
        let types = &self.decoder.program.types;
        match types[ty].kind {
            Kind::Struct { id, members, .. } => {
                for (index, member) in (0..).zip(types.members(members)) {
                    let own = self.decoder.decorations.of_member(id, index);
                    self.location = own.location.unwrap_or(self.location);
                    if own.built_in.is_some() {
                        self.scalars = 0;
                    }
                    self.part(member.ty, &own.or(decorations))?;
                }
            }
            Kind::Array {
                element,
                length: Some(length),
                ..
            }
            | Kind::Matrix { element, length } => {
                (0..length).try_for_each(|_| self.part(element, decorations))?;
            }
            _ => self.vector(types[ty].scalar?, types[ty].cells, decorations),
        }
        Some(())
    }

    fn vector(&mut self, scalar: Scalar, length: u32, decorations: &Decorations) {
        let mut next = decorations.component.unwrap_or(0) % 4;
        for _ in 0..length {
            let location = self.location.wrapping_add(next / 4);
            let (port, component) = match (self.class, decorations.built_in) {
                (StorageClass::Input | StorageClass::Output, Some(number)) => {
                    (Port::BuiltIn(number), self.scalars)
                }
                (StorageClass::Input | StorageClass::Output, None) => {
                    (port_at(location, decorations), next % 4)
                }
                (class, _) => (Port::Payload(class as u32), self.scalars),
            };
            self.wires.push(Wire {
                slot: Slot {
                    port,
                    vertex: self.vertex,
                    component,
                },
                scalar,
                interpolation: Interpolation {
                    flat: decorations.has(Decoration::Flat),
                    no_perspective: decorations.has(Decoration::NoPerspective),
                    centroid: decorations.has(Decoration::Centroid),
                    sample: decorations.has(Decoration::Sample),
                },
                cell: self.cell,
                is_shared: self.class != StorageClass::Input,
            });
            (self.cell, self.scalars) = (self.cell + 1, self.scalars + 1);
            next += u32::from(scalar.width.div_ceil(32));
        }
        self.location = self.location.wrapping_add(next.div_ceil(4));
    }
}

fn port_at(location: u32, decorations: &Decorations) -> Port {
    match decorations.index {
        Some(1) => Port::SecondSource(location),
        _ if decorations.has(Decoration::Patch) => Port::Patch(location),
        _ => Port::Location(location),
    }
}

impl Decoder {
    pub(super) fn resolve_entry_points(&mut self) {
        let mut entries = std::mem::take(&mut self.program.entry_points);
        let mut visits = 0;
        for entry in &mut entries {
            let modes = self
                .header
                .modes
                .get(&entry.function)
                .map_or(&[][..], Vec::as_slice);
            entry.modes = modes.iter().take(64).cloned().collect();
            entry.workgroup_size = self.workgroup_size(entry);
            entry.is_wired = self.wire(entry, &mut visits).is_some();
        }
        self.program.entry_points = entries;
    }

    fn wire(&self, entry: &mut EntryPoint, visits: &mut u32) -> Option<()> {
        let stage = entry.stage?;
        let listed: FxHashSet<u32> = entry.interface.iter().copied().collect();
        // Before SPIR-V 1.4 an entry point lists only `Input` and `Output` variables.
        let is_unlisted = |class| {
            !self.lists_every_variable
                && ![StorageClass::Input, StorageClass::Output].contains(&class)
        };
        for variable in &self.stage_variables {
            *visits = Some(*visits + 1).filter(|&visits| visits <= MAX_VISITS)?;
            if !listed.contains(&variable.id) && !is_unlisted(variable.class) {
                continue;
            }
            let (class, cell) = (variable.class, variable.start?);
            let mut walk = Walk {
                decoder: self,
                visits,
                wires: Vec::new(),
                class,
                cell,
                vertex: 0,
                location: 0,
                scalars: 0,
            };
            walk.variable(variable, stage)?;
            let (receives, passes_on) = variable.directions(stage);
            entry.inputs.extend(walk.wires.iter().filter(|_| receives));
            entry
                .outputs
                .extend(walk.wires.iter().filter(|_| passes_on));
        }
        Some(())
    }

    fn workgroup_size(&self, entry: &EntryPoint) -> Option<[u32; 3]> {
        if !entry.stage.is_some_and(Stage::has_workgroups)
            && entry.model != ExecutionModel::Kernel as u32
        {
            return None;
        }
        let extents: Option<Vec<u32>> = match (
            self.header.workgroup_size,
            entry.mode(ExecutionMode::LocalSize),
        ) {
            (Some(value), _) => {
                let cells = self.program.cells[value.span.range()].iter().take(3);
                cells
                    .map(|cell| (cell.unknown == 0).then_some(cell.bits as u32))
                    .collect()
            }
            (None, Some(literals)) => Some(literals.to_vec()),
            (None, None) => {
                let ids = entry.mode(ExecutionMode::LocalSizeId)?.iter();
                ids.map(|&id| Some(self.constant(id)? as u32)).collect()
            }
        };
        first(&extents?).ok()
    }
}
