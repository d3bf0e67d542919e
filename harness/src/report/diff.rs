//! The input against the output, with what a harmless round trip changes left unmarked.

use rspirv::spirv::Op;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use spvtrip_oracles::structure::{Difference, DifferenceKind, Operand};

use super::listing::{Instruction, Listing, id_in};
use super::pairing::{INPUT, OUTPUT, Pairing};

const CONTEXT_LINES: usize = 3;
const MOST_LINES: usize = 60;
const MOST_WORDS: usize = 40;
const WORD_BYTES: usize = 80;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Mark {
    Same,
    Removed,
    Added,
    /// It reads the same on both sides, and differs in its place or in what its ids stand for.
    Blamed,
    /// Stands for lines that are left out.
    Gap,
}

/// A word of an instruction, and whether it is the part that differs.
pub(super) type Word = (String, bool);

#[derive(Serialize)]
pub(super) struct Line {
    pub(super) mark: Mark,
    pub(super) words: Vec<Word>,
}

impl Line {
    fn gap(text: String) -> Self {
        Self {
            mark: Mark::Gap,
            words: vec![(text, false)],
        }
    }

    pub(super) fn text(&self) -> String {
        Vec::from_iter(self.words.iter().map(|(word, _)| &**word)).join(" ")
    }
}

/// One binary, as the diff and the graph show it.
pub(super) struct Side<'a> {
    pub(super) listing: &'a Listing,
    /// The instructions that differ, each with the positions of the operands that do.
    pub(super) marked: FxHashMap<usize, Vec<usize>>,
    /// For the output: the input's ids for its own.
    renamed: Option<FxHashMap<u32, u32>>,
    /// For the output: the input's block that a branch to each label comes to.
    landings: FxHashMap<u32, u32>,
}

impl<'a> Side<'a> {
    pub(super) fn unmarked(listing: &'a Listing) -> Self {
        Self {
            listing,
            marked: FxHashMap::default(),
            renamed: None,
            landings: FxHashMap::default(),
        }
    }

    fn of_output(pairing: &Pairing<'a>) -> Self {
        let [before, after] = pairing.listings;
        let partner_of = |index| pairing.partner(OUTPUT, index);
        let mut renamed = FxHashMap::default();
        for id in after.instructions.iter().filter_map(|it| it.result) {
            let partner = after.source(id).and_then(partner_of);
            renamed.extend(partner.and_then(|it| Some((id, before.instructions[it].result?))));
        }
        let (mut landings, mut taken) = (FxHashMap::default(), FxHashSet::default());
        let label_of = |index| Some(before.block_at(partner_of(index)?)?.label);
        for block in after.functions.iter().flat_map(|it| &it.blocks) {
            let own = block.instructions.clone().find_map(label_of);
            renamed.extend(
                own.filter(|&it| taken.insert(it))
                    .map(|it| (block.label, it)),
            );
            let landing = pairing.landing(OUTPUT, block.instructions.start);
            landings.extend(landing.and_then(|it| Some((block.label, label_of(it.at)?))));
        }
        // A target that is right reads as in the input, even if its block only branches on.
        for (new, instruction) in after.instructions.iter().enumerate() {
            let old = partner_of(new).map(|it| &before.instructions[it]);
            let Some(old) = old.filter(|it| !it.is(&[Op::Phi])) else {
                continue;
            };
            for (ours, theirs) in old.operands.iter().zip(&instruction.operands) {
                if let Some((original, label)) = id_in(ours).zip(id_in(theirs))
                    && landings.contains_key(&label)
                    && pairing.is_same(ours, theirs)
                {
                    landings.insert(label, original);
                    if !renamed.contains_key(&label) && taken.insert(original) {
                        renamed.insert(label, original);
                    }
                }
            }
        }
        Self {
            renamed: Some(renamed),
            landings,
            ..Self::unmarked(after)
        }
    }

    /// An id that only the output has is primed.
    pub(super) fn name(&self, id: u32) -> String {
        match self.renamed.as_ref().map(|renamed| renamed.get(&id)) {
            Some(Some(original)) => format!("%{original}"),
            Some(None) if self.listing.definition(id).is_some() => format!("%{id}′"),
            Some(None) | None => format!("%{id}"),
        }
    }

    /// Scalar types and constants are spelled out, as they would otherwise have to be looked up.
    fn operand(&self, operand: &Operand, user: &Instruction) -> String {
        use Operand::Literal;
        let id = match operand {
            Operand::Id(id) => *id,
            Literal(text) => return text[..text.floor_char_boundary(WORD_BYTES)].to_owned(),
        };
        let definition = (self.listing.source(id)).map(|index| &self.listing.instructions[index]);
        match definition.map(|it| (it.op, &it.operands[..])) {
            Some((Op::TypeVoid, _)) => "%void".to_owned(),
            Some((Op::TypeBool, _)) => "%bool".to_owned(),
            Some((Op::TypeInt, [Literal(width), Literal(signed)])) => {
                format!("%{}{width}", if signed == "0" { 'u' } else { 'i' })
            }
            Some((Op::TypeFloat, [Literal(width)])) => format!("%f{width}"),
            Some((Op::ConstantTrue, _)) => "%true".to_owned(),
            Some((Op::ConstantFalse, _)) => "%false".to_owned(),
            Some((Op::Constant, [_, Literal(value)])) => {
                format!("#{}", value.split(' ').next().unwrap_or_default())
            }
            _ => match self.landings.get(&id).filter(|_| !user.is(&[Op::Phi])) {
                Some(label) => format!("%{label}"),
                None => self.name(id),
            },
        }
    }

