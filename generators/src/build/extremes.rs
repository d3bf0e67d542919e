//! Counts and depths over their whole range. A program has at most one, so that it stays small.
//!
//! Only a scalar of each goes into scope, since other moves take time in proportion to the size of a type.

use rspirv::spirv::{Decoration, Op, StorageClass};

use super::flow::{Move, Purpose};
use super::{Builder, Precision};
use crate::Start;
use crate::feature::Shape;
use crate::flaw::MOST_CONSTITUENTS;
use crate::ir::{Constant, Id, Ids, Member, Type};
use crate::weights;

/// The specification's universal limits.
const MOST_MEMBERS: u32 = 16_383;
const MOST_CASES: u32 = 16_383;
const MOST_PARAMETERS: u32 = 255;
const DEEPEST_TYPE: u32 = 254;
/// Where each costs instructions, or memory in every invocation.
const MOST_ARMS: u32 = 260;
const MOST_PLACED_MEMBERS: u32 = 260;
const MOST_PHIS: u32 = 66;
const DEEPEST_NESTING: u32 = 66;
const LONGEST_VARIABLE: u32 = 4100;
const FARTHEST_WORD: u32 = 16_400;
/// A smaller program has no room for an extreme.
const LEAST_SIZE: usize = 100;

type Writes = fn(&mut Builder) -> Option<()>;

const EXTREMES: &[(Shape, Writes)] = &[
    (Shape::LongArray, long_variable),
    (Shape::LongComposite, long_composite),
    (Shape::WideStruct, wide_struct),
    (Shape::WideStruct, wide_buffer),
    (Shape::LargeOffset, far_member),
    (Shape::EmptyStruct, empty_struct),
    (Shape::DeepType, deep_type),
    (Shape::ManyCases, many_cases),
    (Shape::ManyParameters, many_parameters),
    (Shape::ManyPhis, many_phis),
    (Shape::DeepNesting, deep_nesting),
];

#[derive(Default)]
pub(super) struct Plan {
    /// What is still to be written, once this many instructions are spent.
    waiting: Option<(Writes, usize)>,
    /// How many phis the next block that has any gets.
    pub phis: Option<u32>,
    /// How many more constructs are to open, each inside the last.
    pub descent: u32,
}

impl Builder<'_, '_> {
    pub(super) fn choose_extreme(&mut self) {
        let is_focus = EXTREMES
            .iter()
            .any(|&(shape, _)| self.swarm.is_focus(shape));
        if self.size >= LEAST_SIZE && (is_focus || self.choices.percent(weights::EXTREME_COUNT)) {
            let writes = self.swarm.any(&mut self.choices, EXTREMES);
            self.extreme.waiting = writes.map(|writes| (writes, self.choices.below(self.size / 2)));
        }
    }

    pub(super) fn maybe_extreme(&mut self) {
        if let Some((writes, start)) = self.extreme.waiting
            && self.spent >= start
        {
            self.extreme.waiting = None;
            writes(self);
        }
    }

    /// Opens the next construct of a deep nest.
    pub(super) fn descend(&mut self) {
        if self.extreme.descent == 0 {
            return;
        }
        let (kind, op) = self.choices.pick(&[
            (Move::If, Op::BranchConditional),
            (Move::If, Op::BranchConditional),
            (Move::Switch, Op::Switch),
            (Move::Loop, Op::BranchConditional),
        ]);
        let may_open = self.has(op) && self.may_open(matches!(kind, Move::Loop));
        let may_select = self.has(Op::BranchConditional) && self.may_open(false);
        self.extreme.descent -= 1;
        if !(may_open && self.construct(kind, 0, Purpose::Plain).is_some()) && may_select {
            self.construct(Move::If, 0, Purpose::Plain);
        }
    }

    fn any_scalar_type(&mut self) -> Id {
        let scalar = self.any_scalar();
        self.scalar_type(scalar)
    }

    /// `count` parts, in which a few take turns. The last is its own, so that a lost tail shows.
    fn repeating(&mut self, count: u32, mut part: impl FnMut(&mut Self) -> Id) -> Ids {
        let few: Ids = (0..self.choices.pick(&[3, 1, 7]))
            .map(|_| part(self))
            .collect();
        let mut parts: Ids = few
            .iter()
            .copied()
            .cycle()
            .take(count as usize - 1)
            .collect();
        parts.push(part(self));
        parts
    }

