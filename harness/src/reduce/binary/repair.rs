//! Makes a module whole again after edits: fills in or drops what used a lost id, and sweeps what
//! lost its last use.

use rspirv::spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cfg::Cfg;
use super::declarations::Declarations;
use super::{Binary, Function, Id, Instruction, Key, Operand};

/// Stands for a constant of whatever type a phi or a condition needs.
pub(super) const ANY_VALUE: Id = 0;

/// What edits leave to be done to the users of the ids that they changed.
pub(super) struct Repairs {
    substitutes: FxHashMap<Id, Id>,
    /// The constant that users of an id take.
    values: FxHashMap<Id, u32>,
    /// The type of each value before the edits.
    types: FxHashMap<Id, Id>,
}

impl Repairs {
    pub fn new(base: &Binary) -> Self {
        let values = base.instructions().filter(|found| found.op != Op::Function);
        Self {
            substitutes: FxHashMap::default(),
            values: FxHashMap::default(),
            types: values
                .filter_map(|found| found.result().zip(found.result_type))
                .collect(),
        }
    }

    /// Drops the definition of `old`, with its names and decorations.
    pub fn substitute(&mut self, old: Id, new: Id) {
        let new = self.resolve(new);
        if old != new {
            self.substitutes.entry(old).or_insert(new);
        }
    }

    /// Drops the definition of `id`.
    pub fn fix(&mut self, id: Id, value: u32) {
        self.values.insert(id, value);
    }

    /// Makes `id`, which nothing defines, stand for a constant of the type of `like`.
    pub fn stand_in(&mut self, id: Id, like: Id, value: u32) -> Option<()> {
        self.types.insert(id, self.type_of(like)?);
        self.fix(id, value);
        Some(())
    }

    pub fn type_of(&self, id: Id) -> Option<Id> {
        self.types.get(&id).map(|&type_id| self.resolve(type_id))
    }

    pub fn resolve(&self, mut id: Id) -> Id {
        while let Some(&next) = self.substitutes.get(&id) {
            id = next;
        }
        id
    }

    fn drops(&self, id: Id) -> bool {
        self.substitutes.contains_key(&id) || self.values.contains_key(&id)
    }
}

/// `None` if a block cannot be ended for want of a value.
pub(super) fn repair(binary: &mut Binary, repairs: Repairs) -> Option<()> {
    if !repairs.substitutes.is_empty() || !repairs.values.is_empty() {
        binary.retain(|found| !repairs.drops(found.described_id().unwrap_or(found.key)));
        for instruction in binary.instructions_mut() {
            instruction.map_ids(|id| repairs.resolve(id));
        }
    }
    let mut defined = defined_ids(binary);
    drop_stranded(binary, &mut defined, &repairs);

    let mut filler = Filler {
        declarations: Declarations::of(binary),
        defined,
        repairs,
    };
    let mut functions = std::mem::take(&mut binary.functions);
    for function in &mut functions {
        filler.fill_function(binary, function)?;
    }
    binary.functions = functions;
    for index in 0..binary.globals.len() {
        if filler.lacks(&binary.globals[index]) {
            let mut global = binary.globals[index].clone();
            filler.fill(binary, &mut global)?;
            binary.globals[index] = global;
        }
    }
    sweep(binary);
    order_globals(binary);
    size_workgroups(binary);
    Some(())
}

fn defined_ids(binary: &Binary) -> FxHashSet<Id> {
    let labels = binary.blocks().map(|block| block.label);
    binary
        .instructions()
        .filter_map(Instruction::result)
        .chain(labels)
        .collect()
}

/// Where a list of ids starts from which any can be removed, such as an interface.
fn list_start(instruction: &Instruction) -> Option<usize> {
    match instruction.op {
        Op::EntryPoint => Some(2),
        Op::GroupDecorate => Some(1),
        _ => None,
    }
}

fn trim_list(instruction: &mut Instruction, keep: impl Fn(Id) -> bool) {
    if let Some(start) = list_start(instruction) {
        let mut index = 0;
        instruction.operands.retain(|operand| {
            index += 1;
            index <= start || operand.id().is_none_or(&keep)
        });
    }
}

