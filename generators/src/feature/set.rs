//! A bit set of features.

use std::fmt;
use std::sync::LazyLock;

use super::{Feature, Gate};

const WORDS: usize = 36;
pub(super) const CAPACITY: usize = WORDS * 64;

/// A set of [`Feature`]s. It never allocates, and iterates in the order of [`Feature::all`].
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FeatureSet([u64; WORDS]);

impl FeatureSet {
    /// The empty set.
    pub const fn new() -> Self {
        Self([0; WORDS])
    }

    /// The set of every feature.
    pub fn all() -> Self {
        static ALL: LazyLock<FeatureSet> = LazyLock::new(|| Feature::all().collect());
        ALL.clone()
    }

    /// Whether `feature` is in the set.
    pub fn contains(&self, feature: Feature) -> bool {
        let (word, bit) = position(feature);
        self.0[word] & bit != 0
    }

    /// Adds `feature`, and says whether it was new.
    pub fn insert(&mut self, feature: Feature) -> bool {
        let was_new = !self.contains(feature);
        let (word, bit) = position(feature);
        self.0[word] |= bit;
        was_new
    }

    /// Removes `feature`, and says whether it was there.
    pub fn remove(&mut self, feature: Feature) -> bool {
        let was_there = self.contains(feature);
        let (word, bit) = position(feature);
        self.0[word] &= !bit;
        was_there
    }

    /// The number of features in the set.
    pub fn len(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    /// Whether the set has no feature.
    pub fn is_empty(&self) -> bool {
        self.0 == [0; WORDS]
    }

    /// The features in the set.
    pub fn iter(&self) -> impl Iterator<Item = Feature> + '_ {
        (0u16..).zip(&self.0).flat_map(|(index, &word)| {
            let mut rest = word;
            std::iter::from_fn(move || {
                let bit = (rest != 0).then(|| rest.trailing_zeros() as u16)?;
                rest &= rest - 1;
                Some(Feature(index * 64 + bit))
            })
        })
    }

    /// The features in either set.
    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a | b)
    }

    /// The features in both sets.
    #[must_use]
    pub fn intersection(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a & b)
    }

    /// The features in this set and not in `other`.
    #[must_use]
    pub fn difference(&self, other: &Self) -> Self {
        self.combine(other, |a, b| a & !b)
    }

    /// Whether every feature of this set is in `other`.
    pub fn is_subset(&self, other: &Self) -> bool {
        self.difference(other).is_empty()
    }

    /// Whether a generator may write `gate`. What is not a feature is always allowed.
    pub(crate) fn allows(&self, gate: impl Gate) -> bool {
        gate.feature().is_none_or(|feature| self.contains(feature))
    }

    /// Adds the feature of `gate`, if it has one.
    pub(crate) fn note(&mut self, gate: impl Gate) {
        self.extend(gate.feature());
    }

    pub(crate) fn note_if(&mut self, condition: bool, gate: impl Gate) {
        if condition {
            self.note(gate);
        }
    }

    /// A set made of arbitrary words, for masking another.
    pub(crate) fn mask(mut word: impl FnMut() -> u64) -> Self {
        Self(std::array::from_fn(|_| word())).intersection(&Self::all())
    }

    fn combine(&self, other: &Self, op: impl Fn(u64, u64) -> u64) -> Self {
        Self(std::array::from_fn(|index| {
            op(self.0[index], other.0[index])
        }))
    }
}

fn position(feature: Feature) -> (usize, u64) {
    (usize::from(feature.0 / 64), 1 << (feature.0 % 64))
}

impl Default for FeatureSet {
    fn default() -> Self {
        Self::new()
    }
}

impl Extend<Feature> for FeatureSet {
    fn extend<I: IntoIterator<Item = Feature>>(&mut self, features: I) {
        for feature in features {
            self.insert(feature);
        }
    }
}

impl FromIterator<Feature> for FeatureSet {
    fn from_iter<I: IntoIterator<Item = Feature>>(features: I) -> Self {
        let mut set = Self::new();
        set.extend(features);
        set
    }
}

impl fmt::Debug for FeatureSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
