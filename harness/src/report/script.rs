//! `reproduce.sh`, which shows a fault with the target's own tools.

use minijinja::context;
use serde::Serialize;

use super::evidence::Evidence;
use super::markup::{render, shell_word};
use crate::base::error::Result;
use crate::model::{EdgeRecord, Expectation, Failure, Kind, Stage, fill_in};
use crate::tool::has_report;

pub(super) const DESCRIBE: &str = include_str!("templates/describe.sh");
/// Some tools are not deterministic, even where the campaign's reruns all agreed.
const ATTEMPTS: u32 = 3;
/// A crash may come from stray memory, and three reruns do not always show that.
const FLAKY_ATTEMPTS: u32 = 20;
/// A message's fixed words are looked for only if they are at least this long.
const SHORTEST_PHRASE: usize = 6;

/// How the script tells that the fault shows.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Method {
    /// By how the last command ends.
    Ending,
    Validator,
    Witness,
    /// Only an oracle can tell, from the input and the output.
    Compare,
    /// The target has no program, or spvtrip's own limit ends it.
    Check,
}

/// One of the tool's commands, with the files that it reads and writes.
pub(super) struct Step {
    pub(super) words: Vec<String>,
    pub(super) input: String,
    pub(super) output: String,
    stage: Stage,
}

impl Step {
    /// The words after the program, as a shell line. `file` spells the path of a file.
    pub(super) fn arguments(&self, file: impl Fn(&str) -> String) -> String {
        let (input, output) = (file(&self.input), file(&self.output));
        let literal = |text: &str| {
            if text.is_empty() {
                String::new()
            } else {
                shell_word(text)
            }
        };
        let spell = |word: &String| {
            let parts = word.split("{in}").map(|part| {
                part.split("{out}")
                    .map(literal)
                    .collect::<Vec<_>>()
                    .join(&output)
            });
            if word.is_empty() {
                shell_word(word)
            } else {
                parts.collect::<Vec<_>>().join(&input)
            }
        };
        let mut line: Vec<String> = self.words.iter().skip(1).map(spell).collect();
        for (placeholder, redirection) in [
            ("{in}", format!("<{input}")),
            ("{out}", format!(">{output}")),
        ] {
            if !self.words.iter().any(|word| word.contains(placeholder)) {
                line.push(redirection);
            }
        }
        line.join(" ")
    }
}

/// The tool's own commands up to the fault; `None` for a library that has no program.
pub(super) fn steps(evidence: &Evidence) -> Option<Vec<Step>> {
    let target = &evidence.finding.target;
    let shader = evidence
        .finding
        .failure
        .input
        .to_words()
        .unwrap_or_default();
    let (edges, mut input) = (evidence.edges(), evidence.finding.input_name());
    let step = |(number, edge): (usize, &EdgeRecord)| {
        let words = edge
            .command
            .as_ref()
            .or(target.conventions.stand_in.as_ref());
        let words = words.filter(|words| !words.is_empty())?;
        let is_last_of_its_form = edges[number + 1..]
            .iter()
            .all(|it| it.writes != edge.writes);
        let stem = if is_last_of_its_form {
            "result".to_owned()
        } else {
            format!("result-{}", number + 1)
        };
        let extension = fill_in(edge.writes.as_ref()?, &shader)
            .replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "_");
        let output = format!("{stem}.{extension}");
        Some(Step {
            words: words.iter().map(|word| fill_in(word, &shader)).collect(),
            input: std::mem::replace(&mut input, output.clone()),
            output,
            stage: edge.stage,
        })
    };
    edges.iter().enumerate().map(step).collect()
}

fn method(evidence: &Evidence) -> Method {
    let failure = &evidence.finding.failure;
    match failure.kind {
        _ if failure.traits.is_over_memory || steps(evidence).is_none_or(|it| it.is_empty()) => {
            Method::Check
        }
        Kind::Crash | Kind::Hang | Kind::Rejected => Method::Ending,
        _ if failure.traits.is_unverified => Method::Ending,
        _ if evidence.is_pass() => Method::Compare,
        Kind::InvalidOutput => Method::Validator,
        Kind::Changed | Kind::WrongResult if evidence.witness().is_some() => Method::Witness,
        Kind::Changed | Kind::WrongResult => Method::Compare,
    }
}

pub(super) fn needs_describe(evidence: &Evidence) -> bool {
    method(evidence) == Method::Witness
}

