//! MLIR's own passes, through `mlir-opt`.

use std::sync::Arc;

use rspirv::spirv::{ExecutionMode, ExecutionModel};
use spvtrip_dialect::ir::{Attr, Attributes, Op, OpId, StorageClass};
use spvtrip_dialect::passes::set_target_environment;
use spvtrip_dialect::{self as dialect, OpKind, Syntax};

use super::batch::{Batch, ONE_THREAD};
use super::{OLDEST_MAJOR, conventions};
use crate::base::error::{Error, Result};
use crate::base::process::Runner;
use crate::model::{Expectation, Identity, Module, Stage};
use crate::targets::llvm::Program;
use crate::tool::{
    Adapter, Build, Edge, Enough, Form, Job, NEVER_ENOUGH, Outcome, Snapshot, Tool, Tracer,
};

pub(crate) const PROGRAM: &str = "mlir-opt";
const LOWER_ABI: &str = "spirv-lower-abi-attrs";
const UPDATE_VCE: &str = "spirv-update-vce";
/// The targets that name one known pass, and so can stand in anyone's corpus.
pub(crate) const NAMES: [&str; 6] = [
    "mlir-opt:canonicalize",
    "mlir-opt:inline",
    "mlir-opt:spirv-update-vce",
    "mlir-opt:spirv-lower-abi-attrs",
    "mlir-opt:spirv-rewrite-inserts",
    "mlir-opt:spirv-webgpu-prepare",
];
/// A diagnostic need not repeat the module.
const QUIET: [&str; 2] = [ONE_THREAD, "--mlir-print-op-on-diagnostic=false"];
const UNVERIFIED: &str = "--verify-each=false";

/// `canonicalize`, `inline,cse`, `builtin.module(..)`, or flags as they are.
fn flags_of(passes: &str) -> Option<Vec<String>> {
    let flags = if passes.starts_with('-') {
        shlex::split(passes)?
    } else if passes.starts_with("builtin.module(") {
        vec![format!("--pass-pipeline={passes}")]
    } else if passes.contains(['(', '{']) {
        vec![format!("--pass-pipeline=builtin.module({passes})")]
    } else {
        let names = passes.split([',', ' ']).filter(|name| !name.is_empty());
        names.map(|name| format!("--{name}")).collect()
    };
    (!flags.is_empty()).then_some(flags)
}

/// `mlir-opt:[PROGRAM ]PASSES`, by what follows the colon.
pub(crate) fn open(name: &str, line: &str, runner: &mut Runner) -> Result<Tool> {
    let is_program =
        |word: &str| !word.starts_with('-') && (word.contains('/') || word.contains("-opt"));
    let (program, passes) = match line.split_once(' ') {
        Some((program, passes)) if is_program(program) => {
            (Program::open(program, OLDEST_MAJOR, runner)?, passes.trim())
        }
        _ => (Program::newest(PROGRAM, OLDEST_MAJOR, runner)?, line.trim()),
    };
    let flags = flags_of(passes).ok_or_else(|| Error::unusable(name, "it names no pass"))?;
    let tool = of(program, passes.to_owned(), flags).named(name);
    // A mistyped pass would otherwise be a finding in every case.
    let empty = Module::Text("module {}\n".to_owned());
    match tool.edges[0]
        .adapter
        .run_one(Job::alone(&empty), runner)?
        .refusal()
    {
        Some(refusal) => Err(Error::unusable(name, &refusal.detail)),
        None => Ok(tool),
    }
}

