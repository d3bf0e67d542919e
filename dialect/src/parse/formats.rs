//! The custom syntax of regular ops, by their formats.

use super::attrs::{bracketed_enumerant, quoted_enumerant};
use super::names::Claim;
use super::{Parsed, Parser, malformed};
use crate::EnumKind;
use crate::ir::{Attr, Op, Position, StorageClass, Type};
use crate::ops::format::{Format, Piece, Style};
use crate::ops::{Arity, Slot, SlotKind};

/// More than any format has.
const MAX_OPERAND_SLOTS: usize = 6;

#[derive(Default)]
struct Reading {
    /// The type that the text gives each operand slot's first value.
    types: [Option<Type>; MAX_OPERAND_SLOTS],
    classes: [Option<(StorageClass, Position)>; MAX_OPERAND_SLOTS],
    result: Option<Type>,
    has_dictionary: bool,
}

impl Parser<'_> {
    /// Reads an op by the newest format that fits, and returns its result type.
    pub(super) fn formatted(&mut self, op: &mut Op, formats: &[Format]) -> Parsed<Option<Type>> {
        let (start, claims) = (self.cursor, self.names.claims.len());
        let newest = self.by_format(op, &formats[0]);
        for older in formats[1..].iter().filter(|_| newest.is_err()) {
            self.cursor = start;
            self.names.claims.truncate(claims);
            *op = Op {
                position: op.position,
                ..Op::new(op.kind)
            };
            // What follows an arrow is no op, so an older format must not stop before one.
            if let (Ok(result), false) = (self.by_format(op, older), self.cursor.peek() == b'-') {
                return Ok(result);
            }
        }
        newest
    }

    fn by_format(&mut self, op: &mut Op, format: &Format) -> Parsed<Option<Type>> {
        let position = self.cursor.position();
        let mut reading = Reading::default();
        op.operands = Vec::with_capacity(op.kind.def().shape.slots.len());
        self.pieces(op, &format.pieces, &mut reading)?;
        if !reading.has_dictionary {
            self.optional_dictionary(&mut op.attributes)?;
        }
        for (&value, class) in op.operands.iter().zip(&reading.classes) {
            if let Some((class, position)) = *class {
                self.claim(value, Claim::Class(class), position)?;
            }
        }
        let shape = op.kind.def().shape;
        if shape.results != Arity::One || reading.result.is_some() {
            return Ok(reading.result);
        }
        let operand_type =
            |i: usize| reading.types[i].or_else(|| Some(self.module.type_of(*op.operands.get(i)?)));
        match shape.result_rule.derive(&self.module, op, operand_type) {
            Some(derived) => Ok(Some(derived.intern(&mut self.module.types))),
            None => malformed(
                position,
                format!(
                    "'{}' has operands from which no result type follows",
                    op.kind.name()
                ),
            ),
        }
    }

    fn pieces(&mut self, op: &mut Op, pieces: &[Piece], reading: &mut Reading) -> Parsed {
        for piece in pieces {
            let position = self.cursor.position();
            match *piece {
                Piece::Text(" ") => {}
                Piece::Text(text) => self.cursor.expect_tokens(text)?,
                Piece::Operands(_, Arity::Many) if self.cursor.peek() != b'%' => {}
                Piece::Operands(_, Arity::Many) => self.operand_list(&mut op.operands)?,
                // A format may spell its operands out of order.
                Piece::Operands(index, _) if index < op.operands.len() => {
                    op.operands.insert(index, self.operand()?)
                }
                Piece::Operands(..) => op.operands.push(self.operand()?),
                Piece::Types(index, arity) => {
                    reading.types[index] = self.types_of(arity.select(&op.operands, index))?
                }
                Piece::StorageClass(index) => {
                    let class = quoted_enumerant(&mut self.cursor, EnumKind::StorageClass)?;
                    reading.classes[index] = Some((StorageClass(class), position));
                }
                Piece::Pointee(index) => {
                    let pointee = self.ty()?;
                    self.claim(op.operands[index], Claim::Pointee(pointee), position)?;
                }
                Piece::ResultType if self.cursor.eat_tokens("()") => {
                    if op.kind.def().shape.results == Arity::One {
                        return malformed(position, "expected a result type");
                    }
                }
                Piece::ResultType => {
                    let in_parentheses = self.cursor.eat(b'(');
                    reading.result = Some(self.ty()?);
                    if in_parentheses {
                        self.cursor.expect(b')')?;
                    }
                }
                Piece::Attribute(slot, style) => {
                    op.attributes.push(slot.name, self.slot(slot, style)?)
                }
                Piece::Dictionary => {
                    reading.has_dictionary = true;
                    self.optional_dictionary(&mut op.attributes)?;
                }
                Piece::Optional(ref inner) if self.is_present(op, inner) => {
                    self.pieces(op, inner, reading)?
                }
                Piece::Optional(ref inner) => {
                    if let Some(Piece::Attribute(slot, Style::List)) = inner.last() {
                        op.attributes.push(slot.name, Attr::Array(Vec::new()));
                    }
                }
            }
        }
        Ok(())
    }

    fn is_present(&self, op: &Op, pieces: &[Piece]) -> bool {
        let mut ahead = self.cursor;
        for piece in pieces {
            return match *piece {
                Piece::Text(text) if ahead.eat_tokens(text) => continue,
                Piece::Operands(..) => ahead.peek() == b'%',
                Piece::StorageClass(_) => ahead.peek() == b'"',
                Piece::Types(index, _) => index < op.operands.len(),
                Piece::Attribute(slot, Style::Plain) if matches!(slot.kind, SlotKind::Enum(_)) => {
                    matches!(ahead.peek(), b'<' | b'#')
                }
                Piece::Attribute(..) => true,
                _ => false,
            };
        }
        true
    }

    fn slot(&mut self, slot: &Slot, style: Style) -> Parsed<Attr> {
        match (slot.kind, style) {
            (SlotKind::Enum(kind) | SlotKind::EnumId(kind), Style::Quoted) => {
                Ok(Attr::Enum(kind, quoted_enumerant(&mut self.cursor, kind)?))
            }
            (SlotKind::Enum(kind) | SlotKind::EnumId(kind), _) => Ok(Attr::Enum(
                kind,
                bracketed_enumerant(&mut self.cursor, kind)?,
            )),
            (_, Style::List) => {
                let mut items = Vec::new();
                while self.cursor.peek() != b')' && (items.is_empty() || self.cursor.eat(b',')) {
                    items.push(self.attribute(Type::I32)?);
                }
                Ok(Attr::Array(items))
            }
            (SlotKind::Word | SlotKind::Alignment, _) => self.word().map(Attr::word),
            (SlotKind::SymbolName, _) => self.cursor.symbol().map(Attr::String),
            (SlotKind::Symbol, _) => self.cursor.symbol().map(Attr::Symbol),
            (SlotKind::Type, _) => self.ty().map(Attr::Type),
            (SlotKind::Other, _) => self.attribute(Type::I64),
            _ => self.attribute(Type::I32),
        }
    }
}
