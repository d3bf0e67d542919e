//! Types.

use rspirv::spirv::{FPEncoding, Op as Opcode};

use super::annotations::{Encoded, Target, literal};
use super::{Failure, Notes, Outcome, Section, Serializer, malformed};
use crate::extension::LENGTH_TYPE;
use crate::ir::{Attr, FloatKind, StructType, Type, TypeKind, Types};
use crate::{MAX_TYPE_DEPTH, decoration, grammar};

/// A pointer inside a struct that leads to a recursive struct is declared forward, and defined once
/// the outermost type is complete.
pub(super) struct Recursion {
    unbounded: Vec<bool>,
    depth: usize,
    open_structs: usize,
    forward_pointers: Vec<Type>,
}

impl Recursion {
    pub fn new(types: &Types) -> Self {
        Recursion {
            unbounded: types.unbounded(),
            depth: 0,
            open_structs: 0,
            forward_pointers: Vec::new(),
        }
    }
}

impl<'m> Serializer<'m> {
    #[inline]
    pub(super) fn type_id(&mut self, ty: Type) -> Outcome<u32> {
        match self.type_ids[ty.index()] {
            0 => self.first_type_id(ty),
            id => Ok(id),
        }
    }

    #[inline(never)]
    fn first_type_id(&mut self, ty: Type) -> Outcome<u32> {
        self.type_ids[ty.index()] = self.nested(|this| this.new_type(ty))?;
        if self.recursion.depth == 0 {
            self.nested(Self::define_forward_pointers)?;
        }
        Ok(self.type_ids[ty.index()])
    }

