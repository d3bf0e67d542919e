//! A finding's `step`.

use serde_json::Value;

use crate::support::{LOOP, Sandbox, fixture, has_program};

fn check(sandbox: &Sandbox, file: &str, target: &str) -> Value {
    let line = format!("check {file} --target '{target}' --known none --gpu off --json");
    sandbox.spvtrip(&line).exits(1).json()
}

fn with_input(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "in.spvasm",
        std::fs::read(fixture("inputs").join(name)).unwrap(),
    );
    sandbox
}

#[test]
fn mlir_s_printer_and_serializer_are_told_from_its_deserializer() {
    if !has_program("mlir-translate-22") {
        return;
    }
    for (name, step) in [("printer", "print"), ("serializer", "serialize")] {
        let sandbox = with_input(&format!("fault-of-the-{name}.spvasm"));
        assert_eq!(
            check(&sandbox, "in.spvasm", "mlir:mlir-translate-22")["step"],
            step
        );
    }
}

#[test]
fn text_that_our_parser_cannot_read_is_no_reason_to_blame_the_serializer() {
    if !has_program("mlir-translate-22") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("loop.spvasm", LOOP);
    // Its deserializer swaps a comparison, and its syntax for functions is new.
    let trunk = r#"#!/bin/bash
set -o pipefail
case "$*" in
*--version*) echo "LLVM version 99.0.0git" ;;
*--deserialize-spirv*) mlir-translate-22 "$@" | sed 's/ULessThan/UGreaterThan/; s/spirv.func @/spirv.function @/' ;;
*) sed 's/spirv.function @/spirv.func @/' | mlir-translate-22 "$@" ;;
esac"#;
    sandbox.script_target("trunk", trunk);
    assert_eq!(
        check(&sandbox, "loop.spvasm", "mlir:./trunk")["step"],
        "deserialize"
    );
}

#[test]
fn the_guilty_program_of_a_chain_is_named() {
    if !["spirv-cross", "glslangValidator"]
        .into_iter()
        .all(has_program)
    {
        return;
    }
    let line = check(
        &with_input("spirv-cross-drops-code.spvasm"),
        "in.spvasm",
        "spirv-cross",
    );
    assert_eq!(
        (&line["kind"], &line["step"]),
        (&"wrong-result".into(), &"spirv-cross".into())
    );
}

#[test]
fn every_known_fault_of_spirv_opt_names_its_pass() {
    let cases = Vec::from_iter(fixture("../../corpus/known/spirv-opt").read_dir().unwrap());
    assert!(!cases.is_empty());
    for case in cases {
        let path = case.unwrap().path().join("case.toml");
        let manifest: toml::Table = std::fs::read_to_string(&path).unwrap().parse().unwrap();
        for expected in manifest["expect"].as_array().unwrap() {
            let is_its_fault = expected["target"]
                .as_str()
                .unwrap()
                .starts_with("spirv-opt")
                && expected.get("kind").is_some();
            assert!(
                !is_its_fault || expected.get("step").is_some(),
                "{}",
                path.display()
            );
        }
    }
}
