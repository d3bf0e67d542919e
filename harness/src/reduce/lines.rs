//! The editor of text that the dialect's parser cannot read, such as a newer tool's syntax. It
//! knows only lines, braces and `%names`.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::search::{Editable, Move, halvings};
use crate::model::Module;

#[derive(Clone, Debug)]
struct Line {
    /// In the text as it was read.
    number: usize,
    text: Rc<str>,
}

impl Line {
    /// The characters outside strings and comments.
    fn code(&self) -> impl Iterator<Item = char> {
        let (mut is_quoted, mut is_escaped) = (false, false);
        let outside = self.text.char_indices().filter(move |&(_, character)| {
            is_quoted ^= character == '"' && !is_escaped;
            is_escaped = character == '\\' && !is_escaped;
            !is_quoted
        });
        outside
            .take_while(|&(at, _)| !self.text[at..].starts_with("//"))
            .map(|(_, character)| character)
    }

    fn is_blank(&self) -> bool {
        self.code().all(char::is_whitespace)
    }

    /// Braces opened, less braces closed.
    fn nesting(&self) -> isize {
        self.code()
            .map(|character| isize::from(character == '{') - isize::from(character == '}'))
            .sum()
    }

    /// The names that it defines, and those that it uses.
    fn values(&self) -> (impl Iterator<Item = &str>, impl Iterator<Item = &str>) {
        let results = self
            .text
            .split_once('=')
            .filter(|(left, _)| left.trim_start().starts_with('%'));
        let (defined, used) = results.unwrap_or(("", &self.text));
        (value_names(defined), value_names(used))
    }
}

fn value_names(text: &str) -> impl Iterator<Item = &str> {
    let ends_name = |character: char| !character.is_alphanumeric() && !"_$.-".contains(character);
    text.split('%')
        .skip(1)
        .filter_map(move |rest| rest.split(ends_name).next())
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Edit {
    /// The lines with these numbers go.
    Remove(Range<usize>),
    /// So do the lines that use a value that those defined.
    RemoveUsers,
    RemoveComments,
}

#[derive(Clone, Debug)]
pub(super) struct Lines(Vec<Line>);

impl Lines {
    pub(super) fn read(text: &str) -> Self {
        Self(
            text.lines()
                .enumerate()
                .map(|(number, text)| Line {
                    number,
                    text: text.into(),
                })
                .collect(),
        )
    }

    /// For the whole text and each pair of braces, the lines and brace groups directly inside.
    fn siblings(&self) -> Vec<Vec<Range<usize>>> {
        let mut closed = Vec::new();
        let mut inside = Vec::new();
        let mut open: Vec<(usize, Vec<Range<usize>>)> = Vec::new();
        for line in self.0.iter().filter(|line| !line.is_blank()) {
            let (number, nesting) = (line.number, line.nesting());
            if nesting > 0 {
                open.push((number, std::mem::take(&mut inside)));
            } else if let Some((start, outside)) = (nesting < 0).then(|| open.pop()).flatten() {
                closed.push(std::mem::replace(&mut inside, outside));
                inside.push(start..number + 1);
            } else {
                inside.push(number..number + 1);
            }
        }
        closed.extend(open.into_iter().map(|(_, outside)| outside).chain([inside]));
        closed
    }
}

impl Editable for Lines {
    type Edit = Edit;

    fn slices(&self) -> impl Iterator<Item = Move<Edit>> {
        std::iter::empty()
    }

    fn moves(&self) -> Vec<Move<Edit>> {
        let mut spans = Vec::new();
        let mut unwrappings = Vec::new();
        for siblings in self.siblings() {
            // A block is a label and a few lines, wherever it starts.
            let short = (1..=3).flat_map(|length| siblings.windows(length));
            let runs = halvings(&siblings, 4).map(|(_, run)| run).chain(short);
            spans.extend(runs.map(|run| run[0].start..run[run.len() - 1].end));
            unwrappings.extend(
                siblings
                    .into_iter()
                    .filter(|group| group.len() > 1)
                    .map(|group| {
                        vec![
                            Edit::Remove(group.start..group.start + 1),
                            Edit::Remove(group.end - 1..group.end),
                        ]
                    }),
            );
        }
        spans.sort_by_key(|span| std::cmp::Reverse(span.len()));
        let removals = spans
            .into_iter()
            .map(|span| vec![Edit::Remove(span), Edit::RemoveUsers]);
        [vec![Edit::RemoveComments]]
            .into_iter()
            .chain(removals)
            .chain(unwrappings)
            .collect()
    }

    fn apply(&self, edits: &[Edit]) -> Option<Self> {
        let mut lost: FxHashSet<&str> = FxHashSet::default();
        let mut kept = Vec::new();
        for line in &self.0 {
            let goes = edits.iter().any(|edit| match edit {
                Edit::Remove(numbers) => numbers.contains(&line.number),
                Edit::RemoveUsers => {
                    line.values().1.any(|name| lost.contains(name)) && line.nesting() == 0
                }
                Edit::RemoveComments => line.is_blank(),
            });
            if goes {
                lost.extend(line.values().0);
            } else {
                // Another region may define the same name again.
                line.values().0.for_each(|name| _ = lost.remove(name));
                kept.push(line.clone());
            }
        }
        Some(Self(kept))
    }

    fn words(&self) -> Option<Vec<u32>> {
        None
    }

    fn cost(&self) -> u64 {
        self.0.len() as u64
    }

    fn size(&self) -> usize {
        self.0.len()
    }

    fn render(&self) -> Module {
        Module::Text(self.0.iter().flat_map(|line| [&line.text, "\n"]).collect())
    }
}
