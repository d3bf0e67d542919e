//! Turns the names given to `--target` into tools.

use std::sync::Arc;

use super::command::{CommandTool, program_from};
use super::library::Library;
use super::mlir::Mlir;
use super::mlir_llvm::{self, MlirLlvm};
use super::mlir_opt::{self, MlirOpt};
use super::{Target, Tool, builtin, naga::Naga, spirt::Spirt};
use crate::config::{Config, NamedTarget};
use crate::error::{Error, Result};
use crate::gpu::{self, Driver};
use crate::lli::{self, Lli};
use crate::process::Runner;

/// Programs that are looked for on PATH when no target is named.
const PROGRAMS: [&str; 2] = ["mlir", "spirv-opt"];

pub(crate) struct Registry {
    libraries: Vec<Arc<Library>>,
    /// The adapter that the `driver` target opens.
    pub(crate) adapter: Option<String>,
    pub(crate) config: Config,
}

/// The tools to run, and why any default one is not among them.
pub(crate) struct Selection {
    pub(crate) tools: Vec<Arc<dyn Tool>>,
    pub(crate) left_out: Vec<String>,
}

impl Registry {
    /// `own` are the targets of a program that embeds spvtrip.
    pub(crate) fn new(own: Vec<Box<dyn Target>>) -> Self {
        let mut libraries = vec![
            builtin::library(),
            Library::of(Box::new(Naga)),
            Library::of(Box::new(Spirt)),
        ];
        for target in own {
            libraries.retain(|library| library.identity().name != target.name());
            libraries.push(Library::of(target));
        }
        Self {
            libraries,
            adapter: None,
            config: Config::default(),
        }
    }

    pub(crate) fn library(&self, name: &str) -> Option<&Arc<Library>> {
        self.libraries
            .iter()
            .find(|library| library.identity().name == name)
    }

    pub(crate) fn default_names(&self) -> impl Iterator<Item = &str> {
        let libraries = self
            .libraries
            .iter()
            .map(|library| library.identity().name.as_str());
        let shipped = libraries
            .chain(PROGRAMS)
            .filter(|name| !self.config.targets.contains_key(*name));
        shipped.chain(self.config.targets.keys().map(String::as_str))
    }

    pub(crate) fn open(&self, name: &str, runner: &mut Runner) -> Result<Arc<dyn Tool>> {
        if let Some(named) = self.config.targets.get(name) {
            return self.open_named(name, named, runner);
        }
        if let Some(library) = self.library(name) {
            return Ok(library.clone());
        }
        Ok(match name.split_once(':') {
            Some(("mlir", program)) => Arc::new(Mlir::open(program, runner)?),
            Some(("mlir-opt", passes)) => Arc::new(MlirOpt::open(name, passes, runner)?),
            Some(("cmd", line)) => Arc::new(CommandTool::of_line(name, line)?),
            None if name == "mlir" => Arc::new(Mlir::newest(runner)?),
            None if name == "spirv-opt" => Arc::new(CommandTool::spirv_opt(runner)?),
            None if name == lli::TARGET_NAME => Arc::new(Lli::open(runner)?),
            None if name == mlir_llvm::NAME => Arc::new(MlirLlvm::open(runner)?),
            None if name == gpu::TARGET_NAME => {
                Arc::new(Driver::open(self.adapter.as_deref(), runner)?)
            }
            _ => {
                let others = [
                    gpu::TARGET_NAME,
                    lli::TARGET_NAME,
                    mlir_llvm::NAME,
                    "mlir:PROGRAM",
                    "cmd:COMMAND",
                ];
                return Err(Error::unknown_name(
                    "target",
                    name,
                    self.default_names().chain(others).chain(mlir_opt::NAMES),
                ));
            }
        })
    }

    fn open_named(
        &self,
        name: &str,
        named: &NamedTarget,
        runner: &Runner,
    ) -> Result<Arc<dyn Tool>> {
        let folder = &self.config.folder;
        Ok(match &named.mlir {
            Some(program) => {
                Arc::new(Mlir::open(&program_from(folder, program), runner)?.named(name))
            }
            None => Arc::new(CommandTool::of_config(name, named, folder)?),
        })
    }

    /// The named targets, each once; with no name, every one that is present.
    pub(crate) fn select(&self, names: &[String], runner: &mut Runner) -> Result<Selection> {
        let mut selection = Selection {
            tools: Vec::new(),
            left_out: Vec::new(),
        };
        for (position, name) in names.iter().enumerate() {
            if !names[..position].contains(name) {
                selection.tools.push(self.open(name, runner)?);
            }
        }
        for name in self.default_names().filter(|_| names.is_empty()) {
            match self.open(name, runner) {
                Ok(tool) => selection.tools.push(tool),
                Err(error) => selection.left_out.push(format!("target {name}: {error}")),
            }
        }
        Ok(selection)
    }
}
