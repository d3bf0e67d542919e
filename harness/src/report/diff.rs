//! The input against the output, with what a harmless round trip changes left unmarked.

use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};
use spvtrip_oracles::structure::Difference;

use super::listing::{Block, Function, Instruction, Listing, Reach, id_in};

const CONTEXT_LINES: usize = 3;
const MOST_LINES: usize = 60;
const LINE_BYTES: usize = 200;
/// After this the diff is coarser, not wrong.
const PATIENCE: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Mark {
    Same,
    Removed,
    Added,
    /// Stands for lines that are left out.
    Gap,
}

#[derive(Serialize)]
pub(super) struct Line {
    pub(super) mark: Mark,
    pub(super) text: String,
}

/// One binary, as the diff and the graph show it.
pub(super) struct Side<'a> {
    pub(super) listing: &'a Listing,
    /// The instructions that the other side lacks.
    pub(super) marked: FxHashSet<usize>,
    /// For the output: the input's ids for its own.
    renamed: Option<FxHashMap<u32, u32>>,
}

impl<'a> Side<'a> {
    pub(super) fn unmarked(listing: &'a Listing) -> Self {
        Self {
            listing,
            marked: FxHashSet::default(),
            renamed: None,
        }
    }

    /// An id that only the output has is primed.
    pub(super) fn name(&self, id: u32) -> String {
        match self.renamed.as_ref().map(|renamed| renamed.get(&id)) {
            None => format!("%{id}"),
            Some(Some(original)) => format!("%{original}"),
            Some(None) => format!("%{id}′"),
        }
    }

    /// Scalar types and constants are spelled out, as they would otherwise have to be looked up.
    fn operand(&self, token: &str) -> String {
        let Some(id) = id_in(token) else {
            return token.to_owned();
        };
        let definition = self
            .listing
            .definition(id)
            .map(|index| &self.listing.instructions[index]);
        match definition.map(|definition| (definition.opcode.as_str(), &definition.operands[..])) {
            Some(("OpTypeVoid", _)) => "%void".to_owned(),
            Some(("OpTypeBool", _)) => "%bool".to_owned(),
            Some(("OpTypeInt", [width, signed])) => {
                format!("%{}{width}", if signed == "0" { 'u' } else { 'i' })
            }
            Some(("OpTypeFloat", [width])) => format!("%f{width}"),
            Some(("OpConstantTrue", _)) => "%true".to_owned(),
            Some(("OpConstantFalse", _)) => "%false".to_owned(),
            Some(("OpConstant", [_, value])) => format!("#{value}"),
            _ => self.name(id),
        }
    }

    pub(super) fn text(&self, index: usize) -> String {
        let Instruction {
            result,
            opcode,
            operands,
        } = &self.listing.instructions[index];
        let result = result.map(|id| format!("{} =", self.name(id)));
        let words: Vec<String> = result
            .into_iter()
            .chain([opcode.clone()])
            .chain(operands.iter().map(|token| self.operand(token)))
            .collect();
        let text = words.join(" ").replace('\n', " ");
        text[..text.floor_char_boundary(LINE_BYTES)].to_owned()
    }
}

pub(super) struct Diff<'a> {
    pub(super) before: Side<'a>,
    pub(super) after: Side<'a>,
    pub(super) lines: Vec<Line>,
}

/// Blocks in reverse post-order, which does not depend on their order in the binary.
pub(super) fn ordered_blocks<'a>(listing: &Listing, function: &'a Function) -> Vec<&'a Block> {
    let by_label: FxHashMap<u32, &Block> = function
        .blocks
        .iter()
        .map(|block| (block.label, block))
        .collect();
    let (mut order, mut seen) = (Vec::new(), FxHashSet::default());
    for root in &function.blocks {
        let (mut finished, mut stack) = (Vec::new(), vec![(root, false)]);
        while let Some((block, is_done)) = stack.pop() {
            if is_done {
                finished.push(block);
            } else if seen.insert(block.label) {
                stack.push((block, true));
                let next = listing
                    .successors(block, false)
                    .into_iter()
                    .chain(listing.successors(block, true).into_iter().rev());
                stack.extend(next.filter_map(|label| Some((*by_label.get(&label)?, false))));
            }
        }
        order.extend(finished.into_iter().rev());
    }
    order
}

