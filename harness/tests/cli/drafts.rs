//! Titles, and what a draft for the tool's tracker says.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::report::{SWITCH, campaign, findings, folder_for, folder_of, text};
use crate::support::{Sandbox, binary_of, has_program};

/// Edits each finding of the campaign in `out`, and writes its reports again.
fn rewrite(sandbox: &Sandbox, mut edit: impl FnMut(usize, &mut Value)) -> Value {
    let mut record: Value = serde_json::from_slice(&sandbox.read("out/campaign.json")).unwrap();
    let groups = record["groups"].as_array_mut().unwrap().iter_mut();
    for (number, group) in groups.enumerate() {
        edit(number, &mut group["findings"][0]);
    }
    sandbox.write("out/campaign.json", record.to_string());
    sandbox.spvtrip("report out --json").exits(0).json()
}

fn reduced_to(finding: &mut Value, triggers: &[&str]) {
    finding["reduction"] = "finished".into();
    (finding["triggers"], finding["features"]) = (json!(triggers), json!(triggers));
}

fn draft_in(folder: &Path) -> String {
    fs::read_to_string(folder.join("issue.md")).unwrap()
}

#[test]
fn a_draft_says_what_happens_and_when_and_names_the_listed_fault() {
    if !has_program("mlir-translate-22") {
        return;
    }
    let sandbox = Sandbox::new();
    let folder = folder_for(&sandbox, SWITCH, "mlir-translate-22");
    assert!(!draft_in(&folder).contains("corpus/known"));
    let summary = rewrite(&sandbox, |_, it| {
        reduced_to(it, &["op:Switch", "switch-16-bit", "capability:Int16"])
    });
    let title = "Deserializer changes the switch literal, given a switch on a 16-bit integer";
    let finding = &findings(&summary)[0];
    assert_eq!(
        (&finding["title"], &finding["listed_as"]),
        (&title.into(), &"mlir-switch-16-bit".into())
    );
    let draft = draft_in(&folder);
    assert!(
        draft.starts_with(&format!("# [mlir][spirv] {title}\n\n")),
        "{draft}"
    );
    for words in [
        "- a switch on a 16-bit integer\n",
        "`corpus/known/mlir/mlir-switch-16-bit`",
        "\n  mlir-translate --no",
    ] {
        assert!(draft.contains(words), "{draft}");
    }
    assert!(text(&sandbox, "out/report.html").contains("\n  mlir-translate-22 --no"));
}

#[test]
fn titles_keep_the_tool_s_own_words_and_grow_until_they_differ() {
    let sandbox = Sandbox::new();
    let others = "--target 'cmd:sh tool 2' --target 'cmd:sh tool 3'";
    campaign(
        &sandbox,
        "out",
        "echo \"error: block 17 of 'f' is bad\" >&2; exit 1",
        others,
    );
    let needs = [
        ["dead-block", "op:SRem"],
        ["dead-block", "op:UMod"],
        ["do-while", "op:UMod"],
    ];
    let summary = rewrite(&sandbox, |number, it| reduced_to(it, &needs[number]));
    let mut titles = Vec::from_iter(
        findings(&summary)
            .iter()
            .map(|it| it["title"].as_str().unwrap()),
    );
    titles.sort_unstable();
    let dead = "an unreachable block that is neither a merge nor a continue target";
    let objects = [
        "OpUMod with a conditional back edge".to_owned(),
        format!("{dead} with OpSRem"),
        format!("{dead} with OpUMod"),
    ];
    assert_eq!(
        titles,
        objects.map(|it| format!("Translation refuses {it}: block 17 of 'f' is bad"))
    );
}

#[test]
fn a_crash_in_the_allocator_shows_the_tool_s_error_and_a_joined_crash_s_stack() {
    let sandbox = Sandbox::new();
    campaign(&sandbox, "out", "kill -SEGV $$", "");
    let mut record: Value = serde_json::from_slice(&sandbox.read("out/campaign.json")).unwrap();
    let group = record["groups"][0].clone();
    record["groups"] = json!([group, group]);
    sandbox.write("out/campaign.json", record.to_string());
    let summary = rewrite(&sandbox, |number, it| {
        let frames = [
            json!([{ "function": "malloc" }]),
            json!([{ "function": "free" }, { "function": "read_phi", "location": "phi.c:12" }]),
        ];
        it["known"] = "one-cause".into();
        it["id"] = format!("crash-{number}").into();
        it["failure"]["diagnostic"] = "error: bad merge\nStack dump:\n #0 0x7f12 malloc\n".into();
        it["failure"]["traits"] = json!({ "frames": frames[number], "is_wide": true });
    });
    let draft = draft_in(&folder_of(&sandbox, "out", &findings(&summary)[0]));
    assert!(
        draft.contains("```text\nerror: bad merge\nSIGSEGV\n```"),
        "{draft}"
    );
    assert!(
        draft.contains("```text\nread_phi at phi.c:12\n```") && !draft.contains("malloc"),
        "{draft}"
    );
    assert!(text(&sandbox, "out/report.html").contains("of the joined crash crash-1"));
}

#[test]
fn a_driver_s_draft_gives_the_features_the_bindings_as_sent_and_the_word_seen() {
    let module = r#"; Version: 1.3
        OpCapability Shader
        OpCapability Int64
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        OpDecorate %block Block
        OpMemberDecorate %block 0 Offset 0
        OpDecorate %90 DescriptorSet 2
        OpDecorate %90 Binding 5
        %void = OpTypeVoid
        %type = OpTypeFunction %void
        %u32 = OpTypeInt 32 0
        %zero = OpConstant %u32 0
        %seven = OpConstant %u32 7
        %block = OpTypeStruct %u32
        %to_block = OpTypePointer StorageBuffer %block
        %to_word = OpTypePointer StorageBuffer %u32
        %90 = OpVariable %to_block StorageBuffer
        %main = OpFunction %void None %type
        %entry = OpLabel
        %word = OpAccessChain %to_word %90 %zero
        OpStore %word %seven
        OpReturn
        OpFunctionEnd"#;
    let words = Vec::from_iter(
        binary_of(module)
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u32::from_le_bytes),
    );
    let seen = "word 0 of set 2, binding 5 is 0x00000009, expected 0x00000007";
    let sandbox = Sandbox::new();
    campaign(&sandbox, "out", "exit 1", "");
    let summary = rewrite(&sandbox, |_, it| {
        it["target"]["conventions"]["is-gpu-driver"] = true.into();
        let failure = &mut it["failure"];
        failure["kind"] = "wrong-result".into();
        (failure["input"], failure["detail"]) = (json!({ "Binary": words }), seen.into());
        let buffers = [json!({ "set": 2, "binding": 5, "words": [0xabc] })];
        failure["buffers"] =
            json!({ "entry_point": "main", "workgroups": [1, 1, 1], "buffers": buffers });
    });
    let draft = draft_in(&folder_of(&sandbox, "out", &findings(&summary)[0]));
    let mut rest = &*draft;
    for words in [
        "# Driver miscompiles",
        "The module needs `shaderInt64`.",
        "1 × 1 × 1 workgroups",
        "Set 0, binding 0 is a storage buffer of 4 bytes",
        "call it set 2, binding 5",
        "0x00000abc",
        "0x00000007",
        "OpDecorate %90 Binding 0",
        seen,
    ] {
        rest = rest
            .split_once(words)
            .unwrap_or_else(|| panic!("no `{words}` in turn in:\n{draft}"))
            .1;
    }
}
