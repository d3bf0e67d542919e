//! Targets that go through another language, and chains that `spvtrip.toml` declares.

use serde_json::{Value, json};

use crate::support::{COPIES, LOOP, Sandbox, has_program};

#[test]
fn each_shipped_translator_keeps_a_loop_s_results() {
    if !["spirv-cross", "glslangValidator"]
        .into_iter()
        .all(has_program)
    {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("loop.spvasm", LOOP.replace("\"main\"", "\"loop\""));
    for target in [
        "spirv-cross",
        "spirv-cross:spirv-cross",
        "naga-wgsl",
        "naga-glsl",
    ] {
        let line = format!("check loop.spvasm --target {target} --gpu off --json");
        let checked = sandbox.spvtrip(&line).exits(0).json()["checked"].clone();
        assert_eq!(
            checked,
            json!(["validator", "interface", "execution"]),
            "{target}"
        );
    }
}

const CHAIN: &str = r#"
[targets.chain]
message = '^problem: (.*)'
missing-feature = ['^later']
stages = [
    { name = "out", command = "sh out {in} {out}", writes = "txt" },
    { name = "back", command = "sh back {in} {out}", writes = "spv", trusted = true },
]"#;
const TO_TEXT: &str = r#"base64 "$1" >"$2""#;
const FROM_TEXT: &str = r#"base64 -d "$1" >"$2""#;

fn chain(out: &str, back: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("spvtrip.toml", CHAIN);
    sandbox.write("in/loop.spvasm", LOOP);
    sandbox.write("out", out);
    sandbox.write("back", back);
    sandbox
}

#[test]
fn a_declared_chain_classifies_and_blames_each_stage() {
    let says = |words| format!("echo 'problem: {words}' >&2; echo '1 error' >&2; exit 1");
    let outcome = |out: &str, back: &str| -> Value {
        let line = chain(out, back)
            .spvtrip("check in --target chain --gpu off --json")
            .json();
        json!([line["verdict"], line["kind"], line["step"]])
    };
    assert_eq!(outcome(TO_TEXT, FROM_TEXT), json!(["pass", null, null]));
    assert_eq!(
        outcome(&says("later, maybe"), COPIES),
        json!(["unsupported", null, null])
    );
    assert_eq!(
        outcome(&says("unsupported"), COPIES),
        json!(["finding", "rejected", "out"])
    );
    assert_eq!(
        outcome(TO_TEXT, &says("bad text")),
        json!(["finding", "invalid-output", "out"])
    );
    assert_eq!(
        outcome(TO_TEXT, "kill -SEGV $$"),
        json!(["finding", "crash", "back"])
    );
}

#[test]
fn a_command_that_needs_a_stage_is_given_no_library() {
    let sandbox = Sandbox::new();
    let library = "OpCapability Shader\nOpCapability Linkage\nOpMemoryModel Logical GLSL450";
    sandbox.write("library.spvasm", library);
    let verdict = |command: &str| {
        let line = format!("check library.spvasm --target 'cmd:{command}' --gpu off --json");
        sandbox.spvtrip(&line).json()["verdict"].clone()
    };
    assert_eq!(verdict("false {stage}"), "unsupported");
    assert_eq!(verdict("false"), "finding");
}

#[test]
fn a_finding_keeps_the_text_between_the_stages() {
    let sandbox = chain(r#"echo between >"$2""#, "exit 1");
    let line = "run --from in --target chain --cases 1 --no-reduce --gpu off --out o --json";
    let summary = sandbox.spvtrip(line).exits(1).json();
    let id = summary["findings"][0]["id"].as_str().unwrap();
    assert_eq!(
        sandbox.read(&format!("o/findings/{id}/out.txt")),
        b"between\n"
    );
}
