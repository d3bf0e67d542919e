//! What a difference says: its signature and its place.

use spvtrip_oracles::assembly::disassemble;
use spvtrip_oracles::structure::compare;

use super::rules::caught;
use super::{COMPUTE, binary, edit};

#[test]
fn each_cause_has_its_signature() {
    for (from, to, expected) in [
        ("Version: 1.4", "Version: 1.5", "version changed"),
        ("Logical GLSL450", "Logical Simple", "memory model changed"),
        (
            "OpExtension \"SPV_KHR_storage_buffer_storage_class\"",
            "",
            "extension lost",
        ),
        (
            "LocalSize 4 2 1",
            "LocalSize 4 1 2",
            "execution mode LocalSize changed",
        ),
        (
            "OpDecorate %size BuiltIn WorkgroupSize",
            "",
            "decoration BuiltIn lost on a constant",
        ),
        (
            "OpDecorate %picked RelaxedPrecision",
            "",
            "decoration RelaxedPrecision lost on OpPhi",
        ),
        (
            "OpDecorate %scaled NoContraction",
            "",
            "decoration NoContraction lost on an instruction",
        ),
        (
            "Offset 16",
            "Offset 20",
            "decoration Offset changed on a member",
        ),
        (
            "Binding 1",
            "Binding 2",
            "decoration Binding changed on a variable",
        ),
        ("%f32 0.5", "%f32 0.25", "constant value changed"),
        (
            "OpSpecConstantTrue",
            "OpSpecConstantFalse",
            "spec constant default changed",
        ),
        ("Private %c2", "Private", "initializer lost"),
        ("%to_word %buffer", "%to_word %spare", "operand changed"),
        ("Aligned 4", "Aligned 8", "memory operands changed"),
        ("%head 3 5", "%head", "branch weights lost"),
        (
            "%odd %then %head",
            "%odd %head %then",
            "branch target changed",
        ),
        (
            "DependencyLength 2",
            "DependencyLength 3",
            "loop control changed",
        ),
        ("4294967298", "2", "switch literal changed"),
        (
            "%c1 %then %c2 %entry",
            "%c2 %then %c1 %entry",
            "phi incoming value changed",
        ),
        ("Floor", "Ceil", "opcode changed"),
        ("OpStore %first %fell", "", "instruction lost"),
        (
            "%lanes 1",
            "%lanes 2",
            "literal of OpCompositeExtract changed",
        ),
    ] {
        caught(COMPUTE, &[(from, to)], expected);
    }
}

#[test]
fn a_difference_names_its_place() {
    let (before, after) = (
        binary(COMPUTE),
        binary(&edit(COMPUTE, &[("%f32 0.5", "%f32 0.25")])),
    );
    let difference = compare(&before, &after).unwrap().difference.unwrap();
    let text = disassemble(&before).unwrap();
    let lines: Vec<&str> = text
        .lines()
        .map(str::trim)
        .filter(|line| !line.starts_with(';'))
        .collect();
    let place = difference.before();
    assert!(lines[place.instruction.unwrap()].ends_with(" 0.5"));
    let label = lines
        .iter()
        .position(|line| *line == format!("%{} = OpLabel", place.block.unwrap()))
        .unwrap();
    assert!(lines[label + 2].contains("OpFMul"));
    assert!(lines[label - 3].starts_with(&format!("%{} = OpFunction ", place.function.unwrap())));
    let excerpt = difference.excerpt();
    let marked: Vec<&str> = excerpt
        .lines()
        .filter(|line| line.starts_with('>'))
        .collect();
    assert!(
        matches!(marked[..], [a, b] if a.ends_with("0.5 (0x3f000000)") && b.ends_with("0.25 (0x3e800000)")),
        "{excerpt}"
    );
    assert_eq!(difference.to_string().lines().count(), 1);
}
