//! Command lines that show a fault with the tool's own programs.

use super::evidence::Evidence;
use super::markup::shell_word;
use super::script::{self, Step};
use crate::model::{Expectation, Kind};

/// The tool's commands, and then one that shows what is wrong with their result.
fn lines(
    evidence: &Evidence,
    steps: &[Step],
    program: impl Fn(&Step) -> String,
    path: impl Fn(&str) -> String + Copy,
) -> Vec<String> {
    let line = |step| format!("{} {}", shell_word(&program(step)), step.arguments(path));
    let mut lines = Vec::from_iter(steps.iter().map(line));
    let (failure, result) = (
        &evidence.finding.failure,
        steps.last().map(|it| path(&it.output)),
    );
    lines.extend(result.and_then(|result| {
        match failure.kind {
            _ if failure.traits.is_unverified => None,
            Kind::Crash | Kind::Hang | Kind::Rejected => None,
            _ if evidence.is_pass() => Some(format!("cat {result}")),
            Kind::InvalidOutput => Some(
                [
                    vec!["spirv-val".to_owned()],
                    evidence.validator_flags(),
                    vec![result],
                ]
                .concat()
                .join(" "),
            ),
            Kind::Changed | Kind::WrongResult => Some(format!("spirv-dis --raw-id {result}")),
        }
    }));
    lines
}

fn check(evidence: &Evidence, file: &str) -> String {
    let target = &evidence.finding.target;
    let standard = match target.expectation {
        _ if !target.is_held_otherwise => "",
        Expectation::Structure => " --expect structure",
        Expectation::Behaviour => " --expect behaviour",
    };
    format!(
        "spvtrip check --known none --target {}{standard} {file}",
        shell_word(&target.identity.name)
    )
}

/// For the tool's maintainers: it starts from the reproducer's text, and has their name for the program.
pub(super) fn for_tracker(evidence: &Evidence) -> String {
    let file = format!("input.{}", evidence.source().1);
    let Some(steps) = script::steps(evidence) else {
        return check(evidence, &file);
    };
    let usual = &evidence.finding.target.conventions.program;
    let program = |step: &Step| usual.as_ref().unwrap_or(&step.words[0]).clone();
    let assemble = (!evidence.starts_as_text()).then(|| {
        format!(
            "spirv-as {} {file} -o input.spv",
            evidence.assembler_flags()
        )
    });
    let lines = assemble
        .into_iter()
        .chain(lines(evidence, &steps, program, str::to_owned));
    Vec::from_iter(lines).join(" &&\n  ")
}

/// For the machine that ran the campaign, from the campaign's folder, with the programs that it ran.
pub(super) fn for_here(evidence: &Evidence) -> String {
    let finding = evidence.finding;
    let has_programs = finding.target.edges.iter().all(|it| it.command.is_some());
    let Some(steps) = script::steps(evidence).filter(|_| has_programs) else {
        return check(evidence, &finding.reproducer());
    };
    let path = |name: &str| {
        format!(
            "\"${}/{name}\"",
            if name.starts_with("input") {
                "in"
            } else {
                "out"
            }
        )
    };
    let start = format!("in=$PWD/{} out=$(mktemp -d)", finding.folder());
    let enter = (finding.circumstances.directory.iter()).map(|it| format!("cd {}", shell_word(it)));
    let lines = lines(evidence, &steps, |step| step.words[0].clone(), path);
    Vec::from_iter([start].into_iter().chain(enter).chain(lines)).join(" &&\n  ")
}
