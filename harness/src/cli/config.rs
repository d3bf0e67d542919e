//! `spvtrip.toml`: named targets, and defaults for the flags.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Deserializer, de};
use spvtrip_generators::FeatureSet;

use crate::base::error::{Error, Result};
use crate::files;
use crate::judge::GpuMode;
use crate::targets::{Declared, Registry};

const FILE_NAME: &str = "spvtrip.toml";
const FORMAT: u32 = 1;
pub(crate) const LARGEST_SIZE: u64 = 100_000;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Config {
    #[serde(rename = "format")]
    _format: de::IgnoredAny,
    pub(crate) targets: BTreeMap<String, Declared>,
    pub(crate) run: Defaults,
    /// `None` if there is no file.
    #[serde(skip)]
    pub(crate) path: Option<PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Defaults {
    pub(crate) targets: Vec<String>,
    #[serde(deserialize_with = "some_duration")]
    pub(crate) time: Option<Duration>,
    pub(crate) cases: Option<u64>,
    pub(crate) size: Option<u64>,
    #[serde(with = "crate::knowledge::by_name")]
    pub(crate) without: FeatureSet,
    pub(crate) jobs: Option<NonZeroUsize>,
    pub(crate) gpu: Option<GpuMode>,
    pub(crate) adapter: Option<String>,
    pub(crate) min_compared: Option<u8>,
    pub(crate) known: Vec<String>,
    #[serde(deserialize_with = "some_duration")]
    pub(crate) reduce_time: Option<Duration>,
    #[serde(deserialize_with = "some_duration")]
    pub(crate) timeout: Option<Duration>,
    pub(crate) memory: Option<std::num::NonZeroU32>,
}

impl Config {
    /// The named file, or else the working folder's if it has one.
    pub(crate) fn load(named: Option<&Path>, registry: &Registry) -> Result<Self> {
        let path = named.unwrap_or(Path::new(FILE_NAME));
        if named.is_none() && !path.exists()
            || path
                .metadata()
                .is_ok_and(|file| file.is_file() && file.len() == 0)
        {
            return Ok(Self::default());
        }
        let mut config: Self = files::parse_toml(&files::read_text(path)?, FORMAT, path)?;
        config.path = Some(path.to_owned());
        let folder = config.folder();
        for source in config
            .run
            .known
            .iter_mut()
            .filter(|source| *source != "none")
        {
            *source = folder.join(&*source).display().to_string();
        }
        match config.problem(registry) {
            Some(problem) => Err(Error::bad_file(path, problem)),
            None => Ok(config),
        }
    }

    /// Relative paths in the file start from here.
    pub(crate) fn folder(&self) -> PathBuf {
        self.path
            .as_deref()
            .and_then(Path::parent)
            .unwrap_or(Path::new(""))
            .to_owned()
    }

    fn problem(&self, registry: &Registry) -> Option<String> {
        if self.run.time.is_some() && self.run.cases.is_some() {
            return Some("[run] has both `time` and `cases`; keep one".to_owned());
        }
        if self
            .run
            .size
            .is_some_and(|size| !(1..=LARGEST_SIZE).contains(&size))
        {
            return Some(format!("`size` must be from 1 to {LARGEST_SIZE}"));
        }
        if self.run.min_compared.is_some_and(|percent| percent > 100) {
            return Some("`min-compared` must be from 0 to 100".to_owned());
        }
        self.targets.iter().find_map(|(name, target)| {
            let is_taken = "has a name that spvtrip uses itself, or a colon; give it another";
            let problem = (registry.is_taken(name).then(|| is_taken.to_owned()))
                .or_else(|| target.problem())?;
            Some(format!(
                "[targets.{}] {problem}",
                crate::base::text::name(name)
            ))
        })
    }
}

/// `90s`, `10m` or `1h30m`; a bare number is seconds.
pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    match text
        .parse()
        .map(Duration::from_secs)
        .or_else(|_| humantime::parse_duration(text))
    {
        Ok(duration) if duration.is_zero() || duration > YEAR => {
            Err("must be more than zero, and at most a year".to_owned())
        }
        parsed => parsed.map_err(|error| format!("{error}; write it as 90s, 10m or 2h")),
    }
}

fn some_duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let text = match toml::Value::deserialize(deserializer)? {
        toml::Value::String(text) => text,
        number => number.to_string(),
    };
    duration(&text).map(Some).map_err(de::Error::custom)
}
