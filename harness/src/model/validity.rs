//! Whether a binary is valid: by the linked validator, and where that is too old, by a newer `spirv-val`.

use std::ffi::OsStr;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::OnceLock;

use spvtrip_oracles::validator::{self, Environment, Novelty, PastLimit, Version};

use super::{Defect, Reference, Subject, bytes_of};
use crate::base::error::{Error, Result};
use crate::base::text::{one_line, pattern, version_order};

static NEWER: OnceLock<Option<SpirvVal>> = OnceLock::new();

/// Why a module is neither valid nor invalid.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum Undecided {
    #[error(
        "{0} is newer than the validator, SPIRV-Tools {linked}; put a newer spirv-val on PATH, or name one with --spirv-val",
        linked = validator::RELEASE
    )]
    Newer(Novelty),
    #[error(transparent)]
    PastLimit(PastLimit),
    #[error("the newer spirv-val gave no answer: {0}")]
    NoAnswer(String),
}

/// Why a binary did not pass.
pub(crate) enum Refusal {
    /// With the validator's whole message.
    Invalid(String),
    Undecided(Undecided),
}

/// A `spirv-val` that is newer than the linked validator.
pub(crate) struct SpirvVal {
    pub(crate) program: PathBuf,
    pub(crate) version: String,
}

/// The version in the banner of any program of SPIRV-Tools. Some builds leave out the `v`.
pub(crate) fn spirv_tools_version(banner: &str) -> Option<&str> {
    let found = pattern!(r"SPIRV-Tools v?(\d{4}\.\d+\S*)").captures(banner)?;
    Some(found.get(1)?.as_str())
}

impl SpirvVal {
    fn at(program: PathBuf) -> Option<Self> {
        let banner = Command::new(&program).arg("--version").output().ok()?;
        let banner = [banner.stdout, banner.stderr].concat();
        let version = spirv_tools_version(&String::from_utf8_lossy(&banner))?.to_owned();
        let is_newer = version_order(&version) > version_order(validator::RELEASE);
        is_newer.then_some(Self { program, version })
    }

    /// The `spirv-as` of the same release, if it was installed too.
    pub(crate) fn assembler(&self) -> PathBuf {
        let program = self.program.canonicalize();
        (program.as_ref().unwrap_or(&self.program)).with_file_name("spirv-as")
    }

    fn validate(&self, words: &[u32], environment: Environment) -> Result<(), Refusal> {
        let flags = environment.raised_for(words).spirv_val_flags();
        let no_answer = |why: String| Refusal::Undecided(Undecided::NoAnswer(why));
        let output = piped(&self.program, flags, &bytes_of(words))
            .map_err(|error| no_answer(error.to_string()))?;
        let stderr = String::from_utf8_lossy(&output.stderr);
        let error = pattern!(r"(?ms)^error: (?:line \d+: )?(.*)").captures(&stderr);
        match (output.status.code(), error) {
            (Some(0), _) => Ok(()),
            (Some(1), Some(found)) => Err(Refusal::Invalid(found[1].trim_end().to_owned())),
            _ => Err(no_answer(output.status.to_string())),
        }
    }

    fn environment_of(&self, words: &[u32]) -> Result<Environment, Refusal> {
        let version = Version::of(words).unwrap_or(Version::NEWEST);
        let valid_in = |environment| self.validate(words, environment).map(|()| environment);
        valid_in(Environment::Vulkan(version))
            .or_else(|_| valid_in(Environment::VulkanExtended(version)))
            .or_else(|_| valid_in(Environment::Universal(version)))
    }
}

/// Runs a program of SPIRV-Tools on its stdin.
pub(crate) fn piped(
    program: &Path,
    flags: impl IntoIterator<Item = impl AsRef<OsStr>>,
    bytes: &[u8],
) -> io::Result<Output> {
    let mut input = tempfile::tempfile()?;
    input.write_all(bytes)?;
    input.rewind()?;
    Command::new(program)
        .args(flags)
        .arg("-")
        .stdin(input)
        .output()
}

