//! Shrinks a failing module while it keeps failing in the same way.
//!
//! One search drives an editor for each form. The editors owe nothing to the generator,
//! so any module can be reduced.

mod binary;
mod lines;
mod search;
mod simplicity;
#[cfg(test)]
mod tests;
mod text;

use std::time::Instant;

use spvtrip_dialect::Syntax;

use self::{binary::Binary, lines::Lines, search::search, text::Text};
use crate::model::Module;

/// The minor version of SPIR-V that reproducers have unless their fault needs another: the first in
/// which a storage buffer needs no extension.
const PLAIN_VERSION: u32 = 3;
/// From this minor version on, an entry point lists every global variable that it uses.
const FULL_INTERFACE_VERSION: u32 = 4;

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

/// Reduces `start`, which the caller has seen fail. Dialect text is printed in `syntax`.
pub(crate) fn reduce(
    start: &Module,
    syntax: Syntax,
    deadline: Instant,
    predicate: &mut dyn Predicate,
) -> Reduced {
    let unchanged = Reduced {
        module: start.clone(),
        finished: true,
    };
    match start {
        Module::Binary(words) => match Binary::read(words) {
            Some(binary) => search(binary, start, deadline, predicate),
            None => unchanged,
        },
        Module::Text(text) => {
            let parsed = Text::read(text, syntax);
            let reduced = parsed.map_or(unchanged, |parsed| {
                search(parsed, start, deadline, predicate)
            });
            // No gain may also mean that the fault lies in how the text is spelled.
            if reduced.finished && reduced.module == *start {
                search(Lines::read(text), start, deadline, predicate)
            } else {
                reduced
            }
        }
    }
}