/// Drops each instruction that uses a lost id for which no constant can stand.
fn drop_stranded(binary: &mut Binary, defined: &mut FxHashSet<Id>, repairs: &Repairs) {
    let scalar_or_vector = [Op::TypeBool, Op::TypeInt, Op::TypeFloat, Op::TypeVector];
    let simple_types = binary
        .globals
        .iter()
        .filter(|global| scalar_or_vector.contains(&global.op));
    let simple: FxHashSet<Id> = simple_types.map(|global| global.key).collect();
    loop {
        let before = defined.len();
        binary.functions.retain(|function| {
            let is_whole = function
                .definition
                .used_ids()
                .all(|id| defined.contains(&id));
            if !is_whole {
                let labels = function.blocks.iter().map(|block| block.label);
                for id in function.instructions().map(|found| found.key).chain(labels) {
                    defined.remove(&id);
                }
            }
            is_whole
        });
        binary.retain(|instruction| {
            if instruction.used_ids().all(|id| defined.contains(&id)) {
                return true;
            }
            trim_list(instruction, |id| defined.contains(&id));
            if instruction.op == Op::Variable && !defined.contains(&instruction.word(1)) {
                instruction.operands.truncate(1);
            }
            let can_be_filled = |id| {
                let type_id = if id == ANY_VALUE {
                    instruction.result_type
                } else {
                    repairs.type_of(id)
                };
                instruction.described_id() != Some(id)
                    && type_id.is_some_and(|id| simple.contains(&id) && defined.contains(&id))
            };
            let stays = instruction
                .used_ids()
                .all(|id| defined.contains(&id) || can_be_filled(id));
            if !stays {
                defined.remove(&instruction.key);
            }
            stays
        });
        if defined.len() == before {
            break;
        }
    }
    let entries: FxHashSet<Id> = binary.entry_points().map(|entry| entry.word(1)).collect();
    binary.globals.retain(|global| {
        !matches!(global.op, Op::ExecutionMode | Op::ExecutionModeId)
            || entries.contains(&global.word(0))
    });
}

/// Puts constants in the place of lost values.
struct Filler {
    declarations: Declarations,
    defined: FxHashSet<Id>,
    repairs: Repairs,
}

impl Filler {
    fn lacks(&self, instruction: &Instruction) -> bool {
        instruction
            .operand_ids()
            .any(|id| !self.defined.contains(&id))
    }

    fn fill_function(&mut self, binary: &mut Binary, function: &mut Function) -> Option<()> {
        self.fill_conditions(binary, function);
        let return_type = function.definition.result_type?;
        let is_void = self.declarations.get(return_type)?.op == Op::TypeVoid;
        for block in &mut function.blocks {
            let end = &mut block.terminator;
            if !is_void && (end.op == Op::Return || end.op == Op::ReturnValue && self.lacks(end)) {
                let value = self.repairs.values.get(&end.word(0)).copied().unwrap_or(0);
                let constant = self
                    .declarations
                    .constant(binary, return_type, value)
                    .unwrap_or_else(|| {
                        self.declarations
                            .intern(binary, Op::ConstantNull, Some(return_type), &[])
                    });
                self.defined.insert(constant);
                end.become_(Op::ReturnValue, [Operand::Id(constant)]);
            }
        }
        function
            .instructions_mut()
            .try_for_each(|instruction| self.fill(binary, instruction))
    }

    /// A removed condition becomes the constant that leaves the function soonest, so that loops end.
    fn fill_conditions(&mut self, binary: &mut Binary, function: &mut Function) {
        let mut analysis = None;
        for index in 0..function.blocks.len() {
            let end = &function.blocks[index].terminator;
            if end.op != Op::BranchConditional || self.defined.contains(&end.word(0)) {
                continue;
            }
            let (cfg, distances) = analysis.get_or_insert_with(|| {
                let cfg = Cfg::of(&function.blocks);
                let distances = cfg.distances_to_exit(&function.blocks);
                (cfg, distances)
            });
            let distance = |operand| cfg.index(end.word(operand)).map(|target| distances[target]);
            let chosen = self.repairs.values.get(&end.word(0)).copied();
            let value = chosen.unwrap_or_else(|| u32::from(distance(1) < distance(2)));
            let boolean = self.declarations.intern(binary, Op::TypeBool, None, &[]);
            let condition = self.declarations.constant(binary, boolean, value);
            self.defined.extend(condition);
            let first = function.blocks[index].terminator.operands.first_mut();
            if let Some((first, condition)) = first.zip(condition) {
                *first = Operand::Id(condition);
            }
        }
    }

    fn fill(&mut self, binary: &mut Binary, instruction: &mut Instruction) -> Option<()> {
        let needs_nonzero = matches!(
            instruction.op,
            Op::UDiv
                | Op::SDiv
                | Op::FDiv
                | Op::UMod
                | Op::SMod
                | Op::FMod
                | Op::SRem
                | Op::FRem
                | Op::TypeArray
        );
        for operand in &mut instruction.operands {
            let Some(id) = operand.id().filter(|id| !self.defined.contains(id)) else {
                continue;
            };
            let type_id = if id == ANY_VALUE {
                instruction.result_type
            } else {
                self.repairs.type_of(id)
            };
            let value = self
                .repairs
                .values
                .get(&id)
                .copied()
                .unwrap_or(needs_nonzero.into());
            *operand = Operand::Id(self.declarations.constant(binary, type_id?, value)?);
        }
        Some(())
    }
}

/// Whether an instruction stays for its own sake.
pub(super) fn is_root(instruction: &Instruction) -> bool {
    instruction.pinned
        || instruction.op == Op::FunctionCall
        || !instruction.has_result && instruction.described_id().is_none()
}

/// The ids that an instruction keeps alive.
fn needs(instruction: &Instruction) -> impl Iterator<Item = Id> {
    let count = list_start(instruction).map_or(usize::MAX, |_| 1);
    instruction.used_ids().take(count)
}

