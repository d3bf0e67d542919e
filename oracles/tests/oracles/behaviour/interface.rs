//! What an application sees, and what a translator may be allowed to change.

use spvtrip_oracles::behaviour::{Allowances, Unknown, same_interface};

use super::resources::SAMPLING;
use super::stages::{CLOSEST_HIT, FRAGMENT, Module};
use super::{DIFFER, HOLDS, verdict_with};
use crate::execution::{edited, layout_shader, specialized_shader};
use crate::shader::{Shader, shader};

/// The difference, or an empty string.
fn difference(before: &[u32], after: &[u32], allowances: &Allowances) -> String {
    same_interface(before, after, allowances)
        .err()
        .map(|it| it.to_string())
        .unwrap_or_default()
}

const PUSHING: Module<'static> = Module {
    annotations: "OpDecorate %Block Block; OpMemberDecorate %Block 0 Offset 16",
    types: "%Block = OpTypeStruct %vec2",
    variables: "%in = Input %vec2, Location 0; %out = Output %vec2, Location 0, Component 2; %block = PushConstant %Block",
    body: "%all = OpLoad %Block %block; %a = OpCompositeExtract %vec2 %all 0; %b = OpLoad %vec2 %in; %r = OpFSub %vec2 %a %b; OpStore %out %r",
    ..FRAGMENT
};

#[test]
fn each_change_that_an_application_notices_is_named() {
    let (two_buffers, specialized) = (layout_shader().words(), specialized_shader().words());
    let (pushing, sampling, hit) = (PUSHING.words(), SAMPLING.words(), CLOSEST_HIT.words());
    let rows: [(&[u32], _, _); 16] = [
        (
            &two_buffers,
            edited(&two_buffers, "Binding 7", "Binding 6"),
            "a resource at set 2, binding 6 is new",
        ),
        (
            &two_buffers,
            edited(&two_buffers, "\"main\"", "\"other\""),
            "entry point \"main\" is lost",
        ),
        (
            &two_buffers,
            edited(&two_buffers, "ArrayStride 32", "ArrayStride 16"),
            "moves from offset 80 to 64",
        ),
        (
            &two_buffers,
            edited(&two_buffers, "MatrixStride 16", "MatrixStride 8"),
            "moves from offset 32 to 24",
        ),
        (&specialized, shader("").words(), "the workgroup size"),
        (
            &specialized,
            edited(&specialized, "SpecId 3", "SpecId 4"),
            "the specialization constant 4",
        ),
        (
            &pushing,
            PUSHING.edited("Offset 16", "Offset 8"),
            "the push constants or the shader record moves",
        ),
        (
            &pushing,
            PUSHING.edited("%in  Location 0", "%in Location 1"),
            "the input at component 0 of location 1",
        ),
        (
            &pushing,
            PUSHING.edited("Component 2", "Component 1"),
            "the output at component 1 of location 0",
        ),
        (
            &pushing,
            PUSHING.edited("Component 2", "Component 2; OpDecorate %out Index 1"),
            "location 0, index 1",
        ),
        (
            &pushing,
            PUSHING.edited("Component 2", "Component 2; OpDecorate %in Flat"),
            "interpolated",
        ),
        (
            &pushing,
            PUSHING.edited(
                "UpperLeft",
                "UpperLeft; OpExecutionMode %main EarlyFragmentTests",
            ),
            "EarlyFragmentTests",
        ),
        (
            &sampling,
            SAMPLING.edited("Binding 4", "Binding 2"),
            "set 0, binding 2 is new or of another kind",
        ),
        (
            &hit,
            CLOSEST_HIT.edited("Location 1", "Location 2"),
            "a payload moves",
        ),
        (
            &FRAGMENT.words(),
            Module {
                variables: &format!("{}; %block = PushConstant %Block", FRAGMENT.variables),
                body: "",
                ..PUSHING
            }
            .words(),
            "push constants",
        ),
        (
            &pushing,
            Module {
                modes: "OriginUpperLeft, DepthReplacing",
                variables: "%depth = Output %f32, BuiltIn FragDepth",
                body: "",
                ..FRAGMENT
            }
            .words(),
            "FragDepth",
        ),
    ];
    for (before, after, expected) in rows {
        let found = difference(before, &after, &Allowances::default());
        assert!(found.contains(expected), "{expected}: {found}");
    }
}

#[test]
fn execution_decides_whether_a_matrix_is_transposed() {
    let (before, none) = (layout_shader().words(), Allowances::default());
    let transposed = edited(&before, "RowMajor", "ColMajor");
    assert_eq!(difference(&before, &transposed, &none), "");
    assert_eq!(verdict_with(&before, &transposed, &none), DIFFER);
}

#[test]
fn a_matrix_stride_moves_no_lane_of_a_vector() {
    let strided = Module {
        annotations: "OpDecorate %Block Block; OpMemberDecorate %Block 0 Offset 16; OpMemberDecorate %Block 0 RowMajor; OpMemberDecorate %Block 0 MatrixStride 16",
        ..PUSHING
    };
    let none = Allowances::default();
    assert_eq!(difference(&strided.words(), &PUSHING.words(), &none), "");
}

#[test]
fn a_spec_constant_is_seen_after_variables_that_fill_the_interpreter() {
    let module = |length: u32| {
        let text = format!(
            "; Version: 1.3
            OpCapability Shader OpMemoryModel Logical GLSL450
            OpEntryPoint GLCompute %main \"main\" OpExecutionMode %main LocalSize 1 1 1
            OpDecorate %spec SpecId 3
            %void = OpTypeVoid %fn = OpTypeFunction %void %u32 = OpTypeInt 32 0
            %length = OpConstant %u32 {length} %Array = OpTypeArray %u32 %length
            %pointer = OpTypePointer Private %Array %all = OpVariable %pointer Private
            %spec = OpSpecConstant %u32 0
            %main = OpFunction %void None %fn %entry = OpLabel OpReturn OpFunctionEnd"
        );
        spvtrip_oracles::assembly::assemble(&text).unwrap()
    };
    for length in (1 << 20) - 8..1 << 20 {
        assert_eq!(
            difference(&module(length), &module(1), &Allowances::default()),
            ""
        );
    }
}

