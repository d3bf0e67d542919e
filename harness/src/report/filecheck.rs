//! FileCheck directives on dialect text that state a right output. Upstream's `check-mlir` has no
//! disassembler, so a binary is read back and checked as text.
//!
//! Directives are tried here first, as FileCheck would apply them: they must pass on right texts and
//! fail on the recorded one. The plainest that do are taken, since a mended tool may number, order and
//! forward things in its own way.

use std::collections::BTreeSet;

use regex_lite::Regex;
use spvtrip_dialect::{self as dialect, Syntax};

use super::evidence::Evidence;
use crate::base::text::{pattern, version_order};
use crate::model::Module;

/// Beyond this, a test of an unreduced module would be all checks.
const MOST_OPS: usize = 12;
/// The search is cubic in the lines of a module, and a longer one makes no test to send anyway.
const MOST_LINES: usize = 80;
/// Of what spvtrip's dialect has and MLIR's lacks, which no mended tool would print.
const OWN_PREFIX: &str = "spvx";
/// A harmless round trip adds, drops and moves these.
const PLUMBING: [&str; 9] = [
    "spirv.module",
    "spirv.Constant",
    "spirv.Undef",
    "spirv.Branch",
    "spirv.Unreachable",
    "spirv.mlir.addressof",
    "spirv.mlir.referenceof",
    "spirv.mlir.merge",
    "spirv.mlir.yield",
];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Piece {
    Text(String),
    Anything,
    /// FileCheck drops a plain one from the start of a pattern.
    Space,
    /// A value's or a block's name, after its `%` or `^`, where it is first seen and where it comes again.
    Define,
    Use,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Mode {
    InOrder,
    AnyOrder,
    /// Not from the last match to the end.
    Absent,
}

#[derive(Clone)]
pub(super) struct Check {
    mode: Mode,
    pieces: Vec<Piece>,
}

impl Check {
    fn in_order(pieces: Vec<Piece>) -> Self {
        let mode = Mode::InOrder;
        Self { mode, pieces }
    }

    pub(super) fn plain(text: &str) -> Self {
        Self::in_order(vec![Piece::Text(text.to_owned())])
    }

    /// The directive, without its prefix.
    pub(super) fn directive(&self) -> String {
        let suffix = match self.mode {
            Mode::InOrder => "",
            Mode::AnyOrder => "-DAG",
            Mode::Absent => "-NOT",
        };
        let spell = |piece: &Piece| match piece {
            Piece::Text(text) => pattern!(r"\[\[|\{\{|\{$|\[$")
                .replace_all(text, |it: &regex_lite::Captures| {
                    format!(
                        "{{{{{}}}}}",
                        String::from_iter(it[0].chars().flat_map(|c| ['\\', c]))
                    )
                })
                .into_owned(),
            Piece::Anything => "{{.*}}".to_owned(),
            Piece::Space => "{{ }}".to_owned(),
            Piece::Define => "[[NAME:[a-zA-Z0-9_]+]]".to_owned(),
            Piece::Use => "[[NAME]]{{([^a-zA-Z0-9_]|$)}}".to_owned(),
        };
        format!(
            "{suffix}: {}",
            String::from_iter(self.pieces.iter().map(spell))
        )
    }

    fn regex(&self, name: &str) -> Option<Regex> {
        let spell = |piece: &Piece| match piece {
            Piece::Text(text) => regex_lite::escape(text),
            Piece::Anything => ".*".to_owned(),
            Piece::Space => " ".to_owned(),
            Piece::Define => r"(\w+)".to_owned(),
            Piece::Use => format!(r"{name}\b"),
        };
        Regex::new(&String::from_iter(self.pieces.iter().map(spell))).ok()
    }
}

/// As FileCheck does it: each match is the first after the last, and none is taken back.
fn passes(checks: &[Check], mut text: &str) -> bool {
    let mut name = "";
    for check in checks {
        let found = check.regex(name).and_then(|it| it.captures(text));
        match (found, check.mode) {
            (None, Mode::Absent) => {}
            (Some(_), Mode::Absent) | (None, _) => return false,
            (Some(found), _) => {
                name = found.get(1).map_or(name, |it| it.as_str());
                text = &text[found.get(0).map_or(0, |it| it.end())..];
            }
        }
    }
    true
}

/// One line of dialect text.
struct Line<'a> {
    /// The value or the block that it defines, with its `%` or `^`.
    defines: Option<&'a str>,
    /// Empty for a block's label, and for a switch's case.
    op: &'a str,
    rest: &'a str,
}

