//! Judges of SPIR-V binaries.

pub mod assembly;
pub mod execution;
pub mod parser;
pub mod structure;
pub mod validator;
mod words;
