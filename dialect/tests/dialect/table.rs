//! The op table against the Khronos grammar, and a small module for each row.

use rspirv::grammar::{
    INSTRUCTION_TABLE, LogicalOperand, OperandKind, OperandQuantifier, ext_inst_table,
};
use spvtrip_dialect::ir::{Attr, Op, Type, Value};
use spvtrip_dialect::ops::{Arity, Encoding, OpDef, Place, Slot, SlotKind, TypeRule};
use spvtrip_dialect::{
    EnumKind, Module, OpKind, Syntax, check_op, op_table, print, round_trip, serialize,
};

use crate::support::module;

/// Ops with code of their own, whose slots are not their instruction's words.
const IRREGULAR: &[OpKind] = {
    use OpKind::*;
    &[
        Func,
        FunctionCall,
        GlobalVariable,
        EntryPoint,
        ExecutionMode,
        SpecConstantComposite,
        SpecConstantOperation,
        EXTConstantCompositeReplicate,
        EXTSpecConstantCompositeReplicate,
        Branch,
        BranchConditional,
        Switch,
        ReturnValue,
        ARMGraph,
        ARMGraphConstant,
        ARMGraphEntryPoint,
    ]
};

/// The grammar's name and operands for a row.
pub fn grammar(row: &OpDef) -> Option<(&'static str, &'static [LogicalOperand])> {
    match row.encoding {
        Encoding::Core(opcode) => INSTRUCTION_TABLE
            .lookup_opcode(opcode.into())
            .map(|found| (found.opname, found.operands)),
        Encoding::Extended(set, number) => ext_inst_table(set)?
            .lookup_opcode(number)
            .map(|found| (found.opname, found.operands)),
        _ => None,
    }
}

#[test]
fn every_row_has_the_grammars_name() {
    assert_eq!(op_table().len(), 306);
    for row in op_table() {
        assert_eq!(OpKind::from_name(row.name), Some(row.kind));
        let name = &row.name["spirv.".len()..];
        let expected = match (row.kind, name.split_once('.')) {
            _ if row.encoding == Encoding::Structural => continue,
            (OpKind::Func, _) => "Function".to_owned(),
            (OpKind::GlobalVariable, _) => "Variable".to_owned(),
            (OpKind::SpecConstantOperation, _) => "SpecConstantOp".to_owned(),
            (_, Some(("GL" | "CL", name))) => name.to_owned(),
            (_, Some((vendor, name))) => format!("{name}{vendor}"),
            _ => name.to_owned(),
        };
        assert_eq!(grammar(row).map(|found| found.0), Some(&*expected));
    }
}

fn slot_matches(slot: &Slot, operand: &LogicalOperand) -> bool {
    let is_id = matches!(
        operand.kind,
        OperandKind::IdRef | OperandKind::IdScope | OperandKind::IdMemorySemantics
    );
    let is_kind = match slot.kind {
        SlotKind::EnumId(EnumKind::Scope) => operand.kind == OperandKind::IdScope,
        SlotKind::EnumId(EnumKind::MemorySemantics) => {
            operand.kind == OperandKind::IdMemorySemantics
        }
        SlotKind::Enum(kind) => format!("{kind:?}") == format!("{:?}", operand.kind),
        SlotKind::Words => {
            return operand.kind == OperandKind::LiteralInteger
                && operand.quantifier == OperandQuantifier::ZeroOrMore;
        }
        _ => is_id,
    };
    // A row may insist on what the grammar leaves optional.
    is_kind
        && match operand.quantifier {
            OperandQuantifier::One => slot.arity == Arity::One,
            OperandQuantifier::ZeroOrOne => slot.arity != Arity::Many,
            OperandQuantifier::ZeroOrMore => slot.arity == Arity::Many,
        }
}

pub fn regular_rows() -> impl Iterator<Item = &'static OpDef> {
    op_table()
        .iter()
        .filter(|row| row.encoding != Encoding::Structural && !IRREGULAR.contains(&row.kind))
}

