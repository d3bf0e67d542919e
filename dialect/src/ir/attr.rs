//! Attributes: the constant data on ops.

use std::borrow::Cow;

use super::Type;
use crate::EnumKind;

/// An attribute value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Attr {
    /// A flag, such as `relaxed_precision`.
    Unit,
    /// `true` or `false`.
    Bool(bool),
    /// An integer.
    Int {
        /// Two's complement, with zeros above the type's width.
        bits: u64,
        /// An integer type.
        ty: Type,
    },
    /// A float.
    Float {
        /// The encoding, so that NaN payloads survive.
        bits: u64,
        /// A float type.
        ty: Type,
    },
    /// A string. A `sym_name` is one.
    String(String),
    /// A string that is not UTF-8.
    Bytes(Vec<u8>),
    /// `@name`, a reference to a module-level op.
    Symbol(String),
    /// A type.
    Type(Type),
    /// An enumerant or a mask.
    Enum(EnumKind, u32),
    /// `[a, b]`.
    Array(Vec<Attr>),
    /// `dense<[..]> : type`.
    Dense {
        /// A vector, tensor or cooperative matrix.
        ty: Type,
        /// The bits of each scalar, last dimension fastest; or of one that they all repeat.
        elements: Vec<u64>,
    },
    /// `{name = value}`.
    Dictionary(Attributes),
    /// `#spirv.linkage_attributes`.
    Linkage {
        /// The linked name.
        name: String,
        /// A value of [`EnumKind::LinkageType`].
        kind: u32,
    },
    /// `#spirv.cache_control_load_intel` or `#spirv.cache_control_store_intel`.
    CacheControl {
        /// [`EnumKind::LoadCacheControl`] or [`EnumKind::StoreCacheControl`].
        kind: EnumKind,
        /// The cache level.
        level: u32,
        /// A value of `kind`.
        control: u32,
    },
    /// The text of an attribute that does not reach the binary, such as `#spirv.target_env<..>`.
    Opaque(String),
}

impl Attr {
    /// A literal word: `value : i32`.
    pub fn word(value: u32) -> Attr {
        Attr::Int {
            bits: value.into(),
            ty: Type::I32,
        }
    }

    /// An array of literal words.
    pub fn words(values: impl IntoIterator<Item = u32>) -> Attr {
        Attr::Array(values.into_iter().map(Attr::word).collect())
    }

    /// A string.
    pub fn string(text: impl Into<String>) -> Attr {
        Attr::String(text.into())
    }

    /// A symbol reference.
    pub fn symbol(name: impl Into<String>) -> Attr {
        Attr::Symbol(name.into())
    }

    /// An enumerant or mask by its spelling, such as `Acquire|UniformMemory`.
    pub fn enumerant(kind: EnumKind, name: &str) -> Option<Attr> {
        Some(Attr::Enum(kind, kind.value(name)?))
    }

    pub(crate) fn from_bytes(bytes: Vec<u8>) -> Attr {
        String::from_utf8(bytes).map_or_else(|error| Attr::Bytes(error.into_bytes()), Attr::String)
    }

    /// The value of an enumerant, or of an integer that fits a word.
    pub fn as_word(&self) -> Option<u32> {
        match *self {
            Attr::Int { bits, .. } => u32::try_from(bits).ok(),
            Attr::Enum(_, value) => Some(value),
            _ => None,
        }
    }

    /// The text of a string.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Attr::String(text) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn as_bytes(&self) -> Option<&[u8]> {
        match self {
            Attr::Bytes(bytes) => Some(bytes),
            _ => self.as_str().map(str::as_bytes),
        }
    }

    /// The name in a symbol reference.
    pub fn as_symbol(&self) -> Option<&str> {
        match self {
            Attr::Symbol(name) => Some(name),
            _ => None,
        }
    }

    /// The type in a type attribute.
    pub fn as_type(&self) -> Option<Type> {
        match *self {
            Attr::Type(ty) => Some(ty),
            _ => None,
        }
    }

    /// The type of a scalar or dense value.
    pub fn value_type(&self) -> Option<Type> {
        match *self {
            Attr::Bool(_) => Some(Type::BOOL),
            Attr::Int { ty, .. } | Attr::Float { ty, .. } | Attr::Dense { ty, .. } => Some(ty),
            _ => None,
        }
    }

    /// The elements of an array, none for [`Attr::Unit`], and otherwise the attribute alone.
    pub fn items(&self) -> &[Attr] {
        match self {
            Attr::Array(items) => items,
            Attr::Unit => &[],
            other => std::slice::from_ref(other),
        }
    }
}

/// Named attributes, in the order in which they were set. Only `spvx.` names may repeat.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attributes(Vec<(Cow<'static, str>, Attr)>);

impl Attributes {
    /// The first attribute of this name.
    #[inline]
    pub fn get(&self, name: &str) -> Option<&Attr> {
        let entry = self.0.iter().find(|(key, _)| key == name);
        entry.map(|(_, value)| value)
    }

    /// The first attribute of this name, for editing.
    pub fn get_mut(&mut self, name: &str) -> Option<&mut Attr> {
        let entry = self.0.iter_mut().find(|(key, _)| key == name);
        entry.map(|(_, value)| value)
    }

    /// Whether there is an attribute of this name.
    pub fn contains(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// Replaces the attribute of this name, or adds it.
    pub fn set(&mut self, name: impl Into<Cow<'static, str>>, value: Attr) {
        let name = name.into();
        match self.get_mut(&name) {
            Some(slot) => *slot = value,
            None => self.0.push((name, value)),
        }
    }

    /// Adds an attribute, even if its name is taken.
    pub fn push(&mut self, name: impl Into<Cow<'static, str>>, value: Attr) {
        self.0.push((name.into(), value));
    }

    /// Removes the first attribute of this name.
    pub fn remove(&mut self, name: &str) -> Option<Attr> {
        let index = self.0.iter().position(|(key, _)| key == name)?;
        Some(self.0.remove(index).1)
    }

    /// Adds every attribute of `other`.
    pub fn append(&mut self, other: Attributes) {
        self.0.extend(other.0);
    }

    /// Names and values.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Attr)> + Clone {
        self.0.iter().map(|(name, value)| (&**name, value))
    }

    /// How many attributes there are.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn word(&self, name: &str) -> Option<u32> {
        self.get(name)?.as_word()
    }

    pub(crate) fn ty(&self, name: &str) -> Option<Type> {
        self.get(name)?.as_type()
    }

    pub(crate) fn symbol(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_symbol()
    }

    pub(crate) fn items(&self, name: &str) -> &[Attr] {
        self.get(name).map_or(&[], Attr::items)
    }
}
