//! Functions and linkage.

use rspirv::spirv::{
    Decoration, ExecutionMode, FunctionParameterAttribute, LinkageType, Op, StorageClass,
};

use super::Builder;
use super::stages::{KERNEL, LIBRARY, PIPELINE, Stage};
use super::types::{ANY, Kind, NUMBERS};
use super::writer::{Id, Section, Words, string};
use crate::feature::Shape;
use crate::weights;

const MAX_PARAMETERS: usize = 8;
const MAX_IMPORTS: usize = 6;

/// Steps in a row that may come to nothing before a body is given up.
const PATIENCE: usize = 12;

/// The function being written. Its parameters are added as its code asks for them.
#[derive(Default)]
pub(super) struct Body {
    /// The values in scope, with their types.
    pub values: Vec<(Id, Id)>,
    pub is_root: bool,
    pub parameters: Words,
    pub entry: Id,
    pub block: Id,
    pub is_merge_block: bool,
    /// For each construct that is open, whether it is a loop.
    pub frames: Vec<bool>,
    /// The values that came out of a construct.
    pub results: Vec<Id>,
    /// Whether the step has a value that must be used in the block that made it.
    pub is_pinned: bool,
}

#[derive(Clone)]
pub(super) struct Callee {
    id: Id,
    result: Id,
    parameters: Words,
}

