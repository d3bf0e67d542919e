//! Every op against real MLIR.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output};

use spvtrip_dialect::ops::Encoding;
use spvtrip_dialect::{Module, OpKind, Syntax, op_table, parse, print, print_generic, serialize};

use crate::support::{lines_of, listing};
use crate::table::{example, grammar, regular_rows};
use crate::text::STRUCTURE;

pub fn tool(name: &str) -> Option<PathBuf> {
    let path = which::which(name).ok();
    if path.is_none() {
        assert!(
            !std::env::var("SPVTRIP_REQUIRE_TOOLS").is_ok_and(|it| !matches!(&*it, "" | "0")),
            "{name} is missing"
        );
        // Unlike `eprintln!`, this is not captured by the test runner.
        let _ = writeln!(
            std::io::stderr(),
            "LEFT OUT: a test of the dialect against {name}, which is not installed"
        );
    }
    path
}

/// The versions that `ci/setup` installs, and any other from 16 to 22 that is on `PATH`.
pub fn versions_of(program: &str) -> impl Iterator<Item = (u32, PathBuf)> {
    (16..=22).filter_map(move |major| {
        let name = format!("{program}-{major}");
        let path = match major {
            16 | 19 | 22 => tool(&name),
            _ => which::which(name).ok(),
        };
        Some((major, path?))
    })
}

pub fn run(tool: &PathBuf, flags: &[&str], texts: &[String]) -> Vec<u8> {
    let mut input = tempfile::NamedTempFile::new().unwrap();
    input
        .write_all(texts.join("// -----\n").as_bytes())
        .unwrap();
    let Output {
        status,
        stdout,
        stderr,
    } = Command::new(tool)
        .arg("--split-input-file")
        .args(flags)
        .arg(input.path())
        .output()
        .unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    stdout
}

fn examples() -> Vec<Module> {
    regular_rows()
        .map(example)
        .chain(parse(STRUCTURE).unwrap())
        .collect()
}

#[test]
fn the_examples_hold_every_op() {
    let modules = examples();
    let kinds = modules.iter().flat_map(|module| {
        module
            .walk(&module.body)
            .into_iter()
            .map(|id| module[id].kind)
    });
    let held: BTreeSet<_> = kinds
        .chain([OpKind::Module])
        .map(|kind| kind.def().name)
        .collect();
    assert_eq!(held, op_table().iter().map(|row| row.name).collect());
}

#[test]
fn both_serializers_emit_the_same_instructions() {
    let Some(translate) = tool("mlir-translate-22") else {
        return;
    };
    let modules = examples();
    let texts: Vec<String> = modules
        .iter()
        .map(|module| print(module, Syntax::Mlir22).unwrap())
        .collect();
    let mut rest = &run(
        &translate,
        &[
            "--no-implicit-module",
            "--serialize-spirv",
            "--output-split-marker=SPLIT",
        ],
        &texts,
    )[..];
    let mut rows = regular_rows();
    let mut differences = Vec::new();
    for (module, text) in modules.iter().zip(&texts) {
        let end = rest
            .windows(6)
            .position(|window| window == b"SPLIT\n")
            .unwrap_or(rest.len());
        let theirs: Vec<u32> = rest[..end]
            .as_chunks()
            .0
            .iter()
            .map(|&bytes| u32::from_le_bytes(bytes))
            .collect();
        rest = rest.get(end + 6..).unwrap_or_default();
        let row = rows.next();
        let [ours, theirs] = [serialize(module).unwrap(), theirs].map(|words| match row {
            Some(row) if matches!(row.encoding, Encoding::Extended(..)) => {
                lines_of(&words, "ExtInst")
            }
            Some(row) => lines_of(&words, grammar(row).unwrap().0),
            None => without_blocks(listing(&words)),
        });
        if ours.is_empty() || ours != theirs {
            differences.push(format!("{text}\n{ours:#?}\n{theirs:#?}"));
        }
    }
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

/// MLIR starts a block for each selection's header, so labels cannot be compared.
fn without_blocks(lines: Vec<String>) -> Vec<String> {
    let unnumbered = |line: &String| {
        let parts = line.split("Label ").enumerate();
        parts
            .map(|(i, part)| {
                if i == 0 {
                    part
                } else {
                    part.trim_start_matches(char::is_numeric)
                }
            })
            .collect::<String>()
    };
    lines
        .iter()
        .map(unnumbered)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

#[test]
fn each_version_reads_our_text_and_we_read_its_own() {
    let modules = examples();
    for (major, opt) in versions_of("mlir-opt") {
        let syntax = Syntax::of_mlir(major);
        for (form, flags) in [
            (
                print as fn(&Module, Syntax) -> _,
                &["--mlir-print-op-generic"][..],
            ),
            (print_generic, &[]),
        ] {
            let sayable: Vec<&Module> = modules
                .iter()
                .filter(|module| form(module, syntax).is_ok())
                .collect();
            for flags in [flags, &["--mlir-print-debuginfo"]] {
                let texts: Vec<String> = sayable
                    .iter()
                    .map(|module| form(module, syntax).unwrap())
                    .collect();
                let echoed = parse(&String::from_utf8(run(&opt, flags, &texts)).unwrap()).unwrap();
                assert_eq!(echoed.len(), sayable.len());
                for ((echo, original), text) in echoed.iter().zip(&sayable).zip(&texts) {
                    assert_eq!(serialize(echo), serialize(original), "{syntax}\n{text}");
                }
            }
        }
    }
}