    /// Bounds the recursion between types and the symbols in them.
    pub(super) fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        if self.recursion.depth > MAX_TYPE_DEPTH {
            return Err(Failure::Unsupported(format!(
                "types nested more than {MAX_TYPE_DEPTH} deep"
            )));
        }
        self.recursion.depth += 1;
        let outcome = work(self);
        self.recursion.depth -= 1;
        outcome
    }

    fn define_forward_pointers(&mut self) -> Outcome {
        while let Some(pointer) = self.recursion.forward_pointers.pop() {
            if let Some((pointee, class)) = self.module.types.pointee(pointer) {
                let id = self.type_ids[pointer.index()];
                let words = [id, class.0, self.type_id(pointee)?];
                self.emit(Section::Globals, Opcode::TypePointer, &words)?;
                let notes = self.notes_of(pointer);
                self.annotate(id, &notes)?;
            }
        }
        Ok(())
    }

    fn notes_of(&mut self, ty: Type) -> Notes<'m> {
        let types = &self.module.types;
        let own = types
            .as_struct(ty)
            .map_or(types.attributes(ty), |body| &body.attributes);
        own.iter()
            .chain(self.type_notes.remove(&ty).unwrap_or_default())
            .collect()
    }

    fn new_type(&mut self, ty: Type) -> Outcome<u32> {
        let types = &self.module.types;
        match types[ty] {
            TypeKind::Struct(ref body) => return self.structure(ty, body),
            TypeKind::Pointer { pointee, class }
                if self.recursion.open_structs > 0
                    && self.type_ids[pointee.index()] == 0
                    && types.as_struct(pointee).is_some()
                    && self.recursion.unbounded.get(pointee.index()) == Some(&true) =>
            {
                let id = self.fresh_id();
                self.recursion.forward_pointers.push(ty);
                self.emit(Section::Globals, Opcode::TypeForwardPointer, &[id, class.0])?;
                return Ok(id);
            }
            _ => {}
        }
        let (opcode, words) = self.type_words(ty)?;
        // A pointer that its own pointee holds has been declared forward meanwhile.
        if self.type_ids[ty.index()] != 0 {
            if self.recursion.open_structs == 0 {
                self.define_forward_pointers()?;
            }
            return Ok(self.type_ids[ty.index()]);
        }
        self.define_type(ty, opcode, words)
    }

    fn define_type(&mut self, ty: Type, opcode: Opcode, words: Vec<u32>) -> Outcome<u32> {
        let types = &self.module.types;
        let stride = match types[ty] {
            TypeKind::Array { stride, .. } | TypeKind::RuntimeArray { stride, .. } => stride,
            _ => None,
        };
        let (id, is_new) =
            self.unique_type(opcode, words, stride, types.attributes(ty).iter().collect())?;
        let notes = match is_new {
            true => self.notes_of(ty),
            false => self.type_notes.remove(&ty).unwrap_or_default(),
        };
        let stride = stride
            .filter(|_| is_new)
            .map(|stride| literal(decoration::ARRAY_STRIDE, Some(stride)));
        self.annotate_with(Target(id, None), &notes, None, stride.into_iter().collect())?;
        Ok(id)
    }

    /// `i32` and `ui32` are one type in the binary, and so are the types made of them.
    pub(super) fn unique_type(
        &mut self,
        opcode: Opcode,
        mut words: Vec<u32>,
        stride: Option<u32>,
        notes: Notes<'m>,
    ) -> Outcome<(u32, bool)> {
        let length = words.len();
        words.extend([stride.unwrap_or(0), opcode as u32]);
        let key = (words, notes);
        if let Some(&id) = self.unique.get(&key) {
            return Ok((id, false));
        }
        let id = self.fresh_id();
        self.emit(
            Section::Globals,
            opcode,
            &[&[id], &key.0[..length]].concat(),
        )?;
        self.unique.insert(key, id);
        Ok((id, true))
    }

    fn type_words(&mut self, ty: Type) -> Outcome<(Opcode, Vec<u32>)> {
        let types = &self.module.types;
        let mut words = Vec::with_capacity(4);
        for child in types[ty].children() {
            words.push(self.type_id(child)?);
        }
        let opcode = self.finish_type_words(ty, &mut words)?;
        Ok((opcode, words))
    }

    /// Turns the ids of a type's children into its operands.
    fn finish_type_words(&mut self, ty: Type, words: &mut Vec<u32>) -> Outcome<Opcode> {
        let types = &self.module.types;
        let (opcode, literals): (Opcode, &[u32]) = match types[ty] {
            TypeKind::Void => (Opcode::TypeVoid, &[]),
            TypeKind::Bool => (Opcode::TypeBool, &[]),
            TypeKind::Int { width, .. } => (Opcode::TypeInt, &[width, types.is_signed(ty).into()]),
            TypeKind::Float(FloatKind::BF16) => {
                (Opcode::TypeFloat, &[16, FPEncoding::BFloat16KHR as u32])
            }
            TypeKind::Float(kind) => (Opcode::TypeFloat, &[kind.width()]),
            TypeKind::Vector { count, .. } => (Opcode::TypeVector, &[count]),
            TypeKind::Matrix { count, .. } => (Opcode::TypeMatrix, &[count]),
            TypeKind::Array { count, .. } => {
                let length_type = types.attributes(ty).ty(LENGTH_TYPE).unwrap_or(Type::I32);
                (
                    Opcode::TypeArray,
                    &[self.scalar_constant(length_type, count.into(), Notes::new())?],
                )
            }
            TypeKind::RuntimeArray { .. } => (Opcode::TypeRuntimeArray, &[]),
            TypeKind::Image(ref image) => (Opcode::TypeImage, &image.parameters),
            TypeKind::SampledImage(_) => (Opcode::TypeSampledImage, &[]),
            TypeKind::Pointer { class, .. } => {
                words.insert(0, class.0);
                (Opcode::TypePointer, &[])
            }
            TypeKind::Function { ref results, .. } if results.len() <= 1 => {
                if results.is_empty() {
                    words.push(self.type_id(Type::VOID)?);
                }
                words.rotate_right(1);
                (Opcode::TypeFunction, &[])
            }
            TypeKind::CooperativeMatrix { parameters, .. } => {
                for parameter in parameters {
                    words.push(self.word_constant(parameter)?);
                }
                (Opcode::TypeCooperativeMatrixKHR, &[])
            }
            TypeKind::ArmTensor { ref shape, .. } => {
                if let Some(shape) = shape {
                    self.tensor_shape(shape, words)?;
                }
                (Opcode::TypeTensorARM, &[])
            }
            TypeKind::Instruction {
                opcode,
                ref arguments,
            } => {
                words.clear();
                for argument in arguments {
                    if let Attr::Symbol(name) = argument {
                        self.declare(self.symbol(name)?)?;
                    }
                    self.argument(argument, words)?;
                }
                (grammar::op(opcode).unwrap_or(Opcode::Nop), &[])
            }
            _ => return malformed("has a type that SPIR-V lacks"),
        };
        words.extend(literals);
        Ok(opcode)
    }

    pub(super) fn tensor_shape(&mut self, shape: &[u32], words: &mut Vec<u32>) -> Outcome {
        let rank = self.word_constant(shape.len() as u32)?;
        words.push(rank);
        if !shape.is_empty() && !shape.contains(&0) {
            let sizes = shape
                .iter()
                .map(|&size| self.word_constant(size))
                .collect::<Outcome<_>>()?;
            let array = vec![self.type_id(Type::I32)?, rank];
            let (array, _) = self.unique_type(Opcode::TypeArray, array, None, Notes::new())?;
            words.push(self.unique_constant(
                Opcode::ConstantComposite,
                array,
                sizes,
                Notes::new(),
            )?);
        }
        Ok(())
    }

    fn structure(&mut self, ty: Type, body: &'m StructType) -> Outcome<u32> {
        let mut words = vec![0];
        self.recursion.open_structs += 1;
        for member in &body.members {
            words.push(self.type_id(member.ty)?);
        }
        self.recursion.open_structs -= 1;
        self.define_struct(ty, body, words)
    }

    fn define_struct(
        &mut self,
        ty: Type,
        body: &'m StructType,
        mut words: Vec<u32>,
    ) -> Outcome<u32> {
        let id = self.fresh_id();
        words[0] = id;
        self.type_ids[ty.index()] = id;
        self.emit(Section::Globals, Opcode::TypeStruct, &words)?;
        let encode = |decorations: &[crate::ir::Decoration]| -> Vec<Encoded> {
            decorations
                .iter()
                .map(|decoration| literal(decoration.kind, decoration.value))
                .collect()
        };
        let mut decorations = encode(&body.decorations);
        if self.buffer_structs.contains(&ty) && !body.is_block() {
            decorations.push(literal(decoration::BLOCK, None));
        }
        let notes = self.notes_of(ty);
        self.annotate_with(Target(id, None), &notes, body.name.as_deref(), decorations)?;
        for (member, index) in body.members.iter().zip(0..) {
            let mut decorations = encode(&member.decorations);
            decorations.extend(
                member
                    .offset
                    .map(|offset| literal(decoration::OFFSET, Some(offset))),
            );
            let notes: Notes = member.attributes.iter().collect();
            self.annotate_with(Target(id, Some(index)), &notes, None, decorations)?;
        }
        Ok(id)
    }
}