    /// Publishes one part of a composite of scalars.
    fn take_part(&mut self, mut whole: Id) {
        let ty = self.tree.type_of(whole);
        let index = self.choices.wide(0, self.tree.part_count(ty) - 1);
        if self.wants(Op::CompositeInsert, weights::INSERT_INTO_LONG_COMPOSITE) {
            let index = self.choices.wide(0, index);
            let part = self.value(self.tree.part(ty, index), Precision::CARRIED);
            whole = self.emit_with(Op::CompositeInsert, ty, &[part, whole], &[index]);
        }
        self.extract(whole, self.tree.part(ty, index), &[index]);
    }

    fn extract(&mut self, whole: Id, ty: Id, path: &[u32]) {
        let part = self.emit_with(Op::CompositeExtract, ty, &[whole], path);
        self.publish(part, self.held_precision(ty, Precision::CARRIED));
    }

    /// A pointer to the scalar at `path`.
    fn reach(&mut self, variable: Id, path: &[u32]) -> Id {
        let indices: Vec<_> = path
            .iter()
            .map(|&index| (self.word(index), index))
            .collect();
        self.chain(variable, &indices, |_| false)
    }

    /// Declares a variable, and writes and reads the scalar at `path`.
    fn write_and_read(&mut self, ty: Id, path: &[u32]) -> Id {
        let variable = self.local_variable(ty, None);
        let pointer = self.reach(variable, path);
        let value = self.value(self.tree.pointee(pointer).1, Precision::CARRIED);
        self.store(pointer, value);
        self.read(pointer, Precision::CARRIED);
        variable
    }

    /// Reads the word at `path` from a new buffer whose members are these types at these offsets.
    fn read_buffer(&mut self, members: impl Iterator<Item = (Id, u32)>, path: &[u32]) {
        let members = members.map(|(ty, offset)| Member {
            ty,
            decorations: vec![(Decoration::Offset, Some(offset))],
        });
        let ty = self.intern(Type::Struct {
            members: members.collect(),
            block: Some(self.storage_block()),
            twin: false,
        });
        let buffer = self.buffer(ty, self.storage_class(), true);
        let pointer = self.reach(buffer, path);
        self.read(pointer, Precision::NO_FLOAT);
    }
}

fn long_variable(b: &mut Builder) -> Option<()> {
    (b.has(Op::TypeArray) && b.has(StorageClass::Function)).then_some(())?;
    let (element, count) = (b.any_scalar_type(), b.choices.long(5, LONGEST_VARIABLE));
    let width = b.choices.pick(&[64, 16]);
    let scalar = b
        .wants(Shape::ArrayLengthNot32Bit, weights::ARRAY_LENGTH_NOT_32_BIT)
        .then(|| b.int_of_width(width));
    let ty = match scalar.flatten() {
        Some(scalar) => {
            let ty = b.scalar_type(scalar);
            let length = b.splat(ty, count.into());
            b.intern(Type::Array {
                element,
                count,
                length,
                stride: None,
            })
        }
        None => b.array_type(element, count, None),
    };
    let index = b.choices.wide(0, count - 1);
    b.write_and_read(ty, &[index]);
    Some(())
}

fn long_composite(b: &mut Builder) -> Option<()> {
    (b.has_composite(Op::TypeArray) && b.has(Shape::LongArray)).then_some(())?;
    let (element, count) = (b.any_scalar_type(), b.choices.long(5, MOST_CONSTITUENTS));
    let ty = b.array_type(element, count, None);
    let whole =
        if b.has(Op::ConstantComposite) && b.wants(Shape::ArrayConstant, weights::LONG_CONSTANT) {
            let parts = b.repeating(count, |b| b.spelled_constant(element, Precision::CARRIED));
            b.constant(ty, Constant::Composite(parts))
        } else {
            let parts = b.repeating(count, |b| b.value(element, Precision::CARRIED));
            b.emit(Op::CompositeConstruct, ty, &parts)
        };
    b.take_part(whole);
    Some(())
}

fn wide_struct(b: &mut Builder) -> Option<()> {
    (b.has_composite(Op::TypeStruct) && b.has(Shape::LongComposite)).then_some(())?;
    let count = b.choices.long(4, MOST_MEMBERS);
    let parts = b.repeating(count, |b| {
        let ty = b.any_scalar_type();
        b.value(ty, Precision::CARRIED)
    });
    let members: Vec<_> = parts.iter().map(|&part| b.tree.type_of(part)).collect();
    let ty = b.struct_type(&members);
    let whole = b.emit(Op::CompositeConstruct, ty, &parts);
    b.take_part(whole);
    Some(())
}

