//! Decisions drawn from bytes. A zero byte, and so an exhausted input, always takes the plainest way.

use arbitrary::Unstructured;

use crate::weights;

/// The powers of two at which integers of 8, 16 and 32 bits overflow, signed and unsigned.
const INTEGER_EDGES: [u32; 5] = [7, 8, 15, 16, 31];

pub(crate) struct Choices<'u, 'data>(&'u mut Unstructured<'data>);

impl<'u, 'data> Choices<'u, 'data> {
    pub fn new(u: &'u mut Unstructured<'data>) -> Self {
        Self(u)
    }

    pub fn reborrow(&mut self) -> Choices<'_, 'data> {
        Choices(self.0)
    }

    fn byte(&mut self) -> u8 {
        self.0.bytes(1).map_or(0, |bytes| bytes[0])
    }

    pub fn bits(&mut self) -> u64 {
        self.0.arbitrary().unwrap_or(0)
    }

    /// Whether to go on. Zeros mean stop; it takes three, so that random bytes all but never cut a program short.
    pub fn more(&mut self) -> bool {
        (0..3).any(|_| self.byte() != 0)
    }

    /// A number under `count`, or zero.
    pub fn below(&mut self, count: usize) -> usize {
        match count {
            0 | 1 => 0,
            2..=32 => usize::from(self.byte()) % count,
            _ => usize::from(u16::from_le_bytes([self.byte(), self.byte()])) % count,
        }
    }

    /// A number from `low` to `high`, both included.
    pub fn between(&mut self, low: u32, high: u32) -> u32 {
        low + self.below((high - low) as usize + 1) as u32
    }

    /// True about this many times in a hundred, and for a zero byte only if that is always.
    pub fn percent(&mut self, percent: u32) -> bool {
        percent == 100 || u32::from(self.byte()) * 100 > 255 * (100 - percent)
    }

    /// Any number from `low` to `high`: mostly an end of the range, or next to a power of two.
    pub fn wide(&mut self, low: u32, high: u32) -> u32 {
        let is_inside = |bits: &u32| (low..=high).contains(&(1 << bits));
        let power = match self.below(8) {
            0 => return high.min(low + self.between(0, 1)),
            1 => return low.max(high.saturating_sub(self.between(0, 1))),
            2..=5 => self.any(INTEGER_EDGES.into_iter().filter(is_inside)),
            6 => self.any((0..32).filter(is_inside)),
            _ => None,
        };
        match power {
            Some(bits) => ((1 << bits) - 1 + self.between(0, 2)).clamp(low, high),
            None => {
                let random = self.bits() >> self.between(32, 63);
                low + (random % (u64::from(high - low) + 1)) as u32
            }
        }
    }

    /// The same for a count, which costs time to write and to read, and so is seldom in the thousands.
    pub fn long(&mut self, low: u32, high: u32) -> u32 {
        let (least, most) = self.weighted(weights::COUNT_BANDS);
        match least < high {
            true => self.wide(low.max(least), high.min(most).max(low)),
            false => self.wide(low, high),
        }
    }

    /// One of `items`, which is not empty.
    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())]
    }

    /// One of `items`, if there are any.
    pub fn any<T>(&mut self, mut items: impl Iterator<Item = T> + Clone) -> Option<T> {
        let index = self.below(items.clone().count());
        items.nth(index)
    }

    /// One of `items`, in proportion to its weight. With no weight at all, the first.
    pub fn weighted<T: Copy>(&mut self, items: &[(u32, T)]) -> T {
        let mut rest = self.below(items.iter().map(|&(weight, _)| weight as usize).sum()) as u32;
        for &(weight, item) in items {
            match rest.checked_sub(weight) {
                Some(less) => rest = less,
                None => return item,
            }
        }
        items[0].1
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for index in 1..items.len() {
            items.swap(index, index - self.below(index + 1));
        }
    }
}
