//! The files that a tool is made of. A version string does not tell two builds apart; they do.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use xxhash_rust::xxh3::Xxh3;

use crate::base::error::{At, Error, Result};
use crate::base::process::is_script;
use crate::base::text::pattern;

/// How long a file may be away, as while it is copied back.
const LONGEST_ABSENCE: Duration = Duration::from_secs(5);
/// Libraries of the system differ among the machines of one campaign, and are nobody's change.
const SYSTEM_FOLDERS: [&str; 6] = [
    "/bin",
    "/lib",
    "/lib64",
    "/usr/bin",
    "/usr/lib",
    "/usr/lib64",
];

#[derive(Default)]
pub(crate) struct Build {
    files: Vec<PathBuf>,
    stamps: Vec<Option<Stamp>>,
    digest: OnceLock<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Stamp {
    /// The size, and when it was last written.
    content: (u64, i64, i64),
    /// Moves also when the file is renamed, or its mode changes.
    touched: (i64, i64),
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let file = fs::metadata(path).ok()?;
        Some(Self {
            content: (file.size(), file.mtime(), file.mtime_nsec()),
            touched: (file.ctime(), file.ctime_nsec()),
        })
    }
}

impl Build {
    pub(crate) fn of(files: impl IntoIterator<Item = PathBuf>) -> Self {
        let mut unique = Vec::new();
        for file in files {
            if !unique.contains(&file) {
                unique.push(file);
            }
        }
        Self {
            stamps: unique.iter().map(|file| Stamp::of(file)).collect(),
            files: unique,
            digest: OnceLock::new(),
        }
    }

    /// Of a command: its program, the script that an interpreter is given, and other programs that it names.
    pub(crate) fn files_of(command: &[String]) -> impl Iterator<Item = PathBuf> {
        let script = command.iter().skip(1).find(|word| !word.starts_with('-'));
        let program = command.first().and_then(|it| which::which(it).ok());
        let is_part = move |word: &&String| {
            is_program(word.as_ref()) || Some(*word) == script && Path::new(word).is_file()
        };
        (program.into_iter()).chain(command.iter().skip(1).filter(is_part).map(PathBuf::from))
    }

    pub(crate) fn files(&self) -> &[PathBuf] {
        &self.files
    }

    /// Its files, with the libraries and programs that they use.
    pub(crate) fn parts(&self) -> Vec<PathBuf> {
        self.files.iter().flat_map(|it| with_parts(it)).collect()
    }

    /// When each file was last moved or touched. If that changes during a launch, the launch may
    /// have missed the file. One that stays away, or has other content, is an error.
    pub(crate) fn disturbances(&self) -> Result<Vec<(i64, i64)>> {
        let mut touched = Vec::new();
        for (file, stamp) in self.files.iter().zip(&self.stamps) {
            let (started, mut now) = (Instant::now(), Stamp::of(file));
            while now.is_none() && started.elapsed() < LONGEST_ABSENCE {
                std::thread::sleep(Duration::from_millis(20));
                now = Stamp::of(file);
            }
            if now.map(|it| it.content) != stamp.map(|it| it.content) {
                let what = now.map_or("removed", |_| "replaced");
                let file = file.display();
                return Err(Error::trouble(format!("{file} was {what} while in use")));
            }
            touched.extend(now.map(|it| it.touched));
        }
        Ok(touched)
    }

    /// Of the files' content, and that of the libraries and programs that they use. `None` if there are none.
    pub(crate) fn digest(&self) -> Result<Option<&str>> {
        if !self.files.is_empty() && self.digest.get().is_none() {
            let mut digest = Xxh3::new();
            for file in self.parts() {
                add_content(&mut digest, &file).at(&file)?;
            }
            let _ = self.digest.set(format!("{:016x}", digest.digest()));
        }
        Ok(self.digest.get().map(String::as_str))
    }
}

fn is_program(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// A program with its shared libraries, or a wrapper script with the programs that it names by path.
fn with_parts(file: &Path) -> Vec<PathBuf> {
    let is_own = |path: &PathBuf| !SYSTEM_FOLDERS.iter().any(|it| path.starts_with(it));
    let mut parts = vec![file.to_owned()];
    if is_script(file) || !is_program(file) {
        let text = fs::read_to_string(file).unwrap_or_default();
        let beside = file.parent().unwrap_or(Path::new(""));
        for path in pattern!(r"[\w.+@/-]*/[\w.+@/-]+").find_iter(&text) {
            // `"$(dirname "$0")/tool"` leaves only `/tool`.
            let places = [
                path.as_str().into(),
                beside.join(path.as_str().trim_start_matches('/')),
            ];
            parts.extend(places.into_iter().filter(|it| is_program(it) && is_own(it)));
        }
    }
    let libraries = Vec::from_iter(parts.iter().flat_map(|it| libraries_of(it)).filter(is_own));
    [parts, libraries].concat()
}

fn libraries_of(program: &Path) -> Vec<PathBuf> {
    let listing = Command::new("ldd").arg("--").arg(program).output();
    let listing = listing.map(|it| it.stdout).unwrap_or_default();
    let listing = String::from_utf8_lossy(&listing);
    let found = pattern!(r"(?m) => (.*) \(0x[0-9a-f]+\)$").captures_iter(&listing);
    found.map(|it| PathBuf::from(&it[1])).collect()
}

fn add_content(digest: &mut Xxh3, path: &Path) -> std::io::Result<()> {
    let (mut file, mut buffer) = (File::open(path)?, vec![0; 1 << 20]);
    while let count @ 1.. = file.read(&mut buffer)? {
        digest.update(&buffer[..count]);
    }
    Ok(())
}
