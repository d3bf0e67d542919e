//! Types.

use super::attrs::enumerant;
use super::{Parsed, Parser, malformed, unsupported};
use crate::ir::{
    Attributes, Decoration, FloatKind, ImageType, Member, Signedness, StorageClass, StructType,
    Type, TypeKind,
};
use crate::spelling::{IMAGE_PARAMETERS, is_identifier_part};
use crate::{EnumKind, grammar};

/// The length of the bracketed type that `text` starts with, if it is plain and on one line.
fn plain_length(text: &[u8]) -> Option<usize> {
    let open = text
        .iter()
        .position(|&byte| !is_identifier_part(byte) && byte != b'!')?;
    if text[open] != b'<' {
        return None;
    }
    let mut depth = 0;
    for (index, byte) in text.iter().enumerate().skip(open) {
        match byte {
            b'<' => depth += 1,
            b'>' if depth == 1 => return Some(index + 1),
            b'>' => depth -= 1,
            b'\n' | b'-' | b'/' => return None,
            _ => {}
        }
    }
    None
}

impl Parser<'_> {
    pub(super) fn ty(&mut self) -> Parsed<Type> {
        let rest = self.cursor.rest();
        let is_long = self.depth == 0 && matches!(self.cursor.peek(), b'!' | b'v');
        let spelling = is_long
            .then(|| plain_length(rest.as_bytes()))
            .flatten()
            .map(|length| &rest[..length]);
        let Some(spelling) = spelling else {
            return self.nested(Self::unknown_type, Type::I64);
        };
        let mut past = self.cursor;
        past.advance(spelling.len());
        if let Some(&ty) = self.spelled_types.get(spelling) {
            self.cursor = past;
            return Ok(ty);
        }
        let ty = self.nested(Self::unknown_type, Type::I64)?;
        if self.cursor.offset == past.offset {
            self.spelled_types.insert(spelling, ty);
        }
        Ok(ty)
    }

    /// `(a, b)`, after its opening parenthesis.
    pub(super) fn type_list(&mut self) -> Parsed<Vec<Type>> {
        let mut types = Vec::new();
        self.list(b')', |this| this.ty().map(|ty| types.push(ty)))?;
        Ok(types)
    }

    /// What follows an arrow: one type, or any number in parentheses.
    pub(super) fn result_types(&mut self) -> Parsed<Vec<Type>> {
        if self.cursor.eat(b'(') {
            self.type_list()
        } else {
            Ok(vec![self.ty()?])
        }
    }

    fn unknown_type(&mut self, _: Type) -> Parsed<Type> {
        match self.cursor.peek() {
            b'(' => self.function_type(),
            b'!' => self.dialect_type(),
            _ => self.builtin_type(),
        }
    }

    fn function_type(&mut self) -> Parsed<Type> {
        self.cursor.expect(b'(')?;
        let inputs = self.type_list()?;
        self.cursor.expect_tokens("->")?;
        let results = self.result_types()?;
        Ok(self
            .module
            .types
            .intern(TypeKind::Function { inputs, results }))
    }

    fn builtin_type(&mut self) -> Parsed<Type> {
        let start = self.cursor;
        let name = self.cursor.identifier("a type")?;
        let kind = match name {
            "i32" => return Ok(Type::I32),
            "f32" => return Ok(Type::F32),
            "i1" => return Ok(Type::BOOL),
            "none" => return Ok(Type::VOID),
            "f16" => return Ok(Type::F16),
            "f64" => return Ok(Type::F64),
            "bf16" => TypeKind::Float(FloatKind::BF16),
            "vector" | "tensor" => {
                self.cursor.expect(b'<')?;
                let (shape, element) = (self.shape()?, self.ty()?);
                self.cursor.expect(b'>')?;
                match (name, &shape[..]) {
                    ("tensor", _) => TypeKind::Tensor { element, shape },
                    (_, &[count]) => TypeKind::Vector { element, count },
                    _ => return malformed(start.position(), "a vector has one dimension"),
                }
            }
            "index" | "memref" | "complex" | "tuple" => {
                return unsupported(start.position(), format!("the type '{name}'"));
            }
            _ => {
                let prefixes = [
                    ("i", Signedness::Signless),
                    ("si", Signedness::Signed),
                    ("ui", Signedness::Unsigned),
                ];
                let integer = prefixes.into_iter().find_map(|(prefix, signedness)| {
                    let width = name
                        .strip_prefix(prefix)?
                        .parse()
                        .ok()
                        .filter(|width| (1..=64).contains(width))?;
                    Some(TypeKind::Int { width, signedness })
                });
                integer.map_or_else(|| start.expected("a type"), Ok)?
            }
        };
        Ok(self.module.types.intern(kind))
    }

    /// `2x3x`, where `?` counts as 0.
    fn shape(&mut self) -> Parsed<Vec<u32>> {
        let mut shape = Vec::new();
        while self.cursor.peek().is_ascii_digit() || self.cursor.peek() == b'?' {
            shape.push(if self.cursor.eat(b'?') {
                0
            } else {
                self.cursor.decimal()?
            });
            self.cursor.expect(b'x')?;
        }
        Ok(shape)
    }

    fn dialect_type(&mut self) -> Parsed<Type> {
        let position = self.cursor.position();
        let name = self.cursor.prefixed(b'!', "a type")?;
        match name.split_once('.') {
            Some(("spirv", "struct")) => self.structure(),
            Some(("spirv", name)) => {
                self.cursor.expect(b'<')?;
                let Some(kind) = self.parameters(name)? else {
                    return unsupported(position, format!("the type '!spirv.{name}'"));
                };
                self.cursor.expect(b'>')?;
                Ok(self.module.types.intern(kind))
            }
            Some(("spvx", "annotated")) => self.annotated(),
            Some(("spvx", name)) => match grammar::opcode(&format!("Type{name}")) {
                Some(opcode) => self.instruction_type(opcode),
                None => malformed(position, format!("the grammar has no OpType{name}")),
            },
            Some(_) => unsupported(position, format!("the type '!{name}'")),
            None => match self.type_aliases.get(name) {
                Some(&ty) => Ok(ty),
                None => self.unknown_alias(b'!', name, position),
            },
        }
    }

    fn annotated(&mut self) -> Parsed<Type> {
        let mut attributes = Attributes::default();
        self.cursor.expect(b'<')?;
        let base = self.ty()?;
        self.cursor.expect(b',')?;
        self.dictionary(&mut attributes)?;
        self.cursor.expect(b'>')?;
        Ok(self.module.types.annotated(base, attributes))
    }

    fn instruction_type(&mut self, opcode: u16) -> Parsed<Type> {
        let mut arguments = Vec::new();
        if self.cursor.eat(b'<') {
            self.list(b'>', |this| {
                this.attribute(Type::I32)
                    .map(|argument| arguments.push(argument))
            })?;
        }
        Ok(self
            .module
            .types
            .intern(TypeKind::Instruction { opcode, arguments }))
    }

    fn parameters(&mut self, name: &str) -> Parsed<Option<TypeKind>> {
        if !matches!(
            name,
            "ptr"
                | "array"
                | "rtarray"
                | "matrix"
                | "image"
                | "sampled_image"
                | "coopmatrix"
                | "arm.tensor"
        ) {
            return Ok(None);
        }
        let start = self.cursor;
        let is_unranked = name == "arm.tensor" && self.cursor.eat(b'*') && self.cursor.eat(b'x');
        let (shape, element) = (self.shape()?, self.ty()?);
        match self.parameters_after(name, Some(shape).filter(|_| !is_unranked), element)? {
            Some(kind) => Ok(Some(kind)),
            None => malformed(
                start.position(),
                format!("'!spirv.{name}' has the wrong number of dimensions"),
            ),
        }
    }

    fn parameters_after(
        &mut self,
        name: &str,
        shape: Option<Vec<u32>>,
        element: Type,
    ) -> Parsed<Option<TypeKind>> {
        Ok(Some(match (name, shape.as_deref()) {
            ("arm.tensor", _) => TypeKind::ArmTensor { element, shape },
            ("ptr", Some([])) => TypeKind::Pointer {
                pointee: element,
                class: StorageClass(self.parameter(EnumKind::StorageClass)?),
            },
            ("array", Some(&[count])) => TypeKind::Array {
                element,
                count,
                stride: self.stride()?,
            },
            ("rtarray", Some([])) => TypeKind::RuntimeArray {
                element,
                stride: self.stride()?,
            },
            ("matrix", Some(&[count])) => TypeKind::Matrix {
                column: element,
                count,
            },
            ("sampled_image", Some([])) => TypeKind::SampledImage(element),
            ("image", Some([])) => {
                let mut parameters = [0; 6];
                for (parameter, kind) in parameters.iter_mut().zip(IMAGE_PARAMETERS) {
                    *parameter = self.parameter(kind)?;
                }
                TypeKind::Image(ImageType {
                    element,
                    parameters,
                })
            }
            ("coopmatrix", Some(&[rows, columns])) => {
                let parameters = [
                    self.parameter(EnumKind::Scope)?,
                    rows,
                    columns,
                    self.parameter(EnumKind::CooperativeMatrixUse)?,
                ];
                TypeKind::CooperativeMatrix {
                    element,
                    parameters,
                }
            }
            _ => return Ok(None),
        }))
    }

    fn parameter(&mut self, kind: EnumKind) -> Parsed<u32> {
        self.cursor.expect(b',')?;
        enumerant(&mut self.cursor, kind)
    }

    fn stride(&mut self) -> Parsed<Option<u32>> {
        self.cursor
            .eat_tokens(", stride =")
            .then(|| self.word())
            .transpose()
    }

    fn structure(&mut self) -> Parsed<Type> {
        let position = self.cursor.position();
        self.cursor.expect(b'<')?;
        let mut body = Box::new(StructType {
            name: self.struct_name()?,
            ..StructType::default()
        });
        if let Some(name) = &body.name {
            // The name is entered first, as members may point back to it.
            let ty = self.module.types.named_struct(name);
            if self.cursor.eat(b'>') {
                return Ok(ty);
            }
            self.cursor.expect(b',')?;
        }
        self.cursor.expect(b'(')?;
        self.list(b')', |this| {
            let ty = this.ty()?;
            this.member(ty).map(|member| body.members.push(member))
        })?;
        self.finish_struct(body, position)
    }

    fn struct_name(&mut self) -> Parsed<Option<String>> {
        let mut ahead = self.cursor;
        match self.cursor.peek() {
            b'(' => return Ok(None),
            b'"' => return self.cursor.text_string().map(Some),
            _ => {}
        }
        if let Ok(name) = ahead.identifier("a name")
            && matches!(ahead.peek(), b',' | b'>')
        {
            self.cursor = ahead;
            return Ok(Some(name.to_owned()));
        }
        // MLIR's deserializer prints an OpName as it is, even one that is no identifier.
        match self
            .cursor
            .rest()
            .lines()
            .next()
            .and_then(|line| line.find(", ("))
        {
            Some(length) => Ok(Some(self.cursor.take(length).to_owned())),
            None => self.cursor.expected("a struct's name or members"),
        }
    }

    fn finish_struct(
        &mut self,
        mut body: Box<StructType>,
        position: crate::ir::Position,
    ) -> Parsed<Type> {
        while self.cursor.eat(b',') {
            match self.cursor.peek() {
                b'{' => self.dictionary(&mut body.attributes)?,
                _ => body.decorations.push(self.decoration()?),
            }
        }
        self.cursor.expect(b'>')?;
        let types = &mut self.module.types;
        if let Some(name) = &body.name {
            let earlier = types.named_struct(name);
            if types.is_defined(earlier) && types.as_struct(earlier) != Some(&body) {
                return malformed(
                    position,
                    format!("the struct '{name}' already has another body"),
                );
            }
        }
        Ok(types.intern(TypeKind::Struct(*body)))
    }

    fn member(&mut self, ty: Type) -> Parsed<Member> {
        let mut member = Member::new(ty, None);
        if self.cursor.eat(b'[') {
            self.list(b']', |this| {
                match this.cursor.at_number() && member.offset.is_none() {
                    true => member.offset = Some(this.word()?),
                    false => member.decorations.push(this.decoration()?),
                }
                Ok(())
            })?;
        }
        self.optional_dictionary(&mut member.attributes)?;
        Ok(member)
    }

    fn decoration(&mut self) -> Parsed<Decoration> {
        let kind = enumerant(&mut self.cursor, EnumKind::Decoration)?;
        let value = self
            .cursor
            .eat(b'=')
            .then(|| self.typed_word())
            .transpose()?;
        Ok(Decoration { kind, value })
    }
}
