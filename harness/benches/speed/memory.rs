//! Resident memory of a campaign and of its workers, read from `/proc` while it runs.

use std::fs;
use std::process::Stdio;
use std::time::Duration;

use crate::Result;
use crate::measure::spvtrip;

const SAMPLE_EVERY: Duration = Duration::from_millis(100);

/// In MiB.
#[derive(Clone, Copy)]
struct Sample {
    campaign: f64,
    largest_child: f64,
}

fn resident(pid: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let line = status.lines().find_map(|it| it.strip_prefix("VmRSS:"))?;
    Some(line.split_whitespace().next()?.parse::<f64>().ok()? / 1024.0)
}

fn sample(pid: u32) -> Option<Sample> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).ok()?.flatten();
    let children: String = threads
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    Some(Sample {
        campaign: resident(&pid.to_string())?,
        largest_child: (children.split_whitespace().filter_map(resident)).fold(0.0, f64::max),
    })
}

fn watch(flags: &str) -> Result<Vec<Sample>> {
    let folder = tempfile::tempdir()?;
    let line = format!("run --seed 1 --jobs 1 --gpu off {flags} --out");
    let mut campaign = (spvtrip().args(line.split(' ')).arg(folder.path()))
        .stdout(Stdio::null())
        .spawn()?;
    let mut samples = Vec::new();
    loop {
        match campaign.try_wait()?.map(|status| status.code()) {
            None => samples.extend(sample(campaign.id())),
            Some(Some(0 | 1)) if !samples.is_empty() => return Ok(samples),
            Some(_) => return Err(format!("`spvtrip {line}` failed").into()),
        }
        std::thread::sleep(SAMPLE_EVERY);
    }
}

fn peak(samples: &[Sample]) -> Sample {
    let most = |of: fn(&Sample) -> f64| samples.iter().map(of).fold(0.0, f64::max);
    Sample {
        campaign: most(|it| it.campaign),
        largest_child: most(|it| it.largest_child),
    }
}

pub fn by_size() -> Result {
    let small = peak(&watch("--target builtin --cases 1500")?);
    let large = peak(&watch("--target builtin --cases 150 --size 3000")?);
    for (what, small, large) in [
        ("the campaign", small.campaign, large.campaign),
        ("its worker", small.largest_child, large.largest_child),
    ] {
        println!(
            "- peak of {what}: {small:.0} MiB; at ten times the size: {large:.0}; ratio {:.1}",
            large / small
        );
    }
    Ok(())
}

pub fn over_twenty_minutes() -> Result {
    let samples = watch("--target mlir --target builtin --time 20m")?;
    // A batch grows when the machine has time to spare, and the peak with it. A leak raises the floor.
    let floor = |part: &[Sample]| part.iter().map(|it| it.campaign).fold(f64::MAX, f64::min);
    let started = &samples[samples.len() / 10..];
    let thirds = Vec::from_iter(started.chunks(started.len().div_ceil(3)));
    for (number, third) in (1..).zip(&thirds) {
        println!(
            "- third {number} after the start: floor {:.0} MiB, {:.2} times the first; peak {:.0}; largest child {:.0}",
            floor(third),
            floor(third) / floor(thirds[0]),
            peak(third).campaign,
            peak(third).largest_child,
        );
    }
    Ok(())
}
