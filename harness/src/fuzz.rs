//! The properties that the libFuzzer targets check. They run in this process, for its coverage.

use std::cell::RefCell;
use std::sync::LazyLock;

use spvtrip_dialect::Syntax;
use spvtrip_generators::{FeatureSet, Program, Unstructured};

use crate::campaign::cases::{Case, Defective, Entry, Recipe};
use crate::error::{Error, Result};
use crate::judge::Judge;
use crate::knowledge::{KnownIssues, unsupported_features};
use crate::module::{Module, words_of};
use crate::process::{Runner, Supervisor};
use crate::target::{Registry, Tool};
use crate::verdict::Verdict;

/// Small modules keep the fuzzer fast, and its inputs short.
const MODULE_INSTRUCTIONS: usize = 150;
/// The most edits that one input makes to a generated module.
const MOST_EDITS: usize = 4;

/// What a fuzzer's bytes are used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FuzzTarget {
    /// The generator's choices, for a round trip through our dialect from either start.
    Builtin,
    /// The generator's choices, for a round trip through naga.
    Naga,
    /// The generator's choices, for a round trip through SPIR-T.
    Spirt,
    /// A binary for our deserializer: as it stands if it starts with the magic number, and otherwise
    /// a generated one with a few words changed.
    Deserialize,
    /// Text for our parser: as it stands if it is UTF-8 and names `spirv.`, and otherwise generated
    /// text with a few pieces moved.
    Parse,
}

/// A new fault that a fuzzer's input shows.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct FuzzFailure(String);

/// A fuzz target's judge, and the features that keep it clear of known issues.
struct Prepared {
    judge: Judge,
    features: FeatureSet,
}

static KNOWN: LazyLock<KnownIssues> =
    LazyLock::new(|| KnownIssues::load(&[]).expect("the shipped corpus is tested"));
static SUPERVISOR: LazyLock<Supervisor> = LazyLock::new(Supervisor::in_process);
static PREPARED: LazyLock<[Prepared; FuzzTarget::ALL.len()]> = LazyLock::new(|| {
    let registry = Registry::new(Vec::new());
    FuzzTarget::ALL.map(|target| {
        let tool = registry
            .library(target.tool())
            .expect("it is built in")
            .clone();
        let missing =
            unsupported_features(tool.identity()).expect("the shipped profiles are tested");
        let features = FeatureSet::all()
            .difference(&missing.unwrap_or_default())
            .difference(&KNOWN.to_avoid(tool.identity()));
        Prepared {
            judge: Judge::new(tool, None),
            features,
        }
    })
});

thread_local! {
    static RUNNER: RefCell<Runner<'static>> = RefCell::new(SUPERVISOR.runner().expect("it makes no folder"));
}

impl FuzzTarget {
    pub(crate) const ALL: [Self; 5] = [
        Self::Builtin,
        Self::Naga,
        Self::Spirt,
        Self::Deserialize,
        Self::Parse,
    ];

    /// Checks one input. A known issue, an unsupported feature and a clean refusal of bad input all pass.
    pub fn check(self, data: &[u8]) -> Result<(), FuzzFailure> {
        let judge = &self.prepared().judge;
        let case = self
            .case(data)
            .map_err(|defect| FuzzFailure(format!("harness fault: {}", defect.problem)))?;
        let verdict = RUNNER.with_borrow_mut(|runner| judge.verdict(&case.subject, runner));
        match verdict.map_err(|error| FuzzFailure(error.to_string()))? {
            Verdict::Finding(failure)
                if KNOWN
                    .explaining(judge.tool.identity(), &failure.signature, &case.features)
                    .is_none() =>
            {
                Err(FuzzFailure(format!(
                    "{} at {}: {}",
                    failure.kind,
                    failure.stage(),
                    failure.detail
                )))
            }
            _ => Ok(()),
        }
    }

