//! Flags that several commands share.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use spvtrip_generators::{Feature, FeatureSet};

pub(super) use super::config::duration;
use super::config::{Defaults, LARGEST_SIZE};
use super::warn;
use crate::base::error::{Error, Result};
use crate::base::process::{Limits, Supervisor};
use crate::base::text::name;
use crate::base::threads;
use crate::judge::{GpuMode, Judge};
use crate::knowledge::{KnownIssues, parse_feature};
use crate::model::{Expectation, validity};
use crate::targets::{Registry, driver};
use crate::tool::Tool;

pub(super) const DEFAULT_SIZE: usize = 300;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Expect {
    /// The same program, but for ids, order and forwarding blocks
    Structure,
    /// Valid, with the same interface and the same results
    #[value(alias = "behavior")]
    Behaviour,
}

impl From<Expect> for Expectation {
    fn from(expect: Expect) -> Self {
        match expect {
            Expect::Structure => Self::Structure,
            Expect::Behaviour => Self::Behaviour,
        }
    }
}

#[derive(Clone, clap::Args)]
pub(super) struct Validating {
    /// A spirv-val that is newer than the linked validator, or `none` [default: the newest on PATH]
    #[arg(long, value_name = "PROGRAM", env = "SPVTRIP_SPIRV_VAL")]
    spirv_val: Option<PathBuf>,
}

impl Validating {
    pub(super) fn choose(&self) -> Result<()> {
        self.spirv_val.as_deref().map_or(Ok(()), validity::choose)
    }

    pub(super) fn start(&self) -> Result<()> {
        self.choose()?;
        if let Some(newer) = validity::newer() {
            warn(format_args!(
                "using spirv-val {}: {}",
                newer.version,
                name(newer.program.display())
            ));
        }
        Ok(())
    }
}

#[derive(clap::Args)]
pub(super) struct Floor {
    /// Exit with 2 if nothing is new and less than this share of a target's cases was judged [default: 25]
    #[arg(long = "min-compared", value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(0..=100))]
    pub(super) percent: Option<u8>,
}

/// Says which programs a target runs.
pub(super) fn announce(tool: &Tool) {
    let files = Vec::from_iter(tool.build.files().iter().map(|it| name(it.display())));
    if !files.is_empty() {
        warn(format_args!(
            "using {}: {}",
            name(&tool.identity),
            files.join(", ")
        ));
    }
}

/// How a target is run and judged.
#[derive(Clone, clap::Args)]
pub(super) struct Judging {
    /// What outputs are held to [default: structure for serializers and cmd:, behaviour for the rest]
    #[arg(long, value_enum)]
    pub(super) expect: Option<Expect>,
    /// The GPU adapter, by a part of its name [default: a real GPU if there is one]
    #[arg(long, value_name = "NAME")]
    pub(super) adapter: Option<String>,
    /// Time after which a target has hung, for each 64 KiB of a module [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    pub(super) timeout: Option<Duration>,
    /// Resident memory past which a target has crashed [default: 2048]
    #[arg(long, value_name = "MIB", value_parser = clap::value_parser!(u32).range(1..))]
    pub(super) memory: Option<u32>,
    #[command(flatten)]
    pub(super) validating: Validating,
}

impl Judging {
    pub(super) fn with(&self, defaults: &Defaults) -> Self {
        Self {
            adapter: self.adapter.clone().or(defaults.adapter.clone()),
            timeout: self.timeout.or(defaults.timeout),
            memory: self.memory.or(defaults.memory.map(u32::from)),
            ..self.clone()
        }
    }

    pub(super) fn expectation(&self) -> Option<Expectation> {
        self.expect.map(Expectation::from)
    }

    /// Makes ready to open and run targets.
    pub(super) fn start(&self, registry: &mut Registry) -> Result<Supervisor> {
        self.validating.start()?;
        registry.adapter.clone_from(&self.adapter);
        let default = Limits::default();
        Supervisor::new(Limits {
            timeout: self.timeout.unwrap_or(default.timeout),
            memory: self
                .memory
                .map_or(default.memory, |mebibytes| u64::from(mebibytes) << 20),
        })
    }
}

#[derive(clap::Args)]
pub(super) struct Targets {
    /// builtin, mlir[:PROGRAM], mlir-opt:PASSES, naga[:PROGRAM], naga-wgsl, naga-glsl, spirt, 'spirv-opt[:[PROGRAM ][FLAGS]]',
    /// spirv-cross[:PROGRAM], driver, lli, mlir-llvm, mlir-lines[:PROGRAM], 'cmd:COMMAND {in} {out}', or a name from spvtrip.toml; repeatable
    /// [default: builtin, naga, spirt, mlir and spirv-opt, as far as they are present]
    #[arg(long = "target", value_name = "TARGET")]
    pub(super) names: Vec<String>,
    /// A base build, named as a target is: only what it handles and the target does not is a finding
    #[arg(long, value_name = "TARGET")]
    against: Option<String>,
    #[command(flatten)]
    pub(super) judging: Judging,
    /// How much the GPU is used [default: auto]
    #[arg(long, value_enum)]
    gpu: Option<GpuMode>,
    /// A corpus or campaign folder of known issues, besides the shipped ones; `none` drops those; repeatable
    #[arg(long, value_name = "none|PATH")]
    pub(super) known: Vec<String>,
    /// Cases at a time [default: one a core]
    #[arg(long, value_name = "N")]
    pub(super) jobs: Option<NonZeroUsize>,
}

/// The targets and the GPU, found and ready.
pub(super) struct Opened {
    pub(super) judges: Vec<Judge>,
    /// By a flag or by the file, and not merely present.
    pub(super) are_named: bool,
    pub(super) driver: Option<Judge>,
    pub(super) known: KnownIssues,
    /// What is missing, though nobody asked for it by name.
    pub(super) left_out: Vec<String>,
}

