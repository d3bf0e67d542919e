//! What goes into a dispatch and what comes out. Both are stored formats.

use std::collections::BTreeMap;
use std::fmt;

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

/// Everything that one dispatch depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Inputs {
    /// The name of a `GLCompute` entry point.
    pub entry_point: String,
    /// How many workgroups to run along x, y and z.
    pub workgroups: [u32; 3],
    /// The uniform and storage buffers.
    pub buffers: Vec<Buffer>,
    /// The push constants, from offset zero.
    #[serde(default)]
    pub push_constants: Vec<u32>,
    /// The bits of specialization constants, by `SpecId`. The others keep their defaults.
    #[serde(default)]
    pub specialization: BTreeMap<u32, u64>,
}

impl Inputs {
    /// One workgroup of `entry_point`, on these buffers.
    pub fn new(entry_point: impl Into<String>, buffers: Vec<Buffer>) -> Self {
        Self {
            entry_point: entry_point.into(),
            workgroups: [1; 3],
            buffers,
            push_constants: Vec::new(),
            specialization: BTreeMap::new(),
        }
    }
}

/// Bits of one output word that Vulkan does not fix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Undetermined {
    /// Index into [`Outputs::buffers`].
    pub buffer: usize,
    /// Index into that buffer's words.
    pub word: usize,
    /// The bits that may differ between devices.
    pub mask: u32,
    /// Those among them that hold an undefined value, rather than an inexact one.
    pub undefined: u32,
}

/// The buffers after a dispatch.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outputs {
    /// Every buffer of the inputs, in the same order.
    pub buffers: Vec<Buffer>,
    /// Sorted by buffer and word. A device's outputs have none.
    #[serde(default)]
    pub undetermined: Vec<Undetermined>,
}

impl Outputs {
    /// Outputs in which every bit is determined.
    pub fn new(buffers: Vec<Buffer>) -> Self {
        Self {
            buffers,
            undetermined: Vec::new(),
        }
    }

    /// Whether no undefined value, such as the result of an overlong shift, was stored.
    pub fn is_defined(&self) -> bool {
        self.undetermined.iter().all(|word| word.undefined == 0)
    }

    /// The first word in which `actual` departs from what `self` determines.
    ///
    /// Bits that are undetermined in `self` are not compared. Bits that are inexact only in
    /// `actual` are not either, since they may well be equal. Bits that are undefined only in
    /// `actual` are a difference: a defined value was lost.
    pub fn first_difference(&self, actual: &Self) -> Option<OutputDifference> {
        if self == actual {
            return None;
        }
        self.buffers
            .iter()
            .enumerate()
            .find_map(|(position, buffer)| {
                let Buffer { set, binding, .. } = *buffer;
                let same_descriptor = |other: &Buffer| (other.set, other.binding) == (set, binding);
                let counterpart = match actual.buffers.get(position) {
                    Some(other) if same_descriptor(other) => Some(position),
                    _ => actual.buffers.iter().position(same_descriptor),
                };
                buffer
                    .words
                    .iter()
                    .enumerate()
                    .find_map(|(index, &expected)| {
                        let compared = !self.masks(position, index).0;
                        let found =
                            counterpart.and_then(|other| actual.buffers[other].words.get(index));
                        let (mask, undefined) =
                            counterpart.map_or((0, 0), |at| actual.masks(at, index));
                        let found = found.copied().filter(|_| undefined & compared == 0);
                        let differs =
                            found.is_none_or(|word| (word ^ expected) & compared & !mask != 0);
                        differs.then_some(OutputDifference {
                            set,
                            binding,
                            index,
                            expected,
                            actual: found,
                        })
                    })
            })
    }

    /// How many words differ from the inputs in bits that both runs determine.
    pub(crate) fn compared_with(&self, actual: &Self, inputs: &Inputs) -> usize {
        let buffers = self.buffers.iter().zip(&inputs.buffers).enumerate();
        let changed = buffers.map(|(at, (after, before))| {
            let words = after.words.iter().zip(&before.words).enumerate();
            words
                .filter(|&(word, (after, before))| {
                    (after ^ before) & !(self.masks(at, word).0 | actual.masks(at, word).0) != 0
                })
                .count()
        });
        changed.sum()
    }

    /// The undetermined and the undefined bits of a word.
    fn masks(&self, buffer: usize, word: usize) -> (u32, u32) {
        let found = self
            .undetermined
            .binary_search_by_key(&(buffer, word), |u| (u.buffer, u.word));
        found.map_or((0, 0), |at| {
            (self.undetermined[at].mask, self.undetermined[at].undefined)
        })
    }
}

/// A word in which two runs disagree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OutputDifference {
    /// The buffer's `DescriptorSet`.
    pub set: u32,
    /// The buffer's `Binding`.
    pub binding: u32,
    /// Index of the word.
    pub index: usize,
    /// The expected word, with zeros for its undetermined bits.
    pub expected: u32,
    /// The actual word, or `None` if it is undefined or missing.
    pub actual: Option<u32>,
}

impl fmt::Display for OutputDifference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            set,
            binding,
            index,
            expected,
            actual,
        } = self;
        write!(
            formatter,
            "word {index} of set {set}, binding {binding} is "
        )?;
        match actual {
            Some(actual) => write!(formatter, "{actual:#x}")?,
            None => formatter.write_str("undefined")?,
        }
        write!(formatter, ", expected {expected:#x}")
    }
}

impl std::error::Error for OutputDifference {}
