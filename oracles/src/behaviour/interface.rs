//! Whether an application could swap one module for another.
//!
//! The output may ask for less than the input, since an optimizer drops what is unused. If what it
//! dropped mattered, execution shows it. It may not ask for anything new, or in another place.

use rspirv::spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Allowances;
use super::pairing::{Pairing, Side, have_same_shape};
use crate::execution::program::Program;
use crate::execution::surface::{EntryPoint, Resource, ResourceKind, Wire};
use crate::execution::{Port, Scalar, Slot, Stage, decode};
use crate::words;

/// A change that an application would notice before running anything.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum InterfaceDifference {
    /// The second module lacks an entry point of the first.
    #[error("the {model} entry point {name:?} is lost")]
    EntryPointLost {
        /// Its name.
        name: String,
        /// Its execution model.
        model: String,
    },
    /// The second module has an entry point that the first lacks.
    #[error("the {model} entry point {name:?} is new")]
    EntryPointAdded {
        /// Its name.
        name: String,
        /// Its execution model.
        model: String,
    },
    /// The size in effect differs, whichever instruction sets it.
    #[error("the workgroup size of {name:?} changes from {before:?} to {after:?}")]
    WorkgroupSize {
        /// The entry point's name.
        name: String,
        /// In the first module.
        before: [u32; 3],
        /// In the second.
        after: [u32; 3],
    },
    /// An execution mode that configures the pipeline is lost, new or changed.
    #[error("the execution mode {mode} of {name:?} changes")]
    ExecutionMode {
        /// The entry point's name.
        name: String,
        /// The mode's name.
        mode: String,
    },
    /// The second module takes an input that the first does not, or of another type.
    #[error("the input at {0} is new or of another type")]
    Input(Slot),
    /// The second module gives an output that the first does not, or of another type.
    #[error("the output at {0} is new or of another type")]
    Output(Slot),
    /// A fragment's input is interpolated in another way.
    #[error("the input at {0} is interpolated in another way")]
    Interpolation(Slot),
    /// A ray payload or callable data has another `Location`.
    #[error("a payload moves to location {0}")]
    Payload(u32),
    /// The second module expects a descriptor that the first does not have, or of another kind.
    #[error("a resource at set {set}, binding {binding} is new or of another kind")]
    Resource {
        /// Its `DescriptorSet`.
        set: u32,
        /// Its `Binding`.
        binding: u32,
    },
    /// Only the second module has push constants, or a shader record.
    #[error("a block of push constants or a shader record is new")]
    BlockAdded,
    /// A block holds the same scalars in other places.
    #[error("a scalar of {} moves from offset {before} to {after}", block_name(*descriptor))]
    Layout {
        /// Its set and binding, which push constants lack.
        descriptor: Option<(u32, u32)>,
        /// In bytes, in the first module.
        before: u32,
        /// In the second.
        after: u32,
    },
    /// The second module has a `SpecId` that the first lacks, or with another type or default.
    #[error("the specialization constant {0} is new, or has another type or default")]
    SpecConstant(u32),
    /// One of the modules is not a header and whole instructions.
    #[error("a module cannot be read")]
    Unreadable,
}

fn block_name(descriptor: Option<(u32, u32)>) -> String {
    match descriptor {
        Some((set, binding)) => format!("the block at set {set}, binding {binding}"),
        None => "the push constants or the shader record".to_owned(),
    }
}

/// Checks that an application written for `before` could use `after`, with the allowed changes.
pub fn same_interface(
    before: &[u32],
    after: &[u32],
    allowances: &Allowances,
) -> Result<(), InterfaceDifference> {
    let read = |words| decode(words).map_err(|_| InterfaceDifference::Unreadable);
    let (mut old, mut new) = (read(before)?, read(after)?);
    if !captures_outputs(before) {
        for entry in old.entry_points.iter_mut().chain(&mut new.entry_points) {
            entry
                .modes
                .retain(|it| it.mode != ExecutionMode::Xfb as u32);
        }
    }
    let (before, after) = (
        Side::new(before, &old, allowances),
        Side::new(after, &new, allowances),
    );
    let pairing = Pairing::new(&before, &after, allowances);
    same_entry_points(&old, &new, &pairing, allowances)?;
    for (index, resource) in new.resources.iter().enumerate() {
        same_resource(
            resource,
            after.layouts[index].as_deref(),
            &before,
            &pairing.resources[index],
            allowances,
        )
        .or_else(|found| excuse(found, &pairing))?;
    }
    if let Some(location) = moved_payload(&old, &new).filter(|_| !allowances.renumber_payloads) {
        return Err(InterfaceDifference::Payload(location));
    }
    let old_constants: FxHashSet<_> = old.spec_constants.iter().collect();
    match new
        .spec_constants
        .iter()
        .find(|it| !old_constants.contains(it))
    {
        Some(constant) => Err(InterfaceDifference::SpecConstant(constant.id)),
        None => Ok(()),
    }
}

