use spvtrip_generators::{Program, Start};
use spvtrip_oracles::execution::{Interpreter, Outputs};

use crate::{config, seeds, varied_config};

/// The outputs of every entry point, on inputs made for `reference`.
#[track_caller]
pub fn run(words: &[u32], reference: &[u32], seed: u64) -> Vec<Outputs> {
    let interpreter = Interpreter::new(words).unwrap_or_else(|stop| panic!("seed {seed}: {stop}"));
    let inputs = (Interpreter::new(reference).and_then(|it| it.device_inputs(seed)))
        .unwrap_or_else(|stop| panic!("seed {seed}: {stop}"));
    assert!(!inputs.is_empty(), "seed {seed}");
    inputs
        .iter()
        .map(|inputs| {
            interpreter
                .run(inputs)
                .unwrap_or_else(|stop| panic!("seed {seed}: {stop}"))
        })
        .collect()
}

#[test]
fn every_program_finishes_with_no_undefined_behaviour() {
    for seed in seeds(600) {
        let config = varied_config(seed);
        let words = Program::from_seed(seed, &config).to_binary();
        for outputs in run(&words, &words, seed) {
            assert!(
                outputs.is_defined(),
                "seed {seed} stores an undefined value"
            );
        }
    }
}

#[test]
fn a_large_program_finishes() {
    let words = Program::from_seed(3, &config(Start::Binary, 30_000)).to_binary();
    assert!(run(&words, &words, 3).iter().all(Outputs::is_defined));
}

/// Exchanging the targets of a conditional branch is the kind of fault that the path hash is there to show.
#[test]
fn most_wrong_branches_change_the_output() {
    const SELECTION_MERGE: u32 = 3 << 16 | 247;
    const BRANCH_CONDITIONAL: u32 = 4 << 16 | 250;
    let (mut tried, mut seen) = (0, 0);
    for seed in 0..120 {
        let words = Program::from_seed(seed, &config(Start::Binary, 300)).to_binary();
        let Some(start) = words
            .windows(4)
            .position(|window| window[0] == SELECTION_MERGE && window[3] == BRANCH_CONDITIONAL)
        else {
            continue;
        };
        let mut wrong = words.clone();
        wrong.swap(start + 5, start + 6);
        tried += 1;
        seen += usize::from(
            (0..2).any(|inputs| run(&words, &words, inputs) != run(&wrong, &words, inputs)),
        );
    }
    assert!(
        tried > 50 && seen * 10 >= tried * 7,
        "{seen} of {tried} wrong branches showed"
    );
}
