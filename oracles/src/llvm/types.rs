//! LLVM's types and operands, as text spells them.

use std::fmt;
use std::sync::Arc;

/// A type of LLVM IR.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Type {
    /// `void`
    Void,
    /// `iN`
    Int(u32),
    /// `half`
    Half,
    /// `float`
    Float,
    /// `double`
    Double,
    /// `ptr`
    Pointer,
    /// `<N x T>`
    Vector(u32, Arc<Type>),
    /// `[N x T]`
    Array(u32, Arc<Type>),
    /// `{A, B}`
    Struct(Arc<[Type]>),
}

pub(super) const BOOL: Type = Type::Int(1);
pub(super) const I32: Type = Type::Int(32);
pub(super) const I64: Type = Type::Int(64);

impl Type {
    /// A vector of `count` of these.
    pub fn vector(self, count: u32) -> Type {
        Type::Vector(count, Arc::new(self))
    }

    /// A vector's element, and any other type itself.
    pub(super) fn scalar(&self) -> &Type {
        match self {
            Type::Vector(_, element) => element,
            other => other,
        }
    }

    /// As many of `scalar` as this type has lanes.
    pub(super) fn with_scalar(&self, scalar: Type) -> Type {
        match self {
            Type::Vector(count, _) => scalar.vector(*count),
            _ => scalar,
        }
    }

    pub(super) fn is_float(&self) -> bool {
        matches!(self.scalar(), Type::Half | Type::Float | Type::Double)
    }

    /// The bits in one lane.
    pub(super) fn width(&self) -> u32 {
        match self.scalar() {
            Type::Int(width) => *width,
            Type::Half => 16,
            Type::Float => 32,
            _ => 64,
        }
    }

    /// How many parts a composite has.
    pub(super) fn count(&self) -> Option<u32> {
        match self {
            Type::Vector(count, _) | Type::Array(count, _) => Some(*count),
            Type::Struct(members) => Some(members.len() as u32),
            _ => None,
        }
    }

    pub(super) fn part(&self, index: u32) -> &Type {
        match self {
            Type::Vector(_, element) | Type::Array(_, element) => element,
            Type::Struct(members) => members.get(index as usize).unwrap_or(&Type::Void),
            other => other,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Type::Void => f.write_str("void"),
            Type::Int(width) => write!(f, "i{width}"),
            Type::Half => f.write_str("half"),
            Type::Float => f.write_str("float"),
            Type::Double => f.write_str("double"),
            Type::Pointer => f.write_str("ptr"),
            Type::Vector(count, element) => write!(f, "<{count} x {element}>"),
            Type::Array(count, element) => write!(f, "[{count} x {element}]"),
            Type::Struct(members) => write!(f, "{{{}}}", list(members.iter())),
        }
    }
}

/// A register or a constant, with its type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operand {
    pub(super) ty: Type,
    pub(super) text: String,
}

impl Operand {
    /// `text` is LLVM's spelling of the value, such as `%x` or `zeroinitializer`.
    pub fn new(ty: Type, text: impl Into<String>) -> Operand {
        let text = text.into();
        Operand { ty, text }
    }

    pub(super) fn zero(ty: &Type) -> Operand {
        Operand::new(ty.clone(), "zeroinitializer")
    }

    /// These bits in every lane.
    pub(super) fn bits(ty: &Type, bits: u64) -> Operand {
        let unused = 64 - ty.width().clamp(1, 64);
        let number = (bits << unused) as i64 >> unused;
        let text = match ty.is_float() {
            true => format!("bitcast (i{} {number} to {})", ty.width(), ty.scalar()),
            false => number.to_string(),
        };
        match ty {
            Type::Vector(_, element) => {
                Operand::new(ty.clone(), format!("splat ({element} {text})"))
            }
            _ => Operand::new(ty.clone(), text),
        }
    }

    /// This number in every lane, of integers or of floats.
    pub(super) fn number(ty: &Type, number: f64) -> Operand {
        let bits = match ty.scalar() {
            Type::Half => half::f16::from_f64(number).to_bits().into(),
            Type::Float => (number as f32).to_bits().into(),
            Type::Double => number.to_bits(),
            _ => number as i64 as u64,
        };
        Operand::bits(ty, bits)
    }

    /// A constant of this operand's type.
    pub(super) fn like(&self, number: f64) -> Operand {
        Operand::number(&self.ty, number)
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.text)
    }
}

pub(super) fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    items.join(", ")
}
