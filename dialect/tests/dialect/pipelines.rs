//! Text as MLIR's own pipelines print it, with other dialects around and inside a module.

use spvtrip_dialect::{ParseError, Syntax, parse, print, serialize};

use crate::mlir::{run, tool};
use crate::support::{module, shader, validate};

const GPU_PIPELINE: &str = include_str!("data/gpu-pipeline-output.mlir");

const ALIASES: &str = r#"#map = affine_map<(d0)[s0] -> (d0 floordiv 4 + s0)>
#set = affine_set<(d0) : (d0 - 10 >= 0)>
!buffer = memref<?x8xf32, strided<[8, 1], offset: ?>>
#file = #llvm.di_file<"a.c" in "/">
#unit = #llvm.di_compile_unit<id = distinct[0]<>, sourceLanguage = DW_LANG_C, file = #file, isOptimized = false, emissionKind = Full>
"#;

const HOST: &str = r#"func.func @host(%m: !buffer, %i: index) -> index attributes {module = "spirv.module", unit = #unit} {
  affine.if #set(%i) { "arith.constant"() <{value = dense_resource<blob> : tensor<1xi32>}> : () -> tensor<1xi32> }
  %module = affine.apply #map(%i)[%i]
  return %module : index
}
"#;

const RESOURCES: &str = r#"{-# dialect_resources: { builtin: { blob: "0x0400000001000000" } } #-}"#;

const FOREIGN_ATTRIBUTES: &str = r#"attributes {workgroup_attributions = 0 : i64, known_block_size = array<i32: 1, 1, 1>,
  a.callee = @kernels::@k, a.type = memref<4xindex>, a.bounds = dense<[1, 2]> : vector<2xindex>, a.text = "x" : i32}"#;

fn plain() -> String {
    shader(3, "spirv.Return")
}

/// The plain module, inside and among ops of other dialects.
fn surrounded() -> String {
    let kernel = plain().replace("\"None\"", &format!("\"None\" {FOREIGN_ATTRIBUTES}"));
    format!(
        "{ALIASES}module attributes {{gpu.container_module, a.set = #set, a.type = !buffer}} {{\n\
         {HOST}gpu.module @kernels [#spirv.target_env<#spirv.vce<v1.3, [Shader], []>, #spirv.resource_limits<>>] {{\n\
         {kernel}\n}}\n}}\n{RESOURCES}\n"
    )
}

#[track_caller]
fn only_binary(text: &str) -> Vec<u32> {
    let modules = parse(text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    assert_eq!(modules.len(), 1, "{text}");
    serialize(&modules[0]).unwrap()
}

#[test]
fn the_output_of_the_gpu_pipeline_is_a_valid_shader() {
    validate(&only_binary(GPU_PIPELINE));
    assert!(module(GPU_PIPELINE).attributes.contains("spirv.target_env"));
}

#[test]
fn other_dialects_do_not_reach_the_binary() {
    assert_eq!(only_binary(&surrounded()), only_binary(&plain()));
    let printed = print(&module(&surrounded()), Syntax::Mlir22).unwrap();
    assert!(printed.contains("a.callee = @kernels::@k, a.type = memref<4xindex>,"));
}

#[test]
fn every_way_that_mlir_prints_them_is_read() {
    let Some(opt) = tool("mlir-opt-22") else {
        return;
    };
    let flags = [
        "--mlir-print-op-generic",
        "--mlir-print-debuginfo",
        "--mlir-print-local-scope",
        "--mlir-print-value-users",
        "--mlir-print-unique-ssa-ids",
    ];
    for text in [GPU_PIPELINE.to_owned(), surrounded()] {
        for flags in flags.chunks(1).chain([&flags[..2], &[]]) {
            let printed = String::from_utf8(run(&opt, flags, std::slice::from_ref(&text))).unwrap();
            assert_eq!(only_binary(&printed), only_binary(&text), "{flags:?}");
        }
    }
}

#[test]
fn what_the_module_itself_needs_is_still_refused() {
    let refusal = |text: String| parse(&text).unwrap_err();
    let uses_alias = ALIASES.to_owned() + &shader(3, "%m = spirv.Undef : !buffer spirv.Return");
    assert_eq!(
        refusal(uses_alias).to_string(),
        "3:11: unsupported: the type 'memref'"
    );
    let no_module = refusal(ALIASES.to_owned() + HOST);
    assert!(
        no_module
            .to_string()
            .contains("'func.func' outside a spirv.module")
    );
    let cut_short = surrounded().replace(&format!("}}\n{RESOURCES}"), "");
    assert!(matches!(refusal(cut_short), ParseError::Malformed { .. }));
    let misspelt = shader(
        3,
        "%a = spirv.IAdd %one, %one {no_sined_wrap} : i32 spirv.Return",
    );
    assert!(serialize(&module(&misspelt)).is_err());
}
