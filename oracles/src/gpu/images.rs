//! Storage images, in the formats that every Vulkan device has.

use half::f16;
use rspirv::spirv::{Dim, ImageFormat};
use wgpu::util::DeviceExt;
use wgpu::{TextureDimension, TextureFormat, TextureUsages, TextureViewDimension};

use super::GpuError;
use super::device::Device;
use super::shader::unsupported;
use crate::execution::surface::ImageType;
use crate::execution::{Descriptor, Image, Place, Value, Written};

/// What the bits of one component stand for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Number {
    /// The bits that a shader sees, without the leading zeros.
    Plain,
    Signed,
    Half,
    Unorm,
    Snorm,
}

/// How a device holds an image of some type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Layout {
    pub format: TextureFormat,
    pub view: TextureViewDimension,
    number: Number,
}

impl Layout {
    pub fn of(ty: ImageType) -> Option<Self> {
        use {ImageFormat as F, Number::*, TextureFormat as T};
        let view = match (ty.dim, ty.arrayed) {
            _ if !ty.storage || ty.multisampled || ty.texel.width != 32 => return None,
            (Dim::Dim1D, false) => TextureViewDimension::D1,
            (Dim::Dim2D, false) => TextureViewDimension::D2,
            (Dim::Dim2D, true) => TextureViewDimension::D2Array,
            (Dim::Dim3D, false) => TextureViewDimension::D3,
            _ => return None,
        };
        let (format, number) = match ty.format {
            F::R32f => (T::R32Float, Plain),
            F::R32i => (T::R32Sint, Plain),
            F::R32ui => (T::R32Uint, Plain),
            F::Rg32f => (T::Rg32Float, Plain),
            F::Rg32i => (T::Rg32Sint, Plain),
            F::Rg32ui => (T::Rg32Uint, Plain),
            F::Rgba32f => (T::Rgba32Float, Plain),
            F::Rgba32i => (T::Rgba32Sint, Plain),
            F::Rgba32ui => (T::Rgba32Uint, Plain),
            F::Rgba16f => (T::Rgba16Float, Half),
            F::Rgba16i => (T::Rgba16Sint, Signed),
            F::Rgba16ui => (T::Rgba16Uint, Plain),
            F::Rgba8 => (T::Rgba8Unorm, Unorm),
            F::Rgba8Snorm => (T::Rgba8Snorm, Snorm),
            F::Rgba8i => (T::Rgba8Sint, Signed),
            F::Rgba8ui => (T::Rgba8Uint, Plain),
            _ => return None,
        };
        Some(Self {
            format,
            view,
            number,
        })
    }

    fn components(self) -> usize {
        self.format.components().into()
    }

    /// Of one component.
    fn bytes(self) -> usize {
        self.format.block_copy_size(None).unwrap_or(0) as usize / self.components()
    }

    fn encode(self, bits: u32) -> u32 {
        let float = f32::from_bits(bits);
        let stored = match self.number {
            Number::Plain | Number::Signed => bits,
            Number::Half => f16::from_f32(float).to_bits().into(),
            Number::Unorm => (float.clamp(0.0, 1.0) * 255.0).round() as u32,
            Number::Snorm => (float.clamp(-1.0, 1.0) * 127.0).round() as i32 as u32,
        };
        stored & u32::MAX >> (32 - 8 * self.bytes())
    }

    fn decode(self, stored: u32) -> u32 {
        let unused = 32 - 8 * self.bytes();
        let signed = (stored << unused) as i32 >> unused;
        match self.number {
            Number::Plain => stored,
            Number::Signed => signed as u32,
            Number::Half => f16::from_bits(stored as u16).to_f32().to_bits(),
            Number::Unorm => (stored as f32 / 255.0).to_bits(),
            Number::Snorm => (signed as f32 / 127.0).max(-1.0).to_bits(),
        }
    }

    pub fn check(self, image: &Image, limits: &wgpu::Limits) -> Result<(), GpuError> {
        let side = limits.max_texture_dimension_2d;
        let largest = match self.view {
            TextureViewDimension::D1 => [limits.max_texture_dimension_1d, 1, 1],
            TextureViewDimension::D2Array => [side, side, limits.max_texture_array_layers],
            TextureViewDimension::D3 => [limits.max_texture_dimension_3d; 3],
            _ => [side, side, 1],
        };
        let fits = (image.size.iter().zip(largest))
            .all(|(extent, largest)| (1..=largest).contains(extent));
        if !fits || image.size.map(u64::from).iter().product::<u64>() != image.texels.len() as u64 {
            return unsupported(
                "an image has a size that the adapter lacks, or not that many texels",
            );
        }
        Ok(())
    }

    /// `image` must have passed [`Self::check`].
    pub fn upload(self, device: &Device, image: &Image) -> (wgpu::Texture, wgpu::TextureView) {
        let components = image
            .texels
            .iter()
            .flat_map(|texel| &texel[..self.components()]);
        let bytes = components.flat_map(|&bits| {
            self.encode(bits)
                .to_le_bytes()
                .into_iter()
                .take(self.bytes())
        });
        let usage = TextureUsages::STORAGE_BINDING | TextureUsages::COPY_SRC;
        let descriptor = descriptor(
            self.format,
            self.view.compatible_texture_dimension(),
            image.size,
            usage,
        );
        let order = wgpu::util::TextureDataOrder::default();
        let texture = (device.device).create_texture_with_data(
            &device.queue,
            &descriptor,
            order,
            &Vec::from_iter(bytes),
        );
        let view = texture.create_view(&wgpu::TextureViewDescriptor {
            dimension: Some(self.view),
            ..Default::default()
        });
        (texture, view)
    }

    /// The components that are no longer what `image` gave.
    pub fn changes<'a>(self, image: &Image, rows: impl Iterator<Item = &'a [u32]>) -> Vec<Written> {
        let descriptor = Descriptor {
            set: image.set,
            binding: image.binding,
            element: 0,
        };
        let [width, height, _] = image.size;
        let mut written = Vec::new();
        for ((row, found), given) in (0..).zip(rows).zip(image.texels.chunks(width as usize)) {
            for index in 0..given.len() * self.components() {
                let (x, component) = (index / self.components(), index % self.components());
                let byte = index * self.bytes();
                let after = found[byte / 4] >> (byte % 4 * 8) & u32::MAX >> (32 - 8 * self.bytes());
                let before = self.encode(given[x][component]);
                let value = |stored| Value::known(self.decode(stored).into(), 32);
                written.extend((after != before).then(|| Written {
                    place: Place::Texel {
                        descriptor,
                        at: [x as u32, row % height, row / height, 0],
                        component: component as u8,
                    },
                    value: value(after),
                    before: Some(value(before)),
                }));
            }
        }
        written
    }
}

pub(super) fn descriptor(
    format: TextureFormat,
    dimension: TextureDimension,
    [width, height, depth_or_array_layers]: [u32; 3],
    usage: TextureUsages,
) -> wgpu::TextureDescriptor<'static> {
    wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d {
            width,
            height,
            depth_or_array_layers,
        },
        mip_level_count: 1,
        sample_count: 1,
        dimension,
        format,
        usage,
        view_formats: &[],
        texture_binding_view_dimension: None,
    }
}
