//! What the parser and the printer must agree on.

use crate::EnumKind;

/// What follows the element type of a `!spirv.image`.
pub(crate) const IMAGE_PARAMETERS: [EnumKind; 6] = [
    EnumKind::Dim,
    EnumKind::ImageDepth,
    EnumKind::ImageArrayed,
    EnumKind::ImageSampling,
    EnumKind::ImageSamplerUse,
    EnumKind::ImageFormat,
];

pub(crate) fn is_identifier(name: &str) -> bool {
    name.bytes().next().is_some_and(is_identifier_start) && name.bytes().all(is_identifier_part)
}

pub(crate) fn is_identifier_start(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_'
}

#[inline]
pub(crate) fn is_identifier_part(byte: u8) -> bool {
    // Most of a text's bytes are tested, and a table is quicker than the comparisons.
    static IS_PART: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0u8);
        while byte.is_ascii() {
            table[byte as usize] =
                byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$');
            byte += 1;
        }
        table
    };
    IS_PART[usize::from(byte)]
}
