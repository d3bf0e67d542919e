//! Moves that keep a few declarations, instructions or constructs, and only what those need.
//!
//! Most faults lie in one place, so some slice usually fails too, at a tenth of the size. Each kind
//! of slice comes in a bounded number: on a large module each takes a run of seeds, and the slices
//! of the next round narrow the run that failed.

use std::collections::VecDeque;

use rspirv::spirv::Op;
use rustc_hash::{FxHashMap, FxHashSet};

use super::cfg::Cfg;
use super::control::Control;
use super::declarations::Declarations;
use super::edit::{Change, Edit};
use super::{Binary, Block, Id, Instruction, Key};
use crate::reduce::search::{Move, runs};

const DECLARATION_SLICES: usize = 8;
const INSTRUCTION_SLICES: usize = 12;
const CONSTRUCT_SLICES: usize = 12;
const EFFECT_SLICES: usize = 6;

/// A function and one of its blocks, by index.
type Place = (usize, usize);

/// What a slice starts from, and how much it keeps around that.
#[derive(Clone, Default)]
struct Seed {
    instructions: Vec<Key>,
    headers: Vec<Place>,
    /// Keeps the constructs and calls around the seed. Otherwise the seed is hoisted out of them.
    in_place: bool,
    /// Keeps all that computes the operands and conditions. Otherwise constants stand for them.
    computed: bool,
}

struct Slicer<'a> {
    binary: &'a Binary,
    by_key: FxHashMap<Key, &'a Instruction>,
    places: FxHashMap<Key, Place>,
    cfgs: Vec<Cfg>,
    /// The [`arms`] of each function.
    arms: Vec<Vec<Option<usize>>>,
    declarations: Declarations,
    /// For each function that an entry point reaches, a call on a shortest way there.
    calls: FxHashMap<Id, Key>,
    /// For each value, its user on a shortest way to a store or another effect.
    toward_effect: FxHashMap<Id, Key>,
}

pub(super) fn slices(binary: &Binary) -> impl Iterator<Item = Move<Edit>> {
    let slicer = Slicer::new(binary);
    let mut seeds = vec![Seed::default()];
    slicer.seed_declarations(&mut seeds);
    slicer.seed_instructions(&mut seeds);
    slicer.seed_constructs(&mut seeds);
    seeds.into_iter().map(move |seed| slicer.slice(&seed))
}

fn is_effect(instruction: &Instruction) -> bool {
    instruction.op == Op::FunctionCall || !instruction.has_result && !instruction.op.is_debug()
}

impl<'a> Slicer<'a> {
    fn new(binary: &'a Binary) -> Self {
        let mut places = FxHashMap::default();
        for (function_index, function) in binary.functions.iter().enumerate() {
            for (index, block) in function.blocks.iter().enumerate() {
                places.extend(
                    block
                        .instructions()
                        .map(|found| (found.key, (function_index, index))),
                );
            }
        }
        let cfgs = Vec::from_iter(binary.functions.iter().map(|it| Cfg::of(&it.blocks)));
        let mut slicer = Self {
            binary,
            by_key: binary.by_key(),
            places,
            arms: (binary.functions.iter().zip(&cfgs))
                .map(|(function, cfg)| arms(&function.blocks, cfg))
                .collect(),
            cfgs,
            declarations: Declarations::of(binary),
            calls: FxHashMap::default(),
            toward_effect: FxHashMap::default(),
        };

        let functions: FxHashMap<Id, _> = binary.functions.iter().map(|f| (f.id(), f)).collect();
        let mut pending: VecDeque<Id> = binary.entry_points().map(|entry| entry.word(1)).collect();
        while let Some(id) = pending.pop_front() {
            let code = functions
                .get(&id)
                .into_iter()
                .flat_map(|function| function.instructions());
            for call in code.filter(|found| found.op == Op::FunctionCall) {
                slicer.calls.entry(call.word(0)).or_insert_with(|| {
                    pending.push_back(call.word(0));
                    call.key
                });
            }
        }
        let mut pending: VecDeque<&Instruction> =
            slicer.code().filter(|found| is_effect(found)).collect();
        while let Some(user) = pending.pop_front() {
            for id in user
                .operand_ids()
                .filter(|id| slicer.places.contains_key(id))
            {
                slicer.toward_effect.entry(id).or_insert_with(|| {
                    pending.extend(slicer.by_key.get(&id));
                    user.key
                });
            }
        }
        slicer
    }

