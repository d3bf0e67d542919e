//! Decorations as attributes: `RelaxedPrecision` is `relaxed_precision`.

use std::sync::LazyLock;

use rspirv::spirv::Decoration;
use rustc_hash::FxHashMap;

use crate::EnumKind;
use crate::extension::PREFIX;

pub(crate) const BLOCK: u32 = Decoration::Block as u32;
pub(crate) const BUFFER_BLOCK: u32 = Decoration::BufferBlock as u32;
pub(crate) const ARRAY_STRIDE: u32 = Decoration::ArrayStride as u32;
pub(crate) const BUILT_IN: u32 = Decoration::BuiltIn as u32;
pub(crate) const OFFSET: u32 = Decoration::Offset as u32;
/// The attribute of a parameter that holds its one decoration.
pub(crate) const PARAMETER: &str = "spirv.decoration";

/// Khronos hands out enumerants from the bottom up, and is far below this.
const BOUND: u32 = 1 << 13;

/// Attribute names with the extension's prefix.
static NAMES: LazyLock<FxHashMap<u32, String>> = LazyLock::new(|| {
    let known = (0..BOUND).filter(|&value| Decoration::from_u32(value).is_some());
    let name = |value| {
        format!(
            "{PREFIX}{}",
            snake_case(&EnumKind::Decoration.name(value).to_string())
        )
    };
    known.map(|value| (value, name(value))).collect()
});

fn snake_case(name: &str) -> String {
    let letters = name.as_bytes();
    let mut snake = String::new();
    for (i, letter) in letters.iter().enumerate() {
        let starts_word = i > 0
            && letter.is_ascii_uppercase()
            && (!letters[i - 1].is_ascii_uppercase()
                || letters.get(i + 1).is_some_and(u8::is_ascii_lowercase));
        if starts_word {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase().into());
    }
    snake
}

/// A decoration's attribute name, without and with the extension's prefix.
pub(crate) fn attribute_names(decoration: u32) -> Option<(&'static str, &'static str)> {
    let extended = NAMES.get(&decoration)?;
    Some((&extended[PREFIX.len()..], extended))
}

/// The decoration of this attribute name, and that name with a lifetime that outlasts the text.
pub(crate) fn lookup(name: &str) -> Option<(u32, &'static str)> {
    static BY_NAME: LazyLock<FxHashMap<&str, u32>> = LazyLock::new(|| {
        let both = |(&value, name): (_, &'static String)| {
            [(&name[..], value), (&name[PREFIX.len()..], value)]
        };
        NAMES.iter().flat_map(both).collect()
    });
    BY_NAME
        .get_key_value(name)
        .map(|(&name, &value)| (value, name))
}
