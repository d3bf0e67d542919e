//! A finding's folder. With its `case.toml` it is a corpus case as it stands.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use spvtrip_oracles::assembly::disassemble;

use super::cause::telling;
use super::finding::Finding;
use crate::error::{At, Result};
use crate::files::write_whole;
use crate::knowledge::case::{self, Expected, ExpectedVerdict, Manifest};
use crate::knowledge::feature_names;
use crate::module::{Module, bytes_of};
use crate::report;

const BUFFERS: &str = "buffers.json";

/// Everything that is known of the finding.
pub(crate) fn write_folder(folder: &Path, finding: &Finding, seed: u64) -> Result<()> {
    write_reproducer(folder, finding)?;
    report::write_drafts(folder, finding, seed)
}

/// The input in both forms, what the target made of it, the manifest and the script.
pub(super) fn write_reproducer(folder: &Path, finding: &Finding) -> Result<()> {
    fs::create_dir_all(folder).at(folder)?;
    let failure = &finding.failure;
    let words = failure.input.to_words().ok();
    let assembly = |words: &Option<Vec<u32>>| Some(disassemble(words.as_ref()?).ok()?.into_bytes());
    let files = [
        (
            "input.mlir",
            matches!(failure.input, Module::Text(_)).then(|| failure.input.to_bytes()),
        ),
        ("input.spv", words.as_deref().map(bytes_of)),
        ("input.spvasm", assembly(&words)),
        (
            match failure.stage() {
                crate::verdict::Stage::Translate => "output.mlir",
                _ => "deserialized.mlir",
            },
            failure.intermediate.clone().map(String::into_bytes),
        ),
        ("output.spv", failure.output.as_deref().map(bytes_of)),
        ("output.spvasm", assembly(&failure.output)),
        (
            BUFFERS,
            failure
                .buffers
                .as_ref()
                .and_then(|buffers| serde_json::to_vec(buffers).ok()),
        ),
        (
            "diagnostic.txt",
            Some(failure.diagnostic.clone().into_bytes()).filter(|text| !text.is_empty()),
        ),
    ];
    for (name, bytes) in &files {
        if let Some(bytes) = bytes {
            write_whole(&folder.join(name), bytes)?;
        }
    }
    manifest(finding).write(folder)?;
    // Left by an earlier reproducer, and no longer named by the manifest.
    for (name, _) in files.iter().filter(|(_, bytes)| bytes.is_none()) {
        match fs::remove_file(folder.join(name)) {
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(error).at(folder.join(name));
            }
            _ => {}
        }
    }
    report::write_script(folder, finding)
}

fn manifest(finding: &Finding) -> Manifest {
    let (failure, identity) = (&finding.failure, &finding.target.identity);
    Manifest {
        format: case::FORMAT,
        summary: failure.detail.clone(),
        input: finding.input_name(),
        buffers: failure.buffers.as_ref().map(|_| BUFFERS.to_owned()),
        origin: Some(format!("generated case {}", finding.case)),
        expectations: vec![Expected {
            target: identity.family.clone(),
            versions: Some(identity.version.clone())
                .into_iter()
                .filter(|version| !version.is_empty())
                .collect(),
            held_to: identity
                .family
                .starts_with("cmd:")
                .then_some(finding.target.expectation),
            verdict: ExpectedVerdict::Finding,
            kind: Some(failure.kind),
            stage: Some(failure.stage()),
            signature: Some(failure.signature.text.clone()),
            // The features of an unreduced module say nothing of its fault.
            triggers: if finding.is_reduced() {
                feature_names(&telling(&finding.features))
            } else {
                Vec::new()
            },
            flaky: finding.reruns.is_flaky(),
            upstream: finding.upstream.clone(),
            also: Vec::new(),
        }],
    }
}
