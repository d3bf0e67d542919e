//! From words to a [`Program`], in one pass.
//!
//! Each slot and table row that a step names is checked here, so the machine indexes freely. An
//! instruction that cannot be decoded becomes a step that stops the run.

mod arithmetic;
mod composite;
mod control;
pub(super) mod decorations;
mod effects;
mod geometry;
mod globals;
mod glsl;
mod images;
mod memory;
mod models;
mod pointers;
mod promises;
mod stages;
mod subgroups;
mod synchronization;
pub(super) mod types;
mod variables;

use rspirv::spirv::{Decoration, Op, StorageClass};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use self::decorations::{DecorationTable, Decorations};
use self::types::{Kind, Layout, MatrixStrides, Part, TypeIndex, UNSIZED};
use super::cell::{Cell, Scalar, marks};
use super::lanes::format;
use super::program::{Computation, Declaration, Lanes, Move, Program, Relaxation, Span, Step};
use super::stop::{Fault, Origin, Stop};
use crate::words;

/// The most scalars that the values and variables of one invocation may hold.
const MAX_CELLS: usize = 1 << 20;

const TOO_FEW_OPERANDS: Fault = Fault::Malformed("an instruction has too few operands");
const MISMATCH: Fault = Fault::Malformed("an operand has the wrong type");
const TOO_LARGE: Fault = Fault::Unsupported("values and variables of over 2^20 scalars");
const UNKNOWN_INSTRUCTION: Fault = Fault::Unsupported("this instruction");

type Decoded<T = ()> = Result<T, Fault>;

#[derive(Clone, Copy)]
struct Value {
    ty: TypeIndex,
    span: Span,
    /// Whether the program's initial cells hold it.
    constant: bool,
    /// For a pointer, the layout of the matrices that it points into or at.
    strides: MatrixStrides,
    /// For a pointer, whether its object has `RelaxedPrecision`.
    relaxed: bool,
    declaration: Declaration,
    /// For a pointer, whether it is to an array of descriptors, or into one.
    descriptors: Descriptors,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Descriptors {
    None,
    Array,
    Element,
}

impl Lanes {
    fn slice(self, start: u32, count: u32) -> Decoded<Self> {
        let fits = start
            .checked_add(count)
            .is_some_and(|end| end <= self.span.count);
        let span = Span {
            start: self.span.start.wrapping_add(start),
            count,
        };
        if fits && count > 0 {
            Ok(Self { span, ..self })
        } else {
            Err(MISMATCH)
        }
    }

