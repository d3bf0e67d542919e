//! Features: the named properties of a module that can be detected, and that a generator can be told to avoid.

mod set;
mod shape;
mod table;

use std::fmt;

pub use set::FeatureSet;
pub(crate) use shape::Shape;
pub(crate) use table::{ENUMERANT_LIMIT, Family, Gate};

/// A property of a module, such as `break-from-selection`, `op:CopyObject` or `decoration:Volatile`.
///
/// Names are stable. The order of features is not: store names, never positions.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Feature(u16);

impl Feature {
    /// Every feature: the named shapes, then those that come from the SPIR-V grammar.
    pub fn all() -> impl ExactSizeIterator<Item = Feature> + Clone {
        (0..table::get().len()).map(Feature)
    }

    /// The feature with exactly this name.
    pub fn from_name(name: &str) -> Option<Feature> {
        table::get().find(name)
    }

    /// The name by which profiles, known issues and reports refer to it.
    pub fn name(self) -> &'static str {
        table::get().name(self)
    }

    /// What a module that has it contains, in a sentence fragment.
    pub fn summary(self) -> &'static str {
        table::get().summary(self)
    }

    /// Whether few programs have it, because tools are apt to fail on it.
    pub fn is_rare(self) -> bool {
        crate::swarm::is_rare(self)
    }

    pub(crate) fn is_of(self, family: Family) -> bool {
        table::get().is_of(self, family)
    }
}

impl fmt::Display for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl fmt::Debug for Feature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
