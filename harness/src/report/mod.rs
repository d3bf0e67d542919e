//! Reports, made from a campaign's record alone: no tool is run, and nothing is sent anywhere.

mod baseline;
mod card;
mod command;
mod coverage;
mod diff;
mod dispatch;
mod evidence;
mod filecheck;
mod finding_folder;
mod graph;
mod issue;
mod listed;
mod listing;
mod lit;
mod markup;
mod overview;
mod pairing;
mod script;
pub(crate) mod summary;
mod suspects;
#[cfg(test)]
mod tests;
mod title;
mod witness;
mod write_up;

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

pub(crate) use self::baseline::Comparison;
use self::evidence::Evidence;
pub(crate) use self::finding_folder::{write_folder, write_reproducer};
pub(crate) use self::suspects::{Suspect, Suspects};
use self::title::{Title, bucket_titles, distinct_titles};
pub(crate) use self::title::{finding_title, title};
use self::write_up::WriteUp;
use crate::base::error::{At, Result};
use crate::files::write_with_mode;
use crate::model::Kind;
use crate::record::Record;
use crate::triage::Finding;

const CAMPAIGN_FILES: [&str; 3] = ["report.html", "summary.md", "junit.xml"];
const WORST_FIRST: [Kind; 6] = [
    Kind::WrongResult,
    Kind::Changed,
    Kind::Crash,
    Kind::Hang,
    Kind::InvalidOutput,
    Kind::Rejected,
];
const DRAFT: &str = "issue.md";
const TEXT: u32 = 0o666;
const PROGRAM: u32 = 0o777;

/// The page, the summary and the JUnit file. Each issue draft gets the campaign's last counts.
pub(crate) fn write_campaign(
    folder: &Path,
    record: &Record,
    baseline: Option<&Comparison>,
) -> Result<()> {
    let buckets = record.buckets();
    let mut findings = Vec::from_iter(buckets.iter().zip(distinct_titles(&buckets)));
    findings.sort_by_key(|(finding, _)| {
        let is_old = baseline.is_some_and(|baseline| !baseline.is_new(&finding.id));
        (
            finding.is_driver_fault,
            !finding.is_new(),
            is_old,
            !finding.versions.iter().any(|it| it.regression),
            WORST_FIRST
                .iter()
                .position(|&kind| kind == finding.failure.kind),
            !finding.is_reduced(),
            std::cmp::Reverse(finding.hits),
        )
    });
    let mut cards = Vec::new();
    for (bucket, title) in findings {
        let own_folder = folder.join(bucket.folder());
        let write_up = WriteUp::new(bucket, title, &bucket.joined, &own_folder)?;
        let draft = issue::draft(&write_up, record.settings.seed)?;
        if own_folder.is_dir() {
            keep_drafts(&own_folder, &write_up, &draft)?;
        }
        cards.push(card::card(&write_up, &draft, baseline));
    }
    let overview = overview::overview(record, cards, baseline);
    CAMPAIGN_FILES.iter().try_for_each(|name| {
        keep(
            &folder.join(name),
            Some(&markup::render(name, &overview)?),
            TEXT,
        )
    })
}

/// The script, which depends on the reproducer beside it and so changes with it.
fn write_script(folder: &Path, finding: &Finding) -> Result<()> {
    let evidence = Evidence::of(finding);
    keep(
        &folder.join("describe.sh"),
        script::needs_describe(&evidence).then_some(script::DESCRIBE),
        PROGRAM,
    )?;
    keep(
        &folder.join("reproduce.sh"),
        Some(&script::script(&evidence)?),
        PROGRAM,
    )
}

/// The issue draft, and for MLIR the lit test.
fn write_drafts(folder: &Path, finding: &Finding, seed: u64) -> Result<()> {
    let write_up = WriteUp::new(finding, Title::of(finding), &[], folder)?;
    keep_drafts(folder, &write_up, &issue::draft(&write_up, seed)?)
}

fn keep_drafts(folder: &Path, write_up: &WriteUp, draft: &str) -> Result<()> {
    keep(&folder.join(DRAFT), Some(draft), TEXT)?;
    lit::FILE_NAMES.into_iter().try_for_each(|name| {
        let test = write_up.lit_test.as_ref().filter(|(own, _)| *own == name);
        keep(&folder.join(name), test.map(|(_, text)| &**text), TEXT)
    })
}

/// Makes the file hold `text`, or not exist.
fn keep(path: &Path, text: Option<&str>, mode: u32) -> Result<()> {
    match text {
        Some(text) if fs::read(path).is_ok_and(|old| old == text.as_bytes()) => Ok(()),
        Some(text) => write_with_mode(path, text.as_bytes(), mode),
        None => match fs::remove_file(path) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error).at(path),
            _ => Ok(()),
        },
    }
}
