//! Upstream MLIR: its serializer and deserializer through `mlir-translate`, its passes, and its
//! conversion to LLVM IR.

mod batch;
pub(super) mod lines;
pub(super) mod llvm;
pub(super) mod opt;

use std::sync::Arc;

use spvtrip_dialect::Syntax;

use self::batch::Batch;
use super::llvm::Program;
use crate::base::error::Result;
use crate::base::process::Runner;
use crate::model::{Conventions, Expectation, Identity, Module, Stage};
use crate::tool::{Adapter, Build, Edge, Enough, Form, Job, Outcome, Snapshot, Tool, Tracer};

pub(super) const NAME: &str = "mlir";
const PROGRAM: &str = "mlir-translate";
/// Older releases spell the dialect `spv.`.
const OLDEST_MAJOR: u32 = 16;
const DESERIALIZE: [&str; 2] = ["--no-implicit-module", "--deserialize-spirv"];
const SERIALIZE: [&str; 2] = ["--no-implicit-module", "--serialize-spirv"];
/// What `--serialize-spirv` says of well-formed text when it adds the implicit `module`.
const PARSED: &str = "expected a 'spirv.module' op, got 'builtin.module'";

/// `mlir`: the newest on PATH.
pub(super) fn newest(runner: &Runner) -> Result<Tool> {
    Ok(of(Program::newest(PROGRAM, OLDEST_MAJOR, runner)?).named(NAME))
}

/// `mlir:PROGRAM`.
pub(super) fn open(program: &str, runner: &Runner) -> Result<Tool> {
    Program::open(program, OLDEST_MAJOR, runner).map(of)
}

fn conventions() -> Conventions {
    Conventions {
        title_prefix: "[mlir][spirv] ".to_owned(),
        ..Conventions::default()
    }
}

fn of(program: Program) -> Tool {
    let edge = |stage, flags: [&str; 2], to: Form| Edge {
        // On stdin and stdout, as here: with file names, a fault of stray memory may not show.
        command: Some(
            [&*program.spelling]
                .into_iter()
                .chain(flags)
                .map(str::to_owned)
                .collect(),
        ),
        ..Edge::new(
            stage,
            to.clone(),
            Batch::new(&program, flags, to != Form::Binary),
        )
    };
    let edges = vec![
        edge(
            Stage::Deserialize,
            DESERIALIZE,
            Form::Dialect(Syntax::of_mlir(program.major)),
        ),
        Edge {
            reader: Some(Box::new(Parser::of(&program))),
            ..edge(Stage::Serialize, SERIALIZE, Form::Binary)
        },
    ];
    let identity = Identity {
        name: format!("{NAME}:{}", program.spelling),
        ..Identity::new(NAME, &program.version)
    };
    Tool {
        build: Build::of([program.path.clone()]),
        conventions: Conventions {
            program: Some(PROGRAM.to_owned()),
            variable: Some("MLIR_TRANSLATE".to_owned()),
            has_lit_tests: true,
            ..conventions()
        },
        tracer: Some(Box::new(GenericForm(program.clone()))),
        search: Some(Box::new(move |runner| {
            let programs = program.with_others(PROGRAM, OLDEST_MAJOR, runner);
            programs.into_iter().map(of).map(Arc::new).collect()
        })),
        ..Tool::new(identity, Expectation::Structure, edges)
    }
}

/// Parses and verifies, and then stops at the implicit module.
struct Parser(Batch);

impl Parser {
    fn of(program: &Program) -> Self {
        Self(Batch::new(program, ["--serialize-spirv"], false))
    }
}

impl Adapter for Parser {
    fn run(&self, jobs: &[Job], enough: Enough, runner: &mut Runner) -> Result<Vec<Outcome>> {
        let outcomes = self.0.run(jobs, enough, runner)?.into_iter().zip(jobs);
        let accepted = |(outcome, job): (Outcome, &Job)| match outcome.refusal() {
            Some(refusal) if refusal.diagnostic.contains(PARSED) => {
                Outcome::Produced(job.module.clone())
            }
            _ => outcome,
        };
        Ok(outcomes.map(accepted).collect())
    }
}

/// The generic form passes by the printer and the parser of every op, so a trip through it has only
/// the faults of the deserializer and the serializer.
struct GenericForm(Program);

impl Tracer for GenericForm {
    fn trace(&self, input: Job, outputs: &[Module], runner: &mut Runner) -> Result<Vec<Snapshot>> {
        let snapshot = |step: &str, stage, outcome| Snapshot {
            step: step.to_owned(),
            stage,
            outcome,
        };
        let serializer = Batch::new(&self.0, SERIALIZE, false);
        let parser = Parser::of(&self.0);
        if let Module::Text(_) = input.module {
            let parsed = parser.run_one(input, runner)?;
            return Ok(vec![match parsed.fault() {
                Some(_) => snapshot("parse", Stage::Serialize, parsed),
                None => snapshot(
                    "serialize",
                    Stage::Serialize,
                    serializer.run_one(input, runner)?,
                ),
            }]);
        }
        let flags = DESERIALIZE.into_iter().chain(["--mlir-print-op-generic"]);
        let generic = Batch::new(&self.0, flags, true).run_one(input, runner)?;
        let Outcome::Produced(text) = &generic else {
            return Ok(vec![snapshot("deserialize", Stage::Deserialize, generic)]);
        };
        let serialized = serializer.run_one(Job::alone(text), runner)?;
        if serialized.fault().is_some() {
            let parsed = parser.run_one(Job::alone(text), runner)?;
            if parsed.fault().is_some() {
                return Ok(vec![snapshot("deserialize", Stage::Deserialize, parsed)]);
            }
        }
        let printed = match outputs.first() {
            Some(text) => Outcome::Produced(text.clone()),
            None => Batch::new(&self.0, DESERIALIZE, true).run_one(input, runner)?,
        };
        let parsed = match &printed {
            Outcome::Produced(text) => serializer.run_one(Job::alone(text), runner)?,
            _ => Outcome::NotRun,
        };
        Ok(vec![
            snapshot("deserialize", Stage::Deserialize, generic),
            snapshot("serialize", Stage::Serialize, serialized),
            snapshot("print", Stage::Deserialize, printed),
            snapshot("parse", Stage::Serialize, parsed),
        ])
    }
}
