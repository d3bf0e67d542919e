//! The table of straight-line moves, and the part of it that one program draws from.

use rspirv::spirv::{GlslStd450Op, Op};

use super::{
    Builder, buffers, composites, floats, idioms, integers, memory, specialization, synchronization,
};
use crate::feature::{Feature, Gate, Shape};
use crate::ir::Scalar;
use crate::{swarm, weights};

/// A core or extended instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Code {
    Core(Op),
    Glsl(GlslStd450Op),
}

impl From<Op> for Code {
    fn from(op: Op) -> Self {
        Code::Core(op)
    }
}

impl From<GlslStd450Op> for Code {
    fn from(op: GlslStd450Op) -> Self {
        Code::Glsl(op)
    }
}

impl Gate for Code {
    fn feature(self) -> Option<Feature> {
        match self {
            Code::Core(op) => op.feature(),
            Code::Glsl(op) => op.feature(),
        }
    }
}

/// Adds the instruction with operands that keep it defined, or gives up.
pub(super) type Method = fn(&mut Builder, Code) -> Option<()>;

/// A method, and the core and extended instructions that it can make.
pub(super) struct Recipe(pub Method, pub &'static [Op], pub &'static [GlslStd450Op]);

/// Each family with the weights that a program may give it.
const FAMILIES: [(&[Recipe], &[u32]); 8] = [
    (integers::RECIPES, weights::INTEGERS),
    (floats::RECIPES, weights::FLOATS),
    (idioms::RECIPES, weights::IDIOMS),
    (composites::RECIPES, weights::COMPOSITES),
    (memory::RECIPES, weights::VARIABLES),
    (buffers::RECIPES, weights::BUFFERS),
    (specialization::RECIPES, weights::SPECIALIZATION),
    (synchronization::RECIPES, weights::SYNCHRONIZATION),
];
const FLOAT_FAMILY: usize = 1;

/// The moves that show a rare shape.
const SHOWN_BY: [(Shape, Method, Code); 20] = [
    (
        Shape::PhiOfSpecOp,
        specialization::operation,
        Code::Core(Op::SpecConstantOp),
    ),
    (
        Shape::DecoratedExtractOrInsert,
        composites::relaxed_extract,
        Code::Core(Op::CompositeExtract),
    ),
    (
        Shape::SpecOpWithLiteral,
        specialization::vector_operation,
        Code::Core(Op::SpecConstantOp),
    ),
    (
        Shape::CopyMemoryOperands,
        memory::copy,
        Code::Core(Op::CopyMemory),
    ),
    (
        Shape::DecoratedUndef,
        composites::relaxed_undef,
        Code::Core(Op::Undef),
    ),
    (
        Shape::DecoratedConstant,
        composites::relaxed_constant,
        Code::Core(Op::Constant),
    ),
    (
        Shape::MixedSignedness,
        integers::any_operands::<2>,
        Code::Core(Op::IAdd),
    ),
    (
        Shape::SignedFindMsb,
        integers::find_msb,
        Code::Glsl(GlslStd450Op::FindSMsb),
    ),
    (
        Shape::CompositeSelect,
        composites::select,
        Code::Core(Op::Select),
    ),
    (
        Shape::ScalarConditionSelect,
        composites::select,
        Code::Core(Op::Select),
    ),
    (
        Shape::StructConstant,
        composites::constant,
        Code::Core(Op::ConstantComposite),
    ),
    (
        Shape::MatrixConstant,
        composites::constant,
        Code::Core(Op::ConstantComposite),
    ),
    (
        Shape::NestedArrayConstant,
        composites::nested_array_constant,
        Code::Core(Op::ConstantComposite),
    ),
    (
        Shape::NullAggregate,
        composites::null,
        Code::Core(Op::ConstantNull),
    ),
    (
        Shape::DuplicateStructTypes,
        composites::copy_to_twin,
        Code::Core(Op::TypeStruct),
    ),
    (
        Shape::GlobalConstantInitializer,
        memory::declare,
        Code::Core(Op::Variable),
    ),
    (
        Shape::ArrayLengthSpecConstant,
        specialization::array_length,
        Code::Core(Op::SpecConstant),
    ),
    (
        Shape::NestedSpecComposite,
        specialization::composite,
        Code::Core(Op::SpecConstantComposite),
    ),
    (
        Shape::SpecCompositeWithPlainConstant,
        specialization::composite,
        Code::Core(Op::SpecConstantComposite),
    ),
    (
        Shape::DecoratedConstant,
        specialization::scalar,
        Code::Core(Op::SpecConstant),
    ),
];

