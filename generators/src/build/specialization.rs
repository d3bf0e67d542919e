//! Specialization constants, which a run leaves at their defaults.

use rspirv::spirv::{Decoration, Op, StorageClass};

use super::recipes::{Code, Recipe};
use super::{Builder, Precision, Slot, operand_list};
use crate::Start;
use crate::detect::LARGE_NUMBER;
use crate::feature::Shape;
use crate::ir::{Constant, Def, Id, Ids, Scalar, Type};
use crate::weights;

pub(super) const RECIPES: &[Recipe] = &[
    Recipe(
        scalar,
        &[
            Op::SpecConstant,
            Op::SpecConstantTrue,
            Op::SpecConstantFalse,
        ],
        &[],
    ),
    Recipe(
        composite,
        &[Op::SpecConstantComposite, Op::SpecConstantComposite],
        &[],
    ),
    Recipe(operation, &[Op::SpecConstantOp], &[]),
];

impl Builder<'_, '_> {
    /// Now and then, an earlier specialization constant that fits.
    pub(super) fn spec_for(&mut self, slot: Slot) -> Option<Id> {
        let spec = self
            .specs
            .iter()
            .rev()
            .take(8)
            .copied()
            .find(|&spec| self.fits(spec, slot))?;
        self.choices
            .percent(weights::SPEC_CONSTANT_OPERAND)
            .then_some(spec)
    }

    pub(super) fn declare_spec(&mut self, ty: Id, value: Constant, precision: Precision) -> Id {
        let (is_scalar, is_operation) = (
            matches!(value, Constant::Spec(_)),
            matches!(value, Constant::SpecOp(..)),
        );
        let id = self.define(Def::Constant { ty, value });
        self.facts[id.index()].precision = precision;
        let number = self.specs.len() as u32 * 3 + self.choices.between(0, 2);
        if is_scalar
            && (number < LARGE_NUMBER || self.has(Shape::LargeSpecId))
            && self.wants(Decoration::SpecId, weights::SPEC_ID)
        {
            self.decorate(id, Decoration::SpecId, Some(number));
        }
        if self.has(Shape::DecoratedConstant)
            && self.is_relaxable(Slot {
                ty,
                limit: precision,
            })
        {
            self.force_relax(id);
        }
        if !is_operation {
            self.name_global(id);
        }
        self.specs.push(id);
        id
    }

    pub(super) fn new_spec(&mut self, slot: Slot) -> Option<Id> {
        if let Type::Scalar(scalar) = *self.tree.ty(slot.ty) {
            let (mut bits, precision) = self.literal(scalar, slot.limit);
            // Specialization constants are few, so their edges need more weight than a constant's.
            if matches!(scalar, Scalar::Int(..)) && self.choices.percent(weights::EDGE_SPEC_DEFAULT)
            {
                let top = 1 << (scalar.width() - 1);
                bits = self.choices.pick(&[0, top - 1, top, scalar.mask()]);
            }
            self.need(match (scalar, bits) {
                (Scalar::Bool, 0) => Op::SpecConstantFalse,
                (Scalar::Bool, _) => Op::SpecConstantTrue,
                _ => Op::SpecConstant,
            })?;
            return Some(self.declare_spec(slot.ty, Constant::Spec(bits), precision));
        }
        self.need(Op::SpecConstantComposite)?;
        let types: Ids = (0..self.tree.part_count(slot.ty))
            .map(|index| self.tree.part(slot.ty, index))
            .collect();
        if types.iter().any(|&ty| self.tree.part_count(ty) > 0) {
            self.need(Shape::NestedSpecComposite)?;
        }
        let mut parts = Ids::new();
        for ty in types {
            let part = Slot {
                ty,
                limit: slot.limit,
            };
            let repeated = parts.last().copied().filter(|&last| {
                self.fits(last, part) && self.choices.percent(weights::REPEATED_SPEC_PART)
            });
            let plain = self
                .wants(
                    Shape::SpecCompositeWithPlainConstant,
                    weights::SPEC_COMPOSITE_WITH_PLAIN_CONSTANT,
                )
                .then(|| self.any_constant(ty, slot.limit));
            parts.push(
                plain
                    .flatten()
                    .or(repeated)
                    .or_else(|| self.new_spec(part))?,
            );
        }
        let precision = self.precision_of(&parts);
        Some(self.declare_spec(slot.ty, Constant::SpecComposite(parts), precision))
    }
}

fn show_new(b: &mut Builder, ty: Id) -> Option<()> {
    let slot = b.slot_of(ty);
    let spec = b.new_spec(slot)?;
    b.show(spec);
    Some(())
}

pub(super) fn scalar(b: &mut Builder, code: Code) -> Option<()> {
    let scalar = match code {
        Code::Core(Op::SpecConstant)
            if b.has(Shape::DecoratedConstant) && b.has_scalar(Scalar::Float(32)) =>
        {
            Scalar::Float(32)
        }
        Code::Core(Op::SpecConstant) => b.any_scalar(),
        _ => Scalar::Bool,
    };
    let ty = b.scalar_type(scalar);
    show_new(b, ty)
}

