//! Target profiles: the features that a version of a tool refuses by design.

use include_dir::{Dir, include_dir};
use serde::Deserialize;
use spvtrip_generators::FeatureSet;

use crate::error::Result;
use crate::files;
use crate::target::Identity;

const FORMAT: u32 = 1;
static PROFILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/profiles");

#[derive(Deserialize)]
struct Profile {
    target: String,
    #[serde(default)]
    versions: Vec<String>,
    #[serde(with = "super::by_name")]
    unsupported: FeatureSet,
}

/// `None` if no profile covers this version of the tool.
pub(crate) fn unsupported_features(target: &Identity) -> Result<Option<FeatureSet>> {
    // The profile of `mlir-opt` is that of each of its passes.
    let program = target.family.split(':').next().unwrap_or_default();
    let program = Identity::new(program, &target.version);
    for file in PROFILES.files() {
        let text = files::decode_text(file.contents(), file.path())?;
        let profile: Profile = files::parse_toml(&text, FORMAT, file.path())?;
        if program.is(&profile.target, &profile.versions) {
            return Ok(Some(profile.unsupported));
        }
    }
    Ok(None)
}
