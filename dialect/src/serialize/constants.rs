//! Values, and the ops in functions that the binary holds at module level.

use rspirv::spirv::Op as Opcode;
use smallvec::{SmallVec, smallvec};

use super::annotations::notes;
use super::instruction::opcode;
use super::{Notes, Outcome, Section, Serializer, check_length, malformed};
use crate::OpKind;
use crate::ir::{Attr, Op, Type, TypeKind, Value};
use crate::ops::checks;

/// Whether an op's result is an id of the module level.
pub(super) fn is_hoisted(op: &Op) -> bool {
    use OpKind::*;
    matches!(
        op.kind,
        Constant
            | EXTConstantCompositeReplicate
            | Undef
            | SpecConstantOperation
            | AddressOf
            | ReferenceOf
            | ARMGraphConstant
    )
}

/// What is left of a dense value.
struct Scalars<'a> {
    rest: &'a [u64],
    is_splat: bool,
}

impl<'m> Serializer<'m> {
    /// The value itself or, for a construct's result, what the construct yields.
    pub(super) fn resolve(&self, value: Value) -> Value {
        self.yields.get(&value).copied().unwrap_or(value)
    }

    #[inline]
    pub(super) fn value_id(&mut self, value: Value) -> Outcome<u32> {
        match self.value_ids[value.index()] {
            0 => self.new_or_yielded_id(value),
            id => Ok(id),
        }
    }

    #[inline(never)]
    fn new_or_yielded_id(&mut self, value: Value) -> Outcome<u32> {
        let value = self.resolve(value);
        if self.value_ids[value.index()] == 0 {
            match self.hoisted_definition(value) {
                Some(_) => self.hoist(value)?,
                None => self.value_ids[value.index()] = self.fresh_id(),
            }
        }
        Ok(self.value_ids[value.index()])
    }

