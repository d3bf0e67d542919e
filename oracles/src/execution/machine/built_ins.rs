//! The built-in inputs that follow from where an invocation lies in its dispatch.

use rspirv::spirv::BuiltIn;

use crate::execution::cell::{Cell, marks};
use crate::execution::inputs::{Inputs, Port, Slot, Stage};

pub(super) struct Position<'a> {
    pub inputs: &'a Inputs,
    pub size: [u32; 3],
    pub workgroup: [u32; 3],
    pub local: [u32; 3],
    pub index: u32,
}

/// Whether a slot's value comes from a position, and not from the stage's inputs.
pub(in crate::execution) fn is_positional(slot: Slot, stage: Stage) -> bool {
    let inputs = Inputs {
        stage,
        subgroup_size: Some(4),
        ..Inputs::new("", Vec::new())
    };
    let position = Position {
        inputs: &inputs,
        size: [1; 3],
        workgroup: [0; 3],
        local: [0; 3],
        index: 0,
    };
    position.value(slot).is_some()
}

impl Position<'_> {
    pub fn value(&self, slot: Slot) -> Option<Cell> {
        let Port::BuiltIn(number) = slot.port else {
            return None;
        };
        let (built_in, axis) = (BuiltIn::from_u32(number)?, slot.component.min(2) as usize);
        let (value, marks) = match built_in {
            BuiltIn::LocalInvocationId => (self.local[axis], marks::VARYING),
            BuiltIn::LocalInvocationIndex => (self.index, marks::VARYING),
            BuiltIn::InvocationId if self.inputs.stage == Stage::TessellationControl => {
                (self.index, marks::VARYING)
            }
            BuiltIn::GlobalInvocationId => {
                let first = self.workgroup[axis].wrapping_mul(self.size[axis]);
                (first.wrapping_add(self.local[axis]), marks::VARYING)
            }
            BuiltIn::WorkgroupId => (self.workgroup[axis], 0),
            BuiltIn::WorkgroupSize => (self.size[axis], 0),
            BuiltIn::NumWorkgroups => (self.inputs.workgroups[axis], 0),
            _ => (self.in_subgroup(built_in, slot.component)?, marks::VARYING),
        };
        Some(Cell::known(value.into()).marked(marks))
    }

    fn in_subgroup(&self, built_in: BuiltIn, word: u32) -> Option<u32> {
        let size = self.inputs.subgroup_size?;
        let own = self.index % size;
        let ballot = |is_set: fn(&u32, &u32) -> bool| {
            let indices = (0..size).filter(|index| index / 32 == word && is_set(index, &own));
            indices.map(|index| 1 << (index % 32)).sum()
        };
        Some(match built_in {
            BuiltIn::SubgroupSize => size,
            BuiltIn::SubgroupId => self.index / size,
            BuiltIn::SubgroupLocalInvocationId => own,
            BuiltIn::NumSubgroups => self
                .size
                .into_iter()
                .fold(1, u32::saturating_mul)
                .div_ceil(size),
            BuiltIn::SubgroupEqMask => ballot(u32::eq),
            BuiltIn::SubgroupGeMask => ballot(u32::ge),
            BuiltIn::SubgroupGtMask => ballot(u32::gt),
            BuiltIn::SubgroupLeMask => ballot(u32::le),
            BuiltIn::SubgroupLtMask => ballot(u32::lt),
            _ => return None,
        })
    }
}
