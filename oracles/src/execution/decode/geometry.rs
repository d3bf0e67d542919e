//! The GLSL.std.450 instructions whose precision Vulkan inherits from a formula, as that formula.

use rspirv::spirv::GlslStd450Op as Glsl;

use super::{Decoded, Decoder, Lanes, MISMATCH, UNKNOWN_INSTRUCTION};
use crate::execution::cell::{Scalar, marks};
use crate::execution::lanes::{LaneFunction, float};
use crate::execution::program::Computation;

impl Decoder {
    pub(super) fn formula(&mut self, op: Glsl, result: Lanes, operands: &[u32]) -> Decoded {
        match op {
            Glsl::Fma => {
                let [x, y, z] = self.all_lanes(operands)?;
                self.multiply_add(result, x, y, z)
            }
            Glsl::FMix => {
                let [x, y, weight] = self.all_lanes(operands)?;
                let rest = self.complement(weight)?;
                let other = self.derived(float::multiply, &[y, weight])?;
                self.multiply_add(result, x, rest, other)
            }
            Glsl::Length | Glsl::Distance => {
                let [mut x] = self.all_lanes(operands)?;
                if op == Glsl::Distance {
                    let [y] = self.all_lanes(&operands[1..])?;
                    x = self.derived(float::subtract, &[x, y])?;
                }
                let square = self.projection(x, x)?;
                self.lanewise(float::sqrt, result, &[square])
            }
            Glsl::Normalize => {
                let [x] = self.all_lanes(operands)?;
                let square = self.projection(x, x)?;
                // A device may divide by the length instead, which is the wider of the two.
                let length = self.derived(float::sqrt, &[square])?;
                self.lanewise(float::divide, result, &[x, length])
            }
            Glsl::Reflect => {
                let [incident, normal] = self.all_lanes(operands)?;
                let scale = self.projection(normal, incident)?;
                self.lanewise(float::add, scale, &[scale, scale])?;
                self.lanewise(float::multiply, result, &[normal, scale])?;
                self.lanewise(float::subtract, result, &[incident, result])
            }
            Glsl::FaceForward => {
                let [normal, incident, reference] = self.all_lanes(operands)?;
                let facing = self.projection(reference, incident)?;
                let kept = self.derived(float::convert, &[normal])?;
                self.lanewise(float::negate, result, &[normal])?;
                self.replace_if_negative(facing, result, kept)
            }
            Glsl::Refract => self.refract(result, operands),
            Glsl::Cross => self.cross(result, operands),
            Glsl::Determinant | Glsl::MatrixInverse => self.invert(op, result, operands),
            _ => Err(UNKNOWN_INSTRUCTION),
        }
    }

    /// A temporary that has the type of its first operand.
    pub(super) fn derived(&mut self, function: LaneFunction, operands: &[Lanes]) -> Decoded<Lanes> {
        self.lanewise_temporary(function, operands[0].scalar, operands)
    }

    /// One minus `x`.
    fn complement(&mut self, x: Lanes) -> Decoded<Lanes> {
        let one = self.float_literal(x.scalar, 1.0)?;
        self.derived(float::subtract, &[one, x])
    }

    fn replace_if_negative(&mut self, tested: Lanes, result: Lanes, replacement: Lanes) -> Decoded {
        let zero = self.float_literal(tested.scalar, 0.0)?;
        let is_negative = self.lanewise_temporary(float::less, Scalar::BOOL, &[tested, zero])?;
        self.lanewise(float::select, result, &[is_negative, replacement, result])
    }

    /// The dot product, of scalars too.
    fn projection(&mut self, a: Lanes, b: Lanes) -> Decoded<Lanes> {
        if a.span.count == 1 {
            return self.derived(float::multiply, &[a, b]);
        }
        let result = self.temporary(a.scalar, 1)?;
        self.dot(result, a, b)?;
        Ok(result)
    }

