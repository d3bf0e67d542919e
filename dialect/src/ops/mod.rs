//! The op table: what each op takes and gives, how it is spelled, and what it is in a binary.

pub(crate) mod checks;
mod classes;
pub(crate) mod format;
mod shapes;
mod table;

use std::borrow::Cow;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

pub use classes::TypeClass;
pub use table::OpKind;

use crate::ir::{Attr, Module, Op, StorageClass, Type, TypeKind, Types, Value};
use crate::{EnumKind, Syntax, grammar};

/// A row of the op table.
#[derive(Debug)]
#[non_exhaustive]
pub struct OpDef {
    /// The op that the row describes.
    pub kind: OpKind,
    /// Its name, such as `spirv.GL.FAbs`.
    pub name: &'static str,
    /// Its instruction.
    pub encoding: Encoding,
    /// The oldest syntax that has it.
    pub since: Syntax,
    /// Its operands, attributes and result.
    pub shape: &'static Shape,
}

/// What an op is in a binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Encoding {
    /// A core instruction, by opcode.
    Core(u16),
    /// An extended instruction, by the name of its set and its number.
    Extended(&'static str, u32),
    /// No one instruction: regions, symbol references and constants.
    Structural,
}

/// What many ops share: everything but name and opcode.
#[derive(Debug)]
#[non_exhaustive]
pub struct Shape {
    /// Operands and attributes, in the order of the instruction's words. Only the last operand
    /// may be optional or repeated.
    pub slots: &'static [Slot],
    /// How many results the op has.
    pub results: Arity,
    /// The types that a result may have.
    pub result_class: TypeClass,
    /// How the result type follows from the rest.
    pub result_rule: TypeRule,
    /// Where the op may stand.
    pub place: Place,
    /// The custom syntax, newest first, each with the newest version that uses it.
    /// Empty for ops that are spelled by code of their own.
    pub(crate) formats: &'static [(Syntax, &'static str)],
    pub(crate) check: Option<Check>,
}

/// A condition that classes and rules cannot express.
pub(crate) type Check = fn(&Module, &Op) -> Result<(), &'static str>;

/// Where an op may stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// In the module's body.
    Module,
    /// In a block, before its end.
    Block,
    /// At the end of a block.
    Terminator,
}

/// How many of something an op has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arity {
    /// None.
    Zero,
    /// Exactly one.
    One,
    /// None or one.
    Optional,
    /// Any number.
    Many,
}

/// An operand or attribute of an op.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Slot {
    /// An attribute's key, or an operand's name in messages.
    pub name: &'static str,
    /// How many there are. An attribute is [`Arity::One`] or [`Arity::Optional`].
    pub arity: Arity,
    /// What goes there.
    pub kind: SlotKind,
}

/// What a slot holds.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum SlotKind {
    /// A value.
    Operand(TypeClass, TypeRule),
    /// An [`Attr::Enum`], written as a literal.
    Enum(EnumKind),
    /// An [`Attr::Enum`], written as the id of a constant.
    EnumId(EnumKind),
    /// An [`Attr::word`].
    Word,
    /// An [`Attr::word`] that is present exactly when the mask before it has `Aligned`.
    Alignment,
    /// An [`Attr::words`].
    Words,
    /// An [`Attr::Type`].
    Type,
    /// The [`Attr::String`] that names the op's own symbol.
    SymbolName,
    /// An [`Attr::Symbol`].
    Symbol,
    /// An array of [`Attr::Symbol`].
    Symbols,
    /// A decoration that has a place of its own in the custom syntax.
    Decoration,
    /// An attribute that only the op's own code understands, such as a constant's value.
    Other,
}