    fn code(&self) -> impl Iterator<Item = &'a Instruction> + use<'a> {
        self.binary.blocks().flat_map(|block| &block.body)
    }

    /// The values, and the shortest chain of users that makes each matter.
    fn with_effects(&self, keys: &[Key]) -> Vec<Key> {
        let mut seen = FxHashSet::default();
        let chains = keys.iter().flat_map(|&key| {
            let users =
                std::iter::successors(Some(key), |key| self.toward_effect.get(key).copied());
            users
                .take_while(|&key| seen.insert(key))
                .collect::<Vec<_>>()
        });
        chains.collect()
    }

    fn seed_declarations(&self, seeds: &mut Vec<Seed>) {
        let declared = self
            .binary
            .globals
            .iter()
            .filter(|global| global.has_result);
        let keys: Vec<Key> = declared.map(|global| global.key).collect();
        for run in runs(&keys, DECLARATION_SLICES).chain([&keys[..]]) {
            seeds.push(Seed {
                instructions: run.to_vec(),
                ..Seed::default()
            });
        }
    }

    fn seed_instructions(&self, seeds: &mut Vec<Seed>) {
        // One instruction of each kind: the others would most likely fare the same.
        let annotations = self
            .binary
            .globals
            .iter()
            .filter(|global| global.op.is_annotation());
        let decorations: FxHashMap<Id, u32> = annotations
            .map(|found| (found.word(0), found.word(1)))
            .collect();
        let mut kinds = FxHashSet::default();
        let is_new = |found: &&Instruction| {
            let operands: Vec<u32> = (found.operands.iter())
                .map(|operand| match operand.id() {
                    Some(id) => self
                        .by_key
                        .get(&id)
                        .and_then(|used| used.result_type)
                        .unwrap_or(0),
                    None => operand.word(),
                })
                .collect();
            found.op != Op::Phi
                && kinds.insert((
                    found.op,
                    found.result_type,
                    operands,
                    decorations.get(&found.key),
                ))
        };
        let keys: Vec<Key> = self.code().filter(is_new).map(|found| found.key).collect();
        for run in runs(&keys, INSTRUCTION_SLICES) {
            seeds.push(Seed {
                instructions: run.to_vec(),
                ..Seed::default()
            });
            seeds.push(Seed {
                instructions: self.with_effects(run),
                ..Seed::default()
            });
        }
        let effects: Vec<Key> = self
            .code()
            .filter(|found| is_effect(found))
            .map(|found| found.key)
            .collect();
        for run in runs(&effects, EFFECT_SLICES) {
            seeds.push(Seed {
                instructions: run.to_vec(),
                in_place: true,
                computed: true,
                ..Seed::default()
            });
        }
    }

    fn seed_constructs(&self, seeds: &mut Vec<Seed>) {
        let mut headers: Vec<Place> = Vec::new();
        for (index, function) in self.binary.functions.iter().enumerate() {
            let order = self.cfgs[index].usual_order(&function.blocks).into_iter();
            headers.extend(
                order
                    .filter(|&block| function.blocks[block].merge.is_some())
                    .map(|block| (index, block)),
            );
            let instructions = vec![function.id()];
            if index < CONSTRUCT_SLICES {
                seeds.push(Seed {
                    instructions,
                    in_place: true,
                    ..Seed::default()
                });
            }
        }
        for run in runs(&headers, CONSTRUCT_SLICES) {
            let with_parents = run.iter().flat_map(|&(function, block)| {
                [Some(block), self.cfgs[function].parents[block]]
                    .into_iter()
                    .flatten()
                    .map(move |b| (function, b))
            });
            let with_next = run
                .iter()
                .flat_map(|&place| [Some(place), self.next_header(place)])
                .flatten();
            for headers in [run.to_vec(), with_parents.collect(), with_next.collect()] {
                let phis = self.phis_of(&headers);
                seeds.push(Seed {
                    headers: headers.clone(),
                    ..Seed::default()
                });
                seeds.push(Seed {
                    headers,
                    instructions: self.with_effects(&phis),
                    ..Seed::default()
                });
            }
            let instructions = self.phis_of(run);
            seeds.push(Seed {
                headers: run.to_vec(),
                instructions,
                in_place: true,
                computed: false,
            });
        }
        seeds.push(Seed {
            headers,
            in_place: true,
            ..Seed::default()
        });
    }

