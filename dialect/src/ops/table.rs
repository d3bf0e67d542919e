//! One row for each op of MLIR 22: variant, name, instruction, oldest version, shape.

use super::Encoding::{self, Core, Structural};
use super::{OpDef, shapes};
use crate::Syntax;

const fn glsl(number: u32) -> Encoding {
    Encoding::Extended("GLSL.std.450", number)
}

const fn opencl(number: u32) -> Encoding {
    Encoding::Extended("OpenCL.std", number)
}

static KEEP_TYPE: OpDef = OpDef {
    kind: OpKind::KeepType,
    name: "spvx.type",
    encoding: Structural,
    since: Syntax::Extended,
    shape: &shapes::KEEP_TYPE,
};

static INSTRUCTION: OpDef = OpDef {
    kind: OpKind::Instruction(0),
    name: "spvx.instruction",
    encoding: Structural,
    since: Syntax::Extended,
    shape: &shapes::INSTRUCTION,
};

macro_rules! table {
    ($($kind:ident $name:literal $encoding:expr, $since:ident $shape:ident;)*) => {
        /// Which op an [`Op`](crate::ir::Op) is.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum OpKind {
            $(#[doc = concat!("`spirv.", $name, "`")] $kind,)*
            /// `spvx.type`: keeps the type in its `type` attribute in the binary, and names it (extension).
            KeepType,
            /// Any instruction of the Khronos grammar, by opcode: `spvx.ArrayLength` (extension).
            ///
            /// Its words are the `arguments` attribute, in which each [`Attr::Unit`](crate::ir::Attr::Unit)
            /// stands for the next operand, and then the remaining operands. In the module's body,
            /// `sym_name` and `type` attributes take the place of a result.
            Instruction(u16),
        }

        enum RowIndex {
            $($kind,)*
        }

        pub(super) static UPSTREAM: &[OpDef] = &[$(OpDef {
            kind: OpKind::$kind,
            name: concat!("spirv.", $name),
            encoding: $encoding,
            since: Syntax::$since,
            shape: &shapes::$shape,
        }),*];

        impl OpKind {
            /// The op's place in the table.
            pub(crate) fn row_index(self) -> usize {
                match self {
                    $(OpKind::$kind => RowIndex::$kind as usize,)*
                    OpKind::KeepType => UPSTREAM.len(),
                    OpKind::Instruction(_) => UPSTREAM.len() + 1,
                }
            }
        }
    };
}

#[inline]
pub(super) fn row(kind: OpKind) -> &'static OpDef {
    match kind {
        OpKind::KeepType => &KEEP_TYPE,
        OpKind::Instruction(_) => &INSTRUCTION,
        _ => &UPSTREAM[kind.row_index()],
    }
}

