//! Builds ops that a rule matches, at every type of a small set. The type check rewrites them all.
//!
//! The set has each kind of type that the op table tells apart in rules: booleans, integers of
//! several widths and both signs, floats, vectors of each, aggregates and pointers. The check is
//! exhaustive over it alone, so the driver checks each op that it builds as well.

use super::apply::Binding;
use super::natives::Call;
use super::syntax::{Head, Pattern};
use super::{Random, Rule, RuleProblem};
use crate::OpKind;
use crate::builder::Builder;
use crate::ir::{
    Attr, Attributes, Member, Module, Op, OpId, Signedness, StorageClass, Type, TypeKind, Types,
    Value,
};
use crate::ops::{Arity, SlotKind, TypeRule};

/// Bounds the work for a pattern with many independent names.
const MAX_PARTIAL_INSTANCES: usize = 4096;

/// Ops that a rule's source pattern matches, for testing the rule.
#[non_exhaustive]
pub struct Example {
    /// Holds the ops, and has an empty body.
    pub module: Module,
    /// The values that the ops use, and that nothing defines.
    pub inputs: Vec<Value>,
    /// In order; the last is the root.
    pub ops: Vec<OpId>,
}

#[derive(Clone, Default)]
struct Instance {
    bindings: Vec<Binding>,
    inputs: Vec<Value>,
    ops: Vec<OpId>,
    /// The values of the patterns whose op is not made yet.
    stack: Vec<Value>,
}

struct Enumerator<'r> {
    module: Module,
    samples: Vec<Type>,
    constant_bits: Random<'r>,
}

fn sample_types(types: &mut Types) -> Vec<Type> {
    let array = |types: &mut Types, element| {
        types.intern(TypeKind::Array {
            element,
            count: 2,
            stride: None,
        })
    };
    let short = types.int(16, Signedness::Signless);
    let [booleans, integers, floats] =
        [Type::BOOL, Type::I32, Type::F32].map(|element| types.vector(element, 2));
    let row = array(types, Type::I32);
    let grid = array(types, row);
    let pair = types.structure([Type::I32, Type::F32].map(|ty| Member::new(ty, None)));
    let mut samples = vec![
        Type::BOOL,
        Type::I32,
        Type::SI32,
        short,
        Type::I64,
        Type::F32,
    ];
    samples.extend([booleans, integers, floats, row, pair]);
    samples.extend([Type::I32, floats, grid].map(|ty| types.pointer(ty, StorageClass::FUNCTION)));
    samples
}

/// Whether the last of these operand types fits its slot, as far as the earlier ones tell.
fn may_start_with(kind: OpKind, types: &Types, operands: &[Type]) -> bool {
    let slot = kind.def().shape.operands().take(operands.len()).last();
    match (slot.map(|slot| slot.kind), operands.last()) {
        (Some(SlotKind::Operand(_, TypeRule::Same(i))), last) => operands.get(i) == last,
        (Some(SlotKind::Operand(class, _)), Some(&last)) => class.accepts(types, last),
        _ => false,
    }
}

/// Values for the attributes that an op cannot do without.
fn sample_attributes(kind: OpKind) -> Vec<Attributes> {
    let mut slots = kind.def().shape.attributes();
    let Some(slot) = slots.find(|slot| slot.arity == Arity::One) else {
        return vec![Attributes::default()];
    };
    let with_words = |words: &[u32]| {
        let mut attributes = Attributes::default();
        attributes.set(slot.name, Attr::words(words.iter().copied()));
        attributes
    };
    vec![with_words(&[0]), with_words(&[1]), with_words(&[1, 0])]
}

