//! The features of a signature's earliest hits, so that they can be counted again whenever a cause
//! is found, here or in another shard.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use spvtrip_generators::{Feature, FeatureSet};

/// Later hits stay with the cause that explained them when they came.
const MOST_HITS: usize = 1024;
const HITS_PER_WORD: usize = u32::BITS as usize;

/// By case.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Columns", into = "Columns")]
pub(super) struct Ledger(Vec<(u64, FeatureSet)>);

impl Ledger {
    pub(super) fn hits(&self) -> &[(u64, FeatureSet)] {
        &self.0
    }

    /// False if it is full.
    pub(super) fn list(&mut self, case: u64, features: &FeatureSet) -> bool {
        let has_room = self.0.len() < MOST_HITS;
        if has_room {
            self.0.push((case, features.clone()));
        }
        has_room
    }

    pub(super) fn absorb(&mut self, other: Self) {
        self.0.extend(other.0);
        self.0.sort_by_key(|(case, _)| *case);
    }
}

/// On disk, each feature is named once, with a bit for each hit.
#[derive(Serialize, Deserialize)]
struct Columns {
    cases: Vec<u64>,
    features: BTreeMap<String, Vec<u32>>,
}

impl From<Ledger> for Columns {
    fn from(Ledger(hits): Ledger) -> Self {
        let mut columns: BTreeMap<Feature, Vec<u32>> = BTreeMap::new();
        for (row, (_, features)) in hits.iter().enumerate() {
            for feature in features.iter() {
                let column = columns.entry(feature).or_default();
                column.resize(row / HITS_PER_WORD + 1, 0);
                column[row / HITS_PER_WORD] |= 1 << (row % HITS_PER_WORD);
            }
        }
        let named = |(feature, bits): (Feature, _)| (feature.name().to_owned(), bits);
        Self {
            cases: hits.iter().map(|(case, _)| *case).collect(),
            features: columns.into_iter().map(named).collect(),
        }
    }
}

impl From<Columns> for Ledger {
    fn from(Columns { cases, features }: Columns) -> Self {
        let mut hits = Vec::from_iter(cases.into_iter().map(|case| (case, FeatureSet::new())));
        for (name, bits) in features {
            let feature = Feature::from_name(&name);
            for (rows, word) in hits.chunks_mut(HITS_PER_WORD).zip(bits) {
                for (bit, (_, features)) in rows.iter_mut().enumerate() {
                    features.extend(feature.filter(|_| word >> bit & 1 == 1));
                }
            }
        }
        Self(hits)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ledger_survives_the_disk() {
        let mut ledger = Ledger::default();
        for case in 0..70 {
            let features = Feature::all()
                .skip(case)
                .step_by(case + 1)
                .take(9)
                .collect();
            assert!(ledger.list(3 * case as u64, &features));
        }
        let again: Ledger = serde_json::from_str(&serde_json::to_string(&ledger).unwrap()).unwrap();
        assert_eq!(again.hits(), ledger.hits());
    }
}
