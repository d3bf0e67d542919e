use rspirv::spirv::{GlslStd450Op, Op};
use spvtrip_generators::{
    Config, Feature, FeatureSet, Program, Start, features_of_binary, features_of_module,
};

use crate::{config, features, random_subset, seeds};

fn detected(seed: u64, config: &Config) -> FeatureSet {
    let program = Program::from_seed(seed, config);
    match config.start {
        Start::Binary => features_of_binary(&program.to_binary()),
        Start::Dialect => features_of_module(&program.to_dialect().unwrap()),
    }
}

fn reached(start: Start, count: u64) -> FeatureSet {
    let config = config(start, 300);
    (0..count).fold(FeatureSet::new(), |all, seed| {
        all.union(&detected(seed, &config))
    })
}

#[test]
fn a_feature_that_is_off_is_never_detected() {
    for (start, count) in [(Start::Binary, 1500), (Start::Dialect, 600)] {
        for seed in seeds(count) {
            let mut config = config(start, 300);
            config.features = random_subset(seed);
            let leaked = detected(seed, &config).difference(&config.features);
            assert!(
                leaked.is_empty(),
                "seed {seed} for {start:?} has {leaked:?}"
            );
        }
    }
}

#[test]
fn a_focus_makes_a_feature_common() {
    let names = [
        "glsl:Refract",
        "op:ImageDrefGather",
        "switch-64-bit",
        "deep-type",
        "builtin:FragCoord",
        "large-spec-id",
    ];
    for name in names {
        let mut config = Config::default();
        let focus = features([name]);
        let count = |config: &Config| {
            (0..20)
                .filter(|&seed| focus.is_subset(&detected(seed, config)))
                .count()
        };
        let usual = count(&config);
        config.focus = focus.clone();
        let focused = count(&config);
        assert!(
            usual <= 5 && focused >= 10,
            "{name}: {usual}, then {focused} in 20"
        );
        config.features = config.features.difference(&focus);
        assert_eq!(count(&config), 0, "{name} is off");
    }
}

#[test]
fn with_every_feature_off_none_is_detected() {
    for start in [Start::Binary, Start::Dialect] {
        let mut config = config(start, 300);
        config.features = FeatureSet::new();
        for seed in 0..20 {
            assert_eq!(detected(seed, &config), FeatureSet::new());
        }
    }
}

#[test]
fn every_shape_and_every_instruction_of_a_compute_shader_is_reached() {
    let reached = reached(Start::Binary, 1500)
        .union(&reached(Start::Dialect, 500))
        .union(&crate::survey::shapes_reached());

    // The composite, conversion, arithmetic, relational, bit, barrier and atomic instructions.
    let opcodes = [77..=84, 109..=116, 124..=124, 126..=205, 224..=242]
        .into_iter()
        .flatten();
    let core = opcodes
        .filter_map(Op::from_u32)
        .map(|op| format!("op:{op:?}"));
    let extended = (1..=81)
        .filter_map(GlslStd450Op::from_u32)
        .map(|op| format!("glsl:{op:?}"));
    let names: Vec<_> = core.chain(extended).collect();
    let mut expected = features(names.iter().map(String::as_str));
    expected.extend(Feature::all().filter(|feature| !feature.name().contains(':')));

    let for_kernels = [
        "op:IsFinite",
        "op:IsNormal",
        "op:SignBitSet",
        "op:LessOrGreater",
        "op:Ordered",
        "op:Unordered",
        "op:AtomicCompareExchangeWeak",
    ];
    let for_fragments = [
        "glsl:InterpolateAtCentroid",
        "glsl:InterpolateAtSample",
        "glsl:InterpolateAtOffset",
    ];
    // IMix is reserved, and no program has a flaw.
    let elsewhere = features(
        for_kernels
            .into_iter()
            .chain(for_fragments)
            .chain(["glsl:IMix"]),
    )
    .union(&spvtrip_generators::flaws());
    assert_eq!(
        expected.difference(&elsewhere).difference(&reached),
        FeatureSet::new()
    );
}
