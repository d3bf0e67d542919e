//! Compares two instructions word by word, with their decorations, and names what differs.

use rspirv::grammar::OperandKind;
use rspirv::spirv::{Decoration, Op, StorageClass};
use rustc_hash::FxHashSet;

use super::attachments::{Attachment, Key};
use super::control::change_in_count;
use super::grammar::{self, Class};
use super::matcher::{Matcher, Outcome, Pair};
use super::module::{Module, NONE};
use super::render::enumerant;
use super::values::plain_number;
use super::{Change, DifferenceKind, Normalized};

impl Matcher<'_> {
    pub(super) fn compare_insts(&mut self, pair @ (a, b): Pair) -> Outcome {
        let (this, that) = (&self.a.module.insts[a], &self.b.module.insts[b]);
        self.spend(this.operands.len())?;
        let both_zero = self.a.values.zero[a] && self.b.values.zero[b];
        if this.op != that.op && !both_zero {
            return self.differ(other_opcode(this.class, this.op, that.op), pair);
        }
        let site = self.site;
        if this.class == Class::Phi {
            self.compare_phis(pair)?;
            self.site = site;
        } else if !both_zero {
            self.compare_operands(pair)?;
        }
        if this.ty != NONE && that.ty != NONE && !self.assume_values((this.ty, that.ty)) {
            return self.differ_in(DifferenceKind::Type, pair, (this.ty, that.ty));
        }
        self.compare_attachments(pair)
    }

    pub(super) fn compare_operands(&mut self, pair @ (a, b): Pair) -> Outcome {
        let (before, after) = (self.a, self.b);
        let (this, that) = (&before.module.insts[a], &after.module.insts[b]);
        // Branch targets and switch literals are compared with the segment.
        let (from, limit) = match (this.class, this.op) {
            (Class::Code, Op::Switch) => (0, 1),
            (Class::Code, Op::SelectionMerge) => (1, usize::MAX),
            (Class::Code, Op::LoopMerge) => (2, usize::MAX),
            _ => (0, usize::MAX),
        };
        let (our_count, their_count) = (
            this.operands.len().min(limit),
            that.operands.len().min(limit),
        );
        for nth in from..our_count.min(their_count) {
            if this.op == Op::BranchConditional && matches!(nth, 1 | 2) {
                continue;
            }
            let (here, there) = (this.operands.start + nth, that.operands.start + nth);
            if !self.assume_words(pair, (here, there)) {
                let operands = (
                    before.module.target(here).unwrap_or(NONE),
                    after.module.target(there).unwrap_or(NONE),
                );
                if before.is_trivial_phi(operands.0) != after.is_trivial_phi(operands.1)
                    && [(before, operands.0), (after, operands.1)]
                        .iter()
                        .all(|(side, inst)| side.is_phi(*inst))
                {
                    // One phi's values came to agree, or ceased to.
                    return self.differ(DifferenceKind::PhiIncoming, operands);
                }
                return self.differ_in(
                    other_operand(&before.module, a, nth, Change::Changed),
                    pair,
                    operands,
                );
            }
        }
        match change_in_count(our_count, their_count) {
            Change::Changed => Ok(()),
            Change::Lost => self.differ(
                other_operand(&before.module, a, their_count, Change::Lost),
                pair,
            ),
            Change::Added => self.differ(
                other_operand(&after.module, b, our_count, Change::Added),
                pair,
            ),
        }
    }

    /// Assumes that the operand words at `here` and `there`, of the instructions `users`, mean the same.
    fn assume_words(&mut self, users: Pair, (here, there): Pair) -> bool {
        let (before, after) = (self.a, self.b);
        match (before.module.target(here), after.module.target(there)) {
            (None, None) => before.module.words[here] == after.module.words[there],
            (Some(a), Some(b)) => {
                let ours = plain_number(&before.module, &before.attachments, users.0, here);
                match ours.zip(plain_number(
                    &after.module,
                    &after.attachments,
                    users.1,
                    there,
                )) {
                    Some((ours, theirs)) => ours == theirs,
                    None => self.assume_operands((a, b)),
                }
            }
            _ => false,
        }
    }

    /// Like `assume_values`, but puts the blame on the user when it took another constant and the right one survives.
    pub(super) fn assume_operands(&mut self, pair: Pair) -> bool {
        let (before, after) = (self.a, self.b);
        let (a, b) = (
            before.values.canonical[pair.0],
            after.values.canonical[pair.1],
        );
        if before.module.insts[a].class == Class::Constant
            && before.values.print[a] != after.values.print[b]
        {
            let constants = self.constants_after.get_or_init(|| {
                let all = after.module.insts.iter().zip(&after.values.print);
                all.filter(|(inst, _)| inst.class == Class::Constant)
                    .map(|(_, &print)| print)
                    .collect()
            });
            if constants.contains(&before.values.print[a]) {
                return false;
            }
        }
        self.assume_insts((a, b))
    }

    fn compare_attachments(&mut self, pair @ (a, b): Pair) -> Outcome {
        let (before, after) = (self.a, self.b);
        let (mut ours, mut theirs) = (before.attachments.on(a), after.attachments.on(b));
        self.spend(ours.len() + theirs.len())?;
        loop {
            let change = match (ours.first(), theirs.first()) {
                (None, None) => return Ok(()),
                (Some(this), Some(that)) if this.key == that.key => Change::Changed,
                (Some(this), Some(that)) if this.key > that.key => Change::Added,
                (Some(_), _) => Change::Lost,
                (None, Some(_)) => Change::Added,
            };
            match change {
                Change::Lost => {
                    return self.differ_in(before.blame(&ours[0], change), (ours[0].inst, b), pair);
                }
                Change::Added
                    if theirs[0].key == Key::whole(Decoration::Block)
                        && self.is_buffer_struct(b) => {}
                Change::Added => {
                    return self.differ_in(
                        after.blame(&theirs[0], change),
                        (a, theirs[0].inst),
                        pair,
                    );
                }
                Change::Changed => {
                    let (this, that) = (&ours[0], &theirs[0]);
                    self.spend(this.parameters.len())?;
                    let users = (this.inst, that.inst);
                    let mut words = this.parameters.clone().zip(that.parameters.clone());
                    if this.parameters.len() != that.parameters.len()
                        || !words.all(|at| self.assume_words(users, at))
                    {
                        return self.differ_in(before.blame(this, change), users, pair);
                    }
                    ours = &ours[1..];
                }
            }
            theirs = &theirs[1..];
        }
    }

    fn is_buffer_struct(&self, b: usize) -> bool {
        self.buffer_structs
            .get_or_init(|| buffer_structs(self.b))
            .contains(&b)
    }
}

