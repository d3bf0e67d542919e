//! Real `mlir-translate` 22, in batches.

use serde_json::Value;

use crate::support::{LOOP, Sandbox, has_program};

const CHECK: &str =
    "check in --target mlir:mlir-translate-22 --known none --gpu off --jobs 1 --json";

fn in_function(body: &str) -> String {
    format!(
        "spirv.module Logical GLSL450 requires #spirv.vce<v1.0, [Shader], []> {{\n\
         spirv.func @main() \"None\" {{\n{body}\nspirv.Return\n}}\n\
         spirv.EntryPoint \"GLCompute\" @main\nspirv.ExecutionMode @main \"LocalSize\", 1, 1, 1\n}}\n"
    )
}

fn outcome(line: &Value) -> String {
    let words = ["verdict", "kind", "stage"].map(|field| line[field].as_str().unwrap_or_default());
    words.join(" ").trim_end().to_owned()
}

#[test]
fn each_module_of_a_batch_gets_its_own_verdict() {
    if !has_program("mlir-translate-22") {
        return;
    }
    let twice_named = LOOP.replace(
        "OpDecorate %words",
        "OpName %main \"main\"\nOpName %main \"main\"\nOpDecorate %words",
    );
    let copying = LOOP.replace(
        "OpBranch %h\n%h =",
        "%copy = OpCopyObject %u32 %n\nOpBranch %h\n%h =",
    );
    let kinds = [
        ("spvasm", LOOP.to_owned(), "pass"),
        ("spvasm", copying, "unsupported"),
        ("mlir", in_function(""), "pass"),
        ("mlir", in_function("%x = spirv.NoSuchOp"), "invalid-input"),
        ("spvasm", twice_named, "finding rejected deserialize"),
        (
            "mlir",
            in_function("spirv.mlir.selection {\n}"),
            "finding crash serialize",
        ),
    ];
    // Few enough for sentinels from the start, and too many.
    for count in [12, 128] {
        let sandbox = Sandbox::new();
        let kind_of = |index: usize| {
            &kinds[if index % 50 < 12 {
                index % 6
            } else {
                index % 2
            }]
        };
        for index in 0..count {
            let (extension, text, _) = kind_of(index);
            sandbox.write(&format!("in/{index:03}.{extension}"), text);
        }
        let seen: Vec<String> = sandbox
            .spvtrip(CHECK)
            .exits(1)
            .json_lines()
            .iter()
            .map(outcome)
            .collect();
        assert_eq!(
            seen,
            (0..count).map(|index| kind_of(index).2).collect::<Vec<_>>()
        );
    }
}

#[test]
fn a_lit_file_has_one_line_and_its_gravest_module_speaks_for_it() {
    if !has_program("mlir-translate-22") {
        return;
    }
    let sandbox = Sandbox::new();
    let (sound, crashing) = (in_function(""), in_function("spirv.mlir.loop {\n}"));
    sandbox.write(
        "in/lit.mlir",
        format!("// RUN: true\nmodule {{\n{sound}}}\n// -----\n{crashing}"),
    );
    let line = sandbox.spvtrip(CHECK).exits(1).json();
    let modules: Vec<String> = line["modules"]
        .as_array()
        .unwrap()
        .iter()
        .map(outcome)
        .collect();
    assert_eq!(modules, ["pass", "finding crash serialize"]);
    assert_eq!(
        (outcome(&line).as_str(), &line["line"]),
        ("finding crash serialize", &13.into())
    );
}

#[test]
fn a_newer_version_that_no_longer_parses_our_text_is_named() {
    if !has_program("mlir-translate-22") {
        return;
    }
    let sandbox = Sandbox::new();
    let newer = r#"#!/bin/sh
case "$*" in
*--version*) echo "LLVM version 99.0.0" ;;
*--serialize-spirv*) sed 's/spirv.func/spirv.renamed/' | mlir-translate-22 "$@" ;;
*) exec mlir-translate-22 "$@" ;;
esac"#;
    sandbox.script_target("newer", newer);
    let ran = sandbox.spvtrip("run --target mlir:./newer --cases 2 --no-reduce --gpu off --out o");
    ran.complains("version 99.0.0 does not parse the dialect syntax");
}

#[test]
fn a_short_campaign_finds_real_faults() {
    if !has_program("mlir-translate-22") {
        return;
    }
    let line = "run --target mlir:mlir-translate-22 --seed 1 --cases 99 --known none --no-reduce --gpu off --out o --json";
    let summary = Sandbox::new().spvtrip(line).exits(1).json();
    assert!(
        summary["findings"].as_array().unwrap().len() >= 7,
        "{summary}"
    );
}

#[test]
fn a_bash_wrapper_and_an_older_mlir_opt_are_targets() {
    if !["mlir-translate-22", "mlir-opt-19"]
        .into_iter()
        .all(has_program)
    {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("in/loop.spvasm", LOOP);
    sandbox.script_target("wrapper", "#!/bin/bash\nexec mlir-translate-22 \"$@\"");
    for target in ["mlir:./wrapper", "mlir-opt:mlir-opt-19 --canonicalize"] {
        let ran = sandbox.spvtrip(&format!("check in --target '{target}' --gpu off"));
        ran.exits(0).complains("1 pass");
    }
}

#[test]
fn what_mlir_s_gpu_pipeline_prints_is_checked() {
    if !has_program("mlir-translate-22") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write(
        "in/kernel.mlir",
        include_str!("../../../dialect/tests/dialect/data/gpu-pipeline-output.mlir"),
    );
    assert_eq!(outcome(&sandbox.spvtrip(CHECK).exits(0).json()), "pass");
}