    /// As `cargo fuzz` knows it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Deserialize => "deserialize",
            Self::Parse => "parse",
            Self::Builtin | Self::Naga | Self::Spirt => self.tool(),
        }
    }

    pub(crate) fn from_name(name: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|target| target.name() == name);
        found.ok_or_else(|| Error::unknown_name("fuzz target", name, Self::ALL.map(Self::name)))
    }

    pub(crate) fn tool(self) -> &'static str {
        match self {
            Self::Naga => "naga",
            Self::Spirt => "spirt",
            Self::Builtin | Self::Deserialize | Self::Parse => "builtin",
        }
    }

    fn prepared(self) -> &'static Prepared {
        &PREPARED[self as usize]
    }

    /// The module that `data` stands for.
    pub(crate) fn case(self, data: &[u8]) -> Result<Case, Defective> {
        let mut choices = Unstructured::new(data);
        let entry = match (self, choices.arbitrary::<u8>().unwrap_or_default() % 4) {
            (Self::Builtin, 1) | (Self::Parse, 0 | 1) => Entry::Text,
            (Self::Builtin, 2) => Entry::OurSerializer,
            (Self::Parse, _) => Entry::OurDeserializer,
            _ => Entry::Binary,
        };
        let recipe = Recipe {
            seed: 0,
            size: MODULE_INSTRUCTIONS,
            entry,
            features: self.prepared().features.clone(),
            syntax: matches!(entry, Entry::Text | Entry::OurDeserializer)
                .then_some(Syntax::Extended),
        };
        let generate = |choices: &mut Unstructured| {
            recipe.lower(&Program::generate(choices, &recipe.config()))
        };
        let module = match (self, std::str::from_utf8(data)) {
            (Self::Builtin | Self::Naga | Self::Spirt, _) => {
                return Case::checked(|| generate(&mut choices));
            }
            (Self::Deserialize, _) if crate::files::has_magic(data) => {
                Module::Binary(words_of(data))
            }
            (Self::Parse, Ok(text)) if text.contains("spirv.") => Module::Text(text.to_owned()),
            _ => {
                let edits: [Edit; MOST_EDITS] = choices.arbitrary().unwrap_or_default();
                let (module, _) = generate(&mut choices).map_err(|error| Defective {
                    problem: error.to_string(),
                    module: None,
                })?;
                damage(module, &edits)
            }
        };
        Ok(Case::unchecked(module))
    }
}

/// What to do, where, and with what.
type Edit = (u8, u16, u32);

fn damage(module: Module, edits: &[Edit]) -> Module {
    match module {
        Module::Binary(mut words) => {
            for &(how, at, value) in edits {
                let at = usize::from(at) % words.len();
                match how % 8 {
                    1 => words[at] = value,
                    2 => words[at] ^= 1 << (value % 32),
                    3 => words[at] = words[at].wrapping_add(value % 8).wrapping_sub(4),
                    4 => words[at] = words[value as usize % words.len()],
                    5 => words.insert(at, value),
                    _ => {}
                }
            }
            Module::Binary(words)
        }
        Module::Text(text) => {
            let mut pieces: Vec<&str> = text
                .split_inclusive(|c: char| !c.is_alphanumeric())
                .collect();
            for &(how, at, value) in edits {
                let (at, other) = (
                    usize::from(at) % pieces.len(),
                    value as usize % pieces.len(),
                );
                match how % 8 {
                    1 => pieces[at] = "",
                    2 => pieces[at] = pieces[other],
                    3 => pieces.insert(at, pieces[other]),
                    4 => pieces.swap(at, other),
                    _ => {}
                }
            }
            Module::Text(pieces.concat())
        }
    }
}

#[cfg(test)]
mod tests {
    use rand_xoshiro::SplitMix64;
    use rand_xoshiro::rand_core::{RngCore, SeedableRng};

    use super::*;

    #[test]
    fn every_fuzz_target_holds_on_random_bytes() {
        let mut random = SplitMix64::seed_from_u64(1);
        for target in FuzzTarget::ALL {
            let mut valid = 0;
            for length in (0..60).map(|step| step * 40) {
                let mut data = vec![0; length];
                random.fill_bytes(&mut data);
                // The other tools have faults that nobody knows yet, and finding one is no failure of ours.
                if let Err(FuzzFailure(failure)) = target.check(&data) {
                    let is_theirs =
                        target.tool() != "builtin" && failure.contains(" at translate: ");
                    assert!(is_theirs, "{target:?} on {length} bytes: {failure}");
                }
                valid += usize::from(
                    target
                        .case(&data)
                        .is_ok_and(|case| case.subject.reference.is_ok()),
                );
            }
            let damages = matches!(target, FuzzTarget::Deserialize | FuzzTarget::Parse);
            assert_eq!(valid < 60, damages, "{target:?} made {valid} valid modules");
        }
    }
}
