//! What a translation through a text language may change about an interface.

use serde::{Deserialize, Serialize};

/// The changes to an interface that a target is allowed. The default allows none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub struct Allowances {
    /// Entry points may get other names, and all but one may be left out, as in GLSL.
    pub rename_entry_points: bool,
    /// Descriptors may move to other sets and bindings.
    pub rebind_descriptors: bool,
    /// A combined image sampler may become an image and a sampler, and the reverse.
    pub split_samplers: bool,
    /// Specialization constants may be replaced by their defaults.
    pub freeze_spec_constants: bool,
    /// Push constants may become a uniform buffer.
    pub push_constants_as_uniform: bool,
    /// Ray payloads and callable data may get other locations, as GLSL names them by location.
    pub renumber_payloads: bool,
}