/// Without an `XfbBuffer`, the mode `Xfb` captures nothing, and glslang leaves it out.
fn captures_outputs(module: &[u32]) -> bool {
    words::instructions(module).any(|it| {
        let decoration = match it.op() {
            Some(Op::Decorate) => it.operands.get(1),
            Some(Op::MemberDecorate) => it.operands.get(2),
            _ => None,
        };
        decoration == Some(&(Decoration::XfbBuffer as u32))
    })
}

fn moved_payload(old: &Program, new: &Program) -> Option<u32> {
    let places: FxHashSet<_> = old.payload_locations.iter().collect();
    let classes: FxHashSet<_> = places.iter().map(|place| place.0).collect();
    let mut moved = new.payload_locations.iter();
    moved
        .find(|place| classes.contains(&place.0) && !places.contains(place))
        .map(|place| place.1)
}

/// After a guess, a difference within a pair may only show that the guess was wrong.
fn excuse(found: InterfaceDifference, pairing: &Pairing) -> Result<(), InterfaceDifference> {
    let has_no_pair = matches!(
        found,
        InterfaceDifference::Resource { .. } | InterfaceDifference::BlockAdded
    );
    if pairing.is_guess && !has_no_pair {
        Ok(())
    } else {
        Err(found)
    }
}

fn same_entry_points(
    old: &Program,
    new: &Program,
    pairing: &Pairing,
    allowances: &Allowances,
) -> Result<(), InterfaceDifference> {
    let describe = |entry: &EntryPoint| {
        let model = ExecutionModel::from_u32(entry.model);
        (
            entry.name.clone(),
            model.map_or_else(|| entry.model.to_string(), |it| format!("{it:?}")),
        )
    };
    let mut is_kept =
        vec![allowances.rename_entry_points && new.entry_points.len() == 1; old.entry_points.len()];
    pairing
        .entries
        .iter()
        .flatten()
        .for_each(|&index| is_kept[index] = true);
    if let Some(index) = is_kept.iter().position(|&kept| !kept) {
        let (name, model) = describe(&old.entry_points[index]);
        return Err(InterfaceDifference::EntryPointLost { name, model });
    }
    for (entry, paired) in new.entry_points.iter().zip(&pairing.entries) {
        let Some(index) = *paired else {
            let (name, model) = describe(entry);
            return Err(InterfaceDifference::EntryPointAdded { name, model });
        };
        same_entry_point(&old.entry_points[index], entry)
            .or_else(|found| excuse(found, pairing))?;
    }
    Ok(())
}

fn same_entry_point(old: &EntryPoint, new: &EntryPoint) -> Result<(), InterfaceDifference> {
    let name = || old.name.clone();
    if let Some((before, after)) = old
        .workgroup_size
        .zip(new.workgroup_size)
        .filter(|(a, b)| a != b)
    {
        return Err(InterfaceDifference::WorkgroupSize {
            name: name(),
            before,
            after,
        });
    }
    if let Some(mode) = changed_mode(old, new) {
        return Err(InterfaceDifference::ExecutionMode {
            name: name(),
            mode: format!("{mode:?}"),
        });
    }
    if !old.is_wired || !new.is_wired {
        return Ok(());
    }
    let (old_inputs, old_outputs) = (by_component(&old.inputs), by_component(&old.outputs));
    for wire in new.inputs.iter().filter(|wire| is_located(wire.slot.port)) {
        let old = old_inputs
            .get(&(wire.slot.port, wire.slot.component))
            .filter(|it| it.scalar == wire.scalar);
        let old = old
            .ok_or(InterfaceDifference::Input(wire.slot))?
            .interpolation;
        let is_same = old == wire.interpolation || old.flat && wire.interpolation.flat;
        if new.stage == Some(Stage::Fragment) && wire.scalar.float && !is_same {
            return Err(InterfaceDifference::Interpolation(wire.slot));
        }
    }
    for wire in new
        .outputs
        .iter()
        .filter(|wire| is_located(wire.slot.port) || steers_the_pipeline(wire.slot.port, new))
    {
        let old = old_outputs.get(&(wire.slot.port, wire.slot.component));
        old.filter(|it| it.scalar == wire.scalar)
            .ok_or(InterfaceDifference::Output(wire.slot))?;
    }
    Ok(())
}

