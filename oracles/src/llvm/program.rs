//! One module on its way to LLVM: its declarations, and the values of its ids.

use std::collections::{BTreeMap, BTreeSet};

use rspirv::spirv::{Decoration, ExecutionMode, ExecutionModel, Op, StorageClass};
use rustc_hash::{FxHashMap, FxHashSet};

use super::code::Code;
use super::memory::Layout;
use super::read::{Decorations, Instruction, Types, literal};
use super::types::{Operand, Type};
use super::{Result, Unsupported};

/// Of one variable, in bytes.
const MAX_VARIABLE_SIZE: u64 = 1 << 20;
/// Of a value that is not in memory, in bytes. Its scalars are loaded and stored one by one.
const MAX_VALUE_SIZE: u64 = 1 << 14;
/// Of LLVM instructions with a result, in one module.
const MAX_REGISTERS: usize = 1 << 20;

/// What an id stands for.
#[derive(Clone)]
pub(super) struct Definition {
    pub operand: Operand,
    pub ty: u32,
    /// Of what a pointer points to.
    pub layout: Layout,
}

#[derive(Default)]
pub(super) struct Program<'a> {
    /// Starts the name of each of its globals.
    pub prefix: String,
    pub output: String,
    pub code: Code,
    pub decorations: Decorations,
    pub types: Types<'a>,
    /// A declaration that cannot be lowered is an error only where it is used.
    pub definitions: FxHashMap<u32, Result<Definition>>,
    /// The bits of scalar constants.
    pub literals: FxHashMap<u32, u64>,
    /// Constants that take instructions. Each function computes those that it uses as it starts.
    pub computed: Vec<Instruction<'a>>,
    pub variables: Vec<Instruction<'a>>,
    /// The globals that hold buffers and push constants.
    pub buffers: BTreeSet<String>,
    pub entry_points: FxHashMap<Vec<u8>, u32>,
    pub modes: Vec<Instruction<'a>>,
    pub glsl_sets: FxHashSet<u32>,
    pub ignored_sets: FxHashSet<u32>,
    pub functions: FxHashMap<u32, &'a [Instruction<'a>]>,
    /// Functions that lowered code calls.
    pub called: Vec<u32>,
    pub has_several_invocations: bool,
}

impl<'a> Program<'a> {
    pub fn new(prefix: String) -> Self {
        Program {
            prefix,
            ..Program::default()
        }
    }

