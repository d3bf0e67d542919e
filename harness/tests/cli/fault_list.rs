//! `docs/faults.md` against the corpus.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use regex_lite::Regex;

const UNCOUNTED: &str = "\n## Missing features";

fn read(path: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join(path)).unwrap()
}

/// The cases under `corpus/FOLDER` that are known issues, and those that are not.
fn cases_in(folder: &str) -> (BTreeSet<String>, BTreeSet<String>) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus");
    let entries = walkdir::WalkDir::new(corpus.join(folder)).into_iter();
    let case_of = |entry: walkdir::DirEntry| {
        let case = entry.path().parent().unwrap().strip_prefix(&corpus);
        case.unwrap().display().to_string()
    };
    (entries.map(Result::unwrap))
        .filter(|entry| entry.file_name() == "case.toml")
        .map(case_of)
        .partition(|case| is_known_issue(case))
}

fn is_known_issue(case: &str) -> bool {
    let manifest: toml::Table = read(&format!("corpus/{case}/case.toml")).parse().unwrap();
    let expectations = manifest.get("expect").and_then(toml::Value::as_array);
    expectations.is_some_and(|all| all.iter().any(|one| one.get("signature").is_some()))
}

#[test]
fn known_issues_and_nothing_else_are_compiled_in() {
    assert_eq!(cases_in("known").1, BTreeSet::new());
    assert_eq!(cases_in("regressions").0, BTreeSet::new());
}

#[test]
fn the_page_links_every_known_issue_and_nothing_else() {
    let page = read("../docs/faults.md");
    let link = Regex::new(r"\(\.\./corpus/([^)]+)/\)").unwrap();
    let linked: BTreeSet<String> = (link.captures_iter(&page))
        .map(|found| found[1].to_owned())
        .collect();
    let (known, _) = cases_in("known");
    let astray: Vec<_> = linked.symmetric_difference(&known).collect();
    assert!(
        astray.is_empty(),
        "in only one of docs/faults.md and the corpus: {astray:?}"
    );
}

#[test]
fn each_count_is_the_number_of_rows_under_it() {
    let page = read("../docs/faults.md");
    let (counted, _) = page.split_once(UNCOUNTED).unwrap();
    let rows = |text: &str| {
        let is_row = |line: &&str| line.starts_with('|') && line.contains("../corpus/");
        text.lines().filter(is_row).count()
    };
    assert!(counted.contains(&format!("\n{} faults", rows(counted))));
    for section in counted.split("\n## ").skip(1) {
        let heading = section.lines().next().unwrap();
        assert!(
            heading.ends_with(&format!("({})", rows(section))),
            "{heading} has {} rows",
            rows(section)
        );
    }
}
