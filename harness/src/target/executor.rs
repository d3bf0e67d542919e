//! Tools that run a module, where the others translate it.

use super::{Enough, Expectation, Identity, Route, Step, Tool};
use crate::error::Result;
use crate::judge::Reference;
use crate::module::Module;
use crate::process::Runner;
use crate::verdict::{Stage, Verdict};

/// A [`Tool`] with [`Route::Driver`], whose results are held to the interpreter's.
pub(crate) trait Executor: Send + Sync {
    fn identity(&self) -> &Identity;

    /// One verdict for each module, in order.
    fn verdicts(&self, references: &[&Reference], runner: &mut Runner) -> Result<Vec<Verdict>>;
}

impl<T: Executor> Tool for T {
    fn identity(&self) -> &Identity {
        Executor::identity(self)
    }

    fn route(&self) -> Route {
        Route::Driver
    }

    fn expectation(&self) -> Expectation {
        Expectation::Behaviour
    }

    fn run(&self, _: Stage, inputs: &[&Module], _: Enough, _: &mut Runner) -> Result<Vec<Step>> {
        Ok(vec![Step::NotRun; inputs.len()])
    }

    fn execute(&self, references: &[&Reference], runner: &mut Runner) -> Result<Vec<Verdict>> {
        self.verdicts(references, runner)
    }
}
