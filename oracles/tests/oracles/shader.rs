//! Small compute shaders over one buffer of words.

use std::collections::BTreeSet;

use spvtrip_oracles::assembly::assemble;
use spvtrip_oracles::execution::{Buffer, Inputs, Outputs, Stop, interpret};
use spvtrip_oracles::validator::environment_of;

/// Each field holds instructions, separated by newlines or `;`.
///
/// `%TYPE_VALUE` is a scalar constant, with `m` for a minus and `p` for a point: `%f32_m1p5`.
/// `%pN` points at word N of the buffer, and `%id` is the invocation's index.
#[derive(Clone, Copy)]
pub struct Shader<'a> {
    pub invocations: u32,
    pub annotations: &'a str,
    pub declarations: &'a str,
    pub body: &'a str,
    pub functions: &'a str,
}

const PRELUDE: &str = "%void = OpTypeVoid; %fn = OpTypeFunction %void; %bool = OpTypeBool
    %true = OpConstantTrue %bool; %false = OpConstantFalse %bool
    %u8 = OpTypeInt 8 0; %i8 = OpTypeInt 8 1; %u16 = OpTypeInt 16 0; %i16 = OpTypeInt 16 1
    %u32 = OpTypeInt 32 0; %i32 = OpTypeInt 32 1; %u64 = OpTypeInt 64 0; %i64 = OpTypeInt 64 1
    %f16 = OpTypeFloat 16; %f32 = OpTypeFloat 32; %f64 = OpTypeFloat 64
    %uvec2 = OpTypeVector %u32 2; %uvec3 = OpTypeVector %u32 3; %bvec2 = OpTypeVector %bool 2
    %vec2 = OpTypeVector %f32 2; %vec3 = OpTypeVector %f32 3; %mat2 = OpTypeMatrix %vec2 2
    %words = OpTypeRuntimeArray %u32; %Buffer = OpTypeStruct %words
    %pBuffer = OpTypePointer StorageBuffer %Buffer; %pWord = OpTypePointer StorageBuffer %u32
    %pLocal = OpTypePointer Function %u32; %pShared = OpTypePointer Workgroup %u32
    %pInput = OpTypePointer Input %u32; %index = OpVariable %pInput Input
    %buffer = OpVariable %pBuffer StorageBuffer";

pub fn shader(body: &str) -> Shader<'_> {
    Shader {
        invocations: 1,
        annotations: "",
        declarations: "",
        body,
        functions: "",
    }
}

impl Shader<'_> {
    /// The binary, which must be valid.
    pub fn words(&self) -> Vec<u32> {
        let Self {
            invocations,
            annotations,
            declarations,
            body,
            functions,
        } = self;
        let all = format!("{annotations} {declarations} {body} {functions} %u32_0");
        let mut names: BTreeSet<String> = all.split([' ', ';', '\n']).map(str::to_owned).collect();
        let mut pointers = String::new();
        for word in (0..16).filter(|word| all.contains(&format!("%p{word}"))) {
            pointers += &format!("%p{word} = OpAccessChain %pWord %buffer %u32_0 %u32_{word};");
            names.insert(format!("%u32_{word}"));
        }
        let mut constants = String::new();
        for name in names.iter().filter(|name| name.starts_with('%')) {
            if let Some((ty, value)) = name.split_once('_') {
                let value = value.replace('m', "-").replace('p', ".");
                constants += &format!("{name} = OpConstant {ty} {value};");
            }
        }
        let text = format!(
            "OpCapability Shader; OpCapability Int8; OpCapability Int16; OpCapability Int64
            OpCapability Float16; OpCapability Float64
            OpExtension \"SPV_KHR_no_integer_wrap_decoration\"
            %glsl = OpExtInstImport \"GLSL.std.450\"; OpMemoryModel Logical GLSL450
            OpEntryPoint GLCompute %main \"main\" %index
            OpExecutionMode %main LocalSize {invocations} 1 1
            OpDecorate %words ArrayStride 4; OpMemberDecorate %Buffer 0 Offset 0
            OpDecorate %Buffer Block; OpDecorate %buffer DescriptorSet 0
            OpDecorate %buffer Binding 0; OpDecorate %index BuiltIn LocalInvocationIndex
            {annotations}; {PRELUDE}; {constants}; {declarations}
            %main = OpFunction %void None %fn; %start = OpLabel
            %local = OpVariable %pLocal Function; %id = OpLoad %u32 %index
            {pointers}; OpBranch %entry; %entry = OpLabel
            {body}; OpReturn; OpFunctionEnd; {functions}"
        );
        let words = assemble(&format!("; Version: 1.3\n{}", text.replace(';', "\n"))).unwrap();
        environment_of(&words).unwrap_or_else(|invalid| panic!("{body}: {invalid}"));
        words
    }

    pub fn run(&self, buffer: &[u32]) -> Result<Outputs, Stop> {
        interpret(&self.words(), &inputs(buffer))
    }

    /// The buffer afterwards, with `None` for each word that has an undetermined bit.
    pub fn determined(&self, buffer: &[u32]) -> Vec<Option<u32>> {
        let outputs = self
            .run(buffer)
            .unwrap_or_else(|stop| panic!("{}: {stop}", self.body));
        let mut words: Vec<_> = outputs.buffers[0].words.iter().copied().map(Some).collect();
        outputs
            .undetermined
            .iter()
            .for_each(|found| words[found.word] = None);
        words
    }
}

pub fn inputs(words: &[u32]) -> Inputs {
    Inputs::new(
        "main",
        vec![Buffer {
            set: 0,
            binding: 0,
            words: words.to_vec(),
        }],
    )
}