/// What two instructions must share to be shown as one. The oracle's own difference never is.
fn key(listing: &Listing, index: usize) -> String {
    let instruction = &listing.instructions[index];
    let is_code = listing.function_at(index).is_some();
    let depth = if instruction.is(&["OpPhi"]) || (is_code && !instruction.is(&["OpVariable"])) {
        0
    } else {
        2
    };
    let constants = instruction
        .operands
        .iter()
        .filter(|_| depth == 0)
        .filter_map(|token| listing.definition(id_in(token)?))
        .filter(|&operand| listing.instructions[operand].is_declaration());
    let mut constants: Vec<String> = constants
        .map(|operand| {
            listing.describe(
                operand,
                Reach {
                    depth: 1,
                    follows: false,
                },
            )
        })
        .collect();
    if instruction.is(&["OpPhi"]) {
        constants.truncate(1);
    }
    format!(
        "{} {}",
        listing.describe(
            index,
            Reach {
                depth,
                follows: false
            }
        ),
        constants.join(" ")
    )
}

/// The instructions worth comparing, in an order that both sides share, each with its key.
fn canonical(listing: &Listing) -> Vec<(String, usize)> {
    let keyed = |index: usize| (key(listing, index), index);
    let is_shown =
        |&index: &usize| !listing.instructions[index].is_debug() && !listing.is_plumbing(index);
    let first_function = listing
        .functions
        .first()
        .map_or(listing.instructions.len(), |first| first.instructions.start);
    let mut order: Vec<_> = (0..first_function).filter(is_shown).map(keyed).collect();
    order.sort();
    let mut functions: Vec<Vec<(String, usize)>> = Vec::new();
    for function in &listing.functions {
        let head = function.instructions.start
            ..function
                .blocks
                .first()
                .map_or(function.instructions.end, |entry| entry.instructions.start);
        let code = ordered_blocks(listing, function)
            .into_iter()
            .flat_map(|block| block.instructions.clone());
        functions.push(head.chain(code).filter(is_shown).map(keyed).collect());
    }
    functions.sort_by_key(|code| (code.first().map(|(key, _)| key.clone()), code.len()));
    order
        .into_iter()
        .chain(functions.into_iter().flatten())
        .collect()
}

/// A tool may add, drop or share these without changing the program.
fn is_incidental(instruction: &Instruction) -> bool {
    (instruction.is_declaration() && !instruction.is(&["OpCapability", "OpExtension"]))
        || (instruction.is(&["OpDecorate"])
            && instruction
                .operands
                .last()
                .is_some_and(|last| last == "Block"))
}

impl<'a> Diff<'a> {
    pub(super) fn of(
        before: &'a Listing,
        after: &'a Listing,
        difference: Option<&Difference>,
    ) -> Self {
        let (old, new) = (canonical(before), canonical(after));
        let keys =
            |side: &[(String, usize)]| side.iter().map(|(key, _)| key.clone()).collect::<Vec<_>>();
        let mut rows: Vec<(Option<usize>, Option<usize>)> = Vec::new();
        let mut pairs = Vec::new();
        for op in capture_diff_slices_deadline(
            Algorithm::Myers,
            &keys(&old),
            &keys(&new),
            Some(Instant::now() + PATIENCE),
        ) {
            let (tag, removed, added) = op.as_tag_tuple();
            let (removed, added) = (
                old[removed].iter().map(|entry| entry.1),
                new[added].iter().map(|entry| entry.1),
            );
            pairs.extend(removed.clone().zip(added.clone()));
            match tag {
                DiffTag::Equal => rows.extend(removed.map(Some).zip(added.map(Some))),
                _ => rows.extend(
                    removed
                        .map(|index| (Some(index), None))
                        .chain(added.map(|index| (None, Some(index)))),
                ),
            }
        }
        let mut diff = Self {
            before: Side::unmarked(before),
            after: Side {
                renamed: Some(renaming(before, after, &pairs)),
                ..Side::unmarked(after)
            },
            lines: Vec::new(),
        };
        diff.before
            .marked
            .extend(difference.and_then(|difference| difference.before().instruction));
        diff.after
            .marked
            .extend(difference.and_then(|difference| difference.after().instruction));
        diff.lines = with_context(diff.mark(&rows));
        diff
    }

