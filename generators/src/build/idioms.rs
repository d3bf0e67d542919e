//! Small expressions over two variables, two constants and two operators: what algebraic folds match.
//!
//! So few leaves make `x / x`, `(x % 3) % 12`, `(x + y) - y` and `x * c + y * c` common. An operand is kept defined by
//! the choice of leaf, so no guard stands between one operator and the next.

use rspirv::spirv::{GlslStd450Op as Glsl, Op};

use self::Domain::{Divisor, Free, Natural, NonZero, Positive, Shift};
use super::recipes::{Code, Recipe};
use super::{Builder, Precision, floats, integers};
use crate::ir::{Id, Ids, Scalar};
use crate::weights;

pub(super) const RECIPES: &[Recipe] = {
    use {Glsl::*, Op::*};
    &[
        Recipe(
            expression,
            &[
                IAdd,
                ISub,
                IMul,
                SNegate,
                UDiv,
                UMod,
                SDiv,
                SRem,
                SMod,
                BitwiseAnd,
                BitwiseOr,
                BitwiseXor,
                Not,
                ShiftLeftLogical,
                ShiftRightLogical,
                ShiftRightArithmetic,
            ],
            &[UMin, UMax, SMin, SMax, SAbs],
        ),
        Recipe(
            expression,
            &[FAdd, FSub, FMul, FNegate, FDiv, FDiv, FRem, FMod],
            &[FMin, FMax, FAbs, Fma],
        ),
        Recipe(
            expression,
            &[
                LogicalAnd,
                LogicalOr,
                LogicalNot,
                LogicalEqual,
                LogicalNotEqual,
            ],
            &[],
        ),
    ]
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sort {
    Int,
    Unsigned,
    Float,
    Bool,
}

/// What an operand must be for the result to be defined.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Domain {
    Free,
    NonZero,
    /// Neither 0 nor -1.
    Divisor,
    Natural,
    Positive,
    /// Under the width.
    Shift,
}

