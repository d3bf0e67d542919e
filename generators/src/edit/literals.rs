//! Numbers and strings over their whole range.

use rspirv::spirv::{Decoration, Op, SourceLanguage};

use super::Editor;
use crate::ir::string;

/// The specification's limit on a string, in characters.
const LONGEST_STRING: u32 = 65_535;
/// Room for the locations that one variable takes.
const LOCATIONS_OF_A_VARIABLE: u32 = 1 << 12;
const PUNCTUATED_NAMES: [&str; 7] = [
    "a.b",
    "größe",
    "a b",
    "say \"hi\"",
    "back\\slash",
    "@main",
    "-1",
];

impl Editor<'_, '_, '_> {
    /// Gives all the decorations that have one number another, which none has.
    pub(super) fn renumber(&mut self, decoration: Decoration) -> Option<()> {
        let numbers: Vec<u32> = self
            .binary
            .literals(decoration as u32)
            .map(|it| *it)
            .collect();
        let old = *self.choices.any(numbers.iter())?;
        let new = self.swarm.number(self.choices, 0, u32::MAX);
        (!numbers.contains(&new)).then_some(())?;
        let chosen = self
            .binary
            .literals(decoration as u32)
            .filter(|number| **number == old);
        chosen.for_each(|number| *number = new);
        Some(())
    }

    /// Moves all locations alike, so that none comes to overlap another.
    pub(super) fn shift_locations(&mut self) -> Option<()> {
        let last = *self.binary.literals(Decoration::Location as u32).max()?;
        // The second source of a blend has to stay at location 0.
        self.binary
            .literals(Decoration::Index as u32)
            .next()
            .is_none()
            .then_some(())?;
        let shift = self
            .swarm
            .number(self.choices, last, u32::MAX - LOCATIONS_OF_A_VARIABLE)
            - last;
        (self.binary.literals(Decoration::Location as u32)).for_each(|location| *location += shift);
        Some(())
    }

    pub(super) fn move_lines(&mut self) -> Option<()> {
        for line in self.binary.code.iter_mut().filter(|it| it.op == Op::Line) {
            line.words[1..].fill_with(|| self.choices.wide(0, u32::MAX));
        }
        Some(())
    }

    /// An identifier of any length, whose end differs from its start.
    fn long_text(&mut self) -> String {
        let length = self.choices.long(12, LONGEST_STRING) as usize;
        let mut text = "long_".repeat(length / 5 + 1);
        text.truncate(length - 1);
        text + "Z"
    }

    pub(super) fn lengthen_name(&mut self) -> Option<()> {
        self.need(Op::Name)?;
        let is_named = |id| self.binary.declared(Op::Name).any(|words| words[0] == id);
        let variables = self.binary.declared(Op::Variable).map(|words| words[1]);
        let target = self.choices.any(variables.filter(|&id| !is_named(id)))?;
        let name = string(&self.long_text());
        self.binary.declare(Op::Name, &[target], &name);
        Some(())
    }

    pub(super) fn add_long_source(&mut self) -> Option<()> {
        self.need(Op::Source).and(self.need(Op::String))?;
        let [file, text] = [(); 2].map(|()| string(&self.long_text()));
        let (file, version) = (
            self.binary.define(Op::String, &file),
            self.choices.wide(0, u32::MAX),
        );
        self.binary.declare(
            Op::Source,
            &[SourceLanguage::GLSL as u32, version, file],
            &text,
        );
        if self.has(Op::SourceContinued) {
            self.binary.declare(Op::SourceContinued, &[], &text);
        }
        Some(())
    }

    pub(super) fn lengthen_entry_name(&mut self) -> Option<()> {
        let name = self.long_text();
        self.rename_entry_point(&name)
    }

    pub(super) fn punctuate_entry_name(&mut self) -> Option<()> {
        let name = self.choices.pick(&PUNCTUATED_NAMES);
        self.rename_entry_point(name)
    }

    /// Its function loses its debug name, which would now differ.
    pub(super) fn rename_entry_point(&mut self, name: &str) -> Option<()> {
        let declarations = &mut self.binary.declarations;
        let entry = declarations.iter_mut().find(|it| it.op == Op::EntryPoint)?;
        let (function, end) = (entry.words[1], 2 + entry.string_length(2));
        entry.words = [&entry.words[..2], &string(name), &entry.words[end..]]
            .concat()
            .into();
        declarations.retain(|it| it.op != Op::Name || it.words[0] != function);
        Some(())
    }
}
