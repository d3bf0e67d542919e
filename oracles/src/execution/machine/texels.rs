//! Images as memory. Unless the inputs give an image, the seed chooses its size and its texels.

use rspirv::spirv::{Dim, ImageFormat};
use rustc_hash::FxHashMap;

use super::memory::{Memory, Site};
use super::models::{descriptor_key, mix};
use super::races::{Access, History};
use crate::execution::cell::{Cell, Scalar, marks, mask, sign_extend};
use crate::execution::inputs::Image;
use crate::execution::lanes::estimate::Estimate;
use crate::execution::lanes::format::{Format, encode};
use crate::execution::operations::{TexelAccess, TexelStep};
use crate::execution::outputs::{Descriptor, Place, Value, Written};
use crate::execution::program::Handle;
use crate::execution::stop::{Fault, Need};
use crate::execution::surface::ImageType;

/// The most components of storage images that one run may touch.
const MAX_ENTRIES: usize = 1 << 18;
/// Of a seeded image that can have more than one.
const LEVELS: u64 = 5;
const SAMPLES: u64 = 4;

/// How a format holds one component.
#[derive(Clone, Copy)]
enum Encoding {
    Whole,
    /// A float with this many significant bits, and whether it has a sign.
    SmallFloat(i32, bool),
    /// A normalized integer of this width, and whether it has a sign.
    Normalized(u8, bool),
    Integer(u8, bool),
}

/// `None` if the format lacks the component. A format that is not known may hold everything.
fn encoding(format: ImageFormat, component: u8) -> Option<Encoding> {
    use Encoding::{Integer, Normalized, SmallFloat, Whole};
    use ImageFormat as F;
    let count = match format {
        F::R32f
        | F::R16f
        | F::R16
        | F::R8
        | F::R16Snorm
        | F::R8Snorm
        | F::R32i
        | F::R16i
        | F::R8i
        | F::R32ui
        | F::R16ui
        | F::R8ui
        | F::R64ui
        | F::R64i => 1,
        F::Rg32f
        | F::Rg16f
        | F::Rg16
        | F::Rg8
        | F::Rg16Snorm
        | F::Rg8Snorm
        | F::Rg32i
        | F::Rg16i
        | F::Rg8i
        | F::Rg32ui
        | F::Rg16ui
        | F::Rg8ui => 2,
        F::R11fG11fB10f => 3,
        _ => 4,
    };
    let ten_or_two = if component == 3 { 2 } else { 10 };
    (component < count).then_some(match format {
        F::Rgba16f | F::Rg16f | F::R16f => SmallFloat(11, true),
        F::R11fG11fB10f => SmallFloat(6, false),
        F::Rgba16 | F::Rg16 | F::R16 => Normalized(16, false),
        F::Rgba8 | F::Rg8 | F::R8 => Normalized(8, false),
        F::Rgb10A2 => Normalized(ten_or_two, false),
        F::Rgba16Snorm | F::Rg16Snorm | F::R16Snorm => Normalized(16, true),
        F::Rgba8Snorm | F::Rg8Snorm | F::R8Snorm => Normalized(8, true),
        F::Rgba16i | F::Rg16i | F::R16i => Integer(16, true),
        F::Rgba8i | F::Rg8i | F::R8i => Integer(8, true),
        F::Rgba16ui | F::Rg16ui | F::R16ui => Integer(16, false),
        F::Rgba8ui | F::Rg8ui | F::R8ui => Integer(8, false),
        F::Rgb10a2ui => Integer(ten_or_two, false),
        _ => Whole,
    })
}

impl Encoding {
    /// What a read gives after a write of `cell`.
    fn convert(self, cell: &Cell, scalar: Scalar) -> Cell {
        let float = |format| Estimate::of(cell, scalar.width, format);
        let converted = match self {
            _ if cell.undefined => return *cell,
            Self::Whole => return *cell,
            Self::Integer(width, signed) => {
                let kept = if signed {
                    sign_extend(cell.bits, width) as u64 & mask(scalar.width)
                } else {
                    cell.bits & mask(width)
                };
                return if cell.unknown == 0 && kept == cell.bits {
                    *cell
                } else {
                    cell.taint()
                };
            }
            Self::SmallFloat(_, true) => float(&Format::HALF).rising(|it| it),
            Self::SmallFloat(precision, false) => {
                let ulps = f64::from(1 << (Format::HALF.precision - precision));
                let denormal_step = 2f64.powi(Format::HALF.min_exponent + 1 - precision);
                float(&Format::HALF)
                    .widened(denormal_step)
                    .rising(|it| it.max(0.0))
                    .within_ulps(ulps)
            }
            Self::Normalized(width, signed) => {
                let (steps, least) = ((mask(width) >> u8::from(signed)) as f64, -f64::from(signed));
                let scaled = float(&Format::SINGLE).rising(|it| it.clamp(least, 1.0) * steps);
                scaled
                    .leaf(scaled.low.floor() / steps, scaled.high.ceil() / steps)
                    .within_ulps(2.5)
            }
        };
        converted.cell(scalar.width).marked(cell.marks)
    }
}

