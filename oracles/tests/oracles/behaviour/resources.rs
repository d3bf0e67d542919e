//! Images, arrays of descriptors, device addresses and subgroups.

use spvtrip_oracles::execution::{Buffer, Image, Inputs, Interpreter, Stop, interpret};

use super::stages::{FRAGMENT, Module};
use super::{HOLDS, verdict};

pub const SAMPLING: Module<'static> = Module {
    types: "%Image = OpTypeImage %f32 2D 0 0 0 1 Unknown; %Both = OpTypeSampledImage %Image; %Sampler = OpTypeSampler",
    variables: "%in = Input %vec3, Location 0; %out = Output %vec4, Location 0
        %image = UniformConstant %Image, DescriptorSet 0, Binding 1; %other = UniformConstant %Image, DescriptorSet 0, Binding 2
        %near = UniformConstant %Sampler, DescriptorSet 0, Binding 3; %far = UniformConstant %Sampler, DescriptorSet 0, Binding 4",
    body: "%at = OpLoad %vec3 %in; %z = OpCompositeExtract %f32 %at 2; %i = OpLoad %Image %image; %s = OpLoad %Sampler %near
        %both = OpSampledImage %Both %i %s; %r = OpImageSampleProjImplicitLod %vec4 %both %at Bias %z; OpStore %out %r",
    ..FRAGMENT
};

#[test]
fn a_sample_depends_on_its_image_sampler_and_operands() {
    SAMPLING.shows(&[
        ("%Image %image;", "%Image %other;"),
        ("%Sampler %near\n", "%Sampler %far\n"),
        ("Bias %z", ""),
        ("ProjImplicit", "Implicit"),
        (
            "ImplicitLod %vec4 %both %at Bias",
            "ExplicitLod %vec4 %both %at Lod",
        ),
    ]);
    let divided = "%zs = OpCompositeConstruct %vec3 %z %z %z; %q = OpFDiv %vec3 %at %zs; %r = OpImageSampleImplicitLod %vec4 %both %q";
    let divided = SAMPLING.edited("%r = OpImageSampleProjImplicitLod %vec4 %both %at", divided);
    assert_eq!(verdict(&SAMPLING.words(), &divided), HOLDS);
}

#[test]
fn no_device_is_held_to_a_model() {
    let interpreter = Interpreter::new(&SAMPLING.words()).unwrap();
    let inputs = interpreter.varied_inputs(0).unwrap().remove(0);
    let mut reseeded = inputs.clone();
    reseeded.seed += 1;
    let [one, other] = [inputs, reseeded].map(|it| interpreter.run(&it).unwrap());
    assert_ne!(one, other);
    assert_eq!(one.first_difference(&other), None);
}

const COMPUTE: Module<'static> = Module {
    model: "GLCompute",
    modes: "LocalSize 8 1 1",
    ..FRAGMENT
};

pub const STORAGE: Module<'static> = Module {
    types: "%Image = OpTypeImage %u32 2D 0 0 0 2 R32ui; %pTexel = OpTypePointer Image %u32",
    variables: "%id = Input %u32, BuiltIn LocalInvocationIndex; %image = UniformConstant %Image, DescriptorSet 0, Binding 0",
    body: "%x = OpLoad %u32 %id; %i = OpLoad %Image %image; %from = OpCompositeConstruct %uvec2 %x %u32_0
        %to = OpCompositeConstruct %uvec2 %x %u32_1; %t = OpImageRead %uvec4 %i %from; %r = OpIAdd %uvec4 %t %t; OpImageWrite %i %to %r
        %sum = OpCompositeConstruct %uvec2 %u32_0 %u32_2; %p = OpImageTexelPointer %pTexel %image %sum %u32_0
        %old = OpAtomicIAdd %u32 %p %u32_1 %u32_0 %x",
    ..COMPUTE
};

