//! Changes to the types, literals and decorations of a user's module.

use arbitrary::Unstructured;
use rand_xoshiro::Xoshiro256PlusPlus;
use rand_xoshiro::rand_core::{RngCore, SeedableRng};
use rspirv::spirv::{Decoration, Op};

use super::binary::{Binary, Id, Instruction};
use super::{Edit, Editor, embellish};
use crate::choices::Choices;
use crate::{Config, swarm, weights};

const RANDOM_BYTES: usize = 1 << 14;
const MOST_ADDED_ELEMENTS: u32 = 260;
/// Past any one member that is likely to come before.
const APPENDED_MEMBER_GAP: u32 = 1 << 10;
const NOTABLE_FLOATS: [f32; 9] = [
    0.0,
    -0.0,
    1.0,
    -1.0,
    0.5,
    2.0,
    f32::MIN_POSITIVE,
    f32::MAX,
    f32::INFINITY,
];
/// They promise or ask for something, and no rule of validity needs them.
const OPTIONAL_DECORATIONS: [Decoration; 7] = {
    use Decoration::*;
    [
        RelaxedPrecision,
        NoContraction,
        NonWritable,
        NonReadable,
        Restrict,
        Invariant,
        NoPerspective,
    ]
};

const MUTATIONS: &[Edit] = &[
    |editor| editor.change_operand(),
    |editor| editor.change_operand(),
    |editor| editor.change_control(),
    |editor| editor.add_decoration(),
    |editor| editor.drop_decoration(),
    |editor| editor.lengthen_array(),
    |editor| editor.append_member(),
    |editor| editor.spread_layout(),
    |editor| editor.transpose_layout(),
];

/// A valid module with some of its types, literals and decorations changed, and perhaps with the code of `donor`
/// spliced in.
///
/// The result is most often valid, and the caller has to check that it is. It may compute something else, and
/// may have features that `config` does not allow. `None` if the module has an instruction that the grammar lacks.
pub fn mutate(words: &[u32], donor: &[u32], seed: u64, config: &Config) -> Option<Vec<u32>> {
    let mut bytes = vec![0; RANDOM_BYTES];
    Xoshiro256PlusPlus::seed_from_u64(seed).fill_bytes(&mut bytes);
    let mut bytes = Unstructured::new(&bytes);
    let choices = &mut Choices::new(&mut bytes);
    let swarm = &swarm::draw(choices, config);
    let mut editor = Editor {
        binary: Binary::read(words)?,
        choices,
        swarm,
    };
    if editor.choices.percent(weights::SPLICE) {
        editor.binary.splice(donor);
    }
    for _ in 0..editor.choices.between(1, 4) {
        editor.choices.pick(MUTATIONS)(&mut editor);
    }
    Some(embellish(
        editor.binary.write(),
        choices,
        swarm,
        config.size,
    ))
}

/// The arithmetic, relational, logical and bit instructions. All their operands are ids.
fn computes(op: Op) -> bool {
    (Op::SNegate as u32..=Op::BitCount as u32).contains(&(op as u32))
}

