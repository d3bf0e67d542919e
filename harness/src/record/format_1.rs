//! Reads format 1 of `campaign.json`, which was a dump of triage's working state.

use serde_json::{Value, json};

use super::{DEFAULT_FLOOR, Record};
use crate::knowledge::Needs;
use crate::tool::Wording;

fn items(list: &mut Value) -> impl Iterator<Item = &mut Value> {
    list.as_array_mut().into_iter().flatten()
}

/// Indexing for a write panics on anything else.
fn objects(list: &mut Value) -> impl Iterator<Item = &mut Value> {
    items(list).filter(|it| it.is_object())
}

fn rename(object: &mut Value, old: &str, new: &str) {
    if let Some(fields) = object.as_object_mut() {
        let value = fields.remove(old).unwrap_or_default();
        fields.insert(new.to_owned(), value);
    }
}

fn field<'a>(object: &'a mut Value, name: &str) -> impl Iterator<Item = &'a mut Value> {
    object
        .get_mut(name)
        .into_iter()
        .filter(|it| it.is_object() || it.is_array())
}

pub(super) fn read(mut old: Value) -> serde_json::Result<Record> {
    for settings in field(&mut old, "settings") {
        field(settings, "targets")
            .flat_map(objects)
            .for_each(target);
    }
    for tally in field(&mut old, "tallies").flat_map(objects) {
        rename(tally, "interpreted", "executed");
    }
    for gpu in field(&mut old, "gpu") {
        field(gpu, "verdicts").for_each(|tally| rename(tally, "interpreted", "executed"));
    }
    field(&mut old, "groups").flat_map(objects).for_each(group);
    if let Some(fields) = old.as_object_mut() {
        fields.insert("floor".to_owned(), DEFAULT_FLOOR.into());
    }
    let mut record: Record = serde_json::from_value(old)?;
    for group in &mut record.groups {
        for finding in group
            .findings
            .iter_mut()
            .filter(|it| it.is_reduced() && it.known.is_none())
        {
            finding.triggers = Needs::of(&finding.features).triggers();
        }
        group.recount();
    }
    Ok(record)
}

fn target(target: &mut Value) {
    let commands = target["commands"].take();
    let family = target["family"].as_str().unwrap_or_default().to_owned();
    let edge = |stage: &str, writes| json!({ "stage": stage, "command": commands[stage], "writes": writes });
    let is_pass = family.starts_with("mlir-opt:");
    target["edges"] = match &*family {
        _ if family == "builtin" || commands.get("serialize").is_some() => {
            json!([
                edge("deserialize", Some("mlir")),
                edge("serialize", Some("spv"))
            ])
        }
        "driver" | "lli" | "mlir-llvm" => json!([edge("translate", None)]),
        _ => json!([edge(
            "translate",
            Some(if is_pass { "mlir" } else { "spv" })
        )]),
    };
    target["is_held_otherwise"] = family.starts_with("cmd:").into();
    let prefix = "[mlir][spirv] ";
    target["conventions"] = match &*family {
        "mlir" => json!({
            "title-prefix": prefix, "program": "mlir-translate", "variable": "MLIR_TRANSLATE", "has-lit-tests": true,
        }),
        "naga" => json!({ "stand-in": ["naga", "--keep-coordinate-space", "{in}", "{out}"] }),
        _ if is_pass => json!({ "title-prefix": prefix }),
        _ => json!({}),
    };
}

fn group(group: &mut Value) {
    let (key, accounts) = (group["key"].take(), group["accounts"].take());
    for (index, finding) in field(group, "findings").flat_map(objects).enumerate() {
        field(finding, "target")
            .filter(|it| it.is_object())
            .for_each(target);
        field(finding, "failure")
            .filter(|it| it.is_object())
            .for_each(failure);
        for name in ["first_case", "unlisted_hits"] {
            finding[name] = accounts[index][name].clone();
        }
        finding["triggers"] = json!([]);
    }
    rename(group, "first_hit", "pending");
    for hit in field(group, "pending") {
        field(hit, "failure")
            .filter(|it| it.is_object())
            .for_each(failure);
    }
    // The group of a known issue had no signature of its own.
    let signatures = [
        &key["symptom"]["new"],
        &group["findings"][0]["failure"]["signature"],
        &group["pending"]["failure"]["signature"],
    ];
    let signature = signatures.into_iter().find(|it| !it.is_null()).cloned();
    group["signature"] = signature.unwrap_or_default();
    group["target"] = key["target"].clone();
    group["id_stem"] = key["target"].clone();
    group["is_driver_fault"] = key["is_driver_fault"].clone();
    group["has_numbered_ids"] = true.into();
}

fn failure(failure: &mut Value) {
    let file = match failure["signature"]["stage"] == "translate" {
        true => "output.mlir",
        false => "deserialized.mlir",
    };
    let texts = failure["intermediate"]
        .as_str()
        .map(|text| json!({ "file": file, "text": text }));
    failure["intermediates"] = json!(Vec::from_iter(texts));
    let text = |name: &str| failure[name].as_str().unwrap_or_default();
    let crash =
        (failure["kind"] == "crash").then(|| Wording::any_command().panic(text("diagnostic")));
    failure["traits"] = json!({
        "is_unverified": text("detail").starts_with("its output fails verification"),
        "is_over_memory": text("detail").starts_with("memory limit"),
        "frames": crash.map(|it| it.traits.frames).unwrap_or_default(),
    });
}
