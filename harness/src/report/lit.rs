//! A lit test for `mlir/test/Target/SPIRV` that fails while the fault is there.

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

/// Only a fault of `mlir-translate` has a test.
pub(super) fn file_name(evidence: &Evidence) -> Option<&'static str> {
    (evidence.finding.target.conventions.has_lit_tests)
        .then(|| FILE_NAMES[usize::from(!evidence.starts_as_text())])
}

pub(super) fn test(evidence: &Evidence) -> Option<String> {
    file_name(evidence)?;
    let (source, _) = evidence.source();
    let reason = printable(&format!(
        "{}: {}",
        evidence.behaviour(),
        evidence.finding.failure.signature.text
    ))
    .replace('\n', " ");
    let mut test = Test {
        evidence,
        foreign: format!("{reason}\n{source}"),
        runs: Vec::new(),
        checks: Vec::new(),
    };
    let comment = if evidence.starts_as_text() {
        test.start_from_text();
        "//"
    } else {
        test.start_from_binary();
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
    Some(
        [
            commented(&test.runs),
            commented(&[reason]),
            commented(&test.checks),
            source.to_owned(),
        ]
        .join("\n"),
    )
}

impl Test<'_> {
    fn run(&mut self, command: &str) {
        self.runs.push(format!("RUN: {command}"));
    }

    fn run_with_spirv_tools(&mut self, command: &str) {
        self.runs
            .push(format!("RUN: %if spirv-tools %{{ {command} %}}"));
    }

    fn translate(&self, arguments: &str) -> String {
        let finding = self.evidence.finding;
        match finding.failure.kind {
            Kind::Hang => format!(
                "timeout {} {TRANSLATE} {arguments}",
                finding.circumstances.time_limit(Kind::Hang)
            ),
            _ => format!("{TRANSLATE} {arguments}"),
        }
    }

    /// Adds the checks under a prefix that occurs nowhere else, and returns the command that applies them.
    fn file_check(&mut self, stem: &str, checks: Vec<Check>) -> String {
        let mut prefix = stem.to_owned();
        while self.foreign.contains(&format!("{prefix}:"))
            || self.foreign.contains(&format!("{prefix}-"))
            || self.foreign.contains(&format!("{prefix}{{"))
        {
            prefix.push('X');
        }
        self.checks.extend(
            checks
                .into_iter()
                .map(|Check { suffix, pattern }| format!("{prefix}{suffix}: {pattern}")),
        );
        if prefix == "CHECK" {
            "FileCheck %s".to_owned()
        } else {
            format!("FileCheck %s --check-prefix={prefix}")
        }
    }

    /// The commands that judge the serializer's output, `%t.out.spv`.
    fn judge_binary(&mut self) {
        let evidence = self.evidence;
        let validate = format!(
            "spirv-val {} %t.out.spv",
            evidence.validator_flags().join(" ")
        );
        self.run_with_spirv_tools(&validate);
        let is_silent = evidence.finding.failure.kind != Kind::InvalidOutput;
        if let Some(checks) = filecheck::on_disassembly(evidence) {
            let file_check = self.file_check("BINARY", checks);
            self.run_with_spirv_tools(&format!(
                "spirv-dis --raw-id %t.out.spv | {file_check} --match-full-lines"
            ));
        } else if let Some((arguments, checks)) = evidence
            .witness()
            .filter(|_| is_silent)
            .and_then(filecheck::on_descriptions)
        {
            let file_check = self.file_check("BINARY", checks);
            self.run_with_spirv_tools(&format!("spirv-dis --raw-id --no-header %t.out.spv | sh %S/describe.sh {arguments} | {file_check} --match-full-lines --allow-empty"));
        } else if is_silent && evidence.finding.failure.kind.has_output() {
            self.run("spvtrip compare %S/input.spv %t.out.spv");
        }
    }

    /// The command that shows the fault comes first, so that the test fails for that reason.
    fn start_from_text(&mut self) {
        let serialize = self.translate("--serialize-spirv %s -o %t.out.spv");
        if self.evidence.ill_formedness().is_some() {
            let file_check = self.file_check("CHECK", vec![Check::plain("error:")]);
            return self.run(&format!("not {serialize} 2>&1 | {file_check}"));
        }
        self.run(&serialize);
        self.judge_binary();
        let split = if self.foreign.contains("// --") {
            ""
        } else {
            "--split-input-file "
        };
        let round_trip = self.translate(&format!("{split}--test-spirv-roundtrip %s"));
        let file_check = self.file_check("CHECK", filecheck::on_dialect(self.evidence));
        self.run(&format!("{round_trip} | {file_check}"));
    }

    fn start_from_binary(&mut self) {
        let evidence = self.evidence;
        let failure = &evidence.finding.failure;
        let deserialize = format!(
            "spirv-as {} %s -o - | {}",
            evidence.assembler_flags(),
            self.translate("--deserialize-spirv")
        );
        let file_check = self.file_check("CHECK", filecheck::on_dialect(evidence));
        if evidence.edges().len() == 1 {
            return self.run_with_spirv_tools(&format!("{deserialize} | {file_check}"));
        }
        self.run_with_spirv_tools(&format!("{deserialize} -o %t.mlir"));
        self.run_with_spirv_tools(&self.translate("--serialize-spirv %t.mlir -o %t.out.spv"));
        if failure.stage() != Stage::Reparse {
            self.judge_binary();
        }
        self.run_with_spirv_tools(&format!("{file_check} < %t.mlir"));
    }
}
