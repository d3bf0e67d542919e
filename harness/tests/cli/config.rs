//! `spvtrip.toml` and completions.

use crate::support::{LOOP, Sandbox};

#[test]
fn named_targets_and_budgets_come_from_the_file_and_flags_win() {
    let sandbox = Sandbox::new();
    let own = shlex::try_quote(env!("CARGO_BIN_EXE_spvtrip")).unwrap();
    sandbox.write(
        "spvtrip.toml",
        format!(
            r#"format = 1
               [targets.two-step]
               serialize = "{own} translate --serialize-spirv {{in}} -o {{out}}"
               deserialize = "{own} translate --deserialize-spirv"
               [targets.copy]
               command = "cp {{in}} {{out}}"
               [run]
               targets = ["two-step"]
               cases = 6
               gpu = "off"
               without = ["op:LoopMerge"]"#
        ),
    );
    let summary = sandbox
        .spvtrip("run --seed 1 --out a --json")
        .exits(0)
        .json();
    assert_eq!(
        (&summary["targets"][0]["target"], &summary["compared"]),
        (&"two-step".into(), &6.into())
    );
    assert!(sandbox.spvtrip("coverage a --json").json()["features"]["op:LoopMerge"].is_null());
    let summary = sandbox
        .spvtrip("run --target copy --cases 2 --out b --json")
        .exits(0)
        .json();
    assert_eq!(
        (&summary["targets"][0]["target"], &summary["compared"]),
        (&"copy".into(), &2.into())
    );
}

#[test]
fn a_relative_program_starts_from_the_file() {
    let sandbox = Sandbox::new();
    sandbox.write("loop.spvasm", LOOP);
    sandbox.script_target("project/bin/copy", "#!/bin/sh\ncat");
    sandbox.write(
        "project/spvtrip.toml",
        "[targets.copy]\ncommand = 'bin/copy'",
    );
    sandbox
        .spvtrip("check loop.spvasm --config project/spvtrip.toml --target copy --gpu off")
        .exits(0);
}

#[test]
fn a_mistake_gets_the_nearest_right_name() {
    for (text, complaint) in [
        ("[run]\ntimeuot = '1s'", "did you mean `timeout`"),
        ("[runs]", "did you mean `run`"),
        ("[targets.a]\nserialise = 'x'", "did you mean `serialize`"),
        (
            "[run]\nwithout = ['single-blok-loop']",
            "did you mean `single-block-loop`",
        ),
        ("[run]\ngpu = 'of'", "did you mean `off`"),
        ("[run]\ntargets = ['spirv_opt']", "did you mean `spirv-opt`"),
        ("[targets.a]\nserialize = 'x'", "needs `command`, or"),
        ("format = 9\nnew = 1", "format 9"),
    ] {
        let sandbox = Sandbox::new();
        sandbox.write("spvtrip.toml", text);
        sandbox
            .spvtrip("run --cases 1")
            .exits(2)
            .complains(complaint);
    }
}

#[test]
fn completions_know_the_flags() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(
            Sandbox::new()
                .spvtrip(&format!("completions {shell}"))
                .exits(0)
                .text()
                .contains("no-reduce")
        );
    }
}
