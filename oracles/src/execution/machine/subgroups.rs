//! Subgroup operations. A subgroup is a run of consecutive invocations.
//!
//! Vulkan does not say when invocations that took different paths meet again. So an operation has
//! a value only if every invocation of the subgroup that waits at one waits at the same, in the
//! same iteration of each loop.

use rspirv::spirv::GroupOperation;

use super::invocation::{Invocation, Pause};
use crate::execution::cell::{Cell, marks, mask};
use crate::execution::lanes::{Lane, integer};
use crate::execution::operations::{Exchange, SubgroupStep};
use crate::execution::program::{Program, Span, Step};

/// A step can run twice in one call only if a branch leads from it or after it, to it or before it.
pub(super) fn repeating_steps(program: &Program) -> Vec<bool> {
    if program.subgroup_steps.is_empty() {
        return Vec::new();
    }
    let target = |edge: u32| program.edges[edge as usize].target as usize;
    let mut earliest = usize::MAX;
    let mut repeats = vec![false; program.steps.len()];
    for (index, step) in program.steps.iter().enumerate().rev() {
        earliest = earliest.min(match *step {
            Step::Jump { edge } => target(edge),
            Step::Branch { edges: [a, b], .. } => target(a).min(target(b)),
            Step::Switch { default, cases, .. } => program.cases[cases.range()]
                .iter()
                .fold(target(default), |least, case| least.min(target(case.edge))),
            _ => usize::MAX,
        });
        repeats[index] = earliest <= index;
    }
    repeats
}

/// Runs the earliest operation that some of a subgroup's unfinished invocations wait at.
/// `population` is how many the subgroup had to begin with.
pub(super) fn advance(
    program: &Program,
    repeats: &[bool],
    subgroup: &mut [Invocation],
    size: u32,
    population: usize,
) {
    let waiting = || {
        subgroup
            .iter()
            .filter(|it| matches!(it.pause, Pause::Subgroup(_)))
    };
    let Some(first) = waiting().min_by(|a, b| a.position().cmp(b.position())) else {
        return;
    };
    let Pause::Subgroup(row) = first.pause else {
        return;
    };
    let step = &program.subgroup_steps[row as usize];
    let members: Vec<_> = (0..subgroup.len())
        .filter(|&at| subgroup[at].waits_with(first))
        .collect();
    let is_whole = members.len() == population;
    // Outside every loop there is one iteration to be in, however the invocations got there.
    let has_met = is_whole && first.position().all(|next| !repeats[next - 1]);
    let is_settled = has_met
        || waiting().all(|it| {
            it.waits_with(first) && it.laps == first.laps && (is_whole || !it.has_strayed)
        });
    let group = Group {
        step,
        size: size.into(),
        members: members.iter().map(|&at| &subgroup[at]).collect(),
    };
    let marks = marks::VARYING | if is_whole { 0 } else { marks::MODELLED };
    let result = |own, lane| match step.exchange {
        Exchange::OwnBit
        | Exchange::Bit
        | Exchange::CountBits(_)
        | Exchange::LowestBit
        | Exchange::HighestBit => group.read_ballot(own),
        _ if is_settled => group.exchange(own, lane).marked(marks),
        _ => Cell::INEXACT,
    };
    let results: Vec<Vec<_>> = (group.members.iter())
        .map(|own| {
            (0..step.result.span.count)
                .map(|lane| result(own, lane))
                .collect()
        })
        .collect();
    for (at, result) in members.into_iter().zip(results) {
        subgroup[at].cells[step.result.span.range()].copy_from_slice(&result);
        subgroup[at].pause = Pause::Ready;
    }
    for invocation in subgroup {
        invocation.has_strayed |= !is_settled;
        if has_met {
            (invocation.laps, invocation.has_strayed) = (0, false);
        }
    }
}

/// The invocations that run an operation together.
struct Group<'a> {
    step: &'a SubgroupStep,
    size: u64,
    members: Vec<&'a Invocation>,
}

