//! Matches one rule at one op, and builds its result.

use super::fold::lanes_of;
use super::natives::{Call, Made, Stop};
use super::syntax::{Head, Maker, Pattern, Template};
use super::{Rule, RuleProblem};
use crate::OpKind;
use crate::builder::{Builder, low_bits};
use crate::extension::is_incidental;
use crate::ir::{Attributes, Module, Op, OpId, Type, TypeKind, Value};

/// What takes an op's place.
pub(super) struct Replacement {
    pub ops: Vec<OpId>,
    /// One for each result of the op.
    pub values: Vec<Value>,
}

#[derive(Clone, Default, PartialEq)]
pub(super) enum Binding {
    #[default]
    Free,
    Values(Vec<Value>),
    Attributes(Attributes),
}

impl Binding {
    pub fn values(&self) -> &[Value] {
        match self {
            Binding::Values(values) => values,
            _ => &[],
        }
    }
}

/// The op's own attributes; `None` if it is decorated, since a rule would lose that.
pub(super) fn own_attributes(op: &Op) -> Option<Attributes> {
    let mut own = Attributes::default();
    for (name, value) in op.attributes.iter() {
        if op.kind.def().shape.owns(name) {
            own.push(name.to_owned(), value.clone());
        } else if !is_incidental(name) {
            return None;
        }
    }
    Some(own)
}

struct Matcher<'m> {
    module: &'m Module,
    bindings: Vec<Binding>,
}

impl Matcher<'_> {
    fn bind(&mut self, name: usize, binding: Binding) -> Option<()> {
        if self.bindings[name] == Binding::Free {
            self.bindings[name] = binding;
            return Some(());
        }
        (self.bindings[name] == binding).then_some(())
    }

    fn op(&mut self, pattern: &Pattern, op: &Op) -> Option<()> {
        let Pattern::Op {
            head,
            attributes,
            operands,
        } = pattern
        else {
            return None;
        };
        let (values, own) = match head {
            Head::OneOf(kinds) if !kinds.contains(&op.kind) => return None,
            Head::OneOf(_) => (op.operands.clone(), own_attributes(op)?),
            Head::View(view) => (view.take_apart)(self.module, op)?,
        };
        match attributes {
            Some(name) => self.bind(*name, Binding::Attributes(own))?,
            None => own.is_empty().then_some(())?,
        }
        let mut rest = &values[..];
        for pattern in operands {
            let (&first, others) = rest.split_first()?;
            if let Pattern::Rest(name) = pattern {
                return self.bind(*name, Binding::Values(rest.to_vec()));
            }
            self.value(pattern, first)?;
            rest = others;
        }
        rest.is_empty().then_some(())
    }

    fn value(&mut self, pattern: &Pattern, value: Value) -> Option<()> {
        let module = self.module;
        match *pattern {
            Pattern::Value(name) | Pattern::Rest(name) => {
                self.bind(name, Binding::Values(vec![value]))
            }
            Pattern::Constant(name) => {
                lanes_of(module, value)?;
                self.bind(name, Binding::Values(vec![value]))
            }
            Pattern::Literal(bits) => {
                let scalar = module.types.scalar(module.type_of(value));
                let wanted = bits & low_bits(module.types.width(scalar)?);
                let is_float = matches!(module.types[scalar], TypeKind::Float(_));
                let all_equal = lanes_of(module, value)?.iter().all(|&lane| lane == wanted);
                (all_equal && !is_float).then_some(())
            }
            Pattern::Op { .. } => self.op(pattern, &module[module[value].definition?]),
        }
    }
}

/// Whether a bare name may stand for the op's result. A constant must stay one: it may index a struct.
fn is_computed(op: &Op) -> bool {
    op.results.len() == 1
        && !op.operands.is_empty()
        && !matches!(op.kind, OpKind::Instruction(_) | OpKind::Variable)
        && own_attributes(op).is_some()
}

