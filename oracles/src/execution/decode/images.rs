//! Images. A texel is memory, and a filtered sample is a model.

use rspirv::spirv::{Dim, ImageOperands, Op};

use super::types::{Kind, Layout};
use super::{
    Decoded, Decoder, Lanes, MISMATCH, TOO_FEW_OPERANDS, UNKNOWN_INSTRUCTION, Value, first,
};
use crate::execution::cell::Scalar;
use crate::execution::lanes::{float, integer};
use crate::execution::operations::{Model, TexelAccess, TexelStep};
use crate::execution::program::{Span, Step};
use crate::execution::stop::Fault;
use crate::execution::surface::ImageType;

/// What an operand of a sample is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Coordinate,
    Layer,
    Reference,
    Component,
    ImplicitLevel,
    Bias,
    Level,
    AlongX,
    AlongY,
    Offset,
    Offsets,
    Sample,
    LeastLevel,
}

/// The instruction that a sparse one adds a residency code to.
fn dense(op: Op) -> Op {
    match op {
        Op::ImageSparseSampleImplicitLod => Op::ImageSampleImplicitLod,
        Op::ImageSparseSampleExplicitLod => Op::ImageSampleExplicitLod,
        Op::ImageSparseSampleDrefImplicitLod => Op::ImageSampleDrefImplicitLod,
        Op::ImageSparseSampleDrefExplicitLod => Op::ImageSampleDrefExplicitLod,
        Op::ImageSparseFetch => Op::ImageFetch,
        Op::ImageSparseGather => Op::ImageGather,
        Op::ImageSparseDrefGather => Op::ImageDrefGather,
        Op::ImageSparseRead => Op::ImageRead,
        _ => op,
    }
}

pub(super) fn is_image(op: Op) -> bool {
    (Op::SampledImage as u32..=Op::ImageQuerySamples as u32).contains(&(dense(op) as u32))
        || matches!(op, Op::ImageTexelPointer | Op::ImageSparseTexelsResident)
}

impl Decoder {
    pub(super) fn image(&mut self, op: Op, result: Value, operands: &[u32]) -> Decoded {
        let [id] = first(operands)?;
        let source = self.peek(id)?;
        match op {
            Op::SampledImage => self.composite(Op::CompositeConstruct, result, operands),
            Op::Image if source.span.count == 2 => self.copy(
                result.span,
                Span {
                    count: 1,
                    ..source.span
                },
            ),
            Op::ImageSparseTexelsResident => {
                let (code, missing) = (self.lanes_of(source)?, self.literal(Scalar::WORD, 0)?);
                self.lanewise(
                    integer::unsigned_less,
                    self.lanes_of(result)?,
                    &[missing, code],
                )
            }
            Op::ImageTexelPointer => self.texel_pointer(result, operands),
            _ if dense(op) != op => self.sparse(op, result, operands),
            _ => self.image_access(op, self.lanes_of(result)?, operands),
        }
    }

    fn image_type(&self, id: u32) -> Decoded<(Span, ImageType)> {
        let value = self.peek(id)?;
        match self.program.types[value.ty].kind {
            Kind::Image(ty) | Kind::SampledImage(ty) => Ok((value.span, ty)),
            _ => Err(MISMATCH),
        }
    }

    fn sparse(&mut self, op: Op, result: Value, operands: &[u32]) -> Decoded {
        let member = |index| {
            let part = self.program.types.part(result.ty, Layout::Cells, index)?;
            let span = Span {
                start: result.span.start + part.offset,
                count: self.program.types[part.ty].cells,
            };
            self.lanes_of(Value {
                ty: part.ty,
                span,
                ..result
            })
        };
        let (code, texel) = (member(0)?, member(1)?);
        self.image_access(dense(op), texel, operands)?;
        self.model(Model::plain(
            Op::ImageSparseTexelsResident,
            vec![(0, texel)],
            code,
        ));
        Ok(())
    }

