//! Ops with a syntax of their own, and the generic form.

use super::attrs::{bits, enumerant, quoted_enumerant};
use super::names::Claim;
use super::regions::{Draft, Form};
use super::{Parsed, Parser, malformed};
use crate::ir::{Attr, Attributes, Op, Signedness, StorageClass, Successor, Type, TypeKind};
use crate::ops::format::formats;
use crate::{EnumKind, OpKind};

impl<'t> Parser<'t> {
    /// Reads an op after its name, up to its region if it has one. Returns whether it has.
    pub(super) fn custom(&mut self, draft: &mut Draft<'t>, in_function: bool) -> Parsed<bool> {
        let op = &mut draft.op;
        match op.kind {
            OpKind::Func | OpKind::ARMGraph => return self.function(draft),
            OpKind::Selection | OpKind::Loop => return self.construct(draft).map(|()| true),
            OpKind::SpecConstantOperation => return self.spec_operation(draft).map(|()| false),
            OpKind::Instruction(_) => return self.instruction(draft, in_function).map(|()| false),
            OpKind::Constant => draft.types.push(self.constant(op)?),
            OpKind::Branch => self.successor(op)?,
            OpKind::BranchConditional => self.conditional(op)?,
            OpKind::Switch => self.switch(op)?,
            // MLIR spells these in the generic form, but for the quotes, when their types differ.
            OpKind::GLFClamp | OpKind::GLUClamp | OpKind::GLSClamp | OpKind::GLFma
                if self.cursor.peek() == b'(' =>
            {
                draft.form = Form::Generic;
                self.generic_head(draft)?;
                return self.generic_tail(draft).map(|()| false);
            }
            kind => {
                return match formats(kind) {
                    [] => self.cursor.expected("an op that may be nested"),
                    formats => {
                        if let Some(ty) = self.formatted(op, formats)? {
                            draft.types.push(ty);
                        }
                        Ok(false)
                    }
                };
            }
        }
        self.optional_dictionary(&mut op.attributes).map(|()| false)
    }

    fn constant(&mut self, op: &mut Op) -> Parsed<Type> {
        let value = self.attribute(Type::I64)?;
        let own = value
            .value_type()
            .filter(|&ty| !matches!(self.module.types[ty], TypeKind::Tensor { .. }));
        op.attributes.push("value", value);
        match own {
            Some(ty) if self.cursor.peek() != b':' => Ok(ty),
            _ => self.cursor.expect(b':').and_then(|()| self.ty()),
        }
    }

    fn successor(&mut self, op: &mut Op) -> Parsed {
        let mut edge = Successor {
            block: self.label(false)?,
            arguments: Vec::new(),
        };
        if self.cursor.eat(b'(') && !self.cursor.eat(b')') {
            self.operand_list(&mut edge.arguments)?;
            self.cursor.expect(b':')?;
            self.types_of(&edge.arguments)?;
            self.cursor.expect(b')')?;
        }
        op.successors.push(edge);
        Ok(())
    }

    fn conditional(&mut self, op: &mut Op) -> Parsed {
        op.operands.push(self.operand()?);
        if self.cursor.peek() == b'[' {
            op.attributes
                .push("branch_weights", self.attribute(Type::I32)?);
        }
        (0..2).try_for_each(|_| self.cursor.expect(b',').and_then(|()| self.successor(op)))
    }

    fn switch(&mut self, op: &mut Op) -> Parsed {
        op.operands.push(self.operand()?);
        self.cursor.expect(b':')?;
        let ty = self.types_of(&op.operands)?.unwrap_or(Type::I32);
        self.cursor.expect_tokens(", [ default :")?;
        self.successor(op)?;
        // MLIR prints every literal as unsigned, and reads either sign.
        let width = self.module.types.width(ty).unwrap_or(32);
        let either_sign = TypeKind::Int {
            width,
            signedness: Signedness::Signless,
        };
        let mut literals = Vec::new();
        while self.cursor.eat(b',') {
            let start = self.cursor;
            let Some(bits) = bits(self.cursor.number()?, &either_sign) else {
                return start.expected("a literal of the selector's width");
            };
            literals.push(Attr::Int { bits, ty });
            self.cursor.expect(b':')?;
            self.successor(op)?;
        }
        op.attributes.push("literals", Attr::Array(literals));
        self.cursor.expect(b']')
    }

