//! Functions, calls and entry points.

use rspirv::spirv::{Decoration, FunctionControl, Op, StorageClass};

use super::memory::Variable;
use super::{Body, Builder, Precision, Slot};
use crate::feature::Shape;
use crate::ir::{Block, Def, EntryPoint, Exit, Function, Id, Ids, Type};
use crate::weights;

const MAX_CALL_DEPTH: usize = 3;
/// The most instructions that a further call to a finished function may execute, over all its trips.
const MAX_REPEATED_WORK: usize = 400;

#[derive(Clone, Copy)]
struct Parameter {
    slot: Slot,
    /// Whether it points to a function variable of that slot.
    is_pointer: bool,
}

#[derive(Clone)]
pub(super) struct Callee {
    pub id: Id,
    parameters: Vec<Parameter>,
    result: Option<Slot>,
    /// The most instructions and loop iterations of one call.
    work: usize,
    iterations: usize,
}

impl Builder<'_, '_> {
    pub(super) fn entry_points(&mut self) {
        let second_size = if self.size >= 100
            && self.wants(Shape::MultipleEntryPoints, weights::MULTIPLE_ENTRY_POINTS)
        {
            (self.size / 8).min(60)
        } else {
            0
        };
        self.entry_point("main", self.size - second_size);
        if second_size > 0 {
            self.entry_point("second", self.size.max(self.spent + 12));
        }
        let first = self.tree.entry_points[0].function;
        let is_named = self.tree.names.iter().any(|&(id, _)| id == first);
        if self.has(Shape::MultipleEntryPoints)
            && (!is_named || self.has(Shape::EntryNameDiffers))
            && self.wants(Shape::SharedEntryFunction, weights::SHARED_ENTRY_FUNCTION)
        {
            self.tree.entry_points.push(EntryPoint {
                function: first,
                name: "alias".into(),
            });
        }
    }

    fn entry_point(&mut self, name: &str, until: usize) {
        // The memory model, the entry point and its mode, and the function's last instructions.
        self.spent += 6;
        self.body = Body {
            trips: 1,
            ..Body::default()
        };
        let function = self.function(&[], until.saturating_sub(self.spent + 8));
        self.name_entry_point(function, name);
        self.tree.entry_points.push(EntryPoint {
            function,
            name: name.into(),
        });
    }

    /// Builds the function that `self.body` was set up for.
    fn function(&mut self, parameters: &[Parameter], budget: usize) -> Id {
        let args: Ids = parameters
            .iter()
            .map(|&parameter| self.parameter(parameter))
            .collect();
        let result = self.result_type(self.body.result);
        let ty = self.intern(Type::Function {
            result,
            parameters: args.iter().map(|&arg| self.tree.type_of(arg)).collect(),
        });
        let id = self.define(Def::Function { ty });
        self.body.block = Block {
            label: self.label(),
            args,
            ..Block::default()
        };
        self.body.shared_control = self.shared_control();
        self.prologue();
        self.sequence(budget);
        if !(self.choices.percent(weights::DIVERGING_END) && self.diverge()) {
            self.emit_return();
        }
        let controls = [FunctionControl::INLINE, FunctionControl::DONT_INLINE];
        let control = if self.wants(Shape::FunctionControl, weights::FUNCTION_CONTROL) {
            self.choices.pick(&controls)
        } else {
            FunctionControl::NONE
        };
        let lines = self.lines_outside_blocks();
        self.tree.functions.push(Function {
            id,
            control,
            blocks: std::mem::take(&mut self.body.region),
            lines,
        });
        id
    }

