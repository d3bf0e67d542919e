//! From a binary to the dialect.
//!
//! Each instruction becomes the op of its row if that can say all of it, and otherwise a `spvx` op.

mod annotations;
mod constants;
mod constructs;
mod function;
mod globals;
mod graph;
mod instruction;
mod reader;
mod regions;
mod types;
mod yields;

use std::ops::Range;

use rspirv::spirv::Op as Opcode;
use rustc_hash::FxHashSet;

use reader::{Binary, Read};

use crate::error::DeserializeError;
use crate::ir::{BlockId, Module, OpId, Type, Value, Vce};
use crate::{OpKind, grammar};

/// Reads a binary of either byte order. Every valid one gives a module that verifies; an invalid one
/// gives an error, or a module that may not.
pub fn deserialize(words: &[u32]) -> Result<Module, DeserializeError> {
    let binary = Binary::read(words)?;
    let mut deserializer = Deserializer {
        binary: &binary,
        module: Module::new(Vce {
            minor_version: binary.minor_version,
            ..Vce::default()
        }),
        entries: binary
            .instructions
            .iter()
            .map(|_| Entry::default())
            .collect(),
        body: Vec::new(),
        taken_symbols: FxHashSet::default(),
        taken_struct_names: FxHashSet::default(),
        taken_types: FxHashSet::default(),
        made_up: 0,
        wanted_constants: Vec::new(),
        inline_budget: (1 << 20) + 16 * words.len(),
        scope: Scope::default(),
    };
    deserializer.module.reserve(binary.instructions.len());
    deserializer.run()?;
    Ok(deserializer.module)
}

/// What is known of one instruction.
#[derive(Default)]
struct Entry {
    /// The instructions that name or decorate it, and the lines before it.
    notes: Vec<annotations::Note>,
    is_local: bool,
    /// Whether an instruction other than its notes uses it.
    is_used: bool,
    /// For a type.
    ty: Option<Type>,
    height: usize,
    /// For a module-level op.
    symbol: Option<String>,
    kind: Option<OpKind>,
    /// For a constant that a function can spell: how many scalars that takes.
    inline_size: Option<usize>,
    /// Its value, and the function in which that holds.
    value: Option<(usize, Value)>,
    /// For a label: its block's place in the function.
    block: usize,
}

/// The function that is being read, or was read last.
#[derive(Default)]
struct Scope {
    instructions: Range<usize>,
    entry: Option<BlockId>,
    /// Constants and addresses, which go first in the entry block.
    prologue: Vec<OpId>,
    /// How many such ops the entry block holds already.
    placed: usize,
}

struct Deserializer<'b> {
    binary: &'b Binary,
    module: Module,
    entries: Vec<Entry>,
    /// Module-level ops, by the index of their instruction.
    body: Vec<(usize, OpId)>,
    taken_symbols: FxHashSet<String>,
    taken_struct_names: FxHashSet<String>,
    taken_types: FxHashSet<Type>,
    made_up: u32,
    /// Constants that have a symbol, but no op yet.
    wanted_constants: Vec<usize>,
    /// How many more scalars may be spelled in functions, before constants become symbols instead.
    inline_budget: usize,
    scope: Scope,
}

impl Deserializer<'_> {
    fn run(&mut self) -> Read {
        let functions = self.find_functions()?;
        self.collect_notes()?;
        self.name_symbols();
        let globals = (0..self.entries.len()).filter(|&index| !self.entries[index].is_local);
        // What comes before the types may refer to anything after it.
        let (preamble, declarations): (Vec<usize>, Vec<usize>) =
            globals.partition(|&index| globals::is_preamble(self.binary.opcode(index)));
        for &index in declarations.iter().chain(&preamble) {
            self.global(index)?;
        }
        if !preamble
            .iter()
            .any(|&index| self.binary.opcode(index) == Opcode::MemoryModel)
        {
            let message = "the module has no OpMemoryModel".to_owned();
            return Err(DeserializeError::Malformed {
                offset: self.binary.words.len(),
                message,
            });
        }
        self.declare_wanted_constants()?;
        for instructions in functions {
            self.function(instructions)?;
        }
        self.keep_unused_constants(&declarations)?;
        self.keep_types(&declarations)?;
        self.declare_wanted_constants()?;
        // MLIR's serializer needs a function before the ops that name it.
        let binary = self.binary;
        let names_a_function = |index| {
            use rspirv::spirv::Op::*;
            matches!(
                binary.opcode(index),
                EntryPoint | ExecutionMode | ExecutionModeId | GraphEntryPointARM
            )
        };
        self.body
            .sort_by_key(|&(index, _)| (names_a_function(index), index));
        self.module.body = self.body.iter().map(|&(_, op)| op).collect();
        Ok(())
    }

    /// Each function or graph, without its end. Marks what is inside one.
    fn find_functions(&mut self) -> Read<Vec<Range<usize>>> {
        let mut functions = Vec::new();
        let mut open = None;
        for (index, instruction) in self.binary.instructions.iter().enumerate() {
            self.entries[index].is_local = open.is_some();
            match (instruction.opcode, open) {
                (Opcode::Function | Opcode::GraphARM, None) => open = Some(index),
                (Opcode::FunctionEnd | Opcode::GraphEndARM, Some(start)) => {
                    functions.push(start..index);
                    open = None;
                }
                (opcode, Some(_))
                    if grammar::is_type(instruction.row) || grammar::is_annotation(opcode) =>
                {
                    return self.binary.malformed(index, "stands inside a function");
                }
                _ => {}
            }
        }
        open.map_or(Ok(functions), |start| {
            self.binary.malformed(start, "has no end")
        })
    }

    fn made_up_name(&mut self, stem: &str) -> String {
        self.made_up += 1;
        format!("spirv_{stem}_{}", self.made_up)
    }
}
