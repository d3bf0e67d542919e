//! Inputs for any shader, from the module alone.

use std::collections::BTreeMap;

use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use rspirv::spirv::{BuiltIn, Dim};

use super::cell::{Scalar, mask};
use super::decode::types::{Layout, Part};
use super::inputs::{Buffer, Image, Inputs, Port, Stage, StageInput};
use super::lanes::format::encode;
use super::machine::MAX_BUFFER_WORDS;
use super::machine::built_ins::is_positional;
use super::machine::models::mix;
use super::mixes::{FOR_DEVICES, Mix, PLAIN, VARIED};
use super::program::{Leaf, Program};
use super::stop::{Fault, Stop};
use super::surface::{Count, EntryPoint, ImageType, Resource, ResourceKind, Wire};

/// Elements in a runtime array, unless a workgroup has more invocations.
const RUNTIME_LENGTH: u32 = 256;
/// The same for a stage that runs one invocation.
const SHORT_LENGTH: u32 = 16;
/// The most buffers that an array of descriptors is given. Small integers index them all.
const MAX_ELEMENTS: u32 = 9;
/// Of an image whose contents are given, along each coordinate that it has.
const LEAST_IMAGE_SIZE: [u32; 3] = [8, 4, 4];
const TOO_LARGE: Fault = Fault::Unsupported("buffers of over 4 MiB");

/// Why no inputs can be made for a module.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NotExecutable {
    /// Seeded inputs are for `GLCompute` entry points.
    #[error("the module has no compute entry point")]
    NoComputeEntryPoint,
    /// The module or one of its buffers cannot be laid out.
    #[error(transparent)]
    Stopped(#[from] Stop),
}

/// Inputs for each compute entry point.
pub(super) fn plain(program: &Program, seed: u64) -> Result<Vec<Inputs>, NotExecutable> {
    let mut source = Source::new(program, seed, &PLAIN[(seed % 4) as usize]);
    let entries = program
        .entry_points
        .iter()
        .filter(|it| it.stage == Some(Stage::Compute));
    let all: Result<Vec<_>, _> = entries
        .map(|entry| source.inputs(entry, Stage::Compute, seed))
        .collect();
    Some(all.map_err(Stop::from)?)
        .filter(|all| !all.is_empty())
        .ok_or(NotExecutable::NoComputeEntryPoint)
}

fn varying(program: &Program, variation: u64, salt: u64) -> Source<'_> {
    Source::new(
        program,
        mix(variation, salt),
        &VARIED[(variation % VARIED.len() as u64) as usize],
    )
}

/// Every other variation gives most specialization constants another value.
pub(super) fn specialization(program: &Program, variation: u64) -> BTreeMap<u32, u64> {
    let mut source = varying(program, variation, 1);
    let mut values = BTreeMap::new();
    for constant in program.spec_constants.iter().filter(|_| variation % 2 == 1) {
        let value = match constant.scalar {
            Scalar::BOOL => source.below(2),
            scalar if scalar.float => source.value(scalar),
            // They size arrays and workgroups, so they stay small.
            _ if source.below(4) == 0 => source.module_literal().unwrap_or(1) % 64,
            _ => source.small(),
        };
        if source.below(4) != 0 && value != constant.default {
            values.insert(constant.id, value);
        }
    }
    values
}

/// Inputs for each entry point of a program that has been specialized for this variation.
pub(super) fn varied(program: &Program, variation: u64) -> Result<Vec<Inputs>, Stop> {
    let mut source = varying(program, variation, 0);
    let mut all = Vec::new();
    for entry in &program.entry_points {
        let Some(stage) = entry.stage else { continue };
        let mut inputs = source.inputs(entry, stage, variation)?;
        inputs.stage_inputs = source.stage_inputs(entry, stage);
        if entry.inputs.iter().any(is_of_subgroup) {
            inputs.subgroup_size = Some(subgroup_size(variation));
        }
        if stage == Stage::Compute && variation % 4 == 2 {
            inputs.workgroups[(variation / 4 % 3) as usize] = 2;
        }
        all.push(inputs);
    }
    Ok(all)
}

