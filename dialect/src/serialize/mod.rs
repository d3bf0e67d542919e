//! From the dialect to a binary.
//!
//! Types, constants and ids are made at their first use in the output, so that the words do not
//! depend on where the text happens to spell them.

mod annotations;
mod constants;
mod edges;
mod function;
mod globals;
mod instruction;
mod types;

use rspirv::spirv::{MAGIC_NUMBER, Op as Opcode};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::{Culprit, SerializeError, VerifyError};
use crate::ir::{Attr, Module, Op, Type, Value};
use crate::verify::{Analysis, analyze};

/// Choices that the text leaves open.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SerializeOptions {
    /// Gives each parsed op an `OpLine` with its position in the file of this name.
    pub debug_file: Option<String>,
    /// Gives each op that has a location an `OpLine` with it.
    pub locations: bool,
}

/// Verifies a module and writes its binary.
pub fn serialize(module: &Module) -> Result<Vec<u32>, SerializeError> {
    serialize_with(module, &SerializeOptions::default())
}

/// [`serialize`], with options.
pub fn serialize_with(
    module: &Module,
    options: &SerializeOptions,
) -> Result<Vec<u32>, SerializeError> {
    let mut serializer = Serializer::new(module, analyze(module)?);
    serializer.run(options).map_err(|failure| {
        let culprit = serializer.current.map_or_else(Culprit::module, Culprit::of);
        match failure {
            Failure::Malformed(message) => VerifyError { culprit, message }.into(),
            Failure::Unsupported(message) => SerializeError::Unsupported { culprit, message },
        }
    })
}

enum Failure {
    Malformed(String),
    Unsupported(String),
}

type Outcome<T = ()> = Result<T, Failure>;

#[cold]
fn malformed<T>(message: impl Into<String>) -> Outcome<T> {
    Err(Failure::Malformed(message.into()))
}

/// The parts of a binary, in order.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Section {
    Capabilities,
    Imports,
    MemoryModel,
    EntryPoints,
    Modes,
    Sources,
    Names,
    Processes,
    Decorations,
    Globals,
    Functions,
    GraphEntryPoints,
    Graphs,
}

const SECTIONS: usize = Section::Graphs as usize + 1;
/// What the 16-bit word count leaves for operands.
const MAX_OPERAND_WORDS: usize = 0xfffe;

/// Attributes that name or decorate an id.
type Notes<'m> = Vec<(&'m str, &'m Attr)>;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Progress {
    #[default]
    Waiting,
    Started,
    Done,
}

struct Serializer<'m> {
    module: &'m Module,
    analysis: Analysis<'m>,
    /// The op to blame.
    current: Option<&'m Op>,
    sections: [Vec<u32>; SECTIONS],
    bound: u32,
    // In these tables, 0 is an id that is not assigned yet.
    value_ids: Vec<u32>,
    symbol_ids: Vec<u32>,
    type_ids: Vec<u32>,
    symbol_progress: Vec<Progress>,
    /// What each construct's result yields.
    yields: FxHashMap<Value, Value>,
    /// Types and constants, by their words and notes.
    unique: FxHashMap<(Vec<u32>, Notes<'m>), u32>,
    imports: FxHashMap<&'m [u8], u32>,
    type_notes: FxHashMap<Type, Notes<'m>>,
    buffer_structs: FxHashSet<Type>,
    recursion: types::Recursion,
    debug_file: Option<u32>,
    /// The `OpString` of each file that a location has named; `None` if locations are not written.
    files: Option<FxHashMap<&'m [u8], u32>>,
    scratch: Vec<u32>,
}

impl<'m> Serializer<'m> {
    fn new(module: &'m Module, analysis: Analysis<'m>) -> Self {
        Serializer {
            module,
            analysis,
            current: None,
            sections: Default::default(),
            bound: 1,
            value_ids: vec![0; module.value_bound()],
            symbol_ids: vec![0; module.op_bound()],
            type_ids: vec![0; module.types.iter().len()],
            symbol_progress: vec![Progress::Waiting; module.op_bound()],
            yields: FxHashMap::default(),
            unique: FxHashMap::with_capacity_and_hasher(64, Default::default()),
            imports: FxHashMap::default(),
            type_notes: FxHashMap::default(),
            buffer_structs: FxHashSet::default(),
            recursion: types::Recursion::new(&module.types),
            debug_file: None,
            files: None,
            scratch: Vec::new(),
        }
    }

    fn run(&mut self, options: &SerializeOptions) -> Outcome<Vec<u32>> {
        let module = self.module;
        let Some(vce) = &module.vce else {
            return malformed("needs a `requires #spirv.vce<..>` triple to be serialized");
        };
        for &capability in &vce.capabilities {
            self.emit(Section::Capabilities, Opcode::Capability, &[capability])?;
        }
        for extension in &vce.extensions {
            self.emit_named(
                Section::Capabilities,
                Opcode::Extension,
                &[],
                extension.as_bytes(),
            )?;
        }
        let models = [module.addressing_model, module.memory_model];
        self.emit(Section::MemoryModel, Opcode::MemoryModel, &models)?;
        self.files = options.locations.then(FxHashMap::default);
        if let Some(file) = &options.debug_file {
            let id = self.fresh_id();
            self.emit_named(Section::Sources, Opcode::String, &[id], file.as_bytes())?;
            self.debug_file = Some(id);
        }
        self.sections[Section::Functions as usize].reserve(4 * module.op_bound());
        self.body()?;
        let version = 1 << 16 | u32::from(vce.minor_version) << 8;
        let mut words = Vec::with_capacity(5 + self.sections.iter().map(Vec::len).sum::<usize>());
        words.extend([MAGIC_NUMBER, version, 0, self.bound, 0]);
        self.sections
            .iter()
            .for_each(|section| words.extend(section));
        Ok(words)
    }

    fn fresh_id(&mut self) -> u32 {
        self.bound += 1;
        self.bound - 1
    }

    fn emit(&mut self, section: Section, opcode: Opcode, operands: &[u32]) -> Outcome {
        check_length(opcode, operands.len())?;
        let words = &mut self.sections[section as usize];
        words.push((operands.len() as u32 + 1) << 16 | opcode as u32);
        words.extend(operands);
        Ok(())
    }

    /// Emits an instruction that ends in a string.
    fn emit_named(
        &mut self,
        section: Section,
        opcode: Opcode,
        operands: &[u32],
        text: &[u8],
    ) -> Outcome {
        let mut words = operands.to_vec();
        push_string(&mut words, text)?;
        self.emit(section, opcode, &words)
    }
}

#[inline]
fn check_length(opcode: Opcode, operand_words: usize) -> Outcome {
    if operand_words <= MAX_OPERAND_WORDS {
        return Ok(());
    }
    let message = format!(
        "an Op{opcode:?} of {} words, where an instruction holds 65535",
        operand_words + 1
    );
    Err(Failure::Unsupported(message))
}

fn push_string(words: &mut Vec<u32>, text: &[u8]) -> Outcome {
    if text.contains(&0) {
        return malformed("has a string with a NUL in it");
    }
    let pack = |bytes: &[u8]| {
        bytes
            .iter()
            .rev()
            .fold(0, |word, &byte| word << 8 | u32::from(byte))
    };
    let whole = text.chunks_exact(4);
    let last = pack(whole.remainder());
    words.extend(whole.map(pack).chain([last]));
    Ok(())
}
