//! Files as people have them.

use crate::support::{LOOP, Sandbox, binary_of};

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect()
}

#[test]
fn every_way_of_saving_a_module_gives_the_same_module() {
    let sandbox = Sandbox::new();
    let binary = binary_of(LOOP);
    sandbox.write("clean.spv", &binary);
    let dialect = sandbox
        .spvtrip("translate --deserialize-spirv clean.spv")
        .exits(0)
        .text()
        .to_owned();
    let mut variants: Vec<(String, Vec<u8>)> = vec![
        (
            "big-endian.spv".into(),
            binary
                .chunks(4)
                .flat_map(|word| word.iter().rev().copied())
                .collect(),
        ),
        ("déjà vu/UPPER CASE.SPV".into(), binary.clone()),
        (
            "header.spvasm".into(),
            format!(
                "; SPIR-V\n{}",
                LOOP.replace(
                    "1.3\n",
                    "1.3\n; Generator: Khronos; 0\n; Bound: 30\n; Schema: 0\n"
                )
            )
            .into(),
        ),
        (
            "wrapped.mlir".into(),
            format!("module {{\n{dialect}}}\n").into(),
        ),
    ];
    for (extension, text) in [("spvasm", LOOP), ("mlir", &dialect)] {
        let windows = text.replace('\n', "\r\n");
        variants.extend([
            (format!("bom.{extension}"), format!("\u{feff}{text}").into()),
            (
                format!("tabs.{extension}"),
                text.replace(" = ", "\t=\t").into(),
            ),
            (
                format!("powershell.{}", extension.to_uppercase()),
                utf16(&windows),
            ),
            (format!("crlf.{extension}"), windows.into()),
        ]);
    }
    for (name, content) in &variants {
        sandbox.write(&format!("in/{name}"), content);
        sandbox
            .spvtrip(&format!("compare clean.spv 'in/{name}'"))
            .exits(0);
    }
    sandbox.write(
        "in/several.mlir",
        format!("{dialect}{dialect}// -----\n{dialect}"),
    );
    let passes = format!("{} files: {} pass;", variants.len() + 1, variants.len() + 3);
    sandbox
        .spvtrip("check in --target builtin --gpu off")
        .exits(0)
        .complains(&passes);
}

#[test]
fn a_bad_file_gets_its_cause_and_the_others_are_still_checked() {
    let sandbox = Sandbox::new();
    let binary = binary_of(LOOP);
    let bad: [(&str, &[u8], &str); 10] = [
        ("a.spv", b"", "empty"),
        ("b.spv", &binary[..binary.len() - 1], "truncated"),
        ("c.spv", &binary[..32], "truncated"),
        (
            "d.spv",
            b"\x89PNG\r\n\x1a\n and so on, for a while",
            "magic number",
        ),
        ("e.spvasm", &binary, "is a SPIR-V binary"),
        ("f.spvasm", b"OpCapability Shader\nOpNonsense", "2:"),
        ("g.mlir", b"func.func @f() { return }", "no spirv.module"),
        ("h.mlir", b"spirv.module \xff\xfe\xfd", "not text"),
        (
            "i.spvasm",
            b"; Version: 1.3\rOpCapability Shader\r",
            "CR alone",
        ),
        ("j.mlir", b"ML\xefR\x0dMLIR22", "bytecode"),
    ];
    for (name, content, _) in bad {
        sandbox.write(&format!("in/{name}"), content);
    }
    sandbox.write("in/z.spv", &binary);
    let lines = sandbox
        .spvtrip("check in --target builtin --gpu off --json")
        .exits(2)
        .json_lines();
    for (line, (_, _, cause)) in lines.iter().zip(bad) {
        assert_eq!(line["verdict"], "invalid-input");
        assert!(line["detail"].as_str().unwrap().contains(cause), "{line}");
    }
    assert_eq!(lines[bad.len()]["verdict"], "pass");
}

#[test]
fn a_file_past_a_limit_is_refused_by_name() {
    let sandbox = Sandbox::new();
    std::fs::File::create(sandbox.path("huge.spv"))
        .unwrap()
        .set_len(1 << 40)
        .unwrap();
    let mut unbounded = binary_of(LOOP);
    unbounded[12..16].copy_from_slice(&u32::MAX.to_le_bytes());
    sandbox.write("bound.spv", unbounded);
    sandbox.write(
        "deep.mlir",
        format!(
            "spirv.module Logical GLSL450 {{ spirv.GlobalVariable @g : {}",
            "!spirv.ptr<".repeat(200_000)
        ),
    );
    for (file, limit) in [
        ("huge.spv", "64 MiB"),
        ("bound.spv", "bound"),
        ("deep.mlir", "nest"),
    ] {
        let line = sandbox
            .spvtrip(&format!("check {file} --target builtin --gpu off --json"))
            .exits(2)
            .json();
        assert!(line["detail"].as_str().unwrap().contains(limit), "{line}");
    }
}
