//! What a comparison reports.

use std::fmt;

/// Why two binaries could not be compared.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unreadable {
    /// One binary is not well enough formed to compare.
    #[error("the {side} binary {fault}")]
    Binary {
        /// Which binary.
        side: Side,
        /// What is wrong with it.
        fault: Fault,
    },
    /// Pairing the binaries would take far more steps than they have words.
    #[error("the binaries have too many interchangeable parts to pair")]
    TooAmbiguous,
}

/// One of the two binaries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// The first argument.
    Before,
    /// The second argument.
    After,
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Before => "first",
            Self::After => "second",
        })
    }
}

/// What makes a binary unreadable. Offsets count words from the start of the binary.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// The magic number or the rest of the header is missing.
    #[error("has no SPIR-V header")]
    NoHeader,
    /// A limit of the comparison is exceeded.
    #[error("has more than {limit} {what}")]
    TooLarge {
        /// What is counted.
        what: &'static str,
        /// The most that is accepted.
        limit: usize,
    },
    /// An instruction cannot be decoded, or cannot stand where it does.
    #[error("has {what} at word {offset}")]
    Malformed {
        /// Where the instruction starts.
        offset: usize,
        /// The fault.
        what: &'static str,
    },
    /// An operand names an id that nothing defines.
    #[error("uses the undefined id %{id} at word {offset}")]
    UndefinedId {
        /// Where the operand is.
        offset: usize,
        /// The id.
        id: u32,
    },
}

/// What happened to something on the way from the first binary to the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Change {
    /// Only the first has it.
    Lost,
    /// Only the second has it.
    Added,
    /// Both have it, but not alike.
    Changed,
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Lost => "lost",
            Self::Added => "added",
            Self::Changed => "changed",
        })
    }
}

/// The kind of a difference. It holds nothing incidental, so that one cause gives one value.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DifferenceKind {
    /// The SPIR-V version.
    Version,
    /// A capability, counting implied ones.
    Capability(Change),
    /// An extension.
    Extension(Change),
    /// An entry point's name, execution model or function.
    EntryPoint(Change),
    /// A variable of an entry point's interface.
    Interface(Change),
    /// An execution mode.
    ExecutionMode {
        /// The mode, such as `LocalSize`.
        mode: String,
        /// What happened to it.
        change: Change,
    },
    /// A decoration.
    Decoration {
        /// The decoration, such as `Binding`.
        decoration: String,
        /// The sort of thing that carries it, such as `a variable`.
        on: &'static str,
        /// What happened to it.
        change: Change,
    },
    /// A whole variable, function, parameter, phi or block.
    Definition {
        /// The sort of thing defined.
        what: &'static str,
        /// What happened to it.
        change: Change,
    },
    /// A type became another sort of type, or has other members.
    Type,
    /// The bits of a constant.
    ConstantValue,
    /// The default of a specialization constant.
    SpecConstantDefault,
    /// An instruction became another.
    Opcode,
    /// An instruction is on one side only.
    Instruction(Change),
    /// An instruction takes another value.
    Operand,
    /// An operand with a role of its own: a control, a mask, a literal, an initializer.
    Attribute {
        /// The role, such as `loop control`.
        what: String,
        /// What happened to it.
        change: Change,
    },
    /// A phi takes another value on some edge.
    PhiIncoming,
    /// A branch goes elsewhere.
    BranchTarget,
    /// A construct ends elsewhere.
    MergeTarget,
    /// A loop's continue construct starts elsewhere.
    ContinueTarget,
}

impl DifferenceKind {
    pub(super) fn attribute(what: impl Into<String>, change: Change) -> Self {
        Self::Attribute {
            what: what.into(),
            change,
        }
    }
}

impl fmt::Display for DifferenceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Version => f.write_str("version changed"),
            Self::Capability(change) => write!(f, "capability {change}"),
            Self::Extension(change) => write!(f, "extension {change}"),
            Self::EntryPoint(change) => write!(f, "entry point {change}"),
            Self::Interface(change) => write!(f, "interface variable {change}"),
            Self::ExecutionMode { mode, change } => write!(f, "execution mode {mode} {change}"),
            Self::Decoration {
                decoration,
                on,
                change,
            } => write!(f, "decoration {decoration} {change} on {on}"),
            Self::Definition { what, change } => write!(f, "{what} {change}"),
            Self::Type => f.write_str("type changed"),
            Self::ConstantValue => f.write_str("constant value changed"),
            Self::SpecConstantDefault => f.write_str("spec constant default changed"),
            Self::Opcode => f.write_str("opcode changed"),
            Self::Instruction(change) => write!(f, "instruction {change}"),
            Self::Operand => f.write_str("operand changed"),
            Self::Attribute { what, change } => write!(f, "{what} {change}"),
            Self::PhiIncoming => f.write_str("phi incoming value changed"),
            Self::BranchTarget => f.write_str("branch target changed"),
            Self::MergeTarget => f.write_str("merge target changed"),
            Self::ContinueTarget => f.write_str("continue target changed"),
        }
    }
}

/// Where a difference is in one binary.
///
/// When a type, constant or decoration differs, `function` and `block` are those of the use that led to it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// The function's id.
    pub function: Option<u32>,
    /// The block's label id.
    pub block: Option<u32>,
    /// The index of the instruction that differs, counting every instruction of the binary from 0.
    pub instruction: Option<usize>,
    /// That instruction as one line of assembly; `None` when this side has nothing to show.
    pub text: Option<String>,
    pub(super) excerpt: String,
}

/// The first difference between two binaries. It displays as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    pub(super) kind: DifferenceKind,
    pub(super) before: Place,
    pub(super) after: Place,
    pub(super) pairs: Vec<(usize, usize)>,
}

impl Difference {
    /// What differs.
    pub fn kind(&self) -> &DifferenceKind {
        &self.kind
    }

    /// Where it is in the first binary.
    pub fn before(&self) -> &Place {
        &self.before
    }

    /// Where it is in the second binary.
    pub fn after(&self) -> &Place {
        &self.after
    }

    /// The instructions that the comparison had taken for one another when it met the difference,
    /// by their indices in the first binary and in the second.
    pub fn pairs(&self) -> &[(usize, usize)] {
        &self.pairs
    }

    /// A short phrase free of ids, names and values, for bucketing: `loop control changed`.
    pub fn signature(&self) -> String {
        self.kind.to_string()
    }

    /// A few lines of each side's assembly, with `>` before the instructions that differ.
    pub fn excerpt(&self) -> String {
        format!(
            "before:\n{}after:\n{}",
            self.before.excerpt, self.after.excerpt
        )
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.kind)?;
        match (self.before.function, self.before.block) {
            (Some(function), Some(block)) => write!(f, " (function %{function}, block %{block})")?,
            (Some(function), None) => write!(f, " (function %{function})")?,
            _ => {}
        }
        match (&self.before.text, &self.after.text) {
            (Some(before), Some(after)) => write!(f, ": `{before}` before, `{after}` after"),
            (Some(before), None) => write!(f, ": `{before}` before, nothing after"),
            (None, Some(after)) => write!(f, ": nothing before, `{after}` after"),
            (None, None) => Ok(()),
        }
    }
}
