//! The reference lowering, to SPIR-V words. It shares no code with the dialect's serializer.

use rspirv::spirv::{Decoration, ExecutionMode, MAGIC_NUMBER, MemoryModel, Op};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Shuffler;
use super::flatten::{FlatBlock, FlatFunction, flatten};
use crate::ir::{
    Constant, ConstructKind, Decor, Def, Exit, Function, Id, Inst, LocalSize, Note, Operand,
    Scalar, Sign, Tree, Type, image_parameters, string, version_word,
};

/// With sparse ids, one number in this many is used.
const SPARSE_ID_STEP: u32 = 37;

pub(crate) fn lower(tree: &Tree) -> Vec<u32> {
    let mut shuffler = Shuffler::new(tree.style.seed);
    let mut id_count = tree.defs.len() as u32;
    let mut functions: Vec<_> = tree
        .functions
        .iter()
        .map(|function| flatten(function, &tree.style, &mut id_count))
        .collect();
    if tree.style.backward_blocks {
        functions
            .iter_mut()
            .for_each(|function| function.reorder(&mut shuffler));
    }

    let step = if tree.style.sparse_ids {
        SPARSE_ID_STEP
    } else {
        1
    };
    let mut numbers: Vec<u32> = (1..=id_count)
        .map(|number| tree.style.skipped_ids + number * step)
        .collect();
    if shuffler.coin() {
        shuffler.shuffle(&mut numbers);
    }
    let mut words = Vec::with_capacity(id_count as usize * 7);
    words.extend([
        MAGIC_NUMBER,
        version_word(tree.minor_version),
        0,
        tree.style.skipped_ids + id_count * step + 1,
        0,
    ]);
    let mut writer = Writer {
        tree,
        words,
        start: 0,
        numbers,
        is_alias: vec![false; tree.defs.len()],
        shuffler,
    };
    writer.alias_equal_types();
    writer.preamble();
    writer.debug_section();
    writer.annotations();
    writer.declarations();
    for (function, flat) in tree.functions.iter().zip(&functions) {
        writer.function(function, flat);
    }
    writer.words
}

struct Writer<'t> {
    tree: &'t Tree,
    words: Vec<u32>,
    /// Where the instruction being written starts.
    start: usize,
    numbers: Vec<u32>,
    is_alias: Vec<bool>,
    shuffler: Shuffler,
}

/// For each block, its parents and what each passes.
type Incoming<'f> = FxHashMap<Id, SmallVec<[(Id, &'f [Id]); 2]>>;

