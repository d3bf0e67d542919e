//! Losses that change nothing about the program.

use std::fmt;

use rspirv::spirv::Op;
use rustc_hash::FxHashSet;

use super::Change;
use super::grammar::{self, Class};
use super::module::Module;

/// Something that differs between two binaries but is no finding.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Note {
    /// Debug names of the first binary that the second has nowhere.
    NamesLost {
        /// How many.
        count: usize,
        /// The first of them.
        example: String,
    },
    /// Source positions of the first binary that the second has nowhere.
    LinesLost {
        /// How many.
        count: usize,
    },
    /// The second binary has fewer `OpSource`s and instructions of debug instruction sets.
    DebugInstructionsLost {
        /// How many fewer.
        count: usize,
    },
    /// A continue target moved later within its construct.
    ContinueTargetMoved {
        /// Its label id in the first binary.
        before: u32,
        /// Its label id in the second.
        after: u32,
    },
    /// The binaries have different numbers of unreachable blocks, so those were not compared.
    UnreachableBlocksSkipped {
        /// How many the first has.
        before: usize,
        /// How many the second has.
        after: usize,
    },
    /// Only one binary has these definitions, which nothing uses and nothing outside can see.
    Unused {
        /// The sort of thing defined.
        what: &'static str,
        /// Whether they were lost or added.
        change: Change,
        /// How many.
        count: usize,
    },
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NamesLost { count, example } => {
                write!(f, "debug names lost: {count}, such as {example:?}")
            }
            Self::LinesLost { count } => write!(f, "debug lines lost: {count}"),
            Self::DebugInstructionsLost { count } => write!(f, "debug instructions lost: {count}"),
            Self::ContinueTargetMoved { before, after } => {
                write!(
                    f,
                    "continue target %{before} moved later in its construct, to %{after}"
                )
            }
            Self::UnreachableBlocksSkipped { before, after } => {
                write!(
                    f,
                    "unreachable blocks not compared: {before} before, {after} after"
                )
            }
            Self::Unused {
                what,
                change,
                count,
            } => write!(f, "unused {what}s {change}: {count}"),
        }
    }
}

pub(super) fn lost_debug_information(before: &Module<'_>, after: &Module<'_>) -> Vec<Note> {
    let mut notes = Vec::new();
    let mut names = lost(before, after, Op::Name, 1);
    names.extend(lost(before, after, Op::MemberName, 2));
    if let Some(first) = names.first() {
        notes.push(Note::NamesLost {
            count: names.len(),
            example: grammar::string(first),
        });
    }
    let count = lost(before, after, Op::Line, 1).len();
    notes.extend((count > 0).then_some(Note::LinesLost { count }));
    let [ours, theirs] = [before, after].map(|module| {
        let inert = module
            .insts
            .iter()
            .filter(|inst| inst.class == Class::Inert);
        inert
            .filter(|inst| {
                matches!(
                    inst.op,
                    Op::Source | Op::ExtInst | Op::ExtInstWithForwardRefsKHR
                )
            })
            .count()
    });
    notes.extend((ours > theirs).then(|| Note::DebugInstructionsLost {
        count: ours - theirs,
    }));
    notes
}

/// What `op` instructions of `before` say from operand `from` on, unless it is blank or `after` says it too.
fn lost<'a>(before: &Module<'a>, after: &Module<'a>, op: Op, from: usize) -> Vec<&'a [u32]> {
    let said = |module: &Module<'a>, inst| {
        module
            .operand_words(inst)
            .get(from..)
            .filter(|words| *words != [0])
    };
    let kept: FxHashSet<_> = after.all(op).filter_map(|inst| said(after, inst)).collect();
    before
        .all(op)
        .filter_map(|inst| said(before, inst))
        .filter(|words| !kept.contains(words))
        .collect()
}
