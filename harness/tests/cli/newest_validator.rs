//! The corpus against the newest `spirv-val`. Its rules grow, and a maintainer closes a report
//! whose reproducer it refuses.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use regex_lite::Regex;
use spvtrip_dialect::passes::Pass;
use spvtrip_oracles::assembly::assemble;
use spvtrip_oracles::validator::{self, Environment, Version};

use crate::support::{LOOP, Ran, Sandbox, leave_out};

/// The year and the number of a release of SPIRV-Tools.
fn release_in(text: &str) -> Option<(u32, u32)> {
    let found = Regex::new(r"(\d{4})\.(\d+)").unwrap().captures(text)?;
    Some((found[1].parse().ok()?, found[2].parse().ok()?))
}

/// The newest on PATH, if it is newer than the linked one.
fn newest_spirv_val() -> Option<PathBuf> {
    let release_of = |program: &PathBuf| {
        let banner = Ran::of(Command::new(program).arg("--version"));
        release_in(banner.text().lines().next()?)
    };
    let programs = which::which_all("spirv-val").into_iter().flatten();
    let newest = (programs.max_by_key(release_of))
        .filter(|program| release_of(program) > release_in(validator::RELEASE));
    if newest.is_none() {
        leave_out(&format!("a spirv-val newer than {}", validator::RELEASE));
    }
    newest
}

/// What it has against a module, under the rules that spvtrip holds the module to.
fn objection(spirv_val: &Path, words: &[u32]) -> Option<String> {
    let universal = Environment::Universal(Version::of(words).unwrap());
    let environment = validator::environment_of(words).unwrap_or(universal);
    let sandbox = Sandbox::new();
    let bytes = Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    sandbox.write("input.spv", bytes);
    let ran = Ran::of(
        Command::new(spirv_val)
            .args(environment.spirv_val_flags())
            .arg(sandbox.path("input.spv")),
    );
    (ran.status != 0).then_some(ran.stderr)
}

/// The binary that a reproducer stands for. A pass's input may lack its entry point or its triple.
fn words_of(input: &Path) -> Result<Vec<u32>, Box<dyn std::error::Error>> {
    let bytes = fs::read(input)?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(match input.extension().and_then(|it| it.to_str()) {
        Some("spvasm") => assemble(&text)?,
        Some("mlir") => {
            let mut module = spvtrip_dialect::parse(&text)?.remove(0);
            if text.contains("spirv.entry_point_abi") && !text.contains("spirv.EntryPoint") {
                Pass::LowerAbi.run(&mut module)?;
            }
            if module.vce.is_none() {
                Pass::UpdateVce.run(&mut module)?;
            }
            spvtrip_dialect::serialize(&module)?
        }
        _ => Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes)),
    })
}

/// The input of every case, but for those that say that theirs is invalid.
fn reproducers() -> Vec<PathBuf> {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus");
    let input_of = |manifest: walkdir::DirEntry| {
        let case: toml::Table = toml::from_str(&fs::read_to_string(manifest.path()).ok()?).unwrap();
        let mut expectations = case["expect"].as_array().unwrap().iter();
        let is_invalid = expectations.any(|it| it["verdict"].as_str() == Some("invalid-input"));
        let input = case["input"].as_str().unwrap();
        (!is_invalid).then(|| manifest.path().with_file_name(input))
    };
    let entries = walkdir::WalkDir::new(corpus).into_iter();
    (entries.map(Result::unwrap))
        .filter(|entry| entry.file_name() == "case.toml")
        .filter_map(input_of)
        .collect()
}

#[test]
fn it_accepts_every_reproducer() {
    let Some(spirv_val) = newest_spirv_val() else {
        return;
    };
    let reproducers = reproducers();
    assert!(reproducers.len() > 300, "the corpus was not found");
    let refusal = |input: &PathBuf| {
        let why = match words_of(input) {
            Ok(words) => objection(&spirv_val, &words)?,
            Err(error) => error.to_string(),
        };
        Some(format!("{}: {why}", input.display()))
    };
    let refusals = Vec::from_iter(reproducers.iter().filter_map(refusal));
    assert!(refusals.is_empty(), "{}", refusals.join("\n"));
}

#[test]
fn its_refusal_is_seen() {
    let Some(spirv_val) = newest_spirv_val() else {
        return;
    };
    let lacking = LOOP.replace("OpCapability Shader", "OpCapability Matrix");
    assert_eq!(objection(&spirv_val, &assemble(LOOP).unwrap()), None);
    let refusal = objection(&spirv_val, &assemble(&lacking).unwrap());
    assert!(refusal.is_some_and(|it| it.contains("Shader")));
}

#[test]
fn an_output_that_only_the_linked_validator_refuses_is_no_finding() {
    let Some(spirv_val) = newest_spirv_val() else {
        return;
    };
    let sandbox = Sandbox::new();
    let input = include_str!("inputs/debug-line-in-dead-function.spvasm");
    sandbox.write("in.spvasm", input);
    let verdict = |validator: &Path| {
        let optimizer = spirv_val.with_file_name("spirv-opt");
        let (optimizer, validator) = (optimizer.display(), validator.display());
        let line =
            format!("check in.spvasm --target spirv-opt:{optimizer} --spirv-val {validator}");
        sandbox.spvtrip(&format!("{line} --gpu off --json")).json()["verdict"].clone()
    };
    assert_eq!(verdict(&spirv_val), "pass");
    assert_eq!(verdict(Path::new("none")), "inconclusive");
}
