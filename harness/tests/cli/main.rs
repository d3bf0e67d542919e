//! The `spvtrip` program, as users run it.

mod campaign;
mod check;
mod hostile_targets;
mod mlir;
mod support;
mod translate;
