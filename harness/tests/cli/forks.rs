//! MLIR's programs are forked from a loaded copy, and no verdict depends on that.

use std::fs;

use crate::support::{LOOP, Ran, Sandbox};

/// A script is never forked, so this stands before it.
const LAUNCHER: &str = r#"#include <unistd.h>
int main(int count, char **words) { return execv("./script", words); }"#;

/// Stands in for MLIR 16, which takes one module a launch. It logs the command line of its parent,
/// and runs `misbehaviour` on the launch that is the second to deserialize.
fn sandbox_with_tool(misbehaviour: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let spvtrip = env!("CARGO_BIN_EXE_spvtrip");
    let script = format!(
        r#"#!/bin/sh
[ "$1" = --version ] && exec echo "LLVM version 16.0.0"
echo "$(tr '\0' ' ' </proc/$PPID/cmdline)|$LLVM_DISABLE_SYMBOLIZATION|" >>launches
if ! mkdir first 2>/dev/null && mkdir second 2>/dev/null; then {misbehaviour}; fi
exec '{spvtrip}' translate "$@" -
"#
    );
    sandbox.script_target("script", &script);
    sandbox.compile("tool", "", LAUNCHER);
    for name in ["a", "b", "c"] {
        sandbox.write(&format!("in/{name}.spvasm"), LOOP);
    }
    sandbox
}

const CHECK: &str = "check in --target mlir:./tool --jobs 1 --gpu off --timeout 3s";

/// For each launch, whether it was a fork.
fn launches(sandbox: &Sandbox) -> Vec<bool> {
    let log = String::from_utf8(sandbox.read("launches")).unwrap();
    let is_fork = |line: &str| {
        assert!(line.ends_with("|1|"), "another environment: {line}");
        line.contains("tool --version")
    };
    log.lines().map(is_fork).collect()
}

#[test]
fn launches_are_forks_unless_the_user_preloads_something() {
    let sandbox = sandbox_with_tool(":");
    sandbox.spvtrip(CHECK).exits(0).complains("3 pass");
    assert_eq!(launches(&sandbox), [true; 6]);

    let sandbox = sandbox_with_tool(":");
    let ran = Ran::of(sandbox.command(CHECK).env("LD_PRELOAD", ""));
    ran.exits(0).complains("3 pass");
    assert_eq!(launches(&sandbox), [false; 6]);
}

#[test]
fn what_only_a_fork_shows_is_no_finding() {
    for misbehaviour in ["kill -SEGV $$", "sleep 600", "exit 1"] {
        let sandbox = sandbox_with_tool(misbehaviour);
        sandbox.spvtrip(CHECK).exits(0).complains("3 pass");
        let plain = [[true; 5].as_slice(), &[false; 2]].concat();
        assert_eq!(launches(&sandbox), plain, "{misbehaviour}");
    }
}

#[test]
fn a_tool_that_cannot_serve_is_launched_plainly() {
    let sandbox = sandbox_with_tool("kill -KILL $PPID");
    sandbox.spvtrip(CHECK).exits(0).complains("3 pass");
    assert_eq!(launches(&sandbox)[2..], [false; 5]);
}

#[test]
fn a_reduction_ends_on_what_fails_in_a_plain_launch() {
    let sandbox = sandbox_with_tool(":");
    // A fork crashes on an `OpULessThan`. A plain launch also needs an `OpLoopMerge`.
    let script = r#"#!/bin/sh
[ "$1" = --version ] && exec echo "LLVM version 16.0.0"
words=$(od -An -tx4 -v)
has() { case $words in *$1*) ;; *) return 1 ;; esac; }
if has 000500b0 && { has 000400f6 || grep -qa -e --version /proc/$PPID/cmdline; }; then kill -SEGV $$; fi
exit 1
"#;
    sandbox.write("script", script);
    let ran = sandbox.spvtrip("reduce in/a.spvasm --target mlir:./tool -o small.spvasm");
    assert!(
        ran.exits(0)
            .stderr
            .lines()
            .all(|it| it.starts_with("using "))
    );
    let small = String::from_utf8(sandbox.read("small.spvasm")).unwrap();
    assert!(
        small.contains("OpLoopMerge") && !small.contains("OpStore"),
        "{small}"
    );
}

#[test]
fn a_crash_that_moves_is_one_bucket() {
    let sandbox = sandbox_with_tool(":");
    // It crashes on an `OpSelectionMerge`: in a place that depends on the size, unless that is small and the launch plain.
    let script = r#"#!/bin/sh
[ "$1" = --version ] && exec echo "LLVM version 16.0.0"
words=$(od -An -tx4 -v)
case $words in *000300f7*) ;; *) echo "error: unhandled opcode" >&2; exit 1 ;; esac
place=here
if [ ${#words} -gt 2000 ] || grep -qa -e --version /proc/$PPID/cmdline; then
    case $words in *000400f6*) place=loop ;; *) place=other ;; esac
fi
echo "0 tool 0x1 spirv::$place() + 1" >&2
kill -SEGV $$
"#;
    sandbox.write("script", script);
    let line =
        "run --target mlir:./tool --seed 1 --cases 30 --known none --gpu off --out out --json";
    let summary = sandbox.spvtrip(line).json();
    let folders = fs::read_dir(sandbox.path("out/findings")).unwrap().count();
    let [finding] = &summary["findings"].as_array().unwrap()[..] else {
        panic!("{summary:#}");
    };
    assert_eq!(folders, 2);
    assert_eq!(finding["detail"], "crash in spirv::here");
    assert_eq!(finding["hits"], summary["targets"][0]["crashed_or_hung"]);
}