impl Writer<'_> {
    fn op(&mut self, op: Op) -> &mut Self {
        self.start = self.words.len();
        self.words.push(1 << 16 | op as u32);
        self
    }

    fn word(&mut self, word: u32) -> &mut Self {
        self.words[self.start] += 1 << 16;
        self.words.push(word);
        self
    }

    fn literals(&mut self, words: impl IntoIterator<Item = u32>) -> &mut Self {
        words.into_iter().fold(self, Self::word)
    }

    fn id(&mut self, id: Id) -> &mut Self {
        self.word(self.numbers[id.index()])
    }

    fn ids(&mut self, ids: impl IntoIterator<Item = Id>) -> &mut Self {
        ids.into_iter().fold(self, Self::id)
    }

    fn result(&mut self, id: Id) -> &mut Self {
        self.id(self.tree.type_of(id)).id(id)
    }

    fn operands(&mut self, operands: &[Operand]) -> &mut Self {
        operands
            .iter()
            .fold(self, |writer, operand| match *operand {
                Operand::Id(id) => writer.id(id),
                Operand::Literal(word) => writer.word(word),
            })
    }

    fn string(&mut self, text: &str) -> &mut Self {
        self.literals(string(text))
    }

    /// Writes a number of the given type. A narrow signed integer is sign-extended to its word.
    fn number(&mut self, scalar: Scalar, bits: u64) -> &mut Self {
        let unused = 64 - scalar.width();
        let bits = if scalar.is_signed() {
            ((bits << unused) as i64 >> unused) as u64
        } else {
            bits
        };
        self.word(bits as u32)
            .literals((scalar.width() == 64).then_some((bits >> 32) as u32))
    }

    /// Gives one id to types that differ only as signless from unsigned, since SPIR-V forbids declaring them twice.
    fn alias_equal_types(&mut self) {
        let mut canonical: Vec<Id> = self.tree.ids().map(|(id, _)| id).collect();
        let mut first_of = FxHashMap::default();
        for (id, def) in self.tree.ids() {
            let of = |id: &Id| canonical[id.index()];
            let key = match def {
                Def::Type(Type::Scalar(Scalar::Int(width, Sign::Unsigned | Sign::Signless))) => {
                    Type::Scalar(Scalar::Int(*width, Sign::Signless))
                }
                Def::Type(Type::Vector { element, count }) => Type::Vector {
                    element: of(element),
                    count: *count,
                },
                Def::Type(Type::Pointer { class, pointee }) => Type::Pointer {
                    class: *class,
                    pointee: of(pointee),
                },
                Def::Type(Type::Function { result, parameters }) => Type::Function {
                    result: of(result),
                    parameters: parameters.iter().map(of).collect(),
                },
                _ => continue,
            };
            let first = *first_of.entry(key).or_insert(id);
            canonical[id.index()] = first;
            self.numbers[id.index()] = self.numbers[first.index()];
            self.is_alias[id.index()] = first != id;
        }
    }

    fn preamble(&mut self) {
        let tree = self.tree;
        for &capability in &tree.capabilities {
            self.op(Op::Capability).word(capability as u32);
        }
        for extension in &tree.extensions {
            self.op(Op::Extension).string(extension);
        }
        for (id, _) in tree.ids().filter(|(_, def)| matches!(def, Def::GlslImport)) {
            self.op(Op::ExtInstImport).id(id).string("GLSL.std.450");
        }
        self.op(Op::MemoryModel)
            .word(tree.addressing_model() as u32)
            .word(MemoryModel::GLSL450 as u32);
        for entry in &tree.entry_points {
            self.op(Op::EntryPoint)
                .word(tree.execution_model() as u32)
                .id(entry.function)
                .string(&entry.name);
            self.ids(tree.interface());
        }
        for function in &tree.functions {
            if tree
                .entry_points
                .iter()
                .any(|entry| entry.function == function.id)
            {
                if let Some(drawing) = &tree.drawing {
                    for &mode in &drawing.modes {
                        self.op(Op::ExecutionMode).id(function.id).word(mode as u32);
                    }
                    continue;
                }
                match tree.local_size {
                    LocalSize::Literals(size) => self
                        .op(Op::ExecutionMode)
                        .id(function.id)
                        .word(ExecutionMode::LocalSize as u32)
                        .literals(size),
                    LocalSize::Ids(size) => self
                        .op(Op::ExecutionModeId)
                        .id(function.id)
                        .word(ExecutionMode::LocalSizeId as u32)
                        .ids(size),
                };
            }
        }
    }

    fn debug_section(&mut self) {
        let tree = self.tree;
        for (id, def) in tree.ids() {
            if let Def::String(text) = def {
                self.op(Op::String).id(id).string(text);
            }
        }
        let (last, first): (Vec<_>, Vec<_>) = tree
            .notes
            .iter()
            .partition(|note| matches!(note, Note::Text(Op::ModuleProcessed, _)));
        first.into_iter().for_each(|note| self.note(note));
        for (target, name) in &tree.names {
            self.op(Op::Name).id(*target).string(name);
        }
        for (target, member, name) in &tree.member_names {
            self.op(Op::MemberName)
                .id(*target)
                .word(*member)
                .string(name);
        }
        last.into_iter().for_each(|note| self.note(note));
    }

    fn note(&mut self, note: &Note) {
        match *note {
            Note::Source {
                language,
                version,
                file,
                text,
            } => {
                self.op(Op::Source).word(language).word(version).ids(file);
                text.into_iter().fold(self, Self::string)
            }
            Note::Text(op, text) => self.op(op).string(text),
        };
    }

    fn annotations(&mut self) {
        let tree = self.tree;
        let mut all: Vec<(Id, Option<u32>, Decor)> = tree
            .decorations
            .iter()
            .map(|&(id, decor)| (id, None, decor))
            .collect();
        for (id, def) in tree.ids() {
            match def {
                Def::Type(
                    Type::Array {
                        stride: Some(stride),
                        ..
                    }
                    | Type::RuntimeArray { stride, .. },
                ) => {
                    all.push((id, None, (Decoration::ArrayStride, Some(*stride))));
                }
                Def::Type(Type::Struct { members, block, .. }) => {
                    all.extend(block.map(|block| (id, None, (block, None))));
                    for (index, member) in (0..).zip(members) {
                        all.extend(
                            member
                                .decorations
                                .iter()
                                .map(|&decor| (id, Some(index), decor)),
                        );
                    }
                }
                _ => {}
            }
        }
        if self.shuffler.coin() {
            self.shuffler.shuffle(&mut all);
        }
        for (target, member, (decoration, literal)) in all {
            let op = if member.is_some() {
                Op::MemberDecorate
            } else {
                Op::Decorate
            };
            self.op(op)
                .id(target)
                .literals(member)
                .word(decoration as u32)
                .literals(literal);
        }
        for (target, decoration, text) in &tree.string_decorations {
            self.op(Op::DecorateString)
                .id(*target)
                .word(*decoration as u32)
                .string(text);
        }
        for (id, def) in tree.ids() {
            if let Def::Group(targets) = def {
                self.op(Op::DecorationGroup).id(id);
                self.op(Op::GroupDecorate)
                    .id(id)
                    .ids(targets.iter().copied());
            }
        }
    }

    fn declarations(&mut self) {
        let tree = self.tree;
        for (id, def) in tree.ids() {
            match def {
                Def::Type(ty) if !self.is_alias[id.index()] => self.type_declaration(id, ty),
                Def::Constant { ty, value } => self.constant(id, *ty, value),
                Def::Global { initializer, .. } => {
                    self.op(Op::Variable)
                        .result(id)
                        .word(tree.pointee(id).0 as u32)
                        .ids(*initializer);
                }
                _ => {}
            }
        }
    }

    fn type_declaration(&mut self, id: Id, ty: &Type) {
        match *ty {
            Type::Void => self.op(Op::TypeVoid).id(id),
            Type::Scalar(Scalar::Bool) => self.op(Op::TypeBool).id(id),
            Type::Scalar(Scalar::Int(width, sign)) => self
                .op(Op::TypeInt)
                .id(id)
                .word(width)
                .word((sign == Sign::Signed).into()),
            Type::Scalar(Scalar::Float(width)) => self.op(Op::TypeFloat).id(id).word(width),
            Type::Vector { element, count } => {
                self.op(Op::TypeVector).id(id).id(element).word(count)
            }
            Type::Matrix { column, count } => self.op(Op::TypeMatrix).id(id).id(column).word(count),
            Type::Array {
                element, length, ..
            } => self.op(Op::TypeArray).id(id).id(element).id(length),
            Type::RuntimeArray { element, .. } => self.op(Op::TypeRuntimeArray).id(id).id(element),
            Type::Struct { ref members, .. } => self
                .op(Op::TypeStruct)
                .id(id)
                .ids(members.iter().map(|member| member.ty)),
            Type::Image {
                texel,
                dim,
                arrayed,
                format,
            } => self
                .op(Op::TypeImage)
                .id(id)
                .id(texel)
                .literals(image_parameters(dim, arrayed, format)),
            Type::Pointer { class, pointee } => self
                .op(Op::TypePointer)
                .id(id)
                .word(class as u32)
                .id(pointee),
            Type::Function {
                result,
                ref parameters,
            } => self
                .op(Op::TypeFunction)
                .id(id)
                .id(result)
                .ids(parameters.iter().copied()),
        };
    }

    fn constant(&mut self, id: Id, ty: Id, value: &Constant) {
        let tree = self.tree;
        let is_bool = *tree.ty(ty) == Type::Scalar(Scalar::Bool);
        match *value {
            Constant::Scalar(0) if is_bool => self.op(Op::ConstantFalse).result(id),
            Constant::Scalar(_) if is_bool => self.op(Op::ConstantTrue).result(id),
            Constant::Scalar(bits) => self
                .op(Op::Constant)
                .result(id)
                .number(tree.scalar(ty), bits),
            Constant::Spec(0) if is_bool => self.op(Op::SpecConstantFalse).result(id),
            Constant::Spec(_) if is_bool => self.op(Op::SpecConstantTrue).result(id),
            Constant::Spec(bits) => self
                .op(Op::SpecConstant)
                .result(id)
                .number(tree.scalar(ty), bits),
            Constant::Composite(ref parts) => self
                .op(Op::ConstantComposite)
                .result(id)
                .ids(parts.iter().copied()),
            Constant::SpecComposite(ref parts) => self
                .op(Op::SpecConstantComposite)
                .result(id)
                .ids(parts.iter().copied()),
            Constant::SpecOp(op, ref operands) => self
                .op(Op::SpecConstantOp)
                .result(id)
                .word(op as u32)
                .operands(operands),
            Constant::Null => self.op(Op::ConstantNull).result(id),
            Constant::Undef => self.op(Op::Undef).result(id),
        };
    }

    fn function(&mut self, function: &Function, flat: &FlatFunction) {
        let ty = self.tree.type_of(function.id);
        let Type::Function { result, .. } = *self.tree.ty(ty) else {
            unreachable!("a function has a function type")
        };
        let mut incoming = Incoming::default();
        for block in &flat.blocks {
            for edge in block
                .exit
                .edges()
                .iter()
                .filter(|edge| !edge.args.is_empty())
            {
                let parents = incoming.entry(edge.target).or_default();
                if parents
                    .last()
                    .is_none_or(|&(parent, _)| parent != block.label)
                {
                    parents.push((block.label, &edge.args));
                }
            }
        }

        function.lines.iter().for_each(|[line, _]| self.inst(line));
        self.op(Op::Function)
            .id(result)
            .id(function.id)
            .word(function.control.bits())
            .id(ty);
        for (index, block) in flat.blocks.iter().enumerate() {
            if index == 0 {
                for &parameter in block.args {
                    self.op(Op::FunctionParameter).result(parameter);
                }
                function.lines.iter().for_each(|[_, line]| self.inst(line));
                self.op(Op::Label).id(block.label);
                flat.variables
                    .iter()
                    .for_each(|variable| self.inst(variable));
            } else {
                self.op(Op::Label).id(block.label);
                self.phis(block, &mut incoming);
            }
            block.insts.iter().for_each(|inst| self.inst(inst));
            self.exit(block);
        }
        self.op(Op::FunctionEnd);
    }

    fn phis(&mut self, block: &FlatBlock, incoming: &mut Incoming) {
        let mut parents = incoming.remove(&block.label).unwrap_or_default();
        let mut order: SmallVec<[usize; 4]> = (0..block.args.len()).collect();
        self.shuffler.shuffle(&mut order);
        for index in order {
            self.shuffler.shuffle(&mut parents);
            self.op(Op::Phi).result(block.args[index]).ids(
                parents
                    .iter()
                    .flat_map(|&(parent, args)| [args[index], parent]),
            );
        }
    }

    fn inst(&mut self, inst: &Inst) {
        inst.result
            .into_iter()
            .fold(self.op(inst.op), Self::result)
            .operands(&inst.operands);
    }

    fn exit(&mut self, block: &FlatBlock) {
        match block.heads {
            Some((ConstructKind::Selection(control), merge)) => {
                self.op(Op::SelectionMerge).id(merge).word(control.bits())
            }
            Some((
                ConstructKind::Loop {
                    hints,
                    continue_target,
                },
                merge,
            )) => {
                self.op(Op::LoopMerge)
                    .id(merge)
                    .id(*continue_target)
                    .word(hints.control.bits());
                self.literals(hints.literals.iter().copied())
            }
            None => self,
        };
        match &block.exit {
            Exit::Branch(edge) => self.op(Op::Branch).id(edge.target),
            Exit::Conditional {
                condition,
                edges: [then, otherwise],
                weights,
            } => {
                self.op(Op::BranchConditional)
                    .ids([*condition, then.target, otherwise.target]);
                self.literals(weights.iter().flatten().copied())
            }
            Exit::Switch {
                selector,
                edges,
                literals,
            } => {
                let scalar = self.tree.scalar(self.tree.type_of(*selector));
                self.op(Op::Switch).id(*selector).id(edges[0].target);
                let cases = literals.iter().zip(&edges[1..]);
                cases.fold(self, |writer, (&literal, edge)| {
                    writer.number(scalar, literal).id(edge.target)
                })
            }
            Exit::Return(None) => self.op(Op::Return),
            Exit::Return(Some(value)) => self.op(Op::ReturnValue).id(*value),
            Exit::Discard(op) => self.op(*op),
            Exit::Unreachable => self.op(Op::Unreachable),
        };
    }
}