fn of(program: Program, passes: String, flags: Vec<String>) -> Tool {
    let text = Form::Dialect(Syntax::of_mlir(program.major));
    let files = ["{in}", "-o", "{out}"].map(str::to_owned);
    let edge = Edge {
        command: Some([std::slice::from_ref(&program.spelling), &flags, &files].concat()),
        reader: Some(Box::new(Batch::new(&program, QUIET, true))),
        ..Edge::new(
            Stage::Translate,
            text.clone(),
            Pipeline::of(&program, &flags),
        )
    };
    let identity = Identity {
        name: format!("{PROGRAM}:{} {passes}", program.spelling),
        family: format!("{PROGRAM}:{passes}"),
        version: program.version.clone(),
    };
    let (lowers_abi, updates_vce) = (passes.contains(LOWER_ABI), passes.contains(UPDATE_VCE));
    Tool {
        from: text,
        inherits: Some(PROGRAM),
        build: Build::of([program.path.clone()]),
        conventions: conventions(),
        adapt: Some(Box::new(move |module| {
            let is_raised = lowers_abi && raise_entry_point(module).is_some();
            (lowers_abi || updates_vce) && set_target_environment(module) || is_raised
        })),
        tracer: Some(Box::new(Prefixes(program.clone(), flags.clone()))),
        search: Some(Box::new(move |runner| {
            let programs = program
                .with_others(PROGRAM, OLDEST_MAJOR, runner)
                .into_iter();
            programs
                .map(|it| Arc::new(of(it, passes.clone(), flags.clone())))
                .collect()
        })),
        ..Tool::new(identity, Expectation::Behaviour, vec![edge])
    }
}

struct Pipeline {
    verified: Batch,
    unverified: Batch,
}

impl Pipeline {
    fn of(program: &Program, passes: &[String]) -> Self {
        let flags = || passes.iter().map(String::as_str).chain(QUIET);
        Self {
            verified: Batch::new(program, flags(), true),
            unverified: Batch::new(program, flags().chain([UNVERIFIED]), true),
        }
    }
}

impl Adapter for Pipeline {
    /// A pass and the verifier after it word their errors alike. An error that goes away when
    /// outputs are not verified is the verifier's.
    fn run(&self, jobs: &[Job], enough: Enough, runner: &mut Runner) -> Result<Vec<Outcome>> {
        let mut outcomes = self.verified.run(jobs, enough, runner)?;
        let (jobs, refusals): (Vec<Job>, Vec<&mut Outcome>) =
            (jobs.iter().copied().zip(&mut outcomes))
                .filter(|(_, outcome)| outcome.refusal().is_some())
                .unzip();
        for (outcome, again) in
            refusals
                .into_iter()
                .zip(self.unverified.run(&jobs, NEVER_ENOUGH, runner)?)
        {
            if let (Some(refusal), Outcome::Produced(_)) = (outcome.refusal(), again) {
                *outcome = refusal.clone().unverified().into();
            }
        }
        Ok(outcomes)
    }
}

/// Runs ever more of the passes.
struct Prefixes(Program, Vec<String>);

impl Tracer for Prefixes {
    fn trace(&self, input: Job, _: &[Module], runner: &mut Runner) -> Result<Vec<Snapshot>> {
        let mut snapshots = Vec::new();
        for (last, flag) in self.1.iter().enumerate() {
            let pass = flag
                .trim_start_matches('-')
                .split('=')
                .next()
                .unwrap_or_default();
            if pass == "pass-pipeline" {
                return Ok(Vec::new());
            }
            snapshots.push(Snapshot {
                step: pass.to_owned(),
                stage: Stage::Translate,
                outcome: Pipeline::of(&self.0, &self.1[..=last]).run_one(input, runner)?,
            });
        }
        Ok(snapshots)
    }
}

