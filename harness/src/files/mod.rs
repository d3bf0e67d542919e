//! Reads users' modules, and writes files so that no reader ever sees half of one.

mod assembly;
mod mlir_text;

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rspirv::spirv::MAGIC_NUMBER;
use serde::de::DeserializeOwned;
use spvtrip_dialect::binary::{self, FramingError};

pub(crate) use self::assembly::decode_assembly;
pub(crate) use self::mlir_text::{between_markers, chunks};
use crate::base::error::{At, Error, Result};
use crate::model::{Module, words_of};

pub(crate) const MAX_FILE_BYTES: u64 = 64 << 20;
const HEADER_BYTES: usize = 4 * binary::HEADER_WORDS;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// A binary
    Spv,
    /// Assembly, as spirv-as reads it
    Spvasm,
    /// MLIR's SPIR-V dialect
    Mlir,
}

impl Format {
    pub(crate) fn extension(self) -> &'static str {
        match self {
            Self::Spv => "spv",
            Self::Spvasm => "spvasm",
            Self::Mlir => "mlir",
        }
    }

    pub(crate) fn of(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        [Self::Spv, Self::Spvasm, Self::Mlir]
            .into_iter()
            .find(|format| extension.eq_ignore_ascii_case(format.extension()))
    }
}

/// One of the modules in a file.
pub(crate) struct Located {
    /// Where it starts, in a text file that holds several.
    pub(crate) line: Option<usize>,
    pub(crate) module: Module,
}

/// The files named, and the modules under the folders named, each folder's in order.
pub(crate) fn module_paths(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for path in paths {
        if !path.is_dir() {
            found.push(path.clone());
            continue;
        }
        let before = found.len();
        for entry in walkdir::WalkDir::new(path).sort_by_file_name() {
            let entry = entry.map_err(|error| Error::bad_file(path, error))?;
            if !entry.path().is_dir() && Format::of(entry.path()).is_some() {
                found.push(entry.into_path());
            }
        }
        if found.len() == before {
            return Err(Error::bad_file(
                path,
                "the folder holds no .spv, .spvasm or .mlir file",
            ));
        }
    }
    Ok(found)
}

pub(crate) fn read_modules(path: &Path) -> Result<Vec<Located>> {
    decode_modules(&read_bytes(path)?, path)
}

pub(crate) fn decode_modules(bytes: &[u8], path: &Path) -> Result<Vec<Located>> {
    let format = Format::of(path)
        .or(has_magic(bytes).then_some(Format::Spv))
        .ok_or_else(|| {
            Error::bad_file(path, "not a SPIR-V binary, and not named .spvasm or .mlir")
        })?;
    let whole = |words| {
        vec![Located {
            line: None,
            module: Module::Binary(words),
        }]
    };
    match format {
        Format::Spv => Ok(whole(decode_binary(bytes, path)?)),
        Format::Spvasm => Ok(whole(decode_assembly(bytes, path)?)),
        Format::Mlir => {
            let text = decode_text(bytes, path)?;
            let modules = Vec::from_iter(modules_in_text(&text, None, path)?);
            let several = modules.len() > 1;
            let locate = |(line, text)| Located {
                line: several.then_some(line),
                module: Module::Text(text),
            };
            Ok(modules.into_iter().map(locate).collect())
        }
    }
}

/// Each module's first line and text, cut out when it is asked for. There is at least one.
pub(crate) fn modules_in_text<'t>(
    text: &'t str,
    marker: Option<&'t str>,
    path: &Path,
) -> Result<impl Iterator<Item = (usize, String)> + use<'t>> {
    let mut modules = mlir_text::modules_in(text, marker).peekable();
    match modules.peek() {
        Some(_) => Ok(modules),
        None => Err(Error::bad_file(path, "the text holds no spirv.module")),
    }
}

/// The module of a file that must hold exactly one.
pub(crate) fn read_module(path: &Path) -> Result<Module> {
    only_module(read_modules(path)?, path)
}

pub(crate) fn only_module(modules: Vec<Located>, path: &Path) -> Result<Module> {
    match <[_; 1]>::try_from(modules) {
        Ok([only]) => Ok(only.module),
        Err(all) => Err(Error::bad_file(
            path,
            format!("the file holds {} modules, and this takes one", all.len()),
        )),
    }
}

pub(crate) fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let file = File::open(path).at(path)?;
    let length = file.metadata().at(path)?.len();
    read_limited(file, length, path)
}

pub(crate) fn read_limited(source: impl Read, likely_length: u64, path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(likely_length.min(MAX_FILE_BYTES) as usize + 1);
    source
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)
        .at(path)?;
    match bytes.len() as u64 {
        0 => Err(Error::bad_file(path, "the file is empty")),
        1..=MAX_FILE_BYTES => Ok(bytes),
        _ => Err(Error::bad_file(
            path,
            format!(
                "the file is larger than the limit of {} MiB",
                MAX_FILE_BYTES >> 20
            ),
        )),
    }
}

