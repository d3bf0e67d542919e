//! naga: its SPIR-V front end, its validator and its SPIR-V back end.

use std::error::Error;

use naga::back::{pipeline_constants, spv as back};
use naga::front::spv as front;
use naga::valid::{Capabilities, ValidationFlags, Validator};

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
        // naga's IR is narrower than SPIR-V by design, and its validator is where it says so.
        let info = Validator::new(ValidationFlags::all(), Capabilities::all())
            .validate(&module)
            .map_err(|error| {
                Refusal::Unsupported(format!("outside naga's IR: {}", root_cause(&error)))
            })?;
        let (module, info) =
            pipeline_constants::process_overrides(&module, &info, None, &Default::default())
                .map_err(|error| Refusal::Unsupported(causes(&error)))?;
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

fn chain<'a>(error: &'a dyn Error) -> impl Iterator<Item = String> + 'a {
    std::iter::successors(Some(error), |&error| error.source()).map(ToString::to_string)
}

fn causes(error: &dyn Error) -> String {
    chain(error).collect::<Vec<_>>().join(": ")
}

fn root_cause(error: &dyn Error) -> String {
    chain(error).last().unwrap_or_default()
}