#[test]
fn what_is_unused_may_be_dropped() {
    let none = Allowances::default();
    assert_eq!(
        difference(&layout_shader().words(), &shader("").words(), &none),
        ""
    );
    let two = Shader {
        invocations: 2,
        ..shader("")
    };
    assert_eq!(
        difference(&specialized_shader().words(), &two.words(), &none),
        ""
    );
    let bare = Module {
        variables: "%at = Input %vec4, BuiltIn FragCoord",
        body: "",
        ..FRAGMENT
    };
    assert_eq!(difference(&PUSHING.words(), &bare.words(), &none), "");
}

#[test]
fn an_allowed_change_passes_and_is_still_executed() {
    let none = Allowances::default();
    let uniform = Module {
        variables: "%in = Input %vec2, Location 0; %out = Output %vec2, Location 0, Component 2; %block = Uniform %Block, DescriptorSet 0, Binding 5",
        ..PUSHING
    };
    let combined = Module {
        variables: "%in = Input %vec3, Location 0; %out = Output %vec4, Location 0; %texture = UniformConstant %Both, DescriptorSet 0, Binding 1",
        body: "%at = OpLoad %vec3 %in; %z = OpCompositeExtract %f32 %at 2; %both = OpLoad %Both %texture
            %r = OpImageSampleProjImplicitLod %vec4 %both %at Bias %z; OpStore %out %r",
        ..SAMPLING
    };
    let split = Module {
        variables: "%in = Input %vec3, Location 0; %out = Output %vec4, Location 0
            %image = UniformConstant %Image, DescriptorSet 0, Binding 1; %near = UniformConstant %Sampler, DescriptorSet 1, Binding 1",
        ..SAMPLING
    };
    let (subtraction, bias) = (("OpFSub", "OpFAdd"), ("Bias %z", ""));
    let renamed = PUSHING.edited("\"main\"", "\"other\"");
    for (before, after, (from, to), allowances) in [
        (
            renamed,
            PUSHING,
            subtraction,
            Allowances {
                rename_entry_points: true,
                ..none
            },
        ),
        (
            PUSHING.words(),
            uniform,
            subtraction,
            Allowances {
                push_constants_as_uniform: true,
                ..none
            },
        ),
        (
            uniform.edited("DescriptorSet 0", "DescriptorSet 3"),
            uniform,
            subtraction,
            Allowances {
                rebind_descriptors: true,
                ..none
            },
        ),
        (
            combined.words(),
            split,
            bias,
            Allowances {
                split_samplers: true,
                ..none
            },
        ),
        (
            split.words(),
            combined,
            bias,
            Allowances {
                split_samplers: true,
                ..none
            },
        ),
    ] {
        assert_ne!(
            difference(&before, &after.words(), &none),
            "",
            "{allowances:?}"
        );
        assert_eq!(difference(&before, &after.words(), &allowances), "");
        assert_eq!(
            verdict_with(&before, &after.words(), &allowances),
            HOLDS,
            "{allowances:?}"
        );
        assert_eq!(
            verdict_with(&before, &after.edited(from, to), &allowances),
            DIFFER,
            "{allowances:?}"
        );
    }
}

#[test]
fn rebound_resources_are_paired_by_name_and_a_guess_blames_nobody() {
    let allowances = Allowances {
        rebind_descriptors: true,
        ..Allowances::default()
    };
    let swap = |words: &[u32]| {
        edited(
            &edited(
                &edited(words, "Binding 1", "Binding 9"),
                "Binding 2",
                "Binding 1",
            ),
            "Binding 9",
            "Binding 2",
        )
    };
    let nameless = SAMPLING.words();
    assert_eq!(
        verdict_with(&nameless, &swap(&nameless), &allowances),
        Unknown::Unpaired.to_string()
    );
    let names = "OpName %image \"image\"; OpName %other \"other\"; OpName %near \"near\"; OpName %far \"far\"";
    let named = Module {
        annotations: names,
        ..SAMPLING
    };
    assert_eq!(
        verdict_with(&named.words(), &swap(&named.words()), &allowances),
        HOLDS
    );
    let mistaken = swap(&named.edited("%Image %image;", "%Image %other;"));
    assert_eq!(verdict_with(&named.words(), &mistaken, &allowances), DIFFER);
}

#[test]
fn a_depth_that_replaces_nothing_and_feedback_that_captures_nothing_are_no_change() {
    let unwritten = Module {
        modes: "OriginUpperLeft, DepthGreater",
        variables: "%depth = Output %f32, BuiltIn FragDepth",
        body: "",
        ..FRAGMENT
    };
    let none = Allowances::default();
    assert_eq!(difference(&FRAGMENT.words(), &unwritten.words(), &none), "");
    let loses_feedback = |variables| {
        let vertex = |modes| Module {
            model: "Vertex",
            header: "OpCapability TransformFeedback",
            modes,
            variables,
            body: "",
            ..FRAGMENT
        };
        difference(&vertex("Xfb").words(), &vertex("").words(), &none).contains("Xfb")
    };
    assert!(!loses_feedback("%out = Output %vec4, Location 0"));
    assert!(loses_feedback(
        "%out = Output %vec4, Location 0, XfbBuffer 0, XfbStride 16, Offset 0"
    ));
}
