//! `spvtrip reduce`.

use crate::support::{LOOP, Sandbox, binary_of, has_program};

/// A target that crashes on the word that starts an `OpULessThan`, and otherwise runs `rest`.
fn crashing_target(sandbox: &Sandbox, rest: &str) -> String {
    let crash = "if od -An -tx4 -v \"$1\" | grep -q 000500b0; then kill -SEGV $$; fi";
    sandbox.script_target("target", &format!("{rest}\n{crash}\ncp \"$1\" \"$2\""))
}

#[test]
fn the_result_is_small_and_fails_in_the_same_way() {
    let sandbox = Sandbox::new();
    sandbox.write("in.spv", binary_of(LOOP));
    let target = crashing_target(&sandbox, "");
    let ran = sandbox
        .spvtrip(&format!("reduce in.spv --target '{target}' -o out.spvasm"))
        .exits(0);
    assert!(
        ran.text().contains("-> 14 instructions; crash"),
        "{}",
        ran.text()
    );
    assert_eq!(sandbox.read("in.spv"), binary_of(LOOP));
    let line = sandbox
        .spvtrip(&format!(
            "check out.spvasm --target '{target}' --gpu off --json"
        ))
        .json();
    assert_eq!(line["kind"], "crash");
}

#[test]
fn an_input_that_does_not_fail_is_refused() {
    let sandbox = Sandbox::new();
    sandbox.write("in.spvasm", LOOP);
    let ran = sandbox.spvtrip("reduce in.spvasm --target 'cmd:cp {in} {out}' -o out.spv");
    ran.exits(2).complains("there is no failure to keep");
    assert!(!sandbox.path("out.spv").exists());
}

#[test]
fn the_input_is_never_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.write("in.spvasm", LOOP);
    std::os::unix::fs::symlink("in.spvasm", sandbox.path("link.spvasm")).unwrap();
    let target = crashing_target(&sandbox, "");
    for output in ["./in.spvasm", "link.spvasm"] {
        let ran = sandbox.spvtrip(&format!("reduce in.spvasm --target '{target}' -o {output}"));
        ran.exits(2).complains("never overwritten");
    }
    assert_eq!(sandbox.read("in.spvasm"), LOOP.as_bytes());
}

#[test]
fn an_interrupted_search_leaves_its_best() {
    let sandbox = Sandbox::new();
    sandbox.write("in.spv", binary_of(LOOP));
    let interrupt = "if [ -f out.spv ] && ! cmp -s in.spv out.spv; then kill -INT $PPID; fi";
    let target = crashing_target(&sandbox, interrupt);
    let ran = sandbox.spvtrip(&format!("reduce in.spv --target '{target}' -o out.spv"));
    ran.exits(0).complains("ended early");
    assert!(sandbox.read("out.spv").len() < sandbox.read("in.spv").len());
}

#[test]
fn a_feature_that_mlir_refuses_is_isolated() {
    if !has_program("mlir-translate-22") {
        return;
    }
    let sandbox = Sandbox::new();
    let copying = LOOP.replace(
        "OpBranch %h\n%h =",
        "%copy = OpCopyObject %u32 %n\nOpBranch %h\n%h =",
    );
    sandbox.write("in.spvasm", copying);
    let ran = sandbox
        .spvtrip("reduce in.spvasm --target mlir:mlir-translate-22 -o out.spvasm")
        .exits(0);
    assert!(
        ran.text().contains("-> 13 instructions; unsupported"),
        "{}",
        ran.text()
    );
}
