//! Memory is bytes, and is read and written one scalar at a time, so that any layout works.

use rspirv::spirv::{Decoration, Op, StorageClass};

use super::program::{Definition, Program};
use super::read::Instruction;
use super::types::{BOOL, I64, Operand, Type};
use super::{Result, Unsupported};

const BYTE: Type = Type::Int(8);

/// What a struct member's decorations say of the matrices in it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Layout {
    matrix_stride: u32,
    is_row_major: bool,
    /// Whether a vector here is a column of such a matrix.
    is_column: bool,
}

/// An object in memory.
pub(super) struct Place {
    base: Operand,
    offset: u64,
    ty: u32,
    /// Whether offsets and strides come from decorations.
    is_explicit: bool,
    layout: Layout,
}

impl Program<'_> {
    pub fn place(&self, pointer: u32) -> Result<Place> {
        use StorageClass::*;
        let definition = self.definition(pointer)?;
        let ty = self.types.get(definition.ty)?.instruction;
        let is_explicit = match StorageClass::from_u32(ty.word(0)?) {
            Some(Uniform | StorageBuffer | PushConstant) => true,
            Some(Function | Private | Workgroup | Input) => false,
            _ => return Err(Unsupported::Feature("this storage class")),
        };
        let (base, layout) = (definition.operand.clone(), definition.layout);
        Ok(Place {
            base,
            offset: 0,
            ty: ty.word(1)?,
            is_explicit,
            layout,
        })
    }

    fn member(&self, place: &Place, index: u32) -> Result<Place> {
        let members = self.types.get(place.ty)?.instruction;
        let ty = members.word(index as usize)?;
        let decoration = |kind| self.decorations.of_member(place.ty, index, kind);
        let (mut offset, mut layout) = (0u64, Layout::default());
        if place.is_explicit {
            offset = decoration(Decoration::Offset)
                .ok_or(Unsupported::Malformed)?
                .into();
            layout.matrix_stride = decoration(Decoration::MatrixStride).unwrap_or(0);
            layout.is_row_major = decoration(Decoration::RowMajor).is_some();
        } else {
            for &earlier in &members.operands[..index as usize] {
                offset = offset.wrapping_add(self.types.get(earlier)?.size);
            }
        }
        let (base, offset) = (place.base.clone(), place.offset.wrapping_add(offset));
        Ok(Place {
            base,
            offset,
            ty,
            layout,
            ..*place
        })
    }

    /// The first element of an array, a matrix or a vector, and the distance to the next.
    fn elements(&self, place: &Place) -> Result<(Place, u64)> {
        let whole = self.types.get(place.ty)?.instruction;
        let ty = whole.word(0)?;
        let (element, mut layout) = (self.types.get(ty)?, place.layout);
        let stride = match whole.op {
            Op::TypeVector if layout.is_column && layout.is_row_major => {
                layout.matrix_stride.into()
            }
            Op::TypeVector => element.size,
            Op::TypeMatrix | Op::TypeArray | Op::TypeRuntimeArray if !place.is_explicit => {
                element.size
            }
            Op::TypeMatrix if layout.is_row_major => (element.lowered.width() / 8).into(),
            Op::TypeMatrix => layout.matrix_stride.into(),
            _ => self
                .decorations
                .of(place.ty, Decoration::ArrayStride)
                .ok_or(Unsupported::Malformed)?
                .into(),
        };
        layout.is_column = place.is_explicit && whole.op == Op::TypeMatrix;
        if element.lowered.count().is_none() {
            layout = Layout::default();
        }
        Ok((
            Place {
                base: place.base.clone(),
                ty,
                layout,
                ..*place
            },
            stride,
        ))
    }

    fn part(&self, place: &Place, index: u32) -> Result<Place> {
        if self.types.get(place.ty)?.instruction.op == Op::TypeStruct {
            return self.member(place, index);
        }
        let (first, stride) = self.elements(place)?;
        let offset = first.offset.wrapping_add(stride.wrapping_mul(index.into()));
        Ok(Place { offset, ..first })
    }

    fn advance(&self, base: &Operand, bytes: &Operand) -> Operand {
        self.code.value(
            &Type::Pointer,
            format_args!("getelementptr i8, {base}, {bytes}"),
        )
    }

    fn address(&self, place: &Place) -> Operand {
        match place.offset {
            0 => place.base.clone(),
            offset => self.advance(&place.base, &Operand::bits(&I64, offset)),
        }
    }

    pub fn access_chain(&mut self, it: &Instruction) -> Result<()> {
        let mut place = self.place(it.word(0)?)?;
        for &index in it.from(1) {
            place = match self.literals.get(&index) {
                Some(&constant) => self.part(&place, constant as u32)?,
                None => {
                    let (first, stride) = self.elements(&place)?;
                    let index = self.code.resize("sext", &self.value(index)?, &I64);
                    let bytes = self.code.mul(&index, &Operand::bits(&I64, stride));
                    Place {
                        base: self.advance(&first.base, &bytes),
                        ..first
                    }
                }
            };
        }
        let definition = Definition {
            operand: self.address(&place),
            ty: it.ty,
            layout: place.layout,
        };
        self.definitions.insert(it.id, Ok(definition));
        Ok(())
    }

    pub fn variable(&mut self, it: &Instruction) -> Result<()> {
        let size = self.variable_size(it)?;
        let pointer = self
            .code
            .value(&Type::Pointer, format_args!("alloca [{size} x i8]"));
        self.define(it, Ok(pointer));
        match it.word(1) {
            Ok(initializer) => self.store(&self.place(it.id)?, &self.value(initializer)?),
            Err(_) => Ok(()),
        }
    }

    pub fn load(&self, place: &Place) -> Result<Operand> {
        let (code, ty) = (&self.code, self.lowered(place.ty)?);
        if let Some(count) = ty.count() {
            let parts = (0..count).map(|index| self.load(&self.part(place, index)?));
            return Ok(code.build(&ty, parts.collect::<Result<Vec<_>>>()?));
        }
        let (stored, address) = (if ty == BOOL { &BYTE } else { &ty }, self.address(place));
        let value = code.value(stored, format_args!("load {stored}, {address}, align 1"));
        Ok(code.resize("zext", &value, &ty))
    }

    pub fn store(&self, place: &Place, value: &Operand) -> Result<()> {
        let (code, ty) = (&self.code, self.lowered(place.ty)?);
        if let Some(count) = ty.count() {
            return (0..count).try_for_each(|index| {
                self.store(&self.part(place, index)?, &code.extract(value, index))
            });
        }
        let value = code.resize("zext", value, if ty == BOOL { &BYTE } else { &ty });
        let address = self.address(place);
        code.line(format_args!("store {value}, {address}, align 1"));
        Ok(())
    }

    pub fn write(&self, it: &Instruction) -> Result<()> {
        let value = match it.op {
            Op::CopyMemory => self.load(&self.place(it.word(1)?)?)?,
            Op::AtomicStore => self.value(it.word(3)?)?,
            _ => self.value(it.word(1)?)?,
        };
        self.store(&self.place(it.word(0)?)?, &value)
    }

    /// With one invocation running at a time, every access is atomic.
    pub fn atomic(&self, it: &Instruction) -> Result<Operand> {
        let (code, place) = (&self.code, self.place(it.word(0)?)?);
        let (old, operand) = (self.load(&place)?, |index| self.value(it.word(index)?));
        let new = match it.op {
            Op::AtomicExchange => operand(3)?,
            Op::AtomicCompareExchange => {
                code.select(&code.compare("eq", &old, &operand(5)?), &operand(4)?, &old)
            }
            Op::AtomicIIncrement => code.add(&old, &old.like(1.0)),
            Op::AtomicIDecrement => code.sub(&old, &old.like(1.0)),
            Op::AtomicIAdd => code.add(&old, &operand(3)?),
            Op::AtomicISub => code.sub(&old, &operand(3)?),
            Op::AtomicSMin => code.math("smin", &old, &[&operand(3)?]),
            Op::AtomicUMin => code.math("umin", &old, &[&operand(3)?]),
            Op::AtomicSMax => code.math("smax", &old, &[&operand(3)?]),
            Op::AtomicUMax => code.math("umax", &old, &[&operand(3)?]),
            Op::AtomicAnd => code.binary("and", &old, &operand(3)?),
            Op::AtomicOr => code.binary("or", &old, &operand(3)?),
            Op::AtomicXor => code.binary("xor", &old, &operand(3)?),
            _ => return Err(it.unsupported()),
        };
        self.store(&place, &new)?;
        Ok(old)
    }

    pub fn array_length(&self, it: &Instruction) -> Result<Operand> {
        let (code, block) = (&self.code, self.place(it.word(0)?)?);
        if !self.buffers.contains(&block.base.text) {
            return Err(Unsupported::Feature(
                "the length of an array behind a variable pointer",
            ));
        }
        let (first, stride) = self.elements(&self.member(&block, it.word(1)?)?)?;
        let (offset, stride) = (
            Operand::bits(&I64, first.offset),
            Operand::bits(&I64, stride),
        );
        let bytes = code.value(&I64, format_args!("load i64, {}.bytes", block.base));
        let room = code.sub(&code.math("umax", &bytes, &[&offset]), &offset);
        Ok(code.resize(
            "zext",
            &code.binary("udiv", &room, &stride),
            &self.lowered(it.ty)?,
        ))
    }
}
