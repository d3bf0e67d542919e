//! `spvtrip coverage` and `spvtrip features`.

use std::path::PathBuf;

use serde_json::json;
use spvtrip_generators::Feature;

use super::gaps::Gaps;
use super::{Status, print};
use crate::base::error::Result;
use crate::record::Record;
use crate::report::summary::table;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A campaign's folder
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Print one JSON object per target
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args) -> Result<Status> {
    let record = Record::read(&args.folder)?;
    for (target, tally) in record.targets() {
        let never: Vec<&str> = Feature::all()
            .map(|feature| feature.name())
            .filter(|name| !tally.coverage.contains_key(*name))
            .collect();
        let gaps = Gaps::of(&target.identity, tally)?;
        if args.json {
            print(
                json!({ "target": target.identity.name, "features": tally.coverage, "operands": tally.operands, "never_generated": never, "grammar": gaps }),
            )?;
            continue;
        }
        let rows = (tally.coverage.iter().chain(&tally.operands)).map(|(name, reach)| {
            [
                name.clone(),
                reach.generated.to_string(),
                reach.passed.to_string(),
            ]
        });
        print(table(
            [&target.identity.to_string(), "generated", "got through"],
            1..3,
            rows,
        ))?;
        let through = tally
            .coverage
            .values()
            .filter(|reach| reach.passed > 0)
            .count();
        print(format_args!(
            "\n{}: {} ops and features generated, {through} got through, {} never generated\n",
            target.identity,
            tally.coverage.len(),
            never.len(),
        ))?;
        print(gaps)?;
    }
    Ok(Status::NothingNew)
}

pub(super) fn list_features() -> Result<Status> {
    let rows =
        Feature::all().map(|feature| [feature.name().to_owned(), feature.summary().to_string()]);
    print(table(["feature", "what it is"], 0..0, rows))?;
    Ok(Status::NothingNew)
}
