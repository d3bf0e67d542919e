//! What each version of MLIR is sent.

use spvtrip_dialect::{Syntax, deserialize, print, serialize};

use crate::mlir::{run, versions_of};
use crate::support::{module, shader};

const BLOCK_STRUCT: &str = include_str!("data/block-struct-for-mlir-21.mlir");
const EMPTY_COMPOSITE: &str = include_str!("data/empty-composite.mlir");

const IMAGE: &str =
    "!spirv.image<f32, Dim2D, NoDepth, NonArrayed, SingleSampled, NeedSampler, Unknown>";
const COOPERATIVE: &str = "!spirv.coopmatrix<8x8xi32, Subgroup, MatrixA>";

/// Modules, each with the first version that can say it.
fn samples() -> Vec<(u32, String)> {
    let code = |body: &str| shader(3, &format!("{body} spirv.Return"));
    let global =
        |text: &str| code("").replace("spirv.EntryPoint", &format!("{text} spirv.EntryPoint"));
    let yields = "%r = spirv.mlir.selection -> i32 { spirv.BranchConditional %c, ^m, ^m ^m: spirv.mlir.merge %one : i32 }";
    vec![
        (16, BLOCK_STRUCT.to_owned()),
        (16, EMPTY_COMPOSITE.to_owned()),
        (
            16,
            global("spirv.GlobalVariable @e : !spirv.ptr<!spirv.struct<(), Block>, Uniform>"),
        ),
        (
            16,
            code("%e = \"spirv.CompositeConstruct\"() : () -> !spirv.struct<()>"),
        ),
        (17, code(&format!("%m = spirv.Undef : {COOPERATIVE}"))),
        (
            17,
            global(
                "spirv.func @g() \"None\" attributes {linkage_attributes = #spirv.linkage_attributes<linkage_name = \"g\", linkage_type = <Import>>}",
            ),
        ),
        (
            19,
            code(
                "%f = spirv.Undef : f32 %g = spirv.FAdd %f, %f {fp_fast_math_mode = #spirv.fastmath_mode<NotNaN>} : f32",
            ),
        ),
        (
            20,
            code(
                "%f = spirv.Undef : f32 %g = spirv.FConvert %f {fp_rounding_mode = #spirv.fp_rounding_mode<RTE>} : f32 to f16",
            ),
        ),
        (21, code(yields)),
        (21, code(&format!("%i = spirv.Undef : {IMAGE}"))),
        (21, code("%b = spirv.Undef : bf16")),
        (21, code("%t = spirv.Undef : !spirv.arm.tensor<2xi32>")),
        (
            21,
            code(&format!("%m = spirv.Constant dense<1> : {COOPERATIVE}")),
        ),
        (22, code("%s = spirv.Undef : !spirv.struct<(i32), Block>")),
    ]
}

#[test]
fn a_version_outside_the_known_ones_gets_the_nearest_syntax() {
    assert_eq!(Syntax::of_mlir(15), Syntax::Mlir16);
    assert_eq!(Syntax::of_mlir(23), Syntax::Mlir22);
}

#[test]
fn each_sample_is_printed_from_its_first_version_on() {
    for (since, text) in samples() {
        let original = module(&text);
        for major in [16, 17, 19, 20, 21, 22] {
            let printed = print(&original, Syntax::of_mlir(major));
            assert_eq!(printed.is_ok(), major >= since, "MLIR {major}\n{text}");
            if let Ok(printed) = printed {
                assert_eq!(serialize(&module(&printed)), serialize(&original));
            }
        }
    }
}

#[test]
fn each_version_parses_the_samples_that_it_is_sent() {
    for (major, opt) in versions_of("mlir-opt") {
        let printed = |(_, text): &(u32, String)| print(&module(text), Syntax::of_mlir(major)).ok();
        let texts = Vec::from_iter(samples().iter().filter_map(printed));
        let echoed = String::from_utf8(run(&opt, &[], &texts)).unwrap();
        assert_eq!(echoed.matches("spirv.module").count(), texts.len());
    }
}

#[test]
fn mlir_20_and_21_get_the_new_access_chain_and_no_struct_decorations() {
    for major in [20, 21] {
        let text = print(&module(BLOCK_STRUCT), Syntax::of_mlir(major)).unwrap();
        assert!(text.contains("i32, i32 -> !spirv.ptr<i32, StorageBuffer>"));
        assert!(!text.contains("Block"), "{text}");
    }
}

#[test]
fn an_empty_struct_has_no_decoration_for_mlir() {
    let text = shader(
        3,
        "%s = spirv.Undef : !spirv.struct<(), Block> spirv.Return",
    );
    let read = deserialize(&serialize(&module(&text)).unwrap()).unwrap();
    assert_eq!(
        print(&read, Syntax::Mlir22).unwrap_err().to_string(),
        "unsupported: MLIR 22 cannot say Block on an empty struct"
    );
    assert!(
        print(&read, Syntax::Extended)
            .unwrap()
            .contains("<(), Block>")
    );
}

#[test]
fn the_unquoted_linkage_name_of_mlir_17_is_read() {
    let mut samples = samples().into_iter().map(|(_, text)| text);
    let quoted = samples.find(|text| text.contains("linkage_name")).unwrap();
    let unquoted = quoted.replace("= \"g\"", "= g");
    assert_ne!(quoted, unquoted);
    assert_eq!(serialize(&module(&unquoted)), serialize(&module(&quoted)));
}
