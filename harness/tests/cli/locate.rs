//! `spvtrip locate`, on a small tool that rustc builds with source coverage.

use std::process::Command;

use crate::report::{findings, text};
use crate::support::{LOOP, Ran, Sandbox, has_program};

/// It copies a module, and dies of a signal at a conditional branch.
const TOOL: &str = r#"use std::io::{Read, Write};

fn copy_label(words: &[u32], copy: &mut Vec<u32>) {
    copy.extend(words);
}

fn copy_branch(words: &[u32], copy: &mut Vec<u32>) {
    if words.len() > 2 {
        unsafe { std::ptr::without_provenance_mut::<u32>(8).write_volatile(1) };
    }
    copy.extend(words);
}

fn main() {
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes).unwrap();
    let words = Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes));
    let (mut copy, mut rest) = (words[..5].to_vec(), &words[5..]);
    while let Some(first) = rest.first() {
        let instruction = rest.split_off(..(first >> 16) as usize).unwrap();
        match first & 0xffff {
            248 => copy_label(instruction, &mut copy),
            249 | 250 => copy_branch(instruction, &mut copy),
            _ => copy.extend(instruction),
        }
    }
    std::io::stdout().write_all(&Vec::from_iter(copy.iter().flat_map(|it| it.to_le_bytes()))).unwrap();
}
"#;

#[test]
fn the_line_of_a_crash_comes_first_and_reaches_the_draft_and_the_page() {
    if !has_program("llvm-profdata-22") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("tool.rs", TOOL);
    let tool = sandbox.path("tool");
    let mut rustc = Command::new("rustc");
    rustc
        .args(["--edition=2024", "-Cinstrument-coverage", "-o"])
        .arg(&tool)
        .arg(sandbox.path("tool.rs"));
    Ran::of(&mut rustc).exits(0);
    let run = "run --target cmd:./tool --cases 8 --seed 1 --size 80 --no-reduce --gpu off --jobs 1 --out out --json";
    let summary = Ran::of(sandbox.command(run).env("LLVM_PROFILE_FILE", "/dev/null"))
        .exits(1)
        .json();
    let folder = format!(
        "out/findings/{}",
        findings(&summary)[0]["id"].as_str().unwrap()
    );
    let found = sandbox
        .spvtrip(&format!("locate {folder} --target cmd:./tool --json"))
        .exits(0)
        .json();
    let first = &found["suspects"][0];
    assert_eq!(first["function"], "tool::copy_branch", "{found}");
    assert_eq!(
        (&first["lines"][0], &first["passing_runs"]),
        (&8.into(), &0.into())
    );
    assert!(found["neighbours"] != 0 && found["generated"] != 0);
    assert!(text(&sandbox, &format!("{folder}/issue.md")).contains("| `tool::copy_branch` | "));
    sandbox.spvtrip("report out").exits(0);
    assert!(text(&sandbox, "out/report.html").contains("<td><code>tool::copy_branch</code>"));
    let mut files = std::fs::read_dir(sandbox.path("")).unwrap();
    assert!(files.all(|it| it.unwrap().path().extension() != Some("profraw".as_ref())));

    sandbox.write(
        "plain.spvasm",
        "OpCapability Shader\nOpCapability Linkage\nOpMemoryModel Logical GLSL450",
    );
    sandbox
        .spvtrip("locate plain.spvasm --target cmd:./tool")
        .exits(2)
        .complains("there is no fault to locate");
}

#[test]
fn a_build_without_coverage_is_refused_with_the_flags_that_give_it() {
    let sandbox = Sandbox::new();
    sandbox.write("loop.spvasm", LOOP);
    sandbox
        .spvtrip("locate loop.spvasm --target cmd:false")
        .exits(2)
        .complains("-fcoverage-mapping");
}
