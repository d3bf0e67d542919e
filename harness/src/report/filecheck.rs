//! FileCheck directives that state a right output. Those on a binary are tried here first: they
//! must match the input, and must not match the recorded output.

use std::collections::BTreeSet;

use spvtrip_dialect::{self as dialect, Syntax};

use super::evidence::Evidence;
use super::listing::{Instruction, Listing, id_in};
use super::witness::Witness;
use crate::model::Module;

/// How many levels of operands are tied to their definitions.
const DEEPEST: usize = 3;
/// Beyond this, a test of an unreduced module would be all checks.
const MOST_OPS: usize = 12;
const ANY_ID: &str = "%{{[0-9]+}}";

pub(super) struct Check {
    /// Such as `-DAG`.
    pub(super) suffix: String,
    pub(super) pattern: String,
}

impl Check {
    fn new(suffix: &str, pattern: &str) -> Self {
        Self {
            suffix: suffix.to_owned(),
            pattern: pattern.to_owned(),
        }
    }

    pub(super) fn plain(pattern: &str) -> Self {
        Self::new("", pattern)
    }

    /// At least `times` matches, and with `no_more`, exactly as many.
    fn counted(pattern: &str, times: usize, no_more: bool) -> Vec<Self> {
        let wanted = match times {
            0 => None,
            1 => Some(Self::plain(pattern)),
            _ => Some(Self::new(&format!("-COUNT-{times}"), pattern)),
        };
        // `--match-full-lines` does not apply to `-NOT`.
        wanted
            .into_iter()
            .chain(no_more.then(|| Self::new("-NOT", &format!("{pattern}{{{{$}}}}"))))
            .collect()
    }
}

/// The ops that the module must have in the dialect. Their order is the deserializer's to choose.
pub(super) fn on_dialect(evidence: &Evidence) -> Vec<Check> {
    let text = match &evidence.finding.failure.input {
        Module::Text(text) => Some(text.clone()),
        Module::Binary(words) => dialect::deserialize(words)
            .ok()
            .and_then(|module| dialect::print(&module, Syntax::Extended).ok()),
    };
    let ops: BTreeSet<&str> = text
        .iter()
        .flat_map(|text| text.lines())
        .filter_map(op_of_line)
        .collect();
    // A name that starts with another must be matched before it.
    let checks = ops
        .into_iter()
        .rev()
        .take(MOST_OPS)
        .map(|op| Check::new("-DAG", op));
    [Check::plain("spirv.module")]
        .into_iter()
        .chain(checks)
        .collect()
}

/// The line's op, unless a harmless round trip may drop it.
fn op_of_line(line: &str) -> Option<&str> {
    const OPTIONAL: [&str; 9] = [
        "module",
        "Constant",
        "Undef",
        "Branch",
        "Unreachable",
        "mlir.addressof",
        "mlir.referenceof",
        "mlir.merge",
        "mlir.yield",
    ];
    let line = line.trim_start();
    let op = if line.starts_with('%') {
        line.split_once(" = ")?.1
    } else {
        line
    };
    let op = op
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '.')
        .next()?;
    (!OPTIONAL.contains(&op.strip_prefix("spirv.")?)).then_some(op)
}

/// Text as a pattern that matches only itself; `None` if it cannot stand on one line.
fn literal(text: &str) -> Option<String> {
    let escape = |c: char| match c {
        '[' | '{' | ':' => format!("{{{{[{c}]}}}}"),
        _ => c.to_string(),
    };
    (!text.contains(char::is_control)).then(|| text.chars().map(escape).collect())
}

/// An instruction whose ids match any id, or else the result of an earlier pattern.
struct Pattern<'a> {
    instruction: &'a Instruction,
    /// For each operand.
    ties: Vec<Option<usize>>,
}

/// Patterns that each match one instruction of the input, but for the last.
struct Chain<'a> {
    before: &'a Listing,
    patterns: Vec<Pattern<'a>>,
}

impl Pattern<'_> {
    /// `results` are the ids that the earlier patterns matched.
    fn matches<'l>(&self, listing: &'l Listing, results: &[Option<u32>]) -> Vec<&'l Instruction> {
        let fits = |other: &&Instruction| {
            let mut operands = self
                .instruction
                .operands
                .iter()
                .zip(&other.operands)
                .zip(&self.ties);
            other.opcode == self.instruction.opcode
                && other.operands.len() == self.ties.len()
                && operands.all(|((ours, theirs), tie)| match (tie, id_in(ours)) {
                    (Some(tie), _) => id_in(theirs) == results[*tie],
                    (None, Some(_)) => id_in(theirs).is_some(),
                    (None, None) => ours == theirs,
                })
        };
        listing.instructions.iter().filter(fits).collect()
    }

    /// With `captures`, the result is given that number's name.
    fn text(&self, captures: Option<usize>) -> Option<String> {
        let mut words = Vec::new();
        if self.instruction.result.is_some() {
            words.push(format!(
                "{} =",
                captures.map_or(ANY_ID.to_owned(), |number| format!(
                    "%[[ID{number}:[0-9]+]]"
                ))
            ));
        }
        words.push(self.instruction.opcode.clone());
        for (operand, tie) in self.instruction.operands.iter().zip(&self.ties) {
            words.push(match (tie, id_in(operand)) {
                (Some(tie), _) => format!("%[[ID{tie}]]"),
                (None, Some(_)) => ANY_ID.to_owned(),
                (None, None) => literal(operand)?,
            });
        }
        Some(words.join(" "))
    }
}