/// The longest run of words that the tool's message has for every input.
fn fixed_phrase(failure: &Failure) -> Option<String> {
    let words: Vec<&str> = failure.signature.text.split(' ').collect();
    let runs =
        (0..words.len()).flat_map(|start| (start + 1..=words.len()).map(move |end| start..end));
    runs.map(|run| words[run].join(" "))
        .filter(|phrase| phrase.len() >= SHORTEST_PHRASE && failure.diagnostic.contains(phrase))
        .max_by_key(String::len)
}

/// The environment variable that overrides a step's program.
fn variable(evidence: &Evidence, steps: &[Step], step: &Step) -> String {
    let own = evidence.finding.target.conventions.variable.as_ref();
    let is_name = |it: &&String| {
        it.bytes()
            .all(|byte| byte.is_ascii_uppercase() || byte == b'_')
    };
    let first = steps.iter().position(|it| it.words[0] == step.words[0]);
    match (own.filter(is_name), step.stage, first.unwrap_or_default()) {
        (Some(own), ..) => own.clone(),
        _ if steps.iter().all(|other| other.words[0] == step.words[0]) => "TOOL".to_owned(),
        (_, Stage::Deserialize, _) => "DESERIALIZER".to_owned(),
        (_, Stage::Serialize, _) => "SERIALIZER".to_owned(),
        (_, _, 0) => "TOOL".to_owned(),
        (_, _, number) => format!("TOOL_{}", number + 1),
    }
}

/// The target for `spvtrip check`, as a word of the shell. A variable's program takes the place of its own.
fn check_target(evidence: &Evidence, steps: &[Step]) -> String {
    let target = &evidence.finding.target;
    match (steps, &target.edges[..], &target.conventions.variable) {
        ([step, ..], _, Some(_)) => {
            format!(
                "{}\"${}\"",
                shell_word(&format!("{}:", target.identity.family)),
                variable(evidence, steps, step)
            )
        }
        ([step], [edge], None) if edge.command.is_some() && !evidence.is_pass() => {
            let arguments =
                shlex::try_join(step.words[1..].iter().map(|it| &**it)).unwrap_or_default();
            format!("\"cmd:'$TOOL' \"{}", shell_word(&arguments))
        }
        _ => shell_word(&target.identity.name),
    }
}

pub(super) fn script(evidence: &Evidence) -> Result<String> {
    let finding = evidence.finding;
    let (failure, target) = (&finding.failure, &finding.target);
    let steps = steps(evidence).unwrap_or_default();
    let is_library = target.edges.iter().any(|edge| edge.command.is_none());
    let path = |name: &str| {
        format!(
            "\"${}/{name}\"",
            if name.starts_with("input") {
                "here"
            } else {
                "work"
            }
        )
    };
    let mut programs = Vec::from_iter(
        steps
            .iter()
            .map(|step| (variable(evidence, &steps, step), &step.words[0])),
    );
    programs.sort();
    programs.dedup();
    let line = |step| {
        format!(
            "\"${}\" {}",
            variable(evidence, &steps, step),
            Step::arguments(step, path)
        )
    };
    let allowances = serde_json::json!(target.allowances);
    let allowed = allowances
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(_, it)| **it == true);
    let context = context! {
        method => method(evidence),
        kind => failure.kind,
        behaviour => evidence.behaviour(),
        programs,
        lines => Vec::from_iter(steps.iter().map(line)),
        result => steps.last().map(|step| path(&step.output)),
        writes_by_name => steps.last().is_some_and(|step| step.words.iter().any(|it| it.contains("{out}"))),
        is_library,
        check_target => check_target(evidence, &steps),
        input => finding.input_name(),
        has_buffers => failure.buffers.is_some(),
        allowed => Vec::from_iter(allowed.map(|(name, _)| name)),
        is_held_to_structure => target.expectation == Expectation::Structure,
        signature => serde_json::Value::from(failure.signature.text.as_str()).to_string(),
        is_report => failure.kind == Kind::Crash && has_report(&failure.diagnostic),
        // A library's program words its errors differently.
        phrase => fixed_phrase(failure).filter(|_| !is_library),
        is_input_valid => evidence.environment().is_some(),
        validator_flags => evidence.validator_flags(),
        witness => needs_describe(evidence).then(|| evidence.witness()),
        attempts => if finding.reruns.is_flaky() || failure.kind == Kind::Crash { FLAKY_ATTEMPTS } else { ATTEMPTS },
        seconds => finding.circumstances.time_limit(failure.kind),
        directory => finding.circumstances.directory,
    };
    render("reproduce.sh", context)
}
