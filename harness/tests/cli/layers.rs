//! The modules of `harness/src` import one another in one direction only, and only adapters know tools.

use std::fs;
use std::path::Path;

use regex_lite::Regex;

/// From the top. A module may import those of later rows, and those after it in its own.
const LAYERS: &str = "cli fuzz
    campaign corpus locate
    report
    record
    triage cases
    judge
    targets
    tool knowledge reduce
    files
    model
    base";

/// Each file's top module, its path, and its code without comments and tests.
fn sources() -> Vec<(String, String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let read = |entry: walkdir::DirEntry| {
        let path = entry
            .path()
            .strip_prefix(&root)
            .unwrap()
            .display()
            .to_string();
        let text = fs::read_to_string(entry.path()).unwrap();
        let lines = text
            .split("#[cfg(test)]\nmod tests {")
            .next()
            .unwrap()
            .split_inclusive('\n');
        let code = lines
            .filter(|line| !line.trim_start().starts_with("//"))
            .collect();
        (
            path.split(['/', '.']).next().unwrap().to_owned(),
            path,
            code,
        )
    };
    (walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap))
        .filter(|entry| entry.path().extension().is_some_and(|it| it == "rs"))
        .map(read)
        .filter(|(module, path, _)| {
            !["lib", "main"].contains(&&**module) && !path.contains("tests")
        })
        .collect()
}

#[test]
fn no_module_imports_one_above_it() {
    let rank = |name: &str| {
        let found = LAYERS.split_whitespace().position(|layer| layer == name);
        found.unwrap_or_else(|| panic!("{name} is in no layer"))
    };
    let import = Regex::new(r"\bcrate::(\w+|\{)").unwrap();
    let mut count = 0;
    for (module, path, code) in sources() {
        for found in import.captures_iter(&code) {
            assert!(
                rank(&found[1]) >= rank(&module),
                "{path} imports {}",
                &found[1]
            );
            count += 1;
        }
    }
    assert!(count > 300, "only {count} imports were found");
}

#[test]
fn generic_code_tests_for_no_tool_s_name() {
    let name = r#""(builtin|mlir|naga|spirt|spirv-opt|spirv-cross|lli|driver|cmd)(:|-\w+:?)?""#;
    let test = r"(==|!=|starts_with\(|strip_prefix\(|contains\(|\.is\()\s*";
    let by_name = Regex::new(&format!(r"{test}{name}|{name}\s*(=>|\||==)|\b\w+::NAME\b")).unwrap();
    assert!(by_name.is_match(r#"family == "mlir""#) && by_name.is_match(r#"starts_with("cmd:")"#));
    for (module, path, code) in sources() {
        // In `files`, `mlir` is an extension. Format 1 stored a tool's name, and nothing else of it.
        let may_know = ["targets", "files"].contains(&&*module) || path == "record/format_1.rs";
        let found = by_name.find(&code).filter(|_| !may_know);
        assert_eq!(found.map(|it| it.as_str()), None, "{path}");
    }
}
