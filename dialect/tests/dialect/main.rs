//! The dialect, from outside.

mod binaries;
mod control_flow;
mod hostile;
mod ir;
mod layers;
mod mlir;
mod pipelines;
mod scale;
mod support;
mod table;
mod text;
mod verifier;
mod versions;
