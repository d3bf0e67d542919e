//! Names, decorations and lines, into attributes.

use rspirv::spirv::{Decoration, Op as Opcode};

use super::{Deserializer, Read};
use crate::extension::{LINE, NAME};
use crate::ir::{Attr, Attributes};
use crate::ops::Shape;
use crate::{EnumKind, Syntax, decoration, grammar};

/// Decoration groups may stand for this many decorations for each word of the binary.
const MAX_GROUP_EXPANSION: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct Note {
    pub instruction: usize,
    /// The word at which the name, the decoration or the line starts.
    pub start: usize,
    pub member: Option<u32>,
}

impl Deserializer<'_> {
    pub(super) fn collect_notes(&mut self) -> Read {
        let binary = self.binary;
        let mut lines = Vec::new();
        let mut group_budget = MAX_GROUP_EXPANSION * binary.words.len();
        for (index, instruction) in binary.instructions.iter().enumerate() {
            let operands = binary.operands(index);
            let note = |skipped, member| Note {
                instruction: index,
                start: instruction.operands.start + skipped,
                member,
            };
            let mut own_targets = 0;
            match instruction.opcode {
                Opcode::Line | Opcode::NoLine => lines.push(note(0, None)),
                Opcode::Name | Opcode::Decorate | Opcode::DecorateId | Opcode::DecorateString => {
                    self.entries[operands[0] as usize].notes.push(note(1, None));
                    own_targets = 1;
                }
                Opcode::MemberName
                | Opcode::MemberDecorate
                | Opcode::MemberDecorateString
                | Opcode::MemberDecorateIdEXT => {
                    if binary.opcode(operands[0] as usize) != Opcode::TypeStruct {
                        return binary.malformed(index, "targets no struct");
                    }
                    self.entries[operands[0] as usize]
                        .notes
                        .push(note(2, Some(operands[1])));
                    own_targets = 1;
                }
                Opcode::GroupDecorate | Opcode::GroupMemberDecorate => {
                    self.apply_group(index, &mut group_budget)?;
                    continue;
                }
                Opcode::TypeForwardPointer => continue,
                _ if !lines.is_empty() && self.carries_lines(index) => {
                    self.entries[index].notes.append(&mut lines)
                }
                _ => {}
            }
            // A type counts as used once something other than a type leads to it.
            let is_type = grammar::is_type(instruction.row);
            let uses = binary.ids(index).skip(own_targets).chain(instruction.ty);
            uses.for_each(|used| {
                self.entries[used].is_used |=
                    !(is_type && grammar::is_type(binary.instructions[used].row));
            });
        }
        Ok(())
    }

    /// Lines before an instruction that has no place of its own in the text pass on to the next.
    fn carries_lines(&self, index: usize) -> bool {
        let instruction = &self.binary.instructions[index];
        let is_placeless = matches!(
            instruction.opcode,
            Opcode::SpecConstantOp
                | Opcode::SelectionMerge
                | Opcode::LoopMerge
                | Opcode::FunctionEnd
        );
        !is_placeless
            && !grammar::is_type(instruction.row)
            && !grammar::is_plain_constant(instruction.opcode)
    }

    fn apply_group(&mut self, index: usize, budget: &mut usize) -> Read {
        let binary = self.binary;
        let (group, targets) = binary.operands(index).split_at(1);
        if binary.opcode(group[0] as usize) != Opcode::DecorationGroup {
            return binary.malformed(index, "names no decoration group");
        }
        let mut shared = self.entries[group[0] as usize].notes.clone();
        let stride = if binary.opcode(index) == Opcode::GroupDecorate {
            1
        } else {
            2
        };
        let cost = shared.len() * (1 + targets.len());
        shared.retain(|note| self.decoration_kind(note).is_some());
        let Some(left) = budget.checked_sub(cost) else {
            return binary.unsupported(index, "that stands for too many decorations");
        };
        *budget = left;
        for target in targets.chunks(stride) {
            let notes = shared.iter().map(|&note| Note {
                member: target.get(1).copied(),
                ..note
            });
            self.entries[target[0] as usize].notes.extend(notes);
        }
        Ok(())
    }

    pub(super) fn decoration_kind(&self, note: &Note) -> Option<u32> {
        match self.binary.opcode(note.instruction) {
            Opcode::Name | Opcode::MemberName | Opcode::Line | Opcode::NoLine => None,
            _ => Some(self.binary.words[note.start]),
        }
    }

    /// A decoration that has at most one operand, a literal word.
    pub(super) fn simple_decoration(&self, note: &Note) -> Option<crate::ir::Decoration> {
        let kind = self.decoration_kind(note)?;
        let end = self.binary.instructions[note.instruction].operands.end;
        let value = (note.start + 1 < end).then(|| self.binary.words[note.start + 1]);
        let is_literal =
            value.is_none() || self.binary.kinds[note.start + 1] == super::reader::Word::Literal;
        (end - note.start <= 2 && is_literal).then_some(crate::ir::Decoration { kind, value })
    }

    pub(super) fn is_decorated(&self, index: usize) -> bool {
        self.entries[index]
            .notes
            .iter()
            .any(|note| self.decoration_kind(note).is_some())
    }

    /// An id's first name, if that is text.
    pub(super) fn first_name(&self, index: usize) -> Option<String> {
        let mut notes = self.entries[index].notes.iter();
        let name = notes.find(|note| self.binary.opcode(note.instruction) == Opcode::Name)?;
        String::from_utf8(self.binary.text(name.start)).ok()
    }

    /// Adds an instruction's notes to the attributes of an op of this shape. Without a shape, they
    /// are for a place where MLIR takes no decorations.
    pub(super) fn add_notes(
        &mut self,
        index: usize,
        shape: Option<&Shape>,
        attributes: &mut Attributes,
    ) -> Read {
        for position in 0..self.entries[index].notes.len() {
            self.add_note(self.entries[index].notes[position], shape, attributes)?;
        }
        Ok(())
    }

    pub(super) fn add_note(
        &mut self,
        note: Note,
        shape: Option<&Shape>,
        attributes: &mut Attributes,
    ) -> Read {
        let end = self.binary.instructions[note.instruction].operands.end;
        let Some(kind) = self.decoration_kind(&note) else {
            let key = if matches!(
                self.binary.opcode(note.instruction),
                Opcode::Line | Opcode::NoLine
            ) {
                LINE
            } else {
                NAME
            };
            attributes.push(
                key,
                collapse(self.global_arguments(note.instruction, note.start..end)?),
            );
            return Ok(());
        };
        let Some((plain, extended)) = decoration::attribute_names(kind) else {
            return self
                .binary
                .unsupported(note.instruction, "with a decoration that the grammar lacks");
        };
        let arguments = self.global_arguments(note.instruction, note.start + 1..end)?;
        let has_ids = arguments
            .iter()
            .any(|argument| matches!(argument, Attr::Symbol(_) | Attr::Type(_)));
        let (value, is_known) = decoration_value(kind, arguments);
        let is_upstream =
            is_known && !has_ids && EnumKind::Decoration.since(kind) <= Syntax::Mlir22;
        if !is_upstream
            || shape.is_none_or(|shape| shape.owns(plain))
            || attributes.len() > MAX_PLAIN
        {
            attributes.push(extended, value);
            return Ok(());
        }
        match (attributes.get_mut(plain), value) {
            (Some(Attr::Array(levels)), Attr::Array(more))
                if matches!(more[..], [Attr::CacheControl { .. }]) =>
            {
                levels.extend(more)
            }
            (Some(_), value) => attributes.push(extended, value),
            (None, value) => attributes.push(plain, value),
        }
        Ok(())
    }
}

