//! Sends values to the output, since a value that reaches no output tests nothing.
//!
//! Exact values are folded, in order, into each invocation's path hash. The others get output words of their own, so
//! that an inexact result spoils no comparison but its own.

use rspirv::spirv::Op;

use super::{Builder, Precision};
use crate::ir::{Id, Ids, Scalar, Sign, Type};

/// Odd, so that multiplying loses nothing of the hash.
const HASH_FACTOR: u32 = 31;
/// The most parts of one composite that are observed.
const PARTS_OBSERVED: u32 = 2;

impl Builder<'_, '_> {
    /// Observes the current block's unused values, or else may record that the block ran.
    pub(super) fn flush(&mut self, mark_percent: u32) {
        let mut words = Ids::new();
        for value in std::mem::take(&mut self.body.pending) {
            if !std::mem::replace(&mut self.facts[value.index()].is_used, true) {
                self.observe(value, self.precision_of(&[value]), &mut words);
            }
        }
        if words.is_empty() && self.choices.percent(mark_percent) {
            let mark = self.choices.between(1, 8);
            words.push(self.word(mark));
        }
        self.fold(&words);
    }

    /// Observes a constant, which has no place in scope.
    pub(super) fn show(&mut self, constant: Id) {
        self.facts[constant.index()].is_used = false;
        self.body.pending.push(constant);
    }

    fn fold(&mut self, words: &[Id]) {
        let mixers: smallvec::SmallVec<[Op; 2]> = [Op::IAdd, Op::BitwiseXor]
            .into_iter()
            .filter(|&op| self.has(op))
            .collect();
        if words.is_empty() || mixers.is_empty() {
            return words.iter().for_each(|&word| self.output(word));
        }
        let (ty, pointer) = (self.word_type(), self.body.hash_pointer);
        let mut hash = self.emit(Op::Load, ty, &[pointer]);
        for (index, &word) in words.iter().enumerate() {
            if index % 2 == 0 && self.has(Op::IMul) {
                let factor = self.word(HASH_FACTOR);
                hash = self.emit(Op::IMul, ty, &[hash, factor]);
            }
            hash = self.emit(mixers[index % mixers.len()], ty, &[hash, word]);
        }
        self.effect(Op::Store, &[pointer, hash], &[]);
    }

    fn observe(&mut self, value: Id, precision: Precision, hashed: &mut Ids) {
        let ty = self.tree.type_of(value);
        let Type::Scalar(scalar) = *self.tree.ty(ty) else {
            let count = self.tree.part_count(ty);
            let first = self.choices.below(count as usize) as u32;
            for index in (first..first + count.min(PARTS_OBSERVED)).map(|index| index % count) {
                let part = self.leaf(value, index);
                self.observe(part, precision, hashed);
            }
            return;
        };
        let is_float = matches!(scalar, Scalar::Float(_));
        if is_float && precision.fraction == 0 && precision.whole < 31 && self.has(Op::ConvertFToS)
        {
            hashed.extend(self.as_word(Op::ConvertFToS, value));
        } else if is_float || precision == Precision::LOOSE {
            self.words_of(value, scalar)
                .into_iter()
                .for_each(|word| self.output(word));
        } else {
            hashed.extend(self.words_of(value, scalar));
        }
    }

    /// Extracts a scalar, or else a vector, from somewhere in a composite's part.
    fn leaf(&mut self, composite: Id, index: u32) -> Id {
        let mut path = vec![index];
        let mut ty = self.tree.part(self.tree.type_of(composite), index);
        while !self.ends_path(ty) {
            path.push(self.choices.below(self.tree.part_count(ty) as usize) as u32);
            ty = self.tree.part(ty, path[path.len() - 1]);
        }
        self.emit_with(Op::CompositeExtract, ty, &[composite], &path)
    }

    /// As much of a scalar as the features let one see, in words.
    fn words_of(&mut self, value: Id, scalar: Scalar) -> Ids {
        let word = match scalar {
            Scalar::WORD => Some(value),
            Scalar::Bool => self.bool_as_word(value),
            Scalar::Int(32, Sign::Unsigned) => self.low_bit_as_word(value),
            Scalar::Int(32, _) | Scalar::Float(32) => self.as_word(Op::Bitcast, value),
            _ if scalar.width() == 64
                && self.has(Op::Bitcast)
                && self.has_composite(Op::TypeVector) =>
            {
                let (word, pair) = (self.word_type(), self.lanes_type(Scalar::WORD, 2));
                let halves = self.emit(Op::Bitcast, pair, &[value]);
                return (0..2)
                    .map(|index| self.emit_with(Op::CompositeExtract, word, &[halves], &[index]))
                    .collect();
            }
            Scalar::Int(..) => self
                .as_word(Op::UConvert, value)
                .or_else(|| self.as_word(Op::SConvert, value)),
            Scalar::Float(_) if self.has_all([Op::FConvert, Op::Bitcast]) => {
                let single = self.scalar_type(Scalar::Float(32));
                let converted = self.emit(Op::FConvert, single, &[value]);
                self.as_word(Op::Bitcast, converted)
            }
            Scalar::Float(_) => None,
        };
        word.into_iter().collect()
    }

    fn as_word(&mut self, op: Op, value: Id) -> Option<Id> {
        self.need(op)?;
        let word = self.word_type();
        Some(self.emit(op, word, &[value]))
    }

    fn bool_as_word(&mut self, value: Id) -> Option<Id> {
        self.need(Op::Select)?;
        let (word, one, two) = (self.word_type(), self.word(1), self.word(2));
        Some(self.emit(Op::Select, word, &[value, one, two]))
    }

    /// No instruction turns `ui32` into `i32`, which are one type in a binary, so this goes through a comparison.
    fn low_bit_as_word(&mut self, value: Id) -> Option<Id> {
        self.has_all([Op::BitwiseAnd, Op::IEqual]).then_some(())?;
        let (ty, bool) = (self.tree.type_of(value), self.bool_type());
        let one = self.splat(ty, 1);
        let bit = self.emit(Op::BitwiseAnd, ty, &[value, one]);
        let is_odd = self.emit(Op::IEqual, bool, &[bit, one]);
        self.bool_as_word(is_odd)
    }
}
