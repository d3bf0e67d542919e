//! Counted loops. Every path back to the header passes the increment, and the count is tested once an iteration.

use rspirv::spirv::{Decoration, LoopControl, Op, StorageClass};
use smallvec::SmallVec;

use super::counting::Counting;
use super::flow::{Frame, JoinId, Outside, Part, Purpose, Slots};
use super::{Builder, Precision, Slot};
use crate::feature::Shape;
use crate::ir::{ConstructKind, Edge, Exit, Id, Ids, LoopHints};
use crate::weights;

/// The most iterations of one invocation. llvmpipe cuts long loops short.
pub(super) const ITERATIONS_IN_ALL: usize = 4096;
/// The most times that one block can run, which keeps interpreting cheap.
const MAX_TRIPS: usize = 32;
/// About how many instructions a program has for each loop in it.
const INSTRUCTIONS_PER_LOOP: usize = 60;

/// Where a loop tests its counter.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    InHeader,
    InBody,
    InContinue,
    SingleBlock,
    /// In the header, whose other edge goes to a block that returns.
    ByReturn,
}

/// A loop being built.
struct Loop {
    form: Form,
    header: JoinId,
    merge: JoinId,
    counting: Counting,
    /// The variable that holds the counter, unless the header's first argument does.
    variable: Option<Id>,
    counter: Id,
    carried: Ids,
}

/// What a loop takes over when its header takes the place of the current block.
#[derive(Default)]
pub(super) struct DirectEntry {
    /// The arguments of that block.
    pub passed: Ids,
    /// A counter that is zero already, since the header has no block ahead of it to store in.
    pub variable: Option<Id>,
}

fn no_hints() -> LoopHints {
    LoopHints {
        control: LoopControl::NONE,
        literals: SmallVec::new(),
    }
}

impl Builder<'_, '_> {
    fn has_counter_phi(&self) -> bool {
        self.has(Op::Phi) && self.has(Shape::LoopHeaderPhi)
    }

    /// Whether a loop can start here with no block of its own ahead of its header.
    pub(super) fn may_enter_loop_directly(&self) -> bool {
        // The construct ahead of it may use up any share of the iterations.
        self.may_open(true)
            && self.has_counter_phi()
            && self.has(Shape::PhiOnConditionalEdge)
            && self.can_count()
            && self.iterations_left >= ITERATIONS_IN_ALL / 4
    }

    fn can_count(&self) -> bool {
        self.has_all([Op::IAdd, Op::BranchConditional])
            && self.has_loop_test()
            && (self.has_counter_phi() || self.has(StorageClass::Function))
            && self.body.trips * 2 <= self.max_trips()
    }

    fn max_trips(&self) -> usize {
        (ITERATIONS_IN_ALL * INSTRUCTIONS_PER_LOOP / self.size.max(1)).clamp(4, MAX_TRIPS)
    }

    pub(super) fn counter_variable(&mut self) -> Id {
        let (word, zero) = (self.word_type(), self.word(0));
        self.bare_variable(word, zero)
    }

