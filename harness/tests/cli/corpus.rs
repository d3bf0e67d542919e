//! `corpus add` and `corpus run`.

use std::fs;

use crate::support::{COPIES, LOOP, Ran, Sandbox, binary_of};

const REFUSES: &str = "echo 'error: phi has no type' >&2; exit 1";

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
    assert_eq!(results("", 0), ["ok", "ok", "skipped"]);
    assert_eq!(results("0", 0), ["ok", "ok", "skipped"]);
    assert_eq!(results("1", 2), ["ok", "ok", "failed"]);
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

/// Passes for release `version` of spirv-opt, and does `body` with `$1` and `$2` as its files.
fn spirv_opt(sandbox: &Sandbox, version: &str, body: &str) -> &'static str {
    let banner = format!("[ \"$1\" = --version ] && echo 'SPIRV-Tools {version}' && exit");
    sandbox.script_target(
        "opt",
        &format!("#!/bin/sh\n{banner}\nset -- \"$3\" \"$5\"\n{body}"),
    );
    "--target spirv-opt:./opt --json"
}

#[test]
fn a_version_that_a_case_does_not_name_still_fails_is_fixed_or_is_too_old() {
    let sandbox = Sandbox::new();
    sandbox.write("loop.spvasm", LOOP);
    let flags = spirv_opt(&sandbox, "2030.2", REFUSES);
    sandbox
        .spvtrip("corpus add loop.spvasm --target spirv-opt:./opt")
        .exits(0);
    for (version, body, status, words) in [
        ("2031.1", REFUSES, 0, "still fails"),
        ("2031.1", COPIES, 1, "the bug is fixed"),
        ("2030.1", COPIES, 0, "older than the fault"),
    ] {
        spirv_opt(&sandbox, version, body);
        let line = sandbox
            .spvtrip(&format!("corpus run {flags}"))
            .exits(status)
            .json();
        assert!(line["detail"].as_str().unwrap().contains(words), "{line}");
    }
}

#[test]
fn dropping_a_faulty_value_that_nothing_uses_fixes_nothing() {
    let sandbox = Sandbox::new();
    let unused = LOOP.replace("OpStore %o1 %i\n", "%x = OpIMul %u32 %i %i\n");
    sandbox.write("unused.spvasm", &unused);
    sandbox.write(
        "answer.spv",
        binary_of(&unused.replace("%u32 %i %i", "%bool %i %i")),
    );
    let flags = spirv_opt(&sandbox, "2030.1", r#"cp answer.spv "$2""#);
    sandbox
        .spvtrip("corpus add unused.spvasm --target spirv-opt:./opt")
        .exits(0);
    sandbox.write(
        "answer.spv",
        binary_of(&unused.replace("%x = OpIMul %u32 %i %i", "")),
    );
    let line = sandbox
        .spvtrip(&format!("corpus run {flags}"))
        .exits(2)
        .json();
    assert_eq!(line["result"], "skipped");
}

#[test]
fn a_misspelt_target_fails_whichever_is_named() {
    let sandbox = Sandbox::new();
    write_case(
        &sandbox,
        "good",
        "[[expect]]\ntarget = 'builtin'\nverdict = 'pass'",
    );
    write_case(
        &sandbox,
        "typo",
        "[[expect]]\ntarget = 'biultin'\nverdict = 'pass'",
    );
    for line in ["corpus run", "corpus run --target builtin"] {
        assert!(
            sandbox
                .spvtrip(line)
                .exits(2)
                .text()
                .contains("did you mean `builtin`")
        );
    }
}

#[test]
fn a_missing_version_that_the_project_tests_fails_where_tools_are_required() {
    let sandbox = Sandbox::new();
    write_case(
        &sandbox,
        "loop",
        "[[expect]]\ntarget = 'spirv-opt'\nversions = ['2023']\nverdict = 'pass'",
    );
    spirv_opt(&sandbox, "2030.1", r#"/bin/cp "$1" "$2""#);
    fs::rename(sandbox.path("opt"), sandbox.path("spirv-opt")).unwrap();
    for (required, status) in [("", 0), ("1", 2)] {
        let mut command = sandbox.command("corpus run");
        command
            .env("PATH", sandbox.path(""))
            .env("SPVTRIP_REQUIRE_TOOLS", required);
        Ran::of(&mut command).exits(status);
    }
}
