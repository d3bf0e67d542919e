//! What comes out of a run.

use std::fmt;
use std::hash::{Hash, Hasher};

use serde::{Deserialize, Serialize};

use super::cell::{Cell, Scalar, marks, mask};
use super::inputs::{Buffer, Slot};
use super::lanes::format;

/// The floats that a conforming device may give: from `low` to `high`, both finite.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Interval {
    /// The least.
    pub low: f32,
    /// The greatest.
    pub high: f32,
}

impl Eq for Interval {}

impl Hash for Interval {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // Adding zero makes the two zeros, which are equal, hash alike.
        [self.low, self.high]
            .map(|it| (it + 0.0).to_bits())
            .hash(state);
    }
}

/// What is known of one scalar that a shader wrote.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Value {
    /// In bits.
    pub width: u8,
    /// Zero where unknown.
    pub bits: u64,
    /// The bits that may differ between devices.
    pub unknown: u64,
    /// Whether those hold an undefined value, rather than an inexact one.
    pub undefined: bool,
    /// If it is an inexact float, its bounds.
    pub interval: Option<Interval>,
    /// Whether it has been through `RelaxedPrecision` or a 16-bit float.
    pub coarse: bool,
    /// Whether it comes from one of the interpreter's models, which no device is held to.
    pub modelled: bool,
    /// Whether it comes from a function that may have been given an operand outside its domain.
    pub out_of_domain: bool,
}

impl Value {
    /// A scalar of which every bit is known, as a device gives it.
    pub fn known(bits: u64, width: u8) -> Self {
        Self::of(&Cell::known(bits), Scalar::integer(width))
    }

    pub(super) fn of(cell: &Cell, scalar: Scalar) -> Self {
        let raw = cell.as_raw_bits(scalar);
        let Cell { low, high, .. } = raw;
        Self {
            width: scalar.width,
            bits: raw.bits,
            unknown: raw.unknown,
            undefined: raw.undefined,
            interval: raw.has_interval().then_some(Interval { low, high }),
            coarse: raw.marks & marks::COARSE != 0,
            modelled: raw.marks & marks::MODELLED != 0,
            out_of_domain: raw.marks & marks::OUT_OF_DOMAIN != 0,
        }
    }

    /// Whether nothing at all is known of it.
    pub(super) fn is_unbounded(&self) -> bool {
        self.interval.is_none() && self.unknown == mask(self.width)
    }

    /// Its least and greatest value as a float, if at most the sign of a zero is unknown.
    pub(super) fn range(&self) -> Option<(f64, f64)> {
        if let Some(Interval { low, high }) = self.interval {
            return Some((low.into(), high.into()));
        }
        let is_zero = (self.bits | self.unknown) & mask(self.width) >> 1 == 0;
        let number = format::decode(self.bits, self.width);
        (!self.undefined && (self.unknown == 0 || is_zero)).then_some((number, number))
    }
}

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.interval {
            Some(Interval { low, high }) => write!(formatter, "from {low:?} to {high:?}"),
            None if self.undefined => formatter.write_str("undefined"),
            None if self.is_unbounded() && self.out_of_domain => {
                formatter.write_str("undefined, from outside a function's domain")
            }
            None if self.is_unbounded() => formatter.write_str("inexact"),
            None => write!(formatter, "{:#x}", self.bits),
        }
    }
}

/// Something that a shader does, other than writing memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "they are named after their instructions")]
pub enum Effect {
    /// `OpKill`, `OpTerminateInvocation` or `OpDemoteToHelperInvocation`.
    Discard = 1,
    EmitVertex,
    EndPrimitive,
    TraceRay,
    ExecuteCallable,
    ReportIntersection,
    IgnoreIntersection,
    TerminateRay,
    SetMeshOutputs,
    EmitMeshTasks,
}

impl Effect {
    pub(super) fn from_number(number: u64) -> Option<Self> {
        [
            Self::Discard,
            Self::EmitVertex,
            Self::EndPrimitive,
            Self::TraceRay,
            Self::ExecuteCallable,
            Self::ReportIntersection,
            Self::IgnoreIntersection,
            Self::TerminateRay,
            Self::SetMeshOutputs,
            Self::EmitMeshTasks,
        ]
        .into_iter()
        .find(|&effect| effect as u64 == number)
    }
}

/// One scalar of an entry in a trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EffectPart {
    /// Which [`Effect`] it is, or zero for none.
    Kind,
    /// A scalar of its operands, or of the payload after them.
    Operand(u32),
    /// An output of the stage at that moment.
    Output(Slot),
}

