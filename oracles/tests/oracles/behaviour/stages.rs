//! The stages other than compute.

use std::collections::BTreeSet;

use spvtrip_oracles::assembly::assemble;
use spvtrip_oracles::execution::{Effect, Inputs, Place, Port, Slot, Stage, StageInput, interpret};
use spvtrip_oracles::validator::environment_of;

use super::{DIFFER, HOLDS, verdict};

/// A module for any stage, written as a [`crate::shader::Shader`] is. `%NAME = CLASS TYPE` in
/// `variables` declares a variable, and is followed by its decorations after commas.
#[derive(Clone, Copy)]
pub struct Module<'a> {
    pub model: &'a str,
    /// Capabilities and extensions.
    pub header: &'a str,
    /// Separated by commas.
    pub modes: &'a str,
    pub annotations: &'a str,
    pub types: &'a str,
    pub variables: &'a str,
    pub body: &'a str,
}

pub const FRAGMENT: Module<'static> = Module {
    model: "Fragment",
    header: "",
    modes: "OriginUpperLeft",
    annotations: "",
    types: "",
    variables: "%in = Input %vec4, Location 0; %out = Output %vec4, Location 0",
    body: "%v = OpLoad %vec4 %in; %r = OpFMul %vec4 %v %v; OpStore %out %r",
};

impl Module<'_> {
    fn text(&self) -> String {
        let Self {
            model,
            header,
            types,
            body,
            ..
        } = self;
        let (mut annotations, mut variables, mut names) =
            (self.annotations.to_owned(), String::new(), String::new());
        for variable in self.variables.split([';', '\n']) {
            let mut parts = variable.split(',');
            let [name, "=", class, ty] =
                parts.next().unwrap().split_whitespace().collect::<Vec<_>>()[..]
            else {
                panic!("{variable}");
            };
            variables += &format!(
                "{name}Pointer = OpTypePointer {class} {ty}; {name} = OpVariable {name}Pointer {class};"
            );
            parts
                .for_each(|decoration| annotations += &format!("; OpDecorate {name} {decoration}"));
            names += &format!(" {name}");
        }
        let modes = self
            .modes
            .split_terminator(',')
            .map(|mode| format!("OpExecutionMode %main {mode};"));
        let constants: BTreeSet<_> = [*types, body]
            .iter()
            .flat_map(|it| it.split([' ', ';', '\n']))
            .collect();
        let constants = constants.into_iter().filter_map(|name| {
            let (ty, value) = name.split_once('_').filter(|_| name.starts_with('%'))?;
            Some(format!(
                "{name} = OpConstant {ty} {};",
                value.replace('p', ".")
            ))
        });
        let (modes, constants): (String, String) = (modes.collect(), constants.collect());
        let addressing = if header.contains("PhysicalStorageBuffer") {
            "PhysicalStorageBuffer64"
        } else {
            "Logical"
        };
        format!(
            "OpCapability Shader; {header}; %glsl = OpExtInstImport \"GLSL.std.450\"; OpMemoryModel {addressing} GLSL450
            OpEntryPoint {model} %main \"main\" {names}; {modes}; {annotations}
            %void = OpTypeVoid; %fn = OpTypeFunction %void; %bool = OpTypeBool; %u32 = OpTypeInt 32 0
            %f32 = OpTypeFloat 32; %uvec2 = OpTypeVector %u32 2; %uvec3 = OpTypeVector %u32 3; %uvec4 = OpTypeVector %u32 4
            %vec2 = OpTypeVector %f32 2; %vec3 = OpTypeVector %f32 3; %vec4 = OpTypeVector %f32 4
            {constants}; {types}; {variables}
            %main = OpFunction %void None %fn; %entry = OpLabel; {body}; OpReturn; OpFunctionEnd"
        )
    }

    /// The binary, with a piece of its text replaced. It must be valid.
    #[track_caller]
    pub fn edited(&self, from: &str, to: &str) -> Vec<u32> {
        let text = self.text();
        assert!(text.contains(from), "{from}");
        let words = assemble(&format!(
            "; Version: 1.5\n{}",
            text.replace(from, to).replace(';', "\n")
        ))
        .unwrap();
        environment_of(&words).unwrap_or_else(|invalid| panic!("{from} to {to}: {invalid}"));
        words
    }

    #[track_caller]
    pub fn words(&self) -> Vec<u32> {
        self.edited("", "")
    }

    /// Checks that it refines itself, and that each edit changes its results.
    #[track_caller]
    pub fn shows(&self, edits: &[(&str, &str)]) {
        let words = self.words();
        assert_eq!(verdict(&words, &words), HOLDS);
        for (from, to) in edits {
            assert_eq!(
                verdict(&words, &self.edited(from, to)),
                DIFFER,
                "{from} to {to}"
            );
        }
    }
}

