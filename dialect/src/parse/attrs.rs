//! Attributes.

use std::borrow::Cow;

use half::{bf16, f16};
use rustc_hash::FxHashSet;

use super::cursor::{Cursor, Number, hex_byte};
use super::{Parsed, Parser, malformed, unsupported};
use crate::ir::{Attr, Attributes, FloatKind, Signedness, Type, TypeKind, Vce};
use crate::ops::checks::dense_layout;
use crate::ops::{OpDef, op_table};
use crate::{EnumKind, decoration, extension};

/// A name, or the names of a mask with `|` between them.
pub(super) fn enumerant(cursor: &mut Cursor, kind: EnumKind) -> Parsed<u32> {
    let mut value = 0;
    loop {
        let start = *cursor;
        match kind.value(cursor.word()) {
            Some(part) => value |= part,
            None => return start.expected(&format!("a value of #spirv.{}", kind.mnemonic())),
        }
        if !cursor.eat(b'|') {
            return Ok(value);
        }
    }
}

/// `<name>`, with or without `#spirv.mnemonic` before it.
pub(super) fn bracketed_enumerant(cursor: &mut Cursor, kind: EnumKind) -> Parsed<u32> {
    if cursor.peek() == b'#' {
        cursor.prefixed(b'#', "an attribute")?;
    }
    cursor.expect(b'<')?;
    let value = enumerant(cursor, kind)?;
    cursor.expect(b'>').map(|()| value)
}

pub(super) fn quoted_enumerant(cursor: &mut Cursor, kind: EnumKind) -> Parsed<u32> {
    let start = *cursor;
    let value = kind.value(cursor.raw_string()?);
    value.map_or_else(
        || start.expected(&format!("a value of #spirv.{}", kind.mnemonic())),
        Ok,
    )
}

pub(super) fn vce(cursor: &mut Cursor) -> Parsed<Vce> {
    cursor.expect_tokens("#spirv.vce<")?;
    let start = *cursor;
    let Some(minor_version) = cursor
        .word()
        .strip_prefix("v1.")
        .and_then(|minor| minor.parse().ok())
    else {
        return start.expected("a version such as v1.3");
    };
    let mut vce = Vce {
        minor_version,
        ..Vce::default()
    };
    cursor.expect_tokens(", [")?;
    while !cursor.eat(b']') {
        if !vce.capabilities.is_empty() {
            cursor.expect(b',')?;
        }
        vce.capabilities
            .push(enumerant(cursor, EnumKind::Capability)?);
    }
    cursor.expect_tokens(", [")?;
    while !cursor.eat(b']') {
        if !vce.extensions.is_empty() {
            cursor.expect(b',')?;
        }
        vce.extensions.push(match cursor.peek() {
            b'"' => cursor.text_string()?,
            _ => cursor.identifier("an extension")?.to_owned(),
        });
    }
    cursor.expect(b'>').map(|()| vce)
}

pub(super) fn height(value: &Attr) -> usize {
    1 + match value {
        Attr::Array(items) => items.iter().map(height).max().unwrap_or(0),
        Attr::Dictionary(entries) => entries
            .iter()
            .map(|(_, value)| height(value))
            .max()
            .unwrap_or(0),
        _ => 0,
    }
}

/// The bits of a number in a type, if it fits.
pub(super) fn bits(number: Number, kind: &TypeKind) -> Option<u64> {
    match (number, kind) {
        (Number::Float(value), TypeKind::Float(FloatKind::F16)) => {
            Some(f16::from_f64(value).to_bits().into())
        }
        (Number::Float(value), TypeKind::Float(FloatKind::BF16)) => {
            Some(bf16::from_f64(value).to_bits().into())
        }
        (Number::Float(value), TypeKind::Float(FloatKind::F32)) => {
            Some((value as f32).to_bits().into())
        }
        (Number::Float(value), TypeKind::Float(FloatKind::F64)) => Some(value.to_bits()),
        (
            Number::Integer {
                negative: false,
                magnitude,
                hexadecimal: true,
            },
            TypeKind::Float(kind),
        ) => (magnitude <= u64::MAX >> (64 - kind.width())).then_some(magnitude),
        (
            Number::Integer {
                magnitude: value @ (0 | 1),
                ..
            },
            TypeKind::Bool,
        ) => Some(value),
        (
            Number::Integer {
                negative,
                magnitude,
                ..
            },
            &TypeKind::Int { width, signedness },
        ) => {
            let mask = u64::MAX >> (64 - width);
            let largest = match (negative, signedness) {
                (true, Signedness::Unsigned) => 0,
                (true, _) => mask / 2 + 1,
                (false, Signedness::Signed) => mask / 2,
                (false, _) => mask,
            };
            let value = if negative {
                magnitude.wrapping_neg()
            } else {
                magnitude
            };
            (magnitude <= largest).then_some(value & mask)
        }
        _ => None,
    }
}

