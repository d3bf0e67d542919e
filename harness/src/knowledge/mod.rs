//! What is known of each target beforehand, as data: features that it lacks, and faults that it has.

pub(crate) mod case;
mod known;
mod needs;
mod profile;

use std::path::Path;

use spvtrip_generators::{Feature, FeatureSet};

pub(crate) use self::known::{KnownIssue, KnownIssues};
pub(crate) use self::needs::{Needs, constructs_among, member_to_drop, op_family};
pub(crate) use self::profile::{Profile, is_tested_version};
use crate::base::error::{Error, Result};

pub(crate) fn parse_feature(name: &str) -> Result<Feature> {
    Feature::from_name(name)
        .ok_or_else(|| Error::unknown_name("feature", name, Feature::all().map(|f| f.name())))
}

pub(crate) fn parse_features(names: &[String], path: &Path) -> Result<FeatureSet> {
    let parse = |name: &String| parse_feature(name).map_err(|error| Error::bad_file(path, error));
    names.iter().map(parse).collect()
}

pub(crate) fn feature_names(features: &FeatureSet) -> Vec<String> {
    let mut names: Vec<String> = features
        .iter()
        .map(|feature| feature.name().to_owned())
        .collect();
    names.sort();
    names
}

/// Stores a [`FeatureSet`] as its names, which outlast the numbering.
pub(crate) mod by_name {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
    use spvtrip_generators::FeatureSet;

    pub(crate) fn serialize<S: Serializer>(
        features: &FeatureSet,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        super::feature_names(features).serialize(serializer)
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<FeatureSet, D::Error> {
        let names = Vec::<String>::deserialize(deserializer)?;
        names
            .iter()
            .map(|name| super::parse_feature(name).map_err(de::Error::custom))
            .collect()
    }
}