const DISCARDING: Module<'static> = Module {
    variables: "%in = Input %f32, Location 2, Component 1; %out = Output %f32, Location 1; %depth = Output %f32, BuiltIn FragDepth",
    modes: "OriginUpperLeft, DepthReplacing",
    body: "%x = OpLoad %f32 %in; %r = OpFAdd %f32 %x %f32_2; OpStore %out %r; OpStore %depth %x
        %c = OpFOrdLessThan %bool %x %f32_0p5; OpSelectionMerge %merge None; OpBranchConditional %c %then %merge
        %then = OpLabel; OpKill; %merge = OpLabel",
    ..FRAGMENT
};

#[test]
fn a_fragment_takes_and_gives_values_by_location_and_component() {
    let run = |x: f32| {
        let mut inputs = Inputs::new("main", Vec::new());
        inputs.stage = Stage::Fragment;
        inputs.stage_inputs = vec![StageInput {
            port: Port::Location(2),
            vertex: 0,
            components: vec![0, x.to_bits().into()],
        }];
        interpret(&DISCARDING.words(), &inputs).unwrap()
    };
    let colour = Place::Output(Slot {
        port: Port::Location(1),
        vertex: 0,
        component: 0,
    });
    assert_eq!(
        run(1.5).written_at(colour).unwrap().value.bits,
        3.5f32.to_bits().into()
    );
    assert_eq!(run(1.5).effects().count(), 0);
    assert_eq!(run(0.25).written_at(colour), None);
    assert_eq!(run(0.25).effects().collect::<Vec<_>>(), [Effect::Discard]);
}

#[test]
fn discards_and_depth_are_compared() {
    DISCARDING.shows(&[
        ("OpKill", "OpReturn"),
        ("%c %then %merge", "%c %merge %then"),
        ("OpStore %depth %x", ""),
    ]);
    let demoting = Module {
        header: "OpCapability DemoteToHelperInvocation; OpExtension \"SPV_EXT_demote_to_helper_invocation\"",
        ..DISCARDING
    };
    let demoted = demoting.edited(
        "OpKill",
        "OpDemoteToHelperInvocation; OpStore %out %x; OpBranch %merge",
    );
    assert_eq!(verdict(&DISCARDING.words(), &demoted), HOLDS);
}

#[test]
fn derivatives_depend_on_their_axis_and_operand() {
    let module = Module {
        body: "%v = OpLoad %vec4 %in; %w = OpFMul %vec4 %v %v; %r = OpFwidth %vec4 %w; OpStore %out %r",
        ..FRAGMENT
    };
    module.shows(&[("OpFwidth", "OpDPdx"), ("%vec4 %w;", "%vec4 %v;")]);
    let spelt_out = "%x = OpDPdx %vec4 %w; %y = OpDPdy %vec4 %w; %p = OpExtInst %vec4 %glsl FAbs %x
        %q = OpExtInst %vec4 %glsl FAbs %y; %r = OpFAdd %vec4 %q %p";
    assert_eq!(
        verdict(
            &module.words(),
            &module.edited("%r = OpFwidth %vec4 %w", spelt_out)
        ),
        HOLDS
    );
}

