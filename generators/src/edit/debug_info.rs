//! The debug information that front ends write for `-g`, which an optimizer has to keep in step with the code.

use rspirv::spirv::{Op, SourceLanguage};

use super::Editor;
use super::binary::{Id, Instruction};
use crate::ir::string;
use crate::weights;

pub(crate) const DEBUG_INFO: &str = "NonSemantic.Shader.DebugInfo.100";

/// The instructions of that set. All their operands are ids.
#[derive(Clone, Copy)]
enum Debug {
    CompilationUnit = 1,
    TypeBasic = 2,
    TypeFunction = 8,
    GlobalVariable = 18,
    Function = 20,
    LexicalBlock = 21,
    Scope = 23,
    NoScope = 24,
    LocalVariable = 26,
    Declare = 28,
    Value = 29,
    Expression = 31,
    Source = 35,
    FunctionDefinition = 101,
    Line = 103,
    NoLine = 104,
}

/// The ids that the instructions share.
#[derive(Clone, Copy, Default)]
struct Shared {
    set: Id,
    void: Id,
    name: Id,
    zero: Id,
    one: Id,
    source: Id,
    unit: Id,
    /// Of every variable. It claims no encoding.
    ty: Id,
    signature: Id,
    expression: Id,
}

struct Annotator<'a, 'e, 'u, 'data> {
    editor: &'a mut Editor<'e, 'u, 'data>,
    ids: Shared,
    /// The function being annotated, and its description.
    function: (Id, Id),
    /// What must wait until a block's phis and variables are over.
    waiting: Vec<Instruction>,
    code: Vec<Instruction>,
}

impl Editor<'_, '_, '_> {
    pub(super) fn add_debug_info(&mut self) -> Option<()> {
        let needed = [Op::Extension, Op::ExtInstImport, Op::ExtInst, Op::String];
        needed.into_iter().try_for_each(|op| self.need(op))?;
        let (binary, set) = (&mut self.binary, string(DEBUG_INFO));
        (binary.code.last()?.op == Op::FunctionEnd).then_some(())?;
        (!binary
            .declared(Op::ExtInstImport)
            .any(|words| words[1..] == *set))
        .then_some(())?;
        binary.declare(Op::Extension, &string("SPV_KHR_non_semantic_info"), &[]);
        let ids = Shared {
            set: binary.define(Op::ExtInstImport, &set),
            void: binary.ty(Op::TypeVoid, &[]),
            name: binary.define(Op::String, &string("name")),
            zero: binary.word(0),
            one: binary.word(1),
            ..Shared::default()
        };
        let code = std::mem::take(&mut binary.code);
        let mut annotator = Annotator {
            editor: self,
            ids,
            function: (0, 0),
            waiting: Vec::new(),
            code: Vec::new(),
        };
        annotator.describe_module();
        code.into_iter()
            .for_each(|instruction| annotator.annotate(instruction));
        self.binary.code = annotator.code;
        Some(())
    }
}

impl Annotator<'_, '_, '_, '_> {
    fn instruction(&mut self, kind: Debug, operands: &[Id]) -> Instruction {
        let head = [
            self.ids.void,
            self.editor.binary.fresh(),
            self.ids.set,
            kind as u32,
        ];
        Instruction::new(Op::ExtInst, &head, operands)
    }

    fn describe(&mut self, kind: Debug, operands: &[Id]) -> Id {
        let instruction = self.instruction(kind, operands);
        let id = instruction.words[1];
        self.editor.binary.declarations.push(instruction);
        id
    }

    fn note(&mut self, kind: Debug, operands: &[Id]) {
        let instruction = self.instruction(kind, operands);
        self.waiting.push(instruction);
    }

