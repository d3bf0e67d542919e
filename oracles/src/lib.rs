//! Judges of SPIR-V binaries.

pub mod assembly;
pub mod parser;
pub mod validator;
mod words;
