//! Names, decorations and lines, from attributes.

use rspirv::grammar::OperandKind;
use rspirv::spirv::Op as Opcode;

use super::{Notes, Outcome, Section, Serializer, malformed};
use crate::extension::{self, LINE, NAME};
use crate::ir::{Attr, Attributes, Op, Position};
use crate::{EnumKind, decoration, grammar};

/// An id, or a member of a struct.
#[derive(Clone, Copy)]
pub(super) struct Target(pub u32, pub Option<u32>);

/// A decoration's instruction and its words after the target.
pub(super) type Encoded = (Opcode, Vec<u32>);

pub(super) fn literal(kind: u32, value: Option<u32>) -> Encoded {
    (Opcode::Decorate, [kind].into_iter().chain(value).collect())
}

/// The attributes of an op that are not its own.
pub(super) fn notes(op: &Op) -> Notes<'_> {
    let shape = op.kind.def().shape;
    op.attributes
        .iter()
        .filter(|(name, _)| !shape.owns(name))
        .collect()
}

/// The notes of a function. As in MLIR, what is no decoration is ignored there: lowerings copy the
/// attributes of the function that they started from, such as `workgroup_attributions`.
pub(super) fn function_notes(function: &Op) -> Notes<'_> {
    let mut notes = notes(function);
    notes.retain(|(name, _)| is_for_binary(name));
    notes
}

/// The same, for a parameter.
pub(super) fn parameter_notes(attributes: &Attributes) -> Notes<'_> {
    let notes = attributes.iter();
    notes.filter(|(name, _)| is_for_binary(name)).collect()
}

fn is_for_binary(name: &str) -> bool {
    name == NAME || name == decoration::PARAMETER || decoration::lookup(name).is_some()
}

impl<'m> Serializer<'m> {
    pub(super) fn annotate(&mut self, id: u32, notes: &[(&'m str, &'m Attr)]) -> Outcome {
        if notes.is_empty() {
            return Ok(());
        }
        self.annotate_with(Target(id, None), notes, None, Vec::new())
    }

    pub(super) fn annotate_from(&mut self, id: u32, attributes: &'m Attributes) -> Outcome {
        self.annotate(id, &attributes.iter().collect::<Notes>())
    }

    /// `implied_name` is used if the notes name nothing; `decorations` join theirs.
    pub(super) fn annotate_with(
        &mut self,
        target: Target,
        notes: &[(&'m str, &'m Attr)],
        implied_name: Option<&str>,
        mut decorations: Vec<Encoded>,
    ) -> Outcome {
        let mut implied_name = implied_name.filter(|name| !extension::is_made_up(name));
        for &(key, value) in notes {
            if key == NAME {
                let Some(name) = value.as_bytes() else {
                    return malformed(format!("needs a string as its {NAME}"));
                };
                self.name(target, name)?;
                implied_name = None;
            } else {
                self.encode(key, value, &mut decorations)?;
            }
        }
        if let Some(name) = implied_name {
            self.name(target, name.as_bytes())?;
        }
        // Order means nothing, and a repeat, which decoration groups may hold, is invalid on an id.
        decorations.sort_by(|a, b| a.1.cmp(&b.1));
        decorations.dedup();
        for (opcode, mut words) in decorations {
            let opcode = match (target.1, opcode) {
                (None, _) => opcode,
                (_, Opcode::DecorateId) => Opcode::MemberDecorateIdEXT,
                (_, Opcode::DecorateString) => Opcode::MemberDecorateString,
                _ => Opcode::MemberDecorate,
            };
            words.splice(0..0, [target.0].into_iter().chain(target.1));
            self.emit(Section::Decorations, opcode, &words)?;
        }
        Ok(())
    }

    fn name(&mut self, Target(id, member): Target, name: &[u8]) -> Outcome {
        match member {
            Some(member) => {
                self.emit_named(Section::Names, Opcode::MemberName, &[id, member], name)
            }
            None => self.emit_named(Section::Names, Opcode::Name, &[id], name),
        }
    }

