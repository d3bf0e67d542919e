//! What a campaign sends: `--focus`, the grammar's checklist, profiles, and variants of a user's modules.

use serde_json::Value;

use crate::support::{COPIES, LOOP, Sandbox, has_program, on_word, rewriting};

const QUICK: &str = "--seed 1 --size 100 --no-reduce --gpu off --json";

fn has(list: &Value, name: &str) -> bool {
    list.as_array().unwrap().contains(&name.into())
}

#[test]
fn a_focus_is_in_every_case_and_the_checklist_knows_what_was_sent() {
    let sandbox = Sandbox::new();
    let run = format!(
        "run --target builtin --cases 8 --focus op:BitCount --without op:Dot --out o {QUICK}"
    );
    sandbox.spvtrip(&run).exits(0);
    let coverage = sandbox.spvtrip("coverage o --json").exits(0).json();
    assert_eq!(coverage["features"]["op:BitCount"]["generated"], 8);
    assert!(coverage["operands"]["MemoryModel:GLSL450"]["passed"].as_u64() > Some(0));
    let grammar = &coverage["grammar"];
    assert!(has(&grammar["never_sent"], "op:Dot"));
    assert!(!has(&grammar["never_sent"], "op:BitCount"));
    let behind = &grammar["out_of_reach"]["capability:Pipes"];
    assert!(has(behind, "op:ReadPipe"));
    let text = sandbox.spvtrip("coverage o").exits(0);
    assert!(text.text().contains("Never sent"));
}

#[test]
fn a_focus_that_is_never_written_is_not_green() {
    let sandbox = Sandbox::new();
    let focus = "--focus op:ReadPipe --size 10";
    let run = format!("run --target builtin --cases 1 --gpu off --json {focus}");
    let summary = sandbox.spvtrip(&run).exits(2).json();
    assert!(summary["shortfalls"].to_string().contains("op:ReadPipe"));
    let generate = format!("generate --seed 1 --count 1 --out g {focus}");
    sandbox.spvtrip(&generate).exits(2).complains("op:ReadPipe");
    let both = "run --target builtin --focus op:Dot --without op:Dot";
    sandbox.spvtrip(both).exits(2).complains("turned off");
}

#[test]
fn a_profile_takes_in_what_is_missing_and_not_what_crashes() {
    let sandbox = Sandbox::new();
    let missing = "echo 'error: unsupported instruction' >&2; exit 1";
    let switch = r#"case $(od -An -v -tx4 "$1") in *00fb\ *) kill -SEGV $$ ;; esac"#;
    let loops = on_word("000400f6", missing);
    let target = sandbox.script_target("tool", &format!("{switch}\n{loops}"));
    let line = format!("profile --target '{target}' --cases 60 --json");
    let profile = sandbox.spvtrip(&line).exits(0).json();
    assert!(has(&profile["unsupported"], "op:LoopMerge"), "{profile:#}");
    assert!(!has(&profile["unsupported"], "op:Switch"), "{profile:#}");

    let target = sandbox.script_target("broken", "exit 1");
    let line = format!("profile --target '{target}' --cases 0");
    sandbox.spvtrip(&line).exits(2).complains("plain modules");
}

#[test]
fn a_profile_that_hides_a_working_feature_is_red() {
    let sandbox = Sandbox::new();
    let banner = r#"[ "$1" = --version ] && exec echo 'SPIRV-Tools v2023.1'"#;
    let copies = r#"cp "$3" "$5""#;
    sandbox.script_target("spirv-opt", &format!("#!/bin/sh\n{banner}\n{copies}"));
    let line = "profile --target spirv-opt:./spirv-opt --cases 0 --json";
    let profile = sandbox.spvtrip(line).exits(1).json();
    assert!(has(
        &profile["working"],
        "capability:ReplicatedCompositesEXT"
    ));
}

#[test]
fn no_shipped_profile_hides_what_mostly_works() {
    let targets = [
        ("naga", None),
        ("spirt", None),
        ("mlir:mlir-translate-22", Some("mlir-translate-22")),
        ("mlir:mlir-translate-19", Some("mlir-translate-19")),
    ];
    for (target, program) in targets {
        if program.is_none_or(has_program) {
            let line = format!("profile --target {target} --cases 0");
            Sandbox::new().spvtrip(&line).exits(0);
        }
    }
}

#[test]
fn a_campaign_counts_the_names_and_lines_that_are_lost() {
    let sandbox = Sandbox::new();
    let losses = |name: &str, body: &str| {
        let target = sandbox.script_target(name, body);
        let focus = "--focus op:Line,op:Name --without non-executable";
        let run = format!("run --target '{target}' --cases 6 {focus} --out {name}.out {QUICK}");
        sandbox.spvtrip(&run).json()["targets"][0]["losses"].clone()
    };
    assert_eq!(losses("keeps", COPIES), serde_json::json!({}));
    if has_program("spirv-as") {
        let losses = losses("strips", &rewriting("/OpLine/d; /OpName/d"));
        for what in ["debug names lost", "source positions lost"] {
            assert!(losses[what]["cases"].as_u64() > Some(0), "{losses:#}");
        }
    }
}

#[test]
fn variants_get_new_literals_and_the_code_of_other_modules_and_keep_to_without() {
    let sandbox = Sandbox::new();
    sandbox.write("in/loop.spvasm", LOOP);
    let counts = LOOP.replace("OpStore %o1 %i", "%b = OpBitCount %u32 %i\nOpStore %o1 %b");
    sandbox.write("in/counts.spvasm", counts);
    let features = |out: &str, flags: &str| {
        let run = "run --from in --target builtin --cases 60 --seed 1 --gpu off";
        sandbox
            .spvtrip(&format!("{run} --out {out} {flags}"))
            .exits(0);
        sandbox.spvtrip(&format!("coverage {out} --json")).json()["features"].clone()
    };
    let free = features("free", "");
    for feature in ["large-binding", "op:FunctionCall", "op:BitCount"] {
        assert!(free[feature]["passed"].as_u64() > Some(0), "{feature}");
    }
    let steered = features("steered", "--without large-binding,op:BitCount");
    assert!(steered["large-binding"].is_null());
    let sent = |features: &Value| features["op:BitCount"]["generated"].as_u64().unwrap_or(0);
    assert!(2 * sent(&steered) < sent(&free));
}
