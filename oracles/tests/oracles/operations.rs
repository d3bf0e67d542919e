//! One operation at a time, against values worked out from the specifications.

use spvtrip_oracles::execution::Stop;

use crate::shader::{Shader, shader};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Expected {
    Word(u32),
    Inexact,
    Poison,
    UndefinedBehaviour,
}
use Expected::{Inexact, Poison, UndefinedBehaviour, Word};

const fn signed(value: i32) -> Expected {
    Word(value as u32)
}

const fn float(value: f32) -> Expected {
    Word(value.to_bits())
}

/// The last instruction of each row has no name, and its result is stored.
#[rustfmt::skip]
pub const ROWS: &[(&str, Expected)] = &[
    ("OpIAdd %u8 %u8_200 %u8_100", Word(44)),
    ("OpISub %u16 %u16_1 %u16_2", Word(0xffff)),
    ("OpIMul %u64 %u64_4294967297 %u64_3", Word(3)),
    ("OpSNegate %i8 %i8_m128", Word(128)),
    ("OpSDiv %i32 %i32_m7 %i32_2", signed(-3)),
    ("OpUDiv %u32 %u32_4294967295 %u32_2", Word(0x7fff_ffff)),
    ("OpUMod %u32 %u32_7 %u32_0", UndefinedBehaviour),
    ("OpSDiv %i16 %i16_m32768 %i16_m1", UndefinedBehaviour),
    ("OpSRem %i32 %i32_7 %i32_4", Word(3)),
    ("OpSRem %i32 %i32_m7 %i32_4", Poison),
    ("OpSMod %i32 %i32_7 %i32_m4", Poison),
    ("OpShiftRightArithmetic %i8 %i8_m128 %u32_2", Word(0xe0)),
    ("OpShiftRightLogical %i8 %i8_m128 %u64_2", Word(0x20)),
    ("OpShiftLeftLogical %u16 %u16_1 %u32_16", Poison),
    ("%a = OpShiftLeftLogical %u32 %u32_1 %u32_32; OpSelect %u32 %true %u32_5 %a", Word(5)),
    ("%a = OpUndef %u32; OpBitwiseAnd %u32 %a %u32_0", Inexact),
    ("OpBitFieldInsert %u32 %u32_4294967295 %u32_2 %u32_4 %u32_4", Word(0xffff_ff2f)),
    ("OpBitFieldSExtract %i32 %i32_240 %u32_5 %u32_3", signed(-1)),
    ("OpBitFieldUExtract %u32 %u32_240 %u32_32 %u32_0", Word(0)),
    ("OpBitFieldUExtract %u32 %u32_240 %u32_30 %u32_3", Poison),
    ("OpBitReverse %u32 %u32_6", Word(0x6000_0000)),
    ("OpBitCount %u32 %u32_255", Word(8)),
    ("OpNot %u8 %u8_1", Word(254)),
    ("OpSConvert %i32 %i8_m2", signed(-2)),
    ("OpUConvert %u32 %i16_m2", Word(0xfffe)),
    ("OpSLessThan %bool %u8_200 %u8_1", Word(1)),
    ("OpULessThan %bool %i8_m56 %i8_1", Word(0)),
    ("%a = OpIAddCarry %pair %u32_4294967295 %u32_2; OpCompositeExtract %u32 %a 1", Word(1)),
    ("%a = OpISubBorrow %pair %u32_1 %u32_2; OpCompositeExtract %u32 %a 1", Word(1)),
    ("%a = OpUMulExtended %pair %u32_4294967295 %u32_4; OpCompositeExtract %u32 %a 1", Word(3)),
    ("%a = OpSMulExtended %pair %u32_4294967295 %u32_4; OpCompositeExtract %u32 %a 1", signed(-1)),
    ("%a = OpCompositeConstruct %bvec2 %true %false; OpAny %bool %a", Word(1)),
    ("%a = OpCompositeConstruct %bvec2 %true %false; OpAll %bool %a", Word(0)),
    ("%a = OpBitcast %uvec2 %u64_8589934593; OpCompositeExtract %u32 %a 1", Word(2)),
    ("OpExtInst %i32 %glsl FindSMsb %i32_m9", Word(3)),
    ("OpExtInst %i32 %glsl FindILsb %i32_0", signed(-1)),
    ("OpExtInst %i32 %glsl SClamp %i32_m9 %i32_m2 %i32_3", signed(-2)),
    ("OpExtInst %u32 %glsl UClamp %u32_1 %u32_3 %u32_2", Poison),

    ("OpFAdd %f32 %f32_1p5 %f32_m4", float(-2.5)),
    ("OpFAdd %f32 %f32_16777216 %f32_1", Inexact),
    ("OpFMul %f16 %f16_255 %f16_255", Inexact),
    ("%a = OpFMul %f16 %f16_1p5 %f16_3; OpFConvert %f32 %a", float(4.5)),
    ("%a = OpFSub %f64 %f64_0p25 %f64_3; OpFConvert %f32 %a", float(-2.75)),
    // Each step is exact, but a device may add the last two first.
    ("%a = OpFSub %f32 %f32_1073741824 %f32_1073741824; OpFAdd %f32 %a %f32_1", Inexact),
    ("OpFDiv %f32 %f32_6 %f32_3", Inexact),
    ("%a = OpBitcast %f32 %u32_1; OpFOrdEqual %bool %a %f32_0", Inexact),
    ("%a = OpBitcast %f32 %u32_2143289344; OpIsNan %bool %a", Inexact),
    ("%a = OpBitcast %u32 %f32_0; OpBitwiseAnd %u32 %a %u32_2147483647", Word(0)),
    ("OpBitcast %u32 %f32_0", Inexact),
    ("OpFUnordGreaterThanEqual %bool %f32_m0 %f32_0", Word(1)),
    ("OpConvertFToS %i32 %f32_m2p75", signed(-2)),
    ("OpConvertFToU %u8 %f32_256", Poison),
    ("OpConvertSToF %f32 %i8_m3", float(-3.0)),
    ("OpConvertUToF %f32 %u32_16777217", Inexact),
    ("OpQuantizeToF16 %f32 %f32_2049", Inexact),
    ("OpExtInst %f32 %glsl Round %f32_2p5", Inexact),
    ("OpExtInst %f32 %glsl RoundEven %f32_2p5", float(2.0)),
    ("OpExtInst %f32 %glsl Fract %f32_m1p25", float(0.75)),
    ("OpExtInst %f32 %glsl Step %f32_2 %f32_2", float(1.0)),
    ("OpExtInst %f32 %glsl FMix %f32_2 %f32_10 %f32_0p25", float(4.0)),
    ("OpExtInst %f32 %glsl Fma %f32_2 %f32_10 %f32_0p25", float(20.25)),
    ("OpExtInst %f32 %glsl Ldexp %f32_3 %i32_m2", float(0.75)),
    ("OpExtInst %f32 %glsl Sqrt %f32_4", Inexact),
    // An interval decides whatever is the same throughout it.
    ("%a = OpExtInst %f32 %glsl Sqrt %f32_5; OpConvertFToU %u32 %a", Word(2)),
    ("%a = OpExtInst %f32 %glsl Sqrt %f32_4; OpConvertFToU %u32 %a", Inexact),
    ("%a = OpFDiv %f32 %f32_1 %f32_3; OpFOrdLessThan %bool %a %f32_0p34", Word(1)),
    ("%a = OpFDiv %f32 %f32_1 %f32_3; OpExtInst %f32 %glsl FMax %a %f32_0p5", float(0.5)),
    ("%a = OpExtInst %vec2 %glsl UnpackSnorm2x16 %u32_49152; %b = OpCompositeExtract %f32 %a 0
      %c = OpFMul %f32 %b %f32_101; OpConvertFToS %i32 %c", signed(-50)),
    ("OpExtInst %f32 %glsl Determinant %m", float(-10.0)),
    ("%a = OpExtInst %mat2 %glsl MatrixInverse %m; %b = OpCompositeExtract %f32 %a 1 0
      %c = OpFMul %f32 %b %f32_25; OpConvertFToS %i32 %c", Word(7)),
    ("OpExtInst %f32 %glsl FaceForward %f32_4 %f32_1 %f32_2", float(-4.0)),
    ("%a = OpExtInst %split %glsl FrexpStruct %f32_m12; OpCompositeExtract %f32 %a 0", float(-0.75)),
    ("%a = OpExtInst %f32 %glsl Frexp %f32_m12 %local; OpLoad %u32 %local", Word(4)),
    ("OpExtInst %u32 %glsl PackHalf2x16 %v", Word(0x4000_3c00)),
    ("OpExtInst %u32 %glsl PackSnorm2x16 %w", Word(0x8001_7fff)),
    // Not a constant, because lavapipe 22.3 folds the high half of one to zero.
    ("%one = OpArrayLength %u32 %buffer 0; %packed = OpIMul %u32 %one %u32_1073757184
      %a = OpExtInst %vec2 %glsl UnpackHalf2x16 %packed; OpCompositeExtract %f32 %a 1", float(2.0)),

    ("OpDot %f32 %v %w", float(-5.0)),
    ("%a = OpMatrixTimesVector %vec2 %m %w; OpCompositeExtract %f32 %a 1", float(22.0)),
    ("%a = OpVectorTimesMatrix %vec2 %w %m; OpCompositeExtract %f32 %a 1", float(25.0)),
    ("%a = OpMatrixTimesMatrix %mat2 %m %m; OpCompositeExtract %f32 %a 1 0", float(-9.0)),
    ("%a = OpOuterProduct %mat2 %v %w; OpCompositeExtract %f32 %a 0 1", float(6.0)),
    ("%a = OpTranspose %mat2 %m; OpCompositeExtract %f32 %a 0 1", float(3.0)),
    ("%a = OpExtInst %vec2 %glsl Reflect %v %w; OpCompositeExtract %f32 %a 0", float(31.0)),
    ("%a = OpCompositeConstruct %vec3 %v %f32_5; %b = OpCompositeConstruct %vec3 %f32_7 %w
      %c = OpExtInst %vec3 %glsl Cross %a %b; OpCompositeExtract %f32 %c 1", float(39.0)),
    ("%a = OpVectorShuffle %vec2 %v %w 3 0; OpCompositeExtract %f32 %a 0", float(-4.0)),
    ("%a = OpVectorShuffle %vec2 %v %w 3 4294967295; OpCompositeExtract %f32 %a 1", Poison),
    ("%a = OpCompositeInsert %mat2 %f32_9 %m 1 0; OpCompositeExtract %f32 %a 1 0", float(9.0)),
    ("%a = OpVectorInsertDynamic %vec2 %v %f32_9 %u32_1; OpVectorExtractDynamic %f32 %a %u32_1", float(9.0)),
    ("OpVectorExtractDynamic %f32 %v %u32_2", UndefinedBehaviour),
    ("OpLoad %u32 %local", Poison),
    ("OpArrayLength %u32 %buffer 0", Word(1)),
    ("OpLoad %u32 %p1", UndefinedBehaviour),
];

const DECLARATIONS: &str = "%pair = OpTypeStruct %u32 %u32; %split = OpTypeStruct %f32 %i32
    %v = OpConstantComposite %vec2 %f32_1 %f32_2; %w = OpConstantComposite %vec2 %f32_3 %f32_m4
    %m = OpConstantComposite %mat2 %v %w";

/// Calls `use_shader` with a shader that stores the row's last result, called `%r`, in word 0.
pub fn with_row<T>(row: &str, annotations: &str, use_shader: impl FnOnce(Shader<'_>) -> T) -> T {
    let (before, last) = row.rsplit_once(';').unwrap_or(("", row));
    let to_word = match last.split_whitespace().nth(1).unwrap() {
        "%bool" => "OpSelect %u32 %r %u32_1 %u32_0",
        "%u32" => "OpCopyObject %u32 %r",
        "%i32" | "%f32" => "OpBitcast %u32 %r",
        "%f16" => "OpConvertFToU %u32 %r",
        _ => "OpUConvert %u32 %r",
    };
    let body = format!("{before}; %r = {last}; %word = {to_word}; OpStore %p0 %word");
    use_shader(Shader {
        annotations,
        declarations: DECLARATIONS,
        ..shader(&body)
    })
}

fn evaluate(row: &str, annotations: &str) -> Expected {
    match with_row(row, annotations, |shader| shader.run(&[0])) {
        Ok(outputs) if !outputs.is_defined() => Poison,
        Ok(outputs) if !outputs.undetermined.is_empty() => Inexact,
        Ok(outputs) => Word(outputs.buffers[0].words[0]),
        Err(Stop::Undefined(_)) => UndefinedBehaviour,
        Err(stop) => panic!("{row}: {stop}"),
    }
}

#[test]
fn each_operation_gives_the_specified_value() {
    for &(row, expected) in ROWS {
        assert_eq!(evaluate(row, ""), expected, "{row}");
    }
}

#[test]
fn decorations_narrow_what_is_determined() {
    for (decoration, row, expected) in [
        (
            "RelaxedPrecision",
            "OpIAdd %u32 %u32_100 %u32_100",
            Word(200),
        ),
        (
            "RelaxedPrecision",
            "OpBitwiseAnd %u32 %u32_100001 %u32_7",
            Word(1),
        ),
        (
            "RelaxedPrecision",
            "OpIMul %u32 %u32_1000 %u32_1000",
            Inexact,
        ),
        (
            "RelaxedPrecision",
            "OpUDiv %u32 %u32_100000 %u32_1000",
            Inexact,
        ),
        (
            "RelaxedPrecision",
            "OpShiftRightLogical %u32 %u32_100 %u32_17",
            Inexact,
        ),
        (
            "RelaxedPrecision",
            "OpFAdd %f32 %f32_1p5 %f32_2",
            float(3.5),
        ),
        ("RelaxedPrecision", "OpFAdd %f32 %f32_4096 %f32_1", Inexact),
        (
            "NoSignedWrap",
            "OpIAdd %u32 %u32_4294967295 %u32_2",
            Word(1),
        ),
        ("NoSignedWrap", "OpIAdd %i32 %i32_2147483647 %i32_1", Poison),
        (
            "NoUnsignedWrap",
            "OpIAdd %u32 %u32_4294967295 %u32_2",
            Poison,
        ),
    ] {
        assert_eq!(
            evaluate(row, &format!("OpDecorate %r {decoration}")),
            expected,
            "{row}"
        );
    }
}