impl Enumerator<'_> {
    /// Every way to go on from `from` with one more pattern, whose types `fits` accepts.
    fn extend(
        &mut self,
        pattern: &Pattern,
        from: &Instance,
        fits: &dyn Fn(&Types, Type) -> bool,
    ) -> Vec<Instance> {
        let name = match *pattern {
            Pattern::Value(name) | Pattern::Constant(name) | Pattern::Rest(name) => Some(name),
            Pattern::Literal(_) => None,
            Pattern::Op { .. } => return self.ops(pattern, from),
        };
        if let Some(Binding::Values(values)) = name.map(|name| &from.bindings[name]) {
            let mut next = from.clone();
            next.stack.extend(values);
            return vec![next];
        }
        let longest = if matches!(pattern, Pattern::Rest(_)) {
            2
        } else {
            1
        };
        let mut found = Vec::new();
        for ty in self.samples.clone() {
            for count in (1..=longest)
                .filter(|_| fits(&self.module.types, ty))
                .collect::<Vec<_>>()
            {
                let mut next = from.clone();
                let Some(values) = self.leaf(pattern, ty, count, &mut next) else {
                    continue;
                };
                next.stack.extend(&values);
                if let Some(name) = name {
                    next.bindings[name] = Binding::Values(values);
                }
                found.push(next);
            }
        }
        found
    }

    fn leaf(
        &mut self,
        pattern: &Pattern,
        ty: Type,
        count: usize,
        into: &mut Instance,
    ) -> Option<Vec<Value>> {
        let lanes: Vec<u64> = match *pattern {
            Pattern::Literal(bits) => vec![bits],
            Pattern::Constant(_) => {
                let lanes = 0..self.module.types.lanes(ty);
                lanes.map(|_| (self.constant_bits)()).collect()
            }
            _ => {
                let values: Vec<Value> = (0..count).map(|_| self.module.add_value(ty)).collect();
                into.inputs.extend(&values);
                return Some(values);
            }
        };
        let mut builder = Builder::new(&mut self.module);
        let value = builder.constant(ty, &lanes).ok()?;
        into.ops.extend(builder.finish());
        Some(vec![value])
    }

    fn operand_lists(
        &mut self,
        operands: &[Pattern],
        from: &Instance,
        may_start_with: &dyn Fn(&Types, &[Type]) -> bool,
    ) -> Vec<Instance> {
        let mut partial = vec![from.clone()];
        for pattern in operands {
            let mut longer = Vec::new();
            for instance in partial.iter().take(MAX_PARTIAL_INSTANCES) {
                let values = instance.stack[from.stack.len()..].iter();
                let known: Vec<Type> = values.map(|&value| self.module.type_of(value)).collect();
                let fits = |types: &Types, ty| may_start_with(types, &[&known[..], &[ty]].concat());
                longer.extend(self.extend(pattern, instance, &fits));
            }
            partial = longer;
        }
        partial
    }

    fn ops(&mut self, pattern: &Pattern, from: &Instance) -> Vec<Instance> {
        let Pattern::Op { head, operands, .. } = pattern else {
            return Vec::new();
        };
        let mut found = Vec::new();
        match head {
            Head::View(view) => {
                for mut instance in self.operand_lists(operands, from, &view.may_start_with) {
                    let call = Call {
                        operands: &instance.stack.split_off(from.stack.len()),
                        attributes: &Attributes::default(),
                        root: OpKind::Selection,
                        root_type: None,
                    };
                    let mut builder = Builder::new(&mut self.module);
                    if let Ok(values) = (view.put_together)(&mut builder, &call) {
                        instance.stack.extend(values);
                        instance.ops.extend(builder.finish());
                        found.push(instance);
                    }
                }
            }
            Head::OneOf(kinds) => {
                for &kind in kinds {
                    let fits = |types: &Types, known: &[Type]| may_start_with(kind, types, known);
                    for mut instance in self.operand_lists(operands, from, &fits) {
                        let operands = instance.stack.split_off(from.stack.len());
                        self.finish(Op::new(kind).with_operands(operands), &instance, &mut found);
                    }
                }
            }
        }
        found
    }

    /// Makes the op with each sample of its attributes and, where that is free, of its result type.
    fn finish(&mut self, op: Op, from: &Instance, found: &mut Vec<Instance>) {
        let shape = op.kind.def().shape;
        let is_free = shape.results == Arity::One && shape.result_rule == TypeRule::Given;
        for attributes in sample_attributes(op.kind) {
            for &ty in &self.samples[..if is_free { self.samples.len() } else { 1 }] {
                let op = Op {
                    attributes: attributes.clone(),
                    ..op.clone()
                };
                if let Ok(id) = Builder::new(&mut self.module)
                    .draft(op)
                    .or_result(ty)
                    .build()
                {
                    let mut next = from.clone();
                    next.ops.push(id);
                    next.stack.extend(&self.module[id].results);
                    found.push(next);
                }
            }
        }
    }

    /// What a bare name matches: a loaded value of each type.
    fn loads(&mut self, from: &Instance) -> Vec<Instance> {
        let mut found = Vec::new();
        for ty in self.samples.clone() {
            let pointer = self.module.types.pointer(ty, StorageClass::FUNCTION);
            let mut next = from.clone();
            next.inputs.push(self.module.add_value(pointer));
            let load = Op::new(OpKind::Load).with_operands(next.inputs.clone());
            self.finish(load, &next, &mut found);
        }
        found
    }
}

impl Rule {
    fn instances(&self, constant_bits: Random) -> (Module, Vec<Instance>) {
        let mut module = Module::default();
        let mut enumerator = Enumerator {
            samples: sample_types(&mut module.types),
            module,
            constant_bits,
        };
        let start = Instance {
            bindings: vec![Binding::Free; self.names],
            ..Instance::default()
        };
        let instances = match self.source {
            Pattern::Value(_) => enumerator.loads(&start),
            _ => enumerator.ops(&self.source, &start),
        };
        (enumerator.module, instances)
    }

    /// The instances that the rule rewrites.
    fn rewritten(&self, constant_bits: Random) -> Result<(Module, Vec<Instance>), RuleProblem> {
        let (mut module, instances) = self.instances(constant_bits);
        let mut rewritten = Vec::new();
        for instance in instances {
            if let Some(&root) = instance.ops.last()
                && self.replace(&mut module, root)?.is_some()
            {
                rewritten.push(instance);
            }
        }
        Ok((module, rewritten))
    }

    pub(super) fn check(&self) -> Result<(), RuleProblem> {
        match self.rewritten(&mut || 1)?.1[..] {
            [] => Err(RuleProblem::NeverApplies),
            _ => Ok(()),
        }
    }

    /// Ops that the rule rewrites, at each of the types on which it was checked. `constant_bits`
    /// fills the lanes of the constants that the pattern leaves open.
    pub fn examples(&self, constant_bits: Random) -> impl Iterator<Item = Example> + use<> {
        let (module, instances) = self.rewritten(constant_bits).unwrap_or_default();
        instances.into_iter().map(move |instance| Example {
            module: module.clone(),
            inputs: instance.inputs,
            ops: instance.ops,
        })
    }
}
