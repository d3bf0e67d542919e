//! Random well-typed SPIR-V programs.
