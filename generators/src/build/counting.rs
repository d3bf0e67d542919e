//! How a loop counts: from where, by what step, which way, and how it tests for the end.

use rspirv::spirv::Op;

use super::Builder;
use crate::ir::Id;
use crate::weights;

/// A comparison of the counter with its bound, and whether the loop goes on when it is true.
type Test = (Op, bool);

/// Tests for a bound that the counter stops at. They come in pairs: for counting up, and for counting down.
const EXCLUSIVE: [[Test; 2]; 6] = [
    [(Op::ULessThan, true), (Op::UGreaterThan, true)],
    [(Op::SLessThan, true), (Op::SGreaterThan, true)],
    [(Op::INotEqual, true); 2],
    [(Op::UGreaterThanEqual, false), (Op::ULessThanEqual, false)],
    [(Op::SGreaterThanEqual, false), (Op::SLessThanEqual, false)],
    [(Op::IEqual, false); 2],
];

/// The same, for a bound that the counter passes.
const INCLUSIVE: [[Test; 2]; 4] = [
    [(Op::ULessThanEqual, true), (Op::UGreaterThanEqual, true)],
    [(Op::SLessThanEqual, true), (Op::SGreaterThanEqual, true)],
    [(Op::UGreaterThan, false), (Op::ULessThan, false)],
    [(Op::SGreaterThan, false), (Op::SLessThan, false)],
];

/// The counter stays small and natural, so it never wraps and its precision may be relaxed.
pub(super) struct Counting {
    pub first: Id,
    pub advance: Op,
    pub step: Id,
    pub bound: Id,
    pub test: Test,
}

impl Builder<'_, '_> {
    pub(super) fn has_loop_test(&self) -> bool {
        EXCLUSIVE.iter().any(|[(op, _), _]| self.has(*op))
    }

    fn loop_test(&mut self, tests: &[[Test; 2]], is_down: bool) -> Option<Test> {
        let features = &self.swarm.features;
        let tests = tests.iter().map(|pair| pair[usize::from(is_down)]);
        self.choices
            .any(tests.filter(|&(op, _)| features.allows(op)))
    }

    /// From zero, in ones.
    pub(super) fn counting_to(&mut self, bound: Id) -> Counting {
        Counting {
            first: self.word(0),
            advance: Op::IAdd,
            step: self.word(1),
            bound,
            test: self.loop_test(&EXCLUSIVE, false).expect("a test is on"),
        }
    }

    /// Any way to go on `count` times, all in constants, as an unroller needs.
    pub(super) fn any_counting(&mut self, count: u32) -> Option<Counting> {
        let (is_down, is_inclusive) = (
            self.wants(Op::ISub, weights::COUNTING_DOWN),
            self.choices.percent(weights::INCLUSIVE_BOUND),
        );
        let test = self.loop_test(if is_inclusive { &INCLUSIVE } else { &EXCLUSIVE }, is_down)?;
        let step = self.choices.pick(&[1, 1, 2, 3]);
        // A loop that tests last takes one step past its bound.
        let low = 2 * step + self.choices.between(0, 3);
        let is_equality = matches!(test.0, Op::IEqual | Op::INotEqual);
        let slack = if is_equality {
            0
        } else {
            self.choices.between(0, step - 1)
        };
        let short = slack + u32::from(is_inclusive);
        let high = low + count * step;
        let (first, advance, bound) = match is_down {
            true => (high, Op::ISub, low + short),
            false => (low, Op::IAdd, high - short),
        };
        Some(Counting {
            first: self.word(first),
            advance,
            step: self.word(step),
            bound: self.word(bound),
            test,
        })
    }
}
