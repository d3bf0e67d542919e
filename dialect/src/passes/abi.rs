//! Lowers `spirv.entry_point_abi` and `spirv.interface_var_abi`.

use indexmap::IndexSet;
use rspirv::spirv::{Capability, ExecutionMode, ExecutionModel};
use rustc_hash::{FxHashMap, FxHashSet};

use super::environment::target_environment;
use super::{PassError, layout};
use crate::builder::Builder;
use crate::grammar::with_implied;
use crate::ir::TARGET_ENV;
use crate::ir::{
    Attr, Decoration, Member, Module, Op, OpId, StorageClass, StructType, Type, TypeKind, Value,
};
use crate::{EnumKind, OpKind, decoration};

const ENTRY_POINT: &str = "spirv.entry_point_abi";
const VARIABLE: &str = "spirv.interface_var_abi";

fn bad(name: &'static str, problem: impl Into<String>) -> PassError {
    let problem = problem.into();
    PassError::Attribute { name, problem }
}

/// The names and numbers in `#name<..>`.
fn words_of<'a>(name: &'static str, attribute: &'a Attr) -> Result<Vec<&'a str>, PassError> {
    let inner = match attribute {
        Attr::Opaque(text) => text
            .strip_prefix('#')
            .and_then(|text| text.strip_prefix(name)),
        _ => None,
    };
    let inner = inner.ok_or_else(|| bad(name, format!("must be a #{name}")))?;
    let words = inner.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-');
    Ok(words.filter(|word| !word.is_empty()).collect())
}

fn number(word: &str) -> Option<u32> {
    match word.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => word.parse().ok(),
    }
}

struct Binding {
    set: u32,
    binding: u32,
    class: Option<StorageClass>,
}

impl Binding {
    fn parse(attribute: &Attr) -> Result<Binding, PassError> {
        let words = words_of(VARIABLE, attribute)?;
        let read = || {
            let (set, binding, class) = match words[..] {
                [set, binding] => (set, binding, None),
                [set, binding, class] => (set, binding, Some(EnumKind::StorageClass.value(class)?)),
                _ => return None,
            };
            Some(Binding {
                set: number(set)?,
                binding: number(binding)?,
                class: class.map(StorageClass),
            })
        };
        read().ok_or_else(|| {
            bad(
                VARIABLE,
                "must be <(set, binding)> or <(set, binding), class>",
            )
        })
    }
}

pub(super) fn lower(module: &mut Module) -> Result<(), PassError> {
    let symbols = module.body.iter().filter_map(|&id| module[id].symbol());
    let mut symbols: FxHashSet<String> = symbols.map(str::to_owned).collect();
    let (mut body, mut entries, mut has_new_variables) = (Vec::new(), Vec::new(), false);
    for id in module.body.clone() {
        if module[id].kind == OpKind::Func {
            let variables = lower_arguments(module, id, &mut symbols)?;
            has_new_variables |= !variables.is_empty();
            body.extend(variables);
            entries.extend(module[id].attributes.contains(ENTRY_POINT).then_some(id));
        }
        body.push(id);
    }
    module.body = body;
    if has_new_variables {
        layout::decorate(module)?;
    }
    let uses = Uses::of(module);
    (entries.into_iter()).try_for_each(|function| declare_entry_point(module, function, &uses))
}

