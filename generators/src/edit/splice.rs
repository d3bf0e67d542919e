//! Makes one module's entry point start by calling another's.

use rspirv::binary::{Assemble, Consumer, ParseAction, parse_words};
use rspirv::dr::{self, Operand};
use rspirv::spirv::{Decoration, Op, StorageClass};
use rustc_hash::FxHashMap;

use super::binary::{Binary, Id, Instruction};

/// The decorations of inputs and outputs, which a private variable may not have.
const OF_INTERFACES: [Decoration; 11] = {
    use Decoration::*;
    [
        Location,
        Component,
        Index,
        BuiltIn,
        Flat,
        NoPerspective,
        Centroid,
        Sample,
        Patch,
        Invariant,
        PerPrimitiveEXT,
    ]
};

/// The donor's instructions, whose ids the grammar tells from literals.
struct Parsed(Vec<dr::Instruction>);

impl Consumer for Parsed {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, _: dr::ModuleHeader) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_instruction(&mut self, instruction: dr::Instruction) -> ParseAction {
        self.0.push(instruction);
        ParseAction::Continue
    }
}

/// The host's id for each of the donor's.
struct Ids {
    offset: Id,
    /// What the host has already, and may not have twice.
    shared: FxHashMap<Id, Id>,
}

impl Ids {
    fn of(&self, id: Id) -> Id {
        self.shared.get(&id).copied().unwrap_or(id + self.offset)
    }

    /// The instruction with the host's ids. The donor's inputs and outputs become private.
    fn translate(&self, donated: &dr::Instruction) -> Instruction {
        let mut own = donated.clone();
        for operand in &mut own.operands {
            if let Operand::StorageClass(class @ (StorageClass::Input | StorageClass::Output)) =
                operand
            {
                *class = StorageClass::Private;
            }
        }
        let operands = own.operands.iter_mut().filter_map(Operand::id_ref_any_mut);
        let ids = operands
            .chain(&mut own.result_type)
            .chain(&mut own.result_id);
        ids.for_each(|id| *id = self.of(*id));
        Instruction::new(own.class.opcode, &own.assemble()[1..], &[])
    }
}

fn is_unique(op: Op) -> bool {
    let is_repeatable = matches!(
        op,
        Op::TypeStruct
            | Op::TypeArray
            | Op::TypeRuntimeArray
            | Op::TypePointer
            | Op::TypeForwardPointer
    );
    op == Op::ExtInstImport || op.is_type() && !is_repeatable
}

impl Binary {
    /// Does nothing unless both have an entry point.
    pub(super) fn splice(&mut self, donor: &[u32]) -> Option<()> {
        let mut parsed = Parsed(Vec::new());
        parse_words(donor, &mut parsed).ok()?;
        let is_entry = |it: &&dr::Instruction| it.class.opcode == Op::EntryPoint;
        let callee = parsed.0.iter().find(is_entry)?.operands[1].id_ref_any()?;
        let entry = self
            .declarations
            .iter()
            .position(|it| it.op == Op::EntryPoint)?;
        let call_place = self.start_of(self.declarations[entry].words[1])?;

        let ids = self.share(&parsed.0, donor[3]);
        let start = parsed
            .0
            .iter()
            .position(|it| it.class.opcode == Op::Function)?;
        let [set, spec_id] = [Decoration::DescriptorSet, Decoration::SpecId].map(|kind| {
            self.literals(kind as u32)
                .max()
                .map_or(0, |last| last.saturating_add(1))
        });
        let mut prologue = Vec::new();
        for donated in &parsed.0[..start] {
            if donated
                .result_id
                .is_none_or(|id| !ids.shared.contains_key(&id))
            {
                prologue.extend(self.adopt(ids.translate(donated), entry, [set, spec_id]));
            }
        }
        self.code
            .extend(parsed.0[start..].iter().map(|it| ids.translate(it)));
        let call = [self.ty(Op::TypeVoid, &[]), self.fresh(), ids.of(callee)];
        prologue.push(Instruction::new(Op::FunctionCall, &call, &[]));
        self.code.splice(call_place..call_place, prologue);
        Some(())
    }

    /// The first place in a function where it can compute.
    fn start_of(&self, function: Id) -> Option<usize> {
        let is_start = |it: &Instruction| it.op == Op::Function && it.words[1] == function;
        let start = self.code.iter().position(is_start)?;
        let body = self.code[start..]
            .iter()
            .take_while(|it| it.op != Op::FunctionEnd);
        let label = body.clone().position(|it| it.op == Op::Label)?;
        let variables = body.enumerate().filter(|(_, it)| it.op == Op::Variable);
        Some(start + variables.last().map_or(label, |(at, _)| at) + 1)
    }

    fn share(&mut self, donated: &[dr::Instruction], bound: u32) -> Ids {
        let mut ids = Ids {
            offset: self.reserve(bound),
            shared: FxHashMap::default(),
        };
        for instruction in donated.iter().filter(|it| is_unique(it.class.opcode)) {
            let own = ids.translate(instruction);
            let known = self
                .declared(own.op)
                .find(|words| words[1..] == own.words[1..]);
            ids.shared
                .extend(instruction.result_id.zip(known.map(|words| words[0])));
        }
        ids
    }

    /// Adds a declaration of the donor's. Its descriptor sets and specialization ids go after the host's.
    /// Gives what has to run before the donor's code.
    fn adopt(
        &mut self,
        mut own: Instruction,
        entry: usize,
        [set, spec_id]: [u32; 2],
    ) -> Option<Instruction> {
        use Op::*;
        let is_of_interface = |kind: u32| OF_INTERFACES.iter().any(|&it| it as u32 == kind);
        match (own.op, &mut own.words[..]) {
            (MemoryModel | EntryPoint | ExecutionMode | ExecutionModeId, _) => return None,
            (Name | MemberName | Source | SourceContinued, _) => return None,
            (Capability | Extension, words)
                if self.declared(own.op).any(|known| known == words) =>
            {
                return None;
            }
            (Decorate, [_, kind, ..]) | (MemberDecorate, [_, _, kind, ..])
                if is_of_interface(*kind) =>
            {
                return None;
            }
            (Decorate, [_, kind, number]) if *kind == Decoration::DescriptorSet as u32 => {
                *number = number.wrapping_add(set)
            }
            (Decorate, [_, kind, number]) if *kind == Decoration::SpecId as u32 => {
                *number = number.wrapping_add(spec_id)
            }
            (Variable, &mut [pointer, id, class, ref initializer @ ..]) => {
                let is_unset = class == StorageClass::Private as u32 && initializer.is_empty();
                if self.minor_version() >= 4 {
                    self.declarations[entry].words.push(id);
                }
                self.declarations.push(own);
                return is_unset.then(|| self.clear(id, pointer))?;
            }
            _ => {}
        }
        self.declarations.push(own);
        None
    }

    /// A store of zeros, since nothing else writes what was an input.
    fn clear(&mut self, variable: Id, pointer: Id) -> Option<Instruction> {
        let pointee = self
            .declared(Op::TypePointer)
            .find(|words| words[0] == pointer)?[2];
        let null = self.fresh();
        self.declare(Op::ConstantNull, &[pointee, null], &[]);
        Some(Instruction::new(Op::Store, &[variable, null], &[]))
    }
}
