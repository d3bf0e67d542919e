//! Sequences of statements, and the edges between blocks.

use rspirv::spirv::{Op, StorageClass};
use smallvec::SmallVec;

use super::loops::DirectEntry;
use super::{Builder, Slot};
use crate::Start;
use crate::feature::Shape;
use crate::ir::{
    Block, Constant, Construct, ConstructKind, Def, Edge, Exit, Id, Ids, Scalar, Statement, Type,
};
use crate::weights;

const MAX_NESTING: usize = 8;
/// Below this many instructions, a construct would be all scaffolding.
pub(super) const LEAST_CONSTRUCT_SIZE: usize = 14;
/// Keeps a large program a long run of constructs, in which one rare branch cannot skip most of the code.
const LARGEST_CONSTRUCT_SIZE: usize = 400;
/// The most values that stay in scope past a join because they dominate it.
const MAX_SURVIVORS: usize = 6;

pub(super) type Slots = SmallVec<[Slot; 3]>;

/// An index into the function's joins.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct JoinId(pub usize);

/// A block that is still to be built, and that edges may reach.
pub(super) struct Join {
    pub label: Id,
    pub slots: Slots,
    /// How many constructs are open around the block's edges, not counting ones that they leave.
    depth: usize,
    /// Where in the scope the values start that may not dominate it.
    pub base: usize,
    /// Those of them that dominate every edge so far, or `None` before the first edge.
    pub survivors: Option<Ids>,
    /// Whether it is a case, or where the arms of a selection meet ahead of its merge block.
    pub is_inner: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    If,
    Switch,
    LoopHeader,
    /// With its continue target, which a loop of one block does not have.
    LoopBody(Option<JoinId>),
    Continue,
}

/// A construct that is open.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    pub part: Part,
    pub merge: JoinId,
    pub scope_base: usize,
}

impl Frame {
    pub(super) fn is_selection(&self) -> bool {
        matches!(self.part, Part::If | Part::Switch)
    }

    /// Nothing may branch out of a continue construct, nor out of a region in a header block.
    pub(super) fn is_sealed(&self) -> bool {
        matches!(self.part, Part::LoopHeader | Part::Continue)
    }
}

/// What is set aside while a construct is built.
pub(super) struct Outside {
    region: Vec<Block>,
    pub block: Block,
    variables: usize,
}

/// What a construct is built for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Plain,
    /// Every path should leave it some other way than through its merge block.
    Diverge,
    /// Its merge block will be the next loop's header.
    EnterLoop,
}

#[derive(Clone, Copy)]
pub(super) enum Move {
    Operation,
    If,
    Switch,
    Loop,
    Call,
    ConditionalExit,
    Split,
}

impl Builder<'_, '_> {
    /// Adds statements until about `budget` instructions are spent.
    pub(super) fn sequence(&mut self, budget: usize) {
        self.descend();
        let end = self.spent + budget;
        // Each pending value will cost about two instructions to observe.
        while let Some(left @ 1..) =
            end.checked_sub(self.spent + 2 * self.body.pending.len().min(4))
            && self.choices.more()
        {
            let before = self.spent;
            self.maybe_extreme();
            self.statement(left);
            // A move that found nothing to do still uses up the budget, so that this ends.
            self.spent = self.spent.max(before + 1);
        }
    }

    fn statement(&mut self, left: usize) {
        let roomy = u32::from(left >= LEAST_CONSTRUCT_SIZE);
        let (selection, looping) = (
            roomy * u32::from(self.may_open(false)),
            roomy * u32::from(self.may_open(true)),
        );
        let [selections, switches, loops, calls] = self.io.appetites;
        let moves = [
            (weights::OPERATION, Move::Operation),
            (
                selection * selections * u32::from(self.has(Op::BranchConditional)),
                Move::If,
            ),
            (
                selection * switches * u32::from(self.has(Op::Switch)),
                Move::Switch,
            ),
            (looping * loops, Move::Loop),
            (roomy * calls, Move::Call),
            (
                if self.body.frames.is_empty() { 0 } else { 10 },
                Move::ConditionalExit,
            ),
            (2, Move::Split),
        ];
        let budget = left.min(LARGEST_CONSTRUCT_SIZE) * self.choices.between(2, 8) as usize / 10;
        let done = match self.choices.weighted(&moves) {
            Move::Operation => None,
            Move::Call => self.call(budget / 2),
            Move::ConditionalExit => self.conditional_exit(),
            Move::Split => self.split(),
            construct => self.construct_and_sequel(construct, budget),
        };
        if done.is_none() {
            self.operation();
        }
    }