/// Past this many attributes on one op, no search is made for a free plain name.
const MAX_PLAIN: usize = 64;

fn collapse(mut arguments: Vec<Attr>) -> Attr {
    match arguments.len() {
        0 | 1 => arguments.pop().unwrap_or(Attr::Unit),
        _ => Attr::Array(arguments),
    }
}

/// A decoration's value as MLIR spells it, and whether MLIR knows that value.
fn decoration_value(kind: u32, arguments: Vec<Attr>) -> (Attr, bool) {
    let word = |index: usize| arguments.get(index).and_then(Attr::as_word).unwrap_or(0);
    let is_known = |kind: EnumKind, value| kind.since(value) <= Syntax::Mlir22;
    let enumerant = |kind| (Attr::Enum(kind, word(0)), is_known(kind, word(0)));
    let cache = |kind| {
        (
            Attr::Array(vec![Attr::CacheControl {
                kind,
                level: word(0),
                control: word(1),
            }]),
            is_known(kind, word(1)),
        )
    };
    match (Decoration::from_u32(kind), arguments.first()) {
        (Some(Decoration::BuiltIn), _) => (
            Attr::String(EnumKind::BuiltIn.name(word(0)).to_string()),
            is_known(EnumKind::BuiltIn, word(0)),
        ),
        (Some(Decoration::FPRoundingMode), _) => enumerant(EnumKind::FpRoundingMode),
        (Some(Decoration::FPFastMathMode), _) => enumerant(EnumKind::FpFastMathMode),
        (Some(Decoration::CacheControlLoadINTEL), _) => cache(EnumKind::LoadCacheControl),
        (Some(Decoration::CacheControlStoreINTEL), _) => cache(EnumKind::StoreCacheControl),
        (Some(Decoration::LinkageAttributes), Some(Attr::String(name))) => (
            Attr::Linkage {
                name: name.clone(),
                kind: word(1),
            },
            true,
        ),
        (kind, _) => (
            collapse(arguments),
            kind != Some(Decoration::LinkageAttributes),
        ),
    }
}

/// Drops the name that a symbol or a struct's identifier implies, if it is the only one.
pub(super) fn drop_implied_name(attributes: &mut Attributes, implied: &str) {
    let mut names = attributes
        .iter()
        .filter(|(key, _)| *key == NAME)
        .map(|(_, name)| name.as_str());
    let is_only = names.next() == Some(Some(implied)) && names.next().is_none();
    drop(names);
    if is_only && !crate::extension::is_made_up(implied) {
        attributes.remove(NAME);
    }
}
