//! Instructions that move values of any type: building and taking apart composites, selecting and copying.

use rspirv::spirv::Op;

use super::recipes::{Code, Recipe};
use super::{Builder, Precision, Slot};
use crate::Start;
use crate::feature::Shape;
use crate::ir::{Constant, Id, Ids, Scalar, Type};
use crate::weights;

pub(super) const RECIPES: &[Recipe] = &[
    Recipe(construct, &[Op::CompositeConstruct], &[]),
    Recipe(rebuild, &[Op::CompositeExtract], &[]),
    Recipe(concatenate, &[Op::CompositeConstruct], &[]),
    Recipe(
        constant,
        &[Op::ConstantComposite, Op::ConstantComposite],
        &[],
    ),
    Recipe(null, &[Op::ConstantNull], &[]),
    Recipe(extract, &[Op::CompositeExtract], &[]),
    Recipe(insert, &[Op::CompositeInsert], &[]),
    Recipe(fill_undefined, &[Op::Undef], &[]),
    Recipe(shuffle, &[Op::VectorShuffle, Op::VectorShuffle], &[]),
    Recipe(
        dynamic_lane,
        &[Op::VectorExtractDynamic, Op::VectorInsertDynamic],
        &[],
    ),
    Recipe(select, &[Op::Select, Op::Select], &[]),
    Recipe(copy, &[Op::CopyObject], &[]),
    Recipe(copy_to_twin, &[Op::CopyLogical], &[]),
];

fn any_value(b: &mut Builder, ty: Id) -> Id {
    let Slot { limit, .. } = b.slot_of(ty);
    b.value(ty, limit)
}

fn any_composite(b: &mut Builder) -> Option<Id> {
    let is_composite = |b: &Builder, value| b.tree.part_count(b.tree.type_of(value)) > 0;
    b.leant_on(is_composite)
        .or_else(|| (!b.leans_to_constant()).then(|| b.existing(is_composite))?)
        .or_else(|| {
            let ty = b.composite_type(2)?;
            Some(any_value(b, ty))
        })
}

fn any_vector(b: &mut Builder) -> Option<Id> {
    let scalar = b.any_scalar();
    let ty = b.vector_of(scalar)?;
    Some(any_value(b, ty))
}

/// Adds an instruction whose result holds only what the values in `ids` hold.
fn finish(
    b: &mut Builder,
    code: impl Into<Code>,
    ty: Id,
    ids: &[Id],
    literals: &[u32],
) -> Option<()> {
    let code = code.into();
    let result = b.emit_with(code, ty, ids, literals);
    b.publish(result, b.held_precision(ty, b.precision_of(ids)));
    if matches!(code, Code::Core(Op::CompositeExtract | Op::CompositeInsert))
        && !b.has(Shape::DecoratedExtractOrInsert)
    {
        return Some(());
    }
    b.annotate_result(result);
    if b.is_relaxable(Slot {
        ty,
        limit: b.precision_of(ids),
    }) && ids.iter().all(|&id| b.holds_floats(b.tree.type_of(id)))
    {
        b.relax(result);
    }
    Some(())
}

/// Indices into a composite type, and the type that they reach.
fn path(b: &mut Builder, mut ty: Id) -> (Vec<u32>, Id) {
    let mut indices = Vec::new();
    while indices.is_empty() || !b.ends_path(ty) && b.choices.percent(weights::LONGER_PATH) {
        let index = b.choices.below(b.tree.part_count(ty) as usize) as u32;
        indices.push(index);
        ty = b.tree.part(ty, index);
    }
    (indices, ty)
}

fn parts(b: &mut Builder, ty: Id) -> Ids {
    (0..b.tree.part_count(ty))
        .map(|index| any_value(b, b.tree.part(ty, index)))
        .collect()
}

fn construct(b: &mut Builder, code: Code) -> Option<()> {
    let ty = b.composite_type(2)?;
    let parts = parts(b, ty);
    finish(b, code, ty, &parts, &[])
}

/// Takes a composite apart and puts it together again, as it was or nearly so.
fn rebuild(b: &mut Builder, code: Code) -> Option<()> {
    let whole = any_composite(b)?;
    let ty = b.tree.type_of(whole);
    b.need(Op::CompositeConstruct)?;
    let mut parts = Ids::new();
    for index in 0..b.tree.part_count(ty) {
        let (part, other) = (
            b.tree.part(ty, index),
            b.choices.below(index as usize + 1) as u32,
        );
        let strays = b.tree.part(ty, other) == part && b.choices.percent(weights::STRAY_PART);
        parts.push(b.emit_with(code, part, &[whole], &[if strays { other } else { index }]));
    }
    let rebuilt = b.emit(Op::CompositeConstruct, ty, &parts);
    b.publish(rebuilt, b.precision_of(&[whole]));
    Some(())
}

