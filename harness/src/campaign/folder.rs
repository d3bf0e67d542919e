//! A campaign's folder, held by one process at a time.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use crate::base::error::{At, Error, Result};
use crate::files::{self, PARTIAL_PREFIX};
use crate::model::Module;
use crate::record::{self, Record};
use crate::report;
use crate::triage::Finding;

const LOCK_FILE: &str = ".lock";

pub(crate) struct Folder {
    path: PathBuf,
    /// The system releases it when the process ends, however it ends.
    _lock: File,
}

impl Folder {
    /// Takes a new or empty folder, or one that holds a campaign, which is returned.
    pub(crate) fn open(path: &Path) -> Result<(Self, Option<Record>)> {
        let refuse = |problem: &str| Error::FolderRefused {
            path: path.to_owned(),
            problem: problem.to_owned(),
        };
        if path.exists() && !path.is_dir() {
            return Err(refuse("this is a file, and a folder is needed"));
        }
        fs::create_dir_all(path).at(path)?;
        let has_record = || path.join(record::FILE_NAME).exists();
        if has_record() {
            // Before the lock file is made, in case it is another program's campaign.json.
            Record::read(path)?;
        } else if holds_other_files(path)? && !has_record() {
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
        let record = has_record().then(|| Record::read(path)).transpose()?;
        let folder = Self {
            path: path.to_owned(),
            _lock: lock,
        };
        folder.remove_partial_files()?;
        Ok((folder, record))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn save_finding(&self, finding: &Finding, seed: u64) -> Result<()> {
        report::write_folder(&self.path.join(finding.folder()), finding, seed)
    }

    /// For a finding whose reduction is under way.
    pub(super) fn save_reproducer(&self, finding: &Finding) -> Result<()> {
        report::write_reproducer(&self.path.join(finding.folder()), finding)
    }

    /// For the folder of a finding that has another id now.
    pub(crate) fn remove_finding(&self, folder: &str) -> Result<()> {
        match fs::remove_dir_all(self.path.join(folder)) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                Err(error).at(self.path.join(folder))
            }
            _ => Ok(()),
        }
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
