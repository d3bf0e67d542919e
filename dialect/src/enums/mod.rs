//! Enumerations, by the names that MLIR gives their values.

mod versions;

use std::fmt::{self, Write};

use rspirv::spirv;

pub(crate) use versions::extension_since;

use crate::Syntax::{self, Extended, Mlir16, Mlir17, Mlir19, Mlir20};

type Names = &'static [(&'static str, u32)];

enum Values {
    /// The grammar's names, except for `renamed`.
    Grammar {
        write: fn(u32, &mut dyn Write) -> Option<fmt::Result>,
        read: fn(&str) -> Option<u32>,
        renamed: Names,
    },
    List(Syntax, Names),
    Mask(Syntax, Names),
}

macro_rules! grammar {
    ($name:ident $(, $renamed:literal = $value:literal)*) => {
        Values::Grammar {
            write: |value, out| spirv::$name::from_u32(value).map(|known| write!(out, "{known:?}")),
            read: |name| name.parse::<spirv::$name>().ok().map(|known| known as u32),
            renamed: &[$(($renamed, $value)),*],
        }
    };
}

macro_rules! listed {
    ($form:ident $since:ident: $($name:ident = $value:literal),*) => {
        Values::$form($since, &[$((stringify!($name), $value)),*])
    };
}

macro_rules! kinds {
    ($($kind:ident $mnemonic:literal $values:expr;)*) => {
        /// An enumeration or mask. Its values are the numbers of the binary.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum EnumKind {
            $(#[doc = concat!("`#spirv.", $mnemonic, "`")] $kind,)*
        }

        impl EnumKind {
            pub(crate) fn mnemonic(self) -> &'static str {
                match self {
                    $(EnumKind::$kind => $mnemonic,)*
                }
            }

            pub(crate) fn from_mnemonic(mnemonic: &str) -> Option<EnumKind> {
                match mnemonic {
                    $($mnemonic => Some(EnumKind::$kind),)*
                    _ => None,
                }
            }

            fn values(self) -> Values {
                match self {
                    $(EnumKind::$kind => $values,)*
                }
            }
        }
    };
}