fn concatenate(b: &mut Builder, code: Code) -> Option<()> {
    (b.has(Shape::ConstructFromVectors) && b.has_composite(Op::TypeVector)).then_some(())?;
    let scalar = b.any_scalar();
    let lanes: &[u32] = b
        .choices
        .pick(&[&[2, 1][..], &[1, 2], &[2, 2], &[1, 3], &[1, 2, 1]]);
    let mut parts = Ids::new();
    for &count in lanes {
        let ty = b.lanes_type(scalar, count);
        parts.push(any_value(b, ty));
    }
    let ty = b.lanes_type(scalar, lanes.iter().sum());
    finish(b, code, ty, &parts, &[])
}

pub(super) fn constant(b: &mut Builder, _: Code) -> Option<()> {
    let ty = b.composite_type(2)?;
    let Slot { limit, .. } = b.slot_of(ty);
    let constant = b.any_constant(ty, limit)?;
    b.show(constant);
    Some(())
}

pub(super) fn nested_array_constant(b: &mut Builder, _: Code) -> Option<()> {
    (b.has_composite(Op::TypeArray)
        && b.has_all([Shape::ArrayConstant, Shape::NestedArrayConstant]))
    .then_some(())?;
    let (scalar, count) = (b.any_scalar(), b.choices.between(1, 3));
    let element = b.scalar_type(scalar);
    let row = b.array_type(element, count, None);
    let ty = b.array_type(row, 2, None);
    let constant = b.spelled_constant(ty, Precision::CARRIED);
    b.show(constant);
    Some(())
}

pub(super) fn null(b: &mut Builder, _: Code) -> Option<()> {
    let ty = b.composite_type(2)?;
    let null = b.null(ty)?;
    b.show(null);
    Some(())
}

fn extract(b: &mut Builder, code: Code) -> Option<()> {
    let composite = any_composite(b)?;
    let (indices, ty) = path(b, b.tree.type_of(composite));
    finish(b, code, ty, &[composite], &indices)
}

fn insert(b: &mut Builder, code: Code) -> Option<()> {
    let composite = any_composite(b)?;
    let ty = b.tree.type_of(composite);
    let (indices, part) = path(b, ty);
    let part = any_value(b, part);
    finish(b, code, ty, &[part, composite], &indices)
}

fn fill_undefined(b: &mut Builder, _: Code) -> Option<()> {
    let ty = b.composite_type(1)?;
    // The dialect's `Undef` stands in a function, but belongs among the globals of a binary.
    let is_global = b.wants(
        Shape::GlobalUndef,
        if b.start == Start::Dialect {
            100
        } else {
            weights::GLOBAL_UNDEF
        },
    );
    (b.has(Op::CompositeInsert) && (is_global || b.start == Start::Binary)).then_some(())?;
    let undefined = if is_global
        && b.can_be_constant(ty)
        && b.wants(Shape::UndefinedConstituent, weights::UNDEFINED_CONSTITUENT)
    {
        let mut parts: Ids = (0..b.tree.part_count(ty))
            .map(|index| b.spelled_constant(b.tree.part(ty, index), Precision::CARRIED))
            .collect();
        parts[0] = b.constant(b.tree.part(ty, 0), Constant::Undef);
        b.constant(ty, Constant::Composite(parts))
    } else if is_global {
        b.constant(ty, Constant::Undef)
    } else {
        b.emit(Op::Undef, ty, &[])
    };
    fill(b, undefined)
}

pub(super) fn relaxed_undef(b: &mut Builder, code: Code) -> Option<()> {
    (b.has(Op::CompositeInsert) && b.has_scalar(Scalar::Float(32))).then_some(())?;
    let ty = b.vector_of(Scalar::Float(32))?;
    let undefined = b.emit(code, ty, &[]);
    b.force_relax(undefined);
    fill(b, undefined)
}

pub(super) fn relaxed_extract(b: &mut Builder, code: Code) -> Option<()> {
    b.has_scalar(Scalar::Float(32)).then_some(())?;
    let ty = b.vector_of(Scalar::Float(32))?;
    let vector = b.value(ty, Precision::CARRIED);
    let lane = b.emit_with(code, b.tree.part(ty, 1), &[vector], &[1]);
    b.force_relax(lane);
    b.publish(lane, Precision::CARRIED);
    Some(())
}

