//! The features of control flow.

use rspirv::spirv::Op;
use smallvec::SmallVec;

use super::graph::{Graph, Kind};
use super::sizes::DEEP;
use super::survey::is_non_uniform;
use super::words::{Inst, Words};
use crate::feature::{FeatureSet, Shape};

pub(super) fn detect(module: &Words, found: &mut FeatureSet) {
    let mut start = 0;
    for (position, inst) in module.insts.iter().enumerate() {
        if inst.op == Op::FunctionEnd {
            let graph = Graph::new(module, start..position);
            Detector {
                graph: &graph,
                found,
                case_of: vec![None; graph.blocks.len()],
                parent_of: vec![None; graph.blocks.len()],
            }
            .function();
            start = position + 1;
        }
    }
}

struct Detector<'a, 'w> {
    graph: &'a Graph<'a, 'w>,
    found: &'a mut FeatureSet,
    /// For a block that a switch names, the switch's block.
    case_of: Vec<Option<usize>>,
    /// For a plain block, the last block seen to branch to it.
    parent_of: Vec<Option<usize>>,
}

impl<'w> Detector<'_, 'w> {
    fn function(&mut self) {
        let graph = self.graph;
        for index in 0..graph.blocks.len() {
            self.terminator(index);
        }
        for (index, block) in graph.blocks.iter().enumerate() {
            let Some(construct) = block.place.construct else {
                self.found.note(Shape::DeadBlock);
                continue;
            };
            self.roles(index);
            self.uses(index);
            let inside = block.place.heads.unwrap_or(construct);
            for &target in &block.successors {
                self.edge(index, inside, target);
            }
        }
        self.nesting();
        self.depths();
        self.endless_loops();
    }

    fn depths(&mut self) {
        let mut depths = Vec::with_capacity(self.graph.constructs.len());
        for construct in &self.graph.constructs {
            depths.push(match construct.kind {
                Kind::Function => 0,
                Kind::Continue => depths[construct.parent],
                _ => depths[construct.parent] + 1,
            });
        }
        self.found.note_if(
            depths.iter().any(|&depth| depth >= DEEP),
            Shape::DeepNesting,
        );
    }

    fn endless_loops(&mut self) {
        let graph = self.graph;
        let mut is_left = vec![false; graph.constructs.len()];
        for (index, block) in graph.blocks.iter().enumerate() {
            let ends_call =
                block.successors.is_empty() && graph.terminator(index).op != Op::Unreachable;
            if let Some(construct) = block.place.construct {
                is_left[construct] |= ends_call;
            }
        }
        for (index, construct) in graph.constructs.iter().enumerate().rev() {
            is_left[construct.parent] |= is_left[index];
        }
        let is_endless = |construct: usize| {
            graph.constructs[construct].kind == Kind::Loop && !is_left[construct]
        };
        let mut unreached = graph.blocks.iter().filter(|block| !block.is_branched_to);
        self.found.note_if(
            unreached.any(|block| block.place.merge_of.is_some_and(is_endless)),
            Shape::EndlessLoop,
        );
    }

    fn nesting(&mut self) {
        let graph = self.graph;
        let control_of =
            |merge: &Inst| merge.operand(if merge.op == Op::LoopMerge { 2 } else { 1 });
        let mut controls = graph
            .blocks
            .iter()
            .filter_map(|block| Some(control_of(&graph.module.insts[block.merge_inst?])));
        let controls_differ = controls
            .next()
            .is_some_and(|first| controls.any(|other| other != first));
        for construct in &graph.constructs {
            let Some(merge) = graph.merge_inst(construct.header) else {
                continue;
            };
            let parent = graph.constructs[construct.parent].kind;
            let (control, siblings) = match construct.kind {
                Kind::Function | Kind::Continue => continue,
                Kind::If | Kind::Switch => {
                    (Shape::SelectionControl, Shape::SiblingSelectionControls)
                }
                Kind::Loop => (Shape::LoopControl, Shape::SiblingLoopControls),
            };
            self.found.note_if(control_of(merge) != 0, control);
            self.found
                .note_if(merge.operands.len() > 3, Shape::LoopControlLiteral);
            self.found
                .note_if(controls_differ && parent != Kind::Function, siblings);
            self.found
                .note(match (construct.kind == Kind::Loop, parent) {
                    (_, Kind::Function) => continue,
                    (true, Kind::Loop) => Shape::NestedLoop,
                    (true, Kind::Continue) => Shape::LoopInContinue,
                    (true, _) => Shape::LoopInSelection,
                    (false, Kind::Loop) => Shape::SelectionInLoop,
                    (false, Kind::Continue) => Shape::SelectionInContinue,
                    (false, _) => Shape::NestedSelection,
                });
        }
    }

    /// What the block is to the constructs around it.
    fn roles(&mut self, index: usize) {
        let (graph, found) = (self.graph, &mut *self.found);
        let block = &graph.blocks[index];
        let is_loop_header = graph.is_loop_header(index);
        let merges_loop = block
            .place
            .merge_of
            .map(|construct| graph.constructs[construct].kind == Kind::Loop);
        if let Some(merges_loop) = merges_loop {
            let by_kind = |of_loop, of_selection| if merges_loop { of_loop } else { of_selection };
            found.note_if(
                !block.is_branched_to,
                by_kind(
                    Shape::UnreachableLoopMerge,
                    Shape::UnreachableSelectionMerge,
                ),
            );
            found.note_if(
                is_loop_header,
                by_kind(Shape::LoopMergeIsLoopHeader, Shape::MergeIsLoopHeader),
            );
            found.note_if(
                block.place.heads.is_some() && !is_loop_header,
                Shape::MergeIsSelectionHeader,
            );
        }
        if block.place.continue_of.is_some() {
            let goes_on = matches!(block.successors[..], [next] if !graph.is_loop_header(next));
            found.note_if(!block.is_branched_to, Shape::UnreachableContinue);
            found.note_if(
                block.place.continue_of == block.place.heads,
                Shape::SingleBlockLoop,
            );
            found.note_if(block.place.heads.is_none() && goes_on, Shape::SplitContinue);
        }
        let phi = match merges_loop {
            _ if is_loop_header => Shape::LoopHeaderPhi,
            Some(true) => Shape::LoopMergePhi,
            Some(false) => Shape::SelectionMergePhi,
            None if block.place.continue_of.is_some() => Shape::ContinueTargetPhi,
            None => Shape::PlainBlockPhi,
        };
        found.note_if(block.has_phi, phi);
        if block.has_phi && block.place.heads.is_some() && !is_loop_header && merges_loop.is_none()
        {
            let insts = graph.module.insts[block.insts.clone()]
                .iter()
                .take_while(|inst| inst.op != Op::SelectionMerge);
            let is_bare = insts
                .map(|inst| inst.op)
                .all(|op| matches!(op, Op::Label | Op::Phi | Op::Line | Op::NoLine));
            found.note_if(is_bare, Shape::BareSelectionHeaderPhi);
        }
    }

    fn terminator(&mut self, index: usize) {
        let (graph, found) = (self.graph, &mut *self.found);
        let inst = graph.terminator(index);
        match inst.op {
            Op::BranchConditional => {
                found.note_if(inst.operands.len() > 3, Shape::BranchWeights);
                if let [target, other] = graph.blocks[index].successors[..]
                    && target == other
                {
                    found.note(Shape::SameTargetBothArms);
                    found.note_if(graph.blocks[target].has_phi, Shape::SameTargetBothArmsPhi);
                }
            }
            Op::Switch => self.switch(index, inst),
            Op::Return | Op::ReturnValue => {
                let Some(construct) = graph.blocks[index].place.construct else {
                    return;
                };
                found.note_if(
                    graph.constructs[construct].within_selection,
                    Shape::ReturnFromSelection,
                );
                found.note_if(
                    graph.constructs[construct].innermost_loop.is_some(),
                    Shape::ReturnFromLoop,
                );
            }
            _ => {}
        }
    }

    fn switch(&mut self, index: usize, inst: &Inst<'w>) {
        let (graph, found) = (self.graph, &mut *self.found);
        let width = graph.module.int_width(inst.operand(0)).unwrap_or(32);
        found.note_if(width == 8, Shape::Switch8Bit);
        found.note_if(width == 16, Shape::Switch16Bit);
        found.note_if(width == 64, Shape::Switch64Bit);
        found.note_if(inst.operands.len() == 2, Shape::SwitchDefaultOnly);
        let is_high = |case: &[u32]| case[case.len() - 2] >> (width.wrapping_sub(1) % 32) & 1 != 0;
        found.note_if(graph.cases(inst).any(is_high), Shape::SwitchHighLiteral);
        for &target in &graph.blocks[index].successors {
            if self.case_of[target].replace(index) == Some(index) {
                found.note(Shape::SwitchSharedTarget);
                found.note_if(graph.blocks[target].has_phi, Shape::SwitchSharedTargetPhi);
            }
        }
    }

    /// Classifies a branch from `source`, whose terminator is in the construct `inside`.
    fn edge(&mut self, source: usize, inside: usize, target: usize) {
        let (graph, found) = (self.graph, &mut *self.found);
        let (from, to, construct) = (
            &graph.blocks[source],
            &graph.blocks[target],
            &graph.constructs[inside],
        );
        let is_conditional = graph.terminator(source).op != Op::Branch;
        let in_selection = matches!(construct.kind, Kind::If | Kind::Switch);
        let from_header = from.place.heads.is_some();
        found.note_if(is_conditional && to.has_phi, Shape::PhiOnConditionalEdge);

        if to.place.heads.is_some() && to.place.heads == construct.innermost_loop {
            return found.note_if(is_conditional, Shape::DoWhile);
        }
        found.note_if(target < source, Shape::BackwardBlockOrder);
        if to.place.continue_of.is_some() && to.place.continue_of == construct.innermost_loop {
            found.note_if(in_selection, Shape::ContinueFromSelection);
            found.note_if(!in_selection && from_header, Shape::LoopWithoutBody);
            // A loop's own test chooses between going on and leaving, and not between two ways on.
            let is_test = from_header && (in_selection || !to.is_continued_to);
            found.note_if(is_conditional && !is_test, Shape::ConditionalContinue);
        } else if to.place.merge_of.is_some() && to.place.merge_of == construct.innermost_loop {
            let in_body = construct.kind != Kind::Continue && !from_header;
            found.note_if(in_selection, Shape::BreakFromSelection);
            found.note_if(in_body && is_conditional, Shape::ConditionalBreak);
            found.note_if(
                in_body && !is_conditional && !in_selection,
                Shape::UnconditionalBreak,
            );
        } else if let Some(merged) = to.place.merge_of {
            found.note_if(merged != inside, Shape::SwitchBreakFromSelection);
            found.note_if(
                !from_header && is_conditional,
                Shape::ConditionalSelectionExit,
            );
        } else {
            found.note_if(
                is_conditional && graph.is_loop_header(target),
                Shape::ArmIsLoopHeader,
            );
            if self.parent_of[target]
                .replace(source)
                .is_some_and(|other| other != source)
            {
                found.note(if self.case_of[target].is_some() {
                    Shape::SwitchFallthrough
                } else {
                    Shape::JoinBeforeMerge
                });
            }
        }
    }

    fn uses(&mut self, index: usize) {
        let graph = self.graph;
        for inst in &graph.module.insts[graph.blocks[index].insts.clone()] {
            match inst.op {
                Op::Phi => self.phi(index, inst),
                Op::Branch | Op::SelectionMerge | Op::LoopMerge => {}
                op if is_non_uniform(op) => {
                    // A reduction has a literal ahead of its value.
                    let has_literal = inst.used_ids().len() < inst.operands.len();
                    for &value in inst.operands_from(1 + usize::from(has_literal)) {
                        let has_escaped = self.escape(value, index);
                        self.found
                            .note_if(has_escaped, Shape::SubgroupOperandFromConstruct);
                    }
                }
                Op::BranchConditional | Op::Switch => _ = self.escape(inst.operand(0), index),
                _ => inst
                    .used_ids()
                    .iter()
                    .for_each(|&value| _ = self.escape(value, index)),
            }
        }
    }

    fn phi(&mut self, index: usize, phi: &Inst) {
        let graph = self.graph;
        let own_loop = graph.blocks[index]
            .place
            .heads
            .filter(|_| graph.is_loop_header(index));
        let is_in_loop = |block: usize| {
            own_loop.is_some_and(|own| {
                graph.constructs[own]
                    .visits
                    .contains(&graph.blocks[block].place.visit)
            })
        };
        let pairs: SmallVec<[_; 4]> = phi
            .operands
            .chunks_exact(2)
            .filter_map(|pair| Some((pair[0], graph.block_of(pair[1])?)))
            .collect();
        let block = &graph.blocks[index];
        let is_inner_join = pairs.len() > 1
            && own_loop.is_none()
            && block.place.merge_of.is_none()
            && block.place.continue_of.is_none();
        for (value, parent) in pairs {
            let has_escaped = self.escape(value, parent);
            self.found.note_if(
                graph.module.op(value) == Op::SpecConstantOp,
                Shape::PhiOfSpecOp,
            );
            let Some(home) = graph.block_of(value) else {
                continue;
            };
            let is_phi = graph.module.op(value) == Op::Phi;
            let is_merge_phi = is_phi
                && graph.blocks[home].place.merge_of.is_some()
                && !graph.is_loop_header(home);
            if has_escaped || is_merge_phi {
                self.found.note_if(
                    is_in_loop(parent) && is_in_loop(home),
                    Shape::ConstructResultOnBackEdge,
                );
                self.found
                    .note_if(is_inner_join, Shape::ConstructResultToInnerJoin);
                self.found.note_if(
                    graph.terminator(parent).op == Op::Switch,
                    Shape::ConstructResultOnSwitchEdge,
                );
            }
            self.found.note_if(
                is_phi && home == index && is_in_loop(parent) && value != phi.id,
                Shape::SwappedPhis,
            );
        }
    }

    fn header_escape(&mut self, value: u32, user: usize) {
        let graph = self.graph;
        let home = graph.block_of(value).filter(|&home| home != user);
        if let Some(headed) = home.and_then(|home| graph.blocks[home].place.heads) {
            let (construct, user) = (&graph.constructs[headed], &graph.blocks[user]);
            let is_outside =
                user.place.construct.is_some() && !construct.visits.contains(&user.place.visit);
            self.found.note_if(
                construct.kind != Kind::Loop && is_outside,
                Shape::ValueEscapesHeader,
            );
        }
    }

    /// Notes, and says, whether `user` is outside the construct that defines `value`.
    fn escape(&mut self, value: u32, user: usize) -> bool {
        let graph = self.graph;
        let Some(home) = graph
            .block_of(value)
            .and_then(|block| graph.blocks[block].place.construct)
        else {
            return false;
        };
        self.header_escape(value, user);
        let mut construct = &graph.constructs[home];
        if construct.kind == Kind::Continue {
            construct = &graph.constructs[construct.parent];
        }
        let user = &graph.blocks[user];
        let has_escaped =
            user.place.construct.is_some() && !construct.visits.contains(&user.place.visit);
        let shape = if construct.kind == Kind::Loop {
            Shape::ValueEscapesLoop
        } else {
            Shape::ValueEscapesSelection
        };
        self.found.note_if(has_escaped, shape);
        has_escaped
    }
}
