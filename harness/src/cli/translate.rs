//! `spvtrip translate`: our dialect behind `mlir-translate`'s flags.

use std::error::Error as StdError;
use std::io::Write;
use std::path::{Path, PathBuf};

use spvtrip_dialect::{self as dialect, Syntax};

use super::{Status, warn};
use crate::base::error::{At, Error, Result};
use crate::files::{self, Format};
use crate::model::{bytes_of, parse_one};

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

fn syntax(name: &str) -> Result<Syntax, &'static str> {
    match name.parse() {
        Ok(major @ 16..) => Ok(Syntax::of_mlir(major)),
        _ if name == "extended" => Ok(Syntax::Extended),
        _ => Err("expected `extended`, or a major version of MLIR from 16 on"),
    }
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
    /// Whose text to print: a major version of MLIR, or `extended` for 22's with spvtrip's extension where MLIR cannot say the module
    #[arg(long, value_name = "VERSION", value_parser = syntax, default_value = "extended")]
    syntax: Syntax,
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
    let bytes = streams.read()?;
    if translation.deserialize_spirv {
        return streams.process(streams.binaries(&bytes)?, true, |words| {
            Ok(streams.print(&dialect::deserialize(words)?)?.into_bytes())
        });
    }
    let text = files::decode_text(&bytes, streams.name())?;
    let chunks =
        files::modules_in_text(&text, streams.marker(), streams.name())?.map(|(line, content)| {
            Ok(Chunk {
                place: Place::Module(line),
                content,
            })
        });
    streams.process(chunks, translation.test_spirv_roundtrip, |text| {
        let module = parse_one(text)?;
        Ok(if translation.serialize_spirv {
            bytes_of(&dialect::serialize(&module)?)
        } else {
            streams.print(&dialect::round_trip(&module)?)?.into_bytes()
        })
    })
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
            return files::read_limited(std::io::stdin(), 0, self.name());
        }
        files::read_bytes(&self.input)
    }

    fn marker(&self) -> Option<&str> {
        self.split_input_file
            .as_deref()
            .filter(|marker| !marker.is_empty())
    }

    /// Gives `work` each chunk of text whole, with any `module { }` wrapper and its attributes.
    pub(super) fn process_wrapped(
        &self,
        work: impl Fn(&str) -> Outcome<Vec<u8>>,
    ) -> Result<Status> {
        let bytes = self.read()?;
        let text = files::decode_text(&bytes, self.name())?;
        files::modules_in_text(&text, self.marker(), self.name()).map(drop)?;
        let chunks = files::chunks(&text, self.marker()).map(|(line, content)| {
            Ok(Chunk {
                place: Place::Text(line),
                content,
            })
        });
        self.process(chunks, true, |text| work(text))
    }

    fn binaries(&self, bytes: &[u8]) -> Result<Vec<Result<Chunk<Vec<u32>>>>> {
        if Format::of(&self.input) == Some(Format::Spvasm) {
            let content = files::decode_assembly(bytes, self.name())?;
            return Ok(vec![Ok(Chunk {
                place: Place::Binary(1),
                content,
            })]);
        }
        let chunk = |(range, number)| {
            // MLIR ends the line after a marker.
            let part: &[u8] = &bytes[range];
            let content =
                files::decode_binary(part.strip_prefix(b"\n").unwrap_or(part), self.name())?;
            Ok(Chunk {
                place: Place::Binary(number),
                content,
            })
        };
        let ranges = files::between_markers(bytes, self.marker());
        Ok(ranges.zip(1..).map(chunk).collect())
    }

    pub(super) fn print(&self, module: &dialect::Module) -> Outcome<String> {
        let syntax = self.syntax;
        let print = if self.mlir_print_op_generic {
            dialect::print_generic
        } else {
            dialect::print
        };
        Ok(print(module, syntax)?)
    }

    /// A chunk that fails leaves an empty slot, and an output file is then left as it was.
    fn process<T>(
        &self,
        chunks: impl IntoIterator<Item = Result<Chunk<T>>>,
        gives_text: bool,
        work: impl Fn(&T) -> Outcome<Vec<u8>>,
    ) -> Result<Status> {
        let mut chunks = chunks.into_iter().peekable();
        let (first, several) = (chunks.next(), chunks.peek().is_some());
        let chunks = first.into_iter().chain(chunks);
        if !gives_text && several && self.split_input_file.is_none() {
            let problem = format!(
                "the file holds {} modules, and a binary holds one; pass --split-input-file",
                chunks.count()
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
        for (index, chunk) in chunks.enumerate() {
            if is_stdout && output.len() >= OUTPUT_BUFFER_BYTES {
                write_to_stdout(&output)?;
                output.clear();
            }
            if index > 0 {
                output.extend_from_slice(separator.as_bytes());
            }
            let problem = match chunk.map(|chunk| (work(&chunk.content), chunk.place)) {
                Ok((Ok(bytes), _)) => {
                    output.extend(bytes);
                    continue;
                }
                Ok((Err(error), place)) if several => {
                    format!("{}: {error} (in {place})", self.name().display())
                }
                Ok((Err(error), _)) => format!("{}: {error}", self.name().display()),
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

struct Chunk<T> {
    place: Place,
    content: T,
}

/// Which of several chunks one is.
enum Place {
    Module(usize),
    Text(usize),
    Binary(usize),
}

impl std::fmt::Display for Place {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Module(line) => write!(formatter, "the module at line {line}"),
            Self::Text(line) => write!(formatter, "the chunk at line {line}"),
            Self::Binary(number) => write!(formatter, "chunk {number}"),
        }
    }
}