/// The most weight that the rare moves get together. The swarm picked them for this program, so they form a family
/// of their own and are not lost among the common ones.
const RARE_WEIGHT: usize = 5;

#[derive(Default)]
pub(super) struct Menu {
    weights: Vec<(u32, usize)>,
    moves: Vec<Vec<(Method, Code)>>,
    /// How many moves in a hundred have a leaning.
    leaning_percent: u32,
}

impl Menu {
    fn add(&mut self, weight: u32, moves: Vec<(Method, Code)>) {
        if weight > 0 && !moves.is_empty() {
            self.weights.push((weight, self.moves.len()));
            self.moves.push(moves);
        }
    }
}

impl Builder<'_, '_> {
    pub(super) fn can(&self, code: impl Into<Code>) -> bool {
        match code.into() {
            Code::Core(op) => self.has(op),
            Code::Glsl(op) => self.has(op) && self.has_all([Op::ExtInst, Op::ExtInstImport]),
        }
    }

    pub(super) fn choose_menu(&mut self) {
        let has_floats = self
            .palette
            .iter()
            .any(|scalar| matches!(scalar, Scalar::Float(_)));
        let shown = SHOWN_BY
            .iter()
            .filter(|&&(shape, _, code)| self.has(shape) && self.can(code));
        let mut rare: Vec<_> = shown
            .clone()
            .map(|&(_, method, code)| (method, code))
            .collect();
        let mut focused: Vec<_> = shown
            .filter(|(shape, ..)| self.swarm.is_focus(*shape))
            .map(|&(_, method, code)| (method, code))
            .collect();
        for (family, (recipes, weights)) in FAMILIES.into_iter().enumerate() {
            if family == FLOAT_FAMILY && !has_floats {
                continue;
            }
            let mut common = Vec::new();
            for &Recipe(method, core, glsl) in recipes {
                let codes = core
                    .iter()
                    .copied()
                    .map(Code::Core)
                    .chain(glsl.iter().copied().map(Code::Glsl));
                for code in codes.filter(|&code| self.can(code)) {
                    if self.swarm.is_focus(code) {
                        focused.push((method, code));
                    }
                    if swarm::is_rare(code) {
                        &mut rare
                    } else {
                        &mut common
                    }
                    .push((method, code));
                }
            }
            self.menu.add(self.choices.pick(weights), common);
        }
        self.menu.add(rare.len().min(RARE_WEIGHT) as u32, rare);
        let others = self.menu.weights.iter().map(|(weight, _)| weight).sum();
        self.menu.add(others, focused);
        self.menu.leaning_percent = self.choices.pick(weights::LEANINGS);
    }

    /// Makes one straight-line move, or loads an input if it does not work out.
    pub(super) fn operation(&mut self) {
        self.debug_line();
        if self.move_of_kind().is_none() && self.try_operation().is_none() {
            let input = self.input();
            self.body.pending.push(input);
        }
    }

    fn try_operation(&mut self) -> Option<()> {
        self.menu.weights.first()?;
        let family = self.choices.weighted(&self.menu.weights);
        let (method, code) = self.choices.pick(&self.menu.moves[family]);
        if self.choices.percent(self.menu.leaning_percent) {
            let sequel = self.choices.pick(&self.menu.moves[family]);
            return self.lean((method, code), sequel);
        }
        method(self, code)
    }
}
