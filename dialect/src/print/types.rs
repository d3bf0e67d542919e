//! Types.
//!
//! A type is spelled out wherever it is used, so types that share parts could take exponential
//! room. A long spelling therefore becomes an alias. Recursive structs cannot be aliased in MLIR;
//! when spelling them out takes too long, the extension names each and defines it once.

use rustc_hash::FxHashSet;

use super::{Printed, Printer};
use crate::error::PrintError;
use crate::ir::{Decoration, FloatKind, Signedness, StructType, Type, TypeKind, Types};
use crate::spelling::{IMAGE_PARAMETERS, is_identifier};
use crate::{EnumKind, MAX_TYPE_DEPTH, Syntax, decoration, grammar};

/// In bytes.
const LONGEST_WITHOUT_ALIAS: usize = 500;
/// How many recursive structs one spelling may hold.
const MAX_UNFOLDINGS: usize = 32;

pub(super) struct Spellings {
    known: Vec<Option<Box<str>>>,
    unbounded: Vec<bool>,
    /// The named structs whose members are being spelled.
    open: Vec<Type>,
    unfoldings: usize,
    /// Structs that were spelled by name alone, and are still to be defined.
    short_named: Vec<Type>,
    is_short_named: FxHashSet<Type>,
    alias_count: usize,
    pub aliases: String,
}

impl Spellings {
    pub fn new(types: &Types) -> Self {
        Spellings {
            known: vec![None; types.iter().len()],
            unbounded: types.unbounded(),
            open: Vec::new(),
            unfoldings: 0,
            short_named: Vec::new(),
            is_short_named: FxHashSet::default(),
            alias_count: 0,
            aliases: String::new(),
        }
    }

    fn is_unbounded(&self, ty: Type) -> bool {
        self.unbounded.get(ty.index()) == Some(&true)
    }

    fn alias(&mut self, spelling: &str) -> String {
        let name = format!("!type{}", self.alias_count);
        self.alias_count += 1;
        self.aliases.extend([&name, " = ", spelling, "\n"]);
        name
    }
}