/// Returns the variables that take the place of the function's arguments.
fn lower_arguments(
    module: &mut Module,
    function: OpId,
    symbols: &mut FxHashSet<String>,
) -> Result<Vec<OpId>, PassError> {
    let op = module[function].clone();
    let bindings =
        op.attributes
            .items("arg_attrs")
            .iter()
            .filter_map(|attributes| match attributes {
                Attr::Dictionary(attributes) => attributes.get(VARIABLE).map(Binding::parse),
                _ => None,
            });
    let bindings = bindings.collect::<Result<Vec<_>, _>>()?;
    if bindings.is_empty() {
        return Ok(Vec::new());
    }
    let entry = op
        .region
        .first()
        .filter(|_| op.attributes.contains(ENTRY_POINT));
    let entry = *entry.ok_or_else(|| {
        bad(
            VARIABLE,
            format!("needs a function with a body and '{ENTRY_POINT}'"),
        )
    })?;
    let arguments = std::mem::take(&mut module[entry].arguments);
    if arguments.len() != bindings.len() {
        return Err(bad(VARIABLE, "must be on every argument, or on none"));
    }
    let (mut variables, mut prologue, mut replaced) =
        (Vec::new(), Vec::new(), FxHashMap::default());
    for (index, (argument, binding)) in arguments.into_iter().zip(bindings).enumerate() {
        let mut name = format!("{}_arg_{index}", op.symbol().unwrap_or_default());
        while !symbols.insert(name.clone()) {
            name.push('_');
        }
        let ty = variable_type(module, argument, binding.class)?;
        let variable = Op::new(OpKind::GlobalVariable)
            .with_attr("type", Attr::Type(ty))
            .with_attr("sym_name", Attr::string(&name))
            .with_attr("descriptor_set", Attr::word(binding.set))
            .with_attr("binding", Attr::word(binding.binding));
        variables.push(module.add_op(variable, &[]));
        let is_wrapped = ty != module.type_of(argument);
        let mut builder = Builder::new(module);
        let address = builder
            .op(OpKind::AddressOf)
            .attr("variable", Attr::Symbol(name));
        let mut value = address.results([ty]).value()?;
        if is_wrapped {
            let zero = builder.splat(Type::I32, 0)?;
            let member = builder.value(OpKind::AccessChain, [value, zero], [])?;
            value = builder.value(OpKind::Load, [member], [])?;
        }
        prologue.extend(builder.finish());
        replaced.insert(argument, value);
    }
    module.map_uses(function, |value| *replaced.get(&value).unwrap_or(&value));
    module[entry].ops.splice(..0, prologue);
    let result = match op
        .attributes
        .ty("function_type")
        .map(|ty| &module.types[ty])
    {
        Some(TypeKind::Function { results, .. }) => results.first().copied(),
        _ => None,
    };
    let signature = Attr::Type(module.types.function(&[], result));
    module[function].attributes.set("function_type", signature);
    module[function].attributes.remove("arg_attrs");
    Ok(variables)
}

fn variable_type(
    module: &mut Module,
    argument: Value,
    class: Option<StorageClass>,
) -> Result<Type, PassError> {
    let ty = module.type_of(argument);
    let types = &mut module.types;
    match class {
        Some(class) if types.is_scalar_or_vector(ty) => {
            // A block may not be nested, so it must differ from any like struct that is.
            let is_alike = |part: Type| {
                let members = types.as_struct(part).map(|body| &body.members[..]);
                matches!(members, Some([only]) if only.ty == ty)
            };
            let mut outer = types.iter().filter(|&outer| types.pointee(outer).is_none());
            let is_nested = outer.any(|outer| types[outer].children().into_iter().any(is_alike));
            let block = Decoration {
                kind: decoration::BLOCK,
                value: None,
            };
            let wrapper = types.intern(TypeKind::Struct(StructType {
                members: vec![Member::new(ty, None)],
                decorations: is_nested.then_some(block).into_iter().collect(),
                ..StructType::default()
            }));
            Ok(types.pointer(wrapper, class))
        }
        None if types.pointee(ty).is_some() => Ok(ty),
        _ => Err(bad(
            VARIABLE,
            "needs a scalar or a vector with a storage class, or a pointer without one",
        )),
    }
}

