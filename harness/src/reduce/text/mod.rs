//! The editor of dialect text. It parses once, edits the IR, and prints each candidate.
//!
//! It assumes only what the parser guarantees, so it also takes text that does not verify.

mod calls;
mod control;
mod cost;
mod edit;
mod moves;
mod repair;
mod slices;
mod types;

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use spvtrip_dialect::ir::{Attr, BlockId, Op, OpId};
use spvtrip_dialect::{self as dialect, OpKind, Syntax};

use self::edit::Edit;
use super::search::{Editable, Move};
use crate::model::Module;

#[derive(Clone, Debug)]
pub(super) struct Text {
    ir: dialect::Module,
    /// Ops that stay although nothing uses them.
    pinned: FxHashSet<OpId>,
    input: Rc<Input>,
    measure: cost::Measure,
    printed: String,
}

/// What held for the text as it was read, and must go on holding.
#[derive(Debug)]
struct Input {
    syntax: Syntax,
    verifies: bool,
    /// Blocks to which no branch led.
    dead_blocks: FxHashSet<BlockId>,
}

/// Where an op stands: in this block, of the region of this op.
#[derive(Clone, Copy, Debug)]
struct Place {
    owner: OpId,
    block: BlockId,
}

impl Text {
    /// `None` unless the text is one module that can be printed in `syntax`.
    pub(super) fn read(text: &str, syntax: Syntax) -> Option<Self> {
        let [ir] = <[_; 1]>::try_from(dialect::parse(text).ok()?).ok()?;
        let verifies = dialect::verify(&ir).is_ok();
        let input = Input {
            syntax,
            verifies,
            dead_blocks: all_ops(&ir)
                .into_iter()
                .flat_map(|id| control::unreachable(&ir, id))
                .collect(),
        };
        Some(Self {
            printed: dialect::print(&ir, syntax).ok()?,
            measure: cost::measure(&ir),
            pinned: repair::unused(&ir),
            input: Rc::new(input),
            ir,
        })
    }
}

fn all_ops(ir: &dialect::Module) -> Vec<OpId> {
    ir.walk(&ir.body)
}

/// Module-level ops have no place.
fn places(ir: &dialect::Module) -> FxHashMap<OpId, Place> {
    let mut places = FxHashMap::default();
    for owner in all_ops(ir) {
        for &block in &ir[owner].region {
            places.extend(ir[block].ops.iter().map(|&id| (id, Place { owner, block })));
        }
    }
    places
}

fn is_construct(op: &Op) -> bool {
    matches!(op.kind, OpKind::Selection | OpKind::Loop)
}

/// The symbol in the attribute of this name.
fn reference<'a>(op: &'a Op, name: &str) -> Option<&'a str> {
    op.attributes.get(name)?.as_symbol()
}

/// Every symbol that an op names.
fn references(op: &Op) -> impl Iterator<Item = &str> {
    op.attributes
        .iter()
        .flat_map(|(_, value)| value.items())
        .filter_map(Attr::as_symbol)
}

fn symbols(ir: &dialect::Module) -> FxHashMap<&str, OpId> {
    ir.body
        .iter()
        .filter_map(|&id| Some((ir[id].symbol()?, id)))
        .collect()
}

/// The function of the first entry point.
fn entry_function(ir: &dialect::Module) -> Option<OpId> {
    let entry = ir
        .body
        .iter()
        .find(|&&id| ir[id].kind == OpKind::EntryPoint)?;
    symbols(ir).get(reference(&ir[*entry], "fn")?).copied()
}

/// Calls `change` on each attribute of an op.
fn for_each_attribute(op: &mut Op, mut change: impl FnMut(&mut Attr)) {
    let names: Vec<String> = op
        .attributes
        .iter()
        .map(|(name, _)| name.to_owned())
        .collect();
    for name in names {
        op.attributes.get_mut(&name).map(&mut change);
    }
}

impl Editable for Text {
    type Edit = Edit;

    fn slices(&self) -> impl Iterator<Item = Move<Edit>> {
        slices::slices(&self.ir)
    }

    fn moves(&self) -> Vec<Move<Edit>> {
        moves::moves(self)
    }

    fn apply(&self, edits: &[Edit]) -> Option<Self> {
        let (ir, pinned) = edit::apply(self, edits);
        let measure = cost::measure(&ir);
        let is_useful = measure.cost < self.measure.cost
            && measure.is_as_sound_as(&self.measure)
            && (!self.input.verifies || dialect::verify(&ir).is_ok());
        let printed = is_useful.then(|| dialect::print(&ir, self.input.syntax).ok())??;
        Some(Self {
            ir,
            pinned,
            input: Rc::clone(&self.input),
            measure,
            printed,
        })
    }

    fn words(&self) -> Option<Vec<u32>> {
        dialect::serialize(&self.ir).ok()
    }

    fn cost(&self) -> u64 {
        self.measure.cost
    }

    fn size(&self) -> usize {
        self.measure.instructions
    }

    fn render(&self) -> Module {
        Module::Text(self.printed.clone())
    }
}