    fn refract(&mut self, result: Lanes, operands: &[u32]) -> Decoded {
        let [incident, normal, eta] = self.all_lanes(operands)?;
        let eta = self.lanewise_temporary(float::convert, result.scalar, &[eta])?;
        let cosine = self.projection(normal, incident)?;
        let cosine_squared = self.derived(float::multiply, &[cosine, cosine])?;
        let sine_squared = self.complement(cosine_squared)?;
        let bent = self.derived(float::multiply, &[eta, eta])?;
        self.lanewise(float::multiply, bent, &[bent, sine_squared])?;
        let k = self.complement(bent)?;
        let (root, scale) = (
            self.derived(float::sqrt, &[k])?,
            self.temporary(k.scalar, 1)?,
        );
        self.multiply_add(scale, eta, cosine, root)?;
        let along = self.derived(float::multiply, &[normal, scale])?;
        self.lanewise(float::multiply, result, &[incident, eta])?;
        self.lanewise(float::subtract, result, &[result, along])?;
        let zero = self.float_literal(result.scalar, 0.0)?;
        self.replace_if_negative(k, result, zero)
    }

    fn cross(&mut self, result: Lanes, operands: &[u32]) -> Decoded {
        let [x, y] = self.all_lanes(operands)?;
        let other = self.temporary(result.scalar, 1)?;
        for lane in 0..3 {
            let (to, next, last) = (result.lane(lane)?, (lane + 1) % 3, (lane + 2) % 3);
            self.lanewise(float::multiply, to, &[x.lane(next)?, y.lane(last)?])?;
            self.lanewise(float::multiply, other, &[x.lane(last)?, y.lane(next)?])?;
            self.lanewise(float::subtract, to, &[to, other])?;
        }
        Ok(())
    }

    /// Vulkan promises no precision for these two. The model is expansion by cofactors.
    fn invert(&mut self, op: Glsl, result: Lanes, operands: &[u32]) -> Decoded {
        let [matrix] = self.all_lanes(operands)?;
        let size = (2..=4)
            .find(|size| size * size == matrix.span.count)
            .ok_or(MISMATCH)?;
        let all: Vec<u32> = (0..size).collect();
        let determinant = self.minor(matrix, size, &all, &all)?;
        if op == Glsl::Determinant {
            self.copy(result.span, determinant.span)?;
        } else {
            for (column, row) in all
                .iter()
                .flat_map(|&column| all.iter().map(move |&row| (column, row)))
            {
                let mut cofactor =
                    self.minor(matrix, size, &without(&all, row), &without(&all, column))?;
                if (column + row) % 2 == 1 {
                    cofactor = self.derived(float::negate, &[cofactor])?;
                }
                self.lanewise(
                    float::divide,
                    result.lane(column * size + row)?,
                    &[cofactor, determinant],
                )?;
            }
        }
        self.compute(Computation::Mark(result.span, marks::MODELLED));
        Ok(())
    }

    /// The determinant of some columns and rows of a square matrix.
    fn minor(&mut self, matrix: Lanes, size: u32, columns: &[u32], rows: &[u32]) -> Decoded<Lanes> {
        let entry = |row| matrix.lane(columns[0] * size + row);
        if let [row] = *rows {
            return entry(row);
        }
        let mut sum = self.float_literal(matrix.scalar, 0.0)?;
        for (position, &row) in rows.iter().enumerate() {
            let rest = self.minor(matrix, size, &columns[1..], &without(rows, row))?;
            let term = self.derived(float::multiply, &[entry(row)?, rest])?;
            let join = if position % 2 == 0 {
                float::add
            } else {
                float::subtract
            };
            sum = self.derived(join, &[sum, term])?;
        }
        Ok(sum)
    }
}

fn without(all: &[u32], left_out: u32) -> Vec<u32> {
    all.iter().copied().filter(|&it| it != left_out).collect()
}
