//! Functions, blocks, branches and phis.
//!
//! An edge copies each phi operand to a staging slot, and the phi then copies from there. That
//! makes the assignment simultaneous, whichever phis read each other.

use rspirv::spirv::{Decoration, Op, StorageClass};
use rustc_hash::FxHashMap;

use super::decorations::Decorations;
use super::types::Kind;
use super::{Decoded, Decoder, MAX_CELLS, MISMATCH, TOO_LARGE, Value, first};
use crate::execution::cell::{Cell, Scalar, mask};
use crate::execution::program::{Case, Computation, Declaration, Edge, Move, Span, Step};
use crate::execution::stop::Fault;
use crate::words;

#[derive(Default)]
struct Function {
    first_step: u32,
    parameters: Vec<Span>,
    has_body: bool,
    /// What a call copies besides its arguments.
    resets: Vec<Move>,
}

struct PhiOperand {
    /// The labels of the parent and of the phi's block.
    edge: (u32, u32),
    value: u32,
    staging: Span,
}

enum Destination {
    Block { from: u32, to: u32 },
    Function { id: u32, arguments: Vec<Span> },
}

/// What can only be resolved once every label, value and function is known.
#[derive(Default)]
pub(super) struct Flow {
    function: u32,
    pub block: u32,
    functions: FxHashMap<u32, Function>,
    labels: FxHashMap<u32, u32>,
    phi_operands: Vec<PhiOperand>,
    /// One for each edge.
    destinations: Vec<Destination>,
}

const RUNS_OFF_THE_END: Fault = Fault::Malformed("a block has no terminator");

impl Decoder {
    pub(super) fn boundary(&mut self, op: Op, operands: &[u32]) -> Decoded {
        let next_step = self.program.steps.len() as u32;
        match op {
            Op::Function => {
                let [_, id, control] = first(operands)?;
                self.promises.start_function(control);
                self.flow.function = id;
                self.flow.functions.insert(
                    id,
                    Function {
                        first_step: next_step,
                        ..Function::default()
                    },
                );
            }
            Op::Label => {
                [self.flow.block] = first(operands)?;
                self.flow.labels.insert(self.flow.block, next_step);
                self.current_function().has_body = true;
                self.loop_points();
            }
            _ => self.emit(Step::Stop(RUNS_OFF_THE_END)),
        }
        Ok(())
    }

    fn current_function(&mut self) -> &mut Function {
        self.flow.functions.entry(self.flow.function).or_default()
    }

    /// Has each call of this function, and each invocation, start with these cells at zero.
    pub(super) fn zeroed_on_entry(&mut self, count: u32) -> Decoded<Span> {
        let (from, to) = (self.allocate(count)?, self.allocate(count)?);
        self.program.cells[from.start as usize..].fill(Cell::known(0));
        self.program.private.push(to);
        self.current_function()
            .resets
            .push(Move { to: to.start, from });
        Ok(to)
    }

    pub(super) fn parameter(&mut self, result: &mut Value, decorations: &Decorations) -> Decoded {
        let parameters = &mut self.current_function().parameters;
        let index = parameters.len() as u32;
        parameters.push(result.span);
        if self.is_logical_pointer(*result) {
            let aliased = decorations.has(Decoration::Aliased);
            result.declaration = Declaration::Parameter { index, aliased };
        }
        if decorations.marks() != 0 {
            self.compute(Computation::Mark(result.span, decorations.marks()));
        }
        Ok(())
    }

    fn is_logical_pointer(&self, value: Value) -> bool {
        use StorageClass::{PhysicalStorageBuffer, UniformConstant};
        let kind = self.program.types[value.ty].kind;
        matches!(kind, Kind::Pointer { class, .. } if ![PhysicalStorageBuffer, UniformConstant].contains(&class))
    }

    pub(super) fn phi(&mut self, result: Value, operands: &[u32]) -> Decoded {
        let staging = self.allocate(result.span.count)?;
        for pair in operands.chunks_exact(2) {
            let edge = (pair[1], self.flow.block);
            self.flow.phi_operands.push(PhiOperand {
                edge,
                value: pair[0],
                staging,
            });
        }
        self.copy(result.span, staging)
    }

    pub(super) fn call(&mut self, result: Value, operands: &[u32]) -> Decoded {
        let [id] = first(operands)?;
        let values = operands[1..].iter().map(|&argument| self.peek(argument));
        let values = values.collect::<Decoded<Vec<_>>>()?;
        let start = self.program.arguments.len();
        let mut may_alias = false;
        // The specification's limit on parameters bounds this search.
        for value in values.iter().take(256) {
            let declaration = value.declaration;
            may_alias |= match declaration {
                Declaration::Unknown => false,
                Declaration::Global { .. } => true,
                _ => self.program.arguments[start..].contains(&declaration),
            };
            self.program.arguments.push(declaration);
        }
        let running = self.literal(Scalar::BOOL, 0)?.span;
        let arguments = values.iter().map(|value| value.span).collect();
        let edge = self.edge(Destination::Function { id, arguments });
        self.emit(Step::Call {
            edge,
            result: result.span,
            running: running.start,
            arguments: Span::between(start, self.program.arguments.len()),
            may_alias,
        });
        if self.decorations.of(id).has(Decoration::RelaxedPrecision) {
            self.relax(result)
        } else {
            Ok(())
        }
    }

