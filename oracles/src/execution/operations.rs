//! The steps that are too large to lie among the others: models, texels, effects and subgroups.

use rspirv::spirv::GroupOperation;

use super::cell::Scalar;
use super::lanes::LaneFunction;
use super::outputs::Effect;
use super::program::{Lanes, Span};
use super::surface::ImageType;

/// Something that has no portable value, as a seeded smooth function of its resources and operands.
pub(super) struct Model {
    /// Tells the functions of different instructions apart.
    pub name: u32,
    /// None, an acceleration structure, or an image and its sampler.
    pub handles: Span,
    /// Each has a role, which picks its weight. So an operand of zero is as good as none.
    pub operands: Vec<(u32, Lanes)>,
    /// Floats are from 0 to 1, and integers below `choices`.
    pub results: Vec<Lanes>,
    pub choices: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TexelAccess {
    Read,
    Write,
    Point,
    Size,
    Levels,
    Samples,
}

/// An access to one texel, or a question about an image.
pub(super) struct TexelStep {
    pub access: TexelAccess,
    pub image: u32,
    pub ty: ImageType,
    pub coordinate: Option<Lanes>,
    /// The level, or in a multisampled image the sample.
    pub level: Option<Lanes>,
    /// The result, or the texel to write.
    pub value: Lanes,
}

pub(super) struct EffectStep {
    pub effect: Effect,
    /// The acceleration structure of a ray.
    pub handle: Option<u32>,
    pub operands: Vec<Lanes>,
}

/// Which invocation a subgroup operation reads, from the reader's index and an operand.
pub(super) type Partner = fn(u64, u64) -> u64;

#[derive(Clone, Copy)]
pub(super) enum Exchange {
    Elect,
    First,
    Shuffle(Partner),
    Ballot,
    AllEqual(LaneFunction),
    Combine {
        function: LaneFunction,
        identity: fn(Scalar) -> u64,
        operation: GroupOperation,
    },
    /// The rest read a ballot, and nothing of other invocations.
    OwnBit,
    Bit,
    CountBits(GroupOperation),
    LowestBit,
    HighestBit,
}

pub(super) struct SubgroupStep {
    pub exchange: Exchange,
    pub result: Lanes,
    pub value: Lanes,
    /// An index, a mask, a distance or a cluster's size.
    pub operand: Option<u32>,
}
