//! The table of straight-line moves, and the part of it that one program draws from.

use rspirv::spirv::{GlslStd450Op, Op};

use super::{
    Builder, buffers, composites, floats, integers, memory, specialization, synchronization,
};
use crate::feature::{Feature, Gate};
use crate::ir::Scalar;
use crate::swarm;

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
const FAMILIES: [(&[Recipe], &[u32]); 7] = [
    (integers::RECIPES, &[4, 2, 8]),
    (floats::RECIPES, &[0, 6, 12]),
    (composites::RECIPES, &[0, 2, 4]),
    (memory::RECIPES, &[0, 1, 2, 3]),
    (buffers::RECIPES, &[0, 0, 1, 2]),
    (specialization::RECIPES, &[0, 0, 1, 2]),
    (synchronization::RECIPES, &[0, 0, 1, 3]),
];
const FLOAT_FAMILY: usize = 1;

/// The swarm picked a rare instruction for this program, so it should not be lost among the common ones.
const RARE_WEIGHT: usize = 4;

#[derive(Default)]
pub(super) struct Menu {
    weights: Vec<(u32, usize)>,
    moves: Vec<Vec<(Method, Code)>>,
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
        for (family, (recipes, weights)) in FAMILIES.into_iter().enumerate() {
            let weight = self.choices.pick(weights);
            if weight == 0 || family == FLOAT_FAMILY && !has_floats {
                continue;
            }
            let mut moves = Vec::new();
            for &Recipe(method, core, glsl) in recipes {
                let codes = core
                    .iter()
                    .copied()
                    .map(Code::Core)
                    .chain(glsl.iter().copied().map(Code::Glsl));
                for code in codes.filter(|&code| self.can(code)) {
                    moves.extend(std::iter::repeat_n(
                        (method, code),
                        if swarm::is_rare(code) { RARE_WEIGHT } else { 1 },
                    ));
                }
            }
            if !moves.is_empty() {
                self.menu.weights.push((weight, self.menu.moves.len()));
                self.menu.moves.push(moves);
            }
        }
    }

    /// Makes one straight-line move, or loads an input if it does not work out.
    pub(super) fn operation(&mut self) {
        self.debug_line();
        if self.try_operation().is_none() {
            let input = self.input();
            self.body.pending.push(input);
        }
    }

    fn try_operation(&mut self) -> Option<()> {
        self.menu.weights.first()?;
        let family = self.choices.weighted(&self.menu.weights);
        let (method, code) = self.choices.pick(&self.menu.moves[family]);
        method(self, code)
    }
}
