//! The dialect's passes, held against the validator.

use rspirv::spirv::Capability;
use spvtrip_dialect::passes::{Pass, PassError};
use spvtrip_dialect::{Module, Syntax, parse, print, serialize};
use spvtrip_generators::{Program, Start};
use spvtrip_oracles::validator::{Environment, Invalid, Version, validate};

use crate::{config, seeds};

/// Validates at the module's own version.
pub fn validity(module: &Module, environment: fn(Version) -> Environment) -> Result<(), Invalid> {
    validate(&serialize(module).unwrap(), environment(Version::new(1, 0)))
}

pub fn after(passes: &[Pass], text: &str) -> Result<Module, PassError> {
    let mut module = parse(text).unwrap().remove(0);
    passes.iter().try_for_each(|pass| pass.run(&mut module))?;
    Ok(module)
}

fn text_of(module: &Module) -> String {
    print(module, Syntax::Mlir22).unwrap()
}

/// A shader in a wrapper that gives its target, with no triple.
pub fn targeted(triple: &str, body: &str) -> String {
    format!(
        "module attributes {{spirv.target_env = #spirv.target_env<#spirv.vce<{triple}>, #spirv.resource_limits<>>}} {{
         spirv.module Logical GLSL450 {{\n{body}\n}}\n}}\n"
    )
}

pub const ENTRY: &str =
    "attributes {spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [4, 2, 1]>}";

#[test]
fn the_deduced_triple_is_enough_and_generated_modules_declare_its_capabilities() {
    for seed in seeds(150) {
        let words = Program::from_seed(seed, &config(Start::Binary, 200)).to_binary();
        let mut module = spvtrip_dialect::deserialize(&words).unwrap();
        let mut declared = module.vce.clone().unwrap();
        // What is not needed must go.
        module
            .vce
            .as_mut()
            .unwrap()
            .capabilities
            .push(Capability::Tessellation as u32);
        Pass::UpdateVce
            .run(&mut module)
            .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert_eq!(
            validity(&module, Environment::Universal),
            Ok(()),
            "seed {seed}"
        );
        let least = module.vce.clone().unwrap();
        assert!(least.minor_version <= declared.minor_version);
        declared.capabilities.sort_unstable();
        // The generator asks to compute with every narrow type, even one that it only stores. Like
        // a compiler, it also names the capabilities for subgroups that another makes needless.
        let optional = [
            Capability::Int8,
            Capability::Int16,
            Capability::Float16,
            Capability::GroupNonUniform,
            Capability::GroupNonUniformArithmetic,
        ]
        .map(|c| c as u32);
        declared
            .capabilities
            .retain(|one| !optional.contains(one) || least.capabilities.contains(one));
        assert_eq!(least.capabilities, declared.capabilities, "seed {seed}");
        if let Some(older) = least.minor_version.checked_sub(1) {
            module.vce.as_mut().unwrap().minor_version = older;
            assert!(
                validity(&module, Environment::Universal).is_err(),
                "seed {seed}"
            );
        }
    }
}

#[test]
fn a_need_beyond_the_target_is_refused() {
    let body = "spirv.func @f() \"None\" {
        %0 = spirv.GroupNonUniformElect <Subgroup> : i1
        spirv.Return
    }";
    let deduced = |triple| after(&[Pass::UpdateVce], &targeted(triple, body));
    let text = text_of(&deduced("v1.5, [Shader, GroupNonUniformVote], []").unwrap());
    assert!(
        text.contains("requires #spirv.vce<v1.3, [Shader, GroupNonUniform], []>"),
        "{text}"
    );
    for (triple, need) in [
        ("v1.5, [Shader], []", "the capability GroupNonUniform"),
        ("v1.2, [Shader, GroupNonUniform], []", "SPIR-V 1.3"),
    ] {
        let error = deduced(triple).unwrap_err().to_string();
        assert!(error.contains(need), "{error}");
    }
}

#[test]
fn layouts_follow_vulkan_and_whole_loads_keep_their_type() {
    let members = "f32, !spirv.array<2 x f32>, vector<3xf32>, f32, !spirv.matrix<2 x vector<2xf32>>, \
                   !spirv.array<2 x vector<3xf32>>";
    for (class, expected) in [
        (
            "StorageBuffer",
            [
                "stride=4> [4]",
                "vector<3xf32> [16], f32 [28]",
                "MatrixStride=8",
                "stride=16> [48]",
            ],
        ),
        (
            "Uniform",
            [
                "stride=16> [16]",
                "vector<3xf32> [48], f32 [60]",
                "MatrixStride=16",
                "stride=16> [96]",
            ],
        ),
    ] {
        let ty = format!("!spirv.struct<({members})>");
        let body = format!(
            "spirv.GlobalVariable @v bind(0, 0) : !spirv.ptr<{ty}, {class}>
             spirv.func @main() \"None\" {ENTRY} {{
               %v = spirv.mlir.addressof @v : !spirv.ptr<{ty}, {class}>
               %copy = spirv.Variable : !spirv.ptr<{ty}, Function>
               %whole = spirv.Load \"{class}\" %v : {ty}
               spirv.Store \"Function\" %copy, %whole : {ty}
               spirv.CopyMemory \"Function\" %copy, \"{class}\" %v : {ty}
               spirv.Return
             }}"
        );
        let passes = [
            Pass::VulkanLayout,
            Pass::VulkanLayout,
            Pass::LowerAbi,
            Pass::UpdateVce,
        ];
        let module = after(&passes, &targeted("v1.3, [Shader], []", &body)).unwrap();
        assert_eq!(validity(&module, Environment::Vulkan), Ok(()));
        let text = text_of(&module);
        assert!(expected.iter().all(|part| text.contains(part)), "{text}");
    }
    let boolean = "spirv.GlobalVariable @v : !spirv.ptr<!spirv.struct<(i1)>, Uniform>";
    let refusal = after(
        &[Pass::VulkanLayout],
        &targeted("v1.0, [Shader], []", boolean),
    );
    assert_eq!(refusal.err(), Some(PassError::NoLayout("a boolean")));
}

