//! The custom syntax of regular ops, as data that both the parser and the printer follow.
//!
//! In a format, `%n` is the n-th operand slot and `Tn` its types; `Cn` and `Pn` are that pointer's
//! storage class and pointee; `R` is the result type. `An` is the n-th attribute slot, `Qn` the same
//! as a quoted name, and `Ln` as a list without brackets. `D` is the dictionary of the attributes
//! that appear nowhere else. Braces hold an optional part, which is read but never printed if it is
//! only punctuation. All else stands for itself.

use std::sync::LazyLock;

use super::{Arity, OpKind, Shape, Slot, op_table};
use crate::Syntax;

#[derive(Debug)]
pub(crate) enum Piece {
    /// Punctuation and keywords, with the spaces to print.
    Text(&'static str),
    Operands(usize, Arity),
    Types(usize, Arity),
    StorageClass(usize),
    Pointee(usize),
    ResultType,
    Attribute(&'static Slot, Style),
    Dictionary,
    Optional(Vec<Piece>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Style {
    Plain,
    Quoted,
    List,
}

pub(crate) struct Format {
    /// The newest version that spells the op this way.
    pub until: Syntax,
    pub pieces: Vec<Piece>,
}

/// An op's formats, newest first.
pub(crate) fn formats(kind: OpKind) -> &'static [Format] {
    static BY_ROW: LazyLock<Vec<Vec<Format>>> = LazyLock::new(|| {
        let compile_row = |shape: &Shape| {
            let compiled = shape.formats.iter().map(|&(until, mut text)| Format {
                until,
                pieces: compile(shape, &mut text),
            });
            compiled.collect()
        };
        let rows = op_table().iter().chain([OpKind::KeepType.def()]);
        rows.map(|row| compile_row(row.shape)).collect()
    });
    BY_ROW.get(kind.row_index()).map_or(&[], Vec::as_slice)
}

fn compile(shape: &Shape, text: &mut &'static str) -> Vec<Piece> {
    let mut pieces = Vec::new();
    loop {
        let is_marker = |c: char| c.is_ascii_uppercase() || "%{}".contains(c);
        let (literal, rest) = text.split_at(text.find(is_marker).unwrap_or(text.len()));
        if !literal.is_empty() {
            pieces.push(Piece::Text(literal));
        }
        let Some(marker) = rest.bytes().next() else {
            return pieces;
        };
        let digit = rest.as_bytes().get(1).copied().filter(u8::is_ascii_digit);
        *text = &rest[1 + usize::from(digit.is_some())..];
        let index = usize::from(digit.map_or(0, |digit| digit - b'0'));
        let arity = || {
            shape
                .operands()
                .nth(index)
                .expect("formats name their own slots")
                .arity
        };
        let slot = || {
            shape
                .attributes()
                .nth(index)
                .expect("formats name their own slots")
        };
        pieces.push(match marker {
            b'%' => Piece::Operands(index, arity()),
            b'T' => Piece::Types(index, arity()),
            b'C' => Piece::StorageClass(index),
            b'P' => Piece::Pointee(index),
            b'R' => Piece::ResultType,
            b'A' => Piece::Attribute(slot(), Style::Plain),
            b'Q' => Piece::Attribute(slot(), Style::Quoted),
            b'L' => Piece::Attribute(slot(), Style::List),
            b'D' => Piece::Dictionary,
            b'{' => Piece::Optional(compile(shape, text)),
            _ => return pieces,
        });
    }
}
