//! The edits of the IR.

use rustc_hash::{FxHashMap, FxHashSet};
use spvtrip_dialect::ir::{Attr, BlockId, Op, OpId, StorageClass, Type, TypeKind, Value};
use spvtrip_dialect::{Module, OpKind};

use super::types::Simpler;
use super::{Place, Text, all_ops, calls, control, for_each_attribute, places, repair, types};
use crate::reduce::{FULL_INTERFACE_VERSION, PLAIN_VERSION};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::reduce) struct Edit(pub(super) Change);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Change {
    /// An op goes, with its region. Its users take a constant, or go too.
    Remove(OpId),
    /// Everything goes that has no use and is not pinned later in the same move.
    Sweep,
    /// An op stays though it loses its last use.
    Pin(OpId),
    /// Users of the first value take the second.
    Substitute(Value, Value),
    /// Users of a value take this constant.
    Fix(Value, u32),
    /// One use of a value becomes a constant.
    FixUse(OpId, usize),
    SetKind(OpId, OpKind),
    /// An op becomes the plainest that computes a value of its type.
    MakeAddition(OpId),
    SetAttribute(OpId, String, Option<Attr>),
    /// Users of a pointer take a fresh private variable.
    Privatize(OpId),
    /// A construct gives way to one path through it, by way of this block.
    Unwrap(OpId, Option<BlockId>),
    /// A terminator branches only to this block.
    Branch(OpId, BlockId),
    /// A terminator's edges to the first block lead to the second.
    Retarget(OpId, BlockId, BlockId),
    /// A switch loses the case at this successor, if it still has this many.
    DropCase {
        switch: OpId,
        index: usize,
        of: usize,
    },
    /// A switch becomes an `if` around this arm.
    MakeIf(OpId, BlockId),
    /// A block to which no branch leads goes.
    DropDead(BlockId),
    /// A block is appended to its only predecessor.
    Join(BlockId),
    JoinAll,
    /// An argument of a block or function, or a result of a construct, goes.
    RemoveValue(Value),
    MakeVoid(OpId),
    /// A function takes the place of its only call, or joins the entry point if it has none.
    Inline(OpId),
    /// A function's body takes the place of the entry point's.
    Promote(OpId),
    Retype(Type, Simpler),
    /// A symbol gets a name of one letter, or `main`.
    Rename(OpId),
    /// Declarations come before functions, and entry points after.
    Reorder,
    DropCapability(u32),
    DropExtension(String),
    /// The module loses its name and the attributes that no binary holds.
    DropModuleAttributes,
    /// The minor version of SPIR-V becomes this.
    Version(u8),
}

/// A module in the middle of a move, and what is left to do to it.
pub(super) struct Editor {
    pub ir: Module,
    pub pinned: FxHashSet<OpId>,
    pub dead_blocks: FxHashSet<BlockId>,
    pub removed: FxHashSet<OpId>,
    pub removed_values: FxHashSet<Value>,
    /// The constant that users of a value take.
    pub fixed: FxHashMap<Value, u32>,
    substitutes: FxHashMap<Value, Value>,
    /// Kept true by whatever moves an op.
    pub places: FxHashMap<OpId, Place>,
    /// Handles from here on are those of another candidate's additions.
    bounds: [usize; 3],
}

pub(super) fn apply(base: &Text, edits: &[Edit]) -> (Module, FxHashSet<OpId>) {
    let ir = base.ir.clone();
    let mut editor = Editor {
        pinned: base.pinned.clone(),
        dead_blocks: base.input.dead_blocks.clone(),
        removed: FxHashSet::default(),
        removed_values: FxHashSet::default(),
        fixed: FxHashMap::default(),
        substitutes: FxHashMap::default(),
        places: places(&ir),
        bounds: [ir.op_bound(), ir.block_bound(), ir.value_bound()],
        ir,
    };
    let mut joined = FxHashSet::default();
    let mut joins_all = false;
    for Edit(change) in edits {
        match change {
            Change::Join(block) => _ = joined.insert(*block),
            Change::JoinAll => joins_all = true,
            _ if editor.knows(change) => _ = editor.change(change),
            _ => {}
        }
    }
    repair::remove(&mut editor);
    control::tidy(&mut editor, |block| joins_all || joined.contains(&block));
    repair::repair(&mut editor);
    (editor.ir, editor.pinned)
}

impl Editor {
    pub fn substitute(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        if old != new {
            self.substitutes.entry(old).or_insert(new);
        }
    }

