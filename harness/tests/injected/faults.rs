//! The faults: each is an edit of what a correct target wrote.

use std::time::Duration;

use rspirv::spirv::{BuiltIn, Decoration, ExecutionMode, GlslStd450Op, Op};
use spvtrip::Refusal;

use self::Catcher::{Interpreter, Structure, Supervisor, Validator};
use crate::binary::{Binary, Scalar};
use crate::rare::RARE_FAULTS;

/// What must catch a fault.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Catcher {
    Structure,
    /// The structure oracle names the difference, and the interpreter shows it in the results.
    Interpreter,
    Validator,
    /// The finding's kind.
    Supervisor(&'static str),
}

#[derive(Clone, Copy)]
pub enum Effect {
    Edit(fn(&mut Binary)),
    Panic(&'static [Op]),
    Abort(&'static [Op]),
    Hang(&'static [Op]),
    Refuse(&'static [Op]),
}

#[derive(Clone, Copy)]
pub struct Fault {
    pub name: &'static str,
    pub catcher: Catcher,
    pub effect: Effect,
}

impl Fault {
    pub fn named(name: &str) -> Self {
        let found = FAULTS
            .iter()
            .chain(RARE_FAULTS)
            .find(|fault| fault.name == name);
        *found.unwrap_or_else(|| panic!("no fault is called {name}"))
    }

    /// Faults of one sort give the same message, whatever their op.
    pub fn apply(&self, binary: &mut Binary) -> Result<(), Refusal> {
        let meets = |ops: &[Op]| ops.iter().any(|op| binary.has(*op));
        match self.effect {
            Effect::Edit(edit) => edit(binary),
            Effect::Panic(ops) if meets(ops) => panic!("index out of bounds"),
            Effect::Abort(ops) if meets(ops) => std::process::abort(),
            Effect::Hang(ops) if meets(ops) => std::thread::sleep(Duration::from_secs(600)),
            Effect::Refuse(ops) if meets(ops) => {
                return Err(Refusal::Rejected("operand is not defined".to_owned()));
            }
            _ => {}
        }
        Ok(())
    }
}

pub const fn edit(name: &'static str, catcher: Catcher, edit: fn(&mut Binary)) -> Fault {
    Fault {
        name,
        catcher,
        effect: Effect::Edit(edit),
    }
}

const fn stop(name: &'static str, kind: &'static str, effect: Effect) -> Fault {
    Fault {
        name,
        catcher: Supervisor(kind),
        effect,
    }
}

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    // Block arguments
    edit("loop-entry-arguments-dropped", Validator, |b| loop_entries(b, |phi, at| drop(phi.drain(at..at + 2)))),
    edit("loop-entry-arguments-zeroed", Interpreter, |b| fill_loop_entries(b, Op::ConstantNull)),
    edit("loop-entry-arguments-undefined", Interpreter, |b| fill_loop_entries(b, Op::Undef)),
    edit("loop-arguments-permuted", Interpreter, permute_loop_arguments),
    edit("phis-sequentialised", Structure, sequentialise_phis),
    edit("phi-edges-swapped", Interpreter, swap_constant_phi_edges),
    edit("phi-edge-lost", Validator, |b| b.each(Op::Phi, |w| w.truncate(6))),
    edit("phi-parents-swapped", Validator, |b| b.each(Op::Phi, |w| swap(w, 3, 5))),
    // Branches and constructs
    edit("branch-targets-swapped", Interpreter, swap_selection_arms),
    edit("branch-weights-lost", Structure, |b| b.each(Op::BranchConditional, |w| w.truncate(3))),
    edit("branch-weights-swapped", Structure, |b| b.each(Op::BranchConditional, |w| swap(w, 3, 4))),
    edit("loop-control-lost", Structure, |b| b.each(Op::LoopMerge, |w| clear_mask(w, 2))),
    edit("loop-control-of-sibling", Structure, |b| take_previous(b, Op::LoopMerge, 2)),
    edit("loop-control-literal-changed", Structure, |b| b.each(Op::LoopMerge, |w| w.iter_mut().skip(3).for_each(|n| *n ^= 2))),
    edit("selection-control-lost", Structure, |b| b.each(Op::SelectionMerge, |w| w[1] = 0)),
    edit("selection-control-of-sibling", Structure, |b| take_previous(b, Op::SelectionMerge, 1)),
    edit("function-control-lost", Structure, |b| b.each(Op::Function, |w| w[2] = 0)),
    edit("merge-and-continue-swapped", Validator, |b| b.each(Op::LoopMerge, |w| w.swap(0, 1))),
    edit("merge-target-moved-on", Structure, move_merges_on),
    edit("selection-merge-lost", Validator, |b| b.remove(Op::SelectionMerge, |_| true)),
    edit("switch-literal-truncated", Structure, |b| b.each(Op::Switch, |w| truncate_only_literal(w))),
    edit("switch-literals-swapped", Interpreter, |b| b.each(Op::Switch, |w| if w.len() == 6 { w.swap(2, 4) })),
    // Literals
    edit("i64-high-word-lost", Interpreter, |b| wide_integers(b, |w| w[1] = 0)),
    edit("i64-sign-extended-from-32", Interpreter, |b| wide_integers(b, |w| w[1] = (w[0] as i32 >> 31) as u32)),
    edit("f64-rounded-to-f32", Structure, |b| b.constants(Op::Constant, |t, w| if t == (Scalar::Float { bits: 64 }) { w[0] &= 0xe000_0000 })),
    edit("u16-sign-extended", Validator, |b| narrow_integers(b, false, |x| x as i16 as u32)),
    edit("i16-zero-extended", Validator, |b| narrow_integers(b, true, |x| x & 0xffff)),
    edit("nan-quieted", Structure, |b| floats(b, |x| if x.is_nan() { f32::NAN } else { x })),
    edit("denormal-flushed", Structure, |b| floats(b, |x| if x.is_subnormal() { 0.0 } else { x })),
    edit("negative-zero-lost", Structure, |b| floats(b, |x| if x == 0.0 { 0.0 } else { x })),
    edit("infinity-clamped", Structure, |b| floats(b, |x| x.clamp(f32::MIN, f32::MAX))),
    edit("vector-constant-reversed", Structure, reverse_vector_constants),
    edit("shuffle-lanes-swapped", Interpreter, |b| b.each(Op::VectorShuffle, |w| w.swap(4, 5))),
    // Specialization and initializers
    edit("spec-id-changed", Structure, |b| b.redecorate(Decoration::SpecId, |id| id ^ 1 << 20)),
    edit("spec-id-lost", Structure, |b| b.lose(Decoration::SpecId)),
    edit("spec-default-changed", Structure, |b| b.constants(Op::SpecConstant, |_, w| w[0] ^= 2)),
    edit("spec-bool-inverted", Structure, |b| b.replace(&[(Op::SpecConstantTrue, Op::SpecConstantFalse)])),
    edit("initializer-lost", Interpreter, |b| b.each(Op::Variable, |w| w.truncate(3))),
    // Decorations and layout
    edit("relaxed-precision-lost", Structure, |b| b.lose(Decoration::RelaxedPrecision)),
    edit("no-contraction-lost", Structure, |b| b.lose(Decoration::NoContraction)),
    edit("non-writable-lost", Structure, |b| b.lose(Decoration::NonWritable)),
    edit("coherent-lost", Structure, |b| b.lose(Decoration::Coherent)),
    edit("array-stride-lost", Validator, |b| b.lose(Decoration::ArrayStride)),
    edit("array-stride-doubled", Structure, |b| b.redecorate(Decoration::ArrayStride, |n| if n > 4 { 2 * n } else { n })),
    edit("matrix-stride-doubled", Structure, |b| b.redecorate(Decoration::MatrixStride, |n| 2 * n)),
    edit("offsets-shifted", Structure, |b| b.redecorate(Decoration::Offset, |n| if n > 0 { n + 64 } else { n })),
    edit("row-major-becomes-column-major", Structure, |b| b.each(Op::MemberDecorate, |w| if w[2] == Decoration::RowMajor as u32 { w[2] = Decoration::ColMajor as u32 })),
    edit("binding-changed", Structure, |b| b.redecorate(Decoration::Binding, |n| if n > 0 { n + 100 } else { n })),
    edit("descriptor-set-zeroed", Structure, |b| b.redecorate(Decoration::DescriptorSet, |_| 0)),
    edit("built-in-confused", Structure, |b| b.redecorate(Decoration::BuiltIn, |n| if n == BuiltIn::GlobalInvocationId as u32 { BuiltIn::LocalInvocationId as u32 } else { n })),
    edit("workgroup-size-built-in-lost", Structure, |b| b.remove(Op::Decorate, |w| w[1..] == [Decoration::BuiltIn as u32, BuiltIn::WorkgroupSize as u32])),
    // Memory operands and modes
    edit("load-operands-lost", Structure, |b| b.each(Op::Load, |w| w.truncate(3))),
    edit("store-alignment-doubled", Structure, |b| b.each(Op::Store, |w| w.iter_mut().skip(3).for_each(|n| *n *= 2))),
    edit("barrier-lost", Structure, |b| b.remove(Op::MemoryBarrier, |_| true)),
    edit("local-size-transposed", Structure, |b| b.each(Op::ExecutionMode, |w| if w[1] == ExecutionMode::LocalSize as u32 { w.swap(3, 4) })),
    edit("execution-mode-lost", Validator, |b| b.remove(Op::ExecutionMode, |_| true)),
    // Operands and opcodes
    edit("subtraction-operands-swapped", Interpreter, |b| b.each(Op::ISub, |w| w.swap(2, 3))),
    edit("float-division-operands-swapped", Structure, |b| b.each(Op::FDiv, |w| w.swap(2, 3))),
    edit("select-arms-swapped", Interpreter, |b| b.each(Op::Select, |w| w.swap(3, 4))),
    edit("compare-exchange-operands-swapped", Structure, |b| b.each(Op::AtomicCompareExchange, |w| w.swap(6, 7))),
    edit("ordered-becomes-unordered", Structure, |b| b.replace(&[(Op::FOrdLessThan, Op::FUnordLessThan), (Op::FOrdGreaterThan, Op::FUnordGreaterThan), (Op::FOrdEqual, Op::FUnordEqual), (Op::FOrdNotEqual, Op::FUnordNotEqual)])),
    edit("signed-comparison-becomes-unsigned", Interpreter, |b| b.replace(&[(Op::SLessThan, Op::ULessThan), (Op::SGreaterThan, Op::UGreaterThan)])),
    edit("arithmetic-shift-becomes-logical", Interpreter, |b| b.replace(&[(Op::ShiftRightArithmetic, Op::ShiftRightLogical)])),
    edit("remainder-becomes-modulo", Structure, |b| b.replace(&[(Op::SRem, Op::SMod)])),
    edit("extended-instruction-confused", Structure, |b| b.each(Op::ExtInst, |w| if w[3] == GlslStd450Op::SMin as u32 { w[3] = GlslStd450Op::UMin as u32 })),
    // The module as a whole
    edit("id-bound-too-low", Validator, |b| b.header[3] /= 2),
    edit("version-lowered", Structure, |b| if b.header[1] == 0x1_0600 { b.header[1] = 0x1_0500 }),
    edit("capability-lost", Validator, |b| b.remove(Op::Capability, |w| w[0] == rspirv::spirv::Capability::Int64 as u32)),
    edit("interface-lost", Validator, |b| b.each(Op::EntryPoint, lose_interface)),
    // No output
    stop("panic-on-bit-count", "crash", Effect::Panic(&[Op::BitCount])),
    stop("panic-on-bit-reverse", "crash", Effect::Panic(&[Op::BitReverse])),
    stop("abort-on-atomics", "crash", Effect::Abort(ATOMICS)),
    stop("hang-on-dot", "hang", Effect::Hang(&[Op::Dot])),
    stop("refusal-of-float-negation", "rejected", Effect::Refuse(&[Op::FNegate])),
    stop("refusal-of-float-remainder", "rejected", Effect::Refuse(&[Op::FRem])),
];

const ATOMICS: &[Op] = &[
    Op::AtomicIAdd,
    Op::AtomicISub,
    Op::AtomicAnd,
    Op::AtomicOr,
    Op::AtomicXor,
    Op::AtomicExchange,
];

fn swap(words: &mut [u32], a: usize, b: usize) {
    if b < words.len() {
        words.swap(a, b);
    }
}

fn clear_mask(words: &mut Vec<u32>, at: usize) {
    words.truncate(at);
    words.push(0);
}

/// Gives each `op` the words from `at` on of the one before it.
fn take_previous(binary: &mut Binary, op: Op, at: usize) {
    let mut previous: Option<Vec<u32>> = None;
    binary.each(op, |words| {
        let own = words.split_off(at);
        words.extend(previous.replace(own.clone()).unwrap_or(own));
    });
}

/// Calls `edit` with each loop header's phis, and the place of the value that enters the loop.
fn loop_entries(binary: &mut Binary, mut edit: impl FnMut(&mut Vec<u32>, usize)) {
    binary.phis(|phis, heads_loop, earlier| {
        for phi in phis.iter_mut().filter(|_| heads_loop) {
            let mut values = (2..phi.len()).step_by(2);
            if let Some(at) = values.find(|at| earlier.contains(&phi[at + 1])) {
                edit(phi, at);
            }
        }
    });
}

fn fill_loop_entries(binary: &mut Binary, op: Op) {
    let (bound, mut types) = (binary.header[3], Vec::new());
    loop_entries(binary, |phi, at| {
        phi[at] = bound + types.len() as u32;
        types.push(phi[0]);
    });
    for (ty, id) in types.into_iter().zip(bound..) {
        binary.declare(op, ty, id);
    }
}

/// The last two carried values of one type change places, on every edge.
fn permute_loop_arguments(binary: &mut Binary) {
    binary.phis(|phis, heads_loop, _| {
        if let ([.., _, a, b], true) = (phis, heads_loop)
            && a[0] == b[0]
        {
            a[2..].swap_with_slice(&mut b[2..]);
        }
    });
}

/// A phi that reads an earlier phi of its block gets that phi's new value.
fn sequentialise_phis(binary: &mut Binary) {
    binary.phis(|phis, _, _| {
        for later in 1..phis.len() {
            let (done, rest) = phis.split_at_mut(later);
            for edge in rest[0][2..].chunks_mut(2) {
                let read = done.iter().filter(|phi| phi[1] == edge[0]);
                let mut edges = read.flat_map(|phi| phi[2..].chunks(2));
                if let Some(assigned) = edges.find(|theirs| theirs[1] == edge[1]) {
                    edge[0] = assigned[0];
                }
            }
        }
    });
}

/// Only values that dominate both edges, so that the output stays valid.
fn swap_constant_phi_edges(binary: &mut Binary) {
    let mut everywhere = Vec::new();
    let mut is_first_block = true;
    for instruction in &binary.code {
        match instruction.op {
            Op::Function => is_first_block = true,
            Op::Branch | Op::BranchConditional | Op::Switch => is_first_block = false,
            op if is_first_block && defines_value(op) => everywhere.push(instruction.words[1]),
            _ => {}
        }
    }
    binary.each(Op::Phi, |w| {
        if w.len() >= 6 && everywhere.contains(&w[2]) && everywhere.contains(&w[4]) {
            w.swap(2, 4);
        }
    });
}

fn defines_value(op: Op) -> bool {
    let operands = rspirv::grammar::INSTRUCTION_TABLE.get(op).operands;
    (operands.first()).is_some_and(|it| it.kind == rspirv::grammar::OperandKind::IdResultType)
}

fn swap_selection_arms(binary: &mut Binary) {
    for at in 1..binary.code.len() {
        let ops = (binary.code[at - 1].op, binary.code[at].op);
        if ops == (Op::SelectionMerge, Op::BranchConditional) {
            binary.code[at].words.swap(1, 2);
        }
    }
}

/// A selection whose merge block stores and returns is given a new one just before the return, so
/// that the store falls inside the construct.
fn move_merges_on(binary: &mut Binary) {
    let blocks = || binary.code.chunk_by(|_, next| next.op != Op::Label);
    let is_merge = |label: u32| {
        (binary.code.iter()).any(|it| it.op == Op::SelectionMerge && it.words[0] == label)
    };
    let Some(old) = blocks()
        .filter(|block| block.iter().any(|it| it.op == Op::Store))
        .filter(|block| block.iter().any(|it| it.op == Op::Return))
        .map(|block| block[0].words[0])
        .find(|label| is_merge(*label))
    else {
        return;
    };
    let new = binary.header[3];
    binary.header[3] += 1;
    binary.each(Op::SelectionMerge, |w| {
        w[0] = if w[0] == old { new } else { w[0] }
    });
    let mut from_old = (binary.code.iter().enumerate())
        .skip_while(|(_, it)| !(it.op == Op::Label && it.words[0] == old));
    let (end, _) = from_old.find(|(_, it)| it.op == Op::Return).unwrap();
    let step = [Op::Branch, Op::Label].map(|op| crate::binary::Instruction {
        op,
        words: vec![new],
    });
    binary.code.splice(end..end, step);
}

/// With one 32-bit case or less, no two literals can collide.
fn truncate_only_literal(words: &mut [u32]) {
    if words.len() == 4 {
        words[2] &= 0xff;
    }
}

fn wide_integers(binary: &mut Binary, edit: fn(&mut [u32])) {
    binary.constants(Op::Constant, |scalar, words| {
        if matches!(scalar, Scalar::Int { bits: 64, .. }) {
            edit(words);
        }
    });
}

fn narrow_integers(binary: &mut Binary, signed: bool, edit: fn(u32) -> u32) {
    binary.constants(Op::Constant, |scalar, words| {
        if scalar == (Scalar::Int { bits: 16, signed }) {
            words[0] = edit(words[0]);
        }
    });
}

fn floats(binary: &mut Binary, edit: fn(f32) -> f32) {
    binary.constants(Op::Constant, |scalar, words| {
        if scalar == (Scalar::Float { bits: 32 }) {
            words[0] = edit(f32::from_bits(words[0])).to_bits();
        }
    });
}

fn reverse_vector_constants(binary: &mut Binary) {
    let mut vectors = Vec::new();
    binary.each(Op::TypeVector, |words| vectors.push(words[0]));
    binary.each(Op::ConstantComposite, |words| {
        if vectors.contains(&words[0]) {
            words[2..].reverse();
        }
    });
}

fn lose_interface(words: &mut Vec<u32>) {
    let name_words = words[2..]
        .iter()
        .take_while(|word| *word >> 24 != 0)
        .count()
        + 1;
    words.truncate(2 + name_words);
}
