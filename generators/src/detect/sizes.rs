//! The features of extreme literals, counts and depths. Each threshold is above what an ordinary program has.

use rspirv::spirv::{Decoration, ExecutionMode, Op, StorageClass};
use rustc_hash::FxHashMap;

use super::words::{Inst, Words};
use crate::feature::{FeatureSet, Shape};

/// Of a binding, a set, a specialization id, a location, a side of a workgroup and the length of an interface.
pub(crate) const LARGE_NUMBER: u32 = 128;
/// Of a type, of control flow, and of the phis of a block.
pub(super) const DEEP: usize = 12;
pub(super) const LONG_STRING_BYTES: usize = 256;
const LARGE_OFFSET: u32 = 1 << 15;
const LONGEST_PLAIN_ARRAY: u32 = 256;
/// Of the length of an array, of its size, and of an offset.
pub(crate) const HUGE_EXTENT: u32 = 1 << 24;
const MANY_PARTS: usize = 32;
const MANY_OPERANDS: usize = 16;
const MANY_ENTRY_POINTS: usize = 5;

struct Detector<'a, 'w> {
    module: &'a Words<'w>,
    found: &'a mut FeatureSet,
    /// Of arrays and structs.
    depths: FxHashMap<u32, usize>,
    entry_points: usize,
    /// In the current block.
    phis: usize,
}

pub(super) fn detect(module: &Words, found: &mut FeatureSet) {
    let mut detector = Detector {
        module,
        found,
        depths: FxHashMap::default(),
        entry_points: 0,
        phis: 0,
    };
    module
        .insts
        .iter()
        .for_each(|inst| detector.instruction(inst));
}

impl Detector<'_, '_> {
    fn instruction(&mut self, inst: &Inst) {
        let (found, count) = (&mut *self.found, inst.operands.len());
        match inst.op {
            Op::Decorate => self.decoration(inst.operands_from(1)),
            Op::MemberDecorate => self.decoration(inst.operands_from(2)),
            Op::EntryPoint => self.entry_point(inst),
            Op::ExecutionMode => {
                let is_large = inst
                    .operands_from(2)
                    .iter()
                    .any(|&side| side >= LARGE_NUMBER);
                found.note_if(
                    is_large && inst.operand(1) == ExecutionMode::LocalSize as u32,
                    Shape::LargeWorkgroup,
                );
                self.numbers(inst.operands_from(2));
            }
            // No id is so large, so it is a line or an alignment.
            Op::Line
            | Op::Load
            | Op::Store
            | Op::CopyMemory
            | Op::CopyMemorySized
            | Op::CooperativeMatrixLoadKHR
            | Op::CooperativeMatrixStoreKHR => self.numbers(inst.operands),
            Op::String => self.string(inst, 0),
            Op::Source => self.string(inst, 3),
            Op::TypeArray | Op::TypeRuntimeArray => self.array(inst),
            Op::TypeStruct => {
                found.note_if(count == 0, Shape::EmptyStruct);
                found.note_if(count >= MANY_PARTS, Shape::WideStruct);
                self.nest(inst.id, inst.operands);
            }
            Op::TypeFunction => found.note_if(count > MANY_OPERANDS, Shape::ManyParameters),
            Op::ConstantComposite | Op::SpecConstantComposite | Op::CompositeConstruct => {
                found.note_if(count == 0, Shape::EmptyComposite);
                found.note_if(count >= MANY_PARTS, Shape::LongComposite);
            }
            Op::Switch => {
                let is_wide = self.module.int_width(inst.operand(0)) == Some(64);
                let cases = count.saturating_sub(2) / (2 + usize::from(is_wide));
                found.note_if(cases >= MANY_OPERANDS, Shape::ManyCases);
            }
            Op::Label => self.phis = 0,
            Op::Phi => {
                self.phis += 1;
                found.note_if(self.phis >= DEEP, Shape::ManyPhis);
            }
            _ => {}
        }
    }

    fn numbers(&mut self, numbers: &[u32]) {
        let is_high = numbers.iter().any(|number| number >> 31 != 0);
        self.found.note_if(is_high, Shape::LiteralOver31Bits);
    }

    fn string(&mut self, inst: &Inst, index: usize) {
        let is_long = inst.string(index).count() >= LONG_STRING_BYTES;
        self.found.note_if(is_long, Shape::LongString);
    }

    fn decoration(&mut self, operands: &[u32]) {
        use Decoration::*;
        let &[kind, number] = operands else { return };
        let (least, shape) = match Decoration::from_u32(kind) {
            Some(Binding | DescriptorSet) => (LARGE_NUMBER, Shape::LargeBinding),
            Some(SpecId) => (LARGE_NUMBER, Shape::LargeSpecId),
            Some(Location) => (LARGE_NUMBER, Shape::LargeLocation),
            Some(Offset | ArrayStride | MatrixStride) => (LARGE_OFFSET, Shape::LargeOffset),
            _ => return self.numbers(&[number]),
        };
        self.found.note_if(number >= least, shape);
        self.numbers(&[number]);
    }

    fn entry_point(&mut self, inst: &Inst) {
        self.entry_points += 1;
        self.string(inst, 2);
        let (found, length) = (&mut *self.found, inst.string(2).count());
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
        let interface = inst.operands_from(3 + length / 4);
        found.note_if(
            self.entry_points >= MANY_ENTRY_POINTS,
            Shape::ManyEntryPoints,
        );
        found.note_if(length == 0, Shape::EmptyEntryName);
        found.note_if(!inst.string(2).all(is_plain), Shape::PunctuatedEntryName);
        found.note_if(
            interface.len() >= LARGE_NUMBER as usize,
            Shape::LongInterface,
        );
        let class = |&id: &u32| StorageClass::from_u32(self.module.def(id)?.operand(0));
        let is_global = |class| !matches!(class, StorageClass::Input | StorageClass::Output);
        found.note_if(
            interface.iter().filter_map(class).any(is_global),
            Shape::GlobalInInterface,
        );
    }

    fn array(&mut self, inst: &Inst) {
        self.nest(inst.id, &[inst.operand(0)]);
        let length = self.module.def(inst.operand(1));
        if let Some(length) = length.filter(|length| length.op == Op::Constant) {
            let is_long = length.operand(0) > LONGEST_PLAIN_ARRAY || length.operand(1) != 0;
            let width = self.module.int_width(length.id);
            self.found.note_if(is_long, Shape::LongArray);
            self.found
                .note_if(length.operand(0) >= HUGE_EXTENT, Shape::HugeArray);
            self.found
                .note_if(width != Some(32), Shape::ArrayLengthNot32Bit);
            self.numbers(&[length.operand(0)]);
        }
    }

    fn nest(&mut self, ty: u32, parts: &[u32]) {
        let deepest = parts.iter().filter_map(|part| self.depths.get(part)).max();
        let depth = deepest.unwrap_or(&0) + 1;
        self.depths.insert(ty, depth);
        self.found.note_if(depth >= DEEP, Shape::DeepType);
    }
}