/// Uses this `spirv-val`, or with `none` only the linked validator. Call it before anything is judged.
pub(crate) fn choose(program: &Path) -> Result<()> {
    let unusable = || {
        let problem = format!("it is no spirv-val newer than {}", validator::RELEASE);
        Error::unusable(program.display(), problem)
    };
    let chosen = (program != "none")
        .then(|| which::which(program).ok().and_then(SpirvVal::at))
        .map(|found| found.ok_or_else(unusable));
    let _ = NEWER.set(chosen.transpose()?);
    Ok(())
}

/// The chosen one, or else the newest on PATH.
pub(crate) fn newer() -> Option<&'static SpirvVal> {
    let search = || {
        let programs = which::which_all("spirv-val").ok()?;
        (programs.filter_map(SpirvVal::at)).max_by_key(|it| version_order(&it.version))
    };
    NEWER.get_or_init(search).as_ref()
}

/// The strictest environment in which an input is valid.
pub(super) fn of_input(words: &[u32]) -> Result<Environment, Defect> {
    let judge = || {
        within_limits(words)?;
        let invalid = match validator::environment_of(words) {
            Ok(environment) => return Ok(environment),
            Err(invalid) => invalid,
        };
        match (
            validator::novelty(words).filter(|_| !invalid.is_our_rule),
            newer(),
        ) {
            (None, _) => Err(Refusal::Invalid(invalid.message)),
            (Some(_), Some(newer)) => newer.environment_of(words),
            (Some(novelty), None) => Err(Refusal::Undecided(Undecided::Newer(novelty))),
        }
    };
    judge().map_err(|refusal| match refusal {
        Refusal::Invalid(message) => Defect::Invalid(one_line(&message)),
        Refusal::Undecided(why) => Defect::Undecided(why),
    })
}

/// Holds an output to the environment of its input.
pub(crate) fn of_output(words: &[u32], reference: &Reference) -> Result<(), Refusal> {
    within_limits(words)?;
    let Err(invalid) = validator::validate(words, reference.environment) else {
        return Ok(());
    };
    // A garbled name is unknown too, so only an output's capabilities can make it newer.
    let novelty = validator::novelty(reference.words())
        .or_else(|| validator::novelty(words).filter(|it| matches!(it, Novelty::Capability(_))));
    match (newer(), novelty) {
        _ if invalid.is_our_rule => Err(Refusal::Invalid(invalid.message)),
        (Some(newer), Some(_)) => newer.validate(words, reference.environment),
        (None, Some(novelty)) => Err(Refusal::Undecided(Undecided::Newer(novelty))),
        // Where both refuse, the linked one speaks, so that a signature is the same on every machine.
        (Some(newer), None) if newer.validate(words, reference.environment).is_ok() => Ok(()),
        (_, None) => Err(Refusal::Invalid(invalid.message)),
    }
}

/// Which rules the newer `spirv-val` holds an input to.
#[derive(Clone, Copy)]
pub(crate) enum Rules {
    /// Those of its environment, which may be Vulkan.
    Own,
    Universal,
}

/// What the newer `spirv-val` has against an input that the linked validator accepts.
pub(crate) fn objection(subject: &Subject, rules: Rules) -> Option<Defect> {
    let (newer, reference) = (newer()?, subject.reference.as_ref().ok()?);
    let environment = match rules {
        Rules::Own => reference.environment,
        Rules::Universal => Environment::Universal(Version::of(reference.words())?),
    };
    match newer.validate(reference.words(), environment) {
        Err(Refusal::Invalid(message)) => Some(Defect::Invalid(format!(
            "spirv-val {}: {}",
            newer.version,
            one_line(&message)
        ))),
        Ok(()) | Err(Refusal::Undecided(_)) => None,
    }
}

fn within_limits(words: &[u32]) -> Result<(), Refusal> {
    validator::within_limits(words).map_err(|it| Refusal::Undecided(Undecided::PastLimit(it)))
}

#[cfg(test)]
mod tests {
    use super::spirv_tools_version;

    #[test]
    fn a_version_is_read_with_or_without_its_v() {
        for (banner, version) in [
            ("SPIRV-Tools v2023.1 unknown hash, 2023-02-15", "2023.1"),
            ("SPIRV-Tools 2026.4 2026.4, 0", "2026.4"),
        ] {
            assert_eq!(spirv_tools_version(banner), Some(version));
        }
    }
}
