//! `run --from`: cases that are random variants of the user's own modules.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rand_xoshiro::SplitMix64;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use spvtrip_dialect::{self as dialect, passes::Pass, rewrite};
use spvtrip_generators::{FeatureSet, features_of_binary, mutate};
use spvtrip_oracles::validator::environment_of;
use xxhash_rust::xxh3::Xxh3;

use super::recipe::{Case, Defective, Entry, Recipe};
use crate::base::error::{Error, Result};
use crate::base::panics;
use crate::base::text::{general, name, one_line};
use crate::files;
use crate::model::{Module, Subject, parse_one};

/// How many kinds of unusable module are shown.
const SHOWN_REASONS: usize = 5;
/// How many originals are drawn for one that steering has nothing against. More would starve the others.
const ORIGINALS_DRAWN: usize = 3;
/// Of a hundred cases, how many have types, literals or decorations changed, or another module spliced in.
const MUTATED_PERCENT: u64 = 60;
/// How many mutants are drawn for one that is valid and on course.
const MUTANTS_DRAWN: usize = 4;

struct Original {
    place: String,
    module: Module,
    features: FeatureSet,
}

pub(crate) struct Variants {
    originals: Vec<Original>,
    /// The place and the reason of each file or module that cannot be used.
    unusable: Vec<(String, String)>,
}

fn in_dialect(module: &Module) -> Result<dialect::Module, String> {
    match module {
        Module::Binary(words) => dialect::deserialize(words).map_err(|error| error.to_string()),
        Module::Text(text) => parse_one(text).map_err(|error| error.to_string()),
    }
}

/// Most lit tests are fragments: valid once they may be a library, and have the triple that they need.
fn completed(text: &Module) -> Option<Module> {
    let mut module = in_dialect(text).ok()?;
    Pass::LowerAbi.run(&mut module).ok()?;
    let declared = module.vce.take().unwrap_or_default();
    // With no triple and no target, whatever the module needs is allowed.
    module.attributes.remove("spirv.target_env");
    Pass::UpdateVce.run(&mut module).ok()?;
    let vce = module.vce.as_mut()?;
    vce.capabilities.extend(declared.capabilities);
    vce.capabilities.sort_unstable();
    vce.capabilities.dedup();
    vce.extensions.extend(declared.extensions);
    vce.extensions.sort_unstable();
    vce.extensions.dedup();
    Some(Module::Text(
        dialect::print(&module, dialect::Syntax::Extended).ok()?,
    ))
}

fn usable(module: Module) -> Result<Module, String> {
    let subject = Subject::new(module);
    let Err(defect) = &subject.reference else {
        let words = dialect::serialize(&in_dialect(&subject.input)?).map_err(|e| e.to_string())?;
        return match Subject::new(Module::Binary(words)).reference {
            Ok(_) => Ok(subject.input),
            Err(defect) => Err(format!("after spvtrip's own round trip: {defect}")),
        };
    };
    let is_text = matches!(subject.input, Module::Text(_));
    match is_text
        .then(|| completed(&subject.input))
        .flatten()
        .map(Subject::new)
    {
        Some(whole) if whole.reference.is_ok() => Ok(whole.input),
        _ => Err(defect.to_string()),
    }
}

impl Variants {
    pub(crate) fn load(paths: &[PathBuf]) -> Result<Self> {
        let (mut originals, mut unusable) = (Vec::new(), Vec::new());
        for path in files::module_paths(paths)? {
            let modules = match files::read_modules(&path) {
                Ok(modules) => modules,
                Err(error) if paths.contains(&path) => return Err(error),
                Err(error) => {
                    let place = name(path.display());
                    let reason = error.to_string().replacen(&format!("{place}: "), "", 1);
                    unusable.push((place, one_line(&reason)));
                    continue;
                }
            };
            for located in modules {
                let line = located.line.map(|line| format!(":{line}"));
                let place = format!("{}{}", name(path.display()), line.unwrap_or_default());
                match panics::catch(|| usable(located.module)).flatten() {
                    Ok(module) => originals.push(Original {
                        place,
                        features: module.features(),
                        module,
                    }),
                    Err(reason) => unusable.push((place, one_line(&reason))),
                }
            }
        }
        let variants = Self {
            originals,
            unusable,
        };
        if variants.originals.is_empty() {
            return Err(Error::Usage(variants.remarks().join("\n")));
        }
        Ok(variants)
    }

