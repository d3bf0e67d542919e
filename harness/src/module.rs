//! A module in one of the two forms that targets read and write.

use serde::{Deserialize, Serialize};

/// Exactly what a target is given, or gives back.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Module {
    /// SPIR-V words, in host order.
    Binary(Vec<u32>),
    /// One `spirv.module`, as MLIR text.
    Text(String),
}
