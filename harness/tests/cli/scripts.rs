//! `reproduce.sh`, as `git bisect run` and a maintainer's own build use it.

use std::path::PathBuf;
use std::process::Command;

use crate::support::{COPIES, LOOP, Ran, Sandbox, binary_of};

/// The script of the one finding that a campaign on the loop has.
fn script_of(sandbox: &Sandbox, flags: &str) -> PathBuf {
    sandbox.write("in/loop.spvasm", LOOP);
    let line =
        format!("run --from in --cases 1 --seed 1 --no-reduce --gpu off --out out --json {flags}");
    let summary = sandbox.spvtrip(&line).exits(1).json();
    let id = summary["findings"][0]["id"].as_str().unwrap();
    sandbox.path(format!("out/findings/{id}/reproduce.sh"))
}

fn run(script: &PathBuf, tool: Option<PathBuf>) -> Ran {
    let mut command = Command::new(script);
    command
        .current_dir("/")
        .env("SPVTRIP", env!("CARGO_BIN_EXE_spvtrip"));
    Ran::of(command.envs(tool.map(|tool| ("TOOL", tool))))
}

#[test]
fn a_configured_target_s_wrong_result_reproduces_from_anywhere_and_on_another_build() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "wrong.spv",
        binary_of(&LOOP.replace("OpStore %o1 %i", "OpStore %o1 %n")),
    );
    let wrong = sandbox.path("wrong.spv");
    sandbox.script_target(
        "bin/tool",
        &format!("#!/bin/sh\ncp '{}' \"$2\"", wrong.display()),
    );
    sandbox.script_target("bin/mended", &format!("#!/bin/sh\n{COPIES}"));
    let declared = "[targets.mine]\ncommand = 'bin/tool {in} {out}'\nexpect = 'behaviour'";
    sandbox.write("spvtrip.toml", declared);
    let script = script_of(&sandbox, "--target mine");
    run(&script, None).exits(1);
    run(&script, Some(sandbox.path("bin/mended"))).exits(0);
}

#[test]
fn a_tool_that_cannot_start_is_skipped_by_git_bisect() {
    let sandbox = Sandbox::new();
    sandbox.script_target("tool", "#!/bin/sh\nkill -SEGV $$");
    let script = script_of(&sandbox, "--target cmd:./tool");
    run(&script, None).exits(1);
    sandbox.script_target("tool", "#!/bin/sh\nexec ./not-built");
    run(&script, None).exits(125).complains("cannot start");
}
