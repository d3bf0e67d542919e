//! The lowering to MLIR's SPIR-V dialect, as a person or a compiler pass would write it.

mod declarations;
mod functions;

use std::sync::LazyLock;

use rspirv::spirv::{self, Decoration, ExecutionMode};
use rustc_hash::FxHashMap;
use spvtrip_dialect::ir::{Attr, Module, Op, OpId, Type, Value, Vce};
use spvtrip_dialect::ops::Encoding;
use spvtrip_dialect::{EnumKind, OpKind, op_table};

use super::Shuffler;
use crate::feature::{Family, Feature, FeatureSet, Gate};
use crate::ir::{Decor, Id, LocalSize, Tree};

const GLSL: &str = "GLSL.std.450";

static KINDS: LazyLock<FxHashMap<Encoding, OpKind>> = LazyLock::new(|| {
    op_table()
        .iter()
        .map(|row| (row.encoding, row.kind))
        .collect()
});

/// Instructions that the dialect says with types, attributes, block arguments or regions, and not with ops.
const SAID_OTHERWISE: &[spirv::Op] = {
    use spirv::Op::*;
    &[
        Name,
        Extension,
        ExtInstImport,
        ExtInst,
        TypeFloat,
        TypeVector,
        TypeMatrix,
        TypeArray,
        TypeImage,
        TypeSampledImage,
        TypeForwardPointer,
        ConstantComposite,
        SpecConstant,
        SpecConstantTrue,
        SpecConstantFalse,
        FunctionParameter,
        Phi,
        LoopMerge,
        SelectionMerge,
    ]
};

/// The core and GLSL instructions for which upstream's dialect has no spelling.
pub(crate) fn unsayable_instructions() -> FeatureSet {
    let mut unsayable: FeatureSet = Feature::all()
        .filter(|feature| feature.is_of(Family::Op) || feature.is_of(Family::GlslStd450Op))
        .collect();
    let rows = op_table().iter().filter_map(|row| feature_of(row.encoding));
    for feature in rows.chain(SAID_OTHERWISE.iter().filter_map(|op| op.feature())) {
        unsayable.remove(feature);
    }
    unsayable
}

pub(crate) fn feature_of(encoding: Encoding) -> Option<Feature> {
    match encoding {
        Encoding::Core(opcode) => (Family::Op, u32::from(opcode)).feature(),
        Encoding::Extended(GLSL, number) => (Family::GlslStd450Op, number).feature(),
        Encoding::Extended("OpenCL.std", number) => (Family::OpenclStd100Op, number).feature(),
        _ => None,
    }
}

/// Lowers a tree that was built for the dialect.
pub(crate) fn lower(tree: &Tree) -> Module {
    let vce = Vce {
        minor_version: tree.minor_version,
        capabilities: tree
            .capabilities
            .iter()
            .map(|&capability| capability as u32)
            .collect(),
        extensions: tree
            .extensions
            .iter()
            .map(|&extension| extension.into())
            .collect(),
    };
    let mut decorations = FxHashMap::<Id, Vec<Decor>>::default();
    for &(target, decor) in &tree.decorations {
        decorations.entry(target).or_default().push(decor);
    }
    let entry_names = tree
        .entry_points
        .iter()
        .map(|entry| (entry.function, entry.name.as_str()));
    let mut shuffler = Shuffler::new(tree.style.seed);
    let mut lowering = Lowering {
        tree,
        module: Module::new(vce),
        types: vec![Type::VOID; tree.defs.len()],
        values: vec![None; tree.defs.len()],
        names: tree
            .names
            .iter()
            .map(|(id, name)| (*id, name.as_str()))
            .chain(entry_names)
            .collect(),
        decorations,
        hoists_constants: shuffler.coin(),
        shuffler,
        prologue: Vec::new(),
        hoisted: FxHashMap::default(),
        blocks: FxHashMap::default(),
    };
    lowering.module.addressing_model = tree.addressing_model() as u32;
    lowering.declare_types();
    lowering.declare_globals();
    let global_count = lowering.module.body.len();
    for function in &tree.functions {
        lowering.function(function);
    }
    if tree.style.globals_last {
        lowering.module.body.rotate_left(global_count);
    }
    lowering.entry_points();
    lowering.module
}

struct Lowering<'t> {
    tree: &'t Tree,
    module: Module,
    /// By the index of an id.
    types: Vec<Type>,
    values: Vec<Option<Value>>,
    names: FxHashMap<Id, &'t str>,
    decorations: FxHashMap<Id, Vec<Decor>>,
    shuffler: Shuffler,
    /// Whether a function makes each constant once, at its start, or at every use.
    hoists_constants: bool,
    /// The ops that go first in the current function, and the constants among them.
    prologue: Vec<OpId>,
    hoisted: FxHashMap<Id, Value>,
    blocks: FxHashMap<Id, spvtrip_dialect::ir::BlockId>,
}

impl Lowering<'_> {
    fn type_of(&self, value: Id) -> Type {
        self.types[self.tree.type_of(value).index()]
    }

    fn symbol(&self, id: Id) -> String {
        self.names
            .get(&id)
            .map_or_else(|| format!("spirv_id_{}", id.0), |&name| name.into())
    }

    /// Adds the decorations of `id` to its op.
    fn decorated(&self, mut op: Op, id: Id) -> Op {
        for &(decoration, literal) in self.decorations.get(&id).into_iter().flatten() {
            let value = match literal {
                Some(built_in) if decoration == Decoration::BuiltIn => {
                    Attr::string(EnumKind::BuiltIn.name(built_in).to_string())
                }
                Some(word) => Attr::word(word),
                None => Attr::Unit,
            };
            op.attributes.set(snake_case(decoration), value);
        }
        op
    }

    fn entry_points(&mut self) {
        let LocalSize::Literals(size) = self.tree.local_size else {
            unreachable!("the dialect has no OpExecutionModeId")
        };
        let modes = match &self.tree.drawing {
            Some(drawing) => drawing.modes.iter().map(|&mode| (mode, &[][..])).collect(),
            None => vec![(ExecutionMode::LocalSize, &size[..])],
        };
        for entry in &self.tree.entry_points {
            let interface = self
                .tree
                .interface()
                .map(|id| Attr::Symbol(self.symbol(id)))
                .collect();
            self.module.declare(
                Op::new(OpKind::EntryPoint)
                    .with_attr(
                        "execution_model",
                        Attr::Enum(EnumKind::ExecutionModel, self.tree.execution_model() as u32),
                    )
                    .with_attr("fn", Attr::symbol(&entry.name))
                    .with_attr("interface", Attr::Array(interface)),
            );
            for &(mode, values) in &modes {
                self.module.declare(
                    Op::new(OpKind::ExecutionMode)
                        .with_attr("fn", Attr::symbol(&entry.name))
                        .with_attr(
                            "execution_mode",
                            Attr::Enum(EnumKind::ExecutionMode, mode as u32),
                        )
                        .with_attr("values", Attr::words(values.iter().copied())),
                );
            }
        }
    }
}

fn snake_case(decoration: Decoration) -> String {
    let mut name = String::new();
    for letter in format!("{decoration:?}").chars() {
        if letter.is_ascii_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}
