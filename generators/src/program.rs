//! A generated program, and the settings that shape it.

use arbitrary::Unstructured;
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use spvtrip_dialect::{Module, Syntax, deserialize, parse, print};

use crate::choices::Choices;
use crate::feature::{FeatureSet, Shape};
use crate::ir::Tree;
use crate::swarm::Swarm;
use crate::{build, edit, features_of_binary, features_of_module, lower, survey, swarm, weights};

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
    /// Features to write more of, such as the op that a patch touches. Those outside `features` are ignored.
    pub focus: FeatureSet,
    /// The form that the program is meant for, in which it keeps to `features`.
    pub start: Start,
    /// Whether a program may be an ARM graph, which SPIRV-Tools 2025.3 and older refuse. The default is no.
    pub graphs: bool,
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
            focus: FeatureSet::new(),
            start: Start::default(),
            graphs: false,
        }
    }
}

/// A valid SPIR-V program.
#[derive(Clone, Debug)]
pub struct Program(Kind);

#[derive(Clone, Debug)]
enum Kind {
    /// Of either mode, for a binary start.
    Binary(Vec<u32>),
    /// A compute shader, for a dialect start.
    Tree(Box<Tree>),
    /// A module of the non-executable mode, for a dialect start.
    Both(Vec<u32>, Box<Module>),
}

/// The program was generated for a binary, and may hold what the dialect cannot say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the program was generated as a binary, and has no form in the dialect")]
#[non_exhaustive]
pub struct NotForDialect;

/// Comfortably more than the generator consumes, so that a seeded program never runs dry.
const BYTES_PER_INSTRUCTION: usize = 16;
const BYTES_FOR_THE_MODULE: usize = 4096;

/// How many modules of the non-executable mode are drawn for one that has no feature that is off.
const SURVEY_ATTEMPTS: usize = 3;
/// How many programs are drawn for one that has a feature of the focus.
const FOCUS_ATTEMPTS: usize = 320;

impl Program {
    /// The program that these bytes describe. Any bytes give a valid program, and running out of them ends it early.
    ///
    /// Each program draws its own subset of the allowed features.
    pub fn generate(u: &mut Unstructured, config: &Config) -> Program {
        let choices = &mut Choices::new(u);
        let is_survey = choices.percent(weights::NON_EXECUTABLE);
        let swarm = swarm::draw(choices, config);
        let size = config.size.min(Config::MAX_SIZE);
        let survey = (is_survey && swarm.features.allows(Shape::NonExecutable))
            .then(|| Self::survey(choices, &swarm, size, config))
            .flatten();
        if config.start == Start::Binary {
            let words = survey.unwrap_or_else(|| {
                lower::binary::lower(&build::build(choices, &swarm, size, Start::Binary))
            });
            return Program(Kind::Binary(edit::embellish(words, choices, &swarm, size)));
        }
        let survey = survey.and_then(|words| Self::in_dialect(words, &config.features));
        survey.unwrap_or_else(|| {
            Program(Kind::Tree(Box::new(build::build(
                choices,
                &swarm,
                size,
                Start::Dialect,
            ))))
        })
    }

    fn survey(
        choices: &mut Choices,
        swarm: &Swarm,
        size: usize,
        config: &Config,
    ) -> Option<Vec<u32>> {
        let is_screened = survey::UNGATED
            .iter()
            .any(|&shape| !config.features.allows(shape));
        let mut modules =
            (0..SURVEY_ATTEMPTS).map_while(|_| survey::build(choices, swarm, size, config));
        modules.find(|words| !is_screened || features_of_binary(words).is_subset(&config.features))
    }

    /// The non-executable mode writes words, which our deserializer reads. Its spelling may have features of its own.
    fn in_dialect(words: Vec<u32>, allowed: &FeatureSet) -> Option<Program> {
        let text = print(&deserialize(&words).ok()?, Syntax::Mlir22).ok()?;
        let module = parse(&text).ok()?.pop()?;
        let is_allowed = features_of_module(&module).is_subset(allowed);
        is_allowed.then(|| Program(Kind::Both(words, Box::new(module))))
    }

    /// The program of a seed. It is the same on every platform, but not in every version of this crate.
    ///
    /// With a focus, one of its features is chosen, and it is the first of the seed's programs that has that one.
    pub fn from_seed(seed: u64, config: &Config) -> Program {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let mut bytes = vec![
            0;
            config.size.min(Config::MAX_SIZE) * BYTES_PER_INSTRUCTION
                + BYTES_FOR_THE_MODULE
        ];
        let mut draw = |attempt: usize| {
            random.fill_bytes(&mut bytes);
            // The first byte chooses the mode. The non-executable one has the most to choose from, and gets the most attempts.
            if !attempt.is_multiple_of(4) {
                bytes[0] = u8::MAX;
            }
            Self::generate(&mut Unstructured::new(&bytes), config)
        };
        let focus = swarm::allowed(config).intersection(&config.focus);
        let wanted = focus.iter().nth(seed as usize % focus.len().max(1));
        let found = wanted.and_then(|wanted| {
            let mut programs = (0..FOCUS_ATTEMPTS).map(&mut draw);
            programs.find(|program| program.features().contains(wanted))
        });
        found.unwrap_or_else(|| draw(0))
    }

    fn features(&self) -> FeatureSet {
        match self.to_dialect() {
            Ok(module) => features_of_module(&module),
            Err(NotForDialect) => features_of_binary(&self.to_binary()),
        }
    }

    /// The reference binary, made without the dialect.
    pub fn to_binary(&self) -> Vec<u32> {
        match &self.0 {
            Kind::Tree(tree) => lower::binary::lower(tree),
            Kind::Binary(words) | Kind::Both(words, _) => words.clone(),
        }
    }

    /// The same program in upstream MLIR's dialect.
    ///
    /// # Errors
    ///
    /// If the program was not generated with [`Start::Dialect`].
    pub fn to_dialect(&self) -> Result<Module, NotForDialect> {
        match &self.0 {
            Kind::Tree(tree) => Ok(lower::dialect::lower(tree)),
            Kind::Both(_, module) => Ok(Module::clone(module)),
            Kind::Binary(_) => Err(NotForDialect),
        }
    }
}
