//! Target profiles: the features that a version of a tool refuses by design.

use include_dir::{Dir, include_dir};
use serde::Deserialize;
use spvtrip_generators::FeatureSet;

use crate::base::error::Result;
use crate::base::text::version_order;
use crate::files;
use crate::model::Identity;

const FORMAT: u32 = 1;
static PROFILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/profiles");

#[derive(Deserialize)]
struct Stored {
    target: String,
    #[serde(default)]
    versions: Vec<String>,
    #[serde(with = "super::by_name")]
    unsupported: FeatureSet,
    #[serde(default, rename = "only-dialect-ops")]
    only_dialect_ops: bool,
}

/// The features that a tool lacks.
pub(crate) struct Profile {
    pub(crate) unsupported: FeatureSet,
    /// It reads no instruction that upstream MLIR's dialect has no op for.
    pub(crate) only_dialect_ops: bool,
    /// It was made for this very version. Otherwise it is the nearest one's, and may be out of date.
    pub(crate) is_exact: bool,
}

/// Of the tool, whatever flags its family has.
fn shipped(family: &str) -> Result<Vec<Stored>> {
    let read = |file: &include_dir::File| {
        let text = files::decode_text(file.contents(), file.path())?;
        files::parse_toml::<Stored>(&text, FORMAT, file.path())
    };
    let mut all: Vec<Stored> = PROFILES.files().map(read).collect::<Result<_>>()?;
    all.retain(|profile| profile.target == Identity::program_of(family));
    all.sort_by_key(|profile| profile.versions.first().map(|it| version_order(it)));
    Ok(all)
}

impl Profile {
    /// That of this version, or else of the nearest newer one, or else the newest: what it lacks,
    /// this version is likely to lack too.
    pub(crate) fn of(target: &Identity) -> Result<Option<Self>> {
        let all = shipped(&target.family)?;
        let exact = all
            .iter()
            .find(|it| target.is(&target.family, &it.versions));
        let newer = (all.iter())
            .find(|it| !target.version.is_empty() && target.is_older_than(&it.versions));
        Ok(exact.or(newer).or(all.last()).map(|profile| Self {
            unsupported: profile.unsupported.clone(),
            only_dialect_ops: profile.only_dialect_ops,
            is_exact: exact.is_some(),
        }))
    }
}

/// Whether spvtrip's own tests run this version of the tool. Each such version has a profile.
pub(crate) fn is_tested_version(family: &str, version: &str) -> bool {
    let named = Identity::new(family, version);
    let is_its =
        |profile: &Stored| !profile.versions.is_empty() && named.is(family, &profile.versions);
    shipped(family).is_ok_and(|all| all.iter().any(is_its))
}
