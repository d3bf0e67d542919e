//! `issue.md`: a draft for the tool's bug tracker. Nothing here sends it.

use minijinja::context;

use super::evidence::Evidence;
use super::markup::{first_lines, render, shell_word};
use super::script;
use crate::base::error::Result;
use crate::model::Kind;
use crate::model::Module;

/// A longer reproducer is attached, not pasted.
pub(super) const INLINE_LINES: usize = 120;
const INLINE_BYTES: usize = 12 << 10;
const MESSAGE_LINES: usize = 24;
const TOP_FRAMES: usize = 8;

/// The innermost frames of a crash.
pub(super) fn top_frames(evidence: &Evidence) -> Vec<String> {
    let frames = evidence.finding.failure.traits.frames.iter();
    frames.take(TOP_FRAMES).map(ToString::to_string).collect()
}

/// What the tool or the oracle said. A stack is shown apart.
pub(super) fn message(evidence: &Evidence) -> String {
    let failure = &evidence.finding.failure;
    let is_detail_enough = failure.diagnostic.trim().is_empty() || !top_frames(evidence).is_empty();
    first_lines(
        if is_detail_enough {
            &failure.detail
        } else {
            failure.diagnostic.trim_end()
        },
        MESSAGE_LINES,
    )
}

/// One command line that shows the fault, starting from the reproducer's text.
pub(super) fn command(evidence: &Evidence) -> String {
    let finding = evidence.finding;
    let file = format!("input.{}", evidence.source().1);
    let Some(steps) = script::steps(evidence) else {
        return format!(
            "spvtrip check --known none --target {} {file}",
            shell_word(&finding.target.identity.name)
        );
    };
    let mut commands = Vec::new();
    if let Module::Binary(_) = finding.failure.input {
        commands.push(format!(
            "spirv-as {} {file} -o input.spv",
            evidence.assembler_flags()
        ));
    }
    for step in steps {
        let program = (finding.target.conventions.program.as_ref()).unwrap_or(&step.words[0]);
        commands.push(format!(
            "{} {}",
            shell_word(program),
            step.arguments(str::to_owned)
        ));
    }
    match finding.failure.kind {
        _ if evidence.is_pass() || finding.failure.traits.is_unverified => {}
        Kind::InvalidOutput => commands.push(
            [
                &["spirv-val".to_owned()],
                &evidence.validator_flags()[..],
                &["result.spv".to_owned()],
            ]
            .concat()
            .join(" "),
        ),
        Kind::Changed | Kind::WrongResult => {
            commands.push("spirv-dis --raw-id result.spv".to_owned())
        }
        Kind::Crash | Kind::Hang | Kind::Rejected => {}
    }
    commands.join(" &&\n  ")
}

fn expected(evidence: &Evidence) -> &'static str {
    match evidence.finding.failure.kind {
        _ if evidence.ill_formedness().is_some() => {
            "An error that says what is wrong with the module."
        }
        Kind::Crash | Kind::Hang => {
            "The module is translated, or refused with an error that names what is not supported."
        }
        Kind::Rejected => {
            "The module is translated, as it is valid. Failing that, the error says what is not supported."
        }
        Kind::InvalidOutput => "A valid module.",
        Kind::Changed => "A module that says the same as the input.",
        Kind::WrongResult => "A module that computes the same as the input.",
    }
}

pub(super) fn draft(evidence: &Evidence, seed: u64) -> Result<String> {
    let finding = evidence.finding;
    let (source, extension) = evidence.source();
    let reference = evidence.subject.reference.as_ref().ok();
    let is_defined = reference.is_some_and(|reference| {
        reference.baseline.runs(1).next().is_some()
            && reference.baseline.runs(1).all(|run| {
                run.result
                    .as_ref()
                    .is_ok_and(|outputs| outputs.is_defined())
            })
    });
    let context = context! {
        title_prefix => finding.target.conventions.title_prefix.replace(|c: char| !c.is_alphanumeric() && !"[]-: ".contains(c), ""),
        step => finding.failure.step,
        base => finding.target.base.as_ref().map(|base| base.identity.to_string()),
        behaviour => evidence.behaviour(),
        signature => finding.failure.signature.text,
        target => finding.target.identity.to_string(),
        kind => finding.failure.kind,
        stage => finding.failure.stage(),
        source => (source.lines().count() <= INLINE_LINES && source.len() <= INLINE_BYTES).then_some(&source),
        extension,
        instructions => finding.instructions,
        is_reduced => finding.is_reduced(),
        command => command(evidence),
        expected => expected(evidence),
        message => message(evidence),
        frames => top_frames(evidence).join("\n"),
        validator_flags => evidence.environment().map(|environment| environment.spirv_val_flags().join(" ")),
        defect => evidence.subject.reference.as_ref().err().map(ToString::to_string),
        is_defined,
        has_buffers => finding.failure.buffers.is_some(),
        gpu_confirms => finding.gpu_confirms,
        lli_sides_with => finding.lli_sides_with,
        versions => finding.versions,
        reruns => finding.reruns,
        hits => finding.hits,
        known => finding.known,
        upstream => finding.upstream.as_deref().filter(|link| super::is_web_link(link)),
        seed,
        case => finding.case,
    };
    render("issue.md", context)
}