fn lines_of(text: &str) -> Vec<Line<'_>> {
    let parts = pattern!(r"^\s*(?:(\^\w+)|(%\w+)(?::\d+)? = )?(spirv\.[\w.]+)?(.*?)\s*(// .*)?$");
    let line = |line| {
        let found = parts.captures(line)?;
        let part = |number| found.get(number).map(|it| it.as_str());
        let (defines, op, rest) = (part(1).or(part(2)), part(3).unwrap_or_default(), part(4)?);
        Some(Line { defines, op, rest })
    };
    text.lines().filter_map(line).collect()
}

impl Line<'_> {
    fn is_plumbing(&self) -> bool {
        PLUMBING.contains(&self.op) || self.op.is_empty() && self.defines.is_some()
    }

    /// Its op, and the space that keeps that from matching a longer name.
    fn op_alone(&self) -> Option<Vec<Piece>> {
        let space = if self.rest.starts_with(' ') { " " } else { "" };
        (!self.op.is_empty())
            .then(|| vec![Piece::Text(format!("{}{space}", self.op)), Piece::Anything])
    }

    /// Patterns for it that name no value, block or symbol, the plainest first.
    fn patterns(&self) -> Vec<Vec<Piece>> {
        if let Some(case) = pattern!(r"^-?\d+: \^").find(self.rest) {
            return vec![vec![Piece::Space, Piece::Text(case.as_str().to_owned())]];
        }
        let names = pattern!(r#"[%^@](?:[\w#.$-]+|"[^"]*")"#);
        let op = self.op_alone();
        let unnamed = names.replace_all(self.rest, "\0");
        let words = pattern!(r"[\w.=|+-]+").find_iter(&unnamed);
        // A number alone would match a value's name, which the tool is free to choose.
        let words = words.filter(|it| it.as_str().starts_with(char::is_alphabetic));
        let with_word = words.map(|it| {
            [
                op.clone().unwrap_or_default(),
                vec![Piece::Text(it.as_str().to_owned())],
            ]
            .concat()
        });
        let mut whole = Vec::new();
        for part in format!("{}{unnamed}", self.op).split('\0') {
            whole.extend([Piece::Text(part.to_owned()), Piece::Anything]);
        }
        whole.pop();
        let is_telling =
            unnamed.contains(char::is_alphanumeric) && !self.rest.contains(char::is_control);
        let with_word = with_word.filter(|_| op.is_some());
        (op.clone()
            .into_iter()
            .chain(with_word)
            .chain(is_telling.then_some(whole)))
        .collect()
    }
}

/// A line is there more often, or less often, than it should be.
fn by_count<'a>(right: &'a str, wrong: &'a str) -> impl Iterator<Item = Vec<Check>> + 'a {
    let lines = lines_of(right).into_iter().chain(lines_of(wrong));
    let mut patterns = Vec::new();
    for line in lines.filter(|it| !it.op.is_empty() || it.defines.is_none()) {
        // Of plumbing, only what it says of a constant or of the module counts.
        let skipped = match line.op {
            "spirv.module" | "spirv.Constant" | "spirv.Undef" => 1,
            _ if line.is_plumbing() => continue,
            _ => 0,
        };
        patterns.extend(
            line.patterns()
                .into_iter()
                .skip(skipped)
                .map(|it| (it, line.is_plumbing())),
        );
    }
    patterns.sort_by_key(|(it, _)| it.len());
    patterns
        .into_iter()
        .filter_map(move |(pieces, is_plumbing)| {
            let check = Check::in_order(pieces);
            let regex = check.regex("")?;
            let most = if is_plumbing { 1 } else { usize::MAX };
            let [due, seen] = [right, wrong].map(|it| regex.find_iter(it).take(most).count());
            let mut checks = vec![check.clone(); due];
            checks.extend((seen > due && !is_plumbing).then_some(Check {
                mode: Mode::Absent,
                ..check
            }));
            (due != seen).then_some(checks)
        })
}

