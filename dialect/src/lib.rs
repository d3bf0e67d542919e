//! MLIR's SPIR-V dialect in Rust, with its serializer and deserializer.
