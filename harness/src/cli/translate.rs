//! `spvtrip translate`: our dialect behind `mlir-translate`'s flags.

use std::error::Error as StdError;
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};

use memchr::memmem;
use spvtrip_dialect::{self as dialect, Syntax};
use spvtrip_oracles::assembly::assemble;

use super::{Status, warn};
use crate::error::{At, Error, Result};
use crate::files::{self, Format};
use crate::module::{Module, bytes_of};

const DEFAULT_MARKER: &str = "// -----";
/// How much output gathers before it goes to stdout.
const OUTPUT_BUFFER_BYTES: usize = 64 << 10;

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Translation {
    /// Dialect text to a binary
    #[arg(long)]
    serialize_spirv: bool,
    /// A binary, or a .spvasm file, to dialect text
    #[arg(long)]
    deserialize_spirv: bool,
    /// Dialect text to a binary, and back
    #[arg(long)]
    test_spirv_roundtrip: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Version {
    /// MLIR 22, with spvtrip's extension where MLIR cannot say the module
    Extended,
    #[value(name = "22")]
    Mlir22,
    #[value(name = "19")]
    Mlir19,
    #[value(name = "16")]
    Mlir16,
}

/// The input and output flags of MLIR's tools.
#[derive(clap::Args)]
pub(super) struct Streams {
    /// The input, or - for stdin
    #[arg(value_name = "FILE", default_value = "-")]
    input: PathBuf,
    /// The output, or - for stdout
    #[arg(short = 'o', long = "output", value_name = "OUT", default_value = "-")]
    output: PathBuf,
    /// Split the input at each marker, and process the chunks apart
    #[arg(long, value_name = "MARKER", num_args = 0..=1, require_equals = true, default_missing_value = DEFAULT_MARKER)]
    split_input_file: Option<String>,
    /// What stands between the chunks' outputs [default: `// -----` in text, nothing between binaries]
    #[arg(long, value_name = "MARKER")]
    output_split_marker: Option<String>,
    /// Accepted for MLIR's sake; a `module { }` wrapper is never needed, and always allowed
    #[arg(long)]
    no_implicit_module: bool,
    /// Which version's text to print
    #[arg(long, value_enum, default_value = "extended")]
    syntax: Version,
    /// Print every op in the generic form
    #[arg(long)]
    mlir_print_op_generic: bool,
}

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    translation: Translation,
    #[command(flatten)]
    streams: Streams,
}

type Outcome<T> = Result<T, Box<dyn StdError>>;

pub(super) fn run(args: &Args) -> Result<Status> {
    let Args {
        translation,
        streams,
    } = args;
    if translation.deserialize_spirv {
        let chunks = streams.binaries()?;
        return streams.process(&chunks, true, |words| {
            Ok(streams.print(&dialect::deserialize(words)?)?.into_bytes())
        });
    }
    streams.process(
        &streams.texts()?,
        translation.test_spirv_roundtrip,
        |text: &String| {
            let module = crate::module::parse_one(text)?;
            Ok(if translation.serialize_spirv {
                bytes_of(&dialect::serialize(&module)?)
            } else {
                streams.print(&dialect::round_trip(&module)?)?.into_bytes()
            })
        },
    )
}

/// What lies between the markers.
fn split(bytes: &[u8], marker: Option<&str>) -> impl Iterator<Item = Range<usize>> {
    let ends = (marker.into_iter())
        .flat_map(|marker| memmem::find_iter(bytes, marker))
        .chain([bytes.len()]);
    let mut start = 0;
    ends.map(move |end| std::mem::replace(&mut start, end + marker.map_or(0, str::len))..end)
}

fn write_to_stdout(bytes: &[u8]) -> Result<()> {
    let mut stdout = std::io::stdout();
    stdout
        .write_all(bytes)
        .and_then(|()| stdout.flush())
        .at("stdout")
}

impl Streams {
    fn name(&self) -> &Path {
        if self.input == Path::new("-") {
            Path::new("<stdin>")
        } else {
            &self.input
        }
    }

    fn read(&self) -> Result<Vec<u8>> {
        if self.input == Path::new("-") {
            return files::read_limited(std::io::stdin(), self.name());
        }
        files::read_bytes(&self.input)
    }

    fn marker(&self) -> Option<&str> {
        self.split_input_file
            .as_deref()
            .filter(|marker| !marker.is_empty())
    }

    /// The input, with the default marker for any other.
    fn text(&self) -> Result<String> {
        let text = files::decode_text(&self.read()?, self.name())?;
        let Some(marker) = self.marker().filter(|marker| *marker != DEFAULT_MARKER) else {
            return Ok(text);
        };
        let parts = split(text.as_bytes(), Some(marker)).map(|range| &text[range]);
        Ok(parts
            .collect::<Vec<_>>()
            .join(&format!("\n{DEFAULT_MARKER}\n")))
    }

