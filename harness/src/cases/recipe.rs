//! Makes case N of a campaign. It depends on the seed, N and the target's steering, and on nothing else.

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use serde::{Deserialize, Serialize};
use spvtrip_dialect::{self as dialect, Syntax};
use spvtrip_generators::{
    Config, FeatureSet, Program, Start, features_of_binary, features_of_module, ill_formed_module,
};

use super::steering::{Course, Steering};
use crate::base::panics;
use crate::knowledge::{constructs_among, member_to_drop};
use crate::model::{Module, Subject, validity};

/// How often a module is made anew for having all the triggers of a known issue.
const MOST_DETOURS: u64 = 12;

/// How a case reaches the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Entry {
    /// The generator's own binary.
    Binary,
    /// The generator's own dialect text.
    Text,
    /// Dialect text through our serializer, for the target's deserializer.
    OurSerializer,
    /// A binary through our deserializer, for the target's serializer.
    OurDeserializer,
    /// Dialect text with a flaw, for the target's verifier.
    IllFormed,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Recipe {
    pub(crate) seed: u64,
    pub(crate) size: usize,
    pub(crate) entry: Entry,
    pub(crate) features: FeatureSet,
    /// The module must not have the whole of any of these.
    pub(crate) conjunctions: Vec<FeatureSet>,
    pub(crate) focus: FeatureSet,
    /// For the entries that end in text.
    pub(crate) syntax: Option<Syntax>,
}

type Made = Result<(Module, FeatureSet), Box<dyn std::error::Error>>;

pub(crate) struct Case {
    pub(crate) subject: Subject,
    pub(crate) features: FeatureSet,
}

/// Something that spvtrip itself got wrong.
pub(crate) struct Defective {
    pub(crate) problem: String,
    pub(crate) module: Option<Module>,
}

fn stream(campaign_seed: u64, index: u64) -> SplitMix64 {
    let campaign = SplitMix64::seed_from_u64(campaign_seed).next_u64();
    SplitMix64::seed_from_u64(SplitMix64::seed_from_u64(campaign ^ index).next_u64())
}

/// The generator's seed for case `index`.
pub(crate) fn case_seed(campaign_seed: u64, index: u64) -> u64 {
    stream(campaign_seed, index).next_u64()
}

impl Recipe {
    pub(crate) fn of_case(
        campaign_seed: u64,
        index: u64,
        size: usize,
        steering: &Steering,
    ) -> Self {
        let mut draws = stream(campaign_seed, index);
        let seed = draws.next_u64();
        let entry = match (draws.next_u64() % 100, steering.syntax) {
            _ if steering.only_text => Entry::Text,
            (..60, _) => Entry::Binary,
            (60..67, _) => Entry::OurSerializer,
            (_, None) => Entry::Binary,
            (67..74, Some(_)) => Entry::OurDeserializer,
            (98.., Some(syntax)) if syntax != Syntax::Extended => Entry::IllFormed,
            (_, Some(_)) => Entry::Text,
        };
        let course = steering.course(&mut draws);
        Self {
            focus: steering.focus().clone(),
            ..Self::on_course(seed, size, entry, course, steering.syntax)
        }
    }

    pub(super) fn on_course(
        seed: u64,
        size: usize,
        entry: Entry,
        course: Course,
        syntax: Option<Syntax>,
    ) -> Self {
        Self {
            conjunctions: course.conjunctions,
            ..Self::plain(seed, size, entry, course.features, syntax)
        }
    }

    pub(crate) fn plain(
        seed: u64,
        size: usize,
        entry: Entry,
        features: FeatureSet,
        syntax: Option<Syntax>,
    ) -> Self {
        Self {
            seed,
            size,
            entry,
            features,
            conjunctions: Vec::new(),
            focus: FeatureSet::new(),
            syntax: syntax.filter(|_| !matches!(entry, Entry::Binary | Entry::OurSerializer)),
        }
    }

    /// The features that this case would have had, were nothing avoided but what the target lacks.
    pub(crate) fn unsteered_features(&self, steering: &Steering) -> Option<FeatureSet> {
        let recipe = Self {
            features: steering.supported().clone(),
            conjunctions: Vec::new(),
            ..self.clone()
        };
        Some(panics::catch(|| recipe.module().ok()).ok()??.1)
    }

    /// How many things that this case is to avoid a module with these features has.
    pub(super) fn strays(&self, features: &FeatureSet) -> usize {
        let met = self.conjunctions.iter().filter(|it| it.is_subset(features));
        features.difference(&self.features).len() + met.count()
    }

