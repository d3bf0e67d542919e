//! Faults get one bucket each, however many are active and however the campaign is sharded.

use std::path::Path;

use libtest_mimic::{Failed, Trial};
use serde_json::Value;

use crate::{findings, spvtrip};

/// Two panic alike on different ops, and two change an opcode.
const MIX: &str = "panic-on-bit-count+panic-on-bit-reverse+ordered-becomes-unordered\
                   +remainder-becomes-modulo+branch-weights-swapped+loop-control-lost\
                   +spec-id-lost+load-operands-lost";
const MOST_BUCKETS: usize = 10;
const RUN: &str = "run --seed 1 --jobs 1 --gpu off --known none --timeout 60s --reduce-time 10m";
/// The campaign is carried on to each of these in turn, until every fault has its bucket.
const CASES: [u32; 3] = [96, 250, 500];
const SHARDS: usize = 4;

pub fn trials() -> [Trial; 2] {
    [
        Trial::test(
            "eight_faults_get_a_bucket_each_whole_or_in_shards",
            eight_faults,
        ),
        Trial::test(
            "a_fault_that_crashes_in_many_places_gets_one_bucket",
            many_places,
        ),
    ]
}

fn many_places() -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let line = format!("{RUN} --target scribbling --cases 150 --out out");
    let summary = spvtrip("scribbling", folder.path(), &line, &[]);
    let is_stray = |it: &Value| it["detail"].to_string().contains("stray memory");
    let mut strays = Vec::from_iter(findings(&summary).iter().map(is_stray));
    strays.sort();
    assert_eq!(strays, [false, true], "{summary:#}");
    // A joined finding keeps its folder.
    assert!(folder.path().join("out/findings").read_dir()?.count() >= 4);
    Ok(())
}

fn eight_faults() -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    let run = |cases: u32, flags: &str| {
        let line = format!("{RUN} --target {MIX} --cases {cases} {flags}");
        spvtrip(MIX, folder.path(), &line, &[])
    };
    let mut without_bucket = Vec::new();
    let enough = CASES.into_iter().find_map(|cases| {
        let whole = run(cases, "--out whole");
        let causes = Vec::from_iter(
            findings(&whole)
                .iter()
                .map(|it| causes_of(it, folder.path())),
        );
        assert!(causes.len() <= MOST_BUCKETS, "{whole:#}");
        let lacks_one = |fault: &&str| !causes.iter().any(|causes| *causes == [*fault]);
        without_bucket = MIX.split('+').filter(lacks_one).collect();
        without_bucket.is_empty().then_some((cases, whole))
    });
    let (cases, whole) = enough.ok_or(format!("no bucket of their own: {without_bucket:?}"))?;

    let mut merge = "merge --out merged".to_owned();
    for shard in 0..SHARDS {
        run(
            cases,
            &format!("--shard {shard}/{SHARDS} --out shard-{shard}"),
        );
        merge += &format!(" shard-{shard}");
    }
    let merged = spvtrip(MIX, folder.path(), &merge, &[]);
    assert_eq!(counts(&merged), counts(&whole));
    Ok(())
}

/// The faults that, alone, fail on the bucket's reproducer as the bucket does.
fn causes_of(bucket: &Value, folder: &Path) -> Vec<&'static str> {
    let reproducer = bucket["reproducer"].as_str().unwrap();
    let explains = |fault: &&str| {
        let line = format!("check whole/{reproducer} --gpu off --known none --target {fault}");
        spvtrip(fault, folder, &line, &[])["signature"] == bucket["detail"]
    };
    MIX.split('+').filter(explains).collect()
}

fn counts(summary: &Value) -> Vec<String> {
    let count = |bucket: &Value| format!("{} {}", bucket["id"], bucket["hits"]);
    let mut counts: Vec<String> = findings(summary).iter().map(count).collect();
    counts.sort();
    counts
}
