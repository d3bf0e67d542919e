//! Shrinks a failing module while it keeps failing in the same way.
//!
//! One [search](search) drives an editor for each form. The editors owe nothing to the generator,
//! so any module can be reduced.

mod binary;
mod search;
#[cfg(test)]
mod tests;

use std::time::Instant;

use crate::module::Module;

/// Says which candidates still show the fault.
pub(crate) trait Predicate {
    /// Per candidate: `Some(true)` if it is valid, defined and fails in the same way; `Some(false)`
    /// if not; `None` if it was not tried (an earlier candidate crashed the tool in the wanted way,
    /// or time ran out). The search stops when nothing was tried.
    fn test(&mut self, candidates: &[Module]) -> Vec<Option<bool>>;

    /// Called with each new best, so that it is saved at once.
    fn improved(&mut self, best: &Module);

    /// Whether a success ends a launch (crashes and hangs), so that results after the first
    /// success will be `None`.
    fn stops_at_first_success(&self) -> bool;
}

/// The smallest module found.
#[derive(Clone, Debug)]
pub(crate) struct Reduced {
    pub module: Module,
    /// False when the deadline cut the search short.
    pub finished: bool,
}

/// Reduces `start`, which the caller has seen fail.
pub(crate) fn reduce(start: &Module, deadline: Instant, predicate: &mut dyn Predicate) -> Reduced {
    let unchanged = || Reduced {
        module: start.clone(),
        finished: true,
    };
    match start {
        Module::Binary(words) => binary::Binary::read(words).map_or_else(unchanged, |binary| {
            search::search(binary, start, deadline, predicate)
        }),
        Module::Text(_) => unchanged(),
    }
}
