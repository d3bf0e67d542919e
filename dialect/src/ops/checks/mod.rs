//! The conditions on single ops that classes and rules cannot express.
//!
//! Each runs after the op's operand count, classes and attribute kinds have passed. They follow
//! MLIR's, because an instruction that fails one is read as a `spvx` op.

mod constants;
mod images;

pub(crate) use self::constants::*;
pub(crate) use self::images::{image_access, image_size};
use crate::ir::{Attr, Module, Op, StorageClass, Type, TypeKind, Types, Value};
use crate::{OpKind, grammar};

pub(super) type Outcome = Result<(), &'static str>;

pub(super) fn ensure(condition: bool, message: &'static str) -> Outcome {
    if condition { Ok(()) } else { Err(message) }
}

pub(super) fn operand(module: &Module, op: &Op, index: usize) -> Type {
    module.type_of(op.operands[index])
}

pub(super) fn result(module: &Module, op: &Op) -> Type {
    module.type_of(op.results[0])
}

fn definition(module: &Module, value: Value) -> Option<OpKind> {
    module[value].definition.map(|id| module[id].kind)
}

fn is_constant(module: &Module, value: Value) -> bool {
    use OpKind::*;
    matches!(
        definition(module, value),
        Some(Constant | EXTConstantCompositeReplicate | ReferenceOf | SpecConstantOperation)
    )
}

pub(crate) fn same_lanes(module: &Module, op: &Op) -> Outcome {
    let shape = |&value: &Value| match module.types[module.type_of(value)] {
        TypeKind::CooperativeMatrix {
            parameters: [_, rows, columns, _],
            ..
        } => (rows, columns),
        _ => (module.types.lanes(module.type_of(value)), 0),
    };
    let wanted = shape(&op.results[0]);
    ensure(
        op.operands.iter().all(|value| shape(value) == wanted),
        "needs operands and a result of the same length",
    )
}

pub(crate) fn resize(module: &Module, op: &Op) -> Outcome {
    same_lanes(module, op)?;
    let width = |ty| module.types.width(module.types.scalar(ty));
    ensure(
        width(operand(module, op, 0)) != width(result(module, op)),
        "needs a result of another width",
    )
}

pub(crate) fn bitcast(module: &Module, op: &Op) -> Outcome {
    let types = &module.types;
    let (from, to) = (operand(module, op, 0), result(module, op));
    ensure(from != to, "needs a result of another type")?;
    let bits = |ty| Some(types.width(types.scalar(ty))? * types.lanes(ty));
    ensure(
        bits(from) == bits(to),
        "needs two pointers, or two types of the same size",
    )
}

fn pointers<'a>(module: &'a Module, op: &'a Op) -> impl Iterator<Item = (Type, StorageClass)> + 'a {
    let values = op.operands.iter().chain(&op.results);
    values.filter_map(|&value| module.types.pointee(module.type_of(value)))
}

pub(crate) fn physical_pointer(module: &Module, op: &Op) -> Outcome {
    let physical = match module.addressing_model {
        0 => false,
        1 | 2 => true,
        _ => pointers(module, op).all(|(_, class)| class == StorageClass::PHYSICAL_STORAGE_BUFFER),
    };
    ensure(physical, "needs a physical pointer")
}

pub(crate) fn same_pointee(module: &Module, op: &Op) -> Outcome {
    let mut pointees = pointers(module, op).map(|(pointee, _)| pointee);
    ensure(
        pointees.next() == pointees.next(),
        "needs pointers to the same type",
    )
}

pub(crate) fn generic_cast(module: &Module, op: &Op) -> Outcome {
    use StorageClass as S;
    same_pointee(module, op)?;
    let mut classes: Vec<S> = pointers(module, op).map(|(_, class)| class).collect();
    if op.kind == OpKind::PtrCastToGeneric {
        classes.reverse();
    }
    ensure(
        matches!(
            classes[..],
            [S::GENERIC, S::WORKGROUP | S::CROSS_WORKGROUP | S::FUNCTION]
        ),
        "casts between Generic and Workgroup, CrossWorkgroup or Function",
    )
}

