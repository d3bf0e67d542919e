//! The two ways to write a tree down.

pub(crate) mod binary;
pub(crate) mod dialect;
mod flatten;

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};

/// Makes the choices that the format leaves free. With the seed zero it leaves everything in order.
struct Shuffler(Option<SplitMix64>);

impl Shuffler {
    fn new(seed: u64) -> Self {
        Self((seed != 0).then(|| SplitMix64::seed_from_u64(seed)))
    }

    fn below(&mut self, count: usize) -> usize {
        self.0
            .as_mut()
            .map_or(0, |rng| (rng.next_u64() % count as u64) as usize)
    }

    fn coin(&mut self) -> bool {
        self.below(2) == 1
    }

    fn shuffle<T>(&mut self, items: &mut [T]) {
        for index in 1..items.len() {
            items.swap(index, index - self.below(index + 1));
        }
    }
}
