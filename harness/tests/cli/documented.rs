//! What the docs show, run as they show it.

use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

use crate::support::{LOOP, Sandbox, has_program};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(root().join(path)).unwrap()
}

/// Every page, by its path from the root.
fn pages() -> Vec<String> {
    let names = fs::read_dir(root().join("docs")).unwrap();
    let paths = names.map(|it| format!("docs/{}", it.unwrap().file_name().display()));
    (paths.filter(|path| path.ends_with(".md")))
        .chain(["README.md".to_owned(), "CHANGELOG.md".to_owned()])
        .collect()
}

fn blocks(page: &str, language: &str) -> Vec<String> {
    let block = Regex::new(&format!(r"(?ms)^```{language}\b[^\n]*\n(.*?)^```")).unwrap();
    let text = read(page);
    Vec::from_iter(block.captures_iter(&text).map(|it| it[1].to_owned()))
}

/// A folder whose `spvtrip.toml` is the chain of docs/targets.md.
fn with_the_chain() -> Option<Sandbox> {
    let [chain] = <[_; 1]>::try_from(blocks("docs/targets.md", "toml")).unwrap();
    let sandbox = Sandbox::new();
    sandbox.write("spvtrip.toml", chain);
    (has_program("spirv-cross") && has_program("glslangValidator")).then_some(sandbox)
}

#[test]
fn the_chain_passes_a_sound_module_and_blames_the_guilty_stage() {
    let Some(sandbox) = with_the_chain() else {
        return;
    };
    sandbox.write("sound.spvasm", LOOP);
    sandbox.write(
        "lost.spvasm",
        include_str!("inputs/spirv-cross-drops-code.spvasm"),
    );
    let check = "check sound.spvasm lost.spvasm --target through-glsl --gpu off --json";
    let mut lines = sandbox.spvtrip(check).exits(1).json_lines();
    lines.sort_by_key(|line| line["file"].to_string());
    let [lost, sound] = <[_; 2]>::try_from(lines).unwrap();
    assert_eq!(sound["verdict"], "pass");
    assert!((sound["checked"].as_array().unwrap()).contains(&"execution".into()));
    assert_eq!(lost["kind"], "wrong-result");
    assert_eq!(lost["step"], "spirv-cross");
}

#[test]
fn the_chain_compares_most_of_a_campaign() {
    let Some(sandbox) = with_the_chain() else {
        return;
    };
    let run =
        "run --target through-glsl --seed 1 --cases 16 --size 100 --no-reduce --gpu off --json";
    let summary = sandbox.spvtrip(run).json();
    assert!(summary["compared"].as_u64() > Some(8), "{summary:#}");
}

#[test]
fn the_settings_of_the_command_line_page_are_read() {
    let [settings] = <[_; 1]>::try_from(blocks("docs/cli.md", "toml")).unwrap();
    let sandbox = Sandbox::new();
    sandbox.write("spvtrip.toml", settings);
    let ran = sandbox.spvtrip("doctor --target builtin");
    ran.exits(0).complains("using spvtrip.toml");
}

#[test]
fn every_page_with_rust_is_compiled() {
    let library = read("harness/src/lib.rs");
    let mut left_out = pages();
    left_out.retain(|page| !blocks(page, "rust").is_empty() && !library.contains(page));
    assert_eq!(left_out, [""; 0], "name them at the end of lib.rs");
}

/// As GitHub makes them of headings.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase();
        (words.replace(' ', "-")).replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    let text = read(page);
    Vec::from_iter(text.lines().filter(|it| it.starts_with('#')).map(anchor))
}

#[test]
fn every_link_within_the_project_leads_somewhere() {
    let link = Regex::new(r"\]\(([\w./-]*)(?:#([\w-]+))?\)").unwrap();
    let mut broken = Vec::new();
    for page in pages() {
        for found in link.captures_iter(&read(&page)) {
            let file = match &found[1] {
                "" => root().join(&page),
                path => root().join(&page).with_file_name(path),
            };
            let lacks = |anchor: &str| !anchors(&file).iter().any(|it| it == anchor);
            if !file.exists() || found.get(2).is_some_and(|it| lacks(it.as_str())) {
                broken.push(format!("{page}: {}", &found[0]));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
