//! How one tool words its refusals and names its functions. The shipped ones are in `profiles/wording/`.

use std::sync::LazyLock;

use regex_lite::{Captures, Regex, RegexBuilder};
use rspirv::spirv::Op;
use serde::Deserialize;

use super::{Outcome, crash};
use crate::base::process::{Ending, Finished};
use crate::base::text::{general, one_line, pattern};
use crate::model::{Fault, Kind};

/// The most of a tool's stderr that is kept with a finding.
const DIAGNOSTIC_LIMIT: usize = 16 << 10;

/// A regular expression, from a file.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Pattern(pub(super) Regex);

impl TryFrom<String> for Pattern {
    type Error = regex_lite::Error;

    fn try_from(source: String) -> Result<Self, Self::Error> {
        Regex::new(&source).map(Self)
    }
}

impl Pattern {
    fn ignoring_case(&self) -> Self {
        let regex = RegexBuilder::new(self.0.as_str())
            .case_insensitive(true)
            .build();
        regex.map_or_else(|_| self.clone(), Self)
    }
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Wording {
    /// The first line of stderr or stdout that matches is the message; with a group, that group is.
    /// Without it, the first line with `error: ` is, or else the last.
    message: Option<Pattern>,
    /// A message that has one of these outside quotes, in any case, admits a missing feature.
    missing_feature: Vec<Pattern>,
    /// Replacements that take from a message what varies from module to module.
    rewrites: Vec<(Pattern, String)>,
    /// A crash is named for its innermost function that matches this,
    pub(super) own_frames: Option<Pattern>,
    /// and does not match this.
    pub(super) helper_frames: Option<Pattern>,
}

macro_rules! shipped {
    ($($name:ident: $file:literal),*) => {
        const SHIPPED: &[fn() -> &'static Wording] = &[$(Wording::$name),*];

        impl Wording {
            $(pub(crate) fn $name() -> &'static Self {
                static WORDING: LazyLock<Wording> = LazyLock::new(|| {
                    let text = include_str!(concat!("../../profiles/wording/", $file, ".toml"));
                    let wording: Wording = toml::from_str(text).expect("shipped wordings are tested");
                    wording.clone().with(None, Some(&wording.missing_feature))
                });
                &WORDING
            })*
        }
    };
}

shipped!(mlir: "mlir", naga: "naga", spirt: "spirt", spirv_opt: "spirv-opt", spirv_cross: "spirv-cross", glslang: "glslang");

impl Wording {
    /// For a tool whose refusals are classified already.
    pub(crate) fn plain() -> &'static Self {
        static WORDING: LazyLock<Wording> = LazyLock::new(Wording::default);
        &WORDING
    }

