//! A run that judged little or nothing is not green, and a campaign belongs to one build.

use serde_json::Value;

use crate::support::{COPIES, LOOP, Sandbox};

const LACKS: &str = "echo 'error: unsupported' >&2; exit 1";
const QUICK: &str = "--seed 1 --size 40 --no-reduce --gpu off";

#[test]
fn each_target_of_a_check_must_judge_something() {
    let sandbox = Sandbox::new();
    sandbox.write("loop.spvasm", LOOP);
    let target = sandbox.script_target("tool", LACKS);
    let line = format!("check loop.spvasm --target builtin --target '{target}' --gpu off");
    sandbox
        .spvtrip(&line)
        .exits(2)
        .complains("0 of 1 valid modules were judged");
    sandbox
        .spvtrip(&format!("{line} --target cmd:false"))
        .exits(1);
}

#[test]
fn each_target_of_a_campaign_has_its_own_floor() {
    let sandbox = Sandbox::new();
    let seldom =
        format!("sum=$(cksum <\"$1\"); [ $((${{sum%% *}} % 12)) = 0 ] || {{ {LACKS}; }}\n{COPIES}");
    let target = sandbox.script_target("seldom", &seldom);
    let run = |flags: &str| {
        sandbox.spvtrip(&format!(
            "run --target '{target}' {QUICK} --cases 60 {flags}"
        ))
    };
    run("--out alone")
        .exits(2)
        .complains("under the 25% required");
    run("--out two --target builtin")
        .exits(2)
        .complains("under the 25% required");
    run("--out lowered --min-compared 1").exits(0);
}

#[test]
fn a_failure_that_is_a_finding_counts_as_judged() {
    let line = format!("run --target cmd:false {QUICK} --cases 4 --out out --json");
    let summary = Sandbox::new().spvtrip(&line).exits(1).json();
    assert_eq!(summary["targets"][0]["judged"], 4);
    assert_eq!(summary["shortfalls"], serde_json::json!([]));
}

#[test]
fn a_configured_target_that_is_not_built_is_trouble() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "spvtrip.toml",
        "[targets.mine]\ncommand = 'build/tool {in} {out}'",
    );
    let ran = sandbox.spvtrip(&format!("run {QUICK} --cases 2 --out out"));
    ran.exits(2).complains("build/tool");
}

#[test]
fn a_merge_of_shards_that_stopped_early_is_not_green() {
    let sandbox = Sandbox::new();
    for shard in 0..2 {
        let line =
            format!("run --target builtin {QUICK} --cases 8 --shard {shard}/2 --out s{shard}");
        sandbox.spvtrip(&line).exits(0);
        let file = format!("s{shard}/campaign.json");
        let mut record: Value = serde_json::from_slice(&sandbox.read(&file)).unwrap();
        (record["planned_cases"], record["finished"]) = (100_000.into(), false.into());
        sandbox.write(&file, record.to_string());
    }
    sandbox
        .spvtrip("merge s0 s1 --out all")
        .exits(2)
        .complains("of the campaign was run");
}

#[test]
fn a_folder_is_not_carried_on_with_another_build() {
    let sandbox = Sandbox::new();
    let target = sandbox.script_target("tool", COPIES);
    let line = format!("run --target '{target}' {QUICK} --cases 8 --out out");
    sandbox.spvtrip(&line).exits(0);
    sandbox.spvtrip(&line).exits(0);
    sandbox.script_target("tool", "kill -SEGV $$");
    sandbox
        .spvtrip(&line)
        .exits(2)
        .complains("the build that was tested");
}

#[test]
fn a_wrapper_does_not_hide_another_build() {
    let sandbox = Sandbox::new();
    sandbox.write("hidden", COPIES);
    let target = sandbox.script_target("wrapper", r#"exec sh hidden "$@""#);
    let line = format!("run --target '{target}' {QUICK} --cases 8 --out out");
    sandbox.spvtrip(&line).exits(0);
    sandbox.write("hidden", "kill -SEGV $$");
    sandbox.spvtrip(&line).exits(2).complains("now passes none");
}