pub(super) fn composite(b: &mut Builder, _: Code) -> Option<()> {
    let mut ty = b.composite_type(1)?;
    if b.has_composite(Op::TypeArray)
        && b.wants(Shape::NestedSpecComposite, weights::NESTED_SPEC_COMPOSITE)
    {
        ty = b.array_type(ty, 2, None);
    }
    show_new(b, ty)
}

fn spec(b: &mut Builder, ty: Id) -> Option<Id> {
    let slot = Slot {
        ty,
        limit: Precision::CARRIED,
    };
    b.spec_for(slot).or_else(|| b.new_spec(slot))
}

fn show_operation(b: &mut Builder, op: Op, ty: Id, ids: &[Id], literals: &[u32]) -> Option<()> {
    let result = b.declare_spec(
        ty,
        Constant::SpecOp(op, operand_list(ids, literals).collect()),
        Precision::NO_FLOAT,
    );
    b.show(result);
    Some(())
}

pub(super) fn operation(b: &mut Builder, _: Code) -> Option<()> {
    use Op::*;
    let op = b.choices.pick(&[
        IAdd,
        ISub,
        IMul,
        BitwiseAnd,
        BitwiseOr,
        BitwiseXor,
        Not,
        SNegate,
        UDiv,
        UMod,
        SDiv,
        ShiftLeftLogical,
        ShiftRightLogical,
        ShiftRightArithmetic,
        IEqual,
        INotEqual,
        ULessThan,
        SLessThan,
        UGreaterThan,
        SGreaterThan,
        ULessThanEqual,
        SLessThanEqual,
        UGreaterThanEqual,
        SGreaterThanEqual,
        Select,
        LogicalAnd,
        LogicalOr,
        LogicalEqual,
        LogicalNotEqual,
        LogicalNot,
    ]);
    b.need(op)?;
    let (word, bool, small) = (b.word_type(), b.bool_type(), b.choices.between(1, 7));
    let (ty, ids) = match op {
        Not | SNegate => (word, vec![spec(b, word)?]),
        UDiv | UMod | SDiv | ShiftLeftLogical | ShiftRightLogical | ShiftRightArithmetic => {
            (word, vec![spec(b, word)?, b.word(small)])
        }
        IEqual | INotEqual | ULessThan | SLessThan | UGreaterThan | SGreaterThan
        | ULessThanEqual | SLessThanEqual | UGreaterThanEqual | SGreaterThanEqual => {
            (bool, vec![spec(b, word)?, b.word(small)])
        }
        Select => (word, vec![spec(b, bool)?, spec(b, word)?, b.word(small)]),
        LogicalNot => (bool, vec![spec(b, bool)?]),
        LogicalAnd | LogicalOr | LogicalEqual | LogicalNotEqual => {
            (bool, vec![spec(b, bool)?, spec(b, bool)?])
        }
        _ => (word, vec![spec(b, word)?, spec(b, word)?]),
    };
    show_operation(b, op, ty, &ids, &[])
}

pub(super) fn vector_operation(b: &mut Builder, _: Code) -> Option<()> {
    let op = b
        .choices
        .pick(&[Op::CompositeExtract, Op::CompositeInsert, Op::VectorShuffle]);
    // MLIR's `SpecConstantOperation` cannot wrap a shuffle.
    (b.has(op) && (op != Op::VectorShuffle || b.start == Start::Binary)).then_some(())?;
    let (word, ty) = (b.word_type(), b.vector_of(Scalar::WORD)?);
    let (vector, lanes) = (spec(b, ty)?, b.lanes(ty));
    let indices: Vec<_> = (0..lanes)
        .map(|_| b.choices.between(0, lanes - 1))
        .collect();
    match op {
        Op::CompositeExtract => show_operation(b, op, word, &[vector], &indices[..1]),
        Op::CompositeInsert => {
            let lane = spec(b, word)?;
            show_operation(b, op, ty, &[lane, vector], &indices[..1])
        }
        _ => show_operation(b, op, ty, &[vector, vector], &indices),
    }
}

/// Writes and reads the last element of an array whose length is a specialization constant.
pub(super) fn array_length(b: &mut Builder, _: Code) -> Option<()> {
    (b.has(Shape::ArrayLengthSpecConstant)
        && b.has(Op::TypeArray)
        && b.has(StorageClass::Function))
    .then_some(())?;
    let (element, count) = (b.word_type(), b.choices.between(1, 6));
    let length = b.declare_spec(element, Constant::Spec(count.into()), Precision::NO_FLOAT);
    let ty = b.intern(Type::Array {
        element,
        count,
        length,
        stride: None,
    });
    let (variable, last, value) = (
        b.local_variable(ty, None),
        b.word(count - 1),
        b.exact(element),
    );
    let pointer = b.chain(variable, &[(last, 0)], |_| false);
    b.store(pointer, value);
    b.read(pointer, Precision::NO_FLOAT);
    Some(())
}
