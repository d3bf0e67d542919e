//! Known issues: the expected failures of a corpus.

use std::path::Path;

use include_dir::{Dir, include_dir};
use spvtrip_generators::{Feature, FeatureSet};

use super::case::{ExpectedVerdict, MANIFEST, Manifest, Symptom};
use super::parse_features;
use crate::error::{Error, Result};
use crate::files;
use crate::judge::Subject;
use crate::module::Module;
use crate::target::Identity;
use crate::verdict::Signature;

static SHIPPED: Dir = include_dir!("$CARGO_MANIFEST_DIR/corpus/known");

pub(crate) struct KnownIssue {
    /// The name of its case's folder.
    pub(crate) name: String,
    pub(crate) upstream: Option<String>,
    pub(crate) flaky: bool,
    family: String,
    versions: Vec<String>,
    symptoms: Vec<Symptom>,
    triggers: FeatureSet,
    first_trigger: Option<Feature>,
    /// The name and bytes of its input file.
    reproducer: (String, Vec<u8>),
}

impl KnownIssue {
    pub(crate) fn reproducer(&self) -> Result<Subject> {
        let (name, bytes) = &self.reproducer;
        let module: Module = files::only_module(
            files::decode_modules(bytes, Path::new(name))?,
            Path::new(name),
        )?;
        Ok(Subject::new(module))
    }
}

#[derive(Default)]
pub(crate) struct KnownIssues {
    issues: Vec<KnownIssue>,
}

impl KnownIssues {
    /// The shipped issues unless `sources` has `none`, and the cases under every other source.
    pub(crate) fn load(sources: &[String]) -> Result<Self> {
        let mut known = Self::default();
        if !sources.iter().any(|source| source == "none") {
            known.add_shipped()?;
        }
        for source in sources.iter().filter(|source| *source != "none") {
            known.add_folder(Path::new(source))?;
        }
        // The issue with the most triggers is the most exact match.
        known
            .issues
            .sort_by_key(|issue| std::cmp::Reverse(issue.triggers.len()));
        Ok(known)
    }

    fn add_shipped(&mut self) -> Result<()> {
        for folder in SHIPPED.dirs().flat_map(Dir::dirs) {
            let read = |name: &str| {
                let path = folder.path().join(name);
                let file = SHIPPED
                    .get_file(&path)
                    .ok_or_else(|| Error::bad_file(&path, "not in the shipped corpus"))?;
                Ok(file.contents().to_vec())
            };
            let path = folder.path().join(MANIFEST);
            let manifest = Manifest::parse(&files::decode_text(&read(MANIFEST)?, &path)?, &path)?;
            self.add(folder.path(), &manifest, read)?;
        }
        Ok(())
    }

    fn add_folder(&mut self, root: &Path) -> Result<()> {
        let mut cases = 0;
        for entry in walkdir::WalkDir::new(root).sort_by_file_name() {
            let entry = entry.map_err(|error| Error::bad_file(root, error))?;
            if let Some(folder) = entry
                .path()
                .parent()
                .filter(|_| entry.file_name() == MANIFEST)
            {
                self.add(folder, &Manifest::read(folder)?, |name| {
                    files::read_bytes(&folder.join(name))
                })?;
                cases += 1;
            }
        }
        if cases == 0 && !root.is_dir() {
            return Err(Error::bad_file(
                root,
                format!("known issues are a folder of cases, each with a {MANIFEST}"),
            ));
        }
        Ok(())
    }