    fn lane(self, index: u32) -> Decoded<Self> {
        self.slice(index, 1)
    }
}

#[derive(Clone, Copy)]
enum Definition {
    Type(TypeIndex),
    Value(Value),
    Glsl,
    NonSemantic,
    /// Using it stops the run.
    Unusable(Fault),
}

#[derive(Default)]
struct Decoder {
    program: Program,
    definitions: FxHashMap<u32, Definition>,
    decorations: DecorationTable,
    leaf_lists: FxHashMap<(TypeIndex, Layout), u32>,
    parts_visited: u32,
    header: globals::Header,
    flow: control::Flow,
    promises: promises::Promises,
    stage_variables: Vec<stages::StageVariable>,
    lists_every_variable: bool,
    /// The variables of [`Program::payload_locations`].
    payloads: FxHashMap<(StorageClass, u32), u32>,
    /// A cell that counts an invocation's rays and calls, so that each gets an answer of its own.
    calls: Option<Lanes>,
    origin: Origin,
    /// Whether the current instruction has `RelaxedPrecision`.
    relaxed: bool,
    /// The integers that it has read.
    read: SmallVec<[Value; 4]>,
}

pub(crate) fn decode(words: &[u32]) -> Result<Program, Stop> {
    if words::check_framing(words).is_err() {
        return Err(Fault::Malformed("the words are not a header and whole instructions").into());
    }
    let mut decoder = Decoder {
        lists_every_variable: words[1] >= 0x1_0400,
        ..Decoder::default()
    };
    // Instructions average four words.
    let expected = (words.len() / 4).min(1 << 16);
    decoder.definitions.reserve(expected);
    decoder.program.steps.reserve(expected);
    decoder.program.origins.reserve(expected);
    decoder.program.cells.reserve(2 * expected);

    let mut in_functions = false;
    for instruction in words::instructions(words) {
        decoder.origin = Origin {
            opcode: instruction.opcode,
            offset: instruction.offset as u32,
        };
        decoder.read.clear();
        decoder.relaxed = false;
        let op = instruction.op();
        in_functions |= op == Some(Op::Function);
        match op {
            Some(op) if in_functions => {
                if let Err(fault) = decoder.instruction(op, instruction.operands) {
                    decoder.program.has_effects |= matches!(fault, Fault::Unsupported(_));
                    decoder.emit(Step::Stop(fault));
                }
            }
            Some(op) => decoder.global(op, instruction.operands),
            None => {
                decoder.program.has_effects = true;
                decoder.emit(Step::Stop(UNKNOWN_INSTRUCTION));
            }
        }
        if decoder.program.steps.len() > MAX_CELLS + words.len() {
            return Err(Fault::Unsupported("a module this large").into());
        }
    }
    decoder.link();
    decoder.resolve_entry_points();
    Ok(decoder.program)
}

/// The first `N` operands.
fn first<const N: usize>(operands: &[u32]) -> Decoded<[u32; N]> {
    operands.first_chunk().copied().ok_or(TOO_FEW_OPERANDS)
}

impl Decoder {
    fn instruction(&mut self, op: Op, operands: &[u32]) -> Decoded {
        match op {
            Op::Nop | Op::Line | Op::NoLine | Op::SelectionMerge => Ok(()),
            // One fragment runs, so there is nothing to exclude.
            Op::BeginInvocationInterlockEXT | Op::EndInvocationInterlockEXT => Ok(()),
            Op::LoopMerge => self.loop_header(operands),
            Op::AssumeTrueKHR => {
                let [condition] = self.all_lanes(operands)?;
                self.require(condition, "an assumption is false");
                Ok(())
            }
            Op::ImageWrite => self.write_texel(operands),
            _ if effects::is_statement(op) => self.statement(op, operands),
            Op::Function | Op::FunctionEnd | Op::Label => self.boundary(op, operands),
            Op::Branch
            | Op::BranchConditional
            | Op::Switch
            | Op::Return
            | Op::ReturnValue
            | Op::Unreachable => self.terminator(op, operands),
            Op::Store | Op::CopyMemory | Op::AtomicStore => self.write(op, operands),
            Op::ControlBarrier | Op::MemoryBarrier => self.barrier(op, operands),
            Op::ExtInst | Op::ExtInstWithForwardRefsKHR if self.is_non_semantic(operands) => Ok(()),
            _ => {
                let [ty, id, operands @ ..] = operands else {
                    return Err(UNKNOWN_INSTRUCTION);
                };
                let ty = self.type_named(*ty).map_err(|_| UNKNOWN_INSTRUCTION)?;
                let mut result = self.new_value(ty)?;
                let decorations = self.decorations.of(*id);
                self.relaxed = decorations.has(Decoration::RelaxedPrecision);
                self.operation(op, *id, &mut result, operands, &decorations)?;
                if self.relaxed {
                    self.relax_operation(op, &mut result)?;
                }
                if decorations.has(Decoration::NonUniform) {
                    self.compute(Computation::Mark(result.span, marks::NON_UNIFORM));
                }
                self.definitions.insert(*id, Definition::Value(result));
                Ok(())
            }
        }
    }

    /// An instruction with a result. `operands` start after the result's id.
    fn operation(
        &mut self,
        op: Op,
        id: u32,
        result: &mut Value,
        operands: &[u32],
        decorations: &Decorations,
    ) -> Decoded {
        match op {
            Op::Undef => Ok(()),
            Op::Phi => self.phi(*result, operands),
            Op::FunctionParameter => self.parameter(result, decorations),
            Op::FunctionCall => self.call(*result, operands),
            Op::Variable => self.function_variable(id, result, operands, decorations),
            Op::Load => self.load(*result, operands),
            Op::AccessChain | Op::InBoundsAccessChain => self.access_chain(result, operands, false),
            Op::PtrAccessChain | Op::InBoundsPtrAccessChain => {
                self.access_chain(result, operands, true)
            }
            Op::ArrayLength => self.array_length(*result, operands),
            Op::ExtInst => self.extended(*result, operands, decorations),
            Op::CopyObject | Op::CopyLogical | Op::ExpectKHR => {
                let source = self.value(first::<1>(operands)?[0])?;
                *result = Value {
                    ty: result.ty,
                    span: result.span,
                    constant: false,
                    ..source
                };
                self.copy(result.span, source.span)
            }
            _ if synchronization::is_atomic(op) => self.atomic(op, *result, operands),
            _ if images::is_image(op) => self.image(op, *result, operands),
            _ if models::is_modelled(op) => self.modelled(op, *result, operands),
            _ if subgroups::is_subgroup(op) => self.subgroup(op, *result, operands),
            _ if composite::is_composite(op) => self.composite(op, *result, operands),
            _ => self.arithmetic(op, *result, operands, decorations),
        }
    }