    /// Nested constructs with different controls are features. Without them, a function either gives all its
    /// constructs one mask or nests none.
    fn shared_control(&mut self) -> Option<u32> {
        let percent_varied = match [Shape::SiblingLoopControls, Shape::SiblingSelectionControls]
            .map(|shape| self.has(shape))
        {
            [true, true] => 100,
            [false, false] if !self.has(Shape::LoopControlLiteral) => 10,
            _ => 70,
        };
        let has_controls = self.has_all([Shape::LoopControl, Shape::SelectionControl]);
        (!self.choices.percent(percent_varied)).then(|| {
            if has_controls {
                self.choices.pick(&[0, 0, 1, 2])
            } else {
                0
            }
        })
    }

    fn result_type(&mut self, result: Option<Slot>) -> Id {
        result.map_or_else(|| self.intern(Type::Void), |slot| slot.ty)
    }

    fn parameter(&mut self, Parameter { slot, is_pointer }: Parameter) -> Id {
        if is_pointer {
            let ty = self.pointer_type(StorageClass::Function, slot.ty);
            let pointer = self.define(Def::Local { ty });
            self.body.variables.push(Variable { pointer, slot });
            let promise = self
                .choices
                .pick(&[Decoration::Restrict, Decoration::Aliased]);
            if self.has(promise)
                && self.wants(Shape::DecoratedParameter, weights::DECORATED_PARAMETER)
            {
                self.decorate(pointer, promise, None);
                if self.has(Shape::TwiceDecoratedParameter) && self.is_relaxable(slot) {
                    self.force_relax(pointer);
                }
            }
            return pointer;
        }
        let value = self.argument(slot);
        if self.has(Shape::DecoratedParameter) && self.is_relaxable(slot) {
            self.force_relax(value);
        }
        self.name_local(value);
        self.publish(value, self.precision_of(&[value]))
    }

    /// A slot for a parameter or a result. When `decorated` is on, it is often one that can be decorated.
    fn signature_slot(&mut self, decorated: Shape) -> Slot {
        let single = crate::ir::Scalar::Float(32);
        if self.wants(decorated, weights::RELAXABLE_SIGNATURE) && self.has_scalar(single) {
            return Slot {
                ty: self.scalar_type(single),
                limit: Precision::CARRIED,
            };
        }
        self.any_slot()
    }

    fn new_callee(&mut self, budget: usize) -> Option<Callee> {
        (self.body.call_depth < MAX_CALL_DEPTH).then_some(())?;
        let count = if self.has(Op::FunctionParameter) {
            self.choices.below(4)
        } else {
            0
        };
        let mut parameters: Vec<Parameter> = Vec::new();
        for _ in 0..count {
            let twin = parameters
                .last()
                .map(|last| last.slot)
                .filter(|_| self.choices.percent(weights::TWIN_PARAMETER));
            let slot = twin.unwrap_or_else(|| self.signature_slot(Shape::DecoratedParameter));
            let percent = if self.has(Shape::TwiceDecoratedParameter) {
                60
            } else {
                20
            };
            let is_pointer =
                self.has(StorageClass::Function) && self.wants(Shape::PointerParameter, percent);
            parameters.push(Parameter { slot, is_pointer });
        }
        let decorated = if self.has(Shape::DecoratedCall) {
            Shape::DecoratedCall
        } else {
            Shape::DecoratedFunction
        };
        let result = self
            .wants(Op::ReturnValue, weights::RETURN_VALUE)
            .then(|| self.signature_slot(decorated));

        let (trips, work, iterations) = (self.body.trips, self.work, self.iterations_left);
        let callee = Body {
            call_depth: self.body.call_depth + 1,
            result,
            trips,
            ..Body::default()
        };
        let caller = std::mem::replace(&mut self.body, callee);
        let id = self.function(&parameters, budget);
        self.body = caller;
        if self.has(Shape::DecoratedFunction) && result.is_some_and(|slot| self.is_relaxable(slot))
        {
            self.force_relax(id);
        }
        self.name_global(id);
        let iterations = (iterations - self.iterations_left).div_ceil(trips);
        let callee = Callee {
            id,
            parameters,
            result,
            work: (self.work - work) / trips,
            iterations,
        };
        self.callees.push(callee.clone());
        Some(callee)
    }