/// When the commands in `spvtrip.toml` may run. That file may have come with the modules.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Consent {
    Given,
    /// Only those that `--target` names.
    ByName,
}

impl Targets {
    pub(super) fn gpu(&self) -> GpuMode {
        self.gpu.unwrap_or(GpuMode::Auto)
    }

    pub(super) fn jobs(&self) -> usize {
        self.jobs.map_or_else(threads::cores, usize::from)
    }

    /// The targets that must work, and those that run if they are present.
    fn choose(
        &self,
        registry: &Registry,
        defaults: &Defaults,
        consent: Consent,
        left_out: &mut Vec<String>,
    ) -> Result<[Vec<String>; 2]> {
        if !self.names.is_empty() {
            return Ok([self.names.clone(), Vec::new()]);
        }
        let (mut required, optional) = match &defaults.targets[..] {
            [] => (
                registry.declared.keys().cloned().collect(),
                registry.default_names(),
            ),
            listed => (listed.to_vec(), Vec::new()),
        };
        let is_withheld = |it: &mut String| {
            consent == Consent::ByName
                && (registry.declared.contains_key(it) || registry.is_command(it))
        };
        let why = "a command of spvtrip.toml runs only when --target names it";
        left_out.extend(
            required
                .extract_if(.., is_withheld)
                .map(|it| format!("target {}: {why}", name(it))),
        );
        if required.is_empty() && optional.is_empty() {
            return Err(Error::Usage(format!(
                "there is no target to run: left out {}",
                left_out.join("; ")
            )));
        }
        Ok([required, optional.into_iter().map(str::to_owned).collect()])
    }

    /// Takes the file's defaults, and finds the targets and the GPU.
    pub(super) fn open(
        &mut self,
        registry: &mut Registry,
        defaults: &Defaults,
        consent: Consent,
    ) -> Result<(Supervisor, Opened)> {
        self.judging = self.judging.with(defaults);
        self.gpu = self.gpu.or(defaults.gpu);
        self.jobs = self.jobs.or(defaults.jobs);
        if self.known.is_empty() {
            self.known.clone_from(&defaults.known);
        }
        let (known, mut left_out) = (KnownIssues::load(&self.known)?, Vec::new());
        let [required, optional] = self.choose(registry, defaults, consent, &mut left_out)?;
        if self.against.is_some() && !optional.is_empty() {
            return Err(Error::Usage(
                "--against needs the --target that it is the base of".to_owned(),
            ));
        }
        let supervisor = self.judging.start(registry)?;
        let mut runner = supervisor.runner()?;
        let mut tools = Vec::new();
        for name in &optional {
            match registry.open(name, &mut runner) {
                Ok(tool) => tools.push(tool),
                Err(error) => left_out.push(format!("target {name}: {error}")),
            }
        }
        tools.extend(registry.open_all(&required, &mut runner)?);
        let base = (self
            .against
            .as_ref()
            .map(|it| registry.open(it, &mut runner)))
        .transpose()?;
        tools.iter().chain(&base).for_each(|tool| announce(tool));
        let wants_gpu = self.gpu() != GpuMode::Off && !tools.iter().any(|tool| tool.is_device);
        let asked_for = self.gpu() == GpuMode::All || self.judging.adapter.is_some();
        let driver = match wants_gpu.then(|| driver::open(registry.adapter.as_deref(), &mut runner))
        {
            Some(Err(error)) if !asked_for => {
                left_out.push(format!("GPU execution: {error}"));
                None
            }
            driver => driver.transpose()?,
        };
        drop(runner);
        let judge = |tool| Judge::new(tool, self.judging.expectation()).against(base.clone());
        let opened = Opened {
            judges: tools.into_iter().map(judge).collect(),
            are_named: optional.is_empty(),
            driver: driver.map(|driver| Judge::new(Arc::new(driver), None)),
            known,
            left_out,
        };
        Ok((supervisor, opened))
    }
}

/// What generated modules look like.
#[derive(clap::Args)]
pub(super) struct Shape {
    /// About how many instructions a module has [default: 300]
    #[arg(long, value_name = "INSTRUCTIONS", value_parser = clap::value_parser!(u64).range(1..=LARGEST_SIZE))]
    pub(super) size: Option<u64>,
    /// Generator features to turn off (see `spvtrip features`); repeatable, or separated by commas
    #[arg(long, value_name = "FEATURE", value_delimiter = ',', value_parser = feature)]
    pub(super) without: Vec<Feature>,
    /// Features to write more of, even where the target is known to lack them; repeatable, or separated by commas
    #[arg(long, value_name = "FEATURE", value_delimiter = ',', value_parser = feature)]
    pub(super) focus: Vec<Feature>,
}

impl Shape {
    pub(super) fn fill_from(&mut self, defaults: &Defaults) {
        self.size = self.size.or(defaults.size);
        self.without.extend(defaults.without.iter());
    }

    pub(super) fn size(&self) -> usize {
        self.size.map_or(DEFAULT_SIZE, |size| size as usize)
    }

    pub(super) fn features_off(&self) -> FeatureSet {
        self.without.iter().copied().collect()
    }

    pub(super) fn focus(&self) -> Result<FeatureSet> {
        match self.focus.iter().find(|it| self.without.contains(it)) {
            Some(both) => Err(Error::Usage(format!(
                "--focus asks for {both}, which is turned off"
            ))),
            None => Ok(self.focus.iter().copied().collect()),
        }
    }
}

fn feature(name: &str) -> Result<Feature, String> {
    parse_feature(name).map_err(|error| error.to_string())
}
