//! The reducer against faults that are predicates on the text of a module.

mod binaries;
mod texts;

use std::time::{Duration, Instant};

use rustc_hash::FxHashSet;

use super::{Predicate, Reduced, reduce};
use crate::model::Module;

struct Fault<F> {
    holds: F,
    is_crash: bool,
    seen: FxHashSet<Module>,
    last_saved: Option<Module>,
}

impl<F> Fault<F> {
    fn new(is_crash: bool, holds: F) -> Self {
        Self {
            holds,
            is_crash,
            seen: FxHashSet::default(),
            last_saved: None,
        }
    }
}

impl<F: FnMut(&Module) -> bool> Predicate for Fault<F> {
    fn test(&mut self, candidates: &[Module]) -> Vec<Option<bool>> {
        let mut results = vec![None; candidates.len()];
        for (candidate, result) in candidates.iter().zip(&mut results) {
            assert!(
                self.seen.insert(candidate.clone()),
                "a candidate was tried twice"
            );
            if *result.insert((self.holds)(candidate)) && self.is_crash {
                break;
            }
        }
        results
    }

    fn improved(&mut self, best: &Module) {
        self.last_saved = Some(best.clone());
    }

    fn stops_at_first_success(&self) -> bool {
        self.is_crash
    }
}

/// The result, and how many candidates it took.
fn run(start: &Module, is_crash: bool, mut holds: impl FnMut(&Module) -> bool) -> (Module, usize) {
    assert!(holds(start), "the fault is not in the start");
    let mut fault = Fault::new(is_crash, holds);
    let deadline = Instant::now() + Duration::from_secs(3600);
    let Reduced { module, finished } =
        reduce(start, spvtrip_dialect::Syntax::Mlir22, deadline, &mut fault);
    assert!(finished);
    assert!((fault.holds)(&module));
    assert_eq!(fault.last_saved.as_ref().unwrap_or(start), &module);
    (module, fault.seen.len())
}