impl Editor<'_, '_, '_> {
    /// Where one of the declarations that `accept` likes is.
    fn any_declaration(&mut self, accept: impl Fn(Op, &[u32]) -> bool + Copy) -> Option<usize> {
        let all = self.binary.declarations.iter().enumerate();
        Some(
            self.choices
                .any(all.filter(|(_, it)| accept(it.op, &it.words)))?
                .0,
        )
    }

    /// The type and the value of a constant of one word.
    fn scalar_constant(&self, id: Id) -> Option<(Id, u32)> {
        self.binary
            .declared(Op::Constant)
            .find_map(|words| match *words {
                [ty, own, value] if own == id => Some((ty, value)),
                _ => None,
            })
    }

    /// Gives one instruction another constant. The old one may also be an index or a length.
    fn change_operand(&mut self) -> Option<()> {
        let code = self.binary.code.iter().enumerate();
        let (at, instruction) = self.choices.any(code.filter(|(_, it)| computes(it.op)))?;
        let (index, ty) = (2..instruction.words.len())
            .find_map(|index| Some((index, self.scalar_constant(instruction.words[index])?.0)))?;
        let is_a = |op| self.binary.declared(op).any(|words| words[..2] == [ty, 32]);
        let value = match (is_a(Op::TypeFloat), is_a(Op::TypeInt)) {
            (true, _) => self.choices.pick(&NOTABLE_FLOATS).to_bits(),
            (_, true) => self.choices.wide(0, u32::MAX),
            _ => return None,
        };
        self.binary.code[at].words[index] = self.binary.constant(ty, &[value]);
        Some(())
    }

    fn change_control(&mut self) -> Option<()> {
        let places = self
            .binary
            .code
            .iter()
            .enumerate()
            .filter_map(|(at, it)| match it.op {
                Op::SelectionMerge => Some((at, 1)),
                Op::Function => Some((at, 2)),
                Op::LoopMerge if it.words.len() == 3 => Some((at, 2)),
                _ => None,
            });
        let (at, index) = self.choices.any(places)?;
        self.binary.code[at].words[index] = self.choices.between(0, 2);
        Some(())
    }

    fn add_decoration(&mut self) -> Option<()> {
        let is_float_arithmetic =
            |op| matches!(op, Op::FAdd | Op::FSub | Op::FMul | Op::FDiv | Op::Dot);
        let target = self
            .choices
            .any(
                self.binary
                    .code
                    .iter()
                    .filter(|it| is_float_arithmetic(it.op)),
            )?
            .words[1];
        let decoration = [target, self.choices.pick(&OPTIONAL_DECORATIONS[..2]) as u32];
        (!self
            .binary
            .declared(Op::Decorate)
            .any(|words| words == decoration))
        .then_some(())?;
        self.binary.declare(Op::Decorate, &decoration, &[]);
        Some(())
    }

    fn drop_decoration(&mut self) -> Option<()> {
        let at = self.any_declaration(|op, words| match (op, words) {
            (Op::Decorate, &[_, kind]) | (Op::MemberDecorate, &[_, _, kind]) => {
                OPTIONAL_DECORATIONS.iter().any(|&it| it as u32 == kind)
            }
            _ => false,
        })?;
        self.binary.declarations.remove(at);
        Some(())
    }

    fn lengthen_array(&mut self) -> Option<()> {
        let at = self.any_declaration(|op, _| op == Op::TypeArray)?;
        let (ty, length) = self.scalar_constant(self.binary.declarations[at].words[2])?;
        let length = length.checked_add(self.choices.wide(1, MOST_ADDED_ELEMENTS))?;
        let id = self.binary.fresh();
        self.binary.declarations[at].words[2] = id;
        self.binary
            .declarations
            .insert(at, Instruction::new(Op::Constant, &[ty, id, length], &[]));
        Some(())
    }

    /// Gives a struct a copy of one of its scalar or vector members.
    fn append_member(&mut self) -> Option<()> {
        let at = self.any_declaration(|op, _| op == Op::TypeStruct)?;
        let (&id, members) = self.binary.declarations[at].words.split_first()?;
        let is_plain = |ty: &&Id| {
            [Op::TypeInt, Op::TypeFloat, Op::TypeVector]
                .into_iter()
                .any(|op| self.binary.declared(op).any(|words| words[0] == **ty))
        };
        let (member, index) = (
            *self.choices.any(members.iter().filter(is_plain))?,
            members.len() as u32,
        );
        let offsets = self
            .binary
            .declared(Op::MemberDecorate)
            .filter_map(|words| match *words {
                [own, _, kind, offset] if own == id && kind == Decoration::Offset as u32 => {
                    Some(offset)
                }
                _ => None,
            });
        if let Some(last) = offsets.max() {
            let offset = last
                .checked_add(APPENDED_MEMBER_GAP)?
                .checked_next_multiple_of(APPENDED_MEMBER_GAP)?;
            self.binary.declare(
                Op::MemberDecorate,
                &[id, index, Decoration::Offset as u32, offset],
                &[],
            );
        }
        self.binary.declarations[at].words.push(member);
        Some(())
    }

    /// Scaling every offset and stride alike keeps members aligned and apart.
    fn spread_layout(&mut self) -> Option<()> {
        let factor = self.choices.pick(&[2, 3, 4, 16]);
        for decoration in [
            Decoration::Offset,
            Decoration::ArrayStride,
            Decoration::MatrixStride,
        ] {
            self.binary
                .literals(decoration as u32)
                .for_each(|bytes| *bytes = bytes.saturating_mul(factor));
        }
        Some(())
    }

    fn transpose_layout(&mut self) -> Option<()> {
        let orders = [Decoration::RowMajor as u32, Decoration::ColMajor as u32];
        let at = self
            .any_declaration(|op, words| op == Op::MemberDecorate && orders.contains(&words[2]))?;
        self.binary.declarations[at].words[2] ^= orders[0] ^ orders[1];
        Some(())
    }
}
