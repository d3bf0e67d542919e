//! Holds one output against its reference, oracle by oracle.

use spvtrip_oracles::behaviour::{self, Allowances, Counterexample, Effort, Refinement};
use spvtrip_oracles::execution::Outputs;
use spvtrip_oracles::{parser, structure};

use super::{Judge, site};
use crate::base::text::{general, one_line, pattern};
use crate::model::validity::{self, Refusal};
use crate::model::{Expectation, Fault, Kind, Module, Oracle, Passed, Reference, Stage, Verdict};

pub(super) enum Assessment {
    /// With nobody blamed yet.
    Faulty(Box<Fault>),
    Other(Verdict),
}

impl Assessment {
    pub(super) fn fault(self) -> Option<Fault> {
        match self {
            Self::Faulty(fault) => Some(*fault),
            Self::Other(_) => None,
        }
    }
}

impl From<Fault> for Assessment {
    fn from(fault: Fault) -> Self {
        Self::Faulty(Box::new(fault))
    }
}

impl From<Passed> for Assessment {
    fn from(passed: Passed) -> Self {
        Self::Other(Verdict::Pass(passed))
    }
}

impl Judge {
    /// `wanted` is the only kind of fault that the caller cares for, which spares the other oracles.
    pub(super) fn assess(
        &self,
        reference: &Reference,
        output: &[u32],
        wanted: Option<Kind>,
    ) -> Assessment {
        assess(
            reference,
            output,
            self.expectation,
            &self.tool.allowances,
            wanted,
        )
    }
}

/// The verdict on an output that some tool has made of `reference`.
pub(crate) fn compare(
    reference: &Reference,
    output: &[u32],
    expectation: Expectation,
    allowances: &Allowances,
) -> Verdict {
    match assess(reference, output, expectation, allowances, None) {
        Assessment::Faulty(fault) => fault
            .at(
                Stage::Translate,
                &Module::Binary(reference.words().to_vec()),
            )
            .into(),
        Assessment::Other(verdict) => verdict,
    }
}

fn assess(
    reference: &Reference,
    output: &[u32],
    expectation: Expectation,
    allowances: &Allowances,
    wanted: Option<Kind>,
) -> Assessment {
    if output == reference.words() {
        return Passed::new(output, vec![Oracle::Words]).into();
    }
    if let Some(invalid) = invalidity(reference, output) {
        return invalid;
    }
    match expectation {
        _ if wanted == Some(Kind::InvalidOutput) => unproven("only its validity was checked"),
        Expectation::Structure => by_structure(reference, output),
        Expectation::Behaviour => by_behaviour(reference, output, allowances),
    }
}

fn unproven(why: impl ToString) -> Assessment {
    Assessment::Other(Verdict::Unproven(one_line(&why.to_string())))
}

fn by_structure(reference: &Reference, output: &[u32]) -> Assessment {
    let comparison = match structure::compare(reference.words(), output) {
        Ok(comparison) => comparison,
        Err(error) => return unproven(error),
    };
    if let Some(difference) = &comparison.difference {
        return structural_fault(reference, output, difference).into();
    }
    let mut passed = Passed::new(output, vec![Oracle::Validator, Oracle::Structure]);
    passed.notes = comparison.notes;
    // The same program gives the same results; one run checks the structure oracle itself.
    match reference.baseline.refined_by(output, Effort::Spot) {
        Refinement::Broken(counterexample) => return wrong_result(*counterexample).into(),
        Refinement::Holds { .. } => passed.checked.push(Oracle::Execution),
        Refinement::Unknown(_) => {}
    }
    passed.into()
}

fn by_behaviour(reference: &Reference, output: &[u32], allowances: &Allowances) -> Assessment {
    if let Err(difference) = behaviour::same_interface(reference.words(), output, allowances) {
        let line = one_line(&difference.to_string());
        let mut fault = Fault::new(Kind::Changed, general(&line), line.clone(), line);
        fault.traits.is_of_interface = true;
        return fault.into();
    }
    let has_same_structure =
        || structure::compare(reference.words(), output).is_ok_and(|it| it.difference.is_none());
    let evidence = match reference
        .baseline
        .refined_by_with(output, Effort::Full, allowances)
    {
        Refinement::Broken(counterexample) => return wrong_result(*counterexample).into(),
        Refinement::Holds { .. } => Oracle::Execution,
        Refinement::Unknown(_) if has_same_structure() => Oracle::Structure,
        Refinement::Unknown(why) => return unproven(why),
    };
    Passed::new(output, vec![Oracle::Validator, Oracle::Interface, evidence]).into()
}