impl Group<'_> {
    fn index(&self, invocation: &Invocation) -> u64 {
        u64::from(invocation.index) % self.size
    }

    fn value<'a>(&self, invocation: &'a Invocation, lane: u32) -> &'a Cell {
        &invocation.cells[(self.step.value.span.start + lane) as usize]
    }

    fn operand(&self, invocation: &Invocation) -> Option<u64> {
        let cell = &invocation.cells[self.step.operand? as usize];
        (cell.unknown == 0).then_some(cell.bits)
    }

    fn exchange(&self, own: &Invocation, lane: u32) -> Cell {
        let (first, scalar) = (self.members[0], self.step.value.scalar);
        match self.step.exchange {
            Exchange::Elect => Cell::known((own.index == first.index).into()),
            Exchange::First => *self.value(first, lane),
            Exchange::Shuffle(partner) => {
                let index = self
                    .operand(own)
                    .map(|operand| partner(self.index(own), operand));
                let found = self.members.iter().find(|it| Some(self.index(it)) == index);
                found.map_or(Cell::INEXACT, |it| *self.value(it, lane))
            }
            Exchange::Ballot => {
                let in_word = self
                    .members
                    .iter()
                    .filter(|it| self.index(it) / 32 == lane.into());
                in_word.fold(Cell::known(0), |word, it| {
                    let (vote, shift) = (self.value(it, 0), self.index(it) % 32);
                    let (bits, unknown) = (
                        word.bits | vote.bits << shift,
                        word.unknown | (vote.unknown & 1) << shift,
                    );
                    Cell::partly_known(bits, unknown, false).marked(word.marks | vote.marks)
                })
            }
            Exchange::AllEqual(equal) => {
                let Span { count, .. } = self.step.value.span;
                let pairs = self.members.iter().flat_map(|it| {
                    (0..count).map(|lane| [self.value(first, lane), self.value(it, lane)])
                });
                pairs.fold(Cell::known(1), |all, [a, b]| {
                    let same = Lane::of(a, b, b, scalar.width).apply(equal);
                    Lane::of(&all, &same, &same, 1).apply(integer::and)
                })
            }
            Exchange::Combine {
                function,
                identity,
                operation,
            } => {
                let Some(range) = self.range(own, operation) else {
                    return Cell::INEXACT;
                };
                let values = self
                    .members
                    .iter()
                    .filter(|it| range.contains(&self.index(it)));
                let values = values.map(|it| *self.value(it, lane));
                let combined =
                    values.reduce(|a, b| Lane::of(&a, &b, &b, scalar.width).apply(function));
                combined.unwrap_or(Cell::known(identity(scalar)))
            }
            _ => Cell::INEXACT,
        }
    }

    /// The indices that a reduction or a scan takes in.
    fn range(&self, own: &Invocation, operation: GroupOperation) -> Option<std::ops::Range<u64>> {
        let index = self.index(own);
        Some(match operation {
            GroupOperation::InclusiveScan => 0..index + 1,
            GroupOperation::ExclusiveScan => 0..index,
            GroupOperation::ClusteredReduce => {
                let cluster = self
                    .operand(own)
                    .filter(|&it| it.is_power_of_two() && it <= self.size)?;
                index / cluster * cluster..(index / cluster + 1) * cluster
            }
            _ => 0..self.size,
        })
    }

    fn read_ballot(&self, own: &Invocation) -> Cell {
        let words = &own.cells[self.step.value.span.range()];
        if let Some(word) = words.iter().find(|word| word.unknown != 0) {
            return word.taint();
        }
        let is_set = |index: &u64| {
            words
                .get(*index as usize / 32)
                .is_some_and(|it| it.bits >> (index % 32) & 1 == 1)
        };
        let found = match self.step.exchange {
            Exchange::OwnBit => Some(is_set(&self.index(own)).into()),
            Exchange::Bit => self
                .operand(own)
                .filter(|&it| it < self.size)
                .map(|it| is_set(&it).into()),
            Exchange::CountBits(operation) => self
                .range(own, operation)
                .map(|it| it.filter(is_set).count() as u64),
            Exchange::LowestBit => (0..self.size).find(is_set),
            _ => (0..self.size).rfind(is_set),
        };
        let marks = words
            .iter()
            .fold(marks::VARYING, |marks, word| marks | word.marks);
        found
            .map_or(Cell::INEXACT, |bits| {
                Cell::known(bits & mask(self.step.result.scalar.width))
            })
            .marked(marks)
    }
}
