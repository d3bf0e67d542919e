//! Each forgiving rule beside its near miss.

use spvtrip_oracles::structure::{Change, Fault, Note, Side, Unreadable, compare};
use spvtrip_oracles::validator::environment_of;

use super::{COMPUTE, FRAGMENT, KERNEL, binary, edit, signature};

type Edits<'a> = &'a [(&'a str, &'a str)];

#[track_caller]
pub fn valid(text: &str) -> Vec<u32> {
    let words = binary(text);
    environment_of(&words).expect("the test module is valid");
    words
}

#[track_caller]
fn forgiven(text: &str, edits: Edits<'_>) -> Vec<Note> {
    let comparison = compare(&valid(text), &valid(&edit(text, edits))).unwrap();
    assert_eq!(comparison.difference, None);
    comparison.notes
}

#[track_caller]
pub fn caught(text: &str, edits: Edits<'_>, expected: &str) {
    assert_eq!(
        signature(&valid(text), &valid(&edit(text, edits))).as_deref(),
        Some(expected)
    );
}

/// Checks that the edits are forgiven in both directions, and that one more is not.
#[track_caller]
fn rule(text: &str, edits: Edits<'_>, near_miss: (&str, &str), expected: &str) {
    forgiven(text, edits);
    assert_eq!(signature(&binary(&edit(text, edits)), &binary(text)), None);
    caught(text, &[edits, &[near_miss]].concat(), expected);
}

#[test]
fn constants_have_no_identity() {
    let copy = [
        ("%half =", "%four = OpConstant %u32 4 %half ="),
        ("OpStore %seed %c4", "OpStore %seed %four"),
    ];
    rule(
        COMPUTE,
        &copy,
        ("%four = OpConstant %u32 4", "%four = OpConstant %u32 5"),
        "operand changed",
    );
    let sunk = [
        ("%pair =", "%late = OpUndef %u32 %pair ="),
        ("%any %entry", "%late %entry"),
    ];
    rule(
        KERNEL,
        &sunk,
        ("%late %entry", "%c1 %entry"),
        "phi incoming value changed",
    );
}

#[test]
fn null_is_zeros() {
    rule(
        COMPUTE,
        &[("OpConstantNull %v3", "OpConstantComposite %v3 %c0 %c0 %c0")],
        ("%c0 %c0 %c0", "%c0 %c1 %c0"),
        "constant value changed",
    );
    let null = edit(COMPUTE, &[("OpConstant %f32 0.5", "OpConstantNull %f32")]);
    rule(
        &null,
        &[("OpConstantNull %f32", "OpConstant %f32 0.0")],
        ("0.0", "-0.0"),
        "constant value changed",
    );
}

#[test]
fn lengths_and_scopes_are_plain_numbers() {
    let signed = (
        "%half =",
        "%i32 = OpTypeInt 32 1 %k = OpConstant %i32 4 %device = OpConstant %i32 1 %half =",
    );
    rule(
        COMPUTE,
        &[signed, ("OpTypeArray %u32 %c4", "OpTypeArray %u32 %k")],
        ("%i32 4", "%i32 3"),
        "array length changed",
    );
    rule(
        COMPUTE,
        &[signed, ("%slot %c1 %c0", "%slot %device %c0")],
        ("%i32 1 ", "%i32 2 "),
        "scope changed",
    );
    caught(
        FRAGMENT,
        &[("OpTypeInt 32 1", "OpTypeInt 32 0"), ("-1", "0xffffffff")],
        "signedness changed",
    );
}

#[test]
fn masks_may_be_spelled_out() {
    rule(
        COMPUTE,
        &[("%u32 %seed", "%u32 %seed None")],
        ("%seed None", "%seed Volatile"),
        "memory operands added",
    );
    rule(
        COMPUTE,
        &[("Volatile", "Volatile Volatile")],
        ("Volatile Volatile", "Volatile None"),
        "memory operands added",
    );
}

