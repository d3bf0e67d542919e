//! Selections and loops, which hold steps and carry the operands of later ones.

use rspirv::spirv::Op;

use super::Builder;
use super::types::{BOOL, U32};
use super::writer::{Id, Section, Words};
use crate::feature::Shape;
use crate::weights;

const MAX_NESTING: usize = 3;

/// Makes a value of the given type in the current block.
pub(super) type Source<'s, B> = &'s dyn Fn(&mut B, Id) -> Option<Id>;

impl Builder<'_, '_, '_> {
    pub(super) fn code(&mut self, op: Op, operands: &[u32]) {
        self.out.write(Section::Code, op, operands, &[]);
    }

    fn label(&mut self, id: Id) {
        self.code(Op::Label, &[id]);
        (self.body.block, self.body.is_merge_block) = (id, false);
    }

    fn merge_label(&mut self, id: Id) {
        self.body.frames.pop();
        self.label(id);
        self.body.is_merge_block = true;
    }

    fn go_to(&mut self, label: Id) {
        self.code(Op::Branch, &[label]);
        self.label(label);
    }

    fn may_open(&self, is_loop: bool) -> bool {
        let may_nest = match (self.body.frames.last(), is_loop) {
            (None, _) => true,
            (Some(true), true) => self.has(Shape::NestedLoop),
            (Some(true), false) => self.has(Shape::SelectionInLoop),
            (Some(false), true) => self.has(Shape::LoopInSelection),
            (Some(false), false) => self.has(Shape::NestedSelection),
        };
        let has_room =
            self.body.frames.len() < MAX_NESTING && self.out.instruction_count < self.budget;
        let merge = if is_loop {
            Op::LoopMerge
        } else {
            Op::SelectionMerge
        };
        may_nest
            && has_room
            && !self.body.is_pinned
            && self.has(merge)
            && self.has(Op::BranchConditional)
    }

    fn fresh_ids<const N: usize>(&mut self) -> [Id; N] {
        std::array::from_fn(|_| self.out.fresh())
    }

    fn steps(&mut self) {
        for _ in 0..self.choices.between(0, 2) {
            if self.out.instruction_count < self.budget {
                self.step();
            }
        }
    }

    fn may_be_phi(&self, ty: Id) -> bool {
        self.has(Op::Phi)
            && match self.out.declaration(ty).0 {
                Op::TypeBool => self.has(Shape::BooleanPhi),
                Op::TypeArray | Op::TypeStruct | Op::TypeMatrix => self.has(Shape::AggregatePhi),
                Op::TypePointer => self.has(Shape::PointerPhi),
                _ => true,
            }
    }

    /// A value that reaches here through a selection or a loop.
    pub(super) fn crossed(&mut self, ty: Id, source: Source<Self>) -> Option<Id> {
        self.may_be_phi(ty).then_some(())?;
        let value = match self.choices.percent(weights::CROSSING_BY_LOOP) {
            true => self.through_loop(ty, source),
            false => self.through_selection(ty, source),
        }?;
        self.body.results.push(value);
        self.keep(ty, value);
        Some(value)
    }

    /// Carries on the last number that was made.
    pub(super) fn construct_around_steps(&mut self) -> Option<()> {
        let last = self.body.values.last().map(|&(ty, _)| ty);
        let ty = last
            .filter(|&ty| self.as_numeric(ty).is_some())
            .or_else(|| self.numeric(U32))?;
        self.crossed(ty, &Self::nearby_value).map(drop)
    }

    /// Ends the current block with a merge instruction, in a block of its own if it has to be.
    fn open_selection(&mut self, merge: Id) {
        let is_opening =
            self.body.block == self.body.entry && !self.has(Shape::OpeningBranchOnParameter);
        if self.body.is_merge_block || is_opening || !self.has(Shape::ValueEscapesHeader) {
            let next = self.out.fresh();
            self.go_to(next);
        }
        self.code(Op::SelectionMerge, &[merge, 0]);
        self.body.frames.push(false);
    }

    fn through_selection(&mut self, ty: Id, source: Source<Self>) -> Option<Id> {
        (self.may_open(false) && self.has(Shape::SelectionMergePhi)).then_some(())?;
        let is_switch = self
            .swarm
            .wants(self.choices, Op::Switch, weights::CROSSING_BY_SWITCH);
        let selector = self.numeric(if is_switch { U32 } else { BOOL })?;
        let (before, selector) = (source(self, ty)?, self.nearby_value(selector)?);
        let [merge, first, second] = self.fresh_ids();
        self.open_selection(merge);
        match is_switch {
            true => self.code(Op::Switch, &[selector, first, 1, second]),
            false => self.code(Op::BranchConditional, &[selector, first, second]),
        }
        let (scope, mut incoming) = (self.body.values.len(), Words::new());
        for arm in [first, second] {
            self.label(arm);
            self.steps();
            incoming.extend([source(self, ty).unwrap_or(before), self.body.block]);
            self.code(Op::Branch, &[merge]);
            self.body.values.truncate(scope);
        }
        self.merge_label(merge);
        self.out.op(Op::Phi, ty, &incoming)
    }

    /// A counted loop with a phi of `ty`. Gives that phi, or a value of the body if the loop is left from there.
    fn through_loop(&mut self, ty: Id, source: Source<Self>) -> Option<Id> {
        let has_ops = self.has(Op::IAdd) && self.has(Op::ULessThan);
        let has_shapes = self.has(Shape::LoopHeaderPhi) && self.has(Shape::ValueEscapesLoop);
        (self.may_open(true) && has_ops && has_shapes).then_some(())?;
        let (word, boolean, before) = (self.numeric(U32)?, self.numeric(BOOL)?, source(self, ty)?);
        let (zero, one, count) = (self.word(0)?, self.word(1)?, self.word_among(&[2, 3, 7])?);
        let tests_in_body = self.swarm.wants(
            self.choices,
            Shape::ConditionalBreak,
            weights::CROSSING_FROM_BODY,
        );
        let [header, body, latch, merge, counter, next, more, carried] = self.fresh_ids();
        let (entry, scope) = (self.body.block, self.body.values.len());

        self.go_to(header);
        self.code(Op::Phi, &[word, counter, zero, entry, next, latch]);
        self.code(Op::Phi, &[ty, carried, before, entry, before, latch]);
        let back_edge_value = self.out.position() - 2;
        self.code(Op::ULessThan, &[boolean, more, counter, count]);
        self.code(Op::LoopMerge, &[merge, latch, 0]);
        self.body.frames.push(true);
        match tests_in_body {
            true => self.code(Op::Branch, &[body]),
            false => self.code(Op::BranchConditional, &[more, body, merge]),
        }

        self.label(body);
        self.body.values.extend([(word, counter), (ty, carried)]);
        self.steps();
        let made = source(self, ty)
            .filter(|&made| made != counter)
            .unwrap_or(carried);
        if self.has(Shape::ConstructResultOnBackEdge) || !self.body.results.contains(&made) {
            self.out.overwrite(back_edge_value, made);
        }
        if tests_in_body {
            let rest = self.out.fresh();
            self.code(Op::BranchConditional, &[more, rest, merge]);
            self.label(rest);
        }
        self.go_to(latch);
        self.code(Op::IAdd, &[word, next, counter, one]);
        self.code(Op::Branch, &[header]);
        self.body.values.truncate(scope);
        self.merge_label(merge);
        Some(if tests_in_body { made } else { carried })
    }

    /// A selection of one arm, from which `arm` never lets control return.
    fn dead_end(&mut self, arm: impl FnOnce(&mut Self)) -> Option<()> {
        self.may_open(false).then_some(())?;
        let condition = self.value_of(BOOL)?;
        let ([merge, then], scope) = (self.fresh_ids(), self.body.values.len());
        self.open_selection(merge);
        self.code(Op::BranchConditional, &[condition, then, merge]);
        self.label(then);
        arm(self);
        self.body.values.truncate(scope);
        self.merge_label(merge);
        Some(())
    }

    pub(super) fn discard(&mut self, op: Op) -> Option<()> {
        self.out.admit(op)?;
        self.dead_end(|this| this.code(op, &[]))
    }

    pub(super) fn endless_loop(&mut self) -> Option<()> {
        let shapes = [
            Shape::EndlessLoop,
            Shape::UnreachableLoopMerge,
            Shape::LoopInSelection,
        ];
        shapes.into_iter().try_for_each(|shape| self.need(shape))?;
        self.need(Op::LoopMerge).and(self.need(Op::Unreachable))?;
        self.dead_end(|this| {
            let [header, body, latch, merge] = this.fresh_ids();
            this.go_to(header);
            this.code(Op::LoopMerge, &[merge, latch, 0]);
            this.body.frames.push(true);
            this.go_to(body);
            this.steps();
            this.go_to(latch);
            this.code(Op::Branch, &[header]);
            this.merge_label(merge);
            this.code(Op::Unreachable, &[]);
        })
    }
}
