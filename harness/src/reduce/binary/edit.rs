//! The edits of a binary, and the order in which those of one move are made.

use rspirv::spirv::{ExecutionModel, Op, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::control::{self, Control};
use super::declarations::Declarations;
use super::repair::{self, Repairs};
use super::sharing::{self, Sharing};
use super::{Binary, Id, Instruction, Key, Operand, calls, code, types};
use crate::reduce::{FULL_INTERFACE_VERSION, PLAIN_VERSION};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::reduce) struct Edit(pub(super) Change);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Change {
    /// An instruction or function goes. Its users take a constant, or go too.
    Remove(Key),
    /// Everything goes that has no use and is not pinned by the same move.
    Sweep,
    /// An instruction stays though it loses its last use.
    Pin(Key),
    /// Users of the first id take the second.
    Substitute(Id, Id),
    /// Users of a value take this constant.
    Fix(Id, u32),
    /// One operand becomes this constant.
    FixOperand {
        key: Key,
        index: usize,
        value: u32,
    },
    /// The instruction with this key gets this opcode and these operands.
    Rewrite(Box<Instruction>),
    /// Users of a pointer take a fresh private variable.
    Privatize(Id),
    Control(Id, Control),
    /// A block is appended to its only predecessor.
    Join(Id),
    JoinAll,
    Separate(Id, Sharing),
    /// Blocks take their usual order.
    Reorder,
    RemoveParameter(Id),
    /// A function returns nothing.
    MakeVoid(Id),
    /// A function takes the place of its only call, or joins an entry point if it has none.
    Inline(Id),
    /// The second function takes the place of the first as an entry point.
    Promote(Id, Id),
    RemoveMember {
        structure: Id,
        member: u32,
        of: usize,
    },
    /// Users of a type take another.
    Retype(Id, types::Simpler),
    /// An entry point becomes a compute shader of one invocation.
    MakeCompute(Key),
    /// The minor version of SPIR-V becomes this.
    Version(u32),
    Renumber,
}

/// The edits that are made in one pass over the module, by the place that they name.
#[derive(Default)]
struct BulkEdits<'a> {
    removed: FxHashSet<Key>,
    pinned: FxHashSet<Key>,
    rewritten: FxHashMap<Key, &'a Instruction>,
    controls: FxHashMap<Id, Control>,
    joined: FxHashSet<Id>,
    sweeps: bool,
    joins_all: bool,
    reorders: bool,
}

pub(super) fn apply(base: &Binary, edits: &[Edit]) -> Option<Binary> {
    let mut binary = base.clone();
    let mut repairs = Repairs::new(base);
    let mut bulk = BulkEdits::default();
    let changes = || edits.iter().map(|edit| &edit.0);
    for change in changes() {
        match change {
            Change::Remove(key) => _ = bulk.removed.insert(*key),
            Change::Pin(key) => _ = bulk.pinned.insert(*key),
            Change::Rewrite(new) => _ = bulk.rewritten.insert(new.key, new),
            Change::Control(label, control) => _ = bulk.controls.insert(*label, *control),
            Change::Join(label) => _ = bulk.joined.insert(*label),
            Change::Sweep => bulk.sweeps = true,
            Change::JoinAll => bulk.joins_all = true,
            Change::Reorder => bulk.reorders = true,
            _ => {}
        }
    }
    bulk.apply(&mut binary, &mut repairs);
    for change in changes() {
        apply_one(&mut binary, change, &mut repairs);
    }
    repair::repair(&mut binary, repairs)?;
    Some(binary)
}

impl BulkEdits<'_> {
    fn apply(&self, binary: &mut Binary, repairs: &mut Repairs) {
        binary
            .functions
            .retain(|function| !self.removed.contains(&function.id()));
        binary.retain(|instruction| !self.removed.contains(&instruction.key));
        for instruction in binary.instructions_mut() {
            instruction.pinned =
                instruction.pinned && !self.sweeps || self.pinned.contains(&instruction.key);
            if let Some(new) = self.rewritten.get(&instruction.key) {
                instruction.become_(new.op, new.operands.iter().copied());
            }
        }
        for function in &mut binary.functions {
            if function
                .blocks
                .iter()
                .any(|block| self.controls.contains_key(&block.label))
            {
                control::apply(function, &self.controls);
            }
            if !self.controls.is_empty() || !self.rewritten.is_empty() {
                control::prune(function);
            }
            if self.joins_all || !self.joined.is_empty() {
                control::join(
                    function,
                    |label| self.joins_all || self.joined.contains(&label),
                    repairs,
                );
            }
            if self.reorders {
                control::reorder(function);
            }
        }
    }
}