/// The inverse of ABI lowering, so that the pass has work to do: a module's one compute entry point
/// becomes an attribute, and the storage buffers that only it uses become its arguments.
fn raise_entry_point(module: &mut dialect::Module) -> Option<()> {
    let only = |kind| {
        let mut found = module
            .body
            .iter()
            .copied()
            .filter(|&id| module[id].kind == kind);
        found.next().filter(|_| found.next().is_none())
    };
    let (entry, mode) = (only(OpKind::EntryPoint)?, only(OpKind::ExecutionMode)?);
    let word = |id: OpId, key| module[id].attributes.get(key)?.as_word();
    let is_plain = word(entry, "execution_model")? == ExecutionModel::GLCompute as u32
        && word(mode, "execution_mode")? == ExecutionMode::LocalSize as u32
        && !module[entry]
            .attributes
            .contains(dialect::extension::ENTRY_NAME);
    let name = module[entry]
        .attributes
        .get("fn")?
        .as_symbol()
        .filter(|_| is_plain);
    let function =
        *(module.body.iter()).find(|&&id| name.is_some() && module[id].symbol() == name)?;
    let block = *module[function].region.first()?;
    let size = module[mode].attributes.get("values")?.items().iter();
    let size: Vec<u32> = size.filter_map(Attr::as_word).collect();
    let abi = format!("#spirv.entry_point_abi<workgroup_size = {size:?}>");
    module[function]
        .attributes
        .set("spirv.entry_point_abi", Attr::Opaque(abi));
    module.body.retain(|&id| id != entry && id != mode);

    let (mut types, mut bindings) = (Vec::new(), Vec::new());
    for id in module.body.clone() {
        if let Some((ty, binding)) = raise_buffer(module, id, function) {
            types.push(ty);
            bindings.push(binding);
        }
    }
    if !module[block].arguments.is_empty() {
        let signature = Attr::Type(module.types.function(&types, None));
        module[function].attributes.set("function_type", signature);
        module[function]
            .attributes
            .set("arg_attrs", Attr::Array(bindings));
    }
    Some(())
}

/// Makes a variable the next argument of `function`, and returns that argument's type and attributes.
fn raise_buffer(
    module: &mut dialect::Module,
    variable: OpId,
    function: OpId,
) -> Option<(dialect::ir::Type, Attr)> {
    let op = module[variable].clone();
    let ty = op.attributes.get("type")?.as_type()?;
    let (contents, class) = module.types.pointee(ty)?;
    let word = |key| op.attributes.get(key)?.as_word();
    let (set, binding) = (word("descriptor_set")?, word("binding")?);
    let is_address =
        |other: &Op| other.attributes.get("variable").and_then(Attr::as_symbol) == op.symbol();
    let addresses = |roots: &[OpId]| -> Vec<OpId> {
        let all = module.walk(roots).into_iter();
        all.filter(|&id| is_address(&module[id])).collect()
    };
    let own = addresses(&[function]);
    // An argument has no place for further decorations, and MLIR cannot lay out a named struct.
    let is_plain = op.attributes.len() == 4 && module.types.as_struct(contents)?.name.is_none();
    if class != StorageClass::STORAGE_BUFFER || !is_plain || own != addresses(&module.body) {
        return None;
    }
    let argument = module.add_value(ty);
    let entry = module[function].region[0];
    module[entry].arguments.push(argument);
    let results: Vec<_> = own.iter().map(|&id| module[id].results[0]).collect();
    module.map_uses(function, |value| {
        if results.contains(&value) {
            argument
        } else {
            value
        }
    });
    for owner in module.walk(&[function]) {
        for block in module[owner].region.clone() {
            module[block].ops.retain(|id| !own.contains(id));
        }
    }
    module.body.retain(|&id| id != variable);
    let mut attributes = Attributes::default();
    let abi = format!("#spirv.interface_var_abi<({set}, {binding})>");
    attributes.set("spirv.interface_var_abi", Attr::Opaque(abi));
    Some((ty, Attr::Dictionary(attributes)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passes_are_names_a_pipeline_or_flags() {
        let flags = |passes| flags_of(passes).map(|flags| flags.join("|"));
        assert_eq!(flags("inline,cse").unwrap(), "--inline|--cse");
        assert_eq!(flags("--inline '--cse=a b'").unwrap(), "--inline|--cse=a b");
        assert_eq!(
            flags("spirv.module(inline)").unwrap(),
            "--pass-pipeline=builtin.module(spirv.module(inline))"
        );
        assert_eq!(flags(""), None);
    }
}
