//! MLIR's SPIR-V dialect in Rust, with its serializer and deserializer.
//!
//! Whatever MLIR cannot say goes into an extension whose names start with `spvx.`, so that no valid
//! binary is refused. [`print()`] keeps that extension away from MLIR.

pub mod builder;
mod cfg;
mod decoration;
mod deserialize;
mod enums;
mod error;
pub mod extension;
mod grammar;
pub mod ir;
pub mod llvm;
pub mod ops;
mod parse;
pub mod passes;
mod print;
pub mod rewrite;
mod serialize;
mod verify;

use std::fmt;

pub use deserialize::deserialize;
pub use enums::EnumKind;
pub use error::{
    Culprit, DeserializeError, ParseError, PrintError, RoundTripError, SerializeError, VerifyError,
};
pub use ir::Module;
pub use ops::{OpKind, op_table};
pub use parse::parse;
pub use print::{print, print_generic};
pub use serialize::{SerializeOptions, serialize, serialize_with};
pub use verify::{check_op, verify};

/// The deepest nesting of types, or of attributes, that any stage follows.
pub const MAX_TYPE_DEPTH: usize = 300;

/// A version of the text. Later ones compare greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Syntax {
    /// MLIR 16.
    Mlir16,
    /// MLIR 19.
    Mlir19,
    /// MLIR 22.
    Mlir22,
    /// MLIR 22 and the `spvx` extension.
    Extended,
}

impl fmt::Display for Syntax {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Syntax::Mlir16 => "MLIR 16",
            Syntax::Mlir19 => "MLIR 19",
            Syntax::Mlir22 => "MLIR 22",
            Syntax::Extended => "the extended syntax",
        })
    }
}

/// Splits a lit test at its `// -----` lines. Each part comes with its first line's number,
/// counted from 1.
pub fn split_input(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut parts = Vec::new();
    let (mut start, mut first_line, mut offset) = (0, 1, 0);
    for (index, line) in text.split_inclusive('\n').enumerate() {
        if line.trim() == "// -----" {
            parts.push((first_line, &text[start..offset]));
            (start, first_line) = (offset + line.len(), index + 2);
        }
        offset += line.len();
    }
    parts.push((first_line, &text[start..]));
    parts.into_iter()
}

/// Serializes a module and deserializes the result.
pub fn round_trip(module: &Module) -> Result<Module, RoundTripError> {
    Ok(deserialize(&serialize(module)?)?)
}
