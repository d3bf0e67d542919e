//! Lowers compute shaders to LLVM IR text that `lli` runs.
//!
//! The lowering reads binaries, so that it runs the very words that a driver was given.
//! Invocations run one after another. Modules are expected to be valid, and to have no undefined
//! behaviour on their inputs: nothing checks an access at run time.

mod arithmetic;
mod code;
mod composite;
mod dispatch;
mod function;
mod glsl;
mod intrinsics;
mod memory;
mod program;
mod read;
mod types;

use std::collections::BTreeMap;
use std::fmt;

pub use intrinsics::{IntrinsicError, Intrinsics};
pub use types::{Operand, Type};

type Result<T> = std::result::Result<T, Unsupported>;

/// Why a module has no lowering.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Unsupported {
    /// An instruction or a type, by its name without `Op`.
    #[error("Op{0} is not lowered")]
    Instruction(&'static str),
    /// Invocations run one after another, so none can wait.
    #[error("a barrier between several invocations is not lowered")]
    Barrier,
    /// An array's length or a workgroup's size is an `OpSpecConstantOp`.
    #[error("a size that a specialization operation computes is not lowered")]
    ComputedSize,
    /// Something else, in words.
    #[error("{0} is not lowered")]
    Feature(&'static str),
    /// A type, a variable, a dispatch or the code is past a limit.
    #[error("the module is too large to lower")]
    TooLarge,
    /// A dispatch names no compute entry point, or lacks a buffer that the code uses.
    #[error("the inputs do not fit the module")]
    InterfaceMismatch,
    /// The module is not valid.
    #[error("the module is malformed")]
    Malformed,
}

/// One run of an entry point.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Dispatch<'a> {
    /// The name of a `GLCompute` entry point.
    pub entry_point: &'a str,
    /// How many workgroups to run along x, y and z.
    pub workgroups: [u32; 3],
    /// The descriptor set, binding and contents of each buffer.
    pub buffers: Vec<(u32, u32, &'a [u32])>,
    /// The push constants, from offset zero.
    pub push_constants: &'a [u32],
}

impl<'a> Dispatch<'a> {
    /// One workgroup of `entry_point`, on these buffers.
    pub fn new(entry_point: &'a str, buffers: Vec<(u32, u32, &'a [u32])>) -> Self {
        Dispatch {
            entry_point,
            workgroups: [1; 3],
            buffers,
            push_constants: &[],
        }
    }
}

/// Any number of modules with their dispatches. It displays as one LLVM module, whose `main` runs
/// the dispatches in order, and after each writes the bytes of its buffers to standard output.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    definitions: String,
    programs: usize,
    intrinsics: Intrinsics,
}

impl Batch {
    /// Adds a module, with the bits of specialization constants by `SpecId`. After an error the
    /// batch is as it was.
    pub fn add(
        &mut self,
        words: &[u32],
        specialization: &BTreeMap<u32, u64>,
        dispatches: &[Dispatch],
    ) -> std::result::Result<(), Unsupported> {
        let instructions = read::instructions(words)?;
        let mut program = program::Program::new(format!("@p{}", self.programs));
        program.declare_buffers(dispatches);
        program.read(&instructions, specialization)?;
        program.run(dispatches)?;
        if program.code.is_ill_typed.get() {
            return Err(Unsupported::Malformed);
        }
        self.definitions += &program.output;
        self.programs += 1;
        let used = program.code.intrinsics.into_inner();
        self.intrinsics.declarations.extend(used.declarations);
        Ok(())
    }
}

impl fmt::Display for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}declare i64 @write(i32, ptr, i64)", self.intrinsics)?;
        writeln!(f, "{}define i32 @main() {{", self.definitions)?;
        (0..self.programs).try_for_each(|index| writeln!(f, "  call void @p{index}.run()"))?;
        writeln!(f, "  ret i32 0\n}}")
    }
}
