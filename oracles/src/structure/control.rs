//! Compares functions, segments, constructs and phis.

use std::cmp::Ordering;

use rspirv::spirv::Op;

use super::flow::{Construct, Flow, Position};
use super::grammar::Class;
use super::matcher::{Matcher, Outcome, Pair};
use super::module::NONE;
use super::phis::Phi;
use super::{Change, DifferenceKind, Normalized, Note};

/// What a difference in two counts means.
pub(super) fn change_in_count(before: usize, after: usize) -> Change {
    match before.cmp(&after) {
        Ordering::Greater => Change::Lost,
        Ordering::Less => Change::Added,
        Ordering::Equal => Change::Changed,
    }
}

impl Normalized<'_> {
    /// The instructions after an `OpFunction`, up to its end.
    pub(super) fn inside(&self, function: usize) -> impl Iterator<Item = usize> + '_ {
        (function + 1..self.module.written)
            .take_while(move |&inst| self.module.insts[inst].function == function)
    }

    fn parameters(&self, function: usize) -> Vec<usize> {
        let before_body = self
            .inside(function)
            .take_while(|&inst| self.module.insts[inst].label == NONE);
        before_body
            .filter(|&inst| self.module.insts[inst].class == Class::Parameter)
            .collect()
    }

    /// How many instructions of code the function that holds `segment` has.
    fn size_around(&self, segment: usize) -> usize {
        let all = self.flow.segments_of(self.flow.segments[segment].function);
        self.flow.segments[all.end - 1].code.end - self.flow.segments[all.start].code.start
    }
}

