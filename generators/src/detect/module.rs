//! The features of a dialect module: those of the binary that it stands for, and those of its own spelling.

use rspirv::spirv::{self, Decoration, LoopControl};
use rustc_hash::{FxHashMap, FxHashSet};
use spvtrip_dialect::extension::CONTROL_OPERANDS;
use spvtrip_dialect::ir::{Attr, BlockId, Op, Signedness, Type, TypeKind, Value};
use spvtrip_dialect::{Module, OpKind};

use super::features_of_binary;
use crate::feature::{FeatureSet, Gate, Shape};
use crate::flaw::MOST_CONSTITUENTS;
use crate::lower::dialect::feature_of;

/// What a serializer decides, or does for every module.
const SERIALIZERS_CHOICE: [Shape; 5] = [
    Shape::ValueEscapesHeader,
    Shape::MergeIsSelectionHeader,
    Shape::BackwardBlockOrder,
    Shape::SparseIds,
    Shape::DuplicateStructTypes,
];

/// The features of a module of the dialect.
///
/// Of a module that cannot be serialized, this finds only its instructions and the shapes of its regions.
pub fn features_of_module(module: &Module) -> FeatureSet {
    let binary = spvtrip_dialect::serialize(module);
    let mut found = (binary.as_deref().map(features_of_binary)).unwrap_or_default();
    let choices = SERIALIZERS_CHOICE
        .iter()
        .map(|shape| shape.feature())
        .chain([spirv::Op::Name.feature()]);
    for feature in choices.flatten() {
        found.remove(feature);
    }

    let mut detector = Detector {
        module,
        found,
        has_no_binary: binary.is_err(),
        seen_types: vec![false; module.types.iter().len()],
    };
    let mut follows_function = false;
    for op in module.body.iter().map(|&op| &module[op]) {
        let is_global = matches!(
            op.kind,
            OpKind::GlobalVariable | OpKind::SpecConstant | OpKind::SpecConstantComposite
        );
        detector
            .found
            .note_if(is_global && follows_function, Shape::GlobalAfterUse);
        follows_function |= op.kind == OpKind::Func;
    }
    for op in module.walk(&module.body) {
        detector.op(&module[op]);
    }
    detector.found
}

struct Detector<'m> {
    module: &'m Module,
    found: FeatureSet,
    has_no_binary: bool,
    seen_types: Vec<bool>,
}

