//! The verifier.

mod function;
mod signature;
mod symbols;
mod types;

use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use function::Body;
pub use signature::check_op;
pub(crate) use signature::fits_row;
pub(crate) use symbols::symbol_type;
pub(crate) use types::is_well_formed;

use crate::cfg::{Flattener, Placed};
use crate::error::{VerifyError, fault};
use crate::ir::{Attr, Module, Op, OpId};
use crate::ops::Place;
use crate::{OpKind, grammar};

/// Checks a module against MLIR's rules, and against those that MLIR's verifier leaves out: the
/// types and number of yields, headers that do not fork, cycles outside loops, and, in the functions
/// of a shader that can run, forks outside selections.
pub fn verify(module: &Module) -> Result<(), VerifyError> {
    analyze(module).map(drop)
}

/// What the verifier learns on its way, and the serializer needs.
pub(crate) struct Analysis<'m> {
    pub symbols: FxHashMap<&'m str, OpId>,
    pub bodies: FxHashMap<OpId, Body>,
    /// For each value: its function and its place among that function's ops, and its block.
    pub definitions: Vec<Option<Placed<(OpId, usize)>>>,
}

struct Verifier<'m> {
    module: &'m Module,
    analysis: Analysis<'m>,
    flattener: Flattener<'m>,
    types: types::TypeChecker<'m>,
    is_shader: bool,
}

pub(crate) fn analyze(module: &Module) -> Result<Analysis<'_>, VerifyError> {
    let mut verifier = Verifier {
        module,
        analysis: Analysis {
            symbols: FxHashMap::default(),
            bodies: FxHashMap::default(),
            definitions: vec![None; module.value_bound()],
        },
        flattener: Flattener::new(module),
        types: types::TypeChecker::new(&module.types),
        is_shader: module.vce.is_some()
            && (module.declares_capability("Shader") || !module.declares_capability("Kernel")),
    };
    for &id in &module.body {
        verifier.declaration(id)?;
    }
    for &id in &module.body {
        verifier.references(&module[id])?;
        if matches!(module[id].kind, OpKind::Func | OpKind::ARMGraph) {
            verifier.function(id)?;
        }
    }
    if verifier.is_shader {
        verifier.runnable_functions_are_structured()?;
    }
    Ok(verifier.analysis)
}

impl Verifier<'_> {
    fn declaration(&mut self, id: OpId) -> Result<(), VerifyError> {
        let op = &self.module[id];
        match op.kind {
            OpKind::Module => return Err(fault(op, "cannot be nested")),
            OpKind::Instruction(opcode) => {
                let row = grammar::instruction(opcode);
                if !op.operands.is_empty()
                    || !op.results.is_empty()
                    || row.is_some_and(grammar::has_result) != op.symbol().is_some()
                    || row.is_some_and(grammar::has_type) != op.attributes.contains("type")
                {
                    return Err(fault(
                        op,
                        "needs a symbol and a type exactly where the instruction has them, and no values",
                    ));
                }
            }
            kind if kind.def().shape.place == Place::Module => {}
            _ => return Err(fault(op, "must stand in a function")),
        }
        self.op(op)?;
        match op
            .symbol()
            .and_then(|name| self.analysis.symbols.insert(name, id))
        {
            Some(_) => Err(fault(op, "redefines a symbol")),
            None => Ok(()),
        }
    }

    /// What can be said of an op wherever it stands.
    fn op(&mut self, op: &Op) -> Result<(), VerifyError> {
        let mut check = |ty| self.types.check(ty).map_err(|problem| fault(op, problem));
        for &result in &op.results {
            check(self.module.type_of(result))?;
        }
        for (_, value) in op.attributes.iter() {
            (value.items().iter().filter_map(Attr::as_type)).try_for_each(&mut check)?;
        }
        check_op(self.module, op)
    }

    /// MLIR's own tests fork outside selections, in functions that nothing calls; those are let be.
    fn runnable_functions_are_structured(&self) -> Result<(), VerifyError> {
        let (module, analysis) = (self.module, &self.analysis);
        let named = |op: &Op, key| analysis.symbols.get(op.attributes.symbol(key)?).copied();
        let roots = module.body.iter().filter_map(|&id| match module[id].kind {
            OpKind::EntryPoint => named(&module[id], "fn"),
            OpKind::Func if module[id].attributes.contains("linkage_attributes") => Some(id),
            _ => None,
        });
        let mut pending: Vec<OpId> = roots.collect();
        let mut seen = FxHashSet::default();
        while let Some(function) = pending.pop() {
            if let Some(body) = analysis
                .bodies
                .get(&function)
                .filter(|_| seen.insert(function))
            {
                body.forks_are_structured(module)?;
                let ops = body.flat.ops.iter().map(|placed| &module[placed.item]);
                let calls = ops.filter(|op| op.kind == OpKind::FunctionCall);
                pending.extend(calls.filter_map(|call| named(call, "callee")));
            }
        }
        Ok(())
    }
}
