//! Constructs, phis and edges, in both directions.

use spvtrip_dialect::{Syntax, deserialize, print, serialize};

use crate::support::{assemble, assert_lossless, lines_of, module, shader, through_text, validate};

pub fn function(blocks: &str) -> Vec<u32> {
    assemble(
        3,
        &format!(
            "OpCapability Shader OpMemoryModel Logical GLSL450 OpEntryPoint GLCompute %main \"main\"
             OpExecutionMode %main LocalSize 1 1 1 OpName %main \"main\"
             %void = OpTypeVoid %bool = OpTypeBool %int = OpTypeInt 32 0 %fn = OpTypeFunction %void
             %c = OpUndef %bool %zero = OpConstant %int 0 %one = OpConstant %int 1
             %main = OpFunction %void None %fn %entry = OpLabel {blocks} OpFunctionEnd"
        ),
    )
}

/// Graphs that MLIR's regions can say.
const CLOSED: &[&str] = &[
    // A value leaves two constructs, and a phi sits in the loop's merge block.
    "OpBranch %h %h = OpLabel %i = OpPhi %int %zero %entry %j %k OpLoopMerge %m %k Unroll OpBranch %b
     %b = OpLabel OpSelectionMerge %s None OpBranchConditional %c %t %f
     %t = OpLabel %j = OpIAdd %int %i %one OpBranch %s %f = OpLabel OpReturn
     %s = OpLabel OpBranchConditional %c %m %k %k = OpLabel OpBranchConditional %c %h %m
     %m = OpLabel %p = OpPhi %int %i %s %j %k %q = OpIMul %int %p %j OpReturn",
    // A merge block heads a loop, whose continue target merges a selection.
    "OpSelectionMerge %h None OpBranchConditional %c %t %h %t = OpLabel OpBranch %h
     %h = OpLabel %i = OpPhi %int %zero %entry %one %t %j %k OpLoopMerge %m %k None OpBranchConditional %c %b %m
     %b = OpLabel OpSelectionMerge %s None OpBranchConditional %c %u %s %u = OpLabel OpBranch %s
     %s = OpLabel %j = OpPhi %int %i %b %one %u OpBranch %k %k = OpLabel OpBranch %h %m = OpLabel OpReturn",
    // A selection branches straight to a loop's header.
    "OpSelectionMerge %e None OpBranchConditional %c %h %e
     %h = OpLabel %i = OpPhi %int %zero %entry %one %k OpLoopMerge %m %k None OpBranchConditional %c %k %m
     %k = OpLabel OpBranch %h %m = OpLabel OpBranch %e %e = OpLabel OpReturn",
    // Unreachable merge, continue and plain blocks.
    "OpBranch %h %h = OpLabel OpLoopMerge %m %k None OpBranch %b %b = OpLabel OpReturn
     %dead = OpLabel OpBranch %m %k = OpLabel OpBranch %h %m = OpLabel OpReturn",
    // Shared cases, and a fall-through with a phi.
    "OpSelectionMerge %m None OpSwitch %zero %m 1 %a 2 %a 3 %b %a = OpLabel OpBranch %b
     %b = OpLabel %p = OpPhi %int %zero %entry %one %a OpBranch %m %m = OpLabel OpReturn",
];

/// Graphs that need the extension.
pub const OPEN: &[&str] = &[
    // Break and continue from a selection; the broken-out value cannot be yielded.
    "OpBranch %h %h = OpLabel OpLoopMerge %m %k None OpBranch %b
     %b = OpLabel OpSelectionMerge %s None OpBranchConditional %c %t %f
     %t = OpLabel %v = OpIAdd %int %one %one OpBranch %m %f = OpLabel OpBranchConditional %c %k %s
     %s = OpLabel OpBranch %k %k = OpLabel OpBranch %h %m = OpLabel %w = OpIMul %int %v %v OpReturn",
    // One block is the whole loop.
    "OpBranch %h %h = OpLabel %i = OpPhi %int %zero %entry %j %h %j = OpIAdd %int %i %one
     OpLoopMerge %m %h None OpBranchConditional %c %h %m %m = OpLabel OpReturn",
    // The continue target is the first of two blocks.
    "OpBranch %h %h = OpLabel OpLoopMerge %m %k None OpBranchConditional %c %k %m
     %k = OpLabel %v = OpIAdd %int %one %one OpBranch %l %l = OpLabel OpBranch %h %m = OpLabel OpReturn",
    "OpBranch %h %h = OpLabel OpLoopMerge %m %k DependencyLength 4 OpBranchConditional %c %k %m
     %k = OpLabel OpBranch %h %m = OpLabel OpReturn",
    // A loop that nothing reaches names a reachable merge block.
    "OpBranch %m %h = OpLabel OpLoopMerge %m %h None OpBranch %h %m = OpLabel OpReturn",
];

