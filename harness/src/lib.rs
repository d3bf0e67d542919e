//! Finds, reduces and reports bugs in SPIR-V serializers and deserializers.

mod module;
mod reduce;
