//! `corpus add` and `corpus run`.

use std::fs;

use crate::support::{LOOP, Ran, Sandbox, binary_of};

const REFUSES: &str = "echo 'error: phi has no type' >&2; exit 1";
const COPIES: &str = r#"cp "$1" "$2""#;

/// A corpus with one case, `loop`, of a script that does `body`; and the flag that names it.
fn corpus_of_script(body: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    sandbox.write("loop.spv", binary_of(LOOP));
    let flag = format!("--target '{}'", sandbox.script_target("tool", body));
    sandbox
        .spvtrip(&format!("corpus add loop.spv {flag}"))
        .exits(0);
    (sandbox, flag)
}

fn write_case(sandbox: &Sandbox, name: &str, rest: &str) {
    sandbox.write(&format!("corpus/{name}/input.spvasm"), LOOP);
    let head = "format = 1\nsummary = 'a loop'\ninput = 'input.spvasm'";
    sandbox.write(
        &format!("corpus/{name}/case.toml"),
        format!("{head}\n{rest}"),
    );
}

fn files_in(sandbox: &Sandbox, folder: &str) -> Vec<String> {
    let entries = fs::read_dir(sandbox.path(folder)).unwrap();
    let mut names: Vec<String> = entries
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.sort();
    names
}

#[test]
fn a_finding_is_checked_and_copied_as_text_and_never_overwritten() {
    let sandbox = Sandbox::new();
    let flag = format!("--target '{}'", sandbox.script_target("tool", REFUSES));
    let line = format!("run {flag} --seed 1 --cases 1 --no-reduce --gpu off --out out --json");
    let summary = sandbox.spvtrip(&line).json();
    let reproducer = summary["findings"][0]["reproducer"].as_str().unwrap();
    let finding = format!("out/{}", reproducer.trim_end_matches("/input.spv"));
    let add = |name| sandbox.spvtrip(&format!("corpus add {finding} --name {name} {flag}"));

    add("phi").exits(0);
    assert_eq!(
        files_in(&sandbox, "corpus/phi"),
        ["case.toml", "input.spvasm"]
    );
    add("phi").exits(2).complains("exists already");
    add("../phi").exits(2).complains("cannot name a case");
    sandbox.script_target("tool", COPIES);
    add("gone").exits(2).complains("does not reproduce");
    assert_eq!(files_in(&sandbox, "corpus"), ["phi"]);
}