impl<'a> Chain<'a> {
    fn results(&self) -> Vec<Option<u32>> {
        self.patterns
            .iter()
            .map(|pattern| pattern.instruction.result)
            .collect()
    }

    fn pattern(&mut self, instruction: &'a Instruction, depth: usize) -> Pattern<'a> {
        let ties = instruction
            .operands
            .iter()
            .map(|operand| self.tie(id_in(operand)?, depth.checked_sub(1)?))
            .collect();
        Pattern { instruction, ties }
    }

    /// FileCheck does not backtrack, so only what one pattern singles out can be named.
    fn tie(&mut self, id: u32, depth: usize) -> Option<usize> {
        if let Some(known) = self.results().iter().position(|&result| result == Some(id)) {
            return Some(known);
        }
        let index = self.before.definition(id)?;
        let definition = &self.before.instructions[index];
        let may_be_respelled = self.before.is_zero(index) && !definition.is(&["OpConstant"]);
        if may_be_respelled || definition.is(&["OpLabel", "OpPhi", "OpUndef"]) {
            return None;
        }
        let earlier = self.patterns.len();
        let pattern = self.pattern(definition, depth);
        if pattern.matches(self.before, &self.results()).len() > 1 {
            self.patterns.truncate(earlier);
            return None;
        }
        self.patterns.push(pattern);
        Some(self.patterns.len() - 1)
    }

    /// Whether some pattern has no match, and none before it had a choice.
    fn surely_fails_on(&self, listing: &Listing) -> bool {
        let mut results = Vec::new();
        for pattern in &self.patterns {
            match pattern.matches(listing, &results)[..] {
                [] => return true,
                [only] => results.push(only.result),
                _ => return false,
            }
        }
        false
    }
}

/// Checks on `spirv-dis --raw-id`, with `--match-full-lines`.
pub(super) fn on_disassembly(evidence: &Evidence) -> Option<Vec<Check>> {
    let (before, after, witness) = (
        evidence.before.as_ref()?,
        evidence.after.as_ref()?,
        evidence.witness()?,
    );
    let instruction = &(if witness.is_lost { before } else { after }).instructions[witness.index];
    // How many phis there are, and of how many values, is the serializer's to choose.
    if instruction.is(&["OpPhi"]) {
        return None;
    }
    if witness.reach.depth == 0 {
        let pattern = Pattern {
            instruction,
            ties: vec![None; instruction.operands.len()],
        };
        let [right, wrong] = [before, after].map(|listing| pattern.matches(listing, &[]).len());
        let times = if instruction.is_declaration() {
            right.min(1)
        } else {
            right
        };
        return (right != wrong).then_some(Check::counted(
            &pattern.text(None)?,
            times,
            wrong > right,
        ));
    }
    let lost = if witness.is_lost {
        instruction
    } else {
        before
            .instructions
            .get(evidence.difference.as_ref()?.before().instruction?)?
    };
    (1..=DEEPEST)
        .filter(|_| !lost.is(&["OpPhi"]))
        .find_map(|depth| {
            let mut chain = Chain {
                before,
                patterns: Vec::new(),
            };
            let last = chain.pattern(lost, depth);
            chain.patterns.push(last);
            let texts = chain.patterns.iter().enumerate().map(|(number, pattern)| {
                pattern.text(Some(number).filter(|number| number + 1 < chain.patterns.len()))
            });
            chain
                .surely_fails_on(after)
                .then(|| texts.map(|text| Some(Check::new("-DAG", &text?))).collect())?
        })
}

/// The arguments of `describe.sh`, and checks on what it prints.
pub(super) fn on_descriptions(witness: &Witness) -> Option<(String, Vec<Check>)> {
    // The script spells strings in its own way.
    let pattern = literal(&witness.description).filter(|pattern| !pattern.contains('"'))?;
    let arguments = format!(
        "{} {} {}",
        witness.opcode,
        witness.reach.depth,
        u8::from(witness.reach.follows)
    );
    let times = if witness.is_lost {
        witness.in_output + 1
    } else {
        witness.in_input
    };
    Some((arguments, Check::counted(&pattern, times, !witness.is_lost)))
}
