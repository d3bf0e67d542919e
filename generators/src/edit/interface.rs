//! More entry points, and more variables for them to list.

use rspirv::spirv::{BuiltIn, Decoration, ExecutionMode, ExecutionModel, Op, StorageClass};

use super::Editor;
use super::binary::Instruction;
use crate::feature::Shape;
use crate::ir::string;

const MOST_ENTRY_POINTS: u32 = 66;
const MOST_VARIABLES: u32 = 260;
/// What devices commonly offer.
const MOST_INVOCATIONS: u32 = 1024;

impl Editor<'_, '_, '_> {
    pub(super) fn add_many_entry_points(&mut self) -> Option<()> {
        (0..self.choices.wide(2, MOST_ENTRY_POINTS)).try_for_each(|_| {
            let size = [(); 3].map(|()| self.choices.between(1, 2));
            self.add_entry_point(size)
        })
    }

    pub(super) fn add_large_workgroup(&mut self) -> Option<()> {
        let side = self.choices.wide(9, MOST_INVOCATIONS);
        let mut size = [side, self.choices.between(1, MOST_INVOCATIONS / side), 1];
        self.choices.shuffle(&mut size);
        self.add_entry_point(size)
    }

    /// Gives a compute shader another entry point, which does nothing.
    fn add_entry_point(&mut self, size: [u32; 3]) -> Option<()> {
        self.need(Shape::MultipleEntryPoints)?;
        let (binary, model) = (&mut self.binary, ExecutionModel::GLCompute as u32);
        binary
            .declared(Op::EntryPoint)
            .find(|words| words[0] == model)?;
        // That constant would set the size of this entry point too.
        let is_size = |built_in: &mut u32| *built_in == BuiltIn::WorkgroupSize as u32;
        (!binary.literals(Decoration::BuiltIn as u32).any(is_size)).then_some(())?;

        let void = binary.ty(Op::TypeVoid, &[]);
        let (ty, function, label) = (
            binary.ty(Op::TypeFunction, &[void]),
            binary.fresh(),
            binary.fresh(),
        );
        binary.declare(
            Op::EntryPoint,
            &[model, function],
            &string(&format!("extra{function}")),
        );
        binary.declare(
            Op::ExecutionMode,
            &[function, ExecutionMode::LocalSize as u32],
            &size,
        );
        binary.code.extend([
            Instruction::new(Op::Function, &[void, function, 0, ty], &[]),
            Instruction::new(Op::Label, &[label], &[]),
            Instruction::new(Op::Return, &[], &[]),
            Instruction::new(Op::FunctionEnd, &[], &[]),
        ]);
        Some(())
    }

    /// From SPIR-V 1.4 on, an entry point may list private variables.
    pub(super) fn lengthen_interface(&mut self) -> Option<()> {
        (self.binary.minor_version() >= 4 && self.has(StorageClass::Private)).then_some(())?;
        let (binary, class) = (&mut self.binary, StorageClass::Private as u32);
        let entry = binary
            .declarations
            .iter()
            .position(|it| it.op == Op::EntryPoint)?;
        binary
            .declared(Op::Capability)
            .find(|words| words[0] == rspirv::spirv::Capability::Shader as u32)?;
        let word = binary.ty(Op::TypeInt, &[32, 0]);
        let pointer = binary.ty(Op::TypePointer, &[class, word]);
        for _ in 0..self.choices.wide(8, MOST_VARIABLES) {
            let variable = binary.fresh();
            binary.declare(Op::Variable, &[pointer, variable, class], &[]);
            binary.declarations[entry].words.push(variable);
        }
        Some(())
    }
}