    /// Both the operands and the result of a relaxed operation may lose precision.
    fn relax_operation(&mut self, op: Op, result: &mut Value) -> Decoded {
        if matches!(self.program.types[result.ty].kind, Kind::Pointer { .. }) {
            result.relaxed = true;
            return Ok(());
        }
        // The low bits of these results depend only on the low bits of their operands.
        if matches!(
            op,
            Op::IAdd
                | Op::ISub
                | Op::IMul
                | Op::SNegate
                | Op::Not
                | Op::BitwiseAnd
                | Op::BitwiseOr
                | Op::BitwiseXor
        ) {
            return self.relax(*result);
        }
        let counts_bits = matches!(
            op,
            Op::ShiftLeftLogical
                | Op::ShiftRightLogical
                | Op::ShiftRightArithmetic
                | Op::BitFieldInsert
                | Op::BitFieldSExtract
                | Op::BitFieldUExtract
        );
        for (position, operand) in std::mem::take(&mut self.read).into_iter().enumerate() {
            // An offset and a count of at most 8 each stay within 16 bits.
            let largest = if counts_bits && position > 0 {
                8
            } else {
                i16::MAX as u16
            };
            self.relax_by(result.span, operand, largest)?;
        }
        self.relax(*result)
    }

    fn relax(&mut self, value: Value) -> Decoded {
        self.relax_by(value.span, value, i16::MAX as u16)
    }

    fn relax_by(&mut self, result: Span, checked: Value, largest_integer: u16) -> Decoded {
        let leaves = self.leaves(checked.ty, Layout::Cells)?;
        let checked = checked.span;
        let relaxation = Relaxation {
            result,
            checked,
            leaves,
            largest_integer,
            members_only: false,
        };
        self.compute(Computation::Relax(relaxation));
        Ok(())
    }

    /// Relaxes the members within a value that are decorated so.
    fn relax_members(&mut self, value: Value) -> Decoded {
        self.relax(value)?;
        if let Some(Step::Compute(Computation::Relax(last))) = self.program.steps.last_mut() {
            last.members_only = true;
        }
        Ok(())
    }

    fn duplicate(&mut self, value: Value) -> Decoded<Value> {
        let copy = self.new_value(value.ty)?;
        self.copy(copy.span, value.span)?;
        Ok(copy)
    }

    /// Where the rows for a sized type start in the program's table of leaves.
    fn leaves(&mut self, ty: TypeIndex, layout: Layout) -> Decoded<u32> {
        if let Some(&start) = self.leaf_lists.get(&(ty, layout)) {
            return Ok(start);
        }
        let Program { types, leaves, .. } = &mut self.program;
        let start = leaves.len();
        if start + types[ty].cells as usize > MAX_CELLS {
            return Err(TOO_LARGE);
        }
        types.for_each_leaf(
            &Part::whole(ty, layout),
            0,
            &mut self.parts_visited,
            &mut |leaf| {
                leaves.push(leaf);
                Ok(())
            },
        )?;
        self.leaf_lists.insert((ty, layout), start as u32);
        Ok(start as u32)
    }

    fn is_non_semantic(&self, operands: &[u32]) -> bool {
        let set = operands.get(2).and_then(|set| self.definitions.get(set));
        matches!(set, Some(Definition::NonSemantic))
    }