#[test]
fn texels_are_memory() {
    STORAGE.shows(&[
        ("%i %to %r", "%i %from %r"),
        ("OpImageWrite %i %to %r", ""),
        ("OpAtomicIAdd", "OpAtomicUMax"),
    ]);
    let red_only = STORAGE.edited(
        "OpImageWrite %i %to %r",
        "%red = OpVectorShuffle %uvec4 %r %r 0 0 0 0; OpImageWrite %i %to %red",
    );
    assert_eq!(verdict(&STORAGE.words(), &red_only), HOLDS);
    let one_texel = STORAGE.edited("%uvec2 %x %u32_1", "%uvec2 %u32_1 %u32_1");
    assert_eq!(verdict(&STORAGE.words(), &one_texel), "a new data race");

    let mut inputs = Inputs::new("main", Vec::new());
    inputs.images = vec![Image {
        set: 0,
        binding: 0,
        size: [2, 3, 1],
        texels: (10..16).map(|red| [red, 0, 0, 1]).collect(),
    }];
    let written = interpret(&STORAGE.words(), &inputs).unwrap().written;
    assert_eq!(
        written.iter().map(|it| it.value.bits).collect::<Vec<_>>(),
        [20, 14 + 28, 22]
    );
}

#[test]
fn buffers_in_an_array_are_apart_and_need_non_uniform() {
    let module = Module {
        header: "OpCapability ShaderNonUniform; OpCapability StorageBufferArrayNonUniformIndexing",
        annotations: "OpDecorate %Block Block; OpMemberDecorate %Block 0 Offset 0; OpDecorate %p NonUniform",
        types: "%Block = OpTypeStruct %u32; %blocks = OpTypeArray %Block %u32_8; %pWord = OpTypePointer StorageBuffer %u32",
        variables: "%id = Input %u32, BuiltIn LocalInvocationIndex; %all = StorageBuffer %blocks, DescriptorSet 0, Binding 0",
        body: "%x = OpLoad %u32 %id; %y = OpBitwiseXor %u32 %x %u32_1; %p = OpAccessChain %pWord %all %x %u32_0; OpStore %p %y",
        ..COMPUTE
    };
    module.shows(&[("%all %x", "%all %y")]);
    let unsaid = module.edited("OpDecorate %p NonUniform", "");
    assert_eq!(verdict(&module.words(), &unsaid), "NonUniform is lost");
    assert_eq!(verdict(&unsaid, &unsaid), HOLDS);
}

pub const ADDRESSING: Module<'static> = Module {
    header: "OpCapability PhysicalStorageBufferAddresses",
    annotations: "OpDecorate %Block Block; OpMemberDecorate %Block 0 Offset 0; OpMemberDecorate %Block 1 Offset 8; OpDecorate %pFloat ArrayStride 4",
    types: "%pFloat = OpTypePointer PhysicalStorageBuffer %f32; %Block = OpTypeStruct %pFloat %pFloat",
    variables: "%id = Input %u32, BuiltIn LocalInvocationIndex; %pushed = PushConstant %Block",
    body: "%x = OpLoad %u32 %id; %both = OpLoad %Block %pushed; %a = OpCompositeExtract %pFloat %both 0; %b = OpCompositeExtract %pFloat %both 1
        %from = OpPtrAccessChain %pFloat %a %x; %to = OpPtrAccessChain %pFloat %b %x
        %v = OpLoad %f32 %from Aligned 4; %r = OpFDiv %f32 %v %f32_3; OpStore %to %r Aligned 4",
    ..COMPUTE
};

#[test]
fn memory_behind_an_address_is_read_and_written() {
    let module = ADDRESSING;
    module.shows(&[
        ("OpFDiv", "OpFMul"),
        ("%a %x", "%b %x"),
        ("OpStore %to", "OpStore %from"),
    ]);
    let overaligned = module.edited("%r Aligned 4", "%r Aligned 16");
    assert_eq!(
        verdict(&module.words(), &overaligned),
        "defined behaviour became undefined"
    );
}