impl Printer<'_> {
    pub(super) fn nested(&mut self, inner: impl FnOnce(&mut Self) -> Printed) -> Printed {
        if self.depth > MAX_TYPE_DEPTH {
            let what = format!("types or attributes nested more than {MAX_TYPE_DEPTH} deep");
            return Err(Box::new(PrintError::Unsupported {
                syntax: self.syntax,
                what,
            }));
        }
        self.depth += 1;
        let printed = inner(self);
        self.depth -= 1;
        printed
    }

    #[inline]
    pub(super) fn ty(&mut self, ty: Type) -> Printed {
        // Inside a recursive struct, a spelling depends on which structs are open.
        let stands_alone = self.types.open.is_empty() || !self.types.is_unbounded(ty);
        if let Some(spelling) = self.types.known[ty.index()]
            .as_ref()
            .filter(|_| stands_alone)
        {
            self.out.push_str(spelling);
            return Ok(());
        }
        self.spell(ty, stands_alone)
    }

    #[inline(never)]
    fn spell(&mut self, ty: Type, stands_alone: bool) -> Printed {
        if self.types.open.is_empty() {
            self.types.unfoldings = 0;
        }
        let start = self.out.len();
        self.nested(|this| this.annotated(ty))?;
        if stands_alone {
            self.remember(ty, start);
        }
        Ok(())
    }

    fn remember(&mut self, ty: Type, start: usize) {
        if self.out.len() - start > LONGEST_WITHOUT_ALIAS {
            let name = self.types.alias(&self.out[start..]);
            self.out.replace_range(start.., &name);
        }
        self.types.known[ty.index()] = Some(self.out[start..].into());
    }

    /// Defines the structs that were spelled by name alone.
    pub(super) fn short_named_structs(&mut self) -> Printed {
        while let Some(ty) = self.types.short_named.pop() {
            let start = self.out.len();
            self.types.unfoldings = MAX_UNFOLDINGS - 1;
            self.annotated(ty)?;
            self.types.alias(&self.out[start..]);
            self.out.truncate(start);
        }
        Ok(())
    }

    fn annotated(&mut self, ty: Type) -> Printed {
        let types = &self.module.types;
        if let TypeKind::Struct(body) = &types[ty] {
            return self.structure(ty, body);
        }
        let attributes = types.attributes(ty);
        let is_annotated = attributes.iter().any(|(key, _)| self.keeps(key));
        self.text(if is_annotated { "!spvx.annotated<" } else { "" });
        self.kind(&types[ty])?;
        self.extended_dictionary(", {", attributes, "a type")?;
        self.text(if is_annotated { ">" } else { "" });
        Ok(())
    }

    fn kind(&mut self, kind: &TypeKind) -> Printed {
        match kind {
            TypeKind::Function { inputs, results } => {
                self.text("(");
                self.separated(inputs, |this, &ty| this.ty(ty))?;
                self.text(") -> ");
                self.result_types(results)
            }
            TypeKind::Instruction { opcode, arguments } => {
                let name = grammar::name(*opcode).trim_start_matches("Type");
                self.require(Syntax::Extended, || format!("the type !spvx.{name}"))?;
                self.text("!spvx.");
                self.text(name);
                if !arguments.is_empty() {
                    self.text("<");
                    self.separated(arguments, |this, argument| {
                        this.attribute(argument, Type::I32)
                    })?;
                    self.text(">");
                }
                Ok(())
            }
            _ => {
                self.opening(kind)?;
                match kind.children()[..] {
                    [element] => self.ty(element).and_then(|()| self.closing(kind)),
                    _ => Ok(()),
                }
            }
        }
    }

    pub(super) fn result_types(&mut self, results: &[Type]) -> Printed {
        let is_bare = matches!(results, [only] if !matches!(self.module.types[*only], TypeKind::Function { .. }));
        self.text(if is_bare { "" } else { "(" });
        self.separated(results, |this, &ty| this.ty(ty))?;
        self.text(if is_bare { "" } else { ")" });
        Ok(())
    }

    /// What comes before the element type, or all of a type that has none.
    fn opening(&mut self, kind: &TypeKind) -> Printed {
        match *kind {
            TypeKind::Bool => self.text("i1"),
            TypeKind::Int { width, signedness } => {
                self.text(match signedness {
                    Signedness::Signless => "i",
                    Signedness::Signed => "si",
                    Signedness::Unsigned => "ui",
                });
                self.number(width.into());
            }
            TypeKind::Float(FloatKind::BF16) => {
                self.require(Syntax::Mlir21, || "the type bf16".to_owned())?;
                self.text("bf16");
            }
            TypeKind::Float(kind) => self.format(format_args!("f{}", kind.width())),
            TypeKind::Vector { count, .. } => self.shaped("vector<", &[count]),
            TypeKind::Tensor { ref shape, .. } => self.shaped("tensor<", shape),
            TypeKind::Matrix { count, .. } => self.format(format_args!("!spirv.matrix<{count} x ")),
            TypeKind::Array { count, element, .. } => {
                self.require_element(element)?;
                self.format(format_args!("!spirv.array<{count} x "));
            }
            TypeKind::RuntimeArray { element, .. } => {
                self.require_element(element)?;
                self.text("!spirv.rtarray<");
            }
            TypeKind::Pointer { pointee, .. } => {
                self.require_element(pointee)?;
                self.text("!spirv.ptr<");
            }
            TypeKind::Image(_) => self.text("!spirv.image<"),
            TypeKind::SampledImage(image) => {
                // Buffer and SubpassData.
                if matches!(&self.module.types[image], TypeKind::Image(image) if matches!(image.parameters[0], 5 | 6))
                {
                    self.require(Syntax::Extended, || {
                        "a sampled image of this dimension".to_owned()
                    })?;
                }
                self.text("!spirv.sampled_image<");
            }
            TypeKind::CooperativeMatrix { parameters, .. } => {
                self.shaped("!spirv.coopmatrix<", &parameters[1..3])
            }
            TypeKind::ArmTensor { ref shape, .. } => {
                self.require(Syntax::Mlir21, || "the type !spirv.arm.tensor".to_owned())?;
                match shape {
                    Some(shape) => self.shaped("!spirv.arm.tensor<", shape),
                    None => self.text("!spirv.arm.tensor<*x"),
                }
            }
            _ => self.text("none"),
        }
        Ok(())
    }

    fn require_element(&self, element: Type) -> Printed {
        match self.module.types[element] {
            TypeKind::Void | TypeKind::Function { .. } => self.require(Syntax::Extended, || {
                "a pointer to, or an array of, void or a function".to_owned()
            }),
            _ => Ok(()),
        }
    }

    fn shaped(&mut self, open: &str, shape: &[u32]) {
        self.text(open);
        for &extent in shape {
            if extent == 0 {
                self.text("?")
            } else {
                self.number(extent.into())
            }
            self.text("x");
        }
    }

    fn closing(&mut self, kind: &TypeKind) -> Printed {
        let parameters: &[(EnumKind, u32)] = match *kind {
            TypeKind::Array {
                stride: Some(stride),
                ..
            }
            | TypeKind::RuntimeArray {
                stride: Some(stride),
                ..
            } => {
                self.format(format_args!(", stride={stride}"));
                &[]
            }
            TypeKind::Pointer { class, .. } => &[(EnumKind::StorageClass, class.0)],
            TypeKind::Image(image) => {
                &std::array::from_fn::<_, 6, _>(|i| (IMAGE_PARAMETERS[i], image.parameters[i]))
            }
            TypeKind::CooperativeMatrix {
                parameters: [scope, .., usage],
                ..
            } => &[
                (EnumKind::Scope, scope),
                (EnumKind::CooperativeMatrixUse, usage),
            ],
            _ => &[],
        };
        for &(kind, value) in parameters {
            self.enclosed_enumerant(", ", kind, value, "")?;
        }
        self.text(">");
        Ok(())
    }

    fn structure(&mut self, ty: Type, body: &StructType) -> Printed {
        self.text("!spirv.struct<");
        let is_recursive = self.types.is_unbounded(ty);
        if let Some(name) = &body.name {
            if self.struct_name(ty, name)? {
                self.text(">");
                return Ok(());
            }
            self.text(", ");
        }
        let opens = is_recursive && body.name.is_some();
        self.types.open.extend(opens.then_some(ty));
        self.text("(");
        self.separated(&body.members, |this, member| {
            this.ty(member.ty)?;
            this.member_layout(member.offset, &member.decorations)?;
            this.extended_dictionary(" {", &member.attributes, "a struct's member")
        })?;
        self.types
            .open
            .truncate(self.types.open.len() - usize::from(opens));
        self.struct_decorations(ty, body)
    }

    /// Returns whether the name is all there is to say.
    fn struct_name(&mut self, ty: Type, name: &str) -> Printed<bool> {
        if !is_identifier(name) {
            self.require(Syntax::Extended, || format!("the struct name {name:?}"))?;
        }
        self.name(name);
        if self.types.open.contains(&ty) || !self.module.types.is_defined(ty) {
            return Ok(true);
        }
        if !self.types.is_unbounded(ty) {
            return Ok(false);
        }
        self.types.unfoldings += 1;
        if self.types.unfoldings <= MAX_UNFOLDINGS {
            return Ok(false);
        }
        self.require(Syntax::Extended, || {
            format!("a type that spells more than {MAX_UNFOLDINGS} recursive structs")
        })?;
        if self.types.is_short_named.insert(ty) {
            self.types.short_named.push(ty);
        }
        Ok(true)
    }

    fn member_layout(&mut self, offset: Option<u32>, decorations: &[Decoration]) -> Printed {
        if offset.is_none() && decorations.is_empty() {
            return Ok(());
        }
        self.text(" [");
        if let Some(offset) = offset {
            self.number(offset.into());
            self.text(if decorations.is_empty() { "" } else { ", " });
        }
        self.separated(decorations, |this, &decoration| this.decoration(decoration))?;
        self.text("]");
        Ok(())
    }

    fn struct_decorations(&mut self, ty: Type, body: &StructType) -> Printed {
        self.text(")");
        for &decoration in &body.decorations {
            // `Block` goes without saying on a buffer, which is the only way to say it before 22.
            // MLIR 22 cannot parse a decoration after an empty list of members.
            let (since, place) = match body.members.is_empty() {
                true => (Syntax::Extended, "an empty struct"),
                false => (Syntax::Mlir22, "a struct"),
            };
            let is_implied =
                decoration.kind == decoration::BLOCK && self.buffer_structs.contains(&ty);
            if self.syntax >= since || !is_implied {
                self.require(since, || {
                    format!("{} on {place}", EnumKind::Decoration.name(decoration.kind))
                })?;
                self.text(", ");
                self.decoration(decoration)?;
            }
        }
        self.extended_dictionary(", {", &body.attributes, "a struct")?;
        self.text(">");
        Ok(())
    }

    fn decoration(&mut self, decoration: Decoration) -> Printed {
        self.enumerant(EnumKind::Decoration, decoration.kind)?;
        if let Some(value) = decoration.value {
            self.text("=");
            self.number(value.into());
        }
        Ok(())
    }
}
