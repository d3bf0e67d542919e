//! A lit test for `mlir/test/Target/SPIRV` that fails while the fault is there.
//!
//! It runs only what upstream's `check-mlir` has: `mlir-translate`, `FileCheck` and `not`, and under
//! `%if spirv-tools` also `spirv-as` and `spirv-val`.

use super::evidence::Evidence;
use super::filecheck::{self, Check};
use super::markup::printable;
use crate::model::{Kind, Stage};

pub(super) const FILE_NAMES: [&str; 2] = ["test.mlir", "test.spvasm"];
const TRANSLATE: &str = "mlir-translate --no-implicit-module";

struct Test<'a> {
    evidence: &'a Evidence<'a>,
    /// The text that FileCheck must not take for directives.
    foreign: String,
    runs: Vec<String>,
    checks: Vec<String>,
}

/// The file's name and its text. Only a fault of `mlir-translate` has a test, and a silent change only
/// if it shows in the dialect.
pub(super) fn test(evidence: &Evidence, title: &str) -> Option<(&'static str, String)> {
    evidence
        .finding
        .target
        .conventions
        .has_lit_tests
        .then_some(())?;
    let (source, _) = evidence.source();
    let reason = printable(title).replace('\n', " ");
    let mut test = Test {
        evidence,
        foreign: format!("{reason}\n{source}"),
        runs: Vec::new(),
        checks: Vec::new(),
    };
    let comment = if evidence.starts_as_text() {
        test.start_from_text()?;
        "//"
    } else {
        test.start_from_binary()?;
        ";"
    };
    let commented = |lines: &[String]| {
        lines
            .iter()
            .map(|line| format!("{comment} {line}\n"))
            .collect::<String>()
    };
    // lit reads no further than `END.`, so nothing in a name or a message becomes a command.
    test.runs.push("END.".to_owned());
    let source = source.trim_start_matches("; SPIR-V\n");
    let [runs, reason, checks] = [&test.runs[..], &[reason], &test.checks].map(commented);
    let name = FILE_NAMES[usize::from(!evidence.starts_as_text())];
    Some((name, [&*runs, &reason, &checks, source].join("\n")))
}

impl Test<'_> {
    fn run(&mut self, command: &str) {
        self.runs.push(format!("RUN: {command}"));
    }

    fn run_with_spirv_tools(&mut self, command: &str) {
        self.runs
            .push(format!("RUN: %if spirv-tools %{{ {command} %}}"));
    }

    /// Adds the checks under a prefix that occurs nowhere else, and returns the command that applies them.
    fn file_check(&mut self, checks: &[Check]) -> String {
        let mut prefix = "CHECK".to_owned();
        while self.foreign.contains(&format!("{prefix}:"))
            || self.foreign.contains(&format!("{prefix}-"))
            || self.foreign.contains(&format!("{prefix}{{"))
        {
            prefix.push('X');
        }
        (self.checks).extend(
            checks
                .iter()
                .map(|it| format!("{prefix}{}", it.directive())),
        );
        if prefix == "CHECK" {
            "FileCheck %s".to_owned()
        } else {
            format!("FileCheck %s --check-prefix={prefix}")
        }
    }

    /// The command that checks the text at the end. `printed` is what the tool printed there, if that is known.
    fn check_text(&mut self, printed: Option<&str>) -> Option<String> {
        let checks = match self.is_silent() {
            true => filecheck::telling_apart(self.evidence, printed)?,
            false => filecheck::having_its_ops(self.evidence),
        };
        Some(self.file_check(&checks))
    }

    fn is_silent(&self) -> bool {
        matches!(
            self.evidence.finding.failure.kind,
            Kind::Changed | Kind::WrongResult
        )
    }

    fn validate(&mut self) {
        let flags = self.evidence.validator_flags().join(" ");
        self.run_with_spirv_tools(&format!("spirv-val {flags} %t.spv"));
    }

    /// The command that shows the fault comes first, so that the test fails for that reason.
    fn start_from_text(&mut self) -> Option<()> {
        let serialize = format!("{TRANSLATE} --serialize-spirv %s -o %t.spv");
        if self.evidence.ill_formedness().is_some() {
            let file_check = self.file_check(&[Check::plain("error:")]);
            self.run(&format!("not {serialize} 2>&1 | {file_check}"));
            return Some(());
        }
        self.run(&serialize);
        self.validate();
        let split = match self.foreign.contains("// --") {
            true => "",
            false => "--split-input-file ",
        };
        let file_check = self.check_text(None)?;
        self.run(&format!(
            "{TRANSLATE} {split}--test-spirv-roundtrip %s | {file_check}"
        ));
        Some(())
    }

    fn start_from_binary(&mut self) -> Option<()> {
        let (evidence, failure) = (self.evidence, &self.evidence.finding.failure);
        let flags = evidence.assembler_flags();
        let deserialize = format!("spirv-as {flags} %s -o - | {TRANSLATE} --deserialize-spirv");
        let is_shown_by_text = self.is_silent() && failure.stage() == Stage::Deserialize;
        if is_shown_by_text || evidence.edges().len() == 1 {
            let file_check = self.check_text(failure.intermediates.first().map(|it| &*it.text))?;
            self.run_with_spirv_tools(&format!("{deserialize} | {file_check}"));
            return Some(());
        }
        self.run_with_spirv_tools(&format!("{deserialize} -o %t.mlir"));
        self.run_with_spirv_tools(&format!("{TRANSLATE} --serialize-spirv %t.mlir -o %t.spv"));
        self.validate();
        let file_check = self.check_text(None)?;
        self.run_with_spirv_tools(&match self.is_silent() {
            true => format!("{TRANSLATE} --deserialize-spirv %t.spv | {file_check}"),
            false => format!("{file_check} --input-file %t.mlir"),
        });
        Some(())
    }
}