    pub(super) fn line(&self, index: usize, mark: Mark) -> Line {
        let instruction = &self.listing.instructions[index];
        let differing = self.marked.get(&index).map_or(&[][..], |it| it);
        let result = instruction.result.map(|id| format!("{} =", self.name(id)));
        let head = result.into_iter().chain([instruction.opcode.clone()]);
        let mut words = Vec::from_iter(head.map(|word| (word, false)));
        for (position, operand) in instruction.operands.iter().enumerate() {
            let differs = differing.contains(&position);
            if position < MOST_WORDS || differs && words.len() < 2 * MOST_WORDS {
                words.push((self.operand(operand, instruction), differs));
            } else if words.last().is_some_and(|(word, _)| word != "…") {
                words.push(("…".to_owned(), false));
            }
        }
        Line { mark, words }
    }
}

pub(super) struct Diff<'a> {
    pub(super) before: Side<'a>,
    pub(super) after: Side<'a>,
    pub(super) lines: Vec<Line>,
}

/// A tool may add, drop or share it without changing the program.
fn is_incidental(listing: &Listing, index: usize) -> bool {
    let it = &listing.instructions[index];
    let is_block = matches!(&it.operands[..], [_, Operand::Literal(name)] if name == "Block");
    it.is_debug()
        || listing.is_plumbing(index)
        || it.is(&[Op::FunctionEnd, Op::DecorationGroup, Op::GroupDecorate])
        || it.is_declaration() && !it.is(&[Op::Capability, Op::Extension])
        || it.is(&[Op::Decorate]) && is_block
}

/// The operands that are wrong whatever the input was: an id that nothing defines, and a phi's
/// parent that does not branch to its block.
fn broken_operands(listing: &Listing, index: usize) -> Vec<usize> {
    let instruction = &listing.instructions[index];
    let is_parent = |definition| {
        let (from, to) = (listing.block_at(definition), listing.block_at(index));
        from.zip(to)
            .is_some_and(|(from, to)| listing.successors(from, false).contains(&to.label))
    };
    let is_broken = |&position: &usize| {
        let names_parent = instruction.is(&[Op::Phi]) && position > 0 && position % 2 == 0;
        id_in(&instruction.operands[position]).is_some_and(|id| {
            (listing.definition(id)).is_none_or(|it| names_parent && !is_parent(it))
        })
    };
    (0..instruction.operands.len()).filter(is_broken).collect()
}

impl<'a> Diff<'a> {
    pub(super) fn of(
        before: &'a Listing,
        after: &'a Listing,
        difference: Option<&Difference>,
    ) -> Self {
        let pairing = Pairing::of([before, after], difference);
        let mut diff = Self {
            before: Side::unmarked(before),
            after: Side::of_output(&pairing),
            lines: Vec::new(),
        };
        // The output's instruction that is shown under each of the input's that changed.
        let mut changes = FxHashMap::default();
        for old in 0..before.instructions.len() {
            match pairing.partner(INPUT, old) {
                Some(new) => changes.extend(diff.mark_pair(&pairing, [old, new], difference)),
                None if is_incidental(before, old) => {}
                None => _ = diff.before.marked.insert(old, Vec::new()),
            }
        }
        for new in 0..after.instructions.len() {
            let broken = broken_operands(after, new);
            let partner = pairing.partner(OUTPUT, new);
            if !broken.is_empty() || partner.is_none() && !is_incidental(after, new) {
                diff.after.marked.entry(new).or_default().extend(broken);
                partner.inspect(|&old| _ = diff.before.marked.entry(old).or_default());
                changes.extend(partner.map(|old| (old, new)));
            }
        }
        difference.inspect(|it| diff.mark_blamed(&pairing, it));
        diff.lines = with_context(without_twins(diff.all_lines(&pairing, &changes)));
        diff
    }

