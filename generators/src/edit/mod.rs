//! Edits of a finished binary, whoever wrote it.
//!
//! Those of this file's tables keep it valid and keep what it computes. Those of [`mutations`] promise neither.

mod binary;
mod debug_info;
mod interface;
mod literals;
mod mutations;
mod splice;

use rspirv::spirv::Decoration;

use self::binary::Binary;
pub(crate) use self::debug_info::DEBUG_INFO;
pub use self::mutations::mutate;
use crate::choices::Choices;
use crate::feature::{Gate, Shape};
use crate::swarm::Swarm;
use crate::weights;

/// A smaller program has no room for an edit that adds instructions.
const LEAST_SIZE: usize = 100;

struct Editor<'e, 'u, 'data> {
    binary: Binary,
    choices: &'e mut Choices<'u, 'data>,
    swarm: &'e Swarm,
}

type Edit = fn(&mut Editor) -> Option<()>;

/// Each number is drawn apart from the others, so a module may get all of these.
const NUMBERS: &[(Shape, Edit)] = &[
    (Shape::LargeBinding, |editor| {
        editor.renumber(Decoration::Binding)
    }),
    (Shape::LargeBinding, |editor| {
        editor.renumber(Decoration::DescriptorSet)
    }),
    (Shape::LargeSpecId, |editor| {
        editor.renumber(Decoration::SpecId)
    }),
    (Shape::LargeLocation, |editor| editor.shift_locations()),
    (Shape::LiteralOver31Bits, |editor| editor.move_lines()),
];

/// A module gets at most one of these.
const EXTREMES: &[(Shape, Edit)] = &[
    (Shape::LongName, |editor| editor.lengthen_name()),
    (Shape::LongString, |editor| editor.add_long_source()),
    (Shape::LongString, |editor| editor.lengthen_entry_name()),
    (Shape::EmptyEntryName, |editor| {
        editor.rename_entry_point("")
    }),
    (Shape::PunctuatedEntryName, |editor| {
        editor.punctuate_entry_name()
    }),
    (Shape::ManyEntryPoints, |editor| {
        editor.add_many_entry_points()
    }),
    (Shape::LargeWorkgroup, |editor| editor.add_large_workgroup()),
    (Shape::LongInterface, |editor| editor.lengthen_interface()),
];

/// May widen the module's literals, and add debug information.
pub(crate) fn embellish(
    words: Vec<u32>,
    choices: &mut Choices,
    swarm: &Swarm,
    size: usize,
) -> Vec<u32> {
    let mut is_drawn = |edits: &[(Shape, Edit)], percent| {
        edits.iter().any(|&(shape, _)| swarm.is_focus(shape)) || choices.percent(percent)
    };
    let (has_numbers, has_extreme) = (
        is_drawn(NUMBERS, weights::WIDE_NUMBERS),
        is_drawn(EXTREMES, weights::EXTREME_EDIT),
    );
    let mut edits: Vec<Edit> = Vec::new();
    for &(shape, edit) in NUMBERS.iter().filter(|_| has_numbers) {
        edits.extend(
            swarm
                .wants(choices, shape, weights::EACH_WIDE_NUMBER)
                .then_some(edit),
        );
    }
    if size >= LEAST_SIZE && has_extreme {
        edits.extend(swarm.any(choices, EXTREMES));
    }
    if size >= LEAST_SIZE && swarm.wants(choices, Shape::DebugInfo, weights::DEBUG_INFO) {
        edits.push(|editor| editor.add_debug_info());
    }
    let Some(binary) = edits.first().and_then(|_| Binary::read(&words)) else {
        return words;
    };
    let mut editor = Editor {
        binary,
        choices,
        swarm,
    };
    for edit in edits {
        edit(&mut editor);
    }
    editor.binary.write()
}

impl Editor<'_, '_, '_> {
    fn has(&self, gate: impl Gate) -> bool {
        self.swarm.features.allows(gate)
    }

    fn need(&self, gate: impl Gate) -> Option<()> {
        self.has(gate).then_some(())
    }
}