/// Inputs that a device can be given too: with the contents of storage images, and with nothing of a
/// fragment's position but its pixel.
pub(super) fn for_devices(program: &Program, seed: u64) -> Result<Vec<Inputs>, Stop> {
    let mut source = Source::new(program, seed, FOR_DEVICES[(seed % 4) as usize]);
    let mut all = Vec::new();
    for entry in &program.entry_points {
        let Some(stage @ (Stage::Compute | Stage::Vertex | Stage::Fragment)) = entry.stage else {
            continue;
        };
        let mut inputs = source.inputs(entry, stage, seed)?;
        inputs.stage_inputs = source.stage_inputs(entry, stage);
        for input in &mut inputs.stage_inputs {
            if input.port == Port::BuiltIn(BuiltIn::FragCoord as u32) {
                input.components.truncate(2);
            }
        }
        if entry.inputs.iter().any(is_of_subgroup) {
            inputs.subgroup_size = Some(subgroup_size(seed));
        }
        inputs.images = source.images()?;
        all.push(inputs);
    }
    Ok(all)
}

fn subgroup_size(seed: u64) -> u32 {
    [32, 4, 8, 64, 16][(seed % 5) as usize]
}

pub(super) fn is_of_subgroup(wire: &Wire) -> bool {
    let (sizes, masks) = (
        BuiltIn::SubgroupSize as u32..=BuiltIn::SubgroupLocalInvocationId as u32,
        BuiltIn::SubgroupEqMask as u32..=BuiltIn::SubgroupLtMask as u32,
    );
    matches!(wire.slot.port, Port::BuiltIn(number) if sizes.contains(&number) || masks.contains(&number))
}

/// Lengthens the runtime array that a run overran, by repeating it. False if that cannot help.
pub(super) fn lengthen(
    program: &Program,
    inputs: &mut Inputs,
    (resource, bytes): (u16, u32),
) -> bool {
    let resource = &program.resources[usize::from(resource)];
    let Some((start, stride)) = program.types.runtime_array(resource.ty) else {
        return false;
    };
    // Whole words, whole elements, and no power of two, which strides of indices often are.
    let period =
        (SHORT_LENGTH - 1) as usize * stride as usize / 4usize.min(1 << stride.trailing_zeros());
    let mut spare = MAX_BUFFER_WORDS.saturating_sub(inputs.words());
    for buffer in &mut inputs.buffers {
        if Some((buffer.set, buffer.binding)) != resource.descriptor {
            continue;
        }
        let (length, needed) = (buffer.words.len(), bytes.div_ceil(4) as usize);
        let wanted = (4 * length.max(needed))
            .min(length + spare)
            .min(MAX_BUFFER_WORDS / 4);
        if wanted < needed {
            return false;
        }
        spare -= wanted.saturating_sub(length);
        for index in length..wanted {
            let earlier = index
                .checked_sub(period)
                .filter(|&earlier| 4 * earlier >= start as usize);
            buffer
                .words
                .push(earlier.map_or(0, |earlier| buffer.words[earlier]));
        }
    }
    resource.descriptor.is_some()
}

fn store(words: &mut [u32], leaf: Leaf, bits: u64) {
    let (offset, size) = (leaf.offset as usize, leaf.scalar.bytes() as usize);
    if size == 4 && offset.is_multiple_of(4) {
        words[offset / 4] = bits as u32;
        return;
    }
    for (at, &byte) in (offset..).zip(&bits.to_le_bytes()[..size]) {
        let shift = at % 4 * 8;
        words[at / 4] = words[at / 4] & !(0xff << shift) | u32::from(byte) << shift;
    }
}

struct Source<'a> {
    random: Xoshiro256PlusPlus,
    mix: &'a Mix,
    program: &'a Program,
    words_left: usize,
    parts_visited: u32,
}

impl<'a> Source<'a> {
    fn new(program: &'a Program, seed: u64, mix: &'a Mix) -> Self {
        let random = Xoshiro256PlusPlus::seed_from_u64(seed);
        Self {
            random,
            mix,
            program,
            words_left: MAX_BUFFER_WORDS,
            parts_visited: 0,
        }
    }

