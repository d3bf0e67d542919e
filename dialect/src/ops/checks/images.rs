//! The conditions on image ops.

use super::{Outcome, ensure, operand, result};
use crate::OpKind;
use crate::ir::{ImageType, Module, Op, Type, TypeKind};

fn image(module: &Module, op: &Op) -> Result<ImageType, &'static str> {
    let mut kind = &module.types[operand(module, op, 0)];
    if let TypeKind::SampledImage(inner) = kind {
        kind = &module.types[*inner];
    }
    match kind {
        TypeKind::Image(image) => Ok(*image),
        _ => Err("needs an image"),
    }
}

const DIM_1D: u32 = 0;
const DIM_2D: u32 = 1;
const DIM_3D: u32 = 2;
const CUBE: u32 = 3;
const RECT: u32 = 4;
const BUFFER: u32 = 5;
const SUBPASS: u32 = 6;
const NEEDS_SAMPLER: u32 = 1;

pub(crate) fn image_size(module: &Module, op: &Op) -> Outcome {
    let [dim, _, arrayed, multisampled, sampled, _] = image(module, op)?.parameters;
    let extent = match dim {
        DIM_1D | BUFFER => 1,
        DIM_2D | CUBE | RECT => 2,
        DIM_3D => 3,
        _ => return Err("cannot take an image of this dimension"),
    };
    ensure(
        dim > CUBE || multisampled == 1 || sampled != NEEDS_SAMPLER,
        "cannot take an image with levels",
    )?;
    ensure(
        module.types.lanes(result(module, op)) == extent + arrayed.min(1),
        "needs a result with a lane for each dimension",
    )
}

pub(crate) fn image_access(module: &Module, op: &Op) -> Outcome {
    let image = image(module, op)?;
    let [dim, _, _, multisampled, sampled, _] = image.parameters;
    let suitable = match op.kind {
        OpKind::ImageFetch => dim != CUBE && sampled == NEEDS_SAMPLER,
        OpKind::ImageRead => sampled != NEEDS_SAMPLER,
        OpKind::ImageWrite => sampled != NEEDS_SAMPLER && dim != SUBPASS,
        OpKind::ImageDrefGather => matches!(dim, DIM_2D | CUBE | RECT) && multisampled == 0,
        _ => dim != BUFFER && multisampled == 0,
    };
    ensure(suitable, "cannot take this kind of image")?;
    let texel = module.type_of(*op.results.first().unwrap_or_else(|| &op.operands[2]));
    ensure(
        image.element == Type::VOID || module.types.scalar(texel) == image.element,
        "needs texels of the image's sampled type",
    )?;
    image_operands(module, op, dim)
}

fn image_operands(module: &Module, op: &Op, dim: u32) -> Outcome {
    const BIAS: u32 = 1;
    const LOD: u32 = 2;
    const GRAD: u32 = 4;
    /// NonPrivateTexel, VolatileTexel and Nontemporal.
    const FLAGS: u32 = 0x4c00;
    let mask = op.attributes.word("image_operands").unwrap_or(0);
    let fixed = op.kind.def().shape.operands().count() - 1;
    let arguments = &op.operands[fixed..];
    let all =
        |test: &dyn Fn(Type) -> bool| arguments.iter().all(|&value| test(module.type_of(value)));
    let is_float = |ty| matches!(module.types[ty], TypeKind::Float(_));
    let implicit = matches!(
        op.kind,
        OpKind::ImageSampleImplicitLod | OpKind::ImageSampleProjDrefImplicitLod
    );
    let explicit = op.kind == OpKind::ImageSampleExplicitLod;
    let one_level = arguments.len() == 1 && dim <= CUBE;
    let fits = match mask & !FLAGS {
        0 => arguments.is_empty() && !explicit,
        BIAS => implicit && one_level && all(&is_float),
        LOD => explicit && one_level && all(&is_float),
        GRAD => {
            let arrayed = image(module, op)?.parameters[2];
            let lanes = module
                .types
                .lanes(operand(module, op, 1))
                .saturating_sub(arrayed);
            let is_gradient =
                |ty| is_float(module.types.scalar(ty)) && module.types.lanes(ty) == lanes;
            explicit && arguments.len() == 2 && all(&is_gradient)
        }
        _ => return Err("takes only one of the Bias, Lod and Grad image operands"),
    };
    ensure(fits, "has image operands that do not suit it")
}
