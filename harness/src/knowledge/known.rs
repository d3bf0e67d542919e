//! Known issues: the expected failures of a corpus.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use include_dir::{Dir, include_dir};
use spvtrip_generators::FeatureSet;
use spvtrip_oracles::execution::Inputs;

use super::case::{Expected, ExpectedVerdict, MANIFEST, Manifest, Symptom, parse_buffers};
use super::parse_features;
use crate::base::error::{Error, Result};
use crate::files;
use crate::model::{Module, Subject};

static SHIPPED: Dir = include_dir!("$CARGO_MANIFEST_DIR/corpus/known");

/// What one target's versions do with a case.
pub(crate) struct KnownIssue {
    /// The name of its case's folder.
    pub(crate) name: String,
    pub(crate) summary: String,
    pub(crate) family: String,
    pub(crate) versions: Vec<String>,
    /// That of its reproducer first.
    pub(crate) symptoms: Vec<Symptom>,
    pub(crate) step: Option<String>,
    pub(crate) triggers: FeatureSet,
    pub(crate) flaky: bool,
    pub(crate) upstream: Option<String>,
    pub(crate) case: Arc<Reproducer>,
}

impl KnownIssue {
    /// Whether it damages the tool's state, as reading past an operand does, and so may show in any way.
    pub(crate) fn is_damaging(&self) -> bool {
        const SYMPTOMS_OF_DAMAGE: usize = 4;
        self.symptoms.len() >= SYMPTOMS_OF_DAMAGE
    }
}

/// The files of a case, which are read when first needed.
pub(crate) struct Reproducer {
    /// A name and bytes, as `buffers` has too.
    input: (String, Vec<u8>),
    buffers: Option<(String, Vec<u8>)>,
    features: OnceLock<FeatureSet>,
}

impl Reproducer {
    fn module(&self) -> Result<Module> {
        let (name, bytes) = &self.input;
        files::only_module(files::decode_modules(bytes, name.as_ref())?, name.as_ref())
    }

    pub(crate) fn subject(&self) -> Result<Subject> {
        let buffers = self
            .buffers
            .as_ref()
            .map(|(name, bytes)| parse_buffers(bytes, name.as_ref()));
        let buffers: Option<Inputs> = buffers.transpose()?;
        Ok(Subject::new(self.module()?).with_buffers(&buffers))
    }

    pub(crate) fn features(&self) -> &FeatureSet {
        let detect = || self.module().map(|it| it.features()).unwrap_or_default();
        self.features.get_or_init(detect)
    }
}

#[derive(Default)]
pub(crate) struct KnownIssues(Vec<Arc<KnownIssue>>);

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
        Ok(known)
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &Arc<KnownIssue>> {
        self.0.iter()
    }

    fn add_shipped(&mut self) -> Result<()> {
        for folder in SHIPPED.dirs().flat_map(Dir::dirs) {
            let read = |name: &str| {
                let path = folder.path().join(name);
                let file = SHIPPED.get_file(&path);
                let file =
                    file.ok_or_else(|| Error::bad_file(&path, "not in the shipped corpus"))?;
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
            let problem = format!("known issues are a folder of cases, each with a {MANIFEST}");
            return Err(Error::bad_file(root, problem));
        }
        Ok(())
    }

    fn add(
        &mut self,
        folder: &Path,
        manifest: &Manifest,
        read: impl Fn(&str) -> Result<Vec<u8>>,
    ) -> Result<()> {
        let is_issue =
            |it: &&Expected| it.verdict == ExpectedVerdict::Finding && it.symptom().is_some();
        let failures = Vec::from_iter(manifest.expectations.iter().filter(is_issue));
        if failures.is_empty() {
            return Ok(());
        }
        let file = |name: &String| Ok::<_, Error>((name.clone(), read(name)?));
        let case = Arc::new(Reproducer {
            input: file(&manifest.input)?,
            buffers: manifest.buffers.as_ref().map(file).transpose()?,
            features: OnceLock::new(),
        });
        for expected in &failures {
            // A case is one cause, and any version that has it may show it as another does.
            let alike = (failures.iter())
                .filter(|it| it.target == expected.target && it.triggers == expected.triggers);
            let mut symptoms = Vec::from_iter(expected.symptom());
            for symptom in
                alike.flat_map(|it| it.symptom().into_iter().chain(it.also.iter().cloned()))
            {
                if !symptoms.contains(&symptom) {
                    symptoms.push(symptom);
                }
            }
            self.0.push(Arc::new(KnownIssue {
                name: folder
                    .file_name()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into_owned(),
                summary: manifest.summary.clone(),
                family: expected.target.clone(),
                versions: expected.versions.clone(),
                symptoms,
                step: expected.step.clone(),
                triggers: parse_features(&expected.triggers, &folder.join(MANIFEST))?,
                flaky: expected.flaky,
                upstream: expected.upstream.clone(),
                case: Arc::clone(&case),
            }));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shipped_issue_has_triggers_that_its_reproducer_has_and_no_wildcard() {
        let known = KnownIssues::load(&[]).unwrap();
        let is_sound = |issue: &KnownIssue| {
            !issue.triggers.is_empty()
                && issue.triggers.is_subset(issue.case.features())
                && issue.symptoms.iter().all(|it| it.signature != "*")
        };
        let unsound = known.all().filter(|it| !is_sound(it)).map(|it| &*it.name);
        assert_ne!(known.all().count(), 0);
        assert_eq!(Vec::from_iter(unsound), [""; 0]);
    }
}
