//! The module's body.

use rspirv::spirv::Op as Opcode;

use super::annotations::{Target, notes};
use super::instruction::opcode;
use super::{Outcome, Progress, Section, Serializer, malformed, push_string};
use crate::extension::ENTRY_NAME;
use crate::ir::{Attr, Op, OpId};
use crate::verify::symbol_type;
use crate::{OpKind, grammar};

fn section(op: &Op) -> Section {
    match opcode(op) {
        Opcode::ExtInstImport => Section::Imports,
        Opcode::SamplerImageAddressingModeNV => Section::MemoryModel,
        Opcode::ConditionalCapabilityINTEL | Opcode::ConditionalExtensionINTEL => {
            Section::Capabilities
        }
        Opcode::EntryPoint | Opcode::ConditionalEntryPointINTEL => Section::EntryPoints,
        Opcode::ExecutionMode | Opcode::ExecutionModeId => Section::Modes,
        Opcode::String | Opcode::Source | Opcode::SourceContinued | Opcode::SourceExtension => {
            Section::Sources
        }
        Opcode::ModuleProcessed => Section::Processes,
        Opcode::Function => Section::Functions,
        Opcode::GraphEntryPointARM => Section::GraphEntryPoints,
        Opcode::GraphARM => Section::Graphs,
        _ => Section::Globals,
    }
}

fn is_extended(op: &Op) -> bool {
    matches!(op.kind, OpKind::Instruction(_)) && grammar::is_extended(opcode(op))
}

/// When an op is written. Ops of one stage keep the order of the text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Preamble,
    Globals,
    Imported,
    Defined,
    Graphs,
    EntryPoints,
    Modes,
    Unused,
}

impl<'m> Serializer<'m> {
    pub(super) fn body(&mut self) -> Outcome {
        let module = self.module;
        self.buffer_structs = module.buffer_structs();
        let mut staged = Vec::with_capacity(module.body.len());
        let mut after_function = false;
        for &id in &module.body {
            let op = &module[id];
            if let (OpKind::KeepType, Some(ty)) = (op.kind, op.attributes.ty("type")) {
                self.type_notes.entry(ty).or_default().extend(notes(op));
            }
            after_function |= op.kind == OpKind::Func;
            let stage = match section(op) {
                _ if op.kind == OpKind::KeepType || grammar::is_plain_constant(opcode(op)) => {
                    Stage::Unused
                }
                // It may refer to the functions before it.
                Section::Globals if after_function && is_extended(op) => Stage::Defined,
                Section::Globals => Stage::Globals,
                Section::Functions if op.region.is_empty() => Stage::Imported,
                Section::Functions => Stage::Defined,
                Section::Graphs => Stage::Graphs,
                Section::EntryPoints | Section::GraphEntryPoints => Stage::EntryPoints,
                Section::Modes => Stage::Modes,
                _ => Stage::Preamble,
            };
            staged.push((stage, id));
        }
        staged.sort_by_key(|&(stage, _)| stage);
        let mut unused = Vec::new();
        for (stage, id) in staged {
            let op = &module[id];
            self.current = Some(op);
            match (op.kind, op.attributes.ty("type")) {
                (OpKind::Func | OpKind::ARMGraph, _) => self.function(id, &mut unused)?,
                (OpKind::KeepType, Some(ty)) => drop(self.type_id(ty)?),
                _ if stage == Stage::Defined => self.global(id, Section::Functions)?,
                _ => self.declare(id)?,
            }
        }
        unused.retain(|&id| self.value_ids[module[id].results[0].index()] == 0);
        // Scalars come last, as a larger constant or its type may hold them.
        unused.sort_by_key(|&id| {
            let op = &module[id];
            op.kind == OpKind::Constant && module.types.is_scalar(module.type_of(op.results[0]))
        });
        for op in unused.into_iter().map(|id| &module[id]) {
            self.value_id(op.results[0])?;
        }
        Ok(())
    }

    pub(super) fn symbol(&self, name: &str) -> Outcome<OpId> {
        match self.analysis.symbols.get(name) {
            Some(&id) => Ok(id),
            None => malformed(format!("refers to @{name}, which is not defined")),
        }
    }

    pub(super) fn symbol_id(&mut self, name: &str) -> Outcome<u32> {
        let id = self.symbol(name)?;
        let opcode = opcode(&self.module[id]);
        // These take the id of an equal instruction, so they cannot be promised one.
        if self.symbol_ids[id.index()] == 0
            && (grammar::is_plain_constant(opcode) || opcode == Opcode::ExtInstImport)
        {
            self.declare(id)?;
        }
        Ok(self.own_id(id))
    }

