//! Takes modules through a target, asks the oracles, and places the blame.

mod base;
mod blame;
mod devices;
mod entry;
mod known;
mod output;
mod site;
mod walk;

use std::sync::{Arc, OnceLock};

use spvtrip_oracles::assembly::assemble;

pub(crate) use self::base::loss;
pub(crate) use self::devices::{GpuMode, GpuShare, Side};
pub(crate) use self::known::{KnownHere, Standing};
pub(crate) use self::output::compare;
use crate::base::error::Result;
use crate::base::process::Runner;
use crate::model::validity::{self, Rules};
use crate::model::{
    Defect, EdgeRecord, Expectation, Failure, Identity, Kind, Module, Signature, Subject,
    TargetRecord, Verdict,
};
use crate::tool::Tool;

/// A tool, and what it is held to.
#[derive(Clone)]
pub(crate) struct Judge {
    pub(crate) tool: Arc<Tool>,
    pub(crate) expectation: Expectation,
    /// With a base build, only what that one handles and this one does not is a finding.
    pub(crate) base: Option<Box<Judge>>,
    keeps_structure: OnceLock<bool>,
}

/// The one fault that a caller is looking for. Edges and oracles that cannot show it are left out,
/// so every other verdict means only "not that fault".
#[derive(Clone, Copy)]
pub(crate) struct Focus<'a> {
    pub(crate) kind: Kind,
    pub(crate) signature: &'a Signature,
    /// Text goes on from its serializer, as its fault shows only on the way back.
    pub(crate) whole_trip: bool,
}

/// A module that every target supports.
pub(crate) fn trivial_module() -> Subject {
    let words = assemble(include_str!("trivial.spvasm")).expect("it is a constant");
    Subject::new(Module::Binary(words))
}

impl Judge {
    pub(crate) fn new(tool: Arc<Tool>, expectation: Option<Expectation>) -> Self {
        Self {
            expectation: expectation.unwrap_or(tool.expectation),
            tool,
            base: None,
            keeps_structure: OnceLock::new(),
        }
    }

    /// The base is held to the same standard.
    pub(crate) fn against(self, base: Option<Arc<Tool>>) -> Self {
        Self {
            base: base.map(|base| Box::new(Self::new(base, Some(self.expectation)))),
            ..self
        }
    }

    pub(crate) fn identity(&self) -> &Identity {
        &self.tool.identity
    }

    pub(crate) fn name(&self) -> &str {
        &self.identity().name
    }

    pub(crate) fn record(&self) -> Result<TargetRecord> {
        let edges = self.tool.edges.iter().map(|edge| EdgeRecord {
            stage: edge.stage,
            command: edge.command.clone(),
            writes: edge.to.extension().map(str::to_owned),
        });
        Ok(TargetRecord {
            identity: self.identity().clone(),
            build: self.tool.build.digest()?.map(str::to_owned),
            expectation: self.expectation,
            is_held_otherwise: self.expectation != self.tool.expectation,
            allowances: self.tool.allowances,
            edges: edges.collect(),
            conventions: self.tool.conventions.clone(),
            base: (self.base.as_ref().map(|base| base.record().map(Box::new))).transpose()?,
        })
    }

    /// One verdict for each subject, in order. They may share processes.
    pub(crate) fn verdicts(
        &self,
        subjects: &[&Subject],
        runner: &mut Runner,
    ) -> Result<Vec<Verdict>> {
        let not_run = || Verdict::Inconclusive("the target was not run".to_owned());
        let verdicts = self.focused_verdicts(subjects, None, runner)?.into_iter();
        let mut verdicts = Vec::from_iter(verdicts.map(|it| it.unwrap_or_else(not_run)));
        // Each pass has faults of its own, so the pass is part of a symptom.
        for verdict in verdicts.iter_mut().filter(|_| self.has_passes()) {
            if let Verdict::Finding(failure) = verdict {
                self.place(failure, runner)?;
            }
        }
        Ok(verdicts)
    }

    /// The verdict on one subject, in a process of its own, launched as a user would launch it.
    pub(crate) fn verdict(&self, subject: &Subject, runner: &mut Runner) -> Result<Verdict> {
        runner.without_forks(|runner| self.quick_verdict(subject, runner))
    }

    /// The same, where the process may be a fork. That is no evidence for a report.
    pub(crate) fn quick_verdict(&self, subject: &Subject, runner: &mut Runner) -> Result<Verdict> {
        Ok(self.verdicts(&[subject], runner)?.remove(0))
    }

    /// `None` for subjects that were dropped for the sake of the focus, as after a wanted crash.
    pub(crate) fn focused_verdicts(
        &self,
        subjects: &[&Subject],
        focus: Option<Focus>,
        runner: &mut Runner,
    ) -> Result<Vec<Option<Verdict>>> {
        let verdicts = self.own_verdicts(subjects, focus, runner)?;
        match &self.base {
            Some(base) => base::set_against(base, subjects, verdicts, focus, runner),
            None => Ok(verdicts),
        }
    }

    /// Why a failure is void, by the newer `spirv-val`. Vulkan's rules count only where they may be
    /// the excuse: for an executor, and for an output that breaks them too.
    pub(crate) fn objection(&self, subject: &Subject, failure: &Failure) -> Option<Defect> {
        let rules = match self.tool.is_executor() || failure.kind == Kind::InvalidOutput {
            true => Rules::Own,
            false => Rules::Universal,
        };
        validity::objection(subject, rules)
    }

    pub(crate) fn has_passes(&self) -> bool {
        self.tool.tracer.is_some() && self.tool.edges.len() == 1
    }
}