    /// Marks a pair that differs, and the branch after it if that leads elsewhere. Gives what it marked.
    fn mark_pair(
        &mut self,
        pairing: &Pairing,
        [old, new]: [usize; 2],
        difference: Option<&Difference>,
    ) -> Vec<(usize, usize)> {
        let instruction = &self.before.listing.instructions[old];
        let has_targets = !instruction.targets().is_empty();
        let is_blamed = |it: &Difference| {
            (it.before().instruction, it.after().instruction) == (Some(old), Some(new))
                && *it.kind() != DifferenceKind::BranchTarget
        };
        // The oracle knows what is harmless, so where it has spoken only control flow is compared here.
        let is_compared = difference.is_none() && !instruction.is_declaration() || has_targets;
        let mut marked = Vec::new();
        if difference.is_some_and(is_blamed) || is_compared && !pairing.agree(old, new) {
            let [ours, theirs] = pairing.differing(old, new);
            self.before.marked.insert(old, ours);
            self.after.marked.insert(new, theirs);
            marked.push((old, new));
        }
        let block = self.before.listing.block_at(old);
        let runs_on = block.is_some_and(|it| it.instructions.end > old + 1)
            && !instruction.is_idle()
            && !instruction.is_merge();
        if runs_on
            && let Some(ours) = pairing.landing(INPUT, old + 1)
            && let Some(theirs) = pairing.landing(OUTPUT, new + 1)
            && pairing.partner(INPUT, ours.at) != Some(theirs.at)
        {
            self.before.marked.extend(ours.by.map(|it| (it, vec![0])));
            self.after.marked.extend(theirs.by.map(|it| (it, vec![0])));
            marked.extend(ours.by.zip(theirs.by));
        }
        marked
    }

    /// What the oracle names is shown even if it is of an incidental sort, or if nothing else is.
    fn mark_blamed(&mut self, pairing: &Pairing, difference: &Difference) {
        let is_bare = self.before.marked.is_empty() && self.after.marked.is_empty();
        for (number, side, place) in [
            (INPUT, &mut self.before, difference.before()),
            (OUTPUT, &mut self.after, difference.after()),
        ] {
            let is_lone =
                |it| pairing.partner(number, it).is_none() && !side.listing.is_plumbing(it);
            if let Some(index) = place.instruction.filter(|&it| is_bare || is_lone(it)) {
                side.marked.entry(index).or_default();
            }
        }
    }

    /// The input in its own order, with each of the output's marked lines where it belongs.
    fn all_lines(&self, pairing: &Pairing, changes: &FxHashMap<usize, usize>) -> Vec<Line> {
        let changed: FxHashMap<usize, usize> =
            changes.iter().map(|(&old, &new)| (new, old)).collect();
        let (mut below, mut anchor) = (FxHashMap::<usize, Vec<usize>>::default(), 0);
        for (new, instruction) in self.after.listing.instructions.iter().enumerate() {
            // Constants stand in no order, and may have come out of a function.
            let is_landmark = !instruction.is_declaration() || instruction.result.is_none();
            let partner = pairing.partner(OUTPUT, new).filter(|_| is_landmark);
            anchor = changed.get(&new).copied().or(partner).unwrap_or(anchor);
            if self.after.marked.contains_key(&new) {
                below.entry(anchor).or_default().push(new);
            }
        }
        let mut lines = Vec::new();
        for (old, instruction) in self.before.listing.instructions.iter().enumerate() {
            match self.before.marked.contains_key(&old) {
                true => lines.push(self.before.line(old, Mark::Removed)),
                false if instruction.is_debug() => {}
                false => lines.push(self.before.line(old, Mark::Same)),
            }
            let added = below.get(&old).into_iter().flatten();
            lines.extend(added.map(|&new| self.after.line(new, Mark::Added)));
        }
        lines
    }
}

/// A line that would be both removed and added is shown once.
fn without_twins(mut lines: Vec<Line>) -> Vec<Line> {
    let texts =
        |mark| FxHashSet::from_iter(lines.iter().filter(|it| it.mark == mark).map(Line::text));
    let (removed, added) = (texts(Mark::Removed), texts(Mark::Added));
    lines.retain(|line| line.mark != Mark::Added || !removed.contains(&line.text()));
    for line in lines.iter_mut().filter(|it| it.mark == Mark::Removed) {
        if added.contains(&line.text()) {
            line.mark = Mark::Blamed;
        }
    }
    lines
}

fn with_context(lines: Vec<Line>) -> Vec<Line> {
    let is_near_change: Vec<bool> = (0..lines.len())
        .map(|at| {
            lines[at.saturating_sub(CONTEXT_LINES)..lines.len().min(at + CONTEXT_LINES + 1)]
                .iter()
                .any(|line| line.mark != Mark::Same)
        })
        .collect();
    let mut shown: Vec<Line> = Vec::new();
    for (line, is_near) in lines.into_iter().zip(is_near_change) {
        if is_near {
            shown.push(line);
        } else if shown.last().is_some_and(|last| last.mark != Mark::Gap) {
            shown.push(Line::gap(String::new()));
        }
    }
    shown.pop_if(|last| last.mark == Mark::Gap);
    if shown.len() > MOST_LINES {
        let text = format!("{} more lines", shown.len() - MOST_LINES);
        shown.truncate(MOST_LINES);
        shown.push(Line::gap(text));
    }
    shown
}
