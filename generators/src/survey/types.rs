//! Numeric types, the sets that they are drawn from, and the types built on them.

use rspirv::spirv::{Capability, FPEncoding, Op, StorageClass};

use super::Builder;
use super::writer::Id;
use crate::feature::Shape;
use crate::weights;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Bool = 1,
    Unsigned = 2,
    Signed = 4,
    Float = 8,
    BrainFloat = 16,
}

/// A boolean counts as 32 bits wide.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Scalar(pub Kind, pub u32);

/// A scalar, or a vector of two lanes or more.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Numeric(pub Scalar, pub u32);

pub(super) const BOOL: Numeric = Numeric(Scalar(Kind::Bool, 32), 1);
pub(super) const U8: Numeric = Numeric(Scalar(Kind::Unsigned, 8), 1);
pub(super) const U32: Numeric = Numeric(Scalar(Kind::Unsigned, 32), 1);
pub(super) const U64: Numeric = Numeric(Scalar(Kind::Unsigned, 64), 1);
pub(super) const F32: Numeric = Numeric(Scalar(Kind::Float, 32), 1);
pub(super) const BF16: Numeric = Numeric(Scalar(Kind::BrainFloat, 16), 1);

impl Numeric {
    pub const fn times(self, lanes: u32) -> Self {
        Self(self.0, lanes)
    }

    pub fn kind(self) -> Kind {
        self.0.0
    }

    pub fn width(self) -> u32 {
        self.0.1
    }

    pub fn lanes(self) -> u32 {
        self.1
    }

    /// Its size in bytes, with three lanes as large as four.
    pub fn alignment(self) -> u32 {
        self.width() / 8 * self.lanes().next_power_of_two()
    }
}

/// A set of numeric types, as three masks. Widths are their own bits.
#[derive(Clone, Copy)]
pub(super) struct Domain {
    kinds: u8,
    widths: u32,
    lanes: u32,
}

pub(super) const BOOLS: Domain = Domain::of(Kind::Bool as u8);
pub(super) const UINTS: Domain = Domain::of(Kind::Unsigned as u8);
pub(super) const SINTS: Domain = Domain::of(Kind::Signed as u8);
pub(super) const INTS: Domain = Domain::of(UINTS.kinds | SINTS.kinds);
pub(super) const FLOATS: Domain = Domain::of(Kind::Float as u8);
pub(super) const NUMBERS: Domain = Domain::of(INTS.kinds | FLOATS.kinds);
pub(super) const ANY: Domain = Domain::of(NUMBERS.kinds | BOOLS.kinds);

impl Domain {
    const fn of(kinds: u8) -> Self {
        Self {
            kinds,
            widths: !0,
            lanes: !0,
        }
    }

    pub const fn bits(self, widths: u32) -> Self {
        Self {
            widths: self.widths & widths,
            ..self
        }
    }

    pub const fn lanes(self, low: u32, high: u32) -> Self {
        Self {
            lanes: (2 << high) - (1 << low),
            ..self
        }
    }

    pub const fn scalar(self) -> Self {
        self.lanes(1, 1)
    }

    pub const fn vector(self) -> Self {
        self.lanes(2, 16)
    }
}

fn capability_of(scalar: Scalar) -> Option<Capability> {
    match scalar {
        Scalar(Kind::BrainFloat, _) => Some(Capability::BFloat16TypeKHR),
        Scalar(Kind::Float, 16) => Some(Capability::Float16),
        Scalar(Kind::Float, 64) => Some(Capability::Float64),
        Scalar(_, 8) => Some(Capability::Int8),
        Scalar(_, 16) => Some(Capability::Int16),
        Scalar(_, 64) => Some(Capability::Int64),
        _ => None,
    }
}

