//! Seeded properties: every valid change of one word is caught, no harmless rewrite is, and nothing panics.

use rspirv::spirv::Op;
use spvtrip_oracles::assembly::disassemble;
use spvtrip_oracles::structure::{Note, compare};
use spvtrip_oracles::validator::{environment_of, validate};

use super::mutate::{instructions, mutants};
use super::shuffle::{Dice, shuffled};
use super::{COMPUTE, FRAGMENT, KERNEL, binary};

#[test]
fn harmless_rewrites_are_never_flagged() {
    for words in [COMPUTE, FRAGMENT, KERNEL].map(binary) {
        for seed in 0..60 {
            let (one, other) = (shuffled(&words, seed), shuffled(&words, !seed));
            assert_ne!(one, words);
            for (before, after) in [(&words, &one), (&one, &words), (&one, &other)] {
                let comparison = compare(before, after).unwrap();
                assert_eq!(
                    (comparison.difference, comparison.notes),
                    (None, vec![]),
                    "seed {seed}"
                );
            }
        }
    }
}

#[test]
fn every_valid_change_of_one_word_is_caught() {
    let dice = &mut Dice::new(1);
    for words in [COMPUTE, FRAGMENT, KERNEL].map(binary) {
        let environment = environment_of(&words).expect("the module is valid");
        let before = shuffled(&words, 7);
        let mut caught = 0;
        for (op, inst) in instructions(&words)
            .into_iter()
            .filter(|(op, _)| *op != Op::Name)
        {
            for mutant in mutants(&words, inst, dice) {
                let comparison = compare(&before, &mutant);
                if comparison.as_ref().is_ok_and(|it| it.difference.is_some()) {
                    caught += 1;
                    continue;
                }
                let is_move = |note: &Note| matches!(note, Note::ContinueTargetMoved { .. });
                let moved = op == Op::LoopMerge
                    && comparison
                        .as_ref()
                        .is_ok_and(|it| it.notes.iter().any(is_move));
                let is_valid = validate(&mutant, environment).is_ok();
                // The disassembler stops at a string's terminator.
                let is_padding = || disassemble(&mutant).ok() == disassemble(&words).ok();
                assert!(
                    moved || !is_valid || is_padding(),
                    "{op:?}: {comparison:?}\n{}",
                    disassemble(&mutant).unwrap()
                );
            }
        }
        assert!(caught > words.len(), "only {caught} mutants differed");
    }
}

#[test]
fn a_damaged_binary_is_refused_or_equals_itself() {
    let dice = &mut Dice::new(2);
    for words in [COMPUTE, FRAGMENT, KERNEL].map(binary) {
        let all = instructions(&words);
        for _ in 0..600 {
            let mut damaged = words.clone();
            for _ in 0..=dice.below(3) {
                let ((_, inst), (other, _)) =
                    (&all[dice.below(all.len())], &all[dice.below(all.len())]);
                match inst.start + dice.below(inst.len()) {
                    at if at == inst.start => {
                        damaged[at] = damaged[at] & 0xffff_0000 | *other as u32
                    }
                    at => damaged[at] = dice.below(words[3] as usize) as u32,
                }
            }
            assert_eq!(
                compare(&words, &damaged).is_ok(),
                compare(&damaged, &words).is_ok()
            );
            assert_eq!(
                compare(&damaged, &damaged)
                    .ok()
                    .and_then(|it| it.difference),
                None
            );
        }
        for length in 0..words.len() {
            assert!(
                !compare(&words, &words[..length])
                    .is_ok_and(|it| it.difference.is_none() && it.notes.is_empty())
            );
        }
    }
}
