//! The reference interpreter for compute shaders, with its inputs and outputs.
//!
//! It runs a binary's own control-flow graph, one invocation after another from barrier to
//! barrier. Its claim: every bit that it reports as determined is the same on each conforming
//! Vulkan device. So it tracks, beside each value, which bits an implementation may choose
//! (*inexact*) and whether the value is poison (*undefined*), and gives up when either reaches a
//! branch or an address, or when invocations race.
//!
//! Modules are expected to be valid. An invalid one gets some answer, in bounded time and memory.

mod cell;
mod data;
mod decode;
mod interface;
mod lanes;
mod machine;
pub(crate) mod program;
mod seed;
mod specialize;
mod stop;

pub use data::{Buffer, Inputs, OutputDifference, Outputs, Undetermined};
pub use interface::{InterfaceDifference, same_interface};
pub use seed::{NotExecutable, seeded_inputs};
pub use stop::{Cause, Need, Stop};

pub(crate) use decode::decode;
use program::Program;
pub(crate) use specialize::specialize;

/// A module decoded once, to run on many inputs.
pub struct Interpreter {
    words: Vec<u32>,
    program: Program,
    fuel: u64,
}

impl Interpreter {
    /// The work allowed for one run, over all invocations: about one unit an instruction.
    pub const DEFAULT_FUEL: u64 = 1 << 22;

    /// Decodes a module. An instruction that is not supported stops only the runs that reach it.
    pub fn new(words: &[u32]) -> Result<Self, Stop> {
        let program = decode(words)?;
        Ok(Self {
            words: words.to_vec(),
            program,
            fuel: Self::DEFAULT_FUEL,
        })
    }

    /// Replaces [`Self::DEFAULT_FUEL`].
    #[must_use]
    pub fn with_fuel(self, fuel: u64) -> Self {
        Self { fuel, ..self }
    }

    /// The same as [`seeded_inputs`], without decoding the module again.
    pub fn seeded_inputs(&self, seed: u64) -> Result<Vec<Inputs>, NotExecutable> {
        seed::inputs_for(&self.program, seed)
    }

    /// Whether some instruction may change what an application sees.
    pub fn has_effects(&self) -> bool {
        use program::{Space, Step};
        self.program
            .steps
            .iter()
            .zip(&self.program.origins)
            .any(|(step, _)| match step {
                Step::Store(transfer) => transfer.space == Space::Buffer,
                Step::Atomic(atomic) => atomic.space == Space::Buffer,
                Step::Stop(fault) => matches!(fault, stop::Fault::Unsupported(_)),
                _ => false,
            })
    }

    /// Runs one dispatch.
    pub fn run(&self, inputs: &Inputs) -> Result<Outputs, Stop> {
        if inputs.specialization.is_empty() {
            return machine::dispatch(&self.program, inputs, self.fuel);
        }
        // Specialization constants size arrays, so they shape the decoded program.
        let specialized = specialize(&self.words, &inputs.specialization);
        machine::dispatch(&decode(&specialized)?, inputs, self.fuel)
    }
}

/// Decodes a module and runs one dispatch, with the default fuel.
pub fn interpret(words: &[u32], inputs: &Inputs) -> Result<Outputs, Stop> {
    Interpreter::new(words)?.run(inputs)
}