    /// By content, so that a campaign goes on, and its shards merge, wherever the files lie.
    pub(super) fn description(&self) -> String {
        let mut digest = Xxh3::new();
        for original in &self.originals {
            digest.update(&original.module.to_bytes());
        }
        let count = self.originals.len();
        format!("variants of {count} modules ({:x})", digest.digest())
    }

    /// How many modules are used, and why the others are not, commonest reason first.
    pub(crate) fn remarks(&self) -> Vec<String> {
        let mut by_reason: BTreeMap<String, Vec<&(String, String)>> = BTreeMap::new();
        for entry in &self.unusable {
            by_reason.entry(general(&entry.1)).or_default().push(entry);
        }
        let mut groups: Vec<_> = by_reason.into_values().collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
        let (usable, unusable) = (self.originals.len(), self.unusable.len());
        let mut remarks = vec![format!("--from: {usable} usable, {unusable} unusable")];
        remarks.extend(groups.iter().take(SHOWN_REASONS).map(|group| {
            let (place, reason) = group[0];
            format!("--from: {} unusable like {place}: {reason}", group.len())
        }));
        remarks
    }

    fn any(&self, draws: &mut SplitMix64) -> &Original {
        &self.originals[(draws.next_u64() % self.originals.len() as u64) as usize]
    }

    /// A mutant that is valid wherever `original` is, and no further off the recipe's course.
    fn mutant(
        &self,
        original: &Original,
        recipe: &Recipe,
        draws: &mut SplitMix64,
    ) -> Option<dialect::Module> {
        let words = original.module.to_words().ok()?;
        let (environment, features) = (environment_of(&words).ok()?, features_of_binary(&words));
        let config = Recipe {
            entry: Entry::Binary,
            ..recipe.clone()
        }
        .config();
        (0..MUTANTS_DRAWN).find_map(|_| {
            let donor = self.any(draws).module.to_words().ok()?;
            let mutant = mutate(&words, &donor, draws.next_u64(), &config)?;
            let both = features.union(&features_of_binary(&mutant));
            let is_fit = recipe.strays(&both) == recipe.strays(&features)
                && environment_of(&mutant).is_ok_and(|it| it == environment);
            is_fit.then(|| dialect::deserialize(&mutant).ok())?
        })
    }

    pub(super) fn make(&self, recipe: &Recipe) -> Result<Case, Defective> {
        let mut draws = SplitMix64::seed_from_u64(recipe.seed);
        let drawn = [(); ORIGINALS_DRAWN].map(|()| self.any(&mut draws));
        let clear = drawn.iter().find(|it| recipe.strays(&it.features) == 0);
        let original = *clear.unwrap_or(&drawn[0]);
        let defective = |problem: String, module| Defective {
            problem: format!("a variant of {}: {problem}", original.place),
            module,
        };
        let vary = || {
            let is_mutated = draws.next_u64() % 100 < MUTATED_PERCENT;
            let mutant = is_mutated.then(|| self.mutant(original, recipe, &mut draws));
            let mut module = mutant
                .flatten()
                .map_or_else(|| in_dialect(&original.module), Ok)?;
            rewrite::vary(&mut module, &mut || draws.next_u64());
            let text = recipe
                .syntax
                .and_then(|syntax| dialect::print(&module, syntax).ok());
            // Text loses what MLIR cannot say, such as a copy of a type, and that may be needed.
            let subject = text.map(|text| Subject::new(Module::Text(text)));
            if let Some(subject) = subject.filter(|subject| subject.reference.is_ok()) {
                return Ok(subject);
            }
            let words = dialect::serialize(&module).map_err(|error| error.to_string())?;
            Ok(Subject::new(Module::Binary(words)))
        };
        let subject =
            (panics::catch(vary).flatten()).map_err(|problem| defective(problem, None))?;
        match &subject.reference {
            Err(defect) => Err(defective(defect.to_string(), Some(subject.input))),
            Ok(_) => Ok(Case {
                features: subject.input.features(),
                subject,
            }),
        }
    }
}