fn apply_one(binary: &mut Binary, change: &Change, repairs: &mut Repairs) -> Option<()> {
    match *change {
        Change::Substitute(old, new) => repairs.substitute(old, new),
        Change::Fix(id, value) => repairs.fix(id, value),
        Change::FixOperand { key, index, value } => {
            let stand_in = binary.fresh_key();
            let user = binary.instructions_mut().find(|found| found.key == key)?;
            let operand = user.operands.get_mut(index)?;
            repairs.stand_in(stand_in, operand.id()?, value)?;
            *operand = Operand::Id(stand_in);
        }
        Change::Separate(label, shared) => sharing::separate(binary, label, shared)?,
        Change::Privatize(pointer) => privatize(binary, pointer, repairs)?,
        Change::RemoveParameter(parameter) => calls::remove_parameter(binary, parameter)?,
        Change::MakeVoid(function) => calls::make_void(binary, function)?,
        Change::Inline(function) => calls::inline(binary, function, repairs)?,
        Change::Promote(entry, function) => calls::promote(binary, entry, function)?,
        Change::RemoveMember {
            structure,
            member,
            of,
        } => {
            types::remove_member(binary, structure, member, of, repairs)?;
        }
        Change::Retype(old, simpler) => types::retype(binary, old, simpler, repairs)?,
        Change::MakeCompute(key) => make_compute(binary, key)?,
        Change::Version(minor) => set_version(binary, minor),
        Change::Renumber => binary.numbering = None,
        _ => {}
    }
    Some(())
}

fn privatize(binary: &mut Binary, pointer: Id, repairs: &mut Repairs) -> Option<()> {
    let old_type = binary
        .instructions()
        .find(|found| found.key == pointer)?
        .result_type?;
    let mut declarations = Declarations::of(binary);
    let pointee = declarations.get(old_type)?.word(1);
    let private = Operand::Literal(StorageClass::Private as u32);
    let new_type = declarations.intern(
        binary,
        Op::TypePointer,
        None,
        &[private, Operand::Id(pointee)],
    );
    let variable = binary.fresh_key();
    binary
        .globals
        .push(Instruction::new(variable, Op::Variable, [private]).with_result(Some(new_type)));
    if binary.version >= FULL_INTERFACE_VERSION {
        for entry in binary
            .globals
            .iter_mut()
            .filter(|global| global.op == Op::EntryPoint)
        {
            entry.operands.push(Operand::Id(variable));
        }
    }
    repairs.substitute(pointer, variable);
    Some(())
}

fn make_compute(binary: &mut Binary, key: Key) -> Option<()> {
    let entry = binary.globals.iter_mut().find(|global| global.key == key)?;
    let function = entry.word(1);
    let interface: Vec<Operand> = entry.operand_ids().skip(1).map(Operand::Id).collect();
    let head = [
        Operand::Literal(ExecutionModel::GLCompute as u32),
        Operand::Id(function),
    ];
    entry.become_(
        Op::EntryPoint,
        head.into_iter()
            .chain(code::string("main"))
            .chain(interface),
    );
    binary
        .globals
        .retain(|global| global.described_id() != Some(function));

    Some(())
}

fn set_version(binary: &mut Binary, minor: u32) {
    binary.version = minor.min(binary.version.max(PLAIN_VERSION));
    if binary.version >= FULL_INTERFACE_VERSION {
        return;
    }
    let listed = [StorageClass::Input as u32, StorageClass::Output as u32];
    let variables = binary
        .globals
        .iter()
        .filter(|global| global.op == Op::Variable);
    let unlisted: FxHashSet<Id> = variables
        .filter(|found| !listed.contains(&found.word(0)))
        .map(|found| found.key)
        .collect();
    for entry in binary
        .globals
        .iter_mut()
        .filter(|global| global.op == Op::EntryPoint)
    {
        entry
            .operands
            .retain(|operand| operand.id().is_none_or(|id| !unlisted.contains(&id)));
    }
}
