//! The families of instructions, with the typing rule of each as the specifications state it.

use rspirv::spirv::Decoration::{
    FPFastMathMode, FPRoundingMode, NoContraction, NoSignedWrap, NoUnsignedWrap,
    SaturatedConversion,
};
use rspirv::spirv::GlslStd450Op::{
    InterpolateAtCentroid, InterpolateAtOffset, InterpolateAtSample,
};
use rspirv::spirv::Scope;

use super::recipe::Term::{self, *};
use super::recipe::{Family, Row, custom, typed};
use super::stages::{EVERYWHERE, FRAGMENT, GEOMETRY, KERNEL, LIBRARY, PIPELINE, SHADERS, Stages};
use super::types::{ANY, BF16, BOOL, BOOLS, F32, FLOATS, INTS, NUMBERS, SINTS, U32, U64, UINTS};
use crate::feature::Shape;

const SUBGROUP: Term = Word(&[Scope::Subgroup as u32]);
const GROUP: Term = Word(&[Scope::Workgroup as u32, Scope::Subgroup as u32]);
const BALLOT: Term = Is(U32.times(4));
const INVOCATION: Term = In(UINTS.scalar());
const BITS: Term = Word(&[0, 1, 3, 4]);

const fn family(weight: u32, stages: Stages, rows: &'static [Row]) -> Family {
    Family {
        weight,
        stages,
        needs_vulkan_model: false,
        rows,
    }
}

pub(super) static FAMILIES: &[Family] = &[
    family(3, EVERYWHERE, ARITHMETIC),
    family(2, EVERYWHERE, CONVERSIONS),
    family(2, EVERYWHERE, COMPOSITES),
    family(3, SHADERS, GLSL),
    family(9, KERNEL, OPENCL),
    family(8, PIPELINE | KERNEL, INTERFACE),
    family(6, FRAGMENT | GEOMETRY, STAGE_OPS),
    family(7, SHADERS, IMAGES),
    family(1, KERNEL, KERNEL_OBJECTS),
    family(3, EVERYWHERE, MEMORY),
    family(6, KERNEL, POINTERS),
    family(2, SHADERS, BUFFER_ADDRESSES),
    family(3, SHADERS, BUFFER_POINTERS),
    family(4, EVERYWHERE, SYNCHRONIZATION),
    family(4, KERNEL, GROUPS),
    family(5, EVERYWHERE, NON_UNIFORM),
    family(2, EVERYWHERE, DOT_PRODUCTS),
    family(4, KERNEL | LIBRARY, LINKAGE),
    family(3, EVERYWHERE, VENDORS),
    Family {
        needs_vulkan_model: true,
        ..family(2, EVERYWHERE, COOPERATIVE)
    },
];