impl Builder<'_, '_, '_> {
    /// A function that the root will call.
    pub(super) fn helper(&mut self, budget: usize) -> Option<()> {
        self.need(Op::FunctionCall)?;
        // With these, every argument can be made.
        self.need(Op::TypeVector)
            .and(self.need(Op::CompositeConstruct))?;
        let (id, void) = (self.out.fresh(), self.void()?);
        self.open_body(false);
        self.fill(budget);
        let last = self.body.values.last().copied();
        let result =
            last.filter(|(ty, _)| self.as_numeric(*ty).is_some() && self.has(Op::ReturnValue));
        match result {
            Some((_, value)) => self.code(Op::ReturnValue, &[value]),
            None => self.code(Op::Return, &[]),
        }
        let result = result.map_or(void, |(ty, _)| ty);
        self.close_body(id, result)?;
        self.maybe_name(id, "helper");
        if self.stage.is_in(KERNEL | LIBRARY) && self.ornate() {
            self.export(id);
        }
        let parameters = std::mem::take(&mut self.body.parameters);
        self.callees.push(Callee {
            id,
            result,
            parameters,
        });
        Some(())
    }

    pub(super) fn root(&mut self, id: Id, budget: usize) -> Option<()> {
        self.open_body(true);
        if self.stage == Stage::Mesh {
            let vertices = self.word(self.mode_literal(ExecutionMode::OutputVertices)?)?;
            let primitives = self.word(self.mode_literal(ExecutionMode::OutputPrimitivesEXT)?)?;
            self.out
                .effect(Op::SetMeshOutputsEXT, &[vertices, primitives])?;
        }
        for callee in self.callees.clone() {
            self.call(&callee);
        }
        if self.choices.percent(self.wideness) {
            self.extreme_array();
        }
        self.fill(budget);
        if self.stage == Stage::Vertex && self.choices.percent(weights::POSITION) {
            self.write_position();
        }

        if self.stage == Stage::Task {
            let mut operands: Words = (0..3)
                .map(|_| self.word_among(&[1, 2, 3, 64]))
                .collect::<Option<_>>()?;
            operands.extend(self.task_payload());
            self.out.effect(Op::EmitMeshTasksEXT, &operands)?;
        } else {
            self.code(Op::Return, &[]);
        }
        let void = self.void()?;
        self.close_body(id, void)?;
        self.close_stage(id)
    }

    fn task_payload(&mut self) -> Option<Id> {
        self.choices.percent(weights::TASK_PAYLOAD).then_some(())?;
        let ty = self.draw_type(NUMBERS)?;
        self.variable(StorageClass::TaskPayloadWorkgroupEXT, ty, None)
    }

    fn open_body(&mut self, is_root: bool) {
        let entry = self.out.fresh();
        self.body = Body {
            is_root,
            entry,
            block: entry,
            ..Body::default()
        };
    }

    fn close_body(&mut self, id: Id, result: Id) -> Option<()> {
        let signature: Words = [result]
            .into_iter()
            .chain(self.body.parameters.iter().copied())
            .collect();
        let ty = self.out.ty(Op::TypeFunction, &signature)?;
        let control = if self.ornate_with(Shape::FunctionControl) {
            self.choices.between(1, 2)
        } else {
            0
        };
        self.out.write(
            Section::Definitions,
            Op::Function,
            &[result, id, control, ty],
            &[],
        );
        self.out.flush(Section::Parameters, Section::Definitions);
        self.out
            .write(Section::Definitions, Op::Label, &[self.body.entry], &[]);
        self.out.flush(Section::Locals, Section::Definitions);
        self.out.flush(Section::Code, Section::Definitions);
        self.out
            .write(Section::Definitions, Op::FunctionEnd, &[], &[]);
        Some(())
    }

    /// A new parameter, if this function may take one of this type.
    pub(super) fn parameter(&mut self, ty: Id) -> Option<Id> {
        let numeric = self.as_numeric(ty);
        let is_legal = match self.stage {
            _ if !self.body.is_root => numeric.is_some(),
            Stage::Kernel => numeric.is_none_or(|numeric| numeric.kind() != Kind::Bool),
            stage => !stage.is_in(PIPELINE),
        };
        (is_legal && self.body.parameters.len() < MAX_PARAMETERS).then_some(())?;
        let is_pointer = self.out.declaration(ty).0 == Op::TypePointer;
        (!is_pointer || self.has(Shape::PointerParameter)).then_some(())?;
        let id = self
            .out
            .define(Section::Parameters, Op::FunctionParameter, ty, &[])?;
        self.body.parameters.push(ty);
        self.keep(ty, id);
        if self.is_kernel() && self.has(Shape::DecoratedParameter) {
            self.describe_parameter(
                id,
                is_pointer,
                numeric.is_some_and(|numeric| {
                    numeric.kind() == Kind::Unsigned && numeric.lanes() == 1
                }),
            );
        }
        Some(id)
    }

    fn describe_parameter(&mut self, id: Id, is_pointer: bool, is_integer: bool) {
        use Decoration::{
            Aliased, Alignment, AlignmentId, FuncParamAttr, MaxByteOffset, MaxByteOffsetId,
            Restrict, Volatile,
        };
        use FunctionParameterAttribute::{NoAlias, NoCapture, Sext, Zext};
        let mut is_decorated = is_pointer
            && self
                .ornament(
                    id,
                    &[
                        Alignment,
                        MaxByteOffset,
                        AlignmentId,
                        MaxByteOffsetId,
                        Restrict,
                        Aliased,
                        Volatile,
                    ],
                )
                .is_some();
        let extension = [self.choices.pick(&[Zext, Sext])];
        let attributes: &[_] = match (is_pointer, is_integer) {
            (true, _) => &[NoAlias, NoCapture],
            (_, true) => &extension,
            _ => &[],
        };
        for &attribute in attributes {
            if (!is_decorated || self.has(Shape::TwiceDecoratedParameter)) && self.ornate() {
                is_decorated |= self
                    .out
                    .decorate(id, FuncParamAttr, &[attribute as u32])
                    .is_some();
            }
        }
    }

    fn call(&mut self, callee: &Callee) -> Option<()> {
        let mut operands = Words::from_elem(callee.id, 1);
        for &ty in &callee.parameters {
            operands.push(self.value(ty)?);
        }
        let value = self.out.op(Op::FunctionCall, callee.result, &operands)?;
        if self.as_numeric(callee.result).is_some() {
            self.keep(callee.result, value);
        }
        Some(())
    }

    fn link(&mut self, id: Id, linkage: LinkageType) -> Option<()> {
        self.out.enable(linkage)?;
        let stem = self
            .choices
            .pick(&["symbol", "_Z3foo", "lib.f", "s", "größe \"1\""]);
        let stem = stem.repeat(self.number_or(1, 1, 260) as usize);
        let mut operands = string(&format!("{stem}_{id}"));
        operands.push(linkage as u32);
        self.out
            .decorate(id, Decoration::LinkageAttributes, &operands)
    }

    pub(super) fn export(&mut self, id: Id) -> Option<()> {
        let is_shared = self.is_kernel() && self.ornate();
        let shared = is_shared
            .then(|| self.link(id, LinkageType::LinkOnceODR))
            .flatten();
        shared.or_else(|| self.link(id, LinkageType::Export))
    }

    pub(super) fn imported_call(&mut self) -> Option<()> {
        if self.imports.len() < MAX_IMPORTS
            && (self.imports.is_empty() || self.choices.percent(weights::NEW_IMPORT))
        {
            self.import_function()?;
        }
        let callee = self.choices.any(self.imports.iter())?.clone();
        self.call(&callee)
    }

    fn import_function(&mut self) -> Option<()> {
        self.out.admit_enumerant(Decoration::LinkageAttributes)?;
        let result = if self.choices.percent(weights::IMPORT_WITH_RESULT) {
            self.draw_type(ANY)?
        } else {
            self.void()?
        };
        let count = if self.has(Op::FunctionParameter) {
            self.choices.below(4)
        } else {
            0
        };
        let parameters: Words = (0..count)
            .map(|_| self.draw_type(ANY))
            .collect::<Option<_>>()?;
        let ty = self
            .out
            .ty(Op::TypeFunction, &[&[result], &parameters[..]].concat())?;
        let control = if self.ornate_with(Shape::FunctionControl) {
            self.choices.pick(&[2, 4, 8, 6])
        } else {
            0
        };
        let id = self
            .out
            .define(Section::Declarations, Op::Function, result, &[control, ty])?;
        for &ty in &parameters {
            self.out
                .define(Section::Declarations, Op::FunctionParameter, ty, &[]);
        }
        self.out
            .write(Section::Declarations, Op::FunctionEnd, &[], &[]);
        self.maybe_name(id, "import");
        self.imports.push(Callee {
            id,
            result,
            parameters,
        });
        self.link(id, LinkageType::Import)
    }

    pub(super) fn linked_variable(&mut self) -> Option<()> {
        self.out.admit_enumerant(Decoration::LinkageAttributes)?;
        let class = if self.is_kernel() {
            StorageClass::CrossWorkgroup
        } else {
            StorageClass::Private
        };
        let ty = self.draw_type(NUMBERS)?;
        let is_import = self.choices.percent(weights::IMPORTED_VARIABLE);
        let initializer = if is_import {
            None
        } else {
            self.global_initializer(ty)
        };
        let variable = self.variable(class, ty, initializer)?;
        if is_import {
            self.link(variable, LinkageType::Import)
        } else {
            self.export(variable)
        }?;
        self.compute(Op::Load, ty, &[variable]).map(drop)
    }

    fn fill(&mut self, budget: usize) {
        self.budget = budget;
        let mut failures = 0;
        while failures < PATIENCE && self.choices.more() {
            let outcome = match self.choices.below(24) {
                1..=3 => self.construct_around_steps(),
                4 => self.endless_loop().or_else(|| self.step()),
                _ => self.step(),
            };
            failures = if outcome.is_some() { 0 } else { failures + 1 };
            if self.out.instruction_count >= budget {
                break;
            }
        }
    }
}
