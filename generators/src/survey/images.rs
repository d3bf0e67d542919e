//! Images, samplers and image operands.

use rspirv::spirv::Dim::{self, Dim1D, Dim2D, Dim3D, DimBuffer, DimCube, DimSubpassData};
use rspirv::spirv::{
    AccessQualifier, Capability, Decoration, ImageFormat, ImageOperands, Op, StorageClass,
};
use smallvec::smallvec;

use super::Builder;
use super::requirements::grammar_of;
use super::stages::Stage;
use super::types::{F32, INTS, Kind, NUMBERS, Numeric, U32};
use super::writer::{Id, Words};
use crate::feature::Shape;
use crate::weights;

#[derive(Clone, Copy)]
struct Image {
    lane: Numeric,
    dim: Dim,
    depth: u32,
    is_arrayed: bool,
    is_multisampled: bool,
    is_storage: bool,
    format: ImageFormat,
}

impl Image {
    /// How many coordinates name a point of one layer.
    fn axes(self) -> u32 {
        match self.dim {
            Dim1D | DimBuffer => 1,
            Dim3D | DimCube => 3,
            _ => 2,
        }
    }

    /// How many integers name a texel. A cube's face and layer share one.
    fn texel_axes(self) -> u32 {
        self.axes() + u32::from(self.is_arrayed && self.dim != DimCube)
    }

    fn capabilities(self) -> impl Iterator<Item = Capability> {
        use Capability::*;
        let by_use = |storage, sampled| Some(if self.is_storage { storage } else { sampled });
        let of_dim = match self.dim {
            Dim1D => by_use(Image1D, Sampled1D),
            DimBuffer => by_use(ImageBuffer, SampledBuffer),
            DimCube if self.is_arrayed => by_use(ImageCubeArray, SampledCubeArray),
            DimSubpassData => Some(InputAttachment),
            _ => None,
        };
        let has_samples = self.is_storage && self.is_multisampled && self.dim != DimSubpassData;
        let of_samples = [
            has_samples.then_some(StorageImageMultisample),
            (has_samples && self.is_arrayed).then_some(ImageMSArray),
        ];
        of_samples.into_iter().chain([of_dim]).flatten()
    }
}

/// Image operands, added in the order of their bits.
#[derive(Default)]
struct Extras {
    mask: u32,
    ids: Words,
}

fn formats(kind: Kind) -> &'static [ImageFormat] {
    use ImageFormat::*;
    match kind {
        Kind::Unsigned => &[
            R32ui, Unknown, Rgba32ui, Rgba16ui, Rgba8ui, Rgb10a2ui, Rg32ui, Rg16ui, Rg8ui, R16ui,
            R8ui,
        ],
        Kind::Signed => &[
            R32i, Unknown, Rgba32i, Rgba16i, Rgba8i, Rg32i, Rg16i, Rg8i, R16i, R8i,
        ],
        _ => &[
            R32f,
            Unknown,
            Rgba32f,
            Rgba16f,
            Rgba8,
            Rgba8Snorm,
            Rg32f,
            Rg16f,
            R11fG11fB10f,
            R16f,
            Rgba16,
            Rgb10A2,
            Rg16,
            Rg8,
            R16,
            R8,
            Rgba16Snorm,
            Rg16Snorm,
            Rg8Snorm,
            R16Snorm,
            R8Snorm,
        ],
    }
}