    fn construct(&mut self, draft: &mut Draft) -> Parsed {
        let op = &mut draft.op;
        let (key, kind) = match op.kind {
            OpKind::Loop => ("loop_control", EnumKind::LoopControl),
            _ => ("selection_control", EnumKind::SelectionControl),
        };
        if self.cursor.eat_tokens("control(") {
            op.attributes
                .push(key, Attr::Enum(kind, enumerant(&mut self.cursor, kind)?));
            self.cursor.expect(b')')?;
        }
        if self.cursor.eat_tokens("continue(") {
            self.successor(op)?;
            self.cursor.expect(b')')?;
        }
        if self.cursor.eat_tokens("->") {
            while draft.types.is_empty() || self.cursor.eat(b',') {
                draft.types.push(self.ty()?);
            }
        }
        if self.cursor.eat_tokens("attributes") {
            self.dictionary(&mut op.attributes)?;
        }
        self.cursor.expect(b'{')
    }

    fn function(&mut self, draft: &mut Draft<'t>) -> Parsed<bool> {
        let position = self.cursor.position();
        let attributes = &mut draft.op.attributes;
        attributes.push("sym_name", Attr::String(self.cursor.symbol()?));
        self.cursor.expect(b'(')?;
        let (mut names, mut inputs, mut decorations) = (Vec::new(), Vec::new(), Vec::new());
        self.list(b')', |this| {
            if this.cursor.peek() == b'%' {
                names.push(this.cursor.prefixed(b'%', "a parameter")?);
                this.cursor.expect(b':')?;
            }
            this.decorated_type(&mut inputs, &mut decorations)
        })?;
        let (mut results, mut result_decorations) = (Vec::new(), Vec::new());
        if self.cursor.eat_tokens("-> (") {
            self.list(b')', |this| {
                this.decorated_type(&mut results, &mut result_decorations)
            })?;
        } else if self.cursor.eat_tokens("->") {
            results.push(self.ty()?);
        }
        let ty = self.module.types.intern(TypeKind::Function {
            inputs: inputs.clone(),
            results,
        });
        attributes.push("function_type", Attr::Type(ty));
        if draft.op.kind == OpKind::Func {
            let control = quoted_enumerant(&mut self.cursor, EnumKind::FunctionControl)?;
            attributes.push(
                "function_control",
                Attr::Enum(EnumKind::FunctionControl, control),
            );
        }
        for (key, list) in [
            ("arg_attrs", decorations),
            ("res_attrs", result_decorations),
        ] {
            if list.iter().any(|entries| !entries.is_empty()) {
                attributes.push(
                    key,
                    Attr::Array(list.into_iter().map(Attr::Dictionary).collect()),
                );
            }
        }
        if self.cursor.eat_tokens("attributes") {
            self.dictionary(attributes)?;
        }
        let has_body = self.cursor.eat(b'{');
        if has_body && !names.is_empty() {
            if names.len() != inputs.len() {
                return malformed(position, "either every parameter has a name, or none has");
            }
            let entry = self.module.add_block(&[]);
            for (name, ty) in names.into_iter().zip(inputs) {
                let parameter = self.define((name, 0), ty, position)?;
                self.module[entry].arguments.push(parameter);
            }
            draft.op.region.push(entry);
        }
        Ok(has_body)
    }

    fn decorated_type(
        &mut self,
        types: &mut Vec<Type>,
        decorations: &mut Vec<Attributes>,
    ) -> Parsed {
        let mut entries = Attributes::default();
        types.push(self.ty()?);
        self.optional_dictionary(&mut entries)?;
        decorations.push(entries);
        self.cursor.skip_location()
    }

    fn spec_operation(&mut self, draft: &mut Draft<'t>) -> Parsed {
        self.cursor.expect_tokens("wraps")?;
        if self.cursor.peek() != b'"' {
            return self.cursor.expected("an op in generic form");
        }
        let mut inner = self.draft()?;
        self.generic_head(&mut inner)?;
        self.generic_tail(&mut inner)?;
        let block = self.module.add_block(&[]);
        let wrapped = self.module.append(block, inner.op, &inner.types);
        let end = Op::new(OpKind::Yield).with_operands(self.module[wrapped].results.clone());
        self.module.append(block, end, &[]);
        draft.op.region.push(block);
        draft.types = inner.types;
        self.optional_dictionary(&mut draft.op.attributes)
    }