    pub(crate) fn config(&self) -> Config {
        let mut config = Config::default();
        config.size = self.size;
        config.features = self.features.clone();
        config.focus = self.focus.clone();
        config.graphs = validity::newer().is_some();
        if !matches!(self.entry, Entry::Binary | Entry::OurDeserializer) {
            config.start = Start::Dialect;
        }
        config
    }

    /// The module alone, unchecked. One that has a whole conjunction is made again without one of
    /// its members, a different one from case to case. So each member stays as common as it can.
    pub(crate) fn module(&self) -> Made {
        let mut config = self.config();
        let mut seed = self.seed;
        let mut draws = SplitMix64::seed_from_u64(seed);
        let mut made = self.lower(&Program::from_seed(seed, &config))?;
        let mut control = FeatureSet::new();
        let mut clear = None;
        for _ in 0..MOST_DETOURS {
            let met = Vec::from_iter(self.conjunctions.iter().filter(|it| it.is_subset(&made.1)));
            let features_before = config.features.len();
            if met.is_empty() {
                // A detour that also loses a loop or a selection is taken only for want of another.
                if control.intersection(&config.features).is_subset(&made.1) {
                    return Ok(made);
                }
                clear = Some(made);
            }
            for conjunction in met {
                control = control.union(&constructs_among(conjunction));
                let members = conjunction.difference(&self.focus);
                let member = member_to_drop(&members, draws.next_u64());
                if let Some(member) = member.filter(|_| conjunction.is_subset(&config.features)) {
                    config.features.remove(member);
                }
            }
            // The same seed keeps the rest of its swarm.
            if config.features.len() == features_before {
                seed = draws.next_u64();
            }
            made = self.lower(&Program::from_seed(seed, &config))?;
        }
        Ok(clear.unwrap_or(made))
    }

    pub(crate) fn lower(&self, program: &Program) -> Made {
        // A version that cannot say this module is given its binary.
        let text = |module: &dialect::Module| {
            let text = dialect::print(module, self.syntax?).ok()?;
            Some((Module::Text(text), features_of_module(module)))
        };
        let binary = |words: Vec<u32>| {
            let features = features_of_binary(&words);
            (Module::Binary(words), features)
        };
        Ok(match self.entry {
            Entry::Binary => binary(program.to_binary()),
            Entry::OurDeserializer => {
                let words = program.to_binary();
                text(&dialect::deserialize(&words)?).unwrap_or_else(|| binary(words))
            }
            Entry::Text | Entry::OurSerializer | Entry::IllFormed => {
                let module = program.to_dialect()?;
                match text(&module) {
                    Some(made) => made,
                    None => binary(dialect::serialize(&module)?),
                }
            }
        })
    }

    pub(crate) fn make(&self) -> Result<Case, Defective> {
        match self.ill_formed() {
            Some(module) => Ok(Case::unchecked(module)),
            None => Case::checked(|| self.module()),
        }
    }

    /// `None` also when steering allows no flaw. The case is then sound text.
    fn ill_formed(&self) -> Option<Module> {
        let syntax = self.syntax.filter(|_| self.entry == Entry::IllFormed)?;
        let module = ill_formed_module(self.seed, &self.config())?;
        dialect::print(&module, syntax).ok().map(Module::Text)
    }
}

impl Case {
    /// For a module that is not meant to be valid.
    pub(crate) fn unchecked(module: Module) -> Self {
        Self {
            features: module.features(),
            subject: Subject::new(module),
        }
    }

    /// The generated module, once it is seen to be valid and defined.
    pub(crate) fn checked(generate: impl FnOnce() -> Made) -> Result<Self, Defective> {
        let made = panics::catch(|| {
            let (module, features) = generate().map_err(|error| Defective {
                problem: format!("no module could be made: {error}"),
                module: None,
            })?;
            let subject = Subject::new(module);
            let problem = match &subject.reference {
                Err(defect) => Some(format!("the generated module is ill-formed: {defect}")),
                // Such a module promises only to be valid.
                Ok(_) if features.iter().any(|it| it.name() == "non-executable") => None,
                Ok(reference) => (reference.baseline.misbehaviour())
                    .map(|how| format!("the generated module {how}")),
            };
            match problem {
                Some(problem) => Err(Defective {
                    problem,
                    module: Some(subject.input),
                }),
                None => Ok(Case { subject, features }),
            }
        });
        made.unwrap_or_else(|problem| {
            Err(Defective {
                problem,
                module: None,
            })
        })
    }
}
