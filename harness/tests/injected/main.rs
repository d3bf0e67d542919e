//! Puts faults into a correct target, and requires spvtrip to catch them and tell them apart.
//!
//! This program has five parts to play:
//!
//! | Started as | It is |
//! |---|---|
//! | `injected [FILTER]` | The tests |
//! | `INJECTED=FAULT+... injected ARGS` | `spvtrip ARGS`, with a target called `FAULT+...` |
//! | The same, with `INJECTED_CORPUS=DIR` | The tests of that corpus |
//! | `injected --apply FAULT+... IN OUT` | That target as a command, for `cmd:` |
//! | `INJECTED_IN_MLIR=FAULT injected ARGS` | `mlir-translate-22 ARGS`, with that fault in its serializer |

mod binary;
mod buckets;
mod catches;
mod faults;
mod mixes;
mod own_corpus;
mod rare;
mod reach;
mod targets;

use std::path::Path;
use std::process::{Command, ExitCode};

use libtest_mimic::Arguments;
use serde_json::Value;
use spvtrip::Target;

use self::targets::{Exact, Faulty, Reordering, Scribbling};

const TARGET_VARIABLE: &str = "INJECTED";
const CORPUS_VARIABLE: &str = "INJECTED_CORPUS";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match (&arguments[..], std::env::var(TARGET_VARIABLE)) {
        ([flag, name, input, output], _) if flag == "--apply" => apply(name, input, output),
        _ if std::env::var_os(reach::MLIR_VARIABLE).is_some() => reach::play_mlir(&arguments),
        (_, Ok(name)) => match std::env::var_os(CORPUS_VARIABLE) {
            Some(folder) => spvtrip::corpus_tests(folder, vec![target(&name)]),
            None => spvtrip::main(vec![target(&name)]),
        },
        _ => {
            let mut trials = vec![own_corpus::trial(), reach::trial()];
            trials.extend(buckets::trials());
            trials.extend(catches::trials());
            trials.extend(mixes::trials());
            libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
        }
    }
}

fn target(name: &str) -> Box<dyn Target> {
    match name {
        "exact" => Box::new(Exact),
        "reordering" => Box::new(Reordering),
        "scribbling" => Box::new(Scribbling),
        faults => Box::new(Faulty::named(faults)),
    }
}

fn apply(name: &str, input: &str, output: &str) -> ExitCode {
    let bytes = std::fs::read(input).unwrap();
    let words = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes);
    match target(name).round_trip(&words.collect::<Vec<_>>()) {
        Ok(words) => {
            let bytes: Vec<u8> = words.into_iter().flat_map(u32::to_le_bytes).collect();
            std::fs::write(output, bytes).unwrap();
            ExitCode::SUCCESS
        }
        Err(refusal @ spvtrip::Refusal::Unsupported(_)) => {
            eprintln!("error: unsupported: {refusal}");
            ExitCode::FAILURE
        }
        Err(refusal) => {
            eprintln!("error: {refusal}");
            ExitCode::FAILURE
        }
    }
}

/// The target `name` as a `cmd:` target.
fn as_command(name: &str) -> String {
    let program = std::env::current_exe().unwrap();
    let program = shlex::try_quote(program.to_str().unwrap()).unwrap();
    format!("cmd:{program} --apply {name} {{in}} {{out}}")
}

/// Runs `spvtrip LINE --json` in `folder`, with the target `name` linked in.
#[track_caller]
fn spvtrip(name: &str, folder: &Path, line: &str, more: &[&str]) -> Value {
    let output = Command::new(std::env::current_exe().unwrap())
        .env(TARGET_VARIABLE, name)
        .current_dir(folder)
        .args(line.split_whitespace().chain(more.iter().copied()))
        .arg("--json")
        .output()
        .unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{line}:\n{stderr}"))
}

fn findings(summary: &Value) -> &[Value] {
    assert_eq!(summary["harness_faults"], 0);
    summary["findings"].as_array().unwrap()
}