    pub(super) fn construct(&mut self, kind: Move, budget: usize, purpose: Purpose) -> Option<()> {
        match kind {
            Move::If => self.if_else(budget, purpose),
            Move::Switch => self.switch(budget, purpose),
            _ => self.counted_loop(budget, purpose, None),
        }
    }

    fn construct_and_sequel(&mut self, kind: Move, budget: usize) -> Option<()> {
        let shape = if matches!(kind, Move::Loop) {
            Shape::LoopMergeIsLoopHeader
        } else {
            Shape::MergeIsLoopHeader
        };
        if !(self.wants(shape, weights::MERGE_HEADS_LOOP) && self.may_enter_loop_directly()) {
            return self.construct(kind, budget, Purpose::Plain);
        }
        let variable = (self.wants(StorageClass::Function, weights::DIRECT_COUNTER_IN_VARIABLE))
            .then(|| self.counter_variable());
        self.construct(kind, budget / 2, Purpose::EnterLoop)?;
        let passed = self.body.pending.drain(..).collect();
        self.counted_loop(
            budget / 2,
            Purpose::Plain,
            Some(DirectEntry { passed, variable }),
        )
    }

    /// Whether a loop or a selection may start here.
    pub(super) fn may_open(&self, is_loop: bool) -> bool {
        let by_kind =
            |of_loop, of_selection| self.has(if is_loop { of_loop } else { of_selection });
        let in_body = || by_kind(Shape::NestedLoop, Shape::SelectionInLoop);
        let may_nest = self.body.shared_control.is_some()
            || by_kind(Shape::SiblingLoopControls, Shape::SiblingSelectionControls);
        let is_shallow = self.body.frames.len() < MAX_NESTING || self.extreme.descent > 0;
        (self.body.frames.is_empty() || may_nest && is_shallow)
            && self.has(if is_loop {
                Op::LoopMerge
            } else {
                Op::SelectionMerge
            })
            && match self.body.frames.last().map(|frame| frame.part) {
                None => true,
                Some(Part::If | Part::Switch) => {
                    by_kind(Shape::LoopInSelection, Shape::NestedSelection)
                }
                Some(Part::LoopBody(_)) => in_body(),
                Some(Part::LoopHeader) => self.has(Shape::ConstructInLoopHeader) && in_body(),
                Some(Part::Continue) => {
                    // A header block of its own would split the continue target.
                    let may_head =
                        self.has(Shape::ValueEscapesHeader) || self.has(Shape::SplitContinue);
                    by_kind(Shape::LoopInContinue, Shape::SelectionInContinue)
                        && (is_loop || may_head || self.start == Start::Dialect)
                }
            }
    }

    /// As a rule up to three slots for the arguments of a block, if phis of this shape are on.
    pub(super) fn slots(&mut self, shape: Shape, percent: u32) -> Slots {
        if !(self.has(Op::Phi) && self.wants(shape, percent)) {
            return Slots::new();
        }
        let mut slots = Slots::new();
        let usual = self.choices.pick(&[1, 1, 2, 2, 3]);
        for _ in 0..self.extreme.phis.take().unwrap_or(usual) {
            // Only arguments of one type can be mixed up and still validate.
            let twin = slots
                .last()
                .copied()
                .filter(|_| self.choices.percent(weights::TWIN_PHI));
            slots.push(twin.unwrap_or_else(|| self.argument_slot()));
        }
        slots
    }

    fn argument_slot(&mut self) -> Slot {
        let slot = self.any_slot();
        let is_allowed = match self.tree.ty(slot.ty) {
            Type::Scalar(Scalar::Bool) => self.has(Shape::BooleanPhi),
            Type::Scalar(_) | Type::Vector { .. } => true,
            _ => self.has(Shape::AggregatePhi),
        };
        if is_allowed {
            return slot;
        }
        let word = self.word_type();
        self.slot_of(word)
    }

    /// Slots for a block that a conditional branch or a switch will reach.
    pub(super) fn conditional_slots(&mut self, shape: Shape, percent: u32) -> Slots {
        if self.has(Shape::PhiOnConditionalEdge) {
            self.slots(shape, percent)
        } else {
            Slots::new()
        }
    }

    pub(super) fn label(&mut self) -> Id {
        self.define(Def::Label)
    }

    /// A join in the construct that is `depth` deep.
    pub(super) fn join(&mut self, slots: Slots, depth: usize) -> JoinId {
        let label = self.label();
        self.body.joins.push(Join {
            label,
            slots,
            depth,
            base: self.body.scope.len(),
            survivors: None,
            is_inner: false,
        });
        JoinId(self.body.joins.len() - 1)
    }

    pub(super) fn at(&mut self, join: JoinId) -> &mut Join {
        &mut self.body.joins[join.0]
    }

