//! `docs/faults.md` against the corpus.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use regex_lite::Regex;

const UNCOUNTED: &str = "\n## Not counted";
/// The newest release of each tool that has been run. A linked tool's cases name none.
const NEWEST: &[&str] = &["22", "2026", "NVIDIA 580", "llvmpipe Mesa 26.2"];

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

fn expected_faults(case: &str) -> Vec<toml::Value> {
    let manifest: toml::Table = read(&format!("corpus/{case}/case.toml")).parse().unwrap();
    let expectations = manifest.get("expect").and_then(toml::Value::as_array);
    let all = expectations.into_iter().flatten().cloned();
    all.filter(|one| one.get("signature").is_some()).collect()
}

fn is_known_issue(case: &str) -> bool {
    !expected_faults(case).is_empty()
}

fn is_live(case: &str) -> bool {
    let is_newest = |version: &toml::Value| {
        let version = version.as_str().unwrap();
        NEWEST.iter().any(|newest| version.starts_with(newest))
    };
    expected_faults(case).iter().any(|fault| {
        let versions = fault.get("versions").and_then(toml::Value::as_array);
        versions.is_none_or(|all| all.iter().any(is_newest))
    })
}

fn cases_linked_from(text: &str) -> BTreeSet<String> {
    let link = Regex::new(r"\(\.\./corpus/([^)]+)/\)").unwrap();
    (link.captures_iter(text))
        .map(|found| found[1].to_owned())
        .collect()
}

#[test]
fn known_issues_and_nothing_else_are_compiled_in() {
    assert_eq!(cases_in("known").1, BTreeSet::new());
    assert_eq!(cases_in("regressions").0, BTreeSet::new());
}

#[test]
fn the_page_links_every_known_issue_and_nothing_else() {
    let linked = cases_linked_from(&read("../docs/faults.md"));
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

#[test]
fn only_what_a_newest_release_has_is_counted() {
    let page = read("../docs/faults.md");
    let (counted, _) = page.split_once(UNCOUNTED).unwrap();
    for row in counted.lines().filter(|it| it.contains("../corpus/")) {
        assert!(cases_linked_from(row).iter().any(|it| is_live(it)), "{row}");
    }
}
