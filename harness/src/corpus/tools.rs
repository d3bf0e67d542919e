//! Finds the installed tools that an expectation is about.

use std::collections::HashMap;
use std::sync::Arc;

use crate::error::Result;
use crate::knowledge::case::Expected;
use crate::process::Runner;
use crate::target::{MLIR_PASSES, Registry, Tool};

/// When set, a target with no installed version fails its tests instead of skipping them.
const REQUIRE_TOOLS: &str = "SPVTRIP_REQUIRE_TOOLS";

type Versions = Vec<Arc<dyn Tool>>;

/// Why an expectation cannot be tried here.
pub(super) struct Absence {
    pub(super) reason: String,
    pub(super) is_failure: bool,
}

pub(crate) struct Tools<'a> {
    registry: &'a Registry,
    /// Those that the user named, which are then the only ones.
    named: Versions,
    families: HashMap<String, Result<Versions, String>>,
}

impl<'a> Tools<'a> {
    pub(crate) fn new(
        registry: &'a Registry,
        names: &[String],
        runner: &mut Runner,
    ) -> Result<Self> {
        let mut named = Vec::new();
        if !names.is_empty() {
            named = registry.select(names, runner)?.tools;
        }
        Ok(Self {
            registry,
            named,
            families: HashMap::new(),
        })
    }

    pub(super) fn named(&self) -> &[Arc<dyn Tool>] {
        &self.named
    }

    /// Whether it is linked into this program, so that no other version can be installed beside it.
    pub(super) fn is_library(&self, family: &str) -> bool {
        self.registry.library(family).is_some()
    }

    /// Whether the user named no target, or this one.
    pub(crate) fn is_wanted(&self, expected: &Expected) -> bool {
        let is_its = |tool: &Arc<dyn Tool>| tool.identity().family == expected.target;
        self.named.is_empty() || self.named.iter().any(is_its)
    }

    /// Every installed version that the expectation names.
    pub(super) fn of(
        &mut self,
        expected: &Expected,
        runner: &mut Runner,
    ) -> Result<Versions, Absence> {
        let skip = |reason| Absence {
            reason,
            is_failure: false,
        };
        let family = &expected.target;
        // What follows a colon is a program or its flags, and a corpus may come from anyone.
        let is_command = family.contains(':') && !MLIR_PASSES.contains(&family.as_str());
        if is_command && (self.named.is_empty() || !self.is_wanted(expected)) {
            let reason = "a stored command runs only when --target names it";
            return Err(skip(reason.to_owned()));
        }
        if !self.families.contains_key(family) {
            let found = self.open(family, runner).map_err(|error| error.to_string());
            self.families.insert(family.clone(), found);
        }
        let installed = self.families[family].as_ref().map_err(|reason| Absence {
            reason: reason.clone(),
            is_failure: std::env::var_os(REQUIRE_TOOLS)
                .is_some_and(|it| !it.is_empty() && it != "0"),
        })?;
        let mut tools = installed.clone();
        tools.retain(|tool| tool.identity().is(family, &expected.versions));
        if tools.is_empty() {
            let present: Vec<&str> = installed.iter().map(|it| &*it.identity().version).collect();
            return Err(skip(format!(
                "needs {family} {}, and found only {}",
                expected.versions.join(" or "),
                present.join(", ")
            )));
        }
        Ok(tools)
    }

    /// `mlir` stands for every version on PATH, and `mlir:PROGRAM` for that one.
    fn open(&self, family: &str, runner: &mut Runner) -> Result<Versions> {
        let mut chosen = self.named.clone();
        chosen.retain(|tool| tool.identity().family == family);
        if chosen.is_empty() {
            chosen.push(self.registry.open(family, runner)?);
        }
        let mut tools = Vec::new();
        for tool in chosen {
            let is_whole_family = tool.identity().name == family;
            match is_whole_family.then(|| tool.installed_versions(runner)) {
                Some(versions) if !versions.is_empty() => tools.extend(versions),
                _ => tools.push(tool),
            }
        }
        Ok(tools)
    }
}