/// An instruction whose operands and result have one type.
#[derive(Clone, Copy)]
struct Operator(Code, Sort, &'static [Domain]);

const fn core(op: Op, sort: Sort, operands: &'static [Domain]) -> Operator {
    Operator(Code::Core(op), sort, operands)
}

const fn glsl(op: Glsl, sort: Sort, operands: &'static [Domain]) -> Operator {
    Operator(Code::Glsl(op), sort, operands)
}

const ONE: &[Domain] = &[Free];
const TWO: &[Domain] = &[Free, Free];

/// Each group holds operators that the laws of algebra relate.
#[rustfmt::skip]
const GROUPS: &[&[Operator]] = {
    use {Glsl::*, Op::*, Sort::*};
    &[
        &[core(IAdd, Int, TWO), core(ISub, Int, TWO), core(IMul, Int, TWO), core(SNegate, Int, ONE)],
        &[core(UDiv, Unsigned, &[Free, NonZero]), core(UMod, Unsigned, &[Free, NonZero]), core(IMul, Int, TWO)],
        &[core(SDiv, Int, &[Free, Divisor]), core(SRem, Int, &[Natural, Positive]), core(SMod, Int, &[Natural, Positive]),
          core(IMul, Int, TWO), core(SNegate, Int, ONE)],
        &[core(BitwiseAnd, Int, TWO), core(BitwiseOr, Int, TWO), core(BitwiseXor, Int, TWO), core(Not, Int, ONE)],
        &[core(ShiftLeftLogical, Int, &[Free, Shift]), core(ShiftRightLogical, Int, &[Free, Shift]),
          core(ShiftRightArithmetic, Int, &[Free, Shift]), core(BitwiseAnd, Int, TWO)],
        &[glsl(UMin, Int, TWO), glsl(UMax, Int, TWO), glsl(SMin, Int, TWO), glsl(SMax, Int, TWO), glsl(SAbs, Int, ONE)],
        &[core(FAdd, Float, TWO), core(FSub, Float, TWO), core(FMul, Float, TWO), core(FNegate, Float, ONE), glsl(Fma, Float, &[Free; 3])],
        &[core(FDiv, Float, &[Free, NonZero]), core(FMul, Float, TWO), core(FNegate, Float, ONE)],
        &[core(FRem, Float, &[Free, NonZero]), core(FMod, Float, &[Free, NonZero])],
        &[glsl(FMin, Float, TWO), glsl(FMax, Float, TWO), glsl(FAbs, Float, ONE), core(FNegate, Float, ONE)],
        &[core(LogicalAnd, Bool, TWO), core(LogicalOr, Bool, TWO), core(LogicalNot, Bool, ONE), core(LogicalEqual, Bool, TWO),
          core(LogicalNotEqual, Bool, TWO)],
    ]
};

#[rustfmt::skip]
const INT_COMPARISONS: &[Op] = {
    use Op::*;
    &[IEqual, INotEqual, ULessThan, ULessThanEqual, UGreaterThan, UGreaterThanEqual, SLessThan, SLessThanEqual, SGreaterThan, SGreaterThanEqual]
};

#[rustfmt::skip]
const FLOAT_COMPARISONS: &[Op] = {
    use Op::*;
    &[FOrdEqual, FOrdNotEqual, FOrdLessThan, FOrdLessThanEqual, FOrdGreaterThan, FOrdGreaterThanEqual,
      FUnordEqual, FUnordNotEqual, FUnordLessThan, FUnordLessThanEqual, FUnordGreaterThan, FUnordGreaterThanEqual]
};

impl Sort {
    fn mixes_with(self, other: Self) -> bool {
        let is_integer = |sort| matches!(sort, Self::Int | Self::Unsigned);
        self == other || is_integer(self) && is_integer(other)
    }
}

/// The parts of one expression.
struct Idiom {
    ty: Id,
    inner: Operator,
    /// Made when they are first used.
    variables: [Option<Id>; 2],
    /// The variables are positive, and with `Shift` also under the width. With `Free` they are unguarded.
    guard: Domain,
    /// The bits of the integer constants.
    constants: [u64; 2],
}

fn expression(b: &mut Builder, code: Code) -> Option<()> {
    let has_code = |operator: &&Operator| operator.0 == code;
    let group = *b.choices.any(
        GROUPS
            .iter()
            .filter(|group| group.iter().any(|it| has_code(&it))),
    )?;
    let outer = *group.iter().find(has_code)?;
    let partners = match b.choices.below(5) {
        0 | 1 => &[outer][..],
        2 | 3 => group,
        _ => *b
            .choices
            .any(GROUPS.iter().filter(|group| group[0].1.mixes_with(outer.1)))?,
    };
    let inner = Some(b.choices.pick(partners)).filter(|inner| b.can(inner.0));
    let mut idiom = Idiom::new(b, outer, inner.unwrap_or(outer))?;
    let result = idiom.apply(b, outer, true);
    if b.choices.percent(weights::COMPARED_IDIOM) {
        idiom.compare(b, result);
    }
    Some(())
}

impl Idiom {
    fn new(b: &mut Builder, outer: Operator, inner: Operator) -> Option<Self> {
        let ty = match (outer.1, inner.1) {
            (Sort::Float, _) => floats::float_type(b)?,
            (Sort::Bool, _) => b.scalar_or_vector(Scalar::Bool),
            (Sort::Int, Sort::Int) => integers::int_type(b),
            _ => integers::unsigned_type(b),
        };
        let mut domains = outer.2.iter().chain(inner.2).copied();
        let guard = match () {
            () if outer.2[0] != Natural && b.choices.percent(weights::UNGUARDED_VARIABLES) => Free,
            () if domains.clone().any(|domain| domain == Shift) => Shift,
            () if domains.any(|domain| domain != Free) => Positive,
            () => Free,
        };
        let scalar = b.tree.scalar(ty);
        let first = b.notable_bits(scalar);
        let second = match b.choices.below(8) {
            0 => first.wrapping_neg(),
            1 => !first,
            2 | 3 => first.wrapping_mul(b.choices.between(2, 4).into()),
            4 => u64::from(scalar.width()).wrapping_sub(first),
            5 => b.int_literal(scalar),
            _ => b.notable_bits(scalar),
        };
        Some(Self {
            ty,
            inner,
            variables: [None; 2],
            guard,
            constants: [first, second],
        })
    }

    fn apply(
        &mut self,
        b: &mut Builder,
        Operator(code, sort, domains): Operator,
        may_nest: bool,
    ) -> Id {
        let mut operands = Ids::new();
        for &domain in domains {
            // Of the operators, only a remainder is known to be natural.
            let fits = domain == Free || domain == Natural && self.inner.2[0] == Natural;
            let has_nested = operands.iter().any(|it| b.body.scope.last() == Some(it));
            operands.push(
                if may_nest
                    && fits
                    && b.choices.percent(if has_nested {
                        weights::SECOND_NESTED_OPERAND
                    } else {
                        weights::NESTED_OPERAND
                    })
                {
                    let value = self.apply(b, self.inner, false);
                    b.facts[value.index()].is_used = true;
                    value
                } else {
                    self.leaf(b, domain)
                },
            );
        }
        if sort != Sort::Float {
            return b.compute(code, self.ty, &operands, Precision::NO_FLOAT);
        }
        floats::finish(
            b,
            code,
            self.ty,
            &operands,
            floats::precision(b, code, &operands),
        );
        *b.body.scope.last().expect("the result is in scope")
    }

    fn leaf(&mut self, b: &mut Builder, domain: Domain) -> Id {
        let index = b.choices.pick(&[0, 0, 1]);
        if (domain == Free || self.guard != Free) && b.choices.percent(weights::VARIABLE_LEAF) {
            return *self.variables[index].get_or_insert_with(|| variable(b, self.ty, self.guard));
        }
        let scalar = b.tree.scalar(self.ty);
        if let Scalar::Float(_) = scalar {
            let number = Some(b.notable_number()).filter(|&number| number != 0.0 || domain == Free);
            let null = (number == Some(0.0) && b.choices.percent(weights::NULL_FOR_ZERO))
                .then(|| b.null(self.ty));
            return null
                .flatten()
                .unwrap_or_else(|| b.float_splat(self.ty, number.unwrap_or(2.0)));
        }
        let (ones, bits) = (
            scalar.mask(),
            b.choices.pick(&self.constants) & scalar.mask(),
        );
        let bits = match domain {
            Free => bits,
            NonZero => bits.max(1),
            Divisor => bits.clamp(1, ones - 1),
            Natural => bits & ones >> 1,
            Positive => (bits & ones >> 1).max(1),
            Shift => bits % u64::from(scalar.width()),
        };
        let null =
            (bits == 0 && b.choices.percent(weights::NULL_FOR_ZERO)).then(|| b.null(self.ty));
        null.flatten().unwrap_or_else(|| b.splat(self.ty, bits))
    }

    /// Compares the result with a leaf, and may negate the answer or select by it.
    fn compare(&mut self, b: &mut Builder, result: Id) -> Option<()> {
        let op = b.choices.pick(match b.tree.scalar(self.ty) {
            Scalar::Bool => &[Op::LogicalEqual, Op::LogicalNotEqual],
            Scalar::Int(..) => INT_COMPARISONS,
            Scalar::Float(_) => FLOAT_COMPARISONS,
        });
        (b.has(op) && b.precision_of(&[result]) != Precision::LOOSE).then_some(())?;
        let mut sides = [result, self.leaf(b, Free)];
        b.choices.shuffle(&mut sides);
        let bools = b.with_scalar(self.ty, Scalar::Bool);
        let answer = b.compute(op, bools, &sides, Precision::NO_FLOAT);
        if b.wants(Op::Select, weights::SELECT_BY_COMPARISON) {
            let operands = [answer, b.choices.pick(&sides), self.leaf(b, Free)];
            b.compute(Op::Select, self.ty, &operands, b.precision_of(&operands));
        } else if b.wants(Op::LogicalNot, weights::NEGATED_COMPARISON) {
            b.compute(Op::LogicalNot, bools, &[answer], Precision::NO_FLOAT);
        }
        Some(())
    }
}

fn variable(b: &mut Builder, ty: Id, guard: Domain) -> Id {
    match (b.tree.scalar(ty), guard) {
        (Scalar::Float(_), Free) => b.value(ty, Precision::CARRIED),
        (Scalar::Float(_), _) => floats::positive(b, ty),
        (_, Free) => b.varying(ty),
        (scalar, _) => {
            let mask = if guard == Shift {
                u64::from(scalar.width() - 1)
            } else {
                scalar.mask() >> 1
            };
            let bit = b.choices.pick(&[1, 2, 4]);
            b.masked(ty, mask, bit)
        }
    }
}