    fn image_access(&mut self, op: Op, result: Lanes, operands: &[u32]) -> Decoded {
        let [id] = first(operands)?;
        let (handles, ty) = self.image_type(id)?;
        self.use_descriptor(id, handles);
        let mut step = TexelStep {
            access: TexelAccess::Read,
            image: handles.start,
            ty,
            coordinate: None,
            level: None,
            value: result,
        };
        match op {
            Op::ImageFetch | Op::ImageRead => {
                let [_, coordinate] = first(operands)?;
                self.locate_texel(&mut step, coordinate, &operands[2..])?;
            }
            Op::ImageQuerySize => step.access = TexelAccess::Size,
            Op::ImageQuerySizeLod => {
                let [level] = self.all_lanes(&operands[1..])?;
                (step.access, step.level) = (TexelAccess::Size, Some(level));
            }
            Op::ImageQueryLevels => step.access = TexelAccess::Levels,
            Op::ImageQuerySamples => step.access = TexelAccess::Samples,
            Op::ImageQueryFormat | Op::ImageQueryOrder | Op::Image => {
                return Err(UNKNOWN_INSTRUCTION);
            }
            _ => return self.sample(op, result, handles, ty, &operands[1..]),
        }
        self.texel_step(step)
    }

    pub(super) fn write_texel(&mut self, operands: &[u32]) -> Decoded {
        let [id, coordinate, texel] = first(operands)?;
        let (handles, ty) = self.image_type(id)?;
        self.use_descriptor(id, handles);
        self.program.has_effects = true;
        let value = self.lanes(texel)?;
        let mut step = TexelStep {
            access: TexelAccess::Write,
            image: handles.start,
            ty,
            coordinate: None,
            level: None,
            value,
        };
        self.locate_texel(&mut step, coordinate, &operands[3..])?;
        self.texel_step(step)
    }

    fn texel_pointer(&mut self, result: Value, operands: &[u32]) -> Decoded {
        let [id, coordinate, sample] = first(operands)?;
        let image = self.pointer(id)?;
        let (Kind::Image(ty), None) = (self.program.types[image.pointee].kind, image.space) else {
            return Err(MISMATCH);
        };
        let (value, level) = (self.lanes_of(result)?, Some(self.lanes(sample)?));
        let mut step = TexelStep {
            access: TexelAccess::Point,
            image: image.slot,
            ty,
            coordinate: None,
            level,
            value,
        };
        self.locate_texel(&mut step, coordinate, &[])?;
        self.texel_step(step)
    }

    fn texel_step(&mut self, step: TexelStep) -> Decoded {
        let has_texel = matches!(step.access, TexelAccess::Read | TexelAccess::Write);
        if has_texel && step.value.scalar != step.ty.texel {
            return Err(Fault::Unsupported(
                "a texel that is converted to another type",
            ));
        }
        self.emit(Step::Texel(self.program.texel_steps.len() as u32));
        self.program.texel_steps.push(step);
        Ok(())
    }

    fn locate_texel(&mut self, step: &mut TexelStep, coordinate: u32, extra: &[u32]) -> Decoded {
        // A cube's third coordinate is its face and its layer together.
        let count = (step.ty.axes() + u32::from(step.ty.arrayed)).min(3);
        let mut coordinate = self.lanes(coordinate)?.slice(0, count)?;
        for (role, operand) in self.image_operands(extra)? {
            if role != Role::Offset {
                step.level = Some(operand);
                continue;
            }
            let moved = self.temporary(coordinate.scalar, count)?;
            self.copy(moved.span, coordinate.span)?;
            let axes = moved.slice(0, operand.span.count)?;
            self.lanewise(integer::add, axes, &[axes, operand])?;
            coordinate = moved;
        }
        step.coordinate = Some(coordinate);
        Ok(())
    }