fn buffer_structs(side: &Normalized<'_>) -> FxHashSet<usize> {
    use StorageClass::{PhysicalStorageBuffer, PushConstant, StorageBuffer, Uniform};
    let module = &side.module;
    let pointee = |pointer: usize| {
        let class = StorageClass::from_u32(module.operand_words(pointer)[0])?;
        let ty = module.operand(pointer, 1)?;
        matches!(
            class,
            StorageBuffer | Uniform | PushConstant | PhysicalStorageBuffer
        )
        .then_some(side.values.canonical[ty])
    };
    module
        .all(Op::TypePointer)
        .filter_map(pointee)
        .filter(|&ty| module.insts[ty].op == Op::TypeStruct)
        .collect()
}

impl Normalized<'_> {
    fn is_phi(&self, inst: usize) -> bool {
        self.module
            .insts
            .get(inst)
            .is_some_and(|inst| inst.class == Class::Phi)
    }

    pub(super) fn is_trivial_phi(&self, inst: usize) -> bool {
        self.is_phi(inst) && self.values.canonical[inst] != inst
    }

    /// The difference that it makes when this side's attachment is lost, added or changed.
    pub(super) fn blame(&self, attachment: &Attachment, change: Change) -> DifferenceKind {
        let target = &self.module.insts[attachment.target];
        match attachment.key {
            Key::Mode(mode) => DifferenceKind::ExecutionMode {
                mode: enumerant(OperandKind::ExecutionMode, mode),
                change,
            },
            Key::Continuation(_) if target.class == Class::Type => DifferenceKind::Type,
            Key::Continuation(_) => DifferenceKind::ConstantValue,
            Key::Decoration { member, decoration } => {
                let on = match target.class {
                    _ if member.is_some() => "a member",
                    Class::Type if target.op == Op::TypePointer => "a pointer type",
                    Class::Type => "a type",
                    Class::Constant if grammar::is_spec_constant(target.op) => "a spec constant",
                    Class::Constant => "a constant",
                    Class::Variable => "a variable",
                    Class::Function => "a function",
                    Class::Parameter => "a parameter",
                    Class::Phi => "OpPhi",
                    _ => "an instruction",
                };
                DifferenceKind::Decoration {
                    decoration: enumerant(OperandKind::Decoration, decoration),
                    on,
                    change,
                }
            }
        }
    }
}

