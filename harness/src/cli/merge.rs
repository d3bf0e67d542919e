//! `spvtrip merge`.

use std::path::PathBuf;

use super::Status;
use super::report::Baseline;
use crate::campaign::{self, Folder};
use crate::error::{Error, Result};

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
    /// Exit with 2 if a target finished fewer than this share of its round trips
    #[arg(long, value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(0..=100))]
    min_compared: Option<u8>,
    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let baseline = args.baseline.read()?;
    let merged = campaign::merge(&args.shards, args.allow_missing)?;
    let (folder, earlier) = Folder::open(&args.out)?;
    // Merging again, as when a late shard arrives, loses nothing.
    let is_redone = |earlier: &campaign::state::State| {
        earlier.shard.is_none()
            && earlier.settings == merged.settings
            && earlier.cases <= merged.cases
    };
    if earlier.is_some_and(|earlier| !is_redone(&earlier)) {
        let problem = "the folder holds another campaign".to_owned();
        return Err(Error::FolderRefused {
            path: args.out.clone(),
            problem,
        });
    }
    folder.save(&merged)?;
    for finding in merged.buckets() {
        folder.save_finding(finding, merged.settings.seed)?;
    }
    let status = super::run::close(&merged, &folder, baseline.as_ref(), args.json)?;
    Ok(status.max(super::run::share_status(&merged, args.min_compared)))
}
