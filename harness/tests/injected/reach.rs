//! The generator reaches the trigger of each rare fault, and the fault is then caught.

use std::io::Write;
use std::process::{Command, ExitCode, Stdio};

use libtest_mimic::{Failed, Trial};
use rspirv::spirv::MAGIC_NUMBER;
use spvtrip_generators::{Config, Program};

use crate::binary::Binary;
use crate::faults::Fault;
use crate::rare::RARE_FAULTS;
use crate::spvtrip;

pub const MLIR_VARIABLE: &str = "INJECTED_IN_MLIR";
const CASES: u64 = 2000;

pub fn trial() -> Trial {
    Trial::test(
        "each_rare_fault_is_met_and_caught",
        each_rare_fault_is_met_and_caught,
    )
}

fn damaged(fault: &Fault, words: &[u32]) -> Vec<u32> {
    let mut binary = Binary::read(words);
    fault.apply(&mut binary).expect("an edit refuses nothing");
    binary.write()
}

fn bytes_of(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// One pass over the modules serves all the faults, where a campaign for each would take minutes.
fn each_rare_fault_is_met_and_caught() -> Result<(), Failed> {
    let (folder, mut missed) = (tempfile::tempdir()?, RARE_FAULTS.to_vec());
    for seed in 0..CASES {
        let words = Program::from_seed(seed, &Config::default()).to_binary();
        let is_caught = |fault: &Fault| {
            std::fs::write(folder.path().join("a.spv"), bytes_of(&words)).unwrap();
            spvtrip(
                fault.name,
                folder.path(),
                "check a.spv --target",
                &[fault.name],
            )["verdict"]
                == "finding"
        };
        missed.retain(|fault| damaged(fault, &words) == words || !is_caught(fault));
        if missed.is_empty() {
            return Ok(());
        }
    }
    let names: Vec<_> = missed.iter().map(|fault| fault.name).collect();
    Err(format!("not caught in {CASES} modules: {names:?}").into())
}

/// Runs MLIR 22, and damages each binary that it writes.
pub fn play_mlir(arguments: &[String]) -> ExitCode {
    let fault = Fault::named(&std::env::var(MLIR_VARIABLE).unwrap());
    let mut command = Command::new("mlir-translate-22");
    command
        .args(arguments)
        .stdin(Stdio::inherit())
        .stderr(Stdio::inherit());
    let output = command.output().expect("mlir-translate-22 runs");
    let marker = (arguments.iter()).find_map(|flag| flag.strip_prefix("--output-split-marker="));
    let marker = marker
        .map(|marker| format!("{marker}\n"))
        .unwrap_or_default();
    let (mut rest, mut stdout) = (&output.stdout[..], std::io::stdout().lock());
    while !rest.is_empty() {
        let end = (!marker.is_empty())
            .then(|| memchr::memmem::find(rest, marker.as_bytes()))
            .flatten();
        let (chunk, after) = rest.split_at(end.unwrap_or(rest.len()));
        let words: Vec<u32> = chunk
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u32::from_le_bytes)
            .collect();
        let is_whole =
            words.first() == Some(&MAGIC_NUMBER) && spvtrip_oracles::parser::check(&words).is_ok();
        let chunk = if is_whole {
            &bytes_of(&damaged(&fault, &words))
        } else {
            chunk
        };
        let (separator, after) = after.split_at(marker.len().min(after.len()));
        stdout.write_all(&[chunk, separator].concat()).unwrap();
        rest = after;
    }
    stdout.flush().unwrap();
    match output.status.code() {
        Some(code) => ExitCode::from(code as u8),
        None => std::process::abort(),
    }
}
