//! `suspects.json`: what `spvtrip locate` found, kept in the finding's folder for the draft and the page.

use std::path::Path;

use minijinja::{Value, context};
use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::files;

const FILE_NAME: &str = "suspects.json";
/// How many a report shows.
const SHOWN: usize = 5;
/// How much of a path a report shows. The rest is that of the machine that built the tool.
const SHOWN_COMPONENTS: usize = 3;

#[derive(Serialize, Deserialize)]
pub(crate) struct Suspects {
    /// The build that was run.
    pub(crate) target: String,
    /// How many passing modules of each sort were run.
    pub(crate) neighbours: usize,
    pub(crate) generated: usize,
    /// Most suspect first.
    pub(crate) suspects: Vec<Suspect>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Suspect {
    pub(crate) function: String,
    pub(crate) file: String,
    /// Where the function starts.
    pub(crate) line: u64,
    /// Those that the reproducer runs and the fewest passing modules do.
    pub(crate) lines: Vec<u64>,
    /// How many passing modules run them.
    pub(crate) passing_runs: usize,
    pub(crate) score: f64,
}

impl Suspect {
    /// As `Serialization/Serializer.cpp:12, 15`.
    pub(crate) fn place(&self) -> String {
        let mut components = Vec::from_iter(self.file.rsplit('/').take(SHOWN_COMPONENTS));
        components.reverse();
        let lines = Vec::from_iter(self.lines.iter().map(u64::to_string));
        format!("{}:{}", components.join("/"), lines.join(", "))
    }
}

impl Suspects {
    pub(crate) fn passing_runs(&self) -> usize {
        self.neighbours.saturating_add(self.generated)
    }

    pub(crate) fn write(&self, folder: &Path) -> Result<()> {
        let path = folder.join(FILE_NAME);
        let json =
            serde_json::to_vec_pretty(self).map_err(|error| Error::bad_file(&path, error))?;
        files::write_whole(&path, &json)
    }

    /// `None` if the finding has not been located.
    pub(super) fn read(folder: &Path) -> Result<Option<Self>> {
        let path = folder.join(FILE_NAME);
        if !path.exists() {
            return Ok(None);
        }
        serde_json::from_slice(&files::read_bytes(&path)?)
            .map_err(|error| Error::bad_file(&path, error))
    }

    pub(super) fn shown(&self) -> Value {
        let row = |it: &Suspect| context! { function => it.function, place => it.place(), passing_runs => it.passing_runs };
        context! {
            target => self.target,
            passing_runs => self.passing_runs(),
            rows => Vec::from_iter(self.suspects.iter().take(SHOWN).map(row)),
        }
    }
}
