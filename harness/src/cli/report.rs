//! `spvtrip report`, and the reports that end `run` and `merge`.

use std::path::PathBuf;

use super::{Status, print, warn};
use crate::base::error::Result;
use crate::campaign::Folder;
use crate::record::Record;
use crate::report::{self, Comparison, summary};

#[derive(clap::Args)]
pub(super) struct Args {
    /// A campaign's folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    #[command(flatten)]
    baseline: Baseline,
    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub(super) struct Baseline {
    /// An earlier campaign's folder: say which findings are new, still there and gone
    #[arg(long, value_name = "DIR")]
    baseline: Option<PathBuf>,
}

impl Baseline {
    /// Called before the work starts, so that a mistyped path does not cost a campaign.
    pub(super) fn read(&self) -> Result<Option<Record>> {
        self.baseline.as_deref().map(Record::read).transpose()
    }
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let baseline = args.baseline.read()?;
    // Opening a folder would create it.
    let unlocked = Record::read(&args.folder)?;
    let (folder, record) = Folder::open(&args.folder)?;
    let record = record.unwrap_or(unlocked);
    for finding in record.findings() {
        folder.save_finding(finding, record.settings.seed)?;
    }
    publish(&record, &folder, baseline.as_ref(), args.json)?;
    Ok(Status::NothingNew)
}

/// Writes the reports and prints the summary. A full disk does not keep the summary back.
pub(super) fn publish(
    record: &Record,
    folder: &Folder,
    baseline: Option<&Record>,
    json: bool,
) -> Result<()> {
    let comparison = baseline.map(|baseline| Comparison::of(record, baseline));
    let written = report::write_campaign(folder.path(), record, comparison.as_ref());
    let mut text = summary::to_text(record, folder.path());
    let mut object = summary::to_json(record);
    if let Some(comparison) = comparison {
        text = format!("{text}\n\n{comparison}");
        object["baseline"] = serde_json::json!(comparison);
    }
    if json {
        warn(format_args!("\n{text}"));
        print(object)?;
    } else {
        print(format_args!("\n{text}"))?;
    }
    written
}