#[test]
fn closed_graphs_keep_their_blocks_and_need_no_extension() {
    for blocks in CLOSED {
        assert_lossless(&function(blocks));
        let text = print(&deserialize(&function(blocks)).unwrap(), Syntax::Mlir22).unwrap();
        validate(&serialize(&module(&text)).unwrap());
    }
}

#[test]
fn open_graphs_keep_their_blocks_and_never_reach_mlir() {
    for blocks in OPEN {
        assert_lossless(&function(blocks));
        assert!(
            print(&deserialize(&function(blocks)).unwrap(), Syntax::Mlir22).is_err(),
            "{blocks}"
        );
    }
}

/// Serializes a shader to a valid binary that a round trip leaves as it is.
#[track_caller]
fn binary(minor_version: u32, body: &str) -> Vec<u32> {
    let words = serialize(&module(&shader(minor_version, body))).unwrap();
    validate(&words);
    assert_eq!(through_text(&words).1, words);
    words
}

const ZERO: &str = "(Constant (TypeInt 32 0) 0)";
const ONE: &str = "(Constant (TypeInt 32 0) 1)";

#[test]
fn two_arms_to_one_block_pass_their_own_values() {
    let selection = |second| {
        format!(
            "spirv.mlir.selection {{ spirv.BranchConditional %c, ^m(%zero : i32), ^m({second} : i32)
             ^m(%x: i32): spirv.mlir.merge }} spirv.Return"
        )
    };
    let words = binary(3, &selection("%one"));
    assert_eq!(
        lines_of(&words, "Phi"),
        [format!(
            "Phi (TypeInt 32 0) {ZERO} (Label 0) {ONE} (Label 1)"
        )]
    );
    assert!(lines_of(&words, "BranchConditional")[0].ends_with("(Label 2) (Label 1)"));
    assert_eq!(lines_of(&binary(3, &selection("%zero")), "Label").len(), 2);
    assert_eq!(lines_of(&binary(6, &selection("%zero")), "Label").len(), 3);
}

#[test]
fn two_back_edges_become_one() {
    let words = binary(
        3,
        "spirv.mlir.loop { spirv.Branch ^h(%zero : i32)
         ^h(%i: i32): spirv.BranchConditional %c, ^k, ^m
         ^k: spirv.BranchConditional %c, ^h(%one : i32), ^h(%zero : i32)
         ^m: spirv.mlir.merge } spirv.Return",
    );
    assert_eq!(
        lines_of(&words, "Phi")[1],
        format!("Phi (TypeInt 32 0) {ZERO} (Label 3) {ONE} (Label 2)")
    );
}

#[test]
fn cases_that_share_a_block_choose_their_values_first() {
    let words = binary(
        3,
        "spirv.mlir.selection { spirv.Switch %one : i32, [default: ^m, 4: ^a, 5: ^b(%zero : i32), 6: ^b(%one : i32)]
         ^a: spirv.Branch ^b(%one : i32)
         ^b(%x: i32): spirv.Branch ^m
         ^m: spirv.mlir.merge } spirv.Return",
    );
    assert!(lines_of(&words, "Switch")[0].ends_with("(Label 2) 6 (Label 1)"));
    assert_eq!(
        lines_of(&words, "Phi")[0],
        format!("Phi (TypeInt 32 0) {ZERO} (Label 0) {ONE} (Label 1)")
    );
}

#[test]
fn a_selection_header_joins_its_block_unless_that_heads_a_loop() {
    let selection = "spirv.mlir.selection { spirv.BranchConditional %c, ^t, ^e ^t: spirv.Branch ^e ^e: spirv.mlir.merge }";
    assert_eq!(
        lines_of(&binary(3, &format!("{selection} spirv.Return")), "Label").len(),
        3
    );
    let words = binary(
        3,
        &format!(
            "spirv.mlir.loop {{ spirv.Branch ^h(%one : i32) ^h(%i: i32): {selection} spirv.BranchConditional %c, ^k, ^m
             ^k: spirv.Branch ^h(%i : i32) ^m: spirv.mlir.merge }} spirv.Return"
        ),
    );
    assert_eq!(lines_of(&words, "LoopMerge").len(), 1);
    assert!(lines_of(&words, "Phi")[0].contains(&format!("{ONE} (Label 0)")));
}

#[test]
fn blocks_follow_their_dominators_and_variables_come_first() {
    let words = binary(
        3,
        "spirv.Branch ^first ^second: spirv.Store \"Function\" %p, %v : i32 spirv.Return
         ^first: %v = spirv.IAdd %one, %one : i32 %p = spirv.Variable : !spirv.ptr<i32, Function> spirv.Branch ^second",
    );
    assert_eq!(
        lines_of(&words, "Branch"),
        ["Branch (Label 1)", "Branch (Label 2)"]
    );
}
