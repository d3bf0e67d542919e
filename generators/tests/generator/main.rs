//! The generator's promises, held against the oracles. `SPVTRIP_CASES=N` runs N seeds in each test.

mod agreement;
mod detection;
mod dialect;
mod execution;
mod extremes;
mod flaws;
mod kinds;
mod mutation;
mod passes;
mod rewrites;
mod steering;
mod survey;
mod validity;

use std::ops::Range;

use spvtrip_generators::{Config, Feature, FeatureSet, Start};

fn seeds(count: u64) -> Range<u64> {
    0..std::env::var("SPVTRIP_CASES").map_or(count, |cases| {
        cases.parse().expect("SPVTRIP_CASES is a number")
    })
}

/// For executable programs only.
fn config(start: Start, size: usize) -> Config {
    let mut config = Config::default();
    (config.start, config.size) = (start, size);
    config.features = config.features.difference(&features(["non-executable"]));
    config
}

/// Either start, and now and then only some of the features.
fn varied_config(seed: u64) -> Config {
    let start = match seed % 3 {
        0 => Start::Dialect,
        _ => Start::Binary,
    };
    let mut config = config(start, 300);
    if seed.is_multiple_of(5) {
        config.features = random_subset(seed);
    }
    config
}

fn features<'a>(names: impl IntoIterator<Item = &'a str>) -> FeatureSet {
    names
        .into_iter()
        .map(|name| Feature::from_name(name).unwrap_or_else(|| panic!("no feature {name}")))
        .collect()
}

/// A random subset of the features, from which `non-executable` and one in 2, 4, 8 or 16 are left out.
fn random_subset(seed: u64) -> FeatureSet {
    use rand_xoshiro::rand_core::{RngCore, SeedableRng};
    let mut rng = rand_xoshiro::SplitMix64::seed_from_u64(seed);
    Feature::all()
        .filter(|_| rng.next_u64() % (2 << (seed % 4)) != 0)
        .filter(|feature| feature.name() != "non-executable")
        .collect()
}
