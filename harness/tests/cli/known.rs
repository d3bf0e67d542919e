//! A known issue covers only what is shown to be it, and steering around it costs little.

use serde_json::{Value, json};

use crate::support::{COPIES, LOOP, Sandbox, column, has_program, on_word, rewriting};

const CRASH: &str = "kill -SEGV $$";
const IMUL: &str = "00050084";
const XOR: &str = "000500c6";

fn with_op(op: &str) -> String {
    LOOP.replace(
        "OpStore %o1 %i",
        &format!("%x = {op} %u32 %i %n\nOpStore %o1 %x"),
    )
}

#[test]
fn a_wrong_result_is_known_only_if_it_goes_away_with_the_trigger() {
    if !has_program("spirv-as") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("product.spvasm", with_op("OpIMul"));
    let target = sandbox.script_target("tool", &rewriting("s/OpIMul/OpIAdd/"));
    let flags = format!("--target '{target}' --expect behaviour");
    sandbox
        .spvtrip(&format!("corpus add product.spvasm {flags}"))
        .exits(0);
    let check = format!("check product.spvasm {flags} --known corpus --gpu off --json");
    assert_eq!(
        sandbox.spvtrip(&check).exits(0).json()["known_issue"],
        "product"
    );
    sandbox.script_target("tool", &rewriting("/OpStore/d"));
    assert_eq!(sandbox.spvtrip(&check).exits(1).json()["known"], false);
}

#[test]
fn a_stored_wildcard_opens_and_does_not_cover_a_fault_that_needs_no_trigger() {
    let sandbox = Sandbox::new();
    let target = sandbox.script_target("tool", &on_word(IMUL, CRASH));
    sandbox.write("known/any/input.spvasm", with_op("OpIMul"));
    let expected = "verdict = 'finding'\nkind = 'crash'\nstage = 'translate'\nsignature = '*'\ntriggers = ['op:IMul']";
    let head = "format = 1\nsummary = ''\ninput = 'input.spvasm'\n[[expect]]";
    sandbox.write(
        "known/any/case.toml",
        format!("{head}\ntarget = '{target}'\n{expected}"),
    );
    sandbox.write(
        "other.spvasm",
        with_op("OpIMul").replace("OpULessThan", "OpINotEqual"),
    );
    let check = format!("check other.spvasm --target '{target}' --known known --gpu off");
    sandbox.spvtrip(&check).exits(0);
    sandbox.script_target("tool", CRASH);
    sandbox.spvtrip(&check).exits(1);
}

fn share_with(sandbox: &Sandbox, night: &str, feature: &str) -> f64 {
    let coverage = sandbox.spvtrip(&format!("coverage {night} --json")).json();
    coverage["features"][feature]["generated"]
        .as_f64()
        .unwrap_or_default()
}

#[test]
fn a_filed_crash_is_not_reported_again_costs_little_and_hides_no_other() {
    let sandbox = Sandbox::new();
    // It needs a product and a selection.
    let first = format!(
        "w=$(od -An -v -tx4 \"$1\")\ncase $w in *000300f7*) case $w in *{IMUL}*) {CRASH} ;; esac ;; esac"
    );
    let target = sandbox.script_target("tool", &format!("{first}\n{COPIES}"));
    let night = |seed: u32, status| -> Value {
        let flags = "--cases 150 --size 100 --reduce-time 2m --known corpus --gpu off --json";
        let line = format!("run --target '{target}' --seed {seed} --out night-{seed} {flags}");
        sandbox.spvtrip(&line).exits(status).json()
    };
    std::fs::create_dir(sandbox.path("corpus")).unwrap();
    let (one, again) = (night(1, 1), night(2, 1));
    assert_eq!(
        column(&one["findings"], "id"),
        column(&again["findings"], "id")
    );
    let id = one["findings"][0]["id"].as_str().unwrap();
    sandbox
        .spvtrip(&format!(
            "corpus add night-1/findings/{id} --target '{target}'"
        ))
        .exits(0);

    let steered = night(3, 0);
    assert!(steered["targets"][0]["steering"]["share_steered"].as_f64() > Some(0.0));
    let selections = |night| share_with(&sandbox, night, "op:SelectionMerge");
    assert!(selections("night-3") > 0.8 * selections("night-1"));

    sandbox.script_target("tool", &format!("{first}\n{}", on_word(XOR, CRASH)));
    let planted = night(4, 1);
    let new = planted["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["known"] == false);
    assert_eq!(
        Vec::from_iter(new.map(|it| &it["triggers"])),
        [&json!(["op:BitwiseXor"])]
    );
}