impl Matcher<'_> {
    pub(super) fn compare_functions(&mut self, pair @ (a, b): Pair) -> Outcome {
        self.site = pair;
        self.unswept.push(pair);
        self.queues.insts.push_back((pair, pair));
        let (ours, theirs) = (self.a.parameters(a), self.b.parameters(b));
        if ours.len() != theirs.len() {
            let change = change_in_count(ours.len(), theirs.len());
            return self.differ(
                DifferenceKind::Definition {
                    what: "parameter",
                    change,
                },
                pair,
            );
        }
        for parameters in ours.into_iter().zip(theirs) {
            if !self.assume_insts(parameters) {
                return self.differ(DifferenceKind::Operand, parameters);
            }
        }
        match (
            self.a.flow.segments_of(a).next(),
            self.b.flow.segments_of(b).next(),
        ) {
            (None, None) => Ok(()),
            (Some(ours), Some(theirs)) if self.assume_segments((ours, theirs)) => Ok(()),
            (ours, theirs) => {
                let change = change_in_count(ours.iter().len(), theirs.iter().len());
                self.differ(
                    DifferenceKind::Definition {
                        what: "function body",
                        change,
                    },
                    pair,
                )
            }
        }
    }

    pub(super) fn compare_segments(&mut self, pair @ (a, b): Pair) -> Outcome {
        let (before, after) = (self.a, self.b);
        let (ours, theirs) = (before.flow.code_of(a), after.flow.code_of(b));
        self.spend(ours.len())?;
        let ends = (before.flow.segments[a].last, after.flow.segments[b].last);
        let is_alike =
            |&(&a, &b): &(&usize, &usize)| before.module.insts[a].op == after.module.insts[b].op;
        let alike = ours.iter().zip(theirs).take_while(is_alike).count();
        if alike < ours.len().max(theirs.len()) {
            self.site = (
                *ours.get(alike).unwrap_or(&ends.0),
                *theirs.get(alike).unwrap_or(&ends.1),
            );
            let kind = match change_in_count(before.size_around(a), after.size_around(b)) {
                _ if ours.len() == theirs.len() => DifferenceKind::Opcode,
                change if change == change_in_count(ours.len(), theirs.len()) => {
                    DifferenceKind::Instruction(change)
                }
                _ => DifferenceKind::BranchTarget,
            };
            return self.differ(kind, self.site);
        }
        for insts in ours.iter().copied().zip(theirs.iter().copied()) {
            self.site = insts;
            if !self.insts.join(insts) {
                return self.differ(DifferenceKind::Operand, insts);
            }
            self.queues.insts.push_back((insts, insts));
            match before.module.insts[insts.0].op {
                Op::SelectionMerge | Op::LoopMerge => self.queues.merges.push(insts),
                Op::Switch => self.compare_switch_literals(insts)?,
                _ => {}
            }
        }
        self.site = ends;
        self.compare_exits(pair)
    }

    fn compare_switch_literals(&self, pair @ (a, b): Pair) -> Outcome {
        let (ours, theirs) = (self.a.module.cases(a), self.b.module.cases(b));
        if ours
            .iter()
            .map(|case| case.0)
            .eq(theirs.iter().map(|case| case.0))
        {
            return Ok(());
        }
        let change = change_in_count(ours.len(), theirs.len());
        let what = if change == Change::Changed {
            "switch literal"
        } else {
            "switch case"
        };
        self.differ(DifferenceKind::attribute(what, change), pair)
    }

    fn compare_exits(&mut self, (a, b): Pair) -> Outcome {
        let (before, after) = (&self.a.flow, &self.b.flow);
        let (ours, theirs) = (
            before.segments[a].edges.clone(),
            after.segments[b].edges.clone(),
        );
        let ends = self.site;
        if ours.len() != theirs.len() || targets_are_permuted((before, a), (after, b)) {
            return self.differ(DifferenceKind::BranchTarget, ends);
        }
        for edges in ours.zip(theirs) {
            let targets = (before.edges[edges.0].to, after.edges[edges.1].to);
            let is_known = self.segments.partner(targets.0).is_some();
            if before.entering.get(targets.0).len() != after.entering.get(targets.1).len()
                || !self.assume_segments(targets)
            {
                return self.differ(DifferenceKind::BranchTarget, ends);
            }
            self.edges.join(edges);
            // An edge from dead code arrives after the phis there have been compared.
            let phis = if is_known {
                before.phis.get(targets.0)
            } else {
                &[]
            };
            self.spend(phis.len())?;
            for (_, ours) in phis {
                if let Some(theirs) = self.insts.partner(ours.inst).and_then(|phi| after.phi(phi)) {
                    self.compare_incoming((ours, theirs), edges)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn compare_phis(&mut self, pair @ (a, b): Pair) -> Outcome {
        let (before, after) = (&self.a.flow, &self.b.flow);
        let (Some(ours), Some(theirs)) = (before.phi(a), after.phi(b)) else {
            // Trivial phis are compared only for the sake of their decorations.
            return if self.assume_values(pair) {
                Ok(())
            } else {
                self.differ(DifferenceKind::PhiIncoming, pair)
            };
        };
        let entering = before.entering.get(before.positions[a].segment);
        self.spend(entering.len())?;
        for &(_, edge) in entering {
            if let Some(partner) = self.edges.partner(edge) {
                self.compare_incoming((ours, theirs), (edge, partner))?;
            }
        }
        Ok(())
    }

    fn compare_incoming(&mut self, (ours, theirs): (&Phi, &Phi), edges: Pair) -> Outcome {
        self.site = (ours.inst, theirs.inst);
        let parents = (
            self.a.flow.edges[edges.0].parent,
            self.b.flow.edges[edges.1].parent,
        );
        match (ours.value_from(parents.0), theirs.value_from(parents.1)) {
            (None, None) => Ok(()),
            (Some(a), Some(b)) if self.assume_operands((a, b)) => Ok(()),
            (a, b) => self.differ_in(
                DifferenceKind::PhiIncoming,
                self.site,
                (a.unwrap_or(NONE), b.unwrap_or(NONE)),
            ),
        }
    }

    fn constructs(&self, (a, b): Pair) -> Option<(Construct, Construct)> {
        Some((
            *self.a.flow.constructs.get(&a)?,
            *self.b.flow.constructs.get(&b)?,
        ))
    }

    pub(super) fn compare_merges(&mut self, pair: Pair) -> Outcome {
        self.site = pair;
        let Some((Construct { merge: ours, .. }, Construct { merge: theirs, .. })) =
            self.constructs(pair)
        else {
            return Ok(());
        };
        if ours.offset != theirs.offset || !self.assume_segments((ours.segment, theirs.segment)) {
            return self.differ(DifferenceKind::MergeTarget, pair);
        }
        self.queues.continues.push(pair);
        Ok(())
    }

    pub(super) fn compare_continue_targets(&mut self, pair @ (a, b): Pair) -> Outcome {
        self.site = pair;
        let (before, after) = (&self.a.flow, &self.b.flow);
        let Some((our_loop, their_loop)) = self.constructs(pair) else {
            return Ok(());
        };
        let (Some(ours), Some(theirs)) = (our_loop.continue_target, their_loop.continue_target)
        else {
            return Ok(());
        };
        // No branch may have led the walk there.
        self.assume_segments((ours.segment, theirs.segment));
        let their_header = after.positions[b].segment;
        let ours = continuing_code(before, our_loop, ours, before.positions[a].segment);
        let theirs = continuing_code(after, their_loop, theirs, their_header);
        let moved_later = match (ours, theirs) {
            (None, None) => return Ok(()),
            (None, Some(_)) => false,
            (Some(_), None) => true,
            (Some(ours), Some(theirs)) => {
                let same_segment = self.assume_segments((ours.segment, theirs.segment));
                if same_segment && ours.offset == theirs.offset {
                    return Ok(());
                }
                if same_segment {
                    ours.offset < theirs.offset
                } else {
                    // Both dominate the back edge, so the search passes through the earlier on its way to the later.
                    let later = &after.segments[theirs.segment].visit;
                    let earlier = self
                        .segments
                        .partner(ours.segment)
                        .map(|it| &after.segments[it].visit);
                    earlier.is_some_and(|earlier| {
                        earlier.start < later.start && later.end < earlier.end
                    })
                }
            }
        };
        if !moved_later {
            return self.differ(DifferenceKind::ContinueTarget, pair);
        }
        let (before, after) = (
            self.a.module.operand_words(a)[1],
            self.b.module.operand_words(b)[1],
        );
        self.notes.push(Note::ContinueTargetMoved { before, after });
        Ok(())
    }
}

/// Where the code of a loop's continue construct starts, or `None` if the construct only jumps back.
fn continuing_code(
    flow: &Flow,
    construct: Construct,
    mut position: Position,
    header: usize,
) -> Option<Position> {
    if let (true, [edge]) = (
        position.offset == flow.code_of(position.segment).len(),
        flow.edges_of(position.segment),
    ) {
        position = Position {
            segment: edge.to,
            offset: 0,
        };
    }
    (construct.continues_at_header
        || position
            != Position {
                segment: header,
                offset: 0,
            })
    .then_some(position)
}

/// Whether two branches lead to the same code but in another order. The walk would find that out too, but would
/// blame whatever instruction it met first.
fn targets_are_permuted(before: (&Flow, usize), after: (&Flow, usize)) -> bool {
    let [mut ours, mut theirs] = [before, after].map(|(flow, segment)| {
        flow.edges_of(segment)
            .iter()
            .map(|edge| flow.segments[edge.to].print)
            .collect::<smallvec::SmallVec<[u64; 4]>>()
    });
    if ours == theirs {
        return false;
    }
    ours.sort_unstable();
    theirs.sort_unstable();
    ours == theirs
}
