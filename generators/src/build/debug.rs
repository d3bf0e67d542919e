//! Names, lines, and the decorations that change nothing about a run.

use rspirv::spirv::{Capability, Decoration, Op, SourceLanguage};

use super::{Builder, operand_list};
use crate::feature::Shape;
use crate::ir::{Def, Id, Inst, Note, Type};
use crate::weights;

#[derive(Default)]
pub(super) struct Debug {
    /// Whether results are marked `RelaxedPrecision` where that is harmless.
    pub relaxes: bool,
    /// How many in a hundred things get a name.
    name_percent: u32,
    file: Option<Id>,
    line: u32,
}

const MOST_NAMED_MEMBERS: u32 = 4;
const PUNCTUATED_STEMS: [&str; 7] = [
    "f(u1;",
    "a b",
    "say \"hi\"",
    "back\\slash",
    "type.Buffer<int>",
    "@%^",
    "line\nbreak",
];
const UNUSUAL_NAMES: [Shape; 6] = [
    Shape::StructNameNotIdentifier,
    Shape::DuplicateNames,
    Shape::NameGivenTwice,
    Shape::EmptyName,
    Shape::PunctuatedName,
    Shape::EntryNameDiffers,
];

impl Builder<'_, '_> {
    pub(super) fn choose_debug_style(&mut self) {
        self.debug.relaxes = self.choices.percent(if self.has(Shape::DecoratedPhi) {
            weights::RELAXING_FOR_PHIS
        } else {
            weights::RELAXING_PROGRAM
        });
        if self.has(Op::Name) {
            let is_focus = UNUSUAL_NAMES.into_iter().any(|shape| self.has(shape));
            self.debug.name_percent =
                self.choices
                    .pick(if is_focus { &[0, 80, 100] } else { &[0, 0, 70] });
        }
        if self.has(Op::String) && self.wants(Op::Line, weights::PROGRAM_WITH_LINES) {
            let name = self.choices.pick(&["a.comp", "dir/sub dir/größe.glsl", ""]);
            self.debug.file = Some(self.define(Def::String(name.into())));
        }
        if self.wants(Op::Source, weights::SOURCE) {
            let (language, version) = self.choices.pick(&[
                (SourceLanguage::GLSL, 450),
                (SourceLanguage::HLSL, 600),
                (SourceLanguage::Unknown, 0),
            ]);
            let file = self
                .debug
                .file
                .filter(|_| self.choices.percent(weights::SOURCE_FILE));
            let text = file.and(
                self.choices
                    .percent(weights::SOURCE_TEXT)
                    .then_some("#version 450\nvoid main() { /* \"text\" */ }\n"),
            );
            self.note(Note::Source {
                language: language as u32,
                version,
                file,
                text,
            });
        }
        if self.wants(Op::SourceExtension, weights::SOURCE_EXTENSION) {
            self.note(Note::Text(
                Op::SourceExtension,
                "GL_EXT_control_flow_attributes",
            ));
        }
        if self.version_is_at_least(1) && self.wants(Op::ModuleProcessed, weights::MODULE_PROCESSED)
        {
            self.note(Note::Text(Op::ModuleProcessed, "client vulkan100"));
        }
    }

    fn note(&mut self, note: Note) {
        self.spent += 1;
        self.tree.notes.push(note);
    }

    fn next_line(&mut self, file: Id) -> Inst {
        self.debug.line += self.choices.between(1, 3);
        let operands =
            operand_list(&[file], &[self.debug.line, self.choices.between(0, 30)]).collect();
        Inst {
            op: Op::Line,
            result: None,
            operands,
        }
    }

    /// May add an instruction that does nothing.
    pub(super) fn debug_line(&mut self) {
        if let Some(file) = self.debug.file
            && self.choices.percent(weights::LINE)
        {
            let line = self.next_line(file);
            self.push(Op::Line, None, line.operands);
        } else if self.wants(Op::NoLine, weights::NO_LINE) {
            self.effect(Op::NoLine, &[], &[]);
        } else if self.wants(Op::Nop, weights::NOP) {
            self.effect(Op::Nop, &[], &[]);
        }
    }