impl Builder<'_, '_, '_> {
    pub(super) fn draw_scalars(&mut self) {
        self.scalars = vec![U32.0, F32.0, BOOL.0];
        let has_signed = !self.is_kernel()
            && self.has(Shape::SignedIntegers)
            && self.choices.percent(weights::SIGNED_TYPES);
        for kind in [Kind::Unsigned, Kind::Signed, Kind::Float] {
            for width in [8, 16, 32, 64] {
                let scalar = Scalar(kind, width);
                let exists =
                    scalar != Scalar(Kind::Float, 8) && (kind != Kind::Signed || has_signed);
                let is_allowed =
                    capability_of(scalar).is_none_or(|capability| self.has(capability));
                if exists
                    && is_allowed
                    && (width == 32 || self.choices.percent(weights::EACH_OTHER_WIDTH))
                {
                    self.scalars.push(scalar);
                }
            }
        }
        if self.is_kernel()
            && self.has(Capability::Int64)
            && self.choices.percent(weights::WIDE_ADDRESSES)
        {
            self.address_width = 64;
        }
    }

    pub(super) fn draw(&mut self, domain: Domain) -> Option<Numeric> {
        let fits =
            |scalar: &Scalar| domain.kinds & scalar.0 as u8 != 0 && domain.widths & scalar.1 != 0;
        let scalar = self
            .choices
            .any(self.scalars.iter().copied().filter(fits))?;
        let longest = if self.long_vectors { 16 } else { 4 };
        let fits = |lanes: &u32| *lanes <= longest && domain.lanes >> lanes & 1 != 0;
        let lanes = self
            .choices
            .any([1, 1, 2, 3, 4, 8, 16].into_iter().filter(fits))?;
        Some(Numeric(scalar, lanes))
    }

    pub(super) fn draw_type(&mut self, domain: Domain) -> Option<Id> {
        let numeric = self.draw(domain)?;
        self.numeric(numeric)
    }

    pub(super) fn numeric(&mut self, Numeric(scalar, lanes): Numeric) -> Option<Id> {
        if let Some(capability) = capability_of(scalar) {
            self.out.capability(capability)?;
        }
        let lane = match scalar {
            Scalar(Kind::Bool, _) => self.out.ty(Op::TypeBool, &[]),
            Scalar(Kind::Float, width) => self.out.ty(Op::TypeFloat, &[width]),
            Scalar(Kind::BrainFloat, width) => self
                .out
                .ty(Op::TypeFloat, &[width, FPEncoding::BFloat16KHR as u32]),
            Scalar(kind, width) => self
                .out
                .ty(Op::TypeInt, &[width, u32::from(kind == Kind::Signed)]),
        }?;
        if lanes > 4 {
            self.out.capability(Capability::Vector16)?;
        }
        if lanes == 1 {
            Some(lane)
        } else {
            self.out.ty(Op::TypeVector, &[lane, lanes])
        }
    }

    pub(super) fn as_numeric(&self, ty: Id) -> Option<Numeric> {
        let scalar = match self.out.declaration(ty) {
            (Op::TypeVector, &[lane, lanes]) => return Some(self.as_numeric(lane)?.times(lanes)),
            (Op::TypeBool, _) => BOOL.0,
            (Op::TypeInt, &[width, 0]) => Scalar(Kind::Unsigned, width),
            (Op::TypeInt, &[width, _]) => Scalar(Kind::Signed, width),
            (Op::TypeFloat, &[width]) => Scalar(Kind::Float, width),
            (Op::TypeFloat, _) => BF16.0,
            _ => return None,
        };
        Some(Numeric(scalar, 1))
    }

    /// A kernel's `size_t`.
    pub(super) fn size(&self) -> Numeric {
        Numeric(Scalar(Kind::Unsigned, self.address_width), 1)
    }

    pub(super) fn void(&mut self) -> Option<Id> {
        self.out.ty(Op::TypeVoid, &[])
    }

    pub(super) fn pointer(&mut self, class: StorageClass, pointee: Id) -> Option<Id> {
        self.out.admit_enumerant(class)?;
        self.out.ty(Op::TypePointer, &[class as u32, pointee])
    }

    pub(super) fn array(&mut self, element: Id, length: u32) -> Option<Id> {
        let length = self.word(length)?;
        self.out.ty(Op::TypeArray, &[element, length])
    }

    /// An undecorated struct.
    pub(super) fn structure(&mut self, members: &[Id]) -> Option<Id> {
        if self.out.find_type(Op::TypeStruct, members).is_none() {
            self.claim_members(members)?;
        }
        self.out.ty(Op::TypeStruct, members)
    }

    /// A struct that may be decorated, but gets no layout.
    pub(super) fn distinct_structure(&mut self, members: &[Id]) -> Option<Id> {
        self.claim_members(members)?;
        self.out.distinct_type(Op::TypeStruct, members)
    }

    fn claim_members(&mut self, members: &[Id]) -> Option<()> {
        (self.plain_structs.insert(members.into()) || self.has(Shape::DuplicateStructTypes))
            .then_some(())
    }
}