fn key(name: &str) -> Cow<'static, str> {
    match name {
        extension::NAME => extension::NAME.into(),
        extension::LINE => extension::LINE.into(),
        _ => {
            decoration::lookup(name).map_or_else(|| name.to_owned().into(), |(_, name)| name.into())
        }
    }
}

/// Whether an attribute of this name means nothing to the SPIR-V dialect.
fn is_foreign(name: &str) -> bool {
    let is_own = |row: &OpDef| row.shape.owns(name);
    !name.starts_with("spirv.")
        && !name.starts_with(extension::PREFIX)
        && decoration::lookup(name).is_none()
        && !op_table().iter().any(is_own)
}

impl Parser<'_> {
    /// Any attribute. An integer that does not say its type has the type `integers`.
    pub(super) fn attribute(&mut self, integers: Type) -> Parsed<Attr> {
        match self.cursor.peek() {
            b'[' => self.nested(Self::array, integers),
            b'{' => self.nested(Self::dictionary_attribute, integers),
            b'!' | b'(' => self.ty().map(Attr::Type),
            _ => self.flat_attribute(integers),
        }
    }

    fn array(&mut self, integers: Type) -> Parsed<Attr> {
        let mut items = Vec::new();
        self.cursor.expect(b'[')?;
        self.list(b']', |this| {
            this.attribute(integers).map(|item| items.push(item))
        })?;
        Ok(Attr::Array(items))
    }

    fn dictionary_attribute(&mut self, _: Type) -> Parsed<Attr> {
        let mut entries = Attributes::default();
        self.dictionary(&mut entries)
            .map(|()| Attr::Dictionary(entries))
    }

    fn flat_attribute(&mut self, integers: Type) -> Parsed<Attr> {
        let start = self.cursor;
        match self.cursor.peek() {
            b'"' => return self.cursor.string().map(Attr::from_bytes),
            b'@' => return self.cursor.symbol().map(Attr::Symbol),
            b'#' => return self.dialect_attribute(),
            _ if self.cursor.at_number() => return self.scalar(integers),
            _ => {}
        }
        match self.cursor.identifier("an attribute")? {
            "true" => Ok(Attr::Bool(true)),
            "false" => Ok(Attr::Bool(false)),
            "unit" => Ok(Attr::Unit),
            "dense" => self.dense(),
            "array" => {
                self.cursor.expect(b'<')?;
                let (ty, mut items) = (self.ty()?, Vec::new());
                self.cursor.eat(b':');
                self.list(b'>', |this| this.scalar(ty).map(|item| items.push(item)))?;
                Ok(Attr::Array(items))
            }
            name @ ("loc" | "affine_map") => {
                Ok(Attr::Opaque(format!("{name}{}", self.cursor.balanced()?)))
            }
            _ => {
                self.cursor = start;
                self.ty().map(Attr::Type)
            }
        }
    }

    fn scalar(&mut self, integers: Type) -> Parsed<Attr> {
        let position = self.cursor.position();
        let number = self.cursor.number()?;
        let ty = match number {
            _ if self.cursor.eat_tokens(": index") => Type::I64,
            _ if self.cursor.eat(b':') => self.ty()?,
            Number::Float(_) => Type::F64,
            Number::Integer { .. } => integers,
        };
        let kind = &self.module.types[ty];
        match (bits(number, kind), kind) {
            (None, _) => malformed(position, "the number does not fit its type"),
            (Some(bits), TypeKind::Bool) => Ok(Attr::Bool(bits != 0)),
            (Some(bits), TypeKind::Float(_)) => Ok(Attr::Float { bits, ty }),
            (Some(bits), _) => Ok(Attr::Int { bits, ty }),
        }
    }

    /// A literal word with no type after it.
    pub(super) fn word(&mut self) -> Parsed<u32> {
        let start = self.cursor;
        let word = bits(self.cursor.number()?, &self.module.types[Type::I32]);
        word.map_or_else(
            || start.expected("an integer of 32 bits"),
            |word| Ok(word as u32),
        )
    }

    pub(super) fn typed_word(&mut self) -> Parsed<u32> {
        let start = self.cursor;
        self.attribute(Type::I32)?
            .as_word()
            .map_or_else(|| start.expected("an integer of 32 bits"), Ok)
    }

    fn dense(&mut self) -> Parsed<Attr> {
        let position = self.cursor.position();
        self.cursor.expect(b'<')?;
        let packed = (self.cursor.peek() == b'"')
            .then(|| self.cursor.raw_string())
            .transpose()?;
        let (mut numbers, mut depth, mut is_list) = (Vec::new(), 0usize, false);
        while packed.is_none() && self.cursor.peek() != b'>' {
            while self.cursor.eat(b'[') {
                (depth, is_list) = (depth + 1, true);
            }
            let truth = ["false", "true"]
                .iter()
                .position(|word| self.cursor.eat_tokens(word));
            numbers.push(match truth {
                Some(truth) => Number::Integer {
                    negative: false,
                    magnitude: truth as u64,
                    hexadecimal: false,
                },
                None => self.cursor.number()?,
            });
            while depth > 0 && self.cursor.eat(b']') {
                depth -= 1;
            }
            if depth == 0 {
                break;
            }
            self.cursor.expect(b',')?;
        }
        self.cursor.expect_tokens("> :")?;
        let ty = self.ty()?;
        let types = &self.module.types;
        let elements = dense_layout(types, ty).and_then(|(scalar, total)| {
            let elements: Vec<u64> = match packed {
                Some(digits) => unpack(digits, types.width(scalar)? as usize, total)?,
                None => numbers
                    .iter()
                    .map(|&number| bits(number, &types[scalar]))
                    .collect::<Option<_>>()?,
            };
            (elements.len() as u64 == total || elements.len() == 1 && !is_list).then_some(elements)
        });
        match elements {
            Some(elements) => Ok(Attr::Dense { ty, elements }),
            None => malformed(position, "the elements do not fit their type"),
        }
    }

    fn dialect_attribute(&mut self) -> Parsed<Attr> {
        let position = self.cursor.position();
        let name = self.cursor.prefixed(b'#', "an attribute")?;
        let mnemonic = name.strip_prefix("spirv.");
        if let Some(kind) = mnemonic.and_then(EnumKind::from_mnemonic) {
            return Ok(Attr::Enum(
                kind,
                bracketed_enumerant(&mut self.cursor, kind)?,
            ));
        }
        match mnemonic {
            Some("linkage_attributes") => self.linkage(),
            Some("cache_control_load_intel") => self.cache_control(EnumKind::LoadCacheControl),
            Some("cache_control_store_intel") => self.cache_control(EnumKind::StoreCacheControl),
            _ if self.cursor.peek() == b'<' => {
                Ok(Attr::Opaque(format!("#{name}{}", self.cursor.balanced()?)))
            }
            _ if name.contains('.') => Ok(Attr::Opaque(format!("#{name}"))),
            _ => {
                let Some((value, length)) = self.attribute_aliases.get(name) else {
                    return self.unknown_alias(b'#', name, position);
                };
                self.alias_expansion += length;
                if self.is_over_alias_limit() {
                    return unsupported(
                        position,
                        "aliases that stand for more than 64 MiB of text",
                    );
                }
                Ok(value.clone())
            }
        }
    }

    /// `<a = x, b = y>`, in either order.
    fn fields(
        &mut self,
        keys: [&str; 2],
        mut field: impl FnMut(&mut Self, usize) -> Parsed,
    ) -> Parsed {
        self.cursor.expect(b'<')?;
        let Some(first) = keys.iter().position(|key| self.cursor.eat_tokens(key)) else {
            return self.cursor.expected(keys[0]);
        };
        self.cursor.expect(b'=')?;
        field(self, first)?;
        self.cursor.expect(b',')?;
        self.cursor.expect_tokens(keys[1 - first])?;
        self.cursor.expect(b'=')?;
        field(self, 1 - first)?;
        self.cursor.expect(b'>')
    }

    fn linkage(&mut self) -> Parsed<Attr> {
        let (mut name, mut kind) = (String::new(), 0);
        self.fields(
            ["linkage_name", "linkage_type"],
            |this, field| match field {
                0 if this.cursor.peek() == b'"' => {
                    this.cursor.text_string().map(|text| name = text)
                }
                // MLIR 17 prints the name without quotes.
                0 => this
                    .cursor
                    .identifier("a string")
                    .map(|text| name = text.to_owned()),
                _ => bracketed_enumerant(&mut this.cursor, EnumKind::LinkageType)
                    .map(|value| kind = value),
            },
        )?;
        Ok(Attr::Linkage { name, kind })
    }

    fn cache_control(&mut self, kind: EnumKind) -> Parsed<Attr> {
        let (mut level, mut control) = (0, 0);
        self.fields(
            ["cache_level", kind.mnemonic()],
            |this, field| match field {
                0 => this.word().map(|value| level = value),
                _ => enumerant(&mut this.cursor, kind).map(|value| control = value),
            },
        )?;
        Ok(Attr::CacheControl {
            kind,
            level,
            control,
        })
    }

    pub(super) fn dictionary(&mut self, entries: &mut Attributes) -> Parsed {
        self.cursor.expect(b'{')?;
        let mut taken = FxHashSet::default();
        let earlier = entries.len();
        self.list(b'}', |this| {
            let position = this.cursor.position();
            let name = match this.cursor.peek() {
                b'"' => this.cursor.text_string()?.into(),
                _ => key(this.cursor.identifier("an attribute's name")?),
            };
            let may_repeat = name.starts_with(extension::PREFIX);
            let was_spelled = || {
                entries
                    .iter()
                    .take(earlier.min(MAX_SPELLED))
                    .any(|(known, _)| known == name)
            };
            if !may_repeat && (was_spelled() || !taken.insert(name.clone())) {
                return malformed(position, format!("the attribute '{name}' is given twice"));
            }
            let integers = if may_repeat { Type::I32 } else { Type::I64 };
            let value = if this.cursor.eat(b'=') {
                this.entry_value(&name, integers)?
            } else {
                Attr::Unit
            };
            entries.push(name, value);
            Ok(())
        })
    }

    /// The value in a dictionary. One that only other dialects care about is kept as text if need be.
    fn entry_value(&mut self, name: &str, integers: Type) -> Parsed<Attr> {
        let start = self.cursor;
        let value = self.attribute(integers);
        let is_whole = value.is_ok() && matches!(self.cursor.peek(), b',' | b'}');
        if is_whole || self.depth > 0 || self.is_over_alias_limit() || !is_foreign(name) {
            return value;
        }
        let mut ahead = start;
        match ahead.skip_entry() {
            Ok(text) if !text.is_empty() => {
                self.cursor = ahead;
                Ok(Attr::Opaque(text.to_owned()))
            }
            _ => value,
        }
    }

    pub(super) fn optional_dictionary(&mut self, entries: &mut Attributes) -> Parsed {
        if self.cursor.peek() == b'{' {
            self.dictionary(entries)
        } else {
            Ok(())
        }
    }

    /// The `<{..}>` of the generic form.
    pub(super) fn properties(&mut self, entries: &mut Attributes) -> Parsed {
        if self.cursor.eat(b'<') {
            self.dictionary(entries)?;
            self.cursor.expect(b'>')?;
        }
        Ok(())
    }
}

/// No op spells more attributes than this before its dictionary.
const MAX_SPELLED: usize = 8;

/// The elements of `dense<"0x..">`, which MLIR prints for long arrays.
fn unpack(digits: &str, width: usize, total: u64) -> Option<Vec<u64>> {
    let bytes: Vec<u8> = digits
        .strip_prefix("0x")?
        .as_bytes()
        .chunks(2)
        .map(hex_byte)
        .collect::<Option<_>>()?;
    if width == 1 && bytes.len() as u64 == total.div_ceil(8) {
        return Some(
            (0..total as usize)
                .map(|i| u64::from(bytes[i / 8] >> (i % 8) & 1))
                .collect(),
        );
    }
    let little_endian = |bytes: &[u8]| {
        bytes
            .iter()
            .rev()
            .fold(0, |value, &byte| value << 8 | u64::from(byte))
    };
    let size = width.div_ceil(8);
    bytes
        .len()
        .is_multiple_of(size)
        .then(|| bytes.chunks(size).map(little_endian).collect())
}
