//! Whatever a target does, it costs one case.

use serde_json::Value;

use crate::support::{LOOP, Sandbox};

/// Checks two files with a target that runs `misbehaviour` on the first only, and returns that one's line.
fn survive(misbehaviour: &str, flags: &str) -> Value {
    let sandbox = Sandbox::new();
    sandbox.write("a.spvasm", LOOP);
    sandbox.write("b.spvasm", LOOP);
    let target = sandbox.script_target(
        "target",
        &format!("if mkdir once 2>/dev/null; then {misbehaviour}; fi\ncp \"$1\" \"$2\""),
    );
    let mut lines = sandbox
        .spvtrip(&format!(
            "check a.spvasm b.spvasm --target '{target}' --jobs 1 --gpu off --json {flags}"
        ))
        .json_lines();
    assert_eq!(lines[1]["verdict"], "pass");
    lines.remove(0)
}

#[test]
fn a_signal_is_a_crash() {
    let line = survive("kill -SEGV $$", "");
    assert_eq!(
        (&line["kind"], &line["detail"]),
        (&"crash".into(), &"SIGSEGV".into())
    );
}

#[test]
fn a_target_that_never_ends_has_hung() {
    assert_eq!(survive("sleep 600", "--timeout 2s")["kind"], "hang");
    assert_eq!(
        survive("exec >&- 2>&-; sleep 600", "--timeout 2s")["kind"],
        "hang"
    );
}

#[test]
fn an_endless_flood_is_a_hang_and_a_finite_one_is_harmless() {
    assert_eq!(survive("yes noise >&2", "--timeout 2s")["kind"], "hang");
    assert_eq!(
        survive("yes noise | head -c 30000000 >&2", "--timeout 60s")["verdict"],
        "pass"
    );
}

#[test]
fn the_memory_of_its_children_counts() {
    let line = survive(
        "head -c 300000000 /dev/zero | sort",
        "--memory 64 --timeout 60s",
    );
    assert_eq!(
        (&line["kind"], &line["detail"]),
        (&"crash".into(), &"memory limit exceeded".into())
    );
}

#[test]
fn a_child_left_behind_does_not_hold_up_the_case() {
    assert_eq!(
        survive("(sleep 600 &)", "--timeout 300s")["verdict"],
        "pass"
    );
}

#[test]
fn a_command_is_never_given_to_a_shell() {
    let sandbox = Sandbox::new();
    sandbox.write("a.spvasm", LOOP);
    sandbox
        .spvtrip("check a.spvasm --target 'cmd:true {in} ; touch ran' --gpu off")
        .exits(1);
    assert!(!sandbox.path("ran").exists());
}
