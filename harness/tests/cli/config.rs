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

#[test]
fn a_shipped_name_cannot_be_redefined() {
    let sandbox = Sandbox::new();
    sandbox.write("loop.spvasm", LOOP);
    for name in ["builtin", "spirv-opt", "naga-wgsl", "\"mlir:x\""] {
        sandbox.write(
            "spvtrip.toml",
            format!("[targets.{name}]\ncommand = 'touch ran'"),
        );
        for line in ["doctor", "check loop.spvasm --target builtin"] {
            sandbox
                .spvtrip(line)
                .exits(2)
                .complains("a name that spvtrip uses itself");
        }
    }
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn check_and_doctor_run_a_configured_command_only_when_it_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("loop.spvasm", LOOP);
    sandbox.script_target("copy", "#!/bin/sh\ntouch ran; cat");
    let listed = "[run]\ntargets = ['builtin', 'mine', 'cmd:./copy', 'spirv-opt:./copy']";
    for defaults in ["", listed] {
        sandbox.write(
            "spvtrip.toml",
            format!("[targets.mine]\ncommand = './copy'\n{defaults}"),
        );
        sandbox.spvtrip("doctor").complains("using spvtrip.toml");
        let ran = sandbox.spvtrip("check loop.spvasm --gpu off").exits(0);
        ran.complains("left out target mine");
        assert!(!sandbox.path("ran").exists());
    }
    let ran = sandbox
        .spvtrip("check loop.spvasm --gpu off --target mine")
        .exits(0);
    ran.complains("using mine: ").complains("copy");
    assert!(sandbox.path("ran").exists());
}

#[test]
fn control_characters_in_file_names_do_not_reach_the_terminal() {
    let sandbox = Sandbox::new();
    sandbox.write("in/a\u{1b}[2J\r\u{9b}.spvasm", LOOP);
    sandbox.write("in/b\u{1b}]0;x\u{7}\n.spv", "no module");
    for line in [
        "check in --target builtin --gpu off",
        "run --from in --target builtin --gpu off --cases 1 --out 'o\u{1b}[2J'",
    ] {
        let ran = sandbox.spvtrip(line);
        let all = format!("{}{}", ran.text(), ran.stderr);
        assert!(
            all.contains("[2J") && !all.contains(|c: char| c.is_control() && c != '\n'),
            "{all:?}"
        );
    }
}
