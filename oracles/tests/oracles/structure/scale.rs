//! Modules that overflow a recursive walk, and that a quadratic one does not finish.

use std::fmt::Write;

use super::{binary, edit, signature};

fn module(declarations: &str, code: &str) -> String {
    format!(
        "; Version: 1.3
        OpCapability Shader OpMemoryModel Logical GLSL450 OpEntryPoint GLCompute %main \"main\"
        %void = OpTypeVoid %action = OpTypeFunction %void %bool = OpTypeBool %u32 = OpTypeInt 32 0
        %yes = OpConstantTrue %bool %c1 = OpConstant %u32 1 %c2 = OpConstant %u32 2
        {declarations}
        %main = OpFunction %void None %action %b0 = OpLabel %v0 = OpIAdd %u32 %c1 %c2
        {code}
        OpReturn OpFunctionEnd"
    )
}

#[test]
fn thirty_thousand_selections_in_a_row() {
    let mut code = String::new();
    for (i, next) in (0..30_000).zip(1..) {
        let _ = writeln!(
            code,
            "OpSelectionMerge %b{next} None OpBranchConditional %yes %t{i} %b{next}
            %t{i} = OpLabel OpBranch %b{next}
            %b{next} = OpLabel %v{next} = OpPhi %u32 %c1 %t{i} %v{i} %b{i}"
        );
    }
    let text = module("", &code);
    let changed = edit(&text, &[("%c1 %t29999", "%c2 %t29999")]);
    assert_eq!(
        signature(&binary(&text), &binary(&changed)).as_deref(),
        Some("phi incoming value changed")
    );
}

#[test]
fn a_value_carried_through_a_thousand_nested_loops() {
    let nest = |carried: bool| {
        let (mut entering, mut leaving) = (String::new(), String::new());
        for (outer, i) in (0..1000).zip(1..) {
            let inner = (i + 1).min(1000);
            let phi = if carried {
                format!("%v{i} = OpPhi %u32 %v{outer} %b{outer} %v{inner} %k{i}")
            } else {
                String::new()
            };
            let _ = writeln!(
                entering,
                "OpBranch %h{i} %h{i} = OpLabel {phi} OpLoopMerge %m{i} %k{i} None OpBranch %b{i} %b{i} = OpLabel"
            );
            leaving.insert_str(0, &format!("OpBranch %k{i} %k{i} = OpLabel OpBranchConditional %yes %h{i} %m{i} %m{i} = OpLabel\n"));
        }
        let value = if carried { "%v1000" } else { "%v0" };
        binary(&module(
            "",
            &format!("{entering} %used = OpNot %u32 {value} {leaving}"),
        ))
    };
    assert_eq!(signature(&nest(true), &nest(false)), None);
}

#[test]
fn a_type_nested_thirty_thousand_deep() {
    let mut types = "%t0 = OpTypeVector %u32 2\n".to_owned();
    for (inner, outer) in (0..30_000).zip(1..) {
        let _ = writeln!(types, "%t{outer} = OpTypeStruct %t{inner} %t{inner}");
    }
    let text = module(
        &types,
        "%any = OpUndef %t30000 %copy = OpCopyObject %t30000 %any",
    );
    let changed = edit(&text, &[("OpTypeVector %u32", "OpTypeVector %bool")]);
    assert_eq!(signature(&binary(&text), &binary(&text)), None);
    assert_eq!(
        signature(&binary(&text), &binary(&changed)).as_deref(),
        Some("type changed")
    );
}

#[test]
fn ten_thousand_unused_variables_in_reverse() {
    let variable = |i| {
        format!(
            "%k{i} = OpConstant %u32 {} %g{i} = OpVariable %pointer Private %k{i}\n",
            i / 2
        )
    };
    let pointer = "%pointer = OpTypePointer Private %u32\n".to_owned();
    let forward: Vec<String> = (0..10_000).map(variable).collect();
    let backward: String = forward.iter().rev().cloned().collect();
    let [forward, backward] =
        [forward.concat(), backward].map(|all| binary(&module(&(pointer.clone() + &all), "")));
    assert_eq!(signature(&forward, &backward), None);
}
