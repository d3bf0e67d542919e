//! `bisect`.

use serde_json::json;

use crate::support::{COPIES, LOOP, Sandbox, column};

#[test]
fn the_first_failing_build_is_named_though_all_have_one_version() {
    let sandbox = Sandbox::new();
    sandbox.write("loop.spvasm", LOOP);
    let (lacks, crashes) = ("echo 'error: unsupported' >&2; exit 1", "kill -SEGV $$");
    for (name, body) in [("a", COPIES), ("b", lacks), ("c", crashes), ("d", crashes)] {
        let banner = "[ \"$1\" = --version ] && exec echo 'SPIRV-Tools 2030.1'";
        sandbox.script_target(
            name,
            &format!("#!/bin/sh\n{banner}\nset -- \"$3\" \"$5\"\n{body}"),
        );
    }
    let builds = "spirv-opt:./a spirv-opt:./b spirv-opt:./c spirv-opt:./d";
    let answer = sandbox
        .spvtrip(&format!("bisect loop.spvasm {builds} --json"))
        .exits(0)
        .json();
    assert_eq!(
        json!([
            answer["last_passing"],
            answer["first_failing"],
            answer["builds"][3]["same_build_as"]
        ]),
        json!(["spirv-opt:./a", "spirv-opt:./c", "spirv-opt:./c"])
    );
    assert_eq!(
        column(&answer["builds"], "result"),
        ["passes", "cannot tell", "fails", "fails"]
    );
    let ran = sandbox.spvtrip("bisect loop.spvasm spirv-opt:./a spirv-opt:./b");
    ran.exits(2).complains("none of the builds");
}