    pub(super) fn is_reached(&self, join: JoinId) -> bool {
        self.body.joins[join.0].survivors.is_some()
    }

    pub(super) fn takes_conditional_edge(&self, join: JoinId) -> bool {
        self.body.joins[join.0].slots.is_empty() || self.has(Shape::PhiOnConditionalEdge)
    }

    /// Finds values for an edge, without counting it as a way to reach the join.
    pub(super) fn unrecorded_edge(&mut self, join: JoinId) -> Edge {
        self.edge_showing(join, None)
    }

    /// The same, for an edge on which the result of a construct would be the feature `shape`.
    pub(super) fn edge_showing(&mut self, join: JoinId, shape: Option<Shape>) -> Edge {
        let Join {
            label,
            slots,
            is_inner,
            ..
        } = self.at(join);
        let shapes = [shape, is_inner.then_some(Shape::ConstructResultToInnerJoin)];
        let (target, slots) = (*label, slots.clone());
        let mut args = Ids::new();
        for slot in slots {
            args.push(self.edge_value(slot, shapes.iter().flatten().copied(), &args));
        }
        Edge { target, args }
    }

    /// A value that is none of `others`. The result of a construct is sought if all of `shapes` are on, and
    /// avoided if one is off.
    pub(super) fn edge_value(
        &mut self,
        slot: Slot,
        shapes: impl Iterator<Item = Shape> + Clone,
        others: &[Id],
    ) -> Id {
        let is_result =
            |builder: &Self, value: Id| builder.facts[value.index()].is_construct_result;
        let takes_results = self.has_all(shapes.clone());
        if takes_results
            && shapes.count() > 0
            && let Some(result) = self.existing(|builder, value| {
                is_result(builder, value) && builder.fits(value, slot) && !others.contains(&value)
            })
        {
            return result;
        }
        let takes_spec_ops = self.has(Shape::PhiOfSpecOp);
        if takes_spec_ops && let Some(spec) = self.spec_for(slot) {
            return spec;
        }
        self.value_where(slot, |builder, value| {
            let is_spec_op = matches!(
                builder.tree[value],
                Def::Constant {
                    value: Constant::SpecOp(..),
                    ..
                }
            );
            !others.contains(&value)
                && (takes_results || !is_result(builder, value))
                && (takes_spec_ops || !is_spec_op)
        })
    }

    pub(super) fn edge(&mut self, join: JoinId) -> Edge {
        let edge = self.unrecorded_edge(join);
        self.record_edge(join);
        edge
    }

    pub(super) fn record_edge(&mut self, join: JoinId) {
        let body = &mut self.body;
        let join = &mut body.joins[join.0];
        let end = body
            .frames
            .get(join.depth)
            .map_or(body.scope.len(), |left| left.scope_base);
        let visible = body.scope.get(join.base..end).unwrap_or(&[]);
        match &mut join.survivors {
            Some(survivors) => survivors.retain(|value| visible.contains(value)),
            None => {
                join.survivors = Some(visible[visible.len().saturating_sub(MAX_SURVIVORS)..].into())
            }
        }
    }

    /// Ends the current block.
    pub(super) fn terminate(&mut self, exit: Exit) {
        let is_bare = self.body.block.statements.is_empty() && !matches!(exit, Exit::Unreachable);
        self.flush(if is_bare {
            weights::MARKED_EMPTY_BLOCK
        } else {
            0
        });
        self.terminate_bare(exit);
    }

    pub(super) fn terminate_bare(&mut self, exit: Exit) {
        self.spent += 1;
        self.work += self.body.trips;
        let block = std::mem::take(&mut self.body.block);
        self.body.region.push(Block { exit, ..block });
    }

    pub(super) fn branch(&mut self, join: JoinId) {
        let edge = self.edge(join);
        self.terminate(Exit::Branch(edge));
    }

    pub(super) fn conditional(&mut self, condition: Id, edges: [Edge; 2]) -> Exit {
        let weights = self
            .wants(Shape::BranchWeights, weights::BRANCH_WEIGHTS)
            .then(|| {
                // Their sum is positive, and fits in a word.
                let first = self.choices.wide(1, u32::MAX);
                let mut weights = [first, self.choices.wide(0, u32::MAX - first)];
                self.choices.shuffle(&mut weights);
                weights
            });
        Exit::Conditional {
            condition,
            edges,
            weights,
        }
    }

    /// Starts the block of a join, with only what dominates it in scope.
    pub(super) fn start_join(&mut self, join: JoinId) {
        let Join {
            label,
            slots,
            base,
            survivors,
            ..
        } = self.at(join);
        let (label, slots, base, survivors) = (*label, slots.clone(), *base, survivors.clone());
        self.body.scope.truncate(base);
        self.body.scope.extend(survivors.into_iter().flatten());
        self.body.block = Block {
            label,
            args: self.arguments(&slots),
            ..Block::default()
        };
        self.body.scope.extend_from_slice(&self.body.block.args);
        self.body.pending.extend_from_slice(&self.body.block.args);
    }

