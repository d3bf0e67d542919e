use spvtrip_generators::{Program, Start, features_of_binary};

use crate::{config, random_subset, seeds};

#[test]
fn a_feature_that_is_off_is_never_detected() {
    for seed in seeds(1500) {
        let mut config = config(Start::Binary, 300);
        config.features = random_subset(seed);
        let leaked = features_of_binary(&Program::from_seed(seed, &config).to_binary())
            .difference(&config.features);
        assert!(leaked.is_empty(), "seed {seed} has {leaked:?}");
    }
}
