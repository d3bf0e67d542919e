use std::io::{ErrorKind, Write};
use std::process::Command;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use spvtrip_dialect::{Module, Syntax, parse, print, round_trip, serialize, verify};
use spvtrip_generators::{Config, Program, Start};

use crate::execution::run;
use crate::validity::assert_valid;
use crate::{config, features, seeds};

fn program(seed: u64, size: usize) -> Program {
    Program::from_seed(seed, &config(Start::Dialect, size))
}

fn module(seed: u64, size: usize) -> Module {
    program(seed, size).to_dialect().unwrap()
}

#[test]
fn a_program_for_a_binary_has_no_dialect_form() {
    assert!(
        Program::from_seed(0, &Config::default())
            .to_dialect()
            .is_err()
    );
}

#[test]
fn both_lowerings_compute_the_same_outputs() {
    for seed in seeds(300) {
        let program = program(seed, 300);
        let (reference, module) = (program.to_binary(), program.to_dialect().unwrap());
        verify(&module).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        let serialized = serialize(&module).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        assert_valid(&serialized, format_args!("seed {seed}"));
        for (expected, actual) in
            run(&reference, &reference, seed)
                .iter()
                .zip(&run(&serialized, &reference, seed))
        {
            assert_eq!(expected.first_difference(actual), None, "seed {seed}");
        }
    }
}

#[test]
fn mlir_22_parses_and_verifies_the_text() {
    let mut config = config(Start::Dialect, 300);
    // This one crashes MLIR's verifier.
    config.features = config
        .features
        .difference(&features(["nested-spec-composite"]));
    let modules = seeds(200).map(|seed| Program::from_seed(seed, &config).to_dialect().unwrap());
    let texts: Vec<_> = modules
        .map(|module| print(&module, Syntax::Mlir22).unwrap())
        .collect();
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(texts.join("\n// -----\n").as_bytes())
        .unwrap();
    let output = match Command::new("mlir-opt-22")
        .arg("--split-input-file")
        .arg(file.path())
        .output()
    {
        Err(error)
            if error.kind() == ErrorKind::NotFound
                && !std::env::var("SPVTRIP_REQUIRE_TOOLS")
                    .is_ok_and(|it| !matches!(&*it, "" | "0")) =>
        {
            return writeln!(
                std::io::stderr(),
                "LEFT OUT: mlir_22_parses_and_verifies_the_text needs mlir-opt-22"
            )
            .unwrap();
        }
        other => other.expect("mlir-opt-22 runs"),
    };
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: seeds(150).end as u32,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn print_then_parse_is_the_identity(seed: u64, size in 40..500usize) {
        let module = module(seed, size);
        let text = print(&module, Syntax::Mlir22)?;
        let parsed = parse(&text)?;
        prop_assert_eq!(parsed.len(), 1);
        prop_assert_eq!(print(&parsed[0], Syntax::Mlir22)?, text);
        prop_assert_eq!(serialize(&parsed[0])?, serialize(&module)?);
    }

    #[test]
    fn serializing_a_round_tripped_module_gives_the_same_words(seed: u64, size in 40..500usize) {
        let once = round_trip(&module(seed, size))?;
        prop_assert_eq!(serialize(&round_trip(&once)?)?, serialize(&once)?);
    }
}
