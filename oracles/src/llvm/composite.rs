//! Composites and linear algebra. A matrix is an array of its columns.

use rspirv::spirv::Op::{self, *};

use super::code::Code;
use super::types::{Operand, Type};

impl Code {
    pub fn composite(&self, op: Op, ty: &Type, operands: &[Operand]) -> Option<Operand> {
        let map = |whole, each: &dyn Fn(&Operand) -> Operand| {
            self.build(ty, self.parts(whole).iter().map(each))
        };
        Some(match (op, operands) {
            // Layouts are no part of a lowered type.
            (CopyLogical, [a]) => a.clone(),
            (CompositeConstruct, _) if matches!(ty, Type::Vector(..)) => {
                self.build(ty, operands.iter().flat_map(|part| self.parts(part)))
            }
            (CompositeConstruct, _) => self.build(ty, operands.iter().cloned()),
            (VectorExtractDynamic, [vector, index]) => {
                self.value(ty, format_args!("extractelement {vector}, {index}"))
            }
            (VectorInsertDynamic, [vector, lane, index]) => {
                self.value(ty, format_args!("insertelement {vector}, {lane}, {index}"))
            }
            (Dot, [a, b]) => self.dot(a, b),
            (VectorTimesScalar, [vector, scalar]) => self.scale(vector, scalar),
            (MatrixTimesScalar, [matrix, scalar]) => {
                map(matrix, &|column| self.scale(column, scalar))
            }
            (VectorTimesMatrix, [vector, matrix]) => {
                map(matrix, &|column| self.dot(vector, column))
            }
            (MatrixTimesVector, [matrix, vector]) => self.transform(matrix, vector),
            (MatrixTimesMatrix, [left, right]) => {
                map(right, &|column| self.transform(left, column))
            }
            (OuterProduct, [column, row]) => map(row, &|scalar| self.scale(column, scalar)),
            (Transpose, [matrix]) => {
                let columns = self.parts(matrix);
                let row = |index| {
                    self.build(
                        ty.part(0),
                        columns.iter().map(|column| self.extract(column, index)),
                    )
                };
                self.build(ty, (0..ty.count()?).map(row))
            }
            _ => return None,
        })
    }

    pub fn insert_at(&self, whole: Operand, part: Operand, path: &[u32]) -> Operand {
        let mut outer = vec![whole];
        for (depth, &index) in path[..path.len().saturating_sub(1)].iter().enumerate() {
            outer.push(self.extract(&outer[depth], index));
        }
        (outer.iter().zip(path).rev()).fold(part, |part, (whole, &index)| {
            self.insert(whole, &part, index)
        })
    }

    /// The two vectors may differ in length, which LLVM's own shuffle does not allow.
    pub fn shuffle(&self, ty: &Type, a: &Operand, b: &Operand, components: &[u32]) -> Operand {
        let lanes = [self.parts(a), self.parts(b)].concat();
        let lane = |&index: &u32| {
            lanes
                .get(index as usize)
                .cloned()
                .unwrap_or_else(|| Operand::zero(ty.scalar()))
        };
        self.build(ty, components.iter().map(lane))
    }

    fn transform(&self, matrix: &Operand, vector: &Operand) -> Operand {
        let terms = self.parts(matrix).into_iter().zip(self.parts(vector));
        terms.fold(
            Operand::number(matrix.ty.part(0), -0.0),
            |sum, (column, weight)| {
                self.math(
                    "fmuladd",
                    &column,
                    &[&self.splat(&weight, &column.ty), &sum],
                )
            },
        )
    }

    /// The scalars of a square matrix, column by column.
    fn square(&self, matrix: &Operand) -> Option<Vec<Vec<Operand>>> {
        let size = matrix.ty.count().filter(|size| (2..=4).contains(size))?;
        let columns = (matrix.ty.part(0).count() == Some(size)).then(|| self.parts(matrix))?;
        let cells: Vec<_> = columns.iter().map(|column| self.parts(column)).collect();
        cells
            .iter()
            .all(|column| column.len() == cells.len())
            .then_some(cells)
    }

    fn cofactor(&self, cells: &[Vec<Operand>], column: usize, row: usize) -> Operand {
        let mut minor = cells.to_vec();
        minor.remove(column);
        for kept in &mut minor {
            kept.remove(row);
        }
        let determinant = self.expand(&minor);
        match (column + row) % 2 {
            0 => determinant,
            _ => self.negate(&determinant),
        }
    }

    fn expand(&self, cells: &[Vec<Operand>]) -> Operand {
        if let [only] = cells {
            return only[0].clone();
        }
        let term = |row: usize| self.mul(&cells[0][row], &self.cofactor(cells, 0, row));
        (1..cells.len()).fold(term(0), |sum, row| self.add(&sum, &term(row)))
    }

    pub fn determinant(&self, matrix: &Operand) -> Option<Operand> {
        Some(self.expand(&self.square(matrix)?))
    }

    pub fn inverse(&self, matrix: &Operand) -> Option<Operand> {
        let cells = self.square(matrix)?;
        let (determinant, size) = (self.expand(&cells), cells.len());
        let cell =
            |column, row| self.binary("fdiv", &self.cofactor(&cells, row, column), &determinant);
        let column = |column| self.build(matrix.ty.part(0), (0..size).map(|row| cell(column, row)));
        Some(self.build(&matrix.ty, (0..size).map(column)))
    }
}
