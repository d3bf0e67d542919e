//! MLIR's round trip with debug information, the only way to have its serializer write `OpLine`.
//!
//! The binary stays inside the tool, so this is a pass from text to text. Each op goes in with a
//! location of its own, and our serializer writes the locations of both sides as lines.

use std::sync::Arc;

use spvtrip_dialect::ir::{Location, Position};
use spvtrip_dialect::{self as dialect, Syntax};

use super::batch::Batch;
use super::{OLDEST_MAJOR, PROGRAM, conventions};
use crate::base::error::Result;
use crate::base::process::Runner;
use crate::knowledge::Profile;
use crate::model::{Expectation, Identity, Stage};
use crate::targets::llvm::Program;
use crate::tool::{Build, Edge, Form, Tool};

pub(crate) const NAME: &str = "mlir-lines";
const WITHOUT_LINES: [&str; 2] = ["--no-implicit-module", "--test-spirv-roundtrip"];
const WITH_LINES: [&str; 4] = [
    "--no-implicit-module",
    "--test-spirv-roundtrip-debug",
    "--mlir-print-debuginfo",
    // Or each location is an alias.
    "--mlir-print-local-scope",
];
/// MLIR 22 writes no line without it.
const EXTENSION: &str = "SPV_KHR_non_semantic_info";
const FILE: &[u8] = b"shader.src";

/// `mlir-lines[:PROGRAM]`.
pub(crate) fn open(name: &str, program: Option<&str>, runner: &Runner) -> Result<Tool> {
    let program = match program {
        Some(program) => Program::open(program, OLDEST_MAJOR, runner)?,
        None => Program::newest(PROGRAM, OLDEST_MAJOR, runner)?,
    };
    let profile = Profile::of(&Identity::new(super::NAME, &program.version))?;
    Ok(Tool {
        without: profile.map(|it| it.unsupported).unwrap_or_default(),
        ..of(program).named(name)
    })
}

fn of(program: Program) -> Tool {
    let text = Form::Dialect(Syntax::of_mlir(program.major));
    let words = [
        &[&*program.spelling][..],
        &WITH_LINES,
        &["{in}", "-o", "{out}"],
    ]
    .concat();
    let edge = Edge {
        command: Some(words.into_iter().map(str::to_owned).collect()),
        reader: Some(Box::new(Batch::new(&program, WITHOUT_LINES, true))),
        ..Edge::new(
            Stage::Translate,
            text.clone(),
            Batch::new(&program, WITH_LINES, true),
        )
    };
    let identity = Identity {
        name: format!("{NAME}:{}", program.spelling),
        ..Identity::new(NAME, &program.version)
    };
    Tool {
        from: text,
        build: Build::of([program.path.clone()]),
        conventions: conventions(),
        adapt: Some(Box::new(locate)),
        search: Some(Box::new(move |runner| {
            let programs = program.with_others(PROGRAM, OLDEST_MAJOR, runner);
            programs.into_iter().map(of).map(Arc::new).collect()
        })),
        ..Tool::new(identity, Expectation::Structure, vec![edge])
    }
}

/// Gives a location to each op that has none. False if the module is ready as it is.
fn locate(module: &mut dialect::Module) -> bool {
    let mut is_changed = false;
    if let Some(vce) = &mut module.vce
        && !vce.extensions.iter().any(|it| it == EXTENSION)
    {
        vce.extensions.push(EXTENSION.to_owned());
        is_changed = true;
    }
    for (line, id) in (1..).zip(module.walk(&module.body)) {
        is_changed |= module[id].location.is_none();
        // A column that differs from the line shows the two being swapped.
        let position = Position {
            line,
            column: line + 1,
        };
        let file = FILE.to_vec();
        (module[id].location).get_or_insert_with(|| Box::new(Location { file, position }));
    }
    is_changed
}
