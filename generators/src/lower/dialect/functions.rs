//! Functions: a construct becomes a region, and the values that leave it become its results.

use rspirv::spirv;
use spvtrip_dialect::builder::Builder;
use spvtrip_dialect::ir::{Attr, Attributes, BlockId, Op, Type, Value};
use spvtrip_dialect::ops::{Arity, Encoding, SlotKind};
use spvtrip_dialect::{EnumKind, OpKind};

use super::{GLSL, KINDS, Lowering};
use crate::ir::{
    Block, Constant, Construct, ConstructKind, Def, Exit, Function, Id, Inst, Operand, Statement,
};

/// Where an op goes.
#[derive(Clone, Copy)]
enum Place {
    Prologue,
    End(BlockId),
}

impl Lowering<'_> {
    pub(super) fn function(&mut self, function: &Function) {
        self.hoisted.clear();
        let blocks = self.region(&function.blocks, None);
        let prologue = std::mem::take(&mut self.prologue);
        self.module[blocks[0]].ops.splice(..0, prologue);
        let mut op = Op::new(OpKind::Func)
            .with_attr("sym_name", Attr::String(self.symbol(function.id)))
            .with_attr("function_type", Attr::Type(self.type_of(function.id)))
            .with_region(blocks);
        set_control(
            &mut op,
            "function_control",
            EnumKind::FunctionControl,
            function.control.bits(),
        );
        let parameters = &function.blocks[0].args;
        if parameters
            .iter()
            .any(|parameter| self.decorations.contains_key(parameter))
        {
            op.attributes.set(
                "arg_attrs",
                Attr::Array(
                    parameters
                        .iter()
                        .map(|&parameter| self.parameter_attrs(parameter))
                        .collect(),
                ),
            );
        }
        self.module.declare(op);
    }

    fn parameter_attrs(&self, parameter: Id) -> Attr {
        let mut attributes = Attributes::default();
        for &(decoration, _) in self.decorations.get(&parameter).into_iter().flatten() {
            attributes.set(
                "spirv.decoration",
                Attr::Enum(EnumKind::Decoration, decoration as u32),
            );
        }
        Attr::Dictionary(attributes)
    }

    fn add_block(&mut self, label: Id, args: &[Id]) -> BlockId {
        let types: Vec<_> = args.iter().map(|&arg| self.type_of(arg)).collect();
        let block = self.module.add_block(&types);
        for (arg, &value) in args.iter().zip(&self.module[block].arguments) {
            self.values[arg.index()] = Some(value);
        }
        self.blocks.insert(label, block);
        block
    }

    /// Lowers blocks. The constants of a construct's first block go in the block that holds it, since a loop's
    /// entry block may hold only its branch.
    fn region(&mut self, blocks: &[Block], holder: Option<BlockId>) -> Vec<BlockId> {
        let lowered: Vec<_> = blocks
            .iter()
            .map(|block| self.add_block(block.label, &block.args))
            .collect();
        for (index, (block, &here)) in blocks.iter().zip(&lowered).enumerate() {
            for statement in &block.statements {
                match statement {
                    Statement::Inst(inst) => self.inst(inst, here),
                    Statement::Construct(construct) => self.construct(construct, here),
                }
            }
            let terminator = self.terminator(
                &block.exit,
                Place::End(holder.filter(|_| index == 0).unwrap_or(here)),
            );
            self.module.append(here, terminator, &[]);
        }
        lowered
    }

    fn construct(&mut self, construct: &Construct, holder: BlockId) {
        let mut op = match &construct.kind {
            ConstructKind::Selection(control) => {
                let mut op = Op::new(OpKind::Selection);
                set_control(
                    &mut op,
                    "selection_control",
                    EnumKind::SelectionControl,
                    control.bits(),
                );
                op
            }
            ConstructKind::Loop { hints, .. } => {
                let mut op = Op::new(OpKind::Loop);
                set_control(
                    &mut op,
                    "loop_control",
                    EnumKind::LoopControl,
                    hints.control.bits(),
                );
                op
            }
        };

        let merge = self.add_block(construct.merge, &construct.merge_args);
        op.region = self.region(&construct.blocks, Some(holder));
        op.region.push(merge);
        let yielded = self.values_of(&construct.results, Place::End(holder));
        self.module
            .append(merge, Op::new(OpKind::Merge).with_operands(yielded), &[]);
        let types: Vec<_> = construct
            .results
            .iter()
            .map(|&result| self.type_of(result))
            .collect();
        let op = self.module.append(holder, op, &types);
        for (id, &result) in construct.results.iter().zip(&self.module[op].results) {
            self.values[id.index()] = Some(result);
        }
    }

    fn terminator(&mut self, exit: &Exit, place: Place) -> Op {
        let mut op = match exit {
            Exit::Branch(_) => Op::new(OpKind::Branch),
            Exit::Conditional {
                condition, weights, ..
            } => {
                let op = Op::new(OpKind::BranchConditional)
                    .with_operands([self.value(*condition, place)]);
                weights.iter().fold(op, |op, &weights| {
                    op.with_attr("branch_weights", Attr::words(weights))
                })
            }
            Exit::Switch {
                selector, literals, ..
            } => {
                let op = Op::new(OpKind::Switch).with_operands([self.value(*selector, place)]);
                let literals: Vec<_> = literals
                    .iter()
                    .map(|&bits| self.scalar_attr(self.tree.type_of(*selector), bits))
                    .collect();
                if literals.is_empty() {
                    op
                } else {
                    op.with_attr("literals", Attr::Array(literals))
                }
            }
            Exit::Return(None) => Op::new(OpKind::Return),
            Exit::Return(Some(value)) => {
                Op::new(OpKind::ReturnValue).with_operands([self.value(*value, place)])
            }
            Exit::Discard(op) => self.regular_op(*op, &[], place),
            Exit::Unreachable => Op::new(OpKind::Unreachable),
        };
        let edges = exit.edges();
        for (index, edge) in edges.iter().enumerate() {
            // A constant that is spelled again is another value, and would make equal edges differ.
            match edges[..index].iter().position(|earlier| earlier == edge) {
                Some(twin) => op.successors.push(op.successors[twin].clone()),
                None => {
                    op = op.with_successor(
                        self.blocks[&edge.target],
                        self.values_of(&edge.args, place),
                    )
                }
            }
        }
        op
    }

    fn inst(&mut self, inst: &Inst, block: BlockId) {
        let is_variable = inst.op == spirv::Op::Variable;
        let place = if is_variable && !self.tree.style.late_variables {
            Place::Prologue
        } else {
            Place::End(block)
        };
        let op = self.regular_op(inst.op, &inst.operands[usize::from(is_variable)..], place);
        match inst
            .result
            .filter(|&result| self.type_of(result) != Type::VOID)
        {
            Some(result) => {
                self.values[result.index()] =
                    Some(self.add(self.decorated(op, result), self.type_of(result), place))
            }
            None => _ = self.module.append(block, op, &[]),
        }
    }

    /// Deals an instruction's operands out to the slots of its op's row, which are in the binary's order.
    fn regular_op(&mut self, code: spirv::Op, operands: &[Operand], place: Place) -> Op {
        let (encoding, mut rest) = match (code, operands) {
            (spirv::Op::ExtInst, [_, Operand::Literal(number), rest @ ..]) => {
                (Encoding::Extended(GLSL, *number), rest)
            }
            _ => (Encoding::Core(code as u16), operands),
        };
        let mut op = Op::new(KINDS[&encoding]);
        let mut last_mask = 0;
        for slot in op.kind.def().shape.slots {
            let count = match slot.kind {
                SlotKind::Alignment => {
                    usize::from(last_mask & spirv::MemoryAccess::ALIGNED.bits() != 0)
                }
                SlotKind::Words => rest.len(),
                _ if slot.arity == Arity::Many => rest.len(),
                _ => 1,
            };
            let taken;
            (taken, rest) = rest.split_at(count.min(rest.len()));
            let attr = match (slot.kind, taken) {
                (SlotKind::Operand(..), _) => {
                    op.operands.extend(
                        taken
                            .iter()
                            .filter_map(|operand| operand.id())
                            .map(|id| self.value(id, place)),
                    );
                    continue;
                }
                (SlotKind::Words, _) => {
                    Attr::words(taken.iter().filter_map(|operand| operand.literal()))
                }
                (_, []) => {
                    last_mask = 0;
                    continue;
                }
                (SlotKind::Enum(kind), &[Operand::Literal(mask)]) => {
                    last_mask = mask;
                    Attr::Enum(kind, mask)
                }
                (SlotKind::EnumId(kind), &[Operand::Id(id)]) => {
                    Attr::Enum(kind, self.tree.literal_of(id))
                }
                (SlotKind::Symbol, &[Operand::Id(id)]) => Attr::Symbol(self.symbol(id)),
                (SlotKind::Alignment, &[Operand::Literal(bytes)]) => Attr::word(bytes),
                other => unreachable!("{code:?} has {other:?}"),
            };
            op.attributes.set(slot.name, attr);
        }
        op
    }

    /// `ty` is for the ops whose rows cannot infer their result type.
    fn add(&mut self, op: Op, ty: Type, place: Place) -> Value {
        let built = Builder::new(&mut self.module)
            .draft(op)
            .or_result(ty)
            .build();
        let op = built.unwrap_or_else(|error| unreachable!("an ill-typed program: {error}"));
        match place {
            Place::Prologue => self.prologue.push(op),
            Place::End(block) => self.module[block].ops.push(op),
        }
        self.module[op].results[0]
    }

    fn values_of(&mut self, ids: &[Id], place: Place) -> Vec<Value> {
        ids.iter().map(|&id| self.value(id, place)).collect()
    }

    /// The value of `id`. For a constant or a global, that takes an op in the function.
    fn value(&mut self, id: Id, place: Place) -> Value {
        if let Some(value) = self.values[id.index()].or_else(|| self.hoisted.get(&id).copied()) {
            return value;
        }
        let tree = self.tree;
        // Operations nest, so making them again at each use could take exponential space.
        let is_hoisted = self.hoists_constants
            || matches!(
                tree[id],
                Def::Constant {
                    value: Constant::SpecOp(..),
                    ..
                }
            );
        let op = match &tree[id] {
            Def::Global { .. } => {
                Op::new(OpKind::AddressOf).with_attr("variable", Attr::Symbol(self.symbol(id)))
            }
            Def::Constant {
                value: Constant::Spec(_) | Constant::SpecComposite(_),
                ..
            } => {
                Op::new(OpKind::ReferenceOf).with_attr("spec_const", Attr::Symbol(self.symbol(id)))
            }
            Def::Constant {
                value: Constant::SpecOp(code, operands),
                ..
            } => {
                let (wrapped, block) = (
                    self.regular_op(*code, operands, Place::Prologue),
                    self.module.add_block(&[]),
                );
                let result = self.add(wrapped, self.type_of(id), Place::End(block));
                self.module
                    .append(block, Op::new(OpKind::Yield).with_operands([result]), &[]);
                Op::new(OpKind::SpecConstantOperation).with_region([block])
            }
            Def::Constant {
                value: Constant::Undef,
                ..
            } => Op::new(OpKind::Undef),
            _ => Op::new(OpKind::Constant).with_attr("value", self.constant_attr(id)),
        };
        let value = self.add(
            op,
            self.type_of(id),
            if is_hoisted { Place::Prologue } else { place },
        );
        if is_hoisted {
            self.hoisted.insert(id, value);
        }
        value
    }
}

/// `None` is the default, and has no attribute.
fn set_control(op: &mut Op, name: &'static str, kind: EnumKind, bits: u32) {
    if bits != 0 {
        op.attributes.set(name, Attr::Enum(kind, bits));
    }
}
