//! What format 1 stored opens whole. `released/` is as commit 2c7fedc wrote it.

use std::process::Command;

use serde_json::Value;

use crate::support::{Ran, Sandbox, column, fixture, has_program};

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    Ran::of(
        Command::new("cp")
            .arg("-r")
            .arg(fixture("released/."))
            .arg(sandbox.path("")),
    )
    .exits(0);
    sandbox
}

/// Every value of `old` is in `new`, which may have more keys.
#[track_caller]
fn assert_holds(new: &Value, old: &Value, path: &str) {
    match (new, old) {
        (_, Value::Object(old)) => (old.iter())
            .for_each(|(key, old)| assert_holds(&new[key], old, &format!("{path}.{key}"))),
        (Value::Array(new), Value::Array(old)) if new.len() == old.len() => {
            new.iter()
                .zip(old)
                .for_each(|(new, old)| assert_holds(new, old, path));
        }
        _ => assert_eq!(new, old, "{path}"),
    }
}

#[test]
fn shards_merge_to_the_summary_that_their_release_gave() {
    let sandbox = sandbox();
    let summary = sandbox
        .spvtrip("merge shard-0 shard-1 --out merged --json")
        .exits(1)
        .json();
    assert_holds(
        &summary,
        &serde_json::from_slice(&sandbox.read("merged.json")).unwrap(),
        "",
    );
    for reproducer in column(&summary["findings"], "reproducer") {
        assert!(
            sandbox
                .path("merged")
                .join(reproducer.as_str().unwrap())
                .is_file()
        );
    }
}

#[test]
fn a_shard_is_reported_and_serves_as_a_baseline() {
    let sandbox = sandbox();
    let stored = sandbox.read("shard-0/campaign.json");
    let ran = sandbox
        .spvtrip("report shard-0 --baseline shard-0 --json")
        .exits(0);
    let summary = ran.json();
    assert_ne!(summary["findings"], serde_json::json!([]));
    assert_eq!(
        column(&summary["baseline"]["still_there"], "id"),
        column(&summary["findings"], "id")
    );
    assert!(sandbox.path("shard-0/report.html").is_file());
    assert_eq!(sandbox.read("shard-0/campaign.json"), stored);
}

#[test]
fn the_corpus_runs_and_serves_as_known_issues() {
    if !has_program("mlir-translate-22") {
        return;
    }
    let sandbox = sandbox();
    let target = "--target mlir:mlir-translate-22";
    sandbox
        .spvtrip(&format!("corpus run corpus {target}"))
        .exits(0)
        .complains("3 ok");
    let check = |known| {
        sandbox.spvtrip(&format!(
            "check corpus {target} --gpu off --known none {known}"
        ))
    };
    check("").exits(1);
    check("--known corpus").exits(0);
}