    /// The construct that follows this one, with no other branching between them.
    fn next_header(&self, (function, header): Place) -> Option<Place> {
        let (blocks, cfg) = (
            &self.binary.functions[function].blocks,
            &self.cfgs[function],
        );
        let mut index = cfg.index(blocks[header].merge_block()?)?;
        while blocks[index].merge.is_none() {
            let next = cfg.index(blocks[index].targets().next()?)?;
            index = (next > index).then_some(next)?;
        }
        Some((function, index))
    }

    /// The phis where the constructs' own edges meet.
    fn phis_of(&self, headers: &[Place]) -> Vec<Key> {
        let mut phis = Vec::new();
        for &(function, header) in headers {
            let blocks = &self.binary.functions[function].blocks;
            let header = &blocks[header];
            let named = header.merge.iter().flat_map(Instruction::operand_ids);
            let labels = named
                .chain(header.targets())
                .chain(header.continue_target().map(|_| header.label));
            for index in labels.filter_map(|label| self.cfgs[function].index(label)) {
                phis.extend(
                    blocks[index]
                        .body
                        .iter()
                        .filter(|found| found.op == Op::Phi)
                        .map(|found| found.key),
                );
            }
        }
        phis
    }

    /// The instructions that stay, and the blocks that must.
    fn close(&self, seed: &Seed) -> (FxHashSet<Key>, Vec<Place>) {
        let mut kept = FxHashSet::default();
        let mut visited = FxHashSet::default();
        let mut places = Vec::new();
        let terminator =
            |(function, block): Place| self.binary.functions[function].blocks[block].terminator.key;
        let mut pending = seed.instructions.clone();
        pending.extend(seed.headers.iter().copied().map(terminator));
        while let Some(key) = pending.pop() {
            let Some(instruction) = self.by_key.get(&key).filter(|_| kept.insert(key)) else {
                continue;
            };
            let is_needed = |id: &Id| {
                let value_type = self.by_key.get(id).and_then(|used| used.result_type);
                self.places.contains_key(id)
                    && (seed.computed
                        || value_type.is_some_and(|id| !self.declarations.is_simple(id)))
            };
            pending.extend(instruction.operand_ids().filter(is_needed));
            if instruction.op == Op::Function {
                pending.extend(self.calls.get(&key));
            }
            let Some(&place) = self
                .places
                .get(&key)
                .filter(|&&place| visited.insert(place))
            else {
                continue;
            };
            let (function, block) = place;
            places.push(place);
            if seed.in_place {
                pending.push(self.binary.functions[function].id());
            }
            if seed.computed {
                let cfg = &self.cfgs[function];
                let deciding = cfg.parents[block]
                    .into_iter()
                    .chain(cfg.predecessors[block].iter().copied());
                pending.extend(deciding.map(|block| terminator((function, block))));
            }
        }
        (kept, places)
    }

