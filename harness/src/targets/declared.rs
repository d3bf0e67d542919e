//! Targets that `spvtrip.toml` declares.

use std::path::Path;

use serde::Deserialize;
use spvtrip_dialect::Syntax;
use spvtrip_generators::FeatureSet;
use spvtrip_oracles::behaviour::Allowances;

use super::command::{self, Launcher, program_from, words_of};
use super::mlir;
use crate::base::error::Result;
use crate::base::process::Runner;
use crate::model::{Expectation, Identity, Stage};
use crate::tool::{Edge, Form, Pattern, Tool, Wording};

/// It has one of: `command`; `serialize` with `deserialize`; `stages`; `mlir`.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Declared {
    command: Option<String>,
    serialize: Option<String>,
    deserialize: Option<String>,
    /// The MLIR release whose text `serialize` reads.
    syntax: Option<u32>,
    stages: Vec<DeclaredStage>,
    mlir: Option<String>,
    expect: Option<Expectation>,
    version: String,
    message: Option<Pattern>,
    missing_feature: Option<Vec<Pattern>>,
    interface: Allowances,
    #[serde(with = "crate::knowledge::by_name")]
    without: FeatureSet,
}

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct DeclaredStage {
    name: String,
    command: String,
    /// The extension of the file that it writes.
    writes: String,
    #[serde(default)]
    trusted: bool,
    message: Option<Pattern>,
    missing_feature: Option<Vec<Pattern>>,
}

impl Declared {
    /// What is wrong with the declaration, as the end of a sentence about it.
    pub(crate) fn problem(&self) -> Option<String> {
        let commands = [
            &self.command,
            &self.serialize,
            &self.deserialize,
            &self.mlir,
        ];
        let is_complete = matches!(
            (commands.map(Option::is_some), &self.stages[..]),
            (
                [true, false, false, false]
                    | [false, true, true, false]
                    | [false, false, false, true],
                []
            ) | ([false, false, false, false], [_, ..])
        );
        if !is_complete {
            let ways = "needs `command`, or `serialize` and `deserialize`, or `stages`, or `mlir`";
            return Some(ways.to_owned());
        }
        // Both end up in the names of files.
        let is_plain = |word: &str| {
            word.starts_with(char::is_alphanumeric)
                && word
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        let words =
            |stage: &DeclaredStage| [stage.name.clone(), stage.writes.replace("{stage}", "comp")];
        if let Some(word) = self.stages.iter().flat_map(words).find(|it| !is_plain(it)) {
            return Some(format!(
                "has a stage with `{word}`; use letters, digits, `.`, `_` and `-`"
            ));
        }
        let last = self.stages.last().filter(|last| last.writes != "spv");
        last.map(|last| {
            format!(
                "must end with a stage that writes `spv`, and `{}` does not",
                last.name
            )
        })
    }

    /// Relative paths of its programs start from `folder`.
    pub(super) fn open(&self, name: &str, folder: &Path, runner: &Runner) -> Result<Tool> {
        let tool = match &self.mlir {
            Some(program) => mlir::open(&program_from(folder, program), runner)?.named(name),
            None => {
                let usual = match self.stages[..] {
                    [] => Expectation::Structure,
                    _ => Expectation::Behaviour,
                };
                command::tool(
                    Identity::new(name, &self.version),
                    usual,
                    self.edges(folder)?,
                )
            }
        };
        Ok(Tool {
            expectation: self.expect.unwrap_or(tool.expectation),
            allowances: self.interface,
            without: self.without.clone(),
            ..tool
        })
    }

    fn edges(&self, folder: &Path) -> Result<Vec<Edge>> {
        let wording = Wording::any_command().clone();
        let wording = wording.with(self.message.as_ref(), self.missing_feature.as_deref());
        let edge = |line: &str, from: &Form, to: &Form, wording: &Wording, stage| -> Result<Edge> {
            Ok(
                Launcher::new(words_of(line, folder)?, from.clone(), to.clone(), wording)
                    .edge(stage),
            )
        };
        let binary = &Form::Binary;
        if let Some(line) = &self.command {
            return Ok(vec![edge(
                line,
                binary,
                binary,
                &wording,
                Stage::Translate,
            )?]);
        }
        if let (Some(read), Some(write)) = (&self.deserialize, &self.serialize) {
            let text = &Form::Dialect(Syntax::of_mlir(self.syntax.unwrap_or(u32::MAX)));
            return Ok(vec![
                edge(read, binary, text, &wording, Stage::Deserialize)?.named("deserialize"),
                edge(write, text, binary, &wording, Stage::Serialize)?.named("serialize"),
            ]);
        }
        let mut edges: Vec<Edge> = Vec::new();
        for stage in &self.stages {
            let to = match &*stage.writes {
                "spv" => Form::Binary,
                other => Form::Source(other.to_owned()),
            };
            let wording =
                (wording.clone()).with(stage.message.as_ref(), stage.missing_feature.as_deref());
            let from = edges.last().map_or(binary, |previous| &previous.to);
            edges.push(Edge {
                is_trusted: stage.trusted,
                ..edge(&stage.command, from, &to, &wording, Stage::Translate)?.named(&stage.name)
            });
        }
        Ok(edges)
    }
}
