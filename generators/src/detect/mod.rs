//! Finds the features of a module, whoever wrote it.

mod flow;
mod graph;
mod instructions;
mod layout;
mod module;
mod names;
mod sizes;
mod survey;
mod words;

use rspirv::spirv::MAGIC_NUMBER;

use crate::feature::{FeatureSet, Shape};
pub use module::features_of_module;
pub(crate) use sizes::{HUGE_EXTENT, LARGE_NUMBER};
use words::Words;

/// The features of a SPIR-V binary, in either byte order.
///
/// The binary need not be valid: reading stops at the first instruction that does not fit, and words that are no
/// SPIR-V have no features. Time is linear in the number of words.
pub fn features_of_binary(words: &[u32]) -> FeatureSet {
    match words {
        [MAGIC_NUMBER, version, _, bound, _, ..] => features_of(*version, *bound, words),
        [magic, ..] if magic.swap_bytes() == MAGIC_NUMBER => features_of_binary(
            &words
                .iter()
                .map(|word| word.swap_bytes())
                .collect::<Vec<_>>(),
        ),
        _ => FeatureSet::new(),
    }
}

fn features_of(version: u32, bound: u32, words: &[u32]) -> FeatureSet {
    let mut found = FeatureSet::new();
    let module = Words::split(words);
    for (minor, shape) in crate::ir::VERSIONS {
        found.note_if(version == crate::ir::version_word(minor), shape);
    }
    found.note_if(bound as usize / 4 > module.id_count(), Shape::SparseIds);
    instructions::detect(&module, &mut found);
    layout::detect(&module, &mut found);
    names::detect(&module, &mut found);
    sizes::detect(&module, &mut found);
    flow::detect(&module, &mut found);
    survey::detect(&module, &mut found);
    found
}
