//! Binary to text to binary loses nothing.

use spvtrip_dialect::{DeserializeError, PrintError, Syntax, deserialize, print, serialize};

use crate::support::{assemble, assert_lossless, lines_of, through_text, validate};

pub fn annotated() -> Vec<u32> {
    assemble(4, include_str!("data/annotated.spvasm"))
}

pub fn kernel() -> Vec<u32> {
    assemble(0, include_str!("data/kernel.spvasm"))
}

const LIBRARY: &str = "OpCapability Shader OpCapability Linkage OpMemoryModel Logical GLSL450\n";

#[test]
fn names_lines_and_decorations_survive() {
    assert_lossless(&annotated());
}

#[test]
fn a_kernel_with_recursive_types_and_an_irreducible_graph_survives() {
    assert_lossless(&kernel());
}

#[test]
fn a_literal_of_an_extended_instruction_is_no_id() {
    let source = include_str!("data/kernel.spvasm").replace(
        "%long %cl u_mul_hi %n %one",
        "%vec2 %cl vloadn %n %floats 2",
    );
    let (text, after) = through_text(&assemble(0, &source));
    validate(&after);
    assert!(text.contains("171, %arg3, %arg2, 2)"), "{text}");
}

#[test]
fn a_name_that_is_not_utf8_survives() {
    let before = assemble(0, &format!("{LIBRARY} OpName %t \"abc\" %t = OpTypeBool"));
    let name = u32::from_le_bytes(*b"abc\0");
    let before: Vec<u32> = before
        .iter()
        .map(|&word| if word == name { 0x00ff_fe61 } else { word })
        .collect();
    let (text, after) = through_text(&before);
    assert!(text.contains(r#""a\FE\FF""#), "{text}");
    assert!(after.contains(&0x00ff_fe61));
}

#[test]
fn decoration_groups_become_single_decorations() {
    let before = assemble(
        0,
        &format!(
            "{LIBRARY} OpDecorate %set DescriptorSet 1 %set = OpDecorationGroup OpDecorate %at Offset 4 %at = OpDecorationGroup
             OpGroupDecorate %set %a %b OpGroupDecorate %set %a OpGroupMemberDecorate %at %S 0
             %float = OpTypeFloat 32 %S = OpTypeStruct %float %p = OpTypePointer Uniform %S
             %a = OpVariable %p Uniform %b = OpVariable %p Uniform"
        ),
    );
    let (_, after) = through_text(&before);
    validate(&after);
    let decorations = lines_of(&after, "Decorate");
    assert_eq!(decorations.len(), 2, "no Block is added: {decorations:?}");
    assert!(
        decorations
            .iter()
            .all(|line| line.ends_with("DescriptorSet 1"))
    );
    assert!(lines_of(&after, "MemberDecorate")[0].ends_with("0 Offset 4"));
}

#[test]
fn either_byte_order_is_read() {
    let swapped: Vec<u32> = annotated().iter().map(|word| word.swap_bytes()).collect();
    assert_eq!(through_text(&swapped).1, through_text(&annotated()).1);
}

#[test]
fn debug_information_is_left_out_for_mlir_and_the_rest_is_refused() {
    let named = format!("{LIBRARY} OpSource GLSL 450 OpName %S \"a b\" OpMemberName %S 0 \"x\"
        %float = OpTypeFloat 32 %S = OpTypeStruct %float %p = OpTypePointer Private %S %v = OpVariable %p Private");
    let text = print(&deserialize(&assemble(0, &named)).unwrap(), Syntax::Mlir16).unwrap();
    assert!(
        !text.contains("spvx") && text.contains("spirv.GlobalVariable"),
        "{text}"
    );
    let initialized = named.replace(
        "%v = OpVariable %p Private",
        "%null = OpConstantNull %S %v = OpVariable %p Private %null",
    );
    let refusal = print(
        &deserialize(&assemble(0, &initialized)).unwrap(),
        Syntax::Mlir22,
    )
    .unwrap_err();
    assert_eq!(
        refusal,
        PrintError::Unsupported {
            syntax: Syntax::Mlir22,
            what: "spvx.ConstantNull".into()
        }
    );
}

#[test]
fn errors_carry_their_word_offset() {
    let valid = assemble(0, LIBRARY);
    let offset_of = |tail: &[u32]| match deserialize(&[&valid, tail].concat()).unwrap_err() {
        DeserializeError::Malformed { offset, .. } => (offset, "malformed"),
        DeserializeError::Unsupported { offset, .. } => (offset, "unsupported"),
        other => panic!("{other}"),
    };
    assert_eq!(offset_of(&[9 << 16 | 17, 1]), (valid.len(), "malformed"));
    assert_eq!(offset_of(&[3 << 16 | 5, 77, 0]), (valid.len(), "malformed"));
    assert_eq!(offset_of(&[1 << 16 | 0xfff0]), (valid.len(), "unsupported"));
    assert!(matches!(
        deserialize(&[]),
        Err(DeserializeError::Malformed { offset: 0, .. })
    ));
}

#[test]
fn a_sparse_id_bound_costs_nothing() {
    let mut words = annotated();
    words[3] = u32::MAX;
    assert_eq!(
        serialize(&deserialize(&words).unwrap()).unwrap(),
        through_text(&annotated()).1
    );
}

#[test]
fn ids_far_above_the_length_of_the_module_are_found() {
    let text = format!("{LIBRARY} %float = OpTypeFloat 32 %pair = OpTypeVector %float 2");
    let dense = assemble(0, &text);
    let mut sparse = dense.clone();
    let end = sparse.len();
    // The bound, the float's id, and its use.
    (sparse[3], sparse[end - 6], sparse[end - 2]) = (4_000_000, 3_999_999, 3_999_999);
    validate(&sparse);
    assert_eq!(through_text(&sparse), through_text(&dense));
}

#[test]
fn debug_information_may_stand_between_blocks() {
    let words = assemble(3, include_str!("data/debug-scopes.spvasm"));
    assert_eq!(assert_lossless(&words).matches("spvx.ExtInst(").count(), 5);
}
