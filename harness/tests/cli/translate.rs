//! `translate`.

use std::fs::File;

use crate::support::{LOOP, Ran, Sandbox, binary_of};

fn with_text() -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    sandbox.write("loop.spv", binary_of(LOOP));
    let text = sandbox
        .spvtrip("translate --deserialize-spirv loop.spv")
        .exits(0)
        .text()
        .to_owned();
    (sandbox, text)
}

#[test]
fn a_binary_goes_to_text_and_back_through_pipes() {
    let (sandbox, text) = with_text();
    assert!(text.contains("spirv.mlir.loop"));
    sandbox.write("loop.mlir", text);
    let stdin = File::open(sandbox.path("loop.mlir")).unwrap();
    sandbox.write(
        "back.spv",
        Ran::of(
            sandbox
                .command("translate --no-implicit-module --serialize-spirv")
                .stdin(stdin),
        )
        .exits(0)
        .stdout,
    );
    sandbox.spvtrip("compare loop.spv back.spv").exits(0);
}

#[test]
fn a_bad_chunk_is_located_and_the_others_are_still_translated() {
    let (sandbox, text) = with_text();
    sandbox.write(
        "lit.mlir",
        format!(
            "{text}// -----\n{}// -----\n{text}",
            text.replace("spirv.IAdd", "spirv.IAd")
        ),
    );
    let line = text.lines().count()
        + 2
        + text
            .lines()
            .position(|line| line.contains("spirv.IAdd"))
            .unwrap();
    let ran = sandbox
        .spvtrip("translate --test-spirv-roundtrip --split-input-file lit.mlir")
        .exits(2)
        .complains(&format!("{line}:"));
    assert_eq!(ran.text().matches("spirv.module").count(), 2);

    sandbox.write("out.mlir", "kept");
    sandbox
        .spvtrip("translate --test-spirv-roundtrip --split-input-file lit.mlir -o out.mlir")
        .exits(2);
    assert_eq!(sandbox.read("out.mlir"), b"kept");
}

#[test]
fn binaries_are_batched_by_a_marker() {
    let (sandbox, text) = with_text();
    sandbox.write("two.mlir", format!("{text}// -----\n{text}"));
    sandbox
        .spvtrip("translate --serialize-spirv two.mlir")
        .exits(2)
        .complains("--split-input-file");
    sandbox.spvtrip("translate --serialize-spirv --split-input-file --output-split-marker=@@@@@ two.mlir -o two.bin").exits(0);
    let ran = sandbox
        .spvtrip("translate --deserialize-spirv --split-input-file=@@@@@ two.bin")
        .exits(0);
    assert_eq!(ran.text().matches("spirv.module").count(), 2);
}
