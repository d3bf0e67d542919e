//! What rules call by name: constraints, views that take an op apart, and helpers that make values.

use super::apply::own_attributes;
use super::fold::{fold, lanes_of};
use crate::OpKind;
use crate::builder::{BuildError, Builder};
use crate::ir::{Attr, Attributes, BlockId, Module, Op, Type, TypeKind, Types, Value};

const DONT_FLATTEN: u32 = 2;

pub(super) type Constraint = fn(&Module, Value) -> bool;
pub(super) type Helper = fn(&mut Builder, &Call) -> Made;
pub(super) type Made = Result<Vec<Value>, Stop>;
type Parts = (Vec<Value>, Attributes);

pub(super) enum Stop {
    /// The helper has no answer for these operands, so the rule does not apply.
    Declined,
    IllTyped(BuildError),
}

impl From<BuildError> for Stop {
    fn from(error: BuildError) -> Self {
        Stop::IllTyped(error)
    }
}

pub(super) struct Call<'a> {
    pub operands: &'a [Value],
    pub attributes: &'a Attributes,
    /// The op that the rule matched, and its result type.
    pub root: OpKind,
    pub root_type: Option<Type>,
}

/// A source pattern that is more than one op.
#[derive(Clone, Copy)]
pub(super) struct View {
    pub take_apart: fn(&Module, &Op) -> Option<Parts>,
    /// The inverse, for examples.
    pub put_together: Helper,
    /// Whether operands of these types, and perhaps more, could be taken apart.
    pub may_start_with: fn(&Types, &[Type]) -> bool,
}

fn scalar_kind(module: &Module, value: Value) -> Option<&TypeKind> {
    let ty = module.type_of(value);
    let is_plain = module.types.is_scalar_or_vector(ty);
    is_plain.then(|| &module.types[module.types.scalar(ty)])
}

pub(super) fn constraint(name: &str) -> Option<Constraint> {
    Some(match name {
        "integer" => |m, x| matches!(scalar_kind(m, x), Some(TypeKind::Int { .. })),
        "boolean" => |m, x| matches!(scalar_kind(m, x), Some(TypeKind::Bool)),
        "plain" => |m, x| scalar_kind(m, x).is_some(),
        "scalar" => |m, x| m.types.is_scalar(m.type_of(x)),
        "vector" => |m, x| m.types.is_vector(m.type_of(x)),
        "varying" => |m, x| lanes_of(m, x).is_none(),
        _ => return None,
    })
}

pub(super) fn view(name: &str) -> Option<View> {
    (name == "store_either").then_some(View {
        take_apart: stores_of_selection,
        put_together: store_either,
        may_start_with: |types, operands| match *operands {
            [condition] => condition == Type::BOOL,
            [_, pointer] => types.pointee(pointer).is_some(),
            [_, pointer, .., value] => types.pointee(pointer).is_some_and(|(ty, _)| ty == value),
            [] => true,
        },
    })
}

pub(super) fn helper(name: &str) -> Option<Helper> {
    Some(match name {
        "choose" => choose,
        "constituent" => constituent,
        "folded" => folded,
        "lane" => lane,
        "lanes" => lanes,
        "reinserted" => reinserted,
        "spread" => spread,
        "store_either" => store_either,
        "truth" => |builder, _| Ok(vec![builder.splat(Type::BOOL, 1)?]),
        _ => return None,
    })
}

impl Call<'_> {
    fn operands<const N: usize>(&self) -> Result<[Value; N], Stop> {
        self.operands.try_into().map_err(|_| Stop::Declined)
    }

    fn only_index(&self) -> Result<usize, Stop> {
        match self.attributes.items("indices") {
            [index] => Ok(index.as_word().ok_or(Stop::Declined)? as usize),
            _ => Err(Stop::Declined),
        }
    }
}

/// The matched op, on one constant or two.
fn folded(builder: &mut Builder, call: &Call) -> Made {
    let module = &*builder.module();
    let lanes = || {
        let (&first, &last) = call.operands.first().zip(call.operands.last())?;
        let types = &module.types;
        let width = types.width(types.scalar(module.type_of(first)))?;
        let pairs = std::iter::zip(lanes_of(module, first)?, lanes_of(module, last)?);
        let lanes = pairs.map(|(a, b)| fold(call.root, a, b, width));
        lanes.collect::<Option<Vec<u64>>>()
    };
    let (lanes, ty) = lanes().zip(call.root_type).ok_or(Stop::Declined)?;
    Ok(vec![builder.constant(ty, &lanes)?])
}

/// One lane of a constant.
fn lane(builder: &mut Builder, call: &Call) -> Made {
    let ([vector], index) = (call.operands()?, call.only_index()?);
    let lanes = lanes_of(builder.module(), vector).unwrap_or_default();
    let (&bits, ty) = lanes.get(index).zip(call.root_type).ok_or(Stop::Declined)?;
    Ok(vec![builder.splat(ty, bits)?])
}

/// The operand of a `CompositeConstruct` that an index selects.
fn constituent(builder: &mut Builder, call: &Call) -> Made {
    let module = builder.module();
    let parts = call.operands.get(..=call.only_index()?);
    let (&part, before) = parts.and_then(<[_]>::split_last).ok_or(Stop::Declined)?;
    // Vectors may be joined into a longer one, and then the index counts lanes, not operands.
    let is_vector = |&value: &Value| module.types.is_vector(module.type_of(value));
    let is_whole = Some(module.type_of(part)) == call.root_type;
    match is_whole && (is_vector(&part) || !before.iter().any(is_vector)) {
        true => Ok(vec![part]),
        false => Err(Stop::Declined),
    }
}

