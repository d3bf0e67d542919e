//! The ways out of a construct: break, continue and return, with and without a condition.

use rspirv::spirv::Op;
use smallvec::SmallVec;

use super::Builder;
use super::flow::{Frame, JoinId, LEAST_CONSTRUCT_SIZE, Move, Part, Purpose};
use crate::Start;
use crate::feature::Shape;
use crate::ir::{Exit, Id};
use crate::weights;

impl Builder<'_, '_> {
    /// The merge blocks and the continue target to which a branch from here may go.
    fn exits(&self, is_conditional: bool) -> SmallVec<[JoinId; 4]> {
        let mut exits = SmallVec::<[JoinId; 4]>::new();
        let mut has_seen_switch = false;
        for (distance, frame) in self.body.frames.iter().rev().enumerate() {
            let from_selection = |shape| distance == 0 || self.has(shape);
            let if_conditional = |shape| !is_conditional || self.has(shape);
            if let Part::LoopBody(continue_target) = frame.part {
                let plain_break =
                    is_conditional || distance > 0 || self.has(Shape::UnconditionalBreak);
                if from_selection(Shape::BreakFromSelection)
                    && if_conditional(Shape::ConditionalBreak)
                    && plain_break
                {
                    exits.push(frame.merge);
                }
                if from_selection(Shape::ContinueFromSelection)
                    && if_conditional(Shape::ConditionalContinue)
                {
                    exits.extend(continue_target);
                }
            }
            if !frame.is_selection() {
                break;
            }
            let is_innermost_switch =
                frame.part == Part::Switch && !std::mem::replace(&mut has_seen_switch, true);
            let may_leave = if distance == 0 {
                is_conditional
            } else {
                is_innermost_switch
            };
            if may_leave
                && from_selection(Shape::SwitchBreakFromSelection)
                && if_conditional(Shape::ConditionalSelectionExit)
            {
                exits.push(frame.merge);
            }
        }
        exits.retain(|&mut join| !is_conditional || self.takes_conditional_edge(join));
        exits
    }

    pub(super) fn may_return(&self) -> bool {
        self.body.frames.iter().all(|frame| {
            !frame.is_sealed()
                && self.has(if frame.is_selection() {
                    Shape::ReturnFromSelection
                } else {
                    Shape::ReturnFromLoop
                })
        })
    }

    pub(super) fn emit_return(&mut self) {
        let value = self.body.result.map(|slot| self.value(slot.ty, slot.limit));
        self.body.has_returned = true;
        self.terminate(Exit::Return(value));
    }

    /// An early return from an entry point skips all that follows, so it waits for the last stretch.
    pub(super) fn return_skips_little(&self) -> bool {
        self.body.call_depth > 0 || self.spent + 200 >= self.size
    }

    /// Ends the current block some other way than by running on, if there is one.
    pub(super) fn leave(&mut self, insist: bool) -> Option<()> {
        if self.choices.percent(weights::LEAVING_BY_DIVERGENCE) && self.diverge() {
            return Some(());
        }
        if self.discard().is_some() {
            return Some(());
        }
        let exits = self.exits(false);
        if !exits.is_empty() && self.choices.percent(weights::LEAVING_BY_BRANCH) {
            let exit = self.choices.pick(&exits);
            self.branch(exit);
        } else {
            (self.may_return()
                && self.return_skips_little()
                && (insist || self.choices.percent(weights::LEAVING_BY_RETURN)))
            .then_some(())?;
            self.emit_return();
        }
        Some(())
    }

    /// Tries to end the current block with a construct whose merge block is unreachable.
    pub(super) fn diverge(&mut self) -> bool {
        let kinds = [
            (
                Move::If,
                Shape::UnreachableSelectionMerge,
                Op::BranchConditional,
            ),
            (Move::Switch, Shape::UnreachableSelectionMerge, Op::Switch),
            (
                Move::Loop,
                Shape::UnreachableLoopMerge,
                Op::BranchConditional,
            ),
        ];
        let (kind, shape, op) = self.choices.pick(&kinds);
        let is_possible = self.has(shape)
            && self.has_all([op, Op::Unreachable])
            && self.may_open(matches!(kind, Move::Loop))
            && !self.body.frames.iter().any(Frame::is_sealed)
            && self.spent < self.size + LEAST_CONSTRUCT_SIZE;
        // MLIR refuses `Unreachable` in a function's first block, even after a region that never ends.
        if is_possible
            && self.start == Start::Dialect
            && self.body.frames.is_empty()
            && self.body.region.is_empty()
        {
            self.split();
        }
        let merge = JoinId(self.body.joins.len());
        let has_diverged = is_possible
            && self.construct(kind, LEAST_CONSTRUCT_SIZE, Purpose::Diverge).is_some()
            // A construct makes its merge join before any other.
            && !self.is_reached(merge);
        if has_diverged {
            self.terminate_bare(Exit::Unreachable);
        }
        has_diverged
    }

    /// A conditional branch with no merge instruction: one edge leaves, and the other goes on.
    pub(super) fn conditional_exit(&mut self) -> Option<()> {
        self.need(Op::BranchConditional)?;
        let exits = self.exits(true);
        let exit = self.choices.any(exits.iter().copied())?;
        let condition = self.condition();
        self.branch_or_go_on(condition, exit, None);
        Some(())
    }

    /// Branches to `exit` or to a new block, which becomes the current one. `stays_if` fixes the order of the edges.
    pub(super) fn branch_or_go_on(&mut self, condition: Id, exit: JoinId, stays_if: Option<bool>) {
        let leaving = self.edge(exit);
        let slots = self.conditional_slots(Shape::PlainBlockPhi, weights::PHI_AFTER_EXIT);
        let next = self.join(slots, self.body.frames.len());
        let staying = self.edge(next);
        let stays_if = stays_if.unwrap_or_else(|| self.choices.percent(weights::STAYING_IF_TRUE));
        let exit = self.conditional(
            condition,
            if stays_if {
                [staying, leaving]
            } else {
                [leaving, staying]
            },
        );
        self.terminate(exit);
        self.start_join(next);
    }
}
