//! Derivatives, interpolation and ray queries, which have no portable value and so are models.

use rspirv::spirv::{GlslStd450Op as Glsl, Op};

use super::pointers::Pointer;
use super::types::Kind;
use super::{Decoded, Decoder, Lanes, MISMATCH, Value, first};
use crate::execution::cell::Scalar;
use crate::execution::lanes::{self, float, integer};
use crate::execution::operations::Model;
use crate::execution::program::{Span, Step};

/// The most candidates that a ray query finds.
const CANDIDATES: u64 = 3;

impl Model {
    pub(super) fn plain(name: Op, operands: Vec<(u32, Lanes)>, result: Lanes) -> Self {
        Self {
            name: name as u32,
            handles: Span::default(),
            operands,
            results: vec![result],
            choices: 4,
        }
    }
}

fn is_derivative(op: Op) -> bool {
    (Op::DPdx as u32..=Op::FwidthCoarse as u32).contains(&(op as u32))
}

fn is_query(op: Op) -> bool {
    let getters =
        Op::RayQueryGetRayTMinKHR as u32..=Op::RayQueryGetIntersectionWorldToObjectKHR as u32;
    getters.contains(&(op as u32))
        || matches!(
            op,
            Op::RayQueryProceedKHR | Op::RayQueryGetIntersectionTypeKHR
        )
}

pub(super) fn is_modelled(op: Op) -> bool {
    is_derivative(op)
        || is_query(op)
        || matches!(
            op,
            Op::IsHelperInvocationEXT | Op::ReadClockKHR | Op::ReportIntersectionKHR
        )
}

/// The state of a ray query, loaded.
struct Query {
    pointer: Pointer,
    value: Value,
    ray: Lanes,
    steps: Lanes,
}

impl Decoder {
    pub(super) fn model(&mut self, model: Model) {
        self.emit(Step::Model(self.program.models.len() as u32));
        self.program.models.push(model);
    }

    /// Operands whose roles are their positions.
    fn numbered(&mut self, ids: &[u32]) -> Decoded<Vec<(u32, Lanes)>> {
        (0..)
            .zip(ids)
            .map(|(role, &id)| Ok((role, self.lanes(id)?)))
            .collect()
    }

    pub(super) fn modelled(&mut self, op: Op, result: Value, operands: &[u32]) -> Decoded {
        let result = self.lanes_of(result)?;
        match op {
            Op::IsHelperInvocationEXT => {
                let no = self.literal(Scalar::BOOL, 0)?;
                self.copy(result.span, no.span)
            }
            Op::ReadClockKHR => self.lanewise(integer::inexact, result, &[result]),
            Op::ReportIntersectionKHR => self.report_intersection(result, operands),
            _ if is_derivative(op) => self.derivative(op, result, operands),
            _ => self.ask_query(op, result, operands),
        }
    }

    /// A device may choose between fine and coarse, so all three kinds share a model.
    fn derivative(&mut self, op: Op, result: Lanes, operands: &[u32]) -> Decoded {
        let [value] = self.all_lanes(operands)?;
        let mut along = |axis| {
            let slopes = self.temporary(value.scalar, value.span.count)?;
            for lane in 0..value.span.count {
                self.model(Model::plain(
                    axis,
                    vec![(0, value.lane(lane)?)],
                    slopes.lane(lane)?,
                ));
            }
            self.derived(float::derivative, &[slopes, value])
        };
        let slopes = match op {
            Op::DPdx | Op::DPdxFine | Op::DPdxCoarse => along(Op::DPdx)?,
            Op::DPdy | Op::DPdyFine | Op::DPdyCoarse => along(Op::DPdy)?,
            _ => {
                let (x, y) = (along(Op::DPdx)?, along(Op::DPdy)?);
                let (x, y) = (
                    self.derived(float::absolute, &[x])?,
                    self.derived(float::absolute, &[y])?,
                );
                self.derived(float::add, &[x, y])?
            }
        };
        self.copy(result.span, slopes.span)
    }

    pub(super) fn interpolate(&mut self, op: Glsl, result: Value, operands: &[u32]) -> Decoded {
        self.load(result, &first::<1>(operands)?)?;
        let (result, mut terms) = (self.lanes_of(result)?, self.numbered(&operands[1..])?);
        terms.push((1, self.literal(Scalar::WORD, op as u64)?));
        for lane in 0..result.span.count {
            let lane = result.lane(lane)?;
            self.model(Model::plain(
                Op::ExtInst,
                [&terms[..], &[(2, lane)]].concat(),
                lane,
            ));
        }
        Ok(())
    }

    fn query(&mut self, id: u32) -> Decoded<Query> {
        let pointer = self.pointer(id)?;
        let Kind::RayQuery = self.program.types[pointer.pointee].kind else {
            return Err(MISMATCH);
        };
        let value = self.new_value(pointer.pointee)?;
        self.load_from(pointer, value, &[])?;
        let cell = |index, scalar| {
            Lanes {
                span: value.span,
                scalar,
            }
            .lane(index)
        };
        Ok(Query {
            pointer,
            value,
            ray: cell(0, Scalar::FLOAT)?,
            steps: cell(1, Scalar::WORD)?,
        })
    }

    /// The instructions that change a ray query and have no result.
    pub(super) fn change_query(&mut self, op: Op, operands: &[u32]) -> Decoded {
        let query = self.query(first::<1>(operands)?[0])?;
        if op == Op::RayQueryInitializeKHR {
            let [_, scene] = first(operands)?;
            let (handles, terms) = (self.peek(scene)?.span, self.numbered(&operands[2..])?);
            self.use_descriptor(scene, handles);
            self.model(Model {
                handles,
                ..Model::plain(op, terms, query.ray)
            });
        } else {
            let mut terms = self.numbered(&operands[1..])?;
            terms.push((1, query.ray));
            self.model(Model::plain(op, terms, query.ray));
        }
        if matches!(op, Op::RayQueryInitializeKHR | Op::RayQueryTerminateKHR) {
            let steps = self.literal(
                Scalar::WORD,
                if op == Op::RayQueryTerminateKHR {
                    CANDIDATES
                } else {
                    0
                },
            )?;
            self.copy(query.steps.span, steps.span)?;
        }
        self.store(query.pointer, query.value, &[])
    }

    fn ask_query(&mut self, op: Op, result: Lanes, operands: &[u32]) -> Decoded {
        let query = self.query(first::<1>(operands)?[0])?;
        let mut terms = self.numbered(&operands[1..])?;
        terms.extend([(1, query.ray), (2, query.steps)]);
        // Only two kinds of intersection are both candidates and committed.
        let choices = if op == Op::RayQueryGetIntersectionTypeKHR {
            2
        } else {
            4
        };
        self.model(Model {
            choices,
            ..Model::plain(op, terms, result)
        });
        if op != Op::RayQueryProceedKHR {
            return Ok(());
        }
        let (most, one) = (
            self.literal(Scalar::WORD, CANDIDATES)?,
            self.literal(Scalar::WORD, 1)?,
        );
        let has_more =
            self.lanewise_temporary(integer::unsigned_less, Scalar::BOOL, &[query.steps, most])?;
        self.lanewise(integer::and, result, &[result, has_more])?;
        let taken = self.lanewise_temporary(lanes::select, Scalar::WORD, &[result, one, most])?;
        self.lanewise(integer::add, query.steps, &[query.steps, taken])?;
        self.store(query.pointer, query.value, &[])
    }
}
