use std::collections::HashSet;

use rspirv::spirv::Op;
use spvtrip_dialect::binary::instructions;
use spvtrip_generators::{Config, FeatureSet, Program, Start, Unstructured, features_of_binary};
use spvtrip_oracles::assembly::{disassemble, instruction_count};
use spvtrip_oracles::validator::environment_of;

use crate::{config, features, seeds, varied_config};

#[track_caller]
pub fn assert_valid(words: &[u32], case: impl std::fmt::Display) {
    let listing = || disassemble(words).unwrap_or_default();
    match environment_of(words) {
        Ok(environment) => assert!(
            environment.is_vulkan(),
            "{case} is not valid for Vulkan:\n{}",
            listing()
        ),
        Err(error) => panic!("{case} is invalid: {error}\n{}", listing()),
    }
}

#[test]
fn every_program_is_valid_for_vulkan() {
    for seed in seeds(1000) {
        let config = varied_config(seed);
        assert_valid(
            &Program::from_seed(seed, &config).to_binary(),
            format_args!("seed {seed}"),
        );
    }
}

#[test]
fn any_bytes_give_a_valid_program() {
    for length in [0, 1, 9, 40, 200, 5000] {
        for byte in [0, 1, 0x55, 0x7F, 0xFE, 0xFF] {
            let program = Program::generate(
                &mut Unstructured::new(&vec![byte; length]),
                &config(Start::Binary, 300),
            );
            let words = program.to_binary();
            assert_valid(&words, format_args!("{length} bytes of {byte}"));
            let count = instruction_count(&words);
            // Equal bytes repeat one move. Its results all go unused, and each is taken apart and
            // hashed at the end, which the size does not count.
            assert!(
                count < if byte == 0 { 40 } else { 3000 },
                "{length} bytes of {byte} give {count} instructions"
            );
        }
    }
}

#[test]
fn a_program_with_no_features_still_computes() {
    let mut config = Config::default();
    config.features = FeatureSet::new();
    let words = Program::from_seed(1, &config).to_binary();
    assert_valid(&words, "the featureless program");
    assert!(instruction_count(&words) > 100);
}

#[test]
fn size_is_honoured_roughly() {
    for (size, count) in [(40, 60), (300, 60), (3000, 10), (30_000, 2)] {
        let binaries: Vec<_> = (0..count)
            .map(|seed| Program::from_seed(seed, &config(Start::Binary, size)).to_binary())
            .collect();
        // A module with an extreme count may be of any size.
        let mut counts = Vec::from_iter(binaries.iter().map(|words| instruction_count(words)));
        counts.sort_unstable();
        let median = counts[counts.len() / 2];
        assert!(
            (size * 3 / 4..=size * 5 / 4 + 15).contains(&median),
            "asked for {size} instructions and got {median}"
        );
        assert_valid(&binaries[0], format_args!("size {size}"));
    }
}

#[test]
fn a_seed_gives_one_program() {
    let binary = |seed| Program::from_seed(seed, &Config::default()).to_binary();
    assert_eq!(binary(5), binary(5));
    assert_ne!(binary(5), binary(6));
}

/// SPIRV-Tools releases disagree on a branch to a continue target from outside its loop.
#[test]
fn no_dead_block_branches_to_a_continue_target() {
    let mut with_dead_block = 0;
    for seed in seeds(400) {
        let words = Program::from_seed(seed, &config(Start::Binary, 300)).to_binary();
        let (mut named, mut continue_targets) = (HashSet::new(), HashSet::new());
        let (mut branches, mut block) = (Vec::new(), None);
        for instruction in instructions(&words) {
            match (instruction.op().unwrap(), instruction.operands) {
                (Op::Function, _) => block = None,
                (Op::Label, &[label]) => {
                    named.extend(block.is_none().then_some(label));
                    block = Some(label);
                }
                (Op::LoopMerge, &[merge, target, ..]) => {
                    named.extend([merge, target]);
                    continue_targets.insert(target);
                }
                (Op::Branch, &[target]) => {
                    named.insert(target);
                    branches.push((block.unwrap(), target));
                }
                (Op::BranchConditional | Op::Switch | Op::SelectionMerge, operands) => {
                    named.extend(operands)
                }
                _ => {}
            }
        }

        for (_, target) in branches.iter().filter(|(from, _)| !named.contains(from)) {
            assert!(!continue_targets.contains(target), "seed {seed}");
        }
        with_dead_block +=
            usize::from(features(["dead-block"]).is_subset(&features_of_binary(&words)));
    }
    assert!(
        with_dead_block > 20,
        "only {with_dead_block} have a dead block"
    );
}
