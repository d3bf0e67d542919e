//! What a target is called, and what is stored of it.

use std::fmt;

use rspirv::spirv::{ExecutionModel, Op};
use serde::{Deserialize, Serialize};
use spvtrip_dialect::binary::instructions;
use spvtrip_oracles::behaviour::Allowances;
use spvtrip_oracles::validator::Version;

use super::Stage;
use crate::base::text::version_order;

/// What a target's output must have in common with its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Expectation {
    /// It is the same program, but for ids, order and forwarding blocks. For serializers.
    Structure,
    /// It is valid, has the same interface and computes the same. For translators and optimizers.
    #[serde(alias = "behavior")]
    Behaviour,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Identity {
    /// As given to `--target`.
    pub(crate) name: String,
    /// What profiles and known issues call it: `mlir` for every `mlir:PROGRAM`.
    pub(crate) family: String,
    /// Empty when the tool has none.
    pub(crate) version: String,
}

impl Identity {
    pub(crate) fn new(name: &str, version: &str) -> Self {
        Self {
            name: name.to_owned(),
            family: name.to_owned(),
            version: version.to_owned(),
        }
    }

    /// Whether its version comes before each of `versions`, of which there is at least one.
    /// A build that does not say does too, so that it is never taken to have fixed anything.
    pub(crate) fn is_older_than(&self, versions: &[String]) -> bool {
        let own = version_order(&self.version);
        !versions.is_empty() && versions.iter().all(|it| own < version_order(it))
    }

    /// A family less its flags: `mlir-opt` for `mlir-opt:inline`.
    pub(crate) fn program_of(family: &str) -> &str {
        family.split(':').next().unwrap_or_default()
    }

    /// Whether this is `family`, at one of `versions`: `22` covers `22.1.8`, and no list covers all.
    /// A driver's version is `ADAPTER, DRIVER VERSION`, and may be named without its adapter.
    pub(crate) fn is(&self, family: &str, versions: &[String]) -> bool {
        let last_part = self.version.rsplit(", ").next().unwrap_or_default();
        let covers = |prefix: &String| {
            [&self.version, last_part]
                .iter()
                .filter_map(|version| version.strip_prefix(prefix.as_str()))
                .any(|rest| rest.is_empty() || rest.starts_with(['.', ' ', '-']))
        };
        self.family == family && (versions.is_empty() || versions.iter().any(covers))
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(format!("{} {}", self.name, self.version).trim_end())
    }
}

/// How a tool's own project wants to hear of a fault.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "kebab-case", deny_unknown_fields)]
pub(crate) struct Conventions {
    /// What the titles of its issues start with.
    pub(crate) title_prefix: String,
    /// What its maintainers call the program, whatever it is installed as.
    pub(crate) program: Option<String>,
    /// The environment variable that names the program for `reproduce.sh`, if not `TOOL`.
    pub(crate) variable: Option<String>,
    pub(crate) has_lit_tests: bool,
    /// Its maintainers need to know how the module was dispatched.
    pub(crate) is_gpu_driver: bool,
    /// For a library: the command of its project that does the same.
    pub(crate) stand_in: Option<Vec<String>>,
}

/// One edge of a target, as a script needs it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct EdgeRecord {
    pub(crate) stage: Stage,
    /// With its placeholders; `None` for a library.
    pub(crate) command: Option<Vec<String>>,
    /// The extension of the file that it writes; `None` if it runs the module.
    pub(crate) writes: Option<String>,
}

/// A target as a campaign ran it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TargetRecord {
    #[serde(flatten)]
    pub(crate) identity: Identity,
    /// A digest of its programs; `None` for one that ships inside spvtrip, and for a driver.
    pub(crate) build: Option<String>,
    pub(crate) expectation: Expectation,
    /// That is not its usual standard.
    #[serde(default)]
    pub(crate) is_held_otherwise: bool,
    #[serde(default)]
    pub(crate) allowances: Allowances,
    pub(crate) edges: Vec<EdgeRecord>,
    #[serde(default)]
    pub(crate) conventions: Conventions,
    /// The build that it was compared against.
    pub(crate) base: Option<Box<TargetRecord>>,
}

/// Fills in the placeholders of a command that depend on the module: `{stage}` and `{spirv}`.
pub(crate) fn fill_in(word: &str, module: &[u32]) -> String {
    if !word.contains('{') {
        return word.to_owned();
    }
    let version = Version::of(module).unwrap_or(Version::NEWEST);
    word.replace("{stage}", shader_stage(module).unwrap_or("comp"))
        .replace("{spirv}", &version.to_string())
}

/// The first entry point's stage, as glslang names it.
pub(crate) fn shader_stage(module: &[u32]) -> Option<&'static str> {
    use ExecutionModel::*;
    let entry = instructions(module).find(|it| it.op() == Some(Op::EntryPoint));
    Some(match ExecutionModel::from_u32(*entry?.operands.first()?)? {
        Vertex => "vert",
        TessellationControl => "tesc",
        TessellationEvaluation => "tese",
        Geometry => "geom",
        Fragment => "frag",
        TaskNV | TaskEXT => "task",
        MeshNV | MeshEXT => "mesh",
        RayGenerationKHR => "rgen",
        IntersectionKHR => "rint",
        AnyHitKHR => "rahit",
        ClosestHitKHR => "rchit",
        MissKHR => "rmiss",
        CallableKHR => "rcall",
        GLCompute => "comp",
        Kernel => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::Identity;

    #[test]
    fn a_driver_is_named_with_or_without_its_adapter() {
        let lavapipe = "llvmpipe (LLVM 15.0.6, 256 bits), llvmpipe Mesa 22.3.6 (LLVM 15.0.6)";
        let covers =
            |named: &str| Identity::new("driver", lavapipe).is("driver", &[named.to_owned()]);
        assert!(covers(lavapipe) && covers("llvmpipe Mesa 22") && covers("llvmpipe Mesa 22.3.6"));
        assert!(!covers("llvmpipe Mesa 2") && !covers("llvmpipe Mesa 22.3.7") && !covers("256"));
        let is_older =
            |named: &str| Identity::new("driver", lavapipe).is_older_than(&[named.to_owned()]);
        assert!(is_older("llvmpipe Mesa 26.2") && !is_older("llvmpipe Mesa 21.1"));
    }
}
