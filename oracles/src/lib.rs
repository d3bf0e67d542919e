//! Judges of SPIR-V binaries.

pub mod assembly;
pub mod behaviour;
pub mod execution;
#[cfg(feature = "gpu")]
pub mod gpu;
pub mod llvm;
pub mod parser;
pub mod structure;
pub mod validator;
mod words;
