use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use spvtrip_generators::{Config, Feature, FeatureSet, Program, features_of_binary};
use spvtrip_oracles::assembly::assemble;

use crate::{features, seeds};

/// The named shapes of a function with these blocks, in which `%t` is a boolean and `%n` an integer.
fn shapes_of(blocks: &str) -> FeatureSet {
    let text = format!(
        "; Version: 1.3
         OpCapability Shader
         OpMemoryModel Logical GLSL450
         %void = OpTypeVoid
         %fn = OpTypeFunction %void
         %bool = OpTypeBool
         %u32 = OpTypeInt 32 0
         %t = OpConstantTrue %bool
         %n = OpConstant %u32 1
         %main = OpFunction %void None %fn
         %entry = OpLabel
         {}
         OpFunctionEnd",
        blocks.replace(';', "\n").replace(':', " = OpLabel\n")
    );
    features_of_binary(&assemble(&text).unwrap())
        .iter()
        .filter(|feature| !feature.name().contains(':'))
        .collect()
}

#[test]
fn control_flow_shapes_are_told_apart() {
    let in_loop = |body: &str, merge: &str| {
        format!(
            "OpBranch %h; %h: OpLoopMerge %m %c None; OpBranchConditional %t %b %m; %b: {body}; %c: OpBranch %h; %m: {merge} OpReturn"
        )
    };
    let in_if = |arm: &str| {
        format!(
            "OpSelectionMerge %e None; OpBranchConditional %t %x %e; %x: {arm}; %e: OpBranch %c"
        )
    };
    let cases: [(String, &[&str]); 14] = [
        (in_loop("OpBranch %c", ""), &[]),
        (in_loop(&in_if("OpBranch %e"), ""), &["selection-in-loop"]),
        (in_loop(&in_if("OpBranch %m"), ""), &["selection-in-loop", "break-from-selection"]),
        (in_loop(&in_if("OpBranch %c"), ""), &["selection-in-loop", "continue-from-selection"]),
        (in_loop(&in_if("OpReturn"), ""), &["selection-in-loop", "return-from-selection", "return-from-loop"]),
        (in_loop(&in_if("OpBranch %e").replace("None", "Flatten"), ""), &["selection-in-loop", "selection-control", "sibling-selection-controls"]),
        (in_loop("OpBranchConditional %t %m %c", ""), &["conditional-break", "conditional-continue"]),
        (in_loop("OpBranch %m", ""), &["unconditional-break", "unreachable-continue-target"]),
        (in_loop("OpBranch %c", "%r = OpPhi %u32 %n %h;"), &["loop-merge-phi", "phi-on-conditional-edge"]),
        (
            "OpBranch %h; %h: %v = OpIAdd %u32 %n %n; OpLoopMerge %m %h None; OpBranchConditional %t %h %m; %m: %w = OpNot %u32 %v; OpReturn".into(),
            &["single-block-loop", "do-while", "value-escapes-loop"],
        ),
        (
            "OpSelectionMerge %h None; OpBranchConditional %t %x %h; %x: OpBranch %h;
             %h: OpLoopMerge %m %c None; OpBranchConditional %t %c %m; %c: OpBranch %h; %m: OpReturn".into(),
            &["merge-is-loop-header", "loop-without-body"],
        ),
        (
            "OpSelectionMerge %m None; OpSwitch %n %m 1 %a 2 %b 4294967295 %b; %a: OpBranch %b; %b: OpBranch %m; %m: OpReturn".into(),
            &["switch-fallthrough", "switch-shared-target", "switch-high-literal"],
        ),
        (
            "OpSelectionMerge %m None; OpBranchConditional %t %a %b; %a: OpReturn; %b: OpReturn; %m: OpUnreachable".into(),
            &["return-from-selection", "unreachable-selection-merge"],
        ),
        ("OpBranch %b; %a: OpReturn; %b: OpBranch %a; %dead: OpReturn".into(), &["backward-block-order", "dead-block"]),
    ];
    for (blocks, expected) in cases {
        assert_eq!(
            shapes_of(&blocks),
            features(expected.iter().copied()),
            "{blocks}"
        );
    }
}