/// How a type follows from the rest of an op. Numbers count operands from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TypeRule {
    /// It does not, and must be given.
    Given,
    /// It is always this.
    Fixed(Type),
    /// The operand's type.
    Same(usize),
    /// What the operand points to.
    Pointee(usize),
    /// The scalar in the operand's type.
    Scalar(usize),
    /// As many booleans as the operand has lanes.
    Booleans(usize),
    /// The image in the operand's sampled image.
    Image(usize),
    /// The part of the operand that the `indices` attribute selects.
    Extracted(usize),
    /// A pointer to the part of operand 0's pointee that the operands from this one on select.
    Indexed(usize),
    /// The type of the first attribute, if that is a scalar or a vector.
    FirstAttribute,
}

impl OpKind {
    /// The op's row. Every [`OpKind::Instruction`] shares one.
    #[inline]
    pub fn def(self) -> &'static OpDef {
        table::row(self)
    }

    /// The op's name in text.
    pub fn name(self) -> Cow<'static, str> {
        match self {
            OpKind::Instruction(opcode) => format!("spvx.{}", grammar::name(opcode)).into(),
            _ => self.def().name.into(),
        }
    }

    /// The op of this name: `spirv.IAdd`, or `spvx.ArrayLength` for any instruction of the grammar.
    pub fn from_name(name: &str) -> Option<OpKind> {
        static BY_NAME: LazyLock<FxHashMap<&str, OpKind>> = LazyLock::new(|| {
            let rows = op_table().iter().chain([OpKind::KeepType.def()]);
            rows.map(|row| (row.name, row.kind)).collect()
        });
        let instruction = || grammar::opcode(name.strip_prefix("spvx.")?).map(OpKind::Instruction);
        BY_NAME.get(name).copied().or_else(instruction)
    }

    /// The opcode of an op that is one core instruction.
    pub fn opcode(self) -> Option<u16> {
        match (self, self.def().encoding) {
            (OpKind::Instruction(opcode), _) | (_, Encoding::Core(opcode)) => Some(opcode),
            _ => None,
        }
    }

    /// Whether the op ends a block.
    #[inline]
    pub fn is_terminator(self) -> bool {
        match self {
            OpKind::Instruction(opcode) => grammar::is_terminator(opcode),
            _ => self.def().shape.place == Place::Terminator,
        }
    }

    pub(crate) fn from_encoding(encoding: Encoding) -> Option<OpKind> {
        static BY_ENCODING: LazyLock<FxHashMap<Encoding, OpKind>> = LazyLock::new(|| {
            op_table()
                .iter()
                .map(|row| (row.encoding, row.kind))
                .collect()
        });
        BY_ENCODING.get(&encoding).copied()
    }
}

/// The rows of MLIR 22's ops.
pub fn op_table() -> &'static [OpDef] {
    table::UPSTREAM
}

impl Slot {
    /// Whether the slot holds values, and not an attribute.
    pub(crate) fn is_operand(&self) -> bool {
        matches!(self.kind, SlotKind::Operand(..))
    }
}

impl Shape {
    /// The slots that hold values.
    pub fn operands(&self) -> impl Iterator<Item = &'static Slot> + use<> {
        self.slots.iter().filter(|slot| slot.is_operand())
    }

    /// The slots that hold attributes.
    pub fn attributes(&self) -> impl Iterator<Item = &'static Slot> + use<> {
        self.slots.iter().filter(|slot| !slot.is_operand())
    }

    /// Whether an attribute of this name is the op's own, and so not a decoration.
    pub(crate) fn owns(&self, name: &str) -> bool {
        let mut slots = self.attributes();
        slots.any(|slot| slot.name == name && !matches!(slot.kind, SlotKind::Decoration))
    }
}

impl Arity {
    pub(crate) fn allows(self, count: usize) -> bool {
        match self {
            Arity::Zero => count == 0,
            Arity::One => count == 1,
            Arity::Optional => count <= 1,
            Arity::Many => true,
        }
    }

    /// The operands of the slot that starts at `index`.
    pub(crate) fn select(self, operands: &[Value], index: usize) -> &[Value] {
        let rest = operands.get(index..).unwrap_or_default();
        match self {
            Arity::One => &rest[..rest.len().min(1)],
            _ => rest,
        }
    }
}