kinds! {
    AddressingModel "addressing_model" grammar!(AddressingModel);
    MemoryModel "memory_model" grammar!(MemoryModel);
    Capability "capability" grammar!(Capability,
        "StorageTensorArrayDynamicIndexingEXT" = 4175, "StorageTensorArrayNonUniformIndexingEXT" = 4176,
        "StorageUniform16" = 4434, "ComputeDerivativeGroupQuadsNV" = 5288, "GroupNonUniformPartitionedNV" = 5297,
        "ComputeDerivativeGroupLinearNV" = 5350, "FPGAMemoryAttributesINTEL" = 5824, "ArbitraryPrecisionIntegersINTEL" = 5844,
        "ArbitraryPrecisionFloatingPointINTEL" = 5845, "FPGALoopControlsINTEL" = 5888, "FPGAMemoryAccessesINTEL" = 5898,
        "FPGAClusterAttributesINTEL" = 5904, "LoopFuseINTEL" = 5906, "FPGABufferLocationINTEL" = 5920,
        "ArbitraryPrecisionFixedPointINTEL" = 5922, "USMStorageClassesINTEL" = 5935, "IOPipesINTEL" = 5943,
        "FPGARegINTEL" = 5948, "LongConstantCompositeINTEL" = 6089, "OptNoneINTEL" = 6094, "Bfloat16ConversionINTEL" = 6115);
    ExecutionModel "execution_model" grammar!(ExecutionModel);
    ExecutionMode "execution_mode" grammar!(ExecutionMode, "DerivativeGroupQuadsNV" = 5289, "DerivativeGroupLinearNV" = 5290);
    StorageClass "storage_class" grammar!(StorageClass, "DeviceOnlyINTEL" = 5936, "HostOnlyINTEL" = 5937);
    Decoration "decoration" grammar!(Decoration,
        "RegisterINTEL" = 5825, "MemoryINTEL" = 5826, "NumbanksINTEL" = 5827, "BankwidthINTEL" = 5828,
        "MaxPrivateCopiesINTEL" = 5829, "SinglepumpINTEL" = 5830, "DoublepumpINTEL" = 5831, "MaxReplicatesINTEL" = 5832,
        "SimpleDualPortINTEL" = 5833, "MergeINTEL" = 5834, "BankBitsINTEL" = 5835, "ForcePow2DepthINTEL" = 5836,
        "BurstCoalesceINTEL" = 5899, "CacheSizeINTEL" = 5900, "DontStaticallyCoalesceINTEL" = 5901, "PrefetchINTEL" = 5902,
        "StallEnableINTEL" = 5905, "FuseLoopsInFunctionINTEL" = 5907, "BufferLocationINTEL" = 5921, "IOPipeStorageINTEL" = 5944);
    BuiltIn "built_in" grammar!(BuiltIn);
    Dim "dim" grammar!(Dim, "Cube" = 3, "Rect" = 4, "Buffer" = 5, "SubpassData" = 6);
    ImageFormat "image_format" grammar!(ImageFormat);
    Scope "scope" grammar!(Scope);
    GroupOperation "group_operation" grammar!(GroupOperation,
        "PartitionedReduceNV" = 6, "PartitionedInclusiveScanNV" = 7, "PartitionedExclusiveScanNV" = 8);
    LinkageType "linkage_type" listed!(List Mlir16: Export = 0, Import = 1, LinkOnceODR = 2);
    FpRoundingMode "fp_rounding_mode" listed!(List Mlir20: RTE = 0, RTZ = 1, RTP = 2, RTN = 3);
    PackedVectorFormat "packed_vector_format" listed!(List Mlir16: PackedVectorFormat4x8Bit = 0);
    ImageDepth "image_depth_info" listed!(List Mlir16: NoDepth = 0, IsDepth = 1, DepthUnknown = 2);
    ImageArrayed "image_arrayed_info" listed!(List Mlir16: NonArrayed = 0, Arrayed = 1);
    ImageSampling "image_sampling_info" listed!(List Mlir16: SingleSampled = 0, MultiSampled = 1);
    ImageSamplerUse "image_sampler_use_info" listed!(List Mlir16: SamplerUnknown = 0, NeedSampler = 1, NoSampler = 2);
    CooperativeMatrixUse "coop_matrix_use_khr" listed!(List Mlir17: MatrixA = 0, MatrixB = 1, MatrixAcc = 2);
    CooperativeMatrixLayout "coop_matrix_layout_khr" listed!(List Mlir17: RowMajor = 0, ColumnMajor = 1);
    LoadCacheControl "load_cache_control" listed!(List Mlir20: Uncached = 0, Cached = 1, Streaming = 2, InvalidateAfterR = 3, ConstCached = 4);
    StoreCacheControl "store_cache_control" listed!(List Mlir20: Uncached = 0, WriteThrough = 1, WriteBack = 2, Streaming = 3);
    CooperativeMatrixOperands "cooperative_matrix_operands_khr" listed!(Mask Mlir19: ASigned = 1, BSigned = 2, CSigned = 4, ResultSigned = 8, AccSat = 16);
    FpFastMathMode "fastmath_mode" listed!(Mask Mlir19: NotNaN = 1, NotInf = 2, NSZ = 4, AllowRecip = 8, Fast = 16,
        AllowContractFastINTEL = 0x10000, AllowReassocINTEL = 0x20000);
    FunctionControl "function_control" listed!(Mask Mlir16: Inline = 1, DontInline = 2, Pure = 4, Const = 8, OptNoneINTEL = 0x10000);
    SelectionControl "selection_control" listed!(Mask Mlir16: Flatten = 1, DontFlatten = 2);
    LoopControl "loop_control" listed!(Mask Mlir16: Unroll = 1, DontUnroll = 2, DependencyInfinite = 4, DependencyLength = 8,
        MinIterations = 0x10, MaxIterations = 0x20, IterationMultiple = 0x40, PeelCount = 0x80, PartialCount = 0x100,
        InitiationIntervalINTEL = 0x10000, MaxConcurrencyINTEL = 0x20000, DependencyArrayINTEL = 0x40000,
        PipelineEnableINTEL = 0x80000, LoopCoalesceINTEL = 0x100000, MaxInterleavingINTEL = 0x200000,
        SpeculatedIterationsINTEL = 0x400000, NoFusionINTEL = 0x800000);
    MemoryAccess "memory_access" listed!(Mask Mlir16: Volatile = 1, Aligned = 2, Nontemporal = 4, MakePointerAvailable = 8,
        MakePointerVisible = 0x10, NonPrivatePointer = 0x20, AliasScopeINTELMask = 0x10000, NoAliasINTELMask = 0x20000);
    MemorySemantics "memory_semantics" listed!(Mask Mlir16: Acquire = 2, Release = 4, AcquireRelease = 8, SequentiallyConsistent = 0x10,
        UniformMemory = 0x40, SubgroupMemory = 0x80, WorkgroupMemory = 0x100, CrossWorkgroupMemory = 0x200, AtomicCounterMemory = 0x400,
        ImageMemory = 0x800, OutputMemory = 0x1000, MakeAvailable = 0x2000, MakeVisible = 0x4000, Volatile = 0x8000);
    ImageOperands "image_operands" listed!(Mask Mlir16: Bias = 1, Lod = 2, Grad = 4, ConstOffset = 8, Offset = 0x10, ConstOffsets = 0x20,
        Sample = 0x40, MinLod = 0x80, MakeTexelAvailable = 0x100, MakeTexelVisible = 0x200, NonPrivateTexel = 0x400,
        VolatileTexel = 0x800, SignExtend = 0x1000, ZeroExtend = 0x2000, Nontemporal = 0x4000, Offsets = 0x10000);
}

