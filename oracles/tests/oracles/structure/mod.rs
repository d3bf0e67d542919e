//! The structure oracle.

mod differences;
mod mutate;
mod properties;
mod rules;
mod scale;
mod shuffle;

use spvtrip_oracles::assembly::assemble;
use spvtrip_oracles::structure::compare;

const COMPUTE: &str = include_str!("compute.spvasm");
const FRAGMENT: &str = include_str!("fragment.spvasm");
const KERNEL: &str = include_str!("kernel.spvasm");

/// Replaces texts that each occur once.
#[track_caller]
fn edit(text: &str, edits: &[(&str, &str)]) -> String {
    let mut text = text.to_owned();
    for (from, to) in edits {
        assert_eq!(text.matches(from).count(), 1, "occurrences of {from:?}");
        text = text.replace(from, to);
    }
    text
}

fn binary(text: &str) -> Vec<u32> {
    assemble(text).expect("the test module assembles")
}

fn signature(before: &[u32], after: &[u32]) -> Option<String> {
    compare(before, after)
        .expect("both are readable")
        .difference
        .map(|difference| difference.signature())
}
