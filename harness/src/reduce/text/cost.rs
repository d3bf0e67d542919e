//! How far a module is from the simplest, on the scale that binaries use.

use rustc_hash::FxHashSet;
use spvtrip_dialect::ir::{Attr, Op, Signedness, StorageClass, Type, TypeKind};
use spvtrip_dialect::{EnumKind, Module, OpKind};

use super::edit::usual_rank;
use super::{all_ops, control};
use crate::reduce::simplicity::{self, CODE, DECLARATION, DISTRACTION, ORNAMENT, SHARING, unless};

pub(super) use crate::reduce::simplicity::Measure;

/// Every type that the module mentions, in a fixed order.
pub(super) fn used_types(ir: &Module) -> Vec<Type> {
    let mut pending = Vec::new();
    for id in all_ops(ir) {
        let op = &ir[id];
        let arguments = op.region.iter().flat_map(|&block| &ir[block].arguments);
        pending.extend(
            op.results
                .iter()
                .chain(arguments)
                .map(|&value| ir.type_of(value)),
        );
        pending.extend(
            op.attributes
                .iter()
                .filter_map(|(_, value)| value.as_type()),
        );
        pending.extend(
            op.attributes
                .get("default_value")
                .and_then(Attr::value_type),
        );
    }
    let mut seen = FxHashSet::default();
    let mut types = Vec::new();
    while let Some(ty) = pending.pop() {
        if seen.insert(ty) {
            types.push(ty);
            pending.extend(ir.types[ty].children());
        }
    }
    types
}

pub(super) fn measure(ir: &Module) -> Measure {
    let types = used_types(ir);
    let mut cost: u64 = types
        .iter()
        .map(|&ty| DECLARATION + type_ornaments(&ir.types[ty]))
        .sum();
    cost += u64::from(ir.name.is_some()) + ir.attributes.len() as u64;
    cost += unless(
        ir.body.is_sorted_by_key(|&id| usual_rank(ir[id].kind)),
        ORNAMENT,
    );
    if let Some(vce) = &ir.vce {
        cost += simplicity::version_cost(vce.minor_version.into());
        cost += unless(ir.declares_capability("Shader"), ORNAMENT);
        cost += DECLARATION * (vce.capabilities.len() + vce.extensions.len()) as u64;
    }
    let mut measure = Measure {
        cost,
        instructions: types.len(),
        ..Measure::default()
    };
    for id in all_ops(ir) {
        let op = &ir[id];
        let blocks: usize = op
            .region
            .iter()
            .map(|&block| 1 + ir[block].arguments.len())
            .sum();
        let unreachable = control::unreachable(ir, id).len();
        measure.instructions += 1 + blocks;
        measure.unreachable += unreachable;
        measure.endless += usize::from(op.kind == OpKind::Loop && !control::can_end(ir, id));
        if let Some(Attr::Array(literals)) = op.attributes.get("literals") {
            measure.forbidden += usize::from(simplicity::has_repeats(literals));
        }
        measure.cost += op_cost(op) + CODE * blocks as u64 + DISTRACTION * unreachable as u64;
        if super::is_construct(op) {
            let ends = op.region.iter().filter_map(|&block| ir[block].ops.last());
            let returns =
                ends.filter(|&&end| ir[end].successors.is_empty() && ir[end].kind != OpKind::Merge);
            measure.cost += 4 * ORNAMENT * returns.count() as u64;
        }
    }
    measure
}

/// The op that stands for all those with the same types of operands and result.
pub(super) fn simplest_like(kind: OpKind) -> Option<OpKind> {
    let op = rspirv::spirv::Op::from_u32(kind.opcode()?.into())?;
    OpKind::from_name(&format!("spirv.{:?}", simplicity::simplest_like(op)?))
}

fn op_cost(op: &Op) -> u64 {
    let is_plain_name = |name: &str| name == "main" || name.len() == 1;
    let opcode = op
        .kind
        .opcode()
        .and_then(|opcode| rspirv::spirv::Op::from_u32(opcode.into()));
    let kind = match op.kind {
        OpKind::Constant => DECLARATION,
        OpKind::Undef => DISTRACTION,
        OpKind::Switch => CODE + 2 * DECLARATION + ORNAMENT,
        OpKind::BranchConditional => match &op.successors[..] {
            [first, second] if first.block == second.block => CODE + SHARING,
            _ => CODE,
        },
        _ => CODE + opcode.map_or(ORNAMENT, simplicity::op_cost),
    };
    let attributes: u64 = op
        .attributes
        .iter()
        .map(|(_, value)| 1 + attribute_cost(value))
        .sum();
    let operands = op.uses().count() + op.successors.len() + op.results.len();
    kind + attributes + operands as u64 + unless(op.symbol().is_none_or(is_plain_name), ORNAMENT)
}

fn attribute_cost(attribute: &Attr) -> u64 {
    let rank = |bits: u64| {
        simplicity::literal_rank(bits as u32) + simplicity::literal_rank((bits >> 32) as u32)
    };
    match attribute {
        Attr::Bool(value) => u64::from(*value),
        Attr::Int { bits, .. } | Attr::Float { bits, .. } => rank(*bits),
        Attr::Dense { elements, .. } => elements.iter().map(|&bits| 1 + rank(bits)).sum(),
        Attr::Array(items) => items.iter().map(|item| 1 + attribute_cost(item)).sum(),
        Attr::Enum(EnumKind::ExecutionModel | EnumKind::ExecutionMode, _) => 0,
        Attr::Enum(_, value) => simplicity::mask_cost(*value),
        _ => 0,
    }
}

fn type_ornaments(kind: &TypeKind) -> u64 {
    match kind {
        TypeKind::Int { width, signedness } => {
            unless(*width == 32, 2 * ORNAMENT)
                + unless(*signedness == Signedness::Signless, ORNAMENT)
        }
        TypeKind::Float(kind) => unless(kind.width() == 32, ORNAMENT) + 4 * ORNAMENT,
        TypeKind::Vector { count, .. } => (*count).into(),
        TypeKind::Array { count, stride, .. } => {
            u64::from(*count).min(3) + unless(stride.is_none(), DECLARATION)
        }
        TypeKind::Pointer { class, .. } => unless(
            matches!(*class, StorageClass::FUNCTION | StorageClass::PRIVATE),
            ORNAMENT,
        ),
        TypeKind::Struct(body) => {
            let members: usize = body
                .members
                .iter()
                .map(|member| 1 + member.decorations.len())
                .sum();
            DECLARATION
                * (members + body.decorations.len() + usize::from(body.name.is_some())) as u64
        }
        TypeKind::Function { inputs, results } => (inputs.len() + results.len()) as u64,
        _ => 0,
    }
}