/// The length of an array of vertices is the pipeline's choice, so the vertex is left out.
fn by_component(wires: &[Wire]) -> FxHashMap<(Port, u32), &Wire> {
    wires
        .iter()
        .map(|wire| ((wire.slot.port, wire.slot.component), wire))
        .collect()
}

fn is_located(port: Port) -> bool {
    matches!(
        port,
        Port::Location(_) | Port::Patch(_) | Port::SecondSource(_)
    )
}

/// Whether merely having this output changes what is drawn. Compilers declare the others freely.
fn steers_the_pipeline(port: Port, entry: &EntryPoint) -> bool {
    use BuiltIn::{
        FragDepth, FragStencilRefEXT, Layer, PrimitiveShadingRateKHR, SampleMask, ViewportIndex,
    };
    // GLSL states a depth condition by declaring the depth, which it need not then write.
    if port == Port::BuiltIn(FragDepth as u32) {
        return entry.mode(ExecutionMode::DepthReplacing).is_some();
    }
    [
        FragStencilRefEXT,
        Layer,
        PrimitiveShadingRateKHR,
        SampleMask,
        ViewportIndex,
    ]
    .map(|it| Port::BuiltIn(it as u32))
    .contains(&port)
}

fn changed_mode(old: &EntryPoint, new: &EntryPoint) -> Option<ExecutionMode> {
    use ExecutionMode as Mode;
    // Either tessellation stage may give these, and compilers write defaults. So only a conflict counts.
    const CHOICES: [&[Mode]; 7] = [
        &[
            Mode::InputPoints,
            Mode::InputLines,
            Mode::InputLinesAdjacency,
            Mode::Triangles,
            Mode::InputTrianglesAdjacency,
            Mode::Quads,
            Mode::Isolines,
        ],
        &[
            Mode::OutputPoints,
            Mode::OutputLineStrip,
            Mode::OutputTriangleStrip,
            Mode::OutputLinesEXT,
            Mode::OutputTrianglesEXT,
        ],
        &[
            Mode::SpacingEqual,
            Mode::SpacingFractionalEven,
            Mode::SpacingFractionalOdd,
        ],
        &[Mode::VertexOrderCw, Mode::VertexOrderCcw],
        &[Mode::OutputVertices],
        &[Mode::OutputPrimitivesEXT],
        &[Mode::Invocations],
    ];
    let conflict = |modes: &[Mode]| {
        let [a, b] = [old, new].map(|entry| {
            modes
                .iter()
                .find_map(|&mode| Some((mode, entry.mode(mode)?)))
        });
        a.zip(b).filter(|(a, b)| a != b).map(|((mode, _), _)| mode)
    };
    let is_lost_or_new = |&mode: &Mode| old.mode(mode).is_some() != new.mode(mode).is_some();
    let switches = [Mode::EarlyFragmentTests, Mode::PostDepthCoverage, Mode::Xfb];
    CHOICES
        .into_iter()
        .find_map(conflict)
        .or_else(|| switches.into_iter().find(is_lost_or_new))
}

/// `paired` holds the resources of `before` that it may stand for.
fn same_resource(
    resource: &Resource,
    layout: Option<&[(u32, Scalar)]>,
    before: &Side<'_>,
    paired: &[usize],
    allowances: &Allowances,
) -> Result<(), InterfaceDifference> {
    if paired.is_empty() {
        return match (resource.kind, resource.descriptor) {
            (ResourceKind::Sampler, _) if allowances.split_samplers => Ok(()),
            (_, Some((set, binding))) => Err(InterfaceDifference::Resource { set, binding }),
            (ResourceKind::PushConstants | ResourceKind::ShaderRecord, None) => {
                Err(InterfaceDifference::BlockAdded)
            }
            (_, None) => Ok(()),
        };
    }
    // Where members come or go, execution shows whether those that are used have moved.
    let moved = |&index: &usize| {
        let (old, new) = (before.layouts[index].as_deref()?, layout?);
        let (old, new) = old
            .iter()
            .zip(new)
            .find(|(a, b)| a != b)
            .filter(|_| have_same_shape(old, new))?;
        let descriptor = before.program.resources[index].descriptor;
        Some(InterfaceDifference::Layout {
            descriptor,
            before: old.0,
            after: new.0,
        })
    };
    let all: Option<Vec<_>> = paired.iter().map(moved).collect();
    all.and_then(|all| all.into_iter().next())
        .map_or(Ok(()), Err)
}
