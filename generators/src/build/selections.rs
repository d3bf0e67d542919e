//! Two-way selections and switches.

use rspirv::spirv::{Op, SelectionControl};

use super::flow::{Frame, JoinId, Outside, Part, Purpose, Slots};
use super::{Builder, Precision, Slot};
use crate::feature::Shape;
use crate::ir::{ConstructKind, Edge, Exit, Id, Ids, Scalar, Statement};
use crate::weights;

/// A selector takes this many consecutive values, so that every case is taken for some input.
const SELECTOR_VALUES: u64 = 8;

/// Where the code for a selection's header began.
struct HeaderStart {
    statement: usize,
    scope: usize,
    is_inside: bool,
}

struct Case {
    target: JoinId,
    literals: usize,
    is_default: bool,
}

impl Builder<'_, '_> {
    /// Whether, in a binary, the current block would have phis and nothing else so far.
    fn holds_only_arguments(&self) -> bool {
        !self.body.block.args.is_empty()
            && self
                .body
                .block
                .statements
                .iter()
                .all(|statement| match statement {
                    Statement::Inst(inst) => {
                        matches!(inst.op, Op::Line | Op::NoLine | Op::Variable)
                    }
                    Statement::Construct(_) => false,
                })
    }

    /// A condition that takes no instruction to make.
    fn ready_condition(&mut self) -> Id {
        let slot = Slot {
            ty: self.bool_type(),
            limit: Precision::EXACT,
        };
        self.existing(|builder, value| builder.fits(value, slot))
            .unwrap_or_else(|| self.spelled_constant(slot.ty, slot.limit))
    }

    fn begin_header(&mut self) -> HeaderStart {
        let is_inside = self.wants(Shape::SelectionHeaderOps, weights::SELECTION_HEADER_OPS);
        if is_inside {
            self.flush(0);
        }
        HeaderStart {
            statement: self.body.block.statements.len(),
            scope: self.body.scope.len(),
            is_inside,
        }
    }

    /// Opens the selection and ends its header. `joins` are all that it has, starting with the merge.
    fn end_header(
        &mut self,
        start: HeaderStart,
        part: Part,
        joins: &[JoinId],
        exit: Exit,
    ) -> Outside {
        self.flush(0);
        if self.holds_only_arguments() && !self.has(Shape::BareSelectionHeaderPhi) {
            self.flush(100);
        }
        let header_end = self.body.scope.len();
        let scope_base = if start.is_inside {
            start.scope
        } else {
            header_end
        };
        let mut outside = self.open(Frame {
            part,
            merge: joins[0],
            scope_base,
        });
        if start.is_inside {
            self.body.block.statements = outside.block.statements.split_off(start.statement);
        }
        for (index, &join) in joins.iter().enumerate() {
            self.at(join).base = if index == 0 { scope_base } else { header_end };
            if exit
                .edges()
                .iter()
                .any(|edge| edge.target == self.at(join).label)
            {
                self.record_edge(join);
            }
        }
        self.terminate_bare(exit);
        outside
    }

    fn end_selection(&mut self, outside: Outside, merge: JoinId, purpose: Purpose) {
        if purpose == Purpose::Plain
            && self.is_reached(merge)
            && self.wants(Shape::DeadBlock, weights::DEAD_BLOCK)
        {
            self.dead_block(merge);
        }
        let mask = self.body.shared_control.unwrap_or_else(|| {
            if self.wants(Shape::SelectionControl, weights::SELECTION_CONTROL) {
                self.choices.between(1, 2)
            } else {
                0
            }
        });
        let control = SelectionControl::from_bits_retain(mask);
        let shares_block = self.wants(
            Shape::MergeIsSelectionHeader,
            weights::MERGE_IS_SELECTION_HEADER,
        );
        self.close(
            outside,
            ConstructKind::Selection(control),
            purpose,
            shares_block,
        );
    }

    fn merge_join(&mut self, purpose: Purpose) -> JoinId {
        let slots = match purpose {
            Purpose::Plain => self.slots(Shape::SelectionMergePhi, weights::SELECTION_MERGE_PHI),
            Purpose::EnterLoop => self.slots(Shape::LoopHeaderPhi, weights::PHI_INTO_NEXT_LOOP),
            Purpose::Diverge => Slots::new(),
        };
        self.join(slots, self.body.frames.len() + 1)
    }

    /// A merge block that heads a loop has the phi of the counter, besides its own.
    fn lacks_phis(&mut self, join: JoinId, purpose: Purpose) -> bool {
        let join = self.at(join);
        join.slots.is_empty() && (join.is_inner || purpose != Purpose::EnterLoop)
    }

    fn inner_join(&mut self, slots: Slots) -> JoinId {
        let join = self.join(slots, self.body.frames.len() + 1);
        self.at(join).is_inner = true;
        join
    }