/// One component of a storage image.
pub(super) struct Texel {
    place: Place,
    scalar: Scalar,
    encoding: Encoding,
    pub cell: Cell,
    /// `None` until it is written.
    before: Option<Cell>,
    pub coherent: bool,
    pub history: History,
}

impl Texel {
    pub fn write(&mut self, cell: &Cell) {
        self.before.get_or_insert(self.cell);
        self.cell = self.encoding.convert(cell, self.scalar);
    }
}

#[derive(Default)]
pub(super) struct Texels {
    indices: FxHashMap<Place, usize>,
    pub entries: Vec<Texel>,
}

impl Texels {
    pub fn written(&self) -> impl Iterator<Item = Written> {
        self.entries.iter().filter_map(|texel| {
            let before = Some(Value::of(&texel.before?, texel.scalar));
            Some(Written {
                place: texel.place,
                value: Value::of(&texel.cell, texel.scalar),
                before,
            })
        })
    }
}

/// The image behind one handle.
struct Bound<'a> {
    descriptor: Descriptor,
    ty: ImageType,
    coherent: bool,
    given: Option<&'a Image>,
    key: u64,
}

impl Bound<'_> {
    /// What its sizes and texels are marked with.
    fn marks(&self) -> u8 {
        if self.given.is_some() {
            0
        } else {
            marks::MODELLED
        }
    }

    /// How many levels or samples it has.
    fn depth(&self) -> u64 {
        match self.ty {
            _ if self.given.is_some() => 1,
            ImageType {
                multisampled: true, ..
            } => SAMPLES,
            ImageType { storage: true, .. }
            | ImageType {
                dim: Dim::DimBuffer | Dim::DimRect,
                ..
            } => 1,
            _ => LEVELS,
        }
    }

    /// The extent along each coordinate, at a level or a sample that it has.
    fn size(&self, level: u64) -> [u64; 3] {
        if let Some(image) = self.given {
            return image.size.map(u64::from);
        }
        let shift = if self.ty.multisampled { 0 } else { level };
        let side = |axis| (32 + mix(self.key, axis) % 33) >> shift;
        let layers = if self.ty.arrayed { 9 + self.key % 4 } else { 1 };
        match self.ty.dim {
            Dim::Dim1D | Dim::DimBuffer => [32 * side(0), layers, 1],
            Dim::Dim3D => [side(0), side(1), side(2)],
            Dim::DimCube => [side(0), side(0), 6 * layers],
            _ => [side(0), side(1), layers],
        }
    }

    /// A component before anything is written.
    fn initial(&self, at: [u32; 4], component: u8) -> Cell {
        let scalar = self.ty.texel;
        let number = |value: u64| {
            if scalar.float {
                encode(value as f64, scalar.width)
            } else {
                value
            }
        };
        let Some(encoding) = encoding(self.ty.format, component) else {
            return Cell::known(number(u64::from(component == 3)));
        };
        if let Some(Image {
            size: [width, height, _],
            texels,
            ..
        }) = self.given
        {
            let [x, y, z, _] = at.map(u128::from);
            let index = (z * u128::from(*height) + y) * u128::from(*width) + x;
            let texel = usize::try_from(index)
                .ok()
                .and_then(|index| texels.get(index));
            let bits =
                texel.map(|texel| u64::from(texel[usize::from(component)]) & mask(scalar.width));
            return bits.map_or(Cell::INEXACT, |bits| {
                encoding.convert(&Cell::known(bits), scalar)
            });
        }
        let random = at
            .into_iter()
            .fold(mix(self.key, component.into()), |key, it| {
                mix(key, it.into())
            });
        let bits = if scalar.float {
            encode((1 + random % 255) as f64 / 256.0, scalar.width)
        } else {
            random % 9
        };
        encoding
            .convert(&Cell::known(bits), scalar)
            .marked(marks::MODELLED)
    }
}

