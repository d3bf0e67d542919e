//! `check` and `compare`: each oracle fires through the program, and nothing else does.

use serde_json::Value;

use crate::support::{LOOP, Sandbox, binary_of};

/// The verdict on the loop, when the target always answers with `answer`.
fn verdict_when_answering(answer: &[u8], flags: &str) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write("loop.spvasm", LOOP);
    sandbox.write("answer.spv", answer);
    sandbox
        .spvtrip(&format!(
            "check loop.spvasm --target 'cmd:cp answer.spv {{out}}' --gpu off --json {flags}"
        ))
        .json()
}

fn edited(from: &str, to: &str) -> Vec<u8> {
    assert!(LOOP.contains(from));
    binary_of(&LOOP.replace(from, to))
}

#[test]
fn a_renumbered_module_passes() {
    let renumbered = edited(
        "%c0 = OpConstant %u32 0\n%c1 = OpConstant %u32 1",
        "%c1 = OpConstant %u32 1\n%c0 = OpConstant %u32 0",
    );
    assert_eq!(verdict_when_answering(&renumbered, "")["verdict"], "pass");
}

#[test]
fn the_validator_fires() {
    let line = verdict_when_answering(&edited("OpPhi %u32 %c0 %entry", "OpPhi %u32"), "");
    assert_eq!(
        (&line["kind"], &line["stage"]),
        (&"invalid-output".into(), &"translate".into())
    );
    assert_eq!(line["known"], false);
}

#[test]
fn an_empty_or_ragged_output_is_invalid() {
    assert_eq!(verdict_when_answering(b"", "")["kind"], "invalid-output");
    assert_eq!(
        verdict_when_answering(&[binary_of(LOOP), b"\n".to_vec()].concat(), "")["kind"],
        "invalid-output"
    );
}

#[test]
fn a_lost_hint_is_a_change_of_structure_and_none_of_behaviour() {
    let unrolled = edited("%m %l None", "%m %l Unroll");
    assert_eq!(verdict_when_answering(&unrolled, "")["kind"], "changed");
    assert_eq!(
        verdict_when_answering(&unrolled, "--expect behaviour")["verdict"],
        "pass"
    );
}

#[test]
fn the_interpreter_fires_and_names_its_input() {
    for flags in ["", "--expect behaviour"] {
        let line = verdict_when_answering(&edited("OpStore %o1 %i", "OpStore %o1 %n"), flags);
        assert_eq!(line["kind"], "wrong-result");
        assert!(line["input"].is_object());
    }
}

#[test]
fn an_output_that_is_less_defined_than_its_input_is_a_finding() {
    let undefined = edited("OpStore %o1 %i", "%any = OpUndef %u32\nOpStore %o1 %any");
    let line = verdict_when_answering(&undefined, "--expect behaviour");
    assert_eq!(line["kind"], "wrong-result");
}

#[test]
fn a_refusal_is_unsupported_only_if_it_says_so() {
    let sandbox = Sandbox::new();
    sandbox.write("loop.spvasm", LOOP);
    for (message, verdict, status) in [
        ("unhandled opcode 245", "unsupported", 2),
        ("bad phi", "finding", 1),
    ] {
        let target =
            sandbox.script_target("refuse", &format!("echo 'error: {message}' >&2; exit 1"));
        let line = sandbox
            .spvtrip(&format!(
                "check loop.spvasm --target '{target}' --gpu off --json"
            ))
            .exits(status)
            .json();
        assert_eq!(
            (&line["verdict"], &line["detail"]),
            (&verdict.into(), &message.into())
        );
    }
}

#[test]
fn an_invalid_module_is_never_held_against_a_target() {
    let sandbox = Sandbox::new();
    sandbox.write("bad.spv", edited("OpLoopMerge %m %l None\n", ""));
    let line = sandbox
        .spvtrip("check bad.spv --target cmd:false --gpu off --json")
        .exits(2)
        .json();
    assert_eq!(line["verdict"], "invalid-input");
}

