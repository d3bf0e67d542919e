//! A tool under test: a list of edges between forms, each run and classified by its own adapter.

mod build;
mod crash;
mod stack;
mod wording;

use std::sync::{Arc, OnceLock};

use spvtrip_dialect::{self as dialect, Syntax};
use spvtrip_generators::FeatureSet;
use spvtrip_oracles::behaviour::Allowances;
use spvtrip_oracles::execution::Outputs;

pub(crate) use self::build::Build;
pub(crate) use self::crash::{has_report, is_runtime};
pub(crate) use self::wording::{Pattern, Wording};
use crate::base::error::Result;
use crate::base::process::Runner;
use crate::model::{Conventions, Expectation, Fault, Identity, Module, Reference, Stage};

/// What a module is between two edges.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    Binary,
    Dialect(Syntax),
    /// Text that no oracle reads, such as GLSL, by the extension of its files.
    Source(String),
    /// What running it gave.
    Results,
}

impl Form {
    pub(crate) fn extension(&self) -> Option<&str> {
        match self {
            Self::Binary => Some("spv"),
            Self::Dialect(_) => Some("mlir"),
            Self::Source(extension) => Some(extension),
            Self::Results => None,
        }
    }

    pub(crate) fn syntax(&self) -> Option<Syntax> {
        match self {
            Self::Dialect(syntax) => Some(*syntax),
            _ => None,
        }
    }
}

/// One module for an adapter.
#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub(crate) module: &'a Module,
    /// What its trip began with, if that is valid.
    pub(crate) reference: Option<&'a Reference>,
}

impl<'a> Job<'a> {
    pub(crate) fn alone(module: &'a Module) -> Self {
        Self {
            module,
            reference: None,
        }
    }
}

/// What one edge did with one module. Trouble of the machine is no outcome, but an error.
#[derive(Clone, Debug)]
pub(crate) enum Outcome {
    Produced(Module),
    /// For each of [`Reference::executor_runs`], its results if it was run.
    Ran(Vec<Option<Outputs>>),
    /// A refusal that the tool itself marks as a missing feature.
    Unsupported(Box<Fault>),
    /// Any other refusal, a crash or a hang.
    Failed(Box<Fault>),
    Inconclusive(String),
    /// The caller had seen enough before this module's turn.
    NotRun,
}

impl Outcome {
    pub(crate) fn fault(&self) -> Option<&Fault> {
        match self {
            Self::Unsupported(fault) | Self::Failed(fault) => Some(fault),
            _ => None,
        }
    }

    /// The refusal, of either kind.
    pub(crate) fn refusal(&self) -> Option<&Fault> {
        self.fault()
            .filter(|fault| fault.kind == crate::model::Kind::Rejected)
    }
}

impl From<Fault> for Outcome {
    fn from(fault: Fault) -> Self {
        Self::Failed(Box::new(fault))
    }
}

/// Says of a crash or a hang that the modules after it need not be run.
pub(crate) type Enough<'a> = &'a dyn Fn(&Outcome) -> bool;

pub(crate) const NEVER_ENOUGH: Enough = &|_| false;

/// Runs one edge of one tool, and says what came of it.
pub(crate) trait Adapter: Send + Sync {
    /// One outcome for each job, in order.
    fn run(&self, jobs: &[Job], enough: Enough, runner: &mut Runner) -> Result<Vec<Outcome>>;

    fn run_one(&self, job: Job, runner: &mut Runner) -> Result<Outcome> {
        Ok(self.run(&[job], NEVER_ENOUGH, runner)?.remove(0))
    }
}

/// [`Adapter::run`] for tools that take one module at a time.
pub(crate) fn one_by_one(
    jobs: &[Job],
    enough: Enough,
    mut run: impl FnMut(Job) -> Result<Outcome>,
) -> Result<Vec<Outcome>> {
    let mut outcomes = Vec::with_capacity(jobs.len());
    for &job in jobs {
        if outcomes.last().is_some_and(enough) {
            break;
        }
        outcomes.push(run(job)?);
    }
    outcomes.resize(jobs.len(), Outcome::NotRun);
    Ok(outcomes)
}

pub(crate) struct Edge {
    pub(crate) stage: Stage,
    /// What a finding's `step` calls it. `None` if it is the whole tool, or has parts of its own.
    pub(crate) step: Option<String>,
    pub(crate) to: Form,
    pub(crate) adapter: Box<dyn Adapter>,
    /// The tool's own command, with its placeholders; `None` for a library.
    pub(crate) command: Option<Vec<String>>,
    /// Reads the edge's input and does nothing with it, which tells bad text from a bad edge.
    pub(crate) reader: Option<Box<dyn Adapter>>,
    /// It is taken to be right, as glslang is about GLSL: what it refuses or computes is blamed
    /// on the edge that wrote its input.
    pub(crate) is_trusted: bool,
}

