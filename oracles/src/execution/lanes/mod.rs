//! What each operation does to one component, and the steps that apply it.

mod elementary;
pub(super) mod estimate;
mod exact;
pub(super) mod float;
pub(super) mod format;
pub(super) mod integer;

use super::cell::{Cell, Scalar, marks, mask};
use super::program::{Computation, Lanewise, Leaf, Move, Relaxation, Span};

pub(super) type LaneFunction = fn(&Lane<'_>) -> Cell;

/// The operands of one component. Those that an operation lacks repeat the first.
pub(super) struct Lane<'a> {
    pub a: &'a Cell,
    pub b: &'a Cell,
    pub c: &'a Cell,
    pub d: &'a Cell,
    /// Of the result.
    pub width: u8,
    /// Of `a`.
    pub source: u8,
    /// Of `b`.
    pub second_source: u8,
    /// Whether the instruction has `RelaxedPrecision`.
    pub relaxed: bool,
}

impl<'a> Lane<'a> {
    /// Operands and a result of one width.
    pub fn of(a: &'a Cell, b: &'a Cell, c: &'a Cell, width: u8) -> Self {
        Self {
            a,
            b,
            c,
            d: c,
            width,
            source: width,
            second_source: width,
            relaxed: false,
        }
    }

    #[inline]
    pub fn apply(&self, function: LaneFunction) -> Cell {
        let inherited = self.a.marks | self.b.marks | self.c.marks | self.d.marks;
        function(self).marked(inherited & marks::INHERITED)
    }

    fn is_known(&self) -> bool {
        self.a.unknown | self.b.unknown | self.c.unknown | self.d.unknown == 0
    }

    fn is_undefined(&self) -> bool {
        self.a.undefined | self.b.undefined | self.c.undefined | self.d.undefined
    }

    /// A result of which nothing is known.
    pub fn taint(&self) -> Cell {
        Cell::partly_known(0, u64::MAX, self.is_undefined())
    }
}

pub(super) fn select(lane: &Lane<'_>) -> Cell {
    match (lane.a.unknown, lane.a.bits) {
        (0, 0) => *lane.c,
        (0, _) => *lane.b,
        // Equal arms make the choice harmless, so even an undefined condition is no fault.
        _ if lane.b.unknown | lane.c.unknown == 0 && lane.b.bits == lane.c.bits => Cell::INEXACT,
        _ => lane.a.taint(),
    }
}

#[inline]
pub(super) fn copy(cells: &mut [Cell], Move { to, from }: Move) {
    if from.count == 1 {
        cells[to as usize] = cells[from.start as usize];
    } else {
        cells.copy_within(from.range(), to as usize);
    }
}

/// Runs a computation, and returns how many cells it touched.
#[inline]
pub(super) fn compute(computation: &Computation, cells: &mut [Cell], leaves: &[Leaf]) -> u32 {
    match *computation {
        Computation::Copy(moved) => {
            copy(cells, moved);
            moved.from.count
        }
        Computation::Undefine(span) => {
            cells[span.range()].fill(Cell::UNDEFINED);
            span.count
        }
        Computation::Lanewise(ref lanewise) => {
            apply(lanewise, cells);
            lanewise.to.count
        }
        Computation::Bitcast {
            to,
            result,
            from,
            source,
        } => {
            bitcast(cells, to, result, from as usize, source);
            to.count
        }
        Computation::Mark(span, marks) => {
            cells[span.range()]
                .iter_mut()
                .for_each(|cell| cell.marks |= marks);
            span.count
        }
        Computation::Relax(ref relaxation) => {
            relax(relaxation, cells, &leaves[relaxation.leaves as usize..]);
            relaxation.result.count + relaxation.checked.count
        }
    }
}

#[inline]
fn apply(step: &Lanewise, cells: &mut [Cell]) {
    let [source, second_source] = step.source_widths;
    for lane in 0..step.to.count {
        let operand =
            |n: usize| &cells[(step.operands[n] + lane * step.advance[n] as u32) as usize];
        let (a, b, c, d) = (operand(0), operand(1), operand(2), operand(3));
        let result = Lane {
            a,
            b,
            c,
            d,
            width: step.width,
            source,
            second_source,
            relaxed: step.relaxed,
        }
        .apply(step.function);
        cells[(step.to.start + lane) as usize] = result;
    }
}

/// Lower-numbered components hold the low bits.
fn bitcast(cells: &mut [Cell], to: Span, result: Scalar, from: usize, source: Scalar) {
    let (result_width, source_width) = (usize::from(result.width), usize::from(source.width));
    let piece_width = result.width.min(source.width);
    for (lane, slot) in to.range().enumerate() {
        if result_width == source_width {
            cells[slot] = cells[from + lane].as_raw_bits(source);
            continue;
        }
        let (mut bits, mut unknown, mut undefined, mut marks) = (0, 0, false, 0);
        for shift in (0..result_width).step_by(piece_width.into()) {
            let position = lane * result_width + shift;
            let piece = cells[from + position / source_width].as_raw_bits(source);
            let extract =
                |all: u64| (all >> (position % source_width) & mask(piece_width)) << shift;
            bits |= extract(piece.bits);
            unknown |= extract(piece.unknown);
            undefined |= piece.undefined;
            marks |= piece.marks;
        }
        cells[slot] = Cell::partly_known(bits, unknown, undefined).marked(marks);
    }
}

fn relax(step: &Relaxation, cells: &mut [Cell], leaves: &[Leaf]) {
    let Relaxation {
        result, checked, ..
    } = *step;
    for (lane, (slot, leaf)) in checked.range().zip(leaves).enumerate() {
        let cell = cells[slot];
        if leaf.scalar.width != 32 || cell.undefined || step.members_only && !leaf.relaxed {
            continue;
        }
        if leaf.scalar.float {
            // An operand that is a float was rounded in a copy of its own.
            if checked.start == result.start {
                cells[slot] = float::relaxed(&cell);
            }
            continue;
        }
        let survives = cell.unknown == 0 && cell.bits <= step.largest_integer.into();
        let touched = match result.count == checked.count {
            true => &mut cells[result.start as usize + lane..][..1],
            false => &mut cells[result.range()],
        };
        for cell in touched {
            *cell = if survives { *cell } else { cell.taint() }.marked(marks::COARSE);
        }
    }
}
