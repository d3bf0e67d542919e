//! What stops a command. A target's misbehaviour is never one of these: that is a verdict.

use std::io;
use std::path::{Path, PathBuf};

use super::text::name;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("{}: {source}", name(path.display()))]
    Io { path: PathBuf, source: io::Error },
    #[error("{}: {problem}", name(path.display()))]
    BadFile { path: PathBuf, problem: String },
    /// The file may well be right.
    #[error("{}: {problem}", name(path.display()))]
    TooNew { path: PathBuf, problem: String },
    #[error(
        "{}: format {found} is not one that this spvtrip reads (1 to {newest}); a newer release may have written it",
        name(path.display())
    )]
    UnknownFormat {
        path: PathBuf,
        found: u32,
        newest: u32,
    },
    #[error("unknown {what} `{name}`{}", .nearest.as_ref().map(|n| format!("; did you mean `{n}`?")).unwrap_or_default())]
    UnknownName {
        what: &'static str,
        name: String,
        nearest: Option<String>,
    },
    #[error("{tool} was not found; {hint}")]
    MissingTool { tool: String, hint: &'static str },
    #[error("cannot use {tool}: {problem}")]
    UnusableTool { tool: String, problem: String },
    #[error("{problem}. That is trouble of the machine, and no finding")]
    Trouble { problem: String },
    #[error("{0}")]
    Usage(String),
    #[error("{}: {problem}; nothing in it was changed", name(path.display()))]
    FolderRefused { path: PathBuf, problem: String },
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    pub(crate) fn bad_file(path: &Path, problem: impl ToString) -> Self {
        Self::BadFile {
            path: path.to_owned(),
            problem: problem.to_string(),
        }
    }

    pub(crate) fn trouble(problem: impl ToString) -> Self {
        Self::Trouble {
            problem: problem.to_string(),
        }
    }

    pub(crate) fn unusable(tool: impl ToString, problem: impl ToString) -> Self {
        Self::UnusableTool {
            tool: tool.to_string(),
            problem: problem.to_string(),
        }
    }

    /// Names the closest of `choices`, for a typing mistake.
    pub(crate) fn unknown_name<'a>(
        what: &'static str,
        name: &str,
        choices: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        Self::UnknownName {
            what,
            name: name.to_owned(),
            nearest: nearest(name, choices).map(str::to_owned),
        }
    }
}

pub(crate) fn nearest<'a>(
    typed: &str,
    choices: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let likeness =
        |choice: &str| strsim::normalized_damerau_levenshtein(&typed, &choice.to_lowercase());
    choices
        .into_iter()
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
}

/// Says which path an I/O error is about.
pub(crate) trait At<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> At<T> for io::Result<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|source| Error::Io {
            path: path.as_ref().to_owned(),
            source,
        })
    }
}
