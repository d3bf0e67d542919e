//! Random mixes of eight faults: each fault gets a bucket, and there are few others.

use std::path::Path;

use libtest_mimic::{Failed, Trial};
use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use serde_json::Value;

use crate::faults::{Catcher, FAULTS, Fault};
use crate::{findings, spvtrip};

const FAULTS_IN_A_MIX: usize = 8;
const MOST_BUCKETS: usize = 10;
const RUN: &str =
    "run --seed 1 --jobs 1 --size 150 --gpu off --known none --reduce-time 10m --out out";
/// The campaign is carried on to each of these in turn, until every fault has its bucket.
const CASES: [u32; 5] = [150, 300, 600, 1200, 2400];

/// They take minutes, so they run only with `--ignored`.
pub fn trials() -> impl Iterator<Item = Trial> {
    (0..10)
        .map(|seed| Trial::test(format!("mix::{seed}"), move || run(seed)).with_ignored_flag(true))
}

fn mix(seed: u64, expectation: &str) -> Vec<&'static str> {
    let fits = |fault: &&Fault| match fault.catcher {
        // It spoils every module, so that no other fault can show.
        _ if fault.name == "id-bound-too-low" => false,
        Catcher::Structure => expectation == "structure",
        catcher => catcher != Catcher::Supervisor("hang"),
    };
    let mut pool = Vec::from_iter(FAULTS.iter().filter(fits));
    let mut random = SplitMix64::seed_from_u64(seed);
    let draw = |_| {
        pool.swap_remove(random.next_u64() as usize % pool.len())
            .name
    };
    (0..FAULTS_IN_A_MIX).map(draw).collect()
}

fn run(seed: u64) -> Result<(), Failed> {
    let expectation = ["structure", "behaviour"][seed as usize % 2];
    let (faults, folder) = (mix(seed, expectation), tempfile::tempdir()?);
    let (name, folder) = (faults.join("+"), folder.path());
    let mut account = String::new();
    for cases in CASES {
        let line = format!("{RUN} --target {name} --expect {expectation} --cases {cases}");
        let summary = spvtrip(&name, folder, &line, &[]);
        let buckets = findings(&summary);
        let causes = Vec::from_iter(
            buckets
                .iter()
                .map(|it| causes_of(it, &faults, expectation, folder)),
        );
        let missed = Vec::from_iter(
            faults
                .iter()
                .filter(|it| !causes.iter().any(|of| *of == [**it])),
        );
        account = format!(
            "{expectation}, {cases} cases, {} buckets, missed {missed:?}",
            buckets.len()
        );
        for (bucket, causes) in buckets.iter().zip(causes) {
            account += &format!("\n{causes:?}: {} {}", bucket["detail"], bucket["triggers"]);
        }
        if buckets.len() > MOST_BUCKETS {
            break;
        } else if missed.is_empty() {
            println!("{account}");
            return Ok(());
        }
    }
    Err(account.into())
}

/// The faults that, alone, fail on the bucket's reproducer as the bucket does.
fn causes_of(
    bucket: &Value,
    faults: &[&'static str],
    expectation: &str,
    folder: &Path,
) -> Vec<&'static str> {
    let reproducer = bucket["reproducer"].as_str().unwrap();
    let explains = |fault: &&str| {
        let line = format!("check out/{reproducer} --gpu off --known none --target {fault}");
        spvtrip(fault, folder, &line, &["--expect", expectation])["signature"] == bucket["detail"]
    };
    faults.iter().copied().filter(explains).collect()
}