    pub(super) fn counted_loop(
        &mut self,
        budget: usize,
        purpose: Purpose,
        direct: Option<DirectEntry>,
    ) -> Option<()> {
        let trips = self.body.trips;
        let is_direct = direct.is_some();
        (self.can_count() && (is_direct || self.iterations_left >= trips * 4)).then_some(())?;
        let uses_phi = match &direct {
            Some(direct) => direct.variable.is_none(),
            None => {
                self.has_counter_phi()
                    && !self.wants(StorageClass::Function, weights::COUNTER_IN_VARIABLE)
            }
        };
        let form = self.loop_form(purpose, uses_phi)?;
        let most = self
            .choices
            .pick(&[2, 3, 3, 1, 4])
            .min(self.max_trips() / trips - 1);
        self.iterations_left = self.iterations_left.saturating_sub(trips * (most + 1));

        let depth = self.body.frames.len() + 1;
        let merge_slots = match purpose {
            Purpose::Plain => self.conditional_slots(Shape::LoopMergePhi, weights::LOOP_MERGE_PHI),
            Purpose::EnterLoop => {
                self.conditional_slots(Shape::LoopHeaderPhi, weights::PHI_INTO_NEXT_LOOP)
            }
            Purpose::Diverge => Slots::new(),
        };
        let merge = self.join(merge_slots, depth);
        let word = self.word_type();
        let counting = self.counting(most as u32, is_direct);
        let (variable, passed) = match direct {
            Some(DirectEntry { variable, passed }) => (variable, Some(passed)),
            None => (
                (!uses_phi).then(|| self.bare_variable(word, counting.first)),
                None,
            ),
        };
        let (header, entry) = self.loop_entry(uses_phi.then_some(counting.first), passed, form);

        let scope_base = self.body.scope.len();
        self.at(merge).base = scope_base;
        self.at(header).base = scope_base;
        let hints = self.loop_hints(most as u32);
        let outside = self.open(Frame {
            part: Part::LoopHeader,
            merge,
            scope_base,
        });
        self.terminate_bare(Exit::Branch(entry));
        self.body.trips *= most + 1;
        self.start_join(header);
        let carried = self.body.block.args.clone();
        let counter = match variable {
            Some(variable) => self.compute(Op::Load, word, &[variable], Precision::NO_FLOAT),
            None => carried[0],
        };
        if variable.is_some() || self.has(Shape::DecoratedPhi) {
            self.relax(counter);
        }
        let state = Loop {
            form,
            header,
            merge,
            counting,
            variable,
            counter,
            carried,
        };
        let continue_target = self.loop_blocks(&state, &outside, budget, purpose);
        self.body.trips = trips;
        self.close(
            outside,
            ConstructKind::Loop {
                hints,
                continue_target,
            },
            purpose,
            is_direct,
        );
        Some(())
    }

    /// A loop that is entered directly has a counter that is zero already.
    fn counting(&mut self, most: u32, is_direct: bool) -> Counting {
        if !is_direct
            && self.choices.percent(weights::UNUSUAL_COUNTING)
            && let Some(counting) = self.any_counting(most)
        {
            return counting;
        }
        let word = self.word_type();
        let varies = !is_direct && most == 3 && self.choices.percent(weights::VARYING_BOUND);
        let bound = if varies {
            self.masked(word, 3, 0)
        } else {
            self.word(most)
        };
        self.counting_to(bound)
    }

    fn loop_form(&mut self, purpose: Purpose, uses_phi: bool) -> Option<Form> {
        if purpose == Purpose::Diverge {
            let is_allowed =
                self.has_all([Shape::ReturnFromLoop, Shape::LoopWithoutBody]) && self.may_return();
            return (is_allowed && self.return_skips_little()).then_some(Form::ByReturn);
        }
        let do_while = u32::from(
            self.has(Shape::DoWhile) && (!uses_phi || self.has(Shape::PhiOnConditionalEdge)),
        );
        Some(self.choices.weighted(&[
            (5, Form::InHeader),
            (
                2 * u32::from(self.has(Shape::ConditionalBreak)),
                Form::InBody,
            ),
            (3 * do_while, Form::InContinue),
            (
                4 * do_while * u32::from(self.has(Shape::SingleBlockLoop)),
                Form::SingleBlock,
            ),
        ]))
    }

    /// The header, and the edge into it.
    fn loop_entry(
        &mut self,
        counter: Option<Id>,
        passed: Option<Ids>,
        form: Form,
    ) -> (JoinId, Edge) {
        let mut args: Ids = counter.into_iter().collect();
        let mut slots = Slots::new();
        match passed {
            Some(passed) => args.extend(passed),
            None if matches!(form, Form::InContinue | Form::SingleBlock) => {
                slots = self.conditional_slots(Shape::LoopHeaderPhi, weights::LOOP_HEADER_PHI)
            }
            None => slots = self.slots(Shape::LoopHeaderPhi, weights::LOOP_HEADER_PHI),
        }
        let given = args.iter().map(|&value| {
            let limit = self.precision_of(&[value]).either(Precision::CARRIED);
            Slot {
                ty: self.tree.type_of(value),
                limit,
            }
        });
        let all: Slots = given.chain(slots.iter().copied()).collect();
        for slot in slots {
            args.push(self.edge_value(slot, std::iter::empty(), &args));
        }
        self.flush(0);
        let header = self.join(all, self.body.frames.len() + 1);
        (
            header,
            Edge {
                target: self.at(header).label,
                args,
            },
        )
    }

