//! The instructions that go into a trace: discards, vertices, rays and meshes.

use rspirv::spirv::{Op, StorageClass};

use super::pointers::Pointer;
use super::types::{Kind, Layout};
use super::{Decoded, Decoder, Lanes, MISMATCH, TOO_FEW_OPERANDS, first};
use crate::execution::cell::Scalar;
use crate::execution::lanes::integer;
use crate::execution::operations::{EffectStep, Model};
use crate::execution::outputs::Effect;
use crate::execution::program::{Span, Step};
use crate::execution::stop::Fault;

/// The most scalars in a payload.
const MAX_PAYLOAD: u32 = 1 << 10;

fn effect_of(op: Op) -> Option<Effect> {
    Some(match op {
        Op::Kill | Op::TerminateInvocation | Op::DemoteToHelperInvocation => Effect::Discard,
        Op::EmitVertex | Op::EmitStreamVertex => Effect::EmitVertex,
        Op::EndPrimitive | Op::EndStreamPrimitive => Effect::EndPrimitive,
        Op::TraceRayKHR | Op::TraceNV => Effect::TraceRay,
        Op::ExecuteCallableKHR | Op::ExecuteCallableNV => Effect::ExecuteCallable,
        Op::IgnoreIntersectionKHR | Op::IgnoreIntersectionNV => Effect::IgnoreIntersection,
        Op::TerminateRayKHR | Op::TerminateRayNV => Effect::TerminateRay,
        Op::SetMeshOutputsEXT => Effect::SetMeshOutputs,
        Op::EmitMeshTasksEXT => Effect::EmitMeshTasks,
        _ => return None,
    })
}

/// Whether it is an effect without a result, or a change to a ray query.
pub(super) fn is_statement(op: Op) -> bool {
    effect_of(op).is_some()
        || matches!(
            op,
            Op::RayQueryInitializeKHR
                | Op::RayQueryTerminateKHR
                | Op::RayQueryGenerateIntersectionKHR
                | Op::RayQueryConfirmIntersectionKHR
        )
}

impl Decoder {
    pub(super) fn statement(&mut self, op: Op, ids: &[u32]) -> Decoded {
        let Some(effect) = effect_of(op) else {
            return self.change_query(op, ids);
        };
        let operands = match effect {
            Effect::TraceRay | Effect::ExecuteCallable => return self.call_shader(effect, ids),
            // Without an operand they mean the first stream.
            Effect::EmitVertex | Effect::EndPrimitive if ids.is_empty() => {
                vec![self.literal(Scalar::WORD, 0)?]
            }
            // A task's payload is among its outputs.
            _ => self.operands(ids, ids.len().min(3))?.to_vec(),
        };
        self.effect(EffectStep {
            effect,
            handle: None,
            operands,
        });
        Ok(())
    }

    fn effect(&mut self, step: EffectStep) {
        self.program.has_effects = true;
        self.emit(Step::Effect(self.program.effects.len() as u32));
        self.program.effects.push(step);
    }

    /// Gives `results` what another shader might answer. It depends only on how many were asked before.
    fn answer(&mut self, results: Vec<Lanes>) -> Decoded {
        let calls = match self.calls {
            Some(calls) => calls,
            None => {
                let calls = self.literal(Scalar::WORD, 0)?;
                self.program.private.push(calls.span);
                *self.calls.insert(calls)
            }
        };
        let one = self.literal(Scalar::WORD, 1)?;
        self.lanewise(integer::add, calls, &[calls, one])?;
        self.model(Model {
            results,
            ..Model::plain(Op::TraceRayKHR, vec![(0, calls)], calls)
        });
        Ok(())
    }

    pub(super) fn report_intersection(&mut self, result: Lanes, ids: &[u32]) -> Decoded {
        let operands = self.operands(ids, 2)?.to_vec();
        self.effect(EffectStep {
            effect: Effect::ReportIntersection,
            handle: None,
            operands,
        });
        self.answer(vec![result])
    }

    fn call_shader(&mut self, effect: Effect, ids: &[u32]) -> Decoded {
        let (&payload, mut ids) = ids.split_last().ok_or(TOO_FEW_OPERANDS)?;
        let mut handle = None;
        if effect == Effect::TraceRay {
            let [scene] = first(ids)?;
            let value = self.peek(scene)?;
            let Kind::AccelerationStructure = self.program.types[value.ty].kind else {
                return Err(MISMATCH);
            };
            self.use_descriptor(scene, value.span);
            (handle, ids) = (Some(value.span.start), &ids[1..]);
        }
        let pointer = self.payload(effect, payload)?;
        let payload = self.new_value(pointer.pointee)?;
        if payload.span.count > MAX_PAYLOAD {
            return Err(Fault::Unsupported("a payload of over 1,024 scalars"));
        }
        self.load_from(pointer, payload, &[])?;
        let leaves = self.leaves(payload.ty, Layout::Cells)? as usize;
        let scalars: Vec<_> = (payload.span.range().zip(&self.program.leaves[leaves..]))
            .map(|(slot, leaf)| Lanes {
                span: Span::between(slot, slot + 1),
                scalar: leaf.scalar,
            })
            .collect();
        let operands = [&self.operands(ids, ids.len())?[..], &scalars].concat();
        self.effect(EffectStep {
            effect,
            handle,
            operands,
        });
        self.answer(scalars)?;
        self.store(pointer, payload, &[])
    }

    /// NVIDIA's instructions name a payload by its `Location`, and the others point at it.
    fn payload(&self, effect: Effect, id: u32) -> Decoded<Pointer> {
        let is_number =
            |value: super::Value| matches!(self.program.types[value.ty].kind, Kind::Scalar);
        if !is_number(self.peek(id)?) {
            return self.pointer(id);
        }
        let classes = match effect {
            Effect::TraceRay => [
                StorageClass::RayPayloadKHR,
                StorageClass::IncomingRayPayloadKHR,
            ],
            _ => [
                StorageClass::CallableDataKHR,
                StorageClass::IncomingCallableDataKHR,
            ],
        };
        let location = self.constant(id).ok_or(MISMATCH)?;
        let variable = classes
            .iter()
            .find_map(|&class| self.payloads.get(&(class, location as u32)));
        self.pointer(*variable.ok_or(MISMATCH)?)
    }
}