impl<'a> Memory<'a> {
    fn bound(&self, handle: &Cell, ty: ImageType) -> Result<Bound<'a>, Fault> {
        let (resource, descriptor) = self.resource(Handle(handle.decide(Need::Address)?))?;
        let mut given = (self.inputs.images.iter())
            .filter(|it| (it.set, it.binding) == (descriptor.set, descriptor.binding));
        Ok(Bound {
            descriptor,
            ty,
            coherent: resource.coherent,
            given: given.nth(descriptor.element as usize),
            key: mix(self.inputs.seed, descriptor_key(descriptor)),
        })
    }

    /// `None` if the image's format lacks the component.
    fn entry(
        &mut self,
        image: &Bound<'_>,
        at: [u32; 4],
        component: u8,
    ) -> Result<Option<usize>, Fault> {
        let Some(encoding) = encoding(image.ty.format, component) else {
            return Ok(None);
        };
        let Texels { indices, entries } = &mut self.texels;
        if entries.len() == MAX_ENTRIES {
            return Err(Fault::Unsupported("over 2^18 components of storage images"));
        }
        let place = Place::Texel {
            descriptor: image.descriptor,
            at,
            component,
        };
        Ok(Some(*indices.entry(place).or_insert_with(|| {
            let (scalar, cell, coherent) =
                (image.ty.texel, image.initial(at, component), image.coherent);
            entries.push(Texel {
                place,
                scalar,
                encoding,
                cell,
                before: None,
                coherent,
                history: History::default(),
            });
            entries.len() - 1
        })))
    }

    /// Runs a step, and returns the marks of what chose where it writes.
    pub fn access_texel(&mut self, step: &TexelStep, cells: &mut [Cell]) -> Result<u8, Fault> {
        let handle = cells[step.image as usize];
        let image = self.bound(&handle, step.ty)?;
        let operands = step
            .coordinate
            .iter()
            .chain(&step.level)
            .flat_map(|it| &cells[it.span.range()]);
        let inherited = operands
            .clone()
            .fold(handle.marks, |marks, cell| marks | cell.marks)
            & marks::INHERITED;
        let unknown = operands.clone().find(|cell| cell.unknown != 0).copied();
        let at = if unknown.is_some() {
            None
        } else {
            locate(step, &image, cells)
        };
        let value = &mut cells[step.value.span.range()];
        match (step.access, at) {
            (TexelAccess::Write, _) => {
                Fault::unless_allowed(handle.marks & marks::NON_WRITABLE)?;
                unknown.map(|cell| cell.decide(Need::Address)).transpose()?;
                // A write outside the image has no effect.
                at.map(|at| self.write_texel(&image, at, value))
                    .transpose()?;
                return Ok(inherited);
            }
            (TexelAccess::Point, None) => {
                value.fill(unknown.map_or(Cell::UNDEFINED, |it| it.taint()))
            }
            (_, None) => value.fill(unknown.map_or(Cell::INEXACT, |it| it.taint())),
            (TexelAccess::Point, Some(at)) => {
                let index = self.entry(&image, at, 0)?;
                value.fill(
                    index
                        .map_or(Cell::UNDEFINED, |index| Cell::known(index as u64))
                        .marked(handle.marks),
                );
            }
            (TexelAccess::Read, Some(at)) => {
                Fault::unless_allowed(handle.marks & marks::NON_READABLE)?;
                for (component, cell) in (0..).zip(value.iter_mut()) {
                    *cell = self.read_texel(&image, at, component)?;
                }
            }
            (TexelAccess::Size, Some([.., level])) => {
                let mut size = image.size(level.into());
                size[2] /= if step.ty.dim == Dim::DimCube { 6 } else { 1 };
                for (cell, extent) in value.iter_mut().zip(size) {
                    *cell =
                        Cell::known(extent & mask(step.value.scalar.width)).marked(image.marks());
                }
            }
            (TexelAccess::Levels | TexelAccess::Samples, _) => {
                value.fill(Cell::known(image.depth()).marked(image.marks()))
            }
        }
        value.iter_mut().for_each(|cell| cell.marks |= inherited);
        Ok(0)
    }

    fn read_texel(
        &mut self,
        image: &Bound<'_>,
        at: [u32; 4],
        component: u8,
    ) -> Result<Cell, Fault> {
        let entry = if image.ty.storage {
            self.entry(image, at, component)?
        } else {
            None
        };
        let Some(site) = entry.map(Site::Texel) else {
            return Ok(image.initial(at, component));
        };
        self.track(site, Access::Read)?;
        Ok(self.read(site))
    }

    fn write_texel(
        &mut self,
        image: &Bound<'_>,
        at: [u32; 4],
        texel: &[Cell],
    ) -> Result<(), Fault> {
        for (component, cell) in (0..4).zip(texel.iter().chain([&Cell::INEXACT; 4])) {
            if let Some(site) = self.entry(image, at, component)?.map(Site::Texel) {
                self.track(site, Access::Write)?;
                self.write(site, cell);
            }
        }
        Ok(())
    }
}

/// The coordinates and then the level or sample, all known, if the image has that texel.
fn locate(step: &TexelStep, image: &Bound<'_>, cells: &[Cell]) -> Option<[u32; 4]> {
    let level = step
        .level
        .map_or(0, |it| cells[it.span.start as usize].bits);
    let mut at = [
        0,
        0,
        0,
        Some(level).filter(|&level| level < image.depth())? as u32,
    ];
    let coordinates = step
        .coordinate
        .iter()
        .flat_map(|it| &cells[it.span.range()]);
    for ((to, cell), extent) in at.iter_mut().zip(coordinates).zip(image.size(level)) {
        *to = Some(cell.bits).filter(|&bits| bits < extent)? as u32;
    }
    Some(at)
}