    fn arguments(&mut self, slots: &[Slot]) -> Ids {
        let argument = |&slot: &Slot| {
            let argument = self.argument(slot);
            if self.has(Shape::DecoratedPhi) && self.is_relaxable(slot) {
                self.relax(argument);
            }
            argument
        };
        slots.iter().map(argument).collect()
    }

    /// Sets the current block aside and starts the first block of a construct.
    pub(super) fn open(&mut self, frame: Frame) -> Outside {
        let first = Block {
            label: self.label(),
            ..Block::default()
        };
        self.body.frames.push(frame);
        Outside {
            region: std::mem::take(&mut self.body.region),
            block: std::mem::replace(&mut self.body.block, first),
            variables: self.body.variables.len(),
        }
    }

    /// Forgets the variables that were declared since the construct began.
    pub(super) fn forget_variables(&mut self, outside: &Outside) {
        self.body.variables.truncate(outside.variables);
    }

    /// Finishes the innermost construct, and goes on in the block that holds it.
    pub(super) fn close(
        &mut self,
        outside: Outside,
        kind: ConstructKind,
        purpose: Purpose,
        shares_block: bool,
    ) {
        let frame = self.body.frames.pop().expect("a construct is open");
        self.forget_variables(&outside);
        self.body.scope.truncate(frame.scope_base);
        let Join {
            label,
            slots,
            survivors,
            ..
        } = self.at(frame.merge);
        let (merge, slots, survivors) =
            (*label, slots.clone(), survivors.clone().unwrap_or_default());
        let merge_args = match purpose {
            // These give way to the loop's own arguments, so nothing may refer to them.
            Purpose::EnterLoop => slots.iter().map(|&slot| self.argument(slot)).collect(),
            _ => self.arguments(&slots),
        };
        let mut results = merge_args.clone();
        self.body.pending.extend_from_slice(&merge_args);
        if purpose != Purpose::EnterLoop {
            let escape = if frame.is_selection() {
                Shape::ValueEscapesSelection
            } else {
                Shape::ValueEscapesLoop
            };
            let escaping: Ids = survivors
                .into_iter()
                .filter(|_| self.wants(escape, weights::ESCAPING_VALUE))
                .collect();
            for &value in &escaping {
                self.facts[value.index()].is_used = false;
            }
            self.body.pending.extend_from_slice(&escaping);
            results.extend(escaping);
            self.choices.shuffle(&mut results);
            self.body.scope.extend_from_slice(&results);
        }
        for value in &results {
            self.facts[value.index()].is_construct_result = true;
        }
        let blocks = std::mem::replace(&mut self.body.region, outside.region);
        self.body.block = outside.block;
        let construct = Construct {
            kind,
            blocks,
            merge,
            merge_args,
            results,
            shares_block,
        };
        self.body
            .block
            .statements
            .push(Statement::Construct(Box::new(construct)));
    }

    /// A plain branch to a new block.
    pub(super) fn split(&mut self) -> Option<()> {
        match self.body.frames.last().map(|frame| frame.part) {
            Some(Part::LoopHeader) => return None,
            Some(Part::Continue) => self.need(Shape::SplitContinue)?,
            _ => {}
        }
        let slots = self.slots(Shape::PlainBlockPhi, weights::PHI_AFTER_SPLIT);
        let next = self.join(slots, self.body.frames.len());
        self.branch(next);
        self.start_join(next);
        Some(())
    }

    /// Adds, between two blocks, one that nothing reaches and that branches to `join`.
    pub(super) fn dead_block(&mut self, join: JoinId) {
        let base = self.at(join).base;
        self.body.scope.truncate(base);
        self.body.block = Block {
            label: self.label(),
            ..Block::default()
        };
        let edge = self.unrecorded_edge(join);
        self.terminate(Exit::Branch(edge));
        // The block dominates nothing, and nothing inside the construct dominates it.
        self.at(join).survivors = Some(Ids::new());
    }

    /// The dead block gets a target of its own: only blocks of a loop may branch to its continue target.
    pub(super) fn maybe_dead_block_in_body(&mut self, purpose: Purpose) {
        if purpose == Purpose::Plain && self.wants(Shape::DeadBlock, weights::DEAD_BLOCK) {
            let next = self.join(Slots::new(), self.body.frames.len());
            self.branch(next);
            self.dead_block(next);
            self.start_join(next);
        }
    }
}
