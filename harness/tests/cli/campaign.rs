//! `run`, `merge`, `generate` and `coverage`.

use serde_json::{Value, json};

use crate::support::{Sandbox, has_gpu};

/// Crashes on a module with `OpIMul`, and refuses one with `OpBitwiseXor`; each takes five words.
const PICKY: &str = r#"words=$(od -An -v -tx4 "$1")
case $words in *000500c6*) echo "error: bad xor" >&2; exit 1 ;; *00050084*) kill -SEGV $$ ;; esac
cp "$1" "$2""#;

/// Crashes on one module in four and refuses another, by their checksums.
const MOODY: &str = r#"sum=$(cksum <"$1")
case $((${sum%% *} % 4)) in 0) kill -SEGV $$ ;; 1) echo "error: bad sum" >&2; exit 1 ;; esac
cp "$1" "$2""#;

fn buckets(summary: &Value) -> Vec<Value> {
    let findings = summary["findings"].as_array().unwrap().iter();
    findings
        .map(|finding| {
            json!([
                finding["id"],
                finding["kind"],
                finding["detail"],
                finding["hits"]
            ])
        })
        .collect()
}

#[test]
fn copying_finds_nothing() {
    let summary = Sandbox::new()
        .spvtrip("run --target 'cmd:cp {in} {out}' --seed 1 --cases 60 --gpu off --out o --json")
        .exits(0)
        .json();
    assert_eq!(
        json!([
            summary["cases"],
            summary["compared"],
            summary["harness_faults"],
            summary["findings"]
        ]),
        json!([60, 60, 0, []])
    );
}

#[test]
fn builtin_passes_every_case_from_both_starts() {
    let sandbox = Sandbox::new();
    let summary = sandbox
        .spvtrip("run --target builtin --seed 2 --cases 200 --gpu off --out o --json")
        .exits(0)
        .json();
    assert_eq!(summary["targets"][0]["passed"], 200);
    let coverage = sandbox.spvtrip("coverage o --json").exits(0).json();
    let loops = &coverage["features"]["op:LoopMerge"];
    assert!(loops["generated"].as_u64() > Some(0) && loops["generated"] == loops["passed"]);
}

#[test]
fn a_campaign_that_compared_nothing_is_trouble() {
    let sandbox = Sandbox::new();
    let target = sandbox.script_target("target", "echo unsupported >&2; exit 1");
    let summary = sandbox
        .spvtrip(&format!(
            "run --target '{target}' --cases 5 --gpu off --out o --json"
        ))
        .exits(2)
        .json();
    assert_eq!(
        json!([summary["compared"], summary["unsupported"][0]["hits"]]),
        json!([0, 5])
    );
}

#[test]
fn every_case_runs_on_the_gpu_when_asked() {
    if has_gpu() {
        let line = "run --target 'cmd:cp {in} {out}' --seed 3 --cases 8 --size 100 --without non-executable --gpu all --out o --json";
        let summary = Sandbox::new().spvtrip(line).exits(0).json();
        assert!(summary["gpu_executed"].as_u64() >= Some(4), "{summary}");
    }
}

#[test]
fn a_driver_s_known_faults_steer_the_cases_only_if_it_runs_them_all() {
    if !has_gpu() {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("known/phi/input.spvasm", crate::support::LOOP);
    sandbox.write(
        "known/phi/case.toml",
        "format = 1\nsummary = 'a phi'\ninput = 'input.spvasm'\n[[expect]]\ntarget = 'driver'\n\
         verdict = 'finding'\nkind = 'crash'\nstage = 'translate'\nsignature = 'SIGSEGV'\n\
         triggers = ['op:Phi']\n",
    );
    let cases_with_a_phi = |mode: &str| {
        let flags =
            "--seed 3 --cases 12 --size 150 --without non-executable --no-reduce --known known";
        sandbox
            .spvtrip(&format!(
                "run --target builtin {flags} --gpu {mode} --out {mode}"
            ))
            .exits(0);
        let coverage = sandbox.spvtrip(&format!("coverage {mode} --json")).json();
        coverage["features"]["op:Phi"]["generated"].as_u64()
    };
    assert!(cases_with_a_phi("all") <= Some(2));
    assert!(cases_with_a_phi("auto") >= Some(6));
}

#[test]
fn an_adapter_that_was_asked_for_must_exist() {
    Sandbox::new()
        .spvtrip("run --target builtin --cases 1 --gpu all --adapter no-such-card")
        .exits(2)
        .complains("GPU");
}

#[test]
fn missing_tools_are_left_out_and_named() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("run --seed 1 --cases 3 --no-reduce --out o --json");
    let ran = crate::support::Ran::of(
        command
            .env("PATH", "")
            .env("VK_ICD_FILENAMES", "none.json")
            .env("VK_DRIVER_FILES", "none.json"),
    );
    let ran = ran
        .complains("left out target mlir")
        .complains("left out target spirv-opt")
        .complains("left out GPU");
    assert!(ran.json()["compared"].as_u64() >= Some(3));
}

