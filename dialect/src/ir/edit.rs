//! Walking a module, and the edits that touch more than one list.

use super::{BlockId, Module, OpId, Value};
use crate::OpKind;

impl Module {
    /// `roots` and every op nested in them, in the order of the text.
    /// `module.walk(&module.body)` is the whole module.
    pub fn walk(&self, roots: &[OpId]) -> Vec<OpId> {
        let mut order = Vec::new();
        let mut stack: Vec<OpId> = roots.iter().rev().copied().collect();
        while let Some(id) = stack.pop() {
            order.push(id);
            // Only an op that contains itself makes the walk longer than the arena.
            if order.len() > self.op_bound() {
                break;
            }
            for &block in self[id].region.iter().rev() {
                stack.extend(self[block].ops.iter().rev());
            }
        }
        order
    }

    /// Replaces every use within `root`, usually a function, by what `replacement` returns for it.
    pub fn map_uses(&mut self, root: OpId, mut replacement: impl FnMut(Value) -> Value) {
        for id in self.walk(&[root]) {
            for used in self[id].uses_mut() {
                *used = replacement(*used);
            }
        }
    }

    /// Replaces every use of `old` within `root` by `new`.
    pub fn replace_uses(&mut self, root: OpId, old: Value, new: Value) {
        self.map_uses(root, |value| if value == old { new } else { value });
    }

    /// Removes an argument of `block`, and what each branch within `root` passes to it.
    ///
    /// # Panics
    /// If the block has no such argument.
    pub fn remove_argument(&mut self, root: OpId, block: BlockId, index: usize) -> Value {
        for id in self.walk(&[root]) {
            for edge in &mut self[id].successors {
                if edge.block == block && index < edge.arguments.len() {
                    edge.arguments.remove(index);
                }
            }
        }
        self[block].arguments.remove(index)
    }

    /// Replaces the selection or loop at `self[block].ops[index]` by its blocks. `block` is in the
    /// region of `owner`, and `root` is the function. Returns false, and changes nothing, if there is
    /// no such construct with a merge block.
    ///
    /// The branches are kept, so a shader stays structured only if they no longer fork or cycle.
    pub fn inline_region(&mut self, root: OpId, owner: OpId, block: BlockId, index: usize) -> bool {
        let Some(place) = self[owner].region.iter().position(|&b| b == block) else {
            return false;
        };
        let Some(construct) = self[block].ops.get(index).map(|&id| self[id].clone()) else {
            return false;
        };
        let [first, .., merge] = construct.region[..] else {
            return false;
        };
        let yielded = match self[merge].ops[..] {
            [only] if self[only].kind == OpKind::Merge => self[only].operands.clone(),
            _ => return false,
        };
        self[merge].ops = self[block].ops.split_off(index + 1);
        self[block].ops.pop();
        let leading = std::mem::take(&mut self[first].ops);
        self[block].ops.extend(leading);
        let inlined = construct.region[1..].iter().copied();
        self[owner].region.splice(place + 1..place + 1, inlined);
        self.map_uses(root, |value| {
            let result = construct.results.iter().position(|&r| r == value);
            result
                .and_then(|i| yielded.get(i).copied())
                .unwrap_or(value)
        });
        true
    }
}
