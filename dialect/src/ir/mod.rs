//! Modules, ops, blocks and values.
//!
//! Everything lives in flat arenas and nothing points at its parent, so editing a module is
//! editing its vectors. What no list names any longer is ignored.

mod attr;
mod edit;
mod queries;
mod types;

use std::borrow::Cow;
use std::fmt;
use std::ops::{Index, IndexMut};

pub use attr::{Attr, Attributes};
pub use queries::Requirements;
pub use types::{
    Decoration, FloatKind, ImageType, Member, Signedness, StorageClass, StructType, Type, TypeKind,
    Types,
};

use crate::{EnumKind, OpKind};

/// The attribute of a module that says what its target allows.
pub(crate) const TARGET_ENV: &str = "spirv.target_env";

macro_rules! handle {
    ($(#[$doc:meta])* $name:ident, $arena:ident, $data:ty) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);

        impl $name {
            /// A small number, unique in the module, for indexing side tables.
            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        impl Index<$name> for Module {
            type Output = $data;
            fn index(&self, handle: $name) -> &$data {
                &self.$arena[handle.index()]
            }
        }

        impl IndexMut<$name> for Module {
            fn index_mut(&mut self, handle: $name) -> &mut $data {
                &mut self.$arena[handle.index()]
            }
        }
    };
}

handle!(
    /// An op of one module: `module[id]`.
    OpId, ops, Op
);
handle!(
    /// A block of one module: `module[id]`.
    BlockId, blocks, Block
);
handle!(
    /// An op result or block argument of one module: `module[value]`.
    Value, values, ValueData
);

/// A place in a text, counted from 1. Columns count bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// The line.
    pub line: u32,
    /// The column.
    pub column: u32,
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.line, self.column)
    }
}

/// Where an op comes from in a source file: `loc("file":line:column)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The name of the file.
    pub file: Vec<u8>,
    /// The place in it.
    pub position: Position,
}

/// The (version, capabilities, extensions) triple, `#spirv.vce`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Vce {
    /// The `N` of SPIR-V 1.`N`.
    pub minor_version: u8,
    /// Values of [`EnumKind::Capability`].
    pub capabilities: Vec<u32>,
    /// Extension names.
    pub extensions: Vec<String>,
}

/// A `spirv.module`.
#[derive(Clone, Debug)]
pub struct Module {
    /// The module's own symbol, which the binary does not hold.
    pub name: Option<String>,
    /// A value of [`EnumKind::AddressingModel`].
    pub addressing_model: u32,
    /// A value of [`EnumKind::MemoryModel`].
    pub memory_model: u32,
    /// Needed to serialize.
    pub vce: Option<Vce>,
    /// Attributes that the binary does not hold, such as `spirv.target_env`.
    pub attributes: Attributes,
    /// Functions, globals, entry points and execution modes, in any order.
    pub body: Vec<OpId>,
    /// The module's types.
    pub types: Types,
    ops: Vec<Op>,
    blocks: Vec<Block>,
    values: Vec<ValueData>,
}

/// An operation. [`OpKind::def`] says which operands and attributes each kind takes.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Op {
    /// Which op this is.
    pub kind: OpKind,
    /// Operands, without those passed to successors.
    pub operands: Vec<Value>,
    /// Filled in by [`Module::add_op`].
    pub results: Vec<Value>,
    /// The op's own attributes, then decorations under their snake-case names.
    pub attributes: Attributes,
    /// Branch targets: true then false, or the default then one for each of a switch's `literals`.
    pub successors: Vec<Successor>,
    /// The blocks of the op's one region. A selection has header, ..., merge; a loop has entry,
    /// header, ..., continue, merge; an imported function has none.
    pub region: Vec<BlockId>,
    /// Where the op was parsed.
    pub position: Option<Position>,
    /// Its `loc(..)`, if that is a plain place in a file.
    pub location: Option<Box<Location>>,
}

/// A branch target and the values passed to its arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Successor {
    /// The target.
    pub block: BlockId,
    /// One value for each argument of the target.
    pub arguments: Vec<Value>,
}

/// A basic block.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Block {
    /// Phis or, in a function's entry block, parameters.
    pub arguments: Vec<Value>,
    /// The last op is a terminator.
    pub ops: Vec<OpId>,
    /// Names and decorations of the label (extension).
    pub attributes: Attributes,
}

/// What a module knows about a value.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ValueData {
    /// The value's type.
    pub ty: Type,
    /// The op that was created with this result; `None` for a block argument.
    pub definition: Option<OpId>,
    /// Names and decorations of a phi (extension). Those of a result are on its op, and those of
    /// a parameter in its function's `arg_attrs`.
    pub attributes: Attributes,
}

impl Op {
    /// An op with no operands, attributes, successors or blocks.
    pub fn new(kind: OpKind) -> Self {
        Op {
            kind,
            operands: Vec::new(),
            results: Vec::new(),
            attributes: Attributes::default(),
            successors: Vec::new(),
            region: Vec::new(),
            position: None,
            location: None,
        }
    }

    /// Appends operands.
    pub fn with_operands(mut self, operands: impl IntoIterator<Item = Value>) -> Self {
        self.operands.extend(operands);
        self
    }