#[test]
fn reproducers_are_small_fail_again_and_are_known_the_next_night() {
    let sandbox = Sandbox::new();
    let target = sandbox.script_target("picky", PICKY);
    let run = format!(
        "run --target '{target}' --seed 4 --cases 90 --size 100 --gpu off --reduce-time 2m --json"
    );
    let summary = sandbox
        .spvtrip(&format!("{run} --out first"))
        .exits(1)
        .json();
    let findings = summary["findings"].as_array().unwrap();
    assert_eq!(
        findings
            .iter()
            .map(|finding| &finding["kind"])
            .collect::<Vec<_>>(),
        ["crash", "rejected"]
    );
    for finding in findings {
        assert!(finding["instructions"].as_u64() <= Some(20), "{finding}");
        let reproducer = finding["reproducer"].as_str().unwrap();
        let line = sandbox
            .spvtrip(&format!(
                "check first/{reproducer} --target '{target}' --gpu off --json"
            ))
            .exits(1)
            .json();
        assert_eq!(line["signature"], finding["detail"]);
    }
    sandbox
        .spvtrip(
            &format!("{run} --known first --no-reduce --out second")
                .replace("--reduce-time 2m", ""),
        )
        .exits(0);

    sandbox.script_target("picky", "cp \"$1\" \"$2\"");
    let mended = sandbox
        .spvtrip(&format!("{run} --known first --out third"))
        .exits(0)
        .json();
    assert_eq!(mended["fixed"].as_array().unwrap().len(), 2);

    // The same message on modules without the trigger is another fault.
    sandbox.script_target("picky", &PICKY.replace("00050084", "000500c7"));
    sandbox
        .spvtrip(
            &format!("{run} --known first --no-reduce --out fourth")
                .replace("--reduce-time 2m", ""),
        )
        .exits(1);
}

#[test]
fn a_feature_that_is_always_refused_is_learned_and_avoided() {
    let sandbox = Sandbox::new();
    let refuse = r#"case $(od -An -v -tx4 "$1") in *000[4-9]00f6*) echo "loops are unsupported" >&2; exit 1 ;; esac; cp "$1" "$2""#;
    let target = sandbox.script_target("target", refuse);
    let ran = sandbox
        .spvtrip(&format!(
            "run --target '{target}' --seed 5 --cases 100 --gpu off --out o --json"
        ))
        .exits(0);
    assert!(ran.complains("crashes on op:LoopMerge;").json()["compared"].as_u64() >= Some(80));
}

#[test]
fn shards_jobs_and_a_second_run_all_give_the_same_buckets() {
    let sandbox = Sandbox::new();
    let target = sandbox.script_target("moody", MOODY);
    let run = |flags: &str| {
        sandbox.spvtrip(&format!(
            "run --target '{target}' --seed 6 --size 100 --gpu off --no-reduce --json {flags}"
        ))
    };
    let whole = run("--cases 42 --jobs 1 --out whole").exits(1).json();
    assert_eq!(buckets(&whole).len(), 2);
    for shard in 0..4 {
        run(&format!(
            "--cases 42 --jobs 3 --shard {shard}/4 --out s{shard}"
        ));
    }
    run("--cases 17 --out resumed");
    let others = [
        sandbox
            .spvtrip("merge s2 s0 s3 s1 --out merged --json")
            .exits(1)
            .json(),
        run("--cases 42 --out resumed")
            .exits(1)
            .complains("carrying on after 17")
            .json(),
    ];
    for other in others {
        assert_eq!(
            (buckets(&other), &other["targets"], &other["cases"]),
            (buckets(&whole), &whole["targets"], &whole["cases"])
        );
    }
    sandbox
        .spvtrip("merge s0 s1 s3 --out m")
        .exits(2)
        .complains("missing shard 2/4");
    sandbox
        .spvtrip("merge s0 s1 s2 s3 s1 --out m")
        .exits(2)
        .complains("shard 1/4 is repeated");
    sandbox
        .spvtrip("merge s0 s1 s2 whole --out m")
        .exits(2)
        .complains("incompatible");
    sandbox
        .spvtrip("merge s0 s1 s2 s3 --out s0")
        .exits(2)
        .complains("another campaign");
    assert!(!sandbox.path("m").exists());
}

#[test]
fn generated_files_depend_on_the_seed_alone_and_pass_check() {
    let sandbox = Sandbox::new();
    for format in ["spv", "spvasm", "mlir"] {
        for folder in ["a", "b"] {
            sandbox
                .spvtrip(&format!(
                    "generate --seed 7 --count 4 --format {format} --out {folder}"
                ))
                .exits(0);
        }
        let read = |folder: &str, index: u32| {
            sandbox.read(&format!("{folder}/seed7-00000{index}.{format}"))
        };
        assert_eq!(read("a", 3), read("b", 3));
        assert_ne!(read("a", 2), read("a", 3));
    }
    sandbox
        .spvtrip("check a --target builtin --gpu off")
        .exits(0)
        .complains("12 files: 12 pass");
}
