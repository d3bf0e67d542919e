//! SPIR-V assembly text, as `spirv-as` reads it and `spirv-dis` writes it.

use crate::validator::library::Assembler;
use crate::validator::{self, Environment, Novelty, Version};
use crate::words;

/// Text that is not SPIR-V assembly.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct AssemblyError {
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1.
    pub column: usize,
    /// The assembler's text.
    pub message: String,
}

/// Words that cannot be written as assembly.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct DisassemblyError {
    /// The disassembler's text.
    pub message: String,
}

thread_local! {
    static ASSEMBLER: Assembler = Assembler::new();
}

/// Assembles text, keeping numeric ids.
///
/// A `; Version: 1.x` line among the leading comments sets the version. Without one it is the
/// newest at which the module is valid, or the newest of all if there is none.
pub fn assemble(text: &str) -> Result<Vec<u32>, AssemblyError> {
    assemble_by(text, |text| {
        (ASSEMBLER.with(|assembler| assembler.assemble(text))).map_err(|error| AssemblyError {
            line: error.line + 1,
            column: error.column + 1,
            message: error.first_line(),
        })
    })
}

/// As [`assemble`], with another assembler in the place of the linked one.
pub fn assemble_by(
    text: &str,
    assembler: impl FnOnce(&str) -> Result<Vec<u32>, AssemblyError>,
) -> Result<Vec<u32>, AssemblyError> {
    // The library would take it for the end of the text, and drop the rest in silence.
    if let Some(index) = text.find('\0') {
        let before = &text[..index];
        let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
        return Err(AssemblyError {
            line: before.matches('\n').count() + 1,
            column: index - line_start + 1,
            message: "the text contains a NUL character".to_owned(),
        });
    }
    let declared = declared_version(text)?;
    let mut words = assembler(text)?;
    let version = declared.or_else(|| newest_valid_version(&mut words));
    words[1] = version.unwrap_or(Version::NEWEST).header_word();
    Ok(words)
}

/// What the text declares that is newer than the linked assembler, which may then refuse it.
pub fn novelty(text: &str) -> Option<Novelty> {
    let declares = |line: &&str| {
        (line.split_whitespace().take(3)).any(|it| matches!(it, "OpExtension" | "OpExtInstImport"))
    };
    let mut declarations = text.lines().filter(declares);
    declarations.find_map(|line| validator::novelty(&assemble(line).ok()?))
}

fn declared_version(text: &str) -> Result<Option<Version>, AssemblyError> {
    let header = text
        .lines()
        .map(str::trim)
        .take_while(|l| l.is_empty() || l.starts_with(';'));
    for (index, line) in header.enumerate() {
        let comment = line.trim_start_matches(';').trim_start();
        let Some(number) = comment.strip_prefix("Version:") else {
            continue;
        };
        let Some((major, minor)) = number.trim().split_once('.') else {
            continue;
        };
        let (Ok(major), Ok(minor)) = (major.parse(), minor.parse()) else {
            continue;
        };
        let version = Version::new(major, minor);
        if major != 1 || version > Version::NEWEST {
            let message = format!("SPIR-V {version} is not among 1.0 to {}", Version::NEWEST);
            return Err(AssemblyError {
                line: index + 1,
                column: 1,
                message,
            });
        }
        return Ok(Some(version));
    }
    Ok(None)
}

fn newest_valid_version(words: &mut [u32]) -> Option<Version> {
    (0..=Version::NEWEST.minor)
        .rev()
        .map(|minor| Version::new(1, minor))
        .find(|&version| {
            words[1] = version.header_word();
            validator::validate(words, Environment::Universal(version)).is_ok()
        })
}

/// Text with numeric ids, which [`assemble`] turns back into the same version and instructions.
pub fn disassemble(words: &[u32]) -> Result<String, DisassemblyError> {
    disassemble_with(words, false)
}

/// Text for people, with ids named after their types, values and debug names. Assembling it
/// renumbers the ids.
pub fn disassemble_friendly(words: &[u32]) -> Result<String, DisassemblyError> {
    disassemble_with(words, true)
}

fn disassemble_with(words: &[u32], use_friendly_names: bool) -> Result<String, DisassemblyError> {
    words::check_framing(words).map_err(|error| DisassemblyError {
        message: error.to_string(),
    })?;
    let body = ASSEMBLER
        .with(|assembler| assembler.disassemble(words, use_friendly_names))
        .map_err(|error| DisassemblyError {
            message: error.first_line(),
        })?;
    let version = Version::of(words).unwrap_or(Version::NEWEST);
    Ok(format!("; SPIR-V\n; Version: {version}\n{body}"))
}

/// How many whole instructions follow the header.
pub fn instruction_count(words: &[u32]) -> usize {
    words::instructions(words).count()
}