#[rustfmt::skip]
const ARITHMETIC: &[Row] = &[
    typed("IAdd ISub IMul", INTS, T, &[T, T]).with(&[NoSignedWrap, NoUnsignedWrap]),
    typed("SNegate", INTS, T, &[T]).with(&[NoSignedWrap]),
    typed("SDiv SRem SMod BitwiseAnd BitwiseOr BitwiseXor", INTS, T, &[T, T]),
    typed("UDiv UMod", UINTS, T, &[T, T]),
    typed("Not", INTS, T, &[T]),
    typed("ShiftLeftLogical ShiftRightLogical ShiftRightArithmetic", INTS, T, &[T, Like(INTS)]),
    typed("BitReverse", INTS.bits(32), T, &[T]).only(SHADERS),
    typed("BitCount", INTS.bits(32), T, &[T]),
    typed("BitFieldInsert", INTS.bits(32), T, &[T, T, BITS, BITS]).only(SHADERS),
    typed("BitFieldSExtract BitFieldUExtract", INTS.bits(32), T, &[T, BITS, BITS]).only(SHADERS),
    typed("IAddCarry ISubBorrow UMulExtended SMulExtended", UINTS, Pair(&T), &[T, T]),
    typed("FAdd FSub FMul FDiv FRem FMod", FLOATS, T, &[T, T]).with(&[NoContraction, FPFastMathMode]),
    typed("FNegate", FLOATS, T, &[T]),
    typed("VectorTimesScalar", FLOATS.vector(), T, &[T, Lane]).with(&[NoContraction]),
    typed("Dot", FLOATS.vector(), Lane, &[T, T]).with(&[NoContraction]),
    typed("IEqual INotEqual ULessThan ULessThanEqual UGreaterThan UGreaterThanEqual
           SLessThan SLessThanEqual SGreaterThan SGreaterThanEqual", INTS, Each(BOOL), &[T, T]),
    typed("FOrdEqual FOrdNotEqual FOrdLessThan FOrdLessThanEqual FOrdGreaterThan FOrdGreaterThanEqual
           FUnordEqual FUnordNotEqual FUnordLessThan FUnordLessThanEqual FUnordGreaterThan FUnordGreaterThanEqual",
          FLOATS, Each(BOOL), &[T, T]),
    typed("LogicalEqual LogicalNotEqual LogicalAnd LogicalOr", BOOLS, T, &[T, T]),
    typed("LogicalNot", BOOLS, T, &[T]),
    typed("Any All", BOOLS.vector(), Lane, &[T]),
    typed("Select", ANY, T, &[Each(BOOL), T, T]),
];

#[rustfmt::skip]
const CONVERSIONS: &[Row] = &[
    typed("ConvertFToU", FLOATS, Like(UINTS), &[T]).with(&[FPRoundingMode, SaturatedConversion]),
    typed("ConvertFToS", FLOATS, Like(INTS), &[T]).with(&[FPRoundingMode, SaturatedConversion]),
    typed("ConvertSToF ConvertUToF", INTS, Like(FLOATS), &[T]).with(&[FPRoundingMode]),
    typed("UConvert", INTS, Resized(UINTS), &[T]).with(&[SaturatedConversion]),
    typed("SConvert", INTS, Resized(INTS), &[T]).with(&[SaturatedConversion]),
    typed("FConvert", FLOATS, Resized(FLOATS), &[T]).with(&[FPRoundingMode]),
    typed("Bitcast", FLOATS, Recast(INTS), &[T]),
    typed("Bitcast", INTS, Recast(FLOATS), &[T]),
    typed("SatConvertSToU SatConvertUToS", INTS, Like(INTS), &[T]).only(KERNEL),
    typed("IsNan IsInf", FLOATS, Each(BOOL), &[T]),
    typed("IsFinite IsNormal SignBitSet", FLOATS, Each(BOOL), &[T]).only(KERNEL),
    typed("Ordered Unordered", FLOATS, Each(BOOL), &[T, T]).only(KERNEL),
];

#[rustfmt::skip]
const COMPOSITES: &[Row] = &[
    typed("VectorExtractDynamic", ANY.vector(), Lane, &[T, Word(&[0, 1])]),
    typed("VectorInsertDynamic", ANY.vector(), T, &[T, Lane, Word(&[0, 1])]),
    custom("VectorShuffle", |b, _| b.shuffle()),
    custom("CompositeConstruct CompositeExtract CompositeInsert CopyObject", |b, op| b.composite(op)),
    custom("Transpose MatrixTimesScalar VectorTimesMatrix MatrixTimesVector MatrixTimesMatrix OuterProduct",
           |b, op| b.matrix(op)).only(SHADERS),
    custom("ConstantCompositeReplicateEXT SpecConstantCompositeReplicateEXT CompositeConstructReplicateEXT",
           |b, op| b.replicate(op)),
];

#[rustfmt::skip]
const GLSL: &[Row] = &[
    typed("glsl: Round RoundEven Trunc FAbs FSign Floor Ceil Fract Sqrt InverseSqrt Normalize", FLOATS, T, &[T]),
    typed("glsl: Radians Degrees Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh Exp Log Exp2 Log2",
          FLOATS.bits(16 | 32), T, &[T]),
    typed("glsl: Pow Atan2", FLOATS.bits(16 | 32), T, &[T, T]),
    typed("glsl: FMin FMax NMin NMax Step Reflect", FLOATS, T, &[T, T]),
    typed("glsl: FClamp NClamp FMix Fma SmoothStep FaceForward", FLOATS, T, &[T, T, T]),
    typed("glsl: SAbs SSign", INTS, T, &[T]),
    typed("glsl: UMin SMin UMax SMax", INTS, T, &[T, T]),
    typed("glsl: UClamp SClamp", INTS, T, &[T, T, T]),
    typed("glsl: FindILsb FindSMsb FindUMsb", UINTS.bits(32), T, &[T]),
    typed("glsl: FrexpStruct", FLOATS, Pair(&Like(INTS.bits(32))), &[T]),
    typed("glsl: ModfStruct", FLOATS, Pair(&T), &[T]),
    typed("glsl: Ldexp", FLOATS, T, &[T, Like(INTS)]),
    typed("glsl: Length", FLOATS, Lane, &[T]),
    typed("glsl: Distance", FLOATS, Lane, &[T, T]),
    typed("glsl: Cross", FLOATS.lanes(3, 3), T, &[T, T]),
    typed("glsl: PackSnorm4x8 PackUnorm4x8", UINTS.bits(32).scalar(), T, &[Is(F32.times(4))]),
    typed("glsl: PackHalf2x16 PackSnorm2x16 PackUnorm2x16", UINTS.bits(32).scalar(), T, &[Is(F32.times(2))]),
    typed("glsl: UnpackSnorm4x8 UnpackUnorm4x8", UINTS.bits(32).scalar(), Is(F32.times(4)), &[T]),
    typed("glsl: UnpackHalf2x16 UnpackSnorm2x16 UnpackUnorm2x16", UINTS.bits(32).scalar(), Is(F32.times(2)), &[T]),
    typed("glsl: PackSnorm4x8", SINTS.bits(32).scalar(), T, &[Is(F32.times(4))]).shaped(Shape::SignedPacking),
    typed("glsl: UnpackHalf2x16", SINTS.bits(32).scalar(), Is(F32.times(2)), &[T]).shaped(Shape::SignedPacking),
];

#[rustfmt::skip]
const OPENCL: &[Row] = &[
    typed("opencl: acos acosh acospi asin asinh asinpi atan atanh atanpi cbrt ceil cos cosh cospi erfc erf exp exp2 exp10
           expm1 fabs floor lgamma log log2 log10 log1p logb rint round rsqrt sin sinh sinpi sqrt tan tanh tanpi tgamma
           trunc degrees radians sign", FLOATS, T, &[T]),
    typed("opencl: atan2 atan2pi copysign fdim fmax fmin fmod hypot maxmag minmag nextafter pow powr remainder
           fmax_common fmin_common step", FLOATS, T, &[T, T]),
    typed("opencl: fma mad fclamp mix smoothstep", FLOATS, T, &[T, T, T]),
    typed("opencl: half_cos half_exp half_exp2 half_exp10 half_log half_log2 half_log10 half_recip half_rsqrt half_sin
           half_sqrt half_tan native_cos native_exp native_exp2 native_exp10 native_log native_log2 native_log10
           native_recip native_rsqrt native_sin native_sqrt native_tan", FLOATS.bits(32), T, &[T]),
    typed("opencl: half_divide half_powr native_divide native_powr", FLOATS.bits(32), T, &[T, T]),
    typed("opencl: ldexp pown rootn", FLOATS, T, &[T, Each(U32)]),
    typed("opencl: ilogb", FLOATS, Each(U32), &[T]),
    typed("opencl: nan", FLOATS, T, &[Recast(INTS)]),
    typed("opencl: fract modf sincos", FLOATS, T, &[T, Out(&T)]),
    typed("opencl: frexp lgamma_r", FLOATS, T, &[T, Out(&Each(U32))]),
    typed("opencl: remquo", FLOATS, T, &[T, T, Out(&Each(U32))]),
    typed("opencl: cross", FLOATS.lanes(3, 4), T, &[T, T]),
    typed("opencl: length", FLOATS.lanes(1, 4), Lane, &[T]),
    typed("opencl: distance", FLOATS.lanes(1, 4), Lane, &[T, T]),
    typed("opencl: normalize fast_normalize", FLOATS.bits(32).lanes(1, 4), T, &[T]),
    typed("opencl: s_abs u_abs clz ctz popcount", INTS, T, &[T]),
    typed("opencl: s_abs_diff u_abs_diff s_add_sat u_add_sat s_hadd u_hadd s_rhadd u_rhadd s_max u_max s_min u_min
           s_mul_hi u_mul_hi rotate s_sub_sat u_sub_sat", INTS, T, &[T, T]),
    typed("opencl: s_clamp u_clamp s_mad_hi u_mad_hi s_mad_sat u_mad_sat", INTS, T, &[T, T, T]),
    typed("opencl: s_mul24 u_mul24", INTS.bits(32), T, &[T, T]),
    typed("opencl: s_mad24 u_mad24", INTS.bits(32), T, &[T, T, T]),
    typed("opencl: bitselect", NUMBERS, T, &[T, T, T]),
    typed("opencl: select", NUMBERS, T, &[T, T, Recast(INTS)]),
    typed("opencl: vloadn", NUMBERS.vector(), T, &[Size, Out(&Lane), LaneCount]),
    typed("opencl: vstoren", NUMBERS.vector(), Nothing, &[T, Size, Out(&Lane)]),
    custom("opencl: printf", |b, _| b.printf()),
];

#[rustfmt::skip]
const INTERFACE: &[Row] = &[
    custom("Load Store", |b, op| b.user_variable(op)).only(PIPELINE),
    custom("Load Store", |b, op| b.user_block(op)).only(PIPELINE),
    custom("Load Store", |b, op| b.built_in(op)),
    custom("Load Store", |b, op| b.per_vertex_block(op)).only(PIPELINE),
];

#[rustfmt::skip]
const STAGE_OPS: &[Row] = &[
    custom("Kill TerminateInvocation", |b, op| b.discard(op)).only(FRAGMENT),
    typed("DemoteToHelperInvocation", BOOLS, Nothing, &[]).only(FRAGMENT),
    typed("DPdx DPdy Fwidth DPdxFine DPdyFine FwidthFine DPdxCoarse DPdyCoarse FwidthCoarse", FLOATS.bits(32), T, &[T])
        .only(FRAGMENT),
    typed("EmitVertex EndPrimitive", BOOLS, Nothing, &[]).only(GEOMETRY),
    typed("EmitStreamVertex EndStreamPrimitive", BOOLS, Nothing, &[Word(&[0, 1, 3])]).only(GEOMETRY),
    typed("IsHelperInvocationEXT", BOOLS.scalar(), T, &[]).only(FRAGMENT),
    custom("glsl: InterpolateAtCentroid", |b, _| b.interpolate(InterpolateAtCentroid)).only(FRAGMENT),
    custom("glsl: InterpolateAtSample", |b, _| b.interpolate(InterpolateAtSample)).only(FRAGMENT),
    custom("glsl: InterpolateAtOffset", |b, _| b.interpolate(InterpolateAtOffset)).only(FRAGMENT),
];

#[rustfmt::skip]
const IMAGES: &[Row] = &[
    custom("ImageSampleImplicitLod ImageSampleDrefImplicitLod ImageSampleProjImplicitLod ImageSampleProjDrefImplicitLod
            ImageSparseSampleImplicitLod ImageSparseSampleDrefImplicitLod", |b, op| b.sample(op)).only(FRAGMENT | LIBRARY),
    custom("ImageSampleExplicitLod ImageSampleDrefExplicitLod ImageSampleProjExplicitLod ImageSampleProjDrefExplicitLod
            ImageSparseSampleExplicitLod ImageSparseSampleDrefExplicitLod ImageGather ImageDrefGather ImageSparseGather
        ImageSparseDrefGather", |b, op| b.sample(op)),
    custom("ImageFetch ImageSparseFetch", |b, op| b.fetch(op)),
    custom("ImageRead ImageWrite ImageSparseRead", |b, op| b.texel_access(op)),
    custom("ImageQuerySize ImageQuerySizeLod ImageQueryLevels ImageQuerySamples", |b, op| b.query(op)),
    custom("ImageQueryLod", |b, _| b.query_level()).only(FRAGMENT),
    typed("ImageSparseTexelsResident", INTS.bits(32).scalar(), Is(BOOL), &[T]),
    custom("ImageTexelPointer", |b, _| b.texel_atomic()),
];

#[rustfmt::skip]
const KERNEL_OBJECTS: &[Row] = &[
    custom("ImageRead ImageWrite ImageSampleExplicitLod ImageQueryFormat ImageQueryOrder", |b, op| b.kernel_image(op)),
];

#[rustfmt::skip]
const MEMORY: &[Row] = &[
    custom("Load Store CopyMemory", |b, op| b.transfer(op)),
];

#[rustfmt::skip]
const POINTERS: &[Row] = &[
    custom("AccessChain InBoundsAccessChain PtrAccessChain InBoundsPtrAccessChain", |b, op| b.pointer_chain(op)),
    custom("ConvertPtrToU ConvertUToPtr Bitcast PtrCastToGeneric GenericCastToPtr GenericCastToPtrExplicit",
           |b, op| b.pointer_cast(op)),
    custom("PtrEqual PtrNotEqual PtrDiff", |b, op| b.pointer_comparison(op)).since(4),
    custom("CopyMemorySized", |b, _| b.sized_copy()),
    custom("LifetimeStart", |b, _| b.lifetime()),
    custom("Load", |b, _| b.linked_list()),
];

#[rustfmt::skip]
const BUFFER_ADDRESSES: &[Row] = &[
    custom("ConvertUToPtr ConvertPtrToU Variable", |b, op| b.buffer_address(op)),
    custom("Load", |b, _| b.linked_list()),
];

#[rustfmt::skip]
const BUFFER_POINTERS: &[Row] = &[
    custom("ConvertUToPtr", |b, _| b.strided_address()),
    custom("AccessChain", |b, _| b.inner_struct()),
    custom("Select Phi", |b, op| b.variable_pointer(op)),
];

#[rustfmt::skip]
const SYNCHRONIZATION: &[Row] = &[
    custom("AtomicLoad AtomicStore AtomicExchange AtomicCompareExchange AtomicIIncrement AtomicIDecrement AtomicIAdd
            AtomicISub AtomicSMin AtomicUMin AtomicSMax AtomicUMax AtomicAnd AtomicOr AtomicXor
            AtomicFAddEXT AtomicFMinEXT AtomicFMaxEXT", |b, op| b.atomic(op)),
    custom("AtomicCompareExchangeWeak", |b, op| b.atomic(op)).only(KERNEL),
    custom("ControlBarrier MemoryBarrier", |b, op| b.barrier(op)).since(3),
    custom("ControlBarrierArriveINTEL", |b, _| b.split_barrier()).only(KERNEL),
];

#[rustfmt::skip]
const GROUPS: &[Row] = &[
    typed("GroupAll GroupAny", BOOLS.scalar(), T, &[GROUP, T]),
    typed("GroupBroadcast", NUMBERS, T, &[GROUP, T, In(INTS.bits(32 | 64).lanes(1, 3))]),
    typed("GroupIAdd GroupUMin GroupSMin GroupUMax GroupSMax GroupIMulKHR GroupBitwiseAndKHR GroupBitwiseOrKHR
           GroupBitwiseXorKHR", INTS, T, &[GROUP, Scan, T]),
    typed("GroupFAdd GroupFMin GroupFMax GroupFMulKHR", FLOATS, T, &[GROUP, Scan, T]),
    typed("GroupLogicalAndKHR GroupLogicalOrKHR GroupLogicalXorKHR", BOOLS.scalar(), T, &[GROUP, Scan, T]),
];

#[rustfmt::skip]
const NON_UNIFORM: &[Row] = &[
    typed("GroupNonUniformElect", BOOLS.scalar(), T, &[SUBGROUP]),
    typed("GroupNonUniformAll GroupNonUniformAny", BOOLS.scalar(), T, &[SUBGROUP, T]),
    typed("GroupNonUniformAllEqual", ANY, Is(BOOL), &[SUBGROUP, T]),
    typed("GroupNonUniformBroadcast GroupNonUniformQuadBroadcast", ANY, T, &[SUBGROUP, T, Word(&[0, 1, 3])]),
    typed("GroupNonUniformBroadcastFirst", ANY, T, &[SUBGROUP, T]),
    typed("GroupNonUniformBallot", BOOLS.scalar(), BALLOT, &[SUBGROUP, T]),
    typed("GroupNonUniformInverseBallot", BOOLS.scalar(), T, &[SUBGROUP, BALLOT]),
    typed("GroupNonUniformBallotBitExtract", BOOLS.scalar(), T, &[SUBGROUP, BALLOT, INVOCATION]),
    typed("GroupNonUniformBallotBitCount", UINTS.scalar(), T, &[SUBGROUP, Scan, BALLOT]),
    typed("GroupNonUniformBallotFindLSB GroupNonUniformBallotFindMSB", UINTS.scalar(), T, &[SUBGROUP, BALLOT]),
    typed("GroupNonUniformShuffle GroupNonUniformShuffleXor GroupNonUniformShuffleUp GroupNonUniformShuffleDown
           GroupNonUniformRotateKHR", ANY, T, &[SUBGROUP, T, INVOCATION]),
    typed("GroupNonUniformRotateKHR", ANY, T, &[SUBGROUP, T, INVOCATION, PowerOfTwo]),
    typed("GroupNonUniformQuadSwap", ANY, T, &[SUBGROUP, T, Word(&[0, 1, 2])]),
    custom("GroupNonUniformIAdd GroupNonUniformIMul GroupNonUniformSMin GroupNonUniformUMin GroupNonUniformSMax
            GroupNonUniformUMax GroupNonUniformBitwiseAnd GroupNonUniformBitwiseOr GroupNonUniformBitwiseXor",
           |b, op| b.reduction(op, INTS)),
    custom("GroupNonUniformFAdd GroupNonUniformFMul GroupNonUniformFMin GroupNonUniformFMax", |b, op| b.reduction(op, FLOATS)),
    custom("GroupNonUniformLogicalAnd GroupNonUniformLogicalOr GroupNonUniformLogicalXor", |b, op| b.reduction(op, BOOLS)),
];

#[rustfmt::skip]
const DOT_PRODUCTS: &[Row] = &[
    custom("SDot UDot SUDot SDotAccSat UDotAccSat SUDotAccSat", |b, op| b.dot_product(op)),
];

#[rustfmt::skip]
const LINKAGE: &[Row] = &[
    custom("FunctionCall", |b, _| b.imported_call()),
    custom("Variable", |b, _| b.linked_variable()),
];

#[rustfmt::skip]
const VENDORS: &[Row] = &[
    typed("SubgroupBallotKHR", BOOLS.scalar(), BALLOT, &[T]).only(SHADERS),
    typed("SubgroupAllKHR SubgroupAnyKHR", BOOLS.scalar(), T, &[T]).only(SHADERS),
    typed("SubgroupAllEqualKHR", BOOLS.scalar(), T, &[T]).only(SHADERS),
    typed("SubgroupFirstInvocationKHR", NUMBERS.bits(32).scalar(), T, &[T]).only(SHADERS),
    typed("SubgroupReadInvocationKHR", NUMBERS.bits(32).scalar(), T, &[T, Is(U32)]).only(SHADERS),
    typed("ReadClockKHR", BOOLS, Is(U64), &[SUBGROUP]).since(3),
    typed("AssumeTrueKHR", BOOLS.scalar(), Nothing, &[T]),
    typed("ExpectKHR", INTS, T, &[T, T]),
    typed("ConvertFToBF16INTEL", INTS.bits(16), T, &[Each(F32)]).only(KERNEL),
    typed("ConvertBF16ToFINTEL", INTS.bits(16), Each(F32), &[T]).only(KERNEL),
    typed("RoundFToTF32INTEL", FLOATS.bits(32), T, &[T]).only(KERNEL),
    typed("SubgroupShuffleINTEL SubgroupShuffleXorINTEL", NUMBERS, T, &[T, Is(U32)]).only(KERNEL),
    custom("SubgroupBlockReadINTEL SubgroupBlockWriteINTEL", |b, op| b.block_transfer(op)).only(KERNEL),
    typed("FConvert", FLOATS.bits(32), Each(BF16), &[T]).only(SHADERS).since(6),
    typed("FConvert", FLOATS.bits(32), T, &[Each(BF16)]).only(SHADERS).since(6),
    custom("Load", |b, _| b.tensor()).only(LIBRARY).since(6),
];

#[rustfmt::skip]
const COOPERATIVE: &[Row] = &[
    custom("CooperativeMatrixLoadKHR CooperativeMatrixStoreKHR", |b, op| b.cooperative_transfer(op)),
    custom("CooperativeMatrixMulAddKHR", |b, _| b.cooperative_product()),
    custom("CooperativeMatrixLengthKHR FAdd IMul MatrixTimesScalar ConvertFToS CompositeExtract", |b, op| b.cooperative(op)),
];