    fn describe_module(&mut self) {
        let Shared {
            void,
            name,
            zero,
            one,
            ..
        } = self.ids;
        let [dwarf, language, bits] =
            [4, SourceLanguage::GLSL as u32, 32].map(|value| self.editor.binary.word(value));
        let source = self.describe(Debug::Source, &[name]);
        let unit = self.describe(Debug::CompilationUnit, &[one, dwarf, source, language]);
        let ty = self.describe(Debug::TypeBasic, &[name, bits, zero, zero]);
        let signature = self.describe(Debug::TypeFunction, &[zero, void]);
        let expression = self.describe(Debug::Expression, &[]);
        self.ids = Shared {
            source,
            unit,
            ty,
            signature,
            expression,
            ..self.ids
        };
        let globals: Vec<Id> = self
            .editor
            .binary
            .declared(Op::Variable)
            .map(|words| words[1])
            .collect();
        for global in globals {
            if self.editor.choices.percent(weights::DESCRIBED_GLOBAL) {
                self.describe(
                    Debug::GlobalVariable,
                    &[name, ty, source, one, zero, unit, name, global, zero],
                );
            }
        }
    }

    fn annotate(&mut self, instruction: Instruction) {
        let opens_block = matches!(
            instruction.op,
            Op::Phi | Op::Variable | Op::Line | Op::NoLine
        );
        let is_outside = matches!(
            instruction.op,
            Op::Function | Op::FunctionParameter | Op::Label | Op::FunctionEnd
        );
        let follows_merge = self
            .code
            .last()
            .is_some_and(|last| matches!(last.op, Op::SelectionMerge | Op::LoopMerge));
        if !(opens_block || is_outside || follows_merge) {
            self.maybe_line();
            self.code.append(&mut self.waiting);
        }
        match (instruction.op, &instruction.words[..]) {
            (Op::Function, &[_, function, ..]) => self.function = (function, 0),
            (Op::Label, _) => self.open_block(),
            (Op::Variable, &[_, variable, ..]) => {
                self.maybe_local(Debug::Declare, variable, weights::DESCRIBED_VARIABLE)
            }
            (Op::Phi | Op::IAdd | Op::CompositeConstruct, &[_, value, ..]) => {
                self.maybe_local(Debug::Value, value, weights::DESCRIBED_VALUE)
            }
            _ => {}
        }
        self.code.push(instruction);
    }

    fn open_block(&mut self) {
        let Shared {
            name,
            zero,
            one,
            source,
            unit,
            signature,
            ..
        } = self.ids;
        if let (function, 0) = self.function {
            let description = self.describe(
                Debug::Function,
                &[name, signature, source, one, zero, unit, name, zero, one],
            );
            self.function.1 = description;
            self.note(Debug::Scope, &[description]);
            return self.note(Debug::FunctionDefinition, &[description, function]);
        }
        let scope = match self.editor.choices.below(8) {
            0..=2 => self.function.1,
            3 => self.describe(Debug::LexicalBlock, &[source, one, zero, self.function.1]),
            _ => return,
        };
        self.note(Debug::Scope, &[scope]);
    }

    fn maybe_line(&mut self) {
        let Shared {
            source, zero, one, ..
        } = self.ids;
        match self.editor.choices.below(32) {
            1..=3 => {
                let line = self.editor.choices.between(1, 4);
                let line = self.editor.binary.word(line);
                self.note(Debug::Line, &[source, line, line, zero, one]);
            }
            4 => self.note(Debug::NoLine, &[]),
            5 => self.note(Debug::NoScope, &[]),
            _ => {}
        }
    }

    /// Ties a variable or a value to a new local variable of the source.
    fn maybe_local(&mut self, kind: Debug, id: Id, percent: u32) {
        let Shared {
            name,
            zero,
            one,
            source,
            ty,
            expression,
            ..
        } = self.ids;
        if self.editor.choices.percent(percent) {
            let local = self.describe(
                Debug::LocalVariable,
                &[name, ty, source, one, zero, self.function.1, zero],
            );
            self.note(kind, &[local, id, expression]);
        }
    }
}