#[test]
fn padding_is_what_alignment_does_not_ask_for() {
    let is_padded = |stride: u32, offset: u32| {
        let text = format!(
            "OpDecorate %array ArrayStride {stride}
             OpMemberDecorate %struct 0 Offset 0
             OpMemberDecorate %struct 1 Offset {offset}
             %u32 = OpTypeInt 32 0
             %two = OpConstant %u32 2
             %vector = OpTypeVector %u32 3
             %array = OpTypeArray %vector %two
             %struct = OpTypeStruct %u32 %array"
        );
        let found = features_of_binary(&assemble(&text).unwrap());
        assert!(features(["strided-composites"]).is_subset(&found));
        features(["padded-layout"]).is_subset(&found)
    };
    assert!(!is_padded(16, 16));
    assert!(is_padded(32, 16));
    assert!(is_padded(16, 32));
}

#[test]
fn deep_nesting_does_not_overflow_the_stack() {
    let depth = 20_000;
    let headers = (0..depth).map(|level| format!("OpSelectionMerge %m{level} None; OpBranchConditional %t %a{level} %m{level}; %a{level}: "));
    let merges = (0..depth)
        .rev()
        .map(|level| format!("OpBranch %m{level}; %m{level}: "));
    let blocks: String = headers.chain(merges).chain(["OpReturn".into()]).collect();
    assert_eq!(
        shapes_of(&blocks),
        features(["nested-selection", "deep-nesting"])
    );
}

#[test]
fn byte_order_does_not_matter() {
    let words = Program::from_seed(2, &Config::default()).to_binary();
    let swapped: Vec<_> = words.iter().map(|word| word.swap_bytes()).collect();
    assert!(!features_of_binary(&words).is_empty());
    assert_eq!(features_of_binary(&swapped), features_of_binary(&words));
    assert_eq!(features_of_binary(&words[1..]), FeatureSet::new());
}

#[test]
fn a_damaged_binary_keeps_the_features_of_its_header() {
    let versions: FeatureSet = Feature::all()
        .filter(|feature| feature.name().starts_with("spirv-"))
        .collect();
    for seed in seeds(300) {
        let mut rng = SplitMix64::seed_from_u64(seed);
        let mut words = Program::from_seed(seed, &Config::default()).to_binary();
        let version = features_of_binary(&words).intersection(&versions);
        for _ in 0..6 {
            for _ in 0..8 {
                let [to, from] = [(); 2].map(|()| 5 + rng.next_u64() as usize % (words.len() - 5));
                let small = words[to] ^ 1 << (rng.next_u32() % 18);
                words[to] = [words[from], small, rng.next_u32() % 400][seed as usize % 3];
            }
            words.pop();
            assert_eq!(features_of_binary(&words).intersection(&versions), version);
        }
    }
}

#[test]
fn names_are_unique_and_lead_back_to_their_features() {
    for feature in Feature::all() {
        assert_eq!(Feature::from_name(feature.name()), Some(feature));
    }
    assert_eq!(FeatureSet::all().len(), Feature::all().len());
    assert_eq!(
        features([
            "op:CopyObject",
            "glsl:FAbs",
            "opencl:fabs",
            "decoration:Volatile",
            "spirv-1.6"
        ])
        .len(),
        5
    );
    assert_eq!(Feature::from_name("op:Function"), None);
}

#[test]
fn sets_combine() {
    let (left, right) = (
        features(["do-while", "op:Phi"]),
        features(["op:Phi", "storage:Private"]),
    );
    assert_eq!(
        left.union(&right),
        features(["do-while", "op:Phi", "storage:Private"])
    );
    assert_eq!(left.intersection(&right), features(["op:Phi"]));
    assert_eq!(
        left.difference(&right)
            .iter()
            .map(Feature::name)
            .collect::<Vec<_>>(),
        ["do-while"]
    );
    assert!(left.is_subset(&FeatureSet::all()) && !left.is_subset(&right));
}
