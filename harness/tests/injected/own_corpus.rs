//! A user's way from a fault in their own serializer to a test in their own repository.

use std::path::Path;
use std::process::Command;

use libtest_mimic::{Failed, Trial};

use crate::{CORPUS_VARIABLE, TARGET_VARIABLE, findings, spvtrip};

const FAULT: &str = "phi-edge-lost";

pub fn trial() -> Trial {
    Trial::test(
        "a_finding_becomes_a_test_that_notices_the_fix",
        finding_to_test,
    )
}

/// This program with `target` linked in, as a corpus's tests if there is a `corpus`.
fn program(target: &str, folder: &Path, corpus: Option<&str>, line: &str) -> (bool, String) {
    let output = Command::new(std::env::current_exe().unwrap())
        .env(TARGET_VARIABLE, target)
        .envs(corpus.map(|corpus| (CORPUS_VARIABLE, corpus)))
        .env_remove("SPVTRIP_REQUIRE_TOOLS")
        .current_dir(folder)
        .args(line.split_whitespace())
        .output()
        .unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    (output.status.success(), stdout)
}

fn finding_to_test() -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let folder = folder.path();
    let run = format!("run --target {FAULT} --seed 1 --cases 40 --no-reduce --gpu off");
    let summary = spvtrip(FAULT, folder, &run, &["--out", "out"]);
    let reproducer = findings(&summary)[0]["reproducer"].as_str().unwrap();
    let add = format!("corpus add out/{reproducer} --name edge");
    assert!(program(FAULT, folder, None, &add).0);

    let line = format!("check out/{reproducer} --target {FAULT} --gpu off --known corpus");
    assert_eq!(spvtrip(FAULT, folder, &line, &[])["known_issue"], "edge");

    // nextest lists the tests, then starts the program once for each.
    let tests = |target, line: &str| program(target, folder, Some("corpus"), line);
    let name = format!("edge::{FAULT}");
    assert_eq!(
        tests(FAULT, "--list --format terse").1,
        format!("{name}: test\n")
    );
    assert_eq!(tests(FAULT, "--list --format terse --ignored").1, "");
    let (is_ok, text) = tests(FAULT, &format!("{name} --exact --nocapture"));
    assert!(is_ok && text.contains("1 passed"), "{text}");

    let (is_ok, text) = tests("reordering", "");
    assert!(!is_ok && text.contains("unknown target"), "{text}");

    let manifest = folder.join("corpus/edge/case.toml");
    let mended = std::fs::read_to_string(&manifest)?.replace(FAULT, "exact");
    std::fs::write(manifest, mended)?;
    let (is_ok, text) = tests("exact", "");
    assert!(!is_ok && text.contains("the bug is fixed"), "{text}");
    Ok(())
}