fn wide_buffer(b: &mut Builder) -> Option<()> {
    let (word, count) = (b.word_type(), b.choices.wide(5, MOST_PLACED_MEMBERS));
    let index = b.choices.wide(0, count - 1);
    b.read_buffer((0..count).map(|member| (word, 4 * member)), &[index]);
    Some(())
}

/// A word far into a buffer, by its offset or by its array's stride.
fn far_member(b: &mut Builder) -> Option<()> {
    b.need(Shape::PaddedLayout)?;
    let word = b.word_type();
    let distance = b.choices.wide(32, 4 * FARTHEST_WORD).next_multiple_of(4);
    if b.wants(Op::TypeArray, weights::FAR_BY_STRIDE) {
        let array = b.array_type(word, 2, Some(distance));
        b.read_buffer([(array, 0)].into_iter(), &[0, 1]);
    } else {
        b.read_buffer([(word, 0), (word, distance)].into_iter(), &[1]);
    }
    Some(())
}

fn empty_struct(b: &mut Builder) -> Option<()> {
    b.has_composite(Op::TypeStruct).then_some(())?;
    let (empty, word) = (b.struct_type(&[]), b.word_type());
    let pair = b.struct_type(&[empty, word]);
    let nothing = match b.choices.below(4) {
        _ if !b.has(Shape::EmptyComposite) => None,
        // MLIR's syntax for it does not parse.
        0 if b.start == Start::Binary => Some(b.emit(Op::CompositeConstruct, empty, &[])),
        1 => b.any_constant(empty, Precision::CARRIED),
        2 => b.has(Op::SpecConstantComposite).then(|| {
            b.declare_spec(
                empty,
                Constant::SpecComposite(Ids::new()),
                Precision::NO_FLOAT,
            )
        }),
        _ => None,
    };
    if let Some(nothing) = nothing {
        let parts = [nothing, b.exact(word)];
        let whole = b.emit(Op::CompositeConstruct, pair, &parts);
        b.extract(whole, word, &[1]);
    } else {
        b.need(StorageClass::Function)?;
        b.write_and_read(pair, &[1]);
    }
    Some(())
}

/// Each level has one part, so that one store defines all of it.
fn deep_type(b: &mut Builder) -> Option<()> {
    (b.has_composite(Op::TypeArray) && b.has(StorageClass::Function)).then_some(())?;
    let path = vec![0; b.choices.wide(4, DEEPEST_TYPE) as usize];
    let (leaf, struct_percent) = (b.any_scalar_type(), b.choices.pick(&[0, 50, 100]));
    let ty = path
        .iter()
        .fold(leaf, |ty, _| match b.choices.percent(struct_percent) {
            true => b.struct_type(&[ty]),
            false => b.array_type(ty, 1, None),
        });
    let variable = b.write_and_read(ty, &path);
    let whole = b.load(variable);
    b.extract(whole, leaf, &path);
    Some(())
}

fn many_cases(b: &mut Builder) -> Option<()> {
    (b.may_open(false) && b.has_all([Op::Switch, Op::Phi]) && b.has(Shape::SelectionMergePhi))
        .then_some(())?;
    if b.wants(Shape::SwitchSharedTarget, weights::MANY_CASES_SHARING_ARMS) {
        let count = b.choices.long(5, MOST_CASES);
        b.long_switch(count, 3);
    } else {
        let count = b.choices.wide(5, MOST_ARMS);
        b.long_switch(count, count + 1);
    }
    Some(())
}

fn many_parameters(b: &mut Builder) -> Option<()> {
    b.need(Op::FunctionCall)?;
    let (word, count) = (b.word_type(), b.choices.wide(4, MOST_PARAMETERS));
    let callee = b.pure_callee(count)?;
    let mut operands = b.repeating(count, |b| b.exact(word));
    operands.insert(0, callee.id);
    b.compute(Op::FunctionCall, word, &operands, Precision::NO_FLOAT);
    Some(())
}

fn many_phis(b: &mut Builder) -> Option<()> {
    b.extreme.phis = Some(b.choices.wide(4, MOST_PHIS));
    Some(())
}

fn deep_nesting(b: &mut Builder) -> Option<()> {
    b.extreme.descent = b.choices.wide(9, DEEPEST_NESTING);
    b.descend();
    Some(())
}
