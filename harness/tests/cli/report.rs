//! The summaries, and what is in a finding's folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use quick_xml::events::Event;
use serde_json::{Value, json};

use crate::support::{Ran, Sandbox, binary_of, has_program, rewriting};

pub const QUICK: &str = "--seed 1 --size 40 --no-reduce --known none --gpu off --jobs 1 --json";
const HOSTILE: &str = "<img src=x onerror=document.title=1></pre></script> @everyone | ``` $(touch pwned) `touch pwned` it's ]]> & \u{1b}[2J\u{1}";
const LLVM: &str = "/usr/lib/llvm-22/bin";
const LIT_CONFIGURATION: &str = "import lit.formats
config.name = 'findings'
config.suffixes = ['.mlir', '.spvasm']
config.test_format = lit.formats.ShTest()
config.available_features.add('spirv-tools')
";

/// Runs two cases through a shell script, and returns the findings.
pub fn campaign(sandbox: &Sandbox, out: &str, script: &str, more: &str) -> Value {
    let target = sandbox.script_target("tool", script);
    sandbox
        .spvtrip(&format!(
            "run --target '{target}' --cases 2 {QUICK} --out {out} {more}"
        ))
        .exits(1)
        .json()
}

pub fn findings(summary: &Value) -> &[Value] {
    summary["findings"].as_array().unwrap()
}

pub fn folder_of(sandbox: &Sandbox, out: &str, finding: &Value) -> PathBuf {
    sandbox
        .path(out)
        .join("findings")
        .join(finding["id"].as_str().unwrap())
}

fn reproduce(folder: &Path, variables: &[(&str, &str)]) -> Ran {
    let mut command = Command::new(folder.join("reproduce.sh"));
    command
        .current_dir("/")
        .env("SPVTRIP", env!("CARGO_BIN_EXE_spvtrip"));
    Ran::of(command.envs(variables.iter().copied()))
}

pub fn text(sandbox: &Sandbox, name: &str) -> String {
    String::from_utf8(sandbox.read(name)).unwrap()
}

pub fn refusing_with_hostile_text(sandbox: &Sandbox) -> Value {
    sandbox.write(
        "message",
        format!("error: bad {HOSTILE}\n```\n# {HOSTILE}\n"),
    );
    campaign(
        sandbox,
        "out",
        "cat message >&2; exit 1",
        "--target 'cmd:env \"A=<i>|`$(x)\" cp {in} {out}' --target 'cmd:env \"A=<i>|`$(x)\" false'",
    )
}

#[test]
fn a_script_fails_on_its_fault_and_passes_once_the_tool_is_fixed() {
    if !["spirv-as", "spirv-dis", "spirv-val", "shellcheck"]
        .into_iter()
        .all(has_program)
    {
        return;
    }
    let faults = [
        ("crash", "kill -SEGV $$".to_owned()),
        ("hang", "exec sleep 60".to_owned()),
        (
            "rejected",
            "echo 'error: the module displeases me' >&2; exit 1".to_owned(),
        ),
        ("invalid-output", rewriting("/OpMemoryModel/d")),
        (
            "changed",
            rewriting("s/OpMemoryModel Logical GLSL450/OpMemoryModel Logical Simple/"),
        ),
    ];
    for (kind, script) in faults {
        let sandbox = Sandbox::new();
        let timeout = if kind == "hang" { "500ms" } else { "20s" };
        let summary = campaign(
            &sandbox,
            "out",
            &script,
            &format!("--timeout {timeout} --target 'cmd:cp {{in}} {{out}}'"),
        );
        let finding = findings(&summary)
            .iter()
            .find(|finding| finding["kind"] == kind)
            .expect(kind);
        let folder = folder_of(&sandbox, "out", finding);
        let own_tools = ("SPVTRIP", "/absent");
        assert!(
            reproduce(&folder, &[own_tools])
                .exits(1)
                .text()
                .contains("FAULT: ")
        );
        reproduce(&folder, &[("TOOL", "/absent")])
            .exits(125)
            .complains("/absent was not found");
        Ran::of(
            Command::new("sh")
                .args(["-c", "shellcheck ./*.sh"])
                .current_dir(&folder),
        )
        .exits(0);
        // Renumbers every id.
        sandbox.script_target("tool", &rewriting(""));
        reproduce(&folder, &[own_tools]).exits(0);
        sandbox.script_target("tool", "echo 'error: something else' >&2; exit 3");
        assert!(
            reproduce(&folder, &[own_tools])
                .exits(125)
                .text()
                .contains("another way")
        );
    }
}