    fn loop_hints(&mut self, most_iterations: u32) -> LoopHints {
        let mut hints = no_hints();
        if let Some(mask) = self.body.shared_control {
            hints.control = LoopControl::from_bits_retain(mask);
        } else if self.wants(Shape::LoopControl, weights::LOOP_CONTROL) {
            hints.control = self
                .choices
                .pick(&[LoopControl::UNROLL, LoopControl::DONT_UNROLL]);
            if self.version_is_at_least(1)
                && self.wants(Shape::LoopControlLiteral, weights::LOOP_CONTROL_LITERAL)
            {
                // Each claim is true of every loop: hints only, or the weakest promise.
                let claims = [
                    (LoopControl::DEPENDENCY_LENGTH, 1),
                    (LoopControl::MIN_ITERATIONS, 0),
                    (
                        LoopControl::MAX_ITERATIONS,
                        self.choices.wide(most_iterations + 5, u32::MAX),
                    ),
                    (LoopControl::ITERATION_MULTIPLE, 1),
                    (LoopControl::PEEL_COUNT, self.choices.wide(0, u32::MAX)),
                    (LoopControl::PARTIAL_COUNT, self.choices.wide(0, u32::MAX)),
                ];
                hints.control = LoopControl::NONE;
                for &(claim, literal) in &claims[..if self.version_is_at_least(4) {
                    claims.len()
                } else {
                    1
                }] {
                    if self.choices.percent(weights::LOOP_CLAIM) {
                        hints.control |= claim;
                        hints.literals.push(literal);
                    }
                }
            }
        }
        hints
    }

    fn set_part(&mut self, part: Part) {
        self.body.frames.last_mut().expect("the loop is open").part = part;
    }

    /// Builds the rest of the header, the body and the continue construct. Returns the continue target.
    fn loop_blocks(
        &mut self,
        state: &Loop,
        outside: &Outside,
        budget: usize,
        purpose: Purpose,
    ) -> Id {
        if state.form == Form::SingleBlock {
            self.sequence(budget.min(24));
            self.back_edge(state);
            return self.at(state.header).label;
        }
        // After a region in the header, the header's own branch is one from the body in a binary.
        let nests_in_header = state.form != Form::ByReturn
            && self.has(Shape::ConditionalBreak)
            && self.wants(
                Shape::ConstructInLoopHeader,
                weights::CONSTRUCT_IN_LOOP_HEADER,
            );
        if nests_in_header {
            self.sequence(budget / 2 + 16);
        } else if self.choices.percent(weights::OPERATION_IN_HEADER) {
            self.operation();
        }

        let tests_early = state.form != Form::InContinue;
        let has_body = match state.form {
            Form::InBody => true,
            // One of a header's two targets must be its merge block or its continue target.
            Form::ByReturn => false,
            _ => nests_in_header || !self.wants(Shape::LoopWithoutBody, weights::LOOP_WITHOUT_BODY),
        };
        let runs_once = has_body
            && tests_early
            && self.wants(Shape::UnreachableContinue, weights::UNREACHABLE_CONTINUE);
        let slots = match () {
            () if runs_once => Slots::new(),
            () if has_body => self.slots(Shape::ContinueTargetPhi, weights::CONTINUE_TARGET_PHI),
            () => self.conditional_slots(Shape::ContinueTargetPhi, weights::CONTINUE_TARGET_PHI),
        };
        let depth = self.body.frames.len();
        let continuing = self.join(slots, depth);
        let body = if has_body {
            self.join(Slots::new(), depth)
        } else {
            continuing
        };
        self.end_loop_header(state, body, continuing);

        if has_body {
            self.start_join(body);
            if state.form == Form::InBody {
                let (condition, stays_if) = self.test(state);
                self.branch_or_go_on(condition, state.merge, Some(stays_if));
            }
            self.sequence(budget * 3 / 4);
            let leaves = runs_once
                || self.is_reached(continuing) && self.choices.percent(weights::BODY_THAT_LEAVES);
            if !(leaves && self.leave(runs_once).is_some()) {
                self.maybe_dead_block_in_body(purpose);
                self.branch(continuing);
            }
        }

        self.forget_variables(outside);
        self.set_part(Part::Continue);
        self.start_join(continuing);
        if self.is_reached(continuing) {
            let nests = self.has(Shape::SelectionInContinue)
                || self.has(Shape::LoopInContinue)
                || self.has(Shape::SplitContinue);
            if !has_body
                || self.choices.percent(if nests {
                    weights::CODE_IN_NESTING_CONTINUE
                } else {
                    weights::CODE_IN_CONTINUE
                })
            {
                self.sequence(if nests { budget / 3 + 16 } else { budget / 4 });
            }
            self.back_edge(state);
        } else {
            let target = self.at(state.header).label;
            self.terminate_bare(Exit::Branch(Edge {
                target,
                args: state.carried.clone(),
            }));
        }
        self.at(continuing).label
    }

