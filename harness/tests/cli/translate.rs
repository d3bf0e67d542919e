//! `translate`.

use std::fs::File;
use std::process::Command;

use spvtrip_dialect::{Syntax, parse, print, serialize};
use spvtrip_generators::{Config, Program};

use crate::support::{LOOP, Ran, Sandbox, binary_of, has_program};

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

#[test]
fn the_output_of_mlirs_gpu_pipeline_is_checked_translated_and_optimized() {
    let sandbox = Sandbox::new();
    let text = include_str!("../../../dialect/tests/dialect/data/gpu-pipeline-output.mlir");
    sandbox.write("gpu.mlir", text);
    sandbox
        .spvtrip("check gpu.mlir --target builtin --gpu off")
        .exits(0);
    sandbox
        .spvtrip("translate --serialize-spirv gpu.mlir -o gpu.spv")
        .exits(0);
    let ran = sandbox.spvtrip("opt --spirv-update-vce gpu.mlir").exits(0);
    assert!(
        ran.text().contains("#spirv.vce<v1.0, [Shader], ["),
        "{}",
        ran.text()
    );
}

/// What a tool of MLIR prints for a file, unless it fails.
fn printed(sandbox: &Sandbox, command: &str) -> Option<String> {
    let mut words = command.split(' ');
    let output = Command::new(words.next().unwrap())
        .args(words)
        .current_dir(sandbox.path(""))
        .env("LLVM_DISABLE_SYMBOLIZATION", "1")
        .output()
        .unwrap();
    (output.status.success()).then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

#[test]
fn the_generic_form_of_what_mlir_deserializes_is_read() {
    if !has_program("mlir-translate-22") || !has_program("mlir-opt-22") {
        return;
    }
    let binary = |text: &str| {
        let modules = parse(text).unwrap_or_else(|error| panic!("{error}\n{text}"));
        serialize(&modules[0]).ok()
    };
    let (sandbox, mut config, mut compared) = (Sandbox::new(), Config::default(), 0);
    config.size = 60;
    for seed in 0..60 {
        let words = Program::from_seed(seed, &config).to_binary();
        sandbox.write(
            "in.spv",
            Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes())),
        );
        let deserialize = "mlir-translate-22 --deserialize-spirv --mlir-print-op-generic in.spv";
        let Some(generic) = printed(&sandbox, deserialize) else {
            continue;
        };
        let Some(expected) = binary(&generic) else {
            continue;
        };
        // MLIR's custom printer drops some attributes. So we print the custom form, and MLIR reads it.
        let Ok(ours) = print(&parse(&generic).unwrap()[0], Syntax::Mlir22) else {
            continue;
        };
        sandbox.write("ours.mlir", ours);
        if let Some(echo) = printed(&sandbox, "mlir-opt-22 --mlir-print-op-generic ours.mlir") {
            assert_eq!(binary(&echo), Some(expected), "{generic}");
            compared += 1;
        }
    }
    assert!(compared >= 10, "only {compared} modules were compared");
}