    fn encode(&mut self, key: &str, value: &'m Attr, encoded: &mut Vec<Encoded>) -> Outcome {
        let Some((kind, _)) = decoration::lookup(key) else {
            match (key, value) {
                (decoration::PARAMETER, &Attr::Enum(EnumKind::Decoration, kind)) => {
                    encoded.push(literal(kind, None))
                }
                // Attributes of a dialect, and MLIR's own, are not for the binary.
                _ if key.contains('.') || key == "sym_visibility" => {}
                _ => return malformed(format!("has an attribute '{key}' that is no decoration")),
            }
            return Ok(());
        };
        let items = value.items();
        let (mut words, mut operands) = (vec![kind], 0);
        for item in items {
            operands += 1;
            match *item {
                Attr::CacheControl { level, control, .. } => {
                    encoded.push((Opcode::Decorate, vec![kind, level, control]));
                }
                Attr::Linkage { ref name, kind } => {
                    super::push_string(&mut words, name.as_bytes())?;
                    words.push(kind);
                    operands += 1;
                }
                Attr::String(ref name) if kind == decoration::BUILT_IN => {
                    match EnumKind::BuiltIn.value(name) {
                        Some(built_in) => words.push(built_in),
                        None => return malformed(format!("has an unknown built-in '{name}'")),
                    }
                }
                // A decoration's literal is a word, whatever the type that the text gives it.
                Attr::Int { bits, .. } if bits <= u32::MAX.into() => words.push(bits as u32),
                _ => self.argument(item, &mut words)?,
            }
        }
        if matches!(items.first(), Some(Attr::CacheControl { .. })) {
            return Ok(());
        }
        let wanted = grammar::parameters(OperandKind::Decoration, kind);
        if operands != wanted.len() && !wanted.last().is_some_and(grammar::may_vary) {
            return malformed(format!(
                "needs {} values in its attribute '{key}'",
                wanted.len()
            ));
        }
        let takes_strings = !wanted.is_empty()
            && wanted
                .iter()
                .all(|operand| operand.kind == OperandKind::LiteralString);
        let opcode = if items
            .iter()
            .any(|item| matches!(item, Attr::Symbol(_) | Attr::Type(_)))
        {
            Opcode::DecorateId
        } else if takes_strings && self.has_decorate_string() {
            Opcode::DecorateString
        } else {
            Opcode::Decorate
        };
        encoded.push((opcode, words));
        Ok(())
    }

    fn has_decorate_string(&self) -> bool {
        self.module.vce.iter().any(|vce| {
            let brings_it = |name: &String| {
                name == "SPV_GOOGLE_decorate_string" || name == "SPV_GOOGLE_hlsl_functionality1"
            };
            vce.minor_version >= 4 || vce.extensions.iter().any(brings_it)
        })
    }

    /// Emits the lines that stand before an instruction.
    pub(super) fn lines(&mut self, section: Section, attributes: &'m Attributes) -> Outcome {
        for (_, line) in attributes.iter().filter(|(key, _)| *key == LINE) {
            match line.items() {
                [] => self.emit(section, Opcode::NoLine, &[])?,
                [Attr::Symbol(file), line, column] => {
                    let (Some(line), Some(column)) = (line.as_word(), column.as_word()) else {
                        return malformed(format!("needs words in its {LINE}"));
                    };
                    let file = self.symbol_id(file)?;
                    self.emit(section, Opcode::Line, &[file, line, column])?;
                }
                _ => return malformed(format!("needs a file, a line and a column in its {LINE}")),
            }
        }
        Ok(())
    }

    /// The file and the position that the options ask to be written for an op.
    fn place_of(&mut self, op: &'m Op) -> Outcome<Option<(u32, Position)>> {
        let (Some(location), Some(files)) = (&op.location, &self.files) else {
            return Ok(self.debug_file.zip(op.position));
        };
        let file = match files.get(&location.file[..]) {
            Some(&file) => file,
            None => {
                let file = self.fresh_id();
                self.emit_named(Section::Sources, Opcode::String, &[file], &location.file)?;
                (self.files.get_or_insert_default()).insert(&location.file, file);
                file
            }
        };
        Ok(Some((file, location.position)))
    }

    pub(super) fn op_lines(&mut self, section: Section, op: &'m Op) -> Outcome {
        if matches!(section, Section::Globals | Section::Functions)
            && let Some((file, Position { line, column })) = self.place_of(op)?
        {
            self.emit(section, Opcode::Line, &[file, line, column])?;
        }
        self.lines(section, &op.attributes)
    }
}