impl Rule {
    fn bindings(&self, module: &Module, op: &Op) -> Option<Vec<Binding>> {
        if let Pattern::Op {
            head: Head::OneOf(kinds),
            ..
        } = &self.source
            && !kinds.contains(&op.kind)
        {
            return None;
        }
        let mut matcher = Matcher {
            module,
            bindings: vec![Binding::Free; self.names],
        };
        match self.source {
            Pattern::Value(_) if is_computed(op) => matcher.value(&self.source, op.results[0])?,
            _ => matcher.op(&self.source, op)?,
        }
        let holds = |&(test, name): &(super::natives::Constraint, usize)| {
            let mut values = matcher.bindings[name].values().iter();
            values.all(|&value| test(module, value))
        };
        let all_hold = self.constraints.iter().all(holds);
        all_hold.then_some(matcher.bindings)
    }

    /// The replacement of `root`, if the rule applies. No block is changed.
    pub(super) fn replace(
        &self,
        module: &mut Module,
        root: OpId,
    ) -> Result<Option<Replacement>, RuleProblem> {
        let Some(mut bindings) = self.bindings(module, &module[root]) else {
            return Ok(None);
        };
        let op = module[root].clone();
        let wanted: Vec<Type> = op.results.iter().map(|&v| module.type_of(v)).collect();
        let kind = op.kind;
        let mut builder = Builder::new(module);
        if let Pattern::Value(name) = self.source {
            // The result uses a copy of the op, so that every use of the original can be replaced.
            let copy = builder.draft(op).results(wanted.clone()).value()?;
            bindings[name] = Binding::Values(vec![copy]);
        }
        let mut emitter = Emitter {
            builder,
            bindings,
            root: kind,
            root_type: wanted.first().copied(),
        };
        let values = match emitter.emit(&self.result, emitter.root_type) {
            Ok(values) => values,
            Err(Stop::Declined) => return Ok(None),
            Err(Stop::IllTyped(error)) => return Err(error.into()),
        };
        let ops = emitter.builder.finish();
        if !values.iter().map(|&value| module.type_of(value)).eq(wanted) {
            return Err(RuleProblem::ChangesType);
        }
        Ok(Some(Replacement { ops, values }))
    }
}

struct Emitter<'m> {
    builder: Builder<'m>,
    bindings: Vec<Binding>,
    root: OpKind,
    root_type: Option<Type>,
}

impl Emitter<'_> {
    /// `expected` types what cannot be inferred.
    fn emit(&mut self, template: &Template, expected: Option<Type>) -> Made {
        let (maker, attributes, operands) = match template {
            Template::Bound(name) => return Ok(self.bindings[*name].values().to_vec()),
            Template::Literal(bits) => return self.literal(*bits, expected),
            Template::Op {
                maker,
                attributes,
                operands,
            } => (*maker, attributes, self.operands(operands)?),
        };
        let attributes = match attributes.map(|name| &self.bindings[name]) {
            Some(Binding::Attributes(bound)) => bound.clone(),
            _ => Attributes::default(),
        };
        let kind = match maker {
            Maker::Op(kind) => kind,
            Maker::Root => self.root,
            Maker::Helper(helper) => {
                let call = Call {
                    operands: &operands,
                    attributes: &attributes,
                    root: self.root,
                    root_type: self.root_type,
                };
                return helper(&mut self.builder, &call);
            }
        };
        let op = Op {
            attributes,
            ..Op::new(kind).with_operands(operands)
        };
        let id = match expected {
            Some(ty) => self.builder.draft(op).or_result(ty).build()?,
            None => self.builder.draft(op).build()?,
        };
        Ok(self.builder.module()[id].results.clone())
    }

    fn literal(&mut self, bits: u64, ty: Option<Type>) -> Made {
        let types = &self.builder.module().types;
        let is_exact = |&ty: &Type| !matches!(types[types.scalar(ty)], TypeKind::Float(_));
        let ty = ty.filter(is_exact).unwrap_or(Type::VOID);
        Ok(vec![self.builder.splat(ty, bits)?])
    }

    fn operands(&mut self, templates: &[Template]) -> Made {
        let mut lists = Vec::new();
        for template in templates {
            lists.push(match template {
                Template::Literal(_) => Vec::new(),
                _ => self.emit(template, None)?,
            });
        }
        let beside = lists.iter().flatten().next();
        let ty = beside.map(|&value| self.builder.module().type_of(value));
        for (template, list) in templates.iter().zip(&mut lists) {
            if let Template::Literal(bits) = template {
                *list = self.literal(*bits, ty.or(self.root_type))?;
            }
        }
        Ok(lists.concat())
    }
}