#[test]
fn hostile_text_stays_text_in_scripts_markdown_and_xml() {
    let sandbox = Sandbox::new();
    let summary = refusing_with_hostile_text(&sandbox);
    assert_eq!(findings(&summary).len(), 2);
    let mut documents = vec![text(&sandbox, "out/summary.md")];
    for finding in findings(&summary) {
        let folder = folder_of(&sandbox, "out", finding);
        let ran = reproduce(&folder, &[]).exits(1);
        assert!(!ran.stderr.contains('\u{1b}') && !sandbox.path("pwned").exists());
        documents.push(fs::read_to_string(folder.join("issue.md")).unwrap());
    }
    assert!(documents[0].contains("<img") && documents.concat().contains("@everyone"));
    for document in &documents {
        let prose = outside_code(document);
        assert!(
            !["@", "<img", "<i>", "\u{1b}"]
                .iter()
                .any(|harm| prose.contains(harm)),
            "{prose}"
        );
    }
    let junit = text(&sandbox, "out/junit.xml");
    assert!(!junit.contains(['\u{1}', '\u{1b}']) && junit.contains("@everyone"));
    let (mut reader, mut failures) = (quick_xml::Reader::from_str(&junit), 0);
    loop {
        match reader.read_event().unwrap() {
            Event::Start(tag) => failures += usize::from(tag.starts_with("failure ")),
            Event::Eof => break,
            _ => {}
        }
    }
    assert_eq!(failures, 2);
}

/// Markdown without its code: a run of backticks is closed by the next run of the same length.
fn outside_code(markdown: &str) -> String {
    let (mut prose, mut open, mut run) = (String::new(), 0, 0);
    for c in markdown.chars() {
        if c == '`' {
            run += 1;
            continue;
        }
        if run > 0 && (open == 0 || open == run) {
            open = run - open;
        }
        run = 0;
        prose.extend(Some(c).filter(|_| open == 0));
    }
    assert_eq!(open, 0, "{markdown}");
    prose
}

#[test]
fn a_baseline_sorts_findings_and_leaves_the_status_alone() {
    let sandbox = Sandbox::new();
    let others = "--target cmd:false --target 'cmd:cp {in} {out}'";
    let earlier = campaign(
        &sandbox,
        "earlier",
        "kill -SEGV $$",
        &format!("{others} --target 'cmd:env false'"),
    );
    assert!(earlier.get("baseline").is_none());
    let now = campaign(
        &sandbox,
        "now",
        "echo 'error: no' >&2; exit 1",
        &format!("{others} --baseline earlier"),
    );
    let baseline = &now["baseline"];
    for (list, kind) in [
        ("new", "rejected"),
        ("still_there", "rejected"),
        ("gone", "crash"),
        ("not_run", "rejected"),
    ] {
        assert_eq!(
            (
                baseline[list].as_array().unwrap().len(),
                &baseline[list][0]["kind"]
            ),
            (1, &kind.into()),
            "{list}"
        );
    }
    assert_eq!(baseline["targets"][0]["baseline_share_compared"], 1.0);
    assert!(text(&sandbox, "now/summary.md").contains("1 new, 1 still there, 1 gone"));
    assert_eq!(
        text(&sandbox, "now/report.html")
            .matches("not in baseline")
            .count(),
        1
    );
    assert!(
        sandbox
            .spvtrip("report now --baseline now")
            .exits(0)
            .text()
            .contains("0 new, 2 still there, 0 gone")
    );
    sandbox
        .spvtrip("run --target cmd:false --baseline absent --out never")
        .exits(2)
        .complains("not a campaign folder");
    assert!(!sandbox.path("never").exists());
}