    /// Builds the block of `arm`, and what follows it up to the branch to `next`.
    fn arm(
        &mut self,
        arm: JoinId,
        next: JoinId,
        budget: usize,
        must_go_on: bool,
        purpose: Purpose,
    ) {
        self.start_join(arm);
        let is_if = self
            .body
            .frames
            .last()
            .is_some_and(|frame| frame.part == Part::If);
        if is_if
            && self.body.block.args.is_empty()
            && self.wants(Shape::ArmIsLoopHeader, weights::ARM_IS_LOOP_HEADER)
            && self.may_enter_loop_directly()
        {
            self.counted_loop(budget, Purpose::Plain, Some(Default::default()));
        } else {
            self.sequence(budget);
        }
        let diverges = purpose == Purpose::Diverge;
        let leaves = diverges || !must_go_on && self.choices.percent(weights::ARM_THAT_LEAVES);
        if !(leaves && self.leave(diverges).is_some()) {
            self.branch(next);
        }
    }

    pub(super) fn if_else(&mut self, budget: usize, purpose: Purpose) -> Option<()> {
        let merge = self.merge_join(purpose);
        let meeting = if purpose != Purpose::Diverge
            && self.wants(Shape::JoinBeforeMerge, weights::JOIN_BEFORE_MERGE)
        {
            let slots = self.slots(Shape::PlainBlockPhi, weights::PHI_WHERE_ARMS_MEET);
            self.inner_join(slots)
        } else {
            merge
        };
        let may_skip = purpose != Purpose::Diverge && self.takes_conditional_edge(meeting);
        // SPIR-V 1.6 forbids a conditional branch whose targets are the same.
        let may_repeat = may_skip
            && !self.version_is_at_least(6)
            && self.has(Shape::SameTargetBothArms)
            && (self.lacks_phis(meeting, purpose) || self.has(Shape::SameTargetBothArmsPhi));
        let differs = may_repeat
            && !self.at(meeting).slots.is_empty()
            && self.wants(
                Shape::BothArmsDifferentArguments,
                weights::BOTH_ARMS_DIFFERENT_ARGUMENTS,
            );
        let arm_count = match () {
            () if differs || may_repeat && self.choices.percent(weights::NO_ARM) => 0,
            () if may_skip && self.choices.percent(weights::ONE_ARM) => 1,
            () => 2,
        };
        let mut targets = [meeting; 2];
        for target in &mut targets[..arm_count] {
            let slots = self.conditional_slots(Shape::PlainBlockPhi, weights::PHI_IN_ARM);
            *target = self.join(slots, self.body.frames.len() + 1);
        }
        let arms = targets;
        self.choices.shuffle(&mut targets);

        // To leave the block bare, its arguments are observed after the selection.
        let stays_bare = purpose == Purpose::Plain
            && self.holds_only_arguments()
            && self.wants(
                Shape::BareSelectionHeaderPhi,
                weights::BARE_SELECTION_HEADER_PHI,
            );
        let deferred = if stays_bare {
            std::mem::take(&mut self.body.pending)
        } else {
            Vec::new()
        };
        let start = self.begin_header();
        let condition = if stays_bare {
            self.ready_condition()
        } else {
            self.condition()
        };
        let first = self.unrecorded_edge(targets[0]);
        let second = if arm_count == 0 && !differs {
            first.clone()
        } else {
            self.unrecorded_edge(targets[1])
        };
        let exit = self.conditional(condition, [first, second]);
        let mut joins = vec![merge];
        joins.extend(
            (meeting != merge)
                .then_some(meeting)
                .iter()
                .chain(&arms[..arm_count]),
        );
        let outside = self.end_header(start, Part::If, &joins, exit);

        for (index, &arm) in arms[..arm_count].iter().enumerate() {
            let must_go_on = index + 1 == arm_count && !self.is_reached(meeting);
            self.arm(arm, meeting, budget / 2, must_go_on, purpose);
            self.forget_variables(&outside);
        }
        if meeting != merge {
            self.start_join(meeting);
            self.sequence(budget / 4);
            self.branch(merge);
        }
        self.end_selection(outside, merge, purpose);
        self.body.pending.extend(deferred);
        Some(())
    }

    pub(super) fn switch(&mut self, budget: usize, purpose: Purpose) -> Option<()> {
        let merge = self.merge_join(purpose);
        let cases = self.plan_cases(merge, purpose);

        let start = self.begin_header();
        let (selector, mut values) = self.selector();
        let (mut edges, mut literals) = (Vec::new(), Vec::new());
        for case in &cases {
            let edge = self.edge_showing(case.target, Some(Shape::ConstructResultOnSwitchEdge));
            literals.extend(values.drain(..case.literals));
            edges.extend(std::iter::repeat_n(edge.clone(), case.literals));
            if case.is_default {
                edges.insert(0, edge);
            }
        }
        let arms: Vec<_> = cases
            .iter()
            .map(|case| case.target)
            .filter(|&target| target != merge)
            .collect();
        let joins = [&[merge], &arms[..]].concat();
        let outside = self.end_header(
            start,
            Part::Switch,
            &joins,
            Exit::Switch {
                selector,
                edges,
                literals,
            },
        );

        for (index, &arm) in arms.iter().enumerate() {
            let following = arms.get(index + 1).copied();
            let must_go_on = following.is_none() && !self.is_reached(merge);
            let next = following
                .filter(|_| self.wants(Shape::SwitchFallthrough, weights::SWITCH_FALLTHROUGH))
                .unwrap_or(merge);
            self.arm(arm, next, budget / (arms.len() + 1), must_go_on, purpose);
            self.forget_variables(&outside);
        }
        self.end_selection(outside, merge, purpose);
        Some(())
    }