/// Eight invocations that store `%r`, given their index as `%x`.
pub fn with_subgroups(header: &str, body: &str) -> Vec<u32> {
    let module = Module {
        header,
        annotations: "OpDecorate %Block Block; OpMemberDecorate %Block 0 Offset 0; OpDecorate %words ArrayStride 4",
        types: "%words = OpTypeArray %u32 %u32_8; %Block = OpTypeStruct %words; %pWord = OpTypePointer StorageBuffer %u32",
        variables: "%id = Input %u32, BuiltIn LocalInvocationIndex; %out = StorageBuffer %Block, DescriptorSet 0, Binding 0",
        body: &format!("%x = OpLoad %u32 %id; %low = OpBitwiseAnd %u32 %x %u32_1; %odd = OpIEqual %bool %low %u32_1
            {body}; %p = OpAccessChain %pWord %out %u32_0 %x; OpStore %p %r"),
        ..COMPUTE
    };
    module.words()
}

fn in_subgroups(body: &str, subgroup_size: Option<u32>) -> Result<Vec<Option<u32>>, Stop> {
    let header = "OpCapability GroupNonUniformArithmetic; OpCapability GroupNonUniformBallot; OpCapability GroupNonUniformShuffle
        OpCapability GroupNonUniformShuffleRelative; OpCapability GroupNonUniformClustered";
    let mut inputs = Inputs::new(
        "main",
        vec![Buffer {
            set: 0,
            binding: 0,
            words: vec![0; 8],
        }],
    );
    inputs.subgroup_size = subgroup_size;
    let outputs = interpret(&with_subgroups(header, body), &inputs)?;
    let is_known = |word| outputs.undetermined.iter().all(|it| it.word != word);
    Ok((0..8)
        .map(|word| is_known(word).then_some(outputs.buffers[0].words[word]))
        .collect())
}

#[test]
fn subgroup_operations_take_the_invocations_that_run_together() {
    let branching = |even: &str| {
        format!("OpSelectionMerge %merge None; OpBranchConditional %odd %then %else
        %then = OpLabel; %a = OpGroupNonUniformIAdd %u32 %u32_3 Reduce %x; OpBranch %merge
        %else = OpLabel; %b = {even}; OpBranch %merge; %merge = OpLabel; %r = OpPhi %u32 %a %then %b %else")
    };
    for (body, expected) in [
        (
            "%r = OpGroupNonUniformIAdd %u32 %u32_3 ExclusiveScan %x",
            [0, 0, 1, 3, 0, 4, 9, 15],
        ),
        (
            "%r = OpGroupNonUniformUMax %u32 %u32_3 ClusteredReduce %x %u32_2",
            [1, 1, 3, 3, 5, 5, 7, 7],
        ),
        (
            "%r = OpGroupNonUniformShuffleXor %u32 %u32_3 %x %u32_2",
            [2, 3, 0, 1, 6, 7, 4, 5],
        ),
        (
            "%r = OpGroupNonUniformBroadcastFirst %u32 %u32_3 %x",
            [0, 0, 0, 0, 4, 4, 4, 4],
        ),
        (
            "%b = OpGroupNonUniformBallot %uvec4 %u32_3 %odd; %r = OpGroupNonUniformBallotBitCount %u32 %u32_3 InclusiveScan %b",
            [0, 1, 1, 2, 0, 1, 1, 2],
        ),
        (
            &branching("OpCopyObject %u32 %u32_0"),
            [0, 4, 0, 4, 0, 12, 0, 12],
        ),
        (
            "OpBranch %loop; %loop = OpLabel; %n = OpPhi %u32 %u32_0 %entry %m %loop; %m = OpIAdd %u32 %n %u32_1
            %again = OpULessThan %bool %n %x; OpLoopMerge %after %loop None; OpBranchConditional %again %loop %after
            %after = OpLabel; %r = OpGroupNonUniformIAdd %u32 %u32_3 Reduce %n",
            [6, 6, 6, 6, 22, 22, 22, 22],
        ),
    ] {
        assert_eq!(
            in_subgroups(body, Some(4)),
            Ok(expected.map(Some).into()),
            "{body}"
        );
        assert!(matches!(
            in_subgroups(body, None),
            Err(Stop::InterfaceMismatch(_))
        ));
    }
    let shifted = in_subgroups(
        "%r = OpGroupNonUniformShuffleUp %u32 %u32_3 %x %u32_1",
        Some(4),
    )
    .unwrap();
    assert_eq!(shifted[3..6], [Some(2), None, Some(4)]);
    let apart = branching("OpGroupNonUniformIAdd %u32 %u32_3 Reduce %x");
    assert_eq!(in_subgroups(&apart, Some(4)), Ok(vec![None; 8]));
}
