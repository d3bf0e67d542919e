//! The targets that run on `lli`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::{LOOP, Ran, Sandbox, has_program};

const LOOP_STEP: &str = "%j = OpIAdd %u32 %i %c1";

fn verdict(ran: Ran) -> String {
    let line = &ran.json_lines()[0];
    let words = ["verdict", "kind"].map(|field| line[field].as_str().unwrap_or_default());
    words.join(" ").trim_end().to_owned()
}

/// Checks [`LOOP`] with a `program` whose input has gone through `sed`.
fn check_with_edited_input(target: &str, program: &str, edit: &str) -> String {
    let (sandbox, real) = (Sandbox::new(), which::which(program).unwrap());
    sandbox.write("in.spvasm", LOOP);
    // The newest name wins, whatever else is installed.
    let shim = format!("bin/{}", program.replace("22", "40"));
    sandbox.write(
        &shim,
        format!("#!/bin/sh\nsed '{edit}' | '{}' \"$@\"\n", real.display()),
    );
    fs::set_permissions(sandbox.path(shim), fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!(
        "{}:{}",
        sandbox.path("bin").display(),
        std::env::var("PATH").unwrap()
    );
    let line =
        format!("check in.spvasm --target {target} --known none --gpu off --timeout 60s --json");
    verdict(Ran::of(sandbox.command(&line).env("PATH", path)))
}

fn check(target: &str, assembly: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.write("in.spvasm", assembly);
    verdict(sandbox.spvtrip(&format!(
        "check in.spvasm --target {target} --gpu off --timeout 60s --json"
    )))
}

#[test]
fn lli_and_the_interpreter_agree_on_generated_programs() {
    if !has_program("lli-22") {
        return;
    }
    let line =
        "run --target lli --seed 1 --cases 30 --gpu off --jobs 1 --timeout 60s --out out --json";
    let summary = Sandbox::new().spvtrip(line).exits(0).json();
    assert_eq!(summary["findings"], serde_json::json!([]));
    assert!(
        summary["targets"][0]["compared"].as_u64().unwrap() >= 15,
        "{summary}"
    );
}

#[test]
fn a_wrong_answer_from_lli_is_a_finding_and_a_barrier_is_unsupported() {
    if !has_program("lli-22") {
        return;
    }
    assert_eq!(check("lli", LOOP), "pass");
    assert_eq!(
        check_with_edited_input("lli", "lli-22", "s/icmp ult i32 %v/icmp ule i32 %v/"),
        "finding wrong-result"
    );
    let waiting = LOOP
        .replace("LocalSize 1 1 1", "LocalSize 2 1 1")
        .replace("%c4 =", "%c2 = OpConstant %u32 2\n%c4 =")
        .replace("OpStore %o1 %i", "OpControlBarrier %c2 %c2 %c0");
    assert_eq!(check("lli", &waiting), "unsupported");
}

#[test]
fn mlirs_conversion_is_held_to_the_interpreter() {
    if !["lli-22", "mlir-opt-22", "mlir-translate-22"]
        .into_iter()
        .all(has_program)
    {
        return;
    }
    assert_eq!(check("mlir-llvm", LOOP), "pass");
    let illegal = LOOP.replace(
        LOOP_STEP,
        &format!("{LOOP_STEP}\n%old = OpAtomicIIncrement %u32 %o1 %c1 %c0"),
    );
    assert_eq!(check("mlir-llvm", &illegal), "unsupported");
    // The conversion has no pattern for a construct, and is given inserts.
    let with_vectors = LOOP
        .replace(
            "%c4 =",
            "%two = OpTypeVector %u32 2\n%three = OpTypeVector %u32 3\n%c4 =",
        )
        .replace(
            LOOP_STEP,
            "%pair = OpCompositeConstruct %two %c4 %c1
             %triple = OpCompositeConstruct %three %c0 %pair
             %step = OpCompositeExtract %u32 %triple 2
             %j = OpIAdd %u32 %i %step",
        );
    assert_eq!(check("mlir-llvm", &with_vectors), "pass");
    // This crashes the verifier, before anything is converted.
    let nested = LOOP.replace(
        "%c4 =",
        "%one = OpSpecConstant %u32 1
         %inner = OpTypeStruct %u32
         %outer = OpTypeStruct %inner
         %part = OpSpecConstantComposite %inner %one
         %whole = OpSpecConstantComposite %outer %part
         %c4 =",
    );
    assert_eq!(check("mlir-llvm", &nested), "inconclusive");
    assert_eq!(
        check_with_edited_input("mlir-llvm", "mlir-opt-22", "s/ULessThan /ULessThanEqual /"),
        "finding wrong-result"
    );
}