    fn end_loop_header(&mut self, state: &Loop, body: JoinId, continuing: JoinId) {
        let staying = self.unrecorded_edge(body);
        let returning =
            (state.form == Form::ByReturn).then(|| self.join(Slots::new(), self.body.frames.len()));
        let exit = if matches!(state.form, Form::InHeader | Form::ByReturn) {
            let (condition, stays_if) = self.test(state);
            let leaving = self.edge(returning.unwrap_or(state.merge));
            self.conditional(
                condition,
                if stays_if {
                    [staying, leaving]
                } else {
                    [leaving, staying]
                },
            )
        } else {
            Exit::Branch(staying)
        };
        // The body may use the carried values, but a wrong one must show even if it does not.
        self.flush(0);
        self.terminate_bare(exit);
        for join in [body, continuing].into_iter().chain(returning) {
            self.at(join).base = self.body.scope.len();
        }
        self.record_edge(body);
        self.set_part(Part::LoopBody(Some(continuing)));
        if let Some(returning) = returning {
            self.start_join(returning);
            self.emit_return();
        }
    }

    /// Compares the counter with the bound. Also says which outcome means that the loop goes on.
    fn test(&mut self, state: &Loop) -> (Id, bool) {
        let (op, stays_if) = state.counting.test;
        let bool = self.bool_type();
        (
            self.emit(op, bool, &[state.counter, state.counting.bound]),
            stays_if,
        )
    }

    fn back_edge(&mut self, state: &Loop) {
        let (word, Counting { advance, step, .. }) = (self.word_type(), &state.counting);
        let next = self.emit(*advance, word, &[state.counter, *step]);
        self.decorate_increment(next);
        let mut args = Ids::new();
        match state.variable {
            Some(variable) => self.effect(Op::Store, &[variable, next], &[]),
            None => args.push(next),
        }
        let header = self.at(state.header);
        let (target, slots) = (header.label, header.slots.clone());
        for index in args.len()..slots.len() {
            args.push(self.next_carried(state, index, slots[index], &args));
        }
        let back = Edge { target, args };
        let exit = if matches!(state.form, Form::InContinue | Form::SingleBlock) {
            let (condition, stays_if) = self.test(state);
            let leaving = self.edge(state.merge);
            self.conditional(
                condition,
                if stays_if {
                    [back, leaving]
                } else {
                    [leaving, back]
                },
            )
        } else {
            Exit::Branch(back)
        };
        self.terminate(exit);
    }

    fn next_carried(&mut self, state: &Loop, index: usize, slot: Slot, taken: &[Id]) -> Id {
        let own = state.carried[index];
        let may_swap = self.has(Shape::SwappedPhis);
        let partner = state
            .carried
            .iter()
            .rev()
            .copied()
            .find(|&other| other != own && !taken.contains(&other) && self.fits(other, slot));
        if let Some(partner) =
            partner.filter(|_| may_swap && self.choices.percent(weights::SWAPPED_PHIS))
        {
            return partner;
        }
        self.edge_value(
            slot,
            [Shape::ConstructResultOnBackEdge].into_iter(),
            &state.carried,
        )
    }

    fn decorate_increment(&mut self, next: Id) {
        self.relax(next);
        for decoration in [Decoration::NoSignedWrap, Decoration::NoUnsignedWrap] {
            if self.wants(decoration, weights::NO_WRAP_INCREMENT)
                && self
                    .extend("SPV_KHR_no_integer_wrap_decoration", 4)
                    .is_some()
            {
                self.decorate(next, decoration, None);
            }
        }
    }
}