fn pair(module: &Module, op: &Op) -> Result<(Type, Type), &'static str> {
    match module
        .types
        .as_struct(result(module, op))
        .map(|body| &body.members[..])
    {
        Some([first, second]) => Ok((first.ty, second.ty)),
        _ => Err("needs a result with two members"),
    }
}

pub(crate) fn pair_of_operands(module: &Module, op: &Op) -> Outcome {
    let ty = operand(module, op, 0);
    ensure(
        pair(module, op)? == (ty, ty),
        "needs result members of the operands' type",
    )
}

pub(crate) fn fraction_and_exponent(module: &Module, op: &Op) -> Outcome {
    let types = &module.types;
    let (fraction, exponent) = pair(module, op)?;
    ensure(
        fraction == operand(module, op, 0)
            && types.lanes(exponent) == types.lanes(fraction)
            && matches!(
                types[types.scalar(exponent)],
                TypeKind::Int { width: 32, .. }
            ),
        "needs a result of the operand's type and as many 32-bit integers",
    )
}

pub(crate) fn select(module: &Module, op: &Op) -> Outcome {
    let lanes = module.types.lanes(operand(module, op, 0));
    ensure(
        lanes == 1 || lanes == module.types.lanes(result(module, op)),
        "needs a condition as long as the result",
    )
}

pub(crate) fn integer_dot(module: &Module, op: &Op) -> Outcome {
    let types = &module.types;
    let factor = operand(module, op, 0);
    let packed = !types.is_vector(factor);
    ensure(
        packed == op.attributes.contains("format") && (!packed || types.width(factor) == Some(32)),
        "needs either vectors, or 32-bit integers and a format",
    )?;
    let bits = types
        .width(types.scalar(factor))
        .map(|width| width * types.lanes(factor));
    ensure(
        bits <= types.width(result(module, op)),
        "needs a result as wide as a whole operand",
    )
}

pub(crate) fn construct(module: &Module, op: &Op) -> Outcome {
    let types = &module.types;
    let ty = result(module, op);
    let mut parts = op.operands.iter().map(|&value| module.type_of(value));
    let fits = match types[ty] {
        TypeKind::Vector { element, count } => {
            parts
                .clone()
                .all(|part| types.is_scalar_or_vector(part) && types.scalar(part) == element)
                && parts.map(|part| types.lanes(part) as usize).sum::<usize>() == count as usize
        }
        TypeKind::CooperativeMatrix { element, .. } => {
            parts.len() == 1 && parts.next() == Some(element)
        }
        _ => {
            types.element_count(ty) == Some(parts.len() as u32)
                && parts
                    .zip(0..)
                    .all(|(part, i)| types.element(ty, Some(i)) == Some(part))
        }
    };
    ensure(fits, "needs constituents that fill the result")
}

pub(crate) fn shuffle(module: &Module, op: &Op) -> Outcome {
    let types = &module.types;
    let (first, second, ty) = (
        operand(module, op, 0),
        operand(module, op, 1),
        result(module, op),
    );
    ensure(
        types.scalar(first) == types.scalar(ty) && types.scalar(second) == types.scalar(ty),
        "needs vectors of one element type",
    )?;
    let components = op.attributes.items("components");
    ensure(
        components.len() == types.lanes(ty) as usize,
        "needs a component for each lane",
    )?;
    let available = types.lanes(first) + types.lanes(second);
    let mut lanes = components.iter().filter_map(Attr::as_word);
    ensure(
        lanes.all(|lane| lane < available || lane == u32::MAX),
        "selects a lane that does not exist",
    )
}

/// Rows and columns, with a vector as one column.
fn dimensions(types: &Types, ty: Type) -> (u32, u32) {
    match types[ty] {
        TypeKind::Matrix { column, count } => (types.lanes(column), count),
        _ => (types.lanes(ty), 1),
    }
}

fn same_scalar(module: &Module, op: &Op) -> Outcome {
    let scalar = |&value: &Value| module.types.scalar(module.type_of(value));
    ensure(
        op.operands
            .iter()
            .all(|value| scalar(value) == scalar(&op.results[0])),
        "needs operands and a result of one element type",
    )
}

