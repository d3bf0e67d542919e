//! The features that the non-executable mode is the one to generate.

use rspirv::spirv::{
    Capability, Decoration, Dim, ExecutionModel, GlslStd450Op, GroupOperation, ImageOperands,
    MemoryAccess, Op, StorageClass,
};
use rustc_hash::FxHashSet;

use super::words::{Inst, Words};
use crate::feature::{FeatureSet, Shape};

pub(super) fn detect(module: &Words, found: &mut FeatureSet) {
    let (mut is_reachable, mut is_compute) = (false, false);
    let (mut is_drawn, mut keeps_hash) = (false, false);
    let mut blocks = FxHashSet::default();
    for (position, inst) in module.insts.iter().enumerate() {
        match inst.op {
            Op::Decorate => match Decoration::from_u32(inst.operand(1)) {
                Some(Decoration::Block | Decoration::BufferBlock) => {
                    _ = blocks.insert(inst.operand(0))
                }
                Some(Decoration::ArrayStride) => {
                    found.note_if(
                        module.op(inst.operand(0)) == Op::TypePointer,
                        Shape::StridedPointer,
                    );
                }
                _ => {}
            },
            Op::GroupDecorate if blocks.contains(&inst.operand(0)) => {
                blocks.extend(inst.operands_from(1))
            }
            Op::TypePointer => pointer(module, inst, &blocks, found),
            Op::Capability => is_reachable |= inst.operand(0) == Capability::Linkage as u32,
            Op::EntryPoint if inst.operand(0) == ExecutionModel::GLCompute as u32 => {
                is_compute = true
            }
            Op::EntryPoint => {
                let drawn = [ExecutionModel::Vertex, ExecutionModel::Fragment].map(|it| it as u32);
                is_drawn |= drawn.contains(&inst.operand(0));
                is_reachable = true;
            }
            Op::Load if is_drawn && loads_integer_output(module, inst) => {
                keeps_hash = true;
                instruction(module, inst, found);
            }
            Op::GraphEntryPointARM => is_reachable = true,
            Op::FunctionParameter => opening(module, &module.insts[position + 1..], found),
            _ => instruction(module, inst, found),
        }
    }
    found.note_if(keeps_hash, Shape::GraphicsProgram);
    found.note_if(
        is_reachable && !is_compute && !keeps_hash,
        Shape::NonExecutable,
    );
    let declares = |op| {
        let mut declarations = module
            .insts
            .iter()
            .take_while(|inst| inst.op != Op::Function);
        declarations
            .any(|inst| inst.op == op && inst.operand(0) == StorageClass::StorageBuffer as u32)
    };
    found.note_if(
        declares(Op::TypePointer) && !declares(Op::Variable),
        Shape::BufferPointerWithoutBuffer,
    );
}

fn loads_integer_output(module: &Words, load: &Inst) -> bool {
    let variable = module
        .def(load.operand(0))
        .filter(|it| it.op == Op::Variable);
    module.op(load.ty) == Op::TypeInt
        && variable.is_some_and(|it| it.operand(0) == StorageClass::Output as u32)
}

/// Looks at what follows a parameter.
fn opening(module: &Words, rest: &[Inst], found: &mut FeatureSet) {
    if let [label, merge, branch, ..] = rest
        && (label.op, merge.op) == (Op::Label, Op::SelectionMerge)
    {
        found.note_if(
            module.op(branch.operand(0)) == Op::FunctionParameter,
            Shape::OpeningBranchOnParameter,
        );
    }
}

