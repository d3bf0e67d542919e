//! What the controls of functions and loops let a consumer assume.

use rspirv::spirv::{FunctionControl, LoopControl};
use rustc_hash::FxHashMap;

use super::{Decoded, Decoder, TOO_FEW_OPERANDS, first};
use crate::execution::program::{Declaration, LoopPoint, LoopPromise, Step};
use crate::execution::stop::Fault;

#[derive(Default)]
pub(super) struct Promises {
    /// Of the current function.
    control: u32,
    /// By the label of a block that is still to come.
    loop_points: FxHashMap<u32, Vec<(LoopPoint, LoopPromise)>>,
}

impl Promises {
    pub fn start_function(&mut self, control: u32) {
        self.control = control;
    }

    /// `Pure` and `Const` functions write nothing outside themselves, and `Const` ones read nothing.
    pub fn allow_access(&self, declaration: Declaration, writes: bool) -> Decoded {
        let control = FunctionControl::from_bits_retain(self.control);
        let is_outside = matches!(
            declaration,
            Declaration::Global { .. } | Declaration::Parameter { .. }
        );
        if is_outside
            && (control.contains(FunctionControl::CONST)
                || writes && control.contains(FunctionControl::PURE))
        {
            return Err(Fault::Undefined(
                "a function is not as `Pure` or `Const` as it says",
            ));
        }
        Ok(())
    }
}

impl Decoder {
    pub(super) fn loop_header(&mut self, operands: &[u32]) -> Decoded {
        let [merge, continue_target, control] = first(operands)?;
        let control = LoopControl::from_bits_retain(control);
        let mut literals = operands[3..].iter().copied();
        let mut literal = |flag, otherwise| match control.contains(flag) {
            true => literals.next().ok_or(TOO_FEW_OPERANDS),
            false => Ok(otherwise),
        };
        let distance = literal(LoopControl::DEPENDENCY_LENGTH, 1)?;
        let least = literal(LoopControl::MIN_ITERATIONS, 0)?;
        let most = literal(LoopControl::MAX_ITERATIONS, u32::MAX)?;
        let multiple = literal(LoopControl::ITERATION_MULTIPLE, 1)?;
        let distance = if control.contains(LoopControl::DEPENDENCY_INFINITE) {
            u32::MAX
        } else {
            distance
        };
        if distance <= 1 && (least, most, multiple) == (0, u32::MAX, 1) {
            return Ok(());
        }
        let counters = self.zeroed_on_entry(2)?.start;
        let promise = LoopPromise {
            counters,
            least,
            most,
            multiple,
            distance,
        };
        self.emit(Step::Loop(LoopPoint::Header, promise));
        let points = &mut self.promises.loop_points;
        points
            .entry(merge)
            .or_default()
            .push((LoopPoint::Merge, promise));
        if continue_target == self.flow.block {
            self.emit(Step::Loop(LoopPoint::Continue, promise));
        } else {
            points
                .entry(continue_target)
                .or_default()
                .push((LoopPoint::Continue, promise));
        }
        Ok(())
    }

    /// Call it at the start of each block.
    pub(super) fn loop_points(&mut self) {
        for (point, promise) in self
            .promises
            .loop_points
            .remove(&self.flow.block)
            .unwrap_or_default()
        {
            self.emit(Step::Loop(point, promise));
        }
    }
}
