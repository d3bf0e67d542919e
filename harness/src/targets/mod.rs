//! The tools that spvtrip knows by name: one file or folder for each, and the registry.

mod builtin;
mod command;
mod declared;
pub(crate) mod driver;
mod glslang;
mod library;
pub(crate) mod lli;
mod llvm;
mod mlir;
mod naga;
mod registry;
mod spirt;
mod spirv_cross;
mod spirv_opt;

pub(crate) use self::declared::Declared;
pub use self::library::{Refusal, Target};
pub(crate) use self::registry::Registry;