    pub(super) fn terminator(&mut self, op: Op, operands: &[u32]) -> Decoded {
        let step = match (op, operands) {
            (Op::Branch, &[target]) | (Op::Switch, &[_, target]) => self.jump(target),
            (Op::BranchConditional, &[_, yes, no, ..]) if yes == no => self.jump(yes),
            (Op::BranchConditional, &[condition, yes, no, ..]) => Step::Branch {
                condition: self.lanes(condition)?.span.start,
                edges: [self.edge_to(yes), self.edge_to(no)],
            },
            (Op::Switch, &[selector, default, ref cases @ ..]) => {
                self.switch(selector, default, cases)?
            }
            (Op::Return, _) => Step::Return(Span::default()),
            (Op::ReturnValue, &[value]) => Step::Return(self.value(value)?.span),
            (Op::Unreachable, _) => Step::Stop(Fault::Undefined("an unreachable block is reached")),
            _ => return Err(MISMATCH),
        };
        self.emit(step);
        Ok(())
    }

    fn switch(&mut self, selector: u32, default: u32, cases: &[u32]) -> Decoded<Step> {
        let selector = self.lanes(selector)?;
        let literal_words = usize::from(selector.scalar.width.div_ceil(32));
        let start = self.program.cases.len();
        for case in cases.chunks_exact(literal_words + 1) {
            let literal = words::literal(&case[..literal_words]) & mask(selector.scalar.width);
            let edge = self.edge_to(case[literal_words]);
            self.program.cases.push(Case { literal, edge });
        }
        // The sort is stable, so of two equal literals the first is found.
        self.program.cases[start..].sort_by_key(|case| case.literal);
        let cases = Span::between(start, self.program.cases.len());
        Ok(Step::Switch {
            selector: selector.span.start,
            default: self.edge_to(default),
            cases,
        })
    }

    fn jump(&mut self, label: u32) -> Step {
        Step::Jump {
            edge: self.edge_to(label),
        }
    }

    fn edge_to(&mut self, label: u32) -> u32 {
        self.edge(Destination::Block {
            from: self.flow.block,
            to: label,
        })
    }

    fn edge(&mut self, destination: Destination) -> u32 {
        self.flow.destinations.push(destination);
        self.flow.destinations.len() as u32 - 1
    }

    pub(super) fn link(&mut self) {
        self.emit(Step::Stop(RUNS_OFF_THE_END));
        let mut flow = std::mem::take(&mut self.flow);
        let phi_moves = self.phi_moves(&mut flow.phi_operands);
        for destination in &flow.destinations {
            let edge = match *destination {
                Destination::Block { from, to } => {
                    let target = flow
                        .labels
                        .get(&to)
                        .ok_or(Fault::Malformed("a label is missing"));
                    let moves = phi_moves
                        .get(&(from, to))
                        .copied()
                        .unwrap_or(Ok(Span::default()));
                    target.and_then(|&target| {
                        Ok(Edge {
                            target,
                            moves: moves?,
                        })
                    })
                }
                Destination::Function { id, ref arguments } => {
                    self.call_edge(flow.functions.get(&id), arguments)
                }
            };
            let edge = edge.unwrap_or_else(|fault| {
                self.emit(Step::Stop(fault));
                Edge {
                    target: self.program.steps.len() as u32 - 1,
                    moves: Span::default(),
                }
            });
            self.program.edges.push(edge);
        }
        for entry in &mut self.program.entry_points {
            entry.first_step = flow
                .functions
                .get(&entry.function)
                .map(|found| found.first_step);
        }
    }

    fn phi_moves(&mut self, operands: &mut [PhiOperand]) -> FxHashMap<(u32, u32), Decoded<Span>> {
        operands.sort_unstable_by_key(|operand| operand.edge);
        let mut moves_along = |operands: &[PhiOperand]| {
            let start = self.program.moves.len();
            for operand in operands {
                self.add_move(operand.staging, self.peek(operand.value)?.span)?;
            }
            Ok(Span::between(start, self.program.moves.len()))
        };
        let edges = operands.chunk_by(|a, b| a.edge == b.edge);
        edges
            .map(|operands| (operands[0].edge, moves_along(operands)))
            .collect()
    }

    fn call_edge(&mut self, callee: Option<&Function>, arguments: &[Span]) -> Decoded<Edge> {
        let callee = callee.filter(|callee| callee.has_body);
        let callee = callee.ok_or(Fault::Unsupported("a call to a function without a body"))?;
        if callee.parameters.len() != arguments.len() {
            return Err(Fault::Unsupported("a parameter of this type"));
        }
        let start = self.program.moves.len();
        for (&parameter, &argument) in callee.parameters.iter().zip(arguments) {
            self.add_move(parameter, argument)?;
        }
        if start + callee.resets.len() > MAX_CELLS {
            return Err(TOO_LARGE);
        }
        self.program.moves.extend(&callee.resets);
        Ok(Edge {
            target: callee.first_step,
            moves: Span::between(start, self.program.moves.len()),
        })
    }

    fn add_move(&mut self, to: Span, from: Span) -> Decoded {
        if to.count != from.count {
            return Err(MISMATCH);
        }
        self.program.moves.push(Move { to: to.start, from });
        Ok(())
    }
}