    fn slice(&self, seed: &Seed) -> Move<Edit> {
        let (mut kept, places) = self.close(seed);
        let mut changes = vec![Change::Sweep, Change::JoinAll, Change::Renumber];
        changes.extend(seed.instructions.iter().copied().map(Change::Pin));

        let mut used: Vec<usize> = places.iter().map(|place| place.0).collect();
        used.sort_unstable();
        used.dedup();
        let entry = self.binary.entry_points().next().map(|entry| entry.word(1));
        for &index in &used {
            let id = self.binary.functions[index].id();
            match entry {
                Some(entry) if entry == id => {}
                Some(entry)
                    if used.len() == 1 && !seed.in_place && self.calls.contains_key(&id) =>
                {
                    changes.push(Change::Promote(entry, id));
                }
                _ => changes.push(Change::Pin(id)),
            }
        }
        let mut needed = vec![Vec::new(); self.binary.functions.len()];
        for (function, block) in places {
            needed[function].push(block);
        }
        let headers: FxHashSet<Place> = seed.headers.iter().copied().collect();
        for (index, blocks) in needed.into_iter().enumerate() {
            self.slice_control(index, blocks, (seed, &headers), &mut changes);
        }
        // A phi goes with the construct that it was in, and its users take its value.
        kept.extend(
            self.code()
                .filter(|found| found.op == Op::Variable)
                .map(|found| found.key),
        );
        changes.extend(
            self.code()
                .filter(|found| !kept.contains(&found.key))
                .map(|found| Change::Remove(found.key)),
        );
        changes.into_iter().map(Edit).collect()
    }

    /// Skips the constructs that hold no needed block, and unwraps those that only surround one.
    fn slice_control(
        &self,
        function: usize,
        needed: Vec<usize>,
        (seed, headers): (&Seed, &FxHashSet<Place>),
        changes: &mut Vec<Change>,
    ) {
        let (blocks, cfg) = (
            &self.binary.functions[function].blocks,
            &self.cfgs[function],
        );
        if needed.is_empty() {
            changes.extend(
                blocks
                    .first()
                    .map(|entry| Change::Control(entry.label, Control::Return)),
            );
        }
        // For each construct, its own blocks that are needed or lead to one that is.
        let mut contents: Vec<Vec<usize>> = vec![Vec::new(); blocks.len()];
        for mut block in needed.iter().copied() {
            while let Some(header) = cfg.parents[block] {
                contents[header].push(block);
                if contents[header].len() > 1 {
                    break;
                }
                block = header;
            }
        }
        let deciding: FxHashSet<usize> = needed.into_iter().filter(|_| seed.computed).collect();
        for (index, block) in blocks.iter().enumerate() {
            let control = if !cfg.is_structured[index] {
                Some(Control::DropDead)
            } else if block.merge.is_none()
                || headers.contains(&(function, index))
                || deciding.contains(&index)
            {
                None
            } else if contents[index].is_empty() {
                Some(Control::Skip)
            } else if seed.in_place {
                None
            } else if block.continue_target().is_some() {
                Some(Control::Unwrap(None))
            } else {
                let mut arms = contents[index]
                    .iter()
                    .map(|&inner| Some(blocks[self.arms[function][inner]?].label));
                let first = arms.next().flatten();
                first
                    .filter(|_| arms.all(|arm| arm == first))
                    .map(|arm| Control::Unwrap(Some(arm)))
            };
            changes.extend(control.map(|control| Change::Control(block.label, control)));
        }
    }
}

/// For each block, the first block of the arm of its innermost construct in which it lies.
fn arms(blocks: &[Block], cfg: &Cfg) -> Vec<Option<usize>> {
    let mut arms = vec![None; blocks.len()];
    let mut header_of = FxHashMap::default();
    // Blocks follow their dominators, so the header and some predecessor have been seen.
    for (index, block) in blocks.iter().enumerate() {
        let (parent, from) = (cfg.parents[index], &cfg.predecessors[index]);
        let merged = header_of.get(&block.label).copied();
        let earlier = merged.or(from.iter().copied().find(|&from| from < index));
        arms[index] = match parent {
            Some(header) if from.contains(&header) => Some(index),
            _ => earlier.and_then(|earlier| arms[earlier]),
        };
        header_of.extend(block.merge_block().map(|merge| (merge, index)));
    }
    arms
}