fn value_in(names: Names, name: &str) -> Option<u32> {
    let entry = names.iter().find(|(known, _)| *known == name);
    entry.map(|&(_, value)| value)
}

fn name_in(names: Names, value: u32) -> Option<&'static str> {
    let entry = names.iter().find(|(_, known)| *known == value);
    entry.map(|&(name, _)| name)
}

fn unnamed_bits(names: Names, mask: u32) -> u32 {
    names.iter().fold(mask, |rest, (_, bit)| rest & !bit)
}

impl EnumKind {
    /// The value of a name, or of a mask's names joined by `|`. A value with no name is spelled
    /// as its number.
    pub fn value(self, name: &str) -> Option<u32> {
        let named = match self.values() {
            Values::Grammar { read, renamed, .. } => read(name).or_else(|| value_in(renamed, name)),
            Values::List(_, names) => value_in(names, name),
            Values::Mask(_, names) => name.split('|').map(str::trim).try_fold(0, |mask, part| {
                let bits = value_in(names, part).or_else(|| part.parse().ok());
                Some(mask | bits.or((part == "None").then_some(0))?)
            }),
        };
        named.or_else(|| name.parse().ok())
    }

    /// The spelling of a value, which [`EnumKind::value`] reads back.
    pub fn name(self, value: u32) -> impl fmt::Display {
        Spelling(self, value)
    }

    /// The oldest syntax that can spell a value.
    pub fn since(self, value: u32) -> Syntax {
        match self.values() {
            Values::Grammar { .. } => versions::since(self, value),
            Values::List(since, names) if name_in(names, value).is_some() => since,
            Values::Mask(since, names) if unnamed_bits(names, value) == 0 => since,
            _ => Extended,
        }
    }
}

struct Spelling(EnumKind, u32);

impl fmt::Display for Spelling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Spelling(kind, value) = *self;
        let written = match kind.values() {
            Values::Grammar { write, renamed, .. } => match name_in(renamed, value) {
                Some(name) => Some(f.write_str(name)),
                None => write(value, f),
            },
            Values::List(_, names) => name_in(names, value).map(|name| f.write_str(name)),
            Values::Mask(..) if value == 0 => Some(f.write_str("None")),
            Values::Mask(_, names) => {
                let mut separator = "";
                for (name, _) in names.iter().filter(|(_, bit)| value & bit != 0) {
                    write!(f, "{separator}{name}")?;
                    separator = "|";
                }
                return match unnamed_bits(names, value) {
                    0 => Ok(()),
                    rest => write!(f, "{separator}{rest}"),
                };
            }
        };
        written.unwrap_or_else(|| write!(f, "{value}"))
    }
}