pub(crate) fn product(module: &Module, op: &Op) -> Outcome {
    same_scalar(module, op)?;
    let [mut left, right, mut product] = [
        operand(module, op, 0),
        operand(module, op, 1),
        result(module, op),
    ]
    .map(|ty| dimensions(&module.types, ty));
    if op.kind == OpKind::VectorTimesMatrix {
        (left, product) = ((1, left.0), (1, product.0));
    }
    ensure(
        left.1 == right.0 && product == (left.0, right.1),
        "has dimensions that do not match",
    )
}

pub(crate) fn transpose(module: &Module, op: &Op) -> Outcome {
    same_scalar(module, op)?;
    let (rows, columns) = dimensions(&module.types, operand(module, op, 0));
    ensure(
        dimensions(&module.types, result(module, op)) == (columns, rows),
        "has dimensions that do not match",
    )
}

fn cooperative(types: &Types, ty: Type) -> Option<[u32; 4]> {
    match types[ty] {
        TypeKind::CooperativeMatrix { parameters, .. } => Some(parameters),
        _ => None,
    }
}

pub(crate) fn cooperative_length(module: &Module, op: &Op) -> Outcome {
    let ty = op.attributes.ty("cooperative_matrix_type");
    ensure(
        ty.and_then(|ty| cooperative(&module.types, ty)).is_some(),
        "needs a cooperative matrix type",
    )
}

pub(crate) fn cooperative_access(module: &Module, op: &Op) -> Outcome {
    ensure(
        pointers(module, op).all(|(pointee, _)| module.types.is_scalar_or_vector(pointee)),
        "needs a pointer to a scalar or a vector",
    )
}

pub(crate) fn cooperative_product(module: &Module, op: &Op) -> Outcome {
    let [a, b, c] = [0, 1, 2].map(|i| cooperative(&module.types, operand(module, op, i)));
    let [scope, m, k, _] = a.unwrap_or_default();
    let n = b.unwrap_or_default()[2];
    ensure(
        [a, b, c]
            == [
                Some([scope, m, k, 0]),
                Some([scope, k, n, 1]),
                Some([scope, m, n, 2]),
            ],
        "needs MatrixA, MatrixB and MatrixAcc operands of matching scope and size",
    )?;
    let is_integer = |i| {
        let element = module.types.scalar(operand(module, op, i));
        matches!(module.types[element], TypeKind::Int { .. })
    };
    ensure(
        !op.attributes.contains("matrix_operands") || (0..3).all(is_integer),
        "takes matrix operands only for integers",
    )
}

pub(crate) fn payload(module: &Module, op: &Op) -> Outcome {
    const TASK_PAYLOAD: StorageClass = StorageClass(5402);
    ensure(
        pointers(module, op).all(|(_, class)| class == TASK_PAYLOAD),
        "needs a payload in TaskPayloadWorkgroupEXT",
    )
}

pub(crate) fn variable(module: &Module, op: &Op) -> Outcome {
    let (pointee, class) = module
        .types
        .pointee(result(module, op))
        .ok_or("needs a pointer")?;
    ensure(
        class == StorageClass::FUNCTION,
        "needs the Function storage class",
    )?;
    ensure(
        op.operands.iter().all(|&initializer| {
            let kind = definition(module, initializer);
            matches!(
                kind,
                Some(OpKind::Constant | OpKind::ReferenceOf | OpKind::AddressOf)
            ) && module.type_of(initializer) == pointee
        }),
        "needs a constant or a global of its pointee type as initializer",
    )
}

pub(crate) fn global_variable(module: &Module, op: &Op) -> Outcome {
    let pointer = op
        .attributes
        .ty("type")
        .and_then(|ty| module.types.pointee(ty));
    let (_, class) = pointer.ok_or("needs a pointer type")?;
    ensure(
        !matches!(class, StorageClass::FUNCTION | StorageClass::GENERIC),
        "cannot have the Function or Generic storage class",
    )
}