    fn mark(&mut self, rows: &[(Option<usize>, Option<usize>)]) -> Vec<Line> {
        let mut lines = Vec::new();
        for &(old, new) in rows {
            let is_blamed = old.is_some_and(|old| self.before.marked.contains(&old))
                || new.is_some_and(|new| self.after.marked.contains(&new));
            if let (Some(old), Some(_), false) = (old, new, is_blamed) {
                lines.push(Line {
                    mark: Mark::Same,
                    text: self.before.text(old),
                });
                continue;
            }
            for (side, index, mark) in [
                (&mut self.before, old, Mark::Removed),
                (&mut self.after, new, Mark::Added),
            ] {
                if let Some(index) = index
                    .filter(|&index| is_blamed || !is_incidental(&side.listing.instructions[index]))
                {
                    side.marked.insert(index);
                    lines.push(Line {
                        mark,
                        text: side.text(index),
                    });
                }
            }
        }
        lines
    }
}

/// The input's id for each of the output's, where paired instructions define it or stand in its block.
fn renaming(before: &Listing, after: &Listing, pairs: &[(usize, usize)]) -> FxHashMap<u32, u32> {
    let labels = |listing: &Listing| -> FxHashMap<usize, u32> {
        let blocks = listing
            .functions
            .iter()
            .flat_map(|function| &function.blocks);
        blocks
            .flat_map(|block| block.instructions.clone().map(|index| (index, block.label)))
            .collect()
    };
    let (old_labels, new_labels) = (labels(before), labels(after));
    let pairs = pairs
        .iter()
        .filter(|&&(old, new)| before.instructions[old].opcode == after.instructions[new].opcode);
    let (mut results, mut blocks, mut named) = (Vec::new(), Vec::new(), Vec::new());
    for (old, new) in pairs {
        let (ours, theirs) = (&before.instructions[*old], &after.instructions[*new]);
        results.extend(ours.result.zip(theirs.result));
        blocks.extend(
            old_labels
                .get(old)
                .copied()
                .zip(new_labels.get(new).copied()),
        );
        if !ours.targets().is_empty() || ours.is(&["OpLoopMerge", "OpSelectionMerge"]) {
            named.extend(
                ours.operands
                    .iter()
                    .zip(&theirs.operands)
                    .filter_map(|(ours, theirs)| id_in(ours).zip(id_in(theirs))),
            );
        }
    }
    let entries = before
        .functions
        .iter()
        .zip(&after.functions)
        .filter_map(|(ours, theirs)| {
            Some((ours.blocks.first()?.label, theirs.blocks.first()?.label))
        });
    let (mut renamed, mut taken) = (FxHashMap::default(), FxHashSet::default());
    for (old, new) in results
        .into_iter()
        .chain(blocks)
        .chain(named)
        .chain(entries)
    {
        if !renamed.contains_key(&new) && taken.insert(old) {
            renamed.insert(new, old);
        }
    }
    renamed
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
            shown.push(Line {
                mark: Mark::Gap,
                text: String::new(),
            });
        }
    }
    shown.pop_if(|last| last.mark == Mark::Gap);
    if shown.len() > MOST_LINES {
        let text = format!("{} more lines", shown.len() - MOST_LINES);
        shown.truncate(MOST_LINES);
        shown.push(Line {
            mark: Mark::Gap,
            text,
        });
    }
    shown
}