#[test]
fn outputs_are_matched_however_they_are_declared() {
    let separate = Module {
        model: "Vertex",
        modes: "",
        types: "%mat2 = OpTypeMatrix %vec2 2",
        variables: "%in = Input %mat2, Location 3; %position = Output %vec4, BuiltIn Position
            %first = Output %vec2, Location 1; %second = Output %vec2, Location 2",
        body: "%m = OpLoad %mat2 %in; %a = OpCompositeExtract %vec2 %m 0; %b = OpCompositeExtract %vec2 %m 1
            %p = OpCompositeConstruct %vec4 %a %b; OpStore %position %p; OpStore %first %b; OpStore %second %a",
        ..FRAGMENT
    };
    separate.shows(&[("OpStore %position %p", ""), ("%first %b", "%first %a")]);
    let gathered = Module {
        annotations: "OpDecorate %Block Block; OpMemberDecorate %Block 0 BuiltIn Position",
        types: "%Block = OpTypeStruct %vec4; %pair = OpTypeArray %vec2 %u32_2",
        variables: "%x = Input %vec2, Location 3; %y = Input %vec2, Location 4; %block = Output %Block; %both = Output %pair, Location 1",
        body: "%a = OpLoad %vec2 %x; %b = OpLoad %vec2 %y; %p = OpCompositeConstruct %vec4 %a %b
            %all = OpCompositeConstruct %Block %p; OpStore %block %all; %ba = OpCompositeConstruct %pair %b %a; OpStore %both %ba",
        ..separate
    };
    assert_eq!(verdict(&separate.words(), &gathered.words()), HOLDS);
    assert_eq!(
        spvtrip_oracles::behaviour::same_interface(
            &separate.words(),
            &gathered.words(),
            &Default::default()
        ),
        Ok(())
    );
}

#[test]
fn a_patch_shares_its_outputs_across_a_barrier() {
    let module = Module {
        model: "TessellationControl",
        header: "OpCapability Tessellation",
        modes: "OutputVertices 3",
        types: "%all = OpTypeArray %f32 %u32_32; %three = OpTypeArray %f32 %u32_3; %pIn = OpTypePointer Input %f32",
        variables: "%id = Input %u32, BuiltIn InvocationId; %in = Input %all, Location 0
            %out = Output %three, Location 0; %patch = Output %f32, Location 1, Patch",
        body: "%i = OpLoad %u32 %id; %from = OpAccessChain %pIn %in %i; %x = OpLoad %f32 %from
            %to = OpAccessChain %patchPointer %out %i; OpStore %to %x; OpControlBarrier %u32_2 %u32_4 %u32_0
            %last = OpAccessChain %patchPointer %out %u32_2; %y = OpLoad %f32 %last; OpStore %patch %y",
        ..FRAGMENT
    };
    module.shows(&[("%in %i", "%in %u32_0"), ("%out %u32_2", "%out %u32_0")]);
    let unordered = module.edited("OpControlBarrier %u32_2 %u32_4 %u32_0", "");
    assert_eq!(verdict(&module.words(), &unordered), "a new data race");
}

#[test]
fn each_emitted_vertex_is_compared() {
    let module = Module {
        model: "Geometry",
        header: "OpCapability Geometry",
        modes: "InputLines, OutputLineStrip, OutputVertices 2, Invocations 1",
        types: "%two = OpTypeArray %f32 %u32_2",
        variables: "%in = Input %two, Location 0; %out = Output %f32, Location 0",
        body: "%both = OpLoad %two %in; %a = OpCompositeExtract %f32 %both 0; %b = OpCompositeExtract %f32 %both 1
            OpStore %out %a; OpEmitVertex; OpStore %out %b; OpEmitVertex; OpEndPrimitive",
        ..FRAGMENT
    };
    module.shows(&[
        ("%out %a", "%out %b"),
        ("OpStore %out %b;", ""),
        ("%a; OpEmitVertex", "%a"),
        ("%a; OpEmitVertex", "%a; OpEmitVertex; OpEndPrimitive"),
    ]);
}

