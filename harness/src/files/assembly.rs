//! Assembles a user's text: by the linked assembler, and where that is too old, by a newer `spirv-as`.

use std::path::Path;

use spvtrip_oracles::assembly::{self, AssemblyError};

use super::decode_text;
use crate::base::error::{Error, Result};
use crate::base::text::pattern;
use crate::model::validity::{self, Undecided};
use crate::model::words_of;

pub(crate) fn decode_assembly(bytes: &[u8], path: &Path) -> Result<Vec<u32>> {
    let text = decode_text(bytes, path)?;
    let error = match assembly::assemble(&text) {
        Ok(words) => return Ok(words),
        Err(error) => error,
    };
    let Some(novelty) = assembly::novelty(&text) else {
        return Err(Error::bad_file(path, error));
    };
    let too_new = || Error::TooNew {
        path: path.to_owned(),
        problem: format!(
            "{}, with its spirv-as beside it",
            Undecided::Newer(novelty.clone())
        ),
    };
    let program = validity::newer().ok_or_else(too_new)?.assembler();
    let arguments = ["--preserve-numeric-ids", "-o", "-"];
    let output = validity::piped(&program, arguments, text.as_bytes()).map_err(|_| too_new())?;
    let assembled = match output.status.success() {
        true => Ok(words_of(&output.stdout)),
        false => Err(refusal(&String::from_utf8_lossy(&output.stderr)).unwrap_or(error)),
    };
    assembly::assemble_by(&text, |_| assembled).map_err(|error| Error::bad_file(path, error))
}

fn refusal(stderr: &str) -> Option<AssemblyError> {
    let found = pattern!(r"error: (\d+): (\d+): (.*)").captures(stderr)?;
    Some(AssemblyError {
        line: found[1].parse().ok()?,
        column: found[2].parse().ok()?,
        message: found[3].to_owned(),
    })
}