    /// `spvx.Name @symbol(arguments) {attributes} : type`
    fn instruction(&mut self, draft: &mut Draft, in_function: bool) -> Parsed {
        let op = &mut draft.op;
        if self.cursor.peek() == b'@' {
            op.attributes
                .push("sym_name", Attr::String(self.cursor.symbol()?));
        }
        let mut arguments = Vec::new();
        self.cursor.expect(b'(')?;
        self.list(b')', |this| {
            arguments.push(match this.cursor.peek() {
                b'%' => this
                    .operand()
                    .map(|value| op.operands.push(value))
                    .map(|()| Attr::Unit)?,
                _ => this.attribute(Type::I32)?,
            });
            Ok(())
        })?;
        op.set_arguments(arguments);
        self.optional_dictionary(&mut op.attributes)?;
        if self.cursor.eat(b':') {
            match self.ty()? {
                ty if in_function => draft.types.push(ty),
                ty => op.attributes.push("type", Attr::Type(ty)),
            }
        }
        Ok(())
    }

    /// The generic form up to its region.
    pub(super) fn generic_head(&mut self, draft: &mut Draft) -> Parsed {
        debug_assert!(draft.form == Form::Generic);
        let op = &mut draft.op;
        self.cursor.expect(b'(')?;
        self.list(b')', |this| {
            this.operand().map(|value| op.operands.push(value))
        })?;
        if self.cursor.eat(b'[') {
            self.list(b']', |this| this.successor(op))?;
        }
        self.properties(&mut op.attributes)
    }

    pub(super) fn generic_tail(&mut self, draft: &mut Draft) -> Parsed {
        let op = &mut draft.op;
        self.optional_dictionary(&mut op.attributes)?;
        let position = self.cursor.position();
        self.cursor.expect_tokens(": (")?;
        let inputs = self.type_list()?;
        self.cursor.expect_tokens("->")?;
        draft.types = self.result_types()?.into();
        if inputs.len() != op.operands.len() {
            return malformed(position, "the op needs one type for each operand");
        }
        for (&value, ty) in op.operands.iter().zip(inputs) {
            self.claim(value, Claim::Type(ty), position)?;
        }
        // The spelling before 21.
        if let Some(mask) = op.attributes.remove("imageoperands") {
            op.attributes.set("image_operands", mask);
        }
        match op.kind {
            OpKind::Variable => match op
                .attributes
                .remove("storage_class")
                .and_then(|class| class.as_word())
            {
                Some(class) if class != StorageClass::FUNCTION.0 => {
                    malformed(position, "a variable's storage class is Function")
                }
                _ => Ok(()),
            },
            OpKind::Branch | OpKind::BranchConditional | OpKind::Switch => {
                match self.pass_operands(op) {
                    Some(()) => Ok(()),
                    None => malformed(
                        position,
                        "the op's segment sizes do not match its operands and successors",
                    ),
                }
            }
            _ => Ok(()),
        }
    }

    /// The generic form lists what a branch passes among its operands.
    fn pass_operands(&self, op: &mut Op) -> Option<()> {
        let mut take_sizes = |key| -> Option<Vec<usize>> {
            op.attributes
                .remove(key)?
                .items()
                .iter()
                .map(|size| Some(size.as_word()? as usize))
                .collect()
        };
        let mut sizes =
            take_sizes("operandSegmentSizes").or_else(|| take_sizes("operand_segment_sizes"));
        if let (Some(sizes), Some(cases)) = (&mut sizes, take_sizes("case_operand_segments")) {
            sizes.truncate(2);
            sizes.extend(cases);
        }
        let sizes = if op.kind == OpKind::Branch {
            vec![0, op.operands.len()]
        } else {
            sizes?
        };
        if sizes.len() != op.successors.len() + 1
            || sizes.iter().sum::<usize>() != op.operands.len()
        {
            return None;
        }
        for (edge, size) in op.successors.iter_mut().zip(&sizes[1..]).rev() {
            edge.arguments = op.operands.split_off(op.operands.len() - size);
        }
        if let Some(Attr::Dense { ty, elements }) = op.attributes.get("literals") {
            let ty = self.module.types.scalar(*ty);
            let literals = elements
                .iter()
                .cycle()
                .take(op.successors.len().saturating_sub(1));
            op.attributes.set(
                "literals",
                Attr::Array(literals.map(|&bits| Attr::Int { bits, ty }).collect()),
            );
        }
        Some(())
    }
}
