//! Types. Two ids never become one type, as an instruction may tell them apart.

use rspirv::spirv::{FPEncoding, Op as Opcode};

use super::annotations::drop_implied_name;
use super::{Deserializer, Read};
use crate::extension::{COPY, LENGTH_TYPE, is_made_up};
use crate::ir::{
    Attr, Attributes, FloatKind, ImageType, Member, Op, Signedness, StorageClass, StructType, Type,
    TypeKind,
};
use crate::verify::is_well_formed;
use crate::{EnumKind, MAX_TYPE_DEPTH, OpKind, Syntax, decoration, grammar};

impl Deserializer<'_> {
    /// The type that `user` names.
    pub(super) fn type_at(&self, user: usize, index: usize) -> Read<Type> {
        let missing = || {
            self.binary
                .malformed(user, "uses an id that is no type, or is defined too late")
        };
        self.entries[index].ty.map_or_else(missing, Ok)
    }

    pub(super) fn result_type(&self, index: usize) -> Read<Option<Type>> {
        self.binary.instructions[index]
            .ty
            .map(|ty| self.type_at(index, ty))
            .transpose()
    }

    pub(super) fn forward_pointer(&mut self, index: usize) -> Read {
        let binary = self.binary;
        let pointer = binary.operands(index)[0] as usize;
        match (binary.opcode(pointer), binary.operands(pointer)) {
            (Opcode::TypePointer, &[_, pointee])
                if binary.opcode(pointee as usize) == Opcode::TypeStruct =>
            {
                if self.entries[pointee as usize].ty.is_none() {
                    let name = self.struct_name(pointee as usize);
                    self.entries[pointee as usize].ty = Some(self.module.types.named_struct(&name));
                }
            }
            (Opcode::TypeUntypedPointerKHR, _) => {}
            _ => return binary.malformed(index, "declares no pointer to a struct"),
        }
        self.define_type(pointer)
    }

    pub(super) fn define_type(&mut self, index: usize) -> Read {
        let binary = self.binary;
        let height = 1 + binary
            .ids(index)
            .map(|part| self.entries[part].height)
            .max()
            .unwrap_or(0);
        if height > MAX_TYPE_DEPTH {
            return binary.unsupported(index, &format!("nested more than {MAX_TYPE_DEPTH} deep"));
        }
        let ty = match binary.opcode(index) {
            Opcode::TypeStruct => self.structure(index)?,
            _ if self.entries[index].ty.is_some() => return Ok(()),
            _ => self.other_type(index)?,
        };
        (self.entries[index].ty, self.entries[index].height) = (Some(ty), height);
        Ok(())
    }

    fn other_type(&mut self, index: usize) -> Read<Type> {
        let instruction = &self.binary.instructions[index];
        let mut attributes = Attributes::default();
        let kind = self.upstream_kind(index, &mut attributes);
        let upstream = kind.map(|kind| self.module.types.intern(kind));
        let mut base = match upstream.filter(|&ty| is_well_formed(&self.module.types, ty)) {
            Some(ty) => ty,
            None => {
                let arguments = self.global_arguments(index, instruction.operands.clone())?;
                self.module.types.intern(TypeKind::Instruction {
                    opcode: instruction.opcode as u16,
                    arguments,
                })
            }
        };
        for note in self.entries[index].notes.clone() {
            let mut kind = self.module.types[base].clone();
            let stride = self
                .simple_decoration(&note)
                .filter(|d| d.kind == decoration::ARRAY_STRIDE)
                .and_then(|d| d.value);
            match (&mut kind, stride) {
                (
                    TypeKind::Array {
                        stride: free @ None,
                        ..
                    }
                    | TypeKind::RuntimeArray {
                        stride: free @ None,
                        ..
                    },
                    Some(1..),
                ) => {
                    *free = stride;
                    base = self.module.types.intern(kind);
                }
                // Names go on a `spvx.type` op, so that they do not change the type.
                _ if self.decoration_kind(&note).is_none() => {}
                _ => self.add_note(note, None, &mut attributes)?,
            }
        }
        let ty = if attributes.is_empty() {
            base
        } else {
            self.module.types.annotated(base, attributes.clone())
        };
        if self.taken_types.insert(ty) || instruction.opcode == Opcode::TypeGraphARM {
            return Ok(ty);
        }
        self.made_up += 1;
        attributes.push(COPY, Attr::word(self.made_up));
        Ok(self.module.types.annotated(base, attributes))
    }

    fn upstream_kind(&self, index: usize, attributes: &mut Attributes) -> Option<TypeKind> {
        let ty = |id: u32| self.entries[id as usize].ty;
        let types = |ids: &[u32]| ids.iter().map(|&id| ty(id)).collect::<Option<Vec<Type>>>();
        let word = |id: u32| self.word_constant(id as usize);
        Some(
            match (self.binary.opcode(index), self.binary.operands(index)) {
                (Opcode::TypeVoid, _) => TypeKind::Void,
                (Opcode::TypeBool, _) => TypeKind::Bool,
                (Opcode::TypeInt, &[width, 0]) => TypeKind::Int {
                    width,
                    signedness: Signedness::Signless,
                },
                (Opcode::TypeInt, &[width, 1]) => TypeKind::Int {
                    width,
                    signedness: Signedness::Signed,
                },
                (Opcode::TypeFloat, [16]) => TypeKind::Float(FloatKind::F16),
                (Opcode::TypeFloat, &[16, encoding])
                    if encoding == FPEncoding::BFloat16KHR as u32 =>
                {
                    TypeKind::Float(FloatKind::BF16)
                }
                (Opcode::TypeFloat, [32]) => TypeKind::Float(FloatKind::F32),
                (Opcode::TypeFloat, [64]) => TypeKind::Float(FloatKind::F64),
                (Opcode::TypeVector, &[element, count]) => TypeKind::Vector {
                    element: ty(element)?,
                    count,
                },
                (Opcode::TypeMatrix, &[column, count]) => TypeKind::Matrix {
                    column: ty(column)?,
                    count,
                },
                (Opcode::TypeArray, &[element, length]) => {
                    let (length_type, count) = self.integer_constant(length as usize)?;
                    let count = u32::try_from(count).ok().filter(|&count| count > 0)?;
                    if length_type != Type::I32 {
                        attributes.push(LENGTH_TYPE, Attr::Type(length_type));
                    }
                    TypeKind::Array {
                        element: ty(element)?,
                        count,
                        stride: None,
                    }
                }
                (Opcode::TypeRuntimeArray, &[element]) => TypeKind::RuntimeArray {
                    element: ty(element)?,
                    stride: None,
                },
                (Opcode::TypePointer, &[class, pointee]) => TypeKind::Pointer {
                    pointee: ty(pointee)?,
                    class: StorageClass(class),
                },
                (Opcode::TypeFunction, [result, inputs @ ..]) => {
                    let result = Some(ty(*result)?).filter(|&result| result != Type::VOID);
                    TypeKind::Function {
                        inputs: types(inputs)?,
                        results: result.into_iter().collect(),
                    }
                }
                (Opcode::TypeGraphARM, [count, all @ ..]) => {
                    let (inputs, results) = all.split_at_checked(*count as usize)?;
                    TypeKind::Function {
                        inputs: types(inputs)?,
                        results: types(results)?,
                    }
                }
                (Opcode::TypeImage, [element, parameters @ ..]) => TypeKind::Image(ImageType {
                    element: ty(*element)?,
                    parameters: parameters.try_into().ok()?,
                }),
                (Opcode::TypeSampledImage, &[image]) => TypeKind::SampledImage(ty(image)?),
                (Opcode::TypeCooperativeMatrixKHR, &[element, scope, rows, columns, usage]) => {
                    let parameters = [word(scope)?, word(rows)?, word(columns)?, word(usage)?];
                    TypeKind::CooperativeMatrix {
                        element: ty(element)?,
                        parameters,
                    }
                }
                (Opcode::TypeTensorARM, [element, rest @ ..]) => TypeKind::ArmTensor {
                    element: ty(*element)?,
                    shape: self.tensor_shape(rest)?,
                },
                _ => return None,
            },
        )
    }

    /// The outer `None` is a shape that only a `spvx` type can hold.
    fn tensor_shape(&self, operands: &[u32]) -> Option<Option<Vec<u32>>> {
        let Some(&rank) = operands.first() else {
            return Some(None);
        };
        let rank =
            self.word_constant(rank as usize)
                .filter(|&rank| (1..=MAX_TYPE_DEPTH as u32).contains(&rank))? as usize;
        let Some(&shape) = operands.get(1) else {
            return Some(Some(vec![0; rank]));
        };
        let is_list = self.binary.opcode(shape as usize) == Opcode::ConstantComposite
            && self.binary.operands(shape as usize).len() == rank;
        let sizes = self
            .binary
            .ids(shape as usize)
            .map(|size| self.word_constant(size).filter(|&size| size > 0));
        is_list
            .then(|| sizes.collect::<Option<Vec<u32>>>())?
            .map(Some)
    }

    fn struct_name(&mut self, index: usize) -> String {
        let name = self
            .first_name(index)
            .filter(|name| crate::spelling::is_identifier(name) && !is_made_up(name));
        match name {
            Some(name) if self.taken_struct_names.insert(name.clone()) => name,
            _ => self.made_up_name("struct"),
        }
    }

    fn structure(&mut self, index: usize) -> Read<Type> {
        let members = self
            .binary
            .ids(index)
            .map(|member| Ok(Member::new(self.type_at(index, member)?, None)));
        let mut body = StructType {
            members: members.collect::<Read<_>>()?,
            ..StructType::default()
        };
        let mut has_names = false;
        for note in self.entries[index].notes.clone() {
            has_names |= self.decoration_kind(&note).is_none();
            let simple = self
                .simple_decoration(&note)
                .filter(|d| EnumKind::Decoration.since(d.kind) <= Syntax::Mlir22);
            match (
                note.member
                    .map(|member| body.members.get_mut(member as usize)),
                simple,
            ) {
                (Some(None), _) => {
                    return self
                        .binary
                        .malformed(note.instruction, "targets a member that does not exist");
                }
                (Some(Some(member)), Some(d))
                    if d.kind == decoration::OFFSET && member.offset.is_none() =>
                {
                    member.offset = d.value
                }
                (Some(Some(member)), Some(d)) if d.kind != decoration::OFFSET => {
                    member.decorations.push(d)
                }
                (Some(Some(member)), _) => self.add_note(note, None, &mut member.attributes)?,
                (None, Some(d)) => body.decorations.push(d),
                (None, None) => self.add_note(note, None, &mut body.attributes)?,
            }
        }
        if body.members.iter().any(|member| member.offset.is_none()) {
            for member in &mut body.members {
                if let (Some(offset), Some((_, key))) = (
                    member.offset.take(),
                    decoration::attribute_names(decoration::OFFSET),
                ) {
                    member.attributes.push(key, Attr::word(offset));
                }
            }
        }
        let declared = self.entries[index]
            .ty
            .and_then(|ty| self.module.types.as_struct(ty)?.name.clone());
        if declared.is_none() && !has_names {
            let ty = self.module.types.intern(TypeKind::Struct(body.clone()));
            if self.taken_types.insert(ty) {
                return Ok(ty);
            }
        }
        let name = declared.unwrap_or_else(|| self.struct_name(index));
        drop_implied_name(&mut body.attributes, &name);
        body.name = Some(name);
        Ok(self.module.types.intern(TypeKind::Struct(body)))
    }

    /// Gives a `spvx.type` op to each type that has a name, or that nothing else leads to.
    pub(super) fn keep_types(&mut self, declarations: &[usize]) -> Read {
        let binary = self.binary;
        let is_type = |index: &usize| grammar::is_type(binary.instructions[*index].row);
        let types = || declarations.iter().copied().filter(is_type);
        let mut is_reached = vec![false; self.entries.len()];
        let mut reach = |roots: &mut Vec<usize>| {
            let mut is_new = false;
            while let Some(index) = roots.pop() {
                if !std::mem::replace(&mut is_reached[index], true) {
                    is_new = true;
                    roots.extend(binary.ids(index).filter(is_type));
                }
            }
            is_new
        };
        let mut roots = types()
            .filter(|&index| self.entries[index].is_used)
            .collect();
        reach(&mut roots);
        for index in types()
            .rev()
            .filter(|&index| binary.opcode(index) != Opcode::TypeGraphARM)
        {
            roots.push(index);
            let is_unused = reach(&mut roots);
            let mut op = Op::new(OpKind::KeepType);
            for note in self.entries[index].notes.clone() {
                if binary.opcode(index) != Opcode::TypeStruct
                    && self.decoration_kind(&note).is_none()
                {
                    self.add_note(note, None, &mut op.attributes)?;
                }
            }
            if is_unused || !op.attributes.is_empty() {
                op.attributes
                    .push("type", Attr::Type(self.type_at(index, index)?));
                self.body.push((index, self.module.add_op(op, &[])));
            }
        }
        Ok(())
    }
}
