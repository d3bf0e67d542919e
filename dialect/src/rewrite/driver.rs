//! Applies rules all over a module.

use rspirv::spirv::Op as Opcode;
use rustc_hash::{FxHashMap, FxHashSet};

use super::apply::{Replacement, own_attributes};
use super::{Random, Rule, Rules};
use crate::OpKind;
use crate::grammar::with_implied;
use crate::ir::{Attr, BlockId, Module, OpId, Type, Value};
use crate::ops::Encoding;

/// Rules that undo each other stop here.
const MAX_SWEEPS: usize = 32;
/// Rules that feed themselves stop here, so that a module grows at most in proportion.
const MAX_REWRITES_PER_OP: usize = 8;

/// What a driver did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// How many times a rule was applied.
    pub rewrites: usize,
    /// False if the driver stopped at its limit, and a rule may still apply.
    pub converged: bool,
}

/// Whether an op's result depends on its operands alone, and it does nothing else.
pub(super) fn is_pure(kind: OpKind) -> bool {
    use OpKind::*;
    match kind.def().encoding {
        // Access chains; composites; conversions, arithmetic, comparisons and bits.
        Encoding::Core(opcode) => matches!(opcode, 65..=70 | 77..=84 | 109..=205),
        Encoding::Extended(..) => kind != CLPrintf,
        Encoding::Structural => matches!(kind, Constant | AddressOf | ReferenceOf),
    }
}

pub(super) fn functions(module: &Module) -> Vec<OpId> {
    let body = module.body.iter().copied();
    body.filter(|&id| module[id].kind == OpKind::Func).collect()
}

/// Whether a construct may be put in the middle of a block of `owner`.
pub(super) fn may_split(module: &Module, owner: OpId, block: BlockId) -> bool {
    let is_own_continue = module[owner].successors.iter().any(|e| e.block == block);
    // A sampled image must be used in the block that makes it, and debug information is tied to its block.
    let is_tied = |&id: &OpId| {
        let set = module[id].attributes.items("arguments").first();
        module[id].kind == OpKind::Instruction(Opcode::SampledImage as u16)
            || (set.and_then(Attr::as_str)).is_some_and(|set| set.contains("DebugInfo"))
    };
    // Only a loop's header itself may fork into two parts of the body, with no selection.
    let forks_into_body = match (
        module[owner].kind,
        &module[owner].region[..],
        module[block].ops.last(),
    ) {
        (OpKind::Loop, &[_, header, .., merge], Some(&end)) if header == block => {
            matches!(&module[end].successors[..], [a, b] if a.block != merge && b.block != merge)
        }
        _ => false,
    };
    !is_own_continue && !forks_into_body && !module[block].ops.iter().any(is_tied)
}

/// The capabilities that a module has; `None` if it has no triple yet.
pub(super) struct Capabilities(Option<FxHashSet<u32>>);

impl Capabilities {
    pub fn of(module: &Module) -> Self {
        let vce = module.vce.as_ref();
        Capabilities(vce.map(|vce| with_implied(vce.capabilities.iter().copied())))
    }

    /// False for narrow numbers that the module may only load, convert and store.
    pub(crate) fn computes_with(&self, module: &Module, ty: Type) -> bool {
        let (Some(declared), true) = (&self.0, module.types.is_scalar_or_vector(ty)) else {
            return true;
        };
        let needs = module.types.requirements(ty, None).capabilities;
        (needs.iter()).all(|any_of| any_of.iter().any(|one| declared.contains(one)))
    }
}

/// An op that a rule is offered.
struct Site<'a> {
    module: &'a mut Module,
    op: OpId,
    may_split: bool,
    capabilities: &'a Capabilities,
}

impl Site<'_> {
    fn try_rule(&mut self, rule: &Rule) -> Option<Replacement> {
        let replacement = rule.replace(self.module, self.op).ok()??;
        let module = &*self.module;
        let is_allowed = |&id: &OpId| {
            let mut types = module[id].results.iter().map(|&v| module.type_of(v));
            (self.may_split || module[id].region.is_empty())
                && types.all(|ty| self.capabilities.computes_with(module, ty))
        };
        // Only in unreachable code can a value be defined by itself.
        let is_circular = (module[self.op].results.iter()).any(|v| replacement.values.contains(v));
        (replacement.ops.iter().all(is_allowed) && !is_circular).then_some(replacement)
    }
}