    pub(super) fn lines_outside_blocks(&mut self) -> Option<[Inst; 2]> {
        let file = self.debug.file?;
        self.wants(Shape::LineOutsideBlock, weights::LINE_OUTSIDE_BLOCK)
            .then(|| [self.next_line(file), self.next_line(file)])
    }

    fn name(&mut self, target: Id, name: String) {
        self.spent += 1;
        self.tree.names.push((target, name));
    }

    fn fresh_name(&mut self, target: Id) -> String {
        let number = target.0;
        let is_free =
            !matches!(self.tree[target], Def::Type(_)) || self.has(Shape::StructNameNotIdentifier);
        match self.choices.below(12) {
            1 if self.has(Shape::LongName) => format!(
                "n{number}_{}",
                "long".repeat(self.choices.between(64, 300) as usize)
            ),
            2 | 3 if is_free && self.has(Shape::NonAsciiName) => format!("größe_長さ{number}"),
            4..=6 if is_free && self.has(Shape::PunctuatedName) => {
                format!("{}{number}", self.choices.pick(&PUNCTUATED_STEMS))
            }
            7 | 8 if self.has(Shape::EmptyName) => String::new(),
            // Every length modulo four, since a string's last word is padded.
            _ => format!("{}{number}", &"name"[..self.choices.between(1, 4) as usize]),
        }
    }

    pub(super) fn name_global(&mut self, target: Id) {
        if !self.choices.percent(self.debug.name_percent) {
            return;
        }
        let kind = std::mem::discriminant(&self.tree[target]);
        let twin = self
            .tree
            .names
            .iter()
            .rev()
            .take(8)
            .find(|&&(other, _)| std::mem::discriminant(&self.tree[other]) == kind);
        let twin = twin
            .map(|(_, name)| name.clone())
            .filter(|_| self.wants(Shape::DuplicateNames, weights::DUPLICATE_NAMES));
        let name = twin.unwrap_or_else(|| self.fresh_name(target));
        self.name(target, name);
        if self.wants(Shape::NameGivenTwice, weights::NAME_GIVEN_TWICE) {
            self.name(target, format!("again{}", target.0));
        }
    }

    /// The dialect has no names for values.
    pub(super) fn name_local(&mut self, target: Id) {
        if self.start == crate::Start::Binary {
            self.name_global(target);
        }
    }

    pub(super) fn name_type(&mut self, ty: Id) {
        let Type::Struct { members, .. } = self.tree.ty(ty) else {
            return;
        };
        let count = members.len() as u32;
        if self.has(Shape::NamedStruct) {
            self.name_global(ty);
        }
        if self.has(Op::MemberName) && self.choices.percent(self.debug.name_percent / 2) {
            let named = count.saturating_sub(MOST_NAMED_MEMBERS)..count;
            self.spent += named.len();
            self.tree
                .member_names
                .extend(named.map(|member| (ty, member, format!("field{member}"))));
        }
    }

    pub(super) fn name_entry_point(&mut self, function: Id, name: &str) {
        if self.choices.percent(self.debug.name_percent) {
            let name = if self.wants(Shape::EntryNameDiffers, weights::ENTRY_NAME_DIFFERS) {
                format!("{name}_body")
            } else {
                name.into()
            };
            self.name(function, name);
        }
    }

    pub(super) fn annotate_buffer(&mut self, buffer: Id) {
        if self.version_is_at_least(4)
            && self.has(Op::DecorateString)
            && self.wants(Decoration::UserSemantic, weights::USER_SEMANTIC)
        {
            self.spent += 1;
            self.tree.string_decorations.push((
                buffer,
                Decoration::UserSemantic,
                format!("SEMANTIC{}", buffer.0),
            ));
        }
    }

    /// May decorate a result in a way that holds for any value.
    pub(super) fn annotate_result(&mut self, result: Id) {
        if self.version_is_at_least(5)
            && self.has(Capability::ShaderNonUniform)
            && self.wants(Decoration::NonUniform, weights::NON_UNIFORM)
        {
            self.declare(Capability::ShaderNonUniform);
            self.decorate(result, Decoration::NonUniform, None);
        } else if self.io.invocations == 1 && self.wants(Decoration::Uniform, weights::UNIFORM) {
            self.decorate(result, Decoration::Uniform, None);
        }
    }
}
