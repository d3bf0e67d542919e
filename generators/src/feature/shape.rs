//! The features that have names of their own.

use crate::Start;
use crate::swarm::Rarity;

macro_rules! shapes {
    (@start Both) => { None };
    (@start $start:ident) => { Some(Start::$start) };
    ($($shape:ident $name:literal $start:ident $rarity:ident $summary:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Shape { $($shape),* }

        impl Shape {
            pub(crate) const ALL: &[Shape] = &[$(Shape::$shape),*];

            pub(super) fn name(self) -> &'static str {
                match self { $(Shape::$shape => $name),* }
            }

            pub(super) fn summary(self) -> &'static str {
                match self { $(Shape::$shape => $summary),* }
            }

            /// The only start that can write it, if the other cannot.
            pub(crate) fn only_start(self) -> Option<Start> {
                match self { $(Shape::$shape => shapes!(@start $start)),* }
            }

            pub(crate) fn rarity(self) -> Rarity {
                match self { $(Shape::$shape => Rarity::$rarity),* }
            }
        }
    };
}

shapes! {
    Spirv10 "spirv-1.0" Both Common "SPIR-V version 1.0";
    Spirv11 "spirv-1.1" Both Common "SPIR-V version 1.1";
    Spirv12 "spirv-1.2" Both Common "SPIR-V version 1.2";
    Spirv14 "spirv-1.4" Both Common "SPIR-V version 1.4";
    Spirv15 "spirv-1.5" Both Common "SPIR-V version 1.5";
    Spirv16 "spirv-1.6" Both Common "SPIR-V version 1.6";

    NestedSelection "nested-selection" Both Common "a selection directly inside a selection";
    NestedLoop "nested-loop" Both Common "a loop directly inside a loop's body";
    SelectionInLoop "selection-in-loop" Both Common "a selection directly inside a loop's body";
    LoopInSelection "loop-in-selection" Both Common "a loop directly inside a selection";
    SelectionInContinue "selection-in-continue" Both Occasional "a selection directly inside a continue construct";
    LoopInContinue "loop-in-continue" Both Occasional "a loop directly inside a continue construct";
    SplitContinue "split-continue" Binary Occasional "a continue target that branches on to another plain block";
    DoWhile "do-while" Both Common "a conditional back edge";
    SingleBlockLoop "single-block-loop" Binary Rare "a loop whose header is its continue target";
    LoopWithoutBody "loop-without-body" Both Common "a loop header that branches straight to its continue target";

    BreakFromSelection "break-from-selection" Binary Rare "a branch to a loop's merge from inside a selection";
    ContinueFromSelection "continue-from-selection" Binary Rare "a branch to a continue target from inside a selection";
    SwitchBreakFromSelection "switch-break-from-selection" Binary Rare "a branch to a switch's merge from inside an inner selection";
    ConditionalBreak "conditional-break" Both Common "a conditional branch to the merge from a loop's body";
    ConditionalContinue "conditional-continue" Both Rare "a conditional branch to the continue target from a loop's body, or from its header past the body";
    UnconditionalBreak "unconditional-break" Both Common "a block of a loop's body that only branches to the merge";
    ConditionalSelectionExit "conditional-selection-exit" Both Occasional "a conditional branch to a selection's merge from one of its arms";
    ReturnFromSelection "return-from-selection" Both Common "a return from inside a selection";
    ReturnFromLoop "return-from-loop" Both Common "a return from inside a loop";

    UnreachableSelectionMerge "unreachable-selection-merge" Both Rare "a selection's merge block that nothing branches to";
    UnreachableLoopMerge "unreachable-loop-merge" Both Rare "a loop's merge block that nothing branches to";
    UnreachableContinue "unreachable-continue-target" Both Rare "a continue target that nothing branches to";
    EndlessLoop "endless-loop" Both Occasional "a loop that nothing leaves";
    DeadBlock "dead-block" Both Rare "an unreachable block that is neither a merge nor a continue target";

    MergeIsSelectionHeader "merge-is-selection-header" Binary Common "a merge block that heads a selection";
    MergeIsLoopHeader "merge-is-loop-header" Binary Rare "a selection's merge block that heads a loop";
    LoopMergeIsLoopHeader "loop-merge-is-loop-header" Binary Rare "a loop's merge block that heads another loop";
    ArmIsLoopHeader "arm-is-loop-header" Binary Occasional "a loop entered by a conditional branch or a switch";
    BackwardBlockOrder "backward-block-order" Binary Rare "a branch to an earlier block that is not a back edge";
    SparseIds "sparse-ids" Binary Occasional "an id bound over four times the number of ids";

    SameTargetBothArms "same-target-both-arms" Both Occasional "a conditional branch with one block as both targets";
    SameTargetBothArmsPhi "same-target-both-arms-phi" Both Rare "a conditional branch with one block that has a phi as both targets";
    JoinBeforeMerge "join-before-merge" Both Occasional "a selection whose arms meet in a block ahead of its merge";
    SwitchFallthrough "switch-fallthrough" Both Common "a case that branches to another case";
    SwitchSharedTarget "switch-shared-target" Both Common "a switch that names one block more than once";
    SwitchSharedTargetPhi "switch-shared-target-phi" Both Rare "a switch that names a block with a phi more than once";
    SwitchDefaultOnly "switch-default-only" Both Occasional "a switch with no literal";
    SwitchHighLiteral "switch-high-literal" Both Common "a case literal with its top bit set";
    Switch8Bit "switch-8-bit" Both Rare "a switch on an 8-bit integer";
    Switch16Bit "switch-16-bit" Both Rare "a switch on a 16-bit integer";
    Switch64Bit "switch-64-bit" Both Rare "a switch on a 64-bit integer";

    LoopHeaderPhi "loop-header-phi" Both Common "a phi in a loop header";
    SelectionMergePhi "selection-merge-phi" Both Common "a phi in a selection's merge block";
    LoopMergePhi "loop-merge-phi" Both Rare "a phi in a loop's merge block";
    ContinueTargetPhi "continue-target-phi" Both Common "a phi in a continue target";
    PlainBlockPhi "plain-block-phi" Both Common "a phi in a block that is no loop header, merge or continue target";
    BareSelectionHeaderPhi "bare-selection-header-phi" Both Rare "a selection header, other than a merge block, that holds only phis";
    BooleanPhi "boolean-phi" Both Common "a phi of one boolean";
    AggregatePhi "aggregate-phi" Both Common "a phi of array, struct or matrix type";
    PointerPhi "pointer-phi" Both Common "a phi of pointer type";
    PhiOfSpecOp "phi-of-spec-op" Both Rare "a phi that takes the result of an OpSpecConstantOp";
    PhiOnConditionalEdge "phi-on-conditional-edge" Both Common "a conditional branch or switch to a block with a phi";
    SwappedPhis "swapped-phis" Both Common "a loop header's phi that takes another of its phis on the back edge";
    ValueEscapesLoop "value-escapes-loop" Both Common "a value made inside a loop and used after it";
    ValueEscapesSelection "value-escapes-selection" Both Common "a value made in a selection's arm and used after the merge";
    ValueEscapesHeader "value-escapes-selection-header" Binary Common "a value made in a selection's header block and used after the merge";
    ConstructResultOnBackEdge "construct-result-on-back-edge" Both Rare "a back edge that carries a value out of an inner construct or its merge phi";
    ConstructResultToInnerJoin "construct-result-to-inner-join" Both Rare "a value out of a construct or its merge phi, passed to a block of several parents that is no merge, header or continue target";
    ConstructResultOnSwitchEdge "construct-result-on-switch-edge" Both Rare "a value out of a construct or its merge phi, passed along an edge of a switch";

    BranchWeights "branch-weights" Both Common "a conditional branch with weights";
    SelectionControl "selection-control" Both Common "a selection control other than None";
    LoopControl "loop-control" Both Common "a loop control other than None";
    LoopControlLiteral "loop-control-literal" Binary Rare "a loop control that takes a literal";
    SiblingLoopControls "sibling-loop-controls" Both Rare "a nested loop in a function whose constructs differ in their control masks";
    SiblingSelectionControls "sibling-selection-controls" Both Rare "a nested selection in a function whose constructs differ in their control masks";
    FunctionControl "function-control" Both Common "a function control other than None";

    UncalledFunction "uncalled-function" Both Occasional "a function that is not called, linked or an entry point";
    CallBeforeDefinition "call-before-definition" Both Common "a call to a function that is defined further on";
    PointerParameter "pointer-parameter" Both Common "a function parameter of pointer type";
    MultipleEntryPoints "multiple-entry-points" Both Common "more than one entry point";
    GlobalInInterface "global-in-interface" Both Common "an entry point that lists a variable other than an input or an output, as it must from SPIR-V 1.4";
    SharedEntryFunction "shared-entry-function" Binary Rare "one function named by two entry points";

    SignedIntegers "signed-integers" Both Common "an integer type with signedness 1";
    MixedSignedness "mixed-signedness" Binary Rare "an integer operation whose operands and result differ in signedness";
    SignedFindMsb "signed-find-msb" Binary Rare "FindSMsb or FindUMsb on a type with signedness 1";
    Index8Bit "index-8-bit" Both Common "an 8-bit index in an access chain";
    Index16Bit "index-16-bit" Both Common "a 16-bit index in an access chain";
    Index64Bit "index-64-bit" Both Common "a 64-bit index in an access chain";
    BooleanLanePointer "boolean-lane-pointer" Both Common "an access chain to a lane of a vector of booleans";
    CompositeSelect "composite-select" Binary Rare "a select of arrays, structs or matrices";
    ScalarConditionSelect "scalar-condition-select" Both Occasional "a select of vectors by one boolean";
    ConstructFromVectors "construct-from-vectors" Both Common "a vector constructed from smaller vectors";
    LaneOfAggregate "lane-of-aggregate" Both Common "an extract or insert whose indices lead through an array, struct or matrix into a vector";
    UndefinedShuffleLane "undefined-shuffle-lane" Both Common "a shuffle with the component 0xFFFFFFFF";
    DuplicateStructTypes "duplicate-struct-types" Binary Occasional "two struct types with the same members, other than blocks";
    SharedBlockType "shared-block-type" Both Common "two buffers of one struct type";
    PaddedLayout "padded-layout" Both Common "an offset or an array stride beyond the least that std430 allows";
    StridedComposites "strided-composites" Both Common "an array of composites that has a stride";
    MemberAfterThreeLanes "member-after-three-lanes" Both Common "a struct member in the place of a fourth lane of the vector before it";
    ArrayLengthSpecConstant "array-length-spec-constant" Binary Rare "an array whose length is a specialization constant";

    ArrayConstant "array-constant" Both Common "a composite constant of array type";
    NestedArrayConstant "nested-array-constant" Both Occasional "a constant array of composites";
    StructConstant "struct-constant" Binary Rare "a composite constant of struct type";
    MatrixConstant "matrix-constant" Binary Rare "a composite constant of matrix type";
    NullAggregate "null-aggregate" Binary Rare "a null constant of array, struct or matrix type";
    NanConstant "nan-constant" Both Common "a constant that is not a number";
    InfiniteConstant "infinite-constant" Both Common "an infinite constant";
    DenormalConstant "denormal-constant" Both Common "a denormal constant";
    NegativeZeroConstant "negative-zero-constant" Both Common "the constant -0.0";
    GlobalUndef "global-undef" Both Common "an OpUndef outside functions";
    UndefinedConstituent "undefined-constituent" Binary Rare "a composite constant with an OpUndef in it";
    SpecCompositeWithPlainConstant "spec-composite-with-plain-constant" Binary Rare "a specialization composite with an ordinary constituent";
    NestedSpecComposite "nested-spec-composite" Both Rare "a specialization composite with a composite constituent";
    SpecOpWithLiteral "spec-op-with-literal" Both Rare "a specialization operation that takes literals, such as an extract or a shuffle";
    WorkgroupSizeConstant "workgroup-size-constant" Binary Rare "a constant decorated with a built-in";

    LocalInitializer "local-initializer" Both Common "a function variable with an initializer";
    GlobalConstantInitializer "global-constant-initializer" Binary Rare "a global variable initialized with an ordinary constant";
    GlobalSpecInitializer "global-spec-initializer" Both Common "a global variable initialized with a specialization constant";
    VolatileAccess "volatile-access" Both Common "the memory operand Volatile";
    AlignedAccess "aligned-access" Both Common "the memory operand Aligned";
    NontemporalAccess "nontemporal-access" Both Common "the memory operand Nontemporal";
    Atomic "atomic" Both Common "any atomic instruction";
    OrderedAtomic "ordered-atomic" Both Common "an atomic whose memory semantics are not relaxed";
    AggregateBufferLoad "aggregate-buffer-load" Both Common "a load of a whole struct or array from a buffer or a push constant";
    CopyMemoryOperands "copy-memory-operands" Both Rare "an OpCopyMemory with memory operands";

    DecoratedPhi "decorated-phi" Binary Rare "a decoration on a phi";
    DecoratedParameter "decorated-parameter" Both Occasional "a decoration on a function parameter";
    TwiceDecoratedParameter "twice-decorated-parameter" Binary Rare "two decorations on one function parameter";
    DecoratedCall "decorated-call" Both Rare "a decoration on the result of a call";
    DecoratedExtractOrInsert "decorated-extract-or-insert" Both Rare "a decoration on an OpCompositeExtract or OpCompositeInsert";
    DecoratedUndef "decorated-undef" Binary Rare "a decoration on an OpUndef";
    DecoratedFunction "decorated-function" Binary Occasional "a decoration on a function, other than its linkage";
    DecoratedConstant "decorated-constant" Binary Rare "a decoration on a constant, other than a built-in or a specialization id";
    QualifiedMember "qualified-member" Both Common "a struct member with a decoration other than its layout or a built-in";

    DuplicateNames "duplicate-names" Binary Rare "two ids with one debug name";
    NameGivenTwice "name-given-twice" Binary Rare "one id with two debug names";
    EntryNameDiffers "entry-name-differs" Binary Rare "an entry point whose name is not its function's debug name";
    EmptyName "empty-name" Binary Occasional "an empty debug name";
    LongName "long-name" Both Common "a debug name of 256 bytes or more";
    NonAsciiName "non-ascii-name" Both Common "a debug name with a character outside ASCII";
    PunctuatedName "punctuated-name" Both Occasional "a debug name with ASCII other than letters, digits and underscores";
    NamedStruct "named-struct" Binary Common "a debug name on a struct type";
    StructNameNotIdentifier "struct-name-not-identifier" Binary Rare "a struct's debug name with more than ASCII letters, digits, underscores, dots and dollars";
    LineOutsideBlock "line-outside-block" Binary Rare "an OpLine that is in no block";

    DebugInfo "debug-info" Binary Occasional "the instruction set NonSemantic.Shader.DebugInfo.100";

    LargeBinding "large-binding" Binary Common "a descriptor set or a binding of 128 or more";
    LargeSpecId "large-spec-id" Binary Common "a specialization id of 128 or more";
    LargeLocation "large-location" Binary Common "a location of 128 or more";
    LargeOffset "large-offset" Both Common "an offset or a stride of 32,768 or more";
    LargeWorkgroup "large-workgroup" Binary Common "a LocalSize with a side of 128 or more";
    LiteralOver31Bits "literal-over-31-bits" Both Common "a number of 2^31 or more in a decoration, an execution mode, an alignment, a line or an array's length";
    LongArray "long-array" Both Common "an array of more than 256 elements";
    HugeArray "huge-array" Both Common "an array's length, its size in a buffer or an offset of 2^24 or more";
    ArrayLengthNot32Bit "array-length-not-32-bit" Binary Common "an array whose length has 8, 16 or 64 bits";
    LongComposite "long-composite" Both Common "a composite made of 32 constituents or more";
    WideStruct "wide-struct" Both Common "a struct of 32 members or more";
    EmptyStruct "empty-struct" Both Common "a struct with no member";
    EmptyComposite "empty-composite" Both Common "a composite made of no constituent";
    DeepType "deep-type" Both Common "arrays and structs nested 12 deep or more";
    ManyCases "many-cases" Both Common "a switch with 16 literals or more";
    ManyParameters "many-parameters" Both Common "a function type with 16 parameters or more";
    ManyPhis "many-phis" Both Common "a block with 12 phis or more";
    DeepNesting "deep-nesting" Both Common "selections and loops nested 12 deep or more";
    ManyEntryPoints "many-entry-points" Binary Common "five entry points or more";
    LongInterface "long-interface" Binary Common "an entry point that lists 128 variables or more";
    LongString "long-string" Binary Common "an entry point's name, a source text or an OpString of 256 bytes or more";
    EmptyEntryName "empty-entry-name" Binary Common "an entry point whose name is empty";
    PunctuatedEntryName "punctuated-entry-name" Binary Common "an entry point whose name has more than ASCII letters, digits and underscores";

    NonExecutable "non-executable" Both Common "linkage or an entry point, in a module that is neither a compute shader nor a graphics-program";
    GraphicsProgram "graphics-program" Both Common "a vertex or fragment shader that loads an integer output, which is where a generated one keeps its path hash";
    InterfaceBlock "interface-block" Both Common "an input or output of struct type";
    DescriptorArray "descriptor-array" Both Common "a buffer, image or sampler variable that is an array of them";
    CubeImage "cube-image" Both Common "an image type that is a cube";
    BufferPointerWithoutBuffer "buffer-pointer-without-buffer" Binary Common "a StorageBuffer pointer type, and no variable of that class";
    SubgroupScan "subgroup-scan" Both Common "a non-uniform scan, other than of sums or products";
    SubgroupOfBooleans "subgroup-of-booleans" Both Common "a non-uniform broadcast, shuffle or reduction of booleans";
    SubgroupIndexNot32Bit "subgroup-index-not-32-bit" Both Common "a non-uniform instruction that takes or gives an invocation's number in 8, 16 or 64 bits";
    SubgroupOperandFromConstruct "subgroup-operand-from-construct" Both Common "a non-uniform instruction with an operand from inside a construct that has ended";
    DepthImage "depth-image" Both Common "an image type that holds depths";
    ArrayedImage "arrayed-image" Both Common "an image type with layers";
    PartialOffsets "partial-offsets" Binary Common "a struct with an Offset on only some of its members";
    ExtraImageArgument "extra-image-argument" Both Common "an image operand that takes an id, other than Bias, Lod and Grad";
    FetchWithLod "fetch-with-lod" Both Common "an image fetch with the operand Lod";
    ScopedAccess "scoped-access" Binary Common "the memory operand MakePointerAvailable or MakePointerVisible";
    StridedPointer "strided-pointer" Binary Common "a pointer type with an ArrayStride";
    PointerToInnerStruct "pointer-to-inner-struct" Binary Common "a pointer into a buffer or a push constant, to a struct that is no block or to an array of them";
    SignedPacking "signed-packing" Binary Common "a GLSL pack or unpack of a type with signedness 1";
    IntegerMatrixTimesScalar "integer-matrix-times-scalar" Both Common "a cooperative matrix scaled by an integer";
    NullCooperativeMatrix "null-cooperative-matrix" Binary Common "a null constant of cooperative matrix type";
    OpeningBranchOnParameter "opening-branch-on-parameter" Both Common "a function whose first block only branches or switches on a parameter";
    NarrowDotProduct "narrow-dot-product" Both Common "an integer dot product whose result has fewer bits than a whole operand";
    PackedDotProduct "packed-dot-product" Both Common "an integer dot product of packed scalars";

    BothArmsDifferentArguments "both-arms-different-arguments" Dialect Rare "a conditional branch that passes different arguments to one block";
    ConstructInLoopHeader "construct-in-loop-header" Dialect Rare "a region nested in a loop's header block";
    SelectionHeaderOps "selection-header-ops" Dialect Common "a selection whose header block computes values";
    LateVariable "late-variable" Dialect Common "a function variable after an op that computes, or inside a region";
    GlobalAfterUse "global-after-use" Dialect Rare "a global variable or specialization constant declared after a function";
    UnsignedTypes "unsigned-types" Dialect Rare "an explicitly unsigned integer type, such as ui32";
    ExplicitBlock "explicit-block" Dialect Common "a struct type that spells out its Block decoration";
    FlatTensorConstant "flat-tensor-constant" Dialect Rare "an array of arrays whose constant is a tensor of rank one";

    EmptyRegion "empty-region" Dialect Common "a selection or loop with no block, which is ill-formed";
    SelectionWithoutFork "selection-without-fork" Dialect Common "a selection whose header ends in a plain branch, which is ill-formed";
    YieldCountMismatch "yield-count-mismatch" Dialect Common "a merge that yields more or fewer values than its construct has results, which is ill-formed";
    YieldTypeMismatch "yield-type-mismatch" Dialect Common "a merge that yields another type than its construct's result has, which is ill-formed";
    LoopControlWithoutLiteral "loop-control-without-literal" Dialect Common "a loop control that lacks the literal that it takes, which is ill-formed";
    OversizedConstant "oversized-constant" Dialect Common "a constant with more elements than an instruction holds, which is ill-formed";
}
