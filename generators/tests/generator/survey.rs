//! The non-executable mode.

use std::collections::BTreeMap;

use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use spvtrip_dialect::ops::Encoding;
use spvtrip_dialect::{op_table, serialize};
use spvtrip_generators::{
    Config, Feature, FeatureSet, Program, Start, Unstructured, features_of_binary,
};
use spvtrip_oracles::assembly::{assemble, disassemble, instruction_count};
use spvtrip_oracles::execution::seeded_inputs;
use spvtrip_oracles::validator::environment_of;

use crate::{config, features, random_subset, seeds};

/// The validator has no layout rules for graphs yet, and so refuses every module that has one.
const GRAPH_OPS: [&str; 3] = [
    "spirv.ARM.GraphConstant",
    "spirv.ARM.GraphEntryPoint",
    "spirv.ARM.Graph",
];

fn is_survey(words: &[u32]) -> bool {
    features(["non-executable"]).is_subset(&features_of_binary(words))
}

/// The first byte chooses the mode.
fn survey_of(bytes: &[u8], config: &Config) -> Option<Vec<u32>> {
    let bytes = [&[u8::MAX], bytes].concat();
    let words = Program::generate(&mut Unstructured::new(&bytes), config).to_binary();
    is_survey(&words).then_some(words)
}

fn survey(seed: u64, config: &Config) -> Option<Vec<u32>> {
    let mut bytes = vec![0; config.size * 16];
    rand_xoshiro::SplitMix64::seed_from_u64(seed).fill_bytes(&mut bytes);
    survey_of(&bytes, config)
}

/// The named features that this mode reaches.
pub fn shapes_reached() -> FeatureSet {
    let modules = (0..2500).filter_map(|seed| survey(seed, &Config::default()));
    let found = modules.fold(FeatureSet::new(), |all, words| {
        all.union(&features_of_binary(&words))
    });
    found
        .iter()
        .filter(|feature| !feature.name().contains(':'))
        .collect()
}

fn instructions(words: &[u32]) -> impl Iterator<Item = &[u32]> {
    spvtrip_dialect::binary::instructions(words).map(|it| &words[it.range()])
}

/// Why the module is not valid, or not valid for Vulkan though it could be.
fn fault(words: &[u32]) -> Option<String> {
    use spvtrip_oracles::validator::{Environment, validate};
    let universal = features(["capability:Kernel", "capability:Linkage"]);
    match environment_of(words) {
        Err(invalid) => Some(invalid.message),
        Ok(found)
            if found.is_vulkan()
                || !features_of_binary(words)
                    .intersection(&universal)
                    .is_empty() =>
        {
            None
        }
        Ok(found) => validate(words, Environment::Vulkan(found.version()))
            .err()
            .map(|invalid| invalid.message),
    }
}

/// One example of each kind of fault, so that a run shows them all.
fn assert_all_valid(modules: impl Iterator<Item = (u64, Vec<u32>)>) {
    let (mut faults, mut count) = (BTreeMap::new(), 0);
    for (seed, words) in modules {
        count += 1;
        if let Some(message) = fault(&words) {
            let kind: String = message
                .chars()
                .filter(char::is_ascii_alphabetic)
                .take(50)
                .collect();
            faults.entry(kind).or_insert((seed, message, words));
        }
    }
    assert!(count > 0);
    if let Some((_, _, words)) = faults.values().next() {
        let lines: Vec<_> = faults
            .values()
            .map(|(seed, message, _)| format!("case {seed}: {message}"))
            .collect();
        panic!(
            "{}\nThe first:\n{}",
            lines.join("\n"),
            disassemble(words).unwrap_or_default()
        );
    }
}

#[test]
fn every_module_is_valid_and_for_vulkan_where_it_can_be() {
    assert_all_valid(seeds(2500).filter_map(|seed| {
        let mut config = Config::default();
        if seed % 4 == 0 {
            config.features = random_subset(seed / 4).union(&features(["non-executable"]));
        }
        Some((seed, survey(seed, &config)?))
    }));
}

#[test]
fn any_bytes_give_a_valid_module() {
    let inputs = (0..=u8::MAX).flat_map(|byte| [0, 12, 40, 3000].map(|length| (byte, length)));
    assert_all_valid(inputs.filter_map(|(byte, length)| {
        Some((
            byte.into(),
            survey_of(&vec![byte; length], &Config::default())?,
        ))
    }));
    let plainest = survey_of(&[], &Config::default()).unwrap();
    assert!(instruction_count(&plainest) < 12);
}

#[test]
fn a_feature_that_is_off_is_never_detected() {
    let mut leaks = FeatureSet::new();
    for seed in seeds(4000) {
        let mut config = Config::default();
        config.features = random_subset(seed).union(&features(["non-executable"]));
        if let Some(words) = survey(seed, &config) {
            leaks = leaks.union(&features_of_binary(&words).difference(&config.features));
        }
    }
    assert!(leaks.is_empty(), "{leaks:?}");
}