impl Builder<'_, '_, '_> {
    fn draw_image(
        &mut self,
        dims: &[Dim],
        is_storage: bool,
        may_be_multisampled: bool,
    ) -> Option<Image> {
        let (lane, dim) = (
            self.draw(NUMBERS.bits(32).scalar())?,
            self.choices.pick(dims),
        );
        let has_format = is_storage && dim != DimSubpassData;
        Some(Image {
            lane,
            dim,
            depth: self.choices.pick(&[0, 0, 2, u32::from(!is_storage)]),
            is_arrayed: matches!(dim, Dim1D | Dim2D | DimCube)
                && self
                    .swarm
                    .wants(self.choices, Shape::ArrayedImage, weights::ARRAYED_IMAGE),
            is_multisampled: may_be_multisampled
                && matches!(dim, Dim2D | DimSubpassData)
                && self.choices.percent(weights::MULTISAMPLED_IMAGE),
            is_storage,
            format: if has_format {
                self.choices.pick(formats(lane.kind()))
            } else {
                ImageFormat::Unknown
            },
        })
    }

    fn image_type(&mut self, image: Image) -> Option<Id> {
        self.need(Op::TypeImage)?;
        (image.dim != DimCube || self.has(Shape::CubeImage)).then_some(())?;
        (image.depth != 1 || self.has(Shape::DepthImage)).then_some(())?;
        image
            .capabilities()
            .try_for_each(|capability| self.out.capability(capability))?;
        self.out.enable(image.format)?;
        let lane = self.numeric(image.lane)?;
        let [arrayed, multisampled, storage] =
            [image.is_arrayed, image.is_multisampled, image.is_storage].map(u32::from);
        self.out.ty(
            Op::TypeImage,
            &[
                lane,
                image.dim as u32,
                image.depth,
                arrayed,
                multisampled,
                1 + storage,
                image.format as u32,
            ],
        )
    }

    /// Loads an opaque object from a descriptor, or from an array of them.
    fn handle(&mut self, ty: Id, qualifiers: &[Decoration]) -> Option<Id> {
        let class = StorageClass::UniformConstant;
        let pointer = if self.ornate_with(Shape::DescriptorArray) {
            self.descriptor_of_array(ty)?
        } else {
            let variable = self.resource(class, ty)?;
            self.ornament(variable, qualifiers);
            variable
        };
        self.out.op(Op::Load, ty, &[pointer])
    }

    fn sampled_image(&mut self, image: Image) -> Option<Id> {
        let plain = self.image_type(image)?;
        let ty = self.out.ty(Op::TypeSampledImage, &[plain])?;
        if self.within_dialect
            || !self.has(Op::SampledImage)
            || self.choices.percent(weights::COMBINED_SAMPLER)
        {
            return self.handle(ty, &[Decoration::RelaxedPrecision]);
        }
        let sampler = self.out.ty(Op::TypeSampler, &[])?;
        let operands = [self.handle(plain, &[])?, self.handle(sampler, &[])?];
        self.body.is_pinned = true;
        self.out.op(Op::SampledImage, ty, &operands)
    }

    fn plain_image(&mut self, image: Image) -> Option<Id> {
        let ty = self.image_type(image)?;
        if image.is_storage
            || image.dim == DimBuffer
            || !self.has(Op::Image)
            || self.choices.percent(weights::IMAGE_WITHOUT_SAMPLER)
        {
            return self.handle(ty, &[]);
        }
        let sampled = self.sampled_image(image)?;
        self.out.op(Op::Image, ty, &[sampled])
    }

    fn extra(&mut self, extras: &mut Extras, bit: ImageOperands, ids: &[Id]) -> Option<()> {
        self.out.enable(bit)?;
        extras.mask |= bit.bits();
        extras.ids.extend_from_slice(ids);
        Some(())
    }

    fn extra_value(
        &mut self,
        extras: &mut Extras,
        bit: ImageOperands,
        numeric: Numeric,
    ) -> Option<()> {
        let value = self.value_of(numeric)?;
        self.extra(extras, bit, &[value])
    }

    fn wants_extra(&mut self) -> bool {
        self.ornate_with(Shape::ExtraImageArgument)
    }

    fn integers(&mut self, lanes: u32) -> Option<Numeric> {
        Some(self.draw(INTS.bits(32))?.times(lanes))
    }

    fn offset(&mut self, extras: &mut Extras, image: Image, is_gather: bool) -> Option<()> {
        (!matches!(image.dim, DimCube | DimBuffer) && self.wants_extra()).then_some(())?;
        let numeric = self.integers(image.axes())?;
        let mut ty = self.numeric(numeric)?;
        let bit = match if is_gather { self.choices.below(3) } else { 0 } {
            0 => ImageOperands::CONST_OFFSET,
            1 => return self.extra_value(extras, ImageOperands::OFFSET, numeric),
            _ => {
                ty = self.array(ty, 4)?;
                ImageOperands::CONST_OFFSETS
            }
        };
        let constant = self.small_constant(ty, 8)?;
        self.extra(extras, bit, &[constant])
    }

    /// Adds the operands that have no id, and writes the instruction.
    fn finish_image_op(
        &mut self,
        op: Op,
        image: Image,
        texel: Option<Numeric>,
        mut operands: Words,
        mut extras: Extras,
    ) -> Option<()> {
        if self.out.minor >= 4 && image.lane.kind() != Kind::Float && self.ornate() {
            let is_signed = image.lane.kind() == Kind::Signed;
            extras.mask |= if is_signed {
                ImageOperands::SIGN_EXTEND
            } else {
                ImageOperands::ZERO_EXTEND
            }
            .bits();
        }
        if self.out.minor >= 6 && self.ornate() {
            extras.mask |= ImageOperands::NONTEMPORAL.bits();
        }
        if extras.mask != 0 {
            operands.push(extras.mask);
            operands.extend(extras.ids);
        }
        let Some(texel) = texel else {
            return self.out.effect(op, &operands);
        };
        let mut ty = self.numeric(texel)?;
        if grammar_of(op).opname.contains("Sparse") {
            let code = self.numeric(U32)?;
            ty = self.structure(&[code, ty])?;
        }
        self.compute(op, ty, &operands).map(drop)
    }

    /// A sample or a gather. The instruction's name says which operands it has.
    pub(super) fn sample(&mut self, op: Op) -> Option<()> {
        let [is_projective, has_depth, is_gather, is_explicit] =
            ["Proj", "Dref", "Gather", "Explicit"].map(|part| grammar_of(op).opname.contains(part));
        let dims: &[Dim] = match (is_projective, has_depth) {
            _ if is_gather => &[Dim2D, DimCube],
            (true, true) => &[Dim2D, Dim1D],
            (true, false) => &[Dim2D, Dim1D, Dim3D],
            (false, true) => &[Dim2D, Dim1D, DimCube],
            (false, false) => &[Dim2D, Dim1D, Dim3D, DimCube],
        };
        let mut image = self.draw_image(dims, false, false)?;
        image.is_arrayed &= !is_projective;
        if has_depth {
            (image.lane, image.depth) = (F32, self.choices.pick(&[1, 2]));
        }
        let coordinate =
            self.value_of(F32.times(image.axes() + u32::from(image.is_arrayed || is_projective)))?;
        let mut operands: Words = smallvec![self.sampled_image(image)?, coordinate];
        if has_depth {
            operands.push(self.value_of(F32)?);
        } else if is_gather {
            operands.push(self.word_among(&[0, 1, 2, 3])?);
        }
        let mut extras = Extras::default();
        let has_lod = is_explicit && !self.choices.percent(weights::GRADIENTS);
        if has_lod {
            self.extra_value(&mut extras, ImageOperands::LOD, F32)?;
        } else if is_explicit {
            let gradients = [
                self.value_of(F32.times(image.axes()))?,
                self.value_of(F32.times(image.axes()))?,
            ];
            self.extra(&mut extras, ImageOperands::GRAD, &gradients)?;
        } else if !is_gather && self.ornate() {
            self.extra_value(&mut extras, ImageOperands::BIAS, F32);
        }
        self.offset(&mut extras, image, is_gather);
        if !is_gather && !has_lod && self.wants_extra() {
            self.extra_value(&mut extras, ImageOperands::MIN_LOD, F32);
        }
        let texel = image
            .lane
            .times(if has_depth && !is_gather { 1 } else { 4 });
        self.finish_image_op(op, image, Some(texel), operands, extras)
    }

    pub(super) fn fetch(&mut self, op: Op) -> Option<()> {
        let dims: &[Dim] = if op == Op::ImageFetch {
            &[Dim2D, Dim1D, Dim3D, DimBuffer]
        } else {
            &[Dim2D, Dim3D]
        };
        let image = self.draw_image(dims, false, self.has(Shape::ExtraImageArgument))?;
        let coordinate = self.integers(image.texel_axes())?;
        let operands: Words = smallvec![self.plain_image(image)?, self.value_of(coordinate)?];
        let mut extras = Extras::default();
        if image.dim != DimBuffer && !image.is_multisampled && self.ornate_with(Shape::FetchWithLod)
        {
            self.extra_value(&mut extras, ImageOperands::LOD, U32);
        }
        self.offset(&mut extras, image, false);
        if image.is_multisampled {
            self.extra_value(&mut extras, ImageOperands::SAMPLE, U32)?;
        }
        self.finish_image_op(op, image, Some(image.lane.times(4)), operands, extras)
    }

    pub(super) fn texel_access(&mut self, op: Op) -> Option<()> {
        let is_write = op == Op::ImageWrite;
        let dims: &[Dim] = match op {
            Op::ImageRead
                if self.stage == Stage::Fragment
                    && self.choices.percent(weights::INPUT_ATTACHMENT) =>
            {
                &[DimSubpassData]
            }
            Op::ImageSparseRead => &[Dim2D, Dim3D],
            _ => &[Dim2D, Dim1D, Dim3D, DimCube, DimBuffer],
        };
        let image = self.draw_image(dims, true, self.has(Shape::ExtraImageArgument))?;
        let (ty, coordinate) = (self.image_type(image)?, self.integers(image.texel_axes())?);
        let mut operands = if image.dim == DimSubpassData {
            self.attachment(ty, coordinate)?
        } else {
            if image.format == ImageFormat::Unknown {
                self.out.capability(match is_write {
                    true => Capability::StorageImageWriteWithoutFormat,
                    false => Capability::StorageImageReadWithoutFormat,
                })?;
            }
            let one_way = if is_write {
                Decoration::NonReadable
            } else {
                Decoration::NonWritable
            };
            let qualifiers = [
                one_way,
                Decoration::Coherent,
                Decoration::Volatile,
                Decoration::Restrict,
            ];
            smallvec![self.handle(ty, &qualifiers)?, self.value_of(coordinate)?]
        };
        let texel = image.lane.times(4);
        if is_write {
            operands.push(self.value_of(texel)?);
        }
        let mut extras = Extras::default();
        if image.is_multisampled {
            self.extra_value(&mut extras, ImageOperands::SAMPLE, U32)?;
        }
        if self.has_vulkan_model() && image.dim != DimSubpassData && self.wants_extra() {
            let scope = self.memory_scope()?;
            let bit = if is_write {
                ImageOperands::MAKE_TEXEL_AVAILABLE
            } else {
                ImageOperands::MAKE_TEXEL_VISIBLE
            };
            self.extra(
                &mut extras,
                bit | ImageOperands::NON_PRIVATE_TEXEL,
                &[scope],
            )?;
        }
        self.finish_image_op(op, image, (!is_write).then_some(texel), operands, extras)
    }

    /// An input attachment, and the origin, which is the only place that it may be read at.
    fn attachment(&mut self, ty: Id, coordinate: Numeric) -> Option<Words> {
        self.need(Decoration::InputAttachmentIndex)?;
        let coordinate = self.numeric(coordinate)?;
        let origin = self.small_constant(coordinate, 1)?;
        let variable = self.resource(StorageClass::UniformConstant, ty)?;
        self.out.decorate(
            variable,
            Decoration::InputAttachmentIndex,
            &[self.globals.len() as u32 - 1],
        )?;
        Some(smallvec![self.out.op(Op::Load, ty, &[variable])?, origin])
    }

    pub(super) fn query(&mut self, op: Op) -> Option<()> {
        self.out.capability(Capability::ImageQuery)?;
        let image = match op {
            Op::ImageQuerySize if self.choices.percent(weights::SIZE_OF_STORAGE_IMAGE) => {
                self.draw_image(&[Dim2D, Dim1D, Dim3D, DimCube, DimBuffer], true, true)?
            }
            Op::ImageQuerySize | Op::ImageQuerySamples => Image {
                is_multisampled: true,
                ..self.draw_image(&[Dim2D], false, false)?
            },
            _ => self.draw_image(&[Dim2D, Dim1D, Dim3D, DimCube], false, false)?,
        };
        let mut operands: Words = smallvec![self.plain_image(image)?];
        if op == Op::ImageQuerySizeLod {
            operands.push(self.value_of(U32)?);
        }
        let extents = image.axes() - u32::from(image.dim == DimCube) + u32::from(image.is_arrayed);
        let result = self.integers(
            if matches!(op, Op::ImageQuerySize | Op::ImageQuerySizeLod) {
                extents
            } else {
                1
            },
        )?;
        let ty = self.numeric(result)?;
        self.compute(op, ty, &operands).map(drop)
    }

    pub(super) fn query_level(&mut self) -> Option<()> {
        let image = self.draw_image(&[Dim2D, Dim1D, Dim3D, DimCube], false, false)?;
        let (coordinate, ty) = (
            self.value_of(F32.times(image.axes()))?,
            self.numeric(F32.times(2))?,
        );
        let operands = [self.sampled_image(image)?, coordinate];
        self.compute(Op::ImageQueryLod, ty, &operands).map(drop)
    }

    pub(super) fn texel_atomic(&mut self) -> Option<()> {
        let mut image = self.draw_image(&[Dim2D, Dim1D, Dim3D, DimBuffer], true, false)?;
        image.lane = self.integers(1)?;
        image.format = formats(image.lane.kind())[0];
        let (ty, lane) = (self.image_type(image)?, self.numeric(image.lane)?);
        let pointer = self.pointer(StorageClass::Image, lane)?;
        let operands = [
            self.resource(StorageClass::UniformConstant, ty)?,
            self.value_of(U32.times(image.texel_axes()))?,
            self.word(0)?,
        ];
        let texel = self.out.op(Op::ImageTexelPointer, pointer, &operands)?;
        let op = self.choices.pick(&[
            Op::AtomicIAdd,
            Op::AtomicExchange,
            Op::AtomicCompareExchange,
            Op::AtomicOr,
        ]);
        self.atomic_on(op, lane, texel)
    }

    /// A kernel's images are arguments, with no texel type and with an access qualifier.
    pub(super) fn kernel_image(&mut self, op: Op) -> Option<()> {
        self.body.is_root.then_some(())?;
        self.out.capability(Capability::ImageBasic)?;
        let access = if op == Op::ImageWrite {
            AccessQualifier::WriteOnly
        } else {
            AccessQualifier::ReadOnly
        };
        let (dim, is_arrayed) = self
            .choices
            .pick(&[(Dim2D, false), (Dim2D, true), (Dim3D, false)]);
        let is_arrayed = is_arrayed && self.has(Shape::ArrayedImage);
        let axes = if dim == Dim2D && !is_arrayed { 2 } else { 4 };
        let void = self.void()?;
        let ty = self.out.ty(
            Op::TypeImage,
            &[
                void,
                dim as u32,
                0,
                is_arrayed.into(),
                0,
                0,
                0,
                access as u32,
            ],
        )?;
        let image = self.recent(ty).or_else(|| self.parameter(ty))?;
        let texel = self.draw_type(NUMBERS.bits(32).lanes(4, 4))?;
        let (result, operands): (Id, Words) = match op {
            Op::ImageRead => (texel, smallvec![image, self.value_of(U32.times(axes))?]),
            Op::ImageWrite => {
                let operands = [image, self.value_of(U32.times(axes))?, self.value(texel)?];
                return self.out.effect(op, &operands);
            }
            Op::ImageSampleExplicitLod => {
                let (coordinate, float) = (self.value_of(F32.times(axes))?, self.numeric(F32)?);
                let level = self.out.constant(Op::Constant, float, &[0])?;
                (
                    texel,
                    smallvec![
                        self.with_literal_sampler(ty, image)?,
                        coordinate,
                        ImageOperands::LOD.bits(),
                        level
                    ],
                )
            }
            _ => (self.numeric(U32)?, smallvec![image]),
        };
        self.compute(op, result, &operands).map(drop)
    }

    fn with_literal_sampler(&mut self, ty: Id, image: Id) -> Option<Id> {
        (!self.within_dialect).then_some(())?;
        let sampler = self.out.ty(Op::TypeSampler, &[])?;
        // The two repeating modes, 3 and 4, need normalized coordinates.
        let addressing = self.choices.between(0, 4);
        let literals = [
            addressing,
            u32::from(addressing > 2 || self.choices.percent(weights::NORMALIZED_SAMPLER)),
            self.choices.between(0, 1),
        ];
        let sampler = self.out.constant(Op::ConstantSampler, sampler, &literals)?;
        let sampled = self.out.ty(Op::TypeSampledImage, &[ty])?;
        self.out.op(Op::SampledImage, sampled, &[image, sampler])
    }
}
