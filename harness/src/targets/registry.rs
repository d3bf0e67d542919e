//! Turns the names given to `--target` into tools.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::library::{Own, ROLE_PREFIX};
use super::{
    Declared, Target, builtin, command, driver, lli, mlir, naga, spirt, spirv_cross, spirv_opt,
};
use crate::base::error::{Error, Result};
use crate::base::process::Runner;
use crate::model::Identity;
use crate::tool::Tool;

/// Those that run when no target is named, if they are present.
const DEFAULTS: [&str; 5] = [
    builtin::NAME,
    naga::NAME,
    spirt::NAME,
    mlir::NAME,
    spirv_opt::NAME,
];
const OTHERS: [&str; 7] = [
    spirv_cross::NAME,
    naga::WGSL,
    naga::GLSL,
    driver::NAME,
    lli::NAME,
    mlir::llvm::NAME,
    mlir::lines::NAME,
];
/// What only a colon can follow.
const PREFIXES: [&str; 2] = ["cmd", mlir::opt::PROGRAM];

pub(crate) struct Registry {
    /// The targets of a program that embeds spvtrip.
    own: Vec<Own>,
    /// The adapter that the driver opens.
    pub(crate) adapter: Option<String>,
    pub(crate) declared: BTreeMap<String, Declared>,
    /// Relative paths in the declarations start from here.
    pub(crate) folder: PathBuf,
}

impl Registry {
    pub(crate) fn new(own: Vec<Box<dyn Target>>) -> Self {
        Self {
            own: own.into_iter().map(Own::new).collect(),
            adapter: None,
            declared: BTreeMap::new(),
            folder: PathBuf::new(),
        }
    }

    fn own_names(&self) -> impl Iterator<Item = &str> {
        self.own.iter().map(|own| &*own.library.name)
    }

    /// The shipped and linked targets that run when none is named.
    pub(crate) fn default_names(&self) -> Vec<&str> {
        let own = self.own_names().filter(|name| !DEFAULTS.contains(name));
        DEFAULTS.into_iter().chain(own).collect()
    }

    /// Every shipped or linked target that needs no colon.
    pub(crate) fn shipped_names(&self) -> Vec<&str> {
        [&self.default_names()[..], &OTHERS].concat()
    }

    /// Whether `spvtrip.toml` may not give a target this name.
    pub(crate) fn is_taken(&self, name: &str) -> bool {
        name.contains(':') || self.shipped_names().contains(&name) || PREFIXES.contains(&name)
    }

    /// Whether the name brings a program or flags of its own, and so needs the user's word to run.
    pub(crate) fn is_command(&self, name: &str) -> bool {
        name.contains(':') && !mlir::opt::NAMES.contains(&name)
    }

    /// Whether it is linked into this program, so that no other version can be installed beside it.
    pub(crate) fn is_linked(&self, name: &str) -> bool {
        self.linked(name).is_some() || name == naga::GLSL
    }

    /// The target of this name that needs no other program.
    pub(crate) fn linked(&self, name: &str) -> Option<Tool> {
        let own = self.own.iter().rfind(|own| own.library.name == name);
        own.map(Own::tool).or_else(|| match name {
            builtin::NAME => Some(builtin::tool()),
            naga::NAME => Some(naga::tool()),
            naga::WGSL => Some(naga::through_wgsl()),
            spirt::NAME => Some(spirt::tool()),
            _ => None,
        })
    }

    /// Fails if no target has this name, whether or not its tool is installed.
    pub(crate) fn check_name(&self, name: &str) -> Result<()> {
        let shipped = self.shipped_names();
        let takes_more = [
            mlir::NAME,
            mlir::lines::NAME,
            naga::NAME,
            spirv_opt::NAME,
            spirv_cross::NAME,
        ];
        let is_known = match Identity::program_of(name) {
            whole if whole == name => shipped.contains(&name) || self.declared.contains_key(name),
            prefix => PREFIXES.contains(&prefix) || takes_more.contains(&prefix),
        };
        let choices = (shipped
            .into_iter()
            .chain(self.declared.keys().map(String::as_str)))
        .chain(["mlir:PROGRAM", "cmd:COMMAND"])
        .chain(mlir::opt::NAMES);
        match is_known {
            true => Ok(()),
            false => Err(Error::unknown_name("target", name, choices)),
        }
    }

    pub(crate) fn open(&self, name: &str, runner: &mut Runner) -> Result<Arc<Tool>> {
        self.check_name(name)?;
        if let Some(tool) = self.linked(name) {
            return Ok(Arc::new(tool));
        }
        let (prefix, rest) = name
            .split_once(':')
            .map_or((name, None), |(a, b)| (a, Some(b)));
        Ok(Arc::new(match (prefix, rest) {
            (mlir::NAME, None) => mlir::newest(runner)?,
            (mlir::NAME, Some(program)) => mlir::open(program, runner)?,
            (mlir::opt::PROGRAM, Some(passes)) => mlir::opt::open(name, passes, runner)?,
            (mlir::lines::NAME, program) => mlir::lines::open(name, program, runner)?,
            (mlir::llvm::NAME, _) => mlir::llvm::open(runner)?,
            (naga::NAME, Some(program)) => naga::open(name, program, runner)?,
            (naga::GLSL, _) => naga::through_glsl()?,
            (spirv_opt::NAME, line) => spirv_opt::open(name, line.unwrap_or_default(), runner)?,
            (spirv_cross::NAME, program) => {
                spirv_cross::open(name, program.unwrap_or(prefix), runner)?
            }
            (lli::NAME, _) => lli::open(runner)?,
            (driver::NAME, _) => driver::open(self.adapter.as_deref(), runner)?,
            (_, Some(line)) => command::open(name, line)?,
            (_, None) => self.declared[name].open(name, &self.folder, runner)?,
        }))
    }

    /// The named targets, each once.
    pub(crate) fn open_all(&self, names: &[String], runner: &mut Runner) -> Result<Vec<Arc<Tool>>> {
        let firsts = (names.iter().enumerate()).filter(|(at, name)| !names[..*at].contains(name));
        firsts.map(|(_, name)| self.open(name, runner)).collect()
    }

    /// Does the work of the worker with this role; `None` if there is no such role.
    pub(crate) fn serve(&self, role: &str) -> Option<std::io::Result<()>> {
        if role == driver::ROLE {
            return Some(driver::serve());
        }
        let name = role.strip_prefix(ROLE_PREFIX)?;
        let own = self.own.iter().rev().map(|own| Arc::clone(&own.library));
        let mut libraries = own.chain([builtin::library(), naga::library(), spirt::library()]);
        Some(libraries.find(|library| library.name == name)?.serve())
    }
}