    /// A switch with `count` literals, which take turns among `arm_count` arms. Each arm only passes on its number.
    pub(super) fn long_switch(&mut self, count: u32, arm_count: u32) {
        let word = self.word_type();
        let slot = self.slot_of(word);
        let merge = self.join(Slots::from_slice(&[slot]), self.body.frames.len() + 1);
        let arms: Vec<_> = (0..arm_count)
            .map(|_| self.inner_join(Slots::new()))
            .collect();
        let start = self.begin_header();
        let selector = self.masked(word, u64::from(count.next_power_of_two() - 1), 0);
        let edges = (arms.iter().cycle().take(count as usize + 1))
            .map(|&arm| self.unrecorded_edge(arm))
            .collect();
        let literals = (0..count.into()).rev().collect();
        let joins = [&[merge], &arms[..]].concat();
        let outside = self.end_header(
            start,
            Part::Switch,
            &joins,
            Exit::Switch {
                selector,
                edges,
                literals,
            },
        );
        for (number, &arm) in (0..).zip(&arms) {
            self.start_join(arm);
            let edge = Edge {
                target: self.at(merge).label,
                args: Ids::from_slice(&[self.word(number)]),
            };
            self.record_edge(merge);
            self.terminate_bare(Exit::Branch(edge));
        }
        self.end_selection(outside, merge, Purpose::Plain);
    }

    /// The targets of a switch, in an order in which each may fall through to the next.
    fn plan_cases(&mut self, merge: JoinId, purpose: Purpose) -> Vec<Case> {
        let default_only = self.wants(Shape::SwitchDefaultOnly, weights::SWITCH_DEFAULT_ONLY);
        let count = if default_only {
            1
        } else {
            self.choices.between(2, 4) as usize
        };
        let default = self.choices.below(count);
        let skips = purpose != Purpose::Diverge
            && self.takes_conditional_edge(merge)
            && self.choices.percent(weights::CASE_AT_MERGE);
        // At either end, the edge to the merge block cannot come between a case and the one it falls into.
        let skipping = skips.then(|| self.choices.pick(&[0, count - 1]));
        let plan = |index| {
            let target = if skipping == Some(index) {
                merge
            } else {
                let slots = self.conditional_slots(Shape::PlainBlockPhi, weights::PHI_IN_CASE);
                self.inner_join(slots)
            };
            let may_share = !default_only
                && (self.lacks_phis(target, purpose) || self.has(Shape::SwitchSharedTargetPhi));
            let is_shared =
                may_share && self.wants(Shape::SwitchSharedTarget, weights::SWITCH_SHARED_TARGET);
            Case {
                target,
                literals: usize::from(index != default) + usize::from(is_shared),
                is_default: index == default,
            }
        };
        (0..count).map(plan).collect()
    }

    /// A selector, and the values that it can take, in random order.
    fn selector(&mut self) -> (Id, Vec<u64>) {
        let mut widths = [
            (8, Shape::Switch8Bit),
            (16, Shape::Switch16Bit),
            (64, Shape::Switch64Bit),
            (32, Shape::SignedIntegers),
        ];
        self.choices.shuffle(&mut widths[..3]);
        let unusual = widths.into_iter().find_map(|(width, shape)| {
            self.wants(shape, weights::UNUSUAL_SELECTOR)
                .then(|| self.int_of_width(width))?
        });
        let scalar = unusual.unwrap_or(Scalar::WORD);
        let ty = self.scalar_type(scalar);
        let mut selector = self.masked(ty, SELECTOR_VALUES - 1, 0);
        let mut first = 0;
        if self.wants(Op::IAdd, weights::OFFSET_SELECTOR) {
            first = match self.wants(Shape::SwitchHighLiteral, weights::SWITCH_HIGH_LITERAL) {
                true => self
                    .choices
                    .pick(&[scalar.mask() - 3, scalar.mask() / 2 - 3]),
                false => self.choices.bits() & scalar.mask() >> 2,
            };
            let offset = self.splat(ty, first);
            selector = self.emit(Op::IAdd, ty, &[selector, offset]);
        }
        let mut values: Vec<_> = (0..SELECTOR_VALUES)
            .map(|step| first.wrapping_add(step) & scalar.mask())
            .collect();
        self.choices.shuffle(&mut values);
        (selector, values)
    }
}
