//! Each fault alone is caught, by the oracle that the docs name.

use libtest_mimic::{Failed, Trial};

use crate::faults::{Catcher, FAULTS, Fault};
use crate::{as_command, findings, spvtrip};

/// A campaign is carried on to each of these in turn, and stops at the first catch.
const CASES: [u32; 8] = [3, 8, 16, 32, 60, 99, 250, 500];
const RUN: &str = "run --seed 1 --jobs 1 --no-reduce --gpu off --known none --out out";

pub fn trials() -> Vec<Trial> {
    let mut trials: Vec<Trial> = (FAULTS.iter())
        .map(|fault| {
            Trial::test(format!("caught::{}", fault.name), || {
                is_caught(fault, fault.name)
            })
        })
        .collect();
    trials.extend([
        Trial::test("a_command_with_one_small_change_is_caught", || {
            let fault = Fault::named("branch-weights-swapped");
            is_caught(&fault, &as_command(fault.name))
        }),
        Trial::test("reordering_is_never_flagged", reordering_is_never_flagged),
        Trial::test("the_docs_name_each_catcher", the_docs_name_each_catcher),
    ]);
    trials
}

impl Catcher {
    fn gives(self, kind: &str) -> bool {
        match self {
            Self::Structure => matches!(kind, "changed" | "wrong-result"),
            Self::Interpreter => kind == "wrong-result",
            Self::Validator => kind == "invalid-output",
            Self::Supervisor(own) => kind == own,
        }
    }

    fn heading(self) -> &'static str {
        match self {
            Self::Structure => "Structure",
            Self::Interpreter => "Structure and interpreter",
            Self::Validator => "Validator",
            Self::Supervisor(_) => "Process supervisor",
        }
    }
}

fn is_caught(fault: &Fault, target: &str) -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let hangs = fault.catcher == Catcher::Supervisor("hang");
    let timeout = if hangs { "1s" } else { "60s" };
    let mut seen = Vec::new();
    for cases in CASES {
        let line = format!("{RUN} --cases {cases} --timeout {timeout}");
        let summary = spvtrip(fault.name, folder.path(), &line, &["--target", target]);
        seen = findings(&summary).to_vec();
        if (seen.iter()).any(|found| fault.catcher.gives(found["kind"].as_str().unwrap())) {
            return Ok(());
        }
    }
    let catcher = fault.catcher.heading();
    Err(format!("not caught by: {catcher}. The findings: {seen:#?}").into())
}

fn reordering_is_never_flagged() -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let line = format!("{RUN} --cases 99 --target reordering");
    let summary = spvtrip("reordering", folder.path(), &line, &[]);
    assert!(findings(&summary).is_empty(), "{summary:#}");
    assert!(summary["compared"].as_u64() >= Some(80), "{summary:#}");
    Ok(())
}

fn the_docs_name_each_catcher() -> Result<(), Failed> {
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/injected-faults.md");
    let page = std::fs::read_to_string(page)?;
    let mut headings: Vec<&str> = FAULTS.iter().map(|it| it.catcher.heading()).collect();
    headings.sort_unstable();
    headings.dedup();
    let row = |heading: &&str| {
        let caught = FAULTS.iter().filter(|it| it.catcher.heading() == *heading);
        let names: Vec<String> = caught.map(|it| format!("`{}`", it.name)).collect();
        format!("| {heading} | {} | {} |\n", names.len(), names.join(", "))
    };
    let table: String = headings.iter().map(row).collect();
    if !page.contains(&format!("|---|---|---|\n{table}\n")) {
        return Err(format!("the table in docs/injected-faults.md should be:\n{table}").into());
    }
    Ok(())
}