#[test]
fn the_stored_state_alone_gives_every_report_again() {
    let sandbox = Sandbox::new();
    let summary = refusing_with_hostile_text(&sandbox);
    sandbox.write("copy/campaign.json", sandbox.read("out/campaign.json"));
    Ran::of(sandbox.command("report copy").env("PATH", "")).exits(0);
    let id = findings(&summary)[0]["id"].as_str().unwrap();
    for name in [
        "report.html",
        "summary.md",
        "junit.xml",
        &format!("findings/{id}/issue.md"),
        &format!("findings/{id}/reproduce.sh"),
    ] {
        assert_eq!(
            text(&sandbox, &format!("copy/{name}")),
            text(&sandbox, &format!("out/{name}"))
        );
    }
    sandbox.spvtrip("report absent").exits(2);
    assert!(!sandbox.path("absent").exists());
}

/// Runs a finding's lit test with one version of `mlir-translate`.
pub fn lit(sandbox: &Sandbox, folder: &Path, program: &str) -> Ran {
    sandbox.write("lit.cfg", LIT_CONFIGURATION);
    sandbox.script_target(
        "bin/mlir-translate",
        &format!("#!/bin/sh\nexec {program} \"$@\""),
    );
    // Upstream's `check-mlir` has no disassembler, and no spvtrip.
    for absent in ["spirv-dis", "spvtrip", "awk", "timeout"] {
        sandbox.script_target(&format!("bin/{absent}"), "#!/bin/sh\nexit 1");
    }
    let (own, usual) = (sandbox.path("bin"), std::env::var("PATH").unwrap());
    let path = format!("{}:{usual}:{LLVM}", own.display());
    let test = ["test.mlir", "test.spvasm"]
        .map(|name| folder.join(name))
        .into_iter()
        .find(|test| test.exists());
    Ran::of(
        Command::new(format!("{LLVM}/lit"))
            .arg("-v")
            .arg(test.unwrap())
            .env("PATH", path),
    )
}

/// A 16-bit switch, whose second literal MLIR 22 loses, and a name that reads as directives.
pub const SWITCH: &str = r#"; Version: 1.3
        OpCapability Shader
        OpCapability Int16
        OpCapability Linkage
        OpMemoryModel Logical GLSL450
        OpName %f "f"
        OpName %x "RUN: false CHECK: absent BINARY-NOT: Op XFAIL: * [[x]] {{"
        OpDecorate %f LinkageAttributes "f" Export
        %u16 = OpTypeInt 16 0
        %type = OpTypeFunction %u16 %u16
        %one = OpConstant %u16 1
        %f = OpFunction %u16 None %type
        %x = OpFunctionParameter %u16
        %entry = OpLabel
        OpBranch %header
        %header = OpLabel
        %sum = OpIAdd %u16 %x %one
        OpSelectionMerge %merge None
        OpSwitch %sum %merge 1 %first 7 %second
        %first = OpLabel
        OpBranch %merge
        %second = OpLabel
        OpBranch %merge
        %merge = OpLabel
        OpReturnValue %sum
        OpFunctionEnd"#;

/// The folder that a campaign would write, had it met this module. No seed has to make it.
pub fn folder_for(sandbox: &Sandbox, assembly: &str, program: &str) -> PathBuf {
    let words = |bytes: Vec<u8>| -> Vec<u32> {
        bytes
            .as_chunks()
            .0
            .iter()
            .copied()
            .map(u32::from_le_bytes)
            .collect()
    };
    sandbox.write("in.spv", binary_of(assembly));
    let target = format!("--target mlir:{program}");
    let seen = sandbox
        .spvtrip(&format!(
            "check in.spv {target} --known none --gpu off --json"
        ))
        .exits(1)
        .json();
    let trip = format!(
        "{program} --no-implicit-module --deserialize-spirv in.spv | {program} --no-implicit-module --serialize-spirv"
    );
    let trip = Ran::of(
        Command::new("sh")
            .args(["-c", &trip])
            .current_dir(sandbox.path("")),
    );
    sandbox.spvtrip(&format!(
        "run --target cmd:false {target} --cases 1 {QUICK} --out out"
    ));
    let mut state: Value = serde_json::from_slice(&sandbox.read("out/campaign.json")).unwrap();
    let record = state["settings"]["targets"][1].clone();
    let mut groups = state["groups"].as_array_mut().unwrap().iter_mut();
    let finding = &mut groups.find(|group| group["target"] == "cmd:false").unwrap()["findings"][0];
    let folder = folder_of(sandbox, "out", finding);
    finding["target"] = record;
    finding["failure"] = json!({
        "kind": seen["kind"],
        "signature": { "stage": seen["stage"], "kind": seen["kind"], "text": seen["signature"] },
        "detail": seen["detail"],
        "diagnostic": trip.stderr,
        "input": { "Binary": words(sandbox.read("in.spv")) },
        "intermediates": [],
        "output": (trip.status == 0).then(|| words(trip.stdout)),
    });
    state["groups"]
        .as_array_mut()
        .unwrap()
        .retain(|group| group["target"] == "cmd:false");
    sandbox.write("out/campaign.json", state.to_string());
    sandbox.spvtrip("report out").exits(0);
    folder
}

