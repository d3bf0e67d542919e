//! Damaged input gives errors, never panics.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{RngSeed, TestRunner};
use spvtrip_dialect::{Module, Syntax, deserialize, parse, print, print_generic, serialize};

use crate::{binaries, control_flow, text};

fn runner() -> TestRunner {
    let seeded = ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    // PROPTEST_CASES can ask for more.
    TestRunner::new(ProptestConfig {
        cases: seeded.cases.max(1500),
        ..seeded
    })
}

fn binaries() -> Vec<Vec<u32>> {
    let structure = parse(text::STRUCTURE)
        .unwrap()
        .into_iter()
        .map(|module| serialize(&module).unwrap());
    let graphs = control_flow::OPEN
        .iter()
        .map(|blocks| control_flow::function(blocks));
    [binaries::annotated(), binaries::kernel()]
        .into_iter()
        .chain(structure)
        .chain(graphs)
        .collect()
}

/// Runs every later stage. A module that serializes must do so through its text too.
fn exercise(module: &Module) -> Result<(), TestCaseError> {
    let _ = (
        print(module, Syntax::Mlir16),
        print_generic(module, Syntax::Extended),
    );
    let text = print(module, Syntax::Extended);
    if let (Ok(words), Ok(text)) = (serialize(module), text) {
        let parsed =
            parse(&text).map_err(|error| TestCaseError::fail(format!("{error}\n{text}")))?;
        prop_assert!(serialize(&parsed[0]).as_ref() == Ok(&words), "{}", text);
    }
    Ok(())
}

#[test]
fn damaged_binaries() {
    let seeds = binaries();
    let edits = prop::collection::vec((any::<Index>(), any::<Index>(), 0..4u32), 1..3);
    let outcome = runner().run(&(any::<Index>(), edits), |(seed, edits)| {
        let mut words = seed.get(&seeds).clone();
        for (at, other, how) in edits {
            let at = at.index(words.len());
            words[at] = match how {
                0 => *other.get(&words),
                1 => words[at] ^ 1 << other.index(32),
                2 => words[at] & !0xffff | other.index(400) as u32,
                _ => other.index(40) as u32,
            };
        }
        deserialize(&words).map_or(Ok(()), |module| exercise(&module))
    });
    outcome.unwrap();
}

#[test]
fn damaged_texts() {
    const ODD: [&str; 8] = [
        "é",
        "\"",
        "\\",
        "0x",
        "-",
        "99999999999999999999",
        "/",
        "1.e",
    ];
    let forms = |words: Vec<u32>| {
        [print, print_generic]
            .map(|form| form(&deserialize(&words).unwrap(), Syntax::Extended).unwrap())
    };
    let texts: Vec<String> = binaries().into_iter().flat_map(forms).collect();
    let seeds: Vec<Vec<&str>> = texts
        .iter()
        .map(|text| {
            text.split_inclusive([' ', '<', '(', '[', ',', '\n'])
                .collect()
        })
        .collect();
    let edits = prop::collection::vec((any::<Index>(), any::<Index>(), 0..5u32), 1..3);
    let outcome = runner().run(&(any::<Index>(), edits), |(seed, edits)| {
        let mut tokens = seed.get(&seeds).clone();
        for (at, other, how) in edits {
            let at = at.index(tokens.len());
            let similar: Vec<&str> = tokens
                .iter()
                .copied()
                .filter(|token| token.bytes().next() == tokens[at].bytes().next())
                .collect();
            tokens[at] = match how {
                0 => "",
                1 => ODD[other.index(ODD.len())],
                _ => similar[other.index(similar.len())],
            };
        }
        parse(&tokens.concat())
            .unwrap_or_default()
            .iter()
            .try_for_each(exercise)
    });
    outcome.unwrap();
}