#[test]
fn an_entry_point_lists_what_its_callees_use_and_from_1_4_its_buffers() {
    let body = format!(
        "spirv.GlobalVariable @id built_in(\"GlobalInvocationId\") : !spirv.ptr<vector<3xi32>, Input>
         spirv.func @callee() \"None\" {{
           %p = spirv.mlir.addressof @id : !spirv.ptr<vector<3xi32>, Input>
           %id = spirv.Load \"Input\" %p : vector<3xi32>
           spirv.Return
         }}
         spirv.func @main(%x: vector<2xf32> {{spirv.interface_var_abi = #spirv.interface_var_abi<(1, 2), StorageBuffer>}}) \"None\" {ENTRY} {{
           spirv.FunctionCall @callee() : () -> ()
           %c = spirv.Constant true
           %y = spirv.Select %c, %x, %x : i1, vector<2xf32>
           spirv.Return
         }}"
    );
    let text = targeted("v1.5, [Shader], []", &body);
    let module = after(&[Pass::LowerAbi, Pass::UpdateVce], &text).unwrap();
    assert_eq!(validity(&module, Environment::Vulkan), Ok(()));
    let text = text_of(&module);
    for part in [
        "requires #spirv.vce<v1.4, [Shader], []>",
        "@main_arg_0 bind(1, 2) : !spirv.ptr<!spirv.struct<(vector<2xf32> [0])>, StorageBuffer>",
        "\"GLCompute\" @main, @id, @main_arg_0",
        "\"LocalSize\", 4, 2, 1",
    ] {
        assert!(text.contains(part), "{part} is not in {text}");
    }
}

#[test]
fn a_selection_becomes_a_select_only_if_its_stores_agree() {
    let selects = |control: &str, second_store: &str| {
        let body = format!(
            "spirv.func @f(%c: i1, %a: vector<2xi32>, %b: vector<2xi32>) \"None\" {{
               %p = spirv.Variable : !spirv.ptr<vector<2xi32>, Function>
               %q = spirv.Variable : !spirv.ptr<vector<2xi32>, Function>
               spirv.mlir.selection {control} {{
                 spirv.BranchConditional %c, ^then, ^else
               ^then:
                 spirv.Store \"Function\" %p, %a [\"Aligned\", 8] : vector<2xi32>
                 spirv.Branch ^merge
               ^else:
                 spirv.Store \"Function\" {second_store} : vector<2xi32>
                 spirv.Branch ^merge
               ^merge:
                 spirv.mlir.merge
               }}
               spirv.Return
             }}"
        );
        let module = after(
            &[Pass::Canonicalize],
            &targeted("v1.0, [Shader], []", &body),
        );
        let text = text_of(&module.unwrap());
        assert!(text.contains("[\"Aligned\", 8]"), "{text}");
        text.contains("spirv.Select ") && !text.contains("spirv.mlir.selection")
    };
    assert!(selects("", "%p, %b [\"Aligned\", 8]"));
    assert!(!selects("control(DontFlatten)", "%p, %b [\"Aligned\", 8]"));
    assert!(!selects("", "%q, %b [\"Aligned\", 8]"));
    assert!(!selects("", "%p, %b [\"Aligned\", 4]"));
}

#[test]
fn a_wrapped_argument_does_not_make_a_nested_struct_a_block() {
    let abi = "spirv.interface_var_abi = #spirv.interface_var_abi";
    let body = format!(
        "spirv.func @main(%x: f32 {{{abi}<(0, 0), StorageBuffer>}},
           %p: !spirv.ptr<!spirv.struct<(!spirv.struct<(f32)>)>, StorageBuffer> {{{abi}<(0, 1)>}}) \"None\" {ENTRY} {{
           spirv.Return
         }}"
    );
    let text = targeted("v1.3, [Shader], []", &body);
    let module = after(&[Pass::LowerAbi, Pass::UpdateVce], &text).unwrap();
    assert_eq!(validity(&module, Environment::Vulkan), Ok(()));
}
