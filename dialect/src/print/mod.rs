//! From the dialect to text.

mod attrs;
mod formats;
mod generic;
mod ops;
mod types;

use std::fmt::{self, Write};

use rspirv::spirv::Op as Opcode;
use rustc_hash::FxHashSet;

use crate::enums::extension_since;
use crate::error::{PrintError, fault};
use crate::ir::{Attr, BlockId, Module, Op, OpId, Type, Value, Vce};
use crate::{EnumKind, OpKind, Syntax};

/// Deeper regions are indented no further, so that the text stays linear in the module's size.
const DEEPEST_INDENT: &str =
    "                                                                                ";

/// Prints a module, which need not be well formed, in custom syntax where that can say it.
///
/// For a version of MLIR, debug information that only the extension can hold is left out, and
/// anything else that the version cannot say is an error.
pub fn print(module: &Module, syntax: Syntax) -> Result<String, PrintError> {
    Printer::new(module, syntax, false).run()
}

/// [`print()`], with every op in the generic form.
pub fn print_generic(module: &Module, syntax: Syntax) -> Result<String, PrintError> {
    Printer::new(module, syntax, true).run()
}

/// Whether a module-level op has no bearing on what the module means, and so is left out for MLIR.
fn is_incidental_op(kind: OpKind) -> bool {
    let OpKind::Instruction(opcode) = kind else {
        return kind == OpKind::KeepType;
    };
    matches!(
        crate::grammar::op(opcode),
        Some(
            Opcode::String
                | Opcode::Source
                | Opcode::SourceContinued
                | Opcode::SourceExtension
                | Opcode::ModuleProcessed
                | Opcode::ExtInstImport
        )
    )
}

/// Boxed, to keep the frames of recursive calls small.
type Printed<T = ()> = Result<T, Box<PrintError>>;

struct Printer<'m> {
    module: &'m Module,
    syntax: Syntax,
    all_generic: bool,
    out: String,
    types: types::Spellings,
    buffer_structs: FxHashSet<Type>,
    /// The symbols of specialization composites.
    composites: FxHashSet<&'m str>,
    depth: usize,
    value_names: Vec<Option<ValueName>>,
    block_names: Vec<Option<u32>>,
    next_value: u32,
    next_block: u32,
}

#[derive(Clone, Copy)]
enum ValueName {
    Parameter(u32),
    Other(u32),
}

/// What is still to print.
enum Task {
    Op(OpId),
    Label {
        block: BlockId,
        with_arguments: bool,
    },
    Close {
        op: OpId,
        is_generic: bool,
    },
}

impl<'m> Printer<'m> {
    fn new(module: &'m Module, syntax: Syntax, all_generic: bool) -> Self {
        let globals = module.body.iter().map(|&id| &module[id]);
        let composites = globals.filter(|op| op.kind == OpKind::SpecConstantComposite);
        Printer {
            module,
            syntax,
            all_generic,
            out: String::with_capacity(80 * module.op_bound()),
            types: types::Spellings::new(&module.types),
            buffer_structs: if syntax < Syntax::Extended {
                module.buffer_structs()
            } else {
                FxHashSet::default()
            },
            composites: composites.filter_map(Op::symbol).collect(),
            depth: 0,
            value_names: vec![None; module.value_bound()],
            block_names: vec![None; module.block_bound()],
            next_value: 0,
            next_block: 0,
        }
    }

    fn run(mut self) -> Result<String, PrintError> {
        self.module().map_err(|error| *error)?;
        self.out.insert_str(0, &self.types.aliases);
        Ok(self.out)
    }

    fn module(&mut self) -> Printed {
        let module = self.module;
        let models = [
            (EnumKind::AddressingModel, module.addressing_model),
            (EnumKind::MemoryModel, module.memory_model),
        ];
        if self.all_generic {
            self.text("\"spirv.module\"() ({\n^bb0:\n");
            self.body()?;
            self.text("}) {");
            for (kind, value) in models {
                self.format(format_args!("{} = ", kind.mnemonic()));
                self.attribute(&Attr::Enum(kind, value), Type::I64)?;
                self.text(", ");
            }
            let name = module.name.as_deref().map(Attr::string);
            for (key, value) in name
                .iter()
                .map(|name| ("sym_name", name))
                .chain(module.attributes.iter())
            {
                self.entry(key, value)?;
                self.text(", ");
            }
            match &module.vce {
                Some(vce) => self.triple("vce_triple = ", vce)?,
                None => self.out.truncate(self.out.len() - 2),
            }
            self.text("} : () -> ()\n");
            return self.short_named_structs();
        }
        self.text("spirv.module");
        if let Some(name) = &module.name {
            self.text(" ");
            self.symbol(name);
        }
        for (kind, value) in models {
            self.text(" ");
            self.enumerant(kind, value)?;
        }
        if let Some(vce) = &module.vce {
            self.triple(" requires ", vce)?;
        }
        self.dictionary(" attributes {", module.attributes.iter())?;
        self.text(" {\n");
        self.body()?;
        self.text("}\n");
        self.short_named_structs()
    }

    fn triple(&mut self, prefix: &str, vce: &Vce) -> Printed {
        let minor = vce.minor_version;
        let since = match minor {
            0..=5 => Syntax::Mlir16,
            // Earlier versions parse it, but their deserializers refuse it.
            6 => Syntax::Mlir22,
            _ => Syntax::Extended,
        };
        self.require(since, || format!("SPIR-V 1.{minor}"))?;
        self.format(format_args!("{prefix}#spirv.vce<v1.{minor}, ["));
        self.separated(&vce.capabilities, |this, &capability| {
            this.enumerant(EnumKind::Capability, capability)
        })?;
        self.text("], [");
        self.separated(&vce.extensions, |this, name| {
            if this.syntax != Syntax::Extended {
                this.require(extension_since(name), || format!("the extension {name}"))?;
            }
            this.name(name);
            Ok(())
        })?;
        self.text("]>");
        Ok(())
    }