    pub fn resolve(&self, mut value: Value) -> Value {
        while let Some(&next) = self.substitutes.get(&value) {
            value = next;
        }
        value
    }

    /// Whether every handle that the change indexes is one of this module.
    fn knows(&self, change: &Change) -> bool {
        use Change::*;
        let has_op = |id: &OpId| self.places.contains_key(id) || self.ir.body.contains(id);
        let has_block = |block: &BlockId| block.index() < self.bounds[1];
        let has_value = |value: &Value| value.index() < self.bounds[2];
        match change {
            Branch(id, block) | Retarget(id, _, block) | MakeIf(id, block) => {
                has_op(id) && has_block(block)
            }
            Remove(id) | Pin(id) => id.index() < self.bounds[0],
            FixUse(id, _)
            | SetKind(id, _)
            | SetAttribute(id, ..)
            | MakeAddition(id)
            | Privatize(id)
            | Unwrap(id, _)
            | DropCase { switch: id, .. }
            | MakeVoid(id)
            | Inline(id)
            | Promote(id)
            | Rename(id) => has_op(id),
            Substitute(old, new) => has_value(old) && has_value(new),
            Fix(value, _) | RemoveValue(value) => has_value(value),
            Retype(old, _) => old.index() < self.ir.types.iter().len(),
            _ => true,
        }
    }

    /// `None` when the change does not apply.
    fn change(&mut self, change: &Change) -> Option<()> {
        match *change {
            Change::Remove(id) => _ = self.removed.insert(id),
            Change::Sweep => self.pinned.clear(),
            Change::Pin(id) => _ = self.pinned.insert(id),
            Change::Substitute(old, new) => self.substitute(old, new),
            Change::Fix(value, constant) => _ = self.fixed.insert(value, constant),
            Change::FixUse(id, index) => {
                let used = self.ir[id].uses().nth(index)?;
                let stand_in = self.ir.add_value(self.ir.type_of(used));
                *self.ir[id].uses_mut().nth(index)? = stand_in;
            }
            Change::SetKind(id, kind) => self.ir[id].kind = kind,
            Change::SetAttribute(id, ref name, ref value) => match value {
                Some(value) => *self.ir[id].attributes.get_mut(name)? = value.clone(),
                None => _ = self.ir[id].attributes.remove(name),
            },
            Change::MakeAddition(id) => self.make_addition(id)?,
            Change::Privatize(id) => self.privatize(id)?,
            Change::Unwrap(id, via) => control::unwrap(self, id, via)?,
            Change::Branch(id, target) => control::branch(self, id, target),
            Change::Retarget(id, from, to) => control::retarget(self, id, from, to),
            Change::DropCase { switch, index, of } => {
                control::drop_case(&mut self.ir[switch], index, of)?
            }
            Change::MakeIf(id, arm) => control::make_if(self, id, arm)?,
            Change::DropDead(block) => _ = self.dead_blocks.remove(&block),
            Change::RemoveValue(value) => _ = self.removed_values.insert(value),
            Change::MakeVoid(function) => calls::make_void(self, function)?,
            Change::Inline(function) => calls::inline(self, function)?,
            Change::Promote(function) => calls::promote(self, function)?,
            Change::Retype(old, ref simpler) => types::retype(self, old, simpler)?,
            Change::Rename(id) => self.rename(id)?,
            Change::Reorder => {
                let mut body = std::mem::take(&mut self.ir.body);
                body.sort_by_key(|&id| usual_rank(self.ir[id].kind));
                self.ir.body = body;
            }
            Change::DropCapability(dropped) => self.drop_capability(dropped)?,
            Change::DropExtension(ref dropped) => {
                self.ir.vce.as_mut()?.extensions.retain(|e| e != dropped)
            }
            Change::DropModuleAttributes => (self.ir.name, self.ir.attributes) = Default::default(),
            Change::Version(minor) => self.set_version(minor)?,
            Change::Join(_) | Change::JoinAll => {}
        }
        Some(())
    }

    fn unused_symbol(&self) -> Option<String> {
        let symbols = super::symbols(&self.ir);
        ('a'..='z')
            .map(String::from)
            .find(|name| !symbols.contains_key(name.as_str()))
    }

    fn interfaces(&mut self, mut change: impl FnMut(&mut Vec<Attr>)) {
        for id in self.ir.body.clone() {
            if let Some(Attr::Array(interface)) = self.ir[id].attributes.get_mut("interface") {
                change(interface);
            }
        }
    }

