//! Regression cases: one folder each, replayed from the stored input and never from a seed.

mod add;
mod expected;
mod libtest;
mod replay;
mod tools;

use std::path::{Path, PathBuf};

use spvtrip_oracles::execution::Inputs;

pub(crate) use self::add::Adding;
pub(crate) use self::libtest::run_as_tests;
pub(crate) use self::replay::{Outcome, replay};
pub(crate) use self::tools::Tools;
use crate::base::error::{Error, Result};
use crate::files::{self, Format};
use crate::knowledge::case::{Expected, ExpectedVerdict, MANIFEST, Manifest};
use crate::knowledge::parse_features;
use crate::model::{Module, Subject};

/// A case's folder, read.
struct Case {
    manifest: Manifest,
    module: Module,
    buffers: Option<Inputs>,
}

impl Case {
    fn read(folder: &Path) -> Result<Self> {
        let manifest = read_manifest(folder)?;
        Ok(Self {
            module: files::read_module(&folder.join(&manifest.input))?,
            buffers: manifest.read_buffers(folder)?,
            manifest,
        })
    }

    fn subject(&self) -> Subject {
        Subject::new(self.module.clone()).with_buffers(&self.buffers)
    }
}

/// Refuses a manifest that would test nothing, or something other than what it says.
fn read_manifest(folder: &Path) -> Result<Manifest> {
    let (manifest, path) = (Manifest::read(folder)?, folder.join(MANIFEST));
    let refuse = |problem: String| Err(Error::bad_file(&path, problem));
    for name in std::iter::once(&manifest.input).chain(&manifest.buffers) {
        if !is_plain_name(name) {
            return refuse(format!("`{name}` is not a file in the case's own folder"));
        }
    }
    if manifest.expectations.is_empty() {
        return refuse("it has no [[expect]], so it tests nothing".to_owned());
    }
    let mut labels = Vec::new();
    for expected in &manifest.expectations {
        parse_features(&expected.triggers, &path)?;
        let describes_fault = expected.kind.is_some()
            || expected.stage.is_some()
            || expected.signature.is_some()
            || expected.step.is_some();
        if describes_fault && expected.verdict != ExpectedVerdict::Finding {
            return refuse(
                "kind, stage, step and signature need `verdict = \"finding\"`".to_owned(),
            );
        }
        for label in by_version(expected).map(|one| label(&one)) {
            if labels.contains(&label) {
                return refuse(format!("it has two expectations for {label}"));
            }
            labels.push(label);
        }
    }
    Ok(manifest)
}

fn is_plain_name(name: &str) -> bool {
    Path::new(name).file_name().is_some_and(|file| file == name)
}

/// The expectation once for each version that it names, or once if it names none.
fn by_version(expected: &Expected) -> impl Iterator<Item = Expected> {
    (0..expected.versions.len().max(1)).map(|index| Expected {
        versions: Vec::from_iter(expected.versions.get(index).cloned()),
        ..expected.clone()
    })
}

fn versions_named(manifest: &Manifest, family: &str) -> Vec<String> {
    let own = manifest
        .expectations
        .iter()
        .filter(|it| it.target == family);
    own.flat_map(|it| it.versions.clone()).collect()
}

/// `mlir-22`, `builtin`.
fn label(expected: &Expected) -> String {
    [std::slice::from_ref(&expected.target), &expected.versions]
        .concat()
        .join("-")
}

/// One case on one target, at one version or at all of them.
pub(crate) struct Test {
    /// The case's folder, from the corpus's root.
    pub(crate) case: String,
    folder: PathBuf,
    /// Every version of the target that the case names.
    all_versions: Vec<String>,
    /// Or why the manifest cannot be used.
    pub(crate) expected: Result<Expected, String>,
}

impl Test {
    /// Depends on no tool, so that a list of tests is the same on every machine.
    pub(crate) fn name(&self) -> String {
        let target = self.expected.as_ref().map_or(MANIFEST.to_owned(), label);
        format!("{}::{target}", self.case).replace(char::is_control, " ")
    }
}

/// The tests of every case under `root`, by name. A broken case is a test that fails.
pub(crate) fn tests_in(root: &Path) -> Result<Vec<Test>> {
    let is_shown = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut tests = Vec::new();
    let walk = walkdir::WalkDir::new(root).follow_links(true);
    for entry in walk.sort_by_file_name().into_iter().filter_entry(is_shown) {
        let entry = entry.map_err(|error| Error::bad_file(root, error))?;
        let folder = entry.path();
        if !is_meant_as_case(folder) {
            continue;
        }
        let case = match folder.strip_prefix(root) {
            Ok(relative) if entry.depth() > 0 => relative.as_os_str(),
            _ => entry.file_name(),
        };
        let test = |all_versions, expected| Test {
            case: case.to_string_lossy().into_owned(),
            folder: folder.to_owned(),
            all_versions,
            expected,
        };
        match read_manifest(folder) {
            Ok(manifest) => {
                let each = manifest.expectations.iter().flat_map(by_version);
                tests.extend(each.map(|expected| {
                    test(versions_named(&manifest, &expected.target), Ok(expected))
                }));
            }
            Err(error) => tests.push(test(Vec::new(), Err(error.to_string()))),
        }
    }
    if tests.is_empty() {
        let problem = format!("no case here: a case is a folder with a {MANIFEST}");
        return Err(Error::bad_file(root, problem));
    }
    Ok(tests)
}

/// An input whose manifest was forgotten must not pass unseen.
fn is_meant_as_case(folder: &Path) -> bool {
    let has_input = |format| folder.join(input_name(format)).exists();
    folder.join(MANIFEST).exists()
        || [Format::Spv, Format::Spvasm, Format::Mlir]
            .into_iter()
            .any(has_input)
}

fn input_name(format: Format) -> String {
    format!("input.{}", format.extension())
}