fn instruction(module: &Words, inst: &Inst, found: &mut FeatureSet) {
    use Op::*;
    match inst.op {
        SDot | UDot | SUDot => dot_product(module, inst, 2, found),
        SDotAccSat | UDotAccSat | SUDotAccSat => dot_product(module, inst, 3, found),
        ImageSampleImplicitLod
        | ImageSampleExplicitLod
        | ImageSampleProjImplicitLod
        | ImageSampleProjExplicitLod
        | ImageSparseSampleImplicitLod
        | ImageSparseSampleExplicitLod
        | ImageRead
        | ImageSparseRead => {
            image_operands(inst.operand(2), found);
        }
        ImageFetch | ImageSparseFetch => {
            image_operands(inst.operand(2), found);
            found.note_if(
                inst.operand(2) & ImageOperands::LOD.bits() != 0,
                Shape::FetchWithLod,
            );
        }
        ImageSampleDrefImplicitLod
        | ImageSampleDrefExplicitLod
        | ImageSampleProjDrefImplicitLod
        | ImageSampleProjDrefExplicitLod
        | ImageSparseSampleDrefImplicitLod
        | ImageSparseSampleDrefExplicitLod
        | ImageGather
        | ImageDrefGather
        | ImageSparseGather
        | ImageSparseDrefGather
        | ImageWrite => {
            image_operands(inst.operand(3), found);
        }
        Load => memory_operands(inst.operand(1), found),
        Store | CopyMemory => memory_operands(inst.operand(2), found),
        CooperativeMatrixLoadKHR => memory_operands(inst.operand(3), found),
        CooperativeMatrixStoreKHR => memory_operands(inst.operand(4), found),
        MatrixTimesScalar => found.note_if(
            module.int_width(inst.operand(1)).is_some(),
            Shape::IntegerMatrixTimesScalar,
        ),
        ConstantNull => found.note_if(
            module.op(inst.ty) == TypeCooperativeMatrixKHR,
            Shape::NullCooperativeMatrix,
        ),
        TypeImage => {
            found.note_if(inst.operand(1) == Dim::DimCube as u32, Shape::CubeImage);
            found.note_if(inst.operand(2) == 1, Shape::DepthImage);
            found.note_if(inst.operand(3) != 0, Shape::ArrayedImage);
        }
        _ if is_non_uniform(inst.op) => non_uniform(module, inst, found),
        ExtInst => packing(module, inst, found),
        Variable => variable(module, inst, found),
        _ => {}
    }
}

pub(super) fn is_non_uniform(op: Op) -> bool {
    (Op::GroupNonUniformElect as u32..=Op::GroupNonUniformQuadSwap as u32).contains(&(op as u32))
}

fn non_uniform(module: &Words, inst: &Inst, found: &mut FeatureSet) {
    use Op::*;
    let is_reduction =
        (GroupNonUniformIAdd as u32..=GroupNonUniformLogicalXor as u32).contains(&(inst.op as u32));
    let is_sum_or_product = matches!(
        inst.op,
        GroupNonUniformIAdd | GroupNonUniformFAdd | GroupNonUniformIMul | GroupNonUniformFMul
    );
    let is_scan = matches!(
        GroupOperation::from_u32(inst.operand(1)),
        Some(GroupOperation::InclusiveScan | GroupOperation::ExclusiveScan)
    );
    found.note_if(
        is_reduction && is_scan && !is_sum_or_product,
        Shape::SubgroupScan,
    );
    let index = match inst.op {
        GroupNonUniformBallotFindLSB | GroupNonUniformBallotFindMSB => Some(inst.id),
        GroupNonUniformBroadcast
        | GroupNonUniformShuffle
        | GroupNonUniformShuffleXor
        | GroupNonUniformShuffleUp
        | GroupNonUniformShuffleDown
        | GroupNonUniformQuadBroadcast => Some(inst.operand(2)),
        _ => None,
    };
    found.note_if(
        index.is_some_and(|index| module.int_width(index) != Some(32)),
        Shape::SubgroupIndexNot32Bit,
    );
    let moves_values = is_reduction
        || index.is_some()
        || matches!(
            inst.op,
            GroupNonUniformBroadcastFirst | GroupNonUniformQuadSwap
        );
    let lane = module
        .def(inst.ty)
        .filter(|ty| ty.op == TypeVector)
        .map_or(inst.ty, |vector| vector.operand(0));
    found.note_if(
        moves_values && module.op(lane) == TypeBool,
        Shape::SubgroupOfBooleans,
    );
}