impl Detector<'_> {
    fn op(&mut self, op: &Op) {
        let module = self.module;
        self.found.extend(feature_of(op.kind.def().encoding));
        let attribute_types = op
            .attributes
            .iter()
            .filter_map(|(_, attr)| attr.as_type().or(attr.value_type()));
        self.types(
            op.results
                .iter()
                .map(|&result| module.type_of(result))
                .chain(attribute_types)
                .collect(),
        );
        match (op.kind, &op.successors[..]) {
            (OpKind::BranchConditional, [first, second]) if first.block == second.block => {
                self.found.note(Shape::SameTargetBothArms);
                self.found
                    .note_if(!first.arguments.is_empty(), Shape::SameTargetBothArmsPhi);
                self.found.note_if(
                    first.arguments != second.arguments,
                    Shape::BothArmsDifferentArguments,
                );
            }
            (OpKind::Selection | OpKind::Loop, _) => self.construct(op),
            (OpKind::Constant, _) => self.constant(op),
            _ => {}
        }
        for (index, &block) in op.region.iter().enumerate() {
            self.variables(block, op.kind == OpKind::Func && index == 0);
        }
    }

    fn types(&mut self, mut waiting: Vec<Type>) {
        while let Some(ty) = waiting.pop() {
            if std::mem::replace(&mut self.seen_types[ty.index()], true) {
                continue;
            }
            let kind = &self.module.types[ty];
            match kind {
                TypeKind::Int {
                    signedness: Signedness::Unsigned,
                    ..
                } => self.found.note(Shape::UnsignedTypes),
                TypeKind::Struct(body) => {
                    let is_block = body
                        .decorations
                        .iter()
                        .any(|decoration| decoration.kind == Decoration::Block as u32);
                    self.found.note_if(is_block, Shape::ExplicitBlock);
                }
                _ => {}
            }
            waiting.extend(kind.children());
        }
    }

    fn kinds(&self, block: BlockId) -> impl Iterator<Item = OpKind> + use<'_> {
        self.module[block]
            .ops
            .iter()
            .map(|&op| self.module[op].kind)
    }

    fn construct(&mut self, op: &Op) {
        let (Some(&first), Some(&merge)) = (op.region.first(), op.region.last()) else {
            return self.found.note(Shape::EmptyRegion);
        };
        self.yields(op, merge);
        self.inner_results(op);
        let merge = &self.module[merge];
        let mut yielded = merge
            .ops
            .last()
            .into_iter()
            .flat_map(|&terminator| &self.module[terminator].operands);
        let yields_inner_value = yielded.any(|value| !merge.arguments.contains(value));
        if op.kind == OpKind::Loop {
            let is_region = |kind| matches!(kind, OpKind::Selection | OpKind::Loop);
            let nests_in_header = op
                .region
                .get(1)
                .is_some_and(|&header| self.kinds(header).any(is_region));
            self.found
                .note_if(nests_in_header, Shape::ConstructInLoopHeader);
            self.found
                .note_if(yields_inner_value, Shape::ValueEscapesLoop);
            let plain =
                LoopControl::UNROLL | LoopControl::DONT_UNROLL | LoopControl::DEPENDENCY_INFINITE;
            let control = op
                .attributes
                .get("loop_control")
                .and_then(Attr::as_word)
                .unwrap_or(0);
            let lacks_literal =
                control & !plain.bits() != 0 && !op.attributes.contains(CONTROL_OPERANDS);
            self.found.note_if(
                self.has_no_binary && lacks_literal,
                Shape::LoopControlWithoutLiteral,
            );
        } else {
            let never_forks = self.kinds(first).last() == Some(OpKind::Branch);
            self.found.note_if(never_forks, Shape::SelectionWithoutFork);
            self.found
                .note_if(self.module[first].ops.len() > 1, Shape::SelectionHeaderOps);
            self.found
                .note_if(yields_inner_value, Shape::ValueEscapesSelection);
        }
    }

    /// Where the results of inner constructs go. The binary does not show it if such a construct
    /// only hands on a value from outside.
    fn inner_results(&mut self, construct: &Op) {
        let (module, blocks) = (self.module, &construct.region);
        let ops = || (blocks.iter().flat_map(|&block| &module[block].ops)).map(|&op| &module[op]);
        let results: FxHashSet<Value> = ops()
            .filter(|op| matches!(op.kind, OpKind::Selection | OpKind::Loop))
            .flat_map(|inner| inner.results.iter().copied())
            .collect();
        if results.is_empty() {
            return;
        }
        let mut parents: FxHashMap<BlockId, usize> = FxHashMap::default();
        for edge in ops().flat_map(|op| &op.successors) {
            *parents.entry(edge.block).or_default() += 1;
        }
        let (header, latch) = match (construct.kind, &blocks[..]) {
            (OpKind::Loop, [_, header, .., latch, _]) => (Some(header), Some(latch)),
            _ => (None, None),
        };
        for edge in ops().flat_map(|op| &op.successors) {
            if edge.arguments.iter().any(|value| results.contains(value)) {
                let to = Some(&edge.block);
                let is_plain = ![header, latch, blocks.last()].contains(&to);
                self.found
                    .note_if(to == header, Shape::ConstructResultOnBackEdge);
                self.found.note_if(
                    is_plain && parents[&edge.block] > 1,
                    Shape::ConstructResultToInnerJoin,
                );
            }
        }
    }

    fn yields(&mut self, construct: &Op, merge: BlockId) {
        let module = self.module;
        let Some(merge) = module[merge].ops.last().map(|&last| &module[last]) else {
            return;
        };
        let mut pairs = merge.operands.iter().zip(&construct.results);
        if merge.operands.len() != construct.results.len() {
            self.found.note(Shape::YieldCountMismatch);
        } else if pairs.any(|(&yielded, &result)| module.type_of(yielded) != module.type_of(result))
        {
            self.found.note(Shape::YieldTypeMismatch);
        }
    }

    fn constant(&mut self, op: &Op) {
        let types = &self.module.types;
        let is_oversized = |&result| matches!(types[self.module.type_of(result)], TypeKind::Array { count, .. } if count > MOST_CONSTITUENTS);
        self.found.note_if(
            self.has_no_binary && op.results.iter().any(is_oversized),
            Shape::OversizedConstant,
        );
        let (Some(Attr::Dense { ty, .. }), Some(&result)) =
            (op.attributes.get("value"), op.results.first())
        else {
            return;
        };
        if let (TypeKind::Tensor { shape, .. }, TypeKind::Array { element, .. }) =
            (&types[*ty], &types[self.module.type_of(result)])
        {
            self.found.note_if(
                shape.len() == 1 && matches!(types[*element], TypeKind::Array { .. }),
                Shape::FlatTensorConstant,
            );
        }
    }

    fn variables(&mut self, block: BlockId, is_entry: bool) {
        use OpKind::*;
        let declares = |kind: &OpKind| {
            matches!(
                kind,
                Variable | Constant | AddressOf | ReferenceOf | Undef | SpecConstantOperation
            )
        };
        let is_late = self
            .kinds(block)
            .skip_while(|kind| is_entry && declares(kind))
            .any(|kind| kind == Variable);
        self.found.note_if(is_late, Shape::LateVariable);
    }
}
