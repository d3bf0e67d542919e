//! Reports, made from a campaign's record alone: no tool is run, and nothing is sent anywhere.

mod baseline;
mod card;
mod diff;
mod evidence;
mod filecheck;
mod finding_folder;
mod graph;
mod issue;
mod listing;
mod lit;
mod markup;
mod overview;
mod script;
pub(crate) mod summary;
#[cfg(test)]
mod tests;
mod title;
mod witness;

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

pub(crate) use self::baseline::Comparison;
use self::evidence::Evidence;
pub(crate) use self::finding_folder::{write_folder, write_reproducer};
pub(crate) use self::title::title;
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
    let mut findings = record.buckets();
    findings.sort_by_key(|finding| {
        let is_old = baseline.is_some_and(|baseline| !baseline.is_new(&finding.id));
        (
            finding.is_driver_fault,
            !finding.is_new(),
            is_old,
            WORST_FIRST
                .iter()
                .position(|&kind| kind == finding.failure.kind),
            !finding.is_reduced(),
            std::cmp::Reverse(finding.hits),
        )
    });
    let mut cards = Vec::new();
    for finding in &findings {
        let evidence = Evidence::of(finding);
        let draft = issue::draft(&evidence, record.settings.seed)?;
        let own_folder = folder.join(finding.folder());
        if own_folder.is_dir() {
            keep(&own_folder.join(DRAFT), Some(&draft), TEXT)?;
        }
        cards.push(card::card(&evidence, finding, &draft, baseline));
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
    let evidence = Evidence::of(finding);
    keep(
        &folder.join(DRAFT),
        Some(&issue::draft(&evidence, seed)?),
        TEXT,
    )?;
    let test = lit::test(&evidence);
    (lit::FILE_NAMES.into_iter()).try_for_each(|name| {
        keep(
            &folder.join(name),
            test.as_deref()
                .filter(|_| lit::file_name(&evidence) == Some(name)),
            TEXT,
        )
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

/// Whether a known issue's link is safe to make clickable.
fn is_web_link(link: &str) -> bool {
    (link.starts_with("https://") || link.starts_with("http://"))
        && link
            .chars()
            .all(|c| c.is_ascii_graphic() && !"<>\"`\\".contains(c))
}
