//! Whether two runs can agree.
//!
//! Two scalars differ only if no conforming device could give both: a bit that both determine is
//! not the same, or their intervals are disjoint. The expected run may be the less defined one,
//! and the actual run may not.

use std::fmt;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::cell::{Cell, Scalar, mask};
use super::inputs::{Buffer, Inputs};
use super::outputs::{Descriptor, Effect, EffectPart, Outputs, Place, Value};

/// A value has lost precision when its interval is this many times as wide as it was. Rearranging
/// an expression changes the width by far less, and half precision by 2^13.
const WIDER: f64 = 64.0;

/// A scalar in which two runs disagree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct OutputDifference {
    /// Where.
    pub place: Place,
    /// In the first run.
    pub expected: Value,
    /// In the second. What is missing there is undefined.
    pub actual: Value,
}

impl fmt::Display for OutputDifference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let has_floats = self.expected.interval.or(self.actual.interval).is_some();
        let show = |value: &Value| match (self.place, value.range()) {
            (
                Place::Trace {
                    part: EffectPart::Kind,
                    ..
                },
                _,
            ) => Effect::from_number(value.bits)
                .map_or_else(|| "missing".to_owned(), |effect| format!("{effect:?}")),
            (_, Some((number, _))) if has_floats && value.interval.is_none() => {
                format!("{number:?}")
            }
            _ => value.to_string(),
        };
        let (actual, expected) = (show(&self.actual), show(&self.expected));
        write!(formatter, "{} is {actual}, expected {expected}", self.place)
    }
}

impl std::error::Error for OutputDifference {}

/// What two runs that can agree have shown.
#[derive(Default)]
pub(crate) struct Agreement {
    /// How many scalars the expected run changed that were narrow enough in both to be compared.
    pub compared: usize,
    /// Whether the expected run changed anything.
    pub wrote: bool,
    /// The first scalar that only the actual run computes at low precision.
    pub coarser: Option<OutputDifference>,
}

impl Outputs {
    /// The first scalar in which `actual`, which may come from a device, departs from `self`.
    ///
    /// What is undetermined or modelled in `self` is not compared, except against its interval.
    /// Nor is what is inexact only in `actual`, since it may well be equal. What is undefined only
    /// in `actual` is a difference: a defined value was lost.
    pub fn first_difference(&self, actual: &Self) -> Option<OutputDifference> {
        if self.modelled {
            return None;
        }
        Comparison::new(self, actual, None).run().err()
    }

    /// Compares two runs of the interpreter on `inputs`, which share its models.
    pub(crate) fn agreement(
        &self,
        actual: &Self,
        inputs: &Inputs,
    ) -> Result<Agreement, OutputDifference> {
        Comparison::new(self, actual, Some(inputs)).run()
    }

    /// The scalar of a width at a byte offset of a buffer.
    fn value_at(&self, buffer: Option<usize>, offset: u32, width: u8) -> Value {
        let Some(buffer) = buffer else {
            return undefined(width);
        };
        let values = &self.buffer_values;
        match values.binary_search_by_key(&(buffer, offset), |it| (it.buffer, it.offset)) {
            Ok(found) if values[found].value.width == width => return values[found].value,
            _ => {}
        }
        let (mut bits, mut unknown, mut poison) = (0, 0, 0);
        for half in 0..usize::from(width.div_ceil(32)) {
            let word = offset as usize / 4 + half;
            let Some(&found) = self.buffers[buffer].words.get(word) else {
                return undefined(width);
            };
            let position =
                |bits: u32| u64::from(bits >> (offset % 4 * 8)) << (32 * half) & mask(width);
            bits |= position(found);
            let open = &self.undetermined;
            if let Ok(at) = open.binary_search_by_key(&(buffer, word), |it| (it.buffer, it.word)) {
                unknown |= position(open[at].mask);
                poison |= position(open[at].undefined);
            }
        }
        Value::of(
            &Cell::partly_known(bits, unknown, poison != 0),
            Scalar::integer(width),
        )
    }