fn lane_count(builder: &mut Builder, value: Value) -> u32 {
    let module = builder.module();
    module.types.lanes(module.type_of(value))
}

/// Each lane of a vector.
fn lanes(builder: &mut Builder, call: &Call) -> Made {
    let [vector] = call.operands()?;
    (0..lane_count(builder, vector))
        .map(|lane| {
            let indices = [("indices", Attr::words([lane]))];
            Ok(builder.value(OpKind::CompositeExtract, [vector], indices)?)
        })
        .collect()
}

/// A vector of zeros, overwritten lane by lane.
fn reinserted(builder: &mut Builder, call: &Call) -> Made {
    let [vector] = call.operands()?;
    let ty = builder.module().type_of(vector);
    let mut whole = builder.splat(ty, 0)?;
    for (part, lane) in lanes(builder, call)?.into_iter().zip(0..) {
        let indices = [("indices", Attr::words([lane]))];
        whole = builder.value(OpKind::CompositeInsert, [part, whole], indices)?;
    }
    Ok(vec![whole])
}

/// A condition, once for each lane of the second operand.
fn spread(builder: &mut Builder, call: &Call) -> Made {
    let [condition, like] = call.operands()?;
    let count = lane_count(builder, like);
    if count == 1 {
        return Ok(vec![condition]);
    }
    let ty = builder.module().types.vector(Type::BOOL, count);
    let draft = builder.op(OpKind::CompositeConstruct).results([ty]);
    Ok(vec![draft.operands((0..count).map(|_| condition)).value()?])
}

/// A selection of two arms. Each runs its op, if it has one, and passes its values to the merge.
fn diamond(builder: &mut Builder, condition: Value, arms: [(Option<Op>, &[Value]); 2]) -> Made {
    let module = builder.module();
    let types: Vec<Type> = arms[0].1.iter().map(|&v| module.type_of(v)).collect();
    let [header, then, otherwise] = [(); 3].map(|()| module.add_block(&[]));
    let merge = module.add_block(&types);
    let fork = Op::new(OpKind::BranchConditional)
        .with_operands([condition])
        .with_successor(then, [])
        .with_successor(otherwise, []);
    Builder::at_end(module, header).draft(fork).build()?;
    for (block, (op, passed)) in [then, otherwise].into_iter().zip(arms) {
        let leave = Op::new(OpKind::Branch).with_successor(merge, passed.iter().copied());
        for op in op.into_iter().chain([leave]) {
            Builder::at_end(module, block).draft(op).build()?;
        }
    }
    let yielded = module[merge].arguments.clone();
    Builder::at_end(module, merge).create(OpKind::Merge, yielded, [])?;
    let selection = Op::new(OpKind::Selection).with_region([header, then, otherwise, merge]);
    let id = builder.draft(selection).results(types).build()?;
    Ok(builder.module()[id].results.clone())
}

/// `Select`, as a selection that yields.
fn choose(builder: &mut Builder, call: &Call) -> Made {
    let [condition, a, b] = call.operands()?;
    if builder.module().type_of(a) != builder.module().type_of(b) {
        return Err(Stop::Declined);
    }
    diamond(builder, condition, [(None, &[a]), (None, &[b])])
}

/// A selection whose arms each store a value through one pointer.
fn store_either(builder: &mut Builder, call: &Call) -> Made {
    let [condition, pointer, a, b] = call.operands()?;
    let arm = |value| {
        let store = Op {
            attributes: call.attributes.clone(),
            ..Op::new(OpKind::Store).with_operands([pointer, value])
        };
        (Some(store), &[][..])
    };
    diamond(builder, condition, [arm(a), arm(b)])
}

fn stores_of_selection(module: &Module, op: &Op) -> Option<Parts> {
    let (OpKind::Selection, &[header, _, _, merge], []) =
        (op.kind, &op.region[..], &op.results[..])
    else {
        return None;
    };
    let &[fork] = &module[header].ops[..] else {
        return None;
    };
    let fork = &module[fork];
    let (OpKind::BranchConditional, [then, otherwise]) = (fork.kind, &fork.successors[..]) else {
        return None;
    };
    let only_store = |block: BlockId| {
        let &[store, leave] = &module[block].ops[..] else {
            return None;
        };
        let (store, leave) = (&module[store], &module[leave]);
        let is_arm = op.region.contains(&block) && module[block].arguments.is_empty();
        let merges = matches!(&leave.successors[..], [edge] if edge.block == merge);
        match (store.kind, &store.operands[..]) {
            (OpKind::Store, &[pointer, value]) if is_arm && merges => {
                Some((pointer, value, own_attributes(store)?))
            }
            _ => None,
        }
    };
    let (pointer, a, access) = only_store(then.block)?;
    let (other_pointer, b, other_access) = only_store(otherwise.block)?;
    let may_flatten = op.attributes.word("selection_control").unwrap_or(0) & DONT_FLATTEN == 0;
    let is_plain = module.types.is_scalar_or_vector(module.type_of(a));
    let agree = pointer == other_pointer && access == other_access;
    let condition = *fork.operands.first()?;
    (may_flatten && is_plain && agree).then(|| (vec![condition, pointer, a, b], access))
}
