//! `spvtrip compare`.

use std::path::{Path, PathBuf};

use spvtrip_oracles::structure;

use super::{Status, print};
use crate::diagnostics::one_line;
use crate::error::{Error, Result};
use crate::files;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The module before a round trip: .spv, .spvasm or .mlir
    #[arg(value_name = "A")]
    before: PathBuf,
    /// The module after it
    #[arg(value_name = "B")]
    after: PathBuf,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let read = |path: &Path| {
        files::read_module(path)?
            .to_words()
            .map_err(|error| Error::bad_file(path, error))
    };
    let comparison =
        structure::compare(&read(&args.before)?, &read(&args.after)?).map_err(|error| {
            Error::Usage(format!(
                "cannot compare {} and {}: {error}",
                args.before.display(),
                args.after.display()
            ))
        })?;
    if let Some(difference) = &comparison.difference {
        print(format_args!(
            "different: {difference}\n{}",
            difference.excerpt().trim_end()
        ))?;
        return Ok(Status::News);
    }
    print("same")?;
    for note in &comparison.notes {
        print(format_args!("note: {}", one_line(&note.to_string())))?;
    }
    Ok(Status::NothingNew)
}
