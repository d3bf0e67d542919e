//! Finds the installed tools that an expectation is about.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::base::error::Result;
use crate::base::process::Runner;
use crate::base::text::version_order;
use crate::knowledge::case::Expected;
use crate::knowledge::is_tested_version;
use crate::targets::Registry;
use crate::tool::Tool;

type Versions = Vec<Arc<Tool>>;

/// Whether a missing tool fails a test instead of skipping it: `SPVTRIP_REQUIRE_TOOLS` is neither empty nor 0.
fn are_tools_required() -> bool {
    std::env::var_os("SPVTRIP_REQUIRE_TOOLS").is_some_and(|it| !it.is_empty() && it != "0")
}

/// Why an expectation cannot be tried here.
pub(super) struct Absence {
    pub(super) reason: String,
    pub(super) is_failure: bool,
}

/// How an installed version stands to those that a case names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    Named,
    /// Newer than the one that the test names, as trunk is.
    Newer,
    Older,
}

pub(crate) struct Tools<'a> {
    registry: &'a Registry,
    /// Those that the user named, which are then the only ones.
    named: Versions,
    families: BTreeMap<String, Result<Versions, String>>,
}

impl<'a> Tools<'a> {
    pub(crate) fn new(
        registry: &'a Registry,
        names: &[String],
        runner: &mut Runner,
    ) -> Result<Self> {
        Ok(Self {
            registry,
            named: registry.open_all(names, runner)?,
            families: BTreeMap::new(),
        })
    }

    pub(super) fn named(&self) -> &[Arc<Tool>] {
        &self.named
    }

    /// Those that have been opened so far.
    pub(crate) fn opened(&self) -> impl Iterator<Item = &Arc<Tool>> {
        self.families.values().flatten().flatten()
    }

    pub(super) fn is_linked(&self, family: &str) -> bool {
        self.registry.is_linked(family)
    }

    /// Whether the user named no target, or this one. A name that is nearly a named one is wanted
    /// too, so that it fails.
    pub(crate) fn is_wanted(&self, expected: &Expected) -> bool {
        let is_misspelt = |family: &str| {
            strsim::damerau_levenshtein(family, &expected.target) <= 2
                && self.registry.check_name(&expected.target).is_err()
        };
        let is_its = |tool: &Arc<Tool>| {
            tool.identity.family == expected.target || is_misspelt(&tool.identity.family)
        };
        self.named.is_empty() || self.named.iter().any(is_its)
    }

    /// The installed versions that `expected` names, and those that it speaks for, as no other of
    /// the case's `all_versions` is nearer to them.
    pub(super) fn of(
        &mut self,
        expected: &Expected,
        all_versions: &[String],
        runner: &mut Runner,
    ) -> Result<Vec<(Arc<Tool>, Standing)>, Absence> {
        let family = &expected.target;
        let installed = self.installed(expected, runner)?;
        let named = Vec::from_iter(
            installed
                .iter()
                .filter(|it| it.identity.is(family, &expected.versions)),
        );
        // `mlir` stands for every version, and `mlir:PROGRAM` for that one.
        let is_chosen = self
            .named
            .iter()
            .any(|it| it.identity.family == *family && it.identity.name != *family);
        let is_due = |version: &String| is_tested_version(family, version);
        let is_failure = are_tools_required() && !is_chosen && expected.versions.iter().any(is_due);
        let is_newest = |version: &String| {
            all_versions
                .iter()
                .all(|it| version_order(it) <= version_order(version))
        };
        let stands_in = |tool: &Arc<Tool>| {
            let identity = &tool.identity;
            let standing = match identity.is_older_than(&expected.versions) {
                true => Standing::Older,
                false => Standing::Newer,
            };
            // A driver is named for its maker, and then for its release.
            let maker = |version: &String| {
                version
                    .split(char::is_numeric)
                    .next()
                    .unwrap_or_default()
                    .trim()
                    .to_owned()
            };
            let is_related = !tool.is_device
                || identity.is(family, &Vec::from_iter(expected.versions.iter().map(maker)));
            let is_nearest = named.is_empty()
                || standing == Standing::Newer && expected.versions.iter().all(is_newest);
            (!identity.is(family, all_versions) && is_related && is_nearest)
                .then(|| (Arc::clone(tool), standing))
        };
        let mut tools = Vec::from_iter(named.iter().map(|&it| (Arc::clone(it), Standing::Named)));
        if !tools.is_empty() || !is_failure {
            tools.extend(installed.iter().filter_map(stands_in));
        }
        if tools.is_empty() {
            let present =
                Vec::from_iter(installed.iter().map(|it| &*it.identity.version)).join(", ");
            let reason = format!(
                "needs {family} {}, and found only {present}",
                expected.versions.join(" or ")
            );
            return Err(Absence { reason, is_failure });
        }
        Ok(tools)
    }

    fn installed(&mut self, expected: &Expected, runner: &mut Runner) -> Result<Versions, Absence> {
        let absent = |reason: String, is_failure| Absence { reason, is_failure };
        let family = &expected.target;
        (self.registry.check_name(family)).map_err(|error| absent(error.to_string(), true))?;
        // What follows a colon is a program or its flags, and a corpus may come from anyone.
        if self.registry.is_command(family) && (self.named.is_empty() || !self.is_wanted(expected))
        {
            return Err(absent(
                "a stored command runs only when --target names it".to_owned(),
                false,
            ));
        }
        if !self.families.contains_key(family) {
            let found = self.open(family, runner).map_err(|error| error.to_string());
            self.families.insert(family.clone(), found);
        }
        // A declared target that is not built is a mistake, where a missing package is not.
        let is_failure = are_tools_required() || self.registry.declared.contains_key(family);
        self.families[family]
            .clone()
            .map_err(|reason| absent(reason, is_failure))
    }

    fn open(&self, family: &str, runner: &mut Runner) -> Result<Versions> {
        let mut chosen = self.named.clone();
        chosen.retain(|tool| tool.identity.family == family);
        if chosen.is_empty() {
            chosen.push(self.registry.open(family, runner)?);
        }
        let mut tools = Vec::new();
        for tool in chosen {
            match (tool.identity.name == family).then(|| tool.installed_versions(runner)) {
                Some(versions @ [_, ..]) => tools.extend_from_slice(versions),
                _ => tools.push(tool),
            }
        }
        Ok(tools)
    }
}
