//! What the verifier and the serializer refuse.

use spvtrip_dialect::{SerializeError, serialize, verify};

use crate::support::{module, shader};

#[test]
fn ill_formed_functions_are_refused_with_the_op_and_the_reason() {
    let cases = [
        ("spirv.mlir.selection {} spirv.Return", "needs at least a header block"),
        ("spirv.mlir.loop {} spirv.Return", "needs at least a header block"),
        ("spirv.mlir.selection { spirv.Branch ^m ^m: spirv.mlir.merge } spirv.Return", "ends in BranchConditional or Switch"),
        (
            "%r = spirv.mlir.selection -> i32 { spirv.BranchConditional %c, ^m, ^m ^m: spirv.mlir.merge %c : i1 } spirv.Return",
            "differ in number or type",
        ),
        (
            "%r = spirv.mlir.selection -> i32 { spirv.BranchConditional %c, ^m, ^m ^m: spirv.mlir.merge } spirv.Return",
            "differ in number or type",
        ),
        ("spirv.BranchConditional %c, ^a, ^b ^a: spirv.Return ^b: spirv.Return", "forks outside"),
        (
            "spirv.mlir.selection { spirv.BranchConditional %c, ^a, ^m ^a: spirv.Branch ^a ^m: spirv.mlir.merge } spirv.Return",
            "closes a cycle",
        ),
        (
            "spirv.mlir.loop control(DependencyLength) { spirv.Branch ^h ^h: spirv.Branch ^k ^k: spirv.Branch ^h ^m: spirv.mlir.merge } spirv.Return",
            "one literal for each loop control",
        ),
        ("spirv.mlir.loop { spirv.Branch ^h ^h: spirv.Branch ^h ^m: spirv.mlir.merge } spirv.Return", "not its header"),
        ("spirv.mlir.selection { spirv.BranchConditional %c [0, 0], ^m, ^m ^m: spirv.mlir.merge } spirv.Return", "not both 0"),
        ("spirv.Branch ^a(%one : i32) ^a: spirv.Return", "do not match its target's arguments"),
        ("%a = spirv.IAdd %b, %b : i32 %b = spirv.IAdd %one, %one : i32 spirv.Return", "does not dominate"),
        (
            "%a = spirv.IAdd %b, %b : i32
             spirv.mlir.selection { %b = spirv.Undef : i32 spirv.BranchConditional %c, ^m, ^m ^m: spirv.mlir.merge } spirv.Return",
            "outside the region",
        ),
        ("%a = spirv.FAdd %one, %one : i32 spirv.Return", "needs a float"),
        ("%a = spirv.Undef : vector<5xi32> spirv.Return", "2, 3, 4, 8 or 16"),
        ("%a = spirv.Undef : i7 spirv.Return", "8, 16, 32 or 64"),
        ("%a = spirv.Undef : !spirv.struct<s, (!spirv.struct<s>)> spirv.Return", "contains itself"),
        ("spirv.FunctionCall @missing() : () -> () spirv.Return", "@missing, which is not defined"),
        ("spirv.ReturnValue %one : i32", "its function's result type"),
        ("spirv.Return spirv.Return", "must end its block"),
        ("%a = spirv.Undef : i32", "is no terminator"),
    ];
    for (body, reason) in cases {
        let module = module(&shader(3, body));
        let error = verify(&module).expect_err(body);
        assert!(error.message.contains(reason), "{body}: {error}");
        assert_eq!(
            error.culprit.position.map(|position| position.line),
            Some(4),
            "{error}"
        );
        assert_eq!(serialize(&module), Err(SerializeError::Malformed(error)));
    }
}

#[test]
fn a_kernel_or_a_function_that_never_runs_may_fork_freely() {
    let text = shader(
        3,
        "spirv.BranchConditional %c, ^a, ^b ^a: spirv.Return ^b: spirv.Return",
    );
    assert_eq!(
        verify(&module(&text.replace("[Shader]", "[Kernel]"))),
        Ok(())
    );
    assert_eq!(verify(&module(&text.replace("spirv.E", "// "))), Ok(()));
}

#[test]
fn what_no_binary_can_hold_is_refused() {
    let refusal =
        |body: &str| serialize(&module(&shader(3, &format!("{body} spirv.Return")))).unwrap_err();
    let long = refusal(
        "%k = spirv.Constant dense<1> : tensor<4000000000xi32> : !spirv.array<4000000000 x i32>",
    );
    assert!(matches!(long, SerializeError::Unsupported { .. }), "{long}");
    assert!(
        refusal("%a = spirv.IAdd %one, %one {colour} : i32")
            .to_string()
            .contains("'colour' that is no decoration")
    );
    assert!(
        refusal("%a = spirv.IAdd %one, %one {location} : i32")
            .to_string()
            .contains("needs 1 values")
    );
    assert!(
        serialize(&module("spirv.module Logical GLSL450 {}"))
            .unwrap_err()
            .to_string()
            .contains("#spirv.vce")
    );
}