pub fn has_lit_and(program: &str) -> bool {
    [
        program,
        "mlir-translate-22",
        "spirv-as",
        &format!("{LLVM}/lit"),
        &format!("{LLVM}/FileCheck"),
    ]
    .into_iter()
    .all(has_program)
}

#[test]
fn a_lit_test_fails_on_the_faulty_mlir_and_passes_on_the_one_that_fixed_it() {
    if !has_lit_and("mlir-translate-19") {
        return;
    }
    let sandbox = Sandbox::new();
    // MLIR 19 cannot use a header's value after the merge.
    let selection = SWITCH
        .replace(
            "%type =",
            "%bool = OpTypeBool\n%true = OpConstantTrue %bool\n%type =",
        )
        .replace(
            "OpSwitch %sum %merge 1 %first 7",
            "OpBranchConditional %true %first",
        );
    let folder = folder_for(&sandbox, &selection, "mlir-translate-19");
    reproduce(&folder, &[]).exits(1);
    assert!(
        lit(&sandbox, &folder, "mlir-translate-19")
            .exits(1)
            .text()
            .contains("error: ")
    );
    reproduce(&folder, &[("MLIR_TRANSLATE", "mlir-translate-22")]).exits(0);
    assert!(
        lit(&sandbox, &folder, "mlir-translate-22")
            .exits(0)
            .text()
            .contains("PASS: ")
    );
}

#[test]
fn a_silent_change_is_marked_and_its_lit_test_states_the_right_output() {
    if !has_lit_and("spirv-dis") {
        return;
    }
    let sandbox = Sandbox::new();
    let folder = folder_for(&sandbox, SWITCH, "mlir-translate-22");
    let page = text(&sandbox, "out/report.html");
    let marked = |tag: &str| {
        page.split(tag)
            .skip(1)
            .map(|rest| rest.split("</b>").next().unwrap())
            .collect::<Vec<_>>()
    };
    let ([removed], [added]) = (&marked("<del>")[..], &marked("<ins>")[..]) else {
        panic!("not one line each way")
    };
    assert_eq!(removed.replace("<b>7", "<b>0"), *added);
    assert!(
        reproduce(&folder, &[])
            .exits(1)
            .text()
            .contains("OpSwitch % % 1 % 7 %")
    );
    let ran = lit(&sandbox, &folder, "mlir-translate-22").exits(1);
    assert!(
        ran.text().contains("expected string not found"),
        "{}",
        ran.text()
    );
    sandbox.script_target(
        "fixed",
        r#"#!/bin/sh
        case $* in *--deserialize-spirv) mlir-translate-22 "$@" | sed 's/ 0: ^/ 7: ^/'; exit ;; esac
        mlir-translate-22 "$@" || exit
        for output; do :; done
        case $output in *.mlir) sed -i 's/ 0: ^/ 7: ^/' "$output" ;; esac"#,
    );
    let fixed = sandbox.path("fixed").display().to_string();
    reproduce(&folder, &[("MLIR_TRANSLATE", &fixed)]).exits(0);
    assert!(
        lit(&sandbox, &folder, &fixed)
            .exits(0)
            .text()
            .contains("PASS: ")
    );
}
