//! The language of [`table`](super::table), and what turns a row into an instruction.

use std::sync::LazyLock;

use rspirv::grammar::{
    GLSL_STD_450_INSTRUCTION_TABLE, INSTRUCTION_TABLE, OPENCL_STD_100_INSTRUCTION_TABLE,
};
use rspirv::spirv::{Capability, Decoration, GroupOperation, Op, StorageClass};
use spvtrip_dialect::op_table;
use spvtrip_dialect::ops::Encoding;

use super::Builder;
use super::stages::{EVERYWHERE, Stages};
use super::table::FAMILIES;
use super::types::{Domain, Kind, Numeric};
use super::writer::{Id, Words};
use crate::feature::{Family as Enumeration, Feature, Gate, Shape};
use crate::weights;

pub(super) const GLSL: &str = "GLSL.std.450";
pub(super) const OPENCL: &str = "OpenCL.std";

/// A result type or an operand, in terms of the type `T` that is drawn from the row's domain.
#[derive(Clone, Copy)]
pub(super) enum Term {
    T,
    /// One lane of `T`.
    Lane,
    Is(Numeric),
    /// Any type of a domain.
    In(Domain),
    /// The same, with as many lanes as `T`.
    Like(Domain),
    /// The same, of a width other than `T`'s.
    Resized(Domain),
    /// The same, of `T`'s width.
    Recast(Domain),
    /// This scalar, with as many lanes as `T`.
    Each(Numeric),
    /// A struct of `T` and another.
    Pair(&'static Term),
    /// A kernel's `size_t`.
    Size,
    /// As a result, that there is none.
    Nothing,
    /// A pointer that can be written through.
    Out(&'static Term),
    /// A 32-bit constant, with one of these values.
    Word(&'static [u32]),
    /// A 32-bit constant that is a power of two.
    PowerOfTwo,
    /// The number of `T`'s lanes, as a literal.
    LaneCount,
    /// A group operation that reduces or scans.
    Scan,
}

type Writes = for<'b, 'u, 'data> fn(&mut Builder<'b, 'u, 'data>, Op) -> Option<()>;

#[derive(Clone, Copy)]
enum Form {
    Typed(Domain, Term, &'static [Term]),
    Custom(Writes),
}

/// Instructions that are written alike.
#[derive(Clone, Copy)]
pub(super) struct Row {
    /// Separated by spaces. `glsl:` or `opencl:` as a word of its own says that the rest are of that set.
    names: &'static str,
    form: Form,
    stages: Stages,
    since: u8,
    shape: Option<Shape>,
    decorations: &'static [Decoration],
}

pub(super) const fn typed(
    names: &'static str,
    domain: Domain,
    result: Term,
    operands: &'static [Term],
) -> Row {
    Row::new(names, Form::Typed(domain, result, operands))
}

/// A row that code writes. It is given the opcode, which need only be the one that the step is about.
pub(super) const fn custom(names: &'static str, writes: Writes) -> Row {
    Row::new(names, Form::Custom(writes))
}

impl Row {
    const fn new(names: &'static str, form: Form) -> Self {
        Self {
            names,
            form,
            stages: EVERYWHERE,
            since: 0,
            shape: None,
            decorations: &[],
        }
    }

    pub const fn only(self, stages: Stages) -> Self {
        Self { stages, ..self }
    }

    pub const fn since(self, since: u8) -> Self {
        Self { since, ..self }
    }

    /// What it writes has this feature.
    pub const fn shaped(self, shape: Shape) -> Self {
        Self {
            shape: Some(shape),
            ..self
        }
    }

    /// The result may have one of these.
    pub const fn with(self, decorations: &'static [Decoration]) -> Self {
        Self {
            decorations,
            ..self
        }
    }
}

pub(super) struct Family {
    pub weight: u32,
    pub stages: Stages,
    /// Whether a shader needs the Vulkan memory model for it, which has to be settled before any code.
    pub needs_vulkan_model: bool,
    pub rows: &'static [Row],
}

/// One instruction of a row.
pub(super) struct Move {
    op: Op,
    /// The set and number of an extended instruction.
    extended: Option<(&'static str, u32)>,
    feature: Option<Feature>,
    is_in_dialect: bool,
    row: &'static Row,
}

impl Move {
    fn new(set: Option<&'static str>, name: &str, row: &'static Row) -> Option<Self> {
        let (op, extended, feature, encoding) = match set {
            None => {
                let op = INSTRUCTION_TABLE
                    .iter()
                    .find(|row| row.opname == name)?
                    .opcode;
                (op, None, op.feature(), Encoding::Core(op as u16))
            }
            Some(set) => {
                let (table, enumeration) = match set {
                    GLSL => (&GLSL_STD_450_INSTRUCTION_TABLE, Enumeration::GlslStd450Op),
                    _ => (
                        &OPENCL_STD_100_INSTRUCTION_TABLE,
                        Enumeration::OpenclStd100Op,
                    ),
                };
                let number = table.iter().find(|row| row.opname == name)?.opcode.into();
                let feature = (enumeration, number).feature();
                (
                    Op::ExtInst,
                    Some((set, number)),
                    feature,
                    Encoding::Extended(set, number),
                )
            }
        };
        let is_in_dialect = op_table().iter().any(|def| def.encoding == encoding);
        Some(Self {
            op,
            extended,
            feature,
            is_in_dialect,
            row,
        })
    }
}

static MOVES: LazyLock<Vec<Vec<Move>>> = LazyLock::new(|| {
    let moves_of = |row: &'static Row| {
        let mut set = None;
        row.names.split_whitespace().filter_map(move |name| {
            match name {
                "glsl:" => set = Some(GLSL),
                "opencl:" => set = Some(OPENCL),
                _ => {
                    return Some(
                        Move::new(set, name, row)
                            .expect("the table names only the grammar's instructions"),
                    );
                }
            }
            None
        })
    };
    FAMILIES
        .iter()
        .map(|family| family.rows.iter().flat_map(moves_of).collect())
        .collect()
});

impl Builder<'_, '_, '_> {
    /// Draws one to three families, and a few instructions of each.
    pub(super) fn draw_moves(&mut self) {
        let is_here = |family: &Family| self.stage.is_in(family.stages);
        let weights: Vec<_> = (FAMILIES.iter().enumerate())
            .map(|(index, family)| (if is_here(family) { family.weight } else { 0 }, index))
            .collect();
        let mut wants_vulkan_model = self.choices.percent(weights::VULKAN_MEMORY_MODEL);
        for _ in 0..self.choices.pick(&[1, 2, 2, 3]) {
            let index = self.choices.weighted(&weights);
            let legal: Vec<_> = MOVES[index]
                .iter()
                .filter(|step| self.is_legal(step))
                .collect();
            for _ in 0..self.choices.pick(&[1, 2, 4, 8]) {
                self.moves.extend(self.choices.any(legal.iter()));
            }
            wants_vulkan_model |= FAMILIES[index].needs_vulkan_model;
        }
        let is_focus = |step: &&Move| {
            step.feature.is_some_and(|it| self.swarm.is_focus(it)) && self.is_legal(step)
        };
        if !self.swarm.focus.is_empty() {
            let focused: Vec<_> = MOVES.iter().flatten().filter(is_focus).collect();
            let count = focused.len() * self.moves.len().max(1);
            self.moves.extend(focused.into_iter().cycle().take(count));
        }
        if wants_vulkan_model && !self.is_kernel() {
            self.out.capability(Capability::VulkanMemoryModel);
        }
    }

    fn is_legal(&self, step: &Move) -> bool {
        self.stage.is_in(step.row.stages)
            && step.row.since <= self.out.minor
            && (step.is_in_dialect || !self.within_dialect)
            && step.row.shape.is_none_or(|shape| self.has(shape))
            && self.has(step.op)
            && step.feature.is_none_or(|feature| self.has(feature))
    }

    pub(super) fn step(&mut self) -> Option<()> {
        let step = *self.choices.any(self.moves.iter())?;
        let done = self.write_move(step);
        self.body.is_pinned = false;
        done
    }

    fn write_move(&mut self, step: &Move) -> Option<()> {
        let (domain, result, terms) = match step.row.form {
            Form::Custom(writes) => return writes(self, step.op),
            Form::Typed(domain, result, terms) => (domain, result, terms),
        };
        self.out.admit(step.op)?;
        let drawn = self.draw(domain)?;
        let ty = self.type_of_term(result, drawn)?;
        let mut operands = Words::new();
        if let Some((set, number)) = step.extended {
            operands.extend([self.out.import(set)?, number]);
        }
        for &term in terms {
            operands.push(self.operand(term, drawn)?);
        }
        match (result, step.extended) {
            (Term::Nothing, None) => self.out.effect(step.op, &operands)?,
            (Term::Nothing, Some(_)) => _ = self.out.op(step.op, ty, &operands)?,
            _ => {
                let value = self.compute(step.op, ty, &operands)?;
                self.ornament(value, step.row.decorations);
                if !self.within_dialect
                    && !self.is_kernel()
                    && self.out.minor >= 4
                    && self.choices.percent(weights::UNIFORM_ID)
                {
                    self.ornament(value, &[Decoration::UniformId]);
                }
                if !self.is_kernel()
                    && self
                        .as_numeric(ty)
                        .is_some_and(|ty| ty.width() == 32 && ty.kind() != Kind::Bool)
                    && self.choices.percent(weights::RELAXED_INSTRUCTION)
                {
                    self.ornament(value, &[Decoration::RelaxedPrecision]);
                }
            }
        }
        Some(())
    }

    fn type_of_term(&mut self, term: Term, drawn: Numeric) -> Option<Id> {
        let numeric = match term {
            Term::T => drawn,
            Term::Lane => drawn.times(1),
            Term::Is(numeric) => numeric,
            Term::In(domain) => self.draw(domain)?,
            Term::Like(domain) => self.draw(domain.scalar())?.times(drawn.lanes()),
            Term::Resized(domain) => {
                return self.type_of_term(Term::Like(domain.bits(!drawn.width())), drawn);
            }
            Term::Recast(domain) => {
                return self.type_of_term(Term::Like(domain.bits(drawn.width())), drawn);
            }
            Term::Each(numeric) => numeric.times(drawn.lanes()),
            Term::Size => self.size(),
            Term::Pair(&second) => {
                let members = [self.numeric(drawn)?, self.type_of_term(second, drawn)?];
                return self.structure(&members);
            }
            Term::Nothing
            | Term::Out(_)
            | Term::Word(_)
            | Term::PowerOfTwo
            | Term::LaneCount
            | Term::Scan => {
                return self.void();
            }
        };
        self.numeric(numeric)
    }

    fn operand(&mut self, term: Term, drawn: Numeric) -> Option<u32> {
        match term {
            Term::Word(values) => self.word_among(values),
            Term::PowerOfTwo => self.cluster_size(),
            Term::LaneCount => Some(drawn.lanes()),
            Term::Scan => self.scan(),
            Term::Out(&pointee) => {
                let pointee = self.type_of_term(pointee, drawn)?;
                let class = match self.is_kernel() {
                    true => self.writable_class(),
                    false => StorageClass::Function,
                };
                self.place(class, pointee)
            }
            _ => {
                let ty = self.type_of_term(term, drawn)?;
                self.value(ty)
            }
        }
    }

    pub(super) fn scan(&mut self) -> Option<u32> {
        use GroupOperation::*;
        let operation = self.choices.pick(&[Reduce, InclusiveScan, ExclusiveScan]);
        self.out.enable(operation)?;
        Some(operation as u32)
    }
}
