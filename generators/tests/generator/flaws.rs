//! Ill-formed modules.

use spvtrip_dialect::{Syntax, parse, print, serialize};
use spvtrip_generators::{Config, FeatureSet, features_of_module, flaws, ill_formed_module};

use crate::seeds;

#[test]
fn each_has_one_flaw_that_our_dialect_refuses_and_that_survives_printing() {
    let mut reached = FeatureSet::new();
    for seed in seeds(100) {
        let module = ill_formed_module(seed, &Config::default()).unwrap();
        let reread = parse(&print(&module, Syntax::Mlir22).unwrap()).unwrap();
        let found = features_of_module(&reread[0]).intersection(&flaws());
        assert_eq!(found.len(), 1, "seed {seed}: {found:?}");
        assert!(serialize(&reread[0]).is_err(), "seed {seed}: {found:?}");
        reached = reached.union(&found);
    }
    assert_eq!(reached, flaws());
}

#[test]
fn a_flaw_that_is_off_is_never_made() {
    let mut config = Config::default();
    config.features = config.features.difference(&flaws());
    assert!(ill_formed_module(1, &config).is_none());
    for flaw in flaws().iter() {
        let mut config = config.clone();
        config.features.insert(flaw);
        let found = features_of_module(&ill_formed_module(1, &config).unwrap());
        assert_eq!(found.intersection(&flaws()), FeatureSet::from_iter([flaw]));
    }
}
