//! Stands in for what has no portable value, such as a filtered sample.
//!
//! A model is `sin(phase + sum of weight * operand)`, where the seed and the resources choose the
//! phase and the weights. It is smooth, so operands whose intervals overlap give results that
//! overlap, and any other change to an operand or a resource shows.

use std::f64::consts::TAU;

use super::memory::Memory;
use crate::execution::cell::{Cell, Scalar, marks, sign_extend};
use crate::execution::lanes::estimate::Estimate;
use crate::execution::lanes::format::{Format, power_of_two};
use crate::execution::operations::Model;
use crate::execution::outputs::Descriptor;
use crate::execution::program::Handle;
use crate::execution::stop::{Fault, Need};

/// A hash of two numbers, by the finalizer of SplitMix64.
pub(in crate::execution) fn mix(a: u64, b: u64) -> u64 {
    let mut bits = a.rotate_left(23) ^ b.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ bits >> 31
}

pub(super) fn descriptor_key(
    Descriptor {
        set,
        binding,
        element,
    }: Descriptor,
) -> u64 {
    mix(u64::from(set) << 32 | u64::from(binding), element.into())
}

/// From 0 to 1.
fn fraction(random: u64) -> f64 {
    (random >> 11) as f64 * power_of_two(-53)
}

/// From 1 to 3, with either sign.
fn weight(random: u64) -> f64 {
    (1.0 + 2.0 * fraction(random)) * if random & 1 == 0 { 1.0 } else { -1.0 }
}

fn estimate(cell: &Cell, scalar: Scalar) -> Estimate {
    if scalar.float {
        return Estimate::of(cell, scalar.width, &Format::SINGLE);
    }
    let number = if cell.unknown == 0 {
        sign_extend(cell.bits, scalar.width) as f64
    } else {
        f64::NAN
    };
    Estimate::between(number, number, &Format::SINGLE)
}

/// Runs a model, and returns its work.
pub(super) fn evaluate(
    model: &Model,
    cells: &mut [Cell],
    memory: &Memory<'_>,
) -> Result<u32, Fault> {
    let key = key(model, cells, memory)?;
    let (mut marks, mut undefined, mut terms) = (marks::MODELLED, false, Vec::new());
    for &(role, lanes) in &model.operands {
        for (lane, cell) in (0..).zip(&cells[lanes.span.range()]) {
            marks |= cell.marks & marks::INHERITED;
            undefined |= cell.undefined;
            terms.push((u64::from(role) << 32 | lane, estimate(cell, lanes.scalar)));
        }
    }
    let results = model
        .results
        .iter()
        .flat_map(|it| it.span.range().map(|slot| (slot, it.scalar)));
    let mut work = 0;
    for (index, (slot, scalar)) in (0..).zip(results) {
        let key = mix(key, index);
        let (mut phase, mut radius) = (TAU * fraction(key), power_of_two(-22));
        for &(role, operand) in &terms {
            let weight = weight(mix(key, role));
            phase += weight * operand.low.midpoint(operand.high);
            // The last part covers the rounding of this sum, where an operand is huge.
            radius += weight.abs()
                * ((operand.high - operand.low) / 2.0 + operand.largest() * power_of_two(-48));
        }
        let wave = Estimate::between(
            phase.sin() - radius,
            phase.sin() + radius,
            Format::of(scalar.width, false),
        );
        let cell = if undefined {
            Cell::UNDEFINED
        } else {
            shape(wave, scalar, model.choices, memory.inputs.seed)
        };
        cells[slot] = cell.marked(marks);
        work += 4 + terms.len() as u32;
    }
    Ok(work)
}

fn key(model: &Model, cells: &[Cell], memory: &Memory<'_>) -> Result<u64, Fault> {
    let mut key = mix(memory.inputs.seed, model.name.into());
    let mut image = None;
    for cell in &cells[model.handles.range()] {
        let handle = Handle(cell.decide(Need::Address)?);
        let descriptor = match image {
            None => memory.resource(handle)?.1,
            Some(image) => {
                let sampler = memory
                    .program
                    .resources
                    .get(handle.resource())
                    .and_then(|it| it.sampler);
                sampler.map_or(image, |(set, binding)| Descriptor {
                    set,
                    binding,
                    element: handle.element(),
                })
            }
        };
        image = Some(descriptor);
        key = mix(key, descriptor_key(descriptor));
    }
    Ok(key)
}

/// Turns a wave from -1 to 1 into a result.
fn shape(wave: Estimate, scalar: Scalar, choices: u32, seed: u64) -> Cell {
    if scalar.float {
        // Some seeds overshoot, so that tests against exactly 0 and 1 go both ways.
        let amplitude = if seed % 4 == 3 { 0.75 } else { 0.45 };
        let value = wave.rising(|it| (0.5 + amplitude * it.clamp(-1.0, 1.0)).clamp(0.0, 1.0));
        return value.cell(scalar.width);
    }
    let choices = if scalar == Scalar::BOOL {
        2.0
    } else {
        f64::from(choices)
    };
    let chosen = wave.rising(|it| {
        ((0.5 + 0.5 * it) * choices)
            .floor()
            .clamp(0.0, choices - 1.0)
    });
    if chosen.low == chosen.high {
        Cell::known(chosen.low as u64)
    } else {
        Cell::INEXACT
    }
}