/// Overwrites every part of a composite.
fn fill(b: &mut Builder, mut whole: Id) -> Option<()> {
    let ty = b.tree.type_of(whole);
    let parts = parts(b, ty);
    for (index, &part) in (0..).zip(&parts) {
        whole = b.emit_with(Op::CompositeInsert, ty, &[part, whole], &[index]);
    }
    b.publish(whole, b.precision_of(&parts));
    Some(())
}

/// Decorates a number that no other move makes, since constants are shared.
pub(super) fn relaxed_constant(b: &mut Builder, _: Code) -> Option<()> {
    b.has_scalar(Scalar::Float(32)).then_some(())?;
    let (ty, known) = (b.scalar_type(Scalar::Float(32)), b.tree.defs.len());
    let constant = b.float_splat(ty, 6.5);
    if constant.index() >= known {
        b.force_relax(constant);
    }
    b.show(constant);
    Some(())
}

fn shuffle(b: &mut Builder, code: Code) -> Option<()> {
    let first = any_vector(b)?;
    let scalar = b.tree.scalar(b.tree.type_of(first));
    let (second, ty) = (b.vector_of(scalar)?, b.vector_of(scalar)?);
    let choices = b.lanes(b.tree.type_of(first)) + b.lanes(second);
    let operands = [first, any_value(b, second)];
    let mut lanes: Vec<u32> = (0..b.lanes(ty))
        .map(|_| b.choices.between(0, choices - 1))
        .collect();
    if !b.wants(Shape::UndefinedShuffleLane, weights::UNDEFINED_SHUFFLE_LANE) {
        return finish(b, code, ty, &operands, &lanes);
    }
    let (undefined, lane) = (b.choices.below(lanes.len()), b.scalar_type(scalar));
    lanes[undefined] = u32::MAX;
    let partial = b.emit_with(code, ty, &operands, &lanes);
    b.facts[partial.index()].precision = b.precision_of(&operands);
    finish(
        b,
        Op::CompositeExtract,
        lane,
        &[partial],
        &[((undefined + 1) % lanes.len()) as u32],
    )
}

fn dynamic_lane(b: &mut Builder, code: Code) -> Option<()> {
    let vector = any_vector(b)?;
    let (ty, index_scalar) = (b.tree.type_of(vector), b.any_int());
    let (lane, index_type) = (b.tree.part(ty, 0), b.scalar_type(index_scalar));
    let index = b.index_under(index_type, b.lanes(ty));
    if code == Code::Core(Op::VectorExtractDynamic) {
        return finish(b, code, lane, &[vector, index], &[]);
    }
    let part = any_value(b, lane);
    finish(b, code, ty, &[vector, part, index], &[])
}

pub(super) fn select(b: &mut Builder, code: Code) -> Option<()> {
    let is_modern = b.version_is_at_least(4);
    let ty = if is_modern && b.wants(Shape::CompositeSelect, weights::COMPOSITE_SELECT) {
        b.composite_type(1)?
    } else {
        let scalar = b.any_scalar();
        let vector = if b.choices.percent(weights::VECTOR_SELECT) {
            b.vector_of(scalar)
        } else {
            None
        };
        vector.unwrap_or_else(|| b.scalar_type(scalar))
    };
    let by_lane = matches!(b.tree.ty(ty), Type::Vector { .. })
        && !(is_modern
            && b.wants(
                Shape::ScalarConditionSelect,
                weights::SCALAR_CONDITION_SELECT,
            ));
    let bools = if by_lane {
        b.with_scalar(ty, Scalar::Bool)
    } else {
        b.bool_type()
    };
    let operands = [b.exact(bools), any_value(b, ty), any_value(b, ty)];
    finish(b, code, ty, &operands, &[])
}

fn copy(b: &mut Builder, code: Code) -> Option<()> {
    let ty = b.any_type();
    let operands = [any_value(b, ty)];
    finish(b, code, ty, &operands, &[])
}

/// Makes values of two struct types that have the same members, which a tool must keep apart.
pub(super) fn copy_to_twin(b: &mut Builder, code: Code) -> Option<()> {
    (b.has(Shape::DuplicateStructTypes) && b.has_composite(Op::TypeStruct)).then_some(())?;
    let members = [b.word_type(), b.any_type()];
    let ty = b.struct_type(&members);
    let Type::Struct { members, .. } = b.tree.ty(ty).clone() else {
        unreachable!("it was made as a struct")
    };
    let (twin, original) = (
        b.intern(Type::Struct {
            members,
            block: None,
            twin: true,
        }),
        any_value(b, ty),
    );
    if code == Code::Core(Op::CopyLogical) && b.version_is_at_least(4) {
        return finish(b, code, twin, &[original], &[]);
    }
    b.show(original);
    let parts = parts(b, twin);
    finish(b, Op::CompositeConstruct, twin, &parts, &[])
}
