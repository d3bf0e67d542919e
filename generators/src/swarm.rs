//! Swarm testing: each case draws the subset of the allowed features that it may use.
//!
//! A target stops at the first thing that it cannot read, so a case with many unusual features only ever shows the
//! shallowest fault. Most cases therefore get nearly all the common features and a handful of the rare ones.

use std::sync::LazyLock;

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use rspirv::spirv::{Decoration, GlslStd450Op, Op};

use crate::choices::Choices;
use crate::feature::{FeatureSet, Gate, Shape};
use crate::{Config, Start, lower, weights};

/// How many cases may use a feature.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rarity {
    /// Nearly all.
    Common,
    /// One in four, because it would crowd out the ordinary.
    Occasional,
    /// Few at a time, because it is apt to end a round trip early.
    Rare,
}

const OCCASIONAL_OPS: &[Op] = {
    use Op::*;
    &[Source, SourceExtension, ModuleProcessed, Line, NoLine]
};

const OCCASIONAL_DECORATIONS: &[Decoration] =
    &[Decoration::NoSignedWrap, Decoration::NoUnsignedWrap];

/// Instructions that front ends seldom emit, so that tools often lack them.
const RARE_OPS: &[Op] = {
    use Op::*;
    &[
        Nop,
        DecorateString,
        DecorationGroup,
        CopyObject,
        CopyLogical,
        InBoundsAccessChain,
        ArrayLength,
        Any,
        All,
        OuterProduct,
        QuantizeToF16,
        AtomicLoad,
        AtomicStore,
        ExecutionModeId,
    ]
};

const RARE_GLSL: &[GlslStd450Op] = {
    use GlslStd450Op::*;
    &[
        Trunc,
        Radians,
        Degrees,
        Atan2,
        Determinant,
        MatrixInverse,
        Modf,
        ModfStruct,
        Step,
        SmoothStep,
        Frexp,
        PackUnorm4x8,
        PackSnorm2x16,
        PackUnorm2x16,
        PackDouble2x32,
        UnpackSnorm2x16,
        UnpackUnorm2x16,
        UnpackUnorm4x8,
        UnpackDouble2x32,
        FaceForward,
        Refract,
        NMin,
        NMax,
        NClamp,
    ]
};

const RARE_DECORATIONS: &[Decoration] = {
    use Decoration::*;
    &[BufferBlock, Volatile, Uniform, NonUniform]
};

/// A rare feature, and one that it cannot show without.
const COMPANIONS: [(Shape, Shape); 6] = [
    (Shape::EndlessLoop, Shape::UnreachableLoopMerge),
    (Shape::SameTargetBothArmsPhi, Shape::SameTargetBothArms),
    (Shape::BothArmsDifferentArguments, Shape::SameTargetBothArms),
    (
        Shape::BothArmsDifferentArguments,
        Shape::SameTargetBothArmsPhi,
    ),
    (Shape::FlatTensorConstant, Shape::NestedArrayConstant),
    (Shape::TwiceDecoratedParameter, Shape::DecoratedParameter),
];

fn with_rarity(
    rarity: Rarity,
    ops: &[Op],
    glsl: &[GlslStd450Op],
    decorations: &[Decoration],
) -> FeatureSet {
    let shapes = Shape::ALL
        .iter()
        .filter(|shape| shape.rarity() == rarity)
        .map(|shape| shape.feature());
    let ops = ops
        .iter()
        .map(|op| op.feature())
        .chain(glsl.iter().map(|op| op.feature()));
    shapes
        .chain(ops)
        .chain(decorations.iter().map(|decoration| decoration.feature()))
        .flatten()
        .collect()
}

static OCCASIONAL: LazyLock<FeatureSet> = LazyLock::new(|| {
    with_rarity(
        Rarity::Occasional,
        OCCASIONAL_OPS,
        &[],
        OCCASIONAL_DECORATIONS,
    )
});
static RARE: LazyLock<FeatureSet> =
    LazyLock::new(|| with_rarity(Rarity::Rare, RARE_OPS, RARE_GLSL, RARE_DECORATIONS));

