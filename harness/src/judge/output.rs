//! Holds one output binary against its reference, oracle by oracle.

use spvtrip_oracles::execution::{self, Need, Stop};
use spvtrip_oracles::{parser, structure, validator};

use super::subject::{INPUT_SEEDS, Reference};
use crate::diagnostics::{one_line, signature, validator_signature};
use crate::target::Expectation;
use crate::verdict::{Fault, Kind, Passed};

/// Sets of buffers on which a target that is held to behaviour must agree.
const BEHAVIOUR_SEEDS: usize = 3;

#[expect(clippy::large_enum_variant, reason = "it is matched at once")]
pub(super) enum Assessment {
    Passed(Passed),
    Faulty(Fault),
    Inconclusive(String),
}

/// `wanted` is the only kind of fault that the caller cares for, which spares the other oracles.
pub(super) fn assess(
    reference: &Reference,
    output: &[u32],
    expectation: Expectation,
    wanted: Option<Kind>,
) -> Assessment {
    let mut passed = Passed {
        output: output.to_vec(),
        ..Passed::default()
    };
    if output == reference.words {
        passed.interpreted = reference.defined_runs(1).next().is_some();
        return Assessment::Passed(passed);
    }
    if let Some(fault) = invalidity(reference, output) {
        return Assessment::Faulty(fault);
    }
    if wanted == Some(Kind::InvalidOutput) {
        return Assessment::Passed(passed);
    }
    let mut seeds = BEHAVIOUR_SEEDS;
    if expectation == Expectation::Structure {
        let comparison = match structure::compare(&reference.words, output) {
            Ok(comparison) => comparison,
            Err(error) => return Assessment::Inconclusive(one_line(&error.to_string())),
        };
        if let Some(difference) = comparison.difference {
            return Assessment::Faulty(structural_fault(reference, output, &difference));
        }
        passed.notes = comparison
            .notes
            .iter()
            .map(|note| one_line(&note.to_string()))
            .collect();
        // The same program gives the same results; one run checks the structure oracle itself.
        seeds = 1;
    } else if let Err(difference) = execution::same_interface(&reference.words, output) {
        let line = one_line(&difference.to_string());
        return Assessment::Faulty(Fault::new(
            Kind::Changed,
            signature(&line),
            line.clone(),
            line,
        ));
    }
    match compare_results(reference, output, seeds) {
        Results::Differ(fault) => Assessment::Faulty(fault),
        Results::Unknown(why) if expectation == Expectation::Behaviour => {
            Assessment::Inconclusive(why)
        }
        results => {
            passed.interpreted = matches!(results, Results::Same);
            Assessment::Passed(passed)
        }
    }
}

pub(super) fn invalid_output(message: &str) -> Fault {
    let line = one_line(message);
    Fault::new(
        Kind::InvalidOutput,
        validator_signature(&line),
        line,
        message.to_owned(),
    )
}

fn invalidity(reference: &Reference, output: &[u32]) -> Option<Fault> {
    if output.is_empty() {
        return Some(invalid_output(
            "the tool reported success and wrote no module",
        ));
    }
    if let Err(invalid) = validator::validate(output, reference.environment) {
        return Some(invalid_output(&invalid.message));
    }
    let fault = parser::check(output)
        .err()
        .filter(|fault| !fault.is_gap())?;
    parser::check(&reference.words)
        .is_ok()
        .then(|| invalid_output(&fault.to_string()))
}

fn structural_fault(
    reference: &Reference,
    output: &[u32],
    difference: &structure::Difference,
) -> Fault {
    let line = one_line(&difference.to_string());
    let diagnostic = format!("{difference}\n{}", difference.excerpt());
    let signature = crate::triage::signature_of(difference, &reference.words, output);
    let mut fault = Fault::new(Kind::Changed, signature, line, diagnostic);
    fault.structural = true;
    if !crate::triage::is_only_a_hint(difference)
        && let Results::Differ(shown) = compare_results(reference, output, INPUT_SEEDS)
    {
        fault.kind = Kind::WrongResult;
        fault.detail = format!("{}; {}", fault.detail, shown.detail);
        fault.diagnostic = format!("{}\n{}", fault.diagnostic.trim_end(), shown.detail);
        fault.buffers = shown.buffers;
    }
    fault
}

#[expect(clippy::large_enum_variant, reason = "it is matched at once")]
enum Results {
    Same,
    Differ(Fault),
    /// The input runs, and the interpreter cannot say what the output does.
    Unknown(String),
    /// The input has no defined run.
    NotExecutable,
}

fn compare_results(reference: &Reference, output: &[u32], seeds: usize) -> Results {
    let mut results = Results::NotExecutable;
    for (inputs, expected) in reference.defined_runs(seeds) {
        let (signature, detail) = match execution::interpret(output, inputs) {
            Ok(actual) => match expected.first_difference(&actual) {
                Some(difference) => ("results differ", format!("results differ: {difference}")),
                None => {
                    results = Results::Same;
                    continue;
                }
            },
            // Optimizers make unused lanes undefined, divisors included. That is no fault, and no pass.
            Err(ref stop @ Stop::Undefined(ref cause))
                if cause.unknown_value() != Some(Need::DivisorOrIndex) =>
            {
                (
                    "defined behaviour became undefined",
                    format!("the output, unlike the input, stops with {stop}"),
                )
            }
            Err(stop) => {
                if !matches!(results, Results::Same) {
                    results =
                        Results::Unknown(format!("the interpreter cannot run the output: {stop}"));
                }
                if matches!(stop, Stop::Inconclusive(..) | Stop::Undefined(..)) {
                    continue;
                }
                break;
            }
        };
        let mut fault = Fault::new(
            Kind::WrongResult,
            signature.to_owned(),
            one_line(&detail),
            detail,
        );
        fault.buffers = Some(inputs.clone());
        return Results::Differ(fault);
    }
    results
}