    /// For a user's command, which may wrap any serializer.
    pub(crate) fn any_command() -> &'static Self {
        static WORDING: LazyLock<Wording> = LazyLock::new(|| {
            let serializers = || SHIPPED[..4].iter().map(|wording| wording());
            Wording {
                message: None,
                missing_feature: (serializers().flat_map(|it| it.missing_feature.clone()))
                    .collect(),
                rewrites: serializers().flat_map(|it| it.rewrites.clone()).collect(),
                ..Wording::mlir().clone()
            }
        });
        &WORDING
    }

    /// The same, but for what a user declared.
    pub(crate) fn with(self, message: Option<&Pattern>, missing: Option<&[Pattern]>) -> Self {
        let missing = missing.map(|all| all.iter().map(Pattern::ignoring_case).collect());
        Self {
            message: message.cloned().or(self.message),
            missing_feature: missing.unwrap_or(self.missing_feature),
            ..self
        }
    }

    /// What a launch came to; `None` if it succeeded.
    pub(crate) fn failure_of(&self, finished: &Finished) -> Option<Outcome> {
        if let Some(death) = self.death(finished.ending, &finished.stderr) {
            return Some(death.into());
        }
        (finished.ending != Ending::Exited(0)).then(|| match self.message {
            Some(_) => {
                let stdout = &finished.stdout[..finished.stdout.len().min(DIAGNOSTIC_LIMIT)];
                self.refusal(&(finished.stderr.clone() + &String::from_utf8_lossy(stdout)))
            }
            None => self.refusal(&finished.stderr),
        })
    }

    /// The crash or hang of a process, if it ended in one or reported one.
    pub(crate) fn death(&self, ending: Ending, stderr: &str) -> Option<Fault> {
        crash::read(ending, stderr, self)
    }

    /// For a worker, which has no business ending at all.
    pub(crate) fn lost_worker(&self, finished: &Finished) -> Fault {
        (self.death(finished.ending, &finished.stderr))
            .unwrap_or_else(|| crash::of_death("exit", &finished.stderr, self))
    }

    /// A panic that was caught, by the text that it would have printed.
    pub(crate) fn panic(&self, report: &str) -> Fault {
        crash::of_death("panic", report, self)
    }

    /// A refusal, which is a missing feature if it says so.
    pub(crate) fn refusal(&self, text: &str) -> Outcome {
        let fault = self.rejection(text);
        match self.admits_missing_feature(&fault.detail) {
            true => Outcome::Unsupported(Box::new(fault)),
            false => fault.into(),
        }
    }

    /// A refusal that the adapter knows for a missing feature.
    pub(crate) fn unsupported(&self, text: &str) -> Outcome {
        Outcome::Unsupported(Box::new(self.rejection(text)))
    }

    /// A refusal, whatever it says.
    pub(crate) fn rejection(&self, text: &str) -> Fault {
        let message = self.message_in(text);
        let line = (message.clone()).unwrap_or_else(|| "refused with no message".to_owned());
        let mut fault = Fault::new(Kind::Rejected, self.signature(&line), line, clipped(text));
        fault.traits.is_wide = message.is_none();
        fault
    }

    pub(crate) fn admits_missing_feature(&self, message: &str) -> bool {
        let unquoted = pattern!(r#"\B'[^']*'|"[^"]*""#).replace_all(message, "");
        (self.missing_feature.iter()).any(|words| words.0.is_match(&unquoted))
    }

    /// The line that says why the tool refused, without its location.
    pub(super) fn message_in(&self, text: &str) -> Option<String> {
        let mut lines = text.lines().filter(|line| !line.trim().is_empty());
        let declared = self.message.as_ref().and_then(|message| {
            let found = lines.clone().find_map(|line| message.0.captures(line))?;
            let whole = || lines.clone().find(|line| message.0.is_match(line));
            found.get(1).map(|group| group.as_str()).or_else(whole)
        });
        let after_error = lines
            .clone()
            .find_map(|it| Some(it.split_once("error: ")?.1));
        let line = declared.or(after_error).or_else(|| lines.next_back());
        line.map(one_line)
    }

    /// `line` without ids, names, types and values.
    pub(crate) fn signature(&self, line: &str) -> String {
        let line = pattern!(r"opcode (\d+)").replace_all(line, |found: &Captures| {
            let op = found[1].parse().ok().and_then(Op::from_u32);
            op.map_or_else(|| found[0].to_owned(), |op| format!("opcode Op{op:?}"))
        });
        let rewrite = |line: String, (rule, with): &(Pattern, String)| {
            rule.0.replace_all(&line, with).into_owned()
        };
        general(&self.rewrites.iter().fold(line.into_owned(), rewrite))
    }
}

pub(super) fn clipped(text: &str) -> String {
    text[..text.floor_char_boundary(DIAGNOSTIC_LIMIT)].to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_tool_s_signatures_drop_what_varies() {
        let (mlir, naga) = (Wording::mlir(), Wording::naga());
        for (wording, line, expected) in [
            (mlir, "unhandled opcode 83", "unhandled opcode OpCopyObject"),
            (
                mlir,
                "'spirv.IAdd' op must be 'i32'",
                "spirv.* op must be _",
            ),
            (
                mlir,
                "'spirv.mlir.loop' op is bad",
                "spirv.mlir.loop op is bad",
            ),
            (
                mlir,
                "redefinition of symbol named 'it's'",
                "redefinition of symbol named _",
            ),
            (
                mlir,
                "unknown result <id> for variable f(u1;",
                "unknown result <id> for variable _",
            ),
            (
                naga,
                "Operation Add can't work with [0] and [3]",
                "Operation can't work with _ and _",
            ),
            (
                naga,
                "Incompatible: LogicalOr(vec2<bool>, _)",
                "Incompatible: LogicalOr(_)",
            ),
        ] {
            assert_eq!(wording.signature(line), expected);
            assert_eq!(Wording::any_command().signature(line), expected);
        }
    }

    #[test]
    fn only_a_tool_s_own_words_admit_a_missing_feature() {
        let admits = |wording: &Wording, line| wording.admits_missing_feature(line);
        assert!(admits(Wording::mlir(), "Unhandled opcode 68"));
        assert!(!admits(Wording::mlir(), "redefinition of 'unsupported'"));
        assert!(!admits(Wording::glslang(), "unhandled opcode 68"));
        assert!(SHIPPED.iter().all(|it| !admits(it(), "bad phi")));
    }

    #[test]
    fn the_message_is_the_declared_line_or_the_first_error() {
        let message = |wording: &Wording, text| wording.rejection(text).detail;
        let errors = "warning: w\n<stdin>:2:3: error: a\x1b[0m\nerror: b";
        assert_eq!(message(Wording::plain(), errors), "a [0m");
        assert_eq!(message(Wording::plain(), "one\n  two\n"), "two");
        assert_eq!(message(Wording::plain(), "\n"), "refused with no message");
        let glslang = "in.glsl\nERROR: in.glsl:9: 'x' : undeclared\nERROR: 1 compilation errors";
        assert_eq!(message(Wording::glslang(), glslang), "'x' : undeclared");
    }
}