pub(crate) fn has_magic(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGIC_NUMBER.to_le_bytes()) || bytes.starts_with(&MAGIC_NUMBER.to_be_bytes())
}

pub(crate) fn decode_binary(bytes: &[u8], path: &Path) -> Result<Vec<u32>> {
    if !has_magic(bytes) {
        return Err(Error::bad_file(
            path,
            "not a SPIR-V binary: it does not start with the magic number 0x07230203",
        ));
    }
    if bytes.len() < HEADER_BYTES || !bytes.len().is_multiple_of(4) {
        let problem = format!(
            "truncated: {} bytes are not a header and whole 32-bit words",
            bytes.len()
        );
        return Err(Error::bad_file(path, problem));
    }
    let words = words_of(bytes);
    match binary::instructions(&words).finish() {
        Err(error @ FramingError::Truncated(_)) => {
            Err(Error::bad_file(path, format!("truncated: {error}")))
        }
        // The file is all there, so the rest is for the validator to judge.
        _ => Ok(words),
    }
}

/// UTF-8, or what a byte-order mark announces.
pub(crate) fn decode_text<'b>(bytes: &'b [u8], path: &Path) -> Result<Cow<'b, str>> {
    if has_magic(bytes) {
        return Err(Error::bad_file(
            path,
            "this is a SPIR-V binary, and text was expected",
        ));
    }
    if bytes.starts_with(b"ML\xefR") {
        let problem =
            "this is MLIR bytecode, and text was expected; `mlir-opt FILE` prints it as text";
        return Err(Error::bad_file(path, problem));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    let has = |byte| memchr::memchr(byte, text.as_bytes()).is_some();
    if malformed || has(0) {
        return Err(Error::bad_file(
            path,
            "not text in UTF-8, nor in UTF-16 with a byte-order mark",
        ));
    }
    if !has(b'\n') && has(b'\r') {
        return Err(Error::bad_file(
            path,
            "its lines end with CR alone; save it with LF or CRLF",
        ));
    }
    Ok(text)
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    decode_text(&read_bytes(path)?, path).map(Cow::into_owned)
}

/// The field that every stored format starts with. It is read first, so that a newer file is
/// refused for its version and not for a key.
#[derive(serde::Deserialize)]
pub(crate) struct Versioned {
    #[serde(default = "first_format")]
    pub(crate) format: u32,
}

/// A file written by hand may leave the field out.
fn first_format() -> u32 {
    1
}

impl Versioned {
    pub(crate) fn check(&self, newest: u32, path: &Path) -> Result<()> {
        if (1..=newest).contains(&self.format) {
            return Ok(());
        }
        Err(Error::UnknownFormat {
            path: path.to_owned(),
            found: self.format,
            newest,
        })
    }
}

pub(crate) fn parse_toml<T: DeserializeOwned>(
    text: &str,
    newest_format: u32,
    path: &Path,
) -> Result<T> {
    let bad = |error: toml::de::Error| {
        let hint = nearest_choice(error.message()).map(|name| format!("did you mean `{name}`?"));
        Error::bad_file(
            path,
            format!("{error}{}", hint.unwrap_or_default()).trim_end(),
        )
    };
    toml::from_str::<Versioned>(text)
        .map_err(bad)?
        .check(newest_format, path)?;
    toml::from_str(text).map_err(bad)
}

/// For serde's "unknown field `a`, expected one of `b`, `c`", and the same of a variant.
fn nearest_choice(message: &str) -> Option<&str> {
    let mut quoted = message.split('`').skip(1).step_by(2);
    let is_unknown = message.starts_with("unknown field") || message.starts_with("unknown variant");
    crate::base::error::nearest(quoted.next().filter(|_| is_unknown)?, quoted)
}

/// What the names of half-written files start with.
pub(crate) const PARTIAL_PREFIX: &str = ".partial-";

/// After this returns the file is on disk; until then, the old one is.
pub(crate) fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    write_with_mode(path, bytes, 0o666)
}

pub(crate) fn write_with_mode(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    // Renaming over a device or a link, such as /dev/stdout, would replace it.
    if fs::symlink_metadata(path).is_ok_and(|existing| !existing.is_file()) {
        return fs::write(path, bytes).at(path);
    }
    let folder = path
        .parent()
        .filter(|parent| !parent.as_os_str().is_empty());
    let mut file = tempfile::Builder::new()
        .prefix(PARTIAL_PREFIX)
        .permissions(fs::Permissions::from_mode(mode))
        .tempfile_in(folder.unwrap_or(Path::new(".")))
        .at(path)?;
    file.as_file_mut().write_all(bytes).at(path)?;
    file.as_file().sync_data().at(path)?;
    file.persist(path).map_err(|error| error.error).at(path)?;
    Ok(())
}
