//! A finding's folder. With its `case.toml` it is a corpus case as it stands.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use spvtrip_oracles::assembly::disassemble;

use crate::base::error::{At, Result};
use crate::files::write_whole;
use crate::knowledge::case::{self, Expected, Manifest};
use crate::knowledge::feature_names;
use crate::model::{Module, bytes_of};
use crate::triage::Finding;

const BUFFERS: &str = "buffers.json";

/// Everything that is known of the finding.
pub(crate) fn write_folder(folder: &Path, finding: &Finding, seed: u64) -> Result<()> {
    write_reproducer(folder, finding)?;
    super::write_drafts(folder, finding, seed)
}

/// The input in both forms, what the target made of it, the manifest and the script.
pub(crate) fn write_reproducer(folder: &Path, finding: &Finding) -> Result<()> {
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
    for text in &failure.intermediates {
        write_whole(&folder.join(&text.file), text.text.as_bytes())?;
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
    super::write_script(folder, finding)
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
            held_to: Some(finding.target.expectation).filter(|_| finding.target.is_held_otherwise),
            // The features of an unreduced module say nothing of its fault.
            triggers: Vec::from_iter(
                feature_names(&finding.triggers)
                    .into_iter()
                    .filter(|_| finding.is_reduced()),
            ),
            flaky: finding.reruns.is_flaky(),
            upstream: finding.upstream.clone(),
            ..Expected::of_failure(identity, failure)
        }],
    }
}
