//! Judges of SPIR-V binaries.