#[test]
fn tasks_and_meshes_are_compared_with_their_payloads() {
    let task = Module {
        model: "TaskEXT",
        header: "OpCapability MeshShadingEXT; OpExtension \"SPV_EXT_mesh_shader\"",
        modes: "LocalSize 1 1 1",
        variables: "%payload = TaskPayloadWorkgroupEXT %f32",
        body: "OpStore %payload %f32_3; OpEmitMeshTasksEXT %u32_2 %u32_1 %u32_1 %payload; %dead = OpLabel",
        ..FRAGMENT
    };
    task.shows(&[
        ("%u32_2 %u32_1", "%u32_1 %u32_2"),
        ("OpStore %payload %f32_3", ""),
    ]);
    let mesh = Module {
        model: "MeshEXT",
        modes: "LocalSize 2 1 1, OutputVertices 2, OutputPrimitivesEXT 1, OutputPoints",
        types: "%two = OpTypeArray %f32 %u32_2; %pOut = OpTypePointer Output %f32",
        variables: "%payload = TaskPayloadWorkgroupEXT %f32; %id = Input %u32, BuiltIn LocalInvocationIndex; %out = Output %two, Location 0",
        body: "OpSetMeshOutputsEXT %u32_2 %u32_1; %i = OpLoad %u32 %id; %x = OpLoad %f32 %payload
            %r = OpFAdd %f32 %x %f32_1; %to = OpAccessChain %pOut %out %i; OpStore %to %r",
        ..task
    };
    mesh.shows(&[
        ("%u32_2 %u32_1", "%u32_1 %u32_1"),
        ("OpFAdd", "OpFSub"),
        ("%out %i", "%out %u32_1"),
    ]);
}

pub const CLOSEST_HIT: Module<'static> = Module {
    model: "ClosestHitKHR",
    header: "OpCapability RayTracingKHR; OpExtension \"SPV_KHR_ray_tracing\"",
    modes: "",
    annotations: "",
    types: "%Scene = OpTypeAccelerationStructureKHR",
    variables: "%scene = UniformConstant %Scene, DescriptorSet 0, Binding 0; %from = Input %vec3, BuiltIn WorldRayOriginKHR
        %hit = HitAttributeKHR %vec3; %ours = IncomingRayPayloadKHR %f32; %theirs = RayPayloadKHR %f32, Location 1",
    body: "%s = OpLoad %Scene %scene; %o = OpLoad %vec3 %from; %d = OpLoad %vec3 %hit; %x = OpLoad %f32 %ours; OpStore %theirs %x
        OpTraceRayKHR %s %u32_0 %u32_255 %u32_0 %u32_0 %u32_1 %o %f32_0 %d %f32_9 %theirs
        %y = OpLoad %f32 %theirs; OpStore %ours %y",
};

#[test]
fn a_traced_ray_is_compared_and_answered() {
    CLOSEST_HIT.shows(&[
        ("%o %f32_0 %d", "%d %f32_0 %o"),
        ("OpStore %theirs %x", ""),
        ("%ours %y", "%ours %x"),
    ]);
}

#[test]
fn a_ray_query_depends_on_its_ray() {
    let module = Module {
        header: "OpCapability RayQueryKHR; OpExtension \"SPV_KHR_ray_query\"",
        types: "%Scene = OpTypeAccelerationStructureKHR; %Query = OpTypeRayQueryKHR",
        variables: "%scene = UniformConstant %Scene, DescriptorSet 0, Binding 0; %query = Private %Query
            %in = Input %vec3, Location 0; %out = Output %f32, Location 0",
        body: "%s = OpLoad %Scene %scene; %o = OpLoad %vec3 %in; %d = OpFNegate %vec3 %o
            OpRayQueryInitializeKHR %query %s %u32_0 %u32_255 %o %f32_0 %d %f32_9
            %more = OpRayQueryProceedKHR %bool %query; %t = OpRayQueryGetIntersectionTKHR %f32 %query %u32_1; OpStore %out %t",
        ..FRAGMENT
    };
    module.shows(&[
        ("OpFNegate", "OpCopyObject"),
        ("%more = OpRayQueryProceedKHR %bool %query", ""),
        ("%query %u32_1", "%query %u32_0"),
    ]);
}

#[test]
fn poison_in_an_output_is_misbehaviour_and_an_unwritten_one_is_not() {
    use spvtrip_oracles::behaviour::{Baseline, Misbehaviour};
    let misbehaviour = |from, to| Baseline::new(&FRAGMENT.edited(from, to)).misbehaviour();
    assert_eq!(misbehaviour("OpStore %out %r", ""), None);
    assert_eq!(
        misbehaviour("OpLoad %vec4 %in", "OpUndef %vec4"),
        Some(Misbehaviour::StoresUndefined)
    );
    assert!(matches!(
        misbehaviour("OpReturn", "OpUnreachable"),
        Some(Misbehaviour::Stops(_))
    ));
}
