//! Storage images. Each invocation keeps to the texels whose x is its number, so none races.

use rspirv::spirv::{Capability, Dim, ImageFormat, Op, StorageClass};

use super::{Builder, Precision, synchronization};
use crate::feature::Shape;
use crate::ir::{Id, Ids, Scalar, Sign, Type};
use crate::weights;

const MOST_IMAGES: usize = 3;
/// An image needs this extent along each coordinate after the first.
const LEAST_EXTENT: u32 = 4;
/// What an integer of any format holds.
const NARROW_MASK: u64 = 0x7f;

/// Each format with the type of its texels, and whether it holds all 32 bits of a component.
const FORMATS: &[(ImageFormat, Scalar, bool)] = {
    use ImageFormat::*;
    let (word, signed, float) = (
        Scalar::WORD,
        Scalar::Int(32, Sign::Signed),
        Scalar::Float(32),
    );
    &[
        (R32ui, word, true),
        (R32ui, word, true),
        (R32ui, word, true),
        (Rg32ui, word, true),
        (Rgba32ui, word, true),
        (Rgba16ui, word, false),
        (Rgba8ui, word, false),
        (R32i, signed, true),
        (Rgba32i, signed, true),
        (Rgba16i, signed, false),
        (Rgba8i, signed, false),
        (R32f, float, true),
        (Rg32f, float, true),
        (Rgba32f, float, true),
        (Rgba16f, float, false),
        (Rgba8, float, false),
        (Rgba8Snorm, float, false),
    ]
};

#[derive(Clone, Copy)]
pub(super) struct Image {
    variable: Id,
    format: ImageFormat,
    scalar: Scalar,
    is_wide: bool,
    coordinates: u32,
}

fn declare(b: &mut Builder) -> Option<Image> {
    let is_possible = b.has(Op::TypeImage)
        && b.has(StorageClass::UniformConstant)
        && b.has_composite(Op::TypeVector);
    (is_possible && b.has_room_for_global()).then_some(())?;
    let (format, scalar, is_wide) = b.choices.pick(FORMATS);
    let (dim, arrayed, coordinates) = b.choices.pick(&[
        (Dim::Dim2D, false, 2),
        (Dim::Dim2D, false, 2),
        (Dim::Dim1D, false, 1),
        (Dim::Dim2D, true, 3),
        (Dim::Dim3D, false, 3),
    ]);
    let is_extended = matches!(format, ImageFormat::Rg32ui | ImageFormat::Rg32f);
    let needs = [
        (dim == Dim::Dim1D).then_some(Capability::Image1D),
        is_extended.then_some(Capability::StorageImageExtendedFormats),
    ];
    let needs = needs.into_iter().flatten();
    (b.has_scalar(scalar) && b.has_all(needs.clone()) && (!arrayed || b.has(Shape::ArrayedImage)))
        .then_some(())?;
    needs.for_each(|capability| b.declare(capability));
    let texel = b.scalar_type(scalar);
    let ty = b.intern(Type::Image {
        texel,
        dim,
        arrayed,
        format,
    });
    let variable = b.buffer(ty, StorageClass::UniformConstant, false);
    let image = Image {
        variable,
        format,
        scalar,
        is_wide,
        coordinates,
    };
    b.declared.images.push(image);
    Some(image)
}

fn own_texel(b: &mut Builder, image: Image) -> Id {
    let (word, x) = (b.word_type(), b.own_number());
    if image.coordinates == 1 {
        return x;
    }
    let mut parts = Ids::from_slice(&[x]);
    parts.extend((1..image.coordinates).map(|_| b.index_under(word, LEAST_EXTENT)));
    let ty = b.lanes_type(Scalar::WORD, image.coordinates);
    b.emit(Op::CompositeConstruct, ty, &parts)
}

fn handle(b: &mut Builder, image: Image) -> Id {
    b.emit(
        Op::Load,
        b.tree.pointee(image.variable).1,
        &[image.variable],
    )
}

pub(super) fn any_move(b: &mut Builder) -> Option<()> {
    use Op::*;
    let op = b.any_op(&[
        ImageWrite,
        ImageWrite,
        ImageWrite,
        ImageRead,
        ImageRead,
        ImageQuerySize,
        ImageTexelPointer,
    ])?;
    let is_new = b.declared.images.len() < MOST_IMAGES && b.choices.percent(weights::ANOTHER_IMAGE);
    let known = b.choices.any(b.declared.images.iter().copied());
    let image = known.filter(|_| !is_new).or_else(|| declare(b))?;
    match op {
        ImageQuerySize => size(b, image),
        ImageTexelPointer => atomic(b, image),
        _ => {
            let at = own_texel(b, image);
            if op == ImageWrite {
                write(b, image, at);
            }
            if op == ImageRead || b.wants(ImageRead, weights::READ_AFTER_WRITE) {
                read(b, image, at);
            }
            Some(())
        }
    }
}

fn write(b: &mut Builder, image: Image, at: Id) {
    let ty = b.lanes_type(image.scalar, 4);
    let texel = match image.scalar {
        Scalar::Float(_) => b.value(ty, Precision::LOOSE),
        _ if image.is_wide => b.exact(ty),
        _ => b.masked(ty, NARROW_MASK, 0),
    };
    let handle = handle(b, image);
    b.effect(Op::ImageWrite, &[handle, at, texel], &[]);
}

fn read(b: &mut Builder, image: Image, at: Id) {
    let (ty, handle) = (b.lanes_type(image.scalar, 4), handle(b, image));
    let precision = if b.holds_floats(ty) {
        Precision::LOOSE
    } else {
        Precision::NO_FLOAT
    };
    b.compute(Op::ImageRead, ty, &[handle, at], precision);
}

fn size(b: &mut Builder, image: Image) -> Option<()> {
    b.need(Capability::ImageQuery)?;
    b.declare(Capability::ImageQuery);
    let (ty, handle) = (
        b.lanes_type(Scalar::WORD, image.coordinates),
        handle(b, image),
    );
    b.compute(Op::ImageQuerySize, ty, &[handle], Precision::NO_FLOAT);
    Some(())
}

fn atomic(b: &mut Builder, image: Image) -> Option<()> {
    (image.format == ImageFormat::R32ui && b.has(StorageClass::Image)).then_some(())?;
    let op = synchronization::any_update(b)?;
    let (word, at, sample) = (b.word_type(), own_texel(b, image), b.word(0));
    let ty = b.pointer_type(StorageClass::Image, word);
    let pointer = b.emit(Op::ImageTexelPointer, ty, &[image.variable, at, sample]);
    synchronization::update(b, op, pointer);
    Some(())
}
