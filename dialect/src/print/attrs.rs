//! Attributes.

use half::{bf16, f16};

use super::{Printed, Printer};
use crate::extension::{PREFIX, is_incidental};
use crate::ir::{Attr, Attributes, FloatKind, Signedness, Type, TypeKind};
use crate::spelling::is_identifier;
use crate::{EnumKind, Syntax, decoration};

/// Decimal digits that read back to the same bits. MLIR reads every float as a double first.
fn decimal(kind: FloatKind, bits: u64) -> Option<String> {
    let single = match kind {
        FloatKind::F16 => f16::from_bits(bits as u16).to_f32(),
        FloatKind::BF16 => bf16::from_bits(bits as u16).to_f32(),
        FloatKind::F32 => f32::from_bits(bits as u32),
        FloatKind::F64 => {
            return Some(f64::from_bits(bits))
                .filter(|v| v.is_finite())
                .map(|v| format!("{v:?}"));
        }
    };
    let digits = format!("{single:?}");
    (single.is_finite()
        && digits
            .parse::<f64>()
            .is_ok_and(|read| read as f32 == single))
    .then_some(digits)
}

impl Printer<'_> {
    /// Whether an attribute is printed at all.
    pub(super) fn keeps(&self, key: &str) -> bool {
        self.syntax == Syntax::Extended || !is_incidental(key)
    }

    /// Prints `open`, the entries and a closing brace, unless there are no entries.
    pub(super) fn dictionary<'a>(
        &mut self,
        open: &str,
        entries: impl Iterator<Item = (&'a str, &'a Attr)>,
    ) -> Printed {
        let mut is_empty = true;
        for (key, value) in entries {
            if self.keeps(key) {
                self.text(if is_empty { open } else { ", " });
                self.entry(key, value)?;
                is_empty = false;
            }
        }
        if !is_empty {
            self.text("}");
        }
        Ok(())
    }

    /// A dictionary in a place where MLIR has none.
    pub(super) fn extended_dictionary(
        &mut self,
        open: &str,
        attributes: &Attributes,
        place: &str,
    ) -> Printed {
        if let Some((key, _)) = attributes.iter().find(|(key, _)| self.keeps(key)) {
            self.require(Syntax::Extended, || {
                format!("the attribute {key} on {place}")
            })?;
        }
        self.dictionary(open, attributes.iter())
    }

    pub(super) fn entry(&mut self, key: &str, value: &Attr) -> Printed {
        self.require_attribute(key, value)?;
        self.name(key);
        if *value == Attr::Unit {
            return Ok(());
        }
        self.text(" = ");
        self.attribute(
            value,
            if key.starts_with(PREFIX) {
                Type::I32
            } else {
                Type::VOID
            },
        )
    }

    pub(super) fn require_attribute(&self, key: &str, value: &Attr) -> Printed {
        if self.syntax == Syntax::Extended {
            return Ok(());
        }
        let since = match (decoration::lookup(key), value.as_str()) {
            _ if key.starts_with(PREFIX) => Syntax::Extended,
            (Some((decoration::BUILT_IN, _)), Some(name)) => EnumKind::BuiltIn
                .value(name)
                .map_or(Syntax::Mlir16, |value| EnumKind::BuiltIn.since(value)),
            (Some((kind, _)), _) => EnumKind::Decoration.since(kind),
            _ if key == decoration::PARAMETER => Syntax::Mlir19,
            _ => Syntax::Mlir16,
        };
        self.require(since, || {
            format!(
                "the attribute {key}{}",
                value
                    .as_str()
                    .map_or(String::new(), |v| format!(" = {v:?}"))
            )
        })
    }

    /// An integer of the type `integers` goes without its type.
    pub(super) fn attribute(&mut self, value: &Attr, integers: Type) -> Printed {
        match value {
            Attr::Array(items) => {
                self.text("[");
                self.nested(|this| {
                    this.separated(items, |this, item| this.attribute(item, integers))
                })?;
                self.text("]");
            }
            Attr::Dictionary(entries) if !entries.iter().any(|(key, _)| self.keeps(key)) => {
                self.text("{}")
            }
            Attr::Dictionary(entries) => {
                self.nested(|this| this.dictionary("{", entries.iter()))?
            }
            Attr::Type(ty) => self.ty(*ty)?,
            _ => self.flat_attribute(value, integers)?,
        }
        Ok(())
    }

    fn flat_attribute(&mut self, value: &Attr, integers: Type) -> Printed {
        match *value {
            Attr::Bool(value) => self.scalar(Type::BOOL, value.into()),
            Attr::Int { bits, ty } if ty == integers => self.number(bits),
            Attr::Int { bits, ty } | Attr::Float { bits, ty } => {
                self.scalar(ty, bits);
                self.text(" : ");
                self.ty(ty)?;
            }
            Attr::String(_) | Attr::Bytes(_) => self.string(value.as_bytes().unwrap_or_default()),
            Attr::Symbol(ref name) => self.symbol(name),
            Attr::Enum(kind, value) => {
                self.format(format_args!("#spirv.{}", kind.mnemonic()));
                self.enclosed_enumerant("<", kind, value, ">")?;
            }
            Attr::Dense { ty, ref elements } => self.dense(ty, elements)?,
            Attr::Linkage { ref name, kind } => {
                self.require(Syntax::Mlir17, || "linkage attributes".to_owned())?;
                self.text("#spirv.linkage_attributes<linkage_name = ");
                self.string(name.as_bytes());
                self.enclosed_enumerant(", linkage_type = <", EnumKind::LinkageType, kind, ">>")?;
            }
            Attr::CacheControl {
                kind,
                level,
                control,
            } => {
                let access = if kind == EnumKind::LoadCacheControl {
                    "load"
                } else {
                    "store"
                };
                self.format(format_args!(
                    "#spirv.cache_control_{access}_intel<cache_level = {level}, {}",
                    kind.mnemonic()
                ));
                self.enclosed_enumerant(" = ", kind, control, ">")?;
            }
            Attr::Opaque(ref text) => self.text(text),
            _ => self.text("unit"),
        }
        Ok(())
    }

    pub(super) fn scalar(&mut self, ty: Type, bits: u64) {
        match self.module.types[ty] {
            TypeKind::Bool => self.text(if bits == 0 { "false" } else { "true" }),
            TypeKind::Float(kind) => match decimal(kind, bits) {
                Some(digits) if digits.contains('.') => self.text(&digits),
                Some(digits) => self.text(&digits.replace('e', ".0e")),
                None => self.format(format_args!("0x{bits:X}")),
            },
            TypeKind::Int {
                width: width @ 1..=64,
                signedness,
            } if signedness != Signedness::Unsigned => {
                let value = (bits as i64) << (64 - width) >> (64 - width);
                if value < 0 {
                    self.text("-");
                }
                self.number(value.unsigned_abs());
            }
            _ => self.number(bits),
        }
    }

    fn dense(&mut self, ty: Type, elements: &[u64]) -> Printed {
        let types = &self.module.types;
        if matches!(types[ty], TypeKind::CooperativeMatrix { .. }) {
            self.require(Syntax::Mlir21, || {
                "a constant cooperative matrix".to_owned()
            })?;
        }
        let shape = match &types[ty] {
            _ if elements.len() == 1 => &[][..],
            TypeKind::Tensor { shape, .. }
            | TypeKind::ArmTensor {
                shape: Some(shape), ..
            } => shape,
            _ => &[elements.len() as u32],
        };
        // How many scalars each level of brackets holds.
        let sizes = shape.iter().rev().scan(1usize, |size, &extent| {
            *size = size.saturating_mul(extent.max(1) as usize);
            Some(*size)
        });
        let sizes: Vec<usize> = sizes.collect();
        let brackets = |index: usize| {
            sizes
                .iter()
                .take_while(|&&size| index.is_multiple_of(size))
                .count()
        };
        self.text("dense<");
        self.separated(elements.iter().enumerate(), |this, (index, &bits)| {
            (0..brackets(index)).for_each(|_| this.text("["));
            this.scalar(types.scalar(ty), bits);
            (0..brackets(index + 1)).for_each(|_| this.text("]"));
            Ok(())
        })?;
        self.text("> : ");
        self.ty(ty)
    }

    pub(super) fn enumerant(&mut self, kind: EnumKind, value: u32) -> Printed {
        if self.syntax != Syntax::Extended {
            self.require(kind.since(value), || {
                format!("#spirv.{}<{}>", kind.mnemonic(), kind.name(value))
            })?;
        }
        self.format(format_args!("{}", kind.name(value)));
        Ok(())
    }

    pub(super) fn enclosed_enumerant(
        &mut self,
        open: &str,
        kind: EnumKind,
        value: u32,
        close: &str,
    ) -> Printed {
        self.text(open);
        self.enumerant(kind, value)?;
        self.text(close);
        Ok(())
    }

    pub(super) fn string(&mut self, bytes: &[u8]) {
        self.text("\"");
        let mut previous = 0;
        for &byte in bytes {
            // No string may hold the `// -----` that splits a file.
            let starts_comment = byte == b'/' && previous == b'/';
            match byte {
                b' '..=b'~' if byte != b'"' && byte != b'\\' && !starts_comment => {
                    self.out.push(byte.into())
                }
                _ => self.format(format_args!("\\{byte:02X}")),
            }
            previous = byte;
        }
        self.text("\"");
    }

    /// An identifier as it is, and any other name as a string.
    pub(super) fn name(&mut self, name: &str) {
        if is_identifier(name) {
            self.text(name)
        } else {
            self.string(name.as_bytes())
        }
    }

    pub(super) fn symbol(&mut self, name: &str) {
        self.text("@");
        self.name(name);
    }
}
