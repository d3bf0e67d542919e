//! What a run does besides writing memory, and what its stage passes on.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::memory::Memory;
use super::models::descriptor_key;
use crate::execution::cell::{Cell, Scalar, marks};
use crate::execution::inputs::{Port, Slot, Stage};
use crate::execution::operations::EffectStep;
use crate::execution::outputs::{Effect, EffectPart, Place, Value, Written};
use crate::execution::program::Handle;
use crate::execution::stop::{Fault, Need};
use crate::execution::surface::EntryPoint;

/// The most scalars in a trace.
const MAX_WRITTEN: usize = 1 << 18;

/// How well an access says that its descriptor may differ between invocations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum NonUniformity {
    Unsaid,
    /// The index has `NonUniform`, or something between it and the access. Drivers take that too.
    OnTheWay,
    /// The operand of the access has it, as Vulkan requires.
    OnTheOperand,
}

/// For each set and binding that a varying index reached, the least that an access said of it.
pub(crate) type VaryingDescriptors = BTreeMap<(u32, u32), NonUniformity>;

pub(super) struct Trace<'a> {
    entry: &'a EntryPoint,
    written: Vec<Written>,
    is_discarded: bool,
    /// The marks of every value that chose a branch or an address.
    pub deciding_marks: u8,
    pub varying_descriptors: VaryingDescriptors,
}

impl<'a> Trace<'a> {
    pub fn new(entry: &'a EntryPoint) -> Self {
        Self {
            entry,
            written: Vec::new(),
            is_discarded: false,
            deciding_marks: 0,
            varying_descriptors: VaryingDescriptors::new(),
        }
    }

    pub fn use_descriptor(&mut self, handle: &Cell, decorated: bool, memory: &Memory<'_>) {
        if handle.marks & marks::VARYING_DESCRIPTOR == 0 || handle.unknown != 0 {
            return;
        }
        let said = match (decorated, handle.marks & marks::NON_UNIFORM) {
            (true, _) => NonUniformity::OnTheOperand,
            (false, 0) => NonUniformity::Unsaid,
            (false, _) => NonUniformity::OnTheWay,
        };
        if let Ok((_, descriptor)) = memory.resource(Handle(handle.bits)) {
            let least = self
                .varying_descriptors
                .entry((descriptor.set, descriptor.binding))
                .or_insert(said);
            *least = said.min(*least);
        }
    }

    /// Adds the effect at a position of an invocation's trace, and returns its work.
    pub fn record(
        &mut self,
        step: &EffectStep,
        [invocation, position]: [u32; 2],
        cells: &[Cell],
        memory: &mut Memory<'_>,
    ) -> Result<u32, Fault> {
        let start = self.written.len();
        let mut add = |part, value, before| {
            self.written.push(Written {
                place: Place::Trace {
                    invocation,
                    position,
                    part,
                },
                value,
                before,
            });
        };
        add(
            EffectPart::Kind,
            Value::known(step.effect as u64, 8),
            Some(Value::known(0, 8)),
        );
        let scene = step.handle.map(|slot| {
            let (_, descriptor) =
                memory.resource(Handle(cells[slot as usize].decide(Need::Address)?))?;
            Ok(Value::known(descriptor_key(descriptor), 64))
        });
        let operands = step.operands.iter().flat_map(|it| {
            cells[it.span.range()]
                .iter()
                .map(|cell| Value::of(cell, it.scalar))
        });
        for (index, value) in (0..).zip(scene.transpose()?.into_iter().chain(operands)) {
            add(EffectPart::Operand(index), value, None);
        }
        if matches!(step.effect, Effect::EmitVertex | Effect::ReportIntersection) {
            for wire in &self.entry.outputs {
                let cell = &mut memory.workgroup[wire.cell as usize];
                add(
                    EffectPart::Output(wire.slot),
                    Value::of(cell, wire.scalar),
                    None,
                );
                if step.effect == Effect::EmitVertex {
                    *cell = Cell::UNDEFINED;
                }
            }
        }
        self.is_discarded |= step.effect == Effect::Discard;
        if self.written.len() > MAX_WRITTEN {
            return Err(Fault::Unsupported("a trace of over 2^18 scalars"));
        }
        Ok(4 * (self.written.len() - start) as u32)
    }

    /// The effects, and then the outputs of a stage that passes them on when it ends.
    pub fn finish(&mut self, memory: &Memory<'_>, given: &FxHashMap<Slot, u64>) -> Vec<Written> {
        let mut written = std::mem::take(&mut self.written);
        if self.is_discarded
            || matches!(
                self.entry.stage,
                Some(Stage::Geometry | Stage::Intersection)
            )
        {
            return written;
        }
        for wire in &self.entry.outputs {
            let Some(cell) = memory.workgroup.get(wire.cell as usize) else {
                break;
            };
            let is_payload = matches!(wire.slot.port, Port::Payload(_));
            let before = given.get(&wire.slot).filter(|_| is_payload);
            let before = before
                .map(|&bits| Value::of(&Cell::known(bits), Scalar::integer(wire.scalar.width)));
            if !cell.is_unwritten() || before.is_some() {
                written.push(Written {
                    place: Place::Output(wire.slot),
                    value: Value::of(cell, wire.scalar),
                    before,
                });
            }
        }
        written
    }
}
