//! A campaign's folder, held by one process at a time.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use super::state::{FORMAT, State};
use crate::error::{At, Error, Result};
use crate::files::{self, PARTIAL_PREFIX, Versioned};
use crate::module::Module;
use crate::triage::{self, Finding};

const STATE_FILE: &str = "campaign.json";
const LOCK_FILE: &str = ".lock";

pub(crate) struct Folder {
    path: PathBuf,
    /// The system releases it when the process ends, however it ends.
    _lock: File,
}

impl Folder {
    /// Takes a new or empty folder, or one that holds a campaign, which is returned.
    pub(crate) fn open(path: &Path) -> Result<(Self, Option<State>)> {
        let refuse = |problem: &str| Error::FolderRefused {
            path: path.to_owned(),
            problem: problem.to_owned(),
        };
        if path.exists() && !path.is_dir() {
            return Err(refuse("this is a file, and a folder is needed"));
        }
        fs::create_dir_all(path).at(path)?;
        let has_state = || path.join(STATE_FILE).exists();
        if has_state() {
            // Before the lock file is made, in case it is another program's campaign.json.
            read_state(path)?;
        } else if holds_other_files(path)? && !has_state() {
            return Err(refuse(
                "the folder is not empty and holds no spvtrip campaign",
            ));
        }
        let lock = File::options()
            .create(true)
            .append(true)
            .open(path.join(LOCK_FILE))
            .at(path)?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                return Err(refuse("another spvtrip is using the folder"));
            }
            Err(TryLockError::Error(error)) => return Err(error).at(path),
        }
        let state = has_state().then(|| read_state(path)).transpose()?;
        let folder = Self {
            path: path.to_owned(),
            _lock: lock,
        };
        folder.remove_partial_files()?;
        Ok((folder, state))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn save(&self, state: &State) -> Result<()> {
        let path = self.path.join(STATE_FILE);
        let json = serde_json::to_vec(state).map_err(|error| Error::bad_file(&path, error))?;
        files::write_whole(&path, &json)
    }

    pub(crate) fn save_finding(&self, finding: &Finding, seed: u64) -> Result<()> {
        triage::write_folder(&self.path.join(finding.folder()), finding, seed)
    }

    pub(crate) fn save_harness_fault(&self, case: u64, module: &Module) -> Result<()> {
        let folder = self.path.join("harness-faults");
        fs::create_dir_all(&folder).at(&folder)?;
        files::write_whole(
            &folder.join(format!("case-{case}.{}", module.extension())),
            &module.to_bytes(),
        )
    }

    /// What a killed run was in the middle of writing.
    fn remove_partial_files(&self) -> Result<()> {
        for entry in walkdir::WalkDir::new(&self.path)
            .max_depth(3)
            .into_iter()
            .flatten()
        {
            if entry.file_type().is_file()
                && entry
                    .file_name()
                    .to_string_lossy()
                    .starts_with(PARTIAL_PREFIX)
            {
                fs::remove_file(entry.path()).at(entry.path())?;
            }
        }
        Ok(())
    }
}

fn holds_other_files(path: &Path) -> Result<bool> {
    let mut names = fs::read_dir(path)
        .at(path)?
        .flatten()
        .map(|entry| entry.file_name());
    Ok(names.any(|name| {
        name != LOCK_FILE
            && name != "lost+found"
            && !name.to_string_lossy().starts_with(PARTIAL_PREFIX)
    }))
}

/// The campaign in a folder, as last saved.
pub(crate) fn read_state(folder: &Path) -> Result<State> {
    let path = folder.join(STATE_FILE);
    if !path.exists() {
        return Err(Error::bad_file(
            folder,
            format!("not a campaign folder: it has no {STATE_FILE}"),
        ));
    }
    let json = fs::read(&path).at(&path)?;
    let bad = |error| {
        Error::bad_file(
            &path,
            format!("not a spvtrip campaign, or damaged: {error}"),
        )
    };
    serde_json::from_slice::<Versioned>(&json)
        .map_err(bad)?
        .check(FORMAT, &path)?;
    let state: State = serde_json::from_slice(&json).map_err(bad)?;
    // Ids become paths, and the folder may have come from another machine.
    let is_plain = |id: &str| {
        !id.is_empty()
            && id
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    if state.tallies.len() != state.settings.targets.len()
        || !state.buckets().iter().all(|finding| is_plain(&finding.id))
    {
        return Err(Error::bad_file(
            &path,
            "damaged: its targets or finding ids are not as spvtrip writes them",
        ));
    }
    Ok(state)
}