pub(crate) fn ordering(_: &Module, op: &Op) -> Outcome {
    const ORDERINGS: u32 = 0b11110;
    let attributes = &op.attributes;
    let semantics = attributes
        .word("semantics")
        .or(attributes.word("memory_semantics"));
    ensure(
        (semantics.unwrap_or(0) & ORDERINGS).count_ones() <= 1,
        "takes at most one of Acquire, Release, AcquireRelease and SequentiallyConsistent",
    )
}

const WORKGROUP: u32 = 2;
const SUBGROUP: u32 = 3;

pub(crate) fn group(_: &Module, op: &Op) -> Outcome {
    let scope = op.attributes.word("execution_scope");
    ensure(
        matches!(scope, Some(WORKGROUP | SUBGROUP)),
        "needs the Workgroup or Subgroup scope",
    )
}

pub(crate) fn subgroup(_: &Module, op: &Op) -> Outcome {
    ensure(
        op.attributes.word("execution_scope") == Some(SUBGROUP),
        "needs the Subgroup scope",
    )
}

pub(crate) fn broadcast(module: &Module, op: &Op) -> Outcome {
    group(module, op)?;
    let dynamic_ids = module.vce.as_ref().is_none_or(|vce| vce.minor_version >= 5);
    ensure(
        dynamic_ids || is_constant(module, op.operands[1]),
        "needs a constant id before SPIR-V 1.5",
    )
}

pub(crate) fn quad_swap(module: &Module, op: &Op) -> Outcome {
    subgroup(module, op)?;
    let direction = module.constant_integer(op.operands[1]);
    ensure(
        matches!(direction, Some(0..=2)),
        "needs a constant direction of 0, 1 or 2",
    )
}

pub(crate) fn clustered(module: &Module, op: &Op) -> Outcome {
    const CLUSTERED_REDUCE: u32 = 3;
    group(module, op)?;
    let index = op.kind.def().shape.operands().count() - 1;
    ensure(
        match op.operands.get(index) {
            Some(&size) => module
                .constant_integer(size)
                .is_some_and(u64::is_power_of_two),
            None => op.attributes.word("group_operation") != Some(CLUSTERED_REDUCE),
        },
        "needs a constant power of two as its cluster size",
    )
}

pub(crate) fn block_access(module: &Module, op: &Op) -> Outcome {
    let data = op
        .results
        .first()
        .or(op.operands.get(1))
        .map(|&value| module.type_of(value));
    let pointee = module
        .types
        .pointee(operand(module, op, 0))
        .map(|(pointee, _)| pointee);
    ensure(
        pointee == data.map(|ty| module.types.scalar(ty))
            || pointee == data && op.results.is_empty(),
        "needs a pointer to the data's element type",
    )
}

pub(crate) fn weights(_: &Module, op: &Op) -> Outcome {
    ensure(
        match op.attributes.get("branch_weights").map(Attr::items) {
            None => true,
            Some([first, second]) => (first.as_word(), second.as_word()) != (Some(0), Some(0)),
            Some(_) => false,
        },
        "needs two branch weights that are not both 0",
    )
}

pub(crate) fn cases(module: &Module, op: &Op) -> Outcome {
    let literals = op.attributes.items("literals");
    ensure(
        literals.len() + 1 == op.successors.len(),
        "needs a default, and a literal for each other target",
    )?;
    let selector = operand(module, op, 0);
    ensure(
        literals
            .iter()
            .all(|literal| is_scalar_value(&module.types, literal, selector)),
        "needs literals of the selector's type",
    )
}

pub(crate) fn loop_control(_: &Module, op: &Op) -> Outcome {
    let control = op.attributes.word("loop_control").unwrap_or(0);
    let given = op.attributes.items(crate::extension::CONTROL_OPERANDS);
    ensure(
        given.iter().all(|literal| literal.as_word().is_some()),
        "needs words as control operands",
    )?;
    let wanted = grammar::loop_control_literals(control);
    // A vendor's control may take a list.
    let fits = given.len() == wanted || control > 0xffff && given.len() > wanted;
    ensure(
        fits,
        "needs one literal for each loop control that takes one",
    )
}