fn live_keys(binary: &Binary) -> FxHashSet<Key> {
    let by_key = binary.by_key();
    let mut attached: FxHashMap<Id, Vec<Key>> = FxHashMap::default();
    let mut pending: Vec<Key> = Vec::new();
    for global in &binary.globals {
        match global.described_id() {
            Some(described) => attached.entry(described).or_default().push(global.key),
            None => pending.extend(is_root(global).then_some(global.key)),
        }
    }
    for function in &binary.functions {
        let roots = function
            .instructions()
            .filter(|found| is_root(found))
            .map(|found| found.key);
        let labels = function.blocks.iter().map(|block| block.label);
        attached
            .entry(function.id())
            .or_default()
            .extend(roots.chain(labels).chain(function.parameter_ids()));
        pending.extend(function.definition.pinned.then_some(function.id()));
    }
    let mut live = FxHashSet::with_capacity_and_hasher(by_key.len(), Default::default());
    while let Some(key) = pending.pop() {
        if live.insert(key) {
            pending.extend(by_key.get(&key).into_iter().flat_map(|found| needs(found)));
            pending.extend(attached.get(&key).into_iter().flatten());
        }
    }
    live
}

fn sweep(binary: &mut Binary) {
    let live = live_keys(binary);
    binary
        .functions
        .retain(|function| live.contains(&function.id()));
    binary.retain(|instruction| {
        trim_list(instruction, |id| live.contains(&id));
        live.contains(&instruction.key)
    });
}

/// Keeps what the module as read did not use: the fault may well lie there.
pub(super) fn pin_unused(binary: &mut Binary) {
    let users = binary
        .instructions()
        .filter(|found| found.described_id().is_none());
    let used: FxHashSet<Id> = users.flat_map(needs).collect();
    for instruction in binary.instructions_mut().filter(|found| found.has_result) {
        instruction.pinned = !used.contains(&instruction.key);
    }
    // What is left are cycles, of phis or of forward pointers.
    let live = live_keys(binary);
    for instruction in binary.instructions_mut().filter(|found| found.has_result) {
        instruction.pinned |= !live.contains(&instruction.key);
    }
}

/// Gives one invocation to each compute shader that has lost its workgroup size.
fn size_workgroups(binary: &mut Binary) -> Option<()> {
    let built_in = [Decoration::BuiltIn as u32, BuiltIn::WorkgroupSize as u32];
    let modes = [
        ExecutionMode::LocalSize as u32,
        ExecutionMode::LocalSizeId as u32,
    ];
    let mut sized = FxHashSet::default();
    for global in &binary.globals {
        match global.op {
            Op::Decorate if [global.word(1), global.word(2)] == built_in => return None,
            Op::ExecutionMode | Op::ExecutionModeId if modes.contains(&global.word(1)) => {
                _ = sized.insert(global.word(0))
            }
            _ => {}
        }
    }
    let compute = binary
        .entry_points()
        .filter(|entry| entry.word(0) == ExecutionModel::GLCompute as u32);
    let functions: Vec<Id> = compute
        .map(|entry| entry.word(1))
        .filter(|&id| sized.insert(id))
        .collect();
    let last_entry = binary
        .globals
        .iter()
        .rposition(|global| global.op == Op::EntryPoint)?;
    for function in functions {
        let operands = [Operand::Id(function)]
            .into_iter()
            .chain([modes[0], 1, 1, 1].map(Operand::Literal));
        let mode = Instruction::new(binary.fresh_key(), Op::ExecutionMode, operands);
        binary.globals.insert(last_entry + 1, mode);
    }
    Some(())
}

/// Moves declarations that edits added or reused in front of their first user.
fn order_globals(binary: &mut Binary) {
    let globals = &binary.globals;
    let forward_pointers = globals
        .iter()
        .filter(|global| global.op == Op::TypeForwardPointer);
    let forward: FxHashSet<Id> = forward_pointers.map(|global| global.word(0)).collect();
    let movable = globals.iter().enumerate().filter(|(_, global)| {
        (global.op.is_type() || global.op.is_constant()) && !forward.contains(&global.key)
    });
    let indices: FxHashMap<Id, usize> =
        movable.map(|(index, global)| (global.key, index)).collect();
    let mut seen = vec![false; globals.len()];
    let mut places: FxHashMap<Key, usize> = FxHashMap::default();
    let mut pending: Vec<(usize, bool)> = (0..globals.len())
        .rev()
        .map(|index| (index, false))
        .collect();
    while let Some((index, is_ready)) = pending.pop() {
        let global = &globals[index];
        if is_ready {
            places.insert(global.key, places.len());
        } else if !std::mem::replace(&mut seen[index], true) {
            pending.push((index, true));
            let needed = global.used_ids().filter(|_| global.has_result);
            pending.extend(needed.filter_map(|id| Some((*indices.get(&id)?, false))));
        }
    }
    binary
        .globals
        .sort_by_cached_key(|global| places.get(&global.key).copied());
}
