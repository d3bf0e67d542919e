//! Building and taking apart composites. With constant indices, these are copies.

use rspirv::spirv::Op;

use super::types::{Kind, Layout};
use super::{Decoded, Decoder, Lanes, MISMATCH, Value, first};
use crate::execution::cell::Scalar;
use crate::execution::lanes::{self, integer};
use crate::execution::program::Span;

/// The shuffle component that selects nothing.
const UNDEFINED_COMPONENT: u32 = u32::MAX;

pub(super) fn is_composite(op: Op) -> bool {
    matches!(
        op,
        Op::CompositeConstruct
            | Op::CompositeConstructReplicateEXT
            | Op::CompositeExtract
            | Op::CompositeInsert
            | Op::VectorShuffle
            | Op::VectorExtractDynamic
            | Op::VectorInsertDynamic
            | Op::Transpose
    )
}

impl Decoder {
    pub(super) fn composite(&mut self, op: Op, result: Value, operands: &[u32]) -> Decoded {
        match op {
            Op::CompositeConstruct => self.construct(result, operands.iter().copied()),
            Op::CompositeConstructReplicateEXT => {
                let [part] = first(operands)?;
                let times = result.span.count.checked_div(self.peek(part)?.span.count);
                self.construct(
                    result,
                    std::iter::repeat_n(part, times.unwrap_or(0) as usize),
                )
            }
            Op::CompositeExtract => {
                let whole = self.peek(first::<1>(operands)?[0])?;
                let (part, relaxed) = self.locate(whole, &operands[1..])?;
                self.copy(result.span, part)?;
                if relaxed { self.relax(result) } else { Ok(()) }
            }
            Op::CompositeInsert => {
                let [object, whole] = first(operands)?;
                self.copy(result.span, self.peek(whole)?.span)?;
                self.copy(
                    self.locate(result, &operands[2..])?.0,
                    self.peek(object)?.span,
                )
            }
            Op::VectorShuffle => self.shuffle(self.lanes_of(result)?, operands),
            Op::Transpose => self.transpose(result, operands),
            _ => self.dynamic_component(op, self.lanes_of(result)?, operands),
        }
    }

    fn construct(&mut self, result: Value, parts: impl Iterator<Item = u32>) -> Decoded {
        let mut rest = result.span;
        for part in parts {
            let from = self.peek(part)?.span;
            rest.count = rest.count.checked_sub(from.count).ok_or(MISMATCH)?;
            self.copy(
                Span {
                    start: rest.start,
                    count: from.count,
                },
                from,
            )?;
            rest.start += from.count;
        }
        if rest.count == 0 {
            Ok(())
        } else {
            Err(MISMATCH)
        }
    }

    /// The cells of a part, and whether it is in a member with `RelaxedPrecision`.
    fn locate(&self, whole: Value, indices: &[u32]) -> Decoded<(Span, bool)> {
        let types = &self.program.types;
        let (mut ty, mut start, mut relaxed) = (whole.ty, whole.span.start, false);
        for &index in indices {
            let part = types.part(ty, Layout::Cells, index)?;
            (ty, start, relaxed) = (part.ty, start + part.offset, relaxed | part.relaxed);
        }
        Ok((
            Span {
                start,
                count: types[ty].cells,
            },
            relaxed,
        ))
    }

    fn shuffle(&mut self, result: Lanes, operands: &[u32]) -> Decoded {
        let [low, high] = first(operands)?;
        let (low, high) = (
            self.lanes_of(self.peek(low)?)?,
            self.lanes_of(self.peek(high)?)?,
        );
        for (lane, &component) in (0..).zip(&operands[2..]) {
            let from = match component.checked_sub(low.span.count) {
                // A cell that nothing writes stays undefined.
                _ if component == UNDEFINED_COMPONENT => continue,
                Some(component) => high.lane(component)?,
                None => low.lane(component)?,
            };
            self.copy(result.lane(lane)?.span, from.span)?;
        }
        Ok(())
    }

    /// The number of columns of a matrix, and of rows. A vector is one column.
    pub(super) fn shape(&self, value: Value) -> (u32, u32) {
        match self.program.types[value.ty].kind {
            Kind::Matrix { length, .. } => (length, value.span.count / length),
            _ => (1, value.span.count),
        }
    }

    fn transpose(&mut self, result: Value, operands: &[u32]) -> Decoded {
        let [matrix] = self.all_lanes(operands)?;
        let (columns, rows) = self.shape(result);
        let result = self.lanes_of(result)?;
        for column in 0..columns {
            for row in 0..rows {
                let to = result.lane(column * rows + row)?;
                self.copy(to.span, matrix.lane(row * columns + column)?.span)?;
            }
        }
        Ok(())
    }

    /// Reads or replaces the component at a computed index, by a selection for each lane.
    fn dynamic_component(&mut self, op: Op, result: Lanes, operands: &[u32]) -> Decoded {
        let [vector, component] = self.all_lanes(operands)?;
        let index = match op {
            Op::VectorInsertDynamic => self.lanes(first::<3>(operands)?[2])?,
            _ => component,
        };
        let length = self.literal(index.scalar, vector.span.count.into())?;
        let in_range =
            self.lanewise_temporary(integer::unsigned_less, Scalar::BOOL, &[index, length])?;
        self.require(in_range, "a vector index is out of range");
        for lane in 0..vector.span.count {
            let position = self.literal(index.scalar, lane.into())?;
            self.lanewise(integer::equal, in_range, &[index, position])?;
            let (to, chosen, otherwise) = match op {
                Op::VectorInsertDynamic => (result.lane(lane)?, component, vector.lane(lane)?),
                _ => (result, vector.lane(lane)?, result),
            };
            self.lanewise(lanes::select, to, &[in_range, chosen, otherwise])?;
        }
        Ok(())
    }
}