table! {
    Undef "Undef" Core(1), Mlir16 UNDEF;
    EntryPoint "EntryPoint" Core(15), Mlir16 ENTRY_POINT;
    ExecutionMode "ExecutionMode" Core(16), Mlir16 EXECUTION_MODE;
    SpecConstantComposite "SpecConstantComposite" Core(51), Mlir16 SPEC_COMPOSITE;
    SpecConstantOperation "SpecConstantOperation" Core(52), Mlir16 SPEC_OPERATION;
    Func "func" Core(54), Mlir16 FUNC;
    FunctionCall "FunctionCall" Core(57), Mlir16 CALL;
    GlobalVariable "GlobalVariable" Core(59), Mlir16 GLOBAL_VARIABLE;
    Variable "Variable" Core(59), Mlir16 VARIABLE;
    Load "Load" Core(61), Mlir16 LOAD;
    Store "Store" Core(62), Mlir16 STORE;
    CopyMemory "CopyMemory" Core(63), Mlir16 COPY_MEMORY;
    AccessChain "AccessChain" Core(65), Mlir16 ACCESS_CHAIN;
    PtrAccessChain "PtrAccessChain" Core(67), Mlir16 POINTER_CHAIN;
    InBoundsPtrAccessChain "InBoundsPtrAccessChain" Core(70), Mlir16 POINTER_CHAIN;
    VectorExtractDynamic "VectorExtractDynamic" Core(77), Mlir16 EXTRACT_DYNAMIC;
    VectorInsertDynamic "VectorInsertDynamic" Core(78), Mlir16 INSERT_DYNAMIC;
    VectorShuffle "VectorShuffle" Core(79), Mlir16 SHUFFLE;
    CompositeConstruct "CompositeConstruct" Core(80), Mlir16 CONSTRUCT;
    CompositeExtract "CompositeExtract" Core(81), Mlir16 EXTRACT;
    CompositeInsert "CompositeInsert" Core(82), Mlir16 INSERT;
    Transpose "Transpose" Core(84), Mlir16 TRANSPOSE;
    ImageSampleImplicitLod "ImageSampleImplicitLod" Core(87), Mlir21 SAMPLE_IMPLICIT;
    ImageSampleExplicitLod "ImageSampleExplicitLod" Core(88), Mlir21 SAMPLE_EXPLICIT;
    ImageSampleProjDrefImplicitLod "ImageSampleProjDrefImplicitLod" Core(93), Mlir21 SAMPLE_DEPTH;
    ImageFetch "ImageFetch" Core(95), Mlir21 IMAGE_FETCH;
    ImageDrefGather "ImageDrefGather" Core(97), Mlir16 GATHER_DEPTH;
    ImageRead "ImageRead" Core(98), Mlir21 IMAGE_READ;
    ImageWrite "ImageWrite" Core(99), Mlir21 IMAGE_WRITE;
    Image "Image" Core(100), Mlir16 IMAGE_OF;
    ImageQuerySize "ImageQuerySize" Core(104), Mlir16 IMAGE_SIZE;
    ConvertFToU "ConvertFToU" Core(109), Mlir16 FLOAT_TO_INT;
    ConvertFToS "ConvertFToS" Core(110), Mlir16 FLOAT_TO_INT;
    ConvertSToF "ConvertSToF" Core(111), Mlir16 INT_TO_FLOAT;
    ConvertUToF "ConvertUToF" Core(112), Mlir16 INT_TO_FLOAT;
    UConvert "UConvert" Core(113), Mlir16 INT_RESIZE;
    SConvert "SConvert" Core(114), Mlir16 INT_RESIZE;
    FConvert "FConvert" Core(115), Mlir16 FLOAT_RESIZE;
    ConvertPtrToU "ConvertPtrToU" Core(117), Mlir17 POINTER_TO_INT;
    ConvertUToPtr "ConvertUToPtr" Core(120), Mlir17 INT_TO_POINTER;
    PtrCastToGeneric "PtrCastToGeneric" Core(121), Mlir16 POINTER_CAST;
    GenericCastToPtr "GenericCastToPtr" Core(122), Mlir16 POINTER_CAST;
    GenericCastToPtrExplicit "GenericCastToPtrExplicit" Core(123), Mlir16 POINTER_CAST;
    Bitcast "Bitcast" Core(124), Mlir16 BITCAST;
    SNegate "SNegate" Core(126), Mlir16 INT_NEGATE;
    FNegate "FNegate" Core(127), Mlir16 FLOAT_NEGATE;
    IAdd "IAdd" Core(128), Mlir16 INT_ARITHMETIC;
    FAdd "FAdd" Core(129), Mlir16 FLOAT_ARITHMETIC;
    ISub "ISub" Core(130), Mlir16 INT_ARITHMETIC;
    FSub "FSub" Core(131), Mlir16 FLOAT_ARITHMETIC;
    IMul "IMul" Core(132), Mlir16 INT_ARITHMETIC;
    FMul "FMul" Core(133), Mlir16 FLOAT_ARITHMETIC;
    UDiv "UDiv" Core(134), Mlir16 INT_ARITHMETIC;
    SDiv "SDiv" Core(135), Mlir16 INT_ARITHMETIC;
    FDiv "FDiv" Core(136), Mlir16 FLOAT_ARITHMETIC;
    UMod "UMod" Core(137), Mlir16 INT_BINARY;
    SRem "SRem" Core(138), Mlir16 INT_BINARY;
    SMod "SMod" Core(139), Mlir16 INT_BINARY;
    FRem "FRem" Core(140), Mlir16 FLOAT_BINARY;
    FMod "FMod" Core(141), Mlir16 FLOAT_BINARY;
    VectorTimesScalar "VectorTimesScalar" Core(142), Mlir16 VECTOR_TIMES_SCALAR;
    MatrixTimesScalar "MatrixTimesScalar" Core(143), Mlir16 MATRIX_TIMES_SCALAR;
    VectorTimesMatrix "VectorTimesMatrix" Core(144), Mlir21 VECTOR_TIMES_MATRIX;
    MatrixTimesVector "MatrixTimesVector" Core(145), Mlir20 MATRIX_TIMES_VECTOR;
    MatrixTimesMatrix "MatrixTimesMatrix" Core(146), Mlir16 MATRIX_TIMES_MATRIX;
    Dot "Dot" Core(148), Mlir19 DOT;
    IAddCarry "IAddCarry" Core(149), Mlir16 INT_WIDE_BINARY;
    ISubBorrow "ISubBorrow" Core(150), Mlir16 INT_WIDE_BINARY;
    UMulExtended "UMulExtended" Core(151), Mlir16 INT_WIDE_BINARY;
    SMulExtended "SMulExtended" Core(152), Mlir16 INT_WIDE_BINARY;
    IsNan "IsNan" Core(156), Mlir16 FLOAT_TEST;
    IsInf "IsInf" Core(157), Mlir16 FLOAT_TEST;
    IsFinite "IsFinite" Core(158), Mlir22 FLOAT_TEST;
    Ordered "Ordered" Core(162), Mlir16 FLOAT_COMPARE;
    Unordered "Unordered" Core(163), Mlir16 FLOAT_COMPARE;
    LogicalEqual "LogicalEqual" Core(164), Mlir16 BOOL_BINARY;
    LogicalNotEqual "LogicalNotEqual" Core(165), Mlir16 BOOL_BINARY;
    LogicalOr "LogicalOr" Core(166), Mlir16 BOOL_BINARY;
    LogicalAnd "LogicalAnd" Core(167), Mlir16 BOOL_BINARY;
    LogicalNot "LogicalNot" Core(168), Mlir16 BOOL_UNARY;
    Select "Select" Core(169), Mlir16 SELECT;
    IEqual "IEqual" Core(170), Mlir16 INT_COMPARE;
    INotEqual "INotEqual" Core(171), Mlir16 INT_COMPARE;
    UGreaterThan "UGreaterThan" Core(172), Mlir16 INT_COMPARE;
    SGreaterThan "SGreaterThan" Core(173), Mlir16 INT_COMPARE;
    UGreaterThanEqual "UGreaterThanEqual" Core(174), Mlir16 INT_COMPARE;
    SGreaterThanEqual "SGreaterThanEqual" Core(175), Mlir16 INT_COMPARE;
    ULessThan "ULessThan" Core(176), Mlir16 INT_COMPARE;
    SLessThan "SLessThan" Core(177), Mlir16 INT_COMPARE;
    ULessThanEqual "ULessThanEqual" Core(178), Mlir16 INT_COMPARE;
    SLessThanEqual "SLessThanEqual" Core(179), Mlir16 INT_COMPARE;
    FOrdEqual "FOrdEqual" Core(180), Mlir16 FLOAT_COMPARE;
    FUnordEqual "FUnordEqual" Core(181), Mlir16 FLOAT_COMPARE;
    FOrdNotEqual "FOrdNotEqual" Core(182), Mlir16 FLOAT_COMPARE;
    FUnordNotEqual "FUnordNotEqual" Core(183), Mlir16 FLOAT_COMPARE;
    FOrdLessThan "FOrdLessThan" Core(184), Mlir16 FLOAT_COMPARE;
    FUnordLessThan "FUnordLessThan" Core(185), Mlir16 FLOAT_COMPARE;
    FOrdGreaterThan "FOrdGreaterThan" Core(186), Mlir16 FLOAT_COMPARE;
    FUnordGreaterThan "FUnordGreaterThan" Core(187), Mlir16 FLOAT_COMPARE;
    FOrdLessThanEqual "FOrdLessThanEqual" Core(188), Mlir16 FLOAT_COMPARE;
    FUnordLessThanEqual "FUnordLessThanEqual" Core(189), Mlir16 FLOAT_COMPARE;
    FOrdGreaterThanEqual "FOrdGreaterThanEqual" Core(190), Mlir16 FLOAT_COMPARE;
    FUnordGreaterThanEqual "FUnordGreaterThanEqual" Core(191), Mlir16 FLOAT_COMPARE;
    ShiftRightLogical "ShiftRightLogical" Core(194), Mlir16 SHIFT;
    ShiftRightArithmetic "ShiftRightArithmetic" Core(195), Mlir16 SHIFT;
    ShiftLeftLogical "ShiftLeftLogical" Core(196), Mlir16 SHIFT;
    BitwiseOr "BitwiseOr" Core(197), Mlir16 INT_BINARY;
    BitwiseXor "BitwiseXor" Core(198), Mlir16 INT_BINARY;
    BitwiseAnd "BitwiseAnd" Core(199), Mlir16 INT_BINARY;
    Not "Not" Core(200), Mlir16 INT_UNARY;
    BitFieldInsert "BitFieldInsert" Core(201), Mlir16 BIT_FIELD_INSERT;
    BitFieldSExtract "BitFieldSExtract" Core(202), Mlir16 BIT_FIELD_EXTRACT;
    BitFieldUExtract "BitFieldUExtract" Core(203), Mlir16 BIT_FIELD_EXTRACT;
    BitReverse "BitReverse" Core(204), Mlir16 INT_UNARY;
    BitCount "BitCount" Core(205), Mlir16 INT_UNARY;
    EmitVertex "EmitVertex" Core(218), Mlir20 NULLARY;
    EndPrimitive "EndPrimitive" Core(219), Mlir20 NULLARY;
    ControlBarrier "ControlBarrier" Core(224), Mlir16 CONTROL_BARRIER;
    MemoryBarrier "MemoryBarrier" Core(225), Mlir16 MEMORY_BARRIER;
    AtomicExchange "AtomicExchange" Core(229), Mlir16 ATOMIC_EXCHANGE;
    AtomicCompareExchange "AtomicCompareExchange" Core(230), Mlir16 ATOMIC_COMPARE;
    AtomicCompareExchangeWeak "AtomicCompareExchangeWeak" Core(231), Mlir16 ATOMIC_COMPARE;
    AtomicIIncrement "AtomicIIncrement" Core(232), Mlir16 ATOMIC_STEP;
    AtomicIDecrement "AtomicIDecrement" Core(233), Mlir16 ATOMIC_STEP;
    AtomicIAdd "AtomicIAdd" Core(234), Mlir16 ATOMIC_INT;
    AtomicISub "AtomicISub" Core(235), Mlir16 ATOMIC_INT;
    AtomicSMin "AtomicSMin" Core(236), Mlir16 ATOMIC_INT;
    AtomicUMin "AtomicUMin" Core(237), Mlir16 ATOMIC_INT;
    AtomicSMax "AtomicSMax" Core(238), Mlir16 ATOMIC_INT;
    AtomicUMax "AtomicUMax" Core(239), Mlir16 ATOMIC_INT;
    AtomicAnd "AtomicAnd" Core(240), Mlir16 ATOMIC_INT;
    AtomicOr "AtomicOr" Core(241), Mlir16 ATOMIC_INT;
    AtomicXor "AtomicXor" Core(242), Mlir16 ATOMIC_INT;
    Branch "Branch" Core(249), Mlir16 BRANCH;
    BranchConditional "BranchConditional" Core(250), Mlir16 CONDITIONAL;
    Switch "Switch" Core(251), Mlir22 SWITCH;
    Kill "Kill" Core(252), Mlir21 EXIT;
    Return "Return" Core(253), Mlir16 EXIT;
    ReturnValue "ReturnValue" Core(254), Mlir16 EXIT_WITH_VALUE;
    Unreachable "Unreachable" Core(255), Mlir16 EXIT;
    GroupBroadcast "GroupBroadcast" Core(263), Mlir16 GROUP_BROADCAST;
    GroupIAdd "GroupIAdd" Core(264), Mlir16 GROUP_INT;
    GroupFAdd "GroupFAdd" Core(265), Mlir16 GROUP_FLOAT;
    GroupFMin "GroupFMin" Core(266), Mlir16 GROUP_FLOAT;
    GroupUMin "GroupUMin" Core(267), Mlir16 GROUP_INT;
    GroupSMin "GroupSMin" Core(268), Mlir16 GROUP_INT;
    GroupFMax "GroupFMax" Core(269), Mlir16 GROUP_FLOAT;
    GroupUMax "GroupUMax" Core(270), Mlir16 GROUP_INT;
    GroupSMax "GroupSMax" Core(271), Mlir16 GROUP_INT;
    GroupNonUniformElect "GroupNonUniformElect" Core(333), Mlir16 ELECT;
    GroupNonUniformAll "GroupNonUniformAll" Core(334), Mlir21 VOTE;
    GroupNonUniformAny "GroupNonUniformAny" Core(335), Mlir21 VOTE;
    GroupNonUniformAllEqual "GroupNonUniformAllEqual" Core(336), Mlir21 VOTE_EQUAL;
    GroupNonUniformBroadcast "GroupNonUniformBroadcast" Core(337), Mlir16 LANE_BROADCAST;
    GroupNonUniformBallot "GroupNonUniformBallot" Core(339), Mlir16 BALLOT;
    GroupNonUniformBallotBitCount "GroupNonUniformBallotBitCount" Core(342), Mlir21 BALLOT_COUNT;
    GroupNonUniformBallotFindLSB "GroupNonUniformBallotFindLSB" Core(343), Mlir20 BALLOT_FIND;
    GroupNonUniformBallotFindMSB "GroupNonUniformBallotFindMSB" Core(344), Mlir20 BALLOT_FIND;
    GroupNonUniformShuffle "GroupNonUniformShuffle" Core(345), Mlir16 LANE_SHUFFLE;
    GroupNonUniformShuffleXor "GroupNonUniformShuffleXor" Core(346), Mlir16 LANE_SHUFFLE;
    GroupNonUniformShuffleUp "GroupNonUniformShuffleUp" Core(347), Mlir16 LANE_SHUFFLE;
    GroupNonUniformShuffleDown "GroupNonUniformShuffleDown" Core(348), Mlir16 LANE_SHUFFLE;
    GroupNonUniformIAdd "GroupNonUniformIAdd" Core(349), Mlir16 REDUCE_INT;
    GroupNonUniformFAdd "GroupNonUniformFAdd" Core(350), Mlir16 REDUCE_FLOAT;
    GroupNonUniformIMul "GroupNonUniformIMul" Core(351), Mlir16 REDUCE_INT;
    GroupNonUniformFMul "GroupNonUniformFMul" Core(352), Mlir16 REDUCE_FLOAT;
    GroupNonUniformSMin "GroupNonUniformSMin" Core(353), Mlir16 REDUCE_INT;
    GroupNonUniformUMin "GroupNonUniformUMin" Core(354), Mlir16 REDUCE_INT;
    GroupNonUniformFMin "GroupNonUniformFMin" Core(355), Mlir16 REDUCE_FLOAT;
    GroupNonUniformSMax "GroupNonUniformSMax" Core(356), Mlir16 REDUCE_INT;
    GroupNonUniformUMax "GroupNonUniformUMax" Core(357), Mlir16 REDUCE_INT;
    GroupNonUniformFMax "GroupNonUniformFMax" Core(358), Mlir16 REDUCE_FLOAT;
    GroupNonUniformBitwiseAnd "GroupNonUniformBitwiseAnd" Core(359), Mlir19 REDUCE_INT;
    GroupNonUniformBitwiseOr "GroupNonUniformBitwiseOr" Core(360), Mlir19 REDUCE_INT;
    GroupNonUniformBitwiseXor "GroupNonUniformBitwiseXor" Core(361), Mlir19 REDUCE_INT;
    GroupNonUniformLogicalAnd "GroupNonUniformLogicalAnd" Core(362), Mlir19 REDUCE_BOOL;
    GroupNonUniformLogicalOr "GroupNonUniformLogicalOr" Core(363), Mlir19 REDUCE_BOOL;
    GroupNonUniformLogicalXor "GroupNonUniformLogicalXor" Core(364), Mlir19 REDUCE_BOOL;
    GroupNonUniformQuadSwap "GroupNonUniformQuadSwap" Core(366), Mlir22 QUAD_SWAP;
    ARMGraphConstant "ARM.GraphConstant" Core(4181), Mlir22 GRAPH_CONSTANT;
    ARMGraphEntryPoint "ARM.GraphEntryPoint" Core(4182), Mlir22 GRAPH_ENTRY_POINT;
    ARMGraph "ARM.Graph" Core(4183), Mlir22 GRAPH;
    KHRSubgroupBallot "KHR.SubgroupBallot" Core(4421), Mlir16 SUBGROUP_BALLOT;
    GroupNonUniformRotateKHR "GroupNonUniformRotateKHR" Core(4431), Mlir21 ROTATE;
    SDot "SDot" Core(4450), Mlir16 INT_DOT;
    UDot "UDot" Core(4451), Mlir16 INT_DOT;
    SUDot "SUDot" Core(4452), Mlir16 INT_DOT;
    SDotAccSat "SDotAccSat" Core(4453), Mlir16 INT_DOT_ACCUMULATE;
    UDotAccSat "UDotAccSat" Core(4454), Mlir16 INT_DOT_ACCUMULATE;
    SUDotAccSat "SUDotAccSat" Core(4455), Mlir16 INT_DOT_ACCUMULATE;
    KHRCooperativeMatrixLoad "KHR.CooperativeMatrixLoad" Core(4457), Mlir17 COOPERATIVE_LOAD;
    KHRCooperativeMatrixStore "KHR.CooperativeMatrixStore" Core(4458), Mlir17 COOPERATIVE_STORE;
    KHRCooperativeMatrixMulAdd "KHR.CooperativeMatrixMulAdd" Core(4459), Mlir19 COOPERATIVE_MUL_ADD;
    KHRCooperativeMatrixLength "KHR.CooperativeMatrixLength" Core(4460), Mlir17 COOPERATIVE_LENGTH;
    EXTConstantCompositeReplicate "EXT.ConstantCompositeReplicate" Core(4461), Mlir21 REPLICATE;
    EXTSpecConstantCompositeReplicate "EXT.SpecConstantCompositeReplicate" Core(4462), Mlir21 SPEC_REPLICATE;
    EXTEmitMeshTasks "EXT.EmitMeshTasks" Core(5294), Mlir21 MESH_TASKS;
    EXTSetMeshOutputs "EXT.SetMeshOutputs" Core(5295), Mlir21 MESH_OUTPUTS;
    INTELSubgroupBlockRead "INTEL.SubgroupBlockRead" Core(5575), Mlir16 BLOCK_READ;
    INTELSubgroupBlockWrite "INTEL.SubgroupBlockWrite" Core(5576), Mlir16 BLOCK_WRITE;
    KHRAssumeTrue "KHR.AssumeTrue" Core(5630), Mlir16 ASSUME;
    EXTAtomicFAdd "EXT.AtomicFAdd" Core(6035), Mlir16 ATOMIC_FLOAT;
    INTELConvertFToBF16 "INTEL.ConvertFToBF16" Core(6116), Mlir17 TO_BF16;
    INTELConvertBF16ToF "INTEL.ConvertBF16ToF" Core(6117), Mlir17 FROM_BF16;
    INTELControlBarrierArrive "INTEL.ControlBarrierArrive" Core(6142), Mlir20 SPLIT_BARRIER;
    INTELControlBarrierWait "INTEL.ControlBarrierWait" Core(6143), Mlir20 SPLIT_BARRIER;
    KHRGroupIMul "KHR.GroupIMul" Core(6401), Mlir16 GROUP_INT;
    KHRGroupFMul "KHR.GroupFMul" Core(6402), Mlir16 GROUP_FLOAT;
    INTELRoundFToTF32 "INTEL.RoundFToTF32" Core(6426), Mlir22 TO_TF32;
    GLRound "GL.Round" glsl(1), Mlir16 FLOAT_UNARY;
    GLRoundEven "GL.RoundEven" glsl(2), Mlir16 FLOAT_UNARY;
    GLFAbs "GL.FAbs" glsl(4), Mlir16 FLOAT_UNARY;
    GLSAbs "GL.SAbs" glsl(5), Mlir16 INT_UNARY;
    GLFSign "GL.FSign" glsl(6), Mlir16 FLOAT_UNARY;
    GLSSign "GL.SSign" glsl(7), Mlir16 INT_UNARY;
    GLFloor "GL.Floor" glsl(8), Mlir16 FLOAT_UNARY;
    GLCeil "GL.Ceil" glsl(9), Mlir16 FLOAT_UNARY;
    GLFract "GL.Fract" glsl(10), Mlir21 FLOAT_UNARY;
    GLSin "GL.Sin" glsl(13), Mlir16 NARROW_FLOAT_UNARY;
    GLCos "GL.Cos" glsl(14), Mlir16 NARROW_FLOAT_UNARY;
    GLTan "GL.Tan" glsl(15), Mlir16 NARROW_FLOAT_UNARY;
    GLAsin "GL.Asin" glsl(16), Mlir16 NARROW_FLOAT_UNARY;
    GLAcos "GL.Acos" glsl(17), Mlir16 NARROW_FLOAT_UNARY;
    GLAtan "GL.Atan" glsl(18), Mlir16 NARROW_FLOAT_UNARY;
    GLSinh "GL.Sinh" glsl(19), Mlir16 NARROW_FLOAT_UNARY;
    GLCosh "GL.Cosh" glsl(20), Mlir16 NARROW_FLOAT_UNARY;
    GLTanh "GL.Tanh" glsl(21), Mlir16 NARROW_FLOAT_UNARY;
    GLAsinh "GL.Asinh" glsl(22), Mlir21 NARROW_FLOAT_UNARY;
    GLAcosh "GL.Acosh" glsl(23), Mlir21 NARROW_FLOAT_UNARY;
    GLAtanh "GL.Atanh" glsl(24), Mlir21 NARROW_FLOAT_UNARY;
    GLPow "GL.Pow" glsl(26), Mlir16 NARROW_FLOAT_BINARY;
    GLExp "GL.Exp" glsl(27), Mlir16 NARROW_FLOAT_UNARY;
    GLLog "GL.Log" glsl(28), Mlir16 NARROW_FLOAT_UNARY;
    GLExp2 "GL.Exp2" glsl(29), Mlir21 NARROW_FLOAT_UNARY;
    GLLog2 "GL.Log2" glsl(30), Mlir21 NARROW_FLOAT_UNARY;
    GLSqrt "GL.Sqrt" glsl(31), Mlir16 FLOAT_UNARY;
    GLInverseSqrt "GL.InverseSqrt" glsl(32), Mlir16 FLOAT_UNARY;
    GLFMin "GL.FMin" glsl(37), Mlir16 FLOAT_BINARY;
    GLUMin "GL.UMin" glsl(38), Mlir16 INT_BINARY;
    GLSMin "GL.SMin" glsl(39), Mlir16 INT_BINARY;
    GLFMax "GL.FMax" glsl(40), Mlir16 FLOAT_BINARY;
    GLUMax "GL.UMax" glsl(41), Mlir16 INT_BINARY;
    GLSMax "GL.SMax" glsl(42), Mlir16 INT_BINARY;
    GLFClamp "GL.FClamp" glsl(43), Mlir16 FLOAT_TERNARY;
    GLUClamp "GL.UClamp" glsl(44), Mlir16 INT_TERNARY;
    GLSClamp "GL.SClamp" glsl(45), Mlir16 INT_TERNARY;
    GLFMix "GL.FMix" glsl(46), Mlir16 MIX;
    GLFma "GL.Fma" glsl(50), Mlir16 FLOAT_TERNARY;
    GLFrexpStruct "GL.FrexpStruct" glsl(52), Mlir16 FREXP;
    GLLdexp "GL.Ldexp" glsl(53), Mlir16 LDEXP;
    GLPackSnorm4x8 "GL.PackSnorm4x8" glsl(54), Mlir22 PACK4;
    GLPackHalf2x16 "GL.PackHalf2x16" glsl(58), Mlir21 PACK2;
    GLUnpackHalf2x16 "GL.UnpackHalf2x16" glsl(62), Mlir21 UNPACK2;
    GLUnpackSnorm4x8 "GL.UnpackSnorm4x8" glsl(63), Mlir22 UNPACK4;
    GLLength "GL.Length" glsl(66), Mlir21 LENGTH;
    GLDistance "GL.Distance" glsl(67), Mlir20 DISTANCE;
    GLCross "GL.Cross" glsl(68), Mlir20 FLOAT_BINARY;
    GLNormalize "GL.Normalize" glsl(69), Mlir20 FLOAT_UNARY;
    GLReflect "GL.Reflect" glsl(71), Mlir20 FLOAT_BINARY;
    GLFindILsb "GL.FindILsb" glsl(73), Mlir21 INT_UNARY;
    GLFindSMsb "GL.FindSMsb" glsl(74), Mlir21 INT32_UNARY;
    GLFindUMsb "GL.FindUMsb" glsl(75), Mlir16 INT32_UNARY;
    CLAcos "CL.acos" opencl(0), Mlir19 FLOAT_UNARY;
    CLAcosh "CL.acosh" opencl(1), Mlir19 FLOAT_UNARY;
    CLAsin "CL.asin" opencl(3), Mlir19 FLOAT_UNARY;
    CLAsinh "CL.asinh" opencl(4), Mlir19 FLOAT_UNARY;
    CLAtan "CL.atan" opencl(6), Mlir19 FLOAT_UNARY;
    CLAtan2 "CL.atan2" opencl(7), Mlir19 FLOAT_BINARY;
    CLAtanh "CL.atanh" opencl(8), Mlir19 FLOAT_UNARY;
    CLCeil "CL.ceil" opencl(12), Mlir16 FLOAT_UNARY;
    CLCos "CL.cos" opencl(14), Mlir16 FLOAT_UNARY;
    CLCosh "CL.cosh" opencl(15), Mlir19 FLOAT_UNARY;
    CLErf "CL.erf" opencl(18), Mlir16 FLOAT_UNARY;
    CLExp "CL.exp" opencl(19), Mlir16 FLOAT_UNARY;
    CLFabs "CL.fabs" opencl(23), Mlir16 FLOAT_UNARY;
    CLFloor "CL.floor" opencl(25), Mlir16 FLOAT_UNARY;
    CLFma "CL.fma" opencl(26), Mlir16 FLOAT_TERNARY;
    CLFmax "CL.fmax" opencl(27), Mlir16 FLOAT_BINARY;
    CLFmin "CL.fmin" opencl(28), Mlir16 FLOAT_BINARY;
    CLLog "CL.log" opencl(37), Mlir16 FLOAT_UNARY;
    CLPow "CL.pow" opencl(48), Mlir16 FLOAT_BINARY;
    CLRint "CL.rint" opencl(53), Mlir16 FLOAT_UNARY;
    CLRound "CL.round" opencl(55), Mlir16 FLOAT_UNARY;
    CLRsqrt "CL.rsqrt" opencl(56), Mlir16 FLOAT_UNARY;
    CLSin "CL.sin" opencl(57), Mlir16 FLOAT_UNARY;
    CLSinh "CL.sinh" opencl(59), Mlir19 FLOAT_UNARY;
    CLSqrt "CL.sqrt" opencl(61), Mlir16 FLOAT_UNARY;
    CLTan "CL.tan" opencl(62), Mlir19 FLOAT_UNARY;
    CLTanh "CL.tanh" opencl(63), Mlir16 FLOAT_UNARY;
    CLMix "CL.mix" opencl(99), Mlir19 FLOAT_TERNARY;
    CLSAbs "CL.s_abs" opencl(141), Mlir16 INT_UNARY;
    CLSMax "CL.s_max" opencl(156), Mlir16 INT_BINARY;
    CLUMax "CL.u_max" opencl(157), Mlir16 INT_BINARY;
    CLSMin "CL.s_min" opencl(158), Mlir16 INT_BINARY;
    CLUMin "CL.u_min" opencl(159), Mlir16 INT_BINARY;
    CLPrintf "CL.printf" opencl(184), Mlir17 PRINTF;
    ARMGraphOutputs "ARM.GraphOutputs" Structural, Mlir22 GRAPH_OUTPUTS;
    AddressOf "mlir.addressof" Structural, Mlir16 ADDRESS_OF;
    Constant "Constant" Structural, Mlir16 CONSTANT;
    Loop "mlir.loop" Structural, Mlir16 LOOP;
    Merge "mlir.merge" Structural, Mlir16 MERGE;
    Module "module" Structural, Mlir16 MODULE;
    ReferenceOf "mlir.referenceof" Structural, Mlir16 REFERENCE_OF;
    Selection "mlir.selection" Structural, Mlir16 SELECTION;
    SpecConstant "SpecConstant" Structural, Mlir16 SPEC_CONSTANT;
    Yield "mlir.yield" Structural, Mlir16 YIELD;
}
