//! The custom syntax of regular ops, by their formats.

use super::{Printed, Printer};
use crate::EnumKind;
use crate::ir::{Attr, Op, Type};
use crate::ops::format::{Piece, Style};
use crate::ops::{Slot, SlotKind};

/// An optional part is printed when all that it names directly is there.
fn is_present(op: &Op, pieces: &[Piece]) -> bool {
    !matches!(pieces, [Piece::Text(_)])
        && pieces.iter().all(|piece| match *piece {
            Piece::Operands(index, _) | Piece::Types(index, _) => index < op.operands.len(),
            Piece::Attribute(slot, Style::List) => !op.attributes.items(slot.name).is_empty(),
            Piece::Attribute(slot, _) => op.attributes.contains(slot.name),
            _ => true,
        })
}

/// Whether the format says an attribute outside the dictionary.
pub(super) fn spells(op: &Op, pieces: &[Piece], key: &str) -> bool {
    pieces.iter().any(|piece| match piece {
        Piece::Attribute(slot, _) => slot.name == key,
        Piece::Optional(inner) => {
            let is_list = matches!(inner.last(), Some(Piece::Attribute(_, Style::List)));
            spells(op, inner, key) && (is_list || is_present(op, inner))
        }
        _ => false,
    })
}

impl Printer<'_> {
    /// Prints `pieces`, which are `format` or a part of it.
    pub(super) fn pieces(&mut self, op: &Op, pieces: &[Piece], format: &[Piece]) -> Printed {
        let module = self.module;
        let pointer = |index: usize| module.types.pointee(module.type_of(op.operands[index]));
        for piece in pieces {
            match *piece {
                Piece::Text(text) => self.text(text),
                Piece::Operands(index, arity) => self.values(arity.select(&op.operands, index)),
                Piece::Types(index, arity) => self.types_of(arity.select(&op.operands, index))?,
                Piece::StorageClass(index) => {
                    let class = pointer(index).map_or(0, |(_, class)| class.0);
                    self.enclosed_enumerant("\"", EnumKind::StorageClass, class, "\"")?;
                }
                Piece::Pointee(index) => {
                    self.ty(pointer(index).map_or(Type::VOID, |(pointee, _)| pointee))?
                }
                Piece::ResultType if op.results.is_empty() => self.text("()"),
                Piece::ResultType => self.types_of(&op.results)?,
                Piece::Attribute(slot, style) => {
                    if let Some(value) = op.attributes.get(slot.name) {
                        self.slot(slot, style, value)?;
                    }
                }
                Piece::Dictionary if op.attributes.is_empty() => {}
                Piece::Dictionary => self.dictionary(
                    " {",
                    op.attributes
                        .iter()
                        .filter(|(key, _)| !spells(op, format, key)),
                )?,
                Piece::Optional(ref inner) if is_present(op, inner) => {
                    self.pieces(op, inner, format)?
                }
                Piece::Optional(_) => {}
            }
        }
        Ok(())
    }

    fn slot(&mut self, slot: &Slot, style: Style, value: &Attr) -> Printed {
        if matches!(slot.kind, SlotKind::Decoration) {
            self.require_attribute(slot.name, value)?;
        }
        match (slot.kind, style, value) {
            (_, Style::Quoted, &Attr::Enum(kind, value)) => {
                self.enclosed_enumerant("\"", kind, value, "\"")
            }
            (SlotKind::Other, ..) => self.attribute(value, Type::VOID),
            (_, _, &Attr::Enum(kind, value)) => self.enclosed_enumerant("<", kind, value, ">"),
            (_, Style::List, _) => self.separated(value.items(), |this, item| {
                this.slot(slot, Style::Plain, item)
            }),
            (SlotKind::SymbolName, _, Attr::String(name)) => {
                self.symbol(name);
                Ok(())
            }
            (_, _, &Attr::Int { ty, .. }) => self.attribute(value, ty),
            _ => self.attribute(value, Type::VOID),
        }
    }
}