/// Two ops have changed places.
fn by_order(right: &str) -> impl Iterator<Item = Vec<Check>> {
    let lines = lines_of(right)
        .into_iter()
        .filter(|it| !it.is_plumbing() || it.op == "spirv.mlir.merge");
    let ops = Vec::from_iter(lines.filter_map(|it| it.op_alone()).map(Check::in_order));
    let count = ops.len();
    let runs = (2..=count)
        .flat_map(move |length| (0..=count - length).map(move |start| start..start + length));
    runs.map(move |run| ops[run].to_vec())
}

/// An op takes another value, or a branch leads to other code.
fn by_name(right: &str) -> Vec<Vec<Check>> {
    let (lines, mut candidates) = (lines_of(right), Vec::new());
    let text = |text: &str| Piece::Text(text.to_owned());
    for (at, user) in lines.iter().enumerate().filter(|(_, it)| !it.is_plumbing()) {
        let names = Vec::from_iter(
            pattern!(r"[%^]\w+")
                .find_iter(user.rest)
                .map(|it| it.as_str()),
        );
        for (position, name) in names.iter().enumerate() {
            let sigil = &name[..1];
            // The sigils around it pin the operand's place.
            let mut operand = user.op_alone().unwrap_or_default();
            operand.pop();
            let earlier = names[..position]
                .iter()
                .flat_map(|it| [text(&it[..1]), Piece::Anything]);
            operand.extend(earlier.chain([text(sigil)]));
            let later = names[position + 1..].iter();
            let later = Vec::from_iter(later.flat_map(|it| [Piece::Anything, text(&it[..1])]));
            let with = |name| [operand.clone(), vec![name], later.clone()].concat();
            let is_it = |it: &&Line| it.defines == Some(name);
            let pairs = match sigil {
                "%" => (lines[..at]
                    .iter()
                    .rfind(is_it)
                    .map(Line::patterns)
                    .unwrap_or_default()
                    .into_iter())
                .map(|it| {
                    vec![
                        [vec![text("%"), Piece::Define, text(" = ")], it].concat(),
                        with(Piece::Use),
                    ]
                })
                .collect(),
                _ => {
                    let block = lines[at..].iter().skip_while(|it| !is_it(it));
                    let first = block
                        .take_while(|it| it.op != "spirv.Branch")
                        .find(|it| !it.is_plumbing());
                    (first.map(Line::patterns).unwrap_or_default().into_iter())
                        .map(|it| vec![with(Piece::Define), vec![text("^"), Piece::Use], it])
                        .collect::<Vec<_>>()
                }
            };
            candidates.extend(
                pairs
                    .into_iter()
                    .map(|it| Vec::from_iter(it.into_iter().map(Check::in_order))),
            );
        }
    }
    candidates
}

/// What spvtrip's own deserializer makes of a binary, in the tool's syntax if that can say it.
fn text_of(words: &[u32], evidence: &Evidence) -> Option<String> {
    let major = version_order(&evidence.finding.target.identity.version);
    let syntax = Syntax::of_mlir(major.first().copied().unwrap_or(u32::MAX));
    let module = dialect::deserialize(words).ok()?;
    let text =
        dialect::print(&module, syntax).or_else(|_| dialect::print(&module, Syntax::Extended));
    Some(with_a_line_for_each_case(&text.ok()?))
}

/// As MLIR prints a switch. No pattern reaches past the end of a line.
fn with_a_line_for_each_case(text: &str) -> String {
    let case = pattern!(r"(\[|,) ?((?:default|-?\d+): \^)");
    case.replace_all(text, "$1\n $2").into_owned()
}