pub(crate) fn is_rare(gate: impl Gate) -> bool {
    gate.feature().is_some_and(|feature| RARE.contains(feature))
}

/// The features that a start cannot write.
pub(crate) fn foreign_to(start: Start) -> &'static FeatureSet {
    fn shapes_of(start: Start) -> FeatureSet {
        Shape::ALL
            .iter()
            .filter(|shape| shape.only_start() == Some(start))
            .filter_map(|shape| shape.feature())
            .collect()
    }
    static TO_BINARY: LazyLock<FeatureSet> = LazyLock::new(|| shapes_of(Start::Dialect));
    static TO_DIALECT: LazyLock<FeatureSet> =
        LazyLock::new(|| shapes_of(Start::Binary).union(&lower::dialect::unsayable_instructions()));
    match start {
        Start::Binary => &TO_BINARY,
        Start::Dialect => &TO_DIALECT,
    }
}

pub(crate) fn allowed(config: &Config) -> FeatureSet {
    config.features.difference(foreign_to(config.start))
}

/// The features that one program may have, and those among them that the user asked for more of.
pub(crate) struct Swarm {
    pub features: FeatureSet,
    pub focus: FeatureSet,
}

impl Swarm {
    pub fn is_focus(&self, gate: impl Gate) -> bool {
        gate.feature()
            .is_some_and(|feature| self.focus.contains(feature))
    }

    /// Whether `gate` is on and chance is for it.
    pub fn wants(&self, choices: &mut Choices, gate: impl Gate, percent: u32) -> bool {
        let least = if self.is_focus(gate) {
            weights::FOCUS
        } else {
            0
        };
        self.features.allows(gate) && choices.percent(percent.max(least))
    }

    /// One of the `items` whose gate is on, and by preference one in focus.
    pub fn any<G: Gate, T: Copy>(&self, choices: &mut Choices, items: &[(G, T)]) -> Option<T> {
        let focused = choices.any(items.iter().filter(|(gate, _)| self.is_focus(*gate)));
        let item = focused
            .or_else(|| choices.any(items.iter().filter(|(gate, _)| self.features.allows(*gate))));
        item.map(|(_, item)| *item)
    }

    /// Any number from `low` to `high` that the features allow.
    pub fn number(&self, choices: &mut Choices, low: u32, high: u32) -> u32 {
        let most = u32::MAX >> u32::from(!self.features.allows(Shape::LiteralOver31Bits));
        choices.wide(low, high.min(most).max(low))
    }
}

pub(crate) fn draw(choices: &mut Choices, config: &Config) -> Swarm {
    let allowed = allowed(config);
    let mut rng = SplitMix64::seed_from_u64(choices.bits());
    // Each bit of the result is clear once in 2^`draws` times.
    let mut mostly_ones =
        |draws: u32| FeatureSet::mask(|| (0..draws).fold(0, |word, _| word | rng.next_u64()));

    let common = allowed.difference(&RARE).difference(&OCCASIONAL);
    let mut drawn = common.intersection(&mostly_ones(choices.pick(&[8, 6, 5, 3])));
    drawn = drawn.union(
        &allowed
            .intersection(&OCCASIONAL)
            .difference(&mostly_ones(2)),
    );
    let rare = allowed.intersection(&RARE);
    match choices.weighted(weights::RARE_COUNTS) {
        Some(count) => {
            let rare: Vec<_> = rare.iter().collect();
            drawn.extend((0..count).filter_map(|_| rare.get(choices.below(rare.len())).copied()));
        }
        None => drawn = drawn.union(&rare.intersection(&mostly_ones(2))),
    }
    let focus = config.focus.intersection(&allowed);
    drawn = drawn.union(&focus);
    for (shape, companion) in COMPANIONS {
        drawn.note_if(drawn.allows(shape) && allowed.allows(companion), companion);
    }
    Swarm {
        features: drawn,
        focus,
    }
}