#[test]
fn every_regular_row_has_the_grammars_operands() {
    for row in regular_rows() {
        let mut operands: Vec<&LogicalOperand> = grammar(row).unwrap().1.iter().collect();
        let has_result = matches!(row.encoding, Encoding::Extended(..))
            || operands.iter().any(|o| o.kind == OperandKind::IdResult);
        assert_eq!(row.shape.results == Arity::One, has_result, "{}", row.name);
        // A storage class follows from the result type, and the grammar keeps a mask's parameters with the mask.
        operands.retain(|o| {
            !matches!(
                o.kind,
                OperandKind::IdResult | OperandKind::IdResultType | OperandKind::StorageClass
            )
        });
        let is_parameter = |slot: &&Slot| {
            matches!(slot.kind, SlotKind::Alignment) || slot.name == "operand_arguments"
        };
        let slots: Vec<&Slot> = row
            .shape
            .slots
            .iter()
            .filter(|slot| !is_parameter(slot))
            .collect();
        assert_eq!(slots.len(), operands.len(), "{}", row.name);
        assert!(
            slots
                .iter()
                .zip(operands)
                .all(|(slot, operand)| slot_matches(slot, operand)),
            "{}",
            row.name
        );
    }
}

const CANDIDATES: &str = "f32, i32, i1, i16, f16, vector<2xf32>, vector<4xf32>, vector<2xi32>, vector<4xi32>,
    !spirv.matrix<2 x vector<2xf32>>, !spirv.struct<(i32, i32)>, !spirv.struct<(f32, i32)>,
    !spirv.ptr<i32, Function>, !spirv.ptr<f32, Function>, !spirv.ptr<i32, Generic>, !spirv.ptr<i32, TaskPayloadWorkgroupEXT>,
    !spirv.image<f32, Dim2D, NoDepth, NonArrayed, SingleSampled, NeedSampler, Unknown>,
    !spirv.image<f32, Dim2D, NoDepth, NonArrayed, SingleSampled, NoSampler, R32f>,
    !spirv.sampled_image<!spirv.image<f32, Dim2D, NoDepth, NonArrayed, SingleSampled, NeedSampler, Unknown>>";

/// Finds types and attributes that fit a row, trying first to fill every optional slot.
struct Search {
    module: Module,
    types: Vec<Type>,
    slots: &'static [Slot],
}

impl Search {
    fn attributes(&self, slot: &Slot) -> Vec<Attr> {
        let enumerant = |kind, name| vec![Attr::enumerant(kind, name).unwrap()];
        match slot.kind {
            SlotKind::Enum(kind) | SlotKind::EnumId(kind) => match (kind, slot.name) {
                (_, "execution_scope") => enumerant(kind, "Subgroup"),
                (_, "unequal_semantics") => enumerant(kind, "None"),
                (EnumKind::MemorySemantics, _) => enumerant(kind, "Acquire|WorkgroupMemory"),
                (EnumKind::MemoryAccess, _) => enumerant(kind, "Volatile|Aligned"),
                _ => [1, 2, 0]
                    .map(|value| Attr::Enum(kind, value))
                    .into_iter()
                    .filter(|a| kind.since(a.as_word().unwrap()) <= Syntax::Mlir22)
                    .collect(),
            },
            SlotKind::Alignment => vec![Attr::word(if slot.name == "alignment" { 4 } else { 8 })],
            SlotKind::Words => vec![Attr::words([1]), Attr::words([3, 0])],
            _ => self.types.iter().map(|&ty| Attr::Type(ty)).collect(),
        }
    }

    /// Each operand differs from the others, so that a swap shows.
    fn value(&mut self, ty: Type, position: usize) -> Value {
        let constant = |value| Op::new(OpKind::Constant).with_attr("value", value);
        let op = match ty {
            Type::I32 => constant(Attr::word(1 << position)),
            Type::F32 => constant(Attr::Float {
                bits: (position as f32).to_bits().into(),
                ty,
            }),
            _ => Op::new(OpKind::Undef),
        };
        let id = self.module.add_op(op, &[ty]);
        self.module[id].results[0]
    }

