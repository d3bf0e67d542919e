//! `spvtrip merge`.

use std::path::PathBuf;

use super::Status;
use super::options::Floor;
use super::report::Baseline;
use crate::base::error::{Error, Result};
use crate::campaign::{self, Folder};
use crate::record::Record;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The shards' folders, in any order
    #[arg(required = true, value_name = "DIR")]
    shards: Vec<PathBuf>,
    /// The folder of the merged campaign
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Merge the shards that are there, and say which are not
    #[arg(long)]
    allow_missing: bool,
    #[command(flatten)]
    baseline: Baseline,
    #[command(flatten)]
    floor: Floor,
    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let baseline = args.baseline.read()?;
    let mut merged = campaign::merge(&args.shards, args.allow_missing)?;
    merged.floor = args.floor.percent.unwrap_or(merged.floor);
    let (folder, earlier) = Folder::open(&args.out)?;
    // Merging again, as when a late shard arrives, loses nothing.
    let is_redone = |earlier: &Record| {
        earlier.shard.is_none()
            && earlier.settings == merged.settings
            && earlier.cases <= merged.cases
    };
    if earlier.as_ref().is_some_and(|earlier| !is_redone(earlier)) {
        let problem = "the folder holds another campaign".to_owned();
        return Err(Error::FolderRefused {
            path: args.out.clone(),
            problem,
        });
    }
    merged.write(folder.path())?;
    for finding in merged.findings() {
        folder.save_finding(finding, merged.settings.seed)?;
    }
    for old in earlier.iter().flat_map(Record::findings) {
        if merged.findings().all(|new| new.folder() != old.folder()) {
            folder.remove_finding(&old.folder())?;
        }
    }
    super::run::close(&merged, &folder, baseline.as_ref(), args.json)
}
