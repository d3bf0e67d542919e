//! The reference interpreter, with its inputs and outputs.
//!
//! It runs a binary's own control-flow graph, one invocation after another from barrier to
//! barrier. Its claim: every bit that it reports as determined is the same on each conforming
//! Vulkan device, and every float lies in its interval. So it tracks, beside each value, which bits
//! an implementation may choose (*inexact*) and whether the value is poison (*undefined*), and
//! gives up when either reaches a branch or an address, or when invocations race.
//!
//! What has no portable value at all, such as a filtered sample, is *modelled*. That serves to
//! compare two modules, and no device is held to it.
//!
//! Modules are expected to be valid. An invalid one gets some answer, in bounded time and memory.

mod cell;
mod compare;
mod decode;
mod devices;
mod inputs;
mod lanes;
mod machine;
mod mixes;
mod operations;
mod outputs;
pub(crate) mod program;
mod seed;
mod specialize;
mod stop;
pub(crate) mod surface;

use std::collections::BTreeMap;

pub use compare::OutputDifference;
pub use inputs::{Allocation, Buffer, Image, Inputs, Port, Slot, Stage, StageInput};
pub use outputs::{
    BufferValue, Descriptor, Effect, EffectPart, Interval, Outputs, Place, Undetermined, Value,
    Written,
};
pub use seed::NotExecutable;
pub use stop::{Cause, Need, Stop};

pub(crate) use cell::Scalar;
pub(crate) use decode::decode;
#[cfg(feature = "gpu")]
pub(crate) use devices::{move_addresses, restore_addresses};
pub(crate) use machine::{Execution, NonUniformity, VaryingDescriptors};
use program::Program;
pub(crate) use specialize::specialize;
use surface::Rebinding;

/// How often inputs are lengthened for one run. Each time makes a buffer at least four times as long.
const LENGTHENINGS: usize = 6;

/// A module decoded once, to run on many inputs.
pub struct Interpreter {
    words: Vec<u32>,
    program: Program,
    rebinding: Rebinding,
    fuel: u64,
}

impl Interpreter {
    /// The work allowed for one run, over all invocations: about one unit an instruction.
    pub const DEFAULT_FUEL: u64 = 1 << 22;

    /// Decodes a module. An instruction that is not supported stops only the runs that reach it.
    pub fn new(words: &[u32]) -> Result<Self, Stop> {
        Ok(Self {
            program: decode(words)?,
            words: words.to_vec(),
            rebinding: Rebinding::default(),
            fuel: Self::DEFAULT_FUEL,
        })
    }

    /// Replaces [`Self::DEFAULT_FUEL`].
    #[must_use]
    pub fn with_fuel(self, fuel: u64) -> Self {
        Self { fuel, ..self }
    }

    /// Makes it take the inputs of another module.
    pub(crate) fn rebound(mut self, rebinding: Rebinding) -> Self {
        rebinding.apply(&mut self.program);
        Self { rebinding, ..self }
    }

    pub(crate) fn program(&self) -> &Program {
        &self.program
    }

    /// The same as [`seeded_inputs`], without decoding the module again.
    pub fn seeded_inputs(&self, seed: u64) -> Result<Vec<Inputs>, NotExecutable> {
        seed::plain(&self.program, seed)
    }

    /// One set of inputs for each entry point of any stage, the same for the same variation.
    ///
    /// Variations take turns at nine mixes of values. Odd ones also set specialization constants.
    pub fn varied_inputs(&self, variation: u64) -> Result<Vec<Inputs>, Stop> {
        let values = seed::specialization(&self.program, variation);
        let mut all = self.specialized(&values, |program| seed::varied(program, variation))??;
        all.iter_mut()
            .for_each(|inputs| inputs.specialization.clone_from(&values));
        Ok(all)
    }

    /// Runs one entry point.
    pub fn run(&self, inputs: &Inputs) -> Result<Outputs, Stop> {
        self.execute(inputs, self.fuel).result
    }

    pub(crate) fn execute(&self, inputs: &Inputs, fuel: u64) -> Execution {
        let execution = self.specialized(&inputs.specialization, |program| {
            machine::execute(program, inputs, fuel)
        });
        execution.unwrap_or_else(Execution::from)
    }

    /// Runs on seeded inputs, and lengthens each runtime array that the shader overruns.
    pub(crate) fn execute_to_fit(&self, inputs: &mut Inputs, fuel: u64) -> Execution {
        let execution = self.specialized(&inputs.specialization.clone(), |program| {
            let mut execution = machine::execute(program, inputs, fuel);
            for _ in 0..LENGTHENINGS {
                let Err(Stop::Undefined(Cause {
                    overrun: Some(overrun),
                    ..
                })) = execution.result
                else {
                    break;
                };
                if !seed::lengthen(program, inputs, overrun) {
                    break;
                }
                execution = machine::execute(program, inputs, fuel);
            }
            execution
        });
        execution.unwrap_or_else(Execution::from)
    }

    /// Specialization constants size arrays, so they shape the decoded program.
    fn specialized<T>(
        &self,
        values: &BTreeMap<u32, u64>,
        then: impl FnOnce(&Program) -> T,
    ) -> Result<T, Stop> {
        if values.is_empty() {
            return Ok(then(&self.program));
        }
        let mut program = decode(&specialize(&self.words, values))?;
        self.rebinding.apply(&mut program);
        Ok(then(&program))
    }

    /// Whether some instruction may change what an application sees.
    pub fn has_effects(&self) -> bool {
        self.program.has_effects
    }
}

/// One set of inputs for each compute entry point, the same for the same module and seed.
///
/// Seeds take turns at four mixes of values. Seeds `4n + 1` hold only numbers up to 8, for shaders
/// that take loop bounds and indices from a buffer.
pub fn seeded_inputs(words: &[u32], seed: u64) -> Result<Vec<Inputs>, NotExecutable> {
    seed::plain(&decode(words)?, seed)
}

/// Decodes a module and runs one entry point, with the default fuel.
pub fn interpret(words: &[u32], inputs: &Inputs) -> Result<Outputs, Stop> {
    Interpreter::new(words)?.run(inputs)
}
