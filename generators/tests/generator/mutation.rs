//! Variants of a module that someone else wrote.

use rspirv::spirv::Op;
use spvtrip_dialect::binary::instructions;
use spvtrip_generators::{Config, FeatureSet, Program, Start, mutate};
use spvtrip_oracles::validator::environment_of;

use crate::{config, seeds};

fn operands_of(words: &[u32], op: Op) -> Vec<&[u32]> {
    let matching = instructions(words).filter(|it| it.op() == Some(op));
    matching.map(|it| it.operands).collect()
}

#[test]
fn most_mutants_are_valid_and_each_sort_of_thing_changes() {
    let original = |seed| Program::from_seed(seed, &config(Start::Binary, 150)).to_binary();
    let mut plain = Config::default();
    plain.features = FeatureSet::new();
    let ops = [
        Op::TypeArray,
        Op::TypeStruct,
        Op::Constant,
        Op::Decorate,
        Op::MemberDecorate,
        Op::LoopMerge,
    ];
    let (mut valid, mut spliced, mut changed) = (0, 0, ops.map(|op| (op, 0)));
    for seed in seeds(300) {
        let before = original(seed);
        let after = mutate(&before, &original(seed + 1), seed, &plain).unwrap();
        if !environment_of(&after).is_ok_and(|it| it.is_vulkan()) {
            continue;
        }
        valid += 1;
        if operands_of(&after, Op::Function).len() > operands_of(&before, Op::Function).len() {
            spliced += 1;
            continue;
        }
        for (op, count) in &mut changed {
            *count += usize::from(operands_of(&before, *op) != operands_of(&after, *op));
        }
    }
    assert!(valid * 10 >= seeds(300).end * 7, "{valid} are valid");
    assert!(spliced >= 20, "{spliced} valid splices");
    assert!(changed.iter().all(|&(_, count)| count > 0), "{changed:?}");
}
