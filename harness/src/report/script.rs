//! `reproduce.sh`, which shows a fault with the target's own tools.

use minijinja::context;
use serde::Serialize;

use super::evidence::Evidence;
use super::markup::{render, shell_word};
use crate::error::Result;
use crate::target::Expectation;
use crate::verdict::{Failure, Kind, Stage};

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
    /// Only an oracle can tell.
    Spvtrip,
}

/// One of the tool's commands, with the files that it reads and writes.
pub(super) struct Step {
    pub(super) words: Vec<String>,
    pub(super) input: String,
    pub(super) output: &'static str,
    stage: Stage,
}

impl Step {
    /// The words after the program, as a shell line. `file` spells the path of a file.
    pub(super) fn arguments(&self, file: impl Fn(&str) -> String) -> String {
        let (input, output) = (file(&self.input), file(self.output));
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
    let library_program = || {
        (target.identity.family == "naga").then(|| {
            ["naga", "--keep-coordinate-space", "{in}", "{out}"]
                .map(str::to_owned)
                .to_vec()
        })
    };
    let mut input = evidence.finding.input_name();
    let step = |&stage: &Stage| {
        let words = target
            .commands
            .get(&stage)
            .cloned()
            .or_else(library_program)
            .filter(|words| !words.is_empty())?;
        let output = if stage == Stage::Deserialize || evidence.is_pass() {
            "result.mlir"
        } else {
            "result.spv"
        };
        Some(Step {
            words,
            input: std::mem::replace(&mut input, output.to_owned()),
            output,
            stage,
        })
    };
    evidence.stages().iter().map(step).collect()
}

fn method(evidence: &Evidence) -> Method {
    let failure = &evidence.finding.failure;
    match failure.kind {
        // The limit on memory is spvtrip's own.
        Kind::Crash if failure.detail.starts_with("memory limit") => Method::Spvtrip,
        Kind::Crash | Kind::Hang | Kind::Rejected => Method::Ending,
        _ if failure.is_unverified() => Method::Ending,
        _ if evidence.is_pass() => Method::Spvtrip,
        Kind::InvalidOutput => Method::Validator,
        Kind::Changed | Kind::WrongResult if evidence.witness().is_some() => Method::Witness,
        Kind::Changed | Kind::WrongResult => Method::Spvtrip,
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
fn variable(evidence: &Evidence, steps: &[Step], step: &Step) -> &'static str {
    match step.stage {
        _ if evidence.is_mlir() => "MLIR_TRANSLATE",
        _ if steps.iter().all(|other| other.words[0] == step.words[0]) => "TOOL",
        Stage::Deserialize => "DESERIALIZER",
        _ => "SERIALIZER",
    }
}

pub(super) fn script(evidence: &Evidence) -> Result<String> {
    let finding = evidence.finding;
    let (failure, target) = (&finding.failure, &finding.target);
    let steps = steps(evidence).unwrap_or_default();
    let is_library = target.commands.is_empty();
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
    let mut programs: Vec<_> = steps
        .iter()
        .map(|step| (variable(evidence, &steps, step), &step.words[0]))
        .collect();
    programs.dedup();
    let lines: Vec<String> = steps
        .iter()
        .map(|step| {
            format!(
                "\"${}\" {}",
                variable(evidence, &steps, step),
                step.arguments(path)
            )
        })
        .collect();
    // A finding's own program stands in for the one that `mlir` would pick.
    let check_target = if evidence.is_mlir() {
        "\"mlir:$MLIR_TRANSLATE\"".to_owned()
    } else {
        shell_word(&target.identity.name)
    };
    let context = context! {
        method => if steps.is_empty() { Method::Spvtrip } else { method(evidence) },
        kind => failure.kind,
        behaviour => evidence.behaviour(),
        programs => if method(evidence) == Method::Spvtrip && !evidence.is_mlir() { Vec::new() } else { programs },
        lines,
        is_library,
        check_target,
        input => finding.input_name(),
        is_held_to_structure => target.expectation == Expectation::Structure,
        signature => format!("\"signature\":{}", serde_json::Value::from(failure.signature.text.as_str())),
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
