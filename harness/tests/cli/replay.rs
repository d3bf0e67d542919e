//! `run --replay`: libFuzzer's files as cases.

use crate::support::Sandbox;

fn sandbox_with_inputs(folder: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    for step in [37_u8, 91, 143] {
        let bytes = (0..2000_u32).map(|at| (at * u32::from(step) / 7) as u8 & !3);
        sandbox.write(&format!("{folder}/crash-{step}"), Vec::from_iter(bytes));
    }
    sandbox
}

#[test]
fn an_artifact_becomes_a_reduced_finding() {
    let sandbox = sandbox_with_inputs("artifacts/naga");
    sandbox.write("artifacts/naga/plain", [0; 8]);
    let on_selection = "od -An -tx4 -v \"$1\" | grep -q 000300f7 && kill -SEGV $$";
    let target = sandbox.script_target("target", &format!("{on_selection}\ncp \"$1\" \"$2\""));
    let line =
        format!("run --replay artifacts/naga --target '{target}' --gpu off --out out --json");
    let summary = sandbox.spvtrip(&line).exits(1).json();
    assert_eq!(summary["cases"], 4);
    let finding = &summary["findings"][0];
    assert!(finding["instructions"].as_u64().unwrap() <= 20, "{finding}");
    let reproducer = finding["reproducer"].as_str().unwrap();
    let line = format!("check out/{reproducer} --target '{target}' --gpu off --json");
    assert_eq!(sandbox.spvtrip(&line).exits(1).json()["kind"], "crash");
}

#[test]
fn the_fuzz_target_is_named_by_the_folder_or_by_a_flag() {
    let sandbox = sandbox_with_inputs("inputs");
    let line = "run --replay inputs --gpu off --out out --json";
    sandbox.spvtrip(line).exits(2).complains("--fuzz-target");
    let ran = sandbox.spvtrip(&format!("{line} --fuzz-target builtin"));
    assert_eq!(ran.exits(0).json()["compared"], 3);
}
