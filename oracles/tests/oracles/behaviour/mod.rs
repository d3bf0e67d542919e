//! Refinement: pairs on which the oracle must fire, must stay silent, or must say that it cannot tell.

pub mod floats;
mod interface;
pub mod resources;
pub mod stages;
mod undefined;

use std::path::Path;

use spvtrip_oracles::assembly::assemble;
use spvtrip_oracles::behaviour::{
    Allowances, Baseline, Effort, Refinement, Unknown, same_interface,
};
use spvtrip_oracles::validator::environment_of;

use crate::execution::edited;
use crate::shader::{Shader, inputs, shader};

/// A module of this folder.
fn file(name: &str) -> Vec<u32> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/oracles/behaviour");
    assemble(&std::fs::read_to_string(path.join(name)).unwrap()).unwrap()
}

/// `holds`, the symptom of a breach, or why the oracle cannot tell.
#[track_caller]
fn verdict_with(before: &[u32], after: &[u32], allowances: &Allowances) -> String {
    environment_of(after).unwrap();
    match Baseline::new(before).refined_by_with(after, Effort::Full, allowances) {
        Refinement::Holds { .. } => "holds".to_owned(),
        Refinement::Broken(counterexample) => counterexample.breach.symptom().to_owned(),
        Refinement::Unknown(reason) => reason.to_string(),
    }
}

#[track_caller]
fn verdict(before: &[u32], after: &[u32]) -> String {
    verdict_with(before, after, &Allowances::default())
}

const HOLDS: &str = "holds";
const DIFFER: &str = "results differ";

#[test]
fn each_pair_gets_its_expected_verdict() {
    let rows: Vec<_> = include_str!("pairs/expected.tsv").lines().skip(1).collect();
    assert_eq!(rows.len(), 6);
    for row in rows {
        let [pair, expected, ..] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{row}");
        };
        let [input, output] =
            ["input", "output"].map(|side| file(&format!("pairs/{pair}/{side}.spvasm")));
        let refinement = Baseline::new(&input).refined_by(&output, Effort::Full);
        assert_eq!(
            matches!(refinement, Refinement::Broken(_)),
            expected == "finding",
            "{pair}: {refinement:?}"
        );
        assert!(!matches!(refinement, Refinement::Holds { .. }), "{pair}");
        let has_same_interface = same_interface(&input, &output, &Allowances::default()).is_ok();
        assert_eq!(
            has_same_interface,
            pair != "fragment-output-dropped",
            "{pair}"
        );
    }
}

#[test]
fn an_output_that_is_less_defined_is_broken_and_one_that_is_more_defined_is_not() {
    for (pair, symptom) in [
        ("load-moved-past-barrier", "a new data race"),
        ("non-uniform-lost", "NonUniform is lost"),
        ("remainder-of-negatives", DIFFER),
    ] {
        let [input, output] =
            ["input", "output"].map(|side| file(&format!("pairs/{pair}/{side}.spvasm")));
        assert_eq!(verdict(&input, &output), symptom);
        assert_eq!(verdict(&input, &input), HOLDS);
        let reversed = Baseline::new(&output).refined_by(&input, Effort::Full);
        assert!(!matches!(reversed, Refinement::Broken(_)), "{pair}");
    }
}

#[test]
fn a_full_search_tries_boundary_values() {
    let top_bit =
        shader("%x = OpLoad %u32 %p0; %r = OpShiftRightLogical %u32 %x %u32_31; OpStore %p1 %r");
    let zero = shader("OpStore %p1 %u32_0");
    assert_eq!(verdict(&top_bit.words(), &zero.words()), DIFFER);
}

#[test]
fn a_run_that_compares_nothing_that_was_written_is_no_evidence() {
    for (body, reason) in [
        ("", Unknown::NothingWritten),
        (
            "%x = OpLoad %u32 %p0; OpStore %p0 %x",
            Unknown::NothingWritten,
        ),
        (
            "%q = OpFDiv %f32 %f32_1 %f32_0; %r = OpBitcast %u32 %q; OpStore %p0 %r",
            Unknown::NothingComparable,
        ),
    ] {
        let baseline = Baseline::new(&shader(body).words());
        assert_eq!(baseline.has_effects(), !body.is_empty());
        for effort in [Effort::Spot, Effort::Full] {
            assert_eq!(
                baseline.refined_by(baseline.words(), effort),
                Refinement::Unknown(reason.clone()),
                "{body}"
            );
        }
    }
}

#[test]
fn quotients_far_indices_images_and_subgroups_are_compared() {
    for (name, from, to) in [
        ("divides", "OpFDiv", "OpFMul"),
        ("strided-index", "OpIMul", "OpIAdd"),
        ("storage-image", "OpFAdd", "OpFSub"),
        ("subgroup-add", "Reduce", "InclusiveScan"),
    ] {
        let words = file(&format!("{name}.spvasm"));
        assert_eq!(verdict(&words, &words), HOLDS, "{name}");
        assert_eq!(verdict(&words, &edited(&words, from, to)), DIFFER, "{name}");
    }
}

#[test]
fn given_inputs_come_first_and_a_counterexample_replays() {
    let is_rare = |value| {
        format!(
            "%x = OpLoad %u32 %p0; %y = OpIMul %u32 %x %x; %c = OpIEqual %bool %y %u32_152399025
        %r = OpSelect %u32 %c {value} %u32_99; OpStore %p1 %r"
        )
    };
    let [before, after] = ["%u32_1", "%u32_2"].map(|value| shader(&is_rare(value)).words());
    assert_eq!(verdict(&before, &after), HOLDS);
    let baseline = Baseline::new(&before).with_inputs(vec![inputs(&[12345, 0])]);
    let Refinement::Broken(found) = baseline.refined_by(&after, Effort::Spot) else {
        panic!("the given inputs were not tried");
    };
    assert_eq!(found.inputs, inputs(&[12345, 0]));
    assert_eq!(
        found.breach.to_string(),
        "results differ: word 1 of set 0, binding 0 is 0x2, expected 0x1"
    );
}

#[test]
fn specialization_constants_are_varied_unless_they_may_be_frozen() {
    let before = Shader {
        annotations: "OpDecorate %k SpecId 7",
        declarations: "%k = OpSpecConstant %u32 77",
        ..shader("OpStore %p0 %k")
    };
    let frozen = shader("OpStore %p0 %u32_77").words();
    assert_eq!(verdict(&before.words(), &frozen), DIFFER);
    let allowances = Allowances {
        freeze_spec_constants: true,
        ..Allowances::default()
    };
    assert_eq!(verdict_with(&before.words(), &frozen, &allowances), HOLDS);
}

#[test]
fn an_output_that_never_ends_is_broken() {
    let before = shader("OpBranch %loop; %loop = OpLabel; %i = OpPhi %u32 %u32_0 %entry %next %loop
        %next = OpIAdd %u32 %i %u32_1; %more = OpINotEqual %bool %next %u32_20; OpLoopMerge %done %loop None
        OpBranchConditional %more %loop %done; %done = OpLabel; OpStore %p0 %next").words();
    assert_eq!(
        verdict(&before, &edited(&before, "OpIAdd", "OpIMul")),
        "the output does not finish"
    );
}
