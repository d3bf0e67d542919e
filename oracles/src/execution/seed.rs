//! Inputs for any compute shader, from the module alone.

use std::collections::BTreeMap;

use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};

use super::cell::{Scalar, mask};
use super::data::{Buffer, Inputs};
use super::decode::decode;
use super::decode::types::{Layout, Part};
use super::lanes::float;
use super::machine::MAX_BUFFER_WORDS;
use super::program::{Leaf, Program, Resource, ResourceKind};
use super::stop::{Fault, Stop};

/// Elements in a runtime array, unless a workgroup has more invocations.
const RUNTIME_LENGTH: u32 = 256;
const TOO_LARGE: Fault = Fault::Unsupported("buffers of over 4 MiB");

/// Why no inputs can be made for a module.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum NotExecutable {
    /// Only `GLCompute` entry points are run.
    #[error("the module has no compute entry point")]
    NoComputeEntryPoint,
    /// The module or one of its buffers cannot be laid out.
    #[error(transparent)]
    Stopped(#[from] Stop),
}

/// One set of inputs for each compute entry point, the same for the same module and seed.
///
/// Seeds take turns at four mixes of values. Seeds `4n + 1` hold only numbers up to 8, for shaders
/// that take loop bounds and indices from a buffer.
pub fn seeded_inputs(words: &[u32], seed: u64) -> Result<Vec<Inputs>, NotExecutable> {
    inputs_for(&decode(words)?, seed)
}

pub(super) fn inputs_for(program: &Program, seed: u64) -> Result<Vec<Inputs>, NotExecutable> {
    let mut source = Source {
        random: Xoshiro256PlusPlus::seed_from_u64(seed),
        mix: MIXES[(seed % 4) as usize],
        program,
        words_left: MAX_BUFFER_WORDS,
        parts_visited: 0,
    };
    let mut all = Vec::new();
    for entry in program
        .entry_points
        .iter()
        .filter(|entry| entry.is_compute())
    {
        let size = entry.workgroup_size.unwrap_or([1; 3]);
        let runtime_length = size
            .into_iter()
            .fold(1, u32::saturating_mul)
            .max(RUNTIME_LENGTH);
        all.push(
            source
                .inputs(&entry.name, runtime_length)
                .map_err(Stop::from)?,
        );
    }
    if all.is_empty() {
        Err(NotExecutable::NoComputeEntryPoint)
    } else {
        Ok(all)
    }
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

/// Of 16 values, how many are of each kind. The rest are random bits.
#[derive(Clone, Copy)]
struct Mix {
    small: u64,
    from_module: u64,
    boundary: u64,
}

const MIXES: [Mix; 4] = [
    Mix {
        small: 9,
        from_module: 2,
        boundary: 2,
    },
    Mix {
        small: 16,
        from_module: 0,
        boundary: 0,
    },
    Mix {
        small: 5,
        from_module: 11,
        boundary: 0,
    },
    Mix {
        small: 3,
        from_module: 2,
        boundary: 5,
    },
];

struct Source<'a> {
    random: Xoshiro256PlusPlus,
    mix: Mix,
    program: &'a Program,
    words_left: usize,
    parts_visited: u32,
}

impl Source<'_> {
    fn inputs(&mut self, entry_point: &str, runtime_length: u32) -> Result<Inputs, Fault> {
        let mut inputs = Inputs::new(entry_point, Vec::new());
        let mut buffers = BTreeMap::new();
        for resource in &self.program.resources {
            self.words_left = self.words_left.checked_sub(1).ok_or(TOO_LARGE)?;
            let words = match (resource.kind, resource.descriptor) {
                (ResourceKind::PushConstants, _) => &mut inputs.push_constants,
                (ResourceKind::Other, _) | (_, None) => continue,
                (_, Some(descriptor)) => buffers.entry(descriptor).or_default(),
            };
            self.fill(words, resource, runtime_length)?;
        }
        let buffers = buffers.into_iter().map(|((set, binding), words)| Buffer {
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

    fn below(&mut self, bound: u64) -> u64 {
        ((u128::from(self.random.next_u64()) * u128::from(bound)) >> 64) as u64
    }

    fn value(&mut self, scalar: Scalar) -> u64 {
        let Mix {
            small,
            from_module,
            boundary,
        } = self.mix;
        let draw = self.below(16);
        let small_number = self.below(9);
        let top = 1 << (scalar.width - 1);
        match draw {
            _ if scalar.float && draw < small => float::encode(small_number as f64, scalar.width),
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
            _ => self.random.next_u64(),
        }
    }

    /// A quarter from -8 to 8.
    fn exact_float(&mut self, width: u8) -> u64 {
        float::encode(self.below(65) as f64 / 4.0 - 8.0, width)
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