fn other_opcode(class: Class, before: Op, after: Op) -> DifferenceKind {
    let is_plain = |op| {
        matches!(
            op,
            Op::Constant
                | Op::ConstantTrue
                | Op::ConstantFalse
                | Op::ConstantNull
                | Op::ConstantComposite
        )
    };
    let is_spec_bool = |op| matches!(op, Op::SpecConstantTrue | Op::SpecConstantFalse);
    match class {
        Class::Type => DifferenceKind::Type,
        Class::Constant if is_plain(before) && is_plain(after) => DifferenceKind::ConstantValue,
        Class::Constant if is_spec_bool(before) && is_spec_bool(after) => {
            DifferenceKind::SpecConstantDefault
        }
        Class::Constant => DifferenceKind::attribute("kind of constant", Change::Changed),
        _ => DifferenceKind::Opcode,
    }
}

/// Names the role of the `nth` operand word of `inst`.
fn other_operand(module: &Module<'_>, inst: usize, nth: usize, change: Change) -> DifferenceKind {
    let this = &module.insts[inst];
    let at = this.operands.start + nth;
    let is_mask = |kind: &&OperandKind| {
        matches!(kind, OperandKind::MemoryAccess | OperandKind::ImageOperands)
    };
    let kind = *module.kinds[this.operands.start..=at]
        .iter()
        .find(is_mask)
        .unwrap_or(&module.kinds[at]);
    let what = match (this.op, nth, kind) {
        (Op::Constant | Op::ConstantComposite, ..) => return DifferenceKind::ConstantValue,
        (Op::SpecConstant, ..) => return DifferenceKind::SpecConstantDefault,
        (_, _, OperandKind::LiteralExtInstInteger | OperandKind::LiteralSpecConstantOpInteger) => {
            return DifferenceKind::Opcode;
        }
        (Op::TypeInt, 1, _) => "signedness",
        (Op::TypeInt | Op::TypeFloat, 0, _) => "scalar width",
        (Op::TypeArray, 1, _) => "array length",
        (Op::Variable, 1, _) => "initializer",
        (Op::FunctionCall, 0, _) => "callee",
        (Op::BranchConditional, 3.., _) => "branch weights",
        (_, _, OperandKind::MemoryAccess) => "memory operands",
        (_, _, OperandKind::IdScope) => "scope",
        (_, _, OperandKind::IdMemorySemantics) => "memory semantics",
        (_, _, OperandKind::IdRef) if this.class == Class::Type => return DifferenceKind::Type,
        (_, _, OperandKind::IdRef) if change != Change::Changed => "operand",
        (_, _, OperandKind::IdRef) => return DifferenceKind::Operand,
        (
            op,
            _,
            OperandKind::LiteralInteger | OperandKind::LiteralString | OperandKind::LiteralFloat,
        ) => {
            return DifferenceKind::attribute(format!("literal of Op{op:?}"), change);
        }
        _ => return DifferenceKind::attribute(in_words(kind), change),
    };
    DifferenceKind::attribute(what, change)
}

/// `LoopControl` as `loop control`.
fn in_words(kind: OperandKind) -> String {
    let mut words = String::new();
    let mut after_lower_case = false;
    for letter in format!("{kind:?}").chars() {
        if letter.is_ascii_uppercase() && after_lower_case {
            words.push(' ');
        }
        after_lower_case = letter.is_ascii_lowercase();
        words.push(letter.to_ascii_lowercase());
    }
    words
}