    /// A function of `count` words that only subtracts two of them, and so may truly claim to be pure.
    pub(super) fn pure_callee(&mut self, count: u32) -> Option<Callee> {
        self.has_all([Op::FunctionParameter, Op::ReturnValue, Op::ISub])
            .then_some(())?;
        let slot = Slot {
            ty: self.word_type(),
            limit: Precision::CARRIED,
        };
        let caller = std::mem::take(&mut self.body);
        let args: Ids = (0..count).map(|_| self.argument(slot)).collect();
        let ty = self.intern(Type::Function {
            result: slot.ty,
            parameters: Ids::from_elem(slot.ty, args.len()),
        });
        let id = self.define(Def::Function { ty });
        self.body.block = Block {
            label: self.label(),
            args: args.clone(),
            ..Block::default()
        };
        let operands =
            [self.choices.wide(0, count - 2), count - 1].map(|index| args[index as usize]);
        let difference = self.emit(Op::ISub, slot.ty, &operands);
        self.terminate_bare(Exit::Return(Some(difference)));
        let blocks = std::mem::replace(&mut self.body, caller).region;
        let mut control = FunctionControl::NONE;
        if self.has(Shape::FunctionControl) {
            use FunctionControl as Bits;
            control = self
                .choices
                .pick(&[Bits::PURE, Bits::CONST, Bits::PURE | Bits::CONST])
                | self
                    .choices
                    .pick(&[Bits::NONE, Bits::INLINE, Bits::DONT_INLINE]);
        }
        self.tree.functions.push(Function {
            id,
            control,
            blocks,
            lines: None,
        });
        let parameters = vec![
            Parameter {
                slot,
                is_pointer: false
            };
            count as usize
        ];
        Some(Callee {
            id,
            parameters,
            result: Some(slot),
            work: 2,
            iterations: 0,
        })
    }

    fn finished_callee(&mut self) -> Option<Callee> {
        let trips = self.body.trips;
        let callee = self.callees.get(self.choices.below(self.callees.len()))?;
        (callee.work * trips <= MAX_REPEATED_WORK).then_some(())?;
        self.iterations_left = self
            .iterations_left
            .checked_sub(callee.iterations * trips)?;
        self.work += callee.work * trips;
        Some(callee.clone())
    }

    pub(super) fn call(&mut self, budget: usize) -> Option<()> {
        if self.wants(Shape::UncalledFunction, weights::UNCALLED_FUNCTION) {
            return self.new_callee(budget).map(drop);
        }
        self.need(Op::FunctionCall)?;
        let finished = match self.choices.below(10) {
            1..=4 => self.finished_callee(),
            5 => self.pure_callee(2),
            _ => None,
        };
        let callee = finished.or_else(|| self.new_callee(budget))?;
        let mut operands = Ids::from_slice(&[callee.id]);
        let mut lent = Vec::new();
        for &Parameter { slot, is_pointer } in &callee.parameters {
            let value = self.value_where(slot, |_, value| !operands.contains(&value));
            // Each pointer is to a variable of its own, since parameters are taken not to alias.
            operands.push(if is_pointer {
                self.bare_variable(slot.ty, value)
            } else {
                value
            });
            lent.extend(is_pointer.then_some(Variable {
                pointer: operands[operands.len() - 1],
                slot,
            }));
        }
        let ty = self.result_type(callee.result);
        let result = self.emit(Op::FunctionCall, ty, &operands);
        if let Some(slot) = callee.result {
            self.publish(result, self.held_precision(slot.ty, slot.limit));
            if self.has(Shape::DecoratedCall) && self.is_relaxable(slot) {
                self.force_relax(result);
            }
        }
        for variable in lent {
            self.compute(
                Op::Load,
                variable.slot.ty,
                &[variable.pointer],
                self.held_precision(variable.slot.ty, variable.slot.limit),
            );
        }
        Some(())
    }
}
