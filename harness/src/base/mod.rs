//! What knows nothing of SPIR-V: errors, panics, threads, processes and text.

pub(crate) mod error;
pub(crate) mod panics;
pub(crate) mod process;
pub(crate) mod text;
pub(crate) mod threads;