/// Checks that a right round trip passes, and that this one fails. `None` if the texts show no difference.
pub(super) fn telling_apart(evidence: &Evidence, printed: Option<&str>) -> Option<Vec<Check>> {
    let failure = &evidence.finding.failure;
    let input = failure.input.to_words().ok()?;
    let right = text_of(&input, evidence).filter(|it| it.lines().count() <= MOST_LINES)?;
    let again = dialect::serialize(&dialect::deserialize(&input).ok()?).ok()?;
    let again = text_of(&again, evidence)?;
    let read_back = text_of(failure.output.as_ref()?, evidence)?;
    // Both must fail, lest the checks tell only the tool's way of printing from ours.
    let wrong = [printed.unwrap_or(&read_back), &read_back];
    let tells = |checks: &Vec<Check>| {
        let is_upstream = |it: &Check| !it.directive().contains(OWN_PREFIX);
        checks.iter().all(is_upstream)
            && !wrong.iter().any(|it| passes(checks, it))
            && passes(checks, &right)
            && passes(checks, &again)
    };
    let mut candidates = by_count(&right, &read_back)
        .chain(by_order(&right))
        .chain(by_name(&right));
    candidates.find(tells)
}

/// The ops that the module must have in the dialect. Their order is the deserializer's to choose.
pub(super) fn having_its_ops(evidence: &Evidence) -> Vec<Check> {
    let text = match &evidence.finding.failure.input {
        Module::Text(text) => text.clone(),
        Module::Binary(words) => text_of(words, evidence).unwrap_or_default(),
    };
    let lines = lines_of(&text).into_iter().filter(|it| !it.is_plumbing());
    let ops = BTreeSet::from_iter(lines.map(|it| it.op).filter(|it| !it.is_empty()));
    // A name that starts with another must be matched before it.
    let checks = (ops.into_iter().rev().take(MOST_OPS)).map(|op| Check {
        mode: Mode::AnyOrder,
        ..Check::plain(op)
    });
    [Check::plain("spirv.module")]
        .into_iter()
        .chain(checks)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const RIGHT: &str = "%a = spirv.Constant 1 : i32
        %0 = spirv.Load \"Function\" %p : i32
        %1 = spirv.ISub %0, %a {no_signed_wrap} : i32
        spirv.BranchConditional %c, ^bb1, ^bb2
        ^bb1:  // pred: ^bb0
        spirv.Store \"Function\" %p, %1 : i32
        spirv.Branch ^bb2
        ^bb2:
        spirv.Return";

    #[test]
    fn each_sort_of_change_has_checks_that_renaming_does_not_break() {
        let renamed = RIGHT.replace("%0", "%17").replace("^bb1", "^bb9");
        for (from, to, last) in [
            (" {no_signed_wrap}", "", ": spirv.ISub {{.*}}no_signed_wrap"),
            ("spirv.Branch ^bb2", "spirv.Kill", "-NOT: spirv.Kill{{.*}}"),
            (
                "ISub %0, %a",
                "ISub %a, %0",
                ": spirv.ISub %[[NAME]]{{([^a-zA-Z0-9_]|$)}}{{.*}}%",
            ),
            ("%c, ^bb1, ^bb2", "%c, ^bb2, ^bb1", ": spirv.Store {{.*}}"),
        ] {
            let wrong = RIGHT.replace(from, to);
            let mut candidates = by_count(RIGHT, &wrong)
                .chain(by_order(RIGHT))
                .chain(by_name(RIGHT));
            let checks = candidates
                .find(|it| passes(it, RIGHT) && !passes(it, &wrong))
                .expect(to);
            assert_eq!(checks.last().unwrap().directive(), last);
            assert!(passes(&checks, &renamed), "{to}");
        }
    }

    #[test]
    fn a_case_is_checked_on_its_own_line_and_no_name_is_taken_for_it() {
        let ours = "spirv.Switch %1 : i16, [default: ^bb5, 17: ^bb3, 7: ^bb4]";
        let [right, wrong] = [ours, &ours.replace(" 7:", " 0:")].map(with_a_line_for_each_case);
        let checks = by_count(&right, &wrong).next().unwrap();
        assert_eq!(
            Vec::from_iter(checks.iter().map(Check::directive)),
            [": {{ }}7: ^"]
        );
        let theirs = "spirv.Switch %7 : i16, [\n  default: ^bb7,\n  17: ^bb1,\n  7: ^bb2\n]";
        assert!(passes(&checks, theirs) && !passes(&checks, &theirs.replace(" 7:", " 0:")));
    }
}