    fn body(&mut self) -> Printed {
        let module = self.module;
        let is_wanted =
            |id: &&OpId| self.syntax == Syntax::Extended || !is_incidental_op(module[**id].kind);
        let mut tasks: Vec<Task> = module
            .body
            .iter()
            .rev()
            .filter(is_wanted)
            .map(|&id| Task::Op(id))
            .collect();
        let mut seen = vec![false; module.op_bound()];
        let mut level = 1;
        while let Some(task) = tasks.pop() {
            match task {
                Task::Op(id) => {
                    let op = &module[id];
                    if std::mem::replace(&mut seen[id.index()], true) {
                        return Err(Box::new(fault(op, "stands in two places").into()));
                    }
                    if level == 1 {
                        (self.next_value, self.next_block) = (0, 0);
                    }
                    self.indent(level);
                    if let Some(is_generic) = self.op(op, level == 1)? {
                        level += 1;
                        tasks.push(Task::Close { op: id, is_generic });
                        self.schedule_region(op, is_generic, &mut tasks);
                    } else {
                        self.location(op);
                    }
                }
                Task::Label {
                    block,
                    with_arguments,
                } => {
                    self.indent(level - 1);
                    self.label(block, with_arguments)?;
                }
                Task::Close { op, is_generic } => {
                    level -= 1;
                    self.indent(level);
                    self.text("}");
                    if is_generic {
                        self.text(")");
                        self.generic_tail(&module[op])?;
                    }
                    self.location(&module[op]);
                }
            }
            self.text("\n");
        }
        Ok(())
    }

    fn location(&mut self, op: &Op) {
        if let Some(location) = &op.location {
            self.text(" loc(");
            self.string(&location.file);
            self.format(format_args!(":{})", location.position));
        }
    }

    fn schedule_region(&mut self, op: &Op, is_generic: bool, tasks: &mut Vec<Task>) {
        let module = self.module;
        for (index, &id) in op.region.iter().enumerate().rev() {
            let block = &module[id];
            tasks.extend(block.ops.iter().rev().map(|&id| Task::Op(id)));
            let with_arguments =
                index > 0 || is_generic || !matches!(op.kind, OpKind::Func | OpKind::ARMGraph);
            let has_more_to_say = with_arguments && !block.arguments.is_empty()
                || block.attributes.iter().any(|(key, _)| self.keeps(key));
            if index > 0 || has_more_to_say || block.ops.is_empty() {
                tasks.push(Task::Label {
                    block: id,
                    with_arguments,
                });
            }
        }
    }

    fn label(&mut self, id: BlockId, with_arguments: bool) -> Printed {
        let module = self.module;
        self.block(id);
        if with_arguments && !module[id].arguments.is_empty() {
            self.text("(");
            self.separated(&module[id].arguments, |this, &argument| {
                this.value(argument);
                this.text(": ");
                this.ty(module.type_of(argument))?;
                this.extended_dictionary(" {", &module[argument].attributes, "a block argument")
            })?;
            self.text(")");
        }
        self.extended_dictionary(" {", &module[id].attributes, "a label")?;
        self.text(":");
        Ok(())
    }

    fn require(&self, since: Syntax, what: impl FnOnce() -> String) -> Printed {
        match since <= self.syntax {
            true => Ok(()),
            false => Err(Box::new(PrintError::Unsupported {
                syntax: self.syntax,
                what: what(),
            })),
        }
    }

    #[inline]
    fn text(&mut self, text: &str) {
        self.out.push_str(text);
    }

    fn format(&mut self, arguments: fmt::Arguments) {
        self.out
            .write_fmt(arguments)
            .expect("writing to a string cannot fail");
    }

    fn number(&mut self, number: u64) {
        let digit = |number: u64| char::from(b'0' + (number % 10) as u8);
        if number >= 100 {
            self.number(number / 100);
        }
        if number >= 10 {
            self.out.push(digit(number / 10));
        }
        self.out.push(digit(number));
    }

    fn indent(&mut self, level: usize) {
        let width = (2 * level).min(DEEPEST_INDENT.len());
        self.text(&DEEPEST_INDENT[..width]);
    }

    fn separated<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        mut each: impl FnMut(&mut Self, T) -> Printed,
    ) -> Printed {
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.text(", ");
            }
            each(self, item)?;
        }
        Ok(())
    }

    fn value(&mut self, value: Value) {
        let name = *self.value_names[value.index()].get_or_insert_with(|| {
            self.next_value += 1;
            ValueName::Other(self.next_value - 1)
        });
        let (ValueName::Parameter(number) | ValueName::Other(number)) = name;
        self.text("%");
        if let ValueName::Parameter(_) = name {
            self.text("arg");
        }
        self.number(number.into());
    }

    fn values(&mut self, values: &[Value]) {
        for (index, &value) in values.iter().enumerate() {
            if index > 0 {
                self.text(", ");
            }
            self.value(value);
        }
    }

    fn types_of(&mut self, values: &[Value]) -> Printed {
        self.separated(values, |this, &value| this.ty(this.module.type_of(value)))
    }

    fn name_block(&mut self, block: BlockId) -> u32 {
        *self.block_names[block.index()].get_or_insert_with(|| {
            self.next_block += 1;
            self.next_block - 1
        })
    }

    fn block(&mut self, block: BlockId) {
        let number = self.name_block(block);
        self.text("^bb");
        self.number(number.into());
    }
}
