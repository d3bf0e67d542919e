//! Which form an op takes, and the ops with a syntax of their own.

use super::formats::spells;
use super::{Printed, Printer, ValueName};
use crate::extension::PREFIX;
use crate::ir::{Attr, Op, Successor, Type, TypeKind, Value};
use crate::ops::checks;
use crate::ops::format::{Piece, formats};
use crate::verify::fits_row;
use crate::{EnumKind, OpKind, Syntax};

fn others(op: &Op) -> impl Iterator<Item = (&str, &Attr)> + Clone {
    let shape = op.kind.def().shape;
    op.attributes
        .iter()
        .filter(move |(key, _)| !shape.owns(key))
}

impl Printer<'_> {
    /// Prints an op up to its region, if it has one, and then returns whether the form is generic.
    pub(super) fn op(&mut self, op: &Op, is_global: bool) -> Printed<Option<bool>> {
        if self.syntax != Syntax::Extended {
            self.require_op(op)?;
        }
        self.name_region(op, is_global);
        if !op.results.is_empty() {
            self.values(&op.results);
            self.text(" = ");
        }
        // The custom syntax leaves out what follows from the rest, so it cannot say an ill-formed op.
        if !self.all_generic && fits_row(self.module, op) {
            let start = self.out.len();
            self.text(&op.kind.name());
            match self.custom(op, is_global)? {
                Some(has_region) => return Ok(has_region.then_some(false)),
                None => self.out.truncate(start),
            }
        }
        self.generic_head(op)?;
        if op.region.is_empty()
            && !matches!(op.kind, OpKind::Func | OpKind::Selection | OpKind::Loop)
        {
            return self.generic_tail(op).map(|()| None);
        }
        self.text(" ({");
        Ok(Some(true))
    }

    fn require_op(&self, op: &Op) -> Printed {
        let def = op.kind.def();
        self.require(def.since, || op.kind.name().into_owned())?;
        if op.kind == OpKind::Loop && !op.successors.is_empty() {
            self.require(Syntax::Extended, || {
                "a loop that names its continue target".to_owned()
            })?;
        }
        if matches!(op.kind, OpKind::Selection | OpKind::Loop) && !op.results.is_empty() {
            self.require(Syntax::Mlir21, || {
                format!("a {} that yields values", def.name)
            })?;
        }
        if op.kind == OpKind::GlobalVariable && self.syntax < Syntax::Mlir19 {
            let initializer = op.attributes.symbol("initializer");
            if initializer.is_some_and(|name| self.composites.contains(name)) {
                self.require(Syntax::Mlir19, || {
                    "a composite as an initializer".to_owned()
                })?;
            }
        }
        if self.syntax < Syntax::Mlir21 {
            let is_image = |&value: &Value| {
                matches!(
                    self.module.types[self.module.type_of(value)],
                    TypeKind::Image(_)
                )
            };
            if op.kind != OpKind::Image && op.results.iter().any(is_image) {
                self.require(Syntax::Mlir21, || {
                    format!("a {} that gives an image", def.name)
                })?;
            }
            if op.attributes.contains("memory_operand") && op.attributes.contains("alignment") {
                self.require(Syntax::Mlir21, || format!("an aligned {}", def.name))?;
            }
        }
        // MLIR reads a graph's type back as a function's.
        if op.kind == OpKind::ARMGraph && self.all_generic {
            self.require(Syntax::Extended, || "a graph in generic form".to_owned())?;
        }
        let first_end = op
            .region
            .first()
            .and_then(|&block| self.module[block].ops.last());
        if first_end.is_some_and(|&end| self.module[end].kind == OpKind::Unreachable) {
            self.require(Syntax::Extended, || {
                "spirv.Unreachable in an entry block".to_owned()
            })?;
        }
        Ok(())
    }

    fn name_region(&mut self, op: &Op, is_global: bool) {
        for &block in &op.region {
            if op.kind != OpKind::SpecConstantOperation {
                self.name_block(block);
            }
        }
        let parameters = op
            .region
            .first()
            .filter(|_| is_global)
            .map_or(&[][..], |&entry| &self.module[entry].arguments);
        for (parameter, number) in parameters.iter().zip(0..) {
            self.value_names[parameter.index()] = Some(ValueName::Parameter(number));
        }
    }

    /// Prints what follows the op's name, and returns whether a region follows that; or `None`,
    /// when only the generic form will do.
    fn custom(&mut self, op: &Op, is_global: bool) -> Printed<Option<bool>> {
        match op.kind {
            OpKind::Func | OpKind::ARMGraph => return self.function(op),
            OpKind::Instruction(_) => return self.instruction(op, is_global),
            OpKind::Module => return Ok(None),
            OpKind::AccessChain if op.operands.len() == 1 => return Ok(None),
            // MLIR's custom syntax needs at least one constituent.
            OpKind::CompositeConstruct | OpKind::ARMGraphOutputs if op.operands.is_empty() => {
                return Ok(None);
            }
            OpKind::SpecConstantComposite if op.attributes.items("constituents").is_empty() => {
                return Ok(None);
            }
            OpKind::Switch => self.switch(op)?,
            kind if formats(kind).is_empty() && self.needs_generic(others(op)) => return Ok(None),
            OpKind::Selection | OpKind::Loop => return self.construct(op).map(|()| Some(true)),
            OpKind::Constant => self.constant(op)?,
            OpKind::Branch => self.successor(" ", &op.successors[0])?,
            OpKind::BranchConditional => self.conditional(op)?,
            OpKind::SpecConstantOperation => {
                let Some(inner) = checks::wrapped(self.module, op) else {
                    return Ok(None);
                };
                self.text(" wraps ");
                self.generic_head(inner)?;
                self.generic_tail(inner)?;
            }
            _ => return self.formatted(op),
        }
        self.dictionary(" {", others(op)).map(|()| Some(false))
    }

    /// Where MLIR's custom syntax has no dictionary, only the extension adds one.
    fn needs_generic<'a>(&self, rest: impl Iterator<Item = (&'a str, &'a Attr)> + Clone) -> bool {
        let mut keys = rest.map(|(key, _)| key).filter(|key| self.keeps(key));
        keys.clone().next().is_some() && !keys.any(|key| key.starts_with(PREFIX))
    }

    fn formatted(&mut self, op: &Op) -> Printed<Option<bool>> {
        let all = formats(op.kind);
        let format = &all
            .iter()
            .rfind(|format| format.until >= self.syntax)
            .unwrap_or(&all[0])
            .pieces;
        if op.attributes.is_empty() {
            return self.pieces(op, format, format).map(|()| Some(false));
        }
        let rest = op
            .attributes
            .iter()
            .filter(|(key, _)| !spells(op, format, key));
        let has_dictionary = format
            .iter()
            .any(|piece| matches!(piece, Piece::Dictionary));
        let lacks_first_mask = op.attributes.contains("source_memory_access")
            && !op.attributes.contains("memory_access");
        if lacks_first_mask || !has_dictionary && self.needs_generic(rest.clone()) {
            return Ok(None);
        }
        self.pieces(op, format, format)?;
        if !has_dictionary {
            self.dictionary(" {", rest)?;
        }
        Ok(Some(false))
    }

    fn constant(&mut self, op: &Op) -> Printed {
        let value = op.attributes.get("value").unwrap_or(&Attr::Unit);
        self.text(" ");
        self.attribute(value, Type::VOID)?;
        if value.value_type() != Some(self.module.type_of(op.results[0])) {
            self.text(" : ");
            self.types_of(&op.results)?;
        }
        Ok(())
    }

    fn successor(&mut self, before: &str, edge: &Successor) -> Printed {
        self.text(before);
        self.block(edge.block);
        if !edge.arguments.is_empty() {
            self.text("(");
            self.values(&edge.arguments);
            self.text(" : ");
            self.types_of(&edge.arguments)?;
            self.text(")");
        }
        Ok(())
    }

    fn conditional(&mut self, op: &Op) -> Printed {
        self.text(" ");
        self.values(&op.operands);
        if let Some(weights) = op.attributes.get("branch_weights") {
            self.text(" ");
            self.attribute(weights, Type::I32)?;
        }
        op.successors
            .iter()
            .try_for_each(|edge| self.successor(", ", edge))
    }

    fn switch(&mut self, op: &Op) -> Printed {
        self.text(" ");
        self.values(&op.operands);
        self.text(" : ");
        self.types_of(&op.operands)?;
        self.successor(", [default: ", &op.successors[0])?;
        for (literal, edge) in op
            .attributes
            .items("literals")
            .iter()
            .zip(&op.successors[1..])
        {
            self.text(", ");
            if let Attr::Int { bits, ty } = *literal {
                // MLIR reads each literal as a signed 64-bit number.
                self.scalar(if bits >> 63 == 1 { Type::I64 } else { ty }, bits);
            }
            self.successor(": ", edge)?;
        }
        self.text("]");
        Ok(())
    }

    fn construct(&mut self, op: &Op) -> Printed {
        let control = op
            .attributes
            .get("selection_control")
            .or(op.attributes.get("loop_control"));
        if let Some(&Attr::Enum(kind, control @ 1..)) = control {
            self.enclosed_enumerant(" control(", kind, control, ")")?;
        }
        if let [target] = &op.successors[..] {
            self.successor(" continue(", target)?;
            self.text(")");
        }
        if !op.results.is_empty() {
            self.text(" -> ");
            self.types_of(&op.results)?;
        }
        self.dictionary(" attributes {", others(op))?;
        self.text(" {");
        Ok(())
    }

    fn function(&mut self, op: &Op) -> Printed<Option<bool>> {
        let module = self.module;
        let ty = op.attributes.ty("function_type").unwrap_or(Type::VOID);
        let TypeKind::Function { inputs, results } = &module.types[ty] else {
            return Ok(None);
        };
        // A signature has no place for the decorations of the function's type.
        if !module.types.attributes(ty).is_empty() {
            return Ok(None);
        }
        let parameters = op.region.first().map(|&entry| &module[entry].arguments);
        if parameters.is_some_and(|values| {
            !values
                .iter()
                .map(|&value| module.type_of(value))
                .eq(inputs.iter().copied())
        }) {
            return Ok(None);
        }
        let decorated = |this: &mut Self, key: &str, index: usize, ty: Type| {
            this.ty(ty)?;
            match op.attributes.items(key).get(index) {
                Some(Attr::Dictionary(entries)) => this.dictionary(" {", entries.iter()),
                _ => Ok(()),
            }
        };
        self.text(" ");
        self.symbol(op.symbol().unwrap_or_default());
        self.text("(");
        self.separated(inputs.iter().enumerate(), |this, (index, &ty)| {
            if let Some(parameters) = parameters {
                this.value(parameters[index]);
                this.text(": ");
            }
            decorated(this, "arg_attrs", index, ty)
        })?;
        self.text(")");
        if op.attributes.contains("res_attrs") {
            self.text(" -> (");
            self.separated(results.iter().enumerate(), |this, (index, &ty)| {
                decorated(this, "res_attrs", index, ty)
            })?;
            self.text(")");
        } else if !results.is_empty() {
            self.text(" -> ");
            self.result_types(results)?;
        }
        if op.kind == OpKind::Func {
            let control = op.attributes.word("function_control").unwrap_or(0);
            self.enclosed_enumerant(" \"", EnumKind::FunctionControl, control, "\"")?;
        }
        let entry_point = op
            .attributes
            .iter()
            .filter(|(key, _)| op.kind == OpKind::ARMGraph && *key == "entry_point");
        self.dictionary(" attributes {", entry_point.chain(others(op)))?;
        self.text(if parameters.is_some() { " {" } else { "" });
        Ok(Some(parameters.is_some()))
    }

    fn instruction(&mut self, op: &Op, is_global: bool) -> Printed<Option<bool>> {
        let ty = op.attributes.ty("type");
        if is_global && !op.results.is_empty() || !is_global && ty.is_some() {
            return Ok(None);
        }
        if let Some(name) = op.symbol() {
            self.text(" ");
            self.symbol(name);
        }
        self.text("(");
        let arguments = op.attributes.items("arguments");
        let spelled = arguments
            .iter()
            .filter(|argument| **argument == Attr::Unit)
            .count();
        let trailing = std::iter::repeat_n(&Attr::Unit, op.operands.len() - spelled);
        let mut operands = op.operands.iter();
        self.separated(
            arguments.iter().chain(trailing),
            |this, argument| match argument {
                Attr::Unit => {
                    operands
                        .next()
                        .into_iter()
                        .for_each(|&value| this.value(value));
                    Ok(())
                }
                _ => this.attribute(argument, Type::I32),
            },
        )?;
        self.text(")");
        self.dictionary(" {", others(op))?;
        if let Some(ty) = ty.or(op
            .results
            .first()
            .map(|&result| self.module.type_of(result)))
        {
            self.text(" : ");
            self.ty(ty)?;
        }
        Ok(Some(false))
    }
}
