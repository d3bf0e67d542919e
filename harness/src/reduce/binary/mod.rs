//! The editor of binaries. It works on the binary's own blocks and ids, on which faults depend.
//!
//! An [`Edit`] makes one change and nothing else; [`repair`] then fixes what depended on the changed part
//! and sweeps what is no longer used, so that most candidates are valid by construction.

mod calls;
mod cfg;
mod code;
mod control;
mod cost;
mod declarations;
mod edit;
mod moves;
mod repair;
mod rewrites;
mod sharing;
mod slices;
mod types;

use rspirv::spirv::Op;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::edit::Edit;
use super::search::{Editable, Move};
use crate::model::Module;

type Id = u32;
/// The identity of an instruction across edits: its result id, or a number that no id has.
type Key = u32;

/// One word of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Operand {
    Id(Id),
    Literal(u32),
    /// Flags, such as a loop control, whose parameters follow.
    Mask(u32),
}

impl Operand {
    fn word(self) -> u32 {
        let (Self::Id(word) | Self::Literal(word) | Self::Mask(word)) = self;
        word
    }

    fn id(self) -> Option<Id> {
        match self {
            Self::Id(id) => Some(id),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Instruction {
    key: Key,
    op: Op,
    result_type: Option<Id>,
    has_result: bool,
    /// Stays although nothing uses it.
    pinned: bool,
    operands: SmallVec<[Operand; 4]>,
}

impl Instruction {
    fn new(key: Key, op: Op, operands: impl IntoIterator<Item = Operand>) -> Self {
        let operands = operands.into_iter().collect();
        Self {
            key,
            op,
            result_type: None,
            has_result: false,
            pinned: false,
            operands,
        }
    }

    fn with_result(mut self, result_type: Option<Id>) -> Self {
        self.has_result = true;
        self.result_type = result_type;
        self
    }

    fn result(&self) -> Option<Id> {
        self.has_result.then_some(self.key)
    }

    /// The operand at `index`; zero, which is no id, if there is none.
    fn word(&self, index: usize) -> u32 {
        self.operands.get(index).map_or(0, |operand| operand.word())
    }

    fn operand_ids(&self) -> impl Iterator<Item = Id> {
        self.operands.iter().filter_map(|operand| operand.id())
    }

    /// The result type and the operands.
    fn used_ids(&self) -> impl Iterator<Item = Id> {
        self.result_type.into_iter().chain(self.operand_ids())
    }

    fn map_ids(&mut self, mut map: impl FnMut(Id) -> Id) {
        self.result_type = self.result_type.map(&mut map);
        for operand in &mut self.operands {
            if let Operand::Id(id) = operand {
                *id = map(*id);
            }
        }
    }

    fn become_(&mut self, op: Op, operands: impl IntoIterator<Item = Operand>) {
        self.op = op;
        self.operands = operands.into_iter().collect();
    }

    /// The target of a name, decoration or execution mode. The instruction is removed with it.
    fn described_id(&self) -> Option<Id> {
        let describes = matches!(
            self.op,
            Op::Name
                | Op::MemberName
                | Op::Decorate
                | Op::DecorateId
                | Op::DecorateString
                | Op::MemberDecorate
                | Op::MemberDecorateString
                | Op::ExecutionMode
                | Op::ExecutionModeId
                | Op::TypeForwardPointer
        );
        describes.then(|| self.word(0))
    }

    fn is_merge(&self) -> bool {
        matches!(self.op, Op::SelectionMerge | Op::LoopMerge)
    }

    fn is_access_chain(&self) -> bool {
        matches!(self.op, Op::AccessChain | Op::InBoundsAccessChain)
    }
}

#[derive(Clone, Debug)]
struct Block {
    label: Id,
    body: Vec<Instruction>,
    merge: Option<Instruction>,
    terminator: Instruction,
    /// No branch or merge instruction led here in the module as it was read.
    was_dead: bool,
}

impl Block {
    /// Successors, with repeats.
    fn targets(&self) -> impl Iterator<Item = Id> {
        let skipped = match self.terminator.op {
            Op::Branch => 0,
            Op::BranchConditional | Op::Switch => 1,
            _ => usize::MAX,
        };
        self.terminator.operand_ids().skip(skipped)
    }

    fn merge_block(&self) -> Option<Id> {
        self.merge.as_ref().map(|merge| merge.word(0))
    }

    fn continue_target(&self) -> Option<Id> {
        self.merge
            .as_ref()
            .filter(|merge| merge.op == Op::LoopMerge)
            .map(|merge| merge.word(1))
    }

    fn branch_to(&mut self, target: Id) {
        self.terminator.become_(Op::Branch, [Operand::Id(target)]);
    }

    fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.body
            .iter()
            .chain(&self.merge)
            .chain([&self.terminator])
    }

    fn instructions_mut(&mut self) -> impl Iterator<Item = &mut Instruction> {
        self.body
            .iter_mut()
            .chain(&mut self.merge)
            .chain([&mut self.terminator])
    }
}

#[derive(Clone, Debug)]
struct Function {
    definition: Instruction,
    /// With any debug lines among them.
    parameters: Vec<Instruction>,
    blocks: Vec<Block>,
    /// Debug lines and non-semantic instructions after the function's end.
    trailer: Vec<Instruction>,
}

impl Function {
    fn id(&self) -> Id {
        self.definition.key
    }

    fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        let head = [&self.definition].into_iter().chain(&self.parameters);
        head.chain(self.blocks.iter().flat_map(Block::instructions))
            .chain(&self.trailer)
    }

    fn instructions_mut(&mut self) -> impl Iterator<Item = &mut Instruction> {
        let head = [&mut self.definition]
            .into_iter()
            .chain(&mut self.parameters);
        let code = self.blocks.iter_mut().flat_map(Block::instructions_mut);
        head.chain(code).chain(&mut self.trailer)
    }

    fn parameter_ids(&self) -> impl Iterator<Item = Id> {
        self.parameters.iter().filter_map(Instruction::result)
    }
}

#[derive(Clone, Debug)]
pub(super) struct Binary {
    /// The minor version of SPIR-V.
    version: u32,
    /// The generator word and id bound as read; `None` once ids are written in order from 1.
    numbering: Option<(u32, u32)>,
    /// Everything before the first function.
    globals: Vec<Instruction>,
    functions: Vec<Function>,
    next_key: Key,
    measure: cost::Measure,
}

impl Binary {
    /// `None` if the words are not whole instructions in whole functions.
    pub(super) fn read(words: &[u32]) -> Option<Self> {
        let mut binary = code::decode(words)?;
        binary
            .functions
            .iter_mut()
            .for_each(control::mark_dead_blocks);
        repair::pin_unused(&mut binary);
        binary.measure = cost::measure(&binary);
        Some(binary)
    }

