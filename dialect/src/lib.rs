//! MLIR's SPIR-V dialect in Rust, with its serializer and deserializer.
//!
//! Whatever MLIR cannot say goes into an extension whose names start with `spvx.`, so that no valid
//! binary is refused. [`print()`] keeps that extension away from MLIR.

pub mod binary;
pub mod builder;
mod cfg;
mod decoration;
mod deserialize;
mod enums;
mod error;
pub mod extension;
mod grammar;
pub mod ir;
pub mod ops;
mod parse;
pub mod passes;
mod print;
pub mod rewrite;
mod serialize;
mod spelling;
mod syntax;
mod verify;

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
pub use syntax::Syntax;
pub use verify::{check_op, verify};

/// The deepest nesting of types, or of attributes, that any stage follows.
pub const MAX_TYPE_DEPTH: usize = 300;

/// Splits a lit test at its `// -----` lines. Each part comes with its first line's number,
/// counted from 1.
pub fn split_input(text: &str) -> impl Iterator<Item = (usize, &str)> {
    const MARKER: &str = "// -----";
    let is_blank = |c: char| c != '\n' && c.is_whitespace();
    let mut parts = Vec::new();
    let (mut start, mut first_line) = (0, 1);
    for at in memchr::memmem::find_iter(text.as_bytes(), MARKER) {
        let part = text[start..at].trim_end_matches(is_blank);
        let after = text[at + MARKER.len()..].trim_start_matches(is_blank);
        let rest = after.strip_prefix('\n').or(after.is_empty().then_some(""));
        if let Some(rest) = rest.filter(|_| part.is_empty() || part.ends_with('\n')) {
            parts.push((first_line, part));
            start = text.len() - rest.len();
            first_line += memchr::memchr_iter(b'\n', part.as_bytes()).count() + 1;
        }
    }
    parts.push((first_line, &text[start..]));
    parts.into_iter()
}

/// Serializes a module and deserializes the result.
pub fn round_trip(module: &Module) -> Result<Module, RoundTripError> {
    Ok(deserialize(&serialize(module)?)?)
}