#[test]
fn groups_are_their_decorations() {
    let spelled = (
        "OpGroupDecorate %unaliased %from %to",
        "OpGroupDecorate %unaliased %from OpDecorate %to Alignment 16 OpDecorate %to FuncParamAttr NoAlias",
    );
    rule(
        KERNEL,
        &[spelled],
        ("OpDecorate %to Alignment 16", ""),
        "decoration Alignment lost on a parameter",
    );
}

#[test]
fn implied_capabilities_may_be_declared() {
    rule(
        COMPUTE,
        &[(
            "OpCapability Int64",
            "OpCapability Int64 OpCapability Matrix",
        )],
        ("Matrix", "Int16"),
        "capability added",
    );
}

#[test]
fn block_may_be_added_to_buffer_structs_only() {
    forgiven(
        FRAGMENT,
        &[(
            "OpDecorate %Push Block",
            "OpDecorate %Push Block OpDecorate %Node Block",
        )],
    );
    caught(
        COMPUTE,
        &[("OpDecorate %Buffer Block", "")],
        "decoration Block lost on a type",
    );
    let private = (
        "%seed =",
        "%S = OpTypeStruct %u32 %to_s = OpTypePointer Private %S %g = OpVariable %to_s Private %seed =",
    );
    let added = (
        "OpDecorate %Buffer Block",
        "OpDecorate %Buffer Block OpDecorate %S Block",
    );
    caught(
        &edit(COMPUTE, &[private]),
        &[added],
        "decoration Block added on a type",
    );
}

#[test]
fn a_merge_that_heads_a_loop_may_be_split() {
    let split = [
        ("OpSelectionMerge %head", "OpSelectionMerge %join"),
        ("%then %head 3", "%then %join 3"),
        (
            "%s\nOpBranch %head",
            "%s\nOpBranch %join %join = OpLabel %x0 = OpPhi %u32 %old %then %n %entry %y0 = OpPhi %u32 %c1 %then %c2 %entry OpBranch %head",
        ),
        (
            "%x = OpPhi %u32 %old %then %n %entry",
            "%x = OpPhi %u32 %x0 %join",
        ),
        (
            "%y = OpPhi %u32 %c1 %then %c2 %entry",
            "%y = OpPhi %u32 %y0 %join",
        ),
    ];
    rule(
        COMPUTE,
        &split,
        ("%c1 %then %c2 %entry", "%c2 %then %c1 %entry"),
        "phi incoming value changed",
    );
}

#[test]
fn a_header_may_be_split_from_its_code_but_a_merge_may_not_move() {
    let split = [
        (
            "OpSelectionMerge %chosen",
            "OpBranch %header %header = OpLabel OpSelectionMerge %chosen",
        ),
        ("%y %body", "%y %header"),
        ("%c4 %body", "%c4 %header"),
    ];
    rule(
        COMPUTE,
        &split,
        ("%chosen None", "%chosen DontFlatten"),
        "selection control changed",
    );
    let tail = edit(
        FRAGMENT,
        &[(
            "OpBranch %after",
            "OpBranch %tail %tail = OpLabel OpStore %colour %texel OpBranch %after",
        )],
    );
    caught(
        &tail,
        &[("OpLoopMerge %after", "OpLoopMerge %tail")],
        "merge target changed",
    );
}

#[test]
fn a_phi_with_one_value_is_that_value() {
    let invariant = [
        (
            "%more =",
            "%same = OpPhi %u32 %s %then %s %entry %same %latch %more =",
        ),
        ("OpStore %second %next", "OpStore %second %same"),
    ];
    let text = edit(COMPUTE, &[("OpStore %second %next", "OpStore %second %s")]);
    let edits = [invariant[0], ("OpStore %second %s", invariant[1].1)];
    rule(
        &text,
        &edits,
        ("%same %latch", "%n %latch"),
        "operand changed",
    );

    let relaxed = "OpDecorate %copy RelaxedPrecision";
    let decorated = edit(
        COMPUTE,
        &[
            ("%next =", "%copy = OpPhi %u32 %x %chosen %next ="),
            ("NoContraction", &format!("NoContraction {relaxed}")),
        ],
    );
    forgiven(&decorated, &[]);
    caught(
        &decorated,
        &[(relaxed, "")],
        "decoration RelaxedPrecision lost on OpPhi",
    );
}

