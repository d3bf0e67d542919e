//! Which instructions of one module stand for the same value, and fingerprints that hold across modules.

use std::hash::{BuildHasher, Hash};

use rspirv::grammar::OperandKind;
use rspirv::spirv::{Decoration, Op};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::attachments::{Attachments, Key};
use super::flow::Flow;
use super::grammar::Class;
use super::module::{Module, NONE};

/// Tables indexed by instruction.
pub(super) struct Values {
    /// What stands for the instruction: the first of equal types or constants, or a trivial phi's one value.
    pub canonical: Vec<usize>,
    /// Whether it is a constant whose every bit is zero.
    pub zero: Vec<bool>,
    /// A hash that nothing forgiven changes. It suggests partners; it never proves two things equal.
    pub print: Vec<u64>,
}

/// Hashes well enough for the results to be summed.
pub(super) fn mix(value: impl Hash) -> u64 {
    let hash = FxBuildHasher.hash_one(value);
    (hash ^ hash >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

/// The number at operand word `at` of `user`, where only the number matters and its type does not.
pub(super) fn plain_number(
    module: &Module<'_>,
    attachments: &Attachments,
    user: usize,
    at: usize,
) -> Option<u64> {
    let untyped = module.insts[user].class == Class::Type
        || matches!(
            module.kinds[at],
            OperandKind::IdScope | OperandKind::IdMemorySemantics
        );
    let constant = module
        .target(at)
        .filter(|&constant| untyped && attachments.on(constant).is_empty())?;
    if module.insts.get(module.insts[constant].ty)?.op != Op::TypeInt {
        return None;
    }
    match (module.insts[constant].op, module.operand_words(constant)) {
        (Op::ConstantNull, _) => Some(0),
        (Op::Constant, &[low]) => Some(low.into()),
        (Op::Constant, &[low, high]) => Some(u64::from(high) << 32 | u64::from(low)),
        _ => None,
    }
}

impl Values {
    pub fn of(module: &Module<'_>, attachments: &Attachments) -> Self {
        let count = module.insts.len();
        let mut values = Self {
            canonical: (0..count).collect(),
            zero: vec![false; count],
            print: vec![0; count],
        };
        let mut first_of = FxHashMap::default();
        for inst in (0..count).filter(|&inst| module.insts[inst].class.is_pure()) {
            values.zero[inst] = values.is_zero(module, attachments, inst);
            values.print[inst] = values.print_of(module, attachments, inst);
            values.canonical[inst] = *first_of
                .entry(values.spelling(module, attachments, inst))
                .or_insert(inst);
        }
        for inst in 0..count {
            if matches!(
                module.insts[inst].class,
                Class::Variable | Class::Declaration | Class::Phi
            ) {
                values.print[inst] = values.print_of(module, attachments, inst);
            }
        }
        for entry in module.all(Op::EntryPoint) {
            let name = mix(super::preamble::entry_key(module, entry));
            for variable in super::preamble::interface(module, entry) {
                values.print[variable] = values.print[variable].wrapping_add(name);
            }
        }
        values
    }

    /// Fingerprints segments and functions, which has to wait until trivial phis are gone.
    pub fn print_functions(
        &mut self,
        module: &Module<'_>,
        attachments: &Attachments,
        flow: &mut Flow,
    ) {
        for function in module.all(Op::Function) {
            self.print[function] = self.print_of(module, attachments, function);
        }
        for segment in &mut flow.segments {
            let code = flow.code[segment.code.clone()].iter();
            segment.print = code.fold(0, |print, &inst| {
                mix((print, self.print_of(module, attachments, inst)))
            });
            self.print[segment.function] = self.print[segment.function].wrapping_add(segment.print);
        }
    }

    fn is_zero(&self, module: &Module<'_>, attachments: &Attachments, inst: usize) -> bool {
        let is_plain_zero = |part: usize| self.zero[part] && attachments.on(part).is_empty();
        match module.insts[inst].op {
            Op::ConstantNull | Op::ConstantFalse => true,
            Op::Constant => module.operand_words(inst).iter().all(|&word| word == 0),
            Op::ConstantComposite | Op::ConstantCompositeReplicateEXT => module.insts[inst]
                .operands
                .clone()
                .all(|at| module.target(at).is_some_and(is_plain_zero)),
            _ => false,
        }
    }

    /// Everything about a type or constant, with operands replaced by what stands for them.
    fn spelling(&self, module: &Module<'_>, attachments: &Attachments, inst: usize) -> Spelling {
        let this = &module.insts[inst];
        let word = |at: usize| {
            module
                .target(at)
                .map_or(module.words[at] as usize, |other| self.canonical[other])
        };
        let attached = attachments.on(inst).iter();
        Spelling {
            op: if self.zero[inst] {
                Op::ConstantNull
            } else {
                this.op
            },
            ty: self.canonical.get(this.ty).copied().unwrap_or(NONE),
            operands: this
                .operands
                .clone()
                .filter(|_| !self.zero[inst])
                .map(word)
                .collect(),
            attached: attached
                .map(|it| (it.key, it.parameters.clone().map(word).collect()))
                .collect(),
        }
    }

    fn print_of(&self, module: &Module<'_>, attachments: &Attachments, inst: usize) -> u64 {
        let this = &module.insts[inst];
        let referred = |other: usize| match &module.insts[self.canonical[other]] {
            // Which pointer of a cycle is declared forward is a free choice, so declarations do not look through any.
            pointer if pointer.op == Op::TypePointer && this.class.is_pure() => {
                module.operand_words(other).first().map_or(0, mix)
            }
            value if value.class.is_pure() => self.print[self.canonical[other]],
            _ => 0,
        };
        let op = if self.zero[inst] {
            Op::ConstantNull
        } else {
            this.op
        };
        let mut print = mix((
            op,
            if this.ty == NONE {
                0
            } else {
                referred(this.ty)
            },
        ));
        if op == Op::Switch {
            print = module
                .cases(inst)
                .iter()
                .fold(print, |print, &(literal, _)| mix((print, literal)));
        } else if !matches!(op, Op::ConstantNull | Op::Phi) {
            for at in this.operands.clone() {
                let word = match module.target(at) {
                    Some(other) => plain_number(module, attachments, inst, at)
                        .unwrap_or_else(|| referred(other)),
                    None => module.words[at].into(),
                };
                print = mix((print, word));
            }
        }
        for attachment in attachments.on(inst) {
            if attachment.key != Key::whole(Decoration::Block) && !attachment.has_ids(module) {
                print = mix((
                    print,
                    attachment.key,
                    &module.words[attachment.parameters.clone()],
                ));
            }
        }
        print
    }
}

#[derive(PartialEq, Eq, Hash)]
struct Spelling {
    op: Op,
    ty: usize,
    operands: smallvec::SmallVec<[usize; 4]>,
    attached: Vec<(Key, smallvec::SmallVec<[usize; 2]>)>,
}