    /// Sets an attribute.
    pub fn with_attr(mut self, name: impl Into<Cow<'static, str>>, value: Attr) -> Self {
        self.attributes.set(name, value);
        self
    }

    /// Appends a successor.
    pub fn with_successor(
        mut self,
        block: BlockId,
        arguments: impl IntoIterator<Item = Value>,
    ) -> Self {
        let arguments = arguments.into_iter().collect();
        self.successors.push(Successor { block, arguments });
        self
    }

    /// Appends blocks to the region.
    pub fn with_region(mut self, blocks: impl IntoIterator<Item = BlockId>) -> Self {
        self.region.extend(blocks);
        self
    }

    /// Sets the `arguments` of a `spvx` op, leaving out the trailing operands that go without saying.
    pub(crate) fn set_arguments(&mut self, mut arguments: Vec<Attr>) {
        while arguments
            .pop_if(|argument| *argument == Attr::Unit)
            .is_some()
        {}
        if !arguments.is_empty() {
            self.attributes.push("arguments", Attr::Array(arguments));
        }
    }

    /// The symbol that the op defines: its `sym_name`.
    pub fn symbol(&self) -> Option<&str> {
        self.attributes.get("sym_name")?.as_str()
    }

    /// The operands, then the values passed to successors.
    pub fn uses(&self) -> impl Iterator<Item = Value> + '_ {
        let passed = self.successors.iter().flat_map(|edge| &edge.arguments);
        self.operands.iter().chain(passed).copied()
    }

    /// [`Op::uses`], for editing.
    pub fn uses_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        let passed = self.successors.iter_mut();
        let passed = passed.flat_map(|edge| &mut edge.arguments);
        self.operands.iter_mut().chain(passed)
    }
}

impl Default for Module {
    /// An empty `Logical GLSL450` module with no triple.
    fn default() -> Self {
        Module {
            name: None,
            addressing_model: 0,
            memory_model: 1,
            vce: None,
            attributes: Attributes::default(),
            body: Vec::new(),
            types: Types::default(),
            ops: Vec::new(),
            blocks: Vec::new(),
            values: Vec::new(),
        }
    }
}

impl Module {
    /// An empty `Logical GLSL450` module that requires `vce`.
    pub fn new(vce: Vce) -> Self {
        Module {
            vce: Some(vce),
            ..Module::default()
        }
    }

    /// Makes room for about this many ops. A large module is left to grow, as a guess may be far off.
    pub(crate) fn reserve(&mut self, ops: usize) {
        let ops = ops.min(4096);
        self.ops.reserve(ops);
        self.values.reserve(ops);
    }

    /// A value that nothing defines yet.
    #[inline]
    pub fn add_value(&mut self, ty: Type) -> Value {
        self.values.push(ValueData {
            ty,
            definition: None,
            attributes: Attributes::default(),
        });
        Value(self.values.len() as u32 - 1)
    }

    /// An empty block with arguments of these types, in no region yet.
    pub fn add_block(&mut self, argument_types: &[Type]) -> BlockId {
        let arguments = argument_types.iter().map(|&ty| self.add_value(ty));
        let block = Block {
            arguments: arguments.collect(),
            ..Block::default()
        };
        self.blocks.push(block);
        BlockId(self.blocks.len() as u32 - 1)
    }

    /// Stores an op, in no block yet, and gives it further results of these types.
    #[inline]
    pub fn add_op(&mut self, mut op: Op, result_types: &[Type]) -> OpId {
        let id = OpId(self.ops.len() as u32);
        for &ty in result_types {
            op.results.push(self.add_value(ty));
        }
        for &result in &op.results {
            self[result].definition = Some(id);
        }
        self.ops.push(op);
        id
    }

    /// Appends an op to a block.
    #[inline]
    pub fn append(&mut self, block: BlockId, op: Op, result_types: &[Type]) -> OpId {
        let id = self.add_op(op, result_types);
        self[block].ops.push(id);
        id
    }

    /// Appends an op to the module's body.
    pub fn declare(&mut self, op: Op) -> OpId {
        let id = self.add_op(op, &[]);
        self.body.push(id);
        id
    }

    /// The type of a value.
    pub fn type_of(&self, value: Value) -> Type {
        self[value].ty
    }

    /// The bits of a value that is an integer `spirv.Constant`.
    pub fn constant_integer(&self, value: Value) -> Option<u64> {
        let op = &self[self[value].definition?];
        match (op.kind, op.attributes.get("value")?) {
            (OpKind::Constant, Attr::Int { bits, .. }) => Some(*bits),
            _ => None,
        }
    }

    /// Whether the triple lists a capability itself; implied ones do not count.
    pub fn declares_capability(&self, name: &str) -> bool {
        let wanted = EnumKind::Capability.value(name);
        let mut declared = self.vce.iter().flat_map(|vce| &vce.capabilities);
        declared.any(|&capability| Some(capability) == wanted)
    }

    /// Every [`Value::index`] is below this.
    pub fn value_bound(&self) -> usize {
        self.values.len()
    }

    /// Every [`BlockId::index`] is below this.
    pub fn block_bound(&self) -> usize {
        self.blocks.len()
    }

    /// Every [`OpId::index`] is below this.
    pub fn op_bound(&self) -> usize {
        self.ops.len()
    }
}
