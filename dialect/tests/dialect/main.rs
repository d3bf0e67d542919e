//! The dialect, from outside.

mod binaries;
mod control_flow;
mod hostile;
mod ir;
mod mlir;
mod scale;
mod support;
mod table;
mod text;
mod verifier;