fn declare_entry_point(module: &mut Module, function: OpId, uses: &Uses) -> Result<(), PassError> {
    let is_kernel = module.memory_model == rspirv::spirv::MemoryModel::OpenCL as u32;
    let by_default = if is_kernel {
        Capability::Kernel
    } else {
        Capability::Shader
    };
    let environment = target_environment(module)?;
    let allowed = with_implied(environment.map_or(vec![by_default as u32], |vce| vce.capabilities));
    let allows = |capability: Capability| allowed.contains(&(capability as u32));
    let model = match (allows(Capability::Shader), allows(Capability::Kernel)) {
        (is_shader, true) if is_kernel || !is_shader => ExecutionModel::Kernel,
        (true, _) => ExecutionModel::GLCompute,
        _ => return Err(bad(TARGET_ENV, "allows neither Shader nor Kernel")),
    };
    let name = module[function].symbol().unwrap_or_default().to_owned();
    let interface = uses.interface(&name, module).into_iter().map(Attr::symbol);
    let entry_point = Op::new(OpKind::EntryPoint)
        .with_attr(
            "execution_model",
            Attr::Enum(EnumKind::ExecutionModel, model as u32),
        )
        .with_attr("fn", Attr::symbol(&name))
        .with_attr("interface", Attr::Array(interface.collect()));
    module.declare(entry_point);
    let abi = module[function]
        .attributes
        .remove(ENTRY_POINT)
        .unwrap_or(Attr::Unit);
    let mut left = Vec::new();
    for field in words_of(ENTRY_POINT, &abi)?.chunk_by(|_, next| number(next).is_some()) {
        let values: Vec<u32> = field.iter().filter_map(|word| number(word)).collect();
        let (mode, is_allowed) = match (field[0], values.len()) {
            ("workgroup_size", 3) => (ExecutionMode::LocalSize, true),
            ("subgroup_size", 1) => (
                ExecutionMode::SubgroupSize,
                allows(Capability::SubgroupDispatch),
            ),
            ("target_width", 1) => (
                ExecutionMode::SignedZeroInfNanPreserve,
                allows(Capability::SignedZeroInfNanPreserve),
            ),
            (key, _) => {
                return Err(bad(
                    ENTRY_POINT,
                    format!("has an unknown or malformed '{key}'"),
                ));
            }
        };
        if !is_allowed {
            // It stays for the runtime, which can ask for it in other ways.
            left.push(field.join(" = "));
            continue;
        }
        let mode = Op::new(OpKind::ExecutionMode)
            .with_attr("fn", Attr::symbol(&name))
            .with_attr(
                "execution_mode",
                Attr::Enum(EnumKind::ExecutionMode, mode as u32),
            )
            .with_attr("values", Attr::words(values));
        module.declare(mode);
    }
    if !left.is_empty() {
        let rest = Attr::Opaque(format!("#{ENTRY_POINT}<{}>", left.join(", ")));
        module[function].attributes.set(ENTRY_POINT, rest);
    }
    Ok(())
}

/// The symbols that each function names, and where each variable lives.
#[derive(Default)]
struct Uses {
    named: FxHashMap<String, Vec<String>>,
    classes: FxHashMap<String, StorageClass>,
}

impl Uses {
    fn of(module: &Module) -> Uses {
        let mut uses = Uses::default();
        for &id in &module.body {
            let op = &module[id];
            let name = op.symbol().unwrap_or_default().to_owned();
            let pointer = op
                .attributes
                .ty("type")
                .and_then(|ty| module.types.pointee(ty));
            if let (OpKind::GlobalVariable, Some((_, class))) = (op.kind, pointer) {
                uses.classes.insert(name, class);
            } else if op.kind == OpKind::Func {
                let named = module.walk(&[id]).into_iter().filter_map(|inner| {
                    let attributes = &module[inner].attributes;
                    attributes
                        .symbol("variable")
                        .or(attributes.symbol("callee"))
                });
                uses.named.insert(name, named.map(str::to_owned).collect());
            }
        }
        uses
    }

    /// The variables that an entry point must list: the inputs and outputs of its whole call tree,
    /// and from SPIR-V 1.4 all the others too.
    fn interface<'a>(&'a self, function: &'a str, module: &Module) -> Vec<&'a str> {
        let lists_all = module
            .vce
            .as_ref()
            .is_some_and(|vce| vce.minor_version >= 4);
        let mut reached = IndexSet::from([function]);
        let mut next = 0;
        while let Some(&name) = reached.get_index(next) {
            reached.extend(
                self.named
                    .get(name)
                    .into_iter()
                    .flatten()
                    .map(String::as_str),
            );
            next += 1;
        }
        let is_listed = |name: &&str| match self.classes.get(*name) {
            Some(&(StorageClass::INPUT | StorageClass::OUTPUT)) => true,
            class => class.is_some() && lists_all,
        };
        reached.into_iter().filter(is_listed).collect()
    }
}

/// Adds to each entry point the variables that the module's version makes it list.
pub(super) fn complete_interfaces(module: &mut Module) {
    let uses = Uses::of(module);
    for id in module.body.clone() {
        let op = &module[id];
        if let (OpKind::EntryPoint, Some(function)) = (op.kind, op.attributes.symbol("fn")) {
            let mut listed: IndexSet<Attr> =
                op.attributes.items("interface").iter().cloned().collect();
            listed.extend(
                uses.interface(function, module)
                    .into_iter()
                    .map(Attr::symbol),
            );
            module[id]
                .attributes
                .set("interface", Attr::Array(listed.into_iter().collect()));
        }
    }
}
