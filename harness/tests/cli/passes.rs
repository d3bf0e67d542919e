//! `opt`, `run --from`, and MLIR's passes as targets.

use crate::support::{LOOP, Sandbox, has_program};

const KERNEL: &str = r#"
module attributes {spirv.target_env = #spirv.target_env<#spirv.vce<v1.3, [Shader, Int64], []>, #spirv.resource_limits<>>} {
  spirv.module Logical GLSL450 {
    spirv.func @main(%x: i32 {spirv.interface_var_abi = #spirv.interface_var_abi<(0, 1), StorageBuffer>}) "None"
        attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [1, 1, 1]>} {
      %unused = spirv.Constant 1 : i64
      spirv.Return
    }
  }
}"#;

const STORE: &str = r#"
!words = !spirv.ptr<!spirv.struct<(i32 [0])>, StorageBuffer>
spirv.module Logical GLSL450 requires #spirv.vce<v1.3, [Shader], []> {
  spirv.GlobalVariable @words bind(0, 0) : !words
  spirv.func @main() "None" {
    %zero = spirv.Constant 0 : i32
    %five = spirv.Constant 5 : i32
    %words = spirv.mlir.addressof @words : !words
    %p = spirv.AccessChain %words[%zero] : !words, i32 -> !spirv.ptr<i32, StorageBuffer>
    %x = spirv.Load "StorageBuffer" %p : i32
    %y = spirv.IAdd %x, %five : i32
    spirv.Store "StorageBuffer" %p, %y : i32
    spirv.Return
  }
  spirv.EntryPoint "GLCompute" @main
  spirv.ExecutionMode @main "LocalSize", 1, 1, 1
}"#;

#[test]
fn opt_runs_passes_in_the_order_given() {
    let sandbox = Sandbox::new();
    sandbox.write("k.mlir", KERNEL);
    let has = |passes: &str, triple: &str| {
        let ran = sandbox.spvtrip(&format!("opt k.mlir {passes}")).exits(0);
        let wanted = format!("requires #spirv.vce<v1.0, {triple}>");
        assert!(ran.text().contains(&wanted), "{}", ran.text());
    };
    has("--spirv-update-vce --canonicalize", "[Shader, Int64], []");
    has(
        "--spirv-update-vce --canonicalize --spirv-update-vce",
        "[Shader], []",
    );
    has(
        "--canonicalize --spirv-lower-abi-attrs --spirv-update-vce",
        "[Shader], [SPV_KHR_storage_buffer_storage_class]",
    );
    sandbox.write("k.mlir", KERNEL.replace(", Int64", ""));
    let refused = sandbox.spvtrip("opt --spirv-update-vce k.mlir").exits(2);
    refused.complains("the capability Int64");
}

#[test]
fn a_campaign_from_files_counts_the_unusable_and_is_tied_to_their_content() {
    let sandbox = Sandbox::new();
    sandbox.write("in/loop.spvasm", LOOP);
    sandbox.write("in/store.mlir", STORE);
    sandbox.write("in/fragment.mlir", KERNEL);
    sandbox.write("in/broken.spv", "not a module");
    let run = "run --from in --target builtin --gpu off --seed 1 --cases 30 --out out --json";
    let ran = sandbox
        .spvtrip(run)
        .exits(0)
        .complains("3 usable, 1 unusable");
    let summary = ran.complains("broken.spv").json();
    assert_eq!(
        (&summary["compared"], &summary["harness_faults"]),
        (&30.into(), &0.into())
    );
    sandbox.write("in/store.mlir", STORE.replace("5 :", "6 :"));
    sandbox
        .spvtrip(run)
        .exits(2)
        .complains("a different campaign (source");
    sandbox.write("bad/broken.spv", "not a module");
    sandbox
        .spvtrip("run --from bad --target builtin")
        .exits(2)
        .complains("0 usable");
}

#[test]
fn a_pass_is_blamed_only_for_what_it_does() {
    let sandbox = Sandbox::new();
    sandbox.write("store.mlir", STORE);
    // Version 16 is given one module a launch.
    let script = "#!/bin/sh
        case $1 in
        --version) echo 'LLVM version 16.0.0' ;;
        --same) cat ;;
        --wrong) sed s/IAdd/ISub/ ;;
        --garbled) sed s/IAdd/NoSuchOp/ ;;
        --fails) if grep IAdd >/dev/null; then echo 'error: no' >&2; exit 1; fi ;;
        --breaks) case $* in
            *verify-each=false*) cat ;;
            *) if grep IAdd >/dev/null; then echo 'error: no' >&2; exit 1; fi ;;
            esac ;;
        *) if [ -e bad-printer ]; then sed s/IAdd/ISub/; else cat; fi ;;
        esac";
    sandbox.script_target("fake-opt", script);
    let outcome = |pass: &str| {
        let mut command =
            sandbox.command("check store.mlir --gpu off --known none --json --target");
        command.arg(format!("mlir-opt:./fake-opt --{pass}"));
        let line = crate::support::Ran::of(&mut command).json_lines().remove(0);
        ["verdict", "kind", "stage"]
            .map(|key| line[key].as_str().unwrap_or("-"))
            .join(" ")
    };
    assert_eq!(outcome("same"), "pass - -");
    assert_eq!(outcome("wrong"), "finding wrong-result translate");
    assert_eq!(outcome("garbled"), "inconclusive - -");
    assert_eq!(outcome("fails"), "finding rejected translate");
    assert_eq!(outcome("breaks"), "finding invalid-output translate");
    sandbox.write("bad-printer", "");
    assert_eq!(outcome("wrong"), "inconclusive - -");
}

#[test]
fn mlirs_passes_keep_a_plain_shader() {
    if !has_program("mlir-opt-22") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("in/store.mlir", STORE);
    sandbox.write("in/loop.spvasm", LOOP);
    let passes = ["canonicalize", "spirv-update-vce", "spirv-lower-abi-attrs"];
    let targets = passes
        .map(|pass| format!("--target mlir-opt:{pass}"))
        .join(" ");
    let ran = sandbox.spvtrip(&format!("check in {targets} --gpu off --known none --json"));
    let lines = ran.exits(0).json_lines();
    assert_eq!(
        lines
            .iter()
            .filter(|line| line["verdict"] == "pass")
            .count(),
        6,
        "{lines:?}"
    );
    let mistyped = sandbox.spvtrip("check in --target mlir-opt:canonicalise --gpu off");
    mistyped.exits(2).complains("canonicalise");
}
