//! The validator, the assembler and the parser.

use spvtrip_oracles::assembly::{assemble, disassemble, disassemble_friendly, instruction_count};
use spvtrip_oracles::parser::{self, ParserFault};
use spvtrip_oracles::validator::{Environment, Version, environment_of, validate};

fn module(version: &str, annotations: &str, declarations: &str) -> Vec<u32> {
    assemble(&format!(
        "{version}
        OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main \"main\"
        OpExecutionMode %main LocalSize 1 1 1
        {annotations}
        %void = OpTypeVoid
        %fn = OpTypeFunction %void
        %40 = OpTypeInt 32 0
        {declarations}
        %main = OpFunction %void None %fn
        %entry = OpLabel
        OpReturn
        OpFunctionEnd"
    ))
    .unwrap()
}

fn buffer_module(version: &str, offset: u32) -> Vec<u32> {
    let annotations = format!(
        "OpDecorate %Buffer BufferBlock
        OpMemberDecorate %Buffer 0 Offset {offset}
        OpDecorate %buffer DescriptorSet 0
        OpDecorate %buffer Binding 0"
    );
    let declarations = "%v4 = OpTypeVector %40 4
        %Buffer = OpTypeStruct %v4
        %pointer = OpTypePointer Uniform %Buffer
        %buffer = OpVariable %pointer Uniform";
    module(version, &annotations, declarations)
}

const V1_0: &str = "; Version: 1.0";

#[test]
fn the_strictest_environment_is_chosen() {
    let version = Version::new(1, 0);
    let aligned = buffer_module(V1_0, 0);
    assert_eq!(environment_of(&aligned), Ok(Environment::Vulkan(version)));

    let scalar = buffer_module(V1_0, 4);
    let extended = environment_of(&scalar).unwrap();
    assert_eq!(extended, Environment::VulkanExtended(version));
    assert!(
        extended
            .spirv_val_flags()
            .contains(&"--scalar-block-layout".to_owned())
    );
    assert!(validate(&scalar, Environment::Vulkan(version)).is_err());

    let initialized = "%one = OpConstant %40 1
        %pointer = OpTypePointer Workgroup %40
        %shared = OpVariable %pointer Workgroup %one";
    assert_eq!(
        environment_of(&module(V1_0, "", initialized)),
        Ok(Environment::Universal(version))
    );
}

#[test]
fn a_workgroup_size_of_two_components_is_refused() {
    let declarations = "%pair = OpTypeVector %40 2
        %two = OpConstant %40 2
        %size = OpConstantComposite %pair %two %two";
    let words = module(V1_0, "OpDecorate %size BuiltIn WorkgroupSize", declarations);
    assert!(
        environment_of(&words)
            .unwrap_err()
            .message
            .contains("3 components")
    );
}

#[test]
fn a_buffer_address_needs_its_addressing_model() {
    let with_model = |model: &str| {
        let text = format!(
            "; Version: 1.5
            OpCapability PhysicalStorageBufferAddresses
            OpCapability Linkage
            OpMemoryModel {model} GLSL450
            %word = OpTypeInt 32 0
            %address = OpTypePointer PhysicalStorageBuffer %word"
        );
        environment_of(&assemble(&text).unwrap())
    };
    assert!(with_model("PhysicalStorageBuffer64").is_ok());
    let refusal = with_model("Logical").unwrap_err();
    assert!(refusal.message.contains("addressing model"), "{refusal}");
}

#[test]
fn the_validator_fires() {
    let refusal = environment_of(&module(V1_0, "", "%twice = OpTypeInt 32 0")).unwrap_err();
    assert!(
        refusal.message.contains("Duplicate non-aggregate type"),
        "{refusal}"
    );
}

#[test]
fn a_newer_version_is_valid_but_an_unknown_one_is_not() {
    let environment = environment_of(&module(V1_0, "", "")).unwrap();
    let mut newer = module("; Version: 1.5", "", "");
    assert_eq!(validate(&newer, environment), Ok(()));
    assert_eq!(
        environment.raised_for(&newer).spirv_val_flags(),
        ["--target-env", "vulkan1.2"]
    );
    newer[1] = 0x0001_0900;
    assert!(validate(&newer, environment).is_err());
}

#[test]
fn a_missing_version_is_the_newest_valid_one() {
    assert_eq!(Version::of(&module("", "", "")), Some(Version::NEWEST));
    // `BufferBlock` was removed in 1.4.
    assert_eq!(Version::of(&buffer_module("", 0)), Some(Version::new(1, 3)));
}

#[test]
fn disassembly_assembles_to_the_same_words() {
    let words = buffer_module("; SPIR-V\r\n; Version: 1.2\r", 0);
    assert_eq!(Version::of(&words), Some(Version::new(1, 2)));
    let text = disassemble(&words).unwrap();
    assert!(text.contains("%40 = OpTypeInt 32 0"), "{text}");
    assert_eq!(assemble(&text).unwrap(), words);
    assert!(
        disassemble_friendly(&words)
            .unwrap()
            .contains("%uint = OpTypeInt 32 0")
    );
    assert_eq!(instruction_count(&module("", "", "")), 11);
}

#[test]
fn assembly_errors_have_a_position() {
    let error = assemble("OpCapability Shader\n  OpCapability Nonsense").unwrap_err();
    assert_eq!((error.line, error.column), (2, 16), "{error}");
    assert_eq!(assemble("OpNop\n \0OpNop").unwrap_err().line, 2);
    assert!(assemble("; Version: 2.0\nOpNop").is_err());
}

#[test]
fn the_parser_fires_on_bad_padding_and_truncation() {
    let mut words = module("", "", "");
    assert_eq!(parser::check(&words), Ok(()));
    let name = words
        .iter()
        .position(|&word| word == u32::from_le_bytes(*b"main"))
        .unwrap();
    let truncated = parser::check(&words[..name]);
    assert!(matches!(truncated, Err(ParserFault::Unreadable { .. })));
    words[name + 1] = 0x4100;
    assert_eq!(
        parser::check(&words),
        Err(ParserFault::ReassembledDifferently { offset: name - 3 })
    );
}

#[test]
fn a_gap_in_the_parser_is_not_a_fault() {
    let shuffle = "%v2 = OpTypeVector %40 2
        %zero = OpConstantNull %v2
        %swapped = OpSpecConstantOp %v2 VectorShuffle %zero %zero 1 0";
    let words = module("", "", shuffle);
    environment_of(&words).unwrap();
    assert!(parser::check(&words).unwrap_err().is_gap());
}

proptest::proptest! {
    #![proptest_config(crate::seeded_config())]

    #[test]
    fn damaged_words_get_an_answer(index: usize, word in 0u32..64, keep in 0usize..400) {
        let mut words = buffer_module(V1_0, 0);
        let index = index % words.len();
        words[index] = word;
        words.truncate(keep);
        if environment_of(&words).is_ok() {
            proptest::prop_assert!(disassemble(&words).is_ok());
        }
        let _ = (disassemble_friendly(&words), parser::check(&words));
    }
}