    fn definition(&self, id: u32) -> Decoded<&Definition> {
        match self.definitions.get(&id) {
            Some(Definition::Unusable(fault)) => Err(*fault),
            Some(definition) => Ok(definition),
            // Either the module is invalid, or an unknown instruction defines it.
            None => Err(Fault::Unsupported(
                "an operand whose definition was not understood",
            )),
        }
    }

    fn type_named(&self, id: u32) -> Decoded<TypeIndex> {
        match self.definition(id)? {
            Definition::Type(ty) => Ok(*ty),
            _ => Err(MISMATCH),
        }
    }

    fn peek(&self, id: u32) -> Decoded<Value> {
        match self.definition(id)? {
            Definition::Value(value) => Ok(*value),
            _ => Err(MISMATCH),
        }
    }

    /// An operand of the current instruction.
    fn value(&mut self, id: u32) -> Decoded<Value> {
        let mut value = self.peek(id)?;
        match self.program.types[value.ty].scalar {
            Some(Scalar::FLOAT) if self.relaxed => {
                value = self.duplicate(value)?;
                self.relax(value)?;
            }
            _ if self.relaxed => self.read.push(value),
            _ => {}
        }
        Ok(value)
    }

    fn lanes_of(&self, value: Value) -> Decoded<Lanes> {
        let scalar = self.program.types[value.ty].scalar.ok_or(MISMATCH)?;
        Ok(Lanes {
            span: value.span,
            scalar,
        })
    }

    fn lanes(&mut self, id: u32) -> Decoded<Lanes> {
        let value = self.value(id)?;
        self.lanes_of(value)
    }

    fn all_lanes<const N: usize>(&mut self, operands: &[u32]) -> Decoded<[Lanes; N]> {
        let mut lanes = [Lanes {
            span: Span::default(),
            scalar: Scalar::BOOL,
        }; N];
        for (lanes, id) in lanes.iter_mut().zip(first::<N>(operands)?) {
            *lanes = self.lanes(id)?;
        }
        Ok(lanes)
    }

    /// The bits of a scalar constant.
    fn constant(&self, id: u32) -> Option<u64> {
        let value = self
            .peek(id)
            .ok()
            .filter(|value| value.constant && value.span.count == 1)?;
        let cell = &self.program.cells[value.span.start as usize];
        (cell.unknown == 0).then_some(cell.bits)
    }

    fn allocate(&mut self, count: u32) -> Decoded<Span> {
        let cells = &mut self.program.cells;
        let start = cells.len();
        match count {
            UNSIZED => return Err(Fault::Unsupported("a value of this type")),
            // Scalars are as few as instructions, and the interface needs every spec constant.
            _ if count > 1 && start + count as usize > MAX_CELLS => return Err(TOO_LARGE),
            _ => cells.resize(start + count as usize, Cell::UNDEFINED),
        }
        Ok(Span::between(start, cells.len()))
    }

    fn new_value(&mut self, ty: TypeIndex) -> Decoded<Value> {
        let span = self.allocate(self.program.types[ty].cells)?;
        Ok(Value {
            ty,
            span,
            constant: false,
            strides: MatrixStrides::default(),
            relaxed: false,
            declaration: Declaration::Unknown,
            descriptors: Descriptors::None,
        })
    }

    fn temporary(&mut self, scalar: Scalar, count: u32) -> Decoded<Lanes> {
        Ok(Lanes {
            span: self.allocate(count)?,
            scalar,
        })
    }

    fn literal(&mut self, scalar: Scalar, bits: u64) -> Decoded<Lanes> {
        let lanes = self.temporary(scalar, 1)?;
        self.program.cells[lanes.span.start as usize] = Cell::known(bits);
        Ok(lanes)
    }

    fn float_literal(&mut self, scalar: Scalar, value: f64) -> Decoded<Lanes> {
        self.literal(scalar, format::encode(value, scalar.width))
    }

    fn emit(&mut self, step: Step) {
        self.program.steps.push(step);
        self.program.origins.push(self.origin);
    }

    fn compute(&mut self, computation: Computation) {
        self.emit(Step::Compute(computation));
    }

    fn copy(&mut self, to: Span, from: Span) -> Decoded {
        if to.count != from.count {
            return Err(MISMATCH);
        }
        self.compute(Computation::Copy(Move { to: to.start, from }));
        Ok(())
    }
}