    fn complete(&mut self, op: Op, next: usize) -> Option<Op> {
        let Some(slot) = self.slots.get(next) else {
            let mut results: Vec<Option<Type>> = self.types.iter().copied().map(Some).collect();
            if op.kind.def().shape.results == Arity::Zero {
                results = vec![None];
            }
            return results.into_iter().find_map(|ty| {
                let mut op = op.clone();
                op.results.extend(ty.map(|ty| self.module.add_value(ty)));
                check_op(&self.module, &op).is_ok().then_some(op)
            });
        };
        let filled: Vec<Op> = match slot.kind {
            SlotKind::Operand(class, rule) => {
                let mut types = self.types.clone();
                types.retain(|&ty| match rule {
                    TypeRule::Same(operand) => ty == self.module.type_of(op.operands[operand]),
                    _ => class.accepts(&self.module.types, ty),
                });
                let counts = if slot.name == "constituents" { 2 } else { 1 };
                let operands = |ty| {
                    op.clone().with_operands(
                        (0..counts)
                            .map(|i| self.value(ty, op.operands.len() + i))
                            .collect::<Vec<_>>(),
                    )
                };
                types.into_iter().map(operands).collect()
            }
            _ => self
                .attributes(slot)
                .into_iter()
                .map(|value| op.clone().with_attr(slot.name, value))
                .collect(),
        };
        let left_out = (slot.arity != Arity::One).then_some(op);
        filled
            .into_iter()
            .chain(left_out)
            .find_map(|op| self.complete(op, next + 1))
    }
}

/// A module whose one function holds the row's op.
pub fn example(row: &'static OpDef) -> Module {
    let cooperative = ["A", "B", "Acc"]
        .map(|usage| format!(", !spirv.coopmatrix<8x8xi32, Subgroup, Matrix{usage}>"));
    let extra = if row.name.contains("Cooperative") {
        cooperative.concat()
    } else {
        String::new()
    };
    let module = module(&format!(
        "spirv.module Physical64 OpenCL requires #spirv.vce<v1.5, [Kernel, Addresses, Linkage], []> {{
         spirv.func @f() \"None\" {{ spirv.Return }} spirv.func @types({CANDIDATES}{extra}) \"None\" }}"
    ));
    let listed = module[module.body[1]]
        .attributes
        .get("function_type")
        .and_then(Attr::as_type)
        .unwrap();
    let mut search = Search {
        types: module.types[listed].children(),
        module,
        slots: row.shape.slots,
    };
    let op = search
        .complete(Op::new(row.kind), 0)
        .unwrap_or_else(|| panic!("nothing fits {}", row.name));
    let mut module = search.module;
    module.body.truncate(1);
    let function = module.body[0];
    // MLIR takes no spirv.Unreachable in an entry block.
    let (entry, block) = (module[function].region[0], module.add_block(&[]));
    module[function].region.push(block);
    let mut ops: Vec<_> = op
        .operands
        .iter()
        .filter_map(|&operand| module[operand].definition)
        .collect();
    ops.push(module.add_op(op, &[]));
    let end = std::mem::take(&mut module[entry].ops);
    ops.extend(end.into_iter().filter(|_| row.shape.place == Place::Block));
    module[block].ops = ops;
    module.append(
        entry,
        Op::new(OpKind::Branch).with_successor(block, []),
        &[],
    );
    module
}

#[test]
fn every_regular_op_survives_each_syntax_and_the_binary() {
    for row in regular_rows() {
        let original = example(row);
        let words = serialize(&original).unwrap();
        let again = round_trip(&original).unwrap();
        assert!(
            again
                .walk(&again.body)
                .iter()
                .any(|&id| again[id].kind == row.kind),
            "{}",
            row.name
        );
        for syntax in (16..=22).map(Syntax::of_mlir) {
            match print(&again, syntax) {
                Ok(text) => assert_eq!(serialize(&module(&text)).as_ref(), Ok(&words), "{text}"),
                Err(error) => {
                    // Before 21, an image cannot be undefined, nor a cooperative matrix aligned.
                    let is_newer_use = syntax < Syntax::Mlir21
                        && matches!(
                            row.kind,
                            OpKind::ImageQuerySize
                                | OpKind::KHRCooperativeMatrixLoad
                                | OpKind::KHRCooperativeMatrixStore
                        );
                    assert!(row.since > syntax || is_newer_use, "{}: {error}", row.name);
                }
            }
        }
    }
}