#[test]
fn there_is_one_line_per_file_and_target() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a.spvasm", LOOP);
    sandbox.write("in/b.spv", binary_of(LOOP));
    let lines = sandbox
        .spvtrip("check in --target builtin --target naga --target spirt --gpu off --json")
        .exits(0)
        .json_lines();
    let seen: Vec<String> = lines
        .iter()
        .map(|line| {
            format!("{} {} {}", line["file"], line["target"], line["verdict"]).replace('"', "")
        })
        .collect();
    let expected: Vec<String> = (["in/a.spvasm", "in/b.spv"].iter())
        .flat_map(|file| ["builtin", "naga", "spirt"].map(|target| format!("{file} {target} pass")))
        .collect();
    assert_eq!(seen, expected);
}

#[test]
fn a_missing_or_mistyped_target_is_bad_usage() {
    let sandbox = Sandbox::new();
    sandbox.write("loop.spvasm", LOOP);
    sandbox
        .spvtrip("check loop.spvasm --target nagga")
        .exits(2)
        .complains("did you mean `naga`");
    sandbox
        .spvtrip("check loop.spvasm --target mlir:no-such-program")
        .exits(2)
        .complains("was not found");
    sandbox
        .spvtrip("check loop.spvasm --target 'cmd:no-such-program {in}'")
        .exits(2)
        .complains("was not found");
}

#[test]
fn compare_shows_both_sides() {
    let sandbox = Sandbox::new();
    sandbox.write("a.spvasm", LOOP);
    sandbox.write("same.spv", binary_of(LOOP));
    sandbox.write("other.spv", edited("OpULessThan", "OpSLessThan"));
    sandbox.spvtrip("compare a.spvasm same.spv").exits(0);
    let ran = sandbox.spvtrip("compare a.spvasm other.spv").exits(1);
    assert!(ran.text().contains("OpULessThan") && ran.text().contains("OpSLessThan"));
    sandbox
        .spvtrip("compare a.spvasm absent.spv")
        .exits(2)
        .complains("absent.spv");
}

#[test]
fn library_targets_name_the_versions_that_were_built() {
    let manifest = include_str!("../../Cargo.toml");
    for library in ["naga", "spirt"] {
        let ran = Sandbox::new()
            .spvtrip(&format!("doctor --target {library}"))
            .exits(0);
        let version = ran
            .text()
            .lines()
            .nth(1)
            .unwrap()
            .split_whitespace()
            .nth(1)
            .unwrap();
        assert!(
            manifest
                .lines()
                .any(|line| line.starts_with(library) && line.contains(&format!("\"={version}\"")))
        );
    }
}

#[test]
fn a_lost_hint_is_not_blamed_for_another_fault_s_wrong_result() {
    let both = LOOP
        .replace("%void None", "%void Inline")
        .replace("OpStore %o1 %i", "OpStore %o1 %n");
    let line = verdict_when_answering(&binary_of(&both), "");
    assert_eq!(line["signature"], "function control changed");
    assert_eq!(line["kind"], "changed");
}

#[test]
fn the_input_of_a_flaky_case_is_tried_until_it_fails() {
    let sandbox = Sandbox::new();
    let every_fourth = "echo >>count; [ $(($(wc -l <count) % 4)) = 0 ] && kill -SEGV $$";
    let target = sandbox.script_target("moody", &format!("{every_fourth}\ncp \"$1\" \"$2\""));
    sandbox.write("case/input.spvasm", LOOP);
    let line = format!("check case/input.spvasm --target '{target}' --gpu off");
    sandbox.spvtrip(&line).exits(0);
    let expected = format!("target = '{target}'\nverdict = 'finding'\nflaky = true");
    let manifest =
        format!("format = 1\nsummary = ''\ninput = 'input.spvasm'\n[[expect]]\n{expected}");
    sandbox.write("case/case.toml", manifest);
    sandbox.spvtrip(&line).exits(1);
}
