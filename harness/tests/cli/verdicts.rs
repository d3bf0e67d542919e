//! A pass needs evidence, and a crash is a crash whatever it says.

use std::fs;

use serde_json::{Value, json};

use crate::support::{LOOP, Sandbox, binary_of, column, fixture, on_word};

const SHADERS: &str = "../../../oracles/tests/oracles/behaviour";

fn shader(path: &str) -> String {
    fs::read_to_string(fixture(SHADERS).join(path)).unwrap()
}

/// The verdict on `input`, when the target answers with `output`.
fn verdict(input: &str, output: &str, expectation: &str) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write("input.spv", binary_of(input));
    sandbox.write("answer.spv", binary_of(output));
    let flags = format!("--expect {expectation} --gpu off --json");
    let line = format!("check input.spv --target 'cmd:cp answer.spv {{out}}' {flags}");
    let ran = sandbox.spvtrip(&line);
    let status = match ran.json()["verdict"].as_str().unwrap() {
        "pass" => 0,
        "finding" => 1,
        _ => 2,
    };
    ran.exits(status).json()
}

fn without_lines(assembly: &str, ops: &[&str]) -> String {
    let lines = assembly.split_inclusive('\n');
    lines
        .filter(|line| !ops.iter().any(|op| line.contains(op)))
        .collect()
}

#[test]
fn a_pass_names_its_evidence() {
    let renumbered = LOOP.replace(
        "%c0 = OpConstant",
        "%unused = OpConstant %u32 9\n%c0 = OpConstant",
    );
    let commuted = LOOP.replace("%i %c1", "%c1 %i");
    let checked = |output, expectation| verdict(LOOP, output, expectation)["checked"].clone();
    assert_eq!(checked(LOOP, "behaviour"), json!(["words"]));
    assert_eq!(checked(&renumbered, "structure")[1], "structure");
    assert_eq!(
        checked(&commuted, "behaviour"),
        json!(["validator", "interface", "execution"])
    );
}

#[test]
fn a_run_that_compares_nothing_is_no_pass() {
    let idle = without_lines(LOOP, &["OpStore"]);
    let line = verdict(&idle, &idle.replace("%i %c1", "%c1 %i"), "behaviour");
    assert_eq!(
        (&line["verdict"], &line["checked"]),
        (&json!("inconclusive"), &json!([]))
    );
    assert!(line["detail"].is_string());
}

#[test]
fn deleting_every_store_is_found_whatever_the_shader_uses() {
    for name in ["divides", "strided-index", "storage-image", "subgroup-add"] {
        let input = shader(&format!("{name}.spvasm"));
        let output = without_lines(&input, &["OpStore", "OpImageWrite"]);
        assert_eq!(
            verdict(&input, &output, "behaviour")["verdict"],
            "finding",
            "{name}"
        );
    }
}

#[test]
fn inputs_reach_the_sign_bit() {
    let shifting = (LOOP.replace("%c4 =", "%c31 = OpConstant %u32 31\n%c4 ="))
        .replace("OpULessThan %bool %i %n", "OpULessThan %bool %i %c1")
        .replace(
            "OpStore %o1 %i",
            "%sign = OpShiftRightLogical %u32 %n %c31\nOpStore %o1 %sign",
        );
    let folded = shifting.replace("%o1 %sign", "%o1 %c0");
    assert_eq!(
        verdict(&shifting, &folded, "behaviour")["kind"],
        "wrong-result"
    );
}

#[test]
fn every_pair_gets_its_right_verdict() {
    let table = shader("pairs/expected.tsv");
    let rows = Vec::from_iter(
        table
            .lines()
            .skip(1)
            .map(|row| Vec::from_iter(row.split('\t'))),
    );
    assert_eq!(rows.len(), 6);
    for row in rows {
        let [input, output] =
            ["input", "output"].map(|side| shader(&format!("pairs/{}/{side}.spvasm", row[0])));
        let line = verdict(&input, &output, "behaviour");
        assert_eq!(
            line["verdict"] == "finding",
            row[1] == "finding",
            "{}: {line}",
            row[0]
        );
    }
}

#[test]
fn an_undefined_input_blames_nobody() {
    for name in ["store-to-non-writable", "unassigned-semantics-bit"] {
        let input = shader(&format!("{name}.spvasm"));
        let line = verdict(&input, &without_lines(&input, &["OpStore"]), "behaviour");
        assert_ne!(line["verdict"], "finding", "{name}: {line}");
    }
}

#[test]
fn a_campaign_from_files_is_red_on_a_tool_that_deletes_stores() {
    let sandbox = Sandbox::new();
    sandbox.write("in/divides.spvasm", shader("divides.spvasm"));
    let target = sandbox.script_target("tool", &crate::support::rewriting("/OpStore/d"));
    if crate::support::has_program("spirv-as") {
        let flags = "--expect behaviour --cases 6 --no-reduce --gpu off --out out";
        sandbox
            .spvtrip(&format!("run --from in --target '{target}' {flags}"))
            .exits(1);
    }
}

#[test]
fn an_exception_that_says_unsupported_is_a_crash_and_is_not_steered_around() {
    let sandbox = Sandbox::new();
    let raise = "echo 'TypeError: unsupported operand' >&2; exit 1";
    let target = sandbox.script_target("tool", &on_word("000700f5", raise));
    let flags = "--seed 1 --cases 100 --size 100 --no-reduce --gpu off --out out --json";
    let summary = sandbox
        .spvtrip(&format!("run --target '{target}' {flags}"))
        .exits(1)
        .json();
    assert_eq!(column(&summary["findings"], "kind"), ["crash"]);
    assert_eq!(summary["unsupported"], json!([]));
}

const STRAY: &str = r#"#include <stdio.h>
#include <stdlib.h>
int read_phi(int *freed) { return *freed; }
int main(void) {
    int *word = malloc(4);
    free(word);
    fputs("error: unsupported operand\n", stderr);
    return read_phi(getenv("WILD") ? 0 : word);
}"#;

#[test]
fn a_sanitizer_s_report_and_a_plain_crash_both_have_a_place() {
    for (flags, variable) in [("-g -fsanitize=address", "TAME"), ("-g", "WILD")] {
        let sandbox = Sandbox::new();
        sandbox.write("loop.spvasm", LOOP);
        sandbox.compile("tool", flags, STRAY);
        let mut command = sandbox.command("check loop.spvasm --target cmd:./tool --gpu off --json");
        let line = crate::support::Ran::of(command.env(variable, "1"))
            .exits(1)
            .json();
        assert_eq!(
            json!([line["kind"], line["signature"], line["frames"][0]]),
            json!(["crash", "crash in read_phi", "read_phi at tool.c:3"])
        );
    }
}
