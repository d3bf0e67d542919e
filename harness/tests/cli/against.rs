//! `--against`: only what the base handles and the target does not is a finding.

use serde_json::{Value, json};

use crate::support::{COPIES, LOOP, Sandbox, binary_of, column, on_word};

const IMUL: &str = "00050084";
const XOR: &str = "000500c6";
const LOOP_MERGE: &str = "000[4-9]00f6";
const CRASH: &str = "kill -SEGV $$";
const LACKS: &str = "echo 'error: unhandled opcode' >&2; exit 1";

fn both(sandbox: &Sandbox, head: &str, base: &str) -> String {
    let [head, base] =
        [("head", head), ("base", base)].map(|(name, body)| sandbox.script_target(name, body));
    format!("--target '{head}' --against '{base}' --gpu off --json")
}

fn check(head: &str, base: &str, status: i32) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write("loop.spvasm", LOOP);
    let line = format!("check loop.spvasm {}", both(&sandbox, head, base));
    sandbox.spvtrip(&line).exits(status).json()
}

#[test]
fn a_failure_is_a_regression_only_if_the_base_passes() {
    assert_eq!(check(CRASH, COPIES, 1)["verdict"], "finding");
    assert_eq!(check(LACKS, COPIES, 1)["verdict"], "finding");
    assert_eq!(check(CRASH, "exit 1", 2)["verdict"], "inherited");
    assert!(check(COPIES, CRASH, 0)["repaired"].is_string());
}

#[test]
fn a_newly_lost_name_is_a_regression() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "named.spvasm",
        LOOP.replace(
            "OpDecorate %words",
            "OpName %buf \"buf\"\nOpDecorate %words",
        ),
    );
    sandbox.write("nameless.spv", binary_of(LOOP));
    let strips = r#"cp nameless.spv "$2""#;
    let check = |base| {
        sandbox.spvtrip(&format!(
            "check named.spvasm {}",
            both(&sandbox, strips, base)
        ))
    };
    assert_eq!(
        check(COPIES).exits(1).json()["signature"],
        "debug names lost"
    );
    check(strips).exits(0);
}

#[test]
fn a_build_that_fails_at_random_has_no_regression_against_itself() {
    let sandbox = Sandbox::new();
    let moody = format!("[ $(($(od -An -N1 -tu1 /dev/urandom) % 3)) = 0 ] && {CRASH}\n{COPIES}");
    let flags = both(&sandbox, &moody, &moody);
    let ran = sandbox.spvtrip(&format!(
        "run {flags} --seed 1 --cases 60 --size 40 --out out"
    ));
    assert_eq!(ran.exits(0).json()["findings"], json!([]));
}

#[test]
fn a_campaign_lists_regressions_apart_from_the_inherited_and_the_repaired_in_shards_too() {
    let sandbox = Sandbox::new();
    let shared = on_word(XOR, "echo 'error: bad xor' >&2; exit 1");
    let with = |word, action| on_word(word, action).replace(COPIES, &shared);
    let flags = both(&sandbox, &with(LOOP_MERGE, LACKS), &with(IMUL, CRASH));
    let run = format!("run {flags} --seed 1 --cases 200 --size 60 --reduce-time 2m");
    for shard in 0..2 {
        sandbox
            .spvtrip(&format!("{run} --shard {shard}/2 --out s{shard}"))
            .exits(1);
    }
    let summary = sandbox
        .spvtrip("merge s0 s1 --out all --json")
        .exits(1)
        .json();
    assert_eq!(column(&summary["findings"], "detail"), ["unhandled opcode"]);
    assert_eq!(column(&summary["inherited"], "detail"), ["bad xor"]);
    assert_eq!(column(&summary["repaired"], "kind"), ["crash"]);
    let reproducer = summary["findings"][0]["reproducer"].as_str().unwrap();
    let on_base = format!("check all/{reproducer} --target 'cmd:sh base {{in}} {{out}}' --gpu off");
    sandbox.spvtrip(&on_base).exits(0);
}