    fn inputs(&mut self, entry: &EntryPoint, stage: Stage, seed: u64) -> Result<Inputs, Fault> {
        let runtime_length = entry.workgroup_size.map_or(SHORT_LENGTH, |size| {
            size.into_iter()
                .fold(1, u32::saturating_mul)
                .max(RUNTIME_LENGTH)
        });
        let mut inputs = Inputs {
            stage,
            seed,
            ..Inputs::new(&entry.name, Vec::new())
        };
        inputs.subgroup_size =
            (!self.program.subgroup_steps.is_empty()).then(|| subgroup_size(seed));
        let mut buffers = BTreeMap::new();
        for resource in self
            .program
            .resources
            .iter()
            .filter(|it| it.kind.is_block())
        {
            let elements = match resource.count {
                Count::One => 1,
                Count::Array(length) => length.min(MAX_ELEMENTS),
                Count::Runtime => MAX_ELEMENTS,
            };
            for element in 0..elements {
                self.words_left = self.words_left.checked_sub(1).ok_or(TOO_LARGE)?;
                let words = match (resource.kind, resource.descriptor) {
                    (ResourceKind::PushConstants, _) => &mut inputs.push_constants,
                    (ResourceKind::ShaderRecord, _) => &mut inputs.shader_record,
                    (_, Some(descriptor)) => buffers.entry((descriptor, element)).or_default(),
                    (_, None) => continue,
                };
                self.fill(words, resource, runtime_length)?;
            }
        }
        let buffers = buffers
            .into_iter()
            .map(|(((set, binding), _), words)| Buffer {
                set,
                binding,
                words,
            });
        inputs.buffers = buffers.collect();
        Ok(inputs)
    }

    /// Gives each scalar of a block a value of its type. Padding is zero.
    fn fill(
        &mut self,
        words: &mut Vec<u32>,
        resource: &Resource,
        length: u32,
    ) -> Result<(), Fault> {
        let types = &self.program.types;
        if let Some((offset, stride)) = types.runtime_array(resource.ty) {
            self.grow(
                words,
                u64::from(offset) + u64::from(stride) * u64::from(length),
            )?;
        }
        let (block, mut visited) = (Part::whole(resource.ty, Layout::BLOCK), self.parts_visited);
        types.for_each_leaf(&block, length, &mut visited, &mut |leaf| {
            self.grow(
                words,
                u64::from(leaf.offset) + u64::from(leaf.scalar.bytes()),
            )?;
            store(words, leaf, self.value(leaf.scalar));
            Ok(())
        })?;
        self.parts_visited = visited;
        // No device binds an empty buffer.
        self.grow(words, 4)
    }

    fn grow(&mut self, words: &mut Vec<u32>, bytes: u64) -> Result<(), Fault> {
        let more = (bytes.div_ceil(4) as usize).saturating_sub(words.len());
        self.words_left = self.words_left.checked_sub(more).ok_or(TOO_LARGE)?;
        words.resize(words.len() + more, 0);
        Ok(())
    }

    fn images(&mut self) -> Result<Vec<Image>, Fault> {
        let mut types = BTreeMap::new();
        for resource in &self.program.resources {
            if let (ResourceKind::Image(ty), Count::One, Some(descriptor)) =
                (resource.kind, resource.count, resource.descriptor)
                && ty.storage
                && !ty.multisampled
                && matches!(ty.dim, Dim::Dim1D | Dim::Dim2D | Dim::Dim3D)
            {
                types.insert(descriptor, ty);
            }
        }
        types
            .into_iter()
            .map(|(descriptor, ty)| self.image(descriptor, ty))
            .collect()
    }

    fn image(&mut self, (set, binding): (u32, u32), ty: ImageType) -> Result<Image, Fault> {
        let mut size = [1; 3];
        let coordinates = ty.axes() as usize + usize::from(ty.arrayed);
        for (extent, least) in size.iter_mut().zip(LEAST_IMAGE_SIZE).take(coordinates) {
            *extent = least + self.below(3) as u32;
        }
        let count = size.iter().product::<u32>() as usize;
        self.words_left = self.words_left.checked_sub(4 * count).ok_or(TOO_LARGE)?;
        // Every format holds such an integer.
        let kept = if ty.texel.float { u32::MAX } else { 0x7f };
        let mut texel = |_| [(); 4].map(|()| self.value(ty.texel) as u32 & kept);
        Ok(Image {
            set,
            binding,
            size,
            texels: (0..count).map(&mut texel).collect(),
        })
    }

    fn stage_inputs(&mut self, entry: &EntryPoint, stage: Stage) -> Vec<StageInput> {
        let mut ports = BTreeMap::<_, Vec<u64>>::new();
        let first_index = self.below(4) / 3;
        for wire in entry
            .inputs
            .iter()
            .filter(|wire| !is_positional(wire.slot, stage))
        {
            let components = ports.entry((wire.slot.port, wire.slot.vertex)).or_default();
            let component = wire.slot.component as usize;
            components.resize(components.len().max(component + 1), 0);
            components[component] = self.stage_input(wire, first_index) & mask(wire.scalar.width);
        }
        let input = |((port, vertex), components)| StageInput {
            port,
            vertex,
            components,
        };
        ports.into_iter().map(input).collect()
    }