    /// The operands after a mask, in the order of its bits.
    fn image_operands(&mut self, operands: &[u32]) -> Decoded<Vec<(Role, Lanes)>> {
        let Some((&mask, ids)) = operands.split_first() else {
            return Ok(Vec::new());
        };
        let (mask, mut ids) = (ImageOperands::from_bits_retain(mask), ids.iter());
        let mut found = Vec::new();
        for (flag, role) in [
            (ImageOperands::BIAS, Some(Role::Bias)),
            (ImageOperands::LOD, Some(Role::Level)),
            (ImageOperands::GRAD, Some(Role::AlongX)),
            (ImageOperands::GRAD, Some(Role::AlongY)),
            (ImageOperands::CONST_OFFSET, Some(Role::Offset)),
            (ImageOperands::OFFSET, Some(Role::Offset)),
            (ImageOperands::CONST_OFFSETS, Some(Role::Offsets)),
            (ImageOperands::SAMPLE, Some(Role::Sample)),
            (ImageOperands::MIN_LOD, Some(Role::LeastLevel)),
            (ImageOperands::MAKE_TEXEL_AVAILABLE, None),
            (ImageOperands::MAKE_TEXEL_VISIBLE, None),
            (ImageOperands::OFFSETS, Some(Role::Offsets)),
        ] {
            if !mask.contains(flag) {
                continue;
            }
            let id = *ids.next().ok_or(TOO_FEW_OPERANDS)?;
            match role {
                Some(Role::Offsets) => found.push((
                    Role::Offsets,
                    Lanes {
                        span: self.peek(id)?.span,
                        scalar: Scalar::WORD,
                    },
                )),
                Some(role) => found.push((role, self.lanes(id)?)),
                None => {}
            }
        }
        Ok(found)
    }

    /// `operands` start at the coordinate.
    fn sample(
        &mut self,
        op: Op,
        result: Lanes,
        handles: Span,
        ty: ImageType,
        operands: &[u32],
    ) -> Decoded {
        use Op::{
            ImageDrefGather, ImageGather, ImageQueryLod,
            ImageSampleDrefExplicitLod as DrefExplicit, ImageSampleDrefImplicitLod as DrefImplicit,
            ImageSampleImplicitLod as Implicit, ImageSampleProjDrefExplicitLod as ProjDrefExplicit,
            ImageSampleProjDrefImplicitLod as ProjDrefImplicit,
            ImageSampleProjExplicitLod as ProjExplicit, ImageSampleProjImplicitLod as ProjImplicit,
        };
        let (name, third) = match op {
            DrefImplicit | DrefExplicit | ProjDrefImplicit | ProjDrefExplicit => {
                (DrefImplicit, Some(Role::Reference))
            }
            ImageDrefGather => (op, Some(Role::Reference)),
            ImageGather => (op, Some(Role::Component)),
            ImageQueryLod => (op, None),
            _ => (Implicit, None),
        };
        let [coordinate] = self.all_lanes(operands)?;
        let mut terms = vec![(Role::Coordinate, coordinate.slice(0, ty.axes())?)];
        if let Some(role) = third {
            terms.push((role, self.all_lanes::<1>(&operands[1..])?[0]));
        }
        let extra = &operands[terms.len()..];
        if matches!(
            op,
            ProjImplicit | ProjExplicit | ProjDrefImplicit | ProjDrefExplicit
        ) {
            for (_, term) in &mut terms {
                *term = self.derived(float::divide, &[*term, coordinate.lane(ty.axes())?])?;
            }
        } else if ty.arrayed && op != ImageQueryLod {
            let layer = self.derived(float::round_even, &[coordinate.lane(ty.axes())?])?;
            let first = self.float_literal(layer.scalar, 0.0)?;
            terms.push((Role::Layer, self.derived(float::max, &[layer, first])?));
        }
        if matches!(
            op,
            Implicit | DrefImplicit | ProjImplicit | ProjDrefImplicit
        ) && ty.dim != Dim::DimRect
        {
            terms.push((Role::ImplicitLevel, self.literal(Scalar::WORD, 1)?));
        }
        terms.extend(self.image_operands(extra)?);
        let operands = terms
            .into_iter()
            .map(|(role, lanes)| (role as u32, lanes))
            .collect();
        self.model(Model {
            handles,
            ..Model::plain(name, operands, result)
        });
        Ok(())
    }
}
