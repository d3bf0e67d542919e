//! The features of explicit offsets and strides.

use rspirv::spirv::{Decoration, Op};
use rustc_hash::FxHashMap;

use super::HUGE_EXTENT;
use super::words::{Inst, Words};
use crate::feature::{FeatureSet, Shape};

/// What std430 makes of a type.
#[derive(Clone, Copy)]
struct Extent {
    size: u32,
    alignment: u32,
}

struct Detector<'a, 'w> {
    module: &'a Words<'w>,
    found: &'a mut FeatureSet,
    /// An array's stride, under member 0, and the offset of each member of a struct.
    places: FxHashMap<(u32, u32), u32>,
    /// Only of arrays and structs. What holds a matrix or a pointer has none.
    extents: FxHashMap<u32, Extent>,
}

pub(super) fn detect(module: &Words, found: &mut FeatureSet) {
    let mut detector = Detector {
        module,
        found,
        places: FxHashMap::default(),
        extents: FxHashMap::default(),
    };
    for inst in (module.insts.iter()).take_while(|inst| inst.op != Op::Function) {
        let extent = match (inst.op, inst.operands) {
            (Op::Decorate, &[array, kind, stride]) if kind == Decoration::ArrayStride as u32 => {
                detector.places.insert((array, 0), stride);
                None
            }
            (Op::MemberDecorate, &[ty, member, kind, at]) if kind == Decoration::Offset as u32 => {
                detector.places.insert((ty, member), at);
                detector.found.note_if(at >= HUGE_EXTENT, Shape::HugeArray);
                None
            }
            (Op::TypeArray | Op::TypeRuntimeArray, _) => detector.array(inst),
            (Op::TypeStruct, _) => detector.structure(inst),
            _ => None,
        };
        detector.extents.extend(extent.map(|it| (inst.id, it)));
    }
}

impl Detector<'_, '_> {
    fn extent(&self, ty: u32) -> Option<Extent> {
        let (scalar, lanes) = match self.module.def(ty)? {
            vector if vector.op == Op::TypeVector => {
                (self.module.def(vector.operand(0))?, vector.operand(1))
            }
            other => (other, 1),
        };
        if !matches!(scalar.op, Op::TypeInt | Op::TypeFloat) {
            return self.extents.get(&ty).copied();
        }
        let bytes = scalar.operand(0) / 8;
        Some(Extent {
            size: bytes.checked_mul(lanes)?,
            alignment: bytes.checked_mul(lanes.checked_next_power_of_two()?)?,
        })
    }

    fn array(&mut self, inst: &Inst) -> Option<Extent> {
        let stride = *self.places.get(&(inst.id, 0))?;
        let is_composite = matches!(
            self.module.op(inst.operand(0)),
            Op::TypeVector | Op::TypeMatrix | Op::TypeArray | Op::TypeStruct
        );
        self.found.note_if(is_composite, Shape::StridedComposites);
        let length = self
            .module
            .def(inst.operand(1))
            .map_or(0, |it| it.operand(0));
        self.found.note_if(
            stride.saturating_mul(length) >= HUGE_EXTENT,
            Shape::HugeArray,
        );
        let Extent { size, alignment } = self.extent(inst.operand(0))?;
        let least = size.checked_next_multiple_of(alignment)?;
        self.found.note_if(stride > least, Shape::PaddedLayout);
        let size = stride.checked_mul(length)?;
        Some(Extent { size, alignment })
    }

    fn structure(&mut self, inst: &Inst) -> Option<Extent> {
        let members = 0..inst.operands.len() as u32;
        let placed = members.filter(|&index| self.places.contains_key(&(inst.id, index)));
        let is_partial = (1..inst.operands.len()).contains(&placed.count());
        self.found.note_if(is_partial, Shape::PartialOffsets);
        let (mut end, mut aligned_end, mut alignment) = (0_u32, 0, 1);
        for (&ty, index) in inst.operands.iter().zip(0..) {
            let (offset, member) = (*self.places.get(&(inst.id, index))?, self.extent(ty)?);
            let least = end.checked_next_multiple_of(member.alignment)?;
            self.found.note_if(offset > least, Shape::PaddedLayout);
            let is_in_tail = (end..aligned_end).contains(&offset);
            self.found.note_if(is_in_tail, Shape::MemberAfterThreeLanes);
            end = offset.checked_add(member.size)?;
            aligned_end = end.checked_next_multiple_of(member.alignment)?;
            alignment = alignment.max(member.alignment);
        }
        let size = end.checked_next_multiple_of(alignment)?;
        Some(Extent { size, alignment })
    }
}
