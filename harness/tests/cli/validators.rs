//! What is newer than the linked validator is not invalid, and what is past its limit is refused at once.

use std::fmt::Write;

use crate::support::{LOOP, Sandbox, binary_of};

/// The loop, with a capability that no validator knows yet.
fn novel_module() -> Vec<u8> {
    let mut binary = binary_of(&LOOP.replace(
        "OpMemoryModel",
        "OpExtension \"SPV_KHR_to_come\"\nOpMemoryModel",
    ));
    let capability = [0x0002_0011_u32, 60_000].map(u32::to_le_bytes).concat();
    binary.splice(20..20, capability);
    binary
}

fn validator(sandbox: &Sandbox, body: &str) {
    let banner = "[ \"$1\" = --version ] && exec echo 'SPIRV-Tools 2099.1'";
    sandbox.script_target("val", &format!("#!/bin/sh\n{banner}\n{body}"));
}

const CHECK: &str = "check in.spv --gpu off --json";

#[test]
fn a_newer_validator_decides_and_without_one_nobody_is_blamed() {
    let sandbox = Sandbox::new();
    sandbox.write("in.spv", novel_module());
    let check =
        |program| sandbox.spvtrip(&format!("{CHECK} --target cmd:cat --spirv-val {program}"));
    let line = check("none").exits(2).json();
    assert_eq!(line["verdict"], "inconclusive");
    assert!(
        line["detail"]
            .to_string()
            .contains("newer than the validator")
    );
    validator(&sandbox, "exit 0");
    check("./val").exits(0).complains("using spirv-val 2099.1");
    validator(&sandbox, "echo 'error: no' >&2; exit 1");
    assert_eq!(check("./val").exits(2).json()["verdict"], "invalid-input");
}

#[test]
fn a_reproducer_that_the_newer_validator_refuses_is_no_finding() {
    let sandbox = Sandbox::new();
    sandbox.write("in.spv", binary_of(LOOP));
    validator(&sandbox, "echo 'error: a new rule' >&2; exit 1");
    let ran = sandbox.spvtrip(&format!("{CHECK} --target cmd:false --spirv-val ./val"));
    assert_eq!(ran.exits(2).json()["verdict"], "invalid-input");
    validator(
        &sandbox,
        "case $* in *vulkan*) echo 'error: a new rule' >&2; exit 1 ;; esac",
    );
    sandbox
        .spvtrip(&format!("{CHECK} --target cmd:false --spirv-val ./val"))
        .exits(1);
}

fn nested(depth: usize) -> Vec<u8> {
    let (head, _) = LOOP.split_once("%main = OpFunction").unwrap();
    let mut text =
        format!("{head}%true = OpConstantTrue %bool\n%main = OpFunction %void None %fn\n");
    for level in 0..depth {
        let merge = format!("OpSelectionMerge %m{level} None");
        let next = level + 1;
        writeln!(
            text,
            "%h{level} = OpLabel\n{merge}\nOpBranchConditional %true %h{next} %m{level}"
        )
        .unwrap();
    }
    writeln!(text, "%h{depth} = OpLabel").unwrap();
    for level in (0..depth).rev() {
        writeln!(text, "OpBranch %m{level}\n%m{level} = OpLabel").unwrap();
    }
    binary_of(&(text + "OpReturn\nOpFunctionEnd"))
}

#[test]
fn nesting_past_the_stated_limit_is_inconclusive_and_names_it() {
    let sandbox = Sandbox::new();
    let check = |depth| {
        sandbox.write("in.spv", nested(depth));
        sandbox.spvtrip(&format!("{CHECK} --target cmd:cat"))
    };
    check(100).exits(0);
    let line = check(1000).exits(2).json();
    assert_eq!(line["verdict"], "inconclusive");
    assert!(line["detail"].to_string().contains("300"), "{line}");
}
