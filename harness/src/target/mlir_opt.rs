//! MLIR's own passes, through `mlir-opt`.

use std::sync::{Arc, OnceLock};

use rspirv::spirv::{ExecutionMode, ExecutionModel};
use spvtrip_dialect::ir::{Attr, Attributes, Op, OpId, StorageClass};
use spvtrip_dialect::passes::set_target_environment;
use spvtrip_dialect::{self as dialect, OpKind};

use super::mlir::{Mlir, syntax_of};
use super::{Enough, Expectation, Identity, Route, Step, Tool};
use crate::error::{Error, Result};
use crate::module::Module;
use crate::process::Runner;
use crate::verdict::Stage;

const PROGRAM: &str = "mlir-opt";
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
/// Jobs are the campaign's to run, and a diagnostic need not repeat the module.
const QUIET: [&str; 2] = [
    "--mlir-disable-threading",
    "--mlir-print-op-on-diagnostic=false",
];
const UNVERIFIED: &str = "--verify-each=false";

pub(super) struct MlirOpt {
    identity: Identity,
    program: Mlir,
    /// As the user gave them.
    passes: String,
    flags: Vec<String>,
    installed: OnceLock<Vec<Arc<dyn Tool>>>,
}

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

impl MlirOpt {
    /// `mlir-opt:[PROGRAM ]PASSES`.
    pub(super) fn open(name: &str, line: &str, runner: &mut Runner) -> Result<Self> {
        let is_program =
            |word: &str| !word.starts_with('-') && (word.contains('/') || word.contains("-opt"));
        let (program, passes) = match line.split_once(' ') {
            Some((program, passes)) if is_program(program) => {
                (Mlir::open(program, runner)?, passes.trim())
            }
            _ => (Mlir::newest_of(PROGRAM, runner)?, line.trim()),
        };
        let tool = Self::of(name, program, passes)?;
        // A mistyped pass would otherwise be a finding in every case.
        let empty = Module::Text("module {}\n".to_owned());
        match &tool.run(Stage::Translate, &[&empty], &|_| false, runner)?[..] {
            [Step::Refused { stderr }] => {
                Err(Error::unusable(name, crate::diagnostics::headline(stderr)))
            }
            _ => Ok(tool),
        }
    }

    fn of(name: &str, program: Mlir, passes: &str) -> Result<Self> {
        Ok(Self {
            identity: Identity {
                name: name.to_owned(),
                family: format!("{PROGRAM}:{passes}"),
                version: program.identity().version.clone(),
            },
            program,
            passes: passes.to_owned(),
            flags: flags_of(passes).ok_or_else(|| Error::unusable(name, "it names no pass"))?,
            installed: OnceLock::new(),
        })
    }

    /// A pass and the verifier after it word their errors alike. An error that goes away when
    /// outputs are not verified is the verifier's.
    fn mark_unverified(
        &self,
        flags: &[&str],
        inputs: &[&Module],
        steps: &mut [Step],
        runner: &Runner,
    ) -> Result<()> {
        let (refused, steps): (Vec<&Module>, Vec<&mut Step>) = (inputs.iter().copied().zip(steps))
            .filter(|(_, step)| matches!(step, Step::Refused { .. }))
            .unzip();
        let flags = [flags, &[UNVERIFIED]].concat();
        let again = (self.program.batch(&flags, true)).run(&refused, &|_| false, runner)?;
        for (step, again) in steps.into_iter().zip(again) {
            if let (Step::Refused { stderr }, Step::Produced(_)) = (&mut *step, again) {
                let stderr = std::mem::take(stderr);
                *step = Step::Unverified { stderr };
            }
        }
        Ok(())
    }
}

impl Tool for MlirOpt {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn route(&self) -> Route {
        Route::Pass(syntax_of(self.program.major))
    }

    fn expectation(&self) -> Expectation {
        Expectation::Behaviour
    }

    /// [`Stage::Reparse`] runs no pass.
    fn run(
        &self,
        stage: Stage,
        inputs: &[&Module],
        enough: Enough,
        runner: &mut Runner,
    ) -> Result<Vec<Step>> {
        let passes = self.flags.iter().filter(|_| stage != Stage::Reparse);
        let flags: Vec<&str> = passes.map(String::as_str).chain(QUIET).collect();
        let mut steps = (self.program.batch(&flags, true)).run(inputs, enough, runner)?;
        if stage != Stage::Reparse {
            self.mark_unverified(&flags, inputs, &mut steps, runner)?;
        }
        Ok(steps)
    }

    fn adapt(&self, module: &mut dialect::Module) -> bool {
        let lowers_abi = self.passes.contains(LOWER_ABI);
        let is_raised = lowers_abi && raise_entry_point(module).is_some();
        let needs_environment = lowers_abi || self.passes.contains(UPDATE_VCE);
        needs_environment && set_target_environment(module) || is_raised
    }

    fn command(&self, _stage: Stage) -> Option<Vec<String>> {
        let files = ["{in}", "-o", "{out}"].map(str::to_owned);
        Some(
            [
                std::slice::from_ref(&self.program.spelling),
                &self.flags,
                &files,
            ]
            .concat(),
        )
    }

    fn installed_versions(&self, runner: &Runner) -> Vec<Arc<dyn Tool>> {
        let search = || {
            let with_passes = |program: Mlir| {
                let name = format!("{PROGRAM}:{} {}", program.spelling, self.passes);
                Some(Arc::new(Self::of(&name, program, &self.passes).ok()?) as Arc<dyn Tool>)
            };
            let programs = self.program.with_others_of(PROGRAM, runner).into_iter();
            programs.filter_map(with_passes).collect()
        };
        self.installed.get_or_init(search).clone()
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