/// The outcome of a rule, which may be a type that nobody has interned yet.
#[derive(Clone, Copy)]
pub(crate) enum Derived {
    Known(Type),
    Booleans(u32),
    Pointer(Type, StorageClass),
}

impl Derived {
    pub(crate) fn intern(self, types: &mut Types) -> Type {
        match self {
            Derived::Known(ty) => ty,
            Derived::Booleans(count) => types.vector(Type::BOOL, count),
            Derived::Pointer(pointee, class) => types.pointer(pointee, class),
        }
    }

    pub(crate) fn matches(self, types: &Types, ty: Type) -> bool {
        match self {
            Derived::Known(known) => known == ty,
            Derived::Booleans(lanes) => {
                matches!(types[ty], TypeKind::Vector { element: Type::BOOL, count } if count == lanes)
            }
            Derived::Pointer(pointee, class) => types.pointee(ty) == Some((pointee, class)),
        }
    }
}

impl TypeRule {
    /// Applies the rule. The parser knows operand types that the module does not know yet.
    #[inline]
    pub(crate) fn derive(
        self,
        module: &Module,
        op: &Op,
        operand_type: impl Fn(usize) -> Option<Type>,
    ) -> Option<Derived> {
        let types = &module.types;
        Some(Derived::Known(match self {
            TypeRule::Given => return None,
            TypeRule::Fixed(ty) => ty,
            TypeRule::Same(i) => operand_type(i)?,
            TypeRule::Pointee(i) => types.pointee(operand_type(i)?)?.0,
            TypeRule::Scalar(i) => types.scalar(operand_type(i)?),
            TypeRule::Booleans(i) => match types[operand_type(i)?] {
                TypeKind::Vector { count, .. } => return Some(Derived::Booleans(count)),
                _ => Type::BOOL,
            },
            TypeRule::Image(i) => match types[operand_type(i)?] {
                TypeKind::SampledImage(image) => image,
                _ => return None,
            },
            TypeRule::Extracted(i) => {
                extracted(types, operand_type(i)?, op.attributes.items("indices"))?
            }
            TypeRule::Indexed(first) => {
                let (mut pointee, class) = types.pointee(operand_type(0)?)?;
                for &index in op.operands.get(first..)? {
                    let member = types
                        .as_struct(pointee)
                        .and_then(|_| module.constant_integer(index));
                    pointee = types.element(pointee, member)?;
                }
                return Some(Derived::Pointer(pointee, class));
            }
            TypeRule::FirstAttribute => {
                let first = op.kind.def().shape.attributes().next()?;
                let ty = op.attributes.get(first.name)?.value_type()?;
                Some(ty).filter(|&ty| !matches!(types[ty], TypeKind::Tensor { .. }))?
            }
        }))
    }
}

fn extracted(types: &Types, composite: Type, indices: &[Attr]) -> Option<Type> {
    if indices.is_empty() {
        return None;
    }
    indices.iter().try_fold(composite, |ty, index| {
        let index = index.as_word()?;
        let in_bounds = types.element_count(ty).is_none_or(|count| index < count);
        types.element(ty, Some(index.into())).filter(|_| in_bounds)
    })
}

impl Module {
    /// The word that ends an `OpGenericCastToPtrExplicit`, and that the op leaves to its type.
    pub(crate) fn cast_storage_class(&self, op: &Op) -> Option<u32> {
        let result = op
            .results
            .first()
            .filter(|_| op.kind == OpKind::GenericCastToPtrExplicit)?;
        Some(self.types.pointee(self.type_of(*result))?.1.0)
    }

    /// The type of an op's result, where its row says how that follows from the rest.
    pub fn infer_result_type(&mut self, op: &Op) -> Option<Type> {
        let operand_type = |i: usize| op.operands.get(i).map(|&value| self.type_of(value));
        let rule = op.kind.def().shape.result_rule;
        let derived = rule.derive(self, op, operand_type)?;
        Some(derived.intern(&mut self.types))
    }
}
