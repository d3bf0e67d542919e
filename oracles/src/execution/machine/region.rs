//! Bytes under an explicit layout, with what is known of each bit.

use std::collections::BTreeMap;
use std::ops::Range;

use super::races::{Access, Contention, History, Location, Races};
use crate::execution::cell::{Cell, Scalar, marks, mask};
use crate::execution::outputs::{BufferValue, Outputs, Place, Undetermined, Value, Written};
use crate::execution::stop::Fault;

#[derive(Clone, Copy, Default)]
struct Word {
    bits: u32,
    unknown: u32,
    undefined: u32,
}

pub(super) struct Region {
    words: Vec<Word>,
    /// By offset, the scalars of which more is known than their bits say.
    cells: BTreeMap<usize, (Cell, Scalar)>,
    /// One for each granule. Empty until needed, and if nothing can write the region.
    histories: Vec<History>,
    pub writable: bool,
    pub coherent: bool,
}

impl Region {
    pub fn new(words: &[u32]) -> Self {
        Self {
            words: words
                .iter()
                .map(|&bits| Word {
                    bits,
                    ..Word::default()
                })
                .collect(),
            cells: BTreeMap::new(),
            histories: Vec::new(),
            writable: false,
            coherent: true,
        }
    }

    pub fn bytes(&self) -> usize {
        4 * self.words.len()
    }

    /// Records an access in each unit of `1 << granule` bytes that it touches.
    #[inline]
    pub fn track(
        &mut self,
        races: &mut Races,
        index: usize,
        bytes: Range<usize>,
        granule: u32,
        access: Access,
    ) -> Result<Contention, Fault> {
        let mut contention = Contention::default();
        if !self.writable {
            return Ok(contention);
        }
        if self.histories.is_empty() {
            self.histories = vec![History::default(); self.bytes() >> granule];
        }
        for offset in bytes.start >> granule..=(bytes.end - 1) >> granule {
            let location = Location::Buffer {
                index,
                offset,
                coherent: self.coherent,
            };
            let found = races.record(&mut self.histories[offset], location, access)?;
            contention.result |= found.result;
            contention.stored_value |= found.stored_value;
        }
        Ok(contention)
    }

    #[inline]
    pub fn read(&self, offset: usize, scalar: Scalar) -> Cell {
        match self.cells.get(&offset) {
            Some((cell, stored)) if stored.width == scalar.width => return *cell,
            _ => {}
        }
        let low = self.words[offset / 4];
        let high = if scalar.width == 64 {
            self.words[offset / 4 + 1]
        } else {
            Word::default()
        };
        let join = |low: u32, high: u32| {
            (u64::from(high) << 32 | u64::from(low)) >> (offset % 4 * 8) & mask(scalar.width)
        };
        let undefined = join(low.undefined, high.undefined) != 0;
        Cell::partly_known(
            join(low.bits, high.bits),
            join(low.unknown, high.unknown),
            undefined,
        )
    }

    #[inline]
    pub fn write(&mut self, offset: usize, scalar: Scalar, cell: &Cell) {
        let raw = cell.as_raw_bits(scalar);
        let undefined = if raw.undefined { raw.unknown } else { 0 };
        for half in 0..usize::from(scalar.width.div_ceil(32)) {
            let position = |bits: u64| ((bits >> (32 * half)) as u32) << (offset % 4 * 8);
            let kept = !position(mask(scalar.width));
            let word = &mut self.words[offset / 4 + half];
            word.bits = word.bits & kept | position(raw.bits);
            word.unknown = word.unknown & kept | position(raw.unknown);
            word.undefined = word.undefined & kept | position(undefined);
        }
        if !self.cells.is_empty() {
            self.forget(offset..offset + scalar.bytes() as usize);
        }
        if raw.has_interval()
            || raw.marks & (marks::COARSE | marks::MODELLED | marks::OUT_OF_DOMAIN) != 0
        {
            self.cells.insert(offset, (raw, scalar));
        }
    }

    fn forget(&mut self, bytes: Range<usize>) {
        while let Some((&offset, (_, scalar))) = self.cells.range(..bytes.end).next_back()
            && offset + scalar.bytes() as usize > bytes.start
        {
            self.cells.remove(&offset);
        }
    }

    pub fn bits(&self) -> Vec<u32> {
        self.words.iter().map(|word| word.bits).collect()
    }

    /// Adds what the bits of the buffer with this index leave unsaid.
    pub fn describe(&self, buffer: usize, outputs: &mut Outputs) {
        for (word, found) in self
            .words
            .iter()
            .enumerate()
            .filter(|(_, it)| it.unknown != 0)
        {
            let (mask, undefined) = (found.unknown, found.undefined);
            outputs.undetermined.push(Undetermined {
                buffer,
                word,
                mask,
                undefined,
            });
        }
        for (&offset, (cell, scalar)) in &self.cells {
            let value = Value::of(cell, Scalar::integer(scalar.width));
            outputs.buffer_values.push(BufferValue {
                buffer,
                offset: offset as u32,
                value,
            });
        }
    }

    /// The words that are no longer what they were, each at the place for its byte offset.
    pub fn changes(
        &self,
        before: &[u32],
        place: impl Fn(u64) -> Place,
    ) -> impl Iterator<Item = Written> {
        before
            .iter()
            .enumerate()
            .filter_map(move |(index, &before)| {
                let value = Value::of(&self.read(4 * index, Scalar::WORD), Scalar::WORD);
                let before = Value::known(before.into(), 32);
                (value != before).then(|| Written {
                    place: place(4 * index as u64),
                    value,
                    before: Some(before),
                })
            })
    }
}
