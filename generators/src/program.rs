//! A generated program, and the settings that shape it.

use arbitrary::Unstructured;
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use spvtrip_dialect::Module;

use crate::choices::Choices;
use crate::feature::{FeatureSet, Shape};
use crate::ir::Tree;
use crate::{build, lower, survey, swarm};

/// The form in which a case is first given to a target.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Start {
    /// A SPIR-V binary, with any structured control flow.
    #[default]
    Binary,
    /// A module of MLIR's SPIR-V dialect, with only what upstream can say.
    Dialect,
}

/// What to generate. Start from [`Config::default`] and set fields.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Config {
    /// About how many instructions the binary has, up to [`Config::MAX_SIZE`]. The default is 300.
    pub size: usize,
    /// The features that a program may have. The default is all.
    pub features: FeatureSet,
    /// The form that the program is meant for, in which it keeps to `features`.
    pub start: Start,
}

impl Config {
    /// A larger `size` is read as this one, which keeps even sparse ids under the specification's bound.
    pub const MAX_SIZE: usize = 100_000;
}

impl Default for Config {
    fn default() -> Self {
        Self {
            size: 300,
            features: FeatureSet::all(),
            start: Start::default(),
        }
    }
}

/// A valid SPIR-V program.
#[derive(Clone, Debug)]
pub struct Program(Kind);

#[derive(Clone, Debug)]
enum Kind {
    /// A compute shader that halts and is defined for any contents of its buffers.
    Executable(Box<Tree>, Start),
    /// A module of another stage, or of none, which is never run.
    Survey(Vec<u32>),
}

/// The program was generated for a binary, and may hold what the dialect cannot say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the program was generated as a binary, and has no form in the dialect")]
#[non_exhaustive]
pub struct NotForDialect;

/// Comfortably more than the generator consumes, so that a seeded program never runs dry.
const BYTES_PER_INSTRUCTION: usize = 16;
const BYTES_FOR_THE_MODULE: usize = 1024;

impl Program {
    /// The program that these bytes describe. Any bytes give a valid program, and running out of them ends it early.
    ///
    /// Each program draws its own subset of the allowed features.
    pub fn generate(u: &mut Unstructured, config: &Config) -> Program {
        let mut choices = Choices::new(u);
        let is_survey = choices.percent(survey::SHARE);
        let features = swarm::draw(&mut choices, config);
        let size = config.size.min(Config::MAX_SIZE);
        if is_survey
            && features.allows(Shape::NonExecutable)
            && let Some(words) = survey::build(&mut choices, &features, size)
        {
            return Program(Kind::Survey(words));
        }
        Program(Kind::Executable(
            Box::new(build::build(choices, features, size, config.start)),
            config.start,
        ))
    }

    /// The program of a seed. It is the same on every platform, but not in every version of this crate.
    pub fn from_seed(seed: u64, config: &Config) -> Program {
        let mut bytes = vec![
            0;
            config.size.min(Config::MAX_SIZE) * BYTES_PER_INSTRUCTION
                + BYTES_FOR_THE_MODULE
        ];
        Xoshiro256PlusPlus::seed_from_u64(seed).fill_bytes(&mut bytes);
        Self::generate(&mut Unstructured::new(&bytes), config)
    }

    /// The reference binary, made without the dialect.
    pub fn to_binary(&self) -> Vec<u32> {
        match &self.0 {
            Kind::Executable(tree, _) => lower::binary::lower(tree),
            Kind::Survey(words) => words.clone(),
        }
    }

    /// The same program in upstream MLIR's dialect.
    ///
    /// # Errors
    ///
    /// If the program was not generated with [`Start::Dialect`].
    pub fn to_dialect(&self) -> Result<Module, NotForDialect> {
        match &self.0 {
            Kind::Executable(tree, Start::Dialect) => Ok(lower::dialect::lower(tree)),
            Kind::Executable(_, Start::Binary) | Kind::Survey(_) => Err(NotForDialect),
        }
    }
}
