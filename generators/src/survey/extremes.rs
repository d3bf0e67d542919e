//! Literals over their whole range. Nothing here is run, so an array may be larger than any memory.

use rspirv::spirv::{Decoration, Op, StorageClass};

use super::Builder;
use super::types::NUMBERS;
use super::writer::Id;
use crate::detect::HUGE_EXTENT;
use crate::feature::Shape;

/// The largest subgroup of a Vulkan device has this many invocations.
const LARGEST_SUBGROUP: u32 = 128;

impl Builder<'_, '_, '_> {
    /// `usual`, or in some modules any number from `low` to `high`.
    pub(super) fn number_or(&mut self, usual: u32, low: u32, high: u32) -> u32 {
        match self.choices.percent(self.wideness) {
            true => self.swarm.number(self.choices, low, high),
            false => usual,
        }
    }

    /// A power of two that is at least `least`.
    pub(super) fn alignment(&mut self, least: u32) -> u32 {
        let usual = least << self.choices.between(0, 2);
        1 << self.number_or(usual, least, u32::MAX).ilog2()
    }

    pub(super) fn cluster_size(&mut self) -> Option<Id> {
        let power = self.choices.between(0, LARGEST_SUBGROUP.ilog2());
        self.word(1 << power)
    }

    fn largest_extent(&self) -> u32 {
        if self.has(Shape::HugeArray) {
            u32::MAX
        } else {
            HUGE_EXTENT - 1
        }
    }

    /// Reads or writes an element of an array that has any length, and in a buffer any stride and offset.
    pub(super) fn extreme_array(&mut self) -> Option<()> {
        self.need(Shape::LongArray)?;
        let (class, numeric) = (self.writable_class(), self.draw(NUMBERS.bits(32 | 64))?);
        (class != StorageClass::Generic).then_some(())?;
        let element = self.numeric(numeric)?;
        let pointer = self.pointer(class, element)?;
        let mut operands = match class {
            StorageClass::StorageBuffer => {
                let block = self.extreme_block(element, numeric.alignment())?;
                vec![self.resource(class, block)?, self.word(0)?]
            }
            _ => {
                let most = self.largest_extent();
                let length = self.swarm.number(self.choices, 1, most);
                let array = self.array(element, length)?;
                vec![self.variable(class, array, None)?]
            }
        };
        operands.push(self.word(0)?);
        let chain = self.out.op(Op::AccessChain, pointer, &operands)?;
        self.load_or_store(class, element, chain)
    }

    /// A block of one array, which ends within 32 bits.
    fn extreme_block(&mut self, element: Id, alignment: u32) -> Option<Id> {
        for shape in [
            Shape::LargeOffset,
            Shape::PaddedLayout,
            Shape::StridedComposites,
        ] {
            self.need(shape)?;
        }
        let offset =
            self.number_or(0, 0, self.largest_extent() - 2 * alignment) / alignment * alignment;
        let stride = self.number_or(alignment, alignment, self.largest_extent() - offset)
            / alignment
            * alignment;
        let most = (self.largest_extent() - offset) / stride;
        let length = self.swarm.number(self.choices, 1, most);
        let length = self.word(length)?;
        let array = self.out.distinct_type(Op::TypeArray, &[element, length])?;
        self.out
            .decorate(array, Decoration::ArrayStride, &[stride])?;
        let block = self.out.distinct_type(Op::TypeStruct, &[array])?;
        self.out.decorate(block, Decoration::Block, &[])?;
        self.out
            .decorate_member(block, 0, Decoration::Offset, &[offset])?;
        Some(block)
    }
}