fn wrong_result(Counterexample { inputs, breach }: Counterexample) -> Fault {
    let detail = breach.to_string();
    Fault {
        buffers: Some(inputs),
        ..Fault::new(
            Kind::WrongResult,
            breach.symptom().to_owned(),
            one_line(&detail),
            detail,
        )
        .wide()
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

/// The validator ends many messages with the opcode at hand.
fn validator_signature(line: &str) -> String {
    // One wrong stride or offset breaks any of a dozen rules, in any storage class.
    if line.contains(" layout rules: ") {
        return "a buffer's struct breaks its layout rules".to_owned();
    }
    let line = pattern!(r": (Op)?[A-Z]\w+( operand index \d+)?$").replace(line, "");
    general(&pattern!(r"^\[VUID-[^\]]*\]\s*").replace(&line, ""))
}

fn invalidity(reference: &Reference, output: &[u32]) -> Option<Assessment> {
    if output.is_empty() {
        return Some(
            invalid_output("the tool reported success and wrote no module")
                .wide()
                .into(),
        );
    }
    match validity::of_output(output, reference) {
        Err(Refusal::Invalid(message)) => return Some(invalid_output(&message).into()),
        Err(Refusal::Undecided(why)) => {
            return Some(Assessment::Other(Verdict::Inconclusive(why.to_string())));
        }
        Ok(()) => {}
    }
    let fault = parser::check(output)
        .err()
        .filter(|fault| !fault.is_gap())?;
    (parser::check(reference.words()).is_ok()).then(|| invalid_output(&fault.to_string()).into())
}

fn structural_fault(
    reference: &Reference,
    output: &[u32],
    difference: &structure::Difference,
) -> Fault {
    let line = one_line(&difference.to_string());
    let diagnostic = format!("{difference}\n{}", difference.excerpt());
    let signature = site::signature_of(difference, reference.words(), output);
    let mut fault = Fault::new(Kind::Changed, signature, line, diagnostic);
    fault.is_structural = true;
    if !site::is_only_a_hint(difference)
        && let Refinement::Broken(counterexample) =
            reference.baseline.refined_by(output, Effort::Full)
    {
        let shown = wrong_result(*counterexample);
        fault.kind = Kind::WrongResult;
        fault.detail = format!("{}; {}", fault.detail, shown.detail);
        fault.diagnostic = format!("{}\n{}", fault.diagnostic.trim_end(), shown.detail);
        fault.buffers = shown.buffers;
    }
    fault
}

/// Holds what an executor computed to the interpreter's results.
pub(super) fn of_results(reference: &Reference, results: &[Option<Outputs>]) -> Assessment {
    let runs = reference.executor_runs().into_iter().zip(results);
    let mut why = "the interpreter has no defined run of it";
    let mut has_compared = false;
    for ((inputs, expected), actual) in
        runs.filter_map(|(run, actual)| Some((run, actual.as_ref()?)))
    {
        if let Some(difference) = expected.first_difference(actual) {
            let signature = "results differ from the interpreter's";
            let detail = format!("{signature}: {difference}");
            let mut fault = Fault::new(
                Kind::WrongResult,
                signature.to_owned(),
                detail.clone(),
                detail,
            );
            fault.buffers = Some(inputs.clone());
            return fault.wide().into();
        }
        // A device that ran nothing would leave the buffers as they were.
        has_compared |= expected
            .first_difference(&Outputs::new(inputs.buffers.clone()))
            .is_some();
        why = "no run of it wrote anything that can be compared";
    }
    match has_compared {
        true => Passed::new(reference.words(), vec![Oracle::Execution]).into(),
        false if results.iter().any(Option::is_some) => unproven(why),
        false => Assessment::Other(Verdict::Inconclusive(why.to_owned())),
    }
}
