//! A module in one of the two forms that targets read and write.

use rspirv::spirv::MAGIC_NUMBER;
use serde::{Deserialize, Serialize};
use spvtrip_dialect::extension::NO_BLOCK;
use spvtrip_dialect::ir::Attr;
use spvtrip_dialect::passes::{Pass, PassError};
use spvtrip_dialect::{self as dialect, OpKind};
use spvtrip_generators::{FeatureSet, features_of_binary, features_of_module};
use spvtrip_oracles::assembly::instruction_count;

/// Exactly what a target is given, or gives back.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Module {
    /// SPIR-V words, in host order.
    Binary(Vec<u32>),
    /// One `spirv.module`, as MLIR text. Between two edges of a target, text of any language.
    Text(String),
}

impl Module {
    /// Reads what a tool wrote, whatever that is: judging it comes later.
    pub(crate) fn from_output(bytes: &[u8], is_text: bool) -> Self {
        if is_text {
            Self::Text(String::from_utf8_lossy(bytes).into_owned())
        } else {
            Self::Binary(words_of(bytes))
        }
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        match self {
            Self::Binary(words) => bytes_of(words),
            Self::Text(text) => text.clone().into_bytes(),
        }
    }

    pub(crate) fn byte_count(&self) -> usize {
        match self {
            Self::Binary(words) => size_of_val(&words[..]),
            Self::Text(text) => text.len(),
        }
    }

    pub(crate) fn extension(&self) -> &'static str {
        match self {
            Self::Binary(_) => "spv",
            Self::Text(_) => "mlir",
        }
    }

    /// The named features that it uses; none for text that we cannot parse.
    pub(crate) fn features(&self) -> FeatureSet {
        match self {
            Self::Binary(words) => features_of_binary(words),
            Self::Text(text) => parse_one(text)
                .map(|module| features_of_module(&module))
                .unwrap_or_default(),
        }
    }

    /// The binary that it stands for, by our own serializer if it is text.
    pub(crate) fn to_words(&self) -> Result<Vec<u32>, TextError> {
        match self {
            Self::Binary(words) => Ok(words.clone()),
            Self::Text(text) => {
                let module = parse_one(text)?;
                serialize(&module)
            }
        }
    }

    /// Its instructions; for text that has no binary, its lines of code.
    pub(crate) fn instruction_count(&self) -> usize {
        match (self.to_words(), self) {
            (Err(_), Self::Text(text)) => (text.lines().map(str::trim))
                .filter(|line| !line.is_empty() && !line.starts_with("//"))
                .count(),
            (words, _) => instruction_count(&words.unwrap_or_default()),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum TextError {
    #[error(transparent)]
    Parse(#[from] dialect::ParseError),
    #[error("expected one spirv.module, found {0}")]
    ModuleCount(usize),
    #[error("spvtrip's own dialect {0}")]
    Panic(String),
    #[error(transparent)]
    Serialize(#[from] dialect::SerializeError),
    #[error(transparent)]
    Pass(#[from] PassError),
}

/// A panic of our dialect is `builtin`'s finding, which the harness must outlive to report.
fn guarded<T, E: Into<TextError>>(work: impl FnOnce() -> Result<T, E>) -> Result<T, TextError> {
    crate::base::panics::catch(work)
        .map_err(TextError::Panic)?
        .map_err(Into::into)
}

/// Locations become lines, so that their loss is counted.
fn serialize(module: &dialect::Module) -> Result<Vec<u32>, TextError> {
    let mut options = dialect::SerializeOptions::default();
    options.locations = true;
    guarded(|| dialect::serialize_with(module, &options))
}

pub(crate) fn parse_one(text: &str) -> Result<dialect::Module, TextError> {
    let [module] = <[_; 1]>::try_from(guarded(|| dialect::parse(text))?)
        .map_err(|modules| TextError::ModuleCount(modules.len()))?;
    Ok(module)
}

/// The binary of a text, once our own passes have given it any entry point or triple that it lacks.
pub(crate) fn completed_words(text: &str) -> Result<Vec<u32>, TextError> {
    let mut module = parse_one(text)?;
    let mut ops = module.body.iter().map(|&id| &module[id]);
    if ops.clone().all(|op| op.kind != OpKind::EntryPoint)
        && ops.any(|op| op.attributes.contains("spirv.entry_point_abi"))
    {
        Pass::LowerAbi.run(&mut module)?;
    }
    if module.vce.is_none() {
        Pass::UpdateVce.run(&mut module)?;
    }
    serialize(&module)
}

/// The binary of a text, without the `Block` that a serializer gives every buffer's struct.
pub(crate) fn literal_words(text: &str) -> Result<Vec<u32>, TextError> {
    let mut module = parse_one(text)?;
    for id in module.body.clone() {
        let op = &mut module[id];
        if op.kind == OpKind::GlobalVariable && !op.attributes.contains(NO_BLOCK) {
            op.attributes.push(NO_BLOCK, Attr::Unit);
        }
    }
    serialize(&module)
}

pub(crate) fn bytes_of(words: &[u32]) -> Vec<u8> {
    Vec::from_iter(words.iter().map(|word| word.to_le_bytes())).into_flattened()
}

/// Words in the byte order that the magic number shows. A last, partial word becomes a zero, which
/// no instruction starts with, so that the validator refuses it.
pub(crate) fn words_of(bytes: &[u8]) -> Vec<u32> {
    let big_endian = bytes.starts_with(&MAGIC_NUMBER.to_be_bytes());
    let read = if big_endian {
        u32::from_be_bytes
    } else {
        u32::from_le_bytes
    };
    let (words, rest) = bytes.as_chunks();
    words
        .iter()
        .copied()
        .map(read)
        .chain(rest.first().map(|_| 0))
        .collect()
}
