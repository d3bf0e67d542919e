//! A real driver against the interpreter, on draws, images, addresses and subgroups.

use spvtrip_oracles::behaviour::{Baseline, SEEDS};
use spvtrip_oracles::execution::{Effect, Outputs};
use spvtrip_oracles::gpu::Gpu;

use crate::behaviour::resources::{ADDRESSING, STORAGE, with_subgroups};
use crate::behaviour::stages::{FRAGMENT, Module};
use crate::gpu::gpu;

/// The driver agrees on `words`, and departs from them on each of `changed`. Returns its results.
#[track_caller]
fn agrees_only_on(gpu: &Gpu, words: &[u32], changed: &[Vec<u32>]) -> Vec<Outputs> {
    let baseline = Baseline::new(words);
    let (inputs, expected): (Vec<_>, Vec<_>) = (baseline.defined_runs(SEEDS))
        .filter(|(it, _)| it.subgroup_size.is_none() || it.subgroup_size == gpu.subgroup_size())
        .map(|(inputs, outputs)| (inputs.clone(), outputs))
        .unzip();
    assert!(!inputs.is_empty());
    let difference =
        |actual: &[Outputs]| (expected.iter().zip(actual)).find_map(|(a, b)| a.first_difference(b));
    for (index, words) in changed.iter().enumerate() {
        assert!(
            difference(&gpu.run(words, &inputs).unwrap()).is_some(),
            "change {index}"
        );
    }
    let actual = gpu.run(words, &inputs).unwrap();
    assert_eq!(difference(&actual), None);
    actual
}

#[track_caller]
fn shows(gpu: &Gpu, module: &Module, edits: &[(&str, &str)]) -> Vec<Outputs> {
    let changed = Vec::from_iter(edits.iter().map(|(from, to)| module.edited(from, to)));
    agrees_only_on(gpu, &module.words(), &changed)
}

#[test]
fn a_vertex_gets_its_attributes_and_shows_every_output() {
    let Some(gpu) = gpu() else { return };
    let module = Module {
        model: "Vertex",
        modes: "",
        annotations: "OpDecorate %Block Block; OpMemberDecorate %Block 0 BuiltIn Position; OpMemberDecorate %Block 1 BuiltIn PointSize",
        types: "%Block = OpTypeStruct %vec4 %f32; %pVec4 = OpTypePointer Output %vec4",
        variables: "%in = Input %vec4, Location 3; %word = Input %u32, Location 1, Component 2; %block = Output %Block
            %vertex = Input %u32, BuiltIn VertexIndex; %instance = Input %u32, BuiltIn InstanceIndex; %out = Output %uvec3, Location 5",
        body: "%v = OpLoad %vec4 %in; %r = OpFMul %vec4 %v %v; %p = OpAccessChain %pVec4 %block %u32_0; OpStore %p %r
            %a = OpLoad %u32 %word; %b = OpLoad %u32 %vertex; %c = OpLoad %u32 %instance
            %all = OpCompositeConstruct %uvec3 %a %b %c; OpStore %out %all",
        ..FRAGMENT
    };
    shows(
        gpu,
        &module,
        &[("OpFMul", "OpFAdd"), ("%a %b %c", "%a %c %b")],
    );
}

#[test]
fn a_fragment_gets_its_inputs_and_shows_colours_depth_and_discards() {
    let Some(gpu) = gpu() else { return };
    let module = Module {
        modes: "OriginUpperLeft, DepthReplacing",
        variables: "%in = Input %vec2, Location 2, NoPerspective; %at = Input %vec4, BuiltIn FragCoord; %front = Input %bool, BuiltIn FrontFacing
            %out = Output %vec4, Location 1; %word = Output %u32, Location 3, Component 1; %depth = Output %f32, BuiltIn FragDepth",
        body: "%v = OpLoad %vec2 %in; %xy = OpLoad %vec4 %at; %r = OpVectorShuffle %vec4 %v %xy 0 1 2 3; OpStore %out %r
            OpStore %word %u32_7; OpStore %depth %f32_0p25; %f = OpLoad %bool %front
            OpSelectionMerge %on None; OpBranchConditional %f %on %off; %off = OpLabel; OpKill; %on = OpLabel",
        ..FRAGMENT
    };
    let edits = [
        ("0 1 2 3", "0 1 3 2"),
        ("%u32 7", "%u32 8"),
        ("0.25", "0.75"),
        ("OpKill", "OpBranch %on"),
        ("%f %on %off", "%f %off %on"),
    ];
    let results = shows(gpu, &module, &edits);
    let discards = results
        .iter()
        .filter(|it| it.effects().eq([Effect::Discard]));
    assert!((1..results.len()).contains(&discards.count()));
}

#[test]
fn texels_reach_the_driver_and_come_back() {
    let Some(gpu) = gpu() else { return };
    shows(
        gpu,
        &STORAGE,
        &[
            ("%i %to %r", "%i %from %r"),
            ("OpAtomicIAdd", "OpAtomicUMax"),
        ],
    );
    for format in ["Rgba8", "Rgba8Snorm", "Rgba16f", "R32f"] {
        let module = Module {
            types: &format!("%Image = OpTypeImage %f32 3D 0 0 0 2 {format}"),
            body: "%x = OpLoad %u32 %id; %i = OpLoad %Image %image; %from = OpCompositeConstruct %uvec3 %x %u32_1 %u32_2
                %to = OpCompositeConstruct %uvec3 %x %u32_3 %u32_1; %t = OpImageRead %vec4 %i %from
                %r = OpVectorTimesScalar %vec4 %t %f32_0p3; OpImageWrite %i %to %r",
            ..STORAGE
        };
        shows(gpu, &module, &[("0.3", "0.4")]);
    }
}

#[test]
fn memory_is_moved_to_the_addresses_of_the_device() {
    let Some(gpu) = gpu() else { return };
    shows(
        gpu,
        &ADDRESSING,
        &[("OpFDiv", "OpFMul"), ("OpStore %to", "OpStore %from")],
    );
}

#[test]
fn no_device_is_held_to_the_bits_of_an_address() {
    let leak = "%bits = OpBitcast %uvec2 %a; %high = OpCompositeExtract %u32 %bits 1; %r = OpConvertUToF %f32 %high";
    let words = ADDRESSING.edited("%r = OpFDiv %f32 %v %f32_3", leak);
    let baseline = Baseline::new(&words);
    assert!(baseline.runs(1).all(|run| run.result.is_ok()));
    assert_eq!(baseline.defined_runs(SEEDS).count(), 0);
}

#[test]
fn subgroups_run_at_the_size_of_the_device() {
    let Some(gpu) = gpu().filter(|it| it.subgroup_size().is_some()) else {
        return;
    };
    let [inclusive, exclusive] = ["Inclusive", "Exclusive"].map(|scan| {
        with_subgroups(
            "OpCapability GroupNonUniformArithmetic",
            &format!("%r = OpGroupNonUniformIAdd %u32 %u32_3 {scan}Scan %x"),
        )
    });
    agrees_only_on(gpu, &inclusive, &[exclusive]);
}