    fn make_addition(&mut self, id: OpId) -> Option<()> {
        let ir = &mut self.ir;
        let [result] = ir[id].results[..] else {
            return None;
        };
        let ty = ir.type_of(result);
        let kind = match ir.types[ir.types.scalar(ty)] {
            TypeKind::Int { .. } => OpKind::IAdd,
            TypeKind::Float(_) => OpKind::FAdd,
            TypeKind::Bool => OpKind::LogicalAnd,
            _ => return None,
        };
        let stand_in = ir.add_value(ty);
        let kept = ir[id]
            .operands
            .iter()
            .copied()
            .filter(|&operand| ir.type_of(operand) == ty);
        ir[id] = Op::new(kind).with_operands(kept.chain([stand_in; 2]).take(2));
        ir[id].results.push(result);
        Some(())
    }

    /// Most capabilities imply `Shader`, which stays when the last of them goes.
    fn drop_capability(&mut self, dropped: u32) -> Option<()> {
        let capabilities = &mut self.ir.vce.as_mut()?.capabilities;
        capabilities.retain(|&capability| capability != dropped);
        if capabilities.is_empty() {
            capabilities.push(rspirv::spirv::Capability::Shader as u32);
        }
        Some(())
    }

    fn privatize(&mut self, id: OpId) -> Option<()> {
        let pointer = *self.ir[id].results.first()?;
        let (pointee, class) = self.ir.types.pointee(self.ir.type_of(pointer))?;
        (class != StorageClass::UNIFORM_CONSTANT).then_some(())?;
        let private = self.ir.types.pointer(pointee, StorageClass::PRIVATE);
        let name = self.unused_symbol()?;
        let global = Op::new(OpKind::GlobalVariable)
            .with_attr("type", Attr::Type(private))
            .with_attr("sym_name", Attr::string(&name));
        let global = self.ir.add_op(global, &[]);
        self.ir.body.insert(0, global);
        self.ir[id] = Op::new(OpKind::AddressOf).with_attr("variable", Attr::symbol(&name));
        self.ir[id].results.push(pointer);
        self.ir[pointer].ty = private;
        if u32::from(self.ir.vce.as_ref()?.minor_version) >= FULL_INTERFACE_VERSION {
            self.interfaces(|interface| interface.push(Attr::symbol(&name)));
        }
        Some(())
    }

    fn rename(&mut self, id: OpId) -> Option<()> {
        let old = Attr::symbol(self.ir[id].symbol()?);
        let is_entry = super::entry_function(&self.ir) == Some(id);
        let main_is_free = !super::symbols(&self.ir).contains_key("main");
        let name = if is_entry && main_is_free {
            "main".to_owned()
        } else {
            self.unused_symbol()?
        };
        let rename = |attribute: &mut Attr| {
            if *attribute == old {
                *attribute = Attr::symbol(&name);
            }
        };
        for user in all_ops(&self.ir) {
            for_each_attribute(&mut self.ir[user], |attribute| match attribute {
                Attr::Array(items) => items.iter_mut().for_each(rename),
                single => rename(single),
            });
        }
        self.ir[id].attributes.set("sym_name", Attr::String(name));
        Some(())
    }

    fn set_version(&mut self, minor: u8) -> Option<()> {
        let version = &mut self.ir.vce.as_mut()?.minor_version;
        *version = minor.min((*version).max(PLAIN_VERSION as u8));
        if u32::from(*version) < FULL_INTERFACE_VERSION {
            let is_listed = |op: &Op| {
                let pointer = op.attributes.get("type").and_then(Attr::as_type);
                let class = pointer.and_then(|pointer| self.ir.types.pointee(pointer));
                matches!(class, Some((_, StorageClass::INPUT | StorageClass::OUTPUT)))
            };
            let globals = self
                .ir
                .body
                .iter()
                .map(|&id| &self.ir[id])
                .filter(|op| is_listed(op));
            let listed: Vec<Attr> = globals.filter_map(Op::symbol).map(Attr::symbol).collect();
            self.interfaces(|interface| interface.retain(|symbol| listed.contains(symbol)));
        }
        Some(())
    }
}

/// The place of an op in the module's body, as compilers write it.
pub(super) fn usual_rank(kind: OpKind) -> u8 {
    match kind {
        OpKind::Func => 1,
        OpKind::EntryPoint => 2,
        OpKind::ExecutionMode => 3,
        _ => 0,
    }
}
