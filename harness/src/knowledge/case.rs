//! `case.toml`: the manifest of a corpus case, of a known issue and of a finding's folder alike.

use std::path::Path;

use serde::{Deserialize, Serialize};
use spvtrip_oracles::execution::Inputs;

use crate::base::error::{Error, Result};
use crate::files;
use crate::model::{Expectation, Failure, Identity, Kind, Stage};

pub(crate) const MANIFEST: &str = "case.toml";
pub(crate) const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Manifest {
    pub(crate) format: u32,
    pub(crate) summary: String,
    /// The file, in the same folder, that the target is given.
    pub(crate) input: String,
    /// The JSON file with the buffers that show a wrong result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) buffers: Option<String>,
    /// Where the case came from. Replay never uses it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) origin: Option<String>,
    #[serde(default, rename = "expect")]
    pub(crate) expectations: Vec<Expected>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum ExpectedVerdict {
    Pass,
    Finding,
    Unsupported,
    InvalidInput,
    /// The output is valid, and nothing of it can be compared.
    Inconclusive,
}

/// What some versions of one target do with the case.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Expected {
    pub(crate) target: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) versions: Vec<String>,
    /// Only where the target is not held to its usual standard.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) held_to: Option<Expectation>,
    pub(crate) verdict: ExpectedVerdict,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) kind: Option<Kind>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) stage: Option<Stage>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) signature: Option<String>,
    /// The guilty pass, program or part of the tool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) step: Option<String>,
    /// The features that a module needs, all of them, to meet this fault.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) triggers: Vec<String>,
    /// The tool does not fail on every run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) flaky: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) upstream: Option<String>,
    /// How the same cause shows in other modules.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) also: Vec<Symptom>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Symptom {
    pub(crate) kind: Kind,
    pub(crate) stage: Stage,
    pub(crate) signature: String,
}

impl Symptom {
    pub(crate) fn matches(&self, failure: &Failure) -> bool {
        self.has_kind_and_stage_of(failure) && failure.is_named_by(&self.signature)
    }

    /// Format 1 lets `*` stand for any signature.
    pub(crate) fn matches_as_wildcard(&self, failure: &Failure) -> bool {
        self.has_kind_and_stage_of(failure) && self.signature == "*"
    }

    fn has_kind_and_stage_of(&self, failure: &Failure) -> bool {
        let silent = |kind| matches!(kind, Kind::Changed | Kind::WrongResult);
        let same_kind = self.kind == failure.kind || silent(self.kind) && silent(failure.kind);
        same_kind && self.stage == failure.stage()
    }
}

impl Expected {
    /// That `target` gives this verdict, and no more than that.
    pub(crate) fn new(target: &Identity, verdict: ExpectedVerdict) -> Self {
        Self {
            target: target.family.clone(),
            versions: Vec::from_iter(Some(target.version.clone()).filter(|it| !it.is_empty())),
            held_to: None,
            verdict,
            kind: None,
            stage: None,
            signature: None,
            step: None,
            triggers: Vec::new(),
            flaky: false,
            upstream: None,
            also: Vec::new(),
        }
    }

    /// That `target` fails so, on its own and not only beside a base build.
    pub(crate) fn of_failure(target: &Identity, failure: &Failure) -> Self {
        match &failure.traits {
            traits if traits.is_admitted => Self::new(target, ExpectedVerdict::Unsupported),
            traits if traits.is_lost_debug_information => Self::new(target, ExpectedVerdict::Pass),
            _ => Self {
                kind: Some(failure.kind),
                stage: Some(failure.stage()),
                signature: Some(failure.signature.text.clone()),
                step: failure.step.clone(),
                ..Self::new(target, ExpectedVerdict::Finding)
            },
        }
    }

    /// The symptom of the case's own input, if it names one in full.
    pub(crate) fn symptom(&self) -> Option<Symptom> {
        Some(Symptom {
            kind: self.kind?,
            stage: self.stage?,
            signature: self.signature.clone()?,
        })
    }
}

impl Manifest {
    pub(crate) fn parse(text: &str, path: &Path) -> Result<Self> {
        files::parse_toml(text, FORMAT, path)
    }

    pub(crate) fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(MANIFEST);
        Self::parse(&files::read_text(&path)?, &path)
    }

    pub(crate) fn write(&self, folder: &Path) -> Result<()> {
        let path = folder.join(MANIFEST);
        let text = toml::to_string(self).map_err(|error| Error::bad_file(&path, error))?;
        files::write_whole(&path, text.as_bytes())
    }

    pub(crate) fn read_buffers(&self, folder: &Path) -> Result<Option<Inputs>> {
        let Some(name) = &self.buffers else {
            return Ok(None);
        };
        let path = folder.join(name);
        parse_buffers(&files::read_bytes(&path)?, &path).map(Some)
    }
}

pub(crate) fn parse_buffers(bytes: &[u8], path: &Path) -> Result<Inputs> {
    serde_json::from_str(&files::decode_text(bytes, path)?)
        .map_err(|error| Error::bad_file(path, error))
}

/// The folder and manifest of the case whose input `file` is, in either form.
fn case_of(file: &Path) -> Result<Option<(&Path, Manifest)>> {
    let Some(folder) = file.parent().filter(|it| it.join(MANIFEST).is_file()) else {
        return Ok(None);
    };
    let manifest = Manifest::read(folder)?;
    let is_input = Path::new(&manifest.input).file_stem() == file.file_stem();
    Ok(is_input.then_some((folder, manifest)))
}

/// The buffers that are stored with `file`, if it is the input of a case.
pub(crate) fn buffers_beside(file: &Path) -> Result<Option<Inputs>> {
    case_of(file)?.map_or(Ok(None), |(folder, manifest)| manifest.read_buffers(folder))
}

/// Whether `file` is the input of a case on which `target` fails only now and then.
pub(crate) fn is_flaky_on(file: &Path, target: &Identity) -> bool {
    let is_flaky = |it: &Expected| it.flaky && target.is(&it.target, &it.versions);
    matches!(case_of(file), Ok(Some((_, manifest))) if manifest.expectations.iter().any(is_flaky))
}
