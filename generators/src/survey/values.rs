//! Where operands come from, and the optional decorations of results.

use rspirv::spirv::{Decoration, Op, Scope, StorageClass};
use smallvec::smallvec;

use super::Builder;
use super::types::{Domain, Kind, Numeric, Scalar, U32};
use super::writer::{Id, Section, Words, string};
use crate::feature::Shape;
use crate::ir::FloatFormat;
use crate::weights;

/// How far back an operand is looked for, which keeps generation linear.
const REACH: usize = 48;

impl Builder<'_, '_, '_> {
    /// Offers a value to later instructions.
    pub(super) fn keep(&mut self, ty: Id, value: Id) {
        self.body.values.push((ty, value));
    }

    /// Writes an instruction and offers its result.
    pub(super) fn compute(&mut self, op: Op, ty: Id, operands: &[u32]) -> Option<Id> {
        let value = self.out.op(op, ty, operands)?;
        self.keep(ty, value);
        Some(value)
    }

    pub(super) fn recent(&mut self, ty: Id) -> Option<Id> {
        let recent = self.body.values.iter().rev().take(REACH);
        self.choices
            .any(recent.filter(|value| value.0 == ty).map(|value| value.1))
    }

    /// A value of a type that a function variable can hold.
    pub(super) fn value(&mut self, ty: Id) -> Option<Id> {
        let crosses = self.choices.percent(self.crossing);
        crosses
            .then(|| self.crossed(ty, &Self::nearby_value))
            .flatten()
            .or_else(|| self.nearby_value(ty))
    }

    /// The same, with no construct of its own.
    pub(super) fn nearby_value(&mut self, ty: Id) -> Option<Id> {
        if self.choices.percent(weights::RECENT_VALUE)
            && let Some(value) = self.recent(ty)
        {
            return Some(value);
        }
        let special = match self.choices.below(16) {
            1..=5 if self.as_numeric(ty).is_some() => self.parameter(ty),
            6..=8 => self.through_variable(ty),
            9 => self.null(ty),
            10 if self.ornate() => self.out.op(Op::Undef, ty, &[]),
            _ => None,
        };
        special
            .or_else(|| self.constant(ty))
            .or_else(|| self.construct(ty))
    }

    pub(super) fn value_of(&mut self, numeric: Numeric) -> Option<Id> {
        let ty = self.numeric(numeric)?;
        self.value(ty)
    }

    pub(super) fn value_in(&mut self, domain: Domain) -> Option<Id> {
        let ty = self.draw_type(domain)?;
        self.value(ty)
    }

    fn through_variable(&mut self, ty: Id) -> Option<Id> {
        let constant = self.constant(ty)?;
        let variable = self.variable(StorageClass::Function, ty, None)?;
        self.out.effect(Op::Store, &[variable, constant])?;
        self.compute(Op::Load, ty, &[variable])
    }

    pub(super) fn construct(&mut self, ty: Id) -> Option<Id> {
        self.need(Op::CompositeConstruct)?;
        let parts = self
            .parts(ty)
            .into_iter()
            .map(|part| self.nearby_value(part));
        let parts: Words = parts.collect::<Option<_>>()?;
        (!parts.is_empty()).then_some(())?;
        self.compute(Op::CompositeConstruct, ty, &parts)
    }

    /// The types of the constituents of a composite, and nothing for any other type.
    pub(super) fn parts(&self, ty: Id) -> Words {
        match self.out.declaration(ty) {
            (Op::TypeVector | Op::TypeMatrix, &[part, count]) => smallvec![part; count as usize],
            (Op::TypeArray, &[part, length]) => smallvec![part; self.word_values[&length] as usize],
            (Op::TypeCooperativeMatrixKHR, &[part, ..]) => smallvec![part],
            (Op::TypeStruct, members) => members.into(),
            _ => Words::new(),
        }
    }

    pub(super) fn word(&mut self, value: u32) -> Option<Id> {
        let ty = self.numeric(U32)?;
        let id = self.out.constant(Op::Constant, ty, &[value])?;
        self.word_values.insert(id, value);
        Some(id)
    }

    pub(super) fn word_among(&mut self, values: &[u32]) -> Option<Id> {
        let value = self.choices.pick(values);
        self.word(value)
    }

    pub(super) fn null(&mut self, ty: Id) -> Option<Id> {
        match self.out.declaration(ty).0 {
            Op::TypeArray | Op::TypeStruct | Op::TypeMatrix => self.need(Shape::NullAggregate)?,
            Op::TypeCooperativeMatrixKHR => self.need(Shape::NullCooperativeMatrix)?,
            _ => {}
        }
        self.out.constant(Op::ConstantNull, ty, &[])
    }

    pub(super) fn constant(&mut self, ty: Id) -> Option<Id> {
        match self.as_numeric(ty) {
            Some(Numeric(Scalar(Kind::Bool, _), 1)) => {
                let op = self.choices.pick(&[Op::ConstantFalse, Op::ConstantTrue]);
                self.out.constant(op, ty, &[])
            }
            Some(Numeric(scalar, 1)) => {
                let literal = self.literal(scalar);
                self.out.constant(Op::Constant, ty, &literal)
            }
            _ => self.composite_constant(ty, Self::constant),
        }
    }

    pub(super) fn composite_constant(
        &mut self,
        ty: Id,
        mut part: impl FnMut(&mut Self, Id) -> Option<Id>,
    ) -> Option<Id> {
        self.need(Op::ConstantComposite)?;
        let parts = self.parts(ty);
        let first = *parts.first()?;
        match self.out.declaration(ty).0 {
            Op::TypeStruct => self.need(Shape::StructConstant)?,
            Op::TypeMatrix => self.need(Shape::MatrixConstant)?,
            Op::TypeArray => {
                self.need(Shape::ArrayConstant)?;
                (self.parts(first).is_empty() || self.has(Shape::NestedArrayConstant))
                    .then_some(())?;
            }
            _ => {}
        }
        let parts: Words = parts
            .into_iter()
            .map(|ty| part(self, ty))
            .collect::<Option<_>>()?;
        self.out.constant(Op::ConstantComposite, ty, &parts)
    }

    /// A constant of 32-bit integers under `limit`.
    pub(super) fn small_constant(&mut self, ty: Id, limit: usize) -> Option<Id> {
        if self.parts(ty).is_empty() {
            let value = self.choices.below(limit) as u32;
            return self.out.constant(Op::Constant, ty, &[value]);
        }
        self.composite_constant(ty, |this, part| this.small_constant(part, limit))
    }

    pub(super) fn literal(&mut self, Scalar(kind, width): Scalar) -> Words {
        let (sign, unused) = (1u64 << (width - 1), 64 - width);
        let random = self.choices.bits() >> unused;
        let bits = match FloatFormat::of_width(width)
            .filter(|_| matches!(kind, Kind::Float | Kind::BrainFloat))
        {
            Some(format) => {
                let (two, infinity) = (sign >> 1, format.exponent_mask());
                let fraction = random & format.fraction_mask();
                let bits = self.choices.pick(&[
                    two,
                    0,
                    two | fraction,
                    random,
                    random,
                    sign,
                    fraction,
                    infinity,
                    infinity | fraction,
                ]);
                if format.special(bits).is_none_or(|shape| self.has(shape)) {
                    bits
                } else {
                    two
                }
            }
            None => self.choices.pick(&[
                1,
                2,
                3,
                0,
                random & 7,
                random,
                sign,
                sign - 1,
                u64::MAX >> unused,
            ]),
        };
        match width {
            64 => smallvec![bits as u32, (bits >> 32) as u32],
            _ if kind == Kind::Signed => smallvec![((bits << unused) as i64 >> unused) as u32],
            _ => smallvec![bits as u32],
        }
    }

    /// Perhaps adds one of `decorations`, which exclude each other, and says which.
    pub(super) fn ornament(
        &mut self,
        target: Id,
        decorations: &[Decoration],
    ) -> Option<Decoration> {
        let (decoration, literals) = self.draw_decoration(decorations)?;
        self.out.decorate(target, decoration, &literals)?;
        Some(decoration)
    }

    pub(super) fn ornament_member(&mut self, target: Id, member: u32, decorations: &[Decoration]) {
        if let Some((decoration, literals)) = self.draw_decoration(decorations) {
            self.out
                .decorate_member(target, member, decoration, &literals);
        }
    }

    fn draw_decoration(&mut self, decorations: &[Decoration]) -> Option<(Decoration, Words)> {
        use Decoration::*;
        self.ornate().then_some(())?;
        let decoration = self.choices.any(decorations.iter().copied())?;
        let literals = match decoration {
            // A shader may have it only on a conversion that feeds a 16-bit store.
            FPRoundingMode if !self.is_kernel() => return None,
            Coherent | Volatile if self.has_vulkan_model() => return None,
            FPRoundingMode | Component => smallvec![self.choices.between(0, 3)],
            // Without `Fast`, which is deprecated where a shader can have the decoration.
            FPFastMathMode if !self.is_kernel() => smallvec![self.choices.between(0, 15)],
            FPFastMathMode => smallvec![self.choices.between(0, 31)],
            Alignment => smallvec![self.alignment(128)],
            AlignmentId | MaxByteOffsetId if self.out.minor < 2 => return None,
            AlignmentId => {
                let bytes = self.alignment(128);
                smallvec![self.word(bytes)?]
            }
            MaxByteOffsetId => smallvec![self.word(4096)?],
            UniformId => smallvec![self.word(Scope::Subgroup as u32)?],
            MaxByteOffset if self.out.minor < 1 => return None,
            MaxByteOffset => smallvec![self.number_or(4096, 4096, u32::MAX)],
            UserSemantic => string(self.choices.pick(&["COLOR", "TEXCOORD0", "a \"b\""])),
            _ => Words::new(),
        };
        Some((decoration, literals))
    }

    /// Perhaps gives a debug name that nothing else has.
    pub(super) fn maybe_name(&mut self, target: Id, stem: &str) {
        if self.ornate_with(Op::Name) {
            self.out.write(
                Section::Names,
                Op::Name,
                &[target],
                &string(&format!("{stem}{target}")),
            );
        }
    }
}