fn resolve(replaced: &FxHashMap<Value, Value>, mut value: Value) -> Value {
    while let Some(&next) = replaced.get(&value) {
        value = next;
    }
    value
}

/// Offers each op once, and not the ops that replace it. Returns how many were replaced.
fn sweep(module: &mut Module, mut offer: impl FnMut(&mut Site) -> Option<Replacement>) -> usize {
    let capabilities = Capabilities::of(module);
    let mut rewrites = 0;
    for function in functions(module) {
        let mut replaced = FxHashMap::default();
        let mut owners = vec![function];
        while let Some(owner) = owners.pop() {
            for block in module[owner].region.clone() {
                let may_split = may_split(module, owner, block);
                let mut kept = Vec::new();
                for op in module[block].ops.clone() {
                    (module[op].uses_mut()).for_each(|used| *used = resolve(&replaced, *used));
                    let mut site = Site {
                        module,
                        op,
                        may_split,
                        capabilities: &capabilities,
                    };
                    let Some(Replacement { ops, values }) = offer(&mut site) else {
                        if matches!(module[op].kind, OpKind::Selection | OpKind::Loop) {
                            owners.push(op);
                        }
                        kept.push(op);
                        continue;
                    };
                    for (&old, new) in module[op].results.iter().zip(values) {
                        let new = resolve(&replaced, new);
                        replaced.extend((new != old).then_some((old, new)));
                    }
                    kept.extend(ops);
                    rewrites += 1;
                }
                module[block].ops = kept;
            }
        }
        module.map_uses(function, |value| resolve(&replaced, value));
    }
    rewrites
}

fn remove_unused_ops(module: &mut Module) {
    let ops = module.walk(&module.body);
    let mut uses = vec![0usize; module.value_bound()];
    for value in ops.iter().flat_map(|&id| module[id].uses()) {
        uses[value.index()] += 1;
    }
    let mut is_removed = vec![false; module.op_bound()];
    let mut pending = ops.clone();
    while let Some(id) = pending.pop() {
        let op = &module[id];
        let is_unused = op.results.iter().all(|value| uses[value.index()] == 0);
        // A constant that carries a built-in matters though nothing uses it.
        let may_go =
            is_pure(op.kind) && (op.kind != OpKind::Constant || own_attributes(op).is_some());
        if is_unused && may_go && !std::mem::replace(&mut is_removed[id.index()], true) {
            for value in op.uses() {
                uses[value.index()] -= 1;
                pending.extend(module[value].definition);
            }
        }
    }
    for id in ops {
        for block in module[id].region.clone() {
            module[block].ops.retain(|op| !is_removed[op.index()]);
        }
    }
}

impl Rules {
    /// Applies the first rule that matches at each op of a verified module, and removes unused ops
    /// that have no effect, until nothing changes or a limit is reached.
    pub fn apply(&self, module: &mut Module) -> Outcome {
        let budget = MAX_REWRITES_PER_OP * module.walk(&module.body).len();
        let mut outcome = Outcome {
            rewrites: 0,
            converged: false,
        };
        for _ in 0..MAX_SWEEPS {
            remove_unused_ops(module);
            if outcome.rewrites > budget {
                break;
            }
            let rewrites = sweep(module, |site| self.iter().find_map(|r| site.try_rule(r)));
            outcome.rewrites += rewrites;
            if rewrites == 0 {
                outcome.converged = true;
                break;
            }
        }
        outcome
    }

    /// Applies a random matching rule at about one op in `one_in`, and returns how many it applied.
    pub(crate) fn apply_at_random(
        &self,
        module: &mut Module,
        one_in: u64,
        random: Random,
    ) -> usize {
        let mut order: Vec<&Rule> = self.iter().collect();
        sweep(module, |site| {
            if !random().is_multiple_of(one_in.max(1)) {
                return None;
            }
            (0..order.len()).find_map(|tried| {
                let pick = tried + random() as usize % (order.len() - tried);
                order.swap(tried, pick);
                site.try_rule(order[tried])
            })
        })
    }
}

impl Rule {
    /// Applies the rule once at each op of a verified module that it matches, and returns how often.
    pub fn apply_once(&self, module: &mut Module) -> usize {
        sweep(module, |site| site.try_rule(self))
    }
}
