//! The `spvtrip` program, as users run it.

mod campaign;
mod check;
mod config;
mod corpus;
mod crash_safety;
mod fault_list;
mod files;
mod forks;
mod hostile_targets;
mod llvm;
mod mlir;
mod newest_validator;
mod passes;
mod reduce;
mod replay;
mod report;
mod support;
mod translate;