    pub fn read(
        &mut self,
        all: &'a [Instruction<'a>],
        specialization: &BTreeMap<u32, u64>,
    ) -> Result<()> {
        let code = all.iter().position(|it| it.op == Op::Function);
        let (globals, code) = all.split_at(code.unwrap_or(all.len()));
        for function in code.split(|it| it.op == Op::FunctionEnd) {
            if let Some(start) = function.iter().position(|it| it.op == Op::Function) {
                self.functions
                    .insert(function[start].id, &function[start..]);
            }
        }
        globals
            .iter()
            .try_for_each(|&it| self.declare(it, specialization))
    }

    fn declare(&mut self, it: Instruction<'a>, specialization: &BTreeMap<u32, u64>) -> Result<()> {
        use Op::*;
        self.decorations.record(&it);
        let operand = match it.op {
            ExtInstImport => {
                match it.string(0) {
                    name if name == b"GLSL.std.450" => self.glsl_sets.insert(it.id),
                    name => name.starts_with(b"NonSemantic.") && self.ignored_sets.insert(it.id),
                };
                return Ok(());
            }
            EntryPoint if it.word(0)? == ExecutionModel::GLCompute as u32 => {
                self.entry_points.insert(it.string(2), it.word(1)?);
                return Ok(());
            }
            ExecutionMode | ExecutionModeId => return self.declare_mode(it),
            Constant | ConstantTrue | ConstantFalse | SpecConstant | SpecConstantTrue
            | SpecConstantFalse => {
                let spec_id = self.decorations.of(it.id, Decoration::SpecId);
                let bits = match (spec_id.and_then(|id| specialization.get(&id)), it.op) {
                    (Some(&bits), SpecConstant) => bits,
                    (Some(&bits), _) => (bits != 0).into(),
                    (None, ConstantTrue | SpecConstantTrue) => 1,
                    (None, _) => literal(it.operands),
                };
                self.lowered(it.ty).map(|ty| {
                    self.literals
                        .insert(it.id, bits & u64::MAX >> (64 - ty.width()));
                    Operand::bits(&ty, bits)
                })
            }
            ConstantNull | Undef => {
                self.literals.insert(it.id, 0);
                self.lowered(it.ty).map(|ty| Operand::zero(&ty))
            }
            ConstantComposite | SpecConstantComposite | SpecConstantOp => {
                self.computed.push(it);
                return Ok(());
            }
            Variable => self.declare_variable(it),
            op if op.is_type() && it.id != 0 => {
                self.types.declare(it, &self.literals);
                return Ok(());
            }
            _ => Err(it.unsupported()),
        };
        self.define(&it, operand);
        Ok(())
    }

    fn declare_mode(&mut self, it: Instruction<'a>) -> Result<()> {
        if let Some(ExecutionMode::RoundingModeRTZ | ExecutionMode::DenormFlushToZero) =
            ExecutionMode::from_u32(it.word(1)?)
        {
            return Err(Unsupported::Feature("a float-control mode"));
        }
        self.modes.push(it);
        Ok(())
    }

    fn declare_variable(&mut self, it: Instruction<'a>) -> Result<Operand> {
        use StorageClass::*;
        let decoration = |kind| self.decorations.of(it.id, kind);
        let pointee = self
            .types
            .get(self.types.get(it.ty)?.instruction.word(1)?)?;
        let is_array = matches!(pointee.lowered, Type::Array(..));
        let buffer = match StorageClass::from_u32(it.word(0)?) {
            Some(Uniform | StorageBuffer) if !is_array => {
                let descriptor =
                    decoration(Decoration::DescriptorSet).zip(decoration(Decoration::Binding));
                self.buffer_name(Some(descriptor.ok_or(Unsupported::Malformed)?))
            }
            Some(PushConstant) => self.buffer_name(None),
            Some(Workgroup)
                if it.operands.len() > 1
                    || self
                        .decorations
                        .of(pointee.instruction.id, Decoration::Block)
                        .is_some() =>
            {
                return Err(Unsupported::Feature(
                    "initialized or laid-out workgroup memory",
                ));
            }
            Some(Input) if !super::dispatch::is_provided(decoration(Decoration::BuiltIn)) => {
                return Err(Unsupported::Feature("this built-in"));
            }
            Some(Private | Workgroup | Input) => {
                let (name, size) = (
                    format!("{}.v{}", self.prefix, it.id),
                    self.variable_size(&it)?,
                );
                self.output += &format!("{name} = internal global [{size} x i8] zeroinitializer\n");
                self.variables.push(it);
                return Ok(Operand::new(Type::Pointer, name));
            }
            _ => return Err(Unsupported::Feature("a resource that is not one buffer")),
        };
        match self.buffers.contains(&buffer) {
            true => Ok(Operand::new(Type::Pointer, buffer)),
            false => Err(Unsupported::InterfaceMismatch),
        }
    }

    /// The global of a descriptor, or of the push constants.
    pub fn buffer_name(&self, descriptor: Option<(u32, u32)>) -> String {
        match descriptor {
            Some((set, binding)) => format!("{}.set{set}.binding{binding}", self.prefix),
            None => format!("{}.push", self.prefix),
        }
    }

    pub fn variable_size(&self, variable: &Instruction) -> Result<u64> {
        let pointee = self.types.get(variable.ty)?.instruction.word(1)?;
        let size = self.types.get(pointee)?.size;
        (size <= MAX_VARIABLE_SIZE)
            .then_some(size)
            .ok_or(Unsupported::TooLarge)
    }

    /// The type of a value.
    pub fn lowered(&self, ty: u32) -> Result<Type> {
        let declared = self.types.get(ty)?;
        if declared.size > MAX_VALUE_SIZE || self.code.registers.get() > MAX_REGISTERS {
            return Err(Unsupported::TooLarge);
        }
        Ok(declared.lowered.clone())
    }

    pub fn define(&mut self, it: &Instruction, operand: Result<Operand>) {
        let (ty, layout) = (it.ty, Layout::default());
        let definition = operand.map(|operand| Definition {
            operand,
            ty,
            layout,
        });
        self.definitions.insert(it.id, definition);
    }

    pub fn definition(&self, id: u32) -> Result<&Definition> {
        let definition = self.definitions.get(&id).ok_or(Unsupported::Malformed)?;
        definition.as_ref().map_err(Clone::clone)
    }

    pub fn value(&self, id: u32) -> Result<Operand> {
        let definition = self.definition(id)?;
        if definition.layout != Layout::default() {
            return Err(Unsupported::Feature(
                "a variable pointer to a buffer's matrix",
            ));
        }
        Ok(definition.operand.clone())
    }

    pub fn values(&self, ids: &[u32]) -> Result<Vec<Operand>> {
        ids.iter().map(|&id| self.value(id)).collect()
    }

    /// Computes the constants that `users` may name. A literal that looks like an id costs only time.
    pub fn compute_constants(&mut self, users: &[Instruction]) {
        let mut wanted: FxHashSet<u32> = users.iter().flat_map(|it| it.operands).copied().collect();
        let mut needed = Vec::new();
        for constant in self.computed.iter().rev() {
            if wanted.contains(&constant.id) {
                wanted.extend(constant.operands);
                needed.push(*constant);
            }
        }
        for constant in needed.iter().rev() {
            let operand = self.constant(constant);
            self.define(constant, operand);
        }
    }

    fn constant(&self, constant: &Instruction) -> Result<Operand> {
        let (op, operands) = match constant.op {
            Op::SpecConstantOp => (Op::from_u32(constant.word(0)?), constant.from(1)),
            _ => (Some(Op::CompositeConstruct), constant.operands),
        };
        let op = op.ok_or(Unsupported::Malformed)?;
        self.pure(&Instruction {
            op,
            operands,
            ..*constant
        })
    }
}
