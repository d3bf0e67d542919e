//! Finds LLVM's programs, of which several versions are installed side by side.

use std::path::PathBuf;

use super::command::{banner, find};
use crate::base::error::{Error, Result};
use crate::base::process::Runner;
use crate::base::text::version_order;

const HINT: &str = "on Debian, MLIR's programs are in the package mlir-22-tools and LLVM's in llvm-22, and `ci/setup` installs them";

#[derive(Clone)]
pub(super) struct Program {
    /// As the user would type it.
    pub(super) spelling: String,
    pub(super) path: PathBuf,
    pub(super) version: String,
    pub(super) major: u32,
}

impl Program {
    /// By its name or its path.
    pub(super) fn open(spelling: &str, oldest: u32, runner: &Runner) -> Result<Self> {
        let path = find(spelling, HINT)?;
        let banner = banner(&path, "--version", runner)?;
        let (version, major) = version_in(&banner)
            .ok_or_else(|| Error::unusable(spelling, "its --version names no LLVM version"))?;
        if major < oldest {
            let problem = format!("it is version {version}, and the oldest supported is {oldest}");
            return Err(Error::unusable(spelling, problem));
        }
        Ok(Self {
            spelling: spelling.to_owned(),
            path,
            version: version.to_owned(),
            major,
        })
    }

    /// The newest `name` or `name-N` on PATH.
    pub(super) fn newest(name: &str, oldest: u32, runner: &Runner) -> Result<Self> {
        // Each costs a launch to ask, so of those that are named for a version only the last is asked.
        let names = names_on_path(name);
        let (plain, numbered) = names.split_at(names.partition_point(|it| it == name));
        let open = |name: &String| Self::open(name, oldest, runner).ok();
        (numbered.iter().rev().find_map(open).into_iter())
            .chain(plain.iter().find_map(open))
            .max_by_key(|program| version_order(&program.version))
            .ok_or(Error::MissingTool {
                tool: format!("{name} {oldest} or newer"),
                hint: HINT,
            })
    }

    /// This one, and one of each other version of `name` on PATH, oldest first.
    pub(super) fn with_others(&self, name: &str, oldest: u32, runner: &Runner) -> Vec<Self> {
        let names = names_on_path(name);
        let others = names
            .iter()
            .filter_map(|it| Self::open(it, oldest, runner).ok());
        let mut found = Vec::from_iter(others.filter(|it| it.version != self.version));
        found.push(self.clone());
        found.sort_by_key(|program| version_order(&program.version));
        found.dedup_by(|a, b| a.version == b.version);
        found
    }
}

/// `program` itself first, and then `program-16`, `program-19` and so on.
fn names_on_path(program: &str) -> Vec<String> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut names: Vec<String> = std::env::split_paths(&path)
        .flat_map(|folder| std::fs::read_dir(folder).into_iter().flatten().flatten())
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| is_version_of(program, name))
        .collect();
    names.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    names.dedup();
    names
}

fn is_version_of(program: &str, name: &str) -> bool {
    name.strip_prefix(program).is_some_and(|suffix| {
        suffix.is_empty()
            || suffix
                .strip_prefix('-')
                .is_some_and(|major| major.parse::<u32>().is_ok())
    })
}

fn version_in(banner: &str) -> Option<(&str, u32)> {
    let version = banner
        .split_once("LLVM version ")?
        .1
        .split_whitespace()
        .next()?;
    Some((version, *version_order(version).first()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_from_packaged_and_developer_builds() {
        assert_eq!(
            version_in("Debian LLVM version 22.1.8\n  Optimized"),
            Some(("22.1.8", 22))
        );
        assert_eq!(
            version_in("LLVM (x):\n  LLVM version 23.0.0git\n"),
            Some(("23.0.0git", 23))
        );
        assert_eq!(version_in("cp (GNU coreutils) 9.1"), None);
        assert!(version_order("9.0.1") < version_order("22.1.8"));
    }
}