impl Edge {
    pub(crate) fn new(stage: Stage, to: Form, adapter: impl Adapter + 'static) -> Self {
        Self {
            stage,
            step: None,
            to,
            adapter: Box::new(adapter),
            command: None,
            reader: None,
            is_trusted: false,
        }
    }

    pub(crate) fn named(self, step: &str) -> Self {
        Self {
            step: Some(step.to_owned()),
            ..self
        }
    }

    pub(crate) fn trusted(self) -> Self {
        Self {
            is_trusted: true,
            ..self
        }
    }
}

/// The module after one step that is finer than an edge.
pub(crate) struct Snapshot {
    pub(crate) step: String,
    pub(crate) stage: Stage,
    /// A binary, dialect text, or a failure.
    pub(crate) outcome: Outcome,
}

/// Repeats a trip in finer steps, to place blame.
pub(crate) trait Tracer: Send + Sync {
    /// `outputs` are what the edges gave for `input`, as far as they came.
    fn trace(&self, input: Job, outputs: &[Module], runner: &mut Runner) -> Result<Vec<Snapshot>>;
}

/// Finds every installed version of a tool, oldest first.
pub(crate) type Search = Box<dyn Fn(&mut Runner) -> Vec<Arc<Tool>> + Send + Sync>;

/// Puts a module in the form that a pass works on, with the same meaning. False if it is already.
pub(crate) type Adapt = Box<dyn Fn(&mut dialect::Module) -> bool + Send + Sync>;

pub(crate) struct Tool {
    pub(crate) identity: Identity,
    pub(crate) build: Build,
    pub(crate) expectation: Expectation,
    /// What its language makes it change in an interface.
    pub(crate) allowances: Allowances,
    /// What the first edge takes.
    pub(crate) from: Form,
    pub(crate) edges: Vec<Edge>,
    /// Whether one process sees several modules, so that one of them can spoil another's result.
    pub(crate) shares_processes: bool,
    /// It is a GPU driver, whose wrong results a third executor settles.
    pub(crate) is_device: bool,
    /// The program whose known issues it may have, whatever flags those name, as it runs the same code.
    pub(crate) inherits: Option<&'static str>,
    /// Features that it lacks, beyond those of a shipped profile.
    pub(crate) without: FeatureSet,
    pub(crate) conventions: Conventions,
    pub(crate) tracer: Option<Box<dyn Tracer>>,
    pub(crate) adapt: Option<Adapt>,
    pub(crate) search: Option<Search>,
    pub(crate) installed: OnceLock<Vec<Arc<Tool>>>,
}

impl Tool {
    /// A tool that starts from binaries.
    pub(crate) fn new(identity: Identity, expectation: Expectation, edges: Vec<Edge>) -> Self {
        Self {
            identity,
            build: Build::default(),
            expectation,
            allowances: Allowances::default(),
            from: Form::Binary,
            edges,
            shares_processes: true,
            is_device: false,
            inherits: None,
            without: FeatureSet::new(),
            conventions: Conventions::default(),
            tracer: None,
            adapt: None,
            search: None,
            installed: OnceLock::new(),
        }
    }

    pub(crate) fn named(mut self, name: &str) -> Self {
        name.clone_into(&mut self.identity.name);
        self
    }

    /// The form that edge number `edge` takes.
    pub(crate) fn form_before(&self, edge: usize) -> &Form {
        edge.checked_sub(1)
            .map_or(&self.from, |previous| &self.edges[previous].to)
    }

    /// The first edge that takes dialect text, and the syntax that it reads.
    pub(crate) fn text_entry(&self) -> Option<(usize, Syntax)> {
        (0..self.edges.len()).find_map(|edge| Some((edge, self.form_before(edge).syntax()?)))
    }

    pub(crate) fn syntax(&self) -> Option<Syntax> {
        self.text_entry().map(|(_, syntax)| syntax)
    }

    /// It takes nothing but dialect text, and gives that back.
    pub(crate) fn is_pass(&self) -> bool {
        self.from != Form::Binary
    }

    pub(crate) fn is_executor(&self) -> bool {
        self.edges.iter().any(|edge| edge.to == Form::Results)
    }

    /// Only spvtrip's own dialect reads the extended syntax.
    pub(crate) fn is_our_dialect(&self) -> bool {
        self.syntax() == Some(Syntax::Extended)
    }

    /// Every installed version of it, oldest first; empty if there can be only this one.
    pub(crate) fn installed_versions(&self, runner: &mut Runner) -> &[Arc<Self>] {
        let search = || self.search.iter().flat_map(|it| it(runner)).collect();
        self.installed.get_or_init(search)
    }
}