#[test]
fn a_fault_that_needs_the_header_keeps_its_binary() {
    let sandbox = Sandbox::new();
    let mut binary = binary_of(LOOP);
    binary[12..16].copy_from_slice(&5000_u32.to_le_bytes());
    sandbox.write("bound.spv", binary);
    let body = format!(r#"if cmp -s "$1" bound.spv; then {REFUSES}; fi; {COPIES}"#);
    let target = sandbox.script_target("tool", &body);
    sandbox
        .spvtrip(&format!("corpus add bound.spv --target '{target}'"))
        .exits(0);
    assert_eq!(
        sandbox.read("corpus/bound/input.spv"),
        sandbox.read("bound.spv")
    );
}

#[test]
fn a_wrong_result_keeps_its_buffers() {
    let sandbox = Sandbox::new();
    sandbox.write("loop.spvasm", LOOP);
    let wrong = LOOP.replace("OpStore %o1 %i", "OpStore %o1 %n");
    sandbox.write("wrong.spv", binary_of(&wrong));
    let flag = "--target 'cmd:cp wrong.spv {out}'";
    sandbox
        .spvtrip(&format!("corpus add loop.spvasm {flag}"))
        .exits(0);
    assert!(files_in(&sandbox, "corpus/loop").contains(&"buffers.json".to_owned()));
    sandbox.spvtrip(&format!("corpus run {flag}")).exits(0);
}

#[test]
fn a_fixed_bug_and_a_different_failure_both_fail() {
    let (sandbox, flag) = corpus_of_script(REFUSES);
    let run = || sandbox.spvtrip(&format!("corpus run {flag} --json"));
    assert_eq!(run().exits(0).json()["result"], "ok");

    sandbox.script_target("tool", COPIES);
    let line = run().exits(1).json();
    assert_eq!(line["result"], "fixed");
    assert!(
        line["detail"]
            .as_str()
            .unwrap()
            .contains("the bug is fixed")
    );

    sandbox.script_target("tool", "echo 'error: no such block' >&2; exit 1");
    let line = run().exits(1).json();
    assert_eq!(line["result"], "failed");
    let detail = line["detail"].as_str().unwrap();
    assert!(detail.contains("phi has no type") && detail.contains("no such block"));
}

#[test]
fn a_flaky_case_may_pass_but_may_not_fail_otherwise() {
    let every_other = format!("if rm seen; then {COPIES}; else touch seen; exit 1; fi 2>/dev/null");
    let (sandbox, flag) = corpus_of_script(&every_other);
    let run = || sandbox.spvtrip(&format!("corpus run {flag}"));
    run().exits(0);
    sandbox.script_target("tool", COPIES);
    assert!(run().exits(0).text().contains("did not show"));
    let fails_otherwise_once =
        format!("if [ -e again ]; then {COPIES}; else touch again; {REFUSES}; fi");
    sandbox.script_target("tool", &fails_otherwise_once);
    run().exits(1);
    sandbox.script_target("tool", REFUSES);
    run().exits(1);
}

#[test]
fn a_stored_command_runs_only_when_it_is_named() {
    let (sandbox, _) = corpus_of_script(&format!("touch ran; {REFUSES}"));
    fs::remove_file(sandbox.path("ran")).unwrap();
    write_case(
        &sandbox,
        "program",
        "[[expect]]\ntarget = 'mlir:./tool'\nverdict = 'pass'",
    );
    let ran = sandbox
        .spvtrip("corpus run")
        .exits(2)
        .complains("no test ran");
    assert_eq!(ran.text().matches("only when --target names it").count(), 2);
    let added = sandbox.spvtrip("corpus add corpus/loop --corpus other --target builtin");
    assert!(added.exits(0).text().contains("NOT CHECKED"));
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn a_missing_tool_is_a_skip_unless_tools_are_required() {
    let sandbox = Sandbox::new();
    let passes = |target: &str| format!("[[expect]]\ntarget = {target}\nverdict = 'pass'\n");
    let targets = ["'builtin'", "'naga'\nversions = ['1']", "'mlir'"];
    write_case(&sandbox, "loop", &targets.map(passes).concat());
    let results = |required: &str, status: i32| {
        let mut command = sandbox.command("corpus run --json");
        command
            .env("PATH", "")
            .env("SPVTRIP_REQUIRE_TOOLS", required);
        let lines = Ran::of(&mut command).exits(status).json_lines();
        Vec::from_iter(lines.iter().map(|line| line["result"].clone()))
    };
    assert_eq!(results("", 0), ["ok", "skipped", "skipped"]);
    assert_eq!(results("1", 2), ["ok", "skipped", "failed"]);
}

#[test]
fn a_broken_case_fails_and_the_others_still_run() {
    let sandbox = Sandbox::new();
    let passes = "[[expect]]\ntarget = 'builtin'\nverdict = 'pass'\n";
    write_case(&sandbox, "good", passes);
    write_case(&sandbox, "idle", "");
    write_case(
        &sandbox,
        "outside",
        &format!("buffers = '../x.json'\n{passes}"),
    );
    write_case(&sandbox, "twice", &passes.repeat(2));
    sandbox.write("corpus/unlabelled/input.spvasm", LOOP);
    let lines = sandbox.spvtrip("corpus run --json").exits(2).json_lines();
    assert_eq!((lines.len(), &lines[0]["result"]), (5, &"ok".into()));
    let problems = [
        "tests nothing",
        "own folder",
        "two expectations",
        "case.toml",
    ];
    for (line, problem) in lines[1..].iter().zip(problems) {
        assert!(line["detail"].as_str().unwrap().contains(problem), "{line}");
    }
}

#[test]
fn an_invalid_binary_makes_no_case() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "bad.spv",
        binary_of(&LOOP.replace("OpCapability Shader\n", "")),
    );
    let ran = sandbox.spvtrip("corpus add bad.spv --target builtin");
    ran.exits(2).complains("not valid SPIR-V");
}
