//! Joins the shards of a campaign. The result does not depend on their order.

use std::path::PathBuf;

use crate::base::error::{Error, Result};
use crate::record::{Record, Shard};

/// With `allow_missing`, an absent shard is a remark and not a refusal.
pub(crate) fn merge(folders: &[PathBuf], allow_missing: bool) -> Result<Record> {
    let mut parts: Vec<(Shard, &PathBuf, Record)> = Vec::new();
    for folder in folders {
        let record = Record::read(folder)?;
        let shard = record.shard.ok_or_else(|| {
            Error::bad_file(
                folder,
                "this is a merge already; merge the shards themselves",
            )
        })?;
        parts.push((shard, folder, record));
    }
    parts.sort_by_key(|(shard, folder, _)| (shard.index, *folder));
    for pair in parts.windows(2) {
        check_pair(&pair[0], &pair[1])?;
    }
    let mut remarks = remarks_on_gaps(&parts, allow_missing)?;
    // Shards that run for a time are each meant to run all of it.
    let times = parts
        .iter()
        .filter_map(|(.., it)| Some(it.seconds / it.planned_seconds?));
    let share_run =
        times.map(|it| it.min(1.0)).sum::<f64>() / parts.first().map_or(1, |it| it.0.count) as f64;
    let mut records = parts.into_iter().map(|(_, _, record)| record);
    let mut merged = records
        .next()
        .ok_or_else(|| Error::Usage("there is nothing to merge".to_owned()))?;
    records.for_each(|record| add(&mut merged, record));
    merged.shard = None;
    merged.planned_seconds = (merged.planned_seconds).map(|_| merged.seconds / share_run.max(1e-9));
    merged.finished &= remarks.is_empty();
    merged.remarks.append(&mut remarks);
    Ok(merged)
}

fn check_pair(
    (shard, folder, record): &(Shard, &PathBuf, Record),
    (other_shard, other_folder, other): &(Shard, &PathBuf, Record),
) -> Result<()> {
    let differ = |aspect: &str, ours: String, theirs: String| {
        (ours != theirs).then(|| format!("{aspect}: `{ours}` against `{theirs}`"))
    };
    let budget = |record: &Record| {
        record
            .planned_cases
            .map_or("by time".to_owned(), |cases| cases.to_string())
    };
    let mismatch = (record.settings.mismatch(&other.settings))
        .or_else(|| {
            differ(
                "number of shards",
                shard.count.to_string(),
                other_shard.count.to_string(),
            )
        })
        .or_else(|| differ("cases", budget(record), budget(other)))
        .or_else(|| {
            differ(
                "spvtrip release",
                record.release.clone(),
                other.release.clone(),
            )
        });
    let both = format!("{} and {}", folder.display(), other_folder.display());
    match mismatch {
        Some(mismatch) => Err(Error::Usage(format!(
            "{both} are incompatible runs ({mismatch})"
        ))),
        None if shard == other_shard => Err(Error::Usage(format!(
            "shard {shard} is repeated, in {both}"
        ))),
        None => Ok(()),
    }
}

fn remarks_on_gaps(
    parts: &[(Shard, &PathBuf, Record)],
    allow_missing: bool,
) -> Result<Vec<String>> {
    let count = parts.first().map_or(0, |(shard, ..)| shard.count);
    let missing: Vec<String> = (0..count)
        .filter(|&index| {
            parts
                .binary_search_by_key(&index, |(shard, ..)| shard.index)
                .is_err()
        })
        .take(100)
        .map(|index| Shard { index, count }.to_string())
        .collect();
    let mut remarks = Vec::new();
    if !missing.is_empty() {
        let remark = format!("missing shard {}", missing.join(", "));
        if !allow_missing {
            return Err(Error::Usage(format!(
                "{remark}; --allow-missing merges the others"
            )));
        }
        remarks.push(remark);
    }
    let unfinished = parts.iter().filter(|(.., record)| !record.finished);
    remarks.extend(unfinished.map(|(shard, _, record)| {
        format!("shard {shard} stopped early, after {} cases", record.cases)
    }));
    Ok(remarks)
}

fn add(sum: &mut Record, part: Record) {
    sum.cases += part.cases;
    sum.floor = sum.floor.max(part.floor);
    sum.seconds = sum.seconds.max(part.seconds);
    sum.started = part.started.min(sum.started.clone());
    sum.gpu.add(&part.gpu);
    for (total, tally) in sum.tallies.iter_mut().zip(&part.tallies) {
        total.add(tally);
    }
    for group in part.groups {
        match sum.groups.iter_mut().find(|ours| ours.key == group.key) {
            Some(ours) => ours.absorb(group),
            None => sum.groups.push(group),
        }
    }
    sum.harness_fault_count += part.harness_fault_count;
    sum.harness_faults.extend(part.harness_faults);
    sum.harness_faults.sort();
    sum.harness_faults.truncate(Record::LISTED_HARNESS_FAULTS);
    sum.fixed.extend(part.fixed);
    sum.fixed.sort();
    sum.fixed.dedup();
    part.remarks
        .into_iter()
        .for_each(|remark| sum.remark(remark));
}