    /// Whether a modelled scalar overlaps a word.
    fn is_modelled(&self, buffer: usize, offset: u32) -> bool {
        let values = &self.buffer_values;
        let end = values.partition_point(|it| (it.buffer, it.offset) < (buffer, offset + 4));
        let overlapping = values[..end].iter().rev().take_while(|it| {
            it.buffer == buffer && it.offset + u32::from(it.value.width / 8) > offset
        });
        overlapping.into_iter().any(|it| it.value.modelled)
    }
}

fn undefined(width: u8) -> Value {
    Value::of(&Cell::UNDEFINED, Scalar::integer(width))
}

/// The descriptor of each buffer.
fn descriptors(buffers: &[Buffer]) -> Vec<Descriptor> {
    let mut seen = FxHashMap::default();
    let descriptor = |&Buffer { set, binding, .. }: &Buffer| {
        let element = *seen
            .entry((set, binding))
            .and_modify(|it| *it += 1)
            .or_insert(0);
        Descriptor {
            set,
            binding,
            element,
        }
    };
    buffers.iter().map(descriptor).collect()
}

struct Comparison<'a> {
    expected: &'a Outputs,
    actual: &'a Outputs,
    /// `None` if the actual run may be a device's.
    inputs: Option<&'a Inputs>,
    agreement: Agreement,
}

impl<'a> Comparison<'a> {
    fn new(expected: &'a Outputs, actual: &'a Outputs, inputs: Option<&'a Inputs>) -> Self {
        Self {
            expected,
            actual,
            inputs,
            agreement: Agreement::default(),
        }
    }

    fn run(mut self) -> Result<Agreement, OutputDifference> {
        self.written()?;
        let theirs = descriptors(&self.actual.buffers);
        for (buffer, descriptor) in descriptors(&self.expected.buffers).into_iter().enumerate() {
            let counterpart = match theirs.get(buffer) {
                Some(&same) if same == descriptor => Some(buffer),
                _ => theirs.iter().position(|&it| it == descriptor),
            };
            self.buffer(descriptor, buffer, counterpart)?;
        }
        Ok(self.agreement)
    }

    fn written(&mut self) -> Result<(), OutputDifference> {
        let (expected, actual) = (self.expected, self.actual);
        // An effect that only the actual run has, such as a discard, explains the rest.
        for found in &actual.written {
            if let (None, Some(before)) = (expected.written_at(found.place), found.before) {
                self.scalar(found.place, before, found.value, Some(before))?;
            }
        }
        for wanted in &expected.written {
            let found = actual.written_at(wanted.place).map(|it| it.value);
            let found = found
                .or(wanted.before)
                .unwrap_or(undefined(wanted.value.width));
            self.scalar(wanted.place, wanted.value, found, wanted.before)?;
        }
        Ok(())
    }

    fn buffer(
        &mut self,
        descriptor: Descriptor,
        ours: usize,
        theirs: Option<usize>,
    ) -> Result<(), OutputDifference> {
        let (expected, actual) = (self.expected, self.actual);
        let initial = self.inputs.and_then(|it| it.buffers.get(ours));
        let initial = initial.map_or(&[][..], |it| &it.words);
        let mut offsets = suspects(expected, Some(ours));
        offsets.extend(suspects(actual, theirs));
        offsets.sort_unstable();
        offsets.dedup();
        let mut suspect_words = offsets
            .iter()
            .map(|&(offset, _)| offset as usize / 4)
            .peekable();

        let found = theirs.map_or(&[][..], |theirs| &actual.buffers[theirs].words);
        let mut scalars = offsets.clone();
        for (index, word) in expected.buffers[ours].words.iter().enumerate() {
            while suspect_words.next_if(|&next| next < index).is_some() {}
            if found.get(index) != Some(word) {
                scalars.push((4 * index as u32, 32));
            } else if suspect_words.peek() != Some(&index)
                && initial.get(index).is_some_and(|it| it != word)
            {
                self.agreement.compared += 1;
                self.agreement.wrote = true;
            }
        }
        scalars.sort_unstable();
        scalars.dedup();
        for (offset, width) in scalars {
            if self.inputs.is_none() && expected.is_modelled(ours, offset & !3) {
                continue;
            }
            let before = bits_at(initial, offset, width).map(|bits| Value::known(bits, width));
            let wanted = expected.value_at(Some(ours), offset, width);
            let found = actual.value_at(theirs, offset, width);
            self.scalar(Place::Buffer { descriptor, offset }, wanted, found, before)?;
        }
        Ok(())
    }