    fn add(
        &mut self,
        folder: &Path,
        manifest: &Manifest,
        read: impl Fn(&str) -> Result<Vec<u8>>,
    ) -> Result<()> {
        let path = folder.join(MANIFEST);
        let failures = (manifest.expectations.iter())
            .filter(|it| it.verdict == ExpectedVerdict::Finding && it.symptom().is_some());
        for expected in failures.clone() {
            // A case is one cause, and any version that has it may show it as another does.
            let symptoms = (failures.clone())
                .filter(|other| {
                    other.target == expected.target && other.triggers == expected.triggers
                })
                .flat_map(|other| {
                    other
                        .symptom()
                        .into_iter()
                        .chain(other.also.iter().cloned())
                });
            self.issues.push(KnownIssue {
                name: folder
                    .file_name()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into_owned(),
                upstream: expected.upstream.clone(),
                flaky: expected.flaky,
                family: expected.target.clone(),
                versions: expected.versions.clone(),
                symptoms: symptoms.collect(),
                triggers: parse_features(&expected.triggers, &path)?,
                first_trigger: expected
                    .triggers
                    .first()
                    .and_then(|name| Feature::from_name(name)),
                reproducer: (manifest.input.clone(), read(&manifest.input)?),
            });
        }
        Ok(())
    }

    pub(crate) fn of<'a>(&'a self, target: &Identity) -> impl Iterator<Item = &'a KnownIssue> {
        self.issues
            .iter()
            .filter(move |issue| target.is(&issue.family, &issue.versions))
    }

    /// A failure is known only if its module has every trigger of an issue with the same symptom.
    pub(crate) fn explaining(
        &self,
        target: &Identity,
        signature: &Signature,
        features: &FeatureSet,
    ) -> Option<&KnownIssue> {
        let by = |matches: fn(&Symptom, &Signature) -> bool| {
            self.of(target).find(|issue| {
                issue.symptoms.iter().any(|it| matches(it, signature))
                    && issue.triggers.is_subset(features)
            })
        };
        by(Symptom::matches).or_else(|| by(Symptom::matches_as_wildcard))
    }

    /// Features to turn off so that no known issue of `target` is met.
    pub(crate) fn to_avoid(&self, target: &Identity) -> FeatureSet {
        self.of(target)
            .filter_map(|issue| issue.first_trigger)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::verdict::{Kind, Stage};

    #[test]
    fn every_shipped_reproducer_has_its_triggers() {
        let issues = KnownIssues::load(&[]).unwrap().issues;
        let lacking = |issue: &KnownIssue| {
            let features = issue.reproducer().unwrap().input.features();
            let missing = issue.triggers.difference(&features);
            (!missing.is_empty()).then(|| format!("{}: {missing:?}", issue.name))
        };
        assert!(!issues.is_empty());
        assert_eq!(Vec::from_iter(issues.iter().filter_map(lacking)), [""; 0]);
    }

    #[test]
    fn a_version_that_has_a_fault_shares_its_symptoms() {
        let known = KnownIssues::load(&[]).unwrap();
        let is_known = |version, text: &str, trigger| {
            let signature = Signature {
                stage: Stage::Deserialize,
                kind: Kind::Rejected,
                text: text.to_owned(),
            };
            let features = Feature::from_name(trigger).into_iter().collect();
            let target = Identity::new("mlir", version);
            known.explaining(&target, &signature, &features).is_some()
        };
        assert!(is_known(
            "19.1.7",
            "refused with no message",
            "duplicate-names"
        ));
        assert!(!is_known(
            "23.1.0",
            "refused with no message",
            "duplicate-names"
        ));
    }

    #[test]
    fn a_wildcard_needs_its_trigger_and_yields_to_an_exact_symptom() {
        let known = KnownIssues::load(&[]).unwrap();
        let name = |text: &str, features: &[&str]| {
            let signature = Signature {
                stage: Stage::Deserialize,
                kind: Kind::Rejected,
                text: text.to_owned(),
            };
            let features = features.iter().filter_map(|it| Feature::from_name(it));
            let target = Identity::new("mlir", "22.1.8");
            let issue = known.explaining(&target, &signature, &features.collect());
            issue.map(|issue| issue.name.as_str())
        };
        let both = ["phi-of-spec-op", "line-outside-block"];
        assert_eq!(name("unheard of", &both), Some("mlir-phi-of-spec-op"));
        assert_eq!(name("unheard of", &both[1..]), None);
        assert_eq!(
            name("a basic block must start with OpLabel", &both),
            Some("mlir-line-outside-block")
        );
    }
}