fn dot_product(module: &Words, inst: &Inst, value_count: usize, found: &mut FeatureSet) {
    found.note_if(inst.operands.len() > value_count, Shape::PackedDotProduct);
    let width_of = |ty| module.def(ty).map_or(0, |scalar| scalar.operand(0));
    let input_bits = match module.def(module.type_of(inst.operand(0))) {
        Some(ty) if ty.op == Op::TypeVector => {
            width_of(ty.operand(0)).saturating_mul(ty.operand(1))
        }
        _ => 32,
    };
    found.note_if(width_of(inst.ty) < input_bits, Shape::NarrowDotProduct);
}

fn image_operands(mask: u32, found: &mut FeatureSet) {
    use ImageOperands as Bits;
    let with_argument = Bits::CONST_OFFSET
        | Bits::OFFSET
        | Bits::CONST_OFFSETS
        | Bits::OFFSETS
        | Bits::SAMPLE
        | Bits::MIN_LOD
        | Bits::MAKE_TEXEL_AVAILABLE
        | Bits::MAKE_TEXEL_VISIBLE;
    found.note_if(mask & with_argument.bits() != 0, Shape::ExtraImageArgument);
}

fn memory_operands(mask: u32, found: &mut FeatureSet) {
    let with_scope = MemoryAccess::MAKE_POINTER_AVAILABLE | MemoryAccess::MAKE_POINTER_VISIBLE;
    found.note_if(mask & with_scope.bits() != 0, Shape::ScopedAccess);
}

fn packing(module: &Words, inst: &Inst, found: &mut FeatureSet) {
    let packings = GlslStd450Op::PackSnorm4x8 as u32..=GlslStd450Op::UnpackDouble2x32 as u32;
    if packings.contains(&inst.operand(1))
        && module
            .def(inst.operand(0))
            .is_some_and(|set| set.string(0).eq(*b"GLSL.std.450"))
    {
        let is_signed =
            module.is_signed(inst.ty) || module.is_signed(module.type_of(inst.operand(2)));
        found.note_if(is_signed, Shape::SignedPacking);
    }
}

fn pointer(module: &Words, inst: &Inst, blocks: &FxHashSet<u32>, found: &mut FeatureSet) {
    use StorageClass::{PhysicalStorageBuffer, PushConstant, StorageBuffer, Uniform};
    if let Some(Uniform | StorageBuffer | PushConstant | PhysicalStorageBuffer) =
        StorageClass::from_u32(inst.operand(0))
    {
        let array = (module.def(inst.operand(1)))
            .filter(|ty| matches!(ty.op, Op::TypeArray | Op::TypeRuntimeArray));
        let element = array.map_or(inst.operand(1), |array| array.operand(0));
        let is_inner = module.op(element) == Op::TypeStruct && !blocks.contains(&element);
        found.note_if(is_inner, Shape::PointerToInnerStruct);
    }
}

fn variable(module: &Words, inst: &Inst, found: &mut FeatureSet) {
    use StorageClass::{Input, Output, StorageBuffer, Uniform, UniformConstant};
    let pointee = module.def(inst.ty).map_or(0, |pointer| pointer.operand(1));
    let array =
        (module.def(pointee)).filter(|ty| matches!(ty.op, Op::TypeArray | Op::TypeRuntimeArray));
    let element = module.op(array.map_or(pointee, |array| array.operand(0)));
    match StorageClass::from_u32(inst.operand(0)) {
        Some(Input | Output) => found.note_if(element == Op::TypeStruct, Shape::InterfaceBlock),
        Some(Uniform | StorageBuffer) => found.note_if(array.is_some(), Shape::DescriptorArray),
        Some(UniformConstant) => {
            let is_opaque = matches!(
                element,
                Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage
            );
            found.note_if(array.is_some() && is_opaque, Shape::DescriptorArray);
        }
        _ => {}
    }
}
