//! The scalars that a vertex or fragment shader takes and gives, with their types and variables.

use std::collections::BTreeMap;

use rspirv::spirv::{BuiltIn, ExecutionMode, Op, StorageClass};
use rustc_hash::FxHashMap;

use super::GpuError;
use super::shader::unsupported;
use crate::execution::surface::{EntryPoint, Wire};
use crate::execution::{Port, Slot, Stage};
use crate::words;

/// Vulkan's least number of locations between two stages, less one for the position.
const MAX_VARYINGS: u32 = 15;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Float,
    Signed,
    Unsigned,
}

/// One 32-bit scalar of a variable, or a boolean.
#[derive(Clone)]
pub(super) struct Leaf {
    pub variable: u32,
    /// The type that the variable holds, and the indices that lead from it to `ty`.
    pub whole: u32,
    pub path: Vec<u32>,
    pub ty: u32,
    pub kind: Kind,
}

pub(super) type Leaves = Vec<(Slot, Leaf)>;

/// What one location holds: the kind of its scalars, and how many components it takes to reach them all.
pub(super) type Locations = BTreeMap<u32, (Kind, u32)>;

#[derive(Default)]
pub(super) struct Ports {
    pub inputs: Leaves,
    pub outputs: Leaves,
    pub input_locations: Locations,
    pub output_locations: Locations,
}

pub(super) const fn built_in(built_in: BuiltIn) -> Port {
    Port::BuiltIn(built_in as u32)
}

impl Ports {
    /// `words` must be valid.
    pub fn of(words: &[u32], entry: &EntryPoint, limits: &wgpu::Limits) -> Result<Self, GpuError> {
        let module = Declarations::of(words);
        let inputs = module.leaves(entry, StorageClass::Input, &entry.inputs)?;
        let outputs = module.leaves(entry, StorageClass::Output, &entry.outputs)?;
        use BuiltIn::*;
        let (taken, given, input_limit, output_limit): (&[_], &[_], _, _) = match entry.stage {
            Some(Stage::Vertex) => (
                &[VertexIndex, InstanceIndex],
                &[Position, PointSize, ClipDistance, CullDistance],
                limits.max_vertex_attributes,
                MAX_VARYINGS + 1,
            ),
            _ => (
                &[FragCoord, FrontFacing, HelperInvocation],
                &[FragDepth],
                MAX_VARYINGS,
                limits
                    .max_color_attachments
                    .min(limits.max_color_attachment_bytes_per_sample / 16),
            ),
        };
        // The count of samples that pass would then not show a discard.
        if entry.mode(ExecutionMode::EarlyFragmentTests).is_some() {
            return unsupported("early fragment tests");
        }
        Ok(Self {
            input_locations: locations(&inputs, taken, input_limit)?,
            output_locations: locations(&outputs, given, output_limit)?,
            inputs,
            outputs,
        })
    }
}

fn locations(leaves: &Leaves, built_ins: &[BuiltIn], limit: u32) -> Result<Locations, GpuError> {
    let mut locations = Locations::new();
    for (slot, leaf) in leaves {
        match slot.port {
            Port::Location(location) if location < limit => {
                let (kind, count) = locations.entry(location).or_insert((leaf.kind, 0));
                if *kind != leaf.kind {
                    return unsupported("a location with numbers of two kinds");
                }
                *count = (*count).max(slot.component + 1);
            }
            port if built_ins.iter().any(|&it| built_in(it) == port) => {}
            port => return unsupported(format!("a draw has no {port}")),
        }
    }
    Ok(locations)
}

struct Declarations<'a> {
    types: FxHashMap<u32, (Op, &'a [u32])>,
    constants: FxHashMap<u32, u32>,
    /// The pointer type, id and class of each, in order.
    variables: Vec<[u32; 3]>,
}

impl<'a> Declarations<'a> {
    fn of(words: &'a [u32]) -> Self {
        let mut found = Self {
            types: FxHashMap::default(),
            constants: FxHashMap::default(),
            variables: Vec::new(),
        };
        for instruction in words::instructions(words) {
            match (instruction.op(), instruction.operands) {
                (Some(Op::Function), _) => break,
                (Some(Op::Variable), &[ty, id, class, ..]) => found.variables.push([ty, id, class]),
                (Some(Op::Constant | Op::SpecConstant), &[_, id, value, ..]) => {
                    _ = found.constants.insert(id, value)
                }
                (Some(op), &[id, ref rest @ ..]) if op.is_type() => {
                    _ = found.types.insert(id, (op, rest))
                }
                _ => {}
            }
        }
        found
    }

    /// The interpreter has numbered the same scalars in the same order, as `wires`.
    fn leaves(
        &self,
        entry: &EntryPoint,
        class: StorageClass,
        wires: &[Wire],
    ) -> Result<Leaves, GpuError> {
        let mut leaves = Vec::new();
        let is_listed =
            |&&[_, id, of]: &&[u32; 3]| of == class as u32 && entry.interface.contains(&id);
        let mut add = |&[pointer, variable, _]: &[u32; 3]| {
            let whole = *self.types.get(&pointer)?.1.get(1)?;
            let mut leaf = Leaf {
                variable,
                whole,
                path: Vec::new(),
                ty: whole,
                kind: Kind::Unsigned,
            };
            self.visit(whole, &mut leaf, &mut leaves)
        };
        // Wiring has bounded the work.
        let is_plain = entry.is_wired
            && self
                .variables
                .iter()
                .filter(is_listed)
                .all(|it| add(it).is_some());
        if !is_plain || leaves.len() != wires.len() {
            return unsupported("an input or output that is not made of 32-bit numbers");
        }
        Ok(wires.iter().map(|wire| wire.slot).zip(leaves).collect())
    }

    fn visit(&self, ty: u32, leaf: &mut Leaf, leaves: &mut Vec<Leaf>) -> Option<()> {
        let (op, operands) = *self.types.get(&ty)?;
        let kind = match (op, operands) {
            (Op::TypeFloat, [32]) => Some(Kind::Float),
            (Op::TypeInt, [32, 1]) => Some(Kind::Signed),
            (Op::TypeInt, [32, 0]) | (Op::TypeBool, _) => Some(Kind::Unsigned),
            _ => None,
        };
        let count = match (kind, op, operands) {
            (Some(kind), ..) => {
                leaves.push(Leaf {
                    ty,
                    kind,
                    ..leaf.clone()
                });
                0
            }
            (_, Op::TypeVector | Op::TypeMatrix, &[_, count]) => count,
            (_, Op::TypeArray, [_, length]) => *self.constants.get(length)?,
            (_, Op::TypeStruct, members) => members.len() as u32,
            _ => return None,
        };
        for index in 0..count {
            leaf.path.push(index);
            self.visit(
                operands[if op == Op::TypeStruct {
                    index as usize
                } else {
                    0
                }],
                leaf,
                leaves,
            )?;
            leaf.path.pop();
        }
        Some(())
    }
}