    fn fresh_key(&mut self) -> Key {
        self.next_key += 1;
        self.next_key - 1
    }

    fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.functions.iter().flat_map(|function| &function.blocks)
    }

    fn instructions(&self) -> impl Iterator<Item = &Instruction> {
        self.globals
            .iter()
            .chain(self.functions.iter().flat_map(Function::instructions))
    }

    fn instructions_mut(&mut self) -> impl Iterator<Item = &mut Instruction> {
        let code = self
            .functions
            .iter_mut()
            .flat_map(Function::instructions_mut);
        self.globals.iter_mut().chain(code)
    }

    /// The instructions that can go without leaving a block or function incomplete.
    fn retain(&mut self, mut keep: impl FnMut(&mut Instruction) -> bool) {
        self.globals.retain_mut(&mut keep);
        for function in &mut self.functions {
            function
                .parameters
                .retain_mut(|parameter| parameter.has_result || keep(parameter));
            for block in &mut function.blocks {
                block.body.retain_mut(&mut keep);
            }
            function.trailer.retain_mut(&mut keep);
        }
    }

    fn by_key(&self) -> FxHashMap<Key, &Instruction> {
        self.instructions()
            .map(|instruction| (instruction.key, instruction))
            .collect()
    }

    fn entry_points(&self) -> impl Iterator<Item = &Instruction> {
        self.globals
            .iter()
            .filter(|global| global.op == Op::EntryPoint)
    }
}

impl Editable for Binary {
    type Edit = Edit;

    fn slices(&self) -> impl Iterator<Item = Move<Edit>> {
        slices::slices(self)
    }

    fn moves(&self) -> Vec<Move<Edit>> {
        moves::moves(self)
    }

    fn apply(&self, edits: &[Edit]) -> Option<Self> {
        let mut edited = edit::apply(self, edits)?;
        edited.measure = cost::measure(&edited);
        edited
            .measure
            .is_as_sound_as(&self.measure)
            .then_some(edited)
    }

    fn words(&self) -> Option<Vec<u32>> {
        Some(code::encode(self))
    }

    fn cost(&self) -> u64 {
        self.measure.cost
    }

    fn size(&self) -> usize {
        self.measure.instructions
    }

    fn render(&self) -> Module {
        Module::Binary(code::encode(self))
    }
}