#[test]
fn a_phi_with_a_wrong_parent_is_never_trivial() {
    let [right, wrong] = ["%chosen", "%body"].map(|parent| {
        binary(&edit(
            COMPUTE,
            &[(
                "%next =",
                &format!("%copy = OpPhi %u32 %x {parent} %next ="),
            )],
        ))
    });
    assert!(signature(&right, &wrong).is_some());
}

#[test]
fn a_continue_target_may_move_later_only() {
    let later = ("%done %step", "%done %latch");
    assert!(matches!(
        forgiven(COMPUTE, &[later])[..],
        [Note::ContinueTargetMoved { .. }]
    ));
    caught(
        &edit(COMPUTE, &[later]),
        &[(later.1, later.0)],
        "continue target changed",
    );

    let selection = "OpSelectionMerge %join None OpBranchConditional %odd %arm %join %arm = OpLabel OpBranch %join %join = OpLabel OpBranch %latch";
    let branching = edit(COMPUTE, &[("OpBranch %latch", selection)]);
    assert!(matches!(
        forgiven(&branching, &[later])[..],
        [Note::ContinueTargetMoved { .. }]
    ));
    caught(
        &edit(&branching, &[later]),
        &[(later.1, later.0)],
        "continue target changed",
    );
}

#[test]
fn a_single_block_loop_may_be_split() {
    let spin = "OpBranch %spin %spin = OpLabel %again = OpULessThan %bool %p %q OpLoopMerge %out %spin None OpBranchConditional %again %spin %out %out = OpLabel %real =";
    let split = (
        "%out %spin None",
        "%out %back None OpBranch %back %back = OpLabel",
    );
    let text = edit(COMPUTE, &[("%real =", spin)]);
    forgiven(&text, &[split]);
    caught(
        &text,
        &[split, ("%again %spin %out", "%again %out %spin")],
        "branch target changed",
    );
}

#[test]
fn dead_blocks_may_go_but_not_change() {
    let gone = [
        (
            "%dead = OpLabel\n%wasted = OpIAdd %u32 %c4 %c1\nOpStore %seed %wasted\nOpBranch %end",
            "",
        ),
        (" %wasted %dead", ""),
    ];
    assert_eq!(
        forgiven(COMPUTE, &gone),
        [Note::UnreachableBlocksSkipped {
            before: 1,
            after: 0
        }]
    );
    caught(
        COMPUTE,
        &[gone[0], gone[1], ("%x %done", "%y %done")],
        "operand changed",
    );
    caught(
        COMPUTE,
        &[("%wasted = OpIAdd", "%wasted = OpIMul")],
        "opcode changed",
    );
    caught(
        COMPUTE,
        &[("%wasted %dead", "%c1 %dead")],
        "phi incoming value changed",
    );
}

#[test]
fn unused_definitions_may_go_unless_they_are_visible() {
    let uncalled = &COMPUTE[COMPUTE.find("%uncalled =").unwrap()..];
    assert_eq!(
        forgiven(COMPUTE, &[(uncalled, "")]),
        [Note::Unused {
            what: "function",
            change: Change::Lost,
            count: 1
        }]
    );
    caught(
        COMPUTE,
        &[("DontInline", "None")],
        "function control changed",
    );

    let spare = [
        (" %spare %seed", " %seed"),
        (
            "OpDecorate %spare DescriptorSet 0\nOpDecorate %spare Binding 1",
            "",
        ),
        ("%spare = OpVariable %to_buffer StorageBuffer", ""),
    ];
    caught(COMPUTE, &spare, "global variable lost");
    caught(COMPUTE, &spare[..1], "interface variable lost");
    caught(
        KERNEL,
        &[("\"table\"", "\"chair\"")],
        "decoration LinkageAttributes changed on a variable",
    );

    let unused = edit(
        COMPUTE,
        &[
            ("%flag %whole", "%yes %whole"),
            ("%half =", "%yes = OpConstantTrue %bool %half ="),
        ],
    );
    let (id, constant) = (
        ("OpDecorate %flag SpecId 9", ""),
        ("%flag = OpSpecConstantTrue %bool", ""),
    );
    caught(
        &unused,
        &[id, constant],
        "decoration SpecId lost on a spec constant",
    );
    forgiven(&edit(&unused, &[id]), &[constant]);
}

