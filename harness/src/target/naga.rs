//! naga: its SPIR-V front end, its validator and its SPIR-V back end.

use std::error::Error;

use naga::back::pipeline_constants::{self, PipelineConstantError};
use naga::back::spv as back;
use naga::front::spv as front;
use naga::valid::{
    Capabilities, EntryPointError, ExpressionError, FunctionError, ValidationError,
    ValidationFlags, Validator,
};

use super::{Expectation, Refusal, Target};

/// The version that the manifest pins.
const VERSION: &str = "31.0.1";

pub(super) struct Naga;

impl Target for Naga {
    fn name(&self) -> &str {
        "naga"
    }

    fn version(&self) -> &str {
        VERSION
    }

    fn expectation(&self) -> Expectation {
        Expectation::Behaviour
    }

    fn round_trip(&self, words: &[u32]) -> Result<Vec<u32>, Refusal> {
        let reading = front::Options {
            adjust_coordinate_space: false,
            // Otherwise naga goes on past a capability that it lacks, and fails in other words.
            strict_capabilities: true,
            ..front::Options::default()
        };
        let module = front::Frontend::new(words.iter().copied(), &reading)
            .parse()
            .map_err(|error| Refusal::Rejected(causes(&error)))?;
        let info = Validator::new(ValidationFlags::all(), Capabilities::all())
            .validate(&module)
            .map_err(|error| invalid(error.as_inner(), "front end"))?;
        let (module, info) =
            pipeline_constants::process_overrides(&module, &info, None, &Default::default())
                .map_err(|error| match &error {
                    PipelineConstantError::ValidationError(error) => {
                        invalid(error.as_inner(), "override pass")
                    }
                    _ => Refusal::Rejected(causes(&error)),
                })?;
        let [_, minor, major, _] = words.get(1).copied().unwrap_or_default().to_le_bytes();
        let writing = back::Options {
            lang_version: (major, minor),
            flags: back::WriterFlags::empty(),
            ..back::Options::default()
        };
        back::write_vec(&module, &info, &writing, None)
            .map_err(|error| Refusal::Rejected(causes(&error)))
    }
}

/// naga's IR is narrower than SPIR-V by design, and its validator is where it says so. But code that
/// is ill-typed or ill-scoped was made so by `author`, since the input was valid.
fn invalid(error: &ValidationError, author: &str) -> Refusal {
    let is_ill_formed = match error {
        ValidationError::Function { source, .. }
        | ValidationError::EntryPoint {
            source: EntryPointError::Function(source),
            ..
        } => !states_a_limit(source),
        ValidationError::InvalidHandle(_) | ValidationError::Corrupted => true,
        _ => false,
    };
    let cause = root_cause(error);
    if is_ill_formed {
        Refusal::Rejected(format!("invalid IR from the {author}: {cause}"))
    } else {
        Refusal::Unsupported(format!("outside naga's IR: {cause}"))
    }
}

/// Whether the rule is one that WGSL has and SPIR-V does not.
fn states_a_limit(error: &FunctionError) -> bool {
    matches!(
        error,
        FunctionError::InvalidArgumentType { .. }
            | FunctionError::InvalidArgumentPointerSpace { .. }
            | FunctionError::NonConstructibleReturnType
            | FunctionError::MissingCapability(_)
            | FunctionError::NonUniformControlFlow(..)
            | FunctionError::Expression {
                source: ExpressionError::MissingCapabilities(_)
                    | ExpressionError::Literal(_)
                    | ExpressionError::UnsupportedWidth(..)
                    | ExpressionError::ShiftAmountTooLarge { .. }
                    | ExpressionError::DivideByZero,
                ..
            }
    )
}

fn chain<'a>(error: &'a dyn Error) -> impl Iterator<Item = String> + 'a {
    std::iter::successors(Some(error), |&error| error.source()).map(ToString::to_string)
}

fn causes(error: &dyn Error) -> String {
    chain(error).collect::<Vec<_>>().join(": ")
}

fn root_cause(error: &dyn Error) -> String {
    chain(error).last().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use spvtrip_oracles::assembly::assemble;

    use super::*;

    fn refusal_of(body: &str) -> Refusal {
        let text = format!(
            "; Version: 1.3
            OpCapability Shader
            OpMemoryModel Logical GLSL450
            OpEntryPoint GLCompute %main \"main\"
            OpExecutionMode %main LocalSize 1 1 1
            %void = OpTypeVoid
            %signature = OpTypeFunction %void
            %uint = OpTypeInt 32 0
            {body}
            OpReturn
            OpFunctionEnd"
        );
        Naga.round_trip(&assemble(&text).unwrap()).unwrap_err()
    }

    #[test]
    fn a_limit_of_the_ir_is_unsupported_and_ill_typed_ir_is_not() {
        let main = "%main = OpFunction %void None %signature\n%entry = OpLabel";
        let infinity = format!("%float = OpTypeFloat 32\n%x = OpConstant %float 0x1p+128\n{main}");
        assert!(matches!(refusal_of(&infinity), Refusal::Unsupported(_)));
        let negation = format!("%x = OpConstant %uint 1\n{main}\n%y = OpSNegate %uint %x");
        assert!(matches!(refusal_of(&negation), Refusal::Rejected(_)));
    }
}