/// One descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Descriptor {
    /// Its `DescriptorSet`.
    pub set: u32,
    /// Its `Binding`.
    pub binding: u32,
    /// Its index in the binding's array, or zero.
    pub element: u32,
}

impl fmt::Display for Descriptor {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "set {}, binding {}", self.set, self.binding)?;
        match self.element {
            0 => Ok(()),
            element => write!(formatter, ", element {element}"),
        }
    }
}

/// Where an application can see a scalar.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Place {
    /// In the effects of an invocation.
    Trace {
        /// Its index in the workgroup or patch.
        invocation: u32,
        /// How many effects it had before.
        position: u32,
        /// Which scalar of the effect.
        part: EffectPart,
    },
    /// An output of the stage, when it ends.
    Output(Slot),
    /// In a buffer.
    Buffer {
        /// The buffer.
        descriptor: Descriptor,
        /// In bytes.
        offset: u32,
    },
    /// In a storage image or a texel buffer.
    Texel {
        /// The image.
        descriptor: Descriptor,
        /// The coordinates, and then the sample.
        at: [u32; 4],
        /// From 0 for red to 3 for alpha.
        component: u8,
    },
    /// The word at a device address.
    Address(u64),
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Trace {
                invocation,
                position,
                part,
            } => {
                match part {
                    EffectPart::Kind => {}
                    EffectPart::Operand(index) => write!(formatter, "operand {index} of ")?,
                    EffectPart::Output(slot) => write!(formatter, "{slot} at ")?,
                }
                write!(formatter, "effect {position} of invocation {invocation}")
            }
            Self::Output(slot) => write!(formatter, "{slot}"),
            Self::Buffer { descriptor, offset } => {
                write!(formatter, "word {} of {descriptor}", offset / 4)
            }
            Self::Texel {
                descriptor,
                at: [x, y, z, sample],
                component,
            } => {
                write!(formatter, "component {component} of texel ({x}, {y}, {z})")?;
                if sample != 0 {
                    write!(formatter, ", sample {sample},")?;
                }
                write!(formatter, " of {descriptor}")
            }
            Self::Address(address) => write!(formatter, "the word at address {address:#x}"),
        }
    }
}

/// A scalar that a shader wrote outside its buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Written {
    /// Where.
    pub place: Place,
    /// What it holds in the end.
    pub value: Value,
    /// What it holds after a run that does not write it, unless that is undefined.
    pub before: Option<Value>,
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

/// A scalar in a buffer that has an interval, or is coarse or modelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BufferValue {
    /// Index into [`Outputs::buffers`].
    pub buffer: usize,
    /// In bytes.
    pub offset: u32,
    /// What is known of it.
    pub value: Value,
}

/// What an application can see after a run.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outputs {
    /// Every buffer of the inputs, in the same order.
    pub buffers: Vec<Buffer>,
    /// Sorted by buffer and word. A device's outputs have none.
    #[serde(default)]
    pub undetermined: Vec<Undetermined>,
    /// Sorted by buffer and offset. A device's outputs have none.
    #[serde(default)]
    pub buffer_values: Vec<BufferValue>,
    /// Effects, the stage's outputs, texels and words at device addresses, sorted by place.
    #[serde(default)]
    pub written: Vec<Written>,
    /// Whether a modelled value chose a branch or an address, so that a device may go another way.
    #[serde(default)]
    pub modelled: bool,
}

impl Outputs {
    /// Outputs in which every bit is determined.
    pub fn new(buffers: Vec<Buffer>) -> Self {
        Self {
            buffers,
            undetermined: Vec::new(),
            buffer_values: Vec::new(),
            written: Vec::new(),
            modelled: false,
        }
    }

    /// Whether no undefined value, such as the result of an overlong shift, was left in memory
    /// or written to an output.
    pub fn is_defined(&self) -> bool {
        let lasts = |it: &&Written| !matches!(it.place, Place::Trace { .. });
        self.undetermined.iter().all(|word| word.undefined == 0)
            && (self.written.iter().filter(lasts)).all(|it| !it.value.undefined)
    }

    /// What was written at a place outside the buffers.
    pub fn written_at(&self, place: Place) -> Option<&Written> {
        let found = self.written.binary_search_by_key(&place, |it| it.place);
        found.ok().map(|index| &self.written[index])
    }

    /// The effects of all invocations, each one's in order.
    pub fn effects(&self) -> impl Iterator<Item = Effect> {
        self.written.iter().filter_map(|it| match it.place {
            Place::Trace {
                part: EffectPart::Kind,
                ..
            } => Effect::from_number(it.value.bits),
            _ => None,
        })
    }
}
