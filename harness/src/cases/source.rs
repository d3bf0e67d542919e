//! Where a campaign's modules come from.

use std::path::PathBuf;

use super::fuzzed::Fuzzed;
use super::recipe::{Case, Defective, Recipe};
use super::variants::Variants;
use crate::base::error::{Error, Result};
use crate::targets::Registry;

pub(crate) enum Source {
    Generated,
    /// Case N is a variant of one of the user's modules.
    Variants(Variants),
    /// Case N is what file N means to a libFuzzer target.
    Fuzzer {
        target: Box<Fuzzed>,
        inputs: Vec<PathBuf>,
    },
}

impl Source {
    /// Without a `target`, the folder names it, as `cargo fuzz` has `artifacts/NAME` and `corpus/NAME`.
    pub(crate) fn of_fuzzer(
        paths: &[PathBuf],
        target: Option<&str>,
        registry: &Registry,
    ) -> Result<Self> {
        let mut inputs = Vec::new();
        for path in paths {
            for entry in walkdir::WalkDir::new(path).sort_by_file_name() {
                let entry = entry.map_err(|error| Error::bad_file(path, error))?;
                inputs.extend(Some(entry.into_path()).filter(|path| path.is_file()));
            }
        }
        let first = inputs
            .first()
            .ok_or_else(|| Error::Usage("--replay names no file".to_owned()))?;
        let by_folder = || Fuzzed::named(first.parent()?.file_name()?.to_str()?, registry).ok();
        let target = match target {
            Some(name) => Fuzzed::named(name, registry)?,
            None => by_folder().ok_or_else(|| {
                Error::bad_file(
                    first,
                    "its folder is not named for a fuzz target; pass --fuzz-target",
                )
            })?,
        };
        Ok(Self::Fuzzer {
            target: Box::new(target),
            inputs,
        })
    }

    /// What tells this source from another in a stored campaign; `None` for the generator.
    pub(crate) fn description(&self) -> Option<String> {
        match self {
            Self::Generated => None,
            Self::Variants(variants) => Some(variants.description()),
            Self::Fuzzer { target, inputs } => {
                let digest = xxhash_rust::xxh3::xxh3_64(format!("{inputs:?}").as_bytes());
                Some(format!(
                    "{} inputs of the fuzz target {} ({digest:x})",
                    inputs.len(),
                    target.name
                ))
            }
        }
    }

    pub(crate) fn make(&self, index: u64, recipe: &Recipe) -> Result<Case, Defective> {
        match self {
            Self::Generated => recipe.make(),
            Self::Variants(variants) => variants.make(recipe),
            Self::Fuzzer { target, inputs } => {
                let path = &inputs[index as usize];
                let unreadable = |error| Defective {
                    problem: format!("{}: {error}", path.display()),
                    module: None,
                };
                target.case(&std::fs::read(path).map_err(unreadable)?)
            }
        }
    }
}