#[test]
fn the_mode_has_its_share_and_is_never_run() {
    let binaries =
        |config: Config| (0..600).map(move |seed| Program::from_seed(seed, &config).to_binary());
    let mut small = Config::default();
    small.size = 40;
    let surveys: Vec<_> = binaries(small.clone())
        .filter(|words| is_survey(words))
        .collect();
    assert!(
        (90..=150).contains(&surveys.len()),
        "{} in 600",
        surveys.len()
    );
    assert!(surveys.iter().all(|words| seeded_inputs(words, 0).is_err()));
    small
        .features
        .remove(Feature::from_name("non-executable").unwrap());
    assert!(!binaries(small).any(|words| is_survey(&words)));
}

#[test]
fn the_mode_also_starts_from_dialect_text() {
    let mut config = Config::default();
    (config.start, config.size) = (Start::Dialect, 100);
    let mut reached = FeatureSet::new();
    for seed in seeds(500) {
        let mut bytes = vec![u8::MAX; 4000];
        rand_xoshiro::SplitMix64::seed_from_u64(seed).fill_bytes(&mut bytes[1..]);
        let program = Program::generate(&mut Unstructured::new(&bytes), &config);
        let words = serialize(&program.to_dialect().unwrap()).unwrap();
        assert_eq!(fault(&words), None, "seed {seed}");
        reached = reached.union(&features_of_binary(&words));
    }
    // MLIR's deserializer refuses the first, so that only text can bring it to the serializer.
    let expected = features([
        "op:SpecConstantCompositeReplicateEXT",
        "model:Kernel",
        "model:Fragment",
        "op:GroupNonUniformIAdd",
    ]);
    assert_eq!(expected.difference(&reached), FeatureSet::new());
}

#[test]
fn size_is_an_upper_guide() {
    for (size, count) in [(30, 200), (300, 200), (20_000, 6)] {
        let mut config = Config::default();
        config.size = size;
        let modules: Vec<_> = (0..count)
            .filter_map(|seed| Some((seed, survey(seed, &config)?)))
            .collect();
        let largest = modules
            .iter()
            .map(|(_, words)| instruction_count(words))
            .max()
            .unwrap();
        assert!(
            (size / 4..size + 200).contains(&largest),
            "asked for {size} instructions and got {largest}"
        );
        assert_all_valid(modules.into_iter());
    }
}

#[test]
fn every_instruction_of_the_dialect_is_reached() {
    let mut missing: Vec<_> = op_table()
        .iter()
        .filter(|def| def.encoding != Encoding::Structural)
        .collect();
    let surveys = (0..20_000).filter_map(|seed| survey(seed, &Config::default()));
    let executables =
        (0..300).map(|seed| Program::from_seed(seed, &config(Start::Binary, 300)).to_binary());
    for words in executables.chain(surveys) {
        let is_kernel = features(["capability:Kernel"]).is_subset(&features_of_binary(&words));
        let set = if is_kernel {
            "OpenCL.std"
        } else {
            "GLSL.std.450"
        };
        for instruction in instructions(&words) {
            let encoding = match instruction[0] as u16 {
                opcode if opcode == rspirv::spirv::Op::ExtInst as u16 => {
                    Encoding::Extended(set, instruction[4])
                }
                opcode => Encoding::Core(opcode),
            };
            missing.retain(|def| def.encoding != encoding);
        }
        if missing.len() == GRAPH_OPS.len() {
            break;
        }
    }
    assert_eq!(
        missing.iter().map(|def| def.name).collect::<Vec<_>>(),
        GRAPH_OPS
    );
}

/// When this fails, the validator has learnt graphs, and the mode should too.
#[test]
fn the_validator_admits_no_graph() {
    let graph = r#"
        OpCapability Shader
        OpCapability GraphARM
        OpCapability TensorsARM
        OpCapability Linkage
        OpExtension "SPV_ARM_graph"
        OpExtension "SPV_ARM_tensors"
        OpMemoryModel Logical GLSL450
        %word = OpTypeInt 32 0
        %zero = OpConstant %word 0
        %one = OpConstant %word 1
        %tensor = OpTypeTensorARM %word %one"#;
    let body = r#"
        %type = OpTypeGraphARM 1 %tensor %tensor
        %graph = OpGraphARM %type
        %input = OpGraphInputARM %tensor %zero
        OpGraphSetOutputARM %input %zero
        OpGraphEndARM"#;
    let validity = |text: &str| environment_of(&assemble(text).unwrap());
    assert!(validity(graph).is_ok());
    assert!(validity(&format!("{graph}{body}")).is_err());
    assert!(
        validity(&format!(
            "{graph}\n%constant = OpGraphConstantARM %tensor 0"
        ))
        .is_err()
    );
}