    fn hoisted_definition(&self, value: Value) -> Option<&'m Op> {
        let op = &self.module[self.module[value].definition?];
        (is_hoisted(op) && op.results == [value]).then_some(op)
    }

    /// Operands come first. A chain of specialization operations may be long, hence the stack.
    fn hoist(&mut self, value: Value) -> Outcome {
        let user = self.current;
        let mut stack: SmallVec<[Value; 4]> = smallvec![value];
        while let Some(op) = stack
            .last()
            .and_then(|&value| self.hoisted_definition(value))
        {
            self.current = Some(op);
            let operands =
                checks::wrapped(self.module, op).map_or(&[][..], |inner| &inner.operands);
            let is_waiting = |value: &&Value| {
                self.value_ids[value.index()] == 0 && self.hoisted_definition(**value).is_some()
            };
            if let Some(&operand) = operands.iter().find(is_waiting) {
                if stack.len() > self.module.op_bound() {
                    return malformed("depends on itself");
                }
                stack.push(operand);
            } else {
                self.value_ids[op.results[0].index()] = self.hoisted(op)?;
                stack.pop();
            }
        }
        self.current = user;
        Ok(())
    }

    fn hoisted(&mut self, op: &'m Op) -> Outcome<u32> {
        let module = self.module;
        let ty = module.type_of(op.results[0]);
        let mut notes = notes(op);
        let mut words = Vec::new();
        match (
            op.kind,
            op.attributes.get("value"),
            checks::wrapped(module, op),
        ) {
            (OpKind::AddressOf | OpKind::ReferenceOf, ..) => {
                self.operands(op, &mut words)?;
                return Ok(words[0]);
            }
            (OpKind::Constant, Some(value), _) => return self.constant(ty, value, notes),
            (OpKind::EXTConstantCompositeReplicate, Some(value), _) => {
                let element = checks::replicated_type(&module.types, value, ty).unwrap_or(ty);
                return self.replicated(ty, element, value, notes);
            }
            (_, _, Some(inner)) => {
                words.push(opcode(inner) as u32);
                self.operands(inner, &mut words)?;
                notes.extend(super::annotations::notes(inner));
            }
            _ => self.operands(op, &mut words)?,
        }
        let ty = self.type_id(ty)?;
        self.unique_constant(opcode(op), ty, words, notes)
    }

    fn replicated(
        &mut self,
        ty: Type,
        element: Type,
        value: &Attr,
        notes: Notes<'m>,
    ) -> Outcome<u32> {
        let part = match self.module.types.element(ty, Some(0)) {
            Some(inner) if inner != element => {
                self.replicated(inner, element, value, Notes::new())?
            }
            _ => self.constant(element, value, Notes::new())?,
        };
        let ty = self.type_id(ty)?;
        self.unique_constant(Opcode::ConstantCompositeReplicateEXT, ty, vec![part], notes)
    }

    fn constant(&mut self, ty: Type, value: &Attr, notes: Notes<'m>) -> Outcome<u32> {
        match value {
            Attr::Bool(value) => self.scalar_constant(ty, (*value).into(), notes),
            Attr::Int { bits, .. } | Attr::Float { bits, .. } => {
                self.scalar_constant(ty, *bits, notes)
            }
            Attr::Dense { elements, .. } => self.dense(
                ty,
                &mut Scalars {
                    rest: elements,
                    is_splat: elements.len() == 1,
                },
                notes,
            ),
            _ => {
                let element = self.module.types.element(ty, None).unwrap_or(ty);
                let parts = value
                    .items()
                    .iter()
                    .map(|item| self.constant(element, item, Notes::new()));
                let parts = parts.collect::<Outcome<_>>()?;
                let ty = self.type_id(ty)?;
                self.unique_constant(Opcode::ConstantComposite, ty, parts, notes)
            }
        }
    }

    fn dense(&mut self, ty: Type, scalars: &mut Scalars, notes: Notes<'m>) -> Outcome<u32> {
        let types = &self.module.types;
        let Some(element) = types.element(ty, None) else {
            return self.scalar_constant(ty, scalars.next(), notes);
        };
        if let TypeKind::ArmTensor {
            shape: Some(shape), ..
        } = &types[ty]
        {
            return self.tensor(element, shape, scalars, notes);
        }
        let count = types.element_count(ty).unwrap_or(1);
        let parts = self.parts(count, scalars, |this, scalars| {
            this.dense(element, scalars, Notes::new())
        })?;
        let ty = self.type_id(ty)?;
        self.unique_constant(Opcode::ConstantComposite, ty, parts, notes)
    }

    /// A tensor constant is made of tensors of one rank less.
    fn tensor(
        &mut self,
        element: Type,
        shape: &[u32],
        scalars: &mut Scalars,
        notes: Notes<'m>,
    ) -> Outcome<u32> {
        let [count, inner @ ..] = shape else {
            return self.scalar_constant(element, scalars.next(), notes);
        };
        let part = |this: &mut Self, scalars: &mut Scalars| {
            this.nested(|this| this.tensor(element, inner, scalars, Notes::new()))
        };
        let parts = self.parts(*count, scalars, part)?;
        let mut words = vec![self.type_id(element)?];
        self.tensor_shape(shape, &mut words)?;
        let (ty, _) = self.unique_type(Opcode::TypeTensorARM, words, None, Notes::new())?;
        self.unique_constant(Opcode::ConstantComposite, ty, parts, notes)
    }

    fn parts(
        &mut self,
        count: u32,
        scalars: &mut Scalars,
        part: impl Fn(&mut Self, &mut Scalars) -> Outcome<u32>,
    ) -> Outcome<Vec<u32>> {
        check_length(
            Opcode::ConstantComposite,
            (count as usize).saturating_add(2),
        )?;
        if scalars.is_splat {
            return Ok(vec![part(self, scalars)?; count as usize]);
        }
        (0..count).map(|_| part(self, scalars)).collect()
    }

    pub(super) fn word_constant(&mut self, value: u32) -> Outcome<u32> {
        self.scalar_constant(Type::I32, value.into(), Notes::new())
    }

    pub(super) fn scalar_constant(
        &mut self,
        ty: Type,
        bits: u64,
        notes: Notes<'m>,
    ) -> Outcome<u32> {
        let mut words = Vec::with_capacity(4);
        let opcode = match ty {
            Type::BOOL if bits == 0 => Opcode::ConstantFalse,
            Type::BOOL => Opcode::ConstantTrue,
            _ => {
                self.push_number(&mut words, ty, bits);
                Opcode::Constant
            }
        };
        let ty = self.type_id(ty)?;
        self.unique_constant(opcode, ty, words, notes)
    }

    pub(super) fn unique_constant(
        &mut self,
        opcode: Opcode,
        ty: u32,
        mut words: Vec<u32>,
        notes: Notes<'m>,
    ) -> Outcome<u32> {
        let length = words.len();
        words.extend([ty, opcode as u32]);
        let key = (words, notes);
        if let Some(&id) = self.unique.get(&key) {
            return Ok(id);
        }
        let id = self.fresh_id();
        let mut operands: SmallVec<[u32; 8]> = smallvec![ty, id];
        operands.extend_from_slice(&key.0[..length]);
        self.emit(Section::Globals, opcode, &operands)?;
        self.nested(|this| this.annotate(id, &key.1))?;
        self.unique.insert(key, id);
        Ok(id)
    }
}

impl Scalars<'_> {
    fn next(&mut self) -> u64 {
        let bits = self.rest.first().copied().unwrap_or(0);
        if !self.is_splat {
            self.rest = self.rest.get(1..).unwrap_or_default();
        }
        bits
    }
}