    /// A built-in stays in the range that Vulkan gives it, since a tool may rely on that.
    fn stage_input(&mut self, wire: &Wire, first_index: u64) -> u64 {
        let built_in = match wire.slot.port {
            _ if wire.scalar == Scalar::BOOL
                && wire.slot.port != Port::BuiltIn(BuiltIn::HelperInvocation as u32) =>
            {
                return self.below(2);
            }
            Port::BuiltIn(number) => BuiltIn::from_u32(number),
            _ => return self.value(wire.scalar),
        };
        let width = wire.scalar.width;
        match built_in {
            Some(BuiltIn::HelperInvocation) => 0,
            Some(BuiltIn::BaseVertex | BuiltIn::BaseInstance) => first_index,
            Some(BuiltIn::VertexIndex | BuiltIn::InstanceIndex) => first_index + self.small(),
            Some(BuiltIn::LaunchSizeKHR) => 65 + self.below(32),
            Some(BuiltIn::PatchVertices) => 3 + self.below(2),
            Some(BuiltIn::SampleId) => self.below(4),
            Some(BuiltIn::FragCoord) if wire.slot.component < 2 => {
                encode(self.small() as f64 + 0.5, width)
            }
            Some(
                BuiltIn::FragCoord
                | BuiltIn::PointCoord
                | BuiltIn::SamplePosition
                | BuiltIn::TessCoord
                | BuiltIn::RayTminKHR,
            ) => encode((1 + self.below(255)) as f64 / 256.0, width),
            Some(BuiltIn::RayTmaxKHR) => encode(1.0 + self.below(256) as f64 / 16.0, width),
            _ if wire.scalar.float => self.value(wire.scalar),
            _ => self.small(),
        }
    }

    fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.random.next_u64()) * u128::from(bound)) >> 64) as u64
    }

    fn small(&mut self) -> u64 {
        let (least, most) = self.mix.integers.clone().into_inner();
        least + self.below(most - least + 1)
    }

    fn value(&mut self, scalar: Scalar) -> u64 {
        let Mix {
            small,
            from_module,
            boundary,
            float_bits,
            ..
        } = *self.mix;
        let draw = self.below(16);
        let small_number = self.small();
        let top = 1 << (scalar.width - 1);
        match draw {
            // Any such integer may be an address. Each gets 4 GiB of its own.
            _ if scalar == Scalar::ADDRESS && self.program.uses_addresses => {
                (1 + self.below(1 << 12)) << 32
            }
            _ if scalar.float && self.mix.floats.is_some() => {
                self.float(scalar.width, draw < from_module)
            }
            _ if scalar.float && draw < small => encode(small_number as f64, scalar.width),
            _ if scalar.float && draw < 15 => self.exact_float(scalar.width),
            _ if draw < small => small_number,
            _ if draw < small + from_module => self.module_literal().unwrap_or(small_number),
            _ if draw < small + from_module + boundary => match self.below(8) {
                0 => top,
                1 => top - 1,
                2 | 3 => mask(scalar.width).wrapping_sub(small_number),
                4 => 1 << self.below(scalar.width.into()),
                5 => mask(1 + self.below(scalar.width.into()) as u8),
                // Shaders also read floats from words.
                _ => self.exact_float(scalar.width.max(16)),
            },
            _ if float_bits > 0 => self.float(scalar.width.max(16), false),
            _ => self.random.next_u64(),
        }
    }

    /// A quarter from -8 to 8.
    fn exact_float(&mut self, width: u8) -> u64 {
        encode(self.below(65) as f64 / 4.0 - 8.0, width)
    }

    /// One of the module's constants, or a step within the mix's range.
    fn float(&mut self, width: u8, from_module: bool) -> u64 {
        let constants = &self.program.floats;
        let constant = constants
            .get(self.below(constants.len() as u64) as usize)
            .filter(|_| from_module);
        let (least, most) = self.mix.floats.clone().unwrap_or(0.0..=1.0).into_inner();
        let step = (1 + self.below(self.mix.steps - 1)) as f64 / self.mix.steps as f64;
        encode(
            constant.copied().unwrap_or(least + step * (most - least)),
            width,
        )
    }

    /// Switch literals are few among the constants, and get half of the draws.
    fn module_literal(&mut self) -> Option<u64> {
        let Program {
            cases, integers, ..
        } = self.program;
        if !cases.is_empty() && self.below(2) == 0 {
            return Some(cases[self.below(cases.len() as u64) as usize].literal);
        }
        integers
            .get(self.below(integers.len() as u64) as usize)
            .copied()
    }
}