    pub(super) fn own_id(&mut self, op: OpId) -> u32 {
        if self.symbol_ids[op.index()] == 0 {
            self.symbol_ids[op.index()] = self.fresh_id();
        }
        self.symbol_ids[op.index()]
    }

    /// Writes a module-level op, after the globals that it is made of.
    pub(super) fn declare(&mut self, id: OpId) -> Outcome {
        let (module, user) = (self.module, self.current);
        let mut stack = vec![(id, false)];
        while let Some((id, parts_are_done)) = stack.pop() {
            let op = &module[id];
            self.current = Some(op);
            match self.symbol_progress[id.index()] {
                _ if parts_are_done => self.global(id, section(op))?,
                Progress::Done => {}
                Progress::Started => return malformed("depends on itself"),
                Progress::Waiting if matches!(op.kind, OpKind::Func | OpKind::ARMGraph) => {}
                Progress::Waiting => {
                    self.symbol_progress[id.index()] = Progress::Started;
                    stack.push((id, true));
                    // An extended instruction may refer forward, so it keeps its place.
                    let keys = ["arguments", "initializer", "constituent", "constituents"];
                    let parts = keys
                        .iter()
                        .filter(|_| !is_extended(op))
                        .flat_map(|key| op.attributes.items(key));
                    for name in parts.rev().filter_map(Attr::as_symbol) {
                        stack.push((self.symbol(name)?, false));
                    }
                }
            }
        }
        self.current = user;
        Ok(())
    }

    fn global(&mut self, id: OpId, section: Section) -> Outcome {
        let op = &self.module[id];
        let mut words = Vec::new();
        let opcode = self.global_operands(op, &mut words)?;
        let ty = symbol_type(op).map(|ty| self.type_id(ty)).transpose()?;
        let notes = notes(op);
        self.symbol_progress[id.index()] = Progress::Done;
        if let Some(ty) = ty.filter(|_| grammar::is_plain_constant(opcode)) {
            self.symbol_ids[id.index()] = self.unique_constant(opcode, ty, words, notes)?;
            return Ok(());
        }
        let import = op
            .attributes
            .items("arguments")
            .first()
            .and_then(Attr::as_bytes);
        if let Some(set) = import.filter(|_| opcode == Opcode::ExtInstImport) {
            self.symbol_ids[id.index()] = self.import_id(set)?;
        } else {
            let result = op.symbol().map(|_| self.own_id(id));
            words.splice(0..0, ty.into_iter().chain(result));
            self.op_lines(section, op)?;
            self.emit(section, opcode, &words)?;
        }
        if op.symbol().is_none() {
            return Ok(());
        }
        // The symbol of a spvx op is only a handle.
        let name = op
            .symbol()
            .filter(|_| !matches!(op.kind, OpKind::Instruction(_)));
        self.annotate_with(
            Target(self.symbol_ids[id.index()], None),
            &notes,
            name,
            Vec::new(),
        )
    }

    fn global_operands(&mut self, op: &'m Op, words: &mut Vec<u32>) -> Outcome<Opcode> {
        let attributes = &op.attributes;
        let mut push = |this: &mut Self, key: &str| {
            attributes
                .items(key)
                .iter()
                .try_for_each(|item| this.argument(item, words))
        };
        match op.kind {
            OpKind::SpecConstant => {
                return match attributes.get("default_value") {
                    Some(Attr::Bool(true)) => Ok(Opcode::SpecConstantTrue),
                    Some(Attr::Bool(false)) => Ok(Opcode::SpecConstantFalse),
                    _ => push(self, "default_value").map(|()| Opcode::SpecConstant),
                };
            }
            OpKind::SpecConstantComposite => push(self, "constituents")?,
            OpKind::EXTSpecConstantCompositeReplicate => push(self, "constituent")?,
            OpKind::GlobalVariable => {
                push(self, "initializer")?;
                let pointer = attributes
                    .ty("type")
                    .and_then(|ty| self.module.types.pointee(ty));
                words.splice(0..0, pointer.map(|(_, class)| class.0));
            }
            OpKind::EntryPoint | OpKind::ARMGraphEntryPoint => {
                push(self, "execution_model")?;
                push(self, "fn")?;
                let symbol = attributes.symbol("fn").unwrap_or_default().as_bytes();
                push_string(
                    words,
                    attributes
                        .get(ENTRY_NAME)
                        .and_then(Attr::as_bytes)
                        .unwrap_or(symbol),
                )?;
                for variable in attributes.items("interface") {
                    self.argument(variable, words)?;
                }
            }
            _ => self.operands(op, words)?,
        }
        Ok(opcode(op))
    }
}