    fn scalar(
        &mut self,
        place: Place,
        expected: Value,
        actual: Value,
        before: Option<Value>,
    ) -> Result<(), OutputDifference> {
        if expected.modelled && self.inputs.is_none() {
            return Ok(());
        }
        let difference = || OutputDifference {
            place,
            expected,
            actual,
        };
        if is_lost(&expected, &actual) || are_apart(&expected, &actual) {
            return Err(difference());
        }
        if self.agreement.coarser.is_none() && is_coarser(&expected, &actual) {
            self.agreement.coarser = Some(difference());
        }
        let changed = before.is_none_or(|before| are_apart(&expected, &before));
        self.agreement.wrote |= changed || expected.is_unbounded();
        self.agreement.compared +=
            usize::from(changed && is_narrow(&expected) && is_narrow(&actual));
        Ok(())
    }
}

/// The offsets and widths of a buffer's scalars of which the bits do not say everything.
fn suspects(outputs: &Outputs, buffer: Option<usize>) -> Vec<(u32, u8)> {
    let Some(buffer) = buffer else {
        return Vec::new();
    };
    let (open, values) = (&outputs.undetermined, &outputs.buffer_values);
    let open = open[open.partition_point(|it| it.buffer < buffer)..].iter();
    let values = values[values.partition_point(|it| it.buffer < buffer)..].iter();
    let words = open
        .take_while(|it| it.buffer == buffer)
        .map(|it| (4 * it.word as u32, 32));
    let values = values.take_while(|it| it.buffer == buffer);
    words
        .chain(values.map(|it| (it.offset, it.value.width)))
        .collect()
}

fn bits_at(words: &[u32], offset: u32, width: u8) -> Option<u64> {
    let words = words
        .get(offset as usize / 4..)?
        .get(..width.div_ceil(32).into())?;
    Some(crate::words::literal(words) >> (offset % 4 * 8) & mask(width))
}

/// Whether something that the expected run determines is undefined in the actual one.
fn is_lost(expected: &Value, actual: &Value) -> bool {
    let has_left_domain = actual.out_of_domain && !expected.out_of_domain && actual.is_unbounded();
    (actual.undefined || has_left_domain)
        && (expected.interval.is_some() || actual.unknown & !expected.unknown != 0)
}

fn are_apart(a: &Value, b: &Value) -> bool {
    if a.interval.or(b.interval).is_none() {
        return (a.bits ^ b.bits) & !(a.unknown | b.unknown) != 0;
    }
    // A NaN lies in no interval.
    let overlap = |(a, b): ((f64, f64), (f64, f64))| a.0 <= b.1 && b.0 <= a.1;
    a.range()
        .zip(b.range())
        .is_some_and(|ranges| !overlap(ranges))
}

/// Whether agreeing with a value says something.
fn is_narrow(value: &Value) -> bool {
    match value.interval {
        Some(it) => it.high - it.low <= 0.25 * it.low.abs().max(it.high.abs()).max(0.125),
        None => !value.undefined && !value.is_unbounded(),
    }
}

fn is_coarser(expected: &Value, actual: &Value) -> bool {
    if expected.coarse || !actual.coarse || !is_narrow(expected) {
        return false;
    }
    match (expected.range(), actual.interval) {
        (Some((low, high)), Some(found)) => {
            let least = f64::from(f32::EPSILON) * low.abs().max(high.abs());
            f64::from(found.high - found.low) > WIDER * (high - low).max(least).max(1e-9)
        }
        _ => actual.is_unbounded(),
    }
}