    /// Each chunk, with any `module { }` wrapper and its attributes.
    pub(super) fn wrapped_texts(&self) -> Result<Vec<Result<Chunk<String>>>> {
        let text = self.text()?;
        files::modules_in_text(&text, self.name())?;
        let parts: Vec<(usize, &str)> = dialect::split_input(&text).collect();
        let chunk = |&(line, part): &(usize, &str)| {
            Ok(Chunk {
                place: (parts.len() > 1).then(|| format!("the chunk at line {line}")),
                content: part.to_owned(),
            })
        };
        Ok(parts.iter().map(chunk).collect())
    }

    /// One text for each `spirv.module`, with its first line in the file.
    fn texts(&self) -> Result<Vec<Result<Chunk<String>>>> {
        let modules = files::modules_in_text(&self.text()?, self.name())?;
        let chunk = |located: files::Located| match located.module {
            Module::Text(content) => Some(Ok(Chunk {
                place: located
                    .line
                    .map(|line| format!("the module at line {line}")),
                content,
            })),
            Module::Binary(_) => None,
        };
        Ok(modules.into_iter().filter_map(chunk).collect())
    }

    fn binaries(&self) -> Result<Vec<Result<Chunk<Vec<u32>>>>> {
        let bytes = self.read()?;
        if Format::of(&self.input) == Some(Format::Spvasm) {
            let content = assemble(&files::decode_text(&bytes, self.name())?)
                .map_err(|error| Error::bad_file(self.name(), error))?;
            return Ok(vec![Ok(Chunk {
                place: None,
                content,
            })]);
        }
        let marker = self.marker();
        let chunk = |(index, range): (usize, Range<usize>)| {
            // MLIR ends the line after a marker.
            let part = &bytes[range];
            let content =
                files::decode_binary(part.strip_prefix(b"\n").unwrap_or(part), self.name())?;
            Ok(Chunk {
                place: marker.map(|_| format!("chunk {}", index + 1)),
                content,
            })
        };
        Ok(split(&bytes, marker).enumerate().map(chunk).collect())
    }

    pub(super) fn print(&self, module: &dialect::Module) -> Outcome<String> {
        let syntax = match self.syntax {
            Version::Extended => Syntax::Extended,
            Version::Mlir22 => Syntax::Mlir22,
            Version::Mlir19 => Syntax::Mlir19,
            Version::Mlir16 => Syntax::Mlir16,
        };
        let print = if self.mlir_print_op_generic {
            dialect::print_generic
        } else {
            dialect::print
        };
        Ok(print(module, syntax)?)
    }

    /// A chunk that fails leaves an empty slot, and an output file is then left as it was.
    pub(super) fn process<T>(
        &self,
        chunks: &[Result<Chunk<T>>],
        gives_text: bool,
        work: impl Fn(&T) -> Outcome<Vec<u8>>,
    ) -> Result<Status> {
        if !gives_text && chunks.len() > 1 && self.split_input_file.is_none() {
            let problem = format!(
                "the file holds {} modules, and a binary holds one; pass --split-input-file",
                chunks.len()
            );
            return Err(Error::bad_file(self.name(), problem));
        }
        let marker = self
            .output_split_marker
            .as_deref()
            .or(gives_text.then_some(DEFAULT_MARKER));
        let separator = marker
            .filter(|marker| !marker.is_empty())
            .map(|marker| format!("{marker}\n"))
            .unwrap_or_default();
        let (mut output, mut status) = (Vec::new(), Status::NothingNew);
        let is_stdout = self.output == Path::new("-");
        for (index, chunk) in chunks.iter().enumerate() {
            if is_stdout && output.len() >= OUTPUT_BUFFER_BYTES {
                write_to_stdout(&output)?;
                output.clear();
            }
            if index > 0 {
                output.extend_from_slice(separator.as_bytes());
            }
            let problem = match chunk
                .as_ref()
                .map(|chunk| (work(&chunk.content), &chunk.place))
            {
                Ok((Ok(bytes), _)) => {
                    output.extend(bytes);
                    continue;
                }
                Ok((Err(error), Some(place))) => {
                    format!("{}: {error} (in {place})", self.name().display())
                }
                Ok((Err(error), None)) => format!("{}: {error}", self.name().display()),
                Err(error) => error.to_string(),
            };
            warn(format_args!("spvtrip: error: {problem}"));
            status = Status::Trouble;
        }
        if is_stdout {
            write_to_stdout(&output)?;
        } else if status == Status::NothingNew {
            files::write_whole(&self.output, &output)?;
        }
        Ok(status)
    }
}

pub(super) struct Chunk<T> {
    /// Which one it is, when there are several.
    place: Option<String>,
    content: T,
}
