//! Every oracle, on modules where it must stay silent and modules where it must fire.

mod behaviour;
mod encoding;
mod execution;
#[cfg(feature = "gpu")]
mod gpu;
#[cfg(feature = "gpu")]
mod gpu_stages;
mod operations;
mod shader;

use proptest::test_runner::{Config, RngSeed};

fn seeded_config() -> Config {
    Config {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}
mod structure;
