//! What a fuzzer's bytes stand for.

use std::sync::Arc;

use spvtrip_dialect::Syntax;
use spvtrip_generators::{FeatureSet, Program, Unstructured};

use super::recipe::{Case, Defective, Entry, Recipe};
use crate::base::error::{Error, Result};
use crate::knowledge::{KnownIssues, Needs, Profile};
use crate::model::{Module, words_of};
use crate::targets::Registry;
use crate::tool::Tool;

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

/// Each fuzz target, with its name for `cargo fuzz` and the target that it runs.
const SHIPPED: [(FuzzTarget, &str, &str); 5] = [
    (FuzzTarget::Builtin, "builtin", "builtin"),
    (FuzzTarget::Naga, "naga", "naga"),
    (FuzzTarget::Spirt, "spirt", "spirt"),
    (FuzzTarget::Deserialize, "deserialize", "builtin"),
    (FuzzTarget::Parse, "parse", "builtin"),
];

/// A fuzz target, ready to turn bytes into cases.
pub(crate) struct Fuzzed {
    pub(crate) name: String,
    pub(crate) tool: Arc<Tool>,
    usage: FuzzTarget,
    /// Those that keep it clear of the shipped known issues.
    features: FeatureSet,
}

impl FuzzTarget {
    pub(crate) fn all() -> [(Self, &'static str); SHIPPED.len()] {
        SHIPPED.map(|(target, name, _)| (target, name))
    }
}

impl Fuzzed {
    /// A shipped fuzz target, or any linked target. The bytes for one of those are the generator's choices.
    pub(crate) fn named(name: &str, registry: &Registry) -> Result<Self> {
        let shipped = SHIPPED.into_iter().find(|(_, own, _)| *own == name);
        let (usage, _, tool) = shipped.unwrap_or((FuzzTarget::Naga, name, name));
        let unknown = || Error::unknown_name("fuzz target", name, SHIPPED.map(|(_, name, _)| name));
        let tool = registry.linked(tool).ok_or_else(unknown)?;
        let missing = Profile::of(&tool.identity)?.map(|it| it.unsupported);
        let known = KnownIssues::load(&[])?;
        let own = known
            .all()
            .filter(|it| tool.identity.is(&it.family, &it.versions));
        let avoided = own
            .filter_map(|it| Needs::of(&it.triggers).principal())
            .collect();
        Ok(Self {
            name: name.to_owned(),
            usage,
            features: (FeatureSet::all().difference(&missing.unwrap_or_default()))
                .difference(&avoided),
            tool: Arc::new(tool),
        })
    }

    /// The module that `data` stands for.
    pub(crate) fn case(&self, data: &[u8]) -> Result<Case, Defective> {
        let mut choices = Unstructured::new(data);
        let entry = match (
            self.usage,
            choices.arbitrary::<u8>().unwrap_or_default() % 4,
        ) {
            (FuzzTarget::Builtin, 1) | (FuzzTarget::Parse, 0 | 1) => Entry::Text,
            (FuzzTarget::Builtin, 2) => Entry::OurSerializer,
            (FuzzTarget::Parse, _) => Entry::OurDeserializer,
            _ => Entry::Binary,
        };
        let recipe = Recipe::plain(
            0,
            MODULE_INSTRUCTIONS,
            entry,
            self.features.clone(),
            Some(Syntax::Extended),
        );
        let generate = |choices: &mut Unstructured| {
            recipe.lower(&Program::generate(choices, &recipe.config()))
        };
        let module = match (self.usage, std::str::from_utf8(data)) {
            (FuzzTarget::Builtin | FuzzTarget::Naga | FuzzTarget::Spirt, _) => {
                return Case::checked(|| generate(&mut choices));
            }
            (FuzzTarget::Deserialize, _) if crate::files::has_magic(data) => {
                Module::Binary(words_of(data))
            }
            (FuzzTarget::Parse, Ok(text)) if text.contains("spirv.") => {
                Module::Text(text.to_owned())
            }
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
