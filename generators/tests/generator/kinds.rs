//! Vertex and fragment programs, and compute programs with images, addresses and subgroups.

use spvtrip_generators::{FeatureSet, Program, Start, features_of_binary};
use spvtrip_oracles::behaviour::Baseline;
use spvtrip_oracles::execution::Outputs;

use crate::validity::assert_valid;
use crate::{config, features, seeds};

const KINDS: [(&str, &[&str]); 5] = [
    (
        "model:Vertex",
        &[
            "graphics-program",
            "builtin:VertexIndex",
            "op:LoopMerge",
            "op:Switch",
            "op:FunctionCall",
        ],
    ),
    (
        "model:Fragment",
        &[
            "graphics-program",
            "op:Kill",
            "builtin:FragDepth",
            "builtin:FragCoord",
            "op:LoopMerge",
        ],
    ),
    (
        "op:TypeImage",
        &[
            "op:ImageRead",
            "op:ImageWrite",
            "op:ImageQuerySize",
            "arrayed-image",
        ],
    ),
    (
        "storage:PhysicalStorageBuffer",
        &["op:ConvertPtrToU", "storage:PushConstant"],
    ),
    (
        "capability:GroupNonUniform",
        &[
            "op:GroupNonUniformBallot",
            "op:GroupNonUniformShuffle",
            "subgroup-scan",
        ],
    ),
];

#[test]
fn each_kind_is_defined_and_leaves_something_for_a_device_to_get_wrong() {
    for (kind, expected) in KINDS {
        let (mut reached, mut useful) = (FeatureSet::new(), 0);
        for seed in seeds(80) {
            let mut config = config([Start::Binary, Start::Dialect][seed as usize % 2], 300);
            config.focus = features([kind]);
            let words = Program::from_seed(seed, &config).to_binary();
            assert_valid(&words, format_args!("{kind}, seed {seed}"));
            reached = reached.union(&features_of_binary(&words));
            let baseline = Baseline::new(&words);
            assert_eq!(baseline.misbehaviour(), None, "{kind}, seed {seed}");
            useful += u64::from(baseline.defined_runs(1).any(|(inputs, outputs)| {
                outputs
                    .first_difference(&Outputs::new(inputs.buffers.clone()))
                    .is_some()
            }));
        }
        let missing = features(expected.iter().copied()).difference(&reached);
        assert!(missing.is_empty(), "{kind} never has {missing:?}");
        assert!(useful * 20 >= seeds(80).end * 19, "{kind}: {useful}");
    }
}
