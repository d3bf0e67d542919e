//! Flags that several commands share.

use std::num::NonZeroUsize;
use std::time::Duration;

use spvtrip_generators::{Feature, FeatureSet};

pub(super) use crate::config::duration;
use crate::config::{Defaults, LARGEST_SIZE};
use crate::error::Result;
use crate::gpu::{Driver, GpuMode};
use crate::judge::Judge;
use crate::knowledge::{KnownIssues, parse_feature};
use crate::process::{Limits, Supervisor};
use crate::target::{Expectation, Registry};
use crate::threads;

pub(super) const DEFAULT_SIZE: usize = 300;

#[derive(Clone, Copy, clap::ValueEnum)]
pub(super) enum Expect {
    /// The same program, but for ids, order and forwarding blocks
    Structure,
    /// Valid, with the same interface and the same results
    #[value(alias = "behavior")]
    Behaviour,
}

/// How a target is run and judged.
#[derive(clap::Args)]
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
}

impl Judging {
    pub(super) fn fill_from(&mut self, defaults: &Defaults) {
        self.adapter = self.adapter.take().or(defaults.adapter.clone());
        self.timeout = self.timeout.or(defaults.timeout);
        self.memory = self.memory.or(defaults.memory.map(u32::from));
    }

    pub(super) fn expectation(&self) -> Option<Expectation> {
        self.expect.map(|expect| match expect {
            Expect::Structure => Expectation::Structure,
            Expect::Behaviour => Expectation::Behaviour,
        })
    }

    pub(super) fn supervisor(&self) -> Result<Supervisor> {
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
    /// builtin, mlir, mlir:PROGRAM, mlir-opt:PASSES, naga, spirt, spirv-opt, driver, lli, mlir-llvm, or 'cmd:COMMAND {in} {out}'; repeatable
    /// [default: every one that is present]
    #[arg(long = "target", value_name = "TARGET")]
    pub(super) names: Vec<String>,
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
    pub(super) driver: Option<Driver>,
    pub(super) known: KnownIssues,
    /// What is missing, though nobody asked for it by name.
    pub(super) left_out: Vec<String>,
}

impl Targets {
    pub(super) fn fill_from(&mut self, defaults: &Defaults) {
        self.judging.fill_from(defaults);
        self.gpu = self.gpu.or(defaults.gpu);
        self.jobs = self.jobs.or(defaults.jobs);
        for (given, default) in [
            (&mut self.names, &defaults.targets),
            (&mut self.known, &defaults.known),
        ] {
            if given.is_empty() {
                given.clone_from(default);
            }
        }
    }

    pub(super) fn gpu(&self) -> GpuMode {
        self.gpu.unwrap_or(GpuMode::Auto)
    }

    pub(super) fn jobs(&self) -> usize {
        self.jobs.map_or_else(threads::cores, usize::from)
    }

    pub(super) fn open(&self, mut registry: Registry, supervisor: &Supervisor) -> Result<Opened> {
        let known = KnownIssues::load(&self.known)?;
        let mut runner = supervisor.runner()?;
        registry.adapter.clone_from(&self.judging.adapter);
        let mut selection = registry.select(&self.names, &mut runner)?;
        let is_target = self
            .names
            .iter()
            .any(|name| name == crate::gpu::TARGET_NAME);
        let asked_for = self.gpu() == GpuMode::All || self.judging.adapter.is_some();
        let driver = match (self.gpu() != GpuMode::Off && !is_target)
            .then(|| Driver::open(registry.adapter.as_deref(), &mut runner))
        {
            Some(Err(error)) if !asked_for => {
                selection.left_out.push(format!("GPU execution: {error}"));
                None
            }
            driver => driver.transpose()?,
        };
        Ok(Opened {
            judges: selection
                .tools
                .into_iter()
                .map(|tool| Judge::new(tool, self.judging.expectation()))
                .collect(),
            driver,
            known,
            left_out: selection.left_out,
        })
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
}

fn feature(name: &str) -> Result<Feature, String> {
    parse_feature(name).map_err(|error| error.to_string())
}
