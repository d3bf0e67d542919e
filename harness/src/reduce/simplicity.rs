//! What counts as simpler, in either form.
//!
//! Beyond size, costs rank the ways to say one thing, so that one cause reduces to the same features
//! from any start.

use std::hash::Hash;

use rspirv::spirv::Op;
use rustc_hash::FxHashSet;

use super::PLAIN_VERSION;

pub(super) const DECLARATION: u64 = 64;
/// Above a declaration, so that it pays to replace code by a constant.
pub(super) const CODE: u64 = 96;
/// What a reader would take for part of the fault. Each outweighs the instructions that it takes
/// to do without it.
pub(super) const DISTRACTION: u64 = 6 * CODE;
/// Outweighs the block that it takes to stop sharing.
pub(super) const SHARING: u64 = 3 * CODE;
/// A feature that has a plainer form of the same size.
pub(super) const ORNAMENT: u64 = 8;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Measure {
    pub cost: u64,
    pub instructions: usize,
    pub unreachable: usize,
    /// Functions or loops whose constant conditions leave no way out.
    pub endless: usize,
    /// What the specification forbids and the validator lets through: a switch with two equal
    /// literals, a laid-out matrix with no stride, or buffers that alias by their binding.
    pub forbidden: usize,
}

impl Measure {
    /// A new unreachable block may well be another bug, and an endless loop is no fair test.
    pub fn is_as_sound_as(&self, before: &Self) -> bool {
        self.unreachable <= before.unreachable
            && self.endless <= before.endless
            && self.forbidden <= before.forbidden
    }
}

pub(super) fn has_repeats<T: Eq + Hash>(literals: impl IntoIterator<Item = T>) -> bool {
    let mut seen = FxHashSet::default();
    !literals.into_iter().all(|literal| seen.insert(literal))
}

pub(super) fn unless(is_plain: bool, cost: u64) -> u64 {
    if is_plain { 0 } else { cost }
}

pub(super) fn version_cost(minor: u32) -> u64 {
    minor.abs_diff(PLAIN_VERSION).into()
}

/// Zero is plainest; then one, as an integer or the top word of a float; then two.
pub(super) fn literal_rank(word: u32) -> u64 {
    match word {
        0 => 0,
        1 | 0x3c00 | 0x3f80_0000 | 0x3ff0_0000 => 1,
        2 => 2,
        _ => 3,
    }
}

/// What an op costs beyond being there. An addition, or `and`, stands for any computed value.
pub(super) fn op_cost(op: Op) -> u64 {
    unless(matches!(op, Op::IAdd | Op::FAdd | Op::LogicalAnd), ORNAMENT)
        + unless(simplest_like(op).is_none(), ORNAMENT)
}

/// No flag is plainest, then the first, then the second.
pub(super) fn mask_cost(mask: u32) -> u64 {
    2 * u64::from(mask.count_ones()) + u64::from(mask.min(3))
}

/// The op that stands for all those with the same types of operands and result.
pub(super) fn simplest_like(op: Op) -> Option<Op> {
    use Op::*;
    Some(match op {
        ISub | IMul | UDiv | SDiv | UMod | SRem | SMod | ShiftLeftLogical | ShiftRightLogical
        | ShiftRightArithmetic | BitwiseOr | BitwiseXor | BitwiseAnd => IAdd,
        FSub | FMul | FDiv | FRem | FMod => FAdd,
        INotEqual | UGreaterThan | SGreaterThan | UGreaterThanEqual | SGreaterThanEqual
        | ULessThan | SLessThan | ULessThanEqual | SLessThanEqual => IEqual,
        FUnordEqual
        | FOrdNotEqual
        | FUnordNotEqual
        | FOrdLessThan
        | FUnordLessThan
        | FOrdGreaterThan
        | FUnordGreaterThan
        | FOrdLessThanEqual
        | FUnordLessThanEqual
        | FOrdGreaterThanEqual
        | FUnordGreaterThanEqual => FOrdEqual,
        LogicalEqual | LogicalNotEqual | LogicalOr => LogicalAnd,
        SNegate | BitReverse | BitCount => Not,
        AtomicExchange | AtomicISub | AtomicSMin | AtomicUMin | AtomicSMax | AtomicUMax
        | AtomicAnd | AtomicOr | AtomicXor => AtomicIAdd,
        SConvert => UConvert,
        ConvertFToS => ConvertFToU,
        ConvertSToF => ConvertUToF,
        InBoundsAccessChain => AccessChain,
        Unreachable | Kill | TerminateInvocation => Return,
        SpecConstant => Constant,
        SpecConstantTrue => ConstantTrue,
        SpecConstantFalse => ConstantFalse,
        SpecConstantComposite => ConstantComposite,
        _ => return None,
    })
}
