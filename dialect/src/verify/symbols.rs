//! References to symbols.

use super::{Verifier, fault};
use crate::OpKind;
use crate::error::VerifyError;
use crate::ir::{Attr, Module, Op, Type, TypeKind, Value};

/// The type of the value that a module-level op stands for.
pub(crate) fn symbol_type(op: &Op) -> Option<Type> {
    match op.kind {
        OpKind::SpecConstant => op.attributes.get("default_value")?.value_type(),
        _ => op.attributes.ty("type"),
    }
}

pub(super) fn signature<'m>(module: &'m Module, function: &Op) -> Option<(&'m [Type], &'m [Type])> {
    match &module.types[function.attributes.ty("function_type")?] {
        TypeKind::Function { inputs, results } => Some((inputs, results)),
        _ => None,
    }
}

pub(super) fn have_types(module: &Module, values: &[Value], types: &[Type]) -> bool {
    values
        .iter()
        .map(|&value| module.type_of(value))
        .eq(types.iter().copied())
}

fn is_constant(op: &Op) -> bool {
    use OpKind::*;
    matches!(
        op.kind,
        SpecConstant | SpecConstantComposite | EXTSpecConstantCompositeReplicate | Instruction(_)
    )
}

fn is_variable(op: &Op) -> bool {
    matches!(op.kind, OpKind::GlobalVariable | OpKind::Instruction(_))
}

impl<'m> Verifier<'m> {
    pub(super) fn references(&self, op: &'m Op) -> Result<(), VerifyError> {
        for (_, value) in op.attributes.iter().filter(|(name, _)| *name != "value") {
            let mut names = value.items().iter().filter_map(Attr::as_symbol);
            if let Some(name) = names.find(|name| !self.analysis.symbols.contains_key(name)) {
                return Err(fault(
                    op,
                    format!("refers to @{name}, which is not defined"),
                ));
            }
        }
        match self.mismatch(op) {
            Some(wanted) => Err(fault(op, format!("needs {wanted}"))),
            None => Ok(()),
        }
    }

    fn targets(&self, op: &'m Op, key: &str) -> impl Iterator<Item = &'m Op> + Clone {
        let names = op.attributes.items(key).iter().filter_map(Attr::as_symbol);
        names.filter_map(|name| Some(&self.module[*self.analysis.symbols.get(name)?]))
    }

    fn mismatch(&self, op: &'m Op) -> Option<&'static str> {
        let module = self.module;
        let result = op.results.first().map(|&value| module.type_of(value));
        let all = |key, test: &dyn Fn(&Op) -> bool| self.targets(op, key).all(test);
        let part = |index| module.types.element(symbol_type(op)?, Some(index));
        let (holds, wanted) = match op.kind {
            OpKind::AddressOf => (
                all("variable", &|global| {
                    global.kind == OpKind::GlobalVariable && symbol_type(global) == result
                }),
                "a global variable of its result type",
            ),
            OpKind::ReferenceOf => (
                all("spec_const", &|constant| {
                    is_constant(constant) && symbol_type(constant) == result
                }),
                "a specialization constant of its result type",
            ),
            OpKind::FunctionCall => {
                let matches = |(inputs, results)| {
                    have_types(module, &op.operands, inputs)
                        && have_types(module, &op.results, results)
                };
                let fits = |callee: &Op| {
                    callee.kind == OpKind::Func && signature(module, callee).is_some_and(matches)
                };
                (
                    all("callee", &fits),
                    "a function that takes its operands and gives its result",
                )
            }
            OpKind::GlobalVariable => (
                all("initializer", &|initializer| {
                    is_constant(initializer) || is_variable(initializer)
                }),
                "a constant or a global variable as its initializer",
            ),
            OpKind::SpecConstantComposite => {
                let parts = self.targets(op, "constituents");
                let count = module.types.element_count(symbol_type(op)?);
                let complete = count.unwrap_or(1) as usize == parts.clone().count();
                let typed = parts
                    .zip(0..)
                    .all(|(p, i)| is_constant(p) && symbol_type(p) == part(i));
                (
                    complete && typed,
                    "specialization constants that fill its type",
                )
            }
            OpKind::EXTSpecConstantCompositeReplicate => (
                all("constituent", &|constant| {
                    is_constant(constant) && symbol_type(constant) == part(0)
                }),
                "a specialization constant of its element type",
            ),
            OpKind::EntryPoint | OpKind::ExecutionMode => (
                all("fn", &|function| function.kind == OpKind::Func)
                    && all("interface", &is_variable),
                "a function, and global variables as its interface",
            ),
            OpKind::ARMGraphEntryPoint => (
                all("fn", &|graph| graph.kind == OpKind::ARMGraph)
                    && all("interface", &is_variable),
                "a graph, and global variables as its interface",
            ),
            _ => return None,
        };
        (!holds).then_some(wanted)
    }
}