#[test]
fn uncalled_twins_are_told_apart() {
    let twin = |name: &str, operands: &str| {
        format!(
            "%{name} = OpFunction %u32 None %binary %{name}1 = OpFunctionParameter %u32 %{name}2 = OpFunctionParameter %u32 %{name}3 = OpLabel %{name}4 = OpISub %u32 {operands} OpReturnValue %{name}4 OpFunctionEnd\n"
        )
    };
    let (f, g) = (twin("f", "%f1 %f2"), twin("g", "%g2 %g1"));
    rule(
        &format!("{COMPUTE}{f}{g}"),
        &[(&format!("{f}{g}"), &format!("{g}{f}"))],
        ("%g2 %g1", "%g1 %g2"),
        "operand changed",
    );
}

#[test]
fn uncalled_twins_take_exact_partners_first() {
    let twin = |name: &str, initializer: &str, target: &str| {
        format!(
            "%_ = OpFunction %void None %action %_entry = OpLabel %_unused = OpVariable %to_local Function {initializer}
            OpBranch %_head %_head = OpLabel OpLoopMerge %_out %_{target} None OpBranch %_early
            %_early = OpLabel OpStore %seed %c1 OpBranch %_late
            %_late = OpLabel OpBranchConditional %flag %_head %_out %_out = OpLabel OpReturn OpFunctionEnd\n"
        )
        .replace("%_", &format!("%twin_{name}"))
    };
    let f = twin("f", "%c1", "early");
    for g in [twin("g", "%c2", "early"), twin("g", "%c1", "late")] {
        assert_eq!(
            forgiven(
                &format!("{COMPUTE}{f}{g}"),
                &[(&format!("{f}{g}"), &format!("{g}{f}"))]
            ),
            []
        );
    }
}

#[test]
fn a_lost_name_is_a_note() {
    let notes = forgiven(
        COMPUTE,
        &[("OpName %main \"main\"", "OpName %seed \"spirv_var_3\"")],
    );
    assert_eq!(
        notes,
        [Note::NamesLost {
            count: 1,
            example: "main".into()
        }]
    );
    caught(
        COMPUTE,
        &[("%main \"main\" %buffer", "%main \"other\" %buffer")],
        "entry point changed",
    );
}

#[test]
fn byte_order_is_free_but_a_header_is_not() {
    let words = binary(COMPUTE);
    assert_eq!(
        signature(
            &words,
            &words
                .iter()
                .map(|word| word.swap_bytes())
                .collect::<Vec<_>>()
        ),
        None
    );
    assert_eq!(
        compare(&words, &words[1..]),
        Err(Unreadable::Binary {
            side: Side::After,
            fault: Fault::NoHeader
        })
    );
}

#[test]
fn the_padding_of_a_string_is_free_but_its_text_is_not() {
    let words = binary(COMPUTE);
    let name = u32::from_le_bytes(*b"main");
    let terminator = 1 + words.iter().position(|&word| word == name).unwrap();
    let with_last_word = |bytes: &[u8; 4]| {
        let mut changed = words.clone();
        changed[terminator] = u32::from_le_bytes(*bytes);
        signature(&changed, &words)
    };
    assert_eq!(with_last_word(b"\0\0xy"), None);
    assert!(with_last_word(b"x\0\0\0").is_some());
}
